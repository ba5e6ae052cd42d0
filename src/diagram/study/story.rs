//! Which array is made from which, and by how many threads together.

use std::collections::BTreeSet;

use super::Subject;
use super::cells::{Cell, Crew};
use crate::machine::term::TermId;
use crate::machine::{Op, StepKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// What is read from the first decides where the second is touched.
    pub is_index: bool,
}

pub struct Story {
    /// The threads that work together on one result.
    pub crew: Crew,
    pub edges: BTreeSet<Edge>,
    /// The step that writes the main array last; by the followed thread, if that writes it at all.
    pub store: Option<u32>,

    /// Every store into the main array is of a load as it is.
    pub is_copy: bool,
}

/// A store into the main array. The greatest is the one to tell of.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Store {
    /// The followed thread takes part.
    is_followed: bool,
    has_loads: bool,
    step: u32,
    value: TermId,
}

/// How much of the story some arrays tell, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Worth {
    is_main: bool,
    is_result: bool,
    /// It is more than one fixed cell.
    has_pattern: bool,
    /// It feeds the main array, or picks places in another.
    is_on_the_way: bool,
    is_gather: bool,
    is_global: bool,
    /// Those of the followed crew.
    own_cells: usize,
    cells: usize,
}

/// The widest group in which threads pass values to one another.
fn cooperation(subject: &Subject) -> Crew {
    let trace = &subject.drawn.example.trace;
    let reads_shared = |site: &crate::machine::Site| subject.is_shared(site.array) && site.op != Op::Write;
    let exchanges = || trace.steps.iter().any(|step| matches!(step.kind, StepKind::Exchange { .. }));
    let width = |step: &crate::machine::Step| {
        if let StepKind::Collective { threads, .. } = step.kind { Some(threads) } else { None }
    };
    let widest_collective = trace.steps.iter().filter_map(width).max();
    match () {
        () if trace.sites.iter().any(reads_shared) || widest_collective > Some(32) => Crew::Block,
        () if exchanges() || widest_collective.is_some() || trace.sites.iter().any(|site| site.collective) => {
            Crew::Warp
        }
        () => Crew::Thread,
    }
}

impl Story {
    pub fn of(subject: &Subject) -> Self {
        let (trace, thread) = (&subject.drawn.example.trace, subject.follow.thread as usize);
        // Of each site: its first step, its last, and its last that stores data, since those at the ends may store padding.
        let mut ends = vec![None::<[u32; 3]>; trace.sites.len()];
        for (index, _, access) in subject.block_accesses() {
            let own = ends[access.site].get_or_insert([index; 3]);
            own[1] = index;
            if access.value.is_some_and(|value| trace.has_data(value)) {
                own[2] = index;
            }
        }
        let arrays_in = |term| subject.loads_in(term).iter().map(|&site| trace.sites[site].array).collect::<Vec<_>>();
        let (mut edges, mut stores, mut computes_on_the_way) = (BTreeSet::new(), Vec::new(), false);
        let ends: BTreeSet<u32> = ends.into_iter().flatten().flatten().collect();
        for (index, access) in ends.into_iter().filter_map(|index| Some((index, trace.access(index)?))) {
            let (to, step) = (trace.sites[access.site].array, &trace.steps[index as usize]);
            let sources: Vec<usize> = access.value.map(arrays_in).unwrap_or_default();
            edges.extend(sources.iter().map(|&from| Edge { from, to, is_index: false }));
            edges.extend(arrays_in(access.address).into_iter().map(|from| Edge { from, to, is_index: true }));
            let is_computed = |value| trace.has_data(value) && !trace.is_copy(value);
            computes_on_the_way |= subject.is_shared(to) && access.value.is_some_and(is_computed);
            if let Some(value) = access.value.filter(|_| Some(to) == subject.main) {
                let is_followed = trace.threads(step).has(thread);
                stores.push(Store { is_followed, has_loads: !sources.is_empty(), step: index, value });
            }
        }
        edges.retain(|edge| edge.from != edge.to);
        let loaded = || stores.iter().filter(|store| store.has_loads);
        Self {
            crew: *subject.common.crew.get_or_init(|| cooperation(subject)),
            edges,
            store: stores.iter().max().map(|store| store.step),
            is_copy: !computes_on_the_way && loaded().count() > 0 && loaded().all(|store| trace.is_copy(store.value)),
        }
    }

    /// The arrays whose values go straight into one.
    pub fn sources(&self, array: usize) -> impl Iterator<Item = usize> {
        self.edges.iter().filter(move |edge| edge.to == array && !edge.is_index).map(|edge| edge.from)
    }

    /// Whether an array's values reach another, perhaps through others.
    pub fn feeds(&self, from: usize, to: usize) -> bool {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![to]);
        while let Some(array) = pending.pop() {
            pending.extend(self.sources(array).filter(|&source| reached.insert(source)));
        }
        reached.contains(&from)
    }

    /// Whether another array decides places in one.
    pub fn is_picked(&self, array: usize) -> bool {
        self.edges.iter().any(|edge| edge.is_index && edge.to == array)
    }

    /// The arrays in which one decides the place.
    pub fn picked_by(&self, array: usize) -> impl Iterator<Item = usize> {
        self.edges.iter().filter(move |edge| edge.from == array && edge.is_index).map(|edge| edge.to)
    }
}

impl Subject<'_> {
    /// The array whose values lead into one with no other on the way.
    pub fn picker_of(&self, array: usize) -> Option<usize> {
        let story = self.story();
        let all = || story.edges.iter().filter(|edge| edge.is_index && edge.to == array).map(|edge| edge.from);
        let mut direct =
            all().filter(|&own| !self.is_shared(own) && !all().any(|other| story.picked_by(own).any(|to| to == other)));
        direct.next().filter(|_| direct.next().is_none())
    }

    /// Whether an array only holds a few settings, which every thread reads.
    pub fn is_settings(&self, array: usize) -> bool {
        const MOST_SETTINGS: usize = 8;
        let cells = &self.cells(array).0;
        let is_read_by_all = cells.iter().all(|(_, cell)| cell.is_shared_with_neighbour() && !cell.is_written());
        let has_loop = || cells.len() > self.sites(array).count();
        (1..=MOST_SETTINGS).contains(&cells.len()) && is_read_by_all && self.unlocated(array).is_none() && !has_loop()
    }

    /// The arrays, with those that are touched alike taken together, and those that tell most of the story first.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        self.groups.get_or_init(|| self.grouped()).clone()
    }

    fn grouped(&self) -> Vec<Vec<usize>> {
        let (trace, facts, story) = (&self.drawn.example.trace, &self.drawn.facts, self.story());
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for array in self.arrays() {
            let is_alike = |group: &&mut Vec<usize>| {
                let lengths = |array: usize| self.axes(array).iter().map(|axis| &axis.length);
                let extents = |array: usize| self.axes(array).iter().map(|axis| (axis.extent, axis.pitch));
                facts.arrays[array].is_written() == facts.arrays[group[0]].is_written()
                    && trace.arrays[array].space == trace.arrays[group[0]].space
                    && extents(array).eq(extents(group[0]))
                    && lengths(array).eq(lengths(group[0]))
                    && self.unit(array) == self.unit(group[0])
                    && [array, group[0]].iter().all(|&own| story.picked_by(own).count() == 0)
                    && self.cells(array) == self.cells(group[0])
                    && self.unlocated(array) == self.unlocated(group[0])
                    && (!facts.arrays[array].is_written()
                        || story.sources(array).eq(story.sources(group[0]))
                        || self.focus.stage.is_some()
                        || self.is_one_block)
            };
            match groups.iter_mut().find(is_alike) {
                Some(group) => group.push(array),
                None => groups.push(vec![array]),
            }
        }
        let main = self.main.unwrap_or(0);
        let worth = |group: &Vec<usize>| {
            let (array, cells) = (group[0], self.cells(group[0]));
            let is_picked = story.is_picked(array);
            let is_on_the_way = group.iter().any(|&own| story.feeds(own, main) || story.picked_by(own).count() > 0);
            Worth {
                is_main: group.contains(&main),
                is_result: facts.arrays[array].is_written()
                    && !self.is_shared(array)
                    && (cells.0.len() > 1 || is_picked),
                has_pattern: cells.0.len() != 1 || is_picked,
                is_on_the_way,
                is_gather: !self.is_shared(array) && (is_picked || story.picked_by(array).count() > 0),
                is_global: !self.is_shared(array),
                own_cells: cells.count(|cell: &Cell| cell.is_of(story.crew)),
                cells: cells.0.len(),
            }
        };
        groups.sort_by_cached_key(|group| std::cmp::Reverse(worth(group)));
        groups
    }
}
