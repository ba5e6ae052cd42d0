//! Cuts a kernel's source into stages: at the author's comments, at barriers, and between its loops.

use ustr::Ustr;

use super::constants::Constants;
use super::outputs::Output;
use crate::english::{breaks_off, counts_a_share, first_sentence, is_aside, runs_on};
use crate::machine::{StepKind, Trace};
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::{Expr, ExprKind, Part, Stmt, StmtKind, UnaryOp, one_line};

const MOST_STAGES: usize = 7;
/// How many cuts may be merged into a stage, on average.
const MOST_MERGED: usize = 4;
const LONGEST_TITLE: usize = 100;
const DEEPEST_FRAME: usize = 3;
const DEEPEST_CALL: u32 = 4;

/// A loop or a branch around some stages.
#[derive(Clone, PartialEq)]
pub struct Frame {
    /// As the source writes it.
    pub head: String,
    pub span: Span,
    pub is_loop: bool,
    /// It is the other branch of a test.
    pub is_else: bool,
    /// The variable that a `for` declares.
    pub counter: Option<Ustr>,
    /// The whole loop or `if`, with its other branch.
    pub statement: Span,
    /// Where the first of its bodies starts.
    head_end: u32,
}

impl Frame {
    pub fn has_in_head(&self, span: Span) -> bool {
        self.statement.contains(span) && span.end <= self.head_end
    }
}

/// The statements of one stage.
pub struct Cut<'a> {
    pub statements: Vec<&'a Stmt>,
    pub comment: Option<String>,
    /// Outermost first.
    pub frames: Vec<Frame>,
    /// The block waits at its end.
    pub ends_in_barrier: bool,
    has_work: bool,
    is_heavy: bool,
    /// How many bytes of it stand under its comment, with no other comment between.
    commented: u32,
    /// Where the statement starts that its comment is over.
    comment_at: u32,
}

pub struct Cutter<'c, 'a> {
    pub model: &'a Model<'a>,
    /// The function whose body is cut: the kernel, or the one that it only wraps.
    pub function: ItemId,
    /// Where arrays are accessed.
    accesses: &'c [Span],
    stores: &'c [Span],
    pub outputs: &'c [Output<'c>],
    barriers: Vec<Span>,
    /// The branches that constants and template arguments rule out.
    dead: &'c [Span],
}

impl Cut<'_> {
    pub fn holds(&self, span: Span) -> bool {
        self.statements.iter().any(|stmt| stmt.span.contains(span))
    }

    fn length(&self) -> u32 {
        self.span().end.saturating_sub(self.span().start)
    }

    /// Takes in the cut after it, and keeps the comment that covers more.
    fn join(&mut self, next: Self) {
        if next.comment.is_some() && (self.comment.is_none() || next.commented > self.commented) {
            (self.comment, self.commented, self.comment_at) = (next.comment, next.commented, next.comment_at);
        }
        self.statements.extend(next.statements);
        self.ends_in_barrier = next.ends_in_barrier;
    }

    pub fn span(&self) -> Span {
        let first = self.statements[0].span;
        let own = self.statements.iter().map(|stmt| stmt.span).filter(|span| span.file == first.file);
        own.fold(first, |all, span| Span { start: all.start.min(span.start), end: all.end.max(span.end), ..all })
    }
}

/// The loop or the branch that a statement is, past what a `for` declares.
fn compound(stmt: &Stmt) -> &Stmt {
    match stmt.as_list() {
        [init, own] if matches!(own.kind, StmtKind::Loop { .. }) && own.span.start <= init.span.start => own,
        _ => stmt,
    }
}

fn has_loop(stmt: &Stmt) -> bool {
    let mut found = false;
    stmt.walk_stmts(&mut |inner| {
        found |= matches!(inner.kind, StmtKind::Loop { test_first: true, .. } | StmtKind::Each { .. })
    });
    found
}

/// The kernel, or the function that it only wraps; and the branches that the wrappers' constant arguments rule out.
pub fn worker(model: &Model, kernel: ItemId, accesses: &[Span]) -> (ItemId, Vec<Span>) {
    let wrapped = |(function, constants): &(ItemId, Constants)| {
        let body = model.decl(*function).body()?.as_list();
        let (last, before) = body.split_last()?;
        let (StmtKind::Expr(call) | StmtKind::Return(Some(call))) = &last.kind else { return None };
        let callee = helper_called(model, *function, call)?;
        let is_setup = |stmt: &Stmt| {
            matches!(stmt.kind, StmtKind::Decls(_)) && accesses.iter().all(|&span| !stmt.span.contains(span))
        };
        before.iter().all(is_setup).then(|| (callee, constants.passed(model, call, callee)))
    };
    let calls = std::iter::successors(Some((kernel, Constants::default())), wrapped).take(DEEPEST_CALL as usize);
    calls.last().map_or((kernel, Vec::new()), |(function, constants)| (function, constants.rule_out(model, function)))
}

/// The tree's own function that an expression surely calls, if its body is written out.
pub fn helper_called(model: &Model, caller: ItemId, call: &Expr) -> Option<ItemId> {
    let calls = model.calls_from(caller);
    let callee = calls.iter().find(|own| own.certain && own.expr.is_some_and(|expr| std::ptr::eq(expr, call)))?.to;
    let decl = model.decl(callee);
    (decl.body().is_some() && decl.generated.is_none() && !model.sources.file(decl.span.file).outside).then_some(callee)
}

impl<'c, 'a> Cutter<'c, 'a> {
    pub fn new(
        model: &'a Model<'a>,
        function: ItemId,
        trace: &Trace,
        accesses: &'c [Span],
        stores: &'c [Span],
        outputs: &'c [Output<'c>],
        dead: &'c [Span],
    ) -> Self {
        let mut barriers: Vec<Span> = trace
            .steps
            .iter()
            .filter_map(|step| if let StepKind::Barrier(span) = step.kind { Some(span) } else { None })
            .collect();
        barriers.sort_unstable();
        barriers.dedup();
        Self { model, function, accesses, stores, outputs, barriers, dead }
    }

    /// The same for a function that this one calls.
    pub fn inside(&self, function: ItemId) -> Self {
        Self { function, barriers: self.barriers.clone(), ..*self }
    }

    /// All of the function as one stage.
    pub fn uncut(&self) -> Cut<'a> {
        let statements = self.model.decl(self.function).body().map_or(&[][..], Stmt::as_list).iter().collect();
        let (comment, frames) = (None, Vec::new());
        Cut {
            statements,
            comment,
            frames,
            ends_in_barrier: false,
            has_work: true,
            is_heavy: true,
            commented: 0,
            comment_at: 0,
        }
    }

    /// As finely as gives no more than a few.
    pub fn cuts(&self) -> Vec<Cut<'a>> {
        let Some(body) = self.model.decl(self.function).body() else { return Vec::new() };
        let at_depth = |depth: usize| self.cut(body, &[], depth);
        let mut cuts = (0..=DEEPEST_FRAME)
            .rev()
            .map(at_depth)
            .find(|cuts| {
                cuts.len() <= MOST_MERGED * MOST_STAGES
                    && cuts.chunk_by(|a, b| a.frames == b.frames).count() <= MOST_STAGES
            })
            .unwrap_or_else(|| at_depth(0));
        while cuts.len() > MOST_STAGES {
            let cost = |&at: &usize| {
                (
                    cuts[at].ends_in_barrier,
                    cuts[at + 1].comment.is_some() && cuts[at + 1].is_heavy,
                    cuts[at + 1].span().end.saturating_sub(cuts[at].span().start),
                )
            };
            let Some(at) = (0..cuts.len() - 1).filter(|&at| cuts[at].frames == cuts[at + 1].frames).min_by_key(cost)
            else {
                break;
            };
            let next = cuts.remove(at + 1);
            cuts[at].join(next);
        }
        // A comment on less than two thirds of a stage is no title for it.
        for cut in cuts.iter_mut().filter(|cut| 3 * cut.commented < 2 * cut.length() || self.outlasts_comment(cut)) {
            cut.comment = None;
        }
        // A comment inside a kernel is about a part of it.
        if let [only] = &mut cuts[..] {
            only.comment = None;
        }
        cuts
    }

    /// Whether a stage has a loop or a store in another paragraph than that of its comment, which is then not about all.
    /// A paragraph that touches no array and has no loop is taken to prepare the next.
    fn outlasts_comment(&self, cut: &Cut) -> bool {
        let is_heavy = |stmt: &Stmt| has_loop(stmt) || self.calls_much(stmt);
        let has = |spans: &[Span], stmt: &Stmt| spans.iter().any(|&span| stmt.span.contains(span));
        let (before, own) =
            cut.statements.split_at(cut.statements.partition_point(|stmt| stmt.span.start < cut.comment_at));
        let first_work = own.iter().position(|stmt| is_heavy(stmt) || has(self.accesses, stmt)).unwrap_or(own.len());
        let end = (first_work + 1..own.len()).find(|&at| self.starts_paragraph(own[at], own[at - 1].span));
        let after = &own[end.unwrap_or(own.len())..];
        before.iter().chain(after).any(|stmt| is_heavy(stmt) || has(self.stores, stmt))
    }

    /// Whether a function has a loop, or calls one that does.
    fn does_much(&self, function: ItemId, depth: u32) -> bool {
        self.model.decl(function).body().is_some_and(has_loop)
            || depth > 0 && self.model.calls_from(function).iter().any(|call| self.does_much(call.to, depth - 1))
    }

    pub fn is_dead(&self, span: Span) -> bool {
        self.dead.iter().any(|dead| dead.contains(span))
    }

    pub fn calls_much(&self, stmt: &Stmt) -> bool {
        self.model
            .calls_from(self.function)
            .iter()
            .any(|call| call.aside.is_none() && stmt.span.contains(call.span) && self.does_much(call.to, 2))
    }

    fn is_barrier(&self, stmt: &Stmt) -> bool {
        let takes_little = |expr: &Expr| matches!(&expr.kind, ExprKind::Call(_, args) if args.len() <= 1);
        matches!(&stmt.kind, StmtKind::Expr(expr) if takes_little(expr))
            && self.barriers.iter().any(|&span| stmt.span.contains(span))
    }

    /// The first sentence of the comment above a statement, unless that is code.
    fn comment(&self, stmt: &Stmt, after: u32) -> Option<String> {
        let (comments, sources) = (self.model.index.comments(stmt.span.file), self.model.sources);
        let own = &comments.spans[comments.spans.partition_point(|span| span.start < after)..];
        let starts_line = |span: &&Span| {
            let start = sources.file(span.file).line_start(sources.line(**span));
            sources.text(Span { start, end: span.start, ..**span }).trim().is_empty()
        };
        let own = &own[..own.partition_point(|span| span.end <= stmt.span.start)];
        // One that an empty line follows may close what is over it.
        let next_start = |at: usize| own.get(at + 1).map_or(stmt.span.start, |next| next.start);
        let is_apart =
            |&at: &usize| has_empty_line(sources.text(Span { start: own[at].end, end: next_start(at), ..own[at] }));
        let own = &own[(0..own.len()).rfind(is_apart).map_or(0, |at| at + 1)..];
        let lines = own.iter().filter(starts_line).flat_map(|&span| sources.text(span).lines());
        let lines =
            lines.map(|line| line.trim_matches(|letter: char| letter.is_whitespace() || "/*=-#!\\".contains(letter)));
        // What is over code that was commented out may be code too.
        let lines: Vec<&str> = lines.collect();
        let is_code = |line: &&str| {
            line.ends_with([';', '{', '}']) || line.contains('=') && (line.contains(';') || line.contains("<<"))
        };
        let lines = lines.rsplit(is_code).next()?.iter().copied();
        let is_words = |line: &&str| line.contains(char::is_alphabetic) && !line.starts_with("if (");
        let mut lines = lines.filter(is_words).take_while(|line| !is_aside(line)).peekable();
        let mut text = lines.next()?.to_owned();
        while let Some(next) = lines.next_if(|next| runs_on(&text) && next.starts_with(char::is_lowercase)) {
            text = format!("{text} {next}");
        }
        let is_about_all = self.model.doc(self.function).is_some_and(|doc| {
            let is_own = own.first().is_some_and(|&first| (first.file, sources.line(first)) == (doc.file, doc.line));
            (is_own || doc.markdown.starts_with(&text)) && doc.markdown.len() > text.len()
        });
        let title = one_line(first_sentence(&text).trim_end_matches(['.', ':']));
        (!is_about_all && is_title(&title) && !counts_a_share(&title)).then_some(title)
    }

    /// The bodies of a loop, a branch or a block that can run, each with the frame that it runs in. What a macro's call
    /// stands for has no parts, and of the heads that one macro makes, only the innermost is a frame.
    pub fn parts(&self, stmt: &'a Stmt) -> Vec<(&'a Stmt, Option<Frame>)> {
        let mut is_one_macro = true;
        stmt.walk_stmts(&mut |inner| is_one_macro &= inner.span == stmt.span);
        let mut parts = if is_one_macro { Vec::new() } else { self.bodies(stmt) };
        parts.retain(|part| !self.is_dead(part.0.span));
        parts
    }

    fn bodies(&self, stmt: &'a Stmt) -> Vec<(&'a Stmt, Option<Frame>)> {
        let mut head_end = stmt.span.end;
        compound(stmt).for_parts(&mut |part| {
            if let Part::Stmt(body) = part {
                head_end = head_end.min(body.span.start)
            }
        });
        let counter = match stmt.as_list() {
            [Stmt { kind: StmtKind::Decls(decls), .. }, _] if !std::ptr::eq(compound(stmt), stmt) => {
                decls.first().map(|decl| decl.bare())
            }
            _ => None,
        };
        let frame = |head: String, body: &Stmt, is_loop| {
            let has_own_head = body.span.file != stmt.span.file || body.span.start > stmt.span.start;
            let (span, statement, is_else) = (body.span, stmt.span, body.span.start > head_end);
            has_own_head.then_some(Frame { head, span, is_loop, is_else, counter, statement, head_end })
        };
        let own = compound(stmt);
        match &own.kind {
            StmtKind::Loop { test, body, test_first, .. }
                if *test_first || test.as_ref().is_none_or(|test| !matches!(test.kind, ExprKind::Int(0, _))) =>
            {
                let written = (stmt.span.file == body.span.file && stmt.span.start < body.span.start && *test_first)
                    .then(|| one_line(self.model.sources.text(Span { end: body.span.start, ..stmt.span })));
                let head = written.unwrap_or_else(|| {
                    test.as_ref().map_or("loop".into(), |test| {
                        format!("{}while ({test})", if *test_first { "" } else { "do … " })
                    })
                });
                vec![(
                    body,
                    frame(
                        head.split("//").flat_map(|code| code.split('#')).next().unwrap_or_default().trim().to_owned(),
                        body,
                        true,
                    ),
                )]
            }
            StmtKind::If { test, then, otherwise, .. } => {
                let opposite = match &test.kind {
                    ExprKind::Unary(UnaryOp::Not, inner) if inner.path().is_some() => format!("if ({inner})"),
                    _ => format!("unless ({})", test.written(self.model.sources)),
                };
                let test = test.written(self.model.sources);
                let other = otherwise.iter().map(|other| (&**other, frame(opposite.clone(), other, false)));
                [(&**then, frame(format!("if ({test})"), then, false))].into_iter().chain(other).collect()
            }
            StmtKind::Each { variable, range, body } => {
                let head = format!("for ({} : {})", variable.bare(), range.written(self.model.sources));
                vec![(body, frame(head, body, true))]
            }
            StmtKind::Block(_) => vec![(own, None)],
            _ => Vec::new(),
        }
    }

    fn starts_paragraph(&self, stmt: &Stmt, before: Span) -> bool {
        let start = before.end.min(stmt.span.start);
        let mut between =
            self.model.sources.text(Span { start, end: stmt.span.start, ..stmt.span }).split('\n').skip(1);
        between.next().is_some_and(|line| line.trim().is_empty()) && between.next().is_some()
    }

    /// Whether it does no more than fetch a few numbers.
    fn is_slight(&self, cut: &Cut) -> bool {
        const MOST_LOADS: usize = 6;
        let stores = self.stores.iter().any(|&span| cut.span().contains(span));
        let only_declares = cut.statements.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Decls(_))).count() <= 1;
        let loads =
            cut.statements.iter().filter(|stmt| self.accesses.iter().any(|&span| stmt.span.contains(span))).count();
        let is_fetch = only_declares && loads <= MOST_LOADS && !stores;
        !cut.has_work || is_fetch && !cut.is_heavy && !cut.ends_in_barrier && cut.comment.is_none()
    }

    fn cut(&self, body: &'a Stmt, frames: &[Frame], depth: usize) -> Vec<Cut<'a>> {
        let (mut cuts, mut after, mut is_open) = (Vec::<Cut>::new(), body.span.start + 1, false);
        for stmt in body.as_list().iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Aside(..))) {
            let comment = self.comment(stmt, std::mem::replace(&mut after, stmt.span.end));
            if let Some(last) = cuts.last_mut().filter(|_| self.is_barrier(stmt)) {
                last.ends_in_barrier |= last.frames == frames;
                last.statements.extend(is_open.then_some(stmt));
                is_open = false;
                continue;
            }
            let inner = |(part, frame): (&'a Stmt, Option<Frame>)| {
                self.cut(part, &[frames, frame.as_slice()].concat(), depth - 1)
            };
            let mut inner: Vec<Cut> = if depth > 0 {
                self.parts(stmt).into_iter().flat_map(inner).filter(|cut| cut.has_work).collect()
            } else {
                Vec::new()
            };
            if inner.len() > 1 && inner.iter().any(|cut| cut.is_heavy || cut.ends_in_barrier || cut.comment.is_some()) {
                cuts.append(&mut inner);
                is_open = false;
                continue;
            }
            let (loops, calls) = (has_loop(stmt), self.calls_much(stmt));
            let has_work = loops || calls || self.accesses.iter().any(|&span| stmt.span.contains(span));
            match cuts.last_mut().filter(|last| is_open && comment.is_none() && !(last.is_heavy && loops)) {
                Some(last) => {
                    // A comment over a paragraph that only works out indices is not about what follows, and nor
                    // is one over a guard or over the step of a pointer.
                    let is_apart = self.starts_paragraph(stmt, last.span())
                        && !last.statements.iter().all(|stmt| is_constant(stmt));
                    let is_aside = last
                        .statements
                        .first()
                        .is_some_and(|first| is_exit(first) || !last.has_work && is_update(first));
                    if !last.has_work && is_apart || is_aside {
                        last.comment = None;
                    }
                    last.statements.push(stmt);
                    last.has_work |= has_work;
                    last.is_heavy |= loops || calls;
                }
                None => {
                    // What only sets up for a loop goes with it.
                    let is_setup = |own: &&&Stmt| {
                        matches!(own.kind, StmtKind::Decls(_))
                            && !self.calls_much(own)
                            && self.accesses.iter().all(|&span| !own.span.contains(span))
                            && is_constant(own)
                    };
                    let mut statements =
                        cuts.last_mut().filter(|_| is_open && comment.is_none()).map_or(Vec::new(), |last| {
                            let count = last.statements.iter().rev().take_while(is_setup).count();
                            last.statements.split_off(last.statements.len() - count)
                        });
                    statements.push(stmt);
                    cuts.push(Cut {
                        statements,
                        comment,
                        frames: frames.to_vec(),
                        ends_in_barrier: false,
                        has_work,
                        is_heavy: loops || calls,
                        commented: 0,
                        comment_at: stmt.span.start,
                    });
                }
            }
            is_open = true;
        }
        for cut in cuts.iter_mut().filter(|cut| cut.frames == frames && cut.commented == 0) {
            cut.commented = cut.length();
        }
        self.without_slight(cuts)
    }

    /// What only works out indices, fetches a number or finishes a value joins a stage beside it.
    fn without_slight(&self, cuts: Vec<Cut<'a>>) -> Vec<Cut<'a>> {
        let mut all: Vec<Cut> = Vec::new();
        let mut cuts = cuts.into_iter().peekable();
        while let Some(mut cut) = cuts.next() {
            // Its comment may be about the loop that it sets up for.
            let precedes_loop =
                cuts.peek().is_some_and(|next| next.frames != cut.frames || next.is_heavy && next.comment.is_none());
            let only_starts_variables = cut.comment.is_some() && cut.statements.iter().all(|stmt| is_constant(stmt));
            let only_finishes = !cut.has_work && !only_starts_variables;
            match all.last_mut().filter(|last| last.frames == cut.frames) {
                Some(last) if only_finishes && last.has_work && !last.ends_in_barrier => {
                    last.join(Cut { comment: cut.comment.filter(|_| !precedes_loop), ..cut })
                }
                Some(last) if self.is_slight(last) => {
                    cut.has_work |= last.has_work;
                    // What only sets up for it counts as under its comment.
                    cut.commented += last.length();
                    cut.statements.splice(..0, std::mem::take(&mut last.statements));
                    *last = cut;
                }
                _ => all.push(cut),
            }
        }
        all
    }
}

fn has_empty_line(text: &str) -> bool {
    let lines: Vec<&str> = text.split('\n').collect();
    lines.len() > 2 && lines[1..lines.len() - 1].iter().any(|line| line.trim().is_empty())
}

/// Whether a declaration starts its variables at what names nothing.
fn is_constant(stmt: &Stmt) -> bool {
    let mut has_name = false;
    stmt.walk(&mut |expr| has_name |= expr.path().is_some());
    !has_name
}

/// Whether a comment is short enough for a heading, and does not break off.
fn is_title(text: &str) -> bool {
    text.chars().count() <= LONGEST_TITLE
        && text.matches(['(', '[']).count() == text.matches([')', ']']).count()
        && !breaks_off(text)
}

/// Whether a statement is a test that only leaves the function or the loop.
fn is_exit(stmt: &Stmt) -> bool {
    let leaves = |own: &Stmt| matches!(own.kind, StmtKind::Return(_) | StmtKind::Continue | StmtKind::Break);
    matches!(&stmt.kind, StmtKind::If { then, otherwise: None, .. } if then.as_list().iter().all(leaves))
}

/// As in `p += 32`.
fn is_update(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Expr(Expr { kind: ExprKind::Assign(Some(_), ..), .. }))
}
