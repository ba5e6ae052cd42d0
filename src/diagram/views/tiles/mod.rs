//! How the work is cut from grid to block to warp to thread, and from global to shared memory to registers.

mod attention;
mod levels;
mod picture;
mod plane;
mod registers;
mod staged;

pub use picture::{Picture, side_by_side, zoom_across};

use super::Drawing;
use crate::diagram::study::Subject;

/// There is none where the kernel neither multiplies matrices nor stages anything in shared memory.
pub fn draw(subject: &Subject) -> Option<Drawing> {
    match (subject.chain(), subject.product()) {
        (Some(chain), _) => Some(attention::draw(subject, chain)),
        (None, Some(product)) => Some(levels::draw(subject, product)),
        (None, None) => staged::draw(subject),
    }
}

/// Whether the tiles are what the kernel is about, and not only a place where it keeps things.
pub fn is_the_point(subject: &Subject) -> bool {
    subject.product().is_some() || subject.chain().is_some() || staged::is_the_point(subject)
}
