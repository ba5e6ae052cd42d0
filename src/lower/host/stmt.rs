//! The statements of host code that a pipeline needs otherwise than a kernel does.

use ustr::Ustr;

use super::{WORD, act, library, unknown_type};
use crate::lower::program::Program;
use crate::lower::{Env, Lowerer, Ty, Typed};
use crate::machine::action::{Action, Part, ScopeKind, Test};
use crate::machine::ir::{Ir, OriginId, Shape};
use crate::source::Span;
use crate::syntax::*;

/// The statements of a `switch` from some labels up to the next.
struct Cases<'a> {
    /// With those that fall through to here. `None` is `default`.
    labels: Vec<Option<&'a Expr>>,
    stmts: &'a [Stmt],
}

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn host_statement(&mut self, stmt: &'a Stmt, env: &mut Env<'a>) -> Option<Ir> {
        let program = self.hosting(stmt.span)?;
        if let Some(code) = self.route_statement(stmt, env) {
            return Some(code);
        }
        Some(match &stmt.kind {
            StmtKind::Decls(decls) => {
                let mut code = Vec::new();
                for decl in decls {
                    code.push(self.host_declaration(program, decl, decls, env));
                    code.extend(self.note_class_of(decl, env));
                }
                Ir::Sequence(code)
            }
            StmtKind::Aside(..) => self.mark_uncompiled(program, stmt)?,
            // `do { … } while (0)` is no loop.
            StmtKind::Loop { test: Some(Expr { kind: ExprKind::Int(0, _), .. }), test_first: false, .. } => {
                return None;
            }
            // A launch in a loop is taken as the first iteration makes it.
            StmtKind::Loop { .. } if self.route().is_some() => return None,
            StmtKind::Loop { test, step, body, test_first } => {
                let kind = match test.as_ref().map(|test| self.origin(test)) {
                    Some(test) if !test_first => ScopeKind::Do(test),
                    test => ScopeKind::Loop(test),
                };
                self.general_loop(kind, stmt.span, |this| {
                    let test = test.as_ref().map_or(Ir::Const(1), |test| this.truth(test, env));
                    let step = step.as_ref().map_or(Ir::NOTHING, |step| this.operand(step, env).ir);
                    let body = this.statement(body, &mut env.clone());
                    let leave = this.frame.breaks.last().map_or(Ir::NOTHING, |&exit| Ir::Jump(exit));
                    if *test_first {
                        (test, step, body)
                    } else {
                        (Ir::Const(1), Ir::branch(test, step, leave, 0), body)
                    }
                })
            }
            StmtKind::Each { variable, range, body } => {
                let (kind, mut env) = (ScopeKind::Each(self.origin(range)), env.clone());
                let values = self.operand(range, &env).ir;
                let looped = self.general_loop(kind, stmt.span, |this| {
                    let declared = this.unknown_variable(variable, Ir::Undefined, &mut env);
                    (Ir::Undefined, Ir::NOTHING, Ir::Sequence(vec![declared, this.statement(body, &mut env)]))
                });
                Ir::Sequence(vec![values, looped])
            }
            StmtKind::Switch(value, body) => self.host_switch(value, body, env),
            StmtKind::Unread(words) if words.len() > 1 => {
                self.note_gap(stmt.span, "this statement could not be read".into());
                return None;
            }
            _ => return None,
        })
    }

    /// A loop that is run until its variables hold what they may in any iteration. `parts` gives its test, step and body.
    fn general_loop(&mut self, kind: ScopeKind, span: Span, parts: impl FnOnce(&mut Self) -> (Ir, Ir, Ir)) -> Ir {
        let looped = self.repeated(span, true, |this| {
            let (test, step, body) = parts(this);
            (
                Some(Ir::Sequence(vec![act(Action::Iteration, Vec::new(), 0), act(Action::Again, vec![test], 0)])),
                step,
                body,
            )
        });
        act(Action::Within(kind), vec![looped], self.origin_at(span))
    }

    /// A `switch` as one branch for each run of statements, since its labels may come from a missing header.
    fn host_switch(&mut self, value: &'a Expr, body: &'a Stmt, env: &Env<'a>) -> Ir {
        let (origin, mut env, mut code) = (self.origin(value), env.clone(), Vec::new());
        let value = self.as_number(value, &env);
        let known = self.fold(&value).filter(|_| !self.follows_sizes(&value));
        let value = self.held(value, Shape::of(Scalar::I64), &mut code);
        let all = cases(body.as_list());
        let exit = self.fresh();
        self.frame.breaks.push(exit);
        for Cases { labels, stmts } in &all {
            // `default` is whatever leads nowhere else.
            let is_default = labels.iter().any(Option::is_none);
            let is_own = |label: &&Expr| labels.iter().flatten().any(|own| std::ptr::eq(*own, *label));
            let every = body
                .as_list()
                .iter()
                .filter_map(|stmt| if let StmtKind::Case(label) = &stmt.kind { label.as_ref() } else { None });
            let tested: Vec<&'a Expr> = every.filter(|label| is_own(label) != is_default).collect();
            let (compares, joins) =
                if is_default { (BinaryOp::Ne, BinaryOp::And) } else { (BinaryOp::Eq, BinaryOp::Or) };
            let binary = |op, scalar, left, right| Ir::Binary(op, scalar, Box::new(left), Box::new(right), origin);
            let tests =
                tested.iter().map(|label| binary(compares, Scalar::I64, value.clone(), self.as_number(label, &env)));
            let enters = tests.reduce(|all, test| binary(joins, Scalar::Bool, all, test)).unwrap_or(Ir::Const(1));
            if known.is_some() && self.fold(&enters) == Some(0) {
                continue;
            }
            let labels: Vec<OriginId> = tested.into_iter().map(|label| self.origin(label)).collect();
            let test = act(Action::Test(Test::Case { value: origin, labels, is_default }), vec![enters], origin);
            let run = stmts.iter().map(|stmt| self.statement(stmt, &mut env)).collect();
            code.push(Ir::branch(test, Ir::Sequence(run), Ir::NOTHING, origin));
        }
        self.frame.breaks.pop();
        Ir::Region(exit, Box::new(Ir::Sequence(code)))
    }

    pub(super) fn as_number(&mut self, expr: &'a Expr, env: &Env<'a>) -> Ir {
        self.converted_operand(expr, Scalar::I64, env)
    }

    fn host_declaration(
        &mut self,
        program: &'a Program<'a>,
        decl: &'a Decl,
        siblings: &'a [Decl],
        env: &mut Env<'a>,
    ) -> Ir {
        let Some(variable) = decl.variable() else {
            return self.local_declaration(decl, siblings, env).unwrap_or(Ir::NOTHING);
        };
        if let Some(vector) = self.device_vector(&variable.ty, env) {
            *env = env.with(decl.bare(), vector);
            return Ir::NOTHING;
        }
        let ty = self.ty(&variable.ty, env).ok().filter(|_| !variable.ty.is_deduced() && !variable.ty.is_reference());
        let is_kept = decl.specs.is_static && !decl.specs.constexpr && !variable.ty.is_const();
        if is_kept {
            return self.unknown_variable(decl, Ir::Undefined, env);
        }
        if !matches!(ty, Some(Ty::Opaque(_)))
            && let Ok(code) = self.local_declaration(decl, siblings, &mut *env)
        {
            return code;
        }
        let items = variable.init.as_ref().map_or(&[][..], |init| match &init.kind {
            ExprKind::List(items) => items,
            _ => std::slice::from_ref(init),
        });
        let (origin, before) = (self.origin_at(decl.span), env.clone());
        let own = |this: &mut Self, env: &Env<'a>| this.address_of_variable(decl.bare(), origin, env);
        // A missing header's constant in braces is the first member of a struct, and not a value to copy.
        let is_member = matches!(variable.init.as_ref().map(|init| &init.kind), Some(ExprKind::List(_)))
            && items.first().and_then(Expr::path).is_some_and(|path| matches!(self.lookup(path, env), Ok(None)));
        match items {
            _ if let Some(Ty::Opaque(class)) = ty
                && library::is_thread(&class) =>
            {
                let handed = items.iter().map(|item| self.handed_over(class, item, false, origin, &before));
                let mut code: Vec<Ir> = handed.collect();
                code.push(self.unknown_variable(decl, Ir::Undefined, env));
                Ir::Sequence(code)
            }
            [_, _] if ty.as_ref().is_some_and(library::is_double_buffer) => {
                let buffers = items.iter().map(|item| self.operand_value(item, env).ir).collect();
                self.unknown_variable(decl, act(Action::Bundle(decl.bare()), buffers, origin), env)
            }
            [only] if !is_member && program.constructor_in(decl.span).is_none() => {
                let value = self.operand_value(only, env);
                if self.lambda_of(&value.ty).is_some() {
                    return self.declare(decl.bare(), value, false, decl.span, env).unwrap_or(Ir::NOTHING);
                }
                let Some(ty) = ty.filter(|ty| library::container(ty).is_some()) else {
                    return self.unknown_variable(decl, act(Action::Cast, vec![value.ir], origin), env);
                };
                let declared = self.unknown_variable(decl, Ir::Undefined, env);
                let target = Typed::at(own(self, env), ty, origin);
                let target = self.loaded(target);
                Ir::Sequence(vec![declared, self.container_copy(target, value, origin)])
            }
            _ => {
                let (declared, object) = (self.unknown_variable(decl, Ir::Undefined, env), own(self, env));
                Ir::Sequence(vec![declared, self.constructed_at(program, object, items, decl.span, &before)])
            }
        }
    }

    fn address_of_variable(&mut self, name: Ustr, origin: OriginId, env: &Env<'a>) -> Ir {
        let Some(crate::lower::Binding::Local { slot, ty, .. }) = env.local(name) else { return Ir::Undefined };
        let (address, part) = (
            Ir::Local(*slot, 0),
            Part { text: name, suffix: *NAMELESS, size: WORD, is_object: true, has_index: false },
        );
        if matches!(ty.plain(), Ty::Opaque(_)) { act(Action::Part(part), vec![address], origin) } else { address }
    }

    /// Declares a variable of its own type if that is known, with a value that is not.
    fn unknown_variable(&mut self, decl: &'a Decl, value: Ir, env: &mut Env<'a>) -> Ir {
        let written = decl.variable().map(|variable| &variable.ty).filter(|ty| !ty.is_deduced());
        let ty = written.and_then(|ty| self.ty(ty, env).ok()).filter(|ty| self.measure(ty, decl.span).is_ok());
        let names = std::iter::once(decl.bare()).chain(decl.variable().into_iter().flat_map(|it| it.bindings.clone()));
        let mut typed = Some(Typed::value(value, ty.unwrap_or_else(unknown_type)));
        let mut declare = |name| {
            let typed = typed.take().unwrap_or(Typed::value(Ir::Undefined, unknown_type()));
            self.declare(name, typed, false, decl.span, env).ok()
        };
        Ir::Sequence(names.filter_map(&mut declare).collect())
    }
}

fn cases(stmts: &[Stmt]) -> Vec<Cases<'_>> {
    let (mut all, mut labels) = (Vec::new(), Vec::new());
    for run in stmts.chunk_by(|a, b| matches!(a.kind, StmtKind::Case(_)) == matches!(b.kind, StmtKind::Case(_))) {
        if matches!(run[0].kind, StmtKind::Case(_)) {
            labels.extend(
                run.iter().filter_map(
                    |stmt| if let StmtKind::Case(label) = &stmt.kind { Some(label.as_ref()) } else { None },
                ),
            );
            continue;
        }
        all.push(Cases { labels: labels.clone(), stmts: run });
        if run.iter().any(leaves) {
            labels.clear();
        }
    }
    all
}

/// Whether a statement evidently never runs on into the next.
fn leaves(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Break | StmtKind::Continue | StmtKind::Return(_) | StmtKind::Goto(_) => true,
        StmtKind::Block(stmts) => stmts.iter().any(leaves),
        StmtKind::If { then, otherwise: Some(otherwise), .. } => leaves(then) && leaves(otherwise),
        StmtKind::Expr(expr) => expr.call_of().is_some_and(|(name, _)| super::call::ENDS_PROGRAM.contains(&name)),
        _ => false,
    }
}
