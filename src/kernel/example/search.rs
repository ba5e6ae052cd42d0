//! Looks for small inputs that show a kernel well: a few blocks, a ragged edge where a guard allows one, two
//! turns of each loop, and every access reached.

use super::host::{Choices, Setup, dims_of, flags_of};
use super::launch::LARGEST_KEPT;
use super::plan::Plan;
use super::shape;
use super::solver::Solver;
use crate::config::{Dims, Overrides};
use crate::kernel::run::{Budget, Feedback, cost};
use crate::kernel::term::Flags;
use crate::kernel::trace::{Status, Trace};

const SEARCH_BUDGET: Budget =
    Budget { steps: 3_000_000, touches: 1_500_000, enough: Some(ENOUGH), only_first_block: false };
const FRUGAL_BUDGET: Budget = Budget { steps: 500_000, touches: 700_000, ..SEARCH_BUDGET };
const GLIMPSE_BUDGET: Budget = Budget { steps: 600, only_first_block: true, ..SEARCH_BUDGET };
/// A run that costs this much is large enough.
pub const ENOUGH: i64 = 80_000;
/// Once a search has cost this much, it makes do with the best that it has.
const PATIENCE: i64 = 400_000;
/// For a launch whose size the author chose.
const AUTHOR_BUDGET: Budget = Budget { steps: 20_000_000, touches: 8_000_000, enough: None, only_first_block: false };
const MOST_ROUNDS: usize = 7;

/// One run of the launcher and the kernel.
pub struct Run {
    pub choices: Choices,
    pub setup: Setup,
    pub trace: Trace,
    pub feedback: Feedback,
    pub reached: usize,
}

impl Run {
    /// Whether any array is written.
    pub fn writes(&self) -> bool {
        self.trace.sites.iter().any(|site| site.op != crate::kernel::trace::Op::Read)
    }
    pub fn cost(&self) -> i64 {
        cost(self.feedback.steps, self.trace.touch_count)
    }

    pub fn merit(&self) -> impl Ord + use<> {
        let is_clean = self.trace.status <= Status::DataDependent;
        let violations = self.feedback.failed_asserts.len() + self.setup.feedback.failed_asserts.len().min(1);
        (
            self.trace.touch_count > 0,
            !self.feedback.out_of_budget,
            is_clean,
            !self.feedback.overruns,
            self.reached,
            std::cmp::Reverse(violations),
        )
    }
}

pub struct Search<'p, 'a> {
    pub plan: &'p Plan<'a>,
    pub overrides: &'p Overrides,
    pub choices: Choices,
    pub solver: Solver,
    /// The inputs that have been given a first value.
    pub seen: Vec<bool>,
    /// The block to use, where that is not the launcher's.
    pub block: Option<Dims>,
    /// The grid's axes that the kernel reads, once that is known.
    pub axes: [bool; 3],
    /// The launcher's grid is only a guess, and has too few axes.
    pub ignores_grid: bool,
    /// It is for a figure, so the grid is cut down to a few blocks.
    pub is_small: bool,
    pub most_blocks: u64,
    /// A number that the launcher passes is the example's to choose if it is greater than this.
    pub largest_kept: i64,
    /// A run whose sizes could be made smaller gets only a part of the budget.
    is_frugal: bool,
    /// How many accesses the latest run reached.
    reached: usize,
    /// The strides that were made longer than the guards suggest, since threads wrote over one another.
    pub widened: Vec<(usize, i64)>,
    /// Whether an input makes an axis of the grid longer.
    pub raising: rustc_hash::FxHashMap<(usize, usize), bool>,
}

impl<'p, 'a> Search<'p, 'a> {
    pub fn new(plan: &'p Plan<'a>, overrides: &'p Overrides, mut choices: Choices, block: Option<Dims>) -> Self {
        let count = plan.lowerer.code.inputs.len();
        choices.inputs = vec![None; count];
        let mut solver = Solver::default();
        (solver.values, solver.free) = (vec![1; count], vec![false; count]);
        let is_small = block.is_some();
        Self {
            plan,
            overrides,
            choices,
            solver,
            seen: vec![false; count],
            block: overrides.block.or(block),
            axes: [true, false, false],
            is_small,
            most_blocks: 18,
            ignores_grid: false,
            largest_kept: LARGEST_KEPT,
            is_frugal: true,
            reached: 0,
            widened: Vec::new(),
            raising: Default::default(),
        }
    }

    pub fn is_patient(&self) -> bool {
        self.plan.spent.get() < PATIENCE
    }

    pub fn inputs(&self, flags: Flags) -> Vec<usize> {
        self.plan.lowerer.code.inputs_in(flags)
    }

    pub fn free_inputs(&self, flags: Flags) -> Vec<usize> {
        self.inputs(flags).into_iter().filter(|&input| self.solver.free[input]).collect()
    }

    pub fn trial(&mut self) -> Run {
        self.attempt(false)
    }

    pub fn attempt(&mut self, only_first_block: bool) -> Run {
        let mut setup = self.settle();
        if self.plan.spent.get() == 0 && self.glimpse(&setup) {
            setup = self.settle();
        }
        let block = self.block_of(&setup);
        let budget = match () {
            () if self.overrides.sets_launch() => AUTHOR_BUDGET,
            () if self.is_frugal && self.could_shrink(&setup) => FRUGAL_BUDGET,
            () => SEARCH_BUDGET,
        };
        let (trace, feedback) = self.plan.run_kernel(
            &self.choices,
            &setup,
            self.grid_of(&setup, block),
            block,
            Budget { only_first_block, ..budget },
        );

        self.plan.spent.set(self.plan.spent.get() + cost(feedback.steps, trace.touch_count));
        if feedback.wants_fewer_blocks {
            self.most_blocks = 2;
            return self.trial();
        }
        let reached = self
            .plan
            .lowerer
            .code
            .origins
            .iter()
            .zip(&feedback.reached)
            .filter(|(origin, reached)| origin.is_access && **reached)
            .count();
        Run { choices: self.choices.clone(), setup, trace, feedback, reached }
    }

    pub fn run(&mut self) -> Run {
        self.adopt_authored();
        let mut run = self.trial();
        if run.feedback.out_of_budget && !self.large_numbers(&run.setup, 32).is_empty() {
            self.largest_kept = 32;
            self.plan.spent.set(0);
            run = self.trial();
        }
        let mut best: Option<(Run, Solver)> = None;
        for round in 0..=MOST_ROUNDS {
            let solver = self.solver.clone();
            let is_faulty = run.feedback.has_fault || run.feedback.is_misaligned && round < 2;
            let is_curable = is_faulty && !run.feedback.out_of_budget && round < 3;
            let may_go_on = round < MOST_ROUNDS
                && (round == 0 || is_curable || self.is_patient())
                && !(run.feedback.out_of_budget
                    && run.trace.steps.last().is_none_or(|last| last.block == 0)
                    && round > 1);
            let reshaped = may_go_on && self.reshape(&run, round);
            // A launch of the wrong shape says nothing about the inputs.
            let changed = reshaped || may_go_on && self.improve(&run);
            if changed && !reshaped && run.cost() > ENOUGH / 10 && run.trace.grid.count() > 1 {
                self.spread_strides_ahead(&run);
            }
            if best.as_ref().is_none_or(|best| run.merit() >= best.0.merit()) {
                best = Some((run, solver));
            }
            if !changed {
                break;
            }
            run = self.trial();
        }
        let Some((mut best, solver)) = best else { return self.trial() };
        self.solver = solver;
        if best.feedback.out_of_budget && self.lift_frugality(&best.setup) {
            best = self.trial();
        }
        best = self.flip_switches(best);
        best = self.employ_idle(best);
        best = self.narrow_tiles(best);
        self.spread_strides(best)
    }

    /// Before a first run that may be long: meets the assertions and divisions that a kernel starts with.
    fn glimpse(&mut self, setup: &Setup) -> bool {
        if self.largest_passed(setup) <= 16 {
            return false;
        }
        let (plan, block) = (self.plan, self.block_of(setup));
        let (trace, feedback) =
            plan.run_kernel(&self.choices, setup, self.grid_of(setup, block), block, GLIMPSE_BUDGET);
        self.grant(&feedback, &|term| setup.kernel_quantity(plan, &trace, term))
    }

    /// The greatest of the inputs that the kernel's parameters follow from, and that may change.
    fn largest_passed(&self, setup: &Setup) -> i64 {
        let passed = self.free_inputs(setup.numbers.iter().fold(0, |all, number| all | number.2.flags));
        passed.into_iter().map(|input| self.solver.values[input]).max().unwrap_or(0)
    }

    /// Allows the whole budget. Returns whether a run with this setup had less.
    pub fn lift_frugality(&mut self, setup: &Setup) -> bool {
        self.could_shrink(setup) && std::mem::take(&mut self.is_frugal)
    }

    fn could_shrink(&self, setup: &Setup) -> bool {
        self.largest_passed(setup) > 64 || !self.large_numbers(setup, 32).is_empty()
    }

    /// Where no launcher gives the grid or the block, takes them from how the kernel uses its indices.
    fn reshape(&mut self, run: &Run, round: usize) -> bool {
        let before = (self.axes, self.block, self.ignores_grid);
        // A `dim3` that could not be followed has become one number.
        let is_flat_guess = |which: usize| {
            let is_guess = |input: &usize| run.setup.feedback.inputs.get(input) == Some(&None);
            run.feedback.axes[which][1]
                && run.setup.dims[which][1].is_some_and(|y| y.value == 1 && y.flags == 0)
                && matches!(&self.inputs(flags_of(&run.setup.dims[which]))[..], [only] if is_guess(only))
        };
        let has_block =
            dims_of(&run.setup.dims[1]).is_some_and(|block| block.block_fault().is_none()) && !is_flat_guess(1);
        self.ignores_grid |= is_flat_guess(0) && is_flat_guess(1);
        if (self.ignores_grid || dims_of(&run.setup.dims[0]).is_none()) && self.overrides.grid.is_none() {
            self.axes = [0, 1, 2].map(|axis| self.axes[axis] && round > 0 || run.feedback.axes[0][axis]);
        }
        // Only a run that reaches more can say more about the block.
        let is_news = std::mem::replace(&mut self.reached, run.reached) < run.reached || round < 2;
        if !has_block && self.overrides.block.is_none() && !self.is_small && is_news {
            self.block = Some(shape::infer_block(self.plan, run));
        }
        (self.axes, self.ignores_grid) != (before.0, before.2)
            || self.block.is_some_and(|block| block != run.trace.block)
    }
}
