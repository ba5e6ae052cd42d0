//! The findings about what threads do to memory.

use super::{Wording, Words, capitalised};
use crate::check::findings::bounds::WIDEST_ACCESS;
use crate::check::findings::witness::{Party, Picture};
use crate::config::Lint;
use crate::english::counted;
use crate::hazards::{Actor, memory_of, relies_on_lockstep, repeated_store};
use crate::machine::{Op, Order, Space, StepKind};
use crate::source::Span;

impl Wording<'_> {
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
        let iteration =
            trace.iterations_of(actor.step(trace)).last().map(|iteration| format!(", iteration {}", iteration.number));
        let when = format!("line {}{}", self.sources.line(site.span), iteration.unwrap_or_default());
        Party { who: self.who(actor, names_block), op: site.op, element, when }
    }

    /// The place of an access, and of the call that leads to it if that is elsewhere.
    fn places_of(&self, actor: Actor, party: &Party) -> Vec<(Span, String)> {
        let site = actor.site(self.trace);
        let call = (site.in_kernel != site.span).then(|| (site.in_kernel, "through this call".into()));
        [(site.span, act(party))].into_iter().chain(call).collect()
    }

    pub(super) fn race(&self, both @ [earlier, later]: [Actor; 2]) -> Words {
        let (trace, name) = (self.trace, self.name(later));
        let are_apart = earlier.step(trace).block != later.step(trace).block;
        let offset = earlier.offset(trace).max(later.offset(trace));
        let [first, second] = both.map(|actor| self.party(actor, offset, are_apart));
        let (mut places, mut others) = (self.places_of(later, &second), self.places_of(earlier, &first).into_iter());
        places.extend(others.next());
        places.extend(others.find(|call| places.iter().all(|place| place.0 != call.0)));
        let (a, b, element) = (&first.who, &second.who, &second.element);
        let is_shared = trace.arrays[earlier.site(trace).array].space == crate::machine::Space::Shared;
        let is_in_flight = earlier.site(trace).asynchronous && first.op == Op::Write;
        let is_being_read = earlier.site(trace).asynchronous && first.op == Op::Read && is_shared;
        let is_by_mbarrier =
            trace.steps.iter().any(|step| matches!(step.kind, StepKind::Order(_, Order::Signal { .. })));
        let what = match (first.op, second.op) {
            _ if is_being_read => {
                let reader = if earlier.site(trace).by_warp_group { "product" } else { "copy" };
                format!("{b} may overwrite {element} while a {reader} that {a} began is still reading it")
            }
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
        let repeated = repeated_store(both, trace).filter(|_| !is_in_flight && earlier.step != later.step);
        let stored_at = repeated.map(|store| store.site(trace).span);
        if let Some(place) = places.iter_mut().rfind(|place| Some(place.0) == stored_at) {
            place.1 = format!("{a} and {b} both write {element}");
        }
        let (lint, why, hint, cure) = match () {
            () if repeated.is_some() => (
                Lint::DataRace,
                "Both threads do the work for this element, each in another iteration, which no barrier cures",
                "",
                None,
            ),
            () if is_shared
                && (is_being_read || is_by_mbarrier && both.iter().any(|actor| actor.site(trace).asynchronous)) =>
            {
                (
                    Lint::DataRace,
                    "No chain of waits and barriers leads from the end of one to the other",
                    "wait for the first to end, and let the other thread know through a barrier",
                    Some("a wait and a barrier"),
                )
            }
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
        let message = format!("{}. {why}.", capitalised(&what));
        Words { lint, title, message, hint, places, picture: Picture::Race { parties: [first, second], barrier, cure } }
    }

    pub(super) fn anywhere(&self, whole: Actor, picked: Actor) -> Words {
        let (trace, name) = (self.trace, self.name(picked));
        let covering = self.party(whole, whole.offset(trace), false);
        let picking = Party { element: format!("{name}[…]"), ..self.party(picked, 0, false) };
        let mut places = self.places_of(picked, &picking);
        places.push((whole.site(trace).span, format!("the block {} all of {name}", verb(covering.op))));
        let message = format!(
            "{} whichever element of {name} the data picks, before or after another thread {} it. No barrier stands between them.",
            capitalised(&format!("{} {}", picking.who, verb(picking.op))),
            verb(covering.op)
        );
        let parties = if whole.step < picked.step { [covering, picking] } else { [picking, covering] };
        let picture = Picture::Race { parties, barrier: None, cure: Some("a barrier") };
        let (title, hint) = (format!("a data race on {name}"), "call __syncthreads() between the two");
        Words { lint: Lint::DataRace, title, message, hint, places, picture }
    }

    pub(super) fn scratch_reused(&self, both: [u32; 2]) -> Words {
        let [(first, name), (second, _)] = both.map(|step| match &self.trace.steps[step as usize].kind {
            StepKind::Order(span, Order::Scratch { array, .. }) => (*span, self.trace.arrays[*array].name.as_str()),
            _ => unreachable!("the hazard is between uses of scratch memory"),
        });
        let party = |who: &str, op: Op, span: Span| Party {
            who: who.into(),
            op,
            element: name.into(),
            when: format!("line {}", self.sources.line(span)),
        };
        let parties = [party("a slow thread", Op::Read, first), party("a fast thread", Op::Write, second)];
        Words {
            lint: Lint::DataRace,
            title: format!("a data race on {name}"),
            message: format!(
                "A collective uses {name} while an earlier one may still read it. CUB needs a barrier before its storage is used again."
            ),
            hint: "call __syncthreads() between the two",
            places: vec![(second, format!("{name} is used again")), (first, format!("{name} is used"))],
            picture: Picture::Race { parties, barrier: None, cure: Some("a barrier") },
        }
    }

    pub(super) fn misaligned(&self, actor: Actor) -> Words {
        let (trace, site, name) = (self.trace, actor.site(self.trace), self.name(actor));
        let party = self.party(actor, actor.offset(trace), trace.arrays[site.array].space != Space::Shared);
        let start = self.grounds.room(site.array).map_or(0, |room| room.bytes.start);
        let (offset, align) = (actor.offset(trace) - start, i64::from(site.align.min(WIDEST_ACCESS)));
        let message = format!(
            "{} {} {} at byte {offset} of {name}, which is no multiple of {align}. A device faults on that.",
            capitalised(&party.who),
            verb(party.op),
            counted(site.size, "byte")
        );
        let (wanted, given) =
            (("it starts at".into(), offset), ("the boundary before".into(), offset - offset.rem_euclid(align)));
        Words {
            lint: Lint::MisalignedAccess,
            title: format!("a misaligned access to {name}"),
            message,
            hint: "",
            places: self.places_of(actor, &party),
            picture: Picture::Lengths { unit: "bytes".into(), wanted, given },
        }
    }

    /// Whether a launch gives as many bytes of dynamic shared memory as the kernel uses elements.
    fn counts_elements(&self, actor: Actor, bytes: i64) -> bool {
        let trace = self.trace;
        let dynamic = trace.accesses().filter(|(_, _, access)| trace.arrays[trace.sites[access.site].array].dynamic);
        let ends = dynamic
            .filter_map(|(_, step, access)| Some(access.bounds(trace.threads(step))?.1 + i64::from(access.size)));
        ends.max() == Some(bytes * self.unit(actor))
    }

    pub(super) fn overrun(&self, actor: Actor) -> Words {
        let (trace, unit, name) = (self.trace, self.unit(actor), self.name(actor));
        let (array, room) = (&trace.arrays[actor.site(trace).array], self.grounds.room(actor.site(trace).array));
        let bytes = room.map_or(0..0, |room| room.bytes.clone());
        // A vector may start inside.
        let offset = actor.offset(trace);
        let offset = if bytes.contains(&offset) { bytes.end } else { offset };
        let party = self.party(actor, offset, array.space != Space::Shared);
        let mut places = self.places_of(actor, &party);
        let good = bytes.start.div_euclid(unit)..bytes.end.div_euclid(unit);
        let (size, length) = (counted(bytes.end - bytes.start, "byte"), counted(good.end - good.start, "element"));
        let (has, hint) = match () {
            () if array.dynamic => (
                format!("the launch gives {size} of dynamic shared memory, which is {length}"),
                match bytes.end {
                    0 => "give the size of `extern __shared__` memory as the launch's third argument",
                    end if self.counts_elements(actor, end) => "the third argument of a launch counts bytes",
                    _ => "",
                },
            ),
            () if room.is_some_and(|room| room.is_tensor) => (format!("the tensor has {length}"), ""),
            () if array.extents.is_empty() => (format!("the host allocates {length}"), ""),
            () => (format!("{name} is declared with {length}"), ""),
        };
        let sized_at = if array.dynamic { self.launched_at } else { room.and_then(|room| room.span) };
        places.extend(sized_at.map(|span| (span, size)));
        let message = format!("{}, but {has}.", capitalised(&act(&party)));
        let picture =
            Picture::Element { party, index: offset.div_euclid(unit), good, legend: ["in the array", "outside it"] };
        Words { lint: Lint::OutOfBounds, title: format!("an access outside {name}"), message, hint, places, picture }
    }

    pub(super) fn overflow(&self, actor: Actor, meant: i64) -> Words {
        let (party, meant) = (self.party(actor, actor.offset(self.trace), true), meant / self.unit(actor));
        let places = self.places_of(actor, &party);
        let message = format!(
            "{} where index {meant} is meant. The arithmetic wraps around at 32 bits.",
            capitalised(&act(&party))
        );
        let picture = Picture::Lengths {
            unit: "elements".into(),
            wanted: ("the index".into(), meant),
            given: ("the greatest int".into(), i32::MAX.into()),
        };
        Words {
            lint: Lint::IndexOverflow,
            title: format!("an index into {} overflows", self.name(actor)),
            message,
            hint: "make one factor a 64-bit integer before multiplying",
            places,
            picture,
        }
    }

    pub(super) fn unwritten(&self, actor: Actor) -> Words {
        let (trace, unit, offset) = (self.trace, self.unit(actor), actor.offset(self.trace));
        let party = self.party(actor, offset, true);
        let mut places = self.places_of(actor, &party);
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
            "{}, which no thread has written. Shared memory starts with any contents.",
            capitalised(&act(&party))
        );
        Words {
            lint: Lint::UninitialisedRead,
            title: format!("{} is read before it is written", self.name(actor)),
            message,
            hint: "write every element that is read, also in threads that have no data",
            places,
            picture: Picture::Element { party, index: offset / unit, good, legend: ["written", "never written"] },
        }
    }

    pub(super) fn uncovered(&self, site: usize, [covered, wanted]: [i64; 2], bound: &str, per_block: i64) -> Words {
        let (site, grid) = (&self.trace.sites[site], self.trace.grid);
        let name = &self.trace.arrays[site.array].name;
        let launch = self.launched_at.map(|span| (span, format!("a grid of {grid} covers {covered}")));
        let places = launch.into_iter().chain([(site.span, format!("meant for indices below {wanted}"))]).collect();
        let bound = if bound == wanted.to_string() { bound.to_owned() } else { format!("{bound} = {wanted}") };
        let message = format!(
            "The guard expects indices below {bound}, but the grid ends at {covered}. No thread takes the last {}.",
            wanted - covered
        );
        Words {
            lint: Lint::UncoveredTail,
            title: format!("the end of {name} is never written"),
            message,
            hint: match wanted / per_block * per_block == covered {
                true => "round the grid up, as in (n + block - 1) / block",
                false => "",
            },
            places,
            picture: Picture::Lengths {
                unit: "indices".into(),
                wanted: ("the data".into(), wanted),
                given: ("the grid".into(), covered),
            },
        }
    }
}

/// "thread 3 reads tile[0]"
fn act(party: &Party) -> String {
    format!("{} {} {}", party.who, verb(party.op), party.element)
}

fn verb(op: Op) -> &'static str {
    ["reads", "writes", "atomically updates"][op as usize]
}
