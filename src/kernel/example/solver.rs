//! The search for inputs that make quantities true.

use std::ops::Range;

use super::quantity::Quantity;
use crate::syntax::BinaryOp;

/// How far above its present value an input is tried.
const REACH: i64 = 4200;
/// How great an input may be made to meet a lower bound.
const FARTHEST: i64 = 20_000;
/// So few values are quicker to try than to rule out together.
const SHORT_STRETCH: i64 = 16;

/// The inputs' values, and what has been asked of them.
#[derive(Clone, Default)]
pub struct Solver {
    pub values: Vec<i64>,
    /// The inputs that may change.
    pub free: Vec<bool>,
    wishes: Vec<(Quantity, Vec<usize>)>,
}

impl Solver {
    /// The value nearest to `from`, on the way to `to`, that makes `wish` true and keeps the earlier wishes.
    fn nearest(&self, input: usize, wish: &Quantity, from: i64, to: i64) -> Option<i64> {
        let kept = self.wishes.iter().filter(|(old, inputs)| inputs.contains(&input) && old.holds(&self.values));
        let all = std::iter::once(wish).chain(kept.map(|old| &old.0));
        let all: Vec<Quantity> = all.map(|wish| wish.in_one(input, &self.values)).collect();
        let (mut values, mut stretches) = (self.values.clone(), vec![(from, to)]);
        while let Some((from, to)) = stretches.pop() {
            let (step, length) = ((to - from).signum(), (to - from).abs());
            if length < SHORT_STRETCH {
                for value in (0..=length).map(|at| from + at * step) {
                    values[input] = value;
                    if all.iter().all(|wish| wish.holds(&values)) {
                        return Some(value);
                    }
                }
            } else if all.iter().all(|wish| wish.bounds((from.min(to), from.max(to))) != Some((0, 0))) {
                stretches.extend([(from.midpoint(to) + step, to), (from, from.midpoint(to))]);
            }
        }
        None
    }

    /// The least value in a range that makes `wish` true and keeps the earlier wishes.
    pub fn least(&self, input: usize, wish: &Quantity, range: Range<i64>) -> Option<i64> {
        (!range.is_empty()).then(|| self.nearest(input, wish, range.start, range.end - 1))?
    }

    /// The greatest such value, if it is within reach of the range's end.
    pub fn greatest(&self, input: usize, wish: &Quantity, range: Range<i64>) -> Option<i64> {
        (!range.is_empty()).then(|| self.nearest(input, wish, range.end - 1, range.start.max(range.end - REACH)))?
    }

    /// Where to start looking above an input's present value.
    fn lowest_above(&self, input: usize, wish: &Quantity) -> i64 {
        let (threshold, now, mut values) = (wish.threshold(), self.values[input], self.values.clone());
        let mut holds = |value: i64| {
            values[input] = value;
            threshold.holds(&values)
        };
        if !matches!(threshold, Quantity::Binary(BinaryOp::Ge, _)) || !holds(FARTHEST) {
            return now + 1;
        }
        let (mut low, mut high) = (now, FARTHEST);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if holds(middle) { high = middle } else { low = middle }
        }
        low + 1
    }

    /// Where one input would grow eightfold, and another would do as well, they share the growth.
    fn wish_evenly(&mut self, wish: Quantity) -> bool {
        let (before, changed) = (self.clone(), self.wish(wish.clone()));
        let inputs = wish.inputs();
        let Some(&grown) = inputs.iter().find(|&&input| self.values[input] / 8 >= before.values[input].max(1)) else {
            return changed;
        };
        for other in inputs.into_iter().filter(|&other| other != grown && before.free[other]) {
            let (mut even, now) = (before.clone(), before.values[other]);
            let Some(value) = even.least(other, &Quantity::Const(1), 4 * now..5 * now) else { continue };
            even.values[other] = value;
            if even.wish(wish.clone()) && even.values[grown] * 3 <= self.values[grown] && even.values[other] == value {
                *self = even;
                break;
            }
        }
        changed
    }

    /// Makes `wish` true, unless that makes an input many times larger which is large already, or `settled`.
    pub fn wish_modestly(&mut self, wish: Quantity, settled: &[usize]) -> bool {
        let (before, count, changed) = (self.values.clone(), self.wishes.len(), self.wish_evenly(wish));
        let most = |input: usize| {
            if settled.contains(&input) {
                5
            } else if before[input] >= 128 {
                12
            } else {
                i64::MAX
            }
        };
        if (0..before.len()).any(|input| self.values[input] / most(input) > before[input].max(0)) {
            self.values = before;
            self.wishes.truncate(count);
            return false;
        }
        changed
    }

    /// Makes `wish` true by lowering several inputs, the greatest first, but none below 2.
    pub fn shrink(&mut self, wish: Quantity) -> bool {
        let (before, mut inputs) = (self.values.clone(), wish.inputs());
        inputs.retain(|&input| self.free[input]);
        for _ in 0..24 {
            let Some(&input) = inputs.iter().max_by_key(|&&input| self.values[input]) else { break };
            let now = self.values[input];
            let next = self.greatest(input, &wish, 2.max(now / 2)..now);
            match next.or_else(|| self.greatest(input, &Quantity::Const(1), 2..now - now / 4)) {
                Some(value) => self.values[input] = value,
                None => inputs.retain(|&other| other != input),
            }
            if wish.holds(&self.values) {
                return self.wish(wish) || self.values != before;
            }
        }
        self.values = before;
        self.wish(wish)
    }

    /// Makes `wish` true by the smallest change to one input, if it can. Returns whether anything changed.
    pub fn wish(&mut self, wish: Quantity) -> bool {
        if self.wishes.iter().any(|old| old.0 == wish && wish.holds(&self.values)) {
            return false;
        }
        let (inputs, mut best) = (wish.inputs(), None::<(f64, usize, i64)>);

        for &input in inputs.iter().rev().filter(|&&input| self.free[input] && !wish.holds(&self.values)) {
            let now = self.values[input];
            // Nothing further away than the best so far is worth trying.
            let least = self.lowest_above(input, &wish);
            let most = best.map_or(least + REACH, |best| ((now.max(1) as f64 * best.0) as i64).min(least + REACH));
            let lower = self.greatest(input, &wish, 1..now);
            let found = lower
                .filter(|&lower| lower * 2 > now)
                .or_else(|| self.least(input, &wish, least..most + 1))
                .or(lower)
                .or_else(|| self.least(input, &wish, 0..1));
            let change =
                |value: i64| if value == 0 { 1e6 } else { value.max(now) as f64 / value.min(now).max(1) as f64 };
            if let Some(value) = found.filter(|&value| best.is_none_or(|best| change(value) < best.0)) {
                best = Some((change(value).min(1e3), input, value));
            }
        }
        if let Some((_, input, value)) = best {
            self.values[input] = value;
        }
        if wish.holds(&self.values) && self.wishes.len() < 200 {
            self.wishes.push((wish, inputs));
        }
        best.is_some()
    }
}
