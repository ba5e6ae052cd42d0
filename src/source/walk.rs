//! Lists the files of a tree that may be published: those that neither git nor `exclude` leaves out.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::entry::{relative, unreadable};
use super::git::git;
use super::{Diagnostic, read_text};
use crate::config::Failure;

#[derive(Default)]
pub(super) struct Listing {
    pub paths: Vec<PathBuf>,
    /// Those that were looked into.
    pub folders: Vec<PathBuf>,
    /// Each symbolic link that stays inside the tree, and what it leads to, both relative to the root.
    pub links: Vec<(String, String)>,
    /// The folders that could not be read.
    pub faults: Vec<Diagnostic>,
}

/// Whether to list the files and folders whose names start with a dot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hidden {
    Skipped,
    Listed,
}

/// What git ignores in one folder and below it.
enum Ignored {
    /// In a work tree, git itself says: all but these files and folders, with their names made UTF-8.
    AllBut(FxHashSet<PathBuf>),
    /// In a tree that git cannot speak for, such as an unpacked archive, the patterns of one file.
    Matching(Gitignore),
}

impl Ignored {
    /// There is no answer outside a work tree, or for a folder that is ignored as a whole and was asked for anyway.
    fn by_git(folder: &Path) -> Option<Self> {
        let listing = git(folder, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).ok()?;
        // A submodule that is not checked out lists itself as `./`.
        let files = listing.split('\0').filter(|file| !["", "./"].contains(file));
        let with_folders: FxHashSet<&Path> = files.flat_map(|file| Path::new(file).ancestors()).collect();
        let kept: FxHashSet<PathBuf> =
            with_folders.into_iter().map(|path| Path::new(&*folder.to_string_lossy()).join(path)).collect();
        (!kept.is_empty()).then_some(Self::AllBut(kept))
    }

    fn by_file(folder: &Path, file: &Path) -> Option<Self> {
        let mut builder = GitignoreBuilder::new(folder);
        for line in read_text(file).ok()?.lines() {
            // Git passes over a pattern that it cannot read, and keeps the others.
            builder.add_line(None, line).ok();
        }
        builder.build().ok().map(Self::Matching)
    }

    /// The rules that a folder adds to those around it, weakest first.
    fn in_folder(folder: &Path, is_root: bool, innermost: Option<&Self>) -> Vec<Self> {
        let is_repository = folder.join(".git").exists();
        if let Some(listed) = (is_root || is_repository).then(|| Self::by_git(folder)).flatten() {
            return vec![listed];
        }
        if !is_repository && matches!(innermost, Some(Self::AllBut(_))) {
            return Vec::new();
        }
        let personal = is_repository.then(ignore::gitignore::gitconfig_excludes_path).flatten();
        let local = is_repository.then(|| folder.join(".git/info/exclude"));
        let files = personal.into_iter().chain(local).chain([folder.join(".gitignore")]);
        // Even with no patterns, it takes over from the repository around it, which lists nothing inside it.
        let fresh_start = is_repository.then(|| Self::Matching(Gitignore::empty()));
        fresh_start.into_iter().chain(files.filter_map(|file| Self::by_file(folder, &file))).collect()
    }
}

/// `rules` are outermost first.
fn is_ignored(rules: &[(usize, Ignored)], path: &Path, is_dir: bool) -> bool {
    if let Some((_, Ignored::AllBut(kept))) = rules.last() {
        // Git lists no empty folder, but `serve` has to watch it.
        let is_empty = || WalkDir::new(path).into_iter().flatten().all(|entry| entry.file_type().is_dir());
        return !(kept.contains(Path::new(&*path.to_string_lossy())) || is_dir && is_empty());
    }
    let patterns = rules.iter().rev().map_while(|(_, rule)| match rule {
        Ignored::Matching(patterns) => Some(patterns.matched(path, is_dir)),
        Ignored::AllBut(_) => None,
    });
    patterns.into_iter().find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}

pub(super) fn list(root: &Path, exclude: &[String], hidden: Hidden) -> Result<Listing, Failure> {
    let excluded = patterns(root, exclude).map_err(|error| {
        Failure::new(format!("cudoc.toml: `exclude`: {error}"), "write each pattern as in a .gitignore")
    })?;
    // Each with the depth of its folder.
    let mut rules: Vec<(usize, Ignored)> = Vec::new();
    let mut found = Listing::default();
    // Links are only noted: what they reach is either found under its own name, or outside the tree.
    let mut entries = WalkDir::new(root).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let place = relative(root, error.path().unwrap_or(root));
                found.faults.extend(error.into_io_error().map(|error| unreadable(&place, &error)));
                continue;
            }
        };
        let (path, is_dir, name) = (entry.path(), entry.file_type().is_dir(), entry.file_name().to_string_lossy());
        rules.retain(|(depth, _)| *depth < entry.depth());
        let skipped = name == ".git"
            || hidden == Hidden::Skipped && name.starts_with('.')
            || is_ignored(&rules, path, is_dir)
            || excluded.matched(path, is_dir).is_ignore();
        match (skipped && entry.depth() > 0, is_dir) {
            (true, true) => entries.skip_current_dir(),
            (false, true) => {
                found.folders.push(path.to_owned());
                let added = Ignored::in_folder(path, entry.depth() == 0, rules.last().map(|(_, rule)| rule));
                rules.extend(added.into_iter().map(|rule| (entry.depth(), rule)));
            }
            (false, false) if entry.file_type().is_file() => found.paths.push(path.to_owned()),
            (false, false) if entry.path_is_symlink() => {
                let target = path.canonicalize().ok().filter(|target| target.starts_with(root));
                found.links.extend(target.map(|target| (relative(root, path), relative(root, &target))));
            }
            _ => {}
        }
    }
    Ok(found)
}

fn patterns(folder: &Path, lines: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        builder.add_line(None, line)?;
    }
    builder.build()
}

/// The `exclude` pattern for just one path, which is relative to the root.
pub fn exact_pattern(path: &Path) -> String {
    let slashed: String = path.iter().map(|part| format!("/{}", part.to_string_lossy())).collect();
    slashed.chars().flat_map(|c| "\\[{}*?".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
