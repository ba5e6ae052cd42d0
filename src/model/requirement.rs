//! What a statement demands for the code after it to be reached.

use super::{Builtin, Context, Index};
use crate::syntax::*;

/// The assertions of PyTorch, glog and TVM. An extension never carries the headers that define them.
const LIBRARY_ASSERTIONS: [&str; 9] = [
    "TORCH_CHECK",
    "TORCH_INTERNAL_ASSERT",
    "AT_ASSERT",
    "AT_ASSERTM",
    "CHECK",
    "DCHECK",
    "ICHECK",
    "TVM_FFI_ICHECK",
    "TORCH_CHECK_VALUE",
];
/// Through how many calls an assertion, or the way out of the program, is followed.
const DEEPEST: u32 = 3;

pub fn is_library_assertion(name: &str) -> bool {
    LIBRARY_ASSERTIONS.contains(&name)
}

impl<'a> Index<'a> {
    /// For an assertion, or a test that leaves the function: the condition, and what it must come to.
    pub fn requirement<'s>(&self, stmt: &'s Stmt, context: Context) -> Option<(&'s Expr, bool)> {
        self.demand(stmt, context, 0)
    }

    fn demand<'s>(&self, stmt: &'s Stmt, context: Context, depth: u32) -> Option<(&'s Expr, bool)> {
        match &stmt.kind {
            StmtKind::Block(stmts) if let [only] = &stmts[..] => self.demand(only, context, depth),
            StmtKind::Loop { body, test_first: false, .. } => self.demand(body, context, depth),
            StmtKind::If { test, then, otherwise: None, .. } => {
                self.leaves(then, context, depth).then_some((test, false))
            }
            StmtKind::Expr(expr) if depth < DEEPEST => {
                let (name, args) = expr.call_of()?;
                let first = args.first()?;
                match &self.called(expr, context)[..] {
                    [] if Builtin::named(name) == Some(Builtin::Assert) => Some((first, true)),
                    // Programs give such names to their own checks of a call's status too, so only a test counts.
                    [] if is_library_assertion(name) => {
                        matches!(first.kind, ExprKind::Binary(..)).then_some((first, true))
                    }
                    [(only, inside)] => {
                        let (mut test, mut holds) = self.demand(only.body()?.as_list().first()?, *inside, depth + 1)?;
                        while let ExprKind::Unary(UnaryOp::Not, inner) = &test.kind {
                            (test, holds) = (inner, !holds);
                        }
                        let name = test.path()?.bare()?;
                        Some((args.get(only.params().iter().position(|param| param.name == name)?)?, holds))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether a statement ends the function that holds the launch. In one that it calls, a `return` does not.
    fn leaves(&self, stmt: &Stmt, context: Context, depth: u32) -> bool {
        match &stmt.kind {
            StmtKind::Block(stmts) => stmts.last().is_some_and(|last| self.leaves(last, context, depth)),
            StmtKind::Loop { body, test_first: false, .. } => self.leaves(body, context, depth),
            StmtKind::Return(_) => depth == 0,
            StmtKind::Expr(Expr { kind: ExprKind::Keyword(word, _), .. }) => word == "throw",
            StmtKind::Expr(expr) if depth < DEEPEST => {
                let never_returns = |(decl, inside): &(&Decl, Context)| {
                    decl.specs.no_return
                        || decl.body().is_some_and(|body| !may_return(body) && self.leaves(body, *inside, depth + 1))
                };
                let called = self.called(expr, context);
                expr.call_of().is_some_and(|call| Builtin::named(call.0) == Some(Builtin::Trap))
                    || !called.is_empty() && called.iter().all(never_returns)
            }
            _ => false,
        }
    }

    /// The functions that a call by name may mean: each one's definition, unless its declaration says enough.
    pub fn called(&self, call: &Expr, context: Context) -> Vec<(&'a Decl, Context)> {
        let ExprKind::Call(callee, _) = &call.kind else { return Vec::new() };
        let found = callee.path().map(|path| self.find_path(context, path)).unwrap_or_default();
        let telling = |id| self.definitions(id, context.unit).pop().filter(|_| !self.decl(id).specs.no_return);
        let mut found: Vec<_> = found.into_iter().map(|id| telling(id).unwrap_or(id)).collect();
        found.dedup();
        found.into_iter().map(|id| (self.decl(id), self.context_in(id, context.unit))).collect()
    }
}

fn may_return(body: &Stmt) -> bool {
    let mut found = false;
    body.walk_stmts(&mut |stmt| found |= matches!(stmt.kind, StmtKind::Return(_)));
    found
}
