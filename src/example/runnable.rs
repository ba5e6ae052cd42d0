//! An example's kernel, to be run again on numbers in small launches whose sizes differ.

use super::choose::{Chosen, limit};
use super::constraints::{self, Tier};
use super::launcher::Launcher;
use super::plan::{LeafKind, Plan};
use super::scenario::{Changes, Scenario};
use super::solver::{Allowance, Outcome, Solver};
use super::trial::Launch;
use crate::config::{Dims, Overrides};
use crate::machine::ir::Code;
use crate::machine::run::{Blocks, Budget, Machine, Numbers};
use crate::machine::{Status, Trace};
use crate::shape::symbolic::{Comparison, Sum};
use crate::syntax::Scalar;
use crate::tally::Job;

/// The numbers above this that the launcher passes are replaced.
const GREATEST_LITERAL: i64 = 16;
/// So many accesses for each thread of a block, in all blocks together, cost little.
const CHEAP_WORK: i64 = 500;
/// In the trace of one cluster: enough for a few tiles of the largest products.
const MOST_TOUCHES: usize = 8_000_000;

pub struct Runnable<'a> {
    pub(super) plan: Plan<'a>,
    /// The numbers that are passed, the grid and the block.
    pub launches: Vec<(Vec<i64>, [Dims; 2])>,
    /// They have the example's block, and not a smaller one.
    pub is_block_real: bool,
}

/// Why a run on numbers has no result.
pub enum Unsure {
    TooLong,
    /// It went wrong, or did something that the machine does not compute.
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Argument {
    /// By its place among the numbers.
    Number(usize),
    Array(usize),
}

/// The numbers that a launch passes, and its grid and block.
type SmallLaunch = (Vec<i64>, [Dims; 2]);

/// Two launches with the example's block, in which each size that is free differs; and if it is `traced`, the second as an
/// example.
pub(super) fn small_launches(
    plan: &Plan,
    overrides: &Overrides,
    real: &Chosen,
    traced: bool,
) -> (Vec<SmallLaunch>, Option<Chosen>) {
    let (trial, launcher) = (&real.trial, Launcher::of(plan, &real.trial.launch.inputs));
    let changes = Changes {
        drawn_block: Some(trial.trace.block),
        greatest_literal: Some(GREATEST_LITERAL),
        ..real.scenario.changes
    };
    let scenario = Scenario::new(plan, &launcher, overrides, changes, &real.scenario.ties);
    let mut constraints = constraints::gather(&scenario, Some(trial));
    constraints.sort_by_key(|constraint| constraint.tier);
    constraints.retain(|constraint| {
        constraint.tier != Tier::More
            && (constraint.tier != Tier::Source
                || scenario.free.iter().all(|free| free.source.is_none_or(|source| source <= GREATEST_LITERAL)))
    });
    let mut solver = Solver::new(scenario.network(|free| free.source.unwrap_or(1).min(1)));
    limit(&mut solver, &scenario, Some(trial));
    constraints.iter().for_each(|constraint| {
        solver.impose(&constraint.comparisons, constraint.tier.allowance());
    });
    let first = Launch::at(plan, &scenario, &mut solver.network);
    let mut solver = Solver::new(solver.network);
    for (extent, kept) in scenario.dims[1].iter().zip(first.dims[1].0) {
        solver.impose(&[Comparison::equal(extent, &i64::from(kept).into())], Allowance::Any);
    }
    let old: Vec<i64> = solver.network.variables.iter().map(|variable| variable.value).collect();
    for (free, old) in scenario.free.iter().zip(&old) {
        solver.limit(&free.atom.clone().into(), 2 * old + GREATEST_LITERAL, Allowance::Any);
    }
    let (needed, wished): (Vec<_>, Vec<_>) =
        constraints.iter().partition(|constraint| constraint.tier <= Tier::Exact && constraint.tier != Tier::Usual);
    needed.iter().for_each(|constraint| {
        solver.impose(&constraint.comparisons, Allowance::Any);
    });
    limit(&mut solver, &scenario, Some(trial));
    // Many sizes that all grow make a long run, so once it is twice as long, the others shrink.
    let work = scenario.dims[0].iter().fold(constraints::work(&trial.outline), |all, extent| all.times(extent));
    let most = solver.network.value_of(&work).unwrap_or(i64::MAX).saturating_mul(2).max(CHEAP_WORK);
    solver.limit(&work, most, Allowance::Wide);
    for (at, (free, old)) in scenario.free.iter().zip(old).enumerate() {
        let size = Sum::from(free.atom.clone());
        let greater = Comparison::at_most(&(old + 1 + at as i64 % 2).into(), &size);
        let less = (old > 2).then(|| (vec![Comparison::equal(&size, &(old - 1).into())], Allowance::Any));
        let mut ways =
            [(vec![greater.clone()], Allowance::Wide)].into_iter().chain(less).chain([(vec![greater], Allowance::Any)]);
        ways.any(|(comparisons, allowance)| solver.impose(&comparisons, allowance) != Outcome::Refused);
    }
    wished.iter().for_each(|constraint| {
        solver.impose(&constraint.comparisons, constraint.tier.allowance());
    });
    let second = Launch::at(plan, &scenario, &mut solver.network);
    let first = if first.dims[1] == trial.trace.block { first } else { trial.launch.clone() };
    let is_usable = second.dims[1] == first.dims[1];
    let other = (traced && is_usable).then(|| real.varied(plan, second.clone(), scenario, solver.network));
    let second = if is_usable { second } else { first.clone() };
    ([first, second].map(|launch| (launch.numbers, launch.dims)).into(), other)
}

impl<'a> Runnable<'a> {
    pub(super) fn new(plan: Plan<'a>, launches: Vec<(Vec<i64>, [Dims; 2])>, is_block_real: bool) -> Self {
        Self { plan, launches, is_block_real }
    }

    pub fn code(&self) -> &Code<'a> {
        &self.plan.lowerer.code
    }

    pub fn kernel(&self) -> usize {
        self.plan.kernel
    }

    /// The name and the type of each number that is passed.
    pub fn numbers(&self) -> Vec<(ustr::Ustr, Scalar)> {
        self.plan.passed().map(|passed| (passed.name, passed.scalar)).collect()
    }

    pub fn absent(&self) -> Vec<usize> {
        self.plan.absent.iter().map(|absent| absent.0).collect()
    }

    /// For each parameter, its size and its scalars by offset.
    #[expect(clippy::type_complexity)]
    pub fn arguments(&self) -> Vec<(u32, Vec<(u32, Scalar, Argument)>)> {
        let mut numbers = 0..;
        let mut argument = |kind: &LeafKind| match *kind {
            LeafKind::Array(array) => Argument::Array(array),
            LeafKind::Number(..) => Argument::Number(numbers.next().unwrap_or(0)),
        };
        self.plan
            .params
            .iter()
            .map(|param| {
                (
                    param.shape.size,
                    param.leaves.iter().map(|leaf| (leaf.offset, leaf.scalar, argument(&leaf.kind))).collect(),
                )
            })
            .collect()
    }

    pub fn has_launcher(&self) -> bool {
        self.plan.host.as_ref().is_some_and(|host| host.is_written[0])
    }

    /// The trace of the block or the cluster that starts at `first`, and the steps that it took.
    pub fn trace_cluster(&self, numbers: &[i64], [grid, block]: [Dims; 2], first: u32, steps: i64) -> (Trace, i64) {
        let _job = Job::RunKernel.start();
        let budget = Budget { steps, touches: MOST_TOUCHES, enough: None, blocks: Blocks::Cluster(first) };
        let mut machine = Machine::new(self.code(), self.plan.lowerer.model.sources, grid, block, budget);
        let args = self.plan.arguments(&mut machine, numbers, &self.absent());
        let (trace, feedback) = machine.launch(self.plan.kernel, &args, 0);
        (trace, feedback.steps)
    }

    /// Returns the memory after the launch, if all of the run was computed.
    pub fn run_on_numbers(
        &self,
        numbers: &[i64],
        dims: [[i64; 3]; 2],
        absent: &[usize],
        mut memory: Numbers,
        steps: i64,
    ) -> Result<Numbers, Unsure> {
        let _job = Job::RunOnNumbers.start();
        let [grid, block] = dims.map(|dims| super::host::dims_of(dims.map(Some)));
        let (grid, block) = grid
            .filter(|grid| grid.count() <= 4096)
            .zip(block.filter(|block| block.block_fault().is_none()))
            .ok_or(Unsure::Unknown)?;
        let budget = Budget { steps, touches: usize::MAX, enough: None, blocks: Blocks::All };
        let mut machine = Machine::new(self.code(), self.plan.lowerer.model.sources, grid, block, budget);
        machine.numbers = Some(&mut memory);
        let args = self.plan.arguments(&mut machine, numbers, absent);
        let (trace, feedback) = machine.launch(self.plan.kernel, &args, 0);
        memory.steps = feedback.steps;
        match trace.status {
            Status::Exact if trace.is_whole() => Ok(memory),
            Status::Exact => Err(Unsure::TooLong),
            _ if trace.reasons.iter().any(|reason| reason.is_limit) => Err(Unsure::TooLong),
            _ => Err(Unsure::Unknown),
        }
    }
}
