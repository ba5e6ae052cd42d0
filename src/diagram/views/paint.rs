//! Colours and labels an array's cells.

use super::ruler::{BREAK, CELL};
use super::sheet::Sheet;
use crate::diagram::font;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;

use crate::diagram::study::cells::{Cell, Cells, Crew};

/// How one cell is painted.
#[derive(Clone, PartialEq)]
pub struct Look {
    pub fill: Paint,
    pub label: String,
    pub is_hatched: bool,
}

/// Joins cells that are given row by row into rectangles, where they have the same key.
fn merged<K: PartialEq>(cells: impl Iterator<Item = (Rect, K)>) -> Vec<(Rect, K)> {
    let mut runs: Vec<(Rect, K)> = Vec::new();
    for (rect, key) in cells {
        match runs.last_mut() {
            Some(last) if last.1 == key && (last.0.right(), last.0.y) == (rect.x, rect.y) => last.0.w += rect.w,
            _ => runs.push((rect, key)),
        }
    }
    let mut stacked: Vec<(Rect, K)> = Vec::new();
    for (rect, key) in runs {
        match stacked
            .iter_mut()
            .rfind(|above| above.1 == key && (above.0.x, above.0.w, above.0.bottom()) == (rect.x, rect.w, rect.y))
        {
            Some(above) => above.0.h += rect.h,
            None => stacked.push((rect, key)),
        }
    }
    stacked
}

impl Subject<'_> {
    /// Where one block is all there is to see, the hues are free for its warps.
    pub(super) fn has_hues_by_warp(&self) -> bool {
        let trace = &self.drawn.example.trace;
        trace.grid.count() == 1 && trace.block.count() > 32
    }

    pub(super) fn hue_of(&self, block: u32, thread: u32) -> u8 {
        Paint::hue(if self.has_hues_by_warp() { thread / 32 } else { block })
    }

    /// A cell in the hue of its owner, with its thread's number.
    pub(super) fn owner_look(&self, cell: &Cell) -> Look {
        let is_shared_out = cell.has_several_blocks() || self.has_hues_by_warp() && cell.has_several_warps();
        let hue = if is_shared_out { Paint::SHARED_HUE } else { self.hue_of(cell.block, cell.thread.into()) };
        let label = match () {
            () if cell.is_contended() => "+".into(),
            () if cell.is_collective() && !cell.has_several_warps() => format!("w{}", cell.thread / 32),
            () if cell.is_collective() => String::new(),
            () if !cell.has_several_threads() => cell.thread.to_string(),
            () if !cell.is_recounted() => format!("×{}", cell.count),
            () => String::new(),
        };
        Look {
            fill: if cell.is_written() { Paint::Solid(hue) } else { Paint::Pale(hue) },
            label,
            is_hatched: !cell.is_certain(),
        }
    }
}

impl Sheet {
    /// The cells with their labels, a heavy outline around the followed thread's, and `with_neighbour` a dashed one
    /// around the next thread's.
    pub fn paint(&self, cells: &Cells, look: &dyn Fn(i64, &Cell) -> Option<Look>, with_neighbour: bool) -> Scene {
        let (patches, mut scene) = (self.patches(), Scene::default());
        let touched: Vec<(i64, Rect, &Cell)> = patches
            .iter()
            .flat_map(|patch| patch.cells())
            .filter_map(|(at, rect)| Some((at, rect, cells.get(at)?)))
            .collect();
        let looks: Vec<(Rect, Look)> =
            touched.iter().filter_map(|&(at, rect, cell)| Some((rect, look(at, cell)?))).collect();
        patches.iter().for_each(|patch| scene.rect(patch.rect, Paint::Paper, Stroke::NONE));
        let mut fills = merged(looks.iter().map(|(rect, look)| (*rect, look.fill)));
        fills.sort_by_key(|fill| fill.1.hex(false));
        fills.into_iter().for_each(|(rect, fill)| scene.rect(rect, fill, Stroke::NONE));
        // Hatching leaves a label clear: it takes the foot of a cell that has one.
        let hatched = |(rect, look): &(Rect, Look)| {
            if look.label.is_empty() { *rect } else { Rect { y: rect.bottom() - 6.0, h: 6.0, ..*rect } }
        };
        for (is_solid, ground) in [(false, Paint::Paper), (true, Paint::Solid(0))] {
            let own =
                looks.iter().filter(|(_, look)| look.is_hatched && matches!(look.fill, Paint::Solid(_)) == is_solid);
            scene.hatch(merged(own.map(|cell| (hatched(cell), ()))).into_iter().map(|run| run.0), ground);
        }
        for patch in &patches {
            scene.grid(patch.rect, (patch.columns, patch.rows), Stroke::of(Paint::Grid, 0.8));
            scene.rect(patch.rect, Paint::None, Stroke::GRID);
        }
        let outlines = [(Crew::Neighbour, Stroke::of(Paint::Ink, 1.4).dashed()), (Crew::Thread, Stroke::HEAVY)];
        for (crew, stroke) in outlines.into_iter().skip(usize::from(!with_neighbour)) {
            let own = touched.iter().filter(|entry| entry.2.is_of(crew)).map(|entry| (entry.1, ()));
            merged(own).into_iter().for_each(|run| scene.rect(run.0, Paint::None, stroke));
        }
        for (rect, look) in looks.iter().filter(|(_, look)| font::DIGITS.width(&look.label) < CELL - 2.0) {
            let paint = look.fill.lettering();
            scene.centred(rect.centre(), &look.label, font::DIGITS, paint);
        }
        self.mark_gaps(&mut scene);
        Scene { patches, ..scene }
    }

    /// Dots where rows or columns are left out, or may be.
    fn mark_gaps(&self, scene: &mut Scene) {
        let (first_column, first_row) = (&self.columns.pieces[0], &self.rows.pieces[0]);
        for piece in self.columns.pieces.iter().filter(|piece| piece.follows_gap) {
            scene.centred((piece.start - BREAK / 2.0, first_row.size() / 2.0), "⋯", font::NOTE, Paint::Muted);
        }
        for piece in self.rows.pieces.iter().filter(|piece| piece.follows_gap) {
            scene.centred((first_column.size() / 2.0, piece.start - BREAK / 2.0), "⋮", font::NOTE, Paint::Muted);
        }
        let (whole, [is_wider, is_taller]) = (self.rect(), self.open_ends());
        if is_wider {
            scene.centred((whole.right() + BREAK * 0.7, first_row.size() / 2.0), "⋯", font::NOTE, Paint::Muted);
        }
        if is_taller {
            scene.centred((first_column.size() / 2.0, whole.bottom() + BREAK * 0.6), "⋮", font::NOTE, Paint::Muted);
        }
    }
}
