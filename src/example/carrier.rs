//! Plans a lambda or a functor by way of the kernel that calls it, with its arrays named as its author knows them.

use super::plan::Planner;
use crate::lower::Ty;
use crate::model::{Carrier, ItemId, ScopeId, in_thrust};
use crate::syntax::*;

/// A parameter's scalars: each one's name, offset and type.
type Leaves = [(String, u32, Ty)];

impl Planner<'_, '_> {
    /// The kernel that is really launched: for one of Thrust's algorithms, the prelude's.
    pub(super) fn launched(&self, kernel: ItemId, launcher: ItemId) -> Option<ItemId> {
        let (index, unit) = (&self.model.index, self.model.index.context(launcher).unit);
        match self.carrier {
            Some(Carrier::Thrust(name, args)) => {
                let namespace = index.namespace_in(unit, ScopeId::GLOBAL, "__cudoc_thrust".into())?;
                index
                    .find_in(unit, namespace, (*name).into())
                    .into_iter()
                    .find(|&id| index.decl(id).params().len() == args.len())
            }
            Some(Carrier::Kernel(_, calls)) => Some(self.model.calls[calls[0]].to),
            None => Some(kernel),
        }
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
