//! Macro expansion: arguments, `#`, `##` and rescanning.

use ustr::{Ustr, UstrMap};

use super::scan::Macro;
use super::token::{Kind, Token, spell, tokens};
use crate::source::Span;

/// The tokens that macros may produce for one file.
pub(super) const MOST_TOKENS: usize = 4_000_000;
const DEEPEST_ARGUMENT: usize = 200;

/// An invocation in a file's text, or one that it led to.
#[derive(Debug, Clone, Copy)]
pub struct MacroUse {
    /// The macro's name where that is written out; otherwise the invocation that led to it.
    pub at: Span,
    pub definition: Span,
    /// The name is written at `at`.
    pub direct: bool,
}

pub(super) struct Expander<'t, 'm> {
    pub macros: &'t UstrMap<&'m Macro>,
    pub file: &'t crate::source::File,
    pub file_id: crate::source::FileId,
    pub uses: &'t mut Vec<MacroUse>,
    /// What is left of [`MOST_TOKENS`]. At zero, nothing expands any more.
    pub budget: &'t mut usize,
    /// The macros being expanded.
    pub active: Vec<Ustr>,
    pub depth: usize,
}

enum Pending {
    Token(Token),
    EndOfMacro,
}

/// What is still to be read: expansions, last first, and then the input.
struct Input<'i> {
    pending: Vec<Pending>,
    rest: std::slice::Iter<'i, Token>,
}

impl Input<'_> {
    fn next(&mut self, active: &mut Vec<Ustr>) -> Option<Token> {
        loop {
            match self.pending.pop() {
                Some(Pending::Token(token)) => return Some(token),
                Some(Pending::EndOfMacro) => drop(active.pop()),
                None => return self.rest.next().copied(),
            }
        }
    }

    fn opens_arguments(&self) -> bool {
        let pending = self.pending.iter().rev().find_map(|next| match next {
            Pending::Token(token) => Some(token),
            Pending::EndOfMacro => None,
        });
        pending.or(self.rest.as_slice().first()).is_some_and(|token| token.is("("))
    }
}

impl Expander<'_, '_> {
    pub fn expand(&mut self, input: &[Token], out: &mut Vec<Token>) {
        let mut input = Input { pending: Vec::new(), rest: input.iter() };
        while let Some(mut token) = input.next(&mut self.active) {
            let expands = token.kind == Kind::Word && !token.painted && *self.budget > 0;
            let found = if expands { self.macros.get(&token.text).copied() } else { None };
            let Some(definition) = found.filter(|found| found.params.is_none() || input.opens_arguments()) else {
                token.painted |= found.is_some() && self.active.contains(&token.text);
                out.push(token);
                continue;
            };
            if self.active.contains(&token.text) {
                out.push(Token { painted: true, ..token });
                continue;
            }
            self.note_use(token, definition);
            let args = if definition.params.is_some() {
                self.arguments(definition, &mut input, &mut token)
            } else {
                Vec::new()
            };
            let mut body = Vec::with_capacity(definition.body.len());
            self.substitute(definition, &definition.body, &args, token, &mut body);
            if let Some(first) = body.first_mut() {
                first.spaced = token.spaced;
            }
            *self.budget = self.budget.saturating_sub(body.len() + 1 + self.active.len() / 16);
            self.active.push(token.text);
            input.pending.push(Pending::EndOfMacro);
            input.pending.extend(body.into_iter().rev().map(Pending::Token));
        }
    }

    fn note_use(&mut self, name: Token, definition: &Macro) {
        let at = Span { file: self.file_id, start: name.start, end: name.end };
        let repeated = self.uses.iter().rev().take(8).any(|last| last.at == at && last.definition == definition.span);
        if !repeated && definition.span.file != crate::source::FileId::PRELUDE {
            let direct = self.file.text.get(at.start as usize..at.end as usize) == Some(name.text.as_str());
            self.uses.push(MacroUse { at, definition: definition.span, direct });
        }
    }

    /// Reads `( … )`, and stretches `name` over it.
    fn arguments(&mut self, definition: &Macro, input: &mut Input, name: &mut Token) -> Vec<Vec<Token>> {
        let most = if definition.variadic { definition.params.as_ref().map_or(0, Vec::len) } else { usize::MAX };
        let (mut args, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        input.next(&mut self.active);
        while let Some(mut token) = input.next(&mut self.active) {
            name.end = name.end.max(token.end);
            match token.text.as_str() {
                ")" if depth == 0 => break,
                "," if depth == 0 && args.len() + 1 < most => {
                    args.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => token.painted |= self.active.contains(&token.text),
            }
            current.push(Token { expanded: true, ..token });
        }
        args.push(current);
        *self.budget = self.budget.saturating_sub(args.iter().map(Vec::len).sum::<usize>() / 4);
        args
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        body: &[Token],
        args: &[Vec<Token>],
        site: Token,
        out: &mut Vec<Token>,
    ) {
        let params = definition.params.as_deref().unwrap_or_default();
        let param = |token: &Token| params.iter().position(|name| *name == token.text);
        let arg = |index: usize| args.get(index).map_or(&[][..], Vec::as_slice);
        let placed =
            |token: Token| Token { start: site.start, end: site.end, region: site.region, expanded: true, ..token };
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; params.len()];
        // Where the left operand of a `##` begins in `out`; it may be empty.
        let (mut at, mut left, mut pasting) = (0, out.len(), false);
        while let Some(token) = body.get(at).filter(|_| out.len() < *self.budget) {
            at += 1;
            if token.is("##") {
                pasting = true;
                continue;
            }
            let right = out.len();
            if let Some(index) = body.get(at).filter(|_| token.is("#")).and_then(param) {
                at += 1;
                let text = format!("\"{}\"", spell(arg(index)).replace('\\', "\\\\").replace('"', "\\\""));
                *self.budget = self.budget.saturating_sub(text.len() / 8);
                out.push(placed(Token { text: text.as_str().into(), kind: Kind::String, ..*token }));
            } else if token.is("__VA_OPT__") && definition.variadic {
                let end = closing(body, at);
                if !arg(params.len() - 1).is_empty() {
                    self.substitute(definition, body.get(at + 1..end).unwrap_or_default(), args, site, out);
                }
                at = end + 1;
            } else if let Some(index) = param(token) {
                let after_comma = pasting && right > left && out[right - 1].is(",");
                if after_comma && definition.variadic && arg(index).is_empty() {
                    out.pop();
                }
                if pasting && !after_comma || body.get(at).is_some_and(|next| next.is("##")) {
                    out.extend(arg(index));
                } else {
                    out.extend(expanded[index].get_or_insert_with(|| self.expand_argument(arg(index))).iter());
                }
                pasting &= !after_comma;
                if let Some(first) = out.get_mut(right) {
                    first.spaced = token.spaced;
                }
            } else {
                out.push(placed(*token));
            }
            if !std::mem::take(&mut pasting) {
                left = right;
            } else if right > left && right < out.len() {
                let text = format!("{}{}", out[right - 1].text, out[right].text);
                *self.budget = self.budget.saturating_sub(text.len() / 8);
                let spaced = out[right - 1].spaced;
                out.splice(right - 1..=right, tokens(&text).into_iter().map(|new| placed(Token { spaced, ..new })));
            }
        }
    }

    fn expand_argument(&mut self, argument: &[Token]) -> Vec<Token> {
        if self.depth >= DEEPEST_ARGUMENT {
            *self.budget = 0;
        }
        let mut out = Vec::with_capacity(argument.len());
        self.depth += 1;
        self.expand(argument, &mut out);
        self.depth -= 1;
        out
    }
}

/// The index of the `)` that closes the `(` at `open`, or the end.
pub(super) fn closing(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth <= 0
    };
    tokens.iter().skip(open).position(closes).map_or(tokens.len(), |at| open + at)
}
