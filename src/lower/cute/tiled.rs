//! How a tiled copy and a tiled MMA deal a tensor out among threads.

use super::algebra::Tiler;
use super::layout::Nest::{Leaf, List};
use super::layout::{Coord, Layout, Mode, Shape};
use super::number::Number::{self, Static};

/// Composes with the first mode of two.
fn on_first(layout: &Layout, inner: Layout) -> Option<Layout> {
    layout.composed(&List(vec![Tiler::whole(inner), Leaf(None)]))
}

fn sizes(sizes: impl IntoIterator<Item = Number>) -> Shape {
    List(sizes.into_iter().map(Leaf).collect())
}

pub struct TiledCopy {
    /// From a thread and one of its values to a place in the tile.
    pub layout: Layout,
    pub tile: Shape,
    pub tiler: Tiler,
    /// From an instruction's thread and value to an element of what it moves, on the side that `layout` describes.
    pub reference: Layout,
}

impl TiledCopy {
    /// The layout and the tile in which each thread of `threads` has a block of `values`.
    pub fn dealt(threads: &Layout, values: &Layout) -> Option<(Layout, Shape)> {
        let owners = threads.interleaved(values, true)?;
        let layout = owners.right_inverse().after(&sizes([threads.size(), values.size()]).column_major())?;
        Some((layout, owners.shape().products()))
    }

    /// A tensor by thread, by value and by tile; and the coordinate of one thread's part. `side` is like `reference`.
    pub fn partition(&self, tensor: &Layout, side: &Layout, thread: Number) -> Option<(Layout, Coord)> {
        let by_instruction = self.layout.zipped_divide(&Tiler::runs(&self.reference.shape().products()))?;
        let on_side = on_first(&by_instruction, self.reference.right_inverse().after(side)?)?.zipped()?;
        let on_side = on_side.coalesced_by(&List(vec![Leaf(()), List(vec![Leaf(()); 2])]))?;
        let dealt = on_first(&tensor.zipped_divide(&self.tiler)?, on_side)?;
        let coord = List(vec![Coord::index(thread), Coord::ALL, Coord::spread(tensor.rank())]);
        Some((dealt.sliced(&List(vec![Coord::spread(2), Coord::ALL]))?, coord))
    }

    /// Registers that were dealt out otherwise, with their values grouped as this copy moves them.
    pub fn retiled(&self, registers: &Layout) -> Option<Layout> {
        let (values, threads) = (registers.at(&[0])?.size(), self.layout.at(&[0])?.size());
        let owners = self.layout.right_inverse().after(&self.tile.column_major())?;
        let in_tile = owners.upcast((threads * values.clone()).known()?);
        let in_order = Leaf(values.clone()).column_major().multiplied(&Tiler::whole(in_tile.right_inverse()))?;
        let grouped = in_order.zipped_divide(&Tiler::runs(&Leaf(self.reference.at(&[1])?.size())))?;
        let tile = sizes(std::iter::once(values).chain(in_tile.parts().iter().map(Layout::size)));
        let rest = Coord::index(Static(0)).padded(registers.rank(), Coord::ALL);
        on_first(&registers.zipped_divide(&Tiler::runs(&tile))?, grouped)?.sliced(&List(vec![Coord::ALL, rest]))
    }
}

/// A matrix of a product, as which two of M, N and K are its axes.
pub type Axes = [usize; 2];

pub struct TiledMma {
    /// One instruction's M, N and K.
    pub atom: Vec<Number>,
    /// From a thread within an instruction, and the instruction's place along M, N and K, to the thread's index.
    pub threads: Layout,
    /// For each of M, N and K.
    pub permutations: Vec<Option<Layout>>,
}

impl TiledMma {
    fn copies(&self, axis: usize) -> Option<Number> {
        Some(self.threads.at(&[axis + 1])?.size())
    }

    fn permutation(&self, axis: usize) -> Option<Layout> {
        let plain = Leaf(self.atom.get(axis)?.clone() * self.copies(axis)?).column_major();
        Some(self.permutations.get(axis).cloned().flatten().unwrap_or(plain))
    }

    pub fn tile_size(&self, axis: usize) -> Option<Number> {
        Some(self.permutation(axis)?.size())
    }

    pub fn tile(&self, [rows, columns]: Axes) -> Option<Shape> {
        Some(sizes([self.tile_size(rows)?, self.tile_size(columns)?]))
    }

    /// A matrix by thread and by value. `fragment` is one instruction's layout of the same kind.
    fn dealt(&self, matrix: &Layout, [rows, columns]: Axes, fragment: &Layout) -> Option<Layout> {
        let permuted = matrix.divided(&List(vec![Leaf(self.permutation(rows)), Leaf(self.permutation(columns))]))?;
        let atoms = permuted
            .zipped_divide(&Tiler::runs(&sizes([self.atom.get(rows)?.clone(), self.atom.get(columns)?.clone()])))?;
        let copies = Tiler::runs(&sizes([self.copies(rows)?, self.copies(columns)?]));
        on_first(&atoms, fragment.clone())?.zipped_divide(&List(vec![Leaf(None), copies]))
    }

    /// With the coordinate of one thread's part.
    pub fn partition(
        &self,
        matrix: &Layout,
        axes: Axes,
        fragment: &Layout,
        thread: &Number,
    ) -> Option<(Layout, Coord)> {
        let (dealt, place) = (self.dealt(matrix, axes, fragment)?, self.threads.coord_of(thread));
        let at = |mode: usize| place.get(mode).cloned().map(Coord::index);
        let own = List(vec![at(0)?, List(vec![at(axes[0] + 1)?, at(axes[1] + 1)?])]);
        let values = List(vec![Coord::ALL, Coord::spread(dealt.at(&[1, 1])?.rank())]);
        Some((dealt, List(vec![own, values])))
    }

    /// From a thread's index and one of its values to a place in a matrix's tile.
    pub fn layout(&self, axes: Axes, fragment: &Layout) -> Option<Layout> {
        let mut dealt = self.dealt(&self.tile(axes)?.column_major(), axes, fragment)?;
        // The instructions along the axis that A or B lacks share their values.
        if axes != [0, 1] {
            let along = |axis: usize| Some(Leaf(Mode::new(self.copies(axis)?, Static((axis == axes[0]).into()))));
            let shared = List(vec![Tiler::whole(List(vec![along(0)?, along(1)?])), Leaf(None)]);
            dealt = dealt.composed(&List(vec![List(vec![Leaf(None), shared]), Leaf(None)]))?;
        }
        let all = List(vec![self.threads.clone(), self.threads.complement(&Leaf(self.threads.cosize()))?]);
        let real = List(vec![Leaf(Mode::new(self.threads.size(), Static(1))), Mode::fixed(1, 0)]);
        on_first(&dealt, real.after(&all.right_inverse())?)
    }
}
