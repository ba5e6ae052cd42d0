//! When a loop's iteration stands for all of them: once no number is lost, and no pointer leads anywhere new.

use std::rc::Rc;

use super::{POINTER, Source, SymbolId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::run::{Machine, State, Value};

/// A ring of pointers takes one iteration for each of them.
const MOST_ITERATIONS: u32 = 16;

impl Machine<'_, '_> {
    /// Whether a variable of host code may lead where it could not in the state `before` the latest iteration.
    pub(in crate::machine::run) fn leads_further(&mut self, before: &State, iterations: u32) -> bool {
        if self.host.is_none() || self.seeks_launches() || iterations > MOST_ITERATIONS {
            return false;
        }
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
