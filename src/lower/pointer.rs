//! Calls through a pointer to a function, where only the run can tell which function that is.

use super::call::{Arg, Callee};
use super::{Entity, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::{Intrinsic, Ir};
use crate::model::{ItemId, Side};
use crate::syntax::Expr;

/// More targets than this say nothing of what a call does.
const MOST_TARGETS: usize = 8;

impl<'a> Lowerer<'a> {
    /// Runs each function that the pointer may lead to, as the data decides. A type does not keep its signature, so
    /// that is done only where all the functions that take so many arguments have the same.
    pub(super) fn call_through(
        &mut self,
        expr: &'a Expr,
        pointer: Ir,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let (span, origin) = (expr.span, self.origin(expr));
        let args = self.call_arguments(args, false, env)?;
        let mut targets: Vec<Callee<'a>> = Vec::new();
        for entity in self.functions_used_as_values(args.len(), env) {
            targets.push(self.choose(&[entity], &[], None, &args, span)?.0);
        }
        let results = targets.iter().map(|target| self.written_result(target)).collect::<Lowered<Vec<_>>>()?;
        let are_alike = targets.iter().all(|target| target.declared == targets[0].declared)
            && results.iter().all(|result| *result == results[0]);
        let Some(Some(ty)) = results.first().filter(|_| are_alike && targets.len() <= MOST_TARGETS) else {
            return fail(span, "the functions that it may be differ");
        };
        let (mut code, mut held) = (vec![pointer], Vec::new());
        for (arg, declared) in args.into_iter().zip(&targets[0].declared) {
            let (value, shape) = (self.pass(arg, declared, origin)?, self.shape(declared, span)?);
            held.push(Arg::Typed(Typed::result(self.held(value, shape, &mut code), declared.clone(), origin)));
        }
        let (slot, shape) = (self.slot(), self.shape(ty, span)?);
        let mut choice = None;
        for target in targets {
            let call = self.invoke(target, None, held.clone(), origin)?.ir;
            let call = Ir::Store(Box::new(Ir::Local(slot, 0)), Box::new(call), shape.clone(), origin);
            choice = Some(match choice {
                Some(others) => Ir::branch(Ir::Intrinsic(Intrinsic::Data, Vec::new(), origin), call, others, origin),
                None => call,
            });
        }
        code.push(Ir::Declare(slot, Default::default(), Box::new(Ir::Undefined), shape.clone()));
        code.extend(choice.into_iter().chain([Ir::load(Ir::Local(slot, 0), shape, origin)]));
        Ok(Typed::result(Ir::Sequence(code), Ty::clone(ty), origin))
    }

    /// The unit's device functions with so many parameters that are mentioned other than in a call.
    fn functions_used_as_values(&mut self, count: usize, env: &Env<'a>) -> Vec<Entity<'a>> {
        let (model, unit) = (self.model, env.context.unit);
        let is_target = |id: ItemId| {
            matches!(model.side(id), Some(Side::Device | Side::HostDevice))
                && model.decl(id).params().len() == count
                && model.index.visibility(id, unit) > 0
                && model.index.owner(id).is_none()
        };
        let mut found: Vec<ItemId> = Vec::new();
        for &(from, span, to) in model.references.iter().filter(|reference| is_target(reference.2)) {
            let is_called = model.calls_to(to).iter().any(|call| call.from == from && call.span == span);
            found.extend((!is_called && !found.contains(&to)).then_some(to));
        }
        found.into_iter().map(|id| self.entity(id, unit)).collect()
    }
}
