//! What a search for template arguments asks of the lowering: how well made-up ones did.

use super::{Binding, Env, Lowerer, Ty};
use crate::machine::ir::Ir;
use crate::source::Span;
use crate::syntax::{BinaryOp, Expr};

/// What lowering has met that made-up template arguments may be the cause of.
#[derive(Default, Clone)]
pub struct Doubts<'a> {
    pub gaps: usize,
    /// A member was asked of what is no class, or of one of CUDA's own types that lacks it.
    pub wants_class: bool,
    /// The `static_assert`s of the functions so far.
    pub(super) assertions: Vec<(&'a Expr, Env<'a>)>,
}

impl<'a> Lowerer<'a> {
    /// Where each `static_assert` stands that is known not to hold, in the functions and classes so far.
    pub fn broken_assertions(&mut self) -> Vec<Span> {
        let mut all = std::mem::take(&mut self.doubts.assertions);
        for record in self.records.iter().filter(|record| record.layout.is_some() || record.is_searched) {
            let written = record.entity.decl.record().into_iter().flat_map(|written| &written.assertions);
            all.extend(written.map(|test| (test, record.env.clone())));
        }
        all.retain(|(test, env)| self.unevaluated(|this| Ok(this.is_broken(test, env))).unwrap_or(false));
        all.into_iter().map(|(test, _)| test.span).collect()
    }

    /// An assertion that divides by zero is no constant, and a compiler refuses that too.
    fn is_broken(&mut self, test: &'a Expr, env: &Env<'a>) -> bool {
        match self.constant_of(test, env) {
            Ok((value, _)) => value == 0,
            Err(_) => self.value(test, env).is_ok_and(|typed| self.divides_by_zero(&typed.ir)),
        }
    }

    fn divides_by_zero(&self, ir: &Ir) -> bool {
        match ir {
            Ir::Binary(BinaryOp::Div | BinaryOp::Rem, scalar, _, divisor, _) if self.fold(divisor) == Some(0) => {
                !scalar.is_float()
            }
            // The left side may be what rules that out.
            Ir::Binary(BinaryOp::And | BinaryOp::Or, _, left, ..) | Ir::Convert(_, _, left) => {
                self.divides_by_zero(left)
            }
            Ir::Binary(_, _, left, right, _) => self.divides_by_zero(left) || self.divides_by_zero(right),
            _ => false,
        }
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
