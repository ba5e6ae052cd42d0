//! Something for each touched cell of an array, in pages, since neighbouring threads mostly stay on one.

use std::ops::Range;

use rustc_hash::FxHashMap;

const PAGE_BITS: u32 = 5;
const PAGE: usize = 1 << PAGE_BITS;

/// Whether each cell is touched.
pub type CellSet = CellMap<bool>;

#[derive(Default)]
pub struct CellMap<T> {
    pages: Vec<[T; PAGE]>,
    /// The index of each page, by its place in the array.
    indices: FxHashMap<i64, usize>,
    latest: Option<(i64, usize)>,
}

impl<T: Copy + Default> CellMap<T> {
    #[inline(always)]
    pub fn update(&mut self, Range { mut start, end }: Range<i64>, mut change: impl FnMut(&mut T)) {
        while start < end {
            let first = start as usize % PAGE;
            let count = (PAGE - first).min((end - start) as usize);
            self.page_of(start)[first..first + count].iter_mut().for_each(&mut change);
            start += count as i64;
        }
    }

    #[inline]
    pub fn cell(&mut self, at: i64) -> &mut T {
        &mut self.page_of(at)[at as usize % PAGE]
    }

    #[inline(always)]
    fn page_of(&mut self, at: i64) -> &mut [T; PAGE] {
        let page = match self.latest {
            Some((place, page)) if place == at >> PAGE_BITS => page,
            _ => self.turn_to(at >> PAGE_BITS),
        };
        &mut self.pages[page]
    }

    fn turn_to(&mut self, place: i64) -> usize {
        let page = *self.indices.entry(place).or_insert(self.pages.len());
        if page == self.pages.len() {
            self.pages.push([T::default(); PAGE]);
        }
        self.latest = Some((place, page));
        page
    }

    /// What `keep` makes of the cells, in their order.
    pub fn sorted<U>(self, keep: impl Fn(i64, T) -> Option<U>) -> Vec<U> {
        let mut places: Vec<(i64, usize)> = self.indices.into_iter().collect();
        places.sort_unstable();
        let mut all = Vec::with_capacity(places.len() * PAGE);
        for (place, page) in places {
            for (at, &cell) in self.pages[page].iter().enumerate() {
                if let Some(kept) = keep(place << PAGE_BITS | at as i64, cell) {
                    all.push(kept);
                }
            }
        }
        all
    }
}

impl CellSet {
    #[inline]
    pub fn insert(&mut self, cells: Range<i64>) {
        self.update(cells, |is_touched| *is_touched = true);
    }

    pub fn into_sorted(self) -> Vec<i64> {
        self.sorted(|at, is_touched| is_touched.then_some(at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_come_out_once_each_and_in_order() {
        let mut set = CellSet::default();
        [200..202, -2..1, 62..66, 0..1, 201..202].into_iter().for_each(|cells| set.insert(cells));
        assert_eq!(set.into_sorted(), [-2, -1, 0, 62, 63, 64, 65, 200, 201]);
    }
}
