//! The lists by which other programs find their way here: Sphinx's inventory, Doxygen's tag file and `llms.txt`.

use std::collections::{BTreeMap, BTreeSet};

use super::Site;
use super::address::Target;
use crate::diagram::escape;
use crate::model::{ItemId, Side};
use crate::source::FileId;
use crate::syntax::{joined, one_line};

/// zlib's quickest. The file is small beside the site.
const COMPRESSION: u8 = 1;

/// Something with a name and an address.
struct Object {
    name: String,
    /// `function`, or the kind of a catalogue's entry.
    kind: &'static str,
    item: Option<ItemId>,
    file: FileId,
    address: String,
}

/// Kernels come first, since of several namesakes a link finds only one.
fn objects(site: &Site) -> Vec<Object> {
    let model = site.model;
    let mut functions = model.function_ids.clone();
    functions.sort_by_key(|&id| model.side(id) != Some(Side::Kernel));
    let functions = functions.into_iter().map(|id| (model.index.qualified_name(id), "function", Target::Item(id)));
    let entries = site.catalogue.iter().map(|entry| (entry.name.clone(), entry.kind, Target::of(entry)));
    let object = |(name, kind, target): (String, &'static str, Target)| {
        let item = if let Target::Item(id) = target { Some(id) } else { None };
        Some(Object {
            name,
            kind,
            item,
            file: target.span(model).file,
            address: site.addresses.of(target, model)?.into(),
        })
    };
    functions.chain(entries).filter_map(object).collect()
}

pub fn files(site: &Site) -> [(&'static str, Vec<u8>); 3] {
    let objects = objects(site);
    [
        ("objects.inv", sphinx(site, &objects)),
        ("cudoc.tag", doxygen(site, &objects).into_bytes()),
        ("llms.txt", llms(site).into_bytes()),
    ]
}

/// In the form of llmstxt.org: a title, a summary, and a list of links to Markdown.
fn llms(site: &Site) -> String {
    let (model, text) = (site.model, |text: &str| crate::kernel::markdown_text(&one_line(text)));
    let link = |family: &Vec<ItemId>| {
        let (id, file) = (family[0], &model.sources.file(model.index.file(family[0])).path);
        let summary = model.doc(id).map(|doc| super::markdown::short_text(doc.summary())).unwrap_or_default();
        let note = if summary.is_empty() { text(file) } else { format!("{}. {}", text(file), text(&summary)) };
        Some(format!(
            "- [{}]({}): {note}\n",
            text(&model.index.qualified_name(id)),
            super::address::markdown_file(site.addresses.item(id)?)
        ))
    };
    let links: String = site.addresses.families.iter().filter_map(link).collect();
    format!(
        "# {}\n\n> Its CUDA kernels: what each computes, its stages, its arrays and its findings.\n\n## Kernels\n\n{links}",
        text(&site.title)
    )
}

/// Version 2 of the format: four lines of header, then a compressed line for each object.
fn sphinx(site: &Site, objects: &[Object]) -> Vec<u8> {
    let role = |kind| match kind {
        "function" => "cpp:function",
        "struct" | "class" => "cpp:class",
        "union" => "cpp:union",
        "enum" => "cpp:enum",
        "typedef" => "cpp:type",
        "macro" => "c:macro",
        _ => "cpp:member",
    };
    let (sources, addresses) = (site.model.sources, &site.addresses);
    let items = objects.iter().map(|object| (object.name.as_str(), role(object.kind), object.address.as_str()));
    let files = sources.ids().filter_map(|id| Some((sources.file(id).path.as_str(), "std:doc", addresses.file(id)?)));
    let groups = addresses.groups.iter().map(|(name, address)| (name.as_str(), "std:label", address.as_str()));
    let mut seen = BTreeSet::new();
    let rows = items.chain(files).chain(groups).filter(|row| seen.insert((row.0, row.1)));
    let lines: String =
        rows.map(|(name, role, address)| format!("{} {role} 1 {address} -\n", one_line(name))).collect();
    let header = format!(
        "# Sphinx inventory version 2\n# Project: {}\n# Version: \n# The remainder of this file is compressed using zlib.\n",
        one_line(&site.title)
    );
    [header.into_bytes(), miniz_oxide::deflate::compress_to_vec_zlib(lines.as_bytes(), COMPRESSION)].concat()
}

/// Each object is a member of its type, or else of its namespace, or else of its file.
fn doxygen(site: &Site, objects: &[Object]) -> String {
    let (model, addresses) = (site.model, &site.addresses);
    // By name: the kind, the address and the members.
    let mut compounds: BTreeMap<&str, (&str, &str, String)> = BTreeMap::new();
    let is_record = |object: &&Object| ["struct", "class", "union"].contains(&object.kind);
    for record in objects.iter().filter(is_record) {
        compounds.entry(&record.name).or_insert((record.kind, &record.address, String::new()));
    }
    compounds.extend(
        addresses.namespaces.iter().map(|(name, page)| (name.as_str(), ("namespace", page.as_str(), String::new()))),
    );
    for object in objects.iter().filter(|object| !is_record(object)) {
        let scope = object.item.map(|id| model.index.scope_name(model.index.item(id).scope)).unwrap_or_default();
        let members = match (compounds.get_mut(scope.as_str()), addresses.file(object.file)) {
            (Some(compound), _) => &mut compound.2,
            (None, Some(page)) if scope.is_empty() => {
                &mut compounds.entry(&model.sources.file(object.file).path).or_insert(("file", page, String::new())).2
            }
            _ => continue,
        };
        *members += &member(site, object);
    }
    let compounds = compounds.into_iter().map(|(name, (kind, address, members))| {
        format!(
            "<compound kind=\"{kind}\"><name>{}</name><filename>{}</filename>\n{members}</compound>\n",
            escape(name),
            for_doxygen(address)
        )
    });
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<tagfile>\n{}</tagfile>\n", compounds.collect::<String>())
}

/// Doxygen takes `.html` off a page's name, and puts it back only if no other dot is left there.
fn for_doxygen(address: &str) -> String {
    let (folder, name) = address.split_at(address.rfind('/').map_or(0, |slash| slash + 1));
    format!("{folder}{}.html", name.strip_suffix(".html").unwrap_or(name).replace('.', "%2E"))
}

fn member(site: &Site, object: &Object) -> String {
    let (kind, decl) = (object.kind, object.item.map(|id| site.model.decl(id)));
    let params = decl
        .filter(|_| kind == "function")
        .map_or(String::new(), |decl| format!("({})", joined(decl.params().iter().map(|param| param.ty.to_string()))));
    let kind = match kind {
        "macro" => "define",
        "enum" => "enumeration",
        "constant" => "variable",
        _ => kind,
    };
    let (page, anchor) = object.address.split_once('#').unwrap_or((&object.address, ""));
    let page = for_doxygen(page);
    format!(
        "<member kind=\"{kind}\"><name>{}</name><anchorfile>{page}</anchorfile><anchor>{anchor}</anchor><arglist>{}</arglist></member>\n",
        escape(decl.map_or(&object.name, |decl| decl.bare().as_str())),
        escape(&params)
    )
}
