//! Which work goes into a graph that is being captured, and the order that a graph's edges give its nodes.

use rustc_hash::FxHashSet;

use super::symbols::{SymbolId, Symbols};
use super::{Entry, Host};
use crate::machine::runtime::Work;
use crate::machine::trace::Reason;

/// With `--default-stream per-thread`, it is the stream of all work that names none.
const PER_THREAD: [&str; 2] = ["cudaStreamPerThread", "CU_STREAM_PER_THREAD"];

/// A capture that has begun and not yet ended.
struct Capture {
    id: usize,
    /// The stream that it began on, and then those that have joined it by waiting for one of its events.
    streams: Vec<String>,
    events: Vec<String>,
    /// The graph, if that was given at the beginning.
    graph: Option<SymbolId>,
}

#[derive(Default)]
pub struct Graphs {
    open: Vec<Capture>,
    begun: usize,
    /// Pairs of nodes, of which the first runs before the second.
    pub(super) edges: Vec<(SymbolId, SymbolId)>,
    /// The nodes whose dependencies could not be read.
    pub(super) with_unknown_edges: FxHashSet<SymbolId>,
}

/// What two handles have in common if they may be the same: their name, or for elements, that of their list.
fn family(symbols: &Symbols, handle: Option<SymbolId>) -> String {
    let name = handle.map(|id| symbols.name(symbols.get(id).within.unwrap_or(id))).unwrap_or_default();
    if PER_THREAD.contains(&name.as_str()) { String::new() } else { name.split('[').next().unwrap_or_default().into() }
}

impl Host {
    pub(super) fn begin_capture(&mut self, call: &Entry) {
        let (stream, graphs) = (family(&self.symbols, call.stream), &mut self.graphs);
        graphs.begun += 1;
        graphs.open.push(Capture { id: graphs.begun, streams: vec![stream], events: Vec::new(), graph: call.graph });
    }

    /// Gives the work that was captured its graph, which is `made` unless the capture began with one.
    pub(super) fn end_capture(&mut self, call: &Entry, made: Option<SymbolId>) {
        let (stream, open) = (family(&self.symbols, call.stream), &mut self.graphs.open);
        let position = open.iter().rposition(|capture| capture.streams[0] == stream);
        let Some(capture) = position.or(open.len().checked_sub(1)).map(|position| open.remove(position)) else {
            return;
        };
        for entry in self.journal.entries.iter_mut().filter(|entry| entry.capture == Some(capture.id)) {
            entry.graph = entry.graph.or(capture.graph).or(made);
        }
    }

    /// Adds work to the journal, and to the capture that has its stream. Where the stream is not known, as that of a
    /// library's handle may not be, that is the latest capture.
    pub(super) fn enqueue(&mut self, mut entry: Entry, knows_stream: bool) {
        let (stream, event) = (family(&self.symbols, entry.stream), family(&self.symbols, entry.event));
        let has_it = |capture: &&mut Capture| {
            let joins = entry.work == Work::Wait && capture.events.contains(&event);
            let is_among = |name: &String| stream.split(" or ").any(|alternative| alternative == name);
            joins || !knows_stream || capture.streams.iter().any(is_among)
        };
        if let Some(capture) = self.graphs.open.iter_mut().rfind(has_it).filter(|_| entry.work != Work::Synchronize) {
            match entry.work {
                Work::Record => capture.events.push(event),
                Work::Wait => capture.streams.push(stream),
                _ => {}
            }
            entry.capture = Some(capture.id);
        }
        self.journal.entries.push(entry);
    }

    /// A graph's nodes in the order in which they were made, but each after all that it depends on. The flag is false
    /// if that order may be wrong, since nodes had to move and some edges are not known.
    pub fn in_edge_order<'e>(&self, nodes: &[&'e Entry]) -> (Vec<&'e Entry>, bool) {
        let mut handles = Vec::new();
        let mut seen = FxHashSet::default();
        let mut order: Vec<&Entry> = Vec::new();
        for &node in nodes {
            let Some(handle) = node.node else {
                order.push(node);
                continue;
            };
            self.graphs.add_after_predecessors(handle, &mut seen, &mut handles);
            let due = handles.drain(..).flat_map(|due| nodes.iter().filter(move |node| node.node == Some(due)));
            order.extend(due);
        }
        let has_moved = order.iter().zip(nodes).any(|(now, before)| !std::ptr::eq(*now, *before));
        (order, !has_moved || seen.is_disjoint(&self.graphs.with_unknown_edges))
    }

    pub(super) fn note_unknown_edges(&mut self, span: crate::source::Span) {
        self.gaps.push(Reason::new("it is not known which nodes these edges join, so their order may differ", span));
    }
}

impl Graphs {
    fn add_after_predecessors(&self, node: SymbolId, seen: &mut FxHashSet<SymbolId>, order: &mut Vec<SymbolId>) {
        if seen.insert(node) {
            for &(before, _) in self.edges.iter().filter(|(_, after)| *after == node) {
                self.add_after_predecessors(before, seen, order);
            }
            order.push(node);
        }
    }
}
