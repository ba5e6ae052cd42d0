//! Instructions that move data: loads, stores, atomics, matrices and asynchronous copies.

use ustr::Ustr;

use super::Assembler;
use super::parse::Operand;
use super::table::{Opcode, Transfer};
use crate::lower::matrix::store_matrices;
use crate::machine::ir::{Intrinsic, Ir, OriginId, Shape};
use crate::model::{Ordering, Signal};
use crate::syntax::Scalar;

/// A generic address, and the operand that it comes from.
struct Address {
    value: Box<Ir>,
    origin: OriginId,
}

impl Assembler<'_, '_> {
    /// An address that an example should reach.
    fn address(&mut self, operand: &Operand, is_shared: bool) -> Option<Address> {
        let origin = self.register(operand.parts()[0]).map_or(self.origin, |register| register.origin);
        self.lowerer.code.origins[origin as usize].is_access = true;
        Some(Address { value: Box::new(self.pointer(operand, is_shared)?), origin })
    }

    pub(super) fn pointer(&mut self, operand: &Operand, is_shared: bool) -> Option<Ir> {
        let Operand::Address(parts) = operand else { return None };
        let [inside] = &parts[..] else { return None };
        let value = self.read(inside, Scalar::U64)?;
        Some(if is_shared { self.intrinsic(Intrinsic::FromShared, vec![value]) } else { value })
    }

    pub(super) fn transfer(&mut self, transfer: Transfer, opcode: &Opcode, operands: &[Operand]) -> Option<()> {
        if ["acquire", "release", "acq_rel"].iter().any(|order| opcode.has(order)) {
            self.emit(Intrinsic::Order(Ordering::Fence), Vec::new());
        }
        // A policy for the cache may come last.
        let operands = if opcode.text.contains("cache_hint") { operands.split_last()?.1 } else { operands };
        let is_shared = opcode.has("shared");
        match (transfer, operands) {
            (Transfer::Load, [target, from]) => {
                self.address(from, is_shared).and_then(|from| self.load(opcode, target, from))
            }
            (Transfer::Store, [to, source]) => {
                self.address(to, is_shared).and_then(|to| self.store(opcode, to, source))
            }
            (Transfer::Atomic { returns: true }, [target, at, sources @ ..]) => {
                self.atomic(opcode, at, sources).and_then(|old| self.forget(target, old))
            }
            (Transfer::Atomic { returns: false }, [at, sources @ ..]) => {
                self.atomic(opcode, at, sources).map(|update| self.code.push(update))
            }
            (Transfer::LoadMatrices, [target, from]) => {
                self.address(from, is_shared).and_then(|from| self.load_matrices(opcode, target, from))
            }
            (Transfer::StoreMatrices, [to, sources]) => {
                self.address(to, is_shared).and_then(|to| self.store_matrices(opcode, to, sources))
            }
            (Transfer::Copy, [to, from, bytes, read @ ..]) => self.copy(to, from, bytes, read.first()),
            (Transfer::BulkCopy, [to, from, bytes, barrier, blocks @ ..]) if opcode.has("mbarrier") => {
                self.copy_in_bulk(opcode, to, from, bytes)?;
                let bytes = self.read(bytes, Scalar::U32)?;
                self.deliver(barrier, bytes, blocks)
            }
            (Transfer::BoxCopy, [to, from, barrier, blocks @ ..]) if opcode.has("mbarrier") => {
                let bytes = self.copy_box(false, from, to)?;
                self.deliver(barrier, bytes, blocks)
            }
            (Transfer::BoxCopy, [to, from]) => self.copy_box(true, to, from).map(|copy| self.code.push(copy)),
            (Transfer::BulkCopy, [to, from, bytes, ..]) => self.copy_in_bulk(opcode, to, from, bytes),
            _ => None,
        }
    }

    /// How a register, or a vector of them, lies in memory, and the offset and type of each.
    fn layout(&self, opcode: &Opcode, registers: &Operand) -> Option<(Shape, Vec<(u32, Scalar)>)> {
        let (ty, count) = (*opcode.types.last()?, opcode.count('v').unwrap_or(1));
        let placed = |(index, register)| (index * ty.scalar.size(), self.carrier(ty, register));
        let leaves: Vec<(u32, Scalar)> = (0..).zip(registers.elements()).map(placed).collect();
        let size = count * ty.scalar.size();
        let shape = match leaves[..] {
            [(_, only)] => Shape::of(only),
            _ => Shape { leaves: Some(leaves.clone().into()), ..Shape::bytes(size, size) },
        };
        (leaves.len() == count as usize).then_some((shape, leaves))
    }

    fn load(&mut self, opcode: &Opcode, target: &Operand, from: Address) -> Option<()> {
        let (shape, leaves) = self.layout(opcode, target)?;
        let loaded = Ir::load(*from.value, shape.clone(), from.origin);
        // These are there to see what other blocks have written.
        if ["relaxed", "acquire", "volatile", "cv"].iter().any(|kind| opcode.has(kind)) {
            return self.forget(target, self.intrinsic(Intrinsic::Data, vec![loaded]));
        } else if let Some(scalar) = shape.scalar {
            return self.write(&target.elements()[0], loaded, scalar);
        }
        let slot = self.lowerer.slot();
        self.code.push(Ir::Declare(slot, Ustr::default(), Box::new(loaded), shape));
        for (target, (offset, scalar)) in target.elements().iter().zip(leaves) {
            self.write(target, Ir::load(Ir::Local(slot, offset), Shape::of(scalar), 0), scalar)?;
        }
        Some(())
    }

    fn store(&mut self, opcode: &Opcode, to: Address, source: &Operand) -> Option<()> {
        let ((shape, leaves), mut parts) = (self.layout(opcode, source)?, Vec::new());
        for (source, (offset, scalar)) in source.elements().iter().zip(leaves) {
            parts.push((offset, Shape::of(scalar), self.read(source, scalar)?));
        }
        let value = if shape.scalar.is_some() { parts.pop()?.2 } else { Ir::Compose(shape.size, parts) };
        self.code.push(Ir::Store(to.value, Box::new(value), shape, to.origin));
        Some(())
    }

    pub(super) fn joined(&mut self, sources: &Operand) -> Option<Ir> {
        let values = sources.parts().into_iter().map(|source| Some(self.value(source)?.0)).collect::<Option<_>>()?;
        Some(self.intrinsic(Intrinsic::Data, values))
    }

    fn atomic(&mut self, opcode: &Opcode, at: &Operand, sources: &[Operand]) -> Option<Ir> {
        let (at, source) = (self.address(at, opcode.has("shared"))?, sources.last()?);
        let shape = self.layout(opcode, source)?.0;
        let update = if opcode.has("exch") { crate::model::Update::Exchange } else { crate::model::Update::Other };
        Some(Ir::Intrinsic(Intrinsic::Atomic { shape, update }, vec![*at.value, self.joined(source)?], at.origin))
    }

    fn load_matrices(&mut self, opcode: &Opcode, target: &Operand, from: Address) -> Option<()> {
        let count = opcode.count('x').filter(|&count| count as usize == target.elements().len())?;
        let registers =
            self.lowerer.load_matrices(*from.value, count, opcode.has("trans"), from.origin, &mut self.code);
        target.elements().iter().zip(registers).try_for_each(|(target, register)| self.forget(target, register))
    }

    fn store_matrices(&mut self, opcode: &Opcode, to: Address, sources: &Operand) -> Option<()> {
        opcode.count('x').filter(|&count| count as usize == sources.elements().len())?;
        let registers = sources.elements().iter().map(|source| Some(self.value(source)?.0)).collect::<Option<_>>()?;
        self.code.push(store_matrices(*to.value, registers, to.origin));
        Some(())
    }

    /// `cp.async`. A fourth operand says how many bytes are read, or as a predicate, that none is.
    fn copy(&mut self, to: &Operand, from: &Operand, bytes: &Operand, read: Option<&Operand>) -> Option<()> {
        let (to, from, bytes) = (self.pointer(to, true)?, self.address(from, false)?, self.read(bytes, Scalar::U32)?);
        let read = match read.map_or(Some((bytes.clone(), Scalar::U32)), |read| self.value(read))? {
            (ignores, Scalar::Bool) => Ir::Select(Box::new([ignores, Ir::Const(0), bytes.clone()])),
            (read, _) => read,
        };
        self.code.push(Ir::Intrinsic(Intrinsic::AsyncCopy, vec![to, *from.value, bytes, read], from.origin));
        Some(())
    }

    /// Tells an mbarrier of a copy's bytes. A multicast has a mask of the blocks that it goes to.
    fn deliver(&mut self, barrier: &Operand, bytes: Ir, blocks: &[Operand]) -> Option<()> {
        let mut operands = vec![self.pointer(barrier, true)?, bytes];
        for mask in blocks {
            operands.push(self.read(mask, Scalar::U32)?);
        }
        self.emit(Intrinsic::Order(Ordering::Signal(Signal::Deliver)), operands)
    }

    /// `cp.async.bulk.tensor`, whose `tensor` is `[map, {x, y}]`. The value is the box's size in bytes.
    fn copy_box(&mut self, is_store: bool, tensor: &Operand, shared: &Operand) -> Option<Ir> {
        const MOST_AXES: usize = 5;
        let Operand::Address(parts) = tensor else { return None };
        let [map, corner] = &parts[..] else { return None };
        let origin = self.register(map).map_or(self.origin, |register| register.origin);
        let corner: Vec<Ir> =
            corner.elements().iter().map(|place| self.read(place, Scalar::I32)).collect::<Option<_>>()?;
        let addresses =
            [self.read(map, Scalar::U64).filter(|_| corner.len() <= MOST_AXES)?, self.pointer(shared, true)?];
        self.lowerer.copy_box(is_store, addresses, corner, origin, self.env)
    }

    /// `cp.async.bulk`, whose opcode names the destination's space and then the source's. No lane makes its requests.
    fn copy_in_bulk(&mut self, opcode: &Opcode, to: &Operand, from: &Operand, bytes: &Operand) -> Option<()> {
        let [to_space, from_space, ..] = opcode.modifiers[..] else { return None };
        let (to, from) = (self.pointer(to, to_space == "shared")?, self.address(from, from_space == "shared")?);
        let operands = vec![to, *from.value, self.read(bytes, Scalar::U32)?];
        self.code.push(Ir::Intrinsic(Intrinsic::BulkCopy, operands, from.origin));
        Some(())
    }
}
