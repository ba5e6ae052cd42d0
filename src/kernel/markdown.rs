//! A kernel's page as Markdown.

use super::Analysis;
use crate::explain::{Explanation, Formula, Outcome};
use crate::machine::Space;
use crate::model::Model;
use crate::syntax::joined;

/// What users wrote, so that it stays text.
pub fn escaped(text: &str) -> String {
    text.chars()
        .map(|letter| if "\\`*_[]<>|&#!~$".contains(letter) { format!("\\{letter}") } else { letter.to_string() })
        .collect()
}

/// A run of backticks that is longer than any in a text.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|letter| letter != '`').map(str::len).max().map_or(least, |most| least.max(most + 1)))
}

fn code(text: &str) -> String {
    if text.contains('`') { format!("{0} {text} {0}", ticks(text, 1)) } else { format!("`{text}`") }
}

fn fenced(language: &str, text: &str) -> String {
    format!("{0}{language}\n{1}\n{0}", ticks(text, 3), text.trim_end())
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

/// `cudoc` blocks are settings, and say nothing to a reader.
fn without_blocks(comment: &str) -> String {
    let mut is_inside = false;
    let is_kept = |line: &&str| {
        let (was_inside, is_fence) = (is_inside, line.trim_start().starts_with(['`', '~']));
        is_inside = if was_inside {
            !is_fence
        } else {
            is_fence && line.trim().trim_start_matches(['`', '~']).trim() == "cudoc"
        };
        !was_inside && !is_inside
    };
    comment.lines().filter(is_kept).collect::<Vec<_>>().join("\n").trim().to_owned()
}

pub fn markdown(model: &Model, analysis: &Analysis) -> String {
    let (decl, sources) = (model.decl(analysis.kernel), model.sources);
    let mut parts = vec![
        format!("# {}", code(&decl.bare())),
        format!("A kernel at {}. Its trace is {}.", code(&sources.place(decl.head)), analysis.status().name()),
    ];
    let instance = analysis.real.as_ref().ok().and_then(|real| real.example.instance_text());
    parts.extend(instance.map(|own| format!("What follows holds for its instance with {}.", code(&own))));
    parts.extend(model.doc(analysis.kernel).map(|doc| without_blocks(&doc.full_markdown())));
    let mut section = |title: &str, body: Vec<String>| {
        let body: Vec<String> = body.into_iter().filter(|part| !part.is_empty()).collect();
        parts.extend((!body.is_empty()).then(|| format!("## {title}")).into_iter().chain(body));
    };
    section(
        "Not followed",
        vec![list(analysis.reasons().iter().map(|reason| {
            format!("{} ({})", escaped(&reason.text.replace('`', "")), code(&sources.place(reason.span)))
        }))],
    );
    if let Some((explanation, real)) = analysis.explanation.as_ref().zip(analysis.real.as_ref().ok()) {
        section("What it computes", computation(explanation));
        let (example, trace) = (&real.example, &real.example.trace);
        let arrays =
            trace.arrays.iter().zip(&real.facts.arrays).filter(|own| !own.1.ops.is_empty()).map(|(array, facts)| {
                let from = explanation
                    .results
                    .iter()
                    .find(|own| own.array == array.name && array.space != Space::Shared && !own.from.is_empty());
                let from = from.map_or(String::new(), origins);
                format!(
                    "{}: {} {}, {}{from}",
                    code(&array.name),
                    array.space.name(),
                    code(&facts.described(array)),
                    facts.usage()
                )
            });
        let options = example.options_text().map(|all| format!(", where {}", code(&all))).unwrap_or_default();
        let launch = format!(
            "In an example with a grid of {} ({}) and blocks of {} ({}){options}:",
            trace.grid,
            example.grid_source.name(),
            trace.block,
            example.block_source.name()
        );
        section("Arrays", vec![launch, list(arrays)]);
        let stages = explanation.stages.iter().zip(1..).flat_map(|(stage, number)| {
            let names = |verb: &str, names: &[String]| {
                (!names.is_empty()).then(|| format!("{verb} {}", joined(names.iter().map(|name| code(name)))))
            };
            let frames: Vec<String> = stage.frames.iter().map(|frame| frame.head.clone()).collect();
            let facts = [
                Some(format!("at {}", code(&sources.place(stage.span)))),
                names("within", &frames),
                stage.role.map(|role| format!("by {}", explanation.roles[role].threads.in_words())),
                names("reads", &stage.reads),
                names("writes", &stage.writes),
                stage.ends_in_barrier.then(|| "ends in a barrier".into()),
            ];
            let formulas = (!stage.formulas.is_empty() && explanation.stages.len() > 1)
                .then(|| fenced("text", &stage.formulas.iter().map(Formula::whole).collect::<Vec<_>>().join("\n")));
            [
                format!("### {number}. {}", escaped(&stage.title)),
                list(facts.into_iter().flatten()),
                formulas.unwrap_or_default(),
            ]
        });
        section("Stages", stages.collect());
        section("Needs", vec![list(example.preconditions.iter().map(|own| escaped(&own.explained())))]);
    }
    let findings = analysis.report.findings.iter().map(|finding| {
        format!(
            "{} ({}): {}",
            finding.lint.name(),
            if finding.allowed.is_some() { "allowed" } else { "finding" },
            escaped(&finding.title)
        )
    });
    section("Findings", vec![list(findings)]);
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn computation(explanation: &Explanation) -> Vec<String> {
    let own = match &explanation.computation {
        Ok(own) => own,
        Err(why) => return vec![format!("No formula was checked: {}.", escaped(&why.replace('`', "")))],
    };

    let assumed = if own.assumptions.is_empty() {
        String::new()
    } else {
        format!(", for launches with {}", joined(own.assumptions.iter().map(|test| code(test))))
    };
    vec![
        fenced("text", &own.text()),
        format!("Checked {}{assumed}.", own.evidence.whole()),
        escaped(&own.units().unwrap_or_default()),
        own.python.as_ref().map_or(String::new(), |python| fenced("python", python)),
    ]
}

/// What follows a result's usage: the arrays that it comes from, with the unsure ones apart.
fn origins(result: &Outcome) -> String {
    let sure: Vec<&String> = result.from.iter().filter(|name| !result.unsure.contains(name)).collect();
    [("from", sure), ("perhaps from", result.unsure.iter().collect())]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(words, names)| format!(", {words} {}", joined(names.into_iter().map(|name| code(name)))))
        .collect()
}
