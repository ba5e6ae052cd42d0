//! The rows of the boxes that tensor maps move. The prelude's `tensor_maps.cuh` goes through a box's other axes.

use super::copies::{Kind, LONGEST_COPY, pieces};
use super::{Extent, Machine, Value, Variable, arith, memory};
use crate::machine::descriptor::{PIECE, swizzled};
use crate::machine::ir::OriginId;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, TermId};
use crate::machine::trace::Reason;
use crate::syntax::Scalar;

type Operand = (Lanes, TermId);

/// Where the prelude's `CUtensorMap` has its rank.
const RANK: Extent = Extent { offset: 8, size: 4, scalar: Some(Scalar::I32) };

/// One row of a box, in bytes.
struct Row {
    length: i64,
    /// The part of it that lies within the tensor.
    inside: std::ops::Range<i64>,
    element_size: i64,
    /// That of its swizzle.
    span: i64,
}

impl Machine<'_, '_> {
    /// Keeps an object that no access of the trace is to, such as a tensor map in device memory. Returns its address.
    pub fn keep(&mut self, value: Value, size: u32) -> Value {
        let extent = Extent { offset: 0, size, scalar: None };
        let variable = Variable { value, extent, name: *super::NAMELESS, threads: self.width, path: self.path };
        self.state.push(Some(variable.into()));
        self.address(memory::address_of_local(self.state.len() - 1, 0))
    }

    /// Whether an address leads to a map that the host was seen to make. If not, the trace is partial.
    pub(super) fn knows_map(&mut self, address: &Lanes, rank: i64, origin: OriginId) -> bool {
        let (mut rest, mut is_known) = (self.active, true);
        while let Some(own) = rest.last().map(|thread| address.get(thread)) {
            rest = rest - address.threads_with(own, rest);
            is_known &= self.one_local(&Lanes::Same(own), origin).is_some_and(|(slot, offset)| {
                let found = self.read_local(slot, Extent { offset: offset + RANK.offset, ..RANK });
                matches!(found, Value::Plain(Lanes::Same(found), _) if found == rank)
            });
        }
        if !is_known {
            let text = "the host was not seen to make this tensor map, or it is of a kind that is not followed";
            self.report(Reason::new(text, self.span(origin)));
            self.memory.forget_all();
        }
        is_known
    }

    /// Takes whether it is a store; the shared and the global address; the row's first element, its elements and those of
    /// the tensor's row; their size; and the swizzle.
    pub(super) fn copy_row(&mut self, operands: &[Operand], origin: OriginId) {
        let [is_store, shared, global, first, count, size, element_size, swizzle] = operands else { return };
        let (active, sure, step, mut rest) = (self.active, self.sure, self.steps.len(), self.active);
        let (is_store, outer) = (is_store.0.get(0) != 0, std::mem::replace(&mut self.collective, true));
        if self.counter.is_some() {
            self.note_order(&first.0, &Lanes::Same(0));
            self.note_order(&arith::zip(&first.0, &count.0, i64::wrapping_add), &size.0);
        }
        while let Some(thread) = rest.last() {
            let numbers = [first, count, size, element_size, swizzle];
            let alike = numbers.iter().fold(rest, |alike, own| own.0.threads_with(own.0.get(thread), alike));
            let [first, count, size, element_size, swizzle] = numbers.map(|own| own.0.get(thread));
            rest = rest - alike;
            self.set_active(alike, sure);
            if !(1..i64::from(LONGEST_COPY)).contains(&count.saturating_mul(element_size)) {
                self.fault("the length of this copy is not known", origin);
                self.memory.forget_all();
                continue;
            }
            let is_placed = first != UNKNOWN && size != UNKNOWN;
            let inside = if is_placed { (-first).clamp(0, count)..(size - first).clamp(0, count) } else { 0..count };
            let inside = inside.start * element_size..inside.end * element_size;
            let row = Row { length: count * element_size, inside, element_size, span: PIECE << swizzle };
            // Where the data picks the box, all of it may lie outside the tensor.
            let is_sure = is_placed && self.terms.flags(global.1) & (term::DATA | term::GAP) == 0;
            match self.numbers {
                Some(_) => self.copy_numbers(is_store, [&shared.0, &global.0], &row),
                None => self.trace_row(is_store, [shared, global], &row, is_sure, origin),
            }
        }
        self.set_active(active, sure);
        self.collective = outer;
        self.mark_asynchronous(step);
        if is_store { self.join_group(Kind::Bulk, step) } else { self.await_delivery(step) }
    }

    /// A swizzle keeps a row's bytes together, since the row is as long as its span.
    fn trace_row(
        &mut self,
        is_store: bool,
        [shared, global]: [&Operand; 2],
        row: &Row,
        is_sure: bool,
        origin: OriginId,
    ) {
        let (active, sure, first) = (self.active, self.sure, self.steps.len());
        let (whole, part) = (pieces(row.length as u32), pieces((row.inside.end - row.inside.start).max(1) as u32));
        let global = match row.inside.start {
            0 => global.clone(),
            skipped => {
                let bytes = self.terms.add(term::Term::Const(skipped), 0);
                let address = self.terms.add(term::Term::Offset(global.1, bytes, 1), 0);
                (arith::map(&global.0, |address| address.wrapping_add(skipped)), address)
            }
        };
        let is_moved_whole = row.span == PIECE && row.inside == (0..row.length);
        let moved = |machine: &mut Self, value: Value| match is_moved_whole {
            true => value,
            false => {
                let term = value.term(&mut machine.terms);
                machine.unknown(term, term::DATA)
            }
        };
        let in_global = if is_sure { sure } else { Mask::NONE };
        match (is_store, row.inside.is_empty()) {
            (true, true) => {}
            (true, false) => {
                let value = self.load(shared, &whole, origin);
                let value = moved(self, value);
                self.set_active(active, in_global);
                self.store(&global, &value, &part, origin);
            }
            (false, true) => {
                let zero = self.eval(&crate::machine::ir::Ir::Const(0));
                self.store(shared, &zero, &whole, origin);
            }
            (false, false) => {
                self.set_active(active, in_global);
                let value = self.load(&global, &part, origin);
                let value = moved(self, value);
                self.set_active(active, sure);
                self.store(shared, &value, &whole, origin);
            }
        }
        let is_swizzled_whole = row.span > PIECE && row.inside == (0..row.length) && self.steps.len() == first + 2;
        self.tensors.swizzled_rows.extend(is_swizzled_whole.then_some((first as u32 + 1, row.span)));
    }

    fn copy_numbers(&mut self, is_store: bool, [shared, global]: [&Lanes; 2], row: &Row) {
        let bits = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][row.element_size.ilog2() as usize];
        self.budget.steps -= row.length / PIECE;
        for thread in self.active.iter() {
            let (shared, global) = (shared.get(thread), global.get(thread));
            if shared == UNKNOWN || global == UNKNOWN {
                self.depends_on_data = true;
                return;
            }
            for byte in (0..row.length).step_by(row.element_size as usize) {
                let (shared, global) = (swizzled(shared.wrapping_add(byte), row.span), global.wrapping_add(byte));
                let (to, from) = if is_store { (global, shared) } else { (shared, global) };
                if row.inside.contains(&byte) {
                    let value = self.number_at(from, bits);
                    self.set_number_at(to, (value, bits), thread);
                } else if !is_store {
                    self.set_number_at(to, (0, bits), thread);
                }
            }
        }
    }
}
