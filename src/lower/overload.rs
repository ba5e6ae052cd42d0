//! Chooses among overloads by the shared ranking, and answers what that asks about classes.

use super::call::{Arg, Callee};
use super::range::takes_list;
use super::template::Deduction;
use super::{Bound, Entity, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::Reason;
use crate::model::Index;
use crate::model::typing::{self, Candidate, Classes, Declared, Fit, Instantiated, Operand, Rank};
use crate::source::{FileId, Span};
use crate::syntax::*;

/// An argument as the ranking sees it.
#[derive(Clone)]
pub(super) enum Passed {
    Operand(Operand<usize>),
    /// A braced list, with the items that are understood.
    List(Vec<Passed>),
}

/// A call that is being resolved.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'s> {
    pub explicit: &'s [Bound],
    pub object: Option<&'s Ty>,
    pub args: &'s [Passed],
    /// The arguments may be converted by constructors and conversion functions.
    pub by_user: bool,
    pub span: Span,
}

/// An overload, tried on a call.
pub(super) struct Trial<'a> {
    callee: Lowered<Callee<'a>>,
    pub candidate: Candidate<'a, usize>,
    /// Where it stands among what is otherwise alike; the lowest is meant.
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Compiled,
    Prelude,
    /// It is in an `#if` branch that is not taken.
    LeftOut,
}

impl<'a> Classes<'a> for Lowerer<'a> {
    type Record = usize;

    fn index(&self) -> &Index<'a> {
        &self.model.index
    }

    fn is_same(&mut self, first: &usize, second: &usize) -> Option<bool> {
        Some(first == second)
    }

    fn known_bases(&mut self, record: &usize) -> (Vec<usize>, bool) {
        (self.bases(*record), !self.records[*record].has_unknown_base)
    }

    fn as_instance(&mut self, record: &usize) -> Option<Instantiated<usize>> {
        let record = Some(&self.records[*record]).filter(|record| !record.args.is_empty())?;
        let (name, args, family) = (record.entity.decl.bare(), Bound::flattened(&record.args), record.family.clone());
        Some(Instantiated { name, args, template: self.template_bound(family) })
    }

    fn user_conversion(&mut self, from: &Operand<usize>, to: &Ty) -> Fit<usize> {
        let found = self
            .nested(Span::default(), |this| this.substituted(|this| this.converter(from, to, false, Span::default())));
        found.map_or(Fit::Unknown, |found| found.flatten().map_or(Fit::No, |(_, fit)| fit))
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn passed(&mut self, arg: &Arg<'a>) -> Passed {
        let (list, env) = match arg {
            Arg::Typed(typed) => return Passed::Operand(typed.operand()),
            Arg::List(list, env) => (list, env),
        };
        let ExprKind::List(items) = &list.kind else { return Passed::List(Vec::new()) };
        let item = |(item, env): (&'a Expr, Env<'a>)| match self.unevaluated(|this| this.expression(item, &env)) {
            Ok(typed) => Passed::Operand(typed.operand()),
            Err(_) => Passed::Operand(Operand::of(Ty::Unknown)),
        };
        Passed::List(Self::expanded(items, env).into_iter().map(item).collect())
    }

    /// The best of some overloads, and the rank of its worst conversion if that is known.
    pub(super) fn choose(
        &mut self,
        found: &[Entity<'a>],
        explicit: &[Bound],
        object: Option<&Typed>,
        args: &[Arg<'a>],
        span: Span,
    ) -> Lowered<(Callee<'a>, Option<Rank>)> {
        let (object, args) =
            (object.map(Typed::full_type), args.iter().map(|arg| self.passed(arg)).collect::<Vec<_>>());
        let attempt = Attempt { explicit, object: object.as_ref(), args: &args, by_user: true, span };
        let mut trials = self.trials(found, attempt);
        // The program compiles, so where there is no choice, a misfit lies in what stands in for a missing type.
        if let [only] = &mut trials[..]
            && !only.candidate.is_viable()
            && only.callee.is_ok()
            && !self.frame.is_testing
        {
            only.candidate.passed = vec![(Ty::Unknown, Fit::Unknown)];
        }
        self.pick(trials, found, span)
    }

    /// Tries each overload that takes so many arguments.
    pub(super) fn trials(&mut self, found: &[Entity<'a>], attempt: Attempt) -> Vec<Trial<'a>> {
        let has_general = found.iter().any(|entity| !entity.decl.is_specialisation());
        let takes = |entity: &&Entity| {
            entity.decl.function().is_some_and(|function| function.takes(attempt.args.len()) && !function.defaulted)
                && !(has_general && entity.decl.is_specialisation())
        };
        let found: Vec<&Entity<'a>> = found.iter().filter(takes).collect();
        let has_rivals = found.len() > 1;
        found.into_iter().map(|entity| self.trial(entity, attempt, has_rivals)).collect()
    }

    fn trial(&mut self, entity: &Entity<'a>, attempt: Attempt, has_rivals: bool) -> Trial<'a> {
        let is_strict = has_rivals || self.frame.is_testing;
        let mut has_failed = false;
        let mut deduce =
            |this: &mut Self| this.nested(attempt.span, |this| this.deduced(entity, attempt, &mut has_failed));
        let callee = if is_strict { self.testing(deduce) } else { deduce(self) };
        let mut failure = callee.as_ref().err().cloned();
        if let (Ok(callee), true) = (&callee, is_strict || !entity.decl.constraints.is_empty()) {
            failure =
                self.nested(attempt.span, |this| this.testing(|this| this.check_signature(callee, attempt.span))).err();
        }
        let is_out = has_failed || failure.as_ref().is_some_and(|reason| self.is_ill_formed(reason));
        let object = match (attempt.object, entity.decl.function().filter(|_| self.needs_object(entity))) {
            _ if is_out => Fit::No,
            (Some(object), Some(method)) if method.role != Role::Constructor => typing::object_fit(object, method),
            _ => Fit::Any,
        };
        let mut passed = Vec::with_capacity(attempt.args.len() + 2);
        passed.push((Ty::Unknown, object));
        for (at, arg) in attempt.args.iter().enumerate() {
            passed.push(match callee.as_ref().map(|callee| callee.declared.get(at)) {
                _ if matches!(passed.last(), Some((_, Fit::No))) => break,
                Ok(Some(ty)) => (ty.clone(), self.fit(arg, ty, attempt.by_user)),
                Ok(None) => (Ty::Unknown, Fit::of(Rank::Ellipsis, &Ty::Unknown)),
                Err(_) => (Ty::Unknown, Fit::Unknown),
            });
        }
        let standing = match entity.decl.span.file {
            FileId::PRELUDE => Standing::Prelude,
            _ if self.is_live(entity) => Standing::Compiled,
            _ => Standing::LeftOut,
        };
        let declared = Declared { decl: entity.decl, context: entity.env.context };
        let candidate = Candidate { declared, passed, is_doubtful: failure.is_some() };
        Trial { callee: failure.filter(|_| is_out).map_or(callee, Err), candidate, standing }
    }

    fn deduced(&mut self, entity: &Entity<'a>, attempt: Attempt, has_failed: &mut bool) -> Lowered<Callee<'a>> {
        let (decl, template) = (entity.decl, entity.decl.template());
        if attempt.explicit.len() > template.len()
            && !template.iter().any(|param| param.pack)
            && !decl.is_specialisation()
        {
            return self.invalid(attempt.span, format!("`{}` takes fewer template arguments", decl.bare()));
        }
        let mut deduction = Deduction::new(template, attempt.explicit).within(entity.env.context);
        if !template.is_empty() {
            let ty = |(at, arg): (usize, &Passed)| match arg {
                Passed::Operand(operand) => operand.ty.clone(),
                Passed::List(items) => match items.first().filter(|_| decl.params().get(at).is_some_and(takes_list)) {
                    Some(Passed::Operand(first)) => {
                        self.list_type(first.ty.decayed(), &entity.env, attempt.span).unwrap_or_default()
                    }
                    _ => Ty::Unknown,
                },
            };
            let mut types: Vec<Ty> = attempt.args.iter().enumerate().map(ty).collect();
            let before = deduction.clone();
            deduction.match_call(self, decl.params(), &types);
            *has_failed = deduction.has_failed;
            // Where nothing else tells, a value of no known type is passed as the `int` that stands in for it.
            let is_open = |(found, param): (&Option<Bound>, &TemplateParam)| found.is_none() && param.default.is_none();
            if types.contains(&Ty::Unknown)
                && deduction.found.iter().zip(template).any(is_open)
                && !self.frame.is_unevaluated
            {
                for (ty, arg) in types.iter_mut().zip(attempt.args) {
                    if *ty == Ty::Unknown && matches!(arg, Passed::Operand(_)) {
                        *ty = Ty::Scalar(Scalar::I32);
                    }
                }
                let mut second = before;
                second.match_call(self, decl.params(), &types);
                for (found, stand_in) in deduction.found.iter_mut().zip(second.found) {
                    *found = found.take().or(stand_in);
                }
            }
        }
        let (bounds, env) = self.finish(entity, deduction, attempt.span)?;
        self.callee(entity.clone(), bounds, env)
    }

    /// Whether its constraints hold, and for a template, whether the type of its result can be formed.
    fn check_signature(&mut self, callee: &Callee<'a>, span: Span) -> Lowered<()> {
        let decl = callee.entity.decl;
        if decl.constraints.is_empty() && decl.template().is_empty() {
            return Ok(());
        }
        let env = self.signature_env(callee);
        self.check_constraints(decl, &env, span)?;
        match decl.function().filter(|_| !decl.template().is_empty()) {
            Some(function) => self.full_type(&function.returns, &env).map(drop),
            None => Ok(()),
        }
    }

    /// Where the parameters, and the object of a method, can be named.
    pub(super) fn signature_env(&self, callee: &Callee<'a>) -> Env<'a> {
        let declared: Vec<_> = callee.params.iter().map(|param| param.0).zip(callee.declared.iter().cloned()).collect();
        let env = self.with_parameters(callee.entity.decl.params(), &declared, &callee.env);
        match self.this_type(&callee.entity) {
            Some(ty) => env.with(name!("this"), super::Binding::Value(crate::machine::ir::Ir::Undefined, ty)),
            None => env,
        }
    }

    fn fit(&mut self, arg: &Passed, to: &Ty, by_user: bool) -> Fit<usize> {
        match (arg, to.plain()) {
            (Passed::Operand(operand), _) if by_user => typing::fit(self, operand, to),
            (Passed::Operand(operand), _) => typing::standard_fit(self, operand, to),
            (Passed::List(_), _) if matches!(to, Ty::Reference(_)) && !to.qualifiers().is_const => Fit::No,
            (Passed::List(_), Ty::Opaque(_)) => Fit::Doubtful,
            (Passed::List(items), Ty::Array(_, length)) if items.len() > *length as usize => Fit::No,
            (Passed::List(_), _) if self.list_item(to).is_some() => Fit::of(Rank::Exact, to),
            // Whether the items suit the members is found when the object is made.
            (Passed::List(_), Ty::Record(_) | Ty::Array(..)) => Fit::Doubtful,
            (Passed::List(items), _) => match &items[..] {
                [] => Fit::of(Rank::Exact, to),
                [only] => self.fit(only, to, by_user),
                _ => Fit::No,
            },
        }
    }

    /// The one trial that is best. A tie is not settled by order.
    pub(super) fn pick(
        &mut self,
        mut trials: Vec<Trial<'a>>,
        found: &[Entity<'a>],
        span: Span,
    ) -> Lowered<(Callee<'a>, Option<Rank>)> {
        let name = found.first().map_or(*NAMELESS, |first| first.decl.bare());
        if trials.iter().any(|trial| trial.standing < Standing::LeftOut && trial.candidate.is_viable()) {
            trials.retain(|trial| trial.standing < Standing::LeftOut);
        }
        let (candidates, mut rest): (Vec<_>, Vec<_>) =
            trials.into_iter().map(|trial| (trial.candidate, (trial.callee, trial.standing))).unzip();
        let mut best = typing::contenders(&self.model.index, &candidates);
        // The tree's own version of a built-in function stands for it.
        let lowest = best.iter().map(|&at| rest[at].1).min();
        best.retain(|&at| Some(rest[at].1) == lowest);
        if let [first, others @ ..] = &best[..]
            && others.iter().all(|&other| is_same_function(&candidates[*first], &candidates[other]))
        {
            best.truncate(1);
        }
        match best[..] {
            [only] if candidates[only].declared.decl.function().is_some_and(|function| function.deleted) => {
                self.invalid(span, format!("this overload of `{name}` is deleted"))
            }
            [only] if candidates[only].worst().is_none() && self.frame.is_testing => {
                fail(span, format!("it is not known whether `{name}` takes these arguments"))
            }
            [only] => Ok((self.specialised(rest.swap_remove(only).0?, found), candidates[only].worst())),
            [] => {
                let only: Option<Reason> = rest.pop().filter(|_| rest.is_empty()).and_then(|last| last.0.err());
                self.invalid(
                    span,
                    only.map_or_else(|| format!("no overload of `{name}` takes these arguments"), |only| only.text),
                )
            }
            _ => Err(best.iter().find_map(|&at| rest[at].0.as_ref().err().cloned()).unwrap_or_else(|| {
                let places = best
                    .iter()
                    .take(2)
                    .map(|&at| self.model.sources.place(candidates[at].declared.decl.name.last.span));
                let text =
                    format!("this call of `{name}` is ambiguous between {}", places.collect::<Vec<_>>().join(" and "));
                Reason::new(text, span)
            })),
        }
    }

    /// Deduces a template's arguments from the types of values, some of which may not be known.
    pub fn deduce_call(&mut self, params: &'a [Param], types: &[Option<Ty>], deduction: &mut Deduction<'a>) {
        let types: Vec<Ty> = types.iter().map(|ty| ty.clone().unwrap_or_default()).collect();
        deduction.match_call(self, params, &types);
    }

    /// Settles the types of a function's parameters.
    pub fn callee(&mut self, entity: Entity<'a>, bounds: Vec<Bound>, env: Env<'a>) -> Lowered<Callee<'a>> {
        let declared = self.parameter_types(entity.decl.params(), &env)?;
        let params = declared.iter().map(|(param, ty)| (*param, ty.plain().clone())).collect();
        Ok(Callee { entity, bounds, env, params, declared: declared.into_iter().map(|entry| entry.1).collect() })
    }

    /// The explicit specialisation for a template's arguments, if there is one.
    fn specialised(&mut self, general: Callee<'a>, found: &[Entity<'a>]) -> Callee<'a> {
        let is_template = !general.entity.decl.template().is_empty();
        for entity in found.iter().filter(|entity| entity.decl.is_specialisation() && is_template) {
            if self.is_specialisation_for(entity.decl, &entity.env, &general)
                && (self.is_live(entity) || !self.has_definition(&general))
            {
                return Callee { entity: entity.clone(), env: entity.env.clone(), bounds: Vec::new(), ..general };
            }
        }
        general
    }

    pub fn is_specialisation_for(&mut self, special: &'a Decl, env: &Env<'a>, general: &Callee<'a>) -> bool {
        let (Ok(params), Ok(explicit)) =
            (self.parameter_types(special.params(), env), self.arguments(&special.name.last, env))
        else {
            return false;
        };
        let signature = |ty: &Ty| if ty.is_reference() { ty.clone() } else { ty.plain().clone() };
        let bounds = Bound::flattened(&general.bounds);
        // What its name leaves open may show only in what it returns.
        let mut returns = |decl: &'a Decl, env: &Env<'a>| {
            self.full_type(&decl.function()?.returns, env).ok().map(|ty| signature(&ty)).filter(|ty| *ty != Ty::Unknown)
        };
        let results = (explicit.len() < bounds.len())
            .then(|| returns(special, env).zip(returns(general.entity.decl, &general.env)))
            .flatten();
        results.is_none_or(|(own, wanted)| own == wanted)
            && params.iter().map(|param| signature(&param.1)).eq(general.declared.iter().map(signature))
            && bounds
                .get(..explicit.len())
                .is_some_and(|given| typing::same_arguments(self, &explicit, given) == Some(true))
    }
}

/// Whether two candidates are a function's declaration and its definition, which spell its types differently.
fn is_same_function(first: &Candidate<usize>, second: &Candidate<usize>) -> bool {
    let (one, other) = (first.declared.decl, second.declared.decl);
    let signature = |(ty, _): &(Ty, Fit<usize>)| if ty.is_reference() { ty.clone() } else { ty.plain().clone() };
    (one.body().is_none() || other.body().is_none())
        && one.params().len() == other.params().len()
        && one.template().len() == other.template().len()
        && first.passed.iter().map(signature).eq(second.passed.iter().map(signature))
}
