//! What a trace says about each access, each array and the threads.

use std::cell::{LazyCell, OnceCell};

use super::{CellSet, Traced, axes};
use crate::check::{Cost, worst_requests};
use crate::example::Example;
use crate::machine::{Array, Mask, Op, Site, Space, StepKind, Trace, term};
use crate::shape::layout::{ArrayLayout, Axis, Length, Outline, label_axes};
use crate::shape::symbolic::{Monomial, Sum, traits};
use crate::source::Span;

const LONGEST_FORMULA: usize = 200;
/// Of a longer access, only the start is counted or shown.
pub const LONGEST_ACCESS: u32 = 4096;

pub struct SiteFacts {
    /// The index, in the array's cells. Of a kernel's examples, as a rule only one is put into words.
    pub formula: LazyCell<Option<String>, Box<dyn FnOnce() -> Option<String>>>,
    pub cost: Option<Cost>,
    /// The load that decides the index, and whether it only decides a row.
    pub chosen_by: Option<(String, bool)>,
    pub is_located: bool,
    pub is_certain: bool,
}

/// Where an access is on one axis.
pub struct Subscript {
    /// In the source's own variables: `ph*stride + i`.
    pub text: String,
    /// Nothing but the indices of threads and blocks moves it.
    pub is_of_threads: bool,
    /// A loop moves it by a size of the launch, which may be 1 in a small example.
    pub hops_by_launch: bool,
    /// How far each varying part of it moves in one step, and how far it lies past the array's first access, with what
    /// the source calls those; the longest first.
    pub steps: Vec<(i64, String)>,
}

#[derive(Default)]
pub struct ArrayFacts {
    /// The size of a cell: of an element, unless the array is raw bytes that are used as something else.
    pub cell: u32,
    pub ops: Vec<Op>,
    /// The cells between the first and the last that are touched.
    pub range: Option<std::ops::Range<i64>>,
    /// The same for the accesses that are certain.
    pub sure_range: Option<std::ops::Range<i64>>,
    /// Outermost first; none where nothing is known of its length.
    pub axes: Vec<Axis>,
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
    /// By site, and by array.
    subscripts: OnceCell<Vec<Vec<Subscript>>>,
    per_thread: OnceCell<Vec<usize>>,
}

impl ArrayFacts {
    /// The extents of its axes, outermost first.
    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|axis| axis.extent).collect()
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
    /// Forgets the lengths that another launch words differently, since they hold for only some sizes.
    pub fn keep_lengths_of(&mut self, other: &Self) {
        let touched = self.arrays.iter_mut().zip(&other.arrays).filter(|(_, other)| !other.ops.is_empty());
        touched.for_each(|(array, other)| axes::forget_refuted(&mut array.axes, &other.axes));
    }

    /// The costs of warps' requests are found only `with_costs`: they mean nothing for a block that was made small.
    pub fn of(example: &Example, with_costs: bool) -> Self {
        let (trace, outline) = (&example.trace, &example.outline);
        let mut arrays: Vec<ArrayFacts> = (example.layouts.iter().enumerate())
            .map(|(array, layout)| ArrayFacts { cell: layout.cell, ops: ops_on(trace, array), ..ArrayFacts::default() })
            .collect();
        let costs = if with_costs { worst_requests(trace) } else { vec![None; trace.sites.len()] };
        let layout_of = |site: usize| &example.layouts[trace.sites[site].array];
        let site_facts = |(site, cost)| SiteFacts::of(site, layout_of(site), outline, cost);
        let mut sites: Vec<SiteFacts> = costs.into_iter().enumerate().map(site_facts).collect();
        let blocks = trace.steps.last().map_or(0, |last| last.block as usize + 1);
        let mut busy = vec![Mask::NONE; blocks];
        for (_, step, access) in trace.accesses() {
            let (threads, facts, array) =
                (*trace.threads(step), &mut sites[access.site], &mut arrays[trace.sites[access.site].array]);
            busy[step.block as usize] = busy[step.block as usize] | threads;
            facts.is_certain &= *trace.terms.mask(step.sure) == threads;
            let Some((low, high)) = access.bounds(&threads) else {
                if std::mem::take(&mut facts.is_located) && trace.terms.flags(access.address) & term::GAP == 0 {
                    let source =
                        trace.terms.flows(access.address, threads).into_iter().find_map(|(step, _)| trace.access(step));
                    facts.chosen_by = source.map(|source| {
                        (trace.sites[source.site].text.clone(), picks_row(access.site, layout_of(access.site), outline))
                    });
                }
                continue;
            };
            let sure =
                if step.sure == step.active { Some((low, high)) } else { access.bounds(trace.terms.mask(step.sure)) };
            let widened = |range: &Option<std::ops::Range<i64>>, (low, high): (i64, i64)| {
                let (start, end) = (array.cells(low, 1).start, array.cells(high, access.size).end);
                range.as_ref().map_or(start..end, |range| range.start.min(start)..range.end.max(end))
            };
            let sure_range = sure.map(|sure| widened(&array.sure_range, sure)).or(array.sure_range.clone());
            (array.range, array.sure_range) = (Some(widened(&array.range, (low, high))), sure_range);
        }
        for (index, (array, layout)) in arrays.iter_mut().zip(&example.layouts).enumerate() {
            let is_placed = trace
                .sites
                .iter()
                .zip(&sites)
                .all(|(site, facts)| site.array != index || facts.is_located && facts.is_certain);
            let (touched, is_complete) = (array.range.as_ref(), is_placed && trace.is_whole());
            let sure_end = array.sure_range.as_ref().map_or(0, |range| range.end.max(0));
            let behind_grid = &example.behind_grid;
            let (made, is_bound) = (example.lengths[index].as_ref(), example.grounds.room(index).is_some());
            array.axes = layout.axes(outline, &Length { touched, sure_end, is_complete, behind_grid, made, is_bound });
        }
        axes::forget_unsure(example, &mut arrays);
        label_axes(&example.layouts, outline, arrays.iter_mut().map(|array| &mut array.axes).collect());
        let (mut barriers, mut passed) = (Vec::new(), vec![0; blocks]);
        for step in &trace.steps {
            if let StepKind::Barrier(span) = step.kind {
                passed[step.block as usize] += 1;
                barriers.extend((!barriers.contains(&span)).then_some(span));
            }
        }
        let idle_threads = (u64::from(trace.blocks) * trace.block.count())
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
            subscripts: OnceCell::new(),
            per_thread: OnceCell::new(),
        }
    }
}

fn ops_on(trace: &Trace, array: usize) -> Vec<Op> {
    let mut ops: Vec<Op> = trace.sites.iter().filter(|site| site.array == array).map(|site| site.op).collect();
    ops.sort_unstable();
    ops.dedup();
    ops
}

impl SiteFacts {
    fn of(site: usize, layout: &ArrayLayout, outline: &Outline, cost: Option<Cost>) -> Self {
        let (offset, cell) = (outline.only_form(site).map(|form| outline.forms[form].offset.clone()), layout.cell);
        let formula = LazyCell::new(Box::new(move || index_text(&offset?, cell.into())) as _);
        Self { formula, cost, chosen_by: None, is_located: true, is_certain: true }
    }
}

impl Traced {
    /// One for each axis, outermost first; none where the array has one axis, or no one formula gives the index.
    pub fn subscripts(&self, site: usize) -> &[Subscript] {
        &self.facts.subscripts.get_or_init(|| Subscript::of_sites(&self.example))[site]
    }

    /// The most cells of an array that one thread touches.
    pub fn per_thread(&self, array: usize) -> usize {
        self.facts.per_thread.get_or_init(|| count_per_thread(&self.example.trace, &self.facts))[array]
    }
}

impl Subscript {
    fn of_sites(example: &Example) -> Vec<Vec<Self>> {
        let by_form: Vec<_> = example.layouts.iter().map(|layout| layout.subscripts(&example.outline)).collect();
        let of_site = |(site, own): (usize, &Site)| {
            let sums = |form: Option<usize>| {
                form.and_then(|form| by_form[own.array].get(&form)).map_or(&[][..], Vec::as_slice)
            };
            let first = example.layouts[own.array].forms.first().copied();
            Self::all(sums(example.outline.only_form(site)), sums(first), &example.outline)
        };
        example.trace.sites.iter().enumerate().map(of_site).collect()
    }

    /// `firsts` are those of the array's first access.
    fn all(sums: &[&Sum], firsts: &[&Sum], outline: &Outline) -> Vec<Self> {
        let subscript = |(axis, sum): (usize, &&Sum)| {
            let distance = firsts.get(axis).map(|first| sum.minus(first));
            let distance =
                distance.filter(|own| !own.varies() && own.only_monomial().is_some_and(|only| only.factor > 0));
            let steps =
                sum.monomials().iter().filter(|own| own.varies()).map(|own| Sum::from(own.step())).chain(distance);
            let mut steps: Vec<(i64, String)> =
                steps.filter_map(|own| Some((outline.values.of(&own)?, own.text()))).collect();
            steps.sort_by_key(|step| std::cmp::Reverse(step.0));

            let hops_by_launch = sum.monomials().iter().any(|own| own.has(traits::ITERATION) && own.has(traits::SIZE));
            let is_plain =
                sum.varies() && sum.is_writable() && !sum.has(traits::ITERATION | traits::DATA | traits::OPAQUE);
            Subscript { text: outline.names.abbreviated(sum).text(), is_of_threads: is_plain, hops_by_launch, steps }
        };
        sums.iter().enumerate().map(subscript).collect()
    }
}

/// An offset in bytes as an index, without the offset of a field.
fn index_text(offset: &Sum, cell: i64) -> Option<String> {
    let is_whole = |own: &Monomial| own.atoms.is_empty() || own.factor % cell == 0;
    let field = if offset.monomials().iter().all(is_whole) { offset.number().rem_euclid(cell) } else { 0 };
    let index = Some(offset.shifted(-field)).filter(Sum::is_writable)?;
    Some(index.text_in(cell)).filter(|text| text.len() <= LONGEST_FORMULA)
}

/// Whether the data decides only an outer subscript of a site.
fn picks_row(site: usize, layout: &ArrayLayout, outline: &Outline) -> bool {
    let innermost = outline.only_form(site).and_then(|form| layout.subscripts(outline).get(&form)?.last().copied());
    innermost.is_some_and(|innermost| !innermost.has(traits::DATA))
}

/// Goes by a few threads of the first and the busiest block.
fn count_per_thread(trace: &Trace, Facts { busy, arrays, .. }: &Facts) -> Vec<usize> {
    let mut counts = vec![0; arrays.len()];
    let busiest = (0..busy.len()).rev().max_by_key(|&block| busy[block].count()).unwrap_or(0);
    let Some(threads) =
        busy.get(busiest).map(|threads| threads.iter().collect::<Vec<_>>()).filter(|threads| !threads.is_empty())
    else {
        return counts;
    };
    for thread in [threads[0], threads[threads.len() / 2], threads[threads.len() - 1]] {
        let mut cells: Vec<CellSet> = arrays.iter().map(|_| CellSet::default()).collect();
        for (_, _, access) in
            trace.accesses().filter(|(_, step, _)| step.block as usize == busiest && trace.threads(step).has(thread))
        {
            let array = trace.sites[access.site].array;
            if let Some(offset) = access.offset(thread) {
                cells[array].insert(arrays[array].cells(offset, access.size.min(LONGEST_ACCESS)));
            }
        }
        for (count, cells) in counts.iter_mut().zip(cells) {
            *count = cells.into_sorted().len().max(*count);
        }
    }
    counts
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
