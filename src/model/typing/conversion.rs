//! Implicit conversions: whether an argument can be passed to a parameter, and how well.

use std::cmp::Ordering;

use super::{Classes, Qualifiers, Ty, same};
use crate::syntax::{Function, Receiver, Scalar};

/// How many generations of bases are searched.
const MOST_GENERATIONS: u32 = 16;
/// A pointer would rather become a pointer to any base than `void*`, and that rather than `bool`.
const TO_VOID: u32 = MOST_GENERATIONS + 1;
const TO_BOOL: u32 = TO_VOID + 1;

/// An argument of a call.
#[derive(Debug, Clone)]
pub struct Operand<R> {
    /// A reference for an lvalue, and an rvalue reference for what is about to expire.
    pub ty: Ty<R>,
    /// It is the literal `0`, which is also a null pointer.
    pub is_zero: bool,
}

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Exact,
    Promotion,
    Conversion,
    /// By a constructor or a conversion function.
    User,
    Ellipsis,
}

#[derive(Debug, Clone)]
pub enum Fit<R> {
    No,
    Unknown,
    /// One of the two types is not defined, so it may fit, though not exactly.
    Doubtful,
    /// It takes no part in the ranking, like the object of a static method.
    Any,
    Yes(Sequence<R>),
}

/// An implicit conversion.
#[derive(Debug, Clone)]
pub struct Sequence<R> {
    pub rank: Rank,
    /// For a user's conversion: which function does it, and the rank of what follows that.
    by: Option<(usize, Rank)>,
    /// Orders conversions of one rank, such as those to a near base and to a far one.
    distance: u32,
    target: Ty<R>,
}

impl<R> Operand<R> {
    pub fn of(ty: Ty<R>) -> Self {
        Self { ty, is_zero: false }
    }
}

impl<R: Clone + Eq> Fit<R> {
    pub fn of(rank: Rank, target: &Ty<R>) -> Self {
        Self::at(rank, 0, target)
    }

    fn at(rank: Rank, distance: u32, target: &Ty<R>) -> Self {
        Self::Yes(Sequence { rank, by: None, distance, target: target.clone() })
    }

    /// This conversion, after the user's function with this address.
    pub fn after(self, function: usize) -> Self {
        match self {
            Self::Yes(own) => Self::Yes(Sequence { rank: Rank::User, by: Some((function, own.rank)), ..own }),
            other => other,
        }
    }

    pub fn rank(&self) -> Option<Rank> {
        match self {
            Self::Yes(sequence) => Some(sequence.rank),
            Self::Any => Some(Rank::Exact),
            _ => None,
        }
    }

    /// `Less` if this is the better of two ways to pass one argument.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => Some(Ordering::Equal),
            (Self::Yes(own), Self::Yes(other)) => Some(own.compare(other)),
            (Self::Yes(own), Self::Doubtful) if own.rank == Rank::Exact => Some(Ordering::Less),
            (Self::Doubtful, Self::Yes(other)) if other.rank == Rank::Exact => Some(Ordering::Greater),
            _ => None,
        }
    }

    fn aimed_at(self, target: &Ty<R>) -> Self {
        if let Self::Yes(own) = self { Self::Yes(Sequence { target: target.clone(), ..own }) } else { self }
    }
}

impl<R: Clone + Eq> Sequence<R> {
    fn compare(&self, other: &Self) -> Ordering {
        let then = match (self.by, other.by) {
            (Some(own), Some(others)) if own.0 == others.0 => own.1.cmp(&others.1),
            (None, None) => Ordering::Equal,
            _ => return self.rank.cmp(&other.rank),
        };
        let (own, others) = (&self.target, &other.target);
        let by_rvalue = match (own, others) {
            (Ty::RvalueReference(_), Ty::Reference(_)) => Ordering::Less,
            (Ty::Reference(_), Ty::RvalueReference(_)) => Ordering::Greater,
            _ => Ordering::Equal,
        };
        let by_pointee = match (own.plain(), others.plain()) {
            (Ty::Pointer(own), Ty::Pointer(others)) => by_qualifiers(own, others),
            _ => Ordering::Equal,
        };
        let are_references = own.is_reference() && others.is_reference();
        let by_referred = if are_references { by_qualifiers(own, others) } else { Ordering::Equal };
        let by_rank = self.rank.cmp(&other.rank).then(then).then(self.distance.cmp(&other.distance));
        by_rank.then(by_rvalue).then(by_pointee).then(by_referred)
    }
}

/// Of two versions of one type, the one with fewer qualifiers is `Less`.
fn by_qualifiers<R: Clone + Eq>(own: &Ty<R>, other: &Ty<R>) -> Ordering {
    let (first, second) = (own.qualifiers(), other.qualifiers());
    let outer = first.includes(second).cmp(&second.includes(first));
    match (own.plain(), other.plain()) {
        (own, other) if own == other => outer,
        (Ty::Pointer(own), Ty::Pointer(other)) if own.plain() == other.plain() => outer.then(by_qualifiers(own, other)),
        _ => Ordering::Equal,
    }
}

/// How an argument is passed to a parameter of this type.
pub fn fit<'t, C: Classes<'t>>(classes: &mut C, from: &Operand<C::Record>, to: &Ty<C::Record>) -> Fit<C::Record> {
    passed(classes, from, to, true)
}

/// The same with no constructor or conversion function, as before and after one of those.
pub fn standard_fit<'t, C: Classes<'t>>(
    classes: &mut C,
    from: &Operand<C::Record>,
    to: &Ty<C::Record>,
) -> Fit<C::Record> {
    passed(classes, from, to, false)
}

/// How a method is called on an object.
pub fn object_fit<R: Clone + Eq>(object: &Ty<R>, method: &Function) -> Fit<R> {
    let own = Qualifiers { is_const: method.is_const, is_volatile: method.is_volatile };
    let (is_lvalue, target) = (matches!(object, Ty::Reference(_)), object.plain().clone().qualified(own));
    match method.receiver {
        _ if matches!(object, Ty::Unknown) => Fit::Unknown,
        _ if !own.includes(object.qualifiers()) => Fit::No,
        Receiver::Lvalue if !is_lvalue && own != Qualifiers::CONST => Fit::No,
        Receiver::Rvalue if is_lvalue => Fit::No,
        Receiver::Rvalue => Fit::of(Rank::Exact, &target.rvalue_reference()),
        _ => Fit::of(Rank::Exact, &target.reference()),
    }
}

fn passed<'t, C: Classes<'t>>(
    classes: &mut C,
    from: &Operand<C::Record>,
    to: &Ty<C::Record>,
    by_user: bool,
) -> Fit<C::Record> {
    if !to.is_reference() {
        return converted(classes, from, to.plain(), by_user);
    }
    let is_lvalue = matches!(from.ty, Ty::Reference(_));
    let takes_rvalue = matches!(to, Ty::RvalueReference(_)) || to.qualifiers() == Qualifiers::CONST;
    match related(classes, from.ty.plain(), to.plain()) {
        Fit::Yes(_) if !to.qualifiers().includes(from.ty.qualifiers()) => Fit::No,
        Fit::Yes(_) if is_lvalue && matches!(to, Ty::RvalueReference(_)) => Fit::No,
        Fit::Yes(_) if !is_lvalue && !takes_rvalue => Fit::No,
        Fit::No if takes_rvalue => converted(classes, from, to.plain(), by_user).aimed_at(to),
        Fit::No if by_user && matches!(from.ty.plain(), Ty::Record(_)) => classes.user_conversion(from, to),
        direct => direct.aimed_at(to),
    }
}

/// Whether `to` is `from` or a base of it.
fn related<'t, C: Classes<'t>>(classes: &mut C, from: &Ty<C::Record>, to: &Ty<C::Record>) -> Fit<C::Record> {
    match (same(classes, from, to), from, to) {
        (Some(true), ..) => Fit::of(Rank::Exact, to),
        (None, ..) => Fit::Unknown,
        (_, Ty::Opaque(_), _) | (_, _, Ty::Opaque(_)) => Fit::Doubtful,
        (_, Ty::Array(from, 0), Ty::Array(to, _)) | (_, Ty::Array(from, _), Ty::Array(to, 0))
            if same(classes, from, to) != Some(false) =>
        {
            Fit::Unknown
        }
        (_, Ty::Record(derived), Ty::Record(base)) => {
            let (mut generation, mut otherwise) = (vec![derived.clone()], Fit::No);
            for distance in 1..=MOST_GENERATIONS {
                for record in std::mem::take(&mut generation) {
                    let (bases, are_all) = classes.known_bases(&record);
                    otherwise = if are_all { otherwise } else { Fit::Doubtful };
                    generation.extend(bases);
                }
                for record in &generation {
                    match classes.is_same(record, base) {
                        Some(true) => return Fit::at(Rank::Conversion, distance, to),
                        Some(false) => {}
                        None => otherwise = Fit::Doubtful,
                    }
                }
            }
            otherwise
        }
        _ => Fit::No,
    }
}

/// How a value of a type with no qualifiers is made.
fn converted<'t, C: Classes<'t>>(
    classes: &mut C,
    operand: &Operand<C::Record>,
    to: &Ty<C::Record>,
    by_user: bool,
) -> Fit<C::Record> {
    let from = operand.ty.decayed();
    match (&from, to) {
        (Ty::Unknown | Ty::Foreign, _) | (_, Ty::Unknown | Ty::Foreign) => Fit::Unknown,
        (Ty::Scalar(from), Ty::Scalar(number)) => between_numbers(*from, *number, to),
        (Ty::Enum(from), Ty::Scalar(number)) if !from.is_scoped => match from.numbers {
            None => Fit::Unknown,
            Some((underlying, _)) if from.is_fixed && underlying == *number => Fit::of(Rank::Promotion, to),
            Some((_, promoted)) if promoted == *number => Fit::at(Rank::Promotion, 1, to),
            Some(_) => Fit::of(Rank::Conversion, to),
        },
        (Ty::Null, Ty::Pointer(_) | Ty::Function) => Fit::of(Rank::Conversion, to),
        (_, Ty::Pointer(_) | Ty::Function | Ty::Null) if operand.is_zero => Fit::of(Rank::Conversion, to),
        (Ty::Pointer(_) | Ty::Function, Ty::Scalar(Scalar::Bool)) => Fit::at(Rank::Conversion, TO_BOOL, to),
        (Ty::Pointer(from), Ty::Pointer(pointee)) => match between_pointees(classes, from, pointee) {
            // Adding qualifiers is exact too, but doing nothing is better.
            fit if fit.rank() == Some(Rank::Exact) && same(classes, from, pointee) == Some(false) => {
                Fit::at(Rank::Exact, 1, to)
            }
            fit => fit.aimed_at(to),
        },
        _ => match related(classes, &from, to) {
            Fit::No if by_user && (matches!(from, Ty::Record(_)) || matches!(to, Ty::Record(_))) => {
                classes.user_conversion(operand, to)
            }
            direct => direct,
        },
    }
}

/// `half` and its like are classes, which convert by way of `float`.
fn between_numbers<R: Clone + Eq>(from: Scalar, to: Scalar, target: &Ty<R>) -> Fit<R> {
    match (from, to) {
        _ if from == to => Fit::of(Rank::Exact, target),
        _ if to.is_narrow_float() => Fit::of(Rank::Exact, target).after(to as usize),
        _ if from.is_narrow_float() => between_numbers(Scalar::F32, to, target).after(from as usize),
        (Scalar::F32, Scalar::F64) => Fit::of(Rank::Promotion, target),
        _ => Fit::of(if to == from.promoted() { Rank::Promotion } else { Rank::Conversion }, target),
    }
}

fn between_pointees<'t, C: Classes<'t>>(classes: &mut C, from: &Ty<C::Record>, to: &Ty<C::Record>) -> Fit<C::Record> {
    match (from.plain(), to.plain()) {
        (Ty::Unknown, _) | (_, Ty::Unknown) => Fit::Unknown,
        _ if !to.qualifiers().includes(from.qualifiers()) => Fit::No,
        (Ty::Void, Ty::Void) => Fit::of(Rank::Exact, to),
        (_, Ty::Void) => Fit::at(Rank::Conversion, TO_VOID, to),
        // Qualifiers may be added further in only behind a `const`.
        (Ty::Pointer(from), Ty::Pointer(inner)) if to.qualifiers().is_const => {
            match between_pointees(classes, from, inner) {
                Fit::Yes(sequence) if sequence.rank != Rank::Exact => Fit::No,
                other => other,
            }
        }
        (from, to) => related(classes, from, to),
    }
}
