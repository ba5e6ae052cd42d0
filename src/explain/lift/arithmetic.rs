//! C's operators and the toolkit's functions as expressions.
//!
//! Sums and products of integers are left to grow. They are wrapped into their type only where that can make a difference.

use super::Lifter;
use super::value::{Pointer, Target, Value};
use crate::explain::expr::{Combine, Exprs, Id, Kind, Node, Op, has};
use crate::model::Formula;
use crate::syntax::{BinaryOp, Scalar};

impl Lifter<'_, '_> {
    pub(super) fn as_number(&mut self, value: &Value, scalar: Scalar) -> Id {
        let exprs = &mut self.program.exprs;
        let why = match *value {
            Value::Number(id) if exprs.is_real(id) == scalar.is_float() || id == Exprs::UNDEFINED => return id,
            Value::Number(Exprs::ZERO) => return exprs.real(0.0),
            Value::Number(id) if exprs.real_value(id) == Some(0.0) => return Exprs::ZERO,
            Value::Pointer(_) => "it computes with an address",
            _ => "it reads bits as another type",
        };
        exprs.misread(why, value.parts(), Kind::of(scalar))
    }

    pub(super) fn pointer_to(&mut self, target: Target, offset: u32) -> Value {
        Value::Pointer(Pointer { target, offset: self.exprs().int(offset.into()), present: Exprs::ONE })
    }

    pub(super) fn offset(&mut self, base: Value, index: Id, stride: i64) -> Value {
        if let Value::Either(test, sides) = base {
            return Value::Either(test, Box::new(sides.map(|side| self.offset(side, index, stride))));
        }
        let Value::Pointer(pointer) = base else {
            return self.lost("it is not known which array a pointer leads into", &[base, Value::Number(index)], None);
        };
        let exprs = self.exprs();
        // An index that is in range has not wrapped around.
        let unwrapped = |exprs: &mut Exprs, id: Id| match exprs.node(id) {
            Node::Apply(Op::Wrap(scalar), inner) if scalar.size() >= 4 && !exprs.has(id, has::DATA) => inner[0],
            _ => id,
        };
        let index = unwrapped(exprs, index);
        let is_wrapped = |atom: &Id| matches!(exprs.node(*atom), Node::Apply(Op::Wrap(_), _));
        let index = if matches!(exprs.node(index), Node::Polynomial(terms) if terms.iter().flat_map(|term| &term.1).any(is_wrapped))
        {
            exprs.rebuilt(index, &mut |exprs, atom| unwrapped(exprs, atom))
        } else {
            index
        };
        let bytes = exprs.scaled(index, stride);
        Value::Pointer(Pointer { offset: exprs.add(pointer.offset, bytes), ..pointer })
    }

    /// An integer as its type holds it.
    pub(super) fn settled(&mut self, id: Id, scalar: Scalar) -> Id {
        if scalar.is_float() || scalar == Scalar::Bool || id == Exprs::UNDEFINED {
            return id;
        }
        let exprs = &mut self.program.exprs;
        let wrapped = exprs.wrapped(id, scalar);
        let is_index = wrapped != id
            && scalar.size() >= 4
            && !exprs.has(id, has::DATA)
            && exprs.terms(id).iter().all(|term| term.0.unsigned_abs() < 1 << 20);
        if is_index && {
            let test = exprs.not_negative(id);
            exprs.follows(test, &self.path)
        } {
            id
        } else {
            wrapped
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, scalar: Scalar, sides: [Value; 2]) -> Value {
        use BinaryOp::*;
        let [a, b] = match (op, &sides) {
            (Comma, [_, right]) => return right.clone(),
            (
                Eq | Ne,
                [Value::Pointer(pointer), Value::Number(Exprs::ZERO)]
                | [Value::Number(Exprs::ZERO), Value::Pointer(pointer)],
            ) => [pointer.present, Exprs::ZERO],
            (_, [Value::Pointer(a), Value::Pointer(b)]) if a.target == b.target => [a.offset, b.offset],
            (Add | Sub, &[ref base @ Value::Pointer(_), Value::Number(bytes)]) => {
                return self.offset(base.clone(), bytes, if op == Add { 1 } else { -1 });
            }
            (Add, &[Value::Number(bytes), ref base @ Value::Pointer(_)]) => return self.offset(base.clone(), bytes, 1),
            // Arrays start on a boundary of any vector.
            (Rem | BitAnd, &[Value::Pointer(pointer), Value::Number(by)])
                if matches!(self.program.exprs.constant(by), Some(1..=256)) =>
            {
                [pointer.offset, by]
            }
            _ => sides.each_ref().map(|side| self.as_number(side, scalar)),
        };
        let is_ring = matches!(op, Add | Sub | Mul | Shl | And | Or)
            || op == BitAnd && self.program.exprs.constant(b).is_some_and(|mask| mask >= 0);
        let [a, b] = [a, b].map(|side| if is_ring { side } else { self.settled(side, scalar) });
        let (exprs, is_real) = (&mut self.program.exprs, scalar.is_float());
        let is_natural = |exprs: &mut Exprs| {
            scalar.is_unsigned() || {
                let test = exprs.not_negative(a);
                exprs.follows(test, &self.path)
            }
        };
        let (first, second) = if matches!(op, Gt | Ge) { (b, a) } else { (a, b) };
        Value::Number(match op {
            Add => exprs.combine(Combine::Sum, a, b),
            Mul => exprs.combine(Combine::Product, a, b),
            Sub if is_real => exprs.apply(Op::Sub, &[a, b]),
            Sub => exprs.sub(a, b),
            Div if is_real => exprs.apply(Op::Div, &[a, b]),
            Div | Rem => {
                let ops =
                    if is_natural(exprs) { [Op::Quotient, Op::Remainder] } else { [Op::CQuotient, Op::CRemainder] };
                exprs.apply(ops[usize::from(op == Rem)], &[a, b])
            }
            Lt | Gt if is_real => exprs.apply(Op::Less, &[first, second]),
            Le | Ge if is_real => exprs.apply(Op::AtMost, &[first, second]),
            Lt | Gt => exprs.less(first, second),
            Le | Ge => {
                let lead = exprs.sub(second, first);
                exprs.not_negative(lead)
            }
            Eq | Ne => {
                let is_equal = if is_real {
                    exprs.apply(Op::Equal, &[a, b])
                } else {
                    let gap = exprs.sub(a, b);
                    exprs.is_zero(gap)
                };
                if op == Eq { is_equal } else { exprs.not(is_equal) }
            }
            And | Or => {
                let both = [a, b].map(|side| exprs.truth(side));
                if op == And { exprs.all(&both) } else { exprs.any(&both) }
            }
            Shl => exprs.apply(Op::Shl, &[a, b]),
            Shr => exprs.apply(Op::Shr, &[a, b]),
            BitAnd => exprs.apply(Op::BitAnd, &[a, b]),
            BitOr => exprs.apply(Op::BitOr, &[a, b]),
            BitXor | Comma => exprs.apply(Op::BitXor, &[a, b]),
        })
    }

    pub(super) fn convert(&mut self, from: Scalar, to: Scalar, value: Value) -> Value {
        match value {
            Value::Pointer(pointer) if to == Scalar::Bool => Value::Number(pointer.present),
            Value::Pointer(_) => value,
            _ => {
                let number = self.as_number(&value, from);
                Value::Number(self.converted(from, to, number))
            }
        }
    }

    fn converted(&mut self, from: Scalar, to: Scalar, number: Id) -> Id {
        let is_widened = to.is_float() || to == Scalar::Bool || to.size() > from.size();
        let number = if is_widened { self.settled(number, from) } else { number };
        match to {
            _ if number == Exprs::UNDEFINED => number,
            Scalar::Bool => self.exprs().truth(number),
            _ if from.is_float() == to.is_float() => number,
            _ => self.exprs().apply(if to.is_float() { Op::ToReal } else { Op::ToInt }, &[number]),
        }
    }

    pub(super) fn math(&mut self, formula: Formula, operand: Scalar, result: Scalar, operands: &[Id]) -> Id {
        use Formula::*;
        let operands: Vec<Id> = operands.iter().map(|&own| self.settled(own, operand)).collect();
        let (exprs, is_real) = (self.exprs(), operand.is_float());
        let [zero, one, two, ten, pi] = [0.0, 1.0, 2.0, 10.0, std::f64::consts::PI].map(|value| exprs.real(value));
        let value = match (formula, &operands[..]) {
            (Convert | Exactly, &[only]) => only,
            (Min, &[a, b]) => exprs.combine(Combine::Min, a, b),
            (Max, &[a, b]) => exprs.combine(Combine::Max, a, b),
            (Mul | Mul24, &[a, b]) => exprs.combine(Combine::Product, a, b),
            (Abs, _) => exprs.apply(Op::Math(Abs), &operands),
            (Popcount, &[only]) => {
                let bits = exprs.apply(Op::Wrap(operand), &[only]);
                exprs.apply(Op::Math(Popcount), &[bits])
            }
            _ if !is_real => {
                return self.without_formula(
                    &format!("`{}` has no formula", formula.name()),
                    operands,
                    Kind::of(result),
                );
            }
            (Add | Hadd, &[a, b]) => exprs.combine(Combine::Sum, a, b),
            (Sub, _) => exprs.apply(Op::Sub, &operands),
            (Neg, _) => exprs.apply(Op::Neg, &operands),
            (Less, &[a, b]) | (Greater, &[b, a]) => exprs.apply(Op::Less, &[a, b]),
            (AtMost, &[a, b]) | (AtLeast, &[b, a]) => exprs.apply(Op::AtMost, &[a, b]),
            (Equal, _) => exprs.apply(Op::Equal, &operands),
            (Div | FastDiv, _) => exprs.apply(Op::Div, &operands),
            (Rcp, &[only]) => exprs.apply(Op::Div, &[one, only]),
            (Fma, &[a, b, c]) => {
                let product = exprs.combine(Combine::Product, a, b);
                exprs.combine(Combine::Sum, product, c)
            }
            (Saturate, &[only]) => {
                let low = exprs.combine(Combine::Max, only, zero);
                exprs.combine(Combine::Min, low, one)
            }
            (Fdim, _) => {
                let lead = exprs.apply(Op::Sub, &operands);
                exprs.combine(Combine::Max, lead, zero)
            }
            (Exp10, &[only]) => exprs.apply(Op::Math(Pow), &[ten, only]),
            (Ldexp, &[a, b]) => {
                let power = exprs.apply(Op::Math(Pow), &[two, b]);
                exprs.combine(Combine::Product, a, power)
            }
            (Sinpi | Cospi, &[only]) => {
                let angle = exprs.combine(Combine::Product, pi, only);
                exprs.apply(Op::Math(if formula == Sinpi { Sin } else { Cos }), &[angle])
            }
            (FastPow, _) => exprs.apply(Op::Math(Pow), &operands),
            (FastLog2, _) => exprs.apply(Op::Math(Log2), &operands),
            (Bits | Ilogb | Norm3d, _) => {
                return self.without_formula(
                    &format!("`{}` has no formula", formula.name()),
                    operands,
                    Kind::of(result),
                );
            }
            _ => exprs.apply(Op::Math(formula), &operands),
        };
        match exprs.kind(value) {
            Kind::Bool if result.is_float() => exprs.apply(Op::ToReal, &[value]),
            Kind::Bool => value,
            _ => self.converted(operand, result, value),
        }
    }
}
