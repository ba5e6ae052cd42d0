//! A pipeline as a tree that folds, and which of its groups start open.

use std::ops::Range;

use super::course::{Course, Extent};
use crate::host::FrameKind;

/// Groups start open for as long as the outline keeps to this many rows.
const FOLDED_ROWS: usize = 14;
/// A group with more rows of its own keeps the rest in a group at its end.
const LONGEST_GROUP: usize = 12;

pub enum Content {
    Step,
    Frames,
    /// What comes before the main loop.
    SetUp,
    /// Neighbouring branches that are all off the usual path.
    Branches,
    Rest,
}

pub struct Node {
    pub content: Content,
    pub steps: Range<usize>,
    /// The frames of its first step that its own row names: those that hold nothing but it.
    pub frames: Range<usize>,
    pub children: Vec<Node>,
    pub is_open: bool,
    is_rare: bool,
}

/// The rows at the top level.
pub fn outline(course: &Course) -> Vec<Node> {
    let kernels_of = |step: usize| course.steps[step].kernel.into_iter().collect();
    let main_loop = course.main_loop(kernels_of);
    let mut top = nodes(course, 0..course.steps.len(), 0, main_loop.as_ref());
    let mut rows = top.len();
    // A level at a time, so that every phase shows before the inside of any.
    let mut level: Vec<&mut Node> = top.iter_mut().collect();
    while !level.is_empty() {
        let holds_loop = |node: &Node| main_loop.as_ref().is_some_and(|main| holds(node, main));
        level.sort_by_key(|node| !holds_loop(node));
        let mut next = Vec::new();
        for node in level.into_iter().filter(|node| matches!(node.content, Content::Frames)) {
            let fits = rows + node.children.len() <= FOLDED_ROWS;
            if rows == 1 || fits && (!node.is_rare || holds_loop(node)) {
                (node.is_open, rows) = (true, rows + node.children.len());
                next.extend(&mut node.children);
            }
        }
        level = next;
    }
    top
}

fn holds(node: &Node, extent: &Extent) -> bool {
    node.steps.start <= extent.steps.start && extent.steps.end <= node.steps.end
}

fn group(content: Content, children: Vec<Node>) -> Node {
    let steps = children[0].steps.start..children[children.len() - 1].steps.end;
    Node { content, steps, frames: 0..0, children, is_open: false, is_rare: false }
}

/// The rows for some steps that share `depth` frames.
fn nodes(course: &Course, steps: Range<usize>, depth: usize, main_loop: Option<&Extent>) -> Vec<Node> {
    let (mut all, mut first) = (Vec::new(), steps.start);
    while first < steps.end {
        let next = node(course, first, depth, main_loop);
        first = next.steps.end;
        all.push(next);
    }
    let holds_loop = |node: &Node| main_loop.is_some_and(|main| holds(node, main));
    if let Some(before) = all.iter().position(holds_loop).filter(|&before| before > 1) {
        let set_up = group(Content::SetUp, all.drain(..before).collect());
        all.insert(0, set_up);
    }
    let is_aside = |node: &Node| node.is_rare && !holds_loop(node);
    let has_usual = !all.iter().all(is_aside);
    let (mut rows, mut left) = (Vec::new(), all.into_iter().peekable());
    while let Some(node) = left.next() {
        let starts_run = has_usual && is_aside(&node);
        let mut run = vec![node];
        run.extend(std::iter::from_fn(|| left.next_if(|next| starts_run && is_aside(next))));
        if run.len() > 1 { rows.push(group(Content::Branches, run)) } else { rows.extend(run) }
    }
    if rows.len() > LONGEST_GROUP + 1 {
        let rest = group(Content::Rest, rows.split_off(LONGEST_GROUP));
        rows.push(rest);
    }
    rows
}

/// The step `first` with the frames around it alone; or, if it begins a frame with more steps, that.
fn node(course: &Course, first: usize, depth: usize, main_loop: Option<&Extent>) -> Node {
    let frames = &course.steps[first].frames;
    let steps = if depth < frames.len() { course.extent(first, depth).steps } else { first..first + 1 };
    let alike = (depth..frames.len()).take_while(|&inner| course.extent(first, inner).steps == steps).count();
    let named = depth..depth + alike;
    // What a callee does only under a condition is no reason to hide the call.
    let mut outside_calls = named.clone().take_while(|&inner| !matches!(frames[inner].kind, FrameKind::Call(_)));
    let is_rare = outside_calls.any(|inner| course.branch(first, inner).is_rare());
    let (content, children) = match steps.len() {
        1 => (Content::Step, Vec::new()),
        _ => (Content::Frames, nodes(course, steps.clone(), named.end, main_loop)),
    };
    Node { content, steps, frames: named, children, is_open: false, is_rare }
}
