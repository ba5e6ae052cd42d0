//! Comments and guides as HTML that is safe to publish.
//!
//! Every tag of the result is written here or by a library, from parsed events. Nothing that an author wrote is
//! passed on as HTML.

mod html;
mod item_links;
mod links;
mod math;
mod opening;
mod parse;
mod render;
mod text;

pub use item_links::item_links;
pub use links::{dead_anchors, guide_at, page_of_section};
pub use opening::opening;
pub use text::{Anchors, plain_text, short_text};

use super::Site;
use super::address::Root;
use super::fields::{Fields, fields, list};
use crate::comment::Doc;
use crate::model::ItemId;

/// A comment or a guide, and where it stands.
pub struct Prose<'p> {
    pub doc: &'p Doc,
    /// The file that holds it.
    pub path: &'p str,
    /// The item that it is about.
    pub owner: Option<ItemId>,
}

impl Site<'_> {
    /// A comment's `html`, and that of each of its `params`.
    pub(super) fn doc(&self, doc: Option<&Doc>, owner: Option<ItemId>, root: &Root) -> Option<Fields> {
        let doc = doc?;
        let prose = Prose { doc, path: &self.model.sources.file(doc.file).path, owner };
        let html = |markdown: &str| render::html(self, markdown, &prose, root);
        let params = doc.params.iter().map(|param| {
            fields!({ "name": param.name.as_str(), "direction": param.direction, "html": html(&param.markdown) })
        });
        Some(fields!({ "html": html(&doc.markdown), "params": list(params) }))
    }

    pub(super) fn guide_html(&self, guide: usize, root: &Root) -> String {
        let file = &self.model.sources.guides[guide];
        let doc = crate::comment::guide(&file.text);
        render::html(self, &doc.markdown, &Prose { doc: &doc, path: &file.path, owner: None }, root)
    }
}
