//! Which arrays go into which in one launch, as its trace shows.

use std::collections::BTreeMap;
use std::ops::BitOr;

use super::sources::Flows;
use crate::example::Example;
use crate::hazards::memory_of;
use crate::machine::term::{self, Term, TermId};
use crate::machine::{Access, Mask, Op, Space, Step, StepKind, Trace};

/// What goes into a value. Each set has a bit for each array; those past the last share that.
#[derive(Clone, Copy, Default, PartialEq)]
struct Arrays {
    sure: u128,
    /// With those that come from another piece of a shared buffer, if a place that is not known lies there.
    possible: u128,
}

/// The same for each result.
pub struct Traced {
    pub sure: Flows,
    pub possible: Flows,
    /// A load from a place that is not known has taken on all that went into its piece, perhaps for another result.
    pub has_merges: bool,
}

/// Shared memory is followed in cells of this many bytes, up to what any device has.
const CELL: i64 = 4;
const MOST_CELLS: i64 = (256 << 10) / CELL;

fn bit(array: usize) -> u128 {
    1 << array.min(u128::BITS as usize - 1)
}

impl Arrays {
    fn of(array: usize) -> Self {
        Self { sure: bit(array), possible: bit(array) }
    }

    fn doubted(self) -> Self {
        Self { sure: 0, ..self }
    }
}

impl BitOr for Arrays {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self { sure: self.sure | other.sure, possible: self.possible | other.possible }
    }
}

/// What has gone into an array.
#[derive(Default)]
struct Memory {
    all: Arrays,
    /// In shared memory, which is often cut up or used again: the same for each cell that has been stored to.
    cells: Vec<Option<Arrays>>,
    /// What has gone to places that are not known.
    anywhere: Arrays,
    /// The same two for each piece that the kernel cuts it into, by where that starts.
    pieces: BTreeMap<i64, Piece>,
    has_merges: bool,
}

#[derive(Clone, Copy, Default)]
struct Piece {
    all: Arrays,
    anywhere: Arrays,
}

/// The cells of one thread's access, if they are known.
fn cells_of(access: &Access, thread: usize) -> Option<std::ops::Range<usize>> {
    let offset = access.offset(thread).filter(|&offset| offset >= 0)?;
    let end = (offset + i64::from(access.size.max(1)) - 1) / CELL + 1;
    (end <= MOST_CELLS).then_some((offset / CELL) as usize..end as usize)
}

impl Memory {
    /// `start` is the fixed place from which the access counts.
    fn load(&mut self, access: &Access, start: i64, threads: &Mask) -> Arrays {
        let piece = self.pieces.range(..=start).next_back().map(|(_, piece)| *piece).unwrap_or_default();
        // A cell that seems never to have been stored to may have been by what is not followed.
        let (mut flow, mut is_merge) = (piece.anywhere | self.anywhere.doubted(), piece.anywhere != Arrays::default());
        for thread in threads.iter() {
            let cells = cells_of(access, thread).and_then(|cells| self.cells.get(cells));
            is_merge |= cells.is_none_or(|cells| cells.contains(&None));
            flow = cells.into_iter().flatten().flatten().fold(flow, |all, &cell| all | cell);
        }
        self.has_merges |= is_merge;
        if is_merge { flow | piece.all | self.all.doubted() } else { flow }
    }

    /// The threads among `replacing` leave nothing of what was there.
    fn store(&mut self, access: &Access, start: i64, [threads, replacing]: [&Mask; 2], flow: Arrays) {
        let piece = self.pieces.entry(start).or_default();
        piece.all = piece.all | flow;
        let fills_cells = i64::from(access.size) % CELL == 0;
        for thread in threads.iter() {
            let Some(cells) = cells_of(access, thread) else {
                (self.anywhere, piece.anywhere) = (self.anywhere | flow, piece.anywhere | flow);
                continue;
            };
            self.cells.resize(self.cells.len().max(cells.end), None);
            let is_kept = !fills_cells || !replacing.has(thread);
            for cell in &mut self.cells[cells] {
                *cell = Some(flow | cell.filter(|_| is_kept).unwrap_or_default());
            }
        }
    }
}

/// Each load takes on what has been stored before it, and all that picks its place.
pub fn in_example(Example { trace, outline, .. }: &Example) -> Traced {
    let mut starts = vec![0; trace.sites.len()];
    for form in &outline.forms {
        starts[form.site] = form.start.as_ref().and_then(|start| outline.values.of(&start.offset)).unwrap_or(0);
    }
    let is_shared = |array: usize| trace.arrays[array].space == Space::Shared;
    // With one result, all that is stored in shared memory goes into that.
    let has_several = trace.has_several_results();
    let mut memories: Vec<Memory> = (0..trace.arrays.len())
        .map(|array| Memory {
            all: if is_shared(array) { Arrays::default() } else { Arrays::of(array) },
            ..Memory::default()
        })
        .collect();
    let mut loaded: Vec<Arrays> = vec![Arrays::default(); trace.steps.len()];
    let mut of_terms: Vec<Arrays> = Vec::with_capacity(trace.terms.next() as usize);
    let mut stored: Vec<Option<Arrays>> = vec![None; trace.arrays.len()];
    for (index, step @ Step { kind, path, .. }) in trace.steps.iter().enumerate() {
        let StepKind::Access(access) = kind else { continue };
        let (site, operands) =
            (&trace.sites[access.site], [access.address, *path, access.value.unwrap_or(term::EVERYWHERE)]);
        // Operands come before their terms.
        for id in of_terms.len() as TermId..=operands.into_iter().max().unwrap_or(0) {
            of_terms.push(of_term(trace, id, &of_terms, &loaded));
        }
        let flow = operands.iter().fold(Arrays::default(), |all, &id| all | of_terms[id as usize]);
        let (memory, threads) = (&mut memories[memory_of(trace, site.array)], trace.threads(step));
        let has_cells = has_several && is_shared(site.array);
        if site.op != Op::Read {
            let old = if site.op == Op::Atomic { Arrays::of(site.array) } else { Arrays::default() };
            memory.all = memory.all | flow;
            stored[site.array] = Some(stored[site.array].unwrap_or_default() | flow | old);
        }
        if site.op != Op::Read && has_cells {
            // A copy that is under way may land after later stores.
            let replaces = site.op == Op::Write && !site.asynchronous;
            memory.store(
                access,
                starts[access.site],
                [threads, if replaces { trace.terms.mask(step.sure) } else { &Mask::NONE }],
                flow,
            );
        }
        let held = if has_cells && site.op != Op::Write {
            memory.load(access, starts[access.site], threads)
        } else {
            memory.all
        };
        loaded[index] = held | of_terms[access.address as usize];
    }
    let flows = |pick: fn(Arrays) -> u128| {
        let arrays = |from: u128| (0..trace.arrays.len()).filter(|&array| from & bit(array) != 0).collect();
        stored.iter().enumerate().filter_map(|(result, &from)| Some((result, arrays(pick(from?))))).collect()
    };
    Traced {
        sure: flows(|from| from.sure),
        possible: flows(|from| from.possible),
        has_merges: memories.iter().any(|memory| memory.has_merges),
    }
}

/// Given the same for the `earlier` terms, and for each step so far.
fn of_term(trace: &Trace, id: TermId, earlier: &[Arrays], loaded: &[Arrays]) -> Arrays {
    let (term, flow) = (trace.terms.get(id), |id: TermId| earlier.get(id as usize).copied().unwrap_or_default());
    let own = match term {
        Term::Step(step, _) => loaded.get(step as usize).copied().unwrap_or_default(),
        Term::Path { outer, test, .. } => flow(outer) | flow(test),
        Term::Either(..) | Term::Partly { .. } => trace.terms.decision(id).map(flow).unwrap_or_default(),
        _ => Arrays::default(),
    };
    term.operands().into_iter().flatten().fold(own, |all, operand| all | flow(operand))
}
