//! Calls: finding what is called, and passing it its arguments.

use ustr::Ustr;

use super::instance::function_key;
use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail};
use crate::kernel::ir::{Ir, OriginId};
use crate::model::Builtin;
use crate::source::{FileId, Span};
use crate::syntax::*;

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

/// The cost of a conversion that only a cast would allow.
pub(super) const MISFIT: u32 = 1000;
/// How many calls a function that a launcher calls may lead to, and still be followed.
const MOST_HOST_CALLS: usize = 80;

pub(super) fn is_reference(ty: &Type) -> bool {
    matches!(ty, Type::Reference(_))
}

/// Whether a type has `auto` in it, and so follows from a value.
pub(super) fn is_generic(ty: &Type) -> bool {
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

    pub(super) fn is_live(&self, entity: &Entity<'a>) -> bool {
        self.model.index.facts.unit(entity.env.context.unit).compiles(entity.decl.region)
    }

    pub(super) fn needs_object(&self, entity: &Entity<'a>) -> bool {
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
        if self.is_launcher()
            && self.is_main_work(&callee)
            && values.iter().any(|value| self.fold(value, false).is_none())
        {
            return fail(span, format!("`{}` is too large to follow", decl.bare()));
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

    /// Whether a host function does so much that it is a program's main work, and not the making of a launch.
    fn is_main_work(&self, callee: &Callee<'a>) -> bool {
        let model = self.model;
        let Some(&function) = callee
            .entity
            .item
            .map(|id| model.index.definitions(id, callee.env.context.unit))
            .unwrap_or_default()
            .first()
        else {
            return false;
        };
        let calls =
            |function| model.reached_from(function).into_iter().map(|id| model.calls_from(id).len()).sum::<usize>();
        model.side(function).is_some() && calls(function) > MOST_HOST_CALLS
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
}
