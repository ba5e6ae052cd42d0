//! Takes the other threads out of a thread's expressions.
//!
//! Where values from other threads are added up, or their greatest is found, each thread's sum is followed to the set of
//! threads that it has come from. A set that is all the values of some digits of the thread's index is a fold over those
//! digits, whatever the tree, the shuffles or the library that made it. Any other value is put in where it is used.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::expr::{Combine, Domain, Evaluator, Exprs, Id, Node, Op, VarId, has};
use super::program::{Action, Program, Statement};
use crate::machine::{Mask, WARP};

/// How many values may be put in, and how many sets worked out. A network that is no fold doubles with every step.
const MOST_INSERTIONS: i64 = 20_000;
const MOST_SETS: i64 = 3_000_000;

/// What a sum is made of: expressions, each with the threads in which it is taken.
type Bag = Rc<Vec<(Id, Mask)>>;

/// How a thread comes by one value of a network.
enum Wiring {
    Identity,
    /// It is the thread's own.
    Leaf,
    Same(Id),
    /// Each thread has it from the thread of this rank.
    From(Id, Vec<Option<usize>>),
    /// A test's outcome in each thread, and the value where it fails and where it holds.
    Choice(Rc<[i64]>, [Id; 2]),
    Join(Vec<Id>),
    Lost,
}

struct Junction {
    wiring: Wiring,
    /// By thread.
    bags: Vec<OnceCell<Option<Bag>>>,
}

struct Resolver<'r> {
    program: &'r mut Program,
    /// For each thread, the values of its digits.
    threads: Vec<Vec<i64>>,
    /// For each digit: its extent and its place value.
    digits: Vec<(i64, i64)>,
    /// What an index is in each thread, where the thread alone decides it.
    indices: FxHashMap<Id, Option<Rc<[i64]>>>,
    junctions: FxHashMap<(Id, Combine), Rc<Junction>>,
    networks: FxHashMap<(Id, Combine), bool>,
    resolved: FxHashMap<(Id, Mask), Option<Id>>,
    insertions_left: i64,
    sets_left: i64,
}

pub fn resolve(program: &mut Program) {
    let probed =
        |&(var, weight): &(VarId, Id)| Some((program.probe(program.exprs.var(var).extent?)?, program.probe(weight)?));
    let digits: Vec<(i64, i64)> = program.digits.iter().filter_map(probed).collect();
    let count = digits.iter().map(|digit| digit.0).product();
    let threads: Vec<Vec<i64>> =
        (0..count).map(|rank| digits.iter().map(|(extent, weight)| rank / weight % extent).collect()).collect();
    let (all, mut body) = (Mask::first(threads.len()), std::mem::take(&mut program.body));
    let (indices, junctions, networks, resolved) = Default::default();
    let mut resolver = Resolver {
        program,
        threads,
        digits,
        indices,
        junctions,
        networks,
        resolved,
        insertions_left: MOST_INSERTIONS,
        sets_left: MOST_SETS,
    };
    resolver.statements(&mut body, all, true);
    resolver.statements(&mut body, all, false);
    program.body = body;
}

impl Resolver<'_> {
    fn exprs(&mut self) -> &mut Exprs {
        &mut self.program.exprs
    }

    /// Resolves the effects, or else the offers, which may be given up.
    fn statements(&mut self, statements: &mut Vec<Statement>, threads: Mask, effects: bool) {
        statements.retain_mut(|statement| {
            let passing = statement.guards.iter().fold(threads, |all, &guard| self.passing(guard, true, all));
            if let Action::Loop { body, .. } = &mut statement.action {
                self.statements(body, passing, effects);
            }
            if statement.is_effect() && effects {
                statement.change_own(&mut |id| self.resolve(id, passing, true).unwrap_or_else(|| self.lost(id)));
            } else if let (Action::Offer { value, .. }, false) = (&mut statement.action, effects) {
                // What only one thread works out may be what all come to use.
                let all = Mask::first(self.threads.len());
                let ways = [all, passing, all.iter().step_by(WARP).collect(), Mask::first(1)];
                let Some(new) = ways.into_iter().find_map(|threads| self.resolve(*value, threads, false)) else {
                    return false;
                };
                let (exprs, digits) = (&self.program.exprs, &self.program.digits);
                let is_apart = |guard: Id| {
                    digits.iter().any(|digit| exprs.mentions(guard, digit.0) && !exprs.mentions(new, digit.0))
                };
                statement
                    .guards
                    .retain(|&guard| exprs.time(new) > 0 && !exprs.has(*value, has::AT) || !is_apart(guard));
                *value = new;
                for guard in &mut statement.guards {
                    let Some(new) = self.resolve(*guard, passing, false) else { return false };
                    *guard = new;
                }
            }
            true
        });
    }

    /// Pays for work on so many threads from the budget of expressions.
    fn spend(&mut self, threads: usize) {
        const THREADS_FOR_AN_EXPRESSION: usize = 4;
        self.exprs().spend(threads / THREADS_FOR_AN_EXPRESSION);
    }

    fn lost(&mut self, id: Id) -> Id {
        let kind = self.program.exprs.kind(id);
        self.exprs().unresolved("threads combine their values in a way that is no fold", vec![id], kind)
    }

    fn index(&mut self, id: Id) -> Option<Rc<[i64]>> {
        let program = &*self.program;
        let compute = || {
            let is_digit = |var: &VarId| program.digits.iter().any(|digit| digit.0 == *var);
            (!program.exprs.has(id, has::PARAMETER | has::DATA | has::AT)
                && program.exprs.vars_in(id).iter().all(is_digit))
            .then_some(())?;
            let mut evaluator = Evaluator::new(&program.exprs, &program.launches[0]);
            self.threads
                .iter()
                .map(|own| {
                    program.digits.iter().zip(own).for_each(|(digit, &value)| {
                        evaluator.set(digit.0, Some(value));
                    });
                    evaluator.int(id)?.try_into().ok()
                })
                .collect()
        };
        self.indices.entry(id).or_insert_with(compute).clone()
    }

    /// Those of some threads in which a test may have an outcome.
    fn passing(&mut self, test: Id, holds: bool, threads: Mask) -> Mask {
        let parts = if holds { self.program.exprs.conjuncts(test) } else { vec![test] };
        parts
            .into_iter()
            .filter_map(|part| self.index(part))
            .fold(threads, |all, values| all & Mask::of(&values, |value| (value != 0) == holds))
    }

    /// For each digit, its value in the thread that each thread takes a value from, where that is known.
    fn sources(&mut self, others: &[(VarId, Id)]) -> Vec<Option<Rc<[i64]>>> {
        let digits: Vec<VarId> = self.program.digits.iter().map(|digit| digit.0).collect();
        digits
            .into_iter()
            .map(|digit| {
                let own = self.exprs().variable(digit);
                self.index(others.iter().find(|other| other.0 == digit).map_or(own, |other| other.1))
            })
            .collect()
    }

    /// Whether an expression combines values from other threads at its top.
    fn is_network(&mut self, id: Id, combine: Combine) -> bool {
        if !self.program.exprs.has(id, has::AT) {
            return false;
        } else if let Some(&known) = self.networks.get(&(id, combine)) {
            return known;
        }
        let found = match &*self.program.exprs.get(id) {
            Node::At(value, others) if others.is_empty() => self.is_network(*value, combine),
            Node::At(_, others) => {
                others.iter().all(|other| self.program.digits.iter().any(|digit| digit.0 == other.0))
                    && self.sources(others).iter().all(Option::is_some)
            }
            Node::Apply(Op::Select, parts) => {
                self.index(parts[0]).is_some() && parts[1..].iter().any(|&side| self.is_network(side, combine))
            }
            _ => self.joined(id, combine).into_iter().flatten().any(|operand| self.is_network(operand, combine)),
        };
        self.networks.insert((id, combine), found);
        found
    }

    /// The operands of one step of a combination.
    fn joined(&mut self, id: Id, combine: Combine) -> Option<Vec<Id>> {
        match &*self.program.exprs.get(id) {
            Node::Apply(Op::Combine(own), operands) if *own == combine => Some(operands.to_vec()),
            Node::Polynomial(terms) if combine == Combine::Sum && terms.len() > 1 => {
                Some(terms.iter().map(|term| self.exprs().polynomial(smallvec![*term])).collect())
            }
            _ => None,
        }
    }

    fn junction(&mut self, id: Id, combine: Combine) -> Rc<Junction> {
        if let Some(known) = self.junctions.get(&(id, combine)) {
            return known.clone();
        }
        let wiring = self.wiring(id, combine).unwrap_or(Wiring::Lost);
        let junction = Rc::new(Junction { wiring, bags: vec![OnceCell::new(); self.threads.len()] });
        self.junctions.insert((id, combine), junction.clone());
        junction
    }

    fn wiring(&mut self, id: Id, combine: Combine) -> Option<Wiring> {
        let is_real = self.program.exprs.is_real(id);
        Some(match &*self.program.exprs.get(id) {
            _ if id == self.exprs().identity(combine, is_real) => Wiring::Identity,
            Node::At(value, others) if others.is_empty() => Wiring::Same(*value),
            _ if !self.is_network(id, combine) => Wiring::Leaf,
            Node::At(value, others) => {
                let sources: Vec<Rc<[i64]>> = self.sources(others).into_iter().collect::<Option<_>>()?;
                let rank = |thread: usize| {
                    sources.iter().zip(&self.digits).try_fold(0, |rank, (values, &(extent, weight))| {
                        (0..extent).contains(&values[thread]).then(|| rank + (weight * values[thread]) as usize)
                    })
                };
                Wiring::From(*value, (0..self.threads.len()).map(rank).collect())
            }
            Node::Apply(Op::Select, parts) => Wiring::Choice(self.index(parts[0])?, [parts[2], parts[1]]),
            _ => Wiring::Join(self.joined(id, combine)?),
        })
    }

    fn bag(&mut self, id: Id, combine: Combine, thread: usize) -> Option<Bag> {
        let junction = self.junction(id, combine);
        junction.bags[thread].get_or_init(|| self.gathered(id, &junction.wiring, combine, thread)).clone()
    }

    fn gathered(&mut self, id: Id, wiring: &Wiring, combine: Combine, thread: usize) -> Option<Bag> {
        self.sets_left -= 1;
        match wiring {
            _ if self.sets_left <= 0 => None,
            Wiring::Lost => None,
            Wiring::Identity => Some(Bag::default()),
            Wiring::Leaf => Some(Rc::new(vec![(id, Mask::from_iter([thread]))])),
            Wiring::Same(value) => self.bag(*value, combine, thread),
            Wiring::From(value, ranks) => self.bag(*value, combine, ranks[thread]?),
            Wiring::Choice(outcomes, sides) => self.bag(sides[usize::from(outcomes[thread] != 0)], combine, thread),
            Wiring::Join(operands) => {
                let mut all: Vec<(Id, Mask)> = Vec::with_capacity(1);
                for &operand in operands {
                    for &(leaf, threads) in self.bag(operand, combine, thread)?.iter() {
                        match all.iter_mut().find(|known| known.0 == leaf) {
                            Some(known)
                                if matches!(combine, Combine::Max | Combine::Min) || (known.1 & threads).is_empty() =>
                            {
                                known.1 = known.1 | threads
                            }
                            Some(_) => return None,
                            None => all.push((leaf, threads)),
                        }
                    }
                }
                all.sort_by_key(|own| own.0);
                Some(Rc::new(all))
            }
        }
    }

    /// The fold that a network comes to in all of some threads.
    fn fold(&mut self, id: Id, combine: Combine, threads: Mask) -> Option<Id> {
        self.spend(threads.count());
        let bags: Vec<(usize, Bag)> =
            threads.iter().map(|thread| Some((thread, self.bag(id, combine, thread)?))).collect::<Option<_>>()?;
        let is_idle = |exprs: &Exprs, leaf: Id| matches!(combine, Combine::Max | Combine::Min) && exprs.is_fixed(leaf);
        let mut leaves: Vec<Id> = bags.iter().flat_map(|own| own.1.iter().map(|part| part.0)).collect();
        leaves.sort_unstable();
        leaves.dedup();
        bags.iter().flat_map(|own| own.1.iter()).find(|part| part.1.count() > 1)?;
        let mut parts = Vec::new();
        for leaf in leaves {
            let sets = bags.iter().map(|(thread, bag)| {
                (*thread, bag.iter().find(|part| part.0 == leaf).map_or(Mask::NONE, |part| part.1))
            });
            let sets: Vec<(usize, Mask)> = sets.collect();
            let inner = self.resolve(leaf, sets.iter().fold(Mask::NONE, |all, own| all | own.1), true)?;
            parts.push(if is_idle(&self.program.exprs, leaf) && sets.iter().all(|own| !own.1.is_empty()) {
                leaf
            } else {
                self.fitted(combine, inner, &sets)?
            });
        }
        let is_real = self.program.exprs.is_real(id);
        Some(self.exprs().combine_all(combine, &parts, is_real))
    }

    /// A fold of a value over each thread's set: some digits run through their values, perhaps only as far as the thread
    /// itself, and the others are the thread's own or are fixed.
    fn fitted(&mut self, combine: Combine, value: Id, sets: &[(usize, Mask)]) -> Option<Id> {
        let mut seen: Vec<(i64, i64, bool)> = vec![(i64::MAX, 0, true); self.digits.len()];
        let mut spans = FxHashMap::<Mask, Vec<(i64, i64)>>::default();
        for &(thread, set) in sets.iter().filter(|(_, set)| !set.is_empty()) {
            let span = |digit: usize| {
                let values = set.iter().map(|source| self.threads[source][digit]);
                values.fold((i64::MAX, 0), |(low, high), value| (low.min(value), high.max(value)))
            };
            let spans = spans.entry(set).or_insert_with(|| (0..self.digits.len()).map(span).collect());
            for ((all, &(low, high)), &mine) in seen.iter_mut().zip(&*spans).zip(&self.threads[thread]) {
                *all = (all.0.min(low), all.1.max(high), all.2 && low == mine && high == mine);
            }
        }
        let mut with_value: Vec<Vec<Mask>> =
            self.digits.iter().map(|digit| vec![Mask::NONE; digit.0 as usize]).collect();
        for (thread, values) in self.threads.iter().enumerate() {
            with_value.iter_mut().zip(values).for_each(|(masks, &value)| masks[value as usize].insert(thread));
        }
        let (mut ranges, mut kept) = (Mask::first(self.threads.len()), Vec::new());
        for (digit, &(low, high, is_own)) in seen.iter().enumerate() {
            match is_own {
                true => kept.push(digit),
                false => {
                    ranges =
                        ranges & (low..=high).fold(Mask::NONE, |all, value| all | with_value[digit][value as usize])
                }
            }
        }
        let in_box = |thread: usize| {
            kept.iter().fold(ranges, |all, &digit| all & with_value[digit][self.threads[thread][digit] as usize])
        };
        let boxes: Vec<Mask> = sets.iter().map(|&(thread, _)| in_box(thread)).collect();
        let ends_at = |past: Option<usize>| {
            sets.iter()
                .zip(&boxes)
                .all(|(&(thread, set), &all)| set == past.map_or(all, |past| all & Mask::first(thread + past)))
        };
        let end = [None, Some(1), Some(0)].into_iter().find(|&past| ends_at(past))?;
        let (exprs, mut domain, mut others, mut lead) =
            (&mut self.program.exprs, Domain::default(), Vec::new(), Exprs::ZERO);
        let mut taken: Vec<VarId> =
            exprs.vars_in(value).iter().copied().chain(self.program.digits.iter().map(|digit| digit.0)).collect();
        for ((&(digit, weight), &(low, high, _)), &(extent, _)) in
            self.program.digits.iter().zip(&seen).zip(&self.digits).rev().filter(|own| !own.0.1.2)
        {
            let is_single = low == high && extent > 1;
            let other = if is_single {
                exprs.int(low)
            } else {
                let twin = exprs.twin(digit, &taken);
                taken.push(twin);
                domain.vars.push(twin);
                exprs.variable(twin)
            };
            let [first, past] = [low, high + 1].map(|bound| exprs.int(bound));
            let (from_first, own) = (exprs.sub(other, first), exprs.variable(digit));
            domain.guards.push(exprs.not_negative(from_first));
            domain.guards.extend((high + 1 < extent && end.is_none()).then(|| exprs.less(other, past)));
            let ahead = exprs.sub(own, other);
            let ahead = exprs.mul(ahead, weight);
            lead = exprs.add(lead, ahead);
            others.push((digit, other));
        }
        domain.guards.extend(end.map(|past| {
            let lead = exprs.shifted(lead, past as i64 - 1);
            exprs.not_negative(lead)
        }));
        let body = exprs.replaced(value, &others);
        Some(exprs.fold(combine, domain, body))
    }

    /// An expression with no other thread in it, that is the same in some threads. Unless it `insists`, it gives up on a
    /// network that is no fold.
    fn resolve(&mut self, id: Id, threads: Mask, insists: bool) -> Option<Id> {
        if !self.program.exprs.has(id, has::AT) {
            return Some(id);
        } else if let Some(&known) = self.resolved.get(&(id, threads)) {
            return known;
        }
        let node = self.program.exprs.get(id);
        let combine = match *node {
            Node::Apply(Op::Combine(combine), _) => Some(combine),
            Node::Polynomial(_) => Some(Combine::Sum),
            _ => None,
        };
        let may_be = |combine: Combine| {
            combine != Combine::Product && matches!(*node, Node::At(..) | Node::Apply(Op::Select, _))
        };
        let mut combines = [Combine::Sum, Combine::Max, Combine::Min, Combine::Product]
            .into_iter()
            .filter(|&own| combine == Some(own) || may_be(own));
        let mut found =
            combines.find_map(|own| self.is_network(id, own).then(|| self.fold(id, own, threads)).flatten());
        if found.is_none() {
            if !insists && combine.is_some_and(|own| own != Combine::Product && self.is_network(id, own)) {
                return None;
            }
            found = self.inserted(id, threads, insists);
        }
        if found.is_some() || insists {
            self.resolved.insert((id, threads), found);
        }
        found
    }

    fn inserted(&mut self, id: Id, threads: Mask, insists: bool) -> Option<Id> {
        self.insertions_left -= 1;
        (self.insertions_left > 0 && self.program.exprs.count() < 2_000_000).then_some(())?;
        match &*self.program.exprs.get(id) {
            Node::At(value, others) => {
                self.spend(self.threads.len());
                let sources = self.sources(others);
                // A digit that is not known may be any.
                let known: Vec<(usize, &Rc<[i64]>)> =
                    sources.iter().enumerate().filter_map(|(digit, values)| Some((digit, values.as_ref()?))).collect();
                let rank = |value: &dyn Fn(usize, &[i64]) -> i64| {
                    known.iter().try_fold(0, |rank, &(digit, values)| {
                        let ((extent, weight), value) = (self.digits[digit], value(digit, values));
                        (0..extent).contains(&value).then(|| rank + (weight * value) as usize)
                    })
                };
                let asked: Mask = threads.iter().filter_map(|thread| rank(&|_, values| values[thread])).collect();
                let is_source =
                    |&thread: &usize| rank(&|digit, _| self.threads[thread][digit]).is_some_and(|rank| asked.has(rank));
                let from = (0..self.threads.len()).filter(is_source).collect();
                let value = self.resolve(*value, from, insists)?;
                let others: Vec<(VarId, Id)> = others
                    .iter()
                    .map(|&(var, other)| Some((var, self.resolve(other, threads, insists)?)))
                    .collect::<Option<_>>()?;
                Some(self.exprs().replaced(value, &others))
            }
            Node::Apply(Op::Select, parts) => {
                let [yes, no] = [true, false].map(|holds| self.passing(parts[0], holds, threads));
                if yes.is_empty() || no.is_empty() {
                    return self.resolve(parts[1 + usize::from(yes.is_empty())], threads, insists);
                }
                let (test, yes, no) = (
                    self.resolve(parts[0], threads, insists)?,
                    self.resolve(parts[1], yes, insists)?,
                    self.resolve(parts[2], no, insists)?,
                );
                Some(self.exprs().select(test, yes, no))
            }
            node => {
                let operands: Vec<Id> = node
                    .operands()
                    .into_iter()
                    .map(|operand| self.resolve(operand, threads, insists))
                    .collect::<Option<_>>()?;
                let mut operands = operands.into_iter();
                Some(self.exprs().rebuilt(id, &mut |_, own| operands.next().unwrap_or(own)))
            }
        }
    }
}
