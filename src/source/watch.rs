//! Tells whether a tree has changed since it was read.
//!
//! Every read goes through one function, which notes its file here. So headers from outside the tree, images, and
//! files that were looked for and missing are watched with no list of their kinds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::discover::listed_files;
use crate::config::Config;

/// When a file was changed, and its length; or that it is missing.
type Stamp = Option<(SystemTime, u64)>;

/// Each file as it was just before it was first read, while anyone watches.
static READ: Mutex<Option<BTreeMap<PathBuf, Stamp>>> = Mutex::new(None);

fn stamp(path: &Path) -> Stamp {
    let about = path.metadata().ok()?;
    Some((about.modified().ok()?, about.len()))
}

pub(super) fn note(path: &Path) {
    if let Ok(mut read) = READ.lock()
        && let Some(read) = read.as_mut()
    {
        read.entry(path.to_owned()).or_insert_with(|| stamp(path));
    }
}

/// The files that one build depends on.
pub struct Watched(BTreeMap<PathBuf, Stamp>);

impl Watched {
    /// Notes what the tree at `path` has now, and all that `build` reads.
    pub fn during(path: &Path, config: &Config, build: impl FnOnce()) -> Self {
        let swap = |new| READ.lock().ok().and_then(|mut read| std::mem::replace(&mut *read, new));
        swap(Some(BTreeMap::new()));
        listed_files(path, config).iter().for_each(|file| note(file));
        build();
        Self(swap(None).unwrap_or_default())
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
