//! Expressions: literals, names and their values.

use ustr::Ustr;

use super::template::expansions;
use super::{Binding, Bound, Category, Entity, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail, fail_on_host};
use crate::machine::Reason;
use crate::machine::ir::{Gap, Ir, OriginId, Shape};
use crate::machine::run::arith;
use crate::machine::term::Coordinate;
use crate::model::typing::Qualifiers;
use crate::source::Span;
use crate::syntax::*;

pub(super) fn load_address(at: Ir) -> Ir {
    Ir::load(at, Shape::of(Scalar::U64), 0)
}

impl<'a> Lowerer<'a> {
    pub fn expression(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        self.steps += 1;
        self.host_expression(expr, env).map_or_else(|| self.usual_expression(expr, env), Ok)
    }

    pub(super) fn usual_expression(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Int(0, scalar) if *scalar >= Scalar::I32 => {
                Ok(Typed { category: Category::Zero, ..Typed::number(0, *scalar) })
            }
            ExprKind::Int(value, scalar) => Ok(Typed::number(*value as i64, *scalar)),
            ExprKind::Float(value, scalar) => Ok(Typed::number(arith::from_float(*value, *scalar), *scalar)),
            // Where a string lies is not followed, so it has a type but no address.
            ExprKind::String(text) => Ok(match string_units(text) {
                Some((scalar, units)) => Typed::named(
                    Ir::Undefined,
                    &Ty::Scalar(scalar).qualified(Qualifiers::CONST).array(units.len() as u32 + 1),
                ),
                None => Typed::value(Ir::Undefined, Ty::Scalar(Scalar::I8).qualified(Qualifiers::CONST).pointer()),
            }),
            ExprKind::Null => Ok(Typed::value(Ir::Const(0), Ty::Null)),
            ExprKind::This => {
                let origin = self.origin(expr);
                self.this(env, origin)
                    .map(|object| (object.full_type().pointer(), object.ir))
                    .map(|(ty, ir)| Typed::value(ir, ty))
            }
            ExprKind::Name(path) => self.name(expr, path, env),
            ExprKind::Macro(name, inner) => {
                let typed = self.expression(inner, env)?;
                Ok(match self.fold(&typed.ir).filter(|_| !self.follows_sizes(&typed.ir)) {
                    Some(value) => Typed { ir: Ir::Named(*name, value), ..typed },
                    None => typed,
                })
            }
            ExprKind::Unary(op, operand) => self.unary(expr, *op, operand, env),
            ExprKind::Binary(op, left, right) => {
                let (first, second) = (self.expression(left, env)?, self.expression(right, env)?);
                if self.lacks_operator(expr, *op, [&first, &second]) {
                    self.set_aside(left, first);
                    self.set_aside(right, second);
                    return fail_on_host(span);
                }
                self.binary(expr, *op, first, second, env)
            }
            ExprKind::Assign(op, target, value) => self.assignment(expr, *op, target, value, env),
            ExprKind::Choice(parts) => self.choice(expr, parts, env),
            ExprKind::Call(callee, args) => self.call(expr, callee, args, env),
            ExprKind::Index(base, index) => {
                let array = self.characters(base).map_or_else(|| self.expression(base, env), Ok)?;
                let position = self.expression(index, env)?;
                if self.is_unknown_on_host(expr, &array.ty) {
                    self.set_aside(base, array);
                    self.set_aside(index, position);
                    return fail_on_host(span);
                }
                self.index(expr, array, position)
            }
            ExprKind::Member { base, arrow, name } => self.member_access(expr, base, *arrow, name, env),
            ExprKind::Cast(ty, operand) => self.cast(expr, ty, operand, env),
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => {
                let (size, align) = self.unevaluated(|this| this.measure_operand(operand, env, span))?;
                let bytes = if matches!(expr.kind, ExprKind::SizeOf(_)) { size } else { align };
                Ok(Typed::number(bytes.into(), Scalar::U64))
            }
            ExprKind::Requires(params, requirements) => {
                self.meets(params, requirements, env).map(|holds| Typed::number(holds.into(), Scalar::Bool))
            }
            ExprKind::PackSize(name) => {
                Ok(Typed::number(expansions(&[*name], env).map_or(0, |all| all.len() as i64), Scalar::U64))
            }
            ExprKind::Fold(op, operands) => self.fold_expression(expr, *op, operands, env),
            ExprKind::Lambda(lambda) => self.lambda(lambda, env),
            ExprKind::Block(body) => {
                let typed = self.block_expression(body, env);
                // Its statements run among the other operands, which may use none of their slots.
                self.frame.taken_slots = self.frame.slots;
                typed
            }
            ExprKind::Launch(kernel, config, args) => self.child_launch(expr, (kernel, config, args), env),
            ExprKind::New(..) => fail(span, "memory from `new` is not followed"),
            ExprKind::Keyword(word, _) => fail(span, format!("`{word}` is not understood")),
            ExprKind::List(_) | ExprKind::Designated(..) | ExprKind::Expand(_) => {
                fail(span, "the type of this list is not known")
            }
        }
    }

    fn block_expression(&mut self, body: &'a Stmt, env: &Env<'a>) -> Lowered<Typed> {
        let Some((Stmt { kind: StmtKind::Expr(last), .. }, before)) = body.as_list().split_last() else {
            return Ok(Typed::value(self.statement(body, &mut env.clone()), Ty::Void));
        };
        let mut env = env.clone();
        let mut code: Vec<Ir> = before.iter().map(|stmt| self.statement(stmt, &mut env)).collect();
        let last = self.value(last, &env)?;
        code.push(last.ir);
        Ok(Typed::value(Ir::Sequence(code), last.ty))
    }

    /// The function that a template's argument is, and its own arguments. Its handle holds only in this lowerer.
    pub fn function_in(&self, bound: &Bound) -> Option<(Span, &[Bound])> {
        let Bound::Value(handle, Ty::Function) = bound else { return None };
        let (overloads, args) = self.handles.get(usize::try_from(handle - 1).ok()?)?;
        Some((overloads[0].decl.span, args))
    }

    /// Lowers an expression and takes its value.
    pub(super) fn value(&mut self, expr: &'a Expr, env: &Env<'a>) -> Lowered<Typed> {
        let typed = self.expression(expr, env)?;
        self.rvalue(typed)
    }

    /// The elements of a string literal, as an array's value.
    pub(super) fn characters(&mut self, expr: &Expr) -> Option<Typed> {
        let ExprKind::String(text) = &expr.kind else { return None };
        let (scalar, units) = string_units(text)?;
        let unit = |(at, unit): (u32, &u32)| {
            (at * scalar.size(), Shape::of(scalar.held()), Ir::Const(arith::wrap((*unit).into(), scalar)))
        };
        let length = units.len() as u32 + 1;
        let value = Ir::Compose(length * scalar.size(), (0..).zip(&units).map(unit).collect());
        Some(Typed::named(value, &Ty::Scalar(scalar).qualified(Qualifiers::CONST).array(length)))
    }

    /// The size and the alignment of what stands in `sizeof`.
    fn measure_operand(&mut self, operand: &'a Argument, env: &Env<'a>, span: Span) -> Lowered<(u32, u32)> {
        let (ty, own_align) = match operand {
            Argument::Value(value) => (self.type_of(value, true, env)?, None),
            Argument::Type(Type::Named(path))
                if let Some(meaning) = self.lookup(path, env)?.filter(|meaning| !Self::names_type(meaning)) =>
            {
                (self.value_meant(meaning, &path.last, 0, env)?.full_type(), None)
            }
            Argument::Type(ty) => (self.ty(ty, env)?, self.typedef_alignment(ty, env)?),
        };
        self.require(*ty.plain() != Ty::Void, span, "`void` has no size")?;
        if *ty.plain() == Ty::Foreign {
            return fail(span, format!("the type of `{operand}` is not defined in this tree"));
        }
        self.measure(&ty, span).map(|(size, align)| (size, own_align.unwrap_or(align)))
    }

    /// Each argument, with packs expanded.
    pub fn expanded(args: &'a [Expr], env: &Env<'a>) -> Vec<(&'a Expr, Env<'a>)> {
        let mut all = Vec::with_capacity(args.len());
        for arg in args {
            match &arg.kind {
                ExprKind::Expand(pattern) => {
                    all.extend(expansions(&pattern.names(), env).into_iter().flatten().map(|env| (&**pattern, env)))
                }
                _ => all.push((arg, env.clone())),
            }
        }
        all
    }

    /// A pack before the `...` is folded from the right.
    fn fold_expression(
        &mut self,
        expr: &'a Expr,
        op: BinaryOp,
        sides: &'a [Option<Expr>; 2],
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let mut operands = Vec::new();
        for side in sides.iter().flatten() {
            for inner in expansions(&side.names(), env).unwrap_or_else(|| vec![env.clone()]) {
                operands.push(self.expression(side, &inner)?);
            }
        }
        let from_right = sides[0].as_ref().is_some_and(|first| expansions(&first.names(), env).is_some());
        if !from_right {
            operands.reverse();
        }
        let mut all = operands.pop().unwrap_or(Typed::number((op == BinaryOp::And).into(), Scalar::Bool));
        while let Some(next) = operands.pop() {
            let (left, right) = if from_right { (next, all) } else { (all, next) };
            all = self.binary(expr, op, left, right, env)?;
        }
        Ok(all)
    }

    /// The tree may have a macro of that name, in a branch or a file that this unit does not compile.
    fn why_undefined(&self, path: &Path) -> String {
        let facts = self.model.index.facts;
        let Some((definition, region)) = path.bare().and_then(|name| facts.first_definition(name)) else {
            return format!("`{path}` is not defined in this tree");
        };
        let condition = facts.condition(region).map(|own| format!(", under `#if {own}`")).unwrap_or_default();
        format!("`{path}` is not defined here, but only at {}{condition}", self.model.sources.short_place(definition))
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
        if self.hosting(expr.span).is_some() {
            return fail_on_host(expr.span);
        }
        let reason = Reason::new(self.why_undefined(path), expr.span);
        if self.frame.is_unevaluated {
            return Err(reason);
        }
        Ok(Typed::untyped(Ir::Gap(Box::new(Gap {
            reason,
            effects: false,
            jumps: false,
            operands: Vec::new(),
            clobbers: Vec::new(),
        }))))
    }

    pub(super) fn coordinate(&self, expr: &Expr, env: &Env<'a>) -> Option<Coordinate> {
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

    /// The object whose method is being lowered.
    pub(super) fn this(&mut self, env: &Env<'a>, origin: OriginId) -> Lowered<Typed> {
        let span = self.code.origins[origin as usize].span;
        let Some(binding) = env.local(name!("this")).cloned() else {
            return fail(span, "the object that this belongs to is not known");
        };
        let pointer = self.bound_value(binding, name!("this"), 0, span)?;
        self.dereference(pointer, origin)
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
                let handle = known.map_or(self.handles.len(), |at| at + 1) as i64;
                Ok(Typed::value(Ir::Const(handle), Ty::Function))
            }
            DeclKind::Variable(_) if first.env.record.is_some() && !first.decl.specs.is_static => {
                let this = self.this(env, origin)?;
                self.field_of(this, first.env.record, name, origin)
            }
            DeclKind::Enumerator(_) => {
                let binding = self.enum_of(first).and_then(|id| self.enumerator(id, name.name, name.span))?;
                self.bound_value(binding, name.name, origin, name.span)
            }
            DeclKind::Variable(_) | DeclKind::Concept(_) => {
                let binding = self.variable(&entities, args, name.span)?;
                self.bound_value(binding, name.name, origin, name.span)
            }
            _ => self.invalid(name.span, format!("`{name}` is not a value")),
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
            Binding::Local { frame, .. } if frame != self.frame.id && !self.frame.is_unevaluated => {
                return fail(span, format!("`{name}` belongs to another function"));
            }
            Binding::Local { slot, ty, .. } if ty.is_reference() => {
                Typed::at(load_address(Ir::Local(slot, 0)), ty, origin)
            }
            Binding::Local { slot, ty, .. } => Typed::at(Ir::Local(slot, 0), ty, origin),
            // The prelude's names mean nothing to the reader of a formula, and no example can change a launcher's.
            Binding::Bound(Bound::Value(value, ty))
                if span.file == crate::source::FileId::PRELUDE || self.route().is_some() =>
            {
                Typed::value(Ir::Const(value), ty)
            }
            Binding::Bound(Bound::Value(value, ty)) => Typed::value(Ir::Named(name, value), ty),
            Binding::Value(ir, Ty::Unknown) => Typed::untyped(ir),
            Binding::Value(ir, ty) if ty.qualifiers().is_const => Typed::named(ir, &ty),
            Binding::Value(ir, ty) => Typed::value(ir, ty),
            Binding::Place(ir, ty) => Typed::at(ir, ty, origin),
            Binding::Table(ir, ty) => self.stored(Typed::named((*ir).clone(), &ty), name, origin)?,
            _ => return fail(span, format!("`{name}` is not a value")),
        })
    }

    fn stored(&mut self, typed: Typed, name: Ustr, origin: OriginId) -> Lowered<Typed> {
        let (slot, shape) = (self.slot(), self.shape(&typed.ty, self.code.origins[origin as usize].span)?);
        Ok(Typed {
            ir: Ir::Sequence(vec![Ir::Declare(slot, name, Box::new(typed.ir), shape), Ir::Local(slot, 0)]),
            place: Some(origin),
            ..typed
        })
    }

    /// A place: the expression's own, or a temporary that holds its value.
    pub(super) fn place(&mut self, typed: Typed, origin: OriginId) -> Lowered<Typed> {
        if typed.place.is_some() { Ok(typed) } else { self.stored(typed, *NAMELESS, origin) }
    }

    /// Notes that an address is about to be accessed, and returns the shape of what is there.
    pub(super) fn accessed(&mut self, address: &Ir, ty: &Ty, origin: OriginId) -> Lowered<Shape> {
        self.code.origins[origin as usize].is_access |= !address.is_local();
        self.shape(ty, self.code.origins[origin as usize].span)
    }

    /// The value: an array gives its address, and another place is read.
    pub fn rvalue(&mut self, typed: Typed) -> Lowered<Typed> {
        Ok(match (typed.place, &typed.ty) {
            (None, Ty::Array(..)) if matches!(typed.ir, Ir::Undefined) => Typed::value(Ir::Undefined, typed.decayed()),
            (_, Ty::Array(..)) => {
                let pointer = typed.decayed();
                Typed::value(self.place(typed, 0)?.ir, pointer)
            }
            (None, _) if typed.category == Category::Untyped => typed,
            (None, _) | (_, Ty::Void) => Typed::value(typed.ir, typed.ty),
            (Some(_), _) if self.frame.is_unevaluated => Typed::value(Ir::Undefined, typed.ty),
            (Some(_), Ty::Record(record))
                if self.layout(*record, Span::default()).is_ok_and(|layout| layout.is_empty()) =>
            {
                Typed::value(Ir::Sequence(vec![typed.ir, Ir::Const(0)]), typed.ty)
            }
            (Some(origin), _) => {
                let shape = self.accessed(&typed.ir, &typed.ty, origin)?;
                Typed::value(Ir::load(typed.ir, shape, origin), typed.ty)
            }
        })
    }
}
