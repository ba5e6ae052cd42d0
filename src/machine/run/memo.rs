//! Integer arithmetic on a whole block's values that looks at each thread only once for all blocks and iterations.

use rustc_hash::FxHashMap;

use super::arith;
use crate::machine::lanes::{Lanes, Spread, UNKNOWN};
use crate::model::Shuffle;
use crate::syntax::{BinaryOp, Scalar};

const SLOTS: usize = 1024;

struct Entry {
    operation: (BinaryOp, Scalar),
    /// Kept, so that nothing else can come to have their identities.
    operands: [Lanes; 2],
    result: Lanes,
}

#[derive(Default)]
pub struct Memo {
    /// Recent results, by a hash of what they were computed from.
    slots: Vec<Option<Box<Entry>>>,
    /// The thread that each takes a value from, by the shuffle, its operand and its width.
    shuffles: FxHashMap<(u8, i64, i64), Lanes>,
}

impl Memo {
    pub fn sources(&mut self, (kind, by, width): (Shuffle, i64, i64), new: impl FnOnce() -> Lanes) -> Lanes {
        if self.shuffles.len() == SLOTS {
            self.shuffles.clear();
        }
        self.shuffles.entry((kind as u8, by, width)).or_insert_with(new).clone()
    }

    /// Replaces `left` with what [`arith::binary`] gives.
    #[inline(always)]
    pub fn apply(&mut self, op: BinaryOp, scalar: Scalar, left: &mut Lanes, right: &Lanes) {
        match (&mut *left, right) {
            (Lanes::Same(left), Lanes::Same(right)) => *left = arith::of_numbers(op, scalar, *left, *right),
            _ => self.apply_to_each(op, scalar, left, right),
        }
    }

    fn apply_to_each(&mut self, op: BinaryOp, scalar: Scalar, left: &mut Lanes, right: &Lanes) {
        // Most are an index plus a number, for which the pattern stays where it is.
        if let (BinaryOp::Add, Lanes::Each(spread), &Lanes::Same(number)) = (op, &mut *left, right)
            && !scalar.is_float()
            && spread.shift_by(number, |end| arith::wrap(end, scalar) == end)
        {
            return;
        }
        *left = match (&*left, right) {
            (Lanes::Same(UNKNOWN), _) | (_, Lanes::Same(UNKNOWN)) => arith::binary(op, scalar, left, right),
            // Floats are data, which seldom comes again.
            _ if scalar.is_float() => arith::binary(op, scalar, left, right),
            _ => self.shortcut(op, scalar, left, right).unwrap_or_else(|| self.computed(op, scalar, left, right)),
        };
    }

    /// Sums and multiples that do not wrap, and comparisons that come out the same in all threads.
    #[inline(always)]
    fn shortcut(&mut self, op: BinaryOp, scalar: Scalar, left: &Lanes, right: &Lanes) -> Option<Lanes> {
        use BinaryOp::*;
        use Lanes::{Each, Same};
        let result = match (op, left, right) {
            (Add, Same(number), Each(spread)) => spread.plus(*number),
            (Sub, Each(spread), Same(number)) => spread.plus(number.checked_neg()?),
            (Add, Each(left), Each(right)) => {
                let ((left, first), (right, second)) = (left.parts(), right.parts());
                left.range().and(right.range())?;
                plus(self.computed(Add, Scalar::I64, &left, &right), first.checked_add(second)?)
            }
            (Mul, Each(_), Same(1)) if left.range().is_some() => Some(left.clone()),
            (Mul, Each(spread), Same(number)) | (Mul, Same(number), Each(spread)) => self.multiple(spread, *number),
            (Shl, Each(spread), Same(bits @ 0..31)) if scalar.size() >= 4 => self.multiple(spread, 1 << bits),
            (Div | Rem, Each(spread), Same(by @ 1..)) => self.digit(op, spread, *by),
            (Shr, Each(spread), Same(bits @ 0..31)) if scalar.size() >= 4 => self.digit(Div, spread, 1 << bits),
            (BitAnd, Each(spread), Same(mask @ 0..=0x7fff_ffff)) if mask & (mask + 1) == 0 => {
                self.digit(Rem, spread, mask + 1)
            }
            (Lt | Le | Gt | Ge, Each(_), Same(_)) => {
                let (low, high) = left.range().filter(|range| range.0 >= 0 || scalar != Scalar::U64)?;
                let [first, last] = [low, high].map(|end| arith::binary(op, scalar, &Same(end), right));
                return (first == last).then_some(first);
            }
            _ => None,
        };
        result.filter(|result| arith::fits(result, scalar))
    }

    fn multiple(&mut self, spread: &Spread, number: i64) -> Option<Lanes> {
        let (pattern, shift) = spread.parts();
        pattern.range().and_then(|(low, high)| low.checked_mul(number).and(high.checked_mul(number)))?;
        plus(self.computed(BinaryOp::Mul, Scalar::I64, &pattern, &Lanes::Same(number)), shift.checked_mul(number)?)
    }

    /// A quotient or a remainder of what is not negative. Whole multiples of the divisor in the shift are left out of it.
    fn digit(&mut self, op: BinaryOp, spread: &Spread, by: i64) -> Option<Lanes> {
        let (Lanes::Each(pattern), shift @ 0..) = spread.parts() else { return None };
        let near = pattern.plus(shift % by).filter(|near| near.range().is_some_and(|(low, _)| low >= 0))?;
        let digit = self.computed(op, Scalar::I64, &near, &Lanes::Same(by));
        if op == BinaryOp::Div { plus(digit, shift / by) } else { Some(digit) }
    }

    fn computed(&mut self, op: BinaryOp, scalar: Scalar, left: &Lanes, right: &Lanes) -> Lanes {
        use std::hash::BuildHasher;
        let identities = [left.identity(), right.identity()];
        if self.slots.is_empty() {
            self.slots.resize_with(SLOTS, || None);
        }
        let slot = &mut self.slots[rustc_hash::FxBuildHasher.hash_one((op as u8, identities)) as usize % SLOTS];
        let is_it = |entry: &&Entry| {
            entry.operation == (op, scalar) && entry.operands.each_ref().map(Lanes::identity) == identities
        };
        if let Some(entry) = slot.as_deref().filter(is_it) {
            return entry.result.clone();
        }
        let result = arith::binary(op, scalar, left, right);
        let entry = Entry { operation: (op, scalar), operands: [left.clone(), right.clone()], result: result.clone() };
        match slot {
            Some(old) => **old = entry,
            None => *slot = Some(entry.into()),
        }
        result
    }
}

fn plus(lanes: Lanes, number: i64) -> Option<Lanes> {
    if let Lanes::Each(spread) = lanes { spread.plus(number) } else { None }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn shortcuts_agree_with_plain_arithmetic(
            scalar in prop::sample::select(vec![Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64]),
            steps in prop::collection::vec((
                prop::sample::select(vec![BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Shl, BinaryOp::Lt, BinaryOp::Ge, BinaryOp::Div, BinaryOp::Rem, BinaryOp::Shr, BinaryOp::BitAnd]),
                prop::option::of(prop::sample::select(vec![0, 1, 2, 3, 7, -1, -3, 1 << 30, 1 << 31, 1 << 61, i64::MIN, UNKNOWN])),
            ), 1..6),
        ) {
            let threads: Lanes = (0..4).collect();
            let (mut memo, mut value) = (Memo::default(), threads.clone());
            for (op, number) in steps {
                let other = number.map_or(threads.clone(), |number| arith::convert(Scalar::I64, scalar, &Lanes::Same(number)));
                let expected = arith::binary(op, scalar, &value, &other);
                memo.apply(op, scalar, &mut value, &other);
                prop_assert_eq!([0, 1, 2, 3].map(|thread| value.get(thread)), [0, 1, 2, 3].map(|thread| expected.get(thread)));
            }
        }
    }
}
