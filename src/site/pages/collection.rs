//! The pages that gather items: folders, namespaces and groups.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::config::Failure;
use crate::model::{ItemId, Side};
use crate::site::Site;
use crate::site::address::{Target, folder_of, root_of};
use crate::site::fields::{Fields, Value, fields, list};
use crate::site::markdown::{guide_at, short_text};
use crate::source::FileId;

/// A folder's page lists so many of the kernels in the folders under it.
const MOST_KERNELS_BELOW: usize = 200;

/// Functions, and entries of the catalogue.
#[derive(Default)]
struct Members {
    functions: Vec<ItemId>,
    entries: Vec<usize>,
}

impl Site<'_> {
    /// Lists of functions and of catalogue entries, under headings.
    pub(super) fn sections(&self, functions: &[ItemId], entries: &[usize]) -> Value {
        let of_side = |title: &str, sides: &[Side]| {
            let ids: Vec<ItemId> =
                functions.iter().copied().filter(|&id| sides.contains(&self.model.function(id).side)).collect();
            fields!({ "title": title, "list": self.whole_list(&ids) })
        };
        let of_kinds = |title: &str, kinds: &[&str]| {
            let own = entries.iter().map(|&entry| &self.catalogue[entry]).filter(|entry| kinds.contains(&entry.kind));
            let links = own.map(|entry| {
                fields!({
                    "name": entry.name.as_str(),
                    "url": self.addresses.of(Target::of(entry), self.model),
                    "kind": entry.kind,
                    "summary": entry.doc.as_ref().map(|doc| short_text(doc.summary())).unwrap_or_default(),
                })
            });
            fields!({ "title": title, "list": fields!({ "items": list(links), "more": 0 }) })
        };
        list([
            of_side("Kernels", &[Side::Kernel]),
            of_side("Device functions", &[Side::Device, Side::HostDevice]),
            of_side("Host functions", &[Side::Host]),
            of_kinds("Types", &["struct", "class", "union", "enum", "typedef"]),
            of_kinds("Constants and variables", &["constant", "variable"]),
            of_kinds("Macros", &["macro"]),
        ])
    }

    /// All that is no member of a type, under each of the names that `keys` gives it.
    fn gathered(
        &self,
        keys: impl Fn(Target, Option<&crate::comment::Doc>) -> Vec<String>,
    ) -> BTreeMap<String, Members> {
        let mut all: BTreeMap<String, Members> = BTreeMap::new();
        let is_free = |id: ItemId| self.model.index.owner(id).is_none();
        for &id in self.model.function_ids.iter().filter(|&&id| is_free(id)) {
            for key in keys(Target::Item(id), self.model.doc(id)) {
                all.entry(key).or_default().functions.push(id);
            }
        }
        for (at, entry) in self.catalogue.iter().enumerate().filter(|(_, entry)| entry.item.is_none_or(is_free)) {
            for key in keys(Target::of(entry), entry.doc.as_ref()) {
                all.entry(key).or_default().entries.push(at);
            }
        }
        all
    }

    pub(in crate::site) fn namespace_pages(&self) -> Result<(), Failure> {
        let index = &self.model.index;
        let mut members = self.gathered(|target, _| match target {
            Target::Item(id) => vec![index.scope_name(index.item(id).scope)],
            _ => Vec::new(),
        });
        self.addresses.namespaces.iter().try_for_each(|(name, address)| {
            let Members { functions, entries } = members.remove(name).unwrap_or_default();
            let sections = self.sections(&functions, &entries);
            self.write_page(
                "list.html",
                address,
                fields!({ "kind": "namespace", "title": name.as_str(), "sections": sections }),
            )
        })
    }

    pub(super) fn group_links(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
        list(names.into_iter().filter_map(|name| {
            let (group, url) =
                (self.model.groups.by_name.get(name.as_ref())?, self.addresses.groups.get(name.as_ref())?);
            let summary = group.doc.as_ref().map(|doc| short_text(doc.summary())).unwrap_or_default();
            Some(fields!({ "name": group.title.as_str(), "url": url.as_str(), "kind": "group", "summary": summary }))
        }))
    }

    pub(in crate::site) fn group_pages(&self) -> Result<(), Failure> {
        let groups = &self.model.groups;
        if groups.by_name.is_empty() {
            return Ok(());
        }
        let mut members = self
            .gathered(|target, doc| groups.of(target.span(self.model), doc).into_iter().map(str::to_owned).collect());
        groups.by_name.iter().try_for_each(|(name, group)| {
            let (Members { functions, entries }, address) = (members.remove(name).unwrap_or_default(), &self.addresses.groups[name]);
            let inner = groups.by_name.iter().filter(|(_, inner)| inner.doc.as_ref().is_some_and(|doc| doc.groups.contains(name)));
            let page = fields!({
                "kind": "group",
                "title": group.title.as_str(),
                "doc": self.doc(group.doc.as_ref(), None, &root_of(address)),
                "in_groups": self.group_links(group.doc.iter().flat_map(|doc| &doc.groups).collect::<std::collections::BTreeSet<_>>()),
                "subgroups": self.group_links(inner.map(|inner| inner.0)),
                "sections": self.sections(&functions, &entries),
            });
            self.write_page("group.html", address, page)
        })
    }

    pub(super) fn kernels_of(&self, file: FileId) -> impl Iterator<Item = ItemId> {
        self.functions_of(file).iter().copied().filter(|&id| self.model.side(id) == Some(Side::Kernel))
    }

    /// A file, as lists show it.
    pub(super) fn file_link(&self, id: FileId) -> Option<Fields> {
        let (name, url) = (self.model.sources.file(id).path.as_str(), self.addresses.file(id)?);
        Some(fields!({ "name": name, "url": url, "kernels": self.kernels_of(id).count() }))
    }

    /// The files of a folder and of all folders in it.
    pub(super) fn files_under(&self, path: &str) -> impl Iterator<Item = FileId> {
        let (sources, start) = (self.model.sources, if path.is_empty() { String::new() } else { format!("{path}/") });
        sources.ids().filter(move |&id| !sources.file(id).outside && sources.file(id).path.starts_with(&start))
    }

    /// A folder by its last name, with the number of kernels anywhere under it.
    pub(super) fn folder_link(&self, path: &str) -> Option<Fields> {
        Some(fields!({
            "name": path.rsplit('/').next(),
            "url": self.addresses.folders.get(path)?.as_str(),
            "kernels": self.files_under(path).map(|id| self.kernels_of(id).count()).sum::<usize>(),
        }))
    }

    pub(super) fn subfolders(&self, path: &str) -> Vec<Fields> {
        let inner = self.addresses.folders.keys().filter(|inner| folder_of(inner) == path);
        inner.filter_map(|inner| self.folder_link(inner)).collect()
    }

    pub(in crate::site) fn folder_pages(&self) -> Result<(), Failure> {
        let (model, sources) = (self.model, self.model.sources);
        self.addresses.folders.par_iter().try_for_each(|(path, address)| {
            let files: Vec<FileId> = sources.ids().filter(|&id| sources.file(id).folder() == path).collect();
            let below = self.files_under(path).filter(|id| files.binary_search(id).is_err());
            let below: Vec<ItemId> = below.flat_map(|id| self.kernels_of(id)).collect();
            let kernels: Vec<ItemId> = files.iter().flat_map(|&id| self.kernels_of(id)).collect();
            let kernels_below = fields!({
                "items": list(below.iter().take(MOST_KERNELS_BELOW).map(|&id| self.placed_link(id))),
                "more": below.len().saturating_sub(MOST_KERNELS_BELOW),
                "more_url": format!("{address}#subfolders"),
            });
            let programs = self.entries.iter().filter(|&&id| files.binary_search(&model.index.file(id)).is_ok());
            let guides = sources.guides.iter().zip(&self.addresses.guides).filter(|(guide, _)| guide.folder() == path);
            let guides =
                guides.map(|(guide, url)| fields!({ "name": guide.path.as_str(), "url": url.as_str(), "kernels": 0 }));
            let above = path.match_indices('/').map(|(end, _)| &path[..end]);
            let page = fields!({
                "kind": "folder",
                "title": path.as_str(),
                "above": list(above.filter_map(|outer| self.folder_link(outer))),
                "readme": guide_at(sources, path).map(|guide| self.guide_html(guide, &root_of(address))),
                "folders": self.subfolders(path),
                "programs": list(programs.map(|&entry| self.program(entry))),
                "kernels": self.whole_list(&kernels),
                "kernels_below": kernels_below,
                "files": list(files.iter().filter_map(|&id| self.file_link(id)).chain(guides)),
            });
            self.write_page("folder.html", address, page)
        })
    }
}
