//! The rows of a matrix whose index formulas show none, as where its sizes are compiled in and pointers walk along it.

use std::collections::BTreeSet;

use super::axes::FigureAxis;
use crate::kernel::Traced;
use crate::machine::{Space, StepKind};

/// Fewer runs than this may be any pieces of a flat array.
const FEWEST_ROWS: usize = 8;

/// Goes by what the first block touches before its next barrier: equal runs at equal distances. A loop over the grid
/// leaves those too, so this is only for kernels on tensor cores, whose arrays are matrices.
pub fn matrix_axes(traced: &Traced, array: usize) -> Option<Vec<FigureAxis>> {
    let (trace, facts) = (&traced.example.trace, &traced.facts.arrays[array]);
    let multiplies = trace.tensors.tiles.is_some() || !trace.tensors.multiplications.is_empty();
    let [flat] = &facts.axes[..] else { return None };
    (multiplies && trace.arrays[array].space == Space::Global).then_some(())?;
    let own = || trace.accesses().filter(|own| own.1.block == 0 && trace.sites[own.2.site].array == array);
    let (start, _, first) = own().next()?;
    let before_barrier =
        trace.steps[start as usize..].iter().take_while(|step| !matches!(step.kind, StepKind::Barrier(_)));
    let end = start + before_barrier.count() as u32;
    let mut cells = Vec::new();
    for (_, step, access) in own().take_while(|own| own.0 < end) {
        for thread in trace.threads(step).iter() {
            cells.extend(facts.cells(access.offset(thread)?, access.size));
        }
    }
    cells.sort();
    cells.dedup();
    let runs: Vec<&[i64]> = cells.chunk_by(|a, b| a + 1 == *b).collect();
    let pitch = runs.get(FEWEST_ROWS - 1).map(|_| runs[1][0] - runs[0][0])?;
    let is_even = runs.windows(2).all(|pair| pair[1][0] - pair[0][0] == pitch && pair[1].len() == pair[0].len());
    (is_even && runs[0].len() > 1 && runs[0][0] % pitch + runs[0].len() as i64 <= pitch).then_some(())?;
    let names: BTreeSet<String> =
        trace.names_in(first.address).into_iter().filter(|name| name.1 == pitch).map(|name| name.0).collect();
    let length = names.first().filter(|_| names.len() == 1).cloned().unwrap_or("?".into());
    let rows = (flat.extent.max(facts.range.as_ref()?.end) + pitch - 1) / pitch;
    Some(vec![
        FigureAxis { name: String::new(), extent: rows, pitch, length: "?".into() },
        FigureAxis { name: String::new(), extent: pitch, pitch: 1, length },
    ])
}
