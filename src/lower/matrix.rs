//! `ldmatrix` and `stmatrix`, for PTX and for CuTe. They move matrices of 8 rows, and one lane gives each row's address.

use ustr::Ustr;

use super::Lowerer;
use crate::machine::ir::{Intrinsic, Ir, OriginId, Shape};
use crate::machine::{Loaded, MATRIX_ROWS, ROW_BYTES};
use crate::model::Ordering;
use crate::syntax::{BinaryOp, Scalar};

fn row() -> Shape {
    Shape::bytes(ROW_BYTES, ROW_BYTES)
}

/// Runs `access` in the lanes that give a row's address.
fn by_row(matrices: u32, access: Ir, origin: OriginId) -> Ir {
    let (lane, rows) = (Ir::Intrinsic(Intrinsic::Lane, Vec::new(), origin), Ir::Const((MATRIX_ROWS * matrices).into()));
    Ir::branch(Ir::Binary(BinaryOp::Lt, Scalar::U32, Box::new(lane), Box::new(rows), 0), access, Ir::NOTHING, origin)
}

/// Stores one matrix for each register.
pub fn store_matrices(to: Ir, registers: Vec<Ir>, origin: OriginId) -> Ir {
    let (matrices, value) = (registers.len() as u32, Ir::Intrinsic(Intrinsic::Data, registers, origin));
    by_row(matrices, Ir::Store(Box::new(to), Box::new(value), row(), origin), origin)
}

impl Lowerer<'_> {
    /// Adds the load to `code`, and returns each matrix's register.
    pub(super) fn load_matrices(
        &mut self,
        from: Ir,
        matrices: u32,
        is_transposed: bool,
        origin: OriginId,
        code: &mut Vec<Ir>,
    ) -> Vec<Ir> {
        let slot = self.slot();
        let (held, loaded) = (Box::new(Ir::Local(slot, 0)), Box::new(Ir::load(from, row(), origin)));
        code.push(Ir::Declare(slot, Ustr::default(), Box::new(Ir::Undefined), row()));
        code.push(by_row(matrices, Ir::Store(held.clone(), loaded, row(), 0), origin));
        // No lane goes on before all have their rows.
        code.push(Ir::Intrinsic(Intrinsic::Order(Ordering::Vote), vec![Ir::Const(u32::MAX.into())], origin));
        let register = |matrix| {
            let loaded = Loaded { matrix, matrices, is_transposed };
            Ir::Intrinsic(Intrinsic::Fragment(loaded), vec![Ir::load(Ir::Local(slot, 0), row(), 0)], origin)
        };
        (0..matrices).map(register).collect()
    }
}
