//! How the work is cut from grid to block to warp to thread, and from global to shared memory to registers.

mod attention;
mod levels;
mod picture;
mod plane;
mod registers;
mod ring;
mod staged;

pub use picture::{Picture, side_by_side, zoom_across};

use super::Drawing;
use crate::diagram::study::Subject;
use crate::diagram::study::ring::Ring;

/// There is none where the kernel neither multiplies matrices nor stages anything in shared memory.
pub fn draw(subject: &Subject) -> Option<Drawing> {
    if let Some(ring) = Ring::of(subject) {
        return Some(ring::draw(subject, &ring));
    }
    match (subject.chain(), subject.product()) {
        (Some(chain), _) => Some(attention::draw(subject, chain)),
        (None, Some(product)) => Some(levels::draw(subject, product)),
        (None, None) => staged::draw(subject),
    }
}

pub fn has_ring(subject: &Subject) -> bool {
    Ring::of(subject).is_some()
}

/// Whether the tiles are what the kernel is about, and not only a place where it keeps things.
pub fn is_the_point(subject: &Subject) -> bool {
    has_ring(subject) || subject.product().is_some() || subject.chain().is_some() || staged::is_the_point(subject)
}
