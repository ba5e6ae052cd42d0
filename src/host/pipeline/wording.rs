//! The scopes of a run as frames with words, in the terms of the function that it started in.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::{Frame, FrameKind};
use crate::machine::action::{ScopeKind, Test};
use crate::machine::ir::{Code, OriginId};
use crate::machine::run::Scope;
use crate::model::{ItemId, Model};
use crate::preprocess::conjunction;
use crate::source::Span;
use crate::syntax::*;

/// An argument that is longer than this is left under its parameter's name.
const LONGEST_ARGUMENT: usize = 48;

/// What a caller wrote for the parameters that its callee does not change. A pack has one for each of its elements.
pub(super) type Arguments = Vec<(Ustr, Option<Expr>)>;

/// A function that is running.
struct Callee {
    function: ItemId,
    arguments: Arguments,
}

pub(super) struct Wording<'w, 'a> {
    model: &'a Model<'a>,
    code: &'w Code<'a>,
    /// By the scope's id.
    callees: FxHashMap<usize, Callee>,
    /// The latest frame for each scope, by its id and that of the call around it. All the work inside needs that again.
    worded: FxHashMap<(usize, Option<usize>), Frame>,
    /// By function. Each call of it needs these again.
    changed: RefCell<FxHashMap<ItemId, Rc<[Ustr]>>>,
    /// The ids of the calls around the scope that is being worded.
    open: Vec<usize>,
    /// Those of the function that the run started in.
    first: Arguments,
}

impl<'w, 'a> Wording<'w, 'a> {
    pub fn new(model: &'a Model<'a>, code: &'w Code<'a>, first: Arguments) -> Self {
        let (callees, worded, changed) = Default::default();
        Self { model, code, callees, worded, changed, open: Vec::new(), first }
    }

    /// The frames around what stands at `place`. The first scope is the function that the run started in, and has none.
    pub fn frames(&mut self, scopes: &[Scope], place: Span) -> Vec<Frame> {
        let mut frames = Vec::with_capacity(scopes.len());
        self.open.clear();
        for scope in scopes {
            if !matches!(scope.kind, ScopeKind::Unless(_)) {
                self.add_configuration(&mut frames, self.code.origins[scope.origin as usize].span);
            }
            if let ScopeKind::Callee(function) = scope.kind {
                self.enter(scope, function);
                if self.open.len() == 1 {
                    continue;
                }
            }
            let key = (scope.id, self.open.last().copied());
            if self.worded.get(&key).is_none_or(|frame| frame.scope.as_ref() != Some(&scope.kind)) {
                self.worded.insert(key, self.frame(scope));
            }
            frames.push(self.worded[&key].clone());
        }
        self.add_configuration(&mut frames, place);
        frames
    }

    fn frame(&self, scope: &Scope) -> Frame {
        let (kind, text) = match &scope.kind {
            ScopeKind::Callee(function) => (FrameKind::Call(*function), self.model.index.qualified_name(*function)),
            ScopeKind::Loop(None) => (FrameKind::Loop, "repeat".into()),
            ScopeKind::Loop(Some(test)) => (FrameKind::Loop, format!("repeat while {}", self.text(*test))),
            ScopeKind::Do(test) => (FrameKind::Loop, format!("once, and again while {}", self.text(*test))),
            ScopeKind::Each(range) => (FrameKind::Loop, format!("for each in {}", self.text(*range))),
            condition => (FrameKind::Condition, self.condition(condition, true)),
        };
        Frame { id: scope.id, kind, text: text.into(), scope: Some(scope.kind.clone()) }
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
            let arguments = match self.code.origins[scope.origin as usize].expr.map(|expr| &expr.kind) {
                _ if self.open.is_empty() => std::mem::take(&mut self.first),
                Some(ExprKind::Call(_, args)) => self.arguments(args, function),
                _ => Vec::new(),
            };
            self.callees.insert(scope.id, Callee { function, arguments });
        }
        self.open.push(scope.id);
    }

    /// The arguments of the launch whose frames were the last to be worded.
    pub fn launched_with(&self, launch: OriginId, kernel: ItemId) -> Arguments {
        match self.code.origins[launch as usize].expr.map(|expr| &expr.kind) {
            Some(ExprKind::Launch(_, _, args)) => self.arguments(args, kernel),
            _ => Vec::new(),
        }
    }

    /// The values of an argument: one, or one for each element of the pack that it hands on. `None` if their number is unknown.
    fn expanded(&self, arg: &Expr) -> Option<Vec<Option<Expr>>> {
        let ExprKind::Expand(pattern) = &arg.kind else { return Some(vec![Some(self.translated(forwarded(arg)))]) };
        let (pack, callee) = (forwarded(pattern).path()?.bare()?, self.callee_around(arg.span)?);
        let values: Vec<_> = callee.arguments.iter().filter(|own| own.0 == pack).map(|own| own.1.clone()).collect();
        (!values.is_empty()).then_some(values)
    }

    fn arguments(&self, args: &[Expr], function: ItemId) -> Arguments {
        let decl = self.model.decl(function);
        let changed =
            self.changed.borrow_mut().entry(function).or_insert_with(|| self.changed_in(function).into()).clone();
        let values: Vec<_> = args.iter().map_while(|arg| self.expanded(arg)).collect();
        let (is_complete, mut values) = (values.len() == args.len(), values.into_iter().flatten());
        let mut arguments = Arguments::new();
        for param in decl.params().iter().filter(|param| is_complete || !param.pack) {
            let own: Vec<_> = match param.pack {
                true => values.by_ref().collect(),
                false => vec![values.next().unwrap_or_else(|| param.default.clone().filter(|_| is_complete))],
            };
            let is_shown = |value: &Expr| {
                let is_short = value.to_string().len() <= LONGEST_ARGUMENT;
                is_short && !matches!(value.kind, ExprKind::Lambda(_)) && !changed.contains(&param.name)
            };
            arguments.extend(own.into_iter().map(|value| (param.name, value.filter(is_shown))));
        }
        arguments
    }

    /// The names that a function may give another value, or another meaning.
    fn changed_in(&self, function: ItemId) -> Vec<Ustr> {
        let (index, calls, mut changed) = (&self.model.index, self.model.calls_from(function), Vec::new());
        let Some(body) = self.model.decl(function).body() else { return changed };
        let name = |target: &Expr| target.bare();
        body.walk_stmts(&mut |stmt| match &stmt.kind {
            StmtKind::Decls(decls) => changed.extend(decls.iter().map(Decl::bare)),
            StmtKind::Each { variable, .. } => changed.push(variable.bare()),
            _ => {}
        });
        body.walk(&mut |expr| match &expr.kind {
            ExprKind::Assign(_, target, _) | ExprKind::Unary(UnaryOp::Step { .. }, target) => {
                changed.extend(name(target))
            }
            ExprKind::Call(callee, args) if std::ptr::eq(forwarded(expr), expr) => {
                let own = calls.iter().filter(|call| call.expr.is_some_and(|own| std::ptr::eq(own, expr)));
                let declared = callee.path().map(|path| index.find_path(index.context(function), path));
                let callees: Vec<ItemId> = own.map(|call| call.to).chain(declared.into_iter().flatten()).collect();
                for (at, arg) in args.iter().enumerate() {
                    let mut types = callees.iter().filter_map(|&id| Some(&index.decl(id).params().get(at)?.ty));
                    if let ExprKind::Unary(UnaryOp::Address, object) = &arg.kind {
                        let is_read = types.next().and_then(Type::element).is_some_and(Type::is_const);
                        changed.extend(name(object).filter(|_| !is_read));
                    } else if types.any(|ty| matches!(ty, Type::Reference(inner) if !inner.is_const())) {
                        changed.extend(name(arg));
                    }
                }
            }
            _ => {}
        });
        changed
    }

    /// The innermost running function in whose text a place stands. A lambda may be run by another.
    fn callee_around(&self, place: Span) -> Option<&Callee> {
        let mut callees = self.open.iter().rev().map(|id| &self.callees[id]);
        callees.find(|callee| self.model.decl(callee.function).span.contains(place))
    }

    /// An expression with its function's parameters replaced by the caller's arguments.
    fn translated(&self, expr: &Expr) -> Expr {
        let arguments = self.callee_around(expr.span).map_or(&[][..], |callee| &callee.arguments);
        let argument = |name: Ustr| {
            let mut own = arguments.iter().filter(|argument| argument.0 == name);
            own.next().filter(|_| own.next().is_none())?.1.as_ref()
        };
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
            ExprKind::Choice(parts) => {
                let (mut choice, parts) = (inner.clone(), parts.each_ref().map(|part| self.translated(part)));
                (choice.kind, choice.in_macro) = (ExprKind::Choice(Box::new(parts)), true);
                Some(choice)
            }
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
            ScopeKind::Unless(all) if all.is_empty() => {
                if holds { "no other exit was taken" } else { "another exit was taken" }.into()
            }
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
            Test::Expr(origin) => match self.expr(*origin).map(|test| open_part(&test).unwrap_or(test)) {
                Some(test) if holds => test.written(self.model.sources),
                Some(test) => self.opposite(&test),
                None => String::new(),
            },
            Test::Case { value, labels, is_default } => {
                let (op, joint) = if holds == *is_default { (BinaryOp::Ne, " && ") } else { (BinaryOp::Eq, " || ") };
                let value = self.expr(*value).map(|value| value.operand(op.strength()).to_string()).unwrap_or_default();
                let each = labels.iter().map(|&label| format!("{value} {} {}", op.text(), self.text(label)));
                each.collect::<Vec<_>>().join(joint)
            }
            Test::Callee(_, function) => {
                let (index, item) = (&self.model.index, self.model.index.item(*function));
                let namesakes = index.declared(item.scope, item.decl.bare()).iter();
                match namesakes.filter(|&&id| index.decl(id).body().is_some()).count() {
                    1 => format!("the callee is {not}{}", index.qualified_name(*function)),
                    _ => format!("the callee is {not}{}", self.model.function(*function).key),
                }
            }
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

/// The `x` of `std::forward<T>(x)` or `std::move(x)`.
fn forwarded(expr: &Expr) -> &Expr {
    if let Some(("forward" | "move", [inner])) = expr.call_of() { inner } else { expr }
}

/// A test without the operands of `&&` and `||` that literals leave without a say, if it has any.
fn open_part(test: &Expr) -> Option<Expr> {
    let open = |side: &Expr| open_part(side).unwrap_or_else(|| side.clone());
    let kind = match &test.kind {
        ExprKind::Unary(UnaryOp::Not, inner) => ExprKind::Unary(UnaryOp::Not, Box::new(open_part(inner)?)),
        ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
            let is_neutral = |side: &Expr| literal(side).map(|value| value != 0) == Some(*op == BinaryOp::And);
            match (is_neutral(left), is_neutral(right)) {
                (true, _) => return Some(open(right)),
                (_, true) => return Some(open(left)),
                _ => {}
            }
            let [new_left, new_right] = [left, right].map(|side| open_part(side));
            new_left.as_ref().or(new_right.as_ref())?;
            let side = |new: Option<Expr>, old: &Expr| Box::new(new.unwrap_or_else(|| old.clone()));
            ExprKind::Binary(*op, side(new_left, left), side(new_right, right))
        }
        _ => return None,
    };
    let mut shorter = test.clone();
    (shorter.kind, shorter.in_macro) = (kind, true);
    Some(shorter)
}

/// The value of a test, or of an operand of one, that literals decide.
fn literal(expr: &Expr) -> Option<u64> {
    use BinaryOp::*;
    match &expr.kind {
        ExprKind::Int(value, _) => Some(*value),
        ExprKind::Null => Some(0),
        ExprKind::Macro(name, inner) if *name == "NULL" => literal(inner).or(Some(0)),
        ExprKind::Unary(UnaryOp::Not, inner) => Some((literal(inner)? == 0).into()),
        ExprKind::Binary(op, left, right) => Some(u64::from(match (op, literal(left), literal(right)) {
            (And, Some(0), _) | (And, _, Some(0)) | (Or, Some(0), Some(0)) => false,
            (Or, Some(1..), _) | (Or, _, Some(1..)) | (And, Some(_), Some(_)) => true,
            (Eq | Ne, Some(left), Some(right)) => (left == right) == (*op == Eq),
            (Lt | Ge, Some(left), Some(right)) => (left < right) == (*op == Lt),
            (Gt | Le, Some(left), Some(right)) => (left > right) == (*op == Gt),
            _ => return None,
        })),
        _ => None,
    }
}
