//! Which indices of a long axis are drawn, and where. Cells keep a size that can be read, and the rest is left out.

use std::ops::Range;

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
    let with = |shown: &[i64], more: Vec<i64>| {
        let mut all = [shown, &more].concat();
        all.sort_unstable();
        all.dedup();
        all
    };
    let cost = |shown: &[i64]| shown.len() + shown.windows(2).filter(|pair| pair[1] > pair[0] + 1).count();
    // The first index of each gap, of those whose lengths pass a test.
    let gaps = |shown: &[i64], test: fn(i64) -> bool| -> Vec<i64> {
        shown.windows(2).filter(|pair| test(pair[1] - pair[0] - 1)).map(|pair| pair[0] + 1).collect()
    };
    let mut shown = vec![whole.start, whole.end - 1];
    for range in wanted {
        let (start, end) = (range.start.max(whole.start), range.end.min(whole.end));
        // Of a long stretch, its two ends say enough.
        let longest = most as i64 * 2 / 3;
        let own = if end - start > longest { vec![start, start + 1, end - 1] } else { (start..end).collect() };
        let wider = with(&shown, own);
        if cost(&wider) <= most || shown.len() == 2 {
            shown = wider;
        }
    }
    // Dots that stand for one index would take as much room as it does.
    shown = with(&shown, gaps(&shown, |length| length == 1));
    while cost(&shown) < most {
        let mut ends = gaps(&shown, |length| length > 0);
        if ends.is_empty() {
            break;
        }
        ends.truncate(most - cost(&shown));
        shown = with(&shown, ends);
    }
    shown.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}

/// Consecutive indices that are drawn side by side.
#[derive(Clone)]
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
#[derive(Clone)]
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
