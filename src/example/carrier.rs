//! Plans a lambda or a functor by way of the kernel that calls it, with its arrays named as its author knows them.

use super::plan::{Planner, Use};
use crate::lower::{Binding, Bound, Env, Ty};
use crate::machine::ir::Ir;
use crate::model::{Call, Carrier, ItemId, ScopeId, in_thrust};
use crate::syntax::*;

/// A parameter's scalars: each one's name, offset and type.
type Leaves = [(String, u32, Ty)];

impl<'a> Planner<'a, '_> {
    /// The prelude's kernel for one of Thrust's algorithms, and what a call passes it.
    pub(super) fn algorithm(&mut self, call: &Call<'a>, name: &str, args: &'a [Expr]) -> Option<(ItemId, Use<'a>)> {
        let (index, expr) = (&self.model.index, call.expr?);
        let unit = index.context(call.from).unit;
        let namespace = index.namespace_in(unit, ScopeId::GLOBAL, "__cudoc_thrust".into())?;
        let mut kernels = index.find_in(unit, namespace, name.into()).into_iter();
        let kernel = kernels.find(|&id| index.decl(id).params().len() == args.len())?;
        Some((kernel, Use { env: self.open(call.from, expr, expr.names(), 0), name: None, args }))
    }

    /// What stands for a launcher's variable, if it is one of Thrust's vectors on the device.
    pub(super) fn vector(&mut self, ty: &'a Type, env: &Env<'a>) -> Option<Binding<'a>> {
        let Type::Named(path) = ty.plain() else { return None };
        let is_vector = matches!(path.last.name.as_str(), "device_vector" | "universal_vector");
        let Argument::Type(element) = path.last.args.as_ref().filter(|_| is_vector)?.first()? else { return None };
        let (index, unit) = (&self.model.index, env.context.unit);
        let namespace = index.namespace_in(unit, ScopeId::GLOBAL, "__cudoc_thrust".into())?;
        let vector = self.lowerer.entity(*index.find_in(unit, namespace, "vector".into()).first()?, unit);
        let element = Bound::Type(self.lowerer.ty(element, env).ok()?);
        Some(Binding::Value(
            Ir::Undefined,
            self.lowerer.instantiate_type(&[vector], vec![element], path.last.span)?.ok()?,
        ))
    }

    /// Renames the parts of the carrier's parameter at a position: captures as in the lambda, and ranges as in the call.
    pub(super) fn rename(&self, carrier: &Decl, at: usize, leaves: &mut Leaves) {
        match self.carrier {
            Some(Carrier::Thrust(_, args)) if at + 1 < args.len() => {
                let ranges = ranges(&args[at]);
                let pointers: Vec<_> = leaves.iter_mut().filter(|leaf| matches!(leaf.2, Ty::Pointer(_))).collect();
                if pointers.len() == ranges.len() {
                    pointers
                        .into_iter()
                        .zip(ranges)
                        .for_each(|(leaf, range)| leaf.0 = range.written(self.model.sources));
                }
            }
            Some(Carrier::Kernel(own, _)) if at != *own => {}
            Some(_) => {
                for (name, ..) in leaves {
                    let member = name.split_once('.').map(|parts| parts.1.to_owned());
                    let is_free = |member: &String| carrier.params().iter().all(|param| param.name != **member);
                    *name = member.filter(is_free).unwrap_or(std::mem::take(name));
                }
            }
            None => {}
        }
    }
}

/// What an iterator is made of, in order. A container stands for its start.
fn ranges(iterator: &Expr) -> Vec<&Expr> {
    match &iterator.kind {
        ExprKind::Call(callee, args) => match &callee.kind {
            ExprKind::Name(path) if in_thrust(path) => args.iter().flat_map(ranges).collect(),
            ExprKind::Member { base, name, .. } if matches!(name.name.as_str(), "begin" | "cbegin" | "data") => {
                vec![base]
            }
            _ => vec![iterator],
        },
        _ => vec![iterator],
    }
}
