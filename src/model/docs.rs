//! Finds each item's comment, wherever its author put it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::groups::Groups;
use super::{Index, ItemId};
use crate::comment::{About, Comments, Doc, ParamDoc, Signature};
use crate::config::{Lint, nearest};
use crate::source::{Diagnostic, FileId, Span, contain_panic};
use crate::syntax::{Decl, DeclKind, Param};

/// How long a chain of `@copydoc` may be.
const DEEPEST_QUOTE: usize = 8;

type Docs = FxHashMap<ItemId, Doc>;

impl Index<'_> {
    pub fn comments(&self, file: FileId) -> Comments<'_> {
        Comments { sources: self.sources, spans: &self.facts.files[file.index()].comments }
    }
}

pub(super) fn attach(index: &Index, diagnostics: &mut Vec<Diagnostic>) -> (Docs, Groups) {
    let is_documented = |&id: &ItemId| {
        !index.sources.file(index.file(id)).outside && !matches!(index.decl(id).kind, DeclKind::Namespace { .. })
    };
    let ids: Vec<ItemId> = index.ids().filter(is_documented).collect();
    let found: Vec<_> = ids
        .par_iter()
        .map(|&id| contain_panic(index.sources, index.decl(id).span, || own_doc(index, index.decl(id))))
        .collect();
    let mut docs = Docs::default();
    for (&id, doc) in ids.iter().zip(found) {
        docs.extend(doc.map_err(|fault| diagnostics.push(fault)).unwrap_or_default().map(|doc| (id, doc)));
    }
    let mut groups = follow_structure(index, &ids, &mut docs, diagnostics);
    for &id in &ids {
        let (decl, Some(doc)) = (index.decl(id), docs.get_mut(&id)) else { continue };
        if groups.hides(decl.span) {
            *doc = Doc { is_withheld: true, file: doc.file, line: doc.line, ..Doc::default() };
        }
        doc.params.iter_mut().for_each(|param| param.settle_names(|name| param_names(decl).any(|own| own == name)));
        diagnostics.extend(unknown_parameters(index, decl, doc));
        groups.mention(&doc.groups);
    }
    for &id in ids.iter().filter(|&&id| index.decl(id).body().is_some()) {
        let on_prototype = index.prototypes(id).find_map(|prototype| docs.get(&prototype)).cloned();
        let mut doc = docs.remove(&id);
        if let Some(mut first) = on_prototype {
            first.merge(doc.unwrap_or_default());
            doc = Some(first);
        }
        docs.extend(doc.or_else(|| indirect_doc(index, index.decl(id))).map(|doc| (id, doc)));
    }
    ids.iter().for_each(|&id| fill_quotes(index, id, &mut docs, 0));
    (docs, groups)
}

/// Finds the groups, and gives each comment that names its item to that item.
fn follow_structure(index: &Index, ids: &[ItemId], docs: &mut Docs, diagnostics: &mut Vec<Diagnostic>) -> Groups {
    let files: Vec<FileId> = index.sources.ids().filter(|&file| !index.sources.file(file).outside).collect();
    let read = |&file: &FileId| {
        contain_panic(index.sources, Span { file, start: 0, end: 0 }, || index.comments(file).structural())
    };
    let (mut groups, mut by_name) = (Groups::default(), FxHashMap::<&str, Vec<ItemId>>::default());
    ids.iter().for_each(|&id| by_name.entry(index.decl(id).bare().as_str()).or_default().push(id));
    for comments in files.par_iter().map(read).collect::<Vec<_>>() {
        let comments = comments.map_err(|fault| diagnostics.push(fault)).unwrap_or_default();
        groups.add_file(&comments);
        for (span, doc) in comments {
            let About::Item(signature) = &doc.about else { continue };
            let named = by_name.get(signature.name.rsplit("::").next().unwrap_or("")).map_or(&[][..], Vec::as_slice);
            let has_it = |id: &ItemId| docs.get(id).is_some_and(|own| (own.file, own.line) == (doc.file, doc.line));
            let unit = index.facts.files[span.file.index()].unit;
            let is_meant = |&id: &ItemId| {
                format!("::{}", index.qualified_name(id)).ends_with(&format!("::{}", signature.name))
                    && (index.visibility(id, unit) > 0 || named.len() == 1)
            };
            let meant = best_match(index, named.iter().copied().filter(is_meant), signature);
            if let Some(id) = meant.filter(|_| !named.iter().any(has_it)) {
                docs.entry(id).and_modify(|own| own.merge(doc.clone())).or_insert(doc);
            }
        }
    }
    groups
}

/// The first of some namesakes whose parameters are most like the signature's.
fn best_match(index: &Index, namesakes: impl Iterator<Item = ItemId>, signature: &Signature) -> Option<ItemId> {
    let squeezed = |text: &str| text.replace(char::is_whitespace, "");
    let is_same = |(param, given): &(&Param, &String)| {
        let written = squeezed(index.sources.text(param.span).split('=').next().unwrap_or(""));
        [Some(written.as_str()), written.strip_suffix(param.name.as_str())].contains(&Some(&squeezed(given)))
    };
    namesakes.min_by_key(|&id| {
        let (params, given) = (index.decl(id).params(), signature.params.as_ref()?);
        Some((params.len().abs_diff(given.len()), params.iter().zip(given).filter(|pair| !is_same(pair)).count()))
    })
}

/// Copies into an item's comment what it quotes. Its quotes are taken out first, so a circle ends.
fn fill_quotes(index: &Index, id: ItemId, docs: &mut Docs, depth: usize) {
    let Some(doc) = docs.get_mut(&id).filter(|doc| !doc.quotes.is_empty() && depth < DEEPEST_QUOTE) else { return };
    let (quotes, mut doc) = (std::mem::take(&mut doc.quotes), doc.clone());
    for quote in quotes.iter().rev() {
        let name = crate::syntax::parse_argument(&quote.of.name);
        let found =
            name.iter().filter_map(|name| name.path()).flat_map(|path| index.find_path(index.context(id), path));
        if let Some(original) =
            best_match(index, found.filter(|&other| other != id && docs.contains_key(&other)), &quote.of)
        {
            fill_quotes(index, original, docs, depth + 1);
            doc.quote(quote, &docs[&original]);
        }
    }
    doc.markdown = doc.markdown.trim_start().to_owned();
    docs.insert(id, doc);
}

fn own_doc(index: &Index, decl: &Decl) -> Option<Doc> {
    let comments = index.comments(decl.span.file);
    let has_body = decl.body().is_some() || decl.record().is_some();
    let mut doc = comments.above(decl.span).filter(|doc| doc.is_about(&decl.bare()));
    doc = doc.or_else(|| comments.after(decl.span).filter(|_| !has_body));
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
            doc.add_params([ParamDoc::beside(&param.name, found)]);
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

fn param_names(decl: &Decl) -> impl Iterator<Item = &str> {
    let templates = decl.templates.iter().flatten().map(|param| param.name.as_str());
    decl.params().iter().map(|param| param.name.as_str()).chain(templates)
}

fn unknown_parameters(index: &Index, decl: &Decl, doc: &Doc) -> Vec<Diagnostic> {
    if decl.function().is_none() || param_names(decl).any(str::is_empty) {
        return Vec::new();
    }
    let fault = |(name, line): (&str, u32)| {
        let hint = nearest(name, param_names(decl))
            .map_or("remove it, or rename it".into(), |near| format!("did you mean `{near}`?"));
        let message = format!("`{}` has no parameter `{name}`", decl.bare());
        Diagnostic::new(Lint::UnknownParameter, &index.sources.file(doc.file).path, line, message, hint)
    };
    let described = doc.params.iter().flat_map(|param| param.names().map(|name| (name, param.line)));
    described.filter(|(name, _)| param_names(decl).all(|own| own != *name)).map(fault).collect()
}
