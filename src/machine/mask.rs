//! A set of a block's threads.

use std::ops::{BitAnd, BitOr, Sub};

/// The threads in a warp.
pub const WARP: usize = 32;
const WORDS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Mask([u64; WORDS]);

impl Mask {
    pub const NONE: Self = Self([0; WORDS]);

    pub fn first(count: usize) -> Self {
        Self(std::array::from_fn(|word| match count.saturating_sub(word * 64) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        }))
    }

    /// Some lanes of one warp.
    pub fn of_warp(warp: usize, lanes: u32) -> Self {
        let mut mask = Self::NONE;
        mask.0[warp / 2] = u64::from(lanes) << (warp % 2 * 32);
        mask
    }

    /// The threads whose values pass a test.
    #[inline]
    pub fn of(values: &[i64], test: impl Fn(i64) -> bool) -> Self {
        let mut mask = Self::NONE;
        for (word, chunk) in mask.0.iter_mut().zip(values.chunks(64)) {
            *word = chunk.iter().rfold(0, |bits, &value| bits << 1 | u64::from(test(value)));
        }
        mask
    }

    #[inline]
    pub fn has(&self, thread: usize) -> bool {
        self.0[thread / 64 % WORDS] >> (thread % 64) & 1 == 1
    }

    pub fn insert(&mut self, thread: usize) {
        self.0[thread / 64] |= 1 << (thread % 64);
    }

    /// "thread 0", "threads 128–383"
    pub fn in_words(&self) -> String {
        self.numbered("thread")
    }

    /// Its runs after a noun; or only how many it has, where the runs are more than a few.
    pub fn numbered(&self, noun: &str) -> String {
        const MOST_RUNS: usize = 3;
        let all: Vec<usize> = self.iter().collect();
        let run = |run: &[usize]| match run {
            [first, .., last] => format!("{first}–{last}"),
            _ => run[0].to_string(),
        };
        let runs: Vec<String> = all.chunk_by(|a, b| a + 1 == *b).map(run).collect();
        match runs.len() {
            ..=MOST_RUNS => format!("{noun}{} {}", if all.len() == 1 { "" } else { "s" }, crate::english::listed(runs)),
            _ => crate::english::counted(all.len(), &noun.to_lowercase()),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    /// As `==`, without a call.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |all, (own, other)| all | (own ^ other)) == 0
    }

    #[inline]
    pub fn count(&self) -> usize {
        // Most blocks fit the first words, and the baseline processor has no instruction that counts bits.
        let (near, far) = self.0.split_at(WORDS / 8);
        let count = |words: &[u64]| words.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        count(near) + if far.iter().fold(0, |all, word| all | word) == 0 { 0 } else { count(far) }
    }

    pub fn last(&self) -> Option<usize> {
        self.0.iter().rposition(|&word| word != 0).map(|word| word * 64 + self.0[word].ilog2() as usize)
    }

    /// The lanes of one warp.
    pub fn warp(&self, warp: usize) -> u32 {
        (self.0[warp / 2] >> (warp % 2 * 32)) as u32
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> + use<> {
        let (words, mut index, mut bits) = (self.0, 0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                index += 1;
                bits = *words.get(index)?;
            }
            let bit = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(index * 64 + bit)
        })
    }
}

impl FromIterator<usize> for Mask {
    fn from_iter<I: IntoIterator<Item = usize>>(threads: I) -> Self {
        let mut mask = Self::NONE;
        threads.into_iter().for_each(|thread| mask.insert(thread));
        mask
    }
}

impl BitAnd for Mask {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Sub for Mask {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}
