//! Loops: followed exactly while their tests are known, and then in general.

use std::rc::Rc;

use super::budget::Pace;
use super::control::Split;
use super::host::Rounds;
use super::leaps::History;
use super::{Blocks, Machine, Role, State, Value, Variable};
use crate::machine::ir::Loop;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, Induction, Term, TermId, Terms};
use crate::machine::trace::Iteration;

/// A loop that the data may leave is followed exactly for this many iterations, and then in general.
const EXACT_ITERATIONS: u32 = 32;

impl Machine<'_, '_> {
    pub(super) fn repeat(&mut self, looped: &Loop) {
        let (outer_iteration, first_induction) = (self.iteration, self.terms.inductions.len() as u32);
        let (span, forks, outer_path) = (self.span(looped.origin), self.forks, self.path);
        // The threads whose number of iterations is unknown, and their state at the top of the last iteration.
        let (mut open, mut top) = (Mask::NONE, None::<(State, Mask)>);
        if self.host.is_some() && !self.seeks_launches() || self.budget.blocks == Blocks::Any {
            // The last iteration stands for all, the first included.
            open = self.active;
        }
        let (mut pace, steps_before) = (Pace::default(), self.budget.steps);
        let start = (steps_before, self.touch_count, self.steps.len());
        let (mut history, mut rounds) = (History::default(), Rounds::new(steps_before));
        for number in 0.. {
            self.spend(2, looped.origin);
            self.path = outer_path;
            if let Some((saved, threads)) = top.take() {
                // In host code, what the loop's own variables lose is no reason for another iteration.
                for &slot in looped.inner.iter().filter(|_| self.host.is_some()) {
                    self.state[self.frame + slot as usize] = None;
                }
                let (state, again) = (std::mem::take(&mut self.state), threads & self.active);
                let (widened, lost) = self.mixed(state, self.active, &saved, again);
                self.state = widened;
                if !self.leads_further(&saved, number) && !lost {
                    self.set_active(self.active - again, self.sure);
                }
            }
            if self.active_count == 0 {
                break;
            }
            if self.counter.is_some() && number > 0 && open.is_empty() {
                self.leap(looped, &mut history);
            }
            let counter = self.carry(looped, first_induction, number);
            if !(open & self.active).is_empty() {
                top = Some((self.state.clone(), open & self.active));
            }
            if looped.test.is_none()
                && number > 0
                && (self.is_long_for_launcher(looped, number, &mut rounds)
                    || self.leaves_out(looped, number, self.has_gone_far(start)))
            {
                open = self.active;
            }
            let mut tested = None;
            if let Some(test) = looped.test.as_ref().filter(|_| looped.test_first || number > 0) {
                self.margin = None;
                let test @ (_, term) = &self.tested(test, true);
                tested = Some(*term);
                // Most often all threads go on, and none has to be told from the others.
                let all_go_on = matches!(test.0, Lanes::Same(known) if known != 0 && known != UNKNOWN);
                let mut split = (!all_go_on).then(|| self.split_in_loop(looped, test, number));
                history.note_margin(looped, self.margin);
                if number == 0 {
                    let role = |machine: &Self| Role::Branch([machine.accesses_in(&looped.body), 0]);
                    self.note_test(*term, looped.origin, role);
                    if looped.is_plain && !looped.carried.is_empty() {
                        self.terms.inductions[first_induction as usize].only_test = Some(*term);
                    }
                }
                self.path = self.path_from(outer_path, *term, true);
                let any_goes_on = split.as_ref().map_or(self.active_count > 0, |split| !split.yes.is_empty());
                let is_cut = self.is_long_for_launcher(looped, number, &mut rounds)
                    || any_goes_on && {
                        let is_too_long = looped.is_plain && open.is_empty() && self.foresee(looped, number, &mut pace);
                        self.leaves_out(looped, number, is_too_long)
                    };
                if is_cut {
                    let split = split.get_or_insert_with(|| self.split_by(test, looped.origin));
                    (split.yes, split.open) = (Mask::NONE, split.open | split.yes);
                }
                if let Some(split) = split.as_ref().filter(|split| !split.no.is_empty() || !split.open.is_empty()) {
                    if let Some((saved, _)) = top.as_mut().filter(|_| self.host.is_some() && !split.open.is_empty()) {
                        self.forget_counters(looped, saved);
                    }
                    self.forks = self.forks.max(forks + u32::from(!split.open.is_empty()));
                    self.send(looped.exit, split.no | split.open);
                    self.set_active(split.yes | split.open, self.sure & split.yes);
                    open = open | split.open;
                }
            }
            if self.active_count == 0 {
                break;
            }
            self.iterations.push(Iteration { outer: outer_iteration, span, number, counter, test: tested });
            self.iteration = Some(self.iterations.len() as u32 - 1);
            self.execute(&looped.body);
            if self.active_count > 0 {
                self.execute(&looped.step);
            }
            self.iteration = outer_iteration;
            if looped.test.is_none() || number >= EXACT_ITERATIONS {
                let may_have_left = self.may_have_left();
                let leaving = if looped.test.is_none() { self.active - self.sure } else { may_have_left & self.active };
                self.forks = self.forks.max(forks + u32::from(!leaving.is_empty()));
                open = open | leaving;
            }
        }
        for &slot in &looped.carried {
            self.retag(slot, |terms, name, term| terms.add(Term::Variable(name, term), 0));
        }
    }

    /// Where the data ends a loop over mbarriers, it may be supposed to make some turns.
    fn split_in_loop(&mut self, looped: &Loop, test: &(Lanes, TermId), number: u32) -> Split {
        let mut split = self.split_by(test, looped.origin);
        if let Some(turns) = self.supposed_turns.filter(|_| !split.open.is_empty())
            && self.code.signals_in(&looped.body)
        {
            let side = if number < turns { &mut split.yes } else { &mut split.no };
            *side = *side | std::mem::replace(&mut split.open, Mask::NONE);
        }
        split
    }

    /// Marks the variables that a loop changes, so that formulas can speak of its iterations. Returns its counter.
    fn carry(&mut self, looped: &Loop, first: u32, number: u32) -> Option<(&'static str, i64)> {
        let (mut counter, threads) = (None, (number == 1).then_some(self.active));
        for (induction, &slot) in (first..).zip(&looped.carried) {
            if number == 0 {
                let outer =
                    std::iter::successors(self.iteration, |&iteration| self.iterations[iteration as usize].outer)
                        .count();
                self.terms.inductions.push(Induction {
                    name: *super::NAMELESS,
                    run: first,
                    place: looped.origin,
                    depth: u8::try_from(outer + 1).unwrap_or(u8::MAX),
                    only_test: None,
                    start: 0,
                    next: None,
                });
            }
            let value = self.retag(slot, |terms, name, term| {
                let next = threads.as_ref().map(|threads| (term, terms.keep_mask(*threads)));
                let entry = &mut terms.inductions[induction as usize];
                *entry = if number == 0 {
                    Induction { name, start: term, ..*entry }
                } else {
                    Induction { next: entry.next.or(next), ..*entry }
                };
                terms.add(Term::Carried(induction, term), term::ITERATION)
            });
            counter = counter.or(value);
        }
        counter
    }

    /// Gives a variable a new term. Returns its name and value, if it is an integer that all threads agree on.
    fn retag(
        &mut self,
        slot: u32,
        tag: impl FnOnce(&mut Terms, ustr::Ustr, TermId) -> TermId,
    ) -> Option<(&'static str, i64)> {
        let variable = self.state[self.frame + slot as usize]
            .as_mut()
            .filter(|variable| matches!(variable.value, Value::Plain(..)))?;
        let Variable { value: Value::Plain(lanes, term), name, extent, .. } = Rc::make_mut(variable) else {
            return None;
        };
        *term = tag(&mut self.terms, *name, *term);
        match lanes {
            Lanes::Same(value) if value.unsigned_abs() < 1 << 32 && !extent.scalar?.is_float() => {
                Some((name.as_str(), *value))
            }
            _ => None,
        }
    }
}
