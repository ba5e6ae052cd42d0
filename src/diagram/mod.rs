//! Traces and graphs in, figures out. A view makes a [`Scene`], and a writer turns that into a file.

mod deck;
mod export;
mod font;
mod frame;
mod graph;
mod marks;
mod scene;
mod svg;
mod views;

pub use export::{Format, Look, export};
pub use graph::Graph;
pub use scene::{Background, Scene};
pub use svg::{escape, escape_into, html, plain, themed};
pub use views::{Focus, PAGE_COLUMN, Subject, finding, is_abridged, legend, pipeline};
