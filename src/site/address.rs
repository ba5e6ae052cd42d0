//! Where each page lies. An address is made of a file's path and an item's name, so edits elsewhere leave it alone.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Entry, ItemId, Model, Side};
use crate::source::{FileId, Span};

pub const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const LONGEST_NAME: usize = 80;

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
    /// The kernels that share a page: those that one macro generates in one file, or one alone.
    pub families: Vec<Vec<ItemId>>,
    /// For each file: where a name starts, and the address that it leads to, in order.
    pub links: Vec<Vec<(u32, Target)>>,
    /// In lower case, since some file systems do not tell cases apart.
    taken: FxHashSet<String>,
}

#[derive(Clone, Copy)]
pub enum Target {
    Item(ItemId),
    Macro(Span),
    File(FileId),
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

/// The way from a page to the top of the site.
pub fn root_of(address: &str) -> String {
    "../".repeat(address.matches('/').count())
}

/// The page at `address`, with each link that goes by way of the top of the site taking the shortest way instead.
pub fn with_short_links(html: &str, address: &str) -> String {
    let long = format!(" href=\"{}", root_of(address));
    let (mut out, mut done) = (String::with_capacity(html.len()), 0);
    for at in memchr::memmem::find_iter(html.as_bytes(), &long).filter(|_| address.contains('/')) {
        let start = at + long.len();
        // The same words may stand in an author's text.
        let is_in_tag =
            || memchr::memrchr2(b'<', b'>', &html.as_bytes()[..at]).is_some_and(|last| html.as_bytes()[last] == b'<');
        let same = address.bytes().zip(html[start..].bytes()).take_while(|(a, b)| a == b).count();
        if let Some(last) = address[..same].rfind('/').filter(|_| is_in_tag()) {
            out += &html[done..at + " href=\"".len()];
            out.extend(address[last + 1..].matches('/').map(|_| "../"));
            done = start + last + 1;
        }
    }
    out + &html[done..]
}

impl Addresses {
    pub fn new(model: &Model, catalogue: &[Entry]) -> Self {
        let (mut all, sources) = (Self::default(), model.sources);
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
                        if is_kernel { "kernel" } else { "fn" },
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
            let is_worth_a_page =
                entry.doc.is_some() || !entry.users.is_empty() || folder == "type" && entry.kind != "typedef";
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
        all.links = links(model);
        all
    }

    fn fresh(&mut self, stem: String) -> String {
        let mut names =
            (1..).map(|count| if count == 1 { format!("{stem}.html") } else { format!("{stem}-{count}.html") });
        names.find(|name| self.taken.insert(name.to_ascii_lowercase())).unwrap_or_default()
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        let files = self.files.iter().flatten().flat_map(|pages| [&pages.0, &pages.1]);
        self.items
            .values()
            .chain(self.macros.values())
            .chain(files)
            .chain(&self.guides)
            .chain(self.namespaces.values())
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
        self.source(file).map(|source| format!("{source}#L{line}"))
    }

    /// Its own page; or failing that, its line in the source.
    pub fn of(&self, target: Target, model: &Model) -> Option<Cow<'_, str>> {
        let (page, span) = match target {
            Target::Item(id) => {
                (self.item(id).or_else(|| self.item(model.documented_with(id))), model.decl(id).name.last.span)
            }
            Target::Macro(span) => (self.macros.get(&span).map(String::as_str), span),
            Target::File(file) => return self.file(file).map(Cow::from),
        };
        page.map(Cow::from).or_else(|| self.line(span.file, model.sources.line(span)).map(Cow::from))
    }
}

fn links(model: &Model) -> Vec<Vec<(u32, Target)>> {
    let mut links = vec![Vec::new(); model.sources.files.len()];
    for (file, facts) in links.iter_mut().zip(&model.index.facts.files) {
        file.extend(
            facts.uses.iter().filter(|used| used.direct).map(|used| (used.at.start, Target::Macro(used.definition))),
        );
        file.extend(
            facts.includes.iter().filter_map(|include| Some((include.span.start, Target::File(include.target?)))),
        );
    }
    let declared = model.function_ids.iter().map(|&id| (model.decl(id).name.last.span, id));
    let is_spelt = |&(span, id): &(Span, ItemId)| model.sources.text(span) == model.decl(id).bare().as_str();
    for (span, id) in
        model.references.iter().map(|reference| (reference.1, reference.2)).chain(declared).filter(is_spelt)
    {
        links[span.file.index()].push((span.start, Target::Item(id)));
    }
    links.iter_mut().for_each(|file| file.sort_by_key(|link| link.0));
    links
}
