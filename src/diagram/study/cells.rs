//! Who touches each cell of an array.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Subject;
use crate::kernel::{CellMap, LONGEST_ACCESS};
use crate::machine::term::TermId;
use crate::machine::{Access, Op, Space, Step, StepKind, WARP};

/// What is so of a cell, a bit each.
pub type Marks = u16;
const SEVERAL_BLOCKS: Marks = 1;
const SEVERAL_WARPS: Marks = 1 << 1;
const SEVERAL_THREADS: Marks = 1 << 2;
const WRITTEN: Marks = 1 << 3;
const ATOMIC: Marks = 1 << 4;
const CERTAIN: Marks = 1 << 5;
const COLLECTIVE: Marks = 1 << 6;
const RECOUNTED: Marks = 1 << 7;
/// From this bit on, whether each [`Crew`] touches it.
const FIRST_CREW: u32 = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    /// The first to touch it. Where it is written, only its writers count.
    pub block: u32,
    pub thread: u16,
    /// How many threads touch it; 0 if none does.
    pub count: u16,
    last_block: u32,
    last_thread: u16,
    marks: Marks,
}

/// The followed thread, the one after it, its warp or its block.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Crew {
    Thread,
    Neighbour,
    Warp,
    Block,
}

impl Crew {
    fn mark(self) -> Marks {
        1 << (FIRST_CREW + self as u32)
    }
}

fn mark_if(is_so: bool, mark: Marks) -> Marks {
    if is_so { mark } else { 0 }
}

impl Cell {
    pub fn is_of(&self, crew: Crew) -> bool {
        self.marks & crew.mark() != 0
    }

    /// Both the followed thread and the one after it touch it.
    pub fn is_shared_with_neighbour(&self) -> bool {
        self.is_of(Crew::Thread) && self.is_of(Crew::Neighbour)
    }

    pub fn has_several_blocks(&self) -> bool {
        self.marks & SEVERAL_BLOCKS != 0
    }

    pub fn has_several_warps(&self) -> bool {
        self.marks & SEVERAL_WARPS != 0
    }

    /// Not counting the same thread of another block.
    pub fn has_several_threads(&self) -> bool {
        self.marks & SEVERAL_THREADS != 0
    }

    pub fn is_written(&self) -> bool {
        self.marks & WRITTEN != 0
    }

    pub fn is_certain(&self) -> bool {
        self.marks & CERTAIN != 0
    }

    /// Which threads share it is not specified.
    pub fn is_collective(&self) -> bool {
        self.marks & COLLECTIVE != 0
    }

    /// The count may include a thread twice.
    pub fn is_recounted(&self) -> bool {
        self.marks & RECOUNTED != 0
    }

    /// Several threads update it atomically.
    pub fn is_contended(&self) -> bool {
        self.marks & ATOMIC != 0 && self.count > 1
    }

    /// Notes one thread's part in an access, and what is so of that.
    #[inline]
    fn touch(&mut self, who @ (block, thread): (u32, u16), marks: Marks) {
        let (last, is_alike) = ((self.last_block, self.last_thread), (marks ^ self.marks) & WRITTEN == 0);
        if self.count == 0 || !is_alike && marks & WRITTEN != 0 {
            let crews = self.marks >> FIRST_CREW << FIRST_CREW;
            *self = Self { block, thread, count: 1, last_block: block, last_thread: thread, marks: marks | crews };
        } else if !is_alike {
            self.marks |= marks & !CERTAIN;
        } else if who == last || who == (self.block, self.thread) {
            self.marks |= marks;
        } else {
            self.marks |= marks
                | mark_if(who < last, RECOUNTED)
                | mark_if(block != self.block, SEVERAL_BLOCKS)
                | mark_if(thread / WARP as u16 != self.thread / WARP as u16, SEVERAL_WARPS)
                | mark_if(thread != self.thread, SEVERAL_THREADS);
            (self.count, self.last_block, self.last_thread) = (self.count.saturating_add(1), block, thread);
        }
    }
}

/// All that one step adds to an array's cells.
#[derive(PartialEq, Eq, Hash)]
struct Pass {
    block: u32,
    /// As indices of masks.
    active: u32,
    sure: u32,
    /// The identity of the addresses, less the array's start.
    offsets: (usize, i64),
    /// In an image, the address tells the texels.
    address: Option<TermId>,
    size: u32,
    marks: Marks,
    is_followed: bool,
}

/// What decides an array's cells. As a rule a kernel's arrays share that with one another, and with its stages.
#[derive(PartialEq, Eq, Hash)]
pub struct Passes {
    cell: u32,
    image: Option<usize>,
    all: Vec<Pass>,
}

/// The touched cells of one array, in order.
#[derive(Default, PartialEq, Eq)]
pub struct Cells(pub Vec<(i64, Cell)>);

impl Cells {
    /// Only the steps before `until` count, and for shared memory or one stage only the followed block.
    pub fn of(subject: &Subject, array: usize, until: u32) -> Rc<Self> {
        let trace = &subject.drawn.example.trace;
        let is_of_block = subject.is_one_block || trace.arrays[array].space == Space::Shared || until < u32::MAX;
        let steps = if is_of_block { trace.stretch_of(subject.follow.block) } else { 0..trace.steps.len() };
        let (image, cell) = (subject.image(array).map(|_| array), subject.drawn.facts.arrays[array].cell);
        let (mut passes, mut seen) = (Passes { cell, image, all: Vec::new() }, Vec::<(&Step, &Access)>::new());
        // The latest of those that agree in a few things which are quick to compare.
        let mut latest = FxHashMap::<_, usize>::default();
        for (number, step) in (steps.start as u32..until).zip(&trace.steps[steps]) {
            let StepKind::Access(access) = &step.kind else { continue };
            let site = &trace.sites[access.site];
            if site.array != array || !subject.shown[access.site] {
                continue;
            }
            // A block that repeats an access adds nothing, as when it reads a tile again.
            let ends = [trace.threads(step).iter().next(), trace.threads(step).last()];
            let key =
                (step.block, access.site, ends.map(|end| end.map(|thread| (thread, access.addresses.get(thread)))));
            let repeats = |&at: &usize| {
                let (old_step, old) = seen[at];
                let are_same = |old: u32, new: u32| trace.terms.mask(old).is(trace.terms.mask(new));
                old.addresses == access.addresses
                    && are_same(old_step.active, step.active)
                    && are_same(old_step.sure, step.sure)
            };
            if image.is_none() && latest.get(&key).is_some_and(repeats) {
                continue;
            }
            latest.insert(key, seen.len());
            seen.push((step, access));
            let (pattern, shift) = access.addresses.identity();
            passes.all.push(Pass {
                block: step.block,
                active: step.active,
                sure: if trace.is_written_either_way(number) { step.active } else { step.sure },
                offsets: (pattern, shift.wrapping_sub(access.base)),
                address: image.map(|_| access.address),
                size: access.size.min(LONGEST_ACCESS),
                marks: mark_if(site.op != Op::Read, WRITTEN)
                    | mark_if(site.op == Op::Atomic, ATOMIC)
                    | mark_if(site.collective, COLLECTIVE),
                is_followed: subject.is_followed(step),
            });
        }
        let touched = |passes: &Passes| Rc::new(Self::touched(subject, array, &passes.all, &seen));
        subject.common.cells.borrow_mut().entry(passes).or_insert_with_key(touched).clone()
    }

    fn touched(subject: &Subject, array: usize, passes: &[Pass], steps: &[(&Step, &Access)]) -> Self {
        let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts.arrays[array]);
        let (crews, mut cells) = (subject.common.crews.get_or_init(|| crews(subject)), CellMap::<Cell>::default());
        for (pass, (_, access)) in passes.iter().zip(steps) {
            let crews = if pass.is_followed { &crews[usize::from(pass.marks & COLLECTIVE != 0)][..] } else { &[] };
            let (threads, sure) = (trace.terms.mask(pass.active).iter(), trace.terms.mask(pass.sure));
            let mut touch = |(thread, touched): (usize, Range<i64>)| {
                let marks = pass.marks | mark_if(sure.has(thread), CERTAIN) | crews.get(thread).unwrap_or(&0);
                cells.update(touched, |cell| cell.touch((pass.block, thread as u16), marks));
            };
            match subject.image(array).and_then(|image| Some((image, trace.texels(access.address)?))) {
                Some((image, texel)) => {
                    threads.map_while(|thread| Some((thread, image.cells(texel(thread)?)))).for_each(touch)
                }
                None => {
                    for thread in threads {
                        let Some(offset) = access.offset(thread) else { break };
                        touch((thread, facts.cells(offset, pass.size)));
                    }
                }
            }
        }
        Self(cells.sorted(|at, cell| (cell.count > 0).then_some((at, cell))))
    }

    pub fn count(&self, test: impl Fn(&Cell) -> bool) -> usize {
        self.0.iter().filter(|(_, cell)| test(cell)).count()
    }

    pub fn get(&self, at: i64) -> Option<&Cell> {
        self.0.binary_search_by_key(&at, |entry| entry.0).ok().map(|found| &self.0[found].1)
    }
}

/// The crews that each thread of the followed block is in: for an access of its own, and for one that its warp shares out.
fn crews(subject: &Subject) -> [Vec<Marks>; 2] {
    let (followed, team) = (subject.follow.thread as usize, subject.team as usize);
    let marks = |thread: usize, unit: usize| {
        Crew::Block.mark()
            | mark_if(thread / team == followed / team, Crew::Warp.mark())
            | mark_if(thread == followed + 1, Crew::Neighbour.mark())
            | mark_if(thread / unit == followed / unit, Crew::Thread.mark())
    };
    let threads = 0..subject.drawn.example.trace.block.count() as usize;
    [1, WARP].map(|unit| threads.clone().map(|thread| marks(thread, unit)).collect())
}
