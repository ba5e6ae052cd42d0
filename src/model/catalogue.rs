//! The items that are not functions: types, constants, variables and macros, with who uses them.

use std::collections::BTreeMap;

use super::{ItemId, Model};
use crate::comment::Doc;
use crate::preprocess::RegionId;
use crate::source::{FileId, Span, shared_depth};
use crate::syntax::DeclKind;

pub struct Entry {
    /// `None` for a macro.
    pub item: Option<ItemId>,
    pub name: String,
    pub kind: &'static str,
    pub span: Span,
    pub name_span: Span,
    pub region: RegionId,
    pub doc: Option<Doc>,
    /// The functions that mention it or one of its members.
    pub users: Vec<ItemId>,
}

impl Model<'_> {
    /// The function whose text a span is in.
    fn functions_at(&self, span: Span) -> impl Iterator<Item = ItemId> {
        let after = self
            .function_ids
            .partition_point(|&id| (self.decl(id).span.file, self.decl(id).span.start) <= (span.file, span.start));
        self.function_ids[..after].iter().rev().copied().take_while(move |&id| self.decl(id).span.contains(span))
    }

    /// The item that documents another: a field or an enumerator is part of its type.
    pub fn documented_with(&self, id: ItemId) -> ItemId {
        let owner = self
            .index
            .owner(id)
            .filter(|&owner| !self.decl(owner).bare().starts_with('(') || self.index.owner(owner).is_some());
        let is_own =
            self.side(id).is_some() || self.index.item(id).inner.is_some() && !self.decl(id).bare().starts_with('(');
        owner.filter(|_| !is_own).map_or(id, |owner| self.documented_with(owner))
    }

    /// By file and position.
    pub fn catalogue(&self) -> Vec<Entry> {
        let mut users: BTreeMap<(Span, Option<ItemId>), Vec<ItemId>> = BTreeMap::new();
        for &(from, _, to) in self
            .references
            .iter()
            .filter(|reference| self.side(reference.0).is_some() && self.side(reference.2).is_none())
        {
            let to = self.documented_with(to);
            users.entry((self.decl(to).span, Some(to))).or_default().push(from);
        }
        for used in self.index.facts.files.iter().flat_map(|file| &file.uses) {
            users.entry((used.definition, None)).or_default().extend(self.functions_at(used.at));
        }
        let mut users_of = |span: Span, item| {
            let mut found = users.remove(&(span, item)).unwrap_or_default();
            found.sort_unstable();
            found.dedup();
            found
        };
        let mut entries = Vec::new();
        for id in self
            .index
            .ids()
            .filter(|&id| !self.sources.file(self.index.file(id)).outside && self.documented_with(id) == id)
        {
            let decl = self.decl(id);
            let kind = match &decl.kind {
                _ if decl.bare().is_empty() || decl.bare().starts_with('(') => continue,
                DeclKind::Record(record) if record.members.is_some() => record.keyword,
                DeclKind::Enum { .. } => "enum",
                DeclKind::Alias(_) => "typedef",
                DeclKind::Concept(_) => "concept",
                DeclKind::Enumerator(_) => "constant",
                DeclKind::Variable(variable)
                    if variable.ty.is_const() && !decl.specs.constant || decl.specs.constexpr =>
                {
                    "constant"
                }
                DeclKind::Variable(_) => "variable",
                _ => continue,
            };
            let (name, doc) = (self.index.qualified_name(id), self.doc(id).cloned());
            entries.push(Entry {
                item: Some(id),
                name,
                kind,
                span: decl.span,
                name_span: decl.name.last.span,
                region: decl.region,
                doc,
                users: users_of(decl.span, Some(id)),
            });
        }
        for file in self.sources.ids().filter(|&file: &FileId| !self.sources.file(file).outside) {
            let comments = self.index.comments(file);
            for definition in
                self.index.facts.files[file.index()].macros.iter().filter(|definition| !definition.is_guard)
            {
                let (span, name) = (definition.span, definition.name.to_string());
                let doc = comments.above(span).filter(|doc| doc.is_about(&name)).or_else(|| comments.after(span));
                entries.push(Entry {
                    item: None,
                    name,
                    kind: "macro",
                    span,
                    name_span: span,
                    region: definition.region,
                    doc,
                    users: users_of(span, None),
                });
            }
        }
        entries.sort_by_key(|entry| (entry.span.file, entry.span.start));
        self.share_users(&mut entries);
        entries
    }

    /// A variable and its `extern` declarations are one thing, so each is used by whatever uses any.
    fn share_users(&self, entries: &mut [Entry]) {
        let mut linked: BTreeMap<String, Vec<(usize, ItemId)>> = BTreeMap::new();
        for (at, entry) in
            entries.iter().enumerate().filter(|(_, entry)| ["variable", "constant"].contains(&entry.kind))
        {
            linked.entry(entry.name.clone()).or_default().extend(entry.item.map(|id| (at, id)));
        }
        for namesakes in linked.into_values() {
            let is_declaration = |id: ItemId| self.decl(id).specs.is_extern;
            let path = |id: ItemId| &self.sources.file(self.index.file(id)).path;
            for &(declared, declaration) in namesakes.iter().filter(|namesake| is_declaration(namesake.1)) {
                let definitions =
                    namesakes.iter().filter(|(_, id)| !is_declaration(*id) && !self.decl(*id).specs.is_static);
                let Some(&(defined, _)) = definitions.max_by_key(|(_, id)| shared_depth(path(*id), path(declaration)))
                else {
                    continue;
                };
                let mut users = [entries[declared].users.as_slice(), &entries[defined].users].concat();
                users.sort_unstable();
                users.dedup();
                (entries[declared].users, entries[defined].users) = (users.clone(), users);
            }
        }
    }
}
