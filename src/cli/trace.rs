//! `cudoc trace`. The types are the JSON format: fields may be added, but none is renamed or removed.

use schemars::JsonSchema;
use serde::Serialize;

use super::args::{Trace, TraceFormat};
use super::findings::{FindingJson, Standing};
use super::json::{FORMAT_VERSION, ReasonJson};
use super::report::{self, printable};
use super::tensors::{LayoutJson, ProductJson};
use crate::config::{Config, Failure};
use crate::example::Purpose;
use crate::kernel::{Analysis, Traced};
use crate::machine::Space;
use crate::model::Model;
use crate::source::{Sources, Span};

/// What each thread of one launch touches.
#[derive(Serialize, JsonSchema, Default)]
pub struct TraceJson<'t> {
    format_version: u32,
    kernel: String,
    /// `exact`, `data-dependent`, `partial` or `none`.
    status: &'static str,
    reasons: Vec<ReasonJson>,
    grid: [u32; 3],
    block: [u32; 3],
    /// How many of the grid's blocks were run, from the first on.
    blocks_run: u32,
    /// The loops that were too long to trace whole, inner ones first.
    abridged: Vec<AbridgedJson<'t>>,
    /// The kernels and copies that it starts. Their accesses are not listed.
    starts: Vec<StartedJson<'t>>,
    /// `source`, `author` or `assumed`.
    grid_source: &'static str,
    block_source: &'static str,
    /// Template arguments, parameters, and any contents of arrays.
    arguments: Vec<ArgumentJson<'t>>,
    arrays: Vec<ArrayJson<'t>>,
    /// What the kernel needs of its sizes.
    preconditions: Vec<&'t str>,
    /// Bugs that this kernel shows, in this launch or in the source's own.
    findings: Vec<FindingJson<'t>>,
    /// What the example was meant to show, and could not.
    unmet: Vec<&'static str>,
    /// One for each access in the source, array and operation.
    sites: Vec<SiteJson<'t>>,
    /// The accesses in the source that this launch never gets to.
    unreached: Vec<PlaceJson<'t>>,
    /// The threads that touch no array.
    idle_threads: u64,
    static_shared_bytes: u64,
    /// As the launcher gives them for this launch, where that is known.
    dynamic_shared_bytes: Option<u64>,
    barriers: Vec<PlaceJson<'t>>,
    /// The most that one block passes.
    barriers_passed: usize,
    /// The CuTe layouts and tensors that have names.
    layouts: Vec<LayoutJson<'t>>,
    /// Each `mma` in the source, as a warp of the first block first runs it.
    products: Vec<ProductJson<'t>>,
    /// To global, shared and constant memory, for the blocks that were run.
    accesses: Vec<AccessJson<'t>>,
}

#[derive(Serialize, JsonSchema)]
struct ArgumentJson<'t> {
    name: &'t str,
    value: &'t str,
    /// `source`, `author` or `assumed`.
    source: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct PlaceJson<'t> {
    file: &'t str,
    line: u32,
}

#[derive(Serialize, JsonSchema)]
struct AbridgedJson<'t> {
    #[serde(flatten)]
    place: PlaceJson<'t>,
    /// How many iterations were run, from the first on.
    turns_run: u32,
}

#[derive(Serialize, JsonSchema)]
struct StartedJson<'t> {
    name: &'t str,
    #[serde(flatten)]
    place: PlaceJson<'t>,
    /// The arrays that it is handed.
    arrays: Vec<&'t str>,
}

#[derive(Serialize, JsonSchema)]
struct ArrayJson<'t> {
    name: &'t str,
    /// `global`, `shared`, `constant` or `texture`.
    space: &'static str,
    element_type: &'t str,
    /// The unit of `shape`, of `elements_per_thread` and of the sites' formulas.
    element_size: u32,
    /// The extents of `axes`.
    shape: Vec<i64>,
    /// Outermost first.
    axes: Vec<AxisJson<'t>>,
    /// What the kernel carves a buffer of dynamic shared memory into, in order.
    pieces: Vec<PieceJson<'t>>,
    /// The first and the last element that are touched.
    touched: Option<[i64; 2]>,
    /// The same among the accesses that are certain.
    surely_touched: Option<[i64; 2]>,
    ops: Vec<&'static str>,
    elements_per_thread: usize,
    /// An element that different threads write with no barrier between them.
    contested_element: Option<i64>,
    /// They store different values there.
    contested_values_differ: bool,
}

#[derive(Serialize, JsonSchema)]
struct PieceJson<'t> {
    /// The pointer that leads to it.
    name: &'t str,
    /// In bytes from the buffer's start.
    offset: Option<i64>,
    shape: Vec<i64>,
}

#[derive(Serialize, JsonSchema)]
struct AxisJson<'t> {
    /// The variable that indexes it; or else `row`, `column` and so on.
    name: &'t str,
    /// 0 where only the data could tell.
    extent: i64,
    /// The extent in the source's names, or else as a number; `?` where it is not known.
    formula: &'t str,
    /// The formula is only how far apart the rows lie.
    is_pitch: bool,
}

#[derive(Serialize, JsonSchema)]
struct SiteJson<'t> {
    array: &'t str,
    /// `read`, `write` or `atomic`.
    op: &'static str,
    file: &'t str,
    line: u32,
    /// As the source writes it.
    text: &'t str,
    /// The index, in the source's own names; or the access as written, where no one formula gives it.
    formula: &'t str,
    /// The index on each axis, where the array has several.
    subscripts: Vec<&'t str>,
    /// The load that decides the index.
    chosen_by: Option<&'t str>,
    /// A warp or a group makes it together, and which thread touches which element is not specified.
    collective: bool,
    /// The most 32-byte sectors that one warp's request touches.
    sectors: Option<u32>,
    /// The fewest that could hold that request's bytes.
    ideal_sectors: Option<u32>,
    /// The most different words of one warp's request that fall in one bank.
    bank_ways: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct AccessJson<'t> {
    array: &'t str,
    op: &'static str,
    /// Linear: `x + y*X + z*X*Y`.
    block: u32,
    thread: u32,
    /// How many block-wide barriers the thread has passed.
    phase: i64,
    /// In bytes; null where it cannot be known.
    offset: Option<i64>,
    size: u32,
    /// False where unknown data decides whether it happens, or in which phase.
    certain: bool,
    line: u32,
}

pub fn trace(mut args: Trace) -> Result<(), Failure> {
    if args.all {
        // With no name to give, the first word is the path.
        args.tree.path = args.tree.path.or(args.kernel.take().map(Into::into));
    }
    args.tree.with_project(true, |project| {
        let (model, config) = (project.model, project.config);
        let Some(name) = args.kernel.as_ref().filter(|_| !args.all) else {
            let described = project.each_kernel(args.as_drawn, |analysis| match args.format {
                TraceFormat::Json => {
                    serde_json::to_string(&trace_json(model, config, &analysis, false)).unwrap_or_default()
                }
                TraceFormat::Text => summary(model, config, &analysis) + "\n",
            });
            return report::print(|out| described.iter().try_for_each(|text| writeln!(out, "{text}")));
        };
        let kernel = model.pick(name, args.launch.file.as_deref(), true)?;
        let analysis =
            project.one_kernel(kernel, &args.launch, if args.as_drawn { Purpose::Figures } else { Purpose::Facts })?;
        match args.format {
            TraceFormat::Json => report::print_json(&trace_json(model, config, &analysis, true)),
            TraceFormat::Text => report::print(|out| writeln!(out, "{}", summary(model, config, &analysis))),
        }
    })
}

fn standing<'t>(config: &Config, analysis: &'t Analysis) -> impl Iterator<Item = Standing<'t>> {
    analysis.report.findings.iter().filter_map(|finding| Standing::of(config, analysis.kernel, finding))
}

fn trace_json<'t>(model: &'t Model, config: &Config, analysis: &'t Analysis, with_accesses: bool) -> TraceJson<'t> {
    let sources: &Sources = model.sources;
    let reasons = analysis.reasons().iter().map(|reason| ReasonJson::new(reason, sources)).collect();
    let kernel = model.function(analysis.kernel).key.clone();
    let head = TraceJson {
        format_version: FORMAT_VERSION,
        kernel,
        status: analysis.status().name(),
        reasons,
        findings: standing(config, analysis).map(|own| own.json(model)).collect(),
        grid: [1; 3],
        block: [1; 3],
        grid_source: "assumed",
        block_source: "assumed",
        ..TraceJson::default()
    };
    let Some(traced @ Traced { example, facts, .. }) = analysis.drawn() else { return head };
    let trace = &example.trace;
    let place = |span: &Span| PlaceJson { file: &sources.file(span.file).path, line: sources.line(*span) };
    let sites: Vec<SiteJson> = (trace.sites.iter().zip(&facts.sites).enumerate())
        .map(|(index, (site, facts))| {
            let (array, PlaceJson { file, line }) = (&trace.arrays[site.array], place(&site.span));
            let cost = |space| facts.cost.filter(|_| array.space == space);
            SiteJson {
                array: &array.name,
                op: site.op.name(),
                file,
                line,
                text: &site.text,
                formula: facts.formula.as_deref().unwrap_or(&site.text),
                subscripts: traced.subscripts(index).iter().map(|subscript| subscript.text.as_str()).collect(),
                chosen_by: facts.chosen_by.as_ref().map(|chosen| chosen.0.as_str()),
                collective: site.collective,
                sectors: cost(Space::Global).map(|cost| cost.actual),
                ideal_sectors: cost(Space::Global).map(|cost| cost.ideal),
                bank_ways: cost(Space::Shared).map(|cost| cost.actual),
            }
        })
        .collect();
    let accesses = trace
        .accesses()
        .take_while(|_| with_accesses)
        .flat_map(|(index, _, access)| trace.touches_of(index).map(move |touch| (access, touch)))
        .map(|(access, touch)| {
            let SiteJson { array, op, line, .. } = sites[touch.site];
            let (phase, certain) = (access.phases.get(touch.thread as usize), touch.certain && access.phase_known);
            AccessJson {
                array,
                op,
                block: touch.block,
                thread: touch.thread,
                phase,
                offset: touch.offset,
                size: touch.size,
                certain,
                line,
            }
        });
    let contests = crate::hazards::contested(trace);
    let contested = |array: usize| contests.iter().find(|own| own.array == array);
    let arrays =
        trace.arrays.iter().zip(&facts.arrays).enumerate().filter(|(_, (_, facts))| !facts.ops.is_empty()).map(
            |(index, (array, facts))| ArrayJson {
                name: &array.name,
                space: array.space.name(),
                element_type: &array.element_type,
                element_size: facts.cell,
                shape: facts.shape(),
                axes: (facts.axes.iter())
                    .map(|axis| AxisJson {
                        name: &axis.name,
                        extent: axis.extent,
                        formula: axis.formula.as_ref().map_or("?", |formula| &formula.text),
                        is_pitch: axis.is_pitch,
                    })
                    .collect(),
                pieces: (example.layouts[index].pieces.iter())
                    .map(|piece| PieceJson {
                        name: piece.name.as_str(),
                        offset: example.outline.values.of(&piece.start),
                        shape: piece.axes(&example.outline).iter().map(|axis| axis.extent).collect(),
                    })
                    .collect(),
                touched: facts.range.as_ref().map(|range| [range.start, range.end - 1]),
                ops: facts.ops.iter().map(|op| op.name()).collect(),
                elements_per_thread: traced.per_thread(index),
                contested_element: contested(index).map(|own| facts.cells(own.offset, 1).start),
                contested_values_differ: contested(index).is_some_and(|own| own.values_differ),
                surely_touched: facts.sure_range.as_ref().map(|range| [range.start, range.end - 1]),
            },
        );
    TraceJson {
        grid: trace.grid.0,
        block: trace.block.0,
        blocks_run: trace.blocks,
        abridged: trace
            .abridged
            .iter()
            .map(|own| AbridgedJson { place: place(&own.span), turns_run: own.iterations })
            .collect(),
        starts: (trace.started.iter())
            .map(|own| StartedJson {
                name: own.name.as_str(),
                place: place(&own.span),
                arrays: own.arrays.iter().map(|&array| trace.arrays[array].name.as_str()).collect(),
            })
            .collect(),
        preconditions: example.preconditions.iter().map(|precondition| precondition.code.as_str()).collect(),
        unmet: example.unmet.clone(),
        grid_source: example.grid_source.name(),
        block_source: example.block_source.name(),
        arguments: example
            .choices
            .iter()
            .map(|choice| ArgumentJson { name: &choice.name, value: &choice.value, source: choice.source.name() })
            .collect(),
        arrays: arrays.collect(),
        unreached: example.unreached.iter().map(place).collect(),
        idle_threads: facts.idle_threads,
        static_shared_bytes: facts.static_shared_bytes,
        dynamic_shared_bytes: example.dynamic_shared_bytes,
        barriers: facts.barriers.iter().map(place).collect(),
        barriers_passed: facts.barriers_passed,
        layouts: LayoutJson::all(trace, sources),
        products: ProductJson::all(trace, sources),
        accesses: accesses.collect(),
        sites,
        ..head
    }
}

fn summary(model: &Model, config: &Config, analysis: &Analysis) -> String {
    let (sources, decl) = (model.sources, model.decl(analysis.kernel));
    let mut lines = vec![format!(
        "{} ({}): {}, {} accesses",
        decl.bare(),
        sources.place(decl.name.last.span),
        analysis.status().name(),
        analysis.drawn().map_or(0, |drawn| drawn.example.trace.touch_count)
    )];
    lines.extend(
        analysis
            .reasons()
            .iter()
            .map(|reason| format!("  not understood at {}: {}", sources.place(reason.span), reason.text)),
    );
    if let (Some(traced @ Traced { example, facts, .. }), Ok(real)) = (analysis.drawn(), &analysis.real) {
        let trace = &example.trace;
        lines.push(format!(
            "grid {} ({}), block {} ({})",
            trace.grid,
            example.grid_source.name(),
            trace.block,
            example.block_source.name()
        ));
        lines.extend(
            example
                .choices
                .iter()
                .filter(|choice| choice.matters)
                .map(|choice| format!("  {} = {} ({})", choice.name, choice.value, choice.source.name())),
        );
        lines.extend(example.preconditions.iter().map(|own| format!("  needs: {}", own.explained())));
        for (index, (array, array_facts)) in
            trace.arrays.iter().zip(&facts.arrays).enumerate().filter(|(_, (_, facts))| !facts.ops.is_empty())
        {
            let each = if traced.per_thread(index) > 0 {
                format!(", up to {} a thread", traced.per_thread(index))
            } else {
                String::new()
            };
            lines.push(format!(
                "\n{}: {} {}, {}{each}",
                array.name,
                array.space.name(),
                array_facts.described(array),
                array_facts.usage()
            ));
            for site in (0..trace.sites.len()).filter(|&site| trace.sites[site].array == index) {
                let notes: String = traced
                    .notes(site)
                    .into_iter()
                    .chain(real.cost_of(&trace.sites[site]))
                    .map(|note| format!("; {note}"))
                    .collect();
                lines.push(format!(
                    "  {:<6} line {}: {}{notes}",
                    trace.sites[site].op.name(),
                    sources.line(trace.sites[site].span),
                    traced
                        .subscripted(site)
                        .map_or(traced.indexed(site), |own| format!("{own} = {}", traced.indexed(site)))
                ));
            }
        }
        lines.push(String::new());
        lines.extend(crate::kernel::sentences(traced, real, sources));
        lines.extend(example.unreached.iter().map(|&span| {
            format!("Not reached: {} at {}", crate::syntax::one_line(sources.text(span)), sources.place(span))
        }));
    }
    lines.extend(standing(config, analysis).map(|own| format!("\n{}", own.text(model))));
    printable(&lines.join("\n"))
}
