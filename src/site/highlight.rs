//! Code as HTML: C, C++ and CUDA from cudoc's own tokens, and other languages by syntect.

use std::fmt::Write;
use std::sync::LazyLock;

use syntect::html::{ClassStyle, ClassedHTMLGenerator};
use syntect::parsing::SyntaxSet;
use syntect::util::LinesWithEndings;

use super::Site;
use crate::diagram::{escape, escape_into};
use crate::model::{Builtin, Library};
use crate::preprocess::{Kind, lex};
use crate::source::Span;
use crate::syntax::is_keyword;

/// The one-letter classes of `cudoc.css`.
fn class(kind: Kind, text: &str) -> Option<char> {
    Some(match (kind, text) {
        (Kind::Comment, _) => 'c',
        (Kind::String | Kind::Char, _) => 's',
        (Kind::Number, _) => 'n',
        (Kind::Mark, _) => return None,
        (_, "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "warpSize" | "dim3") => 'b',
        _ if is_keyword(text) => {
            if text.starts_with("__") {
                'q'
            } else {
                'k'
            }
        }
        _ if (text.starts_with("__") || text.starts_with("atomic")) && Builtin::named(text).is_some()
            || text.starts_with("cuda") && Library::of(text).is_some() =>
        {
            'b'
        }
        _ => return None,
    })
}

/// What a piece of code gets beside its colours. Offsets are within the piece.
struct Extras<'e> {
    /// The number of its first line, if its lines are to be numbered.
    first_line: Option<u32>,
    link: &'e dyn Fn(u32) -> Option<String>,
    /// The access that a token is part of.
    access: &'e dyn Fn(u32) -> Option<usize>,
}

fn cuda(text: &str, extras: &Extras) -> String {
    let (mut out, mut line, mut at) = (String::with_capacity(text.len() * 2), extras.first_line, 0);
    // Each line is an element of its own, so a token that spans lines is closed and opened again.
    let mut add = |out: &mut String, piece: &str, open: &str, close: &str| {
        for (index, part) in piece.split('\n').enumerate() {
            match (index, &mut line) {
                (0, _) => {}
                (_, Some(line)) => {
                    *line += 1;
                    write!(out, "</span>\n<span id=\"L{line}\">").ok();
                }
                (_, None) => out.push('\n'),
            }
            if !part.is_empty() {
                out.push_str(open);
                escape_into(out, part);
                out.push_str(close);
            }
        }
    };
    extras.first_line.into_iter().for_each(|line| out += &format!("<span id=\"L{line}\">"));
    let (mut include, mut after_hash, mut chevrons_until) = (None, false, 0);
    for lexeme in lex(text) {
        let (start, end) = (lexeme.start as usize, lexeme.end as usize);
        let token = &text[start..end];
        add(&mut out, &text[at..start], "", "");
        at = end;
        let is_hash = lexeme.opens_line && token == "#";
        if lexeme.kind == Kind::Mark && (text[start..].starts_with("<<<") || text[start..].starts_with(">>>(")) {
            chevrons_until = start + 3;
        }
        let class = if is_hash || after_hash {
            Some('d')
        } else if start < chevrons_until {
            Some('q')
        } else {
            class(lexeme.kind, token)
        };
        let link = match lexeme.kind {
            Kind::Word if !after_hash => (extras.link)(lexeme.start),
            Kind::String => include.take(),
            _ => None,
        };
        (after_hash, include) =
            (is_hash, if lexeme.opens_line { is_hash.then(|| (extras.link)(lexeme.start)).flatten() } else { include });
        let access =
            (extras.access)(lexeme.start).map(|access| format!(" data-access=\"{access}\"")).unwrap_or_default();
        match (link, class) {
            (Some(link), _) => add(&mut out, token, &format!("<a href=\"{link}\"{access}>"), "</a>"),
            (None, Some(class)) => add(&mut out, token, &format!("<i class=\"{class}\"{access}>"), "</i>"),
            (None, None) if !access.is_empty() => add(&mut out, token, &format!("<i{access}>"), "</i>"),
            (None, None) => add(&mut out, token, "", ""),
        }
    }
    add(&mut out, &text[at..], "", "");
    out + if extras.first_line.is_some() { "</span>" } else { "" }
}

/// A fenced block.
pub fn fenced(language: &str, text: &str) -> String {
    static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
    let language = language.split([',', ' ']).next().unwrap_or("").to_ascii_lowercase();
    if ["cuda", "cu", "c", "cpp", "c++", "cxx", "h", "hip"].contains(&language.as_str()) {
        return cuda(text, &Extras { first_line: None, link: &|_| None, access: &|_| None });
    }
    let highlighted = || {
        let syntax = (!["", "text"].contains(&language.as_str()) && text.len() < 20_000)
            .then(|| SYNTAXES.find_syntax_by_token(&language))??;
        let mut generator =
            ClassedHTMLGenerator::new_with_class_style(syntax, &SYNTAXES, ClassStyle::SpacedPrefixed { prefix: "y-" });
        LinesWithEndings::from(text)
            .try_for_each(|line| generator.parse_html_for_line_which_includes_newline(line))
            .ok()?;
        Some(generator.finalize())
    };
    highlighted().unwrap_or_else(|| escape(text))
}

impl Site<'_> {
    /// A stretch of a file, with its names linked. With `numbered`, it is whole lines. `accesses` are marked.
    pub(super) fn code(&self, span: Span, root: &str, numbered: bool, accesses: &[Span]) -> String {
        let (file, links) = (self.model.sources.file(span.file), &self.addresses.links[span.file.index()]);
        let first_line = numbered.then(|| file.line(span.start));
        let start = first_line.map_or(span.start, |line| file.line_start(line));
        let link = |offset: u32| {
            let found = links
                .get(links.partition_point(|link| link.0 < start + offset))
                .filter(|link| link.0 == start + offset)?;
            Some(format!("{root}{}", self.addresses.of(found.1, self.model)?))
        };
        let access = |offset: u32| {
            let around = accesses.iter().enumerate().filter(|(_, access)| {
                access.file == span.file && (access.start..access.end).contains(&(start + offset))
            });
            around.min_by_key(|(_, access)| access.end - access.start).map(|found| found.0)
        };
        let text = self.model.sources.text(Span { start, ..span });
        cuda(text.strip_suffix('\n').unwrap_or(text), &Extras { first_line, link: &link, access: &access })
    }
}
