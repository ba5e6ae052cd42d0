//! The lines of mathematics under a drawing.

use super::Note;
use crate::diagram::font;
use crate::diagram::scene::Paint;
use crate::diagram::study::Subject;

/// In characters. Two equations that are no longer together share a line.
const LONGEST_LINE: usize = 96;
const MOST_LINES: usize = 2;

impl Subject<'_> {
    /// What is computed, where the trace shows it; or else the subscripts that lead from the first input to the result.
    pub(super) fn formulas(&self) -> Vec<Note> {
        let mut lines: Vec<String> = Vec::new();
        for text in &self.equations().lines {
            match lines.last_mut().filter(|last| last.chars().count() + text.chars().count() + 4 <= LONGEST_LINE) {
                Some(last) => *last += &format!(";   {text}"),
                None => lines.push(text.clone()),
            }
        }
        lines.truncate(MOST_LINES);
        if lines.is_empty() {
            lines.extend(self.subscripts().filter(|text| text.chars().count() <= LONGEST_LINE));
        }
        lines.into_iter().map(|text| (text, font::FORMULA, Paint::Ink)).collect()
    }

    fn subscripts(&self) -> Option<String> {
        // Of several accesses, any two that were picked might have nothing to do with each other.
        let subscripted = |array: usize| {
            let located = |&site: &usize| self.drawn.facts.sites[site].is_located;
            let mut texts = self.sites(array).map(|site| self.drawn.subscripted(site).filter(|_| located(&site)));
            texts.next()?.filter(|first| texts.all(|other| other.as_ref() == Some(first)))
        };
        let main = self.main?;
        let source = self.groups().into_iter().find(|group| group[0] != main && self.story().feeds(group[0], main))?;
        Some(format!("{}  →  {}", subscripted(source[0])?, subscripted(main)?))
    }
}
