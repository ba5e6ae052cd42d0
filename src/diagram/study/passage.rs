//! Which elements of a global array a warp or a block gets to see, once they have passed through shared memory.

use super::Subject;
use super::axes::Region;
use super::cells::Crew;
use super::staging::Staging;
use crate::kernel::{CellMap, CellSet};
use crate::machine::{Access, Op, Trace, WARP};

/// What is read of a staged array.
pub struct Passage {
    /// The step of the first such read.
    pub first: u32,
    pub region: Region,
}

impl Passage {
    /// Counts the reads of the followed warp, or else of its block, before the step `until`. There is none where the
    /// tile is not filled by plain copies.
    pub fn of(subject: &Subject, staging: &Staging, crew: Crew, until: u32) -> Option<Self> {
        let trace = &subject.drawn.example.trace;
        let cell = i64::from(subject.drawn.facts.arrays[staging.source].cell);
        let is_member = |thread: &usize| crew == Crew::Block || thread / WARP == subject.follow.thread as usize / WARP;
        let (mut held, mut seen, mut first) = (CellMap::<Option<i64>>::default(), CellSet::default(), None);
        for (index, step, access) in subject.block_accesses().take_while(|own| own.0 < until) {
            let site = &trace.sites[access.site];
            if site.array != staging.tile {
                continue;
            }
            let cells = |start: i64| start / cell..(start + i64::from(access.size) + cell - 1) / cell;
            let places = trace.threads(step).iter().filter_map(|thread| Some((thread, cells(access.offset(thread)?))));
            if site.op == Op::Read {
                let found =
                    places.filter(|own| is_member(&own.0)).flat_map(|own| own.1).filter_map(|at| *held.cell(at));
                for source in found {
                    (*seen.cell(source), first) = (true, first.or(Some(index)));
                }
            } else if let Some((copiers, load)) = staging.fill(trace, index) {
                (load.size == access.size).then_some(())?;
                for (thread, cells) in places.filter(|own| copiers.has(own.0)) {
                    cells.zip(load.offset(thread)? / cell..).for_each(|(at, source)| *held.cell(at) = Some(source));
                }
            } else if !is_in_place(trace, access) {
                places.flat_map(|own| own.1).for_each(|at| *held.cell(at) = None);
            }
        }
        Some(Self { first: first?, region: Region::of(subject.axes(staging.source), seen.into_sorted().into_iter()) })
    }
}

/// Whether a write only changes each element where it lies, as by a scale.
fn is_in_place(trace: &Trace, write: &Access) -> bool {
    let mut loads = write.value.into_iter().flat_map(|value| trace.load_steps_in(value)).peekable();
    let is_same = |load: &Access| load.addresses == write.addresses && load.size == write.size;
    loads.peek().is_some() && loads.all(|step| trace.access(step).is_some_and(is_same))
}
