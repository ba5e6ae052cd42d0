//! The entries of a run's journal as steps: each launch with its kernel, and each graph's nodes where the graph runs.

use super::handles::kernels_named;
use super::wording::Wording;
use super::{Argument, Buffer, BufferId, Frame, FrameKind, Kind, Pipeline, Stage, add_new};
use crate::kernel::action::{ScopeKind, Test};
use crate::kernel::lower::Lowerer;
use crate::kernel::program::Program;
use crate::kernel::run::{Entry, Host, SymbolId, Target};
use crate::kernel::runtime::{Role, Work};
use crate::model::{ItemId, Side};
use crate::syntax::{Expr, joined};

struct Builder<'b, 'a> {
    pipeline: &'b mut Pipeline,
    program: &'a Program<'a>,
    lowerer: &'b Lowerer<'a>,
    host: &'b Host,
    wording: Wording<'b, 'a>,
}

pub(super) fn add_all<'a>(pipeline: &mut Pipeline, program: &'a Program<'a>, lowerer: &Lowerer<'a>, host: &Host) {
    let mut builder = Builder { pipeline, program, lowerer, host, wording: Wording::new(program.model, &lowerer.code) };
    let entries = &host.journal.entries;
    let runs = |entry: &Entry, graph: SymbolId| entry.work == Work::RunGraph && entry.graph == Some(graph);
    for (index, entry) in entries.iter().enumerate() {
        let mut frames = builder.frames(entry);
        let Some(graph) = entry.graph else {
            builder.add(entry, frames, entry.stream);
            continue;
        };
        let (id, name) = (index, host.symbols.name(graph));
        let frame = |text: String| Frame { id, kind: FrameKind::Graph, text, scope: None };
        let mut nodes =
            entries[..index].iter().filter(|node| node.graph == Some(graph) && !runs(node, graph)).peekable();
        if !runs(entry, graph) {
            if !entries[index..].iter().any(|later| runs(later, graph)) {
                frames.push(Frame { id: graph, ..frame(format!("added to the graph {name}, to run later")) });
                builder.add(entry, frames, entry.stream);
            }
        } else if nodes.peek().is_none() {
            builder.add(entry, frames, entry.stream);
        } else {
            for node in nodes {
                let mut own = builder.frames(node);
                let shared = own.iter().zip(&frames).take_while(|(own, outer)| own == outer).count();
                own.drain(..shared);
                // A loop that makes a graph in each turn does not repeat the nodes of one.
                let maker = host.made_in_loop.get(&graph);
                own.retain(|frame| frame.kind != FrameKind::Loop || maker.is_none_or(|maker| frame.id > *maker));
                let around = [&frames[..], &[frame(format!("the graph {name}"))], &own].concat();
                builder.add(node, around, node.stream.or(entry.stream));
            }
        }
    }
}

impl Builder<'_, '_> {
    fn frames(&mut self, entry: &Entry) -> Vec<Frame> {
        self.wording.frames(&entry.scopes, self.lowerer.code.origins[entry.origin as usize].span)
    }

    fn buffers(&mut self, symbols: &[SymbolId]) -> Vec<BufferId> {
        let names = &self.host.symbols;
        let buffer = |&id: &SymbolId| match names.name(id) {
            // The driver is given a global's name as a string.
            name if name.starts_with('"') => Buffer { name: name.trim_matches('"').into(), owner: None },
            name => Buffer { name, owner: names.owner(id) },
        };
        symbols.iter().map(buffer).map(|buffer| self.pipeline.buffer(buffer)).collect()
    }

    fn add(&mut self, entry: &Entry, frames: Vec<Frame>, stream: Option<SymbolId>) {
        let kind = match entry.work {
            Work::Launch => Kind::Launch,
            Work::Copy => Kind::Copy,
            Work::Fill => Kind::Fill,
            Work::Callee(function) => Kind::Call(function),
            Work::Record => Kind::Record,
            Work::Wait => Kind::Wait,
            _ => Kind::Library,
        };
        let numbers = |[x, y, z]: [i64; 3]| joined(&[x, y, z][..if z > 1 { 3 } else { 1 + usize::from(y > 1) }]);
        let mut step = Stage {
            kind,
            name: entry.name.to_string(),
            kernel: None,
            template_args: String::new(),
            block: entry.block.map_or(entry.block_text.to_string(), numbers),
            span: self.lowerer.code.origins[entry.origin as usize].span,
            reads: Vec::new(),
            writes: Vec::new(),
            unknown: Vec::new(),
            one_of: Vec::new(),
            stream: stream.map(|id| self.host.symbols.name(id)),
            event: entry.event.map(|id| self.host.symbols.name(id)),
            frames,
            arguments: Vec::new(),
        };
        for passed in &entry.passed {
            let mut buffers = Vec::new();
            add_new(&mut buffers, &self.buffers(&passed.buffers));
            step.one_of.extend((passed.is_choice && buffers.len() > 1).then(|| buffers.clone()));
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
                let text = format!("the kernel is {}", step.full_name());
                let scope = Some(ScopeKind::Side(Test::Callee(entry.origin, *kernel), true));
                step.frames.push(Frame { id: self.pipeline.steps.len(), kind: FrameKind::Condition, text, scope });
            }
            let children = self.launched_by(*kernel, &step);
            self.pipeline.steps.extend(std::iter::once(step).chain(children));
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

    /// The launches that a kernel makes itself. They take on the buffers of the parameters that they pass on.
    fn launched_by(&self, kernel: ItemId, parent: &Stage) -> Vec<Stage> {
        let (model, id) = (self.program.model, self.pipeline.steps.len());
        let (mut functions, mut children, mut next) = (vec![kernel], Vec::new(), 0);
        while let Some(&function) = functions.get(next) {
            next += 1;
            for call in model.calls_from(function).into_iter().filter(|call| call.aside.is_none()) {
                let Some(launch) = call.launch.map(|launch| &model.launches[launch]) else {
                    let leads_on = model.function(call.to).leads_to_kernel && model.side(call.to) != Some(Side::Kernel);
                    functions.extend((leads_on && !functions.contains(&call.to)).then_some(call.to));
                    continue;
                };
                let frame = |kind, text: String| Frame { id, kind, text, scope: None };
                let mut frames = parent.frames.clone();
                frames.push(frame(FrameKind::Device, format!("launched by {}", parent.name)));
                frames.extend(launch.conditions.iter().map(|text| frame(FrameKind::Condition, text.clone())));
                let passed_on = |(position, arg): (usize, &Expr)| {
                    let names = arg.names();
                    let own =
                        model.decl(kernel).params().iter().position(|param| names.first() == Some(&param.name))?;
                    let argument = parent
                        .arguments
                        .iter()
                        .find(|argument| argument.position == own && argument.field.is_empty())?;
                    Some(Argument { position, ..argument.clone() }).filter(|_| function == kernel)
                };
                let arguments: Vec<Argument> = launch.args.iter().enumerate().filter_map(passed_on).collect();
                let pointers = model.decl(launch.kernel).params().iter().filter(|param| param.ty.element().is_some());
                // A pointer that the parent works out may lead into any of its own buffers.
                let mut unknown = Vec::new();
                if arguments.len() < pointers.count() {
                    parent.arguments.iter().for_each(|argument| add_new(&mut unknown, &argument.buffers));
                }
                children.push(Stage {
                    unknown,
                    name: model.decl(launch.kernel).bare().to_string(),
                    kernel: Some(launch.kernel),
                    template_args: launch.template_args.clone(),
                    block: launch.block.as_ref().map(|block| block.written(model.sources)).unwrap_or_default(),
                    span: launch.span,
                    frames,
                    arguments,
                    ..parent.clone()
                });
            }
        }
        children
    }
}
