//! Syntax in, typed code out: each function is lowered once for each set of template arguments.
//!
//! Whatever is not understood becomes a [`Gap`], which says why and where. Lowering itself cannot fail.

mod builtin;
mod call;
mod cluster;
mod constraint;
mod convert;
mod cute;
mod doubt;
mod enumeration;
mod env;
mod expr;
mod host;
mod init;
mod instance;
mod lambda;
mod layout;
mod matrix;
mod member;
mod operator;
mod overload;
mod pointer;
mod program;
mod ptx;
mod range;
mod record;
mod runtime;

mod stmt;
mod template;
mod tensor_map;
mod traits;
mod types;
mod variable;

use rustc_hash::FxHashMap;
use ustr::Ustr;

pub use call::Callee;
pub use env::{Binding, Entity, Env, Meaning};
pub use host::{Mention, Route, Site};
pub use program::Program;
pub use template::Deduction;
pub use types::{Bound, Ty};

use crate::machine::ir::{Code, Gap, Ir, Label, Origin, OriginId, Shape, Slot};
use crate::machine::run::{Machine, Value, arith};
use crate::machine::{Lanes, Reason, UNKNOWN};
use crate::model::typing::{Operand, Qualifiers};
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::{Decl, Expr, Scalar, Stmt, Type};

const DEEPEST_TEMPLATE: u32 = 256;
/// How many expressions and types may be lowered for one kernel.
const MOST_STEPS: u32 = 400_000;
/// How many of those are left once a limit has been met.
const STEPS_TO_FINISH: u32 = 2000;

pub type Lowered<T> = Result<T, Reason>;

/// An expression that has been lowered.
#[derive(Debug, Clone)]
pub struct Typed {
    /// The value, or for a place, its address.
    pub ir: Ir,
    /// Never qualified, and never a reference.
    pub ty: Ty,
    pub qualifiers: Qualifiers,
    pub category: Category,
    /// For a place, where in the source it is accessed.
    pub place: Option<OriginId>,
}

/// What kind of reference an expression can be bound to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Lvalue,
    Expiring,
    Temporary,
    /// The literal `0`, which may be a pointer.
    Zero,
    /// Its type is not known either, and `int` stands in for that.
    Untyped,
}

impl Typed {
    #[inline]
    pub fn value(ir: Ir, ty: Ty) -> Self {
        let qualifiers = if matches!(ty.plain(), Ty::Record(_)) { ty.qualifiers() } else { Qualifiers::NONE };
        Self { ir, ty: ty.into_plain(), qualifiers, category: Category::Temporary, place: None }
    }

    /// The object at an address.
    pub fn at(address: Ir, ty: Ty, origin: OriginId) -> Self {
        let qualifiers = ty.qualifiers();
        Self { ir: address, ty: ty.into_plain(), qualifiers, category: Category::Lvalue, place: Some(origin) }
    }

    /// A constant, which is an lvalue though it has no storage.
    fn named(ir: Ir, ty: &Ty) -> Self {
        Self { ir, ty: ty.plain().clone(), qualifiers: ty.qualifiers(), category: Category::Lvalue, place: None }
    }

    /// What a call or a cast yields: for a reference, `ir` is an address.
    fn result(ir: Ir, ty: Ty, origin: OriginId) -> Self {
        match ty {
            Ty::Reference(_) => Self::at(ir, ty, origin),
            Ty::RvalueReference(_) => Self { category: Category::Expiring, ..Self::at(ir, ty, origin) },
            _ => Self::value(ir, ty),
        }
    }

    pub fn untyped(ir: Ir) -> Self {
        Self { category: Category::Untyped, ..Self::value(ir, Ty::Scalar(Scalar::I32)) }
    }

    /// Its type as `decltype` has it for any expression but a name.
    pub fn full_type(&self) -> Ty {
        let ty = self.ty.clone().qualified(self.qualifiers);
        match self.category {
            Category::Lvalue => ty.reference(),
            Category::Expiring => ty.rvalue_reference(),
            Category::Temporary | Category::Zero => ty,
            Category::Untyped => Ty::Unknown,
        }
    }

    fn operand(&self) -> Operand<usize> {
        Operand { ty: self.full_type(), is_zero: self.category == Category::Zero }
    }

    /// The type of its value.
    fn decayed(&self) -> Ty {
        self.ty.clone().qualified(self.qualifiers).decayed()
    }

    fn number(value: i64, scalar: Scalar) -> Self {
        Self::value(Ir::Const(value), Ty::Scalar(scalar))
    }
}

/// The function being lowered.
#[derive(Default, Clone)]
pub struct Frame<'a> {
    id: u32,
    /// How many it has, and how many of those are taken where the lowering is.
    pub slots: u32,
    taken_slots: u32,
    /// `None` until an `auto` function's first `return`.
    returns: Option<Ty>,
    written_result: Option<&'a Type>,
    body: Option<&'a Stmt>,
    /// Only the type of what is being lowered is wanted.
    is_unevaluated: bool,
    /// What is being lowered need not be valid, and whether it is decides something.
    is_testing: bool,
    breaks: Vec<Label>,
    continues: Vec<Label>,
    gotos: Vec<(Ustr, Label)>,
    /// Each label that is jumped to, once for each jump.
    jumps: Vec<Label>,
    /// Each variable that is assigned, once for each assignment.
    assigned: Vec<Slot>,
}

/// A function's instance: its index in the code, and what it returns.
#[derive(Clone)]
pub struct Instance {
    pub function: usize,
    returns: Option<Ty>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum InstanceKey {
    /// A function's definition, its class and its template arguments.
    Typed(*const Decl, Option<usize>, Vec<Bound>),
    /// A host function that is followed without all its types: its template arguments where they are known, its
    /// parameters, and the start of the route that it relays.
    Followed(ItemId, Vec<Option<Bound>>, Vec<Bound>, Option<*const Expr>),
}

type VariableKey = (*const Decl, Option<usize>, Vec<Bound>);

#[derive(Clone)]
pub struct Lowerer<'a> {
    pub model: &'a Model<'a>,
    pub code: Code<'a>,
    pub frame: Frame<'a>,
    /// It lowers host code.
    pub host: Option<host::Host<'a>>,
    pub doubts: doubt::Doubts<'a>,

    records: Vec<record::Record<'a>>,
    record_ids: FxHashMap<(*const Decl, Option<usize>, Vec<Bound>), usize>,
    enums: Vec<enumeration::Enum>,
    enum_ids: FxHashMap<(*const Decl, Option<usize>), usize>,
    /// The latest failure that is the source's and not cudoc's, so that it may rule a template out.
    ill_formed: Option<Reason>,
    instances: FxHashMap<InstanceKey, Instance>,
    variables: FxHashMap<VariableKey, Option<Binding<'a>>>,
    /// The functions that are used as values, with their template arguments. A value is its index plus 1.
    handles: Vec<(Vec<Entity<'a>>, Vec<Bound>)>,
    /// The templates that are passed as arguments.
    templates: Vec<Vec<Entity<'a>>>,
    origin_ids: FxHashMap<*const Expr, OriginId>,

    /// The `?:` being lowered is assigned to or bound to a reference.
    wants_place: bool,
    /// The undefined names that variables have been declared with, so that calling one makes a value.
    foreign_types: Vec<Ustr>,
    counter: u32,
    depth: u32,
    steps: u32,
}

/// Fails in host code, where nobody reads why, since something stands in for the expression.
fn fail_on_host<T>(span: Span) -> Lowered<T> {
    fail(span, "")
}

pub fn fail<T>(span: Span, text: impl Into<String>) -> Lowered<T> {
    Err(Reason::new(text, span))
}

impl<'a> Lowerer<'a> {
    pub fn new(model: &'a Model<'a>, kernel: Span) -> Self {
        let mut code = Code::default();
        code.origins.push(Origin { span: kernel, expr: None, is_access: false, calls_prelude: false });
        Self {
            model,
            code,
            frame: Frame::default(),
            host: None,
            doubts: doubt::Doubts::default(),

            records: Vec::new(),
            record_ids: FxHashMap::default(),
            enums: Vec::new(),
            enum_ids: FxHashMap::default(),
            ill_formed: None,
            instances: FxHashMap::default(),
            variables: FxHashMap::default(),
            handles: Vec::new(),
            templates: Vec::new(),
            origin_ids: FxHashMap::default(),

            wants_place: false,
            foreign_types: Vec::new(),
            counter: 0,
            depth: 0,
            steps: 0,
        }
    }

    /// A number that has not been given out before, for a label or a frame.
    fn fresh(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    pub fn slot(&mut self) -> Slot {
        self.frame.taken_slots += 1;
        self.frame.slots = self.frame.slots.max(self.frame.taken_slots);
        self.frame.taken_slots - 1
    }

    fn origin(&mut self, expr: &'a Expr) -> OriginId {
        *self.origin_ids.entry(expr).or_insert_with(|| {
            self.code.origins.push(Origin {
                span: expr.span,
                expr: Some(expr),
                is_access: false,
                calls_prelude: false,
            });
            self.code.origins.len() as OriginId - 1
        })
    }

    pub fn origin_at(&mut self, span: Span) -> OriginId {
        self.code.origins.push(Origin { span, expr: None, is_access: false, calls_prelude: false });
        self.code.origins.len() as OriginId - 1
    }

    /// Runs something that may recur, within the limits.
    fn nested<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        self.steps += 1;
        if self.depth >= DEEPEST_TEMPLATE || self.steps >= MOST_STEPS {
            // Each way down ends here again, so leave only enough steps to finish.
            self.steps = self.steps.max(MOST_STEPS - STEPS_TO_FINISH);
            return Err(Reason::limit("templates and calls went over the template depth limit here", span));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Lowers something in a frame of its own, and returns that too.
    fn in_new_frame<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Frame<'a>) {
        let frame = Frame { id: self.fresh(), slots: 1, taken_slots: 1, ..Frame::default() };
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = work(self);
        (result, std::mem::replace(&mut self.frame, outer))
    }

    /// The value of plain arithmetic on constants.
    fn fold(&self, ir: &Ir) -> Option<i64> {
        let value = match ir {
            Ir::Const(value) | Ir::Named(_, value) => *value,

            Ir::Convert(from, to, inner) => arith::convert(*from, *to, &Lanes::Same(self.fold(inner)?)).get(0),
            Ir::Binary(op, scalar, left, right, _) => {
                let is_logic = matches!(op, crate::syntax::BinaryOp::And | crate::syntax::BinaryOp::Or);
                let left = self.fold(left).or((is_logic && left.is_pure()).then_some(UNKNOWN))?;
                let right = self.fold(right).or((is_logic && right.is_pure()).then_some(UNKNOWN))?;
                arith::binary(*op, *scalar, &Lanes::Same(left), &Lanes::Same(right)).get(0)
            }
            Ir::Select(parts) => {
                let test = self.fold(&parts[0])?;
                self.fold(&parts[if test != 0 { 1 } else { 2 }])?
            }
            _ => UNKNOWN,
        };
        (value != UNKNOWN).then_some(value)
    }

    /// The value of a constant expression, which may call functions.
    fn evaluate(&mut self, ir: &Ir) -> Option<Value> {
        let mut machine = Machine::single(&self.code, self.model.sources, self.frame.slots);
        let value = machine.eval(ir);
        self.steps += machine.steps_used() / 16;
        (!machine.impure).then_some(value)
    }

    fn constant(&mut self, ir: &Ir) -> Option<i64> {
        self.fold(ir).or_else(|| match self.evaluate(ir)? {
            Value::Plain(Lanes::Same(value), _) if value != UNKNOWN => Some(value),
            _ => None,
        })
    }

    /// Lowers an expression that has to be a constant.
    pub fn constant_of(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<(i64, Ty)> {
        let outer = std::mem::take(&mut self.frame.is_unevaluated);
        let constant = self.computed_constant(expr, env);
        self.frame.is_unevaluated = outer;
        constant
    }

    fn computed_constant(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<(i64, Ty)> {
        let mut typed = self.expression(expr, env)?;
        if matches!(typed.ty, Ty::Record(_)) {
            typed = self.class_as_scalar(typed, expr.span)?;
        }
        let typed = self.rvalue(typed)?;
        match (self.constant(&typed.ir), typed.ir) {
            (Some(value), _) => Ok((value, typed.ty)),
            (None, Ir::Gap(gap)) => Err(gap.reason),
            (None, _) => fail(expr.span, format!("the constant `{expr}` could not be computed")),
        }
    }

    /// Stands for code that could not be lowered, and that mentions these names.
    fn gap(&mut self, reason: Reason, names: &[Ustr], env: &Env<'a>, jumps: bool) -> Ir {
        self.doubts.gaps += 1;
        let mut clobbers = Vec::new();
        for &name in names {
            if let Some(Binding::Local { slot, frame, ty }) = env.local(name)
                && !ty.qualifiers().is_const
            {
                let held = || Ir::load(Ir::Local(*slot, 0), Shape::of(Scalar::U64), 0);
                clobbers.extend(
                    (*frame == self.frame.id).then(|| if ty.is_reference() { held() } else { Ir::Local(*slot, 0) }),
                );
                clobbers.extend((*frame == self.frame.id && matches!(ty.plain(), Ty::Pointer(_))).then(held));
            }
        }

        Ir::Gap(Box::new(Gap { reason, effects: true, jumps, operands: Vec::new(), clobbers }))
    }
}
