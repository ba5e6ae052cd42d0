//! Follows tensor maps from where the host makes them to a launch: through the globals that cache them, and device memory.

use super::act;
use crate::lower::tensor_map::names_tensor_map;
use crate::lower::{Env, Lowerer, Typed};
use crate::machine::action::Action;
use crate::machine::ir::Ir;
use crate::model::ItemId;
use crate::source::Span;
use crate::syntax::*;

const COPIES: [&str; 2] = ["cudaMemcpy", "cudaMemcpyAsync"];

/// Whether a function is handed a tensor map, or returns one.
pub(super) fn handles_tensor_maps(decl: &Decl) -> bool {
    let returned = decl.function().map(|function| &function.returns);
    returned.into_iter().chain(decl.params().iter().map(|param| &param.ty)).any(names_tensor_map)
}

impl<'a> Lowerer<'a> {
    /// Declares the globals in which a function of the route caches tensor maps as its own variables, so that the run is
    /// that of its first call. They are those that it assigns, and that nothing else mentions.
    pub(super) fn cache_of(&mut self, function: ItemId, env: &mut Env<'a>) -> Vec<Ir> {
        let (model, mut assigned) = (self.model, Vec::new());
        let is_on_route = self.route().is_some_and(|route| route.has(function));
        let Some(body) = model.decl(function).body().filter(|_| is_on_route) else { return Vec::new() };
        let mut qualified = Vec::new();
        body.walk(&mut |expr| match &expr.kind {
            ExprKind::Assign(None, target, _) | ExprKind::Unary(UnaryOp::Address, target) => {
                assigned.extend(target.path())
            }
            ExprKind::Name(path) if path.bare().is_none() => qualified.push(path.last.name),
            _ => {}
        });
        assigned.retain(|path| env.local(path.last.name).is_none() && !qualified.contains(&path.last.name));
        let mut globals: Vec<ItemId> =
            assigned.into_iter().filter_map(|path| model.index.find_path(env.context, path).first().copied()).collect();
        globals.retain(|&id| model.decl(id).variable().is_some() && model.index.owner(id).is_none());
        let is_map = |&id: &ItemId| model.decl(id).variable().is_some_and(|variable| names_tensor_map(&variable.ty));
        if !globals.iter().any(is_map) {
            return Vec::new();
        }
        globals.sort_unstable();
        globals.dedup();
        globals.retain(|&id| model.references.iter().all(|&(user, _, used)| used != id || user == function));
        globals.into_iter().filter_map(|id| self.as_local(model.decl(id), env)).collect()
    }

    fn as_local(&mut self, global: &'a Decl, env: &mut Env<'a>) -> Option<Ir> {
        let variable = global.variable()?;
        let mut ty = self.ty(&variable.ty, env).ok()?;
        let value = match &variable.init {
            Some(init) => self.initializer(&mut ty, init, env).ok()?,
            None if ty.scalar().is_some() => Ir::Const(0),
            // A map of zeros cannot be used, so it may as well be the one that is made.
            None => Ir::Undefined,
        };
        self.declare(global.bare(), Typed::value(value, ty), false, global.span, env).ok()
    }

    /// Programs often ask the driver for `cuTensorMapEncodeTiled` as a pointer. No other of its functions takes such arguments.
    pub(super) fn encoding(&mut self, expr: &'a Expr, args: &'a [Expr], env: &Env<'a>) -> Option<Typed> {
        const PARAMETERS: usize = 12;
        let first = args.first().filter(|_| args.len() == PARAMETERS)?;
        let map = self.unevaluated(|this| this.expression(first, env)).ok()?;
        self.tensor_map_behind(&map.decayed())?;
        let (args, origin) = (args.iter().map(|arg| self.operand(arg, env)).collect(), self.origin(expr));
        self.call_prelude("cuTensorMapEncodeTiled", &[], args, origin, env)
    }

    /// What a call of the runtime leaves in device memory, if it copies a tensor map there.
    pub(super) fn upload(&mut self, name: &str, operands: [&Typed; 2], span: Span) -> Option<Ir> {
        let ty = self
            .route()
            .filter(|_| COPIES.contains(&name))
            .and_then(|_| self.tensor_map_behind(&operands[1].decayed()))?;
        let [to, from] = operands.map(|operand| self.loaded(operand.clone()).ir);
        let map = Ir::load(from, self.shape(&ty, span).ok()?, 0);
        Some(act(Action::Upload, vec![to, map], self.origin_at(span)))
    }
}
