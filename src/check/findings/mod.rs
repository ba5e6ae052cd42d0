//! Bugs that a trace shows.
//!
//! Each variant of a kernel's launch is searched for [`Hazard`]s: in the first and last block of the source's own launch,
//! where that fixes the sizes; in an example; and in probes, whose sizes are chosen to hurt. A hazard of an example or a
//! probe is a finding only if [`trust`] shows that no assumed value has caused it.

mod bounds;
mod formulas;
mod launch;
mod opt_in;
mod trust;
mod witness;
mod wording;

pub use witness::{Finding, Party, Picture};

use super::Ring;
use crate::config::{Lint, Overrides};
use crate::example::{Examples, Grounds, Probe, for_other_variants};
use crate::hazards::{Actor, Hazard, NOT_FOLLOWED, are_writes, data_decides_turns, hazards, takes_turns};
use crate::lower::Program;
use crate::machine::{Site, Space, Status, Trace};
use crate::model::{ItemId, Model};
use crate::source::Span;
use formulas::Formulas;
use wording::{Occasion, Wording};

/// How many findings of one lint a kernel gets. More are nearly always the same mistake again.
const MOST_OF_A_KIND: usize = 4;
/// A second turn reuses what the first has used, and a third goes round a ring of two.
const SUPPOSED_TURNS: u32 = 3;

/// What was checked in a kernel, and what was found.
#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// The launches that were checked, in words.
    pub launches: Vec<String>,
    /// What could not be checked, and why.
    pub caveats: Vec<&'static str>,
    /// The example's threads overwrite one another or leave an array, perhaps only because of what it assumes.
    pub is_misfit: bool,
    /// Both accesses of each race, also of those that a finding about the same array stands for.
    pub races: Vec<[Span; 2]>,
    /// The buffers that the example's bulk copies take turns in, from the launch that went furthest round them.
    pub ring: Option<Ring>,
}

/// One variant while it is checked.
struct Subject<'s, 'a> {
    model: &'s Model<'a>,
    examples: &'s Examples<'a>,
    formulas: Formulas<'s>,
    launched_at: Option<Span>,
}

impl Subject<'_, '_> {
    fn wording<'w>(&'w self, trace: &'w Trace, grounds: &'w Grounds, occasion: Occasion) -> Wording<'w> {
        Wording::new(self.model.sources, trace, grounds, self.launched_at, occasion)
    }
}

impl Report {
    /// `visit` is called with each other variant that is checked.
    pub fn of<'a>(
        program: &'a Program<'a>,
        kernel: ItemId,
        overrides: &Overrides,
        examples: &Examples<'a>,
        mut visit: impl FnMut(&Examples<'a>),
    ) -> Self {
        let (mut report, example) = (Self::default(), &examples.real);
        // A launch that the author gives is the one that is asked about.
        let is_open = overrides.grid.or(overrides.block).is_none();
        report.is_misfit = report.check(program, kernel, examples, is_open);
        if !is_understood(&example.trace) {
            report.warn("What is not understood may order threads or write memory, so its accesses were not checked.");
        } else {
            if !example.grounds.is_block_given {
                report.warn("The source does not fix the block, so only what is wrong for any block is reported.");
            }
            if example.trace.status == Status::DataDependent {
                report.warn("Most accesses that the data decides on were not checked.");
            }
        }
        let ring = report.ring.take();
        let check = |other: Examples<'a>| {
            report.check(program, kernel, &other, true);
            visit(&other);
        };
        if is_open && !for_other_variants(program, kernel, overrides, examples, check) {
            report.warn("Not every variant of its launch was checked.");
        }
        report.ring = ring;
        report.findings.iter_mut().for_each(|finding| finding.allowed = overrides.allow.get(&finding.lint).cloned());
        report
    }

    /// Returns whether the example is a misfit.
    fn check<'a>(
        &mut self,
        program: &'a Program<'a>,
        kernel: ItemId,
        examples: &Examples<'a>,
        with_probes: bool,
    ) -> bool {
        let (model, trace, grounds) = (program.model, &examples.real.trace, &examples.real.grounds);
        let launched_at = examples.launch.map(|launch| model.launches[launch].span);
        let subject = Subject { model, examples, formulas: Formulas::of(&examples.real), launched_at };
        if let Some((own, span)) = examples.own.as_ref().zip(launched_at) {
            self.add(launch::refusal(own, trace, program, kernel, span));
            if let Some((trace, grounds)) = own.run.as_ref().filter(|run| is_understood(&run.0)) {
                let hazards = self.hazards(trace, grounds, &subject.formulas);
                self.word(&hazards, &subject.wording(trace, grounds, Occasion::Source));
            }
        }
        if !is_understood(trace) {
            return false;
        }
        let all = self.hazards(trace, grounds, &subject.formulas);
        let goes_astray = |hazard: &Hazard| match *hazard {
            Hazard::Race(both) => are_writes(both, trace),
            _ => matches!(hazard, Hazard::Overrun(_)),
        };
        let is_astray = all.iter().any(goes_astray);
        let hazards = trust::firm(all, trace, grounds, &subject.formulas);
        self.word(&hazards, &subject.wording(trace, grounds, Occasion::Example));
        if with_probes && launched_at.is_some() {
            self.probe(&subject);
        }
        is_astray && !hazards.iter().any(goes_astray)
    }

    fn probe(&mut self, subject: &Subject) {
        let Subject { examples, formulas, .. } = subject;
        let run = |sizes| examples.probe(sizes).filter(|probe| is_understood(&probe.trace));
        let is_left_to_data = data_decides_turns(&examples.real.trace);
        let turns = is_left_to_data.then_some(SUPPOSED_TURNS);
        let long = (is_left_to_data || takes_turns(&examples.real.trace)).then(|| examples.long_probe(turns)).flatten();
        let mut long = long.filter(|probe| is_understood(&probe.trace));
        // Whatever the data is, a buffer must not be touched while a copy or a product is under way in it.
        if let Some(Probe { trace, grounds }) = long.take_if(|_| is_left_to_data) {
            let (mut found, caveat) = hazards(&trace);
            found.retain(|hazard| is_about_handover(hazard, &trace));
            if caveat.is_none() {
                self.caveats.retain(|&caveat| caveat != NOT_FOLLOWED);
                self.warn("The data decides how often its threads take turns, so of the races only those with copies and products in shared memory were checked.");
            }
            let found = trust::firm(found, &trace, &grounds, formulas);
            self.word(&found, &subject.wording(&trace, &grounds, Occasion::Probe));
        }
        for Probe { trace, grounds } in examples.stressing_sizes().into_iter().filter_map(run).chain(long) {
            let hazards = trust::firm(self.hazards(&trace, &grounds, formulas), &trace, &grounds, formulas);
            self.word(&hazards, &subject.wording(&trace, &grounds, Occasion::Probe));
        }
        // Ragged sizes may break what the kernel needs. That is a precondition, unless it takes the kernel out of the
        // memory that the same host made.
        let example = &examples.real;
        let is_made = |array: usize| {
            let is_pointer = example.trace.arrays[array].extents.is_empty();
            is_pointer && example.trace.arrays[array].space == Space::Global
        };
        if example.trace.sites.iter().any(|site| is_made(site.array) && example.grounds.room(site.array).is_some()) {
            for Probe { trace, grounds } in examples.ragged_sizes().into_iter().filter_map(run) {
                let mut hazards = bounds::overruns(&trace, &grounds);
                hazards.retain(|hazard| matches!(hazard, Hazard::Overrun(actor) if is_made(actor.site(&trace).array)));
                let hazards = trust::firm(hazards, &trace, &grounds, formulas);
                self.word(&hazards, &subject.wording(&trace, &grounds, Occasion::Probe));
            }
        }
        // Formulas tell whether the grid falls short. Only then is the launch run, to be the witness.
        for mut sizes in examples.stretched_sizes() {
            if launch::uncovered(&example.trace, &example.grounds, formulas, &mut |sum| sizes.value_of(sum)).is_some()
                && let Some(Probe { trace, grounds }) = examples.probe(sizes)
                && let Some(hazard) = launch::uncovered_in(&trace, &grounds, formulas)
            {
                self.word(&[hazard], &subject.wording(&trace, &grounds, Occasion::Probe));
            }
        }
    }

    fn warn(&mut self, caveat: &'static str) {
        self.caveats.extend((!self.caveats.contains(&caveat)).then_some(caveat));
    }

    fn hazards(&mut self, trace: &Trace, grounds: &Grounds, formulas: &Formulas) -> Vec<Hazard> {
        self.ring = Ring::of(trace)
            .into_iter()
            .chain(self.ring.take())
            .max_by_key(|ring| (ring.rounds.len(), ring.outlasts_stores));
        let (mut hazards, caveat) = hazards(trace);
        caveat.into_iter().for_each(|caveat| self.warn(caveat));
        if grounds.is_own {
            hazards.extend(bounds::overflows(trace, grounds, formulas));
            hazards.extend(launch::uncovered_in(trace, grounds, formulas));
        }
        let overruns = bounds::overruns(trace, grounds);
        // Nobody writes what lies outside an array.
        let is_overrun =
            |read: Actor| overruns.iter().any(|own| matches!(*own, Hazard::Overrun(actor) if actor == read));
        hazards.retain(|hazard| !matches!(*hazard, Hazard::Unwritten(read) if is_overrun(read)));
        hazards.extend(overruns);
        hazards.extend(bounds::misaligned(trace, grounds));
        hazards
    }

    /// Of the races, one for each array and each order of reading and writing is put into words.
    fn word(&mut self, hazards: &[Hazard], wording: &Wording) {
        self.launches.push(wording.launch.clone());
        let mut kinds = Vec::new();
        for hazard in hazards {
            if let Hazard::Race(both) = hazard {
                let sites = both.map(|actor| actor.site(wording.trace));
                let kind = sites.map(|site| (site.array, site.op));
                self.races.push(sites.map(|site| site.span));
                if kinds.contains(&kind) {
                    continue;
                }
                kinds.push(kind);
            }
            self.add(Some(wording.finding(hazard)));
        }
    }

    /// Leaves out what an earlier finding already says, or is the cause of.
    fn add(&mut self, finding: Option<Finding>) {
        let Some(new) = finding else { return };
        let explains = |old: &Finding| match (old.lint, new.lint) {
            _ if old.array != new.array => false,
            (Lint::IndexOverflow, Lint::OutOfBounds | Lint::IndexOverflow)
            | (Lint::OutOfBounds, Lint::OutOfBounds)
            | (Lint::MisalignedAccess, Lint::MisalignedAccess) => true,
            (Lint::DataRace | Lint::WarpSynchronous, Lint::UninitialisedRead) => true,
            (Lint::DataRace, Lint::DataRace | Lint::WarpSynchronous)
            | (Lint::WarpSynchronous, Lint::WarpSynchronous) => {
                new.places.iter().all(|place| old.places.iter().any(|own| own.line == place.line))
            }
            (Lint::DivergentBarrier | Lint::WrongMask, _) => old.title == new.title,
            (old_lint, new_lint) => old_lint == new_lint && old.places[0].line == new.places[0].line,
        };
        let of_its_kind = self.findings.iter().filter(|old| old.lint == new.lint).count();
        if of_its_kind < MOST_OF_A_KIND && !self.findings.iter().any(explains) {
            self.findings.push(new);
        }
    }
}

/// Whether it is about an mbarrier's first use, or about shared memory in which an asynchronous access is under way.
fn is_about_handover(hazard: &Hazard, trace: &Trace) -> bool {
    let is_handed_over = |site: &Site| site.asynchronous && trace.arrays[site.array].space == Space::Shared;
    match hazard {
        Hazard::Race(both) => both.iter().any(|actor| is_handed_over(actor.site(trace))),
        _ => matches!(hazard, Hazard::EarlyUse { .. }),
    }
}

/// A run that was only cut short is true as far as it goes.
fn is_understood(trace: &Trace) -> bool {
    trace.reasons.len() == usize::from(trace.is_cut_short)
}
