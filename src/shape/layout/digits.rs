//! Axes from a flat index that the kernel itself takes apart with `/` and `%`.

use super::{Dimension, Evidence, MOST_AXES, Outline, Peeling};
use crate::machine::term::Coordinate;
use crate::shape::symbolic::traits::{PARAMETER, THREAD};
use crate::shape::symbolic::{Monomial, Operation, Sum};

/// The part of a flat index between two place values.
#[derive(PartialEq)]
struct Digit {
    index: Sum,
    low: Monomial,
    /// `None` for the leading digit.
    high: Option<Monomial>,
}

impl Digit {
    fn of(sum: &Sum) -> Self {
        let whole = || Self { index: sum.clone(), low: Monomial::number(1), high: None };
        let Some((atom, (dividend, by))) = sum.only_atom().and_then(|atom| Some((atom, atom.division()?))) else {
            return whole();
        };
        let Some(by) = by.grouped().only_monomial().cloned() else { return whole() };
        let outer = Self::of(dividend);
        let cut = outer.low.times(&by);
        match atom.applying(Operation::Quotient) {
            Some(_) => Self { low: cut, ..outer },
            None => Self { high: Some(cut), ..outer },
        }
    }
}

/// Puts the cuts of an index in order, from the innermost.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CutOrder {
    parameters: usize,
    /// That may be a step on the way to another, but a remainder is an index.
    is_quotient_alone: bool,
    factor: i64,
}

impl Outline {
    /// The place values at which the kernel cuts an index, each a multiple of the one before.
    /// Where it is cut in several ways, those that go into the `length` are meant.
    pub fn place_values(&self, index: &Sum, length: Option<&Monomial>) -> Vec<Monomial> {
        let mut all = Vec::new();
        self.add_cuts(index, &Monomial::number(1), &mut all);
        let goes_into = |(cut, _): &(Monomial, bool)| length.is_some_and(|length| length.over(cut).is_some());
        if all.iter().any(goes_into) {
            all.retain(goes_into);
        }
        all.sort_by_key(|(cut, has_rest)| CutOrder {
            parameters: cut.atoms.iter().filter(|atom| atom.constant().is_none()).count(),
            is_quotient_alone: !has_rest,
            factor: cut.constant_factor(),
        });
        let mut chain: Vec<Monomial> = Vec::new();
        for cut in all.into_iter().map(|own| own.0).filter(|cut| cut.has(PARAMETER)) {
            if chain.last().is_none_or(|last| cut.over(last).is_some_and(|times| times != Monomial::number(1))) {
                chain.push(cut);
            }
        }
        chain
    }

    fn add_cuts(&self, index: &Sum, scale: &Monomial, cuts: &mut Vec<(Monomial, bool)>) {
        for (_, by) in self.divisions.iter().filter(|(whole, by)| whole == index && by.literal() != Some(1)) {
            let Some(cut) = by.grouped().only_monomial().map(|by| scale.times(by)) else { continue };
            self.add_cuts(&index.quotient(by), &cut, cuts);
            self.add_cuts(&index.remainder(by), scale, cuts);
            cuts.push((cut, self.uses(&index.remainder(by))));
        }
    }

    fn uses(&self, digit: &Sum) -> bool {
        digit.only_atom().is_some_and(|atom| self.digits.contains(atom))
    }

    /// Whether both parts of an index are used. One alone only repeats another array along it.
    fn takes_apart(&self, index: &Sum) -> bool {
        let divisors = || self.divisions.iter().filter(|own| own.0 == *index).map(|own| &own.1);
        divisors().any(|by| self.uses(&index.quotient(by))) && divisors().any(|by| self.uses(&index.remainder(by)))
    }

    /// A digit as the source computes it, if it does.
    pub(super) fn as_written(&self, digit: Sum) -> Sum {
        let wanted = Digit::of(&digit);
        self.names.sums().find(|named| Digit::of(named) == wanted).cloned().unwrap_or(digit)
    }
}

impl Peeling<'_> {
    /// Returns the extent of what is left, where guards give one.
    pub(super) fn peel_digits(&mut self) -> Option<Sum> {
        let length = self.guarded_extent();
        let is_flat = |row: &&Sum| self.peeled.is_empty() && row.has(THREAD) || self.outline.takes_apart(row);
        let chains = self
            .rows
            .iter()
            .filter(|row| row.varies())
            .filter(is_flat)
            .map(|row| self.outline.place_values(row, length.as_ref().and_then(Sum::only_monomial)));
        let chain = chains.rev().max_by_key(Vec::len).filter(|chain| !chain.is_empty());
        let chain = chain.or_else(|| self.row_of_a_block().map(|row| vec![row])).unwrap_or_default();
        let (flat, mut low) = (self.rows.clone(), Monomial::number(1));
        for high in chain.into_iter().take(MOST_AXES - 1 - self.peeled.len()) {
            let Some(extent) = high.over(&low).map(Sum::from) else { break };
            let digit = |row: &Sum| self.outline.as_written(row.remainder(&extent));
            let subscripts = self.rows.iter().map(digit).collect();
            self.rows = flat.iter().map(|row| self.outline.as_written(row.quotient(&high.clone().into()))).collect();
            self.widths.fill(1);
            self.peeled.push(Dimension { extent: Some(extent), evidence: Evidence::Divisor, subscripts });
            low = high;
        }
        match length {
            Some(length) => Some(length.floored(&Sum::from(low).folded())),
            None => self.guarded_extent(),
        }
    }

    /// In an array of `rows*length` that has a block for each row, `length`.
    fn row_of_a_block(&self) -> Option<Monomial> {
        let (row, values) = (self.rows.first()?, &self.outline.values);
        let block = Sum::coordinate(Coordinate::BlockIdx, 0);
        let step = row.monomials().iter().find(|own| own.atoms.first() == block.only_atom())?.step();
        let end = self.outline.forms.iter().find_map(|form| self.end_under(&form.ranges, row, self.widths[0]))?;
        let [first, second] = &end.only_monomial().filter(|end| end.factor == 1)?.atoms[..] else { return None };
        let wanted = (values.of(&Sum::coordinate(Coordinate::GridDim, 0)), values.of(&step.into()));
        let is_it = |(rows, length): &(Sum, Sum)| (values.of(rows), values.of(length)) == wanted;
        let orders =
            [(first, second), (second, first)].map(|(rows, length)| (rows.clone().into(), length.clone().into()));
        orders.into_iter().find(is_it)?.1.only_monomial().cloned()
    }
}
