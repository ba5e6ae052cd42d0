//! Ranges: `for (x : range)`, and the lists that become a `std::initializer_list`.

use ustr::Ustr;

use super::call::Arg;
use super::expr::load_address;
use super::{Bound, Entity, Env, Lowered, Lowerer, Meaning, Ty, Typed, fail};
use crate::machine::ir::{Ir, OriginId, Shape};
use crate::model::ScopeId;
use crate::source::{FileId, Span};
use crate::syntax::*;

/// The language ties braced lists to the standard class of this name.
const LIST_CLASS: &str = "initializer_list";
/// The prelude's name for it outside its namespace.
const LIST_ALIAS: &str = "__cudoc_list";

/// How a loop goes through its range.
struct Walk {
    test: Ir,
    step: Ir,
    item: Typed,
    /// The variable that counts its iterations, if one does.
    counter: Option<u32>,
}

/// Whether a parameter takes its items' type from a braced list.
pub(super) fn takes_list(param: &Param) -> bool {
    matches!(param.ty.plain(), Type::Named(path) if path.last.name == LIST_CLASS)
}

impl<'a> Lowerer<'a> {
    pub(super) fn list_type(&mut self, item: Ty, env: &Env<'a>, span: Span) -> Lowered<Ty> {
        let found = self.model.index.find_in(env.context.unit, ScopeId::GLOBAL, LIST_ALIAS.into());
        let entities: Vec<Entity<'a>> = found.into_iter().map(|id| self.entity(id, env.context.unit)).collect();
        self.instantiate_type(&entities, vec![Bound::Type(item)], span)
            .unwrap_or_else(|| fail(span, "the type of this list is not known"))
    }

    /// The type of the items of a `std::initializer_list`.
    pub(super) fn list_item(&self, ty: &Ty) -> Option<Ty> {
        let Ty::Record(record) = ty.plain() else { return None };
        let (decl, args) = (self.records[*record].entity.decl, &self.records[*record].args);
        match &args[..] {
            [Bound::Type(item)] if decl.span.file == FileId::PRELUDE && decl.bare() == LIST_CLASS => Some(item.clone()),
            _ => None,
        }
    }

    /// The value of a `std::initializer_list`: where a temporary array of its items is, and how many they are.
    pub(super) fn list_value(&mut self, item: Ty, items: &'a [Expr], env: &Env<'a>, origin: OriginId) -> Lowered<Ir> {
        let (count, word) = (Self::expanded(items, env).len() as u32, Shape::of(Scalar::U64));
        let mut ty = Ty::Array(item.plain().clone().into(), count);
        let array = self.listed(&mut ty, items, env, origin)?;
        let first = self.place(Typed::value(array, ty), origin)?.ir;
        Ok(Ir::Compose(2 * word.size, vec![(0, word.clone(), first), (word.size, word, Ir::Const(count.into()))]))
    }

    pub(super) fn each(&mut self, variable: &'a Decl, range: &'a Expr, body: &'a Stmt, env: &Env<'a>) -> Lowered<Ir> {
        let (origin, mut env, mut code) = (self.origin(range), env.clone(), Vec::new());
        let Some(declared) = variable.variable() else { return fail(variable.span, "this is not a variable") };
        let whole = match &range.kind {
            ExprKind::List(items) if let Some((first, inner)) = Self::expanded(items, &env).first() => {
                let mut ty = Ty::Array(self.unevaluated(|this| this.value(first, inner))?.ty.into(), 0);
                Typed::value(self.listed(&mut ty, items, &env, origin)?, ty)
            }
            _ => self.expression(range, &env)?,
        };
        let mut whole = self.place(whole, origin)?;
        whole.ir = self.held(whole.ir, Shape::of(Scalar::U64), &mut code);
        let Walk { test, step, item, counter } = self.walk(whole, range, &env, &mut code)?;
        let ty = self.variable_type(&declared.ty, range, &item, &env)?;
        let (value, shape) = (self.pass(Arg::Typed(item), &ty, origin)?, self.shape(&ty, range.span)?);
        let slot = self.bind_local(variable.bare(), &ty, &mut env);
        let object = if ty.is_reference() { load_address(Ir::Local(slot, 0)) } else { Ir::Local(slot, 0) };
        self.bind_fields(&declared.bindings, object, &ty, variable.span, &mut env)?;
        code.push(self.repeated(range.span, true, |this| {
            this.frame.assigned.extend(counter);
            let declare = Ir::Declare(slot, variable.bare(), Box::new(value), shape);
            (Some(test), step, Ir::Sequence(vec![declare, this.statement(body, &mut env)]))
        }));
        Ok(Ir::Sequence(code))
    }

    /// Adds what comes before the loop to `code`.
    fn walk(&mut self, whole: Typed, range: &'a Expr, env: &Env<'a>, code: &mut Vec<Ir>) -> Lowered<Walk> {
        let origin = self.origin(range);
        if let Ty::Array(element, count) = whole.ty.clone() {
            let element = (*element).clone().qualified(whole.qualifiers);
            return self.counted(whole.ir, element, Ir::Const(count.into()), origin, code);
        }
        let [begin, end] = ["begin", "end"].map(|name| self.bound_of_range(&whole, name.into(), range, env, code));
        let (begin, end) = (begin?, end?);
        if let Ty::Pointer(element) = begin.ty.clone() {
            let count = self.binary(range, BinaryOp::Sub, end, begin.clone(), env)?.ir;
            let (count, first) = (self.held(count, Shape::of(Scalar::I64), code), self.rvalue(begin)?.ir);
            return self.counted(first, (*element).clone(), count, origin, code);
        }
        let test = self.binary(range, BinaryOp::Ne, begin.clone(), end, env)?;
        let test = self.convert(test, &Ty::Scalar(Scalar::Bool), range.span)?;
        let [step, item] = ["++", "*"].map(|symbol| self.operator_call(range, symbol, &[&begin], env));
        match (step?, item?) {
            (Some(step), Some(item)) => Ok(Walk { test, step: step.ir, item, counter: None }),
            _ => fail(range.span, format!("a `{}` is not understood as an iterator", self.describe(&begin.ty))),
        }
    }

    /// A new variable that holds `range.begin()` or `begin(range)`; or the same for `end`.
    fn bound_of_range(
        &mut self,
        whole: &Typed,
        name: Ustr,
        range: &'a Expr,
        env: &Env<'a>,
        code: &mut Vec<Ir>,
    ) -> Lowered<Typed> {
        let (origin, span) = (self.origin(range), range.span);
        let Ty::Record(record) = whole.ty else { return fail(span, "a loop over this kind of range is not followed") };
        let made = if let Some(Meaning::Entities(methods)) = self.member(record, name) {
            let callee = self.choose(&methods, &[], Some(whole), &[], span)?.0;
            self.dispatch(callee, whole.clone(), Vec::new(), origin)?
        } else {
            let (mut found, args) = (Vec::new(), vec![Arg::Typed(whole.clone())]);
            self.add_associated(&mut found, name, args.iter().filter_map(Arg::typed), env);
            if found.is_empty() {
                return fail(span, format!("the `{name}` of a `{}` is not known", self.describe(&whole.ty)));
            }
            let callee = self.choose(&found, &[], None, &args, span)?.0;
            self.invoke(callee, None, args, origin)?
        };
        let (value, slot) = (self.rvalue(made)?, self.slot());
        code.push(Ir::Declare(slot, name, Box::new(value.ir), self.shape(&value.ty, span)?));
        Ok(Typed::at(Ir::Local(slot, 0), value.ty, origin))
    }

    /// Goes through elements that lie side by side by their index, so that a formula can speak of it.
    fn counted(&mut self, first: Ir, element: Ty, count: Ir, origin: OriginId, code: &mut Vec<Ir>) -> Lowered<Walk> {
        let size = self.measure(&element, self.code.origins[origin as usize].span)?.0;
        let (index, word) = (self.slot(), Shape::of(Scalar::I64));
        code.push(Ir::Declare(index, "k".into(), Box::new(Ir::Const(0)), word.clone()));
        let read = || Box::new(Ir::load(Ir::Local(index, 0), word.clone(), origin));
        let next = Ir::Binary(BinaryOp::Add, Scalar::I64, read(), Box::new(Ir::Const(1)), origin);
        Ok(Walk {
            test: Ir::Binary(BinaryOp::Lt, Scalar::I64, read(), Box::new(count), origin),
            step: Ir::Store(Box::new(Ir::Local(index, 0)), Box::new(next), word.clone(), origin),
            item: Typed::at(Ir::Offset(Box::new(first), read(), size.into()), element, origin),
            counter: Some(index),
        })
    }
}
