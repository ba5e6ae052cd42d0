//! Tells what is not valid C++ from what is only not understood. The first rules a template out; the second is a gap.

use super::template::expansions;
use super::{Binding, Env, Lowered, Lowerer, Ty, fail};
use crate::machine::Reason;
use crate::source::Span;
use crate::syntax::{Argument, BinaryOp, Decl, Expr, ExprKind, Param, Requirement};

impl<'a> Lowerer<'a> {
    /// Fails as a compiler would.
    pub(super) fn invalid<T>(&mut self, span: Span, text: impl Into<String>) -> Lowered<T> {
        Err(self.ill_formed.insert(Reason::new(text, span)).clone())
    }

    /// Fails as a compiler would where validity is being tested. Code that is run has compiled, so it goes on.
    pub(super) fn require(&mut self, holds: bool, span: Span, what: &str) -> Lowered<()> {
        if holds || !self.frame.is_testing { Ok(()) } else { self.invalid(span, what) }
    }

    /// Fails at an operation that these types do not have, which a compiler would too if cudoc knows all about them.
    pub(super) fn misused<T>(&mut self, types: &[&Ty], span: Span, text: String) -> Lowered<T> {
        let is_known = |ty: &&Ty| match ty.plain() {
            Ty::Record(record) => self.has_all_members(*record),
            other => !matches!(other, Ty::Opaque(_) | Ty::Foreign | Ty::Unknown),
        };
        if types.iter().all(is_known) { self.invalid(span, text) } else { fail(span, text) }
    }

    pub(super) fn is_ill_formed(&self, reason: &Reason) -> bool {
        self.ill_formed.as_ref() == Some(reason)
    }

    pub(super) fn testing<T>(&mut self, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let outer = std::mem::replace(&mut self.frame.is_testing, true);
        let result = work(self);
        self.frame.is_testing = outer;
        result
    }

    /// `None` where the work fails as a compiler would.
    pub(super) fn substituted<T>(&mut self, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<Option<T>> {
        match self.testing(work) {
            Err(reason) if self.is_ill_formed(&reason) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Lowers what is never run, so that an example need not reach it and a launcher has no inputs in it.
    pub(super) fn unevaluated<T>(&mut self, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let before = self.code.origins.len();
        let outer = std::mem::replace(&mut self.frame.is_unevaluated, true);
        let result = work(self);
        self.frame.is_unevaluated = outer;
        self.code.origins[before..].iter_mut().for_each(|origin| origin.is_access = false);
        result
    }

    /// Fails as a compiler would unless all of a declaration's constraints hold.
    pub(super) fn check_constraints(&mut self, decl: &'a Decl, env: &Env<'a>, span: Span) -> Lowered<()> {
        for test in &decl.constraints {
            if !self.satisfied(test, env)? {
                return self.invalid(span, format!("`{}` requires `{test}`, which does not hold", decl.bare()));
            }
        }
        Ok(())
    }

    /// A part that is not valid is false, and one that does not matter is not looked at.
    pub(super) fn satisfied(&mut self, test: &'a Expr, env: &Env<'a>) -> Lowered<bool> {
        match &test.kind {
            ExprKind::Binary(BinaryOp::And, left, right) => {
                Ok(self.satisfied(left, env)? && self.satisfied(right, env)?)
            }
            ExprKind::Binary(BinaryOp::Or, left, right) => {
                Ok(self.satisfied(left, env)? || self.satisfied(right, env)?)
            }
            _ => {
                let value = self.unevaluated(|this| this.substituted(|this| this.constant_of(test, env)))?;
                Ok(value.is_some_and(|(value, _)| value != 0))
            }
        }
    }

    /// The value of `requires (…) { … }`.
    pub(super) fn meets(
        &mut self,
        params: &'a [Param],
        requirements: &'a [Requirement],
        env: &Env<'a>,
    ) -> Lowered<bool> {
        let work = |this: &mut Self| {
            let declared = this.parameter_types(params, env)?;
            let env = this.with_parameters(params, &declared, env);
            for requirement in requirements {
                match requirement {
                    Requirement::Valid(Argument::Value(expr)) => drop(this.type_of(expr, true, &env)?),
                    Requirement::Valid(Argument::Type(ty)) => drop(this.full_type(ty, &env)?),
                    Requirement::Holds(test) if this.satisfied(test, &env)? => {}
                    Requirement::Holds(_) => return Ok(false),
                }
            }
            Ok(true)
        };
        Ok(self.unevaluated(|this| this.substituted(work))? == Some(true))
    }

    /// Each parameter with its type, and a pack once for each of its elements.
    pub(super) fn parameter_types(&mut self, params: &'a [Param], env: &Env<'a>) -> Lowered<Vec<(&'a Param, Ty)>> {
        let mut all = Vec::with_capacity(params.len());
        for param in params {
            let mut names = Vec::new();
            if param.pack {
                param.ty.add_names(&mut names);
            }
            for env in expansions(&names, env).as_deref().unwrap_or(std::slice::from_ref(env)) {
                let ty = self.full_type(&param.ty, env)?;
                all.push((
                    param,
                    if matches!(ty.plain(), Ty::Array(..)) && !ty.is_reference() { ty.decayed() } else { ty },
                ));
            }
        }
        Ok(all)
    }

    /// Names parameters for a signature, which may speak of their types though they hold nothing.
    pub(super) fn with_parameters(&self, params: &[Param], declared: &[(&'a Param, Ty)], env: &Env<'a>) -> Env<'a> {
        params.iter().fold(env.clone(), |env, param| {
            let own = declared.iter().filter(|entry| std::ptr::eq(entry.0, param));
            let mut own = own.map(|entry| Binding::Place(crate::machine::ir::Ir::Undefined, entry.1.clone()));
            let only = if param.pack { None } else { own.next() };
            env.with(param.name, only.unwrap_or_else(|| Binding::Pack(own.collect())))
        })
    }
}
