//! Tensors that come with a stride for each axis, as in `i*s1 + j*s2 + k*s3`.
//!
//! Nothing in such a formula says which axis is inside which, and the launcher only hands the strides on. They are
//! taken to be declared in order, from the inside out or the other way; the kernel's indices vote on which. A CuTe
//! tensor has them in the order of its modes.

use smallvec::smallvec;

use super::pitches::least_outward;
use super::{Dimension, Evidence, Outline, Peeling, Stated, in_cells};
use crate::machine::Trace;
use crate::shape::symbolic::traits::PARAMETER;
use crate::shape::symbolic::{Atom, Kind, Monomial, Operation, Sum, gcd};

/// A parameter that the launcher computes from nothing else, and uses for nothing else.
#[derive(Clone, PartialEq)]
pub struct Loose {
    pub parameter: Atom,
    pub is_authored: bool,
}

/// The strides of one array.
#[derive(Clone, PartialEq)]
pub struct Nest {
    /// Innermost first; at least two.
    pub strides: Vec<Atom>,
    /// How many bytes they count in.
    pub unit: i64,
}

/// A monomial with `4*(stride/4)` written as `stride`.
fn undivided(monomial: &Monomial, strides: &[Atom]) -> Monomial {
    let plain = monomial.atoms.iter().find_map(|atom| {
        let [whole, by] = atom.applying(Operation::Quotient)? else { return None };
        whole.only_atom().filter(|whole| strides.contains(whole))?;
        let rest = monomial.over(&Monomial { atoms: smallvec![atom.clone()], factor: by.constant()? })?;
        Some(rest.times(whole.only_monomial()?))
    });
    plain.unwrap_or_else(|| monomial.clone())
}

/// Those of the loose parameters that do nothing but multiply an index, each by itself.
fn only_multipliers(outline: &Outline, loose: &[Loose]) -> Vec<Atom> {
    let mut strides: Vec<Atom> = loose.iter().map(|own| own.parameter.clone()).collect();
    let offsets = outline.forms.iter().flat_map(|form| form.offset.monomials()).filter(|own| own.has(PARAMETER));
    let offsets: Vec<Monomial> = offsets.map(|own| undivided(own, &strides)).collect();
    strides.retain(|stride| offsets.iter().any(|own| own.atoms.contains(stride) && own.varies()));
    if strides.len() < 2 {
        return Vec::new();
    }
    let sizes = outline.sizes();
    let inside = Sum::atoms_in(offsets.iter().flat_map(|own| &own.atoms).flat_map(|atom| atom.kind().operands()));
    strides.retain(|stride| !sizes.contains(stride) && !inside.contains(stride));
    let products = offsets.iter().map(|own| own.keeping(|atom| strides.contains(atom)).atoms);
    let multiplied: Vec<Atom> = products.filter(|atoms| atoms.len() > 1).flatten().collect();
    strides.retain(|stride| !multiplied.contains(stride));
    strides
}

impl Nest {
    /// One for each array that has several strides.
    pub fn all(trace: &Trace, outline: &Outline, loose: &[Loose], stated: &[Stated]) -> Vec<Option<Self>> {
        let strides = only_multipliers(outline, loose);
        let mut vote = 0;
        let mut of_array = |array: usize| {
            let forms = outline.forms.iter().filter(|form| strides.len() > 1 && trace.sites[form.site].array == array);
            let terms: Vec<Monomial> =
                forms.flat_map(|form| form.offset.monomials()).map(|own| undivided(own, &strides)).collect();
            let with = |stride: Atom| terms.iter().filter(move |own| own.atoms.contains(&stride));
            let own: Vec<&Atom> = strides.iter().filter(|&stride| with(stride.clone()).next().is_some()).collect();
            let indices = |stride: &Atom| with(stride.clone()).filter(|own| own.varies()).map(|own| &own.atoms[0]);
            let places: Vec<u32> = own.iter().filter_map(|stride| least_outward(indices(stride))).collect();
            for (at, place) in places.iter().enumerate() {
                vote += places[at + 1..].iter().map(|later| later.cmp(place) as i32).sum::<i32>();
            }
            let factors = own.iter().flat_map(|&stride| with(stride.clone())).map(|own| own.constant_factor());
            (own.len() > 1)
                .then(|| Self { unit: factors.fold(0, gcd), strides: own.iter().copied().cloned().collect() })
        };
        let mut nests: Vec<Option<Self>> = (0..trace.arrays.len()).map(&mut of_array).collect();
        let is_authored = |stride: &Atom| loose.iter().any(|own| own.parameter == *stride && own.is_authored);
        for (array, nest) in nests.iter_mut().enumerate().filter_map(|(array, nest)| Some((array, nest.as_mut()?))) {
            if vote < 0 {
                nest.strides.reverse();
            }
            if let Some(stated) = stated.iter().find(|own| own.array == array) {
                nest.strides.sort_by_key(|stride| stated.rank(stride));
            }
            if nest.strides.iter().all(is_authored) {
                nest.strides.sort_by_key(|stride| outline.values.0.get(stride).copied());
            }
        }
        nests.into_iter().map(|nest| nest.filter(|nest| nest.unit > 0)).collect()
    }

    /// An offset as an index for each stride, and in cells the part that no stride multiplies.
    pub(super) fn split(&self, offset: &Sum, cell: i64) -> Option<(Vec<Sum>, Sum)> {
        let mut rest: Sum = offset.monomials().iter().map(|own| undivided(own, &self.strides)).collect();
        let mut indices = Vec::new();
        for stride in &self.strides {
            let index;
            (index, rest) = rest.divided(&Monomial { atoms: smallvec![stride.clone()], factor: self.unit });
            indices.push(index);
        }
        Some((indices, in_cells(&rest, cell)?))
    }
}

impl Peeling<'_> {
    /// Takes off all axes but the outermost. `indices` has, for each form, one index for each stride.
    pub(super) fn peel_strides(&mut self, nest: &Nest, indices: &[Vec<Sum>], cell: i64) {
        let along = |axis: usize| indices.iter().map(|own| own[axis].clone()).collect::<Vec<Sum>>();
        let stride = |axis: usize| Sum::from(nest.strides[axis].clone());
        let common = gcd(nest.unit, cell);
        let first = stride(0).scaled(nest.unit / common).quotient(&(cell / common).into());
        let mut innermost = along(0);
        // Blocks step by a stride, and their threads by 1: the source takes the stride to be one element.
        let is_tiled = |index: &Sum| index.varies() && index.common_step().constant_factor() > 1;
        if self.rows.iter().any(Sum::varies) && innermost.iter().all(is_tiled) {
            for (index, row) in innermost.iter_mut().zip(&mut self.rows) {
                *index = index.plus(&std::mem::replace(row, 0.into()));
            }
        }
        self.peel_pitches();
        let inner = self.peeled.iter().filter_map(|axis| axis.extent.as_ref());
        let mut extent = first.quotient(&inner.fold(1.into(), |all: Sum, extent| all.times(extent)));
        for axis in 0..nest.strides.len() {
            let next = if axis == 0 { std::mem::take(&mut innermost) } else { along(axis) };
            let subscripts = std::mem::replace(&mut self.rows, next);
            self.peeled.push(Dimension { extent: Some(extent.clone()), evidence: Evidence::Pitch, subscripts });
            if axis + 1 < nest.strides.len() {
                extent = stride(axis + 1).quotient(&stride(axis));
            }
        }
        self.widths.fill(1);
    }
}

impl Outline {
    /// The parameters that bound or divide an index.
    pub(super) fn sizes(&self) -> Vec<Atom> {
        let mut paths: Vec<&[Sum]> = self.forms.iter().map(|form| &form.guards[..]).collect();
        paths.dedup_by_key(|guards| guards.as_ptr());
        let guards = paths.into_iter().flatten().filter(|guard| guard.varies());
        let divisors = self.divisions.iter().map(|division| &division.1);
        let mut atoms = Sum::atoms_in(guards.chain(divisors).filter(|sum| sum.has(PARAMETER)));
        atoms.retain(|atom| matches!(atom.kind(), Kind::Parameter(_)));
        atoms
    }
}
