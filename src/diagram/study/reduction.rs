//! Finds the trees in which the followed block's threads combine their values, and where its warps meet between them.

use std::collections::{BTreeMap, BTreeSet};

use super::Subject;
use crate::kernel::Fold;
use crate::machine::term::{Term, TermId};
use crate::machine::{Access, Op, Step, StepKind, Trace, WARP};
use crate::model::Collective;
use crate::source::Span;

/// Fewer rounds than this are an exchange between neighbours, and no tree.
const FEWEST_ROUNDS: usize = 3;
/// Later ones are as a rule the same trees in further iterations.
const MOST_TREES: usize = 32;
/// So many of the loads nearest to a stored value may be its partner's.
const NEAREST_LOADS: usize = 4;
/// One round of a tree is a few operations.
const NEAREST_TERMS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Means {
    /// From lanes further on, so that the first ends with the result.
    ShuffleDown,
    /// Both ways, so that all lanes do.
    Butterfly,
    /// Within this array.
    Shared(usize),
    /// By a library, whose own steps are not traced, among so many threads.
    Library(u32),
}

/// Rounds over half or twice the distance each time.
#[derive(Clone)]
pub struct Tree {
    pub means: Means,
    pub distances: Vec<i64>,
    /// What all its steps do, if they agree.
    pub fold: Option<Fold>,
    /// Where its first step is written, and the call in the kernel that leads there.
    pub place: [Span; 2],
    /// The same for its last step.
    last_place: [Span; 2],
    steps: Vec<u32>,
    /// What its first step takes from the partner.
    pub input: TermId,
    /// All of the block's threads take that step.
    pub is_by_all: bool,
}

/// A shared array in which each warp leaves its result.
#[derive(Clone)]
pub struct Meeting {
    pub array: usize,

    /// The offsets of their cells.
    cells: BTreeSet<i64>,
    site: usize,
    pub place: [Span; 2],
}

#[derive(Clone)]
pub struct Reduction {
    pub tree: Tree,
    pub meeting: Option<Meeting>,
    /// The tree that goes on from what the first has left in shared memory.
    pub second: Option<Tree>,
}

impl Meeting {
    pub fn warps(&self) -> usize {
        self.cells.len()
    }
}

impl Tree {
    pub fn sign(&self) -> Option<&'static str> {
        self.fold.and_then(Fold::sign)
    }

    pub fn is_by_shuffles(&self) -> bool {
        matches!(self.means, Means::ShuffleDown | Means::Butterfly)
    }

    /// It is more than an exchange between neighbours.
    fn is_deep(&self) -> bool {
        self.distances.len() >= FEWEST_ROUNDS || matches!(self.means, Means::Library(_))
    }

    fn last_step(&self) -> u32 {
        self.steps.last().copied().unwrap_or_default()
    }

    /// Several values may go through each round, one after another.
    fn goes_on(&self, means: Means, distance: i64) -> bool {
        // Across half a warp, a rotation and a butterfly are the same.
        let is_across = |distance: &i64| *distance == WARP as i64 / 2;
        let is_either = self.is_by_shuffles() && (is_across(&distance) || self.distances.iter().all(is_across));
        (self.means == means || is_either)
            && match self.distances[..] {
                [.., last] if last == distance => true,
                [only] => only == 2 * distance || 2 * only == distance,
                [.., before, last] => last * last == before * distance,
                [] => false,
            }
    }

    /// Adds a tree of one step.
    fn extend(&mut self, round: Self) {
        self.fold = self.fold.filter(|&fold| Some(fold) == round.fold);
        self.means = if round.means == Means::ShuffleDown { round.means } else { self.means };
        self.last_place = round.last_place;
        self.steps.extend(round.steps);
        self.distances.extend(round.distances);
        self.distances.dedup();
    }
}

impl Subject<'_> {
    /// What the line at some place calls a shared array, which may be a piece of a buffer with another name.
    pub fn name_at(&self, array: usize, place: [Span; 2]) -> &str {
        let mut sites = self.drawn.example.trace.sites.iter();
        let own = sites.find(|site| site.array == array && site.span == place[0] && site.in_kernel == place[0]);
        own.and_then(|site| Some(site.text.split_once('[')?.0)).unwrap_or(self.name(array))
    }
}

impl Reduction {
    /// Where its parts are, in their order.
    pub fn places(&self) -> impl Iterator<Item = [Span; 2]> {
        let meeting = self.meeting.iter().map(|meeting| meeting.place);
        let ends = |tree: &Tree| [tree.place, tree.last_place];
        ends(&self.tree).into_iter().chain(meeting).chain(self.second.iter().flat_map(ends))
    }

    pub fn all(subject: &Subject) -> Vec<Self> {
        let (trace, mut trees) = (&subject.drawn.example.trace, trees(subject));
        let mut all = Vec::new();
        while !trees.is_empty() {
            let tree = trees.remove(0);
            let meeting = tree.is_deep().then(|| meeting(subject, &tree)).flatten();
            let goes_on = |next: &Tree| next.is_by_shuffles() && starts_from(trace, next, &tree, meeting.as_ref());
            let is_refilled = |next: &Tree| meeting.is_none() && next.means == tree.means;
            let second =
                trees.iter().take_while(|next| !is_refilled(next)).position(goes_on).map(|at| trees.remove(at));
            // A butterfly that does not plainly combine may leave each lane with a result of its own.
            let is_mixing = tree.means == Means::Butterfly && tree.sign().is_none() && meeting.is_none();
            let is_whole = tree.is_deep() && is_whole(subject, &tree, meeting.as_ref(), second.as_ref());
            all.extend((!is_mixing && is_whole).then_some(Self { tree, meeting, second }));
        }
        all
    }
}

/// Whether no round is missing: the distances go down to 1, or on into the second tree; and what warps hand on through
/// shared memory has been followed.
fn is_whole(subject: &Subject, tree: &Tree, meeting: Option<&Meeting>, second: Option<&Tree>) -> bool {
    let least = tree.distances.iter().min().copied();
    match tree.means {
        Means::Shared(_) => least == Some(second.map_or(1, |second| 2 * second.distances[0])),
        Means::ShuffleDown | Means::Butterfly => {
            // Where only some warps take part, they finish what all have begun.
            let trace = &subject.drawn.example.trace;

            let is_of_shared =
                trace.loads_in(tree.input).iter().any(|&site| subject.is_shared(trace.sites[site].array));
            meeting.is_some() || (tree.is_by_all || !is_of_shared) && handed_on(subject, tree).next().is_none()
        }
        Means::Library(_) => true,
    }
}

/// Whether a tree combines just what another has left in shared memory: its lanes load that, and do nothing else with it.
fn starts_from(trace: &Trace, next: &Tree, tree: &Tree, meeting: Option<&Meeting>) -> bool {
    let step = trace.load_steps_in(next.input).next().filter(|&load| load > tree.last_step());
    let Some((step, load)) = step.and_then(|step| Some((step, trace.access(step)?))) else { return false };
    let array = trace.sites[load.site].array;
    let is_of_meeting = |meeting: &Meeting| {
        let threads = trace.threads(&trace.steps[step as usize]);
        let offsets: BTreeSet<i64> = threads.iter().filter_map(|thread| load.offset(thread)).collect();

        let between = (tree.last_step()..step).filter_map(|step| trace.access(step));
        // Other values may go through other cells of the same array.
        let is_apart = |write: &Access| write.offset(0).is_some_and(|offset| !meeting.cells.contains(&offset));
        let mut writes = between.filter(|access| trace.sites[access.site].array == array && access.value.is_some());
        array == meeting.array
            && meeting.cells.is_subset(&offsets)
            && writes.all(|write| {
                write.site == meeting.site || !write.value.is_some_and(|value| trace.has_data(value)) || is_apart(write)
            })
    };
    trace.is_loaded(next.input) && meeting.map_or(tree.means == Means::Shared(array), is_of_meeting)
}

/// In the order in which they start.
fn trees(subject: &Subject) -> Vec<Tree> {
    let trace = &subject.drawn.example.trace;
    let shuffles = std::cell::LazyCell::new(|| trace.shuffles(subject.follow.block));
    // The trees that may go on: for each shared array, and for `None` by shuffles.
    let (mut all, mut open) = (Vec::<Tree>::new(), BTreeMap::<Option<usize>, usize>::new());
    for (index, step) in subject.steps_of(subject.follow.block) {
        let (medium, round) = match step.kind {
            StepKind::Barrier(_) => (None, None),
            StepKind::Exchange { .. } => (None, shuffle_round(trace, index, &shuffles)),
            StepKind::Access(ref access) if trace.sites[access.site].op == Op::Write => {
                let Some(array) = Some(trace.sites[access.site].array).filter(|&own| subject.is_shared(own)) else {
                    continue;
                };
                (Some(array), shared_round(trace, index, access))
            }
            StepKind::Collective { kind: Collective::Reduce, threads, value, in_kernel } => {
                let (means, place) = (Means::Library(threads), [in_kernel; 2]);
                all.push(Tree {
                    means,
                    distances: Vec::new(),
                    fold: None,
                    place,
                    last_place: place,
                    steps: vec![index],
                    input: value,
                    is_by_all: is_by_all(trace, index),
                });
                continue;
            }
            _ => continue,
        };
        match (open.remove(&medium), round) {
            (Some(at), Some(round)) if all[at].goes_on(round.means, round.distances[0]) => {
                all[at].extend(round);
                open.insert(medium, at);
            }
            (_, Some(round)) if all.len() < MOST_TREES => {
                open.insert(medium, all.len());
                all.push(round);
            }
            _ if all.len() >= MOST_TREES && open.is_empty() => break,
            _ => {}
        }
    }
    // A step that is written where a tree's are, and is no part of any, shows that there is more to that tree.
    let end = all.iter().map(Tree::last_step).max().filter(|_| all.len() >= MOST_TREES).unwrap_or(u32::MAX);
    let taken: BTreeSet<u32> = all.iter().flat_map(|tree| &tree.steps).copied().collect();
    let place = |(_, step): (u32, &Step)| match step.kind {
        StepKind::Exchange { span, in_kernel, .. } => Some([span, in_kernel]),
        StepKind::Access(ref access) if trace.sites[access.site].op == Op::Write => {
            Some([trace.sites[access.site].span, trace.sites[access.site].in_kernel])
        }
        _ => None,
    };
    let others = subject.steps_of(subject.follow.block).take_while(|(index, _)| *index < end && !all.is_empty());
    let strays: BTreeSet<[Span; 2]> = others.filter(|(index, _)| !taken.contains(index)).filter_map(place).collect();

    all.retain(|tree| !strays.contains(&tree.place));
    all
}

fn is_by_all(trace: &Trace, step: u32) -> bool {
    trace.threads(&trace.steps[step as usize]).count() as u64 == trace.block.count()
}

fn shuffle_round(trace: &Trace, index: u32, shuffles: &BTreeMap<u32, (TermId, Option<Fold>)>) -> Option<Tree> {
    let step = &trace.steps[index as usize];
    let StepKind::Exchange { ref from, span, in_kernel, .. } = step.kind else { return None };
    let first = trace.threads(step).iter().next()?;
    let distance = from.get(first).wrapping_sub(first as i64);
    let partner = (1..WARP as i64).contains(&distance).then(|| first + distance as usize)?;
    let &(input, fold) = shuffles.get(&index).filter(|_| trace.threads(step).has(partner))?;
    let means = match from.get(partner) - partner as i64 {
        back if back == -distance => Means::Butterfly,
        on if on == distance || on == 0 => Means::ShuffleDown,
        _ => return None,
    };
    Some(Tree {
        means,
        distances: vec![distance],
        fold,
        place: [span, in_kernel],
        last_place: [span, in_kernel],
        steps: vec![index],
        input,
        is_by_all: is_by_all(trace, index),
    })
}

/// A store of what was combined with a cell further on in the same array.
fn shared_round(trace: &Trace, index: u32, store: &Access) -> Option<Tree> {
    let (site, value) = (&trace.sites[store.site], store.value?);
    let threads = trace.threads(&trace.steps[index as usize]);
    let distance = |load: &Access, thread: usize| {
        Some((load.offset(thread)? - store.offset(thread)?) / i64::from(store.size.max(1)))
    };
    let first = threads.iter().next()?;
    let loads = trace
        .load_steps_near(value, NEAREST_TERMS)
        .take(NEAREST_LOADS)
        .filter_map(|step| Some((step, trace.access(step)?)));
    let mut own = loads.filter(|(_, load)| trace.sites[load.site].array == site.array);
    let (step, partner) = own.find(|(_, load)| distance(load, first) != Some(0))?;
    let apart = distance(partner, first).filter(|&apart| apart > 0)?;
    threads.iter().all(|thread| distance(partner, thread) == Some(apart)).then(|| Tree {
        means: Means::Shared(site.array),
        distances: vec![apart],
        fold: trace.fold_with(value, step),
        place: [site.span, site.in_kernel],
        last_place: [site.span, site.in_kernel],
        steps: vec![index],
        input: value,
        is_by_all: is_by_all(trace, index),
    })
}

/// The stores of a tree's result in shared memory before the next barrier.
fn handed_on<'s>(subject: &'s Subject, tree: &'s Tree) -> impl Iterator<Item = (&'s Step, &'s Access)> {
    let trace = &subject.drawn.example.trace;
    let after = subject.steps_of(subject.follow.block).skip_while(|(index, _)| *index <= tree.last_step());
    after.take_while(|(_, step)| !matches!(step.kind, StepKind::Barrier(_))).filter_map(|(index, step)| {
        let store = trace.access(index).filter(|store| subject.is_shared(trace.sites[store.site].array))?;
        let is_own = |term: Term| matches!(term, Term::Step(step, _) if tree.steps.contains(&step));
        trace.is_made_of(store.value?, is_own).then_some((step, store))
    })
}

/// The first of those, if each of the block's warps has one cell of its own there.
fn meeting(subject: &Subject, tree: &Tree) -> Option<Meeting> {
    let trace = &subject.drawn.example.trace;
    let (step, store) = tree.is_by_shuffles().then(|| handed_on(subject, tree).next())??;
    let (site, warps) = (&trace.sites[store.site], (trace.block.count() as usize).div_ceil(WARP));
    let owned = trace.threads(step).iter().map(|thread| Some((thread / WARP, store.offset(thread)?)));
    let owned: BTreeSet<(usize, i64)> = owned.collect::<Option<_>>()?;
    let cells: BTreeSet<i64> = owned.iter().map(|own| own.1).collect();
    (cells.len() == warps && owned.iter().map(|own| own.0).eq(0..warps)).then_some(Meeting {
        array: site.array,
        cells,
        site: store.site,
        place: [site.span, site.in_kernel],
    })
}
