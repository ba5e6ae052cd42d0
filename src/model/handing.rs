//! The lambdas and functors that are kernels in all but name: those handed to one of Thrust's elementwise algorithms,
//! or to a kernel of the tree that has no arrays of its own and calls what it is given.

use super::graph::Edges;
use super::launch::Shape;
use super::survey::Survey;
use super::{Call, Index, ItemId, Side, side};
use crate::syntax::*;

/// Thrust's algorithms that call their last argument once for each element.
const ALGORITHMS: [&str; 4] = ["for_each", "for_each_n", "transform", "tabulate"];
/// Thrust's types whose elements lie on the device.
const DEVICE_TYPES: [&str; 3] = ["device_vector", "universal_vector", "device_ptr"];
/// Through how many functions a callable is followed on its way to a launch.
const LONGEST_ROUTE: usize = 4;

/// How a callable gets to run on the device.
pub struct Handing<'a> {
    /// An index into the model's launches, whose kernel is the callable.
    pub launch: usize,
    pub carrier: Carrier<'a>,
}

pub enum Carrier<'a> {
    /// An algorithm's name, and its arguments after any execution policy.
    Thrust(&'static str, &'a [Expr]),
    /// The callable's position among a kernel's parameters; and as indices into the model's calls, that kernel's launch
    /// and then each call that leads to it.
    Kernel(usize, Vec<usize>),
}

/// An argument that will be called on the device.
struct Handed<'a> {
    from: ItemId,
    call: &'a Expr,
    argument: &'a Expr,
    carrier: Carrier<'a>,
}

/// Adds a launch for each callable that is handed over, and an item for each such lambda.
pub(super) fn find<'a>(index: &mut Index<'a>, edges: &mut Edges<'a>) -> Vec<Handing<'a>> {
    let mut handings = Vec::new();
    let mut handed = to_thrust(index, edges);
    handed.extend(to_kernels(index, &edges.calls));
    for Handed { from, call, argument, carrier } in handed {
        let Some(kernel) = callable(index, edges, from, argument) else { continue };
        let launch = edges.launches.len();
        edges.launches.push(Shape::default().launch(index, (from, &Survey::of(index.decl(from))), kernel, call, ""));
        let (span, expr) = (call.span, Some(call));
        edges.calls.push(Call { from, to: kernel, span, expr, launch: Some(launch), certain: true, aside: None });
        handings.push(Handing { launch, carrier });
    }
    handings
}

fn to_thrust<'a>(index: &Index<'a>, edges: &Edges) -> Vec<Handed<'a>> {
    let callers = edges.leaves.iter().filter(|(_, leaves)| leaves.iter().any(|leaf| ALGORITHMS.contains(&leaf.1)));
    let mut callers: Vec<ItemId> = callers.map(|entry| *entry.0).filter(|&id| side(index, id) == Side::Host).collect();
    callers.sort_unstable();
    let mut handed = Vec::new();
    for from in callers {
        let function = index.decl(from);
        let Some(body) = function.body() else { continue };
        body.walk(&mut |call| {
            let ExprKind::Call(callee, all) = &call.kind else { return };
            let (Some(path), [first, .., argument]) = (callee.path(), &all[..]) else { return };
            if !in_thrust(path) || !ALGORITHMS.contains(&path.last.name.as_str()) {
                return;
            }
            let policy = policy(first);
            let args = &all[usize::from(policy.is_some())..];
            let is_on_device = |name| {
                let ty = function.variable_before(name, call.span).map(|variable| variable.0.plain());
                matches!(ty, Some(Type::Named(path)) if DEVICE_TYPES.contains(&path.last.name.as_str()))
            };
            let is_device_only = || {
                let lambda = written(function, argument).0;
                lambda
                    .or_else(|| Some(index.decl(functor(index, from, argument)?)))
                    .is_some_and(|own| own.specs.device && !own.specs.host)
            };
            if policy.unwrap_or_else(|| args[0].names().into_iter().any(is_on_device) || is_device_only()) {
                handed.push(Handed { from, call, argument, carrier: Carrier::Thrust(path.last.name.as_str(), args) });
            }
        });
    }
    handed
}

pub fn in_thrust(path: &Path) -> bool {
    path.qualifiers.first().is_some_and(|namespace| namespace.name == "thrust")
}

/// For one of Thrust's execution policies, whether it means the device.
fn policy(expr: &Expr) -> Option<bool> {
    match &expr.kind {
        // As in `thrust::cuda::par.on(stream)`.
        ExprKind::Call(base, _) | ExprKind::Member { base, .. } => policy(base),
        ExprKind::Name(path) if in_thrust(path) => match path.last.name.as_str() {
            "device" => Some(true),
            "host" | "seq" => Some(false),
            "par" | "par_nosync" => Some(path.qualifiers.iter().any(|system| system.name == "cuda")),
            _ => None,
        },
        _ => None,
    }
}

fn to_kernels<'a>(index: &Index<'a>, calls: &[Call<'a>]) -> Vec<Handed<'a>> {
    let launches = calls.iter().enumerate().filter(|(_, call)| call.launch.is_some());
    let launches = launches.filter_map(|(at, call)| Some((called_parameter(index.decl(call.to))?, vec![at])));
    let mut pending: Vec<_> = launches.map(|(own, route)| (own, own, route)).collect();
    let mut handed = Vec::new();
    while let Some((in_kernel, position, route)) = pending.pop() {
        let Call { from, expr: Some(call), aside: None, .. } = calls[route[route.len() - 1]] else { continue };
        let (ExprKind::Call(_, args) | ExprKind::Launch(_, _, args)) = &call.kind else { continue };
        let Some(argument) = args.get(position).map(unforwarded) else { continue };
        let name = argument.bare();
        match index.decl(from).params().iter().position(|param| Some(param.name) == name) {
            Some(position) if route.len() < LONGEST_ROUTE => {
                let callers = (0..calls.len()).filter(|&at| calls[at].to == from && calls[at].certain);
                pending.extend(callers.map(|at| (in_kernel, position, [&route[..], &[at]].concat())));
            }
            Some(_) => {}
            None => handed.push(Handed { from, call, argument, carrier: Carrier::Kernel(in_kernel, route) }),
        }
    }
    handed.reverse();
    handed
}

/// Without a `std::forward` or a `std::move` around it.
fn unforwarded(expr: &Expr) -> &Expr {
    if let Some(("forward" | "move", [inner])) = expr.call_of() { inner } else { expr }
}

/// For a kernel that takes no pointer: the parameter of a generic type that it calls.
fn called_parameter(kernel: &Decl) -> Option<usize> {
    if kernel.template().is_empty() || kernel.params().iter().any(|param| param.ty.element().is_some()) {
        return None;
    }
    let is_generic = |ty: &Type| matches!(ty.plain(), Type::Named(path) if kernel.template().iter().any(|own| Some(own.name) == path.bare()));
    let mut called = None;
    kernel.body()?.walk(&mut |expr| {
        let name = expr.call_of().map(|call| call.0);
        let own = kernel.params().iter().position(|param| Some(param.name.as_str()) == name && is_generic(&param.ty));
        called = called.or(own);
    });
    called
}

/// The device lambda that an argument is, or else the name of its class; a variable is looked through.
fn written<'a>(function: &'a Decl, argument: &'a Expr) -> (Option<&'a Decl>, Option<&'a Path>) {
    let named = |ty: &'a Type| if let Type::Named(path) = ty.plain() { Some(&**path) } else { None };
    match &argument.kind {
        ExprKind::Lambda(lambda) => (Some(&lambda.call).filter(|call| call.specs.device), None),
        ExprKind::Call(callee, _) => (None, callee.path()),
        ExprKind::Cast(ty, _) => (None, named(ty)),
        ExprKind::Name(path) => match path.bare().and_then(|name| function.variable_before(name, argument.span)) {
            Some((ty, Some(init))) if ty.is_deduced() && init.path().is_none() => written(function, init),
            Some((ty, _)) => (None, named(ty)),
            None => (None, None),
        },
        _ => (None, None),
    }
}

/// The one call operator of the class that an argument has.
fn functor(index: &Index, from: ItemId, argument: &Expr) -> Option<ItemId> {
    let context = index.context(from);
    let class = index.scope_named(context, written(index.decl(from), argument).1?, 0)?;
    let [only] = index.declared(class, "operator()".into()) else { return None };
    index.definitions(*only, context.unit).pop().filter(|&id| !index.sources.file(index.file(id)).outside)
}

/// The item for what an argument calls. A lambda gets one, with the calls that stand in it.
fn callable<'a>(index: &mut Index<'a>, edges: &mut Edges<'a>, from: ItemId, argument: &'a Expr) -> Option<ItemId> {
    let Some(lambda) = written(index.decl(from), argument).0 else { return functor(index, from, argument) };
    let mut launched = edges.launches.iter().map(|launch| launch.kernel);
    launched.find(|&id| std::ptr::eq(index.decl(id), lambda)).or_else(|| {
        let id = index.add_local(lambda, from);
        let is_inside = |call: &&Call| call.from == from && call.launch.is_none() && lambda.span.contains(call.span);
        let own: Vec<Call> = edges.calls.iter().filter(is_inside).map(|call| Call { from: id, ..*call }).collect();
        edges.calls.extend(own);
        Some(id)
    })
}
