//! Types, with their sizes. `const` and references are not part of them, and an enum is its underlying type.

use std::rc::Rc;

use ustr::Ustr;

use super::{Binding, Entity, Env, Lowered, Lowerer, Meaning, fail, pointer_to};
use crate::kernel::ir::Shape;
use crate::source::Span;
use crate::syntax::{DeclKind, Scalar, Segment, Type, joined};

/// A record with more scalars than this is never known when it is loaded from an array.
const MOST_LEAVES: usize = 32;
const LARGEST_OBJECT: u64 = 1 << 30;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Scalar(Scalar),
    Pointer(Rc<Ty>),
    Array(Rc<Ty>, u32),
    /// An index into the lowerer's records.
    Record(usize),
    /// A function, or a pointer to one.
    Function,
    /// A type from a header that is not there.
    Opaque(Ustr),
    /// A thread's own value of such a type, made from numbers alone, so that it cannot lead to any array.
    Foreign,
}

/// A template's argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Bound {
    Type(Ty),
    Value(i64, Ty),
    /// An index into the lowerer's templates.
    Template(usize),
    Pack(Vec<Bound>),
}

impl Ty {
    /// How a value of it is computed with.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Pointer(_) | Self::Function => Some(Scalar::U64),
            _ => None,
        }
    }

    pub fn decayed(&self) -> Self {
        if let Self::Array(element, _) = self { Self::Pointer(element.clone()) } else { self.clone() }
    }
}

impl<'a> Lowerer<'a> {
    pub fn ty(&mut self, ty: &'a Type, env: &Env<'a>) -> Lowered<Ty> {
        Ok(match ty {
            Type::Void => Ty::Void,
            Type::Auto => Ty::Opaque("auto".into()),
            Type::Scalar(scalar) => Ty::Scalar(*scalar),
            Type::Const(inner) | Type::Reference(inner) | Type::Pack(inner) => self.ty(inner, env)?,
            Type::Function(..) => Ty::Function,
            Type::Pointer(inner) if matches!(**inner, Type::Function(..)) => Ty::Function,
            Type::Pointer(inner) => pointer_to(self.ty(inner, env)?),
            Type::Array(element, None) => Ty::Array(Rc::new(self.ty(element, env)?), 0),
            Type::Array(element, Some(length)) => match u32::try_from(self.constant_of(length, env)?.0) {
                Ok(count) => Ty::Array(Rc::new(self.ty(element, env)?), count),
                Err(_) => return fail(length.span, "this array is over the object size limit"),
            },
            Type::Of(expr) => self.expression(expr, env)?.ty,
            Type::Named(path) => self.nested(path.last.span, |this| match this.lookup(path, env)? {
                Some(meaning) => this.type_meant(meaning, &path.last, env),
                None if this.is_known_owner(path, env) => fail(path.last.span, format!("`{path}` names no type")),
                None => Ok(Ty::Opaque(path.to_string().as_str().into())),
            })?,
        })
    }

    /// Whether a path starts with a type that is known, so that a missing member is a failure and not a missing header.
    fn is_known_owner(&mut self, path: &'a crate::syntax::Path, env: &Env<'a>) -> bool {
        path.qualifiers.last().is_some_and(|owner| owner.name == "enable_if") || path.qualifiers.first().is_some_and(|first| self.unqualified(first.name, env).is_some_and(|found| !matches!(found, Meaning::Entities(ref all) if matches!(all[0].decl.kind, DeclKind::NamespaceAlias(_)))))
    }

    pub(super) fn names_type(meaning: &Meaning<'a>) -> bool {
        match meaning {
            Meaning::Binding(binding) => matches!(binding, Binding::Bound(Bound::Type(_) | Bound::Template(_))),
            Meaning::Entities(entities) => entities.iter().all(|entity| {
                matches!(entity.decl.kind, DeclKind::Record(_) | DeclKind::Alias(_) | DeclKind::Enum { .. })
            }),
        }
    }

    pub(super) fn type_meant(&mut self, meaning: Meaning<'a>, name: &'a Segment, env: &Env<'a>) -> Lowered<Ty> {
        let entities = match meaning {
            // Inside a class template, its own name with arguments means the template again.
            Meaning::Binding(Binding::Bound(Bound::Type(Ty::Record(record))))
                if name.args.is_some() && name.name != "decltype" =>
            {
                self.records[record].family.clone()
            }
            Meaning::Binding(Binding::Bound(Bound::Type(ty))) => return Ok(ty),
            Meaning::Binding(Binding::Bound(Bound::Template(template))) => self.templates[template].clone(),
            Meaning::Binding(_) => Vec::new(),
            Meaning::Entities(entities) => entities,
        };
        let args = self.arguments(name, env)?;
        self.instantiate_type(&entities, args, name.span)
            .unwrap_or_else(|| fail(name.span, format!("`{name}` is not a type")))
    }

    pub fn instantiate_type(&mut self, entities: &[Entity<'a>], args: Vec<Bound>, span: Span) -> Option<Lowered<Ty>> {
        let has_body =
            entities.iter().any(|entity| entity.decl.record().is_some_and(|record| record.members.is_some()));
        if has_body {
            return Some(self.instantiate_record(entities, args, span).map(Ty::Record));
        }
        entities.iter().find_map(|entity| match &entity.decl.kind {
            DeclKind::Record(_) => Some(Ok(Ty::Opaque(entity.decl.bare()))),
            DeclKind::Enum { base: None, .. } => Some(Ok(Ty::Scalar(Scalar::I32))),
            DeclKind::Enum { base: Some(ty), .. } | DeclKind::Alias(ty) => {
                Some(self.complete(entity, args.clone(), span).and_then(|(_, env)| self.ty(ty, &env)))
            }
            _ => None,
        })
    }

    /// The size and the alignment.
    pub fn measure(&mut self, ty: &Ty, span: Span) -> Lowered<(u32, u32)> {
        match ty {
            Ty::Void => Ok((1, 1)),
            Ty::Scalar(scalar) => Ok((scalar.size(), scalar.size())),
            Ty::Pointer(_) | Ty::Function | Ty::Foreign => Ok((8, 8)),
            Ty::Array(element, count) => {
                let (size, align) = self.measure(element, span)?;
                let bytes = u64::from(size) * u64::from(*count);
                if bytes > LARGEST_OBJECT {
                    fail(span, "this array is over the object size limit")
                } else {
                    Ok((bytes as u32, align))
                }
            }
            Ty::Record(record) => self.layout(*record, span).map(|layout| (layout.size, layout.align)),
            Ty::Opaque(name) => fail(span, format!("the type `{name}` is not defined in this tree")),
        }
    }

    pub fn shape(&mut self, ty: &Ty, span: Span) -> Lowered<Shape> {
        if let Some(scalar) = ty.scalar() {
            return Ok(Shape::of(scalar));
        }
        let (size, align) = self.measure(ty, span)?;
        let leaves =
            if size <= 8 * MOST_LEAVES as u32 { self.leaves(ty, "", MOST_LEAVES + 1, span) } else { Vec::new() };
        let scalars = leaves.iter().filter_map(|(_, offset, ty)| Some((*offset, ty.scalar()?)));
        Ok(Shape { size, align, scalar: None, leaves: (leaves.len() <= MOST_LEAVES).then(|| scalars.collect()) })
    }

    /// The first `most` scalars in an object called `name`: their names, offsets and types.
    pub fn leaves(&mut self, ty: &Ty, name: &str, most: usize, span: Span) -> Vec<(String, u32, Ty)> {
        let parts: Vec<(String, u32, Ty)> = match ty {
            Ty::Array(element, count) => {
                let size = self.measure(element, span).map_or(0, |measure| measure.0);
                (0..(*count).min(most as u32))
                    .map(|at| {
                        (
                            if name.is_empty() { String::new() } else { format!("{name}[{at}]") },
                            at * size,
                            (**element).clone(),
                        )
                    })
                    .collect()
            }
            Ty::Record(record) => {
                let Ok(layout) = self.layout(*record, span) else { return Vec::new() };
                let label = |field: Ustr| {
                    if name.is_empty() || field.is_empty() || field == "__self" {
                        name.to_owned()
                    } else {
                        format!("{name}.{field}")
                    }
                };
                let members = layout.fields.iter().take(if layout.is_union { 1 } else { usize::MAX });
                members
                    .map(|field| {
                        (
                            label(field.name),
                            field.offset,
                            if field.indirect { pointer_to(field.ty.clone()) } else { field.ty.clone() },
                        )
                    })
                    .collect()
            }
            _ => return vec![(name.to_owned(), 0, ty.clone())],
        };
        let mut all = Vec::new();
        for (name, offset, ty) in parts {
            if all.len() < most {
                all.extend(
                    self.leaves(&ty, &name, most - all.len(), span)
                        .into_iter()
                        .map(|leaf| (leaf.0, offset + leaf.1, leaf.2)),
                );
            }
        }
        all
    }

    pub fn describe(&self, ty: &Ty) -> String {
        match ty {
            Ty::Void => "void".into(),
            Ty::Scalar(scalar) => scalar.name().into(),
            Ty::Pointer(inner) => format!("{}*", self.describe(inner)),
            Ty::Array(inner, count) => format!("{}[{count}]", self.describe(inner)),
            Ty::Function => "function".into(),
            Ty::Foreign => "value of an unknown type".into(),
            Ty::Opaque(name) => name.to_string(),
            Ty::Record(record) => match &self.records[*record] {
                record if record.entity.decl.bare().starts_with('(') => "struct".into(),
                record if record.entity.decl.function().is_some() => "lambda".into(),
                record if record.args.is_empty() || record.depth > 3 => record.entity.decl.bare().to_string(),
                record => format!(
                    "{}<{}>",
                    record.entity.decl.bare(),
                    joined(record.args.iter().map(|arg| self.describe_bound(arg)))
                ),
            },
        }
    }

    pub fn describe_bound(&self, bound: &Bound) -> String {
        match bound {
            Bound::Type(ty) => self.describe(ty),
            Bound::Value(value, Ty::Scalar(Scalar::Bool)) => (*value != 0).to_string(),
            Bound::Value(value @ 1.., Ty::Function) => self
                .handles
                .get(*value as usize - 1)
                .map(|handle| handle.0[0].decl.bare().to_string())
                .unwrap_or_default(),
            Bound::Value(value, _) => value.to_string(),
            Bound::Template(template) => self.templates[*template][0].decl.bare().to_string(),
            Bound::Pack(bounds) => joined(bounds.iter().map(|bound| self.describe_bound(bound))),
        }
    }
}
