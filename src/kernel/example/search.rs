//! Looks for small inputs that show a kernel well: a few blocks, a ragged edge where a guard allows one, two
//! turns of each loop, and every access reached.

use super::host::{Choices, Number, Setup};
use super::plan::Plan;
use super::quantity::{Quantity, Solver};
use super::shape;
use super::wish::{conjuncts, divides, more_turns, ragged_edge, whole_turn};
use crate::config::{Dims, Overrides};
use crate::kernel::run::{Budget, Feedback, Probe, Purpose, arith};
use crate::kernel::term::{self, Flags, TermId};
use crate::kernel::trace::{Status, Trace};
use crate::syntax::{BinaryOp, Scalar};

const SEARCH_BUDGET: Budget = Budget { steps: 3_000_000, touches: 1_500_000, enough: Some(150_000) };
/// Once a search has cost this many steps and touches, it makes do with the best that it has.
const PATIENCE: i64 = 600_000;
/// For a launch whose size the author chose.
const AUTHOR_BUDGET: Budget = Budget { steps: 20_000_000, touches: 8_000_000, enough: None };
const MOST_ROUNDS: usize = 6;
const MOST_FLIPS: usize = 3;
/// A grid that the source fixes is kept up to this many threads.
const MOST_THREADS: u64 = 4096;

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
    fn merit(&self) -> impl Ord + use<> {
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
    overrides: &'p Overrides,
    pub choices: Choices,
    solver: Solver,
    /// The inputs that have been given a first value.
    seen: Vec<bool>,
    /// The block to use, where that is not the launcher's.
    pub block: Option<Dims>,
    /// The grid's axes that the kernel reads, once that is known.
    axes: [bool; 3],
    /// It is for a figure, so the grid is cut down to a few blocks.
    is_small: bool,
    most_blocks: u64,
    /// Whether an input makes an axis of the grid longer.
    raising: rustc_hash::FxHashMap<(usize, usize), bool>,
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
            raising: Default::default(),
        }
    }

    fn is_patient(&self) -> bool {
        self.plan.spent.get() < PATIENCE
    }

    fn inputs(&self, flags: Flags) -> Vec<usize> {
        self.plan.lowerer.code.inputs_in(flags)
    }

    fn free_inputs(&self, flags: Flags) -> Vec<usize> {
        self.inputs(flags).into_iter().filter(|&input| self.solver.free[input]).collect()
    }

    /// Runs the launcher, giving first values to the inputs that it comes upon.
    fn host(&mut self) -> Setup {
        loop {
            for (input, chosen) in self.choices.inputs.iter_mut().enumerate().filter(|(input, _)| self.seen[*input]) {
                *chosen = Some(self.solver.values[input]);
            }
            let setup = self.plan.run_host(&self.choices);
            let mut fresh: Vec<(usize, Option<i64>)> =
                setup.feedback.inputs.iter().map(|(&input, &source)| (input, source)).collect();
            fresh.extend(self.choices.cells.iter().map(|cell| (cell.1, Some(1))));
            // A large constant that is passed to the kernel is a size that the example had better choose itself.
            let passed = self.plan.numbers().zip(&setup.numbers).filter(|(leaf, given)| {
                leaf.1.is_none()
                    && !given.1.is_float()
                    && self.inputs(given.2.flags).into_iter().all(|input| self.seen[input] && !self.solver.free[input])
                    && self.overrides.arg.is_empty()
            });
            fresh.extend(
                passed.filter(|(_, given)| (513..1 << 40).contains(&given.2.value)).map(|(leaf, _)| (leaf.0, None)),
            );
            fresh.retain(|(input, _)| !self.seen[*input]);
            if fresh.is_empty() {
                return setup;
            }
            fresh.sort_unstable();
            let in_block = self.inputs(flags_of(&setup.dims[1]));
            let in_args = self.inputs(setup.numbers.iter().fold(0, |all, number| all | number.2.flags));
            let sizes: &[i64] = if fresh.len() > 10 { &[2, 3, 4] } else { &[4, 3, 5, 2, 6] };
            let mut sizes = sizes.iter().copied().cycle();
            for (input, source) in fresh {
                let known = &self.plan.lowerer.code.inputs[input];
                let is_block = in_block.contains(&input);
                let block_default =
                    if in_block.len() == 1 && setup.dims[1][1].is_none_or(|y| y.flags == 0) { 128 } else { 16 };
                // In `n / threads.x`, the divisor is the block's extent, and no size of its own.
                let is_extent = [".x", ".y", ".z"].into_iter().zip(&setup.dims[1]).any(|(axis, extent)| {
                    known.name.ends_with(axis) && extent.is_some_and(|extent| Some(extent.value) == source)
                });
                let (value, free) = match source {
                    Some(source)
                        if known.pinned
                            || is_extent
                            || known.scalar.is_float()
                            || is_block
                                && (1..=1024).contains(&source)
                                && (!in_args.contains(&input) || source >= 32) =>
                    {
                        (source, false)
                    }
                    None if known.scalar.is_float() => (arith::from_float(1.0, known.scalar), false),
                    None if known.scalar == Scalar::Bool => (1, true),
                    Some(source) if (-8..=8).contains(&source) => (source, true),
                    _ if is_block && !in_args.contains(&input) => {
                        (self.block.map_or(block_default, |block| block.0[0].into()), true)
                    }
                    _ if is_block => (8, true),
                    _ => (sizes.next().unwrap_or(2), true),
                };
                (self.solver.values[input], self.solver.free[input], self.seen[input]) = (value, free, true);
            }
        }
    }

    /// Makes the launcher give the author's values, so that what it derives from them agrees.
    fn adopt_authored(&mut self) {
        for (at, (_, authored)) in self.plan.numbers().enumerate() {
            let (Some(authored), setup) = (authored, self.host()) else { continue };
            let number = setup.numbers[at].2;
            match setup.quantity(number.term) {
                Some(Quantity::Input(input)) if self.solver.free[input] => self.solver.values[input] = authored,
                Some(quantity) => drop(self.solver.wish(quantity.with(BinaryOp::Eq, Quantity::Const(authored)))),
                None => {}
            }
            self.inputs(number.flags).into_iter().for_each(|input| self.solver.free[input] = false);
        }
    }

    /// Satisfies the launcher's assertions and exact divisions, and makes its grid a few blocks.
    fn settle(&mut self) -> Setup {
        let mut setup = self.host();
        for _ in 0..4 {
            let mut changed = self.grant(&setup.feedback, &|term| setup.quantity(term));
            if changed {
                setup = self.host();
            }
            if self.overrides.grid.is_none() {
                changed |= (0..3).filter(|&axis| self.resize_axis(&mut setup, axis)).count() > 0;
            }
            if !changed {
                break;
            }
        }
        setup
    }

    /// Wishes for what must hold: the assertions, and that divisions which do not round up leave no rest.
    fn grant(&mut self, feedback: &Feedback, quantity: &dyn Fn(TermId) -> Option<Quantity>) -> bool {
        let asserted = feedback.assertions.iter().filter_map(|&term| quantity(term));
        let exact = feedback
            .divisions
            .iter()
            .filter(|division| !division.rounds_up)
            .filter_map(|division| divides(division, quantity));
        let mut wishes: Vec<Quantity> = asserted.chain(exact).collect();
        // The parts of a conjunction may each need another input.
        while let Some(at) = wishes.iter().position(|wish| conjuncts(wish).is_some()) {
            let parts = conjuncts(&wishes[at]).unwrap_or_default();
            wishes.splice(at..=at, parts);
        }
        wishes.into_iter().filter(|wish| self.solver.wish(wish.clone())).count() > 0
    }

    /// Grows or shrinks the inputs behind one axis of the grid until it has two or three blocks.
    fn resize_axis(&mut self, setup: &mut Setup, axis: usize) -> bool {
        let Some(Number { flags, .. }) = setup.dims[0][axis] else { return false };
        let extent = |setup: &Setup| setup.dims[0][axis].map_or(0, |extent| i64::from(extent.value as i32));
        let varying = setup.dims[0].iter().flatten().filter(|other| other.flags != 0).count();
        let threads = self.block_of(setup).count();
        let (least, most) = if varying == 1 {
            (if threads > 256 { 2 } else { 3 }, if self.is_small { 4 } else { 8 })
        } else {
            (2, if varying == 2 { 4 } else { 3 })
        };
        let (mut inputs, before) = (self.free_inputs(flags & !flags_of(&setup.dims[1])), self.solver.values.clone());
        for _ in 0..60 {
            let (now, grows) = (extent(setup), extent(setup) < least);
            let key = |&input: &usize| if grows { self.solver.values[input] } else { -self.solver.values[input] };
            let Some(input) = inputs.iter().copied().min_by_key(key).filter(|_| !(least..=most).contains(&now)) else {
                break;
            };
            let (old, anything) = (self.solver.values[input], Quantity::Const(1));
            let step = if inputs.len() == 1 && now <= 1 { old } else { old / 4 }.max(1);
            let new = if grows {
                self.solver.first_fitting(input, &anything, old + step..old + step + 1100)
            } else {
                self.solver.first_fitting(input, &anything, (2..=old - (old / 3).max(1)).rev())
            };
            self.solver.values[input] = new.unwrap_or(old);
            let next = self.host();
            // An input that works the other way, such as a stride, is left alone.
            let helps = if grows {
                extent(&next) >= now && old < 1 << 20 && (extent(&next) > now || self.raises(input, axis, now))
            } else {
                (least..=now).contains(&extent(&next))
            };
            if new.is_some() && helps {
                *setup = next;
            } else {
                self.solver.values[input] = old;
                inputs.retain(|&other| other != input);
            }
        }
        self.solver.values != before
    }

    /// Whether a much greater value of an input makes an axis of the grid longer than `now`.
    fn raises(&mut self, input: usize, axis: usize, now: i64) -> bool {
        if let Some(&known) = self.raising.get(&(input, axis)) {
            return known;
        }
        let mut choices = self.choices.clone();
        choices.inputs[input] = Some(1 << 17);
        let raises =
            self.plan.run_host(&choices).dims[0][axis].is_some_and(|extent| i64::from(extent.value as i32) > now);
        self.raising.insert((input, axis), raises);
        raises
    }

    fn block_of(&self, setup: &Setup) -> Dims {
        self.block
            .or_else(|| dims_of(&setup.dims[1]).filter(|block| block.block_fault().is_none()))
            .unwrap_or(Dims([64, 1, 1]))
    }

    fn grid_of(&self, setup: &Setup, block: Dims) -> Dims {
        let unknown = |axis: usize| {
            if !self.axes[axis] {
                1
            } else if self.axes[1] || block.count() > 128 {
                2
            } else {
                3
            }
        };
        let mut grid = Dims([0, 1, 2].map(|axis| {
            setup.dims[0][axis]
                .and_then(|extent| i32::try_from(extent.value).ok())
                .filter(|&extent| extent > 0)
                .map_or(unknown(axis), |extent| extent as u32)
        }));
        let is_fixed = self.free_inputs(flags_of(&setup.dims[0])).is_empty();
        let is_authored = is_fixed && !self.overrides.arg.is_empty() && flags_of(&setup.dims[0]) != 0;
        let most = match () {
            () if is_authored => (1 << 18) / block.count(),
            () if self.is_small && is_fixed => 4 << usize::from(grid.rank() == 3),
            () if is_fixed && self.most_blocks > 4 => MOST_THREADS / block.count(),
            () => self.most_blocks.min(2 * MOST_THREADS / block.count()),
        };
        if grid.count() > most {
            grid = Dims(grid.0.map(|extent| extent.min(2)));
        }
        for axis in (0..3).rev() {
            if grid.count() > most {
                grid.0[axis] = if axis == 0 { most.max(1) as u32 } else { 1 };
            }
        }
        self.overrides.grid.unwrap_or(grid)
    }

    fn trial(&mut self) -> Run {
        let setup = self.settle();
        let block = self.block_of(&setup);
        let budget = if self.overrides.sets_launch() { AUTHOR_BUDGET } else { SEARCH_BUDGET };
        let (trace, feedback) = self.plan.run_kernel(&self.choices, &setup, self.grid_of(&setup, block), block, budget);

        self.plan.spent.set(self.plan.spent.get() + feedback.steps + trace.touch_count as i64);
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
        let mut best: Option<(Run, Solver)> = None;
        for round in 0..=MOST_ROUNDS {
            let solver = self.solver.clone();
            let may_go_on = round < MOST_ROUNDS
                && (round == 0 || self.is_patient())
                && !(run.feedback.out_of_budget
                    && run.trace.steps.last().is_none_or(|last| last.block == 0)
                    && round > 0);
            let reshaped = may_go_on && self.reshape(&run, round);
            // A block that did not fit its arrays says nothing about the inputs.
            let is_telling = !(reshaped && run.feedback.overruns);
            let changed = (may_go_on && is_telling && self.improve(&run)) | reshaped;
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
        best = self.flip_switches(best);
        self.spread_strides(best)
    }

    /// Where no launcher gives the grid or the block, takes them from how the kernel uses its indices.
    fn reshape(&mut self, run: &Run, round: usize) -> bool {
        let before = (self.axes, self.block);
        if run.setup.dims[0].iter().any(Option::is_none) && self.overrides.grid.is_none() {
            self.axes = [0, 1, 2].map(|axis| self.axes[axis] && round > 0 || run.feedback.axes[0][axis]);
        }
        let has_block = dims_of(&run.setup.dims[1]).is_some_and(|block| block.block_fault().is_none());
        if !has_block && self.overrides.block.is_none() && !self.is_small {
            self.block = Some(shape::infer_block(self.plan, run));
        }
        self.axes != before.0 || self.block.is_some_and(|block| block != run.trace.block)
    }

    /// Wishes for whatever a run lacked. Returns whether any input changed.
    fn improve(&mut self, run: &Run) -> bool {
        let quantity = |term| run.setup.kernel_quantity(self.plan, &run.trace, term);
        if run.feedback.out_of_budget {
            let largest = self
                .free_inputs(term::INPUTS)
                .into_iter()
                .filter(|&input| self.solver.values[input] > 2)
                .max_by_key(|&input| self.solver.values[input]);
            let shrinks_grid =
                run.trace.steps.last().is_some_and(|last| last.block > 0) && self.overrides.grid.is_none();
            let largest = largest.filter(|&input| self.solver.values[input] > 8);
            self.most_blocks = run.trace.steps.last().map_or(1, |last| last.block / 2).clamp(1, 4).into();
            largest.filter(|_| !shrinks_grid).into_iter().for_each(|input| self.solver.values[input] /= 2);
            return shrinks_grid || largest.is_some();
        }
        let mut changed = self.grant(&run.feedback, &quantity);
        let mut probes: Vec<(&u32, &Probe)> = run.feedback.probes.iter().collect();
        probes.sort_by_key(|(origin, probe)| (!matches!(probe.purpose, Purpose::Loop(_)), **origin));
        let in_grid = if self.overrides.grid.is_some() { 0 } else { flags_of(&run.setup.dims[0]) };
        let (mut guarded, mut looped) = (0, 0);
        // More turns would make a large run too large.
        let has_room = run.trace.touch_count < 100_000;
        for (_, probe) in probes {
            let (is_loop, moves) =
                (matches!(probe.purpose, Purpose::Loop(_)), probe.left_flags & (term::THREAD | term::BLOCK) != 0);
            guarded |= if moves { probe.bound_flags } else { 0 };
            let wish = match (quantity(probe.terms.0), quantity(probe.terms.1)) {
                (Some(left), Some(bound)) if is_loop && (has_room || probe.most_turns == 0) => {
                    more_turns(probe, left, bound, in_grid)
                }
                (Some(left), Some(bound)) if is_loop && !moves => whole_turn(probe, left, bound),
                (_, Some(bound))
                    if !is_loop
                        && moves
                        && probe.purpose == Purpose::Guard
                        && (probe.bound_flags & (in_grid | looped) & term::INPUTS == 0) =>
                {
                    ragged_edge(probe, bound)
                }
                _ => None,
            };
            looped |= if is_loop && moves { probe.bound_flags } else { 0 };
            changed |= wish.is_some_and(|wish| self.solver.wish(wish));
        }
        // Without a guard, the last block must be full. With one, it had better not be.
        for division in run.setup.feedback.divisions.iter().filter(|division| division.rounds_up) {
            let Some(exact) = divides(division, &|term| run.setup.quantity(term)) else { continue };
            let is_guarded = guarded & division.flags != 0;
            if !is_guarded || division.divisor > 2 && exact.inputs().len() == 1 {
                changed |=
                    self.solver.wish(if is_guarded { exact.with(BinaryOp::Eq, Quantity::Const(0)) } else { exact });
            }
        }
        changed
    }

    /// Tries the other side of conditions that all threads took the same way, while accesses remain unreached.
    fn flip_switches(&mut self, mut best: Run) -> Run {
        let all = self.plan.lowerer.code.origins.iter().filter(|origin| origin.is_access).count();
        let mut tried = Vec::new();
        while (best.reached < all || best.feedback.has_fault)
            && self.is_patient()
            && tried.len() < MOST_FLIPS + 3 * usize::from(best.trace.touch_count == 0)
        {
            let is_stuck = |probe: &Probe| {
                probe.was_true != probe.was_false
                    && (probe.left_flags & (term::THREAD | term::BLOCK) == 0 || best.trace.touch_count == 0)
            };
            let stuck = best.feedback.probes.iter().filter(|(origin, probe)| {
                is_stuck(probe)
                    && !tried.contains(*origin)
                    && !self.free_inputs(probe.bound_flags | probe.left_flags).is_empty()
            });
            let Some((&origin, probe)) = stuck.max_by_key(|(origin, probe)| {
                (best.trace.touch_count > 0 && probe.purpose == Purpose::Guard, **origin)
            }) else {
                break;
            };
            tried.push(origin);
            let quantity = |term| best.setup.kernel_quantity(self.plan, &best.trace, term);
            let (Some(left), Some(bound), before) =
                (quantity(probe.terms.0), quantity(probe.terms.1), self.solver.clone())
            else {
                continue;
            };
            if !self.solver.wish(left.with(probe.op, bound).with(BinaryOp::Eq, Quantity::Const(probe.was_false.into())))
            {
                continue;
            }
            let mut run = self.trial();
            if run.merit() > best.merit() && self.improve(&run) {
                run = Some(self.trial()).filter(|better| better.merit() >= run.merit()).unwrap_or(run);
            }
            if run.merit() > best.merit() { best = run } else { self.solver = before }
        }
        best
    }

    /// Gives each input that only ever multiplies an index the value at which rows just follow one another.
    fn spread_strides(&mut self, best: Run) -> Run {
        let probed = best.feedback.probes.values().fold(0, |all, probe| all | probe.bound_flags | probe.left_flags);
        // Where the launcher's grid could not be used, the inputs behind it are tied to nothing.
        let in_grid = if dims_of(&best.setup.dims[0]).is_some() { flags_of(&best.setup.dims[0]) } else { 0 };
        let others = probed | best.feedback.guard_flags | in_grid | flags_of(&best.setup.dims[1]);
        let strides = self.free_inputs(best.feedback.address_flags & !others);
        let Some(packed) = shape::packed_strides(self.plan, &best, &strides)
            .filter(|packed| packed.iter().any(|&(input, value)| self.solver.values[input] != value))
        else {
            return best;
        };
        packed.into_iter().for_each(|(input, value)| self.solver.values[input] = value);
        Some(self.trial()).filter(|run| run.merit() >= best.merit()).unwrap_or(best)
    }
}

pub fn flags_of(dims: &[Option<Number>; 3]) -> Flags {
    dims.iter().flatten().fold(0, |all, extent| all | extent.flags)
}

pub fn dims_of(dims: &[Option<Number>; 3]) -> Option<Dims> {
    let extent = |axis: usize| u32::try_from(dims[axis]?.value).ok().filter(|&extent| extent > 0);
    Some(Dims([extent(0)?, extent(1)?, extent(2)?]))
}
