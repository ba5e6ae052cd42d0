//! Inline PTX: the lane number, plain loads and stores, and instructions that touch no memory.

use ustr::Ustr;

use super::{Env, Lowered, Lowerer, Typed, fail};
use crate::kernel::ir::{Intrinsic, Ir, OriginId, Shape};
use crate::source::Span;
use crate::syntax::{BinaryOp, Expr, Scalar};

/// One `asm` statement's operands, in the order of their numbers.
struct Operands {
    /// The value of each that is read.
    values: Vec<Option<Ir>>,
    /// The place of each that is written.
    places: Vec<Option<Typed>>,
    span: Span,
    origin: OriginId,
}

/// The operand numbers in a piece of an instruction.
fn numbers(text: &str) -> Vec<usize> {
    text.split('%')
        .skip(1)
        .filter_map(|rest| rest[..rest.bytes().take_while(u8::is_ascii_digit).count()].parse().ok())
        .collect()
}

/// How many bytes an instruction such as `ld.global.v4.f32` moves.
fn width(opcode: &str) -> Option<u32> {
    let count = opcode.split('.').find_map(|part| part.strip_prefix('v')?.parse::<u32>().ok()).unwrap_or(1);
    let bits = opcode.rsplit('.').find_map(|part| part.strip_prefix(['b', 'u', 's', 'f'])?.parse::<u32>().ok())?;
    Some(count * bits / 8)
}

impl<'a> Lowerer<'a> {
    pub(super) fn asm(&mut self, text: &str, written: &'a [(Ustr, Expr)], span: Span, env: &Env<'a>) -> Lowered<Ir> {
        let origin = written.last().map_or(0, |last| self.origin(&last.1));
        let (mut operands, mut code) = (Operands { values: Vec::new(), places: Vec::new(), span, origin }, Vec::new());
        for (constraint, expr) in written {
            let typed = self.expression(expr, env)?;
            let value = (!constraint.starts_with('=')).then(|| self.rvalue(typed.clone())).transpose()?;
            let shape = value.as_ref().map(|value| self.shape(&value.ty, span)).transpose()?;
            operands.values.push(value.zip(shape).map(|(value, shape)| self.held(value.ir, shape, &mut code)));
            operands.places.push(constraint.starts_with(['=', '+']).then_some(typed));
        }
        let instructions: Vec<&str> = text
            .split(';')
            .map(|line| line.trim_start_matches(|c: char| c.is_whitespace() || c == '{' || c == '}').trim_end())
            .filter(|line| !line.is_empty() && !line.starts_with('.'))
            .collect();
        let inputs: Vec<Ir> = operands.values.iter().flatten().cloned().collect();
        let mut result = Ir::Intrinsic(Intrinsic::Data, inputs, origin);
        for instruction in &instructions {
            let is_guarded = instruction.starts_with('@');
            let unguarded = if is_guarded {
                instruction.split_once(char::is_whitespace).map_or("", |split| split.1.trim_start())
            } else {
                instruction
            };
            let (opcode, rest) = unguarded.split_once(char::is_whitespace).unwrap_or((unguarded, ""));
            let stem = opcode.split('.').next().unwrap_or("");
            if is_guarded && rest.contains('[')
                || matches!(stem, "exit" | "trap" | "call" | "barrier" | "bar")
                    && !(opcode == "bar.sync" && rest.trim() == "0")
                    && opcode != "bar.warp.sync"
            {
                return fail(span, format!("the PTX instruction `{opcode}` is not followed here"));
            }
            match stem {
                "bar" if opcode == "bar.sync" => code.push(Ir::Intrinsic(Intrinsic::Barrier, Vec::new(), origin)),
                "mov" if instructions.len() == 1 && rest.contains("%laneid") => {
                    result = Ir::Intrinsic(Intrinsic::Lane, Vec::new(), origin)
                }
                "cvta"
                    if opcode.contains("to.shared")
                        && let Some(Some(pointer)) = numbers(rest).last().and_then(|&at| operands.values.get(at)) =>
                {
                    result = Ir::Intrinsic(Intrinsic::ToShared, vec![pointer.clone()], origin);
                }
                "bar" | "fence" | "membar" | "cp" if !rest.contains('[') => {
                    code.push(Ir::Intrinsic(Intrinsic::Order(crate::model::Ordering::Unmodelled), Vec::new(), origin))
                }
                "prefetch" | "prefetchu" => {}
                _ if rest.contains('[') => code.push(self.memory_instruction(opcode, rest, &operands, &mut result)?),
                _ => {}
            }
        }
        if operands.places.iter().any(Option::is_some) {
            let result = self.held(result, Shape::of(Scalar::U64), &mut code);
            for place in operands.places.into_iter().flatten() {
                code.push(self.store(place, result.clone(), span)?.ir);
            }
        } else {
            code.push(result);
        }
        Ok(Ir::Sequence(code))
    }

    /// The address in the `nth` pair of square brackets.
    fn address(rest: &str, nth: usize, is_shared: bool, operands: &Operands) -> Option<Ir> {
        let inside = rest.split('[').nth(nth + 1)?.split(']').next()?;
        let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
        let value = |text: &str| {
            numbers(text)
                .first()
                .map_or_else(|| text.trim().parse().ok().map(Ir::Const), |&at| operands.values.get(at)?.clone())
        };
        let address = Ir::Binary(BinaryOp::Add, Scalar::U64, Box::new(value(base)?), Box::new(value(offset)?), 0);
        Some(if is_shared { Ir::Intrinsic(Intrinsic::FromShared, vec![address], operands.origin) } else { address })
    }

    /// An instruction with an address. What it loads becomes `result`.
    fn memory_instruction(&mut self, opcode: &str, rest: &str, operands: &Operands, result: &mut Ir) -> Lowered<Ir> {
        let origin = operands.origin;
        let lowered = Self::address(rest, 0, opcode.contains(".shared"), operands).and_then(|address| {
            let shape = || width(opcode).map(|size| Shape::bytes(size, size));
            let load = |address, shape| {
                Ir::Intrinsic(Intrinsic::Data, vec![Ir::Load(Box::new(address), shape, origin)], origin)
            };
            match opcode.split('.').next()? {
                "ld" | "ldu" => *result = load(address, shape()?),
                "atom" | "red" => {
                    *result = Ir::Intrinsic(Intrinsic::Atomic(shape()?), vec![address, result.clone()], origin)
                }
                "st" => return Some(Ir::Store(Box::new(address), Box::new(result.clone()), shape()?, origin)),
                // Each of the first 8, 16 or 32 lanes gives the address of one row of 16 bytes.
                "ldmatrix" => {
                    let rows = 8 * opcode.split('.').find_map(|part| part.strip_prefix('x')?.parse::<i64>().ok())?;
                    let gives = Ir::Binary(
                        BinaryOp::Lt,
                        Scalar::I32,
                        Box::new(Ir::Intrinsic(Intrinsic::Lane, Vec::new(), origin)),
                        Box::new(Ir::Const(rows)),
                        0,
                    );
                    return Some(Ir::branch(gives, load(address, Shape::bytes(16, 16)), Ir::NOTHING, origin));
                }
                "cp" if opcode.starts_with("cp.async.c") => {
                    let [size] = rest
                        .rsplit(']')
                        .next()?
                        .split(',')
                        .map(str::trim)
                        .filter(|part| !part.is_empty())
                        .collect::<Vec<_>>()[..]
                    else {
                        return None;
                    };
                    let size = numbers(size)
                        .first()
                        .map_or_else(|| size.parse().ok().map(Ir::Const), |&at| operands.values.get(at)?.clone())?;
                    return Some(Ir::Intrinsic(
                        Intrinsic::AsyncCopy,
                        vec![address, Self::address(rest, 1, false, operands)?, size.clone(), size],
                        origin,
                    ));
                }
                _ => return None,
            }
            Some(Ir::NOTHING)
        });
        lowered.map_or_else(|| fail(operands.span, format!("the PTX instruction `{opcode}` is not followed")), Ok)
    }
}
