//! Conversions: casts, what happens to an argument, and the constructors and functions that make one type of another.

use std::cmp::Ordering;

use super::call::{Arg, Callee};
use super::overload::{Attempt, Passed};
use super::template::Deduction;
use super::{Category, Entity, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::{Intrinsic, Ir, OriginId};
use crate::machine::run::arith;
use crate::machine::{Array, Lanes, Space};
use crate::model::typing::{self, Fit, Operand, Rank};
use crate::source::{FileId, Span};
use crate::syntax::*;

/// A constructor or a conversion function, how its operand fits it, and how its result fits what is wanted.
struct Converter<'a> {
    callee: Callee<'a>,
    before: Fit<usize>,
    after: Fit<usize>,
}

impl Converter<'_> {
    fn compare(&self, other: &Self) -> Ordering {
        let is_template = |one: &Self| !one.callee.entity.decl.template().is_empty();
        let by = |own: &Fit<usize>, others| own.compare(others).unwrap_or(Ordering::Equal);
        by(&self.before, &other.before)
            .then(by(&self.after, &other.after))
            .then(is_template(self).cmp(&is_template(other)))
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn cast(
        &mut self,
        expr: &'a Expr,
        written: &'a Type,
        operand: &'a Expr,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let origin = self.origin(expr);
        if let (ExprKind::List(items), Type::Named(path)) = (&operand.kind, written) {
            return self.construct_named(expr, path, items, env);
        }
        let ty = self.full_type(written, env)?;
        if matches!(operand.kind, ExprKind::List(_)) {
            let mut ty = ty.plain().clone();
            return Ok(Typed::value(self.initializer(&mut ty, operand, env)?, ty));
        }
        let typed = if ty.is_reference() { self.target(operand, env)? } else { self.expression(operand, env)? };
        if let (Some(Scalar::U64 | Scalar::I64), Ty::Pointer(element), false) =
            (typed.ty.number(), ty.plain(), ty.is_reference() || self.route().is_some())
        {
            let array = self.array(operand.written(self.model.sources), Space::Global, element, expr.span);
            let (array, value) = (Array { extents: Vec::new(), ..array }, self.rvalue(typed)?.ir);
            let is_constant = self.fold(&value).is_some();
            return Ok(Typed::value(
                if is_constant {
                    value
                } else {
                    Ir::Intrinsic(Intrinsic::AsPointer(array.into()), vec![value], origin)
                },
                ty,
            ));
        }
        if let (Ty::Pointer(from), Ty::Pointer(to)) = (typed.ty.plain(), ty.plain())
            && *from.plain() == Ty::Void
            && let Some(record) = self.described_record(to, expr.span).filter(|own| !self.code.casts.contains(own))
        {
            self.code.casts.push(record);
        }
        if !ty.is_reference() {
            return Ok(Typed::value(self.converted(typed, ty.plain(), true, expr.span)?, ty));
        }
        let address = match (&typed.ty, ty.plain()) {
            (Ty::Record(from), Ty::Record(to)) if typed.place.is_some() => {
                self.related_address(typed.ir, *from, *to, expr.span)
            }
            _ if typed.place.is_some() => typed.ir,
            _ => self.pass(Arg::Typed(typed), &ty, origin)?,
        };
        Ok(Typed::result(address, ty, origin))
    }

    /// The address of an object as that of its base, or of the class that it is a base of.
    pub(super) fn related_address(&mut self, address: Ir, from: usize, to: usize, span: Span) -> Ir {
        match (self.base_offset(from, to, span), self.base_offset(to, from, span)) {
            (Some(offset), _) => address.plus(offset),
            (_, Some(offset @ 1..)) => Ir::Offset(Box::new(address), Box::new(Ir::Const(-1)), offset.into()),
            _ => address,
        }
    }

    pub(super) fn scalar_conversion(&mut self, ir: Ir, from: Scalar, to: Scalar) -> Ir {
        let (from, to) = (from.held(), to.held());
        let converted = |value| arith::convert(from, to, &Lanes::Same(value)).get(0);
        match ir {
            _ if arith::keeps_value(from, to) => ir,
            Ir::Const(value) => Ir::Const(converted(value)),
            Ir::Named(name, value) => Ir::Named(name, converted(value)),
            // A comparison shows the search for an example that this is a switch.
            _ if to == Scalar::Bool && !from.is_float() => {
                Ir::Binary(BinaryOp::Ne, from, Box::new(ir), Box::new(Ir::Const(0)), self.origin_at(Span::default()))
            }
            _ => Ir::Convert(from, to, Box::new(ir)),
        }
    }

    /// The value, as another type.
    pub fn convert(&mut self, typed: Typed, to: &Ty, span: Span) -> Lowered<Ir> {
        // A condition may use an `explicit operator bool`.
        self.converted(typed, to.plain(), *to.plain() == Ty::Scalar(Scalar::Bool), span)
    }

    fn converted(&mut self, typed: Typed, to: &Ty, is_explicit: bool, span: Span) -> Lowered<Ir> {
        if let Some(converted) = self.conversion_on_host(&typed, to) {
            return converted;
        }
        match (&typed.ty, to) {
            (_, Ty::Void) => Ok(typed.ir),
            (Ty::Array(..), Ty::Array(..)) if let Some(origin) = typed.place => {
                Ok(Ir::load(typed.ir.clone(), self.accessed(&typed.ir, to, origin)?, origin))
            }
            (from, _) if from == to && !matches!(to, Ty::Array(..)) => Ok(self.rvalue(typed)?.ir),
            (Ty::Foreign, _) | (_, Ty::Foreign) => Ok(self.foreign(&Ty::Foreign, vec![typed], span)?.ir),
            // What is not known is not known as any type.
            _ if matches!(typed.ir, Ir::Gap(_) | Ir::Intrinsic(Intrinsic::Data, ..)) && typed.place.is_none() => {
                Ok(typed.ir)
            }
            (Ty::Record(from), Ty::Record(base)) if let Some(offset) = self.base_offset(*from, *base, span) => {
                let whole = self.place(typed, 0)?;
                Ok(self.rvalue(Typed { ir: whole.ir.plus(offset), ty: to.clone(), ..whole })?.ir)
            }
            (_, Ty::Opaque(_)) => self.measure(to, span).and(Ok(Ir::Undefined)),
            (Ty::Record(_), _) | (_, Ty::Record(_)) => self.nested(span, |this| {
                let made = this.converted_by_user(typed, to, is_explicit, span)?;
                this.convert(made, to, span)
            }),
            _ => {
                let value = self.rvalue(typed)?;
                if let (Ty::Pointer(from), Ty::Pointer(to)) = (&value.ty, to)
                    && let (Ty::Record(from), Ty::Record(to)) = (from.plain(), to.plain())
                {
                    return Ok(self.related_address(value.ir, *from, *to, span));
                }
                match (value.ty.scalar(), to.scalar()) {
                    (Some(from), Some(to)) => Ok(self.scalar_conversion(value.ir, from, to)),
                    _ => self.cannot_convert(&value.ty, to, span),
                }
            }
        }
    }

    fn cannot_convert<T>(&mut self, from: &Ty, to: &Ty, span: Span) -> Lowered<T> {
        self.misused(&[from, to], span, format!("a `{}` cannot be made a `{}`", self.describe(from), self.describe(to)))
    }

    /// Calls the constructor or the conversion function that leads to a type.
    fn converted_by_user(&mut self, typed: Typed, to: &Ty, is_explicit: bool, span: Span) -> Lowered<Typed> {
        let (operand, origin) = (typed.operand(), typed.place.unwrap_or_else(|| self.origin_at(span)));
        let mut found = self.converter(&operand, to, is_explicit, span)?;
        // What is initialised with brackets comes here too.
        if found.is_none() && !is_explicit {
            found = self.converter(&operand, to, true, span)?;
        }
        match (found.map(|found| found.0), to.plain()) {
            (Some(callee), Ty::Record(record))
                if callee.entity.decl.function().is_some_and(|function| function.role == Role::Constructor) =>
            {
                let made = self.temporary(*record, origin, |this, address| {
                    this.call_constructor(callee, address, *record, vec![Arg::Typed(typed)], origin)
                });
                Ok(Typed::value(made?, to.plain().clone()))
            }
            (Some(callee), _) => {
                self.place(typed, origin).and_then(|object| self.invoke(callee, Some(object), Vec::new(), origin))
            }
            (None, Ty::Record(record))
                if self.records[*record].entity.decl.span.file == FileId::PRELUDE && !self.frame.is_testing =>
            {
                let opaque =
                    Ir::Intrinsic(Intrinsic::Opaque("a conversion".into()), vec![self.rvalue(typed)?.ir], origin);
                Ok(Typed::value(opaque, to.plain().clone()))
            }
            (None, _) => self.cannot_convert(&typed.ty, to, span),
        }
    }

    /// The constructor or the conversion function that makes one type of another, and how well it does.
    pub(super) fn converter(
        &mut self,
        from: &Operand<usize>,
        to: &Ty,
        is_explicit: bool,
        span: Span,
    ) -> Lowered<Option<(Callee<'a>, Fit<usize>)>> {
        let is_allowed = |entity: &Entity| is_explicit || !entity.decl.specs.explicit;
        let mut all = Vec::new();
        if let (Ty::Record(record), false) = (to.plain(), matches!(to, Ty::Reference(_))) {
            let found: Vec<Entity<'a>> =
                self.constructors(*record).iter().filter(|entity| is_allowed(entity)).cloned().collect();
            let args = [Passed::Operand(from.clone())];
            let trials =
                self.trials(&found, Attempt { explicit: &[], object: None, args: &args, by_user: is_explicit, span });
            if trials.iter().any(|trial| trial.candidate.is_viable()) {
                let (callee, _) = self.pick(trials, &found, span)?;
                let before = callee.declared.first().map_or(Fit::Any, |param| typing::standard_fit(self, from, param));
                all.push(Converter { callee, before, after: Fit::of(Rank::Exact, to) });
            }
        }
        if let (Ty::Record(record), false) = (from.ty.plain(), is_explicit && !all.is_empty()) {
            for entity in self.conversions(*record).into_iter().filter(is_allowed) {
                all.extend(self.substituted(|this| this.conversion_to(entity, &from.ty, Some(to), span))?.flatten());
            }
        }
        let best = self.best_converter(all, span)?;
        Ok(best.map(|best| (best.callee.clone(), best.after.after(std::ptr::from_ref(best.callee.entity.decl).addr()))))
    }

    fn best_converter(&mut self, mut all: Vec<Converter<'a>>, span: Span) -> Lowered<Option<Converter<'a>>> {
        let is_best =
            |one: &Converter<'a>| all.iter().all(|other| std::ptr::eq(one, other) || one.compare(other).is_lt());
        match all.iter().position(is_best) {
            None if !all.is_empty() => fail(span, "it is not known which of several conversions is meant here"),
            best => Ok(best.map(|at| all.swap_remove(at))),
        }
    }

    /// The conversion functions of a class, and those of its bases that it does not hide.
    fn conversions(&mut self, record: usize) -> Vec<Entity<'a>> {
        let mut all = self
            .own_members(record, |member| member.function().is_some_and(|function| function.role == Role::Conversion));
        let own: Vec<_> = all.iter().map(|entity| entity.decl.bare()).collect();
        for base in self.bases(record) {
            all.extend(self.conversions(base).into_iter().filter(|entity| !own.contains(&entity.decl.bare())));
        }
        all
    }

    /// A conversion function, if it leads to `wanted`; or with none, to a number or a pointer.
    fn conversion_to(
        &mut self,
        entity: Entity<'a>,
        object: &Ty,
        wanted: Option<&Ty>,
        span: Span,
    ) -> Lowered<Option<Converter<'a>>> {
        let Some(function) = entity.decl.function() else { return Ok(None) };
        let mut deduction = Deduction::new(entity.decl.template(), &[]).within(entity.env.context);
        wanted.into_iter().for_each(|wanted| deduction.match_argument(self, &function.returns, wanted.plain()));
        let (bounds, env) = self.finish(&entity, deduction, span)?;
        self.check_constraints(entity.decl, &env, span)?;
        let result = self.full_type(&function.returns, &env)?;
        let after = match wanted {
            Some(wanted) => typing::standard_fit(self, &Operand::of(result), wanted),
            None if result.decayed().scalar().is_some() => Fit::Any,
            None => Fit::No,
        };
        // An `explicit` one has to give the very type.
        let fits = after.rank().is_some_and(|rank| rank == Rank::Exact || !entity.decl.specs.explicit);
        let (before, callee) = (typing::object_fit(object, function), self.callee(entity, bounds, env)?);
        Ok((fits && before.rank().is_some()).then_some(Converter { callee, before, after }))
    }

    /// The value; for a class that converts to a number or a pointer, that.
    pub(super) fn class_as_scalar(&mut self, typed: Typed, span: Span) -> Lowered<Typed> {
        let Ty::Record(record) = typed.ty else { return self.rvalue(typed) };
        let mut all = Vec::new();
        for entity in self.conversions(record).into_iter().filter(|entity| !entity.decl.specs.explicit) {
            all.extend(self.substituted(|this| this.conversion_to(entity, &typed.full_type(), None, span))?.flatten());
        }
        let Some(best) = self.best_converter(all, span)? else { return self.rvalue(typed) };
        let origin = typed.place.unwrap_or_else(|| self.origin_at(span));
        let object = self.place(typed, origin)?;
        self.invoke(best.callee, Some(object), Vec::new(), origin).and_then(|result| self.rvalue(result))
    }

    /// What is passed for an argument: its value, or for a reference, an address.
    pub(super) fn pass(&mut self, arg: Arg<'a>, declared: &Ty, origin: OriginId) -> Lowered<Ir> {
        let (span, ty) = (self.code.origins[origin as usize].span, declared.plain());
        let may_write = matches!(declared, Ty::Reference(_)) && !declared.qualifiers().is_const;
        // A temporary is bound whole, and not cut down to its base.
        let arg = match (arg, ty) {
            (Arg::Typed(typed), Ty::Record(base))
                if declared.is_reference()
                    && matches!(typed.ty, Ty::Record(own) if self.base_offset(own, *base, span).is_some()) =>
            {
                Arg::Typed(self.place(typed, origin)?)
            }
            (arg, _) => arg,
        };
        let value = match arg {
            Arg::Typed(typed) if declared.is_reference() && typed.place.is_some() => match (&typed.ty, ty) {
                (from, to) if from == to || matches!((from, to), (Ty::Array(..), Ty::Array(..))) => return Ok(typed.ir),
                (Ty::Record(from), Ty::Record(to)) if let Some(offset) = self.base_offset(*from, *to, span) => {
                    return Ok(typed.ir.plus(offset));
                }
                (Ty::Record(_), _) if may_write => {
                    let referred = self.converted_by_user(typed, declared, false, span)?;
                    return Ok(self.place(referred, origin)?.ir);
                }
                (from, to) if may_write && from.scalar().is_some() && from.scalar() == to.scalar() => {
                    return Ok(typed.ir);
                }
                _ => self.convert(typed, ty, span)?,
            },
            Arg::Typed(typed) if may_write && typed.category == Category::Lvalue => {
                return fail(span, "what this reference is bound to is not understood");
            }
            Arg::Typed(Typed { ir, ty: Ty::Array(..), place: None, .. }) if matches!(ty, Ty::Array(..)) => ir,
            Arg::Typed(typed) => self.convert(typed, ty, span)?,
            Arg::List(list, env) => self.initializer(&mut ty.clone(), list, &env)?,
        };
        if declared.is_reference() { Ok(self.place(Typed::value(value, ty.clone()), origin)?.ir) } else { Ok(value) }
    }
}
