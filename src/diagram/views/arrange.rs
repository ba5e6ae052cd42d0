//! Fits a figure's panels on a slide: first by drawing them smaller, and then by leaving out those that say least.

use super::panel::Panel;
use super::{ROOM, Subject};
use crate::diagram::scene::{Point, Scene};

const GAP: Point = (28.0, 14.0);
const MOST_PANELS: usize = 7;
/// The heights to try for a panel's cells.
const HEIGHTS: [f32; 7] = [356.0, 268.0, 200.0, 156.0, 120.0, 90.0, 60.0];

/// Where each of some boxes goes, and how tall they are together. They run from left to right in rows, and a box
/// goes under the one before it where that leaves the row no taller.
fn pack(sizes: impl Iterator<Item = Point>) -> (Vec<Point>, f32) {
    let mut places = Vec::new();
    let (mut top, mut bottom, mut left, mut right, mut free) = (0.0, 0.0_f32, 0.0, -GAP.0, 0.0);
    for (width, height) in sizes {
        if places.is_empty() || free + height > bottom || left + width > ROOM {
            left = right + GAP.0;
            if left > 0.0 && left + width > ROOM {
                (left, right, top) = (0.0, 0.0, bottom + GAP.1);
            }
            free = top;
        }
        places.push((left, free));
        (right, bottom, free) = (f32::max(right, left + width), bottom.max(free + height), free + height + GAP.1);
    }
    (places, bottom)
}

/// A few flat arrays go under one another, so that their cells line up.
pub fn packed(parts: Vec<Scene>) -> Scene {
    let mut all = Scene::default();
    if parts.len() <= 4
        && parts.iter().all(|part| {
            part.height <= 100.0 && part.patches.first().is_some_and(|patch| patch.rows == 1 && patch.columns > 4)
        })
    {
        parts.into_iter().for_each(|part| all.append(part, GAP.1));
        return all;
    }
    let places = pack(parts.iter().map(|part| (part.width, part.height))).0;
    parts.into_iter().zip(places).for_each(|(part, place)| all.place(part, place));
    all
}

impl Subject<'_> {
    /// The arrays, with those that are touched alike taken together.
    pub(super) fn groups(&self) -> Vec<Vec<usize>> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for array in self.arrays() {
            let is_alike = |group: &&mut Vec<usize>| {
                let (a, b) = (&facts.arrays[array], &facts.arrays[group[0]]);
                (&a.ops, &a.strides(), &a.range) == (&b.ops, &b.strides(), &b.range)
                    && trace.arrays[array].space == trace.arrays[group[0]].space
                    && self.cells(array) == self.cells(group[0])
                    && self.unlocated(array) == self.unlocated(group[0])
            };
            match groups.iter_mut().find(is_alike) {
                Some(group) => group.push(array),
                None => groups.push(vec![array]),
            }
        }
        groups
    }

    /// Sizes panels so that they fit in `room`, after a box of the size `first`. Returns the arrays that are left out.
    pub(super) fn arrange(
        &self,
        panels: &mut Vec<Panel>,
        first: Option<Point>,
        room: f32,
        keeps_shared: bool,
    ) -> Vec<usize> {
        let mut left_out = Vec::new();
        loop {
            // A repeated arrow says nothing new.
            let mut walks = Vec::new();
            for panel in panels.iter_mut() {
                let walk =
                    panel.walk.as_ref().zip(panel.sheet.as_ref()).map(|(walk, sheet)| (walk.stride, sheet.stride));
                panel.shows_walk = !walks.contains(&walk);
                walks.push(walk);
            }
            // Many panels are better dropped than drawn too small to read.
            let heights = &HEIGHTS[..if panels.len() > 4 { 6 } else { 7 }];
            let mut rooms = heights.iter().flat_map(|&height| [1.0, 2.0, 3.0].map(|abreast| (abreast, height)));
            let count = panels.len();
            let fits = |(abreast, height): (f32, f32)| {
                for panel in panels.iter_mut() {
                    let is_minor = panel.is_shared && !keeps_shared;
                    let Some(sheet) = &mut panel.sheet else { continue };
                    let abreast = if sheet.is_wide() && (height > 120.0 || abreast == 3.0) { 1.0 } else { abreast };
                    sheet.fit((
                        (ROOM + GAP.0) / abreast - GAP.0 - 72.0,
                        if is_minor { height.min(156.0) } else { height },
                    ));
                }
                pack(first.into_iter().chain(panels.iter().map(Panel::size))).1 <= room
            };
            if count <= MOST_PANELS && rooms.any(fits) || count <= 2 {
                return left_out;
            }
            let worth = |panel: &Panel| {
                let (array, is_written) = (panel.arrays[0], self.drawn.facts.arrays[panel.arrays[0]].is_written());
                let size = self.cells(array).0.len().max(32 * usize::from(panel.unlocated.is_some()));
                (
                    Some(array) == self.main,
                    panel.is_shared == keeps_shared || !panel.is_shared,
                    size * (2 + usize::from(is_written)),
                )
            };
            let least = (0..panels.len()).rev().min_by_key(|&at| worth(&panels[at])).unwrap_or(0);
            left_out.extend(panels.remove(least).arrays);
        }
    }
}
