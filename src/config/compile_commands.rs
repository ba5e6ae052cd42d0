//! The `-D` and `-I` flags in a JSON compilation database.

use std::path::{Path, PathBuf};

use serde::Deserialize;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub struct FileFlags {
    pub file: PathBuf,
    pub defines: Vec<String>,
    pub include_dirs: Vec<PathBuf>,
}

/// Reads the database `json`, which lies in `folder`.
pub fn flags_by_file(json: &str, folder: &Path) -> Result<Vec<FileFlags>, serde_json::Error> {
    let entries: Vec<Entry> = serde_json::from_str(json)?;
    Ok(entries.into_iter().map(|entry| flags(entry, folder)).collect())
}

fn flags(entry: Entry, folder: &Path) -> FileFlags {
    let directory = folder.join(entry.directory);
    let mut flags = FileFlags { file: directory.join(entry.file), defines: Vec::new(), include_dirs: Vec::new() };
    let words = entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let mut value = |flag: &str| match word.strip_prefix(flag)? {
            "" => words.next().map(String::as_str),
            joined => Some(joined.trim_start_matches('=')),
        };
        if let Some(define) = value("-D") {
            flags.defines.push(define.to_owned());
        } else if let Some(dir) = value("-I").or_else(|| value("-isystem")).or_else(|| value("-iquote")) {
            flags.include_dirs.push(directory.join(dir));
        }
    }
    flags
}
