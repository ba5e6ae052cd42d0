//! Doxygen's commands, written with `\` or `@`, into Markdown.
//!
//! One cursor runs over the whole comment, since a command may start in the middle of a line and end on another.
//! This file deals with lines, `commands` and `xml` with what stands in them, and `quotation` with other files.

mod commands;
mod output;
mod quotation;
mod xml;

use super::blocks::{self, Taken, list_marker};
use super::markers::{Line, indent};
use super::{Doc, note_links};
use crate::source::Sources;
use commands::{Command, command_at};
use output::{Gap, Output, Section};

/// Text is code where it is indented by this much more than the text before it. A list is nested by as much.
const INDENT: usize = 4;

/// The commands in a text that do not stand inside a word.
fn commands_in(text: &str) -> impl Iterator<Item = Command> {
    let starts = text.match_indices(['@', '\\']).filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric));
    starts.filter_map(|(at, _)| Some(command_at(&text[at..])?.0))
}

/// Whether a line of an ordinary comment shows that it was written for Doxygen.
pub(super) fn is_doxygen(line: &str) -> bool {
    let opening = command_at(line.trim_start()).map(|found| found.0);
    opening.is_some_and(|command| !command.is_inline())
        || line.contains("@f$")
        || line.contains("\\f$")
        || xml::opens_section(line)
}

/// Whether a comment says what it is about, or opens or closes a stretch of its file.
pub(super) fn is_structural(comment: &str) -> bool {
    commands_in(comment).any(Command::is_structural)
}

/// Whether a comment that follows this one directly is about something else.
pub(super) fn is_complete(comment: &str) -> bool {
    let is_block = comment.starts_with("/*");
    commands_in(comment).any(|command| command.is_bracket() || is_block && command.is_structural())
}

/// With `as_typed`, the text around the commands is not Markdown.
pub(super) fn convert(sources: &Sources, lines: &[Line], as_typed: bool, doc: Doc) -> Doc {
    convert_nested(sources, lines, as_typed, doc, 0)
}

/// `depth` counts the comments that quote these lines.
fn convert_nested(sources: &Sources, lines: &[Line], as_typed: bool, doc: Doc, depth: usize) -> Doc {
    let text = blocks::joined(lines) + "\n";
    let mut reader = Reader {
        sources,
        depth,
        whole: &text,
        rest: &text,
        lines,
        as_typed,
        out: Output::new(doc, as_typed),
        lists: Vec::new(),
        xml_lists: Vec::new(),
        example: None,
        table_rows: 0,
        is_in_table: false,
        margin: 0,
        follows_blank: false,
    };
    while !reader.lines.is_empty() {
        reader.line();
    }
    reader.out.finish()
}

struct Reader<'t> {
    sources: &'t Sources,
    depth: usize,
    whole: &'t str,
    /// What is still to be read. Every line of it ends with a line feed.
    rest: &'t str,
    /// The line that the cursor is in, and those after it.
    lines: &'t [Line],
    as_typed: bool,
    out: Output,
    /// The columns of the markers of the open lists, outermost first.
    lists: Vec<usize>,
    /// How many rows of a table are still to come.
    table_rows: usize,
    /// The line being read is one.
    is_in_table: bool,
    /// The marker of each open `<list>`, outermost first.
    xml_lists: Vec<&'static str>,
    /// The lines of `@dontinclude`'s file that are still to come.
    example: Option<std::vec::IntoIter<String>>,
    /// The indentation of the last line of text.
    margin: usize,
    follows_blank: bool,
}

impl<'t> Reader<'t> {
    /// Moves the cursor on, and returns what it passed.
    fn take(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        (self.rest, self.lines) = (rest, &self.lines[taken.matches('\n').count()..]);
        taken
    }

    fn rest_of_line(&self) -> &'t str {
        self.rest.split('\n').next().unwrap_or("")
    }

    fn end_section(&mut self) {
        self.out.start(Section::Body);
        self.lists.clear();
    }

    /// Writes a block, inside the list item that is open.
    fn put_block(&mut self, markdown: &str) {
        self.out.block(markdown, INDENT * (self.lists.len() + self.xml_lists.len()));
    }

    /// Writes code. In a table, a bar would end the cell.
    fn put_code(&mut self, span: &str) {
        self.out.markup(&if self.is_in_table { span.replace("\\|", "|").replace('|', "\\|") } else { span.to_owned() });
    }

    /// Writes a formula with its dollar signs. In a table, its bars are spelt out.
    fn put_formula(&mut self, span: &str) {
        let spelt = || span.replace("\\|", "\\Vert{}").replace('|', "\\vert{}");
        self.out.markup(&if self.is_in_table { spelt() } else { span.to_owned() });
    }

    /// Reads from the start of a line to the start of another.
    fn line(&mut self) {
        let line = &self.lines[0];
        if line.text.is_empty() {
            if self.out.section() != Section::Body {
                self.end_section();
            }
            self.out.gap(Gap::Paragraph);
            self.follows_blank = true;
            self.take(1);
            return;
        }
        let column = indent(&line.text);
        if self.follows_blank && list_marker(&line.text[column..]) == 0 {
            self.lists.retain(|&marker| marker < column);
        }
        if let Some(block) = self.block() {
            self.lists.retain(|&marker| marker < column);
            self.put_block(&block.markdown);
            self.take(self.lines[..block.lines].iter().map(|line| line.text.len() + 1).sum());
        } else {
            note_links(line, self.out.doc());
            self.take(column);
            self.start_line(column);
            self.words();
            self.margin = column;
        }
        self.follows_blank = false;
    }

    /// The block that starts on this line and holds no commands.
    fn block(&mut self) -> Option<Taken> {
        let lines = self.lines;
        if self.table_rows > 0 {
            return None;
        }
        if let Some(block) = blocks::fence(lines, self.out.doc()) {
            if self.lists.first().is_none_or(|&marker| marker >= indent(&lines[0].text)) {
                self.end_section();
            }
            return Some(block);
        }
        let has_command = |line: &str| commands_in(line).next().is_some() || xml::has_tag(line);
        if let Some(rows) = blocks::table(lines).filter(|_| !is_doxygen(&lines[0].text) || !self.as_typed) {
            self.out.gap(Gap::Paragraph);
            self.table_rows = if self.as_typed { 0 } else { rows };
            return self.as_typed.then(|| blocks::as_typed(lines, rows));
        }
        let before = &self.whole[..self.whole.len() - self.rest.len()];
        let is_announced = before.ends_with(":\n") && blocks::is_indented_code(&lines[0].text);
        if self.out.section() != Section::Body && !(is_announced && self.out.section() == Section::Paragraph) {
            return blocks::formula(lines);
        }
        let is_code = |line: &Line| indent(&line.text) >= self.margin + INDENT && !has_command(&line.text);
        let is_listed = !self.lists.is_empty() || list_marker(lines[0].text.trim_start()) > 0;
        let indented = (self.follows_blank && !is_listed && is_code(&lines[0]))
            .then(|| blocks::as_typed(lines, lines.iter().take_while(|line| is_code(line)).count()));
        // A rule under a line of Markdown makes that a heading.
        let is_underline = !self.as_typed
            && !self.follows_blank
            && !before.is_empty()
            && lines[0].text.bytes().all(|byte| byte == b'-');
        let drawing = || blocks::drawing(lines, is_listed, has_command).filter(|_| !is_underline);
        blocks::formula(lines).or_else(drawing).or(indented)
    }

    /// Joins a line, which is indented to `column`, to what went before.
    fn start_line(&mut self, column: usize) {
        self.is_in_table = self.table_rows > 0;
        let marker = if self.is_in_table { 0 } else { list_marker(self.rest) };
        if marker > 0 {
            self.lists.retain(|&outer| outer + 1 < column);
            self.out.indent(INDENT * self.lists.len());
            self.out.gap(Gap::Line);
            let marker = self.take(marker);
            self.out.markup(&marker.trim_end().replace("-#", "1."));
            self.out.gap(Gap::Space);
            self.lists.push(column);
            return;
        }
        let is_wrapped = self.out.section() == Section::Param && self.table_rows == 0;
        self.out.gap(if is_wrapped { Gap::Space } else { Gap::Line });
        self.out.indent(INDENT * self.lists.len());
        self.table_rows = self.table_rows.saturating_sub(1);
    }

    /// Reads to the end of the line, or of the line where a command that starts in it ends.
    fn words(&mut self) {
        let mut in_word = false;
        loop {
            let text = self.take(self.rest.find(['@', '\\', '`', '$', '<', '\n']).unwrap_or(0));
            self.out.words(text);
            in_word = text.chars().next_back().map_or(in_word, char::is_alphanumeric);
            if self.rest.starts_with('\n') {
                self.take(1);
                return;
            }
            let found = command_at(self.rest).filter(|(command, _)| !in_word || command.may_touch_a_word());
            match found.filter(|(command, _)| !(self.as_typed && *command == Command::Break)) {
                Some((command, length)) => {
                    self.take(length);
                    self.run(command);
                }
                None if self.xml_tag() => {}
                None => self.literal(),
            }
            in_word = false;
        }
    }

    /// Copies what starts with a special character and is no command: an escape, code or a Markdown formula.
    fn literal(&mut self) {
        let line = self.rest_of_line();
        let ticks = &line[..line.len() - line.trim_start_matches('`').len()];
        let formula = line.strip_prefix('$').filter(|tex| !self.as_typed && !tex.starts_with(' '));
        let formula = formula.and_then(|tex| tex.split_once('$')).filter(|(tex, _)| !tex.ends_with(' '));
        if let Some((tex, _)) = formula {
            let formula = self.take(tex.len() + "$$".len());
            return self.put_formula(formula);
        }
        let length = match line.as_bytes() {
            [b'`', ..] => line[ticks.len()..].find(ticks).map_or(ticks.len(), |inside| inside + 2 * ticks.len()),
            [b'@', b'@', ..] => {
                self.take(1);
                1
            }
            [b'\\', escaped, ..] if escaped.is_ascii_punctuation() => 2,
            _ => 1,
        };
        let text = self.take(length);
        if self.is_in_table && !ticks.is_empty() { self.put_code(text) } else { self.out.words(text) }
    }
}
