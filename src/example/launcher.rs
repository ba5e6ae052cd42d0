//! What a launcher says, as formulas over its inputs.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::host::{Inputs, Setup};
use super::network::{MOST_VARIABLES, Network, Variable};
use super::plan::Plan;
use super::solver::{Allowance, Solver};
use crate::host::Quantity;
use crate::shape::symbolic::{Atom, Comparison, Kind, Operation, Sum, traits};
use crate::syntax::Scalar;

/// What an input is at first, where the source does not say.
const FIRST_SIZE: i64 = 4;

pub struct Launcher {
    /// The grid and the block, where they are known.
    pub dims: [Option<[Sum; 3]>; 2],
    pub shared_bytes: Option<Sum>,
    /// One for each of [`Plan::passed`]; none for a float.
    pub numbers: Vec<Option<Sum>>,
    /// What must hold for the launch to be reached.
    pub assertions: Vec<Comparison>,
    /// The integer inputs that it uses, with the value that the source gives each.
    pub sources: BTreeMap<usize, Option<i64>>,
    /// The values at which it was read.
    pub read_at: Inputs,
    /// Each part that has a value there has a formula for any values.
    pub is_general: bool,
}

pub fn input_of(atom: &Atom) -> Option<usize> {
    if let Kind::Input(input) = atom.kind() { Some(*input) } else { None }
}

pub fn inputs_in(sum: &Sum) -> Vec<usize> {
    match sum.only_atom().and_then(input_of) {
        Some(only) => vec![only],
        None if sum.has(traits::PARAMETER) => sum.all_atoms().iter().filter_map(input_of).collect(),
        None => Vec::new(),
    }
}

/// A longer formula is more likely to be about options than about sizes.
fn is_short(sum: &Sum) -> bool {
    const MOST_CHOICES: usize = 2;
    sum.all_atoms().iter().filter(|atom| atom.applying(Operation::Choice).is_some()).count() <= MOST_CHOICES
}

impl Launcher {
    /// Reads the launcher at some values, or with none at any that reach the launch. A part that has no formula is taken
    /// as the number that it is there.
    pub fn of(plan: &Plan, at: &Inputs) -> Self {
        let is_integer = |input: &usize| plan.inputs.get(input).is_some_and(|known| !known.scalar.is_float());
        let is_formula = |sum: &Sum| inputs_in(sum).iter().all(is_integer);
        let conditions = plan.host.iter().flat_map(|host| &host.variant.conditions);
        let assertions: Vec<Comparison> = conditions.filter(|part| is_formula(part.sum())).cloned().collect();
        let mut read_at = if at.is_empty() { reaching(plan, &assertions) } else { at.clone() };
        // The launcher may now give a parameter that it did not before.
        read_at.retain(|&input, _| plan.passed().all(|passed| passed.input != input));
        let (general, read) = (plan.general_setup(), plan.run_host(&read_at));
        let as_read = |atom: &Atom| Some(plan.value_of(input_of(atom)?, &read_at));
        let is_general = Cell::new(true);
        let formula = |pick: &dyn Fn(&Setup) -> Option<&Quantity>| {
            let (general, read) = (pick(&general)?, pick(&read)?);
            let formulas = [general, read].into_iter().filter_map(|part| part.formula.as_ref());
            let agrees =
                |sum: &&Sum| is_formula(sum) && read.value.is_none_or(|value| sum.value(&as_read) == Some(value));
            let agreeing: Vec<&Sum> = formulas.filter(agrees).collect();
            is_general.update(|all| {
                all && general.formula.as_ref().map_or(read.value.is_none(), |sum| agrees(&sum) && is_short(sum))
            });
            let best = agreeing.iter().find(|sum| is_short(sum)).or(agreeing.last());
            best.map(|&sum| sum.clone()).or(read.value.map(Sum::from))
        };
        let dims = [0, 1].map(|which| {
            let [x, y, z] = [0, 1, 2].map(|axis| formula(&|setup| Some(&setup.dims[which].as_ref()?[axis])));
            Some([x?, y?, z?])
        });
        let shared_bytes = formula(&|setup| setup.shared_bytes.as_ref());
        let number = |(at, passed): (usize, super::host::Passed)| {
            let own = || Kind::Input(passed.input).into();
            (!passed.scalar.is_float()).then(|| formula(&|setup| Some(&setup.numbers[at])).unwrap_or_else(own))
        };
        let numbers: Vec<Option<Sum>> = plan.passed().enumerate().map(number).collect();
        let parts = dims.iter().flatten().flatten().chain(&shared_bytes).chain(numbers.iter().flatten());
        let used = parts.chain(assertions.iter().map(Comparison::sum)).flat_map(inputs_in);
        let sources = used.map(|input| (input, plan.inputs[&input].source)).collect();
        Self {
            dims,
            shared_bytes,
            numbers,
            assertions,
            sources,
            read_at,
            is_general: is_general.get() && read.is_reached,
        }
    }
}

/// Small values of the host's inputs under which the conditions of the launch hold.
fn reaching(plan: &Plan, conditions: &[Comparison]) -> Inputs {
    let is_size = |scalar: Scalar| !scalar.is_float() && scalar != Scalar::Bool;
    let sizes = plan.inputs.iter().filter(|(_, input)| input.source.is_none() && is_size(input.scalar));
    let mut inputs: Inputs = sizes.map(|(&id, _)| (id, FIRST_SIZE)).collect();
    let mut tested: Vec<usize> = conditions.iter().flat_map(|condition| inputs_in(condition.sum())).collect();
    tested.sort_unstable();
    tested.dedup();
    let (fixed, free): (Vec<usize>, Vec<usize>) =
        tested.into_iter().partition(|id| plan.inputs[id].is_pinned || plan.inputs[id].is_constant);
    let atom = |id: usize| Atom::new(Kind::Input(id));
    let variable = |&id: &usize| {
        let most = if plan.inputs[&id].scalar == Scalar::Bool { 1 } else { i32::MAX.into() };
        Variable { atom: atom(id), value: plan.value_of(id, &inputs), most }
    };
    let definitions = fixed.iter().map(|&id| (atom(id), plan.value_of(id, &inputs).into())).collect();
    let mut solver = Solver::new(Network::new(free.iter().take(MOST_VARIABLES).map(variable).collect(), definitions));
    for condition in conditions {
        solver.impose(std::slice::from_ref(condition), Allowance::Any);
    }
    inputs.extend(free.into_iter().zip(solver.network.variables.iter().map(|variable| variable.value)));
    inputs
}
