//! What a search for template arguments asks of the lowering: real arguments where there are any, and else how well
//! made-up ones did.

use super::call::Callee;
use super::{Binding, Env, Lowerer, MOST_STEPS, Ty};
use crate::machine::ir::Ir;
use crate::source::Span;
use crate::syntax::{Decl, Expr, Stmt};

/// What lowering has met that made-up template arguments may be the cause of.
#[derive(Default)]
pub struct Doubts<'a> {
    pub gaps: usize,
    /// A member was asked of what is no class.
    pub wants_class: bool,
    /// The `static_assert`s of the functions so far.
    pub(super) assertions: Vec<(&'a Expr, Env<'a>)>,
}

/// A generic lambda whose first call is being looked for.
pub(super) struct Watch<'a> {
    pub lambda: &'a Decl,
    pub found: Option<Callee<'a>>,
}

impl<'a> Lowerer<'a> {
    /// Binds a generic lambda's parameters as the first call that some statements lead to does.
    pub fn as_first_called(&mut self, lambda: &'a Decl, callers: &'a [Stmt], env: &Env<'a>) -> Option<Env<'a>> {
        let outer = (self.frame.needed.take(), self.frame.returns.take(), self.steps, std::mem::take(&mut self.doubts));
        // The kernel needs its own steps afterwards.
        (self.watch, self.steps) = (Some(Watch { lambda, found: None }), self.steps.max(MOST_STEPS - MOST_STEPS / 4));
        let mut scope = env.clone();
        callers.iter().for_each(|stmt| drop(self.statement(stmt, &mut scope)));
        (self.frame.needed, self.frame.returns, self.steps, self.doubts) = outer;
        let callee = self.watch.take()?.found?;
        let named = lambda.template().iter().zip(callee.bounds);
        let mut env = named.fold(env.clone(), |env, (param, bound)| env.with(param.name, Binding::Bound(bound)));
        // A tag holds nothing but its type.
        for (param, ty) in callee.params {
            if matches!(ty, Ty::Record(record) if self.layout(record, param.span).is_ok_and(|layout| layout.is_empty()))
            {
                env = env.with(param.name, Binding::Value(Ir::Const(0), ty));
            }
        }
        Some(env)
    }

    /// Where each `static_assert` stands that is known not to hold, in the functions and classes so far.
    pub fn broken_assertions(&mut self) -> Vec<Span> {
        let mut all = std::mem::take(&mut self.doubts.assertions);
        for record in self.records.iter().filter(|record| record.layout.is_some() || record.is_searched) {
            let written = record.entity.decl.record().into_iter().flat_map(|written| &written.assertions);
            all.extend(written.map(|test| (test, record.env.clone())));
        }
        all.retain(|(test, env)| {
            self.unevaluated(|this| this.constant_of(test, env)).is_ok_and(|(value, _)| value == 0)
        });
        all.into_iter().map(|(test, _)| test.span).collect()
    }

    /// The values of an enum's enumerators.
    pub fn values_of(&self, ty: &Ty) -> Vec<i64> {
        let Ty::Enum(own) = ty else { return Vec::new() };
        let value =
            |(_, binding)| if let Binding::Value(Ir::Named(_, value), _) = binding { Some(value) } else { None };
        self.enumerators(own.id as usize).into_iter().filter_map(value).collect()
    }

    /// How much work lowering has been.
    pub fn steps(&self) -> u32 {
        self.steps
    }
}
