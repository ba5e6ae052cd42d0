//! One array in a figure: its name and axes, its cells, the lengths that matter, and what is not known of it.

use super::paint::Look;
use super::ruler::{CELL, Ruler};
use super::sheet::Sheet;
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Patch, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::cells::{Cell, Cells, Crew};
use crate::machine::Space;
use crate::syntax::Type;

const WIDEST_NAME: f32 = 300.0;

/// How far each plane behind the one that is drawn is set off, and how many there are.
const STACK_STEP: f32 = 5.0;
const STACKED: usize = 2;
/// So many cells are counted at a glance.
const MOST_COUNTED: i64 = 8;

/// Which way data runs through a figure. Names and braces keep to the sides where no arrow comes.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Across,
    Down,
}

#[derive(Clone)]
pub struct Panel {
    /// They are touched alike, and the first is drawn.
    pub arrays: Vec<usize>,
    /// Whose part is braced, and has its planes drawn.
    pub crew: Crew,
    pub is_last: bool,
    /// It is an input that stands on the far side of the result.
    pub is_beyond: bool,
    /// It is the result in that case, and has no braces at its sides.
    pub is_between: bool,
    /// It is flat, and would have the same braces as the panel over it.
    pub repeats: bool,
    /// Whether the next thread's cells are outlined too.
    pub shows_neighbour: bool,
}

/// How the cells of a panel are painted.
pub type Painter<'p> = &'p dyn Fn(&Panel, i64, &Cell) -> Option<Look>;

impl Subject<'_> {
    /// "[n][c][h][w]", after the memory that it is in if that is not global.
    fn remark(&self, array: usize) -> String {
        let (space, axes) = (self.drawn.example.trace.arrays[array].space, self.axes(array));
        let has_names = axes.len() > 1
            && self.drawn.facts.arrays[array].axes.len() <= axes.len()
            && self.record(array).is_none()
            && axes.iter().all(|axis| !axis.name.is_empty());
        let subscripts = has_names.then(|| axes.iter().map(|axis| format!("[{}]", axis.name)).collect::<String>());
        let parts = [
            subscripts.filter(|subscripts| font::CODE.width(subscripts) <= WIDEST_NAME),
            (space != Space::Global).then(|| if self.is_surface(array) { "surface" } else { space.name() }.to_owned()),
            self.unit(array).filter(|_| self.record(array).is_none()),
        ];
        font::CODE.fit(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "), WIDEST_NAME)
    }

    /// A trace treats a surface as a texture that can be written.
    fn is_surface(&self, array: usize) -> bool {
        let param = self.model.decl(self.analysis.kernel).params().iter().find(|param| param.name == self.name(array));
        let is_declared =
            |ty: &Type| matches!(ty.plain(), Type::Named(path) if path.last.name == "cudaSurfaceObject_t");
        self.drawn.example.trace.arrays[array].space == Space::Texture
            && (self.drawn.facts.arrays[array].is_written() || param.is_some_and(|param| is_declared(&param.ty)))
    }

    /// A panel as things stand before the step `until`, and where its cells are in it. Without a painter it has no
    /// cells yet, and serves to be measured.
    pub(super) fn panel_scene(
        &self,
        panel: &Panel,
        sheet: Option<&Sheet>,
        layout: Direction,
        until: u32,
        painter: Option<Painter>,
    ) -> (Scene, Rect) {
        let (array, mut scene) = (panel.arrays[0], Scene::default());
        let cells = sheet.map_or(Rect::new(0.0, 0.0, 5.0 * CELL, CELL), Sheet::rect);
        // The first shape marks the cells' place.
        scene.rect(cells, Paint::None, Stroke::NONE);
        let mut around = cells;
        if let Some(sheet) = sheet {
            around = stack(&mut scene, sheet, self.drawn.facts.arrays[array].axes.len() > sheet.axes.len())
                .union(sheet.rect_with_ends());
            if let Some(painter) = painter {
                let so_far = (until < u32::MAX).then(|| Cells::of(self, array, until));
                let mut painted = sheet.paint(
                    so_far.as_ref().unwrap_or(self.cells(array)),
                    &|at, cell| painter(panel, at, cell),
                    panel.shows_neighbour,
                );
                let copies = |&array: &usize| painted.patches.iter().map(move |patch| Patch { array, ..patch.clone() });
                painted.patches = panel.arrays.iter().flat_map(copies).collect();
                scene.place(painted, (0.0, 0.0));
            }
            if self.sample_of(array).is_some() || self.image(array).is_some() {
                scene.rect(cells.grown(3.0), Paint::None, Stroke::DOTTED);
            }
            if !panel.repeats || layout == Direction::Across {
                around = self.braces(&mut scene, panel, sheet, layout, around);
            }
        }
        if let Some((why, only_reads)) = self.unlocated(array) {
            let rect = if sheet.is_some() { Rect::new(0.0, around.bottom() + 6.0, CELL, 14.0) } else { cells };
            scene.rect(rect, if only_reads { Paint::Paper } else { Paint::Pale(Paint::SHARED_HUE) }, Stroke::GRID);
            scene.hatch([rect], Paint::Paper);
            let (at, also) = if sheet.is_some() {
                ((rect.right() + 6.0, rect.centre().1), "also: ")
            } else {
                ((0.0, rect.bottom() + 12.0), "")
            };
            scene.label(at, format!("{also}{why}"), font::NOTE, Paint::Muted);
        }
        self.heading(&mut scene, panel, layout, cells, around);
        let scene = scene.tidied();
        let place = scene.first_rect().unwrap_or(cells);
        (scene, place)
    }

    fn heading(&self, scene: &mut Scene, panel: &Panel, layout: Direction, cells: Rect, around: Rect) {
        let names = |count: usize| {
            let more = if count < panel.arrays.len() {
                format!(" and {} more", panel.arrays.len() - count)
            } else {
                String::new()
            };
            crate::syntax::joined(panel.arrays[..count].iter().map(|&array| self.name(array))) + &more
        };
        let fitting = (2..=panel.arrays.len()).rev().map(names).find(|names| font::NAME.width(names) <= WIDEST_NAME);
        let (name, remark) =
            (font::NAME.fit(&fitting.unwrap_or_else(|| names(1)), WIDEST_NAME), self.remark(panel.arrays[0]));
        if layout == Direction::Across {
            let after = scene.label((0.0, around.y - 14.0), name, font::NAME, Paint::Ink).right();
            scene.label((after + 6.0, around.y - 13.0), remark, font::CODE, Paint::Muted);
        } else {
            let (x, y) = (around.x - 14.0, cells.centre().1 - if remark.is_empty() { 0.0 } else { 8.0 });
            scene.text((x, y), name, font::NAME, Anchor::End, Paint::Ink);
            scene.text((x, y + 16.0), remark, font::CODE, Anchor::End, Paint::Muted);
        }
    }

    /// Names the followed part's lengths, and outside those the axes'. Returns `around` with all that.
    fn braces(&self, scene: &mut Scene, panel: &Panel, sheet: &Sheet, layout: Direction, mut around: Rect) -> Rect {
        let beside = if layout == Direction::Across && !panel.is_last { Side::Left } else { Side::Right };
        let (for_parts, for_axes) = match (layout, panel.is_last) {
            (Direction::Across, _) => (Side::Top, Side::Bottom),
            (Direction::Down, false) => (Side::Top, Side::Top),
            (Direction::Down, true) => (Side::Bottom, Side::Bottom),
        };
        let sides = [(&sheet.columns, for_parts, for_axes), (&sheet.rows, beside, beside)];
        let (array, cells) = (sheet.array, around);
        for (ruler, for_parts, for_axes) in sides.into_iter().take(if panel.is_between { 1 } else { 2 }) {
            let Some(axis) = ruler.axis else { continue };
            let mut outside = cells;
            if let Some(record) = self.record(array).filter(|_| axis + 1 == sheet.axes.len()) {
                for (columns, name) in self.members(array) {
                    let Some((start, size)) = ruler.seen_of(columns) else { continue };
                    let rect = Rect::new(start + 2.0, 0.0, size - 4.0, 0.0).reaching(for_parts, cells);
                    outside = outside.union(scene.brace(rect, for_parts, &font::LENGTH.fit(name, size)));
                }
                let whole = Rect::new(0.0, 0.0, ruler.size(), 0.0).reaching(for_axes, outside);
                let name = format!("{}: {} bytes", record.name, record.size);
                around = around.union(outside).union(scene.brace(whole, for_axes, &name));
                continue;
            }
            let mut brace = |side: Side, (start, size): (f32, f32), name: &str| {
                let rect = Rect::new(start, start, size, size).reaching(side, outside);
                outside = outside.union(scene.brace(rect, side, name));
            };
            for (stretch, name) in self.part_lengths(panel, ruler, axis) {
                brace(for_parts, stretch, &name);
            }
            let (first_plane, own) = (ruler.pieces[0].plane, &sheet.axes[axis]);
            let end =
                ruler.pieces.iter().rfind(|piece| piece.plane == first_plane).map_or(0, |piece| piece.indices.end);
            let whole = ruler.stretch(0..own.extent.min(end)).filter(|_| own.extent > 1);
            // A number says nothing where the cells can be counted, or where sample data decides it.
            let is_short = ruler.pieces.iter().all(|piece| piece.indices.start <= 0) && own.extent <= MOST_COUNTED;
            let is_idle = !is_named(&own.length) && (is_short || axis == 0 && self.is_sized_by_sample(array));
            if let Some(whole) = whole.filter(|_| !is_idle && self.image(array).is_none()) {
                brace(for_axes, whole, &own.length);
            }
            if let Some(outer) = ruler.outer {
                let count = self.region(array, panel.crew).len(outer).max(2);
                let name = Some(self.window_length(array, outer, count)).filter(|name| is_named(name));
                name.into_iter().for_each(|name| brace(for_axes, (0.0, ruler.size()), &name));
            }
            around = around.union(outside);
        }
        around
    }

    /// Where a part's own lengths go along a ruler, and their names: of one run, or else of the step between runs;
    /// and of the step to the next thread's part.
    fn part_lengths(&self, panel: &Panel, ruler: &Ruler, axis: usize) -> Vec<((f32, f32), String)> {
        let (array, extent) = (panel.arrays[0], self.axes(panel.arrays[0])[axis].extent);
        let parts = [panel.crew, Crew::Thread].map(|crew| self.region(array, crew));
        let Some(part) = parts.into_iter().find(|part| (2..extent).contains(&part.len(axis))) else {
            return Vec::new();
        };
        let (run, mut found) = (part.runs(axis).swap_remove(0), Vec::new());
        let step_name = |step: i64| self.step_name(array, axis, step);
        match part.step(axis) {
            _ if self.is_sized_by_sample(array) || self.sample_of(array).is_some() => return found,
            Some(_) if !self.drawn.example.trace.varies_every_index() => return found,
            Some(step) => {
                let stretch = ruler.stretch(run.start..run.start + step + 1).map(|(start, size)| (start, size - CELL));
                found.extend(
                    stretch.map(|stretch| (stretch, format!("+{}", step_name(step).unwrap_or(step.to_string())))),
                );
            }
            None if run == part.span(axis) => {
                found.extend(
                    ruler
                        .stretch(run.clone())
                        .map(|stretch| (stretch, self.window_length(array, axis, part.len(axis)))),
                );
            }
            None => {}
        }
        found.retain(|found| is_named(&found.1));
        let shift = self.region(array, Crew::Neighbour).span(axis).start - run.start;
        if let Some(name) =
            step_name(shift).filter(|name| panel.shows_neighbour && found.iter().all(|old| old.1 != *name))
        {
            found.extend(ruler.stretch(run.start..run.start + shift).map(|stretch| (stretch, name)));
        }
        found
    }
}

/// Whether a part's length is in the source's words. A number may hold for this example alone.
fn is_named(length: &str) -> bool {
    length.parse::<i64>().is_err()
}

/// Shows behind a sheet that there are more planes, and says how many. Returns the room that both take. The array
/// `has_more_axes` if some are one element long in the example.
fn stack(scene: &mut Scene, sheet: &Sheet, has_more_axes: bool) -> Rect {
    let rect = sheet.rect();
    if sheet.fixed.is_empty() {
        return rect;
    }
    let behind = |depth: usize| rect.moved((depth as f32 * STACK_STEP, -(depth as f32) * STACK_STEP));
    for (back, front) in (0..STACKED).map(|depth| (behind(depth + 1), behind(depth))) {
        let seen = [
            (back.x, back.y),
            (back.right(), back.y),
            (back.right(), back.bottom()),
            (front.right(), back.bottom()),
            (front.right(), front.y),
            (back.x, front.y),
        ];
        scene.polygon(seen.into(), Paint::Panel, Stroke::GRID);
    }
    // Where the source has no name for the outermost length, the example's number says nothing.
    let length = |axis: usize| Some(sheet.axes[axis].length.as_str()).filter(|&own| own != "?");
    let lengths = sheet.fixed.iter().rev().map(|fixed| length(fixed.0)).chain(has_more_axes.then_some(None));
    let mut counts: Vec<String> = lengths.map(|length| format!("× {}", length.unwrap_or("⋯"))).collect();
    counts.dedup_by(|next, last| next == last && last.ends_with('⋯'));
    while counts.len() > 1 && font::CODE.width(&counts.join(" ")) > WIDEST_NAME {
        counts.truncate(counts.len() - 2);
        counts.extend(counts.last().is_none_or(|last| !last.ends_with('⋯')).then(|| "× ⋯".to_owned()));
    }
    let (back, text) = (behind(STACKED), counts.join(" "));
    let (x, anchor) = if font::CODE.width(&text) < back.w { (back.right(), Anchor::End) } else { (0.0, Anchor::Start) };
    let label = scene.text((x, back.y - 9.0), text, font::CODE, anchor, Paint::Muted);
    rect.union(back).union(Rect { x: 0.0, w: 0.0, ..label })
}
