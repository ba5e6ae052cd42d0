//! Gives the launcher's inputs their first values, and settles them on a grid of a few blocks.

use super::host::{Number, Setup, dims_of, flags_of};
use super::quantity::Quantity;
use super::search::Search;
use super::wish::{conjuncts, divides};
use crate::config::Dims;
use crate::kernel::run::{Feedback, arith};
use crate::kernel::term::{Flags, TermId};
use crate::syntax::{BinaryOp, Scalar};

/// A grid that the source fixes is kept up to this many threads.
const MOST_THREADS: u64 = 4096;
/// A number that the source passes is kept up to this, unless the run then costs too much.
pub const LARGEST_KEPT: i64 = 512;

impl Search<'_, '_> {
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
            fresh.extend(self.large_numbers(&setup, self.largest_kept).into_iter().map(|input| (input, None)));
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
                    Some(source)
                        if (-8..=8).contains(&source)
                            && (source > 0 || !is_block || dims_of(&setup.dims[1]).is_some()) =>
                    {
                        (source, true)
                    }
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

    /// A large constant that is passed to the kernel is a size that the example had better choose itself.
    /// These are the inputs that can stand for such.
    pub fn large_numbers(&self, setup: &Setup, least: i64) -> Vec<usize> {
        let is_settled = |input: usize| self.seen[input] && (!self.solver.free[input] || least < LARGEST_KEPT);
        let in_launch = self.grid_flags(setup) | flags_of(&setup.dims[1]);
        let passed = self.plan.numbers().zip(&setup.numbers).filter(|((input, _), (_, scalar, number))| {
            (least + 1..1 << 40).contains(&number.value)
                && !scalar.is_float()
                && !self.seen[*input]
                && self.inputs(number.flags).into_iter().all(is_settled)
                && self.free_inputs(number.flags & in_launch).is_empty()
        });
        passed.filter(|_| self.overrides.arg.is_empty()).map(|(leaf, _)| leaf.0).collect()
    }

    /// What the grid follows from. Where the launcher's cannot be used, that is nothing.
    pub fn grid_flags(&self, setup: &Setup) -> Flags {
        if self.ignores_grid || dims_of(&setup.dims[0]).is_none() { 0 } else { flags_of(&setup.dims[0]) }
    }

    /// Makes the launcher give the author's values, so that what it derives from them agrees.
    pub fn adopt_authored(&mut self) {
        for (at, (_, authored)) in self.plan.numbers().enumerate() {
            let Some(authored) = authored else { continue };
            let setup = self.host();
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
    pub fn settle(&mut self) -> Setup {
        let mut setup = self.host();
        for round in 0..4 {
            let mut changed = self.grant(&setup.feedback, &|term| setup.quantity(term));
            if changed {
                setup = self.host();
            }
            if self.overrides.grid.is_none() && !self.ignores_grid {
                changed |= (0..3).filter(|&axis| self.resize_axis(&mut setup, axis, round < 2)).count() > 0;
            }
            if !changed {
                break;
            }
        }
        setup
    }

    /// Wishes for what must hold: the assertions, and that divisions which do not round up leave no rest.
    pub fn grant(&mut self, feedback: &Feedback, quantity: &dyn Fn(TermId) -> Option<Quantity>) -> bool {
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
    /// With `by_formula`, the launcher is not run for each step if its last run gave a formula for the axis.
    fn resize_axis(&mut self, setup: &mut Setup, axis: usize, by_formula: bool) -> bool {
        let Some(Number { flags, term, value }) = setup.dims[0][axis] else { return false };
        let formula =
            setup.quantity(term).filter(|formula| by_formula && formula.value(&self.solver.values) == Some(value));
        let extent = |search: &mut Self| {
            let extent = match &formula {
                Some(formula) => formula.value(&search.solver.values),
                None => search.host().dims[0][axis].map(|extent| extent.value),
            };
            extent.map_or(0, |extent| i64::from(extent as i32))
        };
        let varying = setup.dims[0].iter().flatten().filter(|other| other.flags != 0).count();
        let threads = self.block_of(setup).count();
        let (least, most) = if varying == 1 {
            (if threads > 256 { 2 } else { 3 }, if self.is_small { 4 } else { 8 })
        } else {
            (2, if varying == 2 { 4 } else { 3 })
        };
        let (mut inputs, before) = (self.free_inputs(flags & !flags_of(&setup.dims[1])), self.solver.values.clone());
        let mut now = i64::from(value as i32);
        if inputs.is_empty() || (least..=most).contains(&now) {
            return false;
        }
        for _ in 0..60 {
            let grows = now < least;
            let key = |&input: &usize| if grows { self.solver.values[input] } else { -self.solver.values[input] };
            let Some(input) = inputs.iter().copied().min_by_key(key).filter(|_| !(least..=most).contains(&now)) else {
                break;
            };
            let (old, anything) = (self.solver.values[input], Quantity::Const(1));
            let step = if inputs.len() == 1 && now <= 1 { old } else { old / 4 }.max(1);
            let new = if grows {
                self.solver.least(input, &anything, old + step..old + step + 1100)
            } else {
                self.solver.greatest(input, &anything, 2..old - (old / 3).max(1) + 1)
            };
            self.solver.values[input] = new.unwrap_or(old);
            let next = extent(self);
            // An input that works the other way, such as a stride, is left alone.
            let mut raises = || {
                let tried = std::mem::replace(&mut self.solver.values[input], 1 << 17);
                let raises = *self.raising.get(&(input, axis)).unwrap_or(&false) || extent(self) > now;
                self.solver.values[input] = tried;
                self.raising.insert((input, axis), raises);
                raises
            };
            let helps = if grows {
                next >= now && old < 1 << 20 && (next > now || raises())
            } else {
                (least..=now).contains(&next)
            };
            if new.is_some() && helps {
                now = next;
            } else {
                self.solver.values[input] = old;
                inputs.retain(|&other| other != input);
            }
        }
        // The last run may have been for a step that was taken back.
        if self.solver.values != before || formula.is_none() {
            *setup = self.host();
        }
        self.solver.values != before
    }

    pub fn block_of(&self, setup: &Setup) -> Dims {
        self.block
            .or_else(|| dims_of(&setup.dims[1]).filter(|block| block.block_fault().is_none()))
            .unwrap_or(Dims([64, 1, 1]))
    }

    pub fn grid_of(&self, setup: &Setup, block: Dims) -> Dims {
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
                .filter(|&extent| extent > 0 && !self.ignores_grid)
                .map_or(unknown(axis), |extent| extent as u32)
        }));
        let is_fixed = self.free_inputs(flags_of(&setup.dims[0])).is_empty();
        let is_authored = is_fixed && !self.overrides.arg.is_empty() && flags_of(&setup.dims[0]) != 0;
        let most = match () {
            () if is_authored => (1 << 18) / block.count(),
            () if self.most_blocks <= 2 => self.most_blocks,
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
}
