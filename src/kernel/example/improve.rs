//! Changes the inputs by what a run lacked.

use super::host::flags_of;
use super::quantity::Quantity;
use super::search::{ENOUGH, Run, Search};
use super::shape;
use super::wish::{divides, fewer_turns, more_turns, ragged_edge, whole_turn};
use crate::kernel::run::{Probe, Purpose};
use crate::kernel::term::{self, Flags};
use crate::syntax::BinaryOp;

impl Search<'_, '_> {
    /// Returns whether any input changed.
    pub fn improve(&mut self, run: &Run) -> bool {
        if self.unwrap_bounds(run) {
            self.plan.spent.set(0);
            return true;
        } else if run.feedback.out_of_budget {
            return self.end_endless_loop(run) || self.narrow_block(run) || self.lighten(run);
        }
        let in_grid = if self.overrides.grid.is_some() { 0 } else { self.grid_flags(&run.setup) };
        let quantity = |term| run.setup.kernel_quantity(self.plan, &run.trace, term);
        self.grant(&run.feedback, &quantity)
            | self.align(run, in_grid)
            | self.meet_bounds(run, in_grid)
            | self.fill_last_block(run)
    }

    /// An unsigned bound such as `n - TILE` is not meant to wrap around.
    fn unwrap_bounds(&mut self, run: &Run) -> bool {
        let wrapped = run.feedback.probes.values().filter(|probe| !(-1 << 16..1 << 31).contains(&probe.bound));
        let mut bounds: Vec<Quantity> =
            wrapped.filter_map(|probe| run.setup.kernel_quantity(self.plan, &run.trace, probe.terms.1)).collect();
        bounds.retain(|bound| bound.value(&self.solver.values).is_some_and(|value| value < 0));
        bounds.into_iter().any(|bound| self.solver.wish(bound.with(BinaryOp::Gt, Quantity::Const(0))))
    }

    /// A loop that counts down from a size may need that to be at least a block's worth.
    fn end_endless_loop(&mut self, run: &Run) -> bool {
        let least = Quantity::Const(12 * run.trace.block.count() as i64);
        let wishes = self
            .free_inputs(run.feedback.endless_flags)
            .into_iter()
            .map(|input| Quantity::Input(input).with(BinaryOp::Ge, least.clone()));
        wishes.filter(|wish| self.solver.wish(wish.clone())).count() > 0
    }

    /// A made-up block that is too wide makes everything else too large.
    fn narrow_block(&mut self, run: &Run) -> bool {
        let [width] = self.free_inputs(flags_of(&run.setup.dims[1]))[..] else { return false };
        let is_wide = self.solver.values[width] >= 128;
        if is_wide {
            let mut inputs = self.free_inputs(self.grid_flags(&run.setup));
            inputs.retain(|&input| input != width && self.solver.values[input] > 64);
            inputs.into_iter().chain([width]).for_each(|input| self.solver.values[input] /= 4);
            self.plan.spent.set(0);
        }
        is_wide
    }

    /// Takes fewer blocks; or where even one was too much, halves the largest input.
    fn lighten(&mut self, run: &Run) -> bool {
        let blocks_done = run.trace.steps.last().map_or(0, |last| last.block);
        self.most_blocks = (blocks_done / 2).clamp(1, 4).into();
        if blocks_done > 0 && self.overrides.grid.is_none() {
            return true;
        }
        // Only what the kernel tests can make a block's work less.
        let tested = self.free_inputs(run.feedback.probed_flags());
        let largest = tested.into_iter().max_by_key(|&input| self.solver.values[input]);
        let halved = largest.filter(|&input| self.solver.values[input] > 8);
        halved.inspect(|&input| self.solver.values[input] /= 2).is_some() || self.lift_frugality(&run.setup)
    }

    /// Makes rows hold whole vectors. A stride that nothing tests is set later.
    fn align(&mut self, run: &Run, in_grid: Flags) -> bool {
        let tested = self.inputs(run.feedback.probes.values().fold(in_grid, |all, probe| all | probe.bound_flags));
        // A vector may start at a good address by luck, and still run over the end of its row.
        let has_vectors = run.trace.sites.iter().any(|site| site.align > run.trace.arrays[site.array].element_size);
        let is_at_risk = !tested.is_empty() && (run.feedback.is_misaligned || has_vectors && self.is_small);
        let mut wishes = if is_at_risk { shape::alignments(self.plan, run) } else { Vec::new() };
        wishes.retain(|wish| wish.inputs().iter().any(|input| tested.contains(input)));
        wishes.into_iter().filter(|wish| self.solver.wish(wish.clone())).count() > 0
    }

    /// Gives loops two or three turns, and guards a ragged edge.
    fn meet_bounds(&mut self, run: &Run, in_grid: Flags) -> bool {
        let is_loop = |probe: &Probe| matches!(probe.purpose, Purpose::Loop(_));
        let mut probes: Vec<(&u32, &Probe)> = run.feedback.probes.iter().collect();
        probes.sort_by_key(|(origin, probe)| (!is_loop(probe), **origin));
        let bounds_of_loops = |least_turns: u32| {
            let loops =
                probes.iter().filter(|(_, probe)| is_loop(probe) && moves(probe) && probe.most_turns >= least_turns);
            loops.fold(0, |all, (_, probe)| all | probe.bound_flags)
        };
        let (looped, mut settled) = (bounds_of_loops(0), self.inputs(bounds_of_loops(2)));
        settled.retain(|&input| self.solver.values[input] > 32);
        // More turns would make a large run too large; but a second tile is worth fewer blocks.
        let has_room = |probe: &Probe| {
            let tiles = if probe.left_flags & term::THREAD == 0 { 2 * run.trace.grid.count() as i64 } else { 1 };
            probe.most_turns == 0 || run.cost() < ENOUGH / 2 * tiles
        };
        let mut changed = false;
        for &(_, probe) in &probes {
            let quantity = |term| run.setup.kernel_quantity(self.plan, &run.trace, term);
            let solver = &mut self.solver;
            changed |= match (quantity(probe.terms.0), quantity(probe.terms.1)) {
                (Some(left), Some(bound))
                    if is_loop(probe)
                        && probe.most_turns > 4
                        && probe.left_flags & term::BLOCK != 0
                        && probe.bound_flags & in_grid == 0 =>
                {
                    fewer_turns(probe, left, bound).is_some_and(|wish| solver.shrink(wish))
                }
                (Some(left), Some(bound)) if is_loop(probe) && has_room(probe) => {
                    more_turns(probe, left, bound, in_grid, run.cost() > ENOUGH / 8)
                        .is_some_and(|wish| solver.wish_modestly(wish, &settled))
                }
                (Some(left), Some(bound)) if is_loop(probe) && !moves(probe) => {
                    whole_turn(probe, left, bound).is_some_and(|wish| solver.wish(wish))
                }
                (_, Some(bound))
                    if probe.purpose == Purpose::Guard
                        && moves(probe)
                        && probe.bound_flags & (in_grid | looped) & term::INPUTS == 0 =>
                {
                    let mut wishes =
                        [false, true].into_iter().filter_map(|slack| ragged_edge(probe, bound.clone(), slack));
                    wishes.any(
                        |wish| if probe.bound / 2 > probe.left_most { solver.shrink(wish) } else { solver.wish(wish) },
                    )
                }
                _ => false,
            };
        }
        changed
    }

    /// Without a guard, the last block must be full. With one, it had better not be.
    fn fill_last_block(&mut self, run: &Run) -> bool {
        let guarded =
            run.feedback.probes.values().filter(|probe| moves(probe)).fold(0, |all, probe| all | probe.bound_flags);
        let mut changed = false;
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
}

/// Whether what is compared differs between threads or blocks.
fn moves(probe: &Probe) -> bool {
    probe.left_flags & (term::THREAD | term::BLOCK) != 0
}
