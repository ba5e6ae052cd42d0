//! The axes of each array, read from the index formulas of all its accesses together.
//!
//! An array is peeled from the inside out. Each step finds a factor that all outer terms share, which is the extent of
//! the axis that the other terms move along: in `(y*S + i)*W + x*S + j` that is `W`. A declared type, or the author,
//! gives the extents instead. What is left is the outermost axis, whose extent only guards can tell.

mod authored;
mod axes;
mod constants;
mod digits;
mod extent;
mod naming;
mod outline;
mod pieces;
mod pitches;
mod stated;
mod strides;
mod synonyms;

pub use authored::label_axes;
pub use axes::{Axis, Length};
pub use extent::Extent;
pub use outline::{Form, Outline};
pub use pieces::Piece;
pub use stated::Stated;
pub use strides::{Loose, Nest};
pub use synonyms::Synonyms;

use super::symbolic::traits::{BLOCK_SIZE, DATA, GRID_SIZE, NAMELESS, OPAQUE, PARAMETER, SIZE};
use super::symbolic::{Atom, Kind, Monomial, Operation, Ranges, Sum, least_of};
use crate::machine::{Array, Trace};

const MOST_AXES: usize = 7;

pub struct ArrayLayout {
    /// The size of a cell: of an element, unless the array is raw bytes that are used as something else.
    pub cell: u32,
    /// The accesses that have a subscript on each axis, as indices into the outline's forms.
    pub forms: Vec<usize>,
    /// Outermost first; never none.
    pub dimensions: Vec<Dimension>,
    /// Where the array comes with a stride for each axis.
    pub nest: Option<Nest>,
    /// The size and the stride of each mode, where the kernel makes a tensor of it.
    modes: Vec<(Sum, Sum)>,
    /// What the kernel carves it into, if anything.
    pub pieces: Vec<Piece>,
    pub overlay: authored::Overlay,
}

/// An axis, before any value is chosen.
#[derive(Clone)]
pub struct Dimension {
    pub extent: Option<Sum>,
    pub evidence: Evidence,
    /// One for each of the layout's forms.
    pub subscripts: Vec<Sum>,
}

/// Where an extent comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Evidence {
    /// The array's type, or the author.
    Declared,
    /// The step from one row to the next.
    Pitch,
    /// What the kernel divides a flat index by.
    Divisor,
    /// The bound that guards put on the outermost subscript.
    Guard,
}

/// An array that is being peeled.
struct Peeling<'o> {
    outline: &'o Outline,
    array: &'o Array,
    forms: Vec<&'o Form>,
    /// For each form, the part of its index that is not on an axis yet.
    rows: Vec<Sum>,
    /// For each form, how many cells it covers along the next axis.
    widths: Vec<i64>,
    /// Innermost first.
    peeled: Vec<Dimension>,
}

impl ArrayLayout {
    pub fn of(trace: &Trace, outline: &Outline, index: usize, nest: Option<Nest>, stated: &[Stated]) -> Self {
        Self {
            pieces: Piece::all(trace, outline, index),
            ..Self::peeled(trace, outline, (index, None), nest, stated, &[])
        }
    }

    /// Of an array, or of its piece that has some start. `imposed` extents stand in for those of its type.
    fn peeled(
        trace: &Trace,
        outline: &Outline,
        (index, start): (usize, Option<&Sum>),
        nest: Option<Nest>,
        stated: &[Stated],
        imposed: &[i64],
    ) -> Self {
        let array = &trace.arrays[index];
        let smallest = trace.sites.iter().filter(|site| site.array == index).map(|site| site.size).min();
        // WMMA multiplies bytes as numbers.
        let is_factor = trace.tensors.tiles.is_some() && array.element_size == 1 && array.element_type != "void";
        let is_raw = array.element_size <= 1 && !is_factor || array.dynamic;
        let stated = stated.iter().find(|own| own.array == index);
        let smallest = smallest.into_iter().chain(stated.map(|own| own.element_size)).min();
        let cell = if is_raw { smallest.unwrap_or(1).max(1) } else { array.element_size };
        let modes = stated.filter(|own| own.element_size == cell).map_or(Vec::new(), |own| own.modes.clone());
        let own = outline.forms.iter().enumerate().filter(|(_, form)| trace.sites[form.site].array == index);
        let own = own.filter(|(_, form)| start.is_none() || form.start.as_ref().map(|own| &own.offset) == start);
        let declared =
            if start.is_none() && imposed.is_empty() { declared_extents(array, cell) } else { imposed.to_vec() };
        let nest = nest.filter(|_| declared.is_empty());
        let split = |offset: &Sum| match &nest {
            Some(nest) => nest.split(offset, cell.into()),
            None => Some((Vec::new(), in_cells(&offset.minus(start.unwrap_or(&0.into())), cell.into())?)),
        };
        let (forms, (strided, rows)): (Vec<usize>, (Vec<_>, Vec<_>)) =
            own.filter_map(|(at, form)| Some((at, split(&form.offset)?))).unzip();
        let own: Vec<&Form> = forms.iter().map(|&at| &outline.forms[at]).collect();
        let widths = own.iter().map(|form| (trace.sites[form.site].size / cell).max(1).into()).collect();
        let mut peeling = Peeling { outline, array, forms: own, rows, widths, peeled: Vec::new() };
        let (extent, evidence) = match &declared[..] {
            [outermost, inner @ ..] if !inner.is_empty() || !imposed.is_empty() => {
                inner.iter().rev().for_each(|&extent| peeling.peel(&Monomial::number(extent), Evidence::Declared));
                (Some((*outermost).into()), Evidence::Declared)
            }
            _ if let Some(nest) = &nest => {
                peeling.peel_strides(nest, &strided, cell.into());
                (peeling.guarded_extent(), Evidence::Guard)
            }
            _ => {
                let sizes = trace
                    .casts
                    .iter()
                    .map(|record| record.size)
                    .filter(|size| array.element_size == 0 && size % cell == 0);
                peeling.peel_record(sizes.map(|size| (size / cell).into()));
                peeling.peel_pitches();
                let pitch = peeling
                    .peeled
                    .iter()
                    .try_fold(1, |all: i64, axis| all.checked_mul(axis.extent.as_ref()?.constant()?));
                match declared.first().zip(pitch) {
                    Some((cells, pitch @ 1..)) => (Some(((cells + pitch - 1) / pitch).into()), Evidence::Declared),
                    _ => (peeling.peel_digits(), Evidence::Guard),
                }
            }
        };
        peeling.peeled.push(Dimension { extent, evidence, subscripts: peeling.rows });
        peeling.peeled.reverse();
        Self { cell, forms, dimensions: peeling.peeled, nest, modes, pieces: Vec::new(), overlay: Default::default() }
    }
}

fn declared_extents(array: &Array, cell: u32) -> Vec<i64> {
    match array.declared_bytes() {
        Some(_) if cell == array.element_size => array.extents.iter().map(|&extent| extent.into()).collect(),
        Some(bytes) => vec![i64::try_from(bytes / u64::from(cell)).unwrap_or(i64::MAX / 2)],
        None => Vec::new(),
    }
}

/// An offset in bytes as an index, without what moves inside one cell.
fn in_cells(offset: &Sum, cell: i64) -> Option<Sum> {
    let mut monomials = Vec::new();
    for monomial in offset.monomials() {
        let pitch = monomial.atoms.iter().find(|atom| is_parameter(atom));
        match (monomial.over(&Monomial::number(cell)), pitch) {
            (Some(whole), _) => monomials.push(whole),
            // A pitch in bytes, or in parts of a cell.
            (None, Some(pitch)) => {
                let bytes = Monomial { atoms: smallvec::smallvec![pitch.clone()], factor: 1 };
                let unit = super::symbolic::gcd(monomial.factor.abs(), cell);
                let rows = monomial.over(&bytes)?.over(&Monomial::number(unit))?;
                monomials.push(rows.times(Sum::from(bytes).quotient(&(cell / unit).into()).only_monomial()?));
            }
            (None, None) if monomial.atoms.iter().all(|atom| atom.constant().is_some()) => {
                monomials.push(Monomial::number(monomial.constant_factor().div_euclid(cell)));
            }
            (None, None) if monomial.has(NAMELESS) || monomial.constant_factor() == 1 => return None,
            (None, None) if monomial.constant_factor().abs() < cell => {}
            (None, None) => return None,
        }
    }
    Some(monomials.into_iter().collect())
}

fn is_parameter(atom: &Atom) -> bool {
    !atom.varies() && atom.traits() & PARAMETER != 0
}

impl Peeling<'_> {
    fn peel_pitches(&mut self) {
        self.rewrite_quotients();
        while self.peeled.len() < MOST_AXES - 1 {
            match self.constant_extent().or_else(|| self.parameter_extent()) {
                Some(extent) => self.peel(&extent, Evidence::Pitch),
                None => break,
            }
        }
    }

    /// Takes off the innermost axis that is left.
    fn peel(&mut self, extent: &Monomial, evidence: Evidence) {
        let (whole, mut subscripts) = (Sum::from(extent.clone()), Vec::new());
        for form in 0..self.rows.len() {
            let (mut outer, mut inner) = self.split(form, extent);
            if self.runs_through_rows(form, &outer, &inner, &whole) {
                (outer, inner) = (outer.plus(&inner.quotient(&whole)), inner.remainder(&whole));
            }
            self.rows[form] = outer;
            subscripts.push(inner);
        }
        self.widths.fill(1);
        self.peeled.push(Dimension { extent: Some(whole), evidence, subscripts });
    }

    /// A form's row as a multiple of an extent and a rest.
    fn split(&self, form: usize, extent: &Monomial) -> (Sum, Sum) {
        let (mut outer, mut inner) = self.rows[form].divided(extent);
        // A pitch of `w + 2` that is added once has fallen apart.
        if let ([pitch], 1) = (&extent.atoms[..], extent.factor)
            && let Kind::Group(pitch) = pitch.kind()
            && let Some(times) = inner.monomials().iter().find_map(|own| own.over(&pitch.monomials()[0]))
            && times.atoms.is_empty()
        {
            (outer, inner) = (outer.shifted(times.factor), inner.minus(&pitch.scaled(times.factor)));
        }
        let Some(length @ 1..) = Sum::from(extent.clone()).constant() else {
            // In `width - 1 - x`, the width has been taken for one more row.
            let is_reversed =
                inner.varies() && inner.number() < 0 && inner.monomials().iter().all(|own| own.factor < 0);
            // The same in `width - width % 4 + x`.
            let is_rest = |own: &Monomial| {
                let rest = own.atoms.first().and_then(|atom| atom.applying(Operation::Remainder));
                own.factor < 0 && rest.is_some_and(|rest| rest[0].only_monomial() == Some(extent))
            };
            let is_reversed = is_reversed || inner.monomials().iter().any(is_rest);
            let has_row = outer.fixed_part().monomials().iter().any(|own| own.factor > 0);
            return if is_reversed && has_row {
                (outer.shifted(-1), inner.plus(&extent.clone().into()))
            } else {
                (outer, inner)
            };
        };
        let fixed = inner.keeping(|own| own.atoms.iter().all(|atom| atom.constant().is_some())).constant().unwrap_or(0);
        let lowest = self.lowest(form, &inner).unwrap_or(fixed);
        // A neighbour to the left, at -1, is not at the end of the row before.
        let is_left = |rows: i64| self.highest(form, &inner).is_some_and(|high| high - rows * length >= length);
        let rows = lowest.div_euclid(length);
        let rows = if is_left(rows) { (lowest + length / 2).div_euclid(length) } else { rows };
        let rows = if fixed == 0 { 0 } else { rows };
        (outer.shifted(rows), if rows == 0 { inner } else { inner.folded().shifted(-rows * length) })
    }

    /// Whether a form takes the array as flat, where others see rows in it.
    fn runs_through_rows(&self, form: usize, outer: &Sum, inner: &Sum, extent: &Sum) -> bool {
        if let Some(length) = extent.constant() {
            let beyond = |high: i64| high >= 2 * length - 1 && length > 1;
            let is_scaled = |own: &Monomial| own.varies() && own.has(PARAMETER) && own.step().has(PARAMETER);
            return self.highest(form, inner).map_or(!outer.varies() && inner.varies(), beyond)
                || inner.monomials().iter().any(is_scaled);
        }
        let is_larger = |bound: &Sum| {
            let rows = extent.only_monomial().and_then(|extent| bound.only_monomial()?.over(extent));
            rows.is_some_and(|rows| rows.has(PARAMETER))
        };
        let is_bound_larger = self.own_end(form, inner).as_ref().is_some_and(is_larger);
        let is_divided = self.outline.divisions.contains(&(inner.clone(), extent.clone()));
        let is_unknown = inner.has(OPAQUE | DATA) && self.own_end(form, inner).is_none();
        is_bound_larger && (!outer.varies() || inner.only_atom().is_some_and(|own| own.division().is_some()))
            || !outer.varies() && (is_divided || is_unknown)
    }

    /// The greatest that a sum can be at a form, in the run that was read.
    fn highest(&self, form: usize, sum: &Sum) -> Option<i64> {
        self.outline.values.of(&least_of(&self.forms[form].ranges.most(sum))?)
    }

    fn lowest(&self, form: usize, sum: &Sum) -> Option<i64> {
        self.outline.values.of(&self.forms[form].ranges.least(sum)?)
    }

    /// The length that a sum stays within at a form, whatever the launch's size.
    fn own_end(&self, form: usize, sum: &Sum) -> Option<Sum> {
        self.end_under(&self.forms[form].ranges, sum, self.widths[form])
    }

    fn end_under(&self, ranges: &Ranges, sum: &Sum, width: i64) -> Option<Sum> {
        let bounds = ranges.most(sum);
        let is_own = |bound: &&Sum| !bound.has(GRID_SIZE) && (bound.has(PARAMETER) || !bound.has(BLOCK_SIZE));
        let bound = bounds.iter().filter(is_own).min_by_key(|bound| (!bound.has(PARAMETER), bound.has(SIZE)))?;
        let size = |atom: &Atom| {
            self.outline.values.0.get(atom).filter(|_| atom.traits() & SIZE != 0).map(|&size| size.into())
        };
        Some(whole_length(&bound.shifted(width).replacing(&size)))
    }

    fn guarded_extent(&self) -> Option<Sum> {
        let ends = (0..self.rows.len()).map(|form| self.own_end(form, &self.rows[form]));
        let mut ends: Vec<Option<Sum>> = ends.collect();
        // A few cells at the start say nothing of an array's length.
        if ends.iter().flatten().any(|end| end.has(PARAMETER)) {
            ends.retain(|end| end.as_ref().is_some_and(|end| end.has(PARAMETER)));
        }
        let ends: Vec<Sum> = ends.into_iter().collect::<Option<_>>()?;
        ends.into_iter().rev().max_by_key(|end| (self.outline.values.of(end), end.only_atom().is_some()))
    }
}

/// The length that the source means by a bound: `n`, where it is gone through in fours, or but for its last element.
fn whole_length(end: &Sum) -> Sum {
    let mut length = end.replacing_factors(|atom| match atom.kind() {
        Kind::Group(sum) if end.monomials().iter().any(|own| own.atoms[..] == [atom.clone()]) => Some(sum.clone()),
        _ => None,
    });
    for monomial in length.clone().monomials() {
        for (atom, operands) in
            monomial.atoms.iter().filter_map(|atom| Some((atom, atom.applying(Operation::Quotient)?)))
        {
            let (whole, by, own) = (&operands[0], &operands[1], Sum::from(monomial.clone()));
            if own == Sum::from(atom.clone()).times(by) {
                // Tiles that round up, or else that leave out the rest.
                let covered = match whole.number() {
                    ..0 => whole.minus(by).shifted(1),
                    _ if by.literal() == Some(whole.number() + 1) => whole.minus(by).shifted(1),
                    _ => whole.clone(),
                };
                length = length.minus(&own).plus(&covered);
            } else if length == Sum::from(atom.clone()).shifted(1) && by.has(PARAMETER) && whole.number() == -1 {
                length = whole.shifted(1).floored(by);
            }
        }
    }
    if length.has(PARAMETER) && length.number() < 0 { length.shifted(-length.number()) } else { length }
}
