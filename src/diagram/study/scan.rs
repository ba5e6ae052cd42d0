//! A scan over more elements than a block has threads for: piece by piece, with a total carried from each to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Subject;
use super::cells::Crew;
use crate::machine::{Access, Iteration, Op, Step, StepKind, Trace};
use crate::model::Collective;

pub struct LongScan {
    /// The arrays of which each thread brings its own neighbouring elements, and those that get the results.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub threads: i64,
    /// How many elements a thread has of a piece, and what a piece's length is called.
    pub items: i64,
    pub length: String,
    /// How many pieces there are, and the variable that counts them.
    pub pieces: usize,
    pub counter: Option<&'static str>,
    /// The variables of the loops that scan each piece several times.
    pub repeats: Vec<&'static str>,
    /// The shared array in which the total waits, if it does not stay in a register.
    pub keeper: Option<usize>,
}

/// What the followed block does in one iteration of the outermost loop around its scans.
#[derive(Default)]
struct Round<'t> {
    /// Each scan's step, and what goes into it.
    scans: Vec<(u32, u32)>,
    writes: Vec<(&'t Step, &'t Access)>,
}

/// The steps that a write's value comes straight from.
fn sources(trace: &Trace, (step, access): (&Step, &Access)) -> Vec<u32> {
    let flows = access.value.map(|value| trace.terms.flows(value, *trace.threads(step)));
    flows.into_iter().flatten().map(|flow| flow.0).collect()
}

impl Round<'_> {
    fn has_scan_in(&self, steps: &[u32]) -> bool {
        self.scans.iter().any(|scan| steps.contains(&scan.0))
    }

    /// For each global array that the threads take in their own order into the first scan, the bytes that they take.
    fn pieces(&self, subject: &Subject) -> BTreeMap<usize, (Range<i64>, u32)> {
        let (trace, (scan, value)) = (&subject.drawn.example.trace, self.scans[0]);
        let threads = *trace.threads(&trace.steps[scan as usize]);
        let mut reads = BTreeMap::<usize, Vec<(&Access, bool)>>::new();
        let mut pending = vec![(value, false)];
        while let Some((value, is_exchanged)) = pending.pop() {
            for (step, _) in trace.terms.flows(value, threads) {
                match trace.steps[step as usize].kind {
                    StepKind::Access(ref read) => {
                        reads.entry(trace.sites[read.site].array).or_default().push((read, is_exchanged));
                    }
                    StepKind::Collective { kind: Collective::Exchange, value, .. } if !is_exchanged => {
                        pending.push((value, true));
                    }
                    _ => {}
                }
            }
        }
        let piece = |reads: &[(&Access, bool)]| {
            let places = |&(read, is_exchanged): &(&Access, bool)| -> Option<Vec<_>> {
                let place = |thread| Some((read.offset(thread)?, i64::from(read.size), thread as i64, is_exchanged));
                threads.iter().map(place).collect()
            };
            let places: BTreeSet<_> =
                reads.iter().map(places).collect::<Option<Vec<_>>>()?.concat().into_iter().collect();
            let (start, bytes) = (places.first()?.0, places.iter().map(|own| own.1).sum::<i64>());
            let (share, mut end) = ((bytes / threads.count() as i64).max(1), start);
            for (offset, size, thread, is_exchanged) in places {
                // A library's exchange turns coalesced stripes into neighbours.
                (offset == end && (is_exchanged || (offset - start) / share == thread)).then_some(())?;
                end += size;
            }
            Some((start..end, reads[0].0.address))
        };
        let global = reads.into_iter().filter(|own| !subject.is_shared(own.0));
        global.filter_map(|(array, reads)| Some((array, piece(&reads)?))).collect()
    }
}

impl LongScan {
    pub fn of(subject: &Subject) -> Option<Self> {
        let trace = &subject.drawn.example.trace;
        let steps = || subject.steps_of(subject.follow.block);
        let is_scan = |step: &Step| matches!(step.kind, StepKind::Collective { kind: Collective::Scan, .. });
        let outermost = trace.iterations_of(steps().find(|own| is_scan(own.1))?.1).last()?;
        let mut rounds = BTreeMap::<u32, Round>::new();
        for (index, step) in steps() {
            let Some(iteration) = trace.iterations_of(step).last().filter(|iteration| iteration.span == outermost.span)
            else {
                continue;
            };
            match &step.kind {
                &StepKind::Collective { kind: Collective::Scan, threads, value, .. } => {
                    (u64::from(threads) == trace.block.count()).then_some(())?;
                    rounds.entry(iteration.number).or_default().scans.push((index, value));
                }
                StepKind::Access(access) if trace.sites[access.site].op == Op::Write => {
                    rounds.entry(iteration.number).or_default().writes.push((step, access));
                }
                _ => {}
            }
        }
        let rounds: Vec<Round> = rounds.into_values().filter(|round| !round.scans.is_empty()).collect();
        let [first, second, ..] = &rounds[..] else { return None };
        let (mut pieces, next) = (first.pieces(subject), second.pieces(subject));
        pieces.retain(|array, piece| next.get(array).is_some_and(|next| next.0.start == piece.0.end));
        let inputs: Vec<usize> = subject.arrays().into_iter().filter(|array| pieces.contains_key(array)).collect();
        let (&lead, threads) = (inputs.first()?, trace.block.count() as i64);
        let (bytes, address) = (pieces[&lead].0.end - pieces[&lead].0.start, next[&lead].1);
        let element = match trace.arrays[lead].element_size {
            ..=1 => trace.first_stride(address)?,
            size => size.into(),
        };
        let names = trace.scales_in(address).into_iter().filter(|scale| scale.bytes == bytes);
        let name = names.flat_map(|scale| scale.names).find(|name| name.1 == bytes / element);

        let results = |round: &Round| -> Vec<(usize, Vec<u32>)> {
            let by_all = round.writes.iter().filter(|own| trace.terms.mask(own.0.sure).count() as i64 == threads);
            let written = by_all.map(|&own| (trace.sites[own.1.site].array, beyond_exchanges(trace, own)));
            written.filter(|own| !subject.is_shared(own.0) && round.has_scan_in(&own.1)).collect()
        };
        let (mut outputs, later): (Vec<usize>, Vec<Vec<u32>>) = results(second).into_iter().unzip();
        outputs.dedup();
        outputs.retain(|&array| subject.region(array, Crew::Block).count as i64 >= threads);
        let keeper = first.writes.iter().find_map(|&(step, write)| {
            let (array, thread) = (trace.sites[write.site].array, trace.threads(step).iter().next()?);
            let mut reads = later.iter().flatten().filter_map(|&step| trace.access(step));
            let is_read_back =
                reads.any(|read| trace.sites[read.site].array == array && read.offset(thread) == write.offset(thread));
            let is_total = subject.is_shared(array) && first.has_scan_in(&sources(trace, (step, write)));
            (is_total && is_read_back).then_some(array)
        });
        let is_carried = keeper.is_some() || later.iter().any(|steps| first.has_scan_in(steps));
        (is_carried && !outputs.is_empty() && bytes % (element * threads) == 0).then_some(())?;

        let inner = first.scans.iter().flat_map(|scan| trace.iterations_of(&trace.steps[scan.0 as usize]));
        let counter = |iteration: &Iteration| iteration.counter.map(|counter| counter.0);
        let repeats: BTreeSet<_> = inner
            .filter(|iteration| iteration.number > 0 && iteration.span != outermost.span)
            .filter_map(counter)
            .collect();
        Some(Self {
            inputs,
            outputs,
            threads,
            items: bytes / element / threads,
            length: name.map_or((bytes / element).to_string(), |name| name.0),
            pieces: rounds.len(),
            counter: counter(outermost),
            repeats: repeats.into_iter().collect(),
            keeper,
        })
    }
}

/// The same as [`sources`], but also through a library's exchange before the write.
fn beyond_exchanges(trace: &Trace, write: (&Step, &Access)) -> Vec<u32> {
    let inward = |step: u32| match trace.steps[step as usize].kind {
        StepKind::Collective { kind: Collective::Exchange, value, .. } => {
            trace.terms.flows(value, *trace.threads(write.0)).into_iter().map(|flow| flow.0).collect()
        }
        _ => vec![step],
    };
    sources(trace, write).into_iter().flat_map(inward).collect()
}
