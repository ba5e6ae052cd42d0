//! Launches, copies and calls of libraries: from their arguments to an entry of the journal.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use ustr::Ustr;

use super::{Entry, POINTER, Passed, Source, SymbolId, Target, number};
use crate::machine::action::Operand;
use crate::machine::ir::OriginId;
use crate::machine::run::memory::address_of_local;
use crate::machine::run::{Extent, Machine, Value};
use crate::machine::runtime::{Role, Work};
use crate::machine::term::{Term, TermId};
use crate::machine::trace::Reason;
use crate::syntax::{NAMELESS, Scalar};

/// The fields of the structs that describe work, in the runtime's and the driver's spellings. Those of one row stand for
/// one another.
const FIELDS: [(&[&str], Role); 9] = [
    (&["func", "kernel.func"], Role::Kernel),
    (&["blockDim"], Role::Block),
    (&["kernelParams", "kernel.kernelParams"], Role::Parameters),
    (&["stream", "hStream"], Role::Stream),
    (&["srcPtr", "srcPtr.ptr", "srcHost", "srcDevice"], Role::Read),
    (&["srcArray"], Role::Read),
    (&["dstPtr", "dstPtr.ptr", "dstHost", "dstDevice", "dst"], Role::Write),
    (&["dstArray"], Role::Write),
    (&["res.array.array", "res.linear.devPtr", "res.pitch2D.devPtr", "res.mipmap.mipmap"], Role::Link),
];

/// What the headers call the stream that null stands for.
const DEFAULT_STREAM: [&str; 4] = ["cudaStreamDefault", "cudaStreamLegacy", "CU_STREAM_LEGACY", "hipStreamDefault"];

/// Of more streams or events than this that a value may be, it is called as it is written.
const MOST_HANDLES: usize = 3;

/// A call whose arguments are being read.
#[derive(Clone)]
struct Reading {
    entry: Entry,
    subject: Option<SymbolId>,
    linked: Vec<SymbolId>,
    arguments: usize,
    is_beta_zero: bool,
    is_pointer_attribute: bool,
    is_idle: bool,
    /// False if it runs on the stream of a handle that was not seen to be given one.
    knows_stream: bool,
    /// The nodes at the two ends of a graph's edges; `None` where they cannot be read.
    predecessors: Option<Vec<SymbolId>>,
    successors: Option<Vec<SymbolId>>,
    edge_count: Option<usize>,
}

fn pointer_at(offset: u32) -> Extent {
    Extent { offset, size: POINTER, scalar: Some(Scalar::U64) }
}

impl Machine<'_, '_> {
    pub(super) fn start_work(
        &mut self,
        name: Ustr,
        work: Work,
        operands: &[Operand],
        values: &[Value],
        origin: OriginId,
    ) {
        let entry = Entry {
            work,
            name,
            origin,
            target: Target::Unknown,
            block: None,
            block_text: *NAMELESS,
            passed: Vec::new(),
            numbers: Vec::new(),
            stream: None,
            event: None,
            awaits_device: work == Work::Synchronize && operands.iter().all(|operand| operand.role == Role::Other),
            graph: None,
            capture: None,
            node: None,
            written: Vec::new(),
            scopes: self.host().journal.scopes(),
        };
        let mut call = Reading {
            entry,
            subject: None,
            linked: Vec::new(),
            arguments: 0,
            is_beta_zero: false,
            is_pointer_attribute: false,
            is_idle: false,
            knows_stream: true,
            predecessors: Some(Vec::new()),
            successors: None,
            edge_count: None,
        };
        for (operand, value) in operands.iter().zip(values) {
            self.read_argument(&mut call, operand.role, operand, value);
        }
        call.entry.node = call.subject;
        let is_described = operands.iter().any(|operand| operand.role == Role::Description);
        if is_described {
            self.forget_variables(&call.entry.written);
        }
        let (span, host) = (self.span(origin), self.host());
        let is_of_graph =
            matches!(work, Work::Node | Work::Renew | Work::Connect | Work::BeginCapture | Work::EndCapture);
        let is_link = work == Work::Setup && (!call.linked.is_empty() || call.entry.stream.is_some());
        if is_described || is_of_graph || is_link {
            host.journal.note_set_up();
        }
        match (&call.predecessors, call.subject) {
            (Some(all), Some(node)) => host.graphs.edges.extend(all.iter().map(|&before| (before, node))),
            (None, Some(node)) => drop(host.graphs.with_unknown_edges.insert(node)),
            (_, None) => {}
        }
        match (work, call.subject) {
            (Work::Setup, Some(subject)) if call.is_pointer_attribute => {
                host.links.entry(subject).or_default().extend(call.linked);
            }
            (Work::Setup, Some(subject)) if operands.iter().any(|operand| operand.role == Role::Stream) => {
                host.links.insert(subject, Vec::from_iter(call.entry.stream));
            }
            (Work::Setup, Some(subject)) if !call.linked.is_empty() => drop(host.links.insert(subject, call.linked)),
            (Work::Setup, _) => {}
            (Work::BeginCapture, _) => host.begin_capture(&call.entry),
            (Work::EndCapture, made) => host.end_capture(&call.entry, made),
            (Work::Connect, _) => match (call.predecessors, call.successors, call.edge_count) {
                (Some(from), Some(to), Some(count)) if count <= from.len().min(to.len()) => {
                    host.graphs.edges.extend(from.into_iter().zip(to).take(count));
                }
                _ => host.note_unknown_edges(span),
            },
            (Work::RunGraph, executable) => {
                let graph = executable.and_then(|executable| self.stands_for(executable).first().copied());
                let nodes = self.host().journal.entries.iter().filter(|node| node.graph.is_some());
                let written: Vec<usize> = nodes.flat_map(|node| node.written.iter().copied()).collect();
                self.forget_variables(&written);
                self.host().journal.entries.push(Entry { graph, ..call.entry });
            }
            (Work::Renew, node) => {
                match host.journal.entries.iter_mut().rfind(|own| node.is_some() && own.node == node) {
                    Some(own) => own.widen(call.entry),
                    None => host.gaps.push(Reason::new("it is not known which node gets these arguments", span)),
                }
            }
            (Work::Node, _) if matches!(call.entry.target, Target::Unknown) => {}
            (Work::Node, _) => host.journal.entries.push(Entry { work: Work::Launch, ..call.entry }),
            _ if call.is_idle => {}
            _ => host.enqueue(call.entry, call.knows_stream),
        }
    }

    fn forget_variables(&mut self, slots: &[usize]) {
        for &slot in slots {
            let address = self.address(address_of_local(slot, 0));
            self.forget(&address, None, None, 0);
        }
    }

    fn read_argument(&mut self, call: &mut Reading, role: Role, operand: &Operand, value: &Value) {
        let symbols = self.symbols_in(value);
        // Descriptors of the same buffers are no choice.
        let is_choice = symbols.windows(2).any(|pair| self.stands_for(pair[0]) != self.stands_for(pair[1]));
        if role.changes_pointee() && role != Role::NewSubject {
            call.entry.written.extend(self.sources_of(value).into_iter().filter_map(Source::slot));
        }
        let pass = |call: &mut Reading, role: Role, buffers: Vec<SymbolId>| {
            call.entry.passed.push(Passed { role, position: 0, field: *NAMELESS, buffers, is_choice });
        };
        match role {
            Role::Other | Role::Value => {}
            Role::Factor => self.read_factor(call, value),
            Role::Consume => [Role::Read, Role::Unknown].into_iter().for_each(|role| {
                self.read_argument(call, role, &Operand { is_pointer: true, ..Operand::default() }, value)
            }),
            Role::DoubleBuffer => self.read_argument(call, Role::Update, operand, value),
            Role::Predecessors => call.predecessors = self.nodes_at(value),
            Role::Successors => call.successors = self.nodes_at(value),
            Role::EdgeCount => call.edge_count = number(value).and_then(|count| count.try_into().ok()),
            Role::Unknown if !operand.is_pointer => {}
            Role::Range => pass(call, Role::Unknown, self.buffers(value)),
            Role::Addend if call.is_beta_zero => {}
            Role::Read | Role::Write | Role::Update | Role::Unknown | Role::Addend | Role::Sum => {
                let role = match role {
                    Role::Addend => Role::Read,
                    Role::Sum if call.is_beta_zero => Role::Write,
                    Role::Sum => Role::Update,
                    role => role,
                };
                // A library's scalars, such as `&alpha`, are no buffers.
                let is_scalar = role == Role::Unknown && number(value).is_some();
                let mut buffers = if is_scalar { Vec::new() } else { self.buffers(value) };
                // Where it is not known whence a pointer came, it is called as it is written.
                let is_untraced = buffers.is_empty() && symbols.is_empty() && number(value).is_none();
                if is_untraced && role != Role::Unknown && !operand.text.is_empty() {
                    buffers.push(self.make_symbol(operand.text, 0, false, 0));
                }
                pass(call, role, buffers);
            }
            Role::Beta => {
                call.is_beta_zero = self.points_to_zero(value);
                self.read_factor(call, value);
            }
            Role::Workspace => call.is_idle = number(value) == Some(0),
            Role::Stream => call.entry.stream = self.any_stream(value, operand),
            Role::Handle => {
                let handle = self.handle(value);
                let streams = handle.and_then(|handle| self.host().links.get(&handle));
                call.knows_stream = streams.is_some();
                call.entry.stream = streams.and_then(|streams| streams.first().copied());
            }
            Role::Event => call.entry.event = self.any_handle(value, operand),
            Role::Graph => call.entry.graph = self.handle(value),
            Role::Subject => call.subject = self.handle(value),
            Role::NewSubject => {
                let subject = self.pointee(value);
                call.subject = self.handle(&subject);
            }
            Role::Link => call.linked.extend(self.buffers(value)),
            Role::Attribute => {
                let attribute = self.handle(value);
                call.is_pointer_attribute =
                    attribute.is_some_and(|id| self.host().symbols.name(id).ends_with("_POINTER"));
            }
            Role::AttributeValue if call.is_pointer_attribute => {
                let pointer = self.pointee(value);
                call.linked.extend(self.buffers(&pointer));
            }
            Role::AttributeValue => {}
            Role::Carrier => {
                let carried = self.handle(value).and_then(|id| self.host().links.get(&id).cloned());
                pass(call, Role::Unknown, carried.unwrap_or_default());
            }
            Role::Kernel => {
                call.entry.name = if operand.text.is_empty() { call.entry.name } else { operand.text };
                let links = &self.host().links;
                let names: Vec<SymbolId> = symbols.iter().filter_map(|id| links.get(id)).flatten().copied().collect();
                call.entry.target = match number(value) {
                    Some(handle) => Target::Function(handle),
                    None if names.is_empty() => Target::Unknown,
                    None => Target::Named(names),
                };
            }
            Role::Block => (call.entry.block, call.entry.block_text) = (self.block_of(value), operand.text),
            Role::Parameters => self.read_parameters(call, operand, value),
            Role::Description => self.read_descriptions(call, operand, value),
            Role::Argument => self.read_kernel_argument(call, operand, value),
        }
    }

    /// A scalar in one of the host's own variables is no buffer, but one that a pointer leads to is.
    fn read_factor(&mut self, call: &mut Reading, pointer: &Value) {
        let (sources, symbols) = (self.sources_of(pointer), &self.host().symbols);
        let is_in_buffer = |source: &Source| match *source {
            Source::Symbol(_) => true,
            Source::Place(place) => symbols.get(place).within.is_some(),
            Source::Variable(_) => false,
        };
        if !sources.is_empty() && sources.iter().all(is_in_buffer) {
            self.read_argument(call, Role::Read, &Operand { is_pointer: true, ..Operand::default() }, pointer);
        }
    }

    /// The handles of a graph's nodes in a variable, from an address to its end.
    fn nodes_at(&mut self, array: &Value) -> Option<Vec<SymbolId>> {
        let address = number(array)?;
        if address == 0 {
            return Some(Vec::new());
        }
        let (slot, first) = self.variable_at(address)?;
        let end = self.state[slot].as_ref()?.extent.size;
        let mut node_at = |offset| {
            let element = self.read_local(slot, pointer_at(offset));
            self.handle(&element)
        };
        Some((first..end).step_by(POINTER as usize).map_while(&mut node_at).collect())
    }

    fn read_kernel_argument(&mut self, call: &mut Reading, operand: &Operand, value: &Value) {
        let position = call.arguments;
        call.arguments += 1;
        let known = number(value).filter(|&number| operand.is_integer || operand.is_pointer && number == 0);
        call.entry.numbers.extend(known.map(|number| (position, number)));
        if operand.is_pointer {
            let buffers = self.buffers(value);
            return call.entry.passed.push(Passed {
                role: Role::Argument,
                position,
                field: *NAMELESS,
                buffers,
                is_choice: true,
            });
        }
        for &(field, offset) in &operand.fields {
            let whole = Extent { offset: 0, size: operand.size, scalar: None };
            let pointer = value.read(whole, pointer_at(offset), &mut self.terms);
            let mut buffers = self.buffers(&pointer);
            let symbols = &mut self.host().symbols;
            for buffer in buffers.iter_mut().filter(|_| operand.size > POINTER) {
                if symbols.get(*buffer).size == operand.size {
                    *buffer = symbols.part(*buffer, field, POINTER);
                }
            }
            call.entry.passed.push(Passed { role: Role::Argument, position, field, buffers, is_choice: true });
        }
    }

    /// `void* args[] = {&a, &b}`.
    fn read_parameters(&mut self, call: &mut Reading, operand: &Operand, array: &Value) {
        let Some((slot, first)) = number(array).and_then(|address| self.variable_at(address)) else { return };
        let end = self.state[slot].as_ref().map_or(0, |variable| variable.extent.size);
        let pointer = Operand { is_pointer: true, ..Operand::default() };
        for (position, offset) in (first..end).step_by(POINTER as usize).enumerate() {
            let address = self.read_local(slot, pointer_at(offset));
            let value = self.pointee(&address);
            let record = operand.pointees.get(position).filter(|pointee| pointee.size > 0);
            self.read_kernel_argument(call, record.unwrap_or(&pointer), &value);
        }
    }

    /// Reads each of the descriptions that an address may lead to.
    fn read_descriptions(&mut self, call: &mut Reading, operand: &Operand, address: &Value) {
        let slots: Option<Vec<usize>> = self.sources_of(address).into_iter().map(Source::slot).collect();
        let Some(slots) = slots.filter(|slots| slots.len() > 1) else {
            return self.read_description(call, operand, address);
        };
        let before = call.clone();
        for (index, slot) in slots.into_iter().enumerate() {
            let (mut one, address) = (before.clone(), self.address(address_of_local(slot, 0)));
            self.read_description(&mut one, operand, &address);
            if index == 0 {
                *call = one;
            } else {
                call.entry.widen(one.entry);
                call.linked.extend(one.linked);
            }
        }
    }

    fn read_description(&mut self, call: &mut Reading, operand: &Operand, address: &Value) {
        let description = self.pointee(address);
        let object = self.handle(&description);
        for (paths, role) in FIELDS {
            let whole = Extent { offset: 0, size: operand.size, scalar: None };
            let declared = operand.fields.iter().filter(|(name, _)| paths.contains(&name.trim_start_matches('.')));
            let mut values: Vec<Value> =
                declared.map(|&(_, offset)| description.read(whole, pointer_at(offset), &mut self.terms)).collect();
            let host = self.host();
            let place = |path: &&'static str| {
                path.split('.').try_fold(object?, |whole, field| host.symbols.existing_part(whole, field))
            };
            values.extend(host.stores.latest(&paths.iter().filter_map(place).collect::<Vec<_>>(), &host.journal));
            let value = match &values[..] {
                [] => continue,
                [only] => only.clone(),
                several => {
                    let sources: Vec<Source> = several.iter().flat_map(|value| self.sources_of(value)).collect();
                    self.value_from(sources)
                }
            };
            self.read_argument(call, role, &Operand { is_pointer: true, ..Operand::default() }, &value);
        }
    }

    /// What lies at an address: a whole variable, or further into one, a pointer.
    fn pointee(&mut self, address: &Value) -> Value {
        if let Some((slot, offset)) = number(address).and_then(|address| self.variable_at(address)) {
            let Some(whole) = self.state[slot].as_ref().map(|variable| variable.extent) else { return Self::UNDEFINED };
            return self.read_local(slot, if offset > 0 { pointer_at(offset) } else { whole });
        }
        let places = self.symbols_in(address);
        self.value_from(places.into_iter().map(Source::Symbol).collect::<Vec<_>>())
    }

    /// Whether a pointer leads to 0, whichever of several variables it leads to.
    fn points_to_zero(&mut self, pointer: &Value) -> bool {
        if number(pointer).is_some() {
            return number(&self.pointee(pointer)) == Some(0);
        }
        let sources = self.sources_of(pointer);
        let mut is_zero = |source: &Source| {
            let Source::Variable(slot) = *source else { return false };
            let whole = self.state[slot].as_ref().map(|variable| variable.extent);
            whole.is_some_and(|whole| number(&self.read_local(slot, whole)) == Some(0))
        };
        !sources.is_empty() && sources.iter().all(&mut is_zero)
    }

    fn block_of(&mut self, value: &Value) -> Option<[i64; 3]> {
        let Value::Record(_) = value else { return None };
        let whole = Extent { offset: 0, size: 12, scalar: None };
        let mut axis =
            |offset| number(&value.read(whole, Extent { offset, size: 4, scalar: Some(Scalar::U32) }, &mut self.terms));
        Some([axis(0)?, axis(4)?, axis(8)?])
    }

    /// The symbol of a stream, an event or the like. Null has none.
    fn handle(&mut self, value: &Value) -> Option<SymbolId> {
        if number(value).is_some() { None } else { self.symbols_in(value).first().copied() }
    }

    /// The same for a value that may be any of several, which then get a symbol together.
    fn any_handle(&mut self, value: &Value, operand: &Operand) -> Option<SymbolId> {
        let (first, all) = (self.handle(value)?, self.symbols_in(value));
        let symbols = &self.host().symbols;
        let is_handle = |&id: &SymbolId| {
            let is_whole = all.iter().any(|&part| symbols.wholes(part).any(|whole| whole == id));
            !is_whole && !(1..POINTER).contains(&symbols.get(id).size)
        };
        let handles: Vec<SymbolId> = all.iter().copied().filter(is_handle).collect();
        let names: BTreeSet<String> = handles.iter().map(|&id| symbols.name(id)).collect();
        let name = match names.len() {
            0 | 1 => return Some(handles.first().copied().unwrap_or(first)),
            count if count > MOST_HANDLES && !operand.text.is_empty() => operand.text,
            _ => Vec::from_iter(names).join(" or ").as_str().into(),
        };
        Some(self.make_symbol(name, 0, false, 0))
    }

    /// The same for a stream, where null is one of those that it may be.
    fn any_stream(&mut self, value: &Value, operand: &Operand) -> Option<SymbolId> {
        let (named, term) = (self.any_handle(value, operand)?, value.term(&mut self.terms));
        if DEFAULT_STREAM.contains(&self.host().symbols.name(named).as_str()) {
            return None;
        }
        if !self.is_null_on_a_path(term) {
            return Some(named);
        }
        let name = format!("{} or the default stream", self.host().symbols.name(named));
        Some(self.make_symbol(name.as_str().into(), 0, false, 0))
    }

    /// Whether null is among the values that branches and loops have merged into one.
    fn is_null_on_a_path(&self, merged: TermId) -> bool {
        // Term 0 is what was never assigned.
        let (mut pending, mut seen) = (vec![merged], FxHashSet::from_iter([0]));
        while let Some(id) = pending.pop() {
            match self.terms.get(id) {
                _ if !seen.insert(id) => {}
                Term::Const(0) | Term::Name(_, 0) => return true,
                Term::Either(_, one, other) | Term::Choice(_, one, other) => pending.extend([one, other]),
                Term::Carried(_, inner) | Term::Variable(_, inner) => pending.push(inner),
                _ => {}
            }
        }
        false
    }

    /// The buffers that a pointer or a descriptor may lead into.
    pub(super) fn buffers(&mut self, pointer: &Value) -> Vec<SymbolId> {
        if number(pointer) == Some(0) {
            return Vec::new();
        }
        let (sources, mut buffers) = (self.sources_of(pointer), Vec::new());
        // What is loaded from an unknown element of an array has that array among its sources.
        let has_symbol = sources.iter().any(|source| !matches!(source, Source::Variable(_)));
        for source in sources {
            match source {
                // A number that went into an offset, or that lies beside the pointers in a record.
                Source::Symbol(id) if (1..POINTER).contains(&self.host().symbols.get(id).size) => {}
                Source::Symbol(id) => buffers.extend(self.stands_for(id)),
                Source::Place(id) => buffers.push(self.host().symbols.get(id).within.unwrap_or(id)),
                Source::Variable(_) if has_symbol => {}
                Source::Variable(slot) => buffers.extend(self.symbol_of_variable(slot)),
            }
        }
        // A record whose field was read on one path alone is still there on the other.
        let symbols = &self.host().symbols;
        let wholes: FxHashSet<SymbolId> = buffers.iter().flat_map(|&part| symbols.wholes(part)).collect();
        buffers.retain(|buffer| !wholes.contains(buffer));
        buffers
    }

    fn stands_for(&mut self, id: SymbolId) -> SmallVec<[SymbolId; 2]> {
        self.host().links.get(&id).map_or(smallvec![id], |linked| linked[..].into())
    }
}
