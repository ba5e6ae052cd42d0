//! The made-up contents of arrays in a run on numbers.

use crate::machine::Array;
use crate::machine::run::arith;
use crate::syntax::Scalar;

/// Reals are multiples of this, so that short sums and products of them are exact in any order and any precision.
const GRAIN: f64 = 1.0 / 64.0;

/// Numbers that look random, and are the same on every machine.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    #[inline(always)]
    pub fn below(&mut self, end: i64) -> i64 {
        // SplitMix64.
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb)]
            .iter()
            .fold(self.0, |all, &(shift, factor): &(u32, u64)| (all ^ all >> shift).wrapping_mul(factor));
        ((u128::from(mixed ^ mixed >> 31) * end.max(1) as u128) >> 64) as i64
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sample {
    /// Fit for logarithms, roots and divisors.
    Positive,
    /// Of both signs, and integers from 0.
    Mixed,
    /// The same, but integers are 0 or 1, so that many are equal.
    Small,
    /// As [`Self::Mixed`], but each array of integers starts with 0, as a flag that stops the kernel must.
    Unflagged,
    /// As [`Self::Mixed`], but many signed integers are -1, which stands for "none".
    Sentinels,
}

impl Sample {
    #[inline(always)]
    pub fn number(self, seed: (usize, i64), scalar: Scalar) -> i64 {
        let mut random = Random::new((seed.0 as u64) << 48 ^ seed.1 as u64);
        match (self, scalar) {
            (Self::Unflagged, _) if seed.1 == 0 && !scalar.is_float() => 0,
            (_, Scalar::Bool) => random.below(2),
            (Self::Positive, _) if scalar.is_float() => {
                arith::from_float((16 + random.below(112)) as f64 * GRAIN, scalar)
            }
            _ if scalar.is_float() => arith::from_float((random.below(256) - 128) as f64 * GRAIN, scalar),
            (Self::Sentinels, _) => random.below(4) - i64::from(!scalar.is_unsigned()),
            (Self::Positive, _) => 1 + random.below(6),
            (Self::Mixed | Self::Unflagged, _) => random.below(19),
            (Self::Small, _) => random.below(2),
        }
    }

    /// What an element holds at the launch.
    #[inline(always)]
    pub fn element(self, (number, array): (usize, &Array), index: i64, scalar: Scalar) -> i64 {
        let cells = array
            .contents
            .as_ref()
            .filter(|contents| contents.0 == scalar.size())
            .map_or(&[][..], |contents| &contents.1);
        let given = cells.iter().find(|cell| cell.0 == index * i64::from(scalar.size()));
        given.map_or_else(|| self.number((number, index), scalar), |cell| arith::from_bits(cell.1, scalar))
    }
}
