//! What a trace says about each access, each array and the threads.

use super::formula::Formulas;
use super::hardware::{self, Cost};
use super::mask::Mask;
use super::polynomial::{Kind, Polynomial};
use super::strides::{self, Stride};
use super::term;
use super::trace::{Array, Op, Space, StepKind, Trace};
use crate::source::Span;

const LONGEST_FORMULA: usize = 200;
/// Threads that write the same cell are looked for in arrays of up to this many.
const MOST_CELLS: i64 = 1 << 22;

pub struct SiteFacts {
    /// The index, in the array's cells.
    pub formula: Option<String>,
    pub cost: Option<Cost>,
    /// The load that decides the index, and whether it only decides a row.
    pub chosen_by: Option<(String, bool)>,
    pub is_located: bool,
    pub is_certain: bool,
}

#[derive(Default)]
pub struct ArrayFacts {
    /// The size of a cell: of an element, unless the array is raw bytes that are used as something else.
    pub cell: u32,
    pub ops: Vec<Op>,
    /// The cells between the first and the last that are touched.
    pub range: Option<std::ops::Range<i64>>,
    /// Innermost first; none for a flat array.
    pub strides: Vec<Stride>,
    /// The most cells that one thread touches.
    pub per_thread: usize,
    /// A cell that different threads write with nothing between them to order it, and where they do.
    pub contested: Option<(i64, Span)>,
}

pub struct Facts {
    pub sites: Vec<SiteFacts>,
    pub arrays: Vec<ArrayFacts>,
    /// For each block, the threads that touch any array.
    pub busy: Vec<Mask>,
    pub idle_threads: u64,
    /// Where the barriers are, and the most that one block passes.
    pub barriers: Vec<Span>,
    pub barriers_passed: usize,
    pub static_shared_bytes: u64,
}

impl ArrayFacts {
    /// The extents of what is touched, outermost first.
    pub fn shape(&self, array: &Array) -> Vec<i64> {
        if !array.authored_shape.is_empty() {
            return array.authored_shape.clone();
        } else if !array.extents.is_empty() && self.cell == array.element_size {
            return array.extents.iter().map(|&extent| extent.into()).collect();
        }
        let Some(range) = &self.range else { return Vec::new() };
        let strides: Vec<i64> = std::iter::once(1).chain(self.strides.iter().map(|stride| stride.cells)).collect();
        let outermost = (range.end.max(1) - 1) / strides[strides.len() - 1] + 1;
        std::iter::once(outermost).chain(strides.windows(2).rev().map(|pair| pair[1] / pair[0])).collect()
    }

    pub fn is_written(&self) -> bool {
        self.ops.iter().any(|&op| op != Op::Read)
    }

    /// "read", "read and written" and so on.
    pub fn usage(&self) -> String {
        self.ops
            .iter()
            .map(|&op| ["read", "written", "updated atomically"][op as usize])
            .collect::<Vec<_>>()
            .join(" and ")
    }
}

impl Facts {
    /// The costs of warps' requests are found only `with_costs`: they mean nothing for a block that was made small.
    pub fn of(trace: &Trace, with_costs: bool) -> Self {
        let mut formulas = Formulas::new(trace);
        let polynomials = formulas.of_sites();
        let mut arrays: Vec<ArrayFacts> =
            (0..trace.arrays.len()).map(|array| array_facts(trace, array, &polynomials, &formulas)).collect();
        let costs = if with_costs { hardware::worst_requests(trace) } else { vec![None; trace.sites.len()] };
        let describe =
            |((site, polynomial), cost): ((&super::trace::Site, &Option<Polynomial>), Option<Cost>)| SiteFacts {
                formula: polynomial
                    .as_ref()
                    .map(|polynomial| polynomial.index_text(arrays[site.array].cell.into()))
                    .filter(|text| text.len() <= LONGEST_FORMULA),
                cost,
                chosen_by: None,
                is_located: true,
                is_certain: true,
            };
        let mut sites: Vec<SiteFacts> = trace.sites.iter().zip(&polynomials).zip(costs).map(describe).collect();
        let blocks = trace.steps.last().map_or(0, |last| last.block as usize + 1);
        let mut busy = vec![Mask::NONE; blocks];
        for (_, step, access) in trace.accesses() {
            let (threads, facts, array) =
                (*trace.threads(step), &mut sites[access.site], &mut arrays[trace.sites[access.site].array]);
            busy[step.block as usize] = busy[step.block as usize] | threads;
            facts.is_certain &= *trace.terms.mask(step.sure) == threads;
            let Some((low, high)) = access.bounds(&threads) else {
                let is_row = polynomials[access.site].as_ref().is_some_and(|formula| {
                    formula.0.iter().any(|monomial| monomial.has(Kind::Data) && monomial.stride() > array.cell.into())
                        && formula.0.len() > 1
                });
                if std::mem::take(&mut facts.is_located) && trace.terms.flags(access.address) & term::GAP == 0 {
                    let source =
                        trace.terms.flows(access.address, threads).into_iter().find_map(|(step, _)| trace.access(step));
                    facts.chosen_by = source.map(|source| (trace.sites[source.site].text.clone(), is_row));
                }
                continue;
            };
            let cell = i64::from(array.cell);
            let (start, end) = (low.div_euclid(cell), (high + i64::from(access.size) - 1).div_euclid(cell) + 1);
            array.range =
                Some(array.range.as_ref().map_or(start..end, |range| range.start.min(start)..range.end.max(end)));
        }
        count_per_thread(trace, &busy, &mut arrays);
        find_contested(trace, &mut arrays);
        for array in &mut arrays {
            array.strides.retain(|stride| {
                array.range.as_ref().is_none_or(|range| stride.cells < range.end - range.start.min(0))
            });
        }
        unfold_vectors(trace, &mut arrays);
        let (mut barriers, mut passed) = (Vec::new(), vec![0; blocks]);
        for step in &trace.steps {
            if let StepKind::Barrier(span) = step.kind {
                passed[step.block as usize] += 1;
                barriers.extend((!barriers.contains(&span)).then_some(span));
            }
        }
        let idle_threads = (trace.grid.count().saturating_mul(trace.block.count()))
            .saturating_sub(busy.iter().map(|threads| threads.count() as u64).sum());
        let static_shared_bytes = trace
            .arrays
            .iter()
            .filter(|array| array.space == Space::Shared)
            .filter_map(Array::declared_bytes)
            .fold(0, u64::saturating_add);
        Self {
            sites,
            arrays,
            busy,
            idle_threads,
            barriers,
            barriers_passed: passed.into_iter().max().unwrap_or(0),
            static_shared_bytes,
        }
    }
}

fn array_facts(trace: &Trace, index: usize, polynomials: &[Option<Polynomial>], formulas: &Formulas) -> ArrayFacts {
    let array = &trace.arrays[index];
    let sites = || trace.sites.iter().zip(polynomials).filter(|(site, _)| site.array == index);
    let mut ops: Vec<Op> = sites().map(|(site, _)| site.op).collect();
    ops.sort_unstable();
    ops.dedup();
    let smallest = sites().map(|(site, _)| site.size).min().unwrap_or(1).max(1);
    let cell = if array.element_size <= 1 || array.dynamic { smallest } else { array.element_size };
    let extents: Vec<i64> = if array.authored_shape.is_empty() {
        array.extents.iter().map(|&extent| extent.into()).collect()
    } else {
        array.authored_shape.clone()
    };
    let mut strides: Vec<Stride> = Vec::new();
    if extents.len() > 1 && cell == array.element_size || !array.authored_shape.is_empty() {
        for extent in extents[1..].iter().rev() {
            strides.push(Stride {
                cells: strides.last().map_or(1, |inner| inner.cells).saturating_mul(*extent),
                name: extent.to_string(),
            });
        }
    } else {
        let indices: Vec<&Polynomial> = sites().filter_map(|(_, polynomial)| polynomial.as_ref()).collect();
        strides = strides::implied(&indices, cell.into(), !array.extents.is_empty(), formulas);
    }
    ArrayFacts { cell, ops, strides, ..ArrayFacts::default() }
}

/// An array as long as another's rows, that a loop only goes through in pieces, is one such row.
fn unfold_vectors(trace: &Trace, arrays: &mut [ArrayFacts]) {
    let rows: Vec<i64> = arrays.iter().filter_map(|array| Some(array.strides.first()?.cells)).collect();
    for (facts, array) in arrays.iter_mut().zip(&trace.arrays) {
        if let (Some(range), [piece]) = (&facts.range, &facts.strides[..])
            && array.extents.is_empty()
            && array.authored_shape.is_empty()
            && rows.contains(&range.end)
            && range.end % piece.cells != 0
        {
            facts.strides.clear();
        }
    }
}

/// Goes by a few threads of the first and the busiest block.
fn count_per_thread(trace: &Trace, busy: &[Mask], arrays: &mut [ArrayFacts]) {
    let busiest = (0..busy.len()).rev().max_by_key(|&block| busy[block].count()).unwrap_or(0);
    let Some(threads) =
        busy.get(busiest).map(|threads| threads.iter().collect::<Vec<_>>()).filter(|threads| !threads.is_empty())
    else {
        return;
    };
    for thread in [threads[0], threads[threads.len() / 2], threads[threads.len() - 1]] {
        let mut cells: Vec<Vec<i64>> = vec![Vec::new(); arrays.len()];
        for (_, _, access) in
            trace.accesses().filter(|(_, step, _)| step.block as usize == busiest && trace.threads(step).has(thread))
        {
            let array = trace.sites[access.site].array;
            cells[array].extend(
                access.offset(thread).into_iter().flat_map(|offset| arrays[array].cells(offset, access.size.min(4096))),
            );
        }
        for (array, mut cells) in arrays.iter_mut().zip(cells) {
            cells.sort_unstable();
            cells.dedup();
            array.per_thread = array.per_thread.max(cells.len());
        }
    }
}

impl ArrayFacts {
    /// The cells that some bytes lie in.
    #[inline]
    pub fn cells(&self, offset: i64, size: u32) -> std::ops::Range<i64> {
        let (cell, last) = (i64::from(self.cell), offset + i64::from(size) - 1);
        if self.cell.is_power_of_two() {
            offset >> self.cell.trailing_zeros()..(last >> self.cell.trailing_zeros()) + 1
        } else {
            offset.div_euclid(cell)..last.div_euclid(cell) + 1
        }
    }
}

fn find_contested(trace: &Trace, arrays: &mut [ArrayFacts]) {
    for (index, array) in arrays.iter_mut().enumerate().filter(|(_, array)| array.ops.contains(&Op::Write)) {
        let Some(range) = array.range.clone().filter(|range| range.end - range.start <= MOST_CELLS) else { continue };
        let is_shared = trace.arrays[index].space == Space::Shared;
        // The last writer of each cell: its block, thread, phase and byte, with 0 for none.
        let mut writers = vec![(0_u32, 0_u16, 0_u16, 0_u8); (range.end - range.start) as usize];
        let writes = trace.accesses().filter(|(_, _, access)| {
            (trace.sites[access.site].array, trace.sites[access.site].op) == (index, Op::Write)
        });
        'array: for (step_index, step, access) in writes.filter(|(_, step, _)| !is_shared || step.block == 0) {
            for thread in trace.terms.mask(step.sure).iter() {
                let Some((offset, cell)) = access.offset(thread).map(|offset| (offset, array.cells(offset, 1).start))
                else {
                    continue;
                };
                let own = (step.block + 1, thread as u16, access.phases.get(thread) as u16, offset as u8);
                let Some(before) =
                    writers.get_mut((cell - range.start) as usize).map(|writer| std::mem::replace(writer, own))
                else {
                    continue;
                };
                // Lanes of one warp may take turns at a cell between warp barriers, which a trace does not count.
                let in_same_step = || {
                    trace
                        .touches_of(step_index)
                        .any(|other| other.thread == u32::from(before.1) && other.offset == Some(offset))
                };
                let unordered = before.0 != own.0
                    || before.2 == own.2 && before.1 != own.1 && (before.1 / 32 != own.1 / 32 || in_same_step());
                if before.0 != 0 && before.3 == own.3 && unordered {
                    array.contested = Some((cell, trace.sites[access.site].span));
                    break 'array;
                }
            }
        }
    }
}
