//! One file of a tree: whether it is wanted, what it is called, and its text.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Diagnostic, File, read_text};
use crate::config::Lint;

pub(super) const COMPILED: [&str; 7] = ["cu", "hip", "c", "cc", "cpp", "cxx", "c++"];
const INCLUDED: [&str; 11] = ["cuh", "h", "hh", "hpp", "hxx", "h++", "inl", "inc", "ipp", "tpp", "cuinc"];
pub(super) const GUIDES: [&str; 2] = ["md", "markdown"];

pub(super) fn is_wanted(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    COMPILED.iter().chain(&INCLUDED).chain(&GUIDES).any(|known| *known == ending)
}

pub(super) fn relative(root: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

pub(super) fn read(name: String, path: PathBuf, outside: bool) -> Result<File, Diagnostic> {
    match read_text(&path) {
        Ok(text) => Ok(File::new(name, text, path, outside)),
        Err(error) => Err(unreadable(&name, &error)),
    }
}

pub(super) fn unreadable(name: &str, error: &std::io::Error) -> Diagnostic {
    let lint = if error.kind() == ErrorKind::FileTooLarge { Lint::LimitReached } else { Lint::FileNotParsed };
    Diagnostic::new(lint, name, 1, format!("left out: {error}"), "add it to `exclude` in cudoc.toml if it is not code")
}
