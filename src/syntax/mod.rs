//! Tokens in, a small syntax tree out.
//!
//! tree-sitter outlines every file. With the names that it finds, [`reader`] then reads each item from the tokens.

mod ast;
mod literal;
mod mend;
mod outline;
mod print;
mod reader;
mod scalar;
mod visit;
mod words;

use std::borrow::Borrow;
use std::cmp::Reverse;

use rayon::prelude::*;
use ustr::UstrMap;

pub use ast::*;
pub use literal::string_units;
pub use print::{joined, one_line, with_commas};
pub use scalar::{BinaryOp, Scalar};
pub use visit::Part;
pub use words::is_keyword;

use crate::preprocess::{Preprocessed, Stream};
use crate::source::{Diagnostic, FileId, Sources, Span, contain_panic};
use outline::{Outline, Sort};

/// The declarations of every file, by file.
pub fn parse(
    sources: &Sources,
    facts: &Preprocessed,
    mut streams: Vec<Stream>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Vec<Decl>> {
    let top = |index: usize| Span { file: FileId(index as u32), start: 0, end: 0 };
    streams.par_iter_mut().zip(&sources.files).for_each(|(stream, file)| mend::mend(&file.text, stream));
    let outlined = largest_first(streams.iter().collect(), |index, stream| {
        contain_panic(sources, top(index), || outline::outline(stream))
    });
    let outlines: Vec<Outline> = outlined
        .into_iter()
        .map(|outline| outline.map_err(|fault| diagnostics.push(fault)).unwrap_or_default())
        .collect();
    let mut declared: UstrMap<Vec<(FileId, Sort)>> = UstrMap::default();
    for (file, outline) in sources.ids().zip(&outlines) {
        for (&name, &sort) in &outline.names {
            declared.entry(name).or_default().push((file, sort));
        }
    }
    let read = |index: usize, stream: Stream| {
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
    let (files, faults): (Vec<_>, Vec<_>) = largest_first(streams, read).into_iter().unzip();
    diagnostics.extend(faults.into_iter().flatten());
    files
}

/// Works on all cores. One file may be half of the work, and begun last it would leave the other cores idle.
fn largest_first<S: Borrow<Stream> + Send, T: Send>(streams: Vec<S>, work: impl Fn(usize, S) -> T + Sync) -> Vec<T> {
    let mut queue: Vec<(usize, S)> = streams.into_iter().enumerate().collect();
    queue.sort_by_cached_key(|(_, stream)| {
        Reverse(stream.borrow().all().iter().map(|part| part.tokens.len()).sum::<usize>())
    });
    let mut done: Vec<(usize, T)> =
        queue.into_iter().par_bridge().map(|(index, stream)| (index, work(index, stream))).collect();
    done.sort_by_key(|result| result.0);
    done.into_iter().map(|result| result.1).collect()
}

/// Reads what an author gives as the value of a parameter: a type, or an expression.
pub fn parse_argument(text: &str) -> Option<Argument> {
    reader::read_argument(text)
}

/// Making even an empty name takes a lock.
pub static NAMELESS: std::sync::LazyLock<ustr::Ustr> = std::sync::LazyLock::new(ustr::Ustr::default);

/// A name that is written out, looked up only once.
macro_rules! name {
    ($text:literal) => {{
        static NAME: std::sync::LazyLock<ustr::Ustr> = std::sync::LazyLock::new(|| $text.into());
        *NAME
    }};
}
pub(crate) use name;
