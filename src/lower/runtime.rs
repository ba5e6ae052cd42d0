//! What device code asks of the runtime: launches, streams and the heap.
//!
//! Work that a kernel starts is a launch of its own. The trace keeps only which arrays it is handed.

use super::call::Arg;
use super::{Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::{Intrinsic, Ir, Shape};
use crate::machine::{Array, Space};
use crate::syntax::{Expr, Scalar};

/// How many scalars of an argument are looked at for pointers.
const MOST_MEMBERS: usize = 64;

impl<'a> Lowerer<'a> {
    /// `kernel<<<config>>>(args)`.
    pub(super) fn child_launch(
        &mut self,
        expr: &'a Expr,
        (kernel, config, args): (&'a Expr, &'a [Expr], &'a [Expr]),
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        if self.host.is_some() {
            return fail(expr.span, "the accesses of this launch are not followed");
        }
        let mut code = Vec::new();
        for part in config {
            code.push(self.value(part, env)?.ir);
        }
        let args = self.call_arguments(args, false, env)?;
        code.push(self.handing_on(expr, &kernel.to_string(), &args)?);
        Ok(Typed::value(Ir::Sequence(code), Ty::Void))
    }

    /// Evaluates the arguments of work that goes on elsewhere, and notes the pointers among them.
    fn handing_on(&mut self, expr: &'a Expr, name: &str, args: &[Arg<'a>]) -> Lowered<Ir> {
        let (mut code, mut pointers, origin) = (Vec::new(), Vec::new(), self.origin(expr));
        for arg in args {
            let Arg::Typed(typed) = arg else { return fail(expr.span, "the type of this list is not known") };
            let value = self.rvalue(typed.clone())?;
            let leaves = self.leaves(&value.ty, "", MOST_MEMBERS, expr.span);
            let (slot, shape) = (self.slot(), self.shape(&value.ty, expr.span)?);
            code.push(Ir::Declare(slot, Default::default(), Box::new(value.ir), shape));
            let offsets = leaves.into_iter().filter(|leaf| matches!(leaf.2, Ty::Pointer(_))).map(|leaf| leaf.1);
            pointers.extend(offsets.map(|offset| super::expr::load_address(Ir::Local(slot, offset))));
        }
        code.push(Ir::Intrinsic(Intrinsic::Start(name.into()), pointers, origin));
        Ok(Ir::Sequence(code))
    }

    /// A call of one of the runtime's functions that device code may use.
    pub(super) fn device_runtime(&mut self, expr: &'a Expr, name: &str, args: &[Arg<'a>]) -> Option<Typed> {
        if self.host.is_some() {
            return None;
        }
        let (origin, bytes) = (self.origin(expr), Ty::Void.pointer());
        let data = || Ir::Intrinsic(Intrinsic::Data, Vec::new(), origin);
        let heap = || {
            let array = Array::new("heap".into(), Space::Global, "void".into(), 0);
            Ir::Intrinsic(Intrinsic::AsPointer(array.into()), vec![data()], origin)
        };
        let (sets, ty) = match name {
            "cudaMemcpyAsync" | "cudaMemcpy2DAsync" | "cudaMemsetAsync" | "cudaMemset2DAsync" => {
                let started = self.handing_on(expr, name, args).ok()?;
                return Some(Typed::value(Ir::Sequence(vec![started, data()]), Ty::Scalar(Scalar::I32)));
            }
            "cudaMalloc" => (Some(heap()), Ty::Scalar(Scalar::I32)),
            "cudaStreamCreateWithFlags" | "cudaEventCreateWithFlags" => (Some(data()), Ty::Scalar(Scalar::I32)),
            "cudaFree"
            | "cudaStreamDestroy"
            | "cudaStreamWaitEvent"
            | "cudaEventRecord"
            | "cudaEventDestroy"
            | "cudaGetLastError"
            | "cudaPeekAtLastError" => (None, Ty::Scalar(Scalar::I32)),
            "malloc" => (None, bytes),
            "free" => (None, Ty::Void),
            _ => return None,
        };
        let mut code = Vec::new();
        for arg in args {
            let Arg::Typed(typed) = arg else { return None };
            code.push(self.rvalue(typed.clone()).ok()?.ir);
        }
        if let (Some(value), Some(target)) = (sets, code.first_mut()) {
            let address = std::mem::replace(target, Ir::NOTHING);
            *target = Ir::Store(Box::new(address), Box::new(value), Shape::of(Scalar::U64), origin);
        }
        code.push(if matches!(ty, Ty::Pointer(_)) { heap() } else { data() });
        Some(Typed::value(Ir::Sequence(code), ty))
    }
}
