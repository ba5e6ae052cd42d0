//! A product whose factors come through tensor maps into a ring of buffers, from which warp groups multiply them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Subject;
use crate::english::listed;
use crate::machine::{Delivery, GroupProduct, Mask, Order, Status, StepKind, Trace, WARP_GROUP, Wgmma};
use crate::source::Span;

/// The box of one matrix that a buffer holds. Its columns are summed over.
pub struct Factor {
    pub array: usize,
    pub rows: i64,
    /// Those that the first warp group multiplies, counted within the box.
    pub own: Range<i64>,
    /// How many blocks one copy goes to.
    pub blocks: u32,
}

pub struct Ring<'r> {
    pub factors: [Factor; 2],
    /// The columns of each box.
    pub depth: i64,
    /// Its buffers, and who fills and uses them.
    pub turns: &'r crate::check::Ring,
    pub multipliers: Mask,
    pub wgmma: Wgmma,
    /// How many of those a warp group makes from one buffer.
    pub instructions: usize,
    /// The array that the sums go to.
    pub result: Option<usize>,
}

/// A box as it has been copied.
struct Landed {
    array: usize,
    blocks: u32,
    /// By its first byte in shared memory: the end of each piece of a row, and that row.
    pieces: BTreeMap<(usize, i64), (i64, i64)>,
    rows: Range<i64>,
    columns: i64,
}

impl Landed {
    /// There is none unless it is a whole rectangle of a matrix.
    fn of(subject: &Subject, delivery: &Delivery) -> Option<Self> {
        let trace = &subject.drawn.example.trace;
        let array = trace.sites[delivery.rows(trace).next()?.0.site].array;
        let ([outer, _], size) = (subject.axes(array), i64::from(trace.arrays[array].element_size)) else {
            return None;
        };
        let (mut pieces, mut rows, mut starts, mut cells) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new(), 0);
        for (read, write) in delivery.rows(trace) {
            let (from, to) = (read.offset(delivery.thread)?.checked_div(size)?, write.offset(delivery.thread)?);
            pieces.insert((trace.sites[write.site].array, to), (to + i64::from(write.size), from / outer.pitch));
            rows.insert(from / outer.pitch);
            starts.insert((from % outer.pitch, from % outer.pitch + i64::from(write.size) / size));
            cells += i64::from(read.size) / size;
        }
        let (rows, columns) = (*rows.first()?..rows.last()? + 1, starts.last()?.1 - starts.first()?.0);
        let is_whole = cells == (rows.end - rows.start) * columns && delivery.is_whole(trace);
        is_whole.then_some(Self { array, blocks: delivery.blocks.count_ones().max(1), pieces, rows, columns })
    }

    /// The rows of which the first of some warp groups reads every element in some steps, if it reads nothing else.
    fn factor(&self, trace: &Trace, steps: &[u32], group: Range<usize>) -> Option<Factor> {
        let (mut rows, mut read) = (BTreeSet::new(), BTreeMap::new());
        for touch in
            steps.iter().flat_map(|&step| trace.touches_of(step)).filter(|own| group.contains(&(own.thread as usize)))
        {
            let (memory, offset) = (trace.sites[touch.site].array, touch.offset?);
            let (&(array, _), &(end, row)) = self.pieces.range(..=(memory, offset)).next_back()?;
            (array == memory && offset < end).then_some(())?;
            rows.insert(row - self.rows.start);
            read.insert(offset, i64::from(touch.size));
        }
        let own = *rows.first()?..rows.last()? + 1;
        let bytes = (own.end - own.start) * self.columns * i64::from(trace.arrays[self.array].element_size);
        let rows = self.rows.end - self.rows.start;
        (read.values().sum::<i64>() == bytes).then_some(Factor { array: self.array, rows, own, blocks: self.blocks })
    }
}

impl<'r> Ring<'r> {
    pub fn of(subject: &'r Subject) -> Option<Self> {
        let (trace, turns) = (&subject.drawn.example.trace, subject.analysis.report.ring.as_ref()?);
        let products = &trace.tensors.group_products;
        let products = &products[..products.partition_point(|own| trace.steps[own.steps.start as usize].block == 0)];
        let first = products.first().filter(|_| trace.status == Status::Exact)?;
        let is_plain =
            |own: &GroupProduct| own.wgmma == first.wgmma && !own.is_transposed && !own.wgmma.has_a_in_registers;
        products.iter().all(is_plain).then_some(())?;
        let is_wait = |&step: &u32| matches!(trace.steps[step as usize].kind, StepKind::Order(_, Order::Await(_)));
        let end = (first.steps.start..trace.steps.len() as u32).find(is_wait)?;
        let batch: Vec<&GroupProduct> = products.iter().take_while(|own| own.steps.start < end).collect();
        let of_a: Vec<u32> = batch.iter().map(|own| own.steps.start).collect();
        let of_b: Vec<u32> = batch.iter().flat_map(|own| own.steps.start + 1..own.steps.end).collect();

        let threads = |step: u32| *trace.threads(&trace.steps[step as usize]);
        let multipliers = products.iter().fold(Mask::NONE, |all, own| all | threads(own.steps.start));
        let deliveries: Vec<Delivery> = trace.deliveries().take_while(|own| own.signal.block == 0).collect();
        let boxes: Vec<Landed> =
            deliveries.iter().take(2).map(|own| Landed::of(subject, own)).collect::<Option<_>>()?;
        let leader = threads(first.steps.start).iter().next()?;
        let factor = |steps: &[u32]| boxes.iter().find_map(|own| own.factor(trace, steps, leader..leader + WARP_GROUP));
        let (factors, depth) = ([factor(&of_a)?, factor(&of_b)?], boxes[0].columns);

        let (wgmma, instructions) = (first.wgmma, batch.len());
        let needed = factors.iter().map(|own| own.own.end - own.own.start).product::<i64>() * depth;
        let is_all = i64::from(Wgmma::M * wgmma.n * wgmma.k) * instructions as i64 == needed
            && factors[0].array != factors[1].array
            && boxes.iter().all(|own| own.columns == depth)
            && deliveries
                .iter()
                .flat_map(|own| own.rows(trace).next())
                .all(|(read, _)| factors.iter().any(|factor| factor.array == trace.sites[read.site].array));
        let result = subject.main.filter(|&main| {
            !subject.is_shared(main) && factors.iter().all(|factor| subject.story().feeds(factor.array, main))
        });
        is_all.then_some(Self { result, factors, depth, turns, multipliers, wgmma, instructions })
    }
}

impl Subject<'_> {
    /// "line 3", "lines 3 and 5"
    pub fn lines(&self, places: &BTreeSet<Span>) -> String {
        let lines: BTreeSet<u32> = places.iter().map(|&span| self.model.sources.line(span)).collect();
        format!("line{} {}", if lines.len() == 1 { "" } else { "s" }, listed(lines.iter().map(u32::to_string)))
    }

    /// "BM = 128", or only the number.
    pub fn box_side(&self, array: usize, axis: usize, value: i64) -> String {
        self.step_name(array, axis, value).map_or(value.to_string(), |name| format!("{name} = {value}"))
    }
}
