//! A kernel in, all that is known of it out: its example launch, what that trace says, and its findings.

mod authored;
mod axes;
mod cell_set;
mod facts;
mod lineage;
mod markdown;
mod ownership;
mod product;
mod prose;
mod restage;
mod variants;

pub use authored::{Authored, analyse, analysed_pipeline, authored, combined, lead_figure, stale_entries};
pub use cell_set::{CellMap, CellSet};
pub use facts::{ArrayFacts, Facts, LONGEST_ACCESS, Subscript};
pub use lineage::{Fold, Registers, Scale};
pub use markdown::{escaped as markdown_text, markdown};
pub use ownership::ownership;
pub use product::{Operand, TensorUnit, WarpProduct};
pub use prose::{omissions, sentences};
pub use variants::apply_effects;

use crate::check::{Costs, Report, worse_at_usual_sizes};
use crate::config::{Failure, Overrides};
use crate::example::{self, Example, Examples, Purpose, Rerun};
use crate::explain::{Explanation, Stage, explain};
use crate::host::Effects;
use crate::lower::Program;
use crate::machine::{Reason, Status};
use crate::model::ItemId;
use crate::source::Diagnostic;

/// An example launch, with what its trace says.
pub struct Traced {
    pub example: Example,
    pub facts: Facts,
    /// A bank conflict that its sizes hide, as a sentence.
    pub hidden_conflict: Option<String>,
}

/// All that is known of how a kernel behaves.
pub struct Analysis<'a> {
    pub kernel: ItemId,
    /// With the real block size; or why it could not be run at all.
    pub real: Result<Traced, Reason>,
    small: Option<Traced>,
    /// With other sizes. What holds in only one of the two is not said.
    pub second: Option<Traced>,
    /// The launch that the examples follow, as an index into the model's.
    pub launch: Option<usize>,
    pub report: Report,
    /// For a page: those of each variant that was checked.
    pub costs: Vec<Costs>,
    /// Where it could be run, and more than facts were asked for.
    pub explanation: Option<Explanation>,
    /// The stages that the author has taken out of that.
    pub hidden_stages: Vec<Stage>,
    /// What the kernel's comment states, and the code contradicts.
    pub disputes: Vec<Diagnostic>,
    rerun: Option<Rerun<'a>>,
}

impl<'a> Analysis<'a> {
    /// Fails only where the author's values are wrong.
    pub fn new(
        program: &'a Program<'a>,
        kernel: ItemId,
        overrides: &Overrides,
        for_figures: bool,
    ) -> Result<Self, Failure> {
        Self::of(program, kernel, overrides, if for_figures { Purpose::Figures } else { Purpose::Facts })
    }

    /// The drawn launch on made-up data, which is searched for no bugs.
    pub fn on_samples(&self, given: &Overrides) -> Option<Self> {
        let example = self.rerun.as_ref()?(given)?;
        let traced = Traced { facts: Facts::of(&example, false), example, hidden_conflict: None };
        Some(Self { launch: self.launch, ..Self::only(self.kernel, Ok(traced)) })
    }

    pub fn of(
        program: &'a Program<'a>,
        kernel: ItemId,
        overrides: &Overrides,
        purpose: Purpose,
    ) -> Result<Self, Failure> {
        let model = program.model;
        let found = match example::find(program, kernel, overrides, purpose)? {
            Ok(found) => found,
            Err(reason) => return Ok(Self::stopped(kernel, reason)),
        };
        let traced =
            |example: Example, is_real| Traced { facts: Facts::of(&example, is_real), example, hidden_conflict: None };
        if purpose == Purpose::Sample {
            return Ok(Self { launch: found.launch, ..Self::only(kernel, Ok(traced(found.real, false))) });
        }
        let steps = (purpose == Purpose::Figures).then(|| Costs::steps_for_a_page(model));
        let mut costs = Vec::from_iter(steps.and_then(|steps| Costs::of(&found, steps)));
        let steps = steps.map(|steps| costs.first().map_or(steps, |first| first.steps_for_other_variants(steps)));
        let count = |variant: &Examples| Costs::of(variant, steps?);
        let report = Report::of(program, kernel, overrides, &found, |other| costs.extend(count(other)));
        let hidden_conflict = worse_at_usual_sizes(&found);

        let mut explanation = (purpose != Purpose::Facts)
            .then(|| explain(model, kernel, &found.real, &found.runnable, purpose == Purpose::Explanation));

        let hidden = explanation.as_mut().map(|own| restage::restage(&mut own.stages, &overrides.stages));
        let (hidden_stages, disputes) = (hidden.transpose()?.unwrap_or_default(), found.disputes);
        let [mut small, second] = [found.small, found.second].map(|example| Some(traced(example?, false)));
        let mut real = Traced { hidden_conflict, ..traced(found.real, true) };
        if let Some(second) = &second {
            [&mut real].into_iter().chain(&mut small).for_each(|traced| traced.facts.keep_lengths_of(&second.facts));
        }
        Ok(Self {
            kernel,
            real: Ok(real),
            small,
            second,
            launch: found.launch,
            report,
            costs,
            explanation,
            hidden_stages,
            disputes,
            rerun: Some(found.runnable.into_rerun(found.small_sizing.unwrap_or(found.sizing))),
        })
    }

    pub fn stopped(kernel: ItemId, reason: Reason) -> Self {
        Self::only(kernel, Err(reason))
    }

    fn only(kernel: ItemId, real: Result<Traced, Reason>) -> Self {
        Self {
            kernel,
            real,
            small: None,
            second: None,
            launch: None,
            report: Report::default(),
            costs: Vec::new(),
            explanation: None,
            hidden_stages: Vec::new(),
            disputes: Vec::new(),
            rerun: None,
        }
    }

    /// The example that figures show.
    pub fn drawn(&self) -> Option<&Traced> {
        self.small.as_ref().or(self.real.as_ref().ok())
    }

    /// What the kernel does to the buffers that it is handed.
    pub fn effects(&self) -> Effects {
        self.real.as_ref().map(|real| variants::effects_of(self.kernel, &real.example)).unwrap_or_default()
    }

    pub fn status(&self) -> Status {
        self.real.as_ref().map_or(Status::None, |real| real.example.trace.status)
    }

    pub fn reasons(&self) -> &[Reason] {
        self.real.as_ref().map_or_else(std::slice::from_ref, |real| &real.example.trace.reasons)
    }

    pub fn access_count(&self) -> usize {
        self.real.as_ref().map_or(0, |real| real.example.trace.touch_count)
    }
}
