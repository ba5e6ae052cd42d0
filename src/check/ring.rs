//! How many buffers a ring of bulk copies has. Only a run that goes round it can tell.

use std::collections::BTreeMap;

use crate::machine::Trace;

/// There is no answer unless the first block copies each of its sources into the same number of places, in turn, and
/// comes back to the first.
pub fn buffers(trace: &Trace) -> Option<usize> {
    let mut places: BTreeMap<usize, Vec<i64>> = BTreeMap::new();
    for delivery in trace.deliveries().take_while(|own| own.signal.block == trace.steps[0].block) {
        let (read, write) = delivery.rows(trace).next()?;
        places.entry(trace.sites[read.site].array).or_default().push(write.offset(delivery.thread)?);
    }
    let period = |places: &Vec<i64>| {
        let period = 1 + places[1..].iter().position(|&place| place == places[0])?;
        places.iter().zip(&places[period..]).all(|(early, late)| early == late).then_some(period)
    };
    let mut periods = places.values().map(period);
    let first = periods.next()?;
    first.filter(|_| periods.all(|other| other == first))
}
