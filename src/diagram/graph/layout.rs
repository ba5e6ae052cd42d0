//! Places a graph's nodes in columns, and routes its edges between them. Only this file knows of dugong.

use std::sync::{LazyLock, Mutex};

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel, RankDir};
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use crate::diagram::scene::{Point, Rect};

const COLUMN_GAP: f32 = 56.0;
const NODE_GAP: f32 = 10.0;

/// Each node's place, and each edge's points. An edge changes height only between columns, so it meets no node.
pub fn layout(sizes: &[(f32, f32)], edges: &[(usize, usize)]) -> (Vec<Rect>, Vec<Vec<Point>>) {
    let graph = DiGraph::<(), ()>::from_edges(edges.iter().map(|&(from, to)| (from as u32, to as u32)));
    let is_cyclic = petgraph::algo::is_cyclic_directed(&graph);
    let turned: Vec<usize> = if is_cyclic {
        petgraph::algo::greedy_feedback_arc_set(&graph).map(|edge| edge.id().index()).collect()
    } else {
        Vec::new()
    };
    let forward: Vec<(usize, usize)> = edges
        .iter()
        .enumerate()
        .map(|(index, &(from, to))| if turned.contains(&index) { (to, from) } else { (from, to) })
        .collect();
    let (centres, bends) =
        star(sizes, &forward).or_else(|| remembered(sizes, &forward)).unwrap_or_else(|| stacked(sizes, &forward));

    let mut columns: Vec<f32> = centres.iter().map(|centre| centre.0).collect();
    columns.sort_by(f32::total_cmp);
    columns.dedup();
    let column_of = |x: f32| columns.iter().position(|column| (column - x).abs() < 0.5);
    let mut spans = vec![(0.0, 0.0_f32); columns.len()];
    for (centre, size) in centres.iter().zip(sizes) {
        column_of(centre.0).into_iter().for_each(|column| spans[column].1 = spans[column].1.max(size.0));
    }
    let mut left = 2.0;
    for span in &mut spans {
        *span = (left, left + span.1);
        left = span.1 + COLUMN_GAP;
    }
    let top = centres
        .iter()
        .zip(sizes)
        .map(|(centre, size)| centre.1 - size.1 / 2.0)
        .chain(bends.iter().flatten().map(|bend| bend.1))
        .fold(f32::MAX, f32::min)
        - 2.0;
    let span_of = |node: usize| spans[column_of(centres[node].0).unwrap_or(0)];
    let rects: Vec<Rect> = (0..sizes.len())
        .map(|node| {
            Rect::new(span_of(node).0, centres[node].1 - sizes[node].1 / 2.0 - top, sizes[node].0, sizes[node].1)
        })
        .collect();
    let route = |(index, &(from, to)): (usize, &(usize, usize))| {
        let (start, end) = (rects[from].centre().1, rects[to].centre().1);
        let passed = bends[index]
            .iter()
            .filter_map(|bend| Some((spans[column_of(bend.0)?], bend.1 - top)))
            .filter(|(span, _)| span.0 > span_of(from).0 && span.0 < span_of(to).0);
        let mut points = vec![(rects[from].right(), start), (span_of(from).1 + 7.0, start)];
        points.extend(passed.flat_map(|(span, y)| [(span.0, y), (span.1, y)]));
        points.extend([(rects[to].x - 7.0, end), (rects[to].x, end)]);
        if turned.contains(&index) {
            points.reverse();
        }
        points
    };
    let routes = forward.iter().enumerate().map(route).collect();
    (rects, routes)
}

type Placed = (Vec<Point>, Vec<Vec<Point>>);

/// Most pages show one function between its callers and its callees, which needs no search for a good order.
fn star(sizes: &[(f32, f32)], edges: &[(usize, usize)]) -> Option<Placed> {
    let side = |node: usize| match (edges.contains(&(node, 0)), edges.contains(&(0, node))) {
        (true, false) => Some(-1.0),
        (false, true) => Some(1.0),
        _ => (node == 0).then_some(0.0),
    };
    let sides: Vec<f32> = (0..sizes.len())
        .map(side)
        .collect::<Option<_>>()
        .filter(|_| edges.iter().all(|edge| edge.0 == 0 || edge.1 == 0))?;
    let count = |nodes: &[f32], side: f32| nodes.iter().filter(|&&other| other == side).count() as f32;
    let centre = |node: usize| {
        (
            sides[node] * 100.0,
            (count(&sides[..node], sides[node]) - (count(&sides, sides[node]) - 1.0) / 2.0)
                * (sizes[node].1 + NODE_GAP),
        )
    };
    Some(((0..sizes.len()).map(centre).collect(), vec![Vec::new(); edges.len()]))
}

/// Only heights and edges decide the order and the rows, and kernels that are variants of one another share those.
fn remembered(sizes: &[(f32, f32)], edges: &[(usize, usize)]) -> Option<Placed> {
    type Shape = (Vec<u32>, Vec<(usize, usize)>);
    static KNOWN: LazyLock<Mutex<FxHashMap<Shape, Option<Placed>>>> = LazyLock::new(Mutex::default);
    let shape: Shape = (sizes.iter().map(|size| size.1 as u32).collect(), edges.to_vec());
    if let Some(known) = KNOWN.lock().ok().and_then(|known| known.get(&shape).cloned()) {
        return known;
    }
    let placed = layered(&shape.0, edges);
    KNOWN.lock().into_iter().for_each(|mut known| _ = known.insert(shape.clone(), placed.clone()));
    placed
}

fn layered(heights: &[u32], edges: &[(usize, usize)]) -> Option<Placed> {
    let mut graph: Graph<NodeLabel, EdgeLabel, GraphLabel> =
        Graph::new(GraphOptions { multigraph: true, compound: false, directed: true });
    graph.set_graph(GraphLabel {
        rankdir: RankDir::LR,
        nodesep: NODE_GAP.into(),
        edgesep: 6.0,
        ranksep: COLUMN_GAP.into(),
        ..GraphLabel::default()
    });
    for (node, &height) in heights.iter().enumerate() {
        graph.set_node(format!("n{node}"), NodeLabel { width: 100.0, height: height.into(), ..NodeLabel::default() });
    }
    for (from, to) in edges {
        graph.set_edge_with_label(
            format!("n{from}"),
            format!("n{to}"),
            EdgeLabel { minlen: 1, weight: 1.0, ..EdgeLabel::default() },
        );
    }
    dugong::layout(&mut graph).ok()?;
    let centre =
        |node: usize| graph.node(&format!("n{node}")).and_then(|label| Some((label.x? as f32, label.y? as f32)));
    let bends = |(from, to): &(usize, usize)| {
        Some(
            graph
                .edge(&format!("n{from}"), &format!("n{to}"), None)?
                .points
                .iter()
                .map(|point| (point.x as f32, point.y as f32))
                .collect(),
        )
    };
    Some(((0..heights.len()).map(centre).collect::<Option<_>>()?, edges.iter().map(bends).collect::<Option<_>>()?))
}

/// Where the layout fails: a row for each node, so that edges can pass along their callees' rows.
fn stacked(sizes: &[(f32, f32)], edges: &[(usize, usize)]) -> Placed {
    let mut depths = vec![0; sizes.len()];
    for _ in 0..sizes.len() {
        edges.iter().for_each(|&(from, to)| depths[to] = depths[to].max(depths[from] + 1));
    }
    let centre = |node: usize, depth: usize| (depth as f32 * 100.0, node as f32 * (sizes[node].1 + NODE_GAP));
    let bends = edges.iter().map(|&(from, to)| (depths[from] + 1..depths[to]).map(|depth| centre(to, depth)).collect());
    ((0..sizes.len()).map(|node| centre(node, depths[node])).collect(), bends.collect())
}
