//! Notes what the first block does with tensor cores, and the layouts that it names.

use std::rc::Rc;

use super::memory::{address_of_array, object_of};
use super::{Machine, Value};
use crate::machine::fragment::{Loaded, Mma};
use crate::machine::ir::{Ir, OriginId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::named::{Form, NamedLayout};
use crate::machine::term::{self, Term, TermId};
use crate::machine::trace::Multiplication;

impl Machine<'_, '_> {
    pub(super) fn fragment(&mut self, loaded: Loaded, rows: TermId) -> Value {
        let register = self.terms.add(Term::Join(rows, rows), term::DATA);
        self.tensors.loaded.extend((self.block_index == 0).then_some((register, loaded, rows)));
        Value::Plain(Lanes::Same(UNKNOWN), register)
    }

    pub(super) fn multiply(&mut self, mma: Mma, registers: &[(Lanes, TermId)], all: TermId, origin: OriginId) -> Value {
        let result = self.terms.add(Term::Join(all, all), term::DATA);
        self.feedback.uses_warps = true;
        let warp = (0..self.width / 32).find(|&warp| self.active.warp(warp) == u32::MAX);
        if let Some(warp) = warp.filter(|_| self.block_index == 0) {
            let spans: Vec<_> = self.calls.iter().skip(1).chain([&origin]).map(|&call| self.span(call)).collect();
            if self.tensors.multiplications.iter().all(|old| old.spans != spans) {
                let (registers, steps) =
                    (registers.iter().map(|register| register.1).collect(), self.steps.len() as u32);
                self.tensors.multiplications.push(Multiplication { mma, spans, warp, steps, registers, result });
            }
        }
        Value::Plain(Lanes::Same(UNKNOWN), result)
    }

    pub(super) fn note_layout(&mut self, form: &Rc<Form>, operands: &[Ir]) -> Value {
        let is_new =
            !self.on_host && self.block_index == 0 && self.tensors.layouts.iter().all(|old| old.form.span != form.span);
        if is_new && let Some(thread) = { self.active }.iter().next() {
            let (lanes, terms): (Vec<Lanes>, Vec<TermId>) = operands.iter().map(|ir| self.plain(ir)).unzip();
            let mut numbers: Vec<_> =
                lanes.iter().map(|own| Some(own.get(thread)).filter(|&own| own != UNKNOWN)).collect();
            let address = numbers.remove(0);
            let array = address.and_then(|address| usize::try_from(object_of(address) - 1).ok());
            let array = array.filter(|&array| array < self.arrays.len());
            let start = address.zip(array).map(|(address, array)| address - address_of_array(array));
            let is_common = terms.iter().all(|&own| self.terms.flags(own) & term::THREAD == 0);
            self.tensors.layouts.push(NamedLayout { form: form.clone(), array, start, numbers, terms, is_common });
        }
        Self::UNDEFINED
    }
}
