//! Turns the events of one text into those that the library writes as HTML.

use pulldown_cmark::{BlockQuoteKind, CodeBlockKind, Event, HeadingLevel, LinkType, Tag, TagEnd};

use super::Prose;
use super::html::{ATTRIBUTES, Element, Piece, is_html, pieces};
use super::links::element_id;
use super::math::math;
use super::parse::events;
use super::text::Anchors;
use crate::comment::{Block, is_item_name};
use crate::diagram::{self, escape};
use crate::site::address::{Root, Target};
use crate::site::references::{figure, in_scope};
use crate::site::{Site, highlight};
use crate::source::FileId;

/// Where `cudoc.css` looks for it.
const MATH_FONT: &str = "static/math.ttf";

/// `markdown` is the prose's own, or that of one of its parameters.
pub fn html(site: &Site, markdown: &str, prose: &Prose, root: &Root) -> String {
    let mut renderer = Renderer {
        site,
        prose,
        root,
        out: Vec::new(),
        blocks: &prose.doc.blocks,
        anchors: Anchors::default(),
        open: Vec::new(),
        depth: 0,
        links: Vec::new(),
    };
    let all = events(markdown);
    let mut rest = &all[..];
    while !rest.is_empty() {
        rest = &rest[renderer.step(rest)..];
    }
    renderer.close_from(0);
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, renderer.out.into_iter());
    html
}

struct Renderer<'r> {
    site: &'r Site<'r>,
    prose: &'r Prose<'r>,
    root: &'r Root,
    out: Vec<Event<'r>>,
    /// The `cudoc` blocks that are still to come.
    blocks: &'r [Block],
    anchors: Anchors,
    /// The author's elements that are open, each with the `depth` at which it began.
    open: Vec<(String, usize)>,
    /// How many of Markdown's elements are open.
    depth: usize,
    /// For each open link, whether it leads anywhere.
    links: Vec<bool>,
}

/// The words inside the element that the events start with, and how many events it has.
fn contents(events: &[(Event, usize)], end: TagEnd) -> (String, usize) {
    let mut depth = 0;
    let is_last = |(event, _): &(Event, usize)| {
        depth +=
            i32::from(matches!(event, Event::Start(tag) if tag.to_end() == end)) - i32::from(*event == Event::End(end));
        depth == 0
    };
    let count = events.iter().position(is_last).map_or(events.len(), |last| last + 1);
    let words = events[..count].iter().filter_map(|(event, _)| match event {
        Event::Text(text) | Event::Code(text) => Some(text.as_ref()),
        _ => None,
    });
    (words.collect(), count)
}

/// The page's own title is the only one of the first level.
fn demoted(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 1).unwrap_or(HeadingLevel::H6)
}

impl<'r> Renderer<'r> {
    fn raw(&mut self, html: String) {
        self.out.push(Event::InlineHtml(html.into()));
    }

    /// Renders the first event, and returns how many that took.
    fn step(&mut self, events: &[(Event<'r>, usize)]) -> usize {
        match events[0].0.clone() {
            Event::Start(Tag::CodeBlock(kind)) => {
                let (text, count) = contents(events, TagEnd::CodeBlock);
                self.code_block(if let CodeBlockKind::Fenced(language) = &kind { language } else { "" }, &text);
                return count;
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                let (alternative, count) = contents(events, TagEnd::Image);
                let image = self.site.image(&dest_url, self.prose, self.root);
                let alternative = escape(&alternative);
                self.raw(image.map(|url| format!("<img src=\"{url}\" alt=\"{alternative}\">")).unwrap_or(alternative));
                return count;
            }
            Event::Start(Tag::HtmlBlock) | Event::End(TagEnd::HtmlBlock) => {}
            Event::Start(tag) => {
                self.depth += 1;
                self.start(tag, events);
            }
            Event::End(tag) => {
                self.close_from(self.open.partition_point(|open| open.1 < self.depth));
                self.depth -= 1;
                self.end(tag);
            }
            Event::Text(text) => self.text(&text),
            Event::InlineMath(tex) => self.formula(&tex, false),
            Event::DisplayMath(tex) => self.formula(&tex, true),
            Event::Html(text) if !is_html(&text) => self.raw(format!("<p>{}</p>", escape(&text))),
            Event::Html(text) | Event::InlineHtml(text) => {
                pieces(&text).into_iter().for_each(|piece| self.piece(piece))
            }
            Event::TaskListMarker(is_done) => {
                let state = if is_done { "checked aria-label=Done" } else { "aria-label=Open" };
                self.raw(format!("<input type=checkbox disabled {state}> "));
            }
            Event::FootnoteReference(name) => self.out.push(Event::FootnoteReference(format!("fn-{name}").into())),
            event => self.out.push(event),
        }
        1
    }

    fn start(&mut self, tag: Tag<'r>, events: &[(Event, usize)]) {
        match tag {
            Tag::Link { dest_url, link_type, .. } => {
                let url =
                    if link_type == LinkType::Email { format!("mailto:{dest_url}") } else { dest_url.into_string() };
                let url = self.site.link(&url, self.prose, self.root);
                self.links.push(url.is_some());
                self.raw(url.map(|url| format!("<a href=\"{}\">", escape(&url))).unwrap_or_default());
            }
            Tag::Heading { level, classes, attrs, .. } => {
                let anchor = element_id(&self.anchors.add_heading(events));
                let id = (!anchor.is_empty()).then(|| anchor.into());
                self.out.push(Event::Start(Tag::Heading { level: demoted(level), id, classes, attrs }));
            }
            Tag::BlockQuote(Some(kind)) => {
                let title = match kind {
                    BlockQuoteKind::Note => "Note",
                    BlockQuoteKind::Tip => "Tip",
                    BlockQuoteKind::Important => "Important",
                    BlockQuoteKind::Warning => "Warning",
                    BlockQuoteKind::Caution => "Caution",
                };
                self.out.push(Event::Start(tag));
                self.raw(format!("<b>{title}</b>"));
            }
            Tag::FootnoteDefinition(name) => {
                self.out.push(Event::Start(Tag::FootnoteDefinition(format!("fn-{name}").into())))
            }
            Tag::Table(_) => {
                self.raw("<div class=wide tabindex=0>".into());
                self.out.push(Event::Start(tag));
            }
            _ => self.out.push(Event::Start(tag)),
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link => {
                let leads_somewhere = self.links.pop() == Some(true);
                self.out.extend(leads_somewhere.then_some(Event::End(tag)));
            }
            TagEnd::Heading(level) => self.out.push(Event::End(TagEnd::Heading(demoted(level)))),
            TagEnd::Table => self.out.extend([Event::End(tag), Event::InlineHtml("</div>".into())]),
            _ => self.out.push(Event::End(tag)),
        }
    }

    /// Browsers stretch brackets and roots only with a font that is made for it, which many machines lack.
    fn formula(&mut self, tex: &str, is_block: bool) {
        self.site.math_font.get_or_init(|| _ = self.site.sink.put(MATH_FONT, dejavu::serif::regular().to_vec()));
        self.raw(math(tex, is_block));
    }

    fn code_block(&mut self, language: &str, text: &str) {
        if language == "math" {
            return self.formula(text, true);
        }
        let is_same = |block: &Block| language == "cudoc" && block.text.split_whitespace().eq(text.split_whitespace());
        if let Some(at) = self.blocks.iter().position(is_same) {
            let (site, block) = (self.site, &self.blocks[at]);
            self.blocks = &self.blocks[at + 1..];
            match figure(site.program, site.config, block, self.prose.path, self.prose.owner) {
                Ok(Some((_, scene))) => {
                    return self.raw(format!("<figure>{}</figure>", diagram::html(&scene, self.root)));
                }
                Ok(None) => return,
                Err(fault) => site.report([fault]),
            }
        }
        self.raw(format!("<pre tabindex=\"0\"><code>{}</code></pre>", highlight::fenced(language, text)));
    }

    /// Words, with a link for each bare URL, `#name` and `name()`.
    fn text(&mut self, text: &str) {
        let is_linked = !self.links.is_empty() || self.open.iter().any(|open| open.0 == "a");
        let mut html = String::new();
        for piece in text.split_inclusive(|c: char| c.is_whitespace() || "<>\"，。、（）".contains(c)) {
            let opened = piece.trim_start_matches(['(', '[']);
            let mut word = opened.trim_end_matches(|c: char| c.is_whitespace() || ".,;:!?]<>\"，。、（）".contains(c));
            while word.ends_with(')') && word.matches(')').count() > word.matches('(').count() {
                word = &word[..word.len() - 1];
            }
            match self.bare_link(word).filter(|_| !is_linked) {
                Some(url) => {
                    let (before, after) = (&piece[..piece.len() - opened.len()], escape(&opened[word.len()..]));
                    html += &format!(
                        "{before}<a href=\"{}\">{}</a>{after}",
                        escape(&url),
                        escape(word.trim_start_matches('#'))
                    );
                }
                None => diagram::escape_into(&mut html, piece),
            }
        }
        self.raw(html);
    }

    fn bare_link(&self, word: &str) -> Option<String> {
        if ["https://", "http://"].iter().any(|start| word.strip_prefix(start).is_some_and(|host| !host.is_empty())) {
            return Some(word.to_owned());
        }
        if word.strip_prefix("www.").is_some_and(|host| host.starts_with(char::is_alphanumeric) && host.contains('.')) {
            return Some(format!("http://{word}"));
        }
        let name = word.strip_prefix('#').or_else(|| word.strip_suffix("()")).filter(|name| is_item_name(name))?;
        let (model, name) = (self.site.model, name.trim_end_matches("()"));
        let item = self.prose.owner.and_then(|owner| in_scope(model, name, owner)).map(Target::Item);
        let as_macro = || {
            // A guide has no unit to look in.
            Some(self.prose.doc.file).filter(|&file| file != FileId::PRELUDE)?;
            let facts = model.index.facts;
            let unit = facts.unit(facts.files[self.prose.doc.file.index()].unit);
            let seen = model.sources.ids().filter(|&file| unit.reaches(file) && !model.sources.file(file).outside);
            seen.flat_map(|file| &facts.files[file.index()].macros).find(|definition| definition.name == name)
        };
        let target = item.or_else(|| as_macro().map(|definition| Target::Macro(definition.span)))?;
        Some(self.root.to(&self.site.addresses.of(target, model)?))
    }

    fn piece(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) => self.text(&text),
            Piece::Open(element) => self.open(&element),
            Piece::Close(name) => {
                let is_its_start = |open: &(String, usize)| open.0 == name && open.1 == self.depth;
                self.close_from(self.open.iter().rposition(is_its_start).unwrap_or(self.open.len()));
            }
        }
    }

    fn open(&mut self, element: &Element) {
        let (site, name) = (self.site, element.name.as_str());
        let address = match name {
            "a" => element.attribute("href").and_then(|url| Some(("href", site.link(url, self.prose, self.root)?))),
            "img" => element.attribute("src").and_then(|url| Some(("src", site.image(url, self.prose, self.root)?))),
            _ => None,
        };
        if name == "img" && address.is_none() {
            return self.raw(escape(element.attribute("alt").unwrap_or("")));
        }
        // These end where the next of their kind begins.
        if ["p", "li", "dt", "dd", "tr", "td", "th"].contains(&name)
            && self.open.last() == Some(&(name.to_owned(), self.depth))
        {
            self.close_from(self.open.len() - 1);
        }
        let id = element.anchor().filter(|anchor| self.anchors.add(anchor)).map(|anchor| ("id", element_id(anchor)));
        let kept = ATTRIBUTES.into_iter().filter_map(|name| Some((name, element.attribute(name)?.to_owned())));
        let attributes = kept.chain(address).chain(id).map(|(name, value)| format!(" {name}=\"{}\"", escape(&value)));
        self.raw(format!("<{name}{}>", attributes.collect::<String>()));
        if !element.is_void() {
            self.open.push((name.to_owned(), self.depth));
        }
    }

    /// Closes the author's elements from this one inwards.
    fn close_from(&mut self, first: usize) {
        let tags: String = self.open.drain(first..).rev().map(|(name, _)| format!("</{name}>")).collect();
        self.out.extend((!tags.is_empty()).then(|| Event::InlineHtml(tags.into())));
    }
}
