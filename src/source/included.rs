//! The files of the tree that are code only because something includes them, such as `opcodes.def`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::embedded::kernel_definition;
use super::entry::{read, relative};
use super::mention::{Directive, Mention, computed_includes, mentions};
use super::{Diagnostic, File, join_path};
use crate::config::Lint;

/// Moves into `code` those of the tree's `others` that it includes, and that those include.
pub(super) fn add_by_name(code: &mut Vec<File>, root: &Path, others: Vec<PathBuf>) -> Vec<Diagnostic> {
    let mut by_name: FxHashMap<String, Vec<(String, PathBuf)>> = FxHashMap::default();
    for path in others {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        by_name.entry(name).or_default().push((relative(root, &path), path));
    }
    let (mut faults, mut searched) = (Vec::new(), 0);
    while searched < code.len() {
        let is_other = |mention: &Mention| by_name.contains_key(mention.file_name()) && !mention.is_standard();
        let of_file = |file: &File| -> Vec<(String, Mention)> {
            mentions(&file.text).filter(is_other).map(|mention| (file.folder().to_owned(), mention)).collect()
        };
        let mut named: Vec<(String, Mention)> = code[searched..].par_iter().flat_map(of_file).collect();
        searched = code.len();
        // Most macros that name a file name data, which is not to be published.
        if named.iter().any(|(_, mention)| matches!(mention.by, Directive::Define(_))) {
            let computed: FxHashSet<&str> = code.iter().flat_map(|file| computed_includes(&file.text)).collect();
            named.retain(|(_, found)| !matches!(&found.by, Directive::Define(name) if !computed.contains(&**name)));
        }
        for (folder, mention) in named {
            let beside = join_path(&folder, &mention.name).filter(|beside| root.join(beside).is_file());
            let tail = format!("/{}", mention.name.trim_start_matches(['.', '/']));
            let fits = |(path, _): &mut (String, PathBuf)| {
                beside.as_ref().map_or_else(|| format!("/{path}").ends_with(&tail), |beside| beside == path)
            };
            let Some(namesakes) = by_name.get_mut(mention.file_name()) else { continue };
            for (name, path) in namesakes.extract_if(.., fits) {
                read(name, path, false).map_or_else(|fault| faults.push(fault), |file| code.push(file));
            }
        }
    }
    // Such as `gemm.cu.jinja`.
    let generators = by_name.into_iter().filter(|(name, _)| name.contains(".cu.") || name.contains(".cuh."));
    faults.extend(generators.flat_map(|(_, files)| files).filter_map(|(name, path)| unread_kernel(name, path)));
    faults
}

fn unread_kernel(name: String, path: PathBuf) -> Option<Diagnostic> {
    let file = read(name, path, false).ok()?;
    let line = file.line(kernel_definition(&file.text)? as u32);
    let message = "this looks like a kernel, but cudoc does not read files of this kind";
    let hint = "document the source that is made of it, or add it to `exclude` in cudoc.toml";
    Some(Diagnostic::new(Lint::KernelNotFound, &file.path, line, message, hint))
}
