//! Lowers a kernel together with the host code that launches it.

use ustr::Ustr;

use super::assume::Assumptions;
use super::{Choice, Source};
use crate::config::{Failure, Overrides};
use crate::lower::slice::{Earlier, slice};
use crate::lower::{Binding, Bound, Deduction, Entity, Env, Lowerer, Ty, Typed};
use crate::machine::ir::{Intrinsic, Ir, Shape};
use crate::machine::run::Machine;
use crate::machine::{Reason, Space};
use crate::model::{Call, Carrier, ItemId, Model};
use crate::preprocess::UnitId;
use crate::source::Span;
use crate::syntax::*;

/// How many callers of the launcher are followed.
const MOST_CALLERS: u32 = 2;
const MOST_LEAVES: usize = 256;

/// A kernel, lowered, with the code that computes its launch.
pub struct Plan<'a> {
    pub lowerer: Lowerer<'a>,
    pub kernel: usize,
    /// The origins from here on are the kernel's.
    pub first_origin: usize,
    pub host: Ir,
    /// The grid and the block, as `dim3`.
    pub dims: [Option<Ir>; 2],
    pub shared_bytes: Option<Ir>,
    /// The launch is written with a grid and a block alone.
    pub gives_no_shared_bytes: bool,
    pub params: Vec<Parameter>,
    pub template: Vec<Choice>,
    pub most_threads: Option<i64>,
    /// The inputs that stand for the launcher's named constants.
    pub constants: Vec<(Ustr, usize)>,
    /// The inputs that stand for integers in arrays, by the array and the offset.
    pub cells: Vec<((usize, i64), usize)>,
    /// The optional arrays that the example leaves out.
    pub absent: Vec<usize>,
    /// A template's argument was made up, so others may be worth trying.
    pub has_guesses: bool,
    /// The steps and touches that its runs have cost so far.
    pub spent: std::cell::Cell<i64>,
}

pub struct Parameter {
    pub shape: Shape,
    pub given: Option<Ir>,
    pub leaves: Vec<Leaf>,
}

/// A number or a pointer among the kernel's parameters.
pub struct Leaf {
    pub name: Ustr,
    pub offset: u32,
    pub scalar: Scalar,
    pub kind: LeafKind,
    pub leads_to_integers: bool,
}

pub enum LeafKind {
    Array(usize),
    /// The input that stands for it where the launcher gives it no value, and the author's value.
    Number(usize, Option<i64>),
}

pub enum Stop {
    /// The author's values are wrong.
    Failure(Failure),
    Reason(Reason),
    /// The author's template arguments are not those of this launch.
    OtherLaunch,
}

/// A mention of a function: the names around it, its name with template arguments, and what it is passed.
pub struct Use<'a> {
    pub env: Env<'a>,
    pub name: Option<&'a Segment>,
    pub args: &'a [Expr],
}

pub struct Planner<'a, 'o> {
    pub lowerer: Lowerer<'a>,
    pub model: &'a Model<'a>,
    /// The kernel that calls the lambda or the functor that is being planned.
    pub carrier: Option<&'a Carrier<'a>>,
    pub overrides: &'o Overrides,
    host: Vec<Ir>,
    pub assumptions: &'o mut Assumptions,
    pub has_guesses: bool,
}

pub fn plan<'a>(
    model: &'a Model<'a>,
    kernel: ItemId,
    call: Option<&'a Call<'a>>,
    overrides: &Overrides,
    assumptions: &mut Assumptions,
) -> Result<Plan<'a>, Stop> {
    let decl = model.decl(kernel);
    let carrier_of = |call: &Call| model.carrier(call.launch?);
    let carrier = call.and_then(carrier_of);
    if carrier.is_none() && model.calls_to(kernel).into_iter().any(|call| carrier_of(call).is_some()) {
        return Err(Stop::OtherLaunch);
    }
    let mut planner = Planner {
        lowerer: Lowerer::new(model, decl.name.last.span),
        model,
        carrier,
        overrides,
        host: Vec::new(),
        assumptions,
        has_guesses: false,
    };
    let (kernel, call) = match (carrier, call) {
        (Some(Carrier::Thrust(name, args)), Some(call)) => {
            let (kernel, used) = planner.algorithm(call, name, args).ok_or(Stop::OtherLaunch)?;
            return planner.kernel(kernel, used.env.context.unit, Some(used), [None, None], None);
        }
        (Some(Carrier::Kernel(_, route)), _) => (model.calls[route[0]].to, Some(&model.calls[route[0]])),
        _ => (kernel, call),
    };
    let launch = call.and_then(|call| Some((call.expr?, &model.launches[call.launch?])));
    let used = match launch {
        Some((expr, launch)) => {
            let parts = [&launch.target, &launch.grid, &launch.block, &launch.shared_bytes]
                .into_iter()
                .flatten()
                .chain(&launch.args);
            let env = planner.open(launch.launcher, expr, parts.flat_map(Expr::names).collect(), 0);
            Some(Use {
                env,
                name: launch.target.as_ref().and_then(Expr::path).map(|path| &path.last),
                args: &launch.args,
            })
        }
        None => planner.mention(kernel, 0),
    };
    let mut config = |expr: Option<&'a Expr>, ty: &str| {
        let (expr, env, lowerer) = (expr?, &used.as_ref()?.env, &mut planner.lowerer);
        lowerer.builtin_type(ty, env, expr.span).and_then(|mut ty| lowerer.initializer(&mut ty, expr, env)).ok()
    };
    let launch = launch.map(|launch| launch.1);
    let dims = [
        config(launch.and_then(|launch| launch.grid.as_ref()), "dim3"),
        config(launch.and_then(|launch| launch.block.as_ref()), "dim3"),
    ];
    let shared_bytes = config(launch.and_then(|launch| launch.shared_bytes.as_ref()), "size_t");
    let unit = used.as_ref().map_or(model.index.context(kernel).unit, |used| used.env.context.unit);
    let gives_no_shared_bytes = launch.is_some_and(|launch| launch.block.is_some() && launch.shared_bytes.is_none());
    Ok(Plan { gives_no_shared_bytes, ..planner.kernel(kernel, unit, used, dims, shared_bytes)? })
}

impl<'a> Planner<'a, '_> {
    /// Lowers what leads up to `target` in a host function, and returns the names in scope there.
    pub(super) fn open(&mut self, function: ItemId, target: &Expr, mut needed: Vec<Ustr>, depth: u32) -> Env<'a> {
        let decl = self.model.decl(function);
        let earlier = slice(&self.model.index, function, target, &mut needed);
        let takes_part = !decl.template().is_empty() || decl.params().iter().any(|param| needed.contains(&param.name));
        let used = (takes_part && depth < MOST_CALLERS + 2 * u32::from(!decl.template().is_empty()))
            .then(|| self.mention(function, depth + 1))
            .flatten();
        self.lowerer.frame.needed = Some(needed.clone());
        let entity = self.host_entity(function, used.as_ref().map(|used| used.env.context.unit));
        let args = self.arguments(used.as_ref());
        let deduction = self.deduction(&entity, used.as_ref(), &args);
        let mut env = self.guessed(&entity, deduction).map_or(entity.env.clone(), |settled| settled.1);
        for (at, param) in
            decl.params().iter().enumerate().filter(|(_, param)| needed.contains(&param.name) && !param.pack)
        {
            let ty = self.lowerer.ty(&param.ty, &env).ok().filter(|ty| self.lowerer.measure(ty, param.span).is_ok());
            let default = param
                .default
                .as_ref()
                .filter(|_| used.is_some())
                .and_then(|default| self.lowerer.expression(default, &env).ok());
            let given = args.get(at).cloned().unwrap_or(default);
            let declared = ty.map(|ty| ty.decayed()).and_then(|ty| {
                let value =
                    given.and_then(|given| self.lowerer.convert(given, &ty, param.span).ok()).unwrap_or(Ir::Undefined);
                self.lowerer.declare(param.name, Typed::value(value, ty), false, param.span, &mut env).ok()
            });
            match declared {
                Some(declared) => {
                    self.lowerer
                        .code
                        .inputs
                        .last_mut()
                        .into_iter()
                        .for_each(|input| input.is_parameter |= depth == 0 && input.name == *param.name);
                    self.host.push(declared);
                }
                None => env = env.with(param.name, self.vector(&param.ty, &env).unwrap_or(Binding::Pack(Vec::new()))),
            }
        }
        for step in earlier {
            let (test, value, wanted) = match step {
                Earlier::Stmt(stmt) => {
                    self.host.push(self.lowerer.statement(stmt, &mut env));
                    for decl in if let StmtKind::Decls(decls) = &stmt.kind { &decls[..] } else { &[] } {
                        if let Some(vector) = decl.variable().and_then(|variable| self.vector(&variable.ty, &env)) {
                            env = env.with(decl.bare(), vector);
                        }
                    }
                    continue;
                }
                Earlier::Lambda(lambda, callers) => {
                    let entity = Entity { decl: lambda, siblings: &[], item: None, env: env.clone() };
                    let called = self.lowerer.as_first_called(lambda, callers, &env);
                    let guessed = || Some(self.guessed(&entity, Deduction::new(lambda.template(), &[])).ok()?.1);
                    env = called.or_else(guessed).unwrap_or(env);
                    continue;
                }
                Earlier::Assumed(test, holds) => (test, self.lowerer.condition(test, &env), Ok(holds.into())),
                Earlier::Case(test, label) => {
                    let value = self.lowerer.expression(test, &env);
                    let value =
                        value.and_then(|value| self.lowerer.convert(value, &Ty::Scalar(Scalar::I64), test.span));
                    (test, value, self.lowerer.constant_of(label, &env).map(|label| label.0))
                }
            };
            if let (Ok(value), Ok(wanted), origin) = (value, wanted, self.lowerer.origin_at(test.span)) {
                let holds = Ir::Binary(BinaryOp::Eq, Scalar::I64, Box::new(value), Box::new(Ir::Const(wanted)), origin);
                self.host.push(Ir::Intrinsic(Intrinsic::Assert, vec![holds], origin));
            }
        }
        env
    }

    /// A call of a function; or for a template, any mention that gives it arguments.
    fn mention(&mut self, function: ItemId, depth: u32) -> Option<Use<'a>> {
        let model = self.model;
        let route = if let Some(Carrier::Kernel(_, route)) = self.carrier { &route[..] } else { &[] };
        let on_route = route.iter().map(|&at| &model.calls[at]).filter(|call| call.to == function);
        let calls = on_route
            .chain(model.calls_to(function))
            .filter(|call| call.aside.is_none() && call.from != function && call.launch.is_none());
        let called = calls.filter_map(|call| match &call.expr?.kind {
            ExprKind::Call(callee, args)
                if callee.path().is_none_or(|path| path.last.name == model.decl(function).bare()) =>
            {
                Some((call.from, call.expr?, callee.path(), args.as_slice()))
            }
            _ => None,
        });
        let is_template = !model.decl(function).template().is_empty();
        let named = model
            .references
            .iter()
            .take(if is_template { usize::MAX } else { 0 })
            .filter(|reference| reference.2 == function && reference.0 != function);
        let named = named.filter_map(|&(from, span, _)| {
            let mut found = None;
            model.decl(from).body()?.walk(&mut |expr| {
                found = found.or(expr
                    .path()
                    .filter(|path| path.last.span == span && path.last.args.is_some())
                    .map(|path| (from, expr, Some(path), &[][..])))
            });
            found
        });
        let (from, expr, path, args) = called.chain(named).next()?;
        Some(Use { env: self.open(from, expr, expr.names(), depth), name: path.map(|path| &path.last), args })
    }

    /// A host function; a method gets an object of which nothing is known.
    fn host_entity(&mut self, function: ItemId, unit: Option<UnitId>) -> Entity<'a> {
        let unit = unit.unwrap_or(self.model.index.context(function).unit);
        let mut entity = self.lowerer.entity(function, unit);
        let Some(owner) =
            self.model.index.owner(function).map(|owner| self.lowerer.entity(owner, entity.env.context.unit))
        else {
            return entity;
        };
        let bounds = self
            .guessed(&owner, Deduction::new(owner.decl.template(), &[]))
            .map(|settled| settled.0)
            .unwrap_or_default();
        if let Some(Ok(Ty::Record(record))) =
            self.lowerer.instantiate_type(std::slice::from_ref(&owner), bounds.clone(), owner.decl.span)
        {
            let this = Binding::Value(Ir::Undefined, Ty::Pointer(Ty::Record(record).into()));
            entity.env = self.lowerer.record_env(record).with("this".into(), this);
        }
        let renamed =
            entity.decl.templates.iter().flatten().zip(bounds).filter(|_| !entity.decl.name.qualifiers.is_empty());
        entity.env =
            renamed.fold(entity.env.clone(), |env, (param, bound)| env.with(param.name, Binding::Bound(bound)));
        entity
    }

    fn arguments(&mut self, used: Option<&Use<'a>>) -> Vec<Option<Typed>> {
        let args = used.map(|used| Lowerer::expanded(used.args, &used.env)).unwrap_or_default();
        args.into_iter().map(|(arg, env)| self.lowerer.expression(arg, &env).ok()).collect()
    }

    /// The template arguments that a use gives or implies.
    fn deduction(&mut self, entity: &Entity<'a>, used: Option<&Use<'a>>, args: &[Option<Typed>]) -> Deduction<'a> {
        let is_own =
            entity.decl.name.qualifiers.is_empty() || entity.decl.templates.len() > 1 || entity.env.record.is_none();
        let mut deduction = Deduction::new(if is_own { entity.decl.template() } else { &[] }, &[]);
        let Some(used) = used else { return deduction };
        let written = used.name.and_then(|name| name.args.as_deref()).unwrap_or_default();
        let has_pack = deduction.params.iter().any(|param| param.pack);
        let spread = used.name.filter(|_| has_pack).and_then(|name| self.lowerer.arguments(name, &used.env).ok());
        if let Some(all) = &spread {
            deduction = Deduction::new(deduction.params, all);
        }
        for (at, arg) in written.iter().enumerate().take(if spread.is_some() { 0 } else { deduction.params.len() }) {
            let is_usable = |bound: &Bound| {
                !matches!(bound, Bound::Type(Ty::Opaque(_)))
                    && matches!(bound, Bound::Value(..)) == deduction.params[at].ty.is_some()
            };
            deduction.found[at] =
                self.lowerer.bound(arg, &used.env).ok().filter(|_| !deduction.params[at].pack).filter(is_usable);
        }
        // What the launcher could not follow has become an `int`, whatever it really is.
        let is_real = |typed: &&Typed| {
            !matches!(typed.ir, Ir::Input(_, None))
                && !matches!(&typed.ty, Ty::Pointer(inner) if matches!(inner.plain(), Ty::Opaque(_) | Ty::Void))
        };
        let types: Vec<Option<Ty>> = args
            .iter()
            .map(|arg| arg.as_ref().filter(is_real).map(|typed| typed.full_type().referred().clone()))
            .collect();
        let mut deduction = deduction.within(entity.env.context);
        self.lowerer.deduce_call(entity.decl.params(), &types, &mut deduction);
        deduction
    }

    fn kernel(
        mut self,
        kernel: ItemId,
        unit: UnitId,
        used: Option<Use<'a>>,
        dims: [Option<Ir>; 2],
        shared_bytes: Option<Ir>,
    ) -> Result<Plan<'a>, Stop> {
        let entity = self.lowerer.entity(kernel, unit);
        let (decl, args) = (entity.decl, self.arguments(used.as_ref()));
        let mut deduction = self.deduction(&entity, used.as_ref(), &args);
        let mut sources: Vec<Source> = deduction
            .found
            .iter()
            .zip(decl.template())
            .map(|(found, param)| {
                if (found.is_some() || param.default.is_some()) && !self.has_guesses {
                    Source::Code
                } else {
                    Source::Assumed
                }
            })
            .collect();
        let needed = self.lowerer.frame.needed.take();
        for (at, param) in decl.template().iter().enumerate() {
            let Some(text) = self.overrides.arg.get(param.name.as_str()) else { continue };
            let bound = self.authored(&param.name, text, &entity.env)?;
            if matches!(bound, Bound::Value(..)) != param.ty.is_some() {
                return Err(Stop::Failure(Failure::new(
                    format!("`{}={text}` is the wrong kind of template argument", param.name),
                    if param.ty.is_some() { "give a value" } else { "give a type" },
                )));
            }
            if matches!((&bound, &deduction.found[at]), (Bound::Value(a, _), Some(Bound::Value(b, _))) if a != b)
                && dims[1].is_some()
            {
                return Err(Stop::OtherLaunch);
            }
            (deduction.found[at], sources[at]) = (Some(bound), Source::Author);
        }
        let (bounds, env) = self.guessed(&entity, deduction).map_err(Stop::Reason)?;
        let describe = |((param, bound), source): ((&TemplateParam, &Bound), Source)| Choice {
            name: param.name.to_string(),
            value: self.lowerer.describe_bound(bound),
            source,
            matters: matches!(bound, Bound::Value(..)),
        };
        let template: Vec<Choice> = decl
            .template()
            .iter()
            .zip(&bounds)
            .zip(sources)
            .map(describe)
            .filter(|choice| !choice.name.is_empty() && !choice.value.is_empty())
            .filter(|_| !matches!(self.carrier, Some(Carrier::Thrust(..))))
            .collect();
        let most_threads = decl
            .specs
            .launch_bounds
            .first()
            .and_then(|bound| self.lowerer.constant_of(bound, &env).ok())
            .map(|bound| bound.0);
        let request = self.request(&entity, &bounds);
        let callee = self.lowerer.callee(entity, bounds, env).map_err(Stop::Reason)?;
        self.lowerer.frame.needed = needed;
        let mut params = Vec::new();
        for (at, (param, ty)) in callee.params.iter().enumerate() {
            let default = param
                .default
                .as_ref()
                .filter(|_| dims[1].is_some())
                .and_then(|default| self.lowerer.expression(default, &callee.env).ok());
            let given = args.get(at).cloned().unwrap_or(default);
            let name = if param.pack || param.name.is_empty() {
                format!("{}#{at}", param.name)
            } else {
                param.name.to_string()
            };
            let mut scalars = self.lowerer.leaves(ty, &name, MOST_LEAVES, param.span);
            self.rename(decl, at, &mut scalars);
            let written = used.as_ref().and_then(|used| used.args.get(at)).filter(|_| !param.pack);
            params.push(self.parameter((&name, scalars), param.span, ty, (given, written), &callee.env)?);
        }
        self.check_names(&params, decl)?;
        (self.lowerer.doubts.gaps, self.lowerer.doubts.wants_class) = (0, false);
        let first_origin = self.lowerer.code.origins.len();
        let kernel = self.lowerer.instantiate(&callee, decl.span).map_err(Stop::Reason)?.function;
        // The launcher is run many times over.
        let mut machine = Machine::single(&self.lowerer.code, self.model.sources, self.lowerer.frame.slots);
        machine.is_launcher = true;
        let host = self.host.into_iter().map(|statement| machine.abridged(&statement).unwrap_or(statement)).collect();
        let mut plan = Plan {
            lowerer: self.lowerer,
            kernel,
            first_origin,
            host: Ir::Sequence(host),
            dims,
            shared_bytes,
            gives_no_shared_bytes: false,
            params,
            template,
            most_threads,
            constants: Vec::new(),
            cells: Vec::new(),
            absent: Vec::new(),
            has_guesses: self.has_guesses,
            spent: Default::default(),
        };
        request.into_iter().for_each(|reason| plan.doubt(reason));
        Ok(plan)
    }

    fn parameter(
        &mut self,
        (whole, scalars): (&str, Vec<(String, u32, Ty)>),
        span: Span,
        ty: &Ty,
        (given, written): (Option<Typed>, Option<&Expr>),
        env: &Env<'a>,
    ) -> Result<Parameter, Stop> {
        let mut leaves = Vec::new();
        for (name, offset, ty) in scalars {
            let kind = match &ty {
                // An algorithm may be given one range twice.
                Ty::Pointer(_)
                    if self.carrier.is_some()
                        && let Some(same) = self.lowerer.code.arrays.iter().position(|array| array.name == name) =>
                {
                    LeafKind::Array(same)
                }
                Ty::Pointer(element) => {
                    let mut array = self.lowerer.array(name.clone(), Space::Global, element, span);
                    if array.element_type == "__cudoc_texture" {
                        (array.space, array.element_type, array.element_size) = (Space::Texture, "texel".into(), 0);
                    }
                    array.extents.clear();
                    self.lowerer.code.arrays.push(array);
                    LeafKind::Array(self.lowerer.code.arrays.len() - 1)
                }
                Ty::Scalar(scalar) => {
                    let authored =
                        self.overrides.arg.get(&name).map(|text| self.number(&name, text, *scalar, env)).transpose()?;
                    // A field that the launcher reads too is one value, and not two.
                    let field = name.strip_prefix(whole).filter(|field| !field.is_empty());
                    let read = written
                        .zip(field)
                        .and_then(|(object, field)| self.lowerer.input_for(&format!("{object}{field}")));
                    LeafKind::Number(read.unwrap_or_else(|| self.lowerer.input(name.clone(), *scalar)), authored)
                }
                _ => continue,
            };
            let leads_to_integers = matches!(&ty, Ty::Pointer(to) if to.number().is_some_and(|own| !own.is_float()));
            leaves.push(Leaf {
                leads_to_integers,
                name: name.as_str().into(),
                offset,
                scalar: ty.scalar().unwrap_or(Scalar::U64),
                kind,
            });
        }
        let given = given.and_then(|given| self.lowerer.convert(given, ty, span).ok());
        Ok(Parameter { shape: self.lowerer.shape(ty, span).unwrap_or(Shape::bytes(1, 1)), given, leaves })
    }
}
