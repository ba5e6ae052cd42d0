//! The memory that a launcher allocates. Nothing is kept in it, but a pointer into it knows how much room it has.

use super::memory::object_of;
use super::{Feedback, Machine, Value, address_of_array};
use crate::machine::ir::OriginId;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::TermId;
use crate::source::Span;

/// Allocations have the addresses of arrays from this number on, which no kernel has.
const FIRST: usize = 1 << 19;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub bytes: i64,
    /// How the number of bytes came about.
    pub size: TermId,
    pub span: Span,
}

impl Machine<'_, '_> {
    pub(super) fn allocate(&mut self, (bytes, size): &(Lanes, TermId), origin: OriginId) -> Value {
        if bytes.get(0) == UNKNOWN || bytes.get(0) < 0 {
            return Self::UNDEFINED;
        }
        self.feedback.allocations.push(Allocation { bytes: bytes.get(0), size: *size, span: self.span(origin) });
        self.address(address_of_array(FIRST + self.feedback.allocations.len() - 1))
    }
}

impl Feedback {
    /// The allocation that an address is in or near, and how far from its start.
    pub fn allocation_at(&self, address: i64) -> Option<(Allocation, i64)> {
        let array = usize::try_from(object_of(address) - 1).ok()?;
        Some((*self.allocations.get(array.checked_sub(FIRST)?)?, address - address_of_array(array)))
    }
}
