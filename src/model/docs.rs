//! Finds each item's comment, wherever its author put it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Index, ItemId};
use crate::comment::{Comments, Doc, ParamDoc};
use crate::config::{Lint, nearest};
use crate::source::{Diagnostic, FileId, contain_panic};
use crate::syntax::{Decl, DeclKind};

impl Index<'_> {
    pub fn comments(&self, file: FileId) -> Comments<'_> {
        Comments { sources: self.sources, spans: &self.facts.files[file.index()].comments }
    }
}

pub(super) fn attach(index: &Index, diagnostics: &mut Vec<Diagnostic>) -> FxHashMap<ItemId, Doc> {
    let is_documented = |&id: &ItemId| {
        !index.sources.file(index.file(id)).outside && !matches!(index.decl(id).kind, DeclKind::Namespace { .. })
    };
    let ids: Vec<ItemId> = index.ids().filter(is_documented).collect();
    let found: Vec<_> = ids
        .par_iter()
        .map(|&id| contain_panic(index.sources, index.decl(id).span, || own_doc(index, index.decl(id))))
        .collect();
    let mut docs = FxHashMap::default();
    for (&id, doc) in ids.iter().zip(found) {
        if let Some(doc) = doc.map_err(|fault| diagnostics.push(fault)).unwrap_or_default() {
            diagnostics.extend(unknown_parameters(index, index.decl(id), &doc));
            docs.insert(id, doc);
        }
    }
    for &id in ids.iter().filter(|&&id| index.decl(id).body().is_some()) {
        let on_prototype = index.prototypes(id).find_map(|prototype| docs.get(&prototype)).cloned();
        let own = docs.remove(&id);
        let doc = match (on_prototype, own) {
            (Some(first), Some(second)) => Some(merged(first, second)),
            (first, second) => first.or(second),
        };
        docs.extend(doc.or_else(|| indirect_doc(index, index.decl(id))).map(|doc| (id, doc)));
    }
    for &id in &ids {
        let Some(name) = docs.get(&id).and_then(|doc| doc.copy_of.clone()) else { continue };
        let path = crate::syntax::parse_argument(&name);
        let found = path
            .as_ref()
            .and_then(|arg| arg.path())
            .map(|path| index.find_path(index.context(id), path))
            .unwrap_or_default();
        let original = found.iter().filter(|&&other| other != id).find_map(|other| docs.get(other)).cloned();
        if let (Some(original), Some(own)) = (original, docs.get_mut(&id)) {
            *own = merged(Doc { links: Vec::new(), ..original }, own.clone());
        }
    }
    docs
}

fn own_doc(index: &Index, decl: &Decl) -> Option<Doc> {
    let comments = index.comments(decl.span.file);
    let has_body = decl.body().is_some() || decl.record().is_some();
    let mut doc = comments.above(decl.span).or_else(|| comments.after(decl.span).filter(|_| !has_body));
    // A comment beside a parameter is about that parameter only if no other shares its line.
    let params = if decl.generated.is_some() { &[] } else { decl.params() };
    let line = |at: usize| params.get(at).map(|param| index.sources.line(param.span));
    for (at, param) in params
        .iter()
        .enumerate()
        .filter(|(at, _)| params.len() > 1 && line(*at) != line(at.wrapping_sub(1)) && line(*at) != line(at + 1))
    {
        let above = || comments.above(param.span).filter(|_| line(at) > Some(index.sources.line(decl.name.last.span)));
        if let Some(found) = comments.after(param.span).or_else(above) {
            let doc = doc.get_or_insert_with(|| Doc { line: found.line, file: found.file, ..Doc::default() });
            if doc.params.iter().all(|known| known.name != *param.name) {
                doc.params.push(ParamDoc { name: param.name.to_string(), markdown: found.markdown, line: found.line });
            }
        }
    }
    doc
}

/// For a kernel with no comment of its own: the one on the macro that generates it, or the one that opens its body.
fn indirect_doc(index: &Index, decl: &Decl) -> Option<Doc> {
    if !decl.specs.global {
        return None;
    }
    if decl.generated.is_some() {
        let definition = index.facts.invocation(decl.span)?.definition;
        return index
            .comments(definition.file)
            .above(definition)
            .filter(|_| !index.sources.file(definition.file).outside);
    }
    index.comments(decl.span.file).opening(decl.body()?.span)
}

fn merged(mut first: Doc, second: Doc) -> Doc {
    if !first.markdown.contains(&second.markdown) {
        first.markdown = format!("{}\n\n{}", first.markdown, second.markdown).trim().to_owned();
        first.blocks.extend(second.blocks);
    }
    let fresh: Vec<ParamDoc> =
        second.params.into_iter().filter(|new| first.params.iter().all(|old| old.name != new.name)).collect();
    first.params.extend(fresh);
    first.links.extend(second.links);
    first.groups.extend(second.groups);
    Doc { copy_of: first.copy_of.or(second.copy_of), ..first }
}

fn unknown_parameters(index: &Index, decl: &Decl, doc: &Doc) -> Vec<Diagnostic> {
    let names = || {
        decl.params()
            .iter()
            .map(|param| param.name.as_str())
            .chain(decl.templates.iter().flatten().map(|param| param.name.as_str()))
    };
    if decl.function().is_none() || names().any(str::is_empty) {
        return Vec::new();
    }
    let fault = |param: &ParamDoc| {
        let hint = nearest(&param.name, names())
            .map_or("remove it, or rename it".into(), |near| format!("did you mean `{near}`?"));
        let message = format!("`{}` has no parameter `{}`", decl.bare(), param.name);
        Diagnostic::new(Lint::UnknownParameter, &index.sources.file(decl.span.file).path, param.line, message, hint)
    };
    doc.params.iter().filter(|param| names().all(|name| name != param.name)).map(fault).collect()
}
