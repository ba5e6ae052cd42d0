//! One kernel in both versions.

use super::accesses::{self, Arrays};
use super::code::{Code, Renames};
use super::launches::{self, Written};
use super::pairing::pair_off;
use super::report::{Change, Helper, KernelChange, Kind, Status};
use super::sizes::{self, Runs};
use super::{Version, counts, differing, findings};
use crate::kernel::{self, Analysis};
use crate::model::ItemId;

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

pub struct Pair<'k> {
    /// The base's and the head's, as in every array of two here.
    pub kernels: [Kernel<'k>; 2],
    pub renames: Renames,
    helpers: Vec<Helper>,
    /// How its launches differ, as they are written.
    launches: Vec<Change>,
    /// Its text or a helper's differs in more than names, comments and the order of statements.
    pub is_edited: bool,
}

impl<'k> Pair<'k> {
    pub fn new(old: Kernel<'k>, new: Kernel<'k>) -> Self {
        let renames = Renames::between(&old.code, &new.code);
        let written = [&old, &new].map(Written::all);
        let [before, after] = [(&old, &written[0]), (&new, &written[1])]
            .map(|(kernel, launches)| kernel.version.reach.from(kernel.id, launches.iter().map(Written::mentions)));
        let helpers = after.edited_since(&before);
        let is_same_text = old.code.statements(|name| renames.name(name)) == new.code.statements(|name| name);
        let is_edited = !is_same_text || !helpers.is_empty();
        Self { kernels: [old, new], renames, helpers, launches: launches::changes(written), is_edited }
    }

    /// Whether nothing in the text says that it is launched in another way.
    pub fn is_launched_alike(&self) -> bool {
        self.launches.is_empty() && self.helpers.is_empty()
    }

    pub fn analyses(&self, for_figures: bool) -> [Analysis; 2] {
        self.kernels.each_ref().map(|kernel| kernel.version.analyse(kernel.id, for_figures))
    }

    /// `None` if there is nothing to report.
    pub fn changes(mut self) -> Option<KernelChange> {
        let own = self.analyses(false);
        let mut changes = findings::changes(&self, &own);
        let is_repair = changes.iter().any(|change| change.after.is_none());
        changes.extend(self.coverage(&own));
        // What one side does not understand would look as if it were gone.
        let is_comparable =
            (own[0].status() >= kernel::Status::Partial) == (own[1].status() >= kernel::Status::Partial);
        let (levelled, mut shared_sizes) = (sizes::level(&self, &own, false), None);
        if let Some(runs) = Runs::of(&self, levelled.as_ref().unwrap_or(&own)).filter(|_| is_comparable) {
            changes.extend(self.preconditions(&own));
            let arrays = Arrays::of(&runs);
            changes.extend(launches::as_run(&runs));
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
