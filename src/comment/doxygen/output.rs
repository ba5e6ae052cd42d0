//! The Markdown that a comment becomes, written piece by piece.

use crate::comment::{Doc, Mark, blocks, plain};

/// Where the words go. All but the body end at a blank line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Body,
    /// A paragraph of the body that a command began.
    Paragraph,
    /// The description of the latest parameter.
    Param,
}

/// What stands between two pieces.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    None,
    Space,
    Line,
    Paragraph,
}

pub(super) struct Output {
    doc: Doc,
    /// While words are withheld, they go here.
    withheld: Option<Doc>,
    as_typed: bool,
    section: Section,
    /// The author's words since the last markup, which are still to be escaped.
    words: String,
    /// What goes before the next piece, if there is one before it.
    gap: Gap,
    indent: usize,
}

impl Output {
    pub fn new(doc: Doc, as_typed: bool) -> Self {
        Self { doc, withheld: None, as_typed, section: Section::Body, words: String::new(), gap: Gap::None, indent: 0 }
    }

    /// The comment so far.
    pub fn doc(&mut self) -> &mut Doc {
        self.flush();
        self.withheld.as_mut().unwrap_or(&mut self.doc)
    }

    pub fn finish(mut self) -> Doc {
        self.withhold(false);
        self.doc.markdown.truncate(self.doc.markdown.trim_end().len());
        for param in &mut self.doc.params {
            param.markdown.truncate(param.markdown.trim_end().len());
        }
        for quote in &mut self.doc.quotes {
            quote.at = quote.at.min(self.doc.markdown.len());
        }
        self.doc
    }

    pub fn mark(&mut self, mark: Mark) {
        self.doc.marks.push(mark);
    }

    /// Begins or ends a stretch that is not shown.
    pub fn withhold(&mut self, begins: bool) {
        self.start(Section::Body);
        let ended = std::mem::replace(&mut self.withheld, begins.then(Doc::default));
        self.doc.is_withheld |= ended.is_some_and(|doc| doc.has_prose());
    }

    pub fn section(&self) -> Section {
        self.section
    }

    pub fn start(&mut self, section: Section) {
        self.gap(Gap::Paragraph);
        (self.section, self.indent) = (section, 0);
    }

    /// Asks for at least this gap before the next piece.
    pub fn gap(&mut self, gap: Gap) {
        self.flush();
        self.gap = self.gap.max(gap);
    }

    /// Indents the next piece, if that starts a line.
    pub fn indent(&mut self, columns: usize) {
        self.flush();
        self.indent = columns;
    }

    pub fn words(&mut self, words: &str) {
        self.words += words;
    }

    pub fn markup(&mut self, markdown: &str) {
        self.flush();
        self.write(markdown);
    }

    /// `columns` puts it into the open list item.
    pub fn block(&mut self, markdown: &str, columns: usize) {
        self.gap(Gap::Paragraph);
        self.indent = 0;
        self.write(&blocks::indented(markdown, columns));
        self.gap(Gap::Paragraph);
    }

    fn flush(&mut self) {
        let words = std::mem::take(&mut self.words);
        let words = if self.gap == Gap::None { &words } else { words.trim_start() };
        if !words.is_empty() {
            self.write(&if self.as_typed { plain::escape(words) } else { keep_operators(words) });
        }
    }

    fn write(&mut self, markdown: &str) {
        let doc = self.withheld.as_mut().unwrap_or(&mut self.doc);
        let text = match doc.params.last_mut().filter(|_| self.section == Section::Param) {
            Some(param) => &mut param.markdown,
            None => &mut doc.markdown,
        };
        match std::mem::replace(&mut self.gap, Gap::None) {
            _ if text.is_empty() => return text.push_str(markdown.trim_start()),
            Gap::None => {}
            Gap::Space => text.push(' '),
            gap => {
                text.truncate(text.trim_end().len());
                text.push_str(if gap == Gap::Line { "\n" } else { "\n\n" });
                text.push_str(&" ".repeat(self.indent));
            }
        }
        text.push_str(markdown);
    }
}

/// Escapes each `*` between two operands, as in `a*b*c`, which Markdown would take for emphasis; and the `[` of
/// `x[i](j)`, which it would take for a link.
fn keep_operators(text: &str) -> String {
    let (mut out, mut in_code) = (String::new(), false);
    for (at, c) in text.char_indices() {
        in_code ^= c == '`';
        let after_operand = text[..at].ends_with(|c: char| c.is_alphanumeric() || matches!(c, ')' | ']'));
        let before_operand = || text[at + 1..].starts_with(|c: char| c.is_alphanumeric() || c == '(');
        let is_subscript = || {
            let call = text[at..].split_once(']').and_then(|(_, rest)| rest.strip_prefix('(')?.split_once(')'));
            let is_address = |target: &str| {
                target.contains("://")
                    || target.contains(".md")
                    || target.starts_with(['#', '.'])
                    || target.starts_with("cudoc:")
            };
            text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "_])".contains(c))
                && call.is_some_and(|(target, _)| !is_address(target))
        };
        if !in_code && (c == '*' && after_operand && before_operand() || c == '[' && is_subscript()) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
