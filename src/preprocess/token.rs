//! Text into tokens.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustc_hash::FxBuildHasher;
use ustr::Ustr;

/// That of a raw string, as the standard has it.
const LONGEST_DELIMITER: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An identifier or a keyword.
    Word,
    Number,
    String,
    Char,
    /// An operator or a bracket. `>>` is two of these, so that template arguments can close.
    Mark,
    Comment,
}

/// A stretch of text that the lexer told apart. The highlighter reads these too.
#[derive(Debug, Clone, Copy)]
pub struct Lexeme {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// The first on its logical line, comments aside.
    pub opens_line: bool,
    /// Preceded by white space or a comment.
    pub spaced: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub text: Ustr,
    /// Where it stands in the file. A token from a macro's body stands for the whole invocation.
    pub start: u32,
    pub end: u32,
    /// The innermost conditional branch around it.
    pub region: super::RegionId,
    pub kind: Kind,
    pub spaced: bool,
    /// It came out of a macro.
    pub expanded: bool,
    /// It named a macro inside that macro's own expansion, so it never expands.
    pub painted: bool,
}

impl Token {
    pub fn new(text: &str, lexeme: Lexeme) -> Self {
        let Lexeme { kind, start, end, spaced, .. } = lexeme;
        let text = intern(&text[start as usize..end as usize]);
        Self { text, start, end, region: super::RegionId(0), kind, spaced, expanded: false, painted: false }
    }

    #[inline(always)]
    pub fn is(&self, text: &str) -> bool {
        self.text.as_str() == text
    }
}

/// Most names come again soon, and the table of all names is large and takes a lock.
pub(super) fn intern(text: &str) -> Ustr {
    // Half of all tokens are one character.
    static SINGLES: LazyLock<[Ustr; 128]> =
        LazyLock::new(|| std::array::from_fn(|at| char::from(at as u8).to_string().into()));
    if let &[single] = text.as_bytes() {
        return SINGLES[usize::from(single)];
    }
    thread_local!(static RECENT: [Cell<Option<Ustr>>; 2048] = const { [const { Cell::new(None) }; 2048] });
    RECENT.with(|recent| {
        let slot = &recent[FxBuildHasher.hash_one(text.as_bytes()) as usize % recent.len()];
        let name = slot.get().filter(|name| name.as_str() == text).unwrap_or_else(|| text.into());
        slot.set(Some(name));
        name
    })
}

/// The tokens of a piece of text, without its comments.
pub fn tokens(text: &str) -> Vec<Token> {
    lex(text).filter(|lexeme| lexeme.kind != Kind::Comment).map(|lexeme| Token::new(text, lexeme)).collect()
}

/// Tokens as text, spaced as they were written.
pub fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    let wordy = |token: &Token| matches!(token.kind, Kind::Word | Kind::Number);
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && (token.spaced || wordy(token) && wordy(&tokens[index - 1])) {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}

/// Cuts any text into lexemes. It cannot fail: a stray byte is a mark, and an open quote ends with its line.
pub fn lex(text: &str) -> impl Iterator<Item = Lexeme> + '_ {
    let bytes = text.as_bytes();
    let (mut at, mut opens_line, mut spaced) = (0, true, false);
    std::iter::from_fn(move || {
        loop {
            let length = match *bytes.get(at)? {
                b'\n' => {
                    opens_line = true;
                    1
                }
                b' ' | b'\t' | 0x0b | 0x0c | b'\r' => 1,
                b'\\' => splice(&bytes[at..]),
                0x80.. => text[at..].chars().next().filter(|&c| is_blank(c)).map_or(0, char::len_utf8),
                _ => 0,
            };
            if length == 0 {
                break;
            }
            at += length;
            spaced = true;
        }
        let (kind, length) = next(&text[at..]);
        let lexeme = Lexeme { kind, start: at as u32, end: (at + length) as u32, opens_line, spaced };
        at += length;
        spaced = kind == Kind::Comment;
        opens_line &= spaced;
        Some(lexeme)
    })
}

/// Code pasted from a web page brings no-break and zero-width spaces.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}')
}

/// The length of a backslash that continues its line, or 0. Compilers allow blanks after it.
fn splice(bytes: &[u8]) -> usize {
    let blanks = bytes[1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    if bytes.get(1 + blanks) == Some(&b'\n') { 2 + blanks } else { 0 }
}

fn next(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    match bytes {
        [b'/', b'/', ..] => (Kind::Comment, line_comment(text)),
        [b'/', b'*', ..] => (Kind::Comment, memchr::memmem::find(&bytes[2..], b"*/").map_or(text.len(), |at| at + 4)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number(bytes)),
        [b'"' | b'\'', ..] => quoted(bytes, 0),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.., ..] => word(text),
        [b'@', ..] if placeholder(text).is_some() => word(text),
        [b'<', b'<', b'=', ..] | [b'.', b'.', b'.', ..] | [b'-', b'>', b'*', ..] => (Kind::Mark, 3),
        [b'-', b'>', ..]
        | [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..] => {
            (Kind::Mark, 2)
        }
        [first @ (b'<' | b'+' | b'-' | b'&' | b'|' | b':' | b'#'), second, ..] if first == second => (Kind::Mark, 2),
        _ => (Kind::Mark, 1),
    }
}

fn line_comment(text: &str) -> usize {
    let mut ends = memchr::memchr_iter(b'\n', text.as_bytes());
    ends.find(|&at| !text[..at].ends_with('\\')).unwrap_or(text.len())
}

fn number(bytes: &[u8]) -> usize {
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E' | b'p' | b'P'),
        b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn word(text: &str) -> (Kind, usize) {
    let inside = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii() && !is_blank(c);
    let ascii = text.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_').unwrap_or(text.len());
    if !matches!(text.as_bytes().get(ascii), Some(b'$' | b'@' | b'"' | b'\'' | 0x80..)) {
        return (Kind::Word, ascii);
    }
    let mut length = ascii;
    while let Some(c) = text[length..].chars().next() {
        let Some(more) = placeholder(&text[length..]).or(inside(c).then(|| c.len_utf8())) else { break };
        length += more;
    }
    match (text.as_bytes().get(length), &text[..length]) {
        (Some(b'"'), "R" | "LR" | "uR" | "UR" | "u8R") => raw_string(text, length).unwrap_or((Kind::Word, length)),
        (Some(b'"' | b'\''), "L" | "u" | "U" | "u8") => quoted(text.as_bytes(), length),
        _ => (Kind::Word, length),
    }
}

/// The length of the `@NAME@` or `${NAME}` that a template's text starts with. It is read as an unknown name.
fn placeholder(text: &str) -> Option<usize> {
    let (name, close) =
        text.strip_prefix('@').map(|name| (name, '@')).or_else(|| Some((text.strip_prefix("${")?, '}')))?;
    let after = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    (after.len() < name.len() && after.starts_with(close)).then_some(text.len() - after.len() + 1)
}

fn raw_string(text: &str, quote: usize) -> Option<(Kind, usize)> {
    let open =
        quote + 1 + text.as_bytes()[quote + 1..].iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(')?;
    let closer = format!("){}\"", &text[quote + 1..open]);
    Some((Kind::String, text[open..].find(&closer).map_or(text.len(), |at| open + at + closer.len())))
}

fn quoted(bytes: &[u8], open: usize) -> (Kind, usize) {
    let kind = if bytes[open] == b'"' { Kind::String } else { Kind::Char };
    let mut at = open + 1;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == bytes[open] {
            break;
        }
    }
    (kind, at.min(bytes.len()))
}

/// The value of an integer literal, and its suffix in lower case.
pub fn integer(literal: &str) -> Option<(u64, String)> {
    let mut text = literal.to_ascii_lowercase();
    text.retain(|letter| letter != '\'');
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let value = match digits.as_bytes() {
        [b'0', b'x', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', _, ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    Some((value.ok()?, text[digits.len()..].to_owned()))
}

/// The value of a character literal.
pub fn character(literal: &str) -> Option<u64> {
    let body = literal.split_once('\'')?.1.strip_suffix('\'')?;
    let Some(escape) = body.strip_prefix('\\') else { return body.chars().next().map(u64::from) };
    match *escape.as_bytes().first()? {
        b'x' | b'u' | b'U' => u64::from_str_radix(&escape[1..], 16).ok(),
        b'0'..=b'7' => u64::from_str_radix(escape, 8).ok(),
        letter => Some(b"abtnvfr".iter().position(|&c| c == letter).map_or(letter.into(), |at| at as u64 + 7)),
    }
}
