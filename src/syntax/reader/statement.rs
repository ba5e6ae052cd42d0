//! Statements.

use super::types::Position;
use super::{Closer, MOST_ARMS, Reader, trimmed};
use crate::preprocess::Kind;
use crate::syntax::outline::{TEMPLATE, TYPE, VALUE};
use crate::syntax::words::{is_specifier, is_type_word};
use crate::syntax::*;

impl Reader<'_> {
    fn stmt(&self, kind: StmtKind, start: usize) -> Stmt {
        Stmt { kind, span: self.span_from(start) }
    }

    /// The statements up to a `}` or the end.
    fn statements(&mut self) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        loop {
            self.asides(|reader| {
                let region = reader.stream.all().iter().find_map(|part| part.tokens.first()).map(|token| token.region);
                reader.eat("else");
                let inner = reader.statements();
                stmts.extend(region.map(|region| reader.stmt(StmtKind::Aside(region, inner), 0)));
            });
            if self.at_end() || self.peek() == "}" {
                return trimmed(stmts);
            }
            let start = self.at;
            stmts.push(self.attempt(Self::statement).unwrap_or_else(|| {
                self.recover();
                self.stmt(StmtKind::Unread(self.words_from(start)), start)
            }));
        }
    }

    pub(super) fn statement(&mut self) -> Option<Stmt> {
        while self.peek() == "[" && self.ahead(1) == "[" || matches!(self.peek(), "_Pragma" | "__pragma") {
            self.attributes(&mut Specs::default());
        }
        let start = self.at;
        let kind = self.nested(Self::statement_kind)?;
        Some(self.stmt(kind, start))
    }

    fn branch(&mut self) -> Option<Box<Stmt>> {
        self.scoped(Self::statement).map(Box::new)
    }

    /// What follows an `else`. A chain of `else if` is a list to its author, so it has a limit of its own.
    fn otherwise(&mut self) -> Option<Box<Stmt>> {
        if self.peek() != "if" {
            return self.branch();
        }
        if self.arms >= MOST_ARMS {
            return self.give_up();
        }
        (self.arms, self.depth) = (self.arms + 1, self.depth - 1);
        let arm = self.branch();
        (self.arms, self.depth) = (self.arms - 1, self.depth + 1);
        arm
    }

    fn statement_kind(&mut self) -> Option<StmtKind> {
        let (start, word) = (self.at, self.peek());
        self.at += 1;
        let kind = match word {
            "{" => {
                let stmts = self.scoped(Self::statements);
                if !self.eat("}") {
                    self.unread.push(self.span_from(start));
                }
                return Some(StmtKind::Block(stmts));
            }
            ";" => return Some(StmtKind::Block(Vec::new())),
            "if" | "switch" | "while" => return self.scoped(|reader| reader.tested(word, start)),
            "for" => return self.scoped(|reader| reader.for_loop(start)),
            "try" => {
                let body = self.statement()?;
                // The handlers' calls count, but no run takes them.
                let handlers = StmtKind::Aside(self.stream.tokens[start].region, self.handlers());
                return Some(StmtKind::Block(vec![body, self.stmt(handlers, start)]));
            }
            "case" => {
                let value = self.choice()?;
                return self.expect(":").map(|()| StmtKind::Case(Some(value)));
            }
            "default" => return self.expect(":").map(|()| StmtKind::Case(None)),
            "do" => {
                let body = self.branch()?;
                self.expect("while")?;
                let test = Some(self.expression()?);
                // A macro's `do { … } while (0)` may come with no semicolon of its own.
                self.eat(";");
                return Some(StmtKind::Loop { test, step: None, body, test_first: false });
            }
            "break" => StmtKind::Break,
            "continue" => StmtKind::Continue,
            "return" if self.peek() == ";" => StmtKind::Return(None),
            "return" => StmtKind::Return(Some(self.expression()?)),
            "goto" => StmtKind::Goto(self.name()?),
            "asm" | "__asm" | "__asm__" => self.asm()?,
            _ => {
                self.at = start;
                return self.attempt(Self::simple_statement).or_else(|| self.odd_macro());
            }
        };
        self.expect(";").map(|()| kind)
    }

    /// The bodies of any `catch` clauses.
    pub(super) fn handlers(&mut self) -> Vec<Stmt> {
        let mut bodies = Vec::new();
        while self.eat("catch") {
            self.skip_group();
            bodies.extend(self.statement());
        }
        bodies
    }

    /// A label, a declaration or an expression.
    fn simple_statement(&mut self) -> Option<StmtKind> {
        if self.is_name(0) && self.ahead(1) == ":" {
            let label = self.name()?;
            self.at += 1;
            return Some(StmtKind::Label(label));
        }
        if self.skip_pragma_macro() {
            return self.nested(Self::statement_kind);
        }
        if let Some(unread) = self.lone_macro() {
            return Some(unread);
        }
        if self.starts_declaration()
            && let Some(decls) = self.attempt(|reader| reader.declaration(Position::Local))
        {
            for decl in &decls {
                match decl.kind {
                    DeclKind::Alias(_) | DeclKind::Record(_) | DeclKind::Enum { .. } => {
                        self.locals.push((decl.bare(), TYPE))
                    }
                    DeclKind::Enumerator(_) => self.locals.push((decl.bare(), VALUE)),
                    _ => {}
                }
            }
            return Some(StmtKind::Decls(decls));
        }
        let start = self.at;
        let expr = self.expression()?;
        if self.eat(";") {
            return Some(StmtKind::Expr(expr));
        }
        // `NAME(…) statement`: a macro from a missing header, which most often is a loop or a test.
        let (name, _) = expr.call_of().filter(|_| self.kind_is(0, Kind::Word) || matches!(self.peek(), "{" | "}"))?;
        let unknown = self.stmt(StmtKind::Unread(vec![name.into()]), start);
        let call = self.stmt(StmtKind::Expr(expr), start);
        if self.peek() != "{" {
            return Some(call.kind);
        }
        let test = self.node(ExprKind::Keyword(name.into(), Vec::new()), start)?;
        let body = StmtKind::Loop { test: Some(test), step: None, body: self.branch()?, test_first: true };
        Some(StmtKind::Block(vec![call, unknown, self.stmt(body, start)]))
    }

    /// Skips `UNROLL` in `UNROLL for (…)`, where the macro's header is missing.
    fn skip_pragma_macro(&mut self) -> bool {
        let found = self.is_name(0) && matches!(self.ahead(1), "for" | "while" | "do");
        self.at += usize::from(found);
        found
    }

    fn starts_declaration(&mut self) -> bool {
        let word = self.peek();
        if is_type_word(word) || is_specifier(word) || matches!(word, "using" | "namespace" | "static_assert") {
            return true;
        }
        let is_local_value = self.token(0).is_some_and(|token| self.local_sort(token.text) == Some(VALUE));
        // A name before `::` is never a variable.
        if !(self.is_name(0) || word == "::") || is_local_value && self.ahead(1) != "::" {
            return false;
        }
        let start = self.at;
        let found = self.path(true).is_some_and(|path| {
            let sort = self.sort_of(&path) & !TEMPLATE;
            match self.peek() {
                "*" | "&" | "&&" => {
                    self.pointers(Type::Void);
                    sort != VALUE || self.ahead(1) == "="
                }
                "(" => {
                    let is_pointer = matches!(self.ahead(1), "*" | "&") && self.is_name(2) && self.ahead(3) == ")";
                    is_pointer && matches!(self.ahead(4), "[" | "(") && sort != VALUE
                }
                next => self.is_name(0) || is_specifier(next) || is_type_word(next),
            }
        });
        self.at = start;
        found
    }

    /// `if`, `switch` or `while`, with whatever its brackets declare.
    fn tested(&mut self, word: &str, start: usize) -> Option<StmtKind> {
        let constexpr = self.eat("constexpr");
        self.expect("(")?;
        let mut before = Vec::new();
        if word != "while" && self.has_semicolon_in_brackets() {
            before.push(self.statement()?);
        }
        let from = self.at;
        let declared = if self.starts_declaration() { self.attempt(Self::declared_test) } else { None };
        let test = match declared {
            Some(decl) => {
                let test = self.node(ExprKind::Name(Box::new(decl.name.clone())), from)?;
                let init = decl.variable()?.init.clone()?;
                before.push(self.stmt(StmtKind::Decls(vec![decl]), from));
                if word == "while" {
                    self.node(ExprKind::Assign(None, Box::new(test), Box::new(init)), from)?
                } else {
                    test
                }
            }
            None => self.expression()?,
        };
        self.expect(")")?;
        let body = self.branch()?;
        let kind = match word {
            "switch" => StmtKind::Switch(test, body),
            "while" => StmtKind::Loop { test: Some(test), step: None, body, test_first: true },
            _ => StmtKind::If {
                constexpr,
                test,
                then: body,
                otherwise: if self.eat("else") { Some(self.otherwise()?) } else { None },
            },
        };
        Some(self.after(before, kind, start))
    }

    fn after(&self, mut before: Vec<Stmt>, kind: StmtKind, start: usize) -> StmtKind {
        if before.is_empty() {
            return kind;
        }
        before.push(self.stmt(kind, start));
        StmtKind::Block(trimmed(before))
    }

    /// Just inside a `(`: whether a `;` comes before it closes.
    fn has_semicolon_in_brackets(&mut self) -> bool {
        let start = self.at;
        while !matches!(self.peek(), ";" | ")" | "") {
            if matches!(self.peek(), "(" | "{") { self.skip_group() } else { self.at += 1 }
        }
        let found = self.peek() == ";";
        self.at = start;
        found
    }

    fn local_variable(&mut self) -> Option<Decl> {
        let (start, mut specs) = (self.at, Specs::default());
        let base = self.specifiers(&mut specs, None, Position::Local)?;
        self.one_declarator(base, specs, start, Position::Local)
    }

    fn declared_test(&mut self) -> Option<Decl> {
        self.local_variable()
            .filter(|decl| self.peek() == ")" && decl.variable().is_some_and(|variable| variable.init.is_some()))
    }

    fn for_loop(&mut self, start: usize) -> Option<StmtKind> {
        self.expect("(")?;
        let init = if self.has_semicolon_in_brackets() { vec![self.statement()?] } else { Vec::new() };
        if !self.has_semicolon_in_brackets() {
            let variable = Box::new(self.local_variable()?);
            self.expect(":")?;
            let range = self.expression()?;
            self.expect(")")?;
            let each = StmtKind::Each { variable, range, body: self.branch()? };
            return Some(self.after(init, each, start));
        }
        let mut part = |close: &str| {
            let expr = if self.peek() == close { None } else { Some(self.expression()?) };
            self.expect(close).map(|()| expr)
        };
        let (test, step) = (part(";")?, part(")")?);
        let kind = StmtKind::Loop { test, step, body: self.branch()?, test_first: true };
        Some(self.after(init, kind, start))
    }

    fn asm(&mut self) -> Option<StmtKind> {
        while self.kind_is(0, Kind::Word) {
            self.at += 1;
        }
        self.expect("(")?;
        let (mut text, mut operands) = (String::new(), Vec::new());
        while self.kind_is(0, Kind::String) {
            text += &self.peek().trim_matches('"').replace("\\n", "\n").replace("\\t", " ").replace("\\\n", " ");
            self.at += 1;
        }
        while !self.eat(")") {
            let token =
                self.token(0).filter(|token| token.kind == Kind::String || matches!(&*token.text, ":" | "::" | ","))?;
            self.at += 1;
            if token.kind == Kind::String && self.eat("(") {
                operands.push((token.text.trim_matches('"').into(), self.closed_by(Closer::None, Self::expression)?));
                self.expect(")")?;
            }
        }
        Some(StmtKind::Asm { text, operands })
    }
}
