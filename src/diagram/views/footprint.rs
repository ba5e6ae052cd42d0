//! What one thread and its block touch in every array.

use super::arrange::packed;
use super::cells::Cell;
use super::owner::Level;
use super::paint::{Label, Look};
use super::panel::Panel;
use super::reuse::{Pattern, in_block, span};
use super::sheet::{LARGEST_CELL, Sheet};
use super::{Drawing, Subject, TALLEST, caption, elements};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Scene};
use crate::kernel::listed;

const MOST_TILES: usize = 3;

pub fn draw(subject: &Subject, until: u32) -> Drawing {
    let (trace, main) = (&subject.drawn.example.trace, subject.main.unwrap_or(0));
    let (scene, left_out) = match subject.pattern() {
        Pattern::Product { left, right, .. } => product(subject, [left, right, main], until),
        _ => {
            let mut panels: Vec<Panel> =
                subject.groups().into_iter().map(|group| subject.panel(group, false)).collect();
            let left_out = subject.arrange(&mut panels, None, TALLEST, true);
            (packed(panels.iter().map(|panel| paint(subject, panel, until)).collect()), left_out)
        }
    };
    let tiles: Vec<usize> = subject.arrays().into_iter().filter(|&array| subject.is_shared(array)).collect();
    let block = if trace.grid.count() > 1 {
        format!("Block {}", trace.grid.label(subject.follow.block))
    } else {
        "The block".into()
    };
    let key = format!(
        "Tinted: what {} reads.{} Outlined: {}.{}{}",
        block.to_lowercase(),
        if matches!(subject.pattern(), Pattern::Stencil { .. }) { " Grey: its halo." } else { "" },
        subject.followed(),
        if tiles.is_empty() { "" } else { " In shared memory, labels say who writes." },
        subject.not_drawn(left_out)
    );
    let caption = format!("{block} {}{}.", sentence(subject, main, &tiles), caption::uncertainty(subject));
    (scene, caption, vec![(key, font::NOTE, Paint::Muted)])
}

fn paint(subject: &Subject, panel: &Panel, until: u32) -> Scene {
    let (array, hue, pattern) = (panel.arrays[0], Paint::hue(subject.follow.block), subject.pattern());
    let main = subject.main.unwrap_or(0);
    let is_output = panel.arrays.contains(&main);
    let level = panel
        .sheet
        .as_ref()
        .filter(|_| panel.is_shared || is_output)
        .map_or(Level::Block, |sheet| subject.level(sheet));
    // A thread's own tile of the output is ruled off even where it is too small to label.
    let has_thread_tiles = is_output && subject.cells(array).count(|cell| cell.by_thread) >= 8;
    let has_turns = matches!(pattern, Pattern::Product { .. })
        && subject.drawn.facts.barriers_passed > 0
        && subject.cells(array).count(|cell| cell.block_turn > 1) > 0;
    let look = |at: i64, cell: &Cell| match pattern {
        _ if panel.is_shared => {
            let look = subject.owner_look(array, level, false, cell);
            Some(Look {
                fill: Paint::Pale(hue),
                label: if matches!(look.label, Label::Times(_)) { Label::None } else { look.label },
                ..look
            })
        }
        _ if is_output && in_block(cell) => {
            let is_tiled = has_thread_tiles && level == Level::Block && !cell.is_collective && !cell.several_threads;
            Some(subject.owner_look(array, if is_tiled { Level::Thread } else { level }, false, cell))
        }
        _ if is_output => Some(subject.owner_look(array, Level::Block, false, cell)),
        _ if !in_block(cell) => None,
        Pattern::Stencil { input, .. }
            if panel.arrays.contains(&input) && !subject.cells(main).get(at).is_some_and(in_block) =>
        {
            Some(Look { fill: Paint::Pale(Paint::SHARED_HUE), label: Label::None, is_hatched: !cell.is_certain })
        }
        _ => Some(Look {
            fill: if cell.is_written { Paint::Solid(hue) } else { Paint::Pale(hue) },
            label: if has_turns { Label::Turn(cell.block_turn) } else { Label::None },
            is_hatched: !cell.is_certain,
        }),
    };
    subject.painted(panel, until, &look)
}

/// The left operand beside the output and the right one over it, with the shared tiles to their right.
fn product(subject: &Subject, arrays: [usize; 3], until: u32) -> (Scene, Vec<usize>) {
    let mut panels = arrays.map(|array| subject.panel(vec![array], false));
    let [a, b, c] = panels.each_ref().map(|panel| panel.sheet.as_ref().map_or((1.0, 1.0), Sheet::counts));
    let is_transposed = matches!(subject.pattern(), Pattern::Product { is_transposed: true, .. });
    let size = (340.0 / c.0.max(if is_transposed { 0.0 } else { b.0 })).min(250.0 / c.1.max(a.1)).min(LARGEST_CELL);
    // The axis that is summed over has a scale of its own, or a tile's depth would be a hairline.
    let depth = size.clamp(100.0 / a.0, 150.0 / a.0).min(size.max(18.0));
    let of_right = if is_transposed { (depth, size.min(150.0 / b.1)) } else { (size, depth.min(150.0 / b.1)) };
    for (panel, cell) in panels.iter_mut().zip([(depth, size), of_right, (size, size)]) {
        panel.sheet.iter_mut().for_each(|sheet| sheet.cell = cell);
    }
    panels[2].shows_walk = false;
    let [a, b, c] = panels.each_ref().map(|panel| paint(subject, panel, until));
    let top_of = |panel: &Scene| panel.patches.first().map_or(0.0, |patch| patch.rect.y);
    let lift = top_of(&c) - top_of(&a);
    let (x, y, mut scene) = (a.width + 20.0, b.height + 10.0 + (-lift).max(0.0), Scene::default());
    scene.place(b, (x, 0.0));
    scene.place(a, (0.0, y + lift));
    scene.place(c, (x, y));

    let mut others: Vec<usize> = subject.arrays().into_iter().filter(|array| !arrays.contains(array)).collect();
    others.sort_by_key(|&array| !subject.is_shared(array));
    let left_out = others.split_off(others.len().min(MOST_TILES));
    let (mut beside, height) = (Scene::default(), (TALLEST / others.len().max(1) as f32 - 66.0).min(180.0));
    for array in others {
        let mut panel = subject.panel(vec![array], false);
        panel.sheet.iter_mut().for_each(|sheet| sheet.fit((190.0, height)));
        panel.shows_walk = false;
        beside.append(paint(subject, &panel, until), 12.0);
    }
    if !beside.shapes.is_empty() {
        scene.place(beside, (scene.width + 20.0, 0.0));
    }
    (scene, left_out)
}

fn sentence(subject: &Subject, main: usize, tiles: &[usize]) -> String {
    let (name, count) = (subject.name(main), subject.cells(main).count(in_block));
    let part = match span(subject, main).map(|[rows, columns]| (rows.1 - rows.0 + 1, columns.1 - columns.0 + 1)) {
        Some((rows, columns)) if rows * columns == count as i64 && rows > 1 => format!("one {rows} × {columns} tile"),
        _ => elements(count),
    };
    let verb = if subject.drawn.facts.arrays[main].is_written() { "writes" } else { "reads" };
    let from = match subject.pattern() {
        Pattern::Product { left, right, is_transposed } => format!(
            " from a strip of rows of {} and a strip of {} of {}",
            subject.name(left),
            if is_transposed { "rows" } else { "columns" },
            subject.name(right)
        ),
        Pattern::Stencil { input, halo } => {
            format!(" from the same part of {} and a halo of {halo}", subject.name(input))
        }
        Pattern::Other => {
            let counts =
                subject.inputs().into_iter().map(|input| (subject.cells(input).count(in_block), subject.name(input)));
            let touched = listed(counts.filter(|count| count.0 > 0).map(|(count, name)| format!("{count} of {name}")));
            if touched.is_empty() { touched } else { format!(" and touches {touched}") }
        }
    };
    let through = listed(tiles.iter().map(|&tile| subject.name(tile)));
    format!(
        "{verb} {part} of {name}{from}{}",
        if tiles.is_empty() { through } else { format!(", through {through} in shared memory") }
    )
}
