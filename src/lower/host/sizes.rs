//! What the libraries that launchers use say of sizes: PyTorch's tensors and dispatch, assertions, and allocations.

use super::call::addressed;
use super::{act, text, unknown_type};
use crate::lower::{Binding, Bound, Env, Lowerer, Ty, Typed};
use crate::machine::action::{Action, Measure};
use crate::machine::ir::{Intrinsic, Ir, Shape};
use crate::model::{device_limit, is_library_assertion};
use crate::syntax::*;

/// The runtime's functions that take the address of a pointer and a number of bytes.
const ALLOCATORS: [&str; 6] = [
    "cudaMalloc",
    "cudaMallocManaged",
    "cudaMallocAsync",
    "cudaMallocFromPoolAsync",
    "cudaMallocHost",
    "cudaHostAlloc",
];
/// PyTorch's functions and methods whose first argument is the list of their result's sizes.
const SHAPING: [&str; 14] = [
    "empty",
    "zeros",
    "ones",
    "full",
    "rand",
    "randn",
    "new_empty",
    "new_zeros",
    "new_ones",
    "new_full",
    "view",
    "reshape",
    "expand",
    "resize_",
];
/// The methods of tensors and containers that return an integer.
const COUNTING: [&str; 9] =
    ["size", "numel", "stride", "dim", "ndimension", "length", "count", "element_size", "nbytes"];
const POINTING: [&str; 4] = ["data", "data_ptr", "mutable_data_ptr", "const_data_ptr"];
/// The ways to stop with an error that PyTorch's headers define.
const THROWING: [&str; 3] = ["AT_ERROR", "C10_THROW_ERROR", "TORCH_CHECK_NOT_IMPLEMENTED"];

/// The comparison that an assertion of glog or PyTorch makes, as `CHECK_LE` does.
fn asserted_comparison(name: &str) -> Option<BinaryOp> {
    let (assertion, comparison) = name.rsplit_once('_')?;
    let all = [BinaryOp::Eq, BinaryOp::Ne, BinaryOp::Lt, BinaryOp::Le, BinaryOp::Gt, BinaryOp::Ge];
    let position = ["EQ", "NE", "LT", "LE", "GT", "GE"].iter().position(|&known| known == comparison)?;
    is_library_assertion(assertion).then_some(all[position])
}

impl<'a> Lowerer<'a> {
    /// An expression that only a library's missing header could explain, where the host is run for its launches.
    pub(super) fn library_size(&mut self, expr: &'a Expr, env: &Env<'a>) -> Option<Typed> {
        self.route()?;
        match &expr.kind {
            ExprKind::Index(list, axis)
                if let ExprKind::Call(callee, args) = &list.kind
                    && let ExprKind::Member { base, name, .. } = &callee.kind
                    && name.name == "sizes"
                    && args.is_empty() =>
            {
                Some(self.count_of(expr, base, "size", std::slice::from_ref(axis), env))
            }
            ExprKind::Call(callee, args) => match &callee.kind {
                ExprKind::Member { base, name, .. } => self.tensor_method(expr, base, name, args, env),
                ExprKind::Name(path) => self.library_function(expr, path, args, env),
                _ => None,
            },
            _ => None,
        }
    }

    fn tensor_method(
        &mut self,
        expr: &'a Expr,
        object: &'a Expr,
        method: &'a Segment,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Option<Typed> {
        let name = method.name.as_str();
        if COUNTING.contains(&name) {
            return Some(self.count_of(expr, object, name, args, env));
        }
        if POINTING.contains(&name) {
            let [Bound::Type(element)] = &self.arguments(method, env).ok()?[..] else { return None };
            let (tensor, origin) = (self.receiver_of(object, env).ir, self.origin(expr));
            let action = self.shape(element, expr.span).map_or(Action::Alias, |shape| Action::Elements(shape.size));
            return Some(Typed::value(act(action, vec![tensor], origin), element.clone().pointer()));
        }
        if let Some(bits) = name.strip_prefix("packed_accessor") {
            return self.accessor(expr, object, &format!("PackedTensorAccessor{bits}"), method, env);
        }
        (SHAPING.contains(&name) || name == "flatten").then(|| self.tensor(expr, args.first(), env))
    }

    /// One of the prelude's accessors, with a tensor's own sizes in it.
    fn accessor(
        &mut self,
        expr: &'a Expr,
        tensor: &'a Expr,
        class: &str,
        method: &'a Segment,
        env: &Env<'a>,
    ) -> Option<Typed> {
        let (index, unit) = (&self.model.index, env.context.unit);
        let namespace = index.namespace_in(unit, crate::model::ScopeId::GLOBAL, "at".into())?;
        let alias = self.entity(*index.find_in(unit, namespace, class.into()).first()?, unit);
        let bounds = self.arguments(method, env).ok()?;
        let ty = self.instantiate_type(&[alias], bounds, expr.span)?.ok()?;
        let (size, origin) = (self.measure(&ty, expr.span).ok()?.0, self.origin(expr));
        let mut leaves = self.leaves(&ty, "", super::library::MOST_FIELDS, expr.span).into_iter();
        let (_, start, _) = leaves.next().filter(|pointer| matches!(pointer.2, Ty::Pointer(_)))?;
        let data = act(Action::Alias, vec![self.receiver_of(tensor, env).ir], origin);
        let mut fields = vec![(start, Shape::of(Scalar::U64), data)];
        for (axis, (_, offset, ty)) in (0..).zip(leaves) {
            let (suffix, scalar) = (format!(".size({axis})"), ty.number()?);
            let (suffix, text) = (text(&suffix), text(&format!("{tensor}{suffix}")));
            let method = Action::Method { suffix, text, measure: Some(Measure::Size(axis)) };
            let size = act(method, vec![self.receiver_of(tensor, env).ir], origin);
            fields.push((offset, Shape::of(scalar), Ir::Convert(Scalar::I64, scalar, Box::new(size))));
        }
        Some(Typed::value(Ir::Compose(size, fields), ty))
    }

    fn count_of(&mut self, expr: &'a Expr, object: &'a Expr, method: &str, args: &'a [Expr], env: &Env<'a>) -> Typed {
        let axis = args.first().and_then(|axis| self.constant_of(axis, env).ok()).map(|axis| axis.0);
        let (measure, suffix) = match (method, axis) {
            ("size", Some(axis)) => (Some(Measure::Size(axis)), format!(".size({axis})")),
            _ => ((method == "numel").then_some(Measure::Elements), format!(".{method}({})", joined(args))),
        };
        let (object, origin) = (self.receiver_of(object, env).ir, self.origin(expr));
        let action = Action::Method { suffix: text(&suffix), text: text(expr), measure };
        Typed::value(act(action, vec![object], origin), Ty::Scalar(Scalar::I64))
    }

    /// A new tensor, with its sizes if they are listed.
    fn tensor(&mut self, expr: &'a Expr, sizes: Option<&'a Expr>, env: &Env<'a>) -> Typed {
        let listed = if let Some(ExprKind::List(sizes)) = sizes.map(|sizes| &sizes.kind) { &sizes[..] } else { &[] };
        let (made, origin) = (Action::Symbol { name: text(expr), size: 0, is_provisional: true }, self.origin(expr));
        let mut operands = vec![act(made, Vec::new(), origin)];
        operands.extend(listed.iter().map(|size| self.as_number(size, env)));
        let ir = if listed.is_empty() {
            operands.remove(0)
        } else {
            act(Action::Storage { is_tensor: true }, operands, origin)
        };
        Typed::value(ir, unknown_type())
    }

    fn library_function(&mut self, expr: &'a Expr, path: &'a Path, args: &'a [Expr], env: &Env<'a>) -> Option<Typed> {
        let (name, origin) = (path.last.name.as_str(), self.origin(expr));
        let asserting = |test: Ir| Typed::value(Ir::Intrinsic(Intrinsic::Assert, vec![test], origin), Ty::Void);
        match args {
            // Programs give such names to their own checks of a call's status too.
            [test, ..] if is_library_assertion(name) && test.peeled().call_of().is_none() => {
                Some(asserting(self.truth(test, env)))
            }
            [left, right, ..] if let Some(op) = asserted_comparison(name) => {
                let (left, right) = (self.operand(left, env), self.operand(right, env));
                Some(asserting(self.binary(expr, op, left, right, env).ok()?.ir))
            }
            _ if THROWING.contains(&name) => Some(Typed::value(act(Action::Exit, Vec::new(), origin), Ty::Void)),
            [sizes, ..] if SHAPING.contains(&name) => Some(self.tensor(expr, Some(sizes), env)),
            // A tensor like another has that one's sizes, which is all that is asked of either.
            [like, ..] if name.strip_suffix("_like").is_some_and(|making| SHAPING.contains(&making)) => {
                Some(Typed::value(act(Action::Alias, vec![self.receiver_of(like, env).ir], origin), unknown_type()))
            }
            [] if name == "warp_size" => Some(Typed::number(crate::machine::WARP as i64, Scalar::I32)),
            _ => None,
        }
    }

    /// What a call of the runtime leaves in its first argument, after `call` has run.
    pub(super) fn runtime_result(&mut self, name: &str, args: &'a [Expr], env: &Env<'a>) -> Option<Ir> {
        let [target, second, ..] = self.route().map(|_| args)? else { return None };
        let origin = self.origin(target);
        if ALLOCATORS.contains(&name) {
            let pointer = match addressed(target) {
                Some(pointer) => self.operand_value(pointer, env).ir,
                None => Ir::load(self.operand_value(target, env).ir, Shape::of(Scalar::U64), origin),
            };
            return Some(act(Action::Storage { is_tensor: false }, vec![pointer, self.as_number(second, env)], origin));
        }
        let attribute = second.path()?.last.name.as_str().strip_prefix("cudaDevAttr")?;
        let limit = Ir::Const(device_limit(attribute).filter(|_| name == "cudaDeviceGetAttribute")?);
        Some(Ir::Store(Box::new(self.operand_value(target, env).ir), Box::new(limit), Shape::of(Scalar::I32), origin))
    }

    /// The names that one of PyTorch's dispatch macros declares for its body.
    pub(super) fn dispatching(&mut self, name: &str, env: &Env<'a>) -> Env<'a> {
        let Some((route, types)) = self.route().zip(name.strip_prefix("AT_DISPATCH_")) else { return env.clone() };
        let (alias, usual) = match types.split('_').next() {
            Some("INDEX") => ("index_t", Scalar::I32),
            Some("INTEGRAL") => ("scalar_t", Scalar::I32),
            Some("REDUCED") => ("scalar_t", Scalar::F16),
            _ => ("scalar_t", Scalar::F32),
        };
        let ty = route.dispatched.clone().filter(|_| alias == "scalar_t").unwrap_or(Ty::Scalar(usual));
        self.note_unique();
        // Any that were lowered before did not know the type.
        self.host.iter_mut().for_each(|host| host.spares.clear());
        env.with(alias.into(), Binding::Bound(Bound::Type(ty)))
    }
}
