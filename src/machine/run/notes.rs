//! Notes the tests and divisions of a run, and keeps the path of tests that leads to where it is.

use super::Machine;
use crate::machine::ir::{Ir, OriginId};
use crate::machine::term::{self, Term, TermId};

/// What an example's values can change.
const CHOSEN: term::Flags = term::PARAMETER | term::INPUT | term::BLOCK_SIZE | term::GRID_SIZE;
const MOST_NOTES: usize = 200;

/// A test that depends on the launch, as it was first made.
#[derive(Debug, Clone, Copy)]
pub struct Condition {
    pub test: TermId,
    /// The tests that lead to it.
    pub path: TermId,
    /// The threads that made it, as the index of a mask.
    pub threads: u32,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It decides what runs. With it, about how many accesses wait where it holds, and where it fails.
    Branch([usize; 2]),
    Assertion,
}

impl Machine<'_, '_> {
    fn is_first_note(&mut self, origin: OriginId) -> bool {
        let is_traced = self.numbers.is_none() && self.counter.is_none();
        is_traced && self.noted.len() < MOST_NOTES && self.noted.insert(origin)
    }

    pub(super) fn note_test(&mut self, test: TermId, origin: OriginId, role: impl FnOnce(&Self) -> Role) {
        if self.terms.flags(test) & CHOSEN != 0 && self.is_first_note(origin) {
            let (threads, role) = (self.terms.keep_mask(self.active), role(self));
            self.feedback.conditions.push(Condition { test, path: self.path, threads, role });
        }
    }

    /// Only a kernel's accesses count.
    pub(super) fn accesses_in(&self, ir: &Ir) -> usize {
        if self.on_host { 0 } else { self.code.accesses_in(ir) }
    }

    /// The role of a test that picks one of two ways. A way out is worth less than all that comes after it.
    pub(super) fn role_between(&self, ways: [&Ir; 2]) -> Role {
        let [then, otherwise] = ways.map(|way| self.accesses_in(way));
        match ways.map(Ir::leaves) {
            [true, false] => Role::Branch([then, then + otherwise + 1]),
            [false, true] => Role::Branch([then + otherwise + 1, otherwise]),
            _ => Role::Branch([then, otherwise]),
        }
    }

    pub(super) fn note_division(&mut self, whole: TermId, by: TermId, origin: OriginId) {
        let is_fixed = |flags| flags & term::VARYING == 0;
        let (of_whole, of_divisor) = (self.terms.flags(whole), self.terms.flags(by));
        let is_chosen = of_divisor & CHOSEN != 0 || of_whole & CHOSEN != 0 && is_fixed(of_whole);
        if is_chosen && is_fixed(of_divisor) && !self.on_host && self.is_first_note(origin) {
            self.feedback.divisions.push((whole, by));
        }
    }

    /// The path that goes on from another where a test holds, or fails.
    pub(super) fn path_from(&mut self, outer: TermId, test: TermId, holds: bool) -> TermId {
        self.terms.add(Term::Path { outer, test, holds }, 0)
    }
}
