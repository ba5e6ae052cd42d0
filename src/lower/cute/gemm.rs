//! `gemm`, unrolled into multiply-adds or into a warp's `mma`.

use ustr::Ustr;

use super::Call;
use super::layout::Nest::List;
use super::layout::{Coord, Layout, Mode};
use super::movement::{MOST_UNROLLED, WIDEST_ACCESS, bytes, count, registers, word};
use super::number::Number::{self, Static};
use super::value::{Engine, Mapping, Pointer, Tensor};
use crate::lower::Ty;
use crate::machine::Mma;
use crate::machine::ir::{Intrinsic, Ir};
use crate::syntax::BinaryOp;

impl Call<'_, '_> {
    /// A copy in registers of what lies in memory.
    fn fetched(&mut self, tensor: Tensor) -> Option<Tensor> {
        let Some(source) = tensor.pointer().filter(|pointer| pointer.is_memory).cloned() else { return Some(tensor) };
        let (slot, layout) = (self.lowerer.slot(), tensor.layout().fragment_alike()?);
        let size = layout.cosize().known()? * i64::from(source.element_size);
        self.code.push(Ir::Declare(slot, Ustr::default(), Box::new(Ir::Undefined), bytes(size)));
        let pointer = Pointer {
            address: Ir::Local(slot, 0),
            element: source.element.plain().clone(),
            is_memory: false,
            ..source
        };
        let own = Tensor { engine: Engine::Pointer(pointer), mapping: Mapping::plain(layout) };
        self.copy_widely(&tensor, &own, if tensor.layout().is_static() { WIDEST_ACCESS } else { 1 })?;
        Some(own)
    }

    /// `D = A × B + C`. Each is brought to the full form: values, M or N, and then K for a factor, or N for a sum.
    pub(super) fn gemm(&mut self, atom: Option<&Ty>, [d, a, b, c]: [&Tensor; 4]) -> Option<()> {
        let one = [Mode::fixed(1, 0)];
        let has_values = c.layout().rank() == 3;
        let [d, a, b, c] = [d, a, b, c].map(|tensor| {
            let values: &[Layout] = if has_values { &[] } else { &one };
            tensor.with(List([values, tensor.layout().parts()].concat()).padded(3, one[0].clone()))
        });
        let extent =
            |tensor: &Tensor, mode: usize| count(tensor.layout().at(&[mode]).filter(|_| tensor.layout().rank() == 3)?);
        let (rows, columns, depth) = (extent(&c, 1)?, extent(&c, 2)?, extent(&a, 2)?);
        if (rows, columns) != (extent(&a, 1)?, extent(&b, 1)?) || rows * columns * depth > MOST_UNROLLED as i64 {
            return None;
        }
        let shape = atom.and_then(|atom| self.member(atom, "Shape_MNK")?.shape()).map(|shape| shape.leaves());
        let is_scalar = [&a, &b, &c].iter().all(|tensor| extent(tensor, 0) == Some(1));
        let values = |indices: &[i64]| {
            List(std::iter::once(Coord::ALL).chain(indices.iter().map(|&index| Coord::index(Static(index)))).collect())
        };
        for step in 0..depth {
            let slice = List(vec![Coord::ALL, Coord::ALL, Coord::index(Static(step))]);
            let (a, b) = (self.fetched(a.sliced(&slice)?)?, self.fetched(b.sliced(&slice)?)?);
            for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
                let (own, to) = (values(&[row, column]), d.sliced(&values(&[row, column]))?);
                let operands = [a.sliced(&values(&[row]))?, b.sliced(&values(&[column]))?, c.sliced(&own)?];
                if is_scalar {
                    self.multiply_add(&to, operands)?
                } else {
                    self.multiply_matrices(shape.as_ref()?, &to, operands)?
                }
            }
        }
        Some(())
    }

    fn multiply_add(&mut self, to: &Tensor, operands: [Tensor; 3]) -> Option<()> {
        let to = to.at(&Coord::index(Static(0)))?;
        let [a, b, c] = operands.map(|operand| self.element(operand.at(&Coord::index(Static(0)))?, &to.element));
        let sum = match to.element.plain().scalar() {
            Some(scalar) => {
                let product = Ir::Binary(BinaryOp::Mul, scalar, Box::new(a?), Box::new(b?), 0);
                Ir::Binary(BinaryOp::Add, scalar, Box::new(c?), Box::new(product), 0)
            }
            None => Ir::Intrinsic(Intrinsic::Data, vec![a?, b?, c?], self.origin),
        };
        let shape = self.lowerer.shape(to.element.plain(), self.span).ok()?;
        self.code.push(self.store(to, sum, shape));
        Some(())
    }

    fn multiply_matrices(&mut self, shape: &[Number], to: &Tensor, operands: [Tensor; 3]) -> Option<()> {
        let [m, n, k] = [shape.first()?, shape.get(1)?, shape.get(2)?].map(Number::known);
        let all = |tensor: &Tensor| registers(tensor, 0, count(tensor.layout())?);
        let [a, b, c] = operands.each_ref().map(all);
        let (a, b) = (a?, b?);
        let mma = Mma::named(&format!("m{}n{}k{}", m?, n?, k?), [a.len(), b.len()])?;
        let loaded = [a, b, c?].concat().into_iter().map(|register| self.load(register, word())).collect();
        let sum =
            self.lowerer.held(Ir::Intrinsic(Intrinsic::Multiply(mma), loaded, self.origin), word(), &mut self.code);
        for register in all(to)? {
            self.code.push(self.store(register, sum.clone(), word()));
        }
        Some(())
    }
}
