//! Expressions, by precedence.

use super::types::Position;
use super::{Closer, Reader, TALLEST};
use crate::preprocess::{Kind, spell};
use crate::syntax::literal::{character, number};
use crate::syntax::outline::{TEMPLATE, VALUE};
use crate::syntax::words::is_type_word;
use crate::syntax::*;

impl Reader<'_> {
    /// An expression that has been read from the token `start`.
    pub(super) fn node(&mut self, kind: ExprKind, start: usize) -> Option<Expr> {
        let expanded = |index: usize| self.stream.tokens.get(index).is_some_and(|token| token.expanded);
        let in_macro = expanded(start) && expanded(start.wrapping_sub(1))
            || expanded(self.at) && expanded(self.at.wrapping_sub(1));
        let mut expr = Expr { kind, span: self.span_from(start), in_macro, height: 0 };
        let mut height = 0;
        expr.for_operands(&mut |operand| height = height.max(operand.height));
        expr.height = height + 1;
        if expr.height > TALLEST { self.give_up() } else { Some(expr) }
    }

    pub(super) fn expression(&mut self) -> Option<Expr> {
        let start = self.at;
        let mut left = self.assignment()?;
        while self.peek() == "," && self.ahead(1) != "..." {
            self.at += 1;
            let right = self.assignment()?;
            left = self.node(ExprKind::Binary(BinaryOp::Comma, Box::new(left), Box::new(right)), start)?;
        }
        Some(left)
    }

    pub(super) fn assignment(&mut self) -> Option<Expr> {
        let start = self.at;
        let target = self.choice()?;
        let (op, length) = match (self.peek(), self.ahead(1)) {
            ("=", _) => (None, 1),
            (">", ">=") if self.closer == Closer::None => (Some(BinaryOp::Shr), 2),
            (text @ ("+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<="), _) => {
                (BinaryOp::from_text(&text[..text.len() - 1]), 1)
            }
            _ => return Some(target),
        };
        self.at += length;
        let value = self.nested(Self::assignment)?;
        self.node(ExprKind::Assign(op, Box::new(target), Box::new(value)), start)
    }

    pub(super) fn choice(&mut self) -> Option<Expr> {
        let start = self.at;
        let test = self.binary(1)?;
        if !self.eat("?") {
            return Some(test);
        }
        let yes = if self.peek() == ":" { test.clone() } else { self.nested(Self::expression)? };
        self.expect(":")?;
        let no = self.nested(Self::assignment)?;
        self.node(ExprKind::Choice(Box::new([test, yes, no])), start)
    }

    /// The operator that stands here, and how many tokens it takes.
    fn operator(&self) -> Option<(BinaryOp, usize)> {
        match (self.peek(), self.ahead(1), self.closer) {
            (">", _, Closer::Angle) | (">", ">=", _) | (_, "...", _) => None,
            (">", ">", Closer::Chevrons) if self.ahead(2) == ">" => None,
            (">", ">", _) => Some((BinaryOp::Shr, 2)),
            (text, ..) => Some((BinaryOp::from_text(text)?, 1)),
        }
    }

    fn binary(&mut self, weakest: u8) -> Option<Expr> {
        let start = self.at;
        let mut left = self.nested(Self::unary)?;
        while let Some((op, length)) = self.operator().filter(|(op, _)| op.strength() >= weakest) {
            self.at += length;
            let is_three_way = op == BinaryOp::Le && self.eat(">");
            let right = self.binary(op.strength() + 1)?;
            let kind = if is_three_way {
                ExprKind::Keyword("<=>".into(), vec![left, right])
            } else {
                ExprKind::Binary(op, Box::new(left), Box::new(right))
            };
            left = self.node(kind, start)?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expr> {
        let (start, word) = (self.at, self.peek());
        let op = match word {
            "+" => UnaryOp::Plus,
            "-" => UnaryOp::Negate,
            "!" | "not" => UnaryOp::Not,
            "~" => UnaryOp::Complement,
            "*" => UnaryOp::Deref,
            "&" => UnaryOp::Address,
            "++" | "--" => UnaryOp::Step { up: word == "++", after: false },
            "sizeof" | "alignof" | "__alignof" | "__alignof__" => return self.size_of(),
            "new" | "delete" | "throw" => return self.keyword(),
            "::" if matches!(self.ahead(1), "new" | "delete") => return self.keyword(),
            "(" => return self.attempt(Self::cast).or_else(|| self.postfix()),
            _ => return self.postfix(),
        };
        self.at += 1;
        let operand = self.nested(Self::unary)?;
        self.node(ExprKind::Unary(op, Box::new(operand)), start)
    }

    fn cast(&mut self) -> Option<Expr> {
        let start = self.at;
        self.at += 1;
        let ty = self.closed_by(Closer::None, Self::type_name)?;
        self.expect(")")?;
        let is_value = matches!(&ty, Type::Named(path) if self.sort_of(path) & !TEMPLATE == VALUE);
        let fits = match ty {
            Type::Function(..) => false,
            _ if self.is_surely_type(&ty) => true,
            Type::Array(..) => false,
            _ => !self.kind_is(0, Kind::Mark) || matches!(self.peek(), "(" | "~" | "!" | "{") && !is_value,
        };
        let operand = if fits { self.nested(Self::unary)? } else { return None };
        self.node(ExprKind::Cast(Box::new(ty), Box::new(operand)), start)
    }

    fn size_of(&mut self) -> Option<Expr> {
        let (start, word) = (self.at, self.peek());
        self.at += 1;
        if self.eat("...") {
            self.expect("(")?;
            let name = self.name()?;
            self.expect(")")?;
            return self.node(ExprKind::PackSize(name), start);
        }
        let bracketed = self.attempt(|reader| {
            reader.expect("(")?;
            reader.closed_by(Closer::None, Self::argument).filter(|_| reader.eat(")"))
        });
        let operand = Box::new(bracketed.or_else(|| self.nested(Self::unary).map(Argument::Value))?);
        self.node(if word == "sizeof" { ExprKind::SizeOf(operand) } else { ExprKind::AlignOf(operand) }, start)
    }

    fn keyword(&mut self) -> Option<Expr> {
        let start = self.at;
        self.eat("::");
        let word = self.token(0)?.text;
        self.at += 1;
        if word != "new" {
            self.at += if self.peek() == "[" { 2 } else { 0 };
            let operand = if matches!(self.peek(), ";" | ")") { None } else { Some(self.nested(Self::assignment)?) };
            return self.node(ExprKind::Keyword(word, operand.into_iter().collect()), start);
        }
        let bracketed_type = self.attempt(|reader| {
            reader.expect("(")?;
            reader.type_name().filter(|_| reader.eat(")") && reader.kind_is(0, Kind::Mark))
        });
        if bracketed_type.is_none() && self.peek() == "(" {
            self.skip_group();
        }
        let ty = bracketed_type.or_else(|| self.conversion_type())?;
        let mut args = Vec::new();
        while let Some(close) = ["()", "[]", "{}"].iter().find(|pair| pair[..1] == *self.peek()).map(|pair| &pair[1..])
        {
            self.at += 1;
            args.extend(self.closed_by(Closer::None, |reader| reader.list(close, Self::list_item))?);
        }
        self.node(ExprKind::New(Box::new(ty), args), start)
    }

    /// After the `(` of a call.
    pub(super) fn call_arguments(&mut self) -> Option<Vec<Expr>> {
        // A macro from a missing header, such as `va_arg`, may take a type.
        let item = |reader: &mut Self| {
            reader.attempt(Self::list_item).or_else(|| {
                let start = reader.at;
                let kind = if reader.peek() == "{" {
                    ExprKind::Block(Box::new(reader.statement()?))
                } else {
                    ExprKind::SizeOf(Box::new(Argument::Type(reader.type_name()?)))
                };
                reader.node(kind, start)
            })
        };
        self.closed_by(Closer::None, |reader| reader.list(")", item))
    }

    pub(super) fn list_item(&mut self) -> Option<Expr> {
        let start = self.at;
        if self.peek() == "." || self.is_name(0) && self.ahead(1) == ":" {
            self.eat(".");
            let name = self.name()?;
            self.at += usize::from(matches!(self.peek(), "=" | ":"));
            let value = self.nested(Self::list_item)?;
            return self.node(ExprKind::Designated(name, Box::new(value)), start);
        }
        let item = self.assignment()?;
        if self.eat("...") { self.node(ExprKind::Expand(Box::new(item)), start) } else { Some(item) }
    }

    fn postfix(&mut self) -> Option<Expr> {
        let start = self.at;
        let mut expr = self.primary()?;
        if let Some(name) =
            self.macro_name(start).filter(|_| expr.path().is_none() && !matches!(expr.kind, ExprKind::Null))
        {
            expr = self.node(ExprKind::Macro(name.into(), Box::new(expr)), start)?;
        }
        loop {
            let word = self.peek();
            let is_launch = word == "<<" && self.ahead(1) == "<";
            if !is_launch && !matches!(word, "(" | "[" | "." | "->" | "++" | "--" | "->*") {
                return Some(expr);
            }
            self.at += 1;
            let base = Box::new(expr);
            let kind = match word {
                "(" => ExprKind::Call(base, self.call_arguments()?),
                "[" => ExprKind::Index(
                    base,
                    Box::new(self.closed_by(Closer::None, Self::expression).filter(|_| self.eat("]"))?),
                ),
                "++" | "--" => ExprKind::Unary(UnaryOp::Step { up: word == "++", after: true }, base),
                "<<" => self.launch(base)?,
                _ if word == "->*" || self.eat("*") => {
                    ExprKind::Keyword(".*".into(), vec![*base, self.nested(Self::unary)?])
                }
                _ => {
                    let mut name = self.segment(false, true)?;
                    while self.eat("::") {
                        name = self.segment(false, true)?;
                    }
                    ExprKind::Member { base, arrow: word == "->", name: Box::new(name) }
                }
            };
            expr = self.node(kind, start)?;
        }
    }

    fn launch(&mut self, kernel: Box<Expr>) -> Option<ExprKind> {
        self.at += 1;
        let config = self.closed_by(Closer::Chevrons, |reader| reader.list(">", Self::list_item))?;
        [">", ">", "("].into_iter().try_for_each(|mark| self.expect(mark))?;
        Some(ExprKind::Launch(kernel, config, self.call_arguments()?))
    }

    /// The object-like macro that produced exactly the tokens from `start` to here.
    fn macro_name(&self, start: usize) -> Option<&str> {
        let tokens = &self.stream.tokens;
        let first = tokens.get(start).filter(|first| first.expanded)?;
        let same =
            |index: usize| tokens.get(index).is_some_and(|token| (token.start, token.end) == (first.start, first.end));
        let text = self.source.get(first.start as usize..first.end as usize)?;
        let is_name = !text.starts_with(|c: char| c.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (is_name && text != first.text && same(self.at - 1) && !same(self.at) && !same(start.wrapping_sub(1)))
            .then_some(text)
    }

    pub(super) fn primary(&mut self) -> Option<Expr> {
        let (start, token) = (self.at, *self.token(0)?);
        self.at += 1;
        let kind = match (token.kind, token.text.as_str()) {
            (Kind::Number, _) => number(&token.text)?,
            (Kind::Char, text) => character(text)?,
            (Kind::String, _) => {
                // A name between strings is a macro from a missing header, such as `PRId64`.
                while self.kind_is(0, Kind::String) || self.is_name(0) {
                    self.at += 1;
                }
                ExprKind::String(spell(&self.stream.tokens[start..self.at]).as_str().into())
            }
            (Kind::Word, _) if self.kind_is(0, Kind::String) => return self.primary(),
            (_, "true" | "false") => ExprKind::Int(token.is("true").into(), Scalar::Bool),
            (_, "nullptr") => ExprKind::Null,
            (_, "requires") => self.scoped(|reader| reader.closed_by(Closer::None, Self::requires_expression))?,
            (_, "this") => ExprKind::This,
            (_, "{") => ExprKind::List(self.closed_by(Closer::None, |reader| reader.list("}", Self::list_item))?),
            (_, "[") => ExprKind::Lambda(Box::new(self.scoped(|reader| reader.closed_by(Closer::None, Self::lambda))?)),
            (_, "(") => return self.closed_by(Closer::None, |reader| reader.bracketed(start)),
            (_, "typeid" | "noexcept") if self.peek() == "(" => {
                self.skip_group();
                ExprKind::Keyword(token.text, Vec::new())
            }
            (_, "static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast") => {
                self.expect("<")?;
                let ty = self.closed_by(Closer::Angle, Self::type_name)?;
                self.expect(">")?;
                self.expect("(")?;
                ExprKind::Cast(
                    Box::new(ty),
                    Box::new(self.closed_by(Closer::None, Self::expression).filter(|_| self.eat(")"))?),
                )
            }
            (_, word) => {
                self.at = start;
                if is_type_word(word) || matches!(word, "typename" | "decltype") {
                    self.construction()?
                } else {
                    self.named()?
                }
            }
        };
        self.node(kind, start)
    }

    fn named(&mut self) -> Option<ExprKind> {
        let path = Box::new(self.path(false)?);
        if self.peek() == "{" && self.sort_of(&path) != VALUE {
            return Some(ExprKind::Cast(Box::new(Type::Named(path)), Box::new(self.primary()?)));
        }
        Some(ExprKind::Name(path))
    }

    /// `int(x)` or `typename A::b{x, y}`.
    fn construction(&mut self) -> Option<ExprKind> {
        let ty = self.specifiers(&mut Specs::default(), None, Position::TypeOnly)?;
        let start = self.at;
        let operand = match (self.peek(), &ty) {
            ("{", _) => self.primary()?,
            ("(", _) => {
                self.at += 1;
                let mut args = self.call_arguments()?;
                if args.len() == 1 { args.pop()? } else { self.node(ExprKind::List(args), start)? }
            }
            (_, Type::Named(path)) => return Some(ExprKind::Name(path.clone())),
            _ => return None,
        };
        Some(ExprKind::Cast(Box::new(ty), Box::new(operand)))
    }

    /// After a `(`: a plain group, a fold, or a block.
    fn bracketed(&mut self, start: usize) -> Option<Expr> {
        let inner = match self.peek() {
            "{" => self.statement().and_then(|body| self.node(ExprKind::Block(Box::new(body)), start))?,
            "..." => {
                let op = BinaryOp::from_text(self.ahead(1))?;
                self.at += 2;
                let pattern = self.nested(Self::unary)?;
                self.node(ExprKind::Fold(op, Box::new([None, Some(pattern)])), start)?
            }
            _ => self.expression()?,
        };
        let inner = match BinaryOp::from_text(self.peek()).filter(|_| self.ahead(1) == "...") {
            Some(op) => {
                self.at += 2;
                let other = if self.eat(op.text()) { Some(self.nested(Self::unary)?) } else { None };
                self.node(ExprKind::Fold(op, Box::new([Some(inner), other])), start)?
            }
            None => inner,
        };
        self.expect(")")?;
        self.node(inner.kind, start)
    }

    /// After its `[`.
    fn lambda(&mut self) -> Option<Lambda> {
        let start = self.at - 1;
        let mut by_reference = false;
        let captures = self.list("]", |reader| {
            let reference = reader.eat("&");
            let Some(name) = reader.name() else {
                by_reference |= reference;
                reader.eat("*");
                return (reference || reader.eat("=") || reader.eat("this")).then_some(None);
            };
            reader.eat("...");
            let init = if reader.eat("=") { Some(reader.assignment()?) } else { None };
            reader.locals.push((name, VALUE));
            Some(Some((name, reference, init)))
        })?;
        let mut specs = Specs::default();
        let template = if self.peek() == "<" { Some(self.template_head()?) } else { None };
        while self.kind_is(0, Kind::Word) {
            specs.device |= self.peek() == "__device__";
            specs.host |= self.peek() == "__host__";
            self.at += 1;
            self.attributes(&mut specs);
        }
        let (params, variadic) = if self.peek() == "(" { self.parameters()? } else { (Vec::new(), false) };
        let mut function = Function::new(Role::Plain, Type::Auto, params, variadic);
        let mut constraints = Vec::new();
        let head_end = self.function_rest(&mut function, &mut specs, &mut constraints)?;
        function.is_const = !specs.is_mutable;
        function.body.as_ref()?;
        let name = Path::plain("lambda".into(), self.span_from(start));
        let mut call = Decl { constraints, ..self.decl(DeclKind::Function(function), name, specs, start, head_end) };
        self.invent_parameters(&mut call);
        if let Some((params, constraints)) = template {
            call.add_template(params, constraints);
        }
        Some(Lambda { by_reference, captures: captures.into_iter().flatten().collect(), call })
    }
}
