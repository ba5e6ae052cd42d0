//! The arithmetic of `#if`, after macros are expanded.

use super::expand::closing;
use super::token::{Kind, Token, character, integer};

const DEEPEST: u32 = 200;

/// Whether the expression is true. One that cannot be read is false.
pub(super) fn holds(tokens: &[Token]) -> bool {
    Reader { tokens, at: 0, depth: 0 }.choice().is_some_and(Number::is_true)
}

/// In a condition, every integer has 64 bits.
#[derive(Clone, Copy)]
struct Number {
    bits: u64,
    unsigned: bool,
}

impl Number {
    fn truth(holds: bool) -> Self {
        Self { bits: holds.into(), unsigned: false }
    }

    fn is_true(self) -> bool {
        self.bits != 0
    }

    fn value(self) -> i128 {
        if self.unsigned { self.bits.into() } else { self.bits.cast_signed().into() }
    }

    fn map(self, change: impl Fn(i128) -> i128) -> Self {
        Self { bits: change(self.value()) as u64, ..self }
    }

    /// Shifts to the left, or by a negative count to the right.
    fn shifted(self, count: i128) -> Self {
        let distance = count.unsigned_abs().min(64) as u32;
        self.map(|value| if count < 0 { value >> distance } else { value << distance })
    }

    /// Applies an operator after the usual conversions. A division by zero is 0, as it may be in a part that is skipped.
    fn combined(self, op: &str, right: Self) -> Self {
        let unsigned = self.unsigned || right.unsigned;
        let (left, b) = (Self { unsigned, ..self }, Self { unsigned, ..right }.value());
        let a = left.value();
        match op {
            "||" => Self::truth(a != 0 || b != 0),
            "&&" => Self::truth(a != 0 && b != 0),
            "==" => Self::truth(a == b),
            "!=" => Self::truth(a != b),
            "<" => Self::truth(a < b),
            ">" => Self::truth(a > b),
            "<=" => Self::truth(a <= b),
            ">=" => Self::truth(a >= b),
            "<<" => self.shifted(right.value()),
            ">>" => self.shifted(-right.value()),
            "|" => left.map(|a| a | b),
            "^" => left.map(|a| a ^ b),
            "&" => left.map(|a| a & b),
            "+" => left.map(|a| a + b),
            "-" => left.map(|a| a - b),
            "*" => left.map(|a| a.wrapping_mul(b)),
            "/" => left.map(|a| a.checked_div(b).unwrap_or(0)),
            _ => left.map(|a| a.checked_rem(b).unwrap_or(0)),
        }
    }
}

/// The binary operators, weakest first.
const STRENGTHS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The mark that a word such as `and` stands for.
fn as_mark(text: &str) -> &str {
    match text {
        "or" => "||",
        "and" => "&&",
        "bitor" => "|",
        "xor" => "^",
        "bitand" => "&",
        "not_eq" => "!=",
        "not" => "!",
        "compl" => "~",
        _ => text,
    }
}

struct Reader<'t> {
    tokens: &'t [Token],
    at: usize,
    depth: u32,
}

impl Reader<'_> {
    fn text(&self, ahead: usize) -> &'static str {
        self.tokens.get(self.at + ahead).map_or("", |token| as_mark(token.text.as_str()))
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.text(0) == text;
        self.at += usize::from(found);
        found
    }

    fn nested(&mut self, read: fn(&mut Self) -> Option<Number>) -> Option<Number> {
        self.depth += 1;
        let value = if self.depth < DEEPEST { read(self) } else { None };
        self.depth -= 1;
        value
    }

    fn choice(&mut self) -> Option<Number> {
        let test = self.binary(0)?;
        if !self.eat("?") {
            return Some(test);
        }
        let yes = self.nested(Self::choice)?;
        self.eat(":").then_some(())?;
        let no = self.nested(Self::choice)?;
        Some(Number { unsigned: yes.unsigned || no.unsigned, ..if test.is_true() { yes } else { no } })
    }

    fn binary(&mut self, weakest: usize) -> Option<Number> {
        let mut left = self.unary()?;
        loop {
            let op = if (self.text(0), self.text(1)) == (">", ">") { ">>" } else { self.text(0) };
            let strength = STRENGTHS.iter().position(|level| level.contains(&op));
            let Some(strength) = strength.filter(|&strength| strength >= weakest) else { return Some(left) };
            self.at += if op == ">>" { 2 } else { 1 };
            left = left.combined(op, self.binary(strength + 1)?);
        }
    }

    fn unary(&mut self) -> Option<Number> {
        let (kind, text) = (self.tokens.get(self.at)?.kind, self.text(0));
        self.at += 1;
        match (kind, text) {
            (_, "!") => Some(Number::truth(!self.nested(Self::unary)?.is_true())),
            (_, "-") => Some(self.nested(Self::unary)?.map(|value| -value)),
            (_, "~") => Some(self.nested(Self::unary)?.map(|value| !value)),
            (_, "+") => self.nested(Self::unary),
            (_, "(") => self.nested(Self::choice).filter(|_| self.eat(")")),
            (Kind::Number, _) => {
                let (bits, suffix) = integer(text)?;
                Some(Number { bits, unsigned: suffix.contains('u') || bits.cast_signed() < 0 })
            }
            (Kind::Char, _) => {
                let code = character(text)?;
                // A plain `char` is signed.
                let is_byte = text.starts_with('\'') && code <= u8::MAX.into();
                Some(Number { bits: if is_byte { code as i8 as u64 } else { code }, unsigned: false })
            }
            (Kind::Word, _) => {
                // A macro from a header that is not there counts as 0, with or without arguments.
                if self.text(0) == "(" {
                    self.at = closing(self.tokens, self.at) + 1;
                }
                Some(Number::truth(text == "true"))
            }
            _ => None,
        }
    }
}
