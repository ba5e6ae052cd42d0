//! What a kernel's page says that it computes, and its source stage by stage.

use super::drawings::Drawings;
use crate::explain::{Explanation, Formula, Stage};
use crate::kernel::Analysis;
use crate::site::address::Root;
use crate::site::fields::{Fields, fields, list};
use crate::site::{Site, highlight};
use crate::source::Span;

/// A stage, and the whole lines that a page gives it.
pub struct Section<'s> {
    stage: &'s Stage,
    /// Among the stages that are shown; `None` if the author hides it.
    index: Option<usize>,
    lines: Span,
}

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
                "evidence": own.evidence.whole(),
                "units": own.units(),
                "python": own.python.as_ref().ok().map(|python| highlight::numpy(python)),
            }),
            Err(why) => fields!({ "why_none": why.replace('`', "") }),
        }
    }

    /// Between them they have every line of the function. There are none where its text is a macro's, or where the
    /// kernel's own is one stage.
    pub(super) fn stage_sections<'a>(&self, analysis: &'a Analysis) -> Vec<Section<'a>> {
        let Some(explanation) = &analysis.explanation else { return Vec::new() };
        let (decl, sources) = (self.model.decl(explanation.function), self.model.sources);
        let shown = explanation.stages.iter().enumerate().map(|(at, stage)| (stage, Some(at)));
        let mut stages: Vec<_> = shown.chain(analysis.hidden_stages.iter().map(|stage| (stage, None))).collect();
        stages.sort_by_key(|(stage, _)| stage.span.start);
        let file = sources.file(decl.span.file);
        let is_plain = decl.generated.is_none() && stages.iter().all(|(stage, _)| decl.span.contains(stage.span));
        if !is_plain || stages.len() < 2 {
            return Vec::new();
        }
        // A stage takes the comments and the heads of frames over it, but not what closes the one before.
        let start = |at: usize| {
            let Some(before) = at.checked_sub(1).map(|before| stages[before].0.span) else { return decl.span.start };
            let closes = |line: &u32| {
                let text = file.text[file.line_start(*line) as usize..file.line_start(line + 1) as usize].trim();
                text.chars().all(|letter| letter == '}') || text.starts_with("__sync")
            };
            let own = sources.line(stages[at].0.span);
            file.line_start(
                (file.line(before.end.saturating_sub(1)) + 1..own).find(|line| !closes(line)).unwrap_or(own),
            )
        };
        let starts: Vec<u32> = (0..stages.len()).map(start).chain([decl.span.end]).collect();
        let section = |(&(stage, index), ends): (&(&'a Stage, Option<usize>), &[u32])| Section {
            stage,
            index,
            lines: Span { start: ends[0], end: ends[1], ..decl.span },
        };
        let sections = stages.iter().zip(starts.windows(2)).map(section);
        if starts.is_sorted_by(|a, b| a < b) { sections.collect() } else { Vec::new() }
    }

    /// `None` where the page has only the kernel's own text to show, in one piece.
    pub(super) fn stages(
        &self,
        analysis: &Analysis,
        sections: &[Section],
        root: &Root,
        drawings: &Drawings,
    ) -> Option<Fields> {
        let wrapped = analysis.explanation.as_ref().map(|own| own.function).filter(|&own| own != analysis.kernel);
        let items = sections.iter().map(|Section { stage, index, lines }| {
            fields!({
                "number": index.map(|index| index + 1),
                "title": stage.title.as_str(),
                "frames": list(stage.frames.iter().map(|frame| frame.head.as_str())),
                "reads": stage.reads.clone(),
                "writes": stage.writes.clone(),
                "formulas": list(stage.formulas.iter().map(Formula::whole)),
                "panel": index.and_then(|index| drawings.panel(index, root)),
                "code": self.listing(*lines, root, &drawings.accesses),
            })
        });
        let body = wrapped
            .filter(|_| sections.is_empty())
            .map(|own| self.listing(self.model.decl(own).span, root, &drawings.accesses));
        (wrapped.is_some() || !sections.is_empty()).then(
            || fields!({ "items": list(items), "wrapped": wrapped.map(|own| self.function_link(own)), "body": body }),
        )
    }
}
