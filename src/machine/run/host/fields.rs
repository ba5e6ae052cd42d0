//! The fields of an unknown record get their symbols when they are first read, which may be on one side of a branch.
//! That is no change of the record, so the other side gets the same symbols before the two are merged.

use rustc_hash::FxHashMap;

use crate::machine::run::{Extent, Value};
use crate::machine::term::{TermId, Terms};

/// What some bytes of a variable came to be called, while they held a part of an unknown whole.
struct Naming {
    extent: Extent,
    whole: TermId,
    part: Value,
}

/// By slot, the outer parts first.
#[derive(Default)]
pub struct Namings(FxHashMap<usize, Vec<Naming>>);

impl Namings {
    pub(super) fn note(&mut self, slot: usize, extent: Extent, whole: TermId, part: &Value) {
        let known = self.0.entry(slot).or_default();
        if known.iter().all(|naming| (naming.extent, naming.whole) != (extent, whole)) {
            known.push(Naming { extent, whole, part: part.clone() });
        }
    }

    /// The value of the variable in a slot, with a symbol for each field that has been read on any way.
    pub(in crate::machine::run) fn applied(&self, slot: usize, value: &Value, all: Extent, terms: &mut Terms) -> Value {
        let mut value = value.clone();
        let namings = self.0.get(&slot).into_iter().flatten();
        for Naming { extent, whole, part } in
            namings.filter(|naming| naming.extent.offset + naming.extent.size <= all.size)
        {
            if matches!(value.read(all, *extent, terms), Value::Plain(_, held) if held == *whole) {
                value.write(all, *extent, part.clone());
            }
        }
        value
    }
}
