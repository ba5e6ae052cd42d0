//! The views of a kernel, and which of them are worth showing.

mod arrange;
mod axes;
mod cells;
mod finding;
mod flow;
mod focus;
mod footer;
mod footprint;
mod formula;
mod funnel;
mod heading;
mod idea;
mod image;
mod lanes;
mod layouts;
mod legend;
mod lengths;
mod map;
mod network;
mod paint;
mod panel;
mod phrase;
mod picks;
mod pipeline;
mod records;
mod ruler;
mod sample;
mod scan;
mod sentence;
mod sheet;
mod story;
mod threads;
mod tiles;
mod timeline;
mod warp;

#[cfg(test)]
mod tests;

pub use finding::finding;
pub use focus::Focus;
pub use legend::legend;
pub use pipeline::{PAGE_COLUMN, is_abridged, pipeline};

use std::cell::OnceCell;

use super::font;
use super::scene::{Note, Paint, Scene};
use crate::config::{Failure, View};
use crate::kernel::{Access, Analysis, Equations, Space, Step, StepKind, Traced, listed};
use crate::model::Model;
use axes::{Axis, Region};
use cells::{Cells, Crew};
use focus::{Follow, choose_follow};
use funnel::Funnel;
use image::Image;
use lengths::Lengths;
use sample::Sample;
use scan::LongScan;
use story::Story;
use tiles::{Product, Staging};
use timeline::Timeline;

/// How wide and how tall a figure's body may be, so that the figure fits a slide without shrinking its text.
const ROOM: f32 = 900.0;
const TALLEST: f32 = 400.0;
const MOST_FRAMES: usize = 24;

/// A kernel that has something to show.
pub struct Subject<'s> {
    model: &'s Model<'s>,
    analysis: &'s Analysis,
    /// With the real block, and as it is drawn.
    real: &'s Traced,
    pub drawn: &'s Traced,
    pub follow: Follow,
    /// How many lanes [`Crew::Warp`] has: fewer than a warp, where shuffles keep to such groups.
    team: u32,
    focus: Focus,
    /// Whether each site of the drawn example is shown.
    shown: Vec<bool>,
    /// Only the first turn of this loop is followed.
    items: Option<crate::source::Span>,
    network: network::Network,
    studies: Vec<Study>,
    /// The written array that says most: the one with the most cells. Failing that, any.
    main: Option<usize>,
    story: OnceCell<Story>,
    equations: OnceCell<Equations>,
    stagings: OnceCell<Vec<Staging>>,
    product: OnceCell<Option<Product>>,
    funnel: OnceCell<Option<Funnel>>,
    /// The made-up contents that the trace was run on.
    sample: Vec<Sample>,
}

/// What is worked out about one array, when it is first needed.
#[derive(Default)]
struct Study {
    axes: Vec<Axis>,
    image: Option<Image>,
    cells: OnceCell<Cells>,
    /// By [`Crew`].
    regions: [OnceCell<Region>; 4],
    lengths: OnceCell<Lengths>,
}

impl<'s> Subject<'s> {
    /// Fails where there is nothing to draw, and says why.
    pub fn new(model: &'s Model<'s>, analysis: &'s Analysis, focus: &Focus) -> Result<Self, Failure> {
        let drawn = analysis.drawn().filter(|drawn| drawn.example.trace.touch_count > 0);
        let (real, drawn) = analysis.real.as_ref().ok().zip(drawn).ok_or_else(|| nothing_to_draw(model, analysis))?;
        focus.check(drawn, model.sources)?;
        let (follow, shown) = (choose_follow(drawn, focus.block, focus.thread), focus.sites(drawn, model.sources));
        let study = |array| {
            let image = Image::of(drawn, array);
            let own = || tiles::matrix_axes(drawn, array).unwrap_or_else(|| axes::axes_of(drawn, array));
            let axes = image.as_ref().map_or_else(own, |image| image.axes().into());
            Study { axes, image, ..Study::default() }
        };
        let subject = Self {
            model,
            analysis,
            real,
            drawn,
            follow,
            team: focus::team(drawn),
            focus: focus.clone(),
            shown,
            items: focus::loop_over_items(drawn),
            network: network::Network::of(drawn, focus.block.unwrap_or(0)),
            studies: (0..drawn.example.trace.arrays.len()).map(study).collect(),
            main: None,
            story: OnceCell::new(),
            equations: OnceCell::new(),
            stagings: OnceCell::new(),
            product: OnceCell::new(),
            funnel: OnceCell::new(),
            sample: Vec::new(),
        };
        let worth = |&array: &usize| {
            let count = subject.cells(array).0.len();
            (!subject.is_shared(array), drawn.facts.arrays[array].is_written(), count)
        };
        Ok(Self { main: subject.arrays().into_iter().rev().max_by_key(worth), ..subject })
    }

    fn axes(&self, array: usize) -> &[Axis] {
        &self.studies[array].axes
    }

    fn image(&self, array: usize) -> Option<&Image> {
        self.studies[array].image.as_ref()
    }

    fn cells(&self, array: usize) -> &Cells {
        self.studies[array].cells.get_or_init(|| Cells::of(self, array, u32::MAX))
    }

    /// The part of an array that the followed thread, its neighbour, its warp or its block touches.
    fn region(&self, array: usize, crew: Crew) -> &Region {
        let own = || self.cells(array).0.iter().filter(move |entry| entry.1.is_of(crew)).map(|entry| entry.0);
        self.studies[array].regions[crew as usize].get_or_init(|| Region::of(self.axes(array), own()))
    }

    fn lengths(&self, array: usize) -> &Lengths {
        self.studies[array].lengths.get_or_init(|| Lengths::of(self, array))
    }

    fn story(&self) -> &Story {
        self.story.get_or_init(|| Story::of(self))
    }

    fn stagings(&self) -> &[Staging] {
        self.stagings.get_or_init(|| Staging::all(self))
    }

    fn product(&self) -> Option<&Product> {
        self.product.get_or_init(|| Product::of(self)).as_ref()
    }

    /// A reduction by shuffles, unless most of it happens in shared memory.
    fn funnel(&self) -> Option<&Funnel> {
        self.funnel.get_or_init(|| Funnel::of(self).filter(|_| !self.is_network())).as_ref()
    }

    fn is_followed(&self, step: &Step) -> bool {
        let is_later = |turn: &crate::kernel::Turn| Some(turn.span) == self.items && turn.number > 0;
        step.block == self.follow.block
            && (self.items.is_none() || !self.drawn.example.trace.turns_of(step).any(is_later))
    }

    /// The cells from one index to the next along each of an array's axes, outermost first.
    pub fn pitches(&self, array: usize) -> Vec<i64> {
        self.axes(array).iter().map(|axis| axis.pitch).collect()
    }

    /// The followed block's accesses that are shown.
    fn block_accesses(&self) -> impl Iterator<Item = (u32, &'s Step, &'s Access)> {
        let steps = &self.drawn.example.trace.steps;
        let start = steps.partition_point(|step| step.block < self.follow.block);
        let own = (start as u32..).zip(&steps[start..]).take_while(|(_, step)| step.block == self.follow.block);
        own.filter_map(|(index, step)| match &step.kind {
            StepKind::Access(access) if self.shown[access.site] && self.is_followed(step) => {
                Some((index, step, access))
            }
            _ => None,
        })
    }

    /// The views that say something, the one that says most first.
    pub fn views(&self) -> Vec<View> {
        let (trace, waste) = (&self.real.example.trace, warp::worst_waste(self));
        let has_halo = self.arrays().into_iter().any(|array| self.halo(array).is_some());
        let has_shared = self.arrays().into_iter().any(|array| self.is_shared(array));
        let is_network = self.network.is_worth_drawing() && self.is_network();
        let has_tiles = self.product().is_some() || !self.stagings().is_empty() && !is_network;
        let tiles_lead = has_tiles && tiles::is_the_point(self) && !lanes::has_unstaged_factor(self);
        let overlaps = Timeline::of(self).is_some_and(|timeline| timeline.overlaps());
        let flow_leads = is_network || self.funnel().is_some() || LongScan::of(self).is_some();
        let in_order = [
            (View::Tiles, tiles_lead),
            (View::Lanes, !trace.tensors.multiplications.is_empty()),
            (View::Flow, flow_leads),
            (View::Timeline, overlaps && tiles_lead),
            (View::Map, true),
            (View::Tiles, has_tiles && !tiles_lead),
            (View::Timeline, overlaps && !tiles_lead),
            (View::Footprint, has_halo || has_shared && trace.sites.len() > 2 && !has_tiles),
            (View::Flow, self.network.is_worth_drawing() && !flow_leads),
            (View::Layouts, !layouts::tabled(self).is_empty()),
            (View::Warp, waste.is_some()),
        ];
        in_order.into_iter().filter(|view| view.1).map(|view| view.0).collect()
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
        let (mut body, caption, notes) = match view {
            View::Map => self.on_samples(until).unwrap_or_else(|| map::draw(self, until)),
            View::Footprint => footprint::draw(self, until),
            View::Flow if let Some(scan) = LongScan::of(self) => scan.draw(self),
            View::Flow if let Some(funnel) = self.funnel() => funnel.draw(self),
            View::Flow => self.network.draw(self, until)?,
            View::Warp => warp::draw(self)?,
            View::Tiles => tiles::draw(self)?,
            View::Lanes => lanes::draw(self)?,
            View::Layouts => layouts::draw(self)?,
            View::Timeline => Timeline::of(self)?.draw(self),
            View::Pipeline | View::Finding => return None,
        };
        // A page knows no texels to point at.
        body.patches.retain(|patch| self.studies.get(patch.array).is_some_and(|study| study.image.is_none()));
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
        let omitted = crate::kernel::omissions(&self.drawn.example.trace, self.model.sources);
        notes.extend(omitted.into_iter().map(|text| (text, font::NOTE, Paint::Ink)));
        notes.extend(self.analysis.report.doubted.iter().map(|array| {
            let text = format!("Doubtful: the assumed values make threads overwrite one another in {array}, so the real ones may differ.");
            (text, font::NOTE, Paint::Bad)
        }));
        let key: Vec<String> = keys.into_iter().map(|key| key.0).collect();
        notes.push((self.footer(view, &key.join(" ")), font::NOTE, Paint::Muted));
        Some(Scene { origin: self.origin(), ..body.framed(self.kernel_name(), caption, &notes) })
    }

    /// The map of the same launch on sample data, where that shows more.
    fn on_samples(&self, until: u32) -> Option<Drawing> {
        let (analysis, sample) = (until == u32::MAX).then(|| self.run_on_samples())??;
        let subject = Subject { sample, ..Subject::new(self.model, &analysis, &self.focus).ok()? };
        let (mut scene, caption, notes) = map::draw(&subject, until);
        // Where sample data put a cell is no place for a page to point at.
        scene.patches.retain(|patch| self.studies.get(patch.array).is_some() && self.unlocated(patch.array).is_none());
        Some((scene, caption, notes))
    }

    /// A block's run cut at its barriers, its shuffles and the turns of its outermost loops: the step at which each
    /// stage starts, and what it is called. The last takes all that is left.
    pub fn stages(&self, block: u32) -> Vec<(u32, String)> {
        let steps = &self.drawn.example.trace.steps;
        let start = steps.partition_point(|step| step.block < block);
        let (mut stages, mut latest, mut barriers) = (Vec::new(), None, 0);
        for (index, step) in (start as u32..).zip(&steps[start..]).take_while(|(_, step)| step.block == block) {
            barriers += u32::from(matches!(step.kind, StepKind::Barrier(..)));
            let (is_shuffle, turn) =
                (matches!(step.kind, StepKind::Exchange { .. }), self.drawn.example.trace.turns_of(step).last());
            let now = Some((barriers, is_shuffle, turn.map(|turn| (turn.span, turn.number))));
            if (is_shuffle || matches!(step.kind, StepKind::Access(_))) && std::mem::replace(&mut latest, now) != now {
                let counter = turn.and_then(|turn| turn.counter).map(|(name, value)| format!("{name} = {value}"));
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
        let cuts = match view {
            View::Flow if self.funnel().is_none() && LongScan::of(self).is_none() => self.network.cuts(),
            View::Map | View::Footprint => {
                let starts = self.stages(self.follow.block).into_iter().map(|stage| stage.0);
                starts.filter(|&step| self.drawn.example.trace.access(step).is_some()).skip(1).collect()
            }
            _ => Vec::new(),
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
