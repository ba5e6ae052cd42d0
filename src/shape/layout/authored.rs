//! An author's shape for an array, laid over the axes that the code shows.
//!
//! The two are matched from the inside out. An axis of the code is cut where the author's are finer, so its subscripts
//! stay the source's. What cannot be matched is left as the code has it, and gets no name.

use super::{ArrayLayout, Axis, Dimension, Evidence, Extent, Outline};
use crate::machine::Trace;
use crate::shape::symbolic::traits::PARAMETER;
use crate::shape::symbolic::{Atom, Comparison, Kind, Monomial, Sum};

/// How a shape lies over a layout.
#[derive(Default)]
pub struct Overlay {
    /// The dimensions as the code alone gives them.
    derived: Vec<Dimension>,
    /// One for each dimension.
    labels: Vec<Option<Extent>>,
    /// What makes the code's lengths the author's numbers.
    pub equalities: Vec<Comparison>,
    /// A length that the code goes all along, and the other one that the author has in its place.
    rivals: Option<(Sum, Extent)>,
    /// The number of elements, where the code leaves no gaps between the author's rows.
    elements: Option<Sum>,
}

/// The state of a match. Both lists lose their innermost entry as it goes.
struct Matching<'m> {
    outline: &'m Outline,
    forms: &'m [usize],
    code: Vec<Dimension>,
    stated: Vec<Extent>,
    /// Innermost first.
    matched: Vec<(Dimension, Option<Extent>)>,
    /// Each length so far is the same in the code and for the author.
    is_exact: bool,
    overlay: Overlay,
}

fn factor(sum: &Sum) -> Option<Monomial> {
    sum.grouped().only_monomial().cloned()
}

fn ratio(long: &Sum, short: &Sum) -> Option<Sum> {
    factor(long)?.over(&factor(short)?).map(Sum::from)
}

fn product(extents: &[Extent]) -> Extent {
    let operand = |extent: &Extent| match extent.sum.only_monomial() {
        None if extents.len() > 1 => format!("({})", extent.text),
        _ => extent.text.clone(),
    };
    Extent {
        text: extents.iter().map(operand).collect::<Vec<_>>().join("*"),
        sum: extents.iter().fold(1.into(), |all: Sum, extent| all.times(&extent.sum)),
    }
}

impl Matching<'_> {
    fn value(&self, sum: &Sum) -> Option<i64> {
        self.outline.values.of(sum).filter(|&value| value > 0)
    }

    /// Matches the innermost axis that is left. Returns `None` where it cannot go on.
    fn step(&mut self) -> Option<()> {
        let (dimension, stated) = (self.code.last()?, self.stated.last()?.clone());
        let (is_known, is_last) = (self.value(&stated.sum).is_some(), self.stated.len() == 1);
        if self.code.len() == 1 {
            return if is_known && !is_last && self.is_exact { self.cut(stated) } else { self.outermost() };
        }
        let length = dimension.extent.clone()?;
        match (ratio(&length, &stated.sum), ratio(&stated.sum, &length)) {
            (Some(times), _) if !is_last && times.constant() == Some(1) => self.pair(),
            (Some(_), _) if !is_last && is_known => self.cut(stated),
            (_, Some(times)) => {
                self.matched.push((self.code.pop()?, None));
                *self.stated.last_mut()? = Extent { text: times.text(), sum: times };
                Some(())
            }
            _ if is_last => {
                // The author has left out the axes inside the one that the code calls so too.
                self.is_exact &= self.code[0].extent.as_ref().is_some_and(|own| own.folded() == stated.sum.folded());
                None
            }
            _ => self.pair_unlike(length, stated),
        }
    }

    fn pair(&mut self) -> Option<()> {
        self.matched.push((self.code.pop()?, self.stated.pop()));
        Some(())
    }

    /// Two lengths of which neither goes into the other: a stride and its row, two names for one size, or a mistake.
    fn pair_unlike(&mut self, length: Sum, stated: Extent) -> Option<()> {
        let (is_sized, is_number) = (length.has(PARAMETER), stated.sum.constant().is_some());
        let is_equal = self.value(&length) == self.value(&stated.sum);
        let is_swapped = self.stated.iter().any(|other| other.sum.folded() == length.folded());
        let is_only_row = self.code.len() == 2 && self.stated.len() == 2;
        // Where the code uses the author's length too, its own may be a tile, or a row of `n/8` packed elements.
        let offsets = || self.forms.iter().map(|&form| &self.outline.forms[form].offset);
        let is_derived = stated.sum.all_atoms().iter().any(|atom| offsets().any(|offset| offset.mentions(atom)));
        let is_comparable = (self.value(&stated.sum).is_some() || is_swapped) && is_sized != is_number && !is_derived;
        if self.is_exact && is_comparable && (is_swapped || is_only_row) && self.is_filled(&length) {
            self.overlay.rivals = Some((length.clone(), stated.clone()));
        }
        // A number in the code may be a tile or a vector, and no axis of the author's.
        let is_paired = self.code.len() == self.stated.len() && is_sized;
        self.is_exact &= is_paired && (is_number && is_equal || self.value(&stated.sum).is_none());
        self.overlay.equalities.extend((is_paired && is_number).then(|| Comparison::equal(&length, &stated.sum)));
        is_paired.then(|| self.pair())?
    }

    /// Whether a subscript goes to the end of the innermost axis that is left, which is then no padded row.
    fn is_filled(&self, length: &Sum) -> bool {
        let subscripts = self.code.last().into_iter().flat_map(|dimension| &dimension.subscripts);
        let mut bounds = subscripts.zip(self.forms).flat_map(|(own, &form)| self.outline.forms[form].ranges.most(own));
        bounds.any(|bound| bound.shifted(1).folded() == length.folded())
    }

    /// Takes an axis of the author's off the inside of one of the code's.
    fn cut(&mut self, stated: Extent) -> Option<()> {
        let (step, outline) = (factor(&stated.sum)?, self.outline);
        let (outer, mut is_divided) = (self.code.last_mut()?, false);
        let mut parts = |(subscript, &form): (&Sum, &usize)| {
            let (rows, rest) = subscript.divided(&step);
            let is_inside = |bound: &Sum| stated.sum.minus(bound).folded().literal().is_some_and(|room| room > 0);
            if rows.varies()
                || rest.literal() == Some(0)
                || outline.forms[form].ranges.most(&rest).iter().any(is_inside)
            {
                return (rows, rest);
            }
            is_divided = true;
            (
                rows.plus(&outline.as_written(rest.quotient(&stated.sum))),
                outline.as_written(rest.remainder(&stated.sum)),
            )
        };
        let (rows, subscripts) = outer.subscripts.iter().zip(self.forms).map(&mut parts).unzip();
        (outer.subscripts, outer.extent) = (rows, outer.extent.as_ref().map(|extent| extent.floored(&stated.sum)));
        let evidence = if is_divided { Evidence::Divisor } else { Evidence::Declared };
        self.matched.push((Dimension { extent: Some(stated.sum), evidence, subscripts }, self.stated.pop()));
        Some(())
    }

    /// The code's last axis is all that is left of the author's.
    fn outermost(&mut self) -> Option<()> {
        let (mut dimension, stated) = (self.code.pop()?, product(&std::mem::take(&mut self.stated)));
        if self.is_exact && self.value(&stated.sum).is_some() {
            (dimension.extent, dimension.evidence) = (Some(stated.sum.clone()), Evidence::Declared);
        }
        self.matched.push((dimension, Some(stated)));
        None
    }
}

impl ArrayLayout {
    /// Lays extents over it, outermost first.
    pub fn overlay(&mut self, extents: &[Extent], outline: &Outline) {
        if self.nest.is_some() || !self.pieces.is_empty() || !self.modes.is_empty() {
            return;
        }
        let variable = |atom: &Atom| match atom.kind() {
            Kind::Parameter(name) if !outline.values.0.contains_key(atom) => outline.names.size_called(*name).cloned(),
            _ => None,
        };
        let stated: Vec<Extent> =
            extents.iter().map(|own| Extent { text: own.text.clone(), sum: own.sum.replacing(&variable) }).collect();
        let (elements, code) = (product(&stated).sum, self.dimensions.clone());
        let (matched, overlay) = Default::default();
        let mut matching = Matching { outline, forms: &self.forms, code, stated, matched, is_exact: true, overlay };
        while matching.step().is_some() {}
        let Matching { code, matched, is_exact, overlay, .. } = matching;
        let (dimensions, labels) = code.into_iter().map(|own| (own, None)).chain(matched.into_iter().rev()).unzip();
        let derived = std::mem::replace(&mut self.dimensions, dimensions);
        self.overlay = Overlay { derived, labels, elements: is_exact.then_some(elements), ..overlay };
    }

    /// Gives it these very extents: over the code's axes where those agree, and else in their place.
    pub fn impose(&mut self, extents: &[Extent], trace: &Trace, outline: &Outline, array: usize) {
        self.overlay(extents, outline);
        let numbers: Vec<i64> = extents.iter().filter_map(|extent| extent.sum.literal()).collect();
        let own = self.dimensions.iter().map(|dimension| outline.values.of(dimension.extent.as_ref()?));
        if !own.eq(numbers.iter().copied().map(Some)) {
            let equalities = std::mem::take(&mut self.overlay.equalities);
            let peeled = Self::peeled(trace, outline, (array, None), None, &[], &numbers);
            let pieces = std::mem::take(&mut self.pieces);
            *self = Self { overlay: Overlay { equalities, ..Overlay::default() }, pieces, ..peeled };
        }
    }

    /// Whether any axis has a length of the author's.
    pub fn is_labelled(&self) -> bool {
        self.overlay.labels.iter().any(Option::is_some)
    }

    /// Takes the author's shape off if a run contradicts it, and says how. The run surely touches `touched` elements.
    pub fn refute(&mut self, touched: i64, outline: &Outline) -> Option<String> {
        let rows = self.overlay.rivals.as_ref().and_then(|(length, stated)| {
            let (own, other) = (outline.values.of(length)?, outline.values.of(&stated.sum));
            let valued = |text: &str, value: i64| match value.to_string() {
                number if number == text => number,
                number => format!("{text} = {number}"),
            };
            let (code, author) =
                (valued(&length.text(), own), other.map_or(stated.text.clone(), |other| valued(&stated.text, other)));
            (Some(own) != other).then(|| format!("the code goes through rows of {code} elements, and not {author}"))
        });
        let elements = self.overlay.elements.as_ref().and_then(|elements| outline.values.of(elements));
        let overrun = elements.filter(|&elements| elements < touched).map(|elements| {
            format!("that makes {elements} elements in the example, and the code reaches element {}", touched - 1)
        });
        let evidence = rows.or(overrun)?;
        self.dimensions = std::mem::take(&mut self.overlay).derived;
        Some(evidence)
    }
}

/// Calls the axes of each array what the author does. A name with a value must have the axis's length, and one without
/// must stand for one length in all arrays.
pub fn label_axes(layouts: &[ArrayLayout], outline: &Outline, arrays: Vec<&mut Vec<Axis>>) {
    let mut named: Vec<(&Extent, &mut Axis)> = Vec::new();
    for (layout, axes) in layouts.iter().zip(arrays).filter(|(layout, axes)| layout.overlay.labels.len() == axes.len())
    {
        let suits = |label: &Extent, axis: &Axis| match outline.values.of(&label.sum) {
            Some(value) => value == axis.extent,
            None => label.sum.only_monomial().is_some_and(|names| {
                let known = names.keeping(|atom| outline.values.of(&atom.clone().into()).is_some());
                outline.values.of(&known.into()).and_then(|unit| axis.extent.checked_rem(unit)) == Some(0)
            }),
        };
        let pairs = layout.overlay.labels.iter().zip(axes.iter_mut());
        let pairs: Vec<(&Extent, &mut Axis)> =
            pairs.filter_map(|(label, axis)| Some((label.as_ref()?, axis))).collect();
        // One length that is off shows that the axes were not paired rightly.
        let is_off = |(label, axis): &(&Extent, &mut Axis)| {
            outline.values.of(&label.sum).is_some() && axis.formula.is_some() && !suits(label, axis)
        };
        if !pairs.iter().any(is_off) {
            named.extend(pairs.into_iter().filter(|(label, axis)| suits(label, axis)));
        }
    }
    let lengths: Vec<(&Sum, i64)> = named.iter().map(|(label, axis)| (&label.sum, axis.extent)).collect();
    for (label, axis) in named {
        let is_other = |&(sum, extent): &(&Sum, i64)| *sum == label.sum && extent > 0 && extent != axis.extent;
        if axis.extent == 0 || !lengths.iter().any(is_other) {
            (axis.formula, axis.is_pitch) = (Some(label.clone()), false);
        }
    }
}
