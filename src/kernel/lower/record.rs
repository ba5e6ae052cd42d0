//! Structs, classes and unions: their instances, members and layout.

use std::rc::Rc;

use ustr::Ustr;

use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, fail};
use crate::source::Span;
use crate::syntax::{Argument, Decl, DeclKind, Type};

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
    pub layout: Option<Rc<Layout<'a>>>,
}

#[derive(Default)]
pub(super) struct Layout<'a> {
    pub size: u32,
    pub align: u32,
    pub is_union: bool,
    /// Bases first. Those, and unnamed unions, have no name.
    pub fields: Vec<Field<'a>>,
}

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub name: Ustr,
    pub ty: Ty,
    pub offset: u32,
    /// It is a reference.
    pub indirect: bool,
    pub decl: Option<&'a Decl>,
}

impl<'a> Layout<'a> {
    pub fn add(&mut self, field: Field<'a>, (size, align): (u32, u32)) {
        let offset = if self.is_union { 0 } else { self.size.next_multiple_of(align) };
        self.fields.push(Field { offset, ..field });
        (self.size, self.align) = (self.size.max(offset.saturating_add(size)).min(1 << 30), self.align.max(align));
    }

    pub fn finished(mut self) -> Rc<Self> {
        self.align = self.align.max(1);
        self.size = self.size.max(1).next_multiple_of(self.align);
        Rc::new(self)
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn instantiate_record(&mut self, family: &[Entity<'a>], args: Vec<Bound>, span: Span) -> Lowered<usize> {
        let has_body = |entity: &Entity| entity.decl.record().is_some_and(|record| record.members.is_some());
        let primaries =
            family.iter().filter(|entity| entity.decl.record().is_some() && entity.decl.name.last.args.is_none());
        let Some(primary) = primaries.max_by_key(|entity| has_body(entity)) else {
            return fail(span, "this template is not declared");
        };
        let (args, env) = self.complete(primary, args, span)?;
        let key = (std::ptr::from_ref(primary.decl), primary.env.record, args.clone());
        if let Some(&record) = self.record_ids.get(&key) {
            return Ok(record);
        }
        let (entity, env) = self
            .specialisation(family.iter().filter(|entity| has_body(entity)), &args)
            .unwrap_or((primary.clone(), env));
        if !has_body(&entity) {
            return fail(span, format!("`{}` is not defined for these arguments", primary.decl.bare()));
        }
        let record = self.new_record(entity, family.to_vec(), args, &env);
        self.record_ids.insert(key, record);
        Ok(record)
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
        self.records.push(Record { entity, family, args, depth, env: env.inside(record), bases: None, layout: None });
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
        let (decl, env) = (self.records[record].entity.decl, self.records[record].env.clone());
        let written = decl.record().map_or(&[][..], |record| &record.bases);
        let found: Vec<Ty> = written.iter().filter_map(|base| self.ty(base, &env).ok()).collect();
        let bases: Vec<usize> = found
            .into_iter()
            .filter_map(|base| if let Ty::Record(base) = base { Some(base) } else { None })
            .filter(|&base| !self.derives_from(base, record))
            .collect();
        self.records[record].bases = Some(bases.clone());
        bases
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
        if decl.bare() == name && decl.record().is_some() {
            return Some(Meaning::Binding(Binding::Bound(Bound::Type(Ty::Record(record)))));
        }
        let own = self.own_members(record, |member| member.bare() == name && !member.specs.friend);
        if !own.is_empty() {
            return Some(Meaning::Entities(own));
        }
        let unnamed =
            self.members(record).iter().filter(|member| member.bare().starts_with('(')).filter_map(Decl::record);
        if let Some(inner) = unnamed
            .filter_map(|inner| inner.members.as_ref())
            .flatten()
            .find(|member| member.bare() == name && member.variable().is_some())
        {
            return Some(Meaning::Entities(vec![Entity {
                decl: inner,
                siblings: &[],
                item: None,
                env: self.records[record].env.clone(),
            }]));
        }
        self.nested(decl.span, |this| Ok(this.bases(record).into_iter().find_map(|base| this.member(base, name))))
            .ok()?
    }

    pub(super) fn layout(&mut self, record: usize, span: Span) -> Lowered<Rc<Layout<'a>>> {
        if let Some(layout) = &self.records[record].layout {
            return Ok(layout.clone());
        }
        let layout = self.nested(span, |this| this.lay_out(record))?;
        self.records[record].layout = Some(layout.clone());
        Ok(layout)
    }

    fn lay_out(&mut self, record: usize) -> Lowered<Rc<Layout<'a>>> {
        let (decl, env) = (self.records[record].entity.decl, self.records[record].env.clone());
        let Some(written) = decl.record() else { return Ok(Layout::default().finished()) };
        let mut layout = Layout { is_union: written.keyword == "union", ..Layout::default() };
        let unnamed = |ty: Ty| Field { name: Ustr::default(), ty, offset: 0, indirect: false, decl: None };
        if self.members(record).iter().any(|member| member.specs.is_virtual) {
            return fail(decl.name.last.span, format!("`{}` has virtual methods, which are not followed", decl.bare()));
        }
        for base in &written.bases {
            let ty = self.ty(base, &env)?;
            let (size, align) = self.measure(&ty, decl.head)?;
            let is_empty = matches!(ty, Ty::Record(base) if self.layout(base, decl.head)?.fields.iter().all(|field| field.decl.is_none()) && size == 1);
            layout.add(unnamed(ty), (if is_empty { 0 } else { size }, align));
        }
        let mut free_bits = 0;
        for member in self.own_members(record, |member| member.variable().is_some() && !member.specs.is_static) {
            let (member, Some(variable)) = (member.decl, member.decl.variable()) else { continue };
            let (ty, indirect) = (self.ty(&variable.ty, &env)?, matches!(variable.ty, Type::Reference(_)));
            let (size, natural) = if indirect { (8, 8) } else { self.measure(&ty, member.span)? };
            let align = self.alignment(member, &env)?.max(if decl.specs.packed { 1 } else { natural });
            let bits = variable.bits.as_ref().map(|bits| self.constant_of(bits, &env)).transpose()?.map(|bits| bits.0);
            if bits.is_none_or(|bits| bits > free_bits) {
                layout.add(Field { name: member.bare(), indirect, decl: Some(member), ..unnamed(ty) }, (size, align));
                free_bits = 8 * i64::from(size);
            }
            free_bits = bits.map_or(0, |bits| free_bits - bits);
        }
        layout.align = layout.align.max(self.alignment(decl, &env)?);
        Ok(layout.finished())
    }

    /// What `alignas` asks for, or 1.
    fn alignment(&mut self, decl: &'a Decl, env: &Env<'a>) -> Lowered<u32> {
        let Some(arg): Option<&'a Argument> = decl.specs.align.as_deref() else { return Ok(1) };
        Ok(match self.bound(arg, env)? {
            Bound::Value(value, _) => value.clamp(1, 1 << 16) as u32,
            Bound::Type(ty) => self.measure(&ty, decl.span)?.1,
            _ => 1,
        })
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
        self.field(record, &|field| field.name.is_empty() && field.ty == Ty::Record(base), span)
            .ok()?
            .map(|field| field.offset)
    }
}
