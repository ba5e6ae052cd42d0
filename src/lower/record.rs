//! Structs, classes and unions: their instances and members.

use std::rc::Rc;

use ustr::Ustr;

use super::init::Constructors;
use super::layout::{Field, RecordLayout};
use super::template::expansions;
use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, fail};
use crate::machine::ir::Shape;
use crate::model::{ItemId, ScopeId};
use crate::source::{FileId, Span};
use crate::syntax::{Decl, DeclKind, Type};

#[derive(Clone)]
pub(super) struct Record<'a> {
    /// Its definition. For a lambda, that is the call operator.
    pub entity: Entity<'a>,
    /// The primary template and all its specialisations.
    pub family: Vec<Entity<'a>>,
    pub args: Vec<Bound>,
    /// How deep records nest in its arguments.
    pub depth: u32,
    /// Where its members are declared.
    pub env: Env<'a>,
    pub bases: Option<Vec<usize>>,
    pub has_unknown_base: bool,
    /// A member has been looked for in it, so a compiler would have instantiated it.
    pub is_searched: bool,
    pub layout: Option<Rc<RecordLayout<'a>>>,
    /// How it is moved, once that has been asked.
    pub shape: Option<Shape>,
    /// Its own, once they have been asked for.
    pub constructors: Option<Constructors<'a>>,
}

/// Whether a class only names types, and which ones hangs on a type that is not known.
fn is_undecided_trait(primary: &Entity, family: &[Entity], args: &[Bound]) -> bool {
    let members = primary.decl.record().and_then(|record| record.members.as_deref()).unwrap_or_default();
    args.iter().any(|arg| matches!(arg, Bound::Type(Ty::Opaque(_))))
        && primary.decl.span.file != FileId::PRELUDE
        && !members.is_empty()
        && members.iter().all(|member| matches!(member.kind, DeclKind::Alias(_)))
        && family.iter().any(|entity| entity.decl.name.last.args.is_some() && entity.decl.template().is_empty())
}

impl<'a> Lowerer<'a> {
    pub(super) fn instantiate_record(&mut self, family: &[Entity<'a>], args: Vec<Bound>, span: Span) -> Lowered<usize> {
        let has_body = |entity: &Entity| entity.decl.record().is_some_and(|record| record.members.is_some());
        let primaries =
            family.iter().filter(|entity| entity.decl.record().is_some() && entity.decl.name.last.args.is_none());
        let Some(primary) = primaries.max_by_key(|entity| has_body(entity)) else {
            return fail(span, "this template is not declared");
        };
        if let Some(real) = self.vector_copied_by(primary) {
            return self.instantiate_record(&[real], args, span);
        } else if self.host.is_some() && is_undecided_trait(primary, family, &args) {
            return fail(span, format!("it is not known which specialisation of `{}` is meant", primary.decl.bare()));
        }
        if family.iter().any(|entity| entity.decl.record().is_some_and(|record| !record.assertions.is_empty())) {
            self.note_unique();
        }
        let (args, env) = self.complete(primary, args, span)?;
        let key = (std::ptr::from_ref(primary.decl), primary.env.record, args.clone());
        if let Some(&record) = self.record_ids.get(&key) {
            return Ok(record);
        }
        let (entity, env) = self.specialisation(primary, family, &args, span)?.unwrap_or((primary.clone(), env));
        let record = self.new_record(entity, family.to_vec(), args, &env);
        self.record_ids.insert(key, record);
        Ok(record)
    }

    /// CUDA's type, for a struct that stands in for it where CUDA's headers are missing. A launcher in such a file and its
    /// kernel must agree on their types.
    fn vector_copied_by(&mut self, own: &Entity<'a>) -> Option<Entity<'a>> {
        let index = &self.model.index;
        if own.env.context.scope != ScopeId::GLOBAL || own.decl.span.file == FileId::PRELUDE {
            return None;
        }
        let fields = |decl: &'a Decl| -> Option<Vec<(Ustr, String)>> {
            let members = decl.record()?.members.as_deref()?.iter();
            members.map(|member| Some((member.bare(), member.variable()?.ty.to_string()))).collect()
        };
        let is_real = |&id: &ItemId| {
            index.file(id) == FileId::PRELUDE
                && fields(index.decl(id)).is_some_and(|real| Some(real) == fields(own.decl))
        };
        let real = index.declared(ScopeId::GLOBAL, own.decl.bare()).iter().copied().find(is_real)?;
        Some(self.entity(real, own.env.context.unit))
    }

    pub(super) fn new_record(
        &mut self,
        entity: Entity<'a>,
        family: Vec<Entity<'a>>,
        args: Vec<Bound>,
        env: &Env<'a>,
    ) -> usize {
        let record = self.records.len();
        let depth = args
            .iter()
            .map(|arg| if let Bound::Type(Ty::Record(inner)) = arg { self.records[*inner].depth + 1 } else { 0 })
            .max()
            .unwrap_or(0);
        self.records.push(Record {
            entity,
            family,
            args,
            depth,
            env: env.inside(record),
            bases: None,
            has_unknown_base: false,
            is_searched: false,
            layout: None,
            shape: None,
            constructors: None,
        });
        record
    }

    pub fn record_env(&self, record: usize) -> Env<'a> {
        self.records[record].env.clone()
    }

    pub(super) fn members(&self, record: usize) -> &'a [Decl] {
        let decl = self.records[record].entity.decl;
        decl.record().map_or(std::slice::from_ref(decl), |record| record.members.as_deref().unwrap_or_default())
    }

    pub(super) fn bases(&mut self, record: usize) -> Vec<usize> {
        if let Some(bases) = &self.records[record].bases {
            return bases.clone();
        }
        self.records[record].bases = Some(Vec::new());
        let found = self.base_types(record);
        self.records[record].has_unknown_base = found.iter().any(|base| !matches!(base, Ok(Ty::Record(_))));
        let bases: Vec<usize> = found
            .into_iter()
            .filter_map(|base| if let Ok(Ty::Record(base)) = base { Some(base) } else { None })
            .filter(|&base| !self.derives_from(base, record))
            .collect();
        self.records[record].bases = Some(bases.clone());
        bases
    }

    pub(super) fn base_types(&mut self, record: usize) -> Vec<Lowered<Ty>> {
        let (decl, env) = (self.records[record].entity.decl, self.records[record].env.clone());
        let mut all = Vec::new();
        for base in decl.record().map_or(&[][..], |record| &record.bases) {
            let mut names = Vec::new();
            if let Type::Pack(pattern) = base {
                pattern.add_names(&mut names);
            }
            for env in expansions(&names, &env).unwrap_or_else(|| vec![env.clone()]) {
                all.push(self.ty(base, &env));
            }
        }
        all
    }

    /// Whether a member that is not found is not there. The prelude has only a part of each library's classes.
    pub(super) fn has_all_members(&mut self, record: usize) -> bool {
        let entity = &self.records[record].entity;
        let is_library = entity.decl.span.file == FileId::PRELUDE && entity.env.context.scope != ScopeId::GLOBAL;
        let is_declared_only = entity.decl.record().is_some_and(|record| record.members.is_none());
        let is_partial = is_declared_only || is_library && !self.members(record).is_empty();
        let bases = self.bases(record);
        !is_partial
            && !self.records[record].has_unknown_base
            && bases.into_iter().all(|base| self.has_all_members(base))
    }

    pub(super) fn derives_from(&mut self, record: usize, base: usize) -> bool {
        record == base
            || self.records[record]
                .bases
                .clone()
                .unwrap_or_default()
                .into_iter()
                .any(|inner| self.derives_from(inner, base))
    }

    /// The members that the record itself declares and that pass a test.
    pub(super) fn own_members(&mut self, record: usize, test: impl Fn(&Decl) -> bool) -> Vec<Entity<'a>> {
        let (index, siblings, owner) = (&self.model.index, self.members(record), &self.records[record]);
        let scope = owner.entity.item.and_then(|item| index.item(item).inner);
        let unit = index.facts.unit(owner.env.context.unit);
        let is_live = |decl: &Decl| {
            decl.region == owner.entity.decl.region
                || unit.compiles(decl.region)
                || !unit.compiles(owner.entity.decl.region)
        };
        let item = |decl: &Decl| {
            index.declared(scope?, decl.bare()).iter().copied().find(|&id| std::ptr::eq(index.decl(id), decl))
        };
        let found = siblings.iter().filter(|decl| test(decl) && is_live(decl) && !matches!(decl.kind, DeclKind::Using));
        found.map(|decl| Entity { decl, siblings, item: item(decl), env: owner.env.clone() }).collect()
    }

    /// A member of the record, or of its bases.
    pub(super) fn member(&mut self, record: usize, name: Ustr) -> Option<Meaning<'a>> {
        let decl = self.records[record].entity.decl;
        self.records[record].is_searched = true;
        if decl.function().is_some() {
            return (name == "operator()").then(|| Meaning::Entities(self.own_members(record, |_| true)));
        }
        if decl.bare() == name && decl.record().is_some() {
            return Some(Meaning::Binding(Binding::Bound(Bound::Type(Ty::Record(record)))));
        }
        let mut own = self.own_members(record, |member| member.bare() == name && !member.specs.friend);
        if !own.is_empty() {
            if self.members(record).iter().any(|member| matches!(member.kind, DeclKind::Using) && member.bare() == name)
            {
                self.add_inherited(record, name, &mut own);
            }
            return Some(Meaning::Entities(own));
        }
        if let Some(inner) = nested_field(self.members(record), name) {
            return Some(Meaning::Entities(vec![Entity {
                decl: inner,
                siblings: &[],
                item: None,
                env: self.records[record].env.clone(),
            }]));
        }
        let inherited = |this: &mut Self| {
            let mut found = this
                .bases(record)
                .into_iter()
                .filter_map(|base| this.member(base, name))
                .collect::<Vec<_>>()
                .into_iter();
            Ok(found.next().map(|first| found.fold(first, Meaning::joined)))
        };
        self.nested(decl.span, inherited).ok()?
    }

    /// Adds the overloads that `using Base::name` brings, but for those that the class declares again.
    fn add_inherited(&mut self, record: usize, name: Ustr, own: &mut Vec<Entity<'a>>) {
        let signature = |decl: &Decl| {
            (
                decl.params().iter().map(|param| param.ty.to_string()).collect::<Vec<_>>(),
                decl.function().map(|function| function.is_const),
            )
        };
        let hiding: Vec<_> = own.iter().map(|entity| signature(entity.decl)).collect();
        for base in self.bases(record) {
            if let Some(Meaning::Entities(found)) = self.member(base, name) {
                own.extend(found.into_iter().filter(|entity| !hiding.contains(&signature(entity.decl))));
            }
        }
    }

    /// A field, or with an empty name a base, wherever it is nested. Its offset is from the start of `record`.
    pub(super) fn field(
        &mut self,
        record: usize,
        is_wanted: &dyn Fn(&Field) -> bool,
        span: Span,
    ) -> Lowered<Option<Field<'a>>> {
        let layout = self.layout(record, span)?;
        if let Some(field) = layout.fields.iter().find(|field| is_wanted(field)) {
            return Ok(Some(field.clone()));
        }
        for outer in layout.fields.iter().filter(|field| field.name.is_empty()) {
            if let Ty::Record(inner) = outer.ty
                && let Some(field) = self.field(inner, is_wanted, span)?
            {
                return Ok(Some(Field { offset: outer.offset + field.offset, ..field }));
            }
        }
        Ok(None)
    }

    /// Where `base` lies in `record`, if that is derived from it or is it.
    pub(super) fn base_offset(&mut self, record: usize, base: usize, span: Span) -> Option<u32> {
        if record == base {
            return Some(0);
        }
        self.field(record, &|field| field.decl.is_none() && field.ty == Ty::Record(base), span)
            .ok()?
            .map(|field| field.offset)
    }
}

/// A field of an unnamed union or struct among some members, however deep those nest.
fn nested_field(members: &[Decl], name: Ustr) -> Option<&Decl> {
    // Such a record is followed by a variable with no name.
    let unnamed = members.windows(2).filter(|pair| pair[1].bare().is_empty()).filter_map(|pair| pair[0].record());
    unnamed.filter_map(|inner| inner.members.as_deref()).find_map(|inner| {
        inner
            .iter()
            .find(|member| member.bare() == name && member.variable().is_some())
            .or_else(|| nested_field(inner, name))
    })
}
