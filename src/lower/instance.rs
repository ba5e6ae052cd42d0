//! Lowers a function once for each set of template arguments.

use ustr::Ustr;

use super::call::{Callee, function_key};
use super::{Binding, Entity, Env, Instance, InstanceKey, Lowered, Lowerer, Ty, fail};
use crate::machine::ir::{Body, Ir, RETURN, Shape};
use crate::model::typing::Qualifiers;
use crate::source::Span;
use crate::syntax::*;

impl<'a> Lowerer<'a> {
    pub(super) fn has_definition(&mut self, callee: &Callee<'a>) -> bool {
        callee.entity.decl.body().is_some() || self.definition(callee).is_some()
    }

    /// The declaration that has the body, and the environment of that body.
    fn definition(&mut self, callee: &Callee<'a>) -> Option<(&'a Decl, Env<'a>)> {
        let (declared, index) = (callee.entity.decl, &self.model.index);
        if declared.body().is_some() {
            return Some((declared, callee.env.clone()));
        }
        let unit = callee.env.context.unit;
        let mut found = index.definitions(callee.entity.item?, unit);
        found.retain(|&id| {
            index.decl(id).is_specialisation() == declared.is_specialisation() || declared.templates.is_empty()
        });
        if found.len() > 1 {
            found.retain(|&id| self.may_define(id, callee));
        }
        let (id, index) = (*found.first()?, &self.model.index);
        let outer = callee.env.record.map(|record| self.records[record].args.clone()).unwrap_or_default();
        let mut env = callee.env.clone();
        env.context.unit = index.context_in(id, unit).unit;
        let named = index.decl(id).templates.iter().flatten().zip(outer.iter().chain(&callee.bounds));
        Some((
            index.decl(id),
            named.fold(env, |env, (param, bound)| env.with(param.name, Binding::Bound(bound.clone()))),
        ))
    }

    /// Whether one of several definitions that are written much alike has the very types of a declaration.
    fn may_define(&mut self, id: crate::model::ItemId, callee: &Callee<'a>) -> bool {
        let decl = self.model.decl(id);
        let env = decl.templates.iter().flatten().rev().zip(callee.bounds.iter().rev());
        let env =
            env.fold(callee.env.clone(), |env, (param, bound)| env.with(param.name, Binding::Bound(bound.clone())));
        let signature = |ty: &Ty| if ty.is_reference() { ty.clone() } else { ty.plain().clone() };
        let own = self.parameter_types(decl.params(), &env).ok();
        own.is_none_or(|own| own.iter().map(|param| signature(&param.1)).eq(callee.declared.iter().map(signature)))
    }

    /// The type of a function's result, unless its body has to tell.
    pub(super) fn written_result(&mut self, callee: &Callee<'a>) -> Lowered<Option<Ty>> {
        let Some(function) = callee.entity.decl.function().filter(|function| !function.returns.is_deduced()) else {
            return Ok(None);
        };
        if matches!(function.returns, Type::Void | Type::Scalar(_)) {
            return self.full_type(&function.returns, &callee.env).map(Some);
        }
        match self.full_type(&function.returns, &self.signature_env(callee)) {
            Err(_) if matches!(function.returns.plain(), Type::Of { .. }) && function.body.is_some() => Ok(None),
            ty => ty.map(Some),
        }
    }

    /// The type of `this` in a method.
    pub(super) fn this_type(&self, method: &Entity<'a>) -> Option<Ty> {
        let record = method.env.record.filter(|_| self.needs_object(method))?;
        // In a lambda, it is that of the function around.
        self.records[record].entity.decl.record()?;
        let Function { is_const, is_volatile, .. } = *method.decl.function()?;
        Some(Ty::Record(record).qualified(Qualifiers { is_const, is_volatile }).pointer())
    }

    pub fn instantiate(&mut self, callee: &Callee<'a>, span: Span) -> Lowered<Instance> {
        let Some((decl, env)) = self.definition(callee) else {
            return fail(span, format!("`{}` is not defined in this tree", callee.entity.decl.bare()));
        };

        let key = InstanceKey::Typed(decl, callee.entity.env.record, callee.bounds.clone());
        self.instance(&key, env.context.unit, |this| this.new_instance(&key, callee, (decl, env), span))
    }

    fn new_instance(
        &mut self,
        key: &InstanceKey,
        callee: &Callee<'a>,
        (decl, env): (&'a Decl, Env<'a>),
        span: Span,
    ) -> Lowered<Instance> {
        let Some(function) = decl.function() else { return fail(span, "this is not a function") };
        let returns = self.written_result(callee)?;
        let mut instance = Instance { function: self.code.functions.len(), returns };
        self.code.functions.push(None);
        self.instances.insert(key.clone(), instance.clone());
        let (lowered, frame) = self.in_new_frame(|this| {
            (this.frame.returns, this.frame.written_result) = (instance.returns.clone(), Some(&function.returns));
            this.frame.body = decl.body();
            this.nested(span, |this| this.function_body(callee, decl, env))
        });
        let ty = frame.returns.unwrap_or(Ty::Void);
        let result = self.shape(&ty, decl.head);
        let ((params, code), result) =
            lowered.and_then(|lowered| Ok((lowered, result?))).inspect_err(|_| drop(self.instances.remove(key)))?;
        let code = if frame.jumps.contains(&RETURN) { Ir::Region(RETURN, Box::new(code)) } else { code };
        self.code.functions[instance.function] = Some(Body { slots: frame.slots, params, result, code }.into());
        instance.returns = Some(ty);
        self.instances.get_mut(key).into_iter().for_each(|entered| *entered = instance.clone());
        Ok(instance)
    }

    fn function_body(
        &mut self,
        callee: &Callee<'a>,
        decl: &'a Decl,
        mut env: Env<'a>,
    ) -> Lowered<(Vec<(Ustr, Shape)>, Ir)> {
        let (mut params, mut code, frame) = (Vec::new(), Vec::new(), self.frame.id);
        if self.needs_object(&callee.entity) {
            let slot = self.slot();
            params.push((name!("this"), Shape::of(Scalar::U64)));
            if let Some(ty) = self.this_type(&callee.entity) {
                env = env.with(name!("this"), Binding::Local { slot, frame, ty: ty.qualified(Qualifiers::CONST) });
            }
        }
        for (declared, defined) in callee.entity.decl.params().iter().zip(decl.params()) {
            let mut bindings = Vec::new();
            // An explicit specialisation takes the types of the general template's parameters, in order.
            let is_own = |(at, own): &(usize, &(&Param, Ty))| {
                std::ptr::eq(own.0, declared)
                    || decl.is_specialisation()
                        && decl.params().get(*at).is_some_and(|param| std::ptr::eq(param, defined))
            };
            for (at, _) in callee.params.iter().enumerate().filter(is_own) {
                let (ty, slot) = (&callee.declared[at], self.slot());
                let position = (*ty.plain() == Ty::Function).then_some(params.len());
                let known = position.and_then(|position| callee.env.local(function_key(position))).cloned();
                // What is never used need not be understood.
                params.push((defined.name, self.shape(ty, defined.span).unwrap_or(Shape::bytes(1, 1))));
                code.extend(self.note_layout(defined.name, slot, ty, defined.span).filter(|_| decl.specs.global));
                let known = known.or_else(|| self.device_vector(&defined.ty, &env));
                bindings.push(known.unwrap_or(Binding::Local { slot, frame, ty: ty.clone() }));
            }
            let only = bindings.first().filter(|_| !defined.pack).cloned();
            env = env.with(defined.name, only.unwrap_or(Binding::Pack(bindings)));
        }
        if let (Some(record), Some(function)) =
            (callee.entity.env.record, decl.function().filter(|function| function.role == Role::Constructor))
        {
            code.push(self.member_initializers(record, function, &env, decl.head)?);
        }
        let mut body = self.callee_body(decl, &mut env);
        if drop_final_return(&mut body) {
            self.frame.jumps.iter().position(|&label| label == RETURN).map(|at| self.frame.jumps.swap_remove(at));
        }
        code.push(body);
        Ok((params, Ir::Sequence(code)))
    }
}

/// A jump to the end from the end does nothing, and most functions have no other.
fn drop_final_return(code: &mut Ir) -> bool {
    match code {
        Ir::Sequence(parts) if matches!(parts.last(), Some(Ir::Jump(RETURN))) => parts.pop().is_some(),
        Ir::Sequence(parts) => parts.last_mut().is_some_and(drop_final_return),
        _ => false,
    }
}
