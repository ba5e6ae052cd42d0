//! A host function's work on the GPU, from the top down: a row for each step, and a wire from each buffer's writer to its
//! readers.

mod rows;
mod streams;
mod wires;

use crate::diagram::font;
use crate::diagram::graph::{draw_node, paints};
use crate::diagram::scene::{Anchor, Paint, Piece, Rect, Scene, Shape, Stroke};
use crate::english::counted;
use crate::host::{BufferId, Frame, FrameKind, Kind, Pipeline, Stage};
use crate::model::{ItemId, Model, Side};
use crate::syntax::joined;
use rows::{Content, Row};
use streams::Rails;
use wires::{Ports, Wire};

/// A longer figure ends with a count. Its page and `cudoc pipeline` list every step.
const MOST_ROWS: usize = 120;
const MOST_ALTERNATIVES: usize = 24;
const DEEPEST_INDENT: usize = 10;
const INDENT: f32 = 10.0;
const LINE: f32 = 14.0;
const NODE: f32 = 22.0;
/// What a page leaves for a figure in a window of 1,280 pixels.
pub const PAGE_COLUMN: f32 = 1000.0;
/// The first with which the figure fits that is taken.
const ROOMS: [Room; 4] = [
    Room { name: 380.0, buffers: 230.0, track: 8.0 },
    Room { name: 300.0, buffers: 230.0, track: 6.0 },
    Room { name: 250.0, buffers: 190.0, track: 5.0 },
    Room { name: 220.0, buffers: 150.0, track: 4.0 },
];
/// The lines that a row's buffers without a wire may take.
const MOST_LOOSE_LINES: usize = 4;

/// The widths that a step's name, a list of buffers and a wire may take.
#[derive(Clone, Copy)]
struct Room {
    name: f32,
    buffers: f32,
    track: f32,
}

/// The words of a row.
struct Words {
    name: String,
    /// Where the name leads.
    target: Option<ItemId>,
    side: Option<Side>,
    notes: Vec<String>,
    /// Each line, with its buffer if a wire ends there.
    reads: Vec<(String, Option<BufferId>)>,
    writes: Vec<(String, Option<BufferId>)>,
}

/// Where the columns are.
struct Columns {
    left: f32,
    /// The right edge of the buffers that are read, and the left edge of those that are written.
    reads: f32,
    writes: f32,
    right: f32,
    track: f32,
}

/// Events show only beside the rails of several streams.
fn drawn_part(pipeline: &Pipeline) -> Pipeline {
    let with_waits = pipeline.without_events(true);
    if Rails::new(&with_waits).are_drawn() { with_waits } else { pipeline.without_events(false) }
}

/// Whether a pipeline's figure folds steps, leaves them out, or cuts their words short.
pub fn is_abridged(pipeline: &Pipeline, figure: &Scene) -> bool {
    let is_cut = |shape: &Shape| matches!(shape, Shape::Text { text, .. } if text.contains('…'));
    let is_folded = |rows: Vec<Row>| rows.len() > MOST_ROWS || rows.iter().any(|row| row.steps.len() > 1);
    figure.shapes.iter().any(is_cut) || is_folded(rows::rows(&drawn_part(pipeline)))
}

/// `address` says where a function's name leads.
pub fn pipeline(model: &Model, pipeline: &Pipeline, address: &dyn Fn(ItemId) -> Option<String>) -> Scene {
    let pipeline = &drawn_part(pipeline);
    let rails = Rails::new(pipeline);
    let mut rows = rows::rows(pipeline);
    let left_out = rows.get(MOST_ROWS).map(|row| pipeline.steps.len() - row.steps.start);
    rows.truncate(MOST_ROWS);
    let (ports, wires) = wires::wires(pipeline, &rows);
    let set_in = |room: Room| {
        let words: Vec<Words> =
            (0..rows.len()).map(|at| words(model, pipeline, &rows[at], at, &ports[at], &wires, room)).collect();
        (Columns::new(&rails, &rows, &words, &wires, room), words)
    };
    let [roomy @ .., narrowest] = ROOMS;
    let fitting = roomy.into_iter().map(set_in).find(|(columns, _)| columns.right <= PAGE_COLUMN);
    let (columns, words) = fitting.unwrap_or_else(|| set_in(narrowest));
    let (mut scene, top) = (Scene::default(), rails.heading().max(LINE) + 6.0);
    scene.text((columns.reads, top - 12.0), "reads", font::STRONG, Anchor::End, Paint::Muted);
    scene.label((columns.writes, top - 12.0), "writes", font::STRONG, Paint::Muted);
    let middles = draw_rows(&mut scene, &rows, &words, &columns, top, address);
    wires.iter().for_each(|wire| draw_wire(&mut scene, wire, &words, &middles, &columns));
    rails.draw(&mut scene, pipeline, &rows, &middles);
    if let Some(count) = left_out {
        let text = format!("⋮ {}; `cudoc pipeline` lists them all", counted(count, "more step"));
        scene.label((columns.left, scene.height + LINE), text, font::NOTE, Paint::Muted);
    }
    let has_frames = rows.iter().any(|row| !row.frames.is_empty());
    let key = [
        (!wires.is_empty(), "An arrow leads from a write to the reads that follow it."),
        (
            pipeline.steps.iter().any(|step| !step.one_of.is_empty()),
            "A buffer in brackets is one of several that a pointer may lead to.",
        ),
        (has_frames, "Heavy frames are loops, dashed ones conditions, and pale ones callees."),
        (
            ports.iter().any(|ports| !ports.unknown.is_empty()),
            "A buffer with ? goes to code that is not followed, which may read or write it.",
        ),
    ];
    let mut notes = vec![(
        key.iter().filter(|part| part.0).map(|part| part.1).collect::<Vec<_>>().join(" "),
        font::NOTE,
        Paint::Muted,
    )];
    notes.extend(pipeline.gaps.first().map(|gap| {
        (
            format!("Steps may be missing: {} ({}).", gap.text, model.sources.short_place(gap.span)),
            font::NOTE,
            Paint::Bad,
        )
    }));
    let mut title = format!("pipeline · {}", model.decl(pipeline.function).bare());
    if model.is_main(pipeline.function) {
        title += &format!(" of {}", model.sources.file(model.index.file(pipeline.function)).name());
    }
    let scene = scene.framed(title, format!("In order, from the top: {}.", pipeline.summary()), &notes);
    Scene { alternative: format!("{} {}.", scene.alternative, joined(words.iter().map(|words| &words.name))), ..scene }
}

fn words(model: &Model, pipeline: &Pipeline, row: &Row, at: usize, ports: &Ports, wires: &[Wire], room: Room) -> Words {
    let (steps, mut notes) = (&pipeline.steps[row.steps.clone()], Vec::new());
    let (first, side) = (&steps[0], (steps[0].kind == Kind::Launch).then_some(Side::Kernel));
    let (name, target, side) = match row.content {
        Content::Folded(callee) => {
            let mut names: Vec<&str> = Vec::new();
            for step in steps.iter().filter(|step| step.kind.is_work()) {
                names.extend((!names.contains(&step.name.as_str())).then_some(step.name.as_str()));
            }
            notes = font::NOTE.wrap(&format!("{}: {}", counted(steps.len(), "step"), joined(names)), room.name, 2);
            (model.decl(callee).bare().to_string(), Some(callee), Some(Side::Host))
        }
        Content::Dispatch(depth) => {
            notes.extend(steps.iter().take(MOST_ALTERNATIVES).map(|step| alternative(step, depth, room)));
            notes.extend(steps.len().checked_sub(MOST_ALTERNATIVES + 1).map(|more| format!("and {} more", more + 1)));
            (first.name.clone(), first.kernel, side)
        }
        Content::Step(_) if !first.kind.is_work() => (first.ordering(), None, Some(Side::Host)),
        Content::Step(_) if let Some(callee) = first.kind.callee() => {
            notes.push("its own page has its steps".into());
            (first.name.clone(), Some(callee), Some(Side::Host))
        }
        Content::Step(wrapper) => {
            notes.extend(wrapper.map(|wrapper| format!("in {}", model.decl(wrapper).bare())));
            (first.full_name(), first.kernel, side)
        }
    };
    let lines = |buffers: &[BufferId], unknown: &[BufferId], is_wired: &dyn Fn(&Wire) -> bool| {
        let (wired, loose): (Vec<_>, Vec<_>) =
            buffers.iter().partition(|&&buffer| wires.iter().any(|wire| wire.buffer == buffer && is_wired(wire)));
        let name = |buffer: BufferId| {
            let name = tail(&pipeline.buffers[buffer].name, room.buffers - font::CODE.width("()?,"));
            let uses =
                |step: &&Stage| [&step.reads, &step.writes, &step.unknown].iter().any(|list| list.contains(&buffer));
            if steps.iter().filter(uses).all(|step| step.is_unsure_of(buffer)) { format!("({name})") } else { name }
        };
        let loose = joined(loose.into_iter().map(name).chain(unknown.iter().map(|&buffer| name(buffer) + "?")));
        let loose = font::CODE.wrap(&loose, room.buffers, MOST_LOOSE_LINES).into_iter().filter(|line| !line.is_empty());
        wired.into_iter().map(|buffer| (name(buffer), Some(buffer))).chain(loose.map(|line| (line, None))).collect()
    };
    Words {
        name: font::CODE.fit(&name, room.name),
        target,
        side,
        notes,
        reads: lines(&ports.reads, &[], &|wire| wire.to.contains(&at)),
        writes: lines(&ports.writes, &ports.unknown, &|wire| wire.from.contains(&at)),
    }
}

/// A line of a dispatch's table. As in the source, the first condition that holds decides.
fn alternative(step: &Stage, depth: usize, room: Room) -> String {
    let own = step.frames[depth..].iter().filter(|frame| frame.is_condition() && !frame.is_else());
    let conditions = own.map(|frame: &Frame| frame.text.as_str()).collect::<Vec<_>>().join(" && ");
    let template = if step.template_args.is_empty() { String::new() } else { format!("<{}>, ", step.template_args) };
    let conditions = if conditions.is_empty() { "otherwise" } else { &conditions };
    font::NOTE
        .fit(&format!("{} → {template}block {}", font::NOTE.fit(conditions, room.name / 2.0), step.block), room.name)
}

/// The end of a buffer's name, which tells it from the other fields of its record.
fn tail(name: &str, room: f32) -> String {
    if font::CODE.width(name) <= room {
        return name.to_owned();
    }
    font::CODE.fit(&name.chars().rev().collect::<String>(), room).chars().rev().collect()
}

fn indent(depth: usize) -> f32 {
    depth.min(DEEPEST_INDENT) as f32 * INDENT
}

impl Words {
    fn node_width(&self) -> f32 {
        font::CODE.width(&self.name) + 24.0
    }

    /// A write stands half a line below a read, so that their wires never run into one another.
    fn height(&self) -> f32 {
        let buffers = (self.reads.len() as f32).max(self.writes.len() as f32 + 0.5);
        (NODE + LINE * self.notes.len() as f32).max(LINE * buffers + 4.0) + 5.0
    }
}

impl Columns {
    fn new(rails: &Rails, rows: &[Row], words: &[Words], wires: &[Wire], room: Room) -> Self {
        let widest = |lines: &[(String, Option<BufferId>)]| {
            lines.iter().map(|line| font::CODE.width(&line.0)).fold(0.0, f32::max)
        };
        let before_wires = rows.iter().zip(words).map(|(row, words)| {
            let notes = words.notes.iter().map(|note| font::NOTE.width(note) + 12.0);
            let labels = row.frames.iter().map(|frame| font::CODE.width(&frame.label).min(room.name + room.buffers));
            indent(row.frames.len())
                + labels.fold(notes.fold(words.node_width(), f32::max) + 16.0 + widest(&words.reads), f32::max)
        });
        let (left, tracks) = (rails.width(), wires.iter().map(|wire| wire.track + 1).max().unwrap_or(0));
        let reads = left + before_wires.fold(200.0, f32::max);
        let writes = reads + 26.0 + room.track * tracks as f32;
        let depth = rows.iter().map(|row| row.frames.len().min(DEEPEST_INDENT)).max().unwrap_or(0);
        let right =
            writes + words.iter().map(|words| widest(&words.writes)).fold(40.0, f32::max) + 3.0 * depth as f32 + 6.0;
        Self { left, reads, writes, right, track: room.track }
    }
}

/// Returns the height of each row's node.
fn draw_rows(
    scene: &mut Scene,
    rows: &[Row],
    words: &[Words],
    columns: &Columns,
    mut y: f32,
    address: &dyn Fn(ItemId) -> Option<String>,
) -> Vec<f32> {
    let (mut tops, mut middles): (Vec<f32>, _) = (Vec::new(), Vec::new());
    for (at, (row, words)) in rows.iter().zip(words).enumerate() {
        for (depth, frame) in row.frames.iter().enumerate().skip(tops.len()) {
            let x = columns.left + indent(depth) + 6.0;
            let label = font::CODE.fit(&frame.label, columns.reads - x + 6.0);
            if let FrameKind::Call(callee) = frame.kind {
                scene.shapes.extend(address(callee).map(|address| Shape::Link(address, 1)));
            }
            scene.label((x, y + 10.0), label, font::CODE, Paint::Muted);
            tops.push(y);
            y += 18.0;
        }
        let node = Rect::new(columns.left + indent(row.frames.len()), y + 2.0, words.node_width(), NODE);
        let (fill, outline) = words.side.map_or((Paint::Pale(0), Paint::Solid(0)), paints);
        scene.shapes.extend(words.target.and_then(address).map(|address| Shape::Link(address, 2)));
        draw_node(scene, node, words.side, fill, Stroke::of(outline, 1.0));
        let middle = scene.centred(node.centre(), &words.name, font::CODE, Paint::Ink).centre().1;
        for (line, note) in words.notes.iter().enumerate() {
            scene.label((node.x + 12.0, node.bottom() + LINE * (line as f32 + 0.6)), note, font::NOTE, Paint::Muted);
        }
        for (line, (text, wired)) in words.reads.iter().enumerate() {
            let paint = if wired.is_some() { Paint::Ink } else { Paint::Muted };
            scene.text((columns.reads, read_height(middle, line)), text, font::CODE, Anchor::End, paint);
        }
        for (line, (text, _)) in words.writes.iter().enumerate() {
            scene.label((columns.writes, write_height(middle, line)), text, font::CODE, Paint::Ink);
        }
        middles.push(middle);
        y += words.height();
        let kept =
            rows.get(at + 1).map_or(0, |next| next.frames.iter().zip(&row.frames).take_while(|(a, b)| a == b).count());
        for (depth, top) in tops.split_off(kept).into_iter().enumerate().map(|(inner, top)| (kept + inner, top)).rev() {
            let stroke = match row.frames[depth].kind {
                FrameKind::Loop => Stroke::of(Paint::Muted, 1.6),
                FrameKind::Condition | FrameKind::Configuration => Stroke::of(Paint::Muted, 0.8).dashed(),
                _ => Stroke::GRID,
            };
            let (left, right) = (columns.left + indent(depth), columns.right - 3.0 * depth.min(DEEPEST_INDENT) as f32);
            scene.rounded(Rect::new(left, top, right - left, y - top), Paint::None, stroke, 4.0);
            y += 4.0;
        }
    }
    middles
}

fn read_height(middle: f32, line: usize) -> f32 {
    middle + LINE * line as f32 - 3.0
}

fn write_height(middle: f32, line: usize) -> f32 {
    read_height(middle, line) + LINE / 2.0
}

fn draw_wire(scene: &mut Scene, wire: &Wire, words: &[Words], middles: &[f32], columns: &Columns) {
    // The yellow is too pale for a thin line.
    const HUES: usize = 7;
    let (x, paint) =
        (columns.reads + 18.0 + columns.track * wire.track as f32, Paint::Solid((wire.buffer % HUES) as u8));
    let line =
        |lines: &[(String, Option<BufferId>)]| lines.iter().position(|line| line.1 == Some(wire.buffer)).unwrap_or(0);
    let starts: Vec<f32> = wire.from.iter().map(|&row| write_height(middles[row], line(&words[row].writes))).collect();
    let ends: Vec<f32> = wire.to.iter().map(|&row| read_height(middles[row], line(&words[row].reads))).collect();
    let (stroke, tip) = (Stroke::of(paint, 1.4), columns.reads + 4.0);
    let mut pieces = vec![Piece::Move((x, starts[0])), Piece::Line((x, ends[ends.len() - 1]))];
    pieces.extend(starts.iter().flat_map(|&y| [Piece::Move((columns.writes - 4.0, y)), Piece::Line((x, y))]));
    pieces.extend(ends.iter().flat_map(|&y| [Piece::Move((x, y)), Piece::Line((tip + 4.0, y))]));
    scene.path(pieces, stroke);
    ends.into_iter().for_each(|y| scene.head((x, y), (tip, y), paint));
}
