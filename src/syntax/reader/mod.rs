//! The second pass: a backtracking reader that knows which names are types, templates and values.
//!
//! Every rule returns `None` where it does not fit. Lists of items and of statements recover, so reading cannot fail.

mod constraint;
mod damage;
mod declaration;
mod expression;
mod packing;
mod statement;
mod types;

use ustr::{Ustr, UstrMap};

use super::ast::{Argument, Decl, Path};
use super::outline::{Sort, past_group};
use super::words::is_keyword;
use crate::config::Lint;
use crate::preprocess::{Kind, Stream, Token, tokens};
use crate::source::{Diagnostic, FileId, Sources, Span};

/// How deep brackets, blocks and declarators may nest.
const DEEPEST: u32 = 1000;
/// How many operators may be chained.
const TALLEST: u16 = 4000;
/// How many `else if` may be chained.
const MOST_ARMS: u32 = 4000;
/// Backtracking may visit each token this often, on average.
const STEPS_PER_TOKEN: usize = 200;
/// A very long file gets only this many of those, beside what any file needs to be read once.
const MOST_SPARE_STEPS: usize = 20_000_000;
const LEAST_STEPS_PER_TOKEN: usize = 4;
const LEAST_STEPS: usize = 10_000;
/// A name is looked for among this many of the latest local variables.
const MOST_LOCALS: usize = 2000;
/// Marks the local name of the class whose members are being read.
const OWN_CLASS: Sort = 8;

pub(super) fn read_file(
    sources: &Sources,
    file: FileId,
    stream: &Stream,
    starts: &[usize],
    declared: &dyn Fn(Ustr) -> Sort,
) -> (Vec<Decl>, Option<Diagnostic>) {
    let mut reader = Reader::new(file, &sources.file(file).text, stream, declared);
    reader.starts = starts;
    let mut decls = reader.items(None);
    while reader.eat("}") {
        reader.unread.push(reader.span_from(reader.at - 1));
        decls.extend(reader.items(None));
    }
    let is_silent = sources.file(file).outside && file != FileId::PRELUDE;
    let fault = match (reader.too_deep, &reader.unread[..]) {
        _ if is_silent => None,
        (Some(at), _) => Some(Diagnostic::limit(sources, at, "this goes over the nesting limit, and is left out")),
        (None, _) if !stream.mends.is_empty() => damage::missing_bracket(sources, file, stream),
        (None, [first, others @ ..]) => {
            let more =
                if others.is_empty() { String::new() } else { format!(", nor {} more in this file", others.len()) };
            let hint = "the rest is documented; if a macro from a missing header is the cause, define it with -D";
            Some(Diagnostic::at(
                Lint::FileNotParsed,
                sources,
                *first,
                format!("could not read this as C++{more}"),
                hint,
            ))
        }
        (None, []) => None,
    };
    (decls, fault)
}

pub(super) fn read_argument(text: &str) -> Option<Argument> {
    let stream = Stream { tokens: tokens(&format!("{text},")), ..Stream::default() };
    let mut reader = Reader::new(FileId::PRELUDE, text, &stream, &|_| 0);
    reader.argument().filter(|_| reader.at + 1 == stream.tokens.len())
}

/// Most lists hold one or two things, and their spare room would be half of the tree's memory.
fn trimmed<T>(mut items: Vec<T>) -> Vec<T> {
    items.shrink_to_fit();
    items
}

struct Reader<'t> {
    file: FileId,
    source: &'t str,
    stream: &'t Stream,
    at: usize,
    /// Where the outline says that items start: the places to go on from after an error.
    starts: &'t [usize],
    declared: &'t dyn Fn(Ustr) -> Sort,
    known: UstrMap<Sort>,
    /// Template parameters and local names, innermost last.
    locals: Vec<(Ustr, Sort)>,
    /// The `>` that would close template arguments or a launch is not an operator here.
    closer: Closer,
    /// The members being read are private or protected.
    is_hidden: bool,
    packing: packing::Packing,
    /// The concept before each `auto` that has been read and is not yet part of a declaration, by where the `auto` is.
    constrained: Vec<(u32, Path)>,
    depth: u32,
    /// How many `else if` are open.
    arms: u32,
    /// Where a macro from a missing header was last passed over whose name suggests `__global__`.
    kernel_macro: Option<usize>,
    steps: usize,
    unread: Vec<Span>,
    too_deep: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
enum Closer {
    None,
    Angle,
    Chevrons,
}

impl<'t> Reader<'t> {
    fn new(file: FileId, source: &'t str, stream: &'t Stream, declared: &'t dyn Fn(Ustr) -> Sort) -> Self {
        let size: usize = stream.all().iter().map(|part| part.tokens.len()).sum();
        Self {
            file,
            source,
            stream,
            at: 0,
            starts: &[],
            declared,
            known: UstrMap::default(),
            locals: Vec::new(),
            closer: Closer::None,
            is_hidden: false,
            packing: packing::Packing::of(&stream.tokens),
            constrained: Vec::new(),
            depth: 0,
            arms: 0,
            kernel_macro: None,
            steps: (size * STEPS_PER_TOKEN).min(MOST_SPARE_STEPS) + size * LEAST_STEPS_PER_TOKEN + LEAST_STEPS,
            unread: Vec::new(),
            too_deep: None,
        }
    }

    fn token(&self, ahead: usize) -> Option<&'t Token> {
        self.stream.tokens.get(self.at + ahead)
    }

    #[inline(always)]
    fn ahead(&self, ahead: usize) -> &'static str {
        self.token(ahead).map_or("", |token| token.text.as_str())
    }

    #[inline(always)]
    fn peek(&self) -> &'static str {
        self.ahead(0)
    }

    fn at_end(&self) -> bool {
        self.token(0).is_none()
    }

    #[inline(always)]
    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn expect(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    fn kind_is(&self, ahead: usize, kind: Kind) -> bool {
        self.token(ahead).is_some_and(|token| token.kind == kind)
    }

    fn is_name(&self, ahead: usize) -> bool {
        self.kind_is(ahead, Kind::Word) && !is_keyword(self.ahead(ahead))
    }

    fn name(&mut self) -> Option<Ustr> {
        let name = self.token(0).filter(|_| self.is_name(0))?.text;
        self.at += 1;
        Some(name)
    }

    fn skip_group(&mut self) {
        let end = past_group(&self.stream.tokens, self.at);
        self.steps = self.steps.saturating_sub((end - self.at) / 8);
        self.at = end;
    }

    /// From the token at `start` to the last one read.
    fn span_from(&self, start: usize) -> Span {
        let tokens = &self.stream.tokens;
        let first = tokens.get(start).or(tokens.last()).map_or((0, 0), |token| (token.start, token.end));
        let last = tokens
            .get(self.at.wrapping_sub(1))
            .filter(|_| self.at > start)
            .map_or(first, |token| (token.start, token.end));
        Span { file: self.file, start: first.0.min(last.0), end: first.1.max(last.1) }
    }

    fn local_sort(&self, name: Ustr) -> Option<Sort> {
        self.locals.iter().rev().take(MOST_LOCALS).find(|local| local.0 == name).map(|local| local.1)
    }

    fn declared_sort(&mut self, name: Ustr) -> Sort {
        *self.known.entry(name).or_insert_with(|| (self.declared)(name))
    }

    fn sort(&mut self, name: Ustr) -> Sort {
        self.local_sort(name).unwrap_or_else(|| self.declared_sort(name))
    }

    /// Runs a rule, and goes back if it does not fit.
    fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = (self.at, self.locals.len(), self.unread.len(), self.closer);
        let result = rule(self);
        if result.is_none() {
            (self.at, self.closer) = (before.0, before.3);
            self.locals.truncate(before.1);
            self.unread.truncate(before.2);
        }
        result
    }

    /// Runs a rule that may recur, within the limits.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= DEEPEST || self.steps == 0 {
            return self.give_up();
        }
        self.steps -= 1;
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    fn give_up<T>(&mut self) -> Option<T> {
        self.too_deep = self.too_deep.or(Some(self.span_from(self.at)));
        None
    }

    fn closed_by<T>(&mut self, closer: Closer, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let outer = std::mem::replace(&mut self.closer, closer);
        let result = rule(self);
        self.closer = outer;
        result
    }

    /// Runs a rule whose local names end with it.
    fn scoped<T>(&mut self, rule: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let result = rule(self);
        self.locals.truncate(outer);
        result
    }

    /// Items separated by commas, up to and including `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if self.peek() != close {
                self.expect(",")?;
            }
        }
        Some(trimmed(items))
    }

    /// Reads each untaken branch that stands here. Those often hold half an item, so their errors do not count.
    fn asides(&mut self, mut read: impl FnMut(&mut Self)) {
        let (stream, at, starts, unread) = (self.stream, self.at, self.starts, self.unread.len());
        let first = stream.asides.partition_point(|aside| aside.at < at);
        for aside in stream.asides[first..].iter().take_while(|aside| aside.at == at) {
            (self.stream, self.at, self.starts) = (&aside.stream, 0, &[]);
            self.scoped(&mut read);
        }
        (self.stream, self.at, self.starts) = (stream, at, starts);
        self.unread.truncate(unread);
    }

    /// Moves past what could not be read: to the next item of the outline, or past a `;` or a block.
    fn recover(&mut self) {
        let start = self.at;
        while !self.at_end() && self.peek() != "}" {
            let text = self.peek();
            if matches!(text, "{" | "(" | "[") {
                self.skip_group();
            } else {
                self.at += 1;
            }
            if text == ";" || text == "{" || self.starts.binary_search(&self.at).is_ok() {
                break;
            }
        }
        self.unread.push(self.span_from(start));
    }
}
