//! How each value of a run came about. One term serves all of a block's threads.
//!
//! Formulas, the arrows of the flow view, and the reason why something is unknown are all read from these.

use std::collections::binary_heap::{BinaryHeap, PeekMut};

use rustc_hash::FxHashSet;
use ustr::Ustr;

use super::lanes::Lanes;
use super::mask::Mask;
use crate::model::Formula;

use crate::syntax::BinaryOp;

pub type TermId = u32;
const NO_BASE: TermId = TermId::MAX;
const MANY_BASES: TermId = TermId::MAX - 1;
/// How many of a value's terms are searched for the steps that flow into it.
const MOST_FLOWING_TERMS: usize = 1000;

/// What a value depends on.
pub type Flags = u16;
pub const DATA: Flags = 1;
pub const GAP: Flags = 1 << 1;
pub const THREAD: Flags = 1 << 2;
pub const BLOCK: Flags = 1 << 3;
pub const ITERATION: Flags = 1 << 4;
/// A constant that may stand for the size of a block or a warp.
pub const FIXED_SIZE: Flags = 1 << 5;
pub const GRID_SIZE: Flags = 1 << 6;
pub const BLOCK_SIZE: Flags = 1 << 7;
pub const PARAMETER: Flags = 1 << 8;
/// An input of the launcher.
pub const INPUT: Flags = 1 << 9;
/// Set if the value can differ between threads, blocks or iterations.
pub const VARYING: Flags = DATA | GAP | THREAD | BLOCK | ITERATION;

/// What a thread's place in its warp and in its block are called.
pub const LANE: &str = "lane";
pub const RANK: &str = "rank";

/// The path to where a run starts.
pub const EVERYWHERE: TermId = 0;

/// One of CUDA's built-in index variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coordinate {
    BlockIdx,
    ThreadIdx,
    GridDim,
    BlockDim,
}

impl Coordinate {
    pub const ALL: [Self; 4] = [Self::BlockIdx, Self::ThreadIdx, Self::GridDim, Self::BlockDim];

    pub fn name(self) -> &'static str {
        ["blockIdx", "threadIdx", "gridDim", "blockDim"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Term {
    Const(i64),
    /// A parameter or a named constant, and its value.
    Name(Ustr, i64),
    /// An input of the launcher.
    Input(usize),
    Coordinate(Coordinate, u8),
    /// The address of an array, or of a thread's own variable.
    Base(i64),
    Offset(TermId, TermId, i64),
    Binary(BinaryOp, TermId, TermId),
    Math(Formula, TermId, TermId),
    Choice(TermId, TermId, TermId),
    /// Computed from both, in a way that has no formula.
    Join(TermId, TermId),
    /// A variable that holds `new` in the threads of a mask, and `old` in the others.
    Partly {
        name: Ustr,
        new: TermId,
        old: TermId,
        mask: u32,
    },
    /// A variable that holds either, as the data decides.
    Either(Ustr, TermId, TermId),
    /// A variable in one iteration of a loop: an index into [`Terms::inductions`], and its value then.
    Carried(u32, TermId),
    /// A variable that is best called by its name.
    Variable(Ustr, TermId),
    /// An element of a thread's own array: its value, and its address.
    Element(Ustr, TermId, TermId),
    /// The result of a step of the trace, and the address that it read or the value that it exchanged.
    Step(u32, TermId),
    /// An index into the run's gaps.
    Gap(u32),
    /// No value, but the way to a place in the code: another path, and then a test that holds or fails.
    Path {
        outer: TermId,
        test: TermId,
        holds: bool,
    },
}

/// How a loop changes one variable.
#[derive(Debug, Clone, Copy)]
pub struct Induction {
    pub name: Ustr,
    /// Which run of which loop; the variables of one share it.
    pub run: u32,
    /// Which loop it is, and how many are open there, itself included.
    pub place: u32,
    pub depth: u8,
    /// In the first of a run's inductions: the loop's test, if nothing else can end it.
    pub only_test: Option<TermId>,
    pub start: TermId,
    /// After the first iteration, with the threads that completed it.
    pub next: Option<(TermId, u32)>,
}

#[derive(Clone, Copy)]
struct Node {
    term: Term,
    flags: Flags,
    /// The one base that it may start from, as an address: [`NO_BASE`] or [`MANY_BASES`] otherwise.
    base: TermId,
    /// The first variable to hold it in the outermost function that has one, if it is an index or a size.
    name: Option<Ustr>,
    /// How many calls were open there.
    depth: u8,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    /// Its name is that of a float, which only equations speak of.
    Real,
    /// It is listed in [`Terms::members`].
    Member,
}

#[derive(Default)]
pub struct Terms {
    nodes: Vec<Node>,
    /// For the floats that are taken out of a vector of data, in order: the vector, and the byte that they start at.
    members: Vec<(TermId, (TermId, u32))>,
    /// For runs of terms, in order: the test by which each [`Term::Either`] among them is its second operand.
    decisions: Vec<(std::ops::Range<TermId>, TermId)>,
    /// For some [`Term::Partly`], in order: the paths to the assignment and to the variable's declaration.
    assignments: Vec<(TermId, [TermId; 2])>,
    /// For the terms that are the index of a texel in an image, in order: the coordinates, as floats.
    fetches: Vec<(TermId, [Lanes; 2])>,
    /// Recent terms without operands, by a hash of their values. Most terms are the same few constants.
    recent: Vec<TermId>,
    masks: Vec<Mask>,
    pub inductions: Vec<Induction>,
}

impl Term {
    #[inline(always)]
    pub fn operands(self) -> [Option<TermId>; 3] {
        match self {
            Self::Offset(a, b, _)
            | Self::Binary(_, a, b)
            | Self::Math(_, a, b)
            | Self::Join(a, b)
            | Self::Either(_, a, b) => [Some(a), Some(b), None],
            Self::Partly { new, old, .. } => [Some(new), Some(old), None],
            Self::Choice(a, b, c) => [Some(a), Some(b), Some(c)],
            Self::Carried(_, inner) | Self::Variable(_, inner) | Self::Element(_, inner, _) => {
                [Some(inner), None, None]
            }
            _ => [None; 3],
        }
    }

    /// The operands that may be what an address started from.
    #[inline(always)]
    fn pointer_operands(self) -> [Option<TermId>; 2] {
        match (self, self.operands()) {
            (Self::Offset(..) | Self::Binary(..), [base, ..]) => [base, None],
            (Self::Choice(..), [_, yes, no]) => [yes, no],
            (_, [first, second, _]) => [first, second],
        }
    }
}

#[inline(always)]
fn common_base(first: TermId, second: TermId) -> TermId {
    match (first, second) {
        (NO_BASE, only) | (only, NO_BASE) => only,
        _ if first == second => first,
        _ => MANY_BASES,
    }
}

impl Terms {
    /// Adds a term that depends on what its operands do, and on `flags`.
    #[inline(always)]
    pub fn add(&mut self, term: Term, mut flags: Flags) -> TermId {
        let id = self.nodes.len() as TermId;
        // Written out, since a loop over the operands would be run for every term.
        let [first, second, third] = term.operands();
        let flags_of = |operand: Option<TermId>| operand.map_or(0, |id| self.flags(id));
        flags |= flags_of(first) | flags_of(second) | flags_of(third);
        let [first, second] = term.pointer_operands();
        let base_of = |operand: Option<TermId>| operand.map_or(NO_BASE, |id| self.nodes[id as usize].base);
        let base = match term {
            Term::Base(_) | Term::Step(..) => id,
            _ => common_base(base_of(first), base_of(second)),
        };
        self.nodes.push(Node { term, flags, base, name: None, depth: u8::MAX, role: Role::Plain });
        id
    }

    /// Adds a term without operands, unless it was added lately. `key` tells most such terms apart.
    #[inline(always)]
    pub fn add_leaf(&mut self, term: Term, flags: Flags, key: i64) -> TermId {
        if self.recent.is_empty() {
            self.recent = vec![0; 256];
        }
        let slot = ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        let known = &self.nodes[self.recent[slot] as usize];
        let is_same = match (known.term, term) {
            (Term::Const(old), Term::Const(new)) | (Term::Base(old), Term::Base(new)) => old == new,
            (Term::Name(old, first), Term::Name(new, second)) => (old, first) == (new, second),
            (old, new) => old == new,
        };
        // Term 0 stands for what was never assigned.
        if self.recent[slot] == 0 || !is_same || known.flags != flags {
            self.recent[slot] = self.add(term, flags);
        }
        self.recent[slot]
    }

    /// Turns the bases that stand for the host's inputs into those.
    pub fn name_inputs(&mut self, input_at: impl Fn(i64) -> Option<usize>) {
        for node in &mut self.nodes {
            if let Term::Base(address) = node.term
                && let Some(input) = input_at(address)
            {
                node.term = Term::Input(input);
            }
        }
    }

    /// Keeps only the room of the terms.
    pub fn clear(&mut self) {
        self.nodes.clear();
        *self = Self { nodes: std::mem::take(&mut self.nodes), ..Self::default() };
    }

    pub fn reserve(&mut self, count: usize) {
        self.nodes.reserve(count);
    }

    #[inline]
    pub fn get(&self, id: TermId) -> Term {
        self.nodes[id as usize].term
    }

    #[inline]
    pub fn flags(&self, id: TermId) -> Flags {
        self.nodes[id as usize].flags
    }

    /// The name of an index or a size.
    pub fn name(&self, id: TermId) -> Option<Ustr> {
        self.variable(id).filter(|_| self.nodes[id as usize].role != Role::Real)
    }

    /// The name of any value.
    pub fn variable(&self, id: TermId) -> Option<Ustr> {
        self.nodes[id as usize].name
    }

    /// The number that the next term gets.
    pub fn next(&self) -> TermId {
        self.nodes.len() as TermId
    }

    /// Notes that a variable holds a term.
    #[inline]
    pub fn give_name(&mut self, id: TermId, name: Ustr, depth: u8, is_float: bool) {
        let node = &mut self.nodes[id as usize];
        // An integer and the float that is made of it are one term, which goes by the integer's name.
        let is_free = match (is_float, node.role) {
            (_, Role::Member) => false,
            (true, Role::Plain) => node.name.is_none(),
            (false, Role::Real) => true,
            _ => depth < node.depth,
        };
        if node.flags & (VARYING | PARAMETER) != 0 && is_free && !name.is_empty() {
            (node.name, node.depth, node.role) = (Some(name), depth, if is_float { Role::Real } else { Role::Plain });
        }
    }

    /// The float at some byte of a vector. Only equations tell it from the vector.
    pub fn add_member(&mut self, whole: TermId, byte: u32) -> TermId {
        let node = self.nodes[whole as usize];
        if node.flags & DATA == 0 {
            return whole;
        }
        self.members.push((self.next(), (self.whole(whole), byte)));
        self.nodes.push(Node { name: None, role: Role::Member, ..node });
        self.next() - 1
    }

    pub fn member(&self, id: TermId) -> Option<(TermId, u32)> {
        (self.nodes[id as usize].role == Role::Member).then(|| noted(&self.members, id))?
    }

    fn whole(&self, id: TermId) -> TermId {
        self.member(id).map_or(id, |member| member.0)
    }

    /// Notes that the terms from `first` on join the two ways of a test.
    pub fn note_decision(&mut self, first: TermId, test: TermId) {
        self.decisions.extend((first < self.next()).then_some((first..self.next(), test)));
    }

    pub fn decision(&self, id: TermId) -> Option<TermId> {
        let found = self.decisions.get(self.decisions.partition_point(|own| own.0.end <= id))?;
        found.0.contains(&id).then_some(found.1)
    }

    /// Notes where the latest term, a [`Term::Partly`], was assigned, and where its variable was declared.
    pub fn note_assignment(&mut self, paths: [TermId; 2]) {
        self.assignments.push((self.nodes.len() as TermId - 1, paths));
    }

    /// Notes the coordinates at which the latest term picks a texel.
    pub fn note_fetch(&mut self, coordinates: [Lanes; 2]) {
        self.fetches.push((self.nodes.len() as TermId - 1, coordinates));
    }

    pub fn fetch(&self, id: TermId) -> Option<&[Lanes; 2]> {
        Some(&self.fetches[self.fetches.binary_search_by_key(&id, |entry| entry.0).ok()?].1)
    }

    /// The tests under which a [`Term::Partly`] was assigned.
    pub fn assigned_under(&self, id: TermId) -> Option<Vec<(TermId, bool)>> {
        let [path, since] = noted(&self.assignments, id)?;
        Some(self.tests_on(path, since)).filter(|tests| !tests.is_empty())
    }

    /// The tests on a path since an earlier one, and whether each holds; outermost first.
    pub fn tests_on(&self, mut path: TermId, since: TermId) -> Vec<(TermId, bool)> {
        let mut tests = Vec::new();
        while let (Term::Path { outer, test, holds }, true) = (self.get(path), path > since) {
            tests.push((test, holds));
            path = outer;
        }
        tests.reverse();
        tests
    }

    /// The parameters and named constants that some terms are computed from.
    pub fn names_in(&self, terms: Vec<TermId>) -> FxHashSet<Ustr> {
        self.sources_of(terms)
            .filter_map(|term| if let Term::Name(name, _) = term { Some(name) } else { None })
            .collect()
    }

    /// The tests of the launch's values by which some terms are one of two, where the other was not followed.
    pub fn options_in(&self, terms: Vec<TermId>) -> Vec<TermId> {
        let option = |term| match term {
            Term::Choice(test, yes, no) if yes == no && self.flags(test) & VARYING == 0 => Some(test),
            _ => None,
        };
        self.sources_of(terms).filter_map(option).collect()
    }

    /// The variables that some terms are computed through.
    pub fn variables_in(&self, terms: Vec<TermId>) -> FxHashSet<Ustr> {
        let named = |id: TermId| match self.get(id) {
            Term::Variable(name, _) => [Some(name), self.variable(id)],
            Term::Carried(own, _) => [Some(self.inductions[own as usize].name), self.variable(id)],
            _ => [None, self.variable(id)],
        };
        self.behind(terms).flat_map(named).flatten().collect()
    }

    /// The launcher's inputs that they are computed from.
    pub fn inputs_in(&self, terms: Vec<TermId>) -> Vec<usize> {
        let (mut inputs, mut tests) = (Vec::new(), Vec::new());
        for term in self.sources_of(terms) {
            match term {
                Term::Input(input) => inputs.push(input),
                // What a loop leaves in a variable hangs on when it ends.
                Term::Carried(own, _) => {
                    tests.extend(self.inductions[self.inductions[own as usize].run as usize].only_test)
                }
                _ => {}
            }
        }
        inputs.extend(
            self.sources_of(tests).filter_map(|term| if let Term::Input(input) = term { Some(input) } else { None }),
        );
        inputs
    }

    /// The runs of loops whose iterations a term changes with.
    pub fn loops_in(&self, term: TermId) -> Vec<u32> {
        let run = |term| if let Term::Carried(own, _) = term { Some(self.inductions[own as usize].run) } else { None };
        self.sources_of(vec![term]).filter_map(run).collect()
    }

    fn sources_of(&self, terms: Vec<TermId>) -> impl Iterator<Item = Term> {
        self.behind(terms).map(|id| self.get(id))
    }

    /// Some terms, and all that they are computed from.
    fn behind(&self, mut pending: Vec<TermId>) -> impl Iterator<Item = TermId> {
        let mut seen = FxHashSet::default();
        std::iter::from_fn(move || {
            let id = std::iter::from_fn(|| pending.pop()).find(|&id| seen.insert(id))?;
            let term = self.get(id);
            pending.extend(
                self.decision(id).filter(|&test| self.flags(test) & INPUT != 0 && matches!(term, Term::Either(..))),
            );
            match term {
                Term::Path { outer, test, .. } => pending.extend([outer, test]),
                Term::Element(_, value, address) => pending.extend([value, address]),
                Term::Step(_, address) => pending.push(address),
                Term::Carried(induction, inner) => {
                    pending.push(inner);
                    pending.extend(self.inductions[induction as usize].next.map(|next| next.0));
                }
                term => pending.extend(term.operands().into_iter().flatten()),
            }
            Some(id)
        })
    }

    pub fn join(&mut self, a: TermId, b: TermId) -> TermId {
        match () {
            () if a == b => a,
            () if self.whole(a) == self.whole(b) => self.whole(a),
            () => self.add(Term::Join(a, b), 0),
        }
    }

    pub fn keep_mask(&mut self, mask: Mask) -> u32 {
        let recent = self.masks.iter().rev().take(2).position(|other| other.is(&mask));
        if recent.is_none() {
            self.masks.push(mask);
        }
        (self.masks.len() - 1 - recent.unwrap_or(0)) as u32
    }

    pub fn mask(&self, id: u32) -> &Mask {
        &self.masks[id as usize]
    }

    /// The terms at which a walk from `start` ends. `follow` gives the operands to go on with.
    fn leaves(&self, start: TermId, most: usize, follow: impl Fn(Term) -> [Option<TermId>; 3]) -> Vec<Term> {
        let (mut pending, mut seen, mut leaves) = (vec![start], FxHashSet::default(), Vec::new());
        seen.reserve(most / 2);
        while let Some(id) = pending.pop().filter(|_| seen.len() < most) {
            if seen.insert(id) {
                let next = follow(self.get(id));
                leaves.extend(next.iter().all(Option::is_none).then(|| self.get(id)));
                pending.extend(next.into_iter().flatten());
            }
        }
        leaves
    }

    /// Tells which terms, of those before `end`, are computed from one.
    pub fn dependents(&self, first: TermId, end: TermId) -> impl Fn(TermId) -> bool + use<> {
        let mut found = vec![true];
        let has = move |found: &[bool], id: TermId| {
            id.checked_sub(first).and_then(|at| found.get(at as usize)) == Some(&true)
        };
        for id in first + 1..end {
            let operands = if let Term::Step(_, inner) = self.get(id) {
                [Some(inner), None, None]
            } else {
                self.get(id).operands()
            };
            found.push(operands.into_iter().flatten().any(|operand| has(&found, operand)));
        }
        move |id| has(&found, id)
    }

    /// The gap that makes a value unknown.
    pub fn gap(&self, mut id: TermId) -> Option<u32> {
        loop {
            id = match self.get(id) {
                Term::Gap(gap) => return Some(gap),
                Term::Step(_, inner) => inner,
                term => term.operands().into_iter().flatten().find(|&operand| self.flags(operand) & GAP != 0)?,
            };
        }
    }

    pub fn is_address(&self, id: TermId) -> bool {
        self.bases(id).iter().any(|base| matches!(base, Term::Base(_)))
    }

    pub fn has_base(&self, address: TermId) -> bool {
        self.nodes[address as usize].base != NO_BASE
    }

    /// What an address must have started from.
    #[inline]
    pub fn only_base(&self, address: TermId) -> Option<Term> {
        Some(self.nodes.get(self.nodes[address as usize].base as usize)?.term)
    }

    /// What an address whose value is unknown may have started from.
    pub fn bases(&self, address: TermId) -> Vec<Term> {
        if let Some(only) = self.only_base(address) {
            return vec![only];
        }
        let base = |id: TermId| {
            Some(self.nodes[id as usize].base)
                .filter(|&base| base != NO_BASE)
                .map(|base| if base == MANY_BASES { id } else { base })
        };
        base(address).map_or(Vec::new(), |start| {
            self.leaves(start, 200, |term| {
                let [first, second] = term.pointer_operands().map(|operand| base(operand?));
                [first, second, None]
            })
        })
    }

    /// The steps whose results flow into a value, in order, each with those of `threads` in which they do.
    pub fn flows(&self, value: TermId, threads: Mask) -> Vec<(u32, Mask)> {
        // Operands come before their terms, so taking the latest first visits each term once.
        let (mut pending, mut masks, mut steps) = (BinaryHeap::from([(value, 0)]), vec![threads], Vec::new());
        for _ in 0..MOST_FLOWING_TERMS {
            let Some((id, mut threads)) = pending.pop() else { break };
            while let Some((_, others)) = pending.peek_mut().filter(|next| next.0 == id).map(PeekMut::pop) {
                if others != threads {
                    masks.push(masks[threads] | masks[others]);
                    threads = masks.len() - 1;
                }
            }
            let carries = |operand: &TermId| self.flags(*operand) & (DATA | THREAD) != 0;
            match self.get(id) {
                Term::Step(step, _) => steps.push((step, masks[threads])),
                Term::Partly { new, old, mask, .. } => {
                    let parts = [(new, masks[threads] & *self.mask(mask)), (old, masks[threads] - *self.mask(mask))];
                    for (operand, part) in
                        parts.into_iter().filter(|(operand, part)| carries(operand) && !part.is_empty())
                    {
                        pending.push((operand, masks.len()));
                        masks.push(part);
                    }
                }
                term => {
                    term.operands().into_iter().flatten().filter(carries).for_each(|own| pending.push((own, threads)))
                }
            }
        }
        steps.reverse();
        steps
    }
}

fn noted<T: Copy>(notes: &[(TermId, T)], id: TermId) -> Option<T> {
    Some(notes[notes.binary_search_by_key(&id, |entry| entry.0).ok()?].1)
}
