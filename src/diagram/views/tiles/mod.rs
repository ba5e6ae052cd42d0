//! How the work is cut from grid to block to warp to thread, and from global to shared memory to registers.

mod levels;
mod picture;
mod plane;
mod product;
mod staged;
mod staging;

pub use product::Product;
pub use staging::Staging;

use super::{Drawing, Subject};

/// There is none where the kernel neither multiplies matrices nor stages anything in shared memory.
pub fn draw(subject: &Subject) -> Option<Drawing> {
    match subject.product() {
        Some(product) => Some(levels::draw(subject, product)),
        None => staged::draw(subject),
    }
}
