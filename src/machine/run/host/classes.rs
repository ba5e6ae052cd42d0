//! The classes of the objects that a run has seen made, which decide its virtual calls.

use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::{Source, SymbolId, number};
use crate::machine::lanes::Lanes;
use crate::machine::run::{Machine, Value};
use crate::model::ItemId;

#[derive(PartialEq, Eq, Hash)]
enum Object {
    /// Its slot, and its name, since a later call may use the slot again.
    Variable(usize, Ustr),
    Allocated(SymbolId),
}

#[derive(Default)]
pub struct Classes(FxHashMap<Object, ItemId>);

impl Machine<'_, '_> {
    /// The one whole object that a pointer leads to.
    fn object_at(&mut self, pointer: &Value) -> Option<Object> {
        match (number(pointer).and_then(|address| self.variable_at(address)), &self.sources_of(pointer)[..]) {
            (Some((slot, 0)), _) => Some(Object::Variable(slot, self.state[slot].as_ref()?.name)),
            (None, [Source::Symbol(only)]) => Some(Object::Allocated(*only)),
            _ => None,
        }
    }

    pub(super) fn note_class(&mut self, pointer: &Value, class: ItemId) {
        let Some(object) = self.object_at(pointer) else { return };
        let (is_allocated, host) = (matches!(object, Object::Allocated(_)), self.host());
        if host.classes.0.insert(object, class) != Some(class) && is_allocated {
            host.journal.note_set_up();
        }
    }

    pub(super) fn is_instance(&mut self, pointer: &Value, classes: &[ItemId], among: &[ItemId]) -> Value {
        let class = self.object_at(pointer).and_then(|object| self.host().classes.0.get(&object).copied());
        class
            .filter(|class| among.contains(class))
            .map_or(Self::UNDEFINED, |class| Value::Plain(Lanes::Same(classes.contains(&class).into()), 0))
    }
}
