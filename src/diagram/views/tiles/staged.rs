//! Tiles that a block takes into shared memory: where each lies in its array, and what is done with it there.

use std::ops::Range;

use super::super::Drawing;
use super::picture::{Picture, SLIDE_RATIO, name_seams, side_by_side, zoom_across};
use super::plane::Plane;
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Paint, Point, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::axes::{Region, length};
use crate::diagram::study::cells::Crew;
use crate::diagram::study::staging::Staging;

use crate::machine::{Mask, Op, WARP};

/// The hues of the inputs, and of the output.
const HUES: [u8; 3] = [0, 2, 3];
const OUTPUT_HUE: u8 = 1;
/// The room for each array, where one, two or three are staged; and how thick a flat one is.
const ROOMS: [Point; 3] = [(190.0, 230.0), (190.0, 104.0), (150.0, 104.0)];
const FLAT_ROOM: Point = (280.0, 104.0);
const MOST_RUNS: usize = 8;
const BAR: f32 = 26.0;
const BETWEEN: f32 = 24.0;
const WIDEST_BESIDE: f32 = 48.0;

/// A region's rows and columns. A flat array is one row.
fn spans(region: &Region) -> [Range<i64>; 2] {
    let last = region.along.len() - 1;
    [last.checked_sub(1).map_or(0..1, |rows| region.span(rows)), region.span(last)]
}

fn runs(region: &Region) -> [Vec<Range<i64>>; 2] {
    let last = region.along.len() - 1;
    [last.checked_sub(1).map_or_else(|| std::iter::once(0..1).collect(), |rows| region.runs(rows)), region.runs(last)]
}

/// In proportion as far as that stays readable, within `room`.
fn size_of(rows: i64, columns: i64, (widest, tallest): Point) -> Point {
    let ratio = (columns as f32 / rows as f32).clamp(0.6, 1.25);
    if rows == 1 {
        (widest, BAR)
    } else {
        ((tallest * ratio).min(widest).round(), (widest / ratio).min(tallest).round())
    }
}

/// Whether a tile is turned, has a halo, or is one of a sweep in which several threads read each element.
pub fn is_the_point(subject: &Subject) -> bool {
    // Only a formula vouches for what a sweep makes of its tiles.
    let is_explained = subject.explanation.is_some_and(|own| own.computation.is_ok());
    // Many short runs would be painted as one.
    let is_solid =
        |&output: &usize| runs(subject.region(output, Crew::Block)).iter().all(|runs| runs.len() <= MOST_RUNS);
    if !subject.main.iter().all(is_solid) {
        return false;
    }
    subject.stagings().iter().any(|staging| {
        let (trace, source) = (&subject.drawn.example.trace, staging.source);
        // One tile of a made-up size would be drawn as the whole array, and called by its lengths.
        let is_fixed = !trace.arrays[staging.tile].dynamic || subject.halo(source).is_some();
        if !is_fixed || !trace.varies_every_index() && !staging.is_swept() {
            return false;
        }
        let is_in_place = || is_rewritten(subject, staging);
        is_turned(subject, staging)
            || subject.halo(staging.source).is_some()
            || is_explained && staging.is_swept() && readers(subject, staging) > 1 && !is_in_place()
    })
}

fn is_turned(subject: &Subject, staging: &Staging) -> bool {
    subject.main.is_some_and(|output| subject.is_transposed(staging.source, output))
        || subject.story().is_copy && uses(subject, staging).2.is_some()
}

/// Whether threads write what they have read of a tile back to it.
fn is_rewritten(subject: &Subject, staging: &Staging) -> bool {
    let trace = &subject.drawn.example.trace;
    let mut seen = std::collections::BTreeSet::new();
    let writes = subject.block_accesses().filter(|own| trace.sites[own.2.site].array == staging.tile);
    let mut values = writes.filter(|own| seen.insert(own.2.site)).filter_map(|own| own.2.value);
    values.any(|value| trace.loads_in(value).into_iter().any(|site| trace.sites[site].array == staging.tile))
}

/// How many times the block reads a byte of a tile for each that it writes, rounded.
fn readers(subject: &Subject, staging: &Staging) -> usize {
    let (trace, mut bytes) = (&subject.drawn.example.trace, [0, 0]);
    for (_, step, access) in subject.block_accesses().filter(|own| trace.sites[own.2.site].array == staging.tile) {
        let is_read = trace.sites[access.site].op == Op::Read;
        bytes[usize::from(is_read)] += trace.threads(step).iter().count() * access.size as usize;
    }
    (bytes[1] + bytes[0] / 2) / bytes[0].max(1)
}

pub fn draw(subject: &Subject) -> Option<Drawing> {
    let output = subject.main.filter(|&main| !subject.is_shared(main) && subject.region(main, Crew::Block).count > 0);
    let mut stagings: Vec<&Staging> = subject.stagings().iter().collect();
    stagings.sort_by_key(|staging| std::cmp::Reverse(staging.one_load().count));
    let left_out = stagings.split_off(stagings.len().min(HUES.len()));
    stagings.sort_by_key(|staging| staging.source);
    stagings.first()?;
    let is_in_a_line = matches!(stagings[..], [only] if only.one_load().spread().len() > 1);
    let room = if stagings.len() == 1 && !is_in_a_line { FLAT_ROOM } else { ROOMS[stagings.len() - 1] };
    let sources: Vec<Picture> = stagings
        .iter()
        .zip(HUES)
        .map(|(staging, hue)| array(subject, staging.source, Some(staging), hue, room))
        .collect();
    let tiles: Vec<Picture> =
        stagings.iter().zip(HUES).map(|(staging, hue)| tile(subject, staging, hue, room)).collect();
    let result = output.map(|output| array(subject, output, None, OUTPUT_HUE, room));
    let mut scene = if is_in_a_line {
        let copy = if stagings[0].is_swept() { "tile by tile" } else { "" };
        in_a_line(sources, tiles, result, copy)
    } else {
        in_two_bands(sources, tiles, result)
    };
    subject.name_the_rest(&mut scene, left_out.iter().map(|staging| staging.source).collect());
    let key = "Not to scale. Solid: one block's part at a time. Pale: all that it reads.";
    let turned = stagings.iter().find(|staging| is_turned(subject, staging)).filter(|_| is_in_a_line);
    let turned = turned.map(|staging| {
        (format!("The tile is transposed on its way through {}.", subject.name(staging.tile)), font::NOTE, Paint::Ink)
    });
    Some((scene, subject.caption(), turned.into_iter().chain([(key.into(), font::NOTE, Paint::Muted)]).collect()))
}

/// From one array through its tile to the result.
fn in_a_line(sources: Vec<Picture>, tiles: Vec<Picture>, result: Option<Picture>, traffic: &str) -> Scene {
    let pictures = sources.into_iter().chain(tiles).chain(result);
    let (mut scene, levels) =
        side_by_side(pictures.zip(["global memory", "shared memory · one block", "global memory"]).collect());
    zoom_across(&mut scene, levels[0].part, levels[1].whole);
    if let Some(result) = levels.get(2) {
        zoom_across(&mut scene, levels[1].whole, result.part);
    }
    name_seams(&mut scene, &levels, [(!traffic.is_empty()).then(|| traffic.to_owned()), None]);
    scene
}

/// The arrays in a row, and each tile under its array.
fn in_two_bands(tops: Vec<Picture>, bottoms: Vec<Picture>, result: Option<Picture>) -> Scene {
    /// The headings stand in a column of their own, clear of the lines from band to band.
    const HEADINGS: f32 = 84.0;
    const PAD: f32 = 14.0;
    let band = |pictures: &mut dyn Iterator<Item = &Picture>| {
        let (above, below) = pictures
            .fold((0.0_f32, 0.0_f32), |all, own| (all.0.max(own.whole.y), all.1.max(own.scene.height - own.whole.y)));
        (PAD + above, PAD + above + below + PAD)
    };
    let (top_line, top_height) = band(&mut tops.iter().chain(&result));
    let (bottom_line, bottom_height) = band(&mut bottoms.iter());
    let widths = tops.iter().zip(&bottoms).map(|(top, bottom)| top.scene.width.max(bottom.scene.width));
    let taken = HEADINGS + widths.chain(result.iter().map(|result| result.scene.width)).sum::<f32>();
    let between = ((SLIDE_RATIO * (top_height + bottom_height) - taken) / (tops.len() + 1) as f32).max(BETWEEN).round();
    let (mut front, mut left, mut zooms, mut last_tile) =
        (Scene::default(), HEADINGS + between / 2.0, Vec::new(), Rect::default());
    for (top, bottom) in tops.into_iter().zip(bottoms) {
        let flush = left + top.whole.x.max(bottom.whole.x);
        let corners = [
            (flush - top.whole.x, top_line - top.whole.y),
            (flush - bottom.whole.x, top_height + PAD + bottom_line - bottom.whole.y),
        ];
        let (from, to) = (top.part.moved(corners[0]), bottom.whole.moved(corners[1]));
        zooms.push([((from.x, from.bottom()), (to.x, to.y)), ((from.right(), from.bottom()), (to.right(), to.y))]);
        front.place(top.scene, corners[0]);
        front.place(bottom.scene, corners[1]);
        (left, last_tile) = (front.width + between, to);
    }
    let target = result.map(|result| {
        let corner = (left, top_line - result.whole.y);
        front.place(result.scene, corner);
        result.part.moved(corner)
    });
    let (mut scene, width) = (Scene::default(), front.width + between / 2.0);
    for (heading, y, height) in [("global memory", 0.0, top_height), ("shared memory", top_height + PAD, bottom_height)]
    {
        scene.rounded(Rect::new(0.0, y, width, height), Paint::Panel, Stroke::NONE, 8.0);
        for (line, word) in heading.split(' ').enumerate() {
            scene.label((10.0, y + 15.0 * (line + 1) as f32), word, font::STRONG, Paint::Muted);
        }
    }
    scene.place(front, (0.0, 0.0));
    zooms.into_iter().for_each(|lines| scene.zoom(lines));
    if let Some(target) = target {
        let (start, x) = ((last_tile.right() + 8.0, last_tile.centre().1), target.centre().0);
        scene.lines([(start, (x, start.1))], Stroke::INK);
        scene.arrow((x, start.1), (x, top_height), Stroke::INK);
    }
    scene
}

/// A global array, with the followed block's part and, if it is staged, one load.
fn array(subject: &Subject, array: usize, staging: Option<&Staging>, hue: u8, room: Point) -> Picture {
    let widest = room.0;
    let (axes, block, mut scene) = (subject.axes(array), subject.region(array, Crew::Block), Scene::default());
    let (row_axis, column_axis) = (axes.len().checked_sub(2), axes.len() - 1);
    let [rows, columns] = spans(block);
    let whole = |axis: Option<usize>, part: &Range<i64>| {
        part.start.min(0)..axis.map_or(1, |axis| axes[axis].extent).max(part.end)
    };
    let (all_rows, all_columns) = (whole(row_axis, &rows), whole(Some(column_axis), &columns));
    let (width, height) = size_of(length(&all_rows), length(&all_columns), room);
    let plane = Plane::new(&mut scene, Rect::new(0.0, 0.0, width, height), all_rows, all_columns);
    let marked = staging.map_or(block, Staging::one_load);
    let inner = subject.halo(array).and(subject.main).map_or(marked, |main| subject.region(main, Crew::Block));
    plane.fill(&mut scene, &runs(block)[0], &runs(block)[1], Paint::Pale(hue), Stroke::NONE);
    let [tile_rows, tile_columns] = spans(inner);
    plane.rule(&mut scene, length(&tile_rows), length(&tile_columns));
    plane.fill(&mut scene, &runs(inner)[0], &runs(inner)[1], Paint::Solid(hue), Stroke::NONE);
    let (origin, stride) = subject.plane_origin(array);
    plane.register(&mut scene, array, origin, stride);

    let part = plane.part(&spans(marked)[0], &spans(marked)[1]);
    let above = scene.brace(plane.rect, Side::Top, &axes[column_axis].length);
    row_axis.into_iter().for_each(|axis| _ = scene.brace(plane.rect, Side::Left, &axes[axis].length));
    if let Some(next) = staging.and_then(|staging| staging.loads.iter().find(|load| *load != marked)) {
        let is_down = spans(next)[0] != spans(marked)[0];
        let (from, to) = if is_down {
            ((width + 8.0, 0.0), (width + 8.0, height))
        } else {
            ((0.0, height + 8.0), (width, height + 8.0))
        };
        if spans(next) != spans(marked) {
            scene.arrow(from, to, Stroke::INK);
        }
    }
    if staging.is_none() {
        let parts = [(row_axis, Side::Right), (Some(column_axis), Side::Bottom)];
        for (axis, side) in parts.into_iter().filter_map(|(axis, side)| Some((axis?, side))) {
            if (2..axes[axis].extent).contains(&block.len(axis)) && block.runs(axis).len() == 1 {
                let name = subject.tile_length(array, axis, block.len(axis));
                // A long name beside the last picture would make all of them smaller.
                if side == Side::Bottom || font::LENGTH.width(&name) <= WIDEST_BESIDE {
                    scene.brace(part.reaching(side, plane.rect), side, &name);
                }
            }
        }
    }
    let outer: String = axes[..axes.len().saturating_sub(2)]
        .iter()
        .rev()
        .map(|axis| format!(" × {}", axis.length.replace('?', "⋯")))
        .collect();
    let after =
        scene.label((0.0, above.y - 12.0), font::NAME.fit(subject.name(array), widest), font::NAME, Paint::Ink).right();
    scene.label((after + 6.0, above.y - 11.0), font::CODE.fit(outer.trim_start(), widest), font::CODE, Paint::Muted);
    Picture::new(scene, part)
}

/// The followed block's reads or writes of a tile, each with those of some threads that take part.
fn steps_on(subject: &Subject, staging: &Staging, op: Op, threads: Mask) -> impl Iterator<Item = (u32, Mask)> {
    let trace = &subject.drawn.example.trace;
    subject.block_accesses().filter_map(move |(index, step, access)| {
        let site = &trace.sites[access.site];
        ((site.array, site.op) == (staging.tile, op)).then(|| (index, *trace.threads(step) & threads))
    })
}

/// The cells of a tile that the followed thread reads.
fn own_reads(subject: &Subject, staging: &Staging) -> Vec<i64> {
    let followed = Mask::from_iter([subject.follow.thread as usize]);
    subject.touched(staging.tile, steps_on(subject, staging, Op::Read, followed))
}

/// What the followed warp, or else the followed thread, reads of a tile, and the warp's writes where those lie across its reads.
fn uses(subject: &Subject, staging: &Staging) -> (Crew, Region, Option<Region>) {
    let (trace, thread) = (&subject.drawn.example.trace, subject.follow.thread as usize);
    let region = |cells: Vec<i64>| Region::of(subject.axes(staging.tile), cells.into_iter());
    let lanes = WARP.min(trace.block.0[0] as usize);
    let warp: Mask = (thread / lanes * lanes..).take(lanes).collect();
    let [read, written] = [Op::Read, Op::Write]
        .map(|op| region(subject.touched(staging.tile, steps_on(subject, staging, op, warp).take(1))));
    if read.spread().len() == 1 && written.spread().len() == 1 && read.spread() != written.spread() {
        (Crew::Warp, read, Some(written))
    } else {
        (Crew::Thread, region(own_reads(subject, staging)), None)
    }
}

/// A tile in shared memory: as it is declared, with who reads what; or where that says less, in the shape of its load.
fn tile(subject: &Subject, staging: &Staging, hue: u8, room: Point) -> Picture {
    let widest = room.0;
    let (axes, load, mut scene) = (subject.axes(staging.tile), staging.one_load(), Scene::default());
    let is_alone = subject.stagings().iter().filter(|other| other.tile == staging.tile).count() == 1;
    let is_filled = 2 * length(&staging.range) >= axes[0].extent * axes[0].pitch;
    let is_as_declared = is_alone && is_filled && axes.len() <= 2 && axes.len() >= load.spread().len();
    let (last, source) = (load.along.len() - 1, staging.source);
    let sides: Vec<(i64, String)> = if is_as_declared {
        let named = |(axis, own): (&crate::diagram::study::axes::FigureAxis, usize)| {
            let is_load = axis.length.parse::<i64>().is_ok() && axis.extent == load.len(own);
            (axis.extent, if is_load { subject.tile_length(source, own, axis.extent) } else { axis.length.clone() })
        };
        axes.iter().zip((0..axes.len()).map(|at| (last + 1 + at).saturating_sub(axes.len()))).map(named).collect()
    } else {
        let drawn = (last.saturating_sub(1)..=last).filter(|&axis| axis == last || load.len(axis) > 1);
        let name = |axis: usize| subject.crew_step_name(source, axis, load.len(axis), Crew::Block);
        drawn.map(|axis| (load.len(axis), name(axis).unwrap_or_else(|| load.len(axis).to_string()))).collect()
    };
    let (rows, columns) = (if sides.len() > 1 { sides[0].0 } else { 1 }, sides[sides.len() - 1].0);
    let (width, height) = size_of(rows, columns, room);
    let plane = Plane::new(&mut scene, Rect::new(0.0, 0.0, width, height), 0..rows, 0..columns);
    let mut legend = Vec::new();
    if is_as_declared {
        let fills = subject.block_accesses().filter(|(index, ..)| staging.fills(*index));
        let fills = fills.map(|(index, step, _)| (index, *subject.drawn.example.trace.threads(step)));
        let filled = Region::of(axes, subject.touched(staging.tile, fills).into_iter());
        plane.fill(&mut scene, &runs(&filled)[0], &runs(&filled)[1], Paint::Pale(hue), Stroke::NONE);
        plane.rule(&mut scene, 1, 1);
        let (crew, read, written) = uses(subject, staging);
        if let Some(written) = &written {
            plane.fill(&mut scene, &runs(written)[0], &runs(written)[1], Paint::Solid(hue), Stroke::NONE);
            legend.push("solid: what neighbours write");
        }
        if read.is_box() {
            plane.fill(&mut scene, &runs(&read)[0], &runs(&read)[1], Paint::None, Stroke::INK);
        } else {
            for cell in own_reads(subject, staging).into_iter().take(64) {
                let (row, column) =
                    if axes.len() > 1 { (cell / axes[0].pitch, cell % axes[0].pitch) } else { (0, cell) };
                scene.rect(plane.part(&(row..row + 1), &(column..column + 1)), Paint::None, Stroke::INK);
            }
        }
        legend.extend((read.count > 0).then_some(if crew == Crew::Warp {
            "outlined: what they read"
        } else {
            "outlined: one thread's reads"
        }));
        plane.register(&mut scene, staging.tile, 0, if axes.len() > 1 { axes[0].pitch } else { 0 });
    } else {
        scene.rect(plane.rect, Paint::Pale(hue), Stroke::of(Paint::Solid(hue), 1.0));
        legend.extend((sides.len() > 1).then_some("drawn as in global memory"));
    }
    let under = scene.brace(plane.rect, Side::Bottom, &sides[sides.len() - 1].1);
    sides.iter().rev().skip(1).for_each(|side| _ = scene.brace(plane.rect, Side::Left, &side.1));
    let mut y = under.bottom() + 13.0;
    scene.label((0.0, y), font::NAME.fit(subject.name(staging.tile), widest), font::NAME, Paint::Ink);
    for line in legend {
        y += 16.0;
        scene.label((0.0, y), line, font::NOTE, Paint::Muted);
    }
    Picture::new(scene, plane.rect)
}
