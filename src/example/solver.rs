//! Finds small values for the free inputs under which as many constraints hold as can, the earlier ones first.
//!
//! Values start low. A constraint that fails is met by moving one input as little as will do, and whatever that breaks is
//! repaired in the same way, to a small depth. A constraint that cannot be met leaves all values as they were.

use smallvec::{SmallVec, smallvec};

use super::network::{Network, NodeId};
use crate::shape::symbolic::{Comparison, Operation, Sum};

/// How many repairs in a row, and how many in all, one constraint may take.
const LONGEST_CHAIN: usize = 10;
const MOST_REPAIRS: u32 = 30;
/// A move is long if it changes a value by more than this factor.
const LONG_MOVE: i64 = 8;
/// Proportions are counted in so many parts.
const UNIT: i64 = 64;
/// How many minima within one another are taken apart.
const DEEPEST_SPLIT: u32 = 2;
/// The values this far away are tried before any that are reasoned out.
const NEIGHBOURS: [i64; 3] = [1, 2, 3];
/// The greatest power of two that is tried for a test which is neither a bound nor a remainder.
const GREATEST_POWER: u32 = 12;
const USUAL_CANDIDATES: usize = 32;

#[derive(Clone)]
struct Kept {
    comparison: Comparison,
    node: NodeId,
}

pub struct Solver {
    pub network: Network,
    /// The constraints that have been granted.
    kept: Vec<Kept>,
    /// Sums that a constraint with this allowance, or less, may not raise past their limits.
    limits: Vec<(NodeId, i64, Allowance)>,
    /// The variables that a constraint has settled for good, one bit each.
    settled: u64,
    repairs_left: u32,
}

/// The variables that a chain of repairs has raised, and those that it has lowered. None is moved back.
#[derive(Clone, Copy, Default)]
struct Chain {
    raised: u64,
    lowered: u64,
    length: usize,
}

/// How much a move changes, the weightiest first. The least is tried first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Upheaval {
    /// It is long, and breaks other constraints: it may be a window that outgrows its image, so that two negative sizes
    /// multiply.
    is_wild: bool,
    proportion: i64,
    /// The new value, along the direction of the move.
    reach: i64,
}

/// How long a constraint may make the run.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Allowance {
    Narrow,
    Wide,
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Granted,
    Refused,
    /// No free input bears on it, or its value cannot be computed.
    Beyond,
}

impl Solver {
    pub fn new(network: Network) -> Self {
        Self { network, kept: Vec::new(), limits: Vec::new(), settled: 0, repairs_left: 0 }
    }

    pub fn limit(&mut self, sum: &Sum, most: i64, allowance: Allowance) {
        self.limits.push((self.network.node(sum), most, allowance));
    }

    /// Makes all the comparisons hold, or changes nothing.
    pub fn impose(&mut self, comparisons: &[Comparison], allowance: Allowance) -> Outcome {
        let (before, mut is_open) = (self.kept.len(), false);
        for comparison in comparisons.iter().flat_map(|own| parts(own, DEEPEST_SPLIT)) {
            let node = self.network.node(comparison.sum());
            let is_kept = |old: &Kept| old.node == node && old.comparison == comparison;
            is_open |= self.network.variables_of(node) != 0;
            if self.network.variables_of(node) != 0 && !self.kept.iter().any(is_kept) {
                self.kept.push(Kept { comparison, node });
            }
        }
        if (before..self.kept.len()).any(|at| !self.holds(at)) {
            let limits = self.limits.iter().filter(|limit| allowance <= limit.2);
            let limits: Vec<(NodeId, i64)> =
                limits.map(|&(node, most, _)| (node, self.network.value(node).unwrap_or(0).max(most))).collect();
            self.repairs_left = MOST_REPAIRS;
            if !self.repair(Chain::default(), &limits) {
                self.kept.truncate(before);
                return Outcome::Refused;
            }
        }
        for at in before..self.kept.len() {
            let Kept { comparison: Comparison::Zero(_), node } = self.kept[at] else { continue };
            let variables = self.network.variables_of(node);
            if variables.is_power_of_two() && self.network.is_polynomial(node) {
                // Two parameters that are one input are equal whatever that is.
                let variable = variables.trailing_zeros() as usize;
                let old = self.network.set(variable, self.network.variables[variable].value + 1);
                self.settled |= if self.holds(at) { 0 } else { variables };
                self.network.set(variable, old);
            }
        }
        if is_open { Outcome::Granted } else { Outcome::Beyond }
    }

    fn holds(&mut self, constraint: usize) -> bool {
        let Kept { comparison, node } = &self.kept[constraint];
        self.network.value(*node).is_some_and(|value| comparison.holds_of(value))
    }

    fn repair(&mut self, chain: Chain, limits: &[(NodeId, i64)]) -> bool {
        if limits.iter().any(|&(node, most)| self.network.value(node).is_some_and(|value| value > most)) {
            return false;
        }
        // The new constraint comes first: the others break because of it.
        let count = self.kept.len();
        let Some(broken) = [count - 1].into_iter().chain(0..count - 1).find(|&at| !self.holds(at)) else { return true };
        if chain.length == LONGEST_CHAIN || self.repairs_left == 0 {
            return false;
        }
        self.repairs_left -= 1;
        let free = self.network.variables_of(self.kept[broken].node) & !self.settled;
        for (direction, barred) in [(1, chain.lowered), (-1, chain.raised)] {
            let variables = (0..self.network.variables.len()).filter(|variable| (free & !barred) >> variable & 1 == 1);
            let mut moves: Vec<(i64, usize)> =
                variables.filter_map(|variable| Some((self.nearest(broken, variable, direction)?, variable))).collect();
            let is_choice = moves.len() > 1;
            moves.sort_by_cached_key(|&(value, variable)| {
                let old = self.network.set(variable, value);
                let proportion = UNIT * (value.max(old) + 1) / (value.min(old).max(0) + 1);
                let is_long = proportion > UNIT * LONG_MOVE;
                let is_wild = is_choice && is_long && (0..count).any(|at| !self.holds(at));
                self.network.set(variable, old);
                Upheaval { is_wild, proportion, reach: value * direction }
            });
            for (value, variable) in moves {
                let (old, bit) = (self.network.set(variable, value), 1 << variable);
                let (raised, lowered) = if direction > 0 { (bit, 0) } else { (0, bit) };
                let longer =
                    Chain { raised: chain.raised | raised, lowered: chain.lowered | lowered, length: chain.length + 1 };
                if self.repair(longer, limits) {
                    return true;
                }
                self.network.set(variable, old);
            }
        }
        chain.length == 0 && limits.is_empty() && self.leap(broken, free)
    }

    /// Where no one move meets a bound, first makes an input large that brings it nearer, such as a divisor.
    fn leap(&mut self, broken: usize, free: u64) -> bool {
        let Kept { comparison: Comparison::NotNegative(_), node } = self.kept[broken] else { return false };
        let before = self.network.value(node);
        (0..self.network.variables.len()).filter(|variable| free >> variable & 1 == 1).any(|variable| {
            let old = self.network.set(variable, self.network.variables[variable].most.min(1 << GREATEST_POWER));
            let chain = Chain { raised: 1 << variable, lowered: 0, length: 1 };
            let is_met = self.network.value(node) > before && self.repair(chain, &[]);
            if !is_met {
                self.network.set(variable, old);
            }
            is_met
        })
    }

    /// The nearest value of a variable, in one direction, at which a constraint holds.
    fn nearest(&mut self, constraint: usize, variable: usize, direction: i64) -> Option<i64> {
        let (old, most) = (self.network.variables[variable].value, self.network.variables[variable].most);
        let first_of = |solver: &mut Self, values: &[i64]| {
            let mut allowed =
                values.iter().copied().filter(|value| (value - old) * direction > 0 && (0..=most).contains(value));
            allowed.find(|&value| {
                solver.network.set(variable, value);
                solver.holds(constraint)
            })
        };
        let found = first_of(self, &NEIGHBOURS.map(|by| old + by * direction)).or_else(|| {
            self.network.set(variable, old);
            let mut values = self.likely_values(constraint, variable, direction);
            values.retain(|value| value.saturating_sub(old).saturating_mul(direction) > NEIGHBOURS.len() as i64);
            values.sort_unstable_by_key(|value| value * direction);
            values.dedup();
            first_of(self, &values)
        });
        self.network.set(variable, old);
        found
    }

    /// Where a constraint's sum crosses zero, and the multiples of what it divides by. This leaves the variable changed.
    fn likely_values(&mut self, constraint: usize, variable: usize, direction: i64) -> Vec<i64> {
        let (node, old) = (self.kept[constraint].node, self.network.variables[variable].value);
        let mut units = self.network.divisors_in(node, variable);
        units.push(units.iter().fold(1, |all: i64, unit| all.saturating_mul(*unit)).min(1 << 30));
        let mut values = Vec::with_capacity(USUAL_CANDIDATES);
        if let Some((whole, by)) = self.network.as_remainder(node)
            && let (Some(first), Some(by @ 2..)) = (self.network.value(whole), self.network.value(by))
        {
            // Where the dividend rises evenly, its next multiple is a known number of steps away.
            self.network.set(variable, old + 1);
            let slope = self.network.value(whole).map_or(0, |second| (second - first) * direction);
            let (mut rest, step) = (first.rem_euclid(by), slope.rem_euclid(by));
            let steps = (1..=by.min(1 << GREATEST_POWER)).find(|_| {
                rest = if rest >= by - step { rest - (by - step) } else { rest + step };
                rest == 0
            });
            values.extend(steps.map(|steps| old + steps * direction));
        } else {
            let crossing = self.crossing(node, variable, direction);
            values.extend(crossing.into_iter().flat_map(|crossing| [crossing, crossing + direction]));
            // A test such as that for a power of two is 0 here and there, long before any crossing that is found.
            let is_bound = matches!(self.kept[constraint].comparison, Comparison::NotNegative(_));
            if !is_bound && (crossing.is_none() || !self.network.is_polynomial(node)) {
                values.extend((0..=GREATEST_POWER).map(|power| 1 << power));
                values.extend(self.network.numbers_in(node));
            }
        }
        for from in [Some(old), values.first().copied()].into_iter().flatten() {
            values.extend(units.iter().flat_map(|unit| [0, 1, -1].map(|more| (from / unit + more) * unit)));
        }
        values
    }

    /// The first value at which a sum is 0 or has changed its sign, if it goes there steadily.
    fn crossing(&mut self, node: NodeId, variable: usize, direction: i64) -> Option<i64> {
        let (old, most) = (self.network.variables[variable].value, self.network.variables[variable].most);
        let sign = self.network.value(node)?.signum();
        let mut has_crossed = |value: i64| {
            self.network.set(variable, value);
            self.network.value(node).is_some_and(|sum| sum.signum() != sign)
        };
        let ends = std::iter::successors(Some(16_i64), |by| (*by < most).then(|| by * 16));
        let mut far = ends.map(|by| (old + by * direction).clamp(1, most)).find(|&value| has_crossed(value))?;
        let mut near = old;
        while (far - near).abs() > 1 {
            let middle = near.midpoint(far);
            *if has_crossed(middle) { &mut far } else { &mut near } = middle;
        }
        Some(far)
    }
}

/// A bound on the lesser of two is a bound on each, and no one move may meet both.
fn parts(comparison: &Comparison, depth: u32) -> SmallVec<[Comparison; 1]> {
    let Comparison::NotNegative(sum) = comparison else { return smallvec![comparison.clone()] };
    let lesser = sum.monomials().iter().filter(|_| depth > 0).find_map(|own| {
        let [atom] = &own.atoms[..] else { return None };
        Some((own, atom.applying(if own.factor > 0 { Operation::Min } else { Operation::Max })?))
    });
    let Some((own, operands)) = lesser else { return smallvec![comparison.clone()] };
    let with =
        |operand: &Sum| Comparison::NotNegative(sum.minus(&own.clone().into()).plus(&operand.scaled(own.factor)));
    let all: SmallVec<_> = operands.iter().flat_map(|operand| parts(&with(operand), depth - 1)).collect();
    // What no input bears on cannot be met by itself.
    if all.iter().any(|part: &Comparison| part.sum().constant().is_some_and(|value| value < 0)) {
        smallvec![comparison.clone()]
    } else {
        all
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::network::Variable;
    use super::*;
    use crate::shape::symbolic::{Atom, Kind};
    use crate::syntax::BinaryOp;

    fn input(index: usize) -> Sum {
        Kind::Input(index).into()
    }

    fn solver() -> Solver {
        let variables = (0..3).map(|index| Variable { atom: Atom::new(Kind::Input(index)), value: 1, most: 1 << 20 });
        Solver::new(Network::new(variables.collect(), Default::default()))
    }

    #[test]
    fn a_constraint_repairs_what_it_breaks() {
        let (mut solver, [total, width, rows]) = (solver(), [0, 1, 2].map(input));
        for constraint in [
            Comparison::equal(&total, &width.times(&rows)),
            Comparison::multiple(&width, &32.into()),
            Comparison::at_most(&3.into(), &rows),
            Comparison::at_most(&40.into(), &width),
        ] {
            assert_eq!(solver.impose(&[constraint], Allowance::Any), Outcome::Granted);
        }
        assert_eq!([total, width, rows].map(|sum| solver.network.value_of(&sum)), [Some(192), Some(64), Some(3)]);
    }

    #[test]
    fn the_nearest_power_of_two_is_found() {
        let (mut solver, size) = (solver(), input(0));
        let below = Sum::apply(Operation::Binary(BinaryOp::BitAnd), &[&size, &size.shifted(-1)]);
        for constraint in [Comparison::Zero(below), Comparison::at_most(&300.into(), &size)] {
            assert_eq!(solver.impose(&[constraint], Allowance::Any), Outcome::Granted);
        }
        assert_eq!(solver.network.value_of(&size), Some(512));
    }

    #[test]
    fn the_lesser_of_two_is_raised_by_raising_both() {
        let (mut solver, lesser) = (solver(), Sum::min(&input(0), &input(1)));
        assert_eq!(solver.impose(&[Comparison::at_most(&40.into(), &lesser)], Allowance::Any), Outcome::Granted);
        assert_eq!(solver.network.value_of(&lesser), Some(40));
    }

    proptest! {
        #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_granted_constraint_holds_in_the_end(constraints in prop::collection::vec((0..4, 0..3_usize, 0..3_usize, 0..70_i64), 1..10)) {
            let (mut solver, mut granted) = (solver(), Vec::new());
            for (kind, a, b, number) in constraints {
                let constraint = match kind {
                    0 => Comparison::at_most(&input(a).shifted(number), &input(b).scaled(2)),
                    1 => Comparison::multiple(&input(a), &input(b).scaled(number % 5)),
                    2 => Comparison::equal(&input(a).quotient(&number.into()), &input(b)),
                    _ => Comparison::at_most(&input(a).times(&input(b)), &number.into()),
                };
                if solver.impose(std::slice::from_ref(&constraint), Allowance::Any) == Outcome::Granted {
                    granted.push(constraint);
                }
            }
            for constraint in granted {
                prop_assert!(solver.network.value_of(constraint.sum()).is_some_and(|value| constraint.holds_of(value)));
            }
        }
    }
}
