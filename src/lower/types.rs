//! Types, with their sizes.

use super::{Binding, Category, Entity, Env, Lowered, Lowerer, Meaning, fail};
use crate::machine::Reason;
use crate::machine::ir::Shape;
use crate::model::typing::{self, Qualifiers};
use crate::source::Span;
use crate::syntax::{DeclKind, Expr, ExprKind, Path, Scalar, Segment, Type, joined};

/// A record with more scalars than this is never known when it is loaded from an array.
const MOST_LEAVES: usize = 32;
const LARGEST_OBJECT: u64 = 1 << 30;

/// What `long double` takes up, as on the host.
const LONG_DOUBLE_BYTES: u32 = 16;

/// A class is an index into the lowerer's records.
pub type Ty = typing::Ty<usize>;
pub type Bound = typing::Bound<usize>;

impl<'a> Lowerer<'a> {
    /// A type without its outer qualifiers and reference.
    pub fn ty(&mut self, ty: &'a Type, env: &Env<'a>) -> Lowered<Ty> {
        Ok(self.full_type(ty, env)?.into_plain())
    }

    pub fn full_type(&mut self, ty: &'a Type, env: &Env<'a>) -> Lowered<Ty> {
        Ok(match ty {
            Type::Void => Ty::Void,
            Type::Auto | Type::OfAuto => match env.local(crate::syntax::name!("auto")) {
                Some(Binding::Bound(Bound::Type(deduced))) => deduced.clone(),
                _ => Ty::Opaque(crate::syntax::name!("auto")),
            },
            Type::Scalar(scalar) => Ty::Scalar(*scalar),
            Type::Const(inner) => self.full_type(inner, env)?.qualified(Qualifiers::CONST),
            Type::Volatile(inner) => self.full_type(inner, env)?.qualified(Qualifiers::VOLATILE),
            Type::Reference(inner) | Type::RvalueReference(inner) => match self.full_type(inner, env)? {
                void if *void.plain() == Ty::Void => return self.invalid(Span::default(), "nothing refers to `void`"),
                inner if matches!(ty, Type::Reference(_)) => inner.reference(),
                inner => inner.rvalue_reference(),
            },
            Type::Pack(inner) => self.full_type(inner, env)?,
            Type::Function(..) => Ty::Function,
            Type::Pointer(inner) if matches!(**inner, Type::Function(..)) => Ty::Function,
            Type::Pointer(inner) => self.full_type(inner, env)?.pointer(),
            Type::Array(element, None) => self.full_type(element, env)?.array(0),
            Type::Array(element, Some(length)) => match u32::try_from(self.constant_of(length, env)?.0) {
                Ok(count) => self.full_type(element, env)?.array(count),
                Err(_) => return Err(Reason::limit("this array is over the object size limit", length.span)),
            },
            Type::Of { expr, is_bracketed } => self.unevaluated(|this| this.type_of(expr, *is_bracketed, env))?,
            Type::Named(path) => self.nested(path.last.span, |this| match this.lookup(path, env)? {
                Some(meaning) => this.type_meant(meaning, &path.last, env),
                None if this.is_known_owner(path, env) => fail(path.last.span, format!("`{path}` names no type")),
                None => Ok(Ty::Opaque(path.text())),
            })?,
        })
    }

    /// `decltype`: for a name, the type that it is declared with.
    pub(super) fn type_of(&mut self, expr: &'a Expr, is_bracketed: bool, env: &Env<'a>) -> Lowered<Ty> {
        let meaning = match &expr.kind {
            ExprKind::Name(path) if !is_bracketed => self.lookup(path, env)?,
            ExprKind::Member { base, arrow, name } if !is_bracketed => {
                let object = self.expression(base, env)?;
                let record = self.object(object, base, *arrow, env)?.1;
                self.member(record, name.name)
            }
            _ => None,
        };
        match &meaning {
            Some(Meaning::Binding(Binding::Local { ty, .. } | Binding::Place(_, ty))) => return Ok(ty.clone()),
            Some(Meaning::Entities(found))
                if self.needs_object(&found[0])
                    && let Some(field) = found[0].decl.variable() =>
            {
                return self.full_type(&field.ty, &found[0].env);
            }
            _ => {}
        }
        let typed = self.expression(expr, env)?;
        match typed.category {
            Category::Untyped => fail(expr.span, format!("the type of `{expr}` is not known")),
            _ if meaning.is_some() => Ok(typed.full_type().referred().clone()),
            _ => Ok(typed.full_type()),
        }
    }

    /// Whether a path starts with a type that is known, so that a missing member is a failure and not a missing header.
    fn is_known_owner(&mut self, path: &'a Path, env: &Env<'a>) -> bool {
        match path.qualifiers.first().and_then(|first| self.unqualified(first, env)) {
            Some(Meaning::Entities(found)) => !matches!(found[0].decl.kind, DeclKind::NamespaceAlias(_)),
            found => found.is_some(),
        }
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
            .unwrap_or_else(|| self.invalid(name.span, format!("`{name}` is not a type")))
    }

    pub fn instantiate_type(&mut self, entities: &[Entity<'a>], args: Vec<Bound>, span: Span) -> Option<Lowered<Ty>> {
        let is_defined = |entity: &Entity| match entity.decl.record() {
            // A template that is only declared still has instances, such as the tags and lists of types.
            Some(record) => record.members.is_some() || !entity.decl.template().is_empty(),
            None => false,
        };
        if let Some(iterator) = entities.iter().find_map(|entity| self.iterator_on_host(entity.decl)) {
            return Some(Ok(iterator));
        }
        if entities.iter().any(is_defined) {
            return Some(self.instantiate_record(entities, args, span).map(Ty::Record));
        }
        if let Some(entity) = entities.iter().rfind(|entity| matches!(entity.decl.kind, DeclKind::Enum { .. })) {
            return Some(self.enum_of(entity).map(|id| self.enums[id].ty.clone()));
        }
        entities.iter().find_map(|entity| match &entity.decl.kind {
            DeclKind::Record(_) => Some(Ok(Ty::Opaque(entity.decl.bare()))),
            DeclKind::Alias(ty) => {
                Some(self.complete(entity, args.clone(), span).and_then(|(_, env)| self.full_type(ty, &env)))
            }
            _ => None,
        })
    }

    /// The size and the alignment.
    pub fn measure(&mut self, ty: &Ty, span: Span) -> Lowered<(u32, u32)> {
        match ty {
            Ty::Void => Ok((1, 1)),
            Ty::Qualified(_, inner) | Ty::Reference(inner) | Ty::RvalueReference(inner) => self.measure(inner, span),
            Ty::Scalar(Scalar::LongDouble) => Ok((LONG_DOUBLE_BYTES, LONG_DOUBLE_BYTES)),
            Ty::Scalar(_) | Ty::Enum(_) if let Some(scalar) = ty.number() => Ok((scalar.size(), scalar.size())),
            Ty::Pointer(_) | Ty::Function | Ty::Null | Ty::Foreign => Ok((8, 8)),
            Ty::Unknown | Ty::Scalar(_) | Ty::Enum(_) => fail(span, "this type is not known"),
            Ty::Array(element, count) => {
                let (size, align) = self.measure(element, span)?;
                let bytes = u64::from(size) * u64::from(*count);
                if bytes > LARGEST_OBJECT {
                    Err(Reason::limit("this array is over the object size limit", span))
                } else {
                    Ok((bytes as u32, align))
                }
            }
            Ty::Record(record) => self.layout(*record, span).map(|layout| (layout.size, layout.align)),
            Ty::Opaque(_) if let Some(made_up) = self.made_up_size() => Ok(made_up),
            Ty::Opaque(name) => fail(span, format!("no definition of the type `{name}` is visible here")),
        }
    }

    /// How an object is moved; a reference is moved as an address.
    pub fn shape(&mut self, ty: &Ty, span: Span) -> Lowered<Shape> {
        if ty.is_reference() {
            return Ok(Shape::of(Scalar::U64));
        }
        if let Some(scalar) = ty.scalar() {
            return Ok(Shape::of(scalar));
        }
        let record = if let Ty::Record(record) = *ty.plain() { Some(record) } else { None };
        if let Some(known) = record.and_then(|record| self.records[record].shape.clone()) {
            return Ok(known);
        }
        let (size, align) = self.measure(ty, span)?;
        let leaves =
            if size <= 8 * MOST_LEAVES as u32 { self.leaves(ty, "", MOST_LEAVES + 1, span) } else { Vec::new() };
        let scalars = leaves.iter().filter_map(|(_, offset, ty)| Some((*offset, ty.scalar()?)));
        let leaves = (leaves.len() <= MOST_LEAVES).then(|| scalars.collect::<Vec<_>>().into());
        let shape = Shape { size, align, scalar: None, leaves };
        if let Some(record) = record {
            self.records[record].shape = Some(shape.clone());
        }
        Ok(shape)
    }

    /// The first `most` scalars in an object called `name`: their names, offsets and types.
    pub fn leaves(&mut self, ty: &Ty, name: &str, most: usize, span: Span) -> Vec<(String, u32, Ty)> {
        let mut all = Vec::new();
        self.add_leaves((name.to_owned(), 0, ty), most, span, &mut all);
        all
    }

    fn add_leaves(
        &mut self,
        (name, start, ty): (String, u32, &Ty),
        most: usize,
        span: Span,
        all: &mut Vec<(String, u32, Ty)>,
    ) {
        match ty.plain() {
            Ty::Array(element, count) => {
                let size = self.measure(element, span).map_or(0, |measure| measure.0);
                for at in 0..(*count).min(most.saturating_sub(all.len()) as u32) {
                    if all.len() < most {
                        let label = if name.is_empty() { String::new() } else { format!("{name}[{at}]") };
                        self.add_leaves((label, start + at * size, element), most, span, all);
                    }
                }
            }
            Ty::Record(record) => {
                let Ok(layout) = self.layout(*record, span) else { return };
                let members = layout.fields.iter().take(if layout.is_union { 1 } else { usize::MAX });
                for field in members.filter(|field| field.bits.is_none()) {
                    if all.len() >= most {
                        break;
                    }
                    let is_unnamed = name.is_empty() || field.name.is_empty() || field.name == "__self";
                    let label = if is_unnamed { name.clone() } else { [&name, ".", &field.name].concat() };
                    let held = field.is_reference().then(|| field.declared.clone().pointer());
                    self.add_leaves((label, start + field.offset, held.as_ref().unwrap_or(&field.ty)), most, span, all);
                }
            }
            other => all.push((name, start, other.number().map_or_else(|| other.clone(), Ty::Scalar))),
        }
    }

    pub fn describe(&self, ty: &Ty) -> String {
        match ty {
            Ty::Void => "void".into(),
            Ty::Scalar(scalar) => scalar.name().into(),
            Ty::Null => "nullptr_t".into(),
            Ty::Enum(enumeration) => match self.enums[enumeration.id as usize].name {
                name if name.starts_with('(') => "enum".into(),
                name => name.to_string(),
            },
            Ty::Qualified(qualifiers, inner) => {
                let words = [(qualifiers.is_const, "const"), (qualifiers.is_volatile, "volatile")];
                let words =
                    words.into_iter().filter_map(|(has, word)| has.then_some(word)).collect::<Vec<_>>().join(" ");
                let text = self.describe(inner);
                if matches!(**inner, Ty::Pointer(_)) { format!("{text} {words}") } else { format!("{words} {text}") }
            }
            Ty::Reference(inner) => format!("{}&", self.describe(inner)),
            Ty::RvalueReference(inner) => format!("{}&&", self.describe(inner)),
            Ty::Pointer(inner) => format!("{}*", self.describe(inner)),
            Ty::Array(inner, count) => format!("{}[{count}]", self.describe(inner)),
            Ty::Function => "function".into(),
            Ty::Foreign | Ty::Unknown => "value of an unknown type".into(),
            Ty::Opaque(name) => name.to_string(),
            Ty::Record(record) if let Some(text) = self.describe_cute(*record) => text,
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
