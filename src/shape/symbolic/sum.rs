//! Sums of products of atoms, and their arithmetic.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::atom::mixed;
use super::traits::{self, Traits};
use super::{Atom, Kind, Operation};
use crate::machine::term::Coordinate;

/// Few sums have more, at any depth.
const USUAL_ATOMS: usize = 24;

const FEW_ATOMS: usize = 8;

const SHALLOW: u8 = 3;

/// Those of a sum that is being made. Few have more than fit in place.
type Monomials = SmallVec<[Monomial; 12]>;

/// The same, as the atoms of other sums' monomials with new factors. They are in order.
type Picked<'m> = SmallVec<[(&'m Monomial, i64); 16]>;

/// A number times some atoms, the greatest first.
#[derive(Debug, Default, PartialEq)]
pub struct Monomial {
    pub atoms: SmallVec<[Atom; 3]>,
    pub factor: i64,
}

/// Its monomials have different atoms, and the one with the greatest comes first.
#[derive(Debug, Clone)]
pub struct Sum {
    monomials: Rc<[Monomial]>,
    traits: Traits,
    /// A named constant stands in it, at some depth.
    has_constants: bool,
    fingerprint: u64,
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

/// A `SmallVec` clones through its general `extend`, which is slow for so few.
impl Clone for Monomial {
    #[inline]
    fn clone(&self) -> Self {
        let atoms = match &self.atoms[..] {
            [] => SmallVec::new(),
            [only] => smallvec![only.clone()],
            [first, second] => smallvec![first.clone(), second.clone()],
            all => all.iter().cloned().collect(),
        };
        Self { atoms, factor: self.factor }
    }
}

impl Monomial {
    pub fn number(factor: i64) -> Self {
        Self { atoms: SmallVec::new(), factor }
    }

    pub fn varies(&self) -> bool {
        self.atoms.first().is_some_and(Atom::varies)
    }

    pub fn has(&self, wanted: Traits) -> bool {
        self.atoms.iter().any(|atom| atom.traits() & wanted != 0)
    }

    /// With only the atoms that pass a test.
    pub fn keeping(&self, test: impl Fn(&Atom) -> bool) -> Self {
        Self { atoms: self.atoms.iter().filter(|atom| test(atom)).cloned().collect(), factor: self.factor }
    }

    /// All of it that does not vary, without its sign.
    pub fn step(&self) -> Self {
        Self { factor: self.factor.saturating_abs(), ..self.keeping(|atom| !atom.varies()) }
    }

    /// The product of its number and its named constants.
    pub fn constant_factor(&self) -> i64 {
        self.atoms.iter().filter_map(Atom::constant).fold(self.factor, i64::wrapping_mul)
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut atoms = self.clone().atoms;
        other.atoms.iter().for_each(|atom| atoms.push(atom.clone()));
        atoms.sort_unstable_by(|a, b| b.cmp(a));
        Self { atoms, factor: self.factor.wrapping_mul(other.factor) }
    }

    /// The quotient, if it is whole. Constants keep their names where those cancel.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        if divisor.atoms.iter().any(|atom| atom.constant().is_none() && !self.atoms.contains(atom)) {
            return None;
        }
        let (mut atoms, mut rest) = (self.clone().atoms, divisor.factor);
        for atom in &divisor.atoms {
            match atoms.iter().position(|own| own == atom) {
                Some(at) => drop(atoms.remove(at)),
                None => rest = rest.checked_mul(atom.constant()?)?,
            }
        }
        let mut quotient = Self { atoms, factor: self.factor };
        if quotient.factor.checked_rem(rest)? != 0 {
            let factor = Some(quotient.constant_factor()).filter(|factor| factor.checked_rem(rest) == Some(0))?;
            quotient = Self { factor, ..quotient.keeping(|atom| atom.constant().is_none()) };
        }
        quotient.factor /= rest;
        Some(quotient)
    }

    /// The greatest monomial that divides both, as they are written.
    pub fn common(&self, other: &Self) -> Self {
        let mut others = other.atoms.clone();
        let mut take =
            |atom: &&Atom| others.iter().position(|other| other == *atom).map(|at| others.remove(at)).is_some();
        Self { atoms: self.atoms.iter().filter(&mut take).cloned().collect(), factor: gcd(self.factor, other.factor) }
    }
}

impl FromIterator<Monomial> for Sum {
    fn from_iter<I: IntoIterator<Item = Monomial>>(monomials: I) -> Self {
        let mut all = Monomials::new();
        monomials.into_iter().for_each(|monomial| all.push(monomial));
        if !all.is_sorted_by(|a, b| a.atoms > b.atoms) {
            all.sort_by(|a, b| b.atoms.cmp(&a.atoms));
            all.dedup_by(|later, earlier| {
                let is_alike = later.atoms == earlier.atoms;
                earlier.factor = earlier.factor.wrapping_add(if is_alike { later.factor } else { 0 });
                is_alike
            });
        }
        all.retain(|monomial| monomial.factor != 0);
        // An iterator over a slice knows its length, so this allocates once.
        Self::of_ordered(all.iter_mut().map(std::mem::take).collect())
    }
}

impl Sum {
    /// Of monomials that are in order, and of which none is 0 or like another.
    fn of_ordered(monomials: Rc<[Monomial]>) -> Self {
        let (mut traits, mut has_constants, mut fingerprint) = (0, false, 0);
        for monomial in monomials.iter() {
            fingerprint = mixed(fingerprint, monomial.factor as u64);
            for atom in &monomial.atoms {
                (traits, fingerprint) = (traits | atom.traits(), mixed(fingerprint, atom.fingerprint()));
                has_constants |=
                    atom.constant().is_some() || atom.kind().operands().iter().any(|own| own.has_constants);
            }
        }
        Self { monomials, traits, has_constants, fingerprint }
    }
}

impl From<i64> for Sum {
    fn from(number: i64) -> Self {
        Monomial::number(number).into()
    }
}

impl From<Monomial> for Sum {
    fn from(monomial: Monomial) -> Self {
        Self::of_ordered(if monomial.factor == 0 { Rc::new([]) } else { Rc::new([monomial]) })
    }
}

impl From<Atom> for Sum {
    fn from(atom: Atom) -> Self {
        Monomial { atoms: smallvec![atom], factor: 1 }.into()
    }
}

impl From<Kind> for Sum {
    fn from(kind: Kind) -> Self {
        Atom::new(kind).into()
    }
}

impl PartialEq for Sum {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for Sum {}

impl Hash for Sum {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint);
    }
}

/// Looking at a sum.
impl Sum {
    pub fn monomials(&self) -> &[Monomial] {
        &self.monomials
    }

    pub fn traits(&self) -> Traits {
        self.traits
    }

    pub fn has(&self, wanted: Traits) -> bool {
        self.traits & wanted != 0
    }

    pub fn varies(&self) -> bool {
        self.has(traits::VARYING)
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The atoms of its monomials, without those inside them.
    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.monomials.iter().flat_map(|monomial| &monomial.atoms)
    }

    /// Every atom at any depth, once.
    pub fn all_atoms(&self) -> Vec<Atom> {
        Self::atoms_in([self])
    }

    /// The same for several sums together.
    pub fn atoms_in<'s>(sums: impl IntoIterator<Item = &'s Self>) -> Vec<Atom> {
        let mut pending: SmallVec<[&Atom; USUAL_ATOMS]> = sums.into_iter().flat_map(Self::atoms).collect();
        let (mut all, mut seen) = (Vec::with_capacity(USUAL_ATOMS), FxHashSet::default());
        while let Some(atom) = pending.pop() {
            // A few are searched sooner than a set is made.
            let few: &[Atom] = &all[..all.len().min(FEW_ATOMS)];
            if !few.contains(atom) && (all.len() < FEW_ATOMS || seen.insert(atom)) {
                atom.kind().operands().iter().flat_map(Self::atoms).for_each(|inner| pending.push(inner));
                all.push(atom.clone());
            }
        }
        all
    }

    pub fn mentions(&self, atom: &Atom) -> bool {
        let is_or_has = |own: &Atom| {
            own == atom
                || own.height() > atom.height() && own.kind().operands().iter().any(|inner| inner.mentions(atom))
        };
        // Deep sums share their parts, and a search that forgets where it has been could take exponential time.
        self.traits & atom.traits() == atom.traits()
            && if self.height() <= SHALLOW { self.atoms().any(is_or_has) } else { self.all_atoms().contains(atom) }
    }

    /// How deeply operations are nested in it.
    pub fn height(&self) -> u8 {
        self.atoms().map(Atom::height).max().unwrap_or(0)
    }

    pub fn only_monomial(&self) -> Option<&Monomial> {
        if let [only] = self.monomials() { Some(only) } else { None }
    }

    pub fn only_atom(&self) -> Option<&Atom> {
        self.only_monomial().filter(|only| only.factor == 1 && only.atoms.len() == 1).map(|only| &only.atoms[0])
    }

    /// Its value, if it is a plain number.
    pub fn literal(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.number())
    }

    /// The monomial without atoms.
    pub fn number(&self) -> i64 {
        self.monomials.last().filter(|last| last.atoms.is_empty()).map_or(0, |last| last.factor)
    }

    /// Its value, if that is the same in every launch.
    pub fn constant(&self) -> Option<i64> {
        self.total(Atom::constant)
    }

    /// Its value, given those of names and coordinates.
    pub fn value(&self, named: &impl Fn(&Atom) -> Option<i64>) -> Option<i64> {
        self.total(|atom| match atom.kind() {
            _ if atom.constant().is_some() => atom.constant(),
            Kind::Group(sum) => sum.value(named),
            Kind::Apply(operation, operands) => {
                let values: Option<SmallVec<[i64; 3]>> = operands.iter().map(|operand| operand.value(named)).collect();
                operation.apply(&values?)
            }
            _ => named(atom),
        })
    }

    fn total(&self, value: impl Fn(&Atom) -> Option<i64>) -> Option<i64> {
        self.monomials.iter().try_fold(0_i64, |sum, monomial| {
            let factor = |product: i64, atom| product.checked_mul(value(atom)?);
            sum.checked_add(monomial.atoms.iter().try_fold(monomial.factor, factor)?)
        })
    }

    pub fn keeping(&self, test: impl Fn(&Monomial) -> bool) -> Self {
        if self.monomials.iter().all(&test) {
            return self.clone();
        }
        let mut kept = Picked::new();
        self.monomials.iter().filter(|own| test(own)).for_each(|own| kept.push((own, own.factor)));
        Self::of_picked(&kept)
    }

    pub fn varying_part(&self) -> Self {
        self.keeping(Monomial::varies)
    }

    pub fn fixed_part(&self) -> Self {
        self.keeping(|monomial| !monomial.varies())
    }

    /// What the steps of all its varying monomials have in common.
    pub fn common_step(&self) -> Monomial {
        let steps = self.monomials.iter().filter(|monomial| monomial.varies()).map(Monomial::step);
        steps.reduce(|all, step| all.common(&step)).unwrap_or(Monomial::number(1))
    }
}

/// Making sums.
impl Sum {
    pub fn coordinate(coordinate: Coordinate, axis: usize) -> Self {
        Kind::Coordinate(coordinate, axis as u8).into()
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (self.monomials(), other.monomials()) {
            ([], _) => other.clone(),
            (_, []) => self.clone(),
            _ => self.plus_times(other, 1),
        }
    }

    pub fn minus(&self, other: &Self) -> Self {
        if other.monomials.is_empty() {
            return self.clone();
        }
        self.plus_times(other, -1)
    }

    /// Merges the monomials, which both have in order.
    fn plus_times(&self, other: &Self, sign: i64) -> Self {
        let (mut own, mut others) = (self.monomials(), other.monomials());
        let mut all = Picked::new();
        while let ([first, rest @ ..], [second, other_rest @ ..]) = (own, others) {
            let (order, added) = (first.atoms[..].cmp(&second.atoms[..]), second.factor.wrapping_mul(sign));
            all.push(match order {
                Ordering::Greater => (first, first.factor),
                Ordering::Less => (second, added),
                Ordering::Equal => (first, first.factor.wrapping_add(added)),
            });
            own = if order.is_ge() { rest } else { own };
            others = if order.is_le() { other_rest } else { others };
        }
        own.iter().for_each(|own| all.push((own, own.factor)));
        others.iter().for_each(|other| all.push((other, other.factor.wrapping_mul(sign))));
        all.retain(|(_, factor)| *factor != 0);
        Self::of_picked(&all)
    }

    fn of_picked(picked: &[(&Monomial, i64)]) -> Self {
        Self::of_ordered(picked.iter().map(|&(like, factor)| Monomial { factor, ..like.clone() }).collect())
    }

    pub fn shifted(&self, by: i64) -> Self {
        let (number, count) = (self.number().wrapping_add(by), self.monomials.len() - usize::from(self.number() != 0));
        let others = self.monomials[..count].iter().cloned();
        match number {
            _ if by == 0 => self.clone(),
            0 => Self::of_ordered(others.collect()),
            _ => Self::of_ordered(others.chain([Monomial::number(number)]).collect()),
        }
    }

    pub fn scaled(&self, by: i64) -> Self {
        let scaled = self.monomials.iter().map(|own| Monomial { factor: own.factor.wrapping_mul(by), ..own.clone() });
        match by {
            1 => self.clone(),
            _ if self.monomials.iter().any(|own| own.factor.wrapping_mul(by) == 0) => scaled.collect(),
            _ => Self::of_ordered(scaled.collect()),
        }
    }

    pub fn times_monomial(&self, by: &Monomial) -> Self {
        if by.atoms.is_empty() {
            self.scaled(by.factor)
        } else {
            self.monomials.iter().map(|own| own.times(by)).collect()
        }
    }

    /// The product. A fixed sum stays one factor of it.
    pub fn times(&self, other: &Self) -> Self {
        match (self.literal(), other.literal()) {
            (Some(number), _) => other.scaled(number),
            (_, Some(number)) => self.scaled(number),
            _ => {
                let (left, right) = (self.grouped(), other.grouped());
                left.monomials.iter().flat_map(|a| right.monomials.iter().map(|b| a.times(b))).collect()
            }
        }
    }

    /// As one monomial, if it is fixed.
    pub fn grouped(&self) -> Self {
        if self.varies() || self.monomials.len() < 2 {
            return self.clone();
        }
        let common = self.monomials.iter().fold(self.monomials[0].clone(), |all, own| all.common(own));
        Self::from(Kind::Group(self.divided(&common).0)).times_monomial(&common)
    }

    /// The monomials that a divisor goes into, divided; and the others.
    pub fn divided<'s>(&'s self, divisor: &Monomial) -> (Self, Self) {
        if *divisor == Monomial::number(1) {
            return (self.clone(), 0.into());
        }
        let mut rest = Picked::new();
        let quotient = |monomial: &'s Monomial| {
            let quotient = monomial.over(divisor);
            rest.extend(quotient.is_none().then_some((monomial, monomial.factor)));
            quotient
        };
        let whole = self.monomials.iter().filter_map(quotient).collect();
        (whole, if rest.len() == self.monomials.len() { self.clone() } else { Self::of_picked(&rest) })
    }

    pub fn apply(operation: Operation, operands: &[&Self]) -> Self {
        let literals: Option<SmallVec<[i64; 3]>> = operands.iter().map(|operand| operand.literal()).collect();
        if let Some(value) = literals.and_then(|literals| operation.apply(&literals)) {
            return value.into();
        }
        match (operation, operands) {
            (Operation::Quotient, [whole, by]) if by.literal() == Some(1) => (*whole).clone(),
            (Operation::Choice, [test, yes, no]) if yes == no || test.literal().is_some() => {
                (*if test.literal() == Some(0) { no } else { yes }).clone()
            }
            (Operation::Min | Operation::Max, [a, b]) if let Some(lead) = a.minus(b).literal() => {
                (*if (lead < 0) == (operation == Operation::Min) { a } else { b }).clone()
            }
            _ => Kind::Apply(operation, operands.iter().map(|&operand| operand.clone()).collect()).into(),
        }
    }

    pub fn quotient(&self, by: &Self) -> Self {
        Self::apply(Operation::Quotient, &[self, by])
    }

    pub fn remainder(&self, by: &Self) -> Self {
        Self::apply(Operation::Remainder, &[self, by])
    }

    pub fn min(&self, other: &Self) -> Self {
        Self::apply(Operation::Min, &[self, other])
    }

    pub fn max(&self, other: &Self) -> Self {
        Self::apply(Operation::Max, &[self, other])
    }

    /// The quotient rounded down, without the division where it goes into the terms.
    pub fn floored(&self, by: &Self) -> Self {
        let (whole, rest) = by.only_monomial().map_or((0.into(), self.clone()), |by| self.divided(by));
        match rest.literal() {
            Some(rest @ (0 | -1)) => whole.shifted(rest),
            _ => whole.plus(&rest.quotient(by)),
        }
    }

    /// With some atoms replaced, at any depth.
    pub fn replacing(&self, replace: &impl Fn(&Atom) -> Option<Self>) -> Self {
        self.replacing_once(replace, &mut FxHashMap::default()).unwrap_or_else(|| self.clone())
    }

    /// `None` if nothing changes.
    fn replacing_once(
        &self,
        replace: &impl Fn(&Atom) -> Option<Self>,
        done: &mut FxHashMap<Atom, Option<Self>>,
    ) -> Option<Self> {
        for atom in self.atoms() {
            if !done.contains_key(atom) {
                let replaced = replace(atom).or_else(|| atom.with_operands(|own| own.replacing_once(replace, done)));
                done.insert(atom.clone(), replaced);
            }
        }
        self.atoms().any(|atom| done[atom].is_some()).then(|| self.replacing_factors(|atom| done[atom].clone()))
    }

    /// With some of its monomials' own atoms replaced.
    pub fn replacing_factors(&self, replace: impl Fn(&Atom) -> Option<Self>) -> Self {
        let mut all = Vec::with_capacity(2 * self.monomials.len());
        for monomial in self.monomials() {
            let (mut kept, mut replaced) = (Monomial::number(monomial.factor), SmallVec::<[Self; 3]>::new());
            for atom in &monomial.atoms {
                match replace(atom) {
                    Some(sum) => replaced.push(sum),
                    None => kept.atoms.push(atom.clone()),
                }
            }
            if replaced.is_empty() {
                all.push(kept);
            } else {
                all.extend_from_slice(replaced.iter().fold(Self::from(kept), |all, sum| all.times(sum)).monomials());
            }
        }
        all.into_iter().collect()
    }

    /// With numbers for its named constants.
    pub fn folded(&self) -> Self {
        self.refolded().unwrap_or_else(|| self.clone())
    }

    /// `None` if it has none.
    pub(super) fn refolded(&self) -> Option<Self> {
        self.has_constants.then(|| self.replacing_factors(|atom| atom.folded().cloned()))
    }
}

impl Atom {
    /// With other operands; `None` if none changes.
    pub(super) fn with_operands(&self, mut change: impl FnMut(&Sum) -> Option<Sum>) -> Option<Sum> {
        let old = self.kind().operands();
        let new: SmallVec<[Option<Sum>; 3]> = old.iter().map(&mut change).collect();
        new.iter().find(|new| new.is_some())?;
        let operands: SmallVec<[&Sum; 3]> = new.iter().zip(old).map(|(new, old)| new.as_ref().unwrap_or(old)).collect();
        Some(match self.kind() {
            Kind::Apply(operation, _) => Sum::apply(*operation, &operands),
            _ => operands[0].grouped(),
        })
    }
}
