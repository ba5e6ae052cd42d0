//! Puts hazards into words.

use super::witness::{Finding, Party, Picture, Place};
use crate::config::Lint;
use crate::kernel::example::Grounds;
use crate::kernel::hazards::{Actor, Hazard, WARP, memory_of, relies_on_lockstep};
use crate::kernel::mask::Mask;
use crate::kernel::prose::counted;
use crate::kernel::trace::{Op, Space, StepKind, Trace};
use crate::source::{Sources, Span};

/// How many of a launch's values are spelled out.
const MOST_VALUES: usize = 6;

pub struct Wording<'w> {
    sources: &'w Sources,
    trace: &'w Trace,
    grounds: &'w Grounds,
    launched_at: Option<Span>,
    /// The launch in words.
    pub launch: String,
}

/// A finding's lint, title, message and hint.
type Words = (Lint, String, String, &'static str);

impl<'w> Wording<'w> {
    /// With `is_of_ends`, the trace is of the ends of the source's own launch.
    pub fn new(
        sources: &'w Sources,
        trace: &'w Trace,
        grounds: &'w Grounds,
        launched_at: Option<Span>,
        is_of_ends: bool,
    ) -> Self {
        let which = match (launched_at.map(|span| sources.place(span)), is_of_ends, grounds.is_own) {
            (Some(place), true, _) if trace.is_cut_short => format!("the start of the launch at {place}"),
            (Some(place), true, _) if !trace.is_whole() => format!("the first and last block of the launch at {place}"),
            (Some(place), true, _) | (Some(place), false, true) => format!("the launch at {place}"),
            (Some(place), false, false) => format!("an example of the launch at {place}"),
            _ => "an example launch".into(),
        };
        let value = |(name, value): &(ustr::Ustr, i64)| {
            format!(", {name} = {value}{}", if grounds.assumed.contains(name) { " (assumed)" } else { "" })
        };
        let values: String = grounds.numbers.iter().take(MOST_VALUES).map(value).collect();
        let more = if grounds.numbers.len() > MOST_VALUES { ", …" } else { "" };
        let assumed = if grounds.is_block_given { "" } else { " (assumed)" };
        let launch = format!("{which}: grid {}, block {}{assumed}{values}{more}", trace.grid, trace.block);
        Self { sources, trace, grounds, launched_at, launch }
    }

    pub fn finding(&self, hazard: &Hazard) -> Finding {
        let (trace, mut places) = (self.trace, Vec::new());
        let ((lint, title, message, hint), picture) = match *hazard {
            Hazard::Race(both) => self.race(both, &mut places),
            Hazard::Overrun(actor) => self.overrun(actor, &mut places),
            Hazard::Overflow(actor, meant) => self.overflow(actor, meant, &mut places),
            Hazard::Unwritten(actor) => self.unwritten(actor, &mut places),
            Hazard::Missed { step, absent, next } => self.missed(step, absent, next, &mut places),
            Hazard::Unnamed(actor, mask) => self.unnamed(actor, mask, &mut places),
            Hazard::NoSource(actor, from) => self.no_source(actor, from, &mut places),
            Hazard::Uncovered { site, covered, wanted, ref bound } => {
                self.uncovered(site, [covered, wanted], bound, &mut places)
            }
        };
        let site = match *hazard {
            Hazard::Race([_, actor])
            | Hazard::Overrun(actor)
            | Hazard::Overflow(actor, _)
            | Hazard::Unwritten(actor) => Some(actor.site(trace)),
            _ => None,
        };
        let array = site.map(|site| trace.arrays[site.array].name.clone());
        let places = places.into_iter().map(|(span, label)| Place::new(self.sources, span, label)).collect();
        Finding {
            lint,
            array,
            title,
            message,
            hint: hint.into(),
            places,
            launch: self.launch.clone(),
            picture,
            allowed: None,
        }
    }

    fn who(&self, actor: Actor, names_block: bool) -> String {
        let (trace, thread) = (self.trace, self.trace.block.label(actor.thread as u32));
        match names_block && trace.grid.count() > 1 {
            true => format!("thread {thread} of block {}", trace.grid.label(actor.step(trace).block)),
            false => format!("thread {thread}"),
        }
    }

    fn name(&self, actor: Actor) -> &str {
        &self.trace.arrays[actor.site(self.trace).array].name
    }

    /// The size of the elements that an access is counted in.
    fn unit(&self, actor: Actor) -> i64 {
        let size = self.trace.arrays[actor.site(self.trace).array].element_size;
        if size == 0 { actor.access(self.trace).size.max(1) } else { size }.into()
    }

    fn party(&self, actor: Actor, offset: i64, names_block: bool) -> Party {
        let (trace, site) = (self.trace, actor.site(self.trace));
        let (array, mut index) = (&trace.arrays[site.array], offset.div_euclid(self.unit(actor)));
        let mut subscripts = String::new();
        for &extent in array.extents.iter().skip(1).rev().filter(|_| offset >= 0) {
            subscripts.insert_str(0, &format!("[{}]", index % i64::from(extent)));
            index /= i64::from(extent);
        }
        let is_scalar = array.extents == [1] && index == 0;
        let element = if is_scalar { array.name.clone() } else { format!("{}[{index}]{subscripts}", array.name) };
        let turn = trace.turns_of(actor.step(trace)).last().map(|turn| format!(", turn {}", turn.number));
        let when = format!("line {}{}", self.sources.line(site.span), turn.unwrap_or_default());
        Party { who: self.who(actor, names_block), op: site.op, element, when }
    }

    /// Notes an access, and the call that leads to it if that is elsewhere.
    fn note(&self, actor: Actor, party: &Party, places: &mut Vec<(Span, String)>) {
        let site = actor.site(self.trace);
        places.push((site.span, format!("{} {} {}", party.who, verb(party.op), party.element)));
        if site.in_kernel != site.span && places.iter().all(|place| place.0 != site.in_kernel) {
            places.push((site.in_kernel, "through this call".into()));
        }
    }

    fn race(&self, both @ [earlier, later]: [Actor; 2], places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let (trace, name) = (self.trace, self.name(later));
        let are_apart = earlier.step(trace).block != later.step(trace).block;
        let offset = earlier.offset(trace).max(later.offset(trace));
        let [first, second] = both.map(|actor| self.party(actor, offset, are_apart));
        self.note(later, &second, places);
        self.note(earlier, &first, places);
        let (a, b, element) = (&first.who, &second.who, &second.element);
        let is_in_flight = earlier.site(trace).asynchronous && first.op == Op::Write;
        let what = match (first.op, second.op) {
            (_, op) if is_in_flight && a == b => {
                format!("{b} {} {element} while its own copy into it may still be under way", verb(op))
            }
            (_, op) if is_in_flight => {
                format!("{b} {} {element} while {a}'s copy into it may still be under way", verb(op))
            }
            (Op::Read, _) => format!("{b} may overwrite {element} while {a} still has to read it"),
            (_, Op::Read) => format!("{b} may read {element} before or after {a} writes it"),
            _ => format!("{a} and {b} both write {element}, and either may be last"),
        };
        let (lint, why, hint, cure) = match () {
            () if are_apart => {
                (Lint::DataRace, "Blocks run in any order", "use an atomic, a second array or a second kernel", None)
            }
            () if earlier.step == later.step => {
                (Lint::DataRace, "They store different values", "let one thread write it, or use an atomic", None)
            }
            () if is_in_flight => (
                Lint::DataRace,
                "No wait and barrier stand between them",
                "wait for the copy's group, and then call __syncthreads()",
                Some("a wait and a barrier"),
            ),
            () if relies_on_lockstep(both, trace) => (
                Lint::WarpSynchronous,
                "Lanes of a warp need not run in lockstep",
                "call __syncwarp() between the two; `volatile` is not enough since Volta",
                Some("__syncwarp()"),
            ),
            () => (
                Lint::DataRace,
                "No barrier stands between them",
                "call __syncthreads() between the two",
                Some("a barrier"),
            ),
        };
        let before = trace.steps[..earlier.step as usize]
            .iter()
            .rev()
            .take_while(|step| step.block == earlier.step(trace).block);
        let barrier = before.filter(|_| !are_apart).find_map(|step| match step.kind {
            StepKind::Barrier(span) => Some(self.sources.line(span)),
            _ => None,
        });
        let title =
            format!("{} on {name}", if lint == Lint::DataRace { "a data race" } else { "a race between lanes" });
        (
            (lint, title, format!("{}. {why}.", capitalised(&what)), hint),
            Picture::Race { parties: [first, second], barrier, cure },
        )
    }

    fn overrun(&self, actor: Actor, places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let (trace, unit, name) = (self.trace, self.unit(actor), self.name(actor));
        let (array, room) = (&trace.arrays[actor.site(trace).array], self.grounds.room(actor.site(trace).array));
        let bytes = room.map_or(0..0, |room| room.bytes.clone());
        // A vector may start inside.
        let offset = actor.offset(trace);
        let offset = if bytes.contains(&offset) { bytes.end } else { offset };
        let party = self.party(actor, offset, array.space != Space::Shared);
        self.note(actor, &party, places);
        let good = bytes.start.div_euclid(unit)..bytes.end.div_euclid(unit);
        let (size, length) = (counted(bytes.end - bytes.start, "byte"), counted(good.end - good.start, "element"));
        let (has, hint) = match () {
            () if array.dynamic => (
                format!("the launch gives {size} of dynamic shared memory, which is {length}"),
                "the third argument of a launch counts bytes",
            ),
            () if array.extents.is_empty() => (
                format!("the host allocates {length}"),
                "check the guard on this index, and the size of the allocation",
            ),
            () => (format!("{name} is declared with {length}"), "check the array's size against the block's"),
        };
        let sized_at = if array.dynamic { self.launched_at } else { room.and_then(|room| room.span) };
        places.extend(sized_at.map(|span| (span, size)));
        let message = format!("{} {} {}, but {has}.", capitalised(&party.who), verb(party.op), party.element);
        let picture =
            Picture::Element { party, index: offset.div_euclid(unit), good, legend: ["in the array", "outside it"] };
        ((Lint::OutOfBounds, format!("an access outside {name}"), message, hint), picture)
    }

    fn overflow(&self, actor: Actor, meant: i64, places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let (party, meant) = (self.party(actor, actor.offset(self.trace), true), meant / self.unit(actor));
        self.note(actor, &party, places);
        let message = format!(
            "{} {} {} where index {meant} is meant. The arithmetic wraps around at 32 bits.",
            capitalised(&party.who),
            verb(party.op),
            party.element
        );
        let words = (
            Lint::IndexOverflow,
            format!("an index into {} overflows", self.name(actor)),
            message,
            "make one factor a 64-bit integer before multiplying",
        );
        let picture = Picture::Lengths {
            unit: "elements".into(),
            wanted: ("the index".into(), meant),
            given: ("the greatest int".into(), i32::MAX.into()),
        };
        (words, picture)
    }

    fn unwritten(&self, actor: Actor, places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let (trace, unit, offset) = (self.trace, self.unit(actor), actor.offset(self.trace));
        let party = self.party(actor, offset, true);
        self.note(actor, &party, places);
        let memory = memory_of(trace, actor.site(trace).array);
        let stores = trace.accesses().filter(|(index, step, access)| {
            let site = &trace.sites[access.site];
            *index < actor.step
                && step.block == actor.step(trace).block
                && site.op != Op::Read
                && memory_of(trace, site.array) == memory
        });
        let stores: Vec<_> = stores.collect();
        places.extend(
            stores.first().map(|store| (trace.sites[store.2.site].span, "other elements are written here".into())),
        );
        let mut written: Vec<i64> = stores
            .iter()
            .flat_map(|store| trace.touches_of(store.0))
            .flat_map(|touch| {
                touch
                    .offset
                    .into_iter()
                    .flat_map(move |start| start / unit..=(start + i64::from(touch.size) - 1) / unit)
            })
            .collect();
        written.sort_unstable();
        written.dedup();
        let runs = written.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
        let good = runs.min_by_key(|run| (run.end - offset / unit).abs()).unwrap_or(0..0);
        let message = format!(
            "{} {} {}, which no thread has written. Shared memory starts with any contents.",
            capitalised(&party.who),
            verb(party.op),
            party.element
        );
        let words = (
            Lint::UninitialisedRead,
            format!("{} is read before it is written", self.name(actor)),
            message,
            "write every element that is read, also in threads that have no data",
        );
        (words, Picture::Element { party, index: offset / unit, good, legend: ["written", "never written"] })
    }

    fn span_of(&self, step: u32) -> Option<Span> {
        match &self.trace.steps[step as usize].kind {
            StepKind::Access(access) => Some(self.trace.sites[access.site].span),
            StepKind::Barrier(span) | StepKind::Exchange { span, .. } | StepKind::Order(span, _) => Some(*span),
            StepKind::Collective { .. } => None,
        }
    }

    fn missed(&self, step: u32, absent: Mask, next: u32, places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let present = *self.trace.threads(&self.trace.steps[step as usize]);
        let thread = absent.iter().next().unwrap_or(0);
        let who = self.who(Actor { step, thread }, true);
        let is_barrier = matches!(self.trace.steps[step as usize].kind, StepKind::Barrier(_));
        let (first, count) =
            if is_barrier { (0, self.trace.block.count() as usize) } else { (thread - thread % WARP, WARP) };
        let shown = Mask::first(first + count) - Mask::first(first);
        let come = counted((present & shown).count(), if is_barrier { "thread" } else { "lane" });
        places.extend(self.span_of(step).map(|span| (span, format!("reached by {come}"))));
        places.extend(self.span_of(next).map(|span| (span, format!("{who} goes on to this"))));
        let words = match is_barrier {
            true => (
                Lint::DivergentBarrier,
                "a barrier that not all threads reach".into(),
                format!(
                    "Of the block's {count} threads, {} reach this barrier. {} passes it by and has not returned.",
                    present.count(),
                    capitalised(&who)
                ),
                "move the barrier out of the branch, or make the condition the same for the whole block",
            ),
            false => (
                Lint::WrongMask,
                "a mask names lanes that do not come".into(),
                format!("The mask names {who}, which passes this call by and waits elsewhere."),
                "make the mask with __ballot_sync before the branch, or let the whole warp take part",
            ),
        };
        (words, Picture::Threads { first, count, sets: [("wait here".into(), present), ("pass it by".into(), absent)] })
    }

    fn unnamed(&self, actor: Actor, mask: u32, places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let (warp, lane) = (actor.thread / WARP, actor.thread % WARP);
        places.extend(self.span_of(actor.step).map(|span| (span, format!("the mask is {mask:#x}"))));
        let message = format!(
            "Lane {lane} makes this call, but its mask {mask:#x} names only {}, and not lane {lane}.",
            counted(mask.count_ones(), "lane")
        );
        let (named, present) = (Mask::of_warp(warp, mask), *self.trace.threads(actor.step(self.trace)));
        let sets = [("in the mask".into(), named), ("take part, and are not in it".into(), present - named)];
        let words = (
            Lint::WrongMask,
            "a mask leaves out lanes that take part".into(),
            message,
            "a mask has one bit for each lane: 0xffffffff is the whole warp",
        );
        (words, Picture::Threads { first: warp * WARP, count: WARP, sets })
    }

    fn no_source(&self, actor: Actor, from: usize, places: &mut Vec<(Span, String)>) -> (Words, Picture) {
        let (warp, present) = (actor.thread / WARP, *self.trace.threads(actor.step(self.trace)));
        places.extend(self.span_of(actor.step).map(|span| (span, format!("lane {} is not here", from % WARP))));
        let message = format!(
            "{} takes a value from lane {}, which takes no part in this shuffle. Such a value is undefined, and it reaches the result.",
            capitalised(&self.who(actor, true)),
            from % WARP
        );
        let sets = [("take part".into(), present), ("do not".into(), Mask::of_warp(warp, u32::MAX) - present)];
        let words = (
            Lint::WrongMask,
            "a shuffle from a lane that is not there".into(),
            message,
            "let the whole warp take part, with a neutral value in the spare lanes",
        );
        (words, Picture::Threads { first: warp * WARP, count: WARP, sets })
    }

    fn uncovered(
        &self,
        site: usize,
        [covered, wanted]: [i64; 2],
        bound: &str,
        places: &mut Vec<(Span, String)>,
    ) -> (Words, Picture) {
        let (site, grid) = (&self.trace.sites[site], self.trace.grid);
        let name = &self.trace.arrays[site.array].name;
        places.extend(self.launched_at.map(|span| (span, format!("a grid of {grid} covers {covered}"))));
        places.push((site.span, format!("meant for indices below {wanted}")));
        let bound = if bound == wanted.to_string() { bound.to_owned() } else { format!("{bound} = {wanted}") };
        let message = format!(
            "The guard expects indices below {bound}, but the grid ends at {covered}. No thread takes the last {}.",
            wanted - covered
        );
        let words = (
            Lint::UncoveredTail,
            format!("the end of {name} is never written"),
            message,
            "round the grid up, as in (n + block - 1) / block",
        );
        (
            words,
            Picture::Lengths {
                unit: "indices".into(),
                wanted: ("the data".into(), wanted),
                given: ("the grid".into(), covered),
            },
        )
    }
}

fn verb(op: Op) -> &'static str {
    ["reads", "writes", "atomically updates"][op as usize]
}

fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}
