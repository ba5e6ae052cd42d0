//! Lets the cohorts of a block, or of a cluster's blocks, take turns at their barriers, and gives each a vector clock.
//!
//! The machine runs one side of a branch to its end before the other, and takes every wait to succeed. So where warps have
//! roles, a trace has each thread's own order but not the order between threads. That is worked out here.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cohorts::{Cohort, Gate, Member, Operation, Place, cohorts};
use super::hazard::{Actor, Hazard};
use crate::machine::{Mask, Trace};
use crate::model::Signal;

/// What is known to be over. For each cohort: its steps below this one. Then for each mbarrier: this many phases.
type Clock = Rc<[u32]>;

const END: u32 = u32::MAX;

/// A cohort's steps from one wait to the next.
struct Segment {
    first_step: u32,
    /// How many segments began before it.
    turn: u32,
    clock: Clock,
}

/// An mbarrier's phase that does not complete before some copies have.
struct Tie {
    copies: std::ops::Range<u32>,
    barrier: usize,
    phase: u32,
}

struct Progress {
    /// How many operations it has finished.
    done: usize,
    is_waiting: bool,
    segments: Vec<Segment>,
    ties: Vec<Tie>,
    /// For each mbarrier: the phase of its latest arrival, which a token stands for.
    tokens: FxHashMap<usize, u32>,
}

/// The arrivals at a barrier so far.
struct Gathering {
    arrived: usize,
    clock: Clock,
    waiting: Vec<usize>,
}

struct Mbarrier {
    init: Actor,
    expected: i64,
    pending: i64,
    bytes: i64,
    /// Phases are counted on through a new `init`, which starts their parity afresh.
    phase: u32,
    first_phase: u32,
    /// Of all arrivals, and of those up to the latest phase that is complete.
    arrivals: Clock,
    released: Clock,
    waiting: Vec<usize>,
}

/// One of the blocks that take turns.
struct Block {
    rank: u32,
    steps: std::ops::Range<u32>,
    /// By thread.
    cohort_of: Vec<usize>,
    exited: usize,
}

/// One order in which the threads of a block, or of a cluster, can run.
pub struct Schedule {
    cohorts: Vec<Cohort>,
    blocks: Vec<Block>,
    /// Of each mbarrier.
    places: Vec<Place>,
    /// All the cluster's blocks were run to their ends, so no signal is missing.
    is_whole: bool,
    progress: Vec<Progress>,
    gates: FxHashMap<Gate, Gathering>,
    barriers: Vec<Option<Mbarrier>>,
    zero: Clock,
    turns: u32,
    /// The first use of an mbarrier that nothing orders after its `init`.
    pub early_use: Option<Hazard>,
}

fn joined(a: &Clock, b: &Clock) -> Clock {
    a.iter().zip(b.iter()).map(|(a, b)| *a.max(b)).collect()
}

impl Schedule {
    /// There is none if the data decides who synchronises, or chance decides which threads of a cohort meet.
    pub fn of(trace: &Trace, members: &[Member]) -> Option<Self> {
        let (mut all, mut blocks, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for &member in members {
            let mut cohort_of = vec![0; trace.block.count() as usize];
            for cohort in cohorts(trace, member, members.len(), &mut places)? {
                cohort.threads.iter().for_each(|thread| cohort_of[thread] = all.len());
                all.push(cohort);
            }
            let steps = member.first..member.first + member.steps.len() as u32;
            blocks.push(Block { rank: member.rank, steps, cohort_of, exited: 0 });
        }
        let (cohorts, barriers) = (all, places.len());
        let zero: Clock = vec![0; cohorts.len() + barriers].into();
        let start = |_| Progress {
            done: 0,
            is_waiting: false,
            segments: vec![Segment { first_step: 0, turn: 0, clock: zero.clone() }],
            ties: Vec::new(),
            tokens: FxHashMap::default(),
        };
        let mut schedule = Self {
            progress: cohorts.iter().map(start).collect(),
            cohorts,
            blocks,
            places,
            is_whole: !trace.is_cut_short
                && trace.cluster.is_none_or(|cluster| cluster.count() == members.len() as u64),
            gates: FxHashMap::default(),
            barriers: (0..barriers).map(|_| None).collect(),
            zero,
            turns: 0,
            early_use: None,
        };
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for cohort in 0..schedule.cohorts.len() {
                has_moved |= schedule.advance(cohort)?;
            }
        }
        Some(schedule)
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Whether some threads never get past a wait.
    pub fn is_stalled(&self) -> bool {
        self.blocks.iter().any(|block| block.exited < block.cohort_of.len())
    }

    /// A wait that is sure never to end. Any other stall may come from a `try_wait` that only polls, or from a thread that
    /// has left a `cuda::pipeline`, whose destructor is not run.
    pub fn deadlock(&self) -> Option<Hazard> {
        let mut found = None;
        for cohort in (0..self.cohorts.len()).filter(|_| self.is_whole) {
            let Some((step, Operation::Signal { signal, barrier, .. })) = self.next(cohort) else { continue };
            let &Mbarrier { init, pending: arrivals, bytes, .. } = self.barriers[barrier].as_ref()?;
            let waiter = Actor { step, thread: self.threads(cohort).iter().next()? };
            // Some of these threads would arrive, and chance decides which.
            if matches!(signal, Signal::Arrive | Signal::ArriveAndDrop) && arrivals > 0 {
                return None;
            }
            if signal == Signal::Wait || signal == Signal::WaitParity && arrivals == 0 {
                found.get_or_insert(Hazard::Deadlock { waiter, init, arrivals, bytes });
            }
        }
        found
    }

    pub fn threads(&self, cohort: usize) -> Mask {
        self.cohorts[cohort].threads
    }

    /// The cohorts among some threads that get to a step, each with the turn in which it does.
    pub fn turns(&self, step: u32, threads: Mask) -> impl Iterator<Item = (usize, u32)> {
        let rank = self.block_at(step).map(|block| block.rank);
        let gets_there = move |&cohort: &usize| {
            Some(self.cohorts[cohort].rank) == rank
                && !(self.threads(cohort) & threads).is_empty()
                && self.next(cohort).is_none_or(|(stop, _)| step < stop)
        };
        (0..self.cohorts.len()).filter(gets_there).map(move |cohort| (cohort, self.segment(cohort, step).turn))
    }

    /// Whether a chain of barriers leads from one thread's step to another's.
    pub fn orders(&self, earlier: Actor, later: Actor) -> bool {
        self.clock_of(later)[self.cohort_of(earlier)] > earlier.step
    }

    fn block_at(&self, step: u32) -> Option<&Block> {
        self.blocks.iter().find(|block| block.steps.contains(&step))
    }

    pub fn has_step(&self, step: u32) -> bool {
        self.block_at(step).is_some()
    }

    pub fn steps(&self) -> std::ops::Range<u32> {
        self.blocks[0].steps.start..self.blocks[self.blocks.len() - 1].steps.end
    }

    fn cohort_of(&self, actor: Actor) -> usize {
        self.block_at(actor.step).map_or(0, |block| block.cohort_of[actor.thread])
    }

    /// Whether a thread knows of the end of an mbarrier's phase that an asynchronous copy is tied to. A multicast lands
    /// in each block on its own, so `rank` says whose memory is meant.
    pub fn has_landed(&self, copy: Actor, later: Actor, rank: Option<u32>) -> bool {
        let (ties, phases) = (&self.progress[self.cohort_of(copy)].ties, &self.clock_of(later)[self.cohorts.len()..]);
        let since = &ties[ties.partition_point(|tie| tie.copies.end <= copy.step)..];
        let is_there = |tie: &Tie| rank.is_none_or(|rank| self.places[tie.barrier].0 == rank);
        since.iter().any(|tie| tie.copies.contains(&copy.step) && is_there(tie) && phases[tie.barrier] > tie.phase)
    }

    fn clock_of(&self, actor: Actor) -> &Clock {
        &self.segment(self.cohort_of(actor), actor.step).clock
    }

    fn segment(&self, cohort: usize, step: u32) -> &Segment {
        let segments = &self.progress[cohort].segments;
        &segments[segments.partition_point(|segment| segment.first_step <= step) - 1]
    }

    fn next(&self, cohort: usize) -> Option<(u32, Operation)> {
        self.cohorts[cohort].operations.get(self.progress[cohort].done).copied()
    }

    /// What a cohort tells others by arriving at a step.
    fn release(&self, cohort: usize, step: u32) -> Clock {
        let known = self.segment(cohort, step).clock.iter().enumerate();
        known.map(|(at, &over)| if at == cohort { step } else { over }).collect()
    }

    /// Ends a cohort's wait.
    fn acquire(&mut self, cohort: usize, clock: &Clock) {
        let Some((step, _)) = self.next(cohort) else { return };
        let clock = joined(&self.segment(cohort, step).clock, clock);
        let progress = &mut self.progress[cohort];
        self.turns += 1;
        progress.segments.push(Segment { first_step: step + 1, turn: self.turns, clock });
        (progress.done, progress.is_waiting) = (progress.done + 1, false);
    }

    /// Runs a cohort's next operation. Says whether it could.
    fn advance(&mut self, cohort: usize) -> Option<bool> {
        if self.progress[cohort].is_waiting {
            return Some(false);
        }
        match self.next(cohort) {
            Some((step, Operation::Pass { gate, count, waits })) => {
                self.progress[cohort].is_waiting = waits;
                self.progress[cohort].done += usize::from(!waits);
                self.gather(cohort, step, gate, count, waits)?;
            }
            Some((step, Operation::Signal { signal, barrier, amount, copied })) => {
                // Arrivals for which this phase has no room are put off to the next.
                let is_ready = |barrier: &Mbarrier| match signal {
                    Signal::Arrive | Signal::ArriveAndDrop => {
                        barrier.pending >= amount * self.threads(cohort).count() as i64
                    }
                    Signal::ExpectBytes => barrier.pending > 0 || barrier.bytes <= 0,
                    _ => true,
                };
                if signal != Signal::Init && !self.barriers[barrier].as_ref().is_some_and(is_ready) {
                    return Some(false);
                }
                self.signal(cohort, step.saturating_sub(copied)..step, signal, barrier, amount)?;
            }
            // A thread that has returned counts as arrived at each later barrier of the block.
            None => {
                self.progress[cohort].is_waiting = true;
                let Cohort { rank, threads, .. } = self.cohorts[cohort];
                let block = self.blocks.iter_mut().find(|block| block.rank == rank)?;
                block.exited += threads.count();
                let width = block.cohort_of.len();
                self.gather(cohort, END, Gate::Block(rank), width, false)?;
                self.gather(cohort, END, Gate::Cluster, width * self.blocks.len(), false)?;
            }
        }
        Some(true)
    }

    fn gather(&mut self, cohort: usize, step: u32, gate: Gate, count: usize, waits: bool) -> Option<()> {
        let (clock, size) = (self.release(cohort, step), self.threads(cohort).count());
        let empty = || Gathering { arrived: 0, clock: self.zero.clone(), waiting: Vec::new() };
        let gathering = self.gates.entry(gate).or_insert_with(empty);
        gathering.clock = joined(&gathering.clock, &clock);
        gathering.waiting.extend(waits.then_some(cohort));
        gathering.arrived += if step == END { 0 } else { size };
        let gone = self.blocks.iter().filter(|block| gate == Gate::Cluster || gate == Gate::Block(block.rank));
        let arrived = gathering.arrived + gone.map(|block| block.exited).sum::<usize>();
        if arrived == count {
            let Gathering { clock, waiting, .. } = self.gates.remove(&gate)?;
            waiting.into_iter().for_each(|waiter| self.acquire(waiter, &clock));
        }
        (arrived <= count).then_some(())
    }

    /// `copies` end at the signal's own step.
    fn signal(
        &mut self,
        cohort: usize,
        copies: std::ops::Range<u32>,
        signal: Signal,
        index: usize,
        amount: i64,
    ) -> Option<()> {
        let step = copies.end;
        let (threads, clock) = (self.threads(cohort), self.release(cohort, step));
        let (actor, total) = (Actor { step, thread: threads.iter().next()? }, amount * threads.count() as i64);
        if signal == Signal::Init {
            return self.init(actor, index, amount);
        }
        let init = self.barriers[index].as_ref()?.init;
        if self.cohort_of(init) != cohort && !self.orders(init, actor) {
            self.early_use.get_or_insert(Hazard::EarlyUse { init, user: actor });
        }
        let (barrier, progress) = (self.barriers[index].as_mut()?, &mut self.progress[cohort]);
        let phase = barrier.phase;
        match signal {
            Signal::Wait | Signal::WaitParity => {
                let is_complete = match signal {
                    Signal::Wait => *progress.tokens.get(&index)? < phase,
                    _ => i64::from(phase - barrier.first_phase) % 2 != amount & 1,
                };
                progress.is_waiting = true;
                match is_complete.then(|| barrier.released.clone()) {
                    Some(released) => self.acquire(cohort, &released),
                    None => barrier.waiting.push(cohort),
                }
                return Some(());
            }
            Signal::Arrive | Signal::ArriveAndDrop => {
                barrier.pending -= total;
                barrier.expected -= if signal == Signal::ArriveAndDrop { total } else { 0 };
                barrier.arrivals = joined(&barrier.arrivals, &clock);
                progress.tokens.insert(index, phase);
            }
            Signal::ExpectBytes => barrier.bytes += total,
            Signal::CompleteBytes => barrier.bytes -= total,
            Signal::Deliver => {
                barrier.bytes -= total;
                barrier.arrivals = joined(&barrier.arrivals, &clock);
                progress.ties.push(Tie { copies, barrier: index, phase });
            }
            Signal::TieCopies => progress.ties.push(Tie { copies: 0..step, barrier: index, phase }),
            Signal::Init => {}
        }
        progress.done += 1;
        if barrier.pending == 0 && barrier.bytes == 0 {
            (barrier.phase, barrier.pending) = (phase + 1, barrier.expected);
            let mut released = barrier.arrivals.to_vec();
            released[self.cohorts.len() + index] = barrier.phase;
            barrier.released = released.into();
            let (released, waiting) = (barrier.released.clone(), std::mem::take(&mut barrier.waiting));
            waiting.into_iter().for_each(|waiter| self.acquire(waiter, &released));
        }
        Some(())
    }

    fn init(&mut self, init: Actor, index: usize, expected: i64) -> Option<()> {
        let before = self.barriers[index].take();
        let phase = before.as_ref().map_or(0, |before| before.phase);
        self.barriers[index] = Some(Mbarrier {
            init,
            expected,
            pending: expected,
            bytes: 0,
            phase,
            first_phase: phase,
            arrivals: self.zero.clone(),
            released: self.zero.clone(),
            waiting: Vec::new(),
        });
        let cohort = self.cohort_of(init);
        self.progress[cohort].done += 1;
        before.is_none_or(|before| before.waiting.is_empty()).then_some(())
    }
}
