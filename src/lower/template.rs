//! Template arguments: given, defaulted and deduced.

use ustr::Ustr;

use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, fail};
use crate::machine::Lanes;
use crate::machine::run::arith;
use crate::model::typing::{self, Declared, is_more_specialised, same_arguments};
use crate::source::Span;
use crate::syntax::{Argument, DeclKind, ExprKind, Path, Segment, TemplateParam, Type};

pub type Deduction<'a> = typing::Deduction<'a, usize>;

impl<'a> Lowerer<'a> {
    pub fn arguments(&mut self, segment: &'a Segment, env: &Env<'a>) -> Lowered<Vec<Bound>> {
        self.bounds(segment.args.as_deref().unwrap_or_default(), env)
    }

    fn bounds(&mut self, args: &'a [Argument], env: &Env<'a>) -> Lowered<Vec<Bound>> {
        let mut bounds = Vec::new();
        for arg in args {
            let is_pattern = matches!(arg, Argument::Type(Type::Pack(_)))
                || matches!(arg, Argument::Value(value) if matches!(value.kind, ExprKind::Expand(_)));
            let mut names = Vec::new();
            if is_pattern {
                arg.add_names(&mut names);
            }
            let expanded = is_pattern.then(|| expansions(&names, env).unwrap_or_default());
            for env in expanded.as_deref().unwrap_or(std::slice::from_ref(env)) {
                bounds.push(self.bound(arg, env)?);
            }
        }
        Ok(bounds)
    }

    pub fn bound(&mut self, arg: &'a Argument, env: &Env<'a>) -> Lowered<Bound> {
        let path: &'a Path = match arg {
            Argument::Value(value) => {
                let value = if let ExprKind::Expand(pattern) = &value.kind { pattern } else { value };
                return self.constant_of(value, env).map(|(value, ty)| Bound::Value(value, ty));
            }
            Argument::Type(ty) => match if let Type::Pack(pattern) = ty { &**pattern } else { ty } {
                Type::Named(path) => path,
                _ => return self.full_type(ty, env).map(Bound::Type),
            },
        };
        let span = path.last.span;
        self.nested(span, |this| match this.lookup(path, env)? {
            None => Ok(Bound::Type(Ty::Opaque(path.text()))),
            Some(Meaning::Binding(Binding::Bound(bound))) if path.last.args.is_none() => Ok(bound),
            Some(Meaning::Entities(entities))
                if path.last.args.is_none()
                    && entities[0].decl.function().is_none()
                    && !entities[0].decl.template().is_empty() =>
            {
                Ok(this.template_bound(entities))
            }
            Some(meaning) if Self::names_type(&meaning) => this.type_meant(meaning, &path.last, env).map(Bound::Type),
            Some(meaning) => {
                let typed = this.value_meant(meaning, &path.last, 0, env)?;
                let typed = this.class_as_scalar(typed, span)?;
                this.constant(&typed.ir).map_or_else(
                    || fail(span, format!("the constant `{path}` could not be computed")),
                    |value| Ok(Bound::Value(value, typed.ty)),
                )
            }
        })
    }

    /// A template as an argument.
    pub(super) fn template_bound(&mut self, family: Vec<Entity<'a>>) -> Bound {
        let is_same = |other: &Vec<Entity>| {
            std::ptr::eq(other[0].decl, family[0].decl) && other[0].env.record == family[0].env.record
        };
        let known = self.templates.iter().position(is_same);
        self.templates.extend(known.is_none().then_some(family));
        Bound::Template(known.unwrap_or(self.templates.len() - 1))
    }

    /// Gives a template these arguments and then its defaults.
    pub(super) fn complete(
        &mut self,
        entity: &Entity<'a>,
        args: Vec<Bound>,
        span: Span,
    ) -> Lowered<(Vec<Bound>, Env<'a>)> {
        let (bounds, env) = self.finish(entity, Deduction::new(entity.decl.template(), &args), span)?;
        self.check_constraints(entity.decl, &env, span)?;
        Ok((bounds, env))
    }

    /// Fills in the defaults. Returns all the arguments, and the environment in which they are bound.
    pub fn finish(
        &mut self,
        entity: &Entity<'a>,
        deduction: Deduction<'a>,
        span: Span,
    ) -> Lowered<(Vec<Bound>, Env<'a>)> {
        let (mut bounds, mut env) = (Vec::new(), entity.env.clone());
        for (position, (param, found)) in deduction.params.iter().zip(deduction.found).enumerate() {
            let bound = match found {
                Some(bound) => bound,
                None => match self.default_argument(entity, position, &env) {
                    Some(default) => default?,
                    None => {
                        let text = format!(
                            "the template parameter `{}` of `{}` could not be deduced",
                            param.name,
                            entity.decl.bare()
                        );
                        return if deduction.is_unsure { fail(span, text) } else { self.invalid(span, text) };
                    }
                },
            };
            let bound = self.fitted(bound, param, &env, span)?;
            env = env.with(param.name, Binding::Bound(bound.clone()));
            bounds.push(bound);
        }
        Ok((bounds, env))
    }

    pub fn default_argument(&mut self, entity: &Entity<'a>, position: usize, env: &Env<'a>) -> Option<Lowered<Bound>> {
        let param = &entity.decl.template()[position];
        let default = param.default.as_ref().or_else(|| self.model.index.template_default(entity.item?, position));
        default.map(|default| self.bound(default, env)).or(param.pack.then(|| Ok(Bound::Pack(Vec::new()))))
    }

    /// An argument, converted to the type of its parameter.
    pub fn fitted(&mut self, bound: Bound, param: &'a TemplateParam, env: &Env<'a>, span: Span) -> Lowered<Bound> {
        match (bound, &param.ty) {
            (Bound::Pack(items), Some(_)) => items
                .into_iter()
                .map(|item| self.fitted(item, param, env, span))
                .collect::<Lowered<_>>()
                .map(Bound::Pack),
            (Bound::Value(value, from), Some(ty)) => {
                let to = self.ty(ty, env)?;
                Ok(match (from.scalar(), to.number()) {
                    (Some(from), Some(number)) => {
                        Bound::Value(arith::convert(from, number, &Lanes::Same(value)).get(0), to)
                    }
                    _ => Bound::Value(value, from),
                })
            }
            (Bound::Type(ty @ Ty::Opaque(_)), Some(_)) => {
                fail(span, format!("the value of `{}` is not known", self.describe(&ty)))
            }
            (Bound::Type(_), Some(_)) => self.invalid(span, format!("`{}` needs a value", param.name)),
            (Bound::Value(..), None) => self.invalid(span, format!("`{}` needs a type", param.name)),
            (bound, _) => Ok(bound),
        }
    }

    /// The most specialised of the specialisations that fit, with its own parameters bound.
    pub(super) fn specialisation(
        &mut self,
        primary: &Entity<'a>,
        family: &[Entity<'a>],
        args: &[Bound],
        span: Span,
    ) -> Lowered<Option<(Entity<'a>, Env<'a>)>> {
        let (args, mut fitting, mut doubtful) = (Bound::flattened(args), Vec::new(), Vec::new());
        for entity in family.iter().filter(|entity| entity.decl.name.last.args.is_some()) {
            match self.substituted(|this| this.specialised_for(primary, entity, &args)) {
                Ok(env) => fitting.extend(env.flatten().map(|env| (entity, env))),
                Err(reason) => doubtful.push((entity, reason)),
            }
        }
        let is_defined =
            |entity: &Entity| !matches!(&entity.decl.kind, DeclKind::Record(record) if record.members.is_none());
        if fitting.iter().any(|one| is_defined(one.0)) {
            fitting.retain(|one| is_defined(one.0));
        }
        let declared = |entity: &Entity<'a>| Declared { decl: entity.decl, context: entity.env.context };
        let beats = |first: &Entity<'a>, second: &Entity<'a>| {
            is_more_specialised(&self.model.index, &declared(first), &declared(second), 0)
        };
        let mut best: Vec<_> =
            fitting.iter().filter(|one| !fitting.iter().any(|other| beats(other.0, one.0))).collect();
        // One that is not understood matters only if it would win.
        if let Some((_, reason)) = doubtful.into_iter().find(|(entity, _)| best.iter().all(|one| beats(entity, one.0)))
        {
            return Err(reason);
        }
        match best.pop() {
            Some(_) if !best.is_empty() => {
                fail(span, format!("it is not known which specialisation of `{}` is meant", primary.decl.bare()))
            }
            found => Ok(found.map(|(entity, env)| ((*entity).clone(), env.clone()))),
        }
    }

    /// The environment of a specialisation, if it is for these arguments.
    fn specialised_for(
        &mut self,
        primary: &Entity<'a>,
        entity: &Entity<'a>,
        args: &[Bound],
    ) -> Lowered<Option<Env<'a>>> {
        let (patterns, span) = (entity.decl.name.last.args.as_deref().unwrap_or_default(), entity.decl.head);
        let mut deduction = Deduction::new(entity.decl.template(), &[]).within(entity.env.context);
        deduction.match_list(self, patterns, args);
        if deduction.has_failed {
            return Ok(None);
        }
        // A type that is not defined is taken to be like no other.
        deduction.is_unsure &=
            args.iter().all(|arg| !matches!(arg, Bound::Type(ty) if matches!(ty.plain(), Ty::Opaque(_))));
        let (_, env) = self.finish(entity, deduction, span)?;
        let mut own = Vec::new();
        for pattern in patterns {
            own.extend(self.bounds(std::slice::from_ref(pattern), &env)?);
            if own.len() > args.len() || same_arguments(self, &own, &args[..own.len()]) == Some(false) {
                return Ok(None);
            }
        }
        if own.len() < args.len() {
            let completed = self.finish(primary, Deduction::new(primary.decl.template(), &own), span)?.0;
            if same_arguments(self, &Bound::flattened(&completed), args) == Some(false) {
                return Ok(None);
            }
        }
        self.check_constraints(entity.decl, &env, span).map(|()| Some(env))
    }

    /// The type of what is declared with `auto`, given its initialiser as [`super::Typed::full_type`] has it.
    pub(super) fn deduced_type(&mut self, written: &'a Type, given: &Ty, env: &Env<'a>) -> Lowered<Ty> {
        let deduced = typing::deduce_auto(self, written, given).unwrap_or_else(|| given.decayed());
        self.full_type(written, &env.with(crate::syntax::name!("auto"), Binding::Bound(Bound::Type(deduced))))
    }
}

/// For a pattern with these names: one environment for each element of the packs among them.
pub(super) fn expansions<'a>(names: &[Ustr], env: &Env<'a>) -> Option<Vec<Env<'a>>> {
    let elements = |name: &Ustr| match env.local(*name)? {
        Binding::Pack(items) => Some((*name, items.clone())),
        Binding::Bound(Bound::Pack(items)) => Some((*name, items.iter().cloned().map(Binding::Bound).collect())),
        _ => None,
    };
    let packs: Vec<(Ustr, Vec<Binding<'a>>)> = names.iter().filter_map(elements).collect();
    let length = packs.iter().map(|pack| pack.1.len()).min()?;
    Some(
        (0..length)
            .map(|at| packs.iter().fold(env.clone(), |env, (name, items)| env.with(*name, items[at].clone())))
            .collect(),
    )
}
