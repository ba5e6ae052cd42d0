//! When a loop's iteration stands for all of them: once no number is lost, and no pointer leads anywhere new.

use std::rc::Rc;

use super::{POINTER, Source, SymbolId};
use crate::machine::ir::{Intrinsic, Ir, Loop};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::run::{Machine, State, Value, Variable};
use crate::machine::term::{self, Term};

/// A ring of pointers takes one iteration for each of them.
const MOST_ITERATIONS: u32 = 16;
/// A launcher's longer loops fill arrays, and are followed only in general.
const LAUNCHER_ITERATIONS: i64 = 40;
const LAUNCHER_STEPS: i64 = 1000;

/// How a launcher's loop began.
pub struct Rounds {
    steps_left: i64,
    /// How far apart the sides of its test were, the first two times.
    margins: [Option<i64>; 2],
}

impl Rounds {
    pub fn new(steps_left: i64) -> Self {
        Self { steps_left, margins: [None; 2] }
    }

    /// How many iterations are left at the third test, if the loop counts evenly up to a bound.
    fn ahead(&mut self, looped: &Loop, number: u32, margin: Option<i64>) -> Option<i64> {
        if let Some(early) = self.margins.get_mut(number as usize) {
            *early = margin;
            return None;
        }
        let Some(Ir::Intrinsic(Intrinsic::Host(_), test, _)) = &looped.test else { return None };
        let is_comparison = matches!(test[..], [Ir::Binary(op, ..)] if op.compares());
        let ([first, second], third) = (self.margins, margin?);
        let stride = first? - second?;
        let is_even = number == 2 && stride > 0 && second? - third == stride;
        (looped.is_plain && !looped.counters.is_empty() && is_comparison && is_even).then(|| third / stride)
    }
}

impl Machine<'_, '_> {
    /// Whether a launcher's loop has gone over a limit in so many iterations, or is sure to.
    pub(in crate::machine::run) fn is_long_for_launcher(
        &self,
        looped: &Loop,
        number: u32,
        rounds: &mut Rounds,
    ) -> bool {
        if !self.seeks_launches() {
            return false;
        }
        let (done, spent) = (i64::from(number), rounds.steps_left - self.budget.steps);
        let ahead = rounds.ahead(looped, number, self.margin).unwrap_or(0).min(LAUNCHER_ITERATIONS);
        // The last iteration may go over the limit, and still be followed exactly.
        done + ahead >= LAUNCHER_ITERATIONS || spent + (ahead - 1).max(0) * spent / done.max(1) > LAUNCHER_STEPS
    }

    /// Does not wait for an iteration to show that the counters differ from one to the next, since each loop within would
    /// double that work. They become unknown in the state at the iteration's `top` too.
    pub(in crate::machine::run) fn forget_counters(&mut self, looped: &Loop, top: &mut State) {
        for slot in looped.counters.iter().map(|&slot| self.frame + slot as usize) {
            let Some(counter) = &mut self.state[slot] else { continue };
            let Value::Plain(_, term) = counter.value else { continue };
            let term = match self.terms.get(term) {
                // An index is told from others by the loop that it changes with.
                Term::Carried(induction, inner) => {
                    let any = self.terms.add(Term::Either(counter.name, inner, inner), term::DATA);
                    self.terms.add(Term::Carried(induction, any), term::ITERATION)
                }
                _ => term,
            };
            *counter = Rc::new(Variable { value: Value::Plain(Lanes::Same(UNKNOWN), term), ..**counter });
            top[slot] = Some(counter.clone());
        }
    }

    /// Whether host code needs another iteration though no number was lost since the state `before` the latest.
    pub(in crate::machine::run) fn leads_further(&mut self, before: &State, iterations: u32) -> bool {
        let Some(host) = self.host.as_ref().filter(|host| host.launches.is_none()) else { return false };
        let is_set_up_anew = iterations == 1 && host.journal.has_set_up_in_loop();
        iterations <= MOST_ITERATIONS && self.has_new_sources(before) || is_set_up_anew
    }

    /// Whether a variable may lead where it could not in an earlier state.
    fn has_new_sources(&mut self, before: &State) -> bool {
        let mut has_grown = false;
        for (slot, old) in before.iter().enumerate() {
            let (Some(old), Some(Some(new))) = (old, self.state.get(slot).cloned()) else { continue };
            if Rc::ptr_eq(old, &new) || old.extent != new.extent || new.extent.size < POINTER {
                continue;
            }
            let mut cells = new.value.cells(new.extent);
            for cell in cells.iter_mut().filter(|cell| cell.size >= POINTER && cell.lanes.get(0) == UNKNOWN) {
                let sources = self.sources_of(&Value::Plain(Lanes::Same(UNKNOWN), cell.term));
                let earlier = old.value.read(old.extent, cell.extent(), &mut self.terms);
                let earlier = self.sources_of(&earlier);
                has_grown |= sources.iter().any(|&source| !self.is_covered(source, &earlier));
                // Otherwise its term would grow with each iteration, beyond what is searched for sources.
                if sources.len() > 1 {
                    cell.term = self.value_from(sources).term(&mut self.terms);
                }
            }
            let value = match (&new.value, &cells[..]) {
                (Value::Plain(..), [only]) => Value::Plain(only.lanes.clone(), only.term),
                _ => Value::Record(Rc::new(cells.into_vec())),
            };
            self.write_local(slot, new.extent, value, None);
        }
        has_grown
    }

    /// Whether a source adds no buffer to others. One that is reached through them, as a list's next node is, does not.
    fn is_covered(&mut self, source: Source, others: &[Source]) -> bool {
        if others.contains(&source) {
            return true;
        }
        let symbols = &self.host().symbols;
        let buffer = |source: &Source| match *source {
            Source::Symbol(id) => Some(id),
            Source::Place(id) => Some(symbols.get(id).within.unwrap_or(id)),
            Source::Variable(_) => None,
        };
        let Some(own) = buffer(&source) else { return false };
        let covers = |other: SymbolId| {
            symbols.wholes(own).any(|whole| whole == other) || symbols.name(other) == symbols.name(own)
        };
        (1..POINTER).contains(&symbols.get(own).size) || others.iter().filter_map(buffer).any(covers)
    }
}
