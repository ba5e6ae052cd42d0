//! The index that the search box loads. It is a script, because a page on `file://` may not fetch.

use super::Site;
use super::address::Target;
use super::markdown::plain_text;
use crate::comment::Doc;

/// Each row is a name, a kind, a file's number, an address and some text.
pub fn index(site: &Site) -> String {
    let (model, sources) = (site.model, site.model.sources);
    let words = |doc: Option<&Doc>| doc.map(|doc| plain_text(&doc.markdown)).unwrap_or_default();
    let mut rows: Vec<(String, &str, u32, Option<String>, String)> = Vec::new();
    for &id in &model.function_ids {
        rows.push((
            model.index.qualified_name(id),
            model.function(id).side.name(),
            model.index.file(id).0,
            site.addresses.item(id).map(str::to_owned),
            words(model.doc(id)),
        ));
    }
    for entry in &site.catalogue {
        let address = site.addresses.of(entry.item.map_or(Target::Macro(entry.span), Target::Item), model);
        rows.push((
            entry.name.clone(),
            entry.kind,
            entry.span.file.0,
            address.map(String::from),
            words(entry.doc.as_ref()),
        ));
    }
    rows.extend(sources.ids().map(|id| {
        (sources.file(id).name().to_owned(), "file", id.0, site.addresses.file(id).map(str::to_owned), String::new())
    }));
    rows.extend(
        sources
            .guides
            .iter()
            .zip(&site.addresses.guides)
            .map(|(guide, address)| (guide.path.clone(), "guide", 0, Some(address.clone()), plain_text(&guide.text))),
    );
    rows.extend(
        site.addresses
            .namespaces
            .iter()
            .map(|(name, address)| (name.clone(), "namespace", 0, Some(address.clone()), String::new())),
    );
    rows.retain(|row| row.3.is_some());
    let files: Vec<&str> = sources.files.iter().map(|file| if file.outside { "" } else { &file.path }).collect();
    format!("window.cudocIndex = {};\n", super::explorer::script_safe(&(files, rows)))
}
