//! The line under a figure's title: the author's first sentence, and who owns what.

use pulldown_cmark::{Event, Parser};

use super::Subject;
use crate::english::{first_sentence, follows_on, is_aside, runs_on};
use crate::kernel::{Traced, ownership};

/// In characters. A longer sentence is left to the page.
const LONGEST_SENTENCE: usize = 120;
/// Fewer words are a label, such as "kernel 3".
const FEWEST_WORDS: usize = 3;
/// A line of this length was as a rule broken for want of room.
const FULL_LINE: usize = 56;

impl Subject<'_> {
    pub fn caption(&self) -> String {
        let write = || self.authors_sentence().into_iter().chain(self.owners()).collect::<Vec<_>>().join(" ");
        self.caption.get_or_init(write).clone()
    }

    /// The part of the caption that was checked.
    pub fn owners(&self) -> Option<String> {
        let check = || {
            let mut launches: Vec<&Traced> = [self.drawn, self.real].into_iter().chain(&self.analysis.second).collect();
            launches.dedup_by(|a, b| std::ptr::eq(*a, *b));
            let checked = self.explanation.and_then(|explanation| explanation.computation.as_ref().ok());
            let fits_any_grid = checked.is_some_and(|formulas| formulas.assumptions.is_empty());
            (!self.analysis.report.is_misfit).then(|| ownership(&launches, fits_any_grid)).flatten()
        };
        self.owners.get_or_init(check).clone()
    }

    fn authors_sentence(&self) -> Option<String> {
        let (mut text, mut has_run_on) = (String::new(), false);
        let doc = self.model.doc(self.analysis.kernel)?;
        // A comment that comes after another may be its last paragraph, and about anything.
        let file = self.model.sources.file(doc.file);
        let above = file.text[..file.line_start(doc.line) as usize].trim_end().lines().next_back();
        above.is_none_or(|line| !line.trim_start().starts_with("// ")).then_some(())?;
        let mut events = Parser::new(doc.summary()).peekable();
        while let Some(event) = events.next() {
            // An author who starts sentences with a capital has not started one here.
            let may_go_on = text.starts_with(char::is_uppercase) || text.len() >= FULL_LINE;
            let goes_on = !text.ends_with('.')
                && matches!(events.peek(), Some(Event::Text(next)) if may_go_on && next.starts_with(char::is_lowercase) || follows_on(next));
            match event {
                Event::Text(words) | Event::Code(words) => text += &words,
                Event::SoftBreak | Event::HardBreak if has_run_on || goes_on || runs_on(&text) => {
                    text.push(' ');
                    has_run_on = true;
                }
                Event::SoftBreak | Event::HardBreak => break,
                Event::Start(pulldown_cmark::Tag::Paragraph) | Event::End(_) => {}
                // Anything else might be misread as plain words.
                _ => return None,
            }
        }
        let sentence = first_sentence(&text).trim_end_matches(['.', ':']);
        let is_prose = sentence.split(' ').filter(|word| word.contains(char::is_alphabetic)).count() >= FEWEST_WORDS
            && !is_aside(sentence)
            && !sentence.contains([';', '$', '\\'])
            && !sentence.contains(" [")
            && !sentence.contains(": (")
            && sentence.matches(':').count() < 2;
        (is_prose && sentence.chars().count() <= LONGEST_SENTENCE).then(|| format!("“{sentence}.”"))
    }
}
