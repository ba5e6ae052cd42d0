//! Finds accesses that nothing orders. Each few bytes remember who last wrote and read them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::cohorts::is_meant;
use super::hazard::{Actor, Hazard, are_writes, memory_of, outer_blocks, relies_on_lockstep};
use super::order::Sequence;
use super::replay::Replay;
use crate::machine::{Delivery, Op, Space, Trace, WARP, term};

const PAGE: i64 = 64;
/// Once two sites have stored the same value in the same place this often, they are taken to do so always.
const ENOUGH_ALIKE: u32 = 40;
/// Of a longer access, such as a bulk copy, only the start is looked at.
const MOST_CELLS: i64 = 64;
/// An unrolled kernel has the same race between hundreds of pairs of sites.
const MOST_RACES: usize = 64;

/// One access of the trace whose places are known.
#[derive(Clone, Copy)]
struct Event {
    step: u32,
    op: Op,
    /// The first byte that it touches, and the one after the last.
    bytes: (i64, i64),
    /// Where threads take turns: the cohort whose part of the access it is.
    cohort: Option<u16>,
}

/// What tells at once of most accesses that they are in order.
#[derive(Clone, Copy)]
struct Moment {
    step: u32,
    block: u32,
    spell: u32,
    /// It is checked until its copy ends.
    lasts: bool,
}

/// One thread's part in an [`Event`].
#[derive(Clone, Copy)]
struct Party {
    moment: Moment,
    thread: usize,
}

impl Party {
    fn actor(self) -> Actor {
        Actor { step: self.moment.step, thread: self.thread }
    }

    #[inline(always)]
    fn distance_to(self, later: Self) -> Distance {
        match () {
            () if self.moment.block != later.moment.block => Distance::Blocks,
            () if self.moment.spell != later.moment.spell || self.thread == later.thread => Distance::Ordered,
            () if self.thread / WARP != later.thread / WARP => Distance::Warps,
            () => Distance::Lanes,
        }
    }

    #[inline(always)]
    fn may_collide_with(self, later: Self) -> bool {
        self.moment.lasts || self.distance_to(later) != Distance::Ordered
    }
}

/// A [`Party`] in four bytes: 0 is none.
#[derive(Clone, Copy, Default, PartialEq)]
struct Mark(u32);

impl Mark {
    const THREAD_BITS: u32 = 10;

    #[inline(always)]
    fn party(self, moments: &[Moment]) -> Option<Party> {
        let moment = *moments.get(((self.0 >> Self::THREAD_BITS) as usize).checked_sub(1)?)?;
        Some(Party { moment, thread: (self.0 % (1 << Self::THREAD_BITS)) as usize })
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The latest write, and the one before it.
    writes: [Mark; 2],
    /// For reads and for atomics: the latest, and the earlier one that is least likely to be ordered with what comes.
    others: [[Mark; 2]; 2],
}

/// What is known of two sites.
#[derive(Default)]
struct Pair {
    race: Option<[Actor; 2]>,
    /// The first collision that did no harm, and how many there have been at each [`Distance`].
    harmless: Option<[Actor; 2]>,
    times_alike: [u32; 4],
    /// Many readers of one element meet the same two stores, which count once.
    latest_stores: Option<[Actor; 2]>,
}

impl Pair {
    /// Whether one more collision would show nothing new.
    fn is_settled(&self, both: [Actor; 2], distance: Distance, trace: &Trace) -> bool {
        self.times_alike[distance as usize] >= ENOUGH_ALIKE
            || self.race.is_some_and(|race| !relies_on_lockstep(race, trace) || relies_on_lockstep(both, trace))
    }
}

struct Search<'s> {
    trace: &'s Trace,
    sequence: &'s Sequence<'s>,
    replay: Replay<'s>,
    pairs: BTreeMap<[usize; 2], Pair>,
    /// In its cluster, of the block whose shared memory is being scanned.
    rank: Option<u32>,
}

/// An element that several threads write.
pub struct Contest {
    pub array: usize,
    pub offset: i64,
    pub values_differ: bool,
    /// Its address depends on the thread, so a smaller block may keep the threads apart.
    pub is_by_thread: bool,
}

/// Those with different values first.
pub fn contested(trace: &Trace, sequence: &Sequence) -> Vec<Contest> {
    let pairs = collisions(trace, sequence);
    let races = pairs.iter().filter_map(|pair| pair.race).map(|both| (both, true));
    let all = races.chain(pairs.iter().filter_map(|pair| pair.harmless).map(|both| (both, false)));
    let writes = all.filter(|&(both, _)| are_writes(both, trace) && !relies_on_lockstep(both, trace));
    writes
        .map(|([_, later], values_differ)| Contest {
            array: later.site(trace).array,
            offset: later.offset(trace),
            values_differ,
            is_by_thread: trace.terms.flags(later.access(trace).address) & term::THREAD != 0,
        })
        .collect()
}

/// At most one for each two sites; those that lockstep would not cure come first.
pub fn races(trace: &Trace, sequence: &Sequence) -> Vec<Hazard> {
    let mut races: Vec<[Actor; 2]> = collisions(trace, sequence).iter().filter_map(|pair| pair.race).collect();
    races.sort_by_key(|&race| (relies_on_lockstep(race, trace), race[1].step));
    races.into_iter().take(MOST_RACES).map(Hazard::Race).collect()
}

fn collisions(trace: &Trace, sequence: &Sequence) -> Vec<Pair> {
    let mut search = Search { trace, sequence, replay: Replay::new(trace), pairs: BTreeMap::new(), rank: None };
    let written = trace.sites.iter().filter(|site| site.op != Op::Read);
    let mut memories: Vec<usize> = written.map(|site| memory_of(trace, site.array)).collect();
    memories.sort_unstable();
    memories.dedup();
    for memory in memories {
        if trace.arrays[memory].space == Space::Shared {
            for (first, steps) in outer_blocks(trace) {
                search.rank = Some(trace.place_in_cluster(steps[0].block).1);
                search.scan(search.in_shared(memory, first..first + steps.len() as u32));
            }
        } else {
            search.rank = None;
            search.scan(events(trace, memory, 0..trace.steps.len() as u32));
        }
    }
    search.pairs.into_values().collect()
}

fn events(trace: &Trace, memory: usize, steps: std::ops::Range<u32>) -> Vec<Event> {
    let is_own: Vec<bool> = trace.sites.iter().map(|site| memory_of(trace, site.array) == memory).collect();
    let mut events: Vec<Event> = Vec::new();
    for step in steps {
        let Some(access) = trace.access(step).filter(|access| is_own[access.site]) else { continue };
        // Pointers that were loaded may lead anywhere, whatever is added to them.
        let is_known = trace.terms.flags(access.address) & (term::DATA | term::GAP) == 0;
        let sure = trace.terms.mask(trace.steps[step as usize].sure);
        let op = trace.sites[access.site].op;
        // A read that only prepares an atomic operation, as in a loop around `atomicCAS`, may be out of date.
        let is_prepared = |last: &mut Event| {
            op == Op::Atomic
                && last.op == Op::Read
                && trace.access(last.step).is_some_and(|read| read.addresses == access.addresses)
        };
        events.pop_if(is_prepared);
        if let Some((low, high)) = access.bounds(sure).filter(|_| is_known && access.size > 0) {
            events.push(Event { step, op, bytes: (low, high + i64::from(access.size)), cohort: None });
        }
    }
    events
}

/// Whether an access is checked until its copy ends. A read of global memory is checked only where it begins.
fn lasts(trace: &Trace, step: u32) -> bool {
    let site = Actor { step, thread: 0 }.site(trace);
    site.asynchronous && (site.op == Op::Write || trace.arrays[site.array].space == Space::Shared)
}

impl Search<'_> {
    /// The events in the shared memory of the block with these steps. A multicast brings in those of other blocks.
    fn in_shared(&self, memory: usize, own: std::ops::Range<u32>) -> Vec<Event> {
        let trace = self.trace;
        let cluster = self.sequence.schedule(own.start).map_or(0..0, |schedule| schedule.steps());
        let comes_here = |copy: &Delivery| {
            self.rank.is_some_and(|rank| is_meant(copy.blocks, trace.place_in_cluster(copy.signal.block).1, rank))
        };
        let copies = trace.cluster.into_iter().flat_map(|_| trace.deliveries());
        let copies = copies.filter(|copy| copy.blocks != 0 && cluster.contains(&copy.steps.end));
        let multicasts: Vec<_> = copies.map(|copy| (copy.steps.clone(), comes_here(&copy))).collect();
        if multicasts.is_empty() {
            return self.near_writes(events(trace, memory, own));
        }
        let mut events = events(trace, memory, cluster);
        events.retain(|event| match multicasts.get(multicasts.partition_point(|copy| copy.0.end <= event.step)) {
            Some((steps, comes_here)) if steps.contains(&event.step) => *comes_here,
            _ => own.contains(&event.step),
        });
        events
    }

    /// Without the reads that no write comes near between the same two barriers. Those are most.
    fn near_writes(&self, mut events: Vec<Event>) -> Vec<Event> {
        let mut written: FxHashMap<u32, Vec<(i64, i64)>> = FxHashMap::default();
        let last = events.last().map_or(0, |last| last.step);
        for event in events.iter().filter(|event| event.op != Op::Read) {
            let is_in_flight = Actor { step: event.step, thread: 0 }.site(self.trace).asynchronous;
            let end = if is_in_flight { self.sequence.latest_end(event.step).min(last) } else { event.step };
            for spell in self.sequence.spell(event.step)..=self.sequence.spell(end) {
                let runs = written.entry(spell).or_default();
                match runs.last_mut().filter(|run| event.bytes.0 <= run.1 && run.0 <= event.bytes.1) {
                    Some(run) => *run = (run.0.min(event.bytes.0), run.1.max(event.bytes.1)),
                    None => runs.push(event.bytes),
                }
            }
        }
        events.retain(|event| {
            let mut runs = written.get(&self.sequence.spell(event.step)).into_iter().flatten();
            event.op != Op::Read
                || lasts(self.trace, event.step)
                || runs.any(|run| event.bytes.0 < run.1 && run.0 < event.bytes.1)
        });
        events
    }

    /// Puts the events of threads that take turns into the order of those turns.
    fn in_turns(&self, events: Vec<Event>) -> Vec<Event> {
        if self.sequence.schedules().next().is_none() {
            return events;
        }
        let mut parts = Vec::new();
        for event in events {
            let (step, schedule) = (&self.trace.steps[event.step as usize], self.sequence.schedule(event.step));
            let sure = *self.trace.terms.mask(step.sure);
            for (cohort, turn) in schedule.into_iter().flat_map(|schedule| schedule.turns(event.step, sure)) {
                let cluster = self.trace.place_in_cluster(step.block).0;
                parts.push((cluster, turn, Event { cohort: Some(cohort as u16), ..event }));
            }
        }
        parts.chunk_by_mut(|a, b| a.0 == b.0).for_each(|cluster| cluster.sort_by_key(|&(_, turn, _)| turn));
        parts.into_iter().map(|(.., event)| event).collect()
    }

    fn scan(&mut self, events: Vec<Event>) {
        let (trace, mut events) = (self.trace, self.in_turns(events));
        events.truncate((u32::MAX >> Mark::THREAD_BITS) as usize);
        let events = &events[..];
        if events.iter().all(|event| event.op != Op::Write) && events.windows(2).all(|two| two[0].op == two[1].op) {
            return;
        }
        let accesses = || events.iter().filter_map(|event| trace.access(event.step));
        let bits = accesses().fold(1 << 4, |bits, access| bits | access.size);
        let shift = events.iter().fold(bits, |bits, event| bits | event.bytes.0 as u32).trailing_zeros();
        let (mut cells, mut pages) = (Vec::<Cell>::new(), FxHashMap::<i64, usize>::default());
        let mut page = (i64::MIN, 0);
        let moment = |&Event { step, .. }: &Event| {
            let (block, spell) = (trace.steps[step as usize].block, self.sequence.spell(step));
            Moment { step, block, spell, lasts: lasts(trace, step) }
        };
        let moments: Vec<Moment> = events.iter().map(moment).collect();
        for (number, (event, access)) in (1..).zip(events.iter().zip(accesses())) {
            let length = i64::from(access.size >> shift).min(MOST_CELLS);
            let sure = *trace.terms.mask(trace.steps[event.step as usize].sure);
            let cohort =
                event.cohort.and_then(|cohort| Some(self.sequence.schedule(event.step)?.threads(cohort.into())));
            for thread in cohort.map_or(sure, |cohort| cohort & sure).iter() {
                let Some(first) = access.offset(thread).map(|offset| offset >> shift) else { continue };
                for at in first..first + length {
                    if page.0 != at.div_euclid(PAGE) {
                        let start = *pages.entry(at.div_euclid(PAGE)).or_insert(cells.len());
                        cells.resize(cells.len().max(start + PAGE as usize), Cell::default());
                        page = (at.div_euclid(PAGE), start);
                    }
                    let mark = Mark(number << Mark::THREAD_BITS | thread as u32);
                    self.touch(&mut cells[page.1 + at.rem_euclid(PAGE) as usize], mark, event.op, &moments);
                }
            }
        }
    }

    #[inline(always)]
    fn touch(&mut self, cell: &mut Cell, mark: Mark, op: Op, moments: &[Moment]) {
        let Some(now) = mark.party(moments) else { return };
        let writes = cell.writes;
        let stores = || {
            let [latest, before] = writes.map(|mark| Some(mark.party(moments)?.actor()));
            if op == Op::Read { Some([before?, latest?]) } else { Some([latest?, now.actor()]) }
        };
        let rival = |mark: Mark| mark.party(moments).filter(|earlier| earlier.may_collide_with(now));
        if let Some(latest) = rival(writes[0]) {
            self.judge([latest, now], stores());
        }
        for (other, marks) in [Op::Read, Op::Atomic].into_iter().zip(cell.others) {
            if other != op && marks[0] != Mark::default() {
                for earlier in marks.into_iter().filter_map(rival) {
                    self.judge([earlier, now], stores().filter(|_| other == Op::Read));
                }
            }
        }
        if op == Op::Write {
            cell.writes = [mark, cell.writes[0]];
            return;
        }
        let marks = &mut cell.others[usize::from(op == Op::Atomic)];
        if let Some(displaced) = marks[0].party(moments)
            && marks[1].party(moments).is_none_or(|kept| displaced.distance_to(now) >= kept.distance_to(now))
        {
            marks[1] = marks[0];
        }
        marks[0] = mark;
    }

    /// `stores` are the write at stake and the one before it. One that stores what was there already harms nobody.
    #[inline(never)]
    fn judge(&mut self, parties: [Party; 2], stores: Option<[Actor; 2]>) {
        let (trace, both @ [earlier, later]) = (self.trace, parties.map(Party::actor));
        let (distance, is_in_flight) = (parties[0].distance_to(parties[1]), parties[0].moment.lasts);
        let sites = both.map(|actor| actor.access(trace).site);
        if self.pairs.get(&sites).is_some_and(|pair| pair.is_settled(both, distance, trace)) {
            return;
        }
        let [first, second] = sites.map(|site| &trace.sites[site]);
        // Which of a group's threads touches which element is the library's business.
        let is_in_warp = distance != Distance::Blocks && earlier.thread / WARP == later.thread / WARP;
        let is_within_group = (first.collective || second.collective) && is_in_warp && !is_in_flight;
        let [a, b] = both.map(|actor| (actor.offset(trace), i64::from(actor.access(trace).size)));
        if is_within_group || a.0 + a.1 <= b.0 || b.0 + b.1 <= a.0 {
            return;
        }
        // A thread that makes the later store too has overwritten its earlier one by the end.
        let again = Actor { step: later.step, ..earlier };
        let is_redone = || trace.threads(later.step(trace)).has(earlier.thread) && again.offset(trace) == b.0;
        let is_in_iteration = earlier.step != later.step && distance != Distance::Blocks && !is_in_flight;
        if are_writes(both, trace) && is_in_iteration && is_redone() {
            return;
        }
        let is_ordered = match is_in_flight && self.sequence.are_together(both) {
            true => self.sequence.has_ended(earlier, later, self.rank),
            false => self.sequence.orders(earlier, first.op == Op::Read, later),
        };
        if is_ordered {
            return;
        }
        let pair = self.pairs.entry(sites).or_default();
        // A buffer that a copy or a product is reading is hardly ever filled again with what it holds.
        let is_being_read = is_in_flight && first.op == Op::Read;
        match stores.is_some_and(|stores| self.replay.store_alike(stores).unwrap_or(!is_being_read)) {
            true => {
                pair.times_alike[distance as usize] +=
                    u32::from(std::mem::replace(&mut pair.latest_stores, stores) != stores);
                pair.harmless.get_or_insert(both);
            }
            false => pair.race = Some(both),
        }
    }
}

/// What lies between two accesses.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Distance {
    Ordered,
    Lanes,
    Warps,
    Blocks,
}
