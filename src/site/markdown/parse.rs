//! Markdown as GitHub reads it, where that differs from the library.

use std::ops::Range;

use pulldown_cmark::{BrokenLink, CowStr, Event, Options, Parser, Tag, TagEnd};

use super::html::is_html;
use crate::comment::is_item_name;
use crate::syntax::is_keyword;

/// A link whose address starts with this leads to the item that the rest names.
pub const ITEM_SCHEME: &str = "cudoc:";

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_MATH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_GFM);

/// The events, each with where it starts. Neighbouring texts are one, and so is a block of HTML.
pub fn events(markdown: &str) -> Vec<(Event<'_>, usize)> {
    let item_link = |link: BrokenLink| {
        let name = link.reference.strip_prefix('`')?.strip_suffix('`').filter(|name| is_item_name(name))?;
        Some((CowStr::from(format!("{ITEM_SCHEME}{name}")), CowStr::from("")))
    };
    if markdown.is_empty() {
        return Vec::new();
    }
    let body = markdown
        .starts_with("---\n")
        .then(|| markdown.find("\n---\n"))
        .flatten()
        .map_or(0, |end| end + "\n---\n".len());
    let (start, markdown) = (body, &markdown[body..]);
    let mut events: Vec<(Event, usize)> = Vec::new();
    for (event, range) in Parser::new_with_broken_link_callback(markdown, OPTIONS, Some(item_link)).into_offset_iter() {
        let event = as_meant(event, markdown, &range);
        match (events.last_mut(), event) {
            (Some((Event::Text(last), _)), Event::Text(more)) | (Some((Event::Html(last), _)), Event::Html(more)) => {
                let mut joined = std::mem::replace(last, CowStr::from("")).into_string();
                joined += &more;
                *last = joined.into();
            }
            (_, event) => events.push((event, start + range.start)),
        }
    }
    events
}

/// Turns into text what only looks like markup: `__global__`, `vector<float>` and `$HOME/bin:$PATH`.
fn as_meant<'m>(event: Event<'m>, markdown: &'m str, range: &Range<usize>) -> Event<'m> {
    let written = &markdown[range.clone()];
    let is_qualifier = || {
        let is_shouted = is_item_name(written) && !written.contains(char::is_lowercase);
        written.starts_with("__") && (is_keyword(written) || is_shouted)
    };
    match event {
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_qualifier() => Event::Text("__".into()),
        Event::InlineHtml(text) if !is_html(&text) => Event::Text(text),
        Event::InlineMath(tex) => match tex.strip_prefix('`').and_then(|tex| tex.strip_suffix('`')) {
            Some(tex) => Event::InlineMath(tex.to_owned().into()),
            None if markdown[range.end..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '{') => {
                Event::Text(written.into())
            }
            None => Event::InlineMath(tex),
        },
        _ => event,
    }
}
