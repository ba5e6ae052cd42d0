//! Expressions: names, members, conversions and lambdas.

use std::rc::Rc;

use ustr::Ustr;

use super::record::{Field, Layout};
use super::template::expansions;
use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail, pointer_to};
use crate::kernel::ir::{Coordinate, Gap, Ir, OriginId, Shape};
use crate::kernel::lanes::Lanes;
use crate::kernel::run::arith;
use crate::kernel::trace::Reason;
use crate::source::Span;
use crate::syntax::*;

pub(super) fn load_address(at: Ir) -> Ir {
    Ir::Load(Box::new(at), Shape::of(Scalar::U64), 0)
}

impl<'a> Lowerer<'a> {
    pub fn expression(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        self.steps += 1;
        let lowered = self.expression_kind(expr, env);
        let may_be_input = matches!(
            expr.kind,
            ExprKind::Name(_)
                | ExprKind::Member { .. }
                | ExprKind::Index(..)
                | ExprKind::Call(..)
                | ExprKind::Unary(UnaryOp::Deref, _)
        );
        if !self.is_launcher() || !may_be_input {
            return lowered;
        }
        // In a launcher, a number that comes from what is not followed is the example's to choose.
        let (scalar, default) = match lowered {
            Ok(typed) => match typed.ty {
                Ty::Scalar(scalar)
                    if !(scalar.is_float()
                        || typed.ir.is_local() && expr.path().is_some()
                        || typed.place.is_none() && typed.ir.is_pure()) =>
                {
                    (scalar, Some(Box::new(self.rvalue(typed)?.ir)))
                }
                _ => return Ok(typed),
            },
            Err(_) => (Scalar::I32, None),
        };
        let name = expr.to_string();
        let input = self.input_ids.get(&name).copied().unwrap_or_else(|| self.input(name.clone(), scalar));
        self.input_ids.insert(name, input);
        Ok(Typed::value(Ir::Input(input, default), Ty::Scalar(scalar)))
    }

    /// Like [`Self::expression`], but never an input: for what is assigned to, or has its members taken.
    pub(super) fn expression_kind(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Int(value, scalar) => Ok(Typed::number(*value as i64, *scalar)),
            ExprKind::Float(value, scalar) => Ok(Typed::number(arith::from_float(*value, *scalar), *scalar)),
            ExprKind::String(_) => Ok(Typed::value(Ir::Undefined, pointer_to(Ty::Scalar(Scalar::I8)))),
            ExprKind::Null => Ok(Typed::value(Ir::Const(0), pointer_to(Ty::Void))),
            ExprKind::This => self.this(env, span).map(|(ir, record)| Typed::value(ir, pointer_to(Ty::Record(record)))),
            ExprKind::Name(path) => self.name(expr, path, env),
            ExprKind::Macro(name, inner) => {
                let typed = self.expression(inner, env)?;
                Ok(self
                    .fold(&typed.ir, false)
                    .map_or(typed.clone(), |value| Typed { ir: Ir::Named(*name, value), ..typed }))
            }
            ExprKind::Unary(op, operand) => self.unary(expr, *op, operand, env),
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.expression(left, env)?, self.expression(right, env)?);
                self.binary(expr, *op, left, right, env)
            }
            ExprKind::Assign(op, target, value) => self.assignment(expr, *op, target, value, env),
            ExprKind::Choice(parts) => self.choice(expr, parts, env),
            ExprKind::Call(callee, args) => self.call(expr, callee, args, env),
            ExprKind::Index(base, index) => {
                let (base, index) = (self.expression_kind(base, env)?, self.expression(index, env)?);
                self.index(expr, base, index)
            }
            ExprKind::Member { base, arrow, name } => self.member_access(expr, base, *arrow, name, env),
            ExprKind::Cast(ty, operand) => self.cast(expr, ty, operand, env),
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => {
                let ty = self.type_of_operand(operand, env)?;
                let (size, align) = self.measure(&ty, span)?;
                Ok(Typed::number(
                    if matches!(expr.kind, ExprKind::SizeOf(_)) { size } else { align }.into(),
                    Scalar::U64,
                ))
            }
            ExprKind::PackSize(name) => {
                Ok(Typed::number(expansions(&[*name], env).map_or(0, |all| all.len() as i64), Scalar::U64))
            }
            ExprKind::Fold(op, operands) => self.fold_expression(expr, *op, operands, env),
            ExprKind::Lambda(lambda) => self.lambda(lambda, env),
            ExprKind::Block(body) => {
                let Some((Stmt { kind: StmtKind::Expr(last), .. }, before)) = body.as_list().split_last() else {
                    return Ok(Typed::value(self.statement(body, &mut env.clone()), Ty::Void));
                };
                let mut env = env.clone();
                let mut code: Vec<Ir> = before.iter().map(|stmt| self.statement(stmt, &mut env)).collect();
                let last = self.value(last, &env)?;
                code.push(last.ir);
                Ok(Typed::value(Ir::Sequence(code), last.ty))
            }
            ExprKind::Launch(..) => {
                fail(span, "the accesses of a kernel that is launched from a kernel are not followed")
            }
            ExprKind::New(..) => fail(span, "memory from `new` is not followed"),
            ExprKind::Keyword(word, _) => fail(span, format!("`{word}` is not understood")),
            ExprKind::List(_) | ExprKind::Designated(..) | ExprKind::Expand(_) => {
                fail(span, "the type of this list is not known")
            }
        }
    }

    /// Lowers an expression and takes its value.
    pub(super) fn value(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let typed = self.expression(expr, env)?;
        self.rvalue(typed)
    }

    fn type_of_operand(&mut self, operand: &'a Argument, env: &Env<'a>) -> Lowered<Ty> {
        // What stands in `sizeof` is never run, so an example need not reach it.
        let before = self.code.origins.len();
        let ty = match operand {
            Argument::Value(value) => self.expression_kind(value, env)?.ty,
            Argument::Type(ty @ Type::Named(path)) => match self.lookup(path, env)? {
                Some(meaning) if !Self::names_type(&meaning) => self.value_meant(meaning, &path.last, 0, env)?.ty,
                _ => self.ty(ty, env)?,
            },
            Argument::Type(ty) => self.ty(ty, env)?,
        };
        self.code.origins[before..].iter_mut().for_each(|origin| origin.is_access = false);
        Ok(ty)
    }

    /// Each argument, with packs expanded.
    pub fn expanded(args: &'a [Expr], env: &Env<'a>) -> Vec<(&'a Expr, Env<'a>)> {
        let expand = |arg: &'a Expr| match &arg.kind {
            ExprKind::Expand(pattern) => {
                expansions(&pattern.names(), env).unwrap_or_default().into_iter().map(|env| (&**pattern, env)).collect()
            }
            _ => vec![(arg, env.clone())],
        };
        args.iter().flat_map(expand).collect()
    }

    fn fold_expression(&mut self, expr: &'a Expr, op: BinaryOp, operands: &'a [Expr], env: &Env<'a>) -> Lowered<Typed> {
        let mut all = None;
        for operand in operands {
            for inner in expansions(&operand.names(), env).unwrap_or_else(|| vec![env.clone()]) {
                let next = self.expression(operand, &inner)?;
                all = Some(match all {
                    Some(before) => self.binary(expr, op, before, next, env)?,
                    None => next,
                });
            }
        }
        Ok(all.unwrap_or(Typed::number((op == BinaryOp::And).into(), Scalar::Bool)))
    }

    fn name(&mut self, expr: &'a Expr, path: &'a Path, env: &Env<'a>) -> Lowered<Typed> {
        if let Some(meaning) = self.lookup(path, env)? {
            let origin = self.origin(expr);
            return self.value_meant(meaning, &path.last, origin, env);
        }
        if let Some(coordinate) = self.coordinate(expr, env) {
            let ty =
                self.builtin_type(if coordinate <= Coordinate::ThreadIdx { "uint3" } else { "dim3" }, env, expr.span)?;
            let axes =
                (0..3).map(|axis| (4 * u32::from(axis), Shape::of(Scalar::U32), Ir::Coordinate(coordinate, axis)));
            return Ok(Typed::value(Ir::Compose(12, axes.collect()), ty));
        }
        let reason = Reason { text: format!("`{path}` is not defined in this tree"), span: expr.span };
        if self.is_launcher() {
            return Err(reason);
        }
        Ok(Typed::value(
            Ir::Gap(Box::new(Gap { reason, effects: false, jumps: false, operands: Vec::new(), clobbers: Vec::new() })),
            Ty::Scalar(Scalar::I32),
        ))
    }

    fn coordinate(&self, expr: &Expr, env: &Env<'a>) -> Option<Coordinate> {
        let name = expr.path()?.bare()?;
        Coordinate::ALL.into_iter().find(|coordinate| name == coordinate.name() && env.local(name).is_none())
    }

    /// A type of the prelude.
    pub fn builtin_type(&mut self, name: &str, env: &Env<'a>, span: Span) -> Lowered<Ty> {
        let found = self.model.index.find_in(env.context.unit, crate::model::ScopeId::GLOBAL, name.into());
        let entities: Vec<Entity<'a>> = found.into_iter().map(|id| self.entity(id, env.context.unit)).collect();
        self.instantiate_type(&entities, Vec::new(), span)
            .unwrap_or_else(|| fail(span, format!("`{name}` is not a type here")))
    }

    /// The address of the object whose method is being lowered, and its record.
    pub(super) fn this(&mut self, env: &Env<'a>, span: Span) -> Lowered<(Ir, usize)> {
        let Some(binding) = env.local("this".into()).cloned() else {
            return fail(span, "the object that this belongs to is not known");
        };
        let typed = self.bound_value(binding, "this".into(), 0, span)?;
        match self.rvalue(typed)? {
            Typed { ir, ty: Ty::Pointer(inner), .. } if let Ty::Record(record) = *inner => Ok((ir, record)),
            _ => fail(span, "the object that this belongs to is not known"),
        }
    }

    pub(super) fn value_meant(
        &mut self,
        meaning: Meaning<'a>,
        name: &'a Segment,
        origin: OriginId,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let entities = match meaning {
            Meaning::Binding(binding) => return self.bound_value(binding, name.name, origin, name.span),
            Meaning::Entities(entities) => entities,
        };
        let (first, args) = (&entities[0], self.arguments(name, env)?);
        match &first.decl.kind {
            DeclKind::Function(_) => {
                let is_same = |handle: &(Vec<Entity>, Vec<Bound>)| {
                    std::ptr::eq(handle.0[0].decl, first.decl)
                        && handle.0[0].env.record == first.env.record
                        && handle.1 == args
                };
                let known = self.handles.iter().position(is_same);
                self.handles.extend(known.is_none().then_some((entities, args)));
                Ok(Typed::value(Ir::Const(known.map_or(self.handles.len(), |at| at + 1) as i64), Ty::Function))
            }
            DeclKind::Variable(_) if first.env.record.is_some() && !first.decl.specs.is_static => {
                let (this, record) = self.this(env, name.span)?;
                self.field_of(Typed { ir: this, ty: Ty::Record(record), place: Some(origin) }, record, name, origin)
            }
            DeclKind::Variable(_) | DeclKind::Enumerator(_) => {
                let binding = self.variable(&entities, args, name.span)?;
                self.bound_value(binding, name.name, origin, name.span)
            }
            _ => fail(name.span, format!("`{name}` is not a value")),
        }
    }

    pub(super) fn bound_value(
        &mut self,
        binding: Binding<'a>,
        name: Ustr,
        origin: OriginId,
        span: Span,
    ) -> Lowered<Typed> {
        Ok(match binding {
            Binding::Local { frame, .. } if frame != self.frame.id => {
                return fail(span, format!("`{name}` belongs to another function"));
            }
            Binding::Local { slot, ty, indirect: true, .. } => {
                Typed { ir: load_address(Ir::Local(slot, 0)), ty, place: Some(origin) }
            }
            Binding::Local { slot, ty, .. } => Typed { ir: Ir::Local(slot, 0), ty, place: Some(origin) },
            // The prelude's names mean nothing to the reader of a formula.
            Binding::Bound(Bound::Value(value, ty)) if span.file == crate::source::FileId::PRELUDE => {
                Typed::value(Ir::Const(value), ty)
            }
            Binding::Bound(Bound::Value(value, ty)) => Typed::value(Ir::Named(name, value), ty),
            Binding::Value(ir, ty) => Typed::value(ir, ty),
            Binding::Place(ir, ty) => Typed { ir, ty, place: Some(origin) },
            Binding::Table(ir, ty) => self.stored(Typed::value((*ir).clone(), ty), name, origin)?,
            _ => return fail(span, format!("`{name}` is not a value")),
        })
    }

    fn stored(&mut self, typed: Typed, name: Ustr, origin: OriginId) -> Lowered<Typed> {
        let (slot, shape) = (self.slot(), self.shape(&typed.ty, self.code.origins[origin as usize].span)?);
        Ok(Typed {
            ir: Ir::Sequence(vec![Ir::Declare(slot, name, Box::new(typed.ir), shape), Ir::Local(slot, 0)]),
            ty: typed.ty,
            place: Some(origin),
        })
    }

    /// A place: the expression's own, or a temporary that holds its value.
    pub(super) fn place(&mut self, typed: Typed, origin: OriginId) -> Lowered<Typed> {
        if typed.place.is_some() { Ok(typed) } else { self.stored(typed, Ustr::default(), origin) }
    }

    /// Notes that an address is about to be accessed, and returns the shape of what is there.
    pub(super) fn accessed(&mut self, address: &Ir, ty: &Ty, origin: OriginId) -> Lowered<Shape> {
        self.code.origins[origin as usize].is_access |= !address.is_local() && !self.is_launcher();
        self.shape(ty, self.code.origins[origin as usize].span)
    }

    /// The value: an array gives its address, and another place is read.
    pub fn rvalue(&mut self, typed: Typed) -> Lowered<Typed> {
        Ok(match (typed.place, &typed.ty) {
            (_, Ty::Array(..)) => Typed::value(self.place(typed.clone(), 0)?.ir, typed.ty.decayed()),
            (None, _) | (_, Ty::Void) => Typed { place: None, ..typed },
            (Some(_), Ty::Record(record))
                if self.layout(*record, Span::default()).is_ok_and(|layout| layout.fields.is_empty()) =>
            {
                Typed::value(Ir::Sequence(vec![typed.ir, Ir::Const(0)]), typed.ty)
            }
            (Some(origin), _) => {
                let shape = self.accessed(&typed.ir, &typed.ty, origin)?;
                Typed::value(Ir::Load(Box::new(typed.ir), shape, origin), typed.ty)
            }
        })
    }

    /// The object before `.` or `->`.
    pub(super) fn object(
        &mut self,
        mut object: Typed,
        base: &'a Expr,
        arrow: bool,
        env: &Env<'a>,
    ) -> Lowered<(Typed, usize)> {
        let origin = self.origin(base);
        if arrow {
            if matches!(object.ty, Ty::Record(_)) {
                object = self.operator_call(base, "->", vec![object.clone()], env)?.unwrap_or(object);
            }
            object = self.dereference(object, origin)?;
        }
        match &object.ty {
            Ty::Record(record) => Ok((self.place(object.clone(), origin)?, *record)),
            Ty::Opaque(_) => self.measure(&object.ty, base.span).and(fail(base.span, "")),
            _ if let Ir::Gap(gap) = object.ir => Err(gap.reason),
            Ty::Foreign => fail(base.span, format!("the type of `{base}` is not defined in this tree")),
            other => fail(base.span, format!("`{base}` is a `{}`, which has no members", self.describe(other))),
        }
    }

    pub(super) fn dereference(&mut self, pointer: Typed, origin: OriginId) -> Lowered<Typed> {
        let span = self.code.origins[origin as usize].span;
        match self.rvalue(pointer)? {
            Typed { ir, ty: Ty::Pointer(inner), .. } => Ok(Typed { ir, ty: (*inner).clone(), place: Some(origin) }),
            function @ Typed { ty: Ty::Function, .. } => Ok(function),
            Typed { ir: Ir::Gap(gap), .. } => Err(gap.reason),
            other => fail(span, format!("this is a `{}`, and not a pointer", self.describe(&other.ty))),
        }
    }

    fn member_access(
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
        let (object, origin) = (self.expression_kind(base, env)?, self.origin(expr));
        match object.ty {
            Ty::Foreign if !arrow => return Ok(object),
            Ty::Scalar(Scalar::F8) if name.name == "__x" => {
                return Ok(Typed { ty: Ty::Scalar(Scalar::U8), ..self.place(object, origin)? });
            }
            _ => {}
        }
        let (object, record) = self.object(object, base, arrow, env)?;
        match self.member(record, name.name) {
            Some(Meaning::Entities(found)) if found[0].decl.specs.is_static || found[0].decl.variable().is_none() => {
                self.value_meant(Meaning::Entities(found), name, origin, env)
            }
            _ => self.field_of(object, record, name, origin),
        }
    }

    fn field_of(&mut self, object: Typed, record: usize, name: &Segment, origin: OriginId) -> Lowered<Typed> {
        match self.field(record, &|field| field.name == name.name, name.span)? {
            Some(field) if field.decl.and_then(Decl::variable).is_none_or(|variable| variable.bits.is_none()) => {
                Ok(field_at(object.ir, &field, origin))
            }
            _ if self.member(record, name.name).is_some() => fail(name.span, "bit-fields are not followed"),
            _ => fail(name.span, format!("`{}` has no field `{}`", self.describe(&object.ty), name.name)),
        }
    }

    fn cast(&mut self, expr: &'a Expr, written: &'a Type, operand: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let origin = self.origin(expr);
        if let (ExprKind::List(items), Type::Named(path)) = (&operand.kind, written) {
            return self.construct_named(expr, path, items, env);
        }
        let mut ty = self.ty(written, env)?;
        if matches!(operand.kind, ExprKind::List(_)) {
            return Ok(Typed::value(self.initializer(&mut ty, operand, env)?, ty));
        }
        let typed = self.expression(operand, env)?;
        if matches!(written, Type::Reference(_)) && typed.place.is_some() {
            return Ok(Typed { ty, place: Some(origin), ..typed });
        }
        Ok(Typed::value(self.convert(typed, &ty, expr.span)?, ty))
    }

    pub(super) fn scalar_conversion(&mut self, ir: Ir, from: Scalar, to: Scalar) -> Ir {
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
        match (&typed.ty, to) {
            (_, Ty::Void) => Ok(typed.ir),
            (Ty::Array(..), Ty::Array(..)) if let Some(origin) = typed.place => {
                Ok(Ir::Load(Box::new(typed.ir.clone()), self.accessed(&typed.ir, to, origin)?, origin))
            }
            (from, _) if from == to && !matches!(to, Ty::Array(..)) => Ok(self.rvalue(typed)?.ir),
            (Ty::Foreign, _) | (_, Ty::Foreign) => Ok(self.foreign(&Ty::Foreign, vec![typed], span)?.ir),
            // What is not known is not known as any type.
            _ if matches!(typed.ir, Ir::Gap(_) | Ir::Intrinsic(crate::kernel::ir::Intrinsic::Data, ..))
                && typed.place.is_none() =>
            {
                Ok(typed.ir)
            }
            (Ty::Record(from), Ty::Record(base)) if let Some(offset) = self.base_offset(*from, *base, span) => {
                let whole = self.place(typed, 0)?;
                Ok(self.rvalue(Typed { ir: whole.ir.plus(offset), ty: to.clone(), ..whole })?.ir)
            }
            (Ty::Record(from), _) if let Some(converted) = self.conversion_call(&typed, *from, Some(to), span)? => {
                self.nested(span, |this| this.convert(converted, to, span))
            }
            (_, Ty::Record(record)) => self.nested(span, |this| this.converting_constructor(*record, typed, span)),
            (_, Ty::Opaque(_)) => self.measure(to, span).and(Ok(Ir::Undefined)),
            _ => {
                let value = self.rvalue(typed)?;
                if let (Ty::Pointer(from), Ty::Pointer(to)) = (&value.ty, to)
                    && let (Ty::Record(from), Ty::Record(to)) = (&**from, &**to)
                {
                    return Ok(value.ir.plus(self.base_offset(*from, *to, span).unwrap_or(0)));
                }
                match (value.ty.scalar(), to.scalar()) {
                    (Some(from), Some(to)) => Ok(self.scalar_conversion(value.ir, from, to)),
                    _ => {
                        fail(span, format!("a `{}` cannot be made a `{}`", self.describe(&value.ty), self.describe(to)))
                    }
                }
            }
        }
    }

    /// A lambda is a record that holds what it captures. Its call operator finds that through slot 1.
    fn lambda(&mut self, lambda: &'a Lambda, env: &Env<'a>) -> Lowered<Typed> {
        let span = lambda.call.span;
        let mut names: Vec<Ustr> = lambda.captures.iter().map(|capture| capture.0).chain(["this".into()]).collect();
        lambda
            .call
            .body()
            .into_iter()
            .for_each(|body| body.walk(&mut |expr| names.extend(expr.path().and_then(Path::bare))));
        let (mut layout, mut parts, mut inner) = (Layout::default(), Vec::new(), env.clone());
        for name in names {
            let explicit = lambda.captures.iter().find(|capture| capture.0 == name);
            let captured = match (explicit.and_then(|capture| capture.2.as_ref()), env.local(name)) {
                _ if layout.fields.iter().any(|field| field.name == name) => continue,
                (Some(init), _) => self.expression(init, env)?,
                (None, Some(binding @ (Binding::Local { .. } | Binding::Place(Ir::Load(..) | Ir::Offset(..), _)))) => {
                    self.bound_value(binding.clone(), name, 0, span)?
                }
                _ => continue,
            };
            let indirect =
                explicit.map_or(lambda.by_reference, |capture| capture.1) && captured.place.is_some() && name != "this";
            let Ok(shape) = (if indirect { Ok(Shape::of(Scalar::U64)) } else { self.shape(&captured.ty, span) }) else {
                continue;
            };
            layout.add(
                Field { name, ty: captured.ty.clone(), offset: 0, indirect, decl: None },
                (shape.size, shape.align),
            );
            let field = &layout.fields[layout.fields.len() - 1];
            inner = inner
                .with(name, Binding::Place(field_at(load_address(Ir::Local(1, 0)), field, 0).ir, field.ty.clone()));
            parts.push((
                field.offset,
                shape,
                if indirect { captured.ir } else { self.convert(captured.clone(), &captured.ty, span)? },
            ));
        }
        let entity = Entity { decl: &lambda.call, siblings: &[], item: None, env: env.clone() };
        let (record, layout): (usize, Rc<Layout>) =
            (self.new_record(entity, Vec::new(), Vec::new(), &inner), layout.finished());
        self.records[record].layout = Some(layout.clone());
        Ok(Typed::value(Ir::Compose(layout.size, parts), Ty::Record(record)))
    }
}

pub(super) fn field_at(object: Ir, field: &Field, origin: OriginId) -> Typed {
    let at = object.plus(field.offset);
    Typed { ir: if field.indirect { load_address(at) } else { at }, ty: field.ty.clone(), place: Some(origin) }
}
