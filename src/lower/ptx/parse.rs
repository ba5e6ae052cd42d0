//! The text of an `asm` statement, as declarations, labels and instructions.

use crate::syntax::{BinaryOp, Scalar};

/// Lowering recurs over operands, scopes and labels, so a statement's length bounds its depth.
const MOST_TOKENS: usize = 8000;
const DEEPEST: u32 = 64;
/// The most registers that one `r<N>` may declare.
const MOST_NUMBERED: i64 = 1024;

#[derive(Debug, PartialEq)]
pub enum Statement<'t> {
    Scope(Vec<Self>),
    /// A type, and the registers that have it.
    Registers(&'t str, Vec<String>),
    Label(&'t str),
    Instruction(Instruction<'t>),
}

#[derive(Debug, PartialEq)]
pub struct Instruction<'t> {
    pub guard: Option<Operand<'t>>,
    /// With all its modifiers, as in `ld.global.f32`.
    pub opcode: &'t str,
    pub operands: Vec<Operand<'t>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand<'t> {
    /// `%0`: one of the statement's C++ operands.
    Numbered(usize),
    /// A register, a label or the sink `_`, without any `%`.
    Name(&'t str),
    Integer(i64),
    Float(f64, Scalar),
    Not(Box<Self>),
    /// Also `d|p`, a pair of destinations.
    Binary(BinaryOp, Box<Self>, Box<Self>),
    /// `{a, b}`.
    Vector(Vec<Self>),
    /// `[a + 4]`. A texture's or a tensor's has several parts.
    Address(Vec<Self>),
}

/// Returns `None` for text that is not PTX, or is too long.
pub fn parse(text: &str) -> Option<Vec<Statement<'_>>> {
    let mut parser = Parser { tokens: tokens(text)?, at: 0, depth: 0 };
    let statements = parser.statements()?;
    parser.peek().is_empty().then_some(statements)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.' | '%')
}

fn tokens(mut text: &str) -> Option<Vec<&str>> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let (length, is_token) = match first {
            _ if text.starts_with("//") => (text.find('\n').unwrap_or(text.len()), false),
            _ if text.starts_with("/*") => (text[2..].find("*/")? + 4, false),
            _ if text.starts_with("<<") || text.starts_with(">>") => (2, true),
            _ if is_in_word(first) => (word_length(text), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        tokens.extend(is_token.then_some(&text[..length]));
        text = &text[length..];
    }
    (tokens.len() <= MOST_TOKENS).then_some(tokens)
}

/// A word goes on over `::`, as in `shared::cta`, and over `%=`, which makes a label unique.
fn word_length(text: &str) -> usize {
    let mut rest = text;
    loop {
        let joined = rest.strip_prefix("::").or(rest.strip_prefix("%="));
        match joined.or(rest.strip_prefix(is_in_word)) {
            Some(after) => rest = after,
            None => return text.len() - rest.len(),
        }
    }
}

fn number(word: &str) -> Option<Operand<'static>> {
    let word = word.to_ascii_lowercase();
    let bits = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('u'), radix).ok();
    Some(match word.split_at_checked(2) {
        Some(("0f", digits)) => Operand::Float(f32::from_bits(bits(digits, 16)? as u32).into(), Scalar::F32),
        Some(("0d", digits)) => Operand::Float(f64::from_bits(bits(digits, 16)?), Scalar::F64),
        Some(("0x", digits)) => Operand::Integer(bits(digits, 16)? as i64),
        Some(("0b", digits)) => Operand::Integer(bits(digits, 2)? as i64),
        _ if word.contains(['.', 'e']) => Operand::Float(word.parse().ok()?, Scalar::F64),
        _ => Operand::Integer(bits(&word, if word.starts_with('0') { 8 } else { 10 })? as i64),
    })
}

struct Parser<'t> {
    tokens: Vec<&'t str>,
    at: usize,
    depth: u32,
}

impl<'t> Parser<'t> {
    /// Empty at the end.
    fn peek(&self) -> &'t str {
        self.tokens.get(self.at).copied().unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn word(&mut self) -> Option<&'t str> {
        let word = Some(self.peek()).filter(|token| token.starts_with(is_in_word))?;
        self.at += 1;
        Some(word)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let inner = if self.depth <= DEEPEST { read(self) } else { None };
        self.depth -= 1;
        inner
    }

    fn statements(&mut self) -> Option<Vec<Statement<'t>>> {
        let mut statements = Vec::new();
        while !matches!(self.peek(), "" | "}") {
            if self.eat("{") {
                statements.push(Statement::Scope(self.nested(Self::statements)?));
                self.expect("}")?;
            } else if !self.eat(";") {
                statements.push(self.statement()?);
            }
        }
        Some(statements)
    }

    fn statement(&mut self) -> Option<Statement<'t>> {
        let guard = if self.eat("@") { Some(self.unary()?) } else { None };
        let opcode = self.word()?;
        if self.eat(":") {
            return guard.is_none().then_some(Statement::Label(opcode));
        } else if let Some(joined) = opcode.strip_prefix(".reg") {
            let ty = if joined.is_empty() { self.word()? } else { joined };
            return self.registers().map(|names| Statement::Registers(ty.trim_start_matches('.'), names));
        }
        let operands = if self.eat(";") { Vec::new() } else { self.list(";")? };
        Some(Statement::Instruction(Instruction { guard, opcode, operands }))
    }

    fn registers(&mut self) -> Option<Vec<String>> {
        let mut names = Vec::new();
        loop {
            let name = self.word()?.trim_start_matches('%');
            if self.eat("<") {
                let Operand::Integer(count @ ..=MOST_NUMBERED) = number(self.word()?)? else { return None };
                names.extend((0..count).map(|index| format!("{name}{index}")));
                self.expect(">")?;
            } else {
                names.push(name.to_owned());
            }
            if !self.eat(",") {
                return self.expect(";").and(Some(names));
            }
        }
    }

    fn list(&mut self, closer: &str) -> Option<Vec<Operand<'t>>> {
        let mut items = vec![self.expression(1)?];
        while self.eat(",") {
            items.push(self.expression(1)?);
        }
        self.expect(closer).and(Some(items))
    }

    /// Takes the operators that bind at least so tightly.
    fn expression(&mut self, strength: u8) -> Option<Operand<'t>> {
        let (mut left, mut chained) = (self.nested(Self::unary)?, 0);
        while let Some(op) =
            BinaryOp::from_text(self.peek()).filter(|op| op.strength() >= strength && chained < DEEPEST)
        {
            (self.at, chained) = (self.at + 1, chained + 1);
            left = Operand::Binary(op, Box::new(left), Box::new(self.expression(op.strength() + 1)?));
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Operand<'t>> {
        let token = self.peek();
        self.at += 1;
        let applied = |op, left, right| Operand::Binary(op, Box::new(Operand::Integer(left)), Box::new(right));
        Some(match token {
            "{" => Operand::Vector(self.list("}")?),
            "[" => Operand::Address(self.list("]")?),
            "(" => self.list(")").filter(|items| items.len() == 1)?.pop()?,
            "+" => self.nested(Self::unary)?,
            "!" => Operand::Not(Box::new(self.nested(Self::unary)?)),
            "~" => applied(BinaryOp::BitXor, -1, self.nested(Self::unary)?),
            "-" => match self.nested(Self::unary)? {
                Operand::Integer(value) => Operand::Integer(value.wrapping_neg()),
                Operand::Float(value, scalar) => Operand::Float(-value, scalar),
                other => applied(BinaryOp::Sub, 0, other),
            },
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => number(token)?,
            _ if let Some(Ok(index)) = token.strip_prefix('%').map(str::parse) => Operand::Numbered(index),
            _ if token.starts_with(is_in_word) => Operand::Name(token.trim_start_matches('%')),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_every_base() {
        let Some([Statement::Instruction(only)]) =
            parse("op 0x1F, 010, 0b11, 7U, -0f3F800000;").map(|all| <[_; 1]>::try_from(all).unwrap())
        else {
            panic!("one instruction was expected")
        };
        let integers = [31, 8, 3, 7].map(Operand::Integer);
        assert_eq!(only.operands, [&integers[..], &[Operand::Float(-1.0, Scalar::F32)]].concat());
    }

    #[test]
    fn broken_or_endless_text_is_refused() {
        let deep = ["{".repeat(500) + &"}".repeat(500), format!("op {}1;", "-".repeat(500)), "op;".repeat(5000)];
        let broken = ["op %0", "op [%0;", "{ op;", "op; }", "/* op;", "op é;", ".reg .b32 r<99999>;", "@p L:"];
        for text in deep.iter().map(String::as_str).chain(broken) {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
