//! The headers that a file names, as far as its lines tell before any macro is expanded.

/// A header that a line names.
#[derive(Clone)]
pub(super) struct Mention {
    pub name: String,
    pub is_angled: bool,
    pub by: Directive,
}

#[derive(Clone, PartialEq)]
pub(super) enum Directive {
    Include,
    /// It may mean any folder's.
    IncludeNext,
    /// The definition of this macro, which a computed include may use.
    Define(String),
}

/// The word after a line's `#`, and what follows that.
fn directive(line: &str) -> Option<(&str, &str)> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    let (word, rest) = directive.split_at(directive.find(|c: char| !c.is_ascii_lowercase() && c != '_')?);
    Some((word, rest.trim_start()))
}

fn directives(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let hashes = memchr::memchr_iter(b'#', text.as_bytes());
    let opens_line = |&at: &usize| text[..at].chars().rev().take_while(|&c| c != '\n').all(char::is_whitespace);
    hashes.filter(opens_line).filter_map(|at| directive(text[at..].lines().next()?))
}

pub(super) fn mentions(text: &str) -> impl Iterator<Item = Mention> {
    directives(text).filter_map(|(word, rest)| {
        let (by, operand) = match word {
            "include" => (Directive::Include, rest),
            "include_next" => (Directive::IncludeNext, rest),
            "define" => rest.split_once([' ', '\t']).map(|(name, body)| (Directive::Define(name.into()), body))?,
            _ => return None,
        };
        let name = delimited(operand)?.replace('\\', "/");
        Some(Mention { name, is_angled: operand.trim_start().starts_with('<'), by })
    })
}

/// Each `NAME` of an `#include NAME`.
pub(super) fn computed_includes(text: &str) -> impl Iterator<Item = &str> {
    let operands = directives(text).filter(|(word, rest)| *word == "include" && delimited(rest).is_none());
    operands.filter_map(|(_, rest)| rest.split_whitespace().next())
}

/// The name in `"name"` or `<name>`.
pub(super) fn delimited(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()
}

impl Mention {
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(&self.name)
    }

    /// Whether it has the form of `<version>` or `<cuda/barrier>`, which the prelude stands in for.
    pub fn is_standard(&self) -> bool {
        let is_in_library = self.name.contains('/') && !self.name.starts_with("cuda/") && !self.name.starts_with("nv/");
        self.is_angled && !self.file_name().contains('.') && !is_in_library
    }
}
