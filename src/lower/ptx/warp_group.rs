//! `wgmma.mma_async`.

use super::Assembler;
use super::parse::Operand;
use super::table::Opcode;
use crate::machine::ir::{Intrinsic, Ir, Shape};
use crate::machine::{REGISTER_BYTES, WARP_GROUP, Wgmma};
use crate::syntax::Scalar;

const WIDEST: u32 = 256;

/// From an opcode such as `wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16`.
fn named(opcode: &Opcode, has_a_in_registers: bool) -> Option<Wgmma> {
    let mut parts =
        opcode.text.split('.').filter(|&part| part != "satfinite").skip_while(|part| !part.starts_with("m64n"));
    let (n, k) = parts.next()?.strip_prefix("m64n")?.split_once('k')?;
    let (n, k): (u32, u16) = (n.parse().ok().filter(|n| (1..=WIDEST).contains(n))?, k.parse().ok()?);
    let (sum, factor) = (parts.next()?, parts.next()?);
    let factor = match (sum, factor, k) {
        ("f32", "f16", 16) => Some(Scalar::F16),
        ("f32", "bf16", 16) => Some(Scalar::Bf16),
        _ => None,
    };
    (!opcode.has("sp")).then_some(Wgmma { n, k: k.into(), has_a_in_registers, is_float: sum != "s32", factor })
}

impl Assembler<'_, '_> {
    pub(super) fn multiply_in_group(&mut self, opcode: &Opcode, operands: &[Operand]) -> Option<()> {
        let [sums, a, b, adds, options @ ..] = operands else { return None };
        let (wgmma, sums) = (named(opcode, matches!(a, Operand::Vector(_)))?, sums.elements());
        let (plus, no) = (&Operand::Integer(1), &Operand::Integer(0));
        let options = match options {
            [] => [plus, plus, no, no],
            [sign_a, sign_b] => [sign_a, sign_b, no, no],
            [sign_a, sign_b, turns_b] if wgmma.has_a_in_registers => [sign_a, sign_b, no, turns_b],
            [sign_a, sign_b, turns_a, turns_b] if !wgmma.has_a_in_registers => [sign_a, sign_b, turns_a, turns_b],
            _ => return None,
        };
        if wgmma.factor.is_some() && sums.len() * WARP_GROUP != (Wgmma::M * wgmma.n) as usize {
            return None;
        }
        let left = if wgmma.has_a_in_registers { self.joined(a)? } else { self.read(a, Scalar::U64)? };
        let mut values = vec![left, self.read(b, Scalar::U64)?, self.read(adds, Scalar::Bool)?];
        for option in options {
            values.push(self.read(option, Scalar::I32)?);
        }
        let scalar = if opcode.text.contains(".f32") { Scalar::F32 } else { Scalar::U32 };
        for sum in sums {
            values.push(self.read(sum, scalar)?);
        }
        let (slot, shape) = (self.lowerer.slot(), Shape::bytes(REGISTER_BYTES * sums.len() as u32, REGISTER_BYTES));
        let [of_a, origin] = [a, b].map(|factor| self.register(factor).map_or(self.origin, |register| register.origin));
        self.lowerer.code.origins[origin as usize].is_access = true;
        let product = Ir::Intrinsic(Intrinsic::MultiplyInGroup(wgmma, of_a), values, origin);
        self.code.push(Ir::Declare(slot, Default::default(), Box::new(product), shape));
        for (offset, sum) in (0..).step_by(REGISTER_BYTES as usize).zip(sums) {
            self.write(sum, Ir::load(Ir::Local(slot, offset), Shape::of(scalar), 0), scalar)?;
        }
        Some(())
    }
}
