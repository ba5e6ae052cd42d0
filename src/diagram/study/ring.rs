//! A product whose factors come through tensor maps into a ring of buffers, from which warp groups multiply them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Subject;
use crate::machine::{Delivery, GroupProduct, Mask, Order, Status, StepKind, Trace, WARP_GROUP, Wgmma};
use crate::model::Signal;

/// The box of one matrix that a buffer holds. Its columns are summed over.
pub struct Factor {
    pub array: usize,
    pub rows: i64,
    /// Those that the first warp group multiplies, counted within the box.
    pub own: Range<i64>,
    /// How many blocks one copy goes to.
    pub blocks: u32,
}

pub struct Ring {
    pub factors: [Factor; 2],
    /// The columns of each box.
    pub depth: i64,
    pub buffers: usize,
    pub producers: Mask,
    pub consumers: Mask,
    pub wgmma: Wgmma,
    /// How many of those a warp group makes from one buffer.
    pub instructions: usize,
    /// The lines at which consumers wait for a buffer to be filled, and producers for one to be emptied.
    pub waits: [BTreeSet<u32>; 2],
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

impl Ring {
    pub fn of(subject: &Subject) -> Option<Self> {
        let (trace, buffers) = (&subject.drawn.example.trace, subject.analysis.report.buffers?);
        let products = &trace.tensors.group_products;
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
        let consumers = products.iter().fold(Mask::NONE, |all, own| all | threads(own.steps.start));
        let deliveries: Vec<Delivery> = trace.deliveries().take_while(|own| own.signal.block == 0).collect();
        let producers = deliveries.iter().fold(Mask::NONE, |all, own| all | *trace.threads(own.signal));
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
        let waits = [(consumers, producers), (producers - consumers, consumers)];
        let waits = waits.map(|(waiters, others)| wait_for(subject, waiters, others));
        let result = subject.main.filter(|&main| {
            !subject.is_shared(main) && factors.iter().all(|factor| subject.story().feeds(factor.array, main))
        });
        is_all.then_some(Self { result, factors, depth, buffers, producers, consumers, wgmma, instructions, waits })
    }
}

/// The lines of the kernel at which some threads wait at an mbarrier that others signal.
fn wait_for(subject: &Subject, waiters: Mask, others: Mask) -> BTreeSet<u32> {
    let trace = &subject.drawn.example.trace;
    let signals = |threads: Mask, is_wait: bool| {
        trace.steps.iter().take_while(|step| step.block == 0).filter_map(move |step| {
            let StepKind::Order(_, Order::Signal { signal, array, offset, in_kernel, .. }) = &step.kind else {
                return None;
            };
            let thread = (*trace.threads(step) & threads).last()?;
            let is_wanted = *signal != Signal::Init && matches!(signal, Signal::Wait | Signal::WaitParity) == is_wait;
            is_wanted.then(|| ((*array, offset.get(thread)), *in_kernel))
        })
    };
    let signalled: BTreeSet<_> = signals(others, false).map(|signal| signal.0).collect();
    signals(waiters, true)
        .filter(|wait| signalled.contains(&wait.0))
        .map(|wait| subject.model.sources.line(wait.1))
        .collect()
}
