//! One order in time of a trace's accesses, where threads take turns. If there is no race, any other computes the same.

use super::order::Sequence;
use crate::machine::{Mask, Trace};

/// Some threads' part in an access.
#[derive(Clone, Copy)]
pub struct Turn {
    pub step: u32,
    pub threads: Mask,
}

impl Sequence<'_> {
    /// The accesses of the trace's first block or cluster. An asynchronous one stands where it begins.
    pub fn in_turns(&self, trace: &Trace) -> Vec<Turn> {
        let schedule = self.schedules().next();
        let is_first = |step: u32| {
            schedule.map_or(trace.steps[step as usize].block == trace.steps[0].block, |own| own.has_step(step))
        };
        let mut all = Vec::new();
        for (step, made, _) in trace.accesses().take_while(|access| is_first(access.0)) {
            let threads = *trace.threads(made);
            match schedule {
                Some(schedule) => all.extend(
                    (schedule.turns(step, threads))
                        .map(|(cohort, turn)| (turn, Turn { step, threads: threads & schedule.threads(cohort) })),
                ),
                None => all.push((0, Turn { step, threads })),
            }
        }
        all.sort_by_key(|&(turn, _)| turn);
        all.into_iter().map(|(_, part)| part).collect()
    }
}
