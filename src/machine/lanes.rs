//! One value for each thread of a block.
//!
//! Most such values are a function of the thread's index, plus a number that all threads share. The first part is
//! kept apart, so that blocks and iterations can share it, and what is known of it.

use std::cell::OnceCell;
use std::rc::Rc;

use super::mask::Mask;

/// A value that is not known. No index, address or finite float has these bits; one that did would only be
/// known less.
pub const UNKNOWN: i64 = 0x7ff8_dead_5eed_c0de;
/// Every index and address is nearer to 0 than this, and [`UNKNOWN`] is not.
const FAR: i64 = 1 << 62;

#[derive(Debug, Clone, PartialEq)]
pub enum Lanes {
    Same(i64),
    Each(Spread),
}

/// Values that differ between threads. Where any is unknown, the shift is 0.
#[derive(Debug, Clone)]
pub struct Spread {
    pattern: Rc<Pattern>,
    shift: i64,
}

#[derive(Debug)]
struct Pattern {
    values: Box<[i64]>,
    range: OnceCell<Option<(i64, i64)>>,
    zeros: OnceCell<Box<Mask>>,
}

impl Lanes {
    #[inline]
    pub fn get(&self, thread: usize) -> i64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(spread) => spread.pattern.values[thread] + spread.shift,
        }
    }

    /// The least and the greatest value, if all are known.
    #[inline]
    pub fn range(&self) -> Option<(i64, i64)> {
        match self {
            Self::Same(value) => (-FAR..FAR).contains(value).then_some((*value, *value)),
            Self::Each(spread) => spread.range(),
        }
    }

    /// The same among some threads, passing over those whose value is unknown.
    pub fn range_in(&self, threads: &Mask) -> Option<(i64, i64)> {
        let is_all = match self {
            Self::Same(_) => true,
            Self::Each(spread) => threads.count() == spread.pattern.values.len(),
        };
        self.range().filter(|_| is_all).or_else(|| {
            let known = threads.iter().map(|thread| self.get(thread)).filter(|&value| value != UNKNOWN);
            known.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        })
    }

    /// The threads among `active` that hold a value.
    pub fn threads_with(&self, value: i64, active: Mask) -> Mask {
        match self {
            Self::Same(same) => {
                if *same == value {
                    active
                } else {
                    Mask::NONE
                }
            }
            Self::Each(spread) if spread.range().is_some_and(|(low, high)| !(low..=high).contains(&value)) => {
                Mask::NONE
            }
            Self::Each(Spread { pattern, shift: 0 }) if value == 0 => {
                **pattern.zeros.get_or_init(|| Mask::of(&pattern.values, |own| own == 0).into()) & active
            }
            Self::Each(spread) => spread.mask(|own| own == value) & active,
        }
    }

    /// Equal for two values only if they are equal, and as a rule if they came about alike. That rule depends on the
    /// allocator, so this may save work, but must never decide a result.
    #[inline]
    pub fn identity(&self) -> (usize, i64) {
        match self {
            Self::Same(value) => (0, *value),
            Self::Each(spread) => (Rc::as_ptr(&spread.pattern).addr(), spread.shift),
        }
    }

    /// By how much every value is greater than in `before`, if that is the same for all.
    pub fn shift_from(&self, before: &Self) -> Option<i64> {
        let shift = self.get(0).wrapping_sub(before.get(0));
        let is_even = match (self, before) {
            _ if self.identity().0 == before.identity().0 => true,
            (Self::Each(own), Self::Each(before)) => {
                own.iter().zip(before.iter()).all(|(a, b)| a.wrapping_sub(b) == shift)
            }
            _ => false,
        };
        is_even.then_some(shift)
    }
}

impl FromIterator<i64> for Lanes {
    #[inline]
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        let pattern = Pattern { values: values.into_iter().collect(), range: OnceCell::new(), zeros: OnceCell::new() };
        Self::Each(Spread { pattern: Rc::new(pattern), shift: 0 })
    }
}

impl Spread {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = i64> {
        let shift = self.shift;
        self.pattern.values.iter().map(move |value| value + shift)
    }

    #[inline]
    pub fn mask(&self, test: impl Fn(i64) -> bool) -> Mask {
        Mask::of(&self.pattern.values, |value| test(value + self.shift))
    }

    #[inline]
    fn range(&self) -> Option<(i64, i64)> {
        let range = self.pattern.range.get_or_init(|| {
            // Several runs side by side do not wait for one another.
            let (mut ends, (chunks, rest)) = ([(i64::MAX, i64::MIN); 4], self.pattern.values.as_chunks::<4>());
            let widen = |(low, high): (i64, i64), other: (i64, i64)| (low.min(other.0), high.max(other.1));
            for chunk in chunks {
                ends = std::array::from_fn(|at| widen(ends[at], (chunk[at], chunk[at])));
            }
            let all = ends.into_iter().chain(rest.iter().map(|&value| (value, value))).reduce(widen);
            all.filter(|&(low, high)| -FAR <= low && high < FAR)
        });
        range.map(|(low, high)| (low + self.shift, high + self.shift))
    }

    /// The shared pattern alone, and what is added to it.
    pub fn parts(&self) -> (Lanes, i64) {
        (Lanes::Each(Self { pattern: self.pattern.clone(), shift: 0 }), self.shift)
    }

    /// With a number added to every value. There is none if any is unknown, or would be out of all bounds.
    #[inline]
    pub fn plus(&self, number: i64) -> Option<Lanes> {
        let mut moved = self.clone();
        moved.shift_by(number, |_| true).then_some(Lanes::Each(moved))
    }

    /// The same in place, if the new least and greatest values also `fit`. Returns whether they do.
    #[inline]
    pub fn shift_by(&mut self, number: i64, fits: impl Fn(i64) -> bool) -> bool {
        let stays = |end: i64| end.checked_add(number).is_some_and(|end| (-FAR..FAR).contains(&end) && fits(end));
        let shift = self
            .shift
            .checked_add(number)
            .filter(|_| self.range().is_some_and(|(low, high)| stays(low) && stays(high)));
        self.shift = shift.unwrap_or(self.shift);
        shift.is_some()
    }
}

impl PartialEq for Spread {
    fn eq(&self, other: &Self) -> bool {
        if Rc::ptr_eq(&self.pattern, &other.pattern) { self.shift == other.shift } else { self.iter().eq(other.iter()) }
    }
}
