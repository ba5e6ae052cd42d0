//! Which of several functions a call may mean, by the ranking that the evaluator uses too.

use super::class::{Bound, Found, Inferred, OPEN, Operand, own_arguments};
use super::inferred::Place;
use super::{MOST_CANDIDATES, Resolver};
use crate::model::typing::{self, Candidate, Declared, Deduction, Fit, Rank};
use crate::model::{Builtin, ItemId, Returns};
use crate::source::{FileId, Span};
use crate::syntax::{Argument, Decl, DeclKind, Param, Role, Type};

/// More overloads than this are not ranked.
const MOST_RANKED: usize = 64;
/// The lookups that it takes to fit an argument to a plain type.
const STEPS_PER_TYPE: u32 = 8;

/// What a call passes.
#[derive(Clone, Copy, Default)]
pub(super) struct Arguments<'s> {
    pub explicit: &'s [Bound],
    pub object: Option<&'s Inferred>,
    pub values: &'s [Operand],
    /// The last value is a pack, so there may be any number.
    pub spread: bool,
}

/// What a call may mean.
#[derive(Default)]
pub(super) struct Choice {
    /// With their template parameters deduced.
    pub functions: Vec<Found>,
    /// It may also mean a built-in function of the same name.
    pub or_builtin: bool,
}

impl<'a> Resolver<'_, 'a> {
    pub(super) fn choose(&self, found: &[Found], call: Arguments) -> Choice {
        let Some(first) = found.first().map(|first| first.0) else { return Choice::default() };
        let name = self.index.decl(first).bare();
        let is_builtin = self.index.owner(first).is_none() && Builtin::named(&name).is_some();
        let has_rival = is_builtin
            || name.starts_with("operator")
            || found.iter().any(|found| self.index.file(found.0) == FileId::PRELUDE);
        let (specialised, general): (Vec<&Found>, Vec<&Found>) =
            found.iter().partition(|found| self.index.decl(found.0).is_specialisation());
        let is_ranked = has_rival || general.len() > 1;
        let mut tried: Vec<_> = general
            .into_iter()
            .filter_map(|found| self.trying(found.0, || self.candidate(found, call, is_ranked)))
            .collect();
        // The program compiles, so if nothing fits and nothing else could be meant, a type was mistaken.
        if has_rival || tried.iter().any(|one| one.1.is_viable()) {
            tried.retain(|one| one.1.is_viable());
        }
        if is_builtin || tried.iter().any(|one| self.is_live(one.0.0)) {
            tried.retain(|one| self.is_live(one.0.0));
        }
        // The toolkit has overloads for all the arithmetic types, and they beat any that needs a conversion.
        if is_builtin && call.values.iter().all(|value| value.ty.defined().is_none()) {
            tried.retain(|one| ranks(&one.1).flatten().all(|rank| rank == Rank::Exact));
        }
        let (found, candidates): (Vec<Found>, Vec<_>) = tried.into_iter().unzip();
        let mut best = if found.len() > MOST_RANKED { Vec::new() } else { typing::contenders(self.index, &candidates) };
        if best.is_empty() {
            best.extend(0..found.len());
        }
        let may_lose = |&at: &usize| {
            let candidate = &candidates[at];
            let is_unsure = candidate.worst().is_none() && ranks(candidate).all(|rank| rank != Some(Rank::Exact));
            is_unsure || !candidate.declared.decl.template().is_empty() && call.explicit.is_empty()
        };
        Choice {
            or_builtin: is_builtin && best.iter().all(may_lose),
            functions: best.into_iter().flat_map(|at| self.specialise(&found[at], &specialised)).collect(),
        }
    }

    /// Whether there are too many candidates to choose from, which is then noted.
    pub(super) fn is_too_wide(&self, place: Span, mut candidates: impl Iterator<Item = ItemId>) -> bool {
        let beyond = candidates.nth(MOST_CANDIDATES);
        self.too_wide.borrow_mut().extend(beyond.map(|id| (place, self.index.decl(id).bare())));
        beyond.is_some()
    }

    /// Whether the code being resolved is compiled together with this item.
    pub(super) fn is_live(&self, item: ItemId) -> bool {
        let region = self.index.decl(item).region;
        self.index.visibility(item, self.here.context.unit) == 2
            || self.index.facts.nesting(self.region).any(|around| around == region)
    }

    /// A function that takes so many arguments, with its template's deduced. Without `is_ranked`, they are not tried.
    fn candidate(
        &self,
        found: &Found,
        call: Arguments,
        is_ranked: bool,
    ) -> Option<(Found, Candidate<'a, super::Class>)> {
        let decl = self.index.decl(found.0);
        let function = decl.function()?;
        let has_room = call.explicit.len() <= decl.template().len() || decl.template().iter().any(|param| param.pack);
        if !(function.takes(call.values.len()) || call.spread) || !has_room {
            return None;
        }
        let mut found = (found.0, self.bind(found, call.explicit));
        let context = self.place_of(&found).context;
        let mut deduction = Deduction::new(decl.template(), call.explicit).within(context);
        if !decl.template().is_empty() {
            let known = |value: &Operand| if value.ty.is_known() { value.ty.clone() } else { Inferred::Unknown };
            deduction.match_call(&mut &*self, &function.params, &call.values.iter().map(known).collect::<Vec<_>>());
            found.1 = self.with_deduced(&found, deduction.found);
        }
        let takes_object =
            self.index.owner(found.0).is_some() && !decl.specs.is_static && function.role != Role::Constructor;
        let object = match call.object {
            _ if deduction.has_failed => Fit::No,
            Some(object) if takes_object => typing::object_fit(object, function),
            _ => Fit::Any,
        };
        let (place, mut passed) = (self.place_of(&found), vec![(Inferred::Unknown, object)]);
        for (at, value) in call.values.iter().enumerate().filter(|_| is_ranked) {
            passed.push(match function.params.get(at).or(function.params.last().filter(|last| last.pack)) {
                _ if call.spread && at + 1 == call.values.len() => (Inferred::Unknown, Fit::Unknown),
                Some(param) => self.passed(decl, param, value, &place),
                None => (Inferred::Unknown, Fit::of(Rank::Ellipsis, &Inferred::Unknown)),
            });
        }
        let is_doubtful = is_ranked && (call.spread || self.may_be_ruled_out(decl, &place));
        Some((found, Candidate { declared: Declared { decl, context }, passed, is_doubtful }))
    }

    /// Tries a candidate. One with nothing to instantiate brings steps of its own, or many would use up the caller's.
    pub(super) fn trying<T>(&self, candidate: ItemId, work: impl FnOnce() -> T) -> T {
        let (decl, before) = (self.index.decl(candidate), self.steps.get());
        if decl.templates.iter().all(Vec::is_empty) {
            let types = decl.params().len() + decl.name.last.args.as_ref().map_or(0, Vec::len);
            self.steps.set(before.saturating_add(STEPS_PER_TYPE * types as u32));
        }
        let result = work();
        self.steps.set(self.steps.get().min(before));
        result
    }

    fn passed(&self, decl: &Decl, param: &Param, value: &Operand, place: &Place) -> (Inferred, Fit<super::Class>) {
        let mut ty = self.inferred(&param.ty, place);
        if param.pack {
            let mut deduction = Deduction::new(decl.template(), &[]).within(place.context);
            deduction.match_argument(&mut &*self, &param.ty, &value.ty);
            let own =
                decl.template().iter().zip(deduction.found).filter_map(|(param, found)| Some((param.name, found?)));
            ty = self.inferred(
                &param.ty,
                &Place { bindings: place.bindings.iter().cloned().chain(own).collect(), ..place.clone() },
            );
        }
        let is_typed = value.ty != Inferred::Unknown && !value.ty.is_callable() && !ty.is_callable();
        let fit = if is_typed { typing::fit(&mut &*self, value, &ty) } else { Fit::Unknown };
        (ty, fit)
    }

    /// Whether a template has constraints, or a signature that some arguments do not make valid. Neither is evaluated here.
    fn may_be_ruled_out(&self, decl: &Decl, place: &Place) -> bool {
        let types = decl.template().iter().flat_map(|param| {
            param.ty.iter().chain(
                param
                    .default
                    .iter()
                    .filter_map(|default| if let Argument::Type(ty) = default { Some(ty) } else { None }),
            )
        });
        let result = decl.function().filter(|_| !decl.template().is_empty()).map(|function| &function.returns);
        !decl.constraints.is_empty() || types.chain(result).any(|ty| self.may_be_invalid(ty, place))
    }

    fn may_be_invalid(&self, ty: &Type, place: &Place) -> bool {
        match ty.plain() {
            Type::Pointer(inner) => self.may_be_invalid(inner, place),
            Type::Of { .. } => true,
            Type::Named(path) => {
                let is_member = path
                    .qualifiers
                    .iter()
                    .any(|owner| owner.args.is_some() || super::class::bound(&place.bindings, owner.name).is_some());
                let is_alias = |id: ItemId| matches!(self.index.decl(id).kind, DeclKind::Alias(_));
                is_member
                    || path.last.args.is_some() && self.index.find_path(place.context, path).into_iter().all(is_alias)
            }
            _ => false,
        }
    }

    /// A template with its parameters deduced, or those of its explicit specialisations that may replace it.
    fn specialise(&self, general: &Found, specialised: &[&Found]) -> Vec<Found> {
        let decl = self.index.decl(general.0);
        let given = own_arguments(decl, &general.1);
        let mut possible = vec![general.clone()];
        for &special in specialised.iter().filter(|_| !given.is_empty()) {
            match self.trying(special.0, || self.is_for(special, decl, &given)) {
                Some(true) => return vec![special.clone()],
                Some(false) => {}
                None => possible.push(special.clone()),
            }
        }
        possible
    }

    /// Whether an explicit specialisation of `general` is the one for these template arguments.
    pub(super) fn is_for(&self, special: &Found, general: &Decl, given: &[Bound]) -> Option<bool> {
        let (decl, place) = (self.index.decl(special.0), self.place_of(special));
        if decl.params().len() != general.params().len() {
            return Some(false);
        }
        let mut deduction =
            Deduction::new(general.template(), &self.arguments(&decl.name.last, &place)).within(place.context);
        let types: Vec<Inferred> = decl.params().iter().map(|param| self.inferred(&param.ty, &place)).collect();
        deduction.match_call(&mut &*self, general.params(), &types);
        let own: Vec<Bound> = deduction.found.into_iter().map(|found| found.unwrap_or(OPEN)).collect();
        typing::same_arguments(&mut &*self, &own, given)
    }
}

/// The rank of each argument's conversion, where that is known.
fn ranks<R: Clone + Eq>(candidate: &Candidate<R>) -> impl Iterator<Item = Option<Rank>> {
    candidate.passed[1..].iter().map(|(_, fit)| fit.rank())
}

/// The type of a built-in function's result, as far as that is inferred.
pub(super) fn builtin_result(name: &str, args: &[Operand]) -> Inferred {
    let number = |arg: &Operand| if let Inferred::Scalar(scalar) = arg.ty.arithmetic() { Some(scalar) } else { None };
    match (Builtin::named(name), args) {
        (Some(Builtin::Math(math)), [first, ..]) => match (math.returns, math.operand(args.iter().map(number))) {
            (Returns::Scalar(scalar), _) | (Returns::Same, Some(scalar)) => Inferred::Scalar(scalar),
            (Returns::Same, None) if first.ty.defined().is_some() => first.ty.decayed(),
            _ => Inferred::Unknown,
        },
        (Some(Builtin::Shuffle(_)), [_, value, ..]) => value.ty.decayed(),
        (Some(Builtin::Load | Builtin::Atomic(_)), [pointer, ..]) => super::element_of(&pointer.ty).decayed(),
        _ => Inferred::Unknown,
    }
}
