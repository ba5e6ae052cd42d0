//! Comments in, Markdown out.

mod doxygen;
mod markers;
mod plain;

use crate::source::{FileId, Sources, Span};
use markers::{Line, Stripped};

/// A comment, ready to render.
#[derive(Debug, Clone, Default)]
pub struct Doc {
    pub markdown: String,
    pub file: FileId,
    /// The comment's first line in its file.
    pub line: u32,
    pub params: Vec<ParamDoc>,
    /// The fenced `cudoc` blocks, in order.
    pub blocks: Vec<Block>,
    /// Each name that must lead somewhere, with its line.
    pub links: Vec<(String, FileId, u32)>,
    /// The item whose comment `@copydoc` asks for.
    pub copy_of: Option<String>,
    /// It has `@file`, so it is about the file and not about what follows it.
    pub is_for_file: bool,
    /// The groups that `@ingroup` names.
    pub groups: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct ParamDoc {
    pub name: String,
    pub markdown: String,
    pub line: u32,
}

/// The TOML inside a fenced `cudoc` block.
#[derive(Debug, Clone)]
pub struct Block {
    pub text: String,
    pub file: FileId,
    /// The line of the opening fence.
    pub line: u32,
}

impl Doc {
    /// Whether the author said anything in words.
    pub fn has_prose(&self) -> bool {
        !self.summary().is_empty() || !self.params.is_empty()
    }

    /// The text, followed by a list of the parameters.
    pub fn full_markdown(&self) -> String {
        let params: String =
            self.params.iter().map(|param| format!("\n- `{}`: {}", param.name, param.markdown)).collect();
        format!("{}\n{params}", self.markdown).trim().to_owned()
    }

    /// The first paragraph of prose, as Markdown.
    pub fn summary(&self) -> &str {
        let mut fenced = false;
        let mut is_prose = |paragraph: &&str| {
            let starts_fenced = fenced || paragraph.starts_with("```");
            fenced ^= paragraph.lines().filter(|line| line.starts_with("```")).count() % 2 == 1;
            !starts_fenced && !paragraph.is_empty()
        };
        let paragraph = self.markdown.split("\n\n").map(str::trim).find(&mut is_prose).unwrap_or("");
        paragraph.split("\n```").next().unwrap_or("")
    }
}

/// The comments of one file, in order.
#[derive(Clone, Copy)]
pub struct Comments<'c> {
    pub sources: &'c Sources,
    pub spans: &'c [Span],
}

impl Comments<'_> {
    fn between(&self, before: Span, start: u32) -> &str {
        self.sources.text(Span { start: before.end, end: start, ..before })
    }

    fn opens_line(&self, comment: Span) -> bool {
        let before = self.sources.text(Span { start: 0, end: comment.start, ..comment });
        matches!(before.trim_end_matches([' ', '\t']).chars().next_back(), None | Some('\n'))
    }

    /// The comment above an item, at most one blank line away.
    pub fn above(&self, item: Span) -> Option<Doc> {
        let end = self.spans.partition_point(|comment| comment.end <= item.start);
        let gap = self.between(*self.spans[..end].last()?, item.start);
        let mut lines = gap.split('\n').map(str::trim).filter(|line| !is_transparent(line));
        let blank_lines = lines.try_fold(0, |count, line| line.is_empty().then_some(count + 1))?;
        if blank_lines > 3 || !self.opens_line(self.spans[end - 1]) {
            return None;
        }
        let mut first = end - 1;
        while first > 0 && self.continues(first - 1) && self.opens_line(self.spans[first - 1]) {
            first -= 1;
        }
        let stripped = markers::strip(self.sources, &self.spans[first..end]);
        if stripped.is_trailing || stripped.is_heading(blank_lines == 3) {
            return None;
        }
        convert(stripped).filter(|doc| !doc.is_for_file)
    }

    /// Whether the comment after this one starts on the very next line.
    fn continues(&self, index: usize) -> bool {
        self.spans.get(index + 1).is_some_and(|next| {
            let gap = self.between(self.spans[index], next.start);
            gap.trim().is_empty() && gap.matches('\n').count() <= 1
        })
    }

    /// The comment that follows an item on its own line.
    pub fn after(&self, item: Span) -> Option<Doc> {
        let first = self.spans.partition_point(|comment| comment.start < item.end);
        let gap = self.between(item, self.spans.get(first)?.start);
        if !gap.chars().all(|c| matches!(c, ' ' | '\t' | ',' | ';' | ')' | '{')) {
            return None;
        }
        let is_marked = |index: usize| markers::strip(self.sources, &self.spans[index..=index]).is_trailing;
        let more = (first..).take_while(|&index| self.continues(index) && is_marked(index + 1)).count();
        convert(markers::strip(self.sources, &self.spans[first..=first + more]))
    }

    /// The comment that a body starts with, if it is about the whole body: several lines, or set off by a blank one.
    pub fn opening(&self, body: Span) -> Option<Doc> {
        let first = self.spans.partition_point(|comment| comment.start < body.start);
        let last = (first..).find(|&index| !self.continues(index))?;
        let before = self.between(Span { end: body.start + 1, ..body }, self.spans.get(first)?.start);
        let is_set_off =
            self.between(self.spans[last], body.end).lines().nth(1).is_some_and(|line| line.trim().is_empty());
        let stripped = markers::strip(self.sources, &self.spans[first..=last]);
        (before.trim().is_empty() && (is_set_off || stripped.lines.len() > 1)).then(|| convert(stripped))?
    }

    /// The comment about the whole file: one with `@file`, or else one that stands before all code.
    pub fn of_file(&self, first_item: Option<Span>) -> Option<Doc> {
        let taken = first_item.and_then(|item| self.above(item)).map(|doc| doc.line);
        let (mut first, mut at_top) = (0_usize, true);
        for last in (0..self.spans.len().min(200)).filter(|&index| !self.continues(index)) {
            let start = first.checked_sub(1).map_or(0, |before: usize| self.spans[before].end);
            let gap = self.sources.text(Span { start, end: self.spans[first].start, ..self.spans[first] });
            at_top &= gap.lines().all(|line| line.trim().is_empty() || line.starts_with("#pragma"));
            let doc = convert(markers::strip(self.sources, &self.spans[first..=last]));
            if let Some(doc) = doc.filter(|doc| doc.is_for_file || at_top && Some(doc.line) != taken) {
                return Some(doc);
            }
            first = last + 1;
        }
        None
    }
}

/// A line that may stand between a comment and its item: a pragma, or a macro that expands to nothing.
fn is_transparent(line: &str) -> bool {
    let shouts = line.len() > 2 && line.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    shouts || line.starts_with("#pragma") && !line.ends_with("once")
}

fn convert(mut stripped: Stripped) -> Option<Doc> {
    stripped.drop_noise();
    let mut doc = Doc { file: stripped.file, line: stripped.lines.first()?.number, ..Doc::default() };
    if stripped.is_doc || stripped.lines.iter().any(|line| doxygen::starts_section(&line.text)) {
        doxygen::convert(&stripped.lines, !stripped.is_doc, &mut doc);
    } else {
        plain::convert(&stripped.lines, &mut doc);
    }
    doc.markdown = doc.markdown.trim().to_owned();
    let says_something = !doc.markdown.is_empty() || !doc.params.is_empty() || doc.copy_of.is_some();
    says_something.then_some(doc)
}

/// A Markdown file, which is kept as it is.
pub fn guide(text: &str) -> Doc {
    let lines: Vec<Line> = text.lines().zip(1..).map(|(text, number)| Line { text: text.to_owned(), number }).collect();
    let mut doc = Doc { line: 1, ..Doc::default() };
    let mut rest = &lines[..];
    while let Some(first) = rest.first() {
        let fenced = copy_fence(rest, &mut doc);
        if fenced == 0 {
            note_links(first, &mut doc);
        }
        rest = &rest[fenced.max(1)..];
    }
    Doc { markdown: text.to_owned(), ..doc }
}

/// Copies the fenced block that starts at the first line, if one does. Returns how many lines that took.
fn copy_fence(lines: &[Line], doc: &mut Doc) -> usize {
    let opening = lines[0].text.trim_start();
    let info = opening.trim_start_matches(if opening.starts_with('~') { '~' } else { '`' });
    let fence = &opening[..opening.len() - info.len()];
    if fence.len() < 3 || info.contains('`') || info.trim().contains(' ') && fence.starts_with('~') {
        return 0;
    }
    let length = lines[1..].iter().take_while(|line| !line.text.trim_start().starts_with(fence)).count();
    let text: String = lines[1..=length].iter().map(|line| format!("{}\n", line.text)).collect();
    doc.markdown += &format!("\n{}\n", fenced(info.trim(), &text));
    if info.trim() == "cudoc" {
        doc.blocks.push(Block { text, file: doc.file, line: lines[0].number });
    }
    (length + 2).min(lines.len())
}

/// A code block that nothing in `text` can close.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// Whether a link's text could name an item.
pub fn is_item_name(text: &str) -> bool {
    let name = text.trim_end_matches("()");
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | ':'))
}

/// Notes each ``[`name`]`` that has no address of its own.
fn note_links(line: &Line, doc: &mut Doc) {
    for (at, _) in line.text.match_indices("[`") {
        let in_code = line.text[..at].matches('`').count() % 2 == 1
            || line.text[..at].ends_with("`` ")
            || line.text[..at].ends_with('`');
        if let Some((name, rest)) = line.text[at + 2..].split_once("`]")
            && is_item_name(name)
            && !in_code
            && !rest.starts_with(['(', '[', ':'])
        {
            doc.links.push((name.to_owned(), doc.file, line.number));
        }
    }
}
