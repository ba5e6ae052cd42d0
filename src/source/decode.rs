//! Bytes as people save them, into clean text.

use std::io;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

const MOST_BYTES: u64 = 16 << 20;

/// Reads a text file in whatever encoding and line endings it has.
pub fn read_text(path: &Path) -> io::Result<String> {
    if path.metadata()?.len() > MOST_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is over the file size limit of 16 MiB"));
    }
    decode(std::fs::read(path)?).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not a text file"))
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let mut text = match Encoding::for_bom(&bytes).map(|(encoding, _)| encoding).or_else(|| bare_utf16(&bytes)) {
        Some(encoding) => encoding.decode(&bytes).0.into_owned(),
        None => String::from_utf8(bytes).unwrap_or_else(|error| legacy(error.as_bytes())),
    };
    // DOS editors end a file with Ctrl-Z, and some tools pad it with NULs.
    text.truncate(text.trim_end_matches(['\u{1a}', '\0']).len());
    if text.contains('\0') {
        return None;
    }
    if text.contains('\r') {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    Some(text)
}

/// Code is mostly ASCII, so in UTF-16 every other byte is zero.
fn bare_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let sample = &bytes[..bytes.len().min(4096)];
    let zeros = |first: usize| sample.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    let lopsided = even.max(odd) * 4 > sample.len() && even.min(odd) * 20 < sample.len();
    lopsided.then_some(if odd > even { UTF_16LE } else { UTF_16BE })
}

fn legacy(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny).decode(bytes).0.into_owned()
}
