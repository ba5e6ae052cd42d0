//! The `cudoc:` links in a page of another tool.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::parse::ITEM_SCHEME;

/// What opens an admonition or a tab in MkDocs.
const CONTAINERS: [&str; 3] = ["!!!", "???", "=== "];
const CONTAINED_INDENT: usize = 4;

pub struct ItemLink {
    pub name: String,
    pub title: String,
    /// The markup before the link's text, and that after it.
    pub opening: Range<usize>,
    pub closing: Range<usize>,
}

pub fn item_links(markdown: &str) -> Vec<ItemLink> {
    let (text, mut links) = (containers_as_quotes(markdown), Vec::new());
    let mut open: Option<ItemLink> = None;
    for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Link { link_type, dest_url, title, .. }) => {
                let hidden = if link_type == LinkType::Autolink { ITEM_SCHEME.len() } else { 0 };
                let opening = range.start..range.start + 1 + hidden;
                open = dest_url.strip_prefix(ITEM_SCHEME).map(|name| ItemLink {
                    name: name.to_owned(),
                    title: title.to_string(),
                    closing: opening.end..range.end,
                    opening,
                });
            }
            Event::End(TagEnd::Link) => links.extend(open.take()),
            _ => open.iter_mut().for_each(|link| link.closing.start = range.end),
        }
    }
    // The parser ends `[text][]` after its first pair of brackets.
    for link in links.iter_mut().filter(|link| &text[link.closing.clone()] == "]") {
        link.closing.end += if text[link.closing.end..].starts_with("[]") { 2 } else { 0 };
    }
    links
}

/// CommonMark would take what MkDocs indents under `!!! note` for code. As a quotation, each byte keeps its offset.
fn containers_as_quotes(markdown: &str) -> String {
    // The column of each open container.
    let mut open: Vec<usize> = Vec::new();
    let quoted = |line: &str| {
        let (text, mut line) = (line.trim_start_matches(' '), line.to_owned());
        if text.trim().is_empty() {
            return line;
        }
        let column = line.len() - text.len();
        open.retain(|outer| outer + CONTAINED_INDENT <= column);
        open.iter().for_each(|&outer| line.replace_range(outer..=outer, ">"));
        open.extend(CONTAINERS.iter().any(|start| text.starts_with(start)).then_some(column));
        line
    };
    markdown.split_inclusive('\n').map(quoted).collect()
}
