//! The usual course of a pipeline: its main loop, and which of its branches are off the usual path.
//!
//! This is read from the shape of the code, since nothing tells how often a branch is taken. So it only decides what
//! comes first and what starts folded. What a page says of a step is the conditions that stand around it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::host::{Frame, FrameKind, Stage};
use crate::model::ItemId;

/// How a test for a failed call of the runtime or the driver ends.
const FAILURES: [&str; 2] = ["!= cudaSuccess", "!= CUDA_SUCCESS"];

/// What a frame means for the steps in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Branch {
    /// A call, a loop, what follows an early exit, or the success of a call.
    Straight,
    /// One of several alternatives, or the `else` of an `if` that starts no work.
    Choice,
    /// An `if` with nothing in its place.
    Optional,
    /// What is done when a call fails, with the kernel that runs otherwise.
    Fallback(Option<ItemId>),
}

impl Branch {
    pub fn is_rare(self) -> bool {
        matches!(self, Self::Optional | Self::Fallback(_))
    }
}

/// One frame, by the steps in it and by how many frames are around it.
#[derive(Clone, PartialEq)]
pub struct Extent {
    pub steps: Range<usize>,
    pub depth: usize,
}

pub struct Course<'p> {
    pub steps: &'p [Stage],
    /// How many frames each step shares with the next.
    shared: Vec<usize>,
    /// For each step, one for each of its frames.
    branches: Vec<Vec<Branch>>,
    loops: Vec<Extent>,
}

impl<'p> Course<'p> {
    pub fn new(steps: &'p [Stage]) -> Self {
        let shared = steps.windows(2).map(|pair| pair[0].shared_frames(&pair[1])).collect();
        let mut course = Self { steps, shared, branches: Vec::new(), loops: Vec::new() };
        for (at, step) in steps.iter().enumerate() {
            let kept = course.branches.last().map(|last| last[..course.shared[at - 1]].to_vec());
            let mut branches = kept.unwrap_or_default();
            for depth in branches.len()..step.frames.len() {
                let extent = course.extent(at, depth);
                branches.push(course.classify(&extent));
                course.loops.extend((step.frames[depth].kind == FrameKind::Loop).then_some(extent));
            }
            course.branches.push(branches);
        }
        course
    }

    /// The frame at a depth that begins with the step `first`.
    pub fn extent(&self, first: usize, depth: usize) -> Extent {
        let later = self.shared[first..].iter().take_while(|&&shared| shared > depth).count();
        Extent { steps: first..first + 1 + later, depth }
    }

    fn classify(&self, Extent { steps, depth }: &Extent) -> Branch {
        let first = &self.steps[steps.start];
        let frame = &first.frames[*depth];
        if frame.kind != FrameKind::Condition {
            return Branch::Straight;
        }
        let is_alternative = |other: &&Stage| {
            other.shared_frames(first) == *depth && other.frames.get(*depth).is_some_and(|side| side.excludes(frame))
        };
        let neighbours = [steps.start.wrapping_sub(1), steps.end].into_iter().filter_map(|at| self.steps.get(at));
        let alternative = neighbours.into_iter().find(is_alternative);
        let is_failure = |side: &Frame| FAILURES.iter().any(|ending| side.text.ends_with(ending));
        match alternative {
            _ if is_failure(frame) => Branch::Fallback(alternative.and_then(|other| other.kernel)),
            Some(other) if is_failure(&other.frames[*depth]) => Branch::Straight,
            Some(_) => Branch::Choice,
            None if frame.is_after_exit() => Branch::Straight,
            None if frame.is_else() => Branch::Choice,
            None => Branch::Optional,
        }
    }

    pub fn branch(&self, step: usize, depth: usize) -> Branch {
        self.branches[step][depth]
    }

    /// How many rare branches stand around a step.
    pub fn rarity(&self, step: usize) -> usize {
        self.branches[step].iter().filter(|branch| branch.is_rare()).count()
    }

    /// The outermost loop with most kernels, if it has at least half of all.
    pub fn main_loop(&self, kernels_of: impl Fn(usize) -> Vec<ItemId>) -> Option<Extent> {
        let count = |steps: Range<usize>| steps.flat_map(&kernels_of).collect::<FxHashSet<_>>().len();
        let largest = self.loops.iter().rev().max_by_key(|extent| count(extent.steps.clone()))?;
        let inside = count(largest.steps.clone());
        (inside > 0 && 2 * inside >= count(0..self.steps.len())).then(|| largest.clone())
    }

    /// The conditions that all of some steps stand under, each among the frames that are given with it.
    pub fn shared_conditions(&self, places: &[(usize, Range<usize>)]) -> Vec<(&'p str, Branch)> {
        let conditions = |(step, depths): &(usize, Range<usize>)| {
            let all =
                depths.clone().map(|depth| (self.steps[*step].frames[depth].text.as_str(), self.branch(*step, depth)));
            all.filter(|(_, branch)| *branch != Branch::Straight).collect::<Vec<_>>()
        };
        let mut each = places.iter().map(conditions);
        let mut shared = each.next().unwrap_or_default();
        for others in each {
            shared.retain(|(text, _)| others.iter().any(|(other, _)| other == text));
        }
        shared.dedup_by_key(|(text, _)| *text);
        shared
    }
}
