//! Finds two products in a chain, as in attention: the first makes scores of queries and keys, and those weight values.

use super::Subject;
use super::axes::Region;
use super::cells::Crew;
use super::passage::Passage;
use super::product::Operand;
use super::staging::Staging;
use crate::kernel::{self};
use crate::machine::Space;

/// In each matrix, `along` goes from one query or key to the next, and `depth` along its vector.
pub struct Chain {
    pub queries: Operand,
    pub keys: Operand,
    pub values: Operand,
    pub output: Operand,
    /// The keys of the first iteration: the block's, and the followed warp's.
    pub iteration: Region,
    pub warp_keys: Region,
    pub warp_queries: Region,
    /// The scores go from one product to the next in registers.
    pub is_in_registers: bool,
}

impl Chain {
    pub fn of(subject: &Subject) -> Option<Self> {
        let trace = &subject.drawn.example.trace;
        let products = kernel::WarpProduct::all(trace);
        let source = |factor: &kernel::Operand| {
            factor.arrays.last().copied().filter(|&array| trace.arrays[array].space == Space::Global)
        };
        let [first, second, _] = &products.first()?.operands;
        let (queries, keys) = (source(first)?, source(second)?);
        let (weights, values) = products.iter().find_map(|product| match &product.operands {
            [weights, values, _] if source(weights).is_none() => Some((weights, source(values)?)),
            _ => None,
        })?;
        let matrix = |array: usize| match subject.region(array, Crew::Block).spread()[..] {
            [along, depth] => Some(Operand { array, along, depth }),
            _ => None,
        };
        let [queries, keys, values, output] = [queries, keys, values, subject.main?].map(matrix);
        let (queries, keys, values, output) = (queries?, keys?, values?, output?);
        let span = |own: Operand, axis: usize| subject.region(own.array, Crew::Block).span(axis);
        // The values may be stored with one column for each key.
        let turned = Operand { along: values.depth, depth: values.along, ..values };
        let values = if span(keys, keys.along) == span(values, values.along) { values } else { turned };
        let fits = span(queries, queries.along) == span(output, output.along)
            && span(keys, keys.along) == span(values, values.along)
            && ![queries.array, keys.array].contains(&values.array);
        let is_small =
            |array: usize| subject.region(array, Crew::Block).count < subject.region(output.array, Crew::Block).count;
        let keeps_scores = subject.arrays().into_iter().all(|array| {
            array == output.array
                || subject.is_shared(array)
                || !subject.drawn.facts.arrays[array].is_written()
                || is_small(array)
        });
        (fits && keeps_scores).then_some(())?;

        let passage =
            |own: Operand, crew: Crew, until: u32| Passage::of(subject, subject.staging_of(own.array)?, crew, until);
        let weighted = passage(values, Crew::Block, u32::MAX)?.first;
        Some(Self {
            queries,
            keys,
            values,
            output,
            iteration: passage(keys, Crew::Block, weighted)?.region,
            warp_keys: passage(keys, Crew::Warp, weighted)?.region,
            warp_queries: passage(queries, Crew::Warp, weighted)?.region,
            is_in_registers: weights.other.is_some(),
        })
    }

    /// How many rows of a factor an iteration uses.
    pub fn rows(&self, subject: &Subject, factor: Operand) -> i64 {
        if factor.array == self.queries.array {
            subject.region(factor.array, Crew::Block).len(factor.along)
        } else {
            self.iteration.len(self.keys.along)
        }
    }

    /// How much of its rows' length shared memory takes at a time, if that is not all of it.
    pub fn slice(subject: &Subject, factor: Operand, staging: &Staging) -> Option<i64> {
        let runs = staging.loads.iter().map(|load| load.len(factor.depth));
        runs.min().filter(|&run| run < subject.region(factor.array, Crew::Block).len(factor.depth))
    }

    pub fn buffers(&self, subject: &Subject, factor: Operand, staging: &Staging) -> usize {
        let whole = subject.region(factor.array, Crew::Block).len(factor.depth);
        staging.buffers((self.rows(subject, factor) * Self::slice(subject, factor, staging).unwrap_or(whole)) as usize)
    }
}
