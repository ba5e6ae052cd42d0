//! Evaluates arithmetic on numbers and addresses, which is most of a run.
//!
//! A result's lanes are written in place, and only its term is returned: moving whole values up through the recursion
//! would cost more than computing them.

use super::{Machine, Value, arith, extent, memory};
use crate::machine::ir::{Ir, OriginId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::{self, Term, TermId};
use crate::model::Formula;
use crate::syntax::{BinaryOp, Scalar};

impl Machine<'_, '_> {
    /// Evaluates to a number or an address.
    #[inline]
    pub(super) fn plain(&mut self, ir: &Ir) -> (Lanes, TermId) {
        let mut lanes = Lanes::Same(UNKNOWN);
        let term = self.number(ir, &mut lanes);
        (lanes, term)
    }

    #[inline(always)]
    pub(super) fn number(&mut self, ir: &Ir, out: &mut Lanes) -> TermId {
        self.budget.steps -= 1;
        // Most operands are whole variables.
        if let Ir::Variable(slot, 0, shape, _) = ir
            && let Some(Some(variable)) = self.state.get(self.frame + *slot as usize)
            && let Value::Plain(lanes, term) = &variable.value
            && variable.extent == extent(0, shape)
        {
            *out = lanes.clone();
            return *term;
        }
        self.calculate(ir, out)
    }

    pub(super) fn calculate(&mut self, ir: &Ir, out: &mut Lanes) -> TermId {
        match ir {
            Ir::Const(value) => {
                *out = Lanes::Same(*value);
                self.terms.add_leaf(Term::Const(*value), self.constant_flags(*value), *value)
            }
            Ir::Offset(base, index, stride) => {
                let mut indices = Lanes::Same(0);
                let (first, second) = (self.number(base, out), self.number(index, &mut indices));
                self.memo.apply(BinaryOp::Mul, Scalar::I64, &mut indices, &Lanes::Same(*stride));
                self.memo.apply(BinaryOp::Add, Scalar::I64, out, &indices);
                self.charge(out);
                self.terms.add(Term::Offset(first, second, *stride), 0)
            }
            Ir::Binary(op, scalar, left, right, origin) => self.binary(*op, *scalar, [left, right], *origin, out),
            Ir::Convert(from, to, inner) => {
                let term = self.number(inner, out);
                let is_held_alike =
                    !from.held().is_float() && !to.held().is_float() && *to != Scalar::Bool && arith::fits(out, *to);
                if from.is_float() != to.is_float() && self.seeks_launches() {
                    self.convert_input(*from, *to, term, out)
                } else if from.is_float() != to.is_float() && self.follows_sums(term) {
                    *out = arith::convert(*from, *to, out);
                    self.terms.add(Term::Join(term, term), 0)
                } else if is_held_alike || matches!(out, Lanes::Same(UNKNOWN)) {
                    term
                } else {
                    self.convert(*from, *to, term, out)
                }
            }
            Ir::Named(name, value) if self.host.is_none() => {
                *out = Lanes::Same(*value);
                self.name_term(*name, *value, self.constant_flags(*value))
            }
            Ir::Local(slot, offset) => {
                let address = memory::address_of_local(self.frame + *slot as usize, *offset);
                *out = Lanes::Same(address);
                self.base_term(address)
            }
            _ => match self.value_of(ir) {
                Value::Plain(lanes, term) => {
                    *out = lanes;
                    term
                }
                record => {
                    *out = Lanes::Same(UNKNOWN);
                    record.term(&mut self.terms)
                }
            },
        }
    }

    /// A conversion between an integer and a float in host code. Its term has to hold for any value.
    fn convert_input(&mut self, from: Scalar, to: Scalar, term: TermId, lanes: &mut Lanes) -> TermId {
        *lanes = arith::convert(from, to, lanes);
        self.note_type(&[term], from);
        self.terms.add(Term::Math(if from.is_float() { Formula::Trunc } else { Formula::Exactly }, term, term), 0)
    }

    #[inline(never)]
    fn convert(&mut self, from: Scalar, to: Scalar, term: TermId, lanes: &mut Lanes) -> TermId {
        if self.counter.is_some() {
            self.count_conversion(from, to, lanes);
        }
        let converted = arith::convert(from, to, lanes);
        // A formula may pass over a conversion only if that changes nothing.
        let is_kept = to.is_float() || from.size() <= to.size() && !from.is_float() || converted == *lanes;
        *lanes = converted;
        if is_kept {
            return term;
        }
        self.charge(lanes);
        self.terms.add(Term::Math(if from.is_float() { Formula::Trunc } else { Formula::Convert }, term, term), 0)
    }

    #[inline(always)]
    fn binary(&mut self, op: BinaryOp, scalar: Scalar, sides: [&Ir; 2], origin: OriginId, out: &mut Lanes) -> TermId {
        let mut right = Lanes::Same(0);
        let terms = [self.number(sides[0], out), self.number(sides[1], &mut right)];
        if scalar.is_float() && self.seeks_launches() {
            self.note_type(&terms, scalar);
        }
        if self.counter.is_some() {
            self.count_binary(op, scalar, [(sides[0], out, terms[0]), (sides[1], &right, terms[1])], origin);
        }
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            return self.divide(op, scalar, terms, origin, out, &right);
        }
        if op.compares()
            && let Some(data) = self.note_comparison(scalar, [(out, terms[0]), (&right, terms[1])])
        {
            *out = Lanes::Same(UNKNOWN);
            return self.terms.add(Term::Join(data, data), term::DATA);
        }
        self.memo.apply(op, scalar, out, &right);
        self.charge(out);
        self.terms.add(Term::Binary(op, terms[0], terms[1]), 0)
    }

    /// `lanes` hold the dividend, and then the result.
    #[inline(never)]
    fn divide(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        [whole, by]: [TermId; 2],
        origin: OriginId,
        lanes: &mut Lanes,
        divisor: &Lanes,
    ) -> TermId {
        let dividend = lanes.clone();
        self.memo.apply(op, scalar, lanes, divisor);
        self.charge(lanes);
        if scalar.is_float() && (self.on_host || self.terms.flags(whole) & term::VARYING == 0) {
            // A size may be rounded up from this, so it has to be told from a division of integers.
            return self.terms.add(Term::Math(Formula::Div, whole, by), 0);
        }
        if !scalar.is_float() {
            let is_undefined = |thread: usize| {
                lanes.get(thread) == UNKNOWN
                    && divisor.get(thread) != UNKNOWN
                    && (dividend.get(thread) != UNKNOWN || divisor.get(thread) == 0)
            };
            if !matches!(divisor, Lanes::Same(1..)) && lanes.range().is_none() && self.sure.iter().any(is_undefined) {
                self.fault("this divides by zero, or overflows", origin);
            }
            self.note_division(whole, by, origin);
        }
        self.terms.add(Term::Binary(op, whole, by), 0)
    }

    /// Returns the side that is data, where that alone decides a comparison.
    #[inline(never)]
    fn note_comparison(&mut self, scalar: Scalar, [left, right]: [(&Lanes, TermId); 2]) -> Option<TermId> {
        if scalar.is_float() {
            // Only a real run can tell how data compares, even with a number that is not computed.
            let decides = |(own, other): &((&Lanes, TermId), (&Lanes, TermId))| {
                let is_data = self.terms.flags(own.1) & (term::DATA | term::GAP) == term::DATA;
                is_data && *own.0 == Lanes::Same(UNKNOWN) && self.terms.flags(other.1) & term::GAP != 0
            };
            return [(left, right), (right, left)].into_iter().find(decides).map(|(own, _)| own.1);
        } else if self.is_in_loop_test {
            self.note_margin(left.0, right.0);
        }
        None
    }
}
