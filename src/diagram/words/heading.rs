//! The few words that open a sentence and say what kind of kernel it is: "A softmax", "A gather", "A transpose".
//! They come from the form of its equation and from the parts that its threads touch, never from its name.

use crate::diagram::study::Subject;
use crate::diagram::study::cells::Crew;
use crate::kernel::{Fold, Gist};
use crate::machine::{Op, Status};

pub fn headed(heading: Option<String>, sentence: String) -> String {
    match heading {
        Some(heading) => format!("{heading}: {}{}", sentence[..1].to_lowercase(), &sentence[1..]),
        None => sentence,
    }
}

impl Subject<'_> {
    /// What mathematics calls the main result.
    pub fn gist(&self) -> Option<&'static str> {
        Some(match self.equations().gist? {
            Gist::Softmax => "A softmax",
            Gist::RmsNorm => "Scaling by the root of a sum of squares",
            Gist::LayerNorm => "Normalising by mean and variance",
            Gist::Rotation => "A rotation of pairs",
            Gist::Dot => "A dot product",
            Gist::SquaredDistance => "A squared distance",
            Gist::Mean => "An average",
            Gist::PlaceOf(Fold::Max) => "An argmax",
            Gist::PlaceOf(_) => "An argmin",
            Gist::Plain(_) => "A reduction",
            Gist::Unpacking => "Unpacking bits and scaling them",
        })
    }

    /// `inputs` are the groups of arrays that the main one is made from.
    pub fn heading_for(&self, inputs: &[&[usize]], crew: Crew, is_picked: bool) -> Option<String> {
        let main = self.main.filter(|&main| self.drawn.facts.arrays[main].is_written())?;
        if self.drawn.example.trace.status > Status::DataDependent {
            return None;
        }
        let (story, gist, first) = (self.story(), self.equations().gist, inputs.first().map(|group| group[0]));
        let slides = crew == Crew::Thread && inputs.iter().any(|group| self.has_sliding_window(group[0]));
        let results = self.region(main, crew).count;
        let is_copy = story.is_copy && inputs.len() == 1 && story.feeds(inputs[0][0], main);
        let is_single = results == 1 && inputs.iter().all(|group| self.region(group[0], crew).count == 1);
        let words = match gist {
            Some(Gist::Rotation | Gist::Softmax | Gist::RmsNorm | Gist::LayerNorm | Gist::Unpacking) => self.gist()?,
            _ if is_picked && let Some(kind) = self.indirection() => kind,
            Some(Gist::Plain(Fold::Max) | Gist::Mean) if slides && results == 1 => "Pooling",
            Some(Gist::Dot) if slides && inputs.len() > 1 => "A convolution",
            Some(Gist::Dot) if results == 1 && inputs.iter().any(|group| self.has_window(group[0], crew)) => {
                "A weighted sum over a window"
            }
            None if slides && is_copy && results > 1 => "Unfolding windows",
            _ if slides && !is_copy => "A sliding window",
            Some(Gist::Plain(_) | Gist::Mean | Gist::Dot) if results > 1 && crew == Crew::Thread => return None,
            Some(_) => self.gist()?,
            None if first.is_some_and(|first| self.is_transposed(first, main)) && is_copy => "A transpose",
            None if story.is_copy && self.is_joined_from(inputs, main) => "A concatenation",
            None if is_copy
                && story.pads
                && results == 1
                && self.cells(main).0.iter().all(|entry| entry.1.is_certain)
                && self.is_larger(main, inputs[0][0]) =>
            {
                "Padding"
            }
            None if self.pairs_all(inputs, crew) => "All pairs",
            None if self.is_elementwise(inputs, crew) => {
                let (trace, cell) = (&self.drawn.example.trace, self.drawn.facts.arrays[main].cell);
                return match self.sites(main).map(|site| trace.sites[site].size / cell).min()? {
                    0 | 1 => Some("Elementwise".into()),
                    width => Some(format!("Elementwise, in vectors of {width}")),
                };
            }
            None if crew == Crew::Thread
                && is_single
                && inputs.iter().any(|group| self.is_broadcast(group[0], main)) =>
            {
                "A broadcast"
            }
            None => return None,
        };
        Some(words.into())
    }

    /// What it is called that the data picks places in the result, or in what goes into it.
    fn indirection(&self) -> Option<&'static str> {
        let (story, main) = (self.story(), self.main?);
        let mut picked = story.edges.iter().filter(|edge| edge.is_index).map(|edge| edge.to);
        if picked.clone().any(|array| array == main) {
            let adds_up = self.drawn.facts.arrays[main].ops.contains(&Op::Atomic);
            Some(if adds_up { "A scatter with atomics" } else { "A scatter" })
        } else {
            let source = &self.drawn.example.trace.arrays[picked.find(|&array| story.feeds(array, main))?];
            Some(if source.extents.is_empty() { "A gather" } else { "A table look-up" })
        }
    }

    /// Whether each store takes only loads from its own place.
    fn is_elementwise(&self, inputs: &[&[usize]], crew: Crew) -> bool {
        let Some(main) = self.main.filter(|_| crew == Crew::Thread && self.story().fold.is_none()) else {
            return false;
        };
        let is_aligned = |group: &&[usize]| self.is_aligned(group[0], main, crew);
        let reads = !inputs.is_empty() || self.drawn.facts.arrays[main].ops.contains(&Op::Read);
        reads && inputs.iter().all(is_aligned) && self.equations().is_pointwise
    }

    /// Whether a thread reads a patch that others read too, and that is whole on at most its outermost axis.
    fn has_window(&self, array: usize, crew: Crew) -> bool {
        let (part, axes) = (self.region(array, crew), self.axes(array));
        let partial =
            part.spread().into_iter().filter(|&axis| part.len(axis) < axes[axis].extent && part.runs(axis).len() == 1);
        crew == Crew::Thread && self.is_reread(array) && part.spread().len() > 1 && partial.count() > 0
    }

    fn is_larger(&self, array: usize, other: usize) -> bool {
        let size = |array: usize| self.axes(array).iter().map(|axis| axis.extent).product::<i64>();
        size(array) > size(other)
    }

    /// Whether several inputs, each read once, fill a result between them.
    fn is_joined_from(&self, inputs: &[&[usize]], result: usize) -> bool {
        let cells = || inputs.iter().flat_map(|group| group.iter()).flat_map(|&array| &self.cells(array).0);
        let is_once = cells().all(|entry| entry.1.count == 1 && entry.1.is_certain);
        inputs.len() > 1 && is_once && cells().count() == self.cells(result).0.len()
    }

    /// Whether each cell of an input goes into equally many of a result's.
    fn is_broadcast(&self, input: usize, result: usize) -> bool {
        let [few, many] = [input, result].map(|array| self.cells(array).0.len());
        let is_whole = self.axes(input).iter().map(|axis| axis.extent).product::<i64>() == few as i64;
        let is_even = self.cells(input).0.iter().all(|entry| usize::from(entry.1.count) * few == many);
        self.story().feeds(input, result) && (2..many).contains(&few) && is_whole && is_even
    }

    /// Whether the result has one cell for each part of one input with each part of another.
    pub fn pairs_all(&self, inputs: &[&[usize]], crew: Crew) -> bool {
        let ([first, second], Some(main), Crew::Thread) = (inputs, self.main, crew) else { return false };
        let parts = |array: usize| self.cells(array).0.len().checked_div(self.region(array, crew).count).unwrap_or(0);
        let counts = [parts(first[0]), parts(second[0])];
        counts.iter().all(|&count| count > 1)
            && self.region(main, crew).count == 1
            && counts[0] * counts[1] == self.cells(main).0.len()
    }
}
