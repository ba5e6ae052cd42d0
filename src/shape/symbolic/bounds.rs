//! The least and the greatest that a sum can be in a launch, as fixed sums.
//!
//! Varying atoms are eliminated from the greatest down, as Fourier and Motzkin do: each by its own range, or by a guard
//! in which it is the greatest atom. A bound always holds, but need not be reached.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::traits::{BLOCK, SIZE, THREAD, VARYING};
use super::{Atom, Kind, Monomial, Operation, Sum, gcd};
use crate::machine::term::Coordinate;
use crate::syntax::BinaryOp;

/// How many eliminations one bound may take, and how many bounds are kept for one sum.
const MOST_WORK: u32 = 150;
const MOST_BOUNDS: usize = 4;

/// A part of a condition, compared with zero.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Comparison {
    NotNegative(Sum),
    Zero(Sum),
    NotZero(Sum),
}

impl Comparison {
    pub fn at_most(small: &Sum, large: &Sum) -> Self {
        Self::NotNegative(large.minus(small))
    }

    pub fn equal(a: &Sum, b: &Sum) -> Self {
        Self::Zero(a.minus(b))
    }

    pub fn multiple(whole: &Sum, of: &Sum) -> Self {
        Self::Zero(whole.remainder(of))
    }

    pub fn sum(&self) -> &Sum {
        let (Self::NotNegative(sum) | Self::Zero(sum) | Self::NotZero(sum)) = self;
        sum
    }

    /// The same comparison of another sum.
    pub fn with(&self, sum: Sum) -> Self {
        match self {
            Self::NotNegative(_) => Self::NotNegative(sum),
            Self::Zero(_) => Self::Zero(sum),
            Self::NotZero(_) => Self::NotZero(sum),
        }
    }

    pub fn holds_of(&self, value: i64) -> bool {
        match self {
            Self::NotNegative(_) => value >= 0,
            Self::Zero(_) => value == 0,
            Self::NotZero(_) => value != 0,
        }
    }

    /// Sums that it keeps from being negative.
    pub fn guards(&self) -> Vec<Sum> {
        match self {
            _ if self.sum().atoms().any(is_truth) => Vec::new(),
            Self::NotNegative(sum) => vec![sum.clone()],
            Self::Zero(sum) => vec![sum.clone(), sum.scaled(-1)],
            // An index that is not 0 is at least 1.
            Self::NotZero(sum) if sum.monomials().iter().all(|own| own.factor > 0) => vec![sum.shifted(-1)],
            Self::NotZero(_) => Vec::new(),
        }
    }
}

/// All that follows from a test's holding, or from its failing.
pub fn conjuncts(test: &Sum, holds: bool) -> Vec<Comparison> {
    use BinaryOp::*;
    let whole = || vec![if holds { Comparison::NotZero } else { Comparison::Zero }(test.clone())];
    // `a ? b : 0` is `a && b`, and `a ? 1 : b` is `a || b`.
    if let Some([first, yes, no]) = test.only_atom().and_then(|atom| atom.applying(Operation::Choice)) {
        return match (yes.literal(), no.literal()) {
            (Some(1..), Some(0)) => conjuncts(first, holds),
            (None, Some(0)) if holds => [conjuncts(first, true), conjuncts(yes, true)].concat(),
            (Some(1..), None) if !holds => [conjuncts(first, false), conjuncts(no, false)].concat(),
            _ => whole(),
        };
    }
    let Some(Kind::Apply(Operation::Binary(op), operands)) = test.only_atom().map(Atom::kind) else { return whole() };
    let (left, right) = (&operands[0], &operands[1]);
    let is_test = |side: &Sum| side.only_atom().is_some_and(is_truth);
    match (op, holds) {
        (And, true) | (Or, false) => [conjuncts(left, holds), conjuncts(right, holds)].concat(),
        (BitAnd, true) | (BitOr, false) if is_test(left) && is_test(right) => {
            [conjuncts(left, holds), conjuncts(right, holds)].concat()
        }
        (Eq | Ne, _) if let (true, Some(number @ (0 | 1))) = (is_test(left), right.constant()) => {
            conjuncts(left, holds == ((*op == Eq) == (number == 1)))
        }
        (Lt, true) | (Ge, false) => vec![Comparison::at_most(&left.shifted(1), right)],
        (Le, true) | (Gt, false) => vec![Comparison::at_most(left, right)],
        (Gt, true) | (Le, false) => vec![Comparison::at_most(&right.shifted(1), left)],
        (Ge, true) | (Lt, false) => vec![Comparison::at_most(right, left)],
        (Eq, true) | (Ne, false) => vec![Comparison::equal(left, right)],
        (Ne, true) | (Eq, false) => vec![Comparison::NotZero(left.minus(right))],
        _ => whole(),
    }
}

/// Whether it is always 0 or 1.
fn is_truth(atom: &Atom) -> bool {
    matches!(atom.kind(), Kind::Apply(Operation::Binary(op), _) if op.compares() || matches!(op, BinaryOp::And | BinaryOp::Or))
}

/// One bound from several that all hold.
pub fn least_of(bounds: &[Sum]) -> Option<Sum> {
    bounds.iter().cloned().reduce(|all, bound| all.min(&bound))
}

thread_local! {
    /// Recent bounds. An example's trials and variants ask for those of the same few sums.
    static FOUND: RefCell<FxHashMap<Ranges, FxHashMap<Sum, Vec<Sum>>>> = RefCell::default();
}

/// What is known where some guards hold.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Ranges {
    /// None is negative. The steps in each have no common factor.
    guards: Vec<Sum>,
    /// A `min` or `max` with a fixed value is taken to do nothing.
    ignores_clamps: bool,
}

impl Ranges {
    pub fn new<'s>(guards: impl IntoIterator<Item = &'s Sum>) -> Self {
        Self { guards: guards.into_iter().filter(|guard| guard.varies()).map(reduced).collect(), ..Self::default() }
    }

    pub fn without_clamps(self) -> Self {
        Self { guards: self.guards, ignores_clamps: true }
    }

    /// Fixed sums that a sum never exceeds; none if it has no bound. The simplest come first.
    pub fn most(&self, sum: &Sum) -> Vec<Sum> {
        if !sum.varies() {
            return vec![sum.folded()];
        } else if let Some(found) = FOUND.with_borrow(|found| found.get(self)?.get(sum).cloned()) {
            return found;
        }
        let bounds = self.eliminated(&sum.folded(), &Cell::new(MOST_WORK));
        FOUND.with_borrow_mut(|found| found.entry(self.clone()).or_default().insert(sum.clone(), bounds.clone()));
        bounds
    }

    /// Equal sums of two kernels may differ in what is not compared, such as their counters' names.
    pub fn forget_all() {
        FOUND.take();
    }

    /// A fixed sum that a sum never falls below.
    pub fn least(&self, sum: &Sum) -> Option<Sum> {
        least_of(&self.most(&sum.scaled(-1))).map(|most| most.scaled(-1))
    }

    fn eliminated(&self, sum: &Sum, work: &Cell<u32>) -> Vec<Sum> {
        let Some(lead) = sum.monomials().first().filter(|lead| lead.varies()) else { return vec![sum.clone()] };
        let Some(left) = work.get().checked_sub(1) else { return Vec::new() };
        work.set(left);
        let rest: Sum = sum.monomials()[1..].iter().cloned().collect();
        let (atom, rises) = (&lead.atoms[0], lead.factor > 0);
        let weight = Monomial { atoms: lead.atoms[1..].into(), factor: lead.factor.saturating_abs() };
        let mut limits: Vec<Sum> = Vec::new();
        for guard in &self.guards {
            let [own, others @ ..] = guard.monomials() else { continue };
            if own.atoms.first() != Some(atom) || (own.factor > 0) == rises {
                continue;
            }
            let step = Monomial { atoms: own.atoms[1..].into(), factor: own.factor.saturating_abs() };
            let room: Sum = others.iter().cloned().collect();
            match weight.over(&step) {
                Some(times) => limits.push(room.times_monomial(&times)),
                None if step.varies() => {}
                None => {
                    let (rooms, step) = (self.eliminated(&room, work), Sum::from(step));
                    limits.extend(rooms.iter().map(|room| room.floored(&step).times_monomial(&weight)));
                }
            }
        }
        let bounded = |limit: &Sum| self.eliminated(&rest.plus(limit), work);
        let mut bounds: Vec<Sum> = limits.iter().flat_map(bounded).collect();
        let signed = Monomial { factor: lead.factor, ..weight };
        let with = |value: &Sum| rest.plus(&value.times_monomial(&signed));
        match self.own_range(atom, rises, work) {
            Range::Within(limits) => bounds.extend(limits.iter().flat_map(|limit| self.eliminated(&with(limit), work))),
            Range::Either(cases) => {
                let [first, second] = cases.map(|(ranges, value)| ranges.eliminated(&with(value), work));
                bounds.extend(first.iter().flat_map(|a| second.iter().map(|b| a.max(b))));
            }
        }
        fewest(bounds)
    }

    /// How far an atom can rise, or fall, by what it is.
    fn own_range<'a>(&self, atom: &'a Atom, rises: bool, work: &Cell<u32>) -> Range<'a> {
        use Operation::*;
        let most = |sum: &Sum| self.eliminated(sum, work);
        let zero = || Range::Within(vec![0.into()]);
        let (operation, operands) = match atom.kind() {
            Kind::Coordinate(..) | Kind::Iteration { .. } if !rises => return zero(),
            Kind::Coordinate(coordinate, axis) => {
                let size = if *coordinate == Coordinate::BlockIdx { Coordinate::GridDim } else { Coordinate::BlockDim };
                return Range::Within(vec![Sum::coordinate(size, (*axis).into()).shifted(-1)]);
            }
            Kind::Apply(operation, operands) => (*operation, &operands[..]),
            _ => return Range::Within(Vec::new()),
        };
        Range::Within(match (operation, operands) {
            (Min | Max, [a, b]) if self.ignores_clamps && a.varies() != b.varies() => {
                vec![if a.varies() { a } else { b }.clone()]
            }
            (Min | Max, [a, b]) if (operation == Min) == rises => vec![a.clone(), b.clone()],
            (Min | Max, [a, b]) => return Range::Either([(self.clone(), a), (self.clone(), b)]),
            (Choice, [test, yes, no]) => {
                return Range::Either([(self.assuming(test, true), yes), (self.assuming(test, false), no)]);
            }
            (Quotient, [whole, by]) if !by.varies() && rises => {
                most(whole).iter().map(|most| most.floored(by)).collect()
            }
            (Quotient, [whole, by]) if !by.varies() && !whole.has(VARYING & !(THREAD | BLOCK)) => {
                most(&whole.scaled(-1)).iter().map(|most| most.scaled(-1).floored(by)).collect()
            }
            (Quotient | Remainder | Binary(_), _) if !rises => return zero(),
            (Remainder, [whole, by]) => {
                let factors = whole.monomials().iter().map(|monomial| monomial.factor);
                let step = by.literal().map_or(1, |by| factors.fold(by, gcd));
                let own = if whole.traits() & !SIZE == THREAD { most(whole) } else { Vec::new() };
                [by.shifted(-step)].into_iter().chain(own).collect()
            }
            (Binary(BinaryOp::BitAnd), [a, b]) => [most(b), most(a)].concat(),
            (Binary(BinaryOp::Shr), [a, _]) => most(a),
            (Binary(BinaryOp::BitOr | BinaryOp::BitXor), [a, b]) => {
                let both = least_of(&most(a)).zip(least_of(&most(b)));
                both.map(|(a, b)| Sum::apply(Smear, &[&a.max(&b)])).into_iter().collect()
            }
            _ if is_truth(atom) => vec![1.into()],
            _ => Vec::new(),
        })
    }

    pub fn assuming(&self, test: &Sum, holds: bool) -> Self {
        let guards: Vec<Sum> = conjuncts(test, holds).iter().flat_map(Comparison::guards).collect();
        Self { guards: [Self::new(&guards).guards, self.guards.clone()].concat(), ..*self }
    }
}

enum Range<'a> {
    /// It goes past none of these.
    Within(Vec<Sum>),
    /// It is one of these, each with what is known then.
    Either([(Ranges, &'a Sum); 2]),
}

/// A guard whose varying part moves in steps of 1: `4*i < n` becomes `i <= (n - 1)/4`.
fn reduced(guard: &Sum) -> Sum {
    let guard = guard.folded();
    let step = guard.common_step();
    if step == Monomial::number(1) {
        return guard;
    }
    guard.varying_part().divided(&step).0.plus(&guard.fixed_part().floored(&step.into()))
}

/// Without the bounds that another is plainly below.
fn fewest(bounds: Vec<Sum>) -> Vec<Sum> {
    let mut kept: Vec<Sum> = Vec::new();
    for bound in bounds {
        match kept.iter_mut().find_map(|old| Some((bound.minus(old).literal()?, old))) {
            Some((..0, old)) => *old = bound,
            Some(_) => {}
            None => kept.push(bound),
        }
    }
    kept.sort_by_key(|bound| bound.monomials().len());
    kept.truncate(MOST_BOUNDS);
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn indices() -> impl Strategy<Value = Sum> {
        let leaf = (0..4_usize, 0..6_i64).prop_map(|(which, number)| match which {
            0 => Sum::coordinate(Coordinate::ThreadIdx, 0),
            1 => Sum::coordinate(Coordinate::BlockIdx, 0),
            2 => Kind::Parameter("n".into()).into(),
            _ => number.into(),
        });
        leaf.prop_recursive(3, 10, 2, |inner| {
            (inner.clone(), 0..7, inner, 1..5_i64).prop_map(|(a, operation, b, by)| match operation {
                0 => a.plus(&b),
                1 => a.times(&b),
                2 => a.quotient(&by.into()),
                3 => a.remainder(&by.into()),
                4 => a.min(&b),
                5 => a.max(&b),
                _ => Sum::apply(Operation::Binary(BinaryOp::BitXor), &[&a, &b]),
            })
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_bound_holds_in_every_thread_that_passes_the_guard(
            parts in [indices(), indices(), indices(), indices()],
            n in 1..12_i64,
        ) {
            let (index, guard) = (parts[0].minus(&parts[1]), parts[2].minus(&parts[3]));
            for bound in Ranges::new([&guard]).most(&index) {
                for (block, thread) in (0..3).flat_map(|block| (0..5).map(move |thread| (block, thread))) {
                    let named = |atom: &Atom| Some(match atom.kind() {
                        Kind::Coordinate(coordinate, _) => [block, thread, 3, 5][*coordinate as usize],
                        _ => n,
                    });
                    prop_assert!(guard.value(&named) < Some(0) || index.value(&named) <= bound.value(&named));
                }
            }
        }
    }
}
