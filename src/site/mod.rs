//! Everything in, pages out.

mod address;
mod explorer;
mod highlight;
mod markdown;
mod output;
mod pages;
mod search;
mod theme;

use std::collections::BTreeMap;
use std::sync::Mutex;

use rayon::prelude::*;
use serde_json::{Value, json};

pub use address::slug;
pub use markdown::check_docs;
pub use output::{Folder, Sink};

use crate::config::{Config, Failure};
use crate::diagram::Effects;
use crate::model::{Entry, ItemId, Model};
use crate::source::{Diagnostic, Span};
use address::Addresses;
use theme::Theme;

/// What the pages are made from, and where they go.
pub struct Site<'s> {
    model: &'s Model<'s>,
    config: &'s Config,
    title: String,
    catalogue: Vec<Entry>,
    addresses: Addresses,
    theme: Theme,
    sink: &'s dyn Sink,
    /// The images that guides and comments show, by their paths in the tree, and whether each could be copied.
    images: Mutex<BTreeMap<String, bool>>,
    diagnostics: Mutex<Vec<Diagnostic>>,
}

/// What the other pages need to know of a kernel's page.
pub struct Card {
    kernel: ItemId,
    status: crate::kernel::Status,
    caption: String,
    /// The address of its lead figure.
    thumbnail: Option<String>,
    effects: Effects,
}

impl Card {
    pub fn is_drawn(&self) -> bool {
        self.thumbnail.is_some()
    }
}

impl<'s> Site<'s> {
    /// Plans the site, and makes sure that it can be written.
    pub fn new(model: &'s Model<'s>, config: &'s Config, sink: &'s dyn Sink) -> Result<Self, Failure> {
        let title = config
            .title
            .clone()
            .or_else(|| Some(model.sources.root.file_name()?.to_string_lossy().into_owned()))
            .unwrap_or_else(|| "CUDA".into());
        let catalogue = model.catalogue();
        let (addresses, theme) = (Addresses::new(model, &catalogue), Theme::load(config)?);
        sink.claim(&mut addresses.all().chain(theme.assets.keys().map(String::as_str)).chain(pages::FIXED))?;
        Ok(Self {
            model,
            config,
            title,
            catalogue,
            addresses,
            theme,
            sink,
            images: Mutex::default(),
            diagnostics: Mutex::default(),
        })
    }

    /// Analyses each kernel, and writes its page and its figures.
    pub fn write_kernels(&self) -> Result<Vec<Card>, Failure> {
        self.addresses.families.par_iter().with_max_len(1).map(|family| self.kernel_page(family)).collect()
    }

    /// Writes all the other pages. Returns the diagnostics of both steps.
    pub fn write_rest(self, cards: Vec<Card>) -> Result<Vec<Diagnostic>, Failure> {
        let effects: Effects = cards.iter().map(|card| card.effects.clone()).collect();
        let steps: [&(dyn Fn() -> Result<(), Failure> + Sync); 7] = [
            &|| {
                self.model
                    .function_ids
                    .par_iter()
                    .filter(|&&id| {
                        !self.model.decl(id).specs.global && self.model.side(id) != Some(crate::model::Side::Kernel)
                    })
                    .try_for_each(|&id| self.function_page(id, &effects))
            },
            &|| {
                self.model
                    .sources
                    .ids()
                    .collect::<Vec<_>>()
                    .into_par_iter()
                    .with_max_len(1)
                    .try_for_each(|file| self.file_pages(file))
            },
            &|| (0..self.catalogue.len()).into_par_iter().try_for_each(|entry| self.item_page(entry)),
            &|| (0..self.model.sources.guides.len()).into_par_iter().try_for_each(|guide| self.guide_page(guide)),
            &|| self.namespace_pages(),
            &|| self.overview_pages(&cards),
            &|| self.sink.put("search-index.js", search::index(&self).into_bytes()),
        ];
        steps.par_iter().try_for_each(|step| step())?;
        self.theme.assets.iter().try_for_each(|(address, bytes)| self.sink.put(address, bytes.clone()))?;
        self.sink.put(".nojekyll", Vec::new())?;
        Ok(self.diagnostics.into_inner().unwrap_or_default())
    }

    fn report(&self, found: impl IntoIterator<Item = Diagnostic>) {
        self.diagnostics.lock().into_iter().zip([found]).for_each(|(mut all, found)| all.extend(found));
    }

    /// Renders a template with `page`, and what every page has, into the file at `address`.
    fn write_page(&self, template: &str, address: &str, mut page: Value) -> Result<(), Failure> {
        page["root"] = address::root_of(address).into();
        page["site"] = json!({ "title": self.title, "has_guides": !self.model.sources.guides.is_empty() });
        self.sink.put(address, address::with_short_links(&self.theme.render(template, &page)?, address).into_bytes())
    }

    /// A place in the source: its `text`, its `url` in the site, and its `repository` URL if that is configured.
    fn place(&self, span: Span) -> Value {
        let (file, line) = (self.model.sources.file(span.file), self.model.sources.line(span));
        let encoded = || percent_encoding::utf8_percent_encode(&file.path, address::IN_PATH).to_string();
        let pattern = self.config.source_url.as_ref().filter(|pattern| pattern.starts_with("http") && !file.outside);
        let repository =
            pattern.map(|pattern| pattern.replace("{line}", &line.to_string()).replace("{file}", &encoded()));
        json!({ "text": format!("{}:{line}", file.path), "line": line, "url": self.addresses.line(span.file, line), "repository": repository })
    }

    /// A function, as lists show it.
    fn function_link(&self, id: ItemId) -> Value {
        let side = self.model.side(id).map_or("host", crate::model::Side::name);
        let summary = self.model.doc(id).map(|doc| markdown::plain_text(doc.summary())).unwrap_or_default();
        json!({ "name": self.model.index.qualified_name(id), "url": self.addresses.item(id), "kind": side, "summary": summary, "file": self.model.sources.file(self.model.index.file(id)).path })
    }

    /// The first `most` of some functions, and how many `more` there are.
    fn function_list(&self, ids: &[ItemId], most: usize) -> Value {
        json!({ "items": ids.iter().take(most).map(|&id| self.function_link(id)).collect::<Vec<_>>(), "more": ids.len().saturating_sub(most) })
    }
}
