//! CuTe. A plain checkout lacks it, and its templates go over every limit, so its functions are worked out here.
//!
//! The prelude has its types, and declares its functions without bodies. A call reads its arguments into values, applies
//! the algebra, and makes an object of the type that CuTe would give. Whatever gives `None` on the way is a gap.

mod algebra;
mod atoms;
mod carrier;
mod functions;
mod gemm;
mod layout;
mod movement;
mod number;
mod print;
mod tiled;
mod value;

use super::call::{Arg, Callee};
use super::{Bound, Category, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::{Ir, OriginId};
use crate::model::{Context, ItemId, ScopeId};
use crate::preprocess::UnitId;
use crate::source::{FileId, Span};
use crate::syntax::{DeclKind, Scalar};
use value::Value;

/// The namespace of the prelude's CuTe. Where the tree has none of its own, this is another name for `cute`.
const MODEL: &str = "__cudoc_cute";
const NAMESPACE: &str = "cute";

/// One call on its way to code.
struct Call<'l, 'a> {
    lowerer: &'l mut Lowerer<'a>,
    context: Context,
    span: Span,
    origin: OriginId,
    /// The template arguments that were written: indices, or the type of an element.
    indices: Vec<usize>,
    element: Option<Ty>,
    /// What runs before the result is made.
    code: Vec<Ir>,
}

impl<'a> Lowerer<'a> {
    fn cute_scope(&self, unit: UnitId) -> Option<ScopeId> {
        self.model.index.namespace_in(unit, ScopeId::GLOBAL, MODEL.into())
    }

    /// What a lookup has found, with the prelude's version in place of anything of the real CuTe's that has one.
    pub(super) fn modelled(&self, mut found: Vec<ItemId>, unit: UnitId) -> Vec<ItemId> {
        let index = &self.model.index;
        let is_cutes = |id: &ItemId| index.scope(index.item(*id).scope).name == NAMESPACE;
        let Some(real) = found.iter().copied().find(is_cutes) else { return found };
        let Some(model) = self.cute_scope(unit).filter(|&model| model != index.item(real).scope) else { return found };
        let own = index.declared(model, index.decl(real).bare());
        if own.iter().any(|&id| !matches!(index.decl(id).kind, DeclKind::Using)) {
            found.retain(|id| !is_cutes(id) && !own.contains(id));
            found.extend(own);
        }
        found
    }

    pub(super) fn is_cute(&self, callee: &Callee<'a>) -> bool {
        let (decl, context) = (callee.entity.decl, callee.entity.env.context);
        decl.span.file == FileId::PRELUDE
            && decl.body().is_none()
            && self.cute_scope(context.unit) == Some(context.scope)
    }

    pub(super) fn cute_call(
        &mut self,
        callee: &Callee<'a>,
        object: Option<Typed>,
        args: Vec<Arg<'a>>,
        origin: OriginId,
    ) -> Lowered<Typed> {
        let (name, span, context) =
            (callee.entity.decl.bare(), self.code.origins[origin as usize].span, callee.entity.env.context);
        let (mut indices, mut element) = (Vec::new(), None);
        match callee.bounds.first() {
            Some(Bound::Type(ty)) if *ty != Ty::Void => element = Some(ty.clone()),
            Some(Bound::Pack(items)) => indices.extend(
                items
                    .iter()
                    .filter_map(|item| if let Bound::Value(index, _) = item { Some(*index as usize) } else { None }),
            ),
            _ => {}
        }
        let mut operands: Vec<Typed> = object.into_iter().collect();
        for arg in args {
            match arg {
                Arg::Typed(Typed { ir: Ir::Gap(gap), category: Category::Untyped, .. }) => return Err(gap.reason),
                Arg::Typed(typed) => operands.push(self.measure(&typed.ty, span).and(Ok(typed))?),
                Arg::List(..) => return fail(span, "the type of this list is not known"),
            }
        }
        let mut call = Call { indices, element, ..Call::new(self, context, span, origin) };
        if let Some(field) = operands.first().filter(|_| name == "data").and_then(|tensor| call.own_pointer(tensor)) {
            return Ok(field);
        }
        let values: Option<Vec<Value>> = operands.into_iter().map(|operand| call.argument(operand)).collect();
        let Some(mut result) = values.and_then(|values| call.result(&name, &values)) else {
            return fail(span, format!("this use of CuTe's `{name}` is not followed"));
        };
        if !call.code.is_empty() {
            result.ir = Ir::Sequence(call.code.into_iter().chain([result.ir]).collect());
        }
        Ok(result)
    }
}

impl<'l, 'a> Call<'l, 'a> {
    fn new(lowerer: &'l mut Lowerer<'a>, context: Context, span: Span, origin: OriginId) -> Self {
        Self { lowerer, context, span, origin, indices: Vec::new(), element: None, code: Vec::new() }
    }

    fn result(&mut self, name: &str, args: &[Value]) -> Option<Typed> {
        if let Some(done) = self.movement(name, args) {
            return done.then(|| Typed::value(Ir::NOTHING, Ty::Void));
        }
        if let ("operator int", [number]) = (name, args) {
            return Some(Typed::value(number.number()?.ir(), Ty::Scalar(Scalar::I32)));
        }
        let value = self.of_atoms(name, args).or_else(|| self.function(name, args))?;
        self.made(&value)
    }
}
