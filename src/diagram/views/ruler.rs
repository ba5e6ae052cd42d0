//! Which indices of a long axis are drawn, and where. Cells keep a size that can be read, and the rest is left out.

use std::ops::Range;

use crate::diagram::study::axes::length;

pub const CELL: f32 = 24.0;
/// The room for the dots that stand for what is left out, and between two planes.
pub const BREAK: f32 = 16.0;
const BETWEEN_PLANES: f32 = 10.0;

/// At most about `most` indices of `whole`: the `wanted` stretches as far as they fit, most wanted first, and then
/// their neighbours.
pub fn stretches(whole: Range<i64>, wanted: &[Range<i64>], most: usize) -> Vec<Range<i64>> {
    if whole.end - whole.start <= most as i64 + 1 {
        return vec![whole];
    }
    let count = |shown: &[Range<i64>]| shown.iter().map(length).sum::<i64>() as usize;
    // The dots in a gap take the room of one index.
    let cost = |shown: &[Range<i64>]| count(shown) + shown.len() - 1;
    let (mut shown, mut wider) = (vec![whole.start..whole.start + 1, whole.end - 1..whole.end], Vec::new());
    join(&mut shown, 0);
    for range in wanted {
        let (start, end) = (range.start.max(whole.start), range.end.min(whole.end));
        wider.clone_from(&shown);
        // Of a long stretch, its two ends say enough.
        match end - start {
            ..=0 => continue,
            length if length > most as i64 * 2 / 3 => wider.extend([start..start + 2, end - 1..end]),
            _ => wider.push(start..end),
        }
        join(&mut wider, 0);
        if cost(&wider) <= most || count(&shown) == 2 {
            std::mem::swap(&mut shown, &mut wider);
        }
    }
    // Dots that stand for one index would take as much room as it does.
    join(&mut shown, 1);
    while cost(&shown) < most && shown.len() > 1 {
        let growing = (most - cost(&shown)).min(shown.len() - 1);
        shown[..growing].iter_mut().for_each(|stretch| stretch.end += 1);
        join(&mut shown, 0);
    }
    shown
}

/// Sorts stretches, and makes one of those that are no more than `gap` apart.
fn join(stretches: &mut Vec<Range<i64>>, gap: i64) {
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, last| {
        let is_near = next.start <= last.end + gap;
        last.end = if is_near { last.end.max(next.end) } else { last.end };
        is_near
    });
}

/// Consecutive indices that are drawn side by side.
#[derive(Clone, PartialEq)]
pub struct Piece {
    pub indices: Range<i64>,
    /// Its index along the outer axis.
    pub plane: i64,
    /// Where it starts.
    pub start: f32,
    /// Something is left out before it.
    pub follows_gap: bool,
}

impl Piece {
    pub fn size(&self) -> f32 {
        (self.indices.end - self.indices.start) as f32 * CELL
    }
}

/// One direction of a sheet: an axis, repeated for some indices of an outer one.
#[derive(Clone, PartialEq)]
pub struct Ruler {
    /// A flat array has no axis downwards.
    pub axis: Option<usize>,
    pub outer: Option<usize>,
    pub pieces: Vec<Piece>,
}

impl Ruler {
    pub fn new(axis: Option<usize>, shown: &[Range<i64>], outer: Option<usize>, planes: &[i64]) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        for (&plane, indices) in planes.iter().flat_map(|plane| shown.iter().map(move |indices| (plane, indices))) {
            let follows_gap = pieces.last().is_some_and(|last| last.plane + 1 != plane);
            let gap = if follows_gap { BREAK } else { BETWEEN_PLANES };
            let start = pieces.last().map_or(0.0, |last| last.start + last.size() + gap);
            pieces.push(Piece { indices: indices.clone(), plane, start, follows_gap });
        }
        Self { axis, outer, pieces }
    }

    pub fn size(&self) -> f32 {
        self.pieces.last().map_or(0.0, |last| last.start + last.size())
    }

    /// The same as [`Self::stretch`], for those of some indices that are drawn.
    pub fn seen_of(&self, indices: Range<i64>) -> Option<(f32, f32)> {
        let mut seen = self.pieces.iter().flat_map(|piece| piece.indices.clone()).filter(|own| indices.contains(own));
        let first = seen.next()?;
        self.stretch(first..seen.max().unwrap_or(first) + 1)
    }

    /// Where some indices start and how far they reach, in the first plane that is drawn, if both ends are drawn.
    pub fn stretch(&self, indices: Range<i64>) -> Option<(f32, f32)> {
        let position = |index: i64| {
            let piece = self.pieces.iter().find(|piece| piece.indices.contains(&index))?;
            Some(piece.start + (index - piece.indices.start) as f32 * CELL)
        };
        let start = position(indices.start)?;
        Some((start, position(indices.end - 1)? + CELL - start))
    }
}
