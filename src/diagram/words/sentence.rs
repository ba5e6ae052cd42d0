//! The sentence that says a kernel's idea: who makes which part of what, from which parts of which arrays.

use super::heading::headed;
use crate::diagram::study::Subject;
use crate::diagram::study::axes::Region;
use crate::diagram::study::cells::Crew;
use crate::english::listed;
use crate::kernel::Fold;
use crate::machine::{Op, Space, Status};

/// How many groups of inputs a sentence names.
const MOST_INPUTS: usize = 2;
/// A block that has no more whole structs than this is about those.
const MOST_RECORDS: usize = 8;
/// In characters: two lines on a slide.
const LONGEST: usize = 190;

impl Subject<'_> {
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

    pub fn who(&self, crew: Crew) -> String {
        let trace = &self.drawn.example.trace;
        let busy: usize = self.drawn.facts.busy.iter().map(|threads| threads.count()).sum();
        String::from(match crew {
            _ if busy == 1 => "One thread",
            Crew::Thread | Crew::Neighbour => "Each thread",
            Crew::Warp if self.team < 32 => return format!("Each group of {} lanes", self.team),
            Crew::Warp if trace.block.count() > 32 => "Each warp",
            _ if trace.grid.count() == 1 && !trace.axes[0].contains(&true) => "The block",
            _ => "Each block",
        })
    }

    /// `groups` are the arrays that matter, with those that are touched alike together.
    pub fn sentence(&self, groups: &[&[usize]]) -> String {
        let crew = self.level();
        if let Some(counting) = self.counting() {
            return counting;
        }
        let (clause, doubt) = (self.clause(groups, crew), self.uncertainty());
        let has_picks = self.picking(groups, "").is_some();
        let heading = self.heading_for(&self.inputs(groups, crew), crew, has_picks);
        let remark = if has_picks {
            self.picking(groups, &clause)
        } else {
            self.remark_on(groups, crew).filter(|_| doubt.is_empty())
        };
        let remark = remark.map(|remark| format!("; {remark}")).unwrap_or_default();
        let (others, looping) = (self.other_results(groups), self.looping(crew));
        let endings = [format!("{others}{looping}{remark}"), format!("{others}{remark}"), remark, String::new()];
        let sentences = endings.map(|ending| headed(heading.clone(), format!("{clause}{ending}{doubt}.")));
        sentences.iter().find(|sentence| sentence.len() <= LONGEST).unwrap_or(&sentences[3]).clone()
    }

    /// Where threads go on to further items: only the first is followed.
    pub fn looping(&self, crew: Crew) -> &'static str {
        let hops =
            self.items.is_some() || crew == Crew::Thread && self.main.is_some_and(|main| self.hops_by_grid(main));
        if hops { ", in a grid-stride loop" } else { "" }
    }

    /// The written arrays that the clause leaves out.
    fn other_results(&self, groups: &[&[usize]]) -> String {
        let others = groups.iter().filter(|group| !self.main.is_some_and(|main| group.contains(&main)));
        let is_result = |&array: &usize| self.drawn.facts.arrays[array].is_written() && !self.is_shared(array);
        let others: Vec<usize> = others.flat_map(|group| group.iter().copied()).filter(is_result).collect();
        if others.is_empty() { String::new() } else { format!(", and also writes {}", self.names(&others)) }
    }

    /// Where a block first counts in bins of its own, which the data picks.
    fn counting(&self) -> Option<String> {
        let (story, main) = (self.story(), self.main.filter(|&main| !self.is_shared(main))?);
        let is_counted =
            |array: usize| self.is_shared(array) && self.drawn.facts.arrays[array].ops.contains(&Op::Atomic);
        let edge =
            story.edges.iter().find(|edge| edge.is_index && is_counted(edge.to) && story.feeds(edge.to, main))?;
        let [indices, bins, result] = [edge.from, edge.to, main].map(|array| self.name(array));
        Some(format!(
            "Each block first updates its own {bins} atomically, at places that {indices} picks, and then passes that on to {result}."
        ))
    }

    /// The groups that the main array is made from, those with the largest parts first.
    fn inputs<'g>(&self, groups: &[&'g [usize]], crew: Crew) -> Vec<&'g [usize]> {
        let (story, main) = (self.story(), self.main.unwrap_or(0));
        let is_input = |group: &&[usize]| {
            let is_index = story.picked_by(group[0]).count() > 0 && !story.feeds(group[0], main);
            let is_read = !self.drawn.facts.arrays[group[0]].is_written() || story.feeds(group[0], main);
            let is_index = is_index || self.sample_of(group[0]).is_some() && !story.feeds(group[0], main);
            is_read && !group.contains(&main) && !self.is_shared(group[0]) && !is_index
        };
        let mut inputs: Vec<&[usize]> = groups.iter().copied().filter(is_input).collect();
        let feeds = |group: &&[usize]| group.iter().any(|&array| story.feeds(array, main));
        let picks_input = |group: &&[usize]| story.picked_by(group[0]).any(|picked| story.feeds(picked, main));
        let is_values = |group: &&[usize]| self.sample_of(group[0]).is_none() || !picks_input(group);
        if inputs.iter().any(feeds) {
            inputs.retain(feeds);
        }
        if inputs.iter().any(is_values) {
            inputs.retain(is_values);
        }
        inputs.sort_by_key(|group| std::cmp::Reverse(self.region(group[0], crew).count));
        inputs
    }

    /// "Each thread sums one row of a into one element of y".
    pub fn clause(&self, groups: &[&[usize]], crew: Crew) -> String {
        let (story, who) = (self.story(), self.who(crew));
        let Some(main) = self.main else { return "No access can be placed from the source alone".into() };
        let outputs = groups.iter().copied().find(|group| group.contains(&main)).unwrap_or(std::slice::from_ref(&main));
        let inputs = self.inputs(groups, crew);
        if story.is_copy && inputs.len() > 1 && inputs.iter().all(|group| story.feeds(group[0], main)) {
            let names = inputs.iter().flat_map(|group| group.iter().map(|&array| self.name(array)));
            let names = names.collect::<Vec<_>>().join(" or ");
            return format!("{who} copies {} from {names}", self.part_of(outputs, crew));
        }
        // Arrays that are written alike may be made from different ones.
        let is_made_alike = |&output: &usize| {
            let named = inputs.iter().take(MOST_INPUTS).map(|group| group[0]);
            named.filter(|&input| story.feeds(input, main)).all(|input| story.feeds(input, output))
        };
        let outputs = &outputs.iter().copied().filter(is_made_alike).collect::<Vec<usize>>();
        let (ops, result) = (&self.drawn.facts.arrays[main].ops, self.part_of(outputs, crew));
        if let Some(written) = self.written_among_reads(main, crew) {
            let names = self.names(outputs);
            return format!(
                "{who} writes {} of {names} in place, and reads others of it",
                self.phrase_in(main, &written, crew)
            );
        }
        // Sample data may happen to pick the same place.
        let is_in_step =
            |input: usize| self.is_aligned(input, main, crew) && !story.is_picked(input) && !story.is_picked(main);
        let source = |group: &&[usize]| match self.phrase(group[0], crew) {
            _ if self.region(group[0], crew).count == 0 => format!("values of {}", self.names(group)),
            phrase if is_in_step(group[0]) && phrase != "all" => {
                let noun = ["element", "row", "column"].into_iter().find(|noun| phrase == format!("one {noun}"));
                format!("the same {} of {}", noun.unwrap_or("part"), self.names(group))
            }
            _ => self.part_of(group, crew),
        };
        let rest = inputs.iter().skip(MOST_INPUTS).flat_map(|group| group.iter().copied());
        let rest: Vec<usize> = rest.filter(|&array| story.feeds(array, main)).collect();
        let mut named: Vec<Vec<usize>> = inputs.iter().take(MOST_INPUTS).map(|group| group.to_vec()).collect();
        if let [first, second] = &named[..]
            && self.is_aligned(first[0], second[0], crew)
        {
            named = vec![named.concat()];
        }
        let named = named.iter().map(|group| source(&&group[..]));
        let sources =
            listed(named) + &if rest.is_empty() { String::new() } else { format!(" (with {})", self.names(&rest)) };
        let first = || inputs.first().map(|group| self.part_of(group, crew)).unwrap_or_default();
        let is_alone = inputs.len() == 1 && inputs[0].len() == 1 && story.feeds(inputs[0][0], main);
        let shrinks =
            inputs.first().is_some_and(|group| self.region(group[0], crew).count > self.region(main, crew).count);
        let folded = story.fold.as_ref().filter(|fold| {
            let is_folded = |group: &&[usize]| {
                group.iter().any(|array| fold.1.contains(array)) && self.unlocated(group[0]).is_none()
            };
            shrinks && story.is_sure && crew == story.crew && inputs.iter().take(MOST_INPUTS).all(is_folded)
        });
        match folded.map(|fold| fold.0) {
            _ if !self.drawn.facts.arrays[main].is_written() => {
                let is_whole = self.drawn.example.trace.status <= Status::DataDependent;
                format!(
                    "{who} reads {result}{}",
                    match (is_whole, self.drawn.example.unreached.is_empty()) {
                        (true, true) => ", and writes no array",
                        (true, false) => "; this launch does not reach all of the kernel",
                        _ => "",
                    }
                )
            }
            _ if ops.contains(&Op::Atomic) && inputs.is_empty() => format!("{who} atomically updates {result}"),
            _ if ops.contains(&Op::Atomic) => format!("{who} reads {sources}, and atomically updates {result}"),
            _ if inputs.is_empty() && ops.contains(&Op::Read) => format!("{who} updates {result} in place"),
            _ if inputs.is_empty() && !self.drawn.example.unreached.is_empty() => {
                format!("{who} writes {result}; this launch does not reach all of the kernel")
            }
            _ if inputs.is_empty() => format!("{who} fills {result}"),
            _ if story.is_copy && is_alone && story.pads => {
                format!("{who} fills {result} with copies from {}, or else with a constant", first())
            }
            _ if story.is_copy && is_alone && is_in_step(inputs[0][0]) => {
                format!("{who} copies {} to the same place in {}", first(), self.names(outputs))
            }
            _ if story.is_copy && is_alone && !shrinks && self.region(inputs[0][0], crew).count > 0 => {
                format!("{who} copies {} to {result}", first())
            }
            Some(Fold::Sum) if is_alone => format!("{who} sums over {} to make {result}", first()),
            Some(Fold::Sum) => format!("{who} sums over {sources} to make {result}"),
            Some(Fold::Max) if is_alone => format!("{who} takes the maximum over {} to make {result}", first()),
            Some(Fold::Min) if is_alone => format!("{who} takes the minimum over {} to make {result}", first()),
            Some(Fold::Choice) => format!("{who} searches {sources}, and keeps one value for {result}"),
            Some(_) => format!("{who} reduces {sources} to {result}"),
            None => format!("{who} computes {result} from {sources}"),
        }
    }

    /// What a lone thread writes of an array, if it also reads other cells of it.
    fn written_among_reads(&self, array: usize, crew: Crew) -> Option<Region> {
        let sites = &self.drawn.example.trace.sites;
        if crew != Crew::Thread || self.drawn.facts.arrays[array].ops != [Op::Read, Op::Write] {
            return None;
        }
        let own = self.follow.thread as usize;
        let cells = self.touched(array, |_, access, thread| thread == own && sites[access.site].op == Op::Write);
        let is_part = (1..self.region(array, crew).count).contains(&cells.len());
        is_part.then(|| Region::of(self.axes(array), cells.into_iter()))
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

    /// The one thing that is most worth adding.
    fn remark_on(&self, groups: &[&[usize]], crew: Crew) -> Option<String> {
        let main = self.main?;
        let inputs = self.inputs(groups, crew);
        let input = inputs.first().map(|group| group[0]);
        let overlaps = |array: usize| self.cells(array).count(|cell| cell.by_thread && cell.by_neighbour) > 0;
        let widest = input.into_iter().chain([main]).max_by_key(|&array| self.region(array, Crew::Thread).count)?;
        let axis = self.axes(widest).len() - 1;
        let step = self.region(widest, Crew::Thread).step(axis);
        let runs = self.region(widest, Crew::Thread).runs(axis).len();
        let is_interleaved = |step: i64| {
            step % i64::from(self.drawn.example.trace.block.0[0].min(32)) == 0
                && self.drawn.example.trace.block.0[0] > 1
        };
        let broadcast = inputs
            .iter()
            .take(MOST_INPUTS)
            .map(|group| group[0])
            .find(|&array| self.is_reread(array) && self.region(array, Crew::Thread).count == 1);
        Some(match () {
            () if crew == Crew::Thread
                && input.is_some_and(|input| self.has_sliding_window(input) && overlaps(input)) =>
            {
                "neighbouring windows overlap".into()
            }
            () if let Some((kind, _)) = self.network.rows.iter().find_map(|row| row.collective) => {
                format!("its threads' values meet in a library's {}", kind.name())
            }
            // Two runs are a pair, and no stride.
            () if let (Crew::Warp | Crew::Block, Some(step)) = (crew, step)
                && (runs > 2 || is_interleaved(step)) =>
            {
                format!(
                    "its threads stride through {} by {}",
                    self.name(widest),
                    self.step_name(widest, axis, step).unwrap_or(step.to_string())
                )
            }
            () if crew != Crew::Thread && self.story().crew == Crew::Thread => return None,
            () if self.pairs_all(&inputs, crew) => return None,
            () if let (Some(array), Crew::Thread) = (broadcast, crew) => self.sharing(array, main)?,
            () if let Some(axis) = input.and_then(|input| self.shifted_axis(input, main)) => {
                format!("the place shifts {axis}")
            }
            () => return None,
        })
    }

    /// Which cells of `output` are made from the followed thread's one cell of `input`.
    fn sharing(&self, input: usize, output: usize) -> Option<String> {
        let cells = self.cells(input);
        let count = i64::from(cells.0.iter().find(|entry| entry.1.by_thread && !entry.1.is_recounted)?.1.count);
        let (axes, name) = (self.axes(output), self.name(input));
        let is_along_row = cells.count(|cell| cell.by_thread && cell.by_neighbour) > 0;
        let each = self.region(output, Crew::Thread).count as i64;
        let [rows, columns] =
            [2, 1].map(|back| axes.len().checked_sub(back).filter(|_| axes.len() > 1).map(|axis| axes[axis].extent));
        Some(match () {
            () if cells.0.len() == 1 => format!("all threads share the one of {name}"),
            () if is_along_row && Some(count * each) == columns => format!("one element of {name} serves a whole row"),
            () if !is_along_row && Some(count * each) == rows => format!("one element of {name} serves a whole column"),
            () if is_along_row && columns.is_some_and(|columns| count * each % columns == 0) => {
                format!("one element of {name} serves whole rows")
            }
            () if count > 1 => format!("several threads share that element of {name}"),
            () => return None,
        })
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

    /// "along c", where a copy moves the followed thread's cell and the next one's equally far along some axes.
    fn shifted_axis(&self, input: usize, output: usize) -> Option<String> {
        let axes = self.axes(output);
        let shift = |crew: Crew| {
            let (from, to) = (self.region(input, crew), self.region(output, crew));
            let is_comparable = from.count == 1 && to.count == 1 && from.along.len() == axes.len();
            is_comparable
                .then(|| (0..axes.len()).map(|axis| to.along[axis][0] - from.along[axis][0]).collect::<Vec<_>>())
        };
        let own =
            shift(Crew::Thread).filter(|own| self.story().is_copy && Some(own) == shift(Crew::Neighbour).as_ref())?;
        let named = |axis: usize| Some(axes[axis].name.as_str()).filter(|name| !name.is_empty() && axes.len() > 1);
        let names: Vec<&str> = (0..axes.len()).filter(|&axis| own[axis] != 0).map(named).collect::<Option<_>>()?;
        (!names.is_empty()).then(|| format!("along {}", listed(names)))
    }

    /// The arrays with accesses that have no known place, and no array of indices to explain that.
    fn unplaced(&self) -> impl Iterator<Item = usize> {
        let is_explained = |array: usize| self.story().is_picked(array);
        self.arrays().into_iter().filter(move |&array| self.unlocated(array).is_some() && !is_explained(array))
    }

    /// What the source does not decide, as the end of a sentence.
    pub fn uncertainty(&self) -> String {
        let trace = &self.drawn.example.trace;
        let (textures, others): (Vec<usize>, Vec<usize>) =
            self.unplaced().partition(|&array| trace.arrays[array].space == Space::Texture);
        match () {
            () if trace.status == Status::Partial => ", as far as the kernel is understood".into(),
            () if !others.is_empty() => format!("; not every place in {} is known", self.names(&others)),
            () if !textures.is_empty() => format!("; which texels of {} is not known", self.names(&textures)),
            () => String::new(),
        }
    }
}
