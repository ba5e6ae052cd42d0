//! The source's names for the sizes and the steps in an address or a test.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::{DEEPEST, MOST_TERMS};
use crate::machine::Trace;
use crate::machine::term::{self, Coordinate, Term, TermId};
use crate::model::Formula;
use crate::syntax::BinaryOp;

/// A part of an address that is a product: how many bytes it comes to, and the names among its fixed factors.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    pub bytes: i64,
    pub names: Vec<(String, i64)>,
    /// Whether its other factors tell blocks apart, and whether threads.
    pub by_block: bool,
    pub by_thread: bool,
}

impl Trace {
    fn name_of(&self, term: Term) -> Option<(String, i64)> {
        match term {
            Term::Name(name, value) => Some((name.to_string(), value)),
            Term::Coordinate(which @ (Coordinate::BlockDim | Coordinate::GridDim), axis) => {
                let dims = if which == Coordinate::BlockDim { self.block } else { self.grid };
                Some((
                    format!("{}.{}", which.name(), ["x", "y", "z"][usize::from(axis)]),
                    dims.0[usize::from(axis)].into(),
                ))
            }
            _ => None,
        }
    }

    /// The parameters, named constants and launch sizes in a term, with their values.
    pub fn names_in(&self, id: TermId) -> Vec<(String, i64)> {
        self.ancestors(id).filter_map(|(_, term)| self.name_of(term)).collect()
    }

    /// Those that it adds up or compares: they are lengths, where a factor or a divisor need not be one.
    pub fn lengths_in(&self, id: TermId) -> Vec<(String, i64)> {
        let (mut pending, mut seen, mut names) = (VecDeque::from([id]), FxHashSet::default(), Vec::new());
        while let Some(term) = pending.pop_front().map(|id| self.terms.get(id)).filter(|_| seen.len() < MOST_TERMS) {
            names.extend(self.name_of(term));
            if !matches!(term, Term::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem, ..)) {
                pending.extend(term.operands().into_iter().flatten().filter(|&operand| seen.insert(operand)));
            }
        }
        names
    }

    /// The products that an address adds up, where they have a name in them.
    pub fn scales_in(&self, address: TermId) -> Vec<Scale> {
        let (mut pending, mut scales) =
            (vec![(address, Scale { bytes: 1, names: Vec::new(), by_block: false, by_thread: false })], Vec::new());
        for _ in 0..MOST_TERMS / 10 {
            let Some((id, mut scale)) = pending.pop() else { break };
            match self.terms.get(id) {
                Term::Offset(base, index, stride) => {
                    pending.push((base, scale.clone()));
                    pending.push((index, Scale { bytes: scale.bytes.saturating_mul(stride), ..scale }));
                }
                Term::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => pending.extend([(a, scale.clone()), (b, scale)]),
                Term::Carried(_, inner) | Term::Variable(_, inner) | Term::Partly { new: inner, .. } => {
                    pending.push((inner, scale))
                }
                Term::Math(Formula::Min | Formula::Max, a, b) => pending.extend([(a, scale.clone()), (b, scale)]),
                _ => {
                    let varying = self.factors(id, &mut scale, DEEPEST);
                    let flags = self.terms.flags(id);
                    (scale.by_block, scale.by_thread) = (flags & term::BLOCK != 0, flags & term::THREAD != 0);
                    match varying[..] {
                        [only] if only != id => pending.push((only, scale)),
                        _ if scale.names.is_empty() || scales.contains(&scale) => {}
                        _ => scales.push(scale),
                    }
                }
            }
        }
        scales
    }

    /// The size of the elements in which an address first moves on from its array's start.
    pub fn first_stride(&self, address: TermId) -> Option<i64> {
        let inward = |&id: &TermId| match self.terms.get(self.bare(id)) {
            Term::Offset(inner, ..) | Term::Carried(_, inner) | Term::Variable(_, inner) => Some(inner),
            _ => None,
        };
        let stride = |id| if let Term::Offset(_, _, stride @ 1..) = self.terms.get(id) { Some(stride) } else { None };
        std::iter::successors(Some(self.bare(address)), |id| Some(self.bare(inward(id)?))).filter_map(stride).last()
    }

    /// Takes a product's names and numbers into `scale`, and returns its other factors.
    fn factors(&self, id: TermId, scale: &mut Scale, depth: u32) -> Vec<TermId> {
        let term = self.terms.get(id);
        let value = match (term, self.name_of(term)) {
            (Term::Binary(BinaryOp::Mul, a, b), _) if depth > 0 => {
                return [self.factors(a, scale, depth - 1), self.factors(b, scale, depth - 1)].concat();
            }
            (Term::Const(value), _) => value,
            (_, Some((name, value))) => {
                scale.names.push((name, value));
                value
            }
            _ => return vec![id],
        };
        scale.bytes = scale.bytes.saturating_mul(value);
        Vec::new()
    }
}
