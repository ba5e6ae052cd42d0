//! What one launch moves and computes, as its source asks for it.

use std::collections::BTreeMap;

use super::hardware::worst_requests;
use crate::config::Dims;
use crate::example::{Choice, Examples, Source};
use crate::machine::count::{Count, Footprint, Traffic, Unit};
use crate::machine::run::Counted;
use crate::machine::{Array, Op, Reason, Space};
use crate::model::Model;
use crate::source::Span;

/// A site's kernels share these steps, so that counting is a small part of a build.
const SITE_STEPS: usize = 16_000_000;
/// With this share of it, two kernels in three are still counted.
const MOST_SHARES: usize = 160;
/// This share is enough for four blocks of a tiled matrix product.
const FEWEST_SHARES: usize = 10;
/// After a variant that took too long, the others get one part in this many.
const SHARE_AFTER_FAILURE: i64 = 3;

pub struct Costs {
    /// An index into the model's launches.
    pub launch: Option<usize>,
    pub grid: Dims,
    pub block: Dims,
    /// Whether the grid and the block are neither the host's nor the author's.
    pub is_made_up: [bool; 2],
    pub values: Vec<Choice>,
    /// Where the sizes come from.
    pub source: Source,
    /// Static and dynamic, for one block. None if no launch gives the dynamic ones.
    pub shared_bytes: Option<u64>,
    /// Or why the launch could not be counted.
    pub totals: Result<Totals, Reason>,
}

/// Over the whole grid. A figure that the data decides is none.
pub struct Totals {
    /// An atomic operation both reads and writes.
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
    /// Each byte of global memory once.
    pub touched_bytes: Option<u64>,
    /// By [`Unit`].
    pub flops_by_unit: [Option<u64>; Unit::ALL.len()],
    pub accesses: Vec<AccessCost>,
    /// It starts kernels or copies, which are not counted.
    pub starts_work: bool,
}

/// One access in the source, on one array.
pub struct AccessCost {
    pub array: String,
    pub space: Space,
    pub op: Op,
    pub span: Span,
    pub traffic: Traffic,
}

impl Costs {
    pub fn steps_for_a_page(model: &Model) -> i64 {
        (SITE_STEPS / model.kernels().take(MOST_SHARES).count().max(FEWEST_SHARES)) as i64
    }

    /// Where one variant has taken too long to count, the others mostly do too, unless they are far smaller.
    pub fn steps_for_other_variants(&self, steps: i64) -> i64 {
        if self.totals.as_ref().is_err_and(|reason| reason.is_limit) { steps / SHARE_AFTER_FAILURE } else { steps }
    }

    /// None if the host makes no launch with the author's values.
    pub fn of(examples: &Examples, steps: i64) -> Option<Self> {
        let usual = examples.usual()?;
        let ([grid, block], arrays) = (usual.dims(), &examples.runnable.code().arrays);
        let declared = arrays.iter().filter(|array| array.space == Space::Shared).filter_map(Array::declared_bytes);
        let dynamic = usual.dynamic_shared_bytes().or((!arrays.iter().any(|array| array.dynamic)).then_some(0));
        Some(Self {
            launch: examples.launch,
            grid,
            block,
            shared_bytes: dynamic.map(|dynamic| declared.fold(dynamic, u64::saturating_add)),
            totals: examples.count(&usual, steps).map(Totals::of),
            source: usual.source,
            is_made_up: usual.is_made_up,
            values: usual.values,
        })
    }
}

impl Totals {
    fn of(Counted { tally, arrays, sites, starts_work }: Counted) -> Self {
        let mut touched: BTreeMap<usize, Footprint> = BTreeMap::new();
        tally.footprints.iter().for_each(|(&site, bytes)| touched.entry(sites[site].array).or_default().add(bytes));
        let mut accesses: Vec<AccessCost> = Vec::new();
        for (&site, traffic) in &tally.traffic {
            let (site, array) = (&sites[site], &arrays[sites[site].array]);
            // A helper's access is one in the source, however many calls lead to it.
            match accesses
                .iter_mut()
                .find(|known| (known.span, known.op, &known.array) == (site.span, site.op, &array.name))
            {
                Some(known) => known.traffic.add(traffic),
                None => accesses.push(AccessCost {
                    array: array.name.clone(),
                    space: array.space,
                    op: site.op,
                    span: site.span,
                    traffic: *traffic,
                }),
            }
        }
        accesses.sort_by_key(|access| (access.space, access.span));
        let bytes = |other: Op| {
            let global = accesses.iter().filter(|access| matches!(access.space, Space::Global | Space::Texture));
            global.filter(|access| access.op != other).map(|access| access.traffic.bytes.0).sum()
        };
        Self {
            read_bytes: bytes(Op::Write),
            written_bytes: bytes(Op::Read),
            touched_bytes: touched.into_values().map(Footprint::bytes).sum(),
            flops_by_unit: tally.flops.map(|count| count.0),
            accesses,
            starts_work,
        }
    }

    pub fn flops(&self) -> Option<u64> {
        self.flops_by_unit.into_iter().sum()
    }

    pub fn asked_bytes(&self) -> Option<u64> {
        self.read_bytes?.checked_add(self.written_bytes?)
    }

    /// FLOPs for each of some bytes.
    pub fn intensity(&self, bytes: Option<u64>) -> Option<f64> {
        Some(self.flops()? as f64 / bytes.filter(|&bytes| bytes > 0)? as f64)
    }

    /// The requests to one kind of memory together.
    pub fn traffic(&self, space: Space) -> Traffic {
        let mut all = Traffic::default();
        self.accesses.iter().filter(|access| access.space == space).for_each(|access| all.add(&access.traffic));
        all
    }

    /// The most ways of any bank conflict; none if some request to shared memory is not known.
    pub fn bank_ways(&self) -> Option<u32> {
        let Traffic { actual: Count(turns), worst, .. } = self.traffic(Space::Shared);
        turns.map(|_| worst.max(1))
    }
}

/// An example's odd sizes may spread a column over all banks, where the sizes that people use put it into one. This is
/// the worst conflict at those, as a sentence, if the example does not show it.
pub fn worse_at_usual_sizes(examples: &Examples) -> Option<String> {
    let (example, is_shared) = (&examples.real, |array: &Array| array.space == Space::Shared);
    let has_pitch = examples.shared_pitches().iter().any(|pitch| pitch.literal().is_none());
    let probe = has_pitch.then(|| examples.probe(examples.usual_sizes())).flatten()?;
    let [usual, own] = [&probe.trace, &example.trace].map(|trace| {
        let costs =
            trace.sites.iter().zip(worst_requests(trace)).filter(|(site, _)| is_shared(&trace.arrays[site.array]));
        costs.filter_map(|(site, cost)| Some((site, cost?.actual))).rev().max_by_key(|&(_, ways)| ways)
    });
    let (site, ways) = usual.filter(|&(_, ways)| ways > own.map_or(1, |(_, ways)| ways))?;
    let changed = probe.grounds.numbers.iter().filter(|number| !example.grounds.numbers.contains(number));
    let sizes = crate::english::listed(changed.map(|(name, value)| format!("{name} = {value}")));
    Some(format!(
        "At {sizes}, the {} of {} has a {ways}-way bank conflict.",
        site.op.name(),
        probe.trace.arrays[site.array].name
    ))
}
