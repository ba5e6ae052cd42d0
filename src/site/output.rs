//! Writes a site into a folder that belongs to the user.
//!
//! A manifest lists the files that cudoc wrote, and only those are ever replaced or removed. Each path enters it
//! before its file is made, so a build that is cut short leaves nothing behind that the next cannot repair.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashSet;

use super::lock::{LOCK, Lock};
use crate::config::Failure;
use crate::source::MANIFEST;

const HEADER: &str = "cudoc manifest 1";
/// The folder of [`Contents::Figures`].
pub(super) const EMBEDDED_FIGURES: &str = "figure/";
/// A file that every site has, and nothing else.
const SIGN_OF_A_SITE: &str = "search-index.js";

/// Where a site's files go.
pub trait Sink: Sync {
    /// Fails unless all of these may be written.
    fn claim(&self, addresses: &mut dyn Iterator<Item = &str>) -> Result<(), Failure>;
    fn put(&self, address: &str, bytes: Vec<u8>) -> Result<(), Failure>;
}

/// What a command writes into its folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Site,
    /// The figures that another tool's pages show.
    Figures,
    SiteAndFigures,
    /// The page of a `diff`, which has the address of a site's front page.
    Changes,
}

impl Contents {
    /// Whether a file that an earlier run wrote is this one's to remove.
    fn replaces(self, address: &str) -> bool {
        match self {
            Self::Site | Self::Changes => !address.starts_with(EMBEDDED_FIGURES),
            Self::Figures => address.starts_with(EMBEDDED_FIGURES),
            Self::SiteAndFigures => true,
        }
    }
}

pub struct Folder {
    root: PathBuf,
    contents: Contents,
    /// What earlier builds wrote.
    before: FxHashSet<String>,
    was_empty: bool,
    /// What has been checked, and entered in the manifest, ahead of time.
    claimed: OnceLock<FxHashSet<String>>,
    now: Mutex<Written>,
    _lock: Lock,
}

#[derive(Default)]
struct Written {
    files: Vec<String>,
    folders: FxHashSet<String>,
    bytes: u64,
    journal: Option<fs::File>,
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::new(
        format!("cannot write {}: {error}", path.display()),
        "give -o a folder that can be written, on a disk with room",
    )
}

impl Folder {
    /// `on_wait` is called if another build has the folder.
    pub fn open(root: &Path, contents: Contents, on_wait: impl Fn()) -> Result<Self, Failure> {
        fs::create_dir_all(root).map_err(|error| unwritable(root, &error))?;
        let lock = Lock::take(root, on_wait).map_err(|error| unwritable(root, &error))?;
        let mut entries = fs::read_dir(root).map_err(|error| unwritable(root, &error))?;
        let was_empty = entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == LOCK));
        let manifest =
            fs::read(root.join(MANIFEST)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
        // A line that was cut short names no file of ours.
        let mut lines = manifest
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| line.trim_start_matches('\u{feff}').trim_end());
        if lines.next().is_some_and(|first| first != HEADER) {
            return Err(Failure::new(
                format!("{} is not a manifest that this cudoc knows", root.join(MANIFEST).display()),
                "build into another folder, or upgrade cudoc",
            ));
        }
        let is_inside = |line: &&str| {
            !line.is_empty() && Path::new(line).components().all(|part| matches!(part, Component::Normal(_)))
        };
        let before: FxHashSet<String> = lines.filter(is_inside).map(str::to_owned).collect();
        if contents == Contents::Changes && before.contains(SIGN_OF_A_SITE) && root.join(SIGN_OF_A_SITE).exists() {
            return Err(Failure::new(
                format!("{} holds a site, which the page of changes would replace", root.display()),
                format!("give -o another folder, such as {}", root.join("changes").display()),
            ));
        }
        Ok(Self {
            root: root.to_owned(),
            contents,
            before,
            was_empty,
            claimed: OnceLock::new(),
            now: Mutex::default(),
            _lock: lock,
        })
    }

    fn check(&self, address: &str) -> Result<(), Failure> {
        let found = (!self.was_empty).then(|| self.root.join(address).symlink_metadata().ok()).flatten();
        // Any `.nojekyll` does the same job as ours.
        if found.is_some_and(|found| found.is_symlink() || !self.before.contains(address)) && address != ".nojekyll" {
            return Err(Failure::new(
                format!("{} is in the way, and cudoc did not write it", self.root.join(address).display()),
                "move it, or give -o another folder",
            ));
        }
        Ok(())
    }

    /// Writes a manifest of these files in one step, and leaves it open for more.
    fn write_manifest<'f>(&self, files: impl Iterator<Item = &'f String>) -> io::Result<fs::File> {
        let (draft, manifest) = (self.root.join(".cudoc-manifest.new"), self.root.join(MANIFEST));
        let text =
            files.collect::<BTreeSet<_>>().into_iter().fold(format!("{HEADER}\n"), |text, file| text + file + "\n");
        fs::remove_file(&draft).ok();
        // A tool that watches the folder would take a manifest that is merely written again for a change.
        if manifest.is_symlink() || fs::read(&manifest).ok().is_none_or(|old| old != text.as_bytes()) {
            fs::write(&draft, text)?;
            fs::rename(draft, &manifest)?;
        }
        fs::OpenOptions::new().append(true).open(manifest)
    }

    /// Makes a folder of the site, unless a link would lead it elsewhere.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        if !self.was_empty && folder.ancestors().take_while(|part| *part != self.root).any(Path::is_symlink) {
            return Err(io::Error::other("a symbolic link is in the way"));
        }
        fs::create_dir_all(folder)
    }

    /// Removes what earlier runs of its kind wrote and this one did not. Returns how many files and bytes the site has.
    pub fn finish(self) -> Result<(usize, u64), Failure> {
        let mut now = self.now.lock().map(|mut now| std::mem::take(&mut *now)).unwrap_or_default();
        let kept = self.before.iter().filter(|old| !self.contents.replaces(old) && self.root.join(old).exists());
        now.files.extend(kept.cloned());
        now.files.sort_unstable();
        now.files.dedup();
        for stale in self
            .before
            .iter()
            .filter(|old| now.files.binary_search(old).is_err())
            .map(|address| self.root.join(address))
        {
            let folders = || stale.ancestors().skip(1).take_while(|folder| *folder != self.root);
            if !folders().any(Path::is_symlink) && fs::remove_file(&stale).is_ok() {
                folders().try_for_each(fs::remove_dir).ok();
            }
        }
        drop(now.journal);
        self.write_manifest(now.files.iter()).map_err(|error| unwritable(&self.root, &error))?;
        Ok((now.files.len(), now.bytes))
    }
}

impl Sink for Folder {
    fn claim(&self, addresses: &mut dyn Iterator<Item = &str>) -> Result<(), Failure> {
        let claimed = self
            .claimed
            .get_or_init(|| addresses.filter(|address| !self.before.contains(*address)).map(str::to_owned).collect());
        claimed
            .iter()
            .filter_map(|address| self.check(address).err())
            .min_by_key(Failure::to_string)
            .map_or(Ok(()), Err)?;
        let journal =
            self.write_manifest(self.before.iter().chain(claimed)).map_err(|error| unwritable(&self.root, &error))?;
        if let Ok(mut now) = self.now.lock() {
            now.journal = Some(journal);
        }
        Ok(())
    }

    fn put(&self, address: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        let (path, is_claimed) = (self.root.join(address), self.claimed.get().is_some_and(|all| all.contains(address)));
        if !is_claimed {
            self.check(address)?;
        }
        if address == ".nojekyll" && !self.before.contains(address) && path.symlink_metadata().is_ok() {
            return Ok(());
        }
        let enter = || {
            let mut now = self.now.lock().map_err(|_| io::Error::other("another thread failed"))?;
            now.bytes += bytes.len() as u64;
            now.files.push(address.to_owned());
            if let Some(journal) = now.journal.as_mut().filter(|_| !is_claimed && !self.before.contains(address)) {
                journal.write_all(format!("{address}\n").as_bytes())?;
            }
            let folder = address.rsplit_once('/').map_or("", |split| split.0);
            if !now.folders.contains(folder) {
                // Other threads may write meanwhile, and may make the same folder.
                drop(now);
                self.make_folder(path.parent().unwrap_or(&self.root))?;
                self.now.lock().into_iter().for_each(|mut now| _ = now.folders.insert(folder.to_owned()));
            }
            Ok(())
        };
        // Leaving an unchanged file alone is quicker than replacing it.
        let is_current = || self.before.contains(address) && fs::read(&path).is_ok_and(|old| old == bytes);
        enter()
            .and_then(|()| if is_current() { Ok(()) } else { fs::write(&path, &bytes) })
            .map_err(|error| unwritable(&path, &error))
    }
}
