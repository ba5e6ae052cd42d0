//! The line under a figure's title: the author's first sentence, and who owns what.

use pulldown_cmark::{Event, Parser};

use super::Subject;
use crate::english::first_sentence;
use crate::kernel::ownership;

/// In characters. A longer sentence is left to the page.
const LONGEST_SENTENCE: usize = 120;
/// Fewer words are a label, such as "kernel 3".
const FEWEST_WORDS: usize = 3;

impl Subject<'_> {
    pub fn caption(&self) -> String {
        let write = || {
            let launches =
                if std::ptr::eq(self.real, self.drawn) { vec![self.real] } else { vec![self.drawn, self.real] };
            let owners = (!self.analysis.report.is_misfit).then(|| ownership(&launches)).flatten();
            self.authors_sentence().into_iter().chain(owners).collect::<Vec<_>>().join(" ")
        };
        self.caption.get_or_init(write).clone()
    }

    fn authors_sentence(&self) -> Option<String> {
        let mut text = String::new();
        for event in Parser::new(self.model.doc(self.analysis.kernel)?.summary()) {
            match event {
                Event::Text(words) | Event::Code(words) => text += &words,
                Event::SoftBreak | Event::HardBreak => text.push(' '),
                Event::Start(pulldown_cmark::Tag::Paragraph) | Event::End(_) => {}
                // Anything else might be misread as plain words.
                _ => return None,
            }
        }
        let sentence = first_sentence(&text).trim_end_matches(['.', ':']);
        let is_prose = sentence.split(' ').count() >= FEWEST_WORDS
            && !sentence.contains([';', '$', '\\'])
            && sentence.matches(':').count() < 2;
        (is_prose && sentence.chars().count() <= LONGEST_SENTENCE).then(|| format!("{sentence}."))
    }
}
