//! The expansion of one file, under way.

use super::token::{Kind, Token};
use super::{Expanded, RegionId};
use crate::source::{FileId, Span};

/// How many tokens before a `{` may belong to a namespace's name.
const LONGEST_NAMESPACE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bracket {
    Parenthesis,
    Namespace,
    /// The brace of a function, a class or an initialiser.
    Item,
}

pub(super) struct Output {
    pub file: FileId,
    pub done: Expanded,
    /// Text not yet expanded, because a macro's arguments may run across a directive.
    pub waiting: Vec<Token>,
    /// The brackets that are open in the text as written, innermost last.
    pub open: Vec<Bracket>,
    pub budget: usize,
    /// The `#include` whose text is being pasted in.
    pub pasted_at: Option<(Span, RegionId)>,
}

impl Output {
    pub fn new(file: FileId, budget: usize) -> Self {
        Self { file, done: Expanded::default(), waiting: Vec::new(), open: Vec::new(), budget, pasted_at: None }
    }

    pub fn is_inside_item(&self) -> bool {
        self.open.contains(&Bracket::Item)
    }

    pub fn is_in_parentheses(&self) -> bool {
        self.open.contains(&Bracket::Parenthesis)
    }

    /// `unclosed` holds the offsets of the parentheses that the file leaves open.
    pub fn add(&mut self, tokens: &[Token], region: RegionId, unclosed: &[u32]) {
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Mark) {
            match token.text.as_str() {
                "(" if unclosed.binary_search(&token.start).is_err() => self.open.push(Bracket::Parenthesis),
                ")" => drop(self.open.pop_if(|last| *last == Bracket::Parenthesis)),
                "{" if opens_namespace(&tokens[..index]) => self.open.push(Bracket::Namespace),
                "{" => self.open.push(Bracket::Item),
                "}" => while self.open.pop() == Some(Bracket::Parenthesis) {},
                _ => {}
            }
        }
        self.waiting.extend(tokens.iter().map(|&token| match self.pasted_at {
            Some((at, region)) => Token { start: at.start, end: at.end, region, expanded: true, ..token },
            None => Token { region, ..token },
        }));
    }
}

/// Whether a `{` after these tokens opens a namespace or an `extern "C"`.
pub fn opens_namespace(before: &[Token]) -> bool {
    let name = before.iter().rev().take_while(|token| token.kind == Kind::Word || token.is("::"));
    before.last().is_some_and(|last| last.kind == Kind::String)
        || name.take(LONGEST_NAMESPACE).any(|token| token.is("namespace"))
}
