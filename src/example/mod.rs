//! A kernel and its launcher in; out, a legal launch that shows it well, with where each value came from.
//!
//! Shapes come first, then values. A short run gives the kernel's formulas, and those give each array's axes. The
//! axes, the guards and what the launcher says become [`constraints`], in tiers; [`solver`] finds small values that grant
//! them; and a run with those values confirms them.

mod any_launch;
mod assume;
mod block;
mod carrier;
mod choose;
mod claims;
mod constraints;
mod describe;
mod given;
mod grounds;
mod host;
mod launcher;
mod maps;
mod network;
mod others;
mod plan;
mod preconditions;
mod probes;
mod rerun;
mod route;
mod runnable;
mod scenario;
mod search;
mod sizes;
mod sizing;
mod solver;
mod ties;
mod tiled;
mod trial;
mod twins;
mod usual;
mod variant;

pub use any_launch::trace_any_launch;
pub use grounds::{Grounds, OwnLaunch};
pub use others::for_other_variants;
pub use preconditions::Precondition;
pub use probes::Probe;
pub use rerun::Rerun;
pub use runnable::{Argument, Runnable, Unsure};
pub use sizing::{Sizes, Sizing};
pub use twins::{Twins, twins};

use choose::Chooser;
use describe::describe;
use grounds::Reading;
use search::Search;

use crate::config::{Dims, Failure, Overrides};
use crate::lower::Program;
use crate::machine::{Reason, Space, Status, Trace};
use crate::model::ItemId;
use crate::shape::layout::{ArrayLayout, Outline};
use crate::shape::symbolic::{Atom, Ranges, Sum};
use crate::source::{Diagnostic, Span};

/// How much work an analysis is worth.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Facts,
    /// Figures too, for which a small example is sought.
    Figures,
    /// Only the explanation, for which it tries longer.
    Explanation,
    /// Only a launch: for a figure on sample data, or to be counted or compared. Given values get no more work than any
    /// example does.
    Sample,
    /// Only the checks of one more variant, which run few blocks.
    Variant,
}

impl Purpose {
    /// Whether the launch is held against the host's, and searched for preconditions.
    fn is_examined(self) -> bool {
        self != Self::Sample
    }
}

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
    /// The numbers among its template arguments. All that is said of the kernel holds only for those.
    pub instance: Vec<Choice>,
    /// Those that a caption should state, in the names that figures use.
    pub summary: Vec<Choice>,
    /// Those that pick one of several ways to access the arrays. With others, the arrays may have other shapes.
    pub options: Vec<Choice>,
    pub dynamic_shared_bytes: Option<u64>,
    /// The accesses in the source that it never got to.
    pub unreached: Vec<Span>,
    /// By origin, the accesses and the calls that it got to.
    pub reached: Vec<bool>,
    pub preconditions: Vec<Precondition>,
    /// What it was meant to show, and could not.
    pub unmet: Vec<&'static str>,
    pub grounds: Grounds,
    pub outline: Outline,
    /// One for each array.
    pub layouts: Vec<ArrayLayout>,
    /// For each array, its size in bytes where the host makes it: in this example, and in the sizes' names.
    pub lengths: Vec<Option<(i64, Sum)>>,
    /// For each axis of the grid, the sizes that the launcher computes it from.
    pub behind_grid: [Vec<Atom>; 3],
}

impl Example {
    /// Its instance, as `BM = 64, MODE = 1 (assumed)`.
    pub fn instance_text(&self) -> Option<String> {
        let mark = |own: &Choice| if own.source == Source::Assumed { " (assumed)" } else { "" };
        let all = self.instance.iter().map(|own| format!("{} = {}{}", own.name, own.value, mark(own)));
        (!self.instance.is_empty()).then(|| crate::syntax::joined(all))
    }

    /// Its options, as `mode = 1, k = 3`.
    pub fn options_text(&self) -> Option<String> {
        let all = self.options.iter().map(|option| format!("{} = {}", option.name, option.value));
        (!self.options.is_empty()).then(|| crate::syntax::joined(all))
    }
}

pub struct Examples<'a> {
    /// For runs on numbers. It has no launches where only facts are wanted.
    pub runnable: Runnable<'a>,
    /// With the real block size.
    pub real: Example,
    /// With a block small enough to draw each thread, where the kernel works with any.
    pub small: Option<Example>,
    /// With other sizes, to check what figures say of the first.
    pub second: Option<Example>,
    /// The launch as the source makes it, if it reaches the launch with its own values.
    pub own: Option<OwnLaunch>,
    /// An index into the model's launches.
    pub launch: Option<usize>,
    /// What the kernel's comment states, and the code contradicts.
    pub disputes: Vec<Diagnostic>,
    /// For launches of other sizes than the example's.
    pub sizing: Sizing,
    /// The same for the small example.
    pub small_sizing: Option<Sizing>,
}

/// The inner error says why a kernel could not be run at all.
pub fn find<'a>(
    program: &'a Program<'a>,
    kernel: ItemId,
    overrides: &Overrides,
    purpose: Purpose,
) -> Result<Result<Examples<'a>, Reason>, Failure> {
    if let Some(fault) = overrides.block.and_then(Dims::block_fault).or(overrides.grid.and_then(Dims::grid_fault)) {
        return Err(Failure::new(fault, "give a launch that CUDA would accept"));
    }
    Ranges::forget_all();
    let mut search = Search {
        program,
        kernel,
        overrides,
        purpose,
        best: None,
        first_reason: None,
        tried: 0,
        spent: 0,
        launched_at: None,
        latest_run: Default::default(),
    };
    search.run()?;
    let departure = search.departure().filter(|_| purpose.is_examined());
    let Some((plan, mut real)) = search.best else {
        let head = program.model.decl(kernel).head;
        return Ok(Err(search.first_reason.unwrap_or(Reason::new("it could not be instantiated", head))));
    };
    let is_idle = real.trial.trace.touch_count == 0 && real.trial.trace.reasons.is_empty();
    if let Some(reason) = is_idle.then(|| describe::uncompiled_work(program.model, kernel)).flatten() {
        return Ok(Err(reason));
    }
    let launch = plan.host.as_ref().and_then(|host| host.launch);
    plan.spent.set(0);
    let mut disputes = plan.check_shapes(&mut real.trial)?;
    let is_explained = matches!(purpose, Purpose::Figures | Purpose::Explanation);
    let small = is_explained.then(|| Chooser::drawn(&plan, overrides, &real)).flatten();
    // Threads that never meet compute the same in a small block, and that costs far less to run.
    let is_apart =
        |chosen: &&choose::Chosen| chosen.trial.trace.arrays.iter().all(|array| array.space != Space::Shared);
    let checked = small.as_ref().filter(is_apart).unwrap_or(&real);
    let (launches, second) = match is_explained {
        true => runnable::small_launches(&plan, overrides, checked, purpose == Purpose::Figures && checked.is_cheap()),
        false => Default::default(),
    };
    let is_block_real = checked.trial.trace.block == real.trial.trace.block;
    let [small, second] = [small.filter(|_| purpose == Purpose::Figures), second]
        .map(|chosen| chosen.and_then(|mut own| plan.check_shapes(&mut own.trial).is_ok().then_some(own)));
    let small_sizing = small.as_ref().map(Sizing::of);
    let [mut small, second] = [small, second].map(|chosen| Some(describe(&plan, overrides, purpose, chosen?)));
    let source = launch
        .filter(|_| purpose.is_examined())
        .and_then(|_| Reading::of_source(&plan, &real.trial.launch.inputs, real.scenario.forced()));
    disputes.extend(plan.check_conditions(&real.trial.launch, source.as_ref()));
    let preconditions = if !purpose.is_examined() { Vec::new() } else { real.preconditions(&plan) };
    let sizing = Sizing::of(&real);
    let has_group_products = is_explained && !real.trial.trace.tensors.group_products.is_empty();
    let launches = has_group_products.then(|| sizing.tiled_launches(&plan)).flatten().unwrap_or(launches);
    let mut real = Example { preconditions, ..describe(&plan, overrides, purpose, real) };
    for trace in [&mut real].into_iter().chain(&mut small).map(|example| &mut example.trace) {
        trace.status = departure.as_ref().map_or(trace.status, |_| trace.status.max(Status::Partial));
        trace.reasons.extend(departure.clone());
    }
    let own = source.map(|source| source.own_launch(&real.choices, real.grounds.is_own && real.trace.is_whole()));
    let is_open = |which: usize| own.as_ref().is_none_or(|own| own.dims[which].is_none());
    real.grounds.trust([overrides.grid.is_some() && is_open(0), overrides.block.is_some() && is_open(1)]);
    Ok(Ok(Examples {
        runnable: Runnable::new(plan, launches, is_block_real),
        real,
        small,
        second,
        own,
        launch,
        disputes,
        sizing,
        small_sizing,
    }))
}
