//! Which step feeds which.

use super::{BufferId, Frame, FrameKind, Pipeline, Stage};

/// Only so many of the nearest writers are looked at, or a long chain of conditional launches would take quadratic time.
const MOST_WRITERS: usize = 64;

impl Pipeline {
    /// The earlier steps whose writes to a buffer may be the latest when the step at `reader` runs.
    pub fn producers(&self, reader: usize, buffer: BufferId) -> Vec<usize> {
        let (own, mut found) = (&self.steps[reader], Vec::new());
        // The conditions under which a later write hides the earlier ones, beyond those that the reader is under.
        let mut hidden: Vec<Vec<&Frame>> = Vec::new();
        let may_write = |step: &Stage| {
            step.writes.contains(&buffer) || step.unknown.contains(&buffer) || step.kind.callee().is_some()
        };
        let earlier = self.steps[..reader].iter().enumerate().rev();
        for (index, step) in earlier.filter(|own| may_write(own.1)).take(MOST_WRITERS) {
            let writes = step.writes.contains(&buffer);
            if step.excludes(own) {
                continue;
            }
            let frames = step.frames[step.shared_frames(own)..].iter();
            let mut conditions: Vec<&Frame> = frames.filter(|frame| frame.kind == FrameKind::Condition).collect();
            if hidden.iter().any(|later| conditions.starts_with(later)) {
                continue;
            }
            // After code that is not followed, nobody knows who wrote last.
            found.extend(writes.then_some(index));
            // It may have written another buffer instead, and the reader may read this one.
            if step.is_unsure_of(buffer) {
                continue;
            }
            // Both sides of a branch together are no condition.
            while let Some((last, outer)) = conditions.split_last() {
                let is_other_side =
                    |(side, rest): (&&Frame, &[&Frame])| rest == outer && side.is_else() && side.excludes(last);
                if !hidden.iter().any(|other| other.split_last().is_some_and(is_other_side)) {
                    break;
                }
                conditions.pop();
            }
            if conditions.is_empty() {
                break;
            }
            hidden.push(conditions);
        }
        found
    }
}
