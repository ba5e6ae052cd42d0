//! How the work is cut from grid to block to warp to thread, and from global to shared memory to registers.

mod attention;
mod chain;
mod levels;
mod passage;
mod picture;
mod plane;
mod product;
mod registers;
mod rows;
mod staged;
mod staging;

pub use picture::{Picture, side_by_side, zoom_across};
pub use product::Product;
pub use rows::matrix_axes;
pub use staging::Staging;

use super::{Drawing, Subject};
use chain::Chain;

/// There is none where the kernel neither multiplies matrices nor stages anything in shared memory.
pub fn draw(subject: &Subject) -> Option<Drawing> {
    match (Chain::of(subject), subject.product()) {
        (Some(chain), _) => Some(attention::draw(subject, &chain)),
        (None, Some(product)) => Some(levels::draw(subject, product)),
        (None, None) => staged::draw(subject),
    }
}

/// Whether the tiles are what the kernel is about, and not only a place where it keeps things.
pub fn is_the_point(subject: &Subject) -> bool {
    subject.product().is_some() || Chain::of(subject).is_some() || staged::is_the_point(subject)
}
