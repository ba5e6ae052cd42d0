//! Lowers a function once for each set of template arguments.

use ustr::Ustr;

use super::call::{Callee, is_generic, is_reference};
use super::{Binding, Env, Instance, Lowered, Lowerer, Ty, fail, pointer_to};
use crate::kernel::ir::{Body, Ir, RETURN, Shape};
use crate::source::Span;
use crate::syntax::*;

impl<'a> Lowerer<'a> {
    pub(super) fn has_definition(&mut self, callee: &Callee<'a>) -> bool {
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
            index.decl(id).is_specialisation() == declared.is_specialisation() || declared.templates.is_empty()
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
                    || decl.is_specialisation()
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
pub(super) fn function_key(position: usize) -> Ustr {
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
