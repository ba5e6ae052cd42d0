//! Notes which files are read.
//!
//! Every read goes through one function, which notes its file here. So headers from outside the tree, images, and
//! files that were looked for and missing are watched with no list of their kinds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

/// When a file was changed, and its length; or that it is missing.
pub(super) type Stamp = Option<(SystemTime, u64)>;

/// Each file as it was just before it was first read, while anyone watches.
static READ: Mutex<Option<BTreeMap<PathBuf, Stamp>>> = Mutex::new(None);

pub(super) fn stamp(path: &Path) -> Stamp {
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

/// The files that are noted while `work` is done.
pub(super) fn during(work: impl FnOnce()) -> BTreeMap<PathBuf, Stamp> {
    let swap = |new| READ.lock().ok().and_then(|mut read| std::mem::replace(&mut *read, new));
    swap(Some(BTreeMap::new()));
    work();
    swap(None).unwrap_or_default()
}
