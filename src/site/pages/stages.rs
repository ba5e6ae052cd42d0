//! What a kernel's page says that it computes, and its source stage by stage.

use crate::explain::{Explanation, Formula};
use crate::model::ItemId;
use crate::site::address::Root;
use crate::site::fields::{Fields, fields, list};
use crate::site::{Site, highlight};
use crate::source::Span;

impl Site<'_> {
    /// The author's titles of its stages, and its formulas.
    pub(super) fn search_words(explanation: &Explanation) -> String {
        let titles = explanation.stages.iter().filter(|stage| stage.is_titled).map(|stage| stage.title.as_str());
        let formulas =
            explanation.computation.iter().flat_map(|own| &own.formulas).map(|formula| formula.text.as_str());
        titles.chain(formulas).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn computation(explanation: &Explanation) -> Fields {
        match &explanation.computation {
            Ok(own) => fields!({
                "formulas": own.text(),
                "assumptions": own.assumptions.clone(),
                "python": own.python.as_ref().ok().map(|python| highlight::fenced("python", python)),
            }),
            Err(why) => fields!({ "why_none": why.replace('`', "") }),
        }
    }

    /// Between them the stages have every line of the function. There are none where its text is a macro's.
    pub(super) fn stages(
        &self,
        kernel: ItemId,
        explanation: &Explanation,
        root: &Root,
        accesses: &[Span],
    ) -> Option<Fields> {
        let (decl, sources) = (self.model.decl(explanation.function), self.model.sources);
        let (file, stages) = (sources.file(decl.span.file), &explanation.stages);
        let is_plain = decl.generated.is_none() && stages.iter().all(|stage| decl.span.contains(stage.span));
        (is_plain && (stages.len() > 1 || !stages.is_empty() && explanation.function != kernel)).then_some(())?;
        // A stage takes the comments and the heads of frames over it, but not what closes the one before.
        let start = |at: usize| {
            let Some(before) = at.checked_sub(1).map(|before| stages[before].span) else { return decl.span.start };
            let closes = |line: &u32| {
                let text = file.text[file.line_start(*line) as usize..file.line_start(line + 1) as usize].trim();
                text.chars().all(|letter| letter == '}') || text.starts_with("__sync")
            };
            let own = sources.line(stages[at].span);
            file.line_start(
                (file.line(before.end.saturating_sub(1)) + 1..own).find(|line| !closes(line)).unwrap_or(own),
            )
        };
        let starts: Vec<u32> = (0..stages.len()).map(start).chain([decl.span.end]).collect();
        starts.is_sorted_by(|a, b| a < b).then_some(())?;
        let items = stages.iter().zip(starts.windows(2)).map(|(stage, ends)| {
            fields!({
                "title": stage.title.as_str(),
                "reads": stage.reads.clone(),
                "writes": stage.writes.clone(),
                "formulas": list(stage.formulas.iter().map(Formula::whole)),
                "code": self.listing(Span { start: ends[0], end: ends[1], ..decl.span }, root, accesses),
            })
        });
        let wrapped = (explanation.function != kernel).then(|| self.function_link(explanation.function));
        Some(fields!({ "items": list(items), "wrapped": wrapped }))
    }
}
