//! Plain comments, whose authors did not have Markdown in mind: what they typed must come out as typed.

use super::blocks::{self, list_marker};
use super::markers::Line;
use super::{Doc, note_links};

/// No author is taken to wrap lines before this column.
const NARROWEST_PAGE: usize = 64;
/// How far from the margin a line may end and still have been wrapped.
const RAGGED_EDGE: usize = 8;

pub(super) fn convert(mut lines: &[Line], doc: &mut Doc) {
    let width = lines.iter().map(|line| line.text.len()).max().unwrap_or(0).max(NARROWEST_PAGE);
    // The width of the latest list item's marker.
    let (mut in_list, mut item_indent) = (false, 0);
    while let Some(line) = lines.first() {
        let text = line.text.trim_start();
        let marker = list_marker(text);
        in_list = marker > 0 || in_list && line.text.starts_with(' ');
        item_indent = if marker > 0 || !text.is_empty() && !line.text.starts_with(' ') { marker } else { item_indent };
        let block = blocks::fence(lines, doc)
            .or_else(|| blocks::formula(lines))
            .or_else(|| blocks::table(lines).map(|rows| blocks::as_typed(lines, rows)))
            .or_else(|| blocks::drawing(lines, in_list, |_| false));
        if let Some(block) = block {
            doc.markdown +=
                &format!("\n{}\n\n", blocks::indented(&block.markdown, if marker > 0 { 0 } else { item_indent }));
            lines = &lines[block.lines..];
            continue;
        }
        note_links(line, doc);
        doc.markdown += &format!("{}{}", text[..marker].replace("-#", "1."), escape(&text[marker..]));
        // Where the next word would have fitted, the author broke the line on purpose.
        let next = lines.get(1).map_or("", |next| next.text.trim_start());
        let word = next.split(' ').next().unwrap_or("");
        let on_purpose = line.text.len() + word.len() + RAGGED_EDGE < width;
        let is_break = on_purpose && !text.is_empty() && !word.is_empty() && list_marker(next) == 0;
        doc.markdown += if is_break { "  \n" } else { "\n" };
        lines = &lines[1..];
    }
}

/// Escapes what Markdown would take for markup, outside backticks.
pub(super) fn escape(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let mut out = String::with_capacity(text.len());
    for (index, part) in parts.iter().enumerate() {
        let is_code = index % 2 == 1 && index + 1 < parts.len();
        if is_code {
            out += &format!("`{part}`");
            continue;
        }
        out += if index % 2 == 1 { "\\`" } else { "" };
        for (at, c) in part.char_indices() {
            let (before, after) = (part[..at].chars().next_back(), part[at + c.len_utf8()..].chars().next());
            let needs_escape = match c {
                '[' => after.is_some() || index + 2 >= parts.len() || before.is_some_and(|c| c != ' ' && c != '('),
                '_' => !(before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphanumeric)),
                '#' | '>' | '+' | '=' | '-' => index == 0 && at == 0,
                '&' => after.is_some_and(|c| c.is_alphabetic() || c == '#'),
                _ => matches!(c, '*' | '<' | '\\' | '~' | '$' | '|'),
            };
            out.extend(needs_escape.then_some('\\'));
            out.push(c);
        }
    }
    out
}
