//! Evaluates one node of lowered code for the active threads.

use super::{Blocks, DEEPEST_CALL, Extent, Machine, Value, Variable, address_of_array, extent, memory};
use crate::machine::ir::{Gap, Intrinsic, Ir, OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, Coordinate, Term};
use crate::machine::trace::Reason;
use crate::source::FileId;
use crate::syntax::Scalar;
use std::rc::Rc;
use ustr::Ustr;

impl Machine<'_, '_> {
    #[inline]
    pub fn eval(&mut self, ir: &Ir) -> Value {
        self.budget.steps -= 1;
        self.value_of(ir)
    }

    /// Evaluates a statement. Making its value and dropping that would cost as much as most statements do.
    #[inline]
    pub(super) fn execute(&mut self, ir: &Ir) {
        self.budget.steps -= 1;
        match ir {
            Ir::Sequence(parts) => self.execute_all(parts),
            Ir::Declare(slot, name, value, shape) => self.declare_with(*slot, *name, value, shape),
            Ir::Store(address, value, shape, origin) => self.execute_store(address, value, shape, *origin),
            Ir::If(..) | Ir::Loop(_) | Ir::Switch(..) | Ir::Region(..) | Ir::Jump(_) => self.control(ir),
            _ => drop(self.value_of(ir)),
        }
    }

    fn execute_all(&mut self, parts: &[Ir]) {
        for part in parts {
            if self.active_count == 0 {
                break;
            }
            self.execute(part);
        }
    }

    /// The same as [`Self::eval`], but arithmetic takes the short way.
    #[inline(always)]
    fn operand(&mut self, ir: &Ir) -> Value {
        match ir {
            Ir::Const(_) | Ir::Offset(..) | Ir::Binary(..) | Ir::Convert(..) => {
                let (lanes, term) = self.plain(ir);
                Value::Plain(lanes, term)
            }
            _ => self.eval(ir),
        }
    }

    #[inline(never)]
    fn declare_with(&mut self, slot: u32, name: Ustr, value: &Ir, shape: &Shape) {
        let value = self.operand(value);
        self.name_index(&value, name, shape);
        self.declare(self.frame + slot as usize, name, value, shape);
    }

    #[inline(never)]
    fn execute_store(&mut self, address: &Ir, value: &Ir, shape: &Shape, origin: OriginId) {
        let value = self.operand(value);
        self.assign(address, value, shape, origin);
    }

    pub(super) fn value_of(&mut self, ir: &Ir) -> Value {
        match ir {
            Ir::Named(name, value) if let Some(input) = self.constant_input(*name, *value) => input,
            Ir::Named(name, value) => self.named(*name, *value, self.constant_flags(*value)),
            Ir::Const(_) | Ir::Offset(..) | Ir::Binary(..) | Ir::Convert(..) => {
                let mut lanes = Lanes::Same(UNKNOWN);
                let term = self.calculate(ir, &mut lanes);
                Value::Plain(lanes, term)
            }
            Ir::Undefined => Self::UNDEFINED,
            Ir::Coordinate(..) if self.host.is_some() => Self::UNDEFINED,
            Ir::Coordinate(coordinate, axis) => self.coordinate(*coordinate, usize::from(*axis)),

            Ir::Local(slot, offset) => self.address(memory::address_of_local(self.frame + *slot as usize, *offset)),
            Ir::Array(array) => self.address(address_of_array(*array)),
            Ir::Variable(slot, offset, shape, _) => {
                self.read_local(self.frame + *slot as usize, extent(*offset, shape))
            }
            Ir::Load(address, shape, origin) => {
                let mut at = (Lanes::Same(0), 0);
                at.1 = self.number(address, &mut at.0);
                self.load(&at, shape, *origin)
            }
            Ir::Store(address, value, shape, origin) => {
                let value = self.eval(value);
                self.assign(address, value.clone(), shape, *origin);
                value
            }
            Ir::Declare(slot, name, value, shape) => {
                self.declare_with(*slot, *name, value, shape);
                Self::UNDEFINED
            }
            Ir::Compose(size, parts) => self.compose(*size, parts),
            Ir::Select(parts) if self.counter.is_some() => self.select_counted(parts),
            Ir::Select(parts) => self.select(parts),
            Ir::Sequence(parts) => {
                let Some((last, first)) = parts.split_last() else { return Self::UNDEFINED };
                self.execute_all(first);
                if self.active_count == 0 { Self::UNDEFINED } else { self.eval(last) }
            }
            Ir::Call(function, args, origin) => {
                for arg in args {
                    let value = self.operand(arg);
                    self.arguments.push(value);
                }
                self.call(*function, args.len(), *origin)
            }
            Ir::Intrinsic(Intrinsic::Host(action), operands, origin) => self.act(action, operands, *origin),
            Ir::Intrinsic(intrinsic, args, origin) => self.intrinsic(intrinsic, args, *origin),
            Ir::Gap(gap) => self.gap(gap),
            Ir::If(..) | Ir::Loop(_) | Ir::Switch(..) | Ir::Region(..) | Ir::Jump(_) => {
                self.control(ir);
                Self::UNDEFINED
            }
        }
    }

    #[inline(always)]
    fn assign(&mut self, address: &Ir, value: Value, shape: &Shape, origin: OriginId) {
        let Ir::Local(slot, offset) = *address else {
            let mut at = (Lanes::Same(0), 0);
            at.1 = self.number(address, &mut at.0);
            return self.store(&at, &value, shape, origin);
        };
        let slot = self.frame + slot as usize;
        if let Some(Some(variable)) = self.state.get(slot)
            && variable.extent.size == shape.size
            && matches!(value, Value::Plain(_, term) if self.terms.flags(term) & term::VARYING != 0)
        {
            self.name_index(&value, variable.name, shape);
        }
        self.write_local(slot, extent(offset, shape), value, None);
    }

    #[inline(never)]
    fn compose(&mut self, size: u32, parts: &[(u32, Shape, Ir)]) -> Value {
        let (mut record, whole) = (self.eval(&Ir::Const(0)), Extent { offset: 0, size, scalar: None });
        for (offset, shape, part) in parts {
            record.write(whole, extent(*offset, shape), self.eval(part));
        }
        record
    }

    fn coordinate(&mut self, coordinate: Coordinate, axis: usize) -> Value {
        self.impure = true;
        let (lanes, flags) = match coordinate {
            _ if self.budget.blocks == Blocks::Any && coordinate != Coordinate::BlockDim => {
                (Lanes::Same(UNKNOWN), term::DATA)
            }
            Coordinate::ThreadIdx => (self.thread_index[axis].clone(), term::THREAD),
            Coordinate::BlockIdx => (Lanes::Same(self.grid.coordinates(self.block_index)[axis].into()), term::BLOCK),
            Coordinate::BlockDim => (Lanes::Same(self.block.0[axis].into()), term::BLOCK_SIZE),
            Coordinate::GridDim => (Lanes::Same(self.grid.0[axis].into()), term::GRID_SIZE),
        };
        // The prelude reads every axis to make a linear rank.
        let in_prelude = self.calls.last().is_some_and(|&call| self.in_prelude(call));
        if let Some(axes) = self.feedback.axes.get_mut(coordinate as usize).filter(|_| axis == 0 || !in_prelude) {
            axes[axis] = true;
        }
        Value::Plain(
            lanes,
            self.terms.add_leaf(
                Term::Coordinate(coordinate, axis as u8),
                flags,
                -9 - 3 * coordinate as i64 - axis as i64,
            ),
        )
    }

    /// Lets formulas call a value by the name of the tree's variable that holds it.
    #[inline]
    fn name_index(&mut self, value: &Value, name: Ustr, shape: &Shape) {
        if let (Value::Plain(_, term), Some(scalar)) = (value, shape.scalar)
            && self.calls.last().is_none_or(|&call| !self.in_prelude(call))
        {
            self.terms.give_name(*term, name, self.calls.len() as u8, scalar.is_float());
        }
    }

    fn in_prelude(&self, call: OriginId) -> bool {
        self.code.origins[call as usize].calls_prelude || self.code.origins[call as usize].span.file == FileId::PRELUDE
    }

    #[inline(never)]
    fn select(&mut self, parts: &[Ir; 3]) -> Value {
        let (test, why) = self.plain(&parts[0]);
        if let Lanes::Same(known @ (0 | 1)) = test
            && self.terms.flags(why) & (term::THREAD | term::BLOCK | term::ITERATION) == 0
        {
            let (lanes, term) = self.plain(&parts[2 - known as usize]);
            if self.terms.flags(why) & !term::FIXED_SIZE == 0 {
                return Value::Plain(lanes, term);
            }
            // Between two sizes, other values of the parameters would choose the other.
            let other = self.plain(&parts[1 + known as usize]).1;
            let is_size =
                |id| self.terms.flags(id) & term::VARYING == 0 && (self.on_host || !self.terms.is_address(id));
            let other = if is_size(term) && is_size(other) { other } else { term };
            let (yes, no) = if known == 1 { (term, other) } else { (other, term) };
            return self.computed(lanes, Term::Choice(why, yes, no));
        }
        let ((yes, first), (no, second)) = (self.plain(&parts[1]), self.plain(&parts[2]));
        let pick = |thread: usize| match (test.get(thread), yes.get(thread), no.get(thread)) {
            (0, _, no) => no,
            (UNKNOWN, yes, no) if yes != no => UNKNOWN,
            (_, yes, _) => yes,
        };
        let lanes = match (&test, &yes, &no) {
            // Keeping the pattern lets later iterations and blocks share what is computed from it.
            (Lanes::Same(0), _, Lanes::Each(_)) => no.clone(),
            (Lanes::Same(1), Lanes::Each(_), _) => yes.clone(),
            _ => self.lanes_from(&[&test, &yes, &no], pick),
        };
        self.computed(lanes, Term::Choice(why, first, second))
    }

    /// One value for each thread; or just one, if all `operands` have just one.
    pub(super) fn lanes_from(&self, operands: &[&Lanes], value: impl Fn(usize) -> i64) -> Lanes {
        if operands.iter().all(|lanes| matches!(lanes, Lanes::Same(_))) {
            Lanes::Same(value(0))
        } else {
            (0..self.width).map(value).collect()
        }
    }

    #[inline(always)]
    fn declare(&mut self, slot: usize, name: Ustr, value: Value, shape: &Shape) {
        let variable = Variable { value, extent: extent(0, shape), name, threads: self.active_count, path: self.path };
        if self.state[slot].is_none() {
            self.state[slot] = self.spare.pop();
        }
        match self.state[slot].as_mut().and_then(Rc::get_mut) {
            Some(old) => *old = variable,
            None => self.state[slot] = Some(Rc::new(variable)),
        }
    }

    /// Takes the last `count` of the waiting arguments.
    pub(super) fn call(&mut self, function: usize, count: usize, origin: OriginId) -> Value {
        let first = self.arguments.len() - count;
        self.spend(2, origin);
        if self.calls.len() >= DEEPEST_CALL {
            self.halt("call depth", origin);
        }
        let Some(body) = self.code.functions[function].as_ref().filter(|_| self.active_count > 0) else {
            self.impure = true;
            self.arguments.truncate(first);
            return Self::UNDEFINED;
        };
        let caller = std::mem::replace(&mut self.frame, self.state.len());
        let was_in_loop_test = std::mem::take(&mut self.is_in_loop_test);
        self.state.resize(self.frame + body.slots as usize, None);
        self.declare(self.frame, *super::NAMELESS, Self::UNDEFINED, &body.result);
        let mut arguments = std::mem::take(&mut self.arguments);
        for (slot, ((name, shape), value)) in (self.frame + 1..).zip(body.params.iter().zip(arguments.drain(first..))) {
            self.declare(slot, *name, value, shape);
        }
        self.arguments = arguments;
        self.feedback.reached.get_mut(origin as usize).into_iter().for_each(|reached| *reached = true);
        self.calls.push(origin);
        self.execute(&body.code);
        self.calls.pop();
        let result = self.state[self.frame].as_ref().map_or(Self::UNDEFINED, |result| result.value.clone());

        // Device code is inlined, so programs get away with returning a view of a function's own variable.
        let own = memory::address_of_local(self.frame, 0)..memory::address_of_local(self.state.len(), 0);
        let leads_here = |lanes: &Lanes| matches!(lanes, Lanes::Same(address) if own.contains(address));
        let is_viewed = matches!(&result, Value::Record(cells) if cells.iter().any(|cell| cell.scalar == Some(Scalar::U64) && leads_here(&cell.lanes)));
        if !is_viewed || self.calls.is_empty() {
            self.spare.extend(self.state.drain(self.frame..).flatten());
        }
        (self.frame, self.is_in_loop_test) = (caller, was_in_loop_test);
        result
    }

    pub(super) fn gap(&mut self, gap: &Gap) -> Value {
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

    pub(super) fn not_understood(&mut self, reason: Reason) -> Value {
        if self.gaps.last() != Some(&reason) {
            self.gaps.push(reason);
        }
        Value::Plain(Lanes::Same(UNKNOWN), self.terms.add(Term::Gap(self.gaps.len() as u32 - 1), term::GAP))
    }
}
