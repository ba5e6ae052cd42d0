//! Branches and jumps. Each way is lifted under its condition, and where ways meet, a variable becomes a choice.

use std::rc::Rc;

use super::value::Variable;
use super::{Lifter, State};
use crate::explain::expr::{Exprs, Id};
use crate::machine::ir::{self, Ir};
use crate::syntax::Scalar;

pub type Part<'p, L> = &'p mut dyn FnMut(&mut L);

/// One way to a place in the code.
#[derive(Clone)]
pub struct Way {
    path: Vec<Id>,
    state: State,
}

#[derive(Clone)]
pub struct Label {
    label: ir::Label,
    frame: usize,
    arrivals: Vec<Way>,
}

impl Lifter<'_, '_> {
    fn leave(&mut self) -> Option<Way> {
        (!std::mem::replace(&mut self.is_dead, true))
            .then(|| Way { path: self.path.clone(), state: self.state.clone() })
    }

    /// Goes on where some ways meet. If none has escaped since `before`, they make up all of its path.
    fn meet(&mut self, ways: Vec<Way>, before: (Vec<Id>, usize)) {
        let exprs = &mut self.program.exprs;
        let joined = ways.into_iter().rev().reduce(|later, earlier| {
            let shared = earlier.path.iter().zip(&later.path).take_while(|(a, b)| a == b).count();
            let [test, other] = [&earlier, &later].map(|way| exprs.all(&way.path[shared..]));
            let either = exprs.any(&[test, other]);
            let variable = |pair: (&Option<Rc<Variable>>, &Option<Rc<Variable>>)| match pair {
                (Some(a), Some(b)) if Rc::ptr_eq(a, b) => Some(a.clone()),
                (Some(a), Some(b)) => Some(Rc::new(a.or(exprs, test, b))),
                (only, other) => only.clone().or(other.clone()),
            };
            let state = earlier.state.iter().zip(&later.state).map(variable).collect();
            Way { path: [&earlier.path[..shared], &exprs.conjuncts(either)].concat(), state }
        });
        self.is_dead = joined.is_none();
        let Some(way) = joined else { return };
        (self.state, self.path) = (way.state, if self.escapes == before.1 { before.0 } else { way.path });
    }

    /// Goes on only where a test holds.
    pub(super) fn narrow(&mut self, test: Id) {
        self.is_dead |= test == Exprs::ZERO;
        for part in self.program.exprs.conjuncts(test) {
            if !self.path.contains(&part) {
                self.path.push(part);
            }
        }
    }

    pub(super) fn branch(&mut self, test: Id, then: Part<Self>, otherwise: Part<Self>) {
        let opposite = self.exprs().not(test);
        if self.is_dead {
            return;
        } else if self.program.exprs.follows(test, &self.path) {
            return then(self);
        } else if self.program.exprs.follows(opposite, &self.path) {
            return otherwise(self);
        }
        let (before, state) = ((self.path.clone(), self.escapes), self.state.clone());
        self.steps_left -= state.len() as i64 / 8;
        self.narrow(test);
        then(self);
        let first = self.leave();
        (self.path, self.state, self.is_dead) = (before.0.clone(), state, false);
        self.narrow(opposite);
        otherwise(self);
        let ways = first.into_iter().chain(self.leave()).collect();
        self.meet(ways, before);
    }

    /// Jumps to the label come to the end of the body.
    pub(super) fn region(&mut self, label: ir::Label, body: Part<Self>) {
        let before = (self.path.clone(), self.escapes);
        self.labels.push(Label { label, frame: self.frame, arrivals: Vec::new() });
        body(self);
        let mut ways = self.labels.pop().map_or(Vec::new(), |own| own.arrivals);
        self.escapes = self.escapes.saturating_sub(ways.len());
        ways.extend(self.leave());
        self.meet(ways, before);
    }

    pub(super) fn jump(&mut self, label: ir::Label) {
        let inside = self.loops.last().map_or(0, |open| open.labels);
        self.escapes += usize::from(!self.is_dead);
        match self.labels[inside..].iter().rposition(|own| (own.label, own.frame) == (label, self.frame)) {
            Some(at) => {
                let way = self.leave();
                self.labels[inside + at].arrivals.extend(way);
            }
            None => self.leave_loop(label),
        }
    }

    /// Each case runs on until it jumps.
    pub(super) fn switch(&mut self, value: &Ir, items: &[(Vec<Option<i64>>, Ir)], exit: ir::Label) {
        let value = self.number(value, Scalar::I64);
        self.region(exit, &mut |this| {
            for (first, item) in
                items.iter().enumerate().filter(|(_, item)| !item.0.is_empty() && !item.0.contains(&None))
            {
                let exprs = this.exprs();
                let tests: Vec<Id> = item
                    .0
                    .iter()
                    .flatten()
                    .map(|&case| {
                        let gap = exprs.shifted(value, case.wrapping_neg());
                        exprs.is_zero(gap)
                    })
                    .collect();
                let test = exprs.any(&tests);
                this.branch(
                    test,
                    &mut |this| {
                        items[first..].iter().for_each(|item| drop(this.eval(&item.1, None)));
                        this.jump(exit);
                    },
                    &mut |_| {},
                );
            }
            items.iter().skip_while(|item| !item.0.contains(&None)).for_each(|item| drop(this.eval(&item.1, None)));
        });
    }
}
