//! Which of several functions a call means.

use super::Resolver;
use super::evident::{Evident, Found};
use crate::model::{Builtin, ItemId};
use crate::source::FileId;
use crate::syntax::{Decl, Role, Scalar};

/// How well an argument fits a parameter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    Constructed,
    Converted,
    Promoted,
    Exact,
}

struct Candidate {
    found: Found,
    /// `None` where one of the two types is not known.
    fits: Vec<Option<Fit>>,
}

/// What a call may mean.
#[derive(Default)]
pub(super) struct Choice {
    /// With their template parameters deduced.
    pub functions: Vec<Found>,
    /// It may also mean a built-in function of the same name.
    pub or_builtin: bool,
}

impl Resolver<'_, '_> {
    /// `explicit` are the template arguments, and `spread` says that the last argument is a pack.
    pub(super) fn choose(&self, found: &[Found], explicit: &[Evident], args: &[Evident], spread: bool) -> Choice {
        let decl = |found: &Found| self.index.decl(found.0);
        let is_builtin = found
            .first()
            .is_some_and(|first| self.index.owner(first.0).is_none() && Builtin::named(&decl(first).bare()).is_some());
        let is_live = |found: &Found| self.is_live(found.0);
        let (specialised, general): (Vec<&Found>, Vec<&Found>) =
            found.iter().partition(|found| decl(found).is_specialisation());
        let mut viable: Vec<Candidate> =
            general.into_iter().filter_map(|found| self.candidate(found, explicit, args, spread)).collect();
        if is_builtin || viable.iter().any(|candidate| is_live(&candidate.found)) {
            viable.retain(|candidate| is_live(&candidate.found));
        }
        // The toolkit has overloads for all the arithmetic types, and they beat any that needs a conversion.
        if is_builtin {
            viable.retain(|candidate| {
                candidate.fits.iter().flatten().all(|&fit| fit == Fit::Exact)
                    || args.iter().any(|arg| matches!(arg, Evident::Record(..)))
            });
        }
        let beats = |a: &Candidate, b: &Candidate| {
            let pairs = || a.fits.iter().zip(&b.fits);
            let no_worse = pairs().all(|pair| !matches!(pair, (Some(a), Some(b)) if a < b));
            let all_equal = args.iter().all(Evident::is_known) && pairs().all(|(a, b)| a == b && a.is_some());
            no_worse
                && pairs()
                    .any(|pair| matches!(pair, (Some(a), Some(b)) if a > b) || matches!(pair, (Some(Fit::Exact), None)))
                || all_equal && decl(&a.found).template().len() < decl(&b.found).template().len()
                || a.fits == b.fits && is_twin(decl(&a.found), decl(&b.found))
        };
        let best: Vec<&Candidate> = viable
            .iter()
            .filter(|b| viable.len() > 64 || !viable.iter().any(|a| beats(a, b) && !beats(b, a)))
            .collect();
        let or_builtin = is_builtin
            && best.iter().all(|candidate| {
                candidate.fits.contains(&None) && !candidate.fits.contains(&Some(Fit::Exact))
                    || !decl(&candidate.found).template().is_empty() && explicit.is_empty()
            });
        let functions =
            best.into_iter().flat_map(|candidate| self.specialise(&candidate.found, &specialised)).collect();
        Choice { functions, or_builtin }
    }

    /// Whether the code being resolved is compiled together with this item.
    pub(super) fn is_live(&self, item: ItemId) -> bool {
        let region = self.index.decl(item).region;
        self.index.visibility(item, self.here.context.unit) == 2
            || self.index.facts.nesting(self.region).any(|around| around == region)
    }

    fn candidate(&self, found: &Found, explicit: &[Evident], args: &[Evident], spread: bool) -> Option<Candidate> {
        let decl = self.index.decl(found.0);
        let function = decl.function()?;
        let has_room = explicit.len() <= decl.template().len() || decl.template().iter().any(|param| param.pack);
        if !(function.takes(args.len()) || spread) || !has_room {
            return None;
        }
        let mut bindings = self.bind(found, explicit).to_vec();
        for (param, arg) in function.params.iter().zip(args) {
            self.deduce(&param.ty, arg, decl.template(), &mut bindings);
        }
        let found = (found.0, bindings.into());
        let place = self.place_of(&found);
        let fit = |(position, arg): (usize, &Evident)| {
            let param = function.params.get(position).filter(|param| !param.pack && *arg != Evident::Unknown)?;
            self.fit(&self.evident(&param.ty, &place), arg)
        };
        let fits: Vec<Option<Fit>> = args.iter().enumerate().map(fit).collect();
        Some(Candidate { found, fits })
    }

    fn fit(&self, param: &Evident, arg: &Evident) -> Option<Fit> {
        use Evident::*;
        let has = |record: ItemId, role: Role| {
            let members = self.index.decl(record).record().and_then(|record| record.members.as_ref());
            members
                .into_iter()
                .flatten()
                .filter_map(Decl::function)
                .any(|function| function.role == role && (role == Role::Conversion || function.takes(1)))
        };
        Some(match (param, arg) {
            (Unknown | Parameter(_), _) | (_, Unknown | Parameter(_) | Functions(_)) => return None,
            (Pointer(a), Pointer(b)) => match self.fit(a, b)? {
                Fit::Exact => Fit::Exact,
                Fit::Converted if matches!(**a, Record(..)) => Fit::Converted,
                _ => Fit::No,
            },
            (Record(a, _), Record(b, _)) if self.index.decl(*a).bare() == self.index.decl(*b).bare() => Fit::Exact,
            (Foreign(_, a, _), Foreign(_, b, _)) if a == b => Fit::Exact,
            (Foreign(..), _) | (_, Foreign(..)) => return None,
            _ if param == arg => Fit::Exact,
            (Scalar(a), Scalar(b)) if *a == b.promoted() || (*a, *b) == (super::Scalar::F64, super::Scalar::F32) => {
                Fit::Promoted
            }
            (Scalar(_), Scalar(_) | Enum(_)) | (Scalar(super::Scalar::Bool), Pointer(_)) => Fit::Converted,
            (Record(..), Record(derived, _))
                if self.index.decl(*derived).record().is_some_and(|record| !record.bases.is_empty()) =>
            {
                Fit::Converted
            }
            (Record(record, _), _) if has(*record, Role::Constructor) => Fit::Constructed,
            (_, Record(record, _)) if has(*record, Role::Conversion) => Fit::Constructed,
            _ => Fit::No,
        })
    }

    /// A template with its parameters deduced, or those of its explicit specialisations that may replace it.
    fn specialise(&self, general: &Found, specialised: &[&Found]) -> Vec<Found> {
        let decl = self.index.decl(general.0);
        let given: Vec<Evident> =
            general.1[general.1.len() - decl.template().len()..].iter().map(|entry| entry.1.clone()).collect();
        let mut possible = vec![general.clone()];
        for &special in specialised.iter().filter(|_| !given.is_empty()) {
            match self.is_for(special, decl, &given) {
                Some(true) => return vec![special.clone()],
                Some(false) => {}
                None => possible.push(special.clone()),
            }
        }
        possible
    }

    /// Whether an explicit specialisation of `general` is the one for these template arguments.
    pub(super) fn is_for(&self, special: &Found, general: &Decl, given: &[Evident]) -> Option<bool> {
        let (decl, place) = (self.index.decl(special.0), self.place_of(special));
        let explicit = self.arguments(&decl.name.last, &place);
        let mut own: Vec<_> = general
            .template()
            .iter()
            .enumerate()
            .map(|(at, param)| (param.name, explicit.get(at).cloned().unwrap_or_default()))
            .collect();
        for (pattern, param) in general.params().iter().zip(decl.params()) {
            self.deduce(&pattern.ty, &self.evident(&param.ty, &place), general.template(), &mut own);
        }
        let pairs = || own.iter().map(|entry| &entry.1).zip(given);
        if decl.params().len() != general.params().len() || pairs().any(|(a, b)| a.is_known() && b.is_known() && a != b)
        {
            return Some(false);
        }
        pairs().all(|(a, b)| a.is_known() && b.is_known()).then_some(true)
    }

    /// Drops the candidates that an argument evidently cannot be passed to, unless that leaves none.
    pub(super) fn viable(&self, found: Vec<Found>, explicit: &[Evident], args: &[Evident], spread: bool) -> Vec<Found> {
        let fits = |found: &Found| {
            self.index.decl(found.0).is_specialisation()
                || self
                    .candidate(found, explicit, args, spread)
                    .is_some_and(|candidate| !candidate.fits.contains(&Some(Fit::No)))
        };
        let Some(first) = found.first().map(|first| first.0) else { return found };
        let name = self.index.decl(first).bare();
        let has_rival = Builtin::named(&name).is_some()
            || name.starts_with("operator")
            || found.iter().any(|found| self.index.file(found.0) == FileId::PRELUDE);
        if found.len() == 1 && !has_rival {
            return found;
        }
        let kept: Vec<Found> = found.iter().filter(|found| fits(found)).cloned().collect();
        if kept.is_empty() && !has_rival { found } else { kept }
    }
}

/// Whether `a` is the non-const twin of the method `b`. Constness is not followed, so one stands for both.
fn is_twin(a: &Decl, b: &Decl) -> bool {
    let is_const = |decl: &Decl| decl.function().is_some_and(|function| function.is_const);
    !is_const(a) && is_const(b)
}

/// The type of a built-in function's result, as far as it is a number.
pub(super) fn builtin_result(name: &str, args: &[Evident]) -> Evident {
    use crate::model::Returns;
    let common = || {
        args.iter().try_fold(Scalar::Bool, |all, arg| {
            if let Evident::Scalar(scalar) = arg { Some(all.common(*scalar)) } else { None }
        })
    };
    let scalar = match (Builtin::named(name), args) {
        (Some(Builtin::Math(Returns::Scalar(scalar), _)), _) => Some(scalar),
        (Some(Builtin::Math(Returns::Common, _)), _) => common(),
        (Some(Builtin::Math(Returns::Real, _)), _) => {
            common().map(|scalar| if scalar.is_float() { scalar } else { Scalar::F64 })
        }
        (Some(Builtin::Math(Returns::First, _)), [first, ..]) | (Some(Builtin::Shuffle(_)), [_, first, ..]) => {
            return first.clone();
        }
        (Some(Builtin::Load | Builtin::Atomic), [Evident::Pointer(inner), ..]) => return (**inner).clone(),
        _ => None,
    };
    scalar.map_or(Evident::Unknown, Evident::Scalar)
}
