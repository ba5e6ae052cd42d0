//! What the source calls an axis's length, and the one check that every such name has passed.
//!
//! An inner axis is as long as the step from one row to the next, and that is called its length only where its subscripts
//! go just so far. The outermost is as long as a bound that all its subscripts keep to. Two formulas count as one only if
//! they agree in launches that share no value, never because they do in the example.

use super::{ArrayLayout, Dimension, Evidence, Extent, Length, Outline, whole_length};
use crate::machine::term::Coordinate;
use crate::shape::symbolic::traits::{BLOCK_SIZE, GRID_SIZE, PARAMETER, SIZE};
use crate::shape::symbolic::{Atom, Kind, Sum};

/// The lower, the more a formula says at a glance.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Clarity {
    /// One name.
    Size,
    /// Names and numbers, added and multiplied.
    Polynomial,
    /// The same with a size of the launch, or with an element of an array of sizes.
    Indirect,
    /// With a division.
    Intricate,
}

/// What can be said of an axis's extent.
pub(super) enum Wording {
    Length(Extent),
    /// Rows are so far apart, but may be shorter.
    Pitch(Extent),
    Unknown,
}

/// An axis, with where its subscripts end.
struct Evidenced<'e> {
    dimension: &'e Dimension,
    outline: &'e Outline,
    extent: i64,
    /// For each form, lengths that its subscript stays within.
    ends: Vec<Vec<Sum>>,
    /// Other names that the source may have for the extent. They are only proposals.
    proposals: Vec<Sum>,
}

impl ArrayLayout {
    /// The size that a tensor states for the mode which is this axis.
    fn mode_size(&self, extent: i64, pitch: i64, outline: &Outline) -> Option<Extent> {
        let is_axis = |(size, stride): &&(Sum, Sum)| {
            [size, stride].map(|sum| outline.values.of(sum)) == [Some(extent), Some(pitch)]
        };
        let size = &self.modes.iter().find(is_axis)?.0;
        (size.literal().is_none() && size.is_writable()).then(|| worded(size, outline).1.into())
    }

    /// `extent` and `pitch` are the example's.
    pub(super) fn wording(
        &self,
        dimension: &Dimension,
        [extent, pitch]: [i64; 2],
        outline: &Outline,
        length: &Length,
    ) -> Wording {
        if let Some(stated) = self.mode_size(extent, pitch, outline) {
            return Wording::Length(stated);
        }
        let ends_of = |(subscript, &form): (&Sum, &usize)| {
            let ends = outline.forms[form].ranges.most(subscript).into_iter().map(|bound| bound.shifted(1));
            ends.flat_map(|end| [whole_length(&end), end]).collect()
        };
        let ends: Vec<Vec<Sum>> = dimension.subscripts.iter().zip(&self.forms).map(ends_of).collect();
        let mut proposals: Vec<Sum> = dimension.extent.iter().chain(ends.iter().flatten()).cloned().collect();
        proposals.extend(length.behind_grid.iter().flatten().cloned().map(Sum::from));
        proposals.extend(self.guarding_constants(dimension, outline));
        proposals.retain(|sum| outline.values.of(sum) == Some(extent) && sum.is_writable());
        let axis = Evidenced { dimension, outline, extent, ends, proposals };
        let is_outermost = std::ptr::eq(dimension, &self.dimensions[0]);
        let is_strided = |step: &Sum| self.nest.iter().flat_map(|nest| &nest.strides).any(|own| step.mentions(own));
        match &dimension.extent {
            Some(own) if dimension.evidence == Evidence::Declared => axis.as_stated(own),
            // A tensor with strides of its own has the shape that its subscripts have, however it lies in memory.
            Some(step) if !is_outermost && !is_strided(step) => {
                let outer = self.dimensions.iter().take_while(|other| !std::ptr::eq(*other, dimension));
                axis.as_step(step, outer.flat_map(|other| &other.subscripts).any(Sum::varies))
            }
            _ => axis.as_bounded(),
        }
    }

    /// Bounds have numbers for constants, so a constant's name is looked up in the guards.
    fn guarding_constants(&self, dimension: &Dimension, outline: &Outline) -> Vec<Sum> {
        let guards = dimension.subscripts.iter().zip(&self.forms).flat_map(|(subscript, &form)| {
            let is_on_it =
                |guard: &&Sum| guard.varies() && guard.atoms().all(|own| !own.varies() || subscript.mentions(own));
            outline.forms[form].guards.iter().filter(is_on_it)
        });
        let bounds = guards.map(|guard| guard.fixed_part().shifted(1));
        bounds.filter(|bound| bound.constant().is_some() && bound.number() == 0).collect()
    }
}

impl Evidenced<'_> {
    /// The clearest of the proposals that pass a test and have a name in them.
    fn best(&self, test: impl Fn(&Sum) -> bool) -> Option<Extent> {
        let named = self.proposals.iter().filter(|sum| sum.literal().is_none() && test(sum));
        named.map(|sum| worded(sum, self.outline)).min_by(|a, b| a.0.cmp(&b.0)).map(|(_, sum)| sum.into())
    }

    /// The clearest name for a formula, or else the number that it always is.
    fn name_for(&self, own: &Sum) -> Option<Extent> {
        let is_as_fixed = |sum: &Sum| {
            own.constant().is_none() || sum.constant().is_some() || sum.only_monomial().is_some() && !sum.has(SIZE)
        };
        let named = self.best(|sum| is_as_fixed(sum) && self.outline.synonyms.are_same(sum, own));
        named.or_else(|| own.constant().filter(|&number| number == self.extent).map(|number| Sum::from(number).into()))
    }

    fn is_reached(&self, length: &Sum) -> bool {
        self.ends.iter().flatten().any(|end| self.outline.synonyms.are_same(end, length))
    }

    fn as_stated(&self, own: &Sum) -> Wording {
        own.literal()
            .map(|number| Sum::from(number).into())
            .or_else(|| self.name_for(own))
            .map_or(Wording::Unknown, Wording::Length)
    }

    /// Without `has_rows`, the step is only an offset that is added a fixed number of times.
    fn as_step(&self, step: &Sum, has_rows: bool) -> Wording {
        let sizes = self.outline.sizes();
        let is_size = |atom: &Atom| atom.constant().is_some() || sizes.contains(atom);
        // A subscript that ends elsewhere shows that the step is not the length.
        let has_other_end =
            self.ends.iter().flatten().any(|end| end.only_monomial().is_some() && end.has(PARAMETER | SIZE));
        let is_length = self.dimension.evidence == Evidence::Divisor
            || step.constant().is_some()
            || self.is_reached(step)
            || has_rows && !has_other_end && step.atoms().all(is_size);
        let has_division = step.all_atoms().iter().any(|atom| atom.division().is_some());
        match self.name_for(step) {
            // Rows as long as a block are only the way in which threads are counted.
            _ if step.has(BLOCK_SIZE) && self.outline.synonyms.of(step).is_none() => Wording::Unknown,
            // An accessor's step is the size that it states for the axis.
            Some(named) if is_length || named.names().any(|name| self.outline.names.is_length(name)) => {
                Wording::Length(named)
            }
            // The addresses do not tell which factor of an index a division belongs to.
            Some(named) if !has_division => Wording::Pitch(named),
            _ => Wording::Unknown,
        }
    }

    fn as_bounded(&self) -> Wording {
        let holds_all = |length: &Sum| {
            let is_within = |end: &Sum| self.outline.synonyms.is_at_most(end, length);
            self.ends.iter().all(|ends| ends.iter().any(is_within))
        };
        // A sum or a difference is only where an index stops.
        let is_size = |sum: &Sum| sum.only_monomial().is_some() || self.outline.synonyms.of(sum).is_some();
        // Whole blocks or tiles may reach past the end, or stop short of it.
        let is_rounded = |sum: &Sum| {
            sum.has(GRID_SIZE | BLOCK_SIZE)
                && sum.only_atom().is_none_or(|atom| atom.height() > 0)
                && self.outline.synonyms.of(sum).is_none()
        };
        let best = self.best(|sum| is_size(sum) && !is_rounded(sum) && self.is_reached(sum) && holds_all(sum));
        best.map_or(Wording::Unknown, Wording::Length)
    }
}

/// A formula in the best words that the kernel or its launcher has for it.
fn worded(sum: &Sum, outline: &Outline) -> (Clarity, Sum) {
    let is_plain = |atom: &Atom| atom.height() == 0 && atom.traits() & SIZE == 0;
    let is_unnamed = |atom: &Atom| matches!(atom.kind(), Kind::Parameter(name) if name.contains('#'));
    let known = |sum: &Sum| outline.names.of_size(sum).or_else(|| outline.synonyms.of(sum));
    let short = |atom: &Atom| match atom.kind() {
        Kind::Parameter(name) => outline.names.of_field(*name),
        Kind::Coordinate(Coordinate::GridDim, _) | Kind::Apply(..) => known(&atom.clone().into()),
        _ => None,
    };
    let whole = known(sum)
        .filter(|_| sum.has(PARAMETER | SIZE) && sum.only_atom().is_none_or(|own| !is_plain(own) || is_unnamed(own)));
    let sum = match whole {
        Some(name) => Kind::Parameter(outline.names.of_field(name).unwrap_or(name)).into(),
        None => sum.replacing(&|atom| short(atom).map(|name| Kind::Parameter(name).into())),
    };
    let is_element = |atom: &Atom| matches!(atom.kind(), Kind::Parameter(name) if name.contains(['[', '(']));
    let clarity = match () {
        () if sum.all_atoms().iter().any(|atom| matches!(atom.kind(), Kind::Apply(..))) => Clarity::Intricate,
        () if sum.has(SIZE) || sum.all_atoms().iter().any(is_element) => Clarity::Indirect,
        () if sum.only_atom().is_some_and(is_plain) => Clarity::Size,
        () => Clarity::Polynomial,
    };
    (clarity, sum)
}
