//! Finds accesses outside their arrays, and indices that have wrapped around.

use rustc_hash::FxHashMap;

use super::formulas::Formulas;
use crate::example::Grounds;
use crate::hazards::{Actor, Hazard};
use crate::machine::{Trace, term};

/// The first of each site.
pub fn overruns(trace: &Trace, grounds: &Grounds) -> Vec<Hazard> {
    let mut found = vec![None; trace.sites.len()];
    for (index, step, access) in trace.accesses() {
        let Some(room) = grounds.room(trace.sites[access.site].array).filter(|_| found[access.site].is_none()) else {
            continue;
        };
        let is_outside = |offset: i64| offset < room.bytes.start || offset + i64::from(access.size) > room.bytes.end;
        let sure = trace.terms.mask(step.sure);
        if access.bounds(sure).is_some_and(|(low, high)| is_outside(low) || is_outside(high)) {
            let thread = sure.iter().find(|&thread| access.offset(thread).is_some_and(is_outside));
            found[access.site] = thread.map(|thread| Hazard::Overrun(Actor { step: index, thread }));
        }
    }
    found.into_iter().flatten().collect()
}

/// A formula knows no limits, so where an offset is 2^32 elements from what its formula says, 32 bits were too few.
pub fn overflows(trace: &Trace, grounds: &Grounds, formulas: &Formulas) -> Vec<Hazard> {
    let mut last: FxHashMap<(usize, u32), Actor> = FxHashMap::default();
    for (index, step, access) in trace.accesses().filter(|own| trace.terms.flags(own.2.address) & term::DATA == 0) {
        last.extend(
            trace.terms.mask(step.sure).last().map(|thread| ((access.site, step.block), Actor { step: index, thread })),
        );
    }
    let mut actors: Vec<Actor> = last.into_values().collect();
    actors.sort_by_key(|actor| actor.step);
    let overflow = |actor: Actor| {
        let (offset, site) = (actor.access(trace).offset(actor.thread)?, actor.site(trace));
        let meant: Vec<i64> = formulas
            .forms(site)
            .map(|form| formulas.offset(form, actor, trace, grounds, true).constant())
            .collect::<Option<_>>()?;
        let has_wrapped = |meant: &i64| *meant > i32::MAX.into() && meant.wrapping_sub(offset) % (1 << 32) == 0;
        meant
            .iter()
            .copied()
            .find(has_wrapped)
            .filter(|_| !meant.contains(&offset))
            .map(|meant| Hazard::Overflow(actor, meant))
    };
    actors.into_iter().filter_map(overflow).collect()
}
