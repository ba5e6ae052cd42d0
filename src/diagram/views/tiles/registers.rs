//! The innermost level of a product: what one thread keeps in its registers, or one warp in its lanes' together.

use super::levels::{HUES, sides};
use super::picture::{Picture, name};
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::cells::Crew;
use crate::diagram::study::product::{Operand, Product};

const LONGEST: f32 = 128.0;
const LARGEST_CELL: f32 = 20.0;
const APART: f32 = 8.0;
/// A longer row is drawn without its cells.
const MOST_CELLS: i64 = 16;

pub fn draw(subject: &Subject, product: &Product) -> Picture {
    if product.crew == Crew::Thread && product.part.count == 1 {
        dot(subject, product)
    } else {
        outer(subject, product)
    }
}

/// The result first, then the left factor and the right one, each cut into so many columns and rows.
fn paint(scene: &mut Scene, parts: [(Rect, (i64, i64)); 3]) {
    for ((rect, counts), hue) in parts.into_iter().zip([HUES[2], HUES[0], HUES[1]]) {
        scene.rect(rect, Paint::Solid(hue), Stroke::NONE);
        scene.grid(rect, counts, Stroke::of(Paint::Paper, 1.0));
    }
    scene.rect(parts[0].0, Paint::None, Stroke::HEAVY);
}

/// One element from a row and a column.
fn dot(subject: &Subject, product: &Product) -> Picture {
    let (depth, depth_name) = product.iteration(subject).unwrap_or_else(|| product.depth(subject));
    let (long, cells) = (0.8 * LONGEST, if depth <= MOST_CELLS { depth } else { 1 });
    let result = Rect::new(0.0, 0.0, LARGEST_CELL, LARGEST_CELL);
    let row = Rect { x: -APART - long, w: long, ..result };
    let column = Rect { y: -APART - long, h: long, ..result };
    let mut scene = Scene::default();
    paint(&mut scene, [(result, (1, 1)), (row, (cells, 1)), (column, (1, cells))]);
    scene.brace(row, Side::Bottom, &depth_name);
    let sum = product.registers.sum.map_or("", |name| name.as_str());
    name(&mut scene, (result.right() + APART, result.centre().1), sum, false, Anchor::Start);
    Picture::new(scene, result)
}

/// Each of some values or fragments of one factor, times each of the other's.
fn outer(subject: &Subject, product: &Product) -> Picture {
    let (rows, columns) = (product.part.len(product.rows), product.part.len(product.columns));
    let (is_thread, mut scene) = (product.crew == Crew::Thread, Scene::default());
    let cell = (LONGEST / rows.max(columns) as f32).min(LARGEST_CELL);
    let (width, height) =
        if is_thread { (cell * columns as f32, cell * rows as f32) } else { sides(rows, columns, LONGEST) };
    let thick = if is_thread { cell.max(10.0) } else { LARGEST_CELL };
    let result = Rect::new(0.0, 0.0, width, height);
    let (left, right) =
        (Rect { x: -APART - thick, w: thick, ..result }, Rect { y: -APART - thick, h: thick, ..result });
    let (down, across) = product.pieces().unwrap_or((1, 1));
    paint(&mut scene, [(result, (across, down)), (left, (1, down)), (right, (across, 1))]);
    let [tall, wide] = product.lengths(subject, product.crew);
    if rows > 1 {
        scene.brace(result, Side::Right, &tall);
    }
    let under = if columns > 1 { scene.brace(result, Side::Bottom, &wide) } else { result };
    let register = |operand: Operand| {
        let array = subject.staging_of(operand.array).map_or(operand.array, |staging| staging.tile);
        let is_own = subject.stagings().iter().filter(|staging| staging.tile == array).count() <= 1;
        product.registers.loaded.get(&array).filter(|_| is_own).map_or("", |name| name.as_str())
    };
    name(&mut scene, (-APART, right.centre().1 - 2.0), register(product.left), false, Anchor::End);
    name(&mut scene, (0.0, right.y - 13.0), register(product.right), false, Anchor::Start);
    let below = (width / 2.0, under.bottom() + 16.0);
    if let Some(unit) = &product.unit {
        scene.centred(below, format!("each: {}", unit.instruction), font::CODE, Paint::Muted);
    } else if let Some(sum) = product.registers.sum.filter(|_| is_thread) {
        scene.centred(below, font::NAME.fit(&sum, 160.0), font::NAME, Paint::Ink);
    }
    Picture::new(scene, result)
}
