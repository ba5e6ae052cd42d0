//! When each buffer in shared memory is filled, and when it is used.

mod phases;
mod ring;

use super::Drawing;
use crate::diagram::study::Subject;
use phases::Timeline;

pub fn draw(subject: &Subject) -> Option<Drawing> {
    ring::draw(subject).or_else(|| Some(Timeline::of(subject)?.draw(subject)))
}

/// Whether one buffer is filled while another is used.
pub fn overlaps(subject: &Subject) -> bool {
    match ring::of(subject) {
        Some(ring) => ring.buffers > 1,
        None => Timeline::of(subject).is_some_and(|timeline| timeline.overlaps()),
    }
}
