//! Lifts a kernel's typed code to a [`Program`]: what any one thread does, with its indices as variables.
//!
//! Calls are inlined, and variables vanish into expressions. What has no formula becomes an unknown expression that still
//! says what it is computed from.

mod arithmetic;
mod control;
mod loops;
mod memory;
mod shared;
mod threads;
mod value;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

pub use memory::no_plain_numbers;
pub use threads::{Layout, Roughness};

use super::Effort;
use super::expr::{Exprs, Id, Kind, Node, Symbol, Time, Values, VarId};
use super::program::{Action, Place, Program, Statement, Storage};
use crate::example::{Argument, Runnable};
use crate::machine::ir::{Code, Intrinsic, Ir, Loop, OriginId, Shape};
use crate::source::Span;
use crate::syntax::{NAMELESS, Scalar};
use value::{Pointer, Target, Value, Variable};

const MOST_STEPS: i64 = 600_000;

/// A lift that has found a cut goes on for one part in this many of the steps so far.
const SPOILT_SHARE: i64 = 2;
const DEEPEST_EXPRESSION: u32 = 1000;
const DEEPEST_CALL: usize = 48;

/// Every variable of every open call.
type State = Vec<Option<Rc<Variable>>>;

struct Lifter<'l, 'a> {
    code: &'l Code<'a>,
    program: Program,
    threads: threads::Threads,
    state: State,
    frame: usize,
    /// The open calls, and then the latest place in the innermost.
    spans: Vec<Span>,
    /// What holds where the run is. It has come to no place at all if it is dead.
    path: Vec<Id>,
    is_dead: bool,
    /// Those of the innermost loop so far.
    statements: Vec<Statement>,
    clock: Time,
    /// When each array was last stored to.
    stored_at: Vec<Time>,
    /// The array of each load so far.
    loads: Vec<usize>,
    shared: shared::Shared,
    /// By memory.
    rolled: FxHashMap<usize, shared::Rolled>,
    labels: Vec<control::Label>,
    loops: Vec<loops::Open>,
    /// Counts the ways that have left the code around them.
    escapes: usize,
    unrolled: FxHashSet<*const Loop>,
    /// What conditions on addresses have come to in samples, by the condition and the path.
    outcomes: FxHashMap<(Id, Vec<Id>), Id>,
    /// The layout that it lifts with, and how many of the expressions have been searched for cuts.
    layout: &'l mut Layout,
    searched: usize,
    /// The steps that were left when it found a cut.
    spoilt_at: Option<i64>,
    /// How many loops are being surveyed, and what each loop was found to change the last time.
    surveys: usize,
    surveyed: FxHashMap<*const Loop, loops::Changes>,
    /// The variables by which a thread's own arrays have been indexed.
    indexing: Vec<VarId>,
    /// How much of the expressions' budget is left when it counts as tangled.
    tangled_at: usize,
    steps_left: i64,
}

/// With the digits of a thread's index cut as a layout says. There is none if the kernel is too large, or as soon as it
/// takes the index apart in another place, which is then added to the layout.
///
/// Once a value that has no formula is met, or the lift is tangled, the layout may let the rest be *rough*: no loop is
/// unrolled and no address in shared memory is solved, so that it only says what each result is computed from.
pub fn lift(runnable: &Runnable, launches: &[Values], layout: &mut Layout, effort: &Effort) -> Option<Program> {
    let code = runnable.code();
    let storage = code.arrays.iter().map(|array| Storage {
        name: array.name.as_str().into(),
        scalar: array.scalar,
        is_variable: false,
    });
    let (body, assumptions, digits) = Default::default();
    let mut program = Program {
        exprs: Exprs::new(effort.expressions),
        storage: storage.collect(),
        body,
        assumptions,
        launches: launches.to_vec(),
        digits,
        is_cooperative: false,
        is_tangled: false,
        merges: FxHashSet::default(),
        names: FxHashSet::default(),
    };
    program.exprs.is_rough = layout.roughness == Roughness::All;
    let threads = threads::Threads::new(&mut program, layout);
    let (state, path, statements, shared, labels, loops, unrolled, indexing, outcomes) = Default::default();
    let (spans, stored_at) = (vec![code.origins[0].span], vec![0; code.arrays.len()]);
    let mut lifter = Lifter {
        code,
        program,
        threads,
        state,
        frame: 0,
        spans,
        path,
        is_dead: false,
        statements,
        clock: 0,
        stored_at,
        loads: Vec::new(),
        shared,
        rolled: FxHashMap::default(),
        labels,
        loops,
        escapes: 0,
        unrolled,
        indexing,
        outcomes,
        layout,
        searched: 0,
        spoilt_at: None,
        surveys: 0,
        surveyed: FxHashMap::default(),
        tangled_at: effort.expressions.saturating_sub(effort.tangle),
        steps_left: MOST_STEPS,
    };
    let arguments = runnable.arguments().into_iter().map(|(size, leaves)| lifter.argument(size, &leaves)).collect();
    lifter.call(runnable.kernel(), arguments);
    lifter.refine_layout();
    let Lifter { mut program, threads, statements: body, spans, steps_left, .. } = lifter;
    let action = Action::Loop { vars: threads.vars(), body };
    program.body = vec![Statement { guards: Vec::new(), action, time: 0, place: spans.into() }];
    (steps_left > 0).then_some(program)
}

impl Lifter<'_, '_> {
    fn exprs(&mut self) -> &mut Exprs {
        &mut self.program.exprs
    }

    fn argument(&mut self, size: u32, leaves: &[(u32, Scalar, Argument)]) -> Value {
        let mut whole = Variable::new(Ustr::default(), size, Value::UNDEFINED);
        for &(offset, scalar, argument) in leaves {
            let value = match argument {
                Argument::Number(at) => Value::Number(self.exprs().intern(Node::Symbol(Symbol::Parameter(at, scalar)))),
                Argument::Array(array) => {
                    let present = self.exprs().intern(Node::Symbol(Symbol::Present(array)));
                    Value::Pointer(Pointer { target: Target::Array(array), offset: Exprs::ZERO, present })
                }
            };
            whole.write(&mut self.program.exprs, offset, scalar.size(), value);
        }
        whole.read(&mut self.program.exprs, 0, size)
    }

    fn place(&self) -> Place {
        self.spans.iter().rev().copied().collect()
    }

    fn visit(&mut self, origin: OriginId) {
        let span = self.code.origins[origin as usize].span;
        if let Some(latest) = self.spans.last_mut().filter(|_| origin != 0 && span != Span::default()) {
            *latest = span;
        }
    }

    fn tick(&mut self) -> Time {
        self.clock += 1;
        self.clock
    }

    /// A finer layout spoils the work so far. That goes on for a while, since one cut seldom comes alone.
    fn refine_layout(&mut self) {
        let new = self.searched..self.program.exprs.count();
        self.searched = new.end;
        if !self.program.exprs.is_rough && self.layout.refine(&self.program, new) && self.spoilt_at.is_none() {
            self.spoilt_at = Some(self.steps_left);
        }
        let is_over = |then: i64| then - self.steps_left > (MOST_STEPS - then) / SPOILT_SHARE;
        if !self.program.exprs.is_rough && self.spoilt_at.is_some_and(is_over) {
            self.steps_left = 0;
        }
    }

    fn emit(&mut self, action: Action) {
        let exprs = &mut self.program.exprs;
        if self.layout.roughness == Roughness::WhenHopeless && !exprs.is_rough && exprs.work_left() < self.tangled_at {
            (exprs.is_rough, self.program.is_tangled) = (true, true);
        }
        self.refine_layout();
        if self.is_dead {
            return;
        }
        let time = self.tick();
        if self.surveys == 0 || !matches!(action, Action::Offer { .. }) {
            let guards = self.path[self.loops.last().map_or(0, |open| open.path)..].to_vec();
            self.statements.push(Statement { guards, action, time, place: self.place() });
        }
    }

    /// Offers a variable's name for its new value.
    fn offer(&mut self, name: Ustr, value: &Value) {
        let is_in_tree = self.spans.last().is_some_and(|span| span.file != crate::source::FileId::PRELUDE);
        if let (&Value::Number(value), true) = (value, is_in_tree && !name.is_empty())
            && self.program.exprs.constant(value).is_none()
        {
            self.emit(Action::Offer { name, depth: self.spans.len(), value });
        }
    }

    fn unknown(&mut self, why: &str, from: &[Value], scalar: Option<Scalar>) -> Value {
        let from = from.iter().flat_map(Value::parts).collect();
        Value::Number(self.without_formula(why, from, scalar.map_or(Kind::Int, Kind::of)))
    }

    fn without_formula(&mut self, why: &str, from: Vec<Id>, kind: Kind) -> Id {
        // Code that the launches do not come to may be ruled out.
        let program = &mut self.program;
        let is_off = |&guard: &Id| program.exprs.is_fixed(guard) && program.probe(guard) == Some(0);
        program.exprs.is_rough |= self.layout.roughness == Roughness::WhenHopeless && !self.path.iter().any(is_off);
        program.exprs.unknown(why, from, kind)
    }

    /// What an address that has been lost gives. Unrolling a loop may find it again, so the lift does not turn rough.
    fn lost(&mut self, why: &str, from: &[Value], scalar: Option<Scalar>) -> Value {
        let from = from.iter().flat_map(Value::parts).collect();
        Value::Number(self.exprs().misread(why, from, scalar.map_or(Kind::Int, Kind::of)))
    }

    fn lost_access(&mut self, why: &str, from: &[Value]) {
        let unknown = self.lost(why, from, None).parts()[0];
        self.emit(Action::Obstacle(unknown));
    }

    fn obstacle(&mut self, why: &str, from: &[Value]) {
        let unknown = self.unknown(why, from, None).parts()[0];
        self.emit(Action::Obstacle(unknown));
    }

    fn number(&mut self, ir: &Ir, scalar: Scalar) -> Id {
        let value = self.eval(ir, Some(scalar));
        self.as_number(&value, scalar)
    }

    fn test(&mut self, ir: &Ir) -> Id {
        match self.eval(ir, Some(Scalar::Bool)) {
            Value::Pointer(pointer) => pointer.present,
            value => {
                let number = self.as_number(&value, Scalar::I64);
                self.exprs().truth(number)
            }
        }
    }

    /// `scalar` is the type that it is used as, which a constant does not know of itself.
    fn eval(&mut self, ir: &Ir, scalar: Option<Scalar>) -> Value {
        self.steps_left -= if self.program.exprs.depth > DEEPEST_EXPRESSION { MOST_STEPS } else { 1 };
        self.is_dead |= self.steps_left <= 0;
        match ir {
            _ if self.is_dead => {}
            Ir::Const(value) | Ir::Named(_, value) if scalar.is_some_and(Scalar::is_float) => {
                return Value::Number(self.exprs().real(f64::from_bits(*value as u64)));
            }
            Ir::Const(value) | Ir::Named(_, value) => return Value::Number(self.exprs().int(*value)),
            Ir::Undefined => {}
            Ir::Coordinate(coordinate, axis) => return Value::Number(self.coordinate(*coordinate, usize::from(*axis))),
            Ir::Local(slot, offset) => return self.pointer_to(Target::Variable(self.frame + *slot as usize), *offset),
            Ir::Array(array) => return self.pointer_to(Target::Array(*array), 0),
            Ir::Offset(base, index, stride) => {
                let (base, index) = (self.eval(base, None), self.number(index, Scalar::I64));
                return self.offset(base, index, *stride);
            }
            &Ir::Variable(slot, offset, ref shape, origin) => {
                self.visit(origin);
                self.steps_left -= 1;
                if let Some(Some(variable)) = self.state.get(self.frame + slot as usize) {
                    return variable.read(&mut self.program.exprs, offset, shape.size);
                }
            }
            Ir::Load(address, shape, origin) => {
                let address = self.eval(address, None);
                self.visit(*origin);
                return self.load(&address, shape.size, shape);
            }
            Ir::Store(address, value, shape, origin) => {
                let (value, address) = (self.eval(value, shape.scalar), self.eval(address, None));
                self.visit(*origin);
                self.store(&address, &value, shape.size);
                return value;
            }
            Ir::Declare(slot, name, value, shape) => {
                let value = self.eval(value, shape.scalar);
                self.declare(self.frame + *slot as usize, *name, shape, value);
            }
            Ir::Compose(size, parts) => {
                let mut whole = Variable::new(*NAMELESS, *size, Value::Number(Exprs::ZERO));
                for (offset, shape, part) in parts {
                    let part = self.eval(part, shape.scalar);
                    whole.write(&mut self.program.exprs, *offset, shape.size, part);
                }
                return whole.read(&mut self.program.exprs, 0, *size);
            }
            Ir::Binary(op, scalar, left, right, origin) => {
                let sides = [left, right].map(|side| self.eval(side, Some(*scalar)));
                self.visit(*origin);
                return self.binary(*op, *scalar, sides);
            }
            Ir::Convert(from, to, inner) => {
                let value = self.eval(inner, Some(*from));
                return self.convert(*from, *to, value);
            }
            Ir::Select(parts) => {
                let (test, yes, no) =
                    (self.test(&parts[0]), self.eval(&parts[1], scalar), self.eval(&parts[2], scalar));
                return value::chosen(&mut self.program.exprs, test, &yes, &no);
            }
            Ir::Sequence(parts) => return parts.iter().fold(Value::UNDEFINED, |_, part| self.eval(part, scalar)),
            Ir::Call(function, args, origin) => {
                let params = self.code.functions[*function].iter().flat_map(|body| &body.params);
                let args = args.iter().zip(params).map(|(arg, param)| self.eval(arg, param.1.scalar)).collect();
                self.visit(*origin);
                return self.call(*function, args);
            }
            Ir::Intrinsic(intrinsic, args, origin) => {
                self.visit(*origin);
                return self.intrinsic(intrinsic, args, scalar);
            }
            Ir::Gap(gap) => {
                let operands: Vec<Value> = gap.operands.iter().map(|operand| self.eval(operand, None)).collect();
                if gap.effects || gap.jumps || !gap.clobbers.is_empty() {
                    self.obstacle(&gap.reason.text, &operands);
                }
                return self.unknown(&gap.reason.text, &operands, scalar);
            }
            Ir::If(parts, origin) => {
                self.visit(*origin);
                let test = self.test(&parts[0]);
                self.branch(test, &mut |this| drop(this.eval(&parts[1], None)), &mut |this| {
                    drop(this.eval(&parts[2], None))
                });
            }
            Ir::Loop(looped) => self.looped(looped),
            Ir::Switch(value, items, exit) => self.switch(value, items, *exit),
            Ir::Region(label, body) => self.region(*label, &mut |this| drop(this.eval(body, None))),
            Ir::Jump(label) => self.jump(*label),
        }
        Value::UNDEFINED
    }

    fn declare(&mut self, slot: usize, name: Ustr, shape: &Shape, value: Value) {
        self.program.names.insert(name);
        self.offer(name, &value);
        if let Some(variable) = self.state.get_mut(slot) {
            *variable = Some(Rc::new(Variable::new(name, shape.size, value)));
        }
    }

    fn call(&mut self, function: usize, args: Vec<Value>) -> Value {
        let Some(body) = self.code.functions[function].as_ref().filter(|_| self.spans.len() < DEEPEST_CALL) else {
            self.steps_left = 0;
            return Value::UNDEFINED;
        };
        let caller = std::mem::replace(&mut self.frame, self.state.len());
        self.state.resize(self.frame + body.slots as usize, None);
        self.spans.push(self.spans[self.spans.len() - 1]);
        self.declare(self.frame, *NAMELESS, &body.result, Value::UNDEFINED);
        for (slot, ((name, shape), value)) in (self.frame + 1..).zip(body.params.iter().zip(args)) {
            self.declare(slot, *name, shape, value);
        }
        self.eval(&body.code, None);
        self.spans.pop();
        let result = self.state.get(self.frame).cloned().flatten();
        self.state.resize(std::mem::replace(&mut self.frame, caller), None);
        result.map_or(Value::UNDEFINED, |result| result.read(&mut self.program.exprs, 0, body.result.size))
    }

    fn intrinsic(&mut self, intrinsic: &Intrinsic, args: &[Ir], scalar: Option<Scalar>) -> Value {
        let why = match (intrinsic, args) {
            (Intrinsic::Math(formula, operand, result), _) => {
                let operands: Vec<Id> = args.iter().map(|arg| self.number(arg, *operand)).collect();
                return Value::Number(self.math(*formula, *operand, *result, &operands));
            }
            (Intrinsic::Barrier | Intrinsic::Layout(_) | Intrinsic::SharedOut, _) => return Value::UNDEFINED,
            (Intrinsic::Order(_), _) => {
                // An operand may be a copy, which gives the bytes that an mbarrier is told of.
                args.iter().for_each(|arg| _ = self.eval(arg, None));
                return Value::UNDEFINED;
            }
            (
                Intrinsic::Collective(_) | Intrinsic::ToShared | Intrinsic::FromShared | Intrinsic::AsPointer(_),
                [value, ..],
            ) => return self.eval(value, scalar),
            (Intrinsic::IsData, _) => return Value::Number(Exprs::ZERO),
            (Intrinsic::Rank, _) => return Value::Number(self.threads.rank),
            (Intrinsic::Lane, _) => return Value::Number(self.lane()),
            (Intrinsic::Shuffle(kind), [_, value, by, width]) => {
                let (value, by, width) =
                    (self.eval(value, scalar), self.number(by, Scalar::I32), self.number(width, Scalar::I32));
                return self.shuffle(*kind, &value, by, width);
            }
            (Intrinsic::Gather, [value, rank, size]) => {
                let (value, rank, size) =
                    (self.eval(value, scalar), self.number(rank, Scalar::I32), self.number(size, Scalar::I32));
                return self.gather(&value, rank, size);
            }
            (Intrinsic::Assert, [test]) => {
                let test = self.test(test);
                if self.path.is_empty() && self.program.exprs.is_fixed(test) {
                    self.program.assume(test);
                }
                return Value::UNDEFINED;
            }
            (Intrinsic::Trap, _) => {
                (self.is_dead, self.escapes) = (true, self.escapes + 1);
                return Value::UNDEFINED;
            }
            (Intrinsic::Atomic { shape, update }, [address, .., operand]) => {
                let (address, operand) = (self.eval(address, None), self.eval(operand, shape.scalar));
                return self.atomic(&address, &operand, shape, *update);
            }
            (
                Intrinsic::Copy | Intrinsic::AsyncCopy | Intrinsic::BulkCopy | Intrinsic::Fill,
                [to, from, sizes @ ..],
            ) => {
                let (to, from) = (self.eval(to, None), self.eval(from, None));
                let sizes: Vec<Id> = sizes.iter().map(|size| self.number(size, Scalar::I64)).collect();
                self.copy(&to, &from, &sizes, matches!(intrinsic, Intrinsic::Fill));
                return Value::UNDEFINED;
            }
            (Intrinsic::Start(name), _) => {
                self.obstacle(&format!("it starts `{name}`"), &[]);
                return Value::UNDEFINED;
            }
            (Intrinsic::KnowsMap, _) => {
                self.obstacle("a copy through a tensor map has no formula", &[]);
                return Value::Number(Exprs::ZERO);
            }
            (Intrinsic::Opaque(name), _) => format!("`{name}` has no formula"),
            (Intrinsic::Vote(_), _) => "a vote has no formula".into(),
            (Intrinsic::Sampled, _) => "a texture's filtering has no formula".into(),
            (
                Intrinsic::Fragment(_)
                | Intrinsic::Multiply(_)
                | Intrinsic::MultiplyTiles
                | Intrinsic::MultiplyInGroup(..),
                _,
            ) => "a tensor core's product has no formula".into(),
            _ => "a built-in operation has no formula".into(),
        };
        let operands: Vec<Value> = args.iter().map(|arg| self.eval(arg, None)).collect();
        self.unknown(&why, &operands, scalar)
    }
}
