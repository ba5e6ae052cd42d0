//! The pages of functions, and of types, values and macros.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::site::fields::{Fields, Value, fields, list};

use crate::config::Failure;
use crate::diagram::{self, Graph, Scene};
use crate::host::Effects;
use crate::model::{Entry, ItemId};
use crate::site::address::{Root, Target, folder_of, lead_file, listed_part, root_of, view_file};
use crate::site::{Crumbs, Site, highlight};
use crate::source::{File, FileId, Span};
use crate::syntax::one_line;

const MOST_NODES: usize = 48;
/// A call graph shrinks to fit the page until its text is 11 pixels high.
const SMALLEST_GRAPH_ZOOM: f32 = 11.0 / 12.0;
/// In pixels, about a dozen rows. A page shows a taller pipeline as a list that folds, and its figure on demand.
const TALLEST_PIPELINE: f32 = 520.0;
/// How many of the Python functions that reach a kernel its page names.
const MOST_PYTHON_CALLERS: usize = 12;

fn include_line(file: &File) -> Option<String> {
    let name = || file.path.rsplit_once("include/").map_or(file.path.as_str(), |split| split.1);
    (!file.is_compiled()).then(|| ["#include \"", name(), "\""].concat())
}

impl Site<'_> {
    /// What the page of anything in a file has: its heading, its breadcrumbs and its place.
    pub(super) fn heading(&self, kind: &str, name: &str, name_span: Span) -> Fields {
        let file = self.model.sources.file(name_span.file);
        let own = self.files[name_span.file.index()].crumbs.get_or_init(|| Crumbs {
            link: fields!({ "name": file.path.as_str(), "url": self.addresses.file(name_span.file) }).into(),
            folder: self.folder_crumb(&file.path).into(),
            include: include_line(file).into(),
        });
        fields!({
            "kind": kind,
            "title": name,
            "place": self.place(name_span),
            "own_path": file.path.as_str(),
            "file": own.link.clone(),
            "folder": own.folder.clone(),
            "include": own.include.clone(),
        })
    }

    /// The folder of the file at `path`, unless that is the top one.
    pub(super) fn folder_crumb(&self, path: &str) -> Option<Fields> {
        let (name, url) = self.addresses.folders.get_key_value(folder_of(path))?;
        Some(fields!({ "name": name.as_str(), "url": url.as_str(), "file": path.rsplit('/').next() }))
    }

    /// Whole lines of a definition, as `html`, with the number of the `first` and whether it `is_cut` short.
    pub(super) fn listing(&self, span: Span, root: &Root, accesses: &[Span]) -> Value {
        let part = listed_part(self.model.sources, span);
        fields!({
            "html": self.code(part, root, true, accesses),
            "first": self.model.sources.line(span),
            "is_cut": part.end < span.end,
        })
        .into()
    }

    /// What the pages of kernels and of other functions share.
    pub(super) fn function_basics(&self, id: ItemId, root: &Root) -> Fields {
        let (model, decl) = (self.model, self.model.decl(id));
        let mut page =
            self.heading(model.function(id).side.name(), &model.index.qualified_name(id), decl.name.last.span);
        let distinct = |mut ids: Vec<ItemId>| {
            let mut seen = FxHashSet::default();
            ids.retain(|&id| seen.insert(id));
            Value::from(self.whole_list(&ids))
        };
        let graph = Graph::around(model, id, MOST_NODES);

        if let Some(header) = model
            .index
            .prototypes(id)
            .map(|prototype| model.decl(prototype).span)
            .find(|span| !model.sources.file(span.file).is_compiled() && !model.sources.file(span.file).outside)
        {
            page["include"] = include_line(model.sources.file(header.file)).into();
        }
        page["signature"] = decl
            .generated
            .as_ref()
            .map_or_else(|| self.code(decl.head, root, false, &[]), |head| highlight::fenced("cuda", &one_line(head)))
            .into();
        page["condition"] = model.index.facts.condition(decl.region).into();
        page["doc"] = self.doc(model.doc(id), Some(id), root).into();
        page["in_groups"] = self.group_links(model.groups.of(decl.span, model.doc(id)));
        let graph = graph.has_edges().then(|| graph.scene(&|id| self.addresses.item(id).map(|page| root.to(page))));
        page["graph_least_width"] =
            graph.as_ref().map(|scene| (scene.width * SMALLEST_GRAPH_ZOOM).ceil() as usize).into();
        page["graph"] = graph.map(|scene| diagram::themed(&scene, "")).into();
        page["callers"] =
            distinct(model.calls_to(id).iter().filter(|call| call.launch.is_none()).map(|call| call.from).collect());
        page["callees"] = distinct(model.calls_from(id).iter().map(|call| call.to).collect());
        page["external"] = list(
            model.external(id).into_iter().map(|(library, names)| fields!({ "library": library, "names": names })),
        );
        page
    }

    /// The functions that lead to a kernel and that Python calls, by their names there.
    pub(super) fn python_callers(&self, kernel: ItemId) -> Fields {
        let named = |id: ItemId| self.model.function(id).python_names.iter().map(move |name| (id, name));
        let all: Vec<_> = self.model.leading_to(kernel).into_iter().flat_map(named).collect();
        let link = |&(id, name): &(ItemId, &String)| fields!({ "name": name.as_str(), "url": self.addresses.item(id), "kind": "python" });
        let (items, more) =
            (list(all.iter().take(MOST_PYTHON_CALLERS).map(link)), all.len().saturating_sub(MOST_PYTHON_CALLERS));
        fields!({ "items": items, "more": more, "more_url": "programs.html" })
    }

    /// Writes a figure's own file beside the page at `address`, and describes the figure for that page.
    pub(super) fn figure(&self, scene: &Scene, view: &str, id: ItemId, address: &str) -> Result<Fields, Failure> {
        self.figure_at(view_file(address, view), scene, view, id, address)
    }

    /// The same, with the file at `url`. The command of a kernel's lead figure names no view, and so has its author's keys.
    pub(super) fn figure_at(
        &self,
        url: String,
        scene: &Scene,
        view: &str,
        id: ItemId,
        address: &str,
    ) -> Result<Fields, Failure> {
        self.sink.put(&url, diagram::plain(scene).into_bytes())?;
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        let (name, file) =
            (self.model.index.qualified_name(id), &self.model.sources.file(self.model.index.file(id)).path);
        // A word that starts with a dash would be taken for a flag.
        let as_path = |path: &str| quoted(&if path.starts_with('-') { format!("./{path}") } else { path.to_owned() });
        let key = &self.model.function(id).key;
        let is_namesake = |&other: &ItemId| other != id && self.model.decl(other).bare() == self.model.decl(id).bare();
        let is_overloaded = self.functions_of(self.model.index.file(id)).iter().any(is_namesake);
        let picked = if is_overloaded { as_path(key) } else { format!("{} --file {}", quoted(&name), as_path(file)) };
        let picked = if url == lead_file(address) { picked } else { format!("{picked} --view {view}") };
        let flags: String = self.config.flags.iter().map(|flag| format!(" {}", quoted(flag))).collect();
        Ok(fields!({
            "view": view,
            "svg": diagram::html(scene, &root_of(address)),
            "url": url,
            "command": format!("cudoc diagram {picked}{flags} -o {}.{view}.svg", as_path(&crate::site::slug(&name))),
            "is_broad": scene.width > diagram::PAGE_COLUMN,
        }))
    }

    pub(in crate::site) fn function_page(&self, id: ItemId, effects: &Effects) -> Result<(), Failure> {
        let Some(address) = self.addresses.item(id) else { return Ok(()) };
        let root = root_of(address);
        let mut page = self.function_basics(id, &root);
        let pipeline = self.pipeline(id, effects);
        page["program"] = self.model.is_entry_point(id).then(|| self.program_details(id)).into();
        page["python_names"] = list(self.model.function(id).python_names.iter().map(String::as_str));
        let is_long = pipeline.as_ref().is_some_and(|(_, scene)| scene.height > TALLEST_PIPELINE);
        let listed = pipeline.as_ref().filter(|(pipeline, scene)| is_long || diagram::is_abridged(pipeline, scene));
        page["steps"] = listed.map(|(pipeline, _)| self.step_list(pipeline)).into();
        page["pipeline"] = pipeline.as_ref().map(|(pipeline, _)| self.pipeline_facts(pipeline, is_long)).into();
        page["figures"] = list(pipeline.map(|(_, scene)| self.figure(&scene, "pipeline", id, address)).transpose()?);
        page["code"] = self.listing(self.model.decl(id).span, &root, &[]);
        self.write_page("function.html", address, page)
    }

    pub(in crate::site) fn item_page(&self, entry: usize) -> Result<(), Failure> {
        let (entry, Some(address)) = (&self.catalogue[entry], &self.addresses.entries[entry]) else { return Ok(()) };
        let (model, root) = (self.model, root_of(address));
        let (methods, others): (Vec<ItemId>, Vec<ItemId>) =
            self.members_of(entry).iter().partition(|&&id| model.decl(id).function().is_some());
        let defined = |id: ItemId| {
            model.index.definitions(id, model.index.context(id).unit).into_iter().find(|&id| model.side(id).is_some())
        };
        let is_only_declared = |id: ItemId| defined(id).is_none();
        let field = |&id: &ItemId| {
            let doc = self.doc(model.doc(id), Some(id), &root)?;
            Some(fields!({ "name": model.decl(id).bare().as_str(), "html": doc["html"].clone() }))
        };
        let mut page = self.heading(entry.kind, &entry.name, entry.name_span);
        page["doc"] = self.doc(entry.doc.as_ref(), entry.item, &root).into();
        page["condition"] = model.index.facts.condition(entry.region).into();
        page["in_groups"] = self.group_links(model.groups.of(entry.span, entry.doc.as_ref()));
        page["fields"] =
            list(others.iter().chain(methods.iter().filter(|&&id| is_only_declared(id))).filter_map(field));
        page["methods"] = self.whole_list(&methods.iter().flat_map(|&id| defined(id)).collect::<Vec<_>>()).into();
        page["users"] = self.whole_list(&entry.users).into();
        let mut directives = self.addresses.directives.get(&Target::of(entry)).cloned().unwrap_or_default();
        directives.sort_unstable();
        directives.dedup_by_key(|&mut span| (span.file, model.sources.line(span)));
        page["directives"] = list(directives.into_iter().map(|span| self.place(span)));
        page["in_force"] = list(self.in_force_instead(entry).into_iter().map(|other| {
            fields!({ "url": self.addresses.of(Target::Macro(other), model), "text": model.sources.place(other) })
        }));
        page["code"] = self.listing(entry.span, &root, &[]);
        self.write_page("item.html", address, page)
    }

    /// The other definitions of a macro that its name stands for, in the files that see this one.
    fn in_force_instead(&self, entry: &Entry) -> BTreeSet<Span> {
        if entry.item.is_some() || !entry.users.is_empty() {
            return BTreeSet::new();
        }
        let facts = &self.model.index.facts;
        let seeing = facts.files.iter().filter(|file| facts.unit(file.unit).reaches(entry.span.file));
        let uses = seeing.flat_map(|file| &file.uses).filter(|used| used.direct && used.definition != entry.span);
        let is_as_long = |at: Span| (at.end - at.start) as usize == entry.name.len();
        let of_its_name = uses.filter(|used| is_as_long(used.at) && self.model.sources.text(used.at) == entry.name);
        of_its_name.map(|used| used.definition).filter(|other| self.addresses.source(other.file).is_some()).collect()
    }

    pub(in crate::site) fn members_of(&self, entry: &Entry) -> &[ItemId] {
        let scope = entry.item.and_then(|id| self.model.index.item(id).inner);
        scope.map_or(&[], |scope| &self.model.index.scope(scope).members)
    }

    /// The functions and the catalogue's entries of one file.
    pub(in crate::site) fn contents_of(&self, file: FileId) -> (&[ItemId], Vec<usize>) {
        let entries = self.catalogue.partition_point(|entry| entry.span.file < file)
            ..self.catalogue.partition_point(|entry| entry.span.file <= file);
        (self.functions_of(file), entries.collect())
    }

    pub(super) fn functions_of(&self, file: FileId) -> &[ItemId] {
        let (ids, index) = (&self.model.function_ids, &self.model.index);
        &ids[ids.partition_point(|&id| index.file(id) < file)..ids.partition_point(|&id| index.file(id) <= file)]
    }
}
