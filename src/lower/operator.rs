//! Operators, built in and overloaded.

use super::expr::load_address;
use super::{Category, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::{Intrinsic, Ir, OriginId, Shape};
use crate::model::Formula;
use crate::model::typing::{self, Fit};
use crate::source::{FileId, Span};
use crate::syntax::{BinaryOp, Expr, ExprKind, NAMELESS, Scalar, UnaryOp};

fn is_record(typed: &Typed) -> bool {
    matches!(typed.ty, Ty::Record(_))
}

/// Whether an operator may be overloaded for it.
fn is_users(typed: &Typed) -> bool {
    matches!(typed.ty, Ty::Record(_) | Ty::Enum(_))
}

fn is_assignable(typed: &Typed) -> bool {
    (typed.category == Category::Lvalue || is_record(typed))
        && !typed.qualifiers.is_const
        && !matches!(typed.ty, Ty::Array(..))
}

impl<'a> Lowerer<'a> {
    pub(super) fn unary(&mut self, expr: &'a Expr, op: UnaryOp, operand: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let operand = if op == UnaryOp::Address { self.target(operand, env)? } else { self.expression(operand, env)? };
        let (origin, zero) = (self.origin(expr), Typed::number(0, Scalar::I32));
        if is_users(&operand) && op != UnaryOp::Address {
            let count = if matches!(op, UnaryOp::Step { after: true, .. }) { 2 } else { 1 };
            if let Some(result) = self.operator_call(expr, op.text(), &[&operand, &zero][..count], env)? {
                return Ok(result);
            }
        }
        match op {
            UnaryOp::Address if operand.ty == Ty::Function && operand.place.is_none() => Ok(operand),
            UnaryOp::Address => self
                .place(operand, origin)
                .map(|place| Typed::value(place.ir, place.ty.qualified(place.qualifiers).pointer())),
            UnaryOp::Deref => {
                self.arithmetic_operand(operand, expr.span).and_then(|pointer| self.dereference(pointer, origin))
            }
            // Zero has a sign too.
            UnaryOp::Negate
                if let (Ir::Const(bits), Ty::Scalar(Scalar::F32 | Scalar::F64)) = (&operand.ir, &operand.ty) =>
            {
                Ok(Typed::value(Ir::Const(bits ^ i64::MIN), operand.ty))
            }
            UnaryOp::Plus => self.built_in(expr, BinaryOp::Add, zero, operand),
            UnaryOp::Negate => self.built_in(expr, BinaryOp::Sub, zero, operand),
            UnaryOp::Complement => self.built_in(expr, BinaryOp::BitXor, operand, Typed::number(-1, Scalar::I32)),
            UnaryOp::Not => {
                self.check_operands(BinaryOp::And, &operand, &zero, expr.span)?;
                let test = Typed::value(
                    self.convert(operand, &Ty::Scalar(Scalar::Bool), expr.span)?,
                    Ty::Scalar(Scalar::Bool),
                );
                self.binary(expr, BinaryOp::Eq, test, zero, env)
            }
            UnaryOp::Step { up, after } => self.update(
                expr,
                if up { BinaryOp::Add } else { BinaryOp::Sub },
                operand,
                Typed::number(1, Scalar::I32),
                after,
                env,
            ),
        }
    }

    /// The value; for a class or an enum, what it converts to.
    pub(super) fn arithmetic_operand(&mut self, typed: Typed, span: Span) -> Lowered<Typed> {
        let value = self.class_as_scalar(typed, span)?;
        Ok(Typed { ty: value.ty.arithmetic(), ..value })
    }

    pub(super) fn binary(
        &mut self,
        expr: &'a Expr,
        op: BinaryOp,
        left: Typed,
        right: Typed,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        if op == BinaryOp::Comma {
            let category = if right.category == Category::Zero { Category::Temporary } else { right.category };
            return Ok(Typed { ir: Ir::Sequence(vec![left.ir, right.ir]), category, ..right });
        }
        if is_users(&left) || is_users(&right) {
            if let Some(result) = self.operator_call(expr, op.text(), &[&left, &right], env)? {
                return Ok(result);
            }
            // Since C++20, `==` stands in for `!=`.
            if op == BinaryOp::Ne
                && is_record(&left)
                && is_record(&right)
                && let Some(equal) = self.operator_call(expr, "==", &[&left, &right], env)?
            {
                return self.built_in(expr, BinaryOp::Eq, equal, Typed::number(0, Scalar::I32));
            }
        }
        self.built_in(expr, op, left, right)
    }

    /// Whether the language has an operator for operands of these types, none of which is a class.
    fn is_defined(op: BinaryOp, left: &Typed, right: &Typed) -> bool {
        use BinaryOp::*;
        let is_scoped = |typed: &Typed| matches!(typed.ty, Ty::Enum(own) if own.is_scoped);
        let is_whole = |typed: &Typed| typed.ty.number().is_some_and(|number| !number.is_float());
        let is_address = |typed: &Typed| typed.ty.number().is_none();
        match (op, is_address(left), is_address(right)) {
            _ if is_scoped(left) || is_scoped(right) => op.compares() && left.ty == right.ty,
            (And | Or, ..) => true,
            (Rem | Shl | Shr | BitAnd | BitOr | BitXor, ..) => is_whole(left) && is_whole(right),
            (_, false, false) => true,
            (Add | Sub, true, false) => is_whole(right),
            (Add, false, true) => is_whole(left),
            (_, true, true) => op == Sub || op.compares(),
            _ => matches!(op, Eq | Ne) && (left.category == Category::Zero || right.category == Category::Zero),
        }
    }

    fn check_operands(&mut self, op: BinaryOp, left: &Typed, right: &Typed, span: Span) -> Lowered<()> {
        let is_checked = self.frame.is_testing && [left, right].iter().all(|typed| typed.decayed().scalar().is_some());
        self.require(!is_checked || Self::is_defined(op, left, right), span, "this operator does not take these types")
    }

    fn built_in(&mut self, expr: &'a Expr, op: BinaryOp, left: Typed, right: Typed) -> Lowered<Typed> {
        let (left, right) = (self.host_number(left), self.host_number(right));
        let (span, origin) = (expr.span, self.origin(expr));
        if (left.ty == Ty::Foreign || right.ty == Ty::Foreign) && !matches!(op, BinaryOp::And | BinaryOp::Or) {
            return self.foreign(&Ty::Foreign, vec![left, right], span);
        }
        self.check_operands(op, &left, &right, span)?;
        if matches!(op, BinaryOp::And | BinaryOp::Or) {
            return self.logic(op, left, right, span, origin);
        }
        let has_class = is_record(&left) || is_record(&right);
        let (left, right) = (self.arithmetic_operand(left, span)?, self.arithmetic_operand(right, span)?);
        if has_class {
            self.check_operands(op, &left, &right, span)?;
        }
        let is_builtin = |this: &Self, typed: &Typed| matches!(typed.ty, Ty::Record(record) if this.records[record].entity.decl.span.file == FileId::PRELUDE);
        match (op, &left.ty, &right.ty) {
            (BinaryOp::Add, Ty::Pointer(_), Ty::Scalar(_)) => self.offset(left, right, 1, span),
            (BinaryOp::Add, Ty::Scalar(_), Ty::Pointer(_)) => self.offset(right, left, 1, span),
            (BinaryOp::Sub, Ty::Pointer(_), Ty::Scalar(_)) => self.offset(left, right, -1, span),
            (BinaryOp::Sub, Ty::Pointer(element), Ty::Pointer(_)) => {
                let size = Ir::Const(self.measure(element, span)?.0.into());
                let bytes = Ir::Binary(op, Scalar::I64, Box::new(left.ir), Box::new(right.ir), origin);
                Ok(Typed::value(
                    Ir::Binary(BinaryOp::Div, Scalar::I64, Box::new(bytes), Box::new(size), origin),
                    Ty::Scalar(Scalar::I64),
                ))
            }
            // Arithmetic on the toolkit's vectors, such as `half2`, goes lane by lane and touches nothing.
            _ if is_builtin(self, &left) || is_builtin(self, &right) => {
                if self.frame.is_testing {
                    return fail(
                        span,
                        format!("it is not known whether the toolkit has `{}` for these types", op.text()),
                    );
                }
                let ty = if op.compares() {
                    Ty::Scalar(Scalar::Bool)
                } else if is_record(&left) {
                    left.ty.clone()
                } else {
                    right.ty.clone()
                };
                let formula = [
                    (BinaryOp::Add, Formula::Add),
                    (BinaryOp::Sub, Formula::Sub),
                    (BinaryOp::Mul, Formula::Mul),
                    (BinaryOp::Div, Formula::Div),
                ];
                let formula = formula.into_iter().find(|row| row.0 == op);
                let pair = formula
                    .and_then(|(_, formula)| self.pairwise(formula, &[left.clone(), right.clone()], &ty, origin));
                Ok(pair.unwrap_or_else(|| {
                    Typed::value(
                        Ir::Intrinsic(Intrinsic::Opaque(op.text().into()), vec![left.ir, right.ir], origin),
                        ty,
                    )
                }))
            }
            _ => {
                let number = |ty: &Ty| if let Ty::Scalar(scalar) = ty { Some(*scalar) } else { ty.scalar() };
                let (Some(first), Some(second)) = (number(&left.ty), number(&right.ty)) else {
                    let text = format!(
                        "`{}` is not defined for `{}` and `{}`",
                        op.text(),
                        self.describe(&left.ty),
                        self.describe(&right.ty)
                    );
                    return self.misused(&[&left.ty, &right.ty], span, text);
                };
                let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                let scalar = if is_shift { first.promoted() } else { first.common(second) };
                if scalar.is_float()
                    && (is_shift || matches!(op, BinaryOp::Rem | BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor))
                {
                    return self.invalid(span, format!("`{}` is not defined for a `{}`", op.text(), scalar.name()));
                }
                let right = if is_shift { right.ir } else { self.scalar_conversion(right.ir, second, scalar) };
                let left = self.scalar_conversion(left.ir, first, scalar);
                let are_literals = matches!((&left, &right), (Ir::Const(_), Ir::Const(_)));
                let ir = Ir::Binary(op, scalar.held(), Box::new(left), Box::new(right), origin);
                let ir = if are_literals { self.fold(&ir).map_or(ir, Ir::Const) } else { ir };
                Ok(Typed::value(ir, Ty::Scalar(if op.compares() { Scalar::Bool } else { scalar })))
            }
        }
    }

    fn offset(&mut self, pointer: Typed, index: Typed, sign: i64, span: Span) -> Lowered<Typed> {
        let Ty::Pointer(element) = &pointer.ty else {
            return self.misused(&[&pointer.ty], span, format!("a `{}` cannot be indexed", self.describe(&pointer.ty)));
        };
        self.require(*element.plain() != Ty::Void, span, "a `void*` has no elements")?;
        if index.ty.number().is_some_and(Scalar::is_float) {
            return self.invalid(span, format!("a `{}` cannot be an index", self.describe(&index.ty)));
        }
        let stride = sign * i64::from(self.measure(element, span)?.0);
        let ir = match (pointer.ir, self.convert(index, &Ty::Scalar(Scalar::I64), span)?) {
            (local @ Ir::Local(..), Ir::Const(index @ 0..0x1_0000)) if (0..0x1000).contains(&stride) => {
                local.plus((index * stride) as u32)
            }
            (base, index) => Ir::Offset(Box::new(base), Box::new(index), stride),
        };
        Ok(Typed::value(ir, pointer.ty))
    }

    pub(super) fn index(&mut self, expr: &'a Expr, base: Typed, index: Typed) -> Lowered<Typed> {
        if base.ty == Ty::Foreign {
            return Ok(Typed { ir: Ir::Sequence(vec![self.rvalue(index)?.ir, base.ir]), ..base });
        }
        if let Ty::Record(record) = base.ty {
            let env = self.records[record].env.clone();
            if let Some(result) = self.operator_call(expr, "[]", &[&base, &index], &env)? {
                return Ok(result);
            }
        }
        // `i[p]` is `p[i]`.
        let is_swapped = base.ty.number().is_some() && matches!(index.ty, Ty::Pointer(_) | Ty::Array(..));
        let (base, index) = if is_swapped { (index, base) } else { (base, index) };
        let (origin, base) = (self.origin(expr), self.arithmetic_operand(base, expr.span)?);
        let address = match base {
            Typed { ir: Ir::Gap(gap), ty: Ty::Scalar(_), .. } => return Err(gap.reason),
            Typed { ty: Ty::Opaque(_), .. } => return self.measure(&base.ty, expr.span).and(Ok(base)),
            _ => self.offset(base, index, 1, expr.span)?,
        };
        self.dereference(address, origin)
    }

    fn logic(&mut self, op: BinaryOp, left: Typed, right: Typed, span: Span, origin: OriginId) -> Lowered<Typed> {
        let truth = Ty::Scalar(Scalar::Bool);
        let (left, right) = (self.convert(left, &truth, span)?, self.convert(right, &truth, span)?);
        let decided = Ir::Const((op == BinaryOp::Or).into());
        let ir = match (self.fold(&left), op) {
            (Some(known), _) => {
                if (known != 0) == (op == BinaryOp::And) {
                    right
                } else {
                    decided
                }
            }
            _ if right.is_pure() => Ir::Binary(op, Scalar::Bool, Box::new(left), Box::new(right), origin),
            // The left side stays a part of the result, so that formulas know both sides of a guard.
            (None, _) => {
                let mut code = Vec::new();
                let left = self.held(left, Shape::of(Scalar::Bool), &mut code);
                let (yes, no) = if op == BinaryOp::And { (right, decided) } else { (decided, right) };
                let right = self.either(left.clone(), yes, no, Shape::of(Scalar::Bool), origin);
                code.push(Ir::Binary(op, Scalar::Bool, Box::new(left), Box::new(right), origin));
                Ir::Sequence(code)
            }
        };
        Ok(Typed::value(ir, truth))
    }

    /// The value of whichever side a test picks; only that side runs.
    fn either(&mut self, test: Ir, yes: Ir, no: Ir, shape: Shape, origin: OriginId) -> Ir {
        if yes.is_pure_after(&test) && no.is_pure_after(&test) && shape.scalar.is_some() {
            return Ir::Select(Box::new([test, yes, no]));
        }
        let slot = self.slot();
        let store = |value| Ir::Store(Box::new(Ir::Local(slot, 0)), Box::new(value), shape.clone(), origin);
        let declare = Ir::Declare(slot, *NAMELESS, Box::new(Ir::Undefined), shape.clone());
        Ir::Sequence(vec![
            declare,
            Ir::branch(test, store(yes), store(no), origin),
            Ir::load(Ir::Local(slot, 0), shape, origin),
        ])
    }

    pub fn condition(&mut self, test: &'a Expr, env: &Env<'a>) -> Lowered<Ir> {
        if let Some(announced) = self.condition_on_host(test, env) {
            return Ok(announced);
        }
        let typed = self.expression(test, env)?;
        self.convert(typed, &Ty::Scalar(Scalar::Bool), test.span)
    }

    pub(super) fn choice(&mut self, expr: &'a Expr, [test, yes, no]: &'a [Expr; 3], env: &Env<'a>) -> Lowered<Typed> {
        let wants_place = std::mem::take(&mut self.wants_place);
        let (span, origin, test) = (expr.span, self.origin(expr), self.condition(test, env)?);
        let known = self.fold(&test);
        let mut side = |side: &'a Expr, is_dead: bool| {
            let before = self.code.origins.len();
            let typed = self.expression(side, env);
            self.code.origins[before..].iter_mut().for_each(|origin| origin.is_access &= !is_dead);
            typed
        };
        let (yes, no) = match (side(yes, known == Some(0)), side(no, known == Some(1)), known) {
            (Ok(yes), Err(_), Some(1)) => return Ok(yes),
            (Err(_), Ok(no), Some(0)) => return Ok(no),
            (yes, no, _) => (yes?, no?),
        };
        let qualifiers = yes.qualifiers.with(no.qualifiers);
        let are_lvalues = yes.ty == no.ty && yes.category == Category::Lvalue && no.category == Category::Lvalue;
        let category = if are_lvalues { Category::Lvalue } else { Category::Temporary };
        let needs_place = is_record(&yes) || wants_place || matches!(yes.ty, Ty::Array(..));
        if yes.ty == no.ty && yes.place.is_some() && no.place.is_some() && needs_place {
            let address = self.either(test, yes.ir, no.ir, Shape::of(Scalar::U64), origin);
            return Ok(Typed { ir: address, qualifiers, category, place: Some(origin), ..yes });
        }
        let ty = match (yes.decayed(), no.decayed()) {
            (Ty::Void, _) | (_, Ty::Void) => {
                return Ok(Typed::value(Ir::branch(test, yes.ir, no.ir, origin), Ty::Void));
            }
            (first, second) if first == second => first,
            (first, second)
                if let (Ty::Scalar(first), Ty::Scalar(second)) = (first.arithmetic(), second.arithmetic()) =>
            {
                Ty::Scalar(first.common(second))
            }
            (first, second) => {
                match (typing::fit(self, &no.operand(), &first), typing::fit(self, &yes.operand(), &second)) {
                    (Fit::Yes(_), _) => first,
                    (_, Fit::Yes(_)) => second,
                    (Fit::No, Fit::No) if self.frame.is_testing => {
                        return self.invalid(span, "these have no common type");
                    }
                    _ if first.number().is_some() => second,
                    _ => first,
                }
            }
        };
        let (yes, no, shape) = (self.convert(yes, &ty, span)?, self.convert(no, &ty, span)?, self.shape(&ty, span)?);
        let ir = match known {
            Some(known) => {
                if known != 0 {
                    yes
                } else {
                    no
                }
            }
            None => self.either(test, yes, no, shape, origin),
        };
        Ok(if are_lvalues { Typed::named(ir, &ty.qualified(qualifiers)) } else { Typed::value(ir, ty) })
    }

    /// Lowers an expression whose place is needed, if it has one.
    pub(super) fn target(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let outer = std::mem::replace(&mut self.wants_place, matches!(expr.kind, ExprKind::Choice(_)));
        let typed = self.expression(expr, env);
        self.wants_place = outer;
        typed
    }

    pub(super) fn assignment(
        &mut self,
        expr: &'a Expr,
        op: Option<BinaryOp>,
        target: &'a Expr,
        value: &'a Expr,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let target = self.target(target, env)?;
        if matches!(value.kind, ExprKind::List(_)) {
            let value = self.initializer(&mut target.ty.clone(), value, env)?;
            return self.store(target, value, expr.span);
        }
        let value = self.expression(value, env)?;
        let symbol = || format!("{}=", op.map_or("", BinaryOp::text));
        if (is_record(&target) || (is_users(&target) || is_users(&value)) && op.is_some())
            && let Some(result) = self.operator_call(expr, &symbol(), &[&target, &value], env)?
        {
            return Ok(result);
        }
        if self.frame.is_testing && op.is_none() {
            let fits = !matches!(typing::fit(self, &value.operand(), &target.ty), Fit::No);
            self.require(fits && is_assignable(&target), expr.span, "this cannot be assigned")?;
        }
        match op {
            Some(op) => self.update(expr, op, target, value, false, env),
            None => self.convert(value, &target.ty, expr.span).and_then(|value| self.store(target, value, expr.span)),
        }
    }

    pub(super) fn store(&mut self, target: Typed, value: Ir, span: Span) -> Lowered<Typed> {
        let origin = match (target.place, &target.ir) {
            (Some(origin), _) => origin,
            (None, Ir::Gap(gap)) => return Err(gap.reason.clone()),
            (None, _) => return fail(span, "what this assigns to is not understood"),
        };
        if let (Ir::Local(slot, 0), Some(_)) = (&target.ir, target.ty.scalar()) {
            self.frame.assigned.push(*slot);
        }
        let shape = self.accessed(&target.ir, &target.ty, origin)?;
        Ok(Typed::named(Ir::Store(Box::new(target.ir), Box::new(value), shape, origin), &target.ty))
    }

    /// Evaluates something once, now, and returns how to get at its value afterwards.
    pub(super) fn held(&mut self, ir: Ir, shape: Shape, code: &mut Vec<Ir>) -> Ir {
        if matches!(ir, Ir::Const(_) | Ir::Named(..) | Ir::Local(..)) {
            return ir;
        }
        let slot = self.slot();
        code.push(Ir::Declare(slot, *NAMELESS, Box::new(ir), shape.clone()));
        if shape.scalar == Some(Scalar::U64) {
            load_address(Ir::Local(slot, 0))
        } else {
            Ir::load(Ir::Local(slot, 0), shape, 0)
        }
    }

    /// `target op= operand`. With `yields_old`, its value is that from before.
    fn update(
        &mut self,
        expr: &'a Expr,
        op: BinaryOp,
        mut target: Typed,
        mut operand: Typed,
        yields_old: bool,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let is_number = !matches!(target.ty, Ty::Record(_) | Ty::Enum(_));
        if !is_number && self.frame.is_testing {
            return self.misused(&[&target.ty], expr.span, "this cannot be changed in place".into());
        }
        self.require(is_assignable(&target), expr.span, "this cannot be assigned")?;
        let mut code = Vec::new();
        if !is_record(&operand) {
            operand = self.rvalue(operand)?;
        }
        if !operand.ir.is_pure() && operand.place.is_none() {
            let shape = self.shape(&operand.ty, expr.span)?;
            operand.ir = self.held(operand.ir, shape, &mut code);
        }
        if !target.ir.is_pure() {
            target.ir = self.held(target.ir, Shape::of(Scalar::U64), &mut code);
        }
        let mut old = self.rvalue(target.clone())?;
        if yields_old {
            let shape = self.shape(&old.ty, expr.span)?;
            old.ir = self.held(old.ir, shape, &mut code);
        }
        let new = self.binary(expr, op, old.clone(), operand, env)?;
        let new = self.convert(new, &target.ty, expr.span)?;
        let stored = self.store(target, new, expr.span)?;
        if code.is_empty() && !yields_old {
            return Ok(stored);
        }
        code.push(stored.ir);
        code.extend(yields_old.then_some(old.ir));
        Ok(if yields_old {
            Typed::value(Ir::Sequence(code), stored.ty)
        } else {
            Typed::named(Ir::Sequence(code), &stored.ty)
        })
    }
}
