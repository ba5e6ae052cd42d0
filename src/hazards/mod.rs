//! A trace in, what goes wrong in it out, whoever chose its launch: races, missed meetings, and reads of unwritten memory.
//!
//! Each check goes by certain accesses only.

mod anywhere;
mod cohorts;
mod hazard;
mod meetings;
mod order;
mod races;
mod replay;
mod schedule;
mod scratch;
mod turns;
mod unwritten;

pub use hazard::{Actor, Hazard, are_writes, memory_of, relies_on_lockstep, repeated_store};

pub use cohorts::is_meant;
pub use order::{NOT_FOLLOWED, Sequence};
pub use turns::Turn;

use crate::machine::{Order, StepKind, Trace};
use races::Contest;

/// With a sentence for the reader, where the order of the threads is not known and so memory was not checked.
pub fn hazards(trace: &Trace) -> (Vec<Hazard>, Option<&'static str>) {
    let (mut hazards, convergence) = meetings::missed(trace);
    let sequence = match Sequence::of(trace, convergence) {
        Ok(sequence) => sequence,
        Err(why) => return (hazards, Some(why)),
    };
    hazards.extend(sequence.schedules().find_map(|schedule| schedule.early_use.clone()));
    hazards.extend(sequence.schedules().find_map(|schedule| schedule.deadlock()));
    hazards.extend(races::races(trace, &sequence));
    // These take the order of the steps for the order in time.
    if sequence.schedules().next().is_none() {
        hazards.extend(anywhere::races(trace, &sequence));
        hazards.extend(scratch::reuses(trace, &sequence));
        hazards.extend(unwritten::reads(trace));
    }
    let is_stalled = sequence.schedules().any(|schedule| schedule.is_stalled() && schedule.is_whole());
    (
        hazards,
        is_stalled.then_some(
            "Some of its threads wait for a signal that is not seen, so races were checked only up to there.",
        ),
    )
}

/// There is none where threads are ordered in a way that a trace does not show.
pub fn sequence(trace: &Trace) -> Option<Sequence<'_>> {
    Sequence::of(trace, meetings::missed(trace).1).ok()
}

/// Whether threads wait for one another at different places in the code, or at mbarriers.
pub fn takes_turns(trace: &Trace) -> bool {
    trace.steps.iter().any(|step| match step.kind {
        StepKind::Barrier(_) => !cohorts::is_for_all(trace, step),
        _ => matches!(step.kind, StepKind::Order(_, Order::Named { .. } | Order::Signal { .. })),
    })
}

/// Whether the data decides if some threads signal an mbarrier.
pub fn data_decides_turns(trace: &Trace) -> bool {
    trace
        .steps
        .iter()
        .any(|step| matches!(step.kind, StepKind::Order(_, Order::Signal { .. })) && step.sure != step.active)
}

/// The elements that several threads write with nothing between them.
pub fn contested(trace: &Trace) -> Vec<Contest> {
    sequence(trace).map_or(Vec::new(), |sequence| races::contested(trace, &sequence))
}
