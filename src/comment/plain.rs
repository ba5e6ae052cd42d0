//! Plain comments, whose authors did not have Markdown in mind: what they typed must come out as typed.

use super::markers::Line;
use super::{Doc, copy_fence, fenced, note_links};

pub(super) fn convert(mut lines: &[Line], doc: &mut Doc) {
    let width = lines.iter().map(|line| line.text.len()).max().unwrap_or(0);
    while let Some(line) = lines.first() {
        let taken = copy_block(lines, doc);
        if taken == 0 {
            note_links(line, doc);
            let text = line.text.trim_start();
            let marker = list_marker(text);
            doc.markdown += &format!("{}{}", &text[..marker], escape(&text[marker..]));
            // Where the next word would have fitted, the author broke the line on purpose.
            let next = lines.get(1).map_or("", |next| next.text.trim_start());
            let word = next.split(' ').next().unwrap_or("");
            let on_purpose = line.text.len() + word.len() + 8 < width.max(64);
            let is_break = on_purpose && !text.is_empty() && !word.is_empty() && list_marker(next) == 0;
            doc.markdown += if is_break { "  \n" } else { "\n" };
        }
        lines = &lines[taken.max(1)..];
    }
}

/// Copies the fenced block, drawing or table that starts at the first line. Returns how many lines that took.
pub(super) fn copy_block(lines: &[Line], doc: &mut Doc) -> usize {
    let fence = copy_fence(lines, doc);
    if fence > 0 || !is_art(&lines[0].text) {
        return fence;
    }
    let goes_on = |index: &usize| {
        lines[*index..].iter().take(2).any(|line| is_art(&line.text)) || lines[*index].text.starts_with("  ")
    };
    let length = (0..lines.len()).take_while(goes_on).count();
    let text: String = lines[..length].iter().map(|line| format!("{}\n", line.text)).collect();
    doc.markdown += &format!("\n{}\n", fenced("text", &text));
    length
}

/// Whether a line only makes sense in a fixed-width font.
fn is_art(line: &str) -> bool {
    let text = line.trim();
    let strokes = text
        .chars()
        .filter(|c| matches!(c, '|' | '+' | '-' | '/' | '\\' | '^' | '_' | '\u{2500}'..='\u{259f}'))
        .count();
    let visible = text.chars().filter(|c| *c != ' ').count();
    let is_indented_code =
        line.starts_with("  ") && list_marker(text) == 0 && (text.contains(" = ") || text.ends_with([';', '{', '}']));
    text[list_marker(text)..].trim_start().replace(".   ", "").contains("   ")
        || strokes * 2 > visible
        || text.starts_with('|')
        || is_indented_code
}

/// The length of a list's marker at the start of the text, or 0.
fn list_marker(text: &str) -> usize {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match &text.as_bytes()[digits..] {
        [b'-' | b'*', b' ', ..] if digits == 0 => 2,
        [b'.' | b')', b' ', ..] if (1..3).contains(&digits) => digits + 2,
        _ => 0,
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
