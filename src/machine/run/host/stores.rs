//! What has been stored in the fields of objects whose types are not known. Only descriptions of work are read from here.

use rustc_hash::FxHashMap;

use super::journal::Journal;
use super::symbols::SymbolId;
use crate::machine::run::Value;

struct Store {
    value: Value,
    /// The innermost open condition that it ran under.
    condition: Option<usize>,
    /// How many stores came before it.
    order: usize,
}

#[derive(Default)]
pub struct Stores {
    by_place: FxHashMap<SymbolId, Vec<Store>>,
    count: usize,
}

impl Stores {
    pub fn add(&mut self, place: SymbolId, value: Value, journal: &Journal) {
        let (earlier, condition) = (self.by_place.entry(place).or_default(), journal.innermost_condition());
        earlier.retain(|store| store.condition != condition);
        earlier.push(Store { value, condition, order: self.count });
        self.count += 1;
    }

    pub fn forget(&mut self, is_gone: impl Fn(SymbolId) -> bool) {
        self.by_place.retain(|&place, _| !is_gone(place));
    }

    /// What may be the latest value in any of some places that stand for one another, as a union's members do.
    pub fn latest(&self, places: &[SymbolId], journal: &Journal) -> Vec<Value> {
        let mut stores: Vec<&Store> = places.iter().filter_map(|place| self.by_place.get(place)).flatten().collect();
        stores.sort_by_key(|store| store.order);
        let sure = stores.iter().rposition(|store| store.condition.is_none_or(|scope| journal.is_open(scope)));
        stores[sure.unwrap_or(0)..].iter().map(|store| store.value.clone()).collect()
    }
}
