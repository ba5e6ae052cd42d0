//! What names mean at a point in the source.

use std::rc::Rc;

use ustr::Ustr;

use super::{Bound, Lowered, Lowerer, Ty};
use crate::machine::ir::{Ir, Slot};
use crate::model::{Context, ItemId, ScopeId};
use crate::syntax::{Argument, Decl, DeclKind, Path, Segment};

#[derive(Clone)]
pub enum Binding<'a> {
    /// A template's parameter, or a local alias.
    Bound(Bound),
    /// The type is as declared. For a reference, the slot holds an address.
    Local {
        slot: Slot,
        frame: u32,
        ty: Ty,
    },
    /// A value that needs no storage.
    Value(Ir, Ty),
    /// A variable with this address.
    Place(Ir, Ty),
    /// A constant record or array, which is built where it is used.
    Table(Rc<Ir>, Ty),
    Pack(Vec<Binding<'a>>),
    Entities(Vec<Entity<'a>>),
    Namespace(ScopeId),
}

/// A declaration, and the environment around it.
#[derive(Clone)]
pub struct Entity<'a> {
    pub decl: &'a Decl,
    pub siblings: &'a [Decl],
    pub item: Option<ItemId>,
    pub env: Env<'a>,
}

enum Link<'a> {
    Name(Ustr, Binding<'a>),
    /// The members of a record.
    Members(usize),
    Using(ScopeId),
}

/// A chain of local names and enclosing records, which ends in a namespace.
#[derive(Clone)]
pub struct Env<'a> {
    pub context: Context,
    /// The innermost record.
    pub record: Option<usize>,
    chain: Option<Rc<(Link<'a>, Env<'a>)>>,
}

pub enum Meaning<'a> {
    Binding(Binding<'a>),
    /// Never empty.
    Entities(Vec<Entity<'a>>),
}

impl Meaning<'_> {
    /// What two bases offer under one name: functions add up, as a `using` of each would have it.
    pub(super) fn joined(self, other: Self) -> Self {
        match (self, other) {
            (Self::Entities(own), Self::Entities(more)) if own[0].decl.function().is_some() => {
                Self::Entities([own, more].concat())
            }
            (own, _) => own,
        }
    }
}

impl<'a> Env<'a> {
    pub fn new(context: Context) -> Self {
        Self { context, record: None, chain: None }
    }

    fn linked(&self, link: Link<'a>) -> Self {
        Self { chain: Some(Rc::new((link, self.clone()))), ..*self }
    }

    pub fn with(&self, name: Ustr, binding: Binding<'a>) -> Self {
        self.linked(Link::Name(name, binding))
    }

    pub fn inside(&self, record: usize) -> Self {
        Self { record: Some(record), ..self.linked(Link::Members(record)) }
    }

    pub fn using(&self, namespace: ScopeId) -> Self {
        self.linked(Link::Using(namespace))
    }

    fn links(&self) -> impl Iterator<Item = &Link<'a>> {
        std::iter::successors(self.chain.as_deref(), |node| node.1.chain.as_deref()).map(|node| &node.0)
    }

    /// A name that is bound in the chain itself, rather than being a member or an item.
    pub fn local(&self, name: Ustr) -> Option<&Binding<'a>> {
        self.links().find_map(|link| {
            if let Link::Name(bound, binding) = link { (*bound == name).then_some(binding) } else { None }
        })
    }
}

impl<'a> Lowerer<'a> {
    /// An item at namespace scope, or a member of a class that is no template.
    pub fn entity(&mut self, id: ItemId, unit: crate::preprocess::UnitId) -> Entity<'a> {
        let index = &self.model.index;
        let (item, context) = (index.item(id), index.context_in(id, unit));
        let namespace =
            index.outwards(context.scope).find(|&scope| index.scope(scope).owner.is_none()).unwrap_or(ScopeId::GLOBAL);
        Entity {
            decl: item.decl,
            siblings: item.siblings,
            item: Some(id),
            env: Env::new(Context { scope: namespace, ..context }),
        }
    }

    fn entities(&mut self, ids: Vec<ItemId>, env: &Env<'a>) -> Option<Meaning<'a>> {
        let ids = self.modelled(ids, env.context.unit);
        (!ids.is_empty())
            .then(|| Meaning::Entities(ids.into_iter().map(|id| self.entity(id, env.context.unit)).collect()))
    }

    fn in_namespace(&mut self, scope: ScopeId, name: Ustr, env: &Env<'a>) -> Option<Meaning<'a>> {
        let (index, unit) = (&self.model.index, env.context.unit);
        self.entities(index.find_in(unit, scope, name), env)
    }

    pub(super) fn unqualified(&mut self, used: &Segment, env: &Env<'a>) -> Option<Meaning<'a>> {
        let name = used.name;
        // In `using X = X<T>`, the alias is not declared yet. All that one macro declares has one span.
        let is_open = |decl: &Decl| {
            let is_inside = decl.span != used.span || decl.template().is_empty() && used.args.is_some();
            matches!(decl.kind, DeclKind::Alias(_)) && decl.span.contains(used.span) && is_inside
        };
        let is_being_declared = |meaning: &Meaning| matches!(meaning, Meaning::Entities(found) if found.iter().all(|entity| is_open(entity.decl)));
        let mut used = Vec::new();
        for link in env.links() {
            match link {
                Link::Name(bound, _) if *bound != name => {}
                Link::Name(_, Binding::Entities(entities)) => return Some(Meaning::Entities(entities.clone())),
                Link::Name(_, binding) => return Some(Meaning::Binding(binding.clone())),
                Link::Members(record) => {
                    if let Some(member) = self.member(*record, name).filter(|member| !is_being_declared(member)) {
                        return Some(member);
                    }
                }
                Link::Using(scope) => used.push(*scope),
            }
        }
        // What `using namespace` brings is hidden by every name of the function's, even one from before it.
        let brought = used.into_iter().find_map(|scope| self.in_namespace(scope, name, env));
        brought.or_else(|| {
            let index = &self.model.index;
            let mut scopes =
                index.outwards(env.context.scope).map(|scope| index.find_in(env.context.unit, scope, name));
            let found = scopes.find(|found| found.iter().any(|&id| !is_open(index.decl(id))));
            self.entities(found?, env)
        })
    }

    /// What stands before a `::`, given the namespace that it is in, if it is qualified itself.
    fn namespace(&self, name: Ustr, within: Option<ScopeId>, env: &Env<'a>) -> Option<ScopeId> {
        let index = &self.model.index;
        let child = |scope| index.namespace_in(env.context.unit, scope, name);
        match (within, env.local(name)) {
            (Some(scope), _) => child(scope),
            (None, Some(Binding::Namespace(scope))) => Some(*scope),
            (None, Some(_)) => None,
            (None, None) => {
                let used =
                    env.links().filter_map(|link| if let Link::Using(scope) = link { Some(*scope) } else { None });
                used.chain(index.outwards(env.context.scope)).find_map(child)
            }
        }
    }

    /// The namespace that a whole path names.
    pub(super) fn namespace_named(&self, path: &Path, env: &Env<'a>) -> Option<ScopeId> {
        path.segments().try_fold(path.global.then_some(ScopeId::GLOBAL), |within, segment| {
            self.namespace(segment.name, within, env).map(Some)
        })?
    }

    /// What a path means, before its last template arguments are applied.
    pub fn lookup(&mut self, path: &'a Path, env: &Env<'a>) -> Lowered<Option<Meaning<'a>>> {
        if path.bare().is_some() && path.last.args.is_none() {
            return Ok(self.unqualified(&path.last, env));
        }
        let mut namespace = path.global.then_some(ScopeId::GLOBAL);
        let mut segments = path.segments().peekable();
        while let Some(inner) = segments
            .peek()
            .filter(|segment| !std::ptr::eq(**segment, &path.last))
            .and_then(|segment| self.namespace(segment.name, namespace, env))
        {
            namespace = Some(inner);
            segments.next();
        }
        let Some(mut current) = segments.next() else { return Ok(None) };
        let mut meaning = match (namespace, current.args.as_deref()) {
            (_, Some([Argument::Type(ty)])) if current.name == "decltype" => {
                Some(Meaning::Binding(Binding::Bound(Bound::Type(self.full_type(ty, env)?))))
            }
            (Some(scope), _) => self.in_namespace(scope, current.name, env),
            (None, _) => self.unqualified(current, env),
        };
        for next in segments {
            let Some(outer) = meaning else { return Ok(None) };
            meaning = self.inside_type(outer, current, next.name, env)?;
            current = next;
        }
        Ok(meaning)
    }

    fn inside_type(
        &mut self,
        outer: Meaning<'a>,
        segment: &'a Segment,
        name: Ustr,
        env: &Env<'a>,
    ) -> Lowered<Option<Meaning<'a>>> {
        let owner = self.type_meant(outer, segment, env)?;
        self.doubts.wants_class |= matches!(owner.plain(), Ty::Scalar(_)) && !self.frame.is_testing;
        match owner.plain() {
            Ty::Record(record) => match self.member(*record, name) {
                None if self.has_all_members(*record) => {
                    self.invalid(segment.span, format!("`{}` has no member `{name}`", self.describe(&owner)))
                }
                found => Ok(found),
            },
            Ty::Enum(enumeration) if self.enums[enumeration.id as usize].has(name) => {
                self.enumerator(enumeration.id as usize, name, segment.span).map(|found| Some(Meaning::Binding(found)))
            }
            Ty::Opaque(_) => Ok(None),
            _ => self
                .invalid(segment.span, format!("`{segment}` is a `{}`, which has no members", self.describe(&owner))),
        }
    }
}
