//! CuTe's values, apart from the C++ types that carry them.

use super::algebra::Tiler;
use super::layout::Nest::{self, Leaf, List};
use super::layout::{Coord, Layout, Mode, Shape};
use super::number::Number::{self, Static};
use crate::lower::{Ty, Typed};
pub use crate::machine::Swizzle;
use crate::machine::ir::Ir;
use crate::syntax::{BinaryOp, Scalar};

/// A tuple is a list.
pub type Value = Nest<Item>;

#[derive(Clone)]
pub enum Item {
    Number(Number),
    /// A stride along one axis of a coordinate.
    Along(usize, Number),
    /// `_`.
    All,
    Layout(Mapping),
    Swizzle(Swizzle),
    Pointer(Pointer),
    Tensor(Tensor),
    /// Anything else, as a place.
    Other(Typed),
}

/// A layout; and perhaps an offset to add, and a swizzle to apply after that.
#[derive(Clone)]
pub struct Mapping {
    pub layout: Layout,
    pub swizzle: Option<(Swizzle, Number)>,
}

#[derive(Clone)]
pub struct Pointer {
    pub address: Ir,
    pub element: Ty,
    pub element_size: u32,
    /// It was marked as leading into global or shared memory.
    pub is_memory: bool,
}

#[derive(Clone)]
pub enum Engine {
    Pointer(Pointer),
    /// The elements are coordinates, counted from these.
    Counting(Vec<Number>),
    /// It is yet to be made, and will own elements of this type.
    New(Ty),
}

#[derive(Clone)]
pub struct Tensor {
    pub engine: Engine,
    pub mapping: Mapping,
}

impl Item {
    /// Whether its type says all of it. That is not known of what is not CuTe's.
    pub fn is_static(&self) -> Option<bool> {
        Some(match self {
            Self::Number(number) | Self::Along(_, number) => number.known().is_some(),
            Self::All | Self::Swizzle(_) => true,
            Self::Layout(own) => own.layout.is_static() && own.swizzle.iter().all(|(_, start)| start.known().is_some()),
            Self::Pointer(_) | Self::Tensor(_) => false,
            Self::Other(_) => return None,
        })
    }
}

impl Swizzle {
    pub fn apply(self, offset: Number) -> Number {
        if let Static(offset) = offset {
            return Static(self.of(offset));
        }
        let flips =
            offset.clone().apply(BinaryOp::BitAnd, Static(self.read_bits())).apply(BinaryOp::Shr, Static(self.shift));
        offset.apply(BinaryOp::BitXor, flips)
    }
}

impl Mapping {
    pub fn plain(layout: Layout) -> Self {
        Self { layout, swizzle: None }
    }

    /// Where an offset of its layout ends up, counted from where 0 does.
    pub fn placed(&self, offset: Number) -> Number {
        match &self.swizzle {
            Some((swizzle, Static(0))) => swizzle.apply(offset),
            Some(_) if offset.is(0) => offset,
            Some((swizzle, start)) => {
                let [own, first] = [start.clone() + offset, start.clone()].map(|at| Box::new(swizzle.apply(at).ir()));
                Number::Dynamic(Ir::Binary(BinaryOp::Sub, Scalar::I64, own, first, 0), Scalar::I64)
            }
            None => offset,
        }
    }
}

impl Pointer {
    pub fn plus(&self, elements: Number) -> Self {
        let (base, size) = (self.address.clone(), self.element_size);
        let address = match elements {
            Static(count)
                if let Ok(bytes) = u32::try_from(count * i64::from(size))
                    && matches!(base, Ir::Local(..)) =>
            {
                base.plus(bytes)
            }
            Static(0) => base,
            count => Ir::Offset(Box::new(base), Box::new(count.ir()), size.into()),
        };
        Self { address, ..self.clone() }
    }
}

impl Tensor {
    pub fn layout(&self) -> &Layout {
        &self.mapping.layout
    }

    pub fn with(&self, layout: Layout) -> Self {
        Self { engine: self.engine.clone(), mapping: Mapping { layout, swizzle: self.mapping.swizzle.clone() } }
    }

    /// The same layout, starting at a coordinate.
    pub fn moved(&self, coord: &Coord) -> Option<Self> {
        let mut moved = self.clone();
        match (&mut moved.engine, &mut moved.mapping.swizzle) {
            (Engine::Counting(origin), _) => {
                for (axis, step) in self.layout().steps(coord)?.into_iter().filter(|step| !step.1.is(0)) {
                    let own = origin.get_mut(axis?)?;
                    *own = own.clone() + step;
                }
            }
            (Engine::Pointer(pointer), swizzle) => {
                *pointer = self.at(coord)?;
                if let Some((_, start)) = swizzle {
                    *start = start.clone() + self.layout().offset(coord)?;
                }
            }
            (Engine::New(_), _) => return None,
        }
        Some(moved)
    }

    pub fn sliced(&self, coord: &Coord) -> Option<Self> {
        Some(self.moved(coord)?.with(self.layout().sliced(coord)?))
    }

    /// One thread's part, as the partitions of [`super::tiled`] give it.
    pub fn part(&self, (layout, coord): (Layout, Coord)) -> Option<Self> {
        self.with(layout).sliced(&coord)
    }

    pub fn pointer(&self) -> Option<&Pointer> {
        if let Engine::Pointer(pointer) = &self.engine { Some(pointer) } else { None }
    }

    /// The address of an element.
    pub fn at(&self, coord: &Coord) -> Option<Pointer> {
        Some(self.pointer()?.plus(self.mapping.placed(self.layout().offset(coord)?)))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Leaf(Item::Number(number))
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        shape.map(&mut |size| Item::Number(size.clone()))
    }
}

impl From<Layout> for Value {
    fn from(layout: Layout) -> Self {
        Leaf(Item::Layout(Mapping::plain(layout)))
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Leaf(Item::Tensor(tensor))
    }
}

impl Value {
    fn each<T>(&self, read: &impl Fn(&Item) -> Option<Nest<T>>) -> Option<Nest<T>> {
        match self {
            Leaf(item) => read(item),
            List(parts) => parts.iter().map(|part| part.each(read)).collect::<Option<_>>().map(List),
        }
    }

    pub fn number(&self) -> Option<Number> {
        if let Leaf(Item::Number(number)) = self { Some(number.clone()) } else { None }
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        if let Leaf(Item::Tensor(tensor)) = self { Some(tensor) } else { None }
    }

    /// A layout's or a tensor's, before any swizzle.
    pub fn modes(&self) -> Option<&Layout> {
        match self {
            Leaf(Item::Layout(mapping) | Item::Tensor(Tensor { mapping, .. })) => Some(&mapping.layout),
            _ => None,
        }
    }

    /// A layout that has no swizzle.
    pub fn layout(&self) -> Option<&Layout> {
        if let Leaf(Item::Layout(Mapping { layout, swizzle: None })) = self { Some(layout) } else { None }
    }

    /// A layout or a tensor, with other modes.
    pub fn with(&self, layout: Layout) -> Option<Self> {
        match self {
            Leaf(Item::Layout(mapping)) => {
                Some(Leaf(Item::Layout(Mapping { layout, swizzle: mapping.swizzle.clone() })))
            }
            _ => Some(self.tensor()?.with(layout).into()),
        }
    }

    pub fn shape(&self) -> Option<Shape> {
        self.each(&|item| match item {
            Item::Number(number) => Some(Leaf(number.clone())),
            Item::Layout(mapping) | Item::Tensor(Tensor { mapping, .. }) => Some(mapping.layout.shape()),
            _ => None,
        })
    }

    pub fn coord(&self) -> Option<Coord> {
        self.each(&|item| match item {
            Item::Number(number) => Some(Coord::index(number.clone())),
            Item::All => Some(Coord::ALL),
            _ => None,
        })
    }

    pub fn tiler(&self) -> Option<Tiler> {
        self.each(&|item| match item {
            Item::Number(size) => Some(Tiler::runs(&Leaf(size.clone()))),
            Item::Layout(Mapping { layout, swizzle: None }) => Some(Tiler::whole(layout.clone())),
            Item::All => Some(Leaf(None)),
            _ => None,
        })
    }

    pub fn strides(layout: &Layout) -> Self {
        layout.map(&mut |mode| {
            mode.axis.map_or(Item::Number(mode.stride.clone()), |axis| Item::Along(axis, mode.stride.clone()))
        })
    }

    /// The layout that has this shape and those strides.
    pub fn strided(&self, strides: &Self) -> Option<Layout> {
        match (self, strides) {
            (Leaf(Item::Number(size)), Leaf(Item::Number(stride))) => {
                Some(Leaf(Mode::new(size.clone(), stride.clone())))
            }
            (Leaf(Item::Number(size)), Leaf(Item::Along(axis, stride))) => {
                Some(Leaf(Mode { size: size.clone(), stride: stride.clone(), axis: Some(*axis) }))
            }
            (List(sizes), List(strides)) if sizes.len() == strides.len() => {
                sizes.iter().zip(strides).map(|(size, stride)| size.strided(stride)).collect::<Option<_>>().map(List)
            }
            _ => None,
        }
    }
}
