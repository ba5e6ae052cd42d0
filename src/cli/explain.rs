//! `cudoc explain`.

use schemars::JsonSchema;
use serde::Serialize;

use super::args::{Explain, ExplainFormat};
use super::report;
use crate::config::Failure;
use crate::example::Purpose;
use crate::explain::{Explanation, Formula};
use crate::source::Span;

/// What a kernel computes, stage by stage.
#[derive(Serialize, JsonSchema)]
pub struct ExplainJson<'e> {
    format_version: u32,
    /// Each global array that the kernel can write.
    results: Vec<ResultJson<'e>>,
    stages: Vec<StageJson<'e>>,
    /// What the formulas take for granted of the launch.
    assumes: &'e [String],
    /// Why there are no formulas.
    #[serde(skip_serializing_if = "Option::is_none")]
    unchecked: Option<&'e str>,
}

#[derive(Serialize, JsonSchema)]
struct ResultJson<'e> {
    array: &'e str,
    /// The arrays whose contents at the launch can change it.
    from: &'e [String],
    /// Those of `from` that were not followed all the way to it, and may go into another result or into none.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unsure: &'e [String],
}

#[derive(Serialize, JsonSchema)]
struct StageJson<'e> {
    title: &'e str,
    file: &'e str,
    /// The first and the last.
    lines: [u32; 2],
    /// The loops and branches around it, outermost first.
    within: Vec<&'e str>,
    reads: &'e [String],
    writes: &'e [String],
    /// Only those that have been checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    formulas: Vec<String>,
}

pub fn explain(args: &Explain) -> Result<(), Failure> {
    args.tree.with_project(true, |project| {
        let (model, sources) = (project.model, project.model.sources);
        let kernel = model.pick(&args.kernel, args.launch.file.as_deref(), true)?;

        let (analysis, name) =
            (project.one_kernel(kernel, &args.launch, Purpose::Explanation)?, model.decl(kernel).bare());
        let explanation = || {
            analysis.explanation.as_ref().ok_or_else(|| {
                let why = analysis
                    .reasons()
                    .first()
                    .map_or(String::new(), |reason| format!(": {} at {}", reason.text, sources.place(reason.span)));
                Failure::new(
                    format!("`{name}` cannot be traced{why}"),
                    "give missing headers with -I, or template arguments with --arg",
                )
            })
        };
        let text = match args.format {
            ExplainFormat::Markdown => crate::kernel::markdown(model, &analysis),
            ExplainFormat::Json => return report::print_json(&json(explanation()?, sources)),
            ExplainFormat::Python => {
                explanation()?.computation.as_ref().and_then(|own| own.python.as_ref()).cloned().map_err(|why| {
                    Failure::new(
                        format!("`{name}` has no checked function: {why}"),
                        "--format markdown gives its stages, with what each reads and writes",
                    )
                })?
            }
        };
        report::print(|out| out.write_all(text.as_bytes()))
    })
}

fn json<'e>(explanation: &'e Explanation, sources: &'e crate::source::Sources) -> ExplainJson<'e> {
    let formula = |own: &Formula| {
        let tests = own.conditions.iter().filter(|test| !own.ranges.contains(test)).map(|test| format!(" if {test}"));
        let ranges = if own.ranges.is_empty() { String::new() } else { format!(" for {}", own.ranges.join(", ")) };
        format!("{}{ranges}{}", own.text, tests.collect::<String>())
    };
    let stages = explanation.stages.iter().map(|stage| StageJson {
        title: &stage.title,
        file: &sources.file(stage.span.file).path,
        lines: [sources.line(stage.span), sources.line(Span { start: stage.span.end.saturating_sub(1), ..stage.span })],
        within: stage.frames.iter().map(|frame| frame.head.as_str()).collect(),
        reads: &stage.reads,
        writes: &stage.writes,
        formulas: stage.formulas.iter().map(formula).collect(),
    });
    ExplainJson {
        format_version: 1,
        results: explanation
            .results
            .iter()
            .map(|own| ResultJson { array: &own.array, from: &own.from, unsure: &own.unsure })
            .collect(),
        stages: stages.collect(),
        assumes: explanation.computation.as_ref().map_or(&[], |own| &own.assumptions),
        unchecked: explanation.computation.as_ref().err().map(String::as_str),
    }
}
