//! Colours and labels an array's cells.

use super::cells::{Cell, Cells};
use super::sheet::Sheet;
use crate::config::Dims;
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Patch, Rect, Scene, Stroke, text_rect};

/// Past this many runs of one colour, a grey stands for the mixture.
const MOST_RUNS: usize = 400;
/// Lines closer together than this would make a grey wall.
const FINEST_LINE: f32 = 7.0;

/// How one cell, or a run of like cells, is painted.
#[derive(Clone, Copy, PartialEq)]
pub struct Look {
    pub fill: Paint,
    pub label: Label,
    pub is_hatched: bool,
}

/// Runs with different labels are ruled off from one another, even where there is no room to write them.
#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    None,
    Thread(u16),
    Warp(u16),
    Block(u32),
    Turn(u16),
    Times(u16),
    Plus,
}

impl Label {
    /// From the longest way to write it to the shortest.
    fn texts(self, grid: Dims) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::Thread(thread) => vec![thread.to_string()],
            Self::Warp(warp) => vec![format!("warp {warp}"), format!("w{warp}")],
            Self::Block(block) => vec![format!("block {}", grid.label(block)), format!("b{}", grid.label(block))],
            Self::Turn(turn) => vec![format!("turn {turn}")],
            Self::Times(count) => vec![format!("×{count}")],
            Self::Plus => vec!["+".into()],
        }
    }
}

/// Joins spans with the same key: within rows, and then those that lie exactly under one another.
pub fn merged<T, K: PartialEq>(spans: &[(Rect, T)], key: impl Fn(&T) -> Option<K>) -> Vec<(Rect, K)> {
    let near = |a: f32, b: f32| (a - b).abs() < 0.1;
    let mut runs: Vec<(Rect, K)> = Vec::new();
    for (rect, key) in spans.iter().filter_map(|(rect, look)| Some((*rect, key(look)?))) {
        match runs.last_mut() {
            Some(last) if last.1 == key && last.0.y == rect.y && near(last.0.right(), rect.x) => {
                last.0.w = rect.right() - last.0.x
            }
            _ => runs.push((rect, key)),
        }
    }
    let (mut stacked, mut open): (Vec<(Rect, K)>, rustc_hash::FxHashMap<i32, usize>) = Default::default();
    for (rect, key) in runs {
        let left = (rect.x * 16.0).round() as i32;
        match open.get(&left).map(|&above| &mut stacked[above]) {
            Some(above) if above.1 == key && near(above.0.w, rect.w) && near(above.0.bottom(), rect.y) => {
                above.0.h = rect.bottom() - above.0.y
            }
            _ => {
                open.insert(left, stacked.len());
                stacked.push((rect, key));
            }
        }
    }
    stacked
}

impl Sheet {
    /// The cells, their labels, and an outline around those that the followed thread touches.
    pub fn paint(&self, cells: &Cells, grid: Dims, look: &dyn Fn(i64, &Cell) -> Option<Look>) -> Scene {
        let (patches, mut scene) = (self.patches(), Scene::default());
        let spans = self.spans(&cells.0, |at, cell| Some((look(at, cell)?, cell.by_thread)));
        patches.iter().for_each(|patch| scene.rect(patch.rect, Paint::Paper, Stroke::NONE));

        let mut fills = merged(&spans, |span| Some(span.0.fill));
        if fills.len() > MOST_RUNS {
            let grey =
                |fill| if matches!(fill, Paint::Solid(_)) { Paint::Solid } else { Paint::Pale }(Paint::SHARED_HUE);
            fills = merged(&spans, |span| Some(grey(span.0.fill)));
            fills = fills.iter().step_by(fills.len().div_ceil(MOST_RUNS)).copied().collect();
        }
        fills.sort_by_key(|fill| fill.1.hex(false));
        fills.into_iter().for_each(|(rect, fill)| scene.rect(Rect { w: rect.w.max(0.8), ..rect }, fill, Stroke::NONE));
        let hatched = merged(&spans, |span| span.0.is_hatched.then_some(matches!(span.0.fill, Paint::Solid(_))));
        for (is_solid, ground) in [(false, Paint::Paper), (true, Paint::Solid(0))] {
            scene.hatch(hatched.iter().filter(|run| run.1 == is_solid).take(100).map(|run| run.0), ground);
        }

        let mut runs = merged(&spans, |span| (span.0.label != Label::None).then_some((span.0.label, span.0.fill)));
        runs.retain(|run| run.0.w >= FINEST_LINE && run.0.h >= FINEST_LINE);
        runs.truncate(if runs.len() > MOST_RUNS { 0 } else { MOST_RUNS });
        runs.sort_by_key(|run| run.1.1.hex(false));
        self.draw_grid(&mut scene, &patches);
        for (rect, (_, fill)) in runs
            .iter()
            .filter(|run| run.0.w > 1.5 * self.cell.0 || run.0.h > 1.5 * self.cell.1 || self.cell.0 < FINEST_LINE)
        {
            let paint = if matches!(fill, Paint::Solid(_)) { Paint::Paper } else { Paint::Muted };
            scene.rect(*rect, Paint::None, Stroke::of(paint, if paint == Paint::Paper { 1.2 } else { 0.6 }));
        }
        patches.iter().for_each(|patch| scene.rect(patch.rect, Paint::None, Stroke::GRID));
        let mut seams = self.seams();
        seams.retain(|&y| runs.iter().all(|run| y < run.0.y + 1.0 || y > run.0.bottom() - 1.0));
        scene.lines(seams.into_iter().map(|y| ((0.0, y), (self.size().0, y))), Stroke::of(Paint::Paper, 3.0));

        let outlined = merged(&spans, |span| span.1.then_some(()));
        let width = match outlined.len() {
            33.. => 0.7,
            _ if self.cell.0.min(self.cell.1) < 5.0 => 1.4,
            _ => Stroke::HEAVY.width,
        };
        outlined.iter().take(128).for_each(|run| scene.rect(run.0, Paint::None, Stroke::of(Paint::Ink, width)));
        // Of the steps of one block's triangle, only the widest is labelled.
        let is_step = |(rect, look): &(Rect, (Label, Paint))| {
            let reach = Rect { y: rect.y - 1.0, h: rect.h + 2.0, ..*rect };
            matches!(look.0, Label::Block(_))
                && runs.iter().any(|other| {
                    other.1 == *look && other.0.w > rect.w + 1.0 && other.0.h >= 11.0 && other.0.overlaps(reach)
                })
        };
        for &(rect, (label, fill)) in runs.iter().filter(|run| run.0.h >= 11.0 && !is_step(run)) {
            let paint = if let Paint::Solid(hue) = fill { Paint::On(hue) } else { Paint::Ink };
            self.write(&mut scene, rect, label.texts(grid), paint, &outlined);
        }
        self.mark_axes(&mut scene, &patches);
        Scene { patches, ..scene }
    }

    fn draw_grid(&self, scene: &mut Scene, patches: &[Patch]) {
        let stroke = Stroke::of(Paint::Grid, if self.cell.0.min(self.cell.1) >= 14.0 { 0.8 } else { 0.4 });
        for Patch { rect, columns, rows, .. } in patches {
            let across =
                (1..if self.cell.1 >= FINEST_LINE { *rows } else { 0 }).map(|row| rect.y + row as f32 * self.cell.1);
            let down = (1..if self.cell.0.min(self.cell.1) >= FINEST_LINE { *columns } else { 0 })
                .map(|column| rect.x + column as f32 * self.cell.0);
            let across = across.map(|y| ((rect.x, y), (rect.right(), y)));
            scene.lines(across.chain(down.map(|x| ((x, rect.y), (x, rect.bottom())))), stroke);
        }
    }

    /// Labels a run once, where no outline crosses the text. Up to three cells get a label each.
    fn write(&self, scene: &mut Scene, run: Rect, texts: Vec<String>, paint: Paint, outlined: &[(Rect, ())]) {
        let fits = |text: &String| font::DIGITS.width(text) + if text.len() > 3 { 4.0 } else { 2.0 } <= run.w;
        let Some(text) = texts.into_iter().find(fits) else { return };
        let (columns, rows) = ((run.w / self.cell.0).round() as usize, (run.h / self.cell.1).round() as usize);
        let fits_cell = font::DIGITS.width(&text) + 2.0 <= self.cell.0 && self.cell.1 >= 11.0;
        let centre = |column: usize, row: usize| {
            (run.x + (column as f32 + 0.5) * self.cell.0, run.y + (row as f32 + 0.5) * self.cell.1)
        };
        if fits_cell && columns * rows <= if text == "+" { 48 } else { 3 } {
            return (0..columns * rows)
                .for_each(|at| _ = scene.centred(centre(at % columns, at / columns), &text, font::DIGITS, paint));
        }
        let places =
            [(0.5, 0.5), (0.75, 0.5), (0.5, 0.8), (0.25, 0.5), (0.5, 0.2), (0.6, 0.5)].map(|(across, down)| {
                let snapped = centre((across * columns as f32 - 0.01) as usize, (down * rows as f32 - 0.01) as usize);
                (
                    if fits_cell { snapped.0 } else { run.x + across * run.w },
                    if self.cell.1 >= 11.0 { snapped.1 } else { run.y + down * run.h },
                )
            });
        let is_clear = |at: &(f32, f32)| {
            let own = text_rect(*at, &text, font::DIGITS, Anchor::Middle);
            run.holds(own) && outlined.iter().take(128).all(|other| other.0.holds(own) || !other.0.overlaps(own))
        };
        places.into_iter().find(is_clear).into_iter().for_each(|at| _ = scene.centred(at, &text, font::DIGITS, paint));
    }
}
