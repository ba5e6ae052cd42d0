//! A finding's witness: the threads that collide, the element that is out of bounds, the lanes that stay away.

use std::ops::Range;

use crate::check::{Finding, Party, Picture};
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::machine::{Mask, Op, WARP};

const WIDTH: f32 = 760.0;
const CARD: (f32, f32) = (190.0, 50.0);
const CELL: f32 = 52.0;
/// How many good elements are drawn at each end of their run, and how many beyond it.
const GOOD_CELLS: i64 = 4;
const BAD_CELLS: i64 = 3;
const LANE: f32 = 22.0;
const MOST_WARPS: usize = 8;
const BAD: Stroke = Stroke::of(Paint::Bad, 2.4);

pub fn finding(kernel: &str, finding: &Finding) -> Scene {
    let body = match &finding.picture {
        Picture::Race { parties, barrier, cure } => race(parties, *barrier, *cure),
        Picture::Element { party, index, good, legend } => element(party, *index, good, *legend),
        Picture::Threads { first, count, sets } => threads(*first..first + count, sets),
        Picture::Lengths { unit, wanted, given } => lengths(unit, wanted, given),
    };
    let footer =
        (font::NOTE.fit(&format!("finding · Seen in {}.", finding.launch), WIDTH + CARD.0), font::NOTE, Paint::Muted);
    body.tidied().framed(format!("{kernel}: {}", finding.title), finding.message.replace('`', ""), &[footer])
}

/// An access: solid where it writes, pale where it reads.
fn card(scene: &mut Scene, (x, y): (f32, f32), party: &Party, stroke: Stroke) -> Rect {
    let rect = Rect::new(x - CARD.0 / 2.0, y - CARD.1 / 2.0, CARD.0, CARD.1);
    let (text, fill, ink) = match party.op {
        Op::Read => (format!("… = {}", party.element), Paint::Pale(0), Paint::Ink),
        Op::Write => (format!("{} = …", party.element), Paint::Solid(0), Paint::On(0)),
        Op::Atomic => (format!("atomic {}", party.element), Paint::Solid(0), Paint::On(0)),
    };
    scene.rounded(rect, fill, stroke, 6.0);
    scene.centred((x, y - 9.0), font::CODE.fit(&text, CARD.0 - 12.0), font::CODE, ink);
    scene.centred((x, y + 11.0), party.when.clone(), font::NOTE, ink);
    rect
}

fn race(parties: &[Party; 2], barrier: Option<u32>, cure: Option<&str>) -> Scene {
    let (mut scene, rows) = (Scene::default(), [40.0, 190.0]);
    let (start, columns) = (30.0, [0.27 * WIDTH, 0.73 * WIDTH]);
    let mut cards = Vec::new();
    for ((party, y), x) in parties.iter().zip(rows).zip(columns) {
        scene.text((-12.0, y), party.who.clone(), font::NAME, Anchor::End, Paint::Ink);
        scene.lines([((0.0, y), (x - CARD.0 / 2.0, y)), ((x + CARD.0 / 2.0, y), (WIDTH, y))], Stroke::GRID);
        cards.push(card(&mut scene, (x, y), party, BAD));
    }
    let (top, bottom, middle) = (0.0, rows[1] + rows[0], (rows[0] + rows[1]) / 2.0);
    if let Some(line) = barrier {
        scene.centred((start, top - 12.0), format!("barrier, line {line}"), font::NOTE, Paint::Muted);
        scene.lines([((start, top), (start, bottom))], Stroke::HEAVY);
    }
    if let Some(cure) = cure {
        scene.centred((WIDTH / 2.0, top - 12.0), format!("{cure} here would order them"), font::CAPTION, Paint::Bad);
        scene.lines([((WIDTH / 2.0, top), (WIDTH / 2.0, bottom))], Stroke::of(Paint::Bad, 1.4).dashed());
    }
    let (first, second) = ((columns[0], cards[0].bottom()), (columns[1], cards[1].y));
    scene.lines([((first.0, middle), (second.0, middle))], BAD);
    scene.arrows(vec![((first.0, middle), first), ((second.0, middle), second)], BAD);
    scene.label((second.0 + 12.0, middle + 12.0), "in either order", font::CAPTION, Paint::Bad);
    scene
}

/// The ends of the good run and the elements about `index`, with dots where some are left out.
fn element(party: &Party, index: i64, good: &Range<i64>, legend: [&str; 2]) -> Scene {
    let mut shown: Vec<i64> = good.clone().take(GOOD_CELLS as usize).collect();
    shown.extend(good.clone().rev().take(GOOD_CELLS as usize));
    shown.extend(if index < good.start {
        index..good.start.min(index + BAD_CELLS)
    } else {
        good.end.max(index - BAD_CELLS + 1)..index + 1
    });
    shown.extend([index]);
    shown.sort_unstable();
    shown.dedup();
    let width = shown.iter().map(|cell| font::CODE.width(&cell.to_string()) + 12.0).fold(CELL, f32::max);
    let (mut scene, mut left, mut runs) = (Scene::default(), 0.0, [None::<Rect>; 2]);
    for (at, &cell) in shown.iter().enumerate() {
        if at > 0 && shown[at - 1] + 1 != cell {
            scene.centred((left + CELL / 3.0, CELL / 2.0), "⋯", font::CAPTION, Paint::Muted);
            left += CELL / 1.5;
        }
        let (rect, is_good) = (Rect::new(left, 0.0, width, CELL), good.contains(&cell));
        let run = &mut runs[usize::from(!is_good)];
        *run = Some(run.map_or(rect, |run| run.union(rect)));
        match is_good {
            true => scene.rect(rect, Paint::Pale(0), Stroke::GRID),
            false => scene.rect(rect, Paint::None, if cell == index { BAD } else { Stroke::GRID.dashed() }),
        }
        scene.centred(rect.centre(), cell.to_string(), font::CODE, if cell == index { Paint::Bad } else { Paint::Ink });
        if cell == index {
            let from = card(&mut scene, (rect.centre().0, -90.0), party, Stroke::NONE);
            scene.centred((from.centre().0, from.y - 14.0), party.who.clone(), font::NAME, Paint::Ink);
            scene.arrow((from.centre().0, from.bottom()), (rect.centre().0, rect.y), BAD);
        }
        left += width;
    }
    for ((run, words), paint) in runs.into_iter().zip(legend).zip([Paint::Muted, Paint::Bad]) {
        if let Some(run) = run {
            scene.lines([((run.x + 3.0, CELL + 10.0), (run.right() - 3.0, CELL + 10.0))], Stroke::of(paint, 1.4));
            scene.centred((run.centre().0, CELL + 26.0), words, font::CAPTION, paint);
        }
    }
    scene
}

/// One row for each warp: the first few, and the first that has a thread at fault.
fn threads(all: Range<usize>, sets: &[(String, Mask); 2]) -> Scene {
    let (mut scene, fills) = (Scene::default(), [Paint::Solid(0), Paint::Bad]);
    let mut warps: Vec<usize> = (all.start / WARP..all.end.div_ceil(WARP)).collect();
    let faulty = warps.iter().copied().find(|&warp| sets[1].1.warp(warp) != 0);
    let count = warps.len();
    warps.truncate(MOST_WARPS);
    if let Some(faulty) = faulty.filter(|faulty| !warps.contains(faulty)) {
        warps[MOST_WARPS - 1] = faulty;
    }
    for lane in (0..WARP).step_by(4) {
        scene.centred(((lane as f32 + 0.5) * LANE, -12.0), lane.to_string(), font::NOTE, Paint::Muted);
    }
    scene.text((-12.0, -12.0), "lane", font::NOTE, Anchor::End, Paint::Muted);
    for (row, &warp) in warps.iter().enumerate() {
        let y = row as f32 * (LANE + 6.0);
        scene.text((-12.0, y + LANE / 2.0), format!("warp {warp}"), font::NAME, Anchor::End, Paint::Ink);
        for thread in (warp * WARP..(warp + 1) * WARP).filter(|thread| all.contains(thread)) {
            let set = sets.iter().rposition(|set| set.1.has(thread));
            let rect = Rect::new((thread % WARP) as f32 * LANE + 1.0, y, LANE - 2.0, LANE);
            scene.rounded(rect, set.map_or(Paint::None, |set| fills[set]), Stroke::GRID, 4.0);
        }
    }
    let (mut left, y) = (0.0, warps.len() as f32 * (LANE + 6.0) + 22.0);
    for ((words, _), fill) in sets.iter().zip(fills) {
        scene.rounded(Rect::new(left, y - 8.0, 16.0, 16.0), fill, Stroke::NONE, 3.0);
        left = scene.label((left + 22.0, y), words.clone(), font::CAPTION, Paint::Ink).right() + 28.0;
    }
    if count > warps.len() {
        scene.label((left, y), format!("{} of {count} warps are shown", warps.len()), font::NOTE, Paint::Muted);
    }
    scene
}

/// Two bars to one scale. What the first has beyond the second is marked.
fn lengths(unit: &str, wanted: &(String, i64), given: &(String, i64)) -> Scene {
    let (mut scene, longest) = (Scene::default(), wanted.1.max(given.1).max(1) as f64);
    let end = |length: i64| (length.max(0) as f64 / longest) as f32 * (WIDTH - CARD.0);
    for (row, (name, length)) in [wanted, given].into_iter().enumerate() {
        let bar = Rect::new(0.0, row as f32 * (CELL + 24.0), end(*length), CELL);
        scene.text((-12.0, bar.centre().1), name.clone(), font::NAME, Anchor::End, Paint::Ink);
        scene.rect(bar, Paint::Pale(0), Stroke::GRID);
        scene.label((bar.right() + 10.0, bar.centre().1), format!("{length} {unit}"), font::CAPTION, Paint::Ink);
    }
    if wanted.1 > given.1 {
        let start = end(given.1).min(end(wanted.1) - 3.0);
        scene.rect(Rect::new(start, 0.0, end(wanted.1) - start, CELL), Paint::Bad, Stroke::NONE);
        scene.text(
            (end(wanted.1), -14.0),
            format!("{} too many", wanted.1 - given.1),
            font::CAPTION,
            Anchor::End,
            Paint::Bad,
        );
    }
    scene
}
