//! Finds a launch that shows a kernel well, and says where each of its values came from.

mod given;
mod host;
mod improve;
mod launch;
mod plan;
mod polish;
mod quantity;
mod search;
mod shape;
mod solver;
mod wish;

use super::lanes::UNKNOWN;
use super::run::arith;
use super::term;
use super::trace::{Reason, Status, Trace};
use crate::config::{Dims, Failure, Overrides};
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::Scalar;
use host::{Choices, dims_of, flags_of};
use plan::{Plan, Stop};
use search::{Run, Search};

/// How many launches, and how many sets of made-up template arguments, are tried for a kernel that resists.
const MOST_LAUNCHES: usize = 3;
const MOST_GUESSES: usize = 4;
const MOST_SPENT: i64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Code,
    Author,
    Assumed,
}

impl Source {
    pub fn name(self) -> &'static str {
        ["source", "author", "assumed"][self as usize]
    }
}

/// One value of an example launch.
#[derive(Debug, Clone)]
pub struct Choice {
    pub name: String,
    pub value: String,
    pub source: Source,
    /// The trace depends on it.
    pub matters: bool,
}

pub struct Example {
    pub trace: Trace,
    pub grid_source: Source,
    pub block_source: Source,
    /// Template arguments, parameters, and then cells of arrays.
    pub choices: Vec<Choice>,
    pub dynamic_shared_bytes: Option<u64>,
    /// The accesses in the source that it never got to.
    pub unreached: Vec<Span>,
}

pub struct Examples {
    /// With the real block size.
    pub real: Example,
    /// With a block small enough to draw each thread, where the kernel works with any.
    pub small: Option<Example>,
    /// An index into the model's launches.
    pub launch: Option<usize>,
}

/// The inner error says why a kernel could not be run at all. With `for_figures`, a small example is sought too.
pub fn find<'a>(
    model: &'a Model<'a>,
    kernel: ItemId,
    overrides: &Overrides,
    for_figures: bool,
) -> Result<Result<Examples, Reason>, Failure> {
    if let Some(fault) = overrides.block.and_then(Dims::block_fault).or(overrides.grid.and_then(Dims::grid_fault)) {
        return Err(Failure::new(fault, "give a launch that CUDA would accept"));
    }
    let mut calls: Vec<_> = model.calls_to(kernel).into_iter().filter(|call| call.launch.is_some()).collect();
    calls.sort_by_key(|call| {
        (call.aside.is_some(), model.index.visibility(call.from, model.index.context(call.from).unit) < 2)
    });
    let (mut best, mut first_reason, mut tried) = (None::<(Plan, Run, Option<usize>)>, None, 0);
    let mut spent = 0;
    let merit = |run: &Run| {
        let fits = !run.feedback.overruns || model.decl(kernel).template().is_empty();
        (run.trace.touch_count > 0, run.trace.status <= Status::DataDependent, !run.feedback.out_of_budget, fits)
    };
    'launches: for call in calls.into_iter().map(Some).chain([None]) {
        if tried >= MOST_LAUNCHES && call.is_some() {
            continue;
        }
        for guess in 0..MOST_GUESSES {
            let mut plan = match plan::plan(model, kernel, call, overrides, guess) {
                Ok(plan) => plan,
                Err(Stop::Failure(failure)) => return Err(failure),
                Err(Stop::OtherLaunch) => continue 'launches,
                Err(Stop::Reason(reason)) => {
                    first_reason = first_reason.or(Some(reason));
                    break;
                }
            };
            given::give_contents(&mut plan, overrides)?;
            let (run, has_guesses) = (search_with_cells(&mut plan, overrides), plan.has_guesses);
            // Other numbers cannot cure what was not understood, but another instance of a template may.
            let is_final = merit(&run) == (true, true, true, true)
                || run.trace.touch_count > 0
                    && (!run.feedback.has_fault || run.feedback.out_of_budget && run.feedback.endless_flags == 0)
                    && model.decl(kernel).template().is_empty();
            spent += plan.spent.get();
            if best.as_ref().is_none_or(|best| merit(&run) > merit(&best.1)) {
                best = Some((plan, run, call.and_then(|call| call.launch)));
            }
            if is_final || spent > MOST_SPENT || overrides.grid.is_some() && overrides.block.is_some() && !has_guesses {
                break 'launches;
            } else if !has_guesses {
                break;
            }
        }
        tried += 1;
    }
    let Some((plan, run, launch)) = best else {
        return Ok(Err(first_reason
            .unwrap_or(Reason { text: "it could not be instantiated".into(), span: model.decl(kernel).head })));
    };
    let small =
        for_figures.then(|| smaller(&plan, overrides, &run)).flatten().map(|run| describe(&plan, overrides, run, true));
    Ok(Ok(Examples { real: describe(&plan, overrides, run, false), small, launch }))
}

/// Searches; and where sizes or strides come out of an array, searches again with those as inputs.
fn search_with_cells(plan: &mut Plan, overrides: &Overrides) -> Run {
    let mut choices = Choices::default();
    let launcher_block = || dims_of(&plan.run_host(&Choices::default()).dims[1]);
    if let Some((given, own)) = overrides.block.and_then(|given| Some((given, launcher_block()?))) {
        choices.resized = resizing(own, given);
    }
    let mut best = Search::new(plan, overrides, choices.clone(), None).run();
    let mut latest = None;
    // A launch that the author gives in full is traced as it is.
    for _ in 0..if overrides.grid.is_some() { 0 } else { 3 } {
        let run: &Run = latest.as_ref().unwrap_or(&best);
        let wanted: Vec<_> = run
            .feedback
            .parameters_in_memory
            .iter()
            .filter(|cell| choices.cells.iter().all(|old| old.0 != (cell.0, cell.1)))
            .copied()
            .collect();
        if wanted.is_empty()
            || run.trace.status == Status::Exact
            || located(run) == 1.0
            || choices.cells.len() + wanted.len() > 32
        {
            break;
        }
        for (array, offset, scalar) in wanted {
            let described = &run.trace.arrays[array];
            let name = match (described.extents.as_slice(), described.element_size == scalar.size()) {
                ([1], true) => described.name.clone(),
                (_, true) => format!("{}[{}]", described.name, offset / i64::from(scalar.size())),
                _ => format!("{}@{offset}", described.name),
            };
            choices.cells.push(((array, offset), plan.lowerer.input(name, scalar)));
        }
        latest = Some(Search::new(plan, overrides, choices.clone(), None).run());
    }
    if let Some(run) = latest.filter(|run| {
        run.trace.status <= best.trace.status.max(Status::DataDependent)
            && located(run) > located(&best)
            && run.writes() >= best.writes()
    }) {
        best = run;
    }
    best
}

/// The share of a run's touches that are certain, and whose places are known.
fn located(run: &Run) -> f64 {
    let trace = &run.trace;
    let placed = trace
        .accesses()
        .filter(|(_, step, access)| trace.threads(step).last().is_some_and(|thread| access.offset(thread).is_some()));
    placed.map(|(_, step, _)| trace.terms.mask(step.sure).count()).sum::<usize>() as f64
        / trace.touch_count.max(1) as f64
}

/// The launcher's constants to replace, so that it computes its grid for another block.
fn resizing(from: Dims, to: Dims) -> Vec<(i64, i64)> {
    let pairs = from
        .0
        .into_iter()
        .zip(to.0)
        .filter(|(from, to)| from != to && *from > 4)
        .map(|(from, to)| (i64::from(from), i64::from(to)));
    pairs
        .flat_map(|(from, to)| {
            [
                (from, to),
                (from - 1, to - 1),
                (arith::from_float(from as f64, Scalar::F64), arith::from_float(to as f64, Scalar::F64)),
            ]
        })
        .collect()
}

/// The same kernel with a small block, if nothing in it depends on the block's size.
fn smaller(plan: &Plan, overrides: &Overrides, real: &Run) -> Option<Run> {
    let (block, feedback) = (real.trace.block, &real.feedback);
    let is_generic = !feedback.uses_warps && (feedback.address_flags | feedback.guard_flags) & term::FIXED_SIZE == 0;
    if overrides.block.is_some() || overrides.grid.is_some() || !is_generic || real.trace.status > Status::DataDependent
    {
        return None;
    }
    let has_barriers = real.trace.steps.iter().any(|step| matches!(step.kind, super::trace::StepKind::Barrier(_)));
    let most = match block.0.iter().filter(|&&extent| extent > 1).count() {
        0 | 1 if has_barriers && real.trace.arrays.iter().all(|array| array.space != super::trace::Space::Shared) => 8,
        0 | 1 if has_barriers => 16,
        0 | 1 if feedback.address_flags & term::GRID_SIZE == 0 && real.trace.grid.count() <= 4 => 8,
        _ => 4,
    };
    let small = Dims([block.0[0].min(most), block.0[1].min(most), block.0[2].min(2)]);
    let is_oversized = real.trace.grid.count() > 18;
    if small == block && !is_oversized {
        return None;
    }
    let choices = Choices { resized: resizing(block, small), ..real.choices.clone() };
    plan.spent.set(0);
    let run = Search::new(plan, overrides, choices, Some(small)).run();
    (run.trace.status == real.trace.status && run.reached >= real.reached).then_some(run)
}

fn describe(plan: &Plan, overrides: &Overrides, run: Run, is_small: bool) -> Example {
    let (code, setup, feedback) = (&plan.lowerer.code, &run.setup, &run.feedback);
    let is_from_code = |input: usize| {
        setup.feedback.inputs.get(&input).is_some_and(|source| source.is_some() && *source == run.choices.inputs[input])
    };
    let source_of =
        |flags| if code.inputs_in(flags).into_iter().all(is_from_code) { Source::Code } else { Source::Assumed };
    let relevant = (feedback.address_flags | feedback.guard_flags | feedback.probed_flags()) & term::INPUTS;
    let mut choices = plan.template.clone();
    for ((name, scalar, number), (_, authored)) in setup.numbers.iter().zip(plan.numbers()) {
        let value = match (authored.unwrap_or(number.value), scalar) {
            (UNKNOWN, _) => continue,
            (value, Scalar::Bool) => (value != 0).to_string(),
            (value, _) if scalar.is_float() => format!("{:?}", arith::float(value) as f32),
            (value, _) => value.to_string(),
        };
        let source = if authored.is_some() { Source::Author } else { source_of(number.flags) };
        let matters = authored.is_some() || number.flags & relevant != 0 || number.flags == 0 && !scalar.is_float();
        choices.push(Choice { name: name.to_string(), value, source, matters });
    }
    for &(_, input) in run.choices.cells.iter().filter(|cell| feedback.inputs.contains_key(&cell.1)) {
        choices.push(Choice {
            name: code.inputs[input].name.clone(),
            value: run.choices.inputs[input].unwrap_or(0).to_string(),
            source: Source::Assumed,
            matters: true,
        });
    }
    choices.extend(overrides.contents.iter().map(|(name, values)| Choice {
        name: name.clone(),
        value: format!("[{values}]"),
        source: Source::Author,
        matters: true,
    }));
    let dims_source = |which: usize, used: Dims, authored: Option<Dims>| match () {
        () if authored.is_some() => Source::Author,
        () if is_small || dims_of(&setup.dims[which]) != Some(used) => Source::Assumed,
        // The grid follows from the other values by the launcher's own formula.
        () if which == 0 => Source::Code,
        () => source_of(flags_of(&setup.dims[which])),
    };
    let is_missed = |(origin, reached): &(&super::ir::Origin, &bool)| {
        origin.is_access && !**reached && !plan.lowerer.model.sources.file(origin.span.file).outside
    };
    let mut unreached: Vec<Span> = code
        .origins
        .iter()
        .zip(&feedback.reached)
        .skip(plan.first_origin)
        .filter(is_missed)
        .map(|(origin, _)| origin.span)
        .collect();
    unreached.sort_unstable();
    unreached.dedup();
    let (grid_source, block_source) =
        (dims_source(0, run.trace.grid, overrides.grid), dims_source(1, run.trace.block, overrides.block));
    let dynamic_shared_bytes = setup
        .shared_bytes
        .and_then(|bytes| u64::try_from(bytes.value).ok())
        .filter(|_| dims_of(&setup.dims[1]) == Some(run.trace.block));
    let mut trace = run.trace;
    if trace.status == Status::Exact && !overrides.contents.is_empty() {
        trace.status = Status::DataDependent;
    }
    Example { trace, grid_source, block_source, choices, dynamic_shared_bytes, unreached }
}
