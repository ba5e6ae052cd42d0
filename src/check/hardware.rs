//! What a warp's access costs: sectors of global memory, and conflicts between banks of shared memory.

use crate::machine::{Access, Op, Site, Space, Trace};

const SECTOR: i64 = 32;
/// Of a longer access, only the first requests are judged.
const MOST_JUDGED_BYTES: u32 = 64;
const BANKS: i64 = 32;
/// A few long runs, each out of line with the sectors, waste no more than this.
const TOLERABLE_WASTE: f64 = 1.5;

/// The cost of one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cost {
    /// Sectors; or for shared and constant memory, how many times the request is served.
    pub actual: u32,
    pub ideal: u32,
    /// The lanes touch one run of bytes of global memory, with no gap in it.
    pub is_one_run: bool,
    /// An index into the trace's steps.
    pub step: u32,
    pub warp: u32,
}

impl Cost {
    /// A run of bytes that is merely out of line with the sectors touches one more.
    pub fn is_coalesced(&self) -> bool {
        self.actual <= self.ideal || self.is_one_run
    }

    pub fn is_scattered(&self) -> bool {
        !self.is_coalesced() && self.waste() > TOLERABLE_WASTE
    }

    pub fn waste(&self) -> f64 {
        f64::from(self.actual) / f64::from(self.ideal.max(1))
    }
}

/// One request moves 1, 2, 4, 8 or 16 aligned bytes a lane. A larger or odder access takes several.
pub fn request_bytes(site: &Site) -> u32 {
    site.align.clamp(1, 16).min(1 << site.size.trailing_zeros().min(4))
}

/// A library's accesses and those of `memcpy` are cut into requests as the compiler sees fit, and how atomics on shared
/// memory are served differs between devices.
fn is_judged(site: &Site, space: Space) -> bool {
    let is_known = !site.collective && site.align > 0;
    is_known && space != Space::Texture && (space, site.op) != (Space::Shared, Op::Atomic)
}

/// For each site, its worst request; `None` where that does not apply or is not known.
pub fn worst_requests(trace: &Trace) -> Vec<Option<Cost>> {
    let mut worst: Vec<Option<Cost>> = vec![None; trace.sites.len()];
    let mut skipped: Vec<bool> =
        trace.sites.iter().map(|site| !is_judged(site, trace.arrays[site.array].space)).collect();
    let mut latest: Vec<Option<(u32, &Access)>> = vec![None; trace.sites.len()];
    // Most warps make the same request as another, from another place.
    let (mut lanes, mut judged) = (Vec::with_capacity(32), rustc_hash::FxHashMap::default());
    for (index, step, access) in trace.accesses() {
        let (site, threads) = (&trace.sites[access.site], trace.threads(step));
        let space = trace.arrays[site.array].space;
        let is_shared = space == Space::Shared;
        // Moving all addresses by whole sectors, or whole words, changes no cost.
        let repeats = |(mask, before): (u32, &Access)| {
            trace.terms.mask(mask) == threads
                && access.addresses.shift_from(&before.addresses).is_some_and(|shift| {
                    shift % if is_shared { 4 } else { SECTOR } == 0 && shift.unsigned_abs() >> 40 == 0
                })
        };
        if skipped[access.site] || latest[access.site].replace((step.active, access)).is_some_and(repeats) {
            continue;
        }
        let bytes = request_bytes(site);
        for warp in (0..trace.block.count().div_ceil(32) as usize).filter(|&warp| threads.warp(warp) != 0) {
            let own = (0..32).filter(|lane| threads.warp(warp) >> lane & 1 == 1);
            lanes.clear();
            lanes.extend(own.map_while(|lane| Some((lane, access.offset(warp * 32 + lane)?))));
            if lanes.len() < threads.warp(warp).count_ones() as usize {
                skipped[access.site] = true;
                break;
            }
            let start = lanes[0].1 - lanes[0].1.rem_euclid(if is_shared { 4 } else { SECTOR });
            lanes.iter_mut().for_each(|lane| lane.1 -= start);
            let request = (bytes, access.size, space as u8, lanes.clone());
            let (actual, ideal, is_one_run) = *judged.entry(request).or_insert_with(|| {
                let cost = |piece| match space {
                    Space::Shared => (bank_ways(&lanes, piece, bytes), 1, false),
                    Space::Constant => (distinct(lanes.iter().map(|lane| lane.1)).len() as u32, 1, false),
                    _ => sectors(&lanes, piece, bytes),
                };
                let costs = (0..access.size.min(MOST_JUDGED_BYTES)).step_by(bytes as usize).map(cost);
                costs.max_by_key(|&(actual, ideal, _)| (actual, std::cmp::Reverse(ideal))).unwrap_or_default()
            });
            let lanes_of =
                |cost: &Cost| trace.threads(&trace.steps[cost.step as usize]).warp(cost.warp as usize).count_ones();
            let badness = |cost: &Cost| (cost.actual, std::cmp::Reverse(cost.ideal), !cost.is_one_run, lanes_of(cost));
            let cost = Cost { actual, ideal, is_one_run, step: index, warp: warp as u32 };
            if access.size > 0 && worst[access.site].is_none_or(|old| badness(&cost) > badness(&old)) {
                worst[access.site] = Some(cost);
            }
        }
    }
    worst.into_iter().zip(skipped).map(|(cost, skipped)| cost.filter(|_| !skipped)).collect()
}

fn distinct(values: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut values: Vec<i64> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// The sectors that a request touches, the fewest that could hold its bytes, and whether those are one run.
fn sectors(lanes: &[(usize, i64)], piece: u32, bytes: u32) -> (u32, u32, bool) {
    let starts = distinct(lanes.iter().map(|lane| lane.1 + i64::from(piece)));
    let touched = distinct(
        starts.iter().flat_map(|start| [start.div_euclid(SECTOR), (start + i64::from(bytes) - 1).div_euclid(SECTOR)]),
    );
    let is_one_run = starts.windows(2).all(|two| two[1] - two[0] <= bytes.into());
    (touched.len() as u32, (starts.len() as u32 * bytes).div_ceil(SECTOR as u32), is_one_run)
}

/// The most different words that fall in one bank. Wide accesses are served by half and by quarter warps.
fn bank_ways(lanes: &[(usize, i64)], piece: u32, bytes: u32) -> u32 {
    let words = i64::from(bytes.div_ceil(4));
    let ways = |group: &[(usize, i64)]| {
        let mut counts = [0; BANKS as usize];
        for word in distinct(
            group.iter().flat_map(|lane| (0..words).map(move |word| (lane.1 + i64::from(piece)).div_euclid(4) + word)),
        ) {
            counts[word.rem_euclid(BANKS) as usize] += 1;
        }
        counts.into_iter().max().unwrap_or(1)
    };
    let group_of = |lane: &(usize, i64)| lane.0 * words as usize / 32;
    lanes.chunk_by(|a, b| group_of(a) == group_of(b)).map(ways).max().unwrap_or(1)
}
