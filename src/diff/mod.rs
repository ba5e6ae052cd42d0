//! Two versions of a tree in; what changed in their kernels out.
//!
//! Every kernel is run on both sides, so a change is noticed wherever it was made. The source's text only pairs the
//! kernels up, says which names were changed, names the helpers that were edited, and spares the runs on numbers where
//! nothing was.

mod accesses;
mod code;
mod counts;
mod findings;
mod launches;
mod lines;
mod page;
mod pair;
mod pairing;
mod reach;
mod report;
mod results;
mod sizes;
mod verdict;
mod words;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub use page::write_page;
pub use report::Report;
pub use words::{markdown, text};

use crate::config::{Config, Overrides};
use crate::kernel::{self, Analysis};
use crate::lower::Program;
use crate::model::{ItemId, Model};
use crate::source::Span;
use code::Code;
use pair::Pair;
use pairing::pair_off;
use reach::Reach;
use report::{Change, Helper, KernelChange, Kind, Place, Status};

/// A kernel of another name is the same one if it has kept this share of its statements, as git judges files.
const LEAST_LIKENESS: f64 = 0.5;

/// One version of the tree.
pub struct Version<'a> {
    model: &'a Model<'a>,
    config: &'a Config,
    reach: Reach<'a>,
    program: Program<'a>,
}

/// A kernel in one version.
pub struct Kernel<'k> {
    pub version: &'k Version<'k>,
    pub id: ItemId,
    pub name: String,
    pub file: String,
    pub code: Code,
    /// Its statements, without the names that it declares.
    pub outline: Vec<u64>,
}

impl Kernel<'_> {
    /// Some values, over all that its author says.
    fn overrides(&self, given: &Overrides) -> Overrides {
        kernel::combined(given, &kernel::authored(self.version.model, self.version.config, self.id).unwrap_or_default())
    }
}

impl<'a> Version<'a> {
    pub fn new(model: &'a Model<'a>, config: &'a Config) -> Self {
        Self { model, config, reach: Reach::new(model), program: Program::new(model) }
    }

    fn kernels(&self) -> Vec<Kernel<'_>> {
        self.model.kernels().map(|id| self.kernel(id)).collect()
    }

    fn kernel(&self, id: ItemId) -> Kernel<'_> {
        let code = Code::of(self.model, id);
        let (name, file) = (self.model.index.qualified_name(id), self.place(self.model.decl(id).head).file);
        Kernel { version: self, id, name, file, outline: code.statements(code::anonymous(&code)), code }
    }

    /// As `check` and the site have it.
    fn analyse(&'a self, kernel: ItemId, for_figures: bool) -> Analysis<'a> {
        kernel::analyse(&self.program, self.config, kernel, for_figures, &mut Vec::new())
    }

    fn place(&self, span: Span) -> Place {
        Place { file: self.model.sources.file(span.file).path.clone(), line: self.model.sources.line(span) }
    }
}

/// `base_name` is what the user calls the base.
pub fn compare(base: &Version, head: &Version, base_name: &str) -> Report {
    let kernels = pair_off(
        base.kernels(),
        head.kernels(),
        &[
            &|old, new| old.name == new.name && old.file == new.file && old.outline == new.outline,
            &|old, new| old.name == new.name && old.file == new.file,
            &|old, new| old.name == new.name && old.outline == new.outline,
            &|old, new| old.outline == new.outline,
            &|old, new| old.name == new.name,
            &|old, new| old.file == new.file && code::likeness(&old.outline, &new.outline) > LEAST_LIKENESS,
        ],
    );
    let compared = kernels.pairs.len();
    let kept = kernels.pairs.into_par_iter().with_max_len(1).filter_map(|(old, new)| Pair::new(old, new).changes());
    let mut changed: Vec<KernelChange> = kept.collect();
    let unchanged = compared - changed.len();
    changed.par_extend(kernels.new.into_par_iter().with_max_len(1).map(added));
    changed.extend(kernels.gone.into_iter().map(removed));
    changed.iter_mut().for_each(|kernel| kernel.changes.sort_by_key(|change| (!change.regression, change.kind)));
    changed.sort_by_cached_key(|kernel| (kernel.regressions() == 0, kernel.changes.is_empty(), kernel.place.clone()));
    Report::new(base_name, helpers(&changed), changed, unchanged)
}

fn added(kernel: Kernel) -> KernelChange {
    let analysis = kernel.version.analyse(kernel.id, false);
    let changes = findings::new_in(&kernel, &analysis.report.findings).collect();
    KernelChange { status: Status::Added, changes, ..verdict::heading([None, Some(&kernel)]) }
}

fn removed(kernel: Kernel) -> KernelChange {
    KernelChange { status: Status::Removed, ..verdict::heading([Some(&kernel), None]) }
}

/// The helpers that the kernels name, each once, with the kernels that reach it.
fn helpers(kernels: &[KernelChange]) -> Vec<Helper> {
    let mut found: BTreeMap<(&Place, &str), Helper> = BTreeMap::new();
    for kernel in kernels {
        for helper in &kernel.helpers {
            found
                .entry((&helper.place, &helper.name))
                .or_insert_with(|| helper.clone())
                .kernels
                .push(kernel.id.clone());
        }
    }
    found.into_values().collect()
}

/// A change, if the two differ.
fn differing(kind: Kind, subject: impl Into<String>, [before, after]: [String; 2]) -> Option<Change> {
    (before != after).then(|| Change::new(kind, subject, Some(before), Some(after)))
}
