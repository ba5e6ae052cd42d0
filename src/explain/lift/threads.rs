//! The indices of threads and blocks as variables, and values that pass between lanes.
//!
//! A thread's index is cut into the digits that the kernel takes it apart into, such as its warp and its lane. Its
//! divisions then vanish, and each digit can go its own way: into a row's index, or into a sum's.

use super::Lifter;
use super::value::Value;
use crate::explain::expr::{Exprs, Id, Node, Op, Role, Symbol, Values, Var, VarId};
use crate::explain::program::Program;
use crate::machine::WARP;
use crate::machine::term::Coordinate;
use crate::model::Shuffle;
use crate::shape::symbolic::gcd;

#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    /// The block is that of the launches, and no symbol.
    pub is_block_fixed: bool,
    pub roughness: Roughness,
    /// The axes of the grid and of the block that may be more than 1.
    pub axes: [[bool; 3]; 2],
    /// For each axis of the block, the place values at which it is cut. Each goes into the next.
    pub cuts: [Vec<i64>; 3],
}

/// Which of the code need not be lifted exactly.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Roughness {
    #[default]
    None,
    /// What follows a value without a formula, or a tangle.
    WhenHopeless,
    All,
}

pub struct Threads {
    /// By [`Coordinate`].
    coordinates: [[Id; 3]; 4],
    vars: Vec<VarId>,
    pub rank: Id,
}

impl Layout {
    /// Adds the cuts that would take the divisions among some expressions away. Returns whether there were any.
    pub fn refine(&mut self, program: &Program, ids: std::ops::Range<usize>) -> bool {
        let (exprs, mut wishes, mut is_finer) = (&program.exprs, Vec::new(), false);
        for id in ids.map(|id| id as Id) {
            let Node::Apply(Op::Quotient | Op::Remainder, parts) = exprs.node(id) else { continue };
            let Some(by) =
                exprs.constant(parts[1]).filter(|&by| by > 1 && !exprs.has(id, crate::explain::expr::has::DATA))
            else {
                continue;
            };
            let terms = exprs.terms(parts[0]);
            let is_digit = |var: &VarId| program.digits.iter().any(|digit| digit.0 == *var);
            let is_plain = terms.iter().all(|term| !term.1.is_empty())
                && (by.count_ones() == 1 || exprs.vars_in(id).iter().all(is_digit));
            for (factor, atoms) in terms.iter().filter(|term| is_plain && term.1.len() == 1) {
                if let Node::Var(var) = exprs.node(atoms[0])
                    && is_digit(var)
                {
                    let key = exprs.var(*var).key;
                    wishes.push((
                        (key >> 16) as usize % 3,
                        (key & 0xffff) as i64 * by / gcd(by, factor.saturating_abs()),
                    ));
                }
            }
        }
        for (axis, cut) in wishes {
            is_finer |= self.cut(axis, cut, &program.launches);
        }
        is_finer
    }

    /// Adds a cut, if that suits the blocks and the other cuts.
    pub fn cut(&mut self, axis: usize, cut: i64, launches: &[Values]) -> bool {
        let cuts = &mut self.cuts[axis];
        let fits = cut > 1
            && !(self.is_block_fixed && cut == launches[0].block[axis])
            && launches.iter().all(|own| own.block[axis] % cut == 0)
            && cuts.iter().all(|old| *old != cut && (old % cut == 0 || cut % old == 0));
        cuts.extend(fits.then_some(cut));
        cuts.sort_unstable();
        fits
    }
}

impl Threads {
    pub fn new(program: &mut Program, layout: &Layout) -> Self {
        let mut coordinates = [[Exprs::ZERO; 3], [Exprs::ZERO; 3], [Exprs::ONE; 3], [Exprs::ONE; 3]];
        let (mut blocks, mut rank, mut place) = (Vec::new(), Exprs::ZERO, Exprs::ONE);
        let parallel = |name: &str, extent, key| Var {
            name: name.into(),
            extent: Some(extent),
            role: Role::Parallel,
            is_shifted: false,
            key,
        };
        for (axis, &has_blocks) in layout.axes[0].iter().enumerate() {
            let exprs = &mut program.exprs;
            if has_blocks {
                let extent = exprs.intern(Node::Symbol(Symbol::Grid(axis)));
                blocks.push(exprs.declare(parallel("", extent, 1 << 32 | axis as u64)));
                (coordinates[0][axis], coordinates[2][axis]) = (exprs.variable(blocks[blocks.len() - 1]), extent);
            }
            if !layout.axes[1][axis] {
                continue;
            }
            let (cuts, size) = (&layout.cuts[axis], program.launches[0].block[axis]);
            let unit = cuts.last().copied().unwrap_or(1);
            let top = if layout.is_block_fixed {
                exprs.int(size / unit)
            } else {
                exprs.intern(Node::Symbol(Symbol::Block(axis, unit)))
            };
            for (at, low) in [1].into_iter().chain(cuts.iter().copied()).enumerate() {
                let extent = cuts.get(at).map_or(top, |high| exprs.int(high / low));
                if extent == Exprs::ONE {
                    continue;
                }
                let digit = exprs.declare(parallel("", extent, (axis as u64) << 16 | low as u64));
                let (value, weight) = (exprs.variable(digit), exprs.scaled(place, low));
                let (within, whole) = (exprs.scaled(value, low), exprs.mul(value, weight));
                (coordinates[1][axis], rank) = (exprs.add(coordinates[1][axis], within), exprs.add(rank, whole));
                program.digits.push((digit, weight));
            }
            coordinates[3][axis] = exprs.scaled(top, unit);
            place = exprs.mul(place, coordinates[3][axis]);
            let whole = exprs.intern(Node::Symbol(Symbol::Block(axis, 1)));
            let rest = if layout.is_block_fixed {
                exprs.shifted(whole, -size)
            } else {
                let unit = exprs.int(unit);
                exprs.remainder(whole, unit)
            };
            let test = exprs.is_zero(rest);
            program.assume(test);
        }
        let vars = blocks.into_iter().rev().chain(program.digits.iter().rev().map(|digit| digit.0)).collect();
        Self { coordinates, vars, rank }
    }

    /// Outermost first.
    pub fn vars(self) -> Vec<VarId> {
        self.vars
    }
}

impl Lifter<'_, '_> {
    /// An axis that has no variable is taken to be 1 long.
    pub(super) fn coordinate(&mut self, coordinate: Coordinate, axis: usize) -> Id {
        let which = coordinate as usize % 2;
        if self.threads.coordinates[2 + which][axis] == Exprs::ONE {
            let exprs = self.exprs();
            let extent = exprs.intern(Node::Symbol([Symbol::Grid(axis), Symbol::Block(axis, 1)][which]));
            let more = exprs.shifted(extent, -1);
            let test = exprs.is_zero(more);
            self.program.assume(test);
        }
        self.threads.coordinates[coordinate as usize][axis]
    }

    pub(super) fn lane(&mut self) -> Id {
        let warp = self.exprs().int(WARP as i64);
        self.program.exprs.remainder(self.threads.rank, warp)
    }

    pub(super) fn shuffle(&mut self, kind: Shuffle, value: &Value, by: Id, width: Id) -> Value {
        let (lane, exprs) = (self.lane(), self.exprs());
        let own = exprs.remainder(lane, width);
        let other = match kind {
            Shuffle::Index => by,
            Shuffle::Up => exprs.sub(own, by),
            Shuffle::Down => exprs.add(own, by),
            Shuffle::Xor => exprs.apply(Op::BitXor, &[own, by]),
        };
        let is_there = match kind {
            Shuffle::Up => exprs.not_negative(other),
            Shuffle::Down => exprs.less(other, width),
            _ => Exprs::ONE,
        };
        let other = exprs.select(is_there, other, own);
        self.gather(value, other, width)
    }

    /// A value as the member of some rank has it, in groups of `size` threads.
    pub(super) fn gather(&mut self, value: &Value, rank: Id, size: Id) -> Value {
        self.program.is_cooperative = true;
        let (exprs, own) = (&mut self.program.exprs, self.threads.rank);
        let (within, other) = (exprs.remainder(own, size), exprs.remainder(rank, size));
        let first = exprs.sub(own, within);
        let source = exprs.add(first, other);
        let digit = |&(var, weight): &(VarId, Id)| {
            let high = exprs.quotient(source, weight);
            (var, exprs.var(var).extent.map_or(high, |extent| exprs.remainder(high, extent)))
        };
        let others: Vec<(VarId, Id)> = self.program.digits.iter().map(digit).collect();
        value.mapped(&mut |id| exprs.at(id, others.clone()))
    }
}
