//! Global numbers. A run knows what it has stored in one, until code that it does not follow may have changed that.

use super::act;
use crate::lower::{Env, Lowerer, Meaning, Typed};
use crate::machine::action::{Action, Global};
use crate::machine::ir::{Ir, OriginId};
use crate::model::ItemId;
use crate::syntax::*;

pub(super) fn forget_globals() -> Ir {
    act(Action::ForgetGlobals, Vec::new(), 0)
}

impl<'a> Lowerer<'a> {
    /// The place of a global, if it holds a number that can be no handle, and that no other thread is expected to change.
    pub(super) fn global_number(&mut self, path: &'a Path, origin: OriginId, env: &Env<'a>) -> Option<Typed> {
        let Meaning::Entities(found) = self.lookup(path, env).ok()?? else { return None };
        let entity = found.first().filter(|entity| entity.env.record.is_none() && entity.decl.template().is_empty())?;
        let ty = self.full_type(&entity.decl.variable()?.ty, &entity.env).ok()?;
        let is_plain = !ty.is_reference() && !ty.qualifiers().is_volatile && !ty.qualifiers().is_const;
        let scalar = ty.plain().number().filter(|&scalar| is_plain && scalar != Scalar::U64)?;
        let unit = entity.decl.specs.is_static.then_some(env.context.unit);
        let (name, host) = (self.model.index.qualified_name(entity.item?), self.host.as_mut()?);
        let index = *host.global_ids.entry((name, unit)).or_insert_with(|| {
            host.globals.push(Global { name: entity.decl.bare(), scalar });
            host.globals.len() - 1
        });
        Some(Typed::at(act(Action::Global(index), Vec::new(), origin), ty, origin))
    }

    /// Whether a call that is not followed may run code of the tree that mentions a global number.
    pub(super) fn may_change_globals(
        &self,
        candidates: &[ItemId],
        callee: &Expr,
        args: &[Expr],
        env: &Env<'a>,
    ) -> bool {
        let (index, Some(host)) = (&self.model.index, &self.host) else { return false };
        let declaration = |expr: &Expr| Some(index.decl(*index.find_path(env.context, expr.peeled().path()?).first()?));
        let is_through_pointer = match &callee.kind {
            ExprKind::Name(path) => {
                env.local(path.last.name).is_some() || declaration(callee).is_some_and(|decl| decl.variable().is_some())
            }
            ExprKind::Member { .. } => false,
            _ => true,
        };
        is_through_pointer
            || args.iter().filter_map(declaration).any(|decl| decl.function().is_some())
            || candidates.iter().any(|&id| host.program.mentions_globals(id))
    }
}
