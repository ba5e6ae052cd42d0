//! What is worked out about a kernel's example for all its figures: who touches what, and what goes where. Nothing here
//! draws.

pub mod axes;
mod caption;
pub mod cells;
pub mod chain;
pub mod focus;
pub mod funnel;
pub mod image;
pub mod lengths;
pub mod network;
mod parts;
pub mod passage;
pub mod product;
mod records;
pub mod reduction;
pub mod ring;
mod rows;
pub mod sample;
pub mod scan;
pub mod staging;
pub mod story;

pub use focus::Focus;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::config::Failure;
use crate::explain::Explanation;
use crate::kernel::{Analysis, Traced};
use crate::lower::Program;
use crate::machine::term::TermId;
use crate::machine::{Access, Op, Space, Step, StepKind};
use crate::model::Model;
use crate::source::Span;
use axes::{FigureAxis, Region};
use cells::{Cells, Crew, Marks, Passes};
use chain::Chain;
use focus::{Follow, choose_follow};
use funnel::Funnel;
use image::Image;
use lengths::Lengths;
use product::Product;
use reduction::Reduction;
use sample::Sample;
use scan::LongScan;
use staging::Staging;
use story::Story;

/// A kernel that has something to show.
pub struct Subject<'s> {
    pub model: &'s Model<'s>,
    pub program: &'s Program<'s>,
    pub analysis: &'s Analysis<'s>,
    /// With the real block, and as it is drawn.
    pub real: &'s Traced,
    pub drawn: &'s Traced,
    pub follow: Follow,
    /// How many lanes [`Crew::Warp`] has: fewer than a warp, where shuffles keep to such groups.
    pub team: u32,
    pub focus: Focus,
    /// Whether each site of the drawn example is shown.
    shown: Vec<bool>,
    /// What other blocks touch is left out.
    is_one_block: bool,
    /// Only the first iteration of this loop is followed.
    pub items: Option<Span>,
    network: OnceCell<network::Dataflow>,
    common: Rc<Common>,
    studies: Vec<Study>,
    /// The written array that says most: the one with the most cells. Failing that, any.
    pub main: Option<usize>,
    story: OnceCell<Story>,
    groups: OnceCell<Vec<Vec<usize>>>,
    pub explanation: Option<&'s Explanation>,
    pub caption: OnceCell<String>,
    owners: OnceCell<Option<String>>,
    /// It decides whether the map leads, and then stands under that.
    pub(super) only_box: OnceCell<Option<super::views::OnlyBox>>,
    stagings: OnceCell<Vec<Staging>>,
    product: OnceCell<Option<Product>>,
    funnel: OnceCell<Option<Funnel>>,
    reductions: OnceCell<Vec<Reduction>>,
    chain: OnceCell<Option<Chain>>,
    long_scan: OnceCell<Option<LongScan>>,
    /// The made-up contents that the trace was run on.
    pub sample: Vec<Sample>,
}

/// What the subject of a kernel shares with those of its stages.
#[derive(Default)]
struct Common {
    shapes: Vec<Shape>,
    /// That of the story.
    crew: OnceCell<Crew>,
    /// The crews that each thread is in.
    crews: OnceCell<[Vec<Marks>; 2]>,
    cells: RefCell<FxHashMap<Passes, Rc<Cells>>>,
    /// The sites whose loads go into each term that has been asked about.
    loads: RefCell<FxHashMap<TermId, Rc<BTreeSet<usize>>>>,
}

/// How an array is laid out in figures.
struct Shape {
    axes: Vec<FigureAxis>,
    image: Option<Image>,
    is_proven: OnceCell<bool>,
}

impl Shape {
    fn of(drawn: &Traced, array: usize) -> Self {
        let image = Image::of(drawn, array);
        let own = || rows::matrix_axes(drawn, array).unwrap_or_else(|| axes::axes_of(drawn, array));
        Self { axes: image.as_ref().map_or_else(own, |image| image.axes().into()), image, is_proven: OnceCell::new() }
    }
}

/// What an array is to the kernel, in the order in which data flows.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Input,
    Shared,
    Result,
}

/// How well an array would do as the main one, the weightiest first. Among the best, that with the most cells is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    is_asked_for: bool,
    is_global: bool,
    is_written: bool,
}

/// What is worked out about one array, when it is first needed.
#[derive(Default)]
struct Study {
    cells: OnceCell<Rc<Cells>>,
    /// By [`Crew`].
    regions: [OnceCell<Region>; 4],
    lengths: OnceCell<Lengths>,
}

impl<'s> Subject<'s> {
    /// Fails where there is nothing to draw, and says why.
    pub fn new(program: &'s Program<'s>, analysis: &'s Analysis<'s>, focus: &Focus) -> Result<Self, Failure> {
        Self::of_stretch(program, analysis, focus, None)
    }

    /// As a `part_of` another subject, it shows only the accesses in a stretch of the source; or else those in the stage
    /// that is asked for.
    fn of_stretch(
        program: &'s Program<'s>,
        analysis: &'s Analysis<'s>,
        focus: &Focus,
        part_of: Option<(&Self, Span)>,
    ) -> Result<Self, Failure> {
        let model = program.model;
        let drawn = analysis.drawn().filter(|drawn| drawn.example.trace.touch_count > 0);
        let (real, drawn) = analysis.real.as_ref().ok().zip(drawn).ok_or_else(|| nothing_to_draw(model, analysis))?;
        let explanation = analysis.explanation.as_ref();
        if part_of.is_none() {
            focus.check(drawn, model.sources)?;
        }
        let stage = part_of.map(|(_, stretch)| stretch).or(focus.stage_in(explanation)?);
        let (follow, shown) = (choose_follow(drawn, focus.block, focus.thread), focus.sites(drawn, model.sources));
        let is_within = |site: &crate::machine::Site| stage.is_none_or(|stage| site.is_within(stage));
        let shown = shown
            .into_iter()
            .zip(&drawn.example.trace.sites)
            .map(|(is_shown, site)| is_shown && is_within(site))
            .collect();
        let arrays = 0..drawn.example.trace.arrays.len();
        let (common, team) = part_of.map(|(whole, _)| (whole.common.clone(), whole.team)).unwrap_or_else(|| {
            let shapes = arrays.clone().map(|array| Shape::of(drawn, array)).collect();
            (Rc::new(Common { shapes, ..Common::default() }), focus::team(drawn))
        });
        let subject = Self {
            model,
            program,
            analysis,
            real,
            drawn,
            follow,
            team,
            focus: focus.clone(),
            shown,
            is_one_block: stage.is_some() && focus.block.is_some(),
            items: stage.is_none().then(|| focus::loop_over_items(drawn)).flatten(),
            network: OnceCell::new(),
            common,
            studies: arrays.map(|_| Study::default()).collect(),
            main: None,
            story: OnceCell::new(),
            groups: OnceCell::new(),
            explanation,
            caption: OnceCell::new(),
            owners: OnceCell::new(),
            only_box: OnceCell::new(),
            stagings: OnceCell::new(),
            product: OnceCell::new(),
            funnel: OnceCell::new(),
            reductions: OnceCell::new(),
            chain: OnceCell::new(),
            long_scan: OnceCell::new(),
            sample: Vec::new(),
        };
        Ok(Self { main: subject.main_array(), ..subject })
    }

    fn main_array(&self) -> Option<usize> {
        let standing = |&array: &usize| Standing {
            is_asked_for: self.focus.result.as_deref() == Some(self.name(array)),
            is_global: !self.is_shared(array),
            is_written: self.drawn.facts.arrays[array].is_written(),
        };
        let mut arrays = self.arrays();
        let best = arrays.iter().map(standing).max()?;
        arrays.retain(|array| standing(array) == best);
        match arrays[..] {
            [only] => Some(only),
            _ => arrays.into_iter().rev().max_by_key(|&array| self.cells(array).0.len()),
        }
    }

    pub fn has_roles(&self) -> bool {
        self.explanation.is_some_and(|explanation| !explanation.roles.is_empty())
    }

    pub fn axes(&self, array: usize) -> &[FigureAxis] {
        &self.common.shapes[array].axes
    }

    pub fn image(&self, array: usize) -> Option<&Image> {
        self.common.shapes[array].image.as_ref()
    }

    pub fn has_proven_axes(&self, array: usize) -> bool {
        let is_proven_in = |traced: &&Traced| {
            traced.example.layouts.get(array).is_none_or(|layout| layout.is_proven(&traced.example.outline))
        };
        let is_proven = || [self.real, self.drawn].iter().all(is_proven_in);
        self.common.shapes.get(array).map_or_else(is_proven, |shape| *shape.is_proven.get_or_init(is_proven))
    }

    /// The sites whose loads go into a value or an address.
    fn loads_in(&self, term: TermId) -> Rc<BTreeSet<usize>> {
        let find = || Rc::new(self.drawn.example.trace.loads_in(term));
        self.common.loads.borrow_mut().entry(term).or_insert_with(find).clone()
    }

    pub fn cells(&self, array: usize) -> &Rc<Cells> {
        self.studies[array].cells.get_or_init(|| Cells::of(self, array, u32::MAX))
    }

    /// The part of an array that the followed thread, its neighbour, its warp or its block touches.
    pub fn region(&self, array: usize, crew: Crew) -> &Region {
        let own = || self.cells(array).0.iter().filter(move |entry| entry.1.is_of(crew)).map(|entry| entry.0);
        self.studies[array].regions[crew as usize].get_or_init(|| Region::of(self.axes(array), own()))
    }

    pub fn lengths(&self, array: usize) -> &Lengths {
        self.studies[array].lengths.get_or_init(|| Lengths::of(self, array))
    }

    pub fn network(&self) -> &network::Dataflow {
        self.network.get_or_init(|| network::Dataflow::of(self.drawn, self.follow.block))
    }

    /// With only the accesses in some stages' lines, and the same thread followed.
    pub fn within(&self, stages: Span) -> Option<Self> {
        let (block, thread) = (Some(self.follow.block), Some(self.follow.thread));
        Self::of_stretch(
            self.program,
            self.analysis,
            &Focus { block, thread, ..self.focus.clone() },
            Some((self, stages)),
        )
        .ok()
    }

    pub fn story(&self) -> &Story {
        self.story.get_or_init(|| Story::of(self))
    }

    pub fn stagings(&self) -> &[Staging] {
        self.stagings.get_or_init(|| Staging::all(self))
    }

    pub fn product(&self) -> Option<&Product> {
        self.product.get_or_init(|| Product::of(self).filter(|product| self.has_no_other_matrix(product))).as_ref()
    }

    pub fn chain(&self) -> Option<&Chain> {
        self.chain.get_or_init(|| Chain::of(self)).as_ref()
    }

    pub fn long_scan(&self) -> Option<&LongScan> {
        self.long_scan.get_or_init(|| LongScan::of(self)).as_ref()
    }

    pub fn reductions(&self) -> &[Reduction] {
        self.reductions.get_or_init(|| Reduction::all(self))
    }

    /// A reduction by shuffles, unless most of it happens in shared memory.
    pub fn funnel(&self) -> Option<&Funnel> {
        self.funnel.get_or_init(|| Funnel::of(self).filter(|_| !self.is_network())).as_ref()
    }

    fn is_followed(&self, step: &Step) -> bool {
        let is_later =
            |iteration: &crate::machine::Iteration| Some(iteration.span) == self.items && iteration.number > 0;
        step.block == self.follow.block
            && (self.items.is_none() || !self.drawn.example.trace.iterations_of(step).any(is_later))
    }

    /// The cells from one index to the next along each of an array's axes, outermost first.
    pub fn pitches(&self, array: usize) -> Vec<i64> {
        self.axes(array).iter().map(|axis| axis.pitch).collect()
    }

    /// With their indices in the trace.
    pub fn steps_of(&self, block: u32) -> impl Iterator<Item = (u32, &'s Step)> + use<'s> {
        self.drawn.example.trace.steps_of(block)
    }

    /// The followed block's accesses that are shown.
    pub fn block_accesses(&self) -> impl Iterator<Item = (u32, &'s Step, &'s Access)> {
        self.steps_of(self.follow.block).filter_map(|(index, step)| match &step.kind {
            StepKind::Access(access) if self.shown[access.site] && self.is_followed(step) => {
                Some((index, step, access))
            }
            _ => None,
        })
    }

    /// The arrays that are touched: those only read first, then shared memory, then those written.
    pub fn arrays(&self) -> Vec<usize> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let mut arrays: Vec<usize> =
            (0..trace.arrays.len()).filter(|&array| self.sites(array).next().is_some()).collect();
        let part = |array: usize| match facts.arrays[array].is_written() {
            _ if self.is_shared(array) => Part::Shared,
            true => Part::Result,
            false => Part::Input,
        };
        arrays.sort_by_key(|&array| trace.sites.iter().position(|site| site.array == array));
        arrays.sort_by_key(|&array| part(array));
        arrays
    }

    /// Those of an array's sites that are shown.
    pub fn sites(&self, array: usize) -> impl Iterator<Item = usize> {
        let sites = &self.drawn.example.trace.sites;
        (0..sites.len()).filter(move |&site| self.shown[site] && sites[site].array == array)
    }

    /// Why some of an array's accesses cannot be placed, and whether they only read.
    pub fn unlocated(&self, array: usize) -> Option<(&'static str, bool)> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let sites = self.sites(array).filter(|&site| !facts.sites[site].is_located && self.image(array).is_none());
        let site = sites.max_by_key(|&site| trace.sites[site].op)?;
        let why = if facts.sites[site].chosen_by.is_some() { "places chosen by the data" } else { "places not known" };
        Some((why, trace.sites[site].op == Op::Read))
    }

    pub fn is_shared(&self, array: usize) -> bool {
        self.drawn.example.trace.arrays[array].space == Space::Shared
    }

    pub fn name(&self, array: usize) -> &str {
        &self.drawn.example.trace.arrays[array].name
    }

    /// What one of an array's cells is, where that is not an element.
    pub fn unit(&self, array: usize) -> Option<String> {
        self.drawn.facts.arrays[array].unit(&self.drawn.example.trace.arrays[array])
    }

    pub fn followed(&self) -> String {
        let trace = &self.drawn.example.trace;
        let block = if trace.grid.count() > 1 {
            format!(" of block {}", trace.grid.label(self.follow.block))
        } else {
            String::new()
        };
        format!("thread {}{block}", trace.block.label(self.follow.thread))
    }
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
