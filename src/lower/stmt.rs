//! Statements.

use ustr::Ustr;

use super::call::Arg;
use super::{Binding, Env, Lowered, Lowerer, Ty, Typed, fail};

use crate::machine::Reason;
use crate::machine::ir::{Ir, Label, Loop, RETURN};
use crate::source::Span;
use crate::syntax::*;

/// The names in a statement, and whether it may jump out of itself.
fn mentions(stmt: &Stmt) -> (Vec<Ustr>, bool) {
    let (mut names, mut jumps) = (Vec::new(), false);
    stmt.walk(&mut |expr| names.extend(expr.bare()));
    stmt.walk_stmts(&mut |stmt| match &stmt.kind {
        StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Goto(_) => jumps = true,
        StmtKind::Unread(words) => {
            jumps |= words.iter().any(|word| matches!(word.as_str(), "return" | "break" | "continue" | "goto"));
            names.extend(words);
        }
        _ => {}
    });
    (names, jumps)
}

impl<'a> Lowerer<'a> {
    /// Lowers a statement, or leaves a gap for it. Its declarations are bound in `env`.
    pub fn statement(&mut self, stmt: &'a Stmt, env: &mut Env<'a>) -> Ir {
        if let Some(code) = self.host_statement(stmt, env) {
            return code;
        }
        self.statement_kind(stmt, env).unwrap_or_else(|reason| {
            let (names, jumps) = mentions(stmt);
            self.gap(reason, &names, env, jumps)
        })
    }

    fn scoped(&mut self, stmt: &'a Stmt, env: &Env<'a>) -> Ir {
        self.statement(stmt, &mut env.clone())
    }

    /// A condition; one that is not understood may go either way.
    fn test(&mut self, test: &'a Expr, env: &Env<'a>) -> Ir {
        self.condition(test, env).unwrap_or_else(|reason| self.gap(reason, &test.names(), env, false))
    }

    fn jump(&mut self, label: Option<Label>, span: Span) -> Lowered<Ir> {
        let Some(label) = label else { return fail(span, "this jump is not followed") };
        self.frame.jumps.push(label);
        Ok(Ir::Jump(label))
    }

    fn region(&mut self, label: Label, body: Ir) -> Ir {
        if self.frame.jumps.contains(&label) { Ir::Region(label, Box::new(body)) } else { body }
    }

    fn statement_kind(&mut self, stmt: &'a Stmt, env: &mut Env<'a>) -> Lowered<Ir> {
        let span = stmt.span;
        match &stmt.kind {
            StmtKind::Block(stmts) => Ok(self.block(stmts, &mut env.clone())),
            StmtKind::Decls(decls) => {
                Ok(Ir::Sequence(decls.iter().map(|decl| self.declaration(decl, decls, env)).collect()))
            }
            StmtKind::Expr(expr) => self.effect(expr, env),
            StmtKind::If { constexpr, test, then, otherwise } => {
                let (origin, test) = (self.origin(test), self.test(test, env));
                let branch = |this: &mut Self, taken: bool| {
                    if taken { Some(then) } else { otherwise.as_ref() }
                        .map_or(Ir::NOTHING, |stmt| this.scoped(stmt, env))
                };
                let known = if *constexpr {
                    self.constant(&test)
                } else {
                    self.fold(&test).filter(|_| !self.follows_sizes(&test))
                };
                // Within a macro, both sides may have the span of the whole.
                if let Some(known) = known.filter(|_| !then.span.contains(span)) {
                    let sides = [(Some(then), known != 0), (otherwise.as_ref(), known == 0)];
                    self.code.decided.extend(sides.into_iter().filter_map(|(side, taken)| Some((side?.span, taken))));
                }
                Ok(match known {
                    Some(known) => branch(self, known != 0),
                    None => Ir::branch(test, branch(self, true), branch(self, false), origin),
                })
            }
            StmtKind::Loop { test, step, body, test_first } => Ok(self.repeated(span, *test_first, |this| {
                let test = test.as_ref().map(|test| this.test(test, env));
                let step = step.as_ref().map(|step| {
                    this.effect(step, env).unwrap_or_else(|reason| this.gap(reason, &step.names(), env, false))
                });
                (test, step.unwrap_or(Ir::NOTHING), this.scoped(body, env))
            })),
            StmtKind::Each { variable, range, body } => self.each(variable, range, body, env),
            StmtKind::Switch(value, body) => self.switch(value, body, env),
            StmtKind::Case(_) => fail(span, "a `case` inside another statement is not followed"),
            StmtKind::Break => self.jump(self.frame.breaks.last().copied(), span),
            StmtKind::Continue => self.jump(self.frame.continues.last().copied(), span),
            StmtKind::Goto(name) => {
                self.jump(self.frame.gotos.iter().rfind(|label| label.0 == *name).map(|label| label.1), span)
            }
            StmtKind::Return(value) => {
                let result = value
                    .as_ref()
                    .map(|value| self.result(value, env).unwrap_or_else(|reason| self.lost_result(reason, value, env)));
                Ok(Ir::Sequence(result.into_iter().chain([self.jump(Some(RETURN), span)?]).collect()))
            }
            StmtKind::Asm { text, operands } => self.asm(text, operands, span, env),
            StmtKind::Label(_) | StmtKind::Aside(..) => Ok(Ir::NOTHING),
            StmtKind::Unread(_) => fail(span, "this statement could not be read"),
        }
    }

    /// An expression whose value is not used.
    fn effect(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Ir> {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Comma, left, right) => {
                Ok(Ir::Sequence(vec![self.effect(left, env)?, self.effect(right, env)?]))
            }
            _ => Ok(match self.expression(expr, env)?.ir {
                // A call that is made only for its effects has some.
                Ir::Gap(gap) if expr.call_of().is_some() => {
                    Ir::Gap(Box::new(crate::machine::ir::Gap { effects: true, ..*gap }))
                }
                ir => ir,
            }),
        }
    }

    /// A `goto` may jump forward to a label in a block around it: all before the label is then a region.
    fn block(&mut self, stmts: &'a [Stmt], env: &mut Env<'a>) -> Ir {
        for stmt in stmts.iter().rev() {
            if let StmtKind::Label(name) = stmt.kind {
                let label = self.fresh();
                self.frame.gotos.push((name, label));
            }
        }
        let mut code = Vec::new();
        for stmt in stmts {
            if let StmtKind::Label(_) = stmt.kind
                && let Some((_, label)) = self.frame.gotos.pop()
            {
                code = vec![self.region(label, Ir::Sequence(code))];
            }
            let taken = self.frame.taken_slots;
            let lowered = self.statement(stmt, env);
            // Each branch that a launcher's run takes both ways copies all slots, so a statement's own are used again.
            if self.route().is_some() && !matches!(stmt.kind, StmtKind::Decls(_) | StmtKind::Aside(..)) {
                self.frame.taken_slots = taken;
            }
            code.extend((!matches!(&lowered, Ir::Sequence(parts) if parts.is_empty())).then_some(lowered));
        }
        Ir::Sequence(code)
    }

    /// What cannot be declared is still there afterwards, with nothing known of it.
    fn declaration(&mut self, decl: &'a Decl, siblings: &'a [Decl], env: &mut Env<'a>) -> Ir {
        self.local_declaration(decl, siblings, env).unwrap_or_else(|reason| {
            let variable = decl.variable();
            let names = variable.and_then(|variable| variable.init.as_ref()).map(Expr::names).unwrap_or_default();
            let gap = self.gap(reason, &names, env, false);
            let ty = variable
                .filter(|variable| !variable.ty.is_reference() && !decl.specs.shared)
                .and_then(|variable| self.ty(&variable.ty, env).ok());
            let ty = ty.filter(|ty| self.measure(ty, decl.span).is_ok());
            match ty.and_then(|ty| self.declare(decl.bare(), Typed::value(gap.clone(), ty), false, decl.span, env).ok())
            {
                Some(declared) => declared,
                None => {
                    let value = Binding::Value(gap.clone(), Ty::Unknown);
                    *env = env.with(decl.bare(), value);
                    gap
                }
            }
        })
    }

    /// Stores a function's result.
    fn result(&mut self, value: &'a Expr, env: &Env<'a>) -> Lowered<Ir> {
        let origin = self.origin(value);
        let written = self.frame.written_result;
        let may_be_reference = written.is_some_and(|written| written.is_reference() || matches!(written, Type::OfAuto))
            || self.frame.returns.as_ref().is_some_and(Ty::is_reference);
        let arg = match value.kind {
            ExprKind::List(_) => Arg::List(value, env.clone()),
            _ if may_be_reference => Arg::Typed(self.target(value, env)?),
            _ => Arg::Typed(self.expression(value, env)?),
        };
        if let (None, Arg::Typed(typed)) = (&self.frame.returns, &arg) {
            self.frame.returns = Some(match written.filter(|written| written.is_deduced()) {
                Some(written) => self.variable_type(written, value, typed, env)?,
                None => typed.decayed(),
            });
        }
        let Some(ty) = self.frame.returns.clone() else {
            return fail(value.span, "the type of this list is not known");
        };
        let (result, shape) = (self.pass(arg, &ty, origin)?, self.shape(&ty, value.span)?);
        Ok(if ty == Ty::Void { result } else { Ir::Store(Box::new(Ir::Local(0, 0)), Box::new(result), shape, origin) })
    }

    fn lost_result(&mut self, reason: Reason, value: &'a Expr, env: &Env<'a>) -> Ir {
        self.frame.returns.get_or_insert(Ty::Scalar(Scalar::I32));
        let mut gap = self.gap(reason, &value.names(), env, false);
        if let Ir::Gap(gap) = &mut gap {
            gap.clobbers.push(Ir::Local(0, 0));
        }
        gap
    }

    /// A loop, whose test, step and body `parts` lowers.
    pub(super) fn repeated(
        &mut self,
        span: Span,
        test_first: bool,
        parts: impl FnOnce(&mut Self) -> (Option<Ir>, Ir, Ir),
    ) -> Ir {
        let (exit, next, outer_slots, first_assigned) =
            (self.fresh(), self.fresh(), self.frame.taken_slots, self.frame.assigned.len());
        let first_jump = self.frame.jumps.len();
        self.frame.breaks.push(exit);
        self.frame.continues.push(next);
        let (test, step, body) = parts(self);
        self.frame.breaks.pop();
        self.frame.continues.pop();
        let body = self.region(next, body);
        let known = test.as_ref().and_then(|test| self.fold(test));
        if known == Some(0) && !test_first {
            return self.region(exit, body);
        }
        let mut carried = Vec::new();
        for &slot in self.frame.assigned[first_assigned..].iter().filter(|&&slot| slot < outer_slots) {
            if !carried.contains(&slot) {
                carried.push(slot);
            }
        }
        Ir::Loop(Box::new(Loop {
            counters: self.counters_of((test.as_ref(), &body, &step), &carried, span),
            inner: test.iter().chain([&body, &step]).flat_map(Ir::declared).collect(),
            test: test.filter(|_| known != Some(1)),
            body,
            step,
            test_first,
            exit,
            // Labels are numbered as they are made, so those inside it come after its own.
            is_plain: self.frame.jumps[first_jump..].iter().all(|&label| label >= next),
            carried,
            origin: self.origin_at(span),
        }))
    }

    fn switch(&mut self, value: &'a Expr, body: &'a Stmt, env: &Env<'a>) -> Lowered<Ir> {
        let typed = self.expression(value, env)?;
        let Typed { ir: value, ty, .. } = self.arithmetic_operand(typed, value.span)?;
        let (scalar, mut env) = (ty.scalar().unwrap_or(Scalar::I32).promoted(), env.clone());
        let mut items: Vec<(Vec<Option<i64>>, Option<&'a Stmt>)> = vec![(Vec::new(), None)];
        for stmt in body.as_list() {
            let last = items.len() - 1;
            match &stmt.kind {
                StmtKind::Case(None) => items[last].0.push(None),
                StmtKind::Case(Some(case)) => {
                    items[last].0.push(Some(crate::machine::run::arith::wrap(self.constant_of(case, &env)?.0, scalar)))
                }
                _ => {
                    items[last].1 = Some(stmt);
                    items.push((Vec::new(), None));
                }
            }
        }
        // Where the value is a constant, only what it leads to is lowered.
        if let Some(known) = self.fold(&value) {
            let entry = |label| items.iter().position(|item| item.0.contains(&label));
            items.drain(..entry(Some(known)).or(entry(None)).unwrap_or(items.len()));
            let ends = |stmt: &Stmt| {
                matches!(stmt.as_list().last().map(|last| &last.kind), Some(StmtKind::Break | StmtKind::Return(_)))
            };
            items.truncate(items.iter().position(|item| item.1.is_some_and(ends)).map_or(items.len(), |last| last + 1));
        }
        let exit = self.fresh();
        self.frame.breaks.push(exit);
        let items = items
            .into_iter()
            .map(|(labels, stmt)| (labels, stmt.map_or(Ir::NOTHING, |stmt| self.statement(stmt, &mut env))))
            .collect();
        self.frame.breaks.pop();
        Ok(Ir::Switch(Box::new(value), items, exit))
    }
}
