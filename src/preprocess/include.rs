//! Which file an `#include` means.
//!
//! A compiler's search comes first. A tree is mostly read without its flags, so a header that this misses is looked
//! for all over the tree. Where that leaves a doubt, the file is only a guess.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::RwLock;

use rustc_hash::FxHashMap;

use super::header::Header;
use super::programs::Programs;
use super::system;
use crate::config::SearchPath;
use crate::source::{FileId, Sources, join_path, shared_depth};

#[derive(Debug, Clone, Copy)]
pub(super) struct Found {
    pub file: FileId,
    pub doubt: Option<Doubt>,
}

/// Why a file may not be the one that is meant.
#[derive(Debug, Clone, Copy)]
pub(super) enum Doubt {
    /// It lies in the folder of another program than the includer's.
    Foreign,
    /// This file fits as well.
    Rival(FileId),
}

/// A search path, and what it has found for each includer and position.
pub(super) struct Search {
    path: SearchPath,
    found: RwLock<FxHashMap<(FileId, usize), Option<Found>>>,
}

impl Search {
    pub fn new(path: SearchPath) -> Self {
        Self { path, found: RwLock::default() }
    }
}

pub(super) struct Finder<'s> {
    sources: &'s Sources,
    programs: &'s Programs,
    by_disk: FxHashMap<&'s Path, FileId>,
    /// Each file under each of its paths, by file name in lower case.
    by_name: FxHashMap<String, Vec<(FileId, &'s str)>>,
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_lowercase()
}

impl<'s> Finder<'s> {
    pub fn new(sources: &'s Sources, programs: &'s Programs) -> Self {
        let mut finder = Self { sources, programs, by_disk: FxHashMap::default(), by_name: FxHashMap::default() };
        for (id, file) in sources.ids().zip(&sources.files) {
            finder.by_disk.insert(&file.on_disk, id);
            for path in file.paths() {
                finder.by_name.entry(file_name(path)).or_default().push((id, path));
            }
        }
        finder
    }

    /// As [`Self::find`], for the include at `position` of a file, which each unit asks for again.
    pub fn find_again(&self, from: FileId, position: usize, header: &Header, search: &Search) -> Option<Found> {
        if let Some(known) = search.found.read().ok()?.get(&(from, position)) {
            return *known;
        }
        let found = self.find(from, header, search);
        search.found.write().ok()?.insert((from, position), found);
        found
    }

    pub fn find(&self, from: FileId, header: &Header, search: &Search) -> Option<Found> {
        let namesakes = self.by_name.get(&file_name(&header.name))?;
        let sure = self.beside(from, header, namesakes).or_else(|| self.along(from, header, &search.path));
        sure.map(|file| Found { file, doubt: None }).or_else(|| self.anywhere(from, header, namesakes))
    }

    /// The header of `-include name`, for a compiler that runs in `directory`.
    pub fn find_forced(&self, name: &str, directory: &Path, search: &Search) -> Option<FileId> {
        std::iter::once(directory).chain(search.path.folders(false)).find_map(|folder| self.on_disk(folder, name))
    }

    fn on_disk(&self, folder: &Path, name: &str) -> Option<FileId> {
        self.by_disk.get(folder.join(name).canonicalize().ok()?.as_path()).copied()
    }

    fn beside(&self, from: FileId, header: &Header, namesakes: &[(FileId, &str)]) -> Option<FileId> {
        if header.angled || header.next {
            return None;
        }
        let includer = self.sources.file(from);
        if includer.outside {
            return self.on_disk(includer.on_disk.parent()?, &header.name);
        }
        let folders = includer.paths().map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder));
        let mut wanted = folders.filter_map(|folder| join_path(folder, &header.name));
        let listed = wanted.find_map(|wanted| namesakes.iter().find(|(_, path)| *path == wanted)).map(|(id, _)| *id);
        let may_be_unlisted = namesakes.iter().any(|(id, _)| self.sources.file(*id).outside);
        listed.or_else(|| self.on_disk(includer.on_disk.parent().filter(|_| may_be_unlisted)?, &header.name))
    }

    fn along(&self, from: FileId, header: &Header, path: &SearchPath) -> Option<FileId> {
        let folders: Vec<&Path> = path.folders(header.angled).collect();
        let mut first = 0;
        if header.next {
            let includer = &self.sources.file(from).on_disk;
            let is_home = |folder: &&Path| self.on_disk(folder, &header.name) == Some(from);
            let is_above = |folder: &&Path| folder.canonicalize().is_ok_and(|folder| includer.starts_with(folder));
            let home = folders.iter().position(is_home).or_else(|| folders.iter().position(is_above));
            first = home.map_or(0, |home| home + 1);
        }
        let mut found = folders[first..].iter().filter_map(|folder| self.on_disk(folder, &header.name));
        found.find(|&file| !header.next || file != from)
    }

    /// The nearest file whose path ends in the name.
    fn anywhere(&self, from: FileId, header: &Header, namesakes: &[(FileId, &str)]) -> Option<Found> {
        if header.angled && system::owns_header(&header.name) {
            return None;
        }
        let includer = self.sources.file(from);
        let name = header.name.trim_start_matches(['.', '/']);
        let tail = format!("/{}", name.to_lowercase());
        let fits = |(id, path): &(FileId, &str)| *id != from && format!("/{}", path.to_lowercase()).ends_with(&tail);
        // A name with a folder in it is seldom a coincidence.
        let is_foreign = |path: &str| !name.contains('/') && self.programs.is_foreign(path, includer);
        let (foreign, open): (Vec<_>, Vec<_>) =
            namesakes.iter().copied().filter(fits).partition(|(_, path)| is_foreign(path));
        let nearness = |path: &str| (shared_depth(path, &includer.path), path.ends_with(name));
        let descent = |path: &str| path.matches('/').count().saturating_sub(shared_depth(path, &includer.path));
        let rank = |&(id, path): &(FileId, &str)| (nearness(path), Reverse((descent(path), id)));
        let nearest_foreign = foreign.into_iter().max_by_key(rank);
        let is_outdone = |path: &str| {
            nearest_foreign.is_some_and(|(_, other)| nearness(other) > nearness(path) && descent(other) < descent(path))
        };
        let Some((file, path)) = open.iter().copied().max_by_key(rank).filter(|(_, path)| !is_outdone(path)) else {
            return nearest_foreign.map(|(file, _)| Found { file, doubt: Some(Doubt::Foreign) });
        };
        // A file that needs no `-I` but for a folder above the includer has the better claim.
        let is_direct = |path: &str| descent(path) == name.matches('/').count();
        let is_rival = |&(other, other_path): &(FileId, &str)| {
            let has_same_claim = nearness(other_path) == nearness(path) && is_direct(other_path) == is_direct(path);
            has_same_claim && self.sources.file(other).text != self.sources.file(file).text
        };
        Some(Found { file, doubt: open.into_iter().find(is_rival).map(|(rival, _)| Doubt::Rival(rival)) })
    }
}
