//! What a launcher says, as formulas over its inputs.

use std::collections::BTreeMap;

use super::host::{Inputs, Number, Setup};
use super::plan::Plan;
use crate::machine::Lanes;
use crate::machine::run::Role;
use crate::shape::symbolic::{Atom, Comparison, Kind, Lifter, Operation, Sum, conjuncts, traits};
use crate::syntax::Scalar;

/// Sizes at which a launcher is run side by side, so that it goes both ways at its tests: small and large ones, odd
/// ones, and a multiple of all usual tiles.
const SAMPLES: [i64; 7] = [1, 4, 33, 64, 1024, 3001, 105 << 10];
/// A greater value in the source is the size of the data.
const GREATEST_TILE: i64 = 1024;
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
}

pub fn input_of(atom: &Atom) -> Option<usize> {
    if let Kind::Input(input) = atom.kind() { Some(*input) } else { None }
}

pub fn inputs_in(sum: &Sum) -> Vec<usize> {
    if sum.has(traits::PARAMETER) { sum.all_atoms().iter().filter_map(input_of).collect() } else { Vec::new() }
}

/// A longer formula is more likely to be about options than about sizes.
fn is_short(sum: &Sum) -> bool {
    const MOST_CHOICES: usize = 2;
    sum.all_atoms().iter().filter(|atom| atom.applying(Operation::Choice).is_some()).count() <= MOST_CHOICES
}

impl Plan<'_> {
    /// Makes an input of each named constant that the launcher uses and the kernel does not.
    pub fn free_constants(&mut self) {
        let used = self.run_host(&Inputs::new(), 1);
        let mut constants: Vec<_> = used.terms.constants().collect();
        constants.sort_unstable_by_key(|constant| (constant.0.as_str(), constant.1));
        constants.dedup();
        let code = &self.lowerer.code;
        let in_kernel = if constants.is_empty() { Vec::new() } else { code.constants_in(self.kernel) };
        let extents = code.arrays.iter().flat_map(|array| &array.extents).map(|&extent| i64::from(extent));
        let compiled_in: Vec<i64> =
            extents.chain(self.template.iter().filter_map(|choice| choice.value.parse().ok())).collect();
        for (name, value) in constants.clone() {
            let has_namesake = constants.iter().any(|other| other.0 == name && other.1 != value);
            let is_size = i32::try_from(value).is_ok_and(|value| value > 1);
            if is_size && !has_namesake && !in_kernel.contains(&name) && !compiled_in.contains(&value) {
                self.constants.push((name, self.lowerer.input(name.to_string(), Scalar::I64)));
            }
        }
    }
}

impl Launcher {
    /// Reads the launcher at some values. A part that has no formula is taken as the number that it is there.
    pub fn of(plan: &Plan, at: &Inputs) -> Self {
        let (known, mut inputs) = (&plan.lowerer.code.inputs, at.clone());
        inputs.resize(known.len(), None);
        // The launcher may now give a parameter that it did not before.
        plan.passed().for_each(|passed| inputs[passed.input] = None);
        let is_integer = |input: usize| !known[input].scalar.is_float();
        let is_size = |input: usize| is_integer(input) && known[input].scalar != Scalar::Bool && !known[input].pinned;
        let mut setup = plan.run_host(&inputs, 1);
        let open = setup.feedback.inputs.iter().filter(|&(&input, source)| source.is_none() && is_size(input));
        let open: Vec<usize> = open.map(|entry| *entry.0).filter(|&input| inputs[input].is_none()).collect();
        if !open.is_empty() {
            open.into_iter().for_each(|input| inputs[input] = Some(Lanes::Same(FIRST_SIZE)));
            setup = plan.run_host(&inputs, 1);
        }
        let used = setup.feedback.inputs.iter().filter(|entry| is_integer(*entry.0));
        let mut sources: BTreeMap<usize, Option<i64>> = used.map(|(&input, &source)| (input, source)).collect();
        let has_branches = setup.feedback.conditions.iter().any(|condition| condition.role != Role::Assertion);
        let plain = inputs.clone();
        // Where formulas have proved wrong, only the way that the launcher really goes is followed.
        let sampled = (has_branches && at.is_empty()).then(|| {
            for (order, (&input, source)) in sources.iter().filter(|entry| is_size(*entry.0)).enumerate() {
                let first = inputs[input].as_ref().map(|lanes| lanes.get(0)).or(*source).unwrap_or(FIRST_SIZE);
                let shuffled = SAMPLES.into_iter().cycle().skip(order).take(SAMPLES.len());
                // Half of the runs keep the source's values, such as the size of a tile.
                let together =
                    SAMPLES.map(|sample| if source.is_some_and(|own| own <= GREATEST_TILE) { first } else { sample });
                inputs[input] = Some([first].into_iter().chain(together).chain(shuffled).collect());
            }
            plan.run_host(&inputs, 2 * SAMPLES.len() as u32 + 1)
        });
        let sampled = sampled.filter(|sampled| !sampled.feedback.out_of_budget);
        for (&input, &source) in
            sampled.iter().flat_map(|sampled| &sampled.feedback.inputs).filter(|entry| is_integer(*entry.0))
        {
            sources.entry(input).or_insert(source);
        }
        Self::lifted(
            plan,
            [sampled.as_ref(), Some(&setup)].into_iter().flatten().collect(),
            sources,
            plain,
            at.is_empty(),
        )
    }

    /// Takes each formula from the runs side by side, if those give a short one. The last run follows only one way.
    fn lifted(
        plan: &Plan,
        setups: Vec<&Setup>,
        sources: BTreeMap<usize, Option<i64>>,
        read_at: Inputs,
        is_first: bool,
    ) -> Self {
        let mut lifters: Vec<(&Setup, Lifter)> =
            setups.iter().map(|&setup| (setup, Lifter::of_launcher(&setup.terms))).collect();
        let is_formula = |sum: &Sum| {
            !sum.has(traits::UNVALUED | traits::VARYING | traits::SIZE)
                && inputs_in(sum).iter().all(|input| sources.contains_key(input))
        };
        let as_read = |atom: &Atom| {
            let input = input_of(atom)?;
            Some(read_at[input].as_ref().map(|lanes| lanes.get(0)).or(*sources.get(&input)?).unwrap_or(1))
        };
        let mut formula = |pick: &dyn Fn(&Setup) -> Option<Number>| {
            let value = pick(setups.last()?)?.value;
            let sums = lifters.iter_mut().filter_map(|(setup, lifter)| Some(lifter.lift(pick(setup)?.term)));
            let (agreeing, others): (Vec<Sum>, _) =
                sums.filter(is_formula).partition(|sum| sum.value(&as_read) == Some(value));
            // The first values may make no sense, such as a window wider than its image. A run will check the formula.
            let sums = if agreeing.is_empty() && is_first { others } else { agreeing };
            Some(sums.iter().find(|sum| is_short(sum)).or(sums.last()).map_or(value.into(), Sum::folded))
        };
        let dims = [0, 1].map(|which| {
            let [x, y, z] = [0, 1, 2].map(|axis| formula(&|setup| setup.dims[which][axis]));
            Some([x?, y?, z?])
        });
        let shared_bytes = formula(&|setup| setup.shared_bytes);
        let passed = plan.passed().enumerate();
        let numbers = passed
            .map(|(at, passed)| formula(&|setup| (!passed.scalar.is_float()).then(|| setup.numbers[at])))
            .collect();
        let asserted = lifters.iter_mut().map(|(setup, lifter)| {
            let asserted = setup.feedback.conditions.iter().filter(|condition| condition.role == Role::Assertion);
            asserted.map(|condition| lifter.lift(condition.test).folded()).collect::<Vec<Sum>>()
        });
        let asserted: Vec<Vec<Sum>> = asserted.collect();
        let (sampled, plain) = (&asserted[0], &asserted[asserted.len() - 1]);
        let tests = plain.iter().enumerate().map(|(at, test)| {
            sampled
                .get(at)
                .filter(|own| sampled.len() == plain.len() && is_formula(own) && is_short(own))
                .unwrap_or(test)
        });
        let assertions = tests.flat_map(|test| conjuncts(test, true)).filter(|part| is_formula(part.sum())).collect();
        Self { dims, shared_bytes, numbers, assertions, sources, read_at }
    }
}
