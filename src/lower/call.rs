//! Calls: finding what is called, and passing it its arguments.

use ustr::Ustr;

use super::overload::{Attempt, Passed};
use super::{Binding, Bound, Category, Entity, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail, fail_on_host};
use crate::machine::ir::{Ir, OriginId};
use crate::model::Builtin;
use crate::model::typing::{Fit, Rank};
use crate::source::FileId;
use crate::syntax::*;

/// An argument. A braced list has no type until it meets its parameter.
#[derive(Clone)]
pub(super) enum Arg<'a> {
    Typed(Typed),
    List(&'a Expr, Env<'a>),
}

impl Arg<'_> {
    pub fn typed(&self) -> Option<&Typed> {
        if let Self::Typed(typed) = self { Some(typed) } else { None }
    }
}

/// A function with its template arguments settled.
#[derive(Clone)]
pub struct Callee<'a> {
    pub entity: Entity<'a>,
    pub bounds: Vec<Bound>,
    pub env: Env<'a>,
    /// With packs expanded: the declaration, and its type here.
    pub params: Vec<(&'a Param, Ty)>,
    /// The same types with their qualifiers and references.
    pub declared: Vec<Ty>,
}

/// A value that is called.
enum Callable<'a> {
    /// The functions behind it, their template arguments, and the object if it is a functor.
    Known(Vec<Entity<'a>>, Vec<Bound>, Option<Typed>),
    /// With its code, if it is a pointer to a function on the device.
    Unknown(Option<Ir>),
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
        let mut all = Vec::with_capacity(args.len());
        for arg in Self::expanded(args, env).into_iter().map(lower) {
            all.push(arg?);
        }
        Ok(all)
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
                let receiver = self.expression(base, env)?;
                let (receiver, record) = self.object(receiver, base, *arrow, env)?;
                match self.member(record, name.name) {
                    Some(Meaning::Entities(entities)) if entities[0].decl.function().is_some() => {
                        (found, object, explicit) = (entities, Some(receiver), self.arguments(name, env)?)
                    }
                    None => {
                        let text =
                            format!("the method `{}` of `{}` is not known", name.name, self.describe(&receiver.ty));
                        return if self.has_all_members(record) {
                            self.invalid(name.span, text)
                        } else {
                            fail(name.span, text)
                        };
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        if found.is_empty() && name.is_none() {
            (found, explicit, object) = match self.callable(callee, env)? {
                Callable::Known(found, explicit, object) => (found, explicit, object),
                Callable::Unknown(pointer) => {
                    let followed = pointer.and_then(|pointer| self.call_through(expr, pointer, args, env).ok());
                    return followed.map_or_else(
                        || fail(callee.span, format!("it is not known which function `{callee}` is")),
                        Ok,
                    );
                }
            };
        }
        if let Some(answer) = name.filter(|_| found.is_empty()).and_then(|path| self.type_trait(path, env)) {
            return answer;
        }
        let builtin = name
            .filter(|_| found.iter().all(|entity| entity.env.record.is_none()))
            .and_then(|path| Builtin::named(&path.last.name));
        if let (Some(Builtin::Inert), true) = (builtin, found.is_empty()) {
            // Only what is read to be printed counts, and an argument that is not understood changes nothing.
            let values = args.iter().filter_map(|arg| self.value(arg, env).ok()).map(|typed| typed.ir);
            return Ok(Typed::value(Ir::Sequence(values.chain([Ir::Undefined]).collect()), Ty::Scalar(Scalar::I32)));
        }
        let takes_references = found.iter().flat_map(|entity| entity.decl.params()).any(
            |param| matches!(&param.ty, Type::Reference(inner) | Type::RvalueReference(inner) if !inner.is_const()),
        );
        let (written, args) = (args, self.call_arguments(args, takes_references, env)?);
        if let Some(path) =
            name.filter(|path| path.bare().is_some() && found.iter().all(|entity| entity.env.record.is_none()))
        {
            self.add_associated(&mut found, path.last.name, args.iter().filter_map(Arg::typed), env);
        }
        if builtin.is_some() {
            found.retain(|entity| self.is_live(entity));
        }
        let has_record = args.iter().any(|arg| matches!(arg, Arg::Typed(Typed { ty: Ty::Record(_), .. })));
        let origin = self.origin(expr);
        if object.is_none() && found.iter().any(|entity| self.needs_object(entity)) {
            object = self.this(env, origin).ok();
        }
        let chosen = self.choose(&found, &explicit, object.as_ref(), &args, expr.span);
        let is_unfollowed = |this: &mut Self| match &chosen {
            Ok((callee, _)) => {
                let is_surely_meant = object.is_none() || this.has_definition(callee);
                is_surely_meant && this.is_passed_over(callee, &args)
                    || object.is_none() && !this.is_cute(callee) && !this.has_definition(callee)
            }
            Err(_) => true,
        };
        if builtin.is_none() && self.hosting(expr.span).is_some() && is_unfollowed(self) {
            self.set_arguments_aside(written, args);
            return fail_on_host(expr.span);
        }
        match (chosen, builtin, name) {
            // The toolkit has overloads for all the arithmetic types, and they beat any that needs a conversion.
            (Ok((callee, rank)), ..)
                if builtin.is_none()
                    || (rank == Some(Rank::Exact) || has_record && rank.is_some()) && self.has_definition(&callee) =>
            {
                match object {
                    None if self.needs_object(&callee.entity) => {
                        fail(expr.span, "the object that this belongs to is not known")
                    }
                    // A name with its class means that class's method, whatever the object is.
                    Some(object) if name.is_none_or(|path| path.bare().is_some()) => {
                        self.dispatch(callee, object, args, origin)
                    }
                    object => self.invoke(callee, object, args, origin),
                }
            }
            (_, Some(builtin), Some(path)) => self.builtin(expr, builtin, path, args, env),
            (_, None, Some(path)) if found.is_empty() => self.unknown_call(expr, &path.to_string(), args),
            (chosen, ..) => chosen.and(fail(expr.span, "this call is not understood")),
        }
    }

    fn callable(&mut self, callee: &'a Expr, env: &Env<'a>) -> Lowered<Callable<'a>> {
        let (typed, origin) = (self.expression(callee, env)?, self.origin(callee));
        if let Ty::Record(record) = typed.ty
            && let Some(Meaning::Entities(found)) = self.member(record, name!("operator()"))
        {
            return Ok(Callable::Known(found, Vec::new(), Some(self.place(typed, origin)?)));
        }
        self.require(
            matches!(typed.ty, Ty::Function | Ty::Opaque(_) | Ty::Foreign) || typed.category == Category::Untyped,
            callee.span,
            "this cannot be called",
        )?;
        let value = self.rvalue(typed)?;
        match self.constant(&value.ir).and_then(|handle| self.handles.get(usize::try_from(handle - 1).ok()?)) {
            Some((found, explicit)) if value.ty == Ty::Function => {
                Ok(Callable::Known(found.clone(), explicit.clone(), None))
            }
            _ => {
                let is_on_device = self.host.is_none();
                Ok(Callable::Unknown((value.ty == Ty::Function && is_on_device).then_some(value.ir)))
            }
        }
    }

    pub(super) fn is_live(&self, entity: &Entity<'a>) -> bool {
        self.model.index.facts.unit(entity.env.context.unit).compiles(entity.decl.region)
    }

    pub(super) fn needs_object(&self, entity: &Entity<'a>) -> bool {
        entity.env.record.is_some() && !entity.decl.specs.is_static && !entity.decl.specs.friend
    }

    /// Adds the friends of the arguments' classes, and what their namespaces declare.
    pub(super) fn add_associated<'t>(
        &mut self,
        found: &mut Vec<Entity<'a>>,
        name: Ustr,
        args: impl IntoIterator<Item = &'t Typed>,
        env: &Env<'a>,
    ) {
        let (mut records, mut scopes) = (Vec::new(), Vec::new());
        for arg in args {
            self.associate(&arg.ty, &mut records, &mut scopes);
        }
        let mut friends = Vec::new();
        for record in records {
            friends.extend(
                self.own_members(record, |member| {
                    member.specs.friend && member.bare() == name && member.body().is_some()
                }),
            );
        }
        // A friend is listed in the namespace too, but without its class's arguments.
        let is_friend = |entity: &Entity| entity.decl.specs.friend && entity.decl.body().is_some();
        found.retain(|old| !is_friend(old));
        found.extend(friends);
        for scope in scopes {
            for id in self.modelled(self.model.index.find_in(env.context.unit, scope, name), env.context.unit) {
                let entity = self.entity(id, env.context.unit);
                let is_new = found.iter().all(|old| !std::ptr::eq(old.decl, entity.decl));
                found.extend((is_new && entity.decl.function().is_some() && !is_friend(&entity)).then_some(entity));
            }
        }
    }

    /// Adds the classes and the namespaces that a type brings to a lookup: its own, its bases' and its arguments'.
    fn associate(&mut self, ty: &Ty, records: &mut Vec<usize>, scopes: &mut Vec<crate::model::ScopeId>) {
        let scope = match ty.plain() {
            Ty::Pointer(inner) | Ty::Array(inner, _) => return self.associate(inner, records, scopes),
            Ty::Enum(enumeration) => self.enums[enumeration.id as usize].namespace,
            Ty::Record(record) if !records.contains(record) => {
                records.push(*record);
                let bases = self.bases(*record).into_iter().map(|base| Bound::Type(Ty::Record(base)));
                for bound in Bound::flattened(&self.records[*record].args).into_iter().chain(bases) {
                    if let Bound::Type(inner) = bound {
                        self.associate(&inner, records, scopes);
                    }
                }
                self.records[*record].env.context.scope
            }
            _ => return,
        };
        scopes.extend((!scopes.contains(&scope)).then_some(scope));
    }

    /// Calls an overloaded operator, if one fits.
    pub(super) fn operator_call(
        &mut self,
        expr: &'a Expr,
        symbol: &str,
        operands: &[&Typed],
        env: &Env<'a>,
    ) -> Lowered<Option<Typed>> {
        let (name, origin) = (Ustr::from(&format!("operator{symbol}")), self.origin(expr));
        let (passed, object): (Vec<Passed>, _) =
            (operands.iter().map(|operand| Passed::Operand(operand.operand())).collect(), operands[0].full_type());
        let mut found = match operands[0].ty {
            Ty::Record(record) if let Some(Meaning::Entities(members)) = self.member(record, name) => members,
            _ => Vec::new(),
        };
        let attempt =
            Attempt { explicit: &[], object: Some(&object), args: &passed[1..], by_user: true, span: expr.span };
        let mut trials = self.trials(&found, attempt);
        // The object lines up with a free operator's first argument.
        trials.iter_mut().for_each(|trial| trial.candidate.passed.insert(0, (Ty::Unknown, Fit::Any)));
        let nearby = self.modelled(self.model.index.find(env.context, name), env.context.unit);
        let mut free: Vec<Entity<'a>> = nearby.into_iter().map(|id| self.entity(id, env.context.unit)).collect();
        self.add_associated(&mut free, name, operands.iter().copied(), env);
        free.retain(|entity| self.is_live(entity) || entity.env.record.is_some());
        // The operator of the language is a rival too. It wins where no class has to be converted for it.
        let has_class = operands.iter().any(|operand| matches!(operand.ty, Ty::Record(_)));
        let is_copy = symbol == "=" && operands.iter().all(|operand| operand.ty == operands[0].ty);
        for trial in self.trials(&free, Attempt { object: None, args: &passed, ..attempt }) {
            let needs_exact = trial.candidate.declared.decl.span.file == FileId::PRELUDE;
            let takes_enum = trial.candidate.passed.iter().any(|(ty, _)| matches!(ty.plain(), Ty::Enum(_)));
            let is_exact = trial.candidate.worst() == Some(Rank::Exact);
            trials.extend((is_exact || !needs_exact && (has_class || takes_enum)).then_some(trial));
        }
        trials
            .retain(|trial| trial.candidate.is_viable() && (!is_copy || trial.candidate.worst() == Some(Rank::Exact)));
        if trials.is_empty() {
            return Ok(None);
        }
        found.extend(free);
        let (callee, _) = self.pick(trials, &found, expr.span)?;
        let args = |operands: &[&Typed]| operands.iter().map(|&operand| Arg::Typed(operand.clone())).collect();
        if !self.needs_object(&callee.entity) {
            return self.invoke(callee, None, args(operands), origin).map(Some);
        }
        let object = self.place(operands[0].clone(), origin)?;
        self.dispatch(callee, object, args(&operands[1..]), origin).map(Some)
    }

    pub(super) fn invoke(
        &mut self,
        mut callee: Callee<'a>,
        object: Option<Typed>,
        args: Vec<Arg<'a>>,
        origin: OriginId,
    ) -> Lowered<Typed> {
        let (span, decl) = (self.code.origins[origin as usize].span, callee.entity.decl);
        if self.is_passed_over(&callee, &args) {
            return fail(span, format!("`{}` is not followed", decl.bare()));
        }
        if self.is_cute(&callee) {
            return self.cute_call(&callee, object, args, origin);
        }
        let has_definition = self.has_definition(&callee);
        if !has_definition || self.frame.is_unevaluated {
            match self.written_result(&callee) {
                Ok(Some(ty)) if self.frame.is_unevaluated => return Ok(Typed::result(Ir::Undefined, ty, origin)),

                returns if !has_definition => {
                    let args = object.map(Arg::Typed).into_iter().chain(args).collect();
                    return self.undefined_call(origin, &decl.bare(), args, returns?.map(|ty| ty.plain().clone()));
                }
                _ => {}
            }
        }
        let (mut values, mut effects) = (Vec::with_capacity(callee.params.len() + 1), Vec::new());
        match (object, callee.entity.env.record.filter(|_| self.needs_object(&callee.entity))) {
            (Some(Typed { ir, ty: Ty::Record(record), .. }), Some(owner)) => {
                values.push(ir.plus(self.base_offset(record, owner, span).unwrap_or(0)))
            }
            (object, _) => effects.extend(object.map(|object| object.ir).filter(|ir| !ir.is_pure())),
        }
        let mut args = args.into_iter();
        for ((param, _), ty) in callee.params.iter().zip(&callee.declared) {
            let arg = match (args.next(), &param.default) {
                (Some(arg), _) => arg,
                (None, Some(default)) if matches!(default.kind, ExprKind::List(_)) => {
                    Arg::List(default, callee.env.clone())
                }
                (None, Some(default)) => Arg::Typed(self.expression(default, &callee.env)?),
                (None, None) => return fail(span, format!("`{}` needs more arguments", decl.bare())),
            };
            let value = self.pass(arg, ty, origin)?;
            // A function that is passed in is known to the callee, as if it were a template's argument.
            if *ty.plain() == Ty::Function
                && !ty.is_reference()
                && let Some(handle) = self.fold(&value)
            {
                callee.bounds.push(Bound::Value(handle, Ty::Function));
                callee.env =
                    callee.env.with(function_key(values.len()), Binding::Bound(Bound::Value(handle, Ty::Function)));
            }
            values.push(value);
        }
        // What goes to C's `...` is only evaluated.
        for arg in args {
            effects.extend(if let Arg::Typed(typed) = arg { Some(self.rvalue(typed)?.ir) } else { None });
        }

        let instance = self.instantiate(&callee, span)?;
        let Some(ty) = instance.returns else {
            return fail(span, format!("the type that `{}` returns depends on itself", decl.bare()));
        };
        self.code.origins[origin as usize].calls_prelude |= decl.span.file == FileId::PRELUDE;
        let call = Ir::Call(instance.function, values, origin);
        let ir = if effects.is_empty() { call } else { Ir::Sequence(effects.into_iter().chain([call]).collect()) };
        Ok(Typed::result(ir, ty, origin))
    }
}

/// The name under which the function passed as an argument is bound.
pub(super) fn function_key(position: usize) -> Ustr {
    format!("(argument {position})").as_str().into()
}
