//! The entries of a run's journal as steps: each launch with its kernel, and each graph's nodes where the graph runs.

use std::collections::BTreeMap;

use super::handles::kernels_named;
use super::parent::Parent;
use super::wording::Wording;
use super::{Argument, Buffer, BufferId, Frame, FrameKind, Kind, Pipeline, Stage, add_new};
use crate::config::Failure;
use crate::lower::{Lowerer, Program};
use crate::machine::Reason;
use crate::machine::action::{ScopeKind, Test};
use crate::machine::run::{Entry, Host, SymbolId, Target};
use crate::machine::runtime::{Role, Work};
use crate::model::ItemId;
use crate::syntax::joined;

/// Beyond so many steps, what kernels start is left out.
const MOST_STEPS: usize = 2000;
/// A ring of pointers that a kernel hands on to itself takes one run for each of them.
const MOST_RUNS: usize = 16;

struct Builder<'b, 'a> {
    pipeline: &'b mut Pipeline,
    program: &'a Program<'a>,
    lowerer: &'b Lowerer<'a>,
    host: &'b Host,
    wording: Wording<'b, 'a>,
    /// The kernel that is run, if it is no host function.
    parent: Option<&'b Parent<'b>>,
}

/// Runs the function that a lowerer is ready for, and adds its steps. If an argument is wrong, it adds none.
pub(super) fn add_run<'a>(
    pipeline: &mut Pipeline,
    program: &'a Program<'a>,
    (lowerer, function): (&mut Lowerer<'a>, ItemId),
    given: &BTreeMap<String, String>,
    parent: Option<&Parent>,
) -> Result<(), Failure> {
    let call = lowerer.host_entry(function, given)?;
    let globals = lowerer.host.as_ref().map_or(&[][..], |host| &host.globals);
    let host = Host::run(&lowerer.code, program.model.sources, lowerer.frame.slots, globals, &call);
    let arguments = parent.map(|parent| parent.arguments.clone()).unwrap_or_default();
    let wording = Wording::new(program.model, &lowerer.code, arguments);
    add_all(Builder { pipeline, program, lowerer, host: &host, wording, parent });
    super::gaps::add_gaps(pipeline, program, &lowerer.code, &host);
    for gap in host.gaps.into_iter().chain(lowerer.host.iter().flat_map(|host| &host.gaps).cloned()) {
        pipeline.note_gap(gap);
    }
    Ok(())
}

fn add_all(mut builder: Builder) {
    let host = builder.host;
    let entries = &host.journal.entries;
    let runs = |entry: &Entry, graph: SymbolId| entry.work == Work::RunGraph && entry.graph == Some(graph);
    for (index, entry) in entries.iter().enumerate() {
        let (mut frames, stream) = (builder.frames(entry), entry.stream.map(|id| host.symbols.name(id)));
        let Some(graph) = entry.graph else {
            builder.add(entry, frames, stream);
            continue;
        };
        let (id, name) = (index, host.symbols.name(graph));
        let frame = |text: String| Frame { id, kind: FrameKind::Graph, text: text.into(), scope: None };
        // The streams and events of a capture only give the graph its edges. It runs on the stream of its launch.
        let is_node = |node: &Entry| !matches!(node.work, Work::RunGraph | Work::Record | Work::Wait);
        let nodes = entries[..index].iter().filter(|node| node.graph == Some(graph) && is_node(node));
        if !runs(entry, graph) {
            if is_node(entry) && !entries[index..].iter().any(|later| runs(later, graph)) {
                frames.push(Frame { id: graph, ..frame(format!("added to the graph {name}, to run later")) });
                builder.add(entry, frames, Some("the stream of its graph".into()));
            }
        } else if nodes.clone().next().is_none() {
            builder.add(entry, frames, stream);
        } else {
            let (nodes, is_order_known) = host.in_edge_order(&nodes.collect::<Vec<_>>());
            if !is_order_known {
                let text = format!("not all edges of the graph {name} are known, so the order of its nodes may differ");
                builder.pipeline.note_gap(Reason::new(text, builder.lowerer.code.origins[entry.origin as usize].span));
            }
            for node in nodes {
                let mut own = builder.frames(node);
                let shared = own.iter().zip(&frames).take_while(|(own, outer)| own == outer).count();
                own.drain(..shared);
                // A loop that makes a graph in each iteration does not repeat the nodes of one.
                let maker = host.made_in_loop.get(&graph);
                own.retain(|frame| frame.kind != FrameKind::Loop || maker.is_none_or(|maker| frame.id > *maker));
                let around = [&frames[..], &[frame(format!("the graph {name}"))], &own].concat();
                builder.add(node, around, stream.clone());
            }
        }
    }
}

impl Builder<'_, '_> {
    fn frames(&mut self, entry: &Entry) -> Vec<Frame> {
        self.wording.frames(&entry.scopes, self.lowerer.code.origins[entry.origin as usize].span)
    }

    fn buffers(&mut self, symbols: &[SymbolId]) -> Vec<BufferId> {
        symbols.iter().flat_map(|&id| self.buffers_of(id)).collect()
    }

    fn buffers_of(&mut self, id: SymbolId) -> Vec<BufferId> {
        let (names, key) = (&self.host.symbols, self.host.symbols.get(id).key);
        let mut owner = names.owner(id);
        if let Some(parent) = self.parent
            && let (root, path) = names.path(id)
            && root != Host::WORLD
            && names.owner(root).is_none()
        {
            let params = self.program.model.decl(parent.kernel).params();
            if let Some(buffers) = parent.buffers(self.pipeline, params, (&names.name(root), &path), key) {
                return buffers;
            }
            owner = Some(parent.kernel);
        }
        let buffer = match names.name(id) {
            // The driver is given a global's name as a string.
            name if name.starts_with('"') => Buffer { name: name.trim_matches('"').into(), owner: None, key },
            name => Buffer { name, owner, key },
        };
        vec![self.pipeline.buffer(buffer)]
    }

    fn add(&mut self, entry: &Entry, mut frames: Vec<Frame>, stream: Option<String>) {
        let kind = match entry.work {
            Work::Launch => Kind::Launch,
            Work::Copy => Kind::Copy,
            Work::Fill => Kind::Fill,
            Work::Callee(function) => Kind::Call(function),
            Work::Record => Kind::Record,
            Work::Wait => Kind::Wait,
            // In a kernel, a library's call is a part of the thread's own work.
            _ if self.parent.is_some() => return,
            Work::Synchronize => Kind::HostWait { whole_device: entry.awaits_device },
            _ => Kind::Library,
        };
        let outer = self.parent.map(|parent| parent.launch);
        frames.splice(..0, outer.into_iter().flat_map(|launch| launch.frames.clone()));
        let numbers = |[x, y, z]: [i64; 3]| joined(&[x, y, z][..if z > 1 { 3 } else { 1 + usize::from(y > 1) }]);
        let mut step = Stage {
            kind,
            name: entry.name.to_string(),
            kernel: None,
            template_args: String::new(),
            template_values: if let Target::Function(handle) = entry.target {
                self.lowerer.template_values(handle)
            } else {
                None
            },
            block: entry.block.map_or(entry.block_text.to_string(), numbers),
            span: self.lowerer.code.origins[entry.origin as usize].span,
            reads: Vec::new(),
            writes: Vec::new(),
            unknown: Vec::new(),
            one_of: Vec::new(),
            stream: stream.or_else(|| outer?.stream.clone()),
            event: entry.event.map(|id| self.host.symbols.name(id)),
            frames,
            arguments: Vec::new(),
        };
        for passed in &entry.passed {
            let mut buffers = Vec::new();
            add_new(&mut buffers, &self.buffers(&passed.buffers));
            let is_choice = passed.is_choice || passed.buffers.len() == 1;
            step.one_of.extend((is_choice && buffers.len() > 1).then(|| buffers.clone()));
            if matches!(passed.role, Role::Read | Role::Update) {
                add_new(&mut step.reads, &buffers);
            }
            match passed.role {
                Role::Write | Role::Update => add_new(&mut step.writes, &buffers),
                Role::Unknown => add_new(&mut step.unknown, &buffers),
                Role::Argument => {
                    step.arguments.push(Argument { position: passed.position, field: passed.field.as_str(), buffers })
                }
                _ => {}
            }
        }
        let kernels = if kind == Kind::Launch { self.kernels(entry, &mut step) } else { Vec::new() };
        for (kernel, template_args) in &kernels {
            let name = self.program.model.decl(*kernel).bare().to_string();
            let mut step = Stage { name, kernel: Some(*kernel), template_args: template_args.clone(), ..step.clone() };
            if kernels.len() > 1 {
                let text = format!("the kernel is {}", step.full_name()).into();
                let scope = Some(ScopeKind::Side(Test::Callee(entry.origin, *kernel), true));
                step.frames.push(Frame { id: self.pipeline.steps.len(), kind: FrameKind::Condition, text, scope });
            }
            let parent = self.program.is_parent(*kernel).then(|| step.clone());
            self.pipeline.steps.push(step);
            if let Some(launch) = parent {
                self.add_children(*kernel, entry, launch);
            }
        }
        self.pipeline.steps.extend(kernels.is_empty().then_some(step));
    }

    /// The kernels that a launch may start, with their template arguments.
    fn kernels(&self, entry: &Entry, step: &mut Stage) -> Vec<(ItemId, String)> {
        let model = self.program.model;
        // The graph has a launch through a wrapper where the wrapper is called.
        let calls = entry.scopes.iter().rev().filter(|scope| matches!(scope.kind, ScopeKind::Callee(_)));
        let places = std::iter::once(entry.origin).chain(calls.map(|scope| scope.origin));
        let launches =
            places.filter_map(|origin| Some(self.program.launches(self.lowerer.code.origins[origin as usize].expr?)));
        let in_graph = launches.into_iter().find(|launches| !launches.is_empty()).unwrap_or_default();
        match &entry.target {
            Target::Function(handle) if let Some((mut overloads, args)) = self.lowerer.kernels_behind(*handle) => {
                overloads.retain(|&id| model.side(id).is_some());
                overloads.sort_unstable();
                overloads.dedup();
                let is_chosen = |id: &ItemId| in_graph.iter().any(|launch| launch.kernel == *id);
                if overloads.iter().any(is_chosen) {
                    overloads.retain(is_chosen);
                }
                overloads.into_iter().map(|kernel| (kernel, args.clone())).collect()
            }
            Target::Named(names) => {
                let literals: Vec<String> = names.iter().map(|&name| self.host.symbols.name(name)).collect();
                let names: Vec<&str> = literals.iter().map(|literal| literal.trim_matches('"')).collect();
                step.name = names.join(" or ");
                let named = kernels_named(model, &names, step.span.file);
                named.into_iter().map(|kernel| (kernel, String::new())).collect()
            }
            _ => in_graph.iter().map(|launch| (launch.kernel, launch.template_args.clone())).collect(),
        }
    }

    /// Adds the work that a kernel starts itself.
    fn add_children(&mut self, kernel: ItemId, entry: &Entry, mut launch: Stage) {
        let (model, id) = (self.program.model, self.pipeline.steps.len());
        if self.parent.is_some_and(|parent| parent.is_within(kernel)) {
            return;
        }
        if id > MOST_STEPS {
            let text = format!("what `{}` starts is over the pipeline length limit", launch.name);
            return self.pipeline.note_gap(Reason::new(text, launch.span));
        }
        let text = format!("launched by {}", launch.name).into();
        launch.frames.push(Frame { id, kind: FrameKind::Device, text, scope: None });
        // One run stands for all the depths of a kernel that launches itself, so the first one's arguments do not hold.
        let reached = model.reached_from(kernel);
        let is_recursive = model.calls_to(kernel).iter().any(|call| reached.contains(&call.from));
        let arguments = if is_recursive { Vec::new() } else { self.wording.launched_with(entry.origin, kernel) };
        for _ in 0..MOST_RUNS {
            self.pipeline.steps.truncate(id);
            let parent = Parent { kernel, launch: &launch, arguments: arguments.clone(), outer: self.parent };
            let given = if is_recursive { BTreeMap::new() } else { parent.given(model, &entry.numbers) };
            // A parameter whose type is not known may take no number.
            for given in [given, BTreeMap::new()] {
                let lowerer = &mut Lowerer::for_host(self.program, kernel, u32::MAX);
                if add_run(self.pipeline, self.program, (lowerer, kernel), &given, Some(&parent)).is_ok() {
                    break;
                }
            }
            let mut has_grown = false;
            for deeper in self.pipeline.steps[id..].iter().filter(|step| step.kernel == Some(kernel)) {
                has_grown |= launch.take_in(deeper, &self.pipeline.buffers);
            }
            if !has_grown {
                return;
            }
        }
        let text = format!("`{}` may hand itself more buffers than are shown", launch.name);
        self.pipeline.note_gap(Reason::new(text, launch.span));
    }
}
