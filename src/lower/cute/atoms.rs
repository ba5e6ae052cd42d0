//! The functions of tiled copies and tiled MMAs. What each instruction is like, they read from the prelude's types.

use super::Call;
use super::algebra::Tiler;
use super::layout::Nest::Leaf;
use super::layout::{Layout, Mode, Shape};
use super::number::Number::{self, Static};
use super::tiled::{Axes, TiledCopy, TiledMma};
use super::value::{Item, Tensor, Value};
use crate::lower::{Bound, Ty, Typed};

/// The last letter of a function's name, and the axes of that matrix.
const MATRICES: [(&str, Axes); 3] = [("A", [0, 2]), ("B", [1, 2]), ("C", [0, 1])];

impl Call<'_, '_> {
    fn member_layout(&mut self, owner: &Ty, name: &str) -> Option<Layout> {
        self.member(owner, name)?.layout().cloned()
    }

    /// One of a copy's layouts, counted in elements and not in bits.
    pub(super) fn side(&mut self, copy: &Ty, name: &str) -> Option<Layout> {
        let element = self.member_type(copy, "ValType")?;
        let bits = 8 * self.lowerer.measure(&element, self.span).ok()?.0;
        Some(self.member_layout(copy, name)?.upcast(bits.into()))
    }

    fn tiled_copy(&mut self, ty: &Ty) -> Option<TiledCopy> {
        let (layout, tile) = (self.member_layout(ty, "TiledLayout_TV")?, self.member(ty, "Tiler_MN")?);
        Some(TiledCopy { layout, tile: tile.shape()?, tiler: tile.tiler()?, reference: self.side(ty, "RefLayout")? })
    }

    fn tiled_mma(&mut self, ty: &Ty) -> Option<TiledMma> {
        let copies = Tiler::whole(self.member_layout(ty, "AtomLayoutMNK")?);
        Some(TiledMma {
            atom: self.member(ty, "Shape_MNK")?.shape()?.leaves(),
            threads: self.member_layout(ty, "ThrID")?.tiled_product(&copies)?,
            permutations: self.member(ty, "PermutationMNK")?.tiler()?.leaves(),
        })
    }

    /// The thread whose slice an object is.
    fn thread(&mut self, slice: &Typed) -> Option<Number> {
        let Ty::Record(record) = slice.ty else { return None };
        let field = self.lowerer.layout(record, self.span).ok()?.fields.last()?.clone();
        self.read(&field.ty, slice.ir.clone().plus(field.offset))?.number()
    }

    /// An object with nothing dynamic in it.
    fn stateless(&mut self, name: &str, atom: &Typed, parts: [Value; 2]) -> Option<Value> {
        let [first, second] = parts.map(|part| self.type_of(&part));
        let ty = self.instance(name, vec![Bound::Type(atom.ty.clone()), first?, second?])?;
        Some(Leaf(Item::Other(Typed::value(crate::machine::ir::Ir::Const(0), ty))))
    }

    fn copy_of(&mut self, atom: &Typed, (layout, tile): (Layout, Shape)) -> Option<Value> {
        self.stateless("TiledCopy", atom, [Some(layout).filter(Layout::is_static)?.into(), tile.into()])
    }

    pub(super) fn of_atoms(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let [Leaf(Item::Other(first)), more @ ..] = args else { return None };
        let (ty, one) = (&first.ty, Mode::fixed(1, 0));
        Some(match (name, more) {
            ("size", []) => match self.tiled_copy(ty) {
                Some(copy) => copy.layout.at(&[0])?.size().into(),
                None => self.tiled_mma(ty)?.threads.at(&self.indices)?.size().into(),
            },
            ("make_tiled_copy_impl", [layout, tiler]) => {
                self.stateless("TiledCopy", first, [layout.clone(), tiler.clone()])?
            }
            (_, []) if let Some(letter) = name.strip_prefix("get_layout").and_then(|rest| rest.strip_suffix("_TV")) => {
                let axes = MATRICES.iter().find(|matrix| matrix.0 == letter)?.1;
                self.tiled_mma(ty)?.layout(axes, &self.member_layout(ty, &format!("{letter}Layout"))?)?.into()
            }
            ("tile_size" | "tile_size_mnk", []) => self.tiled_mma(ty)?.tile_size(*self.indices.first()?)?.into(),
            ("make_tiled_copy", [threads, values @ ..]) => self.copy_of(
                first,
                TiledCopy::dealt(threads.layout()?, values.first().map_or(Some(&one), Value::layout)?)?,
            )?,
            ("partition_S" | "partition_D", [tensor]) => {
                let side = self.side(ty, if name == "partition_S" { "SrcLayout" } else { "DstLayout" })?;
                tensor
                    .tensor()?
                    .part(self.tiled_copy(ty)?.partition(tensor.modes()?, &side, self.thread(first)?)?)?
                    .into()
            }
            ("retile_S" | "retile_D", [tensor]) => tensor.with(self.tiled_copy(ty)?.retiled(tensor.modes()?)?)?,
            ("make_tiled_mma", _) => {
                let copies = more
                    .first()
                    .map_or(Some(&one), Value::layout)
                    .filter(|copies| copies.is_static())?
                    .padded(3, one.clone());
                let permutations = more.get(1).cloned().unwrap_or(Leaf(Item::All)).padded(3, Leaf(Item::All));
                self.stateless("TiledMMA", first, [copies.into(), permutations])?
            }
            _ => return self.of_matrix(name, first, more),
        })
    }

    /// The functions that there are for each of A, B and C.
    fn of_matrix(&mut self, name: &str, first: &Typed, more: &[Value]) -> Option<Value> {
        let (stem, letter) = name.rsplit_once('_')?;
        let axes = MATRICES.iter().find(|matrix| matrix.0 == letter)?.1;
        let ty = if let [Leaf(Item::Other(mma))] = more { &mma.ty } else { &first.ty };
        let (mma, fragment) = (self.tiled_mma(ty)?, self.member_layout(ty, &format!("{letter}Layout"))?);
        self.element = self.member_type(ty, &format!("ValType{letter}"));
        let [matrix] = more else { return None };
        // Where only the layout is wanted, any thread's will do.
        let any_part = |layout: &Layout| {
            mma.partition(layout, axes, &fragment, &Static(0)).and_then(|(all, own)| all.sliced(&own))
        };
        let layout = match stem {
            "make_tiled_copy" => return self.copy_of(first, (mma.layout(axes, &fragment)?, mma.tile(axes)?)),
            "partition" => {
                let tensor: &Tensor = matrix.tensor()?;
                return Some(
                    tensor.part(mma.partition(tensor.layout(), axes, &fragment, &self.thread(first)?)?)?.into(),
                );
            }
            "partition_fragment" => {
                any_part(&matrix.modes().cloned().or_else(|| Some(matrix.shape()?.column_major()))?)?
            }
            "make_fragment" => matrix.modes()?.clone(),
            _ => return None,
        };
        self.registers(matrix, if letter == "C" { layout.shape().column_major() } else { layout.fragment_alike()? })
    }
}
