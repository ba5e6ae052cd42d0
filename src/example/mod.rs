//! A kernel and its launcher in; out, a legal launch that shows it well, with where each value came from.
//!
//! Shapes come first, then values. A short run gives the kernel's formulas, and those give each array's axes. The
//! axes, the guards and what the launcher says become [`constraints`], in tiers; [`solver`] finds small values that grant
//! them; and a run with those values confirms them.

mod assume;
mod block;
mod carrier;
mod choose;
mod constraints;
mod describe;
mod given;
mod grounds;
mod host;
mod launcher;
mod launches;
mod network;
mod plan;
mod preconditions;
mod scenario;
mod sizes;
mod solver;
mod ties;
mod trial;

pub use grounds::{Grounds, OwnLaunch};
pub use preconditions::Precondition;

use crate::config::{Dims, Failure, Overrides};
use crate::machine::{Op, Reason, Status, Trace};
use crate::model::{ItemId, Model};
use crate::shape::layout::{ArrayLayout, Outline};
use crate::shape::symbolic::Atom;
use crate::source::Span;

/// How much work an analysis is worth.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Facts,
    /// Figures too, for which a small example is sought.
    Figures,
    /// Only a figure on sample data. The values are cudoc's own, so they get no more work than any example does.
    Sample,
}
use choose::{Chooser, Chosen};
use describe::describe;
use grounds::Reading;
use plan::{LeafKind, Plan, Stop};
use trial::Merit;

/// How many launches, and how many sets of made-up template arguments, are tried for a kernel that resists.
const MOST_LAUNCHES: usize = 3;
const MOST_GUESSES: usize = 4;
const MOST_SPENT: i64 = 1_000_000;
/// How many integers in arrays may be given values, and in how many rounds: each may show where the next one is.
const MOST_CELLS: usize = 32;
const MOST_CELL_ROUNDS: usize = 3;

/// The greater, the less it says of the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
    /// It feeds an index or a guard.
    pub matters: bool,
}

pub struct Example {
    pub trace: Trace,
    pub grid_source: Source,
    pub block_source: Source,
    /// Template arguments, parameters, and then cells of arrays.
    pub choices: Vec<Choice>,
    /// Those that a caption should state, in the names that figures use.
    pub summary: Vec<Choice>,
    pub dynamic_shared_bytes: Option<u64>,
    /// The accesses in the source that it never got to.
    pub unreached: Vec<Span>,
    pub preconditions: Vec<Precondition>,
    /// What it was meant to show, and could not.
    pub unmet: Vec<&'static str>,
    pub grounds: Grounds,
    pub outline: Outline,
    /// One for each array.
    pub layouts: Vec<ArrayLayout>,
    /// For each axis of the grid, the sizes that the launcher computes it from.
    pub behind_grid: [Vec<Atom>; 3],
}

pub struct Examples {
    /// With the real block size.
    pub real: Example,
    /// With a block small enough to draw each thread, where the kernel works with any.
    pub small: Option<Example>,
    /// The launch as the source makes it, if it reaches the launch with its own values.
    pub own: Option<OwnLaunch>,
    /// An index into the model's launches.
    pub launch: Option<usize>,
}

/// The inner error says why a kernel could not be run at all.
pub fn find<'a>(
    model: &'a Model<'a>,
    kernel: ItemId,
    overrides: &Overrides,
    purpose: Purpose,
) -> Result<Result<Examples, Reason>, Failure> {
    if let Some(fault) = overrides.block.and_then(Dims::block_fault).or(overrides.grid.and_then(Dims::grid_fault)) {
        return Err(Failure::new(fault, "give a launch that CUDA would accept"));
    }
    let calls = launches::launches(model, kernel);
    let (mut best, mut first_reason, mut tried) = (None::<(Plan, Chosen, Option<usize>)>, None, 0);
    let mut spent = 0;
    let is_template = !model.decl(kernel).template().is_empty();
    'launches: for call in calls.into_iter().map(Some).chain([None]) {
        // An overrun with the source's own block is a finding, which a made-up block would hide.
        let follows_source = |(plan, chosen, _): &(Plan, Chosen, _)| {
            let is_own = chosen.scenario.changes.inferred_block.is_none() && !plan.has_guesses;
            let merit = chosen.trial.merit();
            Merit {
                is_legal: true,
                has_all_iterations: true,
                stays_in_bounds: merit.stays_in_bounds || is_own,
                ..merit
            } == Merit::FULL
        };
        let is_needless =
            if call.is_some() { tried >= MOST_LAUNCHES } else { best.as_ref().is_some_and(follows_source) };
        if is_needless {
            continue;
        }
        let mut assumptions = assume::Assumptions::default();
        for guess in 0..MOST_GUESSES {
            let mut plan = match assumptions
                .search(guess, |assumptions| plan::plan(model, kernel, call, overrides, assumptions))
            {
                Ok(plan) => plan,
                Err(Stop::Failure(failure)) => return Err(failure),
                Err(Stop::OtherLaunch) => continue 'launches,
                Err(Stop::Reason(reason)) => {
                    first_reason = first_reason.or(Some(reason));
                    break;
                }
            };
            given::give_contents(&mut plan, overrides)?;
            plan.free_constants();
            let (chosen, has_guesses) = (choose_with_cells(&mut plan, overrides, purpose), plan.has_guesses);
            let (merit, feedback) = (chosen.trial.merit(), &chosen.trial.feedback);
            // Other numbers cannot cure what was not understood, but another instance of a template may.
            let is_final =
                merit == Merit::FULL || merit.touches_anything && merit.is_legal && !feedback.has_fault && !is_template;
            spent += plan.spent.get();
            if best.as_ref().is_none_or(|best| merit > best.1.trial.merit()) {
                best = Some((plan, chosen, call.and_then(|call| call.launch)));
            }
            if is_final || spent > MOST_SPENT || overrides.grid.is_some() && overrides.block.is_some() && !has_guesses {
                break 'launches;
            } else if !has_guesses {
                break;
            }
        }
        tried += 1;
    }
    let Some((plan, real, launch)) = best else {
        return Ok(Err(first_reason.unwrap_or(Reason::new("it could not be instantiated", model.decl(kernel).head))));
    };
    plan.spent.set(0);
    let small = (purpose == Purpose::Figures).then(|| Chooser::drawn(&plan, overrides, &real)).flatten();
    let small = small.map(|small| describe(&plan, overrides, purpose, small));
    let source = launch
        .filter(|_| purpose != Purpose::Sample)
        .and_then(|_| Reading::of_source(&plan, &real.trial.launch.inputs, real.scenario.forced()));
    let mut real = describe(&plan, overrides, purpose, real);
    let own = source.map(|source| source.own_launch(&real.choices, real.grounds.is_own && real.trace.is_whole()));
    let is_open = |which: usize| own.as_ref().is_none_or(|own| own.dims[which].is_none());
    real.grounds.trust([overrides.grid.is_some() && is_open(0), overrides.block.is_some() && is_open(1)]);
    Ok(Ok(Examples { real, small, own, launch }))
}

/// Chooses an example. Where optional arrays of integers leave most accesses without a place, it goes without those.
fn choose_with_nulls(plan: &mut Plan, overrides: &Overrides, purpose: Purpose) -> Chosen {
    const MOST: f64 = 0.5;
    let whole = Chooser::new(plan, overrides, purpose).real();
    let (trace, optional) = (&whole.trial.trace, &whole.trial.feedback.optional);
    let leaves = plan.params.iter().flat_map(|param| &param.leaves);
    let indices = leaves.filter_map(|leaf| match leaf.kind {
        LeafKind::Array(array) if leaf.leads_to_integers && optional.contains(&array) => Some(array),
        _ => None,
    });
    let is_read = |array: &usize| trace.sites.iter().any(|site| site.array == *array && site.op == Op::Read);
    let absent: Vec<usize> = indices.filter(is_read).collect();
    if absent.is_empty() || overrides.sets_launch() || !overrides.contents.is_empty() || whole.trial.located() > MOST {
        return whole;
    }
    plan.absent = absent;
    plan.spent.set(0);
    let without = Chooser::new(plan, overrides, purpose).real();
    if without.trial.merit() >= whole.trial.merit() && without.trial.located() > MOST && without.trial.writes() {
        return without;
    }
    plan.absent.clear();
    whole
}

/// Chooses an example; and where sizes or strides come out of an array, chooses again with those as inputs.
fn choose_with_cells(plan: &mut Plan, overrides: &Overrides, purpose: Purpose) -> Chosen {
    let plain = choose_with_nulls(plan, overrides, purpose);
    let mut latest: Option<Chosen> = None;
    // A launch that the author gives in full is traced as it is.
    for _ in 0..if overrides.grid.is_some() { 0 } else { MOST_CELL_ROUNDS } {
        let trial = &latest.as_ref().unwrap_or(&plain).trial;
        let read = trial.feedback.parameters_in_memory.iter();
        let wanted: Vec<_> =
            read.filter(|cell| plan.cells.iter().all(|old| old.0 != (cell.0, cell.1))).copied().collect();
        let is_known = trial.trace.status == Status::Exact || trial.located() == 1.0;
        if wanted.is_empty() || is_known || plan.cells.len() + wanted.len() > MOST_CELLS {
            break;
        }
        for (array, offset, scalar) in wanted {
            let described = &trial.trace.arrays[array];
            let name = match (described.extents.as_slice(), described.element_size == scalar.size()) {
                ([1], true) => described.name.clone(),
                (_, true) => format!("{}[{}]", described.name, offset / i64::from(scalar.size())),
                _ => format!("{}@{offset}", described.name),
            };
            plan.cells.push(((array, offset), plan.lowerer.input(name, scalar)));
        }
        latest = Some(Chooser::new(plan, overrides, purpose).real());
    }
    let is_better = |chosen: &Chosen| {
        let (own, other) = (&chosen.trial, &plain.trial);
        own.trace.status <= other.trace.status.max(Status::DataDependent)
            && own.located() > other.located()
            && own.writes() >= other.writes()
    };
    latest.filter(is_better).unwrap_or_else(|| {
        plan.cells.clear();
        plain
    })
}
