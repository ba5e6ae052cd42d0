//! Reads the headers that the walk of a tree does not find: those of a single file, and those under `-I` folders.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::File;
use super::entry::{is_wanted, read, relative};
use crate::config::{Config, MacroFlag, SearchPath};

/// A header that a line names.
#[derive(Clone)]
struct Mention {
    name: String,
    /// `#include_next`, which may mean any folder's.
    is_next: bool,
}

struct Headers<'h> {
    code: &'h mut Vec<File>,
    root: &'h Path,
    /// Only one file was asked for, so what lies beside it has not been read.
    single: bool,
    /// Indices into `code`, by canonical path.
    known: FxHashMap<PathBuf, Option<usize>>,
    /// The same, by the paths that have been tried.
    tried: FxHashMap<PathBuf, Option<usize>>,
    mentions: FxHashMap<usize, Vec<Mention>>,
}

/// Adds to `code` what it includes, each file through its own search path.
pub(super) fn add_included(code: &mut Vec<File>, root: &Path, single: bool, config: &Config) {
    let known = code.iter().enumerate().map(|(index, file)| (file.on_disk.clone(), Some(index))).collect();
    let paths: Vec<PathBuf> = code.iter().map(|file| file.on_disk.clone()).collect();
    let mut headers = Headers { code, root, single, known, tried: Default::default(), mentions: Default::default() };
    let mut followed: FxHashMap<SearchPath, FxHashSet<usize>> = FxHashMap::default();
    for (index, path) in paths.iter().enumerate() {
        let search = config.search_path(path);
        if !single && search == SearchPath::default() && !config.file_flags.contains_key(path) {
            continue;
        }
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
            found.extend(folders.find_map(|folder| self.at(folder, name)));
        }
        let Some(flags) = flags else { return found };
        for name in &flags.forced {
            let mut folders = std::iter::once(flags.directory.as_path()).chain(search.folders(false));
            found.extend(folders.find_map(|folder| self.at(folder, name)));
        }
        found
    }

    fn included_by(&mut self, index: usize, search: &SearchPath) -> Vec<usize> {
        let file = &self.code[index];
        let beside = file.on_disk.parent().filter(|_| self.single || file.outside).map(Path::to_owned);
        let mentions = self.mentions.entry(index).or_insert_with(|| file.text.lines().filter_map(mention).collect());
        let mut found = Vec::new();
        for Mention { name, is_next } in mentions.clone() {
            let folders = beside.as_deref().into_iter().chain(search.folders(false));
            found.extend(folders.filter_map(|folder| self.at(folder, &name)).take(if is_next {
                usize::MAX
            } else {
                1
            }));
        }
        found
    }

    /// The header `name` in a folder, which is read if it is new.
    fn at(&mut self, folder: &Path, name: &str) -> Option<usize> {
        let path = folder.join(name);
        if let Some(found) = self.tried.get(&path) {
            return *found;
        }
        let real = path.canonicalize().ok().filter(|real| real.is_file() && is_wanted(real));
        let found = real.and_then(|real| {
            *self.known.entry(real).or_insert_with_key(|real| {
                let inside = self.single && real.starts_with(self.root);
                let shown = if inside { relative(self.root, real) } else { outside_name(name) };
                self.code.push(read(shown, real.clone(), !inside).ok()?);
                Some(self.code.len() - 1)
            })
        });
        self.tried.insert(path, found);
        found
    }
}

/// A name for a header from outside the tree that gives away nothing of where it lies.
fn outside_name(included_as: &str) -> String {
    let name = included_as.trim_start_matches(['.', '/']);
    let is_absolute = Path::new(included_as).is_absolute();
    format!("<outside>/{}", if is_absolute { name.rsplit(['/', '\\']).next().unwrap_or(name) } else { name })
}

/// The header of an `#include`, or of a `#define` that a computed include may use.
fn mention(line: &str) -> Option<Mention> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    let (word, rest) = directive.split_at(directive.find(|c: char| !c.is_ascii_lowercase() && c != '_')?);
    let operand = match word {
        "include" | "include_next" => rest,
        "define" => rest.trim_start().split_once([' ', '\t'])?.1,
        _ => return None,
    };
    Some(Mention { name: delimited(operand)?.to_owned(), is_next: word == "include_next" })
}

/// The name in `"name"` or `<name>`.
fn delimited(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()
}
