//! Instructions that only set registers. Where these give `None`, the value is left uncomputed.

use super::Assembler;
use super::parse::Operand;
use super::registers::{binary, unsigned};
use super::table::{Computation, Kind, Opcode, Type};
use crate::machine::ir::{Intrinsic, Ir, Shape};
use crate::model::Formula;
use crate::syntax::{BinaryOp, Scalar};

const COMPARISONS: [(&str, BinaryOp); 10] = {
    use BinaryOp::*;
    [
        ("eq", Eq),
        ("ne", Ne),
        ("lt", Lt),
        ("le", Le),
        ("gt", Gt),
        ("ge", Ge),
        ("lo", Lt),
        ("ls", Le),
        ("hi", Gt),
        ("hs", Ge),
    ]
};
const COMBINATIONS: [(&str, BinaryOp); 3] = [("and", BinaryOp::And), ("or", BinaryOp::Or), ("xor", BinaryOp::Ne)];

fn chosen(opcode: &Opcode, choices: &[(&str, BinaryOp)]) -> Option<BinaryOp> {
    choices.iter().find(|choice| opcode.has(choice.0)).map(|choice| choice.1)
}

fn is_integer(ty: &Type) -> bool {
    ty.kind != Kind::Encoded && !ty.scalar.is_float()
}

fn twice_as_wide(scalar: Scalar) -> Option<Scalar> {
    let wider = [Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];
    wider.into_iter().find(|wider| wider.size() == 2 * scalar.size() && wider.is_unsigned() == scalar.is_unsigned())
}

impl Assembler<'_, '_> {
    pub(super) fn compute(
        &mut self,
        computation: Computation,
        opcode: &Opcode,
        target: &Operand,
        sources: &[Operand],
    ) -> Option<()> {
        let ty = *opcode.types.last()?;
        let (value, scalar) = match (computation, sources) {
            (Computation::Move, [source]) => return self.copy_register(ty, target, source),
            (Computation::Compare, _) => return self.compare(opcode, ty, target, sources),
            (Computation::Select, [yes, no, test]) => {
                let scalar = self.carrier(ty, target);
                let parts = [self.read(test, Scalar::Bool)?, self.read(yes, scalar)?, self.read(no, scalar)?];
                (Ir::Select(Box::new(parts)), scalar)
            }
            _ if opcode.types.iter().all(is_integer) => self.number(computation, opcode, ty.scalar, sources)?,
            (Computation::Binary(_) | Computation::Math(_), _) | (Computation::Multiply, [_, _])
                if ty.kind == Kind::Number =>
            {
                self.number(computation, opcode, ty.scalar, sources)?
            }
            _ => return None,
        };
        self.write(target, value, scalar)
    }

    fn read_all(&mut self, sources: &[Operand], scalar: Scalar) -> Option<Vec<Ir>> {
        sources.iter().map(|source| self.read(source, scalar)).collect()
    }

    fn number(
        &mut self,
        computation: Computation,
        opcode: &Opcode,
        scalar: Scalar,
        sources: &[Operand],
    ) -> Option<(Ir, Scalar)> {
        let value = match (computation, sources) {
            (Computation::Binary(op), [left, right]) => {
                // A predicate that is known can settle the result alone.
                let op = match (op, scalar) {
                    (BinaryOp::BitAnd, Scalar::Bool) => BinaryOp::And,
                    (BinaryOp::BitOr, Scalar::Bool) => BinaryOp::Or,
                    _ => op,
                };
                Ir::Binary(
                    op,
                    scalar,
                    Box::new(self.read(left, scalar)?),
                    Box::new(self.read(right, scalar)?),
                    self.origin,
                )
            }
            (Computation::Shift(op, rule), [value, by]) => {
                let (value, by) = (self.read(value, scalar)?, self.read(by, Scalar::U32)?);
                match self.lowerer.fold(&by) {
                    Some(known) if known < i64::from(8 * scalar.size()) => binary(op, scalar, value, by),
                    _ => self.intrinsic(Intrinsic::Bits(rule, scalar), vec![value, by]),
                }
            }
            (Computation::Multiply, [left, right, added @ ..]) => {
                return self.multiply(opcode, scalar, [left, right], added);
            }
            (Computation::Math(formula), [_] | [_, _] | [_, _, _]) => {
                Ir::Intrinsic(Intrinsic::Math(formula, scalar, scalar), self.read_all(sources, scalar)?, self.origin)
            }
            (Computation::Count(formula), [_]) => {
                let operands = self.read_all(sources, scalar)?;
                return Some((self.intrinsic(Intrinsic::Math(formula, scalar, Scalar::U32), operands), Scalar::U32));
            }
            (Computation::Negate, [value]) => binary(BinaryOp::Sub, scalar, Ir::Const(0), self.read(value, scalar)?),
            (Computation::Invert, [value]) => {
                let ones = self.read(&Operand::Integer(-1), scalar)?;
                binary(BinaryOp::BitXor, scalar, self.read(value, scalar)?, ones)
            }
            (Computation::Bits(typed, rule), _) => {
                let (typed, counts) = sources.split_at_checked(typed)?;
                let operands = [self.read_all(typed, scalar)?, self.read_all(counts, Scalar::U32)?].concat();
                self.intrinsic(Intrinsic::Bits(rule, scalar), operands)
            }
            (Computation::Convert, [value]) => {
                let (value, to) = (self.read(value, scalar)?, opcode.types.first()?.scalar);
                return Some((self.recast(value, scalar, to)?, to));
            }
            (Computation::ConvertAddress, [address]) => {
                let address = self.read(address, Scalar::U64)?;
                let direction = if opcode.has("to") { Intrinsic::ToShared } else { Intrinsic::FromShared };
                if opcode.has("shared") { self.intrinsic(direction, vec![address]) } else { address }
            }
            _ => return None,
        };
        Some((value, scalar))
    }

    fn multiply(
        &mut self,
        opcode: &Opcode,
        scalar: Scalar,
        factors: [&Operand; 2],
        added: &[Operand],
    ) -> Option<(Ir, Scalar)> {
        let result = if opcode.has("wide") { twice_as_wide(scalar)? } else { scalar };
        let [left, right] =
            factors.map(|factor| self.read(factor, scalar).and_then(|value| self.recast(value, scalar, result)));
        let product = if opcode.has("hi") {
            self.intrinsic(Intrinsic::Math(Formula::MulHigh, scalar, scalar), vec![left?, right?])
        } else {
            binary(BinaryOp::Mul, result, left?, right?)
        };
        // What is added may be a pointer, and those come first.
        let sum = self
            .read_all(added, result)?
            .into_iter()
            .fold(product, |sum, added| binary(BinaryOp::Add, result, added, sum));
        Some((sum, result))
    }

    /// `setp`. A second destination takes the opposite, and a third source is combined with each.
    fn compare(&mut self, opcode: &Opcode, ty: Type, target: &Operand, sources: &[Operand]) -> Option<()> {
        let (op, [left, right, other @ ..]) = (chosen(opcode, &COMPARISONS)?, sources) else { return None };
        // Unlike C's `!=`, `ne` is false of a NaN.
        if ty.kind == Kind::Encoded || ty.scalar.is_float() && op == BinaryOp::Ne {
            return None;
        }
        let (left, right) = (Box::new(self.read(left, ty.scalar)?), Box::new(self.read(right, ty.scalar)?));
        let test = Ir::Binary(op, ty.scalar, left, right, self.lowerer.origin_at(self.span));
        let ((first, second), other) = (target.pair(), self.read_all(other, Scalar::Bool)?.pop());
        if first == target && other.is_none() {
            return self.write(target, test, Scalar::Bool);
        }
        let test = self.held(test, Shape::of(Scalar::Bool));
        let combination =
            chosen(opcode, &COMBINATIONS).zip(other.map(|other| self.held(other, Shape::of(Scalar::Bool))));
        let opposite = binary(BinaryOp::Eq, Scalar::Bool, test.clone(), Ir::Const(0));
        for (target, test) in [(first, test), (second, opposite)] {
            let combined = match &combination {
                Some((op, other)) => binary(*op, Scalar::Bool, test, other.clone()),
                None => test,
            };
            self.write(target, combined, Scalar::Bool)?;
        }
        Some(())
    }

    /// `mov`, which also packs a vector into a register, or unpacks it.
    fn copy_register(&mut self, ty: Type, target: &Operand, source: &Operand) -> Option<()> {
        let (whole, count) = (ty.scalar, target.elements().len().max(source.elements().len()) as u32);
        if count == 1 {
            let (target, source) = (&target.elements()[0], &source.elements()[0]);
            let scalar = self.carrier(ty, source);
            return self.read(source, scalar).and_then(|value| self.write(target, value, scalar));
        }
        let part = unsigned(whole.size() / count).filter(|_| ty.kind == Kind::Bits)?;
        let shifts = (0..).map(|place| Ir::Const(place * i64::from(8 * part.size())));
        if let Operand::Vector(targets) = target {
            let value = self.read(source, whole)?;
            let value = self.held(value, Shape::of(whole));
            for (target, shift) in targets.iter().zip(shifts) {
                let piece = self.recast(binary(BinaryOp::Shr, whole, value.clone(), shift), whole, part)?;
                self.write(target, piece, part)?;
            }
            return Some(());
        }
        let pieces = self.read_all(source.elements(), part)?.into_iter().zip(shifts);
        let placed = pieces.map(|(piece, shift)| binary(BinaryOp::Shl, whole, piece, shift));
        self.write(target, placed.reduce(|all, piece| binary(BinaryOp::BitOr, whole, all, piece))?, whole)
    }
}
