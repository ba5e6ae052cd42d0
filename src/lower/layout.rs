//! Where the parts of a record lie. nvcc follows the host compiler, and so the Itanium C++ ABI on x86-64.

use std::rc::Rc;

use ustr::Ustr;

use super::{Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, fail};
use crate::source::{FileId, Span};
use crate::syntax::{Argument, Decl, DeclKind, Role, Type};

const LARGEST_RECORD: u32 = 1 << 30;
const GREATEST_ALIGNMENT: i64 = 1 << 16;
const POINTER_BYTES: u32 = 8;

#[derive(Default)]
pub(super) struct RecordLayout<'a> {
    pub size: u32,
    pub align: u32,
    pub is_union: bool,
    /// Bases first. Those, and unnamed unions, have no name.
    pub fields: Vec<Field<'a>>,
    /// It starts with a pointer to its virtual functions.
    pub is_polymorphic: bool,
    /// It is plain old data as C++03 has it, so a derived class leaves its padding alone.
    pub is_plain: bool,
    /// Its size before that is rounded up to its alignment.
    unpadded: u32,
    /// The bit after the last one that is taken.
    taken: u64,
    /// The empty classes in it, by offset. Two of one type may not share an address.
    empties: Vec<(usize, u32)>,
}

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub name: Ustr,
    /// Without qualifiers or a reference.
    pub ty: Ty,
    pub declared: Ty,
    pub offset: u32,
    pub bits: Option<Bits>,
    pub decl: Option<&'a Decl>,
}

/// The extent of a bit-field, from the lowest bit of the byte at its offset.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    pub shift: u32,
    pub width: u32,
}

impl<'a> Field<'a> {
    pub fn new(name: Ustr, declared: Ty, decl: Option<&'a Decl>) -> Self {
        Self { name, ty: declared.plain().clone(), declared, offset: 0, bits: None, decl }
    }

    pub fn is_reference(&self) -> bool {
        self.declared.is_reference()
    }
}

impl<'a> RecordLayout<'a> {
    pub fn is_empty(&self) -> bool {
        self.taken == 0 && self.fields.iter().all(|field| field.decl.is_none())
    }

    fn data_size(&self) -> u32 {
        self.taken.div_ceil(8).min(LARGEST_RECORD.into()) as u32
    }

    pub fn add(&mut self, field: Field<'a>, (size, align): (u32, u32)) {
        self.place(field, size, align, &[]);
    }

    /// Puts a part after the others, where none of its `empties` meets a twin.
    fn place(&mut self, field: Field<'a>, size: u32, align: u32, empties: &[(usize, u32)]) {
        let first = if self.is_union { 0 } else { self.data_size().next_multiple_of(align) };
        let offset = (first..).step_by(align as usize).find(|&offset| self.is_free(offset, empties)).unwrap_or(first);
        self.taken = self.taken.max(8 * (u64::from(offset) + u64::from(size)));
        self.put(field, offset, size, align, empties);
    }

    fn is_free(&self, offset: u32, empties: &[(usize, u32)]) -> bool {
        self.is_union || empties.iter().all(|(record, at)| !self.empties.contains(&(*record, offset + at)))
    }

    fn put(&mut self, field: Field<'a>, offset: u32, size: u32, align: u32, empties: &[(usize, u32)]) {
        self.fields.push(Field { offset, ..field });
        self.empties.extend(empties.iter().map(|(record, at)| (*record, offset + at)));
        (self.size, self.align) =
            (self.size.max(offset.saturating_add(size)).min(LARGEST_RECORD), self.align.max(align));
    }

    /// An empty class takes no room: it lies at the start if it can, and else after the rest.
    fn overlay(&mut self, field: Field<'a>, inner: &RecordLayout, align: u32) {
        let later = (self.data_size().next_multiple_of(align)..).step_by(align as usize);
        let offset = std::iter::once(0).chain(later).find(|&offset| self.is_free(offset, &inner.empties)).unwrap_or(0);
        self.put(field, offset, inner.size, align, &inner.empties);
    }

    /// A bit-field does not straddle a unit of its type, unless the record is packed.
    fn add_bits(&mut self, field: Field<'a>, width: u32, unit: u32, align: u32, is_packed: bool) {
        let (unit, mut start) = (8 * u64::from(unit), if self.is_union { 0 } else { self.taken });
        if width == 0 || !is_packed && start % unit + u64::from(width) > unit {
            start = start.next_multiple_of(unit);
        }
        self.taken = self.taken.max(start + u64::from(width));
        self.size = self.size.max(self.data_size());
        if !field.name.is_empty() {
            let bits = Some(Bits { shift: (start % 8) as u32, width });
            self.put(Field { bits, ..field }, (start / 8) as u32, 0, align, &[]);
        }
    }

    pub fn finished(mut self) -> Rc<Self> {
        (self.align, self.unpadded) = (self.align.max(1), self.size);
        self.size = self.size.max(1).next_multiple_of(self.align);
        Rc::new(self)
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn layout(&mut self, record: usize, span: Span) -> Lowered<Rc<RecordLayout<'a>>> {
        if let Some(layout) = &self.records[record].layout {
            return Ok(layout.clone());
        }
        let layout = self.nested(span, |this| this.in_new_frame(|this| this.lay_out(record, span)).0)?;
        self.records[record].layout = Some(layout.clone());
        Ok(layout)
    }

    fn lay_out(&mut self, record: usize, span: Span) -> Lowered<Rc<RecordLayout<'a>>> {
        let (decl, env) = (self.records[record].entity.decl, self.records[record].env.clone());
        let Some(written) = decl.record() else { return Ok(RecordLayout::default().finished()) };
        if written.members.is_none() {
            return fail(span, format!("`{}` is not defined for these arguments", decl.bare()));
        }
        if written.has_virtual_base {
            return fail(decl.name.last.span, format!("`{}` has a virtual base, which is not followed", decl.bare()));
        }
        let is_plain = written.bases.is_empty() && !self.members(record).iter().any(spoils_plainness);
        let mut layout = RecordLayout { is_union: written.keyword == "union", is_plain, ..RecordLayout::default() };
        let limit = written.packing.unwrap_or(u32::MAX);
        self.lay_out_bases(record, &mut layout, limit)?;
        if decl.specs.packed && layout.is_polymorphic && !written.bases.is_empty() {
            return fail(decl.name.last.span, "a packed class with a base and virtual functions is not laid out");
        }
        for member in self.own_members(record, |member| member.variable().is_some() && !member.specs.is_static) {
            self.lay_out_member(&member, decl, &mut layout)?;
        }
        layout.align = layout.align.max(self.asked_alignment(&decl.specs.align, &env)?);
        if layout.is_empty() {
            layout.empties.push((record, 0));
        }
        Ok(layout.finished())
    }

    fn lay_out_bases(&mut self, record: usize, layout: &mut RecordLayout<'a>, limit: u32) -> Lowered<()> {
        let (span, mut bases) = (self.records[record].entity.decl.head, Vec::new());
        for base in self.base_types(record) {
            let base = base?;
            let Ty::Record(inner) = base else {
                return self.measure(&base, span).and(fail(span, "this base is not a class"));
            };
            bases.push((Field::new(Ustr::default(), base, None), self.layout(inner, span)?));
        }
        // The first base with virtual functions comes first, and shares its pointer to them.
        let primary = bases.iter().position(|base| base.1.is_polymorphic);
        layout.is_polymorphic = primary.is_some() || self.members(record).iter().any(|member| member.specs.is_virtual);
        match primary {
            Some(primary) => bases[..=primary].rotate_right(1),
            None if layout.is_polymorphic => {
                (layout.taken, layout.size) = ((8 * POINTER_BYTES).into(), POINTER_BYTES);
                layout.align = if self.records[record].entity.decl.specs.packed { 1 } else { POINTER_BYTES.min(limit) };
            }
            None => {}
        }
        for (field, base) in bases {
            if base.is_empty() {
                layout.overlay(field, &base, base.align.min(limit));
            } else {
                let size = if base.is_plain { base.size } else { base.unpadded };
                layout.place(field, size, base.align.min(limit), &base.empties);
            }
        }
        Ok(())
    }

    fn lay_out_member(&mut self, member: &Entity<'a>, owner: &'a Decl, layout: &mut RecordLayout<'a>) -> Lowered<()> {
        let (decl, env) = (member.decl, &member.env);
        let Some(variable) = decl.variable() else { return Ok(()) };
        let field = Field::new(decl.bare(), self.full_type(&variable.ty, env)?, Some(decl));
        let (size, natural) =
            if field.is_reference() { (POINTER_BYTES, POINTER_BYTES) } else { self.measure(&field.ty, decl.span)? };
        let natural = self.typedef_alignment(&variable.ty, env)?.unwrap_or(natural);
        let mut element = &field.ty;
        while let Ty::Array(inner, _) = element {
            element = inner;
        }
        let inner = match element {
            Ty::Record(inner) if !field.is_reference() => Some(self.layout(*inner, decl.span)?),
            _ => None,
        };
        // `half` is a class with constructors.
        let is_plain = inner
            .as_ref()
            .map_or(!element.number().is_some_and(|scalar| scalar.is_narrow_float()), |inner| inner.is_plain);
        layout.is_plain &= is_plain && !field.is_reference();
        let packing = owner.record().and_then(|record| record.packing);
        let is_packed = decl.specs.packed || owner.specs.packed && is_plain;
        let asked = self.asked_alignment(&decl.specs.align, env)?;
        let align = asked.max(if is_packed { 1 } else { natural }).min(packing.unwrap_or(u32::MAX));
        match (&variable.bits, inner) {
            (Some(width), _) => match u32::try_from(self.constant_of(width, env)?.0) {
                Ok(bits) if bits <= 8 * size && asked == 1 && size > 0 => {
                    let align = packing.map_or(align, |limit| natural.min(limit));
                    layout.add_bits(field, bits, size, align, is_packed || packing.is_some())
                }
                _ => return fail(width.span, "the place of this bit-field is not known"),
            },
            (None, Some(inner)) if decl.specs.may_overlap && (inner.is_empty() || inner.unpadded < inner.size) => {
                return fail(decl.span, "the place of a member with `no_unique_address` is not known");
            }
            (None, inner) => layout.place(field, size, align, inner.as_ref().map_or(&[], |inner| &inner.empties)),
        }
        Ok(())
    }

    /// What `alignas` asks for, or 1.
    fn asked_alignment(&mut self, operands: &'a [Argument], env: &Env<'a>) -> Lowered<u32> {
        let mut greatest = 1;
        for operand in operands {
            greatest = greatest.max(match self.bound(operand, env)? {
                Bound::Value(value, _) => value.clamp(1, GREATEST_ALIGNMENT) as u32,
                Bound::Type(ty) => self.measure(&ty, Span::default())?.1,
                _ => 1,
            });
        }
        Ok(greatest)
    }

    /// The alignment that a `typedef` gives a type in place of its own. It is no part of the type.
    pub(super) fn typedef_alignment(&mut self, ty: &'a Type, env: &Env<'a>) -> Lowered<Option<u32>> {
        let path = match ty.plain() {
            _ if ty.is_reference() => return Ok(None),
            Type::Array(element, _) => return self.typedef_alignment(element, env),
            Type::Named(path) if path.last.args.is_none() => path,
            _ => return Ok(None),
        };
        let Some(Meaning::Entities(found)) = self.lookup(path, env)? else { return Ok(None) };
        let Entity { decl, env, .. } = &found[0];
        match (&decl.kind, if decl.record().is_some() { &decl.specs.typedef_align } else { &decl.specs.align }) {
            (DeclKind::Alias(_) | DeclKind::Record(_), asked) if !asked.is_empty() => {
                self.asked_alignment(asked, env).map(Some)
            }
            (DeclKind::Alias(inner), _) if decl.span.file != FileId::PRELUDE => {
                self.nested(decl.span, |this| this.typedef_alignment(inner, env))
            }
            _ => Ok(None),
        }
    }
}

/// Whether a member keeps its class from being plain old data.
fn spoils_plainness(member: &Decl) -> bool {
    match &member.kind {
        DeclKind::Function(function) => {
            let copies = member.bare() == "operator="
                && member.template().is_empty()
                && function.params.iter().all(|param| matches!(param.ty.plain(), Type::Named(_)));
            let is_special = matches!(function.role, Role::Constructor | Role::Destructor) || copies;
            member.specs.is_virtual || is_special && !function.defaulted && !function.deleted
        }
        DeclKind::Variable(variable) => !member.specs.is_static && (member.specs.is_hidden || variable.init.is_some()),
        _ => false,
    }
}
