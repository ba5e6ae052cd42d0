//! One kernel in both versions.

use super::Kernel;
use super::code::Renames;
use super::launches::{self, Written};
use super::report::{Change, Helper};
use crate::kernel::Analysis;

pub struct Pair<'k> {
    /// The base's and the head's, as in every array of two here.
    pub kernels: [Kernel<'k>; 2],
    pub renames: Renames,
    pub helpers: Vec<Helper>,
    /// How its launches differ, as they are written.
    pub launches: Vec<Change>,
    /// Its text or a helper's differs in more than names, comments and the order of statements.
    pub is_edited: bool,
    /// The same; or its statements have changed places, or a launcher was edited.
    pub may_differ: bool,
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
        let launchers = written.each_ref().map(|all| all.iter().map(Written::digest).collect::<Vec<_>>());
        let may_differ = is_edited || old.code.digest() != new.code.digest() || launchers[0] != launchers[1];
        Self { kernels: [old, new], renames, helpers, launches: launches::changes(written), is_edited, may_differ }
    }

    /// Whether nothing in the text says that it is launched in another way.
    pub fn is_launched_alike(&self) -> bool {
        self.launches.is_empty() && self.helpers.is_empty()
    }

    pub fn analyses(&self, for_figures: bool) -> [Analysis<'k>; 2] {
        self.kernels.each_ref().map(|kernel| kernel.version.analyse(kernel.id, for_figures))
    }
}
