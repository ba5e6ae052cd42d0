//! The views of a kernel, and which of them are worth showing.

mod arrange;
mod caption;
mod cells;
mod finding;
mod flow;
mod focus;
mod footer;
mod footprint;
mod legend;
mod map;
mod network;
mod owner;
mod paint;
mod panel;
mod pipeline;
mod reuse;
mod sheet;
mod threads;
mod warp;

#[cfg(test)]
mod tests;

pub use finding::finding;
pub use focus::Focus;
pub use legend::legend;
pub use pipeline::{is_abridged, pipeline};

use std::cell::OnceCell;

use super::font;
use super::scene::{Note, Paint, Scene};
use crate::config::{Failure, View};
use crate::kernel::{Analysis, Space, StepKind, Traced, counted, listed};
use crate::model::Model;
use focus::{Follow, choose_follow};

/// How wide and how tall a figure's body may be, so that the figure fits a slide without shrinking its text.
const ROOM: f32 = 900.0;
const TALLEST: f32 = 520.0;
const MOST_FRAMES: usize = 24;

/// A kernel that has something to show.
pub struct Subject<'s> {
    model: &'s Model<'s>,
    analysis: &'s Analysis,
    /// With the real block, and as it is drawn.
    real: &'s Traced,
    pub drawn: &'s Traced,
    pub follow: Follow,
    focus: Focus,
    /// Whether each site of the drawn example is shown.
    shown: Vec<bool>,
    network: network::Network,
    cells: Vec<OnceCell<cells::Cells>>,
    /// The written array that says most: the one with the most cells. Failing that, any.
    main: Option<usize>,
    pattern: OnceCell<reuse::Pattern>,
}

impl<'s> Subject<'s> {
    /// Fails where there is nothing to draw, and says why.
    pub fn new(model: &'s Model<'s>, analysis: &'s Analysis, focus: &Focus) -> Result<Self, Failure> {
        let drawn = analysis.drawn().filter(|drawn| drawn.example.trace.touch_count > 0);
        let (real, drawn) = analysis.real.as_ref().ok().zip(drawn).ok_or_else(|| nothing_to_draw(model, analysis))?;
        focus.check(drawn, model.sources)?;
        let (follow, shown) = (choose_follow(drawn, focus.block, focus.thread), focus.sites(drawn, model.sources));
        let cells = drawn.example.trace.arrays.iter().map(|_| Default::default()).collect();
        let network = network::Network::of(drawn, focus.block.unwrap_or(0));
        let subject = Self {
            model,
            analysis,
            real,
            drawn,
            follow,
            focus: focus.clone(),
            shown,
            network,
            cells,
            main: None,
            pattern: OnceCell::new(),
        };
        let worth = |&array: &usize| {
            let count = subject.cells(array).0.len();
            (count > 0, !subject.is_shared(array), drawn.facts.arrays[array].is_written(), count)
        };
        Ok(Self { main: subject.arrays().into_iter().rev().max_by_key(worth), ..subject })
    }

    fn cells(&self, array: usize) -> &cells::Cells {
        self.cells[array].get_or_init(|| cells::Cells::of(self, array, u32::MAX))
    }

    /// The views that say something, the one that says most first.
    pub fn views(&self) -> Vec<View> {
        let (reuse, worst) = (self.has_reuse(), warp::worst_waste(self));
        let is_simple = self.real.example.trace.sites.len() <= 4 && !reuse;
        let scored = [
            (View::Map, Some(2)),
            (View::Footprint, reuse.then(|| if self.has_telling_footprint() { 4 } else { 1 })),
            (View::Flow, self.network.is_worth_drawing().then_some(if self.is_network() { 5 } else { 1 })),
            (
                View::Warp,
                worst.map(|waste| {
                    if waste >= 8.0
                        && is_simple
                        && self.real.facts.arrays.iter().all(|array| array.per_thread <= 8)
                        && self.real.example.trace.block.rank() > 1
                    {
                        3
                    } else {
                        0
                    }
                }),
            ),
        ];
        let mut views: Vec<(View, i32)> = scored.into_iter().filter_map(|(view, score)| Some((view, score?))).collect();
        views.sort_by_key(|view| -view.1);
        views.into_iter().map(|view| view.0).collect()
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
        self.frame(view, u32::MAX)
    }

    /// As things stand before the step `until`.
    fn frame(&self, view: View, until: u32) -> Option<Scene> {
        let (body, caption, notes) = match view {
            View::Map => map::draw(self, until),
            View::Footprint => footprint::draw(self, until),
            View::Flow => self.network.draw(self.drawn, TALLEST, until)?,
            View::Warp => warp::draw(self)?,
            View::Tiles | View::Timeline | View::Pipeline | View::Finding => return None,
        };
        let (keys, mut notes): (Vec<Note>, Vec<Note>) = notes.into_iter().partition(|note| note.2 == Paint::Muted);
        if let Some(reason) = self.analysis.reasons().first() {
            notes.push((
                format!(
                    "Incomplete: {} ({}).",
                    reason.text.replace('`', ""),
                    self.model.sources.short_place(reason.span)
                ),
                font::NOTE,
                Paint::Bad,
            ));
        }
        let key: Vec<String> = keys.into_iter().map(|key| key.0).collect();
        notes.push((self.footer(view, &key.join(" ")), font::NOTE, Paint::Muted));
        Some(Scene { origin: self.origin(), ..body.framed(self.kernel_name(), caption, &notes) })
    }

    /// Where the followed block's run is cut into steps: at its barriers, and at the turns of its outermost loops.
    pub fn cuts(&self) -> Vec<u32> {
        let trace = &self.drawn.example.trace;
        let (mut cuts, mut latest) = (Vec::new(), None);
        let mut barriers = 0;
        for (index, step) in (0..).zip(&trace.steps).filter(|(_, step)| step.block == self.follow.block) {
            barriers += u32::from(matches!(step.kind, StepKind::Barrier(_)));
            let now = Some((barriers, trace.turns_of(step).last().map(|turn| (turn.span, turn.number))));
            if matches!(step.kind, StepKind::Access(_))
                && std::mem::replace(&mut latest, now).is_some_and(|before| Some(before) != now)
            {
                cuts.push(index);
            }
        }
        cuts.truncate(MOST_FRAMES - 1);
        cuts
    }

    /// One scene for each step, all laid out alike.
    fn frames(&self, view: View) -> Vec<Scene> {
        let cuts = match view {
            View::Flow => self.network.cuts(),
            View::Warp => Vec::new(),
            _ => self.cuts(),
        };
        cuts.into_iter().chain([u32::MAX]).filter_map(|until| self.frame(view, until)).collect()
    }

    /// The arrays that are touched: those only read first, then shared memory, then those written.
    fn arrays(&self) -> Vec<usize> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let mut arrays: Vec<usize> =
            (0..trace.arrays.len()).filter(|&array| self.sites(array).next().is_some()).collect();
        arrays.sort_by_key(|&array| {
            (
                if self.is_shared(array) { 1 } else { 2 * u8::from(facts.arrays[array].is_written()) },
                trace.sites.iter().position(|site| site.array == array),
            )
        });
        arrays
    }

    /// Those of an array's sites that are shown.
    fn sites(&self, array: usize) -> impl Iterator<Item = usize> {
        let sites = &self.drawn.example.trace.sites;
        (0..sites.len()).filter(move |&site| self.shown[site] && sites[site].array == array)
    }

    fn is_shared(&self, array: usize) -> bool {
        self.drawn.example.trace.arrays[array].space == Space::Shared
    }

    fn name(&self, array: usize) -> &str {
        &self.drawn.example.trace.arrays[array].name
    }

    fn not_drawn(&self, arrays: Vec<usize>) -> String {
        let names = listed(arrays.into_iter().map(|array| self.name(array)));
        if names.is_empty() { names } else { format!(" Not drawn: {names}.") }
    }

    fn followed(&self) -> String {
        let trace = &self.drawn.example.trace;
        let block = if trace.grid.count() > 1 {
            format!(" of block {}", trace.grid.label(self.follow.block))
        } else {
            String::new()
        };
        format!("thread {}{block}", trace.block.label(self.follow.thread))
    }
}

/// A view's body, its caption and its notes. Those in [`Paint::Muted`] are its key, and go into the footer.
type Drawing = (Scene, String, Vec<Note>);

fn elements(count: usize) -> String {
    counted(count, "element")
}

fn nothing_to_draw(model: &Model, analysis: &Analysis) -> Failure {
    let name = model.decl(analysis.kernel).bare();
    match analysis.reasons().first() {
        Some(reason) => Failure::new(
            format!("`{name}` cannot be drawn: {} at {}", reason.text, model.sources.place(reason.span)),
            "give missing headers with -I, or a launch with --grid, --block and --arg",
        ),
        None => Failure::new(
            format!("`{name}` has nothing to draw: it touches no array"),
            "if other values would make it, give them with --arg",
        ),
    }
}
