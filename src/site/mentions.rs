//! What the names in the source lead to.

use std::iter::successors;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::address::Target;
use crate::model::{Context, Index, ItemId, Model, ScopeId};
use crate::preprocess::{Kind, Macro, Token, UnitId, tokens};
use crate::source::{FileId, Span};

/// For each file: where a name starts, and what it means, in order.
pub fn links(model: &Model, in_directives: &[(Span, Target)]) -> Vec<Vec<(u32, Target)>> {
    let mut links = vec![Vec::new(); model.sources.files.len()];
    for (file, facts) in links.iter_mut().zip(&model.index.facts.files) {
        let uses = facts.uses.iter().filter(|used| used.direct);
        file.extend(uses.map(|used| (used.at.start, Target::Macro(used.definition))));
        file.extend(
            facts.includes.iter().filter_map(|include| Some((include.span.start, Target::File(include.target?)))),
        );
    }
    let declared = model.function_ids.iter().map(|&id| (model.decl(id).name.last.span, id));
    let is_spelt = |&(span, id): &(Span, ItemId)| model.sources.text(span) == model.decl(id).bare().as_str();
    let mentioned = model.references.iter().map(|reference| (reference.1, reference.2));
    let items = mentioned.chain(declared).chain(prototypes(model)).chain(sole_callees(model)).filter(is_spelt);
    for (span, target) in items.map(|(span, id)| (span, Target::Item(id))).chain(in_directives.iter().copied()) {
        links[span.file.index()].push((span.start, target));
        if let Target::Item(id) = target {
            links[span.file.index()].extend(namespaces_before(model, span, id));
        }
    }
    links.iter_mut().for_each(|file| file.sort_by_key(|link| link.0));
    links
}

/// The name in each prototype that has one definition.
fn prototypes(model: &Model) -> impl Iterator<Item = (Span, ItemId)> {
    let index = &model.index;
    let is_prototype = |&id: &ItemId| {
        let decl = model.decl(id);
        decl.function().is_some() && decl.body().is_none() && !model.sources.file(index.file(id)).outside
    };
    index.ids().filter(is_prototype).filter_map(|id| match index.definitions(id, index.context(id).unit)[..] {
        [only] => Some((model.decl(id).name.last.span, only)),
        _ => None,
    })
}

/// The name in each call that has one callee in the graph, also where only a template's instances tell which.
fn sole_callees(model: &Model) -> impl Iterator<Item = (Span, ItemId)> {
    let places = model.calls.chunk_by(|a, b| a.span == b.span);
    places.filter(|calls| calls.iter().all(|call| call.to == calls[0].to)).map(|calls| (calls[0].span, calls[0].to))
}

/// The namespaces around an item that are written before its name.
fn namespaces_before(model: &Model, name: Span, item: ItemId) -> impl Iterator<Item = (u32, Target)> {
    let mut before = &model.sources.file(name.file).text[..name.start as usize];
    let around = successors(Some(model.index.item(item).scope), |&scope| model.index.scope(scope).parent);
    let written = around.map_while(move |id| {
        let (scope, qualified) = (model.index.scope(id), before.strip_suffix("::")?);
        before = qualified.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let link = scope.owner.is_none().then_some((before.len() as u32, Target::Namespace(id)));
        (qualified[before.len()..] == *scope.name && !scope.name.is_empty()).then_some(link)
    });
    written.flatten()
}

/// The names in declarations that are no functions, such as the initialiser of a table.
pub fn in_declarations(model: &Model) -> impl Iterator<Item = (Span, Target)> {
    let outside = model.references.iter().filter(|(from, ..)| model.side(*from).is_none());
    let named = outside.map(|&(_, span, to)| (span, model.documented_with(to)));
    let is_use =
        |&(span, to): &(Span, ItemId)| !model.decl(to).span.contains(span) && !model.sources.file(span.file).outside;
    named.filter(is_use).map(|(span, to)| (span, Target::Item(to)))
}

/// The names in conditions and in the bodies of macros. Those are not parsed, so a name counts only where its file
/// can see just one thing of that name, or one file's macros.
pub fn in_directives(model: &Model) -> Vec<(Span, Target)> {
    let (index, sources) = (&model.index, model.sources);
    let own = || sources.ids().filter(|&file| !sources.file(file).outside);
    let mut macros: FxHashMap<Ustr, Vec<&Macro>> = FxHashMap::default();
    for definition in own().flat_map(|file| &index.facts.files[file.index()].macros).filter(|found| !found.is_guard) {
        macros.entry(definition.name).or_default().push(definition);
    }
    let in_file = |file: FileId| {
        let facts = &index.facts.files[file.index()];
        let unit = index.facts.unit(facts.unit);
        let span = |token: &Token| Span { file, start: token.start, end: token.end };
        let as_macro = |name: Span| {
            let all = macros.get(&Ustr::from_existing(sources.text(name))?)?;
            let mut seen = all.clone();
            seen.retain(|found| unit.reaches(found.span.file) || found.span.file == file);
            // A definition that is not compiled is in force only in its own branch.
            let is_in_force = |found: &&Macro| {
                let branch = index.facts.branches_around(found.span).last().filter(|_| found.span.file == file);
                unit.compiles(found.region)
                    || branch.is_some_and(|(extent, _)| (found.span.start..extent.end).contains(&name.start))
            };
            if seen.iter().any(is_in_force) {
                seen.retain(is_in_force);
            }
            let seen: Vec<Span> = seen.into_iter().map(|found| found.span).collect();
            let latest = seen.iter().rfind(|at| at.file == file && at.start < name.start);
            let only = seen.first().filter(|first| seen.iter().all(|at| at.file == first.file));
            latest.or(only).map(|&definition| (name, Target::Macro(definition)))
        };
        let as_item = |body: &[Token], at: usize| match lookup(index, facts.unit, body, at)[..] {
            [only] if !sources.file(index.file(only)).outside => {
                let defined =
                    model.decl(only).function().and_then(|_| index.definitions(only, facts.unit).first().copied());
                Some((span(&body[at]), Target::Item(defined.unwrap_or(only))))
            }
            _ => None,
        };
        let mut found: Vec<(Span, Target)> = tested_names(model, file).into_iter().filter_map(as_macro).collect();
        for definition in &facts.macros {
            let body = &definition.body;
            let follows = |at: usize, marks: &[&str]| at > 0 && marks.contains(&body[at - 1].text.as_str());
            for (at, token) in body.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word) {
                let is_param = definition.params.iter().flatten().any(|&param| param == token.text);
                let is_pasted = follows(at, &["##"]) || body.get(at + 1).is_some_and(|next| next.is("##"));
                if !is_param && !is_pasted && token.text != definition.name {
                    let is_member = follows(at, &[".", "->"]);
                    found.extend(as_macro(span(token)).or_else(|| as_item(body, at).filter(|_| !is_member)));
                }
            }
        }
        found
    };
    own().collect::<Vec<_>>().into_par_iter().flat_map_iter(in_file).collect()
}

/// What the word at a position may mean, with the names and `::` before it.
fn lookup(index: &Index, unit: UnitId, tokens: &[Token], at: usize) -> Vec<ItemId> {
    match qualifier(index, unit, tokens, at) {
        Some(ScopeId::GLOBAL) => index.find(Context { unit, scope: ScopeId::GLOBAL }, tokens[at].text),
        Some(scope) => index.find_in(unit, scope, tokens[at].text),
        None => Vec::new(),
    }
}

/// The scope in which the word at a position is looked up.
fn qualifier(index: &Index, unit: UnitId, tokens: &[Token], at: usize) -> Option<ScopeId> {
    let pairs = tokens[..at].rchunks_exact(2).take_while(|pair| pair[1].is("::"));
    let names: Vec<&Token> = pairs.map(|pair| &pair[0]).collect();
    names.into_iter().rev().try_fold(ScopeId::GLOBAL, |scope, name| {
        let class = || index.item(*index.find_in(unit, scope, name.text).first()?).inner;
        index.namespace_in(unit, scope, name.text).or_else(class)
    })
}

/// The names in a file's `#if` and its kin, and in `#undef`.
fn tested_names(model: &Model, file: FileId) -> Vec<Span> {
    let (text, comments) = (&model.sources.file(file).text, &model.index.facts.files[file.index()].comments);
    let mut names = Vec::new();
    for at in memchr::memchr_iter(b'#', text.as_bytes()) {
        let (before, directive) = (text[..at].trim_end_matches([' ', '\t']), text[at + 1..].trim_start());
        let comment = comments.get(comments.partition_point(|comment| comment.end as usize <= at));
        let is_commented = comment.is_some_and(|comment| comment.start as usize <= at);
        let is_test = ["if", "elif", "undef"].iter().any(|word| directive.starts_with(word));
        if is_test && !is_commented && (before.is_empty() || before.ends_with('\n')) {
            let mut ends = text[at..].match_indices('\n').map(|found| at + found.0);
            let end = ends.find(|&end| !text[..end].ends_with('\\')).unwrap_or(text.len());
            let words = tokens(&text[at..end]).into_iter().filter(|token| token.kind == Kind::Word).skip(1);
            names.extend(words.map(|word| Span { file, start: at as u32 + word.start, end: at as u32 + word.end }));
        }
    }
    names
}
