//! An array laid out as rows of cells, and painted.

use super::cells::{Cell, Cells};
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Patch, Point, Rect, Scene, Stroke, text_rect};
use crate::kernel::Traced;

/// A stretch of untouched rows or columns longer than this is left out.
const LONGEST_GAP: i64 = 24;
const BREAK: f32 = 16.0;
const MOST_PIECES: usize = 6;
const MOST_ROWS: i64 = 256;
/// Past this many runs of one colour, an array is sampled.
const MOST_RUNS: usize = 640;
pub const LARGEST_CELL: f32 = 26.0;

/// The stretches of an axis that are shown.
#[derive(Clone, PartialEq)]
struct Axis(Vec<std::ops::Range<i64>>);

impl Axis {
    fn new(mut touched: Vec<i64>, whole: std::ops::Range<i64>, most: i64) -> Self {
        touched.extend([whole.start, whole.end - 1]);
        touched.sort_unstable();
        touched.dedup();
        let gap = LONGEST_GAP.max(touched.len() as i64 / 2);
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

/// How one cell, or a run of like cells, is painted.
#[derive(Clone, PartialEq)]
pub struct Look {
    pub fill: Paint,
    pub label: Label,
    pub is_hatched: bool,
    /// Runs of different parts are ruled off from one another.
    pub part: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    None,
    Thread(u16),
    Warp(u16),
    Block(u32),
    Times(u16),
    Plus,
}

#[derive(Clone)]
pub struct Sheet {
    pub array: usize,
    /// The cells in a row.
    pub stride: i64,
    /// Where planes stand side by side: the rows in one.
    plane_rows: Option<i64>,
    columns: Axis,
    rows: Axis,
    /// The first cell, where a flat array is one row.
    origin: i64,
    pub cell: (f32, f32),
    /// It is flat, and only wrapped to fit.
    pub is_wrapped: bool,
}

impl Sheet {
    pub fn new(traced: &Traced, array: usize, cells: &Cells, room: Point) -> Option<Self> {
        let (described, facts) = (&traced.example.trace.arrays[array], &traced.facts.arrays[array]);
        let (first, last) = (cells.0.first()?.0, cells.0.last()?.0);
        let declared = described
            .declared_bytes()
            .map(|bytes| (bytes / u64::from(facts.cell)) as i64)
            .filter(|&count| count <= 4 * (last + 1))
            .or(described.authored_shape.iter().copied().reduce(i64::saturating_mul));
        let whole = first.min(0)..declared.unwrap_or(0).max(last + 1);
        let owner_changes = cells
            .0
            .windows(2)
            .filter(|pair| {
                (pair[0].1.block, pair[0].1.thread / 32) != (pair[1].1.block, pair[1].1.thread / 32)
                    || pair[0].0 + 1 != pair[1].0
            })
            .count();
        let is_wrapped = facts.strides.is_empty()
            && whole.end - whole.start > 51
            && (owner_changes > 40 || cells.0.len() <= 256 && traced.example.trace.block.count() <= 32);
        let wrap = if cells.0.len() <= 512 {
            32
        } else if cells.0.len() <= 4096 {
            128
        } else {
            256
        };
        let stride = facts.strides.first().map(|row| row.cells).or(is_wrapped.then_some(wrap));
        let mut sheet = Self {
            array,
            stride: stride.unwrap_or(whole.end - whole.start),
            plane_rows: None,
            columns: Axis(Vec::new()),
            rows: Axis(Vec::new()),
            origin: if stride.is_some() { 0 } else { whole.start },
            cell: (0.0, 0.0),
            is_wrapped,
        };
        let (top, bottom) = (sheet.coordinates(whole.start).1, sheet.coordinates(whole.end - 1).1);
        let planes = facts.strides.get(1).map(|plane| plane.cells / sheet.stride).map(|rows| (rows, bottom / rows + 1));
        match planes.filter(|&(_, count)| {
            top >= 0 && count <= 18 && (count * sheet.stride) as f32 * 7.0 + count as f32 * BREAK <= room.0
        }) {
            Some((rows, count)) => {
                sheet.plane_rows = Some(rows);
                sheet.columns =
                    Axis((0..count).map(|plane| plane * sheet.stride..(plane + 1) * sheet.stride).collect());
                sheet.rows = Axis::new((0..rows.min(1 << 16)).collect(), 0..rows, MOST_ROWS);
            }
            None => {
                let (mut columns, mut rows): (Vec<i64>, Vec<i64>) =
                    cells.0.iter().map(|entry| sheet.coordinates(entry.0)).unzip();
                rows.dedup();
                if sheet.stride <= 1 << 16 {
                    let mut touched = vec![false; sheet.stride as usize];
                    columns.retain(|&column| !std::mem::replace(&mut touched[column as usize], true));
                }
                (sheet.columns, sheet.rows) =
                    (Axis::new(columns, 0..sheet.stride, 1 << 14), Axis::new(rows, top..bottom + 1, MOST_ROWS));
            }
        }
        sheet.fit(room, LARGEST_CELL);
        Some(sheet)
    }

    /// Cells are square while they can be seen singly; after that, rows keep a height that can be labelled.
    pub fn fit(&mut self, room: Point, largest: f32) {
        let (wide, tall) = (
            (room.0 - self.columns.breaks()) / self.columns.len(),
            (room.1 - self.rows.breaks()).max(60.0) / self.rows.len(),
        );
        let square = wide.min(tall).min(largest);
        self.cell = match () {
            () if self.rows.len() == 1.0 => (wide.min(largest), LARGEST_CELL),
            () if square >= 15.0 || wide.max(tall) < square * 2.5 && self.columns.len() <= 2.0 * self.rows.len() => {
                (square, square)
            }
            // Rows too thin for a label may as well be thinner.
            () => (
                wide.min(largest.min(20.0)),
                if tall < 12.0 {
                    tall.min((150.0 / self.rows.len()).max(wide.min(2.0)))
                } else {
                    tall.min(largest.min(16.0))
                },
            ),
        };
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

    fn patches(&self) -> Vec<Patch> {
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

    /// Rectangles of like cells. With `stack`, runs that lie exactly under one another become one.
    pub fn runs<T: PartialEq>(
        &self,
        cells: &Cells,
        stack: bool,
        look: impl Fn(i64, &Cell) -> Option<T>,
    ) -> Vec<(Rect, T)> {
        let mut runs: Vec<(Rect, T)> = Vec::new();
        let near = |a: f32, b: f32| (a - b).abs() < 0.02;
        for (rect, look) in cells
            .0
            .iter()
            .filter_map(|(at, cell)| Some((look(*at, cell)?, at)))
            .filter_map(|(look, at)| Some((self.rect(*at)?, look)))
        {
            match runs.last_mut() {
                Some(last) if last.1 == look && last.0.y == rect.y && near(last.0.right(), rect.x) => {
                    last.0.w = rect.right() - last.0.x
                }
                _ => runs.push((rect, look)),
            }
        }
        if !stack {
            return runs;
        }
        let (mut stacked, mut open): (Vec<(Rect, T)>, rustc_hash::FxHashMap<i32, usize>) = Default::default();
        for (rect, look) in runs {
            let key = (rect.x * 16.0).round() as i32;
            match open.get(&key).map(|&above| &mut stacked[above]) {
                Some(above) if above.1 == look && near(above.0.w, rect.w) && near(above.0.bottom(), rect.y) => {
                    above.0.h = rect.bottom() - above.0.y
                }
                _ => {
                    open.insert(key, stacked.len());
                    stacked.push((rect, look));
                }
            }
        }
        stacked
    }

    /// The cells, their labels, and an outline around those that the followed thread touches.
    pub fn paint(
        &self,
        cells: &Cells,
        name: &dyn Fn(Label, f32) -> String,
        look: impl Fn(i64, &Cell) -> Option<Look>,
    ) -> Scene {
        let mut scene = Scene { patches: self.patches(), ..Scene::default() };
        let (patches, shows_cells) = (scene.patches.clone(), self.cell.0.min(self.cell.1) >= 5.0);
        patches.iter().for_each(|patch| scene.rect(patch.rect, Paint::Paper, Stroke::NONE));
        let is_singly = self.cell.0 >= 15.0 && self.cell.1 >= 13.0;
        let mut runs = self.runs(cells, true, |at, cell| {
            look(at, cell).map(|look| (if is_singly && look.label != Label::None { at } else { 0 }, look))
        });
        if runs.len() > MOST_RUNS / 2 {
            runs = self.runs(cells, true, |at, cell| {
                look(at, cell).map(|look| (0, Look { label: Label::None, part: 0, ..look }))
            });
        }
        let mut fills = self.runs(cells, true, |at, cell| look(at, cell).map(|look| look.fill));
        if fills.len() > MOST_RUNS {
            // Too fine to draw: a grey stands for the mixture.
            fills = self.runs(cells, true, |at, cell| {
                look(at, cell).map(|look| {
                    if matches!(look.fill, Paint::Solid(_)) {
                        Paint::Solid(Paint::SHARED_HUE)
                    } else {
                        Paint::Pale(Paint::SHARED_HUE)
                    }
                })
            });
            fills = fills.iter().step_by(fills.len().div_ceil(MOST_RUNS)).cloned().collect();
            runs.clear();
        }
        fills.sort_by_key(|fill| fill.1.hex(false));
        fills.into_iter().for_each(|(rect, fill)| scene.rect(Rect { w: rect.w.max(0.8), ..rect }, fill, Stroke::NONE));
        scene.hatch(
            self.runs(cells, true, |at, cell| look(at, cell).filter(|look| look.is_hatched).map(drop))
                .into_iter()
                .take(100)
                .map(|run| run.0),
        );
        for Patch { rect, columns, rows, .. } in &patches {
            let across = (1..*rows)
                .filter(|_| self.cell.1 >= 5.0)
                .map(|row| rect.y + row as f32 * self.cell.1)
                .map(|y| ((rect.x, y), (rect.right(), y)));
            let down = (1..*columns)
                .filter(|_| shows_cells)
                .map(|column| rect.x + column as f32 * self.cell.0)
                .map(|x| ((x, rect.y), (x, rect.bottom())));
            scene.lines(across.chain(down), Stroke::of(Paint::Grid, if is_singly { 1.0 } else { 0.5 }));
        }
        let is_ruled =
            |run: &&(Rect, (i64, Look))| run.1.1.part != 0 && run.0.w >= 4.0 && run.0.h >= 4.0 && runs.len() <= 300;
        runs.iter()
            .filter(is_ruled)
            .filter(|_| !is_singly)
            .for_each(|run| scene.rect(run.0, Paint::None, Stroke::of(Paint::Muted, 0.8)));
        patches.iter().for_each(|patch| scene.rect(patch.rect, Paint::None, Stroke::GRID));
        let outlined = self.runs(cells, true, |_, cell| cell.by_thread.then_some(()));
        let heavy =
            Stroke::of(Paint::Ink, if self.cell.0 < 3.0 || outlined.len() > 24 { 1.2 } else { Stroke::HEAVY.width });
        outlined.iter().take(128).for_each(|run| scene.rect(run.0, Paint::None, heavy));
        runs.sort_by_key(|run| run.1.1.fill.hex(false));
        for (rect, (_, look)) in runs.iter().filter(|run| run.0.h >= 12.0 && run.1.1.label != Label::None) {
            let text = name(look.label, rect.w - 1.0);
            let is_covered = !is_singly
                && outlined.iter().any(|run| {
                    (run.0.w < rect.w || run.0.h < rect.h)
                        && run.0.overlaps(text_rect(rect.centre(), &text, font::DIGITS, Anchor::Middle))
                });
            if font::DIGITS.width(&text) <= rect.w - 1.0 && !is_covered {
                scene.centred(
                    rect.centre(),
                    text,
                    font::DIGITS,
                    if let Paint::Solid(hue) = look.fill { Paint::On(hue) } else { Paint::Ink },
                );
            }
        }
        self.mark_axes(&mut scene, &patches);
        scene
    }

    /// Indices under the columns, and dots where rows or columns are left out.
    fn mark_axes(&self, scene: &mut Scene, patches: &[Patch]) {
        let (width, height) = self.size();
        for pair in patches.windows(2).filter(|_| self.plane_rows.is_none()) {
            let (before, after) = (pair[0].rect, pair[1].rect);
            if before.y == after.y && before.y == 0.0 {
                scene.centred((after.x - BREAK / 2.0, before.centre().1), "⋯", font::NOTE, Paint::Muted);
            } else if before.y != after.y {
                let left_out = self.coordinates(pair[1].first).1 - self.coordinates(pair[0].first).1 - pair[0].rows;
                scene.label(
                    (0.0, after.y - BREAK / 2.0),
                    font::NOTE.fit(&format!("⋮ {}", crate::kernel::counted(left_out, "row")), width.max(60.0)),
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
            if left >= free && left + font::DIGITS.width(&text) <= width + 8.0 && self.columns.len() > 1.0 {
                free = scene.label((left, height + 11.0), text, font::DIGITS, Paint::Muted).right() + 8.0;
            }
        }
    }
}
