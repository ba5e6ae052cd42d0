//! One block's run as rows of writes and shuffles, with arrows for what flows into each.

use super::Subject;
use crate::kernel::Traced;
use crate::machine::{Access, Mask, Op, Space, Step, StepKind, Trace};
use crate::model::Collective;

/// How many cells and arrows are looked at before any values have mixed, and in all.
const SEARCH_BUDGET: usize = 6000;
const MOST_WORK: usize = 30_000;
const MOST_ROWS: usize = 160;

/// An array, or with `None` the registers of the first warp.
pub type Store = Option<usize>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrow {
    pub to: i64,
    pub store: Store,
    pub from: i64,
}

#[derive(Clone, Copy)]
pub struct Written {
    pub cell: i64,
    /// The first that writes it.
    pub thread: u32,
    pub is_certain: bool,
    step: u32,
}

#[derive(Clone, Default)]
pub struct Row {
    pub store: Store,
    /// By cell.
    pub written: Vec<Written>,
    pub writers: Mask,
    pub arrows: Vec<Arrow>,
    /// Each thread adds to the value that it wrote in the row above, which it kept in a register.
    pub accumulates: bool,
    pub label: String,
    pub first_step: u32,
    pub ends_in_barrier: bool,
    /// Values change places within its store.
    pub mixes: bool,
    /// It only shows what the next row reads.
    pub is_source: bool,
    /// It is one step of a library, over groups of so many threads. Its cells are the block's threads.
    pub collective: Option<(Collective, u32)>,
    /// The reads and the shuffles whose results go straight into it.
    sources: Vec<u32>,
    is_tidy: bool,
}

#[derive(Default)]
pub struct Dataflow {
    pub rows: Vec<Row>,
    pub is_cut_short: bool,
}

impl Row {
    pub fn source(store: Store, first_step: u32, cells: impl Iterator<Item = i64>) -> Self {
        let written = cells.map(|cell| Written { cell, thread: 0, is_certain: true, step: 0 }).collect();
        let mut row = Self { store, written, first_step, is_source: true, ..Self::default() };
        row.tidy();
        row
    }

    pub fn is_shuffle(&self) -> bool {
        self.store.is_none() && self.collective.is_none()
    }

    pub fn get(&self, cell: i64) -> Option<&Written> {
        self.written.binary_search_by_key(&cell, |written| written.cell).ok().map(|at| &self.written[at])
    }

    /// Writes and arrows come in a few sorted runs, which a merging sort is quick on.
    fn tidy(&mut self) {
        if std::mem::replace(&mut self.is_tidy, true) {
            return;
        }
        self.written.sort_by_key(|written| written.cell);
        self.written.dedup_by_key(|written| written.cell);
        self.arrows.sort();
        self.arrows.dedup();
        self.mixes = self.collective.is_some()
            || self.arrows.iter().any(|arrow| arrow.store == self.store && arrow.from != arrow.to);
    }
}

impl Dataflow {
    pub fn of(traced: &Traced, block: u32) -> Self {
        let (trace, mut network) = (&traced.example.trace, Self::default());
        let steps = || trace.steps_of(block);
        let only_accesses = steps().all(|(_, step)| matches!(step.kind, StepKind::Access(_) | StepKind::Order(..)));
        if only_accesses && trace.arrays.iter().all(|array| array.space != Space::Shared) {
            return network;
        }
        // The rows from this one on come after the latest barrier.
        let (mut work, mut phase_start, mut has_mixed) = (0, 0, false);
        for (index, step) in steps() {
            network.is_cut_short =
                network.rows.len() > MOST_ROWS || work > if has_mixed { MOST_WORK } else { SEARCH_BUDGET };
            let rows = &mut network.rows;
            let (mut row, reads) = match &step.kind {
                _ if network.is_cut_short => break,
                StepKind::Barrier(_) => {
                    rows[phase_start..].iter_mut().for_each(Row::tidy);
                    rows.last_mut().into_iter().for_each(|last| last.ends_in_barrier = true);
                    phase_start = rows.len();
                    continue;
                }
                StepKind::Order(..) => continue,
                StepKind::Access(access) if trace.sites[access.site].op == Op::Read => continue,
                // A buffer that is carved into pieces of several types is followed in the first.
                StepKind::Access(access) if !is_first_piece(trace, access) => continue,
                StepKind::Access(access) => write_row(traced, index, step, access, rows),
                &StepKind::Collective { kind, threads, value, .. } => {
                    (collective_row(traced, index, (kind, threads), value), Vec::new())
                }
                StepKind::Exchange { .. } => (shuffle_row(traced, index, step), Vec::new()),
            };
            let counter = trace.iterations_of(step).find_map(|iteration| iteration.counter);
            row.label = counter.map(|(name, value)| format!("{name} = {value}")).unwrap_or_default();
            row.tidy();
            (work, has_mixed) = (work + row.written.len() + row.arrows.len(), has_mixed || row.mixes);
            // Writes go in one row until one of them reads what another has written, or wipes it out.
            let is_reset = row.written.len() == 1 && row.sources.is_empty();
            let builds_on = |last: &Row| {
                reads.iter().any(|&(cell, read)| last.get(cell).is_some_and(|written| written.step < read))
                    || is_reset && last.mixes && last.get(row.written[0].cell).is_some()
            };
            let mut last = rows[phase_start..].iter_mut().rfind(|last| last.store == row.store);
            if let Some(last) = last.as_mut().filter(|last| (!reads.is_empty() || is_reset) && !last.is_tidy) {
                work += (last.written.len() + last.arrows.len()) / 8;
                last.tidy();
            }
            match last {
                _ if row.written.is_empty() => {}
                Some(last) if row.store.is_some() && !builds_on(last) => {
                    last.label = if last.label == row.label { row.label } else { String::new() };
                    last.writers = last.writers | row.writers;
                    last.written.extend(row.written);
                    last.arrows.extend(row.arrows);
                    last.is_tidy = false;
                }
                _ => rows.push(row),
            }
        }
        network.rows.iter_mut().for_each(Row::tidy);
        network.keep_one_tile(traced);
        network.prune_shuffles();
        network
    }

    /// Arrays that are sorted or summed side by side would take turns; the one that mixes most stands for them.
    fn keep_one_tile(&mut self, traced: &Traced) {
        let arrays = &traced.example.trace.arrays;
        let steps = |array: usize| self.rows.iter().filter(|row| row.mixes && row.store == Some(array)).count();
        let Some(main) = (0..arrays.len()).rev().max_by_key(|&array| steps(array)).filter(|&array| steps(array) >= 2)
        else {
            return;
        };
        let is_aside = |row: &Row| row.store.is_some_and(|array| array != main && arrays[array].space == Space::Shared);
        for row in std::mem::take(&mut self.rows) {
            match self.rows.last_mut() {
                Some(last) if is_aside(&row) => last.ends_in_barrier |= row.ends_in_barrier,
                None if is_aside(&row) => {}
                _ => self.rows.push(row),
            }
        }
    }

    /// Where one lane's result is all that is stored, only the lanes that lead to it are shown.
    fn prune_shuffles(&mut self) {
        for at in (1..self.rows.len()).filter(|&at| self.rows[at].store.is_some()).collect::<Vec<_>>() {
            let (before, [consumer, ..]) = self.rows.split_at_mut(at) else { continue };
            let mut live: Vec<i64> =
                consumer.arrows.iter().filter(|arrow| arrow.store.is_none()).map(|arrow| arrow.from).collect();
            let feeds = |row: &&mut Row| row.is_shuffle() && consumer.sources.contains(&row.first_step);
            let has_one = live.len() == 1;
            for row in before.iter_mut().rev().take(if has_one { usize::MAX } else { 0 }).take_while(feeds) {
                row.arrows.retain(|arrow| live.contains(&arrow.to));
                row.written.retain(|written| live.contains(&written.cell));
                row.writers = row.written.iter().map(|written| written.thread as usize).collect();
                row.accumulates = true;
                live.extend(row.arrows.iter().map(|arrow| arrow.from));
            }
            // Shuffles just before such a tree that do not feed it would seem to.
            let lanes = before.iter_mut().rev().take_while(|row| row.is_shuffle());
            lanes.filter(|row| live.len() > 1 && has_one && !row.accumulates).for_each(|row| row.written.clear());
        }
        self.rows.retain(|row| !row.written.is_empty());
    }

    pub fn is_worth_drawing(&self) -> bool {
        self.rows.iter().filter(|row| row.mixes).count() >= 2 || self.rows.iter().any(|row| row.collective.is_some())
    }

    /// The first stretch of steps that mix values, with the row that feeds it and the one that takes its result.
    pub fn stretch(&self) -> std::ops::Range<usize> {
        let first = self.rows.iter().position(|row| row.mixes).unwrap_or(0);
        let store = self.rows[first..].iter().find(|row| row.mixes && row.store.is_some()).and_then(|row| row.store);
        let length = self.rows[first..].iter().take_while(|row| row.store.is_none() || row.store == store).count();
        let last =
            self.rows[first..first + length].iter().rposition(|row| row.mixes).map_or(first, |last| first + last);
        let is_fed = first > 0
            && (self.rows[first - 1].store == self.rows[first].store
                || self.rows[first].store.is_none() && self.rows[first - 1].mixes);
        first - usize::from(is_fed)..(last + 2).min(self.rows.len())
    }
}

impl Subject<'_> {
    /// Whether the kernel is mostly a tree, a scan or a sort in one array, or in one array and then in a warp.
    pub fn is_network(&self) -> bool {
        let rows = &self.network().rows;
        let steps =
            || rows.iter().filter(|row| row.store.is_some() && row.mixes && row.arrows.len() <= 4 * row.written.len());
        // A stencil that is applied over and over is no network.
        let reach = |row: &Row| {
            row.arrows.iter().filter(|arrow| arrow.store == row.store).map(|arrow| (arrow.from - arrow.to).abs()).max()
        };
        let in_memory = if steps().map(reach).collect::<std::collections::BTreeSet<_>>().len() >= steps().count().min(3)
        {
            steps().count()
        } else {
            0
        };
        let is_most = in_memory * 2 >= rows.iter().filter(|row| row.store.is_some()).count();
        let ends_in_a_warp =
            in_memory > 0 && rows.iter().filter(|row| row.store.is_none() && row.accumulates).count() >= 3;
        in_memory >= if self.network().is_cut_short { 5 } else { 3 } && is_most || ends_in_a_warp && rows.len() <= 14
    }
}

fn is_first_piece(trace: &Trace, access: &Access) -> bool {
    let array = trace.sites[access.site].array;
    let first = || trace.sites.iter().find(|site| site.array == array && site.op != Op::Read);
    !trace.arrays[array].dynamic || first().is_none_or(|first| first.size == access.size)
}

/// With the cells of its own array that it reads, and the steps that read them.
fn write_row(traced: &Traced, index: u32, step: &Step, access: &Access, earlier: &[Row]) -> (Row, Vec<(i64, u32)>) {
    let (trace, threads) = (&traced.example.trace, *traced.example.trace.threads(step));
    let cell = |access: &Access, thread: usize| {
        Some(traced.facts.arrays[trace.sites[access.site].array].cells(access.offset(thread)?, 1).start)
    };
    let store = Some(trace.sites[access.site].array);
    let (mut row, mut reads) = (Row { store, first_step: index, writers: threads, ..Row::default() }, Vec::new());
    let written = |thread: usize| {
        Some(Written {
            cell: cell(access, thread)?,
            thread: thread as u32,
            is_certain: trace.terms.mask(step.sure).has(thread),
            step: index,
        })
    };
    row.written = threads.iter().map_while(written).collect();

    let sources = access
        .value
        .filter(|_| !row.written.is_empty())
        .map(|value| trace.terms.flows(value, threads))
        .unwrap_or_default();
    row.sources = sources.iter().map(|source| source.0).collect();
    // A result that is stored twice comes from the row that has it first.
    if let Some(last) = earlier
        .last()
        .filter(|last| last.mixes && last.store.is_some() && last.store != store && last.sources == row.sources)
    {
        let from =
            |own: &Written| last.written.iter().take(64).find(|old| old.thread == own.thread).map(|old| old.cell);
        row.arrows = row
            .written
            .iter()
            .take(64)
            .filter_map(|own| Some(Arrow { to: own.cell, store: last.store, from: from(own)? }))
            .collect();
        row.accumulates = true;
        return (row, reads);
    }
    // What has already gone into a row above comes from there, in a register.
    let above = earlier.iter().rev().take(3).find(|above| above.store == store || above.store.is_none());
    let above = above.filter(|above| row.sources.last().is_some_and(|&latest| latest >= above.first_step));
    let is_passed_on = |source: u32| {
        above.is_some_and(|above| {
            source < above.first_step && (above.store.is_none() || above.sources.contains(&source))
        })
    };
    for (source, reached) in sources.into_iter().rev().take(8) {
        let from = &trace.steps[source as usize];
        let targets = row
            .written
            .iter()
            .filter(|own| reached.has(own.thread as usize) && trace.threads(from).has(own.thread as usize));
        match &from.kind {
            StepKind::Access(_) if is_passed_on(source) => {
                row.accumulates |= above.is_some_and(|above| {
                    targets.clone().all(|own| above.get(own.cell).is_some_and(|old| old.thread == own.thread))
                });
            }
            StepKind::Access(read) => {
                let from = Some(trace.sites[read.site].array);
                for (own, cell) in targets.filter_map(|own| Some((own, cell(read, own.thread as usize)?))) {
                    row.arrows.push(Arrow { to: own.cell, store: from, from: cell });
                    reads.extend((from == store).then_some((cell, source)));
                }
            }
            kind => {
                let is_whole_block = matches!(kind, StepKind::Collective { .. });
                row.arrows.extend(targets.take_while(|own| is_whole_block || own.thread < 32).map(|own| Arrow {
                    to: own.cell,
                    store: None,
                    from: own.thread.into(),
                }));
            }
        }
    }
    (row, reads)
}

/// With arrows from the cells, or the registers, that go into it.
fn collective_row(traced: &Traced, index: u32, collective: (Collective, u32), value: u32) -> Row {
    let trace = &traced.example.trace;
    let writers = *trace.threads(&trace.steps[index as usize]);
    let own = |thread: usize| Written { cell: thread as i64, thread: thread as u32, is_certain: true, step: index };
    let written = writers.iter().map(own).collect();
    let mut row = Row { first_step: index, writers, written, collective: Some(collective), ..Row::default() };
    for (source, reached) in trace.terms.flows(value, writers) {
        let read = trace.access(source).map(|read| (read, trace.sites[read.site].array));
        for thread in (reached & *trace.threads(&trace.steps[source as usize])).iter() {
            let from = match read {
                Some((read, array)) => read.offset(thread).map(|at| traced.facts.arrays[array].cells(at, 1).start),
                None => Some(thread as i64),
            };
            row.arrows.extend(from.map(|from| Arrow { to: thread as i64, store: read.map(|read| read.1), from }));
        }
        row.sources.push(source);
    }
    row
}

fn shuffle_row(traced: &Traced, index: u32, step: &Step) -> Row {
    let mut row = Row { first_step: index, ..Row::default() };
    let StepKind::Exchange { from, .. } = &step.kind else { return row };
    for thread in traced.example.trace.threads(step).iter().take_while(|&thread| thread < 32) {
        let (to, from) = (thread as i64, from.get(thread));
        if to != from && (0..32).contains(&from) {
            row.writers.insert(thread);
            row.written.push(Written { cell: to, thread: thread as u32, is_certain: true, step: index });
            row.arrows.push(Arrow { to, store: None, from });
        }
    }
    row
}

impl Row {
    /// How far values move within its own store, if that is the same for all.
    pub fn distance(&self) -> Option<i64> {
        let own = self.arrows.iter().filter(|arrow| arrow.store == self.store && arrow.from != arrow.to);
        let mut distances = own.map(|arrow| (arrow.from - arrow.to).abs());
        distances.next().filter(|first| distances.all(|other| other == *first))
    }
}
