//! Checks who comes to each barrier, shuffle and vote.

use rustc_hash::FxHashSet;

use super::hazard::{Actor, Hazard, outer_blocks};
use super::replay::Replay;
use crate::machine::{Lanes, Mask, Order, Step, StepKind, Trace, UNKNOWN, WARP};

/// Also says whether all threads that meet do so at one place in the code. Only then is the trace's order theirs.
pub fn missed(trace: &Trace) -> (Vec<Hazard>, bool) {
    let (mut hazards, mut is_in_step, mut replay) = (Vec::new(), true, Replay::new(trace));
    let everyone = Mask::first(trace.block.count() as usize);
    for (first, steps) in outer_blocks(trace) {
        let (mut were_missed, mut lacked_sources) = (FxHashSet::default(), FxHashSet::default());
        for (index, step) in (first..).zip(steps) {
            let (span, members) = match &step.kind {
                StepKind::Barrier(span) => (span, None),
                StepKind::Exchange { members, span, .. }
                | StepKind::Order(span, Order::Warp(members) | Order::Vote(members)) => (span, Some(members)),
                _ => continue,
            };
            let (present, sure) = (*trace.threads(step), *trace.terms.mask(step.sure));
            let named = members.map_or(everyone, |members| named(members, sure));
            let returned = step.returned.map_or(Mask::NONE, |returned| *trace.terms.mask(returned));
            let absent = (named & everyone) - present - returned;
            hazards.extend(members.and_then(|members| unnamed(members, index, sure)));
            if !absent.is_empty() && were_missed.insert(span) {
                let later = (index + 1..).zip(&steps[(index + 1 - first) as usize..]);
                let mut own = later.filter(|(_, later)| !(*trace.threads(later) & absent).is_empty());
                // A warp waits for lanes that are on their way out, and may meet others at a like call elsewhere.
                let next = own.find(|(_, later)| members.is_none() || is_meeting(later));
                if let Some((next, later)) = next {
                    is_in_step = false;
                    let is_twin =
                        members.is_some() && is_like(step, later) && (*trace.threads(later) & present).is_empty();
                    let absent = absent & *trace.terms.mask(later.sure);
                    if !is_twin && !sure.is_empty() && !absent.is_empty() {
                        hazards.push(Hazard::Missed { step: index, absent, next });
                    }
                }
            }
            if let StepKind::Exchange { from, .. } = &step.kind
                && present != Mask::first(everyone.count().next_multiple_of(WARP))
                && !lacked_sources.contains(span)
            {
                let source =
                    |thread: usize| Some(from.get(thread)).filter(|&from| from != UNKNOWN).map(|from| from as usize);
                let lacking: Mask =
                    sure.iter().filter(|&own| source(own).is_some_and(|from| !present.has(from))).collect();
                if let Some((thread, from)) = lacking.iter().next().and_then(|thread| Some((thread, source(thread)?))) {
                    lacked_sources.insert(span);
                    let is_used = replay.is_used(index, lacking) == Some(true);
                    hazards.extend(is_used.then_some(Hazard::NoSource(Actor { step: index, thread }, from)));
                }
            }
        }
    }
    (hazards, is_in_step)
}

/// The threads that any of some threads name.
fn named(members: &Lanes, threads: Mask) -> Mask {
    let of_warp = |warp: usize| {
        let lanes = match members {
            Lanes::Same(UNKNOWN) => 0,
            Lanes::Same(lanes) => *lanes,
            Lanes::Each(_) => {
                let all = Mask::of_warp(warp, threads.warp(warp)).iter().map(|thread| members.get(thread));
                all.filter(|&lanes| lanes != UNKNOWN).fold(0, |all, lanes| all | lanes)
            }
        };
        Mask::of_warp(warp, lanes as u32)
    };
    let warps = (0..=threads.last().unwrap_or(0) / WARP).filter(|&warp| threads.warp(warp) != 0);
    warps.fold(Mask::NONE, |all, warp| all | of_warp(warp))
}

fn unnamed(members: &Lanes, step: u32, threads: Mask) -> Option<Hazard> {
    if matches!(members, Lanes::Same(lanes) if *lanes == UNKNOWN || *lanes as u32 == u32::MAX) {
        return None;
    }
    let is_left_out =
        |&thread: &usize| members.get(thread) != UNKNOWN && members.get(thread) >> (thread % WARP) & 1 == 0;
    threads.iter().find(is_left_out).map(|thread| Hazard::Unnamed(Actor { step, thread }, members.get(thread) as u32))
}

fn is_meeting(step: &Step) -> bool {
    matches!(
        step.kind,
        StepKind::Barrier(_) | StepKind::Exchange { .. } | StepKind::Order(_, Order::Warp(_) | Order::Vote(_))
    )
}

fn is_like(a: &Step, b: &Step) -> bool {
    match (&a.kind, &b.kind) {
        (StepKind::Order(_, a), StepKind::Order(_, b)) => std::mem::discriminant(a) == std::mem::discriminant(b),
        (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}
