//! Which thread touches which element, and how it advances.

use super::arrange::packed;
use super::owner::Level;
use super::panel::Panel;
use super::{Drawing, Note, ROOM, Subject, TALLEST, caption};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Scene};

pub fn draw(subject: &Subject, until: u32) -> Drawing {
    let trace = &subject.drawn.example.trace;
    let mut panels: Vec<Panel> = subject.groups().into_iter().map(|group| subject.panel(group, true)).collect();
    let plane = subject.threads_in_a_plane().filter(|_| panels.len() <= 4);
    let room = TALLEST - if plane.is_some() { 0.0 } else { 52.0 };
    let left_out = subject.arrange(&mut panels, plane.as_ref().map(|plane| (plane.width, plane.height)), room, false);

    let levels: Vec<Option<Level>> =
        panels.iter().map(|panel| panel.sheet.as_ref().map(|sheet| subject.level(sheet))).collect();
    // Where one block is all there is to see, the hues are free for its warps.
    let by_warp =
        trace.grid.count() == 1 && (33..=256).contains(&trace.block.count()) && !levels.contains(&Some(Level::Block));
    let paint = |(panel, level): (&Panel, &Option<Level>)| {
        subject.painted(panel, until, &|_, cell| Some(subject.owner_look(panel.arrays[0], (*level)?, by_warp, cell)))
    };
    let mut scene = if plane.is_some() { Scene::default() } else { subject.threads_in_a_row(by_warp) };
    scene.append(packed(plane.into_iter().chain(panels.iter().zip(&levels).map(paint)).collect()), 14.0);

    // Where there is room, the shuffles that finish the work are shown with it.
    let has_tree = subject.network.is_shuffle_tree() && scene.height <= TALLEST - 240.0;
    if let Some((tree, ..)) = has_tree.then(|| subject.network.draw(subject.drawn, 240.0, u32::MAX)).flatten() {
        scene.append(tree, 14.0);
    }
    let has_grey = |panel: &Panel| {
        subject.cells(panel.arrays[0]).count(|cell| cell.several_blocks || by_warp && cell.several_warps) > 0
    };
    let key = format!(
        "Hue: {}{}.{} Pale: read. Solid: written. Outlined: {}.{}{}",
        if by_warp { "warp" } else { "block" },
        if panels.iter().any(has_grey) { "; grey: several" } else { "" },
        if levels.contains(&Some(Level::Thread)) { " Number: thread." } else { "" },
        subject.followed(),
        if has_tree { " Dashed: a shuffle within warp 0." } else { "" },
        subject.not_drawn(left_out)
    );
    let groups: Vec<&[usize]> = panels.iter().map(|panel| &panel.arrays[..]).collect();
    let mut notes = formulas(subject, &groups, scene.width.clamp(680.0, ROOM));
    notes.push((key, font::NOTE, Paint::Muted));
    (scene, caption::of_map(subject, &groups), notes)
}

/// The index of the main array, and of the largest other one, if each fits a line and says where a thread goes.
fn formulas(subject: &Subject, groups: &[&[usize]], room: f32) -> Vec<Note> {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let site_of = |array: usize| {
        let is_telling = |site: &usize| {
            facts.sites[*site]
                .formula
                .as_ref()
                .is_some_and(|formula| formula.len() <= 110 && (formula.contains("Idx.") || formula.contains('[')))
                && font::CODE.width(&subject.drawn.indexed(*site)) <= room
        };
        let sites = (0..trace.sites.len()).rev().filter(|&site| trace.sites[site].array == array).filter(is_telling);
        sites.max_by_key(|&site| facts.sites[site].formula.as_ref().is_some_and(|formula| formula.contains("turn")))
    };
    let mut arrays: Vec<usize> =
        groups.iter().map(|group| group[0]).filter(|&array| !subject.is_shared(array)).collect();
    arrays.sort_by_key(|&array| (Some(array) != subject.main, std::cmp::Reverse(subject.cells(array).0.len())));
    let mut sites: Vec<usize> = arrays.into_iter().filter_map(site_of).collect();
    sites.dedup_by_key(|site| &facts.sites[*site].formula);
    sites.into_iter().take(2).rev().map(|site| (subject.drawn.indexed(site), font::CODE, Paint::Ink)).collect()
}
