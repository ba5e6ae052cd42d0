//! Programs, and what each runs.

use rustc_hash::FxHashSet;

use crate::model::{ItemId, Side};
use crate::site::Site;
use crate::site::fields::{Fields, fields, list};
use crate::site::markdown::{guide_at, opening};

/// How many of its kernels a list of programs shows for each.
const MOST_CHIPS: usize = 40;

impl Site<'_> {
    /// An entry point and all that leads from it to a kernel, each where its first call stands.
    pub(super) fn in_call_order(&self, entry: ItemId) -> Vec<ItemId> {
        self.first_reached(entry, &mut FxHashSet::default())
    }

    /// The same without those that have been `seen`.
    fn first_reached(&self, entry: ItemId, seen: &mut FxHashSet<ItemId>) -> Vec<ItemId> {
        let (model, mut order, mut stack) = (self.model, Vec::new(), vec![entry]);
        while let Some(id) = stack.pop() {
            if model.function(id).leads_to_kernel && seen.insert(id) {
                order.push(id);
                stack.extend(model.callees_from_last(id).filter(|callee| !seen.contains(callee)));
            }
        }
        order
    }

    /// The kernels in the order in which they first run, and then those that only other configurations reach.
    pub(super) fn kernels_in_order(&self, entry: ItemId) -> Vec<ItemId> {
        let find = || self.kernels_of_run(entry);
        self.kernel_orders.get(&entry).map_or_else(find, |kept| kept.get_or_init(find).clone())
    }

    fn kernels_of_run(&self, entry: ItemId) -> Vec<ItemId> {
        let (run, mut seen, mut order) = (self.runs.of(entry), FxHashSet::default(), Vec::new());
        for step in run.iter().flat_map(|run| &run.steps) {
            order.extend(step.kernel.filter(|&kernel| seen.insert(kernel)));
            order.extend(step.kind.callee().into_iter().flat_map(|callee| self.first_reached(callee, &mut seen)));
        }
        order.extend(self.first_reached(entry, &mut seen));
        order.retain(|&id| self.model.side(id) == Some(Side::Kernel));
        order
    }

    /// A program, as lists show it. Every `main` has one name, so its `title` is its file.
    pub(super) fn program(&self, entry: ItemId) -> Fields {
        let link = self.new_link(entry);
        let mut kernels = self.function_list(&self.kernels_in_order(entry), MOST_CHIPS);
        kernels["more_url"] = self.addresses.item(entry).map(|page| format!("{page}#kernels")).into();
        let is_main = self.model.is_main(entry);
        let title = match self.model.function(entry).python_names.first() {
            Some(name) => name.as_str().into(),
            None => link[if is_main { "file" } else { "name" }].clone(),
        };
        fields!({ "title": title, "is_main": is_main, "entry": link, "kernels": kernels })
    }

    /// What an entry point's own page adds: all its `kernels`, its `files`, and the `readme` of its folder.
    pub(super) fn program_details(&self, entry: ItemId) -> Fields {
        let (model, sources) = (self.model, self.model.sources);
        let mut seen = FxHashSet::default();
        let files = model.reached_from(entry).into_iter().map(|id| model.index.file(id)).filter(|&id| seen.insert(id));
        let readme = guide_at(sources, sources.file(model.index.file(entry)).folder()).map(|guide| {
            let file = &sources.guides[guide];
            fields!({ "name": file.path.as_str(), "url": self.addresses.guides[guide].as_str(), "summary": opening(&file.text) })
        });
        fields!({
            "kernels": self.whole_list(&self.kernels_in_order(entry)),
            "files": list(files.filter_map(|id| self.files[id.index()].link.get_or_init(|| self.file_link(id).map(Into::into)).clone())),
            "readme": readme,
        })
    }
}
