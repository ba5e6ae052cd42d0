//! A product of matrices at each level, in the usual L: the left factor beside the result, and the right one over it.

use std::ops::Range;

use super::super::cells::Crew;
use super::super::{Drawing, Subject};
use super::picture::{GAP, Picture, side_by_side, zoom_across};
use super::plane::{Plane, length};
use super::product::{Operand, Product};
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Point, Rect, Scene, Stroke};
use crate::kernel::{counted, listed};

/// The hues of the left factor, the right one and the result.
const HUES: [u8; 3] = [0, 2, 1];
/// How thick a factor's tile is drawn, however thin it is.
const STRIP: f32 = 28.0;
const WIDEST_NAME: f32 = 110.0;
/// A block's tile with at most this many cells each way has its threads' numbers in it.
const MOST_NUMBERED: i64 = 8;

/// Sides in proportion as far as that stays readable, the longer one being `longest`.
fn sides(rows: i64, columns: i64, longest: f32) -> Point {
    let ratio = (columns as f32 / rows.max(1) as f32).clamp(0.6, 1.0 / 0.6);
    if ratio >= 1.0 { (longest, (longest / ratio).round()) } else { ((longest * ratio).round(), longest) }
}

pub fn draw(subject: &Subject, product: &Product) -> Drawing {
    let is_plain = product.turn(subject).is_none() && subject.region(product.output, product.crew).count == 1;
    let has_part =
        subject.region(product.output, product.crew).count < subject.region(product.output, Crew::Block).count;
    let mut levels = vec![(global(subject, product, is_plain), "global memory")];
    if product.turn(subject).is_some() {
        levels.push((block(subject, product), "shared memory · one block"));
    } else if is_plain || has_part {
        levels.push((block(subject, product), "one block"));
    }
    if !is_plain && (has_part || levels.len() == 1) {
        let heading = if product.crew == Crew::Thread { "registers · one thread" } else { "registers · one warp" };
        levels.push((innermost(subject, product), heading));
    }
    let (mut scene, levels) = side_by_side(levels);
    for pair in levels.windows(2) {
        zoom_across(&mut scene, pair[0].part, pair[1].whole);
    }
    let seams = levels.iter().skip(1).map(|level| level.left - GAP / 2.0);
    let y = scene.height + 14.0;
    for (x, text) in seams.zip(traffic(subject, product, is_plain)).filter_map(|(x, text)| Some((x, text?))) {
        scene.arrow((x - 40.0, y), (x + 40.0, y), Stroke::INK);
        let half = font::CAPTION.width(&text) / 2.0;
        scene.centred((x.min(scene.width - half).max(half), y + 18.0), text, font::CAPTION, Paint::Ink);
    }
    let key = format!(
        "Not to scale. Hue: array. Solid: {}.",
        if product.crew == Crew::Thread { subject.followed() } else { format!("warp {}", subject.follow.thread / 32) }
    );
    (scene, sentence(subject, product, is_plain), vec![(key, font::NOTE, Paint::Muted)])
}

/// The lengths of a crew's part of the result, downwards and across, in the source's words.
fn lengths(subject: &Subject, product: &Product, crew: Crew) -> [String; 2] {
    let (output, part) = (product.output, subject.region(product.output, crew));
    [(product.rows, product.left), (product.columns, product.right)].map(|(axis, operand)| {
        let run = part.runs(axis).first().map_or(0, length);
        let named = |size: i64| {
            subject
                .crew_step_name(output, axis, size, crew)
                .or_else(|| subject.step_name(operand.array, operand.along, size))
        };
        match part.len(axis) {
            all if all == run => named(all).unwrap_or_else(|| subject.window_length(output, axis, all)),
            all => {
                named(run).filter(|_| all % run == 0).map_or(all.to_string(), |name| format!("{}*{name}", all / run))
            }
        }
    })
}

fn name(scene: &mut Scene, at: Point, text: &str, anchor: Anchor) -> Rect {
    scene.text(at, font::NAME.fit(text, WIDEST_NAME), font::NAME, anchor, Paint::Ink)
}

/// The whole matrices, with the block's strips and the tiles of one turn; or, in a plain product, one thread's row and column.
fn global(subject: &Subject, product: &Product, is_plain: bool) -> Picture {
    let (Product { left, right, output, .. }, mut scene) = (product, Scene::default());
    let (axes, block, own) =
        (subject.axes(*output), subject.region(*output, Crew::Block), subject.region(*output, Crew::Thread));
    let (all_rows, all_columns) = (0..axes[product.rows].extent, 0..axes[product.columns].extent);
    let depth = subject.region(left.array, Crew::Block).span(left.depth);
    let (width, height) = sides(all_rows.end, all_columns.end, if is_plain { 156.0 } else { 126.0 });
    let (thick, turn) = (if is_plain { 84.0 } else { 76.0 }, product.turn(subject));
    let c = Plane::new(&mut scene, Rect::new(0.0, 0.0, width, height), all_rows.clone(), all_columns.clone());
    let a = Plane::new(&mut scene, Rect::new(-GAP - thick, 0.0, thick, height), all_rows, depth.clone());
    let b = Plane::new(&mut scene, Rect::new(0.0, -GAP - thick, width, thick), depth.clone(), all_columns);
    let (rows, columns) = (block.span(product.rows), block.span(product.columns));
    // A warp that loads its fragments itself takes one step of the loop at a time.
    let steps = subject.lengths(left.array).loops.iter().filter(|own| own.axis == left.depth).map(|own| own.step);
    let step = turn.as_ref().map(|turn| turn.0).or(steps.max().filter(|&step| step > 1 && product.crew == Crew::Warp));
    let first = step.map_or(depth.clone(), |step| 0..step);
    let focus = if turn.is_some() { block } else { subject.region(*output, product.crew) };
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
        let tile = subject.crew_step_name(*output, axis, size, Crew::Block);
        let tile = tile.filter(|_| own.length.parse::<i64>().is_ok() && own.extent % size == 0 && own.extent > size);
        tile.map_or(own.length.clone(), |tile| format!("{}*{tile}", own.extent / size))
    };
    scene.brace(a.rect, Side::Left, &whole(product.rows, &rows));
    scene.brace(b.rect, Side::Top, &whole(product.columns, &columns));
    let depth_names = [left, right].map(|operand| subject.window_length(operand.array, operand.depth, length(&depth)));
    scene.brace(
        a.rect,
        Side::Bottom,
        depth_names.iter().find(|name| name.parse::<i64>().is_err()).unwrap_or(&depth_names[0]),
    );
    let titled = |operand: &Operand, is_usual: bool| {
        format!("{}{}", subject.name(operand.array), if is_usual { "" } else { "ᵀ" })
    };
    let (left_is_usual, right_is_usual) = (left.along < left.depth, right.depth < right.along);
    name(&mut scene, (a.rect.x, -24.0), &titled(left, left_is_usual), Anchor::Start);
    name(&mut scene, (-8.0, b.rect.y + 8.0), &titled(right, right_is_usual), Anchor::End);
    name(&mut scene, (width / 2.0, height + 16.0), subject.name(*output), Anchor::Middle);
    if length(&first) < length(&depth) || turn.is_none() {
        scene.arrow((a.rect.x, -8.0), (a.rect.right(), -8.0), Stroke::INK);
        scene.arrow((width + 8.0, b.rect.y), (width + 8.0, b.rect.bottom()), Stroke::INK);
        let counter =
            subject.lengths(left.array).loops.iter().rfind(|own| own.axis == left.depth).and_then(|own| own.counter);
        scene.label(
            (width + 14.0, b.rect.centre().1),
            font::CODE.fit(counter.unwrap_or_default(), 60.0),
            font::CODE,
            Paint::Ink,
        );
    }
    for (plane, array, _) in [(&a, left.array, left_is_usual), (&b, right.array, right_is_usual), (&c, *output, true)]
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
    let (output, mut scene, turn) = (product.output, Scene::default(), product.turn(subject));
    let [block, warp, own] = [Crew::Block, Crew::Warp, product.crew].map(|crew| subject.region(output, crew));
    let runs = |region: &super::super::axes::Region| (region.runs(product.rows), region.runs(product.columns));
    let (rows, columns) = (block.span(product.rows), block.span(product.columns));
    let (width, height) = sides(length(&rows), length(&columns), if turn.is_some() { 160.0 } else { 192.0 });
    let tile = Plane::new(&mut scene, Rect::new(0.0, 0.0, width, height), rows.clone(), columns.clone());
    let ((own_rows, own_columns), has_warps) = (runs(own), warp.count < block.count && product.crew == Crew::Thread);
    if has_warps {
        tile.fill(&mut scene, &runs(warp).0, &runs(warp).1, Paint::Pale(HUES[2]), Stroke::NONE);
    }
    tile.rule(&mut scene, length(&own_rows[0]), length(&own_columns[0]));
    tile.fill(&mut scene, &own_rows, &own_columns, Paint::Solid(HUES[2]), Stroke::INK);
    let (origin, stride) = subject.plane_origin(output);
    tile.register(&mut scene, output, origin, stride);
    if length(&rows).max(length(&columns)) <= MOST_NUMBERED && own.count == 1 {
        for (row, column) in rows.clone().flat_map(|row| columns.clone().map(move |column| (row, column))) {
            let Some(cell) = subject.cells(output).get(origin + row * stride + column) else { continue };
            let paint = if cell.by_thread { Paint::On(HUES[2]) } else { Paint::Muted };
            scene.centred(
                tile.part(&(row..row + 1), &(column..column + 1)).centre(),
                cell.thread.to_string(),
                font::DIGITS,
                paint,
            );
        }
    }

    let (mut beside, mut above) = (tile.rect, tile.rect);
    if let Some((depth, depth_name)) = &turn {
        let deep = 0..*depth;
        let rects = [Rect::new(-GAP - STRIP, 0.0, STRIP, height), Rect::new(0.0, -GAP - STRIP, width, STRIP)];
        for (at, operand) in [product.left, product.right].into_iter().enumerate() {
            let Some(staging) = subject.staging_of(operand.array) else { continue };
            let behind = |depth: usize| {
                rects[at].moved(if at == 0 { (-4.0 * depth as f32, 0.0) } else { (0.0, -4.0 * depth as f32) })
            };
            let buffers = product.buffers(subject, operand).min(4);
            (0..buffers).rev().for_each(|depth| {
                scene.rect(behind(depth), Paint::Pale(HUES[at]), Stroke::of(Paint::Solid(HUES[at]), 0.8))
            });
            let step = std::slice::from_ref(&deep);
            if at == 0 {
                Plane { rect: rects[0], rows: rows.clone(), columns: deep.clone() }.fill(
                    &mut scene,
                    &own_rows,
                    step,
                    Paint::Solid(HUES[0]),
                    Stroke::NONE,
                );
                beside = behind(buffers - 1);
                name(&mut scene, (rects[0].right(), height + 16.0), subject.name(staging.tile), Anchor::End);
                scene.text(
                    (rects[0].right(), height + 31.0),
                    staging.storage(subject).unwrap_or_default(),
                    font::NOTE,
                    Anchor::End,
                    Paint::Muted,
                );
            } else {
                Plane { rect: rects[1], rows: deep.clone(), columns: columns.clone() }.fill(
                    &mut scene,
                    step,
                    &own_columns,
                    Paint::Solid(HUES[1]),
                    Stroke::NONE,
                );
                above = behind(buffers - 1);
                scene.brace(rects[1], Side::Left, depth_name);
                let label =
                    name(&mut scene, (width + 8.0, rects[1].centre().1), subject.name(staging.tile), Anchor::Start);
                scene.label(
                    (label.x, label.bottom() + 9.0),
                    staging.storage(subject).unwrap_or_default(),
                    font::NOTE,
                    Paint::Muted,
                );
            }
        }
    }
    let [tall, wide] = lengths(subject, product, Crew::Block);
    scene.brace(beside, Side::Left, &tall);
    scene.brace(above, Side::Top, &wide);
    let around =
        |region: &super::super::axes::Region| tile.part(&region.span(product.rows), &region.span(product.columns));
    let mut right = Rect { x: width, w: 0.0, ..around(warp) };
    if has_warps && warp.is_box() {
        let names =
            lengths(subject, product, Crew::Warp).map(|name| Some(name).filter(|name| name.parse::<i64>().is_err()));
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

/// What one thread keeps in its registers, or one warp in its lanes' together.
fn innermost(subject: &Subject, product: &Product) -> Picture {
    let (own, mut scene) = (subject.region(product.output, product.crew), Scene::default());
    let (rows, columns) = (own.len(product.rows), own.len(product.columns));
    let is_thread = product.crew == Crew::Thread;
    let cell = (128.0 / rows.max(columns) as f32).min(20.0);
    let (width, height) =
        if is_thread { (cell * columns as f32, cell * rows as f32) } else { sides(rows, columns, 128.0) };
    let thick = if is_thread { cell.max(10.0) } else { 20.0 };
    let rects = [
        Rect::new(-8.0 - thick, 0.0, thick, height),
        Rect::new(0.0, -8.0 - thick, width, thick),
        Rect::new(0.0, 0.0, width, height),
    ];
    // A warp goes over its part in fragments, as large as the largest step of its loops.
    let pieces = |axis: usize, count: i64| {
        let steps = subject.lengths(product.output).loops.iter().filter(|own| own.axis == axis).map(|own| own.step);
        if is_thread {
            count
        } else {
            steps.filter(|&step| step >= 8 && count % step == 0).max().map_or(1, |step| count / step)
        }
    };
    let (down, across) = (pieces(product.rows, rows), pieces(product.columns, columns));
    for (at, counts) in [(2, (across, down)), (0, (1, down)), (1, (across, 1))] {
        scene.rect(rects[at], Paint::Solid(HUES[at]), Stroke::NONE);
        scene.grid(rects[at], counts, Stroke::of(Paint::Paper, 1.0));
    }
    scene.rect(rects[2], Paint::None, Stroke::HEAVY);
    let [tall, wide] = lengths(subject, product, product.crew);
    if rows > 1 {
        scene.brace(rects[2], Side::Right, &tall);
    }
    let under = if columns > 1 { scene.brace(rects[2], Side::Bottom, &wide) } else { rects[2] };
    let register = |operand: Operand| {
        let array = subject.staging_of(operand.array).map_or(operand.array, |staging| staging.tile);
        let is_own = subject.stagings().iter().filter(|staging| staging.tile == array).count() <= 1;
        product.registers.loaded.get(&array).filter(|_| is_own).map_or("", |name| name.as_str())
    };
    name(&mut scene, (-8.0, rects[1].centre().1 - 2.0), register(product.left), Anchor::End);
    name(&mut scene, (0.0, rects[1].y - 13.0), register(product.right), Anchor::Start);
    let sum = product.registers.sum.filter(|_| is_thread).map_or("", |name| name.as_str());
    scene.centred((width / 2.0, under.bottom() + 16.0), font::NAME.fit(sum, 160.0), font::NAME, Paint::Ink);
    Picture::new(scene, rects[2])
}

/// What passes from each level to the next.
fn traffic(subject: &Subject, product: &Product, is_plain: bool) -> [Option<String>; 2] {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let operands = [product.left.array, product.right.array];
    let loads = subject.operand_loads(operands);
    let (depth, results) = (
        subject.region(operands[0], Crew::Block).len(product.left.depth),
        subject.region(product.output, Crew::Thread).count,
    );
    let fed = (product.crew == Crew::Thread && loads % depth == 0)
        .then(|| format!("{} feed {}", counted(loads / depth, "loaded value"), counted(results, "multiply-add")));
    let widths = |array: usize| subject.sites(array).map(move |site| trace.sites[site].size / facts.arrays[array].cell);
    let widths: Vec<u32> = operands.into_iter().flat_map(widths).collect();
    let copied = product.turn(subject).map(|_| match (widths.iter().min(), widths.iter().max()) {
        (Some(width @ 2..), Some(most)) if most == width => format!("copied {width} elements at a time"),
        (Some(width @ 2..), Some(most)) => format!("copied {width} to {most} elements at a time"),
        _ => "copied once a turn".into(),
    });
    if is_plain { [fed, None] } else { [copied, fed] }
}

fn sentence(subject: &Subject, product: &Product, is_plain: bool) -> String {
    let [a, b, c] = [product.left.array, product.right.array, product.output].map(|array| subject.name(array));
    let size = |crew: Crew| lengths(subject, product, crew).join(" × ");
    let [block, warp, own, next] =
        [Crew::Block, Crew::Warp, Crew::Thread, Crew::Neighbour].map(|crew| subject.region(product.output, crew));
    if is_plain {
        let line = |operand: Operand| if operand.along < operand.depth { "row" } else { "column" };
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
        Crew::Warp if warp.count == block.count => ", which its one warp multiplies as a whole".into(),
        Crew::Warp => format!(", and a warp {} of that, which it multiplies as a whole", size(Crew::Warp)),
        _ if own.count == 1 => ", and a thread one element of that".into(),
        _ if is_warp_tile => {
            format!(", a warp {} of that, and a thread {}, in registers", size(Crew::Warp), size(Crew::Thread))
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
    let remark = match (product.buffers(subject, product.left), listed(stored)) {
        (buffers @ 2.., _) => format!("; tiles of {a} and {b} take turns in {buffers} buffers"),
        _ if let [first, second] = storages[..]
            && first == second =>
        {
            format!("; both shared tiles are {first}")
        }
        (_, stored) if !stored.is_empty() => format!("; {stored}"),
        _ if own.count == 1 && stagings().count() == 2 => format!("; tiles of {a} and {b} pass through shared memory"),
        _ => String::new(),
    };
    format!("A block owns a {} tile of {c}{within}{remark}.", size(Crew::Block))
}
