//! The images that comments and guides show.

use std::path::Path;

use super::Sources;
use super::decode::read_bytes;

const ENDINGS: [&str; 7] = ["png", "jpg", "jpeg", "gif", "webp", "avif", "svg"];

pub(super) fn is_image(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

impl Sources {
    /// An image of the tree. There is none where a link leads outside, or where an SVG could run code.
    pub fn image(&self, path: &str) -> Option<Vec<u8>> {
        let path = Some(self.root.join(path)).filter(|path| is_image(path))?;
        super::reads::note(&path);
        let real = path.canonicalize().ok().filter(|real| real.starts_with(&self.root) && is_image(real))?;
        let is_svg = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
        read_bytes(&real).ok().filter(|bytes| !is_svg || !could_run_code(bytes))
    }
}

fn could_run_code(svg: &[u8]) -> bool {
    let text = String::from_utf8_lossy(svg).to_ascii_lowercase().replace("description", "");
    let mut words = text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '/'));
    let has_handler = words.any(|word| word.starts_with("on") && word.contains('='));
    has_handler || ["script", "foreignobject", "<!entity", "&#", "\0"].iter().any(|sign| text.contains(sign))
}
