//! A block's place in its cluster, which is known where the kernel has `__cluster_dims__`.

use super::Lowerer;
use crate::machine::Reason;
use crate::machine::ir::{Gap, Ir};
use crate::machine::term::Coordinate;
use crate::source::Span;
use crate::syntax::{BinaryOp, Scalar};

fn word(op: BinaryOp, left: Ir, right: Ir) -> Ir {
    Ir::Binary(op, Scalar::U32, Box::new(left), Box::new(right), 0)
}

impl Lowerer<'_> {
    /// How many blocks a cluster has along an axis.
    pub(super) fn cluster_extent(&self, axis: usize, span: Span) -> Ir {
        self.code.cluster.map(|cluster| Ir::Const(cluster.0[axis].into())).unwrap_or_else(|| {
            let reason = Reason::new("which blocks form a cluster is not known", span);
            Ir::Gap(Box::new(Gap { reason, effects: false, jumps: false, operands: Vec::new(), clobbers: Vec::new() }))
        })
    }

    /// One of PTX's special registers, such as `clusterid.x`.
    pub(super) fn cluster_register(&self, name: &str, span: Span) -> Option<Ir> {
        let extent = |axis: usize| self.cluster_extent(axis, span);
        let divided = |op, whole, axis: usize| word(op, Ir::Coordinate(whole, axis as u8), extent(axis));
        // An axis of one block has no part in a rank, and reading its index would ask for more blocks along it.
        let long = (0..3).filter(|&axis| !matches!(extent(axis), Ir::Const(1)));
        let Some((vector, axis)) = name.split_once('.') else {
            return match name {
                "cluster_nctarank" => Some(long.fold(Ir::Const(1), |all, axis| word(BinaryOp::Mul, all, extent(axis)))),
                "cluster_ctarank" => Some(long.rev().fold(Ir::Const(0), |outer, axis| {
                    let place = divided(BinaryOp::Rem, Coordinate::BlockIdx, axis);
                    word(BinaryOp::Add, word(BinaryOp::Mul, outer, extent(axis)), place)
                })),
                _ => None,
            };
        };
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        Some(match vector {
            "clusterid" => divided(BinaryOp::Div, Coordinate::BlockIdx, axis),
            "nclusterid" => divided(BinaryOp::Div, Coordinate::GridDim, axis),
            "cluster_ctaid" => divided(BinaryOp::Rem, Coordinate::BlockIdx, axis),
            "cluster_nctaid" => extent(axis),
            _ => return None,
        })
    }
}
