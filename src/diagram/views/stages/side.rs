//! What stands beside a stage's box: the arrays and variables that it reads, or that it makes. An array has its shape, and
//! as far as there is room, the cells that one block touches in that stage.

use std::cell::LazyCell;

use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Patch, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::cells::{Cell, Crew};
use crate::diagram::views::paint::Look;
use crate::diagram::views::sheet::{Budget, Sheet};

use crate::explain::{Formula, Stage};
use crate::machine::Space;
use crate::shape::layout::Axis;
use crate::shape::symbolic::traits;
use crate::syntax::joined;

const WIDEST: f32 = 216.0;
const CHIP: f32 = 19.0;
const CHIP_PAD: f32 = 5.0;
const BETWEEN: f32 = 3.0;
const MOST_CHIPS: usize = 9;
const MOST_SHEETS: usize = 3;
const COLUMNS: usize = 8;
const ROWS: usize = 4;
pub const SHARED_HUE: u8 = 2;

/// Where data enters and leaves one stage.
#[derive(Default)]
pub struct Ends {
    inputs: Vec<String>,
    /// What the stage over it hands on.
    pub handed: Vec<String>,
    results: Vec<String>,
    /// Those of the results that only the stage under it takes. Its arrow names them.
    passed_down: Vec<String>,
    /// The example gets to the stage. In a branch that it does not take, arrays may have other shapes.
    is_run: bool,
}

/// The marks that the key has to explain.
#[derive(Default)]
pub struct Marks {
    pub has_cells: bool,
    pub has_hatching: bool,
    pub has_atomics: bool,
    pub has_shared: bool,
    pub has_variable: bool,
}

pub struct Side {
    pub scene: Scene,
    /// The arrays whose cells it shows.
    drawn: Vec<String>,
}

/// The array of a name, or the one that it is a piece of.
fn array_named(subject: &Subject, name: &str) -> Option<usize> {
    let (example, arrays) = (&subject.real.example, &subject.real.example.trace.arrays);
    let has_piece = || example.layouts.iter().position(|layout| layout.pieces.iter().any(|piece| piece.name == name));
    let namesakes = (0..arrays.len()).filter(|&array| arrays[array].name == name);
    namesakes.min_by_key(|&array| arrays[array].space == Space::Shared).or_else(has_piece)
}

/// Whether a name stands for one array only, so that a shape or cells beside it cannot be another's.
fn is_unique(subject: &Subject, name: &str) -> bool {
    subject.real.example.trace.arrays.iter().filter(|array| array.name == name).count() <= 1
}

fn space_of(subject: &Subject, name: &str) -> Option<Space> {
    array_named(subject, name).map(|array| subject.real.example.trace.arrays[array].space)
}

impl Ends {
    /// Of `stages[at]`, which is drawn `alone` or under the one before it.
    pub fn of(subject: &Subject, stages: &[Stage], at: usize, alone: bool) -> Self {
        let (stage, mut ends) = (&stages[at], Self::default());
        ends.is_run = subject.runs(stage);
        let is_local = |name: &String| space_of(subject, name).is_none_or(|space| space == Space::Shared);
        let is_handed = |name: &String, to: usize| {
            let Some([above, below]) = to.checked_sub(1).and_then(|above| stages.get(above..=to)).filter(|_| !alone)
            else {
                return false;
            };
            above.writes.contains(name) && below.reads.contains(name) && !above.excludes(below)
        };
        let others = || stages.iter().enumerate().filter(|(other, _)| *other != at).map(|(_, other)| other);
        for name in &stage.reads {
            match () {
                () if is_local(name) && is_handed(name, at) => ends.handed.push(name.clone()),
                () if !is_local(name)
                    || others().any(|other| other.writes.contains(name) && !stage.excludes(other)) =>
                {
                    ends.inputs.push(name.clone())
                }
                () => {}
            }
        }
        for name in &stage.writes {
            let is_taken = others().any(|other| other.reads.contains(name) && !stage.excludes(other));
            let is_shared = space_of(subject, name) == Some(Space::Shared);
            if !is_local(name) || is_taken && (is_shared || !is_handed(name, at + 1)) {
                ends.results.push(name.clone());
                ends.passed_down.extend((is_shared && is_handed(name, at + 1)).then(|| name.clone()));
            }
        }
        ends
    }
}

/// Whether an array's axes are the source's own. The example picks the order of strides, and a pitch or an inner axis with
/// no name may be any step in an index.
fn has_sure_axes(subject: &Subject, array: usize) -> bool {
    let axes = &subject.real.facts.arrays[array].axes;
    subject.has_proven_axes(array)
        && subject.real.example.layouts[array].nest.is_none()
        && axes.iter().skip(1).all(|axis| !axis.is_pitch && axis.length().is_some())
}

/// "[N]" and "[C]", if the source names any of the lengths and they count the array's own elements.
fn shape(subject: &Subject, name: &str) -> Option<Vec<String>> {
    let (array, example) = (array_named(subject, name).filter(|_| is_unique(subject, name))?, &subject.real.example);
    let piece = example.layouts[array].pieces.iter().find(|piece| piece.name == name);
    let axes =
        piece.map_or_else(|| subject.real.facts.arrays[array].axes.clone(), |piece| piece.axes(&example.outline));
    let lengths: Vec<Option<String>> = axes.iter().map(Axis::length).collect();
    // A size of the launch says how this kernel goes through an array, and that only for this block.
    let is_sure = |axis: &Axis| axis.formula.as_ref().is_some_and(|own| !own.sum.has(traits::SIZE));
    let is_telling = axes.iter().all(is_sure)
        && lengths.iter().flatten().any(|length| length != "1")
        && subject.unit(array).is_none()
        && has_sure_axes(subject, array);
    is_telling.then(|| lengths.iter().flatten().map(|length| format!("[{length}]")).collect())
}

/// One under another, ending or starting at x = 0.
fn stacked(parts: impl IntoIterator<Item = Scene>, anchor: Anchor, gap: f32) -> Scene {
    let (mut all, mut top) = (Scene::default(), 0.0);
    for part in parts.into_iter().filter(|part| !part.shapes.is_empty()) {
        let (left, height) = (if anchor == Anchor::End { -part.width } else { 0.0 }, part.height);
        all.place(part, (left, top));
        top += height + gap;
    }
    all
}

/// The rows of some names.
fn chips(subject: &Subject, names: &[&String], is_result: bool, with_shapes: bool) -> Vec<Scene> {
    let chip = |name: &&String| {
        let fill = match space_of(subject, name) {
            None => Paint::Pale(Paint::SHARED_HUE),
            Some(Space::Shared) => Paint::Pale(SHARED_HUE),
            Some(_) if is_result => Paint::Solid(0),
            Some(_) => Paint::Pale(0),
        };
        let shaped =
            with_shapes.then(|| shape(subject, name)).flatten().map(|shape| format!("{name} {}", shape.concat()));
        (
            shaped.filter(|text| font::CODE.width(text) + 2.0 * CHIP_PAD <= WIDEST).unwrap_or_else(|| (*name).clone()),
            fill,
        )
    };
    let shown = if names.len() > MOST_CHIPS { MOST_CHIPS - 1 } else { names.len() };
    let rest = (shown < names.len()).then(|| (format!("{} more", names.len() - shown), Paint::None));
    let mut rows: Vec<Scene> = Vec::new();
    for (text, fill) in names[..shown].iter().map(chip).chain(rest) {
        let width = (font::CODE.width(&text) + 2.0 * CHIP_PAD).ceil();
        if rows.last().is_none_or(|row| row.width + BETWEEN + width > WIDEST) {
            rows.push(Scene::default());
        }
        let Some(row) = rows.last_mut() else { continue };
        let rect = Rect::new(if row.width > 0.0 { row.width + BETWEEN } else { 0.0 }, 0.0, width, CHIP);
        row.rounded(rect, fill, Stroke::NONE, 4.0);
        row.centred(rect.centre(), text, font::CODE, fill.lettering());
    }
    rows
}

/// Some arrays that a stage touches alike, under their names and their shape.
fn thumbnail(stage: &Subject, arrays: &[usize], sheet: &Sheet) -> Scene {
    let (array, mut scene) = (arrays[0], Scene::default());
    let hue = if stage.is_shared(array) { SHARED_HUE } else { 0 };
    let look = |_, cell: &Cell| {
        let label = match () {
            () if cell.is_contended() => "+".into(),
            () if cell.has_several_threads() || cell.is_collective() => String::new(),
            () => cell.thread.to_string(),
        };
        let fill = if cell.is_written() { Paint::Solid(hue) } else { Paint::Pale(hue) };
        cell.is_of(Crew::Block).then_some(Look { fill, label, is_hatched: !cell.is_certain() })
    };
    let names = joined(arrays.iter().map(|&array| stage.name(array)));
    let heading = scene.label((0.0, 6.0), names, font::NAME.zoomed(font::CODE.size / font::NAME.size), Paint::Ink);
    let mut shapes = arrays.iter().map(|&array| shape(stage, stage.name(array)));

    if let Some(shape) = shapes.next().flatten().filter(|first| shapes.all(|other| other.as_ref() == Some(first))) {
        let fits_beside = heading.right() + 6.0 + font::CODE.width(&shape.concat()) <= WIDEST;
        let mut at = if fits_beside { (heading.right() + 6.0, 6.0) } else { (0.0, 20.0) };
        for length in shape {
            if at.0 + font::CODE.width(&length) > WIDEST && at.0 > 0.0 {
                at = (0.0, at.1 + 14.0);
            }
            at.0 = scene.label(at, length, font::CODE, Paint::Muted).right() + 0.1;
        }
    }
    if !sheet.fixed.is_empty() {
        let part = if sheet.rows.axis.is_some() { "a slice:" } else { "a row:" };
        scene.label((0.0, scene.height + 7.0), part, font::NOTE, Paint::Muted);
    }
    let mut cells = sheet.paint(stage.cells(array), &look, false);
    cells.patches = arrays
        .iter()
        .flat_map(|&array| cells.patches.iter().map(move |patch| Patch { array, ..patch.clone() }))
        .collect();
    scene.append(cells, 5.0);
    scene
}

/// The groups of arrays among some names whose cells say something, the most telling first.
fn drawable(stage: &Subject, names: &[String], is_result: bool) -> Vec<Vec<usize>> {
    let is_wanted = |&array: &usize| {
        let is_written = || stage.cells(array).count(Cell::is_written) > 0;
        let is_whole = || {
            stage.real.example.layouts[array].pieces.is_empty()
                && stage.image(array).is_none()
                && is_unique(stage, stage.name(array))
                && has_sure_axes(stage, array)
                && stage.unit(array).is_none()
        };
        let is_placed = || stage.unlocated(array).is_none() && stage.region(array, Crew::Block).count > 0;
        let is_telling = || stage.cells(array).0.len() > 1 && !stage.is_settings(array);
        names.iter().any(|name| name == stage.name(array))
            && is_written() == is_result
            && is_whole()
            && is_placed()
            && is_telling()
    };
    let fitting = |mut group: Vec<usize>| {
        group.retain(is_wanted);
        while group.len() > 1 && font::CODE.width(&joined(group.iter().map(|&array| stage.name(array)))) > WIDEST {
            group.pop();
        }
        (!group.is_empty()).then_some(group)
    };
    let is_any = stage.arrays().iter().any(is_wanted);
    is_any.then(|| stage.groups()).into_iter().flatten().filter_map(fitting).take(MOST_SHEETS).collect()
}

impl Side {
    /// The inputs if it ends at its box, and else the results: as much of them as fits a height. `stage` has that stage's
    /// accesses alone, if cells may be drawn.
    pub fn of(
        subject: &Subject,
        stage: Option<&Subject>,
        ends: &Ends,
        anchor: Anchor,
        height: f32,
        marks: &mut Marks,
    ) -> Self {
        let is_result = anchor == Anchor::Start;
        let names = if is_result { &ends.results } else { &ends.inputs };

        marks.has_variable |= names.iter().any(|name| space_of(subject, name).is_none());
        let groups = stage.map(|stage| drawable(stage, names, is_result)).unwrap_or_default();
        // Each group with several rows, and with one.
        let sketch = |at: usize| {
            let (stage, group, array) = (stage?, &groups[at], groups[at][0]);
            let tall = Sheet::new(stage, array, stage.level(), Budget(COLUMNS, ROWS))
                .filter(|sheet| sheet.rect().w <= WIDEST + 24.0);
            // A vector is worth seeing whole.
            let vector = stage
                .region(array, Crew::Thread)
                .runs(stage.axes(array).len() - 1)
                .first()
                .map_or(0, |run| run.end - run.start);
            let row = Sheet::row(stage, array, if vector == COLUMNS as i64 { 3 * COLUMNS / 2 } else { COLUMNS })?;
            let is_touched =
                |cell: (i64, Rect)| stage.cells(array).get(cell.0).is_some_and(|cell| cell.is_of(Crew::Block));
            let shows_any = |sheet: &Sheet| sheet.patches().iter().flat_map(Patch::cells).any(is_touched);
            let (tall, row) = (tall.filter(shows_any), Some(row).filter(shows_any)?);
            let sheets = [tall.unwrap_or_else(|| row.clone()), row];
            Some(sheets.map(|sheet| LazyCell::new(move || thumbnail(stage, group, &sheet))))
        };
        let sketches: Vec<_> = (0..groups.len()).map_while(sketch).collect();
        // The first `tall` of `count` thumbnails have several rows.
        let side = |(count, tall, with_shapes): (usize, usize, bool)| {
            let drawn: Vec<String> =
                groups[..count].iter().flatten().map(|&array| subject.name(array).to_owned()).collect();
            let others: Vec<&String> = names
                .iter()
                .filter(|name| !(drawn.contains(name) || is_result && ends.passed_down.contains(name)))
                .collect();
            let sheets = sketches[..count].iter().enumerate().map(|(at, both)| both[usize::from(at >= tall)].clone());
            // Names alone are flush with the box.
            let rows = stacked(
                chips(subject, &others, is_result, with_shapes && ends.is_run && subject.has_true_cells()),
                if count == 0 { anchor } else { Anchor::Start },
                BETWEEN,
            );
            let scene = stacked(sheets.chain([rows.tidied()]), Anchor::Start, 9.0);
            (Self { scene, drawn }, count)
        };
        let counts = || (1..=sketches.len()).rev();
        let tall = counts().flat_map(|count| [(count, count, true), (count, 1, true)]);
        let flat = counts().flat_map(|count| [(count, 0, true), (count, 0, false)]);
        let mut choices = tall.chain(flat).chain([(0, 0, true)]).map(side);
        let (side, count) =
            choices.find(|(side, _)| side.scene.height <= height).unwrap_or_else(|| side((0, 0, false)));
        let is_unsure = |cell: &Cell| cell.is_of(Crew::Block) && !cell.is_certain();
        marks.has_cells |= count > 0;
        let is_contended = |cell: &Cell| cell.is_of(Crew::Block) && cell.is_contended();
        marks.has_atomics |= stage
            .is_some_and(|stage| groups[..count].iter().any(|group| stage.cells(group[0]).count(is_contended) > 0));
        let is_named = |name: &&String| side.drawn.contains(name) || !(is_result && ends.passed_down.contains(name));
        marks.has_shared |= names.iter().filter(is_named).any(|name| space_of(subject, name) == Some(Space::Shared));
        marks.has_hatching |=
            stage.is_some_and(|stage| groups[..count].iter().any(|group| stage.cells(group[0]).count(is_unsure) > 0));
        side
    }

    /// Whether it shows cells, and all of them are of arrays that some formulas fold.
    pub fn is_folded_by(&self, formulas: &[Formula]) -> bool {
        let is_folded = |name: &String| formulas.iter().flat_map(|formula| &formula.folds).any(|fold| fold.1 == *name);
        !self.drawn.is_empty() && self.drawn.iter().all(is_folded)
    }
}
