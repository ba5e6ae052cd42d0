//! Loops. A [`survey`] shows what becomes of each variable that changes. The loop is then unrolled, or [`roll`]ed into one
//! iteration with a counter.

mod roll;
mod survey;

use std::rc::Rc;

use ustr::Ustr;

pub use survey::Changes;

use rustc_hash::{FxHashMap, FxHashSet};

use super::control::Label;
use super::shared::Shared;
use super::value::{Cell, Pointer, Value, Variable};
use super::{Lifter, State};
use crate::explain::expr::{Exprs, Id, Kind, Node, Role, Symbol, Time, Var, VarId, has};
use crate::explain::program::{Action, Statement, Storage};
use crate::machine::ir::{self, Loop};
use crate::source::Span;
use crate::syntax::Scalar;

const MOST_UNROLLED: usize = 256;
/// The same where its test is left open, and may never end it.
const MOST_UNDECIDED: usize = 16;

/// A loop that is being lifted.
pub struct Open {
    /// How long the path was, and how many labels were open, at the top of its body.
    pub path: usize,
    pub labels: usize,
    exit: ir::Label,
    kept: Vec<(Carried, usize)>,
    /// The labels that it jumps out to, each with the variables there.
    exits: Vec<(ir::Label, State)>,
}

/// A number or a pointer that a loop changes.
#[derive(Clone)]
struct Carried {
    slot: usize,
    offset: u32,
    size: u32,
    name: Ustr,
    like: Value,
    placeholder: VarId,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Steps(Id),
    Accumulates,
    Kept,
}

#[derive(Default)]
struct Survey {
    carried: Vec<(Carried, Fate)>,
    /// The arrays that it stores to.
    stored: Vec<usize>,
    exits: Vec<ir::Label>,
    /// Its test changes a variable.
    has_active_test: bool,
    is_better_unrolled: bool,
    /// For a loop over the grid that has no simple form: when it has one iteration at most.
    runs_once_if: Option<Id>,
}

struct Snapshot {
    state: State,
    path: Vec<Id>,
    statements: usize,
    clock: Time,
    stored_at: Vec<Time>,
    shared: Shared,
    labels: Vec<Label>,
    escapes: usize,
    exits: usize,
    spans: Vec<Span>,
}

/// One iteration, as it was lifted.
struct Iteration {
    test: Id,
    body: Vec<Statement>,
    exits: Vec<(ir::Label, State)>,
    has_active_test: bool,
}

impl Lifter<'_, '_> {
    fn snapshot(&self) -> Snapshot {
        let exits = self.loops.last().map_or(0, |open| open.exits.len());
        Snapshot {
            state: self.state.clone(),
            path: self.path.clone(),
            statements: self.statements.len(),
            clock: self.clock,
            stored_at: self.stored_at.clone(),
            shared: self.shared.clone(),
            labels: self.labels.clone(),
            escapes: self.escapes,
            exits,
            spans: self.spans.clone(),
        }
    }

    fn restore(&mut self, old: Snapshot) {
        self.statements.truncate(old.statements);
        self.loops.last_mut().into_iter().for_each(|open| open.exits.truncate(old.exits));
        (self.state, self.path, self.clock, self.stored_at, self.shared) =
            (old.state, old.path, old.clock, old.stored_at, old.shared);
        (self.labels, self.escapes, self.spans, self.is_dead) = (old.labels, old.escapes, old.spans, false);
        self.stored_at.resize(self.program.storage.len(), 0);
    }

    pub(super) fn looped(&mut self, looped: &Loop) {
        self.visit(looped.origin);
        let (key, was_declared): (*const Loop, Vec<bool>) = (looped, self.state.iter().map(Option::is_some).collect());
        if self.program.exprs.is_rough || !(self.unrolled.contains(&key) && self.unroll(looped, false)) {
            let survey = self.survey(looped);
            let is_untried = !self.unrolled.contains(&key) && !self.program.exprs.is_rough;
            if survey.is_better_unrolled && is_untried && self.unroll(looped, false) {
                self.unrolled.insert(key);
            } else if survey.runs_once_if.is_some_and(|test| self.program.assume(test)) {
                self.unroll(looped, true);
            } else if self.steps_left > 0 {
                self.roll(looped, &survey);
            }
        }
        self.state.iter_mut().zip(was_declared).filter(|own| !own.1).for_each(|own| *own.0 = None);
    }

    /// Returns whether the loop has come to an end. If not, nothing has changed.
    fn unroll(&mut self, looped: &Loop, only_once: bool) -> bool {
        let (before, mut has_ended, mut undecided) = (self.snapshot(), false, 0);
        self.region(looped.exit, &mut |this| {
            for number in 0..=MOST_UNROLLED {
                if let Some(test) = looped.test.as_ref().filter(|_| looped.test_first || number > 0) {
                    let mut test = this.test(test);
                    // How far a tree goes hangs on the block, whose size is then a part of what is checked.
                    if let Some(holds) =
                        this.program.probe(test).filter(|_| test > Exprs::ONE && this.is_about_block(test))
                    {
                        (test, this.program.is_cooperative) = (this.exprs().int(holds), true);
                    }
                    undecided += usize::from(test > Exprs::ONE);
                    this.branch(test, &mut |_| {}, &mut |this| this.jump(looped.exit));
                }
                if this.is_dead || undecided > MOST_UNDECIDED {
                    return has_ended = this.is_dead;
                }
                this.eval(&looped.body, None);
                if only_once {
                    return has_ended = true;
                }
                this.eval(&looped.step, None);
            }
        });
        if !has_ended {
            self.restore(before);
        }
        has_ended
    }

    /// Whether a test has no parameter in it but such as tell the kernel the width of its block. That is then taken for granted.
    fn is_about_block(&mut self, test: Id) -> bool {
        let exprs = self.exprs();
        let mut parameters = exprs.parts([test]);
        parameters.retain(|&part| matches!(exprs.node(part), Node::Symbol(Symbol::Parameter(..))));
        let width = exprs.intern(Node::Symbol(Symbol::Block(0, 1)));
        parameters.into_iter().all(|parameter| {
            let difference = self.exprs().sub(parameter, width);
            let is_width = self.exprs().is_zero(difference);
            self.program.assume(is_width)
        })
    }

    fn now(&mut self, carried: &Carried) -> Id {
        let value = self.state[carried.slot]
            .as_ref()
            .map_or(Value::UNDEFINED, |variable| variable.read(&mut self.program.exprs, carried.offset, carried.size));
        let is_real = self.program.exprs.var(carried.placeholder).role == Role::Carried(Kind::Real);
        match (&value, &carried.like) {
            (Value::Pointer(own), Value::Pointer(like)) if own.target == like.target => own.offset,
            (_, Value::Pointer(_)) if value != Value::UNDEFINED => {
                self.lost_access("a loop moves a pointer from one array to another", &[]);
                Exprs::UNDEFINED
            }
            _ => self.as_number(&value, if is_real { Scalar::F64 } else { Scalar::I64 }),
        }
    }

    fn put(&mut self, carried: &Carried, number: Id) {
        let value = if let Value::Pointer(like) = carried.like {
            Value::Pointer(Pointer { offset: number, ..like })
        } else {
            Value::Number(number)
        };
        if let Some(variable) = &mut self.state[carried.slot] {
            Rc::make_mut(variable).write(&mut self.program.exprs, carried.offset, carried.size, value);
        }
    }

    /// The cells that differ from an earlier state.
    fn changes(&mut self, old: &State, new: &State) -> Vec<Carried> {
        let mut all = Vec::new();
        for (slot, (old, new)) in old.iter().zip(new).enumerate() {
            let Some((old, new)) = old.as_ref().zip(new.as_ref()).filter(|(old, new)| !Rc::ptr_eq(old, new)) else {
                continue;
            };
            for cell in &new.cells {
                if old.read(self.exprs(), cell.offset, cell.size) != cell.value {
                    all.push(self.carried(slot, new, cell));
                }
            }
        }
        all
    }

    fn carried(&mut self, slot: usize, variable: &Variable, cell: &Cell) -> Carried {
        let name = match variable.name.as_str() {
            "" => "result".into(),
            name if variable.cells.len() > 1 => format!("{name}{}", cell.offset / cell.size).as_str().into(),
            _ => variable.name,
        };
        let kind = if let Value::Number(id) = cell.value { self.program.exprs.kind(id) } else { Kind::Int };
        let kind = if kind == Kind::Bool && cell.size > 1 { Kind::Int } else { kind };
        let key = (self.loops.len() as u64) << 40 | (slot as u64) << 20 | u64::from(cell.offset);
        let placeholder =
            self.exprs().declare(Var { name, extent: None, role: Role::Carried(kind), is_shifted: false, key });
        Carried { slot, offset: cell.offset, size: cell.size, name, like: cell.value.clone(), placeholder }
    }

    /// Lifts the test, the body and the step. `is_guard` picks the parts of the test that need no `break`.
    fn iterate(
        &mut self,
        looped: &Loop,
        kept: Vec<(Carried, usize)>,
        start: super::control::Part<Self>,
        is_guard: &dyn Fn(Id) -> bool,
    ) -> Iteration {
        let (outer, path, escapes) = (std::mem::take(&mut self.statements), self.path.clone(), self.escapes);
        self.loops.push(Open {
            path: path.len(),
            labels: self.labels.len(),
            exit: looped.exit,
            kept,
            exits: Vec::new(),
        });
        start(self);
        let (before, mut test) = (self.state.clone(), Exprs::ONE);
        if let Some(own) = looped.test.as_ref().filter(|_| looped.test_first) {
            test = self.test(own);
        }
        let has_active_test = !self.changes(&before, &self.state.clone()).is_empty();
        let (guards, others): (Vec<Id>, Vec<Id>) =
            self.program.exprs.conjuncts(test).into_iter().partition(|&part| is_guard(part));
        let [guard, other] = [guards, others].map(|parts| self.exprs().all(&parts));
        self.narrow(guard);
        self.loops.last_mut().into_iter().for_each(|open| open.path = self.path.len());
        self.branch(other, &mut |_| {}, &mut |this| this.jump(looped.exit));
        self.eval(&looped.body, None);
        self.eval(&looped.step, None);
        if let Some(own) = looped.test.as_ref().filter(|_| !looped.test_first) {
            let again = self.test(own);
            self.branch(again, &mut |_| {}, &mut |this| this.jump(looped.exit));
        }
        self.keep();
        let exits = self.loops.pop().map_or(Vec::new(), |open| open.exits);
        (self.path, self.escapes, self.is_dead) = (path, escapes, false);
        Iteration { test: guard, body: std::mem::replace(&mut self.statements, outer), exits, has_active_test }
    }

    /// The array of one element in which a variable is kept.
    fn storage_for(&mut self, name: Ustr, key: u64) -> usize {
        let name = format!("{name}#{}", key & ((1 << 40) - 1)).as_str().into();
        let storage = &mut self.program.storage;
        let at = storage.iter().position(|own| own.is_variable && own.name == name).unwrap_or(storage.len());
        storage.extend((at == storage.len()).then_some(Storage { name, scalar: None, is_variable: true }));
        self.stored_at.resize(storage.len(), 0);
        at
    }

    fn set(&mut self, array: usize, value: Id) {
        let is_there = matches!(*self.program.exprs.node(value), Node::Load { array: own, time, .. } if own == array && time == self.stored_at[array]);
        if !is_there && value != Exprs::UNDEFINED {
            self.store_element(array, Exprs::ZERO, value, None);
        }
    }

    fn kept_value(&mut self, carried: &Carried, array: usize) -> Id {
        let old = self.exprs().variable(carried.placeholder);
        let kind = self.program.exprs.kind(old);
        self.load_element(array, Exprs::ZERO, kind)
    }

    /// Stores the innermost loop's variables. Those whose old values the others need go last.
    fn keep(&mut self) {
        let kept = self.loops.last().filter(|_| !self.is_dead).map_or(Vec::new(), |open| open.kept.clone());
        let mut values: Vec<(usize, Id)> = kept.iter().map(|(carried, array)| (*array, self.now(carried))).collect();
        let exprs = &self.program.exprs;
        let loads = |own: &(usize, Id)| {
            exprs
                .parts_where([own.1], |part| values.len() > 1 && exprs.has(part, has::DATA))
                .into_iter()
                .filter_map(|part| match *exprs.node(part) {
                    Node::Load { array, .. } if array != own.0 => Some(array),
                    _ => None,
                })
                .collect()
        };
        let mut needs: Vec<FxHashSet<usize>> = values.iter().map(loads).collect();
        let mut readers = FxHashMap::<usize, usize>::default();
        needs.iter().flatten().for_each(|&array| *readers.entry(array).or_default() += 1);
        while let Some(at) = (0..values.len()).min_by_key(|&at| readers.get(&values[at].0).unwrap_or(&0)) {
            needs.remove(at).into_iter().for_each(|array| *readers.entry(array).or_default() -= 1);
            let (array, value) = values.remove(at);
            self.set(array, value);
        }
    }

    fn flag_for(&mut self, label: ir::Label) -> usize {
        self.storage_for("done".into(), label.into())
    }

    /// A jump out of the innermost loop.
    pub(super) fn leave_loop(&mut self, label: ir::Label) {
        if let Some(open) = self.loops.last_mut().filter(|_| !self.is_dead) {
            open.exits.push((label, self.state.clone()));
            let goes_further = label != open.exit;
            self.keep();
            if goes_further {
                let flag = self.flag_for(label);
                self.set(flag, Exprs::ONE);
            }
            self.emit(Action::Break);
        }
        self.is_dead = true;
    }
}
