//! The pages of files, of their source, and of guides.

use crate::site::fields::{Value, fields, list};

use crate::comment::Doc;
use crate::config::Failure;
use crate::site::Site;
use crate::site::address::root_of;
use crate::source::{FileId, Span};

impl Site<'_> {
    pub(in crate::site) fn file_pages(&self, id: FileId) -> Result<(), Failure> {
        let (Some(address), Some(source)) = (self.addresses.file(id), self.addresses.source(id)) else { return Ok(()) };
        let (file, root) = (self.model.sources.file(id), root_of(address));
        let whole = Span { file: id, start: 0, end: file.text.len() as u32 };
        let (functions, entries) = self.contents_of(id);
        let includes = self.model.index.facts.files[id.index()].includes.iter().filter_map(|include| {
            Some(fields!({ "name": include.name.as_str(), "url": self.addresses.file(include.target?)? }))
        });
        let mut page = self.heading("file", &file.path, whole);
        page["file"] = Value::none();
        page["doc"] = self.doc(self.file_doc(id), None, &root).into();
        page["includes"] = list(includes);
        page["sections"] = self.sections(functions, &entries);
        self.write_page("list.html", address, page)?;
        let mut page = self.heading("source", &file.path, whole);
        page["code"] = fields!({ "html": self.code(whole, &root, true, &[]), "first": 1, "is_cut": false }).into();
        self.write_page("source.html", source, page)
    }

    pub(in crate::site) fn file_doc(&self, id: FileId) -> Option<&Doc> {
        self.files[id.index()].doc.get_or_init(|| self.find_file_doc(id)).as_ref()
    }

    fn find_file_doc(&self, id: FileId) -> Option<Doc> {
        let (functions, entries) = self.contents_of(id);
        let first_function = functions.first().map(|&id| self.model.decl(id).span);
        let first_entry = entries.first().map(|&entry| self.catalogue[entry].span);
        self.model.index.comments(id).of_file(first_function.into_iter().chain(first_entry).min())
    }

    pub(in crate::site) fn guide_page(&self, guide: usize) -> Result<(), Failure> {
        let address = &self.addresses.guides[guide];
        self.write_page(
            "guide.html",
            address,
            fields!({
                "kind": "guide",
                "title": self.model.sources.guides[guide].path.as_str(),
                "folder": self.folder_crumb(&self.model.sources.guides[guide].path),
                "html": self.guide_html(guide, &root_of(address)),
            }),
        )
    }
}
