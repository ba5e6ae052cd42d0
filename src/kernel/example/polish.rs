//! Second thoughts on a run that works: each tries one change, and keeps it only if the run is the better for it.

use super::host::flags_of;
use super::quantity::Quantity;
use super::search::{ENOUGH, Run, Search};
use super::shape;
use crate::kernel::run::{Probe, Purpose};
use crate::kernel::term;
use crate::kernel::trace::{Op, Space, Trace};
use crate::syntax::BinaryOp;

const MOST_FLIPS: usize = 3;

impl Search<'_, '_> {
    /// Tries the other side of conditions that all threads took the same way, while accesses remain unreached.
    pub fn flip_switches(&mut self, mut best: Run) -> Run {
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

    /// Runs with some inputs changed, and keeps that if it loses nothing and passes a test.
    fn prefer(&mut self, best: Run, changes: &[(usize, i64)], is_better: impl Fn(&Run) -> bool) -> Run {
        if changes.iter().all(|&(input, value)| self.solver.values[input] == value) {
            return best;
        }
        let before = self.solver.clone();
        changes.iter().for_each(|&(input, value)| self.solver.values[input] = value);
        let run = self.trial();
        if run.merit() >= best.merit() && is_better(&run) {
            return run;
        }
        self.solver = before;
        best
    }

    /// Where most threads have nothing to do, makes one of the bounds that stop them a warp's worth.
    pub fn employ_idle(&mut self, mut best: Run) -> Run {
        let bounds =
            best.feedback.probes.values().filter(|probe| probe.left_flags & term::THREAD != 0 && probe.left_most >= 31);
        let mut inputs =
            self.free_inputs(bounds.fold(0, |all, probe| all | probe.bound_flags) & !flags_of(&best.setup.dims[1]));
        inputs.retain(|&input| self.solver.values[input] < 32);
        for input in inputs.into_iter().rev().take(2) {
            let share = busy_share(&best.trace);
            if share > 0.0 && share < 0.3 && self.is_patient() && !self.overrides.sets_launch() {
                let was_free = std::mem::replace(&mut self.solver.free[input], false);
                best = self.prefer(best, &[(input, 32)], |run| busy_share(&run.trace) > 2.0 * share);
                self.solver.free[input] = was_free && self.solver.values[input] != 32;
            }
        }
        best
    }

    /// For a figure: lowers an input until the shared memory that is used can be drawn cell by cell.
    pub fn narrow_tiles(&mut self, mut best: Run) -> Run {
        let inputs = self.free_inputs(best.feedback.address_flags & !flags_of(&best.setup.dims[1]));
        for input in inputs.into_iter().take(if self.is_small { 2 } else { 0 }) {
            for _ in 0..3 {
                let (value, cells) = (self.solver.values[input], shared_cells(&best.trace));
                if cells > 2 * best.trace.block.count() as i64
                    && (3..=12).contains(&value)
                    && best.trace.block.rank() == 1
                {
                    best = self.prefer(best, &[(input, value - 1)], |run| 2 * shared_cells(&run.trace) <= cells);
                }
                if self.solver.values[input] == value {
                    break;
                }
            }
        }
        best
    }

    /// The inputs that only ever multiply an index.
    fn strides(&self, run: &Run) -> Vec<usize> {
        let in_launch = self.grid_flags(&run.setup) | flags_of(&run.setup.dims[1]);
        self.free_inputs(run.feedback.address_flags & !(run.feedback.probed_flags() | in_launch))
    }

    /// Those of some strides that are shorter than the tiles in their rows, each with a length that is enough.
    fn longer_strides(&self, run: &Run, strides: &[usize]) -> Vec<(usize, i64)> {
        let mut packed = shape::packed_strides(self.plan, run, strides, false).unwrap_or_default();
        packed.retain(|&(input, value)| value > self.solver.values[input]);
        packed
    }

    /// Sets the strides for the next run by its first block, so that a large run need not be made twice.
    pub fn spread_strides_ahead(&mut self, latest: &Run) {
        if !self.strides(latest).is_empty() && !self.overrides.sets_launch() {
            let first = self.attempt(true);
            let strides = self.strides(&first);
            let packed = shape::packed_strides(self.plan, &first, &strides, true);
            packed.into_iter().flatten().for_each(|(input, value)| self.solver.values[input] = value);
            if has_rival_writes(&latest.trace) {
                self.widened = self.longer_strides(&first, &strides);
                self.widened.iter().for_each(|&(input, value)| self.solver.values[input] = value);
            }
        }
    }

    /// Gives each stride the value at which rows just follow one another.
    pub fn spread_strides(&mut self, best: Run) -> Run {
        let mut packed = shape::packed_strides(self.plan, &best, &self.strides(&best), true).unwrap_or_default();
        packed.retain(|change| !self.widened.contains(&(change.0, self.solver.values[change.0])));
        let best = self.prefer(best, &packed, |_| true);

        // A stride that is a bound too may still be shorter than the tiles in its rows.
        let strides = self.free_inputs(best.feedback.address_flags & !flags_of(&best.setup.dims[1]));
        if strides.is_empty() || best.cost() > 2 * ENOUGH || !has_rival_writes(&best.trace) {
            return best;
        }
        let longer = self.longer_strides(&best, &strides);
        self.prefer(best, &longer, |run| !has_rival_writes(&run.trace))
    }
}

/// The share of the launch's threads that touch global memory.
fn busy_share(trace: &Trace) -> f64 {
    let global =
        trace.accesses().filter(|(_, _, access)| trace.arrays[trace.sites[access.site].array].space != Space::Shared);
    let steps: Vec<_> = global.map(|(_, step, _)| step).collect();
    let of_block = |steps: &[&crate::kernel::Step]| {
        steps.iter().map(|step| *trace.threads(step)).reduce(|all, threads| all | threads).map_or(0, |all| all.count())
    };
    steps.chunk_by(|a, b| a.block == b.block).map(of_block).sum::<usize>() as f64
        / (trace.grid.count() as f64 * trace.block.count() as f64)
}

/// How many elements of shared memory lie up to the last that is touched.
fn shared_cells(trace: &Trace) -> i64 {
    let shared =
        trace.accesses().filter(|(_, _, access)| trace.arrays[trace.sites[access.site].array].space == Space::Shared);
    shared
        .filter_map(|(_, step, access)| Some(access.bounds(trace.threads(step))?.1 / i64::from(access.size.max(1)) + 1))
        .max()
        .unwrap_or(0)
}

/// Whether two threads write one place in global memory.
fn has_rival_writes(trace: &Trace) -> bool {
    let mut writers = rustc_hash::FxHashMap::default();
    let writes = trace.accesses().filter(|(_, _, access)| {
        let site = &trace.sites[access.site];
        site.op == Op::Write && trace.arrays[site.array].space == Space::Global
    });
    writes.flat_map(|(index, ..)| trace.touches_of(index)).take(20_000).any(|touch| {
        let (place, writer) = ((trace.sites[touch.site].array, touch.offset), (touch.block, touch.thread));
        touch.offset.is_some() && *writers.entry(place).or_insert(writer) != writer
    })
}
