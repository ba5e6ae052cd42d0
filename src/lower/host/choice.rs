//! Calls that may run one of several functions: overloads that the types do not tell apart, overrides of a virtual
//! method, and functions that are held in a variable or a registry.

use std::rc::Rc;

use super::reuse::Event;
use super::{act, has_call, unknown_type};
use crate::lower::program::Program;
use crate::lower::{Binding, Env, Lowerer, Ty, Typed};
use crate::machine::action::{Action, ScopeKind, Test};
use crate::machine::ir::{Ir, OriginId};
use crate::machine::runtime::Work;
use crate::model::ItemId;
use crate::syntax::*;

/// Of more candidates than this that start work, each is one step, which leaves the rest to its own pipeline.
const MOST_FOLLOWED: usize = 8;

impl<'a> Lowerer<'a> {
    /// A call on one of the model's routes to functions that are held somewhere.
    pub(super) fn routed_call(
        &mut self,
        program: &'a Program<'a>,
        expr: &'a Expr,
        callee: &'a Expr,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Option<Typed> {
        let outer = self.host.as_ref()?.relayed;
        let is_relayed = |start: &&Expr| {
            let here = program.function_around(expr.span);
            program.routes_at(start).any(|route| here.is_some_and(|here| route.relays.contains(&here)))
        };
        let start = program.routes_at(expr).next().map(|_| expr).or(outer.filter(is_relayed))?;
        let ending = program.routes_at(start).filter(|route| std::ptr::eq(route.indirect, expr));
        let targets: Vec<ItemId> = ending.flat_map(|route| route.targets.iter().copied()).collect();
        let is_relay = |id: &ItemId| program.routes_at(start).any(|route| route.relays.contains(id));
        let relay = program.callees(expr).into_iter().find(is_relay);
        if targets.is_empty() && relay.is_none() {
            return None;
        }
        self.host.as_mut()?.relayed = relay.map(|_| start);
        let call = match relay {
            Some(relay) => {
                let origin = self.origin(expr);
                self.follow(relay, callee, args, origin, env)
            }
            None => self.alternatives(program, &targets, expr, (callee, args), env),
        };
        self.host.as_mut()?.relayed = outer;
        Some(call)
    }

    /// Runs each candidate under the condition that it is the callee.
    pub(super) fn alternatives(
        &mut self,
        program: &'a Program<'a>,
        candidates: &[ItemId],
        expr: &'a Expr,
        (callee, args): (&'a Expr, &'a [Expr]),
        env: &Env<'a>,
    ) -> Typed {
        let origin = self.origin(expr);
        let is_wide = candidates.iter().filter(|&&id| program.starts_work(id)).count() > MOST_FOLLOWED;
        // Those that start no work differ only in what they change, so one call that is not followed stands for them.
        let is_shown = |id: ItemId| candidates.len() <= MOST_FOLLOWED || program.starts_work(id);
        let quiet: Vec<ItemId> = candidates.iter().copied().filter(|&id| !is_shown(id)).collect();
        let all_classes = program.classes_that_run(candidates);
        let among: Rc<[ItemId]> = all_classes.concat().into();
        let mut rest = (!quiet.is_empty()).then(|| self.unfollowed_call(&quiet, expr, callee, args, env).ir);
        for (&candidate, classes) in candidates.iter().zip(all_classes).rev().filter(|(id, _)| is_shown(**id)) {
            let call = if is_wide && !self.is_any_made(&classes) {
                let step = Action::Call {
                    name: self.model.index.qualified_name(candidate).as_str().into(),
                    work: Work::Callee(candidate),
                    operands: Vec::new(),
                };
                act(step, vec![self.unfollowed_call(&[candidate], expr, callee, args, env).ir], origin)
            } else {
                self.follow(candidate, callee, args, origin, env).ir
            };
            let is_callee = match self.object_of(callee, origin, env).filter(|_| !classes.is_empty()) {
                Some(object) => act(Action::IsInstance { classes, among: among.clone() }, vec![object], origin),
                None => Ir::Undefined,
            };
            let choice = Action::Candidate(ScopeKind::Side(Test::Callee(origin, candidate), true));
            let call = act(choice, vec![is_callee.clone(), call], origin);
            rest = Some(match rest {
                Some(rest) => Ir::branch(is_callee, call, rest, origin),
                None => call,
            });
        }
        Typed::value(Ir::Sequence(rest.into_iter().chain([Ir::Undefined]).collect()), unknown_type())
    }

    fn is_any_made(&mut self, classes: &[ItemId]) -> bool {
        let Some(host) = &mut self.host else { return false };
        let is_made = host.has_made(classes);
        host.note(Event::Asked(classes.to_vec(), is_made));
        is_made
    }

    /// The object whose method is called, if evaluating that once more changes nothing.
    fn object_of(&mut self, callee: &'a Expr, origin: OriginId, env: &Env<'a>) -> Option<Ir> {
        let mut has_effect = has_call(callee);
        callee.walk(&mut |part| {
            has_effect |= matches!(part.kind, ExprKind::Assign(..) | ExprKind::Unary(UnaryOp::Step { .. }, _));
        });
        match &callee.kind {
            ExprKind::Member { base, .. } if !has_effect => Some(self.receiver_of(base, env).ir),
            ExprKind::Name(path) if path.bare().is_some() => self.this(env, origin).ok().map(|object| object.ir),
            _ => None,
        }
    }

    /// Has the run remember the class of an object that has just been made, if calls on it may depend on that.
    pub(super) fn note_class(&mut self, ty: &Ty, object: Ir) -> Option<Ir> {
        let Ty::Record(record) = *ty.plain() else { return None };
        let (class, index) = (self.records[record].entity.item?, &self.model.index);
        let is_in_hierarchy = !index.decl(class).record()?.bases.is_empty() || !index.derived(class).is_empty();
        is_in_hierarchy.then_some(())?;
        self.host.as_mut()?.note(Event::Made(class));
        Some(act(Action::Made(class), vec![object], 0))
    }

    /// The same for a variable that has just been declared.
    pub(super) fn note_class_of(&mut self, variable: &Decl, env: &Env<'a>) -> Option<Ir> {
        let Binding::Local { slot, ty, .. } = env.local(variable.bare())? else { return None };
        if ty.is_reference() { None } else { self.note_class(ty, Ir::Local(*slot, 0)) }
    }
}
