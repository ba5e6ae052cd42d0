//! Reads the headers that the walk of a tree does not find: those of a single file, those under `-I` folders, and those
//! that git ignores or `exclude` names. All but the first kind are read for their meaning, and never published.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::File;
use super::entry::{is_cpp, read, relative};
use super::mention::{Directive, Mention, delimited, mentions};
use super::walk::{self, Hidden};
use crate::config::{Config, MacroFlag, SearchPath};

/// Whether a link is followed out of the tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Links {
    Followed,
    KeptInside,
}

struct Headers<'h> {
    code: &'h mut Vec<File>,
    root: &'h Path,
    /// Only one file was asked for, so what lies beside it has not been read.
    single: bool,
    /// With `single`, the files of its folder that may be published.
    publishable: FxHashSet<PathBuf>,
    /// Indices into `code`, by canonical path.
    known: FxHashMap<PathBuf, Option<usize>>,
    /// The same, by the paths that have been tried.
    tried: FxHashMap<(OsString, Links), Option<usize>>,
    mentions: FxHashMap<usize, Vec<Mention>>,
    /// The names of the files that the walk found, without their folders.
    listed: FxHashSet<String>,
}

/// Adds to `code` what it includes, each file through its own search path.
pub(super) fn add_included(code: &mut Vec<File>, root: &Path, single: bool, config: &Config) {
    let known = code.iter().enumerate().map(|(index, file)| (file.on_disk.clone(), Some(index))).collect();
    let paths: Vec<PathBuf> = code.iter().map(|file| file.on_disk.clone()).collect();
    let listed = code.iter().map(|file| file.name().to_owned()).collect();
    let around = single.then(|| walk::list(root, &config.exclude, Hidden::Skipped).ok()).flatten();
    let publishable = around.into_iter().flat_map(|listing| listing.paths).collect();
    let mut headers = Headers {
        code,
        root,
        single,
        publishable,
        known,
        listed,
        tried: Default::default(),
        mentions: Default::default(),
    };
    let mut followed: FxHashMap<SearchPath, FxHashSet<usize>> = FxHashMap::default();
    for (index, path) in paths.iter().enumerate() {
        let search = config.search_path(path);
        let mut waiting = vec![index];
        waiting.extend(headers.named_by_flags(path, config, &search));
        let followed = followed.entry(search.clone()).or_default();
        while let Some(next) = waiting.pop() {
            if followed.insert(next) {
                waiting.extend(headers.included_by(next, &search));
            }
        }
    }
}

impl Headers<'_> {
    /// The headers of `-include`, and those that a `-D` names for a computed include.
    fn named_by_flags(&mut self, file: &Path, config: &Config, search: &SearchPath) -> Vec<usize> {
        let (flags, mut found) = (config.file_flags.get(file), Vec::new());
        let own = flags.iter().flat_map(|flags| &flags.macros).filter_map(|flag| match flag {
            MacroFlag::Define(text) => Some(text),
            MacroFlag::Undefine(_) => None,
        });
        for name in own.chain(&config.defines).filter_map(|text| delimited(text.split_once('=')?.1)) {
            let mut folders = file.parent().filter(|_| self.single).into_iter().chain(search.folders(false));
            found.extend(folders.find_map(|folder| self.at(folder, name, Links::Followed)));
        }
        let Some(flags) = flags else { return found };
        for name in &flags.forced {
            let mut folders = std::iter::once(flags.directory.as_path()).chain(search.folders(false));
            found.extend(folders.find_map(|folder| self.at(folder, name, Links::Followed)));
        }
        found
    }

    fn included_by(&mut self, index: usize, search: &SearchPath) -> Vec<usize> {
        let file = &self.code[index];
        let (path, is_outside) = (file.on_disk.clone(), file.outside);
        let mentions = self.mentions.entry(index).or_insert_with(|| mentions(&file.text).collect());
        let mut found = Vec::new();
        for mention in mentions.clone() {
            // A `#define` may as well name data.
            let is_data = matches!(mention.by, Directive::Define(_)) && !is_cpp(&mention.name);
            if is_data || mention.is_standard() {
                continue;
            }
            let beside = path.parent().filter(|_| self.single || is_outside || !mention.is_angled);
            // With no flags to go by, a generated header is most often named from a folder above its includer.
            let may_be_unlisted = !self.single && !is_outside && !self.listed.contains(mention.file_name());
            let root = self.root;
            let above = path.ancestors().skip(2).take_while(|folder| may_be_unlisted && folder.starts_with(root));
            // A link in the tree is not followed out of it, unless a flag leads there.
            let links = if is_outside { Links::Followed } else { Links::KeptInside };
            let (near, flagged) = (|folder| (folder, links), |folder| (folder, Links::Followed));
            let folders = beside.into_iter().map(near).chain(search.folders(false).map(flagged)).chain(above.map(near));
            let most = if mention.by == Directive::IncludeNext { usize::MAX } else { 1 };
            found.extend(folders.filter_map(|(folder, links)| self.at(folder, &mention.name, links)).take(most));
        }
        found
    }

    /// The header `name` in a folder, which is read if it is new.
    fn at(&mut self, folder: &Path, name: &str, links: Links) -> Option<usize> {
        let key = (folder.join(name).into_os_string(), links);
        if let Some(found) = self.tried.get(&key) {
            return *found;
        }
        let path = Path::new(&key.0);
        let is_found = path.is_file() && (links == Links::Followed || !leaves_by_link(path, self.root));
        let may_be_read = |real: &PathBuf| real.starts_with(self.root) || is_cpp(&real.to_string_lossy());
        let real = is_found.then(|| path.canonicalize().ok()).flatten().filter(may_be_read);
        let found = real.and_then(|real| {
            *self.known.entry(real).or_insert_with_key(|real| {
                let inside = self.publishable.contains(real);
                let shown = if inside { relative(self.root, real) } else { outside_name(name) };
                self.code.push(read(shown, real.clone(), !inside).ok()?);
                Some(self.code.len() - 1)
            })
        });
        self.tried.insert(key, found);
        found
    }
}

fn leaves_by_link(path: &Path, root: &Path) -> bool {
    let mut links = path.ancestors().take_while(|part| *part != root).filter(|part| part.is_symlink());
    links.any(|link| link.canonicalize().is_ok_and(|real| !real.starts_with(root)))
}

/// A name for a header from outside the tree that gives away nothing of where it lies.
fn outside_name(included_as: &str) -> String {
    let name = included_as.trim_start_matches(['.', '/']);
    let is_absolute = Path::new(included_as).is_absolute();
    format!("<outside>/{}", if is_absolute { name.rsplit(['/', '\\']).next().unwrap_or(name) } else { name })
}
