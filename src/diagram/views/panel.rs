//! One array in a figure: its name, its cells, the followed thread's steps, and what is not known of it.

use super::Subject;
use super::cells::{Cell, Cells};
use super::sheet::{Label, Look, Sheet};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::kernel::{Op, Space, listed};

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

    /// The finest level whose runs are wide enough to tell apart.
    pub(super) fn level(&self, sheet: &Sheet, cells: &Cells) -> Level {
        let sample = Cells(cells.0.iter().take(2048).copied().collect());
        let is_legible = |least: f32, owner: &dyn Fn(&Cell) -> Option<(u32, u16)>| {
            let runs = sheet.runs(&sample, true, |_, cell| owner(cell));
            !runs.is_empty() && runs.iter().filter(|run| run.0.w >= least && run.0.h >= 12.0).count() * 2 > runs.len()
        };
        let digits = if self.drawn.example.trace.block.count() > 100 { 21.0 } else { 15.0 };
        match () {
            () if cells.count(|cell| cell.is_collective) == 0
                && (sheet.cell.0 >= digits && sheet.cell.1 >= 13.0
                    || is_legible(digits, &|cell| (!cell.several_threads).then_some((cell.block, cell.thread)))) =>
            {
                Level::Thread
            }
            () if self.drawn.example.trace.block.count() > 32
                && (self.is_shared(sheet.array)
                    || is_legible(18.0, &|cell| (!cell.several_warps).then_some((cell.block, cell.thread / 32)))) =>
            {
                Level::Warp
            }
            () => Level::Block,
        }
    }

    /// A cell in the hue of its block; or where one block is all there is to see, of its warp.
    pub(super) fn owner_look(&self, array: usize, level: Level, cell: &Cell) -> Look {
        let trace = &self.drawn.example.trace;
        let by_warp = (self.is_shared(array) || trace.grid.count() == 1) && trace.block.count() > 32;
        let hue = match () {
            () if by_warp && cell.several_warps || cell.several_blocks => Paint::SHARED_HUE,
            () if by_warp => Paint::hue((cell.thread / 32).into()),
            () => Paint::hue(cell.block),
        };
        let label = match level {
            _ if cell.is_atomic && cell.several_threads => Label::Plus,
            Level::Thread if !cell.several_threads => Label::Thread(cell.thread),
            Level::Thread if !cell.is_recounted && cell.count < Cell::MANY => Label::Times(cell.count),
            Level::Warp if !cell.several_warps => Label::Warp(cell.thread / 32),
            Level::Block if !cell.several_blocks && !self.is_shared(array) => Label::Block(cell.block),
            _ => Label::None,
        };
        let part = if matches!(label, Label::None | Label::Times(_) | Label::Plus) { 0 } else { 1 };
        Look {
            fill: if cell.is_written { Paint::Solid(hue) } else { Paint::Pale(hue) },
            label,
            is_hatched: !cell.is_certain,
            part,
        }
    }

    fn label_text(&self, label: Label, room: f32) -> String {
        let either = |long: String, short: String| if font::DIGITS.width(&long) + 6.0 <= room { long } else { short };
        match label {
            Label::None => String::new(),
            Label::Thread(thread) => thread.to_string(),
            Label::Warp(warp) => either(format!("warp {warp}"), format!("w{warp}")),
            Label::Block(block) => {
                either(format!("block {}", self.drawn.example.trace.grid.label(block)), format!("b{block}"))
            }
            Label::Times(count) => format!("×{count}"),
            Label::Plus => "+".into(),
        }
    }

    /// `arrays` are touched alike, and the first is drawn. `shown` are its cells so far.
    pub(super) fn panel(
        &self,
        arrays: &[usize],
        sheet: Option<&Sheet>,
        shown: &Cells,
        look: &dyn Fn(i64, &Cell) -> Option<Look>,
    ) -> Scene {
        let (array, trace, facts) = (arrays[0], &self.drawn.example.trace, &self.drawn.facts);
        let mut scene = Scene::default();
        let names = font::NAME.fit(&crate::syntax::joined(arrays.iter().map(|&array| self.name(array))), 480.0);
        let after = scene.label((0.0, 7.0), names, font::NAME, Paint::Ink).right();
        scene.label((after + 8.0, 8.0), font::NOTE.fit(&self.remark(array, sheet), 340.0), font::NOTE, Paint::Muted);
        let walk = self.walk(array).filter(|_| sheet.is_some());
        let hops = walk.as_ref().zip(sheet).map(|(walk, sheet)| self.hops(walk, sheet)).unwrap_or_default();
        let top = 20.0 + if hops.is_empty() { 0.0 } else { 28.0 };
        if let Some(sheet) = sheet {
            let mut painted = sheet.paint(shown, &|label, room| self.label_text(label, room), look);
            let patches = painted.patches.clone();
            painted.patches.extend(arrays[1..].iter().flat_map(|&array| {
                patches.iter().map(move |patch| crate::diagram::scene::Patch { array, ..patch.clone() })
            }));
            scene.place(painted, (0.0, top));
            if let Some(walk) = &walk {
                self.draw_walk(&mut scene, walk, sheet, &hops, top);
            }
        }
        let unlocated =
            (0..trace.sites.len()).filter(|&site| trace.sites[site].array == array && !facts.sites[site].is_located);
        if let Some(site) = unlocated.max_by_key(|&site| trace.sites[site].op) {
            let (why, op) = (font::CODE.fit(&self.drawn.notes(site)[0], 420.0), trace.sites[site].op);
            let rect = Rect::new(0.0, if sheet.is_some() { scene.height + 6.0 } else { top }, 104.0, 24.0);
            scene.rect(rect, if op == Op::Read { Paint::Paper } else { Paint::Pale(Paint::SHARED_HUE) }, Stroke::GRID);
            scene.hatch([rect]);
            scene.label(
                (rect.right() + 8.0, rect.centre().1),
                format!("{}{why}", if sheet.is_some() { "also: " } else { "" }),
                font::CODE,
                Paint::Ink,
            );
        }
        scene
    }

    /// "read · 8 × 12".
    fn remark(&self, array: usize, sheet: Option<&Sheet>) -> String {
        let (described, facts) = (&self.drawn.example.trace.arrays[array], &self.drawn.facts.arrays[array]);
        let shape: Vec<String> = facts.shape(described).iter().map(i64::to_string).collect();
        let row = facts
            .strides
            .first()
            .filter(|row| row.name != row.cells.to_string() && row.name.len() <= 16)
            .map(|row| format!(", rows of {}", row.name));
        let shape = match sheet {
            Some(sheet) if sheet.is_wrapped => Some(format!("{}, wrapped at {}", shape.join(" × "), sheet.stride)),
            Some(_) if shape.len() > 1 => Some(shape.join(" × ") + &row.unwrap_or_default()),
            _ => None,
        };
        let parts = [
            (described.space != Space::Global).then(|| described.space.name().to_owned()),
            Some(listed(facts.ops.iter().map(|op| op.name()))),
            shape,
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// Where a walk along a row can be drawn as hops over the array: the x of each landing.
    fn hops(&self, walk: &Walk, sheet: &Sheet) -> Vec<f32> {
        let rects: Vec<Rect> = walk.cells.iter().take(4).map_while(|&cell| sheet.rect(cell)).collect();
        let in_row: Vec<f32> =
            rects.iter().take_while(|rect| rect.y == rects[0].y).map(|rect| rect.centre().0).collect();
        let is_wide =
            in_row.len() > 1 && (in_row[1] - in_row[0]).abs() >= font::CODE.width(&format!("{:+}", walk.stride)) + 12.0;
        if is_wide { in_row } else { Vec::new() }
    }

    fn draw_walk(&self, scene: &mut Scene, walk: &Walk, sheet: &Sheet, hops: &[f32], top: f32) {
        for pair in hops.windows(2) {
            let inset = 2.0_f32.copysign(pair[1] - pair[0]);
            scene.hop((pair[0] + inset, top - 2.0), (pair[1] - inset, top - 2.0), 12.0);
            scene.centred(
                ((pair[0] + pair[1]) / 2.0, top - 23.0),
                format!("{:+}", walk.stride),
                font::CODE,
                Paint::Ink,
            );
        }
        let (Some(first), Some(last), true) =
            (sheet.rect(walk.cells[0]), walk.cells.iter().rev().find_map(|&cell| sheet.rect(cell)), hops.is_empty())
        else {
            return;
        };
        let rows = walk.stride / sheet.stride;
        if !sheet.is_wrapped && walk.stride % sheet.stride == 0 && first.x == last.x && first.y != last.y {
            let (x, from) = (sheet.size().0 + 10.0, top + first.centre().1);
            let to = from + (last.y - first.y).abs().max(16.0).copysign(last.y - first.y);
            scene.arrow((x, from), (x, to), Stroke::INK);
            scene.label(
                (x + 7.0, (from + to) / 2.0),
                format!("{rows:+} row{}", if rows.abs() == 1 { "" } else { "s" }),
                font::CODE,
                Paint::Ink,
            );
        } else {
            let (y, left) = (
                scene.height + 12.0,
                if first.y == last.y { first.x.min(last.x).min((sheet.size().0 - 130.0).max(0.0)) } else { 0.0 },
            );
            let ends = if walk.stride > 0 { (left, left + 32.0) } else { (left + 32.0, left) };
            scene.arrow((ends.0, y), (ends.1, y), Stroke::INK);
            scene.label((left + 38.0, y), format!("{:+} a turn", walk.stride), font::CODE, Paint::Ink);
        }
    }
}
