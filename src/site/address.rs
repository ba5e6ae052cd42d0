//! Where each page lies. An address is made of a file's path and an item's name, so edits elsewhere leave it alone.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use rustc_hash::{FxHashMap, FxHashSet};

use super::mentions;
use crate::model::{Entry, ItemId, Model, ScopeId, Side};
use crate::source::{FileId, Sources, Span};

pub const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const LONGEST_NAME: usize = 80;
const MOST_LISTED_LINES: u32 = 400;
const MOST_LISTED_BYTES: usize = 40_000;

#[derive(Default)]
pub struct Addresses {
    items: FxHashMap<ItemId, String>,
    macros: FxHashMap<Span, String>,
    /// For each entry of the catalogue. One that nobody documents or uses has no page.
    pub entries: Vec<Option<String>>,
    /// For each file: its own page, and that of its source.
    files: Vec<Option<(String, String)>>,
    pub guides: Vec<String>,
    pub namespaces: BTreeMap<String, String>,
    /// By path. The top folder has the front page.
    pub folders: BTreeMap<String, String>,
    pub groups: BTreeMap<String, String>,
    /// Where each thing is named outside functions: in conditions, the bodies of macros and other declarations.
    pub directives: FxHashMap<Target, Vec<Span>>,
    /// The kernels that share a page: those that one macro generates in one file, or one alone.
    pub families: Vec<Vec<ItemId>>,
    /// For each file: where a name starts, and the address that it leads to, in order.
    pub links: Vec<Vec<(u32, Target)>>,
    /// In lower case, since some file systems do not tell cases apart.
    taken: FxHashSet<String>,
    /// How many addresses have been tried for each stem.
    counts: FxHashMap<String, usize>,
}

/// What a link may lead to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Item(ItemId),
    Macro(Span),
    File(FileId),
    /// By its place among the groups.
    Group(usize),
    Namespace(ScopeId),
}

impl Target {
    pub fn of(entry: &Entry) -> Self {
        entry.item.map_or(Self::Macro(entry.span), Self::Item)
    }

    /// Where an item or a macro is defined.
    pub fn span(self, model: &Model) -> Span {
        match self {
            Self::Item(id) => model.decl(id).span,
            Self::Macro(span) => span,
            Self::File(_) | Self::Group(_) | Self::Namespace(_) => Span::default(),
        }
    }
}

/// A name as a part of a path that needs no escaping in a URL, and that every file system takes.
pub fn slug(name: &str) -> String {
    let mut slug = String::new();
    for c in name.replace("::", ".").chars() {
        match c {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' | '.' => slug.push(c),
            ' ' => slug.push('-'),
            _ => slug += &format!("-{:x}", u32::from(c)),
        }
    }
    if slug.len() > LONGEST_NAME {
        let mut hasher = rustc_hash::FxHasher::default();
        name.bytes().for_each(|byte| byte.hash(&mut hasher));
        slug = format!("{}-{:08x}", &slug[..LONGEST_NAME - 9], hasher.finish() as u32);
    }
    let stem = slug.split('.').next().unwrap_or("").to_ascii_lowercase();
    let is_device =
        matches!(stem.trim_end_matches(|c: char| c.is_ascii_digit()), "con" | "prn" | "aux" | "nul" | "com" | "lpt");
    format!(
        "{}{slug}{}",
        if is_device || stem.is_empty() { "_" } else { "" },
        if slug.ends_with('.') { "_" } else { "" }
    )
}

pub fn slug_path(path: &str) -> String {
    path.split('/').map(slug).collect::<Vec<_>>().join("/")
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |split| split.0)
}

/// The part of a definition that its page shows.
pub fn listed_part(sources: &Sources, span: Span) -> Span {
    let file = sources.file(span.file);
    let last_byte = file.text.floor_char_boundary(span.start as usize + MOST_LISTED_BYTES) as u32;
    Span { end: span.end.min(file.line_start(sources.line(span) + MOST_LISTED_LINES)).min(last_byte), ..span }
}

/// The file of a kernel's lead figure, whichever view that is.
pub fn lead_file(page: &str) -> String {
    format!("{}svg", page.trim_end_matches("html"))
}

/// A kernel's page as Markdown.
pub fn markdown_file(page: &str) -> String {
    format!("{}md", page.trim_end_matches("html"))
}

/// The file of one view of the function on a page.
pub fn view_file(page: &str, view: &str) -> String {
    format!("{}{view}.svg", page.trim_end_matches("html"))
}

/// Where a page lies. As text, it is the way from there to the top of the site.
pub struct Root {
    page: String,
    up: String,
}

pub fn root_of(address: &str) -> Root {
    Root { page: address.to_owned(), up: "../".repeat(address.matches('/').count()) }
}

impl std::ops::Deref for Root {
    type Target = str;

    fn deref(&self) -> &str {
        &self.up
    }
}

impl Root {
    pub fn to(&self, address: &str) -> String {
        way(&self.page, address)
    }
}

/// The shortest way from one address to another.
pub fn way(from: &str, to: &str) -> String {
    Way::between(from, to).to(to)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Way {
    /// How many folders it goes up, and how many bytes of the target's address it then leaves out.
    ups: usize,
    shared: usize,
}

impl Way {
    pub fn between(from: &str, to: &str) -> Self {
        let same = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b).count();
        let shared = from.as_bytes()[..same].iter().rposition(|&byte| byte == b'/').map_or(0, |last| last + 1);
        Self { ups: from[shared..].bytes().filter(|&byte| byte == b'/').count(), shared }
    }

    pub fn to(self, target: &str) -> String {
        let mut way = String::with_capacity(3 * self.ups + target.len() - self.shared);
        way.extend(std::iter::repeat_n("../", self.ups));
        way + &target[self.shared..]
    }
}

impl Addresses {
    /// With the catalogue that its entries are of.
    pub fn new(model: &Model) -> (Self, Vec<Entry>) {
        let in_directives = mentions::in_directives(model);
        let of_pages = || {
            let catalogue = model.catalogue();
            (Self::of_pages(model, &catalogue, &in_directives), catalogue)
        };
        let ((all, catalogue), links) = rayon::join(of_pages, || mentions::links(model, &in_directives));
        (Self { links, ..all }, catalogue)
    }

    fn of_pages(model: &Model, catalogue: &[Entry], in_directives: &[(Span, Target)]) -> Self {
        let (mut all, sources) = (Self::default(), model.sources);
        all.add_folders(model);
        for (span, target) in in_directives.iter().copied().chain(mentions::in_declarations(model)) {
            all.directives.entry(target).or_default().push(span);
        }
        let mut folders = Vec::new();
        for file in &sources.files {
            let page = (!file.outside).then(|| all.fresh(format!("file/{}", slug_path(&file.path))));
            folders.push(
                page.as_ref().map_or(String::new(), |page| page["file/".len()..page.len() - ".html".len()].to_owned()),
            );
            all.files.push(page.map(|page| (page.clone(), page.replacen("file/", "src/", 1))));
        }
        let mut families: FxHashMap<(FileId, Span), usize> = FxHashMap::default();
        for &id in &model.function_ids {
            let (decl, is_kernel) = (model.decl(id), model.side(id) == Some(Side::Kernel));
            let generator = model
                .index
                .facts
                .invocation(decl.span)
                .filter(|_| is_kernel && decl.generated.is_some())
                .map(|used| (decl.span.file, used.definition));
            let address = match generator.and_then(|generator| families.get(&generator)) {
                Some(&family) => {
                    all.families[family].push(id);
                    all.items[&all.families[family][0]].clone()
                }
                None => {
                    families.extend(generator.map(|generator| (generator, all.families.len())));
                    all.families.extend(is_kernel.then(|| vec![id]));
                    all.fresh(format!(
                        "{}/{}/{}",
                        if is_kernel && model.index.owner(id).is_none() { "kernel" } else { "fn" },
                        folders[decl.span.file.index()],
                        slug(&model.index.qualified_name(id))
                    ))
                }
            };
            all.items.insert(id, address);
        }
        for entry in catalogue {
            let folder = match entry.kind {
                "macro" => "macro",
                "constant" | "variable" => "value",
                _ => "type",
            };
            let is_used = !entry.users.is_empty() || all.directives.contains_key(&Target::of(entry));
            let is_worth_a_page = entry.doc.is_some() || is_used || folder == "type" && entry.kind != "typedef";
            let address = is_worth_a_page
                .then(|| all.fresh(format!("{folder}/{}/{}", folders[entry.span.file.index()], slug(&entry.name))));
            match (entry.item, address.clone()) {
                (Some(item), Some(address)) => drop(all.items.insert(item, address)),
                (None, Some(address)) => drop(all.macros.insert(entry.span, address)),
                _ => {}
            }
            all.entries.push(address);
        }
        all.guides = sources
            .guides
            .iter()
            .map(|guide| {
                all.fresh(format!("guide/{}", slug_path(guide.path.rsplit_once('.').map_or("", |split| split.0))))
            })
            .collect();
        let in_namespace = all
            .items
            .keys()
            .filter(|&&id| model.index.owner(id).is_none())
            .map(|&id| model.index.item(id).scope)
            .collect::<FxHashSet<_>>();
        let names: std::collections::BTreeSet<String> = in_namespace
            .into_iter()
            .map(|scope| model.index.scope_name(scope))
            .filter(|name| !name.is_empty())
            .collect();
        all.namespaces =
            names.into_iter().map(|name| (name.clone(), all.fresh(format!("namespace/{}", slug(&name))))).collect();
        let groups = model.groups.by_name.keys();
        all.groups = groups.map(|name| (name.clone(), all.fresh(format!("group/{}", slug(name))))).collect();
        all
    }

    fn add_folders(&mut self, model: &Model) {
        let files = model.sources.files.iter().chain(&model.sources.guides).filter(|file| !file.outside);
        let paths = files.flat_map(|file| file.path.match_indices('/').map(|(end, _)| &file.path[..end]));
        let paths: std::collections::BTreeSet<&str> = paths.collect();
        // A folder called `a.cu.html` needs the address that the page of `a.cu` would have.
        for path in paths.iter().map(|path| slug_path(path).to_ascii_lowercase()) {
            self.taken.extend(["file", "guide", "folder"].map(|top| format!("{top}/{path}")));
        }
        self.folders = paths
            .into_iter()
            .map(|path| (path.to_owned(), self.fresh(format!("folder/{}", slug_path(path)))))
            .collect();
    }

    fn fresh(&mut self, stem: String) -> String {
        let count = self.counts.entry(stem.to_ascii_lowercase()).or_default();
        loop {
            *count += 1;
            let name = if *count == 1 { format!("{stem}.html") } else { format!("{stem}-{count}.html") };
            if self.taken.insert(name.to_ascii_lowercase()) {
                return name;
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        let files = self.files.iter().flatten().flat_map(|pages| [&pages.0, &pages.1]);
        self.items
            .values()
            .chain(self.macros.values())
            .chain(files)
            .chain(&self.guides)
            .chain(self.namespaces.values().chain(self.folders.values()).chain(self.groups.values()))
            .map(String::as_str)
    }

    pub fn item(&self, id: ItemId) -> Option<&str> {
        self.items.get(&id).map(String::as_str)
    }

    pub fn file(&self, file: FileId) -> Option<&str> {
        self.files[file.index()].as_ref().map(|pages| pages.0.as_str())
    }

    pub fn source(&self, file: FileId) -> Option<&str> {
        self.files[file.index()].as_ref().map(|pages| pages.1.as_str())
    }

    pub fn line(&self, file: FileId, line: u32) -> Option<String> {
        self.source(file).map(|source| [source, "#L", itoa::Buffer::new().format(line)].concat())
    }

    /// The line of a field or an enumerator on its type's page, if the listing there reaches it.
    fn member(&self, id: ItemId, model: &Model) -> Option<String> {
        let (owner, name) = (model.documented_with(id), model.decl(id).name.last.span);
        let page = self.item(owner).filter(|_| owner != id)?;
        let is_listed = listed_part(model.sources, model.decl(owner).span).contains(name);
        is_listed.then(|| format!("{page}#L{}", model.sources.line(name)))
    }

    /// Its own page; or failing that, its line in the source.
    pub fn of(&self, target: Target, model: &Model) -> Option<Cow<'_, str>> {
        let (page, span) = match target {
            Target::Item(id) if let Some(line) = self.member(id, model) => return Some(line.into()),
            Target::Item(id) => (self.item(id), model.decl(id).name.last.span),
            Target::Macro(span) => (self.macros.get(&span).map(String::as_str), span),
            Target::File(file) => return self.file(file).map(Cow::from),
            Target::Group(group) => return self.groups.values().nth(group).map(Cow::from),
            Target::Namespace(scope) => return self.namespaces.get(&model.index.scope_name(scope)).map(Cow::from),
        };
        page.map(Cow::from).or_else(|| self.line(span.file, model.sources.line(span)).map(Cow::from))
    }
}
