//! Takes back the names and lengths of axes that other arrays, the data or a second launch put in doubt.

use super::ArrayFacts;
use crate::example::Example;
use crate::machine::Trace;
use crate::shape::layout::{Axis, Extent};
use crate::shape::symbolic::Kind;

pub fn forget_unsure(example: &Example, arrays: &mut [ArrayFacts]) {
    arrays.iter_mut().for_each(|array| forget_chosen_lengths(example, array));
    forget_foreign_names(&example.trace, arrays);
    forget_foreign_digits(arrays);
    forget_ambiguous_lengths(arrays);
}

/// A length that another launch words differently holds for only some sizes.
pub fn forget_refuted(axes: &mut [Axis], others: &[Axis]) {
    let is_alike = axes.len() == others.len();
    for (at, axis) in axes.iter_mut().enumerate() {
        let is_refuted = if is_alike { others[at].formula != axis.formula } else { at == 0 };
        axis.formula.take_if(|_| is_refuted);
    }
}

/// Those that hang on a flag or on data to which the example has given a value.
fn forget_chosen_lengths(example: &Example, array: &mut ArrayFacts) {
    let is_flag = |name| {
        example.choices.iter().any(|choice| name == choice.name.as_str() && choice.value.parse::<bool>().is_ok())
    };
    array.axes.iter_mut().for_each(|axis| _ = axis.formula.take_if(|formula| formula.names().any(is_flag)));
    if array.axes.iter().skip(1).flat_map(|axis| &axis.formula).any(|formula| is_ragged(formula, example)) {
        array.axes = Axis::flat(array.range.as_ref());
    } else if let Some(outermost) = array.axes.first_mut() {
        outermost.formula.take_if(|formula| is_of_data(formula, example));
    }
}

/// Variables that are equal have one name in formulas, and it need not be the one that indexes this array.
fn forget_foreign_names(trace: &Trace, arrays: &mut [ArrayFacts]) {
    let mut first = vec![None; trace.sites.len()];
    trace.accesses().for_each(|(_, _, access)| _ = first[access.site].get_or_insert(access.address));
    for (index, array) in arrays.iter_mut().enumerate().filter(|(_, array)| array.axes.iter().any(|axis| axis.is_named))
    {
        let addresses =
            first.iter().zip(&trace.sites).filter(|(_, site)| site.array == index).filter_map(|(address, _)| *address);
        let variables = trace.terms.variables_in(addresses.collect());
        let rank = array.axes.len();
        for (at, axis) in array.axes.iter_mut().enumerate().filter(|(_, axis)| axis.is_named) {
            if !axis.is_coordinate && !variables.contains(&axis.name.as_str().into()) {
                (axis.name, axis.is_named) = (Axis::place(at, rank), false);
            }
        }
    }
}

/// An index that is taken apart for one array may go through another, shorter one as it is. That one's rows would be a
/// quotient, where the first has a name for them.
fn forget_foreign_digits(arrays: &mut [ArrayFacts]) {
    let rows = |array: &ArrayFacts| {
        let (outermost, inner) = array.axes.split_first().filter(|(_, inner)| !inner.is_empty())?;
        Some((inner.iter().map(Axis::length).collect::<Vec<_>>(), outermost.formula.as_ref()?.has_quotient()))
    };
    let all: Vec<_> = arrays.iter().map(rows).collect();
    for (array, own) in arrays.iter_mut().zip(&all) {
        if let Some((inner, true)) = own
            && all.contains(&Some((inner.clone(), false)))
        {
            array.axes = Axis::flat(array.range.as_ref());
        }
    }
}

/// The kernel and its launcher may have one name for two lengths.
fn forget_ambiguous_lengths(arrays: &mut [ArrayFacts]) {
    let all = arrays.iter().flat_map(|array| &array.axes).filter(|axis| axis.extent > 0);
    let lengths: Vec<(Option<Extent>, i64)> = all.map(|axis| (axis.formula.clone(), axis.extent)).collect();
    for axis in arrays.iter_mut().flat_map(|array| &mut array.axes).filter(|axis| axis.extent > 0) {
        if lengths.iter().any(|(formula, extent)| *formula == axis.formula && *extent != axis.extent) {
            axis.formula = None;
        }
    }
}

/// The arrays from which the variables in a formula are loaded, where the example has given their elements values.
fn loaded_from<'e>(formula: &'e Extent, example: &'e Example) -> impl Iterator<Item = usize> {
    example.choices.iter().filter_map(|cell| {
        let array = cell.name.split(['[', '@']).next()?;
        let array = example.trace.arrays.iter().position(|own| own.name == array)?;
        let variable = example.outline.names.of_size(&Kind::Parameter(cell.name.as_str().into()).into());
        // An array of one element goes by its own name.
        let variable = variable.unwrap_or(example.trace.arrays[array].name.as_str().into());
        formula.names().any(|name| name == variable).then_some(array)
    })
}

/// Whether a formula has a value in it that the example has put into an array. That bounds an index, and not an array.
fn is_of_data(formula: &Extent, example: &Example) -> bool {
    let is_element = |name: &str| {
        example
            .trace
            .arrays
            .iter()
            .any(|array| name.strip_prefix(&array.name).is_some_and(|rest| rest.starts_with('[')))
    };
    formula.names().any(|name| is_element(&name)) || loaded_from(formula, example).next().is_some()
}

/// Whether it has a variable in it that a loop loads anew, so that each row may have another length.
fn is_ragged(formula: &Extent, example: &Example) -> bool {
    let trace = &example.trace;
    loaded_from(formula, example).any(|array| {
        trace.accesses().any(|(_, step, access)| {
            trace.sites[access.site].array == array && trace.iterations_of(step).next().is_some()
        })
    })
}
