//! The functions of tuples, layouts and tensors. A method's object is its first argument.

use super::Call;
use super::algebra::Tiler;
use super::layout::Nest::{self, Leaf, List};
use super::layout::{Coord, Layout, Mode, spliced};
use super::number::Number::{self, Static};
use super::value::{Engine, Item, Mapping, Pointer, Swizzle, Tensor, Value};
use crate::lower::Typed;
use crate::syntax::BinaryOp;

/// The parts that a projection such as `Step<_1, X, _1>` keeps.
fn projected<T: Clone>(whole: &Nest<T>, projection: &Value) -> Option<Nest<T>> {
    let kept = whole.parts().iter().zip(projection.parts()).filter(|(_, step)| !matches!(step, Leaf(Item::All)));
    let is_flat = projection.leaves().len() == whole.rank() && projection.rank() == whole.rank();
    is_flat.then(|| List(kept.map(|(part, _)| part.clone()).collect()))
}

/// The functions that only pick and move parts. `more` are the arguments after the first.
fn rearranged<T: Clone>(name: &str, indices: &[usize], whole: &Nest<T>, more: Option<Nest<T>>) -> Option<Nest<T>> {
    let parts = whole.parts();
    Some(match (name, indices, more) {
        ("get", _, None) => whole.at(indices)?.clone(),
        ("select", _, None) => List(indices.iter().map(|&index| parts.get(index).cloned()).collect::<Option<_>>()?),
        ("take", &[start, end], None) => List(parts.get(start..end)?.to_vec()),
        ("group" | "group_modes", &[start, end], None) => {
            List([parts.get(..start)?, &[List(parts.get(start..end)?.to_vec())], &parts[end..]].concat())
        }
        ("flatten", [], None) if matches!(whole, List(_)) => List(whole.leaves().into_iter().map(Leaf).collect()),
        ("flatten", [], None) => whole.clone(),
        ("append", [], Some(last)) => List([parts, &[last]].concat()),
        ("append", &[rank], Some(filler)) if rank <= super::movement::MOST_UNROLLED => whole.padded(rank, filler),
        ("prepend", [], Some(first)) => List([&[first], parts].concat()),
        _ => return None,
    })
}

/// The functions that give a layout or a tensor other modes.
fn transformed(name: &str, modes: &Layout, more: &[Value]) -> Option<Layout> {
    let all = Value::of(more.to_vec());
    let product = |tiler: Tiler| modes.multiplied(&tiler)?.unzipped(&tiler);
    match (name, more) {
        ("coalesce", []) => Some(modes.coalesced()),
        ("coalesce", [profile]) => modes.coalesced_by(profile),
        ("filter_zeros", []) => Some(modes.without_repeats()),
        ("filter", []) => Some(modes.without_repeats().coalesced()),
        ("composition" | "compose", _) => {
            // Here alone, a size of 1 has a stride.
            let run = |item: &Item| {
                if let Item::Number(size) = item {
                    Leaf(Mode::new(size.clone(), Static(1))).into()
                } else {
                    Leaf(item.clone())
                }
            };
            modes.composed(&spliced::<Item>(all.map(&mut { run })).tiler()?)
        }
        ("with_shape", _) => modes.after(&all.shape()?.column_major()),
        ("logical_divide", [_]) => modes.divided(&all.tiler()?),
        ("zipped_divide", [_]) => modes.zipped_divide(&all.tiler()?),
        ("tiled_divide" | "flat_divide", [_]) => modes.zipped_divide(&all.tiler()?)?.opened(name == "flat_divide"),
        ("logical_product", [_]) => modes.multiplied(&all.tiler()?),
        ("zipped_product", [_]) => product(all.tiler()?),
        ("tiled_product" | "flat_product", [_]) => product(all.tiler()?)?.opened(name == "flat_product"),
        ("blocked_product" | "raked_product", [copies]) => modes.interleaved(copies.layout()?, name == "raked_product"),
        ("tile_to_shape", [shape]) => modes.tiled_to(&shape.shape()?, None),
        ("tile_to_shape", [shape, order]) => modes.tiled_to(&shape.shape()?, Some(&order.shape()?)),
        _ => None,
    }
}

/// One tile of a tensor, with the modes that `coord` leaves open.
fn local_tile(tensor: &Tensor, tiler: &Value, coord: &Value) -> Option<Tensor> {
    let (tiles, coord) = (tensor.layout().zipped_divide(&tiler.tiler()?)?, coord.coord()?);
    let which = if let List(_) = coord { coord.padded(tiles.at(&[1])?.rank(), Coord::ALL) } else { coord };
    let coord = List(vec![Coord::spread(tiles.at(&[0])?.rank()), which]);
    tensor.part((tiles, coord))
}

/// One thread's element of every tile.
fn local_partition(tensor: &Tensor, threads: &Layout, thread: &Value) -> Option<Tensor> {
    let tiles = tensor.layout().zipped_divide(&Tiler::runs(&threads.shape().products()))?;
    let own = List(threads.coord_of(&thread.number()?).into_iter().map(Coord::index).collect());
    let coord = List(vec![own, Coord::spread(tiles.at(&[1])?.rank())]);
    tensor.part((tiles, coord))
}

impl Call<'_, '_> {
    pub(super) fn function(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let path = self.indices.clone();
        Some(match (name, args) {
            ("make_tuple" | "make_shape" | "make_stride" | "make_coord" | "make_tile" | "make_step", _) => {
                List(args.to_vec())
            }
            ("shape", [whole]) => whole.shape()?.at(&path)?.clone().into(),
            ("size" | "product", [whole]) => whole.shape()?.at(&path)?.product().into(),
            ("product_each", [whole]) => whole.shape()?.products().into(),
            ("rank", [whole]) => Static(
                whole
                    .modes()
                    .map_or_else(|| whole.at(&path).map(Value::rank), |modes| modes.at(&path).map(Layout::rank))?
                    as i64,
            )
            .into(),
            ("stride", [whole]) => Value::strides(whole.modes()?.at(&path)?),
            ("__is_static", [whole]) => {
                let each = whole.leaves().into_iter().map(|item| item.is_static()).collect::<Option<Vec<_>>>()?;
                Static((!each.contains(&false)).into()).into()
            }
            ("congruent", [first, second]) => Static(first.shape()?.is_nested_like(&second.shape()?).into()).into(),
            ("__strides", [shape]) => Value::strides(&shape.shape()?.column_major()),
            ("cosize", [whole]) => whole.modes()?.at(&path)?.cosize().into(),
            ("ceil_div", [count, each]) if count.rank() == each.rank() => {
                let pairs = count.parts().iter().zip(each.parts());
                let all: Vec<Value> = pairs
                    .map(|(count, each)| Some(count.number()?.over(each.number()?).into()))
                    .collect::<Option<_>>()?;
                if let List(_) = count { List(all) } else { Value::of(all) }
            }
            ("elem_less", [low, high]) if low.leaves().len() == high.leaves().len() => {
                let each = low
                    .shape()?
                    .leaves()
                    .into_iter()
                    .zip(high.shape()?.leaves())
                    .map(|(low, high)| low.apply(BinaryOp::Lt, high));
                each.reduce(|all, one| all.apply(BinaryOp::And, one))?.into()
            }
            ("make_layout", _) => self.layout(args)?.into(),
            ("make_ordered_layout", [shape, order]) => shape.shape()?.ordered(&order.shape()?)?.into(),
            ("make_layout_like", [like]) => like.modes()?.packed_alike()?.into(),
            ("complement", [layout]) => layout.layout()?.complement(&Leaf(layout.layout()?.cosize()))?.into(),
            ("complement", [layout, target]) => layout.layout()?.complement(&target.shape()?)?.into(),
            ("right_inverse", [layout]) => layout.layout()?.right_inverse().into(),
            ("left_inverse", [layout]) => layout.layout()?.left_inverse()?.into(),
            ("get_nonswizzle_portion", [layout]) => layout.modes()?.clone().into(),
            ("get_flat_coord", [layout, offset]) => {
                List(layout.layout()?.coord_of(&offset.number()?).into_iter().map(Number::into).collect())
            }
            ("composition", [Leaf(Item::Swizzle(swizzle)), layout]) => {
                Leaf(Item::Layout(Mapping { layout: layout.layout()?.clone(), swizzle: Some((*swizzle, Static(0))) }))
            }
            ("operator()" | "operator[]", [whole, coords @ ..]) => {
                self.indexed(whole, &Value::of(coords.to_vec()).coord()?)?
            }
            ("layout", [Leaf(Item::Tensor(tensor))]) => {
                Leaf(Item::Layout(tensor.mapping.clone())).with(tensor.layout().at(&path)?.clone())?
            }
            ("layout", [whole]) => whole.with(whole.modes()?.at(&path)?.clone())?,
            (_, [whole, more @ ..]) => match (self.of_tensors(name, args), whole.modes()) {
                (Some(value), _) => value,
                (None, Some(modes)) => {
                    let part = more
                        .first()
                        .map_or(name.ends_with("pend").then(|| Mode::fixed(1, 0)), |part| part.layout().cloned());
                    whole.with(transformed(name, modes, more).or_else(|| rearranged(name, &path, modes, part))?)?
                }
                (None, None) => rearranged(name, &path, whole, more.first().cloned())?,
            },
            _ => return None,
        })
    }

    /// The arguments of `make_layout`.
    fn layout(&mut self, args: &[Value]) -> Option<Layout> {
        match args {
            [first, ..] if first.layout().is_some() => {
                args.iter().map(|part| part.layout().cloned()).collect::<Option<_>>().map(List)
            }
            [shape] => Some(shape.shape()?.column_major()),
            [shape, Leaf(Item::Other(order))] => match self.class(&order.ty)?.0 {
                "LayoutLeft" => Some(shape.shape()?.column_major()),
                "LayoutRight" => Some(shape.shape()?.row_major()),
                _ => None,
            },
            [shape, strides] => shape.strided(strides),
            _ => None,
        }
    }

    fn mapping(&mut self, args: &[Value]) -> Option<Mapping> {
        if let [Leaf(Item::Layout(mapping))] = args {
            Some(mapping.clone())
        } else {
            self.layout(args).map(Mapping::plain)
        }
    }

    /// A slice where the coordinate has a `_`; else an offset or an element.
    pub(super) fn indexed(&mut self, whole: &Value, coord: &Coord) -> Option<Value> {
        let is_slice = coord.leaves().iter().any(Option::is_none);
        Some(match whole {
            Leaf(Item::Swizzle(swizzle)) => swizzle.apply(coord.leaves().pop()??).into(),
            Leaf(Item::Layout(_)) if is_slice => whole.layout()?.sliced(coord)?.into(),
            Leaf(Item::Layout(mapping)) => mapping.placed(mapping.layout.offset(coord)?).into(),
            Leaf(Item::Tensor(tensor)) if is_slice => tensor.sliced(coord)?.into(),
            Leaf(Item::Tensor(tensor)) => match tensor.moved(coord)?.engine {
                Engine::Counting(at) => Value::of(at.into_iter().map(Number::into).collect()),
                _ => Leaf(Item::Other(tensor.at(coord).map(|at| Typed::at(at.address, at.element, self.origin))?)),
            },
            _ => return None,
        })
    }

    /// A new tensor in registers, whose elements are by default those of another.
    pub(super) fn registers(&self, like: &Value, layout: Layout) -> Option<Value> {
        let element = self.element.clone().or_else(|| Some(like.tensor()?.pointer()?.element.plain().clone()));
        Some(element.map_or(layout.clone().into(), |element| {
            Tensor { engine: Engine::New(element), mapping: Mapping::plain(layout) }.into()
        }))
    }

    fn of_tensors(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let tensor = match (name, args) {
            ("make_tensor", [Leaf(Item::Pointer(pointer)), layout @ ..]) => {
                Tensor { engine: Engine::Pointer(pointer.clone()), mapping: self.mapping(layout)? }
            }
            ("make_tensor", layout) => {
                Tensor { engine: Engine::New(self.element.clone()?), mapping: self.mapping(layout)? }
            }
            ("make_tensor_like", [like]) => return self.registers(like, like.modes()?.packed_alike()?),
            ("make_fragment_like", [like]) => return self.registers(like, like.modes()?.fragment_alike()?),
            ("make_identity_tensor", [shape]) if shape.leaves().len() == shape.rank() => {
                let mut axes = 0..;
                let layout =
                    shape.shape()?.map(&mut |size| Mode { size: size.clone(), stride: Static(1), axis: axes.next() });
                Tensor { engine: Engine::Counting(vec![Static(0); shape.rank()]), mapping: Mapping::plain(layout) }
            }
            ("data", [tensor]) => return Some(Leaf(Item::Pointer(tensor.tensor()?.pointer()?.clone()))),
            ("local_tile", [tensor, tiler, coord]) => local_tile(tensor.tensor()?, tiler, coord)?,
            ("local_tile", [tensor, tiler, coord, steps]) => {
                local_tile(tensor.tensor()?, &projected(tiler, steps)?, &projected(coord, steps)?)?
            }
            ("local_partition", [tensor, threads, thread]) => {
                local_partition(tensor.tensor()?, threads.layout()?, thread)?
            }
            ("local_partition", [tensor, threads, thread, steps]) => {
                local_partition(tensor.tensor()?, &projected(threads.layout()?, steps)?, thread)?
            }
            ("domain_offset", [coord, tensor]) => tensor.tensor()?.moved(&coord.coord()?)?,
            ("recast", [tensor]) => self.recast(tensor.tensor()?)?,
            _ => return None,
        };
        Some(tensor.into())
    }

    fn recast(&mut self, tensor: &Tensor) -> Option<Tensor> {
        let (pointer, element) = (tensor.pointer()?, self.element.clone()?);
        let element_size = self.lowerer.measure(&element, self.span).ok()?.0;
        let (old, new) = (i64::from(pointer.element_size), i64::from(element_size));
        let doublings = i64::from(new.checked_ilog2()?) - i64::from(old.checked_ilog2()?);
        let (layout, swizzle) = match (tensor.mapping.swizzle.clone(), new % old, old % new) {
            (None, 0, _) => (tensor.layout().upcast(new / old), None),
            (None, _, 0) => (tensor.layout().downcast(old / new), None),
            (Some((swizzle, start)), 0, _) if swizzle.base >= doublings && new / old == 1 << doublings => (
                tensor.layout().upcast(new / old),
                Some((Swizzle { base: swizzle.base - doublings, ..swizzle }, start / Static(new / old))),
            ),
            _ => return None,
        };
        Some(Tensor {
            engine: Engine::Pointer(Pointer { element, element_size, ..pointer.clone() }),
            mapping: Mapping { layout, swizzle },
        })
    }
}
