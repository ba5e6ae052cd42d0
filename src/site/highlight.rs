//! Code as HTML: C, C++ and CUDA from cudoc's own tokens, and other languages by syntect.

use std::rc::Rc;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use syntect::html::{ClassStyle, ClassedHTMLGenerator};
use syntect::parsing::SyntaxSet;
use syntect::util::LinesWithEndings;

use super::Site;
use super::address::{Root, Target};
use crate::diagram::{escape, escape_into};
use crate::model::{Builtin, Library};
use crate::preprocess::{Kind, lex};
use crate::source::Span;
use crate::syntax::{Decl, is_keyword};

/// A listing starts where its first line does, unless more bytes than this stand before it there.
const LONGEST_LEAD: u32 = 120;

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
    /// The way to what a name means. Offsets are asked for in order.
    link: &'e mut dyn FnMut(u32) -> Option<Rc<str>>,
    /// The access that a token is part of.
    access: Option<&'e dyn Fn(u32) -> Option<usize>>,
}

struct Listing {
    html: String,
    line: Option<u32>,
}

impl Listing {
    fn start_line(&mut self) {
        if let Some(line) = &mut self.line {
            self.html.extend(["<span id=L", itoa::Buffer::new().format(*line), ">"]);
            *line += 1;
        }
    }

    /// Each line is an element of its own, so a token that spans lines is closed and opened again.
    fn add(&mut self, mut text: &str, open: &str, close: &str) {
        loop {
            let (line, rest) = match text.bytes().position(|byte| !is_plain(byte)) {
                None => return self.add_within_line(text, "", open, close),
                Some(plain) => {
                    let end = memchr::memchr(b'\n', &text.as_bytes()[plain..]).map(|end| plain + end);
                    (text[..end.unwrap_or(text.len())].split_at(plain), end.map(|end| &text[end + 1..]))
                }
            };
            self.add_within_line(line.0, line.1, open, close);
            let Some(rest) = rest else { return };
            self.html += if self.line.is_some() { "</span>\n" } else { "\n" };
            self.start_line();
            text = rest;
        }
    }

    /// Most pieces have nothing to escape, and so no `rest`.
    #[inline]
    fn add_within_line(&mut self, plain: &str, rest: &str, open: &str, close: &str) {
        if plain.is_empty() && rest.is_empty() {
            return;
        }
        if !open.is_empty() {
            self.html += open;
        }
        self.html += plain;
        // Between tags, a quote can stand as it is.
        for piece in Some(rest).filter(|rest| !rest.is_empty()).into_iter().flat_map(|rest| rest.split_inclusive('"')) {
            escape_into(&mut self.html, piece.trim_end_matches('"'));
            self.html += if piece.ends_with('"') { "\"" } else { "" };
        }
        if !close.is_empty() {
            self.html += close;
        }
    }
}

fn is_plain(byte: u8) -> bool {
    const PLAIN: [bool; 256] = {
        let (mut all, mut byte) = ([false; 256], b' ');
        while byte <= b'~' {
            all[byte as usize] = !matches!(byte, b'&' | b'<' | b'>');
            byte += 1;
        }
        all
    };
    PLAIN[usize::from(byte)]
}

fn cuda(text: &str, extras: Extras) -> String {
    let mut listing = Listing { html: String::with_capacity(text.len() * 3), line: extras.first_line };
    listing.start_line();
    let (mut include, mut after_hash, mut chevrons_until) = (None, false, 0);
    // The text from `at` on is still to be written.
    let (mut at, mut open, mut last_colour) = (0, String::new(), None);
    for lexeme in lex(text) {
        let (start, end) = (lexeme.start as usize, lexeme.end as usize);
        let token = &text[start..end];
        // Half of all tokens are marks, which as a rule stay as they are.
        let is_plain_mark = lexeme.kind == Kind::Mark && !matches!(token.as_bytes()[0], b'#' | b'<' | b'>');
        if is_plain_mark && !after_hash && !lexeme.opens_line && extras.access.is_none() {
            continue;
        }
        let is_hash = lexeme.opens_line && token == "#";
        if lexeme.kind == Kind::Mark && (text[start..].starts_with("<<<") || text[start..].starts_with(">>>(")) {
            chevrons_until = start + 3;
        }
        let class = match () {
            () if is_hash || after_hash => Some('d'),
            () if start < chevrons_until => Some('q'),
            () => class(lexeme.kind, token),
        };
        let link = match lexeme.kind {
            Kind::Word if !after_hash => (extras.link)(lexeme.start),
            Kind::String => include.take(),
            _ => None,
        };
        after_hash = is_hash;
        if lexeme.opens_line {
            include = is_hash.then(|| (extras.link)(lexeme.start)).flatten();
        }
        let access = extras.access.and_then(|access| access(lexeme.start));
        open.clear();
        match (&link, class) {
            (Some(link), _) => open.extend(["<a href=\"", link, "\""]),
            (None, Some(class)) => open.extend(["<i class=", class.encode_utf8(&mut [0; 4])]),
            (None, None) if access.is_some() => open += "<i",
            (None, None) => continue,
        }
        access
            .into_iter()
            .for_each(|access| open.extend([" data-access=\"", itoa::Buffer::new().format(access), "\""]));
        open += ">";
        // Neighbours of one colour on one line share an element.
        let (gap, colour) = (&text[at..start], class.filter(|_| link.is_none() && access.is_none()));
        let joins =
            gap.bytes().all(|byte| byte == b' ' || byte == b',' && colour == Some('n')) && !token.contains('\n');
        if std::mem::replace(&mut last_colour, colour) == colour
            && colour.is_some()
            && joins
            && listing.html.ends_with("</i>")
        {
            listing.html.truncate(listing.html.len() - "</i>".len());
            listing.add(&text[std::mem::replace(&mut at, end)..end], "", "</i>");
            continue;
        }
        listing.add(gap, "", "");
        listing.add(token, &open, if link.is_some() { "</a>" } else { "</i>" });
        at = end;
    }
    listing.add(&text[at..], "", "");
    listing.html + if listing.line.is_some() { "</span>" } else { "" }
}

/// One of cudoc's own NumPy functions, which every kernel's page has. These use little of Python, and syntect would take
/// longer over them than the rest of the page does.
pub fn numpy(text: &str) -> String {
    const KEYWORDS: &str = "and as assert def elif else for if import in is lambda not or return while";
    const BUILT_IN: &str = "abs all any bool divmod float int len max min range sum";
    let is_among = |words: &str, word: &str| words.split(' ').any(|known| known == word);
    let mut listing = Listing { html: String::with_capacity(text.len() * 2), line: None };
    for line in text.split_inclusive('\n') {
        let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        // C's lexer tells its words and numbers apart, but would take a floor division for a comment.
        for piece in code.split_inclusive('/') {
            let mut written = 0;
            for lexeme in lex(piece) {
                let (start, end) = (lexeme.start as usize, lexeme.end as usize);
                let open = match (lexeme.kind, &piece[start..end]) {
                    (Kind::Number, _) | (Kind::Word, "True" | "False" | "None") => "<i class=n>",
                    (Kind::Word, _) if piece[..start].ends_with('.') => continue,
                    (Kind::Word, word) if is_among(KEYWORDS, word) => "<i class=k>",
                    (Kind::Word, word) if is_among(BUILT_IN, word) || piece[..start].ends_with("def ") => "<i class=b>",
                    _ => continue,
                };
                listing.add(&piece[written..start], "", "");
                listing.add(&piece[start..end], open, "</i>");
                written = end;
            }
            listing.add(&piece[written..], "", "");
        }
        listing.add(comment, "<i class=c>", "</i>");
    }
    listing.html
}

/// A fenced block.
pub fn fenced(language: &str, text: &str) -> String {
    static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
    let language = language.split([',', ' ']).next().unwrap_or("").to_ascii_lowercase();
    if ["cuda", "cu", "c", "cpp", "c++", "cxx", "h", "hip"].contains(&language.as_str()) {
        return cuda(text, Extras { first_line: None, link: &mut |_| None, access: None });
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
    pub(super) fn code(&self, span: Span, root: &Root, numbered: bool, accesses: &[Span]) -> String {
        let (file, links) = (self.model.sources.file(span.file), &self.addresses.links[span.file.index()]);
        let first_line = numbered.then(|| file.line(span.start));
        let line_start = first_line.map(|line| file.line_start(line));
        let start = line_start.filter(|start| span.start - start <= LONGEST_LEAD).unwrap_or(span.start);
        let is_whole_file = (span.start, span.end as usize) == (0, file.text.len());
        let mut next = links.partition_point(|link| link.0 < start);
        let mut ways = FxHashMap::<Target, Option<Rc<str>>>::default();
        let mut link = |offset: u32| {
            next += links[next..].iter().take_while(|link| link.0 < start + offset).count();
            let target = links.get(next).filter(|link| link.0 == start + offset)?.1;
            // A definition's own name would lead to the page that it is on.
            let is_own = |decl: &Decl| {
                decl.span.start == span.start && decl.name.last.span.start == start + offset && !is_whole_file
            };
            let is_own = matches!(target, Target::Item(id) if self.model.index.file(id) == span.file && is_own(self.model.decl(id)));
            let way = || self.addresses.of(target, self.model).map(|address| root.to(&address).into());
            ways.entry(target).or_insert_with(way).clone().filter(|_| !is_own)
        };
        let access = |offset: u32| {
            let around = accesses.iter().enumerate().filter(|(_, access)| {
                access.file == span.file && (access.start..access.end).contains(&(start + offset))
            });
            around.min_by_key(|(_, access)| access.end - access.start).map(|found| found.0)
        };
        let text = self.model.sources.text(Span { start, ..span });
        let access = (!accesses.is_empty()).then_some(&access as _);
        cuda(text.strip_suffix('\n').unwrap_or(text), Extras { first_line, link: &mut link, access })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_floor_division_is_no_comment_and_a_method_is_no_built_in() {
        assert_eq!(
            super::numpy("if a // 2 < np.max(b):  # if\n"),
            "<i class=k>if</i> a // <i class=n>2</i> &lt; np.max(b):  <i class=c># if</i>\n"
        );
    }
}
