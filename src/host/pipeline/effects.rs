//! What kernels do to the buffers that they are given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::parent::is_reached_through;
use super::{Argument, Buffer, BufferId, Flags, Pipeline, Stage, add_new};
use crate::config::Dims;
use crate::machine::{Op, Space, Trace};
use crate::model::{ItemId, Model};
use crate::syntax::{Expr, ExprKind, Param, Role, StmtKind, Type};

/// Through how many calls a parameter that is only handed on is followed.
const DEEPEST_CALL: u32 = 4;

/// For how many settings of its flags, besides its example's, one pipeline has a kernel traced.
const MOST_VARIANTS: usize = 8;

/// Traces a kernel with some template arguments, in a block.
pub type Tracer<'t> = &'t dyn Fn(ItemId, &Flags, Dims) -> Option<Effects>;
/// A kernel with one setting of its flags.
type Variant = (ItemId, Flags);

/// What kernels touch.
#[derive(Default, Clone)]
pub struct Effects {
    examples: BTreeMap<ItemId, Example>,
    /// Those that have been traced, for all pipelines to share. `None` is one that could not be.
    variants: Arc<Mutex<BTreeMap<Variant, Option<Vec<Touched>>>>>,
}

#[derive(Clone)]
struct Example {
    /// The values that it was traced with, by name.
    values: Flags,
    block: Dims,
    arrays: Vec<Touched>,
}

/// An array of a kernel.
#[derive(Clone)]
struct Touched {
    /// Its own, or that of the array that it is reached through.
    name: String,
    /// A pointer that is loaded from the array of that name leads to it.
    is_pointee: bool,
    used: Use,
}

/// What a kernel does to an array. With none of these, the example does not tell.
#[derive(Clone, Copy, Default)]
struct Use {
    reads: bool,
    writes: bool,
    /// The part of the kernel that is not traced may do more.
    is_open: bool,
}

impl Effects {
    pub fn of(kernel: ItemId, trace: &Trace, values: Flags) -> Self {
        let mut touched = Vec::new();
        let is_whole = trace.reasons.is_empty() && trace.started.is_empty();
        for (index, array) in trace.arrays.iter().enumerate() {
            let ops = || trace.sites.iter().filter(|site| site.array == index).map(|site| site.op);
            let (reads, writes) = (ops().any(|op| op != Op::Write), ops().any(|op| op != Op::Read));
            // What a part of the kernel only reads, the rest may write, and the other way round.
            let is_open = !is_whole && array.space == Space::Global && reads != writes;
            let used = Use { reads: reads && !is_open, writes, is_open };
            // Shared memory is none of the host's buffers, and where a pointer in it leads is not known.
            for origin in origins_of(trace, index).filter(|&origin| trace.arrays[origin].space != Space::Shared) {
                touched.push(Touched { name: trace.arrays[origin].name.clone(), is_pointee: origin != index, used });
            }
        }
        Self { examples: [(kernel, Example { values, block: trace.block, arrays: touched })].into(), ..Self::default() }
    }

    /// The arrays of a launch, with any of the settings that its flags may have. `traced` has the pipeline's variants.
    fn of_launch(&self, model: &Model, step: &Stage, tracer: Tracer, traced: &mut BTreeSet<Variant>) -> Vec<Touched> {
        let Some((&kernel, example)) = step.kernel.and_then(|kernel| self.examples.get_key_value(&kernel)) else {
            return Vec::new();
        };
        let mut arrays = Vec::new();
        for flags in step.flag_settings(model) {
            if flags.iter().all(|(name, value)| example.values.get(name) == Some(value)) {
                arrays.extend_from_slice(&example.arrays);
                continue;
            }
            let variant = (kernel, flags);
            if traced.iter().filter(|(other, _)| *other == kernel).count() < MOST_VARIANTS {
                traced.insert(variant.clone());
            }
            let open = |array: &Touched| Touched { used: Use { is_open: true, ..Use::default() }, ..array.clone() };
            let known = traced.contains(&variant).then(|| self.of_variant(model, variant, tracer)).flatten();
            arrays.extend(known.unwrap_or_else(|| example.arrays.iter().map(open).collect()));
        }
        arrays
    }

    /// Its other template arguments and its block are the example's.
    fn of_variant(&self, model: &Model, variant: Variant, tracer: Tracer) -> Option<Vec<Touched>> {
        let known = self.variants.lock().ok()?.get(&variant).cloned();
        known.unwrap_or_else(|| {
            let (kernel, flags) = &variant;
            let (example, template) = (self.examples.get(kernel)?, model.decl(*kernel).template());
            let mut arguments = example.values.clone();
            arguments.retain(|name, _| template.iter().any(|param| param.name == **name));
            arguments.extend(flags.clone());
            let arrays = tracer(*kernel, &arguments, example.block)
                .and_then(|mut effects| Some(effects.examples.remove(kernel)?.arrays));
            self.variants.lock().ok()?.insert(variant, arrays.clone());
            arrays
        })
    }
}

/// The arrays that hold a pointer to this one. It is called after such an array, or as the pointer's load is written.
fn holders_of(trace: &Trace, array: usize) -> impl Iterator<Item = usize> {
    let name = &trace.arrays[array].name;
    let path = name.trim_start_matches('*');
    let by_name = trace.arrays.iter().enumerate();
    let by_name = by_name.filter(move |(_, other)| other.name == path || is_reached_through(path, &other.name));
    let loads = trace.sites.iter().filter(move |site| site.op == Op::Read && site.text == *name && name.contains('['));
    by_name.map(|(other, _)| other).chain(loads.map(|site| site.array)).filter(move |&other| other != array)
}

/// The arrays at which the chains of pointers to an array start: itself, if the kernel is handed it.
fn origins_of(trace: &Trace, array: usize) -> impl Iterator<Item = usize> {
    let (mut pending, mut chain) = (vec![array], BTreeSet::new());
    while let Some(link) = pending.pop() {
        if chain.insert(link) {
            pending.extend(holders_of(trace, link));
        }
    }
    chain.into_iter().filter(move |&link| holders_of(trace, link).next().is_none())
}

impl Use {
    fn of<'t>(arrays: impl Iterator<Item = &'t Touched>) -> Self {
        arrays.fold(Self::default(), |all, Touched { used, .. }| Self {
            reads: all.reads || used.reads,
            writes: all.writes || used.writes,
            is_open: all.is_open || used.is_open,
        })
    }

    fn is_any(self) -> bool {
        self.reads || self.writes || self.is_open
    }

    fn add_to(self, step: &mut Stage, buffers: &[BufferId]) {
        add_new(&mut step.reads, if self.reads { buffers } else { &[] });
        add_new(&mut step.writes, if self.writes { buffers } else { &[] });
        add_new(&mut step.unknown, if self.is_open { buffers } else { &[] });
    }
}

impl FromIterator<Effects> for Effects {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self { examples: all.into_iter().flat_map(|one| one.examples).collect(), ..Self::default() }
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
    let is_it = |expr: &Expr| expr.bare() == Some(param.name);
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
    pub fn apply(&mut self, model: &Model, effects: &Effects, tracer: Tracer) {
        let mut traced = BTreeSet::new();
        for index in 0..self.steps.len() {
            let kernel = self.steps[index].kernel;
            let params = kernel.map_or(&[][..], |kernel| model.decl(kernel).params());
            let arrays = effects.of_launch(model, &self.steps[index], tracer, &mut traced);
            for argument in std::mem::take(&mut self.steps[index].arguments) {
                let param = params.get(argument.position).or(params.last().filter(|last| last.pack));
                let own = arrays.iter().filter(|array| param.is_some_and(|param| array.is_behind(param, &argument)));
                let used = Use::of(own.clone().filter(|array| !array.is_pointee));
                let element = param.and_then(|param| param.ty.element());
                // The host may not know an argument's type, where the kernel knows it for a number.
                let is_pointer =
                    element.is_some() || own.clone().count() > 0 || !argument.field.is_empty() || param.is_none();
                let step = &mut self.steps[index];
                match (used.reads || used.writes, element.is_some_and(Type::is_const)) {
                    (true, _) => used.add_to(step, &argument.buffers),
                    (false, false) if !is_pointer => {}
                    _ if argument.buffers.is_empty() => {}
                    _ if kernel.is_some_and(|kernel| is_unused(model, kernel, argument.position, DEEPEST_CALL)) => {}
                    (false, true) => add_new(&mut step.reads, &argument.buffers),
                    (false, false) => add_new(&mut step.unknown, &argument.buffers),
                }
                self.use_pointees(index, &argument.buffers, Use::of(own.filter(|array| array.is_pointee)));
            }
            for array in arrays.iter().filter(|array| params.iter().all(|param| param.name != array.root())) {
                let global = [self.buffer(Buffer { name: array.root().to_owned(), owner: None, key: 0 })];
                if array.is_pointee {
                    self.use_pointees(index, &global, array.used);
                } else {
                    array.used.add_to(&mut self.steps[index], &global);
                }
            }
        }
    }

    /// Where the pointers in a buffer lead is not known, so all of that is one buffer, which is called after it.
    fn use_pointees(&mut self, step: usize, holders: &[BufferId], used: Use) {
        if !used.is_any() {
            return;
        }
        let pointee = |&id: &BufferId| {
            let holder = &self.buffers[id];
            self.buffer(Buffer { name: format!("*{}", holder.name), ..*holder })
        };
        let pointees: Vec<BufferId> = holders.iter().map(pointee).collect();
        let step = &mut self.steps[step];
        used.add_to(step, &pointees);
        step.one_of.extend((pointees.len() > 1).then_some(pointees));
    }
}
