//! CuTe's layouts as tables of offsets: those of shared tiles, and those that stand by themselves.

use super::Drawing;
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::english::listed;
use crate::machine::NamedLayout;

const MOST_TABLES: usize = 3;
/// How many rows and columns of a table are shown.
const CORNER: i64 = 8;
const CELL: (f32, f32) = (32.0, 22.0);
const TABLE: f32 = CORNER as f32 * CELL.0;
const BETWEEN: f32 = 48.0;

/// The layouts that are worth a table, no two alike. Swizzled ones come first, and then those of shared tiles.
pub fn tabled<'s>(subject: &Subject<'s>) -> Vec<&'s NamedLayout> {
    let is_worth_it = |layout: &&NamedLayout| {
        let is_plane = layout.extents().is_some_and(|all| all.len() >= 2 && all[0] > 1 && all[1] > 1);
        let is_tile = layout.array.is_some_and(|array| subject.is_shared(array));
        is_plane && layout.is_common && (is_tile || layout.form.element_size == 0)
    };
    let mut all: Vec<&NamedLayout> = subject.drawn.example.trace.tensors.layouts.iter().filter(is_worth_it).collect();
    all.sort_by_key(|layout| (layout.form.swizzle.is_none(), layout.form.element_size == 0));
    let mut seen = std::collections::BTreeSet::new();
    all.into_iter().filter(|layout| seen.insert(layout.text())).take(MOST_TABLES).collect()
}

pub fn draw(subject: &Subject) -> Option<Drawing> {
    let (all, mut scene) = (tabled(subject), Scene::default());
    for (at, layout) in all.iter().enumerate() {
        scene.place(table(layout)?, (at as f32 * (TABLE + BETWEEN), 0.0));
    }
    let names = listed(all.iter().map(|layout| layout.form.name.as_str()));
    let mut caption = format!("Where each row and column of {names} leads.");
    if let Some(swizzle) = all.first()?.form.swizzle {
        caption += &format!(" The swizzle moves runs of {} elements, differently from row to row.", 1 << swizzle.base);
    }
    let key = "Number: the offset. Hue: its place among eight neighbours, or eight runs. Further modes are at 0.";
    Some((scene.tidied(), caption, vec![(key.into(), font::NOTE, Paint::Muted)]))
}

fn table(layout: &NamedLayout) -> Option<Scene> {
    let (extents, mut scene) = (layout.extents()?, Scene::default());
    // A swizzle leaves runs of neighbours together, so one cell stands for each.
    let run = layout.form.swizzle.map_or(1, |swizzle| 1 << swizzle.base);
    let steps = [[1, 0], [0, 1]].map(|next| if layout.offset(&next) == Some(1) { run } else { 1 });
    let [rows, columns] = [0, 1].map(|axis| (extents[axis] / steps[axis]).clamp(1, CORNER));
    scene.label((0.0, -72.0), font::NAME.fit(&layout.form.name, TABLE), font::NAME, Paint::Ink);
    let text = layout.text().replace("):", "): ");
    for (number, line) in font::DIGITS.wrap(&text, TABLE + BETWEEN / 2.0, 3).into_iter().enumerate() {
        scene.label((0.0, -55.0 + 13.0 * number as f32), line, font::DIGITS, Paint::Muted);
    }
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let rect = Rect::new(column as f32 * CELL.0, row as f32 * CELL.1, CELL.0, CELL.1);
        let (place, (x, y)) = ([row * steps[0], column * steps[1]], rect.centre());
        let offset = layout.offset(&place)?;
        scene.rect(rect, Paint::Pale(Paint::hue((offset / run) as u32)), Stroke::of(Paint::Paper, 1.0));
        scene.centred((x, y), font::DIGITS.fit(&offset.to_string(), CELL.0 + 2.0), font::DIGITS, Paint::Ink);
        if row == 0 {
            scene.centred((x, -9.0), place[1].to_string(), font::DIGITS, Paint::Muted);
        }
        if column == 0 {
            scene.text((-4.0, y), place[0].to_string(), font::DIGITS, Anchor::End, Paint::Muted);
        }
    }
    let is_cut = rows * steps[0] < extents[0] || columns * steps[1] < extents[1];
    let size = format!("{}{} × {}", if is_cut { "a corner of " } else { "" }, extents[0], extents[1]);
    scene.label((0.0, rows as f32 * CELL.1 + 13.0), size, font::NOTE, Paint::Muted);
    Some(scene)
}
