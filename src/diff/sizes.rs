//! Runs both versions of a kernel with the same sizes.
//!
//! Each side's search finds values that suit it. Where those differ, the head's are given to both; or the base's, if
//! they suit both better. What the source fixes is left alone, since a change to that is one to report.

use super::Kernel;
use super::pair::Pair;
use crate::config::Overrides;
use crate::example::{Choice, Example, Source};
use crate::kernel::{Analysis, Traced};
use crate::source::contain_panic;

/// Both sides, run as alike as they can be.
pub struct Runs<'r> {
    pub pair: &'r Pair<'r>,
    pub traced: [&'r Traced; 2],
    /// The values that both have, and that may decide what is touched.
    pub values: Vec<[&'r Choice; 2]>,
}

impl<'r> Runs<'r> {
    /// `None` if a side cannot be run.
    pub fn of(pair: &'r Pair<'r>, [old, new]: &'r [Analysis; 2]) -> Option<Self> {
        let traced = [old.drawn()?, new.drawn()?];
        let counterpart = |old: &'r Choice| {
            let name = pair.renames.text(&old.name);
            let new = traced[1].example.choices.iter().find(|new| new.name == name)?;
            // A size that the kernel never reads may still decide the grid.
            let is_size = new.value.parse::<i64>().is_ok() && [old.source, new.source] != [Source::Code; 2];
            (old.matters || new.matters || is_size).then_some([old, new])
        };
        Some(Self { pair, traced, values: traced[0].example.choices.iter().filter_map(counterpart).collect() })
    }

    pub fn examples(&self) -> [&'r Example; 2] {
        self.traced.map(|traced| &traced.example)
    }

    /// The values that the source leaves open on one side at least.
    fn free(&self) -> impl Iterator<Item = &[&'r Choice; 2]> {
        self.values.iter().filter(|both| both.iter().any(|own| own.source != Source::Code))
    }

    pub fn has_same_sizes(&self) -> bool {
        self.free().all(|[old, new]| old.value == new.value)
    }

    pub fn has_same_dims(&self) -> bool {
        let [old, new] = self.examples().map(|example| (example.trace.grid, example.trace.block));
        old == new
    }

    /// Whether a thread of one side has its like in the other.
    pub fn has_same_launch(&self) -> bool {
        self.has_same_dims() && self.values.iter().all(|[old, new]| old.value == new.value)
    }

    pub fn sizes(&self) -> Option<Vec<String>> {
        self.has_same_sizes().then(|| self.free().map(|[_, new]| format!("{} = {}", new.name, new.value)).collect())
    }

    /// For each side, the free values as the side `model` has them.
    fn values_from(&self, model: usize) -> [Overrides; 2] {
        [0, 1].map(|side| {
            // A value in an array cannot be given by its name.
            let open = self
                .values
                .iter()
                .filter(|both| both[side].source != Source::Code && !both[side].name.contains(['[', '@']));
            let given = open.map(|both| {
                let from = if both[1 - side].source == Source::Code { 1 - side } else { model };
                (both[side].name.clone(), both[from].value.clone())
            });
            Overrides { arg: given.collect(), ..Overrides::default() }
        })
    }

    /// Whether the grids or the blocks differ only because cudoc had to choose them.
    fn has_stray_dims(&self) -> bool {
        let [old, new] = self.examples();
        let is_chosen = |sources: [Source; 2]| !sources.contains(&Source::Code);
        !self.has_same_dims()
            && self.has_same_sizes()
            && self.pair.is_launched_alike()
            && (old.trace.block == new.trace.block || is_chosen([old.block_source, new.block_source]))
            && (old.trace.grid == new.trace.grid || is_chosen([old.grid_source, new.grid_source]))
    }
}

/// New analyses with the same sizes; `None` if each side's `own` have them already, or if none can be had.
pub fn level<'p>(pair: &Pair<'p>, own: &[Analysis; 2], for_figures: bool) -> Option<[Analysis<'p>; 2]> {
    let runs = Runs::of(pair, own).filter(|runs| !runs.has_same_sizes() || runs.has_stray_dims())?;
    let both = |given: &[Overrides; 2]| {
        Some([with(&pair.kernels[0], &given[0], for_figures)?, with(&pair.kernels[1], &given[1], for_figures)?])
    };
    let attempt = |model: usize| {
        let mut given = runs.values_from(model);
        let analyses = both(&given)?;
        let again = Runs::of(pair, &analyses).filter(Runs::has_same_sizes)?;
        if !again.has_stray_dims() {
            return Some(analyses);
        }
        let trace = &again.examples()[model].trace;
        given.iter_mut().for_each(|own| (own.grid, own.block) = (Some(trace.grid), Some(trace.block)));
        both(&given)
    };
    let suits = |analyses: &[Analysis; 2]| analyses.iter().zip(own).all(|(new, own)| is_as_sound(new, own));
    match attempt(1) {
        Some(analyses) if suits(&analyses) => Some(analyses),
        first => attempt(0).filter(|analyses| first.is_none() || suits(analyses)).or(first),
    }
}

/// Whether given sizes show as much of a kernel as its own do.
fn is_as_sound(given: &Analysis, own: &Analysis) -> bool {
    let unreached = |analysis: &Analysis| analysis.drawn().map(|traced| traced.example.unreached.len());
    given.status() <= own.status()
        && unreached(given) <= unreached(own)
        && given.report.findings.len() <= own.report.findings.len()
}

fn with<'k>(kernel: &Kernel<'k>, given: &Overrides, for_figures: bool) -> Option<Analysis<'k>> {
    let (model, id) = (kernel.version.model, kernel.id);
    let all = kernel.overrides(given);
    contain_panic(model.sources, model.decl(id).head, || Analysis::new(&kernel.version.program, id, &all, for_figures))
        .ok()?
        .ok()
}
