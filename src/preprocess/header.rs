//! The operand of an `#include`.

use super::token::{Kind, Token, spell};

/// What an `#include` asks for.
#[derive(Debug, Clone, Default)]
pub struct Header {
    pub name: String,
    pub angled: bool,
    /// `#include_next`: the search goes on after the includer's own folder.
    pub next: bool,
}

impl Header {
    /// From `"name"` or `<name>`.
    pub(super) fn written(text: &str, next: bool) -> Option<Self> {
        let name = text.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
        Some(Self { name: name.replace('\\', "/"), angled: text.starts_with('<'), next })
    }

    /// From the tokens that macros left.
    pub(super) fn spelled(tokens: &[Token], next: bool) -> Option<Self> {
        let first = tokens.first()?;
        let text = if first.kind == Kind::String { first.text.to_string() } else { spell(tokens).replace(' ', "") };
        Self::written(&text, next)
    }
}
