//! What the call graph tells a run of host code: which functions start work, and what a call may mean.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::runtime::Api;
use crate::model::{Call, ItemId, Model, Side};
use crate::source::Span;
use crate::syntax::{Decl, Expr, Role};

pub struct Program<'a> {
    pub model: &'a Model<'a>,
    /// The functions that may start work on the GPU, themselves or through others.
    working: FxHashSet<ItemId>,
    /// By the address of the expression.
    calls: FxHashMap<usize, Vec<&'a Call<'a>>>,
    /// By the address of the declaration.
    functions: FxHashMap<usize, ItemId>,
    /// The constructors that start work, by where they are called.
    constructions: BTreeMap<Span, ItemId>,
}

impl<'a> Program<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        let starts_work = |&id: &ItemId| {
            let function = model.function(id);
            let is_work = |&(library, name): &(_, &str)| Api::named(library, name).is_some();
            function.leads_to_kernel || function.side != Side::Device && function.leaves.iter().any(is_work)
        };
        let mut waiting: Vec<ItemId> = model.function_ids.iter().copied().filter(starts_work).collect();
        let mut working: FxHashSet<ItemId> = waiting.iter().copied().collect();
        while let Some(id) = waiting.pop() {
            waiting.extend(model.calls_to(id).into_iter().map(|call| call.from).filter(|&from| working.insert(from)));
        }
        let (mut calls, mut constructions) = (FxHashMap::<usize, Vec<_>>::default(), BTreeMap::new());
        for call in &model.calls {
            let role = model.decl(call.to).function().map(|function| function.role);
            match call.expr {
                Some(expr) => calls.entry(std::ptr::from_ref(expr).addr()).or_default().push(call),
                None if role == Some(Role::Constructor) && call.certain && working.contains(&call.to) => {
                    constructions.insert(call.span, call.to);
                }
                None => {}
            }
        }
        let functions = model.function_ids.iter().map(|&id| (std::ptr::from_ref(model.decl(id)).addr(), id)).collect();
        Self { model, working, calls, functions, constructions }
    }

    pub(super) fn function_of(&self, definition: &Decl) -> Option<ItemId> {
        self.functions.get(&std::ptr::from_ref(definition).addr()).copied()
    }

    pub fn starts_work(&self, function: ItemId) -> bool {
        self.working.contains(&function)
    }

    fn calls_at(&self, expr: &Expr) -> impl Iterator<Item = &'a Call<'a>> {
        self.calls.get(&std::ptr::from_ref(expr).addr()).into_iter().flatten().copied()
    }

    /// The functions that a call may mean.
    pub(super) fn callees(&self, expr: &Expr) -> Vec<ItemId> {
        self.calls_at(expr).filter(|call| call.launch.is_none()).map(|call| call.to).collect()
    }

    /// The launches that the graph has at an expression, each of one kernel.
    pub(super) fn launches(&self, expr: &Expr) -> Vec<&'a crate::model::Launch> {
        self.calls_at(expr).filter_map(|call| Some(&self.model.launches[call.launch?])).collect()
    }

    /// A constructor that starts work, and is called within a span.
    pub(super) fn constructor_in(&self, span: Span) -> Option<ItemId> {
        let (first, constructor) = self.constructions.range(Span { end: 0, ..span }..).next()?;
        span.contains(*first).then_some(*constructor)
    }
}
