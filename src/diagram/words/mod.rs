//! The sentence under a figure's title, made from what [`super::study`] has found.

pub mod heading;
pub mod idea;
mod phrase;
mod picks;
mod sentence;
