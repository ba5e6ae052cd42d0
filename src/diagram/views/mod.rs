//! The views of a kernel.

mod arrange;
mod finding;
mod flow;
mod footer;
mod footprint;
mod formula;
mod funnel;
mod lanes;
mod layouts;
mod lead;
mod legend;
mod map;
mod paint;
mod panel;
mod pipeline;
mod roofline;
mod ruler;
mod scan;
mod sheet;
mod stages;
mod threads;
mod tiles;
mod timeline;
mod warp;

#[cfg(test)]
mod tests;

pub use finding::finding;
pub use legend::legend;
pub use pipeline::{PAGE_COLUMN, is_abridged, pipeline};
pub use roofline::roofline;
pub(super) use stages::OnlyBox;

use super::font;
use super::scene::{Note, Paint, Scene};
use super::study::Subject;
use crate::config::{Failure, View};
use crate::english::listed;
use crate::example::Choice;
use crate::machine::StepKind;
use crate::tally::Job;

/// How wide and how tall a figure's body may be, so that the figure fits a slide without shrinking its text.
const ROOM: f32 = 900.0;
const TALLEST: f32 = 400.0;
const MOST_FRAMES: usize = 24;

impl Subject<'_> {
    /// The view that is asked for, or else the one that says most: whole, or `in_steps` with one scene for each.
    pub fn scenes(&self, view: Option<View>, in_steps: bool) -> Result<Vec<Scene>, Failure> {
        let view = view.unwrap_or_else(|| self.views()[0]);
        let scenes: Vec<Scene> = match view {
            View::Finding => {
                let findings = self.analysis.report.findings.iter().take(if in_steps { usize::MAX } else { 1 });
                findings.map(|own| Scene { origin: self.origin(), ..finding(&self.kernel_name(), own) }).collect()
            }
            _ if in_steps => self.frames(view),
            _ => self.draw(view).into_iter().collect(),
        };
        if scenes.is_empty() {
            let hint = format!("it has {}", listed(self.views().iter().map(|view| view.name())));
            return Err(Failure::new(format!("`{}` has no {} view", self.kernel_name(), view.name()), hint));
        }
        Ok(scenes)
    }

    fn kernel_name(&self) -> String {
        self.model.decl(self.analysis.kernel).bare().to_string()
    }

    /// `None` where the view has nothing to show.
    pub fn draw(&self, view: View) -> Option<Scene> {
        let _job = Job::Draw.start();
        self.frame(view, u32::MAX)
    }

    /// As things stand before the step `until`; or in `stages`, only the one with that index.
    fn frame(&self, view: View, until: u32) -> Option<Scene> {
        let (sampled, rerun) = (view == View::Map).then(|| self.on_samples(until)).flatten().unzip();
        let (mut body, caption, notes) = match view {
            View::Stages => stages::draw(
                self,
                self.focus.stage.map(|number| number - 1).or((until < u32::MAX).then_some(until as usize)),
            )?,
            View::Map => sampled.unwrap_or_else(|| map::draw(self, until)),
            View::Footprint => footprint::draw(self, until),
            View::Flow if let Some(scan) = self.long_scan() => scan.draw(self),
            View::Flow if let Some(funnel) = self.funnel() => funnel.draw(self),
            View::Flow => self.network().draw(self, until)?,
            View::Warp => warp::draw(self)?,
            View::Tiles => tiles::draw(self)?,
            View::Lanes => lanes::draw(self)?,
            View::Layouts => layouts::draw(self)?,
            View::Timeline => timeline::draw(self)?,
            View::Pipeline | View::Finding => return None,
        };
        // A page knows no texels to point at.
        body.patches.retain(|patch| patch.array < self.drawn.facts.arrays.len() && self.image(patch.array).is_none());
        let (keys, mut notes): (Vec<Note>, Vec<Note>) = notes.into_iter().partition(|note| note.2 == Paint::Muted);
        let proviso =
            self.formulas_terms().filter(|terms| view == View::Stages || notes.iter().any(|note| note.0 == terms.0));
        if let Some(reason) = self.analysis.reasons().first() {
            let place = self.model.sources.short_place(reason.span);
            let text = match self.model.launches.iter().any(|launch| launch.span == reason.span) {
                true => format!("Incomplete: the launch at {place} could not be reproduced."),
                false => format!("Incomplete: the code at {place} is not followed."),
            };
            notes.push((text, font::NOTE, Paint::Bad));
        }
        let omitted = if view == View::Stages {
            Vec::new()
        } else {
            crate::kernel::omissions(&self.drawn.example.trace, self.model.sources)
        };
        notes.extend(omitted.into_iter().map(|text| (text, font::NOTE, Paint::Ink)));
        let key: Vec<String> = keys.into_iter().map(|key| key.0).collect();
        notes.push((self.footer(view, &key.join(" "), &rerun.unwrap_or_default()), font::NOTE, Paint::Muted));
        Some(Scene { origin: self.origin(), proviso, ..body.framed(self.kernel_name(), caption, &notes) })
    }

    /// The map of the same launch on sample data, where that shows more; and the values in that run.
    fn on_samples(&self, until: u32) -> Option<(Drawing, Vec<Choice>)> {
        let (analysis, sample) = (until == u32::MAX).then(|| self.run_on_samples())??;
        let mut subject = Subject::new(self.program, &analysis, &self.focus).ok()?;
        // Subscripts that the data decides have looser bounds once the data is given.
        let is_as_before = |array: usize| {
            let axes =
                |own: &Subject| own.axes(array).iter().skip(1).map(|axis| axis.length.clone()).collect::<Vec<_>>();
            array < self.drawn.facts.arrays.len() && self.has_proven_axes(array) && axes(self) == axes(&subject)
        };
        let has_axes =
            |array: usize| subject.has_proven_axes(array) || is_as_before(array) || subject.has_sliding_window(array);
        subject.arrays().into_iter().all(has_axes).then_some(())?;
        (subject.sample, subject.explanation, subject.caption) = (sample, self.explanation, self.caption().into());
        let (mut scene, caption, notes) = map::draw(&subject, until);
        // Where sample data put a cell is no place for a page to point at.
        scene
            .patches
            .retain(|patch| patch.array < self.drawn.facts.arrays.len() && self.unlocated(patch.array).is_none());
        Some(((scene, caption, notes), subject.drawn.example.choices.clone()))
    }

    /// A block's run cut at its barriers, its shuffles and the iterations of its outermost loops: the step at which each
    /// stage starts, and what it is called. The last takes all that is left.
    fn phases_of(&self, block: u32) -> Vec<(u32, String)> {
        let (mut stages, mut latest, mut barriers) = (Vec::new(), None, 0);
        for (index, step) in self.steps_of(block) {
            barriers += u32::from(matches!(step.kind, StepKind::Barrier(..)));
            let (is_shuffle, iteration) =
                (matches!(step.kind, StepKind::Exchange { .. }), self.drawn.example.trace.iterations_of(step).last());
            let now = Some((barriers, is_shuffle, iteration.map(|iteration| (iteration.span, iteration.number))));
            if (is_shuffle || matches!(step.kind, StepKind::Access(_))) && std::mem::replace(&mut latest, now) != now {
                let counter =
                    iteration.and_then(|iteration| iteration.counter).map(|(name, value)| format!("{name} = {value}"));
                stages.push((
                    index,
                    crate::syntax::joined(counter.into_iter().chain(is_shuffle.then(|| "a shuffle".into()))),
                ));
            }
        }
        if stages.len() > MOST_FRAMES {
            stages.truncate(MOST_FRAMES);
            stages[MOST_FRAMES - 1].1 = "all the rest".into();
        }
        stages
    }

    /// One scene for each step, all laid out alike.
    fn frames(&self, view: View) -> Vec<Scene> {
        let count = self.explanation.map_or(0, |own| own.stages.len() as u32);
        if view == View::Stages && count > 1 && self.focus.stage.is_none() {
            return [u32::MAX].into_iter().chain(0..count).filter_map(|at| self.frame(view, at)).collect();
        }
        let cuts = match view {
            View::Flow if self.funnel().is_none() && self.long_scan().is_none() => self.network().cuts(),
            View::Map | View::Footprint => {
                let starts = self.phases_of(self.follow.block).into_iter().map(|stage| stage.0);
                starts.filter(|&step| self.drawn.example.trace.access(step).is_some()).skip(1).collect()
            }
            _ => Vec::new(),
        };
        cuts.into_iter().chain([u32::MAX]).filter_map(|until| self.frame(view, until)).collect()
    }

    /// Says under a drawing which arrays it leaves out.
    fn name_the_rest(&self, scene: &mut Scene, arrays: Vec<usize>) {
        if !arrays.is_empty() {
            let text = format!("Not drawn: {}", listed(arrays.into_iter().map(|array| self.name(array))));
            scene.label(
                (0.0, scene.height + 16.0),
                font::NOTE.fit(&text, scene.width.max(ROOM / 2.0)),
                font::NOTE,
                Paint::Muted,
            );
        }
    }
}

/// A view's body, its caption and its notes. Those in [`Paint::Muted`] are its key, and go into the footer.
type Drawing = (Scene, String, Vec<Note>);
