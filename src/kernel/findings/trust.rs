//! Tells the hazards that any legal launch could have from those that an example's assumed values may have caused.

use ustr::Ustr;

use super::formulas::Formulas;
use crate::kernel::example::Grounds;
use crate::kernel::hazards::{Actor, Hazard, are_writes, memory_of};
use crate::kernel::symbolic::Sum;
use crate::kernel::term::{self, Flags, TermId};
use crate::kernel::trace::{Op, Order, Space, StepKind, Trace};

struct Judge<'j> {
    trace: &'j Trace,
    grounds: &'j Grounds,
    formulas: &'j Formulas<'j>,
    /// An assumed block seems to be the wrong one: threads overrun an array, or write each other's elements.
    is_block_doubted: bool,
}

pub fn firm(mut hazards: Vec<Hazard>, trace: &Trace, grounds: &Grounds, formulas: &Formulas) -> Vec<Hazard> {
    let has_kind = |wanted: fn(&StepKind) -> bool| trace.steps.iter().any(|step| wanted(&step.kind));
    let is_for_one_warp = || {
        has_kind(|kind| matches!(kind, StepKind::Order(_, Order::Warp(_))))
            && !has_kind(|kind| matches!(kind, StepKind::Barrier(_)))
    };
    let is_misfit = |hazard: &Hazard| match hazard {
        Hazard::Race([a, b]) => {
            are_writes([*a, *b], trace) && trace.terms.flags(a.access(trace).address) & term::THREAD != 0
        }
        Hazard::Overrun(_) => true,
        _ => false,
    };
    let is_block_doubted =
        !grounds.is_block_given && !hazards.is_empty() && (hazards.iter().any(is_misfit) || is_for_one_warp());
    let judge = Judge { trace, grounds, formulas, is_block_doubted };
    hazards.retain(|hazard| judge.is_firm(hazard));
    hazards
}

impl Judge<'_> {
    fn is_firm(&self, hazard: &Hazard) -> bool {
        let (trace, is_block_given) = (self.trace, self.grounds.is_block_given);
        match *hazard {
            Hazard::Race(both) => !self.is_block_doubted && self.are_meant_to_differ(both) && self.always_collide(both),
            Hazard::Overrun(actor) => self.always_overruns(actor),
            Hazard::Unwritten(actor) => {
                let memory = memory_of(trace, actor.site(trace).array);
                let own = trace.accesses().filter(|own| memory_of(trace, trace.sites[own.2.site].array) == memory);
                let bearing = own.filter(|own| own.0 == actor.step || trace.sites[own.2.site].op != Op::Read);
                is_block_given
                    && self.assumed_in(bearing.flat_map(|own| [own.2.address, own.1.path]).collect()).is_empty()
            }
            Hazard::Missed { step, .. } | Hazard::NoSource(Actor { step, .. }, _) => {
                let tests = self.tests_before(step, |flags| flags & term::THREAD != 0);
                let is_block_at_stake = matches!(hazard, Hazard::NoSource(..)) || !self.are_fixed_sizes(&tests);
                (is_block_given || !is_block_at_stake && !self.is_block_doubted) && self.assumed_in(tests).is_empty()
            }
            Hazard::Unnamed(..) => is_block_given,
            Hazard::Overflow(..) | Hazard::Uncovered { .. } => true,
        }
    }

    fn assumed_in(&self, terms: Vec<TermId>) -> Vec<Ustr> {
        self.trace.terms.names_in(terms).into_iter().filter(|name| self.grounds.assumed.contains(name)).collect()
    }

    fn tests_before(&self, step: u32, is_wanted: impl Fn(Flags) -> bool) -> Vec<TermId> {
        let tests = self.trace.terms.tests_on(self.trace.steps[step as usize].path, term::EVERYWHERE);
        tests.into_iter().map(|test| test.0).filter(|&test| is_wanted(self.trace.terms.flags(test))).collect()
    }

    /// Whether some tests part the threads by their places relative to the block's size, as they do for any block.
    fn are_fixed_sizes(&self, tests: &[TermId]) -> bool {
        tests.iter().all(|&test| self.trace.terms.flags(test) & (term::FIXED_SIZE | term::BLOCK) == 0)
    }

    /// A launch that nothing fixes may have a single block or thread along an axis that the kernel never asks for,
    /// and a single row of blocks.
    fn are_meant_to_differ(&self, both: [Actor; 2]) -> bool {
        let trace = self.trace;
        let blocks = both.map(|actor| trace.grid.coordinates(actor.step(trace).block));
        let threads = both.map(|actor| trace.block.coordinates(actor.thread as u32));
        let levels = [(blocks, self.grounds.is_grid_given), (threads, self.grounds.is_block_given)];
        let is_read = levels
            .iter()
            .zip(trace.axes)
            .all(|(([a, b], is_given), is_read)| *is_given || (0..3).all(|axis| a[axis] == b[axis] || is_read[axis]));
        is_read && (self.grounds.is_grid_given || blocks[0][1..] == blocks[1][1..])
    }

    /// Whether two accesses are as far apart whatever the assumed values are.
    fn always_collide(&self, both: [Actor; 2]) -> bool {
        let trace = self.trace;
        if self.assumed_in(both.map(|actor| actor.access(trace).address).into()).is_empty() {
            return true;
        }
        let offset = |actor: Actor| -> Option<Sum> {
            let at = |form, with_assumed| self.formulas.offset(form, actor, trace, self.grounds, with_assumed);
            let mut forms = self.formulas.forms(actor.site(trace));
            forms.find(|form| at(form, true).constant() == Some(actor.offset(trace))).map(|form| at(form, false))
        };
        offset(both[0]).zip(offset(both[1])).is_some_and(|(a, b)| a.minus(&b).constant().is_some())
    }

    /// Whether the array's size follows every assumed value that the access does.
    fn always_overruns(&self, actor: Actor) -> bool {
        let (trace, access) = (self.trace, actor.access(self.trace));
        let Some(room) = self.grounds.room(actor.site(trace).array) else { return false };
        let flags = trace.terms.flags(access.address);
        // A guard on the block's place in the data says nothing of an index that is the same in every block.
        let is_bearing =
            |test: Flags| test & (term::THREAD | term::TURN) != 0 && test & term::BLOCK <= flags & term::BLOCK;
        let names = self.assumed_in([self.tests_before(actor.step, is_bearing), vec![access.address]].concat());
        let is_shared = trace.arrays[actor.site(trace).array].space == Space::Shared;
        room.bytes.is_empty() && is_shared
            || names.iter().all(|name| room.follows.contains(name))
                && (room.follows_dims[0] || flags & (term::BLOCK | term::GRID_SIZE) == 0)
                && (room.follows_dims[1] || flags & (term::THREAD | term::BLOCK_SIZE) == 0)
    }
}
