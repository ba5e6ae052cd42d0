//! The pages of functions, and of types, values, macros and namespaces.

use crate::site::fields::{Fields, Value, fields, list};

use super::MOST_LISTED;
use crate::config::Failure;
use crate::diagram::{self, Effects, Graph, Scene};
use crate::model::{ItemId, Side};
use crate::site::address::root_of;
use crate::site::{Site, highlight};
use crate::source::{FileId, Span};
use crate::syntax::one_line;

const MOST_NODES: usize = 48;
/// A longer definition is shown in part.
const MOST_LINES: u32 = 400;

impl Site<'_> {
    /// What the page of anything in a file has: its heading, its breadcrumbs and its place.
    pub(super) fn heading(&self, kind: &str, name: &str, name_span: Span) -> Fields {
        let file = self.model.sources.file(name_span.file);
        let include = (!file.is_compiled()).then(|| {
            format!("#include \"{}\"", file.path.rsplit_once("include/").map_or(file.path.as_str(), |split| split.1))
        });
        fields!({
            "kind": kind,
            "title": name,
            "place": self.place(name_span),
            "file": fields!({ "name": file.path.as_str(), "url": self.addresses.file(name_span.file) }),
            "include": include,
        })
    }

    /// Whole lines of a definition, as `html`, with the number of the `first` and whether it `is_cut` short.
    pub(super) fn listing(&self, span: Span, root: &str, accesses: &[Span]) -> Value {
        let (file, first) = (self.model.sources.file(span.file), self.model.sources.line(span));
        let end = span
            .end
            .min(file.line_start(first + MOST_LINES))
            .min(file.text.floor_char_boundary(span.start as usize + 40_000) as u32);
        fields!({
            "html": self.code(Span { end, ..span }, root, true, accesses),
            "first": first,
            "is_cut": end < span.end,
        })
        .into()
    }

    /// What the pages of kernels and of other functions share.
    pub(super) fn function_basics(&self, id: ItemId, root: &str) -> Fields {
        let (model, decl) = (self.model, self.model.decl(id));
        let mut page =
            self.heading(model.function(id).side.name(), &model.index.qualified_name(id), decl.name.last.span);
        let distinct = |mut ids: Vec<ItemId>| {
            let mut seen = std::collections::BTreeSet::new();
            ids.retain(|&id| seen.insert(id));
            self.function_list(&ids, MOST_LISTED)
        };
        let graph = Graph::around(model, id, MOST_NODES);

        if let Some(header) = model
            .index
            .prototypes(id)
            .map(|prototype| model.decl(prototype).span)
            .find(|span| !model.sources.file(span.file).is_compiled() && !model.sources.file(span.file).outside)
        {
            page["include"] = self.heading("", "", header)["include"].clone();
        }
        page["signature"] = decl
            .generated
            .as_ref()
            .map_or_else(|| self.code(decl.head, root, false, &[]), |head| highlight::fenced("cuda", &one_line(head)))
            .into();
        page["condition"] = model.index.facts.condition(decl.region).into();
        page["doc"] = self.doc(model.doc(id), Some(id), root).into();
        page["graph"] = graph
            .has_edges()
            .then(|| diagram::themed(&graph.scene(&|id| self.addresses.item(id).map(str::to_owned)), root))
            .into();
        page["callers"] =
            distinct(model.calls_to(id).iter().filter(|call| call.launch.is_none()).map(|call| call.from).collect());
        page["callees"] = distinct(model.calls_from(id).iter().map(|call| call.to).collect());
        page["external"] = list(
            model.external(id).into_iter().map(|(library, names)| fields!({ "library": library, "names": names })),
        );
        page
    }

    /// Writes a figure's own file beside the page at `address`. Returns the file's address.
    pub(super) fn figure_file(&self, scene: &Scene, view: &str, address: &str) -> Result<String, Failure> {
        let url = format!("{}.{view}.svg", address.trim_end_matches(".html"));
        self.sink.put(&url, diagram::plain(scene).into_bytes())?;
        Ok(url)
    }

    /// The same, and describes the figure for that page.
    pub(super) fn figure(&self, scene: &Scene, view: &str, id: ItemId, address: &str) -> Result<Fields, Failure> {
        let url = self.figure_file(scene, view, address)?;
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        let (name, file) =
            (self.model.index.qualified_name(id), &self.model.sources.file(self.model.index.file(id)).path);
        let picked = if self.model.function(id).key.contains('#') {
            quoted(&self.model.function(id).key)
        } else {
            format!("{} --file {}", quoted(&name), quoted(file))
        };
        let command = format!("cudoc diagram {picked} --view {view} -o {}.{view}.svg", crate::site::slug(&name));
        Ok(fields!({ "view": view, "svg": diagram::html(scene, &root_of(address)), "url": url, "command": command }))
    }

    pub(in crate::site) fn function_page(&self, id: ItemId, effects: &Effects) -> Result<(), Failure> {
        let Some(address) = self.addresses.item(id) else { return Ok(()) };
        let root = root_of(address);
        let mut page = self.function_basics(id, &root);
        let pipeline = self
            .model
            .function(id)
            .leads_to_kernel
            .then(|| diagram::pipeline(self.model, id, effects, 2, &|id| self.addresses.item(id).map(str::to_owned)))
            .flatten();
        page["figures"] = list(pipeline.map(|scene| self.figure(&scene, "pipeline", id, address)).transpose()?);
        page["code"] = self.listing(self.model.decl(id).span, &root, &[]);
        self.write_page("function.html", address, page)
    }

    pub(in crate::site) fn item_page(&self, entry: usize) -> Result<(), Failure> {
        let (entry, Some(address)) = (&self.catalogue[entry], &self.addresses.entries[entry]) else { return Ok(()) };
        let (model, root) = (self.model, root_of(address));
        let members = entry
            .item
            .and_then(|id| model.index.item(id).inner)
            .map_or(&[][..], |scope| &model.index.scope(scope).members);
        let (methods, others): (Vec<ItemId>, Vec<ItemId>) =
            members.iter().partition(|&&id| model.decl(id).function().is_some());
        let field = |&id: &ItemId| {
            let doc = self.doc(model.doc(id), Some(id), &root)?;
            Some(fields!({ "name": model.decl(id).bare().as_str(), "html": doc["html"].clone() }))
        };
        let mut page = self.heading(entry.kind, &entry.name, entry.name_span);
        page["doc"] = self.doc(entry.doc.as_ref(), entry.item, &root).into();
        page["condition"] = entry.item.and_then(|id| model.index.facts.condition(model.decl(id).region)).into();
        page["fields"] = list(others.iter().filter_map(field).take(MOST_LISTED));
        page["methods"] = self.function_list(
            &methods.into_iter().filter(|&id| model.side(id).is_some()).collect::<Vec<_>>(),
            MOST_LISTED,
        );
        page["users"] = self.function_list(&entry.users, MOST_LISTED);
        page["code"] = self.listing(entry.span, &root, &[]);
        self.write_page("item.html", address, page)
    }

    /// Lists of functions and of catalogue entries, under headings.
    pub(super) fn sections(&self, functions: &[ItemId], entries: &[usize]) -> Value {
        let of_side = |title: &str, sides: &[Side]| {
            let ids: Vec<ItemId> =
                functions.iter().copied().filter(|&id| sides.contains(&self.model.function(id).side)).collect();
            fields!({ "title": title, "list": self.function_list(&ids, MOST_LISTED) })
        };
        let of_kinds = |title: &str, kinds: &[&str]| {
            let own: Vec<&crate::model::Entry> = entries
                .iter()
                .map(|&entry| &self.catalogue[entry])
                .filter(|entry| kinds.contains(&entry.kind))
                .collect();
            let link = |entry: &&crate::model::Entry| {
                let url = self.addresses.of(
                    entry
                        .item
                        .map_or(crate::site::address::Target::Macro(entry.span), crate::site::address::Target::Item),
                    self.model,
                );
                fields!({
                    "name": entry.name.as_str(),
                    "url": url,
                    "kind": entry.kind,
                    "summary": entry.doc.as_ref().map(|doc| crate::site::markdown::plain_text(doc.summary())).unwrap_or_default(),
                })
            };
            let (items, more) = (list(own.iter().take(MOST_LISTED).map(link)), own.len().saturating_sub(MOST_LISTED));
            fields!({ "title": title, "list": fields!({ "items": items, "more": more }) })
        };
        list([
            of_side("Kernels", &[Side::Kernel]),
            of_side("Device functions", &[Side::Device, Side::HostDevice]),
            of_side("Host functions", &[Side::Host]),
            of_kinds("Types", &["struct", "class", "union", "enum", "typedef"]),
            of_kinds("Constants and variables", &["constant", "variable"]),
            of_kinds("Macros", &["macro"]),
        ])
    }

    /// The functions and the catalogue's entries of one file.
    pub(in crate::site) fn contents_of(&self, file: FileId) -> (&[ItemId], Vec<usize>) {
        let (ids, index) = (&self.model.function_ids, &self.model.index);
        let entries = self.catalogue.partition_point(|entry| entry.span.file < file)
            ..self.catalogue.partition_point(|entry| entry.span.file <= file);
        (
            &ids[ids.partition_point(|&id| index.file(id) < file)..ids.partition_point(|&id| index.file(id) <= file)],
            entries.collect(),
        )
    }

    pub(in crate::site) fn namespace_pages(&self) -> Result<(), Failure> {
        let index = &self.model.index;
        let mut members: std::collections::BTreeMap<crate::model::ScopeId, (Vec<ItemId>, Vec<usize>)> =
            Default::default();
        self.model.function_ids.iter().for_each(|&id| members.entry(index.item(id).scope).or_default().0.push(id));
        self.catalogue
            .iter()
            .enumerate()
            .filter_map(|(at, entry)| Some((at, entry.item?)))
            .for_each(|(at, id)| members.entry(index.item(id).scope).or_default().1.push(at));
        let mut by_name: std::collections::BTreeMap<String, (Vec<ItemId>, Vec<usize>)> = Default::default();
        for (scope, (functions, entries)) in
            members.into_iter().filter(|(scope, _)| index.scope(*scope).owner.is_none())
        {
            let all = by_name.entry(index.scope_name(scope)).or_default();
            all.0.extend(functions);
            all.1.extend(entries);
        }
        self.addresses.namespaces.iter().try_for_each(|(name, address)| {
            let (functions, entries) = by_name.remove(name).unwrap_or_default();
            self.write_page(
                "list.html",
                address,
                fields!({
                    "kind": "namespace",
                    "title": name.as_str(),
                    "sections": self.sections(&functions, &entries),
                }),
            )
        })
    }
}
