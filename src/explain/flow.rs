//! Which arrays go into which in one launch, as its trace shows.

use super::sources::Flows;
use crate::hazards::memory_of;
use crate::machine::term::{self, Term, TermId};
use crate::machine::{Access, Mask, Op, Space, Step, StepKind, Trace};

/// A set of arrays. Those past the last bit share that.
type Arrays = u128;

/// Shared memory is followed in cells of this many bytes, up to what any device has.
const CELL: i64 = 4;
const MOST_CELLS: i64 = (256 << 10) / CELL;

fn bit(array: usize) -> Arrays {
    1 << array.min(Arrays::BITS as usize - 1)
}

/// What has gone into an array.
#[derive(Default)]
struct Memory {
    all: Arrays,
    /// In shared memory, which is often cut up or used again: the same for each cell that has been stored to.
    cells: Vec<Option<Arrays>>,
    /// What has gone to places that are not known.
    anywhere: Arrays,
}

/// The cells of one thread's access, if they are known.
fn cells_of(access: &Access, thread: usize) -> Option<std::ops::Range<usize>> {
    let offset = access.offset(thread).filter(|&offset| offset >= 0)?;
    let end = (offset + i64::from(access.size.max(1)) - 1) / CELL + 1;
    (end <= MOST_CELLS).then_some((offset / CELL) as usize..end as usize)
}

impl Memory {
    fn load(&self, access: &Access, threads: &Mask) -> Arrays {
        let mut flow = self.anywhere;
        for thread in threads.iter() {
            // A cell that seems never to have been stored to may have been by what is not followed.
            let cells = cells_of(access, thread).and_then(|cells| self.cells.get(cells));
            flow |= cells.map_or(self.all, |cells| cells.iter().fold(0, |all, cell| all | cell.unwrap_or(self.all)));
            if flow | self.all == flow {
                break;
            }
        }
        flow
    }

    /// The threads among `replacing` leave nothing of what was there.
    fn store(&mut self, access: &Access, [threads, replacing]: [&Mask; 2], flow: Arrays) {
        let fills_cells = i64::from(access.size) % CELL == 0;
        for thread in threads.iter() {
            let Some(cells) = cells_of(access, thread) else {
                self.anywhere |= flow;
                continue;
            };
            self.cells.resize(self.cells.len().max(cells.end), None);
            let is_kept = !fills_cells || !replacing.has(thread);
            for cell in &mut self.cells[cells] {
                *cell = Some(flow | cell.filter(|_| is_kept).unwrap_or(0));
            }
        }
    }
}

/// Each load takes on what has been stored before it, and all that picks its place.
pub fn in_trace(trace: &Trace) -> Flows {
    let is_shared = |array: usize| trace.arrays[array].space == Space::Shared;
    let mut results = trace.sites.iter().filter(|site| site.op != Op::Read && !is_shared(site.array));
    // With one result, all that is stored in shared memory goes into that.
    let has_several = results.next().is_some_and(|first| results.any(|other| other.array != first.array));
    let follows_cells = has_several && trace.abridged.is_empty();
    let mut memories: Vec<Memory> = (0..trace.arrays.len())
        .map(|array| Memory { all: if is_shared(array) { 0 } else { bit(array) }, ..Memory::default() })
        .collect();
    let mut loaded: Vec<Arrays> = vec![0; trace.steps.len()];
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
        let flow = operands.iter().fold(0, |all, &id| all | of_terms[id as usize]);
        let (memory, threads) = (&mut memories[memory_of(trace, site.array)], trace.threads(step));
        let has_cells = follows_cells && is_shared(site.array);
        if site.op != Op::Read {
            memory.all |= flow;
            *stored[site.array].get_or_insert(0) |= flow | if site.op == Op::Atomic { bit(site.array) } else { 0 };
        }
        if site.op != Op::Read && has_cells {
            // A copy that is under way may land after later stores.
            let replaces = site.op == Op::Write && !site.asynchronous;
            memory.store(access, [threads, if replaces { trace.terms.mask(step.sure) } else { &Mask::NONE }], flow);
        }
        let held = if has_cells && site.op != Op::Write { memory.load(access, threads) } else { memory.all };
        loaded[index] = held | of_terms[access.address as usize];
    }
    let arrays = |from: Arrays| (0..trace.arrays.len()).filter(|&array| from & bit(array) != 0).collect();
    stored.into_iter().enumerate().filter_map(|(result, from)| Some((result, arrays(from?)))).collect()
}

/// Given the same for the `earlier` terms, and for each step so far.
fn of_term(trace: &Trace, id: TermId, earlier: &[Arrays], loaded: &[Arrays]) -> Arrays {
    let (term, flow) = (trace.terms.get(id), |id: TermId| earlier.get(id as usize).copied().unwrap_or(0));
    let own = match term {
        Term::Step(step, _) => loaded.get(step as usize).copied().unwrap_or(0),
        Term::Path { outer, test, .. } => flow(outer) | flow(test),
        Term::Either(..) | Term::Partly { .. } => trace.terms.decision(id).map_or(0, flow),
        _ => 0,
    };
    term.operands().into_iter().flatten().fold(own, |all, operand| all | flow(operand))
}
