//! Lowers host code, for a pipeline or for the numbers of a launch.
//!
//! Host code is full of types and functions from headers that are not there. Whatever the usual lowering does not
//! understand becomes an unknown value with a name, and its operands still run, so that no launch is lost with it.

mod call;
mod choice;
mod counters;
mod dead;
mod follow;
mod globals;
mod library;
mod maps;
mod reuse;
mod route;
mod sizes;
mod spare;
mod stmt;
mod swap;
mod unfollowed;

use std::fmt::{Display, Write};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

pub use route::{Mention, Route, Site};

use super::{Binding, Env, Lowered, Lowerer, Meaning, Ty, Typed};
use crate::lower::program::Program;
use crate::machine::Reason;
use crate::machine::action::{Action, Global, Part, Test};
use crate::machine::ir::{Intrinsic, Ir, OriginId, Shape};
use crate::model::ItemId;
use crate::preprocess::UnitId;
use crate::source::{FileId, Span};
use crate::syntax::*;

/// What a value of a type that is not known is taken to occupy.
const WORD: u32 = 8;
/// Most expressions print in fewer bytes than this.
const USUAL_TEXT: usize = 128;
/// How tightly an index binds.
const POSTFIX: u8 = 14;

/// What the lowerer keeps while it lowers host code.
#[derive(Clone)]
pub struct Host<'a> {
    program: &'a Program<'a>,
    /// The function that the run starts in, and the weight up to which others are followed.
    first: ItemId,
    heaviest: u32,
    route: Option<Route<'a>>,
    /// The statements of the route from which no launch can be reached.
    dead: dead::Dead,
    /// Work that may be missing, and why.
    pub gaps: Vec<Reason>,
    /// The expressions that the usual lowering has failed on, by frame. Trying again would take exponential time.
    failed: FxHashSet<(*const Expr, u32)>,
    spares: Vec<spare::Spare>,
    history: reuse::History,
    /// How many functions that start no work are being lowered, one within another.
    quiet_depth: u32,
    /// How often the size of an unknown type has been made up.
    made_up_sizes: u32,
    /// The call whose route leads through the function that is being lowered.
    relayed: Option<&'a Expr>,
    /// The classes with bases or derived classes that objects have been made of.
    classes: Vec<ItemId>,
    pub globals: Vec<Global>,
    /// Their positions, by qualified name and, for a `static` one, by translation unit.
    global_ids: FxHashMap<(String, Option<UnitId>), usize>,
}

fn unknown_type() -> Ty {
    Ty::Opaque(name!("unknown"))
}

fn act(action: Action, operands: Vec<Ir>, origin: OriginId) -> Ir {
    Ir::Intrinsic(Intrinsic::Host(Rc::new(action)), operands, origin)
}

fn text(shown: &impl Display) -> Ustr {
    let mut text = String::with_capacity(USUAL_TEXT);
    _ = write!(text, "{shown}");
    text.as_str().into()
}

fn text_of(expr: &Expr) -> Ustr {
    if let ExprKind::Name(path) = &expr.kind { path.text() } else { text(expr) }
}

impl<'a> Lowerer<'a> {
    pub fn for_host(program: &'a Program<'a>, first: ItemId, heaviest: u32) -> Self {
        let host = Host {
            program,
            first,
            heaviest,
            route: None,
            dead: dead::Dead::default(),
            gaps: Vec::new(),
            failed: FxHashSet::default(),
            spares: Vec::new(),
            history: reuse::History::default(),
            quiet_depth: 0,
            made_up_sizes: 0,
            relayed: None,
            classes: Vec::new(),
            globals: Vec::new(),
            global_ids: FxHashMap::default(),
        };
        Self { host: Some(host), ..Self::new(program.model, program.model.decl(first).name.last.span) }
    }

    /// For the launches at the start of a route. The run starts in its last function. It takes over what it can from
    /// the lowerer of an `earlier` route.
    pub fn for_route(program: &'a Program<'a>, route: Route<'a>, first: ItemId, earlier: Option<&Self>) -> Self {
        let used = earlier.and_then(|earlier| earlier.for_next_route(first));
        let mut lowerer = used.unwrap_or_else(|| Self::for_host(program, first, 0));
        if let Some(host) = &mut lowerer.host {
            (host.dead, host.route) = (dead::Dead::on(program.model, &route), Some(route));
        }
        lowerer
    }

    /// The program, if code at this place is lowered as the host's. Where failing decides something, it must still fail.
    pub(super) fn hosting(&self, span: Span) -> Option<&'a Program<'a>> {
        let is_run = !self.frame.is_testing && !self.frame.is_unevaluated && span.file != FileId::PRELUDE;
        self.host.as_ref().filter(|_| is_run).map(|host| host.program)
    }

    fn note_gap(&mut self, span: Span, text: String) {
        if let Some(host) = &mut self.host {
            host.note(reuse::Event::Gap(Reason::new(text, span)));
        }
    }

    /// The size and alignment that stand in for those of an unknown type.
    pub(super) fn made_up_size(&mut self) -> Option<(u32, u32)> {
        self.host.as_mut()?.made_up_sizes += 1;
        Some((WORD, WORD))
    }

    /// Lowers an expression of host code, which cannot fail.
    pub(super) fn host_expression(&mut self, expr: &'a Expr, env: &Env<'a>) -> Option<Typed> {
        let program = self.hosting(expr.span)?;
        let key = (std::ptr::from_ref(expr), self.frame.id);
        let own = match &expr.kind {
            _ if let Some(spare) = self.take_spare(expr) => Some(spare),
            _ if let Some(site) = self.site(expr, env) => Some(site),
            ExprKind::Launch(..) if self.route().is_some() => Some(Typed::value(Ir::Undefined, Ty::Void)),
            ExprKind::Launch(kernel, config, args) => Some(self.chevrons(expr, kernel, config, args, env)),
            ExprKind::Call(callee, args) => self.outside_call(program, expr, callee, args, env),
            ExprKind::String(literal) => {
                let symbol = Action::Symbol { name: *literal, size: 0, is_provisional: false };
                let ty = Ty::Scalar(Scalar::I8).qualified(crate::model::typing::Qualifiers::CONST).pointer();
                Some(Typed::value(act(symbol, Vec::new(), self.origin(expr)), ty))
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) if has_call(right) => {
                Some(self.short_circuit(*op, left, right, env))
            }
            ExprKind::Assign(None, target, value) => self.container_assignment(expr, target, value, env),
            _ => None,
        };
        if own.is_some() {
            return own;
        }
        let (made_up, spares) = self.host.as_ref().map(|host| (host.made_up_sizes, host.spares.len()))?;
        let usual =
            if self.host.as_ref()?.failed.contains(&key) { None } else { self.usual_expression(expr, env).ok() };
        let is_size = matches!(expr.kind, ExprKind::SizeOf(_) | ExprKind::AlignOf(_));
        let is_made_up = is_size && self.host.as_ref()?.made_up_sizes > made_up;
        let is_understood = |typed: &Typed| {
            // The usual lowering takes an element of an unknown container for the container itself.
            let is_unknown_element =
                matches!((&expr.kind, &typed.ty, typed.place), (ExprKind::Index(..), Ty::Opaque(_), None));
            !matches!(typed.ir, Ir::Gap(_)) && !is_made_up && !is_unknown_element
        };
        let typed = match usual.filter(is_understood) {
            Some(typed) => self.named_place(expr, typed, env),
            None => {
                self.host.as_mut()?.failed.insert(key);
                self.not_understood(program, expr, env)
            }
        };
        self.host.as_mut()?.spares.truncate(spares);
        Some(typed)
    }

    fn operand(&mut self, expr: &'a Expr, env: &Env<'a>) -> Typed {
        self.expression(expr, env).unwrap_or_else(|_| Typed::value(Ir::Undefined, unknown_type()))
    }

    fn loaded(&mut self, typed: Typed) -> Typed {
        self.rvalue(typed).unwrap_or_else(|_| Typed::value(Ir::Undefined, unknown_type()))
    }

    fn operand_value(&mut self, expr: &'a Expr, env: &Env<'a>) -> Typed {
        let typed = self.operand(expr, env);
        self.loaded(typed)
    }

    /// An operand whose members are taken: its address if it is a record, and otherwise its value.
    fn receiver_of(&mut self, expr: &'a Expr, env: &Env<'a>) -> Typed {
        let mut object = self.operand(expr, env);
        if let (Ty::Opaque(_), Some(origin)) = (&object.ty, object.place) {
            let part = Part { text: text_of(expr), suffix: *NAMELESS, size: WORD, is_object: true, has_index: false };
            object.ir = act(Action::Part(part), vec![object.ir], origin);
        }
        if matches!(object.ty, Ty::Record(_)) && object.place.is_some() { object } else { self.loaded(object) }
    }

    /// Has a variable, a field or an element name the unknown value that it holds.
    fn named_place(&mut self, expr: &'a Expr, typed: Typed, env: &Env<'a>) -> Typed {
        let Some(origin) = typed.place else { return self.named_sum(expr, typed, env) };
        let is_pointer = matches!(typed.ty, Ty::Pointer(_) | Ty::Opaque(_));
        // A variable of the function is no field, and looking it up again would only tell that.
        let is_local =
            |path: &Path| matches!(path.bare().and_then(|name| env.local(name)), Some(Binding::Local { .. }));
        let is_field = expr.path().filter(|path| !is_local(path)).is_some_and(|path| {
            let meaning = self.lookup(path, env).ok().flatten();
            matches!(meaning, Some(Meaning::Entities(found)) if self.needs_object(&found[0]))
        });
        let suffix = match &expr.kind {
            ExprKind::Member { .. } => suffix_of(expr),
            ExprKind::Index(..) | ExprKind::Unary(UnaryOp::Deref, _) if is_pointer || self.route().is_some() => {
                suffix_of(expr)
            }
            ExprKind::Index(..) if matches!(typed.ty, Ty::Record(_)) => suffix_of(expr),
            ExprKind::Name(path) if is_field => text(&format_args!("->{}", path.last.name)),
            ExprKind::Name(_) if is_pointer => *NAMELESS,
            _ => return typed,
        };
        let size = self.measure(&typed.ty, expr.span).map_or(WORD, |measure| measure.0);
        let (indices, has_index) = self.indices_of(expr, env);
        let part = Part { text: text_of(expr), suffix, size, is_object: false, has_index };
        let operands = std::iter::once(typed.ir).chain(indices).collect();
        Typed { ir: act(Action::Part(part), operands, origin), ..typed }
    }

    /// Has `p + i` be `&p[i]`, where an element is or holds a pointer.
    fn named_sum(&mut self, expr: &'a Expr, typed: Typed, env: &Env<'a>) -> Typed {
        let (ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), base, index), Ty::Pointer(element)) =
            (&expr.kind, &typed.ty)
        else {
            return typed;
        };
        if element.plain().number().is_some() {
            return typed;
        }
        let leaves = self.leaves(element.plain(), "", library::MOST_FIELDS, expr.span);
        if !leaves.iter().any(|leaf| matches!(leaf.2, Ty::Pointer(_))) {
            return typed;
        }
        let (indices, is_value) = self.indices_in(index, env);
        let is_sum = *op == BinaryOp::Add;
        let suffix = text(&if is_sum { format!("[{index}]") } else { format!("[-{}]", index.operand(POSTFIX)) });
        let size = self.measure(element, expr.span).map_or(WORD, |measure| measure.0);
        let written = text(&format!("{}{suffix}", base.operand(POSTFIX)));
        let part = Part { text: written, suffix, size, is_object: false, has_index: is_value && is_sum };
        let operands = std::iter::once(typed.ir).chain(indices).collect();
        Typed { ir: act(Action::Part(part), operands, self.origin(expr)), ..typed }
    }

    fn indices_of(&mut self, element: &'a Expr, env: &Env<'a>) -> (Vec<Ir>, bool) {
        if let ExprKind::Index(_, index) = &element.kind { self.indices_in(index, env) } else { (Vec::new(), false) }
    }

    /// What tells one element from another: the index, and `true`, or if that cannot be evaluated again, its variables.
    fn indices_in(&mut self, index: &'a Expr, env: &Env<'a>) -> (Vec<Ir>, bool) {
        let (mut is_plain, mut variables) = (true, Vec::new());
        index.walk(&mut |inner| {
            let is_step = matches!(inner.kind, ExprKind::Assign(..) | ExprKind::Unary(UnaryOp::Step { .. }, _));
            is_plain &= !is_step && !matches!(inner.kind, ExprKind::Index(..) | ExprKind::Unary(UnaryOp::Deref, _));
            variables.extend(inner.path().and_then(|path| env.local(path.bare()?)).map(|_| inner));
        });
        if !is_plain || has_call(index) {
            return (variables.into_iter().map(|variable| self.operand_value(variable, env).ir).collect(), false);
        }
        let value = self.operand_value(index, env).ir;
        if self.fold(&value).is_some() { (Vec::new(), false) } else { (vec![value], true) }
    }

    /// What stands in for an expression that the usual lowering has failed on.
    fn not_understood(&mut self, program: &'a Program<'a>, expr: &'a Expr, env: &Env<'a>) -> Typed {
        if let Some(known) = self.library_size(expr, env) {
            return known;
        }
        let origin = self.origin(expr);
        let (indices, has_index) = self.indices_of(expr, env);
        let place = |mut base: Vec<Ir>, suffix: Ustr, size: u32, ty: Ty| {
            let part = Part { text: text_of(expr), suffix, size, is_object: false, has_index };
            base.extend(indices);
            Typed::at(act(Action::Part(part), base, origin), ty, origin)
        };
        match &expr.kind {
            ExprKind::Name(path) if library::is_success(&path.last.name) => Typed::number(0, Scalar::I32),
            ExprKind::Name(path)
                if self.route().is_none()
                    && let Some(global) = self.global_number(path, origin, env) =>
            {
                global
            }
            ExprKind::Name(path) => {
                let ty = self.declared_type(path, env).unwrap_or_else(unknown_type);
                let size = self.measure(&ty, expr.span).map_or(WORD, |measure| measure.0);
                place(Vec::new(), text_of(expr), size, ty)
            }
            ExprKind::Member { base, .. } | ExprKind::Unary(UnaryOp::Deref, base) => {
                place(vec![self.receiver_of(base, env).ir], suffix_of(expr), WORD, unknown_type())
            }
            ExprKind::Index(base, index) => {
                let parts = vec![self.operand(index, env).ir, self.receiver_of(base, env).ir];
                place(vec![Ir::Sequence(parts)], suffix_of(expr), WORD, unknown_type())
            }
            ExprKind::Call(callee, args) => self.unresolved_call(program, expr, callee, args, env),
            ExprKind::New(ty, args) => {
                let made = Action::Symbol { name: text(expr), size: 0, is_provisional: true };
                let mut code = Vec::new();
                let object = self.held(act(made, Vec::new(), origin), Shape::of(Scalar::U64), &mut code);
                code.push(self.constructed_at(program, object.clone(), args, expr.span, env));
                code.extend(self.ty(ty, env).ok().and_then(|ty| self.note_class(&ty, object.clone())));
                code.push(object);
                Typed::value(Ir::Sequence(code), unknown_type())
            }
            ExprKind::Keyword(word, _) if *word == "throw" => {
                Typed::value(act(Action::Exit, Vec::new(), origin), Ty::Void)
            }
            ExprKind::Assign(_, target, value) => {
                let code = vec![self.operand(value, env).ir, self.forgotten(target, env), Ir::Undefined];
                Typed::value(Ir::Sequence(code), unknown_type())
            }
            ExprKind::Unary(UnaryOp::Step { .. }, target) => {
                Typed::value(Ir::Sequence(vec![self.forgotten(target, env), Ir::Undefined]), unknown_type())
            }
            ExprKind::Binary(op, left, right) => self.unknown_binary(*op, left, right, origin, env),
            ExprKind::Choice(parts) => {
                let test = self.host_condition(&parts[0], env);
                let sides = [1, 2].map(|side| self.operand(&parts[side], env));
                if self.route().is_some() {
                    return self.unknown_choice(test, sides, origin);
                }
                let [yes, no] = sides.map(|side| side.ir);
                Typed::value(Ir::Sequence(vec![Ir::branch(test, yes, no, origin), Ir::Undefined]), unknown_type())
            }
            _ => {
                let mut operands = Vec::new();
                expr.for_operands(&mut |operand| operands.push(operand));
                let mut values: Vec<Ir> =
                    operands.into_iter().map(|operand| self.operand_value(operand, env).ir).collect();
                if !matches!(expr.kind, ExprKind::Cast(..) | ExprKind::Macro(..)) {
                    values.insert(0, Ir::Undefined);
                }
                Typed::value(act(Action::Alias, values, origin), unknown_type())
            }
        }
    }

    /// The type of a variable whose value is not known.
    fn declared_type(&mut self, path: &'a Path, env: &Env<'a>) -> Option<Ty> {
        let Meaning::Entities(found) = self.lookup(path, env).ok()?? else { return None };
        let ty = self.ty(&found[0].decl.variable()?.ty, &found[0].env).ok()?;
        self.measure(&ty, path.last.span).is_ok().then_some(ty)
    }

    fn unknown_binary(
        &mut self,
        op: BinaryOp,
        left: &'a Expr,
        right: &'a Expr,
        origin: OriginId,
        env: &Env<'a>,
    ) -> Typed {
        let first = self.operand_value(left, env);
        // It may be a stream that reads into its right operand.
        if op == BinaryOp::Shr && matches!(first.ty, Ty::Opaque(_)) {
            let code = vec![first.ir, self.forgotten(right, env), Ir::Undefined];
            return Typed::value(Ir::Sequence(code), unknown_type());
        }
        let second = self.operand_value(right, env);
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne)
            && [&first, &second].iter().all(|it| !matches!(it.ty, Ty::Record(_)))
        {
            let compared = Ir::Binary(op, Scalar::U64, Box::new(first.ir), Box::new(second.ir), origin);
            return Typed::value(compared, Ty::Scalar(Scalar::Bool));
        }
        let ty = if matches!((op, &first.ty), (BinaryOp::Add, Ty::Pointer(_))) { first.ty } else { unknown_type() };
        let mut operands = vec![first.ir, second.ir];
        if !matches!(op, BinaryOp::Add | BinaryOp::Sub) {
            operands.insert(0, Ir::Undefined);
        }
        Typed::value(act(Action::Alias, operands, origin), ty)
    }

    /// Evaluates an expression, and forgets what its place holds.
    fn forgotten(&mut self, target: &'a Expr, env: &Env<'a>) -> Ir {
        let target = self.operand(target, env);
        self.forget_place(target)
    }

    fn forget_place(&mut self, target: Typed) -> Ir {
        let Some(origin) = target.place.filter(|_| !target.qualifiers.is_const) else { return target.ir };
        let size = self.measure(&target.ty, Span::default()).ok().map(|measure| measure.0);
        act(Action::Forget { size, name: None }, vec![target.ir], origin)
    }

    fn short_circuit(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr, env: &Env<'a>) -> Typed {
        let (test, origin, slot) = (self.host_condition(left, env), self.origin(left), self.slot());
        let (rest, shape) = (self.truth(right, env), Shape::of(Scalar::Bool));
        let decided = Ir::Const((op == BinaryOp::Or).into());
        let store = Ir::Store(Box::new(Ir::Local(slot, 0)), Box::new(rest), shape.clone(), origin);
        let (yes, no) = if op == BinaryOp::And { (store, Ir::NOTHING) } else { (Ir::NOTHING, store) };
        let code = vec![
            Ir::Declare(slot, *NAMELESS, Box::new(decided), shape.clone()),
            Ir::branch(test, yes, no, origin),
            Ir::load(Ir::Local(slot, 0), shape, origin),
        ];
        Typed::value(Ir::Sequence(code), Ty::Scalar(Scalar::Bool))
    }

    fn truth(&mut self, test: &'a Expr, env: &Env<'a>) -> Ir {
        self.converted_operand(test, Scalar::Bool, env)
    }

    /// An operand as a number. One that cannot be converted still runs.
    fn converted_operand(&mut self, expr: &'a Expr, to: Scalar, env: &Env<'a>) -> Ir {
        let typed = self.operand(expr, env);
        let unconverted = (!matches!(typed.ty, Ty::Scalar(_))).then(|| typed.ir.clone());
        let unknown = |_| Ir::Sequence(unconverted.into_iter().chain([Ir::Undefined]).collect());
        self.convert(typed, &Ty::Scalar(to), expr.span).unwrap_or_else(unknown)
    }

    /// A condition that says what it is, unless it is a constant.
    fn host_condition(&mut self, test: &'a Expr, env: &Env<'a>) -> Ir {
        let (value, origin) = (self.truth(test, env), self.origin(test));
        if self.fold(&value).is_some() { value } else { act(Action::Test(Test::Expr(origin)), vec![value], origin) }
    }

    pub(super) fn condition_on_host(&mut self, test: &'a Expr, env: &Env<'a>) -> Option<Ir> {
        self.hosting(test.span).map(|_| self.host_condition(test, env))
    }

    /// A conversion to or from a type that is not known. The value may still lead where it did.
    pub(super) fn conversion_on_host(&mut self, typed: &Typed, to: &Ty) -> Option<Lowered<Ir>> {
        let is_unknown = |ty: &Ty| matches!(ty, Ty::Opaque(_) | Ty::Foreign);
        if self.host.is_none() || typed.ty == *to || *to == Ty::Void || !is_unknown(&typed.ty) && !is_unknown(to) {
            return None;
        }
        // A value of an unknown type is kept as an integer.
        if self.route().is_some() && !is_unknown(to) && (to.number().is_some() || self.describe(to) == "dim3") {
            let (number, span) =
                (self.host_number(Typed { ty: unknown_type(), ..typed.clone() }), self.code.origins[0].span);
            return Some(self.convert(number, to, span));
        }
        let is_lossy = self.route().is_some() && typed.ty.number().is_some_and(Scalar::is_float);
        let cast = |value: Typed| match value.ty {
            _ if is_lossy => Ir::Sequence(vec![value.ir, Ir::Undefined]),
            Ty::Pointer(_) | Ty::Function => value.ir,
            _ => act(Action::Cast, vec![value.ir], 0),
        };
        Some(self.rvalue(typed.clone()).map(cast))
    }
}

fn has_call(expr: &Expr) -> bool {
    let mut found = matches!(expr.kind, ExprKind::Call(..) | ExprKind::Launch(..));
    expr.for_operands(&mut |operand| found = found || has_call(operand));
    if let Some(body) = expr.inner_body().filter(|_| !found) {
        body.walk(&mut |inner| found |= matches!(inner.kind, ExprKind::Call(..) | ExprKind::Launch(..)));
    }
    found
}

/// What a member, an element or a dereference adds to the name of its base.
fn suffix_of(expr: &Expr) -> Ustr {
    match &expr.kind {
        ExprKind::Member { arrow, name, .. } => [if *arrow { "->" } else { "." }, &name.name].concat().as_str().into(),
        ExprKind::Index(_, index) => text(&format_args!("[{index}]")),
        _ => name!("[0]"),
    }
}
