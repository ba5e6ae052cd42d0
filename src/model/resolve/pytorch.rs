//! The types for which PyTorch's dispatch macros compile their body. An extension never carries their header.

use super::Resolver;
use super::class::Inferred;
use crate::syntax::{Expr, ExprKind, Scalar};

const INTEGRAL: [Scalar; 5] = [Scalar::U8, Scalar::SignedChar, Scalar::I16, Scalar::I32, Scalar::I64];
const FLOATING: [Scalar; 2] = [Scalar::F32, Scalar::F64];

/// The name that a macro gives its type, and the real numbers among the types that it stands for.
fn dispatched_types(name: &str, args: &[Expr]) -> Option<(&'static str, Vec<Scalar>)> {
    let family = name.strip_prefix("AT_DISPATCH_")?;
    let mut types: Vec<Scalar> = match family.split('_').next()? {
        "INDEX" => return Some(("index_t", vec![Scalar::I32, Scalar::I64])),
        "FLOATING" => FLOATING.into(),
        "INTEGRAL" => INTEGRAL.into(),
        "ALL" => FLOATING.into_iter().chain(INTEGRAL).collect(),
        "REDUCED" => vec![Scalar::F16, Scalar::Bf16],
        _ => return None,
    };
    types.extend(family.ends_with("_HALF").then_some(Scalar::F16));
    let added = |arg: &Expr| match arg.path()?.last.name.trim_start_matches('k') {
        "Half" => Some(Scalar::F16),
        "BFloat16" => Some(Scalar::Bf16),
        "Bool" => Some(Scalar::Bool),
        "Byte" => Some(Scalar::U8),
        "Int" => Some(Scalar::I32),
        "Long" => Some(Scalar::I64),
        _ => None,
    };
    types.extend(args.iter().filter_map(added));
    Some(("scalar_t", types))
}

impl<'a> Resolver<'_, 'a> {
    /// If a call is of such a macro, resolves its arguments, and its body once for each type.
    pub(super) fn dispatch_macro(&mut self, name: &str, args: &'a [Expr]) -> Option<()> {
        let (body, others) = args.split_last().filter(|(body, _)| matches!(body.kind, ExprKind::Lambda(_)))?;
        let (alias, types) = dispatched_types(name, others)?;
        others.iter().for_each(|arg| drop(self.expression(arg)));
        let (ordinal, steps, mut references) = (self.ordinal, self.steps.get(), None);
        for scalar in types {
            self.ordinal = ordinal;
            self.steps.set(steps);
            self.scoped(|this| {
                this.locals.push(super::Local {
                    name: alias.into(),
                    inferred: Inferred::Scalar(scalar),
                    is_type: true,
                });
                this.expression(body);
            });
            let first_pass_end = *references.get_or_insert(self.found.references.len());
            self.found.references.truncate(first_pass_end);
        }
        Some(())
    }
}
