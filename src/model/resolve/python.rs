//! The names under which pybind11 and PyTorch's operator registry offer a function to Python.

use super::Resolver;
use crate::model::ItemId;
use crate::syntax::{Expr, ExprKind, Type};

/// The methods of a module, a class or an operator library that take a name and then a function.
const BINDING_METHODS: [&str; 3] = ["def", "def_static", "impl"];

impl Resolver<'_, '_> {
    /// Notes a call of a method from a missing header, if it binds a function. The references from `first_reference` on
    /// are those in its arguments, where the function may stand in a wrapper such as `TORCH_FN`.
    pub(super) fn note_binding(&mut self, method: &str, args: &[Expr], first_reference: usize) {
        let [name, bound, ..] = args else { return };
        if !BINDING_METHODS.contains(&method) || matches!(bound.kind, ExprKind::Lambda(_)) {
            return;
        }
        let ExprKind::String(literal) = &name.peeled().kind else { return };
        let mut mentioned = self.found.references[first_reference..].iter().map(|reference| reference.1);
        let Some(function) = mentioned.find(|&id| self.index.decl(id).body().is_some()) else { return };
        // An operator's name may be followed by that of its overload, and by its schema.
        let name = literal.trim_start_matches('"').split(['"', '(', '.']).next().unwrap_or_default().trim();
        self.found.bindings.push((function, self.python_name(function, name)));
    }

    fn python_name(&self, function: ItemId, name: &str) -> String {
        let registrar = self.index.decl(self.function);
        let library = registrar.params().first().filter(|_| registrar.bare().contains("TORCH_LIBRARY"));
        match (library.map(|param| &param.ty), self.index.owner(function)) {
            (Some(Type::Named(library)), _) => format!("torch.ops.{library}.{name}"),
            (_, Some(class)) => format!("{}.{name}", self.index.decl(class).bare()),
            _ => name.to_owned(),
        }
    }
}
