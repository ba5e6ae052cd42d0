//! Loads and stores: of a thread's own variables, and of the elements of global arrays.

use std::rc::Rc;

use super::Lifter;
use super::value::{Cell, Pointer, Target, Value, Variable, chosen};
use crate::explain::expr::{Combine, Exprs, Id, Kind, Node, Op};
use crate::explain::program::Action;
use crate::machine::Space;
use crate::machine::ir::Shape;
use crate::model::Update;
use crate::syntax::{NAMELESS, Scalar};

/// A variable that is indexed by what is not constant is a choice among at most so many elements.
const MOST_CHOICES: u32 = 16;
/// How many elements one access may move.
const MOST_ELEMENTS: u32 = 64;

const POINTER: u32 = 8;

const LOST: &str = "it is not known which array a pointer leads into";

pub fn no_plain_numbers(array: &str) -> String {
    format!("`{array}` is no array of plain numbers")
}

impl Lifter<'_, '_> {
    pub(super) fn load_element(&mut self, array: usize, index: Id, kind: Kind) -> Id {
        self.loads.push(array);
        let time = self.stored_at[array];
        let value = self.exprs().intern(Node::Load { array, index, time, kind });
        self.emit(Action::Offer { name: *NAMELESS, depth: usize::MAX, value });
        value
    }

    pub(super) fn store_element(&mut self, array: usize, index: Id, value: Id, combine: Option<Combine>) {
        self.emit(Action::Store { array, index, value, combine });
        self.stored_at[array] = self.clock;
    }

    /// The index and the type of each element in some bytes of an array.
    fn elements(&mut self, array: usize, offset: Id, size: u32) -> Option<Vec<(Id, Scalar)>> {
        let scalar = self.code.arrays[array]
            .scalar
            .filter(|scalar| size.is_multiple_of(scalar.size()) && size / scalar.size() <= MOST_ELEMENTS)?;
        let exprs = self.exprs();
        let unit = exprs.int(scalar.size().into());
        let first = exprs.quotient(offset, unit);
        Some((0..size / scalar.size()).map(|at| (exprs.shifted(first, at.into()), scalar)).collect())
    }

    /// The places in a variable that an offset may mean, each with the test that it does.
    fn choices(&mut self, variable: &Variable, offset: Id, size: u32) -> Option<Vec<(u32, Id)>> {
        let exprs = &mut self.program.exprs;
        if let Some(known) = exprs.constant(offset) {
            return Some(u32::try_from(known).ok().map(|known| (known, Exprs::ONE)).into_iter().collect());
        }
        if exprs.is_rough && variable.cells.iter().all(|cell| matches!(cell.value, Value::Number(_))) && size != POINTER
        {
            return None;
        }
        self.indexing.extend(exprs.vars_in(offset));
        let (count, unit) =
            (variable.size().checked_div(size).filter(|&count| count <= MOST_CHOICES)?, exprs.int(size.into()));
        let index = exprs.exactly_divided(offset, unit)?;
        Some(
            (0..count)
                .map(|at| {
                    let gap = exprs.shifted(index, -i64::from(at));
                    (at * size, exprs.is_zero(gap))
                })
                .collect(),
        )
    }

    fn lost_in(&mut self, variable: &Variable, others: &[Value], scalar: Option<Scalar>) -> Value {
        let why = format!("`{}` is indexed by what is not constant", variable.name);
        let from = others.iter().chain([&Value::Record(variable.cells.clone())]).flat_map(Value::parts).collect();
        let merged = self.exprs().unresolved(&why, from, scalar.map_or(Kind::Int, Kind::of));
        self.program.merges.insert(merged);
        Value::Number(merged)
    }

    pub(super) fn load(&mut self, address: &Value, size: u32, shape: &Shape) -> Value {
        if let Value::Either(test, sides) = address {
            let [mut yes, mut no] = [Value::UNDEFINED; 2];
            self.branch(*test, &mut |this| yes = this.load(&sides[0], size, shape), &mut |this| {
                no = this.load(&sides[1], size, shape)
            });
            return chosen(self.exprs(), *test, &yes, &no);
        }
        let &Value::Pointer(Pointer { target, offset, .. }) = address else {
            self.lost_access(LOST, std::slice::from_ref(address));
            return self.lost(LOST, std::slice::from_ref(address), shape.scalar);
        };
        let array = match target {
            Target::Array(array) if self.code.arrays[array].space == Space::Shared => {
                return self.load_shared(array, offset, size, shape.scalar);
            }
            Target::Array(array) => array,
            Target::Variable(slot) => {
                let Some(variable) = self.state.get(slot).cloned().flatten() else { return Value::UNDEFINED };
                if let Some(known) = self.program.exprs.constant(offset).and_then(|known| known.try_into().ok()) {
                    return variable.read(self.exprs(), known, size);
                }
                let Some(choices) = self.choices(&variable, offset, size) else {
                    return self.lost_in(&variable, std::slice::from_ref(address), shape.scalar);
                };
                let exprs = self.exprs();
                return choices.into_iter().rev().fold(Value::UNDEFINED, |rest, (at, test)| {
                    let own = variable.read(exprs, at, size);
                    chosen(exprs, test, &own, &rest)
                });
            }
        };
        let Some(elements) = self.elements(array, offset, size) else {
            let whole = Value::Number(self.load_element(array, offset, Kind::Int));
            return self.unknown(&no_plain_numbers(&self.code.arrays[array].name), &[whole], shape.scalar);
        };
        let cell = |(at, (index, scalar)): (u32, (Id, Scalar))| {
            let element = self.load_element(array, index, Kind::of(scalar));
            let value = if Kind::of(scalar) == Kind::Int { self.exprs().wrapped(element, scalar) } else { element };
            Cell { offset: at * scalar.size(), size: scalar.size(), value: Value::Number(value) }
        };
        Variable { name: *NAMELESS, cells: (0..).zip(elements).map(cell).collect() }.read(
            &mut self.program.exprs,
            0,
            size,
        )
    }

    pub(super) fn store(&mut self, address: &Value, value: &Value, size: u32) {
        self.update(address, value, size, None);
    }

    fn update(&mut self, address: &Value, value: &Value, size: u32, combine: Option<Combine>) {
        if let Value::Either(test, sides) = address {
            return self.branch(*test, &mut |this| this.update(&sides[0], value, size, combine), &mut |this| {
                this.update(&sides[1], value, size, combine)
            });
        }
        let &Value::Pointer(Pointer { target, offset, .. }) = address else {
            return self.lost_access(LOST, &[address.clone(), value.clone()]);
        };
        let array = match target {
            _ if self.is_dead => return,
            Target::Array(array) if self.code.arrays[array].space == Space::Shared => {
                return self.store_shared(array, offset, &Variable::new(*NAMELESS, size, value.clone()), combine);
            }
            Target::Array(array) => array,
            Target::Variable(slot) => return self.assign(slot, offset, value, size),
        };
        let whole = Variable::new(*NAMELESS, size, value.clone());
        let Some(elements) = self.elements(array, offset, size) else {
            let unknown =
                self.unknown(&no_plain_numbers(&self.code.arrays[array].name), std::slice::from_ref(value), None);
            return self.store_element(array, offset, unknown.parts()[0], None);
        };
        let time = self.stored_at[array];
        for (at, (index, scalar)) in (0..).zip(elements) {
            let part = whole.read(&mut self.program.exprs, at * scalar.size(), scalar.size());
            let number = self.as_number(&part, scalar);
            let number = self.settled(number, scalar);
            let exprs = self.exprs();
            let old = exprs.intern(Node::Load { array, index, time, kind: Kind::of(scalar) });
            let added = exprs.accumulation(number, old).filter(|added| {
                combine.is_none() && !(added.0 == Combine::Sum && exprs.applied(added.1, Op::Neg).is_some())
            });
            self.store_element(
                array,
                index,
                added.map_or(number, |added| added.1),
                combine.or(added.map(|added| added.0)),
            );
        }
    }

    fn assign(&mut self, slot: usize, offset: Id, value: &Value, size: u32) {
        let Some(mut variable) = self.state.get_mut(slot).and_then(Option::take) else { return };
        if variable.size() == size {
            self.offer(variable.name, value);
        }
        match self.choices(&variable, offset, size) {
            Some(choices) => {
                for (at, test) in choices {
                    let exprs = self.exprs();
                    let old = variable.read(exprs, at, size);
                    let new = chosen(exprs, test, value, &old);
                    Rc::make_mut(&mut variable).write(exprs, at, size, new);
                }
            }
            None => {
                let lost = self.lost_in(&variable, &[value.clone(), Value::Number(offset)], None);
                variable = Rc::new(Variable::new(variable.name, variable.size(), lost));
            }
        }
        self.state[slot] = Some(variable);
    }

    pub(super) fn atomic(&mut self, address: &Value, operand: &Value, shape: &Shape, update: Update) -> Value {
        let combine = match update {
            Update::Add | Update::Sub => Combine::Sum,
            Update::Max => Combine::Max,
            Update::Min => Combine::Min,
            Update::Exchange | Update::Other => Combine::Sum,
        };
        let value = match (update, shape.scalar) {
            (Update::Other, _) => {
                self.unknown("this atomic operation has no formula", std::slice::from_ref(operand), shape.scalar)
            }
            (Update::Sub, Some(scalar)) => {
                self.binary(crate::syntax::BinaryOp::Sub, scalar, [Value::Number(Exprs::ZERO), operand.clone()])
            }
            _ => operand.clone(),
        };
        self.update(address, &value, shape.size, (update != Update::Exchange).then_some(combine));
        let now = match *address {
            Value::Pointer(Pointer { target: Target::Array(array), .. })
                if self.code.arrays[array].space == Space::Shared =>
            {
                self.stored_in_shared(array)
            }
            _ => vec![self.load(address, shape.size, shape)],
        };
        self.unknown("what an atomic operation returns hangs on the order of the threads", &now, shape.scalar)
    }

    /// `sizes` are the bytes that are written, and perhaps those that are read. A fill is of the byte `from`.
    pub(super) fn copy(&mut self, to: &Value, from: &Value, sizes: &[Id], is_fill: bool) {
        let size = self.program.exprs.constant(sizes[0]).and_then(|size| u32::try_from(size).ok());
        match size.filter(|_| {
            sizes.iter().all(|&other| other == sizes[0]) && (!is_fill || *from == Value::Number(Exprs::ZERO))
        }) {
            Some(size) => {
                let value = if is_fill { from.clone() } else { self.load(from, size, &Shape::bytes(size, 1)) };
                self.store(to, &value, size);
            }
            None => self.lost_access("the length of a copy is not constant", &[]),
        }
    }
}
