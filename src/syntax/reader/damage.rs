//! What cannot be read as it stands: mended functions, and statements made of macros from missing headers.

use ustr::Ustr;

use super::{Closer, Reader};
use crate::config::Lint;
use crate::preprocess::{Kind, Stream};
use crate::source::{Diagnostic, FileId, Sources, Span};
use crate::syntax::*;

/// The warning for a file whose brackets were mended.
pub(super) fn missing_bracket(sources: &Sources, file: FileId, stream: &Stream) -> Option<Diagnostic> {
    let mend = stream.mends.first()?;
    let token = stream.tokens[mend.at];
    let message = format!("a `{}` seems to be missing near here", mend.missing);
    let hint = "the rest is documented; if a macro from a missing header holds the bracket, define it with -D";
    Some(Diagnostic::at(Lint::FileNotParsed, sources, Span { file, start: token.start, end: token.end }, message, hint))
}

impl Reader<'_> {
    /// The words from the token `start` to the last one read.
    pub(super) fn words_from(&self, start: usize) -> Vec<Ustr> {
        let tokens = &self.stream.tokens[start..self.at.min(self.stream.tokens.len())];
        tokens.iter().filter(|token| token.kind == Kind::Word).map(|token| token.text).collect()
    }

    /// Sets aside the body of a function, read from the token `start`, in which a bracket was mended. Its calls still
    /// count, but what it does is not known.
    pub(super) fn distrust(&self, function: &mut Function, start: usize) {
        let mends = &self.stream.mends;
        let Some(mend) = mends.get(mends.partition_point(|mend| mend.at < start)).filter(|mend| mend.at < self.at)
        else {
            return;
        };
        let Some(body) = function.body.take() else { return };
        let (span, token) = (body.span, self.stream.tokens[mend.at]);
        let unread = StmtKind::Unread(self.words_from(start));
        let unread = Stmt { kind: unread, span: Span { start: token.start, end: token.end, ..span } };
        let aside = Stmt { kind: StmtKind::Aside(self.stream.tokens[start].region, vec![*body]), span };
        function.body = Some(Box::new(Stmt { kind: StmtKind::Block(vec![unread, aside]), span }));
    }

    /// Whether a function that was read from the token `start` is a kernel whose `__global__` is in a missing macro.
    pub(super) fn hides_global(&self, function: &Function, specs: &Specs, start: usize) -> bool {
        let uses_indices =
            || self.words_from(start).iter().any(|word| matches!(word.as_str(), "threadIdx" | "blockIdx"));
        let has_sign = !specs.launch_bounds.is_empty() || self.kernel_macro >= Some(start) && uses_indices();
        has_sign && !specs.device && !specs.host && matches!(function.returns, Type::Void)
    }

    /// A name that nothing declares, alone on its line, where the next line is not set as its continuation.
    pub(super) fn lone_macro(&mut self) -> Option<StmtKind> {
        let (name, next) = (self.token(0).filter(|_| self.is_name(0))?, self.token(1)?);
        let starts_statement = next.kind == Kind::Word || matches!(&*next.text, "{" | "}" | "*" | "++" | "--" | "::");
        let between = self.source.get(name.end as usize..next.start as usize).filter(|_| starts_statement)?;
        let next_indent = between.rsplit_once('\n')?.1.len();
        let own_indent = self.source.get(..name.start as usize)?.rsplit('\n').next()?;
        if !own_indent.trim().is_empty() || next_indent > own_indent.len() || self.sort(name.text) != 0 {
            return None;
        }
        self.at += 1;
        Some(StmtKind::Unread(vec![name.text]))
    }

    /// `NAME(…)` with an argument that is no expression, such as a type or an operator. The others are kept.
    pub(super) fn odd_macro(&mut self) -> Option<StmtKind> {
        let (start, name) = (self.at, self.token(0).filter(|_| self.is_name(0) && self.ahead(1) == "(")?.text);
        if self.sort(name) != 0 {
            return None;
        }
        self.at += 1;
        self.skip_group();
        let end = self.at;
        if !(self.kind_is(0, Kind::Word) || matches!(self.peek(), ";" | "{" | "}")) {
            return None;
        }
        let mut stmts = vec![Stmt { kind: StmtKind::Unread(self.words_from(start)), span: self.span_from(start) }];
        self.at = start + 2;
        while self.at + 1 < end {
            match self.attempt(|reader| reader.closed_by(Closer::None, Self::macro_argument)) {
                Some(stmt) => stmts.push(stmt),
                None => self.skip_argument(end - 1),
            }
        }
        self.at = end;
        self.eat(";");
        Some(StmtKind::Block(stmts))
    }

    fn macro_argument(&mut self) -> Option<Stmt> {
        let value = |reader: &mut Self| reader.assignment().filter(|_| reader.eat(",") || reader.peek() == ")");
        match self.attempt(value) {
            Some(value) => Some(Stmt { span: value.span, kind: StmtKind::Expr(value) }),
            None => self.statement(),
        }
    }

    /// Moves past the next comma, but not past the token `end`.
    fn skip_argument(&mut self, end: usize) {
        while self.at < end && !self.eat(",") {
            if matches!(self.peek(), "(" | "[" | "{") { self.skip_group() } else { self.at += 1 }
        }
    }
}
