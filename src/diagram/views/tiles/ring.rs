//! Boxes of two matrices on their way through a ring of buffers into a warp group's product. It is not to scale.

use std::collections::BTreeSet;

use super::levels::HUES;
use super::picture::{Picture, name, name_seams, side_by_side, zoom_across};
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::ring::{Factor, Ring};
use crate::diagram::views::Drawing;
use crate::english::counted;
use crate::machine::{WARP_GROUP, Wgmma};
use crate::source::Span;

/// A matrix, and the box in it.
const MATRIX: (f32, f32) = (190.0, 84.0);
const BOX: (f32, f32) = (26.0, 38.0);
const TILE: (f32, f32) = (34.0, 92.0);
const SUMS: (f32, f32) = (190.0, 130.0);
const APART: f32 = 8.0;
/// Of a longer ring, the first few buffers and the last are drawn.
const MOST_BUFFERS: usize = 6;

pub fn draw(subject: &Subject, ring: &Ring) -> Drawing {
    let trace = &subject.drawn.example.trace;
    let holds =
        if ring.turns.buffers == 1 { "one buffer".into() } else { format!("a ring of {} buffers", ring.turns.buffers) };
    let (shared, groups) = (format!("shared memory · {holds}"), ring.multipliers.count() / WARP_GROUP);
    let pictures = vec![
        (matrices(subject, ring), "global memory"),
        (buffers(subject, ring), shared.as_str()),
        (product(subject, ring), "one warp group's product"),
    ];
    let (mut scene, levels) = side_by_side(pictures);
    zoom_across(&mut scene, levels[0].part, levels[1].whole);
    let (copier, multipliers) = (ring.turns.producers.in_words(), ring.multipliers.in_words());
    let copies = if ring.turns.producers.count() == 1 { "copies" } else { "copy" };
    let seams = [format!("{copier} {copies} boxes"), format!("{multipliers} multiply")];
    name_seams(&mut scene, &levels, seams.map(Some));
    let [left, right] = ring.factors.each_ref().map(|factor| trace.matrix_name(factor.array));
    let users = if groups == 1 { "A warp group multiplies".into() } else { format!("{groups} warp groups multiply") };
    let further = ring.result.filter(|_| ring.turns.outlasts_stores).map(|array| trace.matrix_name(array));
    let further = further.map_or(String::new(), |result| format!(" A block may make several tiles of {result}."));
    let caption = format!("{users} boxes of {left} and {right} from {holds}.{further}");
    let waiters = [(ring.turns.consumers.in_words(), "for a full buffer"), (copier, "for an empty one")]
        .into_iter()
        .zip(&ring.turns.waits);
    let wait = |((who, what), places): ((String, &str), &BTreeSet<Span>)| {
        (!places.is_empty()).then(|| format!("{who} {what} ({})", subject.lines(places)))
    };
    let waits = Some(waiters.map_while(wait).collect::<Vec<_>>().join("; ")).filter(|waits| !waits.is_empty());
    let waits = waits.map_or(String::new(), |waits| format!(" Waiting: {waits}."));
    let part = if groups > 1 { " Solid: the first warp group's part." } else { "" };
    // A template's arguments leave no room for a key in the footer.
    let mut notes = subject.formulas();
    notes.push((format!("Not to scale.{part}{waits}"), font::NOTE, Paint::Ink));
    (scene.tidied(), caption, notes)
}

fn matrices(subject: &Subject, ring: &Ring) -> Picture {
    let (mut scene, mut top) = (Scene::default(), 0.0);
    for (factor, hue) in ring.factors.iter().zip(HUES) {
        let whole = Rect::new(0.0, top, MATRIX.0, MATRIX.1);
        scene.rect(whole, Paint::Paper, Stroke::GRID);
        scene.rect(Rect { w: BOX.0, h: BOX.1, ..whole }, Paint::Pale(hue), Stroke::INK);
        let (own, map) = (subject.drawn.example.trace.matrix_name(factor.array), subject.name(factor.array));
        let heading = name(&mut scene, (0.0, top - 13.0), own, false, Anchor::Start);
        if own != map {
            let map = font::CODE.fit(&format!("via {map}"), whole.w - heading.w - APART);
            scene.label((heading.right() + APART, heading.centre().1), map, font::CODE, Paint::Muted);
        }
        let axes = subject.axes(factor.array);
        scene.brace(whole, Side::Left, &axes[0].length);
        top = scene.brace(whole, Side::Bottom, &axes[1].length).bottom() + 36.0;
        if factor.blocks > 1 {
            let text = format!("one copy for {}", counted(factor.blocks, "block"));
            scene.centred((whole.centre().0, whole.bottom() - 14.0), text, font::NOTE, Paint::Ink);
        }
    }
    Picture::new(scene, Rect::new(0.0, 0.0, BOX.0, BOX.1))
}

fn buffers(subject: &Subject, ring: &Ring) -> Picture {
    let (mut scene, shown) = (Scene::default(), ring.turns.buffers.min(MOST_BUFFERS));
    let left = |place: usize| place as f32 * (TILE.0 + 2.0 * APART);
    let bottom = 2.0 * TILE.1 + APART;
    for place in 0..shown {
        if shown < ring.turns.buffers && place == shown - 2 {
            scene.centred((left(place) + TILE.0 / 2.0, TILE.1), "⋯", font::CAPTION, Paint::Muted);
            continue;
        }
        for ((factor, hue), top) in ring.factors.iter().zip(HUES).zip([0.0, TILE.1 + APART]) {
            let tile = Rect::new(left(place), top, TILE.0, TILE.1);
            scene.rect(tile, Paint::Pale(hue), Stroke::INK);
            scene.rect(own_part(factor, tile), Paint::Solid(hue), Stroke::INK);
            if place + 1 == shown {
                scene.brace(tile, Side::Right, &subject.box_side(factor.array, 0, factor.rows));
            }
        }
        let number = if place + 1 == shown { ring.turns.buffers - 1 } else { place };
        if shown > 1 {
            scene.centred((left(place) + TILE.0 / 2.0, -11.0), number.to_string(), font::CODE, Paint::Muted);
        }
    }
    scene.brace(
        Rect::new(0.0, 0.0, TILE.0, bottom),
        Side::Bottom,
        &subject.box_side(ring.factors[0].array, 1, ring.depth),
    );
    if shown > 1 {
        scene.hop((left(shown - 1) + TILE.0 / 2.0, -22.0), (TILE.0 / 2.0, -22.0), 22.0);
    }
    Picture::new(scene, Rect::default())
}

fn own_part(factor: &Factor, tile: Rect) -> Rect {
    let [top, end] = [factor.own.start, factor.own.end].map(|row| tile.h * row as f32 / factor.rows as f32);
    Rect { y: tile.y + top, h: end - top, ..tile }
}

fn product(subject: &Subject, ring: &Ring) -> Picture {
    let (mut scene, Wgmma { n, k, .. }, trace) = (Scene::default(), ring.wgmma, &subject.drawn.example.trace);
    let [rows, columns] = ring.factors.each_ref().map(|factor| factor.own.end - factor.own.start);
    let (down, across, deep) = (rows / i64::from(Wgmma::M), columns / i64::from(n), ring.depth / i64::from(k));
    let sums = Rect::new(0.0, 0.0, SUMS.0, SUMS.1);
    let left = Rect { x: -APART - TILE.0, w: TILE.0, ..sums };
    let right = Rect { y: -APART - TILE.0, h: TILE.0, ..sums };
    let parts = [(sums, (across, down)), (left, (deep, down)), (right, (across, deep))];
    for ((rect, counts), hue) in parts.into_iter().zip([HUES[2], HUES[0], HUES[1]]) {
        scene.rect(rect, Paint::Solid(hue), Stroke::NONE);
        scene.grid(rect, counts, Stroke::of(Paint::Paper, 1.0));
    }
    scene.rect(sums, Paint::None, Stroke::HEAVY);
    let stored = ring.result.map_or("sums".into(), |array| format!("sums for {}", trace.matrix_name(array)));
    let row = Rect { h: sums.h / down.max(1) as f32, ..sums };
    scene.centred(row.centre(), font::CAPTION.fit(&stored, sums.w - APART), font::CAPTION, Paint::On(HUES[2]));
    name(&mut scene, (0.0, right.y - 13.0), trace.matrix_name(ring.factors[1].array), true, Anchor::Start);
    name(&mut scene, (-APART, -APART - 4.0), trace.matrix_name(ring.factors[0].array), false, Anchor::End);
    let side = |factor: &Factor, own: i64| match own == factor.rows {
        true => subject.box_side(factor.array, 0, own),
        false => own.to_string(),
    };
    scene.brace(sums, Side::Right, &side(&ring.factors[0], rows));
    let under = scene.brace(sums, Side::Bottom, &side(&ring.factors[1], columns)).bottom();
    let middle = (left.x + sums.right()) / 2.0;
    let instruction = format!("{} × wgmma m{}n{n}k{k}", ring.instructions, Wgmma::M);
    scene.centred((middle, under + 16.0), instruction, font::CODE, Paint::Ink);
    scene.centred((middle, under + 33.0), "from each buffer", font::NOTE, Paint::Muted);
    Picture::new(scene, sums)
}
