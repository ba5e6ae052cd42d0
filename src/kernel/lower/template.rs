//! Template arguments: given, defaulted and deduced.

use ustr::Ustr;

use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, fail};
use crate::kernel::lanes::Lanes;
use crate::kernel::run::arith;
use crate::source::Span;
use crate::syntax::{Argument, ExprKind, Path, Segment, TemplateParam, Type};

/// A template's parameters, and what has been found for each.
pub struct Deduction<'a> {
    pub params: &'a [TemplateParam],
    pub found: Vec<Option<Bound>>,
}

impl<'a> Deduction<'a> {
    pub fn new(params: &'a [TemplateParam], explicit: &[Bound]) -> Self {
        let given = |(at, param): (usize, &TemplateParam)| match explicit.get(at..) {
            Some(rest @ [_, ..]) if param.pack => Some(Bound::Pack(rest.to_vec())),
            _ => explicit.get(at).cloned(),
        };
        Self { params, found: params.iter().enumerate().map(given).collect() }
    }

    pub fn position(&self, name: Option<Ustr>) -> Option<usize> {
        self.params.iter().position(|param| Some(param.name) == name)
    }

    fn offer(&mut self, name: Option<Ustr>, bound: &Bound) {
        if let Some(at) = self.position(name) {
            self.found[at].get_or_insert_with(|| bound.clone());
        }
    }
}

pub(super) fn same(a: &Bound, b: &Bound) -> bool {
    match (a, b) {
        (Bound::Value(a, _), Bound::Value(b, _)) => a == b,
        _ => a == b,
    }
}

pub(super) fn flattened(bounds: &[Bound]) -> Vec<Bound> {
    bounds
        .iter()
        .flat_map(|bound| if let Bound::Pack(items) = bound { items.clone() } else { vec![bound.clone()] })
        .collect()
}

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
            for env in if is_pattern { expansions(&names, env).unwrap_or_default() } else { vec![env.clone()] } {
                bounds.push(self.bound(arg, &env)?);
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
                _ => return self.ty(ty, env).map(Bound::Type),
            },
        };
        let span = path.last.span;
        self.nested(span, |this| match this.lookup(path, env)? {
            None => Ok(Bound::Type(Ty::Opaque(path.to_string().as_str().into()))),
            Some(Meaning::Binding(Binding::Bound(bound))) if path.last.args.is_none() => Ok(bound),
            Some(Meaning::Entities(entities))
                if path.last.args.is_none()
                    && entities[0].decl.function().is_none()
                    && !entities[0].decl.template().is_empty() =>
            {
                let known = this.templates.iter().position(|other| std::ptr::eq(other[0].decl, entities[0].decl));
                this.templates.extend(known.is_none().then_some(entities));
                Ok(Bound::Template(known.unwrap_or(this.templates.len() - 1)))
            }
            Some(meaning) if Self::names_type(&meaning) => this.type_meant(meaning, &path.last, env).map(Bound::Type),
            Some(meaning) => {
                let typed = this.value_meant(meaning, &path.last, 0, env)?;
                let typed = this.rvalue(typed)?;
                this.constant(&typed.ir).map_or_else(
                    || fail(span, format!("the constant `{path}` could not be computed")),
                    |value| Ok(Bound::Value(value, typed.ty)),
                )
            }
        })
    }

    /// Gives a template these arguments and then its defaults.
    pub(super) fn complete(
        &mut self,
        entity: &Entity<'a>,
        args: Vec<Bound>,
        span: Span,
    ) -> Lowered<(Vec<Bound>, Env<'a>)> {
        self.finish(entity, Deduction::new(entity.decl.template(), &args), span)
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
                        return fail(
                            span,
                            format!(
                                "the template parameter `{}` of `{}` could not be deduced",
                                param.name,
                                entity.decl.bare()
                            ),
                        );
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
            (Bound::Value(value, from), Some(ty)) => Ok(match (from.scalar(), self.ty(ty, env)?) {
                (Some(from), Ty::Scalar(to)) => {
                    Bound::Value(arith::convert(from, to, &Lanes::Same(value)).get(0), Ty::Scalar(to))
                }
                _ => Bound::Value(value, from),
            }),
            (Bound::Type(ty), Some(_)) => fail(span, format!("the value of `{}` is not known", self.describe(&ty))),
            (Bound::Value(..), None) => fail(span, format!("`{}` needs a type", param.name)),
            (bound, _) => Ok(bound),
        }
    }

    /// The most specific of the specialisations that fit, with its own parameters bound.
    pub(super) fn specialisation<'e>(
        &mut self,
        family: impl Iterator<Item = &'e Entity<'a>>,
        args: &[Bound],
    ) -> Option<(Entity<'a>, Env<'a>)>
    where
        'a: 'e,
    {
        let (args, mut best) = (flattened(args), None::<(usize, Entity<'a>, Env<'a>)>);
        for entity in family {
            let Some(patterns) = &entity.decl.name.last.args else { continue };
            let mut deduction = Deduction::new(entity.decl.template(), &[]);
            self.deduce_all(patterns, &args, &mut deduction);
            let is_open = |pattern: &&Argument| deduction.position(pattern.path().and_then(Path::bare)).is_some();
            let openness = patterns.iter().filter(is_open).count() * 100 + deduction.params.len();
            if deduction.found.iter().zip(deduction.params).any(|(found, param)| found.is_none() && !param.pack)
                || best.as_ref().is_some_and(|best| best.0 <= openness)
            {
                continue;
            }
            let Ok((_, env)) = self.finish(entity, deduction, entity.decl.span) else { continue };
            if self
                .bounds(patterns, &env)
                .is_ok_and(|own| own.len() <= args.len() && own.iter().zip(&args).all(|(a, b)| same(a, b)))
            {
                best = Some((openness, entity.clone(), env));
            }
        }
        best.map(|(_, entity, env)| (entity, env))
    }

    fn deduce_all(&mut self, patterns: &'a [Argument], given: &[Bound], deduction: &mut Deduction<'a>) {
        for (at, pattern) in patterns.iter().enumerate() {
            match (pattern, given.get(at)) {
                (Argument::Type(Type::Pack(inner)), _) => {
                    let name = if let Type::Named(path) = &**inner { path.bare() } else { None };
                    deduction.offer(name, &Bound::Pack(given.get(at..).unwrap_or_default().to_vec()));
                }
                (Argument::Type(pattern), Some(Bound::Type(given))) => self.deduce(pattern, given, deduction),
                (_, Some(given)) => deduction.offer(pattern.path().and_then(Path::bare), given),
                (_, None) => {}
            }
        }
    }

    /// Finds the parameters that `pattern` mentions, from the type that it must match.
    pub fn deduce(&mut self, pattern: &'a Type, given: &Ty, deduction: &mut Deduction<'a>) {
        match (pattern.plain(), given) {
            (Type::Pointer(pattern), Ty::Pointer(given) | Ty::Array(given, _))
            | (Type::Array(pattern, _), Ty::Pointer(given)) => self.deduce(pattern, given, deduction),
            (Type::Array(pattern, length), Ty::Array(given, count)) => {
                let name = length.as_ref().and_then(|length| length.path()?.bare());
                deduction.offer(name, &Bound::Value((*count).into(), Ty::Scalar(crate::syntax::Scalar::I64)));
                self.deduce(pattern, given, deduction);
            }
            (Type::Named(path), _) if path.last.args.is_none() => {
                deduction.offer(path.bare(), &Bound::Type(given.clone()))
            }
            (Type::Named(path), Ty::Record(record)) => {
                let mut related = std::iter::once(*record).chain(self.bases(*record));
                // Under another name it is an alias, and those mostly pass their arguments on in order.
                let record = related
                    .find(|&record| self.records[record].entity.decl.bare() == path.last.name)
                    .unwrap_or(*record);
                self.deduce_all(
                    path.last.args.as_deref().unwrap_or_default(),
                    &flattened(&self.records[record].args),
                    deduction,
                );
            }
            _ => {}
        }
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
