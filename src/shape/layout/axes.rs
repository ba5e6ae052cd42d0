//! A layout in one example: numbers for its extents, and words for its axes and subscripts.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::naming::Wording;
use super::{ArrayLayout, Dimension, Evidence, Extent, Outline};
use crate::shape::symbolic::traits::{BLOCK, DATA, OPAQUE, SIZE};
use crate::shape::symbolic::{Atom, Kind, Monomial, Operation, Sum, gcd, least_of};

const LONGEST_NAME: usize = 16;
const LONGEST_FORMULA: usize = 40;

/// One axis of an array in an example.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    /// The variable that indexes it; or else `row`, `column` and so on.
    pub name: String,
    /// Whether that is a variable of the source.
    pub is_named: bool,
    /// It is one of CUDA's own, as `threadIdx.x`.
    pub is_coordinate: bool,
    /// 0 where only the data could tell. Only the outermost axis can be so.
    pub extent: i64,
    /// The cells from one step along it to the next.
    pub pitch: i64,
    /// The extent in the source's names, or the number that it always is. `None` if all that is known is how far the
    /// example goes.
    pub formula: Option<Extent>,
    /// That is only how far apart its rows lie. Only the innermost axis can be so.
    pub is_pitch: bool,
}

impl Axis {
    /// The axes of an array of which only the cells that are touched are known.
    pub fn flat(touched: Option<&Range<i64>>) -> Vec<Self> {
        let axis = |touched: &Range<i64>| Self {
            name: "index".into(),
            is_named: false,
            is_coordinate: false,
            extent: touched.end.max(1),
            pitch: 1,
            formula: None,
            is_pitch: false,
        };
        touched.map(axis).into_iter().collect()
    }

    /// What the axis at a place is called where no variable indexes it.
    pub fn place(at: usize, rank: usize) -> String {
        let words: &[&str] = if rank == 1 { &["index"] } else { &["column", "row", "plane"] };
        words.get(rank - 1 - at).map_or_else(|| format!("axis {at}"), |&word| word.into())
    }

    /// What a reader is told of its length.
    pub fn length(&self) -> Option<String> {
        let kind = if self.is_pitch { "pitch " } else { "" };
        self.formula.as_ref().map(|formula| format!("{kind}{}", formula.text))
    }
}

/// What is known of an array's length beside its layout.
pub struct Length<'l> {
    /// The cells between the first and the last that are touched.
    pub touched: Option<&'l Range<i64>>,
    /// The end of those that are surely touched.
    pub sure_end: i64,
    /// No more is touched: all blocks ran, and all their accesses are certain and have a place.
    pub is_complete: bool,
    /// The sizes from which the launcher computes each axis of the grid.
    pub behind_grid: &'l [Vec<Atom>; 3],
    /// The bytes that the host gives it: in the example, and as a formula.
    pub made: Option<&'l (i64, Sum)>,
    /// It is known to have no more than those.
    pub is_bound: bool,
}

/// By form.
type Subscripts<'l> = FxHashMap<usize, Vec<&'l Sum>>;

impl Outline {
    /// The tightest bound on a subscript of one of the forms.
    fn greatest(&self, subscript: &Sum, form: usize) -> Option<Sum> {
        least_of(&self.forms[form].ranges.most(subscript))
    }
}

impl ArrayLayout {
    /// The dimensions that a reader is shown. A unit stride, as `incx = 1`, is none.
    fn shown(&self, outline: &Outline) -> Vec<&Dimension> {
        let is_unit = |dimension: &Dimension| {
            dimension.evidence == Evidence::Pitch
                && dimension.subscripts.iter().all(|subscript| subscript.literal() == Some(0))
                && dimension.extent.as_ref().and_then(|extent| outline.values.of(extent)) == Some(1)
        };
        self.dimensions.iter().filter(|dimension| !is_unit(dimension)).collect()
    }

    /// Whether the example's values make the axes what they are meant to be: whole, and not far shorter than the
    /// subscripts on them.
    fn holds(&self, outline: &Outline) -> bool {
        self.suits_pieces()
            && self.has_one_pitch(outline)
            && self.dimensions[1..].iter().all(|dimension| {
                let Some(formula) = &dimension.extent else { return false };
                let Some(extent @ 1..) = outline.values.of(formula) else { return false };
                let is_exact = |atom: &Atom| {
                    atom.division().is_none_or(|(whole, by)| outline.values.of(&whole.remainder(by)) == Some(0))
                };
                let is_near = |(subscript, &form): (&Sum, &usize)| {
                    let most = outline.greatest(subscript, form);
                    most.and_then(|most| outline.values.of(&most)).is_none_or(|most| most < 2 * extent)
                };
                dimension.evidence != Evidence::Pitch
                    || formula.atoms().all(is_exact) && dimension.subscripts.iter().zip(&self.forms).all(is_near)
            })
    }

    /// Whether it has been shown that no subscript runs from its row into the next, and each row's length is a product of
    /// sizes. Axes that only [hold](Self::holds) serve to choose an example, but a picture of them may mislead.
    pub fn is_proven(&self, outline: &Outline) -> bool {
        let is_proven = |dimension: &&Dimension| {
            let Some(formula) = dimension.extent.as_ref().filter(|_| dimension.evidence != Evidence::Declared) else {
                return true;
            };
            let is_ratio = |atom: &Atom| {
                atom.division().is_some_and(|(_, by)| by.constant().is_none()) && dimension.evidence == Evidence::Pitch
            };
            let stays_inside = |(subscript, &form): (&Sum, &usize)| {
                let most = outline.greatest(subscript, form).and_then(|most| outline.values.of(&most));
                most.map_or(subscript.has(DATA | OPAQUE), |most| Some(most) < outline.values.of(formula))
            };
            (self.nest.is_some() || !formula.atoms().any(is_ratio) || outline.synonyms.of(formula).is_some())
                && dimension.subscripts.iter().zip(&self.forms).all(stays_inside)
        };
        // A fixed number of steps inside the least stride may as well go along that stride's own axis.
        let is_unrolled = |own: &Dimension| {
            own.subscripts.iter().any(Sum::varies)
                && own.subscripts.iter().zip(&self.forms).all(|(subscript, &form)| {
                    outline.greatest(subscript, form).is_some_and(|most| most.constant().is_some())
                })
        };
        let splits_stride = self.nest.is_some() && self.dimensions.last().is_some_and(is_unrolled);
        !splits_stride && self.axes_shown(outline).iter().skip(1).all(is_proven)
    }

    /// Whether no access steps from row to row by another pitch than the axes have. Such a one either wraps around rows that
    /// its step has nothing in common with, or strides along one row by what others pick the row with.
    fn has_one_pitch(&self, outline: &Outline) -> bool {
        let fits = |at: usize, form: usize| {
            let (dimension, outer) = (&self.dimensions[at], &self.dimensions[..at]);
            let (Some(extent), own) = (&dimension.extent, &dimension.subscripts[form]) else { return true };
            let step =
                |term: &Monomial| outline.values.of(&term.step().into()).filter(|_| term.varies() && !term.has(SIZE));
            let wrapped = own.only_atom().and_then(|atom| atom.applying(Operation::Remainder));
            let wrapped = wrapped.filter(|parts| {
                parts[1] == *extent && !outline.divisions.contains(&(parts[0].clone(), extent.clone()))
            });
            let is_foreign = |step: i64| {
                extent.constant().is_some_and(|length| length % step.max(1) != 0 && step % length.max(1) != 0)
            };
            let crosses = wrapped.is_some_and(|parts| parts[0].monomials().iter().filter_map(step).any(is_foreign));
            let picks_rows = |atom: &Atom| {
                atom.varies() && outer.iter().flat_map(|axis| &axis.subscripts).any(|other| other.mentions(atom))
            };
            let strides = own.monomials().iter().any(|term| step(term) > Some(1) && term.atoms.iter().any(picks_rows));
            let keeps_to_one_row = outer.iter().all(|axis| !axis.subscripts[form].varies());
            !(crosses || strides && keeps_to_one_row)
        };
        let inferred = (1..self.dimensions.len()).filter(|&at| self.dimensions[at].evidence == Evidence::Pitch);
        inferred.into_iter().all(|at| (0..self.forms.len()).all(|form| fits(at, form)))
    }

    /// Outermost first. There are none if nothing at all is known of the array's length.
    pub fn axes(&self, outline: &Outline, length: &Length) -> Vec<Axis> {
        let end = length.touched.map_or(0, |touched| touched.end.max(1));
        if !self.holds(outline) {
            return Axis::flat(length.touched);
        }
        let (shown, mut axes, mut pitch) = (self.shown(outline), Vec::new(), 1_i64);
        for (at, dimension) in shown.iter().enumerate().rev() {
            let own = dimension.extent.as_ref().and_then(|formula| Some((outline.values.of(formula)?, formula)));
            let [touched, sure] = [end, length.sure_end].map(|end| (end + pitch - 1) / pitch);
            // A bound that is no plain size may be a loose estimate.
            let is_borne_out = |extent: i64, formula: &Sum| {
                let is_reached = || extent <= self.by_launch(dimension, [touched, sure], outline, length);
                // The guard on a thread's number need not bound a digit of another index, and then most of it is never touched.
                let is_near = if length.is_complete { extent < 2 * touched + 2 } else { has_tight_bounds(dimension) };
                let is_plain = formula.only_monomial().is_some() && (shown.len() == 1 || is_near);
                extent >= sure && (extent == touched || is_plain || !length.is_complete && is_reached())
            };
            let extent = match own {
                Some((extent, formula)) if dimension.evidence != Evidence::Guard || is_borne_out(extent, formula) => {
                    extent
                }
                _ => self.by_launch(dimension, [touched, sure], outline, length),
            };

            let index = index_of(dimension, outline);
            let is_named = index.is_some();
            let is_coordinate =
                index.iter().flat_map(Sum::atoms).any(|atom| matches!(atom.kind(), Kind::Coordinate(..)));
            let name = index.map_or_else(|| Axis::place(at, shown.len()), |index| index.text());
            let is_short = |own: &Extent| own.text.len() <= LONGEST_FORMULA && own.sum.is_writable();
            // A multiple of a size is as a rule the sum of several loose bounds.
            let is_loose = dimension.evidence == Evidence::Guard
                && extent != touched
                && own.is_some_and(|own| own.1.only_monomial().is_some_and(|own| own.factor > 1));
            let wording = self.wording(dimension, [extent, pitch], outline, length);
            if at > 0 && !matches!(wording, Wording::Length(_)) && skips_rows(shown[at - 1]) {
                return Axis::flat(length.touched);
            }
            let (formula, is_pitch) = match wording {
                _ if is_loose => (None, false),
                Wording::Length(own) if is_short(&own) => (Some(own), false),
                // Further out, the step is a product of this and of the inner lengths.
                Wording::Pitch(own) if is_short(&own) && at + 1 == shown.len() => (Some(own), true),
                _ => (None, false),
            };
            let is_stated = own.is_some_and(|own| own.0 == extent);
            let is_in_reach =
                length.is_complete || dimension.subscripts.iter().all(|own| !own.has(BLOCK | DATA | OPAQUE));
            let is_taken = |made: &(i64, Extent)| {
                // An allocation may be larger than the array that it is for.
                let is_consistent = if is_stated || is_in_reach { made.0 == extent } else { made.0 >= sure };
                // What goes past the end of an array does not make it longer.
                let is_overrun = length.is_bound && made.0 < extent;
                is_overrun || formula.is_none() && is_consistent
            };
            let made = (at == 0).then(|| self.as_made(&shown[1..], pitch, length)).flatten();
            let (extent, formula) =
                made.filter(is_taken).map_or((extent, formula), |(extent, made)| (extent, Some(made)));
            axes.insert(0, Axis { name, is_named, is_coordinate, extent, pitch, formula, is_pitch });
            pitch = pitch.saturating_mul(extent.max(1));
        }
        axes.retain(|axis| axis.extent > 0 || shown.len() > 1);
        axes
    }

    /// The outermost extent that the host's allocation leaves room for, beside the inner ones.
    fn as_made(&self, inner: &[&Dimension], pitch: i64, length: &Length) -> Option<(i64, Extent)> {
        let ((bytes, formula), cell) = (length.made?, i64::from(self.cell));
        let row = inner.iter().try_fold(Sum::from(cell), |all, own| Some(all.times(own.extent.as_ref()?)))?.folded();
        let (rows, rest) = formula.divided(row.only_monomial()?);
        (rest.literal() == Some(0)).then(|| (bytes / cell / pitch, rows.into()))
    }

    /// The outermost extent, where no guard gives it: as far as the launch goes.
    fn by_launch(&self, dimension: &Dimension, [touched, sure]: [i64; 2], outline: &Outline, length: &Length) -> i64 {
        let forms = dimension.subscripts.iter().zip(&self.forms);
        let bounds: Vec<Sum> = forms.filter_map(|(own, &form)| outline.greatest(own, form)).collect();
        let reach = bounds.iter().filter_map(|bound| outline.values.of(bound)).max().map_or(0, |most| most + 1);
        match () {
            () if length.is_complete && touched > 0 => touched,
            () if bounds.len() == self.forms.len() && reach > 0 => sure.max(reach),
            () => touched.max(reach),
        }
    }

    /// Outermost first; none where the array is taken as flat.
    pub fn axes_shown(&self, outline: &Outline) -> Vec<&Dimension> {
        Some(self.shown(outline)).filter(|shown| shown.len() > 1 && self.holds(outline)).unwrap_or_default()
    }

    /// Each form's subscripts, outermost first; none where the array has one axis.
    pub fn subscripts(&self, outline: &Outline) -> Subscripts<'_> {
        let shown = self.axes_shown(outline);
        if shown.is_empty() {
            return Subscripts::default();
        }
        let of_form = |at: usize| shown.iter().map(|dimension| &dimension.subscripts[at]).collect();
        self.forms.iter().enumerate().map(|(at, &form)| (form, of_form(at))).collect()
    }
}

/// Whether the bounds on an axis's subscripts are exact. Those of a shift or a function are only those of its operand.
fn has_tight_bounds(dimension: &Dimension) -> bool {
    let is_loose = |atom: &Atom| {
        atom.varies()
            && matches!(atom.kind(), Kind::Apply(Operation::Binary(_) | Operation::Smear | Operation::Function(_), _))
    };
    !dimension.subscripts.iter().flat_map(Sum::atoms).any(is_loose)
}

/// Whether all that moves along an axis goes by several indices at a time. Then its rows may well be that much longer.
fn skips_rows(dimension: &Dimension) -> bool {
    let terms = dimension.subscripts.iter().flat_map(Sum::monomials).filter(|term| term.varies());
    terms.fold(0, |all, term| gcd(all, term.factor.saturating_abs())) > 1
}

/// The variable that some access has on an axis as it is, and every other with at most a fixed step added.
fn index_of(dimension: &Dimension, outline: &Outline) -> Option<Sum> {
    let varying: Vec<&Sum> = dimension.subscripts.iter().filter(|subscript| subscript.varies()).collect();
    let subscripts: Vec<Sum> = varying.iter().map(|subscript| outline.names.abbreviated(subscript)).collect();
    let index = subscripts.iter().find(|own| own.only_atom().is_some_and(|atom| atom.kind().operands().is_empty()))?;
    subscripts.iter().all(|other| other.varying_part() == *index).then_some(())?;
    // `j` and `j + 3` are neighbours only if they are of one variable, and not of two loops' own.
    let is_plain =
        |part: Sum| varying.iter().zip(&subscripts).any(|(own, named)| named == index && own.varying_part() == part);
    varying.iter().all(|own| is_plain(own.varying_part())).then_some(())?;
    let is_counter = matches!(index.only_atom()?.kind(), Kind::Iteration { .. });
    (index.text().len() <= LONGEST_NAME && index.is_writable() && !is_counter).then(|| index.clone())
}
