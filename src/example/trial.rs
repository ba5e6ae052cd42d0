//! One run of the launcher and the kernel, and what it shows of the kernel's code.

use super::Source;
use super::host::{Inputs, Passed, Setup, dims_of};
use super::launcher::input_of;
use super::network::Network;
use super::plan::Plan;
use super::scenario::{FIRST_GUESS, Given, Scenario};
use crate::config::Dims;
use crate::hazards::contested;
use crate::host::Quantity;
use crate::machine::run::{Budget, Feedback, Role, cost};
use crate::machine::{Op, Status, StepKind, Trace};
use crate::shape::layout::{ArrayLayout, Loose, Nest, Outline, Stated};
use crate::shape::symbolic::{Comparison, Kind, Lifter, Ranges, Sum, conjuncts};
use crate::source::Span;

/// The numbers that a kernel is run with.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub inputs: Inputs,
    /// One for each of [`Plan::passed`].
    pub numbers: Vec<i64>,
    /// The grid and the block.
    pub dims: [Dims; 2],
    /// The axes of each that the launcher always makes 1.
    pub single_axes: [[bool; 3]; 2],
    pub shared_bytes: Option<u64>,
    /// The launcher's formulas gave what it really computes.
    pub was_foreseen: bool,
    /// The launcher gives a block that CUDA accepts.
    pub has_block: bool,
    /// The launcher reaches the launch, and CUDA accepts it.
    pub is_legal: bool,
    /// The launcher gives the grid and the block, though a figure may have smaller ones.
    pub is_given: bool,
    /// The launcher gives another grid or block.
    pub is_changed: bool,
    /// The parameters that may be strides, in order.
    pub loose: Vec<Loose>,
}

/// A test in the kernel that depends on the launch.
pub struct Test {
    pub sum: Sum,
    pub role: Role,
    /// What is known where it is made.
    pub ranges: Ranges,
}

pub struct Trial {
    pub launch: Launch,
    pub trace: Trace,
    pub feedback: Feedback,
    pub outline: Outline,
    /// One for each array.
    pub layouts: Vec<ArrayLayout>,
    pub stated: Vec<Stated>,
    pub tests: Vec<Test>,
    /// For each barrier, the guards on the way to it.
    pub barriers: Vec<Vec<Sum>>,
    /// How many of the source's accesses it gets to.
    pub reached: usize,
    /// Its threads collide, and a number in the template's arguments is made up.
    is_misfit: bool,
}

impl Test {
    pub fn is_asserted(&self) -> bool {
        self.role == Role::Assertion
    }

    pub fn when(&self, holds: bool) -> Vec<Comparison> {
        conjuncts(&self.sum, holds)
    }
}

impl Launch {
    /// Runs the launcher at the values that a network holds.
    pub fn at(plan: &Plan, scenario: &Scenario, network: &mut Network) -> Self {
        Self::set_up(plan, scenario, network, |inputs| plan.run_host(inputs))
    }

    /// What the launcher's formulas give at those values. No run says that the host makes it.
    pub fn foreseen(plan: &Plan, scenario: &Scenario, network: &mut Network) -> Self {
        Self::set_up(plan, scenario, network, |_| plan.general_setup())
    }

    fn set_up(plan: &Plan, scenario: &Scenario, network: &mut Network, host: impl Fn(&Inputs) -> Setup) -> Self {
        let mut inputs = scenario.settled.clone();
        for variable in &network.variables {
            let input = input_of(&variable.atom).filter(|input| plan.inputs.contains_key(input));
            inputs.extend(input.map(|input| (input, variable.value)));
        }
        scenario.give_tied(&mut inputs, network);
        let setup = host(&inputs);
        let number = |(passed, given): (Passed, &Quantity)| {
            let foreseen = || network.value_of(&Kind::Parameter(passed.name).into());
            passed.authored.or(given.value).or_else(foreseen).unwrap_or_else(|| plan.value_of(passed.input, &inputs))
        };
        let numbers: Vec<i64> = plan.passed().zip(&setup.numbers).map(number).collect();
        let integers = plan.passed().zip(&numbers).filter(|(passed, _)| !passed.scalar.is_float());
        let sizes = integers.zip(&scenario.parameters).filter(|(_, own)| !scenario.ties.is_constant(&own.0));
        let mut was_foreseen = sizes.into_iter().all(|((_, number), own)| network.value_of(&own.1) == Some(*number));
        let [grid, block] = [0, 1].map(|which| {
            dims_of([0, 1, 2].map(|axis| {
                let foreseen = network.value_of(&scenario.dims[which][axis]);
                let given = setup.dims[which].as_ref().and_then(|dims| dims[axis].value);
                let given = given.filter(|_| scenario.given[which][axis] == Given::Launcher);
                was_foreseen &= given.is_none_or(|given| Some(given) == foreseen);
                given.or(foreseen)
            }))
        });
        let differs = |(dims, given): (Option<Dims>, &Option<[Quantity; 3]>)| {
            let mut axes = given.iter().flatten().zip(dims.map_or([0; 3], |dims| dims.0));
            axes.any(|(given, extent)| given.value.is_some_and(|given| given != i64::from(extent)))
        };
        let is_changed = [grid, block].into_iter().zip(&setup.dims).any(differs);
        let (grid, block) =
            (grid.filter(|own| own.grid_fault().is_none()), block.filter(|own| own.block_fault().is_none()));
        let shared_bytes = setup.shared_bytes.filter(|_| scenario.shared_bytes.is_some());
        let is_single = |which: usize, axis: usize| {
            scenario.given[which][axis] == Given::Launcher && scenario.dims[which][axis].literal() == Some(1)
        };
        Self {
            single_axes: [0, 1].map(|which| [0, 1, 2].map(|axis| is_single(which, axis))),
            has_block: block.is_some(),
            is_legal: grid.is_some() && block.is_some() && setup.is_reached,
            dims: [grid.unwrap_or(Dims::ONE), block.unwrap_or(FIRST_GUESS)],
            shared_bytes: shared_bytes.and_then(|bytes| u64::try_from(bytes.value?).ok()),
            inputs,
            numbers,
            was_foreseen,
            is_changed,
            is_given: setup.dims.iter().all(|dims| dims.iter().flatten().filter_map(|axis| axis.value).count() == 3)
                && (!is_changed || scenario.changes.drawn_block.is_some()),
            loose: scenario.open.iter().map(|open| open.loose.clone()).collect(),
        }
    }
}

fn guards_of_barriers(trace: &Trace, lifter: &mut Lifter) -> Vec<Vec<Sum>> {
    let (mut seen, mut all) = (Vec::new(), Vec::new());
    for step in &trace.steps {
        if let StepKind::Barrier(span) = step.kind
            && !seen.contains(&span)
        {
            seen.push(span);
            lifter.focus(trace.threads(step));
            all.push(lifter.path(step.path).iter().flat_map(Comparison::guards).collect());
        }
    }
    all
}

impl Trial {
    pub fn of(plan: &Plan, launch: Launch, budget: Budget) -> Self {
        let (trace, feedback) = plan.run_kernel(&launch.inputs, &launch.numbers, launch.dims, budget);
        plan.spent.set(plan.spent.get() + cost(feedback.steps, trace.touch_count));
        let integers = plan.passed().zip(&launch.numbers).filter(|own| !own.0.scalar.is_float());
        let passed: Vec<_> = integers.map(|(passed, &number)| (passed.name, number)).collect();
        let mut lifter = Lifter::of_kernel(&trace, launch.single_axes, &passed);
        let forms = Outline::forms(&trace, &mut lifter);
        let tests = feedback.conditions.iter().map(|condition| {
            lifter.focus(trace.terms.mask(condition.threads));
            let guards: Vec<Sum> = lifter.path(condition.path).iter().flat_map(Comparison::guards).collect();
            Test { sum: lifter.lift(condition.test), role: condition.role, ranges: Ranges::new(&guards) }
        });
        let tests = tests.collect();
        let barriers = guards_of_barriers(&trace, &mut lifter);
        let stated = Stated::all(&trace, &mut lifter);
        let mut outline = Outline::new(forms, &feedback.divisions, lifter);
        let nests = Nest::all(&trace, &outline, &launch.loose, &stated).into_iter().enumerate();
        let mut layouts: Vec<_> =
            nests.map(|(array, nest)| ArrayLayout::of(&trace, &outline, array, nest, &stated)).collect();
        plan.claims.shape(&mut layouts, &trace, &mut outline, &passed);
        let origins = plan.lowerer.code.origins.iter().zip(&feedback.reached);
        let reached = origins.filter(|(origin, reached)| origin.is_access && **reached).count();
        let trial =
            Self { launch, trace, feedback, outline, layouts, stated, tests, barriers, reached, is_misfit: false };
        let is_guessed = plan.template.iter().any(|choice| choice.matters && choice.source == Source::Assumed);
        Self { is_misfit: is_guessed && trial.collides(), ..trial }
    }

    pub fn cost(&self) -> i64 {
        cost(self.feedback.steps, self.trace.touch_count)
    }

    pub fn is_too_long(&self) -> bool {
        self.feedback.out_of_budget || !self.trace.abridged.is_empty()
    }

    /// The accesses in the tree's own source that it never gets to.
    pub fn unreached<'t>(&'t self, plan: &'t Plan) -> impl Iterator<Item = Span> {
        let origins = plan.lowerer.code.origins.iter().zip(&self.feedback.reached).skip(plan.first_origin);
        let missed = origins.filter(|(origin, reached)| origin.is_access && !**reached).map(|(origin, _)| origin.span);
        missed.filter(|span| !plan.lowerer.model.sources.file(span.file).outside)
    }

    /// Whether the first block runs an `mma`.
    pub fn has_products(&self) -> bool {
        !self.trace.tensors.multiplications.is_empty()
    }

    pub fn writes(&self) -> bool {
        self.trace.sites.iter().any(|site| site.op != Op::Read)
    }

    /// Whether threads that are meant to have their own elements store different values in one.
    pub fn collides(&self) -> bool {
        contested(&self.trace).iter().any(|own| own.values_differ && own.is_by_thread)
    }

    /// The share of its touches that are certain, and whose places are known.
    pub fn located(&self) -> f64 {
        let trace = &self.trace;
        let placed = trace.accesses().filter(|(_, step, access)| access.bounds(trace.threads(step)).is_some());
        placed.map(|(_, step, _)| trace.terms.mask(step.sure).count()).sum::<usize>() as f64
            / trace.touch_count.max(1) as f64
    }

    /// Whether it shows the same of the kernel's code as another.
    pub fn reads_like(&self, other: &Self) -> bool {
        let counts = |trial: &Self| (trial.trace.sites.len(), trial.tests.len(), trial.outline.divisions.len());
        let extents = |trial: &Self| {
            let inner = trial.layouts.iter().flat_map(|layout| &layout.dimensions[1..]);
            inner.map(|dimension| dimension.extent.clone()).collect::<Vec<_>>()
        };
        counts(self) == counts(other) && self.reached == other.reached && extents(self) == extents(other)
    }

    pub fn merit(&self) -> Merit {
        Merit {
            touches_anything: self.trace.touch_count > 0,
            is_within_budget: !self.feedback.out_of_budget,
            is_understood: self.trace.status <= Status::DataDependent,
            has_all_iterations: self.trace.abridged.is_empty(),
            stays_in_bounds: !self.feedback.overruns,
            is_legal: self.launch.is_legal && self.feedback.failed_asserts.is_empty(),
            is_given: self.launch.is_given,
            keeps_apart: !self.is_misfit,
        }
    }
}

/// What makes one run a better example than another, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    pub touches_anything: bool,
    pub is_within_budget: bool,
    pub is_understood: bool,
    pub has_all_iterations: bool,
    pub stays_in_bounds: bool,
    pub is_legal: bool,
    pub is_given: bool,
    pub keeps_apart: bool,
}

impl Merit {
    pub const FULL: Self = Self {
        touches_anything: true,
        is_within_budget: true,
        is_understood: true,
        has_all_iterations: true,
        stays_in_bounds: true,
        is_legal: true,
        is_given: true,
        keeps_apart: true,
    };
}
