//! What the call graph tells a run of host code: which functions start work, and what a call may mean.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::runtime::{Api, Work};
use crate::model::{Call, Cause, ItemId, Library, Model, Route, Side, Unresolved};
use crate::source::Span;
use crate::syntax::{Decl, Expr, ExprKind, Role, Type};

pub struct Program<'a> {
    pub model: &'a Model<'a>,
    /// The functions that may start work on the GPU, themselves or through others, each with its [`Self::weight`].
    working: FxHashMap<ItemId, u32>,
    /// By the address of the expression.
    calls: FxHashMap<usize, Vec<&'a Call<'a>>>,
    /// By the address of the declaration.
    functions: FxHashMap<usize, ItemId>,
    /// The constructors that start work, by where they are called.
    constructions: BTreeMap<Span, ItemId>,
    /// The functions that mention a global which may be a number and may change, themselves or through others.
    with_globals: FxHashSet<ItemId>,
    /// By the address of the expression.
    routes: FxHashMap<usize, Vec<&'a Route<'a>>>,
    unresolved: FxHashMap<usize, &'a Unresolved<'a>>,
    /// For each function that leads to an unresolved call, the nearest.
    nearest_unresolved: FxHashMap<ItemId, &'a Unresolved<'a>>,
    /// The functions that ask for more shared memory, once a launch has needed that.
    requesters: OnceLock<Vec<ItemId>>,
}

impl<'a> Program<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        let hands_kernel = model.unresolved.iter().filter(|call| matches!(call.cause, Cause::AbsentLauncher(_)));
        let may_launch: FxHashSet<ItemId> = hands_kernel.map(|call| call.from).collect();
        let starts_work =
            |&id: &ItemId| model.function(id).leads_to_kernel || calls_library(model, id) || may_launch.contains(&id);
        let mut users = FxHashMap::<ItemId, Vec<ItemId>>::default();
        for &(user, _, function) in &model.references {
            if model.side(function) == Some(Side::Host) && model.side(user).is_some() {
                users.entry(function).or_default().push(user);
            }
        }
        let working = with_callers(model, &users, model.function_ids.iter().copied().filter(starts_work).collect());
        let mentions = model.references.iter().filter(|mention| may_be_global_number(model, mention.2));
        let mentioning = mentions.map(|mention| mention.0).filter(|&user| model.side(user).is_some());
        let with_globals = with_callers(model, &users, mentioning.collect());
        let (mut calls, mut constructions) = (FxHashMap::<usize, Vec<_>>::default(), BTreeMap::new());
        for call in &model.calls {
            let role = model.decl(call.to).function().map(|function| function.role);
            match call.expr {
                Some(expr) => calls.entry(std::ptr::from_ref(expr).addr()).or_default().push(call),
                None if role == Some(Role::Constructor) && call.certain && working.contains(&call.to) => {
                    constructions.insert(call.span, call.to);
                }
                None => {}
            }
        }
        let functions = model.function_ids.iter().map(|&id| (std::ptr::from_ref(model.decl(id)).addr(), id)).collect();
        let mut weights = FxHashMap::default();
        for &id in model.function_ids.iter().filter(|id| working.contains(id)) {
            weigh(model, &working, id, &mut weights);
        }
        let mut routes = FxHashMap::<usize, Vec<_>>::default();
        for route in &model.routes {
            routes.entry(std::ptr::from_ref(route.call).addr()).or_default().push(route);
        }
        // A template's instances may resolve what its text alone does not.
        let address = |call: &Unresolved| std::ptr::from_ref(call.expr).addr();
        let open = model.unresolved.iter().filter(|call| !calls.contains_key(&address(call)));
        let (unresolved, nearest_unresolved) =
            (open.clone().map(|call| (address(call), call)).collect(), nearest_unresolved(model, open));
        Self {
            model,
            working: weights,
            calls,
            functions,
            constructions,
            with_globals,
            routes,
            unresolved,
            nearest_unresolved,
            requesters: OnceLock::new(),
        }
    }

    /// Each call that raises a kernel's limit of dynamic shared memory: its function, and then the kernel and the bytes.
    pub fn shared_memory_requests(&self) -> impl Iterator<Item = (ItemId, [&'a Expr; 2])> {
        let requests = |function: ItemId| shared_memory_requests(self.model.decl(function));
        let find = || self.model.function_ids.iter().copied().filter(|&id| !requests(id).is_empty()).collect();
        let requesters = self.requesters.get_or_init(find).iter();
        requesters.flat_map(move |&function| requests(function).into_iter().map(move |request| (function, request)))
    }

    pub fn routes_at(&self, call: &Expr) -> impl Iterator<Item = &'a Route<'a>> {
        self.routes.get(&std::ptr::from_ref(call).addr()).into_iter().flatten().copied()
    }

    pub fn unresolved_at(&self, call: &Expr) -> Option<&'a Unresolved<'a>> {
        self.unresolved.get(&std::ptr::from_ref(call).addr()).copied()
    }

    /// An unresolved call that a function makes, itself or through others.
    pub fn unresolved_from(&self, function: ItemId) -> Option<&'a Unresolved<'a>> {
        self.nearest_unresolved.get(&function).copied()
    }

    /// For each of some methods, the classes whose objects run it. There are none unless the methods have one name and
    /// each its own class, as a virtual method and its overrides do.
    pub fn classes_that_run(&self, methods: &[ItemId]) -> Vec<Vec<ItemId>> {
        let index = &self.model.index;
        let is_alike =
            |id: ItemId| !index.decl(id).specs.is_static && index.decl(id).bare() == index.decl(methods[0]).bare();
        let owners: Vec<ItemId> =
            methods.iter().filter(|&&id| is_alike(id)).filter_map(|&id| index.owner(id)).collect();
        if owners.iter().collect::<FxHashSet<_>>().len() < methods.len() {
            return vec![Vec::new(); methods.len()];
        }
        let families: Vec<Vec<ItemId>> =
            owners.iter().map(|&owner| [vec![owner], index.derived(owner)].concat()).collect();
        let inheriting = |family: &Vec<ItemId>| {
            let overriding: Vec<&Vec<ItemId>> =
                families.iter().filter(|other| family[1..].contains(&other[0])).collect();
            family.iter().copied().filter(|class| overriding.iter().all(|other| !other.contains(class))).collect()
        };
        families.iter().map(inheriting).collect()
    }

    pub fn function_of(&self, definition: &Decl) -> Option<ItemId> {
        self.functions.get(&std::ptr::from_ref(definition).addr()).copied()
    }

    /// The function in whose text a place stands.
    pub fn function_around(&self, place: Span) -> Option<ItemId> {
        let (model, start) = (self.model, |id: ItemId| (self.model.index.file(id), self.model.decl(id).span.start));
        let after = model.function_ids.partition_point(|&id| start(id) <= (place.file, place.start));
        let earlier = model.function_ids[..after].iter().rev().take_while(|&&id| model.index.file(id) == place.file);
        earlier.copied().find(|&id| model.decl(id).span.contains(place))
    }

    pub fn starts_work(&self, function: ItemId) -> bool {
        self.working.contains_key(&function)
    }

    pub fn mentions_globals(&self, function: ItemId) -> bool {
        self.with_globals.contains(&function)
    }

    /// Whether a kernel may launch, copy or fill.
    pub fn is_parent(&self, kernel: ItemId) -> bool {
        self.weight(kernel) > 0 || calls_library(self.model, kernel)
    }

    /// How many launches and calls that start work a run of a function makes, if it takes every branch once.
    pub fn weight(&self, function: ItemId) -> u32 {
        self.working.get(&function).copied().unwrap_or(0)
    }

    /// Whether a function's page is worth a run. One that reaches no kernel, and only a callee's copies, is not.
    pub fn has_story(&self, id: ItemId) -> bool {
        let function = self.model.function(id);
        let is_top = self.model.is_main(id) && self.starts_work(id);
        matches!(function.side, Side::Host | Side::HostDevice)
            && (function.leads_to_kernel || is_top || calls_library(self.model, id))
    }

    fn calls_at(&self, expr: &Expr) -> impl Iterator<Item = &'a Call<'a>> {
        self.calls.get(&std::ptr::from_ref(expr).addr()).into_iter().flatten().copied()
    }

    /// The functions that a call may mean.
    pub fn callees(&self, expr: &Expr) -> Vec<ItemId> {
        self.calls_at(expr).filter(|call| call.launch.is_none()).map(|call| call.to).collect()
    }

    pub fn has_callees(&self, expr: &Expr) -> bool {
        self.calls_at(expr).any(|call| call.launch.is_none())
    }

    /// The launches that the graph has at an expression, each of one kernel.
    pub fn launches(&self, expr: &Expr) -> Vec<&'a crate::model::Launch> {
        let launches = self.calls_at(expr).filter_map(|call| call.launch);
        launches.filter(|&at| self.model.carrier(at).is_none()).map(|at| &self.model.launches[at]).collect()
    }

    /// A constructor that starts work, and is called within a span.
    pub fn constructor_in(&self, span: Span) -> Option<ItemId> {
        let (first, constructor) = self.constructions.range(Span { end: 0, ..span }..).next()?;
        span.contains(*first).then_some(*constructor)
    }
}

fn shared_memory_requests(function: &Decl) -> Vec<[&Expr; 2]> {
    /// What the runtime and the driver call it.
    const ATTRIBUTES: [&str; 2] =
        ["cudaFuncAttributeMaxDynamicSharedMemorySize", "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"];
    let mut requests = Vec::new();
    let Some(body) = function.body() else { return requests };
    body.walk(&mut |expr| {
        if let ExprKind::Call(_, args) = &expr.kind
            && let [target, attribute, bytes, ..] = &args[..]
            && attribute.peeled().path().is_some_and(|path| ATTRIBUTES.contains(&path.last.name.as_str()))
        {
            requests.push([target, bytes]);
        }
    });
    requests
}

/// Whether a function itself has the runtime or a library start work.
fn calls_library(model: &Model, id: ItemId) -> bool {
    let function = model.function(id);
    let is_on_device = matches!(function.side, Side::Device | Side::Kernel);
    let mut leaves = function.leaves.iter().filter(|leaf| !is_on_device || leaf.0 == Library::Runtime);
    leaves.any(|&(library, name)| {
        Api::named(library, name).is_some_and(|api| !is_on_device || api.work != Work::Synchronize)
    })
}

/// Some functions, and all that lead to them. Of a host function's `users`, one that does not call it may hand it over.
fn with_callers(
    model: &Model,
    users: &FxHashMap<ItemId, Vec<ItemId>>,
    mut all: FxHashSet<ItemId>,
) -> FxHashSet<ItemId> {
    let mut waiting: Vec<ItemId> = all.iter().copied().collect();
    while let Some(id) = waiting.pop() {
        let callers = model.calls_to(id).into_iter().map(|call| call.from);
        waiting.extend(callers.chain(users.get(&id).into_iter().flatten().copied()).filter(|&from| all.insert(from)));
    }
    all
}

/// Hands unresolved calls up to the callers. One of a parameter is left out, since it runs what its caller passes.
fn nearest_unresolved<'a>(
    model: &Model,
    calls: impl Iterator<Item = &'a Unresolved<'a>>,
) -> FxHashMap<ItemId, &'a Unresolved<'a>> {
    let calls_parameter = |call: &Unresolved| {
        let ExprKind::Call(callee, _) = &call.expr.kind else { return false };
        model.decl(call.from).params().iter().any(|param| Some(param.name) == callee.bare())
    };
    let routed: FxHashSet<(*const Expr, *const Expr)> =
        model.routes.iter().map(|route| (std::ptr::from_ref(route.call), std::ptr::from_ref(route.indirect))).collect();
    let is_routed = |edge: &Call, call: &Unresolved| {
        edge.expr.is_some_and(|start| routed.contains(&(std::ptr::from_ref(start), std::ptr::from_ref(call.expr))))
    };
    let mut pending: VecDeque<_> = calls.filter(|call| !calls_parameter(call)).map(|call| (call.from, call)).collect();
    let mut nearest = FxHashMap::default();
    while let Some((function, call)) = pending.pop_front() {
        if let Entry::Vacant(entry) = nearest.entry(function) {
            entry.insert(call);
            let callers = model.calls_to(function).into_iter().filter(|edge| !is_routed(edge, call));
            pending.extend(callers.map(|edge| (edge.from, call)));
        }
    }
    nearest
}

fn may_be_global_number(model: &Model, item: ItemId) -> bool {
    let decl = model.decl(item);
    let may_be_number = |ty: &Type| matches!(ty, Type::Scalar(_) | Type::Named(_));
    decl.variable().is_some_and(|variable| may_be_number(&variable.ty))
        && !decl.specs.constexpr
        && model.index.owner(item).is_none()
}

/// Adds the weight of a function to those that are known. A recursive call counts once.
fn weigh(model: &Model, working: &FxHashSet<ItemId>, id: ItemId, known: &mut FxHashMap<ItemId, u32>) -> u32 {
    if let Some(&weight) = known.get(&id) {
        return weight;
    }
    known.insert(id, 0);
    let calls = model.calls_from(id).into_iter().filter(|call| call.aside.is_none() && working.contains(&call.to));
    let weight =
        calls.fold(0u32, |sum, call| sum.saturating_add(weigh(model, working, call.to, known)).saturating_add(1));
    known.insert(id, weight);
    weight
}
