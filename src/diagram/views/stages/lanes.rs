//! The stages of a kernel whose warps have roles: a lane for each role, between the stages that all of them run.

use std::ops::Range;

use super::boxes::{PAD, StageBox, WIDTHS};
use super::rows::Rows;
use super::side::{Ends, Marks, Side};
use super::{Column, GAPS, INSET, TALLEST, beside, drawn_frames, key, nests};
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::views::Drawing;
use crate::explain::{Role, Stage};
use crate::machine::{Mask, WARP};

/// For all lanes' text together.
const WIDTH: f32 = 880.0;
const MOST_LANES: usize = 3;
/// The least and the most between two lanes.
const GUTTERS: [f32; 2] = [76.0, 170.0];
const HEAD: f32 = 30.0;
/// The names on one side of an arrow between lanes, each on a line.
const MOST_NAMES: usize = 3;
const LINE: f32 = 16.0;
/// Two such arrows with their names need a lane this tall.
const LOWEST: f32 = 220.0;
/// What a lane takes beside its boxes: its heading, and its arrays over and under them.
const AROUND_BOXES: f32 = 110.0;
/// Each box of a lane may be this tall, even if the slide's text gets smaller for it.
const LEAST_FOR_BOX: f32 = 90.0;
/// The height for the boxes that all warps run, before the lanes or after them.
const COMMON: f32 = 110.0;

struct Lanes<'l> {
    subject: &'l Subject<'l>,
    rows: &'l Rows<'l>,
    marks: Marks,
    boxes: Vec<StageBox<'l>>,
}

/// There are none unless each role still has its stages, one after another.
fn runs(stages: &[Stage], roles: usize) -> Option<Vec<Range<usize>>> {
    let run = |role: usize| {
        let has_it = |stage: &Stage| stage.role == Some(role);
        Some(stages.iter().position(has_it)?..stages.iter().rposition(has_it)? + 1)
    };
    let runs: Vec<_> = (0..roles).map(run).collect::<Option<_>>()?;
    ((2..=MOST_LANES).contains(&roles) && runs.windows(2).all(|two| two[0].end == two[1].start)).then_some(runs)
}

pub fn draw(subject: &Subject) -> Option<Drawing> {
    let (stages, roles) = subject.explanation.map(|own| (&own.stages, &own.roles))?;
    let (runs, rows) = (runs(stages, roles.len())?, Rows::apart(subject, stages));
    let mut all = Lanes { subject, rows: &rows, marks: Marks::default(), boxes: Vec::new() };
    let [before, after] = [0..runs[0].start, runs[runs.len() - 1].end..stages.len()].map(|run| all.common(run));
    let height = TALLEST - AROUND_BOXES - before.height - after.height;
    let width = WIDTH / runs.len() as f32;
    let insides: Vec<Scene> = runs.into_iter().map(|run| all.lane(run, [width, height])).collect();
    let (mut lanes, tallest) = (Scene::default(), insides.iter().map(|own| own.height).fold(LOWEST, f32::max));
    for (at, inside) in insides.into_iter().enumerate() {
        let height = tallest + HEAD + PAD;
        let left =
            at.checked_sub(1).map_or(0.0, |left| gutter(subject, &mut lanes, [&roles[left], &roles[at]], height));
        let ground = Rect::new(left, 0.0, inside.width + 2.0 * PAD, height);
        lanes.rounded(ground, Paint::None, Stroke::INK, 9.0);
        heading(&mut lanes, ground, &roles[at]);
        lanes.place(inside, (left + PAD, HEAD));
    }
    let (mut scene, width) = (Scene::default(), lanes.width);
    for part in [before, lanes, after].into_iter().filter(|part| !part.shapes.is_empty()) {
        let corner =
            ((width - part.width) / 2.0, if scene.shapes.is_empty() { 0.0 } else { scene.height + 2.0 * GAPS[0] });
        scene.place(part, corner);
    }
    let mut notes = key(subject, &Vec::from_iter(stages), &all.boxes, &all.marks);
    let remark = format!("Side by side: at the same time, in blocks of {}.", subject.threads_in_block(subject.real));
    notes.insert(0, (remark, font::NOTE, Paint::Muted));
    Some((scene.tidied(), subject.caption(), notes))
}

impl Lanes<'_> {
    /// Some stages' boxes in their frames, no wider inside than `width`.
    fn column(&mut self, run: Range<usize>, width: f32, height: f32) -> Scene {
        let (subject, rows, shown) = (self.subject, self.rows, Vec::from_iter(run));
        let depth = nests(rows, &shown).iter().map(Vec::len).max().unwrap_or(0);
        let boxes = StageBox::all(subject, rows, &shown, [width, height.max(LEAST_FOR_BOX * shown.len() as f32)]);
        let width = boxes.iter().map(|own| own.width(subject, width)).fold(0.0, f32::max);
        let margin = depth as f32 * INSET;
        let mut column =
            Column { subject, scene: Scene::default(), open: Vec::new(), width, margin, y: 0.0, foot: 0.0 };
        for (&at, own) in shown.iter().zip(&boxes) {
            let handed = Ends::of(subject, &rows.stages, at, at == shown[0]).handed;
            column.lead_to(&drawn_frames(&rows.stages[at].frames, &rows.stages), &handed);
            let drawn = own.draw(subject, width, 0.0);
            let height = drawn.height;
            column.scene.place(drawn, (0.0, column.y));
            column.end(&rows.stages[at], height);
        }
        column.close_before(&[]);
        self.boxes.extend(boxes);
        column.scene.tidied()
    }

    /// The global arrays that some stages read, and those that they write.
    fn sides(&mut self, run: &Range<usize>) -> [Scene; 2] {
        let ends = Ends::of(self.subject, &[Stage::joined(&self.rows.stages[run.clone()])], 0, true);
        [Anchor::End, Anchor::Start]
            .map(|anchor| Side::of(self.subject, None, &ends, anchor, AROUND_BOXES, &mut self.marks).scene.tidied())
    }

    /// The boxes of stages that are no role's, between their arrays.
    fn common(&mut self, run: Range<usize>) -> Scene {
        if run.is_empty() {
            return Scene::default();
        }
        let (sides, mut scene) = (self.sides(&run), self.column(run, WIDTHS[0], COMMON));
        let own = Rect::new(0.0, 0.0, scene.width, scene.height);
        beside(&mut scene, sides, None, own, 0.0);
        scene.tidied()
    }

    /// A role's boxes, under the global arrays that it reads and over those that it writes.
    fn lane(&mut self, run: Range<usize>, [width, height]: [f32; 2]) -> Scene {
        let [inputs, results] = self.sides(&run);
        let column = self.column(run, width, height);
        let (mut scene, middle) = (Scene::default(), (column.width / 2.0).round());
        for part in [inputs, column, results].into_iter().filter(|part| !part.shapes.is_empty()) {
            let foot = scene.height;
            let top = if scene.shapes.is_empty() { 0.0 } else { foot + GAPS[1] };
            scene.arrows(Vec::from_iter((top > 0.0).then_some(((middle, foot), (middle, top)))), Stroke::INK);
            let left = (middle - part.width / 2.0).max(0.0);
            scene.place(part, (left, top));
        }
        scene
    }
}

/// "Warps 4–11", and its threads.
fn heading(scene: &mut Scene, ground: Rect, role: &Role) {
    let warps: Mask = role.threads.iter().map(|thread| thread / WARP).collect();
    let at = (ground.x + PAD, HEAD / 2.0 + 1.0);
    let name = scene.label(at, warps.numbered("Warp"), font::HEADING, Paint::Ink);
    let threads = font::CAPTION.fit(&role.threads.in_words(), ground.right() - name.right() - 2.0 * PAD);
    scene.label((name.right() + PAD, at.1), threads, font::CAPTION, Paint::Muted);
}

/// The shared arrays in which one role reads what another writes, and the mbarriers at which it waits for that one.
fn handed(subject: &Subject, [from, to]: [&Role; 2]) -> [Vec<String>; 2] {
    let trace = &subject.real.example.trace;
    // Memory that holds data too is no name for an mbarrier in it.
    let has_data = |array: usize| trace.sites.iter().any(|site| site.array == array);
    let name = |array: usize| if has_data(array) { "mbarrier".into() } else { trace.arrays[array].name.clone() };
    let mut barriers: Vec<String> = from.signals_to(to).into_iter().map(name).collect();
    barriers.dedup();
    [from.hands_to(to).map(|array| trace.arrays[array].name.clone()).collect(), barriers]
}

/// Adds the arrows between two lanes on the right of a scene. Returns where they end.
fn gutter(subject: &Subject, scene: &mut Scene, [left, right]: [&Role; 2], height: f32) -> f32 {
    let [there, back] = [[left, right], [right, left]].map(|pair| handed(subject, pair));
    let widest = there.iter().chain(&back).flatten().map(|name| font::NAME.width(name)).fold(0.0, f32::max);
    let (start, end) = (scene.width, scene.width + (widest + 2.0 * PAD).clamp(GUTTERS[0], GUTTERS[1]).ceil());
    pass(scene, [start, end], 0.25 * height, &there);
    pass(scene, [end, start], 0.73 * height, &back);
    end
}

/// An arrow across a gutter, with the data over it and the signal under it.
fn pass(scene: &mut Scene, [from, to]: [f32; 2], y: f32, [data, signal]: &[Vec<String>; 2]) {
    if data.is_empty() && signal.is_empty() {
        return;
    }
    let (middle, room) = ((from + to) / 2.0, (to - from).abs() - PAD);
    scene.arrow((from, y), (to, y), if data.is_empty() { Stroke::INK.dashed() } else { Stroke::HEAVY });
    for (line, name) in abridged(data).iter().rev().enumerate() {
        scene.centred((middle, y - LINE * (line + 1) as f32), font::NAME.fit(name, room), font::NAME, Paint::Ink);
    }
    if !signal.is_empty() {
        scene.centred((middle, y + LINE), "signals", font::NOTE, Paint::Muted);
    }
    for (line, name) in abridged(signal).iter().enumerate() {
        scene.centred((middle, y + LINE * (line + 2) as f32), font::CODE.fit(name, room), font::CODE, Paint::Ink);
    }
}

fn abridged(names: &[String]) -> Vec<&str> {
    let shown = if names.len() > MOST_NAMES { MOST_NAMES - 1 } else { names.len() };
    names[..shown].iter().map(String::as_str).chain((shown < names.len()).then_some("…")).collect()
}
