//! `cudoc check`. The types are the JSON format: fields may be added, but none is renamed or removed.

use schemars::JsonSchema;
use serde::Serialize;

use super::args::CheckFormat;
use super::json::FORMAT_VERSION;
use super::project::Project;
use super::report;
use crate::config::{Failure, Level, Lint};
use crate::kernel::Status;

/// Diagnostics and coverage.
#[derive(Serialize, JsonSchema)]
pub struct CheckJson<'c> {
    format_version: u32,
    coverage: Coverage,
    diagnostics: Vec<DiagnosticJson<'c>>,
}

#[derive(Serialize, JsonSchema)]
struct Coverage {
    kernels: usize,
    /// Those with a comment.
    documented: usize,
    /// Those whose mapping is exact or data-dependent.
    mapped: usize,
}

#[derive(Serialize, JsonSchema)]
struct DiagnosticJson<'c> {
    lint: Lint,
    level: Level,
    file: &'c str,
    line: u32,
    message: &'c str,
    hint: &'c str,
}

pub fn check(project: &mut Project, format: CheckFormat, deny_warnings: bool) -> Result<(), Failure> {
    let model = project.model;
    let statuses = project.each_kernel(false, |analysis| analysis.status());
    project.diagnostics.extend(crate::site::check_docs(model, project.config, true));
    let documented = model.kernels().filter(|&id| model.doc(id).is_some_and(crate::comment::Doc::has_prose)).count();
    let coverage = Coverage {
        kernels: statuses.len(),
        documented,
        mapped: statuses.iter().filter(|&&status| status <= Status::DataDependent).count(),
    };
    let share = |count: usize| format!("{count} ({}%)", (100 * count).checked_div(coverage.kernels).unwrap_or(100));
    let summary = format!(
        "{}: {} documented, {} mapped",
        crate::kernel::counted(coverage.kernels, "kernel"),
        share(coverage.documented),
        share(coverage.mapped)
    );
    let describe = |(level, found): (Level, &'_ crate::source::Diagnostic)| {
        (project.gated(level, found.lint, deny_warnings), found.clone())
    };
    let findings: Vec<_> = project.findings().into_iter().map(describe).collect();
    match format {
        CheckFormat::Text => {
            project.report(&[]);
            report::print(|out| writeln!(out, "{summary}"))?;
        }
        CheckFormat::Json => {
            let diagnostics = findings.iter().map(|(level, found)| DiagnosticJson {
                lint: found.lint,
                level: *level,
                file: &found.file,
                line: found.line,
                message: &found.message,
                hint: &found.hint,
            });
            report::print_json(&CheckJson {
                format_version: FORMAT_VERSION,
                coverage,
                diagnostics: diagnostics.collect(),
            })?;
        }
        CheckFormat::Github => report::print(|out| {
            // GitHub wants paths from the top of the checkout, which is where its jobs run.
            let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
            let folder: String = model
                .sources
                .root
                .strip_prefix(here)
                .into_iter()
                .flatten()
                .map(|part| format!("{}/", part.to_string_lossy()))
                .collect();
            let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
            for (level, found) in &findings {
                let (kind, file) = (
                    if *level == Level::Deny { "error" } else { "warning" },
                    data(&format!("{folder}{}", found.file)).replace(':', "%3A").replace(',', "%2C"),
                );
                writeln!(
                    out,
                    "::{kind} file={file},line={},title={}::{} (hint: {})",
                    found.line,
                    found.lint.name(),
                    data(&found.message),
                    data(&found.hint)
                )?;
            }
            writeln!(out, "{summary}")
        })?,
    }
    project.verdict(deny_warnings)
}
