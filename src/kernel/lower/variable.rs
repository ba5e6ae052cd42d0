//! Variables: a thread's own, constants, and those in shared, constant and global memory.

use std::rc::Rc;

use ustr::Ustr;

use super::call::{Arg, is_generic};
use super::expr::{field_at, load_address};
use super::{Binding, Bound, Entity, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::kernel::ir::{Ir, Shape};
use crate::kernel::lanes::UNKNOWN;
use crate::kernel::run::{Extent, arith};
use crate::kernel::trace::{Array, Space};
use crate::source::Span;
use crate::syntax::*;

impl<'a> Lowerer<'a> {
    /// A variable or an enumerator that is declared outside the function.
    pub(super) fn variable(&mut self, found: &[Entity<'a>], args: Vec<Bound>, span: Span) -> Lowered<Binding<'a>> {
        let has_init = |entity: &&Entity| {
            entity.decl.variable().is_some_and(|variable| variable.init.is_some())
                && entity.decl.name.last.args.is_none()
        };
        let first = found.iter().find(has_init).unwrap_or(&found[0]);
        let key = (std::ptr::from_ref(first.decl), first.env.record, args.clone());
        match self.variables.get(&key) {
            Some(Some(binding)) => return Ok(binding.clone()),
            Some(None) => return fail(span, format!("`{}` depends on itself", first.decl.bare())),
            None => self.variables.insert(key.clone(), None),
        };
        let (lowered, _) = self.in_new_frame(|this| {
            this.nested(span, |this| {
                if let DeclKind::Enumerator(_) = first.decl.kind {
                    return this.enumerator(first);
                }
                let (args, env) = this.complete(first, args, span)?;
                let (entity, env) = this.specialisation(found.iter(), &args).unwrap_or((first.clone(), env));
                this.static_variable(entity.decl, &env)
            })
        });
        match &lowered {
            Ok(binding) => self.variables.insert(key, Some(binding.clone())),
            Err(_) => self.variables.remove(&key),
        };
        lowered
    }

    fn enumerator(&mut self, entity: &Entity<'a>) -> Lowered<Binding<'a>> {
        let position = entity.siblings.iter().position(|decl| std::ptr::eq(decl, entity.decl)).unwrap_or(0);
        let before = entity.siblings[..=position].iter().rev();
        let (distance, last_given) =
            before.clone().enumerate().find(|(_, decl)| !matches!(decl.kind, DeclKind::Enumerator(None))).unzip();
        let value = match last_given.map(|decl| &decl.kind) {
            Some(DeclKind::Enumerator(Some(value))) => {
                // The enumerators before it are in scope, even those of an `enum class`.
                let mentioned = value.names();
                let earlier = before
                    .clone()
                    .skip(1)
                    .take_while(|decl| matches!(decl.kind, DeclKind::Enumerator(_)))
                    .filter(|decl| mentioned.contains(&decl.bare()));
                let env = earlier.fold(entity.env.clone(), |env, decl| {
                    env.with(decl.bare(), Binding::Entities(vec![Entity { decl, item: None, ..entity.clone() }]))
                });
                self.constant_of(value, &env)?.0.wrapping_add(distance.unwrap_or(0) as i64)
            }
            _ => distance.unwrap_or(1) as i64 - 1,
        };
        let base = before
            .clone()
            .find_map(|decl| if let DeclKind::Enum { base, .. } = &decl.kind { Some(base) } else { None });
        let fitting = [Scalar::I32, Scalar::U32]
            .into_iter()
            .find(|&scalar| arith::wrap(value, scalar) == value)
            .unwrap_or(Scalar::I64);
        let ty = base.and_then(Option::as_ref).map_or(Ok(Ty::Scalar(fitting)), |base| self.ty(base, &entity.env))?;
        Ok(Binding::Value(Ir::Named(entity.decl.bare(), value), ty))
    }

    /// The type of a variable, and the value of its initialiser.
    fn initialised(&mut self, variable: &'a Variable, env: &Env<'a>) -> Lowered<(Ty, Option<Ir>)> {
        let Some(mut init) = variable.init.as_ref() else { return Ok((self.ty(&variable.ty, env)?, None)) };
        if !is_generic(&variable.ty) {
            let mut ty = self.ty(&variable.ty, env)?;
            let value = self.initializer(&mut ty, init, env)?;
            return Ok((ty, Some(value)));
        }
        if let ExprKind::List(items) = &init.kind {
            init = items.first().unwrap_or(init);
        }
        self.value(init, env).map(|typed| (typed.ty, Some(typed.ir)))
    }

    /// A variable that outlives a call.
    fn static_variable(&mut self, decl: &'a Decl, env: &Env<'a>) -> Lowered<Binding<'a>> {
        let (name, specs, span) = (decl.bare(), &decl.specs, decl.name.last.span);
        let Some(variable) = decl.variable() else { return fail(span, format!("`{name}` is not a variable")) };
        let is_const = specs.constexpr || variable.ty.is_const();
        // The host may have overwritten what is not const, so its initialiser says nothing.
        let (ty, init) = if is_const || matches!(variable.ty, Type::Array(_, None)) {
            self.initialised(variable, env)?
        } else {
            (self.ty(&variable.ty, env)?, None)
        };
        let value = init.as_ref().filter(|_| is_const).and_then(|init| self.evaluate(init));
        let is_on_device = specs.shared
            || specs.constant
            || specs.device
            || matches!(&ty, Ty::Record(record) if self.records[*record].entity.decl.bare() == "texture");
        let whole = Extent { offset: 0, size: self.measure(&ty, span)?.0, scalar: ty.scalar() };
        let cells = value.map(|value| value.cells(whole));
        match cells.as_deref() {
            Some([only]) if ty.scalar().is_some() && only.lanes.get(0) != UNKNOWN => {
                return Ok(Binding::Value(Ir::Named(name, only.lanes.get(0)), ty));
            }
            Some(cells) if !is_on_device && ty.scalar().is_none() => {
                let shape = |size, scalar: Option<Scalar>| scalar.map_or(Shape::bytes(size, 1), Shape::of);
                let parts =
                    cells.iter().map(|cell| (cell.offset, shape(cell.size, cell.scalar), Ir::Const(cell.lanes.get(0))));
                return Ok(Binding::Table(Rc::new(Ir::Compose(whole.size, parts.collect())), ty));
            }
            _ if is_const
                && ty.scalar().is_some()
                && !is_on_device
                && let Some(init @ (Ir::Gap(_) | Ir::Intrinsic(..))) = init =>
            {
                return Ok(Binding::Value(init, ty));
            }
            _ if !is_on_device && (!specs.is_static || self.frame.returns.is_none()) => {
                return fail(span, format!("the value of `{name}` is not known"));
            }
            _ => {}
        }
        let space = match () {
            () if specs.shared => Space::Shared,
            () if specs.constant => Space::Constant,
            () if specs.device || specs.is_static => Space::Global,
            () => Space::Texture,
        };
        let mut array = self.array(name.to_string(), space, &ty, span);
        array.dynamic = specs.shared && specs.is_extern;
        if array.dynamic || array.extents.contains(&0) || space == Space::Texture {
            array.extents.clear();
        } else if array.extents.is_empty() {
            array.extents.push(1);
        }
        array.contents = cells.and_then(|cells| {
            let size = cells.iter().find_map(|cell| cell.scalar)?.size();
            let scalars = cells
                .iter()
                .filter(|cell| cell.size == size)
                .filter_map(|cell| Some((cell.offset.into(), arith::to_bits(cell.lanes.get(0), cell.scalar?))));
            Some((size, scalars.collect()))
        });
        self.code.arrays.push(array);
        Ok(Binding::Place(Ir::Array(self.code.arrays.len() - 1), ty))
    }

    /// Describes memory that holds objects of a type.
    pub fn array(&mut self, name: String, space: Space, mut ty: &Ty, span: Span) -> Array {
        let mut extents = Vec::new();
        while let Ty::Array(element, count) = ty {
            extents.push(*count);
            ty = element;
        }
        let size = if *ty == Ty::Void { 0 } else { self.measure(ty, span).map_or(0, |measure| measure.0) };
        Array { extents, ..Array::new(name, space, self.describe(ty), size) }
    }

    /// Declares something inside a function, and binds its name in `env`.
    pub(super) fn local_declaration(&mut self, decl: &'a Decl, siblings: &'a [Decl], env: &mut Env<'a>) -> Lowered<Ir> {
        let entity = Entity { decl, siblings, item: None, env: env.clone() };
        let binding = match &decl.kind {
            DeclKind::Variable(variable) => return self.local_variable(decl, variable, env),
            DeclKind::Alias(ty) => Binding::Bound(Bound::Type(self.ty(ty, env).unwrap_or(Ty::Opaque(decl.bare())))),
            DeclKind::Record(_) => {
                Binding::Bound(Bound::Type(Ty::Record(self.new_record(entity, Vec::new(), Vec::new(), env))))
            }
            DeclKind::Enum { .. } => Binding::Entities(vec![entity]),
            DeclKind::Enumerator(_) => self.enumerator(&entity)?,
            DeclKind::Using => match self.lookup(&decl.name, env)? {
                Some(super::Meaning::Entities(entities)) => Binding::Entities(entities),
                _ => return Ok(Ir::NOTHING),
            },
            DeclKind::NamespaceAlias(target) if let Some(scope) = self.namespace_named(target, env) => {
                Binding::Namespace(scope)
            }
            DeclKind::UsingNamespace if let Some(scope) = self.namespace_named(&decl.name, env) => {
                *env = env.using(scope);
                return Ok(Ir::NOTHING);
            }
            _ => return Ok(Ir::NOTHING),
        };
        *env = env.with(decl.bare(), binding);
        Ok(Ir::NOTHING)
    }

    fn local_variable(&mut self, decl: &'a Decl, variable: &'a Variable, env: &mut Env<'a>) -> Lowered<Ir> {
        let (name, span) = (decl.bare(), decl.name.last.span);
        let is_const = decl.specs.constexpr || variable.ty.is_const();
        if (decl.specs.shared || decl.specs.constant || decl.specs.is_static && !is_const) && !self.is_launcher() {
            *env = env.with(name, self.static_variable(decl, env)?);
            return Ok(Ir::NOTHING);
        }
        if let (Type::Reference(referred), Some(init)) = (&variable.ty, &variable.init) {
            let init = if let ExprKind::List(items) = &init.kind { items.first().unwrap_or(init) } else { init };
            let (typed, origin) = (self.target(init, env)?, self.origin(init));
            let ty = if is_generic(referred) { typed.ty.clone() } else { self.ty(referred, env)? };
            let address = self.pass(Arg::Typed(typed), &ty, true, origin)?;
            let slot = self.bind_local(name, &ty, true, referred.is_const(), env);
            self.bind_fields(&variable.bindings, load_address(Ir::Local(slot, 0)), &ty, span, env)?;
            return Ok(Ir::Declare(slot, name, Box::new(address), Shape::of(Scalar::U64)));
        }
        let (ty, init) = match self.ty(&variable.ty, env) {
            Ok(Ty::Opaque(undefined)) if !is_generic(&variable.ty) && !self.is_launcher() => {
                self.foreign_types.push(undefined);
                let items = variable.init.iter().flat_map(|init| {
                    if let ExprKind::List(items) = &init.kind { items.as_slice() } else { std::slice::from_ref(init) }
                });
                let operands = items.map(|item| self.expression(item, env)).collect::<Lowered<_>>()?;
                (Ty::Foreign, Some(self.foreign(&Ty::Opaque(undefined), operands, span)?.ir))
            }
            _ => self.initialised(variable, env)?,
        };
        if let (Some(init), Some(_), false) = (&init, ty.scalar(), self.is_launcher()) {
            let may_call = decl.specs.constexpr
                || ty == Ty::Function
                || matches!(init, Ir::Call(_, args, _) if args.iter().all(|arg| matches!(arg, Ir::Const(_) | Ir::Named(..))));
            if let Some(value) =
                if may_call { self.constant(init) } else { self.fold(init, false) }.filter(|_| is_const)
            {
                *env = env.with(name, Binding::Value(Ir::Named(name, value), ty));
                return Ok(Ir::NOTHING);
            }
        }
        let has_init = init.is_some();
        let mut code =
            vec![self.declare(name, Typed::value(init.unwrap_or(Ir::Undefined), ty.clone()), is_const, span, env)?];
        if let Some(Binding::Local { slot, .. }) = env.local(name).cloned() {
            code.extend((!has_init).then(|| self.default_at(Ir::Local(slot, 0), &ty, span)).transpose()?);
            self.bind_fields(&variable.bindings, Ir::Local(slot, 0), &ty, span, env)?;
        }
        if matches!(ty, Ty::Record(record) if self.members(record).iter().any(has_working_destructor))
            && !self.is_launcher()
        {
            code.push(self.gap(
                crate::kernel::trace::Reason { text: format!("the destructor of `{name}` is not followed"), span },
                &[],
                env,
                false,
            ));
        }
        Ok(if code.len() == 1 { code.remove(0) } else { Ir::Sequence(code) })
    }

    /// Makes a variable with a value. In a launcher, a number becomes an input.
    pub fn declare(
        &mut self,
        name: Ustr,
        mut value: Typed,
        is_const: bool,
        span: Span,
        env: &mut Env<'a>,
    ) -> Lowered<Ir> {
        if let (true, Ty::Scalar(scalar)) = (self.is_launcher(), &value.ty) {
            let is_constant = is_const && !mentions_variables(&value.ir);
            value.ir = Ir::Input(self.input(name.to_string(), *scalar), Some(Box::new(value.ir)));
            if is_constant {
                *env = env.with(name, Binding::Value(value.ir, value.ty));
                return Ok(Ir::NOTHING);
            }
        }
        if let Some(handle) = self.fold(&value.ir, false).filter(|_| self.is_launcher() && value.ty == Ty::Function) {
            *env = env.with(name, Binding::Value(Ir::Const(handle), value.ty));
            return Ok(Ir::NOTHING);
        }
        let shape = self.shape(&value.ty, span)?;
        Ok(Ir::Declare(self.bind_local(name, &value.ty, false, is_const, env), name, Box::new(value.ir), shape))
    }

    pub(super) fn bind_local(&mut self, name: Ustr, ty: &Ty, indirect: bool, is_const: bool, env: &mut Env<'a>) -> u32 {
        let slot = self.slot();
        *env = env.with(name, Binding::Local { slot, frame: self.frame.id, ty: ty.clone(), indirect, is_const });
        slot
    }

    /// The names of `auto [a, b] = …`.
    fn bind_fields(&mut self, names: &[Ustr], object: Ir, ty: &Ty, span: Span, env: &mut Env<'a>) -> Lowered<()> {
        if let (Ty::Record(record), [_, ..]) = (ty, names) {
            for (name, field) in names.iter().zip(&self.layout(*record, span)?.fields) {
                *env = env.with(*name, Binding::Place(field_at(object.clone(), field, 0).ir, field.ty.clone()));
            }
        }
        Ok(())
    }
}

fn has_working_destructor(member: &Decl) -> bool {
    member.function().is_some_and(|function| function.role == Role::Destructor)
        && member.body().is_some_and(|body| !body.as_list().is_empty())
}

/// Whether a launcher's expression may read one of its variables, or is too large to repeat at each use.
fn mentions_variables(ir: &Ir) -> bool {
    fn size(ir: &Ir) -> Option<usize> {
        let all = |parts: &[Ir]| parts.iter().map(size).sum::<Option<usize>>();
        Some(
            1 + match ir {
                Ir::Const(_) | Ir::Named(..) | Ir::Input(_, None) => 0,
                Ir::Input(_, Some(inner)) | Ir::Convert(_, _, inner) => size(inner)?,
                Ir::Binary(_, _, left, right, _) => size(left)? + size(right)?,
                Ir::Select(parts) => all(&parts[..])?,
                Ir::Call(_, args, _) | Ir::Intrinsic(_, args, _) => all(args)?,
                _ => return None,
            },
        )
    }
    size(ir).is_none_or(|size| size > 200)
}
