//! Made-up contents for the arrays of indices, so that a gather or a scatter can be drawn as cells and arrows.
//! The kernel is run again on them. Nothing from that run counts as known, and figures mark it with dots.

use std::collections::BTreeSet;

use super::Subject;
use super::story::Edge;
use crate::config::Overrides;
use crate::kernel::Analysis;
use crate::machine::{Op, Space, Status};
use crate::shape::symbolic::traits;
use crate::syntax::Scalar;

/// How many values each array of indices is given at least, and each array of reals at most.
const VALUES: i64 = 2048;
const MOST_REALS: i64 = 1 << 15;
/// How many different places indices lead to, where the source does not say.
const PLACES: i64 = 6;
/// The same for bytes that are divided first, as pixels are to find their bins.
const BYTE: i64 = 256;
/// How many accesses are looked at for what their addresses are made of.
const MOST_LOOKED_AT: usize = 64;
/// The lengths of ranges, over and over.
const LENGTHS: [i64; 4] = [2, 3, 3, 2];

/// For short rows of reals, in turn. Each starts with an index, and as a box, has its corners in order in a small image.
const BOXES: [[f32; 8]; 2] = [[0.0, 2.0, 2.0, 5.0, 4.0, 1.0, 1.0, 1.0], [0.0, 1.0, 1.0, 4.0, 5.0, 2.0, 1.0, 1.0]];
const SHORTEST_BOX: usize = 4;
/// For other reals: valid as offsets, as normalised coordinates and as pixels, and never on a pixel's centre.
const FRACTIONS: [f32; 7] = [0.5, 0.3, 0.7, 0.2, 0.6, 0.8, 0.4];

/// The made-up contents of one array.
#[derive(Clone)]
pub struct Sample {
    pub array: usize,
    pub values: Vec<f32>,
    /// They rise, and each pair bounds a range.
    pub is_offsets: bool,
}

impl Subject<'_> {
    pub fn sample_of(&self, array: usize) -> Option<&[f32]> {
        self.sample.iter().find(|sample| sample.array == array).map(|sample| &sample.values[..])
    }

    /// Whether sample data decides how much of an array is touched.
    pub fn is_sized_by_sample(&self, array: usize) -> bool {
        self.sample.iter().any(|sample| self.story().picked_by(sample.array).any(|picked| picked == array))
    }

    /// Whether an array has sample data that picks no place.
    pub fn only_bounds_loops(&self, array: usize) -> bool {
        self.sample_of(array).is_some() && self.story().picked_by(array).count() == 0
    }

    fn samples(&self) -> Vec<Sample> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let tests = self
            .block_accesses()
            .flat_map(|(_, step, _)| trace.iterations_of(step))
            .filter(|iteration| iteration.number == 0);
        let tests: BTreeSet<_> = tests.filter_map(|iteration| iteration.test).collect();
        let bounds: BTreeSet<usize> =
            tests.into_iter().flat_map(|test| trace.loads_in(test)).map(|site| trace.sites[site].array).collect();
        // Two arrays with the same indices would draw a diagonal.
        let mut shuffles = 0..;
        let sample = |array: usize| {
            let described = &trace.arrays[array];
            let is_taken_whole = || {
                self.block_accesses().take(MOST_LOOKED_AT).all(|(_, _, access)| trace.truncates_load(access.address))
            };
            let scalar = Scalar::ALL.into_iter().find(|scalar| scalar.name() == described.element_type);
            let is_real = scalar?.is_float();
            if described.space == Space::Shared || described.contents.is_some() || facts.arrays[array].is_written() {
                return None;
            }
            let picked: Vec<usize> =
                self.story().picked_by(array).filter(|&picked| self.unlocated(picked).is_some()).collect();
            let row = facts.arrays[array].axes.split_last().filter(|(_, outer)| !outer.is_empty()).map(|(row, _)| row);
            let row = row
                .and_then(|row| usize::try_from(row.formula.as_ref()?.sum.literal()?).ok())
                .filter(|count| (SHORTEST_BOX..=BOXES[0].len()).contains(count));
            let is_other_real = |edge: &Edge| {
                edge.is_index
                    && picked.contains(&edge.to)
                    && edge.from != array
                    && trace.arrays[edge.from].scalar.is_some_and(Scalar::is_float)
            };
            let is_index =
                || !bounds.contains(&array) && !self.story().edges.iter().any(is_other_real) && is_taken_whole();
            if is_real && (row.is_some() || !is_index()) {
                let count = facts.arrays[array].range.as_ref().map_or(0, |range| range.end).clamp(VALUES, MOST_REALS);
                let reals = row
                    .map_or(FRACTIONS.to_vec(), |count| BOXES.iter().flat_map(|own| &own[..count]).copied().collect());
                let values = reals.into_iter().cycle().take(count as usize).collect();
                return (!picked.is_empty()).then_some(Sample { array, values, is_offsets: false });
            }
            let is_offsets = bounds.contains(&array) && !picked.is_empty();
            let lengths = LENGTHS.into_iter().cycle().take(VALUES as usize);
            let values: Vec<i64> = match () {
                () if is_offsets => {
                    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect()
                }
                () if bounds.contains(&array) => lengths.collect(),
                () => {
                    let (first, end) = self.room_in(&picked);
                    let places = self.places(array, &picked)?.min(end.saturating_sub(first)).max(1);
                    scattered(places, shuffles.next()?).into_iter().map(|place| first + place).collect()
                }
            };
            Some(Sample { array, values: values.into_iter().map(|value| value as f32).collect(), is_offsets })
        };
        self.arrays().into_iter().filter_map(sample).collect()
    }

    /// From where to where an index may go, so that it stays on the axes that it picks from in some arrays.
    fn room_in(&self, picked: &[usize]) -> (i64, i64) {
        let (example, mut room) = (&self.drawn.example, (0, i64::MAX));
        for dimension in picked.iter().flat_map(|&array| &example.layouts[array].dimensions) {
            for subscript in dimension.subscripts.iter().filter(|own| own.has(traits::DATA)) {
                let extent = dimension.extent.as_ref().and_then(|extent| example.outline.values.of(extent));
                let end = extent.map_or(i64::MAX, |extent| extent - subscript.number().max(0));
                room = (room.0.max(-subscript.number()), room.1.min(end));
            }
        }
        room
    }

    /// How many places the indices in `array` may lead to. Plain stores get one each, or they would seem to collide.
    fn places(&self, array: usize, picked: &[usize]) -> Option<i64> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let declared =
            picked.iter().filter_map(|&picked| trace.arrays[picked].extents.first().copied().map(i64::from)).min();
        if trace.arrays[array].element_size == 1
            && self.block_accesses().any(|(_, _, access)| {
                picked.contains(&trace.sites[access.site].array) && trace.divides_data(access.address)
            })
        {
            return Some(BYTE);
        }
        let is_scatter = picked.iter().any(|&picked| facts.arrays[picked].ops.contains(&Op::Write));
        let wanted = if is_scatter { self.cells(array).0.last().map_or(PLACES, |last| last.0 + 1) } else { PLACES };
        (!picked.is_empty()).then(|| declared.map_or(wanted, |declared| declared.min(wanted)).max(1))
    }

    /// Where the last range ends at a parameter instead of an offset: that parameter, and a value that fits.
    fn totals(&self, offsets: &Sample) -> Vec<(String, String)> {
        let (trace, count) = (&self.drawn.example.trace, self.cells(offsets.array).0.len());
        let has_offsets =
            |&test: &u32| trace.loads_in(test).into_iter().any(|site| trace.sites[site].array == offsets.array);
        let tests: BTreeSet<u32> = trace
            .iterations
            .iter()
            .filter(|iteration| iteration.number == 0)
            .filter_map(|iteration| iteration.test)
            .collect();
        let in_addresses: BTreeSet<_> = self
            .block_accesses()
            .take(MOST_LOOKED_AT)
            .flat_map(|(_, _, access)| trace.names_in(access.address))
            .collect();
        let names = tests.into_iter().rev().take(8).filter(has_offsets).flat_map(|test| trace.names_in(test));
        let totals = names.filter(|name| name.1 != count as i64 && !in_addresses.contains(name));
        totals.filter_map(|name| Some((name.0, offsets.values.get(count)?.to_string()))).collect()
    }

    /// The drawn launch again on sample data, if that places accesses that could not be placed.
    pub fn run_on_samples(&self) -> Option<(Analysis<'_>, Vec<Sample>)> {
        let trace = &self.drawn.example.trace;
        let open = |traced: &crate::kernel::Traced| traced.facts.sites.iter().filter(|site| !site.is_located).count();
        let samples = (trace.status == Status::DataDependent && open(self.drawn) > 0).then(|| self.samples())?;
        let text = |values: &[f32]| values.iter().map(f32::to_string).collect::<Vec<_>>().join(",");
        let totals = samples.iter().filter(|sample| sample.is_offsets).flat_map(|sample| self.totals(sample));
        let given = Overrides {
            arg: totals.collect(),
            contents: samples.iter().map(|sample| (self.name(sample.array).to_owned(), text(&sample.values))).collect(),
            ..Overrides::default()
        };
        let analysis = self.analysis.on_samples((!samples.is_empty()).then_some(&given)?)?;
        let rerun = analysis.real.as_ref().ok()?;
        let is_better = rerun.example.trace.status <= Status::DataDependent && open(rerun) < open(self.drawn);
        is_better.then_some((analysis, samples))
    }
}

/// Each number below `places` once, over and over, in an order that looks random, and is another after more `shuffles`.
fn scattered(places: i64, shuffles: usize) -> Vec<i64> {
    let mut order: Vec<i64> = (0..places.min(VALUES)).collect();
    // Multiples of the golden ratio fall as unevenly as any.
    order.sort_by_key(|&place| ((place as u32).wrapping_add(1)).wrapping_mul(0x9e37_79b9));
    let order: Vec<i64> =
        order.iter().map(|&place| (0..shuffles).fold(place, |place, _| order[place as usize])).collect();
    // Each round starts further on, so that no pitch finds the same index in every row.
    let count = order.len().max(2);
    let digits = |at: usize| std::iter::successors(Some(at), move |rest| (*rest > 0).then_some(rest / count));
    (0..VALUES as usize).map(|at| order[digits(at).sum::<usize>() % order.len()]).collect()
}
