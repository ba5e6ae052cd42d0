//! Runs a launcher with chosen inputs, and then the kernel with what that gives.

use super::plan::{LeafKind, Plan};
use super::quantity::Quantity;
use crate::config::Dims;
use crate::kernel::ir::{Coordinate, Ir};
use crate::kernel::lanes::UNKNOWN;
use crate::kernel::run::{Budget, Extent, Feedback, Machine, Value, address_of_array, extent};
use crate::kernel::term::{self, Flags, Term, TermId, Terms};
use crate::kernel::trace::Trace;
use crate::syntax::Scalar;

/// A number that the launcher computed.
#[derive(Clone, Copy)]
pub struct Number {
    pub value: i64,
    pub term: TermId,
    pub flags: Flags,
}

/// What a launcher gives the kernel.
pub struct Setup {
    /// The grid and the block. An axis is missing where the launcher's is not known.
    pub dims: [[Option<Number>; 3]; 2],
    pub shared_bytes: Option<Number>,
    /// For each leaf of each parameter that is a number.
    pub numbers: Vec<(ustr::Ustr, Scalar, Number)>,
    pub terms: Terms,
    pub feedback: Feedback,
}

/// What stays the same between runs of one search.
#[derive(Clone, Default)]
pub struct Choices {
    pub inputs: Vec<Option<i64>>,
    pub resized: Vec<(i64, i64)>,
    pub cells: Vec<((usize, i64), usize)>,
}

impl Plan<'_> {
    /// For each number among the parameters: its own input, and the author's value.
    pub fn numbers(&self) -> impl Iterator<Item = (usize, Option<i64>)> {
        let leaves = self.params.iter().flat_map(|param| &param.leaves);
        leaves.filter_map(|leaf| {
            if let LeafKind::Number(input, authored) = leaf.kind { Some((input, authored)) } else { None }
        })
    }

    pub fn run_host(&self, choices: &Choices) -> Setup {
        let mut machine = Machine::single(&self.lowerer.code, self.lowerer.model.sources, self.lowerer.frame.slots);
        (machine.chosen, machine.resized) = (&choices.inputs, &choices.resized);
        machine.is_launcher = true;
        machine.eval(&self.host);
        let read = |machine: &mut Machine, value: &Value, whole: Extent, offset: u32, scalar: Scalar| {
            let part = Extent { offset, size: scalar.size(), scalar: Some(scalar) };
            match value.read(whole, part, &mut machine.terms) {
                Value::Plain(lanes, term) if lanes.get(0) != UNKNOWN => {
                    Some(Number { value: lanes.get(0), term, flags: machine.terms.flags(term) & term::INPUTS })
                }
                _ => None,
            }
        };
        let dims = self.dims.each_ref().map(|dims| {
            let value = dims.as_ref().map(|dims| machine.eval(dims));
            [0, 4, 8].map(|offset| {
                read(&mut machine, value.as_ref()?, Extent { offset: 0, size: 12, scalar: None }, offset, Scalar::U32)
            })
        });
        let word = |scalar: Scalar| Extent { offset: 0, size: scalar.size(), scalar: Some(scalar) };
        let shared = self.shared_bytes.as_ref().map(|bytes| machine.eval(bytes));
        let shared_bytes = shared.and_then(|bytes| read(&mut machine, &bytes, word(Scalar::U64), 0, Scalar::U64));
        let mut numbers = Vec::new();
        for param in &self.params {
            let given = param.given.as_ref().map(|given| machine.eval(given));
            for leaf in &param.leaves {
                let LeafKind::Number(input, _) = leaf.kind else { continue };
                let from_launcher = given
                    .as_ref()
                    .and_then(|given| read(&mut machine, given, extent(0, &param.shape), leaf.offset, leaf.scalar));
                let number =
                    from_launcher.filter(|_| choices.inputs.get(input).is_none_or(Option::is_none)).or_else(|| {
                        let own = machine.eval(&Ir::Input(input, None));
                        read(&mut machine, &own, word(leaf.scalar), 0, leaf.scalar)
                    });
                numbers.push((leaf.name, leaf.scalar, number.unwrap_or(Number { value: UNKNOWN, term: 0, flags: 0 })));
            }
        }
        Setup { dims, shared_bytes, numbers, terms: machine.terms, feedback: machine.feedback }
    }

    pub fn run_kernel(
        &self,
        choices: &Choices,
        setup: &Setup,
        grid: Dims,
        block: Dims,
        budget: Budget,
    ) -> (Trace, Feedback) {
        let mut machine = Machine::new(&self.lowerer.code, self.lowerer.model.sources, grid, block, budget);
        (machine.chosen, machine.assumed_cells) = (&choices.inputs, &choices.cells);
        let (mut numbers, mut args) = (setup.numbers.iter(), Vec::new());
        for param in &self.params {
            let mut value = machine.eval(&Ir::Intrinsic(crate::kernel::ir::Intrinsic::Data, Vec::new(), 0));
            for leaf in &param.leaves {
                let part =
                    match (&leaf.kind, matches!(leaf.kind, LeafKind::Number(..)).then(|| numbers.next()).flatten()) {
                        (LeafKind::Array(array), _) => machine.address(address_of_array(*array)),
                        (LeafKind::Number(_, Some(authored)), _) => {
                            machine.named(leaf.name, *authored, term::PARAMETER)
                        }
                        (_, Some((.., number))) => {
                            machine.named(leaf.name, number.value, number.flags | term::PARAMETER)
                        }
                        (_, None) => continue,
                    };
                value.write(
                    extent(0, &param.shape),
                    Extent { offset: leaf.offset, size: leaf.scalar.size(), scalar: Some(leaf.scalar) },
                    part,
                );
            }
            args.push(value);
        }
        machine.launch(self.kernel, &args, 0)
    }
}

impl Setup {
    pub fn quantity(&self, term: TermId) -> Option<Quantity> {
        Quantity::of(&self.terms, term, &|_, _| None)
    }

    /// A term of a kernel's run, over the launcher's inputs.
    pub fn kernel_quantity(&self, plan: &Plan, trace: &Trace, term: TermId) -> Option<Quantity> {
        let outer = |term: Term, flags: Flags| match term {
            Term::Name(name, _) if flags & term::INPUTS != 0 => {
                match self.numbers.iter().find(|number| number.0 == name) {
                    Some(number) => self.quantity(number.2.term),
                    None => plan.lowerer.code.inputs_in(flags).first().map(|&input| Quantity::Input(input)),
                }
            }
            Term::Coordinate(Coordinate::GridDim, axis) => {
                Some(Quantity::Const(trace.grid.0[usize::from(axis)].into()))
            }
            Term::Coordinate(Coordinate::BlockDim, axis) => {
                let (axis, extent) = (self.dims[1][usize::from(axis)], trace.block.0[usize::from(axis)].into());
                axis.filter(|axis| axis.value == extent)
                    .and_then(|axis| self.quantity(axis.term))
                    .or(Some(Quantity::Const(extent)))
            }
            _ => None,
        };
        Quantity::of(&trace.terms, term, &outer)
    }
}

pub fn flags_of(dims: &[Option<Number>; 3]) -> Flags {
    dims.iter().flatten().fold(0, |all, extent| all | extent.flags)
}

pub fn dims_of(dims: &[Option<Number>; 3]) -> Option<Dims> {
    let extent = |axis: usize| u32::try_from(dims[axis]?.value).ok().filter(|&extent| extent > 0);
    Some(Dims([extent(0)?, extent(1)?, extent(2)?]))
}
