//! Constraints about a kernel's tests, loops and divisions.

use rustc_hash::FxHashSet;

use super::{Constraint, Constraints, Tier};
use crate::example::trial::{Test, Trial};
use crate::machine::run::Role;
use crate::machine::term::Coordinate;
use crate::machine::{Space, Status, WARP};
use crate::shape::layout::Outline;
use crate::shape::symbolic::traits::{BLOCK, DATA, GRID_SIZE, ITERATION, PARAMETER, SIZE, THREAD};
use crate::shape::symbolic::{Atom, Comparison, Kind, Monomial, Operation, Ranges, Sum, least_of};

/// A bound on an index that has no formula, such as one that doubles, leaves this much room.
const ROOM_FOR_UNKNOWN: i64 = 7;
/// The same for one that counts what a thread finds in the data.
const ROOM_FOR_DATA: i64 = 3;
const ELEMENTS_FOR_EACH_THREAD: i64 = 16;

/// The iteration of the loop whose test a guard is. That is the first guard to hold the iteration down.
pub fn iteration_ended_by(guards: &[Sum], at: usize) -> Option<&Atom> {
    fn held_down(guard: &Sum) -> Option<&Atom> {
        let lead = guard.monomials().first().filter(|lead| lead.factor < 0)?.atoms.first()?;
        matches!(lead.kind(), Kind::Iteration { .. }).then_some(lead)
    }
    held_down(&guards[at]).filter(|&iteration| guards[..at].iter().all(|earlier| held_down(earlier) != Some(iteration)))
}

/// About how many accesses one block makes, thread for thread.
pub fn work(outline: &Outline) -> Sum {
    let mut nests: Vec<(&std::rc::Rc<[Sum]>, Sum)> = Vec::new();
    let mut total = Vec::new();
    for form in &outline.forms {
        if nests.iter().all(|nest| *nest.0 != form.guards) {
            let iterations = (0..form.guards.len()).filter_map(|at| iteration_ended_by(&form.guards, at));
            let counts = iterations.filter_map(|iteration| least_of(&form.ranges.most(&iteration.clone().into())));
            nests.push((
                &form.guards,
                counts.fold(1.into(), |all: Sum, last| all.times(&last.shifted(1).max(&1.into()))),
            ));
        }
        total.extend(nests.iter().filter(|nest| *nest.0 == form.guards).flat_map(|nest| nest.1.monomials()).cloned());
    }
    total.into_iter().collect()
}

impl Constraints<'_> {
    pub(super) fn of_control(&mut self, trial: &Trial) {
        trial.tests.iter().for_each(|test| self.of_test(test, trial));
        if trial.feedback.is_endless {
            self.of_endless_loop(trial);
        }
        trial.barriers.iter().for_each(|guards| self.of_barrier(guards));
        let mut seen = FxHashSet::default();
        for form in &trial.outline.forms {
            for (at, guard) in form.guards.iter().enumerate() {
                if guard.varies() && guard.has(PARAMETER | SIZE | BLOCK) && seen.insert(guard) {
                    let before = Ranges::new(&form.guards[..at]);
                    match iteration_ended_by(&form.guards, at) {
                        Some(_) => self.of_loop(guard, &before),
                        None => self.of_edge(guard, &before, trial),
                    }
                }
            }
        }
        for (whole, by) in &trial.outline.divisions {
            if whole.varies() {
                self.of_digits(whole, by, &trial.outline);
            } else if by.constant() == Some(2)
                && let Some(width) = whole.shifted(-whole.number()).only_atom().filter(|_| whole.number().abs() <= 1)
                && is_taken_away(&whole.quotient(by), trial)
            {
                // Half a window lies on each side of its centre.
                self.add(Tier::Exact, Comparison::multiple(&Sum::from(width.clone()).shifted(-1), by));
            } else {
                self.of_division(whole, by);
            }
        }
    }

    fn of_test(&mut self, test: &Test, trial: &Trial) {
        match test.role {
            Role::Assertion => {
                for part in test.when(true) {
                    let worst = part.guards().into_iter().filter_map(|guard| test.ranges.least(&guard));
                    match part.sum().varies() {
                        true => worst.collect::<Vec<_>>().iter().for_each(|worst| self.at_least(Tier::Shape, worst, 0)),
                        false => self.add(Tier::Hard, part),
                    }
                }
            }
            Role::Branch([then, otherwise]) => {
                let mut ways = [(then, true), (otherwise, false)];
                ways.sort_by_key(|way| std::cmp::Reverse(way.0));
                // A test that is the same for all threads goes only one way.
                // Nor are whole blocks sent past their products, which are only noted in the first.
                let is_by_block = test.sum.has(PARAMETER) && !test.sum.has(THREAD | ITERATION) && trial.has_products();
                let count = if test.sum.varies() && !is_by_block { 2 } else { 1 };
                let ways = ways.into_iter().filter(|way| way.0 > 0).take(count);
                for (_, holds) in ways {
                    let ranges = test.ranges.assuming(&test.sum, holds);
                    let comparisons = test.when(holds).iter().flat_map(|part| possible(part, &ranges)).collect();
                    self.all.push(Constraint { tier: Tier::Reach, comparisons, needs: None });
                }
            }
        }
    }

    /// A loop around a barrier has as many iterations in all of a block's threads.
    fn of_barrier(&mut self, guards: &[Sum]) {
        for (at, guard) in guards.iter().enumerate() {
            let end = guard.fixed_part().shifted(1);
            if iteration_ended_by(guards, at).is_some() && guard.has(THREAD) && !guard.has(DATA) && end.has(PARAMETER) {
                let by_block = guard.monomials().iter().find(|part| part.has(BLOCK) && !part.has(THREAD | ITERATION));
                let span = Sum::from(by_block.unwrap_or(&guard.monomials()[0]).step());
                self.need(Tier::Exact, Comparison::multiple(&end, &span), vec![span], true);
            }
        }
    }

    /// A loop that counts down past 0 in some threads wants more data than there are threads.
    fn of_endless_loop(&mut self, trial: &Trial) {
        let latest = trial.tests.iter().rev().find(|test| test.sum.has(ITERATION)).filter(|test| test.sum.has(THREAD));
        let sizes = latest
            .into_iter()
            .flat_map(|test| test.sum.all_atoms())
            .filter(|atom| matches!(atom.kind(), Kind::Parameter(_)));
        let least = Sum::from(ELEMENTS_FOR_EACH_THREAD * trial.trace.block.count() as i64);
        sizes.for_each(|size| self.add(Tier::Reach, Comparison::at_most(&least, &size.into())));
    }

    fn of_loop(&mut self, test: &Sum, before: &Ranges) {
        let step = Sum::from(test.monomials()[0].step()).folded();
        let at_start: Sum = test.monomials()[1..].iter().cloned().collect();
        let Some(room) = least_of(&before.most(&at_start)) else { return };
        // A launcher often gives a loop over the grid enough blocks for one iteration.
        let tier = if step.has(GRID_SIZE) { Tier::Extents } else { Tier::TwoIterations };
        self.add(tier, Comparison::at_most(&step, &room));
        if !at_start.has(THREAD) || step.literal() == Some(1) {
            self.add(Tier::More, Comparison::at_most(&step.scaled(2), &room));
            return;
        }
        // A step that the kernel is told, from a start that is the thread's index, is the width of the block.
        let (thread, width) = (Sum::coordinate(Coordinate::ThreadIdx, 0), Sum::coordinate(Coordinate::BlockDim, 0));
        if at_start.varying_part() == thread.scaled(-1) && step.only_atom().is_some() && step.has(PARAMETER) {
            self.add(Tier::Shape, Comparison::equal(&step, &width));
        }
        // Threads share the loop out. Most have a second iteration; or where there can be none, most have a first.
        self.add(Tier::Filled, Comparison::at_most(&step.scaled(3), &room.shifted(1).scaled(2)));
        if let Some(least) = before.least(&at_start) {
            if at_start.varying_part().atoms().all(|atom| !atom.varies() || is_lane(atom)) {
                self.at_least(Tier::Reach, &least, 0);
            }
            self.of_last_block(&least.scaled(-1), &at_start.varying_part().scaled(-1), &room);
        }
    }

    /// A guard that keeps an index below a bound.
    fn of_edge(&mut self, guard: &Sum, before: &Ranges, trial: &Trial) {
        let (index, room) = (guard.varying_part().scaled(-1), guard.fixed_part().folded());
        let is_size = |own: &Monomial| own.factor > 0 && own.has(PARAMETER);
        let is_constant = room.literal() > Some(0) && index.has(BLOCK);
        if !room.monomials().iter().any(is_size) && !is_constant {
            return;
        }
        let Some(last) = least_of(&before.most(&index)) else {
            let is_count = index.has(DATA)
                || trial.trace.status == Status::DataDependent
                    && !trial.feedback.uses_warps
                    && trial.trace.arrays.iter().all(|own| own.space != Space::Shared);
            return self.at_least(Tier::Extents, &room, if is_count { ROOM_FOR_DATA } else { ROOM_FOR_UNKNOWN });
        };
        let (step, overhang) = (Sum::from(index.common_step()).folded(), last.minus(&room));
        if last.has(SIZE) && !index.has(DATA) {
            self.at_least(Tier::Shape, &overhang.plus(&step), 1);
            self.of_last_block(&overhang, &index, &last);
        }
        if is_partly_guarded(&index, trial) {
            self.add(Tier::Exact, Comparison::equal(&overhang.plus(&step), &1.into()));
            self.at_least(Tier::Exact, &overhang.scaled(-1), 0);
        }
        self.at_least(Tier::Ragged, &overhang, 1);
    }

    /// The threads that hang over the end are half a block at most, or a quarter of the only one.
    fn of_last_block(&mut self, overhang: &Sum, index: &Sum, length: &Sum) {
        let is_block = |own: &&Monomial| matches!(own.atoms[0].kind(), Kind::Coordinate(Coordinate::BlockIdx, _));
        let filled = match index.monomials().iter().rfind(is_block) {
            Some(block) => Comparison::at_most(&overhang.scaled(2), &Sum::from(block.step()).folded()),
            None => Comparison::at_most(&overhang.scaled(4), length),
        };
        self.add(Tier::Filled, filled);
    }

    /// A flat index that is taken apart runs through a whole number of rows.
    fn of_digits(&mut self, index: &Sum, by: &Sum, outline: &Outline) {
        self.at_least(Tier::Hard, by, 1);
        // What has a padding added is a place in an image, and is divided by a window's stride.
        if index.fixed_part().has(PARAMETER) {
            return self.at_least(Tier::Extents, by, 2);
        }
        self.at_least(Tier::Plain, by, 2);
        let is_digit = index.only_atom().is_some_and(|atom| atom.division().is_some());
        let Some(top) =
            outline.place_values(index, None).pop().filter(|_| !is_digit && index.fixed_part().number() == 0)
        else {
            return;
        };
        let bounds: Vec<Sum> = outline.forms.iter().flat_map(|form| form.ranges.most(index)).collect();
        let Some(last) = bounds.iter().find(|bound| !bound.has(SIZE)).or(bounds.first()) else { return };
        let (end, top) = (last.plus(&index.common_step().into()).folded(), Sum::from(top).folded());
        self.add(if end.has(GRID_SIZE) { Tier::Exact } else { Tier::Shape }, Comparison::multiple(&end, &top));
        self.add(Tier::Extents, Comparison::at_most(&top.scaled(2), &end));
    }
}

/// Whether it is a thread's place in its warp.
fn is_lane(atom: &Atom) -> bool {
    let is_warp = |parts: &[Sum]| parts[0].traits() & !SIZE == THREAD && parts[1].constant() == Some(WARP as i64);
    atom.applying(Operation::Remainder).is_some_and(is_warp)
}

/// What makes a comparison hold in some thread.
fn possible(part: &Comparison, ranges: &Ranges) -> Vec<Comparison> {
    if !part.sum().varies() {
        return vec![part.clone()];
    }
    let best = part.guards().into_iter().filter_map(|guard| least_of(&ranges.most(&guard)));
    best.map(Comparison::NotNegative).collect()
}

fn is_taken_away(half: &Sum, trial: &Trial) -> bool {
    let offsets = trial.outline.forms.iter().flat_map(|form| form.offset.monomials());
    offsets
        .filter(|own| own.factor < 0 || half.only_atom().and_then(Atom::division).is_some_and(|own| own.0.number() < 0))
        .any(|own| own.atoms.iter().any(|atom| Some(atom) == half.only_atom()))
}

/// Whether some threads go through a tile of a global array with no guard on where they are in the block that the index follows.
fn is_partly_guarded(index: &Sum, trial: &Trial) -> bool {
    let Some(block) = index.atoms().find(|atom| matches!(atom.kind(), Kind::Coordinate(Coordinate::BlockIdx, _)))
    else {
        return false;
    };
    let is_tile = |subscript: &Sum| {
        let is_clamped = subscript.atoms().any(|atom| atom.applying(Operation::Min).is_some());
        subscript.has(THREAD) && !is_clamped && subscript.atoms().any(|atom| atom == block)
    };
    let global = trial.layouts.iter().zip(&trial.trace.arrays).filter(|(_, array)| array.space == Space::Global);
    global.into_iter().any(|(layout, _)| {
        layout.forms.iter().enumerate().any(|(at, &form)| {
            let is_guarded = |subscript: &Sum| {
                let mut guards = trial.outline.forms[form].guards.iter().filter(|guard| guard.mentions(block));
                let threads = || subscript.atoms().filter(|atom| atom.traits() & THREAD != 0);
                // A guard on where a thread loads says nothing of another place in the tile, where it stores.
                let is_elsewhere = |guard: &Sum| {
                    let guarded = guard.scaled(-1);
                    let has = |own: &Monomial| guarded.monomials().contains(own);
                    let parts = |traits| subscript.monomials().iter().filter(move |own| own.has(traits));
                    parts(BLOCK).filter(|own| !own.has(THREAD)).any(has) && !parts(THREAD).all(has)
                };
                guards.any(|guard| threads().all(|atom| guard.mentions(atom)) && !is_elsewhere(guard))
            };
            let mut subscripts = layout.dimensions.iter().map(|dimension| &dimension.subscripts[at]);
            subscripts.any(|subscript| is_tile(subscript) && !is_guarded(subscript))
        })
    })
}
