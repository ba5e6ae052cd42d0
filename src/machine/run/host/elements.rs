//! Which element an index picks. Two that are written alike are one only if their indices hold the same.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Source, number};
use crate::machine::action::Part;
use crate::machine::run::{Extent, Machine, Value};
use crate::machine::term::{Term, TermId};

/// How far into the arithmetic of an index two are compared.
const DEEPEST_FORMULA: u32 = 6;

/// What is known of an index beside its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Subscript {
    pub number: Option<i64>,
    /// The same for indices that hold the same, or that go through the iterations of a loop in the same way.
    pub key: u32,
}

impl Subscript {
    /// An element with the index's number for its text, since one `sizes[axis]` may stand for each in turn.
    pub fn numbered(self, part: &Part) -> Part {
        let Some((number, list)) = self.number.zip(part.text.strip_suffix(part.suffix.as_str())) else { return *part };
        let suffix = format!("[{number}]");
        Part { text: format!("{list}{suffix}").as_str().into(), suffix: suffix.as_str().into(), ..*part }
    }
}

impl Machine<'_, '_> {
    pub(super) fn subscript(&mut self, part: &Part, operands: &[Value]) -> Subscript {
        let (mut hasher, mut iterations) = (FxHasher::default(), false);
        for operand in operands {
            let term = operand.term(&mut self.terms);
            iterations |= self.hash_formula(term, DEEPEST_FORMULA, &mut hasher);
        }
        match operands {
            [] => Subscript::default(),
            [index] if let Some(number) = number(index).filter(|_| part.has_index && !iterations) => {
                Subscript { number: Some(number), key: number as u32 }
            }
            _ => Subscript { number: None, key: hasher.finish() as u32 },
        }
    }

    /// Gives a symbol of its own to one fixed element of a list, if it still shares one with the others.
    pub(super) fn single_out(&mut self, slot: usize, extent: Extent, part: &Part, subscript: Subscript) {
        if !part.suffix.starts_with('[') || subscript.number.is_none() && subscript.key != 0 {
            return;
        }
        if !part.text.ends_with(part.suffix.as_str()) {
            return;
        }
        let value = self.read_local(slot, extent);
        let [Source::Symbol(shared)] = self.sources_of(&value)[..] else { return };
        if self.host().symbols.get(shared).is_any_element {
            let own = self.make_held(slot, subscript.numbered(part).text, part.size, 0);
            let links = &mut self.host().links;
            links.extend(links.get(&shared).cloned().map(|linked| (own, linked)));
            let value = self.value_from([Source::Symbol(own)]);
            self.write_local(slot, extent, value, None);
        }
    }

    /// Returns whether the value changes with the iterations of a loop that is still running.
    fn hash_formula(&self, id: TermId, depth: u32, hasher: &mut FxHasher) -> bool {
        match self.terms.get(id) {
            Term::Const(value) | Term::Name(_, value) | Term::Base(value) => value.hash(hasher),
            Term::Binary(op, left, right) if depth > 0 => {
                op.text().hash(hasher);
                return [left, right].map(|side| self.hash_formula(side, depth - 1, hasher)).contains(&true);
            }
            Term::Math(_, inner, same) if inner == same && depth > 0 => {
                return self.hash_formula(inner, depth - 1, hasher);
            }
            Term::Carried(induction, _) if self.is_running(induction) => {
                self.terms.inductions[induction as usize].name.as_str().hash(hasher);
                return true;
            }
            _ => (id, "term").hash(hasher),
        }
        false
    }

    fn is_running(&self, induction: u32) -> bool {
        let span = |origin| self.code.origins[origin as usize].span;
        let place = span(self.terms.inductions[induction as usize].place);
        self.host.as_ref().is_some_and(|host| host.journal.loops().any(|scope| span(scope.origin) == place))
    }
}
