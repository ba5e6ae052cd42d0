//! Sets of bytes that are too large to list: a few runs, repeated at even steps along several axes.

use std::collections::BTreeMap;

/// A set is listed only up to this many runs, which takes a few hundredths of a second.
const MOST_RUNS: usize = 1 << 19;
const FEW_RUNS: usize = 1 << 9;

/// Stretches of bytes, as their starts and ends. Once settled, they are in order and none touches the next.
#[derive(Clone, Default, PartialEq)]
pub struct Runs(Vec<(i64, i64)>);

/// `count` copies, each `step` bytes after the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Repeat {
    step: i64,
    count: u64,
}

#[derive(Clone, Default)]
pub struct Footprint {
    /// By how they are repeated, the shortest step first.
    pieces: BTreeMap<Vec<Repeat>, Runs>,
    /// It also has bytes whose places are not known.
    pub is_open: bool,
}

impl FromIterator<(i64, i64)> for Runs {
    fn from_iter<I: IntoIterator<Item = (i64, i64)>>(runs: I) -> Self {
        let mut runs = Self(runs.into_iter().collect());
        runs.settle();
        runs
    }
}

impl Runs {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn settle(&mut self) {
        self.0.sort();
        self.0.dedup_by(|next, run| {
            let touches = next.0 <= run.1;
            run.1 = if touches { run.1.max(next.1) } else { run.1 };
            touches
        });
    }

    fn add(&mut self, other: &Self, shift: i64) {
        // Settling at each doubling keeps a long loop's runs from piling up.
        if self.0.len() + other.0.len() > self.0.capacity() {
            self.settle();
            self.0.reserve(self.0.len() + other.0.len());
        }
        self.0.extend(other.0.iter().map(|(start, end)| (start + shift, end + shift)));
    }

    fn start(&self) -> i64 {
        self.0.first().map_or(0, |run| run.0)
    }

    fn end(&self) -> i64 {
        self.0.last().map_or(0, |run| run.1)
    }

    fn bytes(&self) -> u64 {
        self.0.iter().map(|(start, end)| (end - start) as u64).sum()
    }

    /// None if that takes more than `most` runs.
    fn repeated(&self, Repeat { step, count }: Repeat, most: usize) -> Option<Self> {
        if self.end() - self.start() < step {
            // The copies lie apart, and in order.
            let reach = step.checked_mul(count.try_into().ok()?);
            reach.filter(|_| (self.0.len() as u64).saturating_mul(count) <= most as u64)?;
            let copy = |at: i64| self.0.iter().map(move |(start, end)| (start + at * step, end + at * step));
            return Some(Self((0..count as i64).flat_map(copy).collect()));
        }
        let (mut all, mut done) = (self.clone(), 1);
        while done < count {
            // Copies may overlap, so the last doubling need not be whole.
            let more = done.min(count - done);
            all.add(&all.clone(), step.checked_mul(more as i64)?);
            all.settle();
            done += more;
            if all.0.len() > most {
                return None;
            }
        }
        Some(all)
    }
}

impl Footprint {
    pub fn add_runs(&mut self, runs: &Runs, shift: i64) {
        self.pieces.entry(Vec::new()).or_default().add(runs, shift);
    }

    pub fn add(&mut self, other: &Self) {
        self.is_open |= other.is_open;
        other.pieces.iter().for_each(|(repeats, runs)| self.pieces.entry(repeats.clone()).or_default().add(runs, 0));
    }

    pub(super) fn settle(&mut self) {
        self.pieces.values_mut().for_each(Runs::settle);
    }

    /// By how much another is this one moved.
    fn shift_to(&self, other: &Self) -> Option<i64> {
        let starts = [self, other].map(|both| both.pieces.values().next().map_or(0, Runs::start));
        let shift = starts[1] - starts[0];
        let is_moved = |(runs, moved): (&Runs, &Runs)| {
            runs.0.iter().map(|(start, end)| (start + shift, end + shift)).eq(moved.0.iter().copied())
        };
        (self.pieces.keys().eq(other.pieces.keys()) && self.pieces.values().zip(other.pieces.values()).all(is_moved))
            .then_some(shift)
    }

    /// That of `count` members of which this is the first's, if the second's and the last's show even steps.
    pub(super) fn spread(&self, [second, last]: [&Self; 2], count: u64) -> Option<Self> {
        if self.is_open || second.is_open || last.is_open {
            return Some(Self { pieces: BTreeMap::new(), is_open: true });
        }
        let (step, reach) = (self.shift_to(second)?, self.shift_to(last)?);
        (step.checked_mul(count as i64 - 1)? == reach).then_some(())?;
        let mut spread = Self::default();
        for (repeats, runs) in &self.pieces {
            let mut repeats = repeats.clone();
            repeats.extend((step != 0).then_some(Repeat { step: step.abs(), count }));
            repeats.sort();
            spread.pieces.entry(repeats).or_default().add(runs, reach.min(0));
        }
        Some(spread)
    }

    /// How many different bytes it has; none if that is not known, or they lie too thinly and unevenly to be counted.
    pub fn bytes(mut self) -> Option<u64> {
        self.settle();
        // Pieces that lie apart are counted without a list, and most do.
        self.bytes_listing(FEW_RUNS).or_else(|| self.bytes_listing(MOST_RUNS))
    }

    /// The same, where no piece is listed with more than so many runs.
    fn bytes_listing(&self, most: usize) -> Option<u64> {
        // The starts and ends of the pieces that have too many runs to list, and their bytes.
        let (mut listed, mut sparse, mut bytes) = (Runs::default(), Vec::new(), 0);
        for (repeats, runs) in &self.pieces {
            let (mut runs, mut left) = (runs.clone(), &repeats[..]);
            while let Some(wider) = left.first().and_then(|&repeat| runs.repeated(repeat, most)) {
                (runs, left) = (wider, &left[1..]);
            }
            if left.is_empty() {
                listed.add(&runs, 0);
                (listed.0.len() <= 4 * MOST_RUNS).then_some(())?;
                continue;
            }
            let (mut end, mut own) = (runs.end(), runs.bytes());
            for repeat in left {
                (end - runs.start() <= repeat.step).then_some(())?;
                (end, own) = (end + repeat.step * (repeat.count as i64 - 1), own * repeat.count);
            }
            sparse.push((runs.start(), end));
            bytes += own;
        }
        listed.settle();
        let overlap = |a: &(i64, i64), b: &(i64, i64)| a.0 < b.1 && b.0 < a.1;
        let is_apart = |at: usize| listed.0.iter().chain(&sparse[..at]).all(|other| !overlap(&sparse[at], other));
        (!self.is_open && (0..sparse.len()).all(is_apart)).then(|| bytes + listed.bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn moved(footprint: &Footprint, shift: i64) -> Footprint {
        let mut moved = Footprint::default();
        footprint
            .pieces
            .iter()
            .for_each(|(repeats, runs)| moved.pieces.entry(repeats.clone()).or_default().add(runs, shift));
        moved
    }

    fn spread(footprint: &Footprint, step: i64, count: u64) -> Footprint {
        let mut all =
            footprint.spread([&moved(footprint, step), &moved(footprint, step * (count as i64 - 1))], count).unwrap();
        all.settle();
        all
    }

    #[test]
    fn every_other_word_of_a_huge_array_is_counted_without_a_list() {
        let mut word = Footprint::default();
        word.add_runs(&Runs(vec![(0, 4)]), 0);
        assert_eq!(spread(&word, 8, 1 << 32).bytes(), Some(1 << 34));
    }

    proptest! {
        #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(29), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_has_as_many_bytes_as_a_list_of_them(
            runs in prop::collection::vec((0..60_i64, 1..9_i64), 1..4),
            repeats in prop::collection::vec((-70..70_i64, 2..9_u64), 0..4),
        ) {
            let mut listed: BTreeSet<i64> = runs.iter().flat_map(|&(start, length)| start..start + length).collect();
            let mut footprint = Footprint::default();
            footprint.add_runs(&runs.iter().map(|&(start, length)| (start, start + length)).collect(), 0);
            for (step, count) in repeats {
                listed = listed.iter().flat_map(|byte| (0..count as i64).map(move |copy| byte + copy * step)).collect();
                footprint = spread(&footprint, step, count);
            }
            prop_assert_eq!(footprint.bytes(), Some(listed.len() as u64));
        }
    }
}
