//! Calls in host code: which are followed, and what one that is not may do.

use ustr::Ustr;

use super::globals::forget_globals;
use super::maps::handles_tensor_maps;
use super::reuse::Event;
use super::{act, library, text, unknown_type};
use crate::lower::call::{Arg, Callee};
use crate::lower::program::Program;
use crate::lower::{Env, Lowerer, Meaning, Ty, Typed};
use crate::machine::action::{Action, ScopeKind, Test};
use crate::machine::ir::{Ir, OriginId};
use crate::machine::runtime::Work;
use crate::model::{Builtin, ItemId, Side};
use crate::source::FileId;
use crate::syntax::*;

/// A function that starts no work is followed if its text is this short and has no loop, as a getter's or a rounding helper's is.
const SHORT_FUNCTION: u32 = 500;
const DEEPEST_QUIET_CALL: u32 = 3;
pub(super) const ENDS_PROGRAM: [&str; 6] = ["exit", "_exit", "_Exit", "quick_exit", "abort", "terminate"];

impl<'a> Lowerer<'a> {
    /// A call of the standard library, the runtime or one of NVIDIA's libraries.
    pub(super) fn outside_call(
        &mut self,
        program: &'a Program<'a>,
        expr: &'a Expr,
        callee: &'a Expr,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Option<Typed> {
        let routed = self.routed_call(program, expr, callee, args, env);
        if let Some(call) = routed.or_else(|| self.swap(program, expr, callee, args, env)) {
            return Some(call);
        }
        let path = callee.path().filter(|path| !program.has_callees(expr) && env.local(path.last.name).is_none())?;
        let name = path.last.name;
        if ENDS_PROGRAM.contains(&name.as_str()) {
            let values = args.iter().map(|arg| self.operand(arg, env).ir).collect();
            return Some(Typed::value(act(Action::Exit, values, self.origin(expr)), Ty::Void));
        }
        if matches!(Builtin::named(&name), Some(Builtin::Copy | Builtin::Fill)) {
            return Some(self.unfollowed_call(&[], expr, callee, args, env));
        }
        self.library_call(expr, path, args, env)
    }

    /// Whether a call that the usual lowering has resolved is better not followed as that would.
    pub(in crate::lower) fn is_passed_over(&self, callee: &Callee<'a>, args: &[Arg<'a>]) -> bool {
        let (Some(host), decl) = (&self.host, callee.entity.decl) else { return false };
        if decl.span.file == FileId::PRELUDE || self.frame.is_unevaluated {
            return false;
        }
        let is_code = |arg: &Arg| matches!(arg, Arg::Typed(typed) if self.is_callable(&typed.ty));
        // A `std::function` would lose what it is given.
        if args.iter().zip(&callee.params).any(|(arg, (_, ty))| is_code(arg) && matches!(ty, Ty::Opaque(_))) {
            return true;
        }
        let Some(item) = callee.entity.item else { return false };
        let definitions = self.model.index.definitions(item, callee.env.context.unit);
        let is_named = |arg: &Arg| matches!(arg, Arg::Typed(typed) if typed.ty == Ty::Function);
        if args.iter().any(is_named) && definitions.iter().all(|&id| only_hands_on(host.program, id)) {
            return true;
        }
        let is_short = |&id: &ItemId| {
            let decl = self.model.decl(id);
            decl.specs.constexpr
                || self.computes_numbers(id)
                || decl.span.end - decl.span.start <= SHORT_FUNCTION
                    && host.quiet_depth < DEEPEST_QUIET_CALL
                    && !has_loop(decl)
        };
        !args.iter().any(is_code) && !definitions.iter().any(|id| host.program.starts_work(*id) || is_short(id))
    }

    fn is_callable(&self, ty: &Ty) -> bool {
        matches!(ty, Ty::Function) || self.lambda_of(ty).is_some()
    }

    pub(super) fn lambda_of(&self, ty: &Ty) -> Option<(usize, &'a Decl)> {
        let Ty::Record(record) = *ty else { return None };
        Some((record, self.records[record].entity.decl)).filter(|(_, decl)| decl.function().is_some())
    }

    /// Lowers the body of a function of the tree, so that its work is known as that function's.
    pub(in crate::lower) fn callee_body(&mut self, decl: &'a Decl, env: &mut Env<'a>) -> Ir {
        let Some(body) = decl.body() else { return Ir::NOTHING };
        let item = self.host.as_ref().and_then(|host| host.program.function_of(decl));
        let (Some(item), Some(host)) = (item, &mut self.host) else { return self.statement(body, env) };
        let (is_left_out, event) = match &host.route {
            Some(route) if route.has(item) => (false, Event::Unique),
            Some(_) if handles_tensor_maps(decl) && !self.model.function(item).leads_to_kernel => {
                (false, Event::Beside(item))
            }
            Some(_) => (host.program.starts_work(item), Event::Beside(item)),
            None => (host.is_too_heavy(item), Event::Weighed(item, host.is_too_heavy(item))),
        };
        host.note(event);
        if is_left_out {
            return self.single_step(item, env);
        }
        let depth = if host.program.starts_work(item) { 0 } else { host.quiet_depth + 1 };
        let outer = std::mem::replace(&mut host.quiet_depth, depth);
        let mut code = self.parameter_settings(item, env);
        code.extend(self.cache_of(item, env));
        code.push(self.statement(body, env));
        let code = if code.len() == 1 { code.remove(0) } else { Ir::Sequence(code) };
        if let Some(host) = &mut self.host {
            host.quiet_depth = outer;
        }
        act(Action::Within(ScopeKind::Callee(item)), vec![code], 0)
    }

    /// What stands for the body of a function that is too heavy to follow. It may change what it is handed.
    fn single_step(&mut self, function: ItemId, env: &Env<'a>) -> Ir {
        let decl = self.model.decl(function);
        let (origin, mut code) = (self.origin_at(decl.head), vec![forget_globals()]);
        for name in decl.params().iter().map(|param| param.name).chain([name!("this")]) {
            let value =
                env.local(name).and_then(|binding| self.bound_value(binding.clone(), name, origin, decl.head).ok());
            code.extend(value.map(|value| self.changed(value, None, true)));
        }
        if self.route().is_some() {
            return self.unknown_result(decl, code, origin);
        }
        let step = Action::Call { name: decl.bare(), work: Work::Callee(function), operands: Vec::new() };
        act(step, code, origin)
    }

    /// Runs some code, and returns a new value from the function that is being lowered.
    fn unknown_result(&mut self, decl: &Decl, code: Vec<Ir>, origin: OriginId) -> Ir {
        let shape =
            self.frame.returns.clone().filter(|ty| *ty != Ty::Void).and_then(|ty| self.shape(&ty, decl.head).ok());
        let Some(shape) = shape else { return Ir::Sequence(code) };
        let result = act(Action::Symbol { name: decl.bare(), size: shape.size, is_provisional: true }, code, origin);
        Ir::Store(Box::new(Ir::Local(0, 0)), Box::new(result), shape, origin)
    }

    /// A call that the usual lowering could not make. The call graph, which tolerates unknown types, may know its callee.
    pub(super) fn unresolved_call(
        &mut self,
        program: &'a Program<'a>,
        expr: &'a Expr,
        callee: &'a Expr,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Typed {
        let (candidates, origin) = (program.callees(expr), self.origin(expr));
        if let (Some(("forward" | "move", [same])), []) = (expr.call_of(), &candidates[..]) {
            return self.operand(same, env);
        }
        if let Some(encoded) = candidates.is_empty().then(|| self.encoding(expr, args, env)).flatten() {
            return encoded;
        }
        let is_code = |arg: &'a Expr| {
            let held = arg.path().and_then(|path| env.local(path.bare()?));
            matches!(arg.kind, ExprKind::Lambda(_))
                || matches!(held, Some(crate::lower::Binding::Local { ty, .. }) if self.is_callable(ty.plain()))
                || arg.peeled().path().is_some_and(|path| self.named_function(path, env).is_some())
        };
        let runs_code = args.iter().any(is_code) && !candidates.iter().all(|&id| only_hands_on(program, id));
        let is_helper = matches!(candidates[..], [only] if self.computes_numbers(only));
        let matters = runs_code || is_helper || candidates.iter().any(|&id| program.starts_work(id));
        match candidates[..] {
            [only] if matters => self.follow(only, callee, args, origin, env),
            [_, _, ..] if matters => self.alternatives(program, &candidates, expr, (callee, args), env),
            _ => self.unfollowed_call(&candidates, expr, callee, args, env),
        }
    }

    /// The one host function that a name means, if that starts work.
    fn named_function(&self, path: &Path, env: &Env<'a>) -> Option<ItemId> {
        let (index, program) = (&self.model.index, self.host.as_ref()?.program);
        let declared = *index.find_path(env.context, path).first().filter(|_| env.local(path.last.name).is_none())?;
        index.decl(declared).function()?;
        let [defined] = index.definitions(declared, env.context.unit)[..] else { return None };
        (program.starts_work(defined) && self.model.side(defined) == Some(Side::Host)).then_some(defined)
    }

    /// A call whose body is not run. It may change what it is handed, and call the code among that.
    pub(super) fn unfollowed_call(
        &mut self,
        candidates: &[ItemId],
        expr: &'a Expr,
        callee: &'a Expr,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Typed {
        let (origin, mut code) = (self.origin(expr), Vec::new());
        let (name, object) = match &callee.kind {
            ExprKind::Member { base, name, .. } => (name.name, Some(self.receiver_of(base, env))),
            ExprKind::Name(path) => (path.last.name, None),
            _ => (text(callee), Some(self.operand_value(callee, env))),
        };
        if candidates.is_empty() && library::is_view(&name) {
            let mut values: Vec<Ir> = object.map(|object| object.ir).into_iter().collect();
            values.extend(args.iter().map(|arg| self.operand_value(arg, env).ir));
            return Typed::value(act(Action::Alias, values, origin), unknown_type());
        }
        let is_const = |&id: &ItemId| self.model.decl(id).function().is_some_and(|function| function.is_const);
        let keeps_object = !candidates.is_empty() && candidates.iter().all(is_const);
        code.extend(object.clone().map(|object| {
            if keeps_object {
                object.ir
            } else {
                let is_record = matches!(object.ty, Ty::Record(_));
                self.changed(object, None, is_record)
            }
        }));
        let declared = match callee.path().filter(|_| candidates.is_empty()) {
            Some(path) => self.model.index.find_path(env.context, path).to_vec(),
            None => candidates.to_vec(),
        };
        for (position, (arg, env)) in Self::expanded(args, env).into_iter().enumerate() {
            let params = || declared.iter().filter_map(|&id| self.model.decl(id).params().get(position));
            let may_refer = |param: &Param| matches!(&param.ty, Type::Reference(inner) if !inner.is_const());
            // A launch is worth more than the chance that a function of a missing header assigns its arguments.
            let is_unknown = candidates.is_empty() && Builtin::named(&name).is_none() && self.route().is_none();
            let (by_reference, env) = (is_unknown || params().any(may_refer), self.dispatching(&name, &env));
            code.push(self.handed_over(name, arg, by_reference, origin, &env));
        }
        self.mark_unfollowed(expr, candidates, &mut code);
        code.extend(self.may_change_globals(candidates, callee, args, env).then(forget_globals));
        if self.route().is_some() && self.never_returns(callee, env) {
            return Typed::value(act(Action::Exit, code, origin), Ty::Void);
        }
        if let Some(typed) = self.declared_result(candidates, expr, &code, env) {
            return typed;
        }
        let result = match (object, &callee.kind) {
            (Some(_), ExprKind::Member { .. }) if !library::ENDS.contains(&name.as_str()) => Action::Method {
                suffix: text(&format_args!("{}({})", super::suffix_of(callee), with_commas(args))),
                text: text(expr),
                measure: None,
            },
            _ => Action::Symbol { name: text(expr), size: 0, is_provisional: true },
        };
        Typed::value(act(result, code, origin), unknown_type())
    }

    fn never_returns(&self, callee: &Expr, env: &Env<'a>) -> bool {
        let found = callee.path().map(|path| self.model.index.find_path(env.context, path)).unwrap_or_default();
        found.into_iter().any(|id| self.model.decl(id).specs.no_return)
    }

    /// Evaluates an argument of the function `name`, whose body is not run.
    pub(super) fn handed_over(
        &mut self,
        name: Ustr,
        arg: &'a Expr,
        by_reference: bool,
        origin: OriginId,
        env: &Env<'a>,
    ) -> Ir {
        let perhaps = |call: Ir| {
            let test = act(Action::Test(Test::Callback(name)), vec![Ir::Undefined], origin);
            // It may run at any later time, whatever the globals hold now.
            Ir::branch(test, Ir::Sequence(vec![forget_globals(), call]), Ir::NOTHING, origin)
        };
        if let Some(function) = arg.peeled().path().and_then(|path| self.named_function(path, env)) {
            let own = self.origin_at(arg.span);
            return perhaps(self.follow(function, arg.peeled(), &[], own, env).ir);
        }
        let typed = self.operand(arg, env);
        let Some((record, lambda)) = self.lambda_of(&typed.ty) else {
            let is_new = matches!(&typed.ty, Ty::Pointer(inner) if matches!(inner.plain(), Ty::Pointer(_)));
            return self.changed(typed, Some(arg).filter(|_| is_new), by_reference);
        };
        let call = self.call_lambda(typed, record, lambda, origin).unwrap_or_else(|| {
            self.note_gap(arg.span, format!("what `{name}` does with this lambda is not followed"));
            Ir::NOTHING
        });
        // One without parameters is the body of a dispatch or a timer, and runs.
        if lambda.params().is_empty() { call } else { perhaps(call) }
    }

    fn call_lambda(&mut self, typed: Typed, record: usize, lambda: &'a Decl, origin: OriginId) -> Option<Ir> {
        let Meaning::Entities(found) = self.member(record, name!("operator()"))? else { return None };
        let unknown = |_| Arg::Typed(Typed::value(Ir::Undefined, unknown_type()));
        let (object, args): (_, Vec<_>) =
            (self.place(typed, origin).ok()?, lambda.params().iter().map(unknown).collect());
        let (callee, _) = self.choose(&found, &[], Some(&object), &args, lambda.span).ok()?;
        Some(self.invoke(callee, Some(object), args, origin).ok()?.ir)
    }

    /// Evaluates something that is handed to unknown code, and forgets what that may change: what a pointer leads to, a
    /// record, and with `by_reference` any variable. `receiver` is `&x`, if `x` gets a new value that is then called so.
    pub(super) fn changed(&mut self, typed: Typed, receiver: Option<&'a Expr>, by_reference: bool) -> Ir {
        let is_record = matches!(typed.ty, Ty::Record(_)) && (by_reference || self.route().is_none());
        if typed.place.is_some() && (is_record || by_reference && typed.ty.number().is_some()) {
            return self.forget_place(typed);
        }
        let typed = match typed.place {
            Some(origin) if by_reference && matches!(typed.ty, Ty::Pointer(_) | Ty::Opaque(_)) => {
                Typed::at(self.forget_place(typed.clone()), typed.ty, origin)
            }
            _ => typed,
        };
        let value = self.loaded(typed);
        let Ty::Pointer(pointee) = &value.ty else { return value.ir };
        if pointee.qualifiers().is_const {
            return value.ir;
        }
        let target = receiver.and_then(addressed);
        let is_pointer =
            target.is_some() || receiver.is_some() && matches!(pointee.plain(), Ty::Pointer(_) | Ty::Opaque(_));
        let name =
            receiver.filter(|_| is_pointer).map(|receiver| target.map_or_else(|| text(&format!("*{receiver}")), text));
        let origin = receiver.map_or(0, |receiver| self.origin(receiver));
        act(Action::Forget { size: name.map(|_| super::WORD), name }, vec![value.ir], origin)
    }
}

/// Whether a function that starts no work can at most store the code that it is given, or pass it out of the tree, as
/// a wrapper of `pthread_create` does.
fn only_hands_on(program: &Program, function: ItemId) -> bool {
    let (decl, mut may_call) = (program.model.decl(function), program.starts_work(function));
    let has_param = |expr: &Expr| expr.names().iter().any(|name| decl.params().iter().any(|param| param.name == *name));
    let mut note = |expr: &Expr| match &expr.kind {
        ExprKind::Launch(..) => may_call = true,
        ExprKind::Call(callee, args) => {
            may_call |= has_param(callee) || program.has_callees(expr) && args.iter().any(has_param);
        }
        _ => {}
    };
    decl.body().into_iter().for_each(|body| body.walk(&mut note));
    !may_call
}

pub(super) fn has_loop(function: &Decl) -> bool {
    let mut found = false;
    // `do { … } while (0)` is no loop.
    let mut note =
        |stmt: &Stmt| found |= matches!(stmt.kind, StmtKind::Loop { test_first: true, .. } | StmtKind::Each { .. });
    function.body().into_iter().for_each(|body| body.walk_stmts(&mut note));
    found
}

/// The `x` of `&x`, through any casts.
pub(super) fn addressed(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Cast(_, inner) | ExprKind::Macro(_, inner) => addressed(inner),
        ExprKind::Unary(UnaryOp::Address, inner) => Some(inner),
        _ => None,
    }
}
