//! A set of an array's cells that is cheap to add to in the order in which threads touch them.

use std::ops::Range;

use rustc_hash::FxHashMap;

const WORD_BITS: u32 = 6;

#[derive(Default)]
pub struct CellSet {
    /// A bit for each of 64 neighbouring cells, by the place of those.
    words: FxHashMap<i64, u64>,
    /// The word that is being filled, which neighbouring threads mostly stay on.
    open: (i64, u64),
}

impl CellSet {
    #[inline]
    pub fn insert(&mut self, cells: Range<i64>) {
        for cell in cells {
            if cell >> WORD_BITS != self.open.0 {
                self.move_to(cell >> WORD_BITS);
            }
            self.open.1 |= 1 << (cell & 63);
        }
    }

    fn move_to(&mut self, place: i64) {
        let (old, bits) = std::mem::replace(&mut self.open, (place, 0));
        *self.words.entry(old).or_default() |= bits;
    }

    pub fn into_sorted(mut self) -> Vec<i64> {
        self.move_to(0);
        let mut words: Vec<(i64, u64)> = self.words.into_iter().collect();
        words.sort_unstable();
        let mut cells = Vec::with_capacity(words.iter().map(|(_, bits)| bits.count_ones() as usize).sum());
        for (place, mut bits) in words {
            while bits != 0 {
                cells.push(place << WORD_BITS | i64::from(bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
        cells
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
