//! From objects of the prelude's CuTe types to values, and back. What is static is in the type, and the rest in fields.

use ustr::Ustr;

use super::Call;
use super::layout::Nest::{Leaf, List};
use super::number::Number::{self, Dynamic, Static};
use super::value::{Engine, Item, Mapping, Pointer, Swizzle, Tensor, Value};
use crate::lower::{Bound, Entity, Meaning, Ty, Typed};
use crate::machine::ir::{Ir, Shape};
use crate::syntax::Scalar;

/// A swizzle's bits lie within an `int`.
const SWIZZLED_BITS: i64 = 31;

/// An object's type, and the fields that have to be set in it.
struct Object {
    ty: Ty,
    fields: Vec<(u32, Shape, Ir)>,
}

pub fn constant(value: i64) -> Bound {
    Bound::Value(value, Ty::Scalar(Scalar::I32))
}

/// Whether code does nothing but make temporaries, so that it need not run where its value is in its type.
fn is_inert(ir: &Ir) -> bool {
    match ir {
        Ir::Undefined => true,
        Ir::Declare(_, _, value, _) => is_inert(value),
        Ir::Load(address, ..) if address.is_local() => is_inert(address),
        Ir::Compose(_, parts) => parts.iter().all(|part| is_inert(&part.2)),
        Ir::Sequence(parts) => parts.iter().all(is_inert),
        _ => ir.is_pure(),
    }
}

impl<'a> Call<'_, 'a> {
    /// The place of a view's pointer, which a program may move.
    pub(super) fn own_pointer(&self, tensor: &Typed) -> Option<Typed> {
        let first_argument = |ty: &Ty, name: &str| match self.class(ty).filter(|class| class.0 == name)?.1.first()? {
            Bound::Type(first) => Some(first.clone()),
            _ => None,
        };
        let pointer = first_argument(&first_argument(&tensor.ty, "Tensor")?, "ViewEngine")?;
        Some(Typed::at(tensor.ir.clone(), pointer, tensor.place?))
    }

    /// One of the prelude's templates.
    pub(super) fn instance(&mut self, name: &str, args: Vec<Bound>) -> Option<Ty> {
        let found = self.lowerer.model.index.find_in(self.context.unit, self.context.scope, name.into());
        let found: Vec<Entity<'a>> = found.into_iter().map(|id| self.lowerer.entity(id, self.context.unit)).collect();
        self.lowerer.instantiate_type(&found, args, self.span)?.ok()
    }

    /// A type that a class names.
    pub(super) fn member_type(&mut self, owner: &Ty, name: &str) -> Option<Ty> {
        let Ty::Record(record) = owner.plain() else { return None };
        let Meaning::Entities(found) = self.lowerer.member(*record, name.into())? else { return None };
        self.lowerer.instantiate_type(&found, Vec::new(), self.span)?.ok()
    }

    /// The value of such a type, which is static.
    pub(super) fn member(&mut self, owner: &Ty, name: &str) -> Option<Value> {
        let ty = self.member_type(owner, name)?;
        self.read(&ty, Ir::Undefined)
    }

    /// The name and the arguments of a class of the prelude's.
    pub(super) fn class(&self, ty: &Ty) -> Option<(&'static str, Vec<Bound>)> {
        let Ty::Record(record) = ty.plain() else { return None };
        let record =
            Some(&self.lowerer.records[*record]).filter(|record| record.env.context.scope == self.context.scope)?;
        Some((record.entity.decl.bare().as_str(), Bound::flattened(&record.args)))
    }

    /// An argument, which is evaluated here and now.
    pub(super) fn argument(&mut self, typed: Typed) -> Option<Value> {
        let typed = match typed.ty {
            Ty::Array(..) => self.lowerer.rvalue(typed).ok()?,
            Ty::Enum(_) => self.lowerer.arithmetic_operand(typed, self.span).ok()?,
            _ => typed,
        };
        let is_static =
            matches!(typed.ty, Ty::Record(_)) && self.lowerer.leaves(&typed.ty, "", 1, self.span).is_empty();
        if is_static {
            self.code.extend((!is_inert(&typed.ir)).then_some(typed.ir));
            return self.read(&typed.ty, Ir::Const(0));
        } else if typed.place.is_some() && typed.ir.is_pure() && (typed.ir.is_local() || typed.ty.scalar().is_none()) {
            return self.read(&typed.ty, typed.ir);
        } else if typed.place.is_some() && typed.ty.scalar().is_none() {
            let address = self.lowerer.held(typed.ir, Shape::of(Scalar::U64), &mut self.code);
            return self.read(&typed.ty, address);
        }
        match self.lowerer.rvalue(typed).ok()? {
            Typed { ir: ir @ (Ir::Const(_) | Ir::Named(..) | Ir::Coordinate(..)), ty: Ty::Scalar(scalar), .. }
                if !scalar.is_float() =>
            {
                Some(Dynamic(ir, scalar).into())
            }
            Typed { ir, ty, .. } => {
                let (slot, shape) = (self.lowerer.slot(), self.lowerer.shape(&ty, self.span).ok()?);
                self.code.push(Ir::Declare(slot, Ustr::default(), Box::new(ir), shape));
                self.read(&ty, Ir::Local(slot, 0))
            }
        }
    }

    fn pointer(&mut self, address: Ir, element: &Ty, is_memory: bool) -> Option<Pointer> {
        let element_size = self.lowerer.measure(element, self.span).ok()?.0;
        Some(Pointer { address, element: element.clone(), element_size, is_memory })
    }

    fn fields(&mut self, ty: &Ty, address: &Ir) -> Option<Vec<Value>> {
        let Ty::Record(record) = ty.plain() else { return None };
        let layout = self.lowerer.layout(*record, self.span).ok()?;
        layout.fields.iter().map(|field| self.read(&field.ty, address.clone().plus(field.offset))).collect()
    }

    /// The value of the object at an address.
    pub(super) fn read(&mut self, ty: &Ty, address: Ir) -> Option<Value> {
        let loaded = |scalar| Ir::load(address.clone(), Shape::of(scalar), 0);
        let (name, args) = self.class(ty).unwrap_or_default();
        let item = match (ty.plain(), name, &args[..]) {
            (Ty::Scalar(scalar), ..) if !scalar.is_float() => Item::Number(Dynamic(loaded(*scalar), *scalar)),
            (Ty::Pointer(element), ..) => Item::Pointer(self.pointer(loaded(Scalar::U64), element, false)?),
            (_, "__memory_ptr", [Bound::Type(element)]) => {
                Item::Pointer(self.pointer(loaded(Scalar::U64), element, true)?)
            }
            (_, "ArrayEngine", [Bound::Type(element), _]) => Item::Pointer(self.pointer(address, element, false)?),
            (_, "ViewEngine", [Bound::Type(start)]) => return self.read(start, address),
            (_, "C", [Bound::Value(value, _)]) => Item::Number(Static(*value)),
            (_, "Underscore", _) => Item::All,
            (_, "tuple", _) => return self.fields(ty, &address).map(List),
            (_, "ScaledBasis", [_, Bound::Value(axis, _)]) => {
                Item::Along(usize::try_from(*axis).ok()?, self.fields(ty, &address)?.first()?.number()?)
            }
            (
                _,
                "Swizzle",
                &[Bound::Value(bits @ 0.., _), Bound::Value(base @ 0.., _), Bound::Value(shift @ 0.., _)],
            ) => Item::Swizzle((bits + base + shift <= SWIZZLED_BITS).then_some(Swizzle { bits, base, shift })?),
            (_, "Layout" | "ComposedLayout" | "Tensor", _) => match &self.fields(ty, &address)?[..] {
                [Leaf(Item::Swizzle(swizzle)), start, inner] => Item::Layout(Mapping {
                    layout: inner.layout()?.clone(),
                    swizzle: Some((*swizzle, start.number()?)),
                }),
                [Leaf(Item::Pointer(pointer)), Leaf(Item::Layout(mapping))] => {
                    Item::Tensor(Tensor { engine: Engine::Pointer(pointer.clone()), mapping: mapping.clone() })
                }
                [origin, Leaf(Item::Layout(mapping))] => Item::Tensor(Tensor {
                    engine: Engine::Counting(origin.shape()?.leaves()),
                    mapping: mapping.clone(),
                }),
                [shape, strides] => return Some(shape.strided(strides)?.into()),
                _ => return None,
            },
            _ => Item::Other(Typed::at(address, ty.clone(), self.origin)),
        };
        Some(Leaf(item))
    }

    pub(super) fn type_of(&mut self, value: &Value) -> Option<Bound> {
        Some(Bound::Type(self.object(value)?.ty))
    }

    /// The expression that makes a value.
    pub(super) fn made(&mut self, value: &Value) -> Option<Typed> {
        if let Leaf(Item::Other(typed)) = value {
            return Some(typed.clone());
        }
        let Object { ty, mut fields } = self.object(value)?;
        let size = self.lowerer.measure(&ty, self.span).ok()?.0;
        Some(Typed::value(if ty.scalar().is_some() { fields.pop()?.2 } else { Ir::Compose(size, fields) }, ty))
    }

    fn whole(&mut self, value: Ir, ty: Ty) -> Option<Object> {
        Some(Object { fields: vec![(0, self.lowerer.shape(&ty, self.span).ok()?, value)], ty })
    }

    fn empty(&mut self, name: &str, args: Vec<Bound>) -> Option<Object> {
        Some(Object { ty: self.instance(name, args)?, fields: Vec::new() })
    }

    /// An object of a template whose first arguments are the types of its fields.
    fn holding(&mut self, name: &str, parts: Vec<Object>, more: Option<Bound>) -> Option<Object> {
        let ty = self.instance(name, parts.iter().map(|part| Bound::Type(part.ty.clone())).chain(more).collect())?;
        let Ty::Record(record) = ty else { return None };
        let layout =
            Some(self.lowerer.layout(record, self.span).ok()?).filter(|layout| layout.fields.len() == parts.len())?;
        let placed = |(part, start): (Object, u32)| {
            part.fields.into_iter().map(move |(offset, shape, ir)| (start + offset, shape, ir))
        };
        Some(Object {
            ty,
            fields: parts.into_iter().zip(layout.fields.iter().map(|field| field.offset)).flat_map(placed).collect(),
        })
    }

    fn view(&mut self, start: Value) -> Option<Object> {
        let start = self.objects(&[start])?;
        self.holding("ViewEngine", start, None)
    }

    fn objects(&mut self, values: &[Value]) -> Option<Vec<Object>> {
        values.iter().map(|value| self.object(value)).collect()
    }

    fn object(&mut self, value: &Value) -> Option<Object> {
        let (name, parts): (&str, Vec<Value>) = match value {
            List(parts) => ("tuple", parts.clone()),
            Leaf(Item::Number(Static(value))) => {
                return self.empty("C", vec![constant(i32::try_from(*value).ok()?.into())]);
            }
            Leaf(Item::Number(Dynamic(ir, scalar))) => return self.whole(ir.clone(), Ty::Scalar(*scalar)),
            Leaf(Item::Along(axis, stride)) => {
                let stride = self.objects(&[stride.clone().into()])?;
                return self.holding("ScaledBasis", stride, Some(constant(*axis as i64)));
            }
            Leaf(Item::All) => return self.empty("Underscore", Vec::new()),
            Leaf(Item::Swizzle(Swizzle { bits, base, shift })) => {
                return self.empty("Swizzle", [*bits, *base, *shift].map(constant).into());
            }
            Leaf(Item::Layout(Mapping { layout, swizzle: None })) => {
                ("Layout", vec![layout.shape().into(), Value::strides(layout)])
            }
            Leaf(Item::Layout(Mapping { layout, swizzle: Some((swizzle, start)) })) => {
                ("ComposedLayout", vec![Leaf(Item::Swizzle(*swizzle)), start.clone().into(), layout.clone().into()])
            }
            Leaf(Item::Pointer(Pointer { address, element, is_memory, .. })) => {
                let raw = self.whole(address.clone(), element.clone().pointer())?;
                let marked = is_memory.then(|| self.instance("__memory_ptr", vec![Bound::Type(element.clone())]));
                return Some(Object { ty: marked.unwrap_or(Some(raw.ty))?, fields: raw.fields });
            }
            Leaf(Item::Tensor(Tensor { engine, mapping })) => {
                let engine = match engine {
                    Engine::Pointer(pointer) => self.view(Leaf(Item::Pointer(pointer.clone())))?,
                    Engine::Counting(origin) => self.view(List(origin.iter().cloned().map(Number::into).collect()))?,
                    Engine::New(element) => {
                        let count = mapping.layout.cosize().known()?;
                        self.empty("ArrayEngine", vec![Bound::Type(element.clone()), constant(count)])?
                    }
                };
                let parts = vec![engine, self.object(&Leaf(Item::Layout(mapping.clone())))?];
                return self.holding("Tensor", parts, None);
            }
            Leaf(Item::Other(typed)) => {
                let Typed { ir, ty, .. } = self.lowerer.rvalue(typed.clone()).ok()?;
                return self.whole(ir, ty);
            }
        };
        let parts = self.objects(&parts)?;
        self.holding(name, parts, None)
    }
}
