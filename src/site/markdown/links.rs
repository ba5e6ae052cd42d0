//! Where the links and images of comments and guides lead.

use percent_encoding::{percent_decode_str, utf8_percent_encode};
use pulldown_cmark::{Event, Tag};

use super::Prose;
use super::html::{Piece, pieces};
use super::parse::{ITEM_SCHEME, events};
use super::text::Anchors;
use crate::comment::Doc;
use crate::config::{Lint, nearest};
use crate::model::Model;
use crate::site::Site;
use crate::site::address::{IN_PATH, Root, Target, slug_path};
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

/// The item or the group whose comment has a `@section` or an `@anchor` with this label.
pub fn page_of_section(model: &Model, label: &str) -> Option<Target> {
    let has_it = |doc: Option<&Doc>| doc.is_some_and(|doc| doc.anchors.iter().any(|anchor| anchor == label));
    let group = model.groups.by_name.values().position(|group| has_it(group.doc.as_ref())).map(Target::Group);
    let mut items = model.function_ids.iter().copied().chain(model.index.ids());
    group.or_else(|| items.find(|&id| has_it(model.doc(id))).map(Target::Item))
}

impl Site<'_> {
    /// Where a link leads from the page. One that leaves the site keeps its address.
    pub(super) fn link(&self, url: &str, prose: &Prose, root: &Root) -> Option<String> {
        if ["http://", "https://", "mailto:"].iter().any(|start| url.starts_with(start)) {
            return Some(url.to_owned());
        }
        if let Some(name) = url.strip_prefix(ITEM_SCHEME) {
            let page = |target: Target| Some(root.to(&self.addresses.of(target, self.model)?));
            let fragment = || format!("#{}", utf8_percent_encode(&element_id(name), IN_PATH));
            if prose.doc.anchors.iter().any(|anchor| anchor == name) {
                return Some(fragment());
            }
            let of_section = || Some(page(page_of_section(self.model, name)?)? + &fragment());
            return resolve(self.model, name, prose.owner).map_or_else(of_section, page);
        }
        let (sources, target) = (self.model.sources, tree_path(url, prose.path)?);
        let guide = guide_at(sources, &target);
        let fragment = fragment(url).map_or(String::new(), |fragment| {
            let anchors =
                guide.map(|guide| self.anchors[guide].get_or_init(|| Anchors::of(&sources.guides[guide].text)));
            // A link to an anchor that a guide lacks leads to the guide.
            let anchor = anchors.map_or(Some(fragment.as_str()), |anchors| anchors.find(&fragment));
            anchor.map(|anchor| format!("#{}", utf8_percent_encode(&element_id(anchor), IN_PATH))).unwrap_or_default()
        });
        if url.starts_with('#') {
            return Some(if fragment.is_empty() { "#".into() } else { fragment });
        }
        let source = || self.addresses.source(sources.ids().find(|&id| sources.file(id).path == target)?);
        let folder = self.addresses.folders.get(&target).map(String::as_str);
        let page = folder.or(guide.map(|guide| self.addresses.guides[guide].as_str())).or_else(source);
        let in_site = || page.map(|page| root.to(page) + &fragment).or_else(|| self.image(url, prose, root));
        let in_repository = || self.in_repository(&target).map(|url| url + &fragment);
        // The page of a script has only its CUDA.
        let is_script = sources.files.iter().any(|file| file.path == target && !file.parts.is_empty());
        if is_script { in_repository().or_else(in_site) } else { in_site().or_else(in_repository) }
    }

    /// The address of a whole file or folder, by `source-url`.
    fn in_repository(&self, path: &str) -> Option<String> {
        let pattern = self
            .config
            .source_url
            .as_ref()
            .filter(|pattern| pattern.starts_with("http") && self.model.sources.has(path))?;
        let whole =
            pattern.split_once('#').filter(|(page, _)| page.contains("{file}")).map_or(&**pattern, |(page, _)| page);
        Some(whole.replace("{line}", "1").replace("{file}", &utf8_percent_encode(path, IN_PATH).to_string()))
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
            let mut named = self.model.sources.files_named(url);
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
