//! An array of raw bytes whose rows are structs, with their members' names.

use std::ops::Range;

use super::Subject;
use super::cells::Crew;
use crate::machine::Record;

impl Subject<'_> {
    /// The struct that each row is: the only one of that size that the kernel casts untyped memory to.
    pub fn record(&self, array: usize) -> Option<&Record> {
        let (trace, [_, .., row]) = (&self.drawn.example.trace, self.axes(array)) else { return None };
        let bytes = row.extent * i64::from(self.drawn.facts.arrays[array].cell);
        let mut fitting = trace.casts.iter().filter(|record| i64::from(record.size) == bytes);
        fitting.next().filter(|_| trace.arrays[array].element_size == 0 && fitting.next().is_none()).map(|own| &**own)
    }

    /// Whether a touched array's elements are structs of numbers, and none of the toolkit's vectors, which end in their count.
    pub fn has_named_fields(&self, array: usize) -> bool {
        let own = &self.drawn.example.trace.arrays[array];
        let is_struct = own.scalar.is_some_and(|scalar| scalar.size() < own.element_size);
        is_struct
            && !own.element_type.ends_with(['2', '3', '4'])
            && !self.is_shared(array)
            && self.sites(array).next().is_some()
    }

    /// The columns of each member, and its name.
    pub fn members(&self, array: usize) -> Vec<(Range<i64>, &str)> {
        let cell = self.drawn.facts.arrays[array].cell;
        let members = self.record(array).into_iter().flat_map(|record| &record.members);
        members
            .map(|(bytes, name)| ((bytes.start / cell).into()..bytes.end.div_ceil(cell).into(), name.as_str()))
            .collect()
    }

    /// How many structs a crew touches, and whether it touches all of each.
    pub fn records_of(&self, array: usize, crew: Crew) -> Option<(usize, bool)> {
        let (part, row) = (self.region(array, crew), self.record(array).and(self.axes(array).last())?);
        let count: usize = part.along.iter().rev().skip(1).map(Vec::len).product();
        (count > 0).then(|| (count, part.count as i64 == count as i64 * row.extent))
    }
}
