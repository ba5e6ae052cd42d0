//! Finds races at places that the data picks. Where one site touches all of an array, any place in it is one of those.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::hazard::{Actor, Hazard, outer_blocks};
use super::order::Sequence;
use crate::machine::term::{self, Term, TermId};
use crate::machine::{MOST_SHARED_BYTES, Op, Space, Trace, WARP};

/// One for each site whose place the data picks.
pub fn races(trace: &Trace, sequence: &Sequence) -> Vec<Hazard> {
    let Some((first, steps)) = outer_blocks(trace).next() else { return Vec::new() };
    // The sure accesses to each shared array between two barriers, by site.
    let mut spells: BTreeMap<(usize, u32), BTreeMap<usize, Vec<u32>>> = BTreeMap::new();
    for index in first..first + steps.len() as u32 {
        let Some(access) = trace.access(index) else { continue };
        let array = trace.sites[access.site].array;
        if trace.arrays[array].space == Space::Shared && !trace.terms.mask(trace.steps[index as usize].sure).is_empty()
        {
            spells.entry((array, sequence.spell(index))).or_default().entry(access.site).or_default().push(index);
        }
    }
    let (mut hazards, mut judged) = (Vec::new(), FxHashSet::default());
    for (&(array, _), sites) in &spells {
        let Some(bytes) = trace.arrays[array].declared_bytes().filter(|&bytes| bytes <= MOST_SHARED_BYTES as u64)
        else {
            continue;
        };
        for (&site, steps) in sites.iter().filter(|(_, steps)| is_picked_by_data(trace, steps[0])) {
            let op = trace.sites[site].op;
            let conflicts = |other: usize| trace.sites[other].op != op || op == Op::Write;
            let wholes =
                sites.iter().filter(|(other, steps)| conflicts(**other) && covers(trace, steps, bytes as usize));
            let race = { wholes }.find_map(|(_, whole)| unordered(trace, sequence, whole, steps));
            hazards.extend(race.filter(|_| judged.insert(site)));
        }
    }
    hazards
}

/// Whether the data alone picks the place. A thread's index in it would keep each thread or warp to a part of its own.
fn is_picked_by_data(trace: &Trace, step: u32) -> bool {
    let Some(address) = trace.access(step).map(|access| access.address) else { return false };
    if trace.terms.flags(address) & (term::DATA | term::GAP) != term::DATA {
        return false;
    }
    let (mut pending, mut seen): (Vec<TermId>, FxHashSet<TermId>) = (vec![address], FxHashSet::default());
    while let Some(id) = pending.pop() {
        let flags = trace.terms.flags(id);
        match trace.terms.get(id) {
            // What is read from shared memory may be an index that another thread has put there.
            Term::Step(load, _) => {
                let array = trace.access(load).map(|load| &trace.arrays[trace.sites[load.site].array]);
                if array.is_none_or(|array| array.space == Space::Shared) {
                    return false;
                }
            }
            _ if flags & term::DATA == 0 && flags & term::THREAD != 0 => return false,
            other => pending.extend(other.operands().into_iter().flatten().filter(|&part| seen.insert(part))),
        }
    }
    true
}

fn covers(trace: &Trace, steps: &[u32], length: usize) -> bool {
    let mut bytes = FixedBitSet::with_capacity(length);
    for touch in steps.iter().flat_map(|&step| trace.touches_of(step)).filter(|touch| touch.certain) {
        let Some(start) = touch.offset else { return false };
        if let Some(start) = usize::try_from(start).ok().filter(|start| start + touch.size as usize <= length) {
            bytes.insert_range(start..start + touch.size as usize);
        }
    }
    bytes.is_full()
}

/// A thread of each site, in different warps, that nothing orders.
fn unordered(trace: &Trace, sequence: &Sequence, whole: &[u32], picked: &[u32]) -> Option<Hazard> {
    let sure = |step: u32| trace.terms.mask(trace.steps[step as usize].sure);
    let (whole_step, picked_step) = match whole[0] < picked[0] {
        true => (*whole.last()?, picked[0]),
        false => (whole[0], *picked.last()?),
    };
    let whole = Actor { step: whole_step, thread: sure(whole_step).last()? };
    let thread = sure(picked_step).iter().find(|thread| thread / WARP != whole.thread / WARP)?;
    let picked = Actor { step: picked_step, thread };
    let [earlier, later] = if whole.step < picked.step { [whole, picked] } else { [picked, whole] };
    (!sequence.orders(earlier, earlier.site(trace).op == Op::Read, later)).then_some(Hazard::Anywhere { whole, picked })
}
