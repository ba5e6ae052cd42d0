//! Marks the code that a run passes over although it may start work, so that the pipeline can say so.

use super::{act, text};
use crate::lower::Lowerer;
use crate::lower::program::Program;
use crate::machine::action::{Action, Omission};
use crate::machine::ir::Ir;
use crate::model::{Cause, ItemId, Model, Unresolved};
use crate::syntax::*;

fn reason(model: &Model, call: &Unresolved) -> String {
    let ExprKind::Call(callee, _) = &call.expr.kind else { return String::new() };
    let name = if let ExprKind::Member { name, .. } = &callee.kind { name.name } else { text(callee) };
    match call.cause {
        Cause::Absent => format!("`{name}` is not defined in this tree"),
        Cause::AbsentLauncher(kernel) => {
            format!("`{name}` is not defined in this tree, and may launch `{}`", model.decl(kernel).bare())
        }
        Cause::Indirect => format!("it is not known which function `{callee}` is"),
    }
}

impl<'a> Lowerer<'a> {
    /// Marks the operands of a call that is not followed, if that or one of its callees is unresolved.
    pub(super) fn mark_unfollowed(&mut self, call: &'a Expr, candidates: &[ItemId], operands: &mut Vec<Ir>) {
        let Some(program) = self.host.as_ref().map(|host| host.program) else { return };
        let mut quiet = candidates.iter().filter(|&&id| !program.starts_work(id));
        let omission =
            match (program.unresolved_at(call), quiet.find_map(|&id| Some((id, program.unresolved_from(id)?)))) {
                (Some(direct), _) => Omission {
                    reason: text(&reason(self.model, direct)),
                    is_always_told: direct.cause != Cause::Absent,
                },
                (None, Some((callee, deeper))) => {
                    let (callee, why) = (self.model.decl(callee).bare(), reason(self.model, deeper));
                    Omission { reason: text(&format!("within `{callee}`, {why}")), is_always_told: false }
                }
                (None, None) => return,
            };
        let origin = self.origin(call);
        for operand in operands.iter_mut() {
            *operand = act(Action::Omit(omission), vec![std::mem::replace(operand, Ir::NOTHING)], origin);
        }
        operands.push(act(Action::Omit(omission), Vec::new(), origin));
    }

    /// Marks an `#if` branch that is not compiled, if it calls a function that may start work.
    pub(super) fn mark_uncompiled(&mut self, program: &'a Program<'a>, branch: &'a Stmt) -> Option<Ir> {
        let StmtKind::Aside(region, _) = branch.kind else { return None };
        let calls = self.model.calls_from(program.function_around(branch.span)?);
        let may_work = |callee| program.starts_work(callee) || program.unresolved_from(callee).is_some();
        let call = calls.into_iter().find(|call| call.aside == Some(region) && may_work(call.to))?;
        let (callee, condition) = (self.model.decl(call.to).bare(), self.model.index.facts.condition(region)?);
        let reason = text(&format!("the call of `{callee}` is compiled only under `#if {condition}`"));
        Some(act(Action::Omit(Omission { reason, is_always_told: false }), Vec::new(), self.origin_at(call.span)))
    }
}
