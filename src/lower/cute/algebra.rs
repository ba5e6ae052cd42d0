//! The algebra of layouts: composition, complement, inverses, and the divisions and products that follow from those.
//!
//! Each gives `None` where CuTe would not compile it, or where it needs a number that is dynamic.

use super::layout::Nest::{self, Leaf, List};
use super::layout::{Coord, Layout, Mode, Shape, spliced};
use super::number::Number::{self, Static};

/// A layout for the whole, or one for each mode. `None` is `_`, which leaves its mode alone.
pub type Tiler = Nest<Option<Layout>>;

impl Tiler {
    pub fn whole(layout: Layout) -> Self {
        Leaf(Some(layout))
    }

    /// Each size stands for a run of neighbours.
    pub fn runs(shape: &Shape) -> Self {
        shape.map(&mut |size| Some(Leaf(size.clone()).column_major()))
    }
}

fn flat(modes: Vec<Mode>) -> Layout {
    if modes.is_empty() { Mode::fixed(1, 0) } else { Layout::of(modes.into_iter().map(Leaf).collect()) }
}

/// Drops the modes of size 1, and joins each with the next where that goes on from it.
fn merged(modes: Vec<Mode>) -> Vec<Mode> {
    let mut kept: Vec<Mode> = Vec::new();
    for mode in modes.into_iter().rev().filter(|mode| !mode.size.is(1)) {
        let end = (mode.size.clone() * mode.stride.clone()).known();
        match kept.last_mut() {
            Some(next)
                if next.size.known().is_some()
                    && end.is_some()
                    && end == next.stride.known()
                    && mode.axis == next.axis =>
            {
                *next = Mode { size: mode.size * next.size.clone(), ..mode };
            }
            _ => kept.push(mode),
        }
    }
    kept.reverse();
    kept
}

/// Joins neighbours that are both static or both dynamic.
fn merged_sizes(sizes: impl Iterator<Item = Number>) -> Shape {
    let mut kept: Vec<Number> = Vec::new();
    for size in sizes {
        match kept.last_mut() {
            Some(last) if last.known().is_some() == size.known().is_some() => *last = last.clone() * size,
            _ => kept.push(size),
        }
    }
    Shape::of(kept.into_iter().map(Leaf).collect())
}

/// Where `count` steps of `stride` lead in a flat layout, whose last mode goes on for ever.
fn walked(modes: &[Mode], mut count: Number, mut stride: Number) -> Option<Layout> {
    if stride.is(0) {
        return Some(Leaf(Mode::new(count, stride)));
    }
    let ((last, inner), mut found) = (modes.split_last()?, Vec::new());
    if !inner.is_empty() && stride.known().is_some_and(i64::is_negative) {
        return None;
    }
    for mode in inner {
        let room = mode.size.clone().over(stride.clone());
        if !room.is(1) && !count.is(1) {
            let size = room.min(count.clone());
            count = count / size.clone();
            found.push(Mode { size, stride: stride.clone() * mode.stride.clone(), axis: mode.axis });
        }
        stride = stride.over(mode.size.clone());
    }
    if found.is_empty() || !count.is(1) {
        found.push(Mode { size: count, stride: stride * last.stride.clone(), axis: last.axis });
    }
    Some(flat(found))
}

impl Layout {
    pub fn coalesced(&self) -> Self {
        flat(merged(self.leaves()))
    }

    /// Coalesces each part that the profile has as a leaf.
    pub fn coalesced_by<T: Clone>(&self, profile: &Nest<T>) -> Option<Self> {
        self.by_mode(profile, true, &|layout, _| Some(layout.coalesced()))
    }

    /// Changes each part by the guide's leaf for it. With `keeps_rest`, the parts beyond the guide stay.
    fn by_mode<T: Clone>(
        &self,
        guide: &Nest<T>,
        keeps_rest: bool,
        change: &impl Fn(&Self, &T) -> Option<Self>,
    ) -> Option<Self> {
        let guides = match guide {
            Leaf(leaf) => return change(self, leaf),
            List(guides) => guides,
        };
        let (guided, rest) = self.parts().split_at_checked(guides.len())?;
        let changed = guided.iter().zip(guides).map(|(part, guide)| part.by_mode(guide, keeps_rest, change));
        changed.chain(rest.iter().filter(|_| keeps_rest).cloned().map(Some)).collect::<Option<_>>().map(List)
    }

    fn by_tiler(&self, tiler: &Tiler, keeps_rest: bool, change: fn(&Self, &Self) -> Option<Self>) -> Option<Self> {
        self.by_mode(tiler, keeps_rest, &|part, tile| {
            tile.as_ref().map_or(Some(part.clone()), |tile| change(part, tile))
        })
    }

    /// This layout after another.
    pub fn after(&self, inner: &Self) -> Option<Self> {
        // The last mode stays even if its size is 1, since its stride says how the layout goes on.
        let mut modes = self.leaves();
        modes.last_mut().filter(|last| last.size.is(1)).into_iter().for_each(|last| last.size = Static(2));
        let (modes, mut is_valid) = (merged(modes), true);
        let parts = inner.map(&mut |mode| {
            let part = walked(&modes, mode.size.clone(), mode.stride.clone()).filter(|_| mode.axis.is_none());
            is_valid &= part.is_some();
            part.unwrap_or(List(Vec::new()))
        });
        is_valid.then(|| spliced(parts))
    }

    pub fn composed(&self, tiler: &Tiler) -> Option<Self> {
        self.by_tiler(tiler, false, Self::after)
    }

    /// The layout that repeats this one to fill a shape.
    pub fn complement(&self, target: &Shape) -> Option<Self> {
        let mut modes = merged(self.without_repeats().leaves());
        if modes.is_empty() {
            return Some(merged_sizes(target.leaves().into_iter()).column_major());
        } else if modes.len() > 1 && modes.iter().any(|mode| mode.stride.known().is_none()) {
            return None;
        }
        modes.sort_by_key(|mode| mode.stride.known());
        let (mut gaps, mut covered) = (Vec::new(), Static(1));
        for mode in modes {
            gaps.push(Mode::new(mode.stride.clone() / covered.clone(), covered));
            covered = mode.stride * mode.size;
        }
        let mut rest = covered.clone();
        let share = |size: Number| {
            let next = rest.clone().over(size.clone());
            size.over(std::mem::replace(&mut rest, next))
        };
        gaps.extend(merged_sizes(target.leaves().into_iter().map(share)).packed(covered).leaves());
        Some(flat(merged(gaps)))
    }

    /// Its flat modes that have a static stride, by stride: the size, that stride, and the stride among its indices.
    fn by_stride(&self) -> Vec<(Number, i64, Number)> {
        let own = self.coalesced();
        let modes = own.leaves().into_iter().zip(own.shape().column_major().leaves());
        let mut found: Vec<_> =
            modes.filter_map(|(mode, packed)| Some((mode.size, mode.stride.known()?, packed.stride))).collect();
        found.sort_by_key(|mode| mode.1);
        found
    }

    /// Takes the offsets from 0 on to their indices, as far as those have no gap.
    pub fn right_inverse(&self) -> Self {
        let (mut found, mut reached) = (Vec::new(), Static(1));
        for (size, stride, among_indices) in self.by_stride() {
            if reached.is(stride) {
                reached = size.clone() * Static(stride);
                found.push(Mode::new(size, among_indices));
            }
        }
        flat(merged(found))
    }

    /// Takes each offset that it has to its index.
    pub fn left_inverse(&self) -> Option<Self> {
        let modes = Some(self.by_stride()).filter(|_| self.is_static())?;
        let (mut found, mut below, mut step) = (Vec::new(), 1, Static(0));
        for (_, stride, among_indices) in modes.iter().filter(|mode| mode.1 != 0).cloned() {
            found.push(Mode::new(Static(stride / below), std::mem::replace(&mut step, among_indices)));
            below = stride;
        }
        found.push(Mode::new(modes.last()?.0.clone(), step));
        Some(flat(merged(found)))
    }

    /// Each tiled mode becomes its tile, and the tiles.
    pub fn divided(&self, tiler: &Tiler) -> Option<Self> {
        self.by_tiler(tiler, true, |layout, tile| {
            layout.after(&List(vec![tile.clone(), tile.complement(&layout.coalesced().shape())?]))
        })
    }

    /// Each tiled mode becomes itself, and its copies.
    pub fn multiplied(&self, tiler: &Tiler) -> Option<Self> {
        self.by_tiler(tiler, true, |block, copies| {
            Some(List(vec![block.clone(), block.complement(&Leaf(block.size() * copies.cosize()))?.after(copies)?]))
        })
    }

    /// Of a division or a product: all the first halves, and then the second ones with what was not tiled.
    pub fn unzipped(&self, tiler: &Tiler) -> Option<Self> {
        let List(tilers) = tiler else { return (self.rank() == 2).then(|| self.clone()) };
        let ((tiled, rest), mut halves) = (self.parts().split_at_checked(tilers.len())?, [Vec::new(), Vec::new()]);
        for (part, tiler) in tiled.iter().zip(tilers) {
            halves.iter_mut().zip(part.unzipped(tiler)?.parts()).for_each(|(half, own)| half.push(own.clone()));
        }
        halves[1].extend_from_slice(rest);
        Some(List(halves.map(List).into()))
    }

    pub fn zipped_divide(&self, tiler: &Tiler) -> Option<Self> {
        self.divided(tiler)?.unzipped(tiler)
    }

    /// Of two halves: with the second's modes taken out of it, and with `both` the first's too.
    pub fn opened(&self, both: bool) -> Option<Self> {
        let first = if both { Coord::spread(self.at(&[0])?.rank()) } else { Coord::ALL };
        self.sliced(&List(vec![first, Coord::spread(self.at(&[1])?.rank())]))
    }

    pub fn tiled_product(&self, tiler: &Tiler) -> Option<Self> {
        self.multiplied(tiler)?.unzipped(tiler)?.opened(false)
    }

    /// Mode by mode, a block and then its copies; or with `is_raked`, the copies first.
    pub fn interleaved(&self, copies: &Self, is_raked: bool) -> Option<Self> {
        let rank = self.rank().max(copies.rank());
        let [block, copies] = [self, copies].map(|layout| layout.padded(rank, Mode::fixed(1, 0)));
        let mut halves = block.multiplied(&Tiler::whole(copies))?.parts().to_vec();
        if is_raked {
            halves.reverse();
        }
        List(halves).zipped()
    }

    pub fn tiled_to(&self, shape: &Shape, order: Option<&Shape>) -> Option<Self> {
        let block = self.padded(shape.rank(), Mode::fixed(1, 0));
        let counts =
            shape.parts().iter().zip(block.parts()).map(|(wanted, own)| Leaf(wanted.product().over(own.size())));
        let counts = List(counts.collect());
        block.interleaved(&order.map_or(Some(counts.column_major()), |order| counts.ordered(order))?, false)
    }

    /// For registers: the first mode is packed first, and the others follow in the order of their strides.
    pub fn fragment_alike(&self) -> Option<Self> {
        match self.parts() {
            [first, rest @ ..] if !rest.is_empty() && self.size().known().is_some() => {
                let (first, rest) =
                    (first.with_strides_of(&first.without_repeats().shape().column_major()), List(rest.to_vec()));
                first.tiled_product(&Tiler::whole(rest.shape().ordered(&rest.strides())?))
            }
            _ => Some(self.shape().column_major()),
        }
    }
}
