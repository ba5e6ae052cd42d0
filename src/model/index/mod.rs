//! Every declaration of the tree by scope and name, and lookup as a compiler does it.

mod linking;

pub(super) use linking::likeness;

use std::sync::Mutex;

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::{Ustr, UstrSet};

use crate::preprocess::{Preprocessed, UnitId};
use crate::source::{FileId, Sources};
use crate::syntax::{Argument, Decl, DeclKind, Path, Type};

const DEEPEST_LOOKUP: u32 = 8;
const MOST_OUTER_SCOPES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId(u32);

impl ItemId {
    /// The item with this [`Self::index`].
    pub(super) fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScopeId(u32);

impl ScopeId {
    pub const GLOBAL: Self = Self(0);
}

/// A declaration outside function bodies.
pub struct Item<'a> {
    pub decl: &'a Decl,
    pub scope: ScopeId,
    /// The scope of its members.
    pub inner: Option<ScopeId>,
    /// The list that it stands in.
    pub siblings: &'a [Decl],
    /// Other units cannot link to it.
    pub internal: bool,
}

/// A namespace, which all files share, or one record or enum.
pub struct Scope {
    pub name: Ustr,
    pub parent: Option<ScopeId>,
    /// The record or enum.
    pub owner: Option<ItemId>,
    pub members: Vec<ItemId>,
    /// Its `using namespace` directives, with what each names.
    usings: Vec<(ItemId, ScopeId)>,
}

/// From where a name is looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Context {
    pub unit: UnitId,
    pub scope: ScopeId,
}

pub struct Index<'a> {
    pub sources: &'a Sources,
    pub facts: &'a Preprocessed,
    items: Vec<Item<'a>>,
    /// The file of each item. Kept apart, since a lookup passes over every other program's namesakes by this alone.
    files: Vec<FileId>,
    scopes: Vec<Scope>,
    names: FxHashMap<(ScopeId, Ustr), Vec<ItemId>>,
    namespaces: FxHashMap<(ScopeId, Ustr), ScopeId>,
    /// The names in the scopes that any `using namespace` leads to, once all are known.
    brought: Option<UstrSet>,
    /// The records that name each record as a base.
    dependents: FxHashMap<ItemId, Vec<ItemId>>,
    /// The explicit instantiations of function templates, by the scope that they stand in and their name.
    instantiations: FxHashMap<(ScopeId, Ustr), Vec<&'a Decl>>,
    /// The units whose own file defines `main`, under no condition.
    mains: FxHashSet<UnitId>,
    /// What [`Self::definitions`] has found for declarations with many namesakes.
    linked: Mutex<FxHashMap<(ItemId, UnitId), Vec<ItemId>>>,
}

impl<'a> Index<'a> {
    pub fn new(sources: &'a Sources, facts: &'a Preprocessed, files: &'a [Vec<Decl>]) -> Self {
        let global =
            Scope { name: Ustr::default(), parent: None, owner: None, members: Vec::new(), usings: Vec::new() };
        let mut index = Self {
            sources,
            facts,
            items: Vec::new(),
            files: Vec::new(),
            scopes: vec![global],
            names: FxHashMap::default(),
            namespaces: FxHashMap::default(),
            brought: None,
            dependents: FxHashMap::default(),
            instantiations: FxHashMap::default(),
            mains: FxHashSet::default(),
            linked: Mutex::default(),
        };
        let mut later = Vec::new();
        for decls in files {
            index.add_all(decls, ScopeId::GLOBAL, false, &mut later);
        }
        later.sort_by_key(|&id| !matches!(index.item(id).decl.kind, DeclKind::UsingNamespace));
        for id in later {
            index.settle(id);
        }
        let used: FxHashSet<ScopeId> =
            index.scopes.iter().flat_map(|scope| &scope.usings).map(|using| using.1).collect();
        let declared = index.names.keys().chain(index.namespaces.keys());
        index.brought = Some(declared.filter(|(scope, _)| used.contains(scope)).map(|(_, name)| *name).collect());
        let is_compiled = |&id: &ItemId| {
            let unit = index.context(id).unit;
            index.decl(id).body().is_some()
                && facts.condition(index.decl(id).region).is_none()
                && facts.unit(unit).root == index.file(id)
        };
        let mains = index.declared(ScopeId::GLOBAL, "main".into()).iter().copied().filter(is_compiled);
        index.mains = mains.map(|id| index.context(id).unit).collect();
        for id in index.ids() {
            for base in index.decl(id).record().into_iter().flat_map(|record| &record.bases) {
                let Type::Named(path) = base else { continue };
                if let Some(base) =
                    index.scope_named(index.context(id), path, 0).and_then(|scope| index.scope(scope).owner)
                {
                    index.dependents.entry(base).or_default().push(id);
                }
            }
        }
        index
    }

    /// The default of a template's parameter, which any one of its declarations may give.
    pub fn template_default(&self, id: ItemId, position: usize) -> Option<&'a Argument> {
        self.template_defaults(id)(position)
    }

    /// The same for any number of its parameters.
    pub fn template_defaults(&self, id: ItemId) -> impl Fn(usize) -> Option<&'a Argument> {
        let earlier = std::cell::LazyCell::new(move || self.forward_declarations(id).collect::<Vec<_>>());
        move |position| {
            let default = |decl: &'a Decl| decl.template().get(position)?.default.as_ref();
            default(self.decl(id)).or_else(|| earlier.iter().copied().find_map(default))
        }
    }

    /// The declarations of a template that do not define it.
    fn forward_declarations(&self, id: ItemId) -> impl Iterator<Item = &'a Decl> {
        let item = self.item(id);
        let is_same = |other: &Decl| {
            other.name.last.args.is_none()
                && other.params().len() == item.decl.params().len()
                && other.template().len() == item.decl.template().len()
        };
        let is_forward = move |other: ItemId| {
            self.item(other).inner.is_none()
                && self.decl(other).body().is_none()
                && self.visibility(other, self.context(id).unit) > 0
        };
        let namesakes = self.declared(item.scope, item.decl.bare()).iter().copied().take(8);
        namesakes
            .filter(move |&other| is_forward(other))
            .map(|other| self.decl(other))
            .filter(move |other| is_same(other))
    }

    /// The records derived from one, directly or not.
    pub fn derived(&self, record: ItemId) -> Vec<ItemId> {
        let (mut all, mut seen, mut next) = (vec![record], FxHashSet::from_iter([record]), 0);
        while let Some(base) = all.get(next) {
            all.extend(self.dependents.get(base).into_iter().flatten().filter(|&&dependent| seen.insert(dependent)));
            next += 1;
        }
        all.split_off(1)
    }

    fn add_all(&mut self, decls: &'a [Decl], scope: ScopeId, hidden: bool, later: &mut Vec<ItemId>) {
        let mut last_enum = None;
        for decl in decls {
            let id = ItemId(self.items.len() as u32);
            if decl.specs.is_instantiation {
                self.instantiations.entry((scope, decl.bare())).or_default().push(decl);
                continue;
            }
            let in_record = self.scope(scope).owner.is_some();
            // A friend that is defined in a class belongs to the namespace around it.
            let scope = if decl.specs.friend {
                self.outwards(scope).find(|&scope| self.scope(scope).owner.is_none()).unwrap_or(scope)
            } else {
                scope
            };
            self.files.push(decl.span.file);
            self.items.push(Item {
                decl,
                scope,
                inner: None,
                siblings: decls,
                internal: hidden || decl.specs.is_static && !in_record,
            });
            match &decl.kind {
                DeclKind::Namespace { inline, members } => {
                    let mut inner = scope;
                    for segment in decl.name.segments().filter(|segment| !segment.name.is_empty() && !inline) {
                        let outer = inner;
                        inner = self
                            .namespaces
                            .get(&(outer, segment.name))
                            .copied()
                            .unwrap_or_else(|| self.new_scope(segment.name, outer, None));
                        self.namespaces.insert((outer, segment.name), inner);
                    }
                    // An inline namespace is the one around it under another name.
                    if *inline && !decl.bare().is_empty() {
                        self.namespaces.entry((scope, decl.bare())).or_insert(scope);
                    }
                    self.add_all(members, inner, hidden || decl.bare().is_empty() && !inline, later);
                    continue;
                }
                DeclKind::Record(record) => {
                    if let Some(members) = &record.members {
                        let inner = self.new_scope(decl.bare(), scope, Some(id));
                        self.items[id.index()].inner = Some(inner);
                        self.add_all(members, inner, hidden, later);
                    }
                }
                DeclKind::Enum { scoped, .. } => {
                    let inner = self.new_scope(decl.bare(), scope, Some(id));
                    self.items[id.index()].inner = Some(inner);
                    last_enum = Some((inner, *scoped));
                }
                DeclKind::Enumerator(_) => {
                    if let Some((inner, scoped)) = last_enum {
                        self.enter(id, inner);
                        if !scoped {
                            self.names.entry((scope, decl.bare())).or_default().push(id);
                        }
                        continue;
                    }
                }
                _ => {}
            }
            let is_out_of_line = !decl.name.qualifiers.is_empty() && !matches!(decl.kind, DeclKind::Using);
            if is_out_of_line || matches!(decl.kind, DeclKind::UsingNamespace) {
                later.push(id)
            } else {
                self.enter(id, scope)
            }
        }
    }

    /// The explicit instantiations of a function template in its own file.
    pub fn instantiations(&self, template: ItemId) -> Vec<&'a Decl> {
        let Item { decl, scope, .. } = *self.item(template);
        let is_its = |other: &&Decl| other.span.file == decl.span.file && other.params().len() == decl.params().len();
        self.instantiations.get(&(scope, decl.bare())).into_iter().flatten().copied().filter(is_its).collect()
    }

    /// Makes an item of what is declared inside a function, in a scope that has the function's name.
    pub(super) fn add_local(&mut self, decl: &'a Decl, function: ItemId) -> ItemId {
        let scope = self.new_scope(self.decl(function).bare(), self.item(function).scope, None);
        self.files.push(decl.span.file);
        self.items.push(Item { decl, scope, inner: None, siblings: &[], internal: true });
        let id = ItemId::at(self.items.len() - 1);
        self.enter(id, scope);
        id
    }

    fn new_scope(&mut self, name: Ustr, parent: ScopeId, owner: Option<ItemId>) -> ScopeId {
        self.scopes.push(Scope { name, parent: Some(parent), owner, members: Vec::new(), usings: Vec::new() });
        ScopeId(self.scopes.len() as u32 - 1)
    }

    fn enter(&mut self, id: ItemId, scope: ScopeId) {
        self.items[id.index()].scope = scope;
        self.scopes[scope.0 as usize].members.push(id);
        self.names.entry((scope, self.items[id.index()].decl.bare())).or_default().push(id);
    }

    /// Places what needs a lookup first: a directive, or a definition with a qualified name.
    fn settle(&mut self, id: ItemId) {
        let (decl, from) = (self.item(id).decl, self.context(id));
        if matches!(decl.kind, DeclKind::UsingNamespace) {
            let target = self.scope_named(from, &decl.name, 0);
            return self.scopes[from.scope.0 as usize].usings.extend(target.map(|target| (id, target)));
        }
        let written = decl.name.qualifiers.last().map(ToString::to_string);
        let mut scope = self.qualifying_scope(from, &decl.name, 0);
        // A member of a specialisation belongs to that, not to the primary template.
        if let Some(owner) = scope.and_then(|scope| self.scope(scope).owner).map(|owner| self.item(owner)) {
            let mut versions = self.declared(owner.scope, owner.decl.bare()).iter().map(|&id| self.item(id));
            scope = versions
                .find(|version| {
                    Some(version.decl.name.last.to_string()) == written && version.decl.name.last.args.is_some()
                })
                .and_then(|version| version.inner)
                .or(scope);
        }
        let scope = scope.unwrap_or_else(|| {
            decl.name.qualifiers.iter().fold(from.scope, |outer, segment| self.new_scope(segment.name, outer, None))
        });
        self.enter(id, scope);
        if let Some(inner) = self.item(id).inner {
            self.scopes[inner.0 as usize].parent = Some(scope);
        }
    }

    pub fn item(&self, id: ItemId) -> &Item<'a> {
        &self.items[id.index()]
    }

    pub fn decl(&self, id: ItemId) -> &'a Decl {
        self.item(id).decl
    }

    pub fn ids(&self) -> impl Iterator<Item = ItemId> + use<> {
        (0..self.items.len() as u32).map(ItemId)
    }

    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0 as usize]
    }

    /// A scope and those around it.
    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.scope(scope).parent).take(MOST_OUTER_SCOPES)
    }

    /// The record or enum that an item is a member of.
    pub fn owner(&self, id: ItemId) -> Option<ItemId> {
        self.scope(self.item(id).scope).owner
    }

    pub fn file(&self, id: ItemId) -> FileId {
        self.files[id.index()]
    }

    /// From where the names in an item's own declaration are looked up.
    pub fn context(&self, id: ItemId) -> Context {
        Context { unit: self.facts.home(self.file(id), self.decl(id).region), scope: self.item(id).scope }
    }

    /// The same, but within `unit` if that includes the item: a header means what its includer makes of it.
    pub fn context_in(&self, id: ItemId, unit: UnitId) -> Context {
        let own = self.context(id);
        let user = self.facts.unit(unit);
        if user.reaches(self.file(id)) && !user.excludes(self.decl(id).region) { Context { unit, ..own } } else { own }
    }

    pub fn scope_name(&self, scope: ScopeId) -> String {
        let names = self.outwards(scope).map(|scope| self.scope(scope).name.as_str());
        let mut names: Vec<&str> = names.filter(|name| !name.is_empty() && !name.starts_with('(')).collect();
        names.reverse();
        names.join("::")
    }

    pub fn qualified_name(&self, id: ItemId) -> String {
        let (scope, name) = (self.scope_name(self.item(id).scope), self.decl(id).bare().as_str());
        if scope.is_empty() { name.to_owned() } else { [&scope, "::", name].concat() }
    }

    /// All that a scope declares under a name, in any unit.
    pub fn declared(&self, scope: ScopeId, name: Ustr) -> &[ItemId] {
        self.names.get(&(scope, name)).map_or(&[], Vec::as_slice)
    }

    /// 2 where the unit compiles the item, 1 where it would in another configuration, and otherwise 0.
    pub fn visibility(&self, id: ItemId, unit: UnitId) -> u8 {
        let unit = self.facts.unit(unit);
        if !unit.reaches(self.file(id)) {
            return 0;
        }
        let decl = self.decl(id);
        if unit.excludes(decl.region) {
            return 0;
        }
        if unit.compiles(decl.region) {
            return 2;
        }
        // A header that is a guess may offer a callee, which is shown as uncertain, but never a value.
        let gives_value = matches!(decl.kind, DeclKind::Variable(_) | DeclKind::Enumerator(_) | DeclKind::Alias(_));
        u8::from(!(gives_value && unit.guesses(self.file(id))))
    }

    /// What one scope offers under a name, through its `using`s. Bases of records are not searched.
    pub fn find_in(&self, unit: UnitId, scope: ScopeId, name: Ustr) -> Vec<ItemId> {
        let mut found = Vec::new();
        self.gather(unit, scope, name, &mut Vec::new(), &mut found);
        if found.len() <= 1 {
            return found;
        }
        let best = found.iter().map(|&id| self.visibility(id, unit)).max().unwrap_or(0).max(1);
        // Overloads add up, but of two versions of anything else only the live one counts.
        found.retain(|&id| self.visibility(id, unit) >= if self.decl(id).function().is_some() { 1 } else { best });
        // The tree's own definition of a built-in name wins.
        if found.iter().any(|&id| self.file(id) != FileId::PRELUDE && self.decl(id).function().is_none()) {
            found.retain(|&id| self.file(id) != FileId::PRELUDE);
        }
        found
    }

    fn gather(&self, unit: UnitId, scope: ScopeId, name: Ustr, seen: &mut Vec<ScopeId>, found: &mut Vec<ItemId>) {
        if seen.contains(&scope) {
            return;
        }
        let (declared, is_first) = (self.declared(scope, name), seen.is_empty());
        for &id in declared.iter().filter(|&&id| self.visibility(id, unit) > 0) {
            if !matches!(self.decl(id).kind, DeclKind::Using) {
                found.push(id);
            } else if let Some(target) =
                self.qualifying_scope(Context { unit, scope }, &self.decl(id).name, DEEPEST_LOOKUP - 2)
            {
                seen.push(scope);
                self.gather(unit, target, name, seen, found);
            }
        }
        if is_first && self.usings_for(scope, name).is_empty() {
            return;
        }
        // A namespace's own class hides one that `using namespace` brings.
        let is_own = |&id: &ItemId| self.item(id).scope == scope && self.item(id).inner.is_some();
        if scope != ScopeId::GLOBAL && found.iter().any(|id| is_own(id) && self.file(*id) != FileId::PRELUDE) {
            return;
        }
        // So does one that the prelude brings by name, as `cuda::std` does with `complex`.
        let is_brought =
            |&id: &ItemId| self.file(id) == FileId::PRELUDE && matches!(self.decl(id).kind, DeclKind::Using);
        let is_class = |&id: &ItemId| self.item(id).inner.is_some();
        if scope != ScopeId::GLOBAL && declared.iter().any(is_brought) && found.iter().any(is_class) {
            return;
        }
        for &(directive, target) in &self.scope(scope).usings {
            if self.visibility(directive, unit) > 0 {
                seen.push(scope);
                self.gather(unit, target, name, seen, found);
                seen.push(target);
            }
        }
    }

    /// The directives of a scope that may bring a name. The global scope has those of all the tree's files.
    fn usings_for(&self, scope: ScopeId, name: Ustr) -> &[(ItemId, ScopeId)] {
        let usings = &self.scope(scope).usings;
        if usings.is_empty() || self.brought.as_ref().is_none_or(|names| names.contains(&name)) { usings } else { &[] }
    }

    /// Unqualified lookup.
    pub fn find(&self, from: Context, name: Ustr) -> Vec<ItemId> {
        let mut scopes = self.outwards(from.scope).map(|scope| self.find_in(from.unit, scope, name));
        scopes.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Lookup that passes over template arguments and does not search bases.
    pub fn find_path(&self, from: Context, path: &Path) -> Vec<ItemId> {
        match path.bare() {
            Some(name) => self.find(from, name),
            None => self
                .qualifying_scope(from, path, 0)
                .map(|scope| self.find_in(from.unit, scope, path.last.name))
                .unwrap_or_default(),
        }
    }

    /// The namespace that `name` means inside `scope` alone.
    pub fn namespace_in(&self, unit: UnitId, scope: ScopeId, name: Ustr) -> Option<ScopeId> {
        self.child_scope(unit, scope, name, 0).filter(|&found| self.scope(found).owner.is_none())
    }

    fn child_scope(&self, unit: UnitId, scope: ScopeId, name: Ustr, depth: u32) -> Option<ScopeId> {
        let by_item = |id: ItemId| match &self.decl(id).kind {
            DeclKind::NamespaceAlias(target) => self.scope_named(self.context_in(id, unit), target, depth + 1),
            DeclKind::Alias(Type::Named(target)) => self.scope_named(self.context_in(id, unit), target, depth + 1),
            _ => self.item(id).inner,
        };
        let used = self.usings_for(scope, name).iter().filter(|(directive, _)| self.visibility(*directive, unit) > 0);
        let mut around = std::iter::once(scope).chain(used.map(|using| using.1));
        let visible =
            |scope: ScopeId| self.declared(scope, name).iter().copied().filter(|&id| self.visibility(id, unit) > 0);
        around
            .find_map(|scope| visible(scope).find_map(by_item).or_else(|| self.namespaces.get(&(scope, name)).copied()))
    }

    fn follow(
        &self,
        from: Context,
        global: bool,
        mut names: impl Iterator<Item = Ustr>,
        depth: u32,
    ) -> Option<ScopeId> {
        if depth > DEEPEST_LOOKUP {
            return None;
        }
        let first = if global {
            ScopeId::GLOBAL
        } else {
            let name = names.next()?;
            self.outwards(from.scope).find_map(|scope| self.child_scope(from.unit, scope, name, depth))?
        };
        names.try_fold(first, |scope, name| self.child_scope(from.unit, scope, name, depth))
    }

    fn qualifying_scope(&self, from: Context, path: &Path, depth: u32) -> Option<ScopeId> {
        self.follow(from, path.global, path.qualifiers.iter().map(|segment| segment.name), depth)
    }

    /// The namespace or record that a whole path names.
    pub fn scope_named(&self, from: Context, path: &Path, depth: u32) -> Option<ScopeId> {
        self.follow(from, path.global, path.segments().map(|segment| segment.name), depth)
    }
}
