//! The call graph's types: as much of a type as the source makes inferred, without the headers that are missing.

use std::sync::Arc;

use ustr::Ustr;

use super::Resolver;
use crate::model::typing::{self, Classes, Fit, Instantiated, Qualifiers, Rank, Ty};
use crate::model::{Index, ItemId};
use crate::syntax::{Decl, DeclKind, Role};

/// The type of an expression, which is a reference for an lvalue.
pub type Inferred = Ty<Class>;
/// A template is the index of its item.
pub type Bound = typing::Bound<Class>;
pub type Operand = typing::Operand<Class>;
/// Template parameters and what they stand for, those of enclosing templates included.
/// Most are empty, and those need no count that all cores would share.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bindings(Option<Arc<[(Ustr, Bound)]>>);
/// An item, with the bindings of the templates around it.
pub type Found = (ItemId, Bindings);
/// A function with its template arguments, and those as text.
pub type Target = (ItemId, Bindings, Ustr);

/// How many elements of a pack a pattern may name.
const MOST_IN_PACK: usize = 8;
/// An argument that is not known.
pub const OPEN: Bound = Bound::Type(Ty::Unknown);

/// A function's name has a class of its own here, as a lambda does, so that templates carry it to where it is called.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// For an instance of a template, the primary one; only in a specialisation's own members is it that.
    Defined(Found),
    /// From a missing header: its namespace, its name and its template arguments.
    Missing(Ustr, Ustr, Arc<[Bound]>),
    /// One of these functions.
    Functions(Arc<[Target]>),
    /// Whatever the caller passes as this parameter.
    Parameter(usize),
}

impl std::ops::Deref for Bindings {
    type Target = [(Ustr, Bound)];

    fn deref(&self) -> &Self::Target {
        self.0.as_deref().unwrap_or_default()
    }
}

impl From<Vec<(Ustr, Bound)>> for Bindings {
    fn from(all: Vec<(Ustr, Bound)>) -> Self {
        Self((!all.is_empty()).then(|| all.into()))
    }
}

impl From<&[(Ustr, Bound)]> for Bindings {
    fn from(all: &[(Ustr, Bound)]) -> Self {
        Self((!all.is_empty()).then(|| all.into()))
    }
}

impl FromIterator<(Ustr, Bound)> for Bindings {
    fn from_iter<I: IntoIterator<Item = (Ustr, Bound)>>(all: I) -> Self {
        Vec::from_iter(all).into()
    }
}

impl Inferred {
    pub fn class(&self) -> Option<&Class> {
        if let Self::Record(class) = self.plain() { Some(class) } else { None }
    }

    pub fn defined(&self) -> Option<&Found> {
        if let Class::Defined(found) = self.class()? { Some(found) } else { None }
    }

    pub fn functions(&self) -> Option<&[Target]> {
        if let Class::Functions(all) = self.class()? { Some(all) } else { None }
    }

    /// Whether it is a function, or a parameter that may be one.
    pub fn is_callable(&self) -> bool {
        matches!(self.class(), Some(Class::Functions(_) | Class::Parameter(_)))
    }

    pub fn is_known(&self) -> bool {
        match self.plain() {
            Self::Unknown | Self::Record(Class::Parameter(_)) => false,
            Self::Pointer(inner) | Self::Array(inner, _) => inner.is_known(),
            _ => true,
        }
    }
}

impl Bound {
    pub fn is_known(&self) -> bool {
        if let Self::Type(ty) = self { ty.is_known() } else { true }
    }

    /// The type that it is, if it is one.
    pub fn ty(&self) -> Inferred {
        if let Self::Type(ty) = self { ty.clone() } else { Ty::Unknown }
    }

    /// Whether it nests no deeper than this. Recursive templates would otherwise grow without end.
    pub fn is_within(&self, depth: u32) -> bool {
        let Self::Type(ty) = self else { return !matches!(self, Self::Pack(_)) };
        let all = |bindings: &Bindings| bindings.iter().all(|bound| bound.1.is_within(depth - 1));
        match ty.plain() {
            _ if depth == 0 => false,
            Ty::Pointer(inner) | Ty::Array(inner, _) => Self::Type((**inner).clone()).is_within(depth - 1),
            Ty::Record(Class::Defined((_, bindings))) => all(bindings),
            Ty::Record(Class::Missing(_, _, args)) => args.iter().all(|arg| arg.is_within(depth - 1)),
            Ty::Record(Class::Functions(targets)) => targets.iter().all(|target| all(&target.1)),
            _ => true,
        }
    }
}

pub(super) fn bound(bindings: &[(Ustr, Bound)], name: Ustr) -> Option<&Bound> {
    bindings.iter().rev().find(|entry| entry.0 == name).map(|entry| &entry.1)
}

/// What a template's own parameters stand for. One that is a pack is not known.
pub(super) fn own_arguments(decl: &Decl, bindings: &Bindings) -> Vec<Bound> {
    decl.template().iter().map(|param| bound(bindings, param.name).cloned().unwrap_or(OPEN)).collect()
}

impl<'a> Classes<'a> for &Resolver<'_, 'a> {
    type Record = Class;

    fn index(&self) -> &Index<'a> {
        self.index
    }

    fn is_same(&mut self, first: &Class, second: &Class) -> Option<bool> {
        match (first, second) {
            (Class::Defined(own), Class::Defined(other)) => {
                let (first, second) = (self.index.item(own.0), self.index.item(other.0));
                if (first.scope, first.decl.bare()) != (second.scope, second.decl.bare()) {
                    return Some(false);
                }
                let is_specialisation = first.decl.name.last.args.is_some() || second.decl.name.last.args.is_some();
                match () {
                    () if first.decl.templates.is_empty() || own == other => Some(true),
                    () if is_specialisation => None,
                    () => typing::same_arguments(
                        self,
                        &own_arguments(first.decl, &own.1),
                        &own_arguments(second.decl, &other.1),
                    ),
                }
            }
            (Class::Missing(_, own, first), Class::Missing(_, other, second)) if own == other => {
                typing::same_arguments(self, first, second).filter(|same| *same || first.len() == second.len())
            }
            (Class::Parameter(_) | Class::Functions(_), _) | (_, Class::Parameter(_) | Class::Functions(_)) => None,
            _ => Some(false),
        }
    }

    fn known_bases(&mut self, record: &Class) -> (Vec<Class>, bool) {
        let Class::Defined(record) = record else { return (Vec::new(), false) };
        let versions = self.versions(record);
        let bases: Vec<Inferred> =
            versions.iter().flat_map(|version| self.guarded(vec![Ty::Unknown], || self.bases(version))).collect();
        if versions.len() > 1 {
            return (Vec::new(), bases.is_empty());
        }
        let known: Vec<Class> = bases.iter().filter_map(Inferred::class).cloned().collect();
        let are_all = known.len() == bases.len();
        (known, are_all)
    }

    fn as_instance(&mut self, record: &Class) -> Option<Instantiated<Class>> {
        match record {
            Class::Defined((id, bindings)) => {
                let decl = Some(self.index.decl(*id)).filter(|decl| !decl.templates.is_empty())?;
                let mut args = match decl.name.last.args {
                    Some(_) => self.arguments(&decl.name.last, &self.place_of(&(*id, bindings.clone()))),
                    None => own_arguments(decl, bindings),
                };
                // A pack may be of any length.
                args.extend(std::iter::repeat_n(
                    OPEN,
                    if decl.template().iter().any(|param| param.pack) { MOST_IN_PACK } else { 0 },
                ));
                Some(Instantiated { name: decl.bare(), template: Bound::Template(id.index()), args })
            }
            Class::Missing(_, name, args) => Some(Instantiated { name: *name, template: OPEN, args: args.to_vec() }),
            _ => None,
        }
    }

    fn user_conversion(&mut self, from: &Operand, to: &Inferred) -> Fit<Class> {
        if [&from.ty, to].iter().any(|ty| ty.class().is_some() && ty.defined().is_none()) {
            return Fit::Doubtful;
        }
        let mut fits = Vec::new();
        for (class, role) in [(to.defined(), Role::Constructor), (from.ty.defined(), Role::Conversion)] {
            for (id, bindings) in class.map(|class| self.versions(class)).unwrap_or_default() {
                let Some(record) = self.index.decl(id).record() else { continue };
                let has_using = record.members.iter().flatten().any(|member| matches!(member.kind, DeclKind::Using));
                let may_inherit = !record.bases.is_empty() && (role == Role::Conversion || has_using);
                fits.extend((may_inherit || record.members.is_none()).then_some(Fit::Doubtful));
                let members = self.index.item(id).inner.map_or(&[][..], |scope| &self.index.scope(scope).members);
                for &member in members {
                    let decl = self.index.decl(member);
                    let Some(function) =
                        decl.function().filter(|function| function.role == role && !decl.specs.explicit)
                    else {
                        continue;
                    };
                    let place = self.place_of(&(member, bindings.clone()));
                    let fit = match function.params.first() {
                        _ if role == Role::Constructor && !function.takes(1) => continue,
                        _ if !decl.template().is_empty() => Fit::Doubtful,
                        Some(param) => match typing::standard_fit(self, from, &self.inferred(&param.ty, &place)) {
                            Fit::Yes(_) => Fit::of(Rank::Exact, to),
                            other => other,
                        },
                        None => typing::standard_fit(self, &Operand::of(self.inferred(&function.returns, &place)), to),
                    };
                    fits.push(fit.after(member.index()));
                }
            }
        }
        fits.retain(|fit| !matches!(fit, Fit::No));
        match &fits[..] {
            [] => Fit::No,
            [only @ Fit::Yes(_)] => only.clone(),
            _ if fits.iter().any(|fit| fit.rank().is_some()) => Fit::of(Rank::User, to),
            _ => Fit::Doubtful,
        }
    }
}

/// What `*`, `->` or `[]` yields. The standard containers and smart pointers are known by name.
pub(super) fn element_of(container: &Inferred) -> Inferred {
    match container.decayed() {
        Inferred::Pointer(inner) => (*inner).clone().reference(),
        Inferred::Record(Class::Functions(_)) => container.clone(),
        Inferred::Record(Class::Missing(_, name, args)) => {
            let (element, qualifiers) = match name.as_str() {
                "shared_ptr" | "unique_ptr" | "scoped_ptr" | "span" => (args.first(), Qualifiers::NONE),
                "vector" | "deque" | "list" | "set" | "queue" | "stack" | "optional" => {
                    (args.first(), container.qualifiers())
                }
                "map" | "unordered_map" => (args.get(1), container.qualifiers()),
                _ => return Inferred::Unknown,
            };
            element.map(Bound::ty).unwrap_or_default().qualified(qualifiers).reference()
        }
        _ => Inferred::Unknown,
    }
}
