//! How data moves, step by step, across barriers and shuffles.

use std::ops::Range;

use super::{Drawing, TALLEST};
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Meaning, Paint, Patch, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::network::{Dataflow, Row};
use crate::english::counted;
use crate::kernel::Traced;

/// A row with more cells than this shows only its start, or else its active range.
const WIDEST: i64 = 32;
const MOST_ROWS: usize = 11;
/// Of a network with more rows than that, so many are shown.
const FIRST_ROWS: usize = 7;
const WIDTH: f32 = 640.0;
/// Hatching takes the foot of a cell, to leave its number clear.
const HATCHED_FOOT: f32 = 5.0;

/// A row, and which of its columns are drawn.
struct Shown {
    row: Row,
    columns: Range<i64>,
    /// It goes on to the right.
    is_cropped: bool,
    /// So many steps are left out below it; `usize::MAX` if they were not counted.
    goes_on: bool,
}

impl Shown {
    fn width(&self) -> i64 {
        self.columns.end - self.columns.start
    }
}

impl Dataflow {
    pub fn cuts(&self) -> Vec<u32> {
        self.chosen().iter().filter(|shown| !shown.row.is_source).skip(1).map(|shown| shown.row.first_step).collect()
    }

    /// The rows to draw, each under one that holds what it reads.
    fn chosen(&self) -> Vec<Shown> {
        let (stretch, mut all) = (self.stretch(), Vec::<Shown>::new());
        let plain = |row: Row| Shown { row, columns: 0..0, is_cropped: false, goes_on: false };
        for mut row in self.rows[stretch.clone()].iter().cloned() {
            let above = all.last().map(|above| above.row.store);
            let source = above
                .filter(|store| row.arrows.iter().any(|arrow| arrow.store == *store))
                .or(row.arrows.first().map(|arrow| arrow.store));
            row.arrows.retain(|arrow| Some(arrow.store) == source);
            if let Some(store) = source.filter(|&store| above != Some(store)) {
                let own =
                    row.written.iter().map(|written| written.cell).filter(|_| row.accumulates && row.store == store);
                all.push(plain(Row::source(
                    store,
                    row.first_step,
                    row.arrows.iter().map(|arrow| arrow.from).chain(own),
                )));
            }
            all.push(plain(row));
        }
        let steps = |rows: &[Shown]| rows.iter().filter(|shown| !shown.row.is_source).count();
        let mut later =
            if self.rows[stretch.end..].iter().any(|row| row.mixes) { self.rows.len() - stretch.end } else { 0 };
        // The load from global memory is left out where it would only crowd the picture.
        let length = |shown: &Shown| {
            shown
                .row
                .written
                .last()
                .zip(shown.row.written.first())
                .map_or(0, |(last, first)| last.cell - first.cell + 1)
        };
        if all[0].row.is_source
            && all[0].row.store != all[1].row.store
            && all[0].row.store.is_some()
            && (all.len() > MOST_ROWS || length(&all[0]) > 2 * length(&all[1]))
        {
            all.remove(0);
        }
        if all.len() > MOST_ROWS {
            let end =
                all[..FIRST_ROWS].iter().rposition(|shown| !shown.row.is_source).map_or(FIRST_ROWS, |last| last + 1);
            later = steps(&all.split_off(end)) + self.rows.len() - stretch.end;
        }
        all.last_mut().into_iter().for_each(|last| last.goes_on = self.is_cut_short || later > 0);
        all
    }

    /// As things stand before the step `until`.
    pub fn draw(&self, subject: &Subject, until: u32) -> Option<Drawing> {
        let traced = subject.drawn;
        self.rows.first().filter(|_| self.rows.len() > 1)?;
        let mut rows = self.chosen();
        fold_buffers(traced, &mut rows);
        choose_columns(&mut rows);
        let narrow = rows.iter().map(Shown::width).filter(|&width| width <= WIDEST).max().unwrap_or(WIDEST);
        let size = (WIDTH / narrow as f32).min(40.0).floor();
        let full = if rows.iter().any(|shown| shown.width() > WIDEST) { WIDTH } else { size * narrow as f32 };
        let pitch = (TALLEST / rows.len() as f32).clamp(38.0, 56.0).floor();

        let name = |shown: &Shown| {
            shown.row.store.map_or(if shown.row.collective.is_some() { "registers" } else { "lanes" }, |array| {
                &traced.example.trace.arrays[array].name
            })
        };
        let left = rows
            .iter()
            .map(|shown| font::NAME.width(name(shown)).max(font::CODE.width(&shown.row.label)))
            .fold(76.0, f32::max)
            .min(190.0)
            .ceil()
            + 16.0;
        let rect = |at: usize, cell: i64| {
            let (shown, height) = (&rows[at], if pitch < 50.0 { 18.0 } else { 22.0 });
            let width = if shown.width() > WIDEST { full / shown.width() as f32 } else { size };
            let column = (cell - shown.columns.start).clamp(0, shown.width());
            Rect::new(left + column as f32 * width, at as f32 * pitch, width, height)
        };
        let (mut scene, bottom) = (Scene::default(), rect(rows.len() - 1, 0).bottom());
        scene.rect(Rect::new(0.0, 0.0, left + full + 110.0, bottom + 8.0), Paint::None, Stroke::NONE);
        for (at, shown) in rows.iter().enumerate().filter(|(_, shown)| shown.row.first_step < until) {
            let (row, first) = (&shown.row, rect(at, shown.columns.start));
            let label =
                row.distance().filter(|_| row.label.is_empty()).map_or(row.label.clone(), |by| format!("{by} apart"));
            let is_named = at == 0 || rows[at - 1].row.store != row.store || label.is_empty();
            let (text, font, paint) = if is_named {
                (name(shown), font::NAME, Paint::Ink)
            } else {
                (label.as_str(), font::CODE, Paint::Muted)
            };
            scene.label((0.0, first.centre().1), font.fit(text, left - 10.0), font, paint);
            if at > 0 && !row.is_source {
                draw_arrows(&mut scene, &rows[at - 1], shown, &|cell| rect(at - 1, cell), &|cell| rect(at, cell));
            }
            match row.collective {
                Some((kind, threads)) => {
                    let band = Rect { w: rect(at, shown.columns.end).x - first.x, ..first };
                    let label = format!("{} over {}", kind.name(), counted(threads as usize, "thread"));
                    scene.rect(band, Paint::Solid(0), Stroke::GRID);
                    scene.centred(band.centre(), font::NOTE.fit(&label, band.w), font::NOTE, Paint::On(0));
                }
                None => draw_cells(&mut scene, shown, &|cell| rect(at, cell)),
            }
            let whole = first.union(rect(at, shown.columns.end - 1));
            if row.store.is_none_or(|array| subject.axes(array).len() == 1) {
                let is_next = |next: &&Row| {
                    next.store == row.store && next.first_step + u32::from(row.is_source) > row.first_step
                };
                let steps = row.first_step..self.rows.iter().find(is_next).map_or(u32::MAX, |next| next.first_step);
                let (columns, is_source) = (shown.columns.clone(), row.is_source);
                scene.meanings.push((Meaning::Row { array: row.store, columns, steps, is_source }, whole));
            }
            if let Some(array) = row.store.filter(|&array| subject.axes(array).len() == 1) {
                let (first, columns) = (shown.columns.start, shown.width());
                scene.patches.push(Patch { array, rect: whole, first, columns, rows: 1, stride: columns });
                if at == 0 && shown.columns == (0..subject.axes(array)[0].extent) && columns > 1 {
                    scene.brace(whole, Side::Top, &subject.axes(array)[0].length);
                }
            }
            let count = if row.is_source {
                String::new()
            } else {
                counted(row.writers.count(), if row.is_shuffle() { "lane" } else { "thread" })
            };
            let zoom = at.checked_sub(1).map_or(1.0, |above| first.w / rect(above, 0).w).round();
            let count = crate::syntax::joined(
                [count]
                    .into_iter()
                    .filter(|count| !count.is_empty())
                    .chain((zoom >= 2.0).then(|| format!("enlarged ×{zoom}"))),
            );
            scene.label((left + full + 24.0, first.centre().1), count, font::NOTE, Paint::Muted);
            if row.ends_in_barrier || rows.get(at + 1).is_some_and(|next| next.row.is_shuffle() && !next.row.is_source)
            {
                let (y, stroke) =
                    (first.bottom() + 5.0, Stroke { dashed: !row.ends_in_barrier, ..Stroke::of(Paint::Muted, 1.2) });
                scene.lines([((left - 6.0, y), (left + full + 100.0, y))], stroke);
            }
        }
        let more = if rows[rows.len() - 1].goes_on { "⋮ more steps" } else { "" };
        scene.label((left, bottom + 18.0), more, font::NOTE, Paint::Muted);
        let key = [
            Some("Number: the thread that writes."),
            rows.iter().any(|shown| shown.row.ends_in_barrier).then_some("Rule: barrier."),
            rows.iter()
                .any(|shown| shown.row.is_shuffle() && !shown.row.is_source)
                .then_some("Dashed: a shuffle within warp 0."),
            rows.iter()
                .any(|shown| shown.row.collective.is_some())
                .then_some("Bar: a library's collective, whose own steps are left out."),
            rows.iter()
                .any(|shown| shown.row.written.iter().any(|cell| !cell.is_certain))
                .then_some("Hatched: under a test of the data."),
        ];
        let key: Vec<&str> = key.into_iter().flatten().collect();
        let mut notes = subject.formulas();
        // A tall drawing leaves room for one line only.
        notes.truncate(usize::from(notes.len() == 1));
        notes.push((key.join(" "), font::NOTE, Paint::Muted));
        Some((scene.tidied(), subject.caption(), notes))
    }
}

/// A store of a few long rows, such as a double buffer, is drawn with those on top of one another.
fn fold_buffers(traced: &Traced, rows: &mut [Shown]) {
    let column = |store: Option<usize>, cell: i64| {
        let axes = store.map_or(&[][..], |array| &traced.facts.arrays[array].axes);
        let row = axes.iter().rev().nth(1).map(|rows| rows.pitch).filter(|&pitch| pitch >= 8);
        row.map_or(cell, |pitch| cell.rem_euclid(pitch))
    };
    for Shown { row, .. } in rows {
        row.written.iter_mut().for_each(|written| written.cell = column(row.store, written.cell));
        row.arrows
            .iter_mut()
            .for_each(|arrow| (arrow.from, arrow.to) = (column(arrow.store, arrow.from), column(row.store, arrow.to)));
        row.written.sort_by_key(|written| written.cell);
        row.written.dedup_by_key(|written| written.cell);
    }
}

/// A wide row whose first cells mix only among themselves is cropped to those. Rows of one store line up.
fn choose_columns(rows: &mut [Shown]) {
    let used = |at: usize| {
        let read = rows.get(at + 1).into_iter().flat_map(|next| &next.row.arrows).map(|arrow| arrow.from);
        let cells = rows[at].row.written.iter().map(|written| written.cell).chain(read);
        let (start, end) = cells.fold((i64::MAX, i64::MIN), |(start, end), cell| (start.min(cell), end.max(cell + 1)));
        start..end
    };
    let used: Vec<Range<i64>> = (0..rows.len()).map(used).collect();
    let peers = |at: usize, rows: &[Shown]| {
        (0..rows.len()).filter(|&other| rows[other].row.store == rows[at].row.store).collect::<Vec<_>>()
    };
    for at in (0..rows.len()).rev() {
        let start = peers(at, rows).into_iter().map(|other| used[other].start).min().unwrap_or(0);
        let (row, window) = (&rows[at].row, start..start + WIDEST);
        let mut inward = row.arrows.iter().filter(|arrow| window.contains(&arrow.to)).peekable();
        let is_closed = row.mixes
            && row.collective.is_none()
            && inward.peek().is_some()
            && inward.all(|arrow| window.contains(&arrow.from));
        let follows_next = !row.mixes && rows.get(at + 1).is_some_and(|next| next.is_cropped && !row.is_source);
        rows[at].is_cropped = used[at].end > window.end && (is_closed || follows_next);
        rows[at].columns = if rows[at].is_cropped { window } else { start..used[at].end.max(start + 1) };
    }
    for at in 0..rows.len() {
        if at > 0 && rows[at - 1].is_cropped && !rows[at].row.mixes && rows[at].width() > WIDEST {
            (rows[at].is_cropped, rows[at].columns.end) = (true, rows[at].columns.start + WIDEST);
        }
        let is_wide = rows[at].width() > WIDEST;
        let ends = peers(at, rows).into_iter().filter(|&other| (rows[other].width() > WIDEST) == is_wide);
        rows[at].columns.end = ends.map(|other| rows[other].columns.end).max().unwrap_or(rows[at].columns.end);
    }
    if let [source, next, ..] = rows
        && source.row.is_source
        && next.is_cropped
    {
        let reads = next.row.arrows.iter().filter(|arrow| next.columns.contains(&arrow.to));
        source.columns.end =
            reads.map(|arrow| arrow.from + 1).max().unwrap_or(source.columns.end).max(source.columns.start + 1);
        source.is_cropped = source.columns.end < used[0].end;
    }
}

fn draw_arrows(
    scene: &mut Scene,
    above: &Shown,
    shown: &Shown,
    start: &dyn Fn(i64) -> Rect,
    end: &dyn Fn(i64) -> Rect,
) {
    let row = &shown.row;
    let own = row
        .written
        .iter()
        .filter(|_| row.accumulates && above.row.store == row.store)
        .map(|written| (written.cell, written.cell));
    let mut arrows: Vec<(i64, i64)> = row.arrows.iter().map(|arrow| (arrow.from, arrow.to)).chain(own).collect();
    arrows.retain(|arrow| shown.columns.contains(&arrow.1));
    arrows.sort_unstable_by_key(|&(from, to)| (from - to, to));
    arrows.dedup();
    if above.width().max(shown.width()) > WIDEST || arrows.len() > 96 {
        // Many cells that move together are a band, with one arrow.
        let bands: Vec<&[(i64, i64)]> = arrows.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b).collect();
        if bands.len() <= 8 && bands.iter().all(|band| band.len() > 2) && !above.is_cropped {
            for band in &bands {
                let (first, last, y) = (band[0], band[band.len() - 1], (start(0).bottom(), end(0).y));
                let corners = [
                    (start(first.0).x, y.0),
                    (start(last.0).right(), y.0),
                    (end(last.1).right(), y.1),
                    (end(first.1).x, y.1),
                ];
                scene.polygon(
                    corners.into(),
                    if first.0 == first.1 { Paint::None } else { Paint::Pale(0) },
                    Stroke::GRID,
                );
            }
            arrows = bands.iter().map(|band| band[band.len() / 2]).collect();
        } else {
            let visible: Vec<i64> =
                row.written.iter().map(|written| written.cell).filter(|cell| shown.columns.contains(cell)).collect();
            let sampled: Vec<i64> = visible.iter().copied().step_by(visible.len().div_ceil(4).max(1)).collect();
            arrows.retain(|arrow| sampled.contains(&arrow.1));
        }
    }
    let mut lines: Vec<_> = arrows
        .into_iter()
        .take(96)
        .map(|(from, to)| {
            let (start, end) = (start(from), end(to));
            let slant = (start.centre().0 - end.centre().0).clamp(-end.w / 4.0, end.w / 4.0);
            ((start.centre().0.round(), start.bottom()), ((end.centre().0 + slant).round(), end.y - 1.0))
        })
        .collect();
    lines.dedup();
    let (straight, slanted) = lines.into_iter().partition(|(from, to)| (from.0 - to.0).abs() < 0.5);
    scene.arrows(straight, Stroke::of(Paint::Solid(0), 0.9));
    scene.arrows(slanted, Stroke::of(Paint::Ink, 0.8));
}

fn draw_cells(scene: &mut Scene, shown: &Shown, rect: &dyn Fn(i64) -> Rect) {
    let (row, is_narrow) = (&shown.row, shown.width() <= WIDEST);
    let spanning = |first: i64, last: i64| Rect { w: (rect(last).right() - rect(first).x).max(1.0), ..rect(first) };
    let band = spanning(shown.columns.start, shown.columns.end - 1);
    let written: Vec<_> = row.written.iter().filter(|written| shown.columns.contains(&written.cell)).collect();
    scene.rect(band, Paint::Paper, Stroke::NONE);
    let fill = if row.is_source { Paint::Pale(0) } else { Paint::Solid(0) };
    for run in written.chunk_by(|a, b| a.cell + 1 == b.cell).take(128) {
        scene.rect(spanning(run[0].cell, run[run.len() - 1].cell), fill, Stroke::NONE);
    }
    let runs =
        written.chunk_by(|a, b| a.cell + 1 == b.cell && a.is_certain == b.is_certain).filter(|run| !run[0].is_certain);
    scene.hatch(
        runs.take(32).map(|run| Rect {
            y: band.bottom() - HATCHED_FOOT,
            h: HATCHED_FOOT,
            ..spanning(run[0].cell, run[run.len() - 1].cell)
        }),
        fill,
    );
    let seams = shown.columns.clone().skip(1).take(if is_narrow { usize::MAX } else { 0 }).map(|cell| rect(cell).x);
    scene.lines(seams.map(|x| ((x, band.y), (x, band.bottom()))), Stroke::GRID);
    scene.rect(band, Paint::None, Stroke::GRID);
    for written in written.iter().filter(|_| !row.is_source && is_narrow) {
        let (text, rect) = (written.thread.to_string(), rect(written.cell));
        if font::DIGITS.width(&text) < rect.w {
            scene.centred(rect.centre(), text, font::DIGITS, Paint::On(0));
        }
    }
    if shown.is_cropped {
        scene.label((band.right() + 5.0, band.centre().1), "⋯", font::NOTE, Paint::Muted);
    }
}
