//! Tokens in, a small syntax tree out.
//!
//! tree-sitter outlines every file. With the names that it finds, [`reader`] then reads each item from the tokens.

mod ast;
mod outline;
mod print;
mod reader;
mod scalar;
mod visit;

use rayon::prelude::*;
use ustr::UstrMap;

pub use ast::*;
pub use print::{joined, one_line};
pub use reader::is_keyword;
pub use scalar::{BinaryOp, Scalar};
pub use visit::Part;

use crate::preprocess::{Preprocessed, Stream};
use crate::source::{Diagnostic, FileId, Sources, Span, contain_panic};
use outline::{Outline, Sort};

/// The declarations of every file, by file.
pub fn parse(
    sources: &Sources,
    facts: &Preprocessed,
    streams: Vec<Stream>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Vec<Decl>> {
    let top = |index: usize| Span { file: FileId(index as u32), start: 0, end: 0 };
    let outlined = streams
        .par_iter()
        .enumerate()
        .with_max_len(1)
        .map(|(index, stream)| contain_panic(sources, top(index), || outline::outline(stream)));
    let outlines: Vec<Outline> = outlined
        .collect::<Vec<_>>()
        .into_iter()
        .map(|outline| outline.map_err(|fault| diagnostics.push(fault)).unwrap_or_default())
        .collect();
    let mut declared: UstrMap<Vec<(FileId, Sort)>> = UstrMap::default();
    for (file, outline) in sources.ids().zip(&outlines) {
        for (&name, &sort) in &outline.names {
            declared.entry(name).or_default().push((file, sort));
        }
    }
    let read = |(index, stream): (usize, Stream)| {
        let unit = facts.unit(facts.files[index].unit);
        let sort = |name| {
            let seen = declared.get(&name).into_iter().flatten().filter(|(file, _)| unit.reaches(*file));
            seen.fold(0, |all, (_, sort)| all | sort)
        };
        contain_panic(sources, top(index), || {
            reader::read_file(sources, top(index).file, &stream, &outlines[index].starts, &sort)
        })
        .unwrap_or_else(|fault| (Vec::new(), Some(fault)))
    };
    let (files, faults): (Vec<_>, Vec<_>) = streams.into_par_iter().enumerate().with_max_len(1).map(read).unzip();
    diagnostics.extend(faults.into_iter().flatten());
    files
}

/// Reads what an author gives as the value of a parameter: a type, or an expression.
pub fn parse_argument(text: &str) -> Option<Argument> {
    reader::read_argument(text)
}
