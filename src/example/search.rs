//! Goes through the host's launches of a kernel, and sets of made-up template arguments, until one makes a good example.

use super::assume::Assumptions;
use super::choose::{Chooser, Chosen, budget_for};
use super::host::Inputs;
use super::launcher::Launcher;
use super::plan::{Plan, Stop, Way, own_input, plan};
use super::probes::steer;
use super::route::LatestRun;
use super::trial::Merit;
use super::variant::Followed;
use super::{Purpose, Source, given};
use crate::config::{Failure, Overrides};
use crate::host::launchers;
use crate::lower::Program;
use crate::machine::{Reason, Status};
use crate::model::{ItemId, Model};
use crate::source::Span;

/// How many launches, and how many sets of made-up template arguments, are tried for a kernel that resists.
const MOST_LAUNCHES: usize = 3;
const MOST_GUESSES: usize = 4;
const MOST_SPENT: i64 = 1_000_000;
/// How many integers in arrays may be given values, and in how many rounds: each may show where the next one is.
const MOST_CELLS: usize = 32;
const MOST_CELL_ROUNDS: usize = 3;

/// A launcher and its callers mostly take a few thousand steps.
const MOST_HOST_STEPS: i64 = 80_000;

/// How many launchers are looked at for one that agrees with the author.
const MOST_LAUNCHERS: usize = 12;

pub struct Search<'s, 'a> {
    pub program: &'a Program<'a>,
    pub kernel: ItemId,
    pub overrides: &'s Overrides,
    pub purpose: Purpose,
    pub best: Option<(Plan<'a>, Chosen)>,
    pub first_reason: Option<Reason>,
    pub tried: usize,
    pub spent: i64,
    /// The first place that launches the kernel.
    pub launched_at: Option<Span>,
    pub latest_run: LatestRun<'a>,
}

#[derive(PartialEq)]
enum Outcome {
    /// No other launch need be tried.
    Final,
    Poor,
    /// The launch is lost in what the callers compute, or they take too long, so fewer of them are to be run.
    Lost,
    /// The host has no such variant.
    Missing,
}

/// What makes one launch a better example than another, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    touches_anything: bool,
    is_of_this_overload: bool,
    merit: Merit,
}

impl Rank {
    fn of(plan: &Plan, chosen: &Chosen) -> Self {
        let merit = chosen.trial.merit();
        Self { touches_anything: merit.touches_anything, is_of_this_overload: !plan.is_mistyped, merit }
    }
}

impl<'a> Search<'_, 'a> {
    pub fn run(&mut self) -> Result<(), Failure> {
        let launchers = launchers(self.program.model, self.kernel);
        let mut mentions = launchers.iter().flat_map(|launcher| &launcher.mentions);
        self.launched_at = mentions.find(|mention| mention.config[1].is_some()).map(|mention| mention.expr.span);
        for launcher in launchers.iter().take(MOST_LAUNCHERS) {
            // Callers say more of the sizes, but may not lead to every launch.
            let mut depths = vec![launcher.route.len(), launcher.route.len().min(2), 1];
            depths.dedup();
            for depth in depths {
                let before = self.tried;
                for place in 0.. {
                    match self.attempt(Some(Way { launcher, depth, place }))? {
                        Outcome::Final => return Ok(()),
                        Outcome::Poor if self.tried < MOST_LAUNCHES => {}
                        _ => break,
                    }
                }
                let is_legal = self.best.as_ref().is_some_and(|best| best.1.trial.launch.is_legal);
                if self.tried > before && is_legal {
                    break;
                }
            }
            if self.tried >= MOST_LAUNCHES {
                break;
            }
        }
        // A launch is made up only where none of the host's shows anything of the kernel.
        let shows_anything = self.best.as_ref().is_some_and(|best| best.1.trial.merit().touches_anything);
        if !shows_anything && launchers.iter().all(|launcher| launcher.carrier.is_none()) {
            self.attempt(None)?;
        }
        Ok(())
    }

    /// Why the best example is no launch that the host makes, where it makes any and the author gives none.
    pub fn departure(&self) -> Option<Reason> {
        let ((plan, chosen), overrides) = (self.best.as_ref()?, self.overrides);
        let launched_at = self.launched_at.filter(|_| overrides.grid.or(overrides.block).is_none())?;
        let launch = &chosen.trial.launch;
        let why = match &plan.host {
            None => "this launch could not be followed, so the example's is made up",
            Some(host) if !host.run.is_reached => "no way to this launch was found, so the example's may be another",
            Some(_) if plan.is_mistyped => "this launch passes other types, so it is that of another overload",
            Some(_) if launch.is_changed => "the example's grid or block is not the one that this launch gives",
            Some(_) if !launch.is_legal => "the host does not make this launch with the example's values",
            Some(_) => return None,
        };
        let launch = plan.host.as_ref().and_then(|host| host.launch);
        Some(Reason::new(why, launch.map_or(launched_at, |launch| self.program.model.launches[launch].span)))
    }

    fn attempt(&mut self, way: Option<Way<'_, 'a>>) -> Result<Outcome, Failure> {
        let (overrides, is_template) = (self.overrides, !self.program.model.decl(self.kernel).template().is_empty());
        let is_first = way.is_some_and(|way| way.place == 0 && way.depth == 1);
        let mut assumptions = Assumptions::new(is_first, &self.latest_run);
        for guess in 0..MOST_GUESSES {
            let lower = |assumptions: &mut _| plan(self.program, self.kernel, way, overrides, assumptions);
            let mut plan = match assumptions.search(guess, lower) {
                Ok(plan) => plan,
                Err(Stop::Failure(failure)) => return Err(failure),
                Err(Stop::OtherLaunch) if guess == 0 => return Ok(Outcome::Missing),
                Err(Stop::OtherLaunch) => break,
                Err(Stop::Reason(reason)) => {
                    self.first_reason.get_or_insert(reason);
                    break;
                }
            };
            if way.is_some_and(|way| has_slow_callers(self.program.model, &plan, way)) {
                return Ok(Outcome::Lost);
            }
            given::give_contents(&mut plan, overrides)?;
            let (mut chosen, has_guesses) = (choose_with_cells(&mut plan, overrides, self.purpose), plan.has_guesses);
            // A test may pass null for an array that the kernel cannot do without.
            if chosen.trial.feedback.follows_null && plan.absent.iter().any(|absent| absent.1 == Source::Code) {
                plan.absent.retain(|absent| absent.1 != Source::Code);
                plan.cells.clear();
                chosen = choose_with_cells(&mut plan, overrides, self.purpose);
            }
            if !chosen.trial.launch.is_legal && plan.host.as_ref().is_some_and(|host| host.run.is_reached) {
                steer(&plan, &mut chosen, Some(budget_for(overrides, self.purpose)));
            }
            let (merit, has_fault) = (chosen.trial.merit(), chosen.trial.feedback.has_fault);
            // Other numbers cannot cure what was not understood, but another instance of a template may.
            let is_incurable = merit.touches_anything && merit.is_legal && !has_fault && !is_template;
            let is_flawless = Merit { is_given: true, ..merit } == Merit::FULL;
            let is_final = (is_flawless || is_incurable) && !plan.is_mistyped;
            let is_authored = overrides.grid.or(overrides.block).is_some();
            let runs_callers = way.is_some_and(|way| way.depth > 1 && way.launcher.carrier.is_none());
            let is_found = chosen.trial.launch.is_legal && (merit.is_given || is_authored);
            let is_lost = runs_callers && !is_found;
            let is_given = overrides.grid.is_some() && overrides.block.is_some() && !has_guesses;
            self.spent += plan.spent.get();
            if self.best.as_ref().is_none_or(|best| Rank::of(&plan, &chosen) > Rank::of(&best.0, &best.1)) {
                self.best = Some((plan, chosen));
            }
            if is_lost && !is_given {
                return Ok(Outcome::Lost);
            } else if is_final || is_given || self.spent > MOST_SPENT {
                return Ok(Outcome::Final);
            } else if !has_guesses {
                break;
            }
        }
        self.tried += 1;
        Ok(Outcome::Poor)
    }
}

/// Whether callers that give neither sizes nor a template's arguments take too long, since the host is run for
/// every launch that is tried.
fn has_slow_callers(model: &Model, plan: &Plan, Way { launcher, depth, .. }: Way) -> bool {
    let is_slow = |host: &Followed| host.code.latest_steps.get() > MOST_HOST_STEPS;
    let gives_sizes = plan.inputs.values().any(|input| input.source.is_some());
    let can_do_without = !gives_sizes
        && depth > 1
        && launcher.carrier.is_none()
        && model.decl(launcher.route[0].0).template().is_empty();
    // The run for any inputs goes more ways than one with values, so it only shows when the latter is worth a try.
    can_do_without && plan.host.as_ref().is_some_and(is_slow) && {
        Launcher::of(plan, &Inputs::new());
        plan.host.as_ref().is_some_and(is_slow)
    }
}

/// Chooses an example; and where sizes or strides come out of an array, chooses again with those as inputs.
fn choose_with_cells(plan: &mut Plan, overrides: &Overrides, purpose: Purpose) -> Chosen {
    let plain = Chooser::new(plan, overrides, purpose).real();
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
            plan.cells.push(((array, offset), own_input(&mut plan.inputs, name.as_str().into(), scalar)));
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
