//! Who touches each cell of an array.

use rustc_hash::FxHashMap;

use super::Subject;
use crate::machine::{Op, WARP};

const PAGE: i64 = 1 << PAGE_BITS;
const PAGE_BITS: u32 = 6;
/// An access that repeats one of so many before it adds nothing.
const RECENT_ACCESSES: usize = 8;
/// Of a longer access, only the start is shown.
const LONGEST_ACCESS: u32 = 4096;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cell {
    /// The first to touch it. Where it is written, only its writers count.
    pub block: u32,
    pub thread: u16,
    /// How many threads touch it; 0 if none does.
    pub count: u16,
    last: (u32, u16),
    pub several_blocks: bool,
    pub several_warps: bool,
    /// Not counting the same thread of another block.
    pub several_threads: bool,
    pub is_written: bool,
    pub is_atomic: bool,
    pub is_certain: bool,
    /// Which threads share it is not specified.
    pub is_collective: bool,
    /// The count may include a thread twice.
    pub is_recounted: bool,
    /// Whether each [`Crew`] touches it.
    by_block: bool,
    pub by_thread: bool,
    pub by_neighbour: bool,
    pub by_warp: bool,
}

/// The followed thread, the one after it, its warp or its block.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Crew {
    Thread,
    Neighbour,
    Warp,
    Block,
}

impl Cell {
    /// Several threads update it atomically.
    pub fn is_contended(&self) -> bool {
        self.is_atomic && self.count > 1
    }

    pub fn is_of(&self, crew: Crew) -> bool {
        match crew {
            Crew::Thread => self.by_thread,
            Crew::Neighbour => self.by_neighbour,
            Crew::Warp => self.by_warp,
            Crew::Block => self.by_block,
        }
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
        let (mut pages, mut index, mut latest) = (Vec::<(i64, Box<[Cell]>)>::new(), FxHashMap::default(), usize::MAX);
        let team = follow.thread / subject.team * subject.team;
        let team = team..team + subject.team;
        let mut count = 0;
        let mut seen: Vec<(u32, &crate::machine::Access, u32)> = Vec::new();
        for (number, step, access) in trace.accesses().filter(|(_, _, access)| trace.sites[access.site].array == array)
        {
            let (site, in_block) = (&trace.sites[access.site], step.block == follow.block);
            let is_hidden = if in_block { number >= until } else { is_of_block || until < u32::MAX };
            if is_hidden || !subject.shown[access.site] {
                continue;
            }
            let repeats = |old: &(u32, &crate::machine::Access, u32)| {
                old.0 == step.block
                    && old.1.site == access.site
                    && subject.image(array).is_none()
                    && old.1.addresses == access.addresses
                    && trace.terms.mask(old.2) == trace.threads(step)
            };
            if seen.iter().rev().take(RECENT_ACCESSES).any(repeats) {
                continue;
            }
            seen.push((step.block, access, step.active));
            let is_followed = subject.is_followed(step);
            let writes = site.op != Op::Read;
            let sure = trace.terms.mask(if trace.is_written_either_way(number) { step.active } else { step.sure });
            let texels = subject.image(array).and_then(|image| Some((image, trace.texels(access.address)?)));
            for thread in trace.threads(step).iter() {
                let touched = match &texels {
                    Some((image, texel)) => texel(thread).map(|texel| image.cells(texel)),
                    None => access.offset(thread).map(|offset| facts.cells(offset, access.size.min(LONGEST_ACCESS))),
                };
                let Some(touched) = touched else { break };
                let who = (step.block, thread as u16);
                for at in touched {
                    if pages.get(latest).is_none_or(|page| page.0 != at >> PAGE_BITS) {
                        latest = *index.entry(at >> PAGE_BITS).or_insert_with(|| {
                            pages.push((at >> PAGE_BITS, vec![Cell::default(); PAGE as usize].into()));
                            pages.len() - 1
                        });
                    }
                    let cell = &mut pages[latest].1[(at & (PAGE - 1)) as usize];
                    count += usize::from(cell.count == 0);
                    if cell.count == 0 || writes && !cell.is_written {
                        *cell = Cell {
                            block: who.0,
                            thread: who.1,
                            count: 1,
                            last: who,
                            is_written: writes,
                            by_block: cell.by_block,
                            by_warp: cell.by_warp,
                            by_neighbour: cell.by_neighbour,
                            by_thread: cell.by_thread,
                            ..Cell::default()
                        };
                    } else if writes == cell.is_written && who != cell.last && who != (cell.block, cell.thread) {
                        cell.is_recounted |= who < cell.last;
                        (cell.count, cell.last) = (cell.count.saturating_add(1), who);
                        cell.several_blocks |= who.0 != cell.block;
                        cell.several_warps |= thread / WARP != usize::from(cell.thread) / WARP;
                        cell.several_threads |= who.1 != cell.thread;
                    }
                    cell.is_atomic |= site.op == Op::Atomic;
                    cell.is_collective |= site.collective;
                    cell.is_certain |= sure.has(thread) && writes == cell.is_written;
                    if is_followed {
                        cell.by_block = true;
                        cell.by_warp |= team.contains(&(thread as u32));
                        cell.by_neighbour |= thread as u32 == follow.thread + 1;
                        cell.by_thread |= thread as u32 == follow.thread
                            || site.collective && thread / WARP == follow.thread as usize / WARP;
                    }
                }
            }
        }
        pages.sort_unstable_by_key(|page| page.0);
        let mut all = Vec::with_capacity(count);
        for (page, cells) in &pages {
            (page * PAGE..).zip(cells).filter(|(_, cell)| cell.count > 0).for_each(|(at, cell)| all.push((at, *cell)));
        }
        Self(all)
    }

    pub fn count(&self, test: impl Fn(&Cell) -> bool) -> usize {
        self.0.iter().filter(|(_, cell)| test(cell)).count()
    }

    pub fn get(&self, at: i64) -> Option<&Cell> {
        self.0.binary_search_by_key(&at, |entry| entry.0).ok().map(|found| &self.0[found].1)
    }
}
