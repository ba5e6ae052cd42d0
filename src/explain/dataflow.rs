//! The variables that carry data from one stage to another.

use std::collections::BTreeSet;

use ustr::Ustr;

use super::outputs::Output;
use super::stages::{Cut, Cutter};
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::{Decl, Expr, ExprKind, Stmt, StmtKind, Type, UnaryOp};

const DEEPEST_CALL: u32 = 2;

/// What one stage does with the variables that hold data.
#[derive(Default)]
pub struct Variables {
    /// Those whose earlier values it may use.
    pub reads: Vec<Ustr>,
    /// Those that another stage, or a later iteration, takes from it.
    pub writes: Vec<Ustr>,
    /// All that it gives data to.
    pub assigned: Vec<Ustr>,
    /// Those whose earlier values surely do not outlast it.
    replaces: Vec<Ustr>,
}

pub struct Assignment {
    pub target: Ustr,
    pub from: Vec<Ustr>,
    span: Span,
}

/// The variable that a place is a part of.
fn root(place: &Expr) -> Option<Ustr> {
    whole_of(place).bare()
}

/// The variable that a place is a part of by way of a local reference or pointer.
fn referred(function: &Decl, place: &Expr) -> Option<Ustr> {
    let (ty, init) = function.variable_before(root(place)?, place.span)?;
    let is_followed = matches!(ty.plain(), Type::Pointer(_)) && place.path().is_none();
    root(init.filter(|_| ty.is_reference() || is_followed)?)
}

/// A library's calls count only as far as they are among `outputs`.
pub fn assignments(model: &Model, outputs: &[Output], function: ItemId, stmt: &Stmt) -> Vec<Assignment> {
    assignments_within(model, outputs, function, stmt, DEEPEST_CALL)
}

fn outputs_of<'o, 'a>(outputs: &'o [Output<'a>], call: &'o Expr) -> impl Iterator<Item = &'o Output<'a>> {
    outputs.iter().filter(move |own| std::ptr::eq(own.call, call))
}

/// What a function's variable starts as, if it has no namesake and is never assigned again.
pub fn only_definition<'a>(model: &'a Model<'a>, function: ItemId, name: &str) -> Option<&'a Expr> {
    let decl = model.decl(function);
    let mut own = assignments(model, &[], function, decl.body()?).into_iter().filter(|one| one.target == name);
    let only = own.next().filter(|_| own.next().is_none())?;
    decl.variable_before(only.target, only.span)?.1
}

/// Past `depth` calls, a function is taken to change all that it is lent.
fn assignments_within(model: &Model, outputs: &[Output], function: ItemId, stmt: &Stmt, depth: u32) -> Vec<Assignment> {
    let mut all = Vec::new();
    stmt.walk_stmts(&mut |inner| match &inner.kind {
        StmtKind::Decls(decls) => all.extend(decls.iter().filter_map(|decl| {
            Some(Assignment { target: decl.bare(), from: decl.variable()?.init.as_ref()?.names(), span: decl.span })
        })),
        StmtKind::Asm { operands, .. } => {
            let from: Vec<Ustr> = operands.iter().flat_map(|operand| operand.1.names()).collect();
            all.extend(operands.iter().filter(|operand| operand.0.contains(['=', '+'])).filter_map(|operand| {
                Some(Assignment { target: root(&operand.1)?, from: from.clone(), span: inner.span })
            }));
        }
        _ => {}
    });
    let calls = model.calls_from(function);
    stmt.walk(&mut |expr| match &expr.kind {
        ExprKind::Assign(operator, place, value) => {
            let targets = root(place).into_iter().chain(referred(model.decl(function), place));
            let from = |target: Ustr| value.names().into_iter().chain(operator.map(|_| target)).collect();
            all.extend(targets.map(|target| Assignment { target, from: from(target), span: expr.span }))
        }
        ExprKind::Call(target, args) => {
            for output in outputs_of(outputs, expr) {
                let inputs = args.iter().filter(|&arg| output.is_input || !std::ptr::eq(arg, output.argument));
                let from = inputs.flat_map(Expr::names).collect();
                all.extend(root(output.argument).map(|target| Assignment { target, from, span: expr.span }));
            }
            let Some(call) = calls.iter().find(|call| call.expr.is_some_and(|own| std::ptr::eq(own, expr))) else {
                return;
            };
            let (callee, params) = (model.decl(call.to), model.decl(call.to).params());
            let body = callee.body().filter(|_| depth > 0 && !model.sources.file(callee.span.file).outside);
            if let ExprKind::Member { base, .. } = &target.kind
                && body.is_some_and(|body| sets_member(callee, body))
            {
                all.extend(root(base).map(|target| Assignment { target, from: expr.names(), span: expr.span }));
            }
            let is_kept = |name: Ustr| {
                body.is_some_and(|body| {
                    assignments_within(model, outputs, call.to, body, depth - 1).iter().all(|one| one.target != name)
                })
            };
            // A library's handle, as a group of threads is, takes no data from the calls that it is passed to.
            let is_handle = |arg: &Expr| {
                let declared = root(arg).and_then(|name| model.decl(function).variable_before(name, arg.span));
                let is_made =
                    declared.and_then(|own| own.1).is_some_and(|init| matches!(init.kind, ExprKind::Call(..)));
                is_made && model.sources.file(callee.span.file).outside
            };
            let is_lent = |ty: &Type| {
                let target = if let Type::Reference(inner) = ty { Some(&**inner) } else { ty.element() };
                target.is_some_and(|target| !target.is_const())
            };
            all.extend(
                args.iter()
                    .zip(params)
                    .filter(|own| {
                        let is_unchanged = match own.1.ty.is_reference() {
                            true => is_kept(own.1.name) || is_handle(own.0),
                            false => body.is_some_and(|body| is_only_indexed(own.1.name, body)) && is_kept(own.1.name),
                        };
                        is_lent(&own.1.ty) && !is_unchanged
                    })
                    .filter_map(|own| Some(Assignment { target: root(own.0)?, from: expr.names(), span: expr.span })),
            );
        }
        _ => {}
    });
    all
}

/// Whether a pointer stands only in `p[i]`, which has no `&` or `++`. Only an assignment can then change an element.
fn is_only_indexed(pointer: Ustr, body: &Stmt) -> bool {
    let (mut mentions, mut indexed, mut is_addressed) = (0, 0, false);
    let is_it = |expr: &Expr| expr.bare() == Some(pointer);
    body.walk(&mut |expr| match &expr.kind {
        ExprKind::Index(base, _) => indexed += usize::from(is_it(base)),
        ExprKind::Unary(UnaryOp::Address | UnaryOp::Step { .. }, place) => is_addressed |= root(place) == Some(pointer),
        _ => mentions += usize::from(is_it(expr)),
    });
    mentions == indexed && !is_addressed
}

/// Whether a method assigns to what is none of its own variables.
fn sets_member(method: &Decl, body: &Stmt) -> bool {
    let mut found = false;
    body.walk(&mut |expr| {
        if let ExprKind::Assign(_, place, _) = &expr.kind {
            let is_member = root(place).is_some_and(|name| method.variable_before(name, expr.span).is_none());
            found |= is_member || matches!(whole_of(place).kind, ExprKind::This);
        }
    });
    found
}

/// `loads` are where the kernel reads arrays.
pub fn variables(cutter: &Cutter, cuts: &[Cut], loads: &[Span]) -> Vec<Variables> {
    let (model, function) = (cutter.model, cutter.function);
    let mut own = BTreeSet::new();
    model.decl(function).body().into_iter().for_each(|body| {
        body.walk_stmts(&mut |stmt| {
            if let StmtKind::Decls(decls) = &stmt.kind {
                let holds_values = |ty: &Type| !ty.is_reference() && !matches!(ty.plain(), Type::Pointer(_));
                own.extend(
                    decls
                        .iter()
                        .filter(|decl| {
                            !decl.specs.shared && decl.variable().is_some_and(|variable| holds_values(&variable.ty))
                        })
                        .map(|decl| decl.bare()),
                );
            }
        })
    });
    let assigned: Vec<Vec<Assignment>> = cuts
        .iter()
        .map(|cut| {
            cut.statements
                .iter()
                .flat_map(|stmt| assignments(model, cutter.outputs, function, stmt))
                .filter(|one| own.contains(&one.target) && !cutter.is_dead(one.span))
                .collect()
        })
        .collect();
    let mut data = BTreeSet::new();
    let takes_data = |one: &Assignment, data: &BTreeSet<Ustr>| {
        one.from.iter().any(|name| data.contains(name)) || loads.iter().any(|&span| one.span.contains(span))
    };
    while let Some(one) = assigned.iter().flatten().find(|one| !data.contains(&one.target) && takes_data(one, &data)) {
        data.insert(one.target);
    }
    let mut all: Vec<Variables> =
        cuts.iter().map(|cut| Uses { function, depth: DEEPEST_CALL, data: &data, cutter }.of(cut)).collect();
    for at in 0..cuts.len() {
        let is_repeated =
            |other: usize| cuts[at].frames.iter().any(|frame| frame.is_loop && cuts[other].frames.contains(frame));
        let is_taken = |name: &Ustr| {
            let end = (at + 1..cuts.len())
                .find(|&later| all[later].replaces.contains(name) && cuts[at].frames.starts_with(&cuts[later].frames))
                .map_or(cuts.len(), |last| last + 1);
            (0..end).any(|other| all[other].reads.contains(name) && (other > at || is_repeated(other)))
        };
        let (mut writes, hidden) = (Vec::new(), declared_inside(&cuts[at]));
        let targets: Vec<Ustr> =
            assigned[at].iter().filter(|one| takes_data(one, &data)).map(|one| one.target).collect();
        for name in targets.iter().copied().filter(is_taken).filter(|name| !hidden.contains(name)) {
            writes.extend((!writes.contains(&name)).then_some(name));
        }
        (all[at].writes, all[at].assigned) = (writes, targets);
    }
    for at in 0..cuts.len() {
        let is_made = |name: &Ustr| {
            (0..cuts.len()).any(|other| {
                all[other].writes.contains(name)
                    && (other < at
                        || cuts[at].frames.iter().any(|frame| frame.is_loop && cuts[other].frames.contains(frame)))
            })
        };
        all[at].reads = all[at].reads.iter().copied().filter(is_made).collect();
    }
    all
}

/// The variables that are declared in a stage's inner blocks, and not beside those.
fn declared_inside(cut: &Cut) -> Vec<Ustr> {
    let (outer, mut all): (Vec<Ustr>, _) =
        (cut.statements.iter().flat_map(|stmt| declared_by(stmt)).collect(), Vec::new());
    cut.statements.iter().for_each(|stmt| stmt.walk_stmts(&mut |inner| all.extend(declared_by(inner))));
    all.retain(|name| !outer.contains(name));
    all
}

/// Finds which earlier values of variables a stage uses.
struct Uses<'u, 'a> {
    cutter: &'u Cutter<'u, 'a>,
    function: ItemId,
    /// Through how many more calls it looks.
    depth: u32,
    data: &'u BTreeSet<Ustr>,
}

impl Uses<'_, '_> {
    fn of(&self, cut: &Cut) -> Variables {
        let mut own = Variables::default();
        cut.statements.iter().for_each(|stmt| self.note(stmt, &mut own));
        own
    }

    fn read(&self, names: impl IntoIterator<Item = Ustr>, own: &mut Variables) {
        for name in names.into_iter().filter(|name| self.data.contains(name)) {
            own.reads.extend((!own.reads.contains(&name) && !own.replaces.contains(&name)).then_some(name));
        }
    }

    /// Returns what a block replaces of the variables outside it.
    fn within(&self, block: &Stmt, own: &mut Variables) -> Vec<Ustr> {
        let before = own.replaces.len();
        block.as_list().iter().for_each(|inner| self.note(inner, own));
        let declared: Vec<Ustr> = block.as_list().iter().flat_map(declared_by).collect();
        own.replaces.split_off(before).into_iter().filter(|name| !declared.contains(name)).collect()
    }

    fn is_live(&self, stmt: &Stmt) -> bool {
        !self.cutter.is_dead(stmt.span)
    }

    fn note(&self, stmt: &Stmt, own: &mut Variables) {
        let replaced = match &stmt.kind {
            StmtKind::If { test, then, otherwise, .. } => {
                self.read(test.names(), own);
                let has_dead_side = std::iter::once(then).chain(otherwise).any(|side| !self.is_live(side));
                let skipped = (otherwise.is_none() && !has_dead_side).then(Vec::new);
                let live = std::iter::once(then).chain(otherwise).filter(|side| self.is_live(side));
                let sides = live.map(|side| self.within(side, own)).chain(skipped);
                sides
                    .reduce(|all, side| all.into_iter().filter(|name| side.contains(name)).collect())
                    .unwrap_or_default()
            }
            StmtKind::Block(_) => self.within(stmt, own),
            StmtKind::Switch(value, body) => {
                self.read(value.names(), own);
                let before = own.replaces.len();
                for case in body.as_list().split(|inner| matches!(inner.kind, StmtKind::Case(_))) {
                    case.iter().filter(|inner| self.is_live(inner)).for_each(|inner| self.note(inner, own));
                    own.replaces.truncate(before);
                }
                Vec::new()
            }
            StmtKind::Loop { test, step, body, .. } => {
                self.read(test.iter().flat_map(Expr::names), own);
                let replaced = self.within(body, own);
                self.read(step.iter().flat_map(Expr::names), own);
                replaced
            }
            _ => self.note_simple(stmt, own),
        };
        own.replaces.extend(replaced);
    }

    /// The arguments of a call that the callee sets before it reads them.
    fn set_by<'e>(&self, call: &'e Expr) -> Vec<&'e Expr> {
        let (ExprKind::Call(_, args), 1..) = (&call.kind, self.depth) else { return Vec::new() };
        let calls = self.cutter.model.calls_from(self.function);
        let Some(function) =
            calls.iter().find(|own| own.expr.is_some_and(|expr| std::ptr::eq(expr, call))).map(|own| own.to)
        else {
            let is_set = |arg: &&Expr| {
                outputs_of(self.cutter.outputs, call).any(|own| std::ptr::eq(own.argument, *arg) && !own.is_input)
            };
            return args.iter().filter(is_set).collect();
        };
        let callee = self.cutter.model.decl(function);
        let is_lent = |ty: &Type| ty.is_reference() || ty.element().is_some();
        let data = callee.params().iter().filter(|param| is_lent(&param.ty)).map(|param| param.name).collect();
        let (uses, mut own) = (Uses { function, depth: self.depth - 1, data: &data, ..*self }, Variables::default());
        callee.body().into_iter().for_each(|body| uses.note(body, &mut own));
        let is_set = |name: &Ustr| data.contains(name) && own.replaces.contains(name) && !own.reads.contains(name);
        args.iter().zip(callee.params()).filter(|(_, param)| is_set(&param.name)).map(|(arg, _)| arg).collect()
    }

    /// Returns what it replaces. Where elements or members are set one by one, it is not sure that anything older is left.
    fn note_simple(&self, stmt: &Stmt, own: &mut Variables) -> Vec<Ustr> {
        let set = match &stmt.kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, _), .. }) => vec![&**target],
            StmtKind::Expr(call) => self.set_by(call),
            _ => Vec::new(),
        };
        let mut targets: Vec<*const Expr> = set.iter().map(|place| std::ptr::from_ref(whole_of(place))).collect();
        let (mut inner, mut names) = (Vec::new(), Vec::new());
        stmt.walk_stmts(&mut |part| inner.extend(declared_by(part)));
        stmt.walk(&mut |expr| match &expr.kind {
            ExprKind::Assign(None, target, _) => targets.push(std::ptr::from_ref(whole_of(target))),
            _ if targets.contains(&std::ptr::from_ref(expr)) => {}
            _ => names.extend(expr.bare().filter(|name| !inner.contains(name))),
        });
        self.read(names, own);
        set.into_iter().filter_map(root).chain(declared_by(stmt)).collect()
    }
}

/// The variable in `a[i].x` or `*(float4*)&a`.
fn whole_of(place: &Expr) -> &Expr {
    match &place.kind {
        ExprKind::Index(base, _)
        | ExprKind::Member { base, .. }
        | ExprKind::Cast(_, base)
        | ExprKind::Macro(_, base)
        | ExprKind::Unary(UnaryOp::Address | UnaryOp::Deref, base) => whole_of(base),
        _ => place,
    }
}

fn declared_by(stmt: &Stmt) -> Vec<Ustr> {
    if let StmtKind::Decls(decls) = &stmt.kind { decls.iter().map(|decl| decl.bare()).collect() } else { Vec::new() }
}
