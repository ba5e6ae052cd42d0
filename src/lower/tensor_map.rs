//! Tensor maps: which types are one, and the call of the prelude that copies a box.

use super::call::Arg;
use super::{Bound, Env, Lowerer, Ty, Typed};
use crate::machine::ir::{Ir, OriginId};
use crate::model::ScopeId;
use crate::source::FileId;
use crate::syntax::{Scalar, Type};

/// Whether a type is written as a tensor map, or as a pointer, a reference or an array of them.
pub(super) fn names_tensor_map(ty: &Type) -> bool {
    match ty.plain() {
        Type::Named(path) => path.last.name == "CUtensorMap",
        Type::Reference(inner) => names_tensor_map(inner),
        other => other.element().is_some_and(names_tensor_map),
    }
}

impl<'a> Lowerer<'a> {
    /// What a pointer leads to, if that is the prelude's class of this name.
    fn leads_to(&self, pointer: &Ty, class: &str) -> Option<Ty> {
        let Ty::Pointer(inner) = pointer.plain() else { return None };
        let Ty::Record(record) = *inner.plain() else { return None };
        let decl = self.records[record].entity.decl;
        (decl.span.file == FileId::PRELUDE && decl.bare() == class).then_some(Ty::Record(record))
    }

    /// The type of a tensor map, if this is a pointer to one.
    pub fn tensor_map_behind(&self, pointer: &Ty) -> Option<Ty> {
        self.leads_to(pointer, "CUtensorMap_st")
    }

    /// Whether it is the type of a tensor map's first scalar.
    pub fn starts_tensor_map(&self, scalar: &Ty) -> bool {
        self.leads_to(scalar, "__cudoc_tensor").is_some()
    }

    /// Copies the box that starts at `corner`, to shared memory or from there. The value is its size in bytes.
    pub(super) fn copy_box(
        &mut self,
        is_store: bool,
        [map, shared]: [Ir; 2],
        corner: Vec<Ir>,
        origin: OriginId,
        env: &Env<'a>,
    ) -> Option<Ir> {
        let int = Ty::Scalar(Scalar::I32);
        let explicit =
            [Bound::Value(is_store.into(), Ty::Scalar(Scalar::Bool)), Bound::Value(corner.len() as i64, int.clone())];
        let ty = self.builtin_type("CUtensorMap_st", env, self.code.origins[origin as usize].span).ok()?;
        let pointers = [Typed::value(map, ty.pointer()), Typed::value(shared, Ty::Void.pointer())];
        let args = pointers.into_iter().chain(corner.into_iter().map(|place| Typed::value(place, int.clone())));
        Some(self.call_prelude("__cudoc_copy_box", &explicit, args.collect(), origin, env)?.ir)
    }

    pub(super) fn call_prelude(
        &mut self,
        name: &str,
        explicit: &[Bound],
        args: Vec<Typed>,
        origin: OriginId,
        env: &Env<'a>,
    ) -> Option<Typed> {
        let (index, unit, span) = (&self.model.index, env.context.unit, self.code.origins[origin as usize].span);
        let mut found = index.find_in(unit, ScopeId::GLOBAL, name.into()).into_iter();
        let function = self.entity(found.find(|&id| index.file(id) == FileId::PRELUDE)?, unit);
        let args: Vec<_> = args.into_iter().map(Arg::Typed).collect();
        let (callee, _) = self.choose(&[function], explicit, None, &args, span).ok()?;
        self.invoke(callee, None, args, origin).ok()
    }
}
