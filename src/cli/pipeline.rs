//! `cudoc pipeline`. The types are the JSON format: fields may be added, but none is renamed or removed.

use std::collections::BTreeMap;
use std::io::Write;

use schemars::JsonSchema;
use serde::Serialize;

use super::args::TraceFormat;
use super::json::FORMAT_VERSION;
use super::project::Project;
use super::report::{self, printable};
use crate::config::Failure;
use crate::host::{Frame, FrameKind, Kind, Pipeline, Stage};

use crate::model::{Model, Side};

/// What a host function runs on the GPU.
#[derive(Serialize, JsonSchema)]
pub struct PipelineJson<'p> {
    format_version: u32,
    function: &'p str,
    /// In the order in which they run. A loop's body stands once, and so does each side of an open condition.
    steps: Vec<StepJson<'p>>,
    events: Vec<EventJson<'p>>,
    host_waits: Vec<HostWaitJson<'p>>,
    /// Where steps may be missing.
    gaps: Vec<GapJson<'p>>,
}

#[derive(Serialize, JsonSchema)]
struct StepJson<'p> {
    /// `launch`, `copy`, `fill`, `library`, or `call` for a callee whose own pipeline has its steps.
    kind: &'static str,
    name: &'p str,
    /// The id of the kernel, where the tree defines it.
    kernel: Option<&'p str>,
    template_args: &'p str,
    /// The threads in a block, as numbers or as written.
    block: &'p str,
    reads: Vec<&'p str>,
    writes: Vec<&'p str>,
    /// The buffers that go to code which is not followed, and may be read or written.
    unknown: Vec<&'p str>,
    /// For each pointer that may lead into several of these buffers, those.
    one_of: Vec<Vec<&'p str>>,
    /// What must hold for it to run, outermost first.
    conditions: Vec<&'p str>,
    loops: Vec<&'p str>,
    /// The callees, graphs and parent kernels that it runs in, outermost first.
    via: Vec<&'p str>,
    /// Null for the default stream.
    stream: Option<&'p str>,
    file: &'p str,
    line: u32,
}

#[derive(Serialize, JsonSchema)]
struct EventJson<'p> {
    /// `record` or `wait`.
    kind: &'static str,
    event: Option<&'p str>,
    stream: Option<&'p str>,
    /// How many steps come before it.
    after_steps: usize,
}

/// A call with which the host waits for the GPU.
#[derive(Serialize, JsonSchema)]
struct HostWaitJson<'p> {
    name: &'p str,
    /// `device`, `stream` or `event`.
    awaits: &'static str,
    event: Option<&'p str>,
    /// Null for the default stream.
    stream: Option<&'p str>,
    conditions: Vec<&'p str>,
    loops: Vec<&'p str>,
    /// How many steps come before it.
    after_steps: usize,
    file: &'p str,
    line: u32,
}

#[derive(Serialize, JsonSchema)]
struct GapJson<'p> {
    message: &'p str,
    file: &'p str,
    line: u32,
}

pub fn pipeline(
    project: &Project,
    name: &str,
    file: Option<&str>,
    given: &BTreeMap<String, String>,
    format: TraceFormat,
) -> Result<(), Failure> {
    let (model, function) = (project.model, project.model.pick(name, file, false)?);
    if matches!(model.side(function), Some(Side::Kernel | Side::Device)) {
        return Err(Failure::new(format!("`{name}` runs on the device"), "name a host function, or use `cudoc trace`"));
    }

    let pipeline = crate::kernel::analysed_pipeline(project.program, project.config, function, given)
        .map_err(Failure::wrong_call)?;
    match format {
        TraceFormat::Json => report::print_json(&json(model, &pipeline)),
        TraceFormat::Text => report::print(|out| write_text(out, model, &pipeline)),
    }
}

fn json<'p>(model: &'p Model, pipeline: &'p Pipeline) -> PipelineJson<'p> {
    let sources = model.sources;
    let step = |step: &'p Stage| StepJson {
        kind: step.kind.name(),
        name: &step.name,
        kernel: step.kernel.map(|kernel| model.function(kernel).key.as_str()),
        template_args: &step.template_args,
        block: &step.block,
        reads: pipeline.names(&step.reads),
        writes: pipeline.names(&step.writes),
        unknown: pipeline.names(&step.unknown),
        one_of: step.one_of.iter().map(|group| pipeline.names(group)).collect(),
        conditions: step.within(Frame::is_condition),
        loops: step.within(|frame| frame.kind == FrameKind::Loop),
        via: step.within(|frame| !frame.is_condition() && frame.kind != FrameKind::Loop),
        stream: step.stream.as_deref(),
        file: &sources.file(step.span.file).path,
        line: sources.line(step.span),
    };
    let (mut steps, mut events, mut host_waits) = (Vec::new(), Vec::new(), Vec::new());
    for stage in &pipeline.steps {
        let (event, stream, after_steps) = (stage.event.as_deref(), stage.stream.as_deref(), steps.len());
        match stage.kind {
            Kind::Record | Kind::Wait => events.push(EventJson { kind: stage.kind.name(), event, stream, after_steps }),
            Kind::HostWait { whole_device } => {
                let StepJson { name, conditions, loops, file, line, .. } = step(stage);
                let awaits = if whole_device { "device" } else { event.map_or("stream", |_| "event") };
                host_waits.push(HostWaitJson {
                    name,
                    awaits,
                    event,
                    stream,
                    conditions,
                    loops,
                    after_steps,
                    file,
                    line,
                });
            }
            _ => steps.push(step(stage)),
        }
    }
    let gaps = pipeline.gaps.iter().map(|gap| GapJson {
        message: &gap.text,
        file: &sources.file(gap.span.file).path,
        line: sources.line(gap.span),
    });
    let function = &model.function(pipeline.function).key;
    PipelineJson { format_version: FORMAT_VERSION, function, steps, events, host_waits, gaps: gaps.collect() }
}

fn write_text(out: &mut dyn Write, model: &Model, pipeline: &Pipeline) -> std::io::Result<()> {
    let mut line = |depth: usize, text: &str| writeln!(out, "{}{}", "  ".repeat(depth), printable(text));
    line(0, &format!("{}: {}", model.index.qualified_name(pipeline.function), pipeline.summary()))?;
    let mut previous: Option<&Stage> = None;
    for step in &pipeline.steps {
        let shared = previous.replace(step).map_or(0, |previous| previous.shared_frames(step));
        for (depth, frame) in step.frames.iter().enumerate().skip(shared) {
            line(depth + 1, &frame.label())?;
        }
        let mut parts = vec![match step.kind {
            kind if !kind.is_work() => step.ordering(),
            _ => format!("{} {}", step.kind.name(), step.full_name()),
        }];
        parts.extend(pipeline.uses(step));
        parts.extend(step.stream.as_ref().filter(|_| !step.kind.is_host_wait()).map(|stream| format!("on {stream}")));
        line(step.frames.len() + 1, &format!("{}  ({})", parts.join("; "), model.sources.place(step.span)))?;
    }
    pipeline
        .gaps
        .iter()
        .try_for_each(|gap| line(0, &format!("not followed: {} ({})", gap.text, model.sources.place(gap.span))))
}
