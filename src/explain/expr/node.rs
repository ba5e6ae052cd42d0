//! The forms that an expression can have, and their operands.

use smallvec::SmallVec;
use ustr::Ustr;

use super::Term;
use crate::model::Formula;
use crate::syntax::Scalar;

/// Those of an operation.
pub type Operands = SmallVec<[Id; 4]>;

pub type Id = u32;
pub type VarId = u32;
/// Counts the statements that have been lifted, so that a load knows which stores came before it.
pub type Time = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Real,
    Bool,
}

/// What is the same for all threads of a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Symbol {
    Parameter(usize, Scalar),
    Grid(usize),
    /// An axis of the block, counted in groups of so many threads.
    Block(usize, i64),
    /// An array's pointer is not null.
    Present(usize),
}

/// An operation whose order does not matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Combine {
    Sum,
    Product,
    Max,
    Min,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    /// On reals; the maximum and the minimum on integers too.
    Combine(Combine),
    Sub,
    Div,
    Neg,
    /// These round down.
    Quotient,
    Remainder,
    /// These round towards 0, as C does.
    CQuotient,
    CRemainder,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Wrap(Scalar),
    /// Tests of an integer.
    NotNegative,
    IsZero,
    /// Comparisons of reals.
    Less,
    AtMost,
    Equal,
    Not,
    /// These and `Select` evaluate only what they need, from left to right.
    And,
    Or,
    Select,
    Math(Formula),
    ToInt,
    ToReal,
}

/// All values of some variables at which some conditions hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Domain {
    pub vars: Vec<VarId>,
    pub guards: Vec<Id>,
}

/// A domain is gone through by these, outermost first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Clause {
    For { var: VarId, from: Id, to: Option<Id> },
    If(Id),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Node {
    /// Any integer that is not a single atom.
    Polynomial(Vec<Term>),
    /// The bits of an `f64`.
    Real(u64),
    Symbol(Symbol),
    Var(VarId),
    Apply(Op, Operands),
    /// What an element held after the store at this time.
    Load {
        array: usize,
        index: Id,
        time: Time,
        kind: Kind,
    },
    Fold(Combine, Domain, Id),
    /// A value as another thread has it: with these in place of its variables.
    At(Id, Vec<(VarId, Id)>),
    /// What has no formula: why, and what it is computed from.
    Unknown(Ustr, Operands, Kind),
    /// What has never been given a value.
    Undefined,
    /// In a finished program: a name that stands for a value, and a fold with its ranges.
    Named(usize, Kind),
    Ranged(Combine, Vec<Clause>, Id),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Its values run side by side, as threads and blocks do.
    Parallel,
    Loop,
    /// Stands for what a variable holds at the top of an iteration.
    Carried(Kind),
}

/// Takes the values from 0 up to its extent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Var {
    pub name: Ustr,
    pub extent: Option<Id>,
    pub role: Role,
    /// It starts where a guard says, which may be below 0.
    pub is_shifted: bool,
    /// Tells it from others that are alike in all else.
    pub key: u64,
}

impl Node {
    pub fn operands(&self) -> SmallVec<[Id; 16]> {
        let mut all = SmallVec::new();
        self.for_operands(|operand| all.push(operand));
        all
    }

    #[inline]
    pub fn for_operands(&self, mut visit: impl FnMut(Id)) {
        match self {
            Self::Polynomial(terms) => terms.iter().for_each(|term| term.1.iter().copied().for_each(&mut visit)),
            Self::Apply(_, operands) | Self::Unknown(_, operands, _) => operands.iter().copied().for_each(visit),
            Self::Load { index, .. } => visit(*index),
            Self::Fold(_, domain, body) => domain.guards.iter().chain([body]).copied().for_each(visit),
            Self::At(value, others) => [*value].into_iter().chain(others.iter().map(|other| other.1)).for_each(visit),
            Self::Ranged(_, clauses, body) => {
                clauses.iter().flat_map(|clause| clause.operands()).chain([*body]).for_each(visit)
            }
            _ => {}
        }
    }

    /// The same with other operands, and not simplified.
    pub fn mapped(&self, map: &mut dyn FnMut(Id) -> Id) -> Self {
        let mut node = match self {
            // A `SmallVec` clones through its general `extend`, which is slow for so few.
            Self::Apply(op, operands) => Self::Apply(*op, Operands::from_slice(operands)),
            other => other.clone(),
        };
        let mut each = |ids: &mut [Id]| ids.iter_mut().for_each(|id| *id = map(*id));
        match &mut node {
            Self::Polynomial(terms) => terms.iter_mut().for_each(|term| each(&mut term.1)),
            Self::Apply(_, operands) | Self::Unknown(_, operands, _) => each(operands),
            Self::Load { index, .. } => *index = map(*index),
            Self::Fold(_, domain, body) => {
                each(&mut domain.guards);
                *body = map(*body);
            }
            Self::At(value, others) => {
                *value = map(*value);
                others.iter_mut().for_each(|other| other.1 = map(other.1));
            }
            Self::Ranged(_, clauses, body) => {
                clauses.iter_mut().for_each(|clause| *clause = clause.mapped(map));
                *body = map(*body);
            }
            _ => {}
        }
        node
    }
}

impl Clause {
    pub fn operands(self) -> impl Iterator<Item = Id> {
        match self {
            Self::For { from, to, .. } => std::iter::once(from).chain(to),
            Self::If(test) => std::iter::once(test).chain(None),
        }
    }

    pub fn mapped(self, map: &mut dyn FnMut(Id) -> Id) -> Self {
        match self {
            Self::For { var, from, to } => Self::For { var, from: map(from), to: to.map(map) },
            Self::If(test) => Self::If(map(test)),
        }
    }
}

impl Kind {
    pub fn of(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool => Self::Bool,
            _ if scalar.is_float() => Self::Real,
            _ => Self::Int,
        }
    }
}
