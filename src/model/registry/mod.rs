//! Calls through the variables and fields that hold functions: hooks, tables, and registries that static objects fill.
//!
//! This is a points-to analysis that ignores the order of statements, and tells fields apart but not the objects of one
//! class. Instances of a class template are different classes, which is what gives each operator its own registry.

mod flow;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::resolve::Resolved;
use super::unresolved::Cause;
use super::{Index, ItemId, Side, side};
use crate::syntax::{Expr, ExprKind};
use flow::{Flow, Holder, IndirectCall, Source, Stores};

/// Through how many functions a call may go on its way to the one that calls what is held.
const MOST_RELAYS: usize = 3;
/// The files are dealt out among so many flows, whatever the number of cores. Each visits the callees that they share again.
const FLOWS: usize = 4;

/// How a call leads to functions that are held somewhere.
pub struct Route<'a> {
    pub from: ItemId,
    /// The call in `from`.
    pub call: &'a Expr,
    /// The generic functions that it goes through. What those call depends on their caller, so the graph has the
    /// edges there, as it has for a wrapper that launches its argument.
    pub relays: Vec<ItemId>,
    /// The call of the value itself: in the last relay, or with none, the same as `call`.
    pub indirect: &'a Expr,
    pub targets: Vec<ItemId>,
}

/// `written` has each function and variable as it is written, with no template arguments.
pub(super) fn routes<'a>(index: &Index<'a>, written: &BTreeMap<ItemId, &Resolved<'a>>) -> Vec<Route<'a>> {
    let mut flows: Vec<Flow> = (0..FLOWS).map(|_| Flow::new(index, written)).collect();
    let naming = written.iter().filter(|(_, resolved)| resolved.names_host_function).map(|(&item, _)| item);
    let mut stores = Stores::new();
    visit_roots(index, &mut flows, &naming.collect(), &mut stores);
    if !stores.values().flatten().any(|source| matches!(source, Source::Function(_))) {
        return Vec::new();
    }
    let mut callers = FxHashMap::<ItemId, BTreeSet<ItemId>>::default();
    let (mut level, mut indirect) = (BTreeSet::new(), Vec::new());
    for (&item, resolved) in written.iter().filter(|(item, _)| is_on_host(index, **item)) {
        for (callee, _) in resolved.calls.iter().flat_map(|site| &site.callees) {
            callers.entry(callee.function).or_default().insert(item);
        }
        for call in resolved.unresolved.iter().filter(|call| call.cause == Cause::Indirect) {
            indirect.push(call.expr);
            level.insert(item);
        }
    }
    flows.iter_mut().for_each(|flow| flow.add_indirect(&indirect));
    let mut routes = Vec::new();
    for depth in 0..=MOST_RELAYS {
        let mut relays = Vec::new();
        for (item, calls) in visit_roots(index, &mut flows, &level, &mut stores) {
            let found: Vec<Route> = calls.into_iter().map(|call| route(index, &stores, item, call)).collect();
            // Only a caller can tell what is called where this function cannot.
            let is_open = found.iter().any(|route| route.targets.is_empty());
            relays.extend((is_open && (depth == 0 || is_generic(index, item))).then_some(item));
            for new in found.into_iter().filter(|route| !route.targets.is_empty()) {
                let is_known = |old: &Route| {
                    let starts_within = old.from == item && std::ptr::eq(old.call, new.call);
                    std::ptr::eq(old.indirect, new.indirect) && (starts_within || new.relays.contains(&old.from))
                };
                if !routes.iter().any(is_known) {
                    routes.push(new);
                }
            }
        }
        level = relays.iter().filter_map(|relay| callers.get(relay)).flatten().copied().collect();
        flows.iter_mut().for_each(|flow| flow.add_relays(&relays));
    }
    routes
}

/// Returns the calls of held values that each root leads to, and adds what they all store.
fn visit_roots<'a>(
    index: &Index<'a>,
    flows: &mut [Flow<'_, 'a>],
    roots: &BTreeSet<ItemId>,
    stores: &mut Stores,
) -> BTreeMap<ItemId, Vec<IndirectCall<'a>>> {
    let calls = flows.par_iter_mut().enumerate().flat_map_iter(|(number, flow)| {
        let own = roots.iter().filter(move |&&root| index.file(root).index() % FLOWS == number);
        own.map(|&root| (root, flow.visit_root(root)))
    });
    let calls = calls.collect();
    for (holder, sources) in flows.iter_mut().flat_map(|flow| std::mem::take(&mut flow.stores)) {
        stores.entry(holder).or_default().extend(sources);
    }
    calls
}

fn is_on_host(index: &Index, item: ItemId) -> bool {
    index.decl(item).body().is_some() && matches!(side(index, item), Side::Host | Side::HostDevice)
}

/// Whether it is a template, or a member of one.
fn is_generic(index: &Index, function: ItemId) -> bool {
    !super::resolve::open_bindings(index, function).is_empty()
}

fn route<'a>(index: &Index<'a>, stores: &Stores, from: ItemId, found: IndirectCall<'a>) -> Route<'a> {
    let args = if let ExprKind::Call(_, args) = &found.indirect.kind { &args[..] } else { &[] };
    let has_pack = args.iter().any(|arg| matches!(arg.kind, ExprKind::Expand(_)));
    let is_callable = |&id: &ItemId| {
        let takes_them = has_pack || index.decl(id).params().len() == args.len();
        takes_them && !index.is_other_program(id, index.context(from).unit)
    };
    let targets = held_in(stores, found.holders).into_iter().filter(is_callable).collect();
    Route { from, call: found.call, relays: found.relays, indirect: found.indirect, targets }
}

/// The functions in some holders, and in those that they are filled from.
fn held_in(stores: &Stores, mut pending: Vec<Holder>) -> BTreeSet<ItemId> {
    let (mut functions, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some(holder) = pending.pop() {
        for source in stores.get(&holder).into_iter().flatten().filter(|&source| seen.insert(source)) {
            match source {
                Source::Function(function) => drop(functions.insert(*function)),
                Source::Holder(other) => pending.push(other.clone()),
            }
        }
    }
    functions
}
