//! Computes a thread's value again from its term, with a made-up number for each element of the data.
//!
//! Two values that come out alike are the same for any data. And a value that never comes up on the way to another
//! has no part in it.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::hazard::{Actor, memory_of};
use crate::machine::run::arith;
use crate::machine::term::{self, Coordinate, Term, TermId};
use crate::machine::{Mask, Op, Space, StepKind, Trace, UNKNOWN, WARP};
use crate::model::Formula;
use crate::syntax::{BinaryOp, Scalar};

/// How many terms and steps all the questions about one trace may look at, and how deep one may go.
const MOST_WORK: i64 = 200_000;
const DEEPEST: u32 = 1500;

enum Stop {
    TooLong,
    /// The value that is looked for has come up.
    Reached,
}

pub struct Replay<'t> {
    trace: &'t Trace,
    known: FxHashMap<(TermId, usize, u32), i64>,
    /// A step, and the threads whose result of it is looked for.
    sought: Option<(u32, Mask)>,
    work: i64,
    depth: u32,
}

fn made_up(parts: impl std::hash::Hash) -> i64 {
    (FxBuildHasher.hash_one(parts).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8) as i64 - (1 << 55)
}

/// Stands for one of two values, as the data decides. Really picking one would make it equal to that by chance.
fn either(a: i64, b: i64) -> i64 {
    if a == b { a } else { a.wrapping_add(b) }
}

impl<'t> Replay<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, known: FxHashMap::default(), sought: None, work: MOST_WORK, depth: 0 }
    }

    /// Whether two writes store the same value. There is no answer where it would take too long.
    pub fn store_alike(&mut self, stores: [Actor; 2]) -> Option<bool> {
        let trace = self.trace;
        if stores.iter().any(|store| store.site(trace).op == Op::Atomic) {
            return Some(false);
        }
        let [a, b] = stores.map(|store| self.stored(store).ok());
        a.zip(b).map(|(a, b)| a == b)
    }

    /// Whether what some threads get at a step has a part in any later access to other than shared memory. There is no
    /// answer where it would take too long.
    pub fn is_used(&mut self, step: u32, threads: Mask) -> Option<bool> {
        let (trace, block) = (self.trace, self.trace.steps[step as usize].block);
        self.known.clear();
        self.sought = Some((step, threads));
        let later = trace.steps[step as usize + 1..].iter().take_while(|later| later.block == block);
        let outcome = later.into_iter().try_for_each(|later| {
            let StepKind::Access(access) = &later.kind else { return Ok(()) };
            if trace.arrays[trace.sites[access.site].array].space == Space::Shared {
                return Ok(());
            }
            let tests = trace.terms.tests_on(later.path, term::EVERYWHERE).into_iter().map(|test| test.0);
            let parts = access.value.into_iter().chain([access.address]).chain(tests);
            for part in parts.filter(|&part| trace.terms.flags(part) & term::DATA != 0) {
                trace.threads(later).iter().try_for_each(|thread| self.value(part, thread, block).map(drop))?;
            }
            Ok(())
        });
        match outcome {
            Ok(()) => Some(false),
            Err(Stop::Reached) => Some(true),
            Err(Stop::TooLong) => None,
        }
    }

    fn stored(&mut self, store: Actor) -> Result<i64, Stop> {
        self.value(store.access(self.trace).value.unwrap_or(0), store.thread, store.step(self.trace).block)
    }

    fn value(&mut self, id: TermId, thread: usize, block: u32) -> Result<i64, Stop> {
        if let Term::Const(value) | Term::Name(_, value) | Term::Base(value) = self.trace.terms.get(id) {
            return Ok(value);
        } else if let Some(&known) = self.known.get(&(id, thread, block)) {
            return Ok(known);
        }
        self.work -= 1;
        if self.work < 0 || self.depth > DEEPEST {
            return Err(Stop::TooLong);
        }
        self.depth += 1;
        let value = self.computed(id, thread, block);
        self.depth -= 1;
        value.inspect(|&value| _ = self.known.insert((id, thread, block), value))
    }

    fn computed(&mut self, id: TermId, thread: usize, block: u32) -> Result<i64, Stop> {
        let trace = self.trace;
        let is_data = |id: TermId| trace.terms.flags(id) & term::DATA != 0;
        // An index that has no formula here is taken to be alike in all threads, so that no difference is made up.
        let opaque = |value: i64| if is_data(id) { value } else { 1 };
        let mut of = |id: TermId| self.value(id, thread, block);
        Ok(match trace.terms.get(id) {
            Term::Coordinate(coordinate, axis) => match coordinate {
                Coordinate::ThreadIdx => trace.block.coordinates(thread as u32)[usize::from(axis)].into(),
                Coordinate::BlockIdx => trace.grid.coordinates(block)[usize::from(axis)].into(),
                Coordinate::BlockDim => trace.block.0[usize::from(axis)].into(),
                Coordinate::GridDim => trace.grid.0[usize::from(axis)].into(),
            },
            Term::Offset(base, index, stride) => of(index)?.wrapping_mul(stride).wrapping_add(of(base)?),
            // The second operand of a long sum is the short one.
            Term::Binary(op, a, b) => {
                let (b, a) = (of(b)?, of(a)?);
                let is_lossy = matches!(op, BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr);
                match is_lossy && is_data(id) {
                    true => made_up((op as u8, a, b)),
                    false => arith::of_numbers(op, Scalar::I64, a, b),
                }
            }
            Term::Math(Formula::Min | Formula::Max, a, b) if is_data(id) => either(of(b)?, of(a)?),
            Term::Math(Formula::Min, a, b) => of(b)?.min(of(a)?),
            Term::Math(Formula::Max, a, b) => of(b)?.max(of(a)?),
            Term::Math(Formula::Convert, a, _) => of(a)?,
            Term::Math(_, a, b) => opaque(made_up((of(b)?, of(a)?))),
            Term::Join(a, b) | Term::Either(_, a, b) => opaque(made_up(of(b)?).wrapping_add(made_up(of(a)?))),
            Term::Choice(test, yes, no) if is_data(test) && (is_data(yes) || is_data(no)) => {
                of(test).and(Ok(either(of(yes)?, of(no)?)))?
            }
            Term::Choice(test, yes, no) if is_data(test) => [of(yes)?, of(no)?][usize::from(of(test)? == 0)],
            Term::Choice(test, yes, no) => of(test).and_then(|holds| of(if holds == 0 { no } else { yes }))?,
            Term::Partly { new, old, mask, .. } => of(if trace.terms.mask(mask).has(thread) { new } else { old })?,
            Term::Variable(name, 0) if name == term::LANE => (thread % WARP) as i64,
            Term::Variable(name, 0) if name == term::RANK => thread as i64,
            Term::Carried(_, inner) | Term::Variable(_, inner) | Term::Element(_, inner, _) => of(inner)?,
            Term::Step(step, inner) => self.result(Actor { step, thread }, inner)?,
            _ => 1,
        })
    }

    /// What a thread gets from a step. `inner` is the address that it reads, or the value that it exchanges.
    fn result(&mut self, actor: Actor, inner: TermId) -> Result<i64, Stop> {
        if self.sought.is_some_and(|(step, threads)| step == actor.step && threads.has(actor.thread)) {
            return Err(Stop::Reached);
        }
        let (trace, step) = (self.trace, actor.step(self.trace));
        Ok(match &step.kind {
            StepKind::Access(access) if trace.sites[access.site].op == Op::Atomic => {
                made_up((actor.step, actor.thread))
            }
            StepKind::Access(access) => {
                let array = trace.sites[access.site].array;
                match (access.offset(actor.thread), trace.arrays[array].space) {
                    (None, _) => made_up((array, self.value(inner, actor.thread, step.block)?)),
                    (Some(offset), Space::Shared) => match self.last_store(actor, array, offset) {
                        Some(store) if store.offset(trace) == offset => self.stored(store)?,
                        Some(store) => made_up((self.stored(store)?, offset - store.offset(trace))),
                        None => made_up((actor.step, offset)),
                    },
                    (Some(offset), _) => made_up((array, offset)),
                }
            }
            StepKind::Exchange { from, .. } => match from.get(actor.thread) {
                from if from != UNKNOWN && trace.threads(step).has(from as usize) => {
                    self.value(inner, from as usize, step.block)?
                }
                _ => made_up(actor.step),
            },
            _ => self.value(inner, actor.thread, step.block).map(|_| made_up(actor.step))?,
        })
    }

    fn last_store(&mut self, read: Actor, array: usize, offset: i64) -> Option<Actor> {
        let (trace, block, memory) = (self.trace, read.step(self.trace).block, memory_of(self.trace, array));
        (0..read.step).rev().take_while(|&step| trace.steps[step as usize].block == block).find_map(|step| {
            self.work -= i64::from(step % 8 == 0);
            let (access, threads) = (trace.access(step)?, trace.threads(&trace.steps[step as usize]));
            let site = &trace.sites[access.site];
            let covers = |start: i64| (start..start + i64::from(access.size)).contains(&offset);
            let is_near = |(low, high): (i64, i64)| (low..high + i64::from(access.size)).contains(&offset);
            if site.op == Op::Read || memory_of(trace, site.array) != memory || !is_near(access.bounds(threads)?) {
                return None;
            }
            self.work -= threads.count() as i64 / 16;
            Some(Actor { step, thread: threads.iter().find(|&thread| access.offset(thread).is_some_and(covers))? })
        })
    }
}
