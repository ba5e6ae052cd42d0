//! Follows a host function without knowing all of its types: the first of a run, or one that only the call graph resolves.

use std::collections::BTreeMap;

use super::globals::forget_globals;
use super::{WORD, act, unknown_type};
use crate::config::{Failure, nearest};
use crate::lower::call::Arg;
use crate::lower::program::Program;
use crate::lower::{Binding, Bound, Entity, Env, Instance, InstanceKey, Lowerer, Ty, Typed};
use crate::machine::action::Action;
use crate::machine::ir::{Body, Ir, OriginId, RETURN, Shape};
use crate::model::ItemId;
use crate::source::Span;
use crate::syntax::*;

/// A function's surroundings, with each template parameter either given or unknown.
struct Setting<'a> {
    env: Env<'a>,
    /// The type of `this`, if it is a method.
    this: Option<Ty>,
}

impl<'a> Lowerer<'a> {
    /// A call of a function with unknown arguments, but for those that `given` spells out by name.
    pub fn host_entry(&mut self, function: ItemId, given: &BTreeMap<String, String>) -> Result<Ir, Failure> {
        let decl = self.model.decl(function);
        let names = decl.params().iter().map(|param| param.name).chain(decl.template().iter().map(|param| param.name));
        if let Some(stranger) = given.keys().find(|key| names.clone().all(|name| name != key.as_str())) {
            let names = || names.clone().map(|name| name.as_str());
            let hint = nearest(stranger, names()).map(|near| format!("did you mean `{near}`?"));
            let hint = hint.unwrap_or_else(|| format!("its parameters are: {}", joined(names())));
            return Err(Failure::new(format!("`{}` has no parameter `{stranger}`", decl.bare()), hint));
        }
        let outer = self.setting(function, &[]).env;
        let mut bound = |name: &str| {
            let Some(text) = given.get(name) else { return Ok(None) };
            // The lowerer borrows its syntax for as long as the model lives.
            let argument = parse_argument(text).map(|argument| &*Box::leak(Box::new(argument)));
            let bound = argument.and_then(|argument| self.bound(argument, &outer).ok());
            let fault =
                || Failure::new(format!("`{name}={text}` is not a constant"), "give a number, `true` or an enumerator");
            bound.filter(|bound| !matches!(bound, Bound::Type(Ty::Opaque(_)))).map(Some).ok_or_else(fault)
        };
        let explicit = decl.template().iter().map(|param| bound(&param.name)).collect::<Result<Vec<_>, _>>()?;
        let values = decl.params().iter().map(|param| bound(&param.name)).collect::<Result<Vec<_>, _>>()?;
        self.entry(function, explicit, values)
    }

    /// The same, given the template arguments and the values that are known.
    pub fn entry(
        &mut self,
        function: ItemId,
        explicit: Vec<Option<Bound>>,
        values: Vec<Option<Bound>>,
    ) -> Result<Ir, Failure> {
        let decl = self.model.decl(function);
        let setting = self.setting(function, &explicit);
        let (mut params, mut args) = (Vec::new(), Vec::new());
        let symbol = |name, size| act(Action::Symbol { name, size, is_provisional: false }, Vec::new(), 0);
        args.extend(setting.this.iter().map(|_| symbol(name!("this"), 0)));
        for (param, value) in decl.params().iter().zip(values) {
            let ty = self.parameter_type(param, &setting.env).unwrap_or_else(unknown_type);
            let (ty, value) = match value {
                Some(Bound::Value(number, own)) => {
                    let ty = if matches!(ty.plain(), Ty::Opaque(_)) { own.clone() } else { ty.plain().clone() };
                    let value = self.convert(Typed::value(Ir::Const(number), own), &ty, param.span);
                    (
                        ty,
                        value
                            .map_err(|reason| Failure::new(reason.text, format!("`{}` takes no number", param.name)))?,
                    )
                }
                Some(_) => return Err(Failure::new(format!("`{}` is given a type", param.name), "give a value")),
                None => {
                    let size = self.measure(ty.referred(), param.span).map_or(WORD, |measure| measure.0);
                    (ty, symbol(param.name, size))
                }
            };
            params.push(Bound::Type(ty));
            args.push(value);
        }
        Ok(Ir::Call(self.followed(function, explicit, params).0, args, 0))
    }

    /// A call of `function`, as `callee(args)` writes it.
    pub(super) fn follow(
        &mut self,
        function: ItemId,
        callee: &'a Expr,
        args: &'a [Expr],
        origin: OriginId,
        env: &Env<'a>,
    ) -> Typed {
        let (name, object) = match &callee.kind {
            ExprKind::Member { base, name, .. } => (Some(&**name), self.receiver_of(base, env).ir),
            ExprKind::Name(path) if path.last.name == self.model.decl(function).bare() => {
                let this = env.local(name!("this")).cloned();
                let this = this.and_then(|this| self.bound_value(this, name!("this"), 0, callee.span).ok());
                (Some(&path.last), this.map_or(Ir::Undefined, |this| self.loaded(this).ir))
            }
            _ => (None, self.receiver_of(callee, env).ir),
        };
        let written = name.and_then(|name| name.args.as_deref()).unwrap_or_default();
        let explicit = written.iter().map(|argument| self.bound(argument, env).ok()).collect();
        self.follow_on(function, explicit, object, args, origin, env)
    }

    /// Runs the constructor that the call graph has within a span, if that starts work, and otherwise only its arguments.
    pub(super) fn constructed_at(
        &mut self,
        program: &'a Program<'a>,
        object: Ir,
        args: &'a [Expr],
        span: Span,
        env: &Env<'a>,
    ) -> Ir {
        let origin = self.origin_at(span);
        match program.constructor_in(span) {
            Some(constructor) => self.follow_on(constructor, Vec::new(), object, args, origin, env).ir,
            None => Ir::Sequence(args.iter().map(|arg| self.operand(arg, env).ir).chain([forget_globals()]).collect()),
        }
    }

    fn follow_on(
        &mut self,
        function: ItemId,
        explicit: Vec<Option<Bound>>,
        object: Ir,
        args: &'a [Expr],
        origin: OriginId,
        env: &Env<'a>,
    ) -> Typed {
        let (decl, setting) = (self.model.decl(function), self.setting(function, &explicit));
        let mut given: Vec<Typed> =
            Self::expanded(args, env).into_iter().map(|(arg, env)| self.operand(arg, &env)).collect();
        let declarations = || std::iter::once(function).chain(self.model.index.prototypes(function));
        let default = |at: usize| declarations().find_map(|id| self.model.decl(id).params().get(at)?.default.as_ref());
        let missing = (given.len()..decl.params().len()).filter(|&at| !decl.params()[at].pack);
        for default in missing.map(default).collect::<Vec<_>>() {
            let unknown = Typed::value(Ir::Undefined, unknown_type());
            given.push(default.map_or(unknown, |default| self.operand(default, &setting.env)));
        }
        let (mut params, mut values, mut effects) = (Vec::new(), Vec::new(), Vec::new());
        if setting.this.is_some() {
            values.push(object)
        } else {
            effects.push(object)
        }
        for (at, typed) in given.into_iter().enumerate() {
            let Some(param) = decl.params().get(at).or(decl.params().last().filter(|last| last.pack)) else {
                effects.push(typed.ir);
                continue;
            };
            if let Some(handle) = self.fold(&typed.ir).filter(|_| typed.ty == Ty::Function) {
                params.push(Bound::Value(handle, Ty::Function));
                continue;
            }
            // Where the parameter's type is not known, the argument's will do.
            let own =
                if param.ty.is_reference() && typed.place.is_some() { typed.full_type() } else { typed.decayed() };
            let declared = self.parameter_type(param, &setting.env).filter(|ty| !matches!(ty.plain(), Ty::Opaque(_)));
            let ty = declared.filter(|_| !param.pack).unwrap_or(own);
            let unknown = Ir::Sequence(vec![typed.ir.clone(), Ir::Undefined]);
            values.push(self.pass(Arg::Typed(typed), &ty, origin).unwrap_or(unknown));
            params.push(Bound::Type(ty));
        }
        let (instance, result) = self.followed(function, explicit, params);
        effects.push(Ir::Call(instance, values, origin));
        Typed::value(Ir::Sequence(effects), result)
    }

    fn parameter_type(&mut self, param: &'a Param, env: &Env<'a>) -> Option<Ty> {
        let ty = self.full_type(&param.ty, env).ok()?;
        let ty = if ty.is_reference() { ty } else { ty.decayed() };
        self.shape(&ty, param.span).is_ok().then_some(ty)
    }

    fn setting(&mut self, function: ItemId, explicit: &[Option<Bound>]) -> Setting<'a> {
        let (index, decl) = (&self.model.index, self.model.decl(function));
        let unit = index.context(function).unit;
        let mut setting = Setting { env: self.entity(function, unit).env, this: None };
        let mut class_arguments = Vec::new();
        if let Some(owner) = index.owner(function).map(|owner| self.entity(owner, unit)) {
            let first = self.host.as_ref().and_then(|host| index.owner(host.first));
            let route = self.route().filter(|_| first == index.owner(function));
            let known = route.map(|route| route.class_arguments.clone()).unwrap_or_default();
            let unknown = owner.decl.template().iter().map(|param| Bound::Type(Ty::Opaque(param.name)));
            let arguments = if known.is_empty() { unknown.collect() } else { Bound::flattened(&known) };
            let class = self.class_of(&owner, arguments, decl.span);
            if let Some(Ty::Record(record)) = class {
                setting.env = self.record_env(record);
            }
            setting.this = Some(class.unwrap_or_else(unknown_type).pointer());
            class_arguments = known.into_iter().map(Some).collect();
            setting.env = self.with_template(owner.decl.template(), &class_arguments, setting.env);
        }
        for list in &decl.templates {
            let is_classes = !class_arguments.is_empty()
                && !decl.name.qualifiers.is_empty()
                && std::ptr::eq(list, &decl.templates[0]);
            let given = match std::ptr::eq(list.as_slice(), decl.template()) {
                _ if is_classes => &class_arguments,
                true => explicit,
                false => &[],
            };
            setting.env = self.with_template(list, given, setting.env);
        }
        setting
    }

    /// The instance of a class. The arguments of a partial specialisation are those of its own parameters.
    fn class_of(&mut self, class: &Entity<'a>, arguments: Vec<Bound>, span: Span) -> Option<Ty> {
        if class.decl.name.last.args.is_none() {
            return self.instantiate_type(std::slice::from_ref(class), arguments, span)?.ok();
        }
        let given: Vec<_> = arguments.into_iter().map(Some).collect();
        let env = self.with_template(class.decl.template(), &given, class.env.clone());
        let (arguments, context) = (self.arguments(&class.decl.name.last, &env).ok()?, class.env.context);
        let family = self.model.index.find_path(context, &class.decl.name);
        let family: Vec<_> = family.into_iter().map(|id| self.entity(id, context.unit)).collect();
        let ty = self.instantiate_type(&family, arguments, span)?.ok()?;
        matches!(ty, Ty::Record(record) if std::ptr::eq(self.records[record].entity.decl, class.decl)).then_some(ty)
    }

    fn with_template(&mut self, params: &'a [TemplateParam], given: &[Option<Bound>], mut env: Env<'a>) -> Env<'a> {
        for (at, param) in params.iter().enumerate() {
            let given = given.get(at).cloned().flatten().filter(|_| !param.pack);
            let binding = match (given, &param.ty) {
                (Some(bound @ Bound::Value(..)), Some(_)) | (Some(bound @ Bound::Type(_)), None) => {
                    Binding::Bound(bound)
                }
                (_, Some(ty)) => {
                    let ty = self.ty(ty, &env).unwrap_or_else(|_| unknown_type());
                    Binding::Value(act(Action::Alias, Vec::new(), 0), ty)
                }
                (_, None) => Binding::Bound(Bound::Type(Ty::Opaque(param.name))),
            };
            env = env.with(param.name, binding);
        }
        env
    }

    /// Lowers a function for these parameters: a type for each that is passed, or a function that is known. Returns its
    /// index in the code, and the type of its result.
    fn followed(&mut self, function: ItemId, explicit: Vec<Option<Bound>>, params: Vec<Bound>) -> (usize, Ty) {
        let (decl, setting) = (self.model.decl(function), self.setting(function, &explicit));
        let written = decl.function().map(|function| &function.returns).filter(|ty| !ty.is_deduced());
        let result = written.and_then(|ty| self.ty(ty, &setting.env).ok());
        let result = result.filter(|ty| self.shape(ty, decl.head).is_ok()).unwrap_or_else(unknown_type);
        let relayed = self.host.as_ref().and_then(|host| host.relayed).map(std::ptr::from_ref);
        let key = InstanceKey::Followed(function, explicit, params.clone(), relayed);
        let unit = setting.env.context.unit;
        let instance = self.instance(&key, unit, |this| Ok(this.newly_followed(&key, decl, setting, &params, &result)));
        (instance.map_or(0, |instance| instance.function), result)
    }

    fn newly_followed(
        &mut self,
        key: &InstanceKey,
        decl: &'a Decl,
        setting: Setting<'a>,
        params: &[Bound],
        result: &Ty,
    ) -> Instance {
        let index = self.code.functions.len();
        self.code.functions.push(None);
        self.instances.insert(key.clone(), Instance { function: index, returns: None });
        // The route may give its class's template arguments.
        if setting.this.is_some() {
            self.note_unique();
        }
        let (lowered, frame) = self.in_new_frame(|this| {
            this.frame.returns = Some(result.clone());
            this.nested(decl.span, |this| Ok(this.followed_body(decl, setting, params)))
        });
        match (lowered, self.shape(result, decl.head)) {
            (Ok((params, code)), Ok(result)) => {
                let code = Ir::Region(RETURN, Box::new(code));
                self.code.functions[index] = Some(Body { slots: frame.slots, params, result, code }.into());
            }
            _ => self.note_gap(decl.name.last.span, format!("`{}` is over the limit on what is followed", decl.bare())),
        }
        Instance { function: index, returns: None }
    }

    fn followed_body(
        &mut self,
        decl: &'a Decl,
        setting: Setting<'a>,
        given: &[Bound],
    ) -> (Vec<(ustr::Ustr, Shape)>, Ir) {
        let (mut env, mut shapes, mut given) = (setting.env, Vec::new(), given.iter());
        let mut bind = |this: &mut Self, name: ustr::Ustr, bound: &Bound| {
            let Bound::Type(ty) = bound else { return Binding::Bound(bound.clone()) };
            shapes.push((name, this.shape(ty, decl.head).unwrap_or(Shape::bytes(WORD, WORD))));
            Binding::Local { slot: this.slot(), frame: this.frame.id, ty: ty.clone() }
        };
        if let Some(ty) = setting.this {
            env = env.with(name!("this"), bind(self, name!("this"), &Bound::Type(ty)));
        }
        for param in decl.params() {
            let own = given.by_ref().take(if param.pack { usize::MAX } else { 1 });
            let bindings: Vec<_> = own.map(|bound| bind(self, param.name, bound)).collect();
            let only = self.device_vector(&param.ty, &env).or(bindings.first().filter(|_| !param.pack).cloned());
            env = env.with(param.name, only.unwrap_or(Binding::Pack(bindings)));
        }
        (shapes, self.callee_body(decl, &mut env))
    }
}
