//! How much dynamic shared memory the tree asks for on a kernel's behalf. The attribute belongs to one kernel, and its
//! value is that kernel's limit (CUDA Runtime API, `cudaFuncSetAttribute`).

use crate::lower::{Lowerer, Program};
use crate::model::{ItemId, Model, Side};
use crate::syntax::{Expr, ExprKind, UnaryOp};

/// The greater, the more it may allow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptIn {
    None,
    UpTo(i64),
    Unknown,
}

/// The most that any call which may be about the kernel allows.
pub fn of<'a>(program: &'a Program<'a>, kernel: ItemId) -> OptIn {
    let (model, mut most) = (program.model, OptIn::None);
    for (function, [target, bytes]) in program.shared_memory_requests() {
        if !names_other_kernel(model, target, kernel) {
            let mut lowerer = Lowerer::new(model, bytes.span);
            let env = lowerer.entity(function, model.index.context(function).unit).env;
            // A local variable hides a constant of its name.
            let is_local = |&name: &ustr::Ustr| model.decl(function).variable_before(name, bytes.span).is_some();
            let value = (!bytes.names().iter().any(is_local)).then(|| lowerer.constant_of(bytes, &env).ok()).flatten();
            most = most.max(value.map_or(OptIn::Unknown, |(bytes, _)| OptIn::UpTo(bytes)));
        }
    }
    most
}

/// A variable or a handle may stand for any kernel.
fn names_other_kernel(model: &Model, target: &Expr, kernel: ItemId) -> bool {
    match &target.kind {
        ExprKind::Cast(_, inner) | ExprKind::Macro(_, inner) | ExprKind::Unary(UnaryOp::Address, inner) => {
            names_other_kernel(model, inner, kernel)
        }
        ExprKind::Name(path) => {
            let is_it = |&(_, span, to): &(ItemId, crate::source::Span, ItemId)| {
                span == path.last.span && model.side(to) == Some(Side::Kernel)
            };
            path.last.name != model.decl(kernel).bare() && model.references.iter().any(is_it)
        }
        _ => false,
    }
}
