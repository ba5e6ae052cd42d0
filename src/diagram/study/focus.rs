//! What a figure concentrates on: the accesses that it shows, and the thread that it follows.

use std::cmp::Reverse;

use crate::config::{Failure, Overrides, nearest};
use crate::english::listed;
use crate::kernel::Traced;
use crate::machine::{Op, Site, Space, StepKind};
use crate::source::{Sources, Span};

/// What an author asks for. The rest is chosen.
#[derive(Debug, Clone, Default)]
pub struct Focus {
    pub block: Option<u32>,
    pub thread: Option<u32>,
    /// The arrays to show; all, if none is named.
    pub only: Vec<String>,
    /// Only the accesses on this line, or in what is called from it.
    pub line: Option<u32>,
    /// Only the stage of this number, counted from 1.
    pub stage: Option<usize>,
    /// The array whose element is followed.
    pub result: Option<String>,
}

/// The thread that is outlined, in its block. Both are linear.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Follow {
    pub block: u32,
    pub thread: u32,
}

impl Focus {
    /// Whether it asks for some arrays, one line or one result.
    pub fn is_narrowed(&self) -> bool {
        !self.only.is_empty() || self.line.is_some() || self.result.is_some()
    }

    pub fn of(said: &Overrides) -> Self {
        Self {
            only: said.only.clone(),
            line: said.line,
            stage: said.stage,
            result: said.result.clone(),
            ..Self::default()
        }
    }

    /// Where the stage that is asked for lies. Fails if there is no such stage.
    pub fn stage_in(&self, explanation: Option<&crate::explain::Explanation>) -> Result<Option<Span>, Failure> {
        let (Some(number), Some(stages)) = (self.stage, explanation.map(|own| &own.stages)) else { return Ok(None) };
        let fault = || {
            Failure::new(
                format!("the kernel has no stage {number}"),
                format!("it has {}, counted from 1", crate::english::counted(stages.len(), "stage")),
            )
            .wrong_call()
        };
        stages.get(number.wrapping_sub(1)).map(|stage| Some(stage.span)).ok_or_else(fault)
    }

    /// Whether each site is shown.
    pub fn sites(&self, traced: &Traced, sources: &Sources) -> Vec<bool> {
        let trace = &traced.example.trace;
        let is_shown = |site: &Site| {
            let is_named = self.only.is_empty() || self.only.contains(&trace.arrays[site.array].name);
            is_named
                && self
                    .line
                    .is_none_or(|line| [site.span, site.in_kernel].iter().any(|&span| sources.line(span) == line))
        };
        trace.sites.iter().map(is_shown).collect()
    }

    /// Fails if it names an array or a line that has no access.
    pub fn check(&self, traced: &Traced, sources: &Sources) -> Result<(), Failure> {
        let trace = &traced.example.trace;
        let mut names: Vec<&str> = trace.sites.iter().map(|site| trace.arrays[site.array].name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        if let Some(unknown) = self.only.iter().chain(&self.result).find(|name| !names.contains(&name.as_str())) {
            let hint = nearest(unknown, names.iter().copied()).map_or_else(
                || format!("it touches {}", listed(names.clone())),
                |near| format!("did you mean `{near}`?"),
            );
            return Err(Failure::new(format!("the kernel touches no array `{unknown}`"), hint).wrong_call());
        }
        let Some(line) = self.line.filter(|_| !self.sites(traced, sources).contains(&true)) else { return Ok(()) };
        if crate::kernel::WarpProduct::all(trace).iter().any(|product| sources.line(product.span) == line) {
            return Ok(());
        }
        let on_any_line = Self { line: None, ..self.clone() }.sites(traced, sources);
        let shown = trace.sites.iter().zip(on_any_line).filter(|site| site.1);
        let lines: std::collections::BTreeSet<u32> = shown.map(|(site, _)| sources.line(site.in_kernel)).collect();
        let hint = format!("there are some at {}", listed(lines.iter().map(u32::to_string)));
        Err(Failure::new(format!("no access is shown at line {line}"), hint).wrong_call())
    }
}

/// What a thread does outside shared memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Work {
    writes: bool,
    accesses: usize,
}

/// What makes a block worth following, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BlockMerit {
    busiest_thread: Option<Work>,
    accesses: usize,
    /// From the one that would look best.
    distance: Reverse<u32>,
}

/// The same for a thread.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ThreadMerit {
    work: Work,
    has_like_neighbour: bool,
    distance: Reverse<u32>,
}

/// A thread that writes, does as much as any, and has a neighbour that does as much: so its window is whole.
/// Among those, one that is near the start of the grid and of its block, but not at an edge.
pub fn choose_follow(traced: &Traced, block: Option<u32>, thread: Option<u32>) -> Follow {
    if let Some((block, thread)) = block.zip(thread) {
        return Follow { block, thread };
    }
    let trace = &traced.example.trace;
    let (blocks, width) = (traced.facts.busy.len().max(1), trace.block.count() as usize);
    let has_shuffles = trace.steps.iter().any(|step| matches!(step.kind, StepKind::Exchange { .. }));
    let has_shared = !has_shuffles && trace.arrays.iter().any(|array| array.space == Space::Shared);
    let mut work = vec![Work::default(); blocks * width];
    for (_, step, access) in trace.accesses() {
        let site = &trace.sites[access.site];
        if trace.arrays[site.array].space != Space::Shared {
            for thread in trace.threads(step).iter() {
                let work = &mut work[step.block as usize * width + thread];
                work.writes |= site.op != Op::Read;
                work.accesses += 1;
            }
        }
    }
    // Off the diagonal, rows and columns cannot be taken for each other.
    let wanted_block = match trace.grid.0 {
        [x, y, _] if y > 1 && x > 2 => x + 2,
        [x, y, _] if y > 1 => x,
        _ => u32::from(has_shared || traced.facts.arrays.iter().any(|facts| facts.axes.len() > 1)),
    };
    let [x, y, z] = trace.block.0;
    // In a large tile, a thread near the corner would hardly be seen.
    let wanted_thread = match (x, y) {
        (8.., 8..) => x * (y * 3 / 8) + x * 3 / 8,
        (64.., _) if trace.grid.rank() > 1 && !has_shuffles && (has_shared || x >= 1024) => x * 3 / 8 + 5,
        _ => (x / 2).min(2) + x * ((y / 2).min(1) + y * (z / 2).min(1)),
    };
    let of_block = |block: u32| work.get(block as usize * width..(block as usize + 1) * width).unwrap_or_default();
    let block = block.unwrap_or_else(|| {
        let merit = |&block: &u32| BlockMerit {
            busiest_thread: of_block(block).iter().max().copied(),
            accesses: of_block(block).iter().map(|thread| thread.accesses).sum(),
            distance: Reverse(block.abs_diff(wanted_block)),
        };
        (0..blocks as u32).max_by_key(merit).unwrap_or(0)
    });
    let thread = thread.unwrap_or_else(|| {
        let threads = of_block(block);
        let merit = |&thread: &usize| ThreadMerit {
            work: threads[thread],
            has_like_neighbour: threads.get(thread + 1) == Some(&threads[thread]),
            distance: Reverse((thread as u32).abs_diff(wanted_thread)),
        };
        (0..threads.len()).max_by_key(merit).unwrap_or(0) as u32
    });
    Follow { block, thread }
}

/// A loop in which threads hop by the whole grid from one item to the next, and write each. One item says it all,
/// unless an item is a single element of flat arrays: then the hop is what there is to see.
pub fn loop_over_items(traced: &Traced) -> Option<Span> {
    let (trace, facts) = (&traced.example.trace, &traced.facts);
    let writes = trace.accesses().filter(|(_, _, access)| {
        let site = &trace.sites[access.site];
        site.op != Op::Read && trace.arrays[site.array].space != Space::Shared
    });
    let mut iterations = writes.filter_map(|(_, step, _)| trace.iterations_of(step).last());
    let iteration = iterations
        .find(|iteration| iteration.number > 0 && iteration.test.is_some_and(|test| trace.has_grid_size(test)))?;
    let is_flat = facts.arrays.iter().all(|facts| facts.axes.len() <= 1);
    let is_plain = is_flat
        && facts.sites.iter().all(|site| site.is_located)
        && trace.iterations.iter().all(|iteration| iteration.outer.is_none());
    (!is_plain).then_some(iteration.span)
}

/// The lanes that work together.
pub fn team(traced: &Traced) -> u32 {
    const FEWEST_LANES: u32 = 4;
    let (trace, mut crossed) = (&traced.example.trace, 0);
    let is_in_warps = trace.sites.iter().any(|site| site.collective || trace.arrays[site.array].space == Space::Shared);
    for step in trace.steps.iter().take_while(|step| step.block == 0) {
        match &step.kind {
            StepKind::Exchange { from, .. } => {
                trace.threads(step).iter().for_each(|thread| crossed |= (from.get(thread) ^ thread as i64) as u64);
            }
            StepKind::Collective { .. } => return 32,
            _ => {}
        }
    }
    let lanes = (crossed.min(31) as u32 + 1).next_power_of_two();
    if lanes < FEWEST_LANES || is_in_warps || !trace.tensors.multiplications.is_empty() { 32 } else { lanes }
}
