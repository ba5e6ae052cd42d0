//! Who a cell is shown to belong to, and how the followed thread moves among cells.

use super::Subject;
use super::cells::Cell;
use super::paint::{Label, Look, merged};
use super::sheet::Sheet;
use crate::diagram::scene::Paint;

/// Whose numbers the cells carry.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Thread,
    Warp,
    Block,
}

/// The followed thread's walk along an array in one loop.
pub struct Walk {
    pub cells: Vec<i64>,
    pub stride: i64,
}

impl Subject<'_> {
    /// The outermost loop in which the followed thread moves along an array by equal steps.
    pub(super) fn walk(&self, array: usize) -> Option<Walk> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts.arrays[array]);
        let thread = self.follow.thread as usize;
        let own = || {
            trace.accesses().filter(|(_, step, access)| {
                step.block == self.follow.block
                    && trace.sites[access.site].array == array
                    && step.turn.is_some()
                    && trace.threads(step).has(thread)
            })
        };
        let site = own().next()?.2.site;
        let mut visits: Vec<(Vec<u32>, i64)> = Vec::new();
        for (_, step, access) in own().filter(|(_, _, access)| access.site == site).take(4096) {
            let mut turns: Vec<u32> = trace.turns_of(step).map(|turn| turn.number).collect();
            turns.reverse();
            visits.push((turns, facts.cells(access.offset(thread)?, 1).start));
        }
        (0..visits[0].0.len()).find_map(|level| {
            let only_this_moves = |turns: &[u32]| {
                turns.iter().zip(&visits[0].0).enumerate().all(|(at, (now, first))| at == level || now == first)
            };
            let cells: Vec<i64> =
                visits.iter().filter(|visit| only_this_moves(&visit.0)).map(|visit| visit.1).collect();
            let stride = cells.get(1)? - cells[0];
            (stride != 0 && cells.windows(2).all(|pair| pair[1] - pair[0] == stride)).then_some(Walk { cells, stride })
        })
    }

    /// The finest level whose runs are large enough to label.
    pub(super) fn level(&self, sheet: &Sheet) -> Level {
        let (cells, threads) = (self.cells(sheet.array), self.drawn.example.trace.block.count());
        // Enough rows to be taller than a label.
        let wanted = (16.0 / sheet.cell.1 * sheet.stride as f32).clamp(2048.0, 8192.0);
        let sample = &cells.0[..cells.0.len().min(wanted as usize)];
        let is_legible = |least: f32, owner: fn(&Cell) -> Option<(u32, u16)>| {
            let runs = merged(&sheet.spans(sample, |_, cell| owner(cell)), |owner| Some(*owner));
            runs.iter().filter(|run| run.0.w >= least && run.0.h >= 11.0).count() * 2 > runs.len()
        };
        let digits = 3.5 + 6.6 * ((threads - 1).max(9).ilog10() + 1) as f32;
        let is_roomy = sheet.cell.0 >= digits.max(14.0) && sheet.cell.1 >= 11.0;
        match () {
            () if !sample.iter().any(|entry| entry.1.is_collective)
                && (is_roomy
                    || is_legible(digits.max(14.0), |cell| {
                        (!cell.several_threads).then_some((cell.block, cell.thread))
                    })) =>
            {
                Level::Thread
            }
            () if threads > 32
                && is_legible(20.0, |cell| (!cell.several_warps).then_some((cell.block, cell.thread / 32))) =>
            {
                Level::Warp
            }
            () => Level::Block,
        }
    }

    /// A cell in the hue of its block; or `by_warp`, of its warp.
    pub(super) fn owner_look(&self, array: usize, level: Level, by_warp: bool, cell: &Cell) -> Look {
        let hue = match () {
            () if by_warp && cell.several_warps || cell.several_blocks => Paint::SHARED_HUE,
            () if by_warp => Paint::hue((cell.thread / 32).into()),
            () => Paint::hue(cell.block),
        };
        let has_blocks = self.drawn.example.trace.grid.count() > 1 && !self.is_shared(array);
        let label = match level {
            _ if cell.is_atomic && cell.count > 1 => Label::Plus,
            Level::Thread if !cell.several_threads => Label::Thread(cell.thread),
            Level::Thread if !cell.is_recounted && cell.count < Cell::MANY => Label::Times(cell.count),
            Level::Warp if !cell.several_warps => Label::Warp(cell.thread / 32),
            Level::Warp | Level::Block if !cell.several_blocks && has_blocks => Label::Block(cell.block),
            _ => Label::None,
        };
        let fill = if cell.is_written { Paint::Solid(hue) } else { Paint::Pale(hue) };
        Look { fill, label, is_hatched: !cell.is_certain }
    }
}
