//! A file's directives as a tree, read once however often the file is included.

use std::ops::Range;

use ustr::Ustr;

use super::header::Header;
use super::surroundings::{Surroundings, note_surroundings};
use super::token::{Kind, Token, lex, spell};
use crate::source::{FileId, Part, Span};

const DEEPEST_CONDITIONAL: usize = 200;
const MOST_EARLIER_TESTS: usize = 16;

pub struct Macro {
    pub name: Ustr,
    /// `None` for an object-like macro.
    pub params: Option<Vec<Ustr>>,
    /// The last parameter takes the remaining arguments.
    pub variadic: bool,
    pub body: Vec<Token>,
    /// The whole directive.
    pub span: Span,
    /// It only keeps its file from being included twice.
    pub is_guard: bool,
    /// The branch that it stands in. While its file is scanned, that is counted within the file.
    pub region: super::RegionId,
}

impl Macro {
    /// Whether it is the prelude's copy of one of ATen's loops. Few files include their header, so a file that defines
    /// one under `#ifndef` gets its own.
    pub(super) fn is_stand_in(&self) -> bool {
        self.span.file == FileId::PRELUDE && self.name.starts_with("CUDA_KERNEL_LOOP")
    }
}

pub struct Include {
    pub name: String,
    pub span: Span,
    /// What it means in the unit that expands its file.
    pub target: Option<FileId>,
    pub(super) operand: Operand,
    pub(super) surroundings: Surroundings,
}

pub(super) enum Operand {
    Written(Header),
    /// Macros that expand to the name, and whether it is an `#include_next`.
    Computed(Vec<Token>, bool),
}

pub(super) enum Piece {
    Text(Range<usize>),
    Define(usize),
    Undefine(Ustr),
    Include(usize),
    Once,
    /// `#pragma push_macro`.
    Push(Ustr),
    Pop(Ustr),
    Conditional(Vec<Branch>),
}

pub(super) struct Branch {
    /// Counted within the file.
    pub region: u32,
    /// Empty for `#else`.
    pub test: Vec<Token>,
    /// The macros that must be defined for the branch to be taken.
    pub needs: Vec<Ustr>,
    pub pieces: Vec<Piece>,
}

/// A branch of a conditional, or a whole file.
pub(super) struct Region {
    pub parent: Option<u32>,
    pub condition: Option<String>,
    /// From its directive to the next of its conditional.
    pub extent: Range<u32>,
}

#[derive(Default)]
pub(super) struct Scanned {
    pub tokens: Vec<Token>,
    pub pieces: Vec<Piece>,
    /// In a file that holds several programs, these have all the pieces.
    pub parts: Vec<ScannedPart>,
    /// Every word of its directives.
    pub directive_words: Vec<Ustr>,
    pub macros: Vec<Macro>,
    pub includes: Vec<Include>,
    pub comments: Vec<Span>,
    pub regions: Vec<Region>,
    pub too_deep: Option<Span>,
    /// The last branch of a conditional that has no `#endif`.
    pub unended: Option<Span>,
    /// The offsets of the parentheses that nothing closes, in order.
    pub unclosed: Vec<u32>,
    /// Where each `#line` ends, and the number that it gives the next line.
    pub renumbered: Vec<(u32, u64)>,
}

pub(super) struct ScannedPart {
    pub program: u32,
    /// Its own. Those up to the next part's are its branches.
    pub region: u32,
    pub pieces: Vec<Piece>,
}

impl Scanned {
    /// The macro that keeps the file from being included twice.
    pub fn guard(&self) -> Option<Ustr> {
        self.macros.first().filter(|first| first.is_guard).map(|guard| guard.name)
    }

    pub fn is_included_once(&self) -> bool {
        self.guard().is_some() || self.pieces.iter().any(|piece| matches!(piece, Piece::Once))
    }

    /// Which of the file's programs a region belongs to, if it has any.
    pub fn program_of(&self, region: u32) -> Option<u32> {
        self.parts[..self.parts.partition_point(|part| part.region <= region)].last().map(|part| part.program)
    }
}

/// What `once`, `push_macro("NAME")` or `pop_macro("NAME")` does.
fn pragma(words: &[Token]) -> Option<Piece> {
    let name = || words.get(2).map(|operand| operand.text.trim_matches('"').into());
    match words.first()?.text.as_str() {
        "once" => Some(Piece::Once),
        "push_macro" => name().map(Piece::Push),
        "pop_macro" => name().map(Piece::Pop),
        _ => None,
    }
}

/// The same for the four tokens of `_Pragma("…")`.
pub(super) fn pragma_operator(tokens: &[Token]) -> Option<Piece> {
    let [operator, _, string, _] = tokens else { return None };
    operator.is("_Pragma").then(|| pragma(&super::tokens(&string.text.strip_prefix('"')?.replace("\\\"", "\""))))?
}

/// A conditional whose `#endif` is still to come.
struct Open {
    outer: Vec<Piece>,
    branches: Vec<Branch>,
    /// The tests so far, as written.
    tests: Vec<String>,
}

struct Scanner {
    file: FileId,
    done: Scanned,
    open: Vec<Open>,
    text_start: usize,
    /// The index after the last token of each stretch of text between directives.
    stretches: Vec<usize>,
}

pub(super) fn scan(file: FileId, text: &str, mut parts: &[Part]) -> Scanned {
    let done =
        Scanned { regions: vec![Region { parent: None, condition: None, extent: 0..u32::MAX }], ..Scanned::default() };
    let mut scanner = Scanner { file, done, open: Vec::new(), text_start: 0, stretches: Vec::new() };
    let mut directive: Vec<Token> = Vec::new();
    scanner.done.tokens.reserve(text.len() / 6);
    for lexeme in lex(text) {
        while let Some((part, later)) = parts.split_first().filter(|(part, _)| part.start <= lexeme.start) {
            scanner.directive(&std::mem::take(&mut directive), text);
            scanner.start_part(*part);
            parts = later;
        }
        if lexeme.kind == Kind::Comment {
            scanner.done.comments.push(Span { file, start: lexeme.start, end: lexeme.end });
            continue;
        }
        if lexeme.opens_line && !directive.is_empty() {
            scanner.directive(&directive, text);
            directive.clear();
        }
        let token = Token::new(text, lexeme);
        let in_directive = !directive.is_empty() || lexeme.opens_line && token.is("#");
        if in_directive { directive.push(token) } else { scanner.add(token) }
    }
    scanner.directive(&directive, text);
    scanner.end_part(u32::MAX);
    note_surroundings(&mut scanner.done);
    scanner.done.tokens.shrink_to_fit();
    scanner.done.unclosed = unclosed(&scanner.done, &scanner.stretches);
    scanner.done
}

/// The `(` that are left open, as in a file that is being edited. One whose stretch of text stops in mid-statement is
/// not among them, since each branch of a conditional may open the call that the text after them closes.
fn unclosed(scanned: &Scanned, stretches: &[usize]) -> Vec<u32> {
    let mut open = Vec::new();
    for (index, token) in scanned.tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Mark) {
        match token.text.as_str() {
            "(" => open.push(index),
            ")" => drop(open.pop()),
            _ => {}
        }
    }
    let is_left_behind = |&index: &usize| {
        let end = stretches.get(stretches.partition_point(|&end| end <= index));
        end.is_none_or(|&end| matches!(scanned.tokens[end - 1].text.as_str(), ";" | "}"))
    };
    open.into_iter().filter(is_left_behind).map(|index| scanned.tokens[index].start).collect()
}

impl Scanner {
    fn add(&mut self, token: Token) {
        self.done.tokens.push(token);
        let last_four = self.done.tokens.len().saturating_sub(4).max(self.text_start);
        if let Some(piece) = token.is(")").then(|| pragma_operator(&self.done.tokens[last_four..])).flatten() {
            self.done.tokens.truncate(last_four);
            self.end_text();
            self.done.pieces.push(piece);
        }
    }

    fn start_part(&mut self, Part { start, program }: Part) {
        self.end_part(start);
        self.done.parts.push(ScannedPart { program, region: self.done.regions.len() as u32, pieces: Vec::new() });
        self.done.regions.push(Region { parent: Some(0), condition: None, extent: start..u32::MAX });
    }

    /// Ends the latest part, or the file.
    fn end_part(&mut self, at: u32) {
        self.end_text();
        let unended = self.open.last().and_then(|open| open.branches.last());
        let start = unended.map(|branch| self.done.regions[branch.region as usize].extent.start);
        self.done.unended = self.done.unended.or(start.map(|start| Span { file: self.file, start, end: start }));
        while !self.open.is_empty() {
            self.end_conditional(at);
        }
        if let Some(part) = self.done.parts.last_mut() {
            part.pieces = std::mem::take(&mut self.done.pieces);
            self.done.regions[part.region as usize].extent.end = at;
        }
    }

    /// The region of what stands in no conditional.
    fn outermost(&self) -> u32 {
        self.done.parts.last().map_or(0, |part| part.region)
    }

    fn end_text(&mut self) {
        let range = self.text_start..self.done.tokens.len();
        self.text_start = range.end;
        if !range.is_empty() {
            self.stretches.push(range.end);
            self.done.pieces.push(Piece::Text(range));
        }
    }

    fn directive(&mut self, line: &[Token], text: &str) {
        let [hash, word, rest @ ..] = line else { return };
        let span = Span { file: self.file, start: hash.start, end: rest.last().unwrap_or(word).end };
        self.end_text();
        self.done.directive_words.extend(rest.iter().filter(|token| token.kind == Kind::Word).map(|token| token.text));
        match (word.text.as_str(), rest) {
            ("define", [name, body @ ..]) if name.kind == Kind::Word => self.define(name.text, body, span),
            ("undef", [name, ..]) => self.done.pieces.push(Piece::Undefine(name.text)),
            ("pragma", _) if let Some(piece) = pragma(rest) => self.done.pieces.push(piece),
            // It changes the layout of what follows, so the reader gets it, in the form that MSVC has for macros.
            ("pragma", [name, .., last]) if name.is("pack") && last.is(")") => {
                let made = |text: &str, kind: Kind, at: &Token| Token { text: text.into(), kind, ..*at };
                self.done.tokens.extend([made("__pragma", Kind::Word, hash), made("(", Kind::Mark, word)]);
                self.done.tokens.extend(rest.iter().chain([last]));
            }
            ("line", [number, ..]) => {
                self.done.renumbered.extend(super::integer(&number.text).map(|(line, _)| (span.end, line)));
            }
            ("include" | "include_next", [first, ..]) => {
                let (written, next) = (&text[first.start as usize..span.end as usize], word.is("include_next"));
                let (name, operand) = match Header::written(written, next) {
                    Some(header) => (header.name.clone(), Operand::Written(header)),
                    None => (written.to_owned(), Operand::Computed(rest.to_vec(), next)),
                };
                self.done.pieces.push(Piece::Include(self.done.includes.len()));
                self.done.includes.push(Include {
                    name,
                    span,
                    target: None,
                    operand,
                    surroundings: Surroundings::default(),
                });
            }
            ("if" | "ifdef" | "ifndef", _) if self.open.len() >= DEEPEST_CONDITIONAL => self.done.too_deep = Some(span),
            ("if" | "ifdef" | "ifndef", _) => {
                let outer = std::mem::take(&mut self.done.pieces);
                self.open.push(Open { outer, branches: Vec::new(), tests: Vec::new() });
                self.branch(&word.text, rest, span.start);
            }
            ("elif" | "elifdef" | "elifndef" | "else", _) => self.branch(&word.text, rest, span.start),
            ("endif", _) => self.end_conditional(span.start),
            _ => {}
        }
    }

    fn define(&mut self, name: Ustr, mut body: &[Token], span: Span) {
        let (mut params, mut variadic) = (None, false);
        if body.first().is_some_and(|first| first.is("(") && !first.spaced) {
            let Some(close) = body.iter().position(|token| token.is(")")) else { return };
            let list = body[1..close].split(|token| token.is(",")).filter_map(<[Token]>::first);
            params = Some(list.map(|first| if first.is("...") { "__VA_ARGS__".into() } else { first.text }).collect());
            variadic = body[close - 1].is("...");
            body = &body[close + 1..];
        }
        // nvcc lets a macro stand for a pragma.
        if matches!(body, [hash, word, ..] if hash.is("#") && word.is("pragma")) {
            body = &[];
        }
        let is_guard = body.len() <= 1
            && self.done.tokens.is_empty()
            && self.done.macros.is_empty()
            && self.done.pieces.is_empty()
            && matches!(&self.open[..], [only] if only.tests == [format!("!defined({name})")])
            && (body.is_empty() || name.trim_end_matches('_').ends_with('H'));
        if let Some(region) = self.done.regions.last_mut().filter(|_| is_guard) {
            region.condition = None;
        }
        self.done.pieces.push(Piece::Define(self.done.macros.len()));
        let region = super::RegionId(
            self.open.last().and_then(|open| open.branches.last()).map_or(self.outermost(), |branch| branch.region),
        );
        self.done.macros.push(Macro { name, params, variadic, body: body.to_vec(), span, is_guard, region });
    }

    fn branch(&mut self, word: &str, rest: &[Token], at: u32) {
        let outermost = self.outermost();
        let Some((open, around)) = self.open.split_last_mut() else { return };
        if let Some(last) = open.branches.last_mut() {
            last.pieces = std::mem::take(&mut self.done.pieces);
            self.done.regions[last.region as usize].extent.end = at;
        }
        let name = rest.first().map_or("", |token| token.text.as_str());
        let test = match word {
            "ifdef" | "elifdef" => super::tokens(&format!("defined({name})")),
            "ifndef" | "elifndef" => super::tokens(&format!("!defined({name})")),
            "else" => Vec::new(),
            _ => rest.to_vec(),
        };
        let mut parts: Vec<String> = open.tests.iter().map(|test| negated(test)).collect();
        open.tests.push(spell(&test));
        parts.extend(open.tests.last().filter(|test| !test.is_empty()).cloned());
        let condition = conjunction(parts);
        let needs = needed_macros(&super::tokens(&condition));
        let parent = around.last().and_then(|outer| outer.branches.last()).map_or(outermost, |branch| branch.region);
        open.branches.push(Branch { region: self.done.regions.len() as u32, test, needs, pieces: Vec::new() });
        self.done.regions.push(Region { parent: Some(parent), condition: Some(condition), extent: at..u32::MAX });
        // Each test repeats those before it, so a very long chain keeps only its latest.
        if open.tests.len() > MOST_EARLIER_TESTS {
            open.tests.remove(0);
        }
    }

    fn end_conditional(&mut self, at: u32) {
        let Some(mut open) = self.open.pop() else { return };
        let inner = std::mem::replace(&mut self.done.pieces, open.outer);
        if let Some(last) = open.branches.last_mut() {
            last.pieces = inner;
            self.done.regions[last.region as usize].extent.end = at;
        }
        self.done.pieces.push(Piece::Conditional(open.branches));
    }
}

fn negated(test: &str) -> String {
    let simple = !test.contains([' ', '&', '|', '<', '>', '=']);
    match test.strip_prefix('!') {
        Some(inner) if simple => inner.to_owned(),
        _ if simple => format!("!{test}"),
        _ => format!("!({test})"),
    }
}

/// Conditions joined by `&&`.
pub fn conjunction(parts: Vec<String>) -> String {
    let several = parts.len() > 1;
    let bracketed = |part: String| {
        if several && part.contains("||") && !part.starts_with("!(") { format!("({part})") } else { part }
    };
    parts.into_iter().map(bracketed).collect::<Vec<_>>().join(" && ")
}

/// The names that a condition tests for being set, outside any negation.
fn needed_macros(condition: &[Token]) -> Vec<Ustr> {
    let (mut names, mut depth, mut negated_at) = (Vec::new(), 0, None);
    for (index, token) in condition.iter().enumerate() {
        match token.text.as_str() {
            "!" => negated_at = negated_at.or(Some(depth)),
            "(" => depth += 1,
            ")" => depth -= 1,
            "&&" | "||" if negated_at >= Some(depth) => negated_at = None,
            "defined" => {}
            _ if token.kind == Kind::Word && negated_at.is_none() => {
                let ends_test = condition.get(index + 1).is_none_or(|next| matches!(&*next.text, ")" | "&&" | "||"));
                names.extend(ends_test.then_some(token.text));
            }
            _ => {}
        }
    }
    names
}
