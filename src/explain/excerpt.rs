//! The lines that stand for a stage with no formula: those that move data, under the loops and tests that they are in.

use ustr::Ustr;

use super::dataflow::{Variables, assignments, variables};
use super::stages::{Cut, Cutter, helper_called};

use crate::source::Span;
use crate::syntax::{BinaryOp, Decl, Expr, ExprKind, Stmt, StmtKind, Type, UnaryOp, one_line};

/// What a line is for. The first kind is the least needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// It works out where data is, by dividing or by bits.
    Index,
    /// It makes a value that only its own stage uses.
    Local,
    PassedOn,
    Result,
    /// It leaves a loop or the function. Without it, the lines after it would seem to run always.
    Jump,
    /// It opens a loop or a branch, and stays as long as a line under it does.
    Head,
}

#[derive(Clone)]
pub struct Quote {
    /// `None` for the other branch of a test, whose place the syntax does not keep.
    pub span: Option<Span>,
    pub text: String,
    /// The same without the arguments of its longest call, if that has many.
    pub short: Option<String>,
    /// How many heads it is under.
    pub depth: usize,
    pub importance: Importance,
    /// How many operations it has, outside its subscripts. A call counts as several.
    pub operations: usize,
    /// How many statements after it differ only in their numbers or a vector's members.
    pub repeats: usize,
    /// The variable of the `for` that it is the head of.
    pub counter: Option<Ustr>,
    /// It only stores a constant, or another branch has the same.
    pub is_plain: bool,
    /// It stands in a loop of its stage.
    pub is_in_loop: bool,
}

/// A call that `moves` data and does no more is a load or a store, and has none.
fn operations(expr: &Expr, moves: &dyn Fn(&Expr) -> bool) -> usize {
    const CALL: usize = 3;
    let mut count = match &expr.kind {
        ExprKind::Index(..) | ExprKind::Unary(UnaryOp::Address | UnaryOp::Deref, _) => return 0,
        ExprKind::Call(_, args) if args.is_empty() || moves(expr) => return 0,
        ExprKind::Call(..) => CALL,
        ExprKind::Binary(..) | ExprKind::Assign(Some(_), ..) | ExprKind::Choice(_) => 1,
        _ => 0,
    };
    expr.for_operands(&mut |operand| count += operations(operand, moves));
    count
}

fn stores_constant(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Expr(Expr { kind: ExprKind::Assign(None, _, value), .. }) if value.names().is_empty())
}

/// A statement without its digits, and without what tells `v.x` from `v.y`.
fn pattern(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let mut is_member = false;
    let is_telling = |piece: &&str| {
        let word = piece.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        let is_lane = std::mem::replace(&mut is_member, piece.ends_with('.')) && ["x", "y", "z", "w"].contains(&word);
        !is_lane && word.parse::<u64>().is_err()
    };
    pieces.filter(is_telling).collect()
}

/// Counts the statements that are like an earlier one with no head or jump between, and leaves them out.
fn without_repeats(quotes: Vec<Quote>) -> Vec<Quote> {
    let mut all: Vec<Quote> = Vec::new();
    for mut quote in quotes {
        quote.is_plain |= all.iter().any(|earlier| earlier.text == quote.text);
        let is_beside = |other: &&mut Quote| {
            other.depth == quote.depth && other.importance.max(quote.importance) < Importance::Jump
        };
        match all.iter_mut().rev().take_while(is_beside).find(|other| pattern(&other.text) == pattern(&quote.text)) {
            Some(first) => first.repeats += 1,
            None => all.push(quote),
        }
    }
    all
}

pub struct Excerpt<'e, 'a> {
    pub cutter: &'e Cutter<'e, 'a>,
    /// Where results are stored, and where threads hand values on, through memory or a library.
    pub results: &'e [Span],
    pub stores: &'e [Span],
    pub loads: &'e [Span],
    pub variables: &'e Variables,
}

impl<'a> Excerpt<'_, 'a> {
    pub fn of(&self, cut: &Cut<'a>) -> Vec<Quote> {
        let mut quotes = self.own(cut);
        // A stage that only calls a helper is told by what that does.
        let mut weighty = quotes.iter().filter(|quote| quote.importance > Importance::Index);
        if let (Some(call), None) = (weighty.next().cloned(), weighty.next())
            && let Some(helper) =
                cut.statements.iter().find(|stmt| Some(stmt.span) == call.span).and_then(|stmt| self.helper(stmt))
        {
            quotes = vec![Quote { importance: Importance::Head, ..call }];
            quotes.extend(helper.into_iter().map(|quote| Quote { depth: quote.depth + 1, ..quote }));
        }
        quotes
    }

    /// The lines of the function that a statement calls, if that stores a result.
    fn helper(&self, stmt: &Stmt) -> Option<Vec<Quote>> {
        let StmtKind::Expr(call) = &stmt.kind else { return None };
        let cutter = &self.cutter.inside(helper_called(self.cutter.model, self.cutter.function, call)?);
        let cut = cutter.uncut();
        let variables = &variables(cutter, std::slice::from_ref(&cut), self.loads).pop()?;
        let mut quotes = Excerpt { cutter, variables, ..*self }.own(&cut);
        // A number would be taken for that of a line in the caller's file.
        quotes.iter_mut().for_each(|quote| quote.span = quote.span.filter(|span| span.file == stmt.span.file));
        quotes.iter().any(|quote| quote.importance == Importance::Result).then_some(quotes)
    }

    fn own(&self, cut: &Cut<'a>) -> Vec<Quote> {
        let mut quotes: Vec<Quote> = cut.statements.iter().flat_map(|stmt| self.quotes(stmt, 0)).collect();
        // What a `for` declares is in its head already.
        quotes.dedup_by(|next, quote| {
            let is_its_start = next.importance == Importance::Head
                && quote.importance < Importance::Jump
                && next.text.starts_with("for")
                && next.text.contains(&quote.text);
            if is_its_start {
                std::mem::swap(next, quote);
            }
            is_its_start
        });
        // All that one macro stands for has one span.
        quotes.dedup_by(|next, quote| quote.span.is_some() && (quote.span, &quote.text) == (next.span, &next.text));
        let quotes = without_repeats(quotes);
        let has_work = quotes.iter().any(|quote| (Importance::Local..Importance::Jump).contains(&quote.importance));
        if has_work { quotes } else { Vec::new() }
    }

    fn quotes(&self, stmt: &'a Stmt, depth: usize) -> Vec<Quote> {
        let parts = self.cutter.parts(stmt);
        if parts.is_empty() {
            return self.whole(stmt, depth).into_iter().collect();
        }
        let mut all = Vec::new();
        for (body, frame) in parts {
            let depth_inside = depth + usize::from(frame.is_some());
            let mut inside: Vec<Quote> =
                body.as_list().iter().flat_map(|inner| self.quotes(inner, depth_inside)).collect();
            inside.iter_mut().for_each(|quote| quote.is_in_loop |= frame.as_ref().is_some_and(|frame| frame.is_loop));
            if let Some(frame) = frame.filter(|_| !inside.is_empty()) {
                let head = frame.quoted(depth);
                all.push(if frame.is_else && !all.is_empty() { Quote { text: "else".into(), ..head } } else { head });
            }
            all.extend(inside);
        }
        all
    }

    /// A statement that is not taken apart, as a `switch` or a macro's call, is quoted whole or not at all.
    fn whole(&self, stmt: &Stmt, depth: usize) -> Option<Quote> {
        let mut importance = None;
        stmt.walk_stmts(&mut |inner| {
            importance = importance.max(self.importance(inner).filter(|_| !self.cutter.is_dead(inner.span)))
        });
        let is_jump =
            matches!(stmt.kind, StmtKind::Return(None) | StmtKind::Break | StmtKind::Continue | StmtKind::Goto(_));
        let importance = if is_jump { Importance::Jump } else { importance? };
        let (written, mut count) = (self.cutter.model.sources.text(stmt.span), 0);
        // On one line, the sides of an `#if` would run together.
        written.lines().all(|line| !line.trim_start().starts_with('#')).then_some(())?;
        let text = one_line(written);
        let moves = |call: &Expr| {
            let ExprKind::Call(_, args) = &call.kind else { return false };
            let is_its_own =
                |span: &Span| call.span.contains(*span) && args.iter().all(|arg| !arg.span.contains(*span));
            let is_plain = args.len() <= 2 && args.iter().skip(1).all(|arg| operations(arg, &|_| false) == 0);
            is_plain && self.loads.iter().chain(self.stores).any(is_its_own) && !self.cutter.calls_much(stmt)
        };
        stmt.walk_stmts(&mut |inner| match &inner.kind {
            StmtKind::Decls(decls) => {
                count += decls
                    .iter()
                    .filter_map(|decl| decl.variable()?.init.as_ref())
                    .map(|init| operations(init, &moves))
                    .sum::<usize>()
            }
            StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => count += operations(expr, &moves),
            _ => {}
        });
        let short = self.without_arguments(stmt);
        Some(Quote {
            span: Some(stmt.span),
            text,
            short,
            depth,
            importance,
            operations: count,
            repeats: 0,
            counter: None,
            is_in_loop: false,
            is_plain: stores_constant(stmt),
        })
    }

    fn without_arguments(&self, stmt: &Stmt) -> Option<String> {
        const FEWEST_ARGUMENTS: usize = 4;
        let mut calls = Vec::new();
        stmt.walk(&mut |expr| {
            if let ExprKind::Call(callee, args) = &expr.kind
                && let Some(path) = callee.path().filter(|_| args.len() >= FEWEST_ARGUMENTS && !expr.in_macro)
            {
                calls.push((path.last.span.start + path.last.name.len() as u32, expr.span));
            }
        });
        let (name_end, call) = calls.into_iter().max_by_key(|(_, call)| call.end - call.start)?;
        (stmt.span.contains(call) && (call.start..call.end).contains(&name_end)).then_some(())?;
        let [before, after] = [Span { end: name_end, ..stmt.span }, Span { start: call.end, ..stmt.span }];
        let [before, after] = [before, after].map(|span| self.cutter.model.sources.text(span));
        let short = one_line(&format!("{before}(…){after}"));
        // A span takes in the brackets around its expression.
        (short.matches('(').count() == short.matches(')').count()).then_some(short)
    }

    fn importance(&self, stmt: &Stmt) -> Option<Importance> {
        matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Return(Some(_)) | StmtKind::Decls(_) | StmtKind::Asm { .. })
            .then_some(())?;
        let assigned = assignments(self.cutter.model, self.cutter.outputs, self.cutter.function, stmt);
        let assigns = |names: &[Ustr]| assigned.iter().any(|one| !one.from.is_empty() && names.contains(&one.target));
        let has = |spans: &[Span]| spans.iter().any(|&span| stmt.span.contains(span));

        Some(match () {
            () if has(self.results) => Importance::Result,
            () if has(self.stores) && stores_constant(stmt) => Importance::Local,
            () if has(self.stores) || assigns(&self.variables.writes) || self.cutter.calls_much(stmt) => {
                Importance::PassedOn
            }
            () if self.picks_element(stmt) => Importance::PassedOn,
            () if assigns(&self.variables.assigned) => Importance::Local,
            () if self.places_data(stmt) => Importance::Index,
            () => return None,
        })
    }

    /// Whether a statement moves a pointer that is used as `p[0]`, `*p` or `p`, which say nothing of the place without it.
    fn picks_element(&self, stmt: &Stmt) -> bool {
        let StmtKind::Expr(Expr { kind: ExprKind::Assign(Some(BinaryOp::Add | BinaryOp::Sub), pointer, _), .. }) =
            &stmt.kind
        else {
            return false;
        };
        let decl = self.cutter.model.decl(self.cutter.function);
        let is_pointer =
            |name: &Ustr| decl.variable_before(*name, stmt.span).is_some_and(|(ty, _)| ty.element().is_some());
        let Some(name) = pointer.bare().filter(is_pointer) else { return false };
        let is_it = |expr: &Expr| expr.bare() == Some(name);
        let is_access = |span: Span| self.loads.contains(&span) || self.stores.contains(&span);
        let mut is_bare = false;
        decl.body().into_iter().for_each(|body| {
            body.walk(&mut |expr| {
                let has_no_index = match &expr.kind {
                    ExprKind::Index(base, index) => is_it(base) && matches!(index.kind, ExprKind::Int(0, _)),
                    ExprKind::Unary(UnaryOp::Deref, base) => is_it(base),
                    ExprKind::Call(_, args) => args.iter().any(is_it),
                    _ => false,
                };
                is_bare |= has_no_index && is_access(expr.span);
            })
        });
        is_bare
    }

    /// Whether a statement declares an index by more than sums and products, as a tiled or a rotated layout does.
    fn places_data(&self, stmt: &Stmt) -> bool {
        let is_integer = |decl: &Decl| {
            decl.variable().is_some_and(|own| matches!(own.ty.plain(), Type::Scalar(scalar) if !scalar.is_float()))
        };
        let mut is_intricate = false;
        stmt.walk(&mut |expr| {
            use BinaryOp::{BitAnd, BitXor, Div, Rem, Shl, Shr};
            is_intricate |= matches!(
                expr.kind,
                ExprKind::Binary(Div | Rem | Shl | Shr | BitAnd | BitXor, ..) | ExprKind::Choice(_)
            );
        });
        // The next digit of an index would else seem to be taken from the same number.
        let drops_digit =
            matches!(&stmt.kind, StmtKind::Expr(Expr { kind: ExprKind::Assign(Some(BinaryOp::Div), ..), .. }));
        drops_digit
            || is_intricate
                && matches!(&stmt.kind, StmtKind::Decls(decls) if decls.iter().all(|decl| is_integer(decl) && !decl.specs.constexpr))
    }
}
