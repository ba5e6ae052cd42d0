//! A trace's accesses and steps, with what blocks and iterations have in common said once.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::moments::Course;
use crate::machine::{Access, Step, Trace};

/// Consecutive threads at evenly spaced bytes: the first thread, their number, the first byte and the gap.
pub type Run = [i64; 4];
/// One pattern at evenly spaced shifts: the pattern, the moment, whether that is certain, the first shift, their
/// number and the gap.
pub type Sweep = [i64; 6];

/// Which accesses a page carries.
pub type Choice<'c> = &'c dyn Fn(&Step, &Access) -> bool;

/// Keeps each distinct item once.
pub struct Shelf<T> {
    pub items: Vec<T>,
    places: FxHashMap<T, usize>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { items: Vec::new(), places: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Shelf<T> {
    pub fn place_of(&mut self, item: T) -> usize {
        *self.places.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

#[derive(Default)]
pub struct Packed {
    pub patterns: Shelf<Vec<Run>>,
    pub programs: Shelf<Vec<Sweep>>,
    /// A site, a block, its program there, and the byte that the program starts from.
    pub uses: Vec<[i64; 4]>,
}

impl Packed {
    /// `courses` has one for each block.
    pub fn of(trace: &Trace, courses: &[Course], is_wanted: Choice) -> Self {
        let (mut packed, mut known) = (Self::default(), FxHashMap::default());
        let accesses: Vec<_> = trace.accesses().filter(|(_, step, access)| is_wanted(step, access)).collect();
        for own in accesses.chunk_by(|a, b| a.1.block == b.1.block) {
            let (block, mut by_site) = (own[0].1.block, BTreeMap::<usize, (i64, Vec<Sweep>)>::new());
            for &(index, step, access) in own {
                let threads = trace.threads(step);
                let first = threads.iter().next().and_then(|thread| access.offset(thread));
                let pattern =
                    *known.entry((access.addresses.identity().0, step.active, first.is_some())).or_insert_with(|| {
                        packed.patterns.place_of(runs(threads.iter().map(|thread| {
                            (thread as i64, access.offset(thread).zip(first).map_or(0, |own| own.0 - own.1))
                        })))
                    });
                // 0 is uncertain, 1 certain, and 2 at a place that is not known.
                let certainty = first.map_or(2, |_| i64::from(trace.terms.mask(step.sure) == threads));
                let head = [pattern as i64, courses[block as usize].moment_at(index) as i64, certainty];
                let (base, sweeps) = by_site.entry(access.site).or_insert((first.unwrap_or(0), Vec::new()));
                extend(sweeps, head, first.map_or(0, |first| first - *base));
            }
            for (site, (base, sweeps)) in by_site {
                packed.uses.push([site as i64, block.into(), packed.programs.place_of(sweeps) as i64, base]);
            }
        }
        packed
    }

    pub fn size(&self) -> usize {
        self.patterns.items.iter().map(Vec::len).chain(self.programs.items.iter().map(Vec::len)).sum::<usize>()
            + self.uses.len()
    }
}

/// Of threads in order, each with its byte.
pub fn runs(touches: impl Iterator<Item = (i64, i64)>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (thread, byte) in touches {
        match runs.last_mut() {
            Some([first, count @ 1, start, gap]) if *first + 1 == thread => (*gap, *count) = (byte - *start, 2),
            Some([first, count, start, gap]) if *first + *count == thread && *start + *count * *gap == byte => {
                *count += 1
            }
            _ => runs.push([thread, 1, byte, 0]),
        }
    }
    runs
}

fn extend(sweeps: &mut Vec<Sweep>, head: [i64; 3], shift: i64) {
    match sweeps.last_mut() {
        Some([own @ .., start, count, gap]) if *own == head && (*count == 1 || *start + *count * *gap == shift) => {
            (*gap, *count) = ((shift - *start) / *count, *count + 1)
        }
        _ => sweeps.push([head[0], head[1], head[2], shift, 1, 0]),
    }
}
