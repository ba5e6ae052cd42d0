//! Finds the axis whose extent is a constant. Most constant steps are no axis, but tiles of one.

use std::cmp::Reverse;

use super::{Evidence, Peeling};
use crate::machine::Space;
use crate::machine::term::Coordinate;
use crate::shape::symbolic::traits::{BLOCK, DATA, GRID_SIZE, PARAMETER, THREAD};
use crate::shape::symbolic::{Atom, Kind, Monomial, Operation, Sum, gcd};

/// A tile in shared memory has rows at least this long.
const SHORTEST_TILE_ROW: i64 = 4;

/// A form's row, cut at a constant.
struct Cut {
    form: usize,
    outer: Sum,
    inner: Sum,
    fits: bool,
}

/// What multiplies an index, or stands for a number of rows. A choice between two fields is neither.
fn has_parameter(monomial: &Monomial) -> bool {
    let is_option = |atom: &Atom| {
        atom.applying(Operation::Choice).is_some_and(|own| own[1..].iter().all(|way| way.literal().is_some()))
    };
    monomial.step().keeping(|atom| !is_option(atom)).has(PARAMETER)
}

impl Peeling<'_> {
    pub(super) fn constant_extent(&self) -> Option<Monomial> {
        let monomials = || self.rows.iter().flat_map(Sum::monomials);
        let steps =
            monomials().filter(|own| own.varies()).map(|own| own.step().keeping(|atom| atom.constant().is_some()));
        let vectors = self.widths.iter().filter(|&&width| !(width as u64).is_power_of_two());
        let mut extents: Vec<Monomial> = steps.chain(vectors.map(|&width| Monomial::number(width))).collect();
        extents.sort_by_key(|extent| (extent.constant_factor(), Reverse(extent.atoms.len())));
        extents.dedup_by_key(|extent| extent.constant_factor());
        // Every step that has a parameter is further out, and so a multiple.
        let shared = monomials().filter(|own| has_parameter(own)).fold(0, |all, own| gcd(all, own.constant_factor()));
        extents.retain(|extent| extent.constant_factor() > 1 && shared % extent.constant_factor() == 0);
        let cuts = extents.into_iter().map(|extent| (self.cuts(&extent), extent));
        let mut cuts = cuts.filter(|(cuts, extent)| self.is_worth_an_axis(cuts, extent.constant_factor()));
        let all_fit = |cuts: &[Cut]| cuts.iter().all(|cut| cut.fits);
        let found = if monomials().any(|own| own.varies() && has_parameter(own)) {
            cuts.rfind(|(cuts, _)| all_fit(cuts))
        } else if self.array.space == Space::Shared && self.peeled.is_empty() {
            let rows = cuts.filter(|(cuts, extent)| self.is_tile_row(cuts, extent.constant_factor()));
            rows.max_by_key(|(cuts, extent)| {
                let fitting = cuts.iter().filter(|cut| cut.fits && cut.outer.varies()).count();
                (fitting, Reverse(extent.atoms.len().max(1)), extent.constant_factor())
            })
        } else {
            cuts.find(|(cuts, extent)| all_fit(cuts) && self.is_row(cuts, extent))
        };
        found.map(|found| found.1)
    }

    /// Where untyped memory is cast to structs of these sizes, and just one fits all its accesses, each is a row.
    pub(super) fn peel_record(&mut self, sizes: impl Iterator<Item = i64>) {
        let fits = |size: &Monomial| self.cuts(size).iter().all(|cut| cut.fits && cut.outer.varies());
        if let [size] = &sizes.filter(|&size| size > 1).map(Monomial::number).filter(fits).collect::<Vec<_>>()[..] {
            self.peel(size, Evidence::Pitch);
        }
    }

    fn cuts(&self, extent: &Monomial) -> Vec<Cut> {
        let length = extent.constant_factor();
        let cut = |form: usize| {
            let (outer, inner) = self.split(form, extent);
            let is_shorter = |own: &Monomial| own.constant_factor().abs() < length && !own.step().has(GRID_SIZE);
            // A stencil may look a little past the end of a row, under a guard that is not understood.
            let slack = inner.number().max(0).min(length / 4);
            let ends_within = match self.highest(form, &inner) {
                Some(highest) => highest + self.widths[form] - slack <= length,
                None => outer.varies(),
            };
            let fits = ends_within && inner.monomials().iter().filter(|own| own.varies()).all(is_shorter);
            Cut { form, outer, inner, fits }
        };
        (0..self.rows.len()).map(cut).collect()
    }

    /// Whether anything would move along the axis.
    fn is_worth_an_axis(&self, cuts: &[Cut], length: i64) -> bool {
        let is_odd_vector = !(length as u64).is_power_of_two() && self.widths.contains(&length);
        // One field of several rows, as the values among queries, keys and values.
        let is_field = |cut: &Cut| !self.peeled.is_empty() && cut.inner.constant() > Some(0);
        is_odd_vector || cuts.iter().any(|cut| cut.inner.varies() || cut.inner != cuts[0].inner || is_field(cut))
    }

    fn is_tile_row(&self, cuts: &[Cut], length: i64) -> bool {
        let divides = self.array.extents.first().is_none_or(|&cells| i64::from(cells) % length == 0);
        let is_crossed = |cut: &Cut| cut.fits && cut.outer.varies() && cut.inner.varies();
        let is_stepped_through = |cut: &Cut| self.is_guarded_as_one(cut);
        length >= SHORTEST_TILE_ROW && divides && cuts.iter().any(|cut| is_crossed(cut) && !is_stepped_through(cut))
    }

    fn is_row(&self, cuts: &[Cut], extent: &Monomial) -> bool {
        let length = extent.constant_factor();
        // In `[2*y + 1][2*x + 1]`, 2 is a window's stride.
        let inner_axis = self.peeled.last().into_iter().flat_map(|axis| &axis.subscripts).flat_map(Sum::monomials);
        let is_stride = inner_axis.into_iter().any(|own| own.has(THREAD) && own.constant_factor() == length);
        let has_fields = cuts.iter().all(|cut| !cut.inner.varies());
        if has_fields && is_stride || cuts.iter().any(|cut| self.is_guarded_as_one(cut) || self.counts_tiles(cut)) {
            return false;
        }
        let is_innermost = self.peeled.is_empty();
        // Bytes that are cast to a struct are gone through field by field, also where a field is an array.
        let is_cast = is_innermost && self.array.element_size <= 1 && cuts.iter().any(|cut| cut.inner != cuts[0].inner);
        let is_odd = !(length as u64).is_power_of_two();
        let is_record = has_fields && !is_innermost || is_odd && (has_fields || is_cast);
        is_record || cuts.iter().any(|cut| self.counts_rows(cut) || is_innermost && crosses_axes(cut))
    }

    /// Whether a guard is on an index with its constant step in it, as in `4*i < n`.
    fn is_guarded_as_one(&self, cut: &Cut) -> bool {
        let row = &self.rows[cut.form];
        self.forms[cut.form].guards.iter().any(|guard| {
            let guarded = guard.varying_part().scaled(-1);
            let is_outer = |own: &Monomial| !cut.inner.monomials().contains(own);
            guarded.monomials().iter().all(|own| row.monomials().contains(own))
                && guarded.monomials().iter().any(is_outer)
        })
    }

    /// The bounds that guards put on the outer part alone.
    fn outer_bounds(&self, cut: &Cut) -> impl Iterator<Item = Sum> {
        let index = cut.outer_index();
        let is_bound = move |guard: &&Sum| index.varies() && guard.varying_part().plus(&index).literal() == Some(0);
        self.forms[cut.form].guards.iter().filter(is_bound).map(Sum::fixed_part)
    }

    /// Whether the outer part goes up to a length divided by a constant, or wraps round there.
    fn counts_tiles(&self, cut: &Cut) -> bool {
        let is_count = |atom: &Atom| {
            atom.applying(Operation::Quotient).is_some_and(|own| own[0].has(PARAMETER) && own[1].constant().is_some())
        };
        let wraps_at_count = |atom: &Atom| {
            atom.applying(Operation::Remainder).is_some_and(|own| own[1].only_atom().is_some_and(is_count))
        };
        cut.outer.atoms().any(wraps_at_count) || self.outer_bounds(cut).any(|bound| bound.atoms().any(is_count))
    }

    /// Whether the outer part is an index in its own right: it has its own bound, or the data gives it, or it is a
    /// digit of a flat index.
    fn counts_rows(&self, cut: &Cut) -> bool {
        let is_digit = |atom: &Atom| atom.division().is_some_and(|(_, by)| by.has(PARAMETER));
        cut.outer_index().only_atom().is_some_and(|atom| atom.traits() & DATA != 0 || is_digit(atom))
            || self.outer_bounds(cut).any(|bound| self.peeled.is_empty() || bound.has(PARAMETER))
    }
}

impl Cut {
    fn outer_index(&self) -> Sum {
        let outer = self.outer.varying_part();
        outer.divided(&outer.common_step()).0
    }
}

/// Whether the parts follow different axes of the launch, as in `y*512 + x`.
fn crosses_axes(cut: &Cut) -> bool {
    let axes = |sum: &Sum| -> Vec<u8> {
        let indices = sum.all_atoms().into_iter().filter(|atom| atom.traits() & (THREAD | BLOCK) != 0);
        let axis = |atom: Atom| match atom.kind() {
            Kind::Coordinate(Coordinate::ThreadIdx | Coordinate::BlockIdx, axis) => Some(*axis),
            _ => None,
        };
        indices.filter_map(axis).collect()
    };
    let (outer, inner) = (axes(&cut.outer), axes(&cut.inner));
    !outer.is_empty()
        && cut.inner.varies()
        && outer.iter().all(|axis| !inner.contains(axis))
        && outer.iter().any(|&axis| axis > 0)
}
