//! The tree as C++ text again.

use std::fmt::{Display, Formatter, Result, Write};

use ustr::Ustr;

use super::ast::*;
use super::{BinaryOp, Scalar};
use crate::preprocess::{Kind, lex};
use crate::source::Sources;

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::new();
    _ = write_joined(&mut text, items);
    text
}

/// The same, where it is printed as a part of something else.
pub fn with_commas<T: Display>(items: &[T]) -> impl Display {
    std::fmt::from_fn(move |f| write_joined(f, items))
}

fn write_joined<T: Display>(out: &mut impl Write, items: impl IntoIterator<Item = T>) -> std::fmt::Result {
    items.into_iter().enumerate().try_for_each(|(at, item)| write!(out, "{}{item}", if at > 0 { ", " } else { "" }))
}

/// Text on one line, without its comments.
pub fn one_line(text: &str) -> String {
    let (mut line, mut follows_word) = (String::with_capacity(text.len()), false);
    for lexeme in lex(text).filter(|lexeme| lexeme.kind != Kind::Comment) {
        let (token, is_word) =
            (&text[lexeme.start as usize..lexeme.end as usize], matches!(lexeme.kind, Kind::Word | Kind::Number));
        let is_apart = std::mem::replace(&mut follows_word, is_word) && is_word || lexeme.spaced;
        if is_apart && !line.is_empty() && !line.ends_with('(') && token != ")" {
            line.push(' ');
        }
        line += token;
    }
    line
}

impl Path {
    /// Most paths are plain names, which need no printing.
    pub fn text(&self) -> Ustr {
        if self.qualifiers.is_empty() && self.last.args.is_none() { self.last.name } else { self.to_string().into() }
    }
}

impl Expr {
    /// As the author wrote it, on one line; inside a macro, as that expands.
    pub fn written(&self, sources: &Sources) -> String {
        if self.in_macro { self.to_string() } else { one_line(sources.text(self.span)) }
    }

    fn strength(&self) -> u8 {
        match &self.kind {
            ExprKind::Binary(op, ..) => op.strength(),
            ExprKind::Assign(..) | ExprKind::Choice(_) => 1,
            ExprKind::Unary(..) | ExprKind::Cast(..) => 13,
            _ => 14,
        }
    }

    /// In brackets, unless it binds at least as tightly as `strength`.
    pub fn operand(&self, strength: u8) -> impl Display {
        std::fmt::from_fn(move |f| if self.strength() < strength { write!(f, "({self})") } else { self.fmt(f) })
    }

    /// The same, as the author wrote it.
    pub fn written_operand(&self, strength: u8, sources: &Sources) -> String {
        let text = self.written(sources);
        // A span takes in the brackets around its expression.
        let is_bracketed = matches!(&self.kind, ExprKind::Binary(_, left, _) if self.span.start < left.span.start);
        let inside = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        let bare = inside.filter(|_| is_bracketed && !self.in_macro).unwrap_or(&text);
        if self.strength() < strength { format!("({bare})") } else { bare.to_owned() }
    }
}

impl UnaryOp {
    pub fn text(self) -> &'static str {
        match self {
            Self::Plus => "+",
            Self::Negate => "-",
            Self::Not => "!",
            Self::Complement => "~",
            Self::Deref => "*",
            Self::Address => "&",
            Self::Step { up: true, .. } => "++",
            Self::Step { up: false, .. } => "--",
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> Result {
        use ExprKind::*;
        match &self.kind {
            Int(value, Scalar::Bool) => write!(f, "{}", *value != 0),
            Int(value, _) => write!(f, "{value}"),
            Float(value, _) => write!(f, "{value:?}"),
            String(text) | Macro(text, _) => f.write_str(text),
            Null => f.write_str("nullptr"),
            This => f.write_str("this"),
            Name(path) => path.fmt(f),
            Unary(op @ UnaryOp::Step { after: true, .. }, inner) => write!(f, "{}{}", inner.operand(14), op.text()),
            Unary(op, inner) => write!(f, "{}{}", op.text(), inner.operand(13)),
            Binary(BinaryOp::Comma, left, right) => write!(f, "{left}, {right}"),
            Binary(op, left, right) => {
                write!(f, "{} {} {}", left.operand(op.strength()), op.text(), right.operand(op.strength() + 1))
            }
            Assign(op, left, right) => write!(f, "{left} {}= {}", op.map_or("", BinaryOp::text), right.operand(1)),
            Choice(parts) => write!(f, "{} ? {} : {}", parts[0].operand(2), parts[1], parts[2].operand(1)),
            Call(callee, args) => write!(f, "{}({})", callee.operand(14), with_commas(args)),
            Launch(kernel, config, args) => write!(f, "{kernel}<<<{}>>>({})", with_commas(config), with_commas(args)),
            Index(base, index) => write!(f, "{}[{index}]", base.operand(14)),
            Member { base, arrow, name } => write!(f, "{}{}{name}", base.operand(14), if *arrow { "->" } else { "." }),
            Cast(ty, inner) if matches!(inner.kind, List(_)) => write!(f, "{ty}{inner}"),
            Cast(ty, inner) => write!(f, "({ty}){}", inner.operand(13)),
            List(items) => write!(f, "{{{}}}", with_commas(items)),
            Designated(name, value) => write!(f, ".{name} = {value}"),
            SizeOf(operand) => write!(f, "sizeof({operand})"),
            AlignOf(operand) => write!(f, "alignof({operand})"),
            PackSize(name) => write!(f, "sizeof...({name})"),
            Expand(pattern) => write!(f, "{pattern}..."),
            Fold(op, sides) => write!(f, "({} {} …)", joined(sides.iter().flatten()), op.text()),
            Requires(..) => f.write_str("requires {…}"),
            Lambda(_) => f.write_str("[…](…) {…}"),
            New(ty, args) => write!(f, "new {ty}({})", with_commas(args)),
            Keyword(word, args) => write!(f, "{word} {}", with_commas(args)),
            Block(_) => f.write_str("({…})"),
        }
    }
}

impl Display for Segment {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&self.name)?;
        self.args.as_ref().map_or(Ok(()), |args| write!(f, "<{}>", with_commas(args)))
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.qualifiers.iter().try_for_each(|segment| write!(f, "{segment}::"))?;
        self.last.fmt(f)
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Type(ty) => ty.fmt(f),
            Self::Value(value) => value.fmt(f),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Auto => f.write_str("auto"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::OfAuto => f.write_str("decltype(auto)"),
            Self::Named(path) if path.last.name.starts_with(INVENTED) => f.write_str("auto"),
            Self::Named(path) => path.fmt(f),
            Self::Volatile(inner) if matches!(**inner, Self::Pointer(_)) => write!(f, "{inner} volatile"),
            Self::Volatile(inner) => write!(f, "volatile {inner}"),
            Self::Const(inner) if matches!(**inner, Self::Pointer(_)) => write!(f, "{inner} const"),
            Self::Const(inner) => write!(f, "const {inner}"),
            Self::Pointer(inner) => write!(f, "{inner}*"),
            Self::Reference(inner) => write!(f, "{inner}&"),
            Self::RvalueReference(inner) => write!(f, "{inner}&&"),
            Self::Array(..) => {
                let (mut element, mut extents) = (self, String::new());
                while let Self::Array(inner, length) = element {
                    extents += &format!("[{}]", joined(length));
                    element = inner;
                }
                write!(f, "{element}{extents}")
            }
            Self::Function(returns, params) => write!(f, "{returns}({})", joined(params.iter().map(|param| &param.ty))),
            Self::Of { expr, .. } => write!(f, "decltype({expr})"),
            Self::Pack(inner) => write!(f, "{inner}..."),
        }
    }
}
