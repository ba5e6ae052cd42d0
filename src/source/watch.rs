//! Waits until a tree has changed since it was read.
//!
//! The system's notices only say when to look. Whether a file has changed is told by its time and length, which were
//! noted before it was read, so an edit between the reading and the watching is not lost.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};

use notify::event::ModifyKind;
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::discover::listed;
use super::reads::{self, Stamp, stamp};
use crate::config::{Config, Failure};

/// The files that one build depends on.
pub struct Watched(BTreeMap<PathBuf, Stamp>);

impl Watched {
    /// Notes what the tree at `path` has now, and all that `build` reads.
    pub fn during(path: &Path, config: &Config, build: impl FnOnce()) -> Self {
        Self(reads::during(|| {
            listed(path, config).0.iter().for_each(|file| reads::note(file));
            build();
        }))
    }

    /// The same files as they are now, and any that the tree has gained.
    pub fn again(&self, path: &Path, config: &Config) -> Self {
        let files = self.0.keys().cloned().chain(listed(path, config).0);
        Self(files.map(|file| (file.clone(), stamp(&file))).collect())
    }

    /// Where each file is, or would be made, and where it leads if it is a link.
    fn places(&self) -> Vec<PathBuf> {
        self.0.keys().flat_map(|file| [std::path::absolute(file), file.canonicalize()]).flatten().collect()
    }
}

enum Notice {
    Event(notify::Result<Event>),
    Stop,
}

pub struct Watcher {
    system: RecommendedWatcher,
    sender: Sender<Notice>,
    notices: Receiver<Notice>,
}

fn unwatchable(error: notify::Error) -> Failure {
    let hint = "leave folders out with `exclude` in cudoc.toml, or raise the system's limit on watches";
    Failure::new(format!("cannot watch for edits: {error}"), hint)
}

impl Watcher {
    pub fn new() -> Result<Self, Failure> {
        let (sender, notices) = channel();
        let events = sender.clone();
        let only_changes = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let system = RecommendedWatcher::new(move |event| _ = events.send(Notice::Event(event)), only_changes);
        Ok(Self { system: system.map_err(unwatchable)?, sender, notices })
    }

    /// What another thread calls to end a wait.
    pub fn stopper(&self) -> impl FnOnce() + Send + use<> {
        let sender = self.sender.clone();
        move || _ = sender.send(Notice::Stop)
    }

    /// Drops a stop that came too late for its wait. No edit is lost, since a wait begins with a look at the files.
    pub fn forget_notices(&self) {
        self.notices.try_iter().for_each(drop);
    }

    /// Returns true once a file has been added, edited or removed, and false if it is stopped before.
    pub fn wait(&mut self, watched: &Watched, path: &Path, config: &Config) -> Result<bool, Failure> {
        let places = watched.places();
        let names: BTreeSet<_> = places.iter().filter_map(|file| file.file_name()).collect();
        // A log that grows beside the source is no reason to look through the tree.
        let is_unrelated = |notice: &Notice| {
            let Notice::Event(Ok(Event { kind, paths, .. })) = notice else { return false };
            matches!(kind, EventKind::Modify(ModifyKind::Data(_)))
                && !paths.iter().filter_map(|file| file.file_name()).any(|name| names.contains(name))
        };
        let mut known = BTreeSet::new();
        loop {
            let (files, folders) = listed(path, config);
            let parents: BTreeSet<&Path> = places.iter().filter_map(|file| file.parent()).collect();
            let nearest = parents.into_iter().filter_map(|parent| parent.ancestors().find(|folder| folder.is_dir()));
            let folders: BTreeSet<PathBuf> = nearest.map(Path::to_owned).chain(folders).collect();
            folders.iter().try_for_each(|folder| self.watch(folder))?;
            let has_changed = watched.0.iter().any(|(file, before)| stamp(file) != *before)
                || files.iter().any(|file| !watched.0.contains_key(file));
            if has_changed {
                return Ok(true);
            }
            // A folder may have gained files between its listing and its watch.
            if folders != known {
                known = folders;
                continue;
            }
            let first = self.notices.iter().find(|notice| !is_unrelated(notice));
            if first.into_iter().chain(self.notices.try_iter()).any(|notice| matches!(notice, Notice::Stop)) {
                return Ok(false);
            }
        }
    }

    /// A folder that has just gone, or that may not be read, has nothing for a build either.
    fn watch(&mut self, folder: &Path) -> Result<(), Failure> {
        match self.system.watch(folder, RecursiveMode::NonRecursive) {
            Err(error) if folder.read_dir().is_ok() => Err(unwatchable(error)),
            _ => Ok(()),
        }
    }
}
