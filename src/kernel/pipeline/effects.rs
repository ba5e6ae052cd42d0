//! What kernels do to the buffers that they are given.

use std::collections::BTreeMap;

use super::{Argument, Buffer, Pipeline, add_new};
use crate::kernel::{Analysis, Op, Space};
use crate::model::{ItemId, Model};
use crate::syntax::{Expr, ExprKind, Param, Path, Role, StmtKind, Type};

/// Through how many calls a parameter that is only handed on is followed.
const DEEPEST_CALL: u32 = 4;

/// For each kernel, the arrays of its example.
#[derive(Default, Clone)]
pub struct Effects(BTreeMap<ItemId, Vec<Touched>>);

/// An array of a kernel. One that is neither read nor written is one of which the example does not tell.
#[derive(Clone)]
struct Touched {
    name: String,
    reads: bool,
    writes: bool,
}

impl Effects {
    pub fn of(analysis: &Analysis) -> Self {
        let (real, is_whole) = (analysis.real.as_ref().ok(), analysis.reasons().is_empty());
        let is_whole = is_whole && real.is_none_or(|real| real.example.trace.started.is_empty());
        let arrays = real.into_iter().flat_map(|real| real.example.trace.arrays.iter().zip(&real.facts.arrays));
        // What a pointer in shared memory leads to is none of the host's buffers.
        let shared: Vec<_> =
            arrays.clone().map(|(array, _)| array).filter(|array| array.space == Space::Shared).collect();
        let is_outside = |name: &str| shared.iter().all(|array| array.name != root_of(name));
        let touched = arrays.filter(|(array, _)| array.space != Space::Shared && is_outside(&array.name));
        let touched = touched.map(|(array, facts)| {
            let (reads, writes) = (facts.ops.iter().any(|&op| op != Op::Write), facts.is_written());
            // What a part of the kernel only reads, the rest may write.
            Touched { name: array.name.clone(), reads: reads && (is_whole || writes), writes }
        });
        Self([(analysis.kernel, touched.collect())].into())
    }
}

impl FromIterator<Effects> for Effects {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|one| one.0).collect())
    }
}

/// The parameter or the variable that an array is reached through.
fn root_of(array: &str) -> &str {
    array.trim_start_matches('*').split(['.', '[', '#']).next().unwrap_or_default()
}

impl Touched {
    fn root(&self) -> &str {
        root_of(&self.name)
    }

    fn is_behind(&self, param: &Param, argument: &Argument) -> bool {
        let rest = self.name.trim_start_matches('*').strip_prefix(param.name.as_str());
        match rest.filter(|_| self.root() == param.name) {
            Some(rest) if param.pack => rest.strip_prefix(&format!("#{}", argument.position)) == Some(argument.field),
            Some(rest) => argument.field.is_empty() || rest == argument.field,
            None => false,
        }
    }
}

/// Whether a function does nothing with a parameter, on any path, but hand it to others that do the same.
fn is_unused(model: &Model, function: ItemId, position: usize, depth: u32) -> bool {
    let decl = model.decl(function);
    let (Some(param), Some(body)) = (decl.params().get(position), decl.body()) else { return false };
    let is_it = |expr: &Expr| expr.path().and_then(Path::bare) == Some(param.name);
    let (mut mentions, mut is_hidden, mut handed) = (0, param.pack, Vec::new());
    body.walk_stmts(&mut |stmt| {
        is_hidden |= matches!(&stmt.kind, StmtKind::Unread(names) if names.contains(&param.name));
    });
    body.walk(&mut |expr| {
        mentions += usize::from(is_it(expr));
        if let ExprKind::Call(_, args) = &expr.kind {
            let placed = args.iter().take_while(|arg| !matches!(arg.kind, ExprKind::Expand(_))).enumerate();
            handed.extend(placed.filter(|(_, arg)| is_it(arg)).map(|(at, _)| (expr, at)));
        }
    });
    let ends_there = |(expr, at): (&Expr, usize)| {
        let mut calls = model.calls_from(function);
        calls.retain(|call| call.expr.is_some_and(|own| std::ptr::eq(own, expr)));
        // A constructor may keep it in a member before its body runs.
        let is_plain = |id| model.decl(id).function().is_some_and(|callee| callee.role != Role::Constructor);
        let drops_it = |id| depth > 0 && is_plain(id) && is_unused(model, id, at, depth - 1);
        !calls.is_empty() && calls.iter().all(|call| drops_it(call.to))
    };
    !is_hidden && mentions == handed.len() && handed.into_iter().all(ends_there)
}

impl Pipeline {
    /// Works out what each launch reads and writes. What a kernel's example does not show is left to its parameters' types.
    pub fn apply(&mut self, model: &Model, effects: &Effects) {
        for index in 0..self.steps.len() {
            let kernel = self.steps[index].kernel;
            let params = kernel.map_or(&[][..], |kernel| model.decl(kernel).params());
            let arrays = kernel.and_then(|kernel| effects.0.get(&kernel)).map_or(&[][..], Vec::as_slice);
            let globals = arrays.iter().filter(|array| params.iter().all(|param| param.name != array.root()));
            let global = |array: &Touched| self.buffer(Buffer { name: array.root().to_owned(), owner: None, key: 0 });
            let globals: Vec<_> = globals.clone().zip(globals.map(global)).collect();
            let step = &mut self.steps[index];
            for argument in std::mem::take(&mut step.arguments) {
                let param = params.get(argument.position).or(params.last().filter(|last| last.pack));
                let own = arrays.iter().filter(|array| param.is_some_and(|param| array.is_behind(param, &argument)));
                let (reads, writes) = (own.clone().any(|array| array.reads), own.clone().any(|array| array.writes));
                let element = param.and_then(|param| param.ty.element());
                // The host may not know an argument's type, where the kernel knows it for a number.
                let is_pointer = element.is_some() || own.count() > 0 || !argument.field.is_empty() || param.is_none();
                match (reads || writes, element.is_some_and(Type::is_const)) {
                    (true, _) => {
                        add_new(&mut step.reads, if reads { &argument.buffers } else { &[] });
                        add_new(&mut step.writes, if writes { &argument.buffers } else { &[] });
                    }
                    _ if kernel.is_some_and(|kernel| is_unused(model, kernel, argument.position, DEEPEST_CALL)) => {}
                    (false, true) => add_new(&mut step.reads, &argument.buffers),
                    (false, false) if is_pointer => add_new(&mut step.unknown, &argument.buffers),
                    _ => {}
                }
            }
            for (array, buffer) in globals {
                add_new(&mut step.reads, array.reads.then_some(buffer).as_slice());
                add_new(&mut step.writes, array.writes.then_some(buffer).as_slice());
            }
        }
    }
}
