//! Macro expansion: arguments, `#`, `##` and rescanning.

use std::cell::Cell;

use ustr::{Ustr, UstrMap};

use super::scan::{Macro, Scanned};
use super::token::{Kind, Token, spell, tokens};
use crate::source::Span;

/// The tokens that macros may produce for one file.
pub(super) const MOST_TOKENS: usize = 4_000_000;
const DEEPEST_ARGUMENT: usize = 200;
/// The operators of `#if` that count as defined macros.
pub(super) const QUERIES: [&str; 5] =
    ["__has_include", "__has_include_next", "__has_attribute", "__has_cpp_attribute", "__has_builtin"];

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
    pub scanned: &'t Scanned,
    /// The next value of `__COUNTER__`.
    pub counter: &'t Cell<u64>,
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

    fn ahead(&self) -> impl Iterator<Item = &Token> {
        let pending = self.pending.iter().rev().filter_map(|next| match next {
            Pending::Token(token) => Some(token),
            Pending::EndOfMacro => None,
        });
        pending.chain(self.rest.clone())
    }

    /// Whether `( … )` follows. In a half-edited file, an open `(` would make arguments of all the rest.
    fn has_arguments(&self, budget: &mut usize) -> bool {
        if !self.ahead().next().is_some_and(|token| token.is("(")) {
            return false;
        }
        let is_closed = self.ahead().any(closes_group());
        if !is_closed {
            *budget = budget.saturating_sub((self.pending.len() + self.rest.len()) / 4);
        }
        is_closed
    }
}

impl Expander<'_, '_> {
    pub fn expand(&mut self, input: &[Token], out: &mut Vec<Token>) {
        out.reserve(input.len());
        let mut input = Input { pending: Vec::new(), rest: input.iter() };
        while let Some(mut token) = input.next(&mut self.active) {
            let expands = token.kind == Kind::Word && !token.painted && *self.budget > 0;
            let found = if expands { self.macros.get(&token.text).copied() } else { None };
            let is_invoked = |found: &&Macro| found.params.is_none() || input.has_arguments(self.budget);
            let Some(definition) = found.filter(is_invoked) else {
                token.painted |= found.is_some() && self.active.contains(&token.text);
                out.push(token);
                if token.kind == Kind::String {
                    unquote_packing(out);
                }
                continue;
            };
            if definition.body.is_empty()
                && let Some(worked_out) = self.worked_out(token)
            {
                out.push(worked_out);
                continue;
            }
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

    /// What a macro stands for that has no fixed body.
    fn worked_out(&self, name: Token) -> Option<Token> {
        let value = match name.text.as_str() {
            "__COUNTER__" => self.counter.replace(self.counter.get() + 1),
            "__LINE__" => {
                let line = u64::from(self.file.line(name.start));
                let marks = &self.scanned.renumbered;
                match marks[..marks.partition_point(|(at, _)| *at <= name.start)].last() {
                    Some(&(at, next)) => next.saturating_add(line).saturating_sub(u64::from(self.file.line(at)) + 1),
                    None => line,
                }
            }
            word if QUERIES.contains(&word) => return Some(name),
            _ => return None,
        };
        Some(Token { text: value.to_string().into(), kind: Kind::Number, expanded: true, ..name })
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
            let is_option = |token: &Token| definition.variadic && token.is("__VA_OPT__");
            let quoted = body.get(at).filter(|_| token.is("#"));
            if let Some(index) = quoted.and_then(param) {
                at += 1;
                out.push(placed(self.quote(arg(index), *token)));
            } else if is_option(quoted.unwrap_or(token)) {
                let open = at + usize::from(quoted.is_some());
                let (end, rest) = (closing(body, open), params.len() - 1);
                let mut option = Vec::new();
                if !expanded[rest].get_or_insert_with(|| self.expand_argument(arg(rest))).is_empty() {
                    // An option holds no other, so this goes one level deep.
                    let inner = body.get(open + 1..end).filter(|inner| !inner.iter().any(is_option));
                    self.substitute(definition, inner.unwrap_or_default(), args, site, &mut option);
                }
                if quoted.is_some() {
                    out.push(placed(self.quote(&option, *token)))
                } else {
                    out.extend(option)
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

    /// The string that `#` makes of some tokens.
    fn quote(&mut self, tokens: &[Token], hash: Token) -> Token {
        let text = format!("\"{}\"", spell(tokens).replace('\\', "\\\\").replace('"', "\\\""));
        *self.budget = self.budget.saturating_sub(text.len() / 8);
        Token { text: text.as_str().into(), kind: Kind::String, ..hash }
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

/// Turns `_Pragma ( "pack(…)"` at the end of `out` into `__pragma ( pack(…)`, as for the directive.
fn unquote_packing(out: &mut Vec<Token>) {
    let [.., operator, _, string] = &mut out[..] else { return };
    if !operator.is("_Pragma") {
        return;
    }
    let (string, inner) = (*string, tokens(string.text.trim_matches('"')));
    if inner.first().is_some_and(|first| first.is("pack")) {
        operator.text = "__pragma".into();
        out.pop();
        out.extend(inner.into_iter().map(|Token { text, kind, .. }| Token { text, kind, expanded: true, ..string }));
    }
}

/// A test for the `)` that closes the `(` which it is given first.
fn closes_group() -> impl FnMut(&Token) -> bool {
    let mut depth = 0;
    move |token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth <= 0
    }
}

/// The index of the `)` that closes the `(` at `open`, or the end.
pub(super) fn closing(tokens: &[Token], open: usize) -> usize {
    tokens.iter().skip(open).position(closes_group()).map_or(tokens.len(), |at| open + at)
}
