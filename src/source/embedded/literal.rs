//! What a Python string holds: its text with the escapes undone, and the holes that formatting fills.

use tree_sitter::Node;

use super::{Chunk, last_line};

pub(super) enum Piece {
    Text(Chunk),
    /// Its text is the Python expression, or the name of the field.
    Hole(Chunk),
}

/// How a string's holes are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holes {
    /// Only Jinja's `{{ name }}`, which no C++ would have.
    Jinja,
    /// An f-string, or one for `str.format`.
    Braces,
    /// One for the `%` operator.
    Percent,
}

/// `holes` is what the code around the string tells.
pub(super) fn pieces(string: Node, script: &str, holes: Holes) -> Vec<Piece> {
    let (Some(opening), Some(closing)) = (string.child(0), string.children(&mut string.walk()).last()) else {
        return Vec::new();
    };
    let prefix = script[opening.byte_range()].to_ascii_lowercase();
    let body = script.get(opening.end_byte()..closing.start_byte()).unwrap_or("");
    let line = opening.start_position().row as u32 + 1;
    let mut decoder = Decoder { rest: body, line, current: Chunk { line, text: String::new() }, done: Vec::new() };
    let holes = if prefix.contains('f') { Holes::Braces } else { holes };
    while let Some(c) = decoder.rest.chars().next() {
        let is_doubled = decoder.rest[c.len_utf8()..].starts_with(c);
        match (c, holes) {
            ('\\', _) if !prefix.contains('r') => decoder.escape(),
            ('{' | '}', Holes::Braces) | ('%', Holes::Percent) if is_doubled => decoder.put(c, 2),
            _ => match hole(decoder.rest, holes) {
                Some((name, length)) => decoder.hole(name, length),
                None => decoder.put(c, c.len_utf8()),
            },
        }
    }
    decoder.end_text();
    decoder.done
}

/// The hole that some text starts with: what fills it, and its length.
fn hole(text: &str, holes: Holes) -> Option<(&str, usize)> {
    match holes {
        Holes::Braces => {
            let mut depth = 0;
            let end = text.starts_with('{').then_some(text)?.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            })?;
            Some((text[1..end].trim_end_matches(":d").trim(), end + 1))
        }
        Holes::Percent => {
            let spec = text.strip_prefix('%')?;
            let (name, spec) = spec.strip_prefix('(').and_then(|named| named.split_once(')')).unwrap_or(("", spec));
            let after = spec.trim_start_matches(|c: char| c.is_ascii_digit() || "#+-.".contains(c));
            Some((name, text.len() - after.strip_prefix(|c: char| c.is_ascii_alphabetic())?.len()))
        }
        Holes::Jinja => {
            let inside = text.strip_prefix("{{")?;
            let name = inside.trim_start_matches(' ');
            let after = name.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
            let end = text.len() - after.trim_start_matches(' ').strip_prefix("}}")?.len();
            name.starts_with(char::is_alphabetic).then_some((&name[..name.len() - after.len()], end))
        }
    }
}

struct Decoder<'d> {
    rest: &'d str,
    /// The line of the file that `rest` starts on.
    line: u32,
    current: Chunk,
    done: Vec<Piece>,
}

impl Decoder<'_> {
    fn skip(&mut self, length: usize) {
        self.line += self.rest[..length].matches('\n').count() as u32;
        self.rest = &self.rest[length..];
    }

    fn put(&mut self, c: char, length: usize) {
        self.current.text.push(c);
        self.skip(length);
    }

    fn end_text(&mut self) {
        let next = Chunk { line: self.line, text: String::new() };
        self.done.push(Piece::Text(std::mem::replace(&mut self.current, next)));
    }

    fn hole(&mut self, name: &str, length: usize) {
        let hole = Chunk { line: self.line, text: name.to_owned() };
        self.skip(length);
        self.end_text();
        self.done.push(Piece::Hole(hole));
    }

    fn escape(&mut self) {
        match self.rest[1..].chars().next() {
            Some('\n') => {
                self.skip(2);
                self.end_text();
            }
            Some(c @ ('\\' | '\'' | '"')) => self.put(c, 2),
            Some('t') => self.put('\t', 2),
            Some('r') => self.skip(2),
            Some('n') => {
                // A break in the middle of the file's line would move the lines after it, so it is kept only if it counts.
                let line = last_line(&self.current.text);
                let is_last = self.rest[2..].is_empty() || self.rest[2..].starts_with("\\\n");
                let counts = is_last || line.contains('#') || line.contains("//");
                let is_repeated = self.rest[2..].starts_with('\n');
                self.put(if counts && !is_repeated { '\n' } else { ' ' }, 2);
            }
            _ => self.put('\\', 1),
        }
    }
}
