//! Reads the flat indices of a listing as subscripts on axes.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use ustr::Ustr;

use super::expr::{Exprs, Id, Node, Op, Symbol, has};
use super::listing::{Listing, Step, operands_in};
use super::program::Program;
use crate::example::Example;
use crate::machine::term::Coordinate;
use crate::shape::layout::Dimension;
use crate::shape::symbolic::{Kind, Operation, Sum};
use crate::syntax::Scalar;

const MOST_AXES: usize = 6;

/// For each array that has several axes, the extents of all but the outermost, from the inside out.
pub type Axes = FxHashMap<usize, Vec<Id>>;

/// The indices at which each array is loaded or stored, by array.
fn indices(exprs: &Exprs, listing: &Listing) -> Vec<(usize, Vec<Id>)> {
    let mut indices: FxHashMap<usize, Vec<Id>> = FxHashMap::default();
    for part in exprs.parts(operands_in(&listing.lines)) {
        if let Node::Load { array, index, .. } = *exprs.node(part) {
            indices.entry(array).or_default().push(index);
        }
    }
    listing.lines.iter().for_each(|line| {
        line.walk(&mut |inner| {
            if let Step::Store { array, index, .. } = inner.step {
                indices.entry(array).or_default().push(index)
            }
        })
    });
    let mut indices: Vec<(usize, Vec<Id>)> = indices.into_iter().collect();
    indices.sort_unstable();
    indices
}

/// The axes that the example's layouts have, which are those of the figures. An array stays flat unless its indices
/// come apart on them as the kernel's own do. `numbers` are those that the kernel is passed.
pub fn as_laid_out(program: &mut Program, listing: &Listing, example: &Example, numbers: &[(Ustr, Scalar)]) -> Axes {
    let (exprs, storage) = (&mut program.exprs, &program.storage);
    let all = indices(exprs, listing);
    let fitting = |(array, indices): (usize, Vec<Id>)| {
        let layout = example
            .layouts
            .get(array)
            .filter(|layout| layout.pieces.is_empty() && layout.is_proven(&example.outline))?;
        let dimensions = layout.axes_shown(&example.outline);
        let lanes = i64::from(layout.cell / storage[array].scalar?.size().max(1));
        let mut extents = Vec::from_iter((lanes > 1).then(|| exprs.int(lanes)));
        for dimension in dimensions.iter().skip(1).rev() {
            extents.push(lifted(exprs, dimension.extent.as_ref()?, numbers)?);
        }
        let comes_apart = |&index: &Id| {
            let parts = subscripts(exprs, index, &extents);
            let is_like = |(part, dimension): (&Id, &&Dimension)| {
                !exprs.is_fixed(*part) || dimension.subscripts.iter().any(|own| !own.varies())
            };
            let has_lane = lanes <= 1 || exprs.constant(parts[parts.len() - 1]).is_some();
            // Nothing keeps a loop of a fixed length within a row whose length is a parameter.
            let is_fixed_loop = |part: Id| {
                !exprs.is_fixed(part)
                    && !exprs.has(part, has::PARAMETER | has::DATA)
                    && exprs
                        .vars_in(part)
                        .iter()
                        .all(|&var| exprs.var(var).extent.is_some_and(|own| exprs.constant(own).is_some()))
            };
            let may_overrun = parts[1..]
                .iter()
                .zip(extents.iter().rev())
                .any(|(&part, &extent)| is_fixed_loop(part) && exprs.has(extent, has::PARAMETER));
            !may_overrun
                && parts.iter().zip(&dimensions).all(is_like)
                && (has_lane || exprs.is_within(parts[parts.len() - 1], extents[0]))
        };
        (!extents.is_empty() && indices.iter().all(comes_apart)).then_some((array, extents))
    };
    all.into_iter().filter_map(fitting).collect()
}

/// The names of the arrays of vectors that have no axis for a vector's lanes.
pub fn flattened(program: &Program, listing: &Listing, example: &Example, axes: &Axes) -> Vec<String> {
    let name = |(array, _): (usize, Vec<Id>)| {
        let (own, size) = (example.trace.arrays.get(array)?, program.storage[array].scalar?.size());
        let has_lanes = axes.contains_key(&array) && example.layouts[array].cell > size;
        (own.element_size > size && !has_lanes).then(|| own.name.clone())
    };
    indices(&program.exprs, listing).into_iter().filter_map(name).collect()
}

/// A length of a layout as an expression, if it is made of numbers and parameters.
fn lifted(exprs: &mut Exprs, length: &Sum, numbers: &[(Ustr, Scalar)]) -> Option<Id> {
    let mut all = Exprs::ZERO;
    for monomial in length.folded().monomials() {
        let mut product = exprs.int(monomial.factor);
        for atom in &monomial.atoms {
            let factor = match atom.kind() {
                Kind::Parameter(name) => {
                    let at = numbers.iter().position(|number| number.0 == *name)?;
                    exprs.intern(Node::Symbol(Symbol::Parameter(at, numbers[at].1)))
                }
                Kind::Coordinate(Coordinate::GridDim, axis) => {
                    exprs.intern(Node::Symbol(Symbol::Grid(usize::from(*axis))))
                }
                Kind::Apply(Operation::Quotient, parts) => {
                    let [whole, by] = [&parts[0], &parts[1]].map(|part| lifted(exprs, part, numbers));
                    exprs.quotient(whole?, by?)
                }
                _ => return None,
            };
            product = exprs.mul(product, factor);
        }
        all = exprs.add(all, product);
    }
    Some(all)
}

/// For NumPy: an axis counts only if every subscript stays on it and some go along all of it, so that the array's length
/// must be a multiple.
pub fn of_whole_rows(exprs: &mut Exprs, listing: &Listing) -> Axes {
    let all = indices(exprs, listing);
    let peeled = |(array, mut rows): (usize, Vec<Id>)| {
        let mut extents = Vec::new();
        while let Some(extent) = innermost(exprs, &rows).filter(|_| extents.len() + 1 < MOST_AXES) {
            rows.iter_mut().for_each(|row| *row = exprs.divided(*row, extent).0);
            extents.push(extent);
        }
        (!extents.is_empty()).then_some((array, extents))
    };
    all.into_iter().filter_map(peeled).collect()
}

/// Outermost first.
pub fn subscripts(exprs: &mut Exprs, mut index: Id, extents: &[Id]) -> Vec<Id> {
    let mut all: Vec<Id> = extents
        .iter()
        .map(|&extent| {
            let (outer, inner) = exprs.divided(index, extent);
            // In `(i + 1)*n - 1 - j`, the last subscript counts back from the end of row `i`.
            let negated = exprs.sub(Exprs::ZERO, inner);
            let below = exprs.shifted(negated, -1);
            let borrow = i64::from(exprs.is_natural_in_sizes(below) && !exprs.is_fixed(inner));
            let rows = exprs.scaled(extent, borrow);
            index = exprs.shifted(outer, -borrow);
            exprs.add(inner, rows)
        })
        .collect();
    all.push(index);
    all.reverse();
    all
}

fn innermost(exprs: &mut Exprs, indices: &[Id]) -> Option<Id> {
    let moves = |exprs: &Exprs, atoms: &[Id]| atoms.iter().any(|&atom| !exprs.is_fixed(atom));
    let mut steps: Vec<Id> = Vec::new();
    for (factor, mut atoms) in
        indices.iter().flat_map(|&index| exprs.terms(index)).filter(|term| moves(exprs, &term.1)).collect::<Vec<_>>()
    {
        atoms.retain(|&atom| exprs.is_fixed(atom));
        steps.extend([exprs.polynomial(smallvec![(factor.abs(), atoms)]), exprs.polynomial(smallvec![(1, atoms)])]);
    }
    steps.retain(|&step| step != Exprs::ONE && exprs.has(step, has::PARAMETER));
    steps.sort_by_key(|&step| (exprs.terms(step)[0].1.len(), exprs.terms(step)[0].0, step));
    steps.into_iter().find(|&extent| {
        let rests: Vec<Id> = indices.iter().map(|&index| exprs.divided(index, extent).1).collect();
        let is_within = rests.iter().all(|&rest| exprs.is_within(rest, extent));
        let spans = |&rest: &Id| match *exprs.node(rest) {
            Node::Var(var) => exprs.var(var).extent == Some(extent),
            _ => exprs.applied(rest, Op::Remainder).is_some_and(|parts| parts[1] == extent),
        };
        is_within && rests.iter().any(spans)
    })
}
