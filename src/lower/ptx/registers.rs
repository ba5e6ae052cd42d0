//! Reads and writes operands. A register has one type, and an instruction may take its bits for another.

use ustr::Ustr;

use super::Assembler;
use super::parse::Operand;
use super::table::{Kind, Type};
use crate::machine::ir::{Intrinsic, Ir, OriginId, Shape, Slot};
use crate::machine::run::arith;
use crate::machine::term::Coordinate;
use crate::model::Formula;
use crate::syntax::{BinaryOp, Scalar};

/// The destination that takes no value.
const SINK: Operand = Operand::Name("_");
/// The special registers that differ from run to run.
const VOLATILE: [&str; 7] = ["clock", "clock_hi", "clock64", "globaltimer", "globaltimer_lo", "globaltimer_hi", "smid"];

pub struct Register {
    pub value: Ir,
    pub scalar: Scalar,
    pub origin: OriginId,
    /// An input has none, and cannot be written.
    pub slot: Option<Slot>,
}

impl Register {
    /// Adds its declaration to `setup`.
    pub fn new(slot: Slot, scalar: Scalar, first: Ir, origin: OriginId, setup: &mut Vec<Ir>) -> Self {
        setup.push(Ir::Declare(slot, Ustr::default(), Box::new(first), Shape::of(scalar)));
        Self { value: Ir::load(Ir::Local(slot, 0), Shape::of(scalar), 0), scalar, origin, slot: Some(slot) }
    }
}

impl Operand<'_> {
    /// The registers and numbers in it.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Vector(items) | Self::Address(items) => items.iter().flat_map(Self::parts).collect(),
            Self::Binary(_, left, right) => [left.parts(), right.parts()].concat(),
            Self::Not(inner) => inner.parts(),
            _ => vec![self],
        }
    }

    /// The elements of a vector; anything else is its own one element.
    pub fn elements(&self) -> &[Self] {
        if let Self::Vector(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// The two destinations of `d|p`; the second may be the sink.
    pub fn pair(&self) -> (&Self, &Self) {
        if let Self::Binary(BinaryOp::BitOr, first, second) = self { (first, second) } else { (self, &SINK) }
    }
}

pub fn unsigned(size: u32) -> Option<Scalar> {
    [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64].into_iter().find(|scalar| scalar.size() == size)
}

pub fn binary(op: BinaryOp, scalar: Scalar, left: Ir, right: Ir) -> Ir {
    Ir::Binary(op, scalar, Box::new(left), Box::new(right), 0)
}

impl Assembler<'_, '_> {
    pub(super) fn register(&self, operand: &Operand) -> Option<&Register> {
        match operand {
            Operand::Numbered(number) => self.operands.get(*number),
            Operand::Name(name) => self.declared.iter().rfind(|known| known.0 == *name).map(|known| &known.1),
            _ => None,
        }
    }

    pub(super) fn lane(&self) -> Ir {
        self.intrinsic(Intrinsic::Lane, Vec::new())
    }

    fn special(&self, name: &str) -> Option<(Ir, Scalar)> {
        if let Some(value) = self.lowerer.cluster_register(name, self.span) {
            return Some((value, Scalar::U32));
        } else if let Some((vector, axis)) = name.split_once('.') {
            let coordinate = ["ctaid", "tid", "nctaid", "ntid"].iter().position(|&known| known == vector)?;
            let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
            return Some((Ir::Coordinate(Coordinate::ALL[coordinate], axis as u8), Scalar::U32));
        }
        let word = |op, left, right| binary(op, Scalar::U32, left, right);
        let from_own = |bits: u32| word(BinaryOp::Shl, Ir::Const(bits.into()), self.lane());
        let others = |lanes| word(BinaryOp::BitXor, lanes, Ir::Const(u32::MAX.into()));
        let value = match name {
            "WARP_SZ" => Ir::Const(32),
            "laneid" => self.lane(),
            "lanemask_eq" => from_own(1),
            "lanemask_ge" => from_own(u32::MAX),
            "lanemask_gt" => from_own(u32::MAX << 1),
            "lanemask_lt" => others(from_own(u32::MAX)),
            "lanemask_le" => others(from_own(u32::MAX << 1)),
            _ if VOLATILE.contains(&name) => self.intrinsic(Intrinsic::Data, Vec::new()),
            "warpid" | "nwarpid" | "nsmid" | "gridid" | "dynamic_smem_size" | "total_smem_size" => {
                self.intrinsic(Intrinsic::Opaque(format!("%{name}").as_str().into()), Vec::new())
            }
            _ => return None,
        };
        Some((value, Scalar::U32))
    }

    /// An operand, in its own type.
    pub(super) fn value(&mut self, operand: &Operand) -> Option<(Ir, Scalar)> {
        if let Some(register) = self.register(operand) {
            return Some((register.value.clone(), register.scalar));
        }
        Some(match operand {
            Operand::Name(name) => self.special(name)?,
            Operand::Integer(value) => (Ir::Const(*value), Scalar::I64),
            Operand::Float(value, scalar) => (Ir::Const(arith::from_float(*value, *scalar)), *scalar),
            Operand::Not(inner) => {
                (binary(BinaryOp::Eq, Scalar::Bool, self.read(inner, Scalar::Bool)?, Ir::Const(0)), Scalar::Bool)
            }
            Operand::Binary(op, left, right) => {
                (binary(*op, Scalar::I64, self.read(left, Scalar::I64)?, self.read(right, Scalar::I64)?), Scalar::I64)
            }
            Operand::Numbered(_) | Operand::Vector(_) | Operand::Address(_) => return None,
        })
    }

    pub(super) fn read(&mut self, operand: &Operand, scalar: Scalar) -> Option<Ir> {
        let (value, own) = self.value(operand)?;
        self.recast(value, own, scalar)
    }

    pub(super) fn write(&mut self, target: &Operand, value: Ir, scalar: Scalar) -> Option<()> {
        if *target == SINK {
            self.code.push(value);
            return Some(());
        }
        let (slot, own) = self.register(target).and_then(|register| Some((register.slot?, register.scalar)))?;
        let value = self.recast(value, scalar, own)?;
        self.code.push(Ir::Store(Box::new(Ir::Local(slot, 0)), Box::new(value), Shape::of(own), 0));
        Some(())
    }

    /// Gives each register of `target` a value that is unknown, and so needs no type.
    pub(super) fn forget(&mut self, target: &Operand, unknown: Ir) -> Option<()> {
        let parts = target.parts();
        let unknown = if parts.len() > 1 { self.held(unknown, Shape::of(Scalar::U64)) } else { unknown };
        for part in parts {
            let own = self.register(part).map_or(Scalar::U64, |register| register.scalar);
            self.write(part, unknown.clone(), own)?;
        }
        Some(())
    }

    /// The type to move an operand in: plain bits keep that of their register, so that a float stays one.
    pub(super) fn carrier(&self, ty: Type, operand: &Operand) -> Scalar {
        let own = self.register(operand).map(|register| register.scalar);
        own.filter(|own| ty.kind != Kind::Number && own.size() == ty.scalar.size()).unwrap_or(ty.scalar)
    }

    /// Integers are cut or extended; between an integer and a float, the bits stay.
    pub(super) fn recast(&mut self, value: Ir, from: Scalar, to: Scalar) -> Option<Ir> {
        let as_bits =
            |value, from, to| Ir::Intrinsic(Intrinsic::Math(Formula::Bits, from, to), vec![value], self.origin);
        if from.is_float() == to.is_float() {
            Some(self.lowerer.scalar_conversion(value, from, to))
        } else if from.is_float() {
            let bits = unsigned(from.size())?;
            Some(self.lowerer.scalar_conversion(as_bits(value, from, bits), bits, to))
        } else {
            let bits = unsigned(to.size())?;
            Some(as_bits(self.lowerer.scalar_conversion(value, from, bits), bits, to))
        }
    }
}
