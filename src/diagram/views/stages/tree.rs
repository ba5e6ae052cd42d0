//! A reduction inside a stage's box, from left to right: many values, the rounds that halve them, and one.

use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::reduction::{Means, Meeting, Reduction, Tree};
use crate::english::counted;
use crate::machine::WARP;

const HEIGHT: f32 = 44.0;
const CELL: f32 = 12.0;
const ROUND: f32 = 27.0;
/// Of more rounds than this, only the first and the last have their distances.
const MOST_LABELLED: usize = 5;
const WARP_WIDTH: f32 = 50.0;
const FUNNEL: f32 = 66.0;
/// From the middle of a label to what it is over or under.
const LABEL: f32 = 9.0;

/// A round may shuffle several values.
fn rounds_of(tree: &Tree) -> String {
    counted(tree.distances.len(), "round")
}

/// A bar for the values that are left before each round, with the round's distance under the gap after it.
fn rounds(subject: &Subject, tree: &Tree, sign: &str) -> Scene {
    let (mut scene, count) = (Scene::default(), tree.distances.len());
    let (hue, how) = match tree.means {
        Means::Shared(array) => (super::side::SHARED_HUE, format!("a tree in {}", subject.name_at(array, tree.place))),
        Means::Library(threads) => (0, format!("reduce over {}", counted(threads, "thread"))),
        _ if count < WARP.ilog2() as usize => (0, format!("{} lanes: {}", 1 << count, rounds_of(tree))),
        _ if tree.is_by_all && subject.drawn.example.trace.block.count() > WARP as u64 => {
            (0, format!("each warp: {}", rounds_of(tree)))
        }
        Means::ShuffleDown | Means::Butterfly => (0, format!("a warp: {}", rounds_of(tree))),
    };
    let width = MOST_LABELLED as f32 * ROUND;
    let result = scene.funnel(Rect::new(0.0, 0.0, 0.0, HEIGHT), Side::Right, width, CELL, hue);
    let pitch = width / count.max(1) as f32;
    for at in 0..count.max(1) {
        let height = HEIGHT - (HEIGHT - CELL / 2.0) * at as f32 * pitch / width;
        scene.rect(Rect::new(at as f32 * pitch, (HEIGHT - height) / 2.0, 3.0, height), Paint::Solid(hue), Stroke::NONE);
    }
    let mark = if tree.means == Means::Butterfly { "^" } else { "+" };
    let mut labels: Vec<String> = tree.distances.iter().map(|distance| format!("{mark}{distance}")).collect();
    if count > MOST_LABELLED {
        labels.splice(1..count - 1, ["⋯".to_owned()]);
    }
    for (at, label) in labels.iter().enumerate() {
        let x = pitch / 2.0 + (width - pitch) * at as f32 / (labels.len() - 1).max(1) as f32;
        scene.centred((x, HEIGHT + LABEL), label, font::DIGITS, Paint::Muted);
    }
    scene.label((0.0, -LABEL), font::NOTE.fit(&how, width + 2.0 * CELL), font::NOTE, Paint::Muted);
    scene.label((result.right() + 4.0, result.centre().1), sign, font::NAME, Paint::Ink);
    scene
}

/// The first warp and the last, each with its tree; their results in shared memory; and the tree over those.
fn by_warps(subject: &Subject, reduction: &Reduction, meeting: &Meeting, sign: &str) -> Scene {
    let (mut scene, mut cells) = (Scene::default(), Vec::new());
    let last = meeting.warps() - 1;
    for (warp, y) in if last == 0 { vec![(0, HEIGHT / 2.0 - 8.0)] } else { vec![(0, 0.0), (last, HEIGHT - 16.0)] } {
        let bar = Rect::new(0.0, y, WARP_WIDTH, 16.0);
        scene.rounded(bar, Paint::Solid(0), Stroke::NONE, 2.0);
        scene.centred(bar.centre(), format!("warp {warp}"), font::NOTE, Paint::On(0));
        let cell = scene.funnel(bar, Side::Right, FUNNEL / 2.0, CELL, 0);
        scene.rect(cell, Paint::Solid(super::side::SHARED_HUE), Stroke::NONE);
        cells.push(cell);
    }
    let mut end = cells[0].union(cells[cells.len() - 1]);
    if meeting.warps() > 2 {
        for x in [WARP_WIDTH / 2.0, end.centre().0] {
            scene.centred((x, HEIGHT / 2.0), "⋯", font::DIGITS, Paint::Muted);
        }
    }
    scene.label((4.0, HEIGHT + LABEL), rounds_of(&reduction.tree), font::NOTE, Paint::Muted);
    let name = font::CODE.fit(subject.name_at(meeting.array, meeting.place), 2.0 * end.centre().0);
    scene.centred((end.centre().0, -LABEL), name, font::CODE, Paint::Muted);
    if let Some(second) = &reduction.second {
        scene.label((end.right(), HEIGHT + LABEL), rounds_of(second), font::NOTE, Paint::Muted);
        end = scene.funnel(end, Side::Right, FUNNEL * 0.7, CELL, super::side::SHARED_HUE);
    }
    scene.label((end.right() + 4.0, end.centre().1), sign, font::NAME, Paint::Ink);
    scene
}

/// The first of a stage's reductions. Its sign is drawn if all of theirs are the same.
pub fn draw(subject: &Subject, reductions: &[&Reduction]) -> Option<Scene> {
    let first = reductions.first()?;
    let mut signs = reductions.iter().flat_map(|own| [&own.tree].into_iter().chain(&own.second)).map(Tree::sign);
    let sign = first.tree.sign().filter(|&sign| signs.all(|other| other == Some(sign))).unwrap_or_default();
    // One warp's result that is left in shared memory is no picture of how several would meet.
    first.meeting.as_ref().is_none_or(|meeting| meeting.warps() > 1 || first.second.is_some()).then_some(())?;
    let by_warps = first.meeting.as_ref().map(|meeting| by_warps(subject, first, meeting, sign));
    let mut scene = by_warps.unwrap_or_else(|| rounds(subject, &first.tree, sign));
    if first.meeting.is_none() && first.second.is_some() {
        scene.label((0.0, scene.height + LABEL), "and on by shuffles", font::NOTE, Paint::Muted);
    }
    Some(scene.tidied())
}
