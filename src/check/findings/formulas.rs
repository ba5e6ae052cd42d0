//! The example's formulas, as they come out for one thread of any launch of the same kernel.

use crate::example::{Example, Grounds};
use crate::hazards::Actor;
use crate::machine::term::Coordinate;
use crate::machine::{Op, Site, Trace};
use crate::shape::layout::Form;
use crate::shape::symbolic::{Atom, Kind, Sum};

pub struct Formulas<'e> {
    example: &'e Example,
}

impl<'e> Formulas<'e> {
    pub fn of(example: &'e Example) -> Self {
        Self { example }
    }

    /// Those of a site of any trace.
    pub fn forms(&self, site: &Site) -> impl Iterator<Item = &'e Form> {
        let sites = &self.example.trace.sites;
        self.example.outline.forms.iter().filter(move |form| sites[form.site].is_same(site))
    }

    /// Whether the example has reached every access.
    pub fn is_complete(&self) -> bool {
        self.example.unreached.is_empty()
    }

    /// None where the example has not reached all of the kernel, which may hold more.
    pub fn writes_to(&self, array: usize) -> impl Iterator<Item = &'e Form> {
        let sites = &self.example.trace.sites;
        self.example
            .outline
            .forms
            .iter()
            .filter(|_| self.is_complete())
            .filter(move |form| sites[form.site].array == array && sites[form.site].op != Op::Read)
    }

    /// Where an actor's access is. Assumed values stay symbols, unless `with_assumed`.
    pub fn offset(&self, form: &Form, actor: Actor, trace: &Trace, grounds: &Grounds, with_assumed: bool) -> Sum {
        let step = actor.step(trace);
        let iterations: Vec<u32> = trace.iterations_of(step).map(|iteration| iteration.number).collect();
        let value = |atom: &Atom| match *atom.kind() {
            Kind::Coordinate(Coordinate::ThreadIdx, axis) => {
                Some(trace.block.coordinates(actor.thread as u32)[usize::from(axis)].into())
            }
            Kind::Coordinate(Coordinate::BlockIdx, axis) => {
                Some(trace.grid.coordinates(step.block)[usize::from(axis)].into())
            }
            Kind::Iteration { depth, .. } => Some(iterations[iterations.len().checked_sub(depth.into())?].into()),
            Kind::Parameter(name) if !with_assumed && grounds.assumed.contains(&name) => None,
            _ => fixed(atom, trace, grounds),
        };
        form.offset.replacing(&|atom| value(atom).map(Sum::from))
    }
}

/// The value of an atom that is the same for a whole launch.
pub fn fixed(atom: &Atom, trace: &Trace, grounds: &Grounds) -> Option<i64> {
    match *atom.kind() {
        Kind::Coordinate(Coordinate::BlockDim, axis) => Some(trace.block.0[usize::from(axis)].into()),
        Kind::Coordinate(Coordinate::GridDim, axis) => Some(trace.grid.0[usize::from(axis)].into()),
        Kind::Parameter(name) => grounds.numbers.iter().find(|number| number.0 == name).map(|number| number.1),
        _ => atom.constant(),
    }
}
