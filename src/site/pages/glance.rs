//! A kernel's arrays and the indices along their axes, in a few lines.

use crate::kernel::Traced;
use crate::machine::Space;
use crate::shape::symbolic::traits::{BLOCK, THREAD, VARYING};
use crate::site::fields::{Fields, fields, list};

/// More are left to the table of accesses, so that the lead figure stays near the top of the page.
const MOST_INDICES: usize = 4;
const LONGEST_FORMULA: usize = 60;

/// Arrays of one shape that are used alike share a line.
pub fn glance(real: &Traced) -> Fields {
    let (mut groups, mut indices) = (Vec::<(Vec<&str>, [String; 2])>::new(), Vec::new());
    let arrays = real.example.trace.arrays.iter().zip(&real.facts.arrays);
    for ((array, facts), layout) in arrays.zip(&real.example.layouts).filter(|((_, facts), _)| !facts.ops.is_empty()) {
        let shape = match &layout.pieces[..] {
            [] => {
                let lengths = facts.axes.iter().map(|axis| format!("[{}]", axis.length().unwrap_or("?".into())));
                lengths.chain(facts.unit(array).map(|unit| format!(" {unit}"))).collect()
            }
            pieces => crate::syntax::joined(pieces.iter().map(|piece| piece.name)),
        };
        let usage = if array.space == Space::Global { facts.usage() } else { array.space.name().into() };
        let kind = [shape, usage];
        match groups.iter_mut().find(|group| group.1 == kind) {
            Some(group) => group.0.push(&array.name),
            None => groups.push((vec![&array.name], kind)),
        }
        for axis in facts.axes.iter().filter(|axis| axis.is_named) {
            // One that a loop moves is told by the source better than by a count of iterations.
            let sum =
                real.example.outline.names.index_called(&axis.name).filter(|sum| !sum.has(VARYING & !(THREAD | BLOCK)));
            let formula =
                sum.filter(|sum| sum.is_writable()).map(|sum| sum.text()).filter(|text| text.len() <= LONGEST_FORMULA);
            indices
                .extend(formula.map(|formula| (axis.name.as_str(), formula)).filter(|index| !indices.contains(index)));
        }
    }
    let groups = groups
        .into_iter()
        .map(|(names, [shape, usage])| fields!({ "names": list(names), "shape": shape, "usage": usage }));
    let indices =
        indices.into_iter().take(MOST_INDICES).map(|(name, formula)| fields!({ "name": name, "formula": formula }));
    fields!({ "arrays": list(groups), "indices": list(indices), "options": real.example.options_text() })
}
