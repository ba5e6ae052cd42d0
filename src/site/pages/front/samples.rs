//! A collection's map: its folders and files, each opening into its own folders and kernels.

use super::{Map, Tile};
use crate::model::ItemId;
use crate::site::Site;
use crate::site::address::folder_of;
use crate::site::fields::{Fields, fields, list};
use crate::site::markdown::{guide_at, opening};
use crate::source::FileId;

/// The map begins inside a folder that has at least this many tenths of the kernels.
const TENTHS_IN_ONE_FOLDER: usize = 8;

impl Site<'_> {
    pub(super) fn sample_map(&self) -> Map {
        let (sources, all, mut top) = (self.model.sources, self.model.kernels().count(), "");
        let has_most = |folder: &&str| all > 0 && 10 * self.kernels_under(folder).len() >= TENTHS_IN_ONE_FOLDER * all;
        while let Some(inner) = self.sample_folders(top).into_iter().find(has_most) {
            top = inner;
        }
        let files = self.files_under(top).filter(|&id| sources.file(id).folder() == top);
        let folders = self.sample_folders(top).into_iter().map(|folder| self.folder_tile(folder));
        let tiles: Vec<Tile> = folders.chain(files.filter_map(|id| self.file_tile(id))).collect();
        let folder = self.addresses.folders.get(top).map(|url| fields!({ "name": top, "url": url.as_str() }));
        Map::of_tiles(fields!({ "kind": "collection", "folder": folder }), tiles)
    }

    fn kernels_under(&self, folder: &str) -> Vec<ItemId> {
        self.files_under(folder).flat_map(|id| self.kernels_of(id)).collect()
    }

    /// The folders in one that hold a kernel or an entry point.
    fn sample_folders(&self, outer: &str) -> Vec<&str> {
        let has_sample = |id: FileId| {
            self.kernels_of(id).next().is_some()
                || self.contents_of(id).0.iter().any(|&id| self.model.is_entry_point(id))
        };
        let inner = self.addresses.folders.keys().map(String::as_str).filter(|inner| folder_of(inner) == outer);
        inner.filter(|inner| self.files_under(inner).any(has_sample)).collect()
    }

    fn folder_tile(&self, folder: &str) -> Tile {
        let (sources, url) = (self.model.sources, self.addresses.folders.get(folder).map(String::as_str));
        let (kernels, mut tile) = (self.kernels_under(folder), self.folder_link(folder).unwrap_or_default());
        let mut direct = kernels.clone();
        direct.retain(|&id| sources.file(self.model.index.file(id)).folder() == folder);
        let folders: Vec<Fields> =
            self.sample_folders(folder).into_iter().filter_map(|it| self.folder_link(it)).collect();
        // Where the README comes after a heading for each folder, its first paragraph is about the first of those.
        let readme = guide_at(sources, folder).filter(|_| folders.is_empty());
        tile["summary"] = readme.and_then(|guide| opening(&sources.guides[guide].text)).into();
        (tile["count"], tile["folders"]) = (kernels.len().into(), list(folders));
        tile["kernels"] = self.kernel_list(&direct, url).into();
        Tile { fields: tile, kernels }
    }

    fn file_tile(&self, id: FileId) -> Option<Tile> {
        let (kernels, url): (Vec<ItemId>, _) = (self.kernels_of(id).collect(), self.addresses.file(id));
        let name = self.model.sources.file(id).name();
        let fields =
            fields!({ "name": name, "url": url, "count": kernels.len(), "kernels": self.kernel_list(&kernels, url) });
        (!kernels.is_empty()).then_some(Tile { fields, kernels })
    }
}
