//! Sorts a block's threads into cohorts: threads that synchronise alike from start to end, and so can be run as one.

use super::hazard::memory_of;
use super::order::partners;
use crate::machine::{Mask, Order, Step, StepKind, Trace, WARP};
use crate::model::Signal;

/// Two for each warp of the largest block, such as its first lane and the rest, and as many again.
const MOST_COHORTS: usize = 128;

/// A barrier that keeps nothing from one use to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gate {
    /// `__syncthreads`, at any place in the code. It has the block's rank in its cluster, as a numbered barrier does.
    Block(u32),
    Named(u32, i64),
    Cluster,
    /// A warp's or a tile's meeting: its step, and its last thread.
    Meeting(u32, usize),
}

/// What one thread does at a step that synchronises.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    /// It comes to a gate that opens for this many threads.
    Pass { gate: Gate, count: usize, waits: bool },
    /// It signals the mbarrier of this number. A delivery is of the copy that takes so many steps before it.
    Signal { signal: Signal, barrier: usize, amount: i64, copied: u32 },
}

/// The steps of one block.
#[derive(Clone, Copy)]
pub struct Member<'t> {
    /// In its cluster.
    pub rank: u32,
    /// The index of the first.
    pub first: u32,
    pub steps: &'t [Step],
}

/// Where an mbarrier is: its block's rank, its memory and its offset.
pub type Place = (u32, usize, i64);

#[derive(Clone)]
pub struct Cohort {
    /// Of its block.
    pub rank: u32,
    pub threads: Mask,
    /// With their steps.
    pub operations: Vec<(u32, Operation)>,
}

/// The cohorts of one of so many `members` of a cluster. It numbers the mbarriers that are new to `barriers`. There are none
/// if the data decides who synchronises.
pub fn cohorts(
    trace: &Trace,
    Member { rank, first, steps }: Member,
    members: usize,
    barriers: &mut Vec<Place>,
) -> Option<Vec<Cohort>> {
    let everyone = Mask::first(trace.block.count() as usize);
    let mut cohorts = vec![Cohort { rank, threads: everyone, operations: Vec::new() }];
    for (index, step) in (first..).zip(steps) {
        let (present, is_sure) = (*trace.threads(step), step.sure == step.active);
        let groups = match &step.kind {
            StepKind::Barrier(_) if !is_sure && !is_for_all(trace, step) => return None,
            StepKind::Barrier(_) => {
                vec![(present, Operation::Pass { gate: Gate::Block(rank), count: everyone.count(), waits: true })]
            }
            // One that is split in two counts as if threads arrived only where they wait.
            StepKind::Order(_, Order::Cluster) if members > 1 => {
                vec![(present, Operation::Pass { gate: Gate::Cluster, count: members * everyone.count(), waits: true })]
            }
            StepKind::Order(_, Order::Named { .. } | Order::Signal { .. }) if !is_sure => return None,
            StepKind::Order(_, Order::Named { .. }) if !are_whole_warps(present) => return None,
            StepKind::Order(_, Order::Named { number, count, waits }) => grouped(present, |thread| Operation::Pass {
                gate: Gate::Named(rank, number.get(thread)),
                count: count.get(thread) as usize,
                waits: *waits,
            }),
            StepKind::Order(_, Order::Signal { signal, array, offset, amount, blocks, copied, .. }) => {
                let (memory, mut groups) = (memory_of(trace, *array), Vec::new());
                for target in 0..trace.cluster.map_or(1, |cluster| cluster.count() as u32) {
                    let senders = present.iter().filter(|&thread| is_meant(blocks.get(thread), rank, target));
                    groups.extend(grouped(senders.collect(), |thread| {
                        let place = (target, memory, offset.get(thread));
                        let barrier = barriers.iter().position(|&known| known == place).unwrap_or(barriers.len());
                        barriers.extend((barrier == barriers.len()).then_some(place));
                        Operation::Signal { signal: *signal, barrier, amount: amount.get(thread), copied: *copied }
                    }));
                }
                groups
            }
            _ => meetings(index, step, present),
        };
        for (threads, operation) in groups {
            for at in 0..cohorts.len() {
                let (inside, outside) = (cohorts[at].threads & threads, cohorts[at].threads - threads);
                if inside.is_empty() {
                    continue;
                } else if !outside.is_empty() {
                    cohorts.push(Cohort { rank, threads: outside, operations: cohorts[at].operations.clone() });
                }
                cohorts[at].threads = inside;
                cohorts[at].operations.push((index, operation));
            }
            if cohorts.len() > MOST_COHORTS {
                return None;
            }
        }
    }
    Some(cohorts)
}

/// Whether a signal from the block of one rank, with its mask of `blocks`, goes to that of another.
pub fn is_meant(blocks: i64, sender: u32, target: u32) -> bool {
    if blocks == 0 { sender == target } else { blocks >> target & 1 == 1 }
}

/// Whether every thread that has not returned comes to a step.
pub fn is_for_all(trace: &Trace, step: &Step) -> bool {
    let returned = step.returned.map_or(Mask::NONE, |returned| *trace.terms.mask(returned));
    (*trace.threads(step) | returned).count() == trace.block.count() as usize
}

pub fn are_whole_warps(threads: Mask) -> bool {
    (0..=threads.last().unwrap_or(0) / WARP).all(|warp| matches!(threads.warp(warp), 0 | u32::MAX))
}

fn grouped(threads: Mask, mut operation: impl FnMut(usize) -> Operation) -> Vec<(Mask, Operation)> {
    let mut groups: Vec<(Mask, Operation)> = Vec::new();
    for thread in threads.iter() {
        let (alone, operation) = (Mask::from_iter([thread]), operation(thread));
        match groups.iter_mut().rfind(|group| group.1 == operation) {
            Some((members, _)) => *members = *members | alone,
            None => groups.push((alone, operation)),
        }
    }
    groups
}

/// Shuffles and votes count in full, which may hide a race but makes none up.
fn meetings(index: u32, step: &Step, mut rest: Mask) -> Vec<(Mask, Operation)> {
    let mut groups = Vec::new();
    while let Some((thread, named)) = rest.last().and_then(|thread| Some((thread, partners(step, thread, true)?))) {
        let group = named & rest | Mask::from_iter([thread]);
        groups.push((group, Operation::Pass { gate: Gate::Meeting(index, thread), count: group.count(), waits: true }));
        rest = rest - group;
    }
    groups
}
