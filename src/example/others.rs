//! The variants of a kernel's launch that its example does not follow, each with an example of its own.

use std::cmp::Reverse;

use super::assume::Assumptions;
use super::choose::Chooser;
use super::describe::describe;
use super::grounds::Reading;
use super::launcher::input_of;
use super::plan::{Plan, Way, plan};
use super::route::LatestRun;
use super::{Examples, Purpose, Runnable, Sizing, given, probes};
use crate::config::Overrides;
use crate::host::{Launcher, Variant, launchers};
use crate::lower::{Bound, Lowerer, Program, Site};
use crate::model::ItemId;
use crate::shape::symbolic::{Kind, Sum};
use crate::source::Span;

/// Each variant costs a lowering and a few short runs. A dispatch over more is mostly one over sizes or flags, whose
/// extremes come first.
const MOST_VARIANTS: usize = 4;
/// The first of these launchers are looked at. Later ones are mostly tests.
const MOST_LAUNCHERS: usize = 3;
/// No further variant is begun once the runs have cost as much as one example's may.
const MOST_SPENT: i64 = 600_000;

/// The variants that one run of a launcher comes to.
pub struct Siblings {
    launcher: ItemId,
    /// How many functions of the launcher's route were run.
    depth: usize,
    /// The one that is followed.
    place: usize,
    /// From the best on.
    all: Vec<Likeness>,
}

/// Variants that agree in this run the same code in the same way, but perhaps on another type.
#[derive(Clone, PartialEq)]
struct Likeness {
    template_numbers: Vec<i64>,
    /// Those among the template's arguments, each with its own numbers.
    functions: Vec<(Span, Vec<i64>)>,
    /// The grid, the block and the shared bytes, as formulas in which all inputs look alike.
    launch: Vec<Option<Sum>>,
}

impl Likeness {
    fn threads(&self) -> Option<i64> {
        self.launch
            .get(3..Site::SHARED_BYTES)?
            .iter()
            .try_fold(1_i64, |all, axis| all.checked_mul(axis.as_ref()?.literal()?))
    }
}

impl Siblings {
    /// `first` is the function where the run starts. Each variant comes with its template's arguments.
    pub fn new<'v>(
        launcher: &Launcher,
        first: ItemId,
        place: usize,
        lowerer: &Lowerer,
        variants: impl Iterator<Item = (&'v [Option<Bound>], &'v Variant)>,
    ) -> Self {
        let function = |bound| {
            let (span, args) = lowerer.function_in(bound)?;
            Some((span, args.iter().filter_map(Bound::number).collect()))
        };
        let anonymous = |sum: &Sum| sum.replacing(&|atom| input_of(atom).map(|_| Kind::Input(0).into()));
        let likeness = |(bounds, variant): (&'v [Option<Bound>], &Variant)| Likeness {
            template_numbers: bounds.iter().flatten().filter_map(Bound::number).collect(),
            functions: bounds.iter().flatten().filter_map(function).collect(),
            launch: (variant.operands.iter().take(Site::SHARED_BYTES + 1))
                .map(|operand| operand.formula.as_ref().map(anonymous))
                .collect(),
        };
        let depth = launcher.route.iter().position(|entry| entry.0 == first).map_or(1, |at| at + 1);
        Self { launcher: launcher.route[0].0, depth, place, all: variants.map(likeness).collect() }
    }

    /// The places of the others: the largest block, the smallest, and then from the best on.
    fn others(&self) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.all.len()).filter(|&place| place != self.place).collect();
        let threads = || self.all.iter().enumerate().filter_map(|(place, other)| Some((other.threads()?, place)));
        let largest = threads().min_by_key(|&(threads, place)| (Reverse(threads), place));
        let extremes = [largest, threads().min()].map(|extreme| extreme.map(|(_, place)| place));
        places.sort_by_key(|&place| {
            extremes.iter().position(|&extreme| extreme == Some(place)).unwrap_or(extremes.len())
        });
        places
    }
}

/// Visits those that differ from the example's and from one another. Returns whether that was all of them.
pub fn for_other_variants<'a>(
    program: &'a Program<'a>,
    kernel: ItemId,
    overrides: &Overrides,
    example: &Examples<'a>,
    mut visit: impl FnMut(Examples<'a>),
) -> bool {
    let Some(followed) = example.runnable.plan.host.as_ref().map(|host| &host.siblings) else { return true };
    let launchers = launchers(program.model, kernel);
    let (own, others): (Vec<&Launcher>, Vec<&Launcher>) =
        launchers.iter().partition(|launcher| launcher.launches.contains(&example.launch));
    let beside = own.first().into_iter().flat_map(|&launcher| {
        let way = move |place| (Way { launcher, depth: followed.depth, place }, Some(&followed.all[place]));
        followed.others().into_iter().map(way)
    });
    // Another launcher is run without its callers, which is cheaper and leaves its sizes free.
    let elsewhere =
        others.iter().filter(|launcher| launcher.route[0].0 != followed.launcher && launcher.carrier.is_none());
    let mut ways: Vec<(Way, Option<&Likeness>)> = beside.collect();
    let after_extremes = ways.len().min(2);
    let elsewhere = elsewhere.take(MOST_LAUNCHERS).map(|&launcher| (Way { launcher, depth: 1, place: 0 }, None));
    ways.splice(after_extremes..after_extremes, elsewhere);

    let (mut seen, mut spent) = (vec![followed.all[followed.place].clone()], 0);
    let (mut is_all, latest_run) = (others.len() <= MOST_LAUNCHERS, LatestRun::of(&example.runnable.plan));
    for (way, likeness) in ways {
        if likeness.is_some_and(|likeness| seen.contains(likeness)) {
            continue;
        } else if seen.len() > MOST_VARIANTS || spent > MOST_SPENT {
            return false;
        }
        let lower = |assumptions: &mut _| plan(program, kernel, Some(way), overrides, assumptions);
        let Ok(plan) = Assumptions::new(false, &latest_run).search(0, lower) else {
            is_all = false;
            continue;
        };
        let Some(siblings) = plan.host.as_ref().map(|host| &host.siblings) else { continue };
        is_all &= likeness.is_some()
            || siblings.all.iter().all(|other| *other == siblings.all[0] || followed.all.contains(other));
        if seen.contains(&siblings.all[siblings.place]) {
            continue;
        }
        seen.push(siblings.all[siblings.place].clone());
        match examples_of(plan, overrides, &mut spent) {
            Some(examples) => visit(examples),
            None => is_all = false,
        }
    }
    is_all
}

/// None unless the host makes the launch.
fn examples_of<'a>(mut plan: Plan<'a>, overrides: &Overrides, spent: &mut i64) -> Option<Examples<'a>> {
    given::give_contents(&mut plan, overrides).ok()?;
    let host = plan.host.as_ref().filter(|host| host.run.is_reached && !plan.is_mistyped)?;
    let mut chosen = Chooser::new(&plan, overrides, Purpose::Variant).real();
    if !chosen.trial.launch.is_legal {
        probes::steer(&plan, &mut chosen, None);
    }
    *spent += plan.spent.get();
    let (made, launch, sizing) = (&chosen.trial.launch, host.launch, Sizing::of(&chosen));
    let source = Reading::of_source(&plan, &made.inputs, chosen.scenario.forced());
    let is_made = made.is_legal && !made.is_changed;
    let real = describe(&plan, overrides, Purpose::Variant, chosen);
    let own = source.map(|source| source.own_launch(&real.choices, real.grounds.is_own && real.trace.is_whole()));
    is_made.then(|| Examples {
        runnable: Runnable::new(plan, Vec::new(), true),
        real,
        small: None,
        second: None,
        disputes: Vec::new(),
        own,
        launch,
        sizing,
        small_sizing: None,
    })
}
