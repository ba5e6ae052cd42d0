//! One array in a figure: its name, its cells, the followed thread's steps, and what is not known of it.

use super::Subject;
use super::cells::{Cell, Cells};
use super::owner::Walk;
use super::paint::Look;
use super::sheet::Sheet;
use crate::diagram::font;
use crate::diagram::scene::{Paint, Patch, Point, Rect, Scene, Stroke};
use crate::kernel::{Op, Space, listed};

pub struct Panel {
    /// They are touched alike, and the first is drawn.
    pub arrays: Vec<usize>,
    pub sheet: Option<Sheet>,
    pub walk: Option<Walk>,
    pub shows_walk: bool,
    pub is_shared: bool,
    /// Why some accesses cannot be placed, and whether they only read.
    pub unlocated: Option<(String, bool)>,
    name: String,
    remark: String,
}

impl Subject<'_> {
    /// With `is_numbered`, a flat array may be wrapped to make room for its threads' numbers.
    pub(super) fn panel(&self, arrays: Vec<usize>, is_numbered: bool) -> Panel {
        let (array, mut shown) = (arrays[0], arrays.len());
        let names = |count: usize| {
            let more = if count < arrays.len() { format!(" +{}", arrays.len() - count) } else { String::new() };
            crate::syntax::joined(arrays[..count].iter().map(|&array| self.name(array))) + &more
        };
        while shown > 1 && font::NAME.width(&names(shown)) > 480.0 {
            shown -= 1;
        }
        let sheet = Sheet::new(self.drawn, array, self.cells(array), is_numbered);
        Panel {
            name: font::NAME.fit(&names(shown), 480.0),
            remark: font::NOTE.fit(&self.remark(array, sheet.as_ref()), 340.0),
            walk: self.walk(array).filter(|_| sheet.is_some()),
            shows_walk: true,
            is_shared: self.is_shared(array),
            unlocated: self.unlocated(array),
            sheet,
            arrays,
        }
    }

    pub(super) fn unlocated(&self, array: usize) -> Option<(String, bool)> {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let sites = self.sites(array).filter(|&site| !facts.sites[site].is_located);
        let site = sites.max_by_key(|&site| trace.sites[site].op)?;
        Some((font::CODE.fit(&self.drawn.notes(site)[0], 420.0), trace.sites[site].op == Op::Read))
    }

    /// "read · 8 × 12".
    fn remark(&self, array: usize, sheet: Option<&Sheet>) -> String {
        let (described, facts) = (&self.drawn.example.trace.arrays[array], &self.drawn.facts.arrays[array]);
        let shape: Vec<String> = facts.shape().iter().map(i64::to_string).collect();
        let row =
            facts.strides().first().cloned().filter(|row| row.name != row.cells.to_string() && row.name.len() <= 16);
        let shape = match sheet {
            Some(sheet) if sheet.is_wrapped => Some(format!("{}, wrapped at {}", shape.join(" × "), sheet.stride)),
            Some(_) if shape.len() > 1 => {
                Some(shape.join(" × ") + &row.map(|row| format!(", rows of {}", row.name)).unwrap_or_default())
            }
            _ => None,
        };
        let is_plain_tile = described.space == Space::Shared && facts.ops == [Op::Read, Op::Write];
        let parts = [
            (described.space != Space::Global).then(|| described.space.name().to_owned()),
            (!is_plain_tile).then(|| listed(facts.ops.iter().map(|op| op.name()))),
            shape,
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// A panel as things stand before the step `until`.
    pub(super) fn painted(&self, panel: &Panel, until: u32, look: &dyn Fn(i64, &Cell) -> Option<Look>) -> Scene {
        let so_far = (until < u32::MAX).then(|| Cells::of(self, panel.arrays[0], until));
        let cells = so_far.as_ref().unwrap_or(self.cells(panel.arrays[0]));
        let mut painted = panel
            .sheet
            .as_ref()
            .map(|sheet| sheet.paint(cells, self.drawn.example.trace.grid, look))
            .unwrap_or_default();
        let copies = |&array: &usize| painted.patches.iter().map(move |patch| Patch { array, ..patch.clone() });
        painted.patches = panel.arrays.iter().flat_map(copies).collect();
        panel.around(painted)
    }
}

impl Panel {
    pub fn size(&self) -> Point {
        let (width, height) = self.sheet.as_ref().map_or((0.0, 0.0), Sheet::size);
        let scene = self.around(Scene { width: width + 4.0, height: height + 16.0, ..Scene::default() });
        (scene.width, scene.height)
    }

    /// All that goes around the cells. Shared memory stands on a ground of its own.
    fn around(&self, cells: Scene) -> Scene {
        let mut scene = Scene::default();
        let after = scene.label((0.0, 7.0), &self.name, font::NAME, Paint::Ink).right();
        scene.label((after + 8.0, 8.0), &self.remark, font::NOTE, Paint::Muted);
        if let Some(sheet) = &self.sheet {
            let walk = self.walk.as_ref().filter(|_| self.shows_walk);
            let hops = walk.map(|walk| hops(walk, sheet)).unwrap_or_default();
            let top = if hops.is_empty() { 20.0 } else { 46.0 };
            scene.place(cells, (0.0, top));
            walk.into_iter().for_each(|walk| draw_walk(&mut scene, walk, sheet, &hops, top));
        }
        if let Some((why, only_reads)) = &self.unlocated {
            let (rect, also) = match self.sheet {
                Some(_) => (Rect::new(0.0, scene.height + 6.0, 52.0, 16.0), "also: "),
                None => (Rect::new(0.0, 20.0, 78.0, 26.0), ""),
            };
            scene.rect(rect, if *only_reads { Paint::Paper } else { Paint::Pale(Paint::SHARED_HUE) }, Stroke::GRID);
            scene.hatch([rect], Paint::Paper);
            scene.label((rect.right() + 8.0, rect.centre().1), format!("{also}{why}"), font::CODE, Paint::Ink);
        }
        if !self.is_shared {
            return scene;
        }
        let mut boxed = Scene::default();
        boxed.rounded(Rect::new(0.0, 0.0, scene.width + 16.0, scene.height + 12.0), Paint::Panel, Stroke::GRID, 4.0);
        boxed.place(scene, (8.0, 6.0));
        boxed
    }
}

/// Where a walk along a row can be drawn as hops over the array: the x of each landing.
fn hops(walk: &Walk, sheet: &Sheet) -> Vec<f32> {
    let rects: Vec<Rect> = walk.cells.iter().take(4).map_while(|&cell| sheet.rect(cell)).collect();
    let in_row: Vec<f32> = rects.iter().take_while(|rect| rect.y == rects[0].y).map(|rect| rect.centre().0).collect();
    let is_wide =
        in_row.len() > 1 && (in_row[1] - in_row[0]).abs() >= font::CODE.width(&format!("{:+}", walk.stride)) + 12.0;
    if is_wide { in_row } else { Vec::new() }
}

fn draw_walk(scene: &mut Scene, walk: &Walk, sheet: &Sheet, hops: &[f32], top: f32) {
    for pair in hops.windows(2) {
        let inset = 2.0_f32.copysign(pair[1] - pair[0]);
        scene.hop((pair[0] + inset, top - 2.0), (pair[1] - inset, top - 2.0), 11.0);
        scene.centred(((pair[0] + pair[1]) / 2.0, top - 21.0), format!("{:+}", walk.stride), font::CODE, Paint::Ink);
    }
    let ends = sheet.rect(walk.cells[0]).zip(walk.cells.iter().rev().find_map(|&cell| sheet.rect(cell)));
    let Some((first, last)) = ends.filter(|_| hops.is_empty()) else { return };
    let rows = walk.stride / sheet.stride;
    if !sheet.is_wrapped && walk.stride % sheet.stride == 0 && first.x == last.x && first.y != last.y {
        let (x, from) = (sheet.size().0 + 10.0, top + first.centre().1);
        let to = from + (last.y - first.y).abs().max(16.0).copysign(last.y - first.y);
        scene.arrow((x, from), (x, to), Stroke::INK);
        let text = format!("{rows:+} row{}", if rows.abs() == 1 { "" } else { "s" });
        scene.label((x + 7.0, (from + to) / 2.0), text, font::CODE, Paint::Ink);
    } else {
        let left = if first.y == last.y { first.x.min(last.x).min((sheet.size().0 - 130.0).max(0.0)) } else { 0.0 };
        let (ends, y) = (if walk.stride > 0 { (left, left + 32.0) } else { (left + 32.0, left) }, scene.height + 11.0);
        scene.arrow((ends.0, y), (ends.1, y), Stroke::INK);
        scene.label((left + 38.0, y), format!("{:+} a turn", walk.stride), font::CODE, Paint::Ink);
    }
}
