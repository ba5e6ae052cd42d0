//! Syntax trees in; items, resolved names and the call graph out.

mod builtin;
mod catalogue;
mod device;
mod docs;
mod graph;
mod groups;
mod handing;
mod index;
mod launch;
mod math;
mod missed;
mod registry;
mod requirement;
mod resolve;
mod survey;
pub mod typing;
mod unresolved;
mod wanted;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use fixedbitset::FixedBitSet;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, EdgeFiltered, EdgeRef, Reversed, Walker};
use rustc_hash::FxHashMap;

pub use builtin::{Builtin, Collective, Library, Ordering, Shuffle, Signal, Update, Vote};
pub use catalogue::Entry;
pub use device::device_limit;
pub use handing::{Carrier, in_thrust};
pub use index::{Context, Index, ItemId, ScopeId};
pub use launch::{Launch, kernel_position};
pub use math::{Formula, Math, Returns};
pub use registry::Route;
pub use requirement::is_library_assertion;
pub use unresolved::{Cause, Unresolved};

use crate::comment::Doc;
use crate::config::{Failure, nearest};
use crate::preprocess::{Preprocessed, RegionId};
use crate::source::{Diagnostic, Sources, Span};
use crate::syntax::{Decl, Expr, ExprKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Kernel,
    Device,
    HostDevice,
    Host,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Device => "device",
            Self::HostDevice => "host-device",
            Self::Host => "host",
        }
    }
}

/// One place where a function calls or launches another.
pub struct Call<'a> {
    pub from: ItemId,
    pub to: ItemId,
    pub span: Span,
    pub expr: Option<&'a Expr>,
    /// An index into [`Model::launches`].
    pub launch: Option<usize>,
    /// The callee is not one of several candidates.
    pub certain: bool,
    /// The `#if` branch that it stands in, where that is not taken.
    pub aside: Option<RegionId>,
}

/// A function that the tree defines.
pub struct Function {
    pub side: Side,
    /// Unique, and unchanged by edits elsewhere.
    pub key: String,
    pub is_recursive: bool,
    /// It is a kernel, or reaches a launch.
    pub leads_to_kernel: bool,
    /// How many different functions call it.
    pub caller_count: usize,
    /// What it calls outside the tree.
    pub leaves: BTreeSet<(Library, &'static str)>,
    /// What it is called where it is bound with pybind11 or `TORCH_LIBRARY`.
    pub python_names: BTreeSet<String>,
    node: NodeIndex,
}

pub struct Model<'a> {
    pub index: Index<'a>,
    pub sources: &'a Sources,
    /// The definitions, by file and position.
    pub function_ids: Vec<ItemId>,
    functions: FxHashMap<ItemId, Function>,
    /// By caller, then by position. Those to and from a lambda or a functor that is a kernel come last.
    pub calls: Vec<Call<'a>>,
    pub launches: Vec<Launch>,
    handings: Vec<handing::Handing<'a>>,
    /// The calls that reach functions which are held in variables or fields.
    pub routes: Vec<Route<'a>>,
    /// The calls in host code that, as it is written, lead to no function of the tree.
    pub unresolved: Vec<Unresolved<'a>>,
    /// Each mention of an item: by what, where, and of what.
    pub references: Vec<(ItemId, Span, ItemId)>,
    /// Its edges are indices into `calls`, in their order.
    graph: DiGraph<ItemId, usize>,
    /// The positions of the references, in the order of what they are of.
    references_by_target: OnceLock<Vec<usize>>,
    /// By call: [`Self::is_callback`].
    callbacks: FixedBitSet,
    docs: FxHashMap<ItemId, Doc>,
    pub groups: groups::Groups,
}

impl<'a> Model<'a> {
    pub fn new(
        sources: &'a Sources,
        facts: &'a Preprocessed,
        files: &'a [Vec<Decl>],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut index = Index::new(sources, facts, files);
        let mut edges = graph::edges(&index, diagnostics);
        let is_defined = |index: &Index, id| index.decl(id).body().is_some() && !sources.file(index.file(id)).outside;
        edges.calls.retain(|call| is_defined(&index, call.from) && is_defined(&index, call.to));
        let handings = handing::find(&mut index, &mut edges);
        let graph::Edges { calls, launches, routes, unresolved, references, mut leaves, mut python_names, .. } = edges;
        let mut function_ids: Vec<ItemId> = index.ids().filter(|&id| is_defined(&index, id)).collect();
        function_ids.sort_by_key(|&id| (index.file(id), index.decl(id).span.start));
        let (mut graph, mut functions, mut taken) = (DiGraph::new(), FxHashMap::default(), FxHashMap::default());
        for &id in &function_ids {
            let mut key = format!("{}:{}", sources.file(index.file(id)).path, index.qualified_name(id));
            let count = taken.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                key += &format!("#{count}");
            }
            let leaves = leaves.remove(&id).unwrap_or_default();
            functions.insert(
                id,
                Function {
                    side: side(&index, id),
                    key,
                    is_recursive: false,
                    leads_to_kernel: false,
                    caller_count: 0,
                    leaves,
                    python_names: python_names.remove(&id).unwrap_or_default(),
                    node: graph.add_node(id),
                },
            );
        }
        for handing in &handings {
            functions.entry(launches[handing.launch].kernel).and_modify(|function| function.side = Side::Kernel);
        }
        // Only a kernel can be launched, though its `__global__` may hide in a macro from a missing header.
        for call in calls
            .iter()
            .filter(|call| call.certain && call.expr.is_some_and(|expr| matches!(expr.kind, ExprKind::Launch(..))))
        {
            let launched = functions.get_mut(&call.to).filter(|function| function.side == Side::Host);
            launched.into_iter().for_each(|function| function.side = Side::Kernel);
        }
        for (position, call) in calls.iter().enumerate() {
            graph.add_edge(functions[&call.from].node, functions[&call.to].node, position);
        }
        let sure = graph.filter_map(|_, id| Some(*id), |_, &call| calls[call].certain.then_some(()));
        for cycle in petgraph::algo::kosaraju_scc(&sure)
            .into_iter()
            .filter(|group| group.len() > 1 || sure.contains_edge(group[0], group[0]))
        {
            for node in cycle {
                functions.entry(sure[node]).and_modify(|function| function.is_recursive = true);
            }
        }
        let reversed = Reversed(&graph);
        let mut search = petgraph::visit::Dfs::empty(reversed);
        search
            .stack
            .extend(functions.values().filter(|function| function.side == Side::Kernel).map(|function| function.node));
        while search.next(reversed).is_some() {}
        for function in functions.values_mut() {
            function.leads_to_kernel = search.discovered.contains(function.node.index());
            function.caller_count =
                graph.neighbors_directed(function.node, Direction::Incoming).collect::<BTreeSet<_>>().len();
        }
        let (docs, groups) = docs::attach(&index, diagnostics);
        let mut model = Self {
            index,
            sources,
            function_ids,
            functions,
            calls,
            launches,
            handings,
            routes,
            unresolved,
            references,
            references_by_target: OnceLock::new(),
            callbacks: FixedBitSet::new(),
            graph,
            docs,
            groups,
        };
        model.callbacks = (0..model.calls.len()).filter(|&at| model.is_callback(&model.calls[at])).collect();
        diagnostics.extend(missed::kernels(&model));
        model
    }

    pub fn decl(&self, id: ItemId) -> &'a Decl {
        self.index.decl(id)
    }

    pub fn doc(&self, id: ItemId) -> Option<&Doc> {
        self.docs.get(&id)
    }

    /// Panics unless `id` is among [`Self::function_ids`].
    pub fn function(&self, id: ItemId) -> &Function {
        &self.functions[&id]
    }

    pub fn side(&self, id: ItemId) -> Option<Side> {
        self.functions.get(&id).map(|function| function.side)
    }

    pub fn kernels(&self) -> impl Iterator<Item = ItemId> {
        self.function_ids.iter().copied().filter(|&id| self.side(id) == Some(Side::Kernel))
    }

    fn adjacent(&self, id: ItemId, direction: Direction) -> Vec<&Call<'a>> {
        let edges = self
            .functions
            .get(&id)
            .into_iter()
            .flat_map(|function| self.graph.edges_directed(function.node, direction));
        let mut calls: Vec<&Call> = edges.map(|edge| &self.calls[*EdgeRef::weight(&edge)]).collect();
        // The graph gives a node's edges from the latest to the first.
        calls.reverse();
        calls
    }

    pub fn calls_from(&self, id: ItemId) -> Vec<&Call<'a>> {
        self.adjacent(id, Direction::Outgoing)
    }

    /// What a function calls and launches, from its last call to its first, without [`Self::is_callback`]'s.
    pub fn callees_from_last(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        let edges = self.graph.edges(self.function(id).node).filter(|edge| !self.callbacks.contains(*edge.weight()));
        edges.map(|edge| self.graph[edge.target()])
    }

    pub fn calls_to(&self, id: ItemId) -> Vec<&Call<'a>> {
        self.adjacent(id, Direction::Incoming)
    }

    /// Each mention of an item: by what, and where.
    pub fn references_to(&self, item: ItemId) -> impl Iterator<Item = (ItemId, Span)> {
        let order = self.references_by_target.get_or_init(|| {
            let mut order: Vec<usize> = (0..self.references.len()).collect();
            order.sort_by_cached_key(|&at| self.references[at].2);
            order
        });
        let own =
            order[order.partition_point(|&at| self.references[at].2 < item)..].iter().map(|&at| self.references[at]);
        own.take_while(move |own| own.2 == item).map(|(from, span, _)| (from, span))
    }

    /// For the launch of a lambda or a functor, the kernel that calls it.
    pub fn carrier(&self, launch: usize) -> Option<&Carrier<'a>> {
        self.handings.iter().find(|handing| handing.launch == launch).map(|handing| &handing.carrier)
    }

    pub fn launches_of(&self, kernel: ItemId) -> Vec<&Launch> {
        self.calls_to(kernel).into_iter().filter_map(|call| Some(&self.launches[call.launch?])).collect()
    }

    /// Whether a helper in a header calls what its callers pass it. Following that would join programs that only
    /// share the header.
    pub fn is_callback(&self, call: &Call) -> bool {
        let name = || call.expr.and_then(Expr::call_of).map(|called| called.0);
        let is_foreign = || {
            self.index.file(call.to) != self.index.file(call.from)
                && self.sources.file(self.index.file(call.to)).is_compiled()
        };
        !call.certain
            && name().is_some_and(|name| self.decl(call.from).params().iter().any(|param| param.name == name))
            && is_foreign()
            && self.function(call.from).caller_count > 1
    }

    /// A function and all that it reaches, nearest first.
    pub fn reached_from(&self, id: ItemId) -> Vec<ItemId> {
        let graph = EdgeFiltered::from_fn(&self.graph, |edge| !self.callbacks.contains(*edge.weight()));
        Bfs::new(&graph, self.function(id).node).iter(&graph).map(|node| self.graph[node]).collect()
    }

    /// A function and all that reach it, nearest first.
    pub fn leading_to(&self, id: ItemId) -> Vec<ItemId> {
        let graph = EdgeFiltered::from_fn(&self.graph, |edge| !self.callbacks.contains(*edge.weight()));
        let reversed = Reversed(&graph);
        Bfs::new(reversed, self.function(id).node).iter(reversed).map(|node| self.graph[node]).collect()
    }

    /// What a function calls outside the tree, by library. For a kernel, also what its callees do.
    pub fn external(&self, id: ItemId) -> Vec<(&'static str, Vec<&'static str>)> {
        let callers = if self.side(id) == Some(Side::Kernel) { self.reached_from(id) } else { vec![id] };
        Library::group(callers.into_iter().flat_map(|id| &self.function(id).leaves).copied().collect::<BTreeSet<_>>())
    }

    /// Whether a function is a `main`; or leads to a kernel, and is either bound to Python or called by nothing.
    pub fn is_entry_point(&self, id: ItemId) -> bool {
        let function = self.function(id);
        let is_called_from_outside = function.caller_count == 0 || !function.python_names.is_empty();
        function.side == Side::Host && (self.is_main(id) || function.leads_to_kernel && is_called_from_outside)
    }

    pub fn is_main(&self, id: ItemId) -> bool {
        matches!(self.decl(id).bare().as_str(), "main" | "wmain" | "_tmain" | "WinMain" | "wWinMain")
            && self.index.item(id).scope == ScopeId::GLOBAL
    }

    /// The most prominent first.
    pub fn entry_points(&self) -> Vec<ItemId> {
        let mut entries: Vec<ItemId> =
            self.function_ids.iter().copied().filter(|&id| self.is_entry_point(id)).collect();
        entries.sort_by_key(|&id| {
            let (function, path) = (self.function(id), &self.sources.file(self.index.file(id)).path);
            Reverse(Prominence {
                leads_to_kernel: function.leads_to_kernel,
                is_main: self.is_main(id),
                is_in_python: !function.python_names.is_empty(),
                folder_depth: Reverse(path.matches('/').count()),
            })
        });
        entries
    }

    /// The `__device__` functions that no kernel calls or takes the address of.
    pub fn unreached_device_functions(&self) -> Vec<ItemId> {
        let mentioned =
            self.references.iter().filter(|(from, ..)| self.side(*from).is_none()).map(|reference| reference.2);
        let mut search = petgraph::visit::Dfs::empty(&self.graph);
        search.stack.extend(self.kernels().chain(mentioned).filter_map(|id| Some(self.functions.get(&id)?.node)));
        while search.next(&self.graph).is_some() {}
        // Destructors and conversions are called with no trace in the source.
        let is_plain = |id: ItemId| {
            self.decl(id).function().is_some_and(|function| {
                matches!(function.role, crate::syntax::Role::Plain | crate::syntax::Role::Constructor)
            })
        };
        let is_unreached = |&id: &ItemId| {
            self.side(id) == Some(Side::Device)
                && is_plain(id)
                && !search.discovered.contains(self.function(id).node.index())
        };
        self.function_ids.iter().copied().filter(is_unreached).collect()
    }

    /// The functions that a bare or qualified name, or a key, may mean.
    pub fn functions_named(&self, name: &str, file: Option<&str>) -> Vec<ItemId> {
        let file = file.map(|file| file.replace('\\', "/").trim_start_matches("./").to_owned());
        let is_named = |id: ItemId| {
            self.function(id).key == name.trim_start_matches("./")
                || name.ends_with(self.decl(id).bare().as_str())
                    && format!("::{}", self.index.qualified_name(id))
                        .ends_with(&format!("::{}", name.trim_start_matches("::")))
        };
        let path = |id: ItemId| &self.sources.file(self.index.file(id)).path;
        let named: Vec<ItemId> = self.function_ids.iter().copied().filter(|&id| is_named(id)).collect();
        let Some(file) = file else { return named };
        let exact = named.iter().any(|&id| *path(id) == file);
        named.into_iter().filter(|&id| *path(id) == file || !exact && path(id).ends_with(&format!("/{file}"))).collect()
    }

    /// The one function that a user's words mean. With `kernels_only`, others are passed over.
    pub fn pick(&self, name: &str, file: Option<&str>, kernels_only: bool) -> Result<ItemId, Failure> {
        let is_kernel = |id: &ItemId| self.side(*id) == Some(Side::Kernel);
        let is_live = |id: &ItemId| self.index.visibility(*id, self.index.context(*id).unit) == 2;
        let mut found = self.functions_named(name, file);
        let is_exact = |id: &ItemId| self.index.qualified_name(*id) == name && name.contains("::");
        for prefer in [&is_kernel as &dyn Fn(&ItemId) -> bool, &is_live, &is_exact] {
            if found.iter().any(prefer) {
                found.retain(prefer);
            }
        }
        // One definition that is read for several meanings of its header goes by its first.
        found.dedup_by_key(|&mut id| {
            (self.decl(id).span, self.index.qualified_name(id), self.decl(id).generated.clone())
        });
        let what = if kernels_only { "kernel" } else { "function" };
        match found[..] {
            [only] if kernels_only && !is_kernel(&only) => {
                Err(Failure::new(format!("`{name}` is not a kernel"), "name a __global__ function"))
            }
            [only] => Ok(only),
            [] => {
                let names = self
                    .function_ids
                    .iter()
                    .filter(|id| !kernels_only || is_kernel(id))
                    .map(|&id| self.decl(id).bare().as_str());
                let elsewhere = self
                    .functions_named(name, None)
                    .first()
                    .map(|&id| format!("there is one at {}", self.sources.place(self.decl(id).span)));
                let hint = elsewhere.or_else(|| nearest(name, names).map(|near| format!("did you mean `{near}`?")));
                let place = file.map(|file| format!(" in {file}")).unwrap_or_default();
                Err(Failure::new(
                    format!("no {what} is called `{name}`{place}"),
                    hint.unwrap_or_else(|| "`cudoc json` lists them all".into()),
                ))
            }
            _ => {
                let keys: Vec<&str> = found.iter().map(|&id| self.function(id).key.as_str()).collect();
                Err(Failure::new(
                    format!("`{name}` could be {}", keys.join(" or ")),
                    "pick one with --file, or give one of these as the name",
                ))
            }
        }
    }
}

fn side(index: &Index, id: ItemId) -> Side {
    let mut specs = &index.decl(id).specs;
    if !(specs.global || specs.device || specs.host) {
        specs = index.prototypes(id).next().map_or(specs, |prototype| &index.decl(prototype).specs);
    }
    match (specs.global, specs.device, specs.host) {
        (true, ..) => Side::Kernel,
        (_, true, true) => Side::HostDevice,
        (_, true, false) => Side::Device,
        _ => Side::Host,
    }
}

/// What puts an entry point before another, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Prominence {
    leads_to_kernel: bool,
    is_main: bool,
    is_in_python: bool,
    folder_depth: Reverse<usize>,
}
