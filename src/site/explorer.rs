//! The part of a trace that a kernel's page carries, so that its figures answer to pointing.

use serde_json::json;

use crate::diagram::{Scene, Subject};
use crate::source::{Sources, Span};

/// A page carries at most this many runs of threads.
const MOST_RUNS: usize = 4000;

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
    let (spans, cuts) = (access_spans(subject), subject.cuts());
    let runs_of = |only_followed: bool| {
        let (mut runs, mut seen) = (Vec::<[i64; 7]>::new(), rustc_hash::FxHashSet::default());
        let mut own = Vec::<[i64; 7]>::new();
        seen.reserve(trace.touch_count.min(MOST_RUNS));
        for (index, step, access) in
            trace.accesses().filter(|(_, step, _)| !only_followed || step.block == subject.follow.block)
        {
            let frame =
                if step.block == subject.follow.block { cuts.partition_point(|&cut| cut <= index) as i64 } else { -1 };
            let array = &facts.arrays[trace.sites[access.site].array];
            for (thread, cell) in trace
                .threads(step)
                .iter()
                .filter_map(|thread| Some((thread as i64, array.cells(access.offset(thread)?, 1).start)))
            {
                match own.last_mut() {
                    Some([.., first, count, start, gap])
                        if *first + *count == thread && (*count == 1 || *start + *count * *gap == cell) =>
                    {
                        (*gap, *count) = ((cell - *start) / *count, *count + 1)
                    }
                    _ => own.push([access.site as i64, step.block.into(), frame, thread, 1, cell, 0]),
                }
            }
            runs.extend(own.drain(..).filter(|run| seen.insert(*run)));
            if runs.len() > MOST_RUNS {
                break;
            }
        }
        runs
    };
    let (mut runs, mut scope) = (
        if trace.touch_count < 40 * MOST_RUNS {
            Some(runs_of(false)).filter(|runs| runs.len() <= MOST_RUNS)
        } else {
            None
        },
        "",
    );
    if runs.is_none() {
        let own = runs_of(true);
        scope = if own.len() > MOST_RUNS {
            "Only the first accesses of the outlined block can be explored."
        } else {
            "Only the outlined block can be explored."
        };
        runs = Some(own);
    }
    let site = |site: &crate::kernel::Site| {
        json!([
            site.array,
            site.op.name(),
            sources.line(site.span),
            spans.binary_search(&site.in_kernel).ok(),
            facts.arrays[site.array].cells(0, site.size).end
        ])
    };
    let figure = |scene: &&Scene| {
        let patches = scene.patches.iter().map(|patch| {
            json!([
                patch.array,
                patch.rect.x as i32,
                patch.rect.y as i32,
                (patch.rect.w * 10.0).round() as f64 / 10.0,
                (patch.rect.h * 10.0).round() as f64 / 10.0,
                patch.first,
                patch.columns,
                patch.rows,
                patch.stride
            ])
        });
        json!({ "patches": patches.collect::<Vec<_>>(), "threads": scene.threads.iter().map(|(block, thread, rect)| json!([block, thread, rect.x as i32, rect.y as i32])).collect::<Vec<_>>() })
    };
    let rest = json!({
        "arrays": trace.arrays.iter().map(|array| json!([array.name, array.space.name()])).collect::<Vec<_>>(),
        "sites": trace.sites.iter().map(site).collect::<Vec<_>>(),
        "figures": scenes.iter().map(figure).collect::<Vec<_>>(),
        "follow": [subject.follow.block, subject.follow.thread],
        "blocks": trace.grid.count(),
        "threads": trace.block.count(),
        "frames": cuts.len() + 1,
        "scope": scope,
    });
    // Numbers need no escaping, and there are many.
    format!("[{},{}]", script_safe(&rest), serde_json::to_string(&runs).unwrap_or_default())
}
