//! Runs lowered code for all of a block's threads in lockstep, under a mask.
//!
//! Indices are concrete and the contents of arrays are unknown. Budgets count steps, so every machine gives the
//! same trace.

pub mod arith;
mod control;
mod intrinsic;
mod memory;
mod probe;
mod value;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use ustr::Ustr;

pub use memory::address_of_array;
pub use probe::{Division, Probe, Purpose};
pub use value::{Extent, Value};

use super::ir::{Code, Coordinate, Gap, Ir, OriginId, Shape};
use super::mask::Mask;
use super::term::{self, Flags, Term, TermId, Terms};
use super::trace::{Array, Lanes, Op, Reason, Site, Status, Step, StepKind, Trace, Turn, UNKNOWN};
use crate::config::Dims;
use crate::source::{FileId, Sources, Span};
use crate::syntax::{BinaryOp, Scalar};
use control::Target;

const DEEPEST_CALL: usize = 128;
const SINGLE_STEPS: i64 = 100_000;
const MOST_REASONS: usize = 8;

/// What a run may use up.
#[derive(Clone, Copy)]
pub struct Budget {
    /// An operation costs 1, and 1 more for every 32 threads that differ in it.
    pub steps: i64,
    pub touches: usize,
    /// Past this many steps and touches together, the grid may be cut short.
    pub enough: Option<i64>,
}

#[derive(Clone)]
struct Variable {
    value: Value,
    extent: Extent,
    name: Ustr,
    /// How many threads ran its declaration. When as many assign it, none keeps the old value.
    threads: usize,
}

/// Every variable of every open call. Cloning it is how a state is saved.
type State = Vec<Option<Rc<Variable>>>;

/// What a run tells the search for an example, beside its trace.
#[derive(Default)]
pub struct Feedback {
    pub probes: FxHashMap<OriginId, Probe>,
    pub divisions: Vec<Division>,
    /// By origin.
    pub reached: Vec<bool>,
    /// What addresses depend on, and what conditions on a thread's index do.
    pub address_flags: Flags,
    pub guard_flags: Flags,
    /// Which of threadIdx's and blockIdx's axes were read.
    pub axes: [[bool; 3]; 2],
    pub uses_warps: bool,
    /// The first value of each assertion.
    pub assertions: Vec<TermId>,
    pub asserted: Vec<OriginId>,
    pub failed_asserts: Vec<OriginId>,
    /// Something went wrong that other values might avoid.
    pub has_fault: bool,
    /// A thread went past the end of an array whose size is declared.
    pub overruns: bool,
    pub out_of_budget: bool,
    pub steps: i64,
    /// The inputs that were used, with the value that the source gives each, if any.
    pub inputs: FxHashMap<usize, Option<i64>>,
    /// The integers that all threads read from the same place in an array: the array, the offset and the type.
    pub parameters_in_memory: Vec<(usize, i64, Scalar)>,
}

pub struct Machine<'m, 'a> {
    code: &'m Code<'a>,
    sources: &'m Sources,
    grid: Dims,
    block: Dims,
    width: usize,
    block_index: u32,
    thread_index: [Lanes; 3],
    /// The threads that may be here, and those of them that surely are.
    active: Mask,
    sure: Mask,
    active_count: usize,
    /// Threads that may have been ended, or sent elsewhere, by something that is not followed.
    doubted: Mask,
    state: State,
    frame: usize,
    targets: Vec<Target>,
    /// How many branches are being run both ways.
    forks: u32,
    calls: Vec<OriginId>,
    phases: Lanes,
    phase_known: bool,
    turn: Option<u32>,
    collective: bool,
    purpose: Purpose,
    memory: memory::Memory,
    budget: Budget,
    /// The value to give each input, where that is not the source's.
    pub chosen: &'m [Option<i64>],
    /// A constant of the launcher to replace: its block size, by a smaller one.
    pub resized: &'m [(i64, i64)],
    /// The input that stands for an integer in an array.
    pub assumed_cells: &'m [((usize, i64), usize)],
    /// It is running host code, where a failed assertion or an unknown pointer is only noted.
    pub on_host: bool,
    /// Something was read or changed that a constant expression may not touch.
    pub impure: bool,
    pub terms: Terms,
    pub feedback: Feedback,
    gaps: Vec<Reason>,
    reasons: Vec<Reason>,
    arrays: Vec<Array>,
    sites: Vec<Site>,
    site_ids: FxHashMap<(OriginId, OriginId, usize, Op), usize>,
    steps: Vec<Step>,
    turns: Vec<Turn>,
    touch_count: usize,
    depends_on_data: bool,
    reads_grid: bool,
    /// The inputs that a launcher's parameters stand for.
    claimed: Vec<usize>,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(code: &'m Code<'a>, sources: &'m Sources, grid: Dims, block: Dims, budget: Budget) -> Self {
        let width = block.count() as usize;
        let along = |axis: usize| match block.0[axis] {
            1 => Lanes::Same(0),
            _ => Lanes::Each((0..width as u32).map(|thread| block.coordinates(thread)[axis].into()).collect()),
        };
        let mut terms = Terms::default();
        terms.add(Term::Const(UNKNOWN), 0);
        Self {
            code,
            sources,
            grid,
            block,
            width,
            block_index: 0,
            thread_index: [0, 1, 2].map(along),
            active: Mask::first(width),
            sure: Mask::first(width),
            active_count: width,
            doubted: Mask::NONE,
            state: Vec::new(),
            frame: 0,
            targets: Vec::new(),
            forks: 0,
            calls: Vec::new(),
            phases: Lanes::Same(0),
            phase_known: true,
            turn: None,
            collective: false,
            purpose: Purpose::Value,
            memory: memory::Memory::default(),
            budget,
            chosen: &[],
            resized: &[],
            assumed_cells: &[],
            on_host: false,
            impure: false,
            terms,
            feedback: Feedback::default(),
            gaps: Vec::new(),
            reasons: Vec::new(),
            arrays: Vec::new(),
            sites: Vec::new(),
            site_ids: FxHashMap::default(),
            steps: Vec::new(),
            turns: Vec::new(),
            touch_count: 0,
            depends_on_data: false,
            reads_grid: false,
            claimed: Vec::new(),
        }
    }

    /// A machine with one thread and one frame, for constants and launchers.
    pub fn single(code: &'m Code<'a>, sources: &'m Sources, slots: u32) -> Self {
        let mut machine =
            Self::new(code, sources, Dims::ONE, Dims::ONE, Budget { steps: SINGLE_STEPS, touches: 1000, enough: None });
        machine.state.resize(slots as usize, None);
        machine.on_host = true;
        machine
    }

    /// For a machine from [`Self::single`].
    pub fn steps_used(&self) -> u32 {
        (SINGLE_STEPS - self.budget.steps) as u32
    }

    /// Runs a kernel in every block of the grid.
    pub fn launch(mut self, kernel: usize, args: &[Value], origin: OriginId) -> (Trace, Feedback) {
        self.arrays = self.code.arrays.clone();
        self.feedback.reached = vec![false; self.code.origins.len()];
        let allowed = self.budget.steps;
        for block in 0..self.grid.count().min(u32::MAX.into()) as u32 {
            if self.feedback.out_of_budget || self.ends_grid_before(block, allowed) {
                break;
            }
            (self.block_index, self.phases, self.phase_known, self.doubted) = (block, Lanes::Same(0), true, Mask::NONE);
            self.set_active(Mask::first(self.width), Mask::first(self.width));
            self.memory.reset(&self.arrays);
            self.spend(20, origin);
            self.call(kernel, args.to_vec(), origin);
        }
        let status = match () {
            () if !self.reasons.is_empty() && self.touch_count == 0 => Status::None,
            () if !self.reasons.is_empty() => Status::Partial,
            () if self.depends_on_data => Status::DataDependent,
            () => Status::Exact,
        };
        self.feedback.steps = allowed - self.budget.steps;
        let Self { grid, block, arrays, sites, steps, turns, terms, reasons, touch_count, feedback, .. } = self;
        (
            Trace {
                grid,
                block,
                axes: feedback.axes,
                arrays,
                sites,
                steps,
                turns,
                terms,
                status,
                reasons,
                touch_count,
            },
            feedback,
        )
    }

    /// Where the kernel does not read the grid's size, its first blocks are a whole launch of a smaller grid.
    fn ends_grid_before(&mut self, block: u32, allowed: i64) -> bool {
        let Some(enough) = self.budget.enough.filter(|_| block > 0 && !self.reads_grid) else { return false };
        let (cost, [x, y, _]) = (allowed - self.budget.steps + self.touch_count as i64, self.grid.0);
        let is_enough = cost > if block == 1 { 3 * enough } else { enough };
        let smaller = if block <= x {
            Some([block, 1, 1])
        } else {
            (block.is_multiple_of(x) && block / x <= y).then(|| [x, block / x, 1])
        };
        smaller.filter(|_| is_enough).inspect(|&smaller| self.grid = Dims(smaller)).is_some()
    }

    fn set_active(&mut self, active: Mask, sure: Mask) {
        let active = if self.feedback.out_of_budget { Mask::NONE } else { active };
        (self.active, self.sure, self.active_count) = (active, sure & active, active.count());
    }

    /// Where something stands in the tree: inside the prelude, that is the call that led there.
    fn visible(&self, origin: OriginId) -> OriginId {
        let in_tree = |origin: &OriginId| !self.sources.file(self.code.origins[*origin as usize].span.file).outside;
        std::iter::once(origin).chain(self.calls.iter().rev().copied()).find(in_tree).unwrap_or(origin)
    }

    fn span(&self, origin: OriginId) -> Span {
        self.code.origins[self.visible(origin) as usize].span
    }

    /// Makes the trace partial.
    fn report(&mut self, reason: Reason) {
        self.impure = true;
        if self.reasons.len() < MOST_REASONS && !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    fn fault(&mut self, text: impl Into<String>, origin: OriginId) {
        self.feedback.has_fault = true;
        self.report(Reason { text: text.into(), span: self.span(origin) });
    }

    /// Accounts for a value that is unknown where it matters.
    fn blame(&mut self, value: TermId, origin: OriginId) {
        if self.terms.flags(value) & term::GAP != 0 {
            match self.terms.gap(value) {
                Some(gap) => self.report(self.gaps[gap as usize].clone()),
                None => self.fault("this depends on a stored value that was not understood", origin),
            }
        }
    }

    fn halt(&mut self, limit: &str, origin: OriginId) {
        if !self.feedback.out_of_budget {
            self.reasons.insert(
                0,
                Reason { text: format!("the run went over the {limit} limit here"), span: self.span(origin) },
            );
        }
        (self.feedback.out_of_budget, self.feedback.has_fault, self.impure) = (true, true, true);
        self.set_active(Mask::NONE, Mask::NONE);
    }

    fn spend(&mut self, steps: i64, origin: OriginId) {
        self.budget.steps -= steps;
        if self.budget.steps < 0 {
            self.halt("evaluation step", origin);
        }
    }

    fn record(&mut self, threads: Mask, sure: Mask, kind: StepKind) -> u32 {
        let active = self.terms.keep_mask(threads);
        let sure = self.terms.keep_mask(sure & threads);
        self.steps.push(Step { block: self.block_index, active, sure, turn: self.turn, kind });
        self.steps.len() as u32 - 1
    }

    pub fn named(&mut self, name: Ustr, value: i64, flags: Flags) -> Value {
        Value::Plain(Lanes::Same(value), self.terms.add(Term::Name(name, value), flags))
    }

    pub fn address(&mut self, address: i64) -> Value {
        Value::Plain(Lanes::Same(address), self.terms.add(Term::Base(address), 0))
    }

    fn unknown(&mut self, from: TermId, flags: Flags) -> Value {
        Value::Plain(Lanes::Same(UNKNOWN), self.terms.add(Term::Join(from, from), flags))
    }

    const UNDEFINED: Value = Value::Plain(Lanes::Same(UNKNOWN), 0);

    /// Evaluates to a number or an address.
    fn plain(&mut self, ir: &Ir) -> (Lanes, TermId) {
        match self.eval(ir) {
            Value::Plain(lanes, term) => (lanes, term),
            record => (Lanes::Same(UNKNOWN), record.term(&mut self.terms)),
        }
    }

    fn computed(&mut self, lanes: Lanes, term: Term) -> Value {
        if matches!(lanes, Lanes::Each(_)) {
            self.budget.steps -= self.width as i64 / 32;
        }
        Value::Plain(lanes, self.terms.add(term, 0))
    }

    fn constant(&self, value: i64) -> (i64, Flags) {
        let resized = self.resized.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
        let is_size =
            (15..=4096).contains(&value) || value > 4 && self.block.0.iter().any(|&extent| i64::from(extent) == value);
        (resized, if is_size { term::FIXED_SIZE } else { 0 })
    }

    pub fn eval(&mut self, ir: &Ir) -> Value {
        self.budget.steps -= 1;
        match ir {
            Ir::Const(value) => {
                let (value, flags) = self.constant(*value);
                Value::Plain(Lanes::Same(value), self.terms.add(Term::Const(value), flags))
            }
            Ir::Named(name, value) => {
                let (value, flags) = self.constant(*value);
                self.named(*name, value, flags)
            }
            Ir::Undefined => Self::UNDEFINED,
            Ir::Coordinate(coordinate, axis) => self.coordinate(*coordinate, usize::from(*axis)),
            Ir::Input(input, default) => self.input(*input, default.as_deref()),
            Ir::Local(slot, offset) => self.address(memory::address_of_local(self.frame + *slot as usize, *offset)),
            Ir::Array(array) => self.address(address_of_array(*array)),
            Ir::Offset(base, index, stride) => {
                let ((base, first), (index, second)) = (self.plain(base), self.plain(index));
                self.computed(
                    arith::zip(&base, &index, |base, index| base.wrapping_add(index.wrapping_mul(*stride))),
                    Term::Offset(first, second, *stride),
                )
            }
            Ir::Load(address, shape, origin) => match **address {
                Ir::Local(slot, offset) => self.read_local(self.frame + slot as usize, extent(offset, shape)),
                _ => {
                    let address = self.plain(address);
                    self.load(address, shape, *origin)
                }
            },
            Ir::Store(address, value, shape, origin) => {
                let value = self.eval(value);
                match **address {
                    Ir::Local(slot, offset) => {
                        self.write_local(self.frame + slot as usize, extent(offset, shape), value.clone(), None)
                    }
                    _ => {
                        let address = self.plain(address);
                        self.store(address, &value, shape, *origin);
                    }
                }
                value
            }
            Ir::Declare(slot, name, value, shape) => {
                let value = self.eval(value);
                self.declare(self.frame + *slot as usize, *name, value, shape);
                Self::UNDEFINED
            }
            Ir::Compose(size, parts) => {
                let (mut record, whole) = (self.eval(&Ir::Const(0)), Extent { offset: 0, size: *size, scalar: None });
                for (offset, shape, part) in parts {
                    record.write(whole, extent(*offset, shape), self.eval(part));
                }
                record
            }
            Ir::Binary(op, scalar, left, right, origin) => self.binary(*op, *scalar, left, right, *origin),
            Ir::Convert(from, to, inner) => {
                let (lanes, term) = self.plain(inner);
                let converted = arith::convert(*from, *to, &lanes);
                // A formula may pass over a conversion only if that changes nothing.
                let is_kept = converted == lanes
                    || from.is_float() && to.is_float()
                    || to.is_float()
                    || from.size() <= to.size() && !from.is_float();
                let formula =
                    if from.is_float() { crate::model::Formula::Trunc } else { crate::model::Formula::Convert };
                if is_kept {
                    Value::Plain(converted, term)
                } else {
                    self.computed(converted, Term::Math(formula, term, term))
                }
            }
            Ir::Select(parts) => self.select(parts),
            Ir::Sequence(parts) => {
                let mut last = Self::UNDEFINED;
                for part in parts {
                    if self.active_count == 0 {
                        return Self::UNDEFINED;
                    }
                    last = self.eval(part);
                }
                last
            }
            Ir::Call(function, args, origin) => {
                let args = args.iter().map(|arg| self.eval(arg)).collect();
                self.call(*function, args, *origin)
            }
            Ir::Intrinsic(intrinsic, args, origin) => self.intrinsic(intrinsic, args, *origin),
            Ir::Gap(gap) => self.gap(gap),
            Ir::If(..) | Ir::Loop(_) | Ir::Switch(..) | Ir::Region(..) | Ir::Jump(_) => {
                self.control(ir);
                Self::UNDEFINED
            }
        }
    }

    fn coordinate(&mut self, coordinate: Coordinate, axis: usize) -> Value {
        self.impure = true;
        let (lanes, flags) = match coordinate {
            Coordinate::ThreadIdx => (self.thread_index[axis].clone(), term::THREAD),
            Coordinate::BlockIdx => (Lanes::Same(self.grid.coordinates(self.block_index)[axis].into()), term::BLOCK),
            Coordinate::BlockDim => (Lanes::Same(self.block.0[axis].into()), term::BLOCK_SIZE),
            Coordinate::GridDim => (Lanes::Same(self.grid.0[axis].into()), term::GRID_SIZE),
        };
        self.reads_grid |= coordinate == Coordinate::GridDim;
        // The prelude reads every axis to make a linear rank.
        let in_prelude = self.calls.last().is_some_and(|&call| self.in_prelude(call));
        if let Some(axes) = self.feedback.axes.get_mut(coordinate as usize).filter(|_| axis == 0 || !in_prelude) {
            axes[axis] = true;
        }
        Value::Plain(lanes, self.terms.add(Term::Coordinate(coordinate, axis as u8), flags))
    }

    fn in_prelude(&self, call: OriginId) -> bool {
        self.code.origins[call as usize].calls_prelude || self.code.origins[call as usize].span.file == FileId::PRELUDE
    }

    /// An input stands for itself only where the source does not compute it from others.
    fn input(&mut self, input: usize, default: Option<&Ir>) -> Value {
        let mut given = default.map(|default| self.plain(default)).filter(|(lanes, _)| *lanes != Lanes::Same(UNKNOWN));
        // Two sizes that one caller happens to make equal show more when they differ.
        if let Some(Term::Input(other)) =
            given.as_ref().map(|given| self.terms.get(given.1)).filter(|_| self.code.inputs[input].is_parameter)
        {
            given = given.filter(|_| !self.claimed.contains(&other));
            self.claimed.push(other);
        }
        if let Some((lanes, term)) = given.clone().filter(|(_, term)| self.terms.flags(*term) & term::INPUTS != 0) {
            return Value::Plain(lanes, term);
        }
        let source = given.map(|(lanes, _)| lanes.get(0));
        self.feedback.inputs.entry(input).or_insert(source);
        self.impure |= source.is_none();
        let value = self.chosen.get(input).copied().flatten().or(source).unwrap_or(1);
        Value::Plain(Lanes::Same(value), self.terms.add(Term::Input(input), self.code.flag(input)))
    }

    fn binary(&mut self, op: BinaryOp, scalar: Scalar, left: &Ir, right: &Ir, origin: OriginId) -> Value {
        let (left, right) = (self.plain(left), self.plain(right));
        let lanes = arith::binary(op, scalar, &left.0, &right.0);
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            let is_undefined = |thread: usize| {
                lanes.get(thread) == UNKNOWN
                    && right.0.get(thread) != UNKNOWN
                    && (left.0.get(thread) != UNKNOWN || right.0.get(thread) == 0)
            };
            if !scalar.is_float() && !matches!(right.0, Lanes::Same(1..)) && self.sure.iter().any(is_undefined) {
                self.fault("this divides by zero, or overflows", origin);
            }
            self.note_division(op, scalar, &left, &right, origin);
        } else if op.compares() && !scalar.is_float() {
            self.note_comparison(op, &left, &right, &lanes, origin);
        }
        self.computed(lanes, Term::Binary(op, left.1, right.1))
    }

    fn select(&mut self, parts: &[Ir; 3]) -> Value {
        let (test, why) = self.plain(&parts[0]);
        if let Lanes::Same(known @ (0 | 1)) = test
            && self.terms.flags(why) & (term::THREAD | term::BLOCK | term::TURN) == 0
        {
            let (lanes, term) = self.plain(&parts[2 - known as usize]);
            return Value::Plain(
                lanes,
                self.terms.add(self.terms.get(term), self.terms.flags(term) | self.terms.flags(why)),
            );
        }
        let ((yes, first), (no, second)) = (self.plain(&parts[1]), self.plain(&parts[2]));
        let pick = |thread: usize| match (test.get(thread), yes.get(thread), no.get(thread)) {
            (0, _, no) => no,
            (UNKNOWN, yes, no) if yes != no => UNKNOWN,
            (_, yes, _) => yes,
        };
        let lanes = self.lanes_from(&[&test, &yes, &no], pick);
        self.computed(lanes, Term::Choice(why, first, second))
    }

    /// One value for each thread; or just one, if all `operands` have just one.
    fn lanes_from(&self, operands: &[&Lanes], value: impl Fn(usize) -> i64) -> Lanes {
        if operands.iter().all(|lanes| matches!(lanes, Lanes::Same(_))) {
            Lanes::Same(value(0))
        } else {
            Lanes::Each((0..self.width).map(value).collect())
        }
    }

    fn declare(&mut self, slot: usize, name: Ustr, value: Value, shape: &Shape) {
        let variable = Variable { value, extent: extent(0, shape), name, threads: self.active_count };
        match self.state[slot].as_mut().and_then(Rc::get_mut) {
            Some(old) => *old = variable,
            None => self.state[slot] = Some(Rc::new(variable)),
        }
    }

    fn call(&mut self, function: usize, args: Vec<Value>, origin: OriginId) -> Value {
        self.spend(2, origin);
        if self.calls.len() >= DEEPEST_CALL {
            self.halt("call depth", origin);
        }
        let Some(body) = self.code.functions[function].as_ref().filter(|_| self.active_count > 0) else {
            self.impure = true;
            return Self::UNDEFINED;
        };
        let (caller, purpose) = (
            std::mem::replace(&mut self.frame, self.state.len()),
            std::mem::replace(&mut self.purpose, Purpose::Value),
        );
        self.state.resize(self.frame + body.slots as usize, None);
        self.declare(self.frame, Ustr::default(), Self::UNDEFINED, &body.result);
        for (slot, ((name, shape), value)) in (self.frame + 1..).zip(body.params.iter().zip(args)) {
            self.declare(slot, *name, value, shape);
        }
        self.calls.push(origin);
        self.eval(&body.code);
        self.calls.pop();
        let result = self.state[self.frame].as_ref().map_or(Self::UNDEFINED, |result| result.value.clone());
        self.state.truncate(self.frame);
        (self.frame, self.purpose) = (caller, purpose);
        result
    }

    fn gap(&mut self, gap: &Gap) -> Value {
        self.impure = true;
        let mut reason = gap.reason.clone();
        if let Some(&call) = self.calls.last().filter(|_| self.sources.file(reason.span.file).outside) {
            reason.span = self.span(call);
        }
        if gap.effects {
            self.report(reason.clone());
            self.memory.forget_all();
        }
        if gap.jumps {
            self.doubted = self.doubted | self.active;
            self.set_active(self.active, Mask::NONE);
        }
        let value = self.not_understood(reason);
        let mut all = value.term(&mut self.terms);
        for operand in &gap.operands {
            let term = self.plain(operand).1;
            all = self.terms.join(all, term);
        }
        for address in &gap.clobbers {
            let address = self.plain(address).1;
            self.clobber(address, all);
        }
        Value::Plain(Lanes::Same(UNKNOWN), all)
    }

    fn not_understood(&mut self, reason: Reason) -> Value {
        if self.gaps.last() != Some(&reason) {
            self.gaps.push(reason);
        }
        Value::Plain(Lanes::Same(UNKNOWN), self.terms.add(Term::Gap(self.gaps.len() as u32 - 1), term::GAP))
    }
}

pub fn extent(offset: u32, shape: &Shape) -> Extent {
    Extent { offset, size: shape.size, scalar: shape.scalar }
}
