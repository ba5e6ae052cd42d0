//! Parameters that the launcher leaves open, but that follow from others: the strides of a contiguous tensor, and the
//! constants of a fast division.

use ustr::Ustr;

use super::host::Inputs;
use super::launcher::{input_of, inputs_in};
use super::network::Network;
use super::scenario::Scenario;
use super::trial::Trial;

use crate::shape::layout::Loose;
use crate::shape::symbolic::{Atom, Divider, Kind, Operation, Sum, gcd};

/// A parameter that is one of the launcher's inputs, or that divided by a size, as bytes become elements.
#[derive(Clone)]
pub struct Open {
    pub loose: Loose,
    input: usize,
    divisor: Sum,
}

/// A stride is a whole number of the one inside it, or else of cells.
#[derive(Clone, PartialEq)]
struct Stride {
    parameter: Atom,
    inner: Sum,
}

#[derive(Clone, Default, PartialEq)]
pub struct Ties {
    /// Each after the one inside it.
    strides: Vec<Stride>,
    pub dividers: Vec<Divider>,
}

impl Open {
    pub fn of(parameter: &Atom, number: &Sum, is_authored: bool) -> Option<Self> {
        let (whole, divisor) = match number.only_atom()?.applying(Operation::Quotient) {
            Some([whole, by]) => (whole, Some(by.clone()).filter(|by| by.height() == 0)?),
            _ => (number, 1.into()),
        };
        let loose = Loose { parameter: parameter.clone(), is_authored };
        Some(Self { loose, input: input_of(whole.only_atom()?)?, divisor })
    }
}

impl Ties {
    /// Adds what a run has shown. Returns whether there was anything new.
    pub fn learn(&mut self, trial: &Trial) -> bool {
        let before = (self.strides.len(), self.dividers.len());
        for (layout, nest) in trial.layouts.iter().filter_map(|layout| Some((layout, layout.nest.as_ref()?))) {
            let cell = i64::from(layout.cell);
            let mut inner = Sum::from(cell / gcd(cell, nest.unit));
            for stride in &nest.strides {
                let own =
                    Stride { parameter: stride.clone(), inner: std::mem::replace(&mut inner, stride.clone().into()) };
                self.strides.extend((!self.is_stride(stride)).then_some(own));
            }
        }
        for divider in &trial.outline.dividers {
            self.dividers.extend(self.dividers.iter().all(|old| old.shift != divider.shift).then_some(*divider));
        }
        before != (self.strides.len(), self.dividers.len())
    }

    pub fn is_stride(&self, parameter: &Atom) -> bool {
        self.strides.iter().any(|own| own.parameter == *parameter)
    }

    /// Whether a parameter is the multiplier or the shift of a fast division, and so no size.
    pub fn is_constant(&self, parameter: &Atom) -> bool {
        let is_it = |name: Ustr| matches!(parameter.kind(), Kind::Parameter(own) if *own == name);
        self.dividers.iter().any(|divider| is_it(divider.multiplier) || is_it(divider.shift))
    }
}

impl Scenario {
    /// Keeps as open only the parameters whose input is free, and is no part of a size.
    pub(super) fn narrow_open(&mut self) {
        let open_parameters: Vec<&Atom> = self.open.iter().map(|own| &own.loose.parameter).collect();
        let computed = self.as_launched.iter().filter(|own| !open_parameters.contains(&&own.0));
        let used: Vec<usize> =
            computed.map(|own| &own.1).chain(self.open.iter().map(|own| &own.divisor)).flat_map(inputs_in).collect();
        let is_free =
            |input: usize| self.free.iter().any(|own| input_of(&own.atom) == Some(input) && own.source.is_none());
        let open = self.open.iter().filter(|own| is_free(own.input) && !used.contains(&own.input)).cloned().collect();
        self.open = open;
    }

    pub fn open_input(&self, parameter: &Atom) -> Option<&Open> {
        self.open.iter().find(|own| own.loose.parameter == *parameter && !own.loose.is_authored)
    }

    /// Makes each stride the product of the one inside it and a new free value, the extent between them. So no constraint has
    /// to move a whole chain of strides.
    pub(super) fn nest_strides(&mut self) {
        for Stride { parameter, inner } in self.ties.strides.clone() {
            let Some(Open { input, divisor, .. }) = self.open_input(&parameter).cloned() else { continue };
            let Some(at) = self.free.iter().position(|own| input_of(&own.atom) == Some(input)) else { continue };
            let (old, extent) = (self.free[at].atom.clone(), super::scenario::free_extent(input));
            let defined = |atom: &Atom| self.parameters.iter().find(|own| own.0 == *atom).map(|own| own.1.clone());
            let stride = inner.replacing(&defined).times(&extent.clone().into());
            let given = stride.times(&divisor);
            let tied = |sum: &Sum| sum.replacing(&|atom| (*atom == old).then(|| given.clone()));
            for (own, number) in &mut self.parameters {
                *number = if *own == parameter { stride.clone() } else { tied(number) };
            }
            for comparison in self.assertions.iter_mut().chain(&mut self.authored) {
                *comparison = comparison.with(tied(comparison.sum()));
            }
            self.derived.iter_mut().for_each(|derived| derived.1 = tied(&derived.1));
            self.derived.push((input, given));
            self.free[at].atom = extent;
        }
    }

    /// Gives the inputs that follow from others their values.
    pub(super) fn give_tied(&self, inputs: &mut Inputs, network: &mut Network) {
        for (input, sum) in &self.derived {
            inputs.extend(network.value_of(sum).map(|value| (*input, value)));
        }
        for divider in &self.ties.dividers {
            let named = |name: Ustr| Atom::new(Kind::Parameter(name));
            let open = [divider.multiplier, divider.shift]
                .map(|name| self.open_input(&named(name)).filter(|own| own.divisor.literal() == Some(1)));
            if let ([Some(multiplier), Some(shift)], Some(divisor)) =
                (open, network.value_of(&named(divider.divisor).into()))
            {
                for (open, value) in [multiplier, shift].into_iter().zip(divider.constants(divisor)) {
                    inputs.insert(open.input, value);
                }
            }
        }
    }
}
