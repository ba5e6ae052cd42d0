//! When each buffer in shared memory is filled, and when it is used.

mod phases;
mod ring;

use super::Drawing;
use crate::diagram::study::Subject;
use phases::Timeline;

pub fn draw(subject: &Subject) -> Option<Drawing> {
    ring::draw(subject).or_else(|| Some(Timeline::of(subject)?.draw(subject)))
}

/// Then it is not of the example, whose loops may be too short.
pub fn is_of_ring(subject: &Subject) -> bool {
    ring::overlaps(subject).is_some()
}

/// Whether one buffer is filled while another is used.
pub fn overlaps(subject: &Subject) -> bool {
    ring::overlaps(subject).unwrap_or_else(|| Timeline::of(subject).is_some_and(|timeline| timeline.overlaps()))
}
