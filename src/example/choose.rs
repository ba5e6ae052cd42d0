//! Chooses an example's values: run the kernel, read its shapes, solve for values that suit them, and run it again.

use std::ops::Range;
use std::rc::Rc;

use super::block;
use super::constraints::{self, Constraint, Tier};
use super::host::Inputs;
use super::launcher::Launcher;
use super::network::Network;
use super::plan::Plan;
use super::preconditions::{Precondition, preconditions};
use super::scenario::{Changes, Free, Scenario};
use super::solver::{Allowance, Outcome, Solver};
use super::ties::Ties;
use super::trial::{Launch, Trial};
use crate::config::Overrides;
use crate::example::{Purpose, Sizing};
use crate::machine::run::{Blocks, Budget};
use crate::machine::{Status, WARP};
use crate::shape::symbolic::{Comparison, Sum};

/// A run that costs this much has done enough blocks.
const ENOUGH: i64 = 300_000;
/// No value is raised for looks past a run of this cost, or past so many blocks.
const MOST_COST: i64 = 150_000;
/// A second iteration shows what a loop carries and which barriers it needs, so one block may cost this much for it.
const MOST_FOR_TWO_ITERATIONS: i64 = 700_000;
const MOST_BLOCKS: i64 = 18;
const MOST_TRACED_BLOCKS: u32 = 32;
const MOST_THREADS: i64 = 8192;
const BUDGET: Budget =
    Budget { steps: 3_000_000, touches: 1_500_000, enough: Some(ENOUGH), blocks: Blocks::First(MOST_TRACED_BLOCKS) };
/// For a run that is only to show the kernel's formulas. One that needs more has sizes that are too large anyway.
const PROBE: Budget = Budget { steps: 500_000, touches: 400_000, blocks: Blocks::First(1), ..BUDGET };
/// For a launch whose size the author chose.
const AUTHOR_BUDGET: Budget = Budget { steps: 20_000_000, touches: 8_000_000, enough: None, blocks: Blocks::All };
const MOST_ROUNDS: usize = 6;
/// Once the runs of one kernel have cost this much, the best so far will do, if it is legal.
const SEARCH_BUDGET: i64 = 1_000_000;
/// Where a run is too long, the numbers above this that the launcher passes are replaced.
const GREATEST_LITERAL: i64 = 16;
/// Sizes start at this for the first run, so that it gets past most guards.
const FIRST_SIZE: i64 = 4;

/// An example, and how it came about.
pub struct Chosen {
    pub trial: Trial,
    pub scenario: Scenario,
    pub network: Network,
    pub constraints: Vec<Constraint>,
    /// The kinds of constraints that were refused.
    pub refused: Vec<Tier>,
    first_launcher: Rc<Launcher>,
}

pub struct Chooser<'c, 'a> {
    plan: &'c Plan<'a>,
    overrides: &'c Overrides,
    budget: Budget,
    launcher: Rc<Launcher>,
    /// As it was first read.
    first_launcher: Rc<Launcher>,
    changes: Changes,
    ties: Ties,
    /// An inferred block overran a shared array, or its threads got in each other's way.
    was_too_large: bool,
    /// The constraints to reach code that earlier runs have seen, so that new values do not lose it again.
    reach: Vec<Vec<Comparison>>,
}

struct Solution {
    launch: Launch,
    scenario: Scenario,
    network: Network,
    constraints: Vec<Constraint>,
    refused: Vec<Tier>,
    first_launcher: Rc<Launcher>,
}

impl Solution {
    fn with(self, trial: Trial) -> Chosen {
        let Self { scenario, network, constraints, refused, first_launcher, .. } = self;
        Chosen { trial, scenario, network, constraints, refused, first_launcher }
    }
}

impl Chosen {
    /// Whether its values grant the constraints about shapes that another solution does.
    fn has_shapes_of(&mut self, other: &Solution) -> bool {
        let mut wanted = other
            .constraints
            .iter()
            .filter(|constraint| constraint.tier == Tier::Shape)
            .flat_map(|constraint| &constraint.comparisons);
        other.refused.contains(&Tier::Shape)
            || wanted.all(|own| self.network.value_of(own.sum()).is_none_or(|value| own.holds_of(value)))
    }

    /// Whether it is worth running again with other sizes.
    pub fn is_cheap(&self) -> bool {
        let (trace, each) = (&self.trial.trace, self.trial.cost() / i64::from(self.trial.trace.blocks.max(1)));
        each * trace.grid.count().min(MOST_TRACED_BLOCKS.into()) as i64 <= ENOUGH
    }

    /// The same kernel, run in another launch.
    pub fn varied(&self, plan: &Plan, launch: Launch, scenario: Scenario, network: Network) -> Self {
        let (trial, first_launcher) = (Trial::of(plan, launch, BUDGET), self.first_launcher.clone());
        Self { trial, scenario, network, constraints: Vec::new(), refused: Vec::new(), first_launcher }
    }

    /// An example's values, with a new run.
    pub fn again(plan: &Plan, sizing: &Sizing, launch: Launch) -> Self {
        Self {
            first_launcher: Launcher::of(plan, &launch.inputs).into(),
            trial: Trial::of(plan, launch, BUDGET),
            scenario: sizing.scenario.clone(),
            network: sizing.network(),
            constraints: Vec::new(),
            refused: Vec::new(),
        }
    }

    pub fn preconditions(&mut self, plan: &Plan) -> Vec<Precondition> {
        preconditions(plan, &self.scenario, &self.constraints, &mut self.network, &self.trial)
    }
}

impl<'c, 'a> Chooser<'c, 'a> {
    pub fn new(plan: &'c Plan<'a>, overrides: &'c Overrides, purpose: Purpose) -> Self {
        let changes = Changes { grid_axes: [true, false, false], ..Changes::default() };
        let launcher = Rc::new(Launcher::of(plan, &Inputs::new()));
        Self {
            plan,
            overrides,
            budget: budget_for(overrides, purpose),
            first_launcher: launcher.clone(),
            launcher,
            changes,
            ties: Ties::default(),
            was_too_large: false,
            reach: Vec::new(),
        }
    }

    /// The example at the real block size.
    pub fn real(&mut self) -> Chosen {
        let first = self.solve(None);
        let probe = Trial::of(self.plan, first.launch.clone(), PROBE);
        self.adapt(&probe);
        let solution = self.solve(Some(&probe));
        self.refined(&probe, solution)
    }

    /// The same kernel with a small block or a small grid, where it works with that.
    pub fn drawn(plan: &'c Plan<'a>, overrides: &'c Overrides, real: &Chosen) -> Option<Chosen> {
        let trace = &real.trial.trace;
        // The launcher counts tiles of the block's size for the kernel, so a smaller block would leave parts of each out.
        let is_block = |tile: &Sum| trace.block.0.iter().any(|&extent| tile.constant() == Some(extent.into()));
        let is_tile = real.scenario.tiled_sizes().iter().any(|(_, tile)| is_block(tile));
        let block = block::drawn(&real.trial).filter(|_| !is_tile).unwrap_or(trace.block);
        let is_large = trace.grid.count() > MOST_BLOCKS as u64;
        if overrides.block.or(overrides.grid).is_some() || block == trace.block && !is_large {
            return None;
        }
        let changes =
            Changes { drawn_block: Some(block), greatest_literal: Some(GREATEST_LITERAL), ..real.scenario.changes };
        let reach = real
            .constraints
            .iter()
            .filter(|constraint| constraint.tier == Tier::Reach)
            .map(|constraint| constraint.comparisons.clone());
        let launcher = real.first_launcher.clone();
        let mut chooser = Self {
            plan,
            overrides,
            budget: budget_for(overrides, Purpose::Figures),
            first_launcher: launcher.clone(),
            launcher,
            changes,
            ties: real.scenario.ties.clone(),
            was_too_large: false,
            reach: reach.collect(),
        };
        chooser.adapt(&real.trial);
        let solution = chooser.solve(Some(&real.trial));
        if solution.launch.dims == real.trial.launch.dims {
            return None;
        }
        let drawn = chooser.refined(&real.trial, solution);
        let (own, other) = (&drawn.trial, &real.trial);
        let is_as_good =
            own.merit() >= other.merit() && own.trace.status == other.trace.status && own.reached >= other.reached;
        let is_shown = own.trace.is_whole() || own.trace.block != trace.block;
        (is_as_good && is_shown && (!own.collides() || other.collides())).then_some(drawn)
    }

    /// Runs the solution for what a first run has shown, and solves again until a run shows nothing new.
    fn refined(&mut self, first: &Trial, solution: Solution) -> Chosen {
        let trial = self.confirm(&solution, first, false);
        let mut is_settled = trial.reads_like(first) && trial.launch.was_foreseen;
        let (mut latest, mut best) = (solution.with(trial), None::<Chosen>);
        let (mut rounds, mut left_behind) = (1..MOST_ROUNDS, Vec::new());
        while rounds.next().is_some() {
            let is_adapted = self.adapt(&latest.trial);
            let is_over_budget = self.plan.spent.get() > SEARCH_BUDGET && !latest.trial.is_too_long();
            if !is_adapted && is_settled {
                break;
            }
            let solution = self.solve(Some(&latest.trial));
            if solution.launch == latest.trial.launch {
                latest = solution.with(latest.trial);
                break;
            }
            let is_circling = left_behind.contains(&solution.launch);
            if !is_adapted && (is_circling || is_over_budget) && latest.has_shapes_of(&solution) {
                break;
            }
            left_behind.push(latest.trial.launch.clone());
            let (solution, trial) = self.fitted(solution, &latest.trial, &mut rounds);
            is_settled = trial.reads_like(&latest.trial) && trial.launch.was_foreseen;
            let earlier = std::mem::replace(&mut latest, solution.with(trial));
            // A launch of the wrong shape is no example.
            best = if is_adapted { None } else { Some(better(best, earlier)) };
        }
        let mut chosen = better(best, latest);
        if chosen.trial.feedback.was_surprised {
            chosen.trial = Trial::of(self.plan, chosen.trial.launch, self.budget);
        }
        chosen
    }

    fn confirm(&self, solution: &Solution, earlier: &Trial, must_fit: bool) -> Trial {
        let blocks = match self.budget.blocks {
            Blocks::First(most) => Blocks::Confirming { most, sites: earlier.trace.sites.len(), must_fit },
            all => all,
        };
        Trial::of(self.plan, solution.launch.clone(), Budget { blocks, ..self.budget })
    }

    /// Runs a solution. A block that has been too large is halved again at its first overrun, which takes a round.
    fn fitted(&mut self, mut solution: Solution, earlier: &Trial, rounds: &mut Range<usize>) -> (Solution, Trial) {
        loop {
            let block = solution.launch.dims[1];
            let must_fit = self.was_too_large && block.count() > 1 && !Range::is_empty(rounds);
            let trial = self.confirm(&solution, earlier, must_fit);
            if !must_fit || !trial.feedback.overruns {
                return (solution, trial);
            }
            rounds.next();
            self.changes.inferred_block = Some(block::halved(block));
            solution = self.solve(Some(earlier));
        }
    }

    /// Takes from a run what the launcher does not say. Returns whether the launch has to change.
    fn adapt(&mut self, trial: &Trial) -> bool {
        let (before, [grid_axes, _]) = (self.changes, trial.feedback.axes);
        if self.launcher.dims[0].is_none() {
            self.changes.grid_axes = [0, 1, 2].map(|axis| before.grid_axes[axis] || grid_axes[axis]);
        }
        // Threads that cannot be told apart would all do the same.
        if trial.feedback.axes == [[false; 3]; 2] && trial.trace.status == Status::Exact && trial.trace.touch_count > 0
        {
            self.changes.grid_axes = [false; 3];
        }
        let lacks_block = self.launcher.dims[1].is_none() || !trial.launch.has_block;
        if (lacks_block || before.inferred_block.is_some()) && self.overrides.block.or(before.drawn_block).is_none() {
            let (inferred, tried) = (block::inferred(self.plan, trial), trial.trace.block);
            let is_crowded = || tried.count() > WARP as u64 && trial.collides();
            let is_too_large = before.inferred_block.is_some() && (trial.feedback.overruns || is_crowded());
            self.was_too_large |= is_too_large;
            // A smaller block may have seen less of the kernel, and must not undo what a larger one showed.
            self.changes.inferred_block = match before.inferred_block {
                Some(_) if is_too_large => Some(block::halved(tried)),
                Some(_)
                    if self.was_too_large || inferred.count() <= tried.count() && inferred.rank() <= tried.rank() =>
                {
                    Some(tried)
                }
                _ => Some(inferred),
            };
        }
        if trial.is_too_long() && self.overrides.arg.is_empty() {
            self.changes.greatest_literal = Some(GREATEST_LITERAL);
        }
        if !trial.launch.was_foreseen {
            self.launcher = Launcher::of(self.plan, &trial.launch.inputs).into();
        }
        self.ties.learn(trial) || self.changes != before
    }

    fn solve(&mut self, trial: Option<&Trial>) -> Solution {
        let scenario = Scenario::new(self.plan, &self.launcher, self.overrides, self.changes, &self.ties);
        let mut constraints = constraints::gather(&scenario, trial);
        for constraint in constraints.iter().filter(|constraint| constraint.tier == Tier::Reach) {
            self.reach.extend((!self.reach.contains(&constraint.comparisons)).then(|| constraint.comparisons.clone()));
        }
        constraints.retain(|constraint| {
            constraint.tier != Tier::Reach && (trial.is_some() || constraint.tier <= Tier::TwoBlocks)
        });
        constraints.extend(self.reach.iter().map(|own| Constraint {
            tier: Tier::Reach,
            comparisons: own.clone(),
            needs: None,
        }));
        constraints.sort_by_key(|constraint| constraint.tier);
        let start = |free: &Free| match free.source {
            Some(source @ ..=1) => source,
            _ => {
                if trial.is_some() {
                    1
                } else {
                    FIRST_SIZE.min(free.most)
                }
            }
        };
        let mut solver = Solver::new(scenario.network(start));
        limit(&mut solver, &scenario, trial);
        let mut refused = Vec::new();
        for constraint in &constraints {
            if solver.impose(&constraint.comparisons, constraint.tier.allowance()) == Outcome::Refused
                && !refused.contains(&constraint.tier)
            {
                refused.push(constraint.tier);
            }
        }
        // What no constraint has asked for may as well be what the source says.
        for (variable, free) in scenario.free.iter().enumerate() {
            if let Some(source) = free.source.filter(|_| solver.network.variables[variable].value == 1) {
                solver.impose(&[Comparison::equal(&free.atom.clone().into(), &source.into())], Allowance::Narrow);
            }
        }
        // The first run only shows the kernel's formulas, so the launcher's are enough for it.
        let is_probe = trial.is_none() && self.launcher.is_general;
        let foreseen = is_probe.then(|| Launch::foreseen(self.plan, &scenario, &mut solver.network));
        let launch = foreseen.filter(|launch| launch.is_legal);
        let launch = launch.unwrap_or_else(|| Launch::at(self.plan, &scenario, &mut solver.network));
        Solution {
            launch,
            scenario,
            network: solver.network,
            constraints,
            refused,
            first_launcher: self.first_launcher.clone(),
        }
    }
}

pub fn budget_for(overrides: &Overrides, purpose: Purpose) -> Budget {
    match purpose {
        Purpose::Variant => Budget { blocks: Blocks::First(2), ..PROBE },
        _ if overrides.sets_launch() && purpose.is_examined() => AUTHOR_BUDGET,
        _ => BUDGET,
    }
}

/// The later of two, unless the earlier is better.
fn better(earlier: Option<Chosen>, later: Chosen) -> Chosen {
    let beats = |own: &Trial, other: &Trial| own.merit().cmp(&other.merit()).then(own.writes().cmp(&other.writes()));
    earlier.filter(|earlier| beats(&earlier.trial, &later.trial).is_gt()).unwrap_or(later)
}

/// Keeps constraints for looks from making the run long. The cost of a block is scaled from that in a trial.
pub fn limit(solver: &mut Solver, scenario: &Scenario, trial: Option<&Trial>) {
    let product = |dims: &[Sum; 3]| dims.iter().fold(Sum::from(1), |all, extent| all.times(extent));
    let blocks = product(&scenario.dims[0]);
    solver.limit(&blocks, MOST_BLOCKS, Allowance::Wide);
    solver.limit(&blocks.times(&product(&scenario.dims[1])), MOST_THREADS, Allowance::Wide);
    let Some(trial) = trial else { return };
    let work = constraints::work(&trial.outline);
    let done = trial.outline.values.of(&work).unwrap_or(1).saturating_mul(trial.trace.blocks.into());
    let work_for = |cost: i64| cost.saturating_mul(done) / trial.cost().max(1);
    solver.limit(&work.times(&blocks), work_for(MOST_COST), Allowance::Narrow);
    solver.limit(&work, work_for(MOST_FOR_TWO_ITERATIONS), Allowance::Wide);
}
