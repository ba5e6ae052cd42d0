//! The arrays that a kernel is not handed, but reaches through a pointer in memory or an address in an integer.
//!
//! Like the pointers among its parameters, different ones are taken to lead to different arrays.

use ustr::Ustr;

use super::memory::object_of;
use super::{Machine, Value, address_of_array};
use crate::machine::ir::OriginId;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::{self, Term, TermId};
use crate::machine::trace::{Array, Space, Started, StepKind};

/// How many pointers in memory get an array each. What the others lead to is not located.
const MOST_REACHED: usize = 48;

impl Machine<'_, '_> {
    /// The array with this name, which is made like `pattern` if there is none.
    fn array_named(&mut self, name: String, pattern: &Array) -> usize {
        self.arrays.iter().position(|array| array.name == name).unwrap_or_else(|| {
            self.arrays.push(Array { name, ..pattern.clone() });
            self.memory.add_array();
            self.arrays.len() - 1
        })
    }

    /// What the pointer at this byte of an array leads to, if there is one there, and the index of its element.
    pub(super) fn pointer_at(&self, array: usize, offset: i64) -> Option<(&Array, i64)> {
        let size = i64::from(self.arrays[array].element_size);
        let within = offset.checked_rem_euclid(size)?;
        let found = self.arrays[array].pointees.iter().find(|pointee| i64::from(pointee.0) == within)?;
        Some((&found.1, offset.div_euclid(size)))
    }

    /// The value of the pointer that all threads load from this byte of an array.
    pub(super) fn loaded_pointer(&mut self, array: usize, offset: i64) -> Option<Value> {
        let (pattern, index) = self.pointer_at(array, offset).map(|(pattern, index)| (pattern.clone(), index))?;
        let holder = &self.arrays[array];
        let name = match (&holder.extents[..], pattern.name.is_empty()) {
            ([1], true) => format!("*{}", holder.name),
            ([1], false) => format!("{}{}", holder.name, pattern.name),
            _ => format!("{}[{index}]{}", holder.name, pattern.name),
        };
        let has_room = self.arrays.len() < self.code.arrays.len() + MOST_REACHED;
        let reached = (has_room || self.arrays.iter().any(|array| array.name == name))
            .then(|| self.array_named(name, &pattern))?;
        Some(self.address(address_of_array(reached)))
    }

    /// The array that stands for whatever the pointers that a step loads lead to. It is called as the load is written.
    pub(super) fn pointed_to(&mut self, step: u32) -> Option<usize> {
        let StepKind::Access(access) = &self.steps.get(step as usize)?.kind else { return None };
        let (site, untyped) = (&self.sites[access.site], Array::new(String::new(), Space::Global, "void".into(), 0));
        let offset = access.addresses.range().map_or(0, |range| range.0 - access.base);
        let (name, pattern) = match self.pointer_at(site.array, offset) {
            Some((pattern, _)) if site.size as usize == size_of::<u64>() && site.text.contains('[') => {
                (site.text.clone(), pattern.clone())
            }
            _ => (format!("*{}", self.arrays[site.array].name.trim_start_matches('*')), untyped),
        };
        Some(self.array_named(name, &pattern))
    }

    /// Notes that the kernel starts other work, which may change the arrays that it is handed.
    pub(super) fn start(&mut self, name: Ustr, pointers: &[(Lanes, TermId)], origin: OriginId) {
        let mut arrays = Vec::new();
        for base in pointers.iter().flat_map(|pointer| self.terms.bases(pointer.1)).collect::<Vec<_>>() {
            arrays.extend(match base {
                Term::Base(address) => {
                    usize::try_from(object_of(address) - 1).ok().filter(|&own| own < self.arrays.len())
                }
                Term::Step(step, _) => self.pointed_to(step),
                _ => None,
            });
        }
        self.memory.forget_all();
        let at = self.started.iter().position(|old| old.name == name).unwrap_or(self.started.len());
        if at == self.started.len() {
            self.started.push(Started { name, span: self.span(origin), arrays: Default::default() });
        }
        self.started[at].arrays.extend(arrays);
    }

    /// An integer as a pointer. One that the kernel is given leads to an array of its own.
    pub(super) fn as_pointer(&mut self, (lanes, term): (Lanes, TermId), pattern: &Array) -> Value {
        let flags = self.terms.flags(term);
        if flags & term::GAP != 0 || flags & (term::PARAMETER | term::DATA) == 0 || !self.terms.bases(term).is_empty() {
            return Value::Plain(lanes, term);
        }
        let mut source = self.terms.get(term);
        while let Term::Element(_, inner, _) | Term::Variable(_, inner) = source {
            source = self.terms.get(inner);
        }
        if let Term::Name(name, _) = source {
            let array = self.array_named(name.to_string(), pattern);
            return self.address(address_of_array(array));
        }
        let array = self.array_named(pattern.name.clone(), pattern);
        let start = self.address(address_of_array(array)).term(&mut self.terms);
        Value::Plain(Lanes::Same(UNKNOWN), self.terms.add(Term::Offset(start, term, 1), term::DATA))
    }
}
