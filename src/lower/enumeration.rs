//! Enums: the values of their enumerators, and the types that hold those.

use ustr::Ustr;

use super::{Binding, Entity, Lowered, Lowerer, Ty, fail};
use crate::machine::ir::Ir;
use crate::machine::run::arith;
use crate::model::ScopeId;
use crate::model::typing::Enumeration;
use crate::source::Span;
use crate::syntax::{Decl, DeclKind, Scalar};

#[derive(Clone)]
pub(super) struct Enum {
    pub name: Ustr,
    pub ty: Ty,
    pub namespace: ScopeId,
    /// The enumerators so far. Until the last, each has the type of its initialiser.
    values: Vec<(Ustr, Lowered<(i64, Ty)>)>,
}

impl Enum {
    pub fn has(&self, name: Ustr) -> bool {
        self.values.iter().any(|entry| entry.0 == name)
    }
}

impl<'a> Lowerer<'a> {
    /// The enum that a declaration is, or is an enumerator of.
    pub(super) fn enum_of(&mut self, entity: &Entity<'a>) -> Lowered<usize> {
        let position = entity.siblings.iter().position(|decl| std::ptr::eq(decl, entity.decl)).unwrap_or(0);
        let is_enum = |decl: &Decl| matches!(decl.kind, DeclKind::Enum { .. });
        let Some(start) = entity.siblings.iter().take(position + 1).rposition(is_enum) else {
            return fail(entity.decl.span, "the enum of this is not known");
        };
        let decl = &entity.siblings[start];
        match self.enum_ids.get(&(std::ptr::from_ref(decl), entity.env.record)) {
            Some(&id) => Ok(id),
            None => self.define_enum(&Entity { decl, ..entity.clone() }),
        }
    }

    /// Works an enum out anew. One that is local to a template is another in each instance.
    pub(super) fn define_enum(&mut self, entity: &Entity<'a>) -> Lowered<usize> {
        let (decl, mut env) = (entity.decl, entity.env.clone());
        let DeclKind::Enum { base, scoped } = &decl.kind else { return fail(decl.span, "this is not an enum") };
        let fixed = match base.as_ref().map(|base| self.ty(base, &env)).transpose()? {
            Some(Ty::Scalar(scalar)) => Some(scalar),
            Some(other) => return fail(decl.head, format!("the type `{}` is not known", self.describe(&other))),
            None => scoped.then_some(Scalar::I32),
        };
        let id = self.enums.len();
        let made = |numbers| {
            Ty::Enum(Enumeration {
                id: id as u32,
                numbers: Some(numbers),
                is_scoped: *scoped,
                is_fixed: fixed.is_some(),
            })
        };
        let held = fixed.unwrap_or(Scalar::I32);
        self.enums.push(Enum {
            name: decl.bare(),
            ty: made((held, held.promoted())),
            namespace: env.context.scope,
            values: Vec::new(),
        });
        self.enum_ids.insert((std::ptr::from_ref(decl), env.record), id);
        let mut next = Ok((0, Ty::Scalar(held)));
        for member in entity.siblings.iter().skip_while(|other| !std::ptr::eq(*other, decl)).skip(1) {
            let DeclKind::Enumerator(written) = &member.kind else { break };
            let value = match written {
                Some(written) => self.in_new_frame(|this| this.constant_of(written, &env)).0,
                None => next,
            };
            let value = value.map(|(value, ty)| match (fixed, ty.arithmetic()) {
                (Some(fixed), _) => (value, Ty::Scalar(fixed)),
                (None, Ty::Scalar(own)) if arith::wrap(value, own) == value => (value, Ty::Scalar(own)),
                (None, _) => (value, Ty::Scalar(Scalar::I64)),
            });
            if let Ok((value, ty)) = &value {
                env = env.with(member.bare(), Binding::Value(Ir::Named(member.bare(), *value), ty.clone()));
            }
            next = value.clone().map(|(value, ty)| (value.wrapping_add(1), ty));
            self.enums[id].values.push((member.bare(), value));
        }
        let finished = &mut self.enums[id];
        if fixed.is_none() {
            finished.ty =
                made(holding(finished.values.iter().filter_map(|entry| entry.1.as_ref().ok()), decl.specs.packed));
        }
        for (_, ty) in finished.values.iter_mut().filter_map(|entry| entry.1.as_mut().ok()) {
            *ty = finished.ty.clone();
        }
        Ok(id)
    }

    pub(super) fn enumerator(&self, id: usize, name: Ustr, span: Span) -> Lowered<Binding<'a>> {
        match self.enums[id].values.iter().find(|entry| entry.0 == name) {
            Some((_, value)) => value.clone().map(|(value, ty)| Binding::Value(Ir::Named(name, value), ty)),
            None => fail(span, format!("the value of `{name}` is not known")),
        }
    }

    /// Each enumerator whose value is known.
    pub(super) fn enumerators(&self, id: usize) -> Vec<(Ustr, Binding<'a>)> {
        let names = self.enums[id].values.iter().map(|entry| entry.0);
        names.filter_map(|name| Some((name, self.enumerator(id, name, Span::default()).ok()?))).collect()
    }
}

/// The type that holds these values, which is unsigned if it can be, and the type that they are promoted to.
fn holding<'v>(values: impl Iterator<Item = &'v (i64, Ty)>, is_packed: bool) -> (Scalar, Scalar) {
    use Scalar::*;
    let exact = |(value, ty): &(i64, Ty)| {
        if ty.number() == Some(U64) { i128::from(*value as u64) } else { i128::from(*value) }
    };
    let (low, high) = values.map(exact).fold((0, 0), |(low, high), value| (value.min(low), value.max(high)));
    let first = |all: &[Scalar]| {
        let holds = |scalar: &Scalar| {
            let end = 1i128 << (8 * scalar.size() - u32::from(!scalar.is_unsigned()));
            high < end && low >= if scalar.is_unsigned() { 0 } else { -end }
        };
        all.iter().copied().find(holds).unwrap_or(I64)
    };
    let held = if is_packed { first(&[U8, SignedChar, U16, I16, U32, I32, U64]) } else { first(&[U32, I32, U64]) };
    (held, first(&[I32, U32, I64, U64]))
}
