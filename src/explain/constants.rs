//! The parameters that a wrapper gives constants, and the branches that those rule out.

use ustr::Ustr;

use super::dataflow::assignments;
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::{BinaryOp, Expr, ExprKind, StmtKind, UnaryOp};

/// Each with whether it is true, or not null.
#[derive(Default)]
pub struct Constants(Vec<(Ustr, bool)>);

impl Constants {
    /// Those of a callee, from a call in the function that these are of.
    pub fn passed(&self, model: &Model, call: &Expr, callee: ItemId) -> Self {
        let (decl, ExprKind::Call(_, args)) = (model.decl(callee), &call.kind) else { return Self::default() };
        let assigned = decl.body().map(|body| assignments(model, &[], callee, body)).unwrap_or_default();
        let mut stepped = Vec::new();
        decl.body().into_iter().for_each(|body| {
            body.walk(&mut |expr| {
                if let ExprKind::Unary(UnaryOp::Step { .. }, operand) = &expr.kind {
                    stepped.extend(operand.names());
                }
            })
        });
        let is_kept = |name: Ustr| assigned.iter().all(|one| one.target != name) && !stepped.contains(&name);
        let params = decl.params().iter().take_while(|param| !param.pack).enumerate();
        let constant = |(at, param): (usize, &crate::syntax::Param)| {
            let truth =
                args.get(at).map_or_else(|| Self::default().truth(param.default.as_ref()?), |arg| self.truth(arg));
            truth.filter(|_| is_kept(param.name)).map(|truth| (param.name, truth))
        };
        Self(params.filter_map(constant).collect())
    }

    /// Whether an expression is true, if that is the same whatever the other variables hold.
    fn truth(&self, expr: &Expr) -> Option<bool> {
        match &expr.kind {
            ExprKind::Int(value @ (0 | 1), _) => Some(*value == 1),
            ExprKind::Null => Some(false),
            ExprKind::Macro(_, inner) => self.truth(inner),
            ExprKind::Name(path) => self.0.iter().find(|own| Some(own.0) == path.bare()).map(|own| own.1),
            ExprKind::Unary(UnaryOp::Not, inner) => self.truth(inner).map(|truth| !truth),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (decisive, sides) = (*op == BinaryOp::Or, [self.truth(left), self.truth(right)]);
                if sides.contains(&Some(decisive)) { Some(decisive) } else { sides[0].and(sides[1]) }
            }
            ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) => {
                Some((self.truth(left)? == self.truth(right)?) == (*op == BinaryOp::Eq))
            }
            _ => None,
        }
    }

    /// The branches of a function that cannot run.
    pub fn rule_out(&self, model: &Model, function: ItemId) -> Vec<Span> {
        let mut dead = Vec::new();
        model.decl(function).body().into_iter().filter(|_| !self.0.is_empty()).for_each(|body| {
            body.walk_stmts(&mut |stmt| {
                // Within a macro, a branch may have the span of the whole.
                if let StmtKind::If { test, then, otherwise, .. } = &stmt.kind
                    && !then.span.contains(stmt.span)
                    && let Some(holds) = self.truth(test)
                {
                    dead.extend(if holds { otherwise.as_ref() } else { Some(then) }.map(|side| side.span));
                }
            })
        });
        dead
    }
}
