//! Which file an `#include` means.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::source::{FileId, Sources, join_path, shared_depth};

/// In angle brackets these mean the system's header, even where the tree has a namesake.
const SYSTEM: [&str; 22] = [
    "assert.h",
    "complex.h",
    "ctype.h",
    "cuda.h",
    "cuda_runtime.h",
    "dirent.h",
    "errno.h",
    "float.h",
    "glob.h",
    "io.h",
    "limits.h",
    "math.h",
    "memory.h",
    "signal.h",
    "stddef.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
    "time.h",
    "unistd.h",
    "windows.h",
];

pub(super) struct Finder<'s> {
    sources: &'s Sources,
    dirs: &'s [PathBuf],
    by_disk: FxHashMap<&'s Path, FileId>,
    /// By file name in lower case.
    by_name: FxHashMap<String, Vec<FileId>>,
}

impl<'s> Finder<'s> {
    pub fn new(sources: &'s Sources, dirs: &'s [PathBuf]) -> Self {
        let mut finder = Self { sources, dirs, by_disk: FxHashMap::default(), by_name: FxHashMap::default() };
        for id in sources.ids() {
            finder.by_disk.insert(&sources.file(id).on_disk, id);
            finder.by_name.entry(sources.file(id).name().to_lowercase()).or_default().push(id);
        }
        finder
    }

    /// Looks beside the includer, then through `-I`, then for the nearest file whose path ends that way.
    pub fn find(&self, from: FileId, name: &str, angled: bool) -> Option<FileId> {
        let includer = self.sources.file(from);
        let namesakes = self.by_name.get(&name.rsplit('/').next()?.to_lowercase())?;
        let path = |id: FileId| self.sources.file(id).path.as_str();
        let beside = join_path(includer.folder(), name).filter(|_| !angled);
        if let Some(&found) = namesakes.iter().find(|&&id| Some(path(id)) == beside.as_deref()) {
            return Some(found);
        }
        let outside = includer.on_disk.parent().filter(|_| includer.outside);
        let on_disk = |dir: &Path| self.by_disk.get(dir.join(name).canonicalize().ok()?.as_path()).copied();
        if let Some(found) = outside.into_iter().chain(self.dirs.iter().map(PathBuf::as_path)).find_map(on_disk) {
            return Some(found);
        }
        if angled && SYSTEM.contains(&name) {
            return None;
        }
        let tail = format!("/{}", name.trim_start_matches(['.', '/']).to_lowercase());
        let rank = |&id: &FileId| {
            let same_case = path(id).ends_with(name);
            (shared_depth(path(id), &includer.path), same_case, std::cmp::Reverse((path(id).matches('/').count(), id)))
        };
        let fits = |&id: &FileId| id != from && format!("/{}", path(id).to_lowercase()).ends_with(&tail);
        namesakes.iter().copied().filter(fits).max_by_key(rank)
    }
}
