//! Chooses among overloads and specialisations, by the cost of each conversion.

use super::call::{Arg, Callee, MISFIT, is_generic, is_reference};
use super::template::{Deduction, expansions, same};
use super::{Bound, Entity, Env, Lowered, Lowerer, Ty, fail};
use crate::kernel::ir::Ir;
use crate::source::{FileId, Span};
use crate::syntax::*;

impl<'a> Lowerer<'a> {
    pub(super) fn conversion(&mut self, record: usize, wanted: Option<&Ty>, span: Span) -> Option<Callee<'a>> {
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
        let has_general = found.iter().any(|entity| !entity.decl.is_specialisation());
        let fits = |decl: &Decl| {
            decl.function().is_some_and(|function| function.takes(args.len()) && !function.defaulted)
                && !(has_general && decl.is_specialisation())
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
            && !entity.decl.is_specialisation()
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
            found.iter().filter(|entity| entity.decl.is_specialisation() && !general.entity.decl.template().is_empty())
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
}
