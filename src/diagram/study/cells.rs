//! Who touches each cell of an array.

use rustc_hash::FxHashMap;

use super::Subject;
use crate::kernel::LONGEST_ACCESS;
use crate::machine::{Access, Op, Step, StepKind, WARP};

const PAGE: i64 = 1 << PAGE_BITS;
const PAGE_BITS: u32 = 5;
/// An access that repeats one of so many before it adds nothing.
const RECENT_ACCESSES: usize = 8;

/// What is so of a cell, a bit each.
type Marks = u16;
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

#[derive(Debug, Clone, Copy, Default, PartialEq)]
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

/// Cells in pages, which are made as they are touched.
#[derive(Default)]
struct Pages {
    /// Where each page starts in `cells`, by its place in the array.
    starts: FxHashMap<i64, usize>,
    latest: Option<(i64, usize)>,
    cells: Vec<Cell>,
}

impl Pages {
    #[inline]
    fn cell(&mut self, at: i64) -> &mut Cell {
        let start = match self.latest {
            Some((page, start)) if page == at >> PAGE_BITS => start,
            _ => self.turn_to(at >> PAGE_BITS),
        };
        &mut self.cells[start + (at & (PAGE - 1)) as usize]
    }

    fn turn_to(&mut self, page: i64) -> usize {
        let start = *self.starts.entry(page).or_insert(self.cells.len());
        if start == self.cells.len() {
            self.cells.extend_from_slice(&[Cell::default(); PAGE as usize]);
        }
        self.latest = Some((page, start));
        start
    }

    fn touched(self) -> Cells {
        let mut starts: Vec<(i64, usize)> = self.starts.into_iter().collect();
        starts.sort_unstable();
        let mut all = Vec::with_capacity(self.cells.iter().filter(|cell| cell.count > 0).count());
        for (page, start) in starts {
            let cells = (page * PAGE..).zip(&self.cells[start..start + PAGE as usize]);
            cells.filter(|(_, cell)| cell.count > 0).for_each(|(at, cell)| all.push((at, *cell)));
        }
        Cells(all)
    }
}

/// The touched cells of one array, in order.
#[derive(Default, PartialEq)]
pub struct Cells(pub Vec<(i64, Cell)>);

impl Cells {
    /// Only the steps before `until` count, and for shared memory or one stage only the followed block.
    pub fn of(subject: &Subject, array: usize, until: u32) -> Self {
        let (traced, follow) = (subject.drawn, subject.follow);
        let (trace, facts) = (&traced.example.trace, &traced.facts.arrays[array]);
        let is_of_block = subject.is_one_block || trace.arrays[array].space == crate::machine::Space::Shared;
        let steps =
            if is_of_block || until < u32::MAX { subject.stretch_of(follow.block) } else { 0..trace.steps.len() };
        let (image, crews) = (subject.image(array), crews(subject));
        let (mut pages, mut seen) = (Pages::default(), Vec::<(&Step, &Access)>::new());
        for (number, step) in (steps.start as u32..until).zip(&trace.steps[steps]) {
            let StepKind::Access(access) = &step.kind else { continue };
            let site = &trace.sites[access.site];
            let repeats = |(old_step, old): &(&Step, &Access)| {
                old.site == access.site
                    && old_step.block == step.block
                    && old.addresses == access.addresses
                    && trace.threads(old_step).is(trace.threads(step))
            };
            let is_shown = site.array == array && subject.shown[access.site];
            if !is_shown || image.is_none() && seen.iter().rev().take(RECENT_ACCESSES).any(repeats) {
                continue;
            }
            seen.push((step, access));
            let sure = trace.terms.mask(if trace.is_written_either_way(number) { step.active } else { step.sure });
            let texels = image.and_then(|image| Some((image, trace.texels(access.address)?)));
            let of_site = mark_if(site.op != Op::Read, WRITTEN)
                | mark_if(site.op == Op::Atomic, ATOMIC)
                | mark_if(site.collective, COLLECTIVE);
            let crews = if subject.is_followed(step) { &crews[usize::from(site.collective)][..] } else { &[] };
            for thread in trace.threads(step).iter() {
                let touched = match &texels {
                    Some((image, texel)) => texel(thread).map(|texel| image.cells(texel)),
                    None => access.offset(thread).map(|offset| facts.cells(offset, access.size.min(LONGEST_ACCESS))),
                };
                let Some(touched) = touched else { break };
                let marks = of_site | mark_if(sure.has(thread), CERTAIN) | crews.get(thread).unwrap_or(&0);
                touched.for_each(|at| pages.cell(at).touch((step.block, thread as u16), marks));
            }
        }
        pages.touched()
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
    // Those that are near the followed thread are few, and dividing costs more than a small array's cells.
    let near = followed.saturating_sub(team.max(WARP))..=followed + team.max(WARP);
    let threads = 0..subject.drawn.example.trace.block.count() as usize;
    [1, WARP].map(|unit| {
        threads
            .clone()
            .map(|thread| if near.contains(&thread) { marks(thread, unit) } else { Crew::Block.mark() })
            .collect()
    })
}
