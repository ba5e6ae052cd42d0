//! Files as people save them, into clean text.

use std::io;
use std::path::Path;

const MOST_BYTES: u64 = 16 << 20;

/// Reads a file. A pipe or a device might never end, so only an ordinary one is opened.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    super::reads::note(path);
    let about = path.metadata()?;
    if !about.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not an ordinary file"));
    }
    if about.len() > MOST_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is over the file size limit of 16 MiB"));
    }
    std::fs::read(path)
}

/// Reads UTF-8, or UTF-16 with a byte order mark, with any line endings. Other bytes become U+FFFD.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut text = encoding_rs::UTF_8.decode(&read_bytes(path)?).0.into_owned();
    // DOS editors end a file with Ctrl-Z, and some tools pad it with NULs.
    text.truncate(text.trim_end_matches(['\u{1a}', '\0']).len());
    if text.contains('\0') {
        let why = "it is not a text file, or is UTF-16 without a byte order mark";
        return Err(io::Error::new(io::ErrorKind::InvalidData, why));
    }
    if text.contains('\r') {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(text)
}
