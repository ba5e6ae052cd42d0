//! An array laid out as rows of cells.

use super::ROOM;
use super::cells::{Cell, Cells};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Patch, Point, Rect, Scene};
use crate::kernel::{Space, Traced};

/// A stretch of untouched rows or columns longer than this is left out.
const LONGEST_GAP: i64 = 24;
const BREAK: f32 = 16.0;
const MOST_PIECES: usize = 6;
const MOST_ROWS: i64 = 256;
/// How many cells can stand side by side and each be labelled.
const MOST_LABELLED: usize = 48;
pub const LARGEST_CELL: f32 = 26.0;

/// The stretches of an axis that are shown.
#[derive(Clone, PartialEq)]
struct Axis(Vec<std::ops::Range<i64>>);

impl Axis {
    fn new(mut touched: Vec<i64>, whole: std::ops::Range<i64>, most: i64) -> Self {
        touched.extend([whole.start, whole.end - 1]);
        touched.sort_unstable();
        touched.dedup();
        let gap = LONGEST_GAP.max(touched.len() as i64 + 1);
        let mut pieces: Vec<_> =
            touched.chunk_by(|a, b| b - a <= gap).map(|piece| piece[0]..piece[piece.len() - 1] + 1).collect();
        if pieces.len() > MOST_PIECES {
            pieces.drain(MOST_PIECES - 2..pieces.len() - 1);
        }
        let share = (most / pieces.len() as i64).max(8);
        let halves = |piece: std::ops::Range<i64>| {
            if piece.end - piece.start > share {
                vec![piece.start..piece.start + share * 3 / 4, piece.end - share / 4..piece.end]
            } else {
                vec![piece]
            }
        };
        Self(if pieces.iter().map(|piece| piece.end - piece.start).sum::<i64>() > most {
            pieces.into_iter().flat_map(halves).collect()
        } else {
            pieces
        })
    }

    fn len(&self) -> f32 {
        self.0.iter().map(|piece| piece.end - piece.start).sum::<i64>() as f32
    }

    fn breaks(&self) -> f32 {
        (self.0.len() - 1) as f32 * BREAK
    }

    fn position(&self, at: i64, size: f32) -> Option<f32> {
        let mut start = 0.0;
        for piece in &self.0 {
            if piece.contains(&at) {
                return Some(start + (at - piece.start) as f32 * size);
            }
            start += (piece.end - piece.start) as f32 * size + BREAK;
        }
        None
    }
}

#[derive(Clone)]
pub struct Sheet {
    pub array: usize,
    /// The cells in a row.
    pub stride: i64,
    /// Where planes stand side by side: the rows in one.
    plane_rows: Option<i64>,
    /// The same where they are stacked.
    stacked_rows: Option<i64>,
    columns: Axis,
    rows: Axis,
    /// The first cell, where a flat array is one row.
    origin: i64,
    pub cell: (f32, f32),
    /// It is flat, and only wrapped to fit.
    pub is_wrapped: bool,
}

impl Sheet {
    pub fn new(traced: &Traced, array: usize, cells: &Cells, is_numbered: bool) -> Option<Self> {
        let (described, facts) = (&traced.example.trace.arrays[array], &traced.facts.arrays[array]);
        let (first, last) = (cells.0.first()?.0, cells.0.last()?.0);
        let declared = described
            .declared_bytes()
            .map(|bytes| (bytes / u64::from(facts.cell)) as i64)
            .filter(|&count| count <= 4 * (last + 1))
            .or(described.authored_shape.iter().copied().reduce(i64::saturating_mul));
        let whole = first.min(0)..declared.unwrap_or(0).max(last + 1);
        let changes = |owner: fn(&Cell) -> (u32, u16)| {
            let is_break = |pair: &&[(i64, Cell)]| owner(&pair[0].1) != owner(&pair[1].1) || pair[0].0 + 1 != pair[1].0;
            cells.0.windows(2).filter(is_break).take(MOST_LABELLED + 1).count()
        };
        // A vector as long as another array's rows is drawn to their scale.
        let length = whole.end - whole.start;
        let is_a_row = traced
            .facts
            .arrays
            .iter()
            .any(|other| other.strides().first().cloned().is_some_and(|row| row.cells == length));
        let is_countable = is_numbered && length <= 256 && traced.example.trace.block.count() <= 32 && !is_a_row;
        let is_wrapped = facts.strides().is_empty()
            && length > MOST_LABELLED as i64
            && described.space != Space::Shared
            && changes(if is_countable { |cell| (cell.block, cell.thread) } else { |cell| (cell.block, 0) })
                > MOST_LABELLED;
        let wrap = if cells.0.len() <= 512 {
            32
        } else if cells.0.len() <= 4096 {
            128
        } else {
            256
        };
        let stride = facts.strides().first().cloned().map(|row| row.cells).or(is_wrapped.then_some(wrap));
        let mut sheet = Self {
            array,
            stride: stride.unwrap_or(whole.end - whole.start),
            plane_rows: None,
            stacked_rows: None,
            columns: Axis(Vec::new()),
            rows: Axis(Vec::new()),
            origin: if stride.is_some() { 0 } else { whole.start },
            cell: (0.0, 0.0),
            is_wrapped,
        };
        let (top, bottom) = (sheet.coordinates(whole.start).1, sheet.coordinates(whole.end - 1).1);
        let planes = facts
            .strides()
            .get(1)
            .cloned()
            .map(|plane| plane.cells / sheet.stride)
            .map(|rows| (rows, bottom / rows + 1));
        match planes.filter(|&(rows, count)| {
            let least = if rows * count > 32 { 5.0 } else { 14.0 };
            top >= 0 && count <= 18 && (count * sheet.stride) as f32 * least + count as f32 * BREAK <= ROOM - 70.0
        }) {
            Some((rows, count)) => {
                sheet.plane_rows = Some(rows);
                sheet.columns =
                    Axis((0..count).map(|plane| plane * sheet.stride..(plane + 1) * sheet.stride).collect());
                sheet.rows = Axis::new((0..rows.min(1 << 16)).collect(), 0..rows, MOST_ROWS);
            }
            None => {
                sheet.stacked_rows = planes.map(|planes| planes.0);
                let (mut columns, mut rows) = (Vec::new(), Vec::new());
                let mut touched = vec![false; sheet.stride.min(1 << 16) as usize];
                let (mut next, mut column) = (i64::MIN, 0);
                for &(at, _) in &cells.0 {
                    column += 1;
                    if std::mem::replace(&mut next, at + 1) != at || column == sheet.stride {
                        let place = sheet.coordinates(at);
                        column = place.0;
                        rows.push(place.1);
                    }
                    if touched.get_mut(column as usize).is_none_or(|seen| !std::mem::replace(seen, true)) {
                        columns.push(column);
                    }
                }
                (sheet.columns, sheet.rows) =
                    (Axis::new(columns, 0..sheet.stride, 1 << 14), Axis::new(rows, top..bottom + 1, MOST_ROWS));
            }
        }
        Some(sheet)
    }

    /// Cells are square while they can be seen singly; after that, rows keep a height that can be labelled.
    pub fn fit(&mut self, room: Point) {
        let wide = (room.0 - self.columns.breaks()).max(40.0) / self.columns.len();
        let tall = (room.1 - self.rows.breaks()).max(30.0) / self.rows.len();
        let square = wide.min(tall).min(LARGEST_CELL);
        self.cell = match () {
            () if self.rows.len() == 1.0 => (wide.min(LARGEST_CELL), if room.1 < 100.0 { 20.0 } else { LARGEST_CELL }),
            () if square >= 18.0
                || self.is_squarish() && (wide < 18.0 || tall < 11.0) && self.columns.len() >= 12.0 =>
            {
                (square, square)
            }
            // Rows too thin for a label may as well be thinner.
            () if tall < 11.0 => (wide.min(22.0), tall.min((150.0 / self.rows.len()).max(wide.min(4.0)))),
            () => (wide.min(22.0), tall.min(18.0)),
        };
        let whole = |size: f32| if size >= 11.0 { size.floor() } else { size };
        self.cell = (whole(self.cell.0), whole(self.cell.1));
    }

    fn is_squarish(&self) -> bool {
        self.columns.len().max(self.rows.len()) <= 2.0 * self.columns.len().min(self.rows.len())
    }

    /// Whether it would lose much by standing beside another.
    pub fn is_wide(&self) -> bool {
        self.columns.len() > 3.0 * self.rows.len() || self.plane_rows.is_some()
    }

    pub fn counts(&self) -> (f32, f32) {
        (self.columns.len(), self.rows.len())
    }

    pub fn size(&self) -> Point {
        (self.columns.len() * self.cell.0 + self.columns.breaks(), self.rows.len() * self.cell.1 + self.rows.breaks())
    }

    /// A cell's column and row.
    pub fn coordinates(&self, at: i64) -> (i64, i64) {
        let (column, row) = ((at - self.origin).rem_euclid(self.stride), (at - self.origin).div_euclid(self.stride));
        self.plane_rows.map_or((column, row), |rows| (column + row / rows * self.stride, row % rows))
    }

    fn index(&self, column: i64, row: i64) -> i64 {
        self.origin + column % self.stride + (row + column / self.stride * self.plane_rows.unwrap_or(0)) * self.stride
    }

    pub fn rect(&self, at: i64) -> Option<Rect> {
        let (column, row) = self.coordinates(at);
        Some(Rect::new(
            self.columns.position(column, self.cell.0)?,
            self.rows.position(row, self.cell.1)?,
            self.cell.0,
            self.cell.1,
        ))
    }

    pub fn patches(&self) -> Vec<Patch> {
        let patch = |columns: &std::ops::Range<i64>, rows: &std::ops::Range<i64>| {
            let (first, columns, rows) =
                (self.index(columns.start, rows.start), columns.end - columns.start, rows.end - rows.start);
            let rect = Rect { w: columns as f32 * self.cell.0, h: rows as f32 * self.cell.1, ..self.rect(first)? };
            Some(Patch { array: self.array, rect, first, columns, rows, stride: self.stride })
        };
        self.rows
            .0
            .iter()
            .flat_map(|rows| self.columns.0.iter().filter_map(move |columns| patch(columns, rows)))
            .collect()
    }

    /// Stretches of like cells within rows.
    pub fn spans<T: PartialEq>(&self, cells: &[(i64, Cell)], look: impl Fn(i64, &Cell) -> Option<T>) -> Vec<(Rect, T)> {
        let mut spans: Vec<(Rect, T)> = Vec::new();
        // The cell that would continue the last span, and the first that no longer could.
        let (mut next, mut end) = (0, 0);
        for (at, look) in cells.iter().filter_map(|(at, cell)| Some((*at, look(*at, cell)?))) {
            match spans.last_mut() {
                Some(last) if at == next && at < end && last.1 == look => last.0.w += self.cell.0,
                _ => {
                    let (Some(rect), column) = (self.rect(at), self.coordinates(at).0) else { continue };
                    end = at
                        + self
                            .columns
                            .0
                            .iter()
                            .find(|piece| piece.contains(&column))
                            .map_or(0, |piece| piece.end - column);
                    spans.push((rect, look));
                }
            }
            next = at + 1;
        }
        spans
    }

    /// Where planes that are stacked meet.
    pub fn seams(&self) -> Vec<f32> {
        let rows = self.rows.0.iter().flat_map(|piece| piece.start + 1..piece.end);
        let seams = rows
            .filter(|row| self.stacked_rows.is_some_and(|rows| row % rows == 0 && rows as f32 * self.cell.1 >= 20.0));
        seams.filter_map(|row| self.rows.position(row, self.cell.1)).collect()
    }

    /// Indices under the columns, and dots where rows or columns are left out.
    pub fn mark_axes(&self, scene: &mut Scene, patches: &[Patch]) {
        let (width, height) = self.size();
        for pair in patches.windows(2).filter(|_| self.plane_rows.is_none()) {
            let (before, after) = (pair[0].rect, pair[1].rect);
            if before.y == after.y && before.y == 0.0 {
                scene.centred((after.x - BREAK / 2.0, before.centre().1), "⋯", font::NOTE, Paint::Muted);
            } else if before.y != after.y {
                let left_out = self.coordinates(pair[1].first).1 - self.coordinates(pair[0].first).1 - pair[0].rows;
                scene.label(
                    (0.0, after.y - BREAK / 2.0),
                    format!("⋮ {}", crate::kernel::counted(left_out, "row")),
                    font::NOTE,
                    Paint::Muted,
                );
            }
        }
        if self.plane_rows.is_some() {
            patches.iter().enumerate().take(self.columns.0.len()).filter(|patch| patch.1.rect.w >= 10.0).for_each(
                |(plane, patch)| {
                    _ = scene.centred(
                        (patch.rect.centre().0, height + 11.0),
                        format!("[{plane}]"),
                        font::DIGITS,
                        Paint::Muted,
                    )
                },
            );
            return;
        }
        if self.columns.len() <= 4.0 && self.columns.0.len() == 1 {
            return;
        }
        let every =
            (2..30).map(|power| 1 << power).find(|&every| every as f32 * self.cell.0 >= 64.0).unwrap_or(1 << 30);
        let mut free = 0.0;
        for column in self.columns.0.iter().flat_map(|piece| {
            ((piece.start + self.origin).div_euclid(every) * every - self.origin..piece.end)
                .step_by(every as usize)
                .map(|column| column.max(piece.start))
        }) {
            let (Some(x), text) = (self.columns.position(column, self.cell.0), (column + self.origin).to_string())
            else {
                continue;
            };
            let left = (x + (self.cell.0 - font::DIGITS.width(&text)) / 2.0).max(x.min(free));
            let left = if self.cell.0 < 12.0 { x } else { left };
            if left >= free && left + font::DIGITS.width(&text) <= width + 8.0 {
                free = scene.label((left, height + 11.0), text, font::DIGITS, Paint::Muted).right() + 8.0;
            }
        }
    }
}
