//! All that has changed in one kernel.

use super::accesses::{self, Arrays};
use super::pair::Pair;
use super::pairing::pair_off;
use super::report::{Change, KernelChange, Kind, Status};
use super::sizes::{self, Runs};
use super::{Kernel, counts, differing, findings};
use crate::example::Source;
use crate::kernel::Analysis;

impl Pair<'_> {
    /// `None` if there is nothing to report.
    pub fn changes(mut self) -> Option<KernelChange> {
        let own = self.analyses(false);
        let mut changes = findings::changes(&self, &own);
        let is_repair = changes.iter().any(|change| change.after.is_none());
        changes.extend(self.coverage(&own));
        // What one side does not understand would look as if it were gone.
        let is_comparable = (own[0].status() >= crate::machine::Status::Partial)
            == (own[1].status() >= crate::machine::Status::Partial);
        let (levelled, mut shared_sizes) = (sizes::level(&self, &own, false), None);
        if let Some(runs) = Runs::of(&self, levelled.as_ref().unwrap_or(&own)).filter(|_| is_comparable) {
            changes.extend(self.preconditions(&own));
            let arrays = Arrays::of(&runs);
            changes.extend(launch_as_run(&runs));
            changes.extend(accesses::changes(&runs, &arrays));
            changes.extend(counts::changes(&runs, &arrays, is_repair));
            shared_sizes = runs.sizes();
        }
        changes.splice(0..0, std::mem::take(&mut self.launches));
        let heading = heading(self.kernels.each_ref().map(Some));
        let status = match heading.old_name {
            Some(_) => Status::Renamed,
            None if !changes.is_empty() => Status::Changed,
            None if self.is_edited => Status::Edited,
            None => return None,
        };
        Some(KernelChange { status, sizes: shared_sizes, changes, helpers: self.helpers, ..heading })
    }

    fn coverage(&self, own: &[Analysis; 2]) -> Option<Change> {
        let change = differing(Kind::Coverage, "mapping", own.each_ref().map(|own| own.status().name().to_owned()))?;
        let reason = own[1].reasons().first();
        let place = reason.map(|reason| self.kernels[1].version.place(reason.span));
        Some(Change { note: reason.map(|reason| reason.text.clone()), place, ..change })
    }

    /// They are found from each side's own example, since given sizes may break them.
    fn preconditions(&self, own: &[Analysis; 2]) -> Vec<Change> {
        let [Ok(old), Ok(new)] = own.each_ref().map(|own| own.real.as_ref()) else { return Vec::new() };
        let [old, new] = [old, new].map(|own| own.example.preconditions.iter().map(|own| own.code.clone()).collect());
        let paired = pair_off::<String>(old, new, &[&|old, new| self.renames.text(old) == *new]);
        let gone = paired.gone.into_iter().map(|code| Change::new(Kind::Precondition, "needs", Some(code), None));
        let new = paired.new.into_iter().map(|code| Change::new(Kind::Precondition, "needs", None, Some(code)));
        gone.chain(new).collect()
    }
}

/// An entry with no changes, for a kernel that at least one side has.
pub fn heading(kernels: [Option<&Kernel>; 2]) -> KernelChange {
    let latest = kernels[1].or(kernels[0]).expect("one side has the kernel");
    let model = latest.version.model;
    KernelChange {
        id: model.function(latest.id).key.clone(),
        name: latest.name.clone(),
        old_name: kernels[0].map(|old| old.name.clone()).filter(|old| *old != latest.name),
        status: Status::Edited,
        place: latest.version.place(model.decl(latest.id).name.last.span),
        sizes: None,
        changes: Vec::new(),
        helpers: Vec::new(),
        items: kernels.map(|kernel| kernel.map(|kernel| kernel.id)),
    }
}

/// The grid, the block and the values that the source fixes.
fn launch_as_run(runs: &Runs) -> Vec<Change> {
    let examples = runs.examples();
    let dims = [
        ("grid", examples.map(|own| own.trace.grid), examples.map(|own| own.grid_source)),
        ("block", examples.map(|own| own.trace.block), examples.map(|own| own.block_source)),
    ];
    let dims = dims.into_iter().filter(|(_, _, sources)| runs.has_same_sizes() || *sources == [Source::Code; 2]);
    let dims = dims.map(|(name, dims, _)| (name, dims.map(|own| own.to_string())));
    let fixed = runs.values.iter().filter(|both| both.iter().all(|own| own.source == Source::Code));
    let fixed = fixed.map(|both| (both[1].name.as_str(), both.map(|own| own.value.clone())));
    dims.chain(fixed).filter_map(|(name, values)| differing(Kind::Launch, name, values)).collect()
}
