//! The pages of files, of their source, and of guides.

use crate::site::fields::{Value, fields, list};

use crate::config::Failure;
use crate::site::Site;
use crate::site::address::root_of;
use crate::site::markdown::Prose;
use crate::source::{FileId, Span};

impl Site<'_> {
    pub(in crate::site) fn file_pages(&self, id: FileId) -> Result<(), Failure> {
        let (Some(address), Some(source)) = (self.addresses.file(id), self.addresses.source(id)) else { return Ok(()) };
        let (file, root) = (self.model.sources.file(id), root_of(address));
        let whole = Span { file: id, start: 0, end: file.text.len() as u32 };
        let (functions, entries) = self.contents_of(id);
        let first_item = functions
            .first()
            .map(|&id| self.model.decl(id).span)
            .into_iter()
            .chain(entries.first().map(|&entry| self.catalogue[entry].span))
            .min();
        let includes = self.model.index.facts.files[id.index()].includes.iter().filter_map(|include| {
            Some(fields!({ "name": include.name.as_str(), "url": self.addresses.file(include.target?)? }))
        });
        let mut page = self.heading("file", &file.path, whole);
        page["file"] = Value::none();
        page["doc"] = self.doc(self.model.index.comments(id).of_file(first_item).as_ref(), None, &root).into();
        page["includes"] = list(includes);
        page["sections"] = self.sections(functions, &entries);
        self.write_page("list.html", address, page)?;
        let mut page = self.heading("source", &file.path, whole);
        page["code"] = fields!({ "html": self.code(whole, &root, true, &[]), "first": 1, "is_cut": false }).into();
        self.write_page("source.html", source, page)
    }

    /// A guide as HTML, for the page at `address`.
    pub(super) fn guide_html(&self, guide: usize, address: &str) -> String {
        let file = &self.model.sources.guides[guide];
        let doc = crate::comment::guide(&file.text);
        self.markdown(&doc.markdown, &Prose { doc: &doc, path: &file.path, owner: None }, &root_of(address))
    }

    pub(in crate::site) fn guide_page(&self, guide: usize) -> Result<(), Failure> {
        let address = &self.addresses.guides[guide];
        self.write_page(
            "guide.html",
            address,
            fields!({
                "kind": "guide",
                "title": self.model.sources.guides[guide].path.as_str(),
                "html": self.guide_html(guide, address),
            }),
        )
    }
}
