//! Comments in, Markdown out.

mod blocks;
mod doc;
mod doxygen;
mod licence;
mod markers;
mod plain;
mod rst;
mod shapes;

use std::ops::Range;

pub use doc::{About, Block, Doc, Mark, ParamDoc, Requirement, Signature};

use crate::source::{Sources, Span};
use markers::{Line, Stripped};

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
        // Lines that stand under a comment at the end of some code go on from that one.
        let column = |index: usize| {
            let before = self.sources.text(Span { start: 0, end: self.spans[index].start, ..self.spans[index] });
            before.rsplit('\n').next().map_or(0, |line| line.chars().count())
        };
        if let Some(trailing) = first.checked_sub(1).filter(|&before| self.continues(before)) {
            first = (first..end).find(|&index| column(index) != column(trailing))?;
        }
        let stripped = markers::strip(self.sources, &self.spans[first..end]);
        if stripped.is_trailing || stripped.is_heading(blank_lines == 3) {
            return None;
        }
        convert(self.sources, stripped)
            .filter(says_something)
            .filter(|doc| matches!(doc.about, About::Neighbour | About::Item(_)))
    }

    /// Whether the comment after this one goes on from it, on the very next line.
    fn continues(&self, index: usize) -> bool {
        self.spans.get(index + 1).is_some_and(|next| {
            let gap = self.between(self.spans[index], next.start);
            gap.trim().is_empty()
                && gap.matches('\n').count() <= 1
                && !doxygen::is_complete(self.sources.text(self.spans[index]))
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
        convert(self.sources, markers::strip(self.sources, &self.spans[first..=first + more])).filter(says_something)
    }

    /// The comment that a body starts with, if it is about the whole body: several lines, or set off by a blank one.
    pub fn opening(&self, body: Span) -> Option<Doc> {
        let first = self.spans.partition_point(|comment| comment.start < body.start);
        let last = (first..).find(|&index| !self.continues(index))?;
        let before = self.between(Span { end: body.start + 1, ..body }, self.spans.get(first)?.start);
        let is_set_off =
            self.between(self.spans[last], body.end).lines().nth(1).is_some_and(|line| line.trim().is_empty());
        let stripped = markers::strip(self.sources, &self.spans[first..=last]);
        (before.trim().is_empty() && (is_set_off || stripped.lines.len() > 1))
            .then(|| convert(self.sources, stripped).filter(says_something))?
    }

    /// The comment about the whole file: one with `@file`, or else one that stands before all code.
    pub fn of_file(&self, first_item: Option<Span>) -> Option<Doc> {
        let taken = first_item.and_then(|item| self.above(item)).map(|doc| doc.line);
        let (mut first, mut at_top) = (0_usize, true);
        for last in (0..self.spans.len().min(200)).filter(|&index| !self.continues(index)) {
            let start = first.checked_sub(1).map_or(0, |before: usize| self.spans[before].end);
            let gap = self.sources.text(Span { start, end: self.spans[first].start, ..self.spans[first] });
            at_top &= gap.lines().all(|line| line.trim().is_empty() || line.starts_with("#pragma"));
            let run = &self.spans[first..=last];
            let doc = (at_top || self.is_structural(run))
                .then(|| convert(self.sources, markers::strip(self.sources, run)))
                .flatten();
            let leads = |doc: &Doc| at_top && doc.about == About::Neighbour && Some(doc.line) != taken;
            if let Some(doc) = doc.filter(|doc| says_something(doc) && (doc.about == About::File || leads(doc))) {
                return Some(doc);
            }
            first = last + 1;
        }
        None
    }

    fn is_structural(&self, run: &[Span]) -> bool {
        run.iter().any(|&comment| doxygen::is_structural(self.sources.text(comment)))
    }

    /// The comments that say themselves what they are about, or that open or close a stretch of the file.
    pub fn structural(&self) -> Vec<(Span, Doc)> {
        let (mut found, mut first) = (Vec::new(), 0);
        for last in (0..self.spans.len()).filter(|&index| !self.continues(index)) {
            let run = &self.spans[std::mem::replace(&mut first, last + 1)..=last];
            if self.is_structural(run) {
                let span = Span { start: run[0].start, ..self.spans[last] };
                found.extend(convert(self.sources, markers::strip(self.sources, run)).map(|doc| (span, doc)));
            }
        }
        found
    }
}

/// A line that may stand between a comment and its item: a pragma, or a macro that expands to nothing.
fn is_transparent(line: &str) -> bool {
    let shouts = line.len() > 2 && line.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    shouts || line.starts_with("#pragma") && !line.ends_with("once")
}

fn convert(sources: &Sources, mut stripped: Stripped) -> Option<Doc> {
    stripped.drop_noise();
    let mut doc = Doc { file: stripped.file, line: stripped.lines.first()?.number, ..Doc::default() };
    if stripped.is_doc || stripped.lines.iter().any(|line| doxygen::is_doxygen(&line.text)) {
        return Some(doxygen::convert(sources, &stripped.lines, !stripped.is_doc, doc));
    }
    plain::convert(&stripped.lines, &mut doc);
    doc.markdown = doc.markdown.trim().to_owned();
    Some(doc)
}

fn says_something(doc: &Doc) -> bool {
    !(doc.markdown.is_empty() && doc.params.is_empty() && doc.quotes.is_empty() && doc.groups.is_empty())
        || doc.is_withheld
}

/// A Markdown file, which is kept as it is.
pub fn guide(text: &str) -> Doc {
    let (fences, mut doc) = (fences(text), Doc { markdown: text.to_owned(), line: 1, ..Doc::default() });
    for (at, line) in numbered(text).iter().enumerate() {
        let fence = fences.get(fences.partition_point(|fence| fence.0.end <= at));
        if fence.is_none_or(|fence| at < fence.0.start) {
            note_links(line, &mut doc);
        }
    }
    Doc { blocks: fences.into_iter().filter_map(|fence| fence.1).collect(), ..doc }
}

fn numbered(text: &str) -> Vec<Line> {
    text.lines().zip(1..).map(|(text, number)| Line { text: text.to_owned(), number }).collect()
}

/// The lines, from 0, of each fenced block in some Markdown; and for a `cudoc` block, what it says.
pub fn fences(markdown: &str) -> Vec<(Range<usize>, Option<Block>)> {
    let (lines, mut doc, mut found, mut at) = (numbered(markdown), Doc::default(), Vec::new(), 0);
    while at < lines.len() {
        let length = blocks::fence(&lines[at..], &mut doc).map(|fenced| fenced.lines);
        found.extend(length.map(|length| (at..at + length, doc.blocks.pop())));
        at += length.unwrap_or(1);
    }
    found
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
