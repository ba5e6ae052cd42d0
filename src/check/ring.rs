//! The buffers that a block's bulk copies take turns in: who fills them, who uses them, and what each waits for. Only a
//! run that goes round them can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::hazards::{Actor, Sequence, Turn, memory_of, sequence};
use crate::machine::{Access, Delivery, Mask, Op, Order, Space, Step, StepKind, Trace};
use crate::model::Signal;
use crate::source::Span;

/// More than any figure shows.
const MOST_ROUNDS: usize = 16;

pub struct Ring {
    pub buffers: usize,
    /// The arrays that each filling copies from.
    pub sources: Vec<usize>,
    pub producers: Mask,
    pub consumers: Mask,
    /// Copies go to other blocks of the cluster too.
    pub is_multicast: bool,
    /// Consumers use it again after they have stored to global memory.
    pub outlasts_stores: bool,
    /// Where consumers wait for producers, and producers for consumers.
    pub waits: [BTreeSet<Span>; 2],
    /// In order. The `n`th is of the buffer `n % buffers`. There are none unless every use is seen to follow its filling,
    /// and to precede the next.
    pub rounds: Vec<Round>,
}

/// One filling of a buffer and its use, each with how many of the other kind it waits for.
#[derive(Clone, Copy)]
pub struct Round {
    pub uses_before_filling: usize,
    pub fillings_before_use: usize,
}

/// The copies that fill a buffer once, one from each source; and the reads until it is filled again.
#[derive(Default)]
struct Filling {
    /// The last write of each.
    writes: Vec<Actor>,
    /// For each cohort that reads: its threads, its first read and its last.
    reads: Vec<(Mask, [Actor; 2])>,
}

/// The memory and the bytes that a copy writes.
fn target(trace: &Trace, copy: &Delivery) -> Option<(usize, Range<i64>)> {
    let writes =
        copy.steps.clone().filter_map(|step| trace.access(step)).filter(|own| trace.sites[own.site].op != Op::Read);
    let mut bytes = writes.map(|write| Some((write, write.offset(copy.thread)?)));
    let (write, first) = bytes.next()??;
    let (write, last) = bytes.next_back().unwrap_or(Some((write, first)))?;
    Some((memory_of(trace, trace.sites[write.site].array), first..last + i64::from(write.size)))
}

impl Ring {
    /// There is none unless the first block copies each of its sources into the same number of places, in turn, and comes
    /// back to the first.
    pub fn of(trace: &Trace) -> Option<Self> {
        let mut copies: BTreeMap<usize, Vec<Delivery>> = BTreeMap::new();
        for copy in trace.deliveries().take_while(|own| own.signal.block == trace.steps[0].block) {
            copies.entry(trace.sites[copy.rows(trace).next()?.0.site].array).or_default().push(copy);
        }
        let period = |copies: &Vec<Delivery>| {
            let places: Vec<_> = copies.iter().map(|copy| target(trace, copy)).collect::<Option<_>>()?;
            let period = 1 + places[1..].iter().position(|place| *place == places[0])?;
            places.iter().zip(&places[period..]).all(|(early, late)| early == late).then_some(period)
        };
        let mut periods = copies.values().map(period);
        let buffers = periods.next()?.filter(|&first| periods.all(|other| other == Some(first)))?;
        let all = || copies.values().flatten();
        let producers = all().fold(Mask::NONE, |all, copy| all | *trace.threads(copy.signal));
        let sequence = sequence(trace)?;
        let fillings = fillings(trace, &sequence, &copies, buffers)?;
        let consumers = fillings.iter().flat_map(|own| &own.reads).fold(Mask::NONE, |all, read| all | read.0);
        let last_use = fillings.iter().flat_map(|own| &own.reads).map(|(_, [_, last])| last.step).max()?;
        let is_store = |(_, step, access): (u32, &Step, &Access)| {
            let (site, is_consumers) = (&trace.sites[access.site], (*trace.threads(step) - consumers).is_empty());
            is_consumers && site.op == Op::Write && trace.arrays[site.array].space == Space::Global
        };
        let rounds = rounds(trace, &sequence, &fillings);
        let is_safe = |(at, round): (usize, &Round)| {
            round.fillings_before_use > at && (at + 1).saturating_sub(buffers) <= round.uses_before_filling
        };
        Some(Self {
            buffers,
            sources: copies.keys().copied().collect(),
            producers,
            consumers,
            is_multicast: all().any(|copy| copy.blocks != 0),
            outlasts_stores: trace.accesses().take_while(|access| access.0 < last_use).any(is_store),
            waits: [waits(trace, consumers, producers), waits(trace, producers - consumers, consumers)],
            rounds: if rounds.iter().enumerate().all(is_safe) { rounds } else { Vec::new() },
        })
    }
}

fn fillings(
    trace: &Trace,
    sequence: &Sequence,
    copies: &BTreeMap<usize, Vec<Delivery>>,
    buffers: usize,
) -> Option<Vec<Filling>> {
    let (mut fillings, mut starts, mut targets) = (Vec::<Filling>::new(), BTreeMap::new(), Vec::new());
    for (number, copy) in copies.values().flat_map(|copies| copies.iter().enumerate()) {
        fillings.resize_with(fillings.len().max(number + 1), Filling::default);
        fillings[number].writes.push(Actor { step: copy.steps.end - 1, thread: copy.thread });
        starts.insert(copy.steps.start, number);
        targets.extend(target(trace, copy).filter(|_| number < buffers).map(|target| (target, number)));
    }
    let mut latest = vec![None; buffers];
    for Turn { step, threads } in sequence.in_turns(trace) {
        let (access, thread) = (trace.access(step)?, threads.iter().next()?);
        let (site, is_own) = (&trace.sites[access.site], trace.steps[step as usize].block == trace.steps[0].block);
        starts.get(&step).into_iter().for_each(|&number| latest[number % buffers] = Some(number));
        let Some(offset) = access.offset(thread).filter(|_| is_own && site.op == Op::Read) else { continue };
        let memory = memory_of(trace, site.array);
        let Some(&(_, buffer)) = targets.iter().find(|(own, _)| own.0 == memory && own.1.contains(&offset)) else {
            continue;
        };
        // What is read before any filling is left to the check for races.
        let Some(Filling { reads, .. }) = latest[buffer].map(|number| &mut fillings[number]) else { continue };
        let read = Actor { step, thread };
        match reads.iter_mut().find(|own| own.0 == threads) {
            Some((_, [_, last])) => *last = read,
            None => reads.push((threads, [read, read])),
        }
    }
    Some(fillings)
}

/// As far as each filling is used.
fn rounds(trace: &Trace, sequence: &Sequence, fillings: &[Filling]) -> Vec<Round> {
    let is_over = |earlier: Actor, later: Actor| match earlier.site(trace).asynchronous {
        true => sequence.has_ended(earlier, later, None),
        false => sequence.orders(earlier, true, later),
    };
    let used = &fillings[..fillings.iter().take_while(|own| !own.reads.is_empty()).count()];
    let round = |own: &Filling| {
        let has_been_used = |other: &&Filling| {
            other.reads.iter().all(|(_, [_, last])| own.writes.iter().all(|&write| is_over(*last, write)))
        };
        let has_landed = |other: &&Filling| {
            other.writes.iter().all(|&write| own.reads.iter().all(|(_, [first, _])| is_over(write, *first)))
        };
        Round {
            uses_before_filling: used.iter().take_while(has_been_used).count(),
            fillings_before_use: used.iter().take_while(has_landed).count(),
        }
    };
    used.iter().take(MOST_ROUNDS).map(round).collect()
}

/// Where in the kernel some threads wait at an mbarrier that others signal.
fn waits(trace: &Trace, waiters: Mask, others: Mask) -> BTreeSet<Span> {
    let signals = |threads: Mask, is_wait: bool| {
        trace.steps.iter().take_while(|step| step.block == trace.steps[0].block).filter_map(move |step| {
            let StepKind::Order(_, Order::Signal { signal, array, offset, in_kernel, .. }) = &step.kind else {
                return None;
            };
            let thread = (*trace.threads(step) & threads).last()?;
            let is_wanted = *signal != Signal::Init && signal.is_wait() == is_wait;
            is_wanted.then(|| ((*array, offset.get(thread)), *in_kernel))
        })
    };
    let signalled: BTreeSet<_> = signals(others, false).map(|signal| signal.0).collect();
    signals(waiters, true).filter(|wait| signalled.contains(&wait.0)).map(|wait| wait.1).collect()
}
