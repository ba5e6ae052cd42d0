//! Comments and guides as HTML that is safe to publish.

use std::borrow::Cow;

use pulldown_cmark::{BrokenLink, CodeBlockKind, CowStr, Event, Options, Parser, Tag, TagEnd};

use super::address::slug_path;
use super::fields::{Fields, fields, list};
use super::references::{figure, resolve};
use super::{Site, highlight};
use crate::comment::{Doc, is_item_name};
use crate::diagram::{self, escape};
use crate::model::ItemId;
use crate::source::join_path;

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_MATH);
/// Stands for HTML that cudoc made itself, while what the author wrote is sanitised.
const HELD: char = '\u{f8ff}';
/// The tags that an author may mean as HTML. Anything else in angle brackets, as in `vector<float>`, is text.
const TAGS: &str = "a b i em strong code tt pre br hr p div span sub sup kbd img center details summary table thead tbody tr td th ul ol li dl dt dd h1 h2 h3 h4 h5 h6 blockquote del s u";

/// A comment or a guide, and where it stands.
pub struct Prose<'p> {
    pub doc: &'p Doc,
    /// The file that holds it.
    pub path: &'p str,
    /// The item that it is about.
    pub owner: Option<ItemId>,
}

/// Markdown's words alone, cut to a length that suits a list.
pub fn plain_text(markdown: &str) -> String {
    let mut text = String::new();
    for event in Parser::new_ext(markdown, OPTIONS) {
        match event {
            Event::Text(words) | Event::Code(words) | Event::InlineMath(words) => text += &words,
            Event::InlineHtml(tag) if !is_html(&tag) => text += &tag,
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Item | TagEnd::Paragraph | TagEnd::Heading(_)) => {
                text.push(' ')
            }
            _ => {}
        }
    }
    text.char_indices().nth(160).map_or(text.trim().to_owned(), |(at, _)| {
        format!("{}…", text[..at].rsplit_once(' ').map_or(&text[..at], |split| split.0))
    })
}

fn is_html(text: &str) -> bool {
    let name = text
        .trim_start()
        .trim_start_matches(['<', '/'])
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()
        .unwrap_or("");
    text.trim_start().starts_with("<!--") || TAGS.split(' ').any(|tag| tag == name)
}

impl Site<'_> {
    /// Where a link of the file at `path` leads in the site. One that leaves the site keeps its address.
    fn link(&self, url: &str, path: &str, root: &str) -> Option<String> {
        if ["http://", "https://", "mailto:", "#"].iter().any(|start| url.starts_with(start)) {
            return Some(url.to_owned());
        }
        let (file, fragment) = url
            .split_once('#')
            .map_or((url, String::new()), |(file, fragment)| (file, format!("#{}", slug_path(fragment))));
        let (sources, target) = (self.model.sources, self.tree_path(file, path)?);
        let guide = |name: &str| {
            sources
                .guides
                .iter()
                .position(|guide| guide.path == name)
                .map(|guide| self.addresses.guides[guide].as_str())
        };
        let source =
            || sources.ids().find(|&id| sources.file(id).path == target).and_then(|id| self.addresses.source(id));
        let page = guide(&target).or_else(|| guide(&format!("{target}/README.md"))).or_else(source);
        page.map(|page| format!("{root}{page}{fragment}")).or_else(|| self.image(url, path, root))
    }

    fn tree_path(&self, url: &str, from: &str) -> Option<String> {
        let decoded = percent_encoding::percent_decode_str(url).decode_utf8().ok().filter(|url| !url.contains(':'))?;
        join_path(from.rsplit_once('/').filter(|_| !decoded.starts_with('/')).map_or("", |split| split.0), &decoded)
    }

    /// Copies an image of the tree into the site. Images from elsewhere are never loaded.
    fn image(&self, url: &str, path: &str, root: &str) -> Option<String> {
        let target = self.tree_path(url.split(['?', '#']).next()?, path)?;
        let address = format!("image/{}", slug_path(&target));
        let mut copied = self.images.lock().ok()?;
        let copy = || self.model.sources.image(&target).is_some_and(|bytes| self.sink.put(&address, bytes).is_ok());
        copied.entry(target.clone()).or_insert_with(copy).then(|| format!("{root}{address}"))
    }

    /// `markdown` is the prose's own, or that of one of its parameters.
    pub(super) fn markdown(&self, markdown: &str, prose: &Prose, root: &str) -> String {
        let markdown = markdown.replace(HELD, "");
        let item_link = |link: BrokenLink| {
            let name = link.reference.strip_prefix('`')?.strip_suffix('`').filter(|name| is_item_name(name))?;
            let address =
                resolve(self.model, name, prose.owner).and_then(|target| self.addresses.of(target, self.model));
            Some((
                CowStr::from(format!(
                    "{HELD}{}",
                    address.map(|address| format!("{root}{address}")).unwrap_or_default()
                )),
                CowStr::from(""),
            ))
        };
        let mut parser = Parser::new_with_broken_link_callback(&markdown, OPTIONS, Some(item_link)).peekable();
        let (mut held, mut events, mut has_html, mut blocks, mut closers) =
            (Vec::new(), Vec::new(), false, prose.doc.blocks.iter(), Vec::new());
        let mut hold = |html: String| {
            held.push(html);
            Event::InlineHtml(format!("{HELD}{}{HELD}", held.len() - 1).into())
        };
        let (mut in_html, mut anchors) = (None, std::collections::BTreeSet::new());
        while let Some(event) = parser.next() {
            events.push(match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let text: String = parser
                        .by_ref()
                        .map_while(|event| if let Event::Text(text) = event { Some(text.into_string()) } else { None })
                        .collect();
                    let language = if let CodeBlockKind::Fenced(language) = &kind { language } else { "" };
                    let block = blocks
                        .clone()
                        .find(|block| language == "cudoc" && block.text.split_whitespace().eq(text.split_whitespace()));
                    blocks.by_ref().take(usize::from(block.is_some())).count();
                    hold(
                        match block.map(|block| {
                            figure(self.model, self.config, block, prose.path, prose.owner)
                                .map_err(|fault| self.report([fault]))
                        }) {
                            Some(Ok(scene)) => scene
                                .map(|scene| format!("<figure>{}</figure>", diagram::html(&scene, root)))
                                .unwrap_or_default(),
                            _ => {
                                format!("<pre tabindex=\"0\"><code>{}</code></pre>", highlight::fenced(language, &text))
                            }
                        },
                    )
                }
                Event::Start(Tag::Link { dest_url, .. }) => {
                    let url = dest_url
                        .strip_prefix(HELD)
                        .map(str::to_owned)
                        .or_else(|| self.link(&dest_url, prose.path, root))
                        .filter(|url| !url.is_empty());
                    closers.push(if url.is_some() { "</a>" } else { "" });
                    hold(url.map(|url| format!("<a href=\"{}\">", escape(&url))).unwrap_or_default())
                }
                Event::End(TagEnd::Link) => hold(closers.pop().unwrap_or_default().into()),
                Event::Start(Tag::Image { dest_url, .. }) => {
                    let inside = parser.by_ref().take_while(|event| *event != Event::End(TagEnd::Image));
                    let alternative = escape(
                        &inside
                            .filter_map(
                                |event| if let Event::Text(text) = event { Some(text.into_string()) } else { None },
                            )
                            .collect::<String>(),
                    );
                    hold(
                        self.image(&dest_url, prose.path, root)
                            .map(|url| format!("<img src=\"{url}\" alt=\"{alternative}\">"))
                            .unwrap_or(alternative),
                    )
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    let title = if let Some(Event::Text(title) | Event::Code(title)) = parser.peek() {
                        title.to_lowercase()
                    } else {
                        String::new()
                    };
                    let anchor: String = title
                        .chars()
                        .filter_map(|c| {
                            if c == ' ' {
                                Some('-')
                            } else {
                                (c.is_alphanumeric() || c == '-' || c == '_').then_some(c)
                            }
                        })
                        .collect();
                    let id = if !anchor.is_empty() && anchors.insert(anchor.clone()) {
                        format!(" id=\"{anchor}\"")
                    } else {
                        String::new()
                    };
                    hold(format!("<h{}{id}>", (level as usize + 1).min(6)))
                }
                Event::End(TagEnd::Heading(level)) => hold(format!("</h{}>", (level as usize + 1).min(6))),
                Event::InlineMath(tex) => hold(math(&tex, false)),
                Event::DisplayMath(tex) => hold(math(&tex, true)),
                Event::End(TagEnd::HtmlBlock) => {
                    in_html = None;
                    event
                }
                Event::InlineHtml(text) if !is_html(&text) => Event::Text(text),
                Event::Html(text) if !*in_html.get_or_insert_with(|| is_html(&text)) => Event::Text(text),
                Event::Html(_) | Event::InlineHtml(_) => {
                    has_html = true;
                    event
                }
                _ => event,
            });
        }
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, events.into_iter());
        if has_html {
            html = self.sanitised(&html, prose.path, root);
        }
        restored(&html, &held)
    }

    fn sanitised(&self, html: &str, path: &str, root: &str) -> String {
        // The filter has to own what it uses, so a first pass only collects the addresses.
        let seen = std::sync::Arc::new(std::sync::Mutex::new(std::collections::BTreeMap::<
            (bool, String),
            Option<String>,
        >::new()));
        let (mut cleaner, shared) = (ammonia::Builder::default(), seen.clone());
        cleaner.set_tag_attribute_value("img", "loading", "lazy").attribute_filter(move |_, attribute, value| {
            match attribute {
                "href" | "src" => shared
                    .lock()
                    .ok()?
                    .entry((attribute == "src", value.to_owned()))
                    .or_default()
                    .clone()
                    .map(Cow::Owned),
                _ => (!value.contains(HELD)).then_some(Cow::Borrowed(value)),
            }
        });
        cleaner.clean(html);
        for ((is_image, url), resolved) in
            seen.lock().iter_mut().flat_map(|seen| seen.iter_mut()).filter(|entry| !entry.0.1.contains(HELD))
        {
            *resolved = if *is_image { self.image(url, path, root) } else { self.link(url, path, root) };
        }
        cleaner.clean(html).to_string()
    }

    /// A comment's `html`, and that of each of its `params`.
    pub(super) fn doc(&self, doc: Option<&Doc>, owner: Option<ItemId>, root: &str) -> Option<Fields> {
        let doc = doc?;
        let prose = Prose { doc, path: &self.model.sources.file(doc.file).path, owner };
        let html = |markdown: &str| self.markdown(markdown, &prose, root);
        let params =
            doc.params.iter().map(|param| fields!({ "name": param.name.as_str(), "html": html(&param.markdown) }));
        Some(fields!({ "html": html(&doc.markdown), "params": list(params), "groups": doc.groups.clone() }))
    }
}

fn restored(html: &str, held: &[String]) -> String {
    let piece = |(index, piece): (usize, &str)| {
        if index % 2 == 0 {
            piece.to_owned()
        } else {
            piece.parse().ok().and_then(|at: usize| held.get(at)).cloned().unwrap_or_default()
        }
    };
    html.split(HELD).enumerate().map(piece).collect()
}

fn math(tex: &str, is_block: bool) -> String {
    use pulldown_latex::config::{DisplayMode, RenderConfig};
    let (storage, mut mathml) = (pulldown_latex::Storage::new(), String::new());
    let config = RenderConfig {
        display_mode: if is_block { DisplayMode::Block } else { DisplayMode::Inline },
        ..RenderConfig::default()
    };
    // The library writes `<` and `>` as they come, and would expand macros without end.
    let safe = tex.replace('<', "\\lt ").replace('>', "\\gt ");
    let is_simple = tex.len() < 2000
        && !["\\def", "command", "\\let", "\\char", "\"", "color"].iter().any(|word| tex.contains(word));
    let events =
        is_simple.then(|| pulldown_latex::Parser::new(&safe, &storage).collect::<Result<Vec<_>, _>>().ok()).flatten();
    match events.map(|events| {
        pulldown_latex::push_mathml(&mut mathml, events.into_iter().map(Ok::<_, std::fmt::Error>), config)
    }) {
        Some(Ok(())) => mathml.replace("><</", ">&lt;</").replace(">></", ">&gt;</"),
        _ => format!("<code>{}</code>", escape(tex)),
    }
}
