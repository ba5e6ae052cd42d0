//! The views of a kernel, and which of them are worth showing.

mod arrange;
mod caption;
mod cells;
mod flow;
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

pub use legend::legend;
pub use pipeline::{Effects, pipeline};

use std::cell::OnceCell;

use super::font::{self, Font};
use super::scene::{Paint, Scene};
use crate::config::View;
use crate::kernel::{Analysis, Mask, Source, Space, StepKind, Traced, counted, listed};
use crate::model::Model;

/// How wide and how tall a figure's body may be, so that the figure fits a slide without shrinking its text.
const ROOM: f32 = 900.0;
const TALLEST: f32 = 520.0;
const MOST_FRAMES: usize = 24;

/// The thread that is outlined, in its block. Both are linear.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Follow {
    pub block: u32,
    pub thread: u32,
}

/// A kernel that has something to show.
pub struct Subject<'s> {
    model: &'s Model<'s>,
    analysis: &'s Analysis,
    /// With the real block, and as it is drawn.
    real: &'s Traced,
    pub drawn: &'s Traced,
    pub follow: Follow,
    network: network::Network,
    cells: Vec<OnceCell<cells::Cells>>,
    /// The written array that says most: the one with the most cells. Failing that, any.
    main: Option<usize>,
    pattern: OnceCell<reuse::Pattern>,
}

impl<'s> Subject<'s> {
    /// What is not given to follow is chosen.
    pub fn new(model: &'s Model<'s>, analysis: &'s Analysis, block: Option<u32>, thread: Option<u32>) -> Option<Self> {
        let (real, drawn) =
            (analysis.real.as_ref().ok()?, analysis.drawn().filter(|drawn| drawn.example.trace.touch_count > 0)?);
        let follow = choose_follow(drawn, block, thread);
        let cells = drawn.example.trace.arrays.iter().map(|_| Default::default()).collect();
        let network = network::Network::of(drawn, block.unwrap_or(0));
        let subject =
            Self { model, analysis, real, drawn, follow, network, cells, main: None, pattern: OnceCell::new() };
        let worth = |&array: &usize| {
            let count = subject.cells(array).0.len();
            (count > 0, !subject.is_shared(array), drawn.facts.arrays[array].is_written(), count)
        };
        Some(Self { main: subject.arrays().into_iter().rev().max_by_key(worth), ..subject })
    }

    fn cells(&self, array: usize) -> &cells::Cells {
        self.cells[array].get_or_init(|| cells::Cells::of(self.drawn, array, self.follow, u32::MAX))
    }

    /// The views that say something, the one that says most first.
    pub fn views(&self) -> Vec<View> {
        let (reuse, worst) = (self.has_reuse(), warp::worst_waste(self.real));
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

    /// `None` where the view has nothing to show.
    pub fn draw(&self, view: View) -> Option<Scene> {
        self.frame(view, u32::MAX)
    }

    /// As things stand before the step `until`.
    fn frame(&self, view: View, until: u32) -> Option<Scene> {
        let (body, caption, mut notes) = match view {
            View::Map => map::draw(self, until),
            View::Footprint => footprint::draw(self, until),
            View::Flow => self.network.draw(self.drawn, TALLEST, until)?,
            View::Warp => warp::draw(self.real)?,
            View::Pipeline => return None,
        };
        notes.push((
            self.launch_note(if view == View::Warp { self.real } else { self.drawn }),
            font::NOTE,
            Paint::Muted,
        ));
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
        Some(body.framed(
            format!("{} · {}", view.name(), self.model.decl(self.analysis.kernel).bare()),
            caption,
            &notes,
        ))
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
    pub fn frames(&self, view: View) -> Vec<Scene> {
        let cuts = match view {
            View::Flow => self.network.cuts(),
            View::Warp => Vec::new(),
            _ => self.cuts(),
        };
        cuts.into_iter().chain([u32::MAX]).filter_map(|until| self.frame(view, until)).collect()
    }

    fn launch_note(&self, traced: &Traced) -> String {
        let (example, trace) = (&traced.example, &traced.example.trace);
        let values = |source: Source| {
            let mut shown: Vec<String> = example
                .choices
                .iter()
                .filter(|choice| choice.matters && choice.source == source)
                .map(|choice| format!("{} = {}", choice.name, choice.value))
                .collect();
            if shown.len() > 8 {
                shown.splice(7.., [format!("{} more", shown.len() - 7)]);
            }
            shown.join(", ")
        };
        let blocks = if trace.grid.count() == 1 { "1 block".into() } else { format!("{} blocks", trace.grid) };
        let mut note =
            format!("Drawn for {blocks} of {} thread{}", trace.block, if trace.block.count() == 1 { "" } else { "s" });
        let is_real_known = self.real.example.block_source == Source::Code;
        note += if example.block_source == Source::Assumed && !is_real_known { " (assumed)" } else { "" };
        for (source, remark) in [(Source::Code, ""), (Source::Author, " (given)"), (Source::Assumed, " (assumed)")] {
            note += &Some(values(source))
                .filter(|values| !values.is_empty())
                .map(|values| format!("; {values}{remark}"))
                .unwrap_or_default();
        }
        match self.analysis.launch.map(|launch| self.model.sources.short_place(self.model.launches[launch].span)) {
            Some(place) if is_real_known => {
                format!("{note}. Launched with blocks of {} at {place}.", self.real.example.trace.block)
            }
            Some(place) => format!("{note}. Launched at {place}."),
            None => format!("{note}."),
        }
    }

    /// The arrays that are touched: those only read first, then shared memory, then those written.
    fn arrays(&self) -> Vec<usize> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let mut arrays: Vec<usize> =
            (0..trace.arrays.len()).filter(|&array| !facts.arrays[array].ops.is_empty()).collect();
        arrays.sort_by_key(|&array| {
            (
                if self.is_shared(array) { 1 } else { 2 * u8::from(facts.arrays[array].is_written()) },
                trace.sites.iter().position(|site| site.array == array),
            )
        });
        arrays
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

type Note = (String, Font, Paint);
/// A view's body, its caption and its notes.
type Drawing = (Scene, String, Vec<Note>);

/// A thread that does as much as any, away from the edges of the busiest block.
fn choose_follow(traced: &Traced, block: Option<u32>, thread: Option<u32>) -> Follow {
    let (trace, busy) = (&traced.example.trace, &traced.facts.busy);
    let has_tiles = trace.grid.rank() > 1 || trace.arrays.iter().any(|array| array.space == Space::Shared);
    let mut work = vec![0; busy.len()];
    trace.accesses().for_each(|(_, step, _)| work[step.block as usize] += trace.threads(step).count());
    let wanted = if has_tiles { (busy.len() as u32 / 2).min(trace.grid.0[0] + 1) } else { 0 };
    let block = block.unwrap_or_else(|| {
        (0..busy.len() as u32)
            .max_by_key(|&block| (work[block as usize], std::cmp::Reverse(block.abs_diff(wanted))))
            .unwrap_or(0)
    });
    let [x, y, z] = trace.block.0;
    let wanted = (x / 2).min(2) + x * ((y / 2).min(1) + y * (z / 2).min(1));
    let thread = thread.unwrap_or_else(|| {
        let candidates: Mask = busy.get(block as usize).copied().unwrap_or_default();
        let mut nearest: Vec<usize> = candidates.iter().collect();
        nearest.sort_by_key(|&thread| (thread as u32).abs_diff(wanted));
        let mut counts: Vec<(usize, usize)> = nearest.into_iter().take(12).map(|thread| (thread, 0)).collect();
        for (_, step, _) in trace.accesses().filter(|(_, step, _)| step.block == block) {
            counts.iter_mut().for_each(|count| count.1 += usize::from(trace.threads(step).has(count.0)));
        }
        let most = counts.iter().map(|count| count.1).max().unwrap_or(0);
        counts.into_iter().find(|count| count.1 * 3 > most * 2).map_or(0, |count| count.0 as u32)
    });
    Follow { block, thread }
}

fn elements(count: usize) -> String {
    counted(count, "element")
}
