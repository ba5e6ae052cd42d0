//! What the launches of one function need to know of its body, from a single walk of it.

use rustc_hash::FxHashMap;
use ustr::{Ustr, UstrMap};

use crate::source::Sources;
use crate::syntax::*;

/// The later arms of a longer `else if` chain do not list each test before them.
const MOST_EARLIER_ARMS: usize = 16;

#[derive(Clone, Copy)]
enum Condition<'a> {
    Holds(&'a Expr),
    Fails(&'a Expr),
    /// What a `switch` decides on, and the label, which `default` lacks.
    Case(&'a Expr, Option<&'a Expr>),
    NoEarlierArm,
}

/// The innermost condition around a place, as an index into [`Survey::conditions`].
type Innermost = Option<usize>;

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// Each with those around it.
    conditions: Vec<(Condition<'a>, Innermost)>,
    calls: FxHashMap<*const Expr, usize>,
    first_mentions: UstrMap<&'a Expr>,
}

impl<'a> Survey<'a> {
    pub fn of(function: &'a Decl) -> Self {
        let mut survey = Self::default();
        function.body().into_iter().for_each(|body| survey.statement(body, None));
        survey
    }

    /// Where the body first names something.
    pub fn first_mention(&self, name: Ustr) -> Option<&'a Expr> {
        self.first_mentions.get(&name).copied()
    }

    /// What must hold for a call or a launch to happen, outermost first.
    pub fn conditions(&self, call: &Expr, sources: &Sources) -> Vec<String> {
        let written = |expr: &Expr| expr.written(sources);
        let text = |at: usize| match self.conditions[at].0 {
            Condition::Holds(test) => written(test),
            Condition::Fails(test) if test.operand(13).to_string().starts_with('(') => format!("!({})", written(test)),
            Condition::Fails(test) => format!("!{}", written(test)).replace("!!", ""),
            Condition::Case(test, Some(label)) => format!("{} == {}", written(test), written(label)),
            Condition::Case(test, None) => format!("any other {}", written(test)),
            Condition::NoEarlierArm => "no earlier test holds".into(),
        };
        let innermost = self.calls.get(&std::ptr::from_ref(call)).copied();
        let mut texts: Vec<String> = std::iter::successors(innermost, |&at| self.conditions[at].1).map(text).collect();
        texts.reverse();
        texts
    }

    fn under(&mut self, condition: Condition<'a>, around: Innermost) -> Innermost {
        self.conditions.push((condition, around));
        Some(self.conditions.len() - 1)
    }

    fn statement(&mut self, stmt: &'a Stmt, path: Innermost) {
        match &stmt.kind {
            StmtKind::Aside(..) => {}
            StmtKind::If { .. } => self.chain(stmt, path),
            StmtKind::Switch(test, body) => {
                self.expression(test, path);
                let mut inner = path;
                for stmt in body.as_list() {
                    if let StmtKind::Case(label) = &stmt.kind {
                        inner = self.under(Condition::Case(test, label.as_ref()), path);
                    }
                    self.statement(stmt, inner);
                }
            }
            _ => stmt.for_parts(&mut |part| match part {
                Part::Stmt(inner) => self.statement(inner, path),
                Part::Expr(expr)
                | Part::Decl(Decl { kind: DeclKind::Variable(Variable { init: Some(expr), .. }), .. }) => {
                    self.expression(expr, path);
                }
                Part::Decl(_) => {}
            }),
        }
    }

    /// An `if`, with each `else if` after it.
    fn chain(&mut self, mut arm: &'a Stmt, around: Innermost) {
        let (mut path, mut earlier) = (around, 0);
        while let StmtKind::If { test, then, otherwise, .. } = &arm.kind {
            self.expression(test, path);
            let taken = self.under(Condition::Holds(test), path);
            self.statement(then, taken);
            let Some(next) = otherwise else { return };
            earlier += 1;
            path = if earlier > MOST_EARLIER_ARMS {
                self.under(Condition::NoEarlierArm, around)
            } else {
                self.under(Condition::Fails(test), path)
            };
            arm = next;
        }
        self.statement(arm, path);
    }

    fn expression(&mut self, expr: &'a Expr, path: Innermost) {
        if let Some(name) = expr.path() {
            self.first_mentions.entry(name.last.name).or_insert(expr);
        }
        if matches!(expr.kind, ExprKind::Call(..) | ExprKind::Launch(..)) {
            self.calls.extend(path.map(|path| (std::ptr::from_ref(expr), path)));
        }
        expr.for_operands(&mut |operand| self.expression(operand, path));
        expr.inner_body().into_iter().for_each(|body| self.statement(body, path));
    }
}
