//! What a kernel needs of its sizes.
//!
//! The example's constraints and the divisions of its sizes propose conditions. One is kept only if the host states it,
//! or if the nearest launch that breaks it is run and goes wrong.

use std::cell::{LazyCell, OnceCell};
use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::constraints::{Constraint, Tier};
use super::launcher::input_of;
use super::network::Network;
use super::plan::Plan;
use super::scenario::Scenario;
use super::trial::{Launch, Trial};
use crate::hazards::hazards;
use crate::machine::run::{Blocks, Budget, Feedback};
use crate::machine::{Space, Trace};
use crate::shape::symbolic::traits::{GRID_SIZE, PARAMETER};
use crate::shape::symbolic::{Atom, Comparison, Kind, Monomial, Operation, Sum};

const MOST_PRECONDITIONS: usize = 8;
const MOST_RUNS: usize = 8;
const BUDGET: Budget = Budget { steps: 1_500_000, touches: 1_500_000, enough: None, blocks: Blocks::Ends };

/// How a precondition is known.
#[derive(Debug, Clone, PartialEq)]
pub enum Ground {
    /// The host does not launch the kernel without it.
    Host,
    /// A launch without it goes wrong; with the value that was tried, as `n = 33`.
    Run(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Precondition {
    /// `K % BK == 0`
    pub code: String,
    /// "K is a multiple of BK"
    pub words: String,
    pub ground: Ground,
    /// What is a multiple, and of what.
    multiple: Option<(Sum, Sum)>,
    /// That number is a named constant.
    is_named: bool,
}

impl Precondition {
    /// "K is a multiple of BK: a run with K = 17 goes wrong, and nothing checks it"
    pub fn explained(&self) -> String {
        match &self.ground {
            Ground::Host => format!("{}: the host checks it", self.words),
            Ground::Run(tried) => format!("{}: a run with {tried} goes wrong, and nothing checks it", self.words),
        }
    }

    fn multiple_of_number(&self) -> Option<(Sum, i64)> {
        let (whole, of) = self.multiple.as_ref()?;
        Some((whole.clone(), of.constant()?))
    }

    /// Whether it holds wherever another does.
    fn follows_from(&self, other: &Self) -> bool {
        match (self.multiple_of_number(), other.multiple_of_number()) {
            (Some((whole, of)), Some((same, unit))) => {
                let is_times = same.only_monomial().is_some_and(|same| whole.divided(same).1.literal() == Some(0));
                (whole == same || is_times) && unit.checked_rem(of) == Some(0)
            }
            _ => self.code == other.code,
        }
    }

    fn multiple(whole: &Sum, of: &Sum) -> Self {
        let is_no_rest = |part: &Monomial| Sum::from(part.clone()).remainder(of).constant() == Some(0);
        let whole = &whole.keeping(|part| !is_no_rest(part));
        let operand = |sum: &Sum| {
            let is_plain = sum.only_atom().is_some_and(|atom| atom.height() == 0) || sum.literal().is_some();
            if is_plain { sum.text() } else { format!("({})", sum.text()) }
        };
        Self {
            code: format!("{} % {} == 0", operand(whole), operand(of)),
            words: format!("{} is a multiple of {}", whole.text(), of.text()),
            multiple: Some((whole.clone(), of.clone())),
            is_named: of.literal().is_none(),
            ground: Ground::Host,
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
            ground: Ground::Host,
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

    /// The least change of one variable that breaks a comparison and passes the checks.
    fn breach(&mut self, comparison: &Comparison) -> Option<(usize, i64)> {
        self.breach_by(comparison, |value| vec![1, -1, 4, 8, value])
    }

    /// The same among some `changes` of a value.
    fn breach_by(&mut self, comparison: &Comparison, changes: impl Fn(i64) -> Vec<i64>) -> Option<(usize, i64)> {
        (0..self.network.variables.len()).find_map(|variable| {
            let value = self.network.variables[variable].value;
            let mut changes = changes(value).into_iter().filter(|by| value + by > 0);
            Some((variable, changes.find(|&by| self.outcome(variable, by, comparison) == Some(false))?))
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

/// What the first and the last block of a launch do.
struct Behaviour<'t> {
    trace: &'t Trace,
    feedback: &'t Feedback,
    /// For each global array, the end of the bytes that are touched.
    ends: Vec<i64>,
    /// The same, whatever the data.
    sure_ends: Vec<i64>,
    /// The search for these costs as much as the run, and the ends mostly decide without it.
    has_hazards: OnceCell<bool>,
}

impl<'t> Behaviour<'t> {
    /// `None` where the run was given up.
    fn of(trace: &'t Trace, feedback: &'t Feedback) -> Option<Self> {
        let (mut ends, mut sure_ends) = (vec![0; trace.arrays.len()], vec![0; trace.arrays.len()]);
        for (_, step, access) in trace.accesses() {
            let array = trace.sites[access.site].array;
            if trace.arrays[array].space != Space::Global {
                continue;
            }
            for (ends, threads) in [(&mut ends, trace.threads(step)), (&mut sure_ends, trace.terms.mask(step.sure))] {
                let end = access.bounds(threads).map_or(0, |(_, last)| last + i64::from(access.size));
                ends[array] = ends[array].max(end);
            }
        }
        let is_finished = !feedback.out_of_budget && trace.abridged.is_empty();
        is_finished.then_some(Self { trace, feedback, ends, sure_ends, has_hazards: OnceCell::new() })
    }

    /// Whether the run itself met something wrong.
    fn has_failed(&self) -> bool {
        !self.feedback.failed_asserts.is_empty() || self.feedback.overruns || self.feedback.has_fault
    }

    fn has_faults(&self) -> bool {
        self.has_failed() || *self.has_hazards.get_or_init(|| !hazards(self.trace).0.is_empty())
    }

    fn elements(&self, array: usize) -> i64 {
        self.ends[array] / i64::from(self.trace.arrays[array].element_size.max(1))
    }

    /// Whether it is wrong beside a good one in which a size was `old` and not `new`: an array that was a whole number
    /// of that size no longer is, or the kernel ignores the data that was added, or it has faults of its own.
    /// An access that the data may skip shows nothing, since a length in the data may be what guards it.
    fn is_wrong_beside(&self, good: &Behaviour, [old, new]: [i64; 2]) -> bool {
        let was_whole = |&array: &usize| good.ends[array] > 0 && good.elements(array) % old == 0;
        let is_ignored = self.ends == good.ends && new > old;
        let may_be_guarded = |array: usize| self.sure_ends[array] < self.ends[array];
        let has_moved = |array: usize| self.ends[array] != good.ends[array] && !may_be_guarded(array);
        let is_affected = |&array: &usize| is_ignored || has_moved(array);
        let mut sized = (0..self.ends.len().min(good.ends.len())).filter(was_whole).filter(is_affected);
        sized.any(|array| self.elements(array) % new != 0)
            || !good.has_failed() && self.has_faults() && !good.has_faults()
    }
}

/// The launcher's assertions that speak only of the kernel's parameters.
fn stated(scenario: &Scenario) -> Vec<Precondition> {
    let passed = |atom: &Atom| {
        scenario.parameters.iter().find(|own| own.1.only_atom() == Some(atom)).map(|own| own.0.clone().into())
    };
    let condition = |assertion: &Comparison| {
        let sum = assertion.sum().replacing(&passed);
        if !sum.has(PARAMETER) || sum.all_atoms().iter().any(|atom| input_of(atom).is_some()) {
            return None;
        }
        match assertion {
            Comparison::Zero(_) => match sum.only_atom()?.applying(Operation::Remainder)? {
                [whole, by] => Some(Precondition::multiple(whole, by)),
                _ => None,
            },
            Comparison::NotNegative(_) => plain(&sum),
            Comparison::NotZero(_) => None,
        }
    };
    scenario.assertions.iter().filter_map(condition).collect()
}

/// What may be needed, each with the comparison that says it.
fn proposed(scenario: &Scenario, constraints: &[Constraint], nearby: &mut Nearby) -> Vec<(Precondition, Comparison)> {
    let mut all = Vec::new();
    for (comparison, need) in
        constraints.iter().filter_map(|constraint| Some((constraint.comparisons.first()?, constraint.needs.as_ref()?)))
    {
        let parameters: Vec<Atom> = comparison.sum().all_atoms().into_iter().filter(is_parameter).collect();
        if !nearby.holds(comparison) || nearby.breach(comparison).is_none() {
            continue;
        }
        let precondition = match comparison.sum().only_atom().and_then(|atom| atom.applying(Operation::Remainder)) {
            Some([whole, by]) => {
                let length = nearby.network.value_of(by);
                let named = need.units.iter().find(|own| nearby.network.value_of(own) == length);
                named.or(Some(by).filter(|by| by.literal().is_some())).map(|by| Precondition::multiple(whole, by))
            }
            _ => periodic(scenario, nearby, comparison, &parameters, &need.units)
                .or_else(|| plain(comparison.sum()).filter(|_| need.is_between_sizes)),
        };
        for own in precondition.into_iter().filter(|own| !own.code.contains('…')) {
            // A launch that breaks the bound in another way says nothing of what is stated.
            let stated = own.multiple.as_ref().map(|(whole, of)| Comparison::multiple(whole, of));
            all.push((own, stated.unwrap_or_else(|| comparison.clone())));
        }
    }
    for (size, tile) in scenario.tiled_sizes() {
        let comparison = Comparison::multiple(&size, &tile);
        if nearby.holds(&comparison) {
            all.push((Precondition::multiple(&size, &tile), comparison));
        }
    }
    // The strongest first; and of two that say the same, the one with a constant's name.
    all.sort_by_key(|(own, _)| (Reverse(own.multiple_of_number().map(|own| own.1)), !own.is_named));
    all
}

/// The network holds the example's values.
pub fn preconditions(
    plan: &Plan,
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
    let run = |launch: &Launch| plan.run_kernel(&launch.inputs, &launch.numbers, launch.dims, BUDGET);
    let ends_of_example = OnceCell::new();
    let good = LazyCell::new(|| {
        if trial.trace.is_whole() {
            return Behaviour::of(&trial.trace, &trial.feedback);
        }
        let (trace, feedback) = ends_of_example.get_or_init(|| run(&trial.launch));
        Behaviour::of(trace, feedback)
    });
    let (mut found, mut tried) = (stated(scenario), Vec::new());
    // One change of a size often breaks several conditions.
    let mut outcomes = FxHashMap::default();
    for (mut precondition, comparison) in proposed(scenario, constraints, &mut nearby) {
        if tried.len() == MOST_RUNS
            || tried.contains(&precondition.code)
            || found.iter().any(|known| precondition.follows_from(known))
        {
            continue;
        }
        // A box may hang over the end. Only half of one tells that from a row that is no longer aligned.
        let boxed = precondition.multiple_of_number().filter(|multiple| scenario.boxed.contains(multiple));
        let breach = match boxed {
            Some((_, side)) => nearby.breach_by(&comparison, |_| vec![side / 2, -side / 2]),
            None => nearby.breach(&comparison),
        };
        let Some((variable, by)) = breach else { continue };
        tried.push(precondition.code.clone());
        let old = nearby.network.set(variable, nearby.network.variables[variable].value + by);
        let launch = Launch::at(plan, scenario, nearby.network);
        nearby.network.set(variable, old);
        let mut changed = plan.passed().zip(trial.launch.numbers.iter().zip(&launch.numbers)).filter(
            |&(ref passed, (&old, &new))| {
                old != new && old > 0 && new > 0 && comparison.sum().mentions(&Atom::new(Kind::Parameter(passed.name)))
            },
        );
        let Some((size, (&old, &new))) = changed.next().filter(|_| launch.is_legal) else { continue };
        let goes_wrong = |good: &Behaviour| {
            let (trace, feedback) = run(&launch);
            Behaviour::of(&trace, &feedback).is_some_and(|bad| bad.is_wrong_beside(good, [old, new]))
        };
        if *outcomes.entry((variable, by, size.name)).or_insert_with(|| good.as_ref().is_some_and(goes_wrong)) {
            precondition.ground = Ground::Run(format!("{} = {new}", size.name));
            found.push(precondition);
        }
    }
    let is_implied = |at: usize| {
        found
            .iter()
            .enumerate()
            .any(|(place, other)| found[at].follows_from(other) && (place < at || !other.follows_from(&found[at])))
    };
    (0..found.len()).filter(|&at| !is_implied(at)).take(MOST_PRECONDITIONS).map(|at| found[at].clone()).collect()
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
