//! Finds the axis whose extent is made of parameters.

use std::cmp::Reverse;

use super::{Peeling, is_parameter};
use crate::machine::term::Coordinate;
use crate::shape::symbolic::traits::{DATA, PARAMETER, SIZE, THREAD};
use crate::shape::symbolic::{Atom, Kind, Monomial, Operation, Sum, gcd};

/// A factor that may be the next extent, ordered so that the likeliest is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// How many different steps it is a factor of.
    steps: usize,
    /// What would be the subscript is known to stay within it.
    is_confirmed: bool,
    /// The source multiplies a whole sum by it.
    is_nested: bool,
    value: Reverse<i64>,
    outwardness: Reverse<u32>,
}

struct Candidate {
    factor: Atom,
    extent: Monomial,
    /// All that it does not go into is known to stay within it, so no other pitch is left there.
    holds_all: bool,
    merit: Merit,
}

/// The greater this is, the more likely an index is to be that of an outer axis.
fn outwardness(atom: &Atom) -> u32 {
    const ITERATION: u32 = 100;
    let least = |sum: &Sum| least_outward(sum.atoms()).unwrap_or(0);
    match atom.kind() {
        Kind::Coordinate(Coordinate::ThreadIdx, 0) => 0,
        Kind::Iteration { depth, .. } => 2 * ITERATION - 1 - u32::from(*depth).min(ITERATION),
        Kind::Coordinate(Coordinate::ThreadIdx, axis) => ITERATION * (1 + u32::from(*axis)),
        Kind::Coordinate(_, axis) => ITERATION * (5 + u32::from(*axis)),
        Kind::Apply(Operation::Quotient, operands) => {
            least(&operands[0]) + operands[1].atoms().count().max(1) as u32 * 2
        }
        Kind::Apply(Operation::Remainder, operands) => least(&operands[0]),
        Kind::Apply(_, operands) => operands.iter().filter(|own| own.varies()).map(least).min().unwrap_or(0),
        _ if atom.traits() & DATA != 0 => 4 * ITERATION,
        _ => ITERATION,
    }
}

/// The same for a sum of indices. An iteration only carries on from where the others start.
pub(super) fn least_outward<'a>(atoms: impl Iterator<Item = &'a Atom>) -> Option<u32> {
    let places = atoms
        .filter(|atom| atom.varies())
        .map(|atom| (matches!(atom.kind(), Kind::Iteration { .. }), outwardness(atom)));
    places.min().map(|place| place.1)
}

/// The factors of a monomial that may be extents. A size of the launch is one only beside an index of another axis:
/// `blockIdx.x*blockDim.x` is a tile, and `blockIdx.y*gridDim.x` a row.
fn pitch_of(monomial: &Monomial) -> Monomial {
    let index = monomial.atoms.iter().find_map(|atom| match atom.kind() {
        Kind::Coordinate(coordinate, axis) if atom.varies() => Some((*coordinate, *axis)),
        _ => None,
    });
    let is_row_size = |atom: &Atom| match (index, atom.kind()) {
        (Some((Coordinate::BlockIdx, own)), Kind::Coordinate(Coordinate::GridDim, axis)) => *axis != own,
        (Some((Coordinate::ThreadIdx, own)), Kind::Coordinate(Coordinate::BlockDim, axis)) => *axis < own,
        _ => false,
    };
    let is_row = monomial.atoms.iter().any(is_row_size);
    let is_earlier_size = |atom: &Atom| matches!((index, atom.kind()), (Some((_, own)), Kind::Coordinate(_, axis)) if !atom.varies() && *axis < own);
    let is_extent =
        |atom: &Atom| is_parameter(atom) && !is_share(atom) || is_row_size(atom) || is_row && is_earlier_size(atom);
    Monomial { factor: 1, ..monomial.keeping(is_extent) }
}

/// Whether it is a length shared out among the blocks or the threads, rounded up. That is a tile, and no axis.
fn is_share(atom: &Atom) -> bool {
    let is_rounded_up = |whole: &Sum| whole.monomials().len() > 1;
    atom.applying(Operation::Quotient).is_some_and(|parts| parts[1].has(SIZE) && is_rounded_up(&parts[0]))
}

impl Peeling<'_> {
    fn monomials(&self) -> impl Iterator<Item = &Monomial> {
        self.rows.iter().flat_map(Sum::monomials)
    }

    /// Where `C/NH` is a step beside `C`, writes `C` as `NH` of those.
    pub(super) fn rewrite_quotients(&mut self) {
        let steps = self.monomials().filter(|monomial| monomial.varies()).flat_map(|monomial| &monomial.atoms);
        let quotients: Vec<Atom> = steps.filter(|atom| is_parameter(atom)).cloned().collect();
        for quotient in quotients {
            if let Some([whole, by]) = quotient.applying(Operation::Quotient)
                && let Some(whole) = whole.only_atom()
            {
                self.rewrite(whole, &Sum::from(quotient.clone()).times(by));
            }
        }
    }

    fn rewrite(&mut self, factor: &Atom, product: &Sum) {
        for row in &mut self.rows {
            *row = row.replacing_factors(|atom| (atom == factor).then(|| product.clone()));
        }
    }

    pub(super) fn parameter_extent(&mut self) -> Option<Monomial> {
        let mut factors: Vec<Atom> = self.monomials().flat_map(|monomial| pitch_of(monomial).atoms).collect();
        factors.sort();
        factors.dedup();
        // What steps along an inner axis, as a window's stride does, is no extent of an outer one.
        let inner_steps = self.inner_steps();
        let is_stride = |factor: &Atom| inner_steps.contains(factor);
        let mut candidates: Vec<Candidate> = factors.into_iter().filter_map(|factor| self.candidate(factor)).collect();
        candidates.retain(|candidate| candidate.merit.is_confirmed || !is_stride(&candidate.factor));
        candidates.sort_by(|a, b| b.merit.cmp(&a.merit));
        let is_plain = |best: &Candidate| best.merit.steps == 1 && !best.merit.is_confirmed && !best.merit.is_nested;
        let unshared = inner_steps.iter().filter(|step| self.monomials().all(|own| !own.atoms.contains(step))).count();
        let strides = if candidates.first().is_some_and(is_plain) { unshared } else { 0 };
        let best = candidates.into_iter().nth(strides)?;
        if !best.holds_all {
            self.nest_other_pitches(&best);
        }
        Some(best.extent)
    }

    /// The parameters that multiply an index on the axis that was peeled last.
    fn inner_steps(&self) -> Vec<Atom> {
        let monomials = self.peeled.last().into_iter().flat_map(|axis| &axis.subscripts).flat_map(Sum::monomials);
        let mut steps: Vec<Atom> = monomials.filter(|own| own.varies()).flat_map(|own| pitch_of(own).atoms).collect();
        steps.sort();
        steps.dedup();
        steps
    }

    fn candidate(&self, factor: Atom) -> Option<Candidate> {
        let outer: Vec<&Monomial> = self.monomials().filter(|own| pitch_of(own).atoms.contains(&factor)).collect();
        let mut steps: Vec<Monomial> = outer.iter().filter(|own| own.varies()).map(|own| pitch_of(own)).collect();
        steps.sort_by(|a, b| a.atoms.cmp(&b.atoms));
        steps.dedup();
        let fixed = outer.iter().filter(|own| !own.varies()).map(|own| pitch_of(own));
        let mut extent = steps.iter().cloned().chain(fixed).reduce(|all, step| all.common(&step))?;
        // A dilation also divides the start of the loop that it multiplies.
        let is_dilated =
            |atom: &Atom| atom.applying(Operation::Max).is_some() && Sum::from(atom.clone()).mentions(&factor);
        let is_dilation = outer.iter().any(|own| own.atoms.iter().any(is_dilated) && pitch_of(own).atoms.len() == 1);
        if is_dilation || (0..self.rows.len()).any(|form| self.is_one_subscript(form, &factor)) {
            return None;
        }
        let constant = outer.iter().fold(0, |all, own| gcd(all, own.constant_factor()));
        let times_within = |is_counted: fn(&Monomial) -> bool| {
            let ends = (0..self.rows.len()).filter_map(|form| {
                let inner = Some(self.split(form, &extent).1.keeping(is_counted)).filter(Sum::varies)?;
                self.own_end(form, &inner)?.grouped().only_monomial()?.over(&extent)
            });
            ends.filter(|times| times.atoms.is_empty() && constant % times.factor == 0).map(|times| times.factor).max()
        };
        let whole = times_within(|_| true);
        let times = whole.or_else(|| times_within(|own| !own.varies() || pitch_of(own).atoms.is_empty()));
        extent.factor = times.unwrap_or(if extent.has(PARAMETER) { 1 } else { constant });
        // Fields at `i + n` and `i + 2*n` are rows; an offset alone is not.
        let has_fields = outer.iter().any(|own| own.factor > 1) && outer.iter().any(|own| own.factor == 1);
        let counts_back = self.monomials().any(|own| own.factor < 0 && own.has(PARAMETER));
        let is_in_field = |row: &Sum| row.varies() && row.atoms().any(|atom| *atom == factor);
        if steps.is_empty() && (times.is_none() && !has_fields || counts_back || !self.rows.iter().any(is_in_field)) {
            return None;
        }
        let indices = outer.iter().filter_map(|own| own.atoms.first().filter(|atom| atom.varies()));
        let merit = Merit {
            steps: steps.len(),
            is_confirmed: times.is_some(),
            is_nested: self.outline.nesting.iter().any(|by| by.only_atom() == Some(&factor)),
            value: Reverse(self.outline.values.of(&extent.clone().into()).unwrap_or(0)),
            outwardness: Reverse(indices.map(outwardness).min().unwrap_or(u32::MAX)),
        };
        Some(Candidate { factor, extent, holds_all: whole.is_some(), merit })
    }

    /// Whether a guard holds a form's whole row, a factor and all, to a length that the factor is no part of.
    fn is_one_subscript(&self, form: usize, factor: &Atom) -> bool {
        let row = self.rows[form].varying_part();
        let is_bound = |guard: &Sum| {
            let length = guard.fixed_part().keeping(|own| own.factor > 0);
            guard.varying_part().plus(&row).literal() == Some(0) && !length.mentions(factor)
        };
        row.atoms().any(|atom| atom == factor) && self.forms[form].guards.iter().any(is_bound)
    }

    /// Where each axis has a pitch of its own, as in `y*row_pitch + z*plane_pitch`, writes the outer ones as multiples
    /// of the innermost.
    fn nest_other_pitches(&mut self, innermost: &Candidate) {
        let (outer, others): (Vec<&Monomial>, Vec<&Monomial>) = self
            .monomials()
            .filter(|monomial| monomial.varies())
            .partition(|monomial| monomial.over(&innermost.extent).is_some());
        let is_stride = |atom: &Atom| outer.iter().any(|own| own.atoms.contains(atom));
        let is_in_index = |atom: &Atom| {
            others.iter().any(|own| own.atoms.contains(atom) && Sum::from(own.atoms[0].clone()).mentions(atom))
        };
        let is_further_out = |own: &Monomial, pitch: &Atom| {
            let value = Reverse(self.outline.values.of(&pitch.clone().into()).unwrap_or(0));
            let is_along = own.atoms[0].traits() & THREAD != 0 && outwardness(&own.atoms[0]) == 0;
            innermost.merit.is_confirmed
                || value < innermost.merit.value && !is_along
                || Reverse(outwardness(&own.atoms[0])) < innermost.merit.outwardness
        };
        let pitch = |own: &&Monomial| {
            let mut factors =
                pitch_of(own).atoms.into_iter().filter(|atom| atom.traits() & (PARAMETER | SIZE) == PARAMETER);
            // A dilation also divides the bounds of the loop that it multiplies.
            factors.find(|atom| !is_stride(atom) && !is_in_index(atom)).filter(|pitch| is_further_out(own, pitch))
        };
        let pitches: Vec<Atom> = others.iter().filter_map(pitch).collect();
        let extent = Sum::from(innermost.extent.clone());
        for pitch in pitches {
            self.rewrite(&pitch, &ratio(&pitch.clone().into(), &extent).times(&extent));
        }
    }
}

/// `(a/c) / (b/c)` is `a/b`.
fn ratio(long: &Sum, short: &Sum) -> Sum {
    let parts = |sum: &Sum| sum.only_atom().and_then(|atom| atom.applying(Operation::Quotient)).map(<[Sum]>::to_vec);
    match (parts(long).as_deref(), parts(short).as_deref()) {
        (Some([long, unit]), Some([short, same])) if unit == same => ratio(long, short),
        _ => long.quotient(short),
    }
}
