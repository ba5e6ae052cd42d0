//! Sets the arrays that tell the story in the order in which data runs through them, and joins them with arrows.

use super::ROOM;
use super::panel::{Direction, Painter, Panel};
use super::sheet::{Budget, Sheet};

use crate::diagram::scene::{Point, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::cells::Crew;

pub const MOST_PANELS: usize = 5;
/// What a slide leaves for a drawing. One is enlarged to fill that, and needs no more than [`AMPLE_ZOOM`].
const ON_A_SLIDE: Point = (1200.0, 510.0);
const AMPLE_ZOOM: f32 = 1.6;
/// With two to five panels: the zoom below which one of them is left out.
const LEAST_ZOOMS: [f32; 4] = [0.0, 0.9, 1.0, 1.05];
/// What each smaller budget costs, and what flat arrays gain by lining up, as shares of the zoom.
const PRICE_OF_LESS: f32 = 0.035;
const WORTH_OF_LINING_UP: f32 = 0.25;
/// What it costs to leave out some of the followed thread's cells, where it has only a few.
const PRICE_OF_HIDING: f32 = 0.25;
const MOST_KEPT_IN_SIGHT: usize = 12;
/// Between stages there is room for arrows, and within one there is less.
const BETWEEN_STAGES: Point = (84.0, 30.0);
const WITHIN_STAGE: f32 = 16.0;
/// From the most that a sheet may show to the least.
const BUDGETS: [Budget; 7] =
    [Budget(28, 10), Budget(24, 7), Budget(14, 9), Budget(20, 4), Budget(11, 7), Budget(9, 5), Budget(7, 4)];
/// At most this many of a thread's picks get an arrow each.
const MOST_PICKS: usize = 4;
const MOST_VISITS: usize = 256;

/// Panels in their places.
pub struct Arranged {
    pub scene: Scene,
    pub panels: Vec<Panel>,
    /// The arrays that did not fit.
    pub left_out: Vec<usize>,
}

impl Subject<'_> {
    /// Indices come first, then indices that they pick, then what is read, then shared memory, then what is written.
    fn stage(&self, array: usize) -> u8 {
        match () {
            () if self.is_shared(array) => 3,
            () if self.drawn.facts.arrays[array].is_written() => 4,
            () if self.story().picked_by(array).all(|picked| self.drawn.facts.arrays[picked].is_written()) => 2,
            () => u8::from(self.story().is_picked(array)),
        }
    }

    /// `groups` are arrays that are touched alike, the most telling first. `taken` is the height that a slide loses to
    /// other things.
    pub(super) fn arrange(
        &self,
        mut groups: Vec<Vec<usize>>,
        crew: Crew,
        taken: f32,
        until: u32,
        painter: Painter,
    ) -> Arranged {
        let mut left_out = groups.split_off(groups.len().min(MOST_PANELS)).concat();
        loop {
            let last = groups.iter().map(|group| self.stage(group[0])).max();
            let panel = |group: &Vec<usize>| Panel {
                arrays: group.clone(),
                crew,
                repeats: false,
                is_beyond: false,
                is_between: false,
                is_last: Some(self.stage(group[0])) == last,
                shows_neighbour: crew == Crew::Thread && self.has_sliding_window(group[0]),
            };
            let mut panels: Vec<Panel> = groups.iter().map(panel).collect();
            panels.sort_by_key(|panel| (self.stage(panel.arrays[0]), panel.arrays[0]));
            for at in 1..panels.len() {
                let [above, own] = [at - 1, at].map(|at| panels[at].arrays[0]);
                let lengths = |array: usize| self.axes(array).iter().map(|axis| &axis.length);
                panels[at].repeats =
                    self.axes(own).len() == 1 && lengths(above).eq(lengths(own)) && self.is_aligned(above, own, crew);
            }
            let (zoom, panels, choice) = self.largest(panels, taken, until);
            if groups.len() <= 2 || zoom >= LEAST_ZOOMS[groups.len() - 2] {
                return self.finished(panels, choice, until, painter, left_out);
            }
            left_out.splice(0..0, groups.pop().unwrap_or_default());
        }
    }

    /// The order, layout and budget that a slide shows best, after the zoom that they get there.
    fn largest(&self, panels: Vec<Panel>, taken: f32, until: u32) -> (f32, Vec<Panel>, (Direction, Budget)) {
        let are_flat = panels.iter().all(|panel| self.axes(panel.arrays[0]).len() == 1);
        let around = self.around(&panels);
        let orders = [(&panels, Direction::Across), (&panels, Direction::Down)];
        let orders = orders.into_iter().chain(around.iter().map(|panels| (panels, Direction::Across)));
        let mut best = (f32::MIN, 0.0, &panels, (Direction::Down, BUDGETS[0]));
        let (lining_up, mut tried) = (if are_flat { WORTH_OF_LINING_UP } else { 0.0 }, Vec::new());
        for (rank, budget) in BUDGETS.into_iter().enumerate() {
            let share = 1.0 - PRICE_OF_LESS * rank as f32;
            if (share + lining_up) * AMPLE_ZOOM <= best.0 {
                break;
            }
            // Small arrays look the same under most budgets.
            let sheets = self.sheets(&panels, budget);
            if tried.contains(&sheets) {
                continue;
            }
            let hiding = if sheets.iter().any(|sheet| self.hides_own_cells(sheet)) { PRICE_OF_HIDING } else { 0.0 };
            for (panels, layout) in orders.clone() {
                let share = share + if layout == Direction::Down { lining_up } else { 0.0 };
                if (share - hiding) * AMPLE_ZOOM <= best.0 {
                    continue;
                }
                let scene = self.laid_out(panels, &sheets, layout, until, None).0;
                let zoom = (ON_A_SLIDE.0 / scene.width).min((ON_A_SLIDE.1 - taken) / scene.height);
                // A page has less room across than a slide.
                let worth = (share - hiding) * zoom.min(AMPLE_ZOOM) * (ROOM / scene.width).min(1.0);
                if worth > best.0 {
                    best = (worth, zoom, panels, (layout, budget));
                }
            }
            tried.push(sheets);
        }
        (best.1, best.2.clone(), best.3)
    }

    /// Those of the panels that have any cell in a known place.
    fn sheets(&self, panels: &[Panel], budget: Budget) -> Vec<Sheet> {
        panels.iter().filter_map(|panel| Sheet::new(self, panel.arrays[0], panel.crew, budget)).collect()
    }

    /// Whether the followed thread has only a few cells in an array, and a sheet leaves some of those out.
    fn hides_own_cells(&self, sheet: &Sheet) -> bool {
        let (cells, own) = (self.cells(sheet.array), self.region(sheet.array, Crew::Thread).count);
        let is_own = |cell: &(i64, Rect)| cells.get(cell.0).is_some_and(|cell| cell.is_of(Crew::Thread));
        (2..=MOST_KEPT_IN_SIGHT).contains(&own)
            && sheet.patches().iter().flat_map(|patch| patch.cells()).filter(is_own).count() < own
    }

    /// Two inputs on either side of their one result.
    fn around(&self, panels: &[Panel]) -> Option<Vec<Panel>> {
        let [first, second, result] = panels else { return None };
        let is_join = [first, second, result].map(|panel| self.stage(panel.arrays[0])) == [2, 2, 4];
        // Arrows reach the result from both sides, so an input has to name its rows.
        let rows = |panel: &Panel| self.axes(panel.arrays[0]).iter().rev().nth(1).map(|axis| &axis.length);
        let is_join = is_join && (rows(result).is_none() || [first, second].map(rows).contains(&rows(result)));
        let result = Panel { is_between: true, ..result.clone() };
        let beyond = Panel { is_beyond: true, is_last: true, ..second.clone() };
        is_join.then(|| vec![first.clone(), result, beyond])
    }

    fn finished(
        &self,
        panels: Vec<Panel>,
        (layout, budget): (Direction, Budget),
        until: u32,
        painter: Painter,
        left_out: Vec<usize>,
    ) -> Arranged {
        let (mut scene, places) = self.laid_out(&panels, &self.sheets(&panels, budget), layout, until, Some(painter));
        if until == u32::MAX {
            self.join(&mut scene, &panels, &places);
        }
        Arranged { scene: scene.tidied(), panels, left_out }
    }

    /// The panels together, and where each one's cells are.
    fn laid_out(
        &self,
        panels: &[Panel],
        sheets: &[Sheet],
        layout: Direction,
        until: u32,
        painter: Option<Painter>,
    ) -> (Scene, Vec<Rect>) {
        let drawn = panels.iter().map(|panel| {
            let sheet = sheets.iter().find(|sheet| sheet.array == panel.arrays[0]);
            (self.stage(panel.arrays[0]), self.panel_scene(panel, sheet, layout, until, painter))
        });
        let mut drawn: Vec<(u8, (Scene, Rect))> = drawn.collect();
        // Panels under one another, with their cells flush.
        let column = |parts: &mut [(u8, (Scene, Rect))]| {
            let (mut scene, mut places, mut above) = (Scene::default(), Vec::new(), None);
            let flush = parts.iter().map(|part| part.1.1.x).fold(0.0, f32::max);
            for (stage, (part, cells)) in parts {
                let gap = above
                    .replace(*stage)
                    .map_or(0.0, |above| if above == *stage { WITHIN_STAGE } else { BETWEEN_STAGES.1 });
                let corner = ((flush - cells.x).round(), (scene.height + gap).round());
                places.push(cells.moved(corner));
                scene.place(std::mem::take(part), corner);
            }
            (scene, places)
        };
        if layout == Direction::Down {
            return column(&mut drawn);
        }
        let columns: Vec<(Scene, Vec<Rect>)> = drawn.chunk_by_mut(|a, b| a.0 == b.0).map(column).collect();
        let tallest = columns.iter().map(|column| column.0.height).fold(0.0, f32::max);
        let (mut scene, mut places) = (Scene::default(), Vec::<Rect>::new());
        for (part, own) in columns {
            let (taken, cells_end) = (scene.width, places.iter().map(|place| place.right()).fold(0.0, f32::max));
            let left = if places.is_empty() {
                0.0
            } else {
                (cells_end + BETWEEN_STAGES.0 - own[0].x).max(taken + WITHIN_STAGE)
            };
            let corner = (left.round(), ((tallest - part.height) / 2.0).round());
            places.extend(own.into_iter().map(|cells| cells.moved(corner)));
            scene.place(part, corner);
        }
        (scene, places)
    }

    /// The places of the cells of an array that the followed threads touch.
    fn own_cells(&self, scene: &Scene, array: usize, crew: Crew) -> Vec<(i64, Rect)> {
        let drawn = scene.patches.iter().filter(|patch| patch.array == array).flat_map(|patch| patch.cells());
        drawn.filter(|(at, _)| self.cells(array).get(*at).is_some_and(|cell| cell.is_of(crew))).collect()
    }

    /// Arrows from what the followed threads read to what they make of it, and dotted ones from indices to what
    /// they pick.
    fn join(&self, scene: &mut Scene, panels: &[Panel], places: &[Rect]) {
        let story = self.story();
        let has_shared = panels.iter().any(|panel| self.is_shared(panel.arrays[0]));
        let pairs = (0..panels.len()).flat_map(|from| (from + 1..panels.len()).map(move |to| (from, to)));

        for (from, to) in pairs.map(|(from, to)| if panels[to].is_beyond { (to, from) } else { (from, to) }) {
            let (source, target) = (&panels[from], &panels[to]);
            let any = |test: &dyn Fn(usize, usize) -> bool| {
                source.arrays.iter().any(|&a| target.arrays.iter().any(|&b| test(a, b)))
            };
            let picks = any(&|a, b| story.picked_by(a).any(|picked| picked == b));
            let feeds =
                |a: usize, b: usize| if has_shared { story.sources(b).any(|own| own == a) } else { story.feeds(a, b) };
            let flows = source.arrays.iter().all(|&a| target.arrays.iter().any(|&b| feeds(a, b)));
            let [starts, ends] = [source, target].map(|panel| self.own_cells(scene, panel.arrays[0], panel.crew));
            let (start, end) = (end_of_arrow(&starts, places[from]), end_of_arrow(&ends, places[to]));
            if picks {
                let pairs = self.picks(source.arrays[0], target.arrays[0]);
                let place = |cells: &[(i64, Rect)], at: i64| cells.iter().find(|cell| cell.0 == at).map(|cell| cell.1);
                let mut each: Vec<(Rect, Rect)> =
                    pairs.iter().filter_map(|&(a, b)| place(&starts, a).zip(place(&ends, b))).collect();
                each.dedup_by_key(|pair| pair.0);
                // Several arrows that go around another panel would be a tangle.
                let (first, last) = (self.stage(source.arrays[0]), self.stage(target.arrays[0]));
                let is_next = panels.iter().all(|panel| !(first + 1..last).contains(&self.stage(panel.arrays[0])));
                each.truncate(if is_next { MOST_PICKS } else { 1 });
                for (start, end) in if each.is_empty() { vec![(start, end)] } else { each } {
                    scene.connect([(start, places[from]), (end, places[to])], Stroke::DOTTED, places);
                }
            } else if flows && self.stage(source.arrays[0]) != self.stage(target.arrays[0]) {
                // Strips that lie cell over cell share the arrow from the lowest.
                let lower = panels.get(from + 1).filter(|_| from + 1 < to && places[from + 1].x == places[from].x);
                if lower.is_some_and(|lower| lower.repeats && story.feeds(lower.arrays[0], target.arrays[0])) {
                    continue;
                }
                scene.connect([(start, places[from]), (end, places[to])], Stroke::INK, places);
            }
        }
    }

    /// For the followed thread: each cell of `indices` that it loads, with the cell of `array` that this leads to.
    fn picks(&self, indices: usize, array: usize) -> Vec<(i64, i64)> {
        let (trace, thread) = (&self.drawn.example.trace, self.follow.thread as usize);
        let cell = |array: usize, access: &crate::machine::Access| {
            Some(self.drawn.facts.arrays[array].cells(access.offset(thread)?, 1).start)
        };
        let own = self
            .block_accesses()
            .filter(|(_, step, access)| trace.sites[access.site].array == array && trace.threads(step).has(thread));
        let pick = |access: &crate::machine::Access| {
            let loads = trace.load_steps_in(access.address).filter_map(|step| trace.access(step));
            let load = loads.into_iter().find(|load| trace.sites[load.site].array == indices)?;
            cell(indices, load).zip(cell(array, access))
        };
        own.take(MOST_VISITS).filter_map(|(_, _, access)| pick(access)).collect()
    }
}

/// All of some cells, if they lie together, and else the one nearest their middle. With no cells, their `panel`.
fn end_of_arrow(cells: &[(i64, Rect)], panel: Rect) -> Rect {
    let Some(all) = cells.iter().map(|cell| cell.1).reduce(Rect::union) else { return panel };
    let distance = |rect: &Rect| (rect.centre().0 - all.centre().0).hypot(rect.centre().1 - all.centre().1);
    let covered: f32 = cells.iter().map(|cell| cell.1.w * cell.1.h).sum();
    let nearest = cells.iter().map(|cell| cell.1).min_by(|a, b| distance(a).total_cmp(&distance(b)));
    nearest.filter(|_| 2.0 * covered <= all.w * all.h).unwrap_or(all)
}
