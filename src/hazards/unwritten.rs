//! Finds reads of shared memory that nothing has written.

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::hazard::{Actor, Hazard, memory_of, outer_blocks};
use super::replay::Replay;
use crate::machine::{MOST_SHARED_BYTES, Mask, Op, Space, StepKind, Trace};

/// One for each site at most. A read whose value is surely thrown away does not count.
pub fn reads(trace: &Trace) -> Vec<Hazard> {
    let (mut hazards, mut judged, mut replay) = (Vec::new(), FxHashSet::default(), Replay::new(trace));
    for (first, steps) in outer_blocks(trace) {
        // For each memory, the bytes that may have been written.
        let mut written: FxHashMap<usize, FixedBitSet> = FxHashMap::default();
        for (index, step) in (first..).zip(steps).take_while(|own| trace.abridged.iter().all(|cut| own.0 < cut.step)) {
            let StepKind::Access(access) = &step.kind else { continue };
            let (site, size) = (&trace.sites[access.site], access.size as usize);
            if trace.arrays[site.array].space != Space::Shared {
                continue;
            }
            let length = trace.arrays[site.array]
                .declared_bytes()
                .map_or(MOST_SHARED_BYTES, |own| own.min(MOST_SHARED_BYTES as u64) as usize);
            let bytes =
                written.entry(memory_of(trace, site.array)).or_insert_with(|| FixedBitSet::with_capacity(length));
            let inside = |offset: i64| usize::try_from(offset).ok().filter(|start| start + size <= length);
            let Some((low, high)) = access.bounds(trace.threads(step)) else {
                if site.op != Op::Read {
                    bytes.insert_range(..);
                }
                continue;
            };
            if inside(low).zip(inside(high)).is_some_and(|(low, high)| bytes.contains_all_in_range(low..high + size)) {
                continue;
            }
            let start_of = |thread: usize| access.offset(thread).and_then(inside);
            if site.op != Op::Write && !site.replaces && !judged.contains(&access.site) {
                let is_blank = |start: usize| !bytes.contains_any_in_range(start..start + size);
                let readers: Mask =
                    trace.terms.mask(step.sure).iter().filter(|&own| start_of(own).is_some_and(is_blank)).collect();
                if let Some(thread) = readers.iter().next() {
                    judged.insert(access.site);
                    let is_used = site.op == Op::Atomic || replay.is_used(index, readers) != Some(false);
                    hazards.extend(is_used.then_some(Hazard::Unwritten(Actor { step: index, thread })));
                }
            }
            if site.op != Op::Read {
                trace
                    .threads(step)
                    .iter()
                    .filter_map(start_of)
                    .for_each(|start| bytes.insert_range(start..start + size));
            }
        }
    }
    hazards
}
