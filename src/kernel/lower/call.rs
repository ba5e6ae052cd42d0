//! Calls: choosing among overloads, and instantiating the one chosen.

use ustr::Ustr;

use super::template::{Deduction, expansions, same};
use super::{Binding, Bound, Entity, Env, Instance, Lowered, Lowerer, Meaning, Ty, Typed, fail, pointer_to};
use crate::kernel::ir::{Body, Ir, OriginId, RETURN, Shape};
use crate::model::Builtin;
use crate::source::{FileId, Span};
use crate::syntax::*;

/// The cost of a conversion that only a cast would allow.
const MISFIT: u32 = 1000;

/// An argument. A braced list has no type until it meets its parameter.
#[derive(Clone)]
pub(super) enum Arg<'a> {
    Typed(Typed),
    List(&'a Expr, Env<'a>),
}

/// A function with its template arguments settled.
#[derive(Clone)]
pub struct Callee<'a> {
    pub entity: Entity<'a>,
    pub bounds: Vec<Bound>,
    pub env: Env<'a>,
    /// With packs expanded: the declaration, and its type here.
    pub params: Vec<(&'a Param, Ty)>,
}

fn is_reference(ty: &Type) -> bool {
    matches!(ty, Type::Reference(_))
}

fn is_specialisation(decl: &Decl) -> bool {
    decl.templates.last().is_some_and(Vec::is_empty)
}

/// Whether a parameter is declared with `auto`, so that it takes its argument's type.
fn is_generic(ty: &Type) -> bool {
    matches!(ty.plain(), Type::Auto) || ty.element().is_some_and(is_generic)
}

impl<'a> Lowerer<'a> {
    pub(super) fn call_arguments(
        &mut self,
        args: &'a [Expr],
        takes_references: bool,
        env: &Env<'a>,
    ) -> Lowered<Vec<Arg<'a>>> {
        let lower = |(arg, env): (&'a Expr, Env<'a>)| match arg.kind {
            ExprKind::List(_) => Ok(Arg::List(arg, env)),
            ExprKind::Choice(_) if takes_references => self.target(arg, &env).map(Arg::Typed),
            _ => self.expression(arg, &env).map(Arg::Typed),
        };
        Self::expanded(args, env).into_iter().map(lower).collect()
    }

    pub(super) fn call(&mut self, expr: &'a Expr, callee: &'a Expr, args: &'a [Expr], env: &Env<'a>) -> Lowered<Typed> {
        let (mut found, mut explicit, mut object, mut name) = (Vec::new(), Vec::new(), None, None);
        match &callee.kind {
            ExprKind::Name(path) => match self.lookup(path, env)? {
                Some(meaning) if Self::names_type(&meaning) => return self.construct_named(expr, path, args, env),
                Some(Meaning::Entities(entities)) if entities.iter().any(|entity| entity.decl.function().is_some()) => {
                    (found, name, explicit) = (entities, Some(&**path), self.arguments(&path.last, env)?);
                }
                Some(_) => {}
                None => name = Some(&**path),
            },
            ExprKind::Member { base, arrow, name } => {
                let receiver = self.expression_kind(base, env)?;
                let (receiver, record) = self.object(receiver, base, *arrow, env)?;
                match self.member(record, name.name) {
                    Some(Meaning::Entities(entities)) if entities[0].decl.function().is_some() => {
                        (found, object, explicit) = (entities, Some(receiver), self.arguments(name, env)?)
                    }
                    None => {
                        return fail(
                            name.span,
                            format!("the method `{}` of `{}` is not known", name.name, self.describe(&receiver.ty)),
                        );
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        if found.is_empty() && name.is_none() {
            (found, explicit, object) = self.callable(callee, env)?;
        }
        let builtin = name
            .filter(|_| found.iter().all(|entity| entity.env.record.is_none()))
            .and_then(|path| Builtin::named(&path.last.name));
        if let (Some(Builtin::Inert), true) = (builtin, found.is_empty()) {
            // Only what is read to be printed counts, and an argument that is not understood changes nothing.
            let values = args.iter().filter_map(|arg| self.value(arg, env).ok()).map(|typed| typed.ir);
            return Ok(Typed::value(Ir::Sequence(values.chain([Ir::Undefined]).collect()), Ty::Scalar(Scalar::I32)));
        }
        let takes_references = found
            .iter()
            .flat_map(|entity| entity.decl.params())
            .any(|param| matches!(&param.ty, Type::Reference(inner) if !inner.is_const()));
        let args = self.call_arguments(args, takes_references, env)?;
        if let Some(path) =
            name.filter(|path| path.bare().is_some() && found.iter().all(|entity| entity.env.record.is_none()))
        {
            self.add_associated(&mut found, path.last.name, &args, env);
        }
        if builtin.is_some() {
            found.retain(|entity| self.is_live(entity));
        }
        let has_record = args.iter().any(|arg| matches!(arg, Arg::Typed(Typed { ty: Ty::Record(_), .. })));
        let (origin, chosen) = (self.origin(expr), self.choose(&found, &explicit, &args, expr.span));
        match (chosen, builtin, name) {
            (Ok((callee, cost)), ..)
                if builtin.is_none() || (cost == 0 || has_record && cost < MISFIT) && self.has_definition(&callee) =>
            {
                let object = match (object, self.needs_object(&callee.entity)) {
                    (None, true) => Some(self.this(env, expr.span).map(|(ir, record)| Typed {
                        ir,
                        ty: Ty::Record(record),
                        place: Some(origin),
                    })?),
                    (object, _) => object,
                };
                self.invoke(callee, object, args, origin)
            }
            (_, Some(builtin), Some(path)) => self.builtin(expr, builtin, path, args, env),
            (_, None, Some(path)) if found.is_empty() => self.unknown_call(expr, &path.to_string(), args, env),
            (chosen, ..) => chosen.and(fail(expr.span, "this call is not understood")),
        }
    }

    /// The functions behind a value that is called, their template arguments, and the object if it is a functor.
    fn callable(&mut self, callee: &'a Expr, env: &Env<'a>) -> Lowered<(Vec<Entity<'a>>, Vec<Bound>, Option<Typed>)> {
        let (typed, origin) = (self.expression_kind(callee, env)?, self.origin(callee));
        if let Ty::Record(record) = typed.ty
            && let Some(Meaning::Entities(found)) = self.member(record, "operator()".into())
        {
            return Ok((found, Vec::new(), Some(self.place(typed, origin)?)));
        }
        let value = self.rvalue(typed)?;
        match self.constant(&value.ir).and_then(|handle| self.handles.get(usize::try_from(handle - 1).ok()?)) {
            Some((found, explicit)) if value.ty == Ty::Function => Ok((found.clone(), explicit.clone(), None)),
            _ => fail(callee.span, format!("it is not known which function `{callee}` is")),
        }
    }

    fn is_live(&self, entity: &Entity<'a>) -> bool {
        self.model.index.facts.unit(entity.env.context.unit).compiles(entity.decl.region)
    }

    fn needs_object(&self, entity: &Entity<'a>) -> bool {
        entity.env.record.is_some() && !entity.decl.specs.is_static && !entity.decl.specs.friend
    }

    /// Adds the friends of the arguments' classes, and what their namespaces declare.
    fn add_associated(&mut self, found: &mut Vec<Entity<'a>>, name: Ustr, args: &[Arg<'a>], env: &Env<'a>) {
        for arg in args {
            let Arg::Typed(Typed { ty: Ty::Record(record), .. }) = arg else { continue };
            let friends = self
                .own_members(*record, |member| member.specs.friend && member.bare() == name && member.body().is_some());
            found.retain(|old| {
                old.env.record.is_some() || friends.iter().all(|friend| !std::ptr::eq(friend.decl, old.decl))
            });
            let nearby = self.model.index.find_in(env.context.unit, self.records[*record].env.context.scope, name);
            let nearby: Vec<Entity<'a>> = nearby.into_iter().map(|id| self.entity(id, env.context.unit)).collect();
            for entity in friends.into_iter().chain(nearby).filter(|entity| entity.decl.function().is_some()) {
                if found.iter().all(|old| !std::ptr::eq(old.decl, entity.decl)) {
                    found.push(entity);
                }
            }
        }
    }

    /// Calls an overloaded operator, if one fits.
    pub(super) fn operator_call(
        &mut self,
        expr: &'a Expr,
        symbol: &str,
        operands: Vec<Typed>,
        env: &Env<'a>,
    ) -> Lowered<Option<Typed>> {
        let (name, origin) = (Ustr::from(&format!("operator{symbol}")), self.origin(expr));
        let args: Vec<Arg<'a>> = operands.iter().cloned().map(Arg::Typed).collect();
        let members = if let Ty::Record(record) = operands[0].ty { self.member(record, name) } else { None };
        let as_member = if let Some(Meaning::Entities(found)) = members {
            self.choose(&found, &[], &args[1..], expr.span).ok()
        } else {
            None
        };
        let nearby = self.model.index.find(env.context, name);
        let mut free: Vec<Entity<'a>> = nearby.into_iter().map(|id| self.entity(id, env.context.unit)).collect();
        self.add_associated(&mut free, name, &args, env);
        let as_free = self.choose(&free, &[], &args, expr.span).ok().filter(|chosen| {
            chosen.1 < if chosen.0.entity.decl.span.file == FileId::PRELUDE { 1 } else { MISFIT }
                && self.is_live(&chosen.0.entity)
        });
        Ok(match (as_member.filter(|chosen| chosen.1 < MISFIT), as_free) {
            (Some(member), free) if free.as_ref().is_none_or(|free| member.1 <= free.1) => {
                let object = self.place(operands[0].clone(), origin)?;
                Some(self.invoke(member.0, Some(object), args[1..].to_vec(), origin)?)
            }
            (_, Some(free)) => Some(self.invoke(free.0, None, args, origin)?),
            _ => None,
        })
    }

    /// Calls the class's conversion to `wanted`; or with none, to a number or a pointer.
    pub(super) fn conversion_call(
        &mut self,
        typed: &Typed,
        record: usize,
        wanted: Option<&Ty>,
        span: Span,
    ) -> Lowered<Option<Typed>> {
        let Some(callee) = self.conversion(record, wanted, span) else { return Ok(None) };
        let origin = typed.place.unwrap_or_else(|| self.origin_at(span));
        let object = self.place(typed.clone(), origin)?;
        self.invoke(callee, Some(object), Vec::new(), origin).map(Some)
    }

    fn conversion(&mut self, record: usize, wanted: Option<&Ty>, span: Span) -> Option<Callee<'a>> {
        let mut best = None::<(u32, Callee<'a>)>;
        for entity in self
            .own_members(record, |member| member.function().is_some_and(|function| function.role == Role::Conversion))
        {
            let (returns, mut deduction) =
                (&entity.decl.function()?.returns, Deduction::new(entity.decl.template(), &[]));
            wanted.into_iter().for_each(|wanted| self.deduce(returns, wanted, &mut deduction));
            let Ok((bounds, env)) = self.finish(&entity, deduction, span) else { continue };
            let Ok(ty) = self.ty(returns, &env) else { continue };
            let cost =
                wanted.map_or(if ty.scalar().is_some() { 0 } else { MISFIT }, |wanted| self.standard_cost(&ty, wanted));
            if cost < best.as_ref().map_or(MISFIT, |best| best.0) {
                best = Some((cost, Callee { entity, bounds, env, params: Vec::new() }));
            }
        }
        best.map(|best| best.1)
            .or_else(|| self.bases(record).into_iter().find_map(|base| self.conversion(base, wanted, span)))
    }

    fn standard_cost(&mut self, from: &Ty, to: &Ty) -> u32 {
        match (&from.decayed(), &to.decayed()) {
            (from, to) if from == to => 0,
            (Ty::Scalar(from), Ty::Scalar(to))
                if *to == from.promoted() || (*from, *to) == (Scalar::F32, Scalar::F64) =>
            {
                2
            }
            (Ty::Scalar(from), Ty::Scalar(to)) if matches!(from, Scalar::F16 | Scalar::Bf16) && *to == Scalar::F32 => 3,
            (Ty::Scalar(from), Ty::Scalar(to)) => {
                if matches!(to, Scalar::F8 | Scalar::F16 | Scalar::Bf16) && from != to { 12 } else { 4 }
            }
            (Ty::Pointer(_), Ty::Scalar(Scalar::Bool)) => 6,
            (Ty::Pointer(from), Ty::Pointer(to)) if **to == Ty::Void || **from == Ty::Void => 4,
            (Ty::Pointer(from), Ty::Pointer(to)) if matches!(**from, Ty::Record(_)) => self.standard_cost(from, to),
            (Ty::Pointer(from), Ty::Function) if **from == Ty::Void => 4,
            (Ty::Record(from), Ty::Record(to)) if self.base_offset(*from, *to, Span::default()).is_some() => 3,
            _ => MISFIT,
        }
    }

    fn cost(&mut self, arg: &Arg<'a>, to: &Ty, span: Span) -> u32 {
        let Arg::Typed(arg) = arg else { return if matches!(to, Ty::Record(_) | Ty::Array(..)) { 2 } else { 4 } };
        match (self.standard_cost(&arg.ty, to), &arg.ty, to) {
            (MISFIT, ..)
                if matches!(arg.ir, Ir::Const(0) | Ir::Gap(_))
                    && !matches!(arg.ty, Ty::Record(_))
                    && to.scalar().is_some() =>
            {
                4
            }
            (MISFIT, Ty::Record(from), _) if self.conversion(*from, Some(to), span).is_some() => 10,
            (MISFIT, _, Ty::Record(record)) => {
                let takes_one = self.own_members(*record, |member| {
                    member.function().is_some_and(|function| {
                        function.role == Role::Constructor && function.takes(1) && !function.params.is_empty()
                    })
                });
                let mut fits = |entity: &Entity<'a>| {
                    !entity.decl.template().is_empty()
                        || self
                            .ty(&entity.decl.params()[0].ty, &entity.env)
                            .is_ok_and(|param| self.standard_cost(&arg.ty, &param) < MISFIT)
                };
                if takes_one.iter().any(&mut fits) { 11 } else { MISFIT }
            }
            (cost, ..) => cost,
        }
    }

    /// The best of some overloads, and the cost of its conversions.
    pub(super) fn choose(
        &mut self,
        found: &[Entity<'a>],
        explicit: &[Bound],
        args: &[Arg<'a>],
        span: Span,
    ) -> Lowered<(Callee<'a>, u32)> {
        let (mut best, mut failure) = (None::<(_, Callee<'a>)>, None);
        let has_general = found.iter().any(|entity| !is_specialisation(entity.decl));
        let fits = |decl: &Decl| {
            decl.function().is_some_and(|function| function.takes(args.len()) && !function.defaulted)
                && !(has_general && is_specialisation(decl))
        };
        for entity in found.iter().filter(|entity| fits(entity.decl)) {
            let callee = match self.nested(span, |this| this.candidate(entity, explicit, args, found.len() > 1, span)) {
                Ok(callee) => callee,
                Err(reason) => {
                    failure = failure.or(Some(reason));
                    continue;
                }
            };
            let cost: u32 = args.iter().zip(&callee.params).map(|(arg, (_, ty))| self.cost(arg, ty, span)).sum();
            let template = entity.decl.template();
            let is_open = |param: &&Param| matches!(param.ty.plain(), Type::Named(path) if template.iter().any(|own| Some(own.name) == path.bare()));
            let has_pack = template.iter().any(|param| param.pack);
            let rank = (
                cost >= MISFIT,
                !self.is_live(entity),
                cost,
                !template.is_empty(),
                has_pack,
                entity.decl.params().iter().filter(is_open).count(),
                entity.decl.span.file == FileId::PRELUDE,
            );
            if best.as_ref().is_none_or(|best| rank < best.0) {
                best = Some((rank, callee));
            }
        }
        match (best, failure) {
            (Some((rank, callee)), _) => Ok((self.specialised(callee, found), rank.2)),
            (None, Some(reason)) => Err(reason),
            (None, None) => fail(
                span,
                format!(
                    "no overload of `{}` takes these arguments",
                    found.first().map(|first| first.decl.bare()).unwrap_or_default()
                ),
            ),
        }
    }

    fn candidate(
        &mut self,
        entity: &Entity<'a>,
        explicit: &[Bound],
        args: &[Arg<'a>],
        has_rivals: bool,
        span: Span,
    ) -> Lowered<Callee<'a>> {
        let template = entity.decl.template();
        if explicit.len() > template.len()
            && !template.iter().any(|param| param.pack)
            && !is_specialisation(entity.decl)
        {
            return fail(span, format!("`{}` takes fewer template arguments", entity.decl.bare()));
        }
        let types: Vec<Option<Ty>> =
            args.iter().map(|arg| if let Arg::Typed(typed) = arg { Some(typed.ty.clone()) } else { None }).collect();
        let mut deduction = Deduction::new(template, explicit);
        self.deduce_call(entity.decl.params(), &types, &mut deduction);
        let (bounds, env) = self.finish(entity, deduction, span)?;
        if let Some(function) =
            entity.decl.function().filter(|function| has_rivals && matches!(function.returns, Type::Named(_)))
        {
            self.ty(&function.returns, &env)?;
        }
        self.callee(entity.clone(), bounds, env, &types)
    }

    pub fn deduce_call(&mut self, params: &'a [Param], types: &[Option<Ty>], deduction: &mut Deduction<'a>) {
        for (at, param) in params.iter().enumerate() {
            let passed = |ty: &Ty| if is_reference(&param.ty) { ty.clone() } else { ty.decayed() };
            if param.pack {
                let mut names = Vec::new();
                param.ty.add_names(&mut names);
                let Some(position) = deduction.position(names.first().copied()) else { continue };
                let mut items = Vec::new();
                for ty in types.iter().skip(at).flatten() {
                    let mut one = Deduction::new(deduction.params, &[]);
                    self.deduce(&param.ty, &passed(ty), &mut one);
                    items.extend(one.found[position].take());
                }
                deduction.found[position].get_or_insert(Bound::Pack(items));
            } else if let Some(Some(ty)) = types.get(at) {
                self.deduce(&param.ty, &passed(ty), deduction);
            }
        }
    }

    /// Settles the types of a function's parameters. `given` are those of the arguments, for what is `auto`.
    pub fn callee(
        &mut self,
        entity: Entity<'a>,
        mut bounds: Vec<Bound>,
        env: Env<'a>,
        given: &[Option<Ty>],
    ) -> Lowered<Callee<'a>> {
        let mut params = Vec::new();
        for param in entity.decl.params() {
            let mut names = Vec::new();
            if param.pack {
                param.ty.add_names(&mut names);
            }
            let count = if param.pack { given.len().saturating_sub(params.len()) } else { 1 };
            for env in expansions(&names, &env).unwrap_or_else(|| vec![env.clone(); count]) {
                let ty = match given.get(params.len()) {
                    Some(Some(ty)) if is_generic(&param.ty) => {
                        bounds.push(Bound::Type(ty.clone()));
                        ty.clone()
                    }
                    _ => self.ty(&param.ty, &env)?,
                };
                params.push((param, if is_reference(&param.ty) { ty } else { ty.decayed() }));
            }
        }
        Ok(Callee { entity, bounds, env, params })
    }

    /// The explicit specialisation for a template's arguments, if there is one.
    fn specialised(&mut self, general: Callee<'a>, found: &[Entity<'a>]) -> Callee<'a> {
        for entity in
            found.iter().filter(|entity| is_specialisation(entity.decl) && !general.entity.decl.template().is_empty())
        {
            let Ok(special) = self.callee(entity.clone(), Vec::new(), entity.env.clone(), &[]) else { continue };
            let Ok(explicit) = self.arguments(&entity.decl.name.last, &entity.env) else { continue };
            let has_same_params =
                special.params.iter().map(|param| &param.1).eq(general.params.iter().map(|param| &param.1));
            if has_same_params
                && explicit.iter().zip(&general.bounds).all(|(a, b)| same(a, b))
                && (self.is_live(entity) || !self.has_definition(&general))
            {
                return Callee { params: general.params, ..special };
            }
        }
        general
    }

    fn has_definition(&mut self, callee: &Callee<'a>) -> bool {
        self.definition(callee).is_some()
    }

    /// The declaration that has the body, and the environment of that body.
    fn definition(&mut self, callee: &Callee<'a>) -> Option<(&'a Decl, Env<'a>)> {
        let (declared, index) = (callee.entity.decl, &self.model.index);
        if declared.body().is_some() {
            return Some((declared, callee.env.clone()));
        }
        let unit = callee.env.context.unit;
        let found = index.definitions(callee.entity.item?, unit);
        let id = found.into_iter().find(|&id| {
            is_specialisation(index.decl(id)) == is_specialisation(declared) || declared.templates.is_empty()
        })?;
        let outer = callee.env.record.map(|record| self.records[record].args.clone()).unwrap_or_default();
        let mut env = callee.env.clone();
        env.context.unit = index.context_in(id, unit).unit;
        let named = index.decl(id).templates.iter().flatten().zip(outer.iter().chain(&callee.bounds));
        Some((
            index.decl(id),
            named.fold(env, |env, (param, bound)| env.with(param.name, Binding::Bound(bound.clone()))),
        ))
    }

    pub(super) fn invoke(
        &mut self,
        mut callee: Callee<'a>,
        object: Option<Typed>,
        args: Vec<Arg<'a>>,
        origin: OriginId,
    ) -> Lowered<Typed> {
        let (span, decl) = (self.code.origins[origin as usize].span, callee.entity.decl);
        if !self.has_definition(&callee) {
            let returns = decl.function().map(|function| self.ty(&function.returns, &callee.env)).transpose()?;
            let args = object.map(Arg::Typed).into_iter().chain(args).collect();
            return self.undefined_call(origin, &decl.bare(), args, returns);
        }
        let (mut values, mut effects) = (Vec::new(), Vec::new());
        match (object, callee.entity.env.record.filter(|_| self.needs_object(&callee.entity))) {
            (Some(Typed { ir, ty: Ty::Record(record), .. }), Some(owner)) => {
                values.push(ir.plus(self.base_offset(record, owner, span).unwrap_or(0)))
            }
            (object, _) => effects.extend(object.map(|object| object.ir).filter(|ir| !ir.is_pure())),
        }
        let mut args = args.into_iter();
        for (param, ty) in callee.params.clone() {
            let arg = match (args.next(), &param.default) {
                (Some(arg), _) => arg,
                (None, Some(default)) if matches!(default.kind, ExprKind::List(_)) => {
                    Arg::List(default, callee.env.clone())
                }
                (None, Some(default)) => Arg::Typed(self.expression(default, &callee.env)?),
                (None, None) => return fail(span, format!("`{}` needs more arguments", decl.bare())),
            };
            let value = self.pass(arg, &ty, is_reference(&param.ty), origin)?;
            // A function that is passed in is known to the callee, as if it were a template's argument.
            if let Some(handle) = self.fold(&value, false).filter(|_| ty == Ty::Function) {
                callee.bounds.push(Bound::Value(handle, Ty::Function));
                callee.env =
                    callee.env.with(function_key(values.len()), Binding::Bound(Bound::Value(handle, Ty::Function)));
            }
            values.push(value);
        }
        let instance = self.instantiate(&callee, span)?;
        let Some((ty, indirect)) = instance.returns else {
            return fail(span, format!("the type that `{}` returns depends on itself", decl.bare()));
        };
        self.code.origins[origin as usize].calls_prelude |= decl.span.file == FileId::PRELUDE;
        let call = Ir::Call(instance.function, values, origin);
        Ok(Typed {
            ir: if effects.is_empty() { call } else { Ir::Sequence(effects.into_iter().chain([call]).collect()) },
            ty,
            place: indirect.then_some(origin),
        })
    }

    /// What is passed for an argument: its value, or for a reference, an address.
    pub(super) fn pass(&mut self, arg: Arg<'a>, ty: &Ty, by_reference: bool, origin: OriginId) -> Lowered<Ir> {
        let span = self.code.origins[origin as usize].span;
        let value = match arg {
            Arg::Typed(typed) if by_reference && typed.place.is_some() => match (&typed.ty, ty) {
                (from, to) if from == to || matches!((from, to), (Ty::Array(..), Ty::Array(..))) => return Ok(typed.ir),
                (Ty::Record(from), Ty::Record(to)) if let Some(offset) = self.base_offset(*from, *to, span) => {
                    return Ok(typed.ir.plus(offset));
                }
                _ => self.convert(typed, ty, span)?,
            },
            Arg::Typed(typed) => self.convert(typed, ty, span)?,
            Arg::List(list, env) => self.initializer(&mut ty.clone(), list, &env)?,
        };
        if by_reference { Ok(self.place(Typed::value(value, ty.clone()), origin)?.ir) } else { Ok(value) }
    }

    pub fn instantiate(&mut self, callee: &Callee<'a>, span: Span) -> Lowered<Instance> {
        let Some((decl, env)) = self.definition(callee) else {
            return fail(span, format!("`{}` is not defined in this tree", callee.entity.decl.bare()));
        };
        let key = (std::ptr::from_ref(decl), callee.entity.env.record, callee.bounds.clone());
        if let Some(instance) = self.instances.get(&key) {
            return Ok(instance.clone());
        }
        let Some(function) = decl.function() else { return fail(span, "this is not a function") };
        let is_deduced = is_generic(&function.returns) || matches!(function.returns.plain(), Type::Of(_));
        let returns =
            if is_deduced { None } else { Some((self.ty(&function.returns, &env)?, is_reference(&function.returns))) };
        let mut instance = Instance { function: self.code.functions.len(), returns };
        self.code.functions.push(None);
        self.instances.insert(key.clone(), instance.clone());
        let (lowered, frame) = self.in_new_frame(|this| {
            (this.frame.returns, this.frame.may_return_reference) =
                (instance.returns.clone(), is_reference(&function.returns));
            this.nested(span, |this| this.function_body(callee, decl, env))
        });
        let (ty, indirect) = frame.returns.unwrap_or((Ty::Void, false));
        let result = if indirect { Ok(Shape::of(Scalar::U64)) } else { self.shape(&ty, decl.head) };
        let ((params, code), result) =
            lowered.and_then(|lowered| Ok((lowered, result?))).inspect_err(|_| drop(self.instances.remove(&key)))?;
        let code = if frame.jumps.contains(&RETURN) { Ir::Region(RETURN, Box::new(code)) } else { code };
        self.code.functions[instance.function] = Some(Body { slots: frame.slots, params, result, code });
        instance.returns = Some((ty, indirect));
        self.instances.insert(key, instance.clone());
        Ok(instance)
    }

    fn function_body(
        &mut self,
        callee: &Callee<'a>,
        decl: &'a Decl,
        mut env: Env<'a>,
    ) -> Lowered<(Vec<(Ustr, Shape)>, Ir)> {
        let (mut params, mut code, frame) = (Vec::new(), Vec::new(), self.frame.id);
        if let Some(record) = callee.entity.env.record.filter(|_| self.needs_object(&callee.entity)) {
            let this = Binding::Local {
                slot: self.slot(),
                frame,
                ty: pointer_to(Ty::Record(record)),
                indirect: false,
                is_const: true,
            };
            params.push(("this".into(), Shape::of(Scalar::U64)));
            if self.records[record].entity.decl.record().is_some() {
                env = env.with("this".into(), this);
            }
        }
        for (declared, defined) in callee.entity.decl.params().iter().zip(decl.params()) {
            let mut bindings = Vec::new();
            // An explicit specialisation takes the types of the general template's parameters, in order.
            let is_own = |(at, own): &(usize, &(&Param, Ty))| {
                std::ptr::eq(own.0, declared)
                    || is_specialisation(decl)
                        && decl.params().get(*at).is_some_and(|param| std::ptr::eq(param, defined))
            };
            for (_, (_, ty)) in callee.params.iter().enumerate().filter(is_own) {
                let (indirect, slot) = (is_reference(&defined.ty), self.slot());
                let known = callee.env.local(function_key(params.len())).filter(|_| *ty == Ty::Function).cloned();
                // What is never used need not be understood.
                let shape = if indirect {
                    Shape::of(Scalar::U64)
                } else {
                    self.shape(ty, defined.span).unwrap_or(Shape::bytes(1, 1))
                };
                params.push((defined.name, shape));
                let is_const =
                    defined.ty.is_const() || matches!(&defined.ty, Type::Reference(inner) if inner.is_const());
                bindings.push(known.unwrap_or(Binding::Local { slot, frame, ty: ty.clone(), indirect, is_const }));
            }
            let only = bindings.first().filter(|_| !defined.pack).cloned();
            env = env.with(defined.name, only.unwrap_or(Binding::Pack(bindings)));
        }
        if let (Some(record), Some(function)) =
            (callee.entity.env.record, decl.function().filter(|function| function.role == Role::Constructor))
        {
            code.push(self.member_initializers(record, function, &env, decl.head)?);
        }
        let mut body = decl.body().map_or(Ir::NOTHING, |body| self.statement(body, &mut env));
        if drop_final_return(&mut body) {
            self.frame.jumps.iter().position(|&label| label == RETURN).map(|at| self.frame.jumps.swap_remove(at));
        }
        code.push(body);
        Ok((params, Ir::Sequence(code)))
    }
}

/// The name under which the function passed as an argument is bound.
fn function_key(position: usize) -> Ustr {
    format!("(argument {position})").as_str().into()
}

/// A jump to the end from the end does nothing, and most functions have no other.
fn drop_final_return(code: &mut Ir) -> bool {
    match code {
        Ir::Sequence(parts) if matches!(parts.last(), Some(Ir::Jump(RETURN))) => parts.pop().is_some(),
        Ir::Sequence(parts) => parts.last_mut().is_some_and(drop_final_return),
        _ => false,
    }
}
