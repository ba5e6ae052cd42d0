//! The words for the part of an array that indices in another one lead to: "the rows of verts that faces picks".

use crate::diagram::study::Subject;
use crate::diagram::study::axes::Region;
use crate::diagram::study::cells::Crew;

impl Subject<'_> {
    /// What one index along an axis stands for.
    fn slice_noun(&self, array: usize, axis: usize) -> &'static str {
        match (self.axes(array).len(), self.axes(array).len() - 1 - axis) {
            (1, _) => "element",
            (_, 0) => "column",
            (_, 1) => "row",
            (_, 2) => "plane",
            _ => "slice",
        }
    }

    /// A crew's part of some arrays, with what picks it. There is none unless sample data has placed it.
    pub fn picked_part(&self, arrays: &[usize], crew: Crew) -> Option<String> {
        let (array, names) = (arrays[0], self.names(arrays));
        let sample = self.sample.iter().find(|sample| Some(sample.array) == self.picker_of(array))?;
        let (axis, part) = (self.picked_axis(array)?, self.region(array, crew));
        (part.count > 0 && part.is_box()).then_some(())?;
        let (axes, noun, indices) = (self.axes(array), self.slice_noun(array, axis), self.name(sample.array));
        let is_whole = (axis + 1..axes.len()).all(|inner| part.len(inner) >= axes[inner].extent);
        let is_slice = is_whole && (axis + 1 < axes.len() || axis == 0) && part.spread().iter().all(|&own| own >= axis);
        let (plural, each) = if part.len(axis) > 1 { ("s", "each") } else { ("", "the") };
        let mut one = Region { count: part.count / part.along[axis].len(), along: part.along.clone() };
        one.along[axis].truncate(1);
        Some(match (is_slice, sample.is_offsets) {
            (true, false) => format!("the {noun}{plural} of {names} that {indices} picks"),
            (true, true) if part.len(axis) > 1 => format!("the {noun}s of {names} whose range {indices} gives"),
            (_, true) => {
                format!("{} of {names} (in the range that {indices} gives)", self.phrase_in(array, &one, crew))
            }
            (false, false) if axis + 2 == axes.len() && one.spread() == [axis + 1] => {
                format!("part of {each} row of {names} that {indices} picks")
            }
            (false, false) => {
                format!("{} of {names} (in {each} {noun} that {indices} picks)", self.phrase_in(array, &one, crew))
            }
        })
    }

    /// "ids picks the row of table", for the indices that `clause` does not speak of.
    pub fn picking(&self, groups: &[&[usize]], clause: &str) -> Option<String> {
        let drawn = groups.concat();
        let remark = |&indices: &usize| {
            let name = self.name(indices);
            let picked: Vec<usize> =
                drawn.iter().copied().filter(|&own| self.picker_of(own) == Some(indices)).collect();
            let mut nouns = picked.iter().map(|&own| self.picked_axis(own).map(|axis| self.slice_noun(own, axis)));
            let noun = nouns.next()?.filter(|first| nouns.all(|other| other == Some(first))).unwrap_or("place");
            let is_said = [" picks", " gives"].iter().any(|verb| clause.contains(&format!(" {name}{verb}")));
            (!is_said).then(|| match self.sample.iter().find(|sample| sample.array == indices) {
                Some(sample) if sample.is_offsets => format!("{name} gives the range in {}", self.names(&picked)),
                _ => format!("{name} picks the {noun} in {}", self.names(&picked)),
            })
        };
        drawn.iter().find_map(remark)
    }
}
