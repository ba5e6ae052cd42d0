//! What a figure concentrates on: the accesses that it shows, and the thread that it follows.

use crate::config::{Failure, Overrides, nearest};
use crate::kernel::{Mask, Site, Space, Traced, listed};
use crate::source::Sources;

/// What an author asks for. The rest is chosen.
#[derive(Debug, Clone, Default)]
pub struct Focus {
    pub block: Option<u32>,
    pub thread: Option<u32>,
    /// The arrays to show; all, if none is named.
    pub only: Vec<String>,
    /// Only the accesses on this line, or in what is called from it.
    pub line: Option<u32>,
}

/// The thread that is outlined, in its block. Both are linear.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Follow {
    pub block: u32,
    pub thread: u32,
}

impl Focus {
    pub fn of(said: &Overrides) -> Self {
        Self { only: said.only.clone(), line: said.line, ..Self::default() }
    }

    /// Whether each site is shown.
    pub(super) fn sites(&self, traced: &Traced, sources: &Sources) -> Vec<bool> {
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
    pub(super) fn check(&self, traced: &Traced, sources: &Sources) -> Result<(), Failure> {
        let trace = &traced.example.trace;
        let mut names: Vec<&str> = trace.sites.iter().map(|site| trace.arrays[site.array].name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        if let Some(unknown) = self.only.iter().find(|name| !names.contains(&name.as_str())) {
            let hint = nearest(unknown, names.iter().copied()).map_or_else(
                || format!("it touches {}", listed(names.clone())),
                |near| format!("did you mean `{near}`?"),
            );
            return Err(Failure::new(format!("the kernel touches no array `{unknown}`"), hint).wrong_call());
        }
        let Some(line) = self.line.filter(|_| !self.sites(traced, sources).contains(&true)) else { return Ok(()) };
        let on_any_line = Self { line: None, ..self.clone() }.sites(traced, sources);
        let shown = trace.sites.iter().zip(on_any_line).filter(|site| site.1);
        let lines: std::collections::BTreeSet<u32> = shown.map(|(site, _)| sources.line(site.in_kernel)).collect();
        let hint = format!("there are some at {}", listed(lines.iter().map(u32::to_string)));
        Err(Failure::new(format!("no access is shown at line {line}"), hint).wrong_call())
    }
}

/// A thread that does as much as any, away from the edges of the busiest block.
pub fn choose_follow(traced: &Traced, block: Option<u32>, thread: Option<u32>) -> Follow {
    let (trace, busy) = (&traced.example.trace, &traced.facts.busy);
    let has_tiles = trace.grid.rank() > 1 || trace.arrays.iter().any(|array| array.space == Space::Shared);
    let mut work = vec![0; busy.len()];
    trace.accesses().for_each(|(_, step, _)| work[step.block as usize] += trace.threads(step).count());
    let wanted = if has_tiles { (busy.len() as u32 / 2).min(trace.grid.0[0] + 1) } else { 0 };
    let block = block.unwrap_or_else(|| {
        (0..busy.len() as u32)
            .max_by_key(|&block| (work[block as usize], std::cmp::Reverse(block.abs_diff(wanted))))
            .unwrap_or(0)
    });
    let [x, y, z] = trace.block.0;
    let wanted = (x / 2).min(2) + x * ((y / 2).min(1) + y * (z / 2).min(1));
    let thread = thread.unwrap_or_else(|| {
        let candidates: Mask = busy.get(block as usize).copied().unwrap_or_default();
        let mut nearest: Vec<usize> = candidates.iter().collect();
        nearest.sort_by_key(|&thread| (thread as u32).abs_diff(wanted));
        let mut counts: Vec<(usize, usize)> = nearest.into_iter().take(12).map(|thread| (thread, 0)).collect();
        for (_, step, _) in trace.accesses().filter(|(_, step, _)| step.block == block) {
            counts.iter_mut().for_each(|count| count.1 += usize::from(trace.threads(step).has(count.0)));
        }
        let most = counts.iter().map(|count| count.1).max().unwrap_or(0);
        counts.into_iter().find(|count| count.1 * 3 > most * 2).map_or(0, |count| count.0 as u32)
    });
    Follow { block, thread }
}
