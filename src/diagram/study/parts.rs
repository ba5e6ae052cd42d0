//! How the parts that threads touch lie to one another.

use super::Subject;
use super::cells::{Cell, Crew};

/// A block that has no more whole structs than this is about those.
const MOST_RECORDS: usize = 8;

impl Subject<'_> {
    /// Whether all else that a block touches beside a product is small, or lies like the product's result.
    pub fn has_no_other_matrix(&self, product: &super::product::Product) -> bool {
        let (own, size) = ([product.left.array, product.right.array, product.output], |array: usize| {
            self.region(array, Crew::Block).count
        });
        let is_minor = |array: usize| {
            2 * size(array) <= size(own[0]).min(size(own[1]))
                || self.is_aligned(array, product.output, Crew::Block)
                    && self.region(array, Crew::Block) != self.region(own[0], Crew::Block)
        };
        self.arrays().into_iter().all(|array| own.contains(&array) || self.is_shared(array) || is_minor(array))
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
        let overlaps = self.cells(array).count(Cell::is_shared_with_neighbour) > 0;
        let is_window = overlaps || own.spread().iter().filter(|axis| is_partial(axis)).count() >= 2;
        let is_read = !self.drawn.facts.arrays[array].is_written() && !self.is_sized_by_sample(array);
        is_read && is_window && next.count > 1 && matches!(moved[..], [axis] if own.len(axis) > 1 && is_partial(&axis))
    }

    /// Whose share says most: that of the threads that work together; or of a block or a warp that has whole rows to
    /// itself, which its threads only divide up.
    pub fn level(&self) -> Crew {
        let Some(main) = self.main.filter(|_| self.story().crew == Crew::Thread) else { return self.story().crew };
        let (axes, own) = (self.axes(main), self.region(main, Crew::Thread));
        let has_rows = |crew: &Crew| {
            let (part, last) = (self.region(main, *crew), axes.len() - 1);
            let is_divided = own.step(last).is_some() && part.count < self.cells(main).0.len();
            last > 0
                && is_divided
                && part.is_box()
                && part.len(last) == axes[last].extent
                && part.spread() == own.spread()
        };
        let has_records =
            |array: usize| self.records_of(array, Crew::Block).is_some_and(|own| own.1 && own.0 <= MOST_RECORDS);
        let by_records = self.arrays().into_iter().any(has_records).then_some(Crew::Block);
        by_records.or_else(|| [Crew::Block, Crew::Warp].into_iter().find(has_rows)).unwrap_or(Crew::Thread)
    }

    /// Whether a crew touches the same cells of two arrays of one shape.
    pub fn is_aligned(&self, a: usize, b: usize, crew: Crew) -> bool {
        let pitches = |array: usize| self.axes(array).iter().map(|axis| axis.pitch);
        let same = |crew: Crew| self.region(a, crew) == self.region(b, crew);
        pitches(a).eq(pitches(b))
            && self.region(a, crew).count > 0
            && same(crew)
            && same(Crew::Block)
            && same(Crew::Neighbour)
    }

    /// Whether the followed thread and the next read the places that they write, with the last two indices swapped.
    pub fn is_transposed(&self, input: usize, output: usize) -> bool {
        let swapped = |crew: Crew| {
            let (from, to) = (self.region(input, crew), self.region(output, crew));
            matches!((&from.along[..], &to.along[..]), ([.., a, b], [.., c, d]) if a == d && b == c && !a.is_empty())
        };
        let crews = if self.story().crew == Crew::Thread { [Crew::Thread, Crew::Neighbour] } else { [Crew::Block; 2] };
        crews.into_iter().all(swapped)
            && crews.into_iter().any(|crew| self.region(input, crew) != self.region(output, crew))
    }
}
