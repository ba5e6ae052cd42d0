//! Sums over a range of blocks or iterations, by finding its classes.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Tally;

/// It takes three runs to show a class, so no shorter range is worth trying.
const SHORTEST_CLASS: u64 = 4;
/// Edges are mostly one member wide, at one end or both.
const EDGES: u32 = 2;

/// Runs one member. None ends the whole sum.
pub type Member<'m> = &'m mut dyn FnMut(u64) -> Option<Tally>;

struct Axis<'m> {
    run: Member<'m>,
    /// Running a member takes from these.
    steps_left: &'m Cell<i64>,
    /// The members that have been run and not yet summed.
    known: FxHashMap<u64, Rc<Tally>>,
}

/// There is none either where the steps are seen not to last.
pub fn sum(count: u64, steps_left: &Cell<i64>, run: Member) -> Option<Tally> {
    Axis { run, steps_left, known: FxHashMap::default() }.total(0..count, EDGES)
}

impl Axis<'_> {
    fn member(&mut self, at: u64) -> Option<Rc<Tally>> {
        if !self.known.contains_key(&at) {
            self.known.insert(at, Rc::new((self.run)(at)?.settled()));
        }
        self.known.get(&at).cloned()
    }

    /// For a range whose first two members differ: whether two in its middle do too, so that it may have no classes at
    /// all, and it is too long for each member to be run.
    fn is_too_uneven(&mut self, range: &Range<u64>) -> Option<bool> {
        let (count, before) = (range.end - range.start, self.steps_left.get());
        let middle = range.start + count / 2;
        let pair = [self.member(middle)?, self.member(middle + 1)?];
        let (left, not_run) = (self.steps_left.get(), count.saturating_sub(self.known.len() as u64));
        let is_too_long = ((before - left) / 2).saturating_mul(not_run as i64) > left;
        Some(is_too_long && !Tally::are_alike([&pair[0], &pair[1]]))
    }

    fn total(&mut self, range: Range<u64>, edges: u32) -> Option<Tally> {
        let (start, end, count) = (range.start, range.end, range.end - range.start);
        if count < SHORTEST_CLASS {
            let mut total = Tally::default();
            for at in range {
                total.add(&*self.member(at)?);
                self.known.remove(&at);
            }
            return Some(total);
        }
        let (first, second) = (self.member(start)?, self.member(start + 1)?);
        let (mut total, rest) = match first.signature.period(&second.signature) {
            // Whole periods are the members of a shorter range.
            Some(period) if period <= count / SHORTEST_CLASS => {
                let steps_left = self.steps_left;
                let mut whole = |at: u64| self.total(start + at * period..start + (at + 1) * period, 0);
                (sum(count / period, steps_left, &mut whole)?, end - count % period..end)
            }
            _ => {
                let last = self.member(end - 1)?;
                if let Some(total) = Tally::of_class([&first, &second, &last], count) {
                    return Some(total);
                }
                if edges == 0 && !Tally::are_alike([&first, &second]) && self.is_too_uneven(&range)? {
                    return None;
                }
                let cut = match edges {
                    0 => start + count / 2,
                    _ if first.signature.course != second.signature.course => start + 1,
                    _ => end - 1,
                };
                (self.total(start..cut, edges.saturating_sub(1))?, cut..end)
            }
        };
        total.add(&self.total(rest, edges.saturating_sub(1))?);
        Some(total)
    }
}
