//! Turns a Doxyfile's settings into those of `cudoc.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use crate::config::Failure;
use crate::source::read_text;

const TAKEN: [&str; 7] =
    ["PROJECT_NAME", "INPUT", "EXCLUDE", "EXCLUDE_PATTERNS", "INCLUDE_PATH", "PREDEFINED", "RECURSIVE"];
/// The other settings that change what Doxygen reads, each with why it is left out.
const NOT_TAKEN: [(&str, &str); 9] = [
    ("FILE_PATTERNS", "cudoc reads all CUDA, C, C++ and Markdown"),
    ("EXCLUDE_SYMBOLS", "cudoc leaves out files, not names"),
    ("ALIASES", "a command of your own stays as it is typed"),
    ("ENABLED_SECTIONS", "every @cond section is hidden"),
    ("INPUT_FILTER", "cudoc runs no programs"),
    ("FILTER_PATTERNS", "cudoc runs no programs"),
    ("TAGFILES", "cudoc links only within its own site"),
    ("IMAGE_PATH", "an image is found by its name anywhere in the tree"),
    ("@INCLUDE", "give that file to --doxyfile to see its settings"),
];

/// What a Doxyfile gives.
#[derive(Default)]
pub struct Imported {
    /// By the keys of `cudoc.toml`.
    pub settings: BTreeMap<&'static str, toml::Value>,
    /// Each with its reason.
    pub left_out: Vec<String>,
}

/// `root` is the folder of `cudoc.toml`.
pub fn import(doxyfile: &Path, root: &Path) -> Result<Imported, Failure> {
    let fault =
        |why: String| Failure::new(format!("cannot read {}: {why}", doxyfile.display()), "give --doxyfile a Doxyfile");
    let mut given = parse(&read_text(doxyfile).map_err(|error| fault(error.to_string()))?);
    if given.is_empty() {
        return Err(fault("it has no line of the form NAME = VALUE".into()));
    }
    let mut imported = Imported::default();
    for (key, values) in given.iter_mut().filter(|(key, _)| TAKEN.contains(&key.as_str())) {
        for value in values.iter_mut() {
            // CMake's names for the top of the tree.
            for variable in ["PROJECT_SOURCE_DIR", "CMAKE_SOURCE_DIR"] {
                let top = root.to_string_lossy();
                *value = value.replace(&format!("@{variable}@"), &top).replace(&format!("${{{variable}}}"), &top);
            }
        }
        let has_variable =
            |value: &mut String| value.contains("$(") || value.contains("${") || value.matches('@').count() > 1;
        for value in values.extract_if(.., has_variable) {
            imported.leave_out(key, &value, "its variable has a value only in your build");
        }
    }
    let values = |key: &str| given.get(key).map_or(&[][..], Vec::as_slice);
    // Paths start from wherever Doxygen is run: beside its file, or at the top of the tree.
    let beside = crate::source::root_of(doxyfile)?;
    let found_from = |folder: &&Path| values("INPUT").iter().filter(|input| folder.join(input).exists()).count();
    let start = [root, &beside].into_iter().max_by_key(found_from).unwrap_or(root);
    let mut paths = |key: &str| {
        let in_tree = |value: &String| match start.join(value.replace('\\', "/")).canonicalize() {
            Ok(path) if path.starts_with(root) => Some(path.strip_prefix(root).ok()?.to_owned()),
            found => {
                imported.leave_out(
                    key,
                    value,
                    if found.is_ok() { "it lies outside the tree" } else { "it does not exist" },
                );
                None
            }
        };
        values(key).iter().filter_map(in_tree).collect::<Vec<PathBuf>>()
    };
    let (inputs, excluded, include_dirs) = (paths("INPUT"), paths("EXCLUDE"), paths("INCLUDE_PATH"));
    let mut exclude = all_but(&inputs);
    exclude.extend(excluded.iter().map(|path| anchored(path)));
    for pattern in values("EXCLUDE_PATTERNS") {
        let line = as_gitignore(pattern);
        match GitignoreBuilder::new(root).add_line(None, &line) {
            Ok(_) => exclude.push(line),
            Err(_) => imported.leave_out("EXCLUDE_PATTERNS", pattern, "it is not a pattern"),
        }
    }
    let defines: Vec<String> = values("PREDEFINED").iter().filter_map(|value| imported.define(value)).collect();
    let include_dirs =
        include_dirs.iter().map(|path| format!(".{}", slashed(path)).trim_start_matches("./").to_owned());
    let lists = [("exclude", exclude), ("defines", defines), ("include-dirs", include_dirs.collect())];
    imported.settings.extend(lists.into_iter().filter(|list| !list.1.is_empty()).map(|(key, list)| (key, list.into())));
    let title = values("PROJECT_NAME").join(" ");
    imported.settings.extend((!["", "My Project"].contains(&title.as_str())).then(|| ("title", title.into())));
    if values("RECURSIVE") == ["NO"] {
        imported.leave_out("RECURSIVE", "NO", "cudoc reads subfolders");
    }
    let named = NOT_TAKEN.iter().filter(|(key, _)| !values(key).is_empty());
    imported.left_out.extend(named.map(|(key, why)| format!("{key}: {why}")));
    let is_other = |key: &&String| !TAKEN.contains(&key.as_str()) && NOT_TAKEN.iter().all(|named| named.0 != *key);
    let others: Vec<&String> = given.keys().filter(is_other).filter(|key| !values(key).is_empty()).collect();
    imported.left_out.extend(others.first().map(|first| match others.len() {
        1 => format!("{first}: cudoc has no such setting"),
        count => format!("{first} and {} more: cudoc has no such settings", count - 1),
    }));
    Ok(imported)
}

impl Imported {
    fn leave_out(&mut self, key: &str, value: &str, why: &str) {
        self.left_out.push(format!("{key} `{value}`: {why}"));
    }

    /// Doxyfiles often erase CUDA's qualifiers, which Doxygen cannot read and cudoc lives on.
    fn define(&mut self, value: &str) -> Option<String> {
        let (define, name) = (value.replacen(":=", "=", 1), value.split([':', '=', '(']).next().unwrap_or("").trim());
        if crate::syntax::is_keyword(name) || name.starts_with("__") && define.trim_end().ends_with('=') {
            self.leave_out("PREDEFINED", value, "cudoc reads that word itself");
            return None;
        }
        Some(define)
    }
}

/// The values of each key.
fn parse(text: &str) -> BTreeMap<String, Vec<String>> {
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let joined: String =
        lines.flat_map(|line| line.strip_suffix('\\').map_or([line, "\n"], |start| [start, " "])).collect();
    let mut settings: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (key, text) in joined.lines().filter_map(|line| line.split_once('=')) {
        let name = key.trim_end_matches('+').trim();
        if !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || "_@".contains(c)) {
            let values = settings.entry(name.to_owned()).or_default();
            values.truncate(if key.ends_with('+') { values.len() } else { 0 });
            values.extend(words(text));
        }
    }
    settings
}

/// Spaces part the values, except within double quotes. A backslash escapes only a quote, as paths have them.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut is_quoted, mut characters) = (vec![String::new()], false, text.chars().peekable());
    while let Some(c) = characters.next() {
        let last = words.len() - 1;
        match c {
            '\\' if characters.next_if_eq(&'"').is_some() => words[last].push('"'),
            '"' => is_quoted = !is_quoted,
            ' ' | '\t' if !is_quoted => words.push(String::new()),
            '#' if !is_quoted && words[last].is_empty() => break,
            _ => words[last].push(c),
        }
    }
    words.iter().map(|word| word.trim_end_matches(',').to_owned()).filter(|word| !word.is_empty()).collect()
}

/// `/a/b`, or nothing for the top.
fn slashed(path: &Path) -> String {
    path.iter().map(|part| format!("/{}", part.to_string_lossy())).collect()
}

/// The pattern for just this path.
fn anchored(path: &Path) -> String {
    slashed(path).replace('[', "\\[").replace('*', "\\*").replace('?', "\\?")
}

/// The patterns that leave out everything but some paths and the README.
fn all_but(inputs: &[PathBuf]) -> Vec<String> {
    let is_outermost = |input: &&PathBuf| inputs.iter().all(|other| other == *input || !input.starts_with(other));
    let inputs: BTreeSet<&Path> = inputs.iter().filter(is_outermost).map(PathBuf::as_path).collect();
    if inputs.is_empty() || inputs.contains(Path::new("")) {
        return Vec::new();
    }
    let mut patterns = vec!["/*".to_owned()];
    let on_the_way = inputs.iter().flat_map(|input| input.ancestors()).chain([Path::new("README.md")]);
    for path in on_the_way.collect::<BTreeSet<_>>().into_iter().filter(|path| *path != Path::new("")) {
        patterns.push(format!("!{}", anchored(path)));
        let leads_on = inputs.iter().any(|input| *input != path && input.starts_with(path));
        patterns.extend(leads_on.then(|| format!("{}/*", anchored(path))));
    }
    patterns
}

/// Doxygen matches a pattern against the whole path, and its `*` crosses folders.
fn as_gitignore(pattern: &str) -> String {
    let inner = pattern.trim_start_matches("*/");
    let inner = inner.strip_suffix('*').filter(|folder| folder.ends_with('/')).unwrap_or(inner);
    if inner.trim_end_matches('/').contains('/') {
        format!("**/{}", inner.replace("/*/", "/**/"))
    } else {
        inner.to_owned()
    }
}
