//! The scopes of a run as frames with words, in the terms of the function that it started in.

use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::{Frame, FrameKind};
use crate::kernel::action::{ScopeKind, Test};
use crate::kernel::ir::{Code, OriginId};
use crate::kernel::run::Scope;
use crate::model::{ItemId, Model};
use crate::preprocess::conjunction;
use crate::source::Span;
use crate::syntax::*;

/// An argument that is longer than this is left under its parameter's name.
const LONGEST_ARGUMENT: usize = 48;

/// A function that is running, and what its caller wrote for the parameters that it does not change.
struct Callee {
    function: ItemId,
    arguments: Vec<(Ustr, Expr)>,
}

pub(super) struct Wording<'w, 'a> {
    model: &'a Model<'a>,
    code: &'w Code<'a>,
    /// By the scope's id.
    callees: FxHashMap<usize, Callee>,
    /// The ids of the calls around the scope that is being worded.
    open: Vec<usize>,
}

impl<'w, 'a> Wording<'w, 'a> {
    pub fn new(model: &'a Model<'a>, code: &'w Code<'a>) -> Self {
        Self { model, code, callees: FxHashMap::default(), open: Vec::new() }
    }

    /// The frames around what stands at `place`. The first scope is the function that the run started in, and has none.
    pub fn frames(&mut self, scopes: &[Scope], place: Span) -> Vec<Frame> {
        let mut frames = Vec::new();
        self.open.clear();
        for scope in scopes {
            if !matches!(scope.kind, ScopeKind::Unless(_)) {
                self.add_configuration(&mut frames, self.code.origins[scope.origin as usize].span);
            }
            let (kind, text) = match &scope.kind {
                ScopeKind::Callee(function) => {
                    self.enter(scope, *function);
                    if self.open.len() == 1 {
                        continue;
                    }
                    (FrameKind::Call(*function), self.model.index.qualified_name(*function))
                }
                ScopeKind::Loop(None) => (FrameKind::Loop, "repeat".into()),
                ScopeKind::Loop(Some(test)) => (FrameKind::Loop, format!("repeat while {}", self.text(*test))),
                ScopeKind::Each(range) => (FrameKind::Loop, format!("for each in {}", self.text(*range))),
                condition => (FrameKind::Condition, self.condition(condition, true)),
            };
            frames.push(Frame { id: scope.id, kind, text, scope: Some(scope.kind.clone()) });
        }
        self.add_configuration(&mut frames, place);
        frames
    }

    /// Adds the `#if` branches that a place stands in, within its function, unless a caller stands in the like.
    fn add_configuration(&self, frames: &mut Vec<Frame>, place: Span) {
        let Some(callee) = self.callee_around(place) else { return };
        let (facts, function) = (self.model.index.facts, self.model.decl(callee.function).span);
        for (branch, text) in facts.branches_around(place).filter(|(branch, _)| branch.start > function.start) {
            let frame =
                Frame { id: branch.start as usize, kind: FrameKind::Configuration, text: text.into(), scope: None };
            let is_known = frames.iter().any(|outer| outer.kind == frame.kind && outer.text == frame.text);
            frames.extend((!is_known).then_some(frame));
        }
    }

    fn enter(&mut self, scope: &Scope, function: ItemId) {
        if !self.callees.contains_key(&scope.id) {
            let arguments = self.arguments(scope.origin, function);
            self.callees.insert(scope.id, Callee { function, arguments });
        }
        self.open.push(scope.id);
    }

    fn arguments(&self, call: OriginId, function: ItemId) -> Vec<(Ustr, Expr)> {
        let Some(ExprKind::Call(_, args)) = self.code.origins[call as usize].expr.map(|expr| &expr.kind) else {
            return Vec::new();
        };
        let (decl, mut changed) = (self.model.decl(function), Vec::new());
        if let Some(body) = decl.body() {
            body.walk(&mut |expr| {
                if let ExprKind::Assign(_, target, _) | ExprKind::Unary(UnaryOp::Step { .. }, target) = &expr.kind {
                    changed.extend(target.path().and_then(Path::bare));
                }
            });
        }
        let argument = |(at, param): (usize, &Param)| {
            let value = args.get(at).map(|arg| self.translated(arg)).or(param.default.clone())?;
            let is_value = !param.pack && !matches!(value.kind, ExprKind::Lambda(_) | ExprKind::Expand(_));
            let is_short = value.to_string().len() <= LONGEST_ARGUMENT;
            (is_value && is_short && !changed.contains(&param.name)).then_some((param.name, value))
        };
        decl.params().iter().enumerate().filter_map(argument).collect()
    }

    /// The innermost running function in whose text a place stands. A lambda may be run by another.
    fn callee_around(&self, place: Span) -> Option<&Callee> {
        let mut callees = self.open.iter().rev().map(|id| &self.callees[id]);
        callees.find(|callee| self.model.decl(callee.function).span.contains(place))
    }

    /// An expression with its function's parameters replaced by the caller's arguments.
    fn translated(&self, expr: &Expr) -> Expr {
        let arguments = self.callee_around(expr.span).map_or(&[][..], |callee| &callee.arguments);
        let argument = |name: Ustr| arguments.iter().find(|argument| argument.0 == name).map(|argument| &argument.1);
        if expr.names().into_iter().all(|name| argument(name).is_none()) {
            return expr.clone();
        }
        expr.replaced(&|inner| match &inner.kind {
            // `p->x` of `&a` is `a.x`.
            ExprKind::Member { base, arrow: true, name } => match &argument(base.path()?.bare()?)?.kind {
                ExprKind::Unary(UnaryOp::Address, object) => {
                    let mut member = inner.clone();
                    member.kind = ExprKind::Member { base: object.clone(), arrow: false, name: name.clone() };
                    member.in_macro = true;
                    Some(member)
                }
                _ => None,
            },
            _ => argument(inner.path()?.bare()?).cloned(),
        })
    }

    fn expr(&self, origin: OriginId) -> Option<Expr> {
        self.code.origins[origin as usize].expr.map(|expr| self.translated(expr))
    }

    fn text(&self, origin: OriginId) -> String {
        self.expr(origin).map(|expr| expr.written(self.model.sources)).unwrap_or_default()
    }

    /// A condition, or unless it `holds`, its opposite.
    fn condition(&self, scope: &ScopeKind, holds: bool) -> String {
        match scope {
            ScopeKind::Side(test, side) => self.test(test, *side == holds),
            ScopeKind::Unless(all) if holds => {
                all.iter().map(|part| self.condition(part, false)).collect::<Vec<_>>().join(" || ")
            }
            ScopeKind::Unless(all) => conjunction(all.iter().map(|part| self.condition(part, true)).collect()),
            _ => String::new(),
        }
    }

    fn test(&self, test: &Test, holds: bool) -> String {
        let not = if holds { "" } else { "not " };
        match test {
            Test::Expr(origin) if holds => self.text(*origin),
            Test::Expr(origin) => self.expr(*origin).map(|expr| self.opposite(&expr)).unwrap_or_default(),
            Test::Case { value, labels, is_default } => {
                let (op, joint) = if holds == *is_default { (BinaryOp::Ne, " && ") } else { (BinaryOp::Eq, " || ") };
                let value = self.expr(*value).map(|value| value.operand(op.strength()).to_string()).unwrap_or_default();
                let each = labels.iter().map(|&label| format!("{value} {} {}", op.text(), self.text(label)));
                each.collect::<Vec<_>>().join(joint)
            }
            Test::Callee(_, function) => format!("the callee is {not}{}", self.model.function(*function).key),
            Test::Callback(function) => format!("{not}called back by {function}"),
        }
    }

    fn opposite(&self, test: &Expr) -> String {
        use BinaryOp::*;
        const OPPOSITES: [(BinaryOp, BinaryOp); 6] = [(Eq, Ne), (Ne, Eq), (Lt, Ge), (Ge, Lt), (Gt, Le), (Le, Gt)];
        let operand = |expr: &Expr, strength| expr.written_operand(strength, self.model.sources);
        match &test.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => operand(inner, 0),
            ExprKind::Binary(op, left, right)
                if let Some((_, opposite)) = OPPOSITES.iter().find(|pair| pair.0 == *op) =>
            {
                format!("{} {} {}", operand(left, op.strength()), opposite.text(), operand(right, op.strength() + 1))
            }
            ExprKind::Binary(..) | ExprKind::Assign(..) | ExprKind::Choice(_) => format!("!({})", operand(test, 0)),
            _ => format!("!{}", operand(test, 0)),
        }
    }
}
