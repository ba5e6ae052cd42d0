//! The arguments that a library's functions store to, as `wmma::mma_sync` does to its first. The call graph has no such calls.

use crate::machine::ir::{Code, Ir, Slot};
use crate::source::FileId;
use crate::syntax::{Expr, ExprKind};

const DEEPEST_CALL: u32 = 8;

pub struct Output<'a> {
    pub call: &'a Expr,
    pub argument: &'a Expr,
    /// What it held before is read too, as by a sort in place.
    pub is_input: bool,
}

pub fn of_library_calls<'a>(code: &Code<'a>) -> Vec<Output<'a>> {
    let mut pending: Vec<&Ir> = code.functions.iter().flatten().map(|body| &body.code).collect();
    let mut all = Vec::new();
    while let Some(ir) = pending.pop() {
        ir.for_parts(&mut |part| pending.push(part));
        let Ir::Call(function, _, origin) = *ir else { continue };
        let origin = &code.origins[origin as usize];
        let is_from_tree = origin.calls_prelude && origin.span.file != FileId::PRELUDE;
        let (Some(call), Some(callee)) = (origin.expr.filter(|_| is_from_tree), &code.functions[function]) else {
            continue;
        };
        let ExprKind::Call(_, arguments) = &call.kind else { continue };
        let params = (1..).zip(&callee.params).filter(|(_, (name, _))| name.as_str() != "this");
        // A class that is passed by value is a copy.
        for (argument, (slot, _)) in arguments.iter().zip(params).filter(|(_, (_, (_, shape)))| shape.scalar.is_some())
        {
            let mut referent = Referent { code, is_stored: false, is_input: false };
            referent.note(&callee.code, slot, DEEPEST_CALL);
            all.extend(referent.is_stored.then_some(Output { call, argument, is_input: referent.is_input }));
        }
    }
    all
}

/// What has happened so far to the thing that a parameter points or refers to.
struct Referent<'c, 'a> {
    code: &'c Code<'a>,
    is_stored: bool,
    is_input: bool,
}

impl Referent<'_, '_> {
    fn note(&mut self, ir: &Ir, param: Slot, depth: u32) {
        match ir {
            Ir::Store(address, value, ..) if starts_at(address, param) => {
                self.note(value, param, depth);
                self.is_stored = true;
            }
            Ir::Call(function, arguments, _) if depth > 0 => {
                for (slot, argument) in (1..).zip(arguments) {
                    match &self.code.functions[*function] {
                        Some(callee) if starts_at(argument, param) => self.note(&callee.code, slot, depth - 1),
                        _ => self.note(argument, param, depth),
                    }
                }
            }
            Ir::Variable(slot, ..) if *slot == param => self.is_input |= !self.is_stored,
            _ => ir.for_parts(&mut |part| self.note(part, param, depth)),
        }
    }
}

fn starts_at(address: &Ir, param: Slot) -> bool {
    match address {
        Ir::Offset(base, ..) => starts_at(base, param),
        _ => matches!(address, Ir::Variable(slot, ..) if *slot == param),
    }
}
