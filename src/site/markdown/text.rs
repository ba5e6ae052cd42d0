//! Markdown's words alone, and the anchors that come of them.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::html::{Piece, is_html, pieces};
use super::parse::events;

/// How many characters of a comment suit a list.
const SUMMARY_LENGTH: usize = 160;

/// All the words, on one line.
pub fn plain_text(markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    for (event, _) in events(markdown) {
        match event {
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::InlineMath(tex) => text += &super::math::plain(&tex),
            Event::Html(html) if !is_html(&html) => text += &html,
            Event::Html(html) => text.extend(pieces(&html).iter().map(|piece| match piece {
                Piece::Text(words) => words.as_str(),
                _ => " ",
            })),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link) => {}
            Event::SoftBreak | Event::HardBreak | Event::End(_) | Event::Start(Tag::List(_)) => text.push(' '),
            _ => {}
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The words, cut to a length that suits a list.
pub fn short_text(markdown: &str) -> String {
    let text = plain_text(markdown);
    let Some((at, _)) = text.char_indices().nth(SUMMARY_LENGTH) else { return text };
    format!("{}…", text[..at].rsplit_once(' ').map_or(&text[..at], |split| split.0))
}

/// The names by which links lead into one text.
#[derive(Default)]
pub struct Anchors(BTreeSet<String>);

impl Anchors {
    pub fn of(markdown: &str) -> Self {
        let (events, mut anchors) = (events(markdown), Self::default());
        for (at, (event, _)) in events.iter().enumerate() {
            match event {
                Event::Start(Tag::Heading { .. }) => _ = anchors.add_heading(&events[at..]),
                Event::Html(html) | Event::InlineHtml(html) => {
                    let named = pieces(html).into_iter().filter_map(|piece| match piece {
                        Piece::Open(element) => element.anchor().map(str::to_owned),
                        _ => None,
                    });
                    anchors.0.extend(named);
                }
                _ => {}
            }
        }
        anchors
    }

    /// Names the heading that the events start with, as GitHub does.
    pub fn add_heading(&mut self, events: &[(Event, usize)]) -> String {
        let inside = events.iter().take_while(|(event, _)| !matches!(event, Event::End(TagEnd::Heading(_))));
        let words = inside.filter_map(|(event, _)| match event {
            Event::Text(words) | Event::Code(words) | Event::InlineMath(words) => Some(words.to_lowercase()),
            _ => None,
        });
        let is_mark = |c: char| matches!(c, '\u{300}'..='\u{36f}' | '\u{20d0}'..='\u{20f0}' | '\u{fe00}'..='\u{fe0f}');
        let mut stem = words.collect::<String>().replace(' ', "-");
        stem.retain(|c| c.is_alphanumeric() || matches!(c, '-' | '_') || is_mark(c));
        let mut names = (0..).map(|count| if count == 0 { stem.clone() } else { format!("{stem}-{count}") });
        names.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }

    /// Notes an anchor that the author named. Returns whether it is new.
    pub fn add(&mut self, name: &str) -> bool {
        self.0.insert(name.to_owned())
    }

    /// The anchor that a link's fragment means.
    pub fn find(&self, fragment: &str) -> Option<&str> {
        self.0.get(fragment).or_else(|| self.0.get(&fragment.to_lowercase())).map(String::as_str)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}
