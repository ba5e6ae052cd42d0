//! The launches that the call graph lacks, since the kernel reaches them as a handle: graph nodes and the driver's.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{Pipeline, Reach};
use crate::kernel::program::Program;
use crate::kernel::runtime::{Api, Work};
use crate::model::{ItemId, Model, kernel_position};
use crate::source::Span;

/// For each kernel that only a run shows to be launched: where, and from which entry points.
pub struct HandleLaunches(BTreeMap<ItemId, BTreeSet<(Span, ItemId)>>);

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
                    all.entry(kernel).or_default().insert((step.span, run.function));
                }
            }
        }
        Self(all)
    }

    pub fn of(&self, kernel: ItemId) -> impl Iterator<Item = (Span, ItemId)> {
        self.0.get(&kernel).into_iter().flatten().copied()
    }

    pub fn is_launched(&self, model: &Model, kernel: ItemId) -> bool {
        self.0.contains_key(&kernel) || !model.launches_of(kernel).is_empty()
    }

    pub fn unlaunched_kernels(&self, model: &Model) -> Vec<ItemId> {
        model.kernels().filter(|&kernel| !self.is_launched(model, kernel)).collect()
    }
}
