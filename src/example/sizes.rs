//! The names that the launcher has for an example's sizes, and the few values that sum the example up.

use ustr::Ustr;

use super::choose::Chosen;
use super::grounds::Reading;
use super::launcher::{input_of, inputs_in};
use super::plan::Plan;
use super::{Choice, Source};
use crate::host::Measures;
use crate::machine::Array;
use crate::machine::ir::Ir;
use crate::machine::term::Coordinate;
use crate::shape::layout::Synonyms;
use crate::shape::symbolic::{Atom, Kind, Sum, Values};
use crate::syntax::Scalar;

/// An input of the launcher, by the name of its variable.
struct Named {
    input: usize,
    name: Ustr,
}

/// What the launcher calls the inputs that its grid and its arguments are made of, unless the kernel has that name for
/// something else.
fn named_inputs(plan: &Plan, chosen: &Chosen) -> Vec<Named> {
    let mut inputs: Vec<usize> = chosen.scenario.as_launched.iter().flat_map(|own| inputs_in(&own.1)).collect();
    inputs.sort_unstable();
    inputs.dedup();
    let (mut declared, mut pending) =
        (Vec::new(), Vec::from_iter(plan.lowerer.code.functions[plan.kernel].iter().map(|body| &body.code)));
    while let Some(ir) = pending.pop() {
        if let Ir::Declare(_, name, ..) = ir {
            declared.push(*name);
        }
        ir.for_parts(&mut |part| pending.push(part));
    }
    let is_usable = |name: &&Ustr| {
        !name.is_empty()
            && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'))
            && plan.passed().all(|passed| passed.name != **name)
            && !chosen.trial.outline.names.has(name)
            && !declared.contains(name)
    };
    let named = |input: usize| Some(Named { input, name: *plan.inputs[&input].names.iter().find(is_usable)? });
    inputs.into_iter().filter_map(named).collect()
}

/// Gives the example's outline its synonyms. Returns, for each axis of the grid, the sizes that it is computed from.
pub fn name_sizes(plan: &Plan, chosen: &mut Chosen) -> [Vec<Atom>; 3] {
    let (named, launched) = (named_inputs(plan, chosen), &chosen.scenario.as_launched);
    let (inputs, outline) = (&chosen.trial.launch.inputs, &mut chosen.trial.outline);
    let value = |input: usize| plan.value_of(input, inputs);
    // Multiples of the example's values keep its divisions whole.
    let other = |factor: fn(i64) -> i64| {
        let scaled =
            |input: usize| Some(value(input)).filter(|&own| own != 0).unwrap_or(1).checked_mul(factor(input as i64));
        let of = |sum: &Sum| sum.value(&|atom| scaled(input_of(atom)?));
        let own = named.iter().filter_map(|own| Some((Atom::new(Kind::Parameter(own.name)), scaled(own.input)?)));
        Values(launched.iter().filter_map(|(atom, sum)| Some((atom.clone(), of(sum)?))).chain(own).collect())
    };
    let others = [other(|input| 2 + input % 7), other(|input| 2 + input % 11), other(|input| 2 + input % 5)];
    let passed = plan
        .passed()
        .zip(&chosen.trial.launch.numbers)
        .filter(|own| !own.0.scalar.is_float() && own.0.scalar != Scalar::Bool);
    let passed = passed.filter(|own| !own.0.name.contains('#')).map(|(passed, &number)| (passed.name, number));
    let sizes: Vec<(Ustr, i64)> = passed.chain(named.iter().map(|own| (own.name, value(own.input)))).collect();
    let atom = |name: Ustr| Atom::new(Kind::Parameter(name));
    outline.values.0.extend(sizes.iter().map(|&(name, value)| (atom(name), value)));
    // The prelude's accessors keep their sizes in an array, which the source reads by a call.
    for (name, _) in &sizes {
        if let Some((tensor, axis)) = name.strip_suffix(']').and_then(|own| own.rsplit_once(".sizes["))
            && plan.lowerer.code.arrays.iter().any(|array| array.name == tensor)
        {
            outline.names.add_length(&atom(*name).into(), format!("{tensor}.size({axis})").as_str().into());
        }
    }
    let launches = [outline.values.clone()].into_iter().chain(others).collect();
    outline.synonyms = Synonyms::new(launches, sizes.iter().map(|size| (size.0, atom(size.0).into())));
    for element in sizes.iter().filter(|size| Synonyms::is_element(&size.0)).map(|size| atom(size.0).into()) {
        if let Some(name) = outline.synonyms.of(&element) {
            outline.names.add_size(&element, name);
        }
    }
    [0, 1, 2].map(|axis| {
        let grid = Atom::new(Kind::Coordinate(Coordinate::GridDim, axis));
        let inputs = launched.iter().find(|own| own.0 == grid).map_or(Vec::new(), |own| inputs_in(&own.1));
        let is_behind = |sum: &Sum| {
            let own = inputs_in(sum);
            !own.is_empty() && own.iter().all(|input| inputs.contains(input))
        };
        let parameters = launched.iter().filter(|own| matches!(own.0.kind(), Kind::Parameter(_)) && is_behind(&own.1));
        let own = named.iter().filter(|own| inputs.contains(&own.input)).map(|own| atom(own.name));
        parameters.map(|own| own.0.clone()).chain(own).collect()
    })
}

/// The values that matter, in the names that figures use, without those that follow from the others.
/// With `is_rerun`, the values that seem to be the author's are those of an earlier example.
pub fn summary(chosen: &Chosen, choices: &[Choice], is_rerun: bool) -> Vec<Choice> {
    let (ties, outline) = (&chosen.scenario.ties, &chosen.trial.outline);
    let is_drawn_as_extent = |atom: &Atom| {
        let dimensions = chosen.trial.layouts.iter().flat_map(|layout| &layout.dimensions[1..]);
        dimensions.filter_map(|own| own.extent.as_ref()).any(|extent| extent.only_atom() == Some(atom))
    };
    let (mut summary, mut has_strides) = (Vec::<Choice>::new(), false);
    for choice in choices {
        let name = Ustr::from(&choice.name);
        // A variable that is loaded from an array may hold other elements of it later.
        let is_loaded = chosen
            .trial
            .trace
            .arrays
            .iter()
            .any(|array| name.strip_prefix(&array.name).is_some_and(|rest| rest.starts_with('[')));
        let (atom, label) = (Atom::new(Kind::Parameter(name)), outline.names.of_field(name).filter(|_| !is_loaded));
        let is_divisor = ties.dividers.iter().any(|divider| divider.divisor == name);
        // A tensor's size that the kernel has no variable for is shown by the figure's axes.
        let is_shown = label.unwrap_or(name).contains(['[', '(']) && is_drawn_as_extent(&atom);
        let is_stride = ties.is_stride(&atom) && (is_rerun || choice.source == Source::Assumed);
        let follows = is_stride || ties.is_constant(&atom);
        has_strides |= is_stride;
        if (choice.matters || is_divisor) && !follows && !is_shown {
            summary.push(Choice { name: label.unwrap_or(name).to_string(), ..choice.clone() });
        }
    }
    let strides = Choice { name: "strides".into(), value: "contiguous".into(), source: Source::Assumed, matters: true };
    summary.splice(0..0, has_strides.then_some(strides));
    summary
}

/// For each array, the bytes that the host gives it, where all that they are computed from has a name.
pub fn lengths(plan: &Plan, chosen: &Chosen, reading: &Reading) -> Vec<Option<(i64, Sum)>> {
    let (named, general, measures) = (named_inputs(plan, chosen), plan.general_setup(), &chosen.scenario.measures);
    let name_of = |atom: &Atom| {
        let passed = chosen
            .scenario
            .as_launched
            .iter()
            .find(|own| matches!(own.0.kind(), Kind::Parameter(_)) && own.1.only_atom() == Some(atom));
        let own = || {
            named.iter().find(|own| Some(own.input) == input_of(atom)).map(|own| Atom::new(Kind::Parameter(own.name)))
        };
        passed.map(|own| own.0.clone()).or_else(own).map(Sum::from)
    };
    let length = |(index, array): (usize, &Array)| {
        let element = Sum::from(i64::from(array.element_size));
        let bytes = match (general.memory.get(&index), measures.get(&index)) {
            _ if let Some(map) = plan.maps.iter().find(|map| map.array == index) => {
                map.bytes(&|atom| chosen.trial.outline.values.0.get(atom).copied())?
            }
            (Some(memory), _) if memory.offset.literal() == Some(0) => {
                let unit = if memory.is_tensor { element } else { 1.into() };
                memory.extents.iter().try_fold(unit, |all, extent| Some(all.times(extent.formula.as_ref()?)))?
            }
            (None, Some(Measures { sizes, elements })) => {
                let is_all = sizes.len() > 1 && sizes.len() == chosen.trial.layouts[index].dimensions.len();
                let factors =
                    Some(if is_all { &sizes[..] } else { elements.as_slice() }).filter(|all| !all.is_empty())?;
                factors.iter().fold(element, |all, &factor| all.times(&Kind::Input(factor).into()))
            }
            _ => return None,
        };
        let bytes = bytes.replacing(&name_of);
        let value = chosen
            .trial
            .outline
            .values
            .of(&bytes)
            .filter(|_| inputs_in(&bytes).is_empty() && reading.setup.is_reached)?;
        Some((value, bytes))
    };
    chosen.trial.trace.arrays.iter().enumerate().map(length).collect()
}
