//! The costliest request of each access in a trace.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::machine::WARP;
use crate::machine::request::{Service, is_judged, period, request_bytes, services};
use crate::machine::{Access, Trace};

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

/// What makes one request a worse one than another, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Badness {
    actual: u32,
    ideal: Reverse<u32>,
    has_gaps: bool,
    lanes: u32,
}

impl Cost {
    fn badness(&self, trace: &Trace) -> Badness {
        let lanes = trace.threads(&trace.steps[self.step as usize]).warp(self.warp as usize).count_ones();
        Badness { actual: self.actual, ideal: Reverse(self.ideal), has_gaps: !self.is_one_run, lanes }
    }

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

/// For each site, its worst request; `None` where that does not apply or is not known.
pub fn worst_requests(trace: &Trace) -> Vec<Option<Cost>> {
    let mut worst: Vec<Option<Cost>> = vec![None; trace.sites.len()];
    let mut skipped: Vec<bool> =
        trace.sites.iter().map(|site| !is_judged(site, trace.arrays[site.array].space)).collect();
    let mut latest: Vec<Option<(u32, &Access)>> = vec![None; trace.sites.len()];
    // Most warps make the same request as another, from another place.
    let mut judged = FxHashMap::<_, FxHashMap<_, Service>>::default();
    let mut lanes = Vec::with_capacity(WARP);
    for (index, step, access) in trace.accesses() {
        let (site, threads) = (&trace.sites[access.site], trace.threads(step));
        let space = trace.arrays[site.array].space;
        let repeats = |(mask, before): (u32, &Access)| {
            trace.terms.mask(mask) == threads
                && access
                    .addresses
                    .shift_from(&before.addresses)
                    .is_some_and(|shift| shift % period(space) == 0 && shift.unsigned_abs() >> 40 == 0)
        };
        if skipped[access.site] || latest[access.site].replace((step.active, access)).is_some_and(repeats) {
            continue;
        }
        let bytes = request_bytes(site);
        for warp in (0..(trace.block.count() as usize).div_ceil(WARP)).filter(|&warp| threads.warp(warp) != 0) {
            let present = (0..WARP).filter(|lane| threads.warp(warp) >> lane & 1 == 1);
            lanes.clear();
            lanes.extend(present.map_while(|lane| Some((lane, access.offset(warp * WARP + lane)?))));
            if lanes.len() < threads.warp(warp).count_ones() as usize {
                skipped[access.site] = true;
                break;
            }
            let start = lanes[0].1 - lanes[0].1.rem_euclid(period(space));
            lanes.iter_mut().for_each(|lane| lane.1 -= start);
            let judged = judged.entry((bytes, access.size, space as u8)).or_default();
            let Service { actual, ideal, is_one_run } = judged.get(&lanes).copied().unwrap_or_else(|| {
                let all = services(&lanes, space, access.size, bytes);
                let worst = all.max_by_key(|service| (service.actual, Reverse(service.ideal))).unwrap_or_default();
                judged.insert(lanes.clone(), worst);
                worst
            });
            let cost = Cost { actual, ideal, is_one_run, step: index, warp: warp as u32 };
            if access.size > 0 && worst[access.site].is_none_or(|old| cost.badness(trace) > old.badness(trace)) {
                worst[access.site] = Some(cost);
            }
        }
    }
    worst.into_iter().zip(skipped).map(|(cost, skipped)| cost.filter(|_| !skipped)).collect()
}
