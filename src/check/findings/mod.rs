//! Bugs that a trace shows.
//!
//! Two launches are searched for [`Hazard`]s: the first and last block of the source's own, where it fixes the sizes, and
//! the example. A hazard of the example is a finding only if [`trust`] shows that no assumed value has caused it.

mod bounds;
mod formulas;
mod launch;
mod trust;
mod witness;
mod wording;

pub use witness::{Finding, Party, Picture};

use crate::config::Lint;
use crate::example::{Example, Grounds, OwnLaunch};
use crate::hazards::{Hazard, are_writes, hazards};
use crate::machine::{Status, Trace};
use crate::model::Model;
use crate::source::Span;
use formulas::Formulas;
use wording::Wording;

/// How many findings of one lint a kernel gets. More are nearly always the same mistake again.
const MOST_OF_A_KIND: usize = 4;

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
}

impl Report {
    /// `launch` is where the source launches the kernel.
    pub fn of(model: &Model, example: &Example, own: Option<&OwnLaunch>, launch: Option<Span>) -> Self {
        let mut report = Self::default();
        let formulas = Formulas::of(example);
        if let Some((own, span)) = own.zip(launch) {
            report.add(launch::refusal(own, &example.trace, model.sources, span));
            if let Some((trace, grounds)) = own.run.as_ref().filter(|run| is_understood(&run.0)) {
                let hazards = report.hazards(trace, grounds, &formulas);
                report.word(&hazards, &Wording::new(model.sources, trace, grounds, launch, true));
            }
        }
        let (trace, grounds) = (&example.trace, &example.grounds);
        if !is_understood(trace) {
            report
                .caveats
                .push("What is not understood may order threads or write memory, so its accesses were not checked.");
            return report;
        }
        let all = report.hazards(trace, grounds, &formulas);
        let goes_astray = |hazard: &Hazard| match *hazard {
            Hazard::Race(both) => are_writes(both, trace),
            _ => matches!(hazard, Hazard::Overrun(_)),
        };
        let is_astray = all.iter().any(goes_astray);
        let hazards = trust::firm(all, trace, grounds, &formulas);
        report.is_misfit = is_astray && !hazards.iter().any(goes_astray);
        report.word(&hazards, &Wording::new(model.sources, trace, grounds, launch, false));
        if !grounds.is_block_given {
            report.caveats.push("The source does not fix the block, so only what is wrong for any block is reported.");
        }
        if trace.status == Status::DataDependent {
            report.caveats.push("Accesses that the data decides on were not checked.");
        }
        report
    }

    fn hazards(&mut self, trace: &Trace, grounds: &Grounds, formulas: &Formulas) -> Vec<Hazard> {
        let (mut hazards, caveat) = hazards(trace);
        self.caveats.extend(caveat.filter(|caveat| !self.caveats.contains(caveat)));
        if grounds.is_own {
            hazards.extend(bounds::overflows(trace, grounds, formulas));
            hazards.extend(launch::uncovered(trace, grounds, formulas));
        }
        hazards.extend(bounds::overruns(trace, grounds));
        hazards
    }

    fn word(&mut self, hazards: &[Hazard], wording: &Wording) {
        self.launches.push(wording.launch.clone());
        hazards.iter().for_each(|hazard| self.add(Some(wording.finding(hazard))));
    }

    /// Leaves out what an earlier finding already says, or is the cause of.
    fn add(&mut self, finding: Option<Finding>) {
        let Some(new) = finding else { return };
        let explains = |old: &Finding| match (old.lint, new.lint) {
            _ if old.array != new.array => false,
            (Lint::IndexOverflow, Lint::OutOfBounds | Lint::IndexOverflow) | (Lint::OutOfBounds, Lint::OutOfBounds) => {
                true
            }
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

/// A run that was only cut short is true as far as it goes.
fn is_understood(trace: &Trace) -> bool {
    trace.reasons.len() == usize::from(trace.is_cut_short)
}
