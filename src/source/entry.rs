//! One file of a tree: whether it is wanted, what it is called, and its text.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Diagnostic, File, embedded, read_text};
use crate::config::Lint;

pub(super) const COMPILED: [&str; 7] = ["cu", "hip", "c", "cc", "cpp", "cxx", "c++"];
const INCLUDED: [&str; 16] =
    ["cuh", "hiph", "h", "hh", "hpp", "hxx", "h++", "inl", "inc", "ipp", "ixx", "tpp", "tcc", "txx", "cuinc", "cuinl"];
pub(super) const GUIDES: [&str; 2] = ["md", "markdown"];
/// What follows a file's own ending in a template for CMake or Autoconf.
const TEMPLATES: [&str; 2] = [".in", ".cmake"];

/// In lower case.
pub(super) fn ending(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub(super) fn is_cpp(name: &str) -> bool {
    let ending = ending(name);
    COMPILED.iter().chain(&INCLUDED).any(|known| *known == ending)
}

/// The source file that a build makes of a template, such as `config.h` of `config.h.in`.
pub(super) fn product_of(name: &str) -> Option<&str> {
    TEMPLATES.iter().find_map(|suffix| name.strip_suffix(suffix)).filter(|product| is_cpp(product))
}

/// Whether a file of this name is read though nothing includes it.
pub fn is_wanted(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let ending = ending(&name);
    is_cpp(&name) || product_of(&name).is_some() || GUIDES.contains(&&*ending) || embedded::HOSTS.contains(&&*ending)
}

/// A file of the tree. There is none for a script or a notebook that holds no CUDA.
pub(super) fn read_listed(root: &Path, path: PathBuf) -> Option<Result<File, Diagnostic>> {
    let name = relative(root, &path);
    if !embedded::HOSTS.contains(&ending(&name).as_str()) {
        return Some(read(name, path, false));
    }
    match read_text(&path) {
        Ok(text) => embedded::cuda_in(name, &text, path),
        Err(error) => (error.kind() != ErrorKind::InvalidData).then(|| Err(unreadable(&name, &error))),
    }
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
