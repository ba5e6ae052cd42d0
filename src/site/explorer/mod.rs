//! The part of a trace that a kernel's page carries, so that its figures answer to pointing.

mod moments;
mod packing;

use serde::Serialize;
use serde_json::{Value, json};

use super::locator::Locator;
use crate::diagram::{Meaning, Rect, Scene, Subject};
use crate::machine::{Access, Site, Space, Status, Trace};
use crate::source::Span;
use moments::Course;
use packing::{Choice, Packed, Run, Shelf, Sweep, runs};

/// A page carries about this many runs at most. Past that it says what it leaves out.
const MOST_RUNS: usize = 20_000;

/// JSON that is safe inside a `<script>`.
pub fn script_safe(value: &impl serde::Serialize) -> String {
    let escapes = [('<', "\\u003c"), ('\u{2028}', "\\u2028"), ('\u{2029}', "\\u2029")];
    let escaped =
        |text: String, (c, escape): (char, &str)| if text.contains(c) { text.replace(c, escape) } else { text };
    escapes.into_iter().fold(serde_json::to_string(value).unwrap_or_default(), escaped)
}

/// The places that lead to accesses: in the kernel's own text, and in the function that it only wraps.
pub fn access_spans(subject: &Subject) -> Vec<Span> {
    let body = subject.explanation.map(|own| subject.model.decl(own.function).span);
    let own = |site: &Site| {
        [Some(site.in_kernel), Some(site.span).filter(|&span| body.is_some_and(|body| body.contains(span)))]
    };
    let mut spans: Vec<Span> = subject.drawn.example.trace.sites.iter().flat_map(own).flatten().collect();
    spans.sort_unstable();
    spans.dedup();
    spans
}

fn placed(rect: Rect) -> [f64; 4] {
    [rect.x, rect.y, rect.w, rect.h].map(|number| f64::from((number * 10.0).round()) / 10.0)
}

/// Each of its parts has its place after its first field.
#[derive(Serialize)]
struct Figure<'f> {
    id: &'f str,
    patches: Vec<PatchRow>,
    rows: Vec<Value>,
    stages: Vec<Value>,
    threads: Vec<(u32, f64, f64, f64, f64, u32, usize)>,
}

type PatchRow = (usize, f64, f64, f64, f64, i64, i64, i64, i64);
type SiteRow = (usize, &'static str, usize, u32, Vec<usize>, u32);

/// The theme's `explorer/trace.js` describes the fields.
#[derive(Serialize)]
struct Data<'d> {
    arrays: Vec<Value>,
    blocks: Vec<usize>,
    courses: Vec<Vec<Vec<i64>>>,
    figures: Vec<Figure<'d>>,
    follow: u32,
    grid: u64,
    patterns: Vec<Vec<Run>>,
    programs: Vec<Vec<Sweep>>,
    scope: Value,
    sites: Vec<SiteRow>,
    stages: Vec<&'d str>,
    threads: u64,
    uses: Vec<[i64; 4]>,
    whole: bool,
    words: Vec<String>,
}

fn figure<'f>(id: &'f str, scene: &Scene, trace: &Trace, courses: &[Course]) -> Figure<'f> {
    let (mut rows, mut stages) = (Vec::new(), Vec::new());
    for (meaning, rect) in &scene.meanings {
        let [x, y, width, height] = placed(*rect);
        match meaning {
            Meaning::Stage(stage) => stages.push(json!([stage, x, y, width, height])),
            Meaning::Row { steps, is_source, array, columns } => {
                let block = trace.steps[steps.start as usize].block;
                let course = &courses[block as usize];
                let end = if steps.end == u32::MAX { course.moments.len() } else { course.moment_at(steps.end) };
                let (start, count) = (course.moment_at(steps.start), columns.end - columns.start);
                rows.push(json!([array, x, y, width, height, columns.start, count, block, start, end, is_source]));
            }
        }
    }
    let is_row = |rect: Rect| scene.meanings.iter().any(|own| matches!(own.0, Meaning::Row { .. }) && own.1 == rect);
    let patches = scene.patches.iter().filter(|patch| !is_row(patch.rect)).map(|patch| {
        let [x, y, width, height] = placed(patch.rect);
        (patch.array, x, y, width, height, patch.first, patch.columns, patch.rows, patch.stride)
    });
    let threads = scene.threads.iter().map(|(block, threads, rect)| {
        let [x, y, width, height] = placed(*rect);
        (*block, x, y, width, height, threads.start, threads.len())
    });
    Figure { id, patches: patches.collect(), threads: threads.collect(), rows, stages }
}

/// Each scene comes with the id of its figure on the page.
pub fn data(subject: &Subject, locator: &Locator, scenes: &[(String, &Scene)]) -> String {
    let (trace, facts, sources) = (&subject.drawn.example.trace, &subject.drawn.facts, subject.model.sources);
    let (spans, courses) = (access_spans(subject), Course::all(trace, locator));
    let is_global = |access: &Access| trace.arrays[trace.sites[access.site].array].space != Space::Shared;
    let scopes: [(Value, Choice); 3] = [
        (json!({ "shared": true }), &|_, _| true),
        (json!({}), &|_, access| is_global(access)),
        (json!({ "block": subject.follow.block }), &|step, access| {
            step.block == subject.follow.block && is_global(access)
        }),
    ];
    let mut packings = scopes.into_iter().map(|(scope, is_wanted)| (scope, Packed::of(trace, &courses, is_wanted)));
    let (scope, mut packed) = packings.find(|found| found.1.size() <= MOST_RUNS).unwrap_or_default();

    let (home, mut words) = (subject.model.index.file(subject.analysis.kernel), Shelf::<String>::default());
    words.place_of(String::new());
    let file_of =
        |span: Span| if span.file == home { String::new() } else { sources.file(span.file).name().to_owned() };
    let site = |site: &Site| {
        let mut tokens: Vec<usize> =
            [site.in_kernel, site.span].iter().filter_map(|span| spans.binary_search(span).ok()).collect();
        tokens.dedup();
        (site.array, site.op.name(), words.place_of(file_of(site.span)), sources.line(site.span), tokens, site.size)
    };
    let sites = trace.sites.iter().map(site).collect();
    let mut lists = Shelf::<Vec<Vec<i64>>>::default();
    let mut listed = |course: &Course| {
        let moments = course.moments.iter().map(|moment| {
            let mut fields =
                vec![moment.stage.map_or(-1, |stage| stage as i64), words.place_of(moment.name(trace)) as i64];
            if let Some(exchange) = &moment.exchange {
                let place =
                    exchange.span.map(|span| format!(" at {}", sources.line_from(home, span))).unwrap_or_default();
                let threads = runs(exchange.threads.iter().map(|thread| (thread as i64, 0)));
                fields.extend(
                    [words.place_of(exchange.words.clone() + &place), packed.patterns.place_of(threads)]
                        .map(|own| own as i64),
                );
            }
            fields
        });
        lists.place_of(moments.collect())
    };
    let blocks: Vec<usize> = courses.iter().map(&mut listed).collect();
    let array = |(index, array): (usize, &crate::machine::Array)| {
        json!([array.name, array.space.name(), facts.arrays[index].cell, subject.pitches(index)])
    };
    let titles = subject.explanation.iter().flat_map(|own| &own.stages).map(|stage| stage.title.as_str());
    script_safe(&Data {
        arrays: trace.arrays.iter().enumerate().map(array).collect(),
        sites,
        figures: scenes.iter().map(|(id, scene)| figure(id, scene, trace, &courses)).collect(),
        follow: subject.follow.block,
        grid: trace.grid.count(),
        threads: trace.block.count(),
        whole: trace.abridged.is_empty() && trace.status <= Status::DataDependent && trace.started.is_empty(),
        scope,
        stages: titles.collect(),
        words: words.items,
        courses: lists.items,
        blocks,
        patterns: packed.patterns.items,
        programs: packed.programs.items,
        uses: packed.uses,
    })
}
