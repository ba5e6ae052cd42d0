//! What C++ says of types, for the call graph and the evaluator alike: one type, one deduction, one overload ranking.
//!
//! The two keep their own walkers, since one tolerates unknowns and the other needs layouts. Each has its own way to
//! stand for a class, and answers the few questions of [`Classes`]. No rule here guesses: each may answer "not known".

mod conversion;
mod deduction;
mod ordering;
mod ranking;

use std::sync::Arc;

use ustr::Ustr;

pub use conversion::{Fit, Operand, Rank, fit, object_fit, standard_fit};
pub use deduction::{Deduction, deduce_auto};
pub use ordering::{Declared, is_more_specialised};
pub use ranking::{Candidate, contenders};

use super::Index;
use crate::syntax::Scalar;

/// A type. `R` stands for a class.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub enum Ty<R> {
    #[default]
    Unknown,
    Void,
    /// The type of `nullptr`.
    Null,
    Scalar(Scalar),
    Enum(Enumeration),
    /// Never around a reference or another of its kind. An array is qualified as a whole, and its elements are not.
    Qualified(Qualifiers, Arc<Self>),
    Pointer(Arc<Self>),
    Reference(Arc<Self>),
    RvalueReference(Arc<Self>),
    /// A length of 0 is one that is left out, or not known.
    Array(Arc<Self>, u32),
    Record(R),
    /// A function, or a pointer to one.
    Function,
    /// A type from a header that is not there.
    Opaque(Ustr),
    /// A thread's own value of such a type, made from numbers alone, so that it cannot lead to any array.
    Foreign,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Enumeration {
    /// Tells it from the walker's other enums.
    pub id: u32,
    /// The type that holds it and the type that it is promoted to, where those are known.
    pub numbers: Option<(Scalar, Scalar)>,
    pub is_scoped: bool,
    /// Its declaration names the type that holds it.
    pub is_fixed: bool,
}

/// A template's argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bound<R> {
    Type(Ty<R>),
    Value(i64, Ty<R>),
    /// An index into the walker's templates.
    Template(usize),
    Pack(Vec<Self>),
}

impl<R> Bound<R> {
    /// Its value, unless that is only the handle of a function.
    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Value(value, ty) if !matches!(ty, Ty::Function) => Some(*value),
            _ => None,
        }
    }
}

/// A class as an instance of a template.
pub struct Instantiated<R> {
    pub name: Ustr,
    pub template: Bound<R>,
    /// With packs spread out.
    pub args: Vec<Bound<R>>,
}

/// What the rules ask of a walker. `None` means that it does not know.
pub trait Classes<'a> {
    type Record: Clone + Eq;

    fn index(&self) -> &Index<'a>;
    fn is_same(&mut self, first: &Self::Record, second: &Self::Record) -> Option<bool>;
    /// The direct bases that are known, and whether those are all.
    fn known_bases(&mut self, record: &Self::Record) -> (Vec<Self::Record>, bool);
    fn as_instance(&mut self, record: &Self::Record) -> Option<Instantiated<Self::Record>>;
    /// How a constructor or a conversion function makes one type of another. At least one is a class.
    fn user_conversion(&mut self, from: &Operand<Self::Record>, to: &Ty<Self::Record>) -> Fit<Self::Record>;
}

impl Qualifiers {
    pub const NONE: Self = Self { is_const: false, is_volatile: false };
    pub const CONST: Self = Self { is_const: true, is_volatile: false };
    pub const VOLATILE: Self = Self { is_const: false, is_volatile: true };

    pub fn with(self, other: Self) -> Self {
        Self { is_const: self.is_const || other.is_const, is_volatile: self.is_volatile || other.is_volatile }
    }

    pub fn without(self, other: Self) -> Self {
        Self { is_const: self.is_const && !other.is_const, is_volatile: self.is_volatile && !other.is_volatile }
    }

    pub fn includes(self, other: Self) -> bool {
        self.with(other) == self
    }
}

impl<R: Clone> Ty<R> {
    /// Without an outer reference.
    pub fn referred(&self) -> &Self {
        if let Self::Reference(inner) | Self::RvalueReference(inner) = self { inner } else { self }
    }

    /// Without an outer reference or qualifiers.
    pub fn plain(&self) -> &Self {
        if let Self::Qualified(_, inner) = self.referred() { inner } else { self.referred() }
    }

    /// The same, without a copy where there is nothing to take off.
    pub fn into_plain(self) -> Self {
        match self {
            Self::Qualified(..) | Self::Reference(_) | Self::RvalueReference(_) => self.plain().clone(),
            plain => plain,
        }
    }

    /// Its own qualifiers, or those of what it refers to.
    pub fn qualifiers(&self) -> Qualifiers {
        if let Self::Qualified(qualifiers, _) = self.referred() { *qualifiers } else { Qualifiers::NONE }
    }

    pub fn is_reference(&self) -> bool {
        matches!(self, Self::Reference(_) | Self::RvalueReference(_))
    }

    pub fn qualified(self, added: Qualifiers) -> Self {
        match self {
            _ if added == Qualifiers::NONE => self,
            Self::Unknown | Self::Reference(_) | Self::RvalueReference(_) => self,
            Self::Qualified(own, inner) => Self::Qualified(own.with(added), inner),
            _ => Self::Qualified(added, Arc::new(self)),
        }
    }

    pub fn pointer(self) -> Self {
        Self::Pointer(Arc::new(self.referred().clone()))
    }

    pub fn reference(self) -> Self {
        if matches!(self, Self::Unknown) { self } else { Self::Reference(Arc::new(self.referred().clone())) }
    }

    pub fn rvalue_reference(self) -> Self {
        if self.is_reference() || matches!(self, Self::Unknown) { self } else { Self::RvalueReference(Arc::new(self)) }
    }

    pub fn array(self, length: u32) -> Self {
        Self::Array(Arc::new(self.plain().clone()), length).qualified(self.qualifiers())
    }

    /// The type of its value: without reference or qualifiers, and for an array, a pointer.
    pub fn decayed(&self) -> Self {
        match self.plain() {
            Self::Array(element, _) => (**element).clone().qualified(self.qualifiers()).pointer(),
            plain => plain.clone(),
        }
    }

    /// How a number or an enum is computed with.
    pub fn number(&self) -> Option<Scalar> {
        match self.plain() {
            Self::Scalar(scalar) => Some(scalar.held()),
            Self::Enum(enumeration) => Some(enumeration.numbers?.0.held()),
            _ => None,
        }
    }

    /// How a number, an enum or an address is computed with.
    pub fn scalar(&self) -> Option<Scalar> {
        let is_address = matches!(self.plain(), Self::Pointer(_) | Self::Function | Self::Null);
        if is_address { Some(Scalar::U64) } else { self.number() }
    }

    /// What it is in arithmetic: an enum is a number there.
    pub fn arithmetic(&self) -> Self {
        match self.plain() {
            Self::Enum(Enumeration { numbers, .. }) => numbers.map_or(Self::Unknown, |both| Self::Scalar(both.1)),
            _ => self.decayed(),
        }
    }
}

impl<R: Clone> Bound<R> {
    /// Arguments with each pack among them spread out.
    pub fn flattened(bounds: &[Self]) -> Vec<Self> {
        let spread = |bound: &Self| if let Self::Pack(items) = bound { items.clone() } else { vec![bound.clone()] };
        bounds.iter().flat_map(spread).collect()
    }
}

/// Whether two types are one.
pub fn same<'t, C: Classes<'t>>(classes: &mut C, first: &Ty<C::Record>, second: &Ty<C::Record>) -> Option<bool> {
    use Ty::*;
    match (first, second) {
        (Unknown | Foreign, _) | (_, Unknown | Foreign) => None,
        (Record(first), Record(second)) => classes.is_same(first, second),
        (Qualified(own, first), Qualified(other, second)) if own == other => same(classes, first, second),
        (Array(first, own), Array(second, other)) if own == other => same(classes, first, second),
        (Pointer(first), Pointer(second))
        | (Reference(first), Reference(second))
        | (RvalueReference(first), RvalueReference(second)) => same(classes, first, second),
        _ => Some(first == second),
    }
}

/// Whether two lists of template arguments are one. A value is the same whatever its type.
pub fn same_arguments<'t, C: Classes<'t>>(
    classes: &mut C,
    first: &[Bound<C::Record>],
    second: &[Bound<C::Record>],
) -> Option<bool> {
    let mut all = Some(first.len() == second.len());
    for pair in first.iter().zip(second) {
        let one = match pair {
            _ if all == Some(false) => break,
            (Bound::Type(Ty::Unknown), _) | (_, Bound::Type(Ty::Unknown)) => None,
            (Bound::Type(first), Bound::Type(second)) => same(classes, first, second),
            (Bound::Value(first, _), Bound::Value(second, _)) => Some(first == second),
            (Bound::Pack(first), Bound::Pack(second)) => same_arguments(classes, first, second),
            (first, second) => Some(first == second),
        };
        all = if one == Some(true) { all } else { one };
    }
    all
}
