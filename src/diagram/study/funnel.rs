//! Finds a reduction by shuffles: its trees within each warp, and where the warps meet.

use super::Subject;
use super::cells::Crew;
use crate::kernel::Fold;
use crate::machine::StepKind;

/// Fewer shuffles than this are an exchange between neighbours, and no tree.
const FEWEST_STEPS: usize = 3;

/// Shuffles over half or twice the distance each time, which leave one value of several lanes' in the first.
pub struct Tree {
    first_step: u32,
    last_step: u32,
    pub distances: Vec<i64>,
    /// Lanes exchange both ways, so that all get the result.
    pub is_butterfly: bool,
    pub fold: Option<Fold>,
}

pub struct Funnel {
    pub trees: Vec<Tree>,
    /// The shared array in which the warps' results meet, and whether a second tree combines them.
    pub meeting: Option<(usize, bool)>,
    /// The array whose values are combined.
    pub input: usize,
}

impl Funnel {
    pub fn of(subject: &Subject) -> Option<Self> {
        let trace = &subject.drawn.example.trace;
        let (mut trees, mut is_apart) = (Vec::<Tree>::new(), false);
        for (index, step) in (0_u32..).zip(&trace.steps).filter(|(_, step)| step.block == subject.follow.block) {
            is_apart |= matches!(step.kind, StepKind::Barrier(..));
            let StepKind::Exchange { from, .. } = &step.kind else { continue };
            let first = trace.threads(step).iter().next()?;
            let distance = from.get(first).wrapping_sub(first as i64);
            let has_partner = (1..32).contains(&distance) && trace.threads(step).has(first + distance as usize);
            let goes_on = |tree: &&mut Tree| match tree.distances[..] {
                [.., last] if last == distance => true,
                [only] => only == 2 * distance || 2 * only == distance,
                [.., before, last] => last * last == before * distance,
                [] => false,
            };
            let follows_barrier = std::mem::take(&mut is_apart);
            match trees.last_mut().filter(|_| has_partner && !follows_barrier).filter(goes_on) {
                Some(tree) => {
                    tree.last_step = index;
                    tree.distances.push(distance);
                    tree.distances.dedup();
                }
                None if has_partner => {
                    let is_butterfly = from.get(first + distance as usize) == first as i64;
                    trees.push(Tree {
                        first_step: index,
                        last_step: index,
                        distances: vec![distance],
                        is_butterfly,
                        fold: None,
                    });
                }
                None => {}
            }
        }
        trees.drain(..trees.iter().position(|tree| tree.distances.len() >= FEWEST_STEPS)?);
        let end = trees.first()?.last_step;
        let (mut seen, mut sources) = (std::collections::BTreeSet::new(), Vec::new());
        let stores = subject
            .block_accesses()
            .filter(|entry| entry.0 > end)
            .filter_map(|(_, _, access)| Some((access.site, access.value?)));
        for (_, value) in stores.filter(|store| seen.insert(*store) && seen.len() <= 16) {
            for (step, fold) in trace.shuffle_folds(value) {
                trees.iter_mut().filter(|tree| tree.last_step == step).for_each(|tree| tree.fold = Some(fold));
                if step == trees[0].first_step && sources.is_empty() {
                    sources = trace
                        .shuffled(value, step)
                        .map(|shuffled| trace.loads_in(shuffled))
                        .into_iter()
                        .flatten()
                        .collect();
                }
            }
        }
        let inputs = sources.into_iter().map(|site| trace.sites[site].array).filter(|&array| !subject.is_shared(array));

        let input = inputs
            .rev()
            .max_by_key(|&array| (subject.region(array, Crew::Warp).count, subject.cells(array).0.len()))?;

        let next = trees.get(1).map_or(u32::MAX, |tree| tree.first_step);
        let mut between = subject.block_accesses().filter(|entry| (end..next).contains(&entry.0));
        let handed = between.find(|(_, step, access)| {
            let is_by_leaders = trace.threads(step).count() as u64 <= trace.block.count().div_ceil(32);
            let is_result = access.value.is_some_and(|value| trace.shuffle_folds(value).contains_key(&end));
            subject.is_shared(trace.sites[access.site].array) && is_by_leaders && is_result
        });
        let meeting =
            handed.map(|entry| trace.sites[entry.2.site].array).filter(|_| trace.block.count() > 32).map(|array| {
                let is_spread = |(_, step, access): (u32, &crate::machine::Step, &crate::machine::Access)| {
                    trace.sites[access.site].array == array
                        && access.value.is_none()
                        && access.bounds(trace.threads(step)).is_some_and(|(low, high)| low < high)
                };
                (array, next < u32::MAX && between.any(is_spread))
            });
        // A butterfly that does not plainly combine may leave each lane with a result of its own.
        let is_mixing = trees[0].is_butterfly && trees[0].fold.and_then(Fold::sign).is_none() && meeting.is_none();
        (!is_mixing).then_some(Self { trees, meeting, input })
    }

    /// The operations of the first rounds, each of which goes through all levels.
    pub fn rounds(&self) -> Vec<Option<Fold>> {
        let levels = 1 + usize::from(self.meeting.is_some_and(|meeting| meeting.1));
        self.trees.iter().step_by(levels).map(|tree| tree.fold).collect()
    }

    pub fn crew(&self) -> Crew {
        if self.meeting.is_some() { Crew::Block } else { Crew::Warp }
    }
}
