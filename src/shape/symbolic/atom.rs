//! The factors that sums are made of.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use smallvec::SmallVec;
use ustr::Ustr;

use super::Sum;
use crate::machine::term::Coordinate;
use crate::syntax::BinaryOp;

/// What an expression depends on.
pub mod traits {
    pub type Traits = u16;
    pub const THREAD: Traits = 1;
    pub const BLOCK: Traits = 1 << 1;
    pub const ITERATION: Traits = 1 << 2;
    pub const DATA: Traits = 1 << 3;
    /// It varies in a way that has no formula.
    pub const OPAQUE: Traits = 1 << 4;
    pub const VARYING: Traits = THREAD | BLOCK | ITERATION | DATA | OPAQUE;
    pub const PARAMETER: Traits = 1 << 5;
    pub const BLOCK_SIZE: Traits = 1 << 6;
    pub const GRID_SIZE: Traits = 1 << 7;
    pub const SIZE: Traits = BLOCK_SIZE | GRID_SIZE;
    /// Its value cannot be computed from those of its names.
    pub const UNVALUED: Traits = 1 << 8;
    /// A part of it cannot be written down.
    pub const NAMELESS: Traits = 1 << 9;
}
use traits::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Quotient,
    Remainder,
    Min,
    Max,
    /// `a ? b : c`
    Choice,
    /// A comparison, or an operation on bits.
    Binary(BinaryOp),
    /// The operand with all bits below its highest set.
    Smear,
    /// A division of floats.
    Ratio,
    /// A function whose value is not followed.
    Function(Ustr),
}

#[derive(Debug)]
pub enum Kind {
    Constant(Ustr, i64),
    /// A number that the kernel is passed.
    Parameter(Ustr),
    /// A value of the launcher.
    Input(usize),
    Coordinate(Coordinate, u8),
    /// How many iterations a loop has made. `place` tells loops apart, and `depth` is 1 for an outermost one.
    Iteration {
        place: u32,
        depth: u8,
        counter: Option<Ustr>,
    },
    /// A value without a formula. `id` tells namesakes apart.
    Opaque {
        name: Rc<str>,
        id: u32,
        traits: Traits,
    },
    /// A fixed sum as one factor, so that a pitch of `width + 2` stays whole.
    Group(Sum),
    Apply(Operation, Vec<Sum>),
}

/// Atoms are ordered so that each comes after all that it is made of, and an iteration after all that its loop starts from.
#[derive(Debug, Clone)]
pub struct Atom(Rc<Node>);

#[derive(Debug)]
struct Node {
    kind: Kind,
    traits: Traits,
    value: Option<i64>,
    order: Order,
    folded: OnceCell<Option<Sum>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Order {
    varies: bool,
    loop_depth: u8,
    height: u8,
    rank: u8,
    /// Stands for the whole atom in comparisons. It is the same on every machine.
    fingerprint: u64,
}

/// The finaliser of SplitMix64, over one more word.
pub(super) fn mixed(state: u64, word: u64) -> u64 {
    let state = (state.rotate_left(5) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

fn of_text(state: u64, text: &str) -> u64 {
    text.bytes().fold(state, |state, byte| mixed(state, byte.into()))
}

impl Operation {
    /// `None` where C leaves it undefined, or it is not a whole number.
    #[inline]
    pub fn apply(self, operands: &[i64]) -> Option<i64> {
        use BinaryOp::*;
        Some(match (self, operands) {
            (Self::Quotient, &[a, b]) => a.checked_div_euclid(b)?,
            (Self::Remainder, &[a, b]) => a.checked_rem(b)?,
            (Self::Min, &[a, b]) => a.min(b),
            (Self::Max, &[a, b]) => a.max(b),
            (Self::Choice, &[test, yes, no]) => [no, yes][usize::from(test != 0)],
            (Self::Smear, &[a]) => i64::MAX >> (a.max(0).leading_zeros() - 1),
            (Self::Binary(op), &[a, b]) => match op {
                Shl => a.checked_mul(1_i64.checked_shl(b.try_into().ok()?)?)?,
                Shr => a.checked_shr(b.try_into().ok()?)?,
                BitAnd => a & b,
                BitOr => a | b,
                BitXor => a ^ b,
                And => (a != 0 && b != 0).into(),
                Or => (a != 0 || b != 0).into(),
                Lt => (a < b).into(),
                Gt => (a > b).into(),
                Le => (a <= b).into(),
                Ge => (a >= b).into(),
                Eq => (a == b).into(),
                Ne => (a != b).into(),
                _ => return None,
            },
            _ => return None,
        })
    }

    fn fingerprint(self) -> u64 {
        match self {
            Self::Quotient => 1,
            Self::Remainder => 2,
            Self::Min => 3,
            Self::Max => 4,
            Self::Choice => 5,
            Self::Smear => 6,
            Self::Ratio => 7,
            Self::Binary(op) => 8 + op as u64,
            Self::Function(name) => of_text(0, &name),
        }
    }
}

impl Atom {
    pub fn new(kind: Kind) -> Self {
        let (mut loop_depth, mut rank, mut value) = (0, 0, None);
        let (mut traits, mut fingerprint) = match &kind {
            Kind::Constant(name, own) => {
                value = Some(*own);
                (0, of_text(mixed(1, *own as u64), name))
            }
            Kind::Parameter(name) => (PARAMETER, of_text(mixed(2, 0), name)),
            Kind::Input(input) => (PARAMETER, mixed(mixed(3, 0), *input as u64)),
            Kind::Coordinate(coordinate, axis) => {
                rank = axis + if *coordinate == Coordinate::BlockIdx { 3 } else { 0 };
                let traits = [BLOCK, THREAD, GRID_SIZE, BLOCK_SIZE][*coordinate as usize];
                (traits, mixed(mixed(4, traits.into()), (*axis).into()))
            }
            Kind::Iteration { place, depth, .. } => {
                loop_depth = *depth;
                (ITERATION, mixed(mixed(5, (*depth).into()), (*place).into()))
            }
            Kind::Opaque { name, id, traits } => {
                let nameless = if name.is_empty() { NAMELESS } else { 0 };
                (traits | UNVALUED | nameless, of_text(mixed(6, (*id).into()), name))
            }
            Kind::Group(sum) => {
                value = sum.constant();
                (0, mixed(7, 0))
            }
            Kind::Apply(operation, operands) => {
                let values: Option<SmallVec<[i64; 3]>> = operands.iter().map(Sum::constant).collect();
                value = values.and_then(|values| operation.apply(&values));
                let is_followed = !matches!(operation, Operation::Ratio | Operation::Function(_));
                (if is_followed { 0 } else { UNVALUED }, mixed(8, operation.fingerprint()))
            }
        };
        let mut height = 0;
        for operand in kind.operands() {
            (traits, fingerprint) = (traits | operand.traits(), mixed(fingerprint, operand.fingerprint()));
            for inner in operand.atoms().map(|atom| atom.0.order) {
                (loop_depth, height) = (loop_depth.max(inner.loop_depth), inner.height.saturating_add(1).max(height));
            }
        }
        let order = Order { varies: traits & VARYING != 0, loop_depth, height, rank, fingerprint };
        Self(Rc::new(Node { kind, traits, value, order, folded: OnceCell::new() }))
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn traits(&self) -> Traits {
        self.0.traits
    }

    pub fn varies(&self) -> bool {
        self.0.order.varies
    }

    /// Its value, if that is the same in every launch.
    pub fn constant(&self) -> Option<i64> {
        self.0.value
    }

    /// How deeply operations are nested in it.
    pub fn height(&self) -> u8 {
        self.0.order.height
    }

    /// Its operands, if it is this operation.
    pub fn applying(&self, wanted: Operation) -> Option<&[Sum]> {
        match self.kind() {
            Kind::Apply(operation, operands) if *operation == wanted => Some(operands),
            _ => None,
        }
    }

    /// The dividend and the divisor of a quotient or a remainder.
    pub fn division(&self) -> Option<(&Sum, &Sum)> {
        let operands = self.applying(Operation::Quotient).or(self.applying(Operation::Remainder))?;
        Some((&operands[0], &operands[1]))
    }

    /// With numbers for its named constants; `None` if it has none.
    pub(super) fn folded(&self) -> Option<&Sum> {
        self.0
            .folded
            .get_or_init(|| self.constant().map(Sum::from).or_else(|| self.with_operands(Sum::refolded)))
            .as_ref()
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.0.order.fingerprint
    }
}

impl Kind {
    pub fn operands(&self) -> &[Sum] {
        match self {
            Self::Group(sum) => std::slice::from_ref(sum),
            Self::Apply(_, operands) => operands,
            _ => &[],
        }
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
    }
}

impl Eq for Atom {}

impl Hash for Atom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.order.cmp(&other.0.order)
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
