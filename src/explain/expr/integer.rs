//! Integers as polynomials: their divisions, and proofs of their signs.

use tinyvec::ArrayVec;

use smallvec::{SmallVec, smallvec};

use super::{Combine, Exprs, Id, Kind, Node, Op, Operands, Role, Symbol, VarId, has};
use crate::shape::symbolic::gcd;
use crate::syntax::Scalar;

/// A number times some atoms, which are in order.
pub type Term = (i64, Atoms);
/// Those of a polynomial that is being made. Most turn out to be known, and then need no memory of their own.
pub type Terms = SmallVec<[Term; 6]>;
type Atoms = ArrayVec<[Id; MOST_FACTORS]>;

/// Enough for an index into eight axes whose outermost is a block's.
const MOST_FACTORS: usize = 9;
const LONGEST_PROOF: u8 = 12;
const MOST_TERMS: usize = 400;
/// An index has no factor this large, and a hash has.
const LARGE_FACTOR: u64 = 1 << 20;

/// How far the search for a proof has come.
#[derive(Clone, Copy)]
pub(super) enum Proof {
    Found,
    /// There is none of so many steps.
    LongerThan(u8),
}

fn term_of(atom: Id) -> Term {
    (1, Atoms::from_iter([atom]))
}

/// One term over another, if that leaves no rest.
fn over(whole: &Term, by: &Term) -> Option<Term> {
    let mut atoms = whole.1;
    for atom in &by.1 {
        atoms.remove(atoms.iter().position(|own| own == atom)?);
    }
    (whole.0.checked_rem(by.0)? == 0).then(|| (whole.0 / by.0, atoms))
}

impl Exprs {
    pub fn int(&mut self, value: i64) -> Id {
        if let Some(&known) = self.integers.get(&value) {
            return known;
        }
        let id = self.polynomial(smallvec![(value, Atoms::new())]);
        self.integers.insert(value, id);
        id
    }

    pub fn constant(&self, id: Id) -> Option<i64> {
        let Node::Polynomial(terms) = self.node(id) else { return None };
        match &terms[..] {
            [] => Some(0),
            [(value, atoms)] if atoms.is_empty() => Some(*value),
            _ => None,
        }
    }

    pub fn terms(&self, id: Id) -> Terms {
        if let Node::Polynomial(terms) = self.node(id) { Terms::from_slice(terms) } else { smallvec![term_of(id)] }
    }

    pub fn polynomial(&mut self, mut terms: Terms) -> Id {
        terms.iter_mut().filter(|term| term.1.len() > 1).for_each(|term| term.1.sort_unstable());
        terms.sort_unstable_by(|a, b| a.1.iter().cmp(&b.1));
        terms.dedup_by(|next, kept| {
            next.1.iter().eq(&kept.1) && {
                kept.0 = kept.0.wrapping_add(next.0);
                true
            }
        });
        terms.retain(|term| term.0 != 0);
        if terms.len() > MOST_TERMS {
            return self.too_long(&terms);
        }
        if let Some(joined) = self.with_digits_joined(&terms) {
            return joined;
        }
        match &terms[..] {
            [(1, atoms)] if atoms.len() == 1 => atoms[0],
            _ => self.intern_polynomial(&terms),
        }
    }

    fn too_long(&mut self, terms: &[Term]) -> Id {
        self.unresolved("an index is too long", terms.iter().flat_map(|term| term.1).collect(), Kind::Int)
    }

    /// A number plus multiples of some expressions.
    pub fn linear(&mut self, parts: &[(i64, Id)], number: i64) -> Id {
        let mut all = Terms::new();
        if number != 0 {
            all.push((number, Atoms::new()));
        }
        for &(times, id) in parts {
            match self.node(id) {
                Node::Polynomial(terms) => terms.iter().for_each(|term| all.push((term.0.wrapping_mul(times), term.1))),
                _ => all.push((times, term_of(id).1)),
            }
        }
        self.polynomial(all)
    }

    /// `a % b + b*(a / b)` is `a`.
    fn with_digits_joined(&mut self, terms: &[Term]) -> Option<Id> {
        for term in terms.iter().filter(|_| terms.len() > 1) {
            for &atom in &term.1 {
                let Some(&[whole, by]) = self.applied(atom, Op::Remainder) else { continue };
                let quotient = self.quotient(whole, by);
                let is_there = |atom: &Id| terms.iter().any(|term| term.1.contains(atom));
                let may_have_partner = match self.node(quotient) {
                    Node::Polynomial(parts) => parts.iter().flat_map(|part| &part.1).all(is_there),
                    _ => is_there(&quotient),
                };
                if !may_have_partner {
                    continue;
                }
                let factor = self.polynomial(smallvec![over(term, &term_of(atom))?]);
                let step = self.mul(factor, by);
                let partner = self.mul(step, quotient);
                let partner = self.terms(partner);
                if partner.is_empty() || !partner.iter().all(|part| terms.contains(part)) {
                    continue;
                }
                let joined = self.mul(factor, whole);
                let rest = terms.iter().filter(|own| *own != term && !partner.contains(own)).copied();
                return Some(self.polynomial(rest.chain(self.terms(joined)).collect()));
            }
        }
        None
    }

    pub fn add(&mut self, a: Id, b: Id) -> Id {
        if a == Self::ZERO {
            b
        } else if b == Self::ZERO {
            a
        } else {
            self.memoised((Op::Combine(Combine::Sum), a, b), |this| this.linear(&[(1, a), (1, b)], 0))
        }
    }

    pub fn sub(&mut self, a: Id, b: Id) -> Id {
        if b == Self::ZERO { a } else { self.memoised((Op::Sub, a, b), |this| this.linear(&[(1, a), (-1, b)], 0)) }
    }
    pub fn shifted(&mut self, id: Id, by: i64) -> Id {
        let by = self.int(by);
        self.add(id, by)
    }
    pub fn scaled(&mut self, id: Id, by: i64) -> Id {
        let by = self.int(by);
        self.mul(id, by)
    }

    pub fn mul(&mut self, a: Id, b: Id) -> Id {
        if a == Self::ONE || b == Self::ONE {
            return if a == Self::ONE { b } else { a };
        }
        self.memoised((Op::Combine(Combine::Product), a, b), |this| {
            if let Some((number, other)) = this.constant(b).zip(Some(a)).or(this.constant(a).zip(Some(b))) {
                return this.linear(&[(number, other)], 0);
            }
            let (left, right) = (this.terms(a), this.terms(b));
            let degree = |terms: &[Term]| terms.iter().map(|term| term.1.len()).max().unwrap_or(0);
            if degree(&left) + degree(&right) > MOST_FACTORS {
                return this.too_long(&[&left[..], &right].concat());
            }
            let products = left
                .iter()
                .flat_map(|a| right.iter().map(|b| (a.0.wrapping_mul(b.0), a.1.iter().chain(&b.1).copied().collect())));
            this.polynomial(products.collect())
        })
    }

    /// The terms that pass a test.
    pub fn keeping(&mut self, id: Id, test: impl Fn(&Self, &Term) -> bool) -> Id {
        self.polynomial(self.terms(id).into_iter().filter(|term| test(self, term)).collect())
    }

    /// As a multiple of a single term, and a rest.
    pub fn divided(&mut self, whole: Id, by: Id) -> (Id, Id) {
        let [by] = &self.terms(by)[..] else {
            return if whole == by { (Self::ONE, Self::ZERO) } else { (Self::ZERO, whole) };
        };
        let (mut times, mut rest) = (Terms::new(), Terms::new());
        for term in self.terms(whole) {
            match over(&term, by) {
                Some(own) => times.push(own),
                None if term.1.is_empty() && by.1.is_empty() && (1..term.0).contains(&by.0) => {
                    times.push((term.0 / by.0, Atoms::new()));
                    rest.push((term.0 % by.0, Atoms::new()));
                }
                None => rest.push(term),
            }
        }
        (self.polynomial(times), self.polynomial(rest))
    }

    pub fn exactly_divided(&mut self, whole: Id, by: Id) -> Option<Id> {
        Some(self.divided(whole, by)).filter(|parts| parts.1 == Self::ZERO).map(|parts| parts.0)
    }

    /// As `step*var + rest`, where neither has the variable.
    pub fn linear_in(&mut self, id: Id, var: VarId) -> Option<(Id, Id)> {
        let atom = self.intern(Node::Var(var));
        Some(self.divided(id, atom)).filter(|&(step, rest)| !self.mentions(step, var) && !self.mentions(rest, var))
    }

    /// Whether it is from 0 up to an extent.
    pub fn is_within(&mut self, id: Id, extent: Id) -> bool {
        self.is_natural_in_sizes(id) && {
            let room = self.linear(&[(1, extent), (-1, id)], -1);
            self.is_natural_in_sizes(room)
        }
    }

    /// A dividend as `unit*high + low`, where `low` is less than the unit and that goes into the divisor. Returns the
    /// unit, `high`, `low`, and the divisor over the unit.
    fn by_digits(&mut self, whole: Id, by: Id) -> Option<[Id; 4]> {
        let [divisor] = &self.terms(by)[..] else { return None };
        self.terms(whole).into_iter().filter(|term| !term.1.is_empty()).find_map(|term| {
            let distinct = divisor.1.chunk_by(|a, b| a == b).map(|alike| alike[0]);
            let shared = distinct.filter(|atom| term.1.contains(atom)).collect();
            let unit = self.polynomial(smallvec![(gcd(term.0.checked_abs()?, divisor.0), shared)]);
            let (high, low) = (unit != Self::ONE && unit != by).then(|| self.divided(whole, unit))?;
            self.is_within(low, unit).then_some([unit, high, low, self.exactly_divided(by, unit)?])
        })
    }

    pub fn quotient(&mut self, whole: Id, by: Id) -> Id {
        self.memoised((Op::Quotient, whole, by), |this| this.simplest_quotient(whole, by))
    }

    fn simplest_quotient(&mut self, whole: Id, by: Id) -> Id {
        if let Some(value) =
            self.constant(whole).zip(self.constant(by)).filter(|both| both.1 > 0).map(|(a, b)| a.div_euclid(b))
        {
            return self.int(value);
        }
        let (times, rest) = self.divided(whole, by);
        let own = match *self.get(rest) {
            _ if rest == Self::ZERO || self.is_within(rest, by) => Self::ZERO,
            Node::Apply(Op::Quotient, ref inner) => {
                let both = self.mul(inner[1], by);
                self.quotient(inner[0], both)
            }
            Node::Apply(Op::Remainder, ref inner) if let Some(extent) = self.exactly_divided(inner[1], by) => {
                let high = self.quotient(inner[0], by);
                self.remainder(high, extent)
            }
            _ if let Some([_, high, _, by]) = self.by_digits(rest, by) => self.quotient(high, by),
            _ => self.intern(Node::Apply(Op::Quotient, smallvec![rest, by])),
        };
        self.add(times, own)
    }

    pub fn remainder(&mut self, whole: Id, by: Id) -> Id {
        self.memoised((Op::Remainder, whole, by), |this| this.simplest_remainder(whole, by))
    }

    fn simplest_remainder(&mut self, whole: Id, by: Id) -> Id {
        if let Some(value) =
            self.constant(whole).zip(self.constant(by)).filter(|both| both.1 > 0).map(|(a, b)| a.rem_euclid(b))
        {
            return self.int(value);
        }
        let rest = self.divided(whole, by).1;
        match *self.get(rest) {
            _ if rest == Self::ZERO || self.is_within(rest, by) => rest,
            Node::Apply(Op::Remainder, ref inner) if self.exactly_divided(inner[1], by).is_some() => {
                self.remainder(inner[0], by)
            }
            _ if let Some([unit, high, low, by]) = self.by_digits(rest, by) => {
                let digit = self.remainder(high, by);
                let high = self.mul(unit, digit);
                self.add(high, low)
            }
            _ => self.intern(Node::Apply(Op::Remainder, smallvec![rest, by])),
        }
    }

    /// A simpler form of the other operations on integers.
    pub(super) fn on_integers(&mut self, op: Op, operands: &[Id]) -> Option<Id> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let power = self.constant(last).filter(|bits| (0..62).contains(bits)).map(|bits| 1 << bits);
        Some(match op {
            Op::CQuotient | Op::CRemainder
                if self.is_fixed(first) && self.constant(first).is_none() || self.is_natural_in_sizes(first) =>
            {
                self.constant(last).is_none_or(|by| by > 0).then_some(())?;
                if op == Op::CQuotient { self.quotient(first, last) } else { self.remainder(first, last) }
            }
            Op::CQuotient => self.exactly_divided(first, last)?,
            Op::Shl => self.scaled(first, power?),
            Op::Shr => {
                let by = self.int(power?);
                self.quotient(first, by)
            }
            Op::BitAnd | Op::BitOr if operands.iter().all(|&own| self.is_truth(own)) => {
                self.apply(if op == Op::BitAnd { Op::And } else { Op::Or }, operands)
            }
            Op::BitAnd if self.constant(first).is_some() && self.constant(last).is_none() => {
                self.apply(op, &[last, first])
            }
            Op::BitAnd => match self.constant(last)? {
                mask if mask.checked_add(1)?.count_ones() == 1 && mask >= 0 => {
                    let by = self.int(mask + 1);
                    self.remainder(first, by)
                }
                // The same mask, written for an unsigned `int`.
                mask if (1 << 31..1 << 32).contains(&mask)
                    && ((1 << 32) - mask).count_ones() == 1
                    && self.is_natural_in_sizes(first) =>
                {
                    let mask = self.int(mask - (1 << 32));
                    self.apply(op, &[first, mask])
                }
                mask if mask < 0 && mask.checked_neg()?.count_ones() == 1 => {
                    let by = self.int(-mask);
                    let high = self.quotient(first, by);
                    self.mul(high, by)
                }
                _ => return None,
            },
            Op::BitOr | Op::BitXor if first == Self::ZERO || last == Self::ZERO => self.add(first, last),
            Op::Wrap(scalar) if !self.may_wrap(first, scalar) => first,
            _ => return None,
        })
    }

    /// As a type holds it.
    pub fn wrapped(&mut self, id: Id, scalar: Scalar) -> Id {
        let op = Op::Wrap(scalar.held());
        self.memoised((op, id, id), |this| this.apply(op, &[id]))
    }

    /// Whether the source may mean a value to wrap around in a type. An index that overflows is a bug, and no meaning.
    fn may_wrap(&mut self, id: Id, scalar: Scalar) -> bool {
        let bits = 8 * scalar.size() - u32::from(!scalar.is_unsigned());
        let end = self.int(1 << bits.min(62));
        match self.node(id) {
            Node::Apply(Op::Wrap(own), _) if own.held() == scalar.held() => return false,
            Node::Load { .. } => return scalar.is_unsigned() || scalar.size() < 4,
            Node::Polynomial(_) if let Some(value) = self.constant(id) => {
                return value >= 1 << bits.min(62) && bits < 62
                    || value < 0 && scalar.is_unsigned()
                    || value < -1 << bits.min(62);
            }
            _ => {}
        }
        if self.is_within(id, end) {
            return false;
        }
        let terms = self.terms(id);
        let is_hash = |&(factor, ref atoms): &Term| {
            let is_mixed = |&atom: &Id| match self.node(atom) {
                Node::Apply(Op::Wrap(_), inner) => !matches!(self.node(inner[0]), Node::Load { .. }),
                node => matches!(node, Node::Apply(Op::Shl | Op::BitXor, _)),
            };
            !atoms.is_empty() && factor.unsigned_abs() >= LARGE_FACTOR
                || self.has(id, has::DATA) && (atoms.iter().any(is_mixed) || factor.unsigned_abs() >= LARGE_FACTOR)
        };
        let may_underflow = scalar.is_unsigned() && !self.is_fixed(id) && terms.iter().any(|term| term.0 < 0);
        scalar.size() < 4 && !self.is_fixed(id)
            || terms.iter().any(is_hash)
            || may_underflow && !self.is_natural_in_sizes(id)
    }

    /// Whether it is surely not negative.
    pub fn is_natural(&mut self, id: Id) -> bool {
        self.prove(id, false, LONGEST_PROOF)
    }

    /// The same where all parameters are sizes, as they are in an index.
    pub fn is_natural_in_sizes(&mut self, id: Id) -> bool {
        self.prove(id, true, LONGEST_PROOF)
    }

    fn prove(&mut self, id: Id, are_sizes: bool, steps: u8) -> bool {
        match self.entries[id as usize].proofs[usize::from(are_sizes)] {
            Proof::Found => return true,
            Proof::LongerThan(tried) if steps <= tried => return false,
            Proof::LongerThan(_) => {}
        }
        let is_proved = self
            .lower_bounds(id, are_sizes)
            .is_none_or(|bounds| bounds.into_iter().any(|bound| self.prove(bound, are_sizes, steps - 1)));
        self.entries[id as usize].proofs[usize::from(are_sizes)] =
            if is_proved { Proof::Found } else { Proof::LongerThan(steps) };
        is_proved
    }

    /// Simpler sums that it is at least; or `None`, if it is plainly not negative.
    fn lower_bounds(&mut self, id: Id, are_sizes: bool) -> Option<Operands> {
        let terms = self.terms(id);
        let signed: SmallVec<[&Term; 8]> = terms
            .iter()
            .filter(|term| term.1.iter().all(|&atom| self.is_natural_atom(atom, are_sizes || term.1.len() > 1)))
            .collect();
        if signed.len() == terms.len() && terms.iter().all(|term| term.0 > 0) {
            return None;
        }
        // Variables go before sizes, since their bounds are made of those.
        let mut atoms: SmallVec<[(&Term, Id); 16]> =
            signed.into_iter().flat_map(|term| term.1.iter().map(move |&atom| (term, atom))).collect();
        atoms.sort_by_key(|&(term, atom)| (term.0 > 0, self.is_fixed(atom)));
        for (term, atom) in atoms {
            let node = self.get(atom);
            if term.0 > 0
                && !matches!(*node, Node::Apply(Op::Quotient, _) | Node::Symbol(Symbol::Grid(_) | Symbol::Block(..)))
            {
                continue;
            }
            let factor = self.polynomial(smallvec![over(term, &term_of(atom))?]);
            let bounds: Operands = match (&*node, term.0 > 0) {
                (Node::Apply(Op::Quotient, parts), is_added)
                    if let Some(times) = self.exactly_divided(factor, parts[1]) =>
                {
                    let lost = if is_added { self.shifted(parts[1], -1) } else { Self::ZERO };
                    let bound = self.sub(parts[0], lost);
                    smallvec![self.mul(times, bound)]
                }
                (Node::Symbol(Symbol::Grid(_) | Symbol::Block(..)), true) => smallvec![factor],
                (_, true) => Operands::new(),
                (_, false) => self.greatest(atom).into_iter().map(|bound| self.mul(factor, bound)).collect(),
            };
            if !bounds.is_empty() {
                let rest = || terms.iter().copied().filter(|other| other != term);
                return Some(
                    bounds
                        .into_iter()
                        .map(|bound| self.polynomial(rest().chain(self.terms(bound)).collect()))
                        .collect(),
                );
            }
        }
        Some(Operands::new())
    }

    /// What an atom is at most.
    fn greatest(&mut self, atom: Id) -> Vec<Id> {
        match &*self.get(atom) {
            _ if self.kind(atom) == Kind::Bool => vec![Self::ONE],
            Node::Var(var) => self.var(*var).extent.map(|extent| self.shifted(extent, -1)).into_iter().collect(),
            Node::Apply(Op::Remainder, parts) => vec![self.shifted(parts[1], -1)],
            Node::Apply(Op::Combine(Combine::Min), parts) => parts.to_vec(),
            Node::Apply(Op::Wrap(scalar), _) if scalar.size() < 8 => vec![self.int((1 << (8 * scalar.size())) - 1)],
            Node::Apply(Op::Quotient, parts) if let Node::Var(_) = self.node(parts[0]) => {
                self.greatest(parts[0]).into_iter().map(|last| self.quotient(last, parts[1])).collect()
            }
            _ => Vec::new(),
        }
    }

    fn is_natural_atom(&mut self, atom: Id, is_size: bool) -> bool {
        match &*self.get(atom) {
            _ if self.kind(atom) == Kind::Bool => true,
            Node::Symbol(Symbol::Parameter(_, scalar)) => is_size || scalar.is_unsigned(),
            Node::Symbol(_) | Node::Apply(Op::Remainder, _) => true,
            Node::Var(var) => !self.var(*var).is_shifted && !matches!(self.var(*var).role, Role::Carried(_)),
            Node::Apply(Op::Wrap(scalar), _) => scalar.is_unsigned(),
            Node::Apply(Op::Quotient, _) if is_size && self.is_fixed(atom) => true,
            Node::Apply(Op::Quotient | Op::Shl | Op::Shr, parts) => self.prove(parts[0], is_size, LONGEST_PROOF),
            Node::Apply(Op::Combine(Combine::Max) | Op::BitAnd, parts) => {
                parts.iter().any(|&part| self.prove(part, is_size, LONGEST_PROOF))
            }
            Node::Apply(op @ (Op::Combine(Combine::Min) | Op::BitOr | Op::BitXor | Op::Select), parts) => {
                parts[usize::from(*op == Op::Select)..].iter().all(|&part| self.prove(part, is_size, LONGEST_PROOF))
            }
            _ => false,
        }
    }
}
