//! A Doxyfile's keys and values.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::config::Failure;
use crate::source::{read_text, root_of};

/// As in Doxygen.
const DEEPEST_INCLUDE: usize = 10;
/// In these a comma is part of the value.
const KEEP_COMMAS: [&str; 2] = ["PREDEFINED", "PROJECT_NAME"];

pub(super) struct Settings {
    values: BTreeMap<String, Vec<String>>,
    root: PathBuf,
    /// The Doxyfile's own.
    pub folder: PathBuf,
}

impl Settings {
    pub fn read(doxyfile: &Path, root: &Path) -> Result<Self, Failure> {
        let mut settings = Self { values: BTreeMap::new(), root: root.to_owned(), folder: root_of(doxyfile)? };
        settings.add_file(doxyfile, 0)?;
        if settings.values.is_empty() {
            return Err(unreadable(doxyfile, &"it has no line of the form NAME = VALUE"));
        }
        Ok(settings)
    }

    pub fn values(&self, key: &str) -> &[String] {
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    /// Those that have a value.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter(|(_, values)| !values.is_empty()).map(|(key, _)| key.as_str())
    }

    fn add_file(&mut self, file: &Path, depth: usize) -> Result<(), Failure> {
        let text = read_text(file).map_err(|error| unreadable(file, &error))?;
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let joined: String =
            lines.flat_map(|line| line.strip_suffix('\\').map_or([line, "\n"], |start| [start, " "])).collect();
        for (key, text) in joined.lines().filter_map(|line| line.split_once('=')) {
            let name = key.trim_end_matches('+').trim();
            let is_key = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || "_@".contains(c);
            if name.is_empty() || !name.chars().all(is_key) {
                continue;
            }
            let words: Vec<String> =
                words(text, !KEEP_COMMAS.contains(&name)).iter().map(|word| self.filled(word)).collect();
            if name == "@INCLUDE" {
                words.iter().try_for_each(|included| self.include(included, depth + 1))?;
                continue;
            }
            let values = self.values.entry(name.to_owned()).or_default();
            values.truncate(if key.ends_with('+') { values.len() } else { 0 });
            values.extend(words);
        }
        Ok(())
    }

    fn include(&mut self, name: &str, depth: usize) -> Result<(), Failure> {
        let folders = || std::iter::once("").chain(self.values("@INCLUDE_PATH").iter().map(String::as_str));
        let starts = [&self.folder, &self.root].into_iter();
        let places: Vec<PathBuf> =
            starts.flat_map(|start| folders().map(move |folder| start.join(folder).join(name))).collect();
        let file =
            places.into_iter().find(|file| file.is_file()).filter(|_| depth <= DEEPEST_INCLUDE).ok_or_else(|| {
                let message = format!("`@INCLUDE = {name}` cannot be followed, and may leave files out");
                Failure::new(message, "give --doxyfile a file that has all the settings, as `doxygen -x` prints them")
            })?;
        self.add_file(&file, depth)
    }

    /// With CMake's names for the tree's folders replaced.
    fn filled(&self, value: &str) -> String {
        let known = [
            ("PROJECT_SOURCE_DIR", &self.root),
            ("CMAKE_SOURCE_DIR", &self.root),
            ("CMAKE_CURRENT_SOURCE_DIR", &self.folder),
            ("CMAKE_CURRENT_LIST_DIR", &self.folder),
        ];
        known.iter().fold(value.to_owned(), |value, (name, folder)| {
            let folder = folder.to_string_lossy();
            value.replace(&format!("@{name}@"), &folder).replace(&format!("${{{name}}}"), &folder)
        })
    }
}

fn unreadable(file: &Path, why: &dyn std::fmt::Display) -> Failure {
    Failure::new(format!("cannot read {}: {why}", file.display()), "give --doxyfile a Doxyfile")
}

/// The first `$(NAME)`, `${NAME}` or `@NAME@`.
pub(super) fn variable(value: &str) -> Option<Range<usize>> {
    [("$(", ')'), ("${", '}'), ("@", '@')].into_iter().find_map(|(open, close)| {
        let start = value.find(open)?;
        let name = start + open.len();
        let length = value[name..].find(|c: char| !c.is_alphanumeric() && c != '_')?;
        value[name + length..].starts_with(close).then_some(start..name + length + 1)
    })
}

pub(super) fn has_variable(value: &str) -> bool {
    variable(value).is_some()
}

/// Spaces part the values, except within double quotes. A backslash escapes only a quote, as paths have them.
fn words(text: &str, commas_part: bool) -> Vec<String> {
    let (mut words, mut is_quoted, mut characters) = (vec![String::new()], false, text.chars().peekable());
    while let Some(c) = characters.next() {
        let last = words.len() - 1;
        match c {
            '\\' if characters.next_if_eq(&'"').is_some() => words[last].push('"'),
            '"' => is_quoted = !is_quoted,
            ' ' | '\t' if !is_quoted => words.push(String::new()),
            ',' if !is_quoted && commas_part => words.push(String::new()),
            '#' if !is_quoted && words[last].is_empty() => break,
            _ => words[last].push(c),
        }
    }
    words.iter().map(|word| word.trim_end_matches(',').to_owned()).filter(|word| !word.is_empty()).collect()
}
