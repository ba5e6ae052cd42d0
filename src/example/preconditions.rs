//! What a kernel needs of its sizes, and neither it nor its launcher checks.

use std::cmp::Reverse;

use super::constraints::{Constraint, Tier};
use super::network::Network;
use super::scenario::Scenario;
use super::trial::Trial;
use crate::machine::run::Role;
use crate::shape::symbolic::traits::{GRID_SIZE, PARAMETER};
use crate::shape::symbolic::{Atom, Comparison, Kind, Operation, Sum};

const MOST_PRECONDITIONS: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct Precondition {
    /// `K % BK == 0`
    pub code: String,
    /// "K is a multiple of BK"
    pub words: String,
    /// What is a multiple, and of which number.
    multiple: Option<(Sum, i64)>,
    /// That number is a named constant.
    is_named: bool,
}

impl Precondition {
    fn multiple(whole: &Sum, of: &Sum) -> Self {
        let operand = |sum: &Sum| {
            let is_plain = sum.only_atom().is_some_and(|atom| atom.height() == 0) || sum.literal().is_some();
            if is_plain { sum.text() } else { format!("({})", sum.text()) }
        };
        Self {
            code: format!("{} % {} == 0", operand(whole), operand(of)),
            words: format!("{} is a multiple of {}", whole.text(), of.text()),
            multiple: of.constant().map(|of| (whole.clone(), of)),
            is_named: of.literal().is_none(),
        }
    }

    fn at_most(slack: &Sum) -> Self {
        let (large, small) =
            (slack.keeping(|own| own.factor > 0).text(), slack.keeping(|own| own.factor < 0).scaled(-1).text());
        Self {
            code: format!("{small} <= {large}"),
            words: format!("{small} is at most {large}"),
            multiple: None,
            is_named: false,
        }
    }
}

/// Tries other values near those of an example.
struct Nearby<'n> {
    network: &'n mut Network,
    checks: Vec<&'n Comparison>,
}

impl Nearby<'_> {
    fn holds(&mut self, comparison: &Comparison) -> bool {
        self.network.value_of(comparison.sum()).is_some_and(|value| comparison.holds_of(value))
    }

    /// With one variable greater by some amount: whether a comparison holds, if no check refuses that launch.
    fn outcome(&mut self, variable: usize, by: i64, comparison: &Comparison) -> Option<bool> {
        let old = self.network.set(variable, self.network.variables[variable].value + by);
        let is_let_through = self.checks.clone().into_iter().all(|check| self.holds(check));
        let outcome = is_let_through.then(|| self.holds(comparison));
        self.network.set(variable, old);
        outcome
    }

    fn can_break(&mut self, comparison: &Comparison) -> bool {
        (0..self.network.variables.len()).any(|variable| {
            let value = self.network.variables[variable].value;
            let changes = [1, -1, value].into_iter().filter(|by| value + by > 0);
            changes.into_iter().any(|by| self.outcome(variable, by, comparison) == Some(false))
        })
    }

    /// Whether a comparison holds just where a variable is a multiple of a unit.
    fn has_period(&mut self, variable: usize, unit: i64, comparison: &Comparison) -> bool {
        self.network.variables[variable].value % unit == 0
            && self.outcome(variable, unit, comparison) == Some(true)
            && [1, unit / 2, unit - 1].into_iter().all(|by| self.outcome(variable, by, comparison) != Some(true))
            && (1..unit).any(|by| self.outcome(variable, by, comparison) == Some(false))
    }
}

/// The network holds the example's values.
pub fn preconditions(
    scenario: &Scenario,
    constraints: &[Constraint],
    network: &mut Network,
    trial: &Trial,
) -> Vec<Precondition> {
    let checks = constraints
        .iter()
        .filter(|constraint| constraint.tier == Tier::Hard)
        .flat_map(|constraint| &constraint.comparisons);
    let mut nearby = Nearby { network, checks: Vec::new() };
    nearby.checks = checks.filter(|check| nearby.holds(check)).collect();
    // A test that guards no access may clamp an index in a way that no formula shows.
    let clamps = trial.tests.iter().filter(|test| test.role == Role::Branch([0, 0]) && test.sum.varies());
    let clamped: Vec<Atom> = clamps.flat_map(|test| test.sum.all_atoms()).filter(is_parameter).collect();
    let mut found: Vec<Precondition> = Vec::new();
    for (comparison, need) in
        constraints.iter().filter_map(|constraint| Some((constraint.comparisons.first()?, constraint.needs.as_ref()?)))
    {
        let units = &need.units;
        let parameters: Vec<Atom> = comparison.sum().all_atoms().into_iter().filter(is_parameter).collect();
        if parameters.iter().any(|own| clamped.contains(own))
            || !nearby.holds(comparison)
            || !nearby.can_break(comparison)
        {
            continue;
        }
        let precondition = match comparison.sum().only_atom().and_then(|atom| atom.applying(Operation::Remainder)) {
            Some([whole, by]) => {
                let length = nearby.network.value_of(by);
                let named = units.iter().find(|own| nearby.network.value_of(own) == length);
                named.or(Some(by).filter(|by| by.literal().is_some())).map(|by| Precondition::multiple(whole, by))
            }
            _ => periodic(scenario, &mut nearby, comparison, &parameters, units)
                .or_else(|| plain(comparison.sum()).filter(|_| need.is_between_sizes)),
        };
        found.extend(precondition.filter(|own| !found.contains(own) && !own.code.contains('…')));
    }
    // Of two that say the same, the one with a constant's name stays.
    let strength = |own: &Precondition, at: usize| (own.multiple.as_ref().map(|own| own.1), own.is_named, Reverse(at));
    let is_implied = |at: usize| {
        let Some((whole, of)) = &found[at].multiple else { return false };
        found.iter().enumerate().any(|(place, other)| {
            other.multiple.as_ref().is_some_and(|other| other.0 == *whole && other.1.checked_rem(*of) == Some(0))
                && strength(other, place) > strength(&found[at], at)
        })
    };
    let mut found: Vec<Precondition> =
        (0..found.len()).filter(|&at| !is_implied(at)).map(|at| found[at].clone()).collect();
    found.truncate(MOST_PRECONDITIONS);
    found
}

fn is_parameter(atom: &Atom) -> bool {
    matches!(atom.kind(), Kind::Parameter(_))
}

/// A bound that comes to a parameter's being a whole number of tiles.
fn periodic(
    scenario: &Scenario,
    nearby: &mut Nearby,
    comparison: &Comparison,
    parameters: &[Atom],
    units: &[Sum],
) -> Option<Precondition> {
    let own = scenario.parameters.iter().filter(|parameter| parameters.contains(&parameter.0));
    own.into_iter().find_map(|(parameter, definition)| {
        let variable = scenario.free.iter().position(|free| Some(&free.atom) == definition.only_atom())?;
        let unit = units.iter().find(|unit| {
            let length = nearby.network.value_of(unit).filter(|&length| length > 1 && !unit.has(PARAMETER | GRID_SIZE));
            length.is_some_and(|length| nearby.has_period(variable, length, comparison))
        })?;
        Some(Precondition::multiple(&parameter.clone().into(), unit))
    })
}

/// A bound that compares one thing with another. A longer one is as likely to be a loose estimate.
fn plain(slack: &Sum) -> Option<Precondition> {
    let is_plain = slack.monomials().len() == 2 && slack.atoms().all(|atom| atom.height() == 0);
    let is_one_size = slack.monomials().iter().any(|own| own.atoms.is_empty() && own.factor < 0);
    (is_plain && !is_one_size).then(|| Precondition::at_most(slack))
}
