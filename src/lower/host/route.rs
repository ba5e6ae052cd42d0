//! Lowers host code for the numbers that it launches a kernel with.
//!
//! It is the same lowering as a pipeline's, with a *route*: the launcher, and some of the callers that lead to it. Other
//! functions that start work are single steps, and those that compute a number are followed.

use ustr::Ustr;

use super::{WORD, act, library, text, unknown_type};
use crate::lower::{Binding, Bound, Env, Lowerer, Ty, Typed};
use crate::machine::action::{Action, Field, Setting};
use crate::machine::ir::{Ir, RETURN, Shape};
use crate::machine::run::{GREATEST_SETTING, MOST_ARRIVALS};
use crate::model::{ItemId, ScopeId};
use crate::preprocess::UnitId;
use crate::source::Span;
use crate::syntax::*;

/// A constant whose formula has more nodes than this is only a number.
const LARGEST_FORMULA: usize = 200;
/// The text of a function that computes a launch's numbers is no longer than this.
const LONGEST_HELPER: u32 = 4000;
const DEEPEST_HELPER: u32 = 4;

/// A place in the launcher that launches a kernel, or only names an instance of it.
#[derive(Clone)]
pub struct Mention<'a> {
    pub expr: &'a Expr,
    /// The kernel's name there, with any template arguments.
    pub name: Option<&'a Segment>,
    /// The grid, the block and the shared bytes.
    pub config: [Option<&'a Expr>; 3],
    pub args: &'a [Expr],
}

#[derive(Clone)]
pub struct Route<'a> {
    /// The launcher, and then each caller with its call of the one before.
    pub functions: Vec<(ItemId, Option<&'a Expr>)>,
    pub mentions: Vec<Mention<'a>>,
    /// Where among those each one's expression is.
    pub positions: rustc_hash::FxHashMap<*const Expr, usize>,
    /// The type that PyTorch's dispatch macros pick, where that is not the usual one.
    pub dispatched: Option<Ty>,
    /// The template arguments of the class that the first function to run is a method of.
    pub class_arguments: Vec<Bound>,
    pub sites: Vec<Site>,
}

/// A mention in one instance of the launcher.
#[derive(Clone)]
pub struct Site {
    pub mention: usize,
    pub unit: UnitId,
    /// The template arguments that are written, where they are understood.
    pub explicit: Vec<Option<Bound>>,
    /// The same with packs spread out, if all are understood.
    pub spread: Option<Vec<Bound>>,
    pub arguments: Vec<Argument>,
    /// The launcher's own template arguments, if all are known.
    pub instance: Option<Vec<Bound>>,
    /// Its own code, and the slots of the frame that this runs in.
    pub code: Ir,
    pub slots: u32,
}

/// What a site passes for one parameter.
#[derive(Clone)]
pub struct Argument {
    /// `None` where it is not known.
    pub ty: Option<Ty>,
    pub leaves: Vec<Leaf>,
}

/// A scalar in an argument.
#[derive(Clone)]
pub struct Leaf {
    /// The fields and indices that lead to it, as `.sizes[1]`.
    pub path: String,
    /// `None` for a pointer, or where the type is not known.
    pub number: Option<Scalar>,
    /// Its place among the site's operands.
    pub operand: usize,
}

impl Route<'_> {
    pub(super) fn has(&self, function: ItemId) -> bool {
        self.functions.iter().any(|entry| entry.0 == function)
    }

    /// Whether it has as many sites as a run comes to, so that no more code is lowered.
    pub(super) fn is_full(&self) -> bool {
        self.sites.len() >= MOST_ARRIVALS
    }

    /// Whether both lead to the same launches in the same way, with the same types of one lowerer.
    pub fn is_like(&self, other: &Self) -> bool {
        let step = |&(function, call): &(ItemId, Option<&Expr>)| (function, call.map(std::ptr::from_ref));
        self.functions.iter().map(step).eq(other.functions.iter().map(step))
            && (self.positions == other.positions && self.mentions.len() == other.mentions.len())
            && (self.dispatched == other.dispatched && self.class_arguments == other.class_arguments)
    }
}

impl Site {
    /// The operands start with the axes of the grid and of the block, and this one has the shared bytes.
    pub const SHARED_BYTES: usize = 6;
}

impl<'a> Lowerer<'a> {
    pub fn route(&self) -> Option<&Route<'a>> {
        self.host.as_ref()?.route.as_ref()
    }

    pub fn route_mut(&mut self) -> Option<&mut Route<'a>> {
        self.host.as_mut()?.route.as_mut()
    }

    /// Whether code at this place is in a function of the route.
    fn is_on_route(&self, span: Span) -> bool {
        let holds = |route: &Route| route.functions.iter().any(|&(id, _)| self.model.decl(id).span.contains(span));
        self.hosting(span).is_some() && self.route().is_some_and(holds)
    }

    /// A lowerer with only the types of this one, to lower a kernel.
    pub fn for_kernel(&self) -> Self {
        let mut kernels = Self {
            records: self.records.clone(),
            record_ids: self.record_ids.clone(),
            enums: self.enums.clone(),
            enum_ids: self.enum_ids.clone(),
            handles: self.handles.clone(),
            templates: self.templates.clone(),
            foreign_types: self.foreign_types.clone(),
            counter: self.counter,
            ..Self::new(self.model, Span::default())
        };
        // The constants that lambdas capture still refer to their origins.
        kernels.code.origins = self.code.origins.iter().map(|origin| origin.unused()).collect();
        kernels.code.functions = vec![None; self.code.functions.len()];
        if self.host.as_ref().is_some_and(|host| host.made_up_sizes > 0) {
            kernels.forget_layouts();
        }
        kernels
    }

    /// A lambda keeps its own, which cannot be worked out again.
    pub(super) fn forget_layouts(&mut self) {
        for record in &mut self.records {
            record.layout.take_if(|_| record.entity.decl.function().is_none());
            record.shape = None;
        }
    }

    /// What stands for an expression that mentions the kernel.
    pub(super) fn site(&mut self, expr: &'a Expr, env: &Env<'a>) -> Option<Typed> {
        let route = self.route()?;
        let mention = *route.positions.get(&std::ptr::from_ref(expr))?;
        let Mention { name, config, args, .. } = route.mentions[mention].clone();
        let (origin, mut code, mut operands, mut fields) = (self.origin(expr), Vec::new(), Vec::new(), Vec::new());
        for (part, ty, scalars) in [(config[0], "dim3", 3), (config[1], "dim3", 3), (config[2], "size_t", 1)] {
            let value = part.and_then(|part| self.configured(part, ty, env));
            let leaves = value.map_or(Vec::new(), |value| self.scalars(value, expr.span, &mut code));
            for at in 0..scalars {
                let (field, _, value) = leaves.get(at).cloned().unwrap_or((Field::default(), None, Ir::Undefined));
                fields.push(field);
                operands.push(value);
            }
        }
        let mut arguments = Vec::new();
        for (arg, env) in Self::expanded(args, env) {
            let typed = self.operand(arg, &env);
            let is_unknown = |ty: &Ty| matches!(ty.plain(), Ty::Opaque(_) | Ty::Void | Ty::Unknown);
            let ty = Some(typed.full_type().referred().clone())
                .filter(|ty| !is_unknown(ty) && !matches!(ty.plain(), Ty::Pointer(inner) if is_unknown(inner)));
            let mut leaves = Vec::new();
            for (field, number, value) in self.scalars(typed, arg.span, &mut code) {
                leaves.push(Leaf { path: field.path.to_string(), number, operand: operands.len() });
                fields.push(field);
                operands.push(value);
            }
            arguments.push(Argument { ty, leaves });
        }
        let written = name.and_then(|name| name.args.as_deref()).unwrap_or_default();
        let explicit = written.iter().map(|argument| self.bound(argument, env).ok()).collect();
        let spread = name.and_then(|name| self.arguments(name, env).ok());
        let bound = |param: &TemplateParam| match env.local(param.name)? {
            Binding::Bound(bound) => Some(bound.clone()),
            _ => None,
        };
        let instance = self.model.decl(self.route()?.functions[0].0).template().iter().map(bound).collect();
        let (slots, sites) = (self.frame.slots, &mut self.route_mut()?.sites);
        code.push(act(Action::Launch { site: sites.len(), fields }, operands, origin));
        let (code, unit) = (Ir::Sequence(code), env.context.unit);
        sites.push(Site { mention, unit, explicit, spread, arguments, instance, code: code.clone(), slots });
        Some(Typed::value(Ir::Sequence(vec![code, Ir::Const(0)]), Ty::Scalar(Scalar::I32)))
    }

    fn configured(&mut self, part: &'a Expr, ty: &str, env: &Env<'a>) -> Option<Typed> {
        let mut ty = self.builtin_type(ty, env, part.span).ok()?;
        Some(Typed::value(self.initializer(&mut ty, part, env).ok()?, ty))
    }

    /// Evaluates a value once, and gives the code that reads each of its scalars.
    fn scalars(&mut self, typed: Typed, span: Span, code: &mut Vec<Ir>) -> Vec<(Field, Option<Scalar>, Ir)> {
        let value = self.loaded(typed);
        let Ok(shape) = self.shape(&value.ty, span) else { return Vec::new() };
        let (slot, record_size) = (self.slot(), shape.size);
        code.push(Ir::Declare(slot, *NAMELESS, Box::new(value.ir), shape));
        let mut scalars = Vec::new();
        for (name, offset, ty) in self.leaves(&value.ty, "*", library::MOST_FIELDS, span) {
            let (number, shape) = (ty.number(), self.shape(&ty, span).unwrap_or(Shape::bytes(WORD, WORD)));
            let field = Field { path: name[1..].into(), record_size, is_float: number.is_some_and(Scalar::is_float) };
            let (path, value) = (field.path, Ir::load(Ir::Local(slot, offset), shape, 0));
            scalars.push((field, number, value.clone()));
            // A tensor map in device memory is passed like one by value.
            if let Some(map) = self.tensor_map_behind(&ty) {
                for (field, number, value) in self.scalars(Typed::at(value, map, 0), span, code) {
                    scalars.push((Field { path: text(&format!("{path}{}", field.path)), ..field }, number, value));
                }
            }
        }
        scalars
    }

    /// Whether a function is worth following for what it computes, though it starts no work.
    pub(super) fn computes_numbers(&self, id: ItemId) -> bool {
        let (index, decl) = (&self.model.index, self.model.decl(id));
        let (Some(host), Some(function)) = (&self.host, decl.function()) else { return false };
        let is_handle = |&alias: &ItemId| matches!(index.decl(alias).kind, DeclKind::Alias(Type::Pointer(_)));
        let is_number = |ty: &Type| match ty.plain() {
            Type::Void | Type::Pointer(_) => false,
            Type::Named(path) => !index.find_path(index.context(id), path).iter().any(is_handle),
            _ => true,
        };
        let is_lent = |param: &Param| matches!(&param.ty, Type::Reference(inner) if !inner.is_const());
        let gives_numbers = || {
            function.role == Role::Constructor
                || decl.params().iter().any(is_lent)
                || is_number(&function.returns)
                || super::maps::handles_tensor_maps(decl)
                || !super::call::has_loop(decl)
        };
        let is_short = decl.span.end - decl.span.start <= LONGEST_HELPER;
        let reads_text = decl.params().iter().any(|param| is_text(&param.ty));
        host.route.is_some() && host.quiet_depth < DEEPEST_HELPER && is_short && !reads_text && gives_numbers()
    }

    /// Makes the value that a variable of the route starts with an input, unless it is computed from others.
    pub(in crate::lower) fn setting_of(&mut self, name: Ustr, value: Ir, ty: &Ty, span: Span) -> Ir {
        let Some(scalar) = ty.number().filter(|_| self.is_on_route(span) && !name.is_empty()) else { return value };
        let setting = Setting { name, scalar, is_parameter: false, is_launchers: false };
        act(Action::Set(setting), vec![value], self.origin_at(span))
    }

    /// The same for the parameters of a function.
    pub(super) fn parameter_settings(&mut self, function: ItemId, env: &Env<'a>) -> Vec<Ir> {
        let position = |route: &Route| route.functions.iter().position(|entry| entry.0 == function);
        let Some(position) = self.route().and_then(position) else { return Vec::new() };
        let mut code = Vec::new();
        for param in self.model.decl(function).params() {
            let Some(Binding::Local { slot, ty, .. }) = env.local(param.name) else { continue };
            if position == 0 && matches!(ty.plain(), Ty::Pointer(_)) && !ty.is_reference() {
                let (place, shape, origin) = (Ir::Local(*slot, 0), Shape::of(Scalar::U64), self.origin_at(param.span));
                let value = act(Action::Present(param.name), vec![Ir::load(place.clone(), shape.clone(), 0)], origin);
                code.push(Ir::Store(Box::new(place), Box::new(value), shape, origin));
            }
            let Some(scalar) = ty.plain().number().filter(|_| !ty.is_reference()) else { continue };
            let setting = Setting { name: param.name, scalar, is_parameter: true, is_launchers: position == 0 };
            let (place, shape, origin) = (Ir::Local(*slot, 0), Shape::of(scalar), self.origin_at(param.span));
            let value = act(Action::Set(setting), vec![Ir::load(place.clone(), shape.clone(), 0)], origin);
            code.push(Ir::Store(Box::new(place), Box::new(value), shape, origin));
        }
        code
    }

    /// Whether a constant has to stay a formula, since an example may change one of the constants in it.
    pub(in crate::lower) fn follows_sizes(&self, constant: &Ir) -> bool {
        fn nodes(ir: &Ir, has_size: &mut bool) -> Option<usize> {
            let parts: Vec<&Ir> = match ir {
                Ir::Const(_) => Vec::new(),
                Ir::Named(_, value) => {
                    *has_size |= i32::try_from(*value).is_ok() && *value > GREATEST_SETTING;
                    Vec::new()
                }
                Ir::Convert(_, _, inner) => vec![inner],
                Ir::Binary(_, _, left, right, _) => vec![left, right],
                Ir::Select(parts) => parts.iter().collect(),
                Ir::Call(_, args, _) | Ir::Intrinsic(crate::machine::ir::Intrinsic::Math(..), args, _) => {
                    args.iter().collect()
                }
                _ => return None,
            };
            parts.into_iter().try_fold(1, |all, part| Some(all + nodes(part, has_size)?))
        }
        let mut has_size = false;
        self.route().is_some() && nodes(constant, &mut has_size).is_some_and(|all| all <= LARGEST_FORMULA) && has_size
    }

    /// What a statement comes to on the route, if not what it says.
    pub(super) fn route_statement(&mut self, stmt: &'a Stmt, env: &mut Env<'a>) -> Option<Ir> {
        let route = self.route()?;
        if route.is_full() {
            self.note_unique();
            return Some(Ir::NOTHING);
        }
        let dead = &self.host.as_ref()?.dead;
        if dead.only_exits(stmt) {
            return Some(act(Action::Exit, Vec::new(), self.origin_at(stmt.span)));
        } else if dead.has(stmt) {
            self.frame.jumps.push(RETURN);
            return Some(Ir::Jump(RETURN));
        }
        let calls = || route.functions.iter().filter_map(|&(caller, call)| Some((self.model.decl(caller), call?)));
        if let StmtKind::Aside(_, stmts) = &stmt.kind {
            // A launch in a branch of an `#if` that is not taken is read as if that were.
            let mut targets = route.mentions.iter().map(|mention| mention.expr).chain(calls().map(|call| call.1));
            let is_needed = targets.any(|target| stmts.iter().any(|inner| inner.holds(target)));
            return is_needed.then(|| Ir::Sequence(stmts.iter().map(|inner| self.statement(inner, env)).collect()));
        }
        let is_past = |(caller, call): (&Decl, &Expr)| {
            caller.span.contains(stmt.span) && stmt.span.start > call.span.end && !has_lambda(caller)
        };
        calls().any(is_past).then_some(Ir::NOTHING)
    }

    /// A value of a type that is not known, as the integer that arithmetic takes it for.
    pub(in crate::lower) fn host_number(&mut self, typed: Typed) -> Typed {
        if self.route().is_none() || !matches!(typed.ty, Ty::Opaque(_)) {
            return typed;
        }
        Typed::value(self.loaded(typed).ir, Ty::Scalar(Scalar::I64))
    }

    /// The prelude's stand-in for one of Thrust's vectors on the device.
    pub(in crate::lower) fn device_vector(&mut self, ty: &'a Type, env: &Env<'a>) -> Option<Binding<'a>> {
        let Type::Named(path) = ty.plain() else { return None };
        let is_vector = self.route().is_some() && library::ON_DEVICE.contains(&path.last.name.as_str());
        let crate::syntax::Argument::Type(element) = path.last.args.as_ref().filter(|_| is_vector)?.first()? else {
            return None;
        };
        let (index, unit) = (&self.model.index, env.context.unit);
        let namespace = index.namespace_in(unit, ScopeId::GLOBAL, "__cudoc_thrust".into())?;
        let vector = self.entity(*index.find_in(unit, namespace, "vector".into()).first()?, unit);
        let element = Bound::Type(self.ty(element, env).ok()?);
        Some(Binding::Value(Ir::Undefined, self.instantiate_type(&[vector], vec![element], path.last.span)?.ok()?))
    }

    /// The type that a function which is not followed is declared to return, if that holds numbers.
    pub(super) fn declared_result(
        &mut self,
        candidates: &[ItemId],
        expr: &'a Expr,
        code: &[Ir],
        env: &Env<'a>,
    ) -> Option<Typed> {
        let [only] = *candidates else { return None };
        let returns = &self.route().and(self.model.decl(only).function())?.returns;
        let outer = self.entity(only, env.context.unit).env;
        let ty = self.ty(returns, &outer).ok().filter(|ty| matches!(ty.plain(), Ty::Record(_)))?;
        let size = self.measure(&ty, expr.span).ok()?.0;
        let symbol = Action::Symbol { name: text(expr), size, is_provisional: true };
        Some(Typed::value(act(symbol, code.to_vec(), self.origin(expr)), ty.plain().clone()))
    }

    /// `test ? yes : no`, where a side's type is not known.
    pub(super) fn unknown_choice(&mut self, test: Ir, sides: [Typed; 2], origin: u32) -> Typed {
        let (slot, shape) = (self.slot(), Shape::of(Scalar::U64));
        let place = || Box::new(Ir::Local(slot, 0));
        let [yes, no] = sides.map(|side| {
            let value = self.loaded(side);
            let is_word =
                value.ty.number().is_none_or(|number| !number.is_float()) && !matches!(value.ty, Ty::Record(_));
            Ir::Store(place(), Box::new(if is_word { value.ir } else { Ir::Undefined }), shape.clone(), origin)
        });
        let declared = Ir::Declare(slot, *NAMELESS, Box::new(Ir::Undefined), shape.clone());
        Typed::value(
            Ir::Sequence(vec![
                declared,
                Ir::branch(test, yes, no, origin),
                Ir::load(Ir::Local(slot, 0), shape, origin),
            ]),
            unknown_type(),
        )
    }
}

/// Whether it is a `char**`, as the command line is.
fn is_text(ty: &Type) -> bool {
    let Type::Pointer(inner) = ty.plain() else { return false };
    matches!(inner.plain(), Type::Pointer(inner) if matches!(inner.plain(), Type::Scalar(Scalar::I8)))
}

pub(super) fn has_lambda(function: &Decl) -> bool {
    let mut found = false;
    function
        .body()
        .into_iter()
        .for_each(|body| body.walk(&mut |expr| found |= matches!(expr.kind, ExprKind::Lambda(_))));
    found
}
