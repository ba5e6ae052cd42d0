//! An array's axes, and where some of its cells lie along them.

use std::ops::Range;

use crate::kernel::Traced;

/// A longer formula cannot be read at a glance.
pub const LONGEST_FORMULA: usize = 24;

#[derive(Debug, Clone, PartialEq)]
pub struct FigureAxis {
    /// What its index is called; empty if that is not known.
    pub name: String,
    pub extent: i64,
    /// The cells from one index to the next.
    pub pitch: i64,
    /// The extent in the source's words, or `?`.
    pub length: String,
}

impl FigureAxis {
    pub fn has_in_length(&self, name: &str) -> bool {
        self.length.split(['*', ' ']).any(|factor| factor == name)
    }
}

/// Outermost first. There is at least one, and the innermost has a pitch of 1. No other has an extent of 1.
pub fn axes_of(traced: &Traced, array: usize) -> Vec<FigureAxis> {
    let facts = &traced.facts.arrays[array];

    let touched = facts.range.as_ref().map_or(1, |range| range.end);
    let drawn = |axis: &crate::shape::layout::Axis| {
        // Where only the data could tell an extent, what is touched stands for it.
        let extent = if axis.extent > 0 { axis.extent } else { (touched + axis.pitch - 1) / axis.pitch };

        let formula = axis.length().unwrap_or("?".into());

        let is_plain = formula.len() <= LONGEST_FORMULA && formula.matches('(').count() <= 1;
        let length = if axis.extent > 0 && is_plain { formula } else { "?".into() };
        FigureAxis {
            name: if axis.is_named { axis.name.clone() } else { String::new() },
            extent,
            pitch: axis.pitch,
            length,
        }
    };
    let mut axes: Vec<FigureAxis> = facts.axes.iter().map(drawn).collect();
    // An axis that does not hold the cells that are drawn on it is not as long as its name says.
    if let Some(outermost) = axes.first_mut().filter(|axis| axis.extent.saturating_mul(axis.pitch) < touched) {
        let is_sure = |range: &Range<i64>| range.end > outermost.extent * outermost.pitch;
        if outermost.extent == 1 || facts.sure_range.as_ref().is_some_and(is_sure) {
            (outermost.extent, outermost.length) = ((touched + outermost.pitch - 1) / outermost.pitch, "?".into());
        }
    }
    axes.retain(|axis| axis.extent > 1);
    if axes.last().is_none_or(|innermost| innermost.pitch > 1) {
        let extent = axes.last().map_or(1, |innermost| innermost.pitch);
        axes.push(FigureAxis { name: String::new(), extent, pitch: 1, length: "?".into() });
    }
    axes
}

pub fn length(range: &Range<i64>) -> i64 {
    range.end - range.start
}

/// A cell's index along one axis.
#[inline]
pub fn coordinate(axes: &[FigureAxis], axis: usize, cell: i64) -> i64 {
    axes[..axis].iter().fold(cell, |rest, outer| rest.rem_euclid(outer.pitch)).div_euclid(axes[axis].pitch)
}

/// Some cells of an array, seen along each axis.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Region {
    pub count: usize,
    /// For each axis, the indices that occur, in order.
    pub along: Vec<Vec<i64>>,
}

/// Adds an index to some that are in order, unless it is among them.
#[inline]
fn insert(along: &mut Vec<i64>, index: i64) {
    // Where they have no gaps, the first tells its place.
    let place = along.first().and_then(|first| usize::try_from(index.wrapping_sub(*first)).ok());
    if along.last().is_none_or(|&last| last < index) {
        along.push(index);
    } else if place.and_then(|place| along.get(place)) != Some(&index)
        && let Err(at) = along.binary_search(&index)
    {
        along.insert(at, index);
    }
}

impl Region {
    /// `cells` are distinct.
    pub fn of(axes: &[FigureAxis], cells: impl Iterator<Item = i64>) -> Self {
        let mut region = Self { count: 0, along: vec![Vec::new(); axes.len()] };
        let Some((innermost, outer)) = axes.split_last() else { return Self { count: cells.count(), ..region } };
        // Only a cell outside the latest row has to be divided up.
        let mut row = 0..0;
        cells.for_each(|cell| {
            region.count += 1;
            if !outer.is_empty() && !row.contains(&cell) {
                let (mut rest, mut end) = (cell, i64::MAX);
                for (axis, along) in outer.iter().zip(&mut region.along) {
                    insert(along, rest.div_euclid(axis.pitch));
                    rest = rest.rem_euclid(axis.pitch);
                    end = end.min(cell - rest + axis.pitch);
                }
                row = cell - rest..end;
            }
            let rest = cell - row.start;
            insert(
                &mut region.along[outer.len()],
                if innermost.pitch == 1 { rest } else { rest.div_euclid(innermost.pitch) },
            );
        });
        region
    }

    /// Whether it has every combination of its indices.
    pub fn is_box(&self) -> bool {
        self.along.iter().map(Vec::len).product::<usize>() == self.count
    }

    /// The axes along which it has more than one index.
    pub fn spread(&self) -> Vec<usize> {
        (0..self.along.len()).filter(|&axis| self.along[axis].len() > 1).collect()
    }

    pub fn len(&self, axis: usize) -> i64 {
        self.along[axis].len() as i64
    }

    /// From its first index to its last.
    pub fn span(&self, axis: usize) -> Range<i64> {
        let along = &self.along[axis];
        along.first().zip(along.last()).map_or(0..0, |(first, last)| *first..last + 1)
    }

    /// Its stretches of consecutive indices.
    pub fn runs(&self, axis: usize) -> Vec<Range<i64>> {
        self.each_run(axis).collect()
    }

    pub fn each_run(&self, axis: usize) -> impl DoubleEndedIterator<Item = Range<i64>> {
        self.along[axis].chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1)
    }

    /// How far apart its runs start, if there are several and that is always the same.
    pub fn step(&self, axis: usize) -> Option<i64> {
        let runs = self.runs(axis);
        let step = runs.get(1)?.start - runs[0].start;
        runs.windows(2).all(|pair| pair[1].start - pair[0].start == step).then_some(step)
    }
}
