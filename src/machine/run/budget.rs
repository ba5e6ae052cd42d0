//! What a run may use up, and how it sees early that this will not be enough.

use super::Machine;
use crate::config::Dims;
use crate::machine::ir::{Ir, Loop, OriginId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::trace::Reason;

/// A loop that comes no nearer to its end in this many iterations is taken to be endless.
const AIMLESS_ITERATIONS: u32 = 512;

/// After a block that costs less, the rest of a launch is not worth saving.
const CHEAP_BLOCK: i64 = 5000;

/// A launch that cannot be run whole ends after so many blocks, if they have had one part in so many of what is enough.
/// They show how neighbours lie and meet.
const TELLING_BLOCKS: [(u32, i64); 2] = [(2, 4), (8, 16)];

#[derive(Clone, Copy)]
pub struct Budget {
    /// An operation costs 1, and 1 more for every 32 threads that differ in it.
    pub steps: i64,
    pub touches: usize,
    /// For a launch that cudoc chose itself: past this [`cost`], no more blocks are run.
    pub enough: Option<i64>,
    pub blocks: Blocks,
}

/// Which of a grid's blocks are run.
#[derive(Clone, Copy, PartialEq)]
pub enum Blocks {
    All,
    First(u32),
    /// The same; but only one, if that has more sites than were known. It is then too early to say if the launch will do.
    Confirming {
        most: u32,
        sites: usize,
        /// A run that goes past the end of an array is of no use, and ends there.
        must_fit: bool,
    },
    /// The last, where overruns are, and then the first; each with its cluster.
    Ends,
    /// The one with this index, and those after it in its cluster.
    Cluster(u32),
    /// One that stands for any. Its threads' indices and the grid are unknown, and each loop is followed in general.
    Any,
}

impl Blocks {
    /// How many may be run, if they are the grid's first.
    fn most_from_first(self) -> Option<u32> {
        if let Self::First(most) | Self::Confirming { most, .. } = self { Some(most) } else { None }
    }

    pub(super) fn of(self, grid: Dims, together: u32) -> impl Iterator<Item = u32> {
        let count = u32::try_from(grid.count()).unwrap_or(u32::MAX);
        match self {
            Self::All => (0..count).chain(0..0),
            Self::Any => (0..1).chain(0..0),
            Self::First(most) | Self::Confirming { most, .. } => (0..count.min(most)).chain(0..0),
            Self::Cluster(first) => (first..count.min(first + together)).chain(0..0),
            Self::Ends => {
                let last = count.saturating_sub(together);
                (last..count).chain(0..together.min(last))
            }
        }
    }
}

/// The work that a run and its figures take, in steps.
pub fn cost(steps: i64, touches: usize) -> i64 {
    steps + touches as i64 / 4
}

/// How things stood at a loop's latest test, and how they had changed since the one before.
#[derive(Default)]
pub(super) struct Pace {
    margin: i64,
    progress: i64,
    steps: i64,
    touches: usize,
    aimless_iterations: u32,
}

impl Machine<'_, '_> {
    pub(super) fn halt(&mut self, limit: &str, origin: OriginId) {
        if !self.feedback.out_of_budget {
            let text = format!("the run goes over the {limit} limit here");
            self.reasons.insert(0, Reason::limit(text, self.span(origin)));
        }
        (self.feedback.out_of_budget, self.feedback.has_fault, self.impure) = (true, true, true);
        self.set_active(Mask::NONE, Mask::NONE);
    }

    pub(super) fn spend(&mut self, steps: i64, origin: OriginId) {
        self.budget.steps -= steps;
        if self.budget.steps < 0 {
            self.halt("evaluation step", origin);
        }
    }

    /// After `done` blocks.
    pub(super) fn has_done_enough(&self, allowed: i64, done: u32) -> bool {
        let spent = cost(allowed - self.budget.steps, self.touch_count);
        let is_enough = |enough: i64| {
            let is_telling = TELLING_BLOCKS.iter().any(|&(blocks, share)| done >= blocks && spent > enough / share);
            spent > enough
                || is_telling && !self.lacks_second_row(done) && self.stays_partial(spent / i64::from(done), enough)
        };
        !self.abridged.is_empty() || self.budget.enough.is_some_and(is_enough)
    }

    /// Whether more blocks may get two into the grid's second row, which show how tiles lie along both axes.
    fn lacks_second_row(&self, done: u32) -> bool {
        let Some(most) = self.budget.blocks.most_from_first() else { return false };
        self.grid.rank() > 1 && (done + 1..=most).contains(&self.grid.0[0].saturating_add(2))
    }

    /// Whether the last block is out of reach, even if the others cost only half as much as `each`.
    fn stays_partial(&self, each: i64, enough: i64) -> bool {
        let Some(most) = self.budget.blocks.most_from_first() else { return false };
        self.grid.count() > most.into() || each / 2 * (self.grid.count() as i64 - 1) > enough
    }

    /// A run on numbers is of use only whole, so it ends once the other blocks would take far more than is left, at the
    /// `latest` one's cost. The first block may have work of its own.
    pub(super) fn foresee_blocks(&mut self, done: u32, latest: i64, origin: OriginId) {
        let rest = (self.grid.count() - u64::from(done)) as i64;
        if self.numbers.is_some() && done > 1 && latest.saturating_mul(rest) / 3 * 2 > self.budget.steps.max(0) {
            self.halt("evaluation step", origin);
        }
    }

    /// Whether the first block of a long run has shown new code, and more blocks would follow.
    pub(super) fn is_surprised(&self, allowed: i64) -> bool {
        let is_long = cost(allowed - self.budget.steps, self.touch_count) > CHEAP_BLOCK
            && !self.has_done_enough(allowed, 1)
            && !self.feedback.out_of_budget;
        is_long && matches!(self.budget.blocks, Blocks::Confirming { sites, .. } if self.sites.len() > sites)
    }

    pub(super) fn note_margin(&mut self, left: &Lanes, right: &Lanes) {
        let sides = self.active.last().map(|thread| (left.get(thread), right.get(thread)));
        let margin = sides.filter(|sides| sides.0 != UNKNOWN && sides.1 != UNKNOWN).and_then(|(a, b)| b.checked_sub(a));
        self.margin = margin.map(i64::saturating_abs);
    }

    /// Whether a loop with no end in sight has cost enough, or holds one that was abridged, since it began at a step.
    pub(super) fn has_gone_far(&self, (steps, touches, first_step): (i64, usize, usize)) -> bool {
        let spent = cost(steps - self.budget.steps, self.touch_count.saturating_sub(touches));
        self.may_abridge()
            && (self.budget.enough.is_some_and(|enough| spent > enough)
                || self.abridged.last().is_some_and(|inner| inner.step as usize > first_step))
    }

    /// Whether a loop, going on at an even pace, would take far more than is left. That ends a run that is not abridged.
    pub(super) fn foresee(&mut self, looped: &Loop, number: u32, pace: &mut Pace) -> bool {
        let is_comparison = matches!(looped.test, Some(Ir::Binary(op, ..)) if op.compares());
        let Some(margin) = self.margin.filter(|_| is_comparison && self.budget.enough.is_some()) else {
            return false;
        };
        let progress = pace.margin - margin;
        if number > 1 && progress > 0 && progress == pace.progress {
            // Later iterations may cost less, so only two thirds of them are counted.
            let iterations = margin / progress / 3 * 2;
            let lacks_steps = iterations.saturating_mul(pace.steps - self.budget.steps) > self.budget.steps;
            let touches = (iterations as usize).saturating_mul(self.touch_count.saturating_sub(pace.touches));
            if lacks_steps || touches.saturating_add(self.touch_count) > self.budget.touches {
                if self.may_abridge() {
                    return true;
                }
                self.halt(if lacks_steps { "evaluation step" } else { "trace size" }, looped.origin);
            }
        }
        let aimless_iterations = if progress > 0 { 0 } else { pace.aimless_iterations + 1 };
        if aimless_iterations > AIMLESS_ITERATIONS {
            self.feedback.is_endless = true;
            self.halt("evaluation step", looped.origin);
        }
        *pace = Pace { margin, progress, steps: self.budget.steps, touches: self.touch_count, aimless_iterations };
        false
    }
}
