//! The images and the texts that comments and guides show. A file that git ignores or `exclude` names is never one.

use std::collections::BTreeSet;

use super::decode::read_bytes;
use super::entry::{ending, relative};
use super::walk::{self, Hidden};
use super::{MANIFEST, Sources, join_path, read_text, shared_depth};

pub const IMAGE_ENDINGS: [&str; 7] = ["png", "jpg", "jpeg", "gif", "webp", "avif", "svg"];

fn is_image(path: &str) -> bool {
    IMAGE_ENDINGS.contains(&ending(path).as_str())
}

impl Sources {
    fn publishable(&self) -> &BTreeSet<String> {
        self.publishable.get_or_init(|| {
            let listing = walk::list(&self.root, &self.exclude, Hidden::Listed).unwrap_or_default();
            listing.paths.iter().map(|path| relative(&self.root, path)).collect()
        })
    }

    /// Where a path leads through any symbolic links, if that is a file which may be published.
    fn published(&self, path: &str) -> Option<&str> {
        super::reads::note(&self.root.join(path));
        let real = self.root.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.root))?;
        self.publishable().get(&relative(&self.root, &real)).map(String::as_str)
    }

    /// Whether the tree has a file or a folder at this path that may be published.
    pub fn has(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        let first_inside = self.publishable().range(folder.clone()..).next();
        self.publishable().contains(path) || first_inside.is_some_and(|file| file.starts_with(&folder))
    }

    /// The files whose paths end in `name`, which is how Doxygen finds them. A built site's copies are not among them.
    pub fn files_named(&self, name: &str) -> impl Iterator<Item = &str> {
        let is_named =
            move |path: &&str| path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        let is_hidden = |path: &str| path.split('/').any(|part| part.starts_with('.'));
        let is_copy = |path: &str| {
            path.match_indices("image/").any(|(at, _)| self.root.join(&path[..at]).join(MANIFEST).exists())
        };
        self.publishable()
            .iter()
            .map(String::as_str)
            .filter(is_named)
            .filter(move |path| !is_hidden(path) && !is_copy(path))
    }

    /// An image of the tree. There is none where an SVG could run code.
    pub fn image(&self, path: &str) -> Option<Vec<u8>> {
        let real = self.published(Some(path).filter(|path| is_image(path))?).filter(|real| is_image(real))?;
        read_bytes(&self.root.join(real)).ok().filter(|bytes| ending(path) != "svg" || !could_run_code(bytes))
    }

    /// The text of the file that a comment in the file at `from` quotes: the one beside it, or else the nearest.
    pub fn quoted(&self, name: &str, from: &str) -> Option<String> {
        let beside = join_path(from.rsplit_once('/').map_or("", |(folder, _)| folder), name);
        let beside =
            beside.and_then(|beside| self.files_named(&beside).find(|path| *path == beside).map(str::to_owned));
        let nearest = || self.files_named(name).max_by_key(|path| shared_depth(path, from)).map(str::to_owned);
        read_text(&self.root.join(beside.or_else(nearest)?)).ok()
    }
}

fn could_run_code(svg: &[u8]) -> bool {
    let text = String::from_utf8_lossy(svg).to_ascii_lowercase().replace("description", "");
    let mut words = text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '/'));
    let has_handler = words.any(|word| word.starts_with("on") && word.contains('='));
    has_handler || ["script", "foreignobject", "<!entity", "&#", "\0"].iter().any(|sign| text.contains(sign))
}
