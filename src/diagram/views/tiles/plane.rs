//! A matrix as a rectangle, in which parts are to scale but cells are not drawn singly.

use std::ops::Range;

use crate::diagram::scene::{Paint, Patch, Rect, Scene, Stroke};
use crate::diagram::study::axes::length;

/// A part is at least this thick, and lines are at least this far apart.
const THINNEST: f32 = 3.0;
const FINEST_GRID: f32 = 6.0;
/// A region of more pieces than this is drawn in part.
const MOST_PIECES: usize = 256;

pub struct Plane {
    pub rect: Rect,
    pub rows: Range<i64>,
    pub columns: Range<i64>,
}

impl Plane {
    /// Draws it blank.
    pub fn new(scene: &mut Scene, rect: Rect, rows: Range<i64>, columns: Range<i64>) -> Self {
        scene.rect(rect, Paint::Paper, Stroke::NONE);
        Self { rect, rows, columns }
    }

    pub fn part(&self, rows: &Range<i64>, columns: &Range<i64>) -> Rect {
        let along = |part: &Range<i64>, whole: &Range<i64>, size: f32| {
            let scale = size / length(whole).max(1) as f32;
            let (start, end) = (part.start.clamp(whole.start, whole.end), part.end.clamp(whole.start, whole.end));
            let thickness = ((end - start) as f32 * scale).max(THINNEST);
            (((start - whole.start) as f32 * scale).min(size - thickness), thickness)
        };
        let ((x, w), (y, h)) = (along(columns, &self.columns, self.rect.w), along(rows, &self.rows, self.rect.h));
        Rect::new(self.rect.x + x, self.rect.y + y, w, h)
    }

    /// Paints every crossing of some runs of rows and of columns.
    pub fn fill(&self, scene: &mut Scene, rows: &[Range<i64>], columns: &[Range<i64>], fill: Paint, stroke: Stroke) {
        let crossings = rows.iter().flat_map(|rows| columns.iter().map(move |columns| self.part(rows, columns)));
        crossings.take(MOST_PIECES).for_each(|rect| scene.rect(rect, fill, stroke));
    }

    /// Frames it, and rules it into tiles of so many rows and columns, where those are not too fine.
    pub fn rule(&self, scene: &mut Scene, rows: i64, columns: i64) {
        let cuts = |whole: &Range<i64>, step: i64, size: f32| {
            let (count, pitch) = (length(whole), size * step as f32 / length(whole).max(1) as f32);
            let steps = 1..if pitch >= FINEST_GRID { (count + step - 1) / step } else { 0 };
            steps.map(move |at| at as f32 * pitch)
        };
        let rect = self.rect;
        let across = cuts(&self.rows, rows.max(1), rect.h).map(|y| ((rect.x, rect.y + y), (rect.right(), rect.y + y)));
        let down =
            cuts(&self.columns, columns.max(1), rect.w).map(|x| ((rect.x + x, rect.y), (rect.x + x, rect.bottom())));
        scene.lines(across.chain(down), Stroke::of(Paint::Grid, 0.8));
        scene.rect(rect, Paint::None, Stroke::GRID);
    }

    /// Lets a page find an array's cells in it. `origin` is the cell at row 0 and column 0.
    pub fn register(&self, scene: &mut Scene, array: usize, origin: i64, stride: i64) {
        let (first, columns, rows) =
            (origin + self.rows.start * stride + self.columns.start, length(&self.columns), length(&self.rows));
        scene.patches.push(Patch { array, rect: self.rect, first, columns, rows, stride: stride.max(columns) });
    }
}
