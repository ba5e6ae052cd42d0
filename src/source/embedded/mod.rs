//! The CUDA in Python's strings and in notebooks' cells.
//!
//! Such a file is read as its CUDA alone, with each line where it stands and all other lines empty. So nothing else
//! of it can be published, and every line number is true.

mod literal;
mod notebook;
mod python;

use std::path::PathBuf;

use petgraph::unionfind::UnionFind;

use super::{Diagnostic, File, Part};
use crate::config::Lint;

/// The endings of the files that may hold CUDA.
pub(super) const HOSTS: [&str; 2] = ["py", "ipynb"];
/// How far after its qualifier a function's body may start.
const LONGEST_HEAD: usize = 4000;

/// Some text, and the line of the file on which it starts.
struct Chunk {
    line: u32,
    text: String,
}

/// The stretches of CUDA in one file.
#[derive(Default)]
struct Found {
    snippets: Vec<Vec<Chunk>>,
    /// Pairs of those that are compiled together.
    joined: Vec<(usize, usize)>,
}

/// Where some text first defines a kernel.
pub fn kernel_definition(text: &str) -> Option<usize> {
    definition(text, "__global__")
}

/// Where a qualifier is first followed by a name, parameters and a body. A mere mention of it is not.
fn definition(text: &str, qualifier: &str) -> Option<usize> {
    text.match_indices(qualifier).map(|(at, _)| at).find(|&at| {
        let rest = &text[at + qualifier.len()..];
        let rest = &rest[..rest.floor_char_boundary(LONGEST_HEAD)];
        let statement = rest.split(';').next().unwrap_or("");
        let has_body = statement
            .split_once('(')
            .and_then(|(_, rest)| rest.split_once(')'))
            .is_some_and(|(_, rest)| rest.contains('{'));
        rest.starts_with(char::is_whitespace) && has_body
    })
}

fn defines_gpu_function(text: &str) -> bool {
    kernel_definition(text).or_else(|| definition(text, "__device__")).is_some()
}

/// The CUDA of a script or a notebook, if it has any.
pub(super) fn cuda_in(name: String, text: &str, on_disk: PathBuf) -> Option<Result<File, Diagnostic>> {
    if !text.contains("__global__") && !text.contains("__device__") {
        return None;
    }
    let found = if super::entry::ending(&name) == "py" { Ok(python::snippets(text)) } else { notebook::snippets(text) };
    match found {
        Ok(found) if found.snippets.is_empty() => None,
        Ok(found) => {
            let (text, parts) = found.laid_out();
            Some(Ok(File { parts, ..File::new(name, text, on_disk, false) }))
        }
        Err(error) => {
            let (message, hint) = (format!("left out: {error}"), "save it again with Jupyter");
            Some(Err(Diagnostic::new(Lint::FileNotParsed, &name, error.line() as u32, message, hint)))
        }
    }
}

impl Found {
    fn laid_out(self) -> (String, Vec<Part>) {
        let mut programs = UnionFind::new(self.snippets.len());
        self.joined.iter().for_each(|&(a, b)| _ = programs.union(a, b));
        let mut snippets: Vec<(usize, Vec<Chunk>)> = programs.into_labeling().into_iter().zip(self.snippets).collect();
        snippets.sort_by_key(|(_, chunks)| chunks.first().map(|chunk| chunk.line));
        let (mut text, mut line, mut parts, mut labels) = (String::new(), 1, Vec::new(), Vec::new());
        for (label, chunks) in snippets {
            if !labels.contains(&label) {
                labels.push(label);
            }
            let program = labels.iter().position(|&known| known == label).unwrap_or(0) as u32;
            parts.push(Part { start: text.len() as u32, program });
            for chunk in chunks {
                while line < chunk.line {
                    let is_in_directive = last_line(&text).trim_start().starts_with('#');
                    text += if is_in_directive { " \\\n" } else { "\n" };
                    line += 1;
                }
                line += chunk.text.matches('\n').count() as u32;
                text += &chunk.text;
            }
            if !text.ends_with('\n') {
                text.push('\n');
                line += 1;
            }
        }
        (text, parts)
    }
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or(text)
}
