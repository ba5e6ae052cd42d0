//! The part of a trace that a kernel's page carries, so that its figures answer to pointing.

use rustc_hash::FxHashMap;
use serde_json::json;

use crate::diagram::{Scene, Subject};
use crate::machine::{Access, Space, Step};
use crate::source::{Sources, Span};

/// A page carries about this many runs at most. Past that it says what it leaves out.
const MOST_RUNS: usize = 20_000;

/// Consecutive threads at evenly spaced bytes: the first thread, their number, the first byte and the gap.
type Run = [i64; 4];
/// One pattern at evenly spaced shifts: the pattern, the stage, whether that is certain, the first shift, their
/// number and the gap.
type Sweep = [i64; 6];

/// Which accesses a page carries.
type Choice<'c> = &'c dyn Fn(&Step, &Access) -> bool;

/// Keeps each distinct list once.
struct Shelf<T> {
    lists: Vec<Vec<T>>,
    places: FxHashMap<Vec<T>, usize>,
}

impl<T: Clone + Eq + std::hash::Hash> Shelf<T> {
    fn new() -> Self {
        Self { lists: Vec::new(), places: FxHashMap::default() }
    }

    fn place_of(&mut self, list: Vec<T>) -> usize {
        *self.places.entry(list).or_insert_with_key(|list| {
            self.lists.push(list.clone());
            self.lists.len() - 1
        })
    }
}

/// A trace's accesses, with what blocks and iterations have in common said once.
struct Packed {
    patterns: Shelf<Run>,
    programs: Shelf<Sweep>,
    /// A site, a block, its program there, and the byte that the program starts from.
    uses: Vec<[i64; 4]>,
}

impl Packed {
    fn of(subject: &Subject, is_wanted: Choice) -> Self {
        let trace = &subject.drawn.example.trace;
        let mut packed = Self { patterns: Shelf::new(), programs: Shelf::new(), uses: Vec::new() };
        let accesses: Vec<_> = trace.accesses().filter(|(_, step, access)| is_wanted(step, access)).collect();
        let mut known = FxHashMap::default();
        for own in accesses.chunk_by(|a, b| a.1.block == b.1.block) {
            let (block, mut by_site) = (own[0].1.block, std::collections::BTreeMap::<usize, (i64, Vec<Sweep>)>::new());
            let stages = subject.stages(block);
            for &(index, step, access) in own {
                let threads = trace.threads(step);
                let first = threads.iter().next().and_then(|thread| access.offset(thread));
                let pattern =
                    *known.entry((access.addresses.identity().0, step.active, first.is_some())).or_insert_with(|| {
                        packed.patterns.place_of(runs(threads.iter().map(|thread| {
                            (thread as i64, access.offset(thread).zip(first).map_or(0, |own| own.0 - own.1))
                        })))
                    });
                // 0 is uncertain, 1 certain, and 2 at a place that is not known.
                let certainty = first.map_or(2, |_| i64::from(trace.terms.mask(step.sure) == threads));
                let stage = stages.partition_point(|stage| stage.0 <= index) as i64 - 1;
                let (base, sweeps) = by_site.entry(access.site).or_insert((first.unwrap_or(0), Vec::new()));
                extend(sweeps, [pattern as i64, stage, certainty], first.map_or(0, |first| first - *base));
            }
            for (site, (base, sweeps)) in by_site {
                packed.uses.push([site as i64, block.into(), packed.programs.place_of(sweeps) as i64, base]);
            }
        }
        packed
    }

    fn size(&self) -> usize {
        self.patterns.lists.iter().map(Vec::len).chain(self.programs.lists.iter().map(Vec::len)).sum::<usize>()
            + self.uses.len()
    }
}

fn runs(touches: impl Iterator<Item = (i64, i64)>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (thread, byte) in touches {
        match runs.last_mut() {
            Some([first, count, start, gap])
                if *first + *count == thread && (*count == 1 || *start + *count * *gap == byte) =>
            {
                (*gap, *count) = ((byte - *start) / *count, *count + 1)
            }
            _ => runs.push([thread, 1, byte, 0]),
        }
    }
    runs
}

fn extend(sweeps: &mut Vec<Sweep>, head: [i64; 3], shift: i64) {
    match sweeps.last_mut() {
        Some([own @ .., start, count, gap]) if *own == head && (*count == 1 || *start + *count * *gap == shift) => {
            (*gap, *count) = ((shift - *start) / *count, *count + 1)
        }
        _ => sweeps.push([head[0], head[1], head[2], shift, 1, 0]),
    }
}

/// JSON that is safe inside a `<script>`.
pub fn script_safe(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value)
        .unwrap_or_default()
        .replace('<', "\\u003c")
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

/// The places in the kernel's own text that lead to accesses.
pub fn access_spans(subject: &Subject) -> Vec<Span> {
    let mut spans: Vec<Span> = subject.drawn.example.trace.sites.iter().map(|site| site.in_kernel).collect();
    spans.sort_unstable();
    spans.dedup();
    spans
}

/// `explorer.js` describes the fields.
pub fn data(subject: &Subject, scenes: &[&Scene], sources: &Sources) -> String {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let spans = access_spans(subject);
    let is_global = |access: &Access| trace.arrays[trace.sites[access.site].array].space != Space::Shared;
    let scopes: [(&str, Choice); 3] = [
        ("", &|_, _| true),
        ("Shared memory is too busy to be explored.", &|_, access| is_global(access)),
        ("Only the outlined block can be explored, and not its shared memory.", &|step, access| {
            step.block == subject.follow.block && is_global(access)
        }),
    ];
    let fitting = scopes
        .into_iter()
        .map(|(scope, is_wanted)| (scope, Packed::of(subject, is_wanted)))
        .find(|found| found.1.size() <= MOST_RUNS);
    let (scope, packed) =
        fitting.unwrap_or_else(|| ("The trace is too large to be explored.", Packed::of(subject, &|_, _| false)));
    let site = |site: &crate::machine::Site| {
        json!([
            site.array,
            site.op.name(),
            sources.line(site.span),
            spans.binary_search(&site.in_kernel).ok(),
            site.size
        ])
    };
    let tenths = |numbers: [f32; 4]| numbers.map(|number| f64::from((number * 10.0).round()) / 10.0);
    let figure = |scene: &&Scene| {
        let patches = scene.patches.iter().map(|patch| {
            let [x, y, width, height] = tenths([patch.rect.x, patch.rect.y, patch.rect.w, patch.rect.h]);
            json!([patch.array, x, y, width, height, patch.first, patch.columns, patch.rows, patch.stride])
        });
        let threads = scene.threads.iter().map(|(block, threads, rect)| {
            let [x, y, width, height] = tenths([rect.x, rect.y, rect.w, rect.h]);
            json!([block, x, y, width, height, threads.start, threads.len()])
        });
        json!({ "patches": patches.collect::<Vec<_>>(), "threads": threads.collect::<Vec<_>>() })
    };
    let array = |(index, array): (usize, &crate::machine::Array)| {
        json!([array.name, array.space.name(), facts.arrays[index].cell, subject.pitches(index)])
    };
    script_safe(&json!({
        "arrays": trace.arrays.iter().enumerate().map(array).collect::<Vec<_>>(),
        "sites": trace.sites.iter().map(site).collect::<Vec<_>>(),
        "figures": scenes.iter().map(figure).collect::<Vec<_>>(),
        "follow": [subject.follow.block, subject.follow.thread],
        "blocks": trace.blocks,
        "threads": trace.block.count(),
        "stages": subject.stages(subject.follow.block).into_iter().map(|stage| stage.1).collect::<Vec<_>>(),
        "scope": scope,
        "patterns": packed.patterns.lists,
        "programs": packed.programs.lists,
        "uses": packed.uses,
    }))
}
