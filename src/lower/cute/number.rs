//! CuTe's integers. Its algebra simplifies only what is static, so the shape of a result depends on which are.

use std::ops::{Add, Div, Mul, Rem};

use crate::machine::ir::{Intrinsic, Ir};
use crate::model::Formula;
use crate::syntax::{BinaryOp, Scalar};

#[derive(Debug, Clone)]
pub enum Number {
    /// It is part of a type, as in `Int<4>`.
    Static(i64),
    /// Code without effects.
    Dynamic(Ir, Scalar),
}

use Number::{Dynamic, Static};

impl Number {
    pub fn known(&self) -> Option<i64> {
        if let Static(value) = self { Some(*value) } else { None }
    }

    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    pub fn scalar(&self) -> Scalar {
        if let Dynamic(_, scalar) = self { *scalar } else { Scalar::I32 }
    }

    pub fn ir(self) -> Ir {
        match self {
            Static(value) => Ir::Const(value),
            Dynamic(ir, _) => ir,
        }
    }

    /// As C has it, for any operands.
    pub fn apply(self, op: BinaryOp, other: Self) -> Self {
        let scalar = self.scalar().common(other.scalar());
        let result = if op.compares() { Scalar::Bool } else { scalar };
        Dynamic(Ir::Binary(op, scalar, Box::new(self.ir()), Box::new(other.ir()), 0), result)
    }

    fn folded(self, op: BinaryOp, other: Self, fold: fn(i64, i64) -> Option<i64>) -> Self {
        self.known().zip(other.known()).and_then(|(a, b)| fold(a, b)).map_or_else(|| self.apply(op, other), Static)
    }

    /// The quotient, rounded up.
    pub fn over(self, divisor: Self) -> Self {
        if divisor.is(1) { self } else { (self + (divisor.clone() + Static(-1))) / divisor }
    }

    pub fn min(self, other: Self) -> Self {
        let scalar = self.scalar().common(other.scalar());
        match (self, other) {
            (Static(a), Static(b)) => Static(a.min(b)),
            (a, b) => {
                Dynamic(Ir::Intrinsic(Intrinsic::Math(Formula::Min, scalar, scalar), vec![a.ir(), b.ir()], 0), scalar)
            }
        }
    }
}

impl Add for Number {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        match (self, other) {
            (Static(0), only) | (only, Static(0)) => only,
            (a, b) => a.folded(BinaryOp::Add, b, i64::checked_add),
        }
    }
}

impl Mul for Number {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        match (self, other) {
            (Static(0), _) | (_, Static(0)) => Static(0),
            (Static(1), only) | (only, Static(1)) => only,
            (a, b) => a.folded(BinaryOp::Mul, b, i64::checked_mul),
        }
    }
}

impl Div for Number {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        if self.is(0) || other.is(1) { self } else { self.folded(BinaryOp::Div, other, i64::checked_div) }
    }
}

impl Rem for Number {
    type Output = Self;
    fn rem(self, other: Self) -> Self {
        if self.is(0) || other.is(1) { Static(0) } else { self.folded(BinaryOp::Rem, other, i64::checked_rem) }
    }
}
