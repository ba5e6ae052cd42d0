//! Pointers outside the variables that take one another's values, as two globals or two fields of an object may.
//!
//! Such a place gets a slot beside the variables, so that branches and loops merge what it holds as they do for those.

use super::{POINTER, Source, Sources, SymbolId};
use crate::machine::ir::{Ir, Shape};
use crate::machine::run::{Extent, Machine, NAMELESS};
use crate::syntax::Scalar;

/// The slots have to be there before any state is saved.
const SLOTS: usize = 24;
const WHOLE: Extent = Extent { offset: 0, size: POINTER, scalar: Some(Scalar::U64) };

#[derive(Default)]
pub struct Exchanges {
    first_slot: usize,
    /// In the order of their slots.
    places: Vec<SymbolId>,
    /// In any slot, it stands for the place's own symbol.
    own: SymbolId,
}

impl Machine<'_, '_> {
    pub(super) fn prepare_exchanges(&mut self) {
        let (first_slot, own) = (self.state.len(), self.make_symbol(*NAMELESS, POINTER, false, 0));
        self.host().exchanges = Exchanges { first_slot, places: Vec::new(), own };
        self.state.resize(first_slot + SLOTS, None);
        for slot in first_slot..first_slot + SLOTS {
            self.eval(&Ir::Declare(slot as u32, *NAMELESS, Box::new(Ir::Undefined), Shape::of(Scalar::U64)));
            let value = self.value_from([Source::Symbol(own)]);
            self.write_local(slot, WHOLE, value, None);
        }
    }

    fn slot_of(&mut self, place: SymbolId) -> Option<usize> {
        let exchanges = &self.host().exchanges;
        Some(exchanges.first_slot + exchanges.places.iter().position(|&own| own == place)?)
    }

    /// What a load from any of these places may give.
    pub(super) fn held_at(&mut self, places: &[SymbolId]) -> Sources {
        let (own, mut all) = (Source::Symbol(self.host().exchanges.own), Sources::new());
        for &place in places {
            let held = self.slot_of(place).map(|slot| self.read_local(slot, WHOLE));
            for source in held.map_or(Sources::from_slice(&[own]), |held| self.sources_of(&held)) {
                let source = if source == own { Source::Symbol(place) } else { source };
                all.extend((!all.contains(&source)).then_some(source));
            }
        }
        all
    }

    /// Notes a store to one of some places. A value that is not a neighbour's goes by the name of the place.
    pub(super) fn note_exchange(&mut self, places: &[SymbolId], stored: &[Source], size: u32) {
        for &place in places.iter().filter(|_| size == POINTER) {
            let host = self.host();
            let is_neighbour =
                |source: &Source| matches!(*source, Source::Symbol(id) if host.symbols.are_neighbours(id, place));
            let is_exchange = !stored.is_empty() && stored.iter().all(is_neighbour);
            let exchanges = &mut host.exchanges;
            let is_new = is_exchange && !exchanges.places.contains(&place) && exchanges.places.len() < SLOTS;
            exchanges.places.extend(is_new.then_some(place));
            let mut sources = if is_exchange { stored.to_vec() } else { vec![Source::Symbol(exchanges.own)] };
            let Some(slot) = self.slot_of(place) else { continue };
            if places.len() > 1 {
                sources.extend(self.held_at(&[place]));
            }
            let value = self.value_from(sources);
            self.write_local(slot, WHOLE, value, None);
        }
    }
}
