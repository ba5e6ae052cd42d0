//! Writes single files for the user, so that a slip of the hand or a full disk loses nothing.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::config::Failure;

/// How many bytes tell the formats apart: `<svg`, `%PDF`, `digr`, and those that open a PNG and a ZIP file.
const SIGNATURE_LENGTH: usize = 4;

/// Writes a figure or a graph, whose format has one of these endings. It replaces only a file of the same format.
pub fn save(path: &Path, bytes: &[u8], endings: &[&str]) -> Result<(), Failure> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if path.is_file() && !endings.contains(&ending.as_str()) && !starts_alike(path, bytes) {
        let message = format!("{} exists, and is no .{} file", path.display(), endings[0]);
        return Err(Failure::new(message, "give -o another name, or remove it first"));
    }
    replace(path, bytes).map_err(|error| {
        Failure::new(format!("cannot write {}: {error}", path.display()), "give -o a place that can be written")
    })
}

/// Whether a file is empty, or has the signature that `bytes` have.
fn starts_alike(path: &Path, bytes: &[u8]) -> bool {
    let mut start = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(SIGNATURE_LENGTH as u64).read_to_end(&mut start));
    read.is_ok() && bytes.starts_with(&start)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Ok(about) = path.metadata() else { return Ok(draft(path, bytes)?.persist(path).map(drop)?) };
    // A pipe or a device, such as /dev/stdout, holds nothing to lose.
    if !about.is_file() {
        return fs::write(path, bytes);
    }
    if about.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let real = path.canonicalize()?;
    let draft = draft(&real, bytes)?;
    draft.as_file().set_permissions(about.permissions())?;
    Ok(draft.persist(real).map(drop)?)
}

/// Writes a file whole or not at all. Fails with `AlreadyExists` if it is there.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Ok(draft(path, bytes)?.persist_noclobber(path).map(drop)?)
}

/// A file with these bytes, beside `path`.
fn draft(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)?;
    // Made as any other file is, where a temporary one would be its owner's alone.
    let mut draft = tempfile::Builder::new().prefix(".cudoc-").make_in(folder, |name| fs::File::create_new(name))?;
    draft.write_all(bytes)?;
    Ok(draft)
}
