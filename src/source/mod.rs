//! Folders in, decoded files out. This is the only stage that reads the tree.

mod decode;
mod diagnostic;
mod discover;
mod embedded;
mod entry;
mod git;
mod headers;
mod included;
mod mention;
mod reads;
mod revision;
mod scratch;
mod settings;
mod shown;
mod walk;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

pub use decode::read_text;
pub use diagnostic::{Diagnostic, contain_panic};
pub use discover::{MANIFEST, load, load_any, read_theme};
pub use embedded::kernel_definition;
pub use entry::is_wanted;
pub use revision::Revision;
pub use settings::{load_config, moved_config, root_of};
pub use shown::IMAGE_ENDINGS;
pub use walk::exact_pattern;
pub use watch::{Watched, Watcher};

/// An index into [`Sources::files`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct FileId(pub u32);

impl FileId {
    /// cudoc's own declarations of what the CUDA toolkit provides.
    pub const PRELUDE: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A range of bytes in one decoded file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn contains(self, inner: Self) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }
}

/// A decoded file: UTF-8, with `\n` as its only line ending.
pub struct File {
    /// Relative to the root, with `/`. A file from outside the tree has only the name that included it.
    pub path: String,
    pub text: String,
    /// Read to understand the tree, but never documented or copied.
    pub outside: bool,
    pub on_disk: PathBuf,
    /// For a script or a notebook, its stretches of CUDA in order. Any other file is one program, and has none.
    pub parts: Vec<Part>,
    /// The other paths at which symbolic links in the tree show it; or for a template, that of what is made of it.
    links: Vec<String>,
    line_starts: Vec<u32>,
    has_compiled_ending: bool,
}

/// A stretch of a file that holds several programs. It ends where the next starts.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    pub start: u32,
    /// Which of the file's programs it belongs to, counted from 0.
    pub program: u32,
}

impl File {
    pub fn new(path: String, text: String, on_disk: PathBuf, outside: bool) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32 + 1);
        let file = Self {
            has_compiled_ending: false,
            line_starts: std::iter::once(0).chain(breaks).collect(),
            path,
            text,
            outside,
            on_disk,
            parts: Vec::new(),
            links: Vec::new(),
        };
        Self { has_compiled_ending: entry::COMPILED.contains(&file.ending().as_str()), ..file }
    }

    /// Its own path, and those that lead to it through a link.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.path).chain(&self.links).map(String::as_str)
    }

    /// The line of a byte, from 1.
    pub fn line(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// Where a line starts; past the last line, the end of the text.
    pub fn line_start(&self, line: u32) -> u32 {
        self.line_starts.get(line.saturating_sub(1) as usize).copied().unwrap_or(self.text.len() as u32)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }

    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// In lower case. A template has that of the file which is made of it.
    pub fn ending(&self) -> String {
        entry::ending(entry::product_of(self.name()).unwrap_or(self.name()))
    }

    /// Whether a compiler would be given this file, rather than include it.
    pub fn is_compiled(&self) -> bool {
        self.has_compiled_ending && !self.outside || !self.parts.is_empty()
    }
}

/// Everything that was read.
#[derive(Default)]
pub struct Sources {
    pub root: PathBuf,
    /// The prelude, then the tree's code by path, then headers from outside it.
    pub files: Vec<File>,
    /// Markdown files, by path.
    pub guides: Vec<File>,
    exclude: Vec<String>,
    /// The path of every file that may be published, once a comment or a guide has referred to one.
    publishable: OnceLock<BTreeSet<String>>,
}

impl Sources {
    pub fn new(root: PathBuf, code: Vec<File>, guides: Vec<File>) -> Self {
        let text = concat!(
            include_str!("prelude/compiler.cuh"),
            include_str!("prelude/macros.cuh"),
            include_str!("prelude/limits.cuh"),
            include_str!("prelude/types.cuh"),
            include_str!("prelude/traits.cuh"),
            include_str!("prelude/std.cuh"),
            include_str!("prelude/containers.cuh"),
            include_str!("prelude/thrust.cuh"),
            include_str!("prelude/algorithms.cuh"),
            include_str!("prelude/collectives.cuh"),
            include_str!("prelude/groups.cuh"),
            include_str!("prelude/libcudacxx.cuh"),
            include_str!("prelude/tensor_maps.cuh"),
            include_str!("prelude/cub.cuh"),
            include_str!("prelude/cub_movement.cuh"),
            include_str!("prelude/aten.cuh"),
            include_str!("prelude/libraries.cuh"),
        );
        let prelude = File::new("<built-in>".into(), [text, cute_for(&code)].concat(), PathBuf::new(), true);
        Self { root, files: std::iter::once(prelude).chain(code).collect(), guides, ..Self::default() }
    }

    pub fn file(&self, id: FileId) -> &File {
        &self.files[id.index()]
    }

    pub fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    pub fn text(&self, span: Span) -> &str {
        self.file(span.file).text.get(span.start as usize..span.end as usize).unwrap_or("")
    }

    pub fn line(&self, span: Span) -> u32 {
        self.file(span.file).line(span.start)
    }

    /// `path:line`.
    pub fn place(&self, span: Span) -> String {
        format!("{}:{}", self.file(span.file).path, self.line(span))
    }

    /// `name:line`, for where there is little room.
    pub fn short_place(&self, span: Span) -> String {
        format!("{}:{}", self.file(span.file).name(), self.line(span))
    }

    /// "line 12" for a reader of the file `home`, or "other.cuh:12".
    pub fn line_from(&self, home: FileId, span: Span) -> String {
        if span.file == home { format!("line {}", self.line(span)) } else { self.short_place(span) }
    }
}

/// The prelude's CuTe, which only a tree that includes CuTe pays for.
fn cute_for(code: &[File]) -> &'static str {
    let includes_it = |file: &File| file.text.contains("<cute/") || file.text.contains("\"cute/");
    if code.iter().any(|file| file.path.ends_with("cute/layout.hpp")) {
        concat!(include_str!("prelude/cute_present.cuh"), include_str!("prelude/cute.cuh"))
    } else if code.iter().any(includes_it) {
        concat!(include_str!("prelude/cute_missing.cuh"), include_str!("prelude/cute.cuh"))
    } else {
        ""
    }
}

/// Follows `relative` from `folder`, both with `/`. There is no result above the root.
pub fn join_path(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// How many leading folders two paths share.
pub fn shared_depth(a: &str, b: &str) -> usize {
    let same = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let ends_there = |path: &str| path.as_bytes().get(same).is_none_or(|&next| next == b'/');
    a.bytes().take(same).filter(|&byte| byte == b'/').count() + usize::from(ends_there(a) && ends_there(b))
}
