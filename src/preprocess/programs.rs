//! Which folders belong to one program, in a tree that may hold many.

use rustc_hash::FxHashSet;

use super::scan::Scanned;
use crate::source::{File, Sources};

/// The folders that hold a `main`.
pub struct Programs(FxHashSet<String>);

impl Programs {
    pub(super) fn new(sources: &Sources, scanned: &[Scanned]) -> Self {
        let has_main = |scanned: &Scanned| {
            let mut heads = scanned.tokens.windows(3);
            heads.any(|head| head[1].is("main") && head[2].is("(") && matches!(&*head[0].text, "int" | "void" | "auto"))
        };
        let mains = sources.files.iter().zip(scanned).filter(|(file, scanned)| file.is_compiled() && has_main(scanned));
        Self(mains.map(|(file, _)| file.folder().to_owned()).collect())
    }

    /// Whether the file at `path` lies in the folder of a program that `user` is no part of.
    pub fn is_foreign(&self, path: &str, user: &File) -> bool {
        let mut folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
        let program = folders.find(|folder| self.0.contains(*folder));
        program.is_some_and(|folder| !user.path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/')))
    }
}
