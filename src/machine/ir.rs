//! The typed form that kernels are run in. Names are resolved, and every object is reached through its address.

use std::rc::Rc;

use ustr::Ustr;

use super::descriptor::Wgmma;
use super::fragment::{Loaded, Mma};
use super::named::Form;
use super::term::Coordinate;
use super::trace::{Array, Reason, Record};
use crate::config::Dims;
use crate::model::{Collective, Formula, Ordering, Shuffle, Update, Vote};
use crate::source::Span;
use crate::syntax::{BinaryOp, Expr, Scalar};

/// A function's variable, counted within its frame. Slot 0 holds its result.
pub type Slot = u32;
/// Where a jump leads.
pub type Label = u32;
/// The end of the function.
pub const RETURN: Label = 0;
/// An index into [`Code::origins`].
pub type OriginId = u32;

/// How much is moved by a load or a store.
#[derive(Debug, Clone)]
pub struct Shape {
    pub size: u32,
    pub align: u32,
    /// `None` for a record or an array.
    pub scalar: Option<Scalar>,
    /// The scalars of a small record, by offset. A thin pointer lets an [`Ir`] fit a cache line.
    pub leaves: Option<Rc<Vec<(u32, Scalar)>>>,
}

impl Shape {
    pub fn of(scalar: Scalar) -> Self {
        Self { size: scalar.size(), align: scalar.size(), scalar: Some(scalar), leaves: None }
    }

    pub fn bytes(size: u32, align: u32) -> Self {
        Self { size, align, scalar: None, leaves: None }
    }
}

#[derive(Debug, Clone)]
pub enum Ir {
    /// An integer, or the bits of an `f64`.
    Const(i64),
    /// A constant that the source has a name for.
    Named(Ustr, i64),
    /// What an uninitialised variable holds.
    Undefined,
    Coordinate(Coordinate, u8),

    /// The address of a byte in a slot.
    Local(Slot, u32),
    /// The address of an array.
    Array(usize),
    /// An address plus an index times a stride.
    Offset(Box<Ir>, Box<Ir>, i64),
    /// From any address but a [`Self::Local`].
    Load(Box<Ir>, Shape, OriginId),
    /// A load from a byte in a slot. Most loads are.
    Variable(Slot, u32, Shape, OriginId),
    /// An address and a value, which is also the result.
    Store(Box<Ir>, Box<Ir>, Shape, OriginId),
    Declare(Slot, Ustr, Box<Ir>, Shape),
    /// A record of this size, zero where no part covers it.
    Compose(u32, Vec<(u32, Shape, Ir)>),
    /// The operands are of the scalar's type. `&&` and `||` evaluate both. The origin tells comparisons apart.
    Binary(BinaryOp, Scalar, Box<Ir>, Box<Ir>, OriginId),
    Convert(Scalar, Scalar, Box<Ir>),
    /// `a ? b : c`, where evaluating all three does no harm.
    Select(Box<[Ir; 3]>),
    /// The value is that of the last.
    Sequence(Vec<Ir>),
    If(Box<[Ir; 3]>, OriginId),
    Loop(Box<Loop>),
    /// The value, then each statement with the cases that enter there (`None` is `default`), and the way out.
    Switch(Box<Ir>, Vec<(Vec<Option<i64>>, Ir)>, Label),
    /// Jumps to the label end up after the body.
    Region(Label, Box<Ir>),
    Jump(Label),
    Call(usize, Vec<Ir>, OriginId),
    Intrinsic(Intrinsic, Vec<Ir>, OriginId),
    Gap(Box<Gap>),
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub test: Option<Ir>,
    pub body: Ir,
    pub step: Ir,
    pub test_first: bool,
    pub exit: Label,
    /// Only its test can end it.
    pub is_plain: bool,
    /// The variables from outside it that it assigns.
    pub carried: Vec<Slot>,
    /// Those that are declared within it, and so start anew in each iteration.
    pub inner: Vec<Slot>,
    /// In host code, those that its step always assigns, if a run can do without their first values.
    pub counters: Vec<Slot>,
    pub origin: OriginId,
}

/// Something that was not understood. Its value is unknown.
#[derive(Debug, Clone)]
pub struct Gap {
    pub reason: Reason,
    /// It may touch memory, so merely running it leaves the trace incomplete.
    pub effects: bool,
    /// It may also jump.
    pub jumps: bool,
    /// Evaluated first.
    pub operands: Vec<Ir>,
    /// Addresses of what it may change.
    pub clobbers: Vec<Ir>,
}

/// Makes an integer from up to four that are known, for a type.
pub type Rule = fn(Scalar, [i64; 4]) -> i64;

#[derive(Debug, Clone)]
pub enum Intrinsic {
    /// The operands are of the first type, and the result of the second.
    Math(Formula, Scalar, Scalar),
    /// The result is cut to the type.
    Bits(Rule, Scalar),
    /// Depends on its operands in a way that is not computed.
    Opaque(Ustr),
    Data,
    Sampled,
    Barrier,
    Order(Ordering),
    /// The members, the value, the lane or distance, and the width.
    Shuffle(Shuffle),
    /// The mask and the predicate; or over the whole block, only the predicate.
    Vote(Vote),
    Atomic {
        shape: Shape,
        update: Update,
    },
    /// To, from, and how many bytes.
    Copy,
    /// The same, and how many of those bytes are read; the rest become 0. It ends when its group is waited for.
    AsyncCopy,
    /// To, from, and how many bytes. A unit apart from the threads makes it.
    BulkCopy,
    /// Whether an address leads to a known tensor map of some rank.
    KnowsMap,
    /// The same as a bulk copy, for one row of a tensor map's box.
    CopyRow,
    /// A shared address and a rank: the same place in that block of the cluster.
    InPeer,
    /// A register that `ldmatrix` fills, from the rows that the lanes have loaded.
    Fragment(Loaded),
    /// A warp's `mma`: the registers of A, of B and of C. The result stands for each of D's.
    Multiply(Mma),
    /// The same for WMMA, whose lanes are not specified: A, B and C, and then m, n and k.
    MultiplyTiles,
    /// A warp group's `wgmma`, and where its A is written. The result is a record of D's registers.
    MultiplyInGroup(Wgmma, OriginId),
    /// Tells of a variable's layout: a tensor's address or else 0, its sizes, and its strides.
    Layout(Rc<Form>),
    Fill,
    Assert,
    Trap,
    Lane,
    Rank,
    /// A value, the rank of the member to take it from, and the size of a group.
    Gather,
    /// A value, and the size of a group.
    Collective(Collective),
    IsData,
    /// A pointer made of an integer, and the array that it leads to unless the integer is an address.
    AsPointer(Rc<Array>),
    ToShared,
    FromShared,
    SharedOut,
    /// Starts work apart from this launch: the name of a kernel or of a copy, and the pointers that it is handed.
    Start(Ustr),
    /// What only host code does.
    Host(Rc<super::action::Action>),
}

#[derive(Clone)]
pub struct Body {
    pub slots: u32,
    /// They take the slots from 1.
    pub params: Vec<(Ustr, Shape)>,
    pub result: Shape,
    pub code: Ir,
}

/// A piece of source that the trace can point at.
#[derive(Clone)]
pub struct Origin<'a> {
    pub span: Span,
    pub expr: Option<&'a Expr>,
    /// It may access an array, so an example should reach it.
    pub is_access: bool,
    pub calls_prelude: bool,
}

impl Origin<'_> {
    /// The same place, before any code has been made of it.
    pub fn unused(&self) -> Self {
        Self { is_access: false, ..*self }
    }
}

/// All that has been lowered for one kernel.
#[derive(Default, Clone)]
pub struct Code<'a> {
    /// `None` while a function is being lowered.
    pub functions: Vec<Option<Rc<Body>>>,
    pub arrays: Vec<Array>,
    /// The structs that untyped memory is cast to.
    pub casts: Vec<Rc<Record>>,
    pub origins: Vec<Origin<'a>>,
    /// The sides of the tests that were decided as they were lowered, each with whether it was taken.
    pub decided: Vec<(Span, bool)>,
    /// The blocks of a cluster, where the kernel says.
    pub cluster: Option<Dims>,
}

impl Code<'_> {
    /// The branches that constants and template arguments rule out.
    pub fn dead_branches(&self) -> Vec<Span> {
        let is_taken = |span: Span| self.decided.iter().any(|own| own.1 && span.contains(own.0));
        self.decided.iter().filter(|own| !own.1 && !is_taken(own.0)).map(|own| own.0).collect()
    }

    /// Whether a function, or one that it calls, has a call that leads to an access and is not among those `reached`.
    pub fn has_unreached_call(&self, function: usize, reached: &[bool]) -> bool {
        let body = |function: usize| self.functions[function].as_ref().map(|body| &body.code);
        let (mut pending, mut called) = (Vec::from_iter(body(function)), vec![false; self.functions.len()]);
        while let Some(ir) = pending.pop() {
            if let Ir::Call(callee, _, origin) = *ir {
                if !reached[origin as usize] && self.accesses_in(ir) > 0 {
                    return true;
                }
                pending.extend(body(callee).filter(|_| !std::mem::replace(&mut called[callee], true)));
            }
            ir.for_parts(&mut |part| pending.push(part));
        }
        false
    }

    /// About how many accesses to arrays stand in some code, and in the functions that it calls.
    pub fn accesses_in(&self, ir: &Ir) -> usize {
        let (mut pending, mut called, mut count) = (vec![ir], Vec::new(), 0);
        while let Some(ir) = pending.pop() {
            match ir {
                Ir::Load(address, _, origin) | Ir::Store(address, _, _, origin) if !address.is_local() => {
                    count += usize::from(self.origins[*origin as usize].is_access);
                }
                Ir::Intrinsic(
                    Intrinsic::Atomic { .. } | Intrinsic::Copy | Intrinsic::AsyncCopy | Intrinsic::MultiplyInGroup(..),
                    ..,
                ) => count += 1,
                Ir::Call(function, _, origin) if !called.contains(function) => {
                    called.push(*function);
                    count += usize::from(self.origins[*origin as usize].calls_prelude);
                    pending.extend(self.functions[*function].as_ref().map(|body| &body.code));
                }
                _ => {}
            }
            ir.for_parts(&mut |part| pending.push(part));
        }
        count
    }

    /// Whether some code, or a function that it calls, operates on an mbarrier.
    pub fn signals_in(&self, ir: &Ir) -> bool {
        let (mut pending, mut called) = (vec![ir], Vec::new());
        while let Some(ir) = pending.pop() {
            match ir {
                Ir::Intrinsic(Intrinsic::Order(Ordering::Signal(_)), ..) => return true,
                Ir::Call(function, ..) if !called.contains(function) => {
                    called.push(*function);
                    pending.extend(self.functions[*function].as_ref().map(|body| &body.code));
                }
                _ => {}
            }
            ir.for_parts(&mut |part| pending.push(part));
        }
        false
    }

    /// The named constants in a function, and in those that it calls.
    pub fn constants_in(&self, function: usize) -> Vec<Ustr> {
        let code = |function: usize| self.functions[function].as_ref().map(|body| &body.code);
        let (mut pending, mut called, mut names) = (Vec::from_iter(code(function)), vec![function], Vec::new());
        while let Some(ir) = pending.pop() {
            match ir {
                Ir::Named(name, _) => names.push(*name),
                Ir::Call(function, ..) if !called.contains(function) => {
                    called.push(*function);
                    pending.extend(code(*function));
                }
                _ => {}
            }
            ir.for_parts(&mut |part| pending.push(part));
        }
        names
    }
}

impl Ir {
    /// The variables that are declared within it, temporaries too.
    pub fn declared(&self) -> Vec<Slot> {
        let (mut pending, mut slots) = (vec![self], Vec::new());
        while let Some(ir) = pending.pop() {
            if let Ir::Declare(slot, ..) = ir {
                slots.push(*slot);
            }
            ir.for_parts(&mut |part| pending.push(part));
        }
        slots
    }

    pub const NOTHING: Self = Self::Sequence(Vec::new());

    pub fn for_parts<'i>(&'i self, visit: &mut impl FnMut(&'i Self)) {
        match self {
            Self::Load(only, ..) | Self::Declare(_, _, only, _) | Self::Convert(_, _, only) | Self::Region(_, only) => {
                visit(only)
            }
            Self::Offset(first, second, _) | Self::Store(first, second, ..) | Self::Binary(_, _, first, second, _) => {
                visit(first);
                visit(second);
            }
            Self::Compose(_, parts) => parts.iter().for_each(|part| visit(&part.2)),
            Self::Select(parts) | Self::If(parts, _) => parts.iter().for_each(visit),
            Self::Sequence(parts) | Self::Call(_, parts, _) | Self::Intrinsic(_, parts, _) => {
                parts.iter().for_each(visit)
            }
            Self::Loop(looped) => looped.test.iter().chain([&looped.body, &looped.step]).for_each(visit),
            Self::Switch(value, items, _) => {
                [&**value].into_iter().chain(items.iter().map(|item| &item.1)).for_each(visit)
            }
            Self::Gap(gap) => gap.operands.iter().for_each(visit),
            _ => {}
        }
    }

    /// Whether it plainly ends in a jump.
    pub fn leaves(&self) -> bool {
        match self {
            Self::Sequence(parts) => parts.last().is_some_and(Self::leaves),
            _ => matches!(self, Self::Jump(_) | Self::Intrinsic(Intrinsic::Trap, ..)),
        }
    }

    /// Whether evaluating it has no effect and cannot fail.
    pub fn is_pure(&self) -> bool {
        self.is_pure_after(&Self::NOTHING)
    }

    /// The same where a test has been evaluated, which would have failed first if a variable it divides by were 0.
    pub fn is_pure_after(&self, test: &Self) -> bool {
        let is_pure = |part: &Self| part.is_pure_after(test);
        match self {
            Self::Const(_) | Self::Named(..) | Self::Coordinate(..) | Self::Local(..) | Self::Array(_) => true,

            Self::Variable(..) => true,
            Self::Binary(BinaryOp::Div | BinaryOp::Rem, _, left, right, _) => {
                is_pure(left) && (matches!(**right, Self::Const(1..) | Self::Named(_, 1..)) || test.divides_by(right))
            }
            Self::Binary(_, _, left, right, _) | Self::Offset(left, right, _) => is_pure(left) && is_pure(right),
            Self::Convert(_, _, inner) => is_pure(inner),
            Self::Select(parts) => parts.iter().all(is_pure),
            _ => false,
        }
    }

    fn divides_by(&self, divisor: &Self) -> bool {
        let variable = |ir: &Self| match ir {
            Self::Variable(slot, offset, ..) => Some((*slot, *offset)),
            _ => None,
        };
        match self {
            Self::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, own, _) => {
                variable(own).is_some_and(|own| Some(own) == variable(divisor))
            }
            Self::Binary(_, _, inner, ..) | Self::Convert(_, _, inner) => inner.divides_by(divisor),
            _ => false,
        }
    }

    /// This address, some bytes further on.
    pub fn plus(self, bytes: u32) -> Self {
        match self {
            _ if bytes == 0 => self,
            Self::Local(slot, offset) => Self::Local(slot, offset.saturating_add(bytes)),
            _ => Self::Offset(Box::new(self), Box::new(Self::Const(1)), bytes.into()),
        }
    }

    /// Whether this address is evidently that of a thread's own variable.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Offset(base, ..) => base.is_local(),
            Self::Sequence(parts) => parts.last().is_some_and(Self::is_local),
            _ => matches!(self, Self::Local(..)),
        }
    }

    pub fn load(address: Self, shape: Shape, origin: OriginId) -> Self {
        match address {
            Self::Local(slot, offset) => Self::Variable(slot, offset, shape, origin),
            _ => Self::Load(Box::new(address), shape, origin),
        }
    }

    pub fn branch(test: Self, then: Self, otherwise: Self, origin: OriginId) -> Self {
        Self::If(Box::new([test, then, otherwise]), origin)
    }
}
