//! Draws a reduction by shuffles: from an array to each thread, within each warp, and through shared memory across warps.

use super::Drawing;
use super::panel::{Direction, Panel};
use super::sheet::{Budget, Sheet};
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::cells::{Cell, Crew};
use crate::diagram::study::funnel::Funnel;
use crate::diagram::study::reduction::Means;
use crate::english::counted;
use crate::kernel::Fold;
use crate::machine::Op;

const MOST_WARPS: usize = 4;
const WIDTH: f32 = 368.0;
const LANE: f32 = 9.0;
const BAR: f32 = 20.0;
const FUNNEL: f32 = 36.0;

impl Funnel {
    pub fn draw(&self, subject: &Subject) -> Drawing {
        let mut scene = self.overview(subject);
        let tree = self.one_warp(if subject.team < 32 { "within one group" } else { "within one warp" });
        let corner = (scene.width + 24.0, ((scene.height - tree.height) / 2.0).max(0.0));
        scene.place(tree, corner);
        let barrier = if self.reduction.meeting.is_some() { " Rule: barrier." } else { "" };
        let key = format!("Number: thread. Hue: warp.{barrier} Outlined: {}.", subject.followed());
        (scene, subject.caption(), [subject.formulas(), vec![(key, font::NOTE, Paint::Muted)]].concat())
    }

    /// From the array down to the one value, with a funnel for each tree.
    fn overview(&self, subject: &Subject) -> Scene {
        let (trace, crew) = (&subject.drawn.example.trace, self.crew());
        let look = |_: &Panel, _, cell: &Cell| {
            let look = subject.owner_look(cell);
            let (fill, label) = match () {
                () if !cell.is_of(crew) => (Paint::Panel, String::new()),
                () if cell.has_several_warps() => (Paint::Pale(Paint::SHARED_HUE), String::new()),
                () => (
                    Paint::Pale(Paint::hue((cell.thread / 32).into())),
                    if cell.has_several_threads() { String::new() } else { look.label },
                ),
            };
            Some(super::paint::Look { fill, label, ..look })
        };
        let arrays = subject.groups().into_iter().find(|group| group.contains(&self.input)).unwrap_or(vec![self.input]);
        let panel = Panel {
            arrays,
            crew,
            is_last: false,
            is_beyond: false,
            is_between: false,
            repeats: false,
            shows_neighbour: false,
        };
        let sheet = Sheet::new(subject, panel.arrays[0], crew, Budget(16, 4));
        let (top, cells) = subject.panel_scene(&panel, sheet.as_ref(), Direction::Down, u32::MAX, Some(&look));
        let (mut scene, mut y) = (Scene::default(), top.height + 6.0);
        scene.place(top, (-cells.x, 0.0));
        let width = cells.w.clamp(WIDTH * 0.7, WIDTH);
        let beside = |scene: &mut Scene, y: f32, text: &str, font| {
            _ = scene.text((-14.0, y), font::Font::fit(font, text, 150.0), font, Anchor::End, Paint::Ink)
        };

        scene.arrow((width / 2.0, y), (width / 2.0, y + 22.0), Stroke::INK);

        y += 26.0;
        let count = if crew == Crew::Block { trace.block.count().div_ceil(32) as usize } else { 1 };
        let first = if crew == Crew::Block { 0 } else { subject.follow.thread as usize / 32 };
        let warps: Vec<Option<usize>> = if count > MOST_WARPS {
            vec![Some(0), Some(1), None, Some(count - 1)]
        } else {
            (first..first + count).map(Some).collect()
        };
        let (pitch, foot) = (width / warps.len() as f32, y + BAR + FUNNEL);
        beside(&mut scene, y + BAR / 2.0, "registers", font::CODE);
        beside(
            &mut scene,
            y + BAR + FUNNEL / 2.0,
            &counted(self.reduction.tree.distances.len(), "shuffle"),
            font::CODE,
        );
        let mut results = Vec::new();
        for (at, warp) in warps.into_iter().enumerate() {
            let bar = Rect::new(at as f32 * pitch + 3.0, y, pitch - 6.0, BAR);
            let Some(warp) = warp else {
                [bar.centre().1, foot + BAR / 2.0]
                    .into_iter()
                    .for_each(|y| _ = scene.centred((bar.centre().0, y), "⋯", font::NOTE, Paint::Muted));
                continue;
            };
            let hue = Paint::hue(warp as u32);
            scene.rounded(bar, Paint::Solid(hue), Stroke::NONE, 3.0);
            let (team, lane) = (subject.team, subject.follow.thread % 32 / subject.team * subject.team);
            let lanes = if team < 32 { format!("lanes {lane}–{} of ", lane + team - 1) } else { String::new() };
            scene.centred(bar.centre(), format!("{lanes}warp {warp}"), font::STRONG, Paint::On(hue));
            scene.threads.push((subject.follow.block, 32 * warp as u32 + lane..32 * warp as u32 + lane + team, bar));
            results.push(fold_down(&mut scene, bar, hue, self.reduction.tree.fold));
        }
        let mut result = results.iter().copied().reduce(Rect::union).unwrap_or_default();
        if let Some(meeting) = &self.reduction.meeting {
            beside(&mut scene, result.centre().1, subject.name(meeting.array), font::NAME);
            let rule = result.bottom() + 6.0;
            scene.lines([((0.0, rule), (width, rule))], Stroke::of(Paint::Ink, 1.6));
            let second = self.reduction.second.as_ref();
            let how = second.map(|tree| counted(tree.distances.len(), "shuffle")).unwrap_or_default();
            beside(&mut scene, rule + FUNNEL / 2.0 + 4.0, &how, font::CODE);
            let grey = Paint::SHARED_HUE;
            result = fold_down(
                &mut scene,
                Rect { y: rule + 4.0, h: 0.0, ..result },
                grey,
                second.and_then(|tree| tree.fold),
            );
        }
        if let Some(main) =
            subject.main.filter(|&main| subject.drawn.facts.arrays[main].is_written() && !subject.is_shared(main))
        {
            let is_atomic = subject.drawn.facts.arrays[main].ops.contains(&Op::Atomic);
            let (grey, name) = (Paint::SHARED_HUE, subject.name(main));
            let target = if subject.region(main, crew).count > 1 && !is_atomic {
                let bar = Rect::new(0.0, result.bottom() + FUNNEL * 0.7, width, BAR);
                let fan =
                    [(result.x, result.bottom()), (result.right(), result.bottom()), (width, bar.y), (0.0, bar.y)];
                scene.polygon(fan.into(), Paint::Pale(grey), Stroke::NONE);
                scene.rect(bar, Paint::Solid(grey), Stroke::NONE);

                bar
            } else {
                let cell = result.moved((result.w / 2.0 - BAR / 2.0, BAR + 20.0));
                let cell = Rect { w: BAR, ..cell };
                scene.arrow((cell.centre().0, result.bottom()), (cell.centre().0, cell.y), Stroke::INK);
                scene.rect(cell, Paint::Solid(grey), Stroke::INK);
                scene.label(
                    (cell.right() + 8.0, cell.centre().1),
                    if is_atomic { "atomically" } else { "" },
                    font::NOTE,
                    Paint::Muted,
                );
                cell
            };
            beside(&mut scene, target.centre().1, name, font::NAME);
        }
        scene.tidied()
    }

    /// The first tree, lane by lane: in full ink what leads to the first lane, and faintly the rest of a butterfly.
    fn one_warp(&self, heading: &str) -> Scene {
        let (tree, mut scene) = (&self.reduction.tree, Scene::default());
        let is_butterfly = tree.means == Means::Butterfly;
        let lanes = 2 * tree.distances.iter().max().copied().unwrap_or(16).min(16);
        let (size, pitch) = (LANE * (32 / lanes).min(2) as f32, 200.0 / tree.distances.len() as f32);
        let cell = |row: usize, lane: i64| Rect::new(lane as f32 * size, row as f32 * pitch, size, 12.0);
        let matters = |row: usize, lane: i64| tree.distances[..row].iter().all(|distance| lane & distance == 0);
        for row in 0..=tree.distances.len() {
            for lane in 0..lanes {
                let fill = if matters(row, lane) {
                    Paint::Solid(0)
                } else if is_butterfly {
                    Paint::Pale(0)
                } else {
                    Paint::Paper
                };
                scene.rect(cell(row, lane), fill, Stroke::of(Paint::Grid, 0.6));
            }
            let Some(distance) = row.checked_sub(1).map(|above| tree.distances[above]) else { continue };
            let line = |from: i64, to: i64| {
                (
                    (cell(row - 1, from).centre().0, cell(row - 1, from).bottom()),
                    (cell(row, to).centre().0, cell(row, to).y),
                )
            };
            let (own, others): (Vec<i64>, Vec<i64>) = (0..lanes).partition(|&lane| matters(row, lane));
            scene.lines(
                others.into_iter().filter(|_| is_butterfly).map(|lane| line(lane ^ distance, lane)),
                Stroke::of(Paint::Grid, 0.6),
            );
            scene.lines(own.iter().map(|&lane| line(lane, lane)), Stroke::of(Paint::Solid(0), 0.8));
            scene.lines(own.iter().map(|&lane| line(lane + distance, lane)), Stroke::of(Paint::Ink, 0.8));
            let text = format!("{}{distance}", if is_butterfly { "^" } else { "+" });
            scene.text((-8.0, cell(row, 0).y - pitch / 2.0 + 6.0), text, font::LENGTH, Anchor::End, Paint::Ink);
        }
        scene.label((0.0, -10.0), "lane 0", font::DIGITS, Paint::Muted);
        scene.text((lanes as f32 * size, -10.0), (lanes - 1).to_string(), font::DIGITS, Anchor::End, Paint::Muted);
        let ending = match tree.fold.and_then(Fold::sign) {
            _ if !is_butterfly => "lane 0 ends with the result",
            Some(_) => "every lane ends with the result",
            None => "each lane's value reaches every lane",
        };
        scene.label((0.0, cell(tree.distances.len(), 0).bottom() + 14.0), ending, font::NOTE, Paint::Muted);
        scene.tidied().boxed(heading, 0.0).0
    }
}

/// From the foot of `top`, with the sign of its fold. Returns the place of its one cell.
fn fold_down(scene: &mut Scene, top: Rect, hue: u8, fold: Option<Fold>) -> Rect {
    let cell = scene.funnel(top, Side::Bottom, FUNNEL, BAR, hue);
    scene.centred(
        (cell.centre().0, top.bottom() + FUNNEL * 0.4),
        fold.and_then(Fold::sign).unwrap_or_default(),
        font::LENGTH,
        Paint::Ink,
    );
    cell
}
