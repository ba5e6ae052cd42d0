//! A product of matrices at each level, in the usual L: the left factor beside the result, and the right one over it.

use std::ops::Range;

use super::super::Drawing;
use super::picture::{GAP, Picture, name, name_seams, side_by_side, zoom_across};
use super::plane::Plane;
use super::registers;
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Point, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::axes::length;
use crate::diagram::study::cells::Crew;
use crate::diagram::study::product::{Operand, Product};
use crate::english::{counted, listed};

/// The hues of the left factor, the right one and the result.
pub const HUES: [u8; 3] = [0, 2, 1];
/// How thick a factor's tile is drawn, however thin it is.
const STRIP: f32 = 28.0;
/// How thick each of its other buffers is.
const SLIVER: f32 = 6.0;
const WIDEST_COUNTER: f32 = 120.0;
/// A block's tile with at most this many cells each way has its threads' numbers in it.
const MOST_NUMBERED: i64 = 8;

/// Sides in proportion as far as that stays readable, the longer one being `longest`.
pub fn sides(rows: i64, columns: i64, longest: f32) -> Point {
    let ratio = (columns as f32 / rows.max(1) as f32).clamp(0.6, 1.0 / 0.6);
    if ratio >= 1.0 { (longest, (longest / ratio).round()) } else { ((longest * ratio).round(), longest) }
}

pub fn draw(subject: &Subject, product: &Product) -> Drawing {
    let is_plain = product.iteration(subject).is_none() && product.part.count == 1;
    let has_part = product.part.count < subject.region(product.output, Crew::Block).count;
    let mut levels = vec![(global(subject, product, is_plain), "global memory")];
    if product.iteration(subject).is_some() {
        levels.push((block(subject, product), "one block · shared tiles"));
    } else if is_plain || has_part {
        levels.push((block(subject, product), "one block"));
    }
    if has_part || levels.len() == 1 || product.crew == Crew::Warp {
        let heading = match product.crew {
            Crew::Thread if product.part.count == 1 => "one thread",
            Crew::Thread => "registers · one thread",
            _ => "registers · one warp",
        };
        levels.push((registers::draw(subject, product), heading));
    }
    let (mut scene, levels) = side_by_side(levels);
    for pair in levels.windows(2) {
        zoom_across(&mut scene, pair[0].part, pair[1].whole);
    }
    let [copied, fed] = traffic(subject, product);
    name_seams(&mut scene, &levels, if levels.len() == 2 && copied.is_none() { [fed, None] } else { [copied, fed] });
    let key = format!(
        "Not to scale. Hue: array. Solid: {}.",
        if product.crew == Crew::Thread { subject.followed() } else { format!("warp {}", subject.follow.thread / 32) }
    );
    (scene, sentence(subject, product, is_plain), vec![(key, font::NOTE, Paint::Muted)])
}

/// The whole matrices, with the block's strips and the tiles of one iteration; or, in a plain product, one thread's row and column.
fn global(subject: &Subject, product: &Product, is_plain: bool) -> Picture {
    let (Product { left, right, output, .. }, mut scene) = (product, Scene::default());
    let (axes, block, own) =
        (subject.axes(*output), subject.region(*output, Crew::Block), subject.region(*output, Crew::Thread));
    let (all_rows, all_columns) = (0..axes[product.rows].extent, 0..axes[product.columns].extent);
    let depth = 0..product.depth(subject).0;
    let (width, height) = sides(all_rows.end, all_columns.end, if is_plain { 140.0 } else { 126.0 });
    let (thick, iteration) = (if is_plain { 84.0 } else { 76.0 }, product.iteration(subject));
    let c = Plane::new(&mut scene, Rect::new(0.0, 0.0, width, height), all_rows.clone(), all_columns.clone());
    let a = Plane::new(&mut scene, Rect::new(-GAP - thick, 0.0, thick, height), all_rows, depth.clone());
    let b = Plane::new(&mut scene, Rect::new(0.0, -GAP - thick, width, thick), depth.clone(), all_columns);
    let (rows, columns) = (block.span(product.rows), block.span(product.columns));
    // A warp that loads its fragments itself takes one step of the loop at a time.
    let steps = subject.lengths(left.array).loops.iter().filter(|own| own.axis == left.depth).map(|own| own.step);
    let step = iteration
        .as_ref()
        .map(|iteration| iteration.0)
        .or(steps.max().filter(|&step| step > 1 && product.crew == Crew::Warp));
    let first = step.map_or(depth.clone(), |step| 0..step);
    let focus = if iteration.is_some() { block } else { &product.part };
    let (own_rows, own_columns) = (focus.span(product.rows), focus.span(product.columns));
    let parts = [
        (a.part(&rows, &depth), a.part(&own_rows, &first)),
        (b.part(&depth, &columns), b.part(&first, &own_columns)),
        (c.part(&rows, &columns), c.part(&own_rows, &own_columns)),
    ];
    parts.iter().zip(HUES).for_each(|(part, hue)| scene.rect(part.0, Paint::Pale(hue), Stroke::NONE));
    let (tall, wide, deep) = if is_plain && own.count == 1 && c.rows.end.max(c.columns.end) <= 24 {
        (1, 1, 1)
    } else {
        (length(&rows), length(&columns), length(&first))
    };
    a.rule(&mut scene, tall, deep);
    b.rule(&mut scene, deep, wide);
    c.rule(&mut scene, tall, wide);
    parts.iter().zip(HUES).for_each(|(part, hue)| scene.rect(part.1, Paint::Solid(hue), Stroke::NONE));

    // Where the kernel never says how long an axis is, it is so many tiles.
    let whole = |axis: usize, part: &Range<i64>| {
        let (own, size) = (&axes[axis], length(part).max(1));
        let tile = subject.crew_step_name(*output, axis, size, Crew::Block).filter(|name| !name.contains('*'));
        let tile = tile.filter(|_| own.length.parse::<i64>().is_ok() && own.extent % size == 0 && own.extent > size);
        tile.map_or(own.length.clone(), |tile| format!("{}*{tile}", own.extent / size))
    };
    scene.brace(a.rect, Side::Left, &whole(product.rows, &rows));
    scene.brace(b.rect, Side::Top, &whole(product.columns, &columns));
    scene.brace(a.rect, Side::Bottom, &product.depth(subject).1);
    let (left_is_usual, right_is_usual) = (left.along < left.depth, right.depth < right.along);
    let is_turned = |operand: &Operand, is_usual: bool| is_usual == subject.is_column_major(operand.array);
    name(&mut scene, (a.rect.x, -24.0), subject.name(left.array), is_turned(left, left_is_usual), Anchor::Start);
    name(&mut scene, (-8.0, b.rect.y + 8.0), subject.name(right.array), is_turned(right, right_is_usual), Anchor::End);
    name(&mut scene, (width / 2.0, height + 16.0), subject.name(*output), false, Anchor::Middle);
    if length(&first) < length(&depth) || iteration.is_none() {
        scene.arrow((a.rect.x, -8.0), (a.rect.right(), -8.0), Stroke::INK);
        scene.arrow((width + 8.0, b.rect.y), (width + 8.0, b.rect.bottom()), Stroke::INK);
        let counter = |operand: &Operand| {
            let mut loops = subject.lengths(operand.array).loops.iter();
            loops.rfind(|own| own.axis == operand.depth && own.step == step.unwrap_or(1))?.counter
        };
        let head = counter(left).filter(|&own| counter(right) == Some(own)).map(|name| format!("for {name}"));
        let head = head.filter(|head| font::CODE.width(head) <= WIDEST_COUNTER).unwrap_or_default();
        scene.label((width + 14.0, b.rect.centre().1), head, font::CODE, Paint::Ink);
    }
    for (plane, array, _) in [
        (&a, left.array, left_is_usual),
        (&b, right.array, right_is_usual),
        (&c, *output, product.rows < product.columns),
    ]
    .into_iter()
    .filter(|entry| entry.2)
    {
        let (origin, stride) = subject.plane_origin(array);
        plane.register(&mut scene, array, origin, stride);
    }
    Picture::new(scene, parts[2].0)
}

/// The block's tile of the result, with the followed warp's part and the followed thread's, between the shared tiles.
fn block(subject: &Subject, product: &Product) -> Picture {
    let (output, mut scene, iteration) = (product.output, Scene::default(), product.iteration(subject));
    let [block, warp, own] = [Crew::Block, Crew::Warp, product.crew].map(|crew| product.part_of(subject, crew));
    let runs = |region: &crate::diagram::study::axes::Region| (region.runs(product.rows), region.runs(product.columns));
    let (rows, columns) = (block.span(product.rows), block.span(product.columns));
    let (width, height) = sides(length(&rows), length(&columns), if iteration.is_some() { 160.0 } else { 192.0 });
    let tile = Plane::new(&mut scene, Rect::new(0.0, 0.0, width, height), rows.clone(), columns.clone());
    let ((own_rows, own_columns), has_warps) = (runs(own), warp.count < block.count && product.crew == Crew::Thread);
    if has_warps {
        tile.fill(&mut scene, &runs(warp).0, &runs(warp).1, Paint::Pale(HUES[2]), Stroke::NONE);
    }
    tile.rule(&mut scene, length(&own_rows[0]), length(&own_columns[0]));
    tile.fill(&mut scene, &own_rows, &own_columns, Paint::Solid(HUES[2]), Stroke::INK);
    let (origin, stride) = subject.plane_origin(output);
    let is_row_major = product.rows < product.columns;
    if is_row_major {
        tile.register(&mut scene, output, origin, stride);
    }
    if is_row_major && length(&rows).max(length(&columns)) <= MOST_NUMBERED && own.count == 1 {
        for (row, column) in rows.clone().flat_map(|row| columns.clone().map(move |column| (row, column))) {
            let Some(cell) = subject.cells(output).get(origin + row * stride + column) else { continue };
            let paint = if cell.is_of(Crew::Thread) { Paint::On(HUES[2]) } else { Paint::Muted };
            scene.centred(
                tile.part(&(row..row + 1), &(column..column + 1)).centre(),
                cell.thread.to_string(),
                font::DIGITS,
                paint,
            );
        }
    }

    let (mut beside, mut above) = (tile.rect, tile.rect);
    if let Some((depth, depth_name)) = &iteration {
        let deep = 0..*depth;
        let rects = [Rect::new(-GAP - STRIP, 0.0, STRIP, height), Rect::new(0.0, -GAP - STRIP, width, STRIP)];
        for (at, operand) in [product.left, product.right].into_iter().enumerate() {
            let Some(staging) = subject.staging_of(operand.array) else { continue };
            let (rect, buffers, hue) = (rects[at], product.buffers(subject, operand), HUES[at]);
            let behind = |nth: usize| match (at, nth as f32 * (SLIVER + 2.0)) {
                (0, back) => Rect { x: rect.x - back, w: SLIVER, ..rect },
                (_, back) => Rect { y: rect.y - back, h: SLIVER, ..rect },
            };
            let all: Vec<Rect> = std::iter::once(rect).chain((1..buffers.min(5)).map(behind)).collect();
            all.iter().for_each(|&own| scene.rect(own, Paint::Pale(hue), Stroke::of(Paint::Solid(hue), 0.8)));
            let (step, all) = (std::slice::from_ref(&deep), rect.union(all[all.len() - 1]));
            let ((x, y), anchor) = if at == 0 {
                let plane = Plane { rect, rows: rows.clone(), columns: deep.clone() };
                plane.fill(&mut scene, &own_rows, step, Paint::Solid(hue), Stroke::NONE);
                beside = all;
                ((rect.right(), height + 16.0), Anchor::End)
            } else {
                let plane = Plane { rect, rows: deep.clone(), columns: columns.clone() };
                plane.fill(&mut scene, step, &own_columns, Paint::Solid(hue), Stroke::NONE);
                above = all;
                scene.brace(rect, Side::Left, depth_name);
                ((width + 8.0, rect.centre().1 - 8.0), Anchor::Start)
            };
            name(&mut scene, (x, y), subject.tile_name(staging), false, anchor);
            let notes = (buffers > 1).then(|| format!("{buffers} buffers")).into_iter();
            for (line, note) in notes.chain(staging.storage(subject).map(String::from)).enumerate() {
                scene.text((x, y + 15.0 * (line + 1) as f32), note, font::NOTE, anchor, Paint::Muted);
            }
        }
    }
    let [tall, wide] = product.lengths(subject, Crew::Block);
    scene.brace(beside, Side::Left, &tall);
    scene.brace(above, Side::Top, &wide);
    let around = |region: &crate::diagram::study::axes::Region| {
        tile.part(&region.span(product.rows), &region.span(product.columns))
    };
    let mut right = Rect { x: width, w: 0.0, ..around(warp) };
    if has_warps && warp.is_box() {
        let names =
            product.lengths(subject, Crew::Warp).map(|name| Some(name).filter(|name| name.parse::<i64>().is_err()));
        if let ([Some(tall), Some(wide)], true) = (
            names,
            warp.len(product.columns) < block.len(product.columns) && warp.len(product.rows) > own.len(product.rows),
        ) {
            right = scene.brace(right, Side::Right, &tall);
            scene.brace(around(warp).reaching(Side::Bottom, tile.rect), Side::Bottom, &wide);
        }
        let (label, spot) = (format!("warp {}", subject.follow.thread / 32), around(warp).centre());
        let half = font::NOTE.width(&label) / 2.0 + 6.0;
        let places = if around(warp).h > around(warp).w * 4.0 {
            vec![(spot.0, height + 12.0)]
        } else {
            vec![(width + half, spot.1), (width + half + 6.0, right.centre().1 + 18.0)]
        };
        scene.label_clear(places, &label, font::NOTE, Paint::Muted);
    }
    Picture::new(scene, around(own))
}

/// What passes from each level to the next.
fn traffic(subject: &Subject, product: &Product) -> [Option<String>; 2] {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let operands = [product.left.array, product.right.array];
    let loads = subject.operand_loads(operands);
    let (depth, results) = (
        subject.region(operands[0], Crew::Block).len(product.left.depth),
        subject.region(product.output, Crew::Thread).count,
    );
    // The last step may fetch for one that never comes.
    let each = product.part.len(product.rows) + product.part.len(product.columns);
    let loads = if loads == each * (depth + 1) { each * depth } else { loads };
    let fed = match (product.crew, product.pieces()) {
        (Crew::Thread, _) => (loads % depth == 0)
            .then(|| format!("{} feed {}", counted(loads / depth, "read"), counted(results, "multiply-add"))),
        (_, pieces) => pieces
            .map(|(down, across)| format!("{} fragments feed {}", down + across, counted(down * across, "product"))),
    };
    let widths = |array: usize| subject.sites(array).map(move |site| trace.sites[site].size / facts.arrays[array].cell);
    let widths: Vec<u32> = operands.into_iter().flat_map(widths).collect();
    let mut sites = operands.into_iter().flat_map(|array| subject.sites(array));
    let verb = if sites.all(|site| trace.sites[site].asynchronous) { "copied asynchronously" } else { "copied" };
    let copied = product.iteration(subject).map(|_| match (widths.iter().min(), widths.iter().max()) {
        (Some(width @ 2..), Some(most)) if most == width => format!("{verb}, {width} at a time"),
        (Some(width @ 2..), Some(most)) => format!("{verb}, {width} to {most} at a time"),
        _ => format!("{verb} once an iteration"),
    });
    [copied, fed]
}

fn sentence(subject: &Subject, product: &Product, is_plain: bool) -> String {
    let [a, b, c] = [product.left.array, product.right.array, product.output].map(|array| subject.name(array));
    let size = |crew: Crew| product.lengths(subject, crew).join(" × ");
    let [block, warp, own, next] =
        [Crew::Block, Crew::Warp, Crew::Thread, Crew::Neighbour].map(|crew| product.part_of(subject, crew));
    if is_plain {
        let line = |operand: Operand| {
            if (operand.along < operand.depth) != subject.is_column_major(operand.array) { "row" } else { "column" }
        };
        let moves = |axis: usize| next.count > 0 && next.span(axis) != own.span(axis);
        let neighbours = match (moves(product.rows), moves(product.columns)) {
            (true, false) => "; neighbours go down a column",
            (false, true) => "; neighbours go along a row",
            _ => "",
        };
        return format!(
            "Each thread multiplies a {} of {a} by a {} of {b} for one element of {c}{neighbours}.",
            line(product.left),
            line(product.right)
        );
    }
    let spans = |axis: usize| -> Range<i64> { warp.span(axis) };
    let is_warp_tile = [product.rows, product.columns].iter().all(|&axis| {
        warp.len(axis) == length(&spans(axis)) && warp.len(axis) < block.len(axis) && warp.len(axis) > own.len(axis)
    });
    let within = match product.crew {
        Crew::Warp if product.unit.is_none() => format!(", and a warp {} of that", size(Crew::Warp)),
        Crew::Warp if warp.count == block.count => ", which one warp makes on tensor cores".into(),
        Crew::Warp => match product.pieces() {
            Some((1, 1)) => ", and a warp one tensor-core tile of that".into(),
            Some((down, across)) => format!(", and a warp {down} × {across} tensor-core tiles of that"),
            None => format!(", and a warp {} of that, on tensor cores", size(Crew::Warp)),
        },
        _ if own.count == 1 => ", and a thread one element of that".into(),
        _ if is_warp_tile => {
            format!(", a warp {} of that, and a thread {}", size(Crew::Warp), size(Crew::Thread))
        }
        _ => format!(", and a thread {} of that, in registers", size(Crew::Thread)),
    };
    let stagings = || [product.left, product.right].into_iter().filter_map(|operand| subject.staging_of(operand.array));
    let is_one_array =
        stagings().map(|staging| staging.tile).collect::<std::collections::BTreeSet<_>>().len() < stagings().count();
    let stored = stagings().filter_map(|staging| {
        let what = if is_one_array {
            format!("{}'s tile", subject.name(staging.source))
        } else {
            subject.name(staging.tile).to_owned()
        };
        Some(format!("{what} is {}", staging.storage(subject)?))
    });
    let storages: Vec<&str> = stagings().filter_map(|staging| staging.storage(subject)).collect();
    let buffering = match product.buffers(subject, product.left) {
        buffers if buffers != product.buffers(subject, product.right) => None,
        2 => Some("double-buffered".to_owned()),
        buffers => (buffers > 2).then(|| format!("kept in {buffers} stages")),
    };
    let common = if let [first, second] = storages[..] { (first == second).then(|| first.to_owned()) } else { None };
    let remark = match (listed(common.into_iter().chain(buffering)), listed(stored)) {
        (both, _) if !both.is_empty() => format!("; the shared tiles are {both}"),
        (_, stored) if !stored.is_empty() => format!("; {stored}"),
        _ if own.count == 1 && stagings().count() == 2 => format!("; tiles of {a} and {b} pass through shared memory"),
        _ => String::new(),
    };
    let pace = if Product::has_later_tiles(subject) { " at a time" } else { "" };
    format!("A block owns a {} tile of {c}{pace}{within}{remark}.", size(Crew::Block))
}
