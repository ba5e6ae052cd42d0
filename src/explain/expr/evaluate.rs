//! The value of an expression on numbers, as Python would compute it.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::{Clause, Combine, Exprs, Id, Node, Op, Symbol, Term, VarId};
use crate::machine::UNKNOWN;
use crate::machine::run::{arith, math};
use crate::model::Formula;
use crate::syntax::Scalar;

/// A loop with no end of its own is given up after this many iterations, unless fewer are known to be enough.
const ENDLESS: i64 = 1 << 20;
/// No loop comes to a bound this far from 0, and the distance of two such fits 64 bits.
const FAR: i128 = 1 << 61;

/// A loop that has taken fewer steps says too little of its pace.
const TELLING_STEPS: i64 = 30_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    Real(f64),
}

/// The symbols in one launch.
#[derive(Clone, Default, PartialEq)]
pub struct Values {
    pub parameters: Vec<i64>,
    pub grid: [i64; 3],
    pub block: [i64; 3],
    pub absent: Vec<usize>,
}

pub trait Memory {
    fn load(&mut self, array: usize, index: i64) -> Option<Number>;
    /// How often an array has been stored to.
    fn stores(&self, array: usize) -> usize;
}

pub struct Evaluator<'e, M = ()> {
    exprs: &'e Exprs,
    values: &'e Values,
    vars: Vec<Option<i64>>,
    pub named: Vec<Option<Number>>,
    pub memory: M,
    pub steps_left: i64,
    pub most_iterations: i64,
    /// By expression: its value, if the launch and the variables decide that, and it has been needed since those changed.
    known: Vec<Option<i64>>,
    /// By variable: the expressions with it that have ever been known. And by expression, whether it is among those.
    dependents: Vec<Vec<Id>>,
    is_listed: FixedBitSet,
    /// A listing may ask for a row's sum again at each of the row's elements.
    folds: FxHashMap<Id, Fold>,
}

/// A fold's latest value, and all that this was computed from.
struct Fold {
    value: Number,
    inputs: Vec<(Input, Option<Number>)>,
}

#[derive(Clone, Copy)]
enum Input {
    Var(VarId),
    Named(usize),
    Array(usize),
}

impl Memory for () {
    fn load(&mut self, _: usize, _: i64) -> Option<Number> {
        None
    }

    fn stores(&self, _: usize) -> usize {
        0
    }
}

impl Number {
    /// From the bits that the machine holds it in.
    #[inline(always)]
    pub fn of(value: i64, scalar: Scalar) -> Option<Self> {
        match scalar.held() {
            _ if value == UNKNOWN => None,
            scalar if scalar.is_float() => Some(Self::Real(arith::float(value))),
            Scalar::U64 => Some(Self::Int((value as u64).into())),
            _ => Some(Self::Int(value.into())),
        }
    }

    #[inline(always)]
    pub fn real(self) -> f64 {
        match self {
            Self::Int(value) => i64::try_from(value).map_or_else(|_| large_as_real(value), |small| small as f64),
            Self::Real(value) => value,
        }
    }

    pub fn combined(self, combine: Combine, other: Self) -> Self {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Self::Int(match combine {
                Combine::Sum => a.wrapping_add(b),
                Combine::Product => a.wrapping_mul(b),
                Combine::Max => a.max(b),
                Combine::Min => a.min(b),
            }),
            (a, b) => Self::Real(combined(combine, a.real(), b.real())),
        }
    }
}

#[inline(always)]
fn combined(combine: Combine, a: f64, b: f64) -> f64 {
    match combine {
        Combine::Sum => a + b,
        Combine::Product => a * b,
        Combine::Max => a.max(b),
        Combine::Min => a.min(b),
    }
}

/// Apart, so that the compiler does not convert all 128 bits in case they are needed.
#[inline(never)]
fn large_as_real(value: i128) -> f64 {
    value as f64
}

impl<'e> Evaluator<'e> {
    /// For indices and sizes, which load nothing.
    pub fn new(exprs: &'e Exprs, values: &'e Values) -> Self {
        Self::forgetful(exprs, values, (), i64::MAX)
    }
}

impl<'e, M: Memory> Evaluator<'e, M> {
    /// One that keeps the values of indices, for many evaluations.
    pub fn on(exprs: &'e Exprs, values: &'e Values, memory: M, steps_left: i64) -> Self {
        Self {
            known: vec![None; exprs.count()],
            dependents: vec![Vec::new(); exprs.var_count()],
            is_listed: FixedBitSet::with_capacity(exprs.count()),
            ..Self::forgetful(exprs, values, memory, steps_left)
        }
    }

    fn forgetful(exprs: &'e Exprs, values: &'e Values, memory: M, steps_left: i64) -> Self {
        Self {
            exprs,
            values,
            vars: Vec::new(),
            named: Vec::new(),
            memory,
            steps_left,
            most_iterations: ENDLESS,
            known: Vec::new(),
            dependents: Vec::new(),
            is_listed: FixedBitSet::new(),
            folds: FxHashMap::default(),
        }
    }

    /// Returns the old value.
    #[inline]
    pub fn set(&mut self, var: VarId, value: Option<i64>) -> Option<i64> {
        if self.vars.len() <= var as usize {
            self.vars.resize(var as usize + 1, None);
        }
        if let Some(dependents) = self.dependents.get(var as usize) {
            dependents.iter().for_each(|&id| self.known[id as usize] = None);
        }
        if let Some(known) = self.exprs.id_of(var).and_then(|id| self.known.get_mut(id as usize)) {
            *known = value;
        }
        std::mem::replace(&mut self.vars[var as usize], value)
    }

    #[inline(always)]
    pub fn int(&mut self, id: Id) -> Option<i128> {
        match self.known.get(id as usize) {
            Some(&Some(known)) => Some(known.into()),
            _ => self.computed_int(id),
        }
    }

    fn computed_int(&mut self, id: Id) -> Option<i128> {
        let node = self.exprs.node(id);
        if let Node::Var(var) = *node {
            return self.vars.get(var as usize)?.map(i128::from);
        }
        self.step()?;
        let value = match node {
            Node::Polynomial(terms) => self.polynomial(terms)?,
            Node::Apply(Op::NotNegative, sum) => (self.int(sum[0])? >= 0).into(),
            Node::Apply(Op::IsZero | Op::Not, sum) => (self.int(sum[0])? == 0).into(),
            Node::Apply(op @ (Op::Quotient | Op::Remainder), parts) => {
                let (whole, by) = (self.int(parts[0])?, self.int(parts[1])?);
                divided(*op, whole, by)?
            }
            Node::Apply(op @ (Op::And | Op::Or), parts) => self.joined(*op == Op::Or, parts)?.into(),
            node => {
                let Number::Int(value) = self.of_node(id, node)? else { return None };
                value
            }
        };
        if let Some(known) = self.known.get_mut(id as usize).filter(|_| self.exprs.is_index(id)) {
            *known = value.try_into().ok();
            if !self.is_listed.put(id as usize) {
                self.exprs.vars_in(id).iter().for_each(|&var| self.dependents[var as usize].push(id));
            }
        }
        Some(value)
    }

    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        self.steps_left -= 1;
        (self.steps_left > 0).then_some(())
    }

    /// Tests until one has the outcome that `decides`.
    fn joined(&mut self, decides: bool, tests: &[Id]) -> Option<bool> {
        for &test in tests {
            if self.holds(test)? == decides {
                return Some(decides);
            }
        }
        Some(!decides)
    }

    pub fn holds(&mut self, id: Id) -> Option<bool> {
        self.int(id).map(|value| value != 0)
    }

    #[inline(always)]
    pub fn number(&mut self, id: Id) -> Option<Number> {
        use Op::*;
        match self.exprs.node(id) {
            Node::Polynomial(_)
            | Node::Var(_)
            | Node::Apply(NotNegative | IsZero | Not | Quotient | Remainder | And | Or, _) => {
                self.int(id).map(Number::Int)
            }
            _ if self.exprs.is_real(id) => self.real(id).map(Number::Real),
            node => self.step().and_then(|()| self.of_node(id, node)),
        }
    }

    /// Any number as a real. This much comes back in registers, and most of a formula's operations need no more.
    fn real(&mut self, id: Id) -> Option<f64> {
        if !self.exprs.is_real(id) {
            return self.number(id).map(Number::real);
        }
        self.step()?;
        Some(match self.exprs.node(id) {
            Node::Apply(Op::Combine(combine), parts) => combined(*combine, self.real(parts[0])?, self.real(parts[1])?),
            Node::Apply(Op::Sub, parts) => self.real(parts[0])? - self.real(parts[1])?,
            Node::Apply(Op::Div, parts) => self.real(parts[0])? / self.real(parts[1])?,
            Node::Apply(Op::Select, parts) => {
                let side = if self.holds(parts[0])? { 1 } else { 2 };
                self.real(parts[side])?
            }
            Node::Load { array, index, .. } => self.load(*array, *index)?.real(),
            Node::Real(bits) => f64::from_bits(*bits),
            Node::Named(name, _) => (*self.named.get(*name)?)?.real(),
            node => self.of_node(id, node)?.real(),
        })
    }

    #[inline(always)]
    fn load(&mut self, array: usize, index: Id) -> Option<Number> {
        let index = self.int(index)?.try_into().ok()?;
        self.memory.load(array, index)
    }

    /// What is not always an integer.
    #[inline(never)]
    fn of_node(&mut self, id: Id, node: &Node) -> Option<Number> {
        let int = |value: i64| Some(Number::Int(value.into()));
        match node {
            Node::Real(bits) => Some(Number::Real(f64::from_bits(*bits))),
            Node::Symbol(Symbol::Parameter(at, scalar)) => Number::of(*self.values.parameters.get(*at)?, *scalar),
            Node::Symbol(Symbol::Grid(axis)) => int(self.values.grid[*axis]),
            Node::Symbol(Symbol::Block(axis, 1)) => int(self.values.block[*axis]),
            Node::Symbol(Symbol::Block(axis, unit)) => int(self.values.block[*axis] / unit),
            Node::Symbol(Symbol::Present(array)) => int((!self.values.absent.contains(array)).into()),
            Node::Named(name, _) => *self.named.get(*name)?,
            Node::Apply(op, operands) => self.applied(*op, operands),
            Node::Load { array, index, .. } => self.load(*array, *index),
            Node::Ranged(combine, clauses, body) => self.fold(id, *combine, clauses, *body),
            _ => None,
        }
    }

    #[inline(never)]
    fn fold(&mut self, id: Id, combine: Combine, clauses: &[Clause], body: Id) -> Option<Number> {
        let is_current = |fold: &&Fold| fold.inputs.iter().all(|&(input, then)| are_same(self.input(input), then));
        if let Some(fold) = self.folds.get(&id).filter(is_current) {
            return Some(fold.value);
        }
        let value = if self.exprs.is_real(body) {
            let mut all = [0.0, 1.0, f64::NEG_INFINITY, f64::INFINITY][combine as usize];
            self.each(clauses, &mut |this| {
                this.real(body).map(|own| all = combined(combine, all, own)).and(Some(true))
            })?;
            Number::Real(all)
        } else {
            let mut all = Number::Int([0, 1, i64::MIN, i64::MAX][combine as usize].into());
            self.each(clauses, &mut |this| {
                this.number(body).map(|own| all = all.combined(combine, own)).and(Some(true))
            })?;
            all
        };
        let mut inputs = self.folds.remove(&id).map_or_else(|| self.inputs_of(id), |old| old.inputs);
        inputs.iter_mut().for_each(|(input, then)| *then = self.input(*input));
        self.folds.insert(id, Fold { value, inputs });
        Some(value)
    }

    fn inputs_of(&self, id: Id) -> Vec<(Input, Option<Number>)> {
        let data = self.exprs.parts([id]).into_iter().filter_map(|part| match *self.exprs.node(part) {
            Node::Named(name, _) => Some(Input::Named(name)),
            Node::Load { array, .. } => Some(Input::Array(array)),
            _ => None,
        });
        self.exprs.vars_in(id).iter().map(|&var| Input::Var(var)).chain(data).map(|input| (input, None)).collect()
    }

    /// What changes whenever an input does.
    fn input(&self, input: Input) -> Option<Number> {
        match input {
            Input::Var(var) => self.vars.get(var as usize)?.map(|value| Number::Int(value.into())),
            Input::Named(name) => *self.named.get(name)?,
            Input::Array(array) => Some(Number::Int(self.memory.stores(array) as i128)),
        }
    }

    #[inline(always)]
    fn polynomial(&mut self, terms: &[Term]) -> Option<i128> {
        let mut sum = 0_i128;
        for (factor, atoms) in terms {
            let mut product = i128::from(*factor);
            for &atom in atoms {
                product = product.wrapping_mul(self.int(atom)?);
            }
            sum = sum.wrapping_add(product);
        }
        Some(sum)
    }

    /// Goes through a domain. Where `visit` returns false the innermost loop ends, and then this returns false if there is none.
    pub fn each(&mut self, clauses: &[Clause], visit: &mut impl FnMut(&mut Self) -> Option<bool>) -> Option<bool> {
        match clauses.split_first() {
            None => visit(self),
            Some((&Clause::If(test), rest)) => {
                if self.holds(test)? {
                    self.each(rest, visit)
                } else {
                    Some(true)
                }
            }
            Some((&Clause::For { var, from, to }, rest)) => {
                let mut bound = |id| self.int(id).map(|value| value.clamp(-FAR, FAR) as i64);
                let (from, end) = (bound(from)?, to.map_or(Some(i64::MAX), bound)?);
                let outer = self.set(var, None);
                let at_start = self.steps_left;
                for value in from..end {
                    let before = self.steps_left;
                    self.step().filter(|()| to.is_some() || value - from < self.most_iterations)?;
                    self.set(var, Some(value));
                    let goes_on = if rest.is_empty() { visit(self)? } else { self.each(rest, visit)? };
                    if !goes_on {
                        break;
                    }
                    if at_start - self.steps_left > TELLING_STEPS && to.is_some() {
                        self.foresee([value + 1 - from, end - value - 1], [at_start, before])?;
                    }
                }
                self.set(var, outer);
                Some(true)
            }
        }
    }

    /// Gives a loop up if its other iterations would take far more than is left. The pace is that of the latest
    /// iteration or that of all so far, whichever is the quicker: one alone may have had a fold to compute.
    fn foresee(&mut self, [done, rest]: [i64; 2], [at_start, before_latest]: [i64; 2]) -> Option<()> {
        let (left, latest) = (self.steps_left as f64, (before_latest - self.steps_left) as f64);
        let pace = latest.min((at_start - self.steps_left) as f64 / done as f64);
        if done > 1 && pace * rest as f64 > 1.5 * left {
            self.steps_left = 0;
        }
        (self.steps_left > 0).then_some(())
    }

    fn applied(&mut self, op: Op, operands: &[Id]) -> Option<Number> {
        use Number::{Int, Real};
        let truth = |holds: bool| Some(Int(holds.into()));
        if op == Op::Select {
            let side = if self.holds(operands[0])? { 1 } else { 2 };
            return self.number(operands[side]);
        }
        let first = self.number(operands[0])?;
        let second = operands.get(1).map_or(Some(first), |&second| self.number(second))?;
        let (x, y) = (first.real(), second.real());
        Some(match (op, first, second) {
            (Op::Combine(combine), ..) => first.combined(combine, second),
            (Op::Sub, ..) => Real(x - y),
            (Op::Div, ..) => Real(x / y),
            (Op::Neg, ..) => Real(-x),
            (Op::ToReal, ..) => Real(x),
            (Op::ToInt, ..) => Int(x.is_finite().then_some(x as i128)?),
            (Op::Less, ..) => truth(x < y)?,
            (Op::AtMost, ..) => truth(x <= y)?,
            (Op::Equal, ..) => truth(x == y)?,
            (Op::CQuotient, Int(a), Int(b)) => Int(a.checked_div(b)?),
            (Op::CRemainder, Int(a), Int(b)) => Int(a.checked_rem(b)?),
            (Op::Shl, Int(a), Int(b @ 0..64)) => Int(a << b),
            (Op::Shr, Int(a), Int(b @ 0..64)) => Int(a >> b),
            (Op::BitAnd, Int(a), Int(b)) => Int(a & b),
            (Op::BitOr, Int(a), Int(b)) => Int(a | b),
            (Op::BitXor, Int(a), Int(b)) => Int(a ^ b),
            (Op::Wrap(scalar), Int(a), _) => Number::of(arith::wrap(a as i64, scalar), scalar)?,
            (Op::Math(Formula::Abs), Int(a), _) => Int(a.abs()),
            (Op::Math(Formula::Popcount), Int(a), _) => Int(a.unsigned_abs().count_ones().into()),
            (Op::Math(formula), Real(_), _) => {
                let value = math::real(formula, [x, y, x])?;
                if matches!(formula, Formula::IsNan | Formula::IsInf | Formula::IsFinite | Formula::SignBit) {
                    truth(value != 0.0)?
                } else {
                    Real(value)
                }
            }
            _ => return None,
        })
    }
}

/// A quotient that is rounded down, or its remainder.
#[inline]
fn divided(op: Op, whole: i128, by: i128) -> Option<i128> {
    // Dividing 128 bits is slow.
    if let (Ok(whole), Ok(by @ 1..)) = (u64::try_from(whole), u64::try_from(by)) {
        return Some((if op == Op::Quotient { whole / by } else { whole % by }).into());
    }
    let (whole, sign) = (whole * by.signum(), by.signum());
    if op == Op::Quotient {
        whole.checked_div_euclid(by.abs())
    } else {
        Some(whole.checked_rem_euclid(by.abs())? * sign)
    }
}

/// As `==`, but it tells 0 from -0.
fn are_same(a: Option<Number>, b: Option<Number>) -> bool {
    if let (Some(Number::Real(a)), Some(Number::Real(b))) = (a, b) { a.to_bits() == b.to_bits() } else { a == b }
}
