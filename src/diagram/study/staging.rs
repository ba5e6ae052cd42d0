//! What a block copies from global into shared memory: which tiles, into how many buffers, and in what order of cells.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Subject;
use super::axes::{Region, coordinate};
use super::cells::Crew;
use crate::kernel::CellSet;
use crate::machine::{Access, Mask, Op, Trace};

/// How many stretches between barriers are looked at.
const MOST_PHASES: usize = 6;

/// One global array's way through one shared one.
pub struct Staging {
    pub source: usize,
    pub tile: usize,
    /// The steps that write the tile, in order.
    steps: Vec<u32>,
    /// For each of those, the threads that copy from this source.
    copiers: Vec<Mask>,
    /// What the block reads of the source between one barrier and the next, where it reads any.
    pub loads: Vec<Region>,
    /// The cells of the tile between the first and the last that it is put into, and how many of the source's those hold.
    pub range: Range<i64>,
    filled: usize,
}

/// Whether different threads have a value from different arrays, each by one load.
fn is_shared_out(trace: &Trace, value: u32) -> bool {
    let mut seen = Mask::NONE;
    trace.load_steps_in(value).all(|step| {
        let own = *trace.threads(&trace.steps[step as usize]);
        let is_apart = (seen & own).is_empty();
        seen = seen | own;
        is_apart
    })
}

/// The threads of a write into a tile that take their value from one source.
fn copiers(trace: &Trace, write: u32, source: usize) -> Mask {
    let copied = trace.access(write).and_then(|own| own.value).filter(|&value| trace.is_copy(value));
    let loads = copied.into_iter().flat_map(|value| trace.load_steps_in(value));
    let others = loads.filter(|&step| trace.access(step).is_some_and(|load| trace.sites[load.site].array != source));
    let threads = |step: u32| *trace.threads(&trace.steps[step as usize]);
    others.fold(threads(write), |own, step| own - threads(step))
}

impl Staging {
    pub fn all(subject: &Subject) -> Vec<Self> {
        let trace = &subject.drawn.example.trace;
        // Which thread of a warp group reads which cell is not specified, and a ring has no barriers to cut it at.
        if !trace.tensors.group_products.is_empty() {
            return Vec::new();
        }
        let sources_of = |value| {
            let mut sources: BTreeSet<usize> =
                subject.loads_in(value).iter().map(|&site| trace.sites[site].array).collect();
            let is_passed_on = (sources.len() == 1 || is_shared_out(trace, value))
                && !trace.is_made_of(
                    value,
                    |term| matches!(term, crate::machine::term::Term::Step(step, _) if trace.access(step).is_none()),
                )
                && trace.fold_in(value).is_none();
            if !is_passed_on || sources.iter().any(|&source| subject.is_shared(source)) {
                sources.clear();
            }
            sources
        };
        // One site may copy from several arrays, as in a helper. One that starts with anything else is left at that.
        let (mut is_copying, mut steps) = (BTreeMap::new(), BTreeMap::<(usize, usize), Vec<u32>>::new());
        let mut computed = BTreeMap::new();
        for (index, _, access) in subject.block_accesses() {
            let tile = trace.sites[access.site].array;
            let is_open = |&value: &_| subject.is_shared(tile) && trace.has_data(value);
            if let Some(value) = access.value.filter(is_open).filter(|_| is_copying.get(&access.site) != Some(&false)) {
                // What is computed has a long history, and one store of a site stands for the others.
                let sources = match trace.is_copy(value) {
                    true => sources_of(value),
                    false => computed.entry(access.site).or_insert_with(|| sources_of(value)).clone(),
                };
                is_copying.entry(access.site).or_insert(!sources.is_empty());
                sources.into_iter().for_each(|source| steps.entry((source, tile)).or_default().push(index));
            }
        }
        let cell = |array: usize| subject.drawn.facts.arrays[array].cell as usize;
        let staging = |((source, tile), steps): ((usize, usize), Vec<u32>)| {
            let copiers: Vec<Mask> = steps.iter().map(|&step| copiers(trace, step, source)).collect();
            let written = subject.touched(tile, steps.iter().copied().zip(copiers.iter().copied()));
            let range = *written.first()?..written.last()? + 1;
            let loads = subject.loads_by_phase(source);
            let is_used = subject.drawn.facts.arrays[tile].ops.contains(&Op::Read) && written.len() > 1;
            (is_used && loads.iter().any(|load| load.count > 1)).then_some(Self {
                source,
                tile,
                steps,
                copiers,
                loads,
                range,
                filled: written.len() * cell(tile) / cell(source).max(1),
            })
        };
        steps.into_iter().filter_map(staging).collect()
    }

    /// Whether a step writes the tile from the source.
    pub fn fills(&self, step: u32) -> bool {
        self.steps.binary_search(&step).is_ok()
    }

    /// If a step writes the tile from the source: the threads that do so, and their load.
    pub fn fill<'t>(&self, trace: &'t Trace, step: u32) -> Option<(&Mask, &'t Access)> {
        let copiers = &self.copiers[self.steps.binary_search(&step).ok()?];
        let mut loads = trace.load_steps_in(trace.access(step)?.value?).filter_map(|step| trace.access(step));
        Some((copiers, loads.find(|load| trace.sites[load.site].array == self.source)?))
    }

    /// Whether the block goes through the source along an axis.
    pub fn sweeps(&self, axis: usize) -> bool {
        self.loads.iter().any(|load| load.span(axis) != self.loads[0].span(axis))
    }

    /// The smallest load, which is one tile even where the first is several.
    pub fn one_load(&self) -> &Region {
        let whole =
            self.loads.iter().take(2).filter(|load| load.count > 0 && self.loads[0].count.is_multiple_of(load.count));
        whole.min_by_key(|load| load.count).unwrap_or(&self.loads[0])
    }

    /// Whether the block goes through the source tile by tile.
    pub fn is_swept(&self) -> bool {
        self.loads.iter().any(|load| *load != self.loads[0])
    }

    /// How many tiles of `cells` it holds at a time.
    pub fn buffers(&self, cells: usize) -> usize {
        if self.filled.is_multiple_of(cells.max(1)) { self.filled / cells.max(1) } else { 1 }
    }

    /// "transposed", "padded", "swizzled" or "rearranged", if a tile does not lie in shared memory as in its source.
    pub fn storage(&self, subject: &Subject) -> Option<&'static str> {
        let (trace, facts, axes) = (&subject.drawn.example.trace, &subject.drawn.facts, subject.axes(self.source));
        let [.., rows, columns] = self.one_load().spread()[..] else { return None };
        let (store, (copiers, load)) = (trace.access(self.steps[0])?, self.fill(trace, self.steps[0])?);
        let pair = |thread: usize| {
            let (from, to) = (
                facts.arrays[self.source].cells(load.offset(thread)?, 1).start,
                facts.arrays[self.source].cells(store.offset(thread)?, 1).start,
            );
            Some([coordinate(axes, rows, from), coordinate(axes, columns, from), to])
        };
        let pairs: Vec<[i64; 3]> = copiers.iter().map(pair).collect::<Option<_>>()?;
        let offsets: Vec<[i64; 3]> = pairs.iter().map(|pair| [0, 1, 2].map(|at| pair[at] - pairs[0][at])).collect();
        let pitch =
            |axis: usize| offsets.iter().find(|by| by[axis] != 0 && by[1 - axis] == 0).map(|by| by[2] / by[axis]);
        let (down, across) = (pitch(0)?, pitch(1).unwrap_or(1));
        match () {
            () if offsets.iter().any(|by| by[0] * down + by[1] * across != by[2]) => {
                Some(if trace.flips_bits(store.address) { "swizzled" } else { "rearranged" })
            }
            () if down == 1 && across > 1 => Some("transposed"),
            () if across != 1 => Some("rearranged"),
            () => (down > self.one_load().len(columns) && self.one_load().is_box()).then_some("padded"),
        }
    }
}

impl Subject<'_> {
    /// The cells of an array that some steps touch, each step with some of its threads.
    pub fn touched(&self, array: usize, steps: impl Iterator<Item = (u32, Mask)>) -> Vec<i64> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts.arrays[array]);
        let mut all = CellSet::default();
        for (access, threads) in steps.filter_map(|(step, threads)| Some((trace.access(step)?, threads))) {
            let offsets = threads.iter().filter_map(|thread| access.offset(thread));
            offsets.for_each(|at| all.insert(facts.cells(at, access.size)));
        }
        all.into_sorted()
    }

    /// The followed block's accesses, by how many barriers their threads have passed. Warps that take different
    /// branches are run one after the other, so the order of steps does not tell that.
    pub fn phases(&self) -> Vec<Vec<u32>> {
        let mut phases = BTreeMap::<i64, Vec<u32>>::new();
        for (index, step, access) in self.block_accesses() {
            let first = self.drawn.example.trace.threads(step).iter().next().unwrap_or(0);
            phases.entry(access.phases.get(first)).or_default().push(index);
        }
        phases.into_values().collect()
    }

    fn loads_by_phase(&self, array: usize) -> Vec<Region> {
        let trace = &self.drawn.example.trace;
        let is_load = |&step: &u32| {
            trace
                .access(step)
                .map(|access| &trace.sites[access.site])
                .is_some_and(|site| (site.array, site.op) == (array, Op::Read))
        };
        let phases = self.phases().into_iter().map(|phase| phase.into_iter().filter(is_load).collect::<Vec<u32>>());
        let load = |steps: Vec<u32>| {
            let cells =
                self.touched(array, steps.into_iter().map(|step| (step, *trace.threads(&trace.steps[step as usize]))));
            Region::of(self.axes(array), cells.into_iter())
        };
        phases.filter(|steps| !steps.is_empty()).take(MOST_PHASES).map(load).filter(|load| load.count > 0).collect()
    }

    /// The cell at row 0 and column 0 of the first plane that the followed block touches, and the cells in a row.
    pub fn plane_origin(&self, array: usize) -> (i64, i64) {
        let (axes, part) = (self.axes(array), self.region(array, Crew::Block));
        let outer = axes.len().saturating_sub(2);
        let origin = (0..outer).map(|axis| part.span(axis).start * axes[axis].pitch).sum();
        (origin, if axes.len() > 1 { axes[outer].pitch } else { 0 })
    }
}
