//! The lines of mathematics under a drawing.

use super::Note;
use crate::diagram::font;
use crate::diagram::scene::Paint;
use crate::diagram::study::Subject;
use crate::example::Source;
use crate::explain::{Computation, only_definition};
use crate::syntax::joined;

/// In characters. Two formulas that are no longer together share a line.
const LONGEST_LINE: usize = 108;
const MOST_LINES: usize = 3;

impl Subject<'_> {
    /// The source's own definitions of the main array's indices, where they are made of those of blocks and threads.
    pub(super) fn index_expressions(&self) -> Option<Note> {
        let array = self.main.filter(|_| self.has_true_cells())?;
        let (function, site) = (self.explanation?.function, self.sites(array).next()?);
        let defined = |name: &String| {
            let value = only_definition(self.model, function, name)?;
            let has_index = value.names().iter().any(|own| ["blockIdx", "threadIdx"].contains(&own.as_str()));
            has_index.then(|| format!("{name} = {}", value.written(self.model.sources)))
        };
        let plain = self.drawn.subscripts(site).iter().filter(|subscript| subscript.is_of_threads);
        let line = plain.filter_map(|subscript| defined(&subscript.text)).collect::<Vec<_>>().join(";   ");
        (1..=LONGEST_LINE).contains(&line.chars().count()).then_some((line, font::CODE, Paint::Ink))
    }

    /// The checked formulas, unless they have numbers in them that hold only for a made-up instance or block.
    pub(super) fn computation(&self) -> Option<&Computation> {
        let (own, example) = (self.explanation?.computation.as_ref().ok()?, &self.real.example);
        let fixes_block = own.assumptions.iter().any(|test| test.starts_with("blockDim") && !test.contains('%'));
        let is_for_example =
            example.grounds.is_instance_unsure || fixes_block && example.block_source == Source::Assumed;
        // Formulas number the fields of a structure, which the source names.
        let has_fields = (0..self.drawn.example.trace.arrays.len()).any(|array| self.has_named_fields(array));
        (!is_for_example && !has_fields).then_some(own)
    }

    /// All of the kernel's checked formulas, or none where they do not fit.
    pub(super) fn formulas(&self) -> Vec<Note> {
        let computation = self.computation().filter(|_| self.focus.only.is_empty());
        let mut lines: Vec<String> = Vec::new();
        for formula in computation.into_iter().flat_map(|own| &own.formulas) {
            let text = with_ranges_in_brackets(&formula.whole());
            if formula.is_recurrence || text.chars().count() > LONGEST_LINE {
                return Vec::new();
            }
            let has_room = |last: &&mut String| last.chars().count() + text.chars().count() + 4 <= LONGEST_LINE;
            match lines
                .last_mut()
                .filter(has_room)
                .filter(|last| !last.contains("   where ") && formula.conditions.is_empty())
            {
                Some(last) => *last += &format!(";   {text}"),
                None => lines.push(text),
            }
        }
        lines.truncate(if lines.len() > MOST_LINES { 0 } else { MOST_LINES });
        let terms = self.formulas_terms().filter(|_| !lines.is_empty());
        lines.into_iter().map(|text| (text, font::FORMULA, Paint::Ink)).chain(terms).collect()
    }

    /// What formulas under a drawing take for granted.
    pub(super) fn formulas_terms(&self) -> Option<Note> {
        let computation = self.computation()?;
        let granted = joined(&computation.assumptions);
        let granted = (!granted.is_empty()).then(|| format!("Assumes {granted}."));
        let terms: Vec<String> = granted.into_iter().chain(computation.units()).collect();
        (!terms.is_empty()).then(|| (terms.join(" "), font::NOTE, Paint::Ink))
    }

    /// The key's sentence on the formulas in the stages' boxes.
    pub(super) fn formulas_key(&self) -> String {
        let Some(computation) = self.computation() else {
            return String::new();
        };
        let block = computation.block.map(|block| format!(" in blocks of {block}")).unwrap_or_default();
        let granted = Some(joined(&computation.assumptions)).filter(|tests| !tests.is_empty());
        let granted = granted.map(|tests| format!(", if {tests}")).unwrap_or_default();
        let units = computation.units().map(|units| format!(" {units}")).unwrap_or_default();
        format!("Formulas: checked {}{block}{granted}.{units}", computation.evidence.brief())
    }
}

/// A note has no subscripts, so `Σ_{c < n}` is written `Σ(c < n)`.
fn with_ranges_in_brackets(formula: &str) -> String {
    formula.replace("_{", "(").replace('}', ")")
}
