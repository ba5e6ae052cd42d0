//! Lifts an iteration with a placeholder in each variable that changes, to see whether it steps evenly, accumulates into a
//! fold, or has to be kept from one iteration to the next.

use super::{Carried, Fate, Iteration, Survey};
use crate::explain::expr::{Exprs, Id, Kind, Node, Op, Symbol, Time, VarId, has};
use crate::explain::lift::Lifter;
use crate::explain::lift::shared::Shared;
use crate::explain::lift::value::Value;
use crate::explain::program::{Action, Statement, used_by};
use crate::machine::ir::Loop;

/// What a loop changes.
#[derive(Clone, Default)]
pub struct Changes {
    /// Each by its slot, counted from the frame's start, and its offset.
    cells: Vec<(isize, u32)>,
    arrays: Vec<usize>,
}

impl Carried {
    fn is_at(&self, other: &Self) -> bool {
        (self.slot, self.offset) == (other.slot, other.offset)
    }

    /// Whether a placeholder for it can stand for what the other holds.
    fn stands_for(&self, other: &Self) -> bool {
        let are_alike = match (&self.like, &other.like) {
            (Value::Pointer(own), Value::Pointer(other)) => (own.target, own.present) == (other.target, other.present),
            (own, other) => matches!((own, other), (Value::Number(_), Value::Number(_))),
        };
        are_alike && (self.placeholder, self.size) == (other.placeholder, other.size)
    }
}

impl Lifter<'_, '_> {
    pub(super) fn survey(&mut self, looped: &Loop) -> Survey {
        self.surveys += 1;
        let (mut carried, stored) = self.expected_changes(looped);
        let (mut survey, mut is_guessed) = (Survey { stored, ..Survey::default() }, true);
        loop {
            let (before, start) = (self.snapshot(), self.tick());
            survey.stored.iter().for_each(|&array| self.stored_at[array] = start);
            for own in &carried {
                let placeholder = self.exprs().variable(own.placeholder);
                self.put(own, placeholder);
            }
            let (top, loads) = (self.state.clone(), self.loads.len());
            let iteration = self.iterate(looped, Vec::new(), &mut |_| {}, &|_| true);
            let (mut changed, mut stored) = (Vec::<Carried>::new(), Vec::new());
            for state in iteration.exits.iter().map(|exit| &exit.1).chain([&self.state.clone()]) {
                for new in self.changes(&top, state) {
                    if !changed.iter().any(|old| old.is_at(&new)) {
                        changed.push(new);
                    }
                }
            }
            iteration.body.iter().for_each(|statement| {
                statement.walk(&mut |inner| match inner.action {
                    Action::Store { array, .. } if !stored.contains(&array) => stored.push(array),
                    _ => {}
                })
            });
            let mut is_settled = true;
            if std::mem::take(&mut is_guessed) {
                let count = carried.len() + survey.stored.len();
                carried.retain(|guess| changed.iter().any(|new| guess.stands_for(new)));
                survey.stored.retain(|array| stored.contains(array));
                is_settled = carried.len() + survey.stored.len() == count;
            }
            changed.retain(|new| !carried.iter().any(|old| old.is_at(new)));
            stored.retain(|array| !survey.stored.contains(array));
            // Only a load can tell when an array was last stored to.
            is_settled &= changed.is_empty() && !stored.iter().any(|array| self.loads[loads..].contains(array));
            carried.extend(changed);
            survey.stored.extend(stored);
            let is_over = is_settled || self.steps_left <= 0;
            if is_over {
                self.judge(&mut survey, &carried, &iteration, (start, &before.shared));
            }
            self.restore(before);
            if is_over {
                break;
            }
        }
        self.surveys -= 1;
        let cells = carried.iter().map(|own| (own.slot as isize - self.frame as isize, own.offset)).collect();
        self.surveyed.insert(looped, Changes { cells, arrays: survey.stored.clone() });
        survey
    }

    /// What the loop changed the last time, or else the variables that it assigns. A good guess saves a pass over its
    /// body, and so over every loop in that.
    fn expected_changes(&mut self, looped: &Loop) -> (Vec<Carried>, Vec<usize>) {
        let mut expected = self.surveyed.get(&std::ptr::from_ref(looped)).cloned().unwrap_or_else(|| Changes {
            cells: looped.carried.iter().map(|&slot| (slot as isize, 0)).collect(),
            arrays: Vec::new(),
        });
        expected.cells.sort_unstable();
        expected.cells.dedup();
        let carried = |(slot, offset): (isize, u32)| {
            let slot = self.frame.checked_add_signed(slot)?;
            let variable = self.state.get(slot)?.clone()?;
            let cell = variable.cells.iter().find(|cell| cell.offset == offset && cell.value != Value::UNDEFINED)?;
            Some(self.carried(slot, &variable, cell))
        };
        (expected.cells.into_iter().filter_map(carried).collect(), expected.arrays)
    }

    /// Reads the fate of each variable from an iteration with placeholders.
    fn judge(
        &mut self,
        survey: &mut Survey,
        carried: &[Carried],
        iteration: &Iteration,
        (start, shared): (Time, &Shared),
    ) {
        let nexts: Vec<Id> = carried.iter().map(|own| self.now(own)).collect();
        let all: Vec<VarId> = carried.iter().map(|own| own.placeholder).collect();
        let used = [used_by(&iteration.body), self.shared.used_since(shared), vec![iteration.test]].concat();
        let (exprs, storage) = (&mut self.program.exprs, &self.program.storage);
        let step = |(&placeholder, &next): (&VarId, &Id)| {
            let old = exprs.variable(placeholder);
            let step = (exprs.kind(old) == Kind::Int).then(|| exprs.sub(next, old))?;
            (!exprs.mentions_any(step, &all) && exprs.time(step) < start && !exprs.has(step, has::UNKNOWN))
                .then_some(step)
        };
        let steps: Vec<Option<Id>> = all.iter().zip(&nexts).map(step).collect();
        let uneven: Vec<VarId> = all.iter().zip(&steps).filter(|own| own.1.is_none()).map(|own| *own.0).collect();
        let is_overwritten = |exprs: &Exprs, id: Id| {
            exprs.time(id) >= start
                && exprs.parts_where([id], |part| exprs.time(part) >= start).into_iter().any(|part| {
                    let &Node::Load { array, time, .. } = exprs.node(part) else { return false };
                    let is_later = |own: &Statement| {
                        matches!(own.action, Action::Store { array: to, .. } if to == array) && own.time > time
                    };
                    time >= start
                        && (storage[array].is_variable
                            || iteration.body.iter().any(|statement| statement.any(is_later)))
                })
        };
        let mut is_tangled = !iteration.exits.is_empty();
        for (at, own) in carried.iter().enumerate() {
            let (old, others) = (
                exprs.variable(own.placeholder),
                nexts.iter().enumerate().filter(|other| other.0 != at).map(|other| other.1),
            );
            let is_used = used.iter().chain(others).any(|&id| exprs.mentions(id, own.placeholder));
            let added = (!is_used && iteration.exits.is_empty()).then(|| exprs.accumulation(nexts[at], old)).flatten();
            let is_fold =
                added.is_some_and(|(_, added)| !exprs.mentions_any(added, &uneven) && !is_overwritten(exprs, added));
            let fate = steps[at].map_or(if is_fold { Fate::Accumulates } else { Fate::Kept }, Fate::Steps);
            is_tangled |= fate == Fate::Kept && is_used;
            survey.carried.push((own.clone(), fate));
        }
        let passes_on = exprs
            .parts_where(nexts.iter().chain(&used).copied(), |id| exprs.has(id, has::AT))
            .into_iter()
            .any(|part| matches!(exprs.node(part), Node::At(value, _) if exprs.mentions_any(*value, &uneven)));
        survey.is_better_unrolled = passes_on
            || exprs.mentions_any(iteration.test, &uneven)
            || all.iter().any(|own| self.indexing.contains(own));
        self.indexing.retain(|own| !all.contains(own));
        survey.has_active_test = iteration.has_active_test;
        survey.exits = iteration.exits.iter().map(|exit| exit.0).collect();
        survey.exits.sort_unstable();
        survey.exits.dedup();
        survey.runs_once_if = all.iter().zip(steps).filter(|_| is_tangled).find_map(|(&counter, step)| {
            let step = step.filter(|&step| {
                exprs.parts([step]).iter().any(|&part| matches!(exprs.node(part), Node::Symbol(Symbol::Grid(_))))
            })?;
            let (slope, last) = exprs.linear_in(exprs.applied(iteration.test, Op::NotNegative)?[0], counter)?;
            (exprs.constant(slope) == Some(-1) && exprs.is_fixed(last)).then(|| exprs.less(last, step))
        });
    }
}
