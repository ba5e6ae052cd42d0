//! The operands of an expression that the usual lowering fails on. What stands in for the expression takes them over,
//! or else each would be lowered once more for each failure around it.

use crate::lower::call::Arg;
use crate::lower::{Lowerer, Ty, Typed};
use crate::syntax::{BinaryOp, Expr, ExprKind};

#[derive(Clone)]
pub(super) struct Spare {
    expr: *const Expr,
    frame: u32,
    typed: Typed,
}

impl<'a> Lowerer<'a> {
    /// Whether host code has an operand of a type that is not known, and so has no members or elements either.
    pub(in crate::lower) fn is_unknown_on_host(&self, operand: &Expr, ty: &Ty) -> bool {
        matches!(ty.plain(), Ty::Opaque(_)) && self.hosting(operand.span).is_some()
    }

    /// Whether neither the language nor the tree can have an operator for some operands in a pipeline.
    pub(in crate::lower) fn lacks_operator(&self, expr: &Expr, op: BinaryOp, operands: [&Typed; 2]) -> bool {
        operands.iter().any(|operand| self.is_unknown_on_host(expr, &operand.ty))
            && operands.iter().all(|operand| !matches!(operand.ty, Ty::Record(_) | Ty::Enum(_) | Ty::Foreign))
            && !matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Comma)
            && self.route().is_none()
    }

    pub(in crate::lower) fn set_aside(&mut self, expr: &Expr, typed: Typed) {
        let is_run = self.hosting(expr.span).is_some();
        if let Some(host) = self.host.as_mut().filter(|_| is_run) {
            host.spares.push(Spare { expr, frame: self.frame.id, typed });
        }
    }

    /// The same for the arguments of a call, where each is one that is `written`.
    pub(in crate::lower) fn set_arguments_aside(&mut self, written: &[Expr], args: Vec<Arg<'a>>) {
        if written.iter().any(|arg| matches!(arg.kind, ExprKind::Expand(_))) {
            return;
        }
        for (expr, arg) in written.iter().zip(args) {
            // A `?:` may have been lowered for its place.
            if let (Arg::Typed(typed), false) = (arg, matches!(expr.kind, ExprKind::Choice(_))) {
                self.set_aside(expr, typed);
            }
        }
    }

    pub(super) fn take_spare(&mut self, expr: &Expr) -> Option<Typed> {
        let (frame, spares) = (self.frame.id, &mut self.host.as_mut()?.spares);
        let position = spares.iter().rposition(|spare| std::ptr::eq(spare.expr, expr) && spare.frame == frame)?;
        Some(spares.remove(position).typed)
    }
}
