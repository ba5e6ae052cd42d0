//! Leaps over the iterations of a long loop, in a run that counts.
//!
//! If a loop's variables have moved in even steps so far, any later iteration can be run by itself, from the state that
//! those steps lead to. Each one that is run has to end in the state of the next. If one does not, there is no leap.

use std::rc::Rc;

use super::value::Cell;
use super::{Machine, State, Value, Variable, arith};
use crate::machine::count::{Tally, classes};
use crate::machine::ir::{Ir, Loop};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::TermId;
use crate::machine::trace::{Op, Reason};

/// A variable that picks one of several buffers comes round after this many iterations, or a divisor of one.
const STRIDES: [usize; 5] = [1, 2, 4, 6, 8];
/// A leap runs about this many iterations, so a shorter one saves nothing.
const SHORTEST_LEAP: u64 = 8;
/// No loop that ends runs longer.
const LONGEST_LEAP: u64 = 1 << 36;

/// How things stood at the top of a loop's iterations, from the second on.
#[derive(Default)]
pub(super) struct History {
    tops: Vec<(State, Mask)>,
    is_closed: bool,
}

/// A cell and its step. One that has none is unknown after a leap.
type Moving = (Cell, Option<Lanes>);

/// What one stride of iterations adds to the cells of some variables.
struct Motion {
    start: State,
    /// By slot.
    steps: Vec<(usize, Vec<Moving>)>,
    /// The term of such a cell.
    lost: TermId,
    stride: usize,
}

impl History {
    /// Gives up on a loop whose test says that it is nearly over. `margin` is how far apart the test's sides are.
    pub(super) fn note_margin(&mut self, looped: &Loop, margin: Option<i64>) {
        let is_comparison = matches!(looped.test, Some(Ir::Binary(op, ..)) if op.compares());
        self.is_closed |= is_comparison && margin.is_some_and(|margin| margin.unsigned_abs() <= 2 * SHORTEST_LEAP);
    }
}

impl Motion {
    /// From three states a stride apart. The variables in `inner` are the body's own, and start anew in each iteration.
    fn of([first, second, third]: [&State; 3], inner: &[usize], stride: usize, lost: TermId) -> Self {
        let mut steps = Vec::new();
        for (slot, ((first, second), third)) in first.iter().zip(second).zip(third).enumerate() {
            let (Some(first), Some(second), Some(third)) = (first, second, third) else { continue };
            if Rc::ptr_eq(first, third) || inner.contains(&slot) {
                continue;
            }
            let [first, second, third] = [first, second, third].map(|variable| variable.value.cells(variable.extent));
            let step = |(at, cell): (usize, Cell)| {
                let earlier = |cells: &[Cell]| {
                    cells.get(at).filter(|like| like.extent() == cell.extent()).map(|like| like.lanes.clone())
                };
                let step = earlier(&first).zip(earlier(&second)).and_then(|(first, second)| {
                    let is_integer = cell.scalar.is_some_and(|scalar| !scalar.is_float());
                    let step = difference(&cell.lanes, &second)?;
                    (Some(&step) == difference(&second, &first).as_ref() && (is_integer || step == Lanes::Same(0)))
                        .then_some(step)
                });
                let is_unknown = cell.lanes == Lanes::Same(UNKNOWN);
                (cell, if is_unknown { Some(Lanes::Same(0)) } else { step })
            };
            let cells: Vec<Moving> = third.into_iter().enumerate().map(step).collect();
            steps.extend(cells.iter().any(|(_, step)| *step != Some(Lanes::Same(0))).then_some((slot, cells)));
        }
        Self { start: third.clone(), steps, lost, stride }
    }

    /// The state after so many strides.
    fn after(&self, strides: u64) -> State {
        let mut state = self.start.clone();
        for (slot, cells) in &self.steps {
            let moved = |(cell, step): &Moving| match step {
                Some(step) => Cell { lanes: advanced(&cell.lanes, step, strides as i64), ..cell.clone() },
                None => Cell { lanes: Lanes::Same(UNKNOWN), term: self.lost, ..cell.clone() },
            };
            let Some(variable) = &mut state[*slot] else { continue };
            let mut cells: Vec<Cell> = cells.iter().map(moved).collect();
            let value = match (&variable.value, cells.len()) {
                (Value::Plain(..), 1) => {
                    cells.pop().map_or(Machine::UNDEFINED, |only| Value::Plain(only.lanes, only.term))
                }
                _ => Value::Record(Rc::new(cells)),
            };
            *variable = Rc::new(Variable { value, ..**variable });
        }
        state
    }

    /// Whether a state has all that is known of the one after so many strides.
    fn arrives(&self, state: &State, inner: &[usize], strides: u64) -> bool {
        let agrees = |(slot, foreseen): (usize, Option<Rc<Variable>>)| {
            let (Some(foreseen), Some(Some(found))) = (foreseen, state.get(slot)) else { return true };
            let has = |cell: &Cell, cells: &[Cell]| {
                cell.lanes == Lanes::Same(UNKNOWN)
                    || cells.iter().any(|like| like.offset == cell.offset && like.lanes == cell.lanes)
            };
            Rc::ptr_eq(&foreseen, found) || inner.contains(&slot) || {
                let cells = found.value.cells(found.extent);
                foreseen.value.cells(foreseen.extent).iter().all(|cell| has(cell, &cells))
            }
        };
        self.after(strides).into_iter().enumerate().all(agrees)
    }
}

/// None if a thread knows only one of the two.
fn difference(later: &Lanes, earlier: &Lanes) -> Option<Lanes> {
    match (later, earlier) {
        _ if later == earlier => Some(Lanes::Same(0)),
        _ if later.range().is_some() && earlier.range().is_some() => {
            Some(later.shift_from(earlier).map_or_else(|| arith::zip(later, earlier, i64::wrapping_sub), Lanes::Same))
        }
        _ => None,
    }
}

fn advanced(start: &Lanes, step: &Lanes, times: i64) -> Lanes {
    match (start, step) {
        (_, Lanes::Same(0)) => start.clone(),
        // Keeping the pattern keeps what has been computed from it.
        (Lanes::Each(spread), Lanes::Same(step))
            if let Some(moved) = step.checked_mul(times).and_then(|by| spread.plus(by)) =>
        {
            moved
        }
        _ => arith::zip(start, step, |start, step| start.wrapping_add(step.wrapping_mul(times))),
    }
}

/// The greatest count up to `most` that passes a test which all counts up to some bound pass, given that `least` does.
fn greatest(mut least: u64, most: u64, passes: &mut dyn FnMut(u64) -> bool) -> u64 {
    while least < most && passes((2 * least).min(most)) {
        least = (2 * least).min(most);
    }
    let mut failing = (2 * least).min(most);
    while failing - least > 1 {
        let middle = least.midpoint(failing);
        *if passes(middle) { &mut least } else { &mut failing } = middle;
    }
    least
}

impl Machine<'_, '_> {
    /// At the top of each iteration but the first. After a leap, at least one iteration is left to be run.
    #[cold]
    pub(super) fn leap(&mut self, looped: &Loop, history: &mut History) {
        if history.is_closed {
            return;
        }
        history.tops.push((self.state.clone(), self.active));
        let count = history.tops.len();
        history.is_closed = count > 2 * STRIDES[STRIDES.len() - 1];
        let Some(stride) = STRIDES.into_iter().find(|stride| 2 * stride + 1 == count) else { return };
        let tops = [0, stride, 2 * stride].map(|at| &history.tops[at]);
        if tops.iter().any(|(state, threads)| !threads.is(&self.active) || state.len() != self.state.len()) {
            return;
        }
        let inner: Vec<usize> = looped.inner.iter().map(|&slot| self.frame + slot as usize).collect();
        let text = "this loop is too long to run whole, and what comes after it needs all its iterations";
        let lost = self.not_understood(Reason::new(text, self.span(looped.origin))).term(&mut self.terms);
        let motion = Motion::of(tops.map(|top| &top.0), &inner, stride, lost);
        let before = std::mem::take(self.tally());
        let leapt = match self.strides_left(looped, &motion) {
            Some(most) if most >= SHORTEST_LEAP => self.leap_over(looped, &motion, &inner, most, &before),
            left => {
                history.is_closed |= left.is_some();
                None
            }
        };
        *self.tally() = before;
        self.state = leapt.as_ref().map_or_else(|| motion.start.clone(), |(_, strides)| motion.after(*strides));
        if let Some((tally, _)) = leapt {
            self.tally().add(&tally);
            history.is_closed = true;
        }
    }

    /// Runs something that may not really happen, and takes back all that it did to the threads. None if any left.
    fn tentatively(&mut self, state: State, run: impl FnOnce(&mut Self) -> bool) -> Option<Tally> {
        let (active, sure, path, forks, reasons) = (self.active, self.sure, self.path, self.forks, self.reasons.len());
        let (targets, doubted) = (self.targets.clone(), self.doubted);
        self.state = state;
        let is_whole = run(self) && self.active.is(&active) && self.sure.is(&sure) && self.reasons.len() == reasons;
        (self.targets, self.doubted, self.path, self.forks) = (targets, doubted, path, forks);
        if !self.feedback.out_of_budget {
            self.reasons.truncate(reasons);
        }
        self.set_active(active, sure);
        Some(std::mem::take(self.tally())).filter(|_| is_whole)
    }

    /// Whether all threads go on to another iteration.
    fn all_pass(&mut self, looped: &Loop) -> bool {
        looped.test.as_ref().is_none_or(|test| {
            let lanes = self.plain(test).0;
            (self.threads_with(&lanes, 0) | self.threads_with(&lanes, UNKNOWN)).is_empty()
        })
    }

    /// After how many strides the loop's test still comes out as it does now. None if the motion does not tell.
    fn strides_left(&mut self, looped: &Loop, motion: &Motion) -> Option<u64> {
        let mut course = |strides: u64| {
            self.tentatively(motion.after(strides), |machine| machine.all_pass(looped))
                .map(|tally| tally.signature.course)
        };
        let now = course(0)?;
        let mut passes = |strides: u64| course(strides) == Some(now);
        Some(if passes(SHORTEST_LEAP) { greatest(SHORTEST_LEAP, LONGEST_LEAP, &mut passes) } else { 0 })
    }

    /// The total of up to `most` strides, and how many those are.
    fn leap_over(
        &mut self,
        looped: &Loop,
        motion: &Motion,
        inner: &[usize],
        most: u64,
        before: &Tally,
    ) -> Option<(Tally, u64)> {
        let mut stride = |at: u64| {
            let tally = self.tentatively(motion.after(at), |machine| {
                let active = machine.active;
                let mut iteration = || {
                    machine.spend(2, looped.origin);
                    machine.all_pass(looped)
                        && [&looped.body, &looped.step].into_iter().all(|part| {
                            machine.eval(part);
                            machine.active.is(&active)
                        })
                };
                (0..motion.stride).all(|_| iteration()) && motion.arrives(&machine.state, inner, at + 1)
            });
            // What it has stored is not what the next one that is run would find.
            let written = tally.iter().flat_map(|tally| tally.traffic.keys()).map(|&site| &self.sites[site]);
            for array in written.filter(|site| site.op != Op::Read).map(|site| site.array).collect::<Vec<_>>() {
                self.forget_array(array);
            }
            tally.filter(|tally| tally.is_as_sure_as(before))
        };
        // A `break` may end the loop before its test does.
        let strides = match looped.is_plain || most < LONGEST_LEAP && stride(most).is_some() {
            true => most,
            false => stride(SHORTEST_LEAP).map(|_| greatest(SHORTEST_LEAP, most, &mut |at| stride(at).is_some()))?,
        };
        (strides < LONGEST_LEAP).then_some(())?;
        Some((classes::sum(strides, &i64::MAX.into(), &mut stride)?, strides))
    }
}
