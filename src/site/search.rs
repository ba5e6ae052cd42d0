//! The index that the search box loads. It is a script, because a page on `file://` may not fetch.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::address::Target;
use super::markdown::plain_text;
use super::{Card, Site};
use crate::comment::Doc;
use crate::source::FileId;

/// A name, a kind, a file's number, an address and all the words.
type Row<'s> = (String, &'s str, u32, Option<String>, String);

pub fn index(site: &Site, cards: &[Card]) -> String {
    let (model, sources, addresses) = (site.model, site.model.sources, &site.addresses);
    let words = |doc: Option<&Doc>| doc.map(|doc| plain_text(&doc.full_markdown())).unwrap_or_default();
    let address = |target| addresses.of(target, model).map(String::from);
    let fileless = |name: &str, kind, address: &String, text| {
        (name.to_owned(), kind, FileId::PRELUDE.0, Some(address.clone()), text)
    };
    let derived: FxHashMap<_, &str> = cards.iter().map(|card| (card.kernel, card.search_words.as_str())).collect();
    let mut rows: Vec<Row> = Vec::new();
    rows.par_extend(model.function_ids.par_iter().map(|&id| {
        let (name, kind) = (model.index.qualified_name(id), model.function(id).side.name());
        let text = format!("{} {}", words(model.doc(id)), derived.get(&id).unwrap_or(&""));
        (name, kind, model.index.file(id).0, address(Target::Item(id)), text.trim().to_owned())
    }));
    // Every `main` has one name, so a program goes by that of its file.
    rows.extend(site.entries.iter().filter(|&&id| model.is_main(id)).map(|&id| {
        let (file, name) = (model.index.file(id), sources.file(model.index.file(id)).name());
        let stem = name.rsplit_once('.').map_or(name, |split| split.0);
        (stem.to_owned(), "program", file.0, address(Target::Item(id)), String::new())
    }));
    for &id in &model.function_ids {
        let names = model.function(id).python_names.iter().filter(|name| *name != model.decl(id).bare().as_str());
        let row =
            |name: &String| (name.clone(), "python", model.index.file(id).0, address(Target::Item(id)), String::new());
        rows.extend(names.map(row));
    }
    rows.par_extend(site.catalogue.par_iter().map(|entry| {
        let members = site.members_of(entry).iter().filter(|&&id| model.side(id).is_none());
        let texts = [entry.doc.as_ref()].into_iter().chain(members.map(|&id| model.doc(id))).flatten();
        let text = texts.map(|doc| words(Some(doc))).collect::<Vec<_>>().join(" ");
        (entry.name.clone(), entry.kind, entry.span.file.0, address(Target::of(entry)), text)
    }));
    rows.extend(sources.ids().filter(|&id| addresses.file(id).is_some()).map(|id| {
        (sources.file(id).name().to_owned(), "file", id.0, address(Target::File(id)), words(site.file_doc(id)))
    }));
    let guides = sources.guides.iter().zip(&addresses.guides);
    rows.extend(guides.map(|(guide, page)| fileless(&guide.path, "guide", page, plain_text(&guide.text))));
    let groups = model.groups.by_name.values().zip(addresses.groups.values());
    rows.extend(groups.map(|(group, page)| fileless(&group.title, "group", page, words(group.doc.as_ref()))));
    rows.extend(addresses.namespaces.iter().map(|(name, page)| fileless(name, "namespace", page, String::new())));
    rows.extend(addresses.folders.iter().map(|(path, page)| fileless(path, "folder", page, String::new())));
    rows.retain(|row| row.3.is_some());
    let files: Vec<&str> = sources.files.iter().map(|file| if file.outside { "" } else { &file.path }).collect();
    format!("window.cudocIndex = {};\n", super::explorer::script_safe(&(files, rows)))
}
