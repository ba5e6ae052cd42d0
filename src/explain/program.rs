//! A kernel as statements over expressions, from when it is lifted until it is given names.

use std::rc::Rc;

use ustr::Ustr;

use super::expr::{Combine, Evaluator, Exprs, Id, Memo, Node, Time, Values, VarId};
use crate::source::Span;
use crate::syntax::Scalar;

/// Where a statement stands in the source, and then each call that leads there.
pub type Place = Rc<[Span]>;

#[derive(Clone)]
pub struct Statement {
    /// It runs where all of these hold. Those of a loop may speak of its own variables.
    pub guards: Vec<Id>,
    pub action: Action,
    pub time: Time,
    pub place: Place,
}

#[derive(Clone)]
pub enum Action {
    /// Does nothing, but offers a place and a name for a value. The depth is the number of open calls.
    Offer {
        name: Ustr,
        depth: usize,
        value: Id,
    },
    Store {
        array: usize,
        index: Id,
        value: Id,
        combine: Option<Combine>,
    },
    Loop {
        vars: Vec<VarId>,
        body: Vec<Statement>,
    },
    Break,
    /// Something that is not followed, and may store anywhere.
    Obstacle(Id),
}

/// An array of the kernel; or after those, a variable that a loop carries, which is an array of one element.
#[derive(Clone)]
pub struct Storage {
    pub name: Ustr,
    pub scalar: Option<Scalar>,
    pub is_variable: bool,
}

/// A load or a store of an array of the kernel.
pub struct Access {
    pub array: usize,
    pub place: Place,
    pub is_load: bool,
}

pub struct Program {
    pub exprs: Exprs,
    pub storage: Vec<Storage>,
    pub body: Vec<Statement>,
    /// What it takes for granted of a launch.
    pub assumptions: Vec<Id>,
    /// The launches that it will be checked in.
    pub launches: Vec<Values>,
    /// The digits of a thread's index in its block, each with its place value, the lowest first.
    pub digits: Vec<(VarId, Id)>,
    /// It holds only for the block sizes that it is checked with.
    pub is_cooperative: bool,
    /// It turned rough because it grew too large.
    pub is_tangled: bool,
    /// The rough loads from shared memory and from a thread's own arrays, each of which takes on all that is there.
    pub merges: rustc_hash::FxHashSet<Id>,
    /// Those of the source's variables. A value that has none of them gets another.
    pub names: rustc_hash::FxHashSet<Ustr>,
}

impl Statement {
    pub fn is_effect(&self) -> bool {
        !matches!(self.action, Action::Offer { .. })
    }

    /// Visits it and all within it.
    pub fn walk<'s>(&'s self, visit: &mut dyn FnMut(&'s Self)) {
        visit(self);
        if let Action::Loop { body, .. } = &self.action {
            body.iter().for_each(|inner| inner.walk(visit));
        }
    }

    pub fn any(&self, test: impl Fn(&Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |inner| found |= test(inner));
        found
    }

    /// Its own guards and operands.
    pub fn operands(&self) -> Vec<Id> {
        let own: &[Id] = match &self.action {
            Action::Offer { value, .. } | Action::Obstacle(value) => &[*value],
            Action::Store { index, value, .. } => &[*index, *value],
            Action::Loop { .. } | Action::Break => &[],
        };
        [&self.guards, own].concat()
    }

    /// Changes its own guards and operands, in that order.
    pub fn change_own(&mut self, change: &mut dyn FnMut(Id) -> Id) {
        self.guards.iter_mut().for_each(|guard| *guard = change(*guard));
        match &mut self.action {
            Action::Offer { value, .. } | Action::Obstacle(value) => *value = change(*value),
            Action::Store { index, value, .. } => (*index, *value) = (change(*index), change(*value)),
            Action::Loop { .. } | Action::Break => {}
        }
    }

    pub fn change(&mut self, change: &mut dyn FnMut(Id) -> Id) {
        self.change_own(change);
        if let Action::Loop { body, .. } = &mut self.action {
            body.iter_mut().for_each(|inner| inner.change(change));
        }
    }
}

/// The guards and operands of all that has an effect.
pub fn used_by(statements: &[Statement]) -> Vec<Id> {
    let mut used = Vec::new();
    for statement in statements {
        statement.walk(&mut |inner| {
            if inner.is_effect() {
                used.extend(inner.operands());
            }
        });
    }
    used
}

impl Program {
    pub fn replace_in(&mut self, statements: &mut [Statement], values: &[(VarId, Id)]) {
        let mut memo = Memo::default();
        statements
            .iter_mut()
            .for_each(|statement| statement.change(&mut |id| self.exprs.replaced_with(id, values, &mut memo)));
    }

    /// The array of each store.
    pub fn stored(&self) -> impl Iterator<Item = usize> + use<> {
        let mut all = Vec::new();
        for statement in &self.body {
            statement.walk(&mut |inner| {
                if let Action::Store { array, .. } = inner.action {
                    all.push(array)
                }
            });
        }
        all.into_iter()
    }

    pub fn accesses(&self) -> Vec<Access> {
        let mut all = Vec::new();
        let mut visit = |statement: &Statement| {
            let (array, is_load) = match statement.action {
                Action::Store { array, .. } => (array, false),
                Action::Offer { value, depth: usize::MAX, .. }
                    if let Node::Load { array, .. } = *self.exprs.node(value) =>
                {
                    (array, true)
                }
                _ => return,
            };
            all.extend((!self.storage[array].is_variable).then(|| Access {
                array,
                place: statement.place.clone(),
                is_load,
            }));
        };
        self.body.iter().for_each(|statement| statement.walk(&mut visit));
        all
    }

    /// A value that the launch decides, in the first launch.
    pub fn probe(&self, id: Id) -> Option<i64> {
        Evaluator::new(&self.exprs, &self.launches[0]).int(id)?.try_into().ok()
    }

    /// Takes a condition on the launch for granted, if it holds in all that are checked.
    pub fn assume(&mut self, test: Id) -> bool {
        let holds = self.launches.iter().all(|values| Evaluator::new(&self.exprs, values).holds(test) == Some(true));
        if holds && !self.exprs.follows(test, &self.assumptions) {
            self.assumptions.extend(self.exprs.conjuncts(test));
        }
        holds
    }
}
