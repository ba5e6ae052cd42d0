//! The statements of a route from which no launch can be reached. They are neither lowered nor run.

use rustc_hash::FxHashSet;

use super::call::ENDS_PROGRAM;
use super::route::{Route, has_lambda};
use crate::model::Model;
use crate::source::Span;
use crate::syntax::*;

#[derive(Default, Clone)]
pub struct Dead {
    statements: FxHashSet<*const Stmt>,
    /// Where the kernel is mentioned, or a function of the route is.
    goals: Vec<Span>,
}

/// Whether a goal can be reached from where a statement leads.
#[derive(Clone, Copy, Default)]
struct Exits {
    end: bool,
    by_break: bool,
    by_continue: bool,
}

impl Dead {
    pub fn on(model: &Model, route: &Route) -> Self {
        let functions: Vec<&Decl> = route.functions.iter().map(|entry| model.decl(entry.0)).collect();
        let (mentions, calls) =
            (route.mentions.iter().map(|own| own.expr), route.functions.iter().filter_map(|own| own.1));
        let mut dead = Self { goals: mentions.chain(calls).map(|expr| expr.span).collect(), ..Self::default() };
        for body in functions.iter().skip(1).filter_map(|function| function.body()) {
            body.walk(&mut |expr| {
                let name = if let ExprKind::Member { name, .. } = &expr.kind {
                    Some(name.name)
                } else {
                    expr.path().map(|path| path.last.name)
                };
                dead.goals.extend(functions.iter().any(|function| Some(function.bare()) == name).then_some(expr.span));
            });
        }
        for function in functions {
            if let Some(body) = function.body().filter(|_| dead.is_structured(function)) {
                dead.is_live(body, Exits::default());
            }
        }
        dead
    }

    pub fn has(&self, stmt: &Stmt) -> bool {
        self.statements.contains(&std::ptr::from_ref(stmt))
    }

    /// Whether it is a block that has no way out but the program's end, as one that reports an error is.
    pub fn only_exits(&self, stmt: &Stmt) -> bool {
        let StmtKind::Block(stmts) = &stmt.kind else { return false };
        let is_straight = |inner: &Stmt| matches!(inner.kind, StmtKind::Expr(_) | StmtKind::Decls(_));
        stmts.last().is_some_and(ends_program) && stmts.iter().all(is_straight) && !self.has_goal(stmt.span)
    }

    pub fn has_goal(&self, span: Span) -> bool {
        self.goals.iter().any(|&goal| span.contains(goal))
    }

    /// Whether a function's statements run where they stand, and none of them is needed for the type of its result.
    fn is_structured(&self, function: &Decl) -> bool {
        let mut is_structured = function.function().is_some_and(|own| !own.returns.is_deduced());
        function.body().into_iter().for_each(|body| {
            body.walk_stmts(&mut |stmt| match stmt.kind {
                StmtKind::Goto(_) | StmtKind::Unread(_) => is_structured = false,
                StmtKind::Decls(_) if self.has_goal(stmt.span) => {
                    is_structured = is_structured && !has_lambda(function)
                }
                _ => {}
            })
        });
        is_structured
    }

    /// Whether a goal can be reached from a statement's start. Notes those within it from which none can.
    fn is_live(&mut self, stmt: &Stmt, exits: Exits) -> bool {
        let has_goal = self.has_goal(stmt.span);
        let leads_on = match &stmt.kind {
            StmtKind::Return(_) => return has_goal,
            StmtKind::Break => return exits.by_break,
            StmtKind::Continue => return exits.by_continue,
            StmtKind::Case(_) | StmtKind::Aside(..) => return has_goal || exits.end,
            _ if ends_program(stmt) => return has_goal,
            StmtKind::Block(stmts) => {
                stmts.iter().rfold(exits.end, |end, inner| self.is_live(inner, Exits { end, ..exits }))
            }
            StmtKind::If { then, otherwise, .. } => {
                let otherwise = otherwise.as_ref().map_or(exits.end, |otherwise| self.is_live(otherwise, exits));
                self.is_live(then, exits) || otherwise
            }
            StmtKind::Loop { body, .. } | StmtKind::Each { body, .. } => {
                let again = has_goal || exits.end;
                self.is_live(body, Exits { end: again, by_break: exits.end, by_continue: again });
                again
            }
            StmtKind::Switch(_, body) => {
                let within = Exits { by_break: exits.end, ..exits };
                body.as_list().iter().rfold(exits.end, |end, inner| self.is_live(inner, Exits { end, ..within }));
                exits.end || exits.by_continue
            }
            _ => exits.end,
        };
        if !has_goal && !leads_on {
            self.statements.insert(stmt);
        }
        has_goal || leads_on
    }
}

fn ends_program(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Expr(expr) if expr.call_of().is_some_and(|(name, _)| ENDS_PROGRAM.contains(&name)))
}
