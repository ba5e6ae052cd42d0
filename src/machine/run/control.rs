//! Branches and jumps. Where a condition is unknown, a thread goes both ways and its states are merged.

use std::rc::Rc;

use super::{Machine, State, Value, Variable};
use crate::machine::ir::{Ir, Label, OriginId, RETURN};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, Term, TermId, Terms};
use crate::syntax::BinaryOp;

/// Threads that wait for the run to get to where they jumped.
#[derive(Clone, Default)]
struct Waiting {
    /// Those whose variables stay as they are meanwhile.
    in_place: Mask,
    /// Those that also run on elsewhere, and their variables.
    forked: Mask,
    saved: State,
    /// In host code: the test by which it is among those that wait.
    condition: Option<TermId>,
}

#[derive(Clone)]
pub(super) struct Target {
    label: Label,
    /// Most labels never have any.
    waiting: Option<Box<Waiting>>,
    forks: u32,
    sure: Mask,
    slots: usize,
    /// How many calls were open.
    depth: usize,
    /// The path to where its body starts.
    path: TermId,
    /// In host code: some way through its body does not come to the label.
    is_bypassed: bool,
    /// It is no loop's exit.
    is_region: bool,
}

/// The threads for which a condition is true, false and unknown.
pub(super) struct Split {
    pub test: TermId,
    pub yes: Mask,
    pub no: Mask,
    pub open: Mask,
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(super) fn control(&mut self, ir: &Ir) {
        match ir {
            Ir::If(parts, origin) => self.branch(parts, *origin),
            Ir::Loop(looped) => {
                self.within(looped.exit, |machine| machine.repeat(looped));
                self.resume_tracing(looped);
            }
            Ir::Switch(value, items, exit) => self.within(*exit, |machine| machine.switch(value, items, *exit)),
            Ir::Region(label, body) if self.seeks_launches() => {
                self.host_region(*label, |machine| machine.execute(body))
            }
            Ir::Region(label, body) => self.within(*label, |machine| machine.execute(body)),
            Ir::Jump(label) => {
                self.note_jump(*label);
                self.send(*label, self.active);
                self.set_active(Mask::NONE, Mask::NONE);
            }
            _ => {}
        }
    }

    pub(super) fn tested(&mut self, test: &Ir, is_loop: bool) -> (Lanes, TermId) {
        let outer = std::mem::replace(&mut self.is_in_loop_test, is_loop);
        let (lanes, term) = self.plain(test);
        self.is_in_loop_test = outer;
        let flags = self.terms.flags(term);
        if flags & (term::THREAD | term::BLOCK) != 0 {
            self.feedback.guard_flags |= flags;
        }
        (lanes, term)
    }

    pub(super) fn split_by(&mut self, &(ref lanes, term): &(Lanes, TermId), origin: OriginId) -> Split {
        let (no, open) = (self.threads_with(lanes, 0), self.threads_with(lanes, UNKNOWN));
        if !open.is_empty() {
            self.blame(term, origin);
        }
        Split { test: term, yes: self.active - no - open, no, open }
    }

    pub(super) fn threads_with(&self, lanes: &Lanes, value: i64) -> Mask {
        lanes.threads_with(value, self.active)
    }

    /// The threads that have returned from the kernel.
    pub(super) fn exited(&self) -> Mask {
        self.kernel_exit().map_or(Mask::NONE, |waiting| waiting.in_place | waiting.forked)
    }

    pub(super) fn may_have_exited(&self) -> Mask {
        self.kernel_exit().map_or(Mask::NONE, |waiting| waiting.forked)
    }

    /// The threads that may have jumped to the innermost label.
    pub(super) fn may_have_left(&self) -> Mask {
        let Some(target) = self.targets.last() else { return Mask::NONE };
        target.waiting.as_deref().map_or(Mask::NONE, |waiting| waiting.forked) | (target.sure - self.sure)
    }

    fn kernel_exit(&self) -> Option<&Waiting> {
        self.targets
            .first()
            .filter(|target| target.label == RETURN && target.depth == 1)
            .and_then(|target| target.waiting.as_deref())
    }

    /// A thread is sure again once all the ways that it went have met.
    fn resume(&mut self, active: Mask, sure_before: Mask) {
        let waiting = self.targets.iter().filter_map(|target| target.waiting.as_deref());
        let elsewhere = waiting.fold(self.doubted, |all, waiting| all | waiting.forked);
        self.set_active(active, sure_before - elsewhere);
    }

    fn branch(&mut self, parts @ [test, then, otherwise]: &[Ir; 3], origin: OriginId) {
        let ((mut lanes, term), outer) = (self.tested(test, false), self.path);
        if lanes == Lanes::Same(UNKNOWN)
            && let Some(holds) = self.side_towards_launch(parts)
        {
            lanes = Lanes::Same(holds.into());
        }
        let split = match lanes {
            Lanes::Same(known) if known != UNKNOWN => Err(known != 0),
            _ => Ok(self.split_by(&(lanes, term), origin)),
        };
        self.note_test(term, origin, |machine| machine.role_between([then, otherwise]));
        let paths = [true, false].map(|holds| self.path_from(outer, term, holds));
        let (ends, is_open) = match &split {
            Ok(split) => (self.go_both_ways(split, [then, otherwise], paths), !split.open.is_empty()),
            // All threads go one way.
            &Err(holds) => {
                self.path = paths[usize::from(!holds || self.active_count == 0)];
                self.take_test();
                self.execute(if holds || self.active_count == 0 { then } else { otherwise });
                ([None; 2], false)
            }
        };
        self.path = match (then.leaves(), otherwise.leaves()) {
            _ if self.seeks_launches() && is_open => self.path_after(outer, paths, ends),
            _ if self.seeks_launches() && !paths.contains(&self.path) => self.path,
            (true, false) => paths[1],
            (false, true) => paths[0],
            _ => outer,
        };
    }

    /// In host code, the path after a branch that went both ways. It keeps what either side has ruled out.
    fn path_after(&mut self, outer: TermId, starts: [TermId; 2], ends: [Option<TermId>; 2]) -> TermId {
        match ends {
            [Some(only), None] | [None, Some(only)] => only,
            [Some(first), Some(second)] if [first, second] != starts => {
                let [first, second] = [first, second].map(|end| self.condition_of(end, outer));
                let either = self.terms.add(Term::Binary(BinaryOp::Or, first, second), 0);
                self.path_from(outer, either, true)
            }
            _ => outer,
        }
    }

    /// The one test that holds on a path since an earlier one.
    fn condition_of(&mut self, path: TermId, since: TermId) -> TermId {
        let [zero, one] = [0, 1].map(|value| self.terms.add(Term::Const(value), 0));
        // Paths share their starts, so each goes on from the longest whose test is known.
        let (mut new, mut at, mut all) = (Vec::new(), path, None);
        while let (Term::Path { outer, test, holds }, true) = (self.terms.get(at), at > since) {
            all = self.path_tests.get(&(at, since)).copied();
            if all.is_some() {
                break;
            }
            new.push((at, test, holds));
            at = outer;
        }
        for (at, test, holds) in new.into_iter().rev() {
            let test = if holds { test } else { self.terms.add(Term::Binary(BinaryOp::Eq, test, zero), 0) };
            let both = all.map_or(test, |earlier| self.terms.add(Term::Binary(BinaryOp::And, earlier, test), 0));
            self.path_tests.insert((at, since), both);
            all = Some(both);
        }
        all.unwrap_or(one)
    }

    /// Notes that the run may leave the bodies of the open labels from this position on, and not come to their ends.
    pub(super) fn note_departure(&mut self, position: usize) {
        self.targets[position..].iter_mut().for_each(|target| target.is_bypassed = true);
    }

    /// In host code, a region whose ways to its end give formulas: `if (a) return x; return y;` is `a ? x : y`.
    fn host_region(&mut self, label: Label, body: impl FnOnce(&mut Self)) {
        let (outer, mut end, mut jumped, mut is_bypassed, mut joined) = (self.path, None, None, false, 0);
        self.within(label, |machine| {
            machine.targets.last_mut().into_iter().for_each(|target| target.is_region = true);
            body(machine);
            end = (machine.active_count > 0).then_some(machine.path);
            if let Some(target) = machine.targets.last() {
                (jumped, is_bypassed) =
                    (target.waiting.as_ref().and_then(|waiting| waiting.condition), target.is_bypassed);
            }
            joined = machine.terms.next();
        });
        jumped.into_iter().for_each(|test| self.terms.note_decision(joined, test));
        let arrived = match (jumped, end) {
            _ if !is_bypassed => return,
            (None, end) => return self.path = end.unwrap_or(outer),
            (Some(jumped), None) => jumped,
            (Some(jumped), Some(end)) => {
                let ran_on = self.condition_of(end, outer);
                self.terms.add(Term::Binary(BinaryOp::Or, jumped, ran_on), 0)
            }
        };
        self.path = self.path_from(outer, arrived, true);
    }

    /// Returns the path at the end of each side that runs on, where both were run.
    fn go_both_ways(
        &mut self,
        &Split { test, yes, no, open }: &Split,
        [then, otherwise]: [&Ir; 2],
        paths: [TermId; 2],
    ) -> [Option<TermId>; 2] {
        self.path = paths[usize::from(yes.is_empty() && open.is_empty())];
        let announced = self.take_test();
        if open.is_empty() && (yes.is_empty() || no.is_empty()) {
            self.execute(if no.is_empty() { then } else { otherwise });
            return [None; 2];
        }
        let (sure, is_fork) = (self.sure, !open.is_empty());
        let before = if is_fork { self.state.clone() } else { State::new() };
        self.budget.steps -= before.len() as i64 / 8;
        self.forks += u32::from(is_fork);
        self.set_active(yes | open, sure & yes);
        self.run_side(then, &announced, true);
        let first_end = (self.active_count > 0).then_some(self.path);
        let mut first = Waiting { in_place: self.active - open, forked: self.active & open, ..Waiting::default() };
        if is_fork {
            first.saved = self.go_back(before, yes | no, open, !first.forked.is_empty());
        }
        self.set_active(no | open, sure & no);
        self.path = paths[1];
        self.run_side(otherwise, &announced, false);
        self.forks -= u32::from(is_fork);
        let ends = [first_end, (self.active_count > 0).then_some(self.path)];
        let joined = self.terms.next();
        let active = self.meet(&first);
        self.terms.note_decision(joined, test);
        self.resume(active, sure);
        ends
    }

    /// Gives the `open` threads their variables from `before` a branch again. Returns the state so far, if it `is_needed`.
    fn go_back(&mut self, mut before: State, others: Mask, open: Mask, is_needed: bool) -> State {
        let state = std::mem::take(&mut self.state);
        if open.count() < self.width {
            let saved = if is_needed { state.clone() } else { State::new() };
            self.state = self.mixed(state, others, &before, open).0;
            return saved;
        }
        before.resize(state.len(), None);
        for (old, new) in before.iter_mut().zip(&state) {
            let Some(new) = new else { continue };
            if old.as_ref().is_none_or(|old| !Rc::ptr_eq(old, new) && old.extent != new.extent) {
                *old = Some(new.clone());
            }
        }
        self.state = before;
        if is_needed { state } else { State::new() }
    }

    /// Takes the waiting threads' variables into the state, and returns all the threads that are here.
    fn meet(&mut self, waiting: &Waiting) -> Mask {
        let here = self.active | waiting.in_place;
        if !waiting.forked.is_empty() {
            let state = std::mem::take(&mut self.state);
            self.state = self.mixed(state, here, &waiting.saved, waiting.forked).0;
        }
        here | waiting.forked
    }

    /// `state`, with the variables of `others` taken from `saved`. A thread that is also among `own` keeps only
    /// what both agree on. The flag says whether such a thread knows less than it did in `saved`.
    pub(super) fn mixed(&mut self, mut state: State, own: Mask, saved: &State, others: Mask) -> (State, bool) {
        let (both, width, mut lost) = (own & others, self.width, false);
        let (others_count, is_apart, is_all_own) = (others.count(), both.is_empty(), both.is(&others));
        for (slot, (mine, theirs)) in state.iter_mut().zip(saved).enumerate() {
            let (Some(mine), Some(theirs)) = (mine, theirs) else { continue };
            if Rc::ptr_eq(mine, theirs) || mine.extent != theirs.extent {
                continue;
            }
            // Where `others` are all the threads that have the variable, it need not be looked at thread by thread.
            let (name, is_whole) = (mine.name, others_count >= mine.threads.max(theirs.threads));
            if is_whole && is_apart {
                *mine = theirs.clone();
                continue;
            }
            let mut mix = |terms: &mut Terms, a: (&Lanes, TermId), b: (&Lanes, TermId)| {
                let agreed = |a: i64, b: i64| if a == b { a } else { UNKNOWN };
                let lanes = match (a.0, b.0) {
                    _ if a.0 == b.0 => a.0.clone(),
                    (Lanes::Same(a), Lanes::Same(b)) if is_whole && is_all_own => Lanes::Same(agreed(*a, *b)),
                    _ => Lanes::from_iter((0..width).map(|thread| match (own.has(thread), others.has(thread)) {
                        (true, true) => agreed(a.0.get(thread), b.0.get(thread)),
                        (_, true) => b.0.get(thread),
                        _ => a.0.get(thread),
                    })),
                };
                lost = lost || lanes != *b.0 && both.iter().any(|thread| lanes.get(thread) != b.0.get(thread));
                let term = match () {
                    () if a.1 == b.1 => a.1,
                    () if is_apart => {
                        let mask = terms.keep_mask(others);
                        terms.add(Term::Partly { name, new: b.1, old: a.1, mask }, term::THREAD)
                    }
                    () => terms.add(Term::Either(name, a.1, b.1), if a.0 == b.0 { 0 } else { term::DATA }),
                };
                (lanes, term)
            };
            let [first, second] = [&mine.value, &theirs.value].map(|value| match &self.host {
                Some(host) => host.namings.applied(slot, value, mine.extent, &mut self.terms),
                None => value.clone(),
            });
            let value = first.combine(&second, mine.extent, &mut self.terms, &mut mix);
            self.budget.steps -= if let Value::Record(cells) = &value { cells.len() as i64 } else { 1 };
            *mine = Rc::new(Variable { value, threads: mine.threads.max(theirs.threads), ..**mine });
        }
        (state, lost)
    }

    /// Runs `body`; the threads that jump to `label` go on after it.
    fn within(&mut self, label: Label, body: impl FnOnce(&mut Self)) {
        self.targets.push(Target {
            label,
            waiting: None,
            forks: self.forks,
            sure: self.sure,
            slots: self.state.len(),
            depth: self.calls.len(),
            path: self.path,
            is_bypassed: false,
            is_region: false,
        });
        let outer = self.path;
        body(self);
        self.path = outer;
        let Some(target) = self.targets.pop() else { return };
        self.note_arrival();
        self.forks = target.forks;
        let active = target.waiting.map_or(self.active, |waiting| self.meet(&waiting));
        self.resume(active, target.sure);
    }

    /// Where a label stands among the open ones.
    pub(super) fn position_of(&self, label: Label) -> Option<usize> {
        self.targets.iter().rposition(|target| target.label == label)
    }

    /// Lets some threads wait at a label.
    pub(super) fn send(&mut self, label: Label, threads: Mask) {
        let Some(index) = self.position_of(label).filter(|_| !threads.is_empty()) else {
            return;
        };
        let runs_on = self.forks > self.targets[index].forks
            || self.targets[index + 1..]
                .iter()
                .filter_map(|inner| inner.waiting.as_deref())
                .any(|waiting| !(waiting.forked & threads).is_empty());
        let mut waiting = self.targets[index].waiting.take().unwrap_or_default();
        let joined = self.terms.next();
        if runs_on {
            let now = self.state[..self.targets[index].slots].to_vec();
            self.budget.steps -= now.len() as i64 / 8;
            waiting.saved = self.mixed(now, threads, &waiting.saved, waiting.forked).0;
            waiting.forked = waiting.forked | threads;
        } else {
            waiting.in_place = waiting.in_place | threads;
        }
        if self.seeks_launches() {
            self.note_departure(index + 1);
        }
        if self.seeks_launches() && self.targets[index].is_region {
            waiting.condition.into_iter().for_each(|earlier| self.terms.note_decision(joined, earlier));
            let here = self.condition_of(self.path, self.targets[index].path);
            waiting.condition = Some(
                waiting.condition.map_or(here, |earlier| self.terms.add(Term::Binary(BinaryOp::Or, earlier, here), 0)),
            );
        }
        self.targets[index].waiting = Some(waiting);
    }

    fn switch(&mut self, value: &Ir, items: &[(Vec<Option<i64>>, Ir)], exit: Label) {
        let (lanes, term) = self.plain(value);
        if self.counter.is_some() {
            self.note_whole(&lanes);
        }
        let (all, sure, open) = (self.active, self.sure, self.threads_with(&lanes, UNKNOWN));
        let cases: Vec<Mask> = items
            .iter()
            .map(|item| item.0.iter().flatten().fold(Mask::NONE, |all, &case| all | self.threads_with(&lanes, case)))
            .collect();
        let unmatched = cases.iter().fold(all - open, |rest, case| rest - *case);
        let mut entering = Waiting { forked: open, ..Waiting::default() };
        if !open.is_empty() {
            self.blame(term, 0);
            self.forks += 1;
            entering.saved = self.state.clone();
        }
        if items.iter().all(|item| !item.0.contains(&None)) {
            self.send(exit, unmatched | open);
        }
        self.set_active(Mask::NONE, Mask::NONE);
        for ((labels, code), matched) in items.iter().zip(cases) {
            if !labels.is_empty() {
                entering.in_place = if labels.contains(&None) { matched | unmatched } else { matched };
                let active = self.meet(&entering);
                self.set_active(active, self.sure | sure & entering.in_place);
            }
            if self.active_count > 0 {
                self.execute(code);
            }
        }
    }
}
