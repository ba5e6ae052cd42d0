//! A part of an array in words: "one row", "a kernel_h × kernel_w window".

use crate::diagram::study::Subject;
use crate::diagram::study::axes::Region;
use crate::diagram::study::cells::Crew;
use crate::english::{counted, listed};
use crate::machine::Space;

/// Longer lists of names, and longer names of lengths, would crowd a sentence.
const LONGEST_NAMES: usize = 48;
const LONGEST_LENGTH: usize = 22;
/// A scattered part with more cells than this is not counted.
const MOST_COUNTED: usize = 16;
/// In bytes.
const LARGEST_NUMBER: u32 = 8;

impl Subject<'_> {
    /// "a and b", or "a and 3 other arrays".
    pub fn names(&self, arrays: &[usize]) -> String {
        let all = listed(arrays.iter().map(|&array| self.name(array)));
        if all.len() <= LONGEST_NAMES || arrays.len() <= 2 {
            all
        } else {
            format!("{} and {}", self.name(arrays[0]), counted(arrays.len() - 1, "other array"))
        }
    }

    /// Whether an array is only read, and threads share most of its cells.
    pub fn is_reread(&self, array: usize) -> bool {
        let cells = self.cells(array);
        !self.drawn.facts.arrays[array].is_written() && cells.count(|cell| cell.count > 1) * 5 > cells.0.len()
    }

    /// Whether the next thread reads a part of the same shape as the followed one's, a little further on.
    pub fn has_sliding_window(&self, array: usize) -> bool {
        let [own, next] = [Crew::Thread, Crew::Neighbour].map(|crew| self.region(array, crew));
        let is_partial = |&axis: &usize| own.len(axis) < self.axes(array)[axis].extent && own.runs(axis).len() == 1;
        let moved: Vec<usize> = (0..own.along.len()).filter(|&axis| own.along[axis] != next.along[axis]).collect();
        let overlaps = self.cells(array).count(|cell| cell.by_thread && cell.by_neighbour) > 0;
        let is_window = overlaps || own.spread().iter().filter(|axis| is_partial(axis)).count() >= 2;
        let is_read = !self.drawn.facts.arrays[array].is_written() && !self.is_sized_by_sample(array);
        is_read && is_window && next.count > 1 && matches!(moved[..], [axis] if own.len(axis) > 1 && is_partial(&axis))
    }

    /// Whether the followed thread's runs along an array's rows are as far apart as the grid is wide.
    pub fn hops_by_grid(&self, array: usize) -> bool {
        let (trace, own, last) =
            (&self.drawn.example.trace, self.region(array, Crew::Thread), self.axes(array).len() - 1);
        let run = own.runs(last).first().map_or(1, |run| run.end - run.start);
        let uses_grid = || {
            self.block_accesses()
                .any(|(_, _, access)| trace.sites[access.site].array == array && trace.has_grid_size(access.address))
        };
        uses_grid() && own.step(last) == Some(run * (trace.grid.count() * trace.block.count()) as i64)
    }

    /// What a crew touches of an array, to be followed by "of NAME".
    pub fn phrase(&self, array: usize, crew: Crew) -> String {
        self.record_phrase(array, crew).unwrap_or_else(|| self.phrase_in(array, self.region(array, crew), crew))
    }

    /// The same for any part that a crew has.
    pub fn phrase_in(&self, array: usize, part: &Region, crew: Crew) -> String {
        self.shape_of(array, part, crew).replace("element", &self.unit(array))
    }

    /// What one cell is: an element, unless bytes are only ever touched in packs that are larger than any number.
    pub fn unit(&self, array: usize) -> String {
        let (own, cell) = (&self.drawn.example.trace.arrays[array], self.drawn.facts.arrays[array].cell);
        match () {
            () if own.space == Space::Texture => "texel".into(),
            () if cell > own.element_size.max(LARGEST_NUMBER) => format!("{cell}-byte pack"),
            () => "element".into(),
        }
    }

    fn shape_of(&self, array: usize, part: &Region, crew: Crew) -> String {
        let axes = self.axes(array);
        let is_whole = |axis: usize| part.len(axis) >= axes[axis].extent && self.image(array).is_none();
        let length = |axis: usize| {
            let named = if crew == Crew::Thread { Self::window_length } else { Self::tile_length };
            Some(named(self, array, axis, part.len(axis)))
                .filter(|name| name.len() <= LONGEST_LENGTH)
                .unwrap_or(part.len(axis).to_string())
        };
        let along = |axis: usize| match (axes.len() - 1 - axis, axes[axis].name.as_str()) {
            (0, _) if axes.len() == 1 => String::new(),
            (0, _) => " in a row".into(),
            (1, name) if axes.len() == 2 || name.is_empty() => " in a column".into(),
            (_, "") => " across planes".into(),
            (_, name) => format!(" along {name}"),
        };
        let (spread, last) = (part.spread(), axes.len() - 1);
        let is_picked = |axis: &usize| self.picked_axis(array).is_none_or(|picked| picked == *axis);
        let is_made_up = self.is_sized_by_sample(array) && spread.iter().any(is_picked)
            || self.sample.iter().any(|own| self.only_bounds_loops(own.array));
        let is_made_up = is_made_up || self.unlocated(array).is_some();
        let is_compact = spread.iter().all(|&axis| part.runs(axis).len() == 1);
        let sides = || spread.iter().map(|&axis| length(axis)).collect::<Vec<_>>().join(" × ");
        match spread[..] {
            _ if part.count == 0 => "some elements".into(),
            [axis] if axis == last && is_whole(axis) && last > 0 => "one row".into(),
            [] if self.unlocated(array).is_some() => "some elements".into(),
            [] => "one element".into(),
            _ if !part.is_box() && is_compact && self.has_sliding_window(array) => {
                format!("a {}-point stencil", part.count)
            }
            _ if !part.is_box() && part.count > MOST_COUNTED => "its share".into(),
            _ if !part.is_box() => counted(part.count, "element"),
            _ if (0..axes.len()).all(is_whole) && !self.is_sized_by_sample(array) => "all".into(),
            [axis] if axis + 1 == last && is_whole(axis) && along(axis) == " in a column" => "one column".into(),
            [axis] if is_whole(axis) && last > 0 && length(axis).parse::<i64>().is_err() => {
                format!("one line along {}", self.line_name(array, axis).unwrap_or_else(|| length(axis)))
            }
            [axis] if is_made_up && axis == last && last > 0 => "part of one row".into(),
            [_] if is_made_up => "some elements".into(),
            [axis] if is_compact && axes.len() == 1 => format!("{} consecutive elements", length(axis)),
            [axis] if is_compact => format!("{} elements{}", length(axis), along(axis)),
            [axis] if self.hops_by_grid(array) && crew == Crew::Thread => {
                match part.runs(axis)[0].end - part.runs(axis)[0].start {
                    1 => "one element".into(),
                    run => format!("{run} consecutive elements"),
                }
            }
            [_] if crew != Crew::Thread && axes.len() == 1 => "its share".into(),
            [axis] => match part.step(axis).filter(|_| {
                part.runs(axis).iter().all(|run| run.end - run.start == part.len(axis) / part.runs(axis).len() as i64)
            }) {
                Some(step) => {
                    let (runs, step) = (part.runs(axis), self.step_name(array, axis, step).unwrap_or(step.to_string()));
                    let what = match runs[0].end - runs[0].start {
                        1 if runs.len() == 2 && crew == Crew::Thread => "two elements".into(),
                        1 => "elements".into(),
                        run => format!("runs of {run} elements that are"),
                    };
                    format!("{what} {step} apart{}", along(axis))
                }
                None if part.count > MOST_COUNTED => "its share".into(),
                None => counted(part.count, "element"),
            },
            [rows, columns] if columns == last && rows + 1 == last && is_whole(columns) && !is_whole(rows) => {
                if is_made_up {
                    "some rows".into()
                } else {
                    format!("{} rows", length(rows))
                }
            }
            [_, _] if spread.iter().all(|&axis| is_whole(axis)) => format!("one {} plane", sides()),
            _ if crew == Crew::Thread && self.is_reread(array) || self.has_sliding_window(array) => {
                format!("a {} window", sides())
            }
            [_, _] if is_compact && spread[0] + 1 == last => format!("a {} tile", sides()),
            _ => format!("{} elements", sides()),
        }
    }

    /// An axis's index, where that says more than a length such as `size(1)`.
    fn line_name(&self, array: usize, axis: usize) -> Option<String> {
        let own = &self.axes(array)[axis];
        (own.length.contains(['(', '/', '*']) && !own.name.is_empty()).then(|| own.name.clone())
    }

    /// "one row of x and y".
    pub fn part_of(&self, arrays: &[usize], crew: Crew) -> String {
        if let Some(picked) = self.picked_part(arrays, crew) {
            return picked;
        }
        let [own, next] = [Crew::Thread, Crew::Neighbour].map(|crew| self.region(arrays[0], crew));
        // What differs in size from one thread to the next is not said of each.
        let is_uneven = crew == Crew::Thread && next.count > 0 && own.spread().len() > 1 && own.count != next.count;
        let is_uneven = is_uneven && own.is_box() && own.spread().iter().all(|&axis| own.runs(axis).len() == 1);
        let phrase = if is_uneven { "a window".into() } else { self.phrase(arrays[0], crew) };
        let joint =
            if phrase.ends_with("apart") || self.record_phrase(arrays[0], crew).is_some() { "in" } else { "of" };
        format!("{phrase} {joint} {}", self.names(arrays))
    }
}
