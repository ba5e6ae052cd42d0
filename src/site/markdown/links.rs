//! Where the links and images of comments and guides lead.

use percent_encoding::{percent_decode_str, utf8_percent_encode};
use pulldown_cmark::{Event, Tag};

use super::Prose;
use super::html::{Piece, pieces};
use super::parse::{ITEM_SCHEME, events};
use super::text::Anchors;
use crate::config::{Lint, nearest};
use crate::site::Site;
use crate::site::address::{IN_PATH, Root, slug_path};
use crate::site::references::resolve;
use crate::source::{Diagnostic, Sources, join_path};

/// The ids that the pages use themselves.
const RESERVED: [&str; 5] = ["search", "theme", "results", "explorer", "trace"];

/// The id of the element that an author's anchor names.
pub fn element_id(anchor: &str) -> String {
    if RESERVED.contains(&anchor) { format!("user-content-{anchor}") } else { anchor.to_owned() }
}

/// The path in the tree that a link of the file at `from` names.
fn tree_path(url: &str, from: &str) -> Option<String> {
    let url = url.split(['?', '#']).next()?;
    let decoded = percent_decode_str(url).decode_utf8().ok().filter(|url| !url.contains(':'))?;
    if decoded.is_empty() {
        return Some(from.to_owned());
    }
    join_path(from.rsplit_once('/').filter(|_| !decoded.starts_with('/')).map_or("", |split| split.0), &decoded)
}

fn fragment(url: &str) -> Option<String> {
    let fragment = url.split_once('#').map(|split| split.1).filter(|fragment| !fragment.is_empty())?;
    Some(percent_decode_str(fragment).decode_utf8_lossy().into_owned())
}

/// The guide at a path, or the README of the folder there.
pub fn guide_at(sources: &Sources, path: &str) -> Option<usize> {
    let is_readme = |name: &str| name.eq_ignore_ascii_case("README.md");
    sources.guides.iter().position(|guide| guide.path == path || guide.folder() == path && is_readme(guide.name()))
}

impl Site<'_> {
    /// Where a link leads from the page. One that leaves the site keeps its address.
    pub(super) fn link(&self, url: &str, prose: &Prose, root: &Root) -> Option<String> {
        if ["http://", "https://", "mailto:"].iter().any(|start| url.starts_with(start)) {
            return Some(url.to_owned());
        }
        if let Some(name) = url.strip_prefix(ITEM_SCHEME) {
            return Some(root.to(&self.addresses.of(resolve(self.model, name, prose.owner)?, self.model)?));
        }
        let (sources, target) = (self.model.sources, tree_path(url, prose.path)?);
        let guide = guide_at(sources, &target);
        let fragment = fragment(url).map_or(String::new(), |fragment| {
            let anchors =
                guide.map(|guide| self.anchors[guide].get_or_init(|| Anchors::of(&sources.guides[guide].text)));
            let anchor = anchors.and_then(|anchors| anchors.find(&fragment)).unwrap_or(&fragment);
            format!("#{}", utf8_percent_encode(&element_id(anchor), IN_PATH))
        });
        if url.starts_with('#') {
            return Some(if fragment.is_empty() { "#".into() } else { fragment });
        }
        let source = || self.addresses.source(sources.ids().find(|&id| sources.file(id).path == target)?);
        let folder = self.addresses.folders.get(&target).map(String::as_str);
        let page = folder.or(guide.map(|guide| self.addresses.guides[guide].as_str())).or_else(source);
        page.map(|page| root.to(page) + &fragment).or_else(|| self.image(url, prose, root))
    }

    /// Copies an image of the tree into the site. Images from elsewhere are never loaded.
    pub(super) fn image(&self, url: &str, prose: &Prose, root: &Root) -> Option<String> {
        let copied = |target: &str| {
            let address = format!("image/{}", slug_path(target));
            let copy = || self.model.sources.image(target).is_some_and(|bytes| self.sink.put(&address, bytes).is_ok());
            self.images.lock().ok()?.entry(target.to_owned()).or_insert_with(copy).then(|| root.to(&address))
        };
        let beside = tree_path(url, prose.path)?;
        // Doxygen finds an image by its name alone.
        let elsewhere = || {
            let all = self.image_paths.get_or_init(|| self.model.sources.image_paths(self.config));
            let mut named = all.iter().filter(|path| format!("/{path}").ends_with(&format!("/{url}")));
            named.next().filter(|_| named.next().is_none())
        };
        copied(&beside).or_else(|| copied(guide_at(self.model.sources, prose.path).is_none().then(elsewhere)??))
    }
}

/// The links of guides that lead to a guide, and to no anchor in it.
pub fn dead_anchors(sources: &Sources) -> Vec<Diagnostic> {
    let anchors: Vec<std::cell::OnceCell<Anchors>> = sources.guides.iter().map(|_| Default::default()).collect();
    let mut found = Vec::new();
    for guide in sources.guides.iter().filter(|guide| guide.text.contains('#')) {
        for (url, offset) in urls(&guide.text) {
            let Some(fragment) = fragment(&url) else { continue };
            let Some(target) = tree_path(&url, &guide.path).and_then(|path| guide_at(sources, &path)) else { continue };
            let (file, line) = (&sources.guides[target], guide.line(offset as u32));
            let anchors = anchors[target].get_or_init(|| Anchors::of(&file.text));
            // Browsers know `#top` by themselves.
            if anchors.find(&fragment).is_none() && fragment != "top" {
                let near = nearest(&fragment, anchors.all()).map(|near| format!("did you mean `#{near}`?"));
                let hint = near.unwrap_or_else(|| "link to a heading, or to an element's `id`".into());
                let message = format!("{} has no anchor `#{fragment}`", file.path);
                found.push(Diagnostic::new(Lint::DeadAnchor, &guide.path, line, message, hint));
            }
        }
    }
    found
}

/// The address of each link, and where it stands.
fn urls(markdown: &str) -> Vec<(String, usize)> {
    let mut urls = Vec::new();
    for (event, offset) in events(markdown) {
        match event {
            Event::Start(Tag::Link { dest_url, .. }) => urls.push((dest_url.into_string(), offset)),
            Event::Html(html) | Event::InlineHtml(html) => urls.extend(pieces(&html).iter().filter_map(|piece| {
                let Piece::Open(element) = piece else { return None };
                Some((element.attribute("href")?.to_owned(), offset))
            })),
            _ => {}
        }
    }
    urls
}
