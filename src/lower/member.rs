//! Members of objects: fields, bit-fields, and the methods that a virtual call may mean.

use super::call::{Arg, Callee};
use super::expr::load_address;
use super::layout::{Bits, Field};
use super::{Category, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail, fail_on_host};
use crate::machine::ir::{Ir, OriginId, Shape};
use crate::model::ScopeId;
use crate::model::typing::Qualifiers;
use crate::source::FileId;
use crate::syntax::*;

/// How many `operator->` may lead one to the next.
const MOST_ARROWS: usize = 8;

impl<'a> Lowerer<'a> {
    /// The object before `.` or `->`.
    pub(super) fn object(
        &mut self,
        mut object: Typed,
        base: &'a Expr,
        arrow: bool,
        env: &Env<'a>,
    ) -> Lowered<(Typed, usize)> {
        let origin = self.origin(base);
        let owner = if let (Ty::Pointer(inner), true) = (&object.ty, arrow) { inner } else { &object.ty };
        if self.is_unknown_on_host(base, owner) {
            self.set_aside(base, object);
            return fail_on_host(base.span);
        }
        if arrow {
            for _ in 0..MOST_ARROWS {
                let Ty::Record(_) = object.ty else { break };
                let Some(next) = self.operator_call(base, "->", &[&object], env)? else { break };
                object = next;
            }
            object = self.dereference(object, origin)?;
        }
        match &object.ty {
            &Ty::Record(record) => Ok((self.place(object, origin)?, record)),
            Ty::Opaque(_) => self.measure(&object.ty, base.span).and(fail(base.span, "")),
            _ if let Ir::Gap(gap) = object.ir => Err(gap.reason),
            Ty::Foreign => fail(base.span, format!("the type of `{base}` is not defined in this tree")),
            other => {
                self.doubts.wants_class |= !self.frame.is_testing;
                self.invalid(base.span, format!("`{base}` is a `{}`, which has no members", self.describe(other)))
            }
        }
    }

    pub(super) fn dereference(&mut self, pointer: Typed, origin: OriginId) -> Lowered<Typed> {
        let span = self.code.origins[origin as usize].span;
        match self.rvalue(pointer)? {
            Typed { ir, ty: Ty::Pointer(inner), .. } => {
                self.require(*inner.plain() != Ty::Void, span, "a `void*` leads to nothing")?;
                Ok(Typed::at(ir, (*inner).clone(), origin))
            }
            function @ Typed { ty: Ty::Function, .. } => Ok(function),
            Typed { ir: Ir::Gap(gap), .. } => Err(gap.reason),
            Typed { ty, .. } => {
                self.misused(&[&ty], span, format!("this is a `{}`, and not a pointer", self.describe(&ty)))
            }
        }
    }

    pub(super) fn member_access(
        &mut self,
        expr: &'a Expr,
        base: &'a Expr,
        arrow: bool,
        name: &'a Segment,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        if let (Some(coordinate), Some(axis)) =
            (self.coordinate(base, env), ["x", "y", "z"].iter().position(|axis| name.name == *axis))
        {
            return Ok(Typed::value(Ir::Coordinate(coordinate, axis as u8), Ty::Scalar(Scalar::U32)));
        }
        let (object, origin) = (self.expression(base, env)?, self.origin(expr));
        match object.ty {
            Ty::Foreign if !arrow => return Ok(object),
            Ty::Scalar(scalar) if scalar.held() == Scalar::F8 && name.name == "__x" => {
                return Ok(Typed { ty: Ty::Scalar(Scalar::U8), ..self.place(object, origin)? });
            }
            _ => {}
        }
        let (object, record) = self.object(object, base, arrow, env)?;
        match self.member(record, name.name) {
            Some(Meaning::Entities(found)) if found[0].decl.specs.is_static || found[0].decl.variable().is_none() => {
                self.value_meant(Meaning::Entities(found), name, origin, env)
            }
            Some(Meaning::Entities(found)) => self.field_of(object, found[0].env.record, name, origin),
            _ => self.field_of(object, None, name, origin),
        }
    }

    /// `owner` is the class in which lookup found the name.
    pub(super) fn field_of(
        &mut self,
        object: Typed,
        owner: Option<usize>,
        name: &Segment,
        origin: OriginId,
    ) -> Lowered<Typed> {
        let Ty::Record(record) = object.ty else {
            return fail(name.span, "the object that this belongs to is not known");
        };
        let within = owner.and_then(|owner| Some((owner, self.base_offset(record, owner, name.span)?)));
        let (owner, start) = within.unwrap_or((record, 0));
        let Some(field) = self.field(owner, &|field| field.name == name.name, name.span)? else {
            let declared = &self.records[record].entity;
            let is_vector = declared.decl.span.file == FileId::PRELUDE && declared.env.context.scope == ScopeId::GLOBAL;
            self.doubts.wants_class |= is_vector && !self.frame.is_testing;
            let text = format!("`{}` has no field `{}`", self.describe(&object.ty), name.name);
            return if self.has_all_members(record) { self.invalid(name.span, text) } else { fail(name.span, text) };
        };
        let mut typed = field_at(object.ir.plus(start), &field, origin);
        if !field.is_reference() {
            let is_mutable = field.decl.is_some_and(|decl| decl.specs.is_mutable);
            let inherited = object.qualifiers.without(if is_mutable { Qualifiers::CONST } else { Qualifiers::NONE });
            typed.qualifiers = typed.qualifiers.with(inherited);
            typed.category = if object.category == Category::Lvalue { Category::Lvalue } else { Category::Expiring };
        }
        match field.bits {
            Some(bits) => self.bit_field(typed, field.offset, bits, origin),
            None => Ok(typed),
        }
    }

    /// The value of a bit-field, read from the smallest aligned word around it. It cannot be assigned to.
    fn bit_field(&mut self, field: Typed, offset: u32, bits: Bits, origin: OriginId) -> Lowered<Typed> {
        let span = self.code.origins[origin as usize].span;
        let shift_in = |word: Scalar| 8 * (offset % word.size()) + bits.shift;
        let holds = |word: &Scalar| shift_in(*word) + bits.width <= 8 * word.size();
        let words = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64];
        let (Some(word), Some(number)) = (words.into_iter().find(holds), field.ty.number()) else {
            return fail(span, "this bit-field is not followed");
        };
        let start = match field.ir {
            Ir::Local(slot, at) => Ir::Local(slot, at - offset % word.size()),
            address => Ir::Offset(Box::new(address), Box::new(Ir::Const(-1)), (offset % word.size()).into()),
        };
        self.accessed(&start, &Ty::Scalar(word), origin)?;
        let wide = if number.is_unsigned() { Scalar::U64 } else { Scalar::I64 };
        let shifted =
            |op, value, by: u32| Ir::Binary(op, wide, Box::new(value), Box::new(Ir::Const(by.into())), origin);
        let top = shifted(BinaryOp::Shl, Ir::load(start, Shape::of(word), origin), 64 - shift_in(word) - bits.width);
        // In arithmetic it is an `int` wherever that holds it.
        let is_int = matches!(field.ty, Ty::Scalar(scalar) if scalar > Scalar::I32 && bits.width + u32::from(scalar.is_unsigned()) <= 32);
        let ty = if is_int { Ty::Scalar(Scalar::I32) } else { field.ty };
        Ok(Typed::named(shifted(BinaryOp::Shr, top, 64 - bits.width), &ty.qualified(field.qualifiers)))
    }

    /// Calls a method on an object. A virtual one is followed where it has one possible target.
    pub(super) fn dispatch(
        &mut self,
        callee: Callee<'a>,
        object: Typed,
        args: Vec<Arg<'a>>,
        origin: OriginId,
    ) -> Lowered<Typed> {
        let (name, span) = (callee.entity.decl.bare(), self.code.origins[origin as usize].span);
        let is_own_variable = matches!(object.ir, Ir::Local(_, 0));
        let record = match object.ty {
            Ty::Record(record) if !is_own_variable && !self.frame.is_unevaluated && self.is_virtual(record, name) => {
                record
            }
            _ => return self.invoke(callee, Some(object), args, origin),
        };
        let (index, unit) = (&self.model.index, callee.env.context.unit);
        let overrides = |dependent: &crate::model::ItemId| {
            index.item(*dependent).inner.is_some_and(|scope| !index.declared(scope, name).is_empty())
        };
        let dependents: Vec<_> = self.records[record]
            .entity
            .item
            .into_iter()
            .flat_map(|item| index.derived(item))
            .filter(overrides)
            .collect();
        match dependents[..] {
            [] => self.invoke(callee, Some(object), args, origin),
            [dependent] if !self.has_definition(&callee) => {
                let dependent = self.entity(dependent, unit);
                // A template has one instance that derives from this class, if its own arguments are the base's.
                let own = self.records[record].args.clone();
                let own = if dependent.decl.template().len() == own.len() { own } else { Vec::new() };
                let dependent = self.instantiate_record(&[dependent], own, span)?;
                let is_dependent = self.base_offset(dependent, record, span).is_some();
                let Some(Meaning::Entities(found)) = self.member(dependent, name).filter(|_| is_dependent) else {
                    return fail(span, format!("it is not known which override of `{name}` this calls"));
                };
                let object = Typed {
                    ir: self.related_address(object.ir, record, dependent, span),
                    ty: Ty::Record(dependent),
                    ..object
                };
                let (callee, _) = self.choose(&found, &[], Some(&object), &args, span)?;
                self.invoke(callee, Some(object), args, origin)
            }
            _ => fail(span, format!("it is not known which override of `{name}` this calls")),
        }
    }

    fn is_virtual(&mut self, record: usize, name: ustr::Ustr) -> bool {
        self.members(record).iter().any(|member| member.specs.is_virtual && member.bare() == name)
            || self.bases(record).into_iter().any(|base| self.is_virtual(base, name))
    }
}

pub(super) fn field_at(object: Ir, field: &Field, origin: OriginId) -> Typed {
    let at = object.plus(field.offset);
    Typed::at(if field.is_reference() { load_address(at) } else { at }, field.declared.clone(), origin)
}
