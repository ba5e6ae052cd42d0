//! The part of a host function that one of its expressions depends on.

use ustr::Ustr;

use crate::model::{Context, Index, ItemId};
use crate::syntax::*;

pub enum Earlier<'a> {
    Stmt(&'a Stmt),
    /// A condition, and what it must come to for the expression to be reached.
    Assumed(&'a Expr, bool),
    /// What a `switch` is on, and the label of the case that leads to the expression.
    Case(&'a Expr, &'a Expr),
    /// A generic lambda that the expression stands in, and the statements from there on, which may call it.
    Lambda(&'a Decl, &'a [Stmt]),
}

/// What comes before `target` and bears on the names in `needed`, which grows to all the names involved.
pub fn slice<'a>(index: &Index<'a>, function: ItemId, target: &Expr, needed: &mut Vec<Ustr>) -> Vec<Earlier<'a>> {
    let (mut earlier, names) = (Vec::new(), Names { index, context: index.context(function) });
    if let Some(body) = index.decl(function).body() {
        descend(std::slice::from_ref(body), target, &mut earlier);
    }
    for step in &mut earlier {
        if let Earlier::Stmt(stmt) = *step
            && let Some((test, holds)) = index.requirement(stmt, names.context)
        {
            *step = Earlier::Assumed(test, holds);
        }
    }
    earlier.reverse();
    // A condition may stand between the launch and the definitions that it bears on, so those are gathered first.
    let mut sources = needed.clone();
    for step in &earlier {
        if let Earlier::Stmt(stmt) = step
            && names.sets(stmt, &sources)
        {
            names.add(stmt, &mut sources);
        }
    }
    earlier.retain(|step| match step {
        Earlier::Stmt(stmt) if names.sets(stmt, needed) => {
            names.add(stmt, needed);
            true
        }
        Earlier::Stmt(_) => false,
        Earlier::Lambda(_, callers) => {
            let mut note = |expr: &Expr| {
                let args = expr.path().into_iter().flat_map(|path| path.last.args.iter().flatten());
                args.for_each(|arg| need(needed, arg.path().and_then(Path::bare)));
            };
            callers.iter().for_each(|stmt| stmt.walk(&mut note));
            true
        }
        Earlier::Assumed(test, _) | Earlier::Case(test, _) => {
            let names = test.names();
            let mut has_call = false;
            test.walk(&mut |expr| has_call |= matches!(expr.kind, ExprKind::Call(..) | ExprKind::Member { .. }));
            let bears = names.iter().any(|name| needed.contains(name))
                || !has_call && !names.is_empty() && names.iter().all(|name| sources.contains(name));
            need(needed, names.into_iter().filter(|_| bears));
            bears
        }
    });
    earlier.reverse();
    earlier
}

/// `onwards` is the statement that holds `target`, and those after it in its block.
fn descend<'a>(onwards: &'a [Stmt], target: &Expr, earlier: &mut Vec<Earlier<'a>>) {
    let stmt = &onwards[0];
    let Some(inner) = stmt.towards(target) else { return };
    let mut next = std::slice::from_ref(inner);
    match &stmt.kind {
        StmtKind::If { test, then, .. } => earlier.push(Earlier::Assumed(test, std::ptr::eq(&**then, inner))),
        StmtKind::Switch(value, body) => {
            earlier.extend(body.case_of(target).flatten().map(|label| Earlier::Case(value, label)));
        }
        StmtKind::Block(stmts) => {
            let before = &stmts[..stmts.iter().position(|other| std::ptr::eq(other, inner)).unwrap_or(0)];
            next = &stmts[before.len()..];
            let own_case = before.iter().rposition(|stmt| matches!(stmt.kind, StmtKind::Case(_))).unwrap_or(0);
            earlier.extend(before[own_case..].iter().map(Earlier::Stmt));
        }
        _ => stmt.walk(&mut |expr| {
            if let ExprKind::Lambda(lambda) = &expr.kind
                && !lambda.call.templates.is_empty()
                && lambda.call.body().is_some_and(|body| std::ptr::eq(body, inner))
            {
                earlier.push(Earlier::Lambda(&lambda.call, onwards));
            }
        }),
    }
    descend(next, target, earlier);
}

fn root(mut expr: &Expr) -> Option<Ustr> {
    while let ExprKind::Member { base, .. } | ExprKind::Index(base, _) = &expr.kind {
        expr = base;
    }
    expr.path()?.bare()
}

fn need(needed: &mut Vec<Ustr>, names: impl IntoIterator<Item = Ustr>) {
    for name in names {
        if !needed.contains(&name) {
            needed.push(name);
        }
    }
}

/// The variable that an expression assigns, steps or takes the address of.
fn assigned(expr: &Expr) -> Option<Ustr> {
    match &expr.kind {
        ExprKind::Assign(_, target, _) | ExprKind::Unary(UnaryOp::Step { .. } | UnaryOp::Address, target) => {
            root(target)
        }
        _ => None,
    }
}

/// Tells which variables a function's statements change, and which they use.
#[derive(Clone, Copy)]
pub struct Names<'i, 'a> {
    pub index: &'i Index<'a>,
    pub context: Context,
}

impl Names<'_, '_> {
    /// Those of the `needed` variables that a statement passes to a reference which its callee may assign.
    pub fn lent(self, stmt: &Stmt, needed: &[Ustr]) -> Vec<Ustr> {
        let mut lent = Vec::new();
        stmt.walk(&mut |call| {
            let Some((_, args)) = call.call_of() else { return };
            for (at, arg) in args.iter().enumerate() {
                let Some(name) = root(arg).filter(|name| needed.contains(name)) else { continue };
                let called = self.index.called(call, self.context);
                lent.extend(called.iter().any(|callee| may_assign(callee.0, at)).then_some(name));
            }
        });
        lent
    }

    fn sets(self, stmt: &Stmt, needed: &[Ustr]) -> bool {
        let mut found = false;
        match &stmt.kind {
            StmtKind::Decls(decls) => {
                found = decls.iter().any(|decl| decl.variable().is_none() || needed.contains(&decl.bare()));
            }
            _ => stmt.walk(&mut |expr| found |= assigned(expr).is_some_and(|name| needed.contains(&name))),
        }
        found || !self.lent(stmt, needed).is_empty()
    }

    /// Whether a statement inside a slice has to be kept.
    pub fn matters(self, stmt: &Stmt, needed: &[Ustr]) -> bool {
        matches!(stmt.kind, StmtKind::Break)
            || self.sets(stmt, needed)
            || matches!(&stmt.kind, StmtKind::Block(stmts) if stmts.iter().any(|stmt| matches!(stmt.kind, StmtKind::Break)))
    }

    /// Adds the names that a statement uses to set those that are needed.
    fn add(self, stmt: &Stmt, needed: &mut Vec<Ustr>) {
        stmt.for_parts(&mut |part| match part {
            Part::Expr(expr) => need(needed, expr.names()),
            Part::Decl(decl) => match &decl.kind {
                DeclKind::Variable(variable) if needed.contains(&decl.bare()) => {
                    variable.ty.add_names(needed);
                    need(needed, variable.init.iter().flat_map(Expr::names));
                }
                DeclKind::Alias(ty) => ty.add_names(needed),
                _ => {}
            },
            Part::Stmt(_) => {}
        });
        // Later statements come first, so that what they need is known when the earlier ones are looked at.
        let mut inner = Vec::new();
        stmt.for_parts(&mut |part| inner.extend(if let Part::Stmt(part) = part { Some(part) } else { None }));
        for part in inner.into_iter().rev() {
            if self.sets(part, needed) {
                self.add(part, needed);
            }
        }
    }
}

/// Whether a function takes a reference at a position, and either assigns it or has no body to tell.
fn may_assign(function: &Decl, at: usize) -> bool {
    let is_lent = |param: &&Param| matches!(&param.ty, Type::Reference(inner) if !inner.is_const());
    let Some(param) = function.params().get(at).filter(is_lent) else { return false };
    let mut found = function.body().is_none();
    function.body().into_iter().for_each(|body| body.walk(&mut |expr| found |= assigned(expr) == Some(param.name)));
    found
}
