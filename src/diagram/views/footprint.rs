//! What one thread and its block touch in every array.

use super::cells::{Cell, Cells};
use super::sheet::{Label, Look, Sheet};
use super::{Drawing, ROOM, Subject, elements};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::kernel::{counted, listed};

const MOST_INPUTS: usize = 4;
const MOST_TILES: usize = 3;

fn in_block(cell: &Cell) -> bool {
    cell.block_turn > 0
}

fn inputs(subject: &Subject) -> Vec<usize> {
    let mut inputs: Vec<usize> = subject
        .arrays()
        .into_iter()
        .filter(|&array| !subject.is_shared(array) && Some(array) != subject.main_array())
        .collect();
    while inputs.len() > MOST_INPUTS {
        let least = (0..inputs.len()).min_by_key(|&at| subject.cells(inputs[at]).count(in_block)).unwrap_or(0);
        inputs.remove(least);
    }
    inputs
}

/// How many threads share a cell of the array in which they share most, leaving out small tables that all read.
pub fn reuse(subject: &Subject) -> f64 {
    let shared_by = |array: usize| {
        let (trace, cells) = (&subject.drawn.example.trace, subject.cells(array));
        let reads = trace.accesses().filter(|(_, step, access)| {
            step.block == subject.follow.block
                && trace.sites[access.site].array == array
                && trace.sites[access.site].op == crate::kernel::Op::Read
        });
        let by_block: usize = reads
            .map(|(_, step, access)| {
                trace.threads(step).count() * subject.drawn.facts.arrays[array].cells(0, access.size).count()
            })
            .sum();
        let is_shared_out = if subject.is_shared(array) {
            cells.count(|cell| cell.by_thread) > 2
        } else {
            cells.count(|cell| cell.several_threads) * 4 > cells.0.len() && cells.count(|cell| cell.by_thread) > 1
        };
        if is_shared_out && cells.0.len() >= 12 && cells.count(|cell| cell.by_thread) < cells.0.len() {
            by_block as f64 / cells.count(in_block).max(1) as f64
        } else {
            0.0
        }
    };
    subject.arrays().into_iter().map(shared_by).fold(0.0, f64::max)
}

/// Whether it shows a product of matrices, a stencil, or tiles in shared memory.
pub fn is_telling(subject: &Subject) -> bool {
    let Some(main) = subject.main_array() else { return false };
    let inputs = inputs(subject);
    let is_tile = |array: usize| {
        subject.is_shared(array)
            && !subject.drawn.facts.arrays[array].strides.is_empty()
            && subject.drawn.example.trace.grid.rank() > 1
    };
    operands(subject, main, &inputs).is_some()
        || inputs.iter().any(|&input| halo(subject, main, input) > 1)
        || subject.arrays().into_iter().any(is_tile)
}

/// How many cells the block reads around those that it writes, where input and output lie alike.
fn halo(subject: &Subject, output: usize, input: usize) -> usize {
    let facts = &subject.drawn.facts.arrays;
    let (written, read) = (subject.cells(output), subject.cells(input));
    let inside = written.0.iter().filter(|(at, cell)| in_block(cell) && read.get(*at).is_some_and(in_block)).count();
    let lie_alike =
        facts[output].strides.iter().map(|row| row.cells).eq(facts[input].strides.iter().map(|row| row.cells));
    let is_stencil = lie_alike
        && inside > 1
        && inside == written.count(in_block)
        && read.0.len() <= 8 * written.0.len()
        && read.count(in_block) < read.0.len();
    if is_stencil && operands(subject, output, &inputs(subject)).is_none() { read.count(in_block) - inside } else { 0 }
}

/// The rows and the columns that some cells lie in.
fn span(subject: &Subject, array: usize) -> Option<[(i64, i64); 2]> {
    let stride = subject.drawn.facts.arrays[array].strides.first()?.cells;
    let cells = || subject.cells(array).0.iter().filter(|entry| in_block(&entry.1)).map(|entry| entry.0);
    let range = |part: &dyn Fn(i64) -> i64| Some((cells().map(part).min()?, cells().map(part).max()?));
    Some([range(&|at| at.div_euclid(stride))?, range(&|at| at.rem_euclid(stride))?])
}

/// Two inputs of which the block reads the rows, and the columns, of its own part of the output.
fn operands(subject: &Subject, output: usize, inputs: &[usize]) -> Option<(usize, usize)> {
    type Read = (usize, [(i64, i64); 2]);
    let own = span(subject, output)?;
    let spans: Vec<Read> = inputs.iter().filter_map(|&input| Some((input, span(subject, input)?))).collect();
    let is_reused = |array: usize| {
        subject.cells(array).count(|cell| cell.count > 1) > 0
            || subject.arrays().into_iter().any(|array| subject.is_shared(array))
    };
    let pairs = spans.iter().flat_map(|left| spans.iter().map(move |right| (left, right)));
    let fits = |(left, right): &(&Read, &Read)| {
        left.0 != right.0
            && left.1[0] == own[0]
            && right.1[1] == own[1]
            && left.1[1] == right.1[0]
            && (left.1 != own || right.1 != own)
            && is_reused(left.0)
    };
    pairs.into_iter().find(fits).map(|(left, right)| (left.0, right.0))
}

pub fn draw(subject: &Subject, until: u32) -> Drawing {
    let (trace, hue) = (&subject.drawn.example.trace, Paint::hue(subject.follow.block));
    let main = subject.main_array().unwrap_or(0);
    let mut inputs = inputs(subject);
    let product = operands(subject, main, &inputs);
    let with_halo = inputs.iter().copied().find(|&input| halo(subject, main, input) > 0);
    let sheet = |array: usize, room| Sheet::new(subject.drawn, array, subject.cells(array), room);
    let panel = |array: usize, sheet: Option<Sheet>| {
        let so_far = (until < u32::MAX).then(|| Cells::of(subject.drawn, array, subject.follow, until));
        let level = sheet.as_ref().map(|sheet| subject.level(sheet, subject.cells(array)));
        let look = |at: i64, cell: &Cell| match level {
            Some(level) if subject.is_shared(array) => {
                let look = subject.owner_look(array, level, cell);
                Some(Look {
                    fill: Paint::Pale(hue),
                    label: if matches!(look.label, Label::Times(_)) { Label::None } else { look.label },
                    ..look
                })
            }
            _ if array == main => Some(Look {
                label: Label::None,
                part: 0,
                ..subject.owner_look(array, super::panel::Level::Block, cell)
            }),
            _ => {
                let is_halo = with_halo == Some(array) && !subject.cells(main).get(at).is_some_and(in_block);
                let fill = if cell.is_written {
                    Paint::Solid(hue)
                } else {
                    Paint::Pale(if is_halo { Paint::SHARED_HUE } else { hue })
                };
                in_block(cell).then_some(Look {
                    fill,
                    label: Label::None,
                    is_hatched: !cell.is_certain,
                    part: if product.is_some() && subject.drawn.facts.barriers_passed > 0 {
                        cell.block_turn.into()
                    } else {
                        0
                    },
                })
            }
        };
        subject.panel(&[array], sheet.as_ref(), so_far.as_ref().unwrap_or(subject.cells(array)), &look)
    };
    let tiles: Vec<usize> =
        subject.arrays().into_iter().filter(|&array| subject.is_shared(array)).take(MOST_TILES).collect();
    let tile_room = |array: usize| {
        if subject.drawn.facts.arrays[array].strides.is_empty() && product.is_none() {
            (ROOM - 100.0, 120.0)
        } else if product.is_some() {
            (230.0, 130.0)
        } else {
            (340.0, 260.0)
        }
    };
    let shared = boxed(
        subject,
        Scene::flowed(
            tiles.iter().map(|&array| panel(array, sheet(array, tile_room(array)))).collect(),
            if product.is_some() { 260.0 } else { ROOM - 24.0 },
        ),
        &tiles,
    );
    let mut parts = Vec::new();
    if let Some((left, right)) = product {
        inputs.retain(|&input| input != left && input != right);
        let mut sheets = [left, right, main].map(|array| sheet(array, (240.0, 200.0)));
        let counts = sheets.each_ref().map(|sheet| sheet.as_ref().map_or((1.0, 1.0), Sheet::counts));
        let size = (470.0 / (counts[0].0 + counts[2].0.max(counts[1].0)))
            .min(400.0 / (counts[1].1 + counts[2].1.max(counts[0].1)))
            .min(20.0);
        sheets.iter_mut().flatten().for_each(|sheet| sheet.cell = (size, size));
        let [a, b, c] = sheets;
        let (a, b, c, mut scene) = (panel(left, a), panel(right, b), panel(main, c), Scene::default());
        let top_of = |panel: &Scene| panel.patches.first().map_or(0.0, |patch| patch.rect.y);
        let (x, y) = (a.width + 24.0, b.height + 10.0 + (top_of(&a) - top_of(&c)).max(0.0));
        let lift = top_of(&c) - top_of(&a);
        scene.place(b, (x, 0.0));
        scene.place(a, (0.0, y + lift));
        scene.place(c, (x, y));
        parts.extend([scene, shared]);
        parts.extend(inputs.iter().map(|&input| panel(input, sheet(input, (380.0, 120.0)))));
    } else {
        let room = |array: usize| {
            if subject.drawn.facts.arrays[array].strides.len() == 1
                && sheet(array, (380.0, 260.0)).is_some_and(|sheet| sheet.counts().0 <= 4.0 * sheet.counts().1)
            {
                (340.0, 260.0)
            } else {
                (ROOM - 70.0, 200.0)
            }
        };
        parts.extend(inputs.iter().map(|&input| panel(input, sheet(input, room(input)))));
        parts.extend([shared, panel(main, sheet(main, room(main)))]);
    }
    parts.retain(|part| !part.shapes.is_empty());
    let block = if trace.grid.count() > 1 {
        format!("Block {}", trace.grid.label(subject.follow.block))
    } else {
        "The block".into()
    };
    let key = format!(
        "Tinted: what {} reads.{} Outlined: {}.{}",
        block.to_lowercase(),
        if with_halo.is_some() { " Grey: its halo." } else { "" },
        subject.followed(),
        if tiles.is_empty() { "" } else { " In shared memory, labels say who writes." }
    );
    (
        Scene::flowed(parts, ROOM + 90.0),
        format!("{block} {}{}.", caption(subject, main, product, with_halo, &tiles), subject.uncertainty()),
        vec![(key, font::NOTE, Paint::Muted)],
    )
}

/// Shared memory, on a panel of its own.
fn boxed(subject: &Subject, inner: Scene, tiles: &[usize]) -> Scene {
    let mut scene = Scene::default();
    let Some(&first) = tiles.first() else { return scene };
    let trace = &subject.drawn.example.trace;
    let writes = trace.accesses().filter(|(_, step, access)| {
        step.block == subject.follow.block
            && trace.sites[access.site].array == first
            && trace.sites[access.site].op != crate::kernel::Op::Read
    });
    let mut phases: Vec<i64> = writes.map(|(_, _, access)| access.phases.get(subject.follow.thread as usize)).collect();
    phases.dedup();
    let heading = if phases.len() > 1 {
        format!("shared memory, written in {}", counted(phases.len(), "phase"))
    } else {
        "shared memory".into()
    };
    scene.rounded(
        Rect::new(0.0, 0.0, inner.width.max(font::NOTE.width(&heading)) + 24.0, inner.height + 42.0),
        Paint::Panel,
        Stroke::GRID,
        4.0,
    );
    scene.label((12.0, 15.0), heading, font::NOTE, Paint::Muted);
    scene.place(inner, (12.0, 30.0));
    scene
}

fn caption(
    subject: &Subject,
    main: usize,
    product: Option<(usize, usize)>,
    with_halo: Option<usize>,
    tiles: &[usize],
) -> String {
    let (name, count) = (subject.name(main), subject.cells(main).count(in_block));
    let part = match span(subject, main).map(|[rows, columns]| (rows.1 - rows.0 + 1, columns.1 - columns.0 + 1)) {
        Some((rows, columns)) if rows * columns == count as i64 && rows > 1 => format!("one {rows} × {columns} tile"),
        _ => elements(count),
    };
    let verb = if subject.drawn.facts.arrays[main].is_written() { "writes" } else { "reads" };
    let through = if tiles.is_empty() {
        String::new()
    } else {
        format!(", through {} in shared memory", listed(tiles.iter().map(|&tile| subject.name(tile))))
    };
    let reads = |array: usize| subject.cells(array).count(in_block);
    match (product, with_halo) {
        (Some((left, right)), _) => format!(
            "{verb} {part} of {name} from a strip of rows of {} and a strip of columns of {}{through}",
            subject.name(left),
            subject.name(right)
        ),
        (_, Some(input)) => format!(
            "{verb} {part} of {name} from the same part of {} and a halo of {}{through}",
            subject.name(input),
            halo(subject, main, input)
        ),
        _ => {
            let from = listed(
                inputs(subject)
                    .into_iter()
                    .filter(|&input| reads(input) > 0)
                    .map(|input| format!("{} of {}", reads(input), subject.name(input))),
            );
            format!(
                "{verb} {part} of {name}{}{through}",
                if from.is_empty() { from } else { format!(" and touches {from}") }
            )
        }
    }
}
