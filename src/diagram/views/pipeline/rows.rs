//! Which steps share a row of the figure, and which frames stand around each row.

use std::ops::Range;

use crate::host::{Frame, FrameKind, Kind, Pipeline, Stage};
use crate::model::ItemId;

/// Callees are unfolded for as long as the figure keeps to this many rows.
const COMFORTABLE_ROWS: usize = 32;
/// A dispatch has at least this many alternatives of one kernel.
const SMALLEST_DISPATCH: usize = 3;

pub(super) struct Row {
    pub steps: Range<usize>,
    pub content: Content,
    pub frames: Vec<Shown>,
}

pub(super) enum Content {
    /// One step, and the callee that does nothing else.
    Step(Option<ItemId>),
    Folded(ItemId),
    /// Alternatives that launch one kernel. Their own conditions start at this depth.
    Dispatch(usize),
}

/// A frame as it is drawn.
#[derive(Clone, PartialEq)]
pub(super) struct Shown {
    /// The steps in it.
    pub steps: Range<usize>,
    pub kind: FrameKind,
    pub label: String,
}

struct Outline<'p> {
    steps: &'p [Stage],
    /// For each step and each of its frames, the steps in that frame.
    extents: Vec<Vec<Range<usize>>>,
    /// The unfolded calls, by their depth and their first step.
    unfolded: Vec<(usize, usize)>,
}

pub(super) fn rows(pipeline: &Pipeline) -> Vec<Row> {
    let mut outline = Outline { steps: &pipeline.steps, extents: extents(&pipeline.steps), unfolded: Vec::new() };
    // Outer callees first, and of those the shorter, so that what stays folded is what has its own long story.
    let mut too_long = Vec::new();
    // Beside kernels, a callee that only moves data is told by its buffers.
    let only_moves = |steps: &[Stage]| steps.iter().all(|step| matches!(step.kind, Kind::Copy | Kind::Fill));
    let computes = !only_moves(&pipeline.steps);
    loop {
        let parts = outline.parts();
        let folded = parts.iter().filter(|(_, content, _)| matches!(content, Content::Folded(_)));
        let calls = |steps: &Range<usize>, depth: usize| {
            pipeline.steps[steps.start].frames[..depth]
                .iter()
                .filter(|frame| matches!(frame.kind, FrameKind::Call(_)))
                .count()
        };
        let next = folded
            .filter(|(steps, _, depth)| !too_long.contains(&(*depth, steps.start)))
            .filter(|(steps, ..)| !computes || !only_moves(&pipeline.steps[steps.clone()]))
            .min_by_key(|(steps, _, depth)| (calls(steps, *depth), steps.len()));
        let Some((steps, _, depth)) = next.filter(|_| parts.len() <= COMFORTABLE_ROWS) else {
            let row = |(steps, content, depth): (Range<usize>, Content, usize)| Row {
                frames: outline.shown(&steps, depth),
                steps,
                content,
            };
            return parts.into_iter().map(row).collect();
        };
        outline.unfolded.push((*depth, steps.start));
        if outline.parts().len() > COMFORTABLE_ROWS && parts.len() > 1 {
            too_long.extend(outline.unfolded.pop());
        }
    }
}

fn extents(steps: &[Stage]) -> Vec<Vec<Range<usize>>> {
    let shared: Vec<usize> = steps.windows(2).map(|pair| pair[0].shared_frames(&pair[1])).collect();
    let mut extents: Vec<Vec<Range<usize>>> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let mut own = extents.last().map_or(Vec::new(), |last| last[..shared[index - 1]].to_vec());
        let end = |depth: usize| index + 1 + shared[index..].iter().take_while(|&&shared| shared > depth).count();
        own.extend((own.len()..step.frames.len()).map(|depth| index..end(depth)));
        extents.push(own);
    }
    extents
}

impl Outline<'_> {
    /// Each row's steps, what it is, and how many of their frames are around it.
    fn parts(&self) -> Vec<(Range<usize>, Content, usize)> {
        let (mut parts, mut first) = (Vec::new(), 0);
        while let Some(step) = self.steps.get(first) {
            let calls =
                step.frames.iter().zip(&self.extents[first]).enumerate().filter_map(|(depth, (frame, extent))| {
                    if let FrameKind::Call(callee) = frame.kind { Some((depth, callee, extent)) } else { None }
                });
            let is_folded = |(depth, _, extent): &(usize, ItemId, &Range<usize>)| {
                // A dispatch may have taken a call's first steps, so that its row starts later.
                extent.len() > 1 && !self.unfolded.iter().any(|call| call.0 == *depth && extent.contains(&call.1))
            };
            let (alternatives, around) = self.alternatives(first);
            let part = match calls.clone().find(is_folded) {
                Some((depth, callee, extent)) if alternatives.len() < SMALLEST_DISPATCH || depth < around => {
                    (first..extent.end, Content::Folded(callee), depth)
                }
                _ if alternatives.len() >= SMALLEST_DISPATCH => (alternatives, Content::Dispatch(around), around),
                _ => {
                    let wrapper = calls.into_iter().find(|(_, _, extent)| extent.len() == 1);
                    (first..first + 1, Content::Step(wrapper.map(|(_, callee, _)| callee)), step.frames.len())
                }
            };
            first = part.0.end;
            parts.push(part);
        }
        parts
    }

    /// The steps from `first` on that launch its kernel in place of one another, and how many frames they share.
    fn alternatives(&self, first: usize) -> (Range<usize>, usize) {
        let is_next =
            |pair: &&[Stage]| pair[0].kernel.is_some() && pair[0].name == pair[1].name && pair[0].excludes(&pair[1]);
        let last = first + self.steps[first..].windows(2).take_while(is_next).count();
        (first..last + 1, self.steps[first].shared_frames(&self.steps[last]))
    }

    /// The outer `depth` frames of a row, as they are drawn.
    fn shown(&self, row: &Range<usize>, depth: usize) -> Vec<Shown> {
        let (mut shown, mut is_else_if): (Vec<Shown>, _) = (Vec::new(), false);
        let frames = self.steps[row.start].frames.iter().zip(&self.extents[row.start]).enumerate().take(depth);
        for (depth, (frame, extent)) in frames {
            let steps = extent.clone();
            let follows_then = frame.is_else()
                && self.frame_at(steps.start.wrapping_sub(1), depth).is_some_and(|then| then.excludes(frame));
            let label = match frame.kind {
                FrameKind::Call(_) if steps.len() == 1 => continue,
                _ if follows_then && self.is_one_branch(&steps, depth + 1) => {
                    is_else_if = true;
                    continue;
                }
                _ if follows_then => "else".into(),
                _ if is_else_if => format!("else {}", frame.label()),
                _ => frame.label(),
            };
            is_else_if = false;
            match shown.last_mut() {
                Some(outer)
                    if outer.steps == steps && outer.kind == FrameKind::Condition && frame.kind == outer.kind =>
                {
                    outer.label = format!("{}, and {label}", outer.label);
                }
                _ => shown.push(Shown { steps, kind: frame.kind, label }),
            }
        }
        shown
    }

    fn frame_at(&self, step: usize, depth: usize) -> Option<&Frame> {
        self.steps.get(step)?.frames.get(depth)
    }

    /// Whether all these steps are in one `if` at a depth, with or without its `else`.
    fn is_one_branch(&self, steps: &Range<usize>, depth: usize) -> bool {
        let Some(first) = self.frame_at(steps.start, depth).filter(|first| first.kind == FrameKind::Condition) else {
            return false;
        };
        let is_side = |frame: &Frame| frame == first || frame.is_else() && frame.excludes(first);
        steps.clone().all(|step| self.frame_at(step, depth).is_some_and(is_side))
    }
}
