//! Swaps of objects whose classes are not in the tree, such as two of Thrust's vectors or two tensors.

use super::WORD;
use crate::lower::program::Program;
use crate::lower::{Env, Lowerer, Ty, Typed};
use crate::machine::ir::{Ir, Shape};
use crate::syntax::*;

impl<'a> Lowerer<'a> {
    /// `a.swap(b)`, or `swap(a, b)` of any namespace, where the tree defines no such function.
    pub(super) fn swap(
        &mut self,
        program: &'a Program<'a>,
        expr: &'a Expr,
        callee: &'a Expr,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Option<Typed> {
        let operands = match (&callee.kind, args) {
            (ExprKind::Member { base, arrow: false, name }, [other]) if name.name == "swap" => [&**base, other],
            (ExprKind::Name(path), [one, other]) if path.last.name == "swap" => [one, other],
            _ => return None,
        };
        if program.has_callees(expr) {
            return None;
        }
        let [one, other] = operands.map(|operand| self.operand(operand, env));
        let (origin, held) = (one.place.and(other.place)?, self.slot());
        let shape = self.shape(&one.ty, expr.span).unwrap_or(Shape::bytes(WORD, WORD));
        let load = |address: &Ir| Box::new(Ir::load(address.clone(), shape.clone(), origin));
        let code = vec![
            Ir::Declare(held, Default::default(), load(&one.ir), shape.clone()),
            Ir::Store(Box::new(one.ir), load(&other.ir), shape.clone(), origin),
            Ir::Store(Box::new(other.ir), load(&Ir::Local(held, 0)), shape.clone(), origin),
        ];
        Some(Typed::value(Ir::Sequence(code), Ty::Void))
    }
}
