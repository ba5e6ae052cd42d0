//! The overrides that a call of a virtual method may run.

use super::Resolver;
use super::class::{Found, Inferred};
use crate::model::ItemId;
use crate::model::index::likeness;
use crate::syntax::{Expr, ExprKind, Role};

impl Resolver<'_, '_> {
    /// The class that the object of a call is known by, unless the call's form or place fixes which method runs.
    pub(super) fn static_class(&self, callee: &Expr, object: &Inferred) -> Option<ItemId> {
        let is_on_this = |base: &Expr| matches!(base.kind, ExprKind::This);
        let is_being_built = || {
            let role = self.index.decl(self.function).function().map(|function| function.role);
            matches!(role, Some(Role::Constructor | Role::Destructor))
        };
        let is_fixed = match &callee.kind {
            ExprKind::Name(path) => path.bare().is_none() || is_being_built(),
            ExprKind::Member { base, arrow: true, .. } => is_on_this(base) && is_being_built(),
            ExprKind::Member { base, .. } => self.is_complete_object(base),
            _ => true,
        };
        object.defined().map(|(class, _)| *class).filter(|_| !is_fixed)
    }

    /// Whether an expression names a variable that holds an object, and does not only refer to one.
    fn is_complete_object(&self, expr: &Expr) -> bool {
        let Some(name) = expr.bare() else { return false };
        if let Some(local) = self.locals.iter().rfind(|local| local.name == name) {
            return !local.inferred.is_reference();
        }
        let found = self.index.find(self.here.context, name);
        let variable = found.first().and_then(|&id| self.index.decl(id).variable());
        variable.is_some_and(|variable| !variable.ty.is_reference())
    }

    fn is_virtual(&self, method: &Found) -> bool {
        let decl = self.index.decl(method.0);
        let in_bases = |owner: ItemId| {
            let bases = self.bases(&(owner, method.1.clone()));
            let mut inherited = bases.iter().flat_map(|base| self.members_of(base, decl.bare()));
            inherited.any(|other| likeness(decl, self.index.decl(other.0)).is_some() && self.is_virtual(&other))
        };
        decl.specs.is_virtual || self.guarded(false, || self.index.owner(method.0).is_some_and(in_bases))
    }

    /// The definitions that override a method in the classes derived from `class`.
    pub(super) fn overriders(&self, method: &Found, class: ItemId) -> Vec<ItemId> {
        let (index, decl) = (self.index, self.index.decl(method.0));
        let overrides = |&id: &ItemId| {
            index.decl(id).body().is_some()
                && likeness(decl, index.decl(id)).is_some()
                && !index.is_other_program(id, self.here.context.unit)
        };
        let is_compiled = |&id: &ItemId| index.visibility(id, index.context(id).unit) == 2;
        let mut all = Vec::new();
        for scope in index.derived(class).into_iter().filter_map(|derived| index.item(derived).inner) {
            let mut defined: Vec<ItemId> =
                index.declared(scope, decl.bare()).iter().copied().filter(overrides).collect();
            if defined.iter().any(is_compiled) {
                defined.retain(is_compiled);
            }
            all.extend(defined);
        }
        if all.is_empty() || self.is_virtual(method) { all } else { Vec::new() }
    }
}
