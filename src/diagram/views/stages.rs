//! A kernel's stages from top to bottom: each a box, with what it reads on its left and its results on its right.

use super::Drawing;
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::explain::{Frame, Stage};
use crate::machine::Space;
use crate::source::Span;
use crate::syntax::{joined, one_line};

/// The room for a box's text, and for the names on either side.
const WIDEST_TEXT: f32 = 600.0;
const NARROWEST_TEXT: f32 = 300.0;
const WIDEST_SIDE: f32 = 170.0;
const PAD: f32 = 10.0;
const HEAD: f32 = 25.0;
const LINE: f32 = 17.0;
const CHIP: f32 = 19.0;
const ARROW: f32 = 26.0;
/// Between two boxes, with and without an arrow.
const GAPS: [f32; 2] = [7.0, 20.0];
const INSET: f32 = 7.0;
const FRAME_HEAD: f32 = 19.0;
/// The lines that a slide has room for, of which a box takes two beside its text; and the most that one formula may take.
const MOST_LINES: usize = 20;
const LONGEST_FORMULA: usize = 4;
const MOST_CHIPS: usize = 9;
/// More formulas than this share lines.
const MOST_APART: usize = 4;

/// What an entry makes. The first kind is left out first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Local,
    PassedOn,
    Result,
}

/// A formula or a line of the source, wrapped.
struct Entry {
    lines: Vec<String>,

    rank: Rank,
    /// It has no conditions.
    is_plain: bool,
}

/// The text in a stage's box.
struct Body {
    entries: Vec<Entry>,
    is_quoted: bool,
    left_out: usize,
}

/// A name beside a box, and its fill.
type Chip = (String, Paint);

/// Breaks at spaces, or else after an operator, and cuts nothing off.
fn wrapped(text: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    let is_long = |word: &str| font::LENGTH.width(word) > WIDEST_TEXT / 2.0;
    let words = text.split_inclusive(' ');
    for word in words.flat_map(|word| word.split_inclusive(move |letter| is_long(word) && "*/,(]".contains(letter))) {
        match lines
            .last_mut()
            .filter(|line| font::LENGTH.width(line) + font::LENGTH.width(word.trim_end()) <= WIDEST_TEXT)
        {
            Some(line) => *line += word,
            None => lines.push(format!("\u{a0}\u{a0}\u{a0}{word}")),
        }
    }
    lines.iter().map(|line| line.trim_end().replace("   ", "\u{a0}\u{a0} ")).collect()
}

/// Short definitions side by side.
fn packed(entries: Vec<Entry>) -> Vec<Entry> {
    let mut all: Vec<Entry> = Vec::new();
    for entry in entries {
        let is_short = |own: &Entry| own.rank == Rank::Local && own.lines.len() == 1 && own.is_plain;
        let both = all
            .last()
            .filter(|last| is_short(last) && is_short(&entry))
            .map(|last| format!("{};\u{a0} {}", last.lines[0], entry.lines[0]));
        match both.filter(|both| font::LENGTH.width(both) <= WIDEST_TEXT).zip(all.last_mut()) {
            Some((both, last)) => last.lines[0] = both,
            None => all.push(entry),
        }
    }
    all
}

impl Body {
    fn of(subject: &Subject, stage: &Stage) -> Self {
        let formula = |own: &crate::explain::Formula| {
            let is_passed_on = stage.writes.iter().any(|name| own.text.split([' ', '[']).next() == Some(name));
            Entry {
                lines: wrapped(&own.whole()),
                rank: if own.result.is_some() {
                    Rank::Result
                } else if is_passed_on {
                    Rank::PassedOn
                } else {
                    Rank::Local
                },
                is_plain: !own.is_recurrence,
            }
        };
        let sources = subject.model.sources;
        let quote = |&span: &Span| Entry {
            lines: wrapped(&format!("{}: {}", sources.line(span), one_line(sources.text(span)))),
            rank: Rank::Local,
            is_plain: false,
        };
        let fitting = |all: Vec<Entry>, is_quoted| {
            let count = all.len();
            let fits = |entry: &Entry| {
                entry.lines.len() <= LONGEST_FORMULA
                    && entry.lines.iter().all(|line| font::LENGTH.width(line) <= WIDEST_TEXT)
            };
            let entries: Vec<Entry> = all.into_iter().filter(fits).collect();
            Self {
                left_out: count - entries.len(),
                entries: if is_quoted || count <= MOST_APART { entries } else { packed(entries) },
                is_quoted,
            }
        };
        let results = stage.formulas.iter().filter(|own| own.result.is_some()).count();
        Some(fitting(stage.formulas.iter().map(formula).collect(), false))
            .filter(|body| {
                !body.entries.is_empty()
                    && body.entries.iter().filter(|entry| entry.rank == Rank::Result).count() == results
            })
            .unwrap_or_else(|| fitting(stage.statements.iter().map(quote).collect(), true))
    }

    fn lines(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().flat_map(|entry| &entry.lines)
    }
}

/// Takes entries from the longest bodies until all fit a slide.
fn shorten(bodies: &mut [Body]) {
    while bodies.iter().flat_map(Body::lines).count() + 2 * bodies.len() > MOST_LINES {
        let longest = bodies.iter_mut().filter(|body| body.entries.len() > 1).max_by_key(|body| body.lines().count());
        let Some(body) = longest else { return };
        let least = (0..body.entries.len()).min_by_key(|&at| body.entries[at].rank).unwrap_or(0);
        body.entries.remove(least);
        body.left_out += 1;
    }
}

/// In rows that end at x = 0, or that start there.
fn chips(chips: &[Chip], anchor: Anchor) -> Scene {
    let shown = if chips.len() > MOST_CHIPS { MOST_CHIPS - 1 } else { chips.len() };
    let rest = (shown < chips.len()).then(|| (format!("{} more", chips.len() - shown), Paint::None));
    let mut rows: Vec<Scene> = Vec::new();
    for (name, fill) in chips[..shown].iter().chain(&rest) {
        let width = (font::CODE.width(name) + PAD).ceil();
        if rows.last().is_none_or(|row| row.width + width > WIDEST_SIDE) {
            rows.push(Scene::default());
        }
        let Some(row) = rows.last_mut() else { continue };
        let rect = Rect::new(if row.width > 0.0 { row.width + 3.0 } else { 0.0 }, 0.0, width, CHIP);
        row.rounded(rect, *fill, Stroke::NONE, 4.0);
        row.centred(
            rect.centre(),
            name,
            font::CODE,
            if let Paint::Solid(hue) = fill { Paint::On(*hue) } else { Paint::Ink },
        );
    }
    let mut all = Scene::default();
    for (at, row) in rows.into_iter().enumerate() {
        let left = if anchor == Anchor::End { -row.width } else { 0.0 };
        all.place(row, (left, at as f32 * (CHIP + 3.0)));
    }
    all
}

/// Where data enters and leaves one stage.
#[derive(Default)]
struct Ends {
    inputs: Vec<Chip>,
    /// What the stage over it hands on.
    handed: Vec<String>,
    results: Vec<Chip>,
}

impl Ends {
    /// Of `stages[at]`, which is drawn `alone` or under the one before it.
    fn of(subject: &Subject, stages: &[Stage], at: usize, alone: bool) -> Self {
        let (stage, mut ends) = (&stages[at], Self::default());
        let space = |name: &String| {
            subject.real.example.trace.arrays.iter().find(|array| array.name == *name).map(|array| array.space)
        };
        let is_local = |name: &String| space(name).is_none_or(|space| space == Space::Shared);
        let local =
            |name: &String| (name.clone(), Paint::Pale(if space(name).is_some() { 2 } else { Paint::SHARED_HUE }));
        let is_handed = |name: &String, to: usize| {
            !alone
                && to > 0
                && to < stages.len()
                && stages[to - 1].writes.contains(name)
                && stages[to].reads.contains(name)
                && !stages[to - 1].excludes(&stages[to])
        };
        for name in &stage.reads {
            let has_other_source =
                stages.iter().enumerate().any(|(other, own)| other != at && own.writes.contains(name));
            match () {
                () if !is_local(name) => ends.inputs.push((name.clone(), Paint::Pale(0))),
                () if is_handed(name, at) => ends.handed.push(name.clone()),
                () if has_other_source => ends.inputs.push(local(name)),
                () => {}
            }
        }
        for name in &stage.writes {
            let is_taken_elsewhere = (0..stages.len())
                .any(|other| other != at && stages[other].reads.contains(name) && !stage.excludes(&stages[other]));
            match () {
                () if !is_local(name) => ends.results.push((name.clone(), Paint::Solid(0))),
                () if is_taken_elsewhere && !is_handed(name, at + 1) => ends.results.push(local(name)),
                () => {}
            }
        }
        ends
    }
}

/// "lines 29–33", with the file where that is not the kernel's.
fn place(subject: &Subject, span: Span) -> String {
    let sources = subject.model.sources;
    let [first, last] = [span.start, span.end.saturating_sub(1)].map(|start| sources.line(Span { start, ..span }));
    let start = match subject.model.index.file(subject.analysis.kernel) == span.file {
        true => format!("line{} {first}", if last > first { "s" } else { "" }),
        false => sources.short_place(span),
    };
    if last > first { format!("{start}–{last}") } else { start }
}

/// What stands at the right end of a box's heading.
fn remark(subject: &Subject, stage: &Stage, body: &Body) -> String {
    let more = (body.left_out > 0 && !body.is_quoted).then(|| "more on the page".to_owned());
    let parts = stage.means.iter().map(|means| (*means).to_owned()).chain(more).chain([place(subject, stage.span)]);
    parts.collect::<Vec<_>>().join(" · ")
}

fn boxed(subject: &Subject, stage: &Stage, number: usize, body: &Body, width: f32, least: f32) -> Scene {
    let (mut text, remark) = (Scene::default(), remark(subject, stage, body));
    let badge = Rect::new(PAD - 2.0, 4.0, 17.0, 17.0);
    text.rounded(badge, Paint::Ink, Stroke::NONE, 8.5);
    text.centred(badge.centre(), number.to_string(), font::STRONG, Paint::Paper);
    text.text((width - PAD, badge.centre().1), &remark, font::NOTE, Anchor::End, Paint::Muted);
    let room = width - 3.0 * PAD - badge.right() - font::NOTE.width(&remark);
    let mut y = badge.centre().1;
    for line in font::HEADING.wrap(&stage.title, room, 3) {
        text.label((badge.right() + 6.0, y), line, font::HEADING, Paint::Ink);
        y += LINE;
    }
    y += 3.0;
    for line in body.lines() {
        text.label((PAD, y), line, font::LENGTH, if body.is_quoted { Paint::Muted } else { Paint::Ink });
        y += LINE;
    }
    let (mut scene, rect) =
        (Scene::default(), Rect::new(0.0, 0.0, width, (y - LINE / 2.0 + 3.0).max(HEAD).max(least).round()));
    let is_missed = subject.analysis.reasons().iter().any(|reason| stage.span.contains(reason.span));
    scene.rounded(rect, Paint::Panel, if is_missed { Stroke::of(Paint::Bad, 1.0) } else { Stroke::GRID }, 6.0);
    scene.place(text, (0.0, 0.0));
    scene
}

/// Draws the frames that end before a stage which lies in `kept` of them. Returns where the last one ends.
fn close(scene: &mut Scene, open: &mut Vec<(&Frame, f32)>, kept: usize, width: f32, margin: f32, mut y: f32) -> f32 {
    while let Some((frame, top)) = (open.len() > kept).then(|| open.pop()).flatten() {
        let left = open.len() as f32 * INSET - margin;
        let stroke = Stroke { dashed: !frame.is_loop, ..Stroke::of(Paint::Muted, 1.0) };
        y += INSET - 2.0;
        scene.rounded(Rect::new(left, top, width - 2.0 * left, y - top), Paint::None, stroke, 7.0);
    }
    y
}

/// All of them, or `only` the one with that index.
pub fn draw(subject: &Subject, only: Option<usize>) -> Option<Drawing> {
    let stages = &subject.explanation?.stages;
    let shown: Vec<usize> = (0..stages.len()).filter(|&at| only.is_none_or(|only| only == at)).collect();
    let mut bodies: Vec<Body> = shown.iter().map(|&at| Body::of(subject, &stages[at])).collect();
    shorten(&mut bodies);
    let widths = shown.iter().zip(&bodies).flat_map(|(&at, body)| {
        let heading =
            font::HEADING.width(&stages[at].title) + font::NOTE.width(&remark(subject, &stages[at], body)) + 4.0 * PAD;
        let frames = stages[at].frames.iter().map(|frame| font::CODE.width(&frame.head) + 8.0 * PAD);
        body.lines().map(|line| font::LENGTH.width(line)).chain([heading]).chain(frames)
    });
    let width = widths.fold(NARROWEST_TEXT, f32::max).min(WIDEST_TEXT).ceil() + 2.0 * PAD;
    let margin = shown.iter().map(|&at| stages[at].frames.len()).max()? as f32 * INSET;
    let (mut scene, mut open, mut y) = (Scene::default(), Vec::<(&Frame, f32)>::new(), 0.0);
    let mut fills = Vec::new();
    for (&at, body) in shown.iter().zip(&bodies) {
        let (stage, ends, above) = (&stages[at], Ends::of(subject, stages, at, only.is_some()), y);
        let kept = open.iter().zip(&stage.frames).take_while(|(old, new)| old.0 == *new).count();
        y = close(&mut scene, &mut open, kept, width, margin, y);
        let (gap, x) = (GAPS[usize::from(!ends.handed.is_empty())], width - 3.0 * PAD);
        if !ends.handed.is_empty() {
            let names = Some(joined(&ends.handed)).filter(|names| font::CODE.width(names) < x - PAD);
            let names = names.unwrap_or_else(|| format!("{} and {} more", ends.handed[0], ends.handed.len() - 1));
            scene.text((x - 7.0, y + gap / 2.0), names, font::CODE, Anchor::End, Paint::Ink);
        }
        y += if at == shown[0] { 0.0 } else { gap };
        for frame in &stage.frames[kept..] {
            let head = Some(frame.head.as_str()).filter(|head| font::CODE.width(head) < x - 2.0 * PAD);
            let kind =
                || format!("the {} at {}", if frame.is_loop { "loop" } else { "branch" }, place(subject, frame.span));
            scene.label(
                (2.0, y + FRAME_HEAD / 2.0 + 1.0),
                head.map_or_else(kind, str::to_owned),
                font::CODE,
                Paint::Muted,
            );
            open.push((frame, y));
            y += FRAME_HEAD;
        }
        scene.arrows((!ends.handed.is_empty()).then_some(((x, above), (x, y))).into_iter().collect(), Stroke::INK);
        let [inputs, results] =
            [(&ends.inputs, Anchor::End), (&ends.results, Anchor::Start)].map(|own| chips(own.0, own.1));
        let own = boxed(subject, stage, at + 1, body, width, inputs.height.max(results.height));
        let (height, reach) = (own.height, margin + ARROW);
        scene.place(own, (0.0, y));
        let middle = (y + height / 2.0).round();
        for (side, edge, [from, to]) in
            [(inputs, -reach, [3.0 - reach, 0.0]), (results, width + reach, [width, width + reach - 3.0])]
        {
            scene.arrows(
                (!side.shapes.is_empty()).then_some(((from, middle), (to, middle))).into_iter().collect(),
                Stroke::INK,
            );
            let top = middle - side.height / 2.0;
            scene.place(side, (edge, top));
        }
        y += height;
        if stage.ends_in_barrier {
            scene.lines([((0.0, y), (width, y))], Stroke::of(Paint::Ink, 2.4));
        }
        fills.extend(ends.inputs.iter().chain(&ends.results).map(|chip| chip.1));
    }
    close(&mut scene, &mut open, 0, width, margin, y);
    let has = |is_quoted: bool| bodies.iter().any(|body| body.is_quoted == is_quoted && !body.entries.is_empty());
    let key = [
        (has(false), "Formulas are checked on numbers."),
        (has(true), "Numbered: lines of the source."),
        (true, "Blue: global."),
        (fills.contains(&Paint::Pale(2)), "Green: shared."),
        (fills.contains(&Paint::Pale(Paint::SHARED_HUE)), "Grey: a variable."),
        (shown.iter().any(|&at| stages[at].ends_in_barrier), "Rule: barrier."),
    ];
    let key = key.into_iter().filter(|own| own.0).map(|own| (own.1.to_owned(), font::NOTE, Paint::Muted));
    Some((scene.tidied(), subject.caption(), key.collect()))
}
