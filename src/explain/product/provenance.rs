//! Replays a cluster's trace in the order of its turns, and follows each element: from its array into shared memory,
//! through a descriptor into a sum, and from a register to where it is stored.

use rustc_hash::FxHashMap;

use super::Flaw;
use super::registers::{Origin, origin, origins};
use super::shared::{CELL, Held, Shared};
use super::tally::{Matrix, Tally};
use crate::hazards::{Turn, hazards, is_meant, memory_of, sequence};
use crate::machine::{
    Access, GroupProduct, Mask, Op, Order, PIECE, Space, StepKind, Trace, WARP_GROUP, Wgmma, swizzled,
};

/// A product's place in the trace, and a warp group.
type Run = (usize, usize);

/// What a warp group's registers hold after one of its products.
struct Sums {
    /// The rows of the two factors that the first of them is of.
    corner: [i64; 2],
    /// Where each run of terms starts along k.
    starts: Vec<i64>,
}

struct Replay<'r> {
    trace: &'r Trace,
    tally: &'r mut Tally,
    shared: Shared,
    /// For each run: the row and the k at which each factor starts.
    factors: FxHashMap<Run, [[i64; 2]; 2]>,
    /// For each run whose sums have been found whole: the row and the column of the first.
    corners: FxHashMap<Run, [i64; 2]>,
    /// For each asynchronous step: those that wait for it, with their threads.
    waits: FxHashMap<u32, Vec<(u32, Mask)>>,
    /// The steps of each copy that goes to other blocks, with their bits.
    multicasts: Vec<(std::ops::Range<u32>, i64)>,
}

fn group(number: usize) -> Mask {
    Mask::first((number + 1) * WARP_GROUP) - Mask::first(number * WARP_GROUP)
}

pub fn follow(trace: &Trace, tally: &mut Tally) -> Result<(), Flaw> {
    let (found, caveat) = hazards(trace);
    let sequence = sequence(trace).filter(|_| found.is_empty() && caveat.is_none()).ok_or(Flaw::Order)?;
    let mut waits: FxHashMap<u32, Vec<(u32, Mask)>> = FxHashMap::default();
    for (index, step) in (0..).zip(&trace.steps) {
        if let StepKind::Order(_, Order::Await(ended)) = &step.kind {
            ended.iter().for_each(|&(own, mask)| waits.entry(own).or_default().push((index, *trace.terms.mask(mask))));
        }
    }
    let multicasts = trace.deliveries().filter(|copy| copy.blocks != 0).map(|copy| (copy.steps, copy.blocks)).collect();
    let (shared, factors, corners) = Default::default();
    let mut replay = Replay { trace, tally, shared, factors, corners, waits, multicasts };
    for turn in sequence.in_turns(trace) {
        let Some(access) = trace.access(turn.step) else { continue };
        let site = &trace.sites[access.site];
        match site.op {
            Op::Read if site.by_warp_group => replay.multiply(turn)?,
            Op::Read => {}
            Op::Write if trace.arrays[site.array].space == Space::Shared => replay.stage(turn, access)?,
            Op::Write => replay.store(turn, access)?,
            Op::Atomic => return Err(Flaw::Stores),
        }
    }
    Ok(())
}

impl Replay<'_> {
    fn rank(&self, step: u32) -> u32 {
        self.trace.place_in_cluster(self.trace.steps[step as usize].block).1
    }

    /// Where a write's value is from, and the span of the swizzle on its way.
    fn sources(&self, turn: Turn, write: &Access) -> (Vec<(Origin, Mask)>, i64) {
        let rows = &self.trace.tensors.swizzled_rows;
        match rows.binary_search_by_key(&turn.step, |row| row.0) {
            Ok(row) => (vec![(Origin::Load(turn.step - 1), turn.threads)], rows[row].1),
            Err(_) => (origins(self.trace, write.value.unwrap_or(0), turn.threads), PIECE),
        }
    }

    /// A write to shared memory.
    fn stage(&mut self, turn: Turn, write: &Access) -> Result<(), Flaw> {
        let (trace, sender, size) = (self.trace, self.rank(turn.step), i64::from(write.size));
        let multicast = self.multicasts.get(self.multicasts.partition_point(|copy| copy.0.end <= turn.step));
        let blocks = multicast.filter(|copy| copy.0.contains(&turn.step)).map_or(0, |copy| copy.1);
        let ranks = (0..trace.blocks).filter(|&rank| is_meant(blocks, sender, rank));
        let (memory, (sources, span)) = (memory_of(trace, trace.sites[write.site].array), self.sources(turn, write));
        for (source, threads) in sources {
            let read = if let Origin::Load(step) = source { trace.access(step) } else { None };
            let read = read.filter(|read| {
                read.size == write.size && trace.arrays[trace.sites[read.site].array].space == Space::Global
            });
            for thread in threads.iter() {
                let copied = read.and_then(|read| Some((trace.sites[read.site].array as u32, read.offset(thread)?)));
                let sum = self.sum_at(source, turn.step, thread).ok();
                let held = |byte: i64| match (copied, sum) {
                    (Some((array, offset)), _) => Held::Copy { array, offset: offset + byte },
                    (_, Some([row, column])) if byte == 0 => {
                        Held::Sum { row: row as u32, column: column as u32, size: write.size }
                    }
                    (_, Some(_)) => Held::Rest,
                    _ => Held::Unknown,
                };
                for rank in ranks.clone() {
                    let cells = self.shared.entry((rank, memory)).or_default();
                    write.offset(thread).and_then(|offset| cells.set(offset, size, span, held)).ok_or(Flaw::Factors)?;
                }
            }
        }
        Ok(())
    }

    /// A write to global memory: of a sum, or a bulk copy of several.
    fn store(&mut self, turn: Turn, write: &Access) -> Result<(), Flaw> {
        let (trace, array) = (self.trace, self.trace.sites[write.site].array);
        let size = trace.arrays[array].scalar.filter(|scalar| scalar.is_float()).ok_or(Flaw::Stores)?.size().into();
        let (sources, span) = self.sources(turn, write);
        for (source, threads) in sources {
            for thread in threads.iter() {
                let first = write.offset(thread).filter(|offset| offset % size == 0).ok_or(Flaw::Places)? / size;
                let Origin::Load(step) = source else {
                    let sum = self.sum_at(source, turn.step, thread)?;
                    (i64::from(write.size) == size).then_some(()).ok_or(Flaw::Stores)?;
                    self.tally.store(array, first, sum)?;
                    continue;
                };
                // Any other read may lie further back, when shared memory held something else.
                let read = trace.access(step).filter(|read| step + 1 == turn.step && read.size == write.size);
                let (read, rank) = (read.ok_or(Flaw::Stores)?, self.rank(step));
                let cells = self.shared.get(&(rank, memory_of(trace, trace.sites[read.site].array)));
                for element in 0..i64::from(write.size) / size {
                    let place = read.offset(thread).map(|start| swizzled(start + element * size, span));
                    let sum = cells.zip(place).and_then(|(cells, place)| cells.sum(place, size));
                    self.tally.store(array, first + element, sum.ok_or(Flaw::Stores)?)?;
                }
            }
        }
        Ok(())
    }

    /// Notes the factors of each warp group that some of these threads are the first to begin a product for.
    fn multiply(&mut self, turn: Turn) -> Result<(), Flaw> {
        let products = &self.trace.tensors.group_products;
        let Ok(at) = products.binary_search_by_key(&turn.step, |product| product.steps.start) else { return Ok(()) };
        for number in 0..self.trace.block.count() as usize / WARP_GROUP {
            if !(turn.threads & group(number)).is_empty() && !self.factors.contains_key(&(at, number)) {
                let [left, right] = [0, 1].map(|side| self.factor(&products[at], side, number));
                self.factors.insert((at, number), left.zip(right).ok_or(Flaw::Factors)?.into());
            }
        }
        Ok(())
    }

    /// The row and the k at which a factor starts in its matrix, if every element of it is the one that should be there.
    fn factor(&mut self, product: &GroupProduct, side: usize, group: usize) -> Option<[i64; 2]> {
        let (trace, descriptor) = (self.trace, (*product.descriptors[side].get(group)?)?);
        let read = trace.access([product.steps.start, product.steps.end - 1][side])?;
        let cells =
            self.shared.get(&(self.rank(product.steps.start), memory_of(trace, trace.sites[read.site].array)))?;
        let element = |row: i64, k: i64| match cells.get(descriptor.offset(row, k, CELL)) {
            Held::Copy { array, offset } if offset % CELL == 0 => Some((array as usize, offset / CELL)),
            _ => None,
        };
        let ((array, first), (_, below), (_, beside)) = (element(0, 0)?, element(1, 0)?, element(0, 1)?);
        let is_transposed = below == first + 1;
        let pitch = Some(if is_transposed { beside - first } else { below - first }).filter(|&pitch| pitch > 1)?;
        let matrix = *self.tally.factors[side].get_or_insert(Matrix { array, pitch, is_transposed });
        let scalar = product.wgmma.factor?;
        let rows = [Wgmma::M, product.wgmma.n][side];
        let mut places = (0..rows.into()).flat_map(|row| (0..product.wgmma.k.into()).map(move |k| [row, k]));
        let is_there = |[row, k]: [i64; 2]| element(row, k) == Some((matrix.array, first + matrix.element([row, k])));
        (trace.arrays[array].scalar == Some(scalar) && first >= 0 && places.all(is_there))
            .then(|| matrix.indices(first))
    }

    /// The row and the column of the whole sum that a thread has at a step.
    fn sum_at(&mut self, source: Origin, step: u32, thread: usize) -> Result<[i64; 2], Flaw> {
        let Origin::Sum { product, register } = source else { return Err(Flaw::Stores) };
        let run = (product, thread / WARP_GROUP);
        let waits = self.waits.get(&self.trace.tensors.group_products[product].steps.start);
        if !waits.is_some_and(|waits| waits.iter().any(|(wait, threads)| *wait < step && threads.has(thread))) {
            return Err(Flaw::Order);
        } else if !self.corners.contains_key(&run) {
            let mut sums = self.summed(run).ok_or(Flaw::Terms)?;
            let step = i64::from(self.trace.tensors.group_products[product].wgmma.k);
            sums.starts.sort_unstable();
            (0..).zip(&sums.starts).all(|(at, &start)| start == at * step).then_some(()).ok_or(Flaw::Terms)?;
            self.tally.note_depth(sums.starts.len() as i64 * step)?;
            self.corners.insert(run, sums.corner);
        }
        let ([top, left], (row, column)) = (self.corners[&run], Wgmma::element(thread % WARP_GROUP, register));
        Ok([top + row, left + column])
    }

    /// Goes back from a run through those that it adds to, as far as the one that starts from zero.
    fn summed(&self, (mut at, number): Run) -> Option<Sums> {
        let products = &self.trace.tensors.group_products;
        let (wgmma, [[top, _], [left, _]]) = (products[at].wgmma, *self.factors.get(&(at, number))?);
        let mut sums = Sums { corner: [top, left], starts: Vec::new() };
        loop {
            let (product, [[row, k], [column, same]]) = (&products[at], *self.factors.get(&(at, number))?);
            (product.wgmma == wgmma && [row, column] == sums.corner && k == same).then_some(())?;
            sums.starts.push(k);
            let earlier: Vec<Origin> =
                product.addends.as_ref()?.iter().map(|&addend| origin(self.trace, addend, group(number))).collect();
            if earlier.iter().all(|&addend| addend == Origin::Zero) {
                return Some(sums);
            }
            let Origin::Sum { product, .. } = earlier[0] else { return None };
            (0..).zip(earlier).all(|(register, own)| own == Origin::Sum { product, register }).then_some(())?;
            at = product;
        }
    }
}
