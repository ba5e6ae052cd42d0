//! Making objects: lists, constructors and default values.

use std::rc::Rc;

use ustr::Ustr;

use super::call::{Arg, Callee};
use super::layout::Field;
use super::member::field_at;
use super::{Entity, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail};
use crate::machine::ir::{Ir, OriginId, Shape};
use crate::source::Span;
use crate::syntax::*;

/// An array with more elements than this is not constructed element by element.
const MOST_CONSTRUCTED: u32 = 64;
const MOST_LISTED: usize = 8192;

type Items<'a> = std::iter::Peekable<std::vec::IntoIter<(&'a Expr, Env<'a>)>>;
type Parts = Vec<(u32, Shape, Ir)>;

#[derive(Clone)]
pub(super) struct Constructors<'a> {
    own: Rc<[Entity<'a>]>,
    /// It has those of its bases too.
    inherits: bool,
}

impl<'a> Lowerer<'a> {
    /// The value that an initialiser gives an object. An array with no length gets one.
    pub fn initializer(&mut self, ty: &mut Ty, init: &'a Expr, env: &Env<'a>) -> Lowered<Ir> {
        match (&init.kind, &*ty) {
            (ExprKind::List(items), _) => {
                let origin = self.origin(init);
                self.nested(init.span, |this| this.listed(ty, items, env, origin))
            }
            (ExprKind::String(_), Ty::Array(_, length)) => match self.characters(init) {
                Some(Typed { ir: Ir::Compose(_, parts), ty: own, .. }) => {
                    if *length == 0 {
                        *ty = own;
                    }
                    Ok(Ir::Compose(self.measure(ty, init.span)?.0, parts))
                }
                _ => fail(init.span, "this string is not understood"),
            },
            _ => {
                let typed = self.expression(init, env)?;
                self.convert(typed, ty, init.span)
            }
        }
    }

    /// `T(…)` or `T{…}`.
    pub(super) fn construct_named(
        &mut self,
        expr: &'a Expr,
        path: &'a Path,
        items: &'a [Expr],
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let mut ty = match self.lookup(path, env)? {
            Some(meaning) => self.type_meant(meaning, &path.last, env)?.plain().clone(),
            None => Ty::Opaque(path.text()),
        };
        let origin = self.origin(expr);
        Ok(Typed::value(self.nested(expr.span, |this| this.listed(&mut ty, items, env, origin))?, ty))
    }

    /// Those that are inherited count too.
    pub(super) fn constructors(&mut self, record: usize) -> Rc<[Entity<'a>]> {
        let known = self.records[record].constructors.clone();
        let Constructors { own, inherits } = known.unwrap_or_else(|| self.own_constructors(record));
        if !inherits {
            return own;
        }
        let mut all = own.to_vec();
        for base in self.bases(record) {
            all.extend_from_slice(&self.constructors(base));
        }
        all.into()
    }

    fn own_constructors(&mut self, record: usize) -> Constructors<'a> {
        let own = self.own_members(record, |member| {
            member.function().is_some_and(|function| function.role == Role::Constructor && !function.defaulted)
        });
        // Copies are made byte for byte.
        let is_copy = |entity: &Entity| matches!(entity.decl.params(), [only] if matches!(only.ty.plain(), Type::Named(path) if path.bare() == Some(entity.decl.bare()) && path.last.args.is_none()));
        let inherits = |member: &Decl| {
            matches!(member.kind, DeclKind::Using)
                && member.name.qualifiers.last().is_some_and(|base| base.name == member.bare())
        };
        let own = own.into_iter().filter(|entity| !is_copy(entity)).collect();
        let found = Constructors { own, inherits: self.members(record).iter().any(inherits) };
        self.records[record].constructors.insert(found).clone()
    }

    pub(super) fn listed(&mut self, ty: &mut Ty, items: &'a [Expr], env: &Env<'a>, origin: OriginId) -> Lowered<Ir> {
        let (span, expanded) = (self.code.origins[origin as usize].span, Self::expanded(items, env));
        match (&*ty, &expanded[..]) {
            _ if let Some(item) = self.list_item(ty) => self.list_value(item, items, env, origin),
            (Ty::Record(record), _) if !self.constructors(*record).is_empty() => {
                let args = self.call_arguments(items, false, env)?;
                self.constructed(*record, args, origin)
            }
            (Ty::Record(_), [(only, env)])
                if !matches!(only.kind, ExprKind::List(_) | ExprKind::Designated(..))
                    && self.is_whole(only, ty, env) =>
            {
                self.initializer(ty, only, env)
            }
            (Ty::Record(_) | Ty::Array(..), _) if items.len() > MOST_LISTED => Ok(Ir::Undefined),
            (Ty::Record(_) | Ty::Array(..), _) => {
                let mut parts = Vec::new();
                let mut items = expanded.into_iter().peekable();
                let count = self.fill(ty, 0, &mut items, &mut parts, span)?;
                if items.peek().is_some() {
                    return self.misused(
                        &[ty],
                        span,
                        format!("these are not the members of a `{}`", self.describe(ty)),
                    );
                }
                if let Ty::Array(_, length @ 0) = ty {
                    *length = count;
                }
                Ok(Ir::Compose(self.measure(ty, span)?.0, parts))
            }
            (_, []) => self.measure(ty, span).and(Ok(Ir::Const(0))),
            (_, [(only, env), rest @ ..]) => {
                self.require(rest.is_empty(), span, "a scalar takes one value")?;
                self.initializer(ty, only, env)
            }
        }
    }

    /// Whether an item of a list is all of an object, rather than its first field.
    fn is_whole(&mut self, item: &'a Expr, ty: &Ty, env: &Env<'a>) -> bool {
        let Ty::Record(record) = ty else { return false };
        let is_literal = matches!(item.kind, ExprKind::Int(..) | ExprKind::Float(..));
        !is_literal
            && self.expression(item, env).is_ok_and(
                |typed| matches!(typed.ty, Ty::Record(own) if self.base_offset(own, *record, item.span).is_some()),
            )
    }

    /// Takes items for the elements or fields of an aggregate at `offset`. Returns how many of those it filled.
    fn fill(&mut self, ty: &Ty, offset: u32, items: &mut Items<'a>, parts: &mut Parts, span: Span) -> Lowered<u32> {
        let mut count = 0;
        match ty {
            Ty::Array(element, length) => {
                let size = self.measure(element, span)?.0;
                while items.peek().is_some() && (count < *length || *length == 0 && count < MOST_LISTED as u32) {
                    self.fill_one(
                        element,
                        offset.saturating_add(count.saturating_mul(size)).min(1 << 30),
                        items,
                        parts,
                    )?;
                    count += 1;
                }
                if *length <= MOST_CONSTRUCTED && self.needs_construction(element) {
                    for at in count..*length {
                        let value = self.value_initialised(element, span)?;
                        parts.push((offset + at * size, self.shape(element, span)?, value));
                    }
                }
            }
            Ty::Record(record) => {
                let (layout, env) = (self.layout(*record, span)?, self.records[*record].env.clone());
                for field in &layout.fields {
                    let at = offset + field.offset;
                    match items.peek().map(|item| &item.0.kind).filter(|_| !layout.is_union || count == 0) {
                        Some(ExprKind::Designated(name, _)) if *name != field.name => {}
                        Some(_) if field.bits.is_some() => {
                            let Some((item, env)) = items.next() else { break };
                            let value = if let ExprKind::Designated(_, value) = &item.kind { value } else { item };
                            let value = self.initializer(&mut field.ty.clone(), value, &env)?;
                            self.fill_bits(field, at, &value, parts, item.span)?;
                            count += 1;
                            continue;
                        }
                        Some(_) if field.is_reference() => {
                            let Some((item, env)) = items.next() else { break };
                            let typed = Arg::Typed(self.target(item, &env)?);
                            parts.push((at, Shape::of(Scalar::U64), self.pass(typed, &field.declared, 0)?));
                            continue;
                        }
                        Some(_) => {
                            self.fill_one(&field.ty, at, items, parts)?;
                            count += 1;
                            continue;
                        }
                        None => {}
                    }
                    let value = match field.decl.and_then(|decl| decl.variable()?.init.as_ref()) {
                        _ if layout.is_union && (count > 0 || items.peek().is_some()) => continue,
                        Some(init) => self.initializer(&mut field.ty.clone(), init, &env)?,
                        None if !field.is_reference() && self.needs_construction(&field.ty) => {
                            self.value_initialised(&field.ty, span)?
                        }
                        None => continue,
                    };
                    if field.bits.is_some() {
                        self.fill_bits(field, at, &value, parts, span)?;
                    } else {
                        parts.push((at, self.shape(&field.ty, span)?, value));
                    }
                }
            }
            _ => {}
        }
        Ok(count)
    }

    /// What `{}` makes of an aggregate or a class.
    fn value_initialised(&mut self, ty: &Ty, span: Span) -> Lowered<Ir> {
        self.nested(span, |this| match ty {
            Ty::Record(record) if !this.constructors(*record).is_empty() => {
                let origin = this.origin_at(span);
                this.constructed(*record, Vec::new(), origin)
            }
            _ => {
                let mut parts = Vec::new();
                this.fill(ty, 0, &mut Vec::new().into_iter().peekable(), &mut parts, span)?;
                Ok(Ir::Compose(this.measure(ty, span)?.0, parts))
            }
        })
    }

    /// Adds a constant to the bytes that a bit-field shares with those before it.
    fn fill_bits(&mut self, field: &Field, offset: u32, value: &Ir, parts: &mut Parts, span: Span) -> Lowered<()> {
        let (Some(bits), Some(value)) = (field.bits, self.fold(value)) else {
            return fail(span, "what is stored in a bit-field is not followed");
        };
        let placed = (value as u128 & ((1 << bits.width) - 1)) << bits.shift;
        for (at, byte) in (offset..).zip(placed.to_le_bytes()).take((bits.shift + bits.width).div_ceil(8) as usize) {
            match parts.last_mut() {
                Some((last, _, Ir::Const(earlier))) if *last == at => *earlier |= i64::from(byte),
                _ => parts.push((at, Shape::of(Scalar::U8), Ir::Const(byte.into()))),
            }
        }
        Ok(())
    }

    /// Takes one item for an object; or, where its braces are left out, as many as it needs.
    fn fill_one(&mut self, ty: &Ty, offset: u32, items: &mut Items<'a>, parts: &mut Parts) -> Lowered<()> {
        let Some((item, env)) = items.peek().cloned() else { return Ok(()) };
        let is_aggregate = matches!(ty, Ty::Array(_, 1..))
            || matches!(ty, Ty::Record(record) if self.constructors(*record).is_empty() && !self.layout(*record, item.span)?.fields.is_empty());
        let is_bare = !matches!(item.kind, ExprKind::List(_) | ExprKind::Designated(..) | ExprKind::String(_));
        if is_aggregate && is_bare && !self.is_whole(item, ty, &env) {
            return self.fill(ty, offset, items, parts, item.span).map(drop);
        }
        items.next();
        let value = if let ExprKind::Designated(_, value) = &item.kind { value } else { item };
        parts.push((offset, self.shape(ty, item.span)?, self.initializer(&mut ty.clone(), value, &env)?));
        Ok(())
    }

    /// A temporary that a constructor has made, as a value.
    fn constructed(&mut self, record: usize, args: Vec<Arg<'a>>, origin: OriginId) -> Lowered<Ir> {
        let (ty, span) = (Ty::Record(record), self.code.origins[origin as usize].span);
        if let [Arg::Typed(only)] = &args[..]
            && matches!(only.ty, Ty::Record(own) if self.base_offset(own, record, span).is_some())
        {
            return self.convert(only.clone(), &ty, span);
        }
        self.temporary(record, origin, |this, address| this.construct_at(address, record, args, origin))
    }

    /// The value of an object that `construct` makes at an address.
    pub(super) fn temporary(
        &mut self,
        record: usize,
        origin: OriginId,
        construct: impl FnOnce(&mut Self, Ir) -> Lowered<Ir>,
    ) -> Lowered<Ir> {
        let (slot, shape) = (self.slot(), self.shape(&Ty::Record(record), self.code.origins[origin as usize].span)?);
        let declare = Ir::Declare(slot, *NAMELESS, Box::new(Ir::Undefined), shape.clone());
        let construct = construct(self, Ir::Local(slot, 0))?;
        Ok(Ir::Sequence(vec![declare, construct, Ir::load(Ir::Local(slot, 0), shape, origin)]))
    }

    fn construct_at(&mut self, address: Ir, record: usize, args: Vec<Arg<'a>>, origin: OriginId) -> Lowered<Ir> {
        let (constructors, span) = (self.constructors(record), self.code.origins[origin as usize].span);
        if args.is_empty()
            && !constructors.iter().any(|entity| entity.decl.function().is_some_and(|function| function.takes(0)))
        {
            let is_defaulted = |member: &Decl| {
                member.function().is_some_and(|function| function.role == Role::Constructor && function.takes(0))
            };
            self.require(
                constructors.is_empty() || self.members(record).iter().any(is_defaulted),
                span,
                "this has no default constructor",
            )?;
            return self.default_members(address, record, &[], span);
        }
        let (callee, _) = self.choose(&constructors, &[], None, &args, span)?;
        self.call_constructor(callee, address, record, args, origin)
    }

    /// One that is inherited makes only the base, and leaves the other members their defaults.
    pub(super) fn call_constructor(
        &mut self,
        callee: Callee<'a>,
        address: Ir,
        record: usize,
        args: Vec<Arg<'a>>,
        origin: OriginId,
    ) -> Lowered<Ir> {
        let (is_inherited, span) = (callee.entity.env.record != Some(record), self.code.origins[origin as usize].span);
        let defaults = is_inherited.then(|| self.default_members(address.clone(), record, &[], span)).transpose()?;
        let call = self.invoke(callee, Some(Typed::at(address, Ty::Record(record), origin)), args, origin)?.ir;
        Ok(match defaults {
            Some(defaults) => Ir::Sequence(vec![defaults, call]),
            None => call,
        })
    }

    /// Whatever runs for an object that is declared with no initialiser.
    pub(super) fn default_at(&mut self, address: Ir, ty: &Ty, span: Span) -> Lowered<Ir> {
        match ty {
            Ty::Record(record) if self.needs_construction(ty) => {
                let origin = self.origin_at(span);
                self.nested(span, |this| this.construct_at(address, *record, Vec::new(), origin))
            }
            Ty::Array(element, count @ ..=MOST_CONSTRUCTED) if self.needs_construction(ty) => {
                let size = self.measure(element, span)?.0;
                (0..*count)
                    .map(|at| self.default_at(address.clone().plus(at * size), element, span))
                    .collect::<Lowered<_>>()
                    .map(Ir::Sequence)
            }
            _ => Ok(Ir::NOTHING),
        }
    }

    fn needs_construction(&mut self, ty: &Ty) -> bool {
        match ty {
            Ty::Array(element, _) => self.needs_construction(element),
            Ty::Record(record) => {
                let has_default =
                    |decl: Option<&Decl>| decl.and_then(Decl::variable).is_some_and(|variable| variable.init.is_some());
                !self.constructors(*record).is_empty()
                    || self.layout(*record, Span::default()).is_ok_and(|layout| {
                        layout.fields.iter().any(|field| {
                            has_default(field.decl) || !field.is_reference() && self.needs_construction(&field.ty)
                        })
                    })
            }
            _ => false,
        }
    }

    /// Initialises a record's fields: as `given` says, or else as their declarations do.
    fn default_members(
        &mut self,
        object: Ir,
        record: usize,
        given: &[(Ustr, Option<Ty>, &'a [Expr], &Env<'a>)],
        span: Span,
    ) -> Lowered<Ir> {
        let (layout, own_env, origin) =
            (self.layout(record, span)?, self.records[record].env.clone(), self.origin_at(span));
        let own_env = own_env.with(name!("this"), super::Binding::Value(object.clone(), Ty::Record(record).pointer()));
        let mut code = Vec::new();
        for field in &layout.fields {
            let at = object.clone().plus(field.offset);
            let explicit = given.iter().find(|entry| {
                if field.name.is_empty() { entry.1.as_ref() == Some(&field.ty) } else { entry.0 == field.name }
            });
            let value = match (explicit, field.decl.and_then(|decl| decl.variable()?.init.as_ref())) {
                (Some((_, _, [only], env)), _) if field.is_reference() => {
                    let typed = Arg::Typed(self.target(only, env)?);
                    let address = self.pass(typed, &field.declared, origin)?;
                    code.push(Ir::Store(Box::new(at), Box::new(address), Shape::of(Scalar::U64), origin));
                    continue;
                }
                (Some((_, _, args, env)), _) => self.listed(&mut field.ty.clone(), args, env, origin)?,
                (None, Some(init)) => self.initializer(&mut field.ty.clone(), init, &own_env)?,
                (None, None) => {
                    code.extend(
                        (!field.is_reference() && !layout.is_union)
                            .then(|| self.default_at(at, &field.ty, span))
                            .transpose()?,
                    );
                    continue;
                }
            };
            if field.bits.is_some() {
                return fail(span, "what is stored in a bit-field is not followed");
            }
            let is_empty = matches!(field.ty, Ty::Record(inner) if self.layout(inner, span)?.is_empty());
            code.push(if is_empty {
                value
            } else {
                self.store(field_at(object.clone(), field, origin), value, span)?.ir
            });
        }
        Ok(Ir::Sequence(code))
    }

    /// What a constructor does before its body.
    pub(super) fn member_initializers(
        &mut self,
        record: usize,
        function: &'a Function,
        env: &Env<'a>,
        span: Span,
    ) -> Lowered<Ir> {
        let (this, mut given) = (self.this(env, 0)?.ir, Vec::new());
        let class_env = self.records[record].env.clone();
        for (path, args) in &function.initializers {
            let ty = match self.lookup(path, &class_env)? {
                Some(meaning @ (Meaning::Binding(_) | Meaning::Entities(_))) if Self::names_type(&meaning) => {
                    Some(self.type_meant(meaning, &path.last, env)?.plain().clone())
                }
                _ => None,
            };
            if ty == Some(Ty::Record(record)) {
                let (args, origin) = (self.call_arguments(args, false, env)?, self.origin_at(span));
                return self.construct_at(this, record, args, origin);
            }
            given.push((path.last.name, ty, args.as_slice(), env));
        }
        self.default_members(this, record, &given, span)
    }
}
