//! Takes the markers off comments, and drops what is not documentation.

use crate::source::{FileId, Sources, Span};

pub(super) struct Line {
    pub text: String,
    /// In the file, from 1.
    pub number: u32,
}

#[derive(Default)]
pub(super) struct Stripped {
    pub file: FileId,
    pub lines: Vec<Line>,
    /// Written with `///`, `//!`, `/**` or `/*!`.
    pub is_doc: bool,
    /// Marked with `<` as being about what comes before it.
    pub is_trailing: bool,
}

pub(super) fn strip(sources: &Sources, comments: &[Span]) -> Stripped {
    let mut stripped = Stripped::default();
    for &comment in comments {
        let (text, first) = (sources.text(comment), sources.line(comment));
        stripped.file = comment.file;
        let is_block = text.starts_with("/*");
        let mut body = if is_block { text[2..].strip_suffix("*/").unwrap_or(&text[2..]) } else { &text[2..] };
        let marker = if is_block { '*' } else { '/' };
        if let Some(rest) = body.strip_prefix([marker, '!']).filter(|rest| !rest.starts_with(marker)) {
            stripped.is_doc = true;
            stripped.is_trailing |= rest.starts_with('<');
            body = rest.strip_prefix('<').unwrap_or(rest);
        }
        let starred =
            is_block && body.lines().skip(1).all(|line| line.trim().is_empty() || line.trim_start().starts_with('*'));
        let from = stripped.lines.len();
        for (line, number) in body.split('\n').zip(first..) {
            let line = if starred && number > first { line.trim_start().strip_prefix('*').unwrap_or("") } else { line };
            // A backslash at the end of a `//` line, as in TeX's `\\`, draws the next line and its marker into the comment.
            let is_drawn_in = !is_block && number > first;
            let unmarked = line.trim_start().strip_prefix("//").filter(|_| is_drawn_in);
            let line = unmarked.map_or(line, |rest| rest.strip_prefix(['/', '!']).unwrap_or(rest));
            stripped.lines.push(Line { text: line.trim_end().replace('\t', "    "), number });
        }
        if is_block {
            let opening = &mut stripped.lines[from].text;
            *opening = opening.trim_start().to_owned();
            dedent(&mut stripped.lines[from + 1..]);
        }
    }
    stripped
}

pub(super) fn indent(text: &str) -> usize {
    text.len() - text.trim_start_matches(' ').len()
}

pub(super) fn dedent(lines: &mut [Line]) {
    let common =
        lines.iter().filter(|line| !line.text.is_empty() && !is_rule(&line.text)).map(|line| indent(&line.text)).min();
    for line in lines {
        line.text.drain(..common.unwrap_or(0).min(indent(&line.text)));
    }
}

pub(super) fn is_rule(text: &str) -> bool {
    let text = text.trim();
    text.len() >= 8
        && ['-', '=', '*', '/', '#', '_'].iter().any(|&mark| text.trim_matches(['/', '*', ' ', mark]).is_empty())
}

fn is_code(text: &str) -> bool {
    let code = text.split("//").next().unwrap_or("").trim();
    let words_in_a_row =
        code.split(|c: char| !c.is_alphabetic() && c != ' ').map(|run| run.split_whitespace().count()).max();
    let directive =
        ["#include", "#define", "#if", "#endif", "#pragma", "__global__", "__device__", "template <", "template<"];
    code.ends_with([';', '{', '}']) && words_in_a_row < Some(5) || directive.iter().any(|start| code.starts_with(start))
}

impl Stripped {
    /// Whether this is the title of a section of the file. `detached`: a blank line follows it.
    pub fn is_heading(&self, detached: bool) -> bool {
        let is_ruled = |line: &Line| {
            is_rule(&line.text) || ["----", "====", "****"].iter().any(|rule| line.text.trim_start().starts_with(rule))
        };
        let words = self
            .lines
            .iter()
            .flat_map(|line| line.text.split_whitespace())
            .filter(|word| word.contains(char::is_alphabetic));
        let only_above = self.lines.last().is_some_and(|last| !is_ruled(last));
        let most = if detached { 8 } else { 1 + usize::from(only_above) };
        self.lines.iter().any(is_ruled) && words.count() <= most
    }

    /// Drops licences, banner rules, tool directives and code that was commented out.
    pub fn drop_noise(&mut self) {
        super::licence::drop_notices(&mut self.lines);
        self.lines
            .retain(|line| !["NOLINT", "clang-format o"].iter().any(|tool| line.text.trim_start().starts_with(tool)));
        // A rule between aligned lines is part of a table.
        let is_aligned = |index: usize| {
            self.lines.get(index).is_some_and(|line| line.text.trim().contains("   ") || line.text.contains('|'))
        };
        let is_banner = |index: usize| {
            is_rule(&self.lines[index].text) && !(is_aligned(index.wrapping_sub(1)) && is_aligned(index + 1))
        };
        for index in (0..self.lines.len()).filter(|&index| is_banner(index)).collect::<Vec<_>>() {
            self.lines[index].text.clear();
        }
        let is_marked_up = self.is_doc || self.lines.iter().any(|line| line.text.trim_start().starts_with("```"));
        let count = |test: fn(&str) -> bool| self.lines.iter().filter(|line| test(&line.text)).count();
        if !is_marked_up && count(is_code) * 2 >= count(|text| !text.is_empty()) {
            let last_code = self.lines.iter().rposition(|line| is_code(&line.text));
            self.lines.drain(..last_code.map_or(0, |last| last + 1));
        }
        self.lines.drain(..self.lines.iter().take_while(|line| line.text.is_empty()).count());
        dedent(&mut self.lines);
    }
}
