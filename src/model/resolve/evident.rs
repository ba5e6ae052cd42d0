//! As much of a type as the source makes evident, without the headers that are missing.

use std::sync::Arc;

use ustr::Ustr;

use super::Resolver;
use crate::model::{Context, ItemId, ScopeId};
use crate::syntax::{Argument, Decl, DeclKind, ExprKind, Path, Scalar, Segment, TemplateParam, Type};

const DEEPEST: u32 = 24;
/// How deep a template argument may nest and still be followed.
const NESTING: u32 = 8;

/// The type of an expression, or a template's argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub enum Evident {
    #[default]
    Unknown,
    Scalar(Scalar),
    Enum(ItemId),
    Pointer(Arc<Evident>),
    Record(ItemId, Bindings),
    /// A class from a missing header: its namespace, its name and its template arguments.
    Foreign(Ustr, Ustr, Arc<[Evident]>),
    /// One of these functions, with its template arguments and those as text.
    Functions(Arc<[(ItemId, Bindings, Ustr)]>),
    /// Whatever the caller passes as this parameter.
    Parameter(usize),
    Number(u64),
    /// An enumerator or a named constant, as a template's argument.
    Constant(ItemId),
    /// A class template that has no arguments yet.
    Template(ItemId),
}

/// Template parameters and what they stand for, those of enclosing templates included.
pub type Bindings = Arc<[(Ustr, Evident)]>;

/// Where a piece of source stands.
#[derive(Clone)]
pub(super) struct Place {
    pub context: Context,
    pub bindings: Bindings,
    /// It is in the body being resolved, so local names count.
    pub local: bool,
}

/// An item, with the bindings of the templates around it.
pub(super) type Found = (ItemId, Bindings);

pub(super) enum Named {
    Bound(Evident),
    Items(Vec<Found>),
    Nothing,
}

enum Qualifier {
    Namespace(ScopeId),
    Type(Evident),
}

impl Evident {
    pub fn pointer(self) -> Self {
        Self::Pointer(Arc::new(self))
    }

    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown | Self::Parameter(_) => false,
            Self::Pointer(inner) => inner.is_known(),
            _ => true,
        }
    }

    /// Whether it nests no deeper than this. Recursive templates would otherwise grow without end.
    fn is_within(&self, depth: u32) -> bool {
        match self {
            _ if depth == 0 => false,
            Self::Pointer(inner) => inner.is_within(depth - 1),
            Self::Record(_, bindings) => bindings.iter().all(|bound| bound.1.is_within(depth - 1)),
            Self::Foreign(_, _, args) => args.iter().all(|arg| arg.is_within(depth - 1)),
            Self::Functions(all) => all.iter().flat_map(|one| one.1.iter()).all(|bound| bound.1.is_within(depth - 1)),
            _ => true,
        }
    }
}

pub(super) fn bound(bindings: &[(Ustr, Evident)], name: Ustr) -> Option<&Evident> {
    bindings.iter().rev().find(|entry| entry.0 == name).map(|entry| &entry.1)
}

impl Resolver<'_, '_> {
    pub(super) fn place_of(&self, (item, bindings): &Found) -> Place {
        Place {
            context: self.index.context_in(*item, self.here.context.unit),
            bindings: bindings.clone(),
            local: false,
        }
    }

    /// Runs `work` unless lookups are nested too deeply, or this function has used up its share of them.
    fn guarded<T>(&self, fallback: T, work: impl FnOnce() -> T) -> T {
        if self.depth.get() >= DEEPEST || self.steps.get() == 0 {
            return fallback;
        }
        self.steps.set(self.steps.get() - 1);
        self.depth.set(self.depth.get() + 1);
        let result = work();
        self.depth.set(self.depth.get() - 1);
        result
    }

    pub(super) fn evident(&self, ty: &Type, place: &Place) -> Evident {
        match ty {
            Type::Scalar(scalar) => Evident::Scalar(*scalar),
            Type::Const(inner) | Type::Volatile(inner) | Type::Reference(inner) | Type::RvalueReference(inner) => {
                self.evident(inner, place)
            }
            Type::Pointer(inner) | Type::Array(inner, _) => self.evident(inner, place).pointer(),
            Type::Named(path) => {
                self.guarded(Evident::Unknown, || self.named_type(path, self.lookup(path, place), place))
            }
            _ => Evident::Unknown,
        }
    }

    pub(super) fn named_type(&self, path: &Path, named: Named, place: &Place) -> Evident {
        let args = || self.arguments(&path.last, place);
        match named {
            Named::Bound(Evident::Template(item)) if path.last.args.is_some() => {
                self.type_of_items(&[(item, Arc::default())], Some(args()))
            }
            Named::Bound(bound) => bound,
            Named::Items(found) => self.type_of_items(&found, path.last.args.as_ref().map(|_| args())),
            Named::Nothing => match path.qualifiers.first() {
                Some(first)
                    if self.first_qualifier(first, place).is_some_and(|found| matches!(found, Qualifier::Type(_))) =>
                {
                    Evident::Unknown
                }
                first => {
                    let namespace = first.map(|first| first.name).unwrap_or_default();
                    match path.qualifiers.last().filter(|_| path.last.name.ends_with("iterator")) {
                        // A map's iterator leads to a pair, not to the element.
                        Some(of) if of.args.is_some() && !of.name.ends_with("map") => {
                            let container = Evident::Foreign(namespace, of.name, self.arguments(of, place).into());
                            super::element_of(&container).pointer()
                        }
                        _ => Evident::Foreign(namespace, path.last.name, args().into()),
                    }
                }
            },
        }
    }

    pub(super) fn arguments(&self, segment: &Segment, place: &Place) -> Vec<Evident> {
        segment.args.iter().flatten().map(|arg| self.argument(arg, place)).collect()
    }

    pub(super) fn argument(&self, arg: &Argument, place: &Place) -> Evident {
        let path = match arg {
            Argument::Value(value) => match &value.peeled().kind {
                ExprKind::Int(number, _) => return Evident::Number(*number),
                ExprKind::Name(path) => path,
                _ => return Evident::Unknown,
            },
            Argument::Type(Type::Named(path)) => path,
            Argument::Type(ty) => return self.evident(ty, place),
        };
        let evident = self.guarded(Evident::Unknown, || match self.lookup(path, place) {
            Named::Items(found) => match &self.index.decl(found[0].0).kind {
                DeclKind::Function(_) => self.functions(&found, &path.last, place),
                DeclKind::Enumerator(_) => Evident::Constant(found[0].0),
                DeclKind::Variable(_) => Evident::Unknown,
                _ => self.named_type(path, Named::Items(found), place),
            },
            Named::Bound(Evident::Scalar(_)) if place.local && self.is_local_value(path) => Evident::Unknown,
            named => self.named_type(path, named, place),
        });
        if evident.is_within(NESTING) { evident } else { Evident::Unknown }
    }

    /// A function's name, used as a value.
    pub(super) fn functions(&self, found: &[Found], name: &Segment, place: &Place) -> Evident {
        let args = self.arguments(name, place);
        let text = Ustr::from(&name.args.as_ref().map(crate::syntax::joined).unwrap_or_default());
        let functions = found.iter().filter(|found| self.index.decl(found.0).function().is_some());
        Evident::Functions(functions.map(|found| (found.0, self.bind(found, &args), text)).collect())
    }

    /// Gives a template's parameters these arguments, then their defaults.
    pub(super) fn bind(&self, found: &Found, args: &[Evident]) -> Bindings {
        let params = self.index.decl(found.0).template();
        if params.is_empty() {
            return found.1.clone();
        }
        let mut bindings = found.1.to_vec();
        for (position, param) in params.iter().enumerate() {
            let default = || {
                Some(self.argument(
                    self.index.template_default(found.0, position)?,
                    &self.place_of(&(found.0, bindings[..].into())),
                ))
            };
            let value = args.get(position).filter(|_| !param.pack).cloned().or_else(default);
            bindings.push((param.name, value.unwrap_or_default()));
        }
        bindings.into()
    }

    fn type_of_items(&self, found: &[Found], args: Option<Vec<Evident>>) -> Evident {
        let decl = |found: &Found| self.index.decl(found.0);
        let is_primary = |found: &&Found| decl(found).name.last.args.is_none() && decl(found).record().is_some();
        let primary = found.iter().filter(is_primary).max_by_key(|found| self.index.item(found.0).inner.is_some());
        let Some(primary) = primary.filter(|primary| {
            found.len() == 1 || self.index.item(primary.0).inner.is_some() || !decl(primary).template().is_empty()
        }) else {
            let as_type = |found: &Found| match &decl(found).kind {
                DeclKind::Enum { .. } => Some(Evident::Enum(found.0)),
                DeclKind::Alias(ty) => Some(
                    self.evident(ty, &self.place_of(&(found.0, self.bind(found, args.as_deref().unwrap_or_default())))),
                ),
                _ => None,
            };
            return found.iter().find_map(as_type).unwrap_or_default();
        };
        let params = decl(primary).template();
        if args.is_none() && !params.is_empty() {
            let own = self.index.outwards(self.here.context.scope).find_map(|scope| {
                self.index.scope(scope).owner.filter(|owner| found.iter().any(|found| found.0 == *owner))
            });
            return own.map_or(Evident::Template(primary.0), |own| Evident::Record(own, self.here.bindings.clone()));
        }
        let bindings = self.bind(primary, &args.unwrap_or_default());
        let given: Vec<Evident> = bindings[primary.1.len()..].iter().map(|entry| entry.1.clone()).collect();
        let has_clue = given.iter().any(Evident::is_known);
        let is_version = |found: &&Found| has_clue && self.index.item(found.0).inner.is_some();
        // Of those that fit, the one that leaves least open is meant.
        let mut versions: Vec<&Found> = found.iter().filter(is_version).collect();
        versions.sort_by_key(|found| decl(found).template().len());
        let specialised = versions.into_iter().find_map(|found| {
            let patterns = decl(found).name.last.args.as_ref()?;
            let open = decl(found).template().iter().map(|param| (param.name, Evident::Unknown));
            let mut deduced: Vec<_> = found.1.iter().cloned().chain(open).collect();
            let fits = self.guarded(None, || self.fits_patterns(found, patterns, &given, &mut deduced))?;
            fits.then(|| Evident::Record(found.0, deduced.into()))
        });
        specialised.unwrap_or(Evident::Record(primary.0, bindings))
    }

    /// Whether a specialisation is for these arguments; `None` if that cannot be told.
    pub(super) fn fits_patterns(
        &self,
        found: &Found,
        patterns: &[Argument],
        given: &[Evident],
        deduced: &mut [(Ustr, Evident)],
    ) -> Option<bool> {
        let params = self.index.decl(found.0).template();
        // A list of types has fifty parameters and as many versions, so a step here is far more work than elsewhere.
        self.steps.set(self.steps.get().saturating_sub((patterns.len() as u32 / 16).saturating_pow(4)));
        for (pattern, given) in patterns.iter().zip(given) {
            if let Argument::Type(ty) = pattern {
                self.deduce(ty, given, params, deduced);
                if pattern.path().and_then(Path::bare).is_some_and(|name| params.iter().any(|param| param.name == name))
                    && !given.is_known()
                {
                    continue;
                }
            }
            let expected = self.argument(pattern, &self.place_of(&(found.0, Arc::from(&*deduced))));
            let is_pointer_pattern = matches!(expected, Evident::Pointer(_)) && !matches!(given, Evident::Pointer(_));
            if !given.is_known() || !expected.is_known() && !is_pointer_pattern {
                return None;
            } else if expected != *given {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Fills in those of `params` that `pattern` mentions, from the type that it must match.
    pub(super) fn deduce(
        &self,
        pattern: &Type,
        given: &Evident,
        params: &[TemplateParam],
        bindings: &mut [(Ustr, Evident)],
    ) {
        match (pattern.plain(), given) {
            (Type::Pointer(inner) | Type::Array(inner, _), Evident::Pointer(given)) => {
                self.deduce(inner, given, params, bindings)
            }
            (Type::Named(path), _) if path.last.args.is_none() => {
                let name = path.bare().filter(|name| params.iter().any(|param| param.name == *name && !param.pack));
                let slot = bindings.iter_mut().rev().find(|entry| Some(entry.0) == name);
                if let Some(slot) =
                    slot.filter(|slot| !slot.1.is_known() && given.is_known() && given.is_within(NESTING))
                {
                    slot.1 = given.clone();
                }
            }
            (Type::Named(path), Evident::Record(record, args)) if self.index.decl(*record).bare() == path.last.name => {
                for (pattern, param) in path.last.args.iter().flatten().zip(self.index.decl(*record).template()) {
                    if let (Argument::Type(pattern), Some(given)) = (pattern, bound(args, param.name)) {
                        self.deduce(pattern, given, params, bindings);
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn bases(&self, record: &Found) -> Vec<Evident> {
        let bases = self.index.decl(record.0).record().map_or(&[][..], |record| &record.bases);
        bases.iter().map(|base| self.evident(base, &self.place_of(record))).collect()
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
                if let Evident::Record(base, bindings) = base {
                    found.extend(self.guarded(Vec::new(), || self.members(&(base, bindings), name)));
                }
            }
        }
        found
    }

    /// The members of a type that is a template's instance. Where its arguments are not known, any version may be meant.
    pub(super) fn members_of(&self, ty: &Evident, name: Ustr) -> Vec<Found> {
        let (Evident::Record(record, _) | Evident::Enum(record)) = *ty else { return Vec::new() };
        let bindings = if let Evident::Record(_, bindings) = ty { bindings.clone() } else { Arc::default() };
        let item = self.index.item(record);
        let is_open =
            item.decl.template().iter().any(|param| !bound(&bindings, param.name).is_some_and(Evident::is_known));
        let mut found = self.members(&(record, bindings), name);
        if is_open && item.decl.name.last.args.is_none() && Some(record) != self.index.owner(self.function) {
            let versions = self.index.find_in(self.here.context.unit, item.scope, item.decl.bare());
            for version in versions.into_iter().filter(|&id| self.index.decl(id).name.last.args.is_some()).take(32) {
                found.extend(self.members(&(version, self.bind(&(version, Arc::default()), &[])), name));
            }
        }
        found
    }

    fn first_qualifier(&self, segment: &Segment, place: &Place) -> Option<Qualifier> {
        let path = Path { last: segment.clone(), ..Path::default() };
        let named = self.unqualified(segment.name, place);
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
            .take(2000)
            .find(|local| place.local && local.name == name)
            .map(|local| &local.evident);
        if let Some(bound) = local.or_else(|| bound(&place.bindings, name)) {
            return Named::Bound(bound.clone());
        }
        let in_namespace =
            |scope| self.index.find_in(place.context.unit, scope, name).into_iter().map(|id| (id, Arc::default()));
        let mut found: Vec<Found> = self.used_scopes(place).flat_map(in_namespace).collect();
        for scope in self.index.outwards(place.context.scope) {
            let before = found.len();
            match self.index.scope(scope).owner {
                Some(owner) if self.index.decl(owner).bare() == name => {}
                Some(owner) => found.extend(self.members(&(owner, place.bindings.clone()), name)),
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
            Qualifier::Namespace(scope) => {
                self.index.find_in(unit, *scope, name).into_iter().map(|id| (id, Arc::default())).collect()
            }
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
                Some(Qualifier::Type(self.type_of_items(&members(&qualifier, segment.name), args)))
            })
        });
        match last.map(|last| members(&last, path.last.name)) {
            Some(found) if !found.is_empty() => Named::Items(found),
            _ => Named::Nothing,
        }
    }
}
