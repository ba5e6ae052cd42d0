//! Everything in, pages out.

mod address;
mod course;
mod embed;
mod explorer;
mod fields;
mod highlight;
mod inventory;
mod locator;
mod lock;
mod markdown;
mod mentions;
mod outline;
mod output;
mod pages;
mod references;
mod rows;
mod runs;
mod search;
mod theme;

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use address::slug;
pub use embed::{Asker, Embedder, Medium, STYLE};
pub use output::{Contents, Folder, Sink};
pub use references::check_docs;

use crate::config::{Config, Failure, View};
use crate::host::{Effects, HandleLaunches};
use crate::lower::Program;
use crate::model::{Entry, ItemId, Model, Side};
use crate::source::{Diagnostic, FileId, Span};
use crate::tally;
use address::Addresses;
use fields::{Fields, Value, fields, list};
use runs::Runs;
use theme::Theme;

/// Threads that write into one folder wait for each other, so one writes up to this many of a file's pages in a row.
const PAGES_IN_A_TASK: usize = 64;

/// What the pages are made from, and where they go.
pub struct Site<'s> {
    model: &'s Model<'s>,
    config: &'s Config,
    title: String,
    /// What templates know as `site`.
    about: Value,
    catalogue: Vec<Entry>,
    /// The entry points.
    entries: Vec<ItemId>,
    addresses: Addresses,
    /// The views of each kernel that have a file whether or not its page shows them.
    asked_views: BTreeMap<ItemId, Vec<View>>,
    theme: Theme,
    sink: &'s dyn Sink,
    /// The images that guides and comments show, by their paths in the tree, and whether each could be copied.
    images: Mutex<BTreeMap<String, bool>>,
    /// Set once a formula has had the font for mathematics written.
    math_font: OnceLock<()>,
    /// Those of each guide, once a link has led there.
    anchors: Vec<OnceLock<markdown::Anchors>>,
    diagnostics: Mutex<Vec<Diagnostic>>,
    /// Each function as lists show it, once it has been in one.
    links: FxHashMap<ItemId, Links>,
    files: Vec<FileParts>,
    program: &'s Program<'s>,
    handle_launches: HandleLaunches,
    runs: Runs<'s>,
    /// The kernels of each entry point in the order in which they first run, once a page has needed them.
    kernel_orders: FxHashMap<ItemId, OnceLock<Vec<ItemId>>>,
}

#[derive(Default)]
struct Links {
    plain: OnceLock<Value>,
    placed: OnceLock<Value>,
}

/// What several pages show of one file, once the first has.
#[derive(Default)]
struct FileParts {
    link: OnceLock<Option<Value>>,
    doc: OnceLock<Option<crate::comment::Doc>>,
    crumbs: OnceLock<Crumbs>,
}

/// What the headings of all items in a file share.
struct Crumbs {
    link: Value,
    folder: Value,
    include: Value,
}

/// A piece of a build that one thread does.
enum Task<'t> {
    Guide(usize),
    /// Those that share a page.
    Kernels(&'t [ItemId]),
    /// The runs of a function and of its neighbours.
    Run(ItemId),
    File(FileId),
    /// Some of one file that start no work on the GPU.
    Functions(&'t [ItemId]),
    /// Some of one file, by their places in the catalogue.
    Items(&'t [usize]),
}

/// What an author is waiting to see.
#[derive(Default)]
pub struct Urgent {
    /// At most one for each file.
    pub edits: Vec<Span>,
    /// The address of the page that a browser shows.
    pub open_page: Option<String>,
}

/// What the other pages need to know of a kernel's page.
pub struct Card {
    kernel: ItemId,
    status: crate::machine::Status,
    caption: String,
    /// What the search finds it by, beside its name and its comment.
    search_words: String,
    findings: Vec<crate::check::Finding>,
    /// The address of its lead figure.
    thumbnail: Option<String>,
    effects: Effects,
}

impl Card {
    pub fn findings(&self) -> impl Iterator<Item = (ItemId, crate::check::Finding)> {
        self.findings.iter().map(|finding| (self.kernel, finding.clone()))
    }

    pub fn is_drawn(&self) -> bool {
        self.thumbnail.is_some()
    }
}

fn effects_of(cards: &[Card]) -> Effects {
    cards.iter().map(|card| card.effects.clone()).collect()
}

impl<'s> Site<'s> {
    /// Plans the site, and makes sure that it can be written.
    pub fn new(program: &'s Program<'s>, config: &'s Config, sink: &'s dyn Sink) -> Result<Self, Failure> {
        let model = program.model;
        let title = config
            .title
            .clone()
            .or_else(|| Some(model.sources.root.file_name()?.to_string_lossy().into_owned()))
            .unwrap_or_else(|| "CUDA".into());
        let ((addresses, catalogue), (theme, handle_launches, entries)) = rayon::join(
            || Addresses::new(model),
            || (Theme::load(config), HandleLaunches::find(program), model.entry_points()),
        );
        let theme = theme?;
        sink.claim(&mut addresses.all().chain(theme.assets.keys().map(String::as_str)).chain(pages::FIXED))?;

        Ok(Self {
            model,
            config,
            about: fields!({ "title": title.as_str(), "has_guides": !model.sources.guides.is_empty() }).into(),
            title,
            catalogue,
            runs: Runs::new(program),
            kernel_orders: entries.iter().map(|&id| (id, OnceLock::new())).collect(),
            entries,
            addresses,
            asked_views: references::asked_views(model, config),
            theme,
            sink,
            handle_launches,
            program,
            images: Mutex::default(),
            math_font: OnceLock::new(),
            anchors: model.sources.guides.iter().map(|_| OnceLock::new()).collect(),
            diagnostics: Mutex::default(),
            files: model.sources.ids().map(|_| FileParts::default()).collect(),
            links: model.function_ids.iter().map(|&id| (id, Links::default())).collect(),
        })
    }

    /// Writes the pages that are wanted first, and those that they need. Returns the kernels that are done.
    pub fn write_ahead(&self, Urgent { edits, open_page }: &Urgent) -> Result<Vec<Card>, Failure> {
        let model = self.model;
        let is_edited = |span: Span| {
            edits.iter().any(|edit| edit.file == span.file && edit.start <= span.end && span.start <= edit.end)
        };
        let is_open = |id| open_page.is_some() && self.addresses.item(id) == open_page.as_deref();
        let cards = self.write_kernels(Vec::new(), |id| is_open(id) || is_edited(model.decl(id).span))?;
        let files: Vec<FileId> = edits.iter().map(|edit| edit.file).collect();
        let functions = files.iter().flat_map(|&file| self.contents_of(file).0).copied();
        let (kernels, others): (Vec<ItemId>, Vec<ItemId>) =
            functions.partition(|&id| model.side(id) == Some(Side::Kernel));
        let (launchers, plain): (Vec<ItemId>, Vec<ItemId>) =
            others.into_iter().partition(|&id| model.function(id).leads_to_kernel);
        files.par_iter().try_for_each(|&file| self.file_pages(file))?;
        plain.par_iter().try_for_each(|&id| self.function_page(id, &Effects::default()))?;
        files.iter().flat_map(|&file| self.contents_of(file).1).try_for_each(|entry| self.item_page(entry))?;
        let cards = self.write_kernels(cards, |id| kernels.contains(&id))?;
        let reached: FxHashSet<ItemId> = launchers.iter().flat_map(|&id| model.reached_from(id)).collect();
        let cards = self.write_kernels(cards, |id| reached.contains(&id))?;
        let effects = effects_of(&cards);
        launchers.par_iter().try_for_each(|&id| self.function_page(id, &effects))?;
        Ok(cards)
    }

    /// Analyses each kernel that is wanted and not yet `done`, and writes its page and its figures.
    fn write_kernels(&self, done: Vec<Card>, is_wanted: impl Fn(ItemId) -> bool) -> Result<Vec<Card>, Failure> {
        self.work_off(self.kernel_tasks(&done, is_wanted), done)
    }

    fn kernel_tasks(&self, done: &[Card], is_wanted: impl Fn(ItemId) -> bool) -> Vec<Task<'_>> {
        let is_due = |family: &&Vec<ItemId>| is_wanted(family[0]) && done.iter().all(|card| card.kernel != family[0]);
        self.addresses.families.iter().filter(is_due).map(|family| Task::Kernels(family)).collect()
    }

    /// Writes the pages of the kernels that are not yet `done`, and all that need nothing of a kernel. The tasks that may
    /// be long come first, so that the short ones keep the other cores busy meanwhile.
    pub fn write_first(&self, done: Vec<Card>) -> Result<Vec<Card>, Failure> {
        let model = self.model;
        let plain: Vec<ItemId> =
            model.function_ids.iter().copied().filter(|&id| !self.program.starts_work(id)).collect();
        let plain = plain.chunk_by(|&a, &b| model.index.file(a) == model.index.file(b));
        let entries: Vec<usize> = (0..self.catalogue.len()).collect();
        let entries = entries.chunk_by(|&a, &b| self.catalogue[a].span.file == self.catalogue[b].span.file);
        let tasks = (0..model.sources.guides.len())
            .map(Task::Guide)
            .chain(self.kernel_tasks(&done, |_| true))
            .chain(self.runs.leaders().map(Task::Run))
            .chain(model.sources.ids().map(Task::File))
            .chain(plain.flat_map(|ids| ids.chunks(PAGES_IN_A_TASK)).map(Task::Functions))
            .chain(entries.flat_map(|entries| entries.chunks(PAGES_IN_A_TASK)).map(Task::Items));
        self.work_off(tasks.collect(), done)
    }

    /// Starts tasks in their order. Returns all the kernels that are done then, in the order of the source.
    fn work_off(&self, tasks: Vec<Task>, done: Vec<Card>) -> Result<Vec<Card>, Failure> {
        let card = |task| match task {
            Task::Kernels(family) => {
                Some(tally::for_kernel(&self.model.decl(family[0]).bare(), || self.kernel_page(family)))
            }
            Task::Guide(guide) => self.guide_page(guide).err().map(Err),
            Task::Run(function) => self.runs.of(function).and(None),
            Task::File(file) => self.file_pages(file).err().map(Err),
            Task::Functions(ids) => {
                ids.iter().try_for_each(|&id| self.function_page(id, &Effects::default())).err().map(Err)
            }
            Task::Items(entries) => entries.iter().try_for_each(|&entry| self.item_page(entry)).err().map(Err),
        };
        let mut cards = tasks.into_iter().par_bridge().filter_map(card).collect::<Result<Vec<Card>, _>>()?;
        cards.extend(done);
        cards.sort_by_key(|card| {
            (self.model.index.file(card.kernel), self.model.decl(card.kernel).span.start, card.kernel)
        });
        Ok(cards)
    }

    /// Writes all the other pages. Returns the diagnostics of both steps.
    pub fn write_rest(&self, cards: Vec<Card>) -> Result<Vec<Diagnostic>, Failure> {
        let effects = effects_of(&cards);
        let model = self.model;
        let is_launcher = |&id: &ItemId| self.program.starts_work(id) && model.side(id) != Some(Side::Kernel);
        let launchers: Vec<ItemId> = model.function_ids.iter().copied().filter(is_launcher).collect();
        let steps: [&(dyn Fn() -> Result<(), Failure> + Sync); 6] = [
            &|| launchers.par_iter().with_max_len(1).try_for_each(|&id| self.function_page(id, &effects)),
            &|| self.namespace_pages().and_then(|()| self.group_pages()),
            &|| self.folder_pages(),
            &|| self.overview_pages(&cards),
            &|| inventory::files(self).into_iter().try_for_each(|(address, bytes)| self.sink.put(address, bytes)),
            &|| self.sink.put("search-index.js", search::index(self, &cards).into_bytes()),
        ];
        steps.par_iter().with_max_len(1).try_for_each(|step| step())?;
        self.theme.assets.iter().try_for_each(|(address, bytes)| self.sink.put(address, bytes.clone()))?;
        self.sink.put(".nojekyll", Vec::new())?;
        self.report(self.runs.faults());
        Ok(self.diagnostics.lock().map(|mut all| std::mem::take(&mut *all)).unwrap_or_default())
    }

    fn report(&self, found: impl IntoIterator<Item = Diagnostic>) {
        if let Ok(mut all) = self.diagnostics.lock() {
            all.extend(found);
        }
    }

    /// Renders a template with `page`, and what every page has, into the file at `address`.
    fn write_page(&self, template: &str, address: &str, mut page: Fields) -> Result<(), Failure> {
        (page["root"], page["here"]) = ((&*address::root_of(address)).into(), address.into());
        // Made if it is not there: the component `at` takes it from every page.
        page.0.entry("own_path").or_insert_with(Value::none);
        page["site"] = self.about.clone();
        self.sink.put(address, self.theme.render(template, page)?)
    }

    /// A place in the source: its `text`, its `url` in the site, and its `repository` URL if that is configured.
    fn place(&self, span: Span) -> Fields {
        let (file, line) = (self.model.sources.file(span.file), self.model.sources.line(span));
        let encoded = || percent_encoding::utf8_percent_encode(&file.path, address::IN_PATH).to_string();
        let pattern = self.config.source_url.as_ref().filter(|pattern| pattern.starts_with("http") && !file.outside);
        let repository =
            pattern.map(|pattern| pattern.replace("{line}", &line.to_string()).replace("{file}", &encoded()));
        fields!({
            "text": [&file.path, ":", itoa::Buffer::new().format(line)].concat(),
            "line": line,
            "path": file.path.as_str(),
            "file": file.name(),
            "url": self.addresses.line(span.file, line),
            "repository": repository,
        })
    }

    /// A function, as lists show it.
    fn function_link(&self, id: ItemId) -> Value {
        let new = || self.new_link(id).into();
        self.links.get(&id).map_or_else(new, |links| links.plain.get_or_init(new).clone())
    }

    fn new_link(&self, id: ItemId) -> Fields {
        let side = self.model.side(id).map_or("host", Side::name);
        let summary = self.model.doc(id).map(|doc| markdown::short_text(doc.summary())).unwrap_or_default();
        fields!({
            "name": self.model.index.qualified_name(id),
            "url": self.addresses.item(id),
            "kind": side,
            "summary": summary,
            "file": self.model.sources.file(self.model.index.file(id)).path.as_str(),
        })
    }

    /// With the `place` that tells it from its namesakes.
    fn placed_link(&self, id: ItemId) -> Value {
        let new = || {
            let mut link = self.new_link(id);
            link["place"] = self.model.sources.place(self.model.decl(id).name.last.span).into();
            link.into()
        };
        self.links.get(&id).map_or_else(new, |links| links.placed.get_or_init(new).clone())
    }

    /// The first `most` of some functions, and how many `more` there are. The caller says at which `more_url`.
    fn function_list(&self, ids: &[ItemId], most: usize) -> Fields {
        let shown = &ids[..most.min(ids.len())];
        let mut counts = FxHashMap::<_, usize>::with_capacity_and_hasher(shown.len(), Default::default());
        let name = |id: ItemId| (self.model.index.item(id).scope, self.model.decl(id).bare());
        shown.iter().for_each(|&id| *counts.entry(name(id)).or_default() += 1);
        let link = |&id: &ItemId| if counts[&name(id)] > 1 { self.placed_link(id) } else { self.function_link(id) };
        let items = list(shown.iter().map(link));
        fields!({ "items": items, "more": ids.len().saturating_sub(most) })
    }

    fn whole_list(&self, ids: &[ItemId]) -> Fields {
        self.function_list(ids, ids.len())
    }
}
