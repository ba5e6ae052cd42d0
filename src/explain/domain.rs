//! Changes of variables in a loop or a fold that leave what it computes as it is.

use super::expr::{Combine, Domain, Exprs, Id, Node, Op, Role, Time, Var, VarId, has};
use super::program::{Action, Place, Program, Statement, used_by};

/// A fold is tightened as a loop that accumulates into this array.
const FOLD: usize = usize::MAX;
const MOST_ROUNDS: usize = 40;

#[derive(Clone)]
pub struct Nest {
    pub vars: Vec<VarId>,
    pub guards: Vec<Id>,
    pub body: Vec<Statement>,
    pub time: Time,
    pub place: Place,
    /// It is tightened to see if a variable goes, so none is added.
    pub is_trial: bool,
}

impl Nest {
    fn effects(&self) -> impl Iterator<Item = &Statement> {
        self.body.iter().filter(|statement| statement.is_effect())
    }

    fn breaks(&self) -> bool {
        breaks(&self.body)
    }

    fn into_statements(mut self) -> Vec<Statement> {
        if !self.vars.is_empty() {
            return vec![Statement {
                guards: self.guards,
                action: Action::Loop { vars: self.vars, body: self.body },
                time: self.time,
                place: self.place,
            }];
        }
        self.body.iter_mut().for_each(|statement| drop(statement.guards.splice(..0, self.guards.iter().copied())));
        self.body
    }
}

fn breaks(body: &[Statement]) -> bool {
    body.iter().any(|statement| matches!(statement.action, Action::Break))
}

fn count_vars(statements: &[Statement]) -> usize {
    let mut count = 0;
    statements.iter().for_each(|statement| {
        statement.walk(&mut |inner| {
            if let Action::Loop { vars, .. } = &inner.action {
                count += vars.len()
            }
        })
    });
    count
}

impl Program {
    pub(super) fn tightened_fold(&mut self, combine: Combine, domain: Domain, value: Id) -> Id {
        let action = Action::Store { array: FOLD, index: Exprs::ZERO, value, combine: Some(combine) };
        let body = vec![Statement { guards: Vec::new(), action, time: 0, place: Place::default() }];
        let mut nest =
            Nest { vars: domain.vars, guards: domain.guards, body, time: 0, place: Place::default(), is_trial: false };
        self.tighten(&mut nest);
        let value = nest.body[0].operands()[1];
        self.exprs.fold(combine, Domain { vars: nest.vars, guards: nest.guards }, value)
    }

    pub(super) fn tightened(&mut self, mut nest: Nest) -> Vec<Statement> {
        self.tighten(&mut nest);
        nest.into_statements()
    }

    fn tighten(&mut self, nest: &mut Nest) {
        self.drop_early_break(nest);
        for _ in 0..MOST_ROUNDS {
            self.gather_guards(nest);
            let is_changed = !nest.breaks()
                && (self.pin(nest)
                    || self.merge(nest)
                    || self.accumulate(nest)
                    || self.sink(nest)
                    || self.shift(nest)
                    || !nest.is_trial && self.split(nest));
            if !is_changed && !self.narrow(nest) {
                break;
            }
        }
    }

    /// A `break` before all else, on a test that stays true once it is, only skips the remaining iterations.
    fn drop_early_break(&mut self, nest: &mut Nest) {
        let Some(at) =
            nest.body.iter().position(Statement::is_effect).filter(|&at| matches!(nest.body[at].action, Action::Break))
        else {
            return;
        };
        let stays = |exprs: &mut Exprs, test: Id| {
            let slope = exprs.linear_in(exprs.applied(test, Op::NotNegative)?[0], nest.vars[0])?.0;
            Some(exprs.time(test) < nest.time && exprs.is_natural_in_sizes(slope))
        };
        if nest.body[at].guards.iter().all(|&test| stays(&mut self.exprs, test) == Some(true)) {
            nest.body.remove(at);
        }
    }

    /// Takes the guards that all effects share, and drops those that follow from others.
    fn gather_guards(&mut self, nest: &mut Nest) {
        let is_steady = |guard: Id| self.exprs.time(guard) == 0 || self.exprs.time(guard) < nest.time;
        let first = nest.effects().next().map_or(Vec::new(), |first| first.guards.clone());
        let is_shared = |guard: &Id| {
            nest.effects().all(|own| {
                own.guards.contains(guard)
                    && !matches!(&own.action, Action::Loop { vars, .. } if self.exprs.mentions_any(*guard, vars))
            })
        };
        // A guard that loads may rely on those before it.
        let mut is_in_order = true;
        let shared = first.into_iter().filter(|&guard| {
            let is_taken = is_shared(&guard) && is_steady(guard) && (is_in_order || !self.exprs.has(guard, has::DATA));
            is_in_order &= is_taken;
            is_taken
        });
        let all = [nest.guards.clone(), shared.collect()].concat();
        nest.body.iter_mut().for_each(|statement| statement.guards.retain(|guard| !all.contains(guard)));
        let test = self.exprs.all(&all);
        nest.guards = self.exprs.conjuncts(test);
        for at in (0..nest.guards.len()).rev() {
            let guard = nest.guards.remove(at);
            if !self.exprs.follows(guard, &nest.guards) {
                nest.guards.insert(at, guard);
            }
        }
    }

    fn replace(&mut self, nest: &mut Nest, values: &[(VarId, Id)]) {
        nest.guards.iter_mut().for_each(|guard| *guard = self.exprs.replaced(*guard, values));
        self.replace_in(&mut nest.body, values);
    }

    /// Puts one variable in the place of another.
    fn exchange(&mut self, nest: &mut Nest, old: VarId, like: Var) -> (VarId, Id) {
        let mut taken = Vec::new();
        nest.body.iter().for_each(|statement| {
            statement.walk(&mut |inner| {
                if let Action::Loop { vars, .. } = &inner.action {
                    taken.extend(vars)
                }
            })
        });
        taken.extend(
            used_by(&nest.body).iter().chain(&nest.guards).flat_map(|&id| self.exprs.vars_in(id)).chain(&nest.vars),
        );
        let new = self.exprs.declare(like);
        let new = if taken.contains(&new) { self.exprs.twin(new, &taken) } else { new };
        nest.vars.iter_mut().filter(|var| **var == old).for_each(|var| *var = new);
        (new, self.exprs.variable(new))
    }

    /// Removes a variable that has one value, or whose values all store the same.
    fn pin(&mut self, nest: &mut Nest) -> bool {
        let used = [used_by(&nest.body), nest.guards.clone()].concat();
        let repeats = nest.body.iter().any(|statement| {
            statement.any(|inner| {
                matches!(inner.action, Action::Store { combine: Some(Combine::Sum | Combine::Product), .. })
            })
        });
        let exprs = &mut self.exprs;
        let solved = |var: VarId| {
            let own = exprs.var(var);
            if own.extent == Some(Exprs::ONE)
                || own.role == Role::Parallel
                    && own.extent.is_some_and(|extent| !exprs.has(extent, has::PARAMETER))
                    && !repeats
                    && used.iter().all(|&id| !exprs.mentions(id, var))
            {
                return Some((var, Exprs::ZERO));
            }
            nest.guards.iter().find_map(|&guard| {
                let sum = exprs.applied(guard, Op::IsZero)?[0];
                let (slope, rest) = exprs.linear_in(sum, var).filter(|_| !exprs.has(sum, has::DATA))?;
                match exprs.constant(slope)? {
                    1.. if !own.is_shifted && exprs.is_natural(rest) => Some((var, Exprs::ZERO)),
                    sign @ (1 | -1) => Some((var, exprs.scaled(rest, -sign))),
                    _ => None,
                }
            })
        };
        let Some((var, value)) = nest.vars.iter().rev().copied().find_map(solved) else { return false };
        nest.vars.retain(|own| *own != var);
        self.replace(nest, &[(var, value)]);
        let (own, exprs) = (self.exprs.var(var), &mut self.exprs);
        nest.guards.extend((!own.is_shifted).then(|| exprs.not_negative(value)));
        nest.guards.extend(own.extent.map(|extent| exprs.less(value, extent)));
        true
    }

    /// Makes one variable of two that are only used as the digits of one number.
    fn merge(&mut self, nest: &mut Nest) -> bool {
        let used = used_by(&nest.body);
        let pairs: Vec<(VarId, VarId)> = nest
            .vars
            .iter()
            .rev()
            .flat_map(|&low| nest.vars.iter().rev().filter(move |&&high| high != low).map(move |&high| (low, high)))
            .collect();
        for (low, high) in pairs {
            let ([lower, higher], exprs) = ([low, high].map(|var| self.exprs.var(var)), &mut self.exprs);
            // An extent that a parameter gives is an axis of the data, and stays one.
            let Some(unit) = lower.extent.filter(|&unit| !exprs.has(unit, has::PARAMETER) && !higher.is_shifted) else {
                continue;
            };
            let tested = if used.iter().any(|&id| exprs.mentions_any(id, &[low, high])) { &used } else { &nest.guards };
            if !tested.iter().any(|&id| exprs.mentions(id, low))
                || tested.iter().any(|&id| exprs.mentions(id, low) != exprs.mentions(id, high))
            {
                continue;
            }
            let extent = higher.extent.map(|extent| exprs.mul(extent, unit));
            let name = [(lower, lower.role == Role::Loop), (higher, true), (lower, true)]
                .into_iter()
                .find(|own| own.1 && !own.0.name.is_empty())
                .map_or(lower.name, |own| own.0.name);
            let role = if [lower.role, higher.role].contains(&Role::Parallel) { Role::Parallel } else { Role::Loop };
            let like = Var { name, extent, role, is_shifted: false, key: lower.key.rotate_left(7) ^ higher.key };
            let trial = exprs.declare(Var { key: u64::MAX, ..like });
            let (whole, top) = (exprs.variable(trial), exprs.variable(high));
            let above = exprs.mul(top, unit);
            let (values, memo) = ([(low, exprs.sub(whole, above))], &mut Default::default());
            if tested.iter().any(|&id| {
                let new = exprs.replaced_with(id, &values, memo);
                exprs.mentions(new, high)
            }) {
                continue;
            }
            let extent = extent.map(|extent| self.without_rounding(extent));
            let whole = self.exchange(nest, high, Var { extent, ..like }).1;
            let digits = [(low, self.exprs.remainder(whole, unit)), (high, self.exprs.quotient(whole, unit))];
            nest.vars.retain(|var| *var != low);
            self.replace(nest, &digits);
            return true;
        }
        false
    }

    /// A length that is rounded to whole tiles, as the length itself, if that is whole tiles in the launches.
    fn without_rounding(&mut self, length: Id) -> Id {
        for (factor, atoms) in self.exprs.terms(length) {
            let (&[atom], Some(&[whole, by])) =
                (&atoms[..], atoms.first().and_then(|&atom| self.exprs.applied(atom, Op::Quotient)))
            else {
                continue;
            };
            let (Some(tile), exprs) = (self.exprs.constant(by).filter(|tile| factor % tile == 0), &mut self.exprs)
            else {
                continue;
            };
            let size = exprs.keeping(whole, |_, term| !term.1.is_empty());
            let (rest, extra, own) = (exprs.remainder(size, by), exprs.sub(whole, size), exprs.scaled(atom, factor));
            let (is_whole, extra) = (exprs.is_zero(rest), exprs.quotient(extra, by));
            let parts = [exprs.sub(length, own), exprs.scaled(size, factor / tile), exprs.scaled(extra, factor)];
            if self.assume(is_whole) {
                return self.exprs.combine_all(Combine::Sum, &parts, false);
            }
        }
        length
    }

    /// Gives a variable the extent that a guard leaves it.
    fn narrow(&mut self, nest: &mut Nest) -> bool {
        for (at, var) in
            (0..nest.guards.len()).flat_map(|at| nest.vars.iter().map(move |&var| (at, var))).collect::<Vec<_>>()
        {
            let (own, exprs) = (self.exprs.var(var), &mut self.exprs);
            let Some((slope, room)) = exprs
                .applied(nest.guards[at], Op::NotNegative)
                .map(|sum| sum[0])
                .and_then(|sum| exprs.linear_in(sum, var))
            else {
                continue;
            };
            let Some(fall) = exprs
                .constant(slope)
                .filter(|&slope| slope < 0 && exprs.is_fixed(room) && !own.is_shifted)
                .map(|slope| exprs.int(-slope))
            else {
                continue;
            };
            let last = exprs.quotient(room, fall);
            let bound = exprs.shifted(last, 1);
            let fits = own.extent.is_none_or(|extent| {
                let spare = self.exprs.sub(extent, bound);
                let test = self.exprs.not_negative(spare);
                test == Exprs::ONE || self.exprs.has(extent, has::LAUNCH) && self.assume(test)
            });
            if !fits {
                continue;
            }
            nest.guards.remove(at);
            let extent = Some(self.without_rounding(bound));
            let new = self.exchange(nest, var, Var { extent, ..own }).1;
            self.replace(nest, &[(var, new)]);
            return true;
        }
        false
    }

    /// Lets a counter start where its loop does, if that is shorter.
    fn shift(&mut self, nest: &mut Nest) -> bool {
        for (guard, var) in
            nest.guards.iter().flat_map(|&guard| nest.vars.iter().map(move |&var| (guard, var))).collect::<Vec<_>>()
        {
            let (own, exprs) = (self.exprs.var(var), &mut self.exprs);
            let Some((slope, room)) =
                exprs.applied(guard, Op::NotNegative).map(|sum| sum[0]).and_then(|sum| exprs.linear_in(sum, var))
            else {
                continue;
            };
            let back = exprs.keeping(room, |_, term| term.0 < 0 && !term.1.is_empty());
            if own.extent.is_some()
                || own.is_shifted
                || exprs.constant(slope) != Some(-1)
                || back == Exprs::ZERO
                || exprs.mentions_any(back, &nest.vars[nest.vars.iter().position(|other| *other == var).unwrap_or(0)..])
            {
                continue;
            }
            let mut shifted = nest.clone();
            let new = self.exchange(&mut shifted, var, Var { is_shifted: true, ..own }).1;
            let old = self.exprs.add(new, back);
            self.replace(&mut shifted, &[(var, old)]);
            shifted.guards.insert(0, self.exprs.not_negative(old));
            let size = |nest: &Nest| {
                self.exprs
                    .parts(used_by(&nest.body))
                    .into_iter()
                    .map(|part| self.exprs.node(part).operands().len())
                    .sum::<usize>()
            };
            if size(&shifted) < size(nest) {
                *nest = shifted;
                return true;
            }
        }
        false
    }

    /// Makes two variables of one that is taken apart, where its extent is a whole number of the divisor.
    fn split(&mut self, nest: &mut Nest) -> bool {
        let exprs = &mut self.exprs;
        let mut divisions = Vec::new();
        for part in exprs.parts(used_by(&nest.body)) {
            let Node::Apply(Op::Quotient | Op::Remainder, parts) = &*exprs.get(part) else { continue };
            let (&Node::Var(var), by) = (exprs.node(parts[0]), parts[1]) else { continue };
            let extent = exprs
                .var(var)
                .extent
                .filter(|&extent| nest.vars.contains(&var) && exprs.has(extent, has::PARAMETER) && exprs.is_fixed(by));
            divisions.extend(extent.and_then(|extent| exprs.exactly_divided(extent, by)).map(|rows| (var, by, rows)));
        }
        let Some((var, by, rows)) =
            divisions.into_iter().min_by_key(|own| exprs.terms(own.1).first().map(|term| (term.1.len(), term.0)))
        else {
            return false;
        };
        let own = Var { name: Default::default(), ..exprs.var(var) };
        let at = nest.vars.iter().position(|other| *other == var).unwrap_or(0);
        let high = self.exchange(nest, var, Var { extent: Some(rows), ..own }).1;
        nest.vars.insert(at + 1, var);
        let low = self.exchange(nest, var, Var { extent: Some(by), ..own }).1;
        let above = self.exprs.mul(high, by);
        let whole = self.exprs.add(above, low);
        self.replace(nest, &[(var, whole)]);
        true
    }

    /// Where many iterations add to one element, they add their sum.
    fn accumulate(&mut self, nest: &mut Nest) -> bool {
        let Some(mut store) = nest.effects().next().filter(|_| nest.effects().count() == 1).cloned() else {
            return false;
        };
        let Action::Store { array, index, value, combine: Some(combine) } = &mut store.action else { return false };
        let is_own = |part: Id| matches!(*self.exprs.node(part), Node::Load { array: own, .. } if own == *array || self.storage[own].is_variable);
        let (vars, others): (Vec<VarId>, Vec<VarId>) =
            nest.vars.iter().partition(|&&var| !self.exprs.mentions(*index, var));
        if *array == FOLD
            || vars.is_empty()
            || self.exprs.parts(store.guards.iter().copied().chain([*value])).into_iter().any(is_own)
        {
            return false;
        }
        let (guards, outer) = nest
            .guards
            .drain(..)
            .chain(store.guards.drain(..))
            .partition(|&guard| self.exprs.mentions_any(guard, &vars));
        nest.body.retain(|offer| {
            !offer.is_effect()
                && offer.time < store.time
                && offer.operands().iter().all(|&id| !self.exprs.mentions_any(id, &vars))
        });
        *value = self.fold(*combine, Domain { vars, guards }, *value);
        (nest.vars, nest.guards) = (others, outer);
        nest.body.push(store);
        true
    }

    /// Gives each part of the body its own loop over a variable, if that lets the variable go in one of them.
    fn sink(&mut self, nest: &mut Nest) -> bool {
        let keeps_variable = nest.effects().any(
            |own| matches!(own.action, Action::Store { array, .. } if array != FOLD && self.storage[array].is_variable),
        );
        for var in nest
            .vars
            .clone()
            .into_iter()
            .rev()
            .filter(|_| !keeps_variable && !matches!(nest.body[0].action, Action::Store { array: FOLD, .. }))
        {
            if self.exprs.var(var).role != Role::Parallel && nest.effects().count() > 1 {
                continue;
            }
            let assumed = self.assumptions.len();
            let (inner, outer): (Vec<Id>, Vec<Id>) =
                nest.guards.iter().partition(|&&guard| self.exprs.mentions(guard, var));
            if let Some(body) = self.distributed(nest, var, &inner) {
                nest.vars.retain(|own| *own != var);
                (nest.guards, nest.body) = (outer, if nest.is_trial { body } else { self.loops(body) });
                return true;
            }
            self.assumptions.truncate(assumed);
        }
        false
    }

    fn distributed(&mut self, nest: &Nest, var: VarId, guards: &[Id]) -> Option<Vec<Statement>> {
        let (mut body, mut offers, mut is_gone) = (Vec::new(), Vec::new(), false);
        let mut rest = &nest.body[..];
        while let Some(first) = rest.iter().position(Statement::is_effect) {
            for offer in &rest[..first] {
                if offer.operands().iter().any(|&id| self.exprs.mentions(id, var)) { &mut offers } else { &mut body }
                    .push(offer.clone());
            }
            // Stores under the same tests stay together.
            let tests = |own: &Statement| {
                matches!(own.action, Action::Store { .. }).then(|| {
                    own.guards
                        .iter()
                        .copied()
                        .filter(|&guard| {
                            self.exprs.mentions(guard, var) && self.exprs.applied(guard, Op::IsZero).is_some()
                        })
                        .chain(
                            own.operands()
                                .into_iter()
                                .rev()
                                .nth(1)
                                .map(|index| Id::from(self.exprs.mentions(index, var))),
                        )
                        .collect::<Vec<_>>()
                })
            };
            let is_alike =
                |own: &&Statement| !own.is_effect() || tests(own).is_some() && tests(own) == tests(&rest[first]);
            let run = &rest[first..=first + rest[first + 1..].iter().take_while(is_alike).count()];
            let group = &run[..=run.iter().rposition(Statement::is_effect).unwrap_or(0)];
            let mut part = Nest {
                vars: vec![var],
                guards: guards.to_vec(),
                body: offers.clone(),
                time: nest.time,
                place: group[0].place.clone(),
                is_trial: true,
            };
            match &group[0].action {
                Action::Loop { vars, body } if !breaks(body) => {
                    part.vars.extend(vars);
                    part.guards.extend(&group[0].guards);
                    part.body.extend(body.iter().cloned());
                    part.time = part.time.max(group[0].time);
                }
                _ if group.iter().filter(|own| own.is_effect()).count() == nest.effects().count() => return None,
                _ => part.body.extend(group.iter().cloned()),
            }
            let own = self.tightened(part);
            if count_vars(&own) <= count_vars(group) {
                is_gone = true;
                body.extend(own);
            } else {
                let whole = Nest {
                    vars: vec![var],
                    guards: guards.to_vec(),
                    body: [&offers[..], group].concat(),
                    time: nest.time,
                    place: group[0].place.clone(),
                    is_trial: true,
                };
                body.extend(whole.into_statements());
            }
            offers.extend(group.iter().filter(|own| !own.is_effect()).cloned());
            rest = &rest[first + group.len()..];
        }
        is_gone.then_some(body)
    }
}
