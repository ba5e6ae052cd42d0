//! A kernel's stages from top to bottom: each a box, with the cells that it reads on its left and its results on its right.

mod alone;
mod body;
mod boxes;
mod entry;
mod lanes;
mod lines;
mod rows;
mod side;
mod tree;
mod under_map;

pub use under_map::OnlyBox;

use std::collections::BTreeSet;

use super::Drawing;
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Note, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::explain::{Frame, Stage};
use crate::source::Span;
use crate::syntax::joined;
use boxes::{PAD, StageBox, WIDTHS, numbers, place};
use rows::{Detour, Rows};
use side::{Ends, Marks, Side};

const ARROW: f32 = 32.0;
/// Between two boxes, with and without an arrow.
const GAPS: [f32; 2] = [7.0, 20.0];
const INSET: f32 = 7.0;
const FRAME_HEAD: f32 = 19.0;
/// The height that a slide has for all stages, before their text is smaller than on a page.
const TALLEST: f32 = 500.0;
/// Boxes that are together no taller than this are worth narrowing, for the sake of larger text.
const LOW: f32 = 330.0;
/// A single stage has its arrays over its box, and is kept low enough to be enlarged.
const TALLEST_SINGLE: f32 = 420.0;
const LEAST_OVER_BOX: f32 = 110.0;

/// So many boxes are not joined for want of room.
const FEWEST_ROWS: usize = 2;

const BARRIER: Stroke = Stroke::of(Paint::Ink, 2.4);

/// The boxes so far, in their frames.
struct Column<'c> {
    subject: &'c Subject<'c>,
    scene: Scene,
    /// The frames that have not ended, each with its top.
    open: Vec<(&'c Frame, f32)>,
    width: f32,
    /// How far the outermost frame stands out from the boxes.
    margin: f32,
    y: f32,
    /// Where the last box ends.
    foot: f32,
}

impl<'c> Column<'c> {
    /// Draws the frames that end before what lies in some. Returns how many of those are open already.
    fn close_before(&mut self, frames: &[&Frame]) -> usize {
        let kept = self.open.iter().zip(frames).take_while(|(old, new)| old.0 == **new).count();
        while let Some((frame, top)) = (self.open.len() > kept).then(|| self.open.pop()).flatten() {
            let left = self.open.len() as f32 * INSET - self.margin;
            let stroke = Stroke { dashed: !frame.is_loop, ..Stroke::of(Paint::Muted, 1.0) };
            self.y += INSET - 2.0;
            self.scene.rounded(Rect::new(left, top, self.width - 2.0 * left, self.y - top), Paint::None, stroke, 7.0);
        }
        kept
    }

    /// Writes a frame's head, or where that is wider than some room, its kind.
    fn open(&mut self, frame: &'c Frame, room: f32) {
        let head = Some(frame.head.clone()).filter(|head| font::CODE.width(head) < room).unwrap_or_else(|| {
            let kind = if frame.is_loop { "loop" } else { "branch" };
            format!("the {kind} at {}", place(self.subject, if frame.is_loop { frame.statement } else { frame.span }))
        });
        self.scene.label((2.0, self.y + FRAME_HEAD / 2.0 + 1.0), head, font::CODE, Paint::Muted);
        self.open.push((frame, self.y));
        self.y += FRAME_HEAD;
    }

    /// Ends and opens frames for a box that lies in some, and draws the arrow of what is handed to it.
    fn lead_to(&mut self, frames: &[&'c Frame], handed: &[String]) {
        let (above, x) = (self.y, self.width - 3.0 * PAD);
        let (kept, gap) = (self.close_before(frames), GAPS[usize::from(!handed.is_empty())]);
        if let Some(first) = handed.first() {
            let names = Some(joined(handed)).filter(|names| font::CODE.width(names) < x - PAD);
            let names = names.unwrap_or_else(|| format!("{first} and more"));
            self.scene.text((x - 7.0, self.y + gap / 2.0), names, font::CODE, Anchor::End, Paint::Ink);
        }
        self.y += if above > 0.0 { gap } else { 0.0 };
        frames[kept..].iter().for_each(|frame| self.open(frame, x - 2.0 * PAD));
        self.scene
            .arrows((!handed.is_empty()).then_some(((x, self.foot), (x, self.y))).into_iter().collect(), Stroke::INK);
    }

    /// An empty frame, with the numbers of the stages that are in it.
    fn name(&mut self, detour: &'c Detour, stages: &[Stage]) {
        let Some((own, outer)) = detour.frames.split_last() else { return };
        self.lead_to(&drawn_frames(outer, stages), &[]);
        let kind = if detour.members.len() > 1 { "stages" } else { "stage" };
        let remark = format!("{kind} {}, not drawn", numbers(&detour.members));
        let end = (self.width - 4.0 * PAD, self.y + FRAME_HEAD / 2.0 + 1.0);
        let taken = self.scene.text(end, remark, font::NOTE, Anchor::End, Paint::Muted);
        self.open(own, taken.x - PAD);
        self.y -= INSET / 2.0;
    }

    /// Under a box, with a rule if the block waits there.
    fn end(&mut self, stage: &Stage, height: f32) {
        self.y += height;
        self.foot = self.y;
        if stage.ends_in_barrier {
            self.scene.lines([((0.0, self.y), (self.width, self.y))], BARRIER);
        }
    }
}

/// A loop around the only box says less than the room that it takes.
fn drawn_frames<'f>(frames: &'f [Frame], stages: &[Stage]) -> Vec<&'f Frame> {
    frames.iter().filter(|frame| !frame.is_loop || stages.len() > 1).collect()
}

/// The sign of the one kind of fold that a stage makes of all the cells that it is drawn with.
fn fold_of(stage: &Stage, inputs: &Side) -> Option<&'static str> {
    let mut signs = stage.formulas.iter().flat_map(|formula| &formula.folds).map(|fold| fold.0);
    signs.next().filter(|&first| signs.all(|sign| sign == first) && inputs.is_folded_by(&stage.formulas))
}

/// An arrow between a side and its box; or a funnel, where the stage folds the array that is drawn there.
fn link(scene: &mut Scene, [from, to]: [f32; 2], middle: f32, fold: Option<&str>) {
    let Some(sign) = fold else { return scene.arrow((from, middle), (to, middle), Stroke::INK) };
    let corners = [(from, middle - 20.0), (to, middle - 7.0), (to, middle + 7.0), (from, middle + 20.0)];
    scene.polygon(corners.into(), Paint::Pale(0), Stroke::NONE);
    scene.centred((from + ARROW * 0.42, middle), sign, font::CODE, Paint::Ink);
}

/// A stage's inputs and its results side by side, in the middle of some width.
fn across(inputs: Scene, results: Scene, fold: Option<&str>, width: f32) -> Scene {
    let (mut scene, middle) = (Scene::default(), inputs.height.max(results.height) / 2.0);
    let gap = if inputs.shapes.is_empty() || results.shapes.is_empty() { 0.0 } else { ARROW + 3.0 * PAD };
    let start = (width - inputs.width - gap - results.width) / 2.0;
    let end = start + inputs.width;
    if gap > 0.0 {
        link(&mut scene, [end + PAD, end + gap - PAD], middle.round(), fold);
    }
    for (side, left) in [(inputs, start), (results, end + gap)] {
        let top = middle - side.height / 2.0;
        scene.place(side, (left, top));
    }
    scene
}

/// The frames that are drawn around each of some rows, and around each detour.
fn nests<'r>(rows: &'r Rows, shown: &[usize]) -> Vec<Vec<&'r Frame>> {
    let all = shown.iter().map(|&at| &rows.stages[at].frames).chain(rows.detours.iter().map(|detour| &detour.frames));
    all.map(|frames| drawn_frames(frames, &rows.stages)).collect()
}

fn room_for_boxes(rows: &Rows, shown: &[usize]) -> f32 {
    let frames: BTreeSet<Span> = nests(rows, shown).iter().flatten().map(|frame| frame.span).collect();
    let gaps = (shown.len() as f32 - 1.0) * GAPS[1];
    let room = if shown.len() == 1 { TALLEST_SINGLE - LEAST_OVER_BOX } else { TALLEST - gaps };
    room - frames.len() as f32 * (FRAME_HEAD + INSET)
}

/// The overview, with neighbours joined until each box has room for what it does.
fn roomy<'s>(subject: &'s Subject, stages: &[Stage]) -> Rows<'s> {
    let mut rows = Rows::overview(subject, stages);
    while rows.stages.len() > FEWEST_ROWS {
        let shown: Vec<usize> = (0..rows.stages.len()).collect();
        let boxes = StageBox::all(subject, &rows, &shown, [WIDTHS[0], room_for_boxes(&rows, &shown)]);
        let is_crowded = boxes.iter().any(|own| own.body.lacks_its_point() && own.tree.is_none());
        let Some(fewer) = is_crowded.then(|| rows.with_one_less(subject, stages)).flatten() else { break };
        rows = fewer;
    }
    rows
}

/// The narrowest boxes that say as much as the widest, and are still low.
fn fitted<'b>(subject: &Subject, rows: &'b Rows, shown: &[usize], room: f32) -> (Vec<StageBox<'b>>, f32) {
    let mut best = (StageBox::all(subject, rows, shown, [WIDTHS[0], room]), WIDTHS[0]);
    let is_low = |boxes: &[StageBox]| boxes.iter().map(StageBox::height).sum::<f32>() + TALLEST - room <= LOW;
    for &width in &WIDTHS[1..] {
        let Some(narrower) = is_low(&best.0).then(|| StageBox::all(subject, rows, shown, [width, room])) else { break };
        let says_as_much = |(new, old): (&StageBox, &StageBox)| {
            let keeps_lines = !new.body.is_quoted || new.body.height() <= old.body.height();
            keeps_lines && new.body.is_quoted == old.body.is_quoted && new.body.left_out() == old.body.left_out()
        };
        if !is_low(&narrower) || !narrower.iter().zip(&best.0).all(says_as_much) {
            break;
        }
        best = (narrower, width);
    }
    best
}

/// All of them, or `only` the one with that index.
pub fn draw(subject: &Subject, only: Option<usize>) -> Option<Drawing> {
    if let Some(drawing) = only.is_none().then(|| lanes::draw(subject)).flatten() {
        return Some(drawing);
    }
    let all = &subject.explanation?.stages;
    let rows = if only.is_some() { Rows::apart(subject, all) } else { roomy(subject, all) };
    let stages = &rows.stages;
    let shown: Vec<usize> = (0..stages.len()).filter(|&at| only.is_none_or(|only| only == at)).collect();
    let (framed, is_single) = (nests(&rows, &shown), shown.len() == 1);
    let room = room_for_boxes(&rows, &shown);
    let (boxes, widest) = fitted(subject, &rows, &shown, room);
    let spare = (room - boxes.iter().map(StageBox::height).sum::<f32>()).max(0.0) / shown.len() as f32;
    let heads = framed.iter().flatten().map(|frame| (font::CODE.width(&frame.head) + 8.0 * PAD).min(WIDTHS[0]).ceil());
    let width = boxes.iter().map(|own| own.width(subject, widest)).chain(heads).reduce(f32::max)?;
    let margin = framed.iter().map(Vec::len).max()? as f32 * INSET;
    let mut column = Column { subject, scene: Scene::default(), open: Vec::new(), width, margin, y: 0.0, foot: 0.0 };
    let (mut marks, mut detours) = (Marks::default(), rows.detours.iter().peekable());
    for (&at, own) in shown.iter().zip(&boxes) {
        while let Some(detour) = detours.next_if(|detour| detour.members.start < rows.members[at].start) {
            column.name(detour, stages);
        }
        let (stage, ends) = (&stages[at], Ends::of(subject, stages, at, only.is_some()));
        column.lead_to(&drawn_frames(&stage.frames, stages), &ends.handed);
        let within = subject.has_true_cells().then(|| subject.within(stage.span)).flatten();
        let room = own.height() + spare;
        let room = if is_single { (TALLEST_SINGLE - own.height()).max(LEAST_OVER_BOX) } else { room };
        let [inputs, results] = [Anchor::End, Anchor::Start]
            .map(|anchor| Side::of(subject, within.as_ref(), &ends, anchor, room, &mut marks));
        let fold = fold_of(stage, &inputs).filter(|_| !own.body.is_quoted && own.tree.is_none());
        let sides = inputs.scene.height.max(results.scene.height);
        let drawn = own.draw(subject, width, if is_single { 0.0 } else { sides });
        let (height, scene) = (drawn.height, &mut column.scene);
        scene.place(drawn, (0.0, column.y));
        if is_single {
            scene.place(across(inputs.scene, results.scene, fold, width), (0.0, -sides - GAPS[1]));
        } else {
            beside(scene, [inputs.scene, results.scene], fold, Rect::new(0.0, column.y, width, height), margin);
        }
        column.end(stage, height);
    }
    detours.for_each(|detour| column.name(detour, stages));
    column.close_before(&[]);
    let shown: Vec<&Stage> = shown.iter().map(|&at| &stages[at]).collect();
    let notes = subject.index_expressions().filter(|_| only.is_none()).into_iter();
    Some((column.scene.tidied(), subject.caption(), notes.chain(key(subject, &shown, &boxes, &marks)).collect()))
}

/// A stage's inputs and results on either side of its box, outside the `margin` of its frames.
fn beside(scene: &mut Scene, [inputs, results]: [Scene; 2], fold: Option<&str>, own: Rect, margin: f32) {
    let (middle, reach) = (own.centre().1.round(), margin + ARROW);
    for (edge, side, ends, fold) in [
        (-reach - inputs.width, inputs, [3.0 - reach, 0.0], fold),
        (own.w + reach, results, [own.w, own.w + reach - 3.0], None),
    ] {
        if !side.shapes.is_empty() {
            link(scene, ends, middle, fold);
            let top = middle - side.height / 2.0;
            scene.place(side, (edge, top));
        }
    }
}

fn key(subject: &Subject, stages: &[&Stage], boxes: &[StageBox], marks: &Marks) -> Vec<Note> {
    let has_formulas = boxes.iter().any(|own| !own.body.is_quoted && own.body.height() > 0.0);
    let has_trees = boxes.iter().any(|own| own.tree.is_some());
    let pictures = match (marks.has_cells, has_trees) {
        (true, true) => "Cells, shapes and trees",
        (true, false) => "Cells and shapes",
        (false, _) => "Trees",
    };
    let (pictures, formulas) = (format!("{pictures}: {}.", subject.followed_block()), subject.formulas_key());
    let key = [
        (has_formulas, formulas.as_str()),
        (stages.iter().any(|stage| stage.is_titled), "“Quoted”: the author's words."),
        (marks.has_cells || has_trees, &pictures),
        (boxes.iter().any(|own| own.tree.is_some() && !own.has_one_tree), "A box shows its first tree."),
        (boxes.iter().any(|own| own.body.is_quoted && own.body.height() > 0.0), "Numbered lines are excerpts."),
        (marks.has_cells, "Number: thread."),
        (marks.has_atomics, "+: several atomics."),
        (marks.has_hatching, "Hatched: under a test of the data."),
        (marks.has_shared, "Green: shared."),
        (marks.has_variable, "Grey name: a variable."),
        (stages.iter().any(|stage| stage.ends_in_barrier), "Rule: a barrier between stages."),
    ];
    key.into_iter().filter(|own| own.0).map(|own| (own.1.to_owned(), font::NOTE, Paint::Muted)).collect()
}
