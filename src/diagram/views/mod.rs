//! The views of a kernel, and which of them are worth showing.

mod arrange;
mod finding;
mod flow;
mod footer;
mod footprint;
mod formula;
mod funnel;
mod lanes;
mod layouts;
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

use super::font;
use super::scene::{Note, Paint, Scene};
use super::study::Subject;
use crate::config::{Failure, View};
use crate::english::listed;
use crate::example::Choice;
use crate::machine::StepKind;
use crate::tally::Job;
use timeline::Timeline;

/// How wide and how tall a figure's body may be, so that the figure fits a slide without shrinking its text.
const ROOM: f32 = 900.0;
const TALLEST: f32 = 400.0;
const MOST_FRAMES: usize = 24;
/// A longer axis is only drawn as a strip with dots in it.
const LONGEST_AXIS: i64 = 5000;
/// A kernel with more is not just the reduction in it.
const MOST_PLAIN_FORMULAS: usize = 3;

impl Subject<'_> {
    /// The views that say something, the one that says most first.
    pub fn views(&self) -> Vec<View> {
        let (trace, waste) = (&self.real.example.trace, warp::worst_waste(self));
        let has_halo = self.arrays().into_iter().any(|array| self.halo(array).is_some());
        let has_shared = self.arrays().into_iter().any(|array| self.is_shared(array));
        let is_network = self.network().is_worth_drawing() && self.is_network();
        let has_tiles = tiles::has_ring(self) || self.product().is_some() || !self.stagings().is_empty() && !is_network;
        let tiles_lead = has_tiles && tiles::is_the_point(self) && !lanes::has_unstaged_factor(self);
        let overlaps = Timeline::of(self).is_some_and(|timeline| timeline.overlaps());
        let flow_leads = is_network || self.funnel().is_some() || self.long_scan().is_some();
        let has_stages = self.explanation.is_some_and(|own| !own.stages.is_empty());
        if has_stages && self.analysis.report.is_misfit {
            return vec![View::Stages];
        }
        let is_special = tiles_lead || !trace.tensors.multiplications.is_empty();
        let stages_lead = has_stages && (self.focus.stage.is_some() || !self.is_one_picture(is_special, flow_leads));
        let in_order = [
            (View::Stages, stages_lead),
            (View::Tiles, tiles_lead),
            (View::Lanes, !trace.tensors.multiplications.is_empty()),
            (View::Flow, flow_leads),
            (View::Timeline, overlaps && tiles_lead),
            (
                View::Stages,
                !stages_lead && self.explanation.is_some_and(|own| own.stages.len() > 1) && (is_special || flow_leads),
            ),
            (View::Map, true),
            (View::Tiles, has_tiles && !tiles_lead),
            (View::Timeline, overlaps && !tiles_lead),
            (View::Footprint, has_halo || has_shared && trace.sites.len() > 2 && !has_tiles),
            (View::Flow, self.network().is_worth_drawing() && !flow_leads),
            (View::Layouts, !layouts::tabled(self).is_empty()),
            (View::Warp, waste.is_some()),
        ];
        in_order.into_iter().filter(|view| view.1).map(|view| view.0).collect()
    }

    /// Where the example's threads get in one another's way, some of their accesses are missed, or the instance
    /// is not one that the program is known to launch, a stage's cells would say nothing of a real launch.
    fn has_true_cells(&self) -> bool {
        let example = &self.real.example;
        !self.analysis.report.is_misfit
            && example.trace.status <= crate::machine::Status::DataDependent
            && !example.grounds.is_instance_unsure
            && !self.starts_before_an_array()
    }

    fn has_proven_axes(&self, array: usize) -> bool {
        [self.real, self.drawn].iter().all(|traced| {
            traced.example.layouts.get(array).is_none_or(|layout| layout.is_proven(&traced.example.outline))
        })
    }

    /// Then the example's sizes are too small for what the kernel does at the edges.
    fn starts_before_an_array(&self) -> bool {
        let starts_before =
            |&array: &usize| self.drawn.facts.arrays[array].sure_range.as_ref().is_some_and(|range| range.start < 0);
        self.drawn.example.grid_source == crate::example::Source::Assumed && self.arrays().iter().any(starts_before)
    }

    /// Whether a drawing of cells tells the whole kernel: a product's tiles, a plain reduction or network, or a small map.
    fn is_one_picture(&self, has_tiles: bool, has_flow: bool) -> bool {
        let (trace, groups) = (&self.real.example.trace, self.groups());
        let results = self.explanation.map_or(0, |own| own.results.len());
        let is_long = |&array: &usize| self.axes(array).iter().any(|axis| axis.extent > LONGEST_AXIS);
        let is_placed = |&array: &usize| self.unlocated(array).is_none() || self.story().is_picked(array);
        let has_window = |&array: &usize| self.has_sliding_window(array) || self.image(array).is_some();
        let has_picks = self.arrays().into_iter().any(|array| self.story().is_picked(array));
        let formulas =
            self.explanation.iter().flat_map(|own| &own.computation).map(|own| own.formulas.len()).sum::<usize>();
        let is_plain_flow = || {
            results == 1
                && formulas <= MOST_PLAIN_FORMULAS
                && self.funnel().is_none_or(|funnel| funnel.rounds().len() == 1)
        };
        match () {
            () if self.focus.is_narrowed() => true,
            () if trace.status > crate::machine::Status::DataDependent => false,
            () if has_tiles || self.long_scan().is_some() => true,
            () if has_flow => is_plain_flow() && (self.is_network() || formulas == 1 || !self.formulas().is_empty()),
            () => {
                let fits = groups.len() <= arrange::MOST_PANELS || has_picks && results <= 2;
                let says_what = !self.formulas().is_empty()
                    || self.arrays().iter().any(has_window)
                    || stages::only_box(self).is_some();
                let has_cells = self.arrays().iter().all(|array| {
                    is_placed(array)
                        && !is_long(array)
                        && (self.has_proven_axes(*array) || has_window(array))
                        && !self.is_shared(*array)
                });
                let is_by_thread = self.story().crew == super::study::cells::Crew::Thread;
                // Bytes of one number that are stored one by one would look like threads that share it.
                let splits_cell = |site: &crate::machine::Site| {
                    trace.arrays[site.array].scalar.is_some_and(|scalar| site.size < scalar.size())
                };
                !trace.sites.iter().any(splits_cell)
                    && fits
                    && says_what
                    && has_cells
                    && is_by_thread
                    && self.has_true_cells()
            }
        }
    }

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
            View::Timeline => Timeline::of(self)?.draw(self),
            View::Pipeline | View::Finding => return None,
        };
        // A page knows no texels to point at.
        body.patches.retain(|patch| patch.array < self.drawn.facts.arrays.len() && self.image(patch.array).is_none());
        let (keys, mut notes): (Vec<Note>, Vec<Note>) = notes.into_iter().partition(|note| note.2 == Paint::Muted);
        if let Some(reason) = self.analysis.reasons().first() {
            let place = self.model.sources.short_place(reason.span);
            notes.push((format!("Incomplete: the code at {place} is not followed."), font::NOTE, Paint::Bad));
        }
        let omitted = if view == View::Stages {
            Vec::new()
        } else {
            crate::kernel::omissions(&self.drawn.example.trace, self.model.sources)
        };
        notes.extend(omitted.into_iter().map(|text| (text, font::NOTE, Paint::Ink)));
        let key: Vec<String> = keys.into_iter().map(|key| key.0).collect();
        notes.push((self.footer(view, &key.join(" "), &rerun.unwrap_or_default()), font::NOTE, Paint::Muted));
        Some(Scene { origin: self.origin(), ..body.framed(self.kernel_name(), caption, &notes) })
    }

    /// The map of the same launch on sample data, where that shows more; and the values in that run.
    fn on_samples(&self, until: u32) -> Option<(Drawing, Vec<Choice>)> {
        let (analysis, sample) = (until == u32::MAX).then(|| self.run_on_samples())??;
        let mut subject = Subject::new(self.program, &analysis, &self.focus).ok()?;
        subject
            .arrays()
            .into_iter()
            .all(|array| subject.has_proven_axes(array) || subject.has_sliding_window(array))
            .then_some(())?;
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
        let steps = &self.drawn.example.trace.steps;
        let start = steps.partition_point(|step| step.block < block);
        let (mut stages, mut latest, mut barriers) = (Vec::new(), None, 0);
        for (index, step) in (start as u32..).zip(&steps[start..]).take_while(|(_, step)| step.block == block) {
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
