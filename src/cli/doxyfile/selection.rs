//! The files that a Doxyfile selects, as `exclude` patterns: everything is left out, the inputs are let back in, and
//! Doxygen's own exclusions come last. What is in doubt is left out.

use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;
use walkdir::WalkDir;

use super::settings::{Settings, has_variable, variable};
use super::{Imported, NO_VALUE};
use crate::config::Failure;
use crate::source::{IMAGE_ENDINGS, exact_pattern, is_wanted, join_path};

/// Each `*` inside a pattern doubles the lines that it takes.
const MOST_INNER_STARS: usize = 6;

pub(super) struct Selection<'s> {
    given: &'s Settings,
    root: &'s Path,
    /// Where Doxygen is run: beside its file, or at the top of the tree.
    start: &'s Path,
}

impl<'s> Selection<'s> {
    pub fn new(given: &'s Settings, root: &'s Path) -> Self {
        let found_from =
            |folder: &&Path| given.values("INPUT").iter().filter(|input| folder.join(input).exists()).count();
        Self { given, root, start: [root, &given.folder].into_iter().max_by_key(found_from).unwrap_or(root) }
    }

    /// Those of a key's paths that lie in the tree, from its root.
    pub fn paths(&self, key: &str, imported: &mut Imported) -> Vec<PathBuf> {
        let in_tree = |value: &String| {
            let why = match self.start.join(value.replace('\\', "/")).canonicalize() {
                _ if has_variable(value) => NO_VALUE,
                Ok(path) if path.starts_with(self.root) => return Some(path.strip_prefix(self.root).ok()?.to_owned()),
                Ok(path) if key == "INPUT" && self.root.starts_with(&path) && self.is_recursive() => {
                    return Some(PathBuf::new());
                }
                Ok(_) => "it lies outside the tree",
                Err(_) => "it does not exist",
            };
            imported.leave_out(key, value, why);
            None
        };
        self.given.values(key).iter().filter_map(in_tree).collect()
    }

    fn is_recursive(&self) -> bool {
        matches!(self.given.values("RECURSIVE"), [value] if ["YES", "TRUE", "1"].contains(&&*value.to_uppercase()))
    }

    pub fn exclude(&self, imported: &mut Imported) -> Result<Vec<String>, Failure> {
        let mut inputs = self.paths("INPUT", imported);
        if self.given.values("INPUT").is_empty() {
            inputs.extend(self.start.strip_prefix(self.root).map(Path::to_owned));
        }
        if inputs.is_empty() {
            let hint = "write INPUT as paths from the top of the tree, or run `cudoc init` without --doxyfile";
            return Err(Failure::new("nothing that INPUT names was found in the tree", hint));
        }
        let mut lines = vec!["*".to_owned(), "!*/".to_owned()];
        lines.extend(inputs.iter().flat_map(|input| self.let_in(input)));
        inputs.extend(self.paths("IMAGE_PATH", imported));
        lines.extend(inputs.iter().flat_map(|folder| self.images_in(folder)));
        for path in self.given.values("EXCLUDE") {
            lines.extend(self.excluded_path(path).ok_or_else(|| refusal("EXCLUDE", path))?);
        }
        for pattern in self.given.values("EXCLUDE_PATTERNS") {
            lines.extend(self.excluded_pattern(pattern).ok_or_else(|| refusal("EXCLUDE_PATTERNS", pattern))?);
        }
        let mut seen = std::collections::BTreeSet::new();
        lines.retain(|line| seen.insert(line.clone()));
        Ok(lines)
    }

    /// With no `FILE_PATTERNS`, Doxygen reads all the languages that it knows, and so does cudoc.
    fn let_in(&self, input: &Path) -> Vec<String> {
        if !self.root.join(input).is_dir() {
            return vec![format!("!{}", exact_pattern(input))];
        }
        let folder = format!("!{}{}", exact_pattern(input), if self.is_recursive() { "/**" } else { "" });
        let patterns = self.given.values("FILE_PATTERNS");
        let may_be_read =
            |pattern: &&String| pattern.ends_with('*') || is_wanted(Path::new(&pattern.replace('*', "x")));
        let names = patterns.iter().filter(may_be_read).map(String::as_str).chain(patterns.is_empty().then_some("*"));
        names.map(|name| format!("{folder}/{name}")).filter(|line| self.is_valid(line)).collect()
    }

    /// A line for each kind of image that a folder has.
    fn images_in(&self, folder: &Path) -> Vec<String> {
        if self.root.join(folder).is_file() {
            return vec![format!("!{}", exact_pattern(folder))];
        }
        let files = WalkDir::new(self.root.join(folder)).sort_by_file_name().into_iter().flatten();
        let endings = files.filter_map(|file| Some(file.path().extension()?.to_str()?.to_owned()));
        let of_images = endings.filter(|ending| IMAGE_ENDINGS.contains(&ending.to_lowercase().as_str()));
        of_images.map(|ending| format!("!{}/**/*.{ending}", exact_pattern(folder))).collect()
    }

    /// The path need not exist yet, and is taken from both places where Doxygen may be run unless it tells which.
    fn excluded_path(&self, value: &str) -> Option<Vec<String>> {
        if has_variable(value) {
            return self.excluded_pattern(value.trim_end_matches('/'));
        }
        let value = value.replace('\\', "/");
        let starts =
            if self.start.join(&value).exists() { vec![self.start] } else { vec![self.root, &self.given.folder] };
        let from = |start: &Path| {
            let path = start.join(&value);
            let path = path.canonicalize().unwrap_or(path);
            join_path("", &path.strip_prefix(self.root).ok()?.to_string_lossy()).filter(|path| !path.is_empty())
        };
        Some(starts.into_iter().filter_map(from).map(|path| exact_pattern(Path::new(&path))).collect())
    }

    /// Doxygen matches a pattern against a file's name and its absolute path. A variable may stand for anything.
    fn excluded_pattern(&self, value: &str) -> Option<Vec<String>> {
        let mut pattern = value.replace('\\', "/");
        while let Some(range) = variable(&pattern) {
            pattern.replace_range(range, "*");
        }
        if pattern.trim_matches(['*', '/']).is_empty() {
            return None;
        }
        let mut forms =
            vec![format!("**/{}", pattern.trim_start_matches("./").trim_start_matches("*/").trim_start_matches('/'))];
        // The part up to the root's own name is matched by the folders above the tree.
        let root_name = format!("{}/", self.root.file_name().unwrap_or_default().to_string_lossy());
        forms.extend(pattern.match_indices(&root_name).map(|(at, _)| format!("/{}", &pattern[at + root_name.len()..])));
        let lines = forms.iter().map(|form| crossing_folders(form)).collect::<Option<Vec<_>>>()?.concat();
        lines.iter().all(|line| self.is_valid(line)).then_some(lines)
    }

    fn is_valid(&self, line: &str) -> bool {
        GitignoreBuilder::new(self.root).add_line(None, line).is_ok()
    }
}

fn refusal(key: &str, value: &str) -> Failure {
    Failure::new(format!("cannot tell which files {key} `{value}` leaves out"), "write it out, or take it away")
}

/// The lines that match what a pattern would if its `*` crossed folders. It starts with `**/` or `/`.
fn crossing_folders(pattern: &str) -> Option<Vec<String>> {
    // After `**/`, a star has all the folders before it already. At the end, it takes whole folders with it.
    let head = if pattern.starts_with("**/*") { "**/*" } else { pattern.strip_prefix("**/").map_or("", |_| "**/") };
    let inner = pattern[head.len()..].trim_end_matches('*');
    let tail = if pattern[head.len()..].ends_with('*') { "*" } else { "" };
    let pieces: Vec<&str> = inner.split('*').filter(|piece| !piece.is_empty()).collect();
    let (first, others) = pieces.split_first().filter(|(_, others)| others.len() <= MOST_INNER_STARS)?;
    let mut lines = vec![format!("{head}{first}")];
    for piece in others {
        lines = lines.iter().flat_map(|line| [format!("{line}*{piece}"), format!("{line}*/**/*{piece}")]).collect();
    }
    Some(lines.into_iter().map(|line| line + tail).collect())
}
