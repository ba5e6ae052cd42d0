//! Turns a Doxyfile's settings into those of `cudoc.toml`.

mod selection;
mod settings;

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::Failure;
use selection::Selection;
use settings::{Settings, has_variable};

const TAKEN: [&str; 10] = [
    "PROJECT_NAME",
    "INPUT",
    "FILE_PATTERNS",
    "RECURSIVE",
    "EXCLUDE",
    "EXCLUDE_PATTERNS",
    "IMAGE_PATH",
    "INCLUDE_PATH",
    "PREDEFINED",
    "@INCLUDE_PATH",
];
/// The other settings that change what Doxygen reads, each with why it is left out.
const NOT_TAKEN: [(&str, &str); 7] = [
    ("EXCLUDE_SYMBOLS", "cudoc leaves out files, not names"),
    ("ALIASES", "a command of your own stays as it is typed"),
    ("ENABLED_SECTIONS", "every @cond section is hidden"),
    ("INPUT_FILTER", "cudoc runs no programs"),
    ("FILTER_PATTERNS", "cudoc runs no programs"),
    ("TAGFILES", "cudoc links only within its own site"),
    ("EXAMPLE_PATH", "@snippet and @include quote any file that `exclude` lets through"),
];

/// What a Doxyfile gives.
#[derive(Default)]
pub struct Imported {
    /// By the keys of `cudoc.toml`.
    pub settings: BTreeMap<&'static str, toml::Value>,
    /// Each with its reason.
    pub left_out: Vec<String>,
}

/// `root` is the folder of `cudoc.toml`. It fails rather than select more than the Doxyfile does.
pub fn import(doxyfile: &Path, root: &Path) -> Result<Imported, Failure> {
    let (given, mut imported) = (Settings::read(doxyfile, root)?, Imported::default());
    let selection = Selection::new(&given, root);
    let exclude = selection.exclude(&mut imported).map_err(|failure| failure.at(doxyfile.display()))?;
    let include_dirs = selection.paths("INCLUDE_PATH", &mut imported);
    let include_dirs = include_dirs.iter().map(|path| path.to_string_lossy().replace('\\', "/"));
    let include_dirs = include_dirs.map(|path| if path.is_empty() { ".".into() } else { path }).collect();
    let defines: Vec<String> = given.values("PREDEFINED").iter().filter_map(|value| imported.define(value)).collect();
    let lists = [("exclude", exclude), ("defines", defines), ("include-dirs", include_dirs)];
    imported
        .settings
        .extend(lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(key, list)| (key, list.into())));
    let title = given.values("PROJECT_NAME").join(" ");
    if has_variable(&title) {
        imported.leave_out("PROJECT_NAME", &title, NO_VALUE);
    } else if !["", "My Project"].contains(&title.as_str()) {
        imported.settings.insert("title", title.into());
    }
    let named = NOT_TAKEN.iter().filter(|(key, _)| !given.values(key).is_empty());
    imported.left_out.extend(named.map(|(key, why)| format!("{key}: {why}")));
    let is_other = |key: &&str| !TAKEN.contains(key) && NOT_TAKEN.iter().all(|(named, _)| named != key);
    let others: Vec<&str> = given.keys().filter(is_other).collect();
    imported.left_out.extend(others.first().map(|first| match others.len() {
        1 => format!("{first}: cudoc has no such setting"),
        count => format!("{first} and {} more: cudoc has no such settings", count - 1),
    }));
    Ok(imported)
}

const NO_VALUE: &str = "its variable has a value only in your build";

impl Imported {
    fn leave_out(&mut self, key: &str, value: &str, why: &str) {
        self.left_out.push(format!("{key} `{value}`: {why}"));
    }

    /// Doxyfiles often erase CUDA's qualifiers, which Doxygen cannot read and cudoc lives on.
    fn define(&mut self, value: &str) -> Option<String> {
        if has_variable(value) {
            self.leave_out("PREDEFINED", value, NO_VALUE);
            return None;
        }
        let (define, name) = (value.replacen(":=", "=", 1), value.split([':', '=', '(']).next().unwrap_or("").trim());
        if crate::syntax::is_keyword(name) || name.starts_with("__") && define.trim_end().ends_with('=') {
            self.leave_out("PREDEFINED", value, "cudoc reads that word itself");
            return None;
        }
        Some(define)
    }
}
