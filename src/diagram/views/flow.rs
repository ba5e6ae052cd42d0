//! How data moves, step by step, across barriers and shuffles.

use std::collections::{BTreeMap, BTreeSet};

use super::Drawing;
use crate::diagram::font;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::kernel::{Op, Step, StepKind, Trace, Traced, counted};

/// A row with more cells than this shows its active range, and only a few arrows.
const WIDEST: i64 = 32;
const MOST_ROWS: usize = 14;
/// A run with more rows than this is no network.
const MOST_STEPS: usize = 160;
const ROW_PITCH: f32 = 56.0;
const LEFT: f32 = 150.0;

/// An array, or with `None` the registers of the first warp.
type Store = Option<usize>;

#[derive(Clone, Default)]
pub(super) struct Row {
    pub store: Store,
    /// Each cell that is written, with the first thread that writes it and whether that is certain.
    pub written: BTreeMap<i64, (u32, bool)>,
    pub writers: BTreeSet<u32>,
    /// From a cell of a store to a cell of this row.
    pub arrows: BTreeSet<(Store, i64, i64)>,
    /// The step that writes each cell, and the steps that read what goes into them.
    written_at: BTreeMap<i64, u32>,
    reads: Vec<(Store, i64, u32)>,
    label: String,
    first_step: u32,
    ends_in_barrier: bool,
    /// It only shows what the next row reads.
    is_source: bool,
}

#[derive(Default)]
pub(super) struct Flow {
    pub rows: Vec<Row>,
    is_cut_short: bool,
}

impl Row {
    /// Whether values change places within one store.
    fn mixes(&self) -> bool {
        self.arrows.iter().any(|&(store, from, to)| store == self.store && from != to)
    }
}

impl Flow {
    pub fn of(traced: &Traced, block: u32) -> Self {
        let (trace, mut flow) = (&traced.example.trace, Self::default());
        let steps = || (0_u32..).zip(&trace.steps).filter(|(_, step)| step.block == block);
        if steps().all(|(_, step)| matches!(step.kind, StepKind::Access(_)))
            && trace.arrays.iter().all(|array| array.space != crate::kernel::Space::Shared)
        {
            return flow;
        }
        let mut work = 0;
        for (index, step) in steps() {
            flow.is_cut_short = flow.rows.len() > MOST_STEPS || work > 6000;
            let row = match &step.kind {
                _ if flow.is_cut_short => break,
                StepKind::Barrier(_) => {
                    flow.rows.last_mut().into_iter().for_each(|last| last.ends_in_barrier = true);
                    continue;
                }
                StepKind::Access(access) if trace.sites[access.site].op == Op::Read => continue,
                _ => row_of(traced, index, step),
            };
            work += row.written.len() + row.arrows.len();
            // Writes go in one row until one of them reads what another has written.
            let builds_on = |last: &Row| {
                row.reads.iter().any(|(store, cell, read)| {
                    *store == last.store && last.written_at.get(cell).is_some_and(|written| written < read)
                })
            };
            match flow.rows.last_mut() {
                _ if row.written.is_empty() => {}
                Some(last)
                    if last.store == row.store && row.store.is_some() && !last.ends_in_barrier && !builds_on(last) =>
                {
                    last.label = if last.label == row.label { row.label } else { String::new() };
                    last.written.extend(row.written);
                    last.writers.extend(row.writers);
                    last.written_at.extend(row.written_at);
                    last.arrows.extend(row.arrows);
                }
                _ => flow.rows.push(row),
            }
        }
        flow
    }

    pub fn is_worth_drawing(&self) -> bool {
        self.rows.iter().filter(|row| row.mixes()).count() >= 2
    }

    /// Whether the kernel is mostly a tree, a scan or a sort in one array.
    pub fn is_network(&self) -> bool {
        let in_memory = self.rows.iter().filter(|row| row.store.is_some() && row.mixes()).count();
        in_memory >= 3
            && in_memory * 2 >= self.rows.iter().filter(|row| row.store.is_some()).count()
            && !self.is_cut_short
    }

    pub fn cuts(&self) -> Vec<u32> {
        self.shown().0.iter().filter(|row| !row.is_source).skip(1).map(|row| row.first_step).collect()
    }

    /// The rows to draw, and where how many are left out.
    fn shown(&self) -> (Vec<Row>, Option<(usize, usize)>) {
        let (first, last) =
            (self.rows.iter().position(Row::mixes).unwrap_or(0), self.rows.iter().rposition(Row::mixes).unwrap_or(0));
        let feeds = first > 0 && self.rows[first - 1].store == self.rows[first].store;
        let mut rows = self.rows[first - usize::from(feeds)..(last + 2).min(self.rows.len())].to_vec();
        let mut left_out = None;
        if rows.len() > MOST_ROWS {
            let tail = if rows.iter().all(|row| row.store.is_some()) { 6 } else { 0 };
            let head = if tail == 0 {
                rows.iter()
                    .skip(5)
                    .position(|row| !row.mixes() || row.arrows.first() == rows[usize::from(feeds)].arrows.first())
                    .map_or(10, |at| (at + 5).min(10))
            } else {
                6
            };
            left_out = Some((head, rows.drain(head..rows.len() - tail).count()));
        }
        let mut shown: Vec<Row> = Vec::new();
        for (at, mut row) in rows.into_iter().enumerate() {
            let is_after_gap = left_out.is_some_and(|gap| gap.0 == at);
            let gap = is_after_gap.then_some(shown.len());
            let above = shown.last().filter(|_| !is_after_gap);
            let source = above
                .map(|above| above.store)
                .filter(|store| row.arrows.iter().any(|arrow| arrow.0 == *store))
                .or(row.arrows.first().map(|arrow| arrow.0));
            row.arrows.retain(|arrow| Some(arrow.0) == source);
            if let Some(store) = source.filter(|&store| above.is_none_or(|above| above.store != store)) {
                let written = row.arrows.iter().map(|arrow| (arrow.1, (0, true))).collect();
                shown.push(Row { store, written, first_step: row.first_step, is_source: true, ..Row::default() });
            }
            shown.push(row);
            left_out = gap.zip(left_out).map(|(at, old)| (at + 1000, old.1)).or(left_out);
        }
        let end = shown.len();
        (shown, left_out.map(|(at, count)| (if at >= 1000 { at - 1000 } else { end }, count)))
    }

    pub fn draw(&self, traced: &Traced, until: u32) -> Option<Drawing> {
        self.rows.first()?;
        let (rows, left_out) = self.shown();
        let rows = &rows;
        // A store of a few long rows, such as a double buffer, is drawn with those on top of one another.
        let column = |store: Store, cell: i64| {
            store
                .and_then(|array| traced.facts.arrays[array].strides.first())
                .filter(|row| row.cells >= 8)
                .map_or(cell, |row| cell.rem_euclid(row.cells))
        };
        let used = |at: usize| {
            rows[at]
                .written
                .keys()
                .copied()
                .chain(rows.get(at + 1).into_iter().flat_map(move |next| {
                    next.arrows.iter().filter(move |arrow| arrow.0 == rows[at].store).map(|arrow| arrow.1)
                }))
                .map(move |cell| (at, cell))
        };
        let columns = |at: usize| used(at).map(|(at, cell)| column(rows[at].store, cell));
        let same_store = |at: usize| (0..rows.len()).filter(move |&other| rows[other].store == rows[at].store);
        let ranges: Vec<(i64, i64)> = (0..rows.len())
            .map(|at| {
                let first = same_store(at).flat_map(columns).min().unwrap_or(0);
                let width = |at: usize| columns(at).max().unwrap_or(first) - first + 1;
                (
                    first,
                    same_store(at).map(width).filter(|&other| width(at) > WIDEST || other <= WIDEST).max().unwrap_or(1),
                )
            })
            .collect();
        let narrow = ranges.iter().map(|range| range.1).filter(|&width| width <= WIDEST).max().unwrap_or(WIDEST);
        let (size, mut scene) = ((620.0 / narrow as f32).min(30.0), Scene::default());
        let full = if ranges.iter().any(|range| range.1 > WIDEST) { 620.0 } else { size * narrow as f32 };
        let top = |at: usize| at as f32 * ROW_PITCH + if left_out.is_some_and(|gap| at >= gap.0) { 8.0 } else { 0.0 };
        let rect = |at: usize, cell: i64| {
            let width = if ranges[at].1 > WIDEST { full / ranges[at].1 as f32 } else { size };
            Rect::new(LEFT + (column(rows[at].store, cell) - ranges[at].0) as f32 * width, top(at), width, 24.0)
        };
        scene.rect(Rect::new(0.0, 0.0, LEFT + full + 100.0, top(rows.len() - 1) + 34.0), Paint::None, Stroke::NONE);
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.first_step < until) {
            let is_new = at == 0 || rows[at - 1].store != row.store;
            let name = row.store.map_or("lanes", |array| &traced.example.trace.arrays[array].name);
            let (text, font, paint) = if is_new || row.label.is_empty() {
                (name, font::NAME, Paint::Ink)
            } else {
                (row.label.as_str(), font::CODE, Paint::Muted)
            };
            scene.label((0.0, top(at) + 12.0), font.fit(text, LEFT - 10.0), font, paint);
            let band = Rect {
                x: LEFT,
                w: if ranges[at].1 > WIDEST { full } else { size * ranges[at].1 as f32 },
                ..rect(at, 0)
            };
            draw_cells(&mut scene, row, band, ranges[at], &|cell| rect(at, cell));
            if !row.is_source {
                scene.label(
                    (LEFT + full + 12.0, top(at) + 12.0),
                    counted(row.writers.len(), if row.store.is_some() { "thread" } else { "lane" }),
                    font::NOTE,
                    Paint::Muted,
                );
            }
            if row.ends_in_barrier || rows.get(at + 1).is_some_and(|next| next.store.is_none()) {
                let (y, stroke) = (top(at) + 30.0, Stroke::of(Paint::Muted, 1.4));
                scene.lines(
                    [((LEFT - 6.0, y), (LEFT + full + 80.0, y))],
                    Stroke { dashed: !row.ends_in_barrier, ..stroke },
                );
            }
            let every = if at > 0 && ranges[at].1.max(ranges[at - 1].1) > WIDEST {
                row.written.len().div_ceil(4)
            } else {
                row.arrows.len().div_ceil(96).max(1)
            };
            let sampled: BTreeSet<i64> = row.written.keys().copied().step_by(every.max(1)).collect();
            for &(_, from, to) in row.arrows.iter().filter(|arrow| at > 0 && sampled.contains(&arrow.2)).take(128) {
                let (start, end) = (rect(at - 1, from), rect(at, to));
                let slant = (start.centre().0 - end.centre().0).clamp(-end.w / 4.0, end.w / 4.0);
                scene.arrow(
                    (start.centre().0, start.bottom()),
                    (end.centre().0 + slant, end.y - 1.0),
                    Stroke::of(if slant.abs() < 0.5 { Paint::Solid(0) } else { Paint::Ink }, 0.9),
                );
            }
        }
        if let Some((at, count)) = left_out {
            let more = if self.is_cut_short { "more steps follow".into() } else { format!("{count} more steps") };
            scene.label((LEFT, top(at) - 18.0), format!("⋮ {more}"), font::NOTE, Paint::Muted);
        }
        let rules = [
            rows.iter().any(|row| row.ends_in_barrier).then_some("Rule: barrier."),
            rows.iter().any(|row| row.store.is_none()).then_some("Dashed: a shuffle within warp 0."),
        ];
        let sampled = ranges.iter().any(|range| range.1 > WIDEST).then_some("Wide rows show a few of their arrows.");
        let key: Vec<&str> = ["One block. Number: the thread that writes the cell."]
            .into_iter()
            .chain(rules.into_iter().chain([sampled]).flatten())
            .collect();
        Some((scene, self.caption(&traced.example.trace), vec![(key.join(" "), font::NOTE, Paint::Muted)]))
    }

    /// Of the first run of steps that mix values within one store.
    fn caption(&self, trace: &Trace) -> String {
        let Some(first) = self.rows.iter().find(|row| row.mixes()) else {
            return format!(
                "Data passes through {}, and no value changes places within an array.",
                counted(self.rows.len(), "step")
            );
        };
        let run: Vec<&Row> = self
            .rows
            .iter()
            .skip_while(|row| !row.mixes())
            .take_while(|row| row.store == first.store)
            .filter(|row| row.mixes())
            .collect();
        let distance = |row: &&Row| {
            let mut distances = row
                .arrows
                .iter()
                .filter(|arrow| arrow.0 == row.store && arrow.1 != arrow.2)
                .map(|arrow| (arrow.1 - arrow.2).abs());
            distances.next().filter(|first| distances.all(|other| other == *first))
        };
        let Some(array) = first.store else {
            let halves = run
                .iter()
                .map(distance)
                .collect::<Option<Vec<i64>>>()
                .map(|all| 1 + all.windows(2).take_while(|pair| pair[0] == 2 * pair[1]).count());
            return match halves {
                Some(steps @ 2..) => format!(
                    "The lanes of a warp combine their values in {steps} shuffles, over half the distance each time."
                ),
                _ => format!("The lanes of a warp exchange values in {}.", counted(run.len(), "shuffle")),
            };
        };
        let (name, counts): (_, Vec<usize>) =
            (&trace.arrays[array].name, run.iter().map(|row| row.written.len()).collect());
        let halving = 1 + counts.windows(2).take_while(|pair| pair[0] == 2 * pair[1]).count();
        let distances = run
            .iter()
            .map(distance)
            .collect::<Option<Vec<i64>>>()
            .filter(|all| all.len() <= 10)
            .map(|all| format!(", at distances {}", crate::syntax::joined(all)));
        match () {
            () if halving == counts.len() && counts[halving - 1] == 1 && halving > 1 => format!(
                "{} values of {name} become one in {halving} steps{}; half the threads drop out at each.",
                2 * counts[0],
                distances.unwrap_or_default()
            ),
            () if halving > 1 && counts.len() > halving && counts[counts.len() - 1] > counts[halving - 1] => format!(
                "Values of {name} are combined up a tree in {halving} steps, and then spread down it again in {}.",
                counts.len() - halving
            ),
            () => format!(
                "Threads combine cells of {name} with one another in {}{}.",
                counted(run.len(), "step"),
                distances.unwrap_or_default()
            ),
        }
    }
}

fn draw_cells(scene: &mut Scene, row: &Row, band: Rect, (_, count): (i64, i64), rect: &dyn Fn(i64) -> Rect) {
    let fill = if row.is_source { Paint::Pale(0) } else { Paint::Solid(0) };
    scene.rect(band, Paint::Paper, Stroke::NONE);
    let cells: Vec<i64> = row.written.keys().copied().collect();
    for run in cells.chunk_by(|a, b| a + 1 == *b && rect(*b).x > rect(*a).x) {
        scene.rect(Rect { w: rect(run[run.len() - 1]).right() - rect(run[0]).x, ..rect(run[0]) }, fill, Stroke::NONE);
    }
    scene.hatch(row.written.iter().filter(|cell| !cell.1.1 && count <= WIDEST).map(|cell| rect(*cell.0)));
    scene.lines(
        (1..count)
            .filter(|_| count <= WIDEST)
            .map(|column| band.x + band.w * column as f32 / count as f32)
            .map(|x| ((x, band.y), (x, band.bottom()))),
        Stroke::GRID,
    );
    scene.rect(band, Paint::None, Stroke::GRID);
    let mut labelled = BTreeSet::new();
    for (&cell, (thread, _)) in row.written.iter().filter(|_| !row.is_source && count <= WIDEST) {
        if labelled.insert(rect(cell).x as i32) && font::DIGITS.width(&thread.to_string()) < rect(cell).w {
            scene.centred(rect(cell).centre(), thread.to_string(), font::DIGITS, Paint::On(0));
        }
    }
}

fn row_of(traced: &Traced, index: u32, step: &Step) -> Row {
    let (trace, threads) = (&traced.example.trace, traced.example.trace.threads(step));
    let counter = trace.turns_of(step).find_map(|turn| turn.counter);
    let mut row = Row {
        label: counter.map(|(name, value)| format!("{name} = {value}")).unwrap_or_default(),
        first_step: index,
        ..Row::default()
    };
    let cell = |access: &crate::kernel::Access, thread: usize| {
        let array = trace.sites[access.site].array;
        Some((array, traced.facts.arrays[array].cells(access.offset(thread)?, 1).start))
    };
    match &step.kind {
        StepKind::Access(access) => {
            let sources = access.value.map(|value| trace.terms.flows(value, *threads)).unwrap_or_default();
            for thread in threads.iter() {
                let Some((array, to)) = cell(access, thread) else { break };
                row.store = Some(array);
                row.written_at.insert(to, index);
                row.writers.insert(thread as u32);
                row.written.entry(to).or_insert((thread as u32, trace.terms.mask(step.sure).has(thread)));
                for source in sources.iter().rev().filter(|source| source.1.has(thread)).map(|source| source.0).take(8)
                {
                    let from = &trace.steps[source as usize];
                    match &from.kind {
                        StepKind::Access(read) if trace.threads(from).has(thread) => {
                            let Some((array, from)) = cell(read, thread) else { continue };
                            row.arrows.insert((Some(array), from, to));
                            row.reads.push((Some(array), from, source));
                        }
                        StepKind::Exchange { .. } if thread < 32 => drop(row.arrows.insert((None, thread as i64, to))),
                        _ => {}
                    }
                }
            }
        }
        StepKind::Exchange { from } => {
            for (thread, source) in threads
                .iter()
                .take_while(|&thread| thread < 32)
                .map(|thread| (thread as i64, from.get(thread)))
                .filter(|(thread, source)| thread != source && (0..32).contains(source))
            {
                row.writers.insert(thread as u32);
                row.written.insert(thread, (thread as u32, true));
                row.arrows.insert((None, source, thread));
            }
        }
        StepKind::Barrier(_) => {}
    }
    row
}
