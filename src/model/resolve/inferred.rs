//! What the types and the names that the source writes stand for.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::Resolver;
use super::class::{Bindings, Bound, Class, Found, Inferred, OPEN, bound, own_arguments};
use crate::model::index::likeness;
use crate::model::typing::{self, Declared, Deduction, Enumeration, Qualifiers};
use crate::model::{Context, ItemId, ScopeId};
use crate::preprocess::UnitId;
use crate::syntax::{Argument, Decl, DeclKind, Expr, ExprKind, Path, Scalar, Segment, Type, UnaryOp};

const DEEPEST: u32 = 24;
/// A name is looked for among this many of the latest local variables.
const MOST_LOCALS: usize = 2000;
/// How deep a template argument may nest and still be followed.
pub(super) const NESTING: u32 = 8;
/// How many specialisations are kept where it is not known which is meant.
const MOST_VERSIONS: usize = 32;

/// Where a piece of source stands.
#[derive(Clone)]
pub(super) struct Place {
    pub context: Context,
    pub bindings: Bindings,
    /// It is in the body being resolved, so local names count.
    pub local: bool,
}

pub(super) enum Named {
    Bound(Bound),
    Items(Vec<Found>),
    Nothing,
}

/// The answers that neighbouring bodies share. They save work, and decide nothing.
#[derive(Default)]
pub struct Lookups {
    offers: RefCell<Offers>,
    /// With the steps that each took.
    versions: RefCell<FxHashMap<Question, (Vec<Found>, u32)>>,
    /// Whether the first of two specialisations is the more specialised.
    orderings: RefCell<FxHashMap<[ItemId; 2], bool>>,
}

type Offers = FxHashMap<(UnitId, ScopeId, Ustr), Arc<[ItemId]>>;

/// All that the versions of a class depend on, given steps enough.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    record: Found,
    unit: UnitId,
    own_class: Option<Found>,
    depth: u32,
}

enum Qualifier {
    Namespace(ScopeId),
    Type(Inferred),
}

/// The value of a literal, which may be negated.
fn literal(expr: &Expr) -> Option<i64> {
    match &expr.peeled().kind {
        ExprKind::Int(number, _) => Some(*number as i64),
        ExprKind::Unary(UnaryOp::Negate, inner) => literal(inner)?.checked_neg(),
        _ => None,
    }
}

/// Whether an argument is a plain path that starts with none of some template parameters.
fn names_no_parameter(argument: &Argument, bindings: &[(Ustr, Bound)]) -> bool {
    argument.path().is_some_and(|path| {
        path.segments().all(|segment| segment.args.is_none() && bound(bindings, segment.name).is_none())
    })
}

impl Resolver<'_, '_> {
    pub(super) fn place_of(&self, (item, bindings): &Found) -> Place {
        Place {
            context: self.index.context_in(*item, self.here.context.unit),
            bindings: bindings.clone(),
            local: false,
        }
    }

    /// [`crate::model::Index::find_in`], which templates ask the same of over and over.
    fn offered(&self, unit: UnitId, scope: ScopeId, name: Ustr) -> Arc<[ItemId]> {
        let mut known = self.lookups.offers.borrow_mut();
        known.entry((unit, scope, name)).or_insert_with(|| self.index.find_in(unit, scope, name).into()).clone()
    }

    fn in_namespace(&self, unit: UnitId, scope: ScopeId, name: Ustr) -> Vec<Found> {
        self.offered(unit, scope, name).iter().map(|&id| (id, Bindings::default())).collect()
    }

    /// Runs `work` unless lookups are nested too deeply, or this function has used up its share of them.
    pub(super) fn guarded<T>(&self, fallback: T, work: impl FnOnce() -> T) -> T {
        if self.depth.get() >= DEEPEST || self.steps.get() == 0 {
            return fallback;
        }
        self.steps.set(self.steps.get() - 1);
        self.depth.set(self.depth.get() + 1);
        let result = work();
        self.depth.set(self.depth.get() - 1);
        result
    }

    pub(super) fn inferred(&self, ty: &Type, place: &Place) -> Inferred {
        match ty {
            Type::Scalar(scalar) => Inferred::Scalar(*scalar),
            Type::Void => Inferred::Void,
            Type::Auto => bound(&place.bindings, crate::syntax::name!("auto")).map(Bound::ty).unwrap_or_default(),
            Type::Const(inner) => self.inferred(inner, place).qualified(Qualifiers::CONST),
            Type::Volatile(inner) => self.inferred(inner, place).qualified(Qualifiers::VOLATILE),
            Type::Reference(inner) => self.inferred(inner, place).reference(),
            Type::RvalueReference(inner) => self.inferred(inner, place).rvalue_reference(),
            Type::Pointer(inner) => self.inferred(inner, place).pointer(),
            Type::Array(inner, length) => {
                let length = length.as_deref().and_then(literal).and_then(|length| u32::try_from(length).ok());
                self.inferred(inner, place).array(length.unwrap_or(0))
            }
            Type::Named(path) => {
                self.guarded(Inferred::Unknown, || self.named_type(path, self.lookup(path, place), place))
            }
            _ => Inferred::Unknown,
        }
    }

    pub(super) fn named_type(&self, path: &Path, named: Named, place: &Place) -> Inferred {
        let args = || self.arguments(&path.last, place);
        match named {
            Named::Bound(Bound::Template(item)) if path.last.args.is_some() => {
                self.type_of_items(&[(ItemId::at(item), Bindings::default())], Some(args()), place)
            }
            Named::Bound(bound) => bound.ty(),
            Named::Items(found) => self.type_of_items(&found, path.last.args.as_ref().map(|_| args()), place),
            Named::Nothing => match path.qualifiers.first() {
                Some(first)
                    if self.first_qualifier(first, place).is_some_and(|found| matches!(found, Qualifier::Type(_))) =>
                {
                    Inferred::Unknown
                }
                first => {
                    let namespace = first.map_or(*crate::syntax::NAMELESS, |first| first.name);
                    match path.qualifiers.last().filter(|_| path.last.name.ends_with("iterator")) {
                        // A map's iterator leads to a pair, not to the element.
                        Some(of) if of.args.is_some() && !of.name.ends_with("map") => {
                            let container = Class::Missing(namespace, of.name, self.arguments(of, place).into());
                            super::element_of(&Inferred::Record(container)).pointer()
                        }
                        None if path.last.args.is_none() && first.is_none() => Inferred::Opaque(path.last.name),
                        _ => Inferred::Record(Class::Missing(namespace, path.last.name, args().into())),
                    }
                }
            },
        }
    }

    pub(super) fn arguments(&self, segment: &Segment, place: &Place) -> Vec<Bound> {
        segment.args.iter().flatten().map(|arg| self.argument(arg, place)).collect()
    }

    pub(super) fn argument(&self, arg: &Argument, place: &Place) -> Bound {
        let path = match arg {
            Argument::Value(value) => match (literal(value), &value.peeled().kind) {
                (Some(number), _) => return Bound::Value(number, Inferred::Scalar(Scalar::I64)),
                (_, ExprKind::Name(path)) => path,
                _ => return OPEN,
            },
            Argument::Type(Type::Named(path)) => path,
            Argument::Type(ty) => {
                return Some(Bound::Type(self.inferred(ty, place))).filter(|ty| ty.is_within(NESTING)).unwrap_or(OPEN);
            }
        };
        let bound = self.guarded(OPEN, || match self.lookup(path, place) {
            Named::Items(found) => match &self.index.decl(found[0].0).kind {
                DeclKind::Function(_) => Bound::Type(self.functions(&found, &path.last, place)),
                DeclKind::Enumerator(_) => {
                    self.enumerator(found[0].0).map_or(OPEN, |value| Bound::Value(value, self.value_of(&found[0])))
                }
                DeclKind::Variable(_) | DeclKind::Concept(_) => OPEN,
                _ if path.last.args.is_none()
                    && self.own_class(&found, place).is_none()
                    && !self.index.decl(found[0].0).template().is_empty() =>
                {
                    Bound::Template(found[0].0.index())
                }
                _ => Bound::Type(self.named_type(path, Named::Items(found), place)),
            },
            Named::Bound(Bound::Type(ty)) if place.local && self.is_local_value(path) && ty.functions().is_none() => {
                OPEN
            }
            Named::Bound(bound) if path.last.args.is_none() => bound,
            Named::Nothing if matches!(arg, Argument::Value(_)) => OPEN,
            named => Bound::Type(self.named_type(path, named, place)),
        });
        if bound.is_within(NESTING) { bound } else { OPEN }
    }

    /// The value of an enumerator that counts on from a literal.
    fn enumerator(&self, id: ItemId) -> Option<i64> {
        let members = &self.index.scope(self.index.item(id).scope).members;
        let before = members.iter().rev().skip_while(|&&member| member != id);
        for (distance, &member) in (0..).zip(before) {
            if let DeclKind::Enumerator(Some(value)) = &self.index.decl(member).kind {
                return literal(value)?.checked_add(distance);
            }
        }
        members.iter().position(|&member| member == id).map(|position| position as i64)
    }

    pub(super) fn enum_type(&self, id: ItemId) -> Inferred {
        let DeclKind::Enum { base, scoped } = &self.index.decl(id).kind else { return Inferred::Unknown };
        let members = self.index.item(id).inner.map_or(&[][..], |scope| &self.index.scope(scope).members);
        let is_small = |&member: &ItemId| match &self.index.decl(member).kind {
            DeclKind::Enumerator(Some(value)) => literal(value).is_some_and(|value| i16::try_from(value).is_ok()),
            _ => true,
        };
        let held = match base.as_ref().map(|base| self.inferred(base, &self.place_of(&(id, Bindings::default())))) {
            Some(Inferred::Scalar(scalar)) => Some(scalar),
            Some(_) => None,
            None => (*scoped || members.iter().all(is_small)).then_some(Scalar::I32),
        };
        let numbers = held.map(|held| (held, held.promoted()));
        Inferred::Enum(Enumeration { id: id.index() as u32, numbers, is_scoped: *scoped, is_fixed: base.is_some() })
    }

    /// A function's name, used as a value.
    pub(super) fn functions(&self, found: &[Found], name: &Segment, place: &Place) -> Inferred {
        let args = self.arguments(name, place);
        let text =
            name.args.as_ref().map_or(*crate::syntax::NAMELESS, |args| crate::syntax::joined(args).as_str().into());
        let found = self.fitting(found.to_vec(), name);
        let functions = found.iter().filter(|found| self.index.decl(found.0).function().is_some());
        Inferred::Record(Class::Functions(functions.map(|found| (found.0, self.bind(found, &args), text)).collect()))
    }

    /// Template arguments after a name rule out what is no template, even where their values are not known.
    pub(super) fn fitting(&self, mut found: Vec<Found>, name: &Segment) -> Vec<Found> {
        let is_template = |found: &Found| !self.index.decl(found.0).templates.is_empty();
        if name.args.is_some() && found.iter().any(is_template) {
            found.retain(is_template);
        }
        found
    }

    /// Gives a template's parameters these arguments, then their defaults.
    pub(super) fn bind(&self, found: &Found, args: &[Bound]) -> Bindings {
        let params = self.index.decl(found.0).template();
        if params.is_empty() {
            return found.1.clone();
        }
        let mut bindings = Vec::with_capacity(found.1.len() + params.len());
        bindings.extend_from_slice(&found.1);
        let defaults = self.index.template_defaults(found.0);
        for (position, param) in params.iter().enumerate() {
            let default = || {
                let default = defaults(position)?;
                // A list of types has dozens of defaults that name nothing of the template, so none needs a copy.
                let is_apart = self.index.owner(found.0).is_none() && names_no_parameter(default, &bindings);
                let visible = if is_apart { Bindings::default() } else { bindings[..].into() };
                Some(self.argument(default, &self.place_of(&(found.0, visible))))
            };
            let value = args.get(position).filter(|_| !param.pack).cloned().or_else(default);
            bindings.push((param.name, value.unwrap_or(OPEN)));
        }
        bindings.into()
    }

    fn type_of_items(&self, found: &[Found], args: Option<Vec<Bound>>, place: &Place) -> Inferred {
        let decl = |found: &Found| self.index.decl(found.0);
        let is_primary = |found: &&Found| decl(found).name.last.args.is_none() && decl(found).record().is_some();
        let primary = found.iter().filter(is_primary).max_by_key(|found| self.index.item(found.0).inner.is_some());
        let Some(primary) = primary.filter(|primary| {
            found.len() == 1 || self.index.item(primary.0).inner.is_some() || !decl(primary).template().is_empty()
        }) else {
            let as_type =
                |found: &Found| match &decl(found).kind {
                    DeclKind::Enum { .. } => Some(self.enum_type(found.0)),
                    DeclKind::Alias(ty) => Some(self.inferred(
                        ty,
                        &self.place_of(&(found.0, self.bind(found, args.as_deref().unwrap_or_default()))),
                    )),
                    _ => None,
                };
            // Where several versions of a class may be meant, they have to agree.
            let mut types = found.iter().filter_map(as_type);
            let first = types.next().unwrap_or_default();
            let are_members = self.index.owner(found.first().map_or(self.function, |first| first.0)).is_some();
            return if !are_members || types.all(|other| other == first) { first } else { Inferred::Unknown };
        };
        match args {
            None if !decl(primary).template().is_empty() => self
                .own_class(found, place)
                .map_or(Inferred::Unknown, |own| Inferred::Record(Class::Defined((own, place.bindings.clone())))),
            args => Inferred::Record(Class::Defined((primary.0, self.bind(primary, &args.unwrap_or_default())))),
        }
    }

    /// The one among some classes that a place stands in.
    fn own_class(&self, found: &[Found], place: &Place) -> Option<ItemId> {
        let mut owners = self.index.outwards(place.context.scope).filter_map(|scope| self.index.scope(scope).owner);
        owners.find(|owner| found.iter().any(|found| found.0 == *owner))
    }

    /// The definitions that an instance of a class may have: the primary template's, or its specialisations'.
    pub(super) fn versions(&self, record: &Found) -> Vec<Found> {
        let item = self.index.item(record.0);
        let is_own = Some(record.0) == self.index.owner(self.function) && record.1 == self.here.bindings;
        if item.decl.template().is_empty() || item.decl.name.last.args.is_some() || is_own {
            return vec![record.clone()];
        }
        let own_class = self.index.owner(self.function).map(|owner| (owner, self.here.bindings.clone()));
        let question =
            Question { record: record.clone(), unit: self.here.context.unit, own_class, depth: self.depth.get() };
        let (steps, too_wide) = (self.steps.get(), self.too_wide.borrow().len());
        if let Some((known, taken)) = self.lookups.versions.borrow().get(&question).filter(|(_, taken)| *taken < steps)
        {
            self.steps.set(steps - taken);
            return known.clone();
        }
        let found = self.fitting_versions(record);
        if (1..steps).contains(&self.steps.get()) && self.too_wide.borrow().len() == too_wide {
            self.lookups.versions.borrow_mut().insert(question, (found.clone(), steps - self.steps.get()));
        }
        found
    }

    fn fitting_versions(&self, record: &Found) -> Vec<Found> {
        let item = self.index.item(record.0);
        let given = own_arguments(item.decl, &record.1);
        let has_pack = item.decl.template().iter().any(|param| param.pack);
        let all = self.offered(self.here.context.unit, item.scope, item.decl.bare());
        let has_clue = given.iter().any(Bound::is_known)
            && !has_pack
            && !self.is_too_wide(self.index.decl(self.function).name.last.span, all.iter().copied());
        let outer: Bindings = record.1[..record.1.len().saturating_sub(given.len())].into();
        let (mut sure, mut possible) = (Vec::new(), Vec::new());
        for &id in all.iter() {
            if !has_clue && possible.len() == MOST_VERSIONS {
                break;
            }
            if self.index.decl(id).name.last.args.is_none() || self.index.item(id).inner.is_none() {
                continue;
            }
            let mut version = (id, self.bind(&(id, outer.clone()), &[]));
            let fits = || self.guarded(None, || self.fits_patterns(&mut version, item.decl, &given));
            match has_clue.then(|| self.trying(id, fits)).flatten() {
                Some(true) => sure.push(version),
                Some(false) => {}
                None => possible.extend((possible.len() < MOST_VERSIONS).then_some(version)),
            }
        }
        let is_beaten = |one: &Found| sure.iter().any(|other| other.0 != one.0 && self.beats([other.0, one.0]));
        let primary = sure.is_empty().then_some(record);
        primary.into_iter().chain(sure.iter().chain(&possible).filter(|one| !is_beaten(one))).cloned().collect()
    }

    fn beats(&self, versions: [ItemId; 2]) -> bool {
        *self.lookups.orderings.borrow_mut().entry(versions).or_insert_with(|| {
            let [own, other] =
                versions.map(|id| Declared { decl: self.index.decl(id), context: self.index.context(id) });
            typing::is_more_specialised(self.index, &own, &other, 0)
        })
    }

    /// For a method that a class template only declares: its definitions in the specialisations that other units
    /// instantiate explicitly, which is how a header offers a functor for each device.
    pub(super) fn in_linked_specialisations(&self, (method, bindings): &Found) -> Vec<Found> {
        let (index, unit) = (self.index, self.here.context.unit);
        let Some(class) = index.owner(*method).map(|owner| index.item(owner)) else { return Vec::new() };
        if class.decl.template().is_empty() || class.decl.name.last.args.is_some() {
            return Vec::new();
        }
        let (given, mut found) = (own_arguments(class.decl, bindings), Vec::new());
        for &id in index.declared(class.scope, class.decl.bare()) {
            let Some(scope) = index.item(id).inner.filter(|_| index.decl(id).name.last.args.is_some()) else {
                continue;
            };
            let mut version = (id, self.bind(&(id, Bindings::default()), &[]));
            let is_linked = index.visibility(id, unit) == 0 && !index.is_other_program(id, unit);
            if is_linked && self.guarded(None, || self.fits_patterns(&mut version, class.decl, &given)) != Some(false) {
                let namesakes = index.declared(scope, index.decl(*method).bare()).iter();
                let defines = |&&other: &&ItemId| {
                    index.decl(other).body().is_some() && likeness(index.decl(*method), index.decl(other)).is_some()
                };
                found.extend(namesakes.filter(defines).map(|&other| (other, version.1.clone())));
            }
        }
        found
    }

    /// Whether a specialisation is for these arguments, and if it may be, its own; `None` if that cannot be told.
    fn fits_patterns(&self, version: &mut Found, primary: &Decl, given: &[Bound]) -> Option<bool> {
        let decl = self.index.decl(version.0);
        let patterns = decl.name.last.args.as_deref()?;
        // A list of types has fifty parameters and as many versions, so a step here is far more work than elsewhere.
        self.steps.set(self.steps.get().saturating_sub((patterns.len() as u32 / 16).saturating_pow(4)));
        let mut deduction = Deduction::new(decl.template(), &[]).within(self.place_of(version).context);
        deduction.match_list(&mut &*self, patterns, given);
        if deduction.has_failed {
            return Some(false);
        }
        version.1 = self.with_deduced(version, deduction.found);
        let (place, mut verdict) = (self.place_of(version), Some(true));
        let is_open = |pattern: &Argument| {
            let name = |argument: &Argument| argument.path().filter(|path| path.last.args.is_none())?.bare();
            name(pattern).is_some_and(|own| {
                decl.template().iter().any(|param| param.name == own)
                    && patterns.iter().filter(|other| name(other) == Some(own)).count() == 1
            })
        };
        for (pattern, given) in patterns.iter().zip(given).filter(|(pattern, _)| !is_open(pattern)) {
            match typing::same_arguments(&mut &*self, &[self.argument(pattern, &place)], std::slice::from_ref(given)) {
                Some(false) => return Some(false),
                one => verdict = verdict.and(one),
            }
        }
        let has_defaults = primary.template().iter().skip(patterns.len()).all(|param| param.default.is_some());
        verdict.filter(|_| decl.constraints.is_empty() && has_defaults)
    }

    /// A template's bindings, with what has been deduced in the place of those of its own parameters.
    pub(super) fn with_deduced(&self, (id, bindings): &Found, deduced: Vec<Option<Bound>>) -> Bindings {
        let mut bindings = bindings.to_vec();
        let first = bindings.len() - self.index.decl(*id).template().len();
        for (entry, found) in bindings[first..].iter_mut().zip(deduced) {
            if let Some(found) = found.filter(|found| found.is_known() && found.is_within(NESTING)) {
                entry.1 = found;
            }
        }
        bindings.into()
    }

    pub(super) fn bases(&self, record: &Found) -> Vec<Inferred> {
        let bases = self.index.decl(record.0).record().map_or(&[][..], |record| &record.bases);
        bases.iter().map(|base| self.inferred(base, &self.place_of(record))).collect()
    }

    /// A record's members of that name, or else those of its bases.
    pub(super) fn members(&self, record: &Found, name: Ustr) -> Vec<Found> {
        let own = self.index.item(record.0).inner.map_or(&[][..], |scope| self.index.declared(scope, name));
        let is_using = |id: &ItemId| matches!(self.index.decl(*id).kind, DeclKind::Using);
        // A definition outside the class is reached through its declaration inside.
        let is_inside =
            |id: &ItemId| self.index.decl(*id).name.qualifiers.is_empty() || self.index.decl(*id).record().is_some();
        let mut found: Vec<Found> =
            own.iter().filter(|id| !is_using(id) && is_inside(id)).map(|&id| (id, record.1.clone())).collect();
        if found.is_empty() || own.iter().any(is_using) {
            for base in self.guarded(Vec::new(), || self.bases(record)) {
                found.extend(self.guarded(Vec::new(), || self.members_of(&base, name)));
            }
        }
        found
    }

    /// The members of a type that is a template's instance. Where its arguments are not known, any version may be meant.
    pub(super) fn members_of(&self, ty: &Inferred, name: Ustr) -> Vec<Found> {
        match ty.plain() {
            Inferred::Enum(own) => self.members(&(ItemId::at(own.id as usize), Bindings::default()), name),
            _ => ty
                .defined()
                .map(|record| self.versions(record))
                .iter()
                .flatten()
                .flat_map(|version| self.members(version, name))
                .collect(),
        }
    }

    fn first_qualifier(&self, segment: &Segment, place: &Place) -> Option<Qualifier> {
        let path = Path { last: segment.clone(), ..Path::default() };
        // A name before `::` is never a variable.
        let named = if place.local && self.is_local_value(&path) {
            self.unqualified(segment.name, &Place { local: false, ..place.clone() })
        } else {
            self.unqualified(segment.name, place)
        };
        let is_type =
            |decl: &Decl| matches!(decl.kind, DeclKind::Record(_) | DeclKind::Alias(_) | DeclKind::Enum { .. });
        if matches!(&named, Named::Items(found) if found.iter().any(|found| is_type(self.index.decl(found.0))))
            || matches!(named, Named::Bound(_))
        {
            return Some(Qualifier::Type(self.named_type(&path, named, place)));
        }
        let local = self.aliases.iter().rev().find(|alias| place.local && alias.0 == segment.name).map(|alias| alias.1);
        let mut scopes = self.used_scopes(place).chain(self.index.outwards(place.context.scope));
        local
            .or_else(|| scopes.find_map(|scope| self.index.namespace_in(place.context.unit, scope, segment.name)))
            .map(Qualifier::Namespace)
    }

    fn used_scopes(&self, place: &Place) -> impl Iterator<Item = ScopeId> {
        self.aliases.iter().filter(|alias| place.local && alias.0.is_empty()).map(|alias| alias.1)
    }

    pub(super) fn unqualified(&self, name: Ustr, place: &Place) -> Named {
        let local = self
            .locals
            .iter()
            .rev()
            .take(if place.local { MOST_LOCALS } else { 0 })
            .find(|local| local.name == name)
            .map(|local| Bound::Type(local.inferred.clone()));
        if let Some(bound) = local.or_else(|| bound(&place.bindings, name).cloned()) {
            return Named::Bound(bound);
        }
        let in_namespace = |scope| self.in_namespace(place.context.unit, scope, name);
        let mut found: Vec<Found> = self.used_scopes(place).flat_map(in_namespace).collect();
        for scope in self.index.outwards(place.context.scope) {
            let before = found.len();
            match self.index.scope(scope).owner {
                Some(owner) if self.index.decl(owner).bare() == name => {}
                Some(owner) => found.extend(self.members(&(owner, place.bindings.clone()), name)),
                None if found.is_empty() => found = in_namespace(scope),
                None => found.extend(in_namespace(scope)),
            }
            if found.len() > before {
                break;
            }
        }
        if found.is_empty() { Named::Nothing } else { Named::Items(found) }
    }

    pub(super) fn lookup(&self, path: &Path, place: &Place) -> Named {
        let unit = place.context.unit;
        let mut rest = path.qualifiers.iter();
        let first = match (path.global, path.qualifiers.is_empty()) {
            (false, true) => return self.unqualified(path.last.name, place),
            (true, _) => Some(Qualifier::Namespace(ScopeId::GLOBAL)),
            _ => rest.next().and_then(|first| self.first_qualifier(first, place)),
        };
        let members = |qualifier: &Qualifier, name: Ustr| match qualifier {
            Qualifier::Namespace(scope) => self.in_namespace(unit, *scope, name),
            Qualifier::Type(ty) => self.members_of(ty, name),
        };
        let last = first.and_then(|first| {
            rest.try_fold(first, |qualifier, segment| {
                if let Qualifier::Namespace(scope) = qualifier
                    && let Some(inner) = self.index.namespace_in(unit, scope, segment.name)
                {
                    return Some(Qualifier::Namespace(inner));
                }
                let args = segment.args.as_ref().map(|_| self.arguments(segment, place));
                Some(Qualifier::Type(self.type_of_items(&members(&qualifier, segment.name), args, place)))
            })
        });
        match last.map(|last| members(&last, path.last.name)) {
            Some(found) if !found.is_empty() => Named::Items(found),
            _ => Named::Nothing,
        }
    }
}
