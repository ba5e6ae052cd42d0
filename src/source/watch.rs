//! Tells whether a tree has changed since it was read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::discover::listed_files;
use super::reads::{self, Stamp, stamp};
use crate::config::Config;

/// The files that one build depends on.
pub struct Watched(BTreeMap<PathBuf, Stamp>);

impl Watched {
    /// Notes what the tree at `path` has now, and all that `build` reads.
    pub fn during(path: &Path, config: &Config, build: impl FnOnce()) -> Self {
        Self(reads::during(|| {
            listed_files(path, config).iter().for_each(|file| reads::note(file));
            build();
        }))
    }

    /// The same files as they are now, and any that the tree has gained.
    pub fn again(&self, path: &Path, config: &Config) -> Self {
        let files = self.0.keys().cloned().chain(listed_files(path, config));
        Self(files.map(|file| (file.clone(), stamp(&file))).collect())
    }

    /// Whether a file has been added, edited or removed since.
    pub fn has_changed(&self, path: &Path, config: &Config) -> bool {
        self.0.iter().any(|(file, before)| stamp(file) != *before)
            || listed_files(path, config).iter().any(|file| !self.0.contains_key(file))
    }
}
