//! The launches that the call graph lacks, since the kernel reaches them as a handle: graph nodes and the driver's.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{Pipeline, Reach};
use crate::lower::Program;
use crate::machine::runtime::{Api, Work};
use crate::model::{ItemId, Library, Model, kernel_position};
use crate::source::{FileId, Span, shared_depth};
use crate::syntax::ExprKind;

/// For each kernel that the call graph has no launch of, the places that use a handle to it.
pub struct HandleLaunches(BTreeMap<ItemId, BTreeSet<HandleUse>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandleUse {
    pub span: Span,
    /// The entry point of the run that launches it here, or else the function that fetches it here by its name.
    pub function: ItemId,
    pub is_launch: bool,
}

/// The kernels of these names that lie nearest to a file, and are not compiled into another program.
pub(super) fn kernels_named(model: &Model, names: &[&str], file: FileId) -> Vec<ItemId> {
    let path = |file: FileId| &model.sources.file(file).path;
    let nearness = |id: &ItemId| shared_depth(path(model.index.file(*id)), path(file));
    let unit = model.index.facts.files[file.index()].unit;
    let is_meant =
        |&id: &ItemId| names.contains(&model.decl(id).bare().as_str()) && !model.index.is_other_program(id, unit);
    let mut named: Vec<ItemId> = model.kernels().filter(is_meant).collect();
    let best = named.iter().map(nearness).max();
    named.retain(|id| Some(nearness(id)) == best);
    named
}

/// The kernels that a function asks the driver for, by a name that it spells out.
fn fetched_by(model: &Model, function: ItemId) -> Vec<(ItemId, HandleUse)> {
    let is_fetch = |&(library, name): &(Library, &str)| {
        library == Library::Driver && (name.ends_with("GetFunction") || name.ends_with("GetKernel"))
    };
    let (leaves, mut found) = (&model.function(function).leaves, Vec::new());
    let Some(body) = model.decl(function).body().filter(|_| leaves.iter().any(is_fetch)) else { return found };
    body.walk(&mut |call| {
        if let Some((name, [.., last])) = call.call_of()
            && is_fetch(&(Library::Driver, name))
            && let ExprKind::String(literal) = last.peeled().kind
        {
            let kernels = kernels_named(model, &[literal.trim_matches('"')], call.span.file);
            let used = HandleUse { span: call.span, function, is_launch: false };
            found.extend(kernels.into_iter().map(|kernel| (kernel, used)));
        }
    });
    found
}

impl HandleLaunches {
    /// Runs the functions that nothing calls, if they lead to a launch of such a form.
    pub fn find<'a>(program: &'a Program<'a>) -> Self {
        let model = program.model;
        let is_launch = |&(library, name): &(_, &str)| {
            Api::named(library, name).is_some_and(|api| matches!(api.work, Work::Launch | Work::Node))
                && kernel_position(name).is_none()
        };
        let launchers = model.function_ids.iter().filter(|&&id| model.function(id).leaves.iter().any(is_launch));
        let roots: BTreeSet<ItemId> =
            launchers.flat_map(|&id| model.leading_to(id)).filter(|&id| model.function(id).caller_count == 0).collect();
        let runs: Vec<Pipeline> = roots
            .into_par_iter()
            .filter_map(|root| Pipeline::run(program, root, &BTreeMap::new(), Reach::Page).ok())
            .collect();
        let mut all = BTreeMap::<_, BTreeSet<_>>::new();
        for run in &runs {
            for step in &run.steps {
                if let Some(kernel) = step.kernel.filter(|&kernel| model.launches_of(kernel).is_empty()) {
                    let used = HandleUse { span: step.span, function: run.function, is_launch: true };
                    all.entry(kernel).or_default().insert(used);
                }
            }
        }
        // A run loses a handle that is kept in memory, and leaves out what its program's constants rule out.
        let mut fetched: Vec<_> = model.function_ids.iter().flat_map(|&id| fetched_by(model, id)).collect();
        fetched.retain(|(kernel, _)| !all.contains_key(kernel) && model.launches_of(*kernel).is_empty());
        for (kernel, used) in fetched {
            all.entry(kernel).or_default().insert(used);
        }
        Self(all)
    }

    pub fn of(&self, kernel: ItemId) -> impl Iterator<Item = HandleUse> {
        self.0.get(&kernel).into_iter().flatten().copied()
    }

    pub fn is_launched(&self, model: &Model, kernel: ItemId) -> bool {
        self.0.contains_key(&kernel) || !model.launches_of(kernel).is_empty()
    }

    pub fn unlaunched_kernels(&self, model: &Model) -> Vec<ItemId> {
        model.kernels().filter(|&kernel| !self.is_launched(model, kernel)).collect()
    }
}
