//! Whether one access surely comes before another.

use rustc_hash::FxHashMap;

use super::cohorts::{Member, are_whole_warps, is_for_all};
use super::hazard::Actor;
use super::meetings::Convergence;
use super::schedule::Schedule;
use crate::machine::{Lanes, Mask, Op, Order, Step, StepKind, Trace, UNKNOWN, WARP, WARP_GROUP, term};

/// The end of a copy that is never waited for.
const NEVER: u32 = u32::MAX;

const APART: &str = "Its threads do not all meet at the same places, so races were not checked.";
pub const NOT_FOLLOWED: &str = "It orders threads with barriers that are not followed, so races were not checked.";

/// The barriers and meetings of a trace. One that the data decides on is taken to happen.
pub struct Sequence<'t> {
    trace: &'t Trace,
    /// For each step: a number that changes at each barrier and with each block.
    spells: Vec<u32>,
    /// The steps at which the whole grid meets, or a cluster, which any two blocks may be in.
    grid_barriers: Vec<u32>,
    /// The steps at which fewer threads than a block's meet.
    meetings: Vec<u32>,
    /// One of those is of more than a warp.
    joins_warps: bool,
    /// For an asynchronous step: where it ends, for which threads.
    ends: FxHashMap<u32, Vec<(u32, Mask)>>,
    /// One for each block or cluster, where the order of the steps is not that of the threads.
    schedules: Vec<Schedule>,
}

impl<'t> Sequence<'t> {
    /// Fails, with a sentence for the reader, where threads are ordered in a way that a trace does not show.
    pub fn of(trace: &'t Trace, convergence: Convergence) -> Result<Self, &'static str> {
        if convergence == Convergence::Apart {
            return Err(APART);
        } else if spins(trace) {
            return Err("It waits in a loop for another thread's store, so races were not checked.");
        }
        let mut sequence = Self {
            trace,
            spells: Vec::with_capacity(trace.steps.len()),
            grid_barriers: Vec::new(),
            meetings: Vec::new(),
            joins_warps: false,
            ends: FxHashMap::default(),
            schedules: Vec::new(),
        };
        let is_in_step = convergence == Convergence::InStep;
        let mut takes_turns = !is_in_step;
        // A barrier that is split in two orders what comes before its arrival, and so is taken to stand there.
        let (mut spell, mut block, mut has_arrived) = (0, None, false);
        let is_wait = |step: u32| {
            trace
                .steps
                .get(step as usize + 1)
                .is_some_and(|next| matches!(next.kind, StepKind::Order(_, Order::Cluster)))
        };
        for (index, step) in (0..).zip(&trace.steps) {
            spell += u32::from(block.replace(step.block) != Some(step.block));
            // The iterations that are left out may hold any barrier.
            spell += u32::from(trace.abridged.iter().any(|own| own.step == index));
            match &step.kind {
                StepKind::Access(_) => {}
                StepKind::Barrier(_) if !is_in_step => {
                    if !is_for_all(trace, step) && !are_whole_warps(*trace.threads(step)) {
                        return Err(APART);
                    }
                }
                // A barrier for the whole block may have a number too, which a trace does not keep.
                StepKind::Order(_, Order::Named { .. }) if !is_in_step => return Err(APART),
                StepKind::Order(_, Order::Named { .. } | Order::Signal { .. }) => takes_turns = true,
                StepKind::Barrier(_) => spell += u32::from(!(has_arrived && is_wait(index))),
                StepKind::Order(_, Order::Arrival) => {
                    (spell, has_arrived) = (spell + 1, true);
                    sequence.grid_barriers.push(index);
                }
                StepKind::Order(_, Order::Cluster) if has_arrived => has_arrived = false,
                StepKind::Order(_, Order::Grid | Order::Cluster) => sequence.grid_barriers.push(index),
                StepKind::Order(_, Order::Scratch { .. }) => {}
                StepKind::Order(_, Order::Await(copies)) => {
                    for &(copy, threads) in copies {
                        sequence.ends.entry(copy).or_default().push((index, *trace.terms.mask(threads)));
                    }
                }
                StepKind::Order(_, Order::Fence) => {
                    return Err("It orders threads with memory fences, so races were not checked.");
                }
                StepKind::Order(_, Order::Unmodelled) => return Err(NOT_FOLLOWED),
                StepKind::Order(_, Order::Tile(size)) | StepKind::Collective { threads: size, .. } => {
                    sequence.joins_warps |= !WARP.is_multiple_of(*size as usize);
                    sequence.meetings.push(index);
                }
                _ => sequence.meetings.push(index),
            }
            sequence.spells.push(spell);
        }
        if takes_turns {
            sequence.schedules = schedules(trace).ok_or(if is_in_step { NOT_FOLLOWED } else { APART })?;
        }
        Ok(sequence)
    }

    pub fn schedules(&self) -> impl Iterator<Item = &Schedule> {
        self.schedules.iter()
    }

    pub fn schedule(&self, step: u32) -> Option<&Schedule> {
        self.schedules.get(self.schedules.partition_point(|schedule| schedule.steps().end <= step))
    }

    /// Whether two steps are of one block, or of blocks that take turns with each other.
    pub fn are_together(&self, [a, b]: [Actor; 2]) -> bool {
        a.step(self.trace).block == b.step(self.trace).block
            || self.schedule(b.step).is_some_and(|schedule| schedule.has_step(a.step))
    }

    /// Whether a thread that is [together](Self::are_together) with an asynchronous access knows that it has ended.
    /// `rank` is that of the block whose shared memory is at stake.
    pub fn has_ended(&self, begun: Actor, later: Actor, rank: Option<u32>) -> bool {
        let site = begun.site(self.trace);
        let first = begun.thread / WARP_GROUP * WARP_GROUP;
        let waiters = if site.by_warp_group { first..first + WARP_GROUP } else { begun.thread..begun.thread + 1 };
        let tells = |&(step, threads): &(u32, Mask)| {
            waiters
                .clone()
                .any(|thread| threads.has(thread) && self.orders(Actor { step, thread }, site.op == Op::Read, later))
        };
        self.ends.get(&begun.step).is_some_and(|ends| ends.iter().any(tells))
            || self.schedule(later.step).is_some_and(|schedule| schedule.has_landed(begun, later, rank))
    }

    pub fn spell(&self, step: u32) -> u32 {
        self.spells[(step as usize).min(self.spells.len() - 1)]
    }

    /// The last step during which any thread's part of an asynchronous access may be under way.
    pub fn latest_end(&self, step: u32) -> u32 {
        let ends = self.ends.get(&step).map_or(&[][..], Vec::as_slice);
        let ended = ends.iter().fold(Mask::NONE, |all, end| all | end.1);
        let is_over = (*self.trace.threads(&self.trace.steps[step as usize]) - ended).is_empty();
        ends.last().filter(|_| is_over).map_or(NEVER, |end| end.0)
    }

    /// `earlier` is at the step where its access ends. A shuffle orders no memory, but a lane that has got past one
    /// has the values that it read before: `is_read` says whether that is enough.
    pub fn orders(&self, earlier: Actor, is_read: bool, later: Actor) -> bool {
        let schedule = self.schedule(later.step).filter(|schedule| schedule.has_step(earlier.step));
        if schedule.is_some_and(|schedule| schedule.orders(earlier, later)) {
            return true;
        } else if earlier.step > later.step {
            return false;
        } else if earlier.step(self.trace).block != later.step(self.trace).block {
            return self.grid_phase(earlier) != self.grid_phase(later);
        } else if earlier.thread == later.thread || self.spell(earlier.step) != self.spell(later.step) {
            return true;
        } else if schedule.is_some() || !self.joins_warps && earlier.thread / WARP != later.thread / WARP {
            return false;
        }
        let between = self.meetings[self.meetings.partition_point(|&step| step < earlier.step)..].iter();
        let mut told = Mask::from_iter([earlier.thread]);
        between.take_while(|&&step| step < later.step).any(|&step| {
            told = told | self.met_by(told, step, is_read);
            told.has(later.thread)
        })
    }

    fn grid_phase(&self, actor: Actor) -> usize {
        let block = actor.step(self.trace).block;
        let before = self.grid_barriers.iter().filter(|&&step| step < actor.step);
        before.filter(|&&step| self.trace.steps[step as usize].block == block).count()
    }

    /// Those whom some threads meet at a step.
    fn met_by(&self, threads: Mask, step: u32, counts_shuffles: bool) -> Mask {
        let step = &self.trace.steps[step as usize];
        let (mut rest, mut met) = (threads & *self.trace.threads(step), Mask::NONE);
        while let Some(thread) = rest.last() {
            let Some(group) = partners(step, thread, counts_shuffles) else { return Mask::NONE };
            (met, rest) = (met | group, rest - group - Mask::from_iter([thread]));
        }
        met
    }
}

/// There are none where iterations are left out, since those move barriers on.
fn schedules(trace: &Trace) -> Option<Vec<Schedule>> {
    if !trace.abridged.is_empty() {
        return None;
    }
    let (mut members, mut first) = (Vec::new(), 0);
    for steps in trace.steps.chunk_by(|a, b| a.block == b.block) {
        members.push(Member { rank: trace.place_in_cluster(steps[0].block).1, first, steps });
        first += steps.len() as u32;
    }
    let cluster = |member: &Member| trace.place_in_cluster(member.steps[0].block).0;
    members.chunk_by(|a, b| cluster(a) == cluster(b)).map(|members| Schedule::of(trace, members)).collect()
}

/// Those whom a thread names at a step, if that is a meeting of a warp or a tile.
pub fn partners(step: &Step, thread: usize, counts_shuffles: bool) -> Option<Mask> {
    match &step.kind {
        StepKind::Order(_, Order::Warp(members)) => Some(named_by(thread, members)),
        StepKind::Order(_, Order::Vote(members)) | StepKind::Exchange { members, .. } if counts_shuffles => {
            Some(named_by(thread, members))
        }
        StepKind::Order(_, Order::Tile(size)) | StepKind::Collective { threads: size, .. } => {
            let first = thread - thread % *size as usize;
            Some(Mask::first(first + *size as usize) - Mask::first(first))
        }
        _ => None,
    }
}

/// Whether some loop tests the same memory again and again, and does nothing but read: only another thread can end it.
fn spins(trace: &Trace) -> bool {
    let is_unchanging = |test| trace.terms.flags(test) & (term::DATA | term::ITERATION) == term::DATA;
    let mut idle: Vec<bool> = trace.iterations.iter().map(|own| own.test.is_some_and(is_unchanging)).collect();
    if !idle.contains(&true) {
        return false;
    }
    for step in &trace.steps {
        if !matches!(&step.kind, StepKind::Access(access) if trace.sites[access.site].op == Op::Read) {
            let loops = std::iter::successors(step.iteration, |&inner| trace.iterations[inner as usize].outer);
            loops.for_each(|iteration| idle[iteration as usize] = false);
        }
    }
    idle.contains(&true)
}

/// The threads that one names with a mask of lanes; its whole warp, where that is not known.
fn named_by(thread: usize, members: &Lanes) -> Mask {
    let lanes = Some(members.get(thread)).filter(|&lanes| lanes != UNKNOWN).map_or(u32::MAX, |lanes| lanes as u32);
    Mask::of_warp(thread / WARP, lanes)
}
