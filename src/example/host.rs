//! Runs a launcher with chosen inputs, and then the kernel with what that gives.

use std::collections::{BTreeMap, BTreeSet};

use ustr::Ustr;

use super::launcher::inputs_in;
use super::plan::{Given, Leaf, LeafKind, Plan};
use crate::config::Dims;
use crate::host::{Measures, Memory, Quantity, Variant};
use crate::lower::Site;
use crate::machine::ir::{Intrinsic, Ir};
use crate::machine::run::{AssumedCell, Budget, Extent, Feedback, Machine, Value, address_of_array, arith, extent};
use crate::machine::{Lanes, Trace, UNKNOWN, term};
use crate::shape::symbolic::{Comparison, Kind};
use crate::syntax::Scalar;
use crate::tally::Job;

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
    /// The grid and the block, where the launch gives them.
    pub dims: [Option<[Quantity; 3]>; 2],
    pub shared_bytes: Option<Quantity>,
    /// One for each of [`Plan::passed`].
    pub numbers: Vec<Quantity>,
    /// By array, for those that the host has made.
    pub memory: BTreeMap<usize, Memory>,
    /// The host comes to the launch with these inputs. If not, only the values that no input changes are known.
    pub is_reached: bool,
}

/// The values of the inputs that do not have the source's.
pub type Inputs = BTreeMap<usize, i64>;

pub fn converted(value: i64, from: Scalar, to: Scalar) -> i64 {
    arith::convert(from, to, &Lanes::Same(value)).get(0)
}

impl Plan<'_> {
    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.params.iter().flat_map(|param| &param.leaves)
    }

    pub fn passed(&self) -> impl Iterator<Item = Passed> {
        self.leaves().filter_map(|leaf| match leaf.kind {
            LeafKind::Number(input, authored) => Some(Passed { name: leaf.name, scalar: leaf.scalar, input, authored }),
            LeafKind::Array(_) => None,
        })
    }

    /// Finds the host's inputs that bear on the launch, and drops the conditions that are about others.
    pub(super) fn gather_inputs(&mut self) {
        let setup = self.general_setup();
        let Some(host) = &mut self.host else { return };
        let sizes = setup.memory.values().flat_map(|memory| &memory.extents);
        let parts = setup.dims.iter().flatten().flatten().chain(&setup.shared_bytes).chain(&setup.numbers).chain(sizes);
        let mut inputs: BTreeSet<usize> = parts.flat_map(|part| part.inputs.iter().copied()).collect();
        let (mut others, conditions) = (std::mem::take(&mut host.variant.conditions), &mut host.variant.conditions);
        loop {
            let bears =
                |condition: &mut Comparison| inputs_in(condition.sum()).iter().any(|input| inputs.contains(input));
            let related: Vec<Comparison> = others.extract_if(.., bears).collect();
            if related.is_empty() {
                break;
            }
            inputs.extend(related.iter().flat_map(|condition| inputs_in(condition.sum())));
            conditions.extend(related);
        }
        let code = &self.lowerer.code;
        let in_kernel = code.constants_in(self.kernel);
        let extents = code.arrays.iter().flat_map(|array| &array.extents).map(|&extent| i64::from(extent));
        let compiled_in: Vec<i64> =
            extents.chain(self.template.iter().filter_map(|choice| choice.value.parse().ok())).collect();
        for id in inputs {
            self.inputs.entry(id).or_insert_with(|| {
                let mut input = host.code.input(id);
                let is_compiled_in = input.names.iter().any(|name| in_kernel.contains(name))
                    || input.source.is_some_and(|value| compiled_in.contains(&value));
                input.is_pinned |= input.is_constant && is_compiled_in;
                input
            });
        }
    }

    /// By array, for the tensors that the host is handed.
    pub fn measures(&self) -> BTreeMap<usize, Measures> {
        let measures = |leaf: &Leaf| {
            let (LeafKind::Array(array), Given::Operand(operand, _)) = (&leaf.kind, leaf.given) else { return None };
            let host = self.host.as_ref()?;
            Some((*array, host.code.measures(&host.variant.operands[operand])?))
        };
        self.leaves().filter_map(measures).collect()
    }

    /// The value that an input has in a run.
    pub fn value_of(&self, input: usize, inputs: &Inputs) -> i64 {
        let known = &self.inputs[&input];
        inputs.get(&input).copied().or(known.source).unwrap_or_else(|| converted(1, Scalar::I32, known.scalar))
    }

    /// The launch whatever the inputs are.
    pub fn general_setup(&self) -> Setup {
        self.setup(self.host.as_ref().map(|host| &host.variant), None, true)
    }

    pub fn run_host(&self, inputs: &Inputs) -> Setup {
        let Some(host) = &self.host else { return self.setup(None, Some(inputs), true) };
        let given = self.inputs.keys().map(|&input| (input, self.value_of(input, inputs))).collect();
        let variant = host.code.variant_at(&host.variant.way, given);
        self.setup(Some(variant.as_deref().unwrap_or(&host.variant)), Some(inputs), variant.is_some())
    }

    fn setup(&self, variant: Option<&Variant>, inputs: Option<&Inputs>, is_reached: bool) -> Setup {
        let written = |part: usize, operands: std::ops::Range<usize>| {
            let host = self.host.as_ref().filter(|host| host.is_written[part])?;
            let is_unknown = |part: &Quantity| part.value.is_none() && part.inputs.is_empty();
            let general = &host.variant.operands[operands.clone()];
            let is_open = general.iter().any(is_unknown) || general.len() > 1 && host.code.is_unknown_record(general);
            variant.filter(|_| !is_open).map(|variant| variant.operands[operands].to_vec())
        };
        let dims = [0, 1].map(|which| written(which, 3 * which..3 * which + 3)?.try_into().ok());
        let shared_bytes = written(2, Site::SHARED_BYTES..Site::SHARED_BYTES + 1).and_then(|mut only| only.pop());
        let (mut numbers, mut memory) = (Vec::new(), BTreeMap::new());
        for leaf in self.leaves() {
            let given = match (leaf.given, variant) {
                (Given::Operand(operand, from), Some(variant)) => {
                    let mut given = variant.operands[operand].clone();
                    given.value =
                        given.value.map(|value| converted(value, from, leaf.scalar)).filter(|&value| value != UNKNOWN);
                    given.formula = given.formula.filter(|_| !from.is_float());
                    given
                }
                (Given::Input(input), _) => Quantity {
                    value: inputs.map(|inputs| self.value_of(input, inputs)),
                    formula: Some(Kind::Input(input).into()),
                    inputs: vec![input],
                    memory: None,
                },
                (Given::Default(value), _) => {
                    Quantity { value: Some(value), formula: Some(value.into()), ..Quantity::default() }
                }
                _ => Quantity::default(),
            };
            match leaf.kind {
                LeafKind::Array(array) => memory.extend(given.memory.map(|made| (array, *made))),
                LeafKind::Number(input, _) => {
                    let is_open = given.value.is_none() && (given.inputs.is_empty() || inputs.is_some() && is_reached);
                    let own = || Quantity {
                        value: inputs.map(|inputs| self.value_of(input, inputs)),
                        formula: Some(Kind::Input(input).into()),
                        inputs: vec![input],
                        memory: None,
                    };
                    numbers.push(if is_open || inputs.is_some_and(|inputs| inputs.contains_key(&input)) {
                        own()
                    } else {
                        given
                    });
                }
            }
        }
        Setup { dims, shared_bytes, numbers, memory, is_reached }
    }

    /// `numbers` has one value for each of [`Self::passed`].
    pub fn run_kernel(
        &self,
        inputs: &Inputs,
        numbers: &[i64],
        [grid, block]: [Dims; 2],
        budget: Budget,
    ) -> (Trace, Feedback) {
        self.run_supposing(inputs, numbers, [grid, block], budget, None)
    }

    /// The same, where the loops over mbarriers that the data ends may be taken to make so many `turns`.
    pub fn run_supposing(
        &self,
        inputs: &Inputs,
        numbers: &[i64],
        [grid, block]: [Dims; 2],
        budget: Budget,
        turns: Option<u32>,
    ) -> (Trace, Feedback) {
        let _job = Job::RunKernel.start();
        let cell = |&((array, offset), input): &((usize, i64), usize)| AssumedCell {
            array,
            offset,
            name: self.inputs[&input].names[0],
            value: self.value_of(input, inputs),
        };
        let cells: Vec<AssumedCell> = self.cells.iter().map(cell).collect();
        let mut machine = Machine::new(&self.lowerer.code, self.lowerer.model.sources, grid, block, budget);
        (machine.assumed_cells, machine.supposed_turns) = (&cells, turns);
        let absent: Vec<usize> = self.absent.iter().map(|absent| absent.0).collect();
        let args = self.arguments(&mut machine, numbers, &absent);
        machine.launch(self.kernel, &args, 0)
    }

    /// The kernel's arguments, with some numbers and with some arrays null.
    pub(super) fn arguments(&self, machine: &mut Machine, numbers: &[i64], absent: &[usize]) -> Vec<Value> {
        let named: Vec<(Ustr, i64)> = self.passed().map(|passed| passed.name).zip(numbers.iter().copied()).collect();
        let (mut numbers, mut args) = (numbers.iter(), Vec::new());
        for (at, param) in self.params.iter().enumerate() {
            let mut value = machine.eval(&Ir::Intrinsic(Intrinsic::Data, Vec::new(), 0));
            for leaf in &param.leaves {
                let part = match leaf.kind {
                    LeafKind::Array(array) if absent.contains(&array) => machine.eval(&Ir::Const(0)),
                    LeafKind::Array(array) => machine.address(address_of_array(array)),
                    LeafKind::Number(..) => {
                        let number = *numbers.next().unwrap_or(&UNKNOWN);
                        machine.named(leaf.name, number, if number == UNKNOWN { term::DATA } else { term::PARAMETER })
                    }
                };
                let place = Extent { offset: leaf.offset, size: leaf.scalar.size(), scalar: Some(leaf.scalar) };
                value.write(extent(0, &param.shape), place, part);
            }
            for map in self.maps.iter().filter(|map| map.param == at) {
                let (place, part) = map.argument(machine, &named);
                value.write(extent(0, &param.shape), place, part);
            }
            args.push(value);
        }
        args
    }
}

/// Extents that CUDA could be given, if all are known and positive.
pub fn dims_of(extents: [Option<i64>; 3]) -> Option<Dims> {
    let extent =
        |axis: usize| i32::try_from(extents[axis]?).ok().filter(|&extent| extent > 0).map(|extent| extent as u32);
    Some(Dims([extent(0)?, extent(1)?, extent(2)?]))
}
