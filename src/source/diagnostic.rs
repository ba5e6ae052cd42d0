//! Something worth telling the user, which does not stop the run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Sources, Span};
use crate::config::Lint;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub lint: Lint,
    pub file: String,
    /// From 1.
    pub line: u32,
    pub message: String,
    pub hint: String,
}

impl Diagnostic {
    pub fn new(lint: Lint, file: &str, line: u32, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { lint, file: file.to_owned(), line, message: message.into(), hint: hint.into() }
    }

    pub fn at(lint: Lint, sources: &Sources, span: Span, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(lint, &sources.file(span.file).path, sources.line(span), message, hint)
    }

    pub fn limit(sources: &Sources, span: Span, message: impl Into<String>) -> Self {
        Self::at(Lint::LimitReached, sources, span, message, "the book's chapter on limits lists them all")
    }
}

/// Does `work` on the item at `span`, so that a panic costs that item alone.
pub fn contain_panic<T>(sources: &Sources, span: Span, work: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = format!("cudoc failed here and left this out: {}", text.unwrap_or("a panic"));
        Diagnostic::at(Lint::InternalError, sources, span, message, "this is a bug in cudoc; please report it")
    })
}
