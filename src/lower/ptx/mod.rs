//! Inline PTX. Its registers become variables, and each instruction becomes the code that [`table`] has for it.

mod arithmetic;
mod bits;
mod meeting;
mod memory;
mod parse;
mod registers;
mod table;
mod warp_group;

use ustr::Ustr;

use super::{Env, Lowered, Lowerer, Typed, fail};
use crate::machine::ir::{Gap, Intrinsic, Ir, Label, OriginId, Shape};
use crate::machine::{Mma, Reason};
use crate::source::Span;
use crate::syntax::{Expr, Scalar};
use parse::{Instruction, Operand, Statement};
use registers::Register;
use table::{Action, Opcode, Type};

/// One `asm` statement on its way to code. Its methods give `None` for what they do not understand.
struct Assembler<'l, 'a> {
    lowerer: &'l mut Lowerer<'a>,
    env: &'l Env<'a>,
    span: Span,
    origin: OriginId,
    /// The C++ operands, by number.
    operands: Vec<Register>,
    /// The registers that are in scope, innermost last.
    declared: Vec<(String, Register)>,
    /// The labels that lie ahead, nearest last.
    ahead: Vec<(String, Label)>,
    /// What runs before the first instruction.
    setup: Vec<Ir>,
    /// The code of the instruction in hand.
    code: Vec<Ir>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn asm(&mut self, text: &str, written: &'a [(Ustr, Expr)], span: Span, env: &Env<'a>) -> Lowered<Ir> {
        let Some(statements) = parse::parse(text) else { return fail(span, "this PTX could not be read") };
        let (mut setup, mut operands, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (constraint, expr) in written {
            let (mut typed, origin) = (self.expression(expr, env)?, self.origin(expr));
            let Some(scalar) = typed.ty.decayed().scalar() else {
                self.measure(&typed.ty, expr.span)?;
                return fail(expr.span, format!("a `{}` does not fit a PTX register", self.describe(&typed.ty)));
            };
            if !constraint.starts_with(['=', '+']) {
                let value = self.rvalue(typed)?.ir;
                let value = if value.is_pure() { value } else { self.held(value, Shape::of(scalar), &mut setup) };
                operands.push(Register { value, scalar, origin, slot: None });
                continue;
            }
            if !typed.ir.is_pure() {
                typed = Typed { ir: self.held(typed.ir.clone(), Shape::of(Scalar::U64), &mut setup), ..typed };
            }
            let first = if constraint.starts_with('+') { self.rvalue(typed.clone())?.ir } else { Ir::Undefined };
            let register = Register::new(self.slot(), scalar, first, origin, &mut setup);
            results.push(self.store(typed, register.value.clone(), span)?.ir);
            operands.push(register);
        }
        let (origin, declared, ahead, code) = (self.origin_at(span), Vec::new(), Vec::new(), Vec::new());
        let mut assembler = Assembler { lowerer: self, env, span, origin, operands, declared, ahead, setup, code };
        let body = assembler.scope(&statements);
        Ok(Ir::Sequence(assembler.setup.into_iter().chain(body).chain(results).collect()))
    }
}

impl Assembler<'_, '_> {
    /// A branch may go forward to a label in a scope around it: all before the label is then a region.
    fn scope(&mut self, statements: &[Statement]) -> Vec<Ir> {
        for statement in statements.iter().rev() {
            if let Statement::Label(name) = statement {
                self.ahead.push((name.to_string(), self.lowerer.fresh()));
            }
        }
        let (outer, mut code) = (self.declared.len(), Vec::new());
        for statement in statements {
            match statement {
                Statement::Scope(inner) => code.extend(self.scope(inner)),
                // A register of an unknown type stays undeclared, so that each use of it is a gap.
                Statement::Registers(ty, names) => {
                    for (name, ty) in names.iter().zip(Type::named(ty).iter().cycle()) {
                        let slot = self.lowerer.slot();
                        let register = Register::new(slot, ty.scalar, Ir::Undefined, self.origin, &mut self.setup);
                        self.declared.push((name.clone(), register));
                    }
                }
                Statement::Label(_) => {
                    if let Some((_, label)) = self.ahead.pop() {
                        code = vec![Ir::Region(label, Box::new(Ir::Sequence(code)))];
                    }
                }
                Statement::Instruction(instruction) => code.extend(self.guarded(instruction)),
            }
        }
        self.declared.truncate(outer);
        code
    }

    fn guarded(&mut self, instruction: &Instruction) -> Vec<Ir> {
        let opcode = Opcode::named(instruction.opcode);
        let is_understood =
            opcode.as_ref().and_then(|opcode| self.instruction(opcode, &instruction.operands)).is_some();
        let code = std::mem::take(&mut self.code);
        let why = match opcode.map(|opcode| opcode.action) {
            Some(Action::Branch) => "a PTX branch that does not go forward within its statement is not followed".into(),
            Some(_) => format!("the operands of the PTX instruction `{}` are not understood", instruction.opcode),
            None => format!("the PTX instruction `{}` is not followed", instruction.opcode),
        };
        let code = if is_understood { code } else { vec![self.gap(instruction, why)] };
        match instruction.guard.as_ref().map(|guard| self.read(guard, Scalar::Bool)) {
            None => code,
            Some(Some(test)) => vec![Ir::branch(test, Ir::Sequence(code), Ir::NOTHING, self.origin)],
            Some(None) => vec![self.gap(instruction, "this PTX predicate is not declared in its statement".into())],
        }
    }

    fn instruction(&mut self, opcode: &Opcode, operands: &[Operand]) -> Option<()> {
        match (opcode.action, operands) {
            (Action::Compute(computation), [target, sources @ ..]) => self
                .compute(computation, opcode, target, sources)
                .or_else(|| self.leave_uncomputed(opcode, target, sources)),
            (Action::Uncomputed, [target, sources @ ..]) => self.leave_uncomputed(opcode, target, sources),
            (Action::Data, [target, sources @ ..]) => self.derive(Intrinsic::Data, target, sources),
            (Action::Mma, [target, sources @ ..]) => {
                let registers = [sources.first()?, sources.get(1)?].map(|source| source.elements().len());
                let is_dense = sources.len() == 3;
                let mma = opcode.modifiers.iter().find_map(|shape| Mma::named(shape, registers)).filter(|_| is_dense);
                self.derive(mma.map_or(Intrinsic::Opaque(opcode.text.into()), Intrinsic::Multiply), target, sources)
            }
            (Action::Wgmma, _) => self.multiply_in_group(opcode, operands),
            (Action::InPeer, [target, address, rank]) => {
                let operands = vec![self.read(address, Scalar::U64)?, self.read(rank, Scalar::U32)?];
                self.forget(target, self.intrinsic(Intrinsic::InPeer, operands))
            }
            (Action::Memory(transfer), _) => self.transfer(transfer, opcode, operands),
            (Action::Meeting(meeting), _) => self.meet(meeting, opcode, operands),
            (Action::Branch, [Operand::Name(name)]) => {
                let label = self.ahead.iter().rfind(|label| label.0 == *name)?.1;
                self.code.push(Ir::Jump(label));
                Some(())
            }
            (Action::Trap, []) => self.emit(Intrinsic::Trap, Vec::new()),
            (Action::Inert, _) => Some(()),
            _ => None,
        }
    }

    fn intrinsic(&self, intrinsic: Intrinsic, operands: Vec<Ir>) -> Ir {
        Ir::Intrinsic(intrinsic, operands, self.origin)
    }

    fn emit(&mut self, intrinsic: Intrinsic, operands: Vec<Ir>) -> Option<()> {
        self.code.push(self.intrinsic(intrinsic, operands));
        Some(())
    }

    /// Evaluates something once, for several uses.
    fn held(&mut self, value: Ir, shape: Shape) -> Ir {
        self.lowerer.held(value, shape, &mut self.code)
    }

    fn leave_uncomputed(&mut self, opcode: &Opcode, target: &Operand, sources: &[Operand]) -> Option<()> {
        self.derive(Intrinsic::Opaque(opcode.text.into()), target, sources)
    }

    /// Sets all the registers of `target` to something unknown that depends on all of `sources`.
    fn derive(&mut self, intrinsic: Intrinsic, target: &Operand, sources: &[Operand]) -> Option<()> {
        let sources = sources.iter().flat_map(Operand::parts).map(|source| Some(self.value(source)?.0));
        let sources = sources.collect::<Option<_>>()?;
        self.forget(target, self.intrinsic(intrinsic, sources))
    }

    /// An instruction that is not understood may change memory, any register that it names, and where the thread goes.
    fn gap(&self, instruction: &Instruction, text: String) -> Ir {
        let mut clobbers = Vec::new();
        for register in instruction.operands.iter().flat_map(Operand::parts).filter_map(|part| self.register(part)) {
            clobbers.extend(register.slot.map(|slot| Ir::Local(slot, 0)));
            clobbers.extend((register.scalar.size() == size_of::<u64>() as u32).then(|| register.value.clone()));
        }
        let jumps = matches!(instruction.opcode.split('.').next(), Some("bra" | "brx" | "call" | "ret" | "exit"));
        let reason = Reason::new(text, self.span);
        Ir::Gap(Box::new(Gap { reason, effects: true, jumps, operands: Vec::new(), clobbers }))
    }
}
