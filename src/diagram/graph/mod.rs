//! Call graphs: what to show of one, as a scene or as DOT.

mod layout;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::font;
use super::scene::{Paint, Piece, Rect, Scene, Shape, Stroke};
use crate::model::{ItemId, Library, Model, Side};

/// A function that this many call, and that launches nothing, is named under the graph instead of drawn.
const UBIQUITOUS: usize = 12;
const NODE_HEIGHT: f32 = 26.0;

struct Node {
    label: String,
    /// `None` for a library, or for "+N more".
    function: Option<(ItemId, Side)>,
    is_recursive: bool,
}

#[derive(Clone, Copy, Default)]
struct Edge {
    is_launch: bool,
    is_certain: bool,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    edges: BTreeMap<(usize, usize), Edge>,
    focus: Option<usize>,
    folded: BTreeSet<&'static str>,
}

fn is_ubiquitous(model: &Model, id: ItemId) -> bool {
    model.side(id) == Some(Side::Host)
        && model.function(id).caller_count >= UBIQUITOUS
        && !model.function(id).leads_to_kernel
}

impl Graph {
    /// These functions, the first `most` of them, and the calls between them. With `fold`, without ubiquitous helpers.
    pub fn of(model: &Model, ids: &[ItemId], focus: Option<ItemId>, most: usize, fold: bool) -> Self {
        Self::with_edges(model, ids, focus, most, fold, false)
    }

    /// If it `is_star`, it has only the calls from and to its focus.
    fn with_edges(
        model: &Model,
        ids: &[ItemId],
        focus: Option<ItemId>,
        most: usize,
        fold: bool,
        is_star: bool,
    ) -> Self {
        let mut graph = Self::default();
        let (folded, kept): (Vec<ItemId>, Vec<ItemId>) =
            ids.iter().partition(|&&id| fold && Some(id) != focus && is_ubiquitous(model, id));
        graph.folded = folded.into_iter().map(|id| model.decl(id).bare().as_str()).collect();
        let (shown, hidden) = kept.split_at(kept.len().min(most));
        let mut position: BTreeMap<ItemId, usize> = BTreeMap::new();
        for &id in shown {
            let (function, is_method, name) =
                (model.function(id), model.index.owner(id), model.decl(id).bare().as_str());
            let label =
                is_method.map_or_else(|| name.to_owned(), |owner| [&model.decl(owner).bare(), "::", name].concat());
            position.insert(id, graph.nodes.len());
            graph.nodes.push(Node { label, function: Some((id, function.side)), is_recursive: function.is_recursive });
        }
        graph.tell_namesakes_apart(model);
        graph.focus = focus.and_then(|focus| position.get(&focus).copied());
        let hidden: BTreeSet<ItemId> = hidden.iter().copied().collect();
        let (mut more_callers, mut more_callees) = (BTreeSet::new(), BTreeSet::new());
        let to_focus = focus.filter(|_| graph.focus.is_some()).map(|focus| model.calls_to(focus)).unwrap_or_default();
        let callers = shown.iter().filter(|&&id| !is_star || Some(id) == focus);
        for call in callers.flat_map(|&id| model.calls_from(id)).chain(to_focus) {
            match (position.get(&call.from), position.get(&call.to)) {
                (Some(&from), Some(&to)) => {
                    let edge = graph.edges.entry((from, to)).or_default();
                    edge.is_launch |= call.launch.is_some();
                    edge.is_certain |= call.certain && call.aside.is_none();
                }
                (Some(&from), None) if hidden.contains(&call.to) => _ = more_callees.insert((from, call.to)),
                (None, Some(&to)) if hidden.contains(&call.from) => _ = more_callers.insert((to, call.from)),
                _ => {}
            }
        }
        graph.add_more(
            hidden.len() - more_callers.len().min(hidden.len()),
            more_callees.iter().map(|pair| pair.0),
            false,
        );
        graph.add_more(more_callers.len(), more_callers.iter().map(|pair| pair.0), true);
        graph
    }

    /// Adds to each label that another file's function shares as much of its path as differs.
    fn tell_namesakes_apart(&mut self, model: &Model) {
        let path = |node: &Node| Some(model.sources.file(model.index.file(node.function?.0)).path.as_str());
        if self.nodes.iter().map(|node| &node.label).collect::<FxHashSet<_>>().len() == self.nodes.len() {
            return;
        }
        let mut paths: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        self.nodes.iter().for_each(|node| paths.entry(node.label.clone()).or_default().extend(path(node)));
        for node in &mut self.nodes {
            let (all, Some(own)) = (&paths[&node.label], path(node)) else { continue };
            let is_telling = |end: &&str| {
                all.iter()
                    .all(|other| *other == own || other.rsplit('/').take(end.split('/').count()).ne(end.rsplit('/')))
            };
            if all.len() > 1 {
                let end = own.rmatch_indices('/').map(|(at, _)| &own[at + 1..]).find(is_telling).unwrap_or(own);
                node.label += &format!(" · {end}");
            }
        }
    }

    fn add_leaf(&mut self, label: String) -> usize {
        self.nodes.push(Node { label, function: None, is_recursive: false });
        self.nodes.len() - 1
    }

    fn add_more(&mut self, count: usize, neighbours: impl Iterator<Item = usize>, are_callers: bool) {
        if count > 0 {
            let more = self.add_leaf(format!("+{count} more"));
            let neighbours: BTreeSet<usize> = neighbours.collect();
            self.edges.extend(
                neighbours
                    .into_iter()
                    .take(6)
                    .map(|other| (if are_callers { (more, other) } else { (other, more) }, Edge::default())),
            );
        }
    }

    /// A function with its nearest callers and callees.
    pub fn around(model: &Model, id: ItemId, most: usize) -> Self {
        let mut ids = vec![id];
        let mut widen = |is_up: bool, levels: usize, room: usize| {
            let (mut level, before) = (vec![id], ids.len());
            for depth in 0..levels {
                let calls = level.iter().flat_map(|&id| if is_up { model.calls_to(id) } else { model.calls_from(id) });
                let mut seen: FxHashSet<ItemId> = ids.iter().copied().collect();
                level =
                    calls.map(|call| if is_up { call.from } else { call.to }).filter(|&id| seen.insert(id)).collect();
                level.sort_by_key(|&id| !model.function(id).leads_to_kernel);
                if depth > 0 && ids.len() - before + level.len() > room {
                    break;
                }
                ids.extend(&level);
                level.retain(|&id| !is_ubiquitous(model, id));
            }
            ids.len()
        };
        let is_kernel = model.side(id) == Some(Side::Kernel);
        let callers = widen(true, if is_kernel { 3 } else { 1 }, most / 3);
        widen(false, if is_kernel { 4 } else { 1 }, most * 2 / 3);
        // Callers beyond their share go last, where the cap takes them first.
        let surplus: Vec<ItemId> = ids.drain(callers.min(most / 3 + 1)..callers).collect();
        ids.extend(surplus);
        let mut graph = Self::with_edges(model, &ids, Some(id), most, true, !is_kernel);
        for (library, names) in Library::group(model.function(id).leaves.iter().copied()) {
            let leaf = graph.add_leaf(if names.len() == 1 {
                names[0].to_owned()
            } else {
                format!("{library} ×{}", names.len())
            });
            graph.edges.insert((0, leaf), Edge { is_launch: false, is_certain: true });
        }
        graph
    }

    pub fn has_edges(&self) -> bool {
        self.edges.keys().any(|&(from, to)| self.nodes[from].function.is_some() && self.nodes[to].function.is_some())
    }

    pub fn dot(&self, model: &Model) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
        };
        let id = |node: &Node| quoted(node.function.map_or(&node.label, |(id, _)| &model.function(id).key));
        let mut lines =
            vec!["digraph calls {".to_owned(), "  rankdir=LR;".to_owned(), "  node [fontname=monospace];".to_owned()];
        for node in &self.nodes {
            let (shape, style) = match node.function.map(|function| function.1) {
                Some(Side::Kernel) => ("hexagon", "filled"),
                Some(Side::Device | Side::HostDevice) => ("box", "rounded,filled"),
                _ => ("box", "filled"),
            };
            let (fill, outlines) = (node.paints().0.hex(false).unwrap_or(0xffffff), 1 + u8::from(node.is_recursive));
            lines.push(format!(
                "  {} [label={}, shape={shape}, style=\"{style}\", fillcolor=\"#{fill:06x}\", peripheries={outlines}];",
                id(node),
                quoted(&node.label)
            ));
        }
        for (&(from, to), edge) in &self.edges {
            let looks = [
                edge.is_launch.then_some("label=\"launch\", penwidth=2, color=\"#d55e00\""),
                (!edge.is_certain).then_some("style=dashed"),
            ];
            lines.push(format!(
                "  {} -> {} [{}];",
                id(&self.nodes[from]),
                id(&self.nodes[to]),
                crate::syntax::joined(looks.into_iter().flatten())
            ));
        }
        lines.join("\n") + "\n}\n"
    }

    /// `address` says where on the site a function's node leads.
    pub fn scene(&self, address: &dyn Fn(ItemId) -> Option<String>) -> Scene {
        let label = |node: &Node| font::CODE.fit(&node.label, 300.0) + if node.is_recursive { " ↻" } else { "" };
        let labels: Vec<String> = self.nodes.iter().map(label).collect();
        let sizes: Vec<(f32, f32)> =
            labels.iter().map(|label| ((font::CODE.width(label) / 2.0).ceil() * 2.0 + 24.0, NODE_HEIGHT)).collect();
        let edges: Vec<(usize, usize)> = self.edges.keys().copied().filter(|edge| edge.0 != edge.1).collect();
        let (rects, routes) = layout::layout(&sizes, &edges);
        let (mut scene, mut heads) = (Scene::default(), Vec::new());
        let mut routes: Vec<_> = edges.iter().zip(routes).collect();
        routes.sort_by_cached_key(|(key, _)| (self.edges[key].is_launch, self.edges[key].is_certain));
        for (key, mut route) in routes {
            route.iter_mut().for_each(|point| point.1 = point.1.round());
            let is_bend = |at: usize| {
                at == 0 || route.get(at + 1).is_none_or(|next| next.1 != route[at].1 || route[at - 1].1 != route[at].1)
            };
            let route: Vec<_> = (0..route.len()).filter(|&at| is_bend(at)).map(|at| route[at]).collect();
            let edge = self.edges[key];
            let stroke = if edge.is_launch { Stroke::of(Paint::Solid(1), 2.2) } else { Stroke::of(Paint::Muted, 1.0) };
            let curves = route.windows(2).map(|pair| {
                let middle = (pair[0].0 + pair[1].0) / 2.0;
                if pair[0].1 == pair[1].1 {
                    Piece::Line(pair[1])
                } else {
                    Piece::Curve((middle, pair[0].1), (middle, pair[1].1), pair[1])
                }
            });
            scene.path(
                std::iter::once(Piece::Move(route[0])).chain(curves).collect(),
                Stroke { dashed: !edge.is_certain, ..stroke },
            );
            let (before, tip) = (route[route.len() - 2], route[route.len() - 1]);
            let head = ((tip.0 + 7.0_f32.copysign(before.0 - tip.0), tip.1), tip, stroke.paint);
            heads.extend((!heads.contains(&head)).then_some(head));
        }
        heads.into_iter().for_each(|(from, tip, paint)| scene.head(from, tip, paint));
        for (index, ((node, rect), label)) in self.nodes.iter().zip(rects).zip(labels).enumerate() {
            scene
                .shapes
                .extend(node.function.and_then(|function| address(function.0)).map(|address| Shape::Link(address, 2)));
            let (fill, outline) = node.paints();
            let stroke = if self.focus == Some(index) {
                Stroke::HEAVY
            } else {
                Stroke { dashed: node.function.is_none(), ..Stroke::of(outline, 1.0) }
            };
            draw_node(&mut scene, rect, node.function.map(|function| function.1), fill, stroke);
            scene.centred(
                rect.centre(),
                label,
                font::CODE,
                if node.function.is_some() { Paint::Ink } else { Paint::Muted },
            );
        }
        if !self.folded.is_empty() {
            let note = format!(
                "Left out, because nearly everything calls them: {}",
                crate::english::listed(self.folded.iter().copied())
            );
            scene.label(
                (2.0, scene.height + 18.0),
                font::NOTE.fit(&note, scene.width.max(600.0)),
                font::NOTE,
                Paint::Muted,
            );
        }
        let name = |index: usize| &self.nodes[index].label;
        let (into, others): (Vec<_>, Vec<_>) =
            self.edges.iter().take(40).partition(|edge| Some(edge.0.1) == self.focus && !edge.1.is_launch);
        let callers = into.first().map(|first| {
            format!(
                "{} is called by {}.",
                name(first.0.1),
                crate::syntax::joined(into.iter().map(|edge| name(edge.0.0)))
            )
        });
        let sentence = |edges: &[(&(usize, usize), &Edge)]| {
            let verb = if edges[0].1.is_launch { "launches" } else { "calls" };
            format!("{} {verb} {}.", name(edges[0].0.0), crate::syntax::joined(edges.iter().map(|edge| name(edge.0.1))))
        };
        let said = callers
            .into_iter()
            .chain(others.chunk_by(|a, b| (a.0.0, a.1.is_launch) == (b.0.0, b.1.is_launch)).map(sentence));
        Scene {
            width: scene.width + 4.0,
            height: scene.height + 4.0,
            alternative: format!("Call graph. {}", said.collect::<Vec<_>>().join(" ")),
            ..scene
        }
    }

    /// With a title and a key, for a file of its own.
    pub fn figure(&self, title: String) -> Scene {
        let caption = "Hexagons are kernels, round nodes run on the device, and square ones on the host. Heavy arrows are launches; dashed ones are uncertain.";
        self.scene(&|_| None).framed(title, caption.into(), &[])
    }
}

impl Node {
    fn paints(&self) -> (Paint, Paint) {
        self.function.map_or((Paint::Paper, Paint::Grid), |function| paints(function.1))
    }
}

/// The fill and the outline of a function's node.
pub fn paints(side: Side) -> (Paint, Paint) {
    match side {
        Side::Kernel => (Paint::Pale(1), Paint::Solid(1)),
        Side::Device => (Paint::Pale(2), Paint::Solid(2)),
        Side::HostDevice => (Paint::Pale(5), Paint::Solid(0)),
        Side::Host => (Paint::Panel, Paint::Muted),
    }
}

pub fn draw_node(scene: &mut Scene, rect: Rect, side: Option<Side>, fill: Paint, stroke: Stroke) {
    let (left, right, middle) = (rect.x + 9.0, rect.right() - 9.0, rect.centre().1);
    match side {
        Some(Side::Kernel) => scene.polygon(
            vec![
                (rect.x, middle),
                (left, rect.y),
                (right, rect.y),
                (rect.right(), middle),
                (right, rect.bottom()),
                (left, rect.bottom()),
            ],
            fill,
            stroke,
        ),
        Some(Side::Device | Side::HostDevice) => scene.rounded(rect, fill, stroke, rect.h / 2.0),
        _ => scene.rect(rect, fill, stroke),
    }
}
