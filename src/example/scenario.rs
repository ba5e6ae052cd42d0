//! One way to launch a kernel: which values are free, and how the parameters and the launch's sizes follow from them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::host::Inputs;
use super::launcher::{Launcher, input_of, inputs_in};
use super::network::{MOST_VARIABLES, Network, Variable};
use super::plan::Plan;
use super::ties::{Open, Ties};
use crate::config::{Dims, Overrides};
use crate::host::Measures;
use crate::machine::term::Coordinate;
use crate::shape::symbolic::{Atom, Comparison, Kind, Operation, Sum};
use crate::syntax::Scalar;

/// The block for the run that shows which one is wanted.
pub const FIRST_GUESS: Dims = Dims([64, 1, 1]);
const LARGEST_BLOCK: i64 = 1024;
/// No size is chosen greater than this.
const GREATEST_SIZE: i64 = 1 << 22;
/// A grid that the launcher gives as a number is drawn with up to this many blocks on an axis.
const LONGEST_DRAWN_AXIS: i64 = 4;

/// What is changed about the launcher's own launch.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Changes {
    /// The block, where the launcher gives none that can be used.
    pub inferred_block: Option<Dims>,
    /// The block that figures show.
    pub drawn_block: Option<Dims>,

    /// The axes of blockIdx that the kernel reads.
    pub grid_axes: [bool; 3],
    /// A number greater than this that the launcher passes as it is written may be replaced.
    pub greatest_literal: Option<i64>,
}

/// Where an axis of the grid or the block comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Given {
    Launcher,
    Author,
    Example,
}

#[derive(Clone)]
pub struct Free {
    pub atom: Atom,
    pub source: Option<i64>,
    pub most: i64,
}

#[derive(Clone)]
pub struct Scenario {
    pub free: Vec<Free>,
    /// The values of the inputs that are not free, where those are not the source's.
    pub settled: Inputs,
    /// The grid and the block.
    pub dims: [[Sum; 3]; 2],
    pub given: [[Given; 3]; 2],
    /// Each integer parameter and assumed cell.
    pub parameters: Vec<(Atom, Sum)>,
    pub shared_bytes: Option<Sum>,
    pub assertions: Vec<Comparison>,
    /// What makes the launcher agree with the author's values.
    pub authored: Vec<Comparison>,
    /// The author's `@pre`, and that the grid is made of whole clusters.
    pub required: Vec<Comparison>,
    pub changes: Changes,
    /// The same parameters, and the launch's sizes, in all of the launcher's inputs and before any change.
    pub as_launched: Vec<(Atom, Sum)>,
    /// The parameters that the launcher only hands on, in order.
    pub open: Vec<Open>,
    pub ties: Ties,
    /// The inputs that are not free, because they follow from those that are.
    pub derived: Vec<(usize, Sum)>,
    /// By array.
    pub measures: BTreeMap<usize, Measures>,
    /// The parameters that tensor maps cut into boxes, each with how much of it a box takes.
    pub boxed: Vec<(Sum, i64)>,
}

fn literal(dims: Dims) -> [Sum; 3] {
    dims.0.map(|extent| i64::from(extent).into())
}

/// An input that no launcher has, for an axis of the grid.
fn free_axis(axis: usize) -> Atom {
    Atom::new(Kind::Input(usize::MAX - axis))
}

/// Another, for the extent that a stride steps over.
pub fn free_extent(stride: usize) -> Atom {
    free_axis(3 + stride)
}

impl Scenario {
    pub fn new(plan: &Plan, launcher: &Launcher, overrides: &Overrides, changes: Changes, ties: &Ties) -> Self {
        let (free, settle) = free_inputs(plan, launcher, overrides, changes);
        let settled = |sum: &Sum| sum.replacing(&settle);
        let comparison = |own: &Comparison| own.with(settled(own.sum()));
        let mut scenario = Self {
            free,
            settled: launcher
                .read_at
                .iter()
                .filter(|(input, _)| plan.inputs[input].source.is_none())
                .map(|(&input, &value)| (input, value))
                .collect(),
            dims: [literal(Dims::ONE), literal(Dims::ONE)],
            given: [[Given::Launcher; 3]; 2],
            parameters: Vec::new(),
            shared_bytes: launcher.shared_bytes.as_ref().map(settled),
            assertions: launcher.assertions.iter().map(comparison).collect(),
            authored: Vec::new(),
            required: plan.claims.comparisons(),
            changes,
            as_launched: Vec::new(),
            open: Vec::new(),
            ties: ties.clone(),
            derived: Vec::new(),
            measures: plan.measures(),
            boxed: plan.maps.iter().flat_map(|map| map.tiles()).collect(),
        };
        for (coordinate, dims) in [Coordinate::GridDim, Coordinate::BlockDim].into_iter().zip(&launcher.dims) {
            let axes = (0..).zip(dims.iter().flatten().cloned());
            scenario.as_launched.extend(axes.map(|(axis, sum)| (Atom::new(Kind::Coordinate(coordinate, axis)), sum)));
        }
        for (passed, number) in plan.passed().zip(&launcher.numbers) {
            let Some(launched) = number else { continue };
            let (parameter, mut number) = (Atom::new(Kind::Parameter(passed.name)), settled(launched));
            scenario.as_launched.push((parameter.clone(), launched.clone()));
            scenario.open.extend(Open::of(&parameter, &number, passed.authored.is_some()));
            if let Some(authored) = passed.authored.map(Sum::from) {
                scenario.authored.push(Comparison::equal(&std::mem::replace(&mut number, authored.clone()), &authored));
            } else if let Some((written, greatest)) = number.literal().zip(changes.greatest_literal)
                && (greatest + 1..=GREATEST_SIZE << 10).contains(&written)
            {
                number = scenario.add_free(Atom::new(Kind::Input(passed.input)), Some(written));
            }
            scenario.parameters.push((parameter, number));
        }
        for &(_, input) in &plan.cells {
            let value = scenario.add_free(Atom::new(Kind::Input(input)), None);
            let name = plan.inputs[&input].names[0];
            scenario.parameters.push((Atom::new(Kind::Parameter(name)), value));
        }
        scenario.narrow_open();
        scenario.nest_strides();
        let [grid, block] = launcher.dims.each_ref().map(|dims| dims.as_ref().map(|dims| dims.each_ref().map(settled)));
        scenario.choose_block(block.as_ref(), overrides);
        scenario.choose_grid(grid, block.as_ref(), overrides);
        let whole_clusters = scenario.dims[0].iter().zip(&plan.cluster).filter(|&(_, &blocks)| blocks > 1);
        scenario.required.extend(whole_clusters.map(|(extent, &blocks)| Comparison::multiple(extent, &blocks.into())));
        scenario
    }

    fn add_free(&mut self, atom: Atom, source: Option<i64>) -> Sum {
        if self.free.len() == MOST_VARIABLES {
            return source.unwrap_or(1).into();
        }
        self.free.push(Free { atom: atom.clone(), source, most: GREATEST_SIZE.max(source.unwrap_or(0)) });
        atom.into()
    }

    fn choose_block(&mut self, own: Option<&[Sum; 3]>, overrides: &Overrides) {
        let is_passed = |sum: &Sum| {
            let inputs = inputs_in(sum);
            self.parameters.iter().any(|parameter| inputs_in(&parameter.1).iter().any(|input| inputs.contains(input)))
        };
        let own = own.filter(|_| self.changes.inferred_block.is_none());
        let wanted = overrides.block.or(self.changes.drawn_block).or(self.changes.inferred_block);
        for axis in 0..3 {
            let wanted = wanted.map(|wanted| Sum::from(i64::from(wanted.0[axis])));
            (self.dims[1][axis], self.given[1][axis]) = match (own.map(|own| &own[axis]), wanted) {
                (own, Some(wanted)) if overrides.block.is_some() => {
                    self.authored.extend(own.map(|own| Comparison::equal(own, &wanted)));
                    (wanted, Given::Author)
                }
                // The kernel is told the block's size, so the launcher has to make the smaller block itself.
                (Some(own), Some(wanted)) if is_passed(own) || *own == wanted => (own.clone(), Given::Launcher),
                (Some(own), None) => (own.clone(), Given::Launcher),
                (_, wanted) => {
                    (self.as_required(wanted.unwrap_or(literal(FIRST_GUESS)[axis].clone()), axis), Given::Example)
                }
            };
            if self.given[1][axis] != Given::Launcher && own.is_none_or(|own| own[axis] != self.dims[1][axis]) {
                self.shared_bytes = None;
            }
        }
    }

    /// An extent that the example would give the block, or the nearest to it that the author's `@pre` allows.
    fn as_required(&self, extent: Sum, axis: usize) -> Sum {
        let own = Sum::coordinate(Coordinate::BlockDim, axis);
        let Some(wanted) = extent.literal().filter(|_| !self.required.is_empty()) else { return extent };
        let is_allowed = |&length: &i64| {
            let value = |atom: &Atom| (own.only_atom() == Some(atom)).then_some(length);
            self.required.iter().all(|test| test.sum().value(&value).is_none_or(|value| test.holds_of(value)))
        };
        (1..=LARGEST_BLOCK).filter(is_allowed).min_by_key(|length| length.abs_diff(wanted)).unwrap_or(wanted).into()
    }

    fn choose_grid(&mut self, own: Option<[Sum; 3]>, own_block: Option<&[Sum; 3]>, overrides: &Overrides) {
        for axis in 0..3 {
            let resized = own.as_ref().map(|own| match own_block {
                Some(block) => for_other_block(&own[axis], block, &self.dims[1], axis),
                None => own[axis].clone(),
            });
            let is_own = own.as_ref().map(|own| &own[axis]) == resized.as_ref();
            // A fixed number of blocks, or such a number shared out among the other axes.
            let is_long = |sum: &Sum| {
                let mut numbers = sum.atoms().filter_map(Atom::division).map(|own| own.0).chain([sum]);
                self.changes.drawn_block.is_some() && numbers.any(|own| own.literal() > Some(LONGEST_DRAWN_AXIS))
            };
            (self.dims[0][axis], self.given[0][axis]) = match (overrides.grid, resized) {
                (Some(grid), resized) => {
                    let wanted = Sum::from(i64::from(grid.0[axis]));
                    self.authored.extend(resized.map(|own| Comparison::equal(&own, &wanted)));
                    (wanted, Given::Author)
                }
                (_, Some(own)) if !is_long(&own) => (own, if is_own { Given::Launcher } else { Given::Example }),
                (_, own) if own.is_some() || self.changes.grid_axes[axis] => {
                    let extent = self.add_free(free_axis(axis), None);
                    self.assertions.extend(
                        own.and_then(|own| own.literal()).map(|most| Comparison::at_most(&extent, &most.into())),
                    );
                    (extent, Given::Example)
                }
                _ => (1.into(), Given::Example),
            };
        }
    }

    /// The network in which the kernel's symbols have values, given those of the free inputs.
    pub fn network(&self, start: impl Fn(&Free) -> i64) -> Network {
        let mut definitions: FxHashMap<Atom, Sum> = self.parameters.iter().cloned().collect();
        for (coordinate, dims) in [Coordinate::GridDim, Coordinate::BlockDim].into_iter().zip(&self.dims) {
            definitions.extend(
                (0..).zip(dims).map(|(axis, sum)| (Atom::new(Kind::Coordinate(coordinate, axis)), sum.clone())),
            );
        }
        let variables =
            self.free.iter().map(|free| Variable { atom: free.atom.clone(), value: start(free), most: free.most });
        Network::new(variables.collect(), definitions)
    }

    /// The parameters that the launcher cuts into tiles of a fixed size to count them for the kernel, or into
    /// boxes; with that size.
    pub fn tiled_sizes(&self) -> Vec<(Sum, Sum)> {
        let atoms = Sum::atoms_in(self.parameters.iter().map(|parameter| &parameter.1));
        let tiled = |(whole, by): (&Sum, &Sum)| {
            let data = super::constraints::unpadded(whole, by).unwrap_or(whole.clone());
            let size = self.parameters.iter().find(|parameter| parameter.1 == data)?;
            (by.literal()? > 1).then(|| (size.0.clone().into(), by.clone()))
        };
        let boxed = self.boxed.iter().map(|(size, tile)| (size.clone(), Sum::from(*tile)));
        atoms.iter().filter_map(Atom::division).filter_map(tiled).chain(boxed).collect()
    }

    /// The inputs that can have only one value at this launch, such as that of a `switch` around it.
    pub fn forced(&self) -> Vec<usize> {
        let equalities = self.assertions.iter().filter(|own| matches!(own, Comparison::Zero(_))).map(Comparison::sum);
        let only_input = |sum: &Sum| match &sum.folded().all_atoms()[..] {
            [only] => input_of(only),
            _ => None,
        };
        equalities.filter_map(only_input).collect()
    }
}

/// The inputs that the example may choose, and the values of the others. A value from the source stays if it is a
/// tile's size, a cap on the grid, or only the block's.
fn free_inputs(
    plan: &Plan,
    launcher: &Launcher,
    overrides: &Overrides,
    changes: Changes,
) -> (Vec<Free>, impl Fn(&Atom) -> Option<Sum> + use<>) {
    let inputs_of = |which: usize| launcher.dims[which].iter().flatten().flat_map(inputs_in).collect::<Vec<_>>();
    let (in_grid, in_block) = (inputs_of(0), inputs_of(1));
    let passed: Vec<usize> = launcher.numbers.iter().flatten().flat_map(inputs_in).collect();
    let grid_atoms = launcher.dims[0].iter().flatten().flat_map(Sum::all_atoms);
    let tiles: Vec<usize> =
        grid_atoms.flat_map(|atom| atom.division().map_or(Vec::new(), |own| inputs_in(own.1))).collect();
    let caps = caps_in(launcher.dims[0].iter().flatten());
    let asserted: Vec<usize> = launcher.assertions.iter().flat_map(|own| inputs_in(own.sum())).collect();
    // A value that turns the launcher another way is not the one for this launch.
    let source = |atom: &Atom| launcher.sources.get(&input_of(atom)?).copied().flatten();
    let failing =
        launcher.assertions.iter().filter(|own| own.sum().value(&source).is_some_and(|value| !own.holds_of(value)));
    let refuted: Vec<usize> = failing.flat_map(|own| inputs_in(own.sum())).collect();
    let has_other_block = overrides.block.or(changes.drawn_block).is_some();
    let (mut free, mut settled) = (Vec::new(), FxHashMap::default());
    for (&input, &source) in &launcher.sources {
        let known = &plan.inputs[&input];
        let is_passed = passed.contains(&input);
        let is_free = match source {
            _ if known.is_pinned => false,
            None => is_passed || [&in_grid, &in_block, &asserted].iter().any(|inputs| inputs.contains(&input)),
            Some(_) if refuted.contains(&input) && !known.is_constant => true,
            Some(_) if caps.contains(&input) && !is_passed => false,
            Some(_) if in_block.contains(&input) => is_passed && (has_other_block || !tiles.contains(&input)),
            Some(_) if tiles.contains(&input) => is_passed && !overrides.arg.is_empty(),
            Some(_) => is_passed || in_grid.contains(&input) || asserted.contains(&input) && !known.is_constant,
        };
        if is_free && free.len() < MOST_VARIABLES {
            let most = match known.scalar {
                Scalar::Bool => 1,
                _ if is_passed || in_grid.contains(&input) => GREATEST_SIZE.max(source.unwrap_or(0)),
                _ => i32::MAX.into(),
            };
            free.push(Free { atom: Atom::new(Kind::Input(input)), source, most });
        } else {
            settled.insert(input, source.unwrap_or(plan.value_of(input, &launcher.read_at)));
        }
    }
    (free, move |atom: &Atom| Some((*settled.get(&input_of(atom)?)?).into()))
}

/// The inputs that some sums are kept under, as `MOST` is in `min(blocks, MOST)` and in `blocks < MOST ? blocks : MOST`.
fn caps_in<'s>(sums: impl IntoIterator<Item = &'s Sum>) -> Vec<usize> {
    let atoms = Sum::atoms_in(sums);
    let sides = |atom| Atom::applying(atom, Operation::Min).or(atom.applying(Operation::Choice).map(|own| &own[1..]));
    atoms.iter().filter_map(sides).flatten().filter_map(|side| input_of(side.only_atom()?)).collect()
}

/// An axis of the grid for another block. Where it divides by a multiple of the block's extent, it is dividing the data
/// among the blocks.
fn for_other_block(extent: &Sum, old: &[Sum; 3], new: &[Sum; 3], axis: usize) -> Sum {
    let ratios = [axis, 0, 1].into_iter().filter_map(|axis| old[axis].literal().zip(new[axis].literal()));
    let ratios: Vec<(i64, i64)> = ratios.filter(|&(old, _)| old > 1).collect();
    let resized = |atom: &Atom| {
        let (whole, by) = atom.division()?;
        let (tile, whole) = (by.literal()?, for_other_block(whole, old, new, axis));
        let &(old, new) = ratios.iter().find(|&&(old, _)| tile % old == 0)?;
        let (smaller, rounds_up) = (tile / old * new, whole.number() >= tile - 1);
        let operation =
            if atom.applying(Operation::Quotient).is_some() { Operation::Quotient } else { Operation::Remainder };
        Some(Sum::apply(operation, &[&whole.shifted(if rounds_up { smaller - tile } else { 0 }), &smaller.into()]))
    };
    if old == new { extent.clone() } else { extent.replacing(&resized) }
}
