//! Tells the hazards that any legal launch could have from those that an example's assumed values may have caused.

use std::collections::BTreeSet;

use ustr::Ustr;

use super::bounds::WIDEST_ACCESS;
use super::formulas::Formulas;
use crate::example::Grounds;
use crate::hazards::{Actor, Hazard, are_writes, memory_of};
use crate::machine::term::{self, Flags, TermId};
use crate::machine::{Op, Order, Space, StepKind, Trace};
use crate::model::Signal;
use crate::shape::symbolic::Sum;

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
        let is_block_given = self.grounds.is_block_given;
        match *hazard {
            Hazard::Race(both) => !self.is_block_doubted && self.are_meant_to_differ(both) && self.always_collide(both),
            Hazard::Overrun(actor) => self.always_overruns(actor),
            Hazard::Unwritten(actor) => is_block_given && self.is_never_written(actor),
            Hazard::Missed { step, .. } | Hazard::NoSource(Actor { step, .. }, _) => {
                let tests = self.tests_before(step, |flags| flags & term::THREAD != 0);
                let is_block_at_stake = matches!(hazard, Hazard::NoSource(..)) || self.has_fixed_size(&tests);
                (is_block_given || !is_block_at_stake && !self.is_block_doubted) && self.assumed_in(tests).is_empty()
            }
            Hazard::Anywhere { whole, .. } => {
                is_block_given && self.assumed_in(vec![whole.access(self.trace).address]).is_empty()
            }
            Hazard::Misaligned(actor) => self.is_always_misaligned(actor),
            Hazard::Unnamed(..) | Hazard::UnequalMasks(..) => is_block_given,
            Hazard::OddWidth(_, _, width) => is_block_given && self.assumed_in(vec![width]).is_empty(),
            Hazard::ScratchReused(_) => true,
            Hazard::Deadlock { arrivals, .. } => is_block_given && self.are_signals_fixed(arrivals == 0),
            Hazard::EarlyUse { .. } => is_block_given,
            Hazard::Overflow(..) | Hazard::Uncovered { .. } => true,
        }
    }

    /// Whether the trace has every signal to its mbarriers, and no assumed value decides on one. In a cluster of unknown
    /// shape, they may come from a block that was not run. Where only `bytes` are missing, a test that leads both to their
    /// announcement and to their copy has no bearing.
    fn are_signals_fixed(&self, bytes: bool) -> bool {
        let (mut bearing, mut announced, mut delivered) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (index, step) in (0..).zip(&self.trace.steps) {
            match step.kind {
                StepKind::Order(_, Order::Cluster) if self.trace.cluster.is_none() => return false,
                StepKind::Order(_, Order::Signal { signal, term, .. }) => {
                    let tests = self.tests_before(index, |_| true);
                    match signal {
                        _ if !bytes => bearing.extend(tests),
                        Signal::ExpectBytes => announced.extend(tests),
                        Signal::Deliver | Signal::CompleteBytes => delivered.extend(tests),
                        _ => continue,
                    }
                    bearing.push(term);
                }
                _ => {}
            }
        }
        bearing.extend(announced.symmetric_difference(&delivered));
        self.assumed_in(bearing).is_empty()
    }

    fn assumed_in(&self, terms: Vec<TermId>) -> Vec<Ustr> {
        self.trace.terms.names_in(terms).into_iter().filter(|name| self.grounds.assumed.contains(name)).collect()
    }

    fn tests_before(&self, step: u32, is_wanted: impl Fn(Flags) -> bool) -> Vec<TermId> {
        let tests = self.trace.terms.tests_on(self.trace.steps[step as usize].path, term::EVERYWHERE);
        tests.into_iter().map(|test| test.0).filter(|&test| is_wanted(self.trace.terms.flags(test))).collect()
    }

    /// Whether some tests part the threads at a fixed size or by their block, so that another block size may not be parted.
    fn has_fixed_size(&self, tests: &[TermId]) -> bool {
        tests.iter().any(|&test| self.trace.terms.flags(test) & (term::FIXED_SIZE | term::BLOCK) != 0)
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
        let [a, b] = both.map(|actor| self.general_offset(actor));
        a.zip(b).is_some_and(|(a, b)| a.minus(&b).constant().is_some())
    }

    /// Whether each assumed value moves an access by whole vectors, if at all.
    fn is_always_misaligned(&self, actor: Actor) -> bool {
        let (trace, grounds, site) = (self.trace, self.grounds, actor.site(self.trace));
        let (address, align) = (actor.access(trace).address, i64::from(site.align.min(WIDEST_ACCESS)));
        let flags = trace.terms.flags(address);
        let is_launch_given = (grounds.is_block_given || flags & term::BLOCK_SIZE == 0)
            && (grounds.is_grid_given || flags & term::GRID_SIZE == 0);
        let is_type_given = !grounds.has_guesses || trace.arrays[site.array].space == Space::Shared;
        let moves_by_vectors = |offset: Sum| {
            offset.monomials().iter().all(|part| part.atoms.is_empty() || part.constant_factor() % align == 0)
                && offset.number() % align != 0
        };
        is_launch_given
            && is_type_given
            && (self.assumed_in(vec![address]).is_empty() || self.general_offset(actor).is_some_and(moves_by_vectors))
    }

    /// Where an access is, with symbols for the assumed values.
    fn general_offset(&self, actor: Actor) -> Option<Sum> {
        let at = |form, with_assumed| self.formulas.offset(form, actor, self.trace, self.grounds, with_assumed);
        let mut forms = self.formulas.forms(actor.site(self.trace));
        forms.find(|form| at(form, true).constant() == Some(actor.offset(self.trace))).map(|form| at(form, false))
    }

    /// Whether no assumed value decides which elements are written and which are read.
    fn is_never_written(&self, read: Actor) -> bool {
        let (trace, memory) = (self.trace, memory_of(self.trace, read.site(self.trace).array));
        let own = trace.accesses().filter(|own| memory_of(trace, trace.sites[own.2.site].array) == memory);
        let writes = own.filter(|own| own.0 < read.step && trace.sites[own.2.site].op != Op::Read);
        let shared_tests = self.tests_before(read.step, |_| true);
        let (mut bearing, mut has_writes) = (vec![read.access(trace).address], false);
        for (step, _, access) in writes {
            // A test that the read is under too, and that all threads agree on, only says that both are reached.
            let tests = self.tests_before(step, |_| true).into_iter();
            bearing.extend(
                tests.filter(|test| !shared_tests.contains(test) || trace.terms.flags(*test) & term::THREAD != 0),
            );
            bearing.push(access.address);
            has_writes = true;
        }
        bearing.extend(self.bearing_tests(read));
        // Other values might reach a write that these do not.
        (has_writes || self.formulas.is_complete()) && self.assumed_in(bearing).is_empty()
    }

    /// The tests that limit where an access is. One on the block's place in the data says nothing of an index that is
    /// the same in every block, and so for iterations.
    fn bearing_tests(&self, actor: Actor) -> Vec<TermId> {
        let address = self.trace.terms.flags(actor.access(self.trace).address);
        let is_bearing =
            |test: Flags| test & (term::THREAD | term::ITERATION) != 0 && test & !address & term::BLOCK == 0;
        let iterations = self.trace.terms.loops_in(actor.access(self.trace).address);
        let mut tests = self.tests_before(actor.step, is_bearing);
        tests.retain(|&test| self.trace.terms.loops_in(test).iter().all(|own| iterations.contains(own)));
        tests
    }

    /// Whether the array's size follows every assumed value that the access does.
    fn always_overruns(&self, actor: Actor) -> bool {
        let (trace, access) = (self.trace, actor.access(self.trace));
        let Some(room) = self.grounds.room(actor.site(trace).array) else { return false };
        let flags = trace.terms.flags(access.address);
        let names = self.assumed_in([self.bearing_tests(actor), vec![access.address]].concat());
        let is_shared = trace.arrays[actor.site(trace).array].space == Space::Shared;
        room.bytes.is_empty() && is_shared
            || names.iter().all(|name| room.follows.contains(name))
                && (room.follows_dims[0] || flags & (term::BLOCK | term::GRID_SIZE) == 0)
                && (room.follows_dims[1] || flags & (term::THREAD | term::BLOCK_SIZE) == 0)
    }
}
