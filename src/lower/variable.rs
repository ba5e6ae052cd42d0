//! Variables: a thread's own, constants, and those in shared, constant and global memory.

use std::rc::Rc;

use ustr::Ustr;

use super::call::Arg;
use super::expr::load_address;
use super::member::field_at;
use super::{Binding, Bound, Category, Entity, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::{Ir, Shape};
use crate::machine::run::{Extent, arith};
use crate::machine::{Array, Record, Space, UNKNOWN};
use crate::model::Side;
use crate::model::typing::Qualifiers;
use crate::source::Span;
use crate::syntax::*;

/// Through how many pointers in memory, one after another, an array can be reached.
const MOST_INDIRECTIONS: u32 = 2;
/// Among how many scalars of an element such pointers are looked for.
const MOST_MEMBERS: usize = 64;

impl<'a> Lowerer<'a> {
    /// A variable or a concept that is declared outside the function.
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
                let (args, env) = this.complete(first, args, span)?;
                if let DeclKind::Concept(test) = &first.decl.kind {
                    let holds = this.satisfied(test, &env)?;
                    return Ok(Binding::Value(Ir::Const(holds.into()), Ty::Scalar(Scalar::Bool)));
                }
                let (entity, env) = this.specialisation(first, found, &args, span)?.unwrap_or((first.clone(), env));
                this.static_variable(entity.decl, &env)
            })
        });
        match &lowered {
            Ok(binding) => self.variables.insert(key, Some(binding.clone())),
            Err(_) => self.variables.remove(&key),
        };
        lowered
    }

    /// The type of what is declared as `written`, which may have `auto` in it, and is initialised by `init`.
    pub(super) fn variable_type(
        &mut self,
        written: &'a Type,
        init: &'a Expr,
        value: &Typed,
        env: &Env<'a>,
    ) -> Lowered<Ty> {
        let given = if value.category == Category::Untyped { value.ty.clone() } else { value.full_type() };
        match (written, &init.kind) {
            (Type::OfAuto, ExprKind::Name(_) | ExprKind::Member { .. }) => {
                self.unevaluated(|this| this.type_of(init, false, env))
            }
            (Type::OfAuto, ExprKind::String(_)) => fail(init.span, "a reference to a string literal is not followed"),
            // An assignment or a constant is an lvalue with no place.
            (Type::OfAuto, _) => Ok(if value.place.is_some() { given } else { given.referred().clone() }),
            _ if written.is_deduced() => self.deduced_type(written, &given, env),
            _ => self.full_type(written, env),
        }
    }

    /// The type of a variable, and the value of its initialiser: for a reference, an address.
    fn initialised(&mut self, variable: &'a Variable, env: &Env<'a>) -> Lowered<(Ty, Option<Ir>)> {
        let written = match self.full_type(&variable.ty, env) {
            Ok(written) => written,
            Err(reason) => return self.copy_deduced(variable, env).unwrap_or(Err(reason)),
        };
        let Some(mut init) = variable.init.as_ref() else { return Ok((written, None)) };
        if !variable.ty.is_deduced() && !written.is_reference() {
            let mut ty = written.plain().clone();
            let value = self.initializer(&mut ty, init, env)?;
            return Ok((ty.qualified(written.qualifiers()), Some(value)));
        }
        if let ExprKind::List(items) = &init.kind {
            match &items[..] {
                [only] => init = only,
                _ => return fail(init.span, "the type of this list is not known"),
            }
        }
        let may_be_reference = written.is_reference() || matches!(variable.ty, Type::OfAuto);
        let (value, origin) =
            (if may_be_reference { self.target(init, env)? } else { self.expression(init, env)? }, self.origin(init));
        let is_unpacked = !variable.bindings.is_empty() && !may_be_reference;
        let ty = if is_unpacked { value.ty.clone() } else { self.variable_type(&variable.ty, init, &value, env)? };
        Ok((ty.clone(), Some(self.pass(Arg::Typed(value), &ty, origin)?)))
    }

    /// `Template name = value`, where the value is an instance of that template, and so gives its arguments.
    fn copy_deduced(&mut self, variable: &'a Variable, env: &Env<'a>) -> Option<Lowered<(Ty, Option<Ir>)>> {
        let (Type::Named(path), init) = (variable.ty.plain(), variable.init.as_ref()?) else { return None };
        let super::Meaning::Entities(family) = self.lookup(path, env).ok()?? else { return None };
        if path.last.args.is_some() || variable.ty.is_reference() || family[0].decl.template().is_empty() {
            return None;
        }
        let value = match self.value(init, env) {
            Ok(Typed { ir: Ir::Gap(gap), category: Category::Untyped, .. }) => return Some(Err(gap.reason)),
            Ok(value) => value,
            Err(reason) => return Some(Err(reason)),
        };
        let Ty::Record(record) = value.ty else { return None };
        let is_instance = family.iter().any(|one| std::ptr::eq(one.decl, self.records[record].entity.decl));
        is_instance.then_some(Ok((value.ty, Some(value.ir))))
    }

    /// A variable that outlives a call.
    fn static_variable(&mut self, decl: &'a Decl, env: &Env<'a>) -> Lowered<Binding<'a>> {
        let (name, specs, span) = (decl.bare(), &decl.specs, decl.name.last.span);
        let Some(variable) = decl.variable() else { return fail(span, format!("`{name}` is not a variable")) };
        let is_const = specs.constexpr || variable.ty.is_const() || self.holds_one_function(decl, env);
        // The host may have overwritten what is not const, so its initialiser says nothing.
        let (ty, init) = if is_const || matches!(variable.ty, Type::Array(_, None)) {
            self.initialised(variable, env)?
        } else {
            (self.full_type(&variable.ty, env)?, None)
        };
        if ty.is_reference() {
            return fail(span, format!("what `{name}` refers to is not followed"));
        }
        let ty = ty.qualified(Qualifiers { is_const, is_volatile: false });
        // A tag has nothing to initialise.
        let is_tag =
            matches!(ty.plain(), Ty::Record(record) if self.layout(*record, span).is_ok_and(|own| own.is_empty()));
        if is_const && is_tag && init.is_none() {
            return Ok(Binding::Value(Ir::Const(0), ty));
        }
        let value = init.as_ref().filter(|_| is_const).and_then(|init| self.evaluate(init));
        let is_on_device = specs.shared
            || specs.constant
            || specs.device
            || matches!(ty.plain(), Ty::Record(record) if self.records[*record].entity.decl.bare() == "texture");
        let whole = Extent { offset: 0, size: self.measure(&ty, span)?.0, scalar: ty.scalar() };
        let cells = value.map(|value| value.cells(whole));
        // It would run in the frame of each function that names the variable, where its slots hold other things.
        let init = init.filter(|init| init.declared().is_empty());
        match cells.as_deref() {
            Some([only]) if ty.scalar().is_some() && only.lanes.get(0) != UNKNOWN => {
                let formula = init.filter(|init| self.follows_sizes(init));
                return Ok(Binding::Value(formula.unwrap_or(Ir::Named(name, only.lanes.get(0))), ty));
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

    /// Whether a pointer to a function keeps its first value: only device code mentions it, and none changes it.
    fn holds_one_function(&mut self, decl: &'a Decl, env: &Env<'a>) -> bool {
        let written = decl.variable().filter(|variable| variable.init.is_some()).map(|variable| &variable.ty);
        if !written.is_some_and(|ty| self.ty(ty, env) == Ok(Ty::Function)) {
            return false;
        }
        let model = self.model;
        let mut users = model.references.iter().filter(|reference| model.decl(reference.2).bare() == decl.bare());
        users.all(|&(user, ..)| {
            matches!(model.side(user), Some(Side::Kernel | Side::Device))
                && model.decl(user).body().is_some_and(|body| !may_change(body, decl.bare()))
        })
    }

    /// Describes memory that holds objects of a type.
    pub fn array(&mut self, name: String, space: Space, ty: &Ty, span: Span) -> Array {
        self.array_leading_on(name, space, ty, MOST_INDIRECTIONS, span)
    }

    fn array_leading_on(&mut self, name: String, space: Space, mut ty: &Ty, indirections: u32, span: Span) -> Array {
        let mut extents = Vec::new();
        ty = ty.plain();
        while let Ty::Array(element, count) = ty {
            extents.push(*count);
            ty = element;
        }
        let size = if *ty == Ty::Void { 0 } else { self.measure(ty, span).map_or(0, |measure| measure.0) };
        let mut pointees = Vec::new();
        let is_followed = indirections > 0 && space != Space::Shared;
        for (member, offset, leaf) in if is_followed { self.leaves(ty, "*", MOST_MEMBERS, span) } else { Vec::new() } {
            if let Ty::Pointer(element) = leaf {
                let pointee =
                    self.array_leading_on(member[1..].into(), Space::Global, &element, indirections - 1, span);
                pointees.push((offset, Array { extents: Vec::new(), ..pointee }));
            }
        }
        let numbers: Vec<Option<Scalar>> =
            self.leaves(ty, "", MOST_MEMBERS, span).iter().map(|leaf| leaf.2.number().map(Scalar::held)).collect();
        let scalar = numbers.first().copied().flatten().filter(|first| {
            numbers.iter().all(|own| *own == Some(*first)) && numbers.len() as u32 * first.size() == size
        });
        Array { extents, pointees, scalar, ..Array::new(name, space, self.describe(ty), size) }
    }

    /// There is none for a union, or with fewer than two members.
    pub(super) fn described_record(&mut self, ty: &Ty, span: Span) -> Option<std::rc::Rc<Record>> {
        let Ty::Record(record) = *ty.plain() else { return None };
        let layout = self.layout(record, span).ok().filter(|layout| !layout.is_union && layout.fields.len() > 1)?;
        let mut members = Vec::new();
        for mut field in layout.fields.iter().filter(|field| field.bits.is_none()).cloned() {
            // An unnamed union goes by its last named member.
            if let (true, Ty::Record(inner)) = (field.name.is_empty(), &field.ty) {
                let inner = self.layout(*inner, span).ok().filter(|inner| inner.is_union);
                let named =
                    inner.and_then(|inner| inner.fields.iter().rfind(|own| !own.name.is_empty()).map(|own| own.name));
                field.name = named.unwrap_or_default();
            }
            let size = self.measure(&field.ty, span).ok()?.0;
            members.extend((!field.name.is_empty()).then_some((field.offset..field.offset + size, field.name)));
        }
        Some(Record { name: self.describe(ty.plain()), size: layout.size, members }.into())
    }

    /// Declares something inside a function, and binds its name in `env`.
    pub(super) fn local_declaration(&mut self, decl: &'a Decl, siblings: &'a [Decl], env: &mut Env<'a>) -> Lowered<Ir> {
        let entity = Entity { decl, siblings, item: None, env: env.clone() };
        let binding = match &decl.kind {
            DeclKind::Variable(variable) => return self.local_variable(decl, variable, env),
            DeclKind::Assertion(test) => {
                self.doubts.assertions.push((test, env.clone()));
                return Ok(Ir::NOTHING);
            }
            DeclKind::Alias(ty) => {
                Binding::Bound(Bound::Type(self.full_type(ty, env).unwrap_or(Ty::Opaque(decl.bare()))))
            }
            DeclKind::Record(_) => {
                Binding::Bound(Bound::Type(Ty::Record(self.new_record(entity, Vec::new(), Vec::new(), env))))
            }
            DeclKind::Enum { scoped, .. } => {
                let id = self.define_enum(&entity)?;
                if !scoped {
                    *env =
                        self.enumerators(id).into_iter().fold(env.clone(), |env, (name, value)| env.with(name, value));
                }
                Binding::Bound(Bound::Type(self.enums[id].ty.clone()))
            }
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
            // `using enum`.
            DeclKind::UsingNamespace if let Some(meaning) = self.lookup(&decl.name, env)? => {
                if let Ty::Enum(used) = self.type_meant(meaning, &decl.name.last, env)? {
                    *env = self
                        .enumerators(used.id as usize)
                        .into_iter()
                        .fold(env.clone(), |env, (name, value)| env.with(name, value));
                }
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
        if decl.specs.shared || decl.specs.constant || decl.specs.is_static && !is_const {
            *env = env.with(name, self.static_variable(decl, env)?);
            return Ok(Ir::NOTHING);
        }
        let (ty, init) = match self.ty(&variable.ty, env) {
            Ok(Ty::Opaque(undefined)) if !variable.ty.is_deduced() && !variable.ty.is_reference() => {
                self.foreign_types.push(undefined);
                let items = variable.init.iter().flat_map(|init| {
                    if let ExprKind::List(items) = &init.kind { items.as_slice() } else { std::slice::from_ref(init) }
                });
                let operands = items.map(|item| self.expression(item, env)).collect::<Lowered<_>>()?;
                (Ty::Foreign, Some(self.foreign(&Ty::Opaque(undefined), operands, span)?.ir))
            }
            // A pointer's initialiser may name its type, as in `T* p = (decltype(p))q`.
            Ok(ty @ Ty::Pointer(_)) if !variable.ty.is_deduced() => {
                self.initialised(variable, &env.with(name, Binding::Place(Ir::Undefined, ty)))?
            }
            _ => self.initialised(variable, env)?,
        };
        if let (true, Some(address)) = (ty.is_reference(), &init) {
            let slot = self.bind_local(name, &ty, env);
            self.bind_fields(&variable.bindings, load_address(Ir::Local(slot, 0)), &ty, span, env)?;
            return Ok(Ir::Declare(slot, name, Box::new(address.clone()), Shape::of(Scalar::U64)));
        }
        let (qualifiers, ty) = (ty.qualifiers().with(Qualifiers { is_const, is_volatile: false }), ty.plain().clone());
        let is_const =
            qualifiers.is_const || ty == Ty::Function && self.frame.body.is_some_and(|body| !may_change(body, name));
        if let (Some(init), Some(_)) = (&init, ty.scalar()) {
            let may_call = decl.specs.constexpr
                || ty == Ty::Function
                || matches!(init, Ir::Call(_, args, _) if args.iter().all(|arg| matches!(arg, Ir::Const(_) | Ir::Named(..))));
            if let Some(value) = if may_call { self.constant(init) } else { self.fold(init) }.filter(|_| is_const) {
                let value = if self.follows_sizes(init) { init.clone() } else { Ir::Named(name, value) };
                *env = env.with(name, Binding::Value(value, ty.qualified(qualifiers)));
                return Ok(Ir::NOTHING);
            }
        }
        let has_init = init.is_some();
        let value = Typed { qualifiers, ..Typed::value(init.unwrap_or(Ir::Undefined), ty.clone()) };
        let mut code = vec![self.declare(name, value, is_const, span, env)?];
        if let Some(Binding::Local { slot, .. }) = env.local(name).cloned() {
            code.extend((!has_init).then(|| self.default_at(Ir::Local(slot, 0), &ty, span)).transpose()?);
            self.bind_fields(&variable.bindings, Ir::Local(slot, 0), &ty, span, env)?;
            // The members of an unnamed union are variables.
            if let (Ty::Record(record), true) = (&ty, name.is_empty() && variable.bindings.is_empty()) {
                for field in self.layout(*record, span)?.fields.iter().filter(|field| field.bits.is_none()) {
                    *env = env.with(field.name, Binding::Place(Ir::Local(slot, field.offset), field.declared.clone()));
                }
            }
            code.extend(self.note_layout(name, slot, &ty, span));
        }
        if matches!(ty, Ty::Record(record) if self.members(record).iter().any(has_working_destructor)) {
            code.push(self.gap(
                crate::machine::Reason::new(format!("the destructor of `{name}` is not followed"), span),
                &[],
                env,
                false,
            ));
        }
        Ok(if code.len() == 1 { code.remove(0) } else { Ir::Sequence(code) })
    }

    /// Makes a variable with a value.
    pub fn declare(
        &mut self,
        name: Ustr,
        mut value: Typed,
        is_const: bool,
        span: Span,
        env: &mut Env<'a>,
    ) -> Lowered<Ir> {
        value.ir = self.setting_of(name, value.ir, &value.ty, span);
        let shape = self.shape(&value.ty, span)?;
        let ty = value.ty.qualified(value.qualifiers.with(Qualifiers { is_const, is_volatile: false }));
        Ok(Ir::Declare(self.bind_local(name, &ty, env), name, Box::new(value.ir), shape))
    }

    pub(super) fn bind_local(&mut self, name: Ustr, ty: &Ty, env: &mut Env<'a>) -> u32 {
        let slot = self.slot();
        *env = env.with(name, Binding::Local { slot, frame: self.frame.id, ty: ty.clone() });
        slot
    }

    /// The names of `auto [a, b] = …`.
    pub(super) fn bind_fields(
        &mut self,
        names: &[Ustr],
        object: Ir,
        ty: &Ty,
        span: Span,
        env: &mut Env<'a>,
    ) -> Lowered<()> {
        let parts: Vec<(Ir, Ty)> = match ty.plain() {
            _ if names.is_empty() => return Ok(()),
            Ty::Record(record) => {
                let layout = self.layout(*record, span)?;
                let fields = layout.fields.iter().filter(|field| field.decl.is_some() && field.bits.is_none());
                fields.map(|field| (field_at(object.clone(), field, 0).ir, field.declared.referred().clone())).collect()
            }
            Ty::Array(element, length) => {
                let size = self.measure(element, span)?.0;
                (0..*length)
                    .take(names.len() + 1)
                    .map(|at| (object.clone().plus(at * size), (**element).clone()))
                    .collect()
            }
            _ => Vec::new(),
        };
        if parts.len() != names.len() {
            return fail(span, format!("the parts of a `{}` are not known", self.describe(ty.plain())));
        }
        for (name, (address, own)) in names.iter().zip(parts) {
            *env = env.with(*name, Binding::Place(address, own.qualified(ty.qualifiers())));
        }
        Ok(())
    }
}

/// Whether code does anything with a pointer to a function but call it.
fn may_change(body: &Stmt, name: Ustr) -> bool {
    let is_it = |expr: &Expr| expr.path().is_some_and(|path| path.last.name == name);
    let (mut mentions, mut calls) = (0, 0);
    body.walk(&mut |expr| {
        mentions += usize::from(is_it(expr));
        calls += usize::from(matches!(&expr.kind, ExprKind::Call(callee, _) if is_it(callee.peeled())));
    });
    mentions > calls
}

fn has_working_destructor(member: &Decl) -> bool {
    member.function().is_some_and(|function| function.role == Role::Destructor)
        && member.body().is_some_and(|body| !body.as_list().is_empty())
}
