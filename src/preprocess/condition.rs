//! The arithmetic of `#if`, after macros are expanded.

use super::expand::closing;
use super::token::{Kind, Token, character, integer};

const DEEPEST: u32 = 200;

/// Whether the expression is true. One that cannot be read is false.
pub(super) fn holds(tokens: &[Token]) -> bool {
    Reader { tokens, at: 0, depth: 0 }.choice().is_some_and(|value| value != 0)
}

struct Reader<'t> {
    tokens: &'t [Token],
    at: usize,
    depth: u32,
}

impl Reader<'_> {
    fn text(&self, ahead: usize) -> &'static str {
        self.tokens.get(self.at + ahead).map_or("", |token| token.text.as_str())
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.text(0) == text;
        self.at += usize::from(found);
        found
    }

    fn nested(&mut self, read: fn(&mut Self) -> Option<i128>) -> Option<i128> {
        self.depth += 1;
        let value = if self.depth < DEEPEST { read(self) } else { None };
        self.depth -= 1;
        value
    }

    fn choice(&mut self) -> Option<i128> {
        let test = self.binary(1)?;
        if !self.eat("?") {
            return Some(test);
        }
        let yes = self.nested(Self::choice)?;
        self.eat(":").then_some(())?;
        let no = self.nested(Self::choice)?;
        Some(if test != 0 { yes } else { no })
    }

    fn binary(&mut self, weakest: u8) -> Option<i128> {
        let mut left = self.unary()?;
        loop {
            let op = if (self.text(0), self.text(1)) == (">", ">") { ">>" } else { self.text(0) };
            let (strength, apply): (u8, fn(i128, i128) -> i128) = match op {
                "||" | "or" => (1, |a, b| (a != 0 || b != 0).into()),
                "&&" | "and" => (2, |a, b| (a != 0 && b != 0).into()),
                "|" => (3, |a, b| a | b),
                "^" => (4, |a, b| a ^ b),
                "&" => (5, |a, b| a & b),
                "==" => (6, |a, b| (a == b).into()),
                "!=" => (6, |a, b| (a != b).into()),
                "<" => (7, |a, b| (a < b).into()),
                ">" => (7, |a, b| (a > b).into()),
                "<=" => (7, |a, b| (a <= b).into()),
                ">=" => (7, |a, b| (a >= b).into()),
                "<<" => (8, |a, b| a.wrapping_shl(b as u32)),
                ">>" => (8, |a, b| a.wrapping_shr(b as u32)),
                "+" => (9, i128::wrapping_add),
                "-" => (9, i128::wrapping_sub),
                "*" => (10, i128::wrapping_mul),
                "/" => (10, |a, b| a.checked_div(b).unwrap_or(0)),
                "%" => (10, |a, b| a.checked_rem(b).unwrap_or(0)),
                _ => return Some(left),
            };
            if strength < weakest {
                return Some(left);
            }
            self.at += if op == ">>" { 2 } else { 1 };
            left = apply(left, self.binary(strength + 1)?);
        }
    }

    fn unary(&mut self) -> Option<i128> {
        let token = *self.tokens.get(self.at)?;
        self.at += 1;
        match (token.kind, token.text.as_str()) {
            (_, "!" | "not") => Some((self.nested(Self::unary)? == 0).into()),
            (_, "-") => Some(self.nested(Self::unary)?.wrapping_neg()),
            (_, "~") => Some(!self.nested(Self::unary)?),
            (_, "+") => self.nested(Self::unary),
            (_, "(") => self.nested(Self::choice).filter(|_| self.eat(")")),
            (Kind::Number, text) => Some(integer(text)?.0.into()),
            (Kind::Char, text) => Some(character(text)?.into()),
            (Kind::Word, text) => {
                // A macro from a header that is not there counts as 0, with or without arguments.
                if self.text(0) == "(" {
                    self.at = closing(self.tokens, self.at) + 1;
                }
                Some((text == "true").into())
            }
            _ => None,
        }
    }
}
