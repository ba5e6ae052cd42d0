//! An array laid out as cells: its innermost axis and one more as a plane, and the planes that the followed threads touch
//! side by side.

use std::ops::Range;

use super::ruler::{BREAK, CELL, Piece, Ruler, stretches};
use crate::diagram::scene::{Patch, Rect};
use crate::diagram::study::Subject;
use crate::diagram::study::axes::{FigureAxis, Region, coordinate};
use crate::diagram::study::cells::Crew;

/// How many of a thread's runs along an axis show how it goes on.
const FIRST_RUNS: usize = 3;
/// Where they follow no rule, so many are shown.
const MOST_PICKED_RUNS: usize = 6;
/// A plane among others keeps at least this many cells each way.
const NARROWEST_PLANE: usize = 4;

/// How many columns and rows a sheet may have.
#[derive(Clone, Copy)]
pub struct Budget(pub usize, pub usize);

#[derive(Clone, PartialEq)]
pub struct Sheet {
    pub array: usize,
    pub axes: Vec<FigureAxis>,
    pub columns: Ruler,
    pub rows: Ruler,
    /// The axes of which one index is drawn, with that index.
    pub fixed: Vec<(usize, i64)>,
}

impl Sheet {
    /// It is centred on what `crew` touches. There is none if no cell's place is known.
    pub fn new(subject: &Subject, array: usize, crew: Crew, budget: Budget) -> Option<Self> {
        let (axes, cells) = (subject.axes(array), subject.cells(array));
        let (first, last) = (cells.0.first()?.0, cells.0.last()?.0);
        let lone = Region::of(axes, [first].into_iter());
        let regions = [subject.region(array, crew), subject.region(array, Crew::Block), &lone];
        let centre = regions.into_iter().find(|region| region.count > 0)?;
        let shown = |axis: usize, most: usize| {
            // Only the outermost axis can be run over without landing in another row.
            let reach =
                if axis == 0 { coordinate(axes, 0, first)..coordinate(axes, 0, last) + 1 } else { centre.span(axis) };
            let whole = reach.start.min(0)..axes[axis].extent.max(reach.end);
            stretches(whole, &wanted(subject, array, axis, centre), most)
        };
        // Rather than many planes with one row of note each, it shows the one plane that cuts through those rows.
        let (last, spread) = (axes.len() - 1, centre.spread());
        let down = spread.iter().copied().rfind(|&axis| axis < last).or(last.checked_sub(1));
        let mut outers = spread.into_iter().rev().filter(|&axis| Some(axis) < down);
        let mut ruler = |axis: Option<usize>, most: usize| {
            let (Some(axis), outer) = (axis, outers.next()) else {
                return Ruler::new(None, std::slice::from_ref(&(0..1)), None, &[0]);
            };
            let narrowest = (axes[axis].extent as usize).clamp(1, NARROWEST_PLANE);
            let mut planes = outer.map_or(vec![0], |outer| centre.along[outer].clone());
            let room = (most / narrowest).max(2);
            if planes.len() > room {
                planes.drain(room - 1..planes.len() - 1);
            }
            Ruler::new(Some(axis), &shown(axis, (most / planes.len()).max(NARROWEST_PLANE)), outer, &planes)
        };
        let (columns, rows) = (ruler(Some(last), budget.0), ruler(down, budget.1));
        let is_fixed = |axis: &usize| ![columns.outer, rows.outer, down].contains(&Some(*axis));
        let fixed = (0..last).filter(is_fixed).map(|axis| (axis, centre.along[axis][0])).collect();
        Some(Self { array, axes: axes.to_vec(), columns, rows, fixed })
    }

    /// Only the row in which the followed thread starts, or else its block.
    pub fn row(subject: &Subject, array: usize, columns: usize) -> Option<Self> {
        let (axes, regions) =
            (subject.axes(array), [Crew::Thread, Crew::Block].map(|crew| subject.region(array, crew)));
        let (centre, last) = (regions.into_iter().find(|region| region.count > 0)?, axes.len() - 1);
        let whole = centre.span(last).start.min(0)..axes[last].extent.max(centre.span(last).end);
        let shown = stretches(whole, &wanted(subject, array, last, centre), columns);
        let (columns, rows) =
            (Ruler::new(Some(last), &shown, None, &[0]), Ruler::new(None, std::slice::from_ref(&(0..1)), None, &[0]));
        let fixed = (0..last).map(|axis| (axis, centre.along[axis][0])).collect();
        Some(Self { array, axes: axes.to_vec(), columns, rows, fixed })
    }

    pub fn rect(&self) -> Rect {
        Rect::new(0.0, 0.0, self.columns.size(), self.rows.size())
    }

    /// Whether the array may go on past its last column, and past its last row: the example's need not be the program's.
    pub fn open_ends(&self) -> [bool; 2] {
        let is_open = |axis: usize| self.axes[axis].length == "?" && self.axes[axis].extent > 1;
        [&self.columns, &self.rows].map(|ruler| ruler.axis.is_some_and(is_open))
    }

    /// With the room for the dots at its open ends.
    pub fn rect_with_ends(&self) -> Rect {
        let (rect, [right, below]) = (self.rect(), self.open_ends().map(|is_open| if is_open { BREAK } else { 0.0 }));
        Rect { w: rect.w + right, h: rect.h + below, ..rect }
    }

    fn pitch(&self, axis: Option<usize>) -> i64 {
        axis.map_or(0, |axis| self.axes[axis].pitch)
    }

    pub fn patches(&self) -> Vec<Patch> {
        let origin: i64 = self.fixed.iter().map(|&(axis, index)| index * self.axes[axis].pitch).sum();
        let offset = |ruler: &Ruler, piece: &Piece| {
            piece.indices.start * self.pitch(ruler.axis) + piece.plane * self.pitch(ruler.outer)
        };
        let patch = |down: &Piece, across: &Piece| {
            let columns = across.indices.end - across.indices.start;
            Patch {
                array: self.array,
                rect: Rect::new(across.start, down.start, across.size(), down.size()),
                first: origin + offset(&self.rows, down) + offset(&self.columns, across),
                columns,
                rows: down.indices.end - down.indices.start,
                stride: self.pitch(self.rows.axis).max(columns),
            }
        };
        self.rows
            .pieces
            .iter()
            .flat_map(|down| self.columns.pieces.iter().map(move |across| (down, across)))
            .map(|(down, across)| patch(down, across))
            .collect()
    }
}

impl Patch {
    /// Its cells, row by row, each with its place.
    pub fn cells(&self) -> impl Iterator<Item = (i64, Rect)> {
        let place = |row: i64, column: i64| {
            Rect::new(self.rect.x + column as f32 * CELL, self.rect.y + row as f32 * CELL, CELL, CELL)
        };
        (0..self.rows).flat_map(move |row| {
            (0..self.columns).map(move |column| (self.first + row * self.stride + column, place(row, column)))
        })
    }
}

/// What should be seen of an axis, most wanted first: the followed thread's first runs, its neighbour's, where the
/// followed block's part starts and ends, and where the touched cells end.
fn wanted(subject: &Subject, array: usize, axis: usize, centre: &Region) -> Vec<Range<i64>> {
    let first_run = |region: &Region| region.each_run(axis).next();
    let (own, block) = (subject.region(array, Crew::Thread), first_run(subject.region(array, Crew::Block)));
    let edge = |index: i64| index - 1..index + 1;
    let members = subject.members(array).into_iter().filter(|_| axis + 1 == subject.axes(array).len());
    let mut all: Vec<Range<i64>> = members.map(|member| edge(member.0.start)).collect();
    let most = if subject.picker_of(array).is_some() || !all.is_empty() { MOST_PICKED_RUNS } else { 2 };
    all.extend(own.each_run(axis).take(most));
    all.extend([centre, subject.region(array, Crew::Neighbour)].into_iter().filter_map(first_run));
    all.extend(block.into_iter().flat_map(|run| [edge(run.end), edge(run.start)]));
    all.extend(own.each_run(axis).take(FIRST_RUNS));
    all.extend(subject.cells(array).0.last().map(|last| edge(coordinate(subject.axes(array), axis, last.0) + 1)));
    all.extend(own.each_run(axis).next_back());
    all
}
