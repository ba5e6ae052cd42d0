//! A layout: a nest of sizes, each with a stride, that takes coordinates to offsets.

use super::number::Number::{self, Static};

#[derive(Debug, Clone)]
pub enum Nest<T> {
    Leaf(T),
    List(Vec<Self>),
}

use Nest::{Leaf, List};

#[derive(Debug, Clone)]
pub struct Mode {
    pub size: Number,
    pub stride: Number,
    /// In a tensor of coordinates, the one that the stride adds to.
    pub axis: Option<usize>,
}

pub type Layout = Nest<Mode>;
pub type Shape = Nest<Number>;
/// `None` is `_`, which keeps a mode.
pub type Coord = Nest<Option<Number>>;

impl<T: Clone> Nest<T> {
    /// A leaf is its own only part.
    pub fn parts(&self) -> &[Self] {
        if let List(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn rank(&self) -> usize {
        self.parts().len()
    }

    pub fn at(&self, path: &[usize]) -> Option<&Self> {
        path.iter().try_fold(self, |nest, &index| nest.parts().get(index))
    }

    pub fn leaves(&self) -> Vec<T> {
        match self {
            Leaf(leaf) => vec![leaf.clone()],
            List(parts) => parts.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub fn map<U>(&self, change: &mut impl FnMut(&T) -> U) -> Nest<U> {
        match self {
            Leaf(leaf) => Leaf(change(leaf)),
            List(parts) => List(parts.iter().map(|part| part.map(change)).collect()),
        }
    }

    pub fn is_nested_like(&self, other: &Self) -> bool {
        match (self, other) {
            (List(own), List(theirs)) => {
                own.len() == theirs.len() && own.iter().zip(theirs).all(|(a, b)| a.is_nested_like(b))
            }
            _ => matches!((self, other), (Leaf(_), Leaf(_))),
        }
    }

    /// One part stays bare.
    pub fn of(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { List(parts) }
    }

    /// With copies of `filler` up to a rank.
    pub fn padded(&self, rank: usize, filler: Self) -> Self {
        let more = std::iter::repeat_n(filler, rank.saturating_sub(self.rank()));
        if self.rank() >= rank { self.clone() } else { List(self.parts().iter().cloned().chain(more).collect()) }
    }

    /// `((a, b), (x, y))` becomes `((a, x), (b, y))`.
    pub fn zipped(&self) -> Option<Self> {
        let List(first) = self.parts().first()? else { return Some(List(vec![self.clone()])) };
        let column =
            |index| self.parts().iter().map(|part| part.at(&[index]).cloned()).collect::<Option<_>>().map(List);
        (0..first.len()).map(column).collect::<Option<_>>().map(List)
    }
}

impl Shape {
    pub fn product(&self) -> Number {
        self.leaves().into_iter().fold(Static(1), |all, size| all * size)
    }

    pub fn products(&self) -> Self {
        List(self.parts().iter().map(|part| Leaf(part.product())).collect())
    }

    /// Packed with no gaps, the first mode fastest, from a stride on. A mode of static size 1 gets stride 0.
    pub fn packed(&self, mut stride: Number) -> Layout {
        self.map(&mut |size| {
            let next = stride.clone() * size.clone();
            let own = std::mem::replace(&mut stride, next);
            Mode::new(size.clone(), if size.is(1) { Static(0) } else { own })
        })
    }

    pub fn column_major(&self) -> Layout {
        self.packed(Static(1))
    }

    pub fn row_major(&self) -> Layout {
        mirrored(&mirrored(self).column_major())
    }

    /// Packed so that the parts with the least `order` are fastest. Dynamic orders come last, as they stand.
    pub fn ordered(&self, order: &Shape) -> Option<Layout> {
        fn pieces(shape: &Shape, order: &Shape) -> Option<Nest<(Shape, Option<i64>)>> {
            match order {
                Leaf(order) => Some(Leaf((shape.clone(), order.known()))),
                List(orders) if orders.len() == shape.rank() => shape
                    .parts()
                    .iter()
                    .zip(orders)
                    .map(|(part, order)| pieces(part, order))
                    .collect::<Option<_>>()
                    .map(List),
                List(_) => None,
            }
        }
        let mut position = 0;
        let ranked = pieces(self, order)?.map(&mut |(shape, order)| {
            position += 1;
            (shape.clone(), (order.is_none(), order.unwrap_or(position)))
        });
        let all = ranked.leaves();
        let start =
            |own| all.iter().filter(|other| other.1 < own).fold(Static(1), |start, other| start * other.0.product());
        Some(spliced(ranked.map(&mut |(shape, order)| shape.packed(start(*order)))))
    }
}

fn mirrored<T: Clone>(nest: &Nest<T>) -> Nest<T> {
    if let List(parts) = nest { List(parts.iter().rev().map(mirrored).collect()) } else { nest.clone() }
}

/// Puts each leaf's own nest in its place.
pub fn spliced<T>(nest: Nest<Nest<T>>) -> Nest<T> {
    match nest {
        Leaf(inner) => inner,
        List(parts) => List(parts.into_iter().map(spliced).collect()),
    }
}

impl Mode {
    pub fn new(size: Number, stride: Number) -> Self {
        Self { size, stride, axis: None }
    }

    pub fn fixed(size: i64, stride: i64) -> Layout {
        Leaf(Self::new(Static(size), Static(stride)))
    }
}

impl Coord {
    pub const ALL: Self = Leaf(None);

    pub fn index(index: Number) -> Self {
        Leaf(Some(index))
    }

    /// `_` for each of so many modes.
    pub fn spread(rank: usize) -> Self {
        Self::of(vec![Self::ALL; rank])
    }
}

impl Layout {
    pub fn shape(&self) -> Shape {
        self.map(&mut |mode| mode.size.clone())
    }

    /// A stride along an axis is no number, and so counts as dynamic.
    pub fn strides(&self) -> Shape {
        let dynamic = |stride: &Number| Number::Dynamic(stride.clone().ir(), stride.scalar());
        self.map(&mut |mode| if mode.axis.is_some() { dynamic(&mode.stride) } else { mode.stride.clone() })
    }

    pub fn size(&self) -> Number {
        self.shape().product()
    }

    pub fn is_static(&self) -> bool {
        self.leaves().iter().all(|mode| mode.size.known().and(mode.stride.known()).is_some())
    }

    /// One more than the greatest offset.
    pub fn cosize(&self) -> Number {
        let reach = |mode: Mode| {
            (mode.size + Static(-1)) * mode.stride.known().map_or(mode.stride, |stride| Static(stride.abs()))
        };
        self.leaves().into_iter().map(reach).fold(Static(1), |all, reach| all + reach)
    }

    /// What each mode adds to the offset of a coordinate, with its axis. An index counts through the modes that it stands for.
    pub fn steps(&self, coord: &Coord) -> Option<Vec<(Option<usize>, Number)>> {
        let (parts, coords) = match (self, coord) {
            (_, Leaf(None)) => return Some(Vec::new()),
            (Leaf(mode), Leaf(Some(index))) => return Some(vec![(mode.axis, index.clone() * mode.stride.clone())]),
            (List(parts), Leaf(Some(index))) => {
                let mut rest = index.clone();
                let share = |(at, part): (usize, &Self)| {
                    let next = rest.clone() / part.size();
                    let own = std::mem::replace(&mut rest, next);
                    Coord::index(if at + 1 == parts.len() { own } else { own % part.size() })
                };
                (&parts[..], parts.iter().enumerate().map(share).collect())
            }
            (_, List(coords)) => (Some(self.parts()).filter(|parts| parts.len() == coords.len())?, coords.clone()),
        };
        Some(parts.iter().zip(&coords).map(|(part, coord)| part.steps(coord)).collect::<Option<Vec<_>>>()?.concat())
    }

    pub fn offset(&self, coord: &Coord) -> Option<Number> {
        self.steps(coord)?.into_iter().try_fold(Static(0), |all, (axis, step)| axis.is_none().then(|| all + step))
    }

    /// The modes that a coordinate leaves open, side by side.
    pub fn sliced(&self, coord: &Coord) -> Option<Self> {
        fn open(layout: &Layout, coord: &Coord) -> Option<Vec<Layout>> {
            Some(match coord {
                Leaf(index) => index.is_none().then(|| layout.clone()).into_iter().collect(),
                List(coords) if coords.len() == layout.rank() => layout
                    .parts()
                    .iter()
                    .zip(coords)
                    .map(|(part, coord)| open(part, coord))
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
                List(_) => return None,
            })
        }
        if let Leaf(None) = coord { Some(self.clone()) } else { open(self, coord).map(List) }
    }

    /// For a packed layout: the index in each of its parts that leads to an offset.
    pub fn coord_of(&self, offset: &Number) -> Vec<Number> {
        let index = |part: &Self| {
            let digit = |mode: &Mode| {
                if mode.size.is(1) { Static(0) } else { offset.clone() / mode.stride.clone() % mode.size.clone() }
            };
            part.leaves().iter().rev().fold(Static(0), |inner, mode| digit(mode) + inner * mode.size.clone())
        };
        self.parts().iter().map(index).collect()
    }

    /// With size 1 wherever the stride is 0.
    pub fn without_repeats(&self) -> Self {
        self.map(&mut |mode| if mode.stride.is(0) { Mode { size: Static(1), ..mode.clone() } } else { mode.clone() })
    }

    /// The same shape, packed in the order of its strides.
    pub fn packed_alike(&self) -> Option<Self> {
        Some(self.with_strides_of(&self.without_repeats().shape().ordered(&self.strides())?))
    }

    pub fn with_strides_of(&self, other: &Self) -> Self {
        let mut strides = other.leaves().into_iter();
        self.map(&mut |mode| Mode::new(mode.size.clone(), strides.next().map_or(Static(0), |other| other.stride)))
    }

    /// Counted in elements that are `factor` times as large.
    pub fn upcast(&self, factor: i64) -> Self {
        self.map(&mut |mode| {
            let (size, stride) = match mode.stride.clone() {
                Static(0) => return mode.clone(),
                Static(stride) => {
                    (mode.size.clone().over(Static(factor).over(Static(stride))), Static(stride).over(Static(factor)))
                }
                dynamic => (mode.size.clone(), dynamic / Static(factor)),
            };
            Mode { size, stride, axis: mode.axis }
        })
    }

    /// Counted in elements that are `factor` times as small.
    pub fn downcast(&self, factor: i64) -> Self {
        self.map(&mut |mode| match mode.clone() {
            Mode { size, stride: Static(1), axis } => Mode { size: size * Static(factor), stride: Static(1), axis },
            other => Mode { stride: other.stride * Static(factor), ..other },
        })
    }
}
