//! Shared memory as definitions. A load solves the address of each earlier store for the thread and the iteration that
//! made it, and so becomes the value that was stored there.

use std::rc::Rc;

use super::Lifter;
use super::value::{Cell, Value, Variable};
use crate::explain::expr::{Combine, Domain, Evaluator, Exprs, Id, Kind, Node, Op, Role, VarId};
use crate::explain::sample::Random;
use crate::syntax::{NAMELESS, Scalar};

/// A value for each of some variables.
type Bindings = Vec<(VarId, Id)>;

const SAMPLES: usize = 160;
/// A condition that takes more steps to sample stays as it is.
const SAMPLING_STEPS: i64 = 200_000;
/// So many of those cost as much as making one expression.
const STEPS_PER_EXPRESSION: i64 = 32;
/// A counter with no end of its own is sampled below this.
const SAMPLED_ITERATIONS: i64 = 6;

/// What one store leaves in shared memory, in all threads and in all iterations of the loops that have ended.
#[derive(Clone)]
pub struct Definition {
    memory: usize,
    vars: Vec<VarId>,
    guards: Vec<Id>,
    address: Id,
    size: u32,
    value: Id,
    combine: Option<Combine>,
    /// A `break` may have cut its loop short.
    is_cut_short: bool,
}

/// A memory's definitions, and what they came to when they were last rolled up.
pub struct Rolled {
    definitions: Vec<Rc<Definition>>,
    result: Rc<[Definition]>,
}

#[derive(Clone, Default)]
pub struct Shared {
    definitions: Vec<Rc<Definition>>,
    /// The latest loads inside loops: the memory, the address and the value.
    loads: Vec<(usize, Id, Id)>,
}

impl Definition {
    fn parts(&self) -> impl Iterator<Item = Id> {
        self.guards.iter().copied().chain([self.address, self.value])
    }
}

impl Shared {
    pub fn used_since(&self, earlier: &Self) -> Vec<Id> {
        self.definitions[earlier.definitions.len()..].iter().flat_map(|definition| definition.parts()).collect()
    }

    pub fn close_loop(&mut self, earlier: &Self, counter: VarId, is_whole: bool) {
        for own in self.definitions[earlier.definitions.len()..].iter_mut().map(Rc::make_mut) {
            own.vars.insert(0, counter);
            own.is_cut_short |= !is_whole;
        }
    }
}

impl Lifter<'_, '_> {
    /// All dynamic shared arrays are one memory.
    fn memory_of(&self, array: usize) -> usize {
        let arrays = &self.code.arrays;
        arrays.iter().position(|own| own.dynamic && arrays[array].dynamic).unwrap_or(array)
    }

    pub(super) fn store_shared(&mut self, array: usize, offset: Id, stored: &Variable, combine: Option<Combine>) {
        let memory = self.memory_of(array);
        if let ([1], [only]) = (&self.code.arrays[array].extents[..], &stored.cells[..]) {
            self.offer(self.program.storage[array].name, &only.value);
        }
        for cell in &stored.cells {
            let (address, size) = (self.exprs().shifted(offset, cell.offset.into()), cell.size);
            let mut value = if let Value::Number(id) = cell.value {
                id
            } else {
                self.unknown("a pointer passes through shared memory", &[], None).parts()[0]
            };
            let old = self.shared.loads.iter().rfind(|load| (load.0, load.1) == (memory, address)).map(|load| load.2);
            let added = old
                .filter(|_| combine.is_none() && !self.loops.is_empty())
                .and_then(|old| self.exprs().accumulation(value, old));
            added.into_iter().for_each(|added| value = added.1);
            let combine = combine.or(added.map(|added| added.0));
            self.shared.definitions.push(Rc::new(Definition {
                memory,
                vars: Vec::new(),
                guards: self.path.clone(),
                address,
                size,
                value,
                combine,
                is_cut_short: false,
            }));
        }
        self.shared.loads.clear();
    }

    /// A memory's definitions in order, with those of an unrolled loop or of a vector as one.
    fn definitions(&mut self, memory: usize) -> Rc<[Definition]> {
        let definitions: Vec<_> = self.shared.definitions.iter().filter(|own| own.memory == memory).cloned().collect();
        self.steps_left -= definitions.len() as i64;
        let is_current =
            |known: &&Rolled| known.definitions.iter().map(Rc::as_ptr).eq(definitions.iter().map(Rc::as_ptr));
        if let Some(known) = self.rolled.get(&memory).filter(is_current) {
            return known.result.clone();
        }
        let result: Rc<[Definition]> = self.rolled_up(definitions.iter().map(|own| (**own).clone()).collect()).into();
        self.rolled.insert(memory, Rolled { definitions, result: result.clone() });
        result
    }

    fn rolled_up(&mut self, mut all: Vec<Definition>) -> Vec<Definition> {
        let (mut at, mut count) = (0, all.len());
        while at < all.len() {
            let first = &all[at];
            let alike = all[at..]
                .iter()
                .take_while(|own| (&own.vars, own.size, own.combine) == (&first.vars, first.size, first.combine));
            let rows: Vec<Vec<Id>> = alike.map(|own| [&[own.address, own.value], &own.guards[..]].concat()).collect();
            if let Some((counter, length, row)) =
                self.exprs().rolled(&rows).filter(|rolled| self.program.exprs.mentions(rolled.2[0], rolled.0))
            {
                let one = Definition {
                    vars: [&[counter], &first.vars[..]].concat(),
                    address: row[0],
                    value: row[1],
                    guards: row[2..].to_vec(),
                    ..first.clone()
                };
                all.splice(at..at + length, [one]);
            }
            at += 1;
            if at == all.len() && all.len() < count {
                (at, count) = (0, all.len());
            }
        }
        all
    }

    /// All that has gone into a shared array.
    pub(super) fn stored_in_shared(&self, array: usize) -> Vec<Value> {
        let memory = self.memory_of(array);
        let definitions = self.shared.definitions.iter().filter(|definition| definition.memory == memory);
        definitions.flat_map(|definition| definition.parts()).map(Value::Number).collect()
    }

    pub(super) fn load_shared(&mut self, array: usize, offset: Id, size: u32, scalar: Option<Scalar>) -> Value {
        if self.program.exprs.is_rough {
            let stored = self.stored_in_shared(array);
            let mut from: Vec<Id> = stored.iter().flat_map(Value::parts).chain([offset]).collect();
            from.sort_unstable();
            from.dedup();
            let merged = self.not_followed(array, from, scalar.map_or(Kind::Int, Kind::of));
            self.program.merges.insert(merged);
            return Value::Number(merged);
        }
        let memory = self.memory_of(array);
        let definitions = self.definitions(memory);
        let unit = definitions
            .iter()
            .map(|own| own.size)
            .min()
            .filter(|&unit| unit > 0 && size.is_multiple_of(unit) && size / unit <= 64)
            .unwrap_or(size)
            .max(1);
        let cell = |at: u32| {
            let address = self.exprs().shifted(offset, (at * unit).into());
            let mut value = self.defined(&definitions, address, unit);
            if !self.loops.is_empty() {
                // It is kept apart, so that a store can tell if it adds to it.
                value =
                    if value == Exprs::UNDEFINED { value } else { self.exprs().intern(Node::At(value, Vec::new())) };
                self.shared.loads.push((memory, address, value));
            }
            Cell { offset: at * unit, size: unit, value: Value::Number(value) }
        };
        Variable { name: *NAMELESS, cells: (0..size / unit).map(cell).collect() }.read(&mut self.program.exprs, 0, size)
    }

    fn not_followed(&mut self, array: usize, from: Vec<Id>, kind: Kind) -> Id {
        let why = format!("what `{}` holds is not followed", self.program.storage[array].name);
        self.exprs().unresolved(&why, from, kind)
    }

    /// What some definitions leave at an address.
    fn defined(&mut self, definitions: &[Definition], address: Id, size: u32) -> Id {
        let Some((last, earlier)) = definitions.split_last() else {
            return Exprs::UNDEFINED;
        };
        self.program.is_cooperative = true;
        let vars: Vec<VarId> =
            last.vars.iter().copied().chain(self.program.digits.iter().map(|digit| digit.0)).collect();
        let solved = (last.size == size && !last.is_cut_short).then(|| self.solve(last, &vars, address)).flatten();
        let Some((values, free, mut tests)) = solved else {
            let old = self.defined(earlier, address, size);
            let (from, kind) = (
                [&[last.value, last.address, address, old], &last.guards[..]].concat(),
                self.program.exprs.kind(last.value),
            );
            return self.not_followed(last.memory, from, kind);
        };
        let exprs = &mut self.program.exprs;
        let guards: Vec<Id> = last.guards.iter().map(|&guard| exprs.replaced(guard, &values)).collect();
        tests.extend(guards.into_iter().filter(|&guard| !exprs.follows(guard, &self.path)));
        let (test, value) = (exprs.all(&tests), exprs.at(last.value, values));
        if test == Exprs::ONE && last.combine.is_none() {
            return value;
        }
        let old = self.defined(earlier, address, size);
        let exprs = self.exprs();
        match last.combine {
            Some(combine) if old != Exprs::UNDEFINED => {
                let added = exprs.fold(combine, Domain { vars: free, guards: tests }, value);
                exprs.combine(combine, old, added)
            }
            _ if test == Exprs::ZERO || last.combine.is_some() => old,
            _ => exprs.select(test, value, old),
        }
    }

    /// The values of a definition's variables at which it stores to an address, the variables that this leaves free, and
    /// the conditions for there to be any.
    fn solve(
        &mut self,
        definition: &Definition,
        vars: &[VarId],
        address: Id,
    ) -> Option<(Bindings, Vec<VarId>, Vec<Id>)> {
        let inverted = self.invert(definition.address, vars, address);
        let (mut values, ranges) = inverted.clone().or(definition.combine.map(|_| Default::default()))?;
        let mut tests: Vec<Id> = ranges.into_iter().map(|test| self.sampled(test)).collect();
        let unsolved = |values: &[(VarId, Id)]| {
            vars.iter().copied().filter(|var| values.iter().all(|own| own.0 != *var)).collect::<Vec<_>>()
        };
        let mut free = Vec::new();
        if definition.combine.is_some() {
            let exprs = &mut self.program.exprs;
            let mut taken = [vars, exprs.vars_in(address)].concat();
            for var in unsolved(&values) {
                let twin = exprs.twin(var, &taken);
                values.push((var, exprs.variable(twin)));
                free.push(twin);
                taken.push(twin);
            }
            if inverted.is_none() {
                let own = exprs.replaced(definition.address, &values);
                let gap = exprs.sub(own, address);
                tests.push(exprs.is_zero(gap));
            }
            return Some((values, free, tests));
        }
        // Of the threads that would all store there, a guard such as `lane == 31` picks one. Failing that, it is the first.
        for &guard in &definition.guards {
            let (open, sum) = (unsolved(&values), self.program.exprs.applied(guard, Op::IsZero).map(|sum| sum[0]));
            if let Some(sum) = sum.filter(|&sum| self.program.exprs.vars_in(sum).iter().all(|var| open.contains(var))) {
                values.extend(self.invert(sum, &open, Exprs::ZERO).into_iter().flat_map(|inverted| inverted.0));
            }
        }
        for var in unsolved(&values) {
            if definition.vars.contains(&var) && self.program.exprs.mentions(definition.value, var) {
                return None;
            }
            values.push((var, Exprs::ZERO));
        }
        Some((values, free, tests))
    }

    /// Reads a sum as a number whose digits are some variables. Returns their values where it equals another, and the
    /// conditions for that.
    fn invert(&mut self, sum: Id, vars: &[VarId], wanted: Id) -> Option<(Bindings, Vec<Id>)> {
        let (mut base, mut digits) = (sum, Vec::new());
        for &var in vars.iter().filter(|&&var| self.program.exprs.mentions(sum, var)).collect::<Vec<_>>() {
            let (step, rest) = self.exprs().linear_in(base, var)?;
            digits.push((self.program.probe(step).filter(|&step| step > 0)?, var, step));
            base = rest;
        }
        let exprs = self.exprs();
        // Of two with one step, that which is only 0 in this launch is the lower.
        digits.sort_by_key(|digit| (std::cmp::Reverse(digit.0), exprs.var(digit.1).extent.is_some()));
        let mut rest = exprs.sub(wanted, base);
        let (mut values, mut tests) = (Vec::new(), vec![exprs.not_negative(rest)]);
        for (_, var, step) in digits {
            let value = exprs.quotient(rest, step);
            rest = exprs.remainder(rest, step);
            tests.extend(exprs.var(var).extent.map(|extent| exprs.less(value, extent)));
            values.push((var, value));
        }
        tests.push(exprs.is_zero(rest));
        Some((values, tests))
    }

    /// A condition on where an address lies; or its outcome, if that is the same wherever it is tried. Bounds that the
    /// launcher keeps, such as a block that is as wide as a tile, cannot be proved from the kernel.
    fn sampled(&mut self, test: Id) -> Id {
        if test <= Exprs::ONE || self.program.exprs.kind(test) != Kind::Bool {
            return test;
        }
        let key = (test, self.path.clone());
        if let Some(&known) = self.outcomes.get(&key) {
            return known;
        }
        let mut steps_left = SAMPLING_STEPS;
        let outcome = self.outcome(test, &mut steps_left);
        self.exprs().spend(((SAMPLING_STEPS - steps_left) / STEPS_PER_EXPRESSION) as usize);
        self.outcomes.insert(key, outcome);
        outcome
    }

    fn outcome(&self, test: Id, steps_left: &mut i64) -> Id {
        let (exprs, mut random, mut seen) = (&self.program.exprs, Random::new(test.into()), [false; 2]);
        let mut vars: Vec<VarId> = self.path.iter().chain([&test]).flat_map(|&id| exprs.vars_in(id)).copied().collect();
        vars.retain(|&var| !matches!(exprs.var(var).role, Role::Carried(_)));
        vars.sort_unstable();
        vars.dedup();
        for launch in &self.program.launches {
            let mut evaluator = Evaluator::on(exprs, launch, (), *steps_left);
            let extent = |&var: &VarId| {
                let extent = exprs.var(var).extent.and_then(|extent| evaluator.int(extent));
                extent.map_or(SAMPLED_ITERATIONS, |extent| extent.max(1) as i64)
            };
            let extents: Vec<i64> = vars.iter().map(extent).collect();
            for _ in 0..SAMPLES {
                for (&var, &extent) in vars.iter().zip(&extents) {
                    let value = match random.below(4) {
                        0 => 0,
                        1 => extent - 1,
                        _ => random.below(extent),
                    };
                    evaluator.set(var, Some(value));
                }
                let holds = evaluator.holds(test);
                let is_new = holds.is_none_or(|holds| !seen[usize::from(holds)]);
                if is_new && self.path.iter().all(|&guard| evaluator.holds(guard) != Some(false)) {
                    let Some(holds) = holds else { return test };
                    seen[usize::from(holds)] = true;
                }
                *steps_left = evaluator.steps_left;
                if seen == [true; 2] || *steps_left <= 0 {
                    return test;
                }
            }
        }
        match seen {
            [false, true] => Exprs::ONE,
            [true, false] => Exprs::ZERO,
            _ => test,
        }
    }
}
