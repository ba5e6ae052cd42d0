//! What a warp's access costs: sectors of global memory, and conflicts between banks of shared memory.

use super::trace::{Access, Site, Space, Trace};

const SECTOR: i64 = 32;
const BANKS: i64 = 32;

/// The cost of one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cost {
    /// Sectors, or for shared memory, how many times the request is served.
    pub actual: u32,
    pub ideal: u32,
    /// An index into the trace's steps.
    pub step: u32,
    pub warp: u32,
}

impl Cost {
    /// A run of bytes that is merely out of line with the sectors touches one more.
    pub fn is_scattered(&self) -> bool {
        self.actual > self.ideal + 1 && self.waste() > 1.5
    }

    pub fn waste(&self) -> f64 {
        f64::from(self.actual) / f64::from(self.ideal.max(1))
    }
}

/// One request moves 1, 2, 4, 8 or 16 aligned bytes a lane. A larger or odder access takes several.
pub fn request_bytes(site: &Site) -> u32 {
    site.align.clamp(1, 16).min(1 << site.size.trailing_zeros().min(4))
}

/// For each site, its worst request; `None` where that does not apply or is not known.
pub fn worst_requests(trace: &Trace) -> Vec<Option<Cost>> {
    let mut worst: Vec<Option<Cost>> = vec![None; trace.sites.len()];
    let mut skipped: Vec<bool> = trace
        .sites
        .iter()
        .map(|site| site.collective || !matches!(trace.arrays[site.array].space, Space::Global | Space::Shared))
        .collect();
    let mut latest: Vec<Option<(u32, &Access)>> = vec![None; trace.sites.len()];
    // Most warps make the same request as another, from another place.
    let (mut lanes, mut judged) = (Vec::with_capacity(32), rustc_hash::FxHashMap::default());
    for (index, step, access) in trace.accesses() {
        let (site, threads) = (&trace.sites[access.site], trace.threads(step));
        let is_shared = trace.arrays[site.array].space == Space::Shared;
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
            let request = (bytes, access.size, is_shared, lanes.clone());
            let (actual, ideal) = *judged.entry(request).or_insert_with(|| {
                let cost = |piece| {
                    if is_shared { (bank_ways(&lanes, piece, bytes), 1) } else { sectors(&lanes, piece, bytes) }
                };
                let costs = (0..access.size.min(64)).step_by(bytes as usize).map(cost);
                costs.max_by_key(|&(actual, ideal)| (actual, std::cmp::Reverse(ideal))).unwrap_or_default()
            });
            if access.size > 0 && worst[access.site].is_none_or(|old| (actual, old.ideal) > (old.actual, ideal)) {
                worst[access.site] = Some(Cost { actual, ideal, step: index, warp: warp as u32 });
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

/// The sectors that a request touches, and the fewest that could hold its bytes.
fn sectors(lanes: &[(usize, i64)], piece: u32, bytes: u32) -> (u32, u32) {
    let starts = distinct(lanes.iter().map(|lane| lane.1 + i64::from(piece)));
    let touched = distinct(
        starts.iter().flat_map(|start| [start.div_euclid(SECTOR), (start + i64::from(bytes) - 1).div_euclid(SECTOR)]),
    );
    (touched.len() as u32, (starts.len() as u32 * bytes).div_ceil(SECTOR as u32))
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
