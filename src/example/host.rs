//! Runs a launcher with chosen inputs, and then the kernel with what that gives.

use ustr::Ustr;

use super::plan::{LeafKind, Plan};
use crate::config::Dims;
use crate::machine::ir::{Intrinsic, Ir};
use crate::machine::run::{Allocation, Budget, Extent, Feedback, Machine, Value, address_of_array, extent};
use crate::machine::term::{self, TermId, Terms};
use crate::machine::{Lanes, Trace, UNKNOWN};
use crate::syntax::Scalar;

/// A number that the launcher computed.
#[derive(Clone, Copy)]
pub struct Number {
    pub value: i64,
    pub term: TermId,
}

/// A number among the kernel's parameters.
pub struct Passed {
    pub name: Ustr,
    pub scalar: Scalar,
    /// The input that stands for it where the launcher's value is not used.
    pub input: usize,
    pub authored: Option<i64>,
}

/// What a launcher gives the kernel.
pub struct Setup {
    /// The grid and the block. An axis is missing where the launcher's is not known.
    pub dims: [[Option<Number>; 3]; 2],
    pub shared_bytes: Option<Number>,
    /// One for each of [`Plan::passed`].
    pub numbers: Vec<Number>,
    /// For the arrays that the launcher has allocated: the array, the allocation, and where in that the array starts.
    pub allocations: Vec<(usize, Allocation, i64)>,
    pub terms: Terms,
    pub feedback: Feedback,
}

/// For each input, its value where that is not the source's.
pub type Inputs = Vec<Option<Lanes>>;

impl Plan<'_> {
    pub fn passed(&self) -> impl Iterator<Item = Passed> {
        self.params.iter().flat_map(|param| &param.leaves).filter_map(|leaf| match leaf.kind {
            LeafKind::Number(input, authored) => Some(Passed { name: leaf.name, scalar: leaf.scalar, input, authored }),
            LeafKind::Array(_) => None,
        })
    }

    /// Makes several runs side by side, if the inputs have values for several. The numbers are those of the first.
    pub fn run_host(&self, inputs: &Inputs, runs: u32) -> Setup {
        let (code, sources) = (&self.lowerer.code, self.lowerer.model.sources);
        let mut machine = Machine::side_by_side(code, sources, self.lowerer.frame.slots, runs);
        (machine.chosen, machine.constants, machine.is_launcher) = (inputs, &self.constants, true);
        machine.eval(&self.host);
        let read = |machine: &mut Machine, value: &Value, whole: Extent, offset: u32, scalar: Scalar| {
            let part = Extent { offset, size: scalar.size(), scalar: Some(scalar) };
            match value.read(whole, part, &mut machine.terms) {
                Value::Plain(lanes, term) if lanes.get(0) != UNKNOWN => Some(Number { value: lanes.get(0), term }),
                _ => None,
            }
        };
        let dims = self.dims.each_ref().map(|dims| {
            let value = dims.as_ref().map(|dims| machine.eval(dims));
            [0, 4, 8].map(|offset| {
                read(&mut machine, value.as_ref()?, Extent { offset: 0, size: 12, scalar: None }, offset, Scalar::U32)
            })
        });
        let word = |machine: &mut Machine, ir: &Ir, scalar: Scalar| {
            let value = machine.eval(ir);
            read(machine, &value, Extent { offset: 0, size: scalar.size(), scalar: Some(scalar) }, 0, scalar)
        };
        let shared_bytes = self.shared_bytes.as_ref().and_then(|bytes| word(&mut machine, bytes, Scalar::U64));
        let (mut numbers, mut allocations) = (Vec::new(), Vec::new());
        for param in &self.params {
            let given = param.given.as_ref().map(|given| machine.eval(given));
            for leaf in &param.leaves {
                let whole = extent(0, &param.shape);
                let from_launcher =
                    given.as_ref().and_then(|given| read(&mut machine, given, whole, leaf.offset, leaf.scalar));
                let input = match leaf.kind {
                    LeafKind::Number(input, _) => input,
                    LeafKind::Array(array) => {
                        // An offset that hangs on the inputs would have to be followed like a size.
                        let plain =
                            from_launcher.filter(|address| machine.terms.flags(address.term) & term::INPUT == 0);
                        let found = plain.and_then(|address| machine.feedback.allocation_at(address.value));
                        allocations.extend(found.map(|(allocation, offset)| (array, allocation, offset)));
                        continue;
                    }
                };
                let from_launcher = from_launcher.filter(|_| inputs.get(input).is_none_or(Option::is_none));
                let number = from_launcher.or_else(|| word(&mut machine, &Ir::Input(input, None), leaf.scalar));
                numbers.push(number.unwrap_or(Number { value: UNKNOWN, term: 0 }));
            }
        }
        Setup { dims, shared_bytes, numbers, allocations, terms: machine.terms, feedback: machine.feedback }
    }

    /// `numbers` has one value for each of [`Self::passed`].
    pub fn run_kernel(
        &self,
        inputs: &Inputs,
        numbers: &[i64],
        [grid, block]: [Dims; 2],
        budget: Budget,
    ) -> (Trace, Feedback) {
        let mut machine = Machine::new(&self.lowerer.code, self.lowerer.model.sources, grid, block, budget);
        (machine.chosen, machine.assumed_cells) = (inputs, &self.cells);
        let (mut numbers, mut args) = (numbers.iter(), Vec::new());
        for param in &self.params {
            let mut value = machine.eval(&Ir::Intrinsic(Intrinsic::Data, Vec::new(), 0));
            for leaf in &param.leaves {
                let part = match leaf.kind {
                    LeafKind::Array(array) if self.absent.contains(&array) => machine.eval(&Ir::Const(0)),
                    LeafKind::Array(array) => machine.address(address_of_array(array)),
                    LeafKind::Number(..) => {
                        machine.named(leaf.name, *numbers.next().unwrap_or(&UNKNOWN), term::PARAMETER)
                    }
                };
                let place = Extent { offset: leaf.offset, size: leaf.scalar.size(), scalar: Some(leaf.scalar) };
                value.write(extent(0, &param.shape), place, part);
            }
            args.push(value);
        }
        machine.launch(self.kernel, &args, 0)
    }
}

/// Extents that CUDA could be given, if all are known and positive.
pub fn dims_of(extents: [Option<i64>; 3]) -> Option<Dims> {
    let extent =
        |axis: usize| i32::try_from(extents[axis]?).ok().filter(|&extent| extent > 0).map(|extent| extent as u32);
    Some(Dims([extent(0)?, extent(1)?, extent(2)?]))
}
