//! Several stages as one.

use std::ops::Range;

use super::{Frame, Importance, Quote, Stage};
use crate::source::Span;

fn shared_frames(stages: &[Stage]) -> usize {
    let shared = |stage: &Stage| stages[0].frames.iter().zip(&stage.frames).take_while(|(a, b)| a == b).count();
    stages.iter().map(shared).min().unwrap_or(0)
}

/// A loop or a branch of which some stages hold only a part. Those cannot be joined.
pub fn split_frame(stages: &[Stage], group: Range<usize>) -> Option<&Frame> {
    let members = &stages[group.clone()];
    let others = || stages[..group.start].iter().chain(&stages[group.end..]).flat_map(|stage| &stage.frames);
    let mut held = members.iter().flat_map(|stage| &stage.frames[shared_frames(members)..]);
    held.find(|frame| others().any(|other| other.statement == frame.statement))
}

fn add<T: PartialEq + Clone>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    more.into_iter().for_each(|item| all.extend((!all.contains(&item)).then_some(item)));
}

impl Stage {
    /// The frames that not all of them are in become heads over their statements. Its title is the first one's.
    pub fn joined(stages: &[Self]) -> Self {
        Self::joined_inside(stages, shared_frames(stages))
    }

    /// The same, where only so many of the outermost frames stay frames.
    pub fn joined_inside(stages: &[Self], shared: usize) -> Self {
        let mut all = Self { statements: Vec::new(), formulas: Vec::new(), ..stages[0].clone() };
        all.frames.truncate(shared);
        let mut open: &[Frame] = &[];
        for (at, stage) in stages.iter().enumerate() {
            let held = &stage.frames[shared..];
            let kept = open.iter().zip(held).take_while(|(old, new)| old == new).count();
            all.statements.extend(held.iter().enumerate().skip(kept).map(|(depth, frame)| frame.quoted(depth)));
            let deeper = |quote: &Quote| Quote {
                depth: quote.depth + held.len(),
                is_in_loop: quote.is_in_loop || held.iter().any(|frame| frame.is_loop),
                ..quote.clone()
            };
            all.statements.extend(stage.statements.iter().map(deeper));
            open = held;
            for Span { file, start, end } in held.iter().map(|frame| frame.statement).chain([stage.span]) {
                if file == all.span.file {
                    all.span = Span { file, start: start.min(all.span.start), end: end.max(all.span.end) };
                }
            }
            let is_made = |name: &&String| stages[..at].iter().any(|earlier| earlier.writes.contains(name));
            add(&mut all.reads, stage.reads.iter().filter(|name| !is_made(name)).cloned());
            add(&mut all.writes, stage.writes.iter().cloned());
            add(&mut all.means, stage.means.iter().copied());
            all.formulas.extend(stage.formulas.iter().cloned());
            all.role = all.role.filter(|_| all.role == stage.role);
            all.ends_in_barrier = stage.ends_in_barrier && held.is_empty();
        }
        all
    }
}

impl Frame {
    /// Its head, as a line over statements.
    pub(super) fn quoted(&self, depth: usize) -> Quote {
        Quote {
            span: (!self.is_else).then_some(Span { end: self.statement.start, ..self.statement }),
            text: self.head.clone(),
            short: None,
            depth,
            importance: Importance::Head,
            operations: 0,
            repeats: 0,
            counter: self.counter,
            is_in_loop: false,
            is_plain: false,
        }
    }
}
