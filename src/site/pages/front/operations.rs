//! A library's map: the operations that it offers, each with its kernels.

use std::collections::{BTreeMap, BTreeSet};

use super::{Map, Tile};
use crate::model::{Call, ItemId, Side};
use crate::site::Site;
use crate::site::fields::{fields, list};
use crate::source::FileId;

/// A shorter start that names share says nothing of them.
const SHORTEST_STEM: usize = 3;

struct Operation {
    function: ItemId,
    name: String,
    kernels: Vec<ItemId>,
}

impl Site<'_> {
    /// The operations whose first kernels lie in one file make one tile, so a forward pass stands with its backward pass.
    pub(super) fn operation_map(&self) -> Map {
        let (model, operations) = (self.model, self.operations());
        let in_python = operations.iter().filter(|it| !model.function(it.function).python_names.is_empty()).count();
        let counts = fields!({ "kind": "library", "count": operations.len(), "in_python": in_python });
        let mut by_file = BTreeMap::<FileId, Vec<Operation>>::new();
        for operation in operations {
            by_file.entry(model.index.file(operation.kernels[0])).or_default().push(operation);
        }
        let mut groups: Vec<(String, Vec<Operation>)> = Vec::new();
        for (file, mut operations) in by_file {
            operations.sort_by_key(|it| (it.name.to_lowercase().contains("backward"), model.decl(it.kernels[0]).span));
            let names: Vec<&str> = operations.iter().map(|operation| operation.name.as_str()).collect();
            // Someone who calls from Python does not know the files.
            let is_in_python = !model.function(operations[0].function).python_names.is_empty();
            let title = shared_name(&names).unwrap_or_else(|| match is_in_python {
                true => format!("{}, …", names[0]),
                false => model.sources.file(file).name().to_owned(),
            });
            match groups.iter_mut().find(|group| group.0 == title) {
                Some(namesake) => namesake.1.extend(operations),
                None => groups.push((title, operations)),
            }
        }
        groups.sort_by_cached_key(|(title, _)| title.to_lowercase());
        Map::of_tiles(counts, groups.iter().map(|(title, operations)| self.operation_tile(title, operations)).collect())
    }

    fn operation_tile(&self, title: &str, operations: &[Operation]) -> Tile {
        let mut seen = BTreeSet::new();
        let all = operations.iter().flat_map(|operation| &operation.kernels).copied();
        let kernels: Vec<ItemId> = all.filter(|&kernel| seen.insert(kernel)).collect();
        let part = |operation: &Operation| {
            let url = self.addresses.item(operation.function);
            fields!({ "name": operation.name.as_str(), "url": url, "kernels": self.kernel_list(&operation.kernels, url) })
        };
        Tile {
            fields: fields!({ "name": title, "count": kernels.len(), "parts": list(operations.iter().map(part)) }),
            kernels,
        }
    }

    /// What Python calls; and for each kernel that it does not reach, the nearest callers that other code can call.
    fn operations(&self) -> Vec<Operation> {
        let model = self.model;
        let operation =
            |function: ItemId, name: String| Operation { function, name, kernels: self.own_kernels(function) };
        let bound =
            self.entries.iter().filter_map(|&id| Some(operation(id, model.function(id).python_names.first()?.clone())));
        let mut all: Vec<Operation> = bound.collect();
        let reached: BTreeSet<ItemId> = all.iter().flat_map(|operation| &operation.kernels).copied().collect();
        let mut left: Vec<ItemId> = model.kernels().filter(|kernel| !reached.contains(kernel)).collect();
        // Beside a Python interface that covers most kernels, the rest is not what the library offers.
        if left.len() < reached.len() {
            left.clear();
        }
        let mut seen = BTreeSet::new();
        while let Some(callee) = left.pop() {
            for caller in model.calls_to(callee).into_iter().map(|call| call.from).filter(|&id| seen.insert(id)) {
                match self.is_public(caller) {
                    true => all.push(operation(caller, self.short_name(caller))),
                    false => left.push(caller),
                }
            }
        }
        all.retain(|operation| !operation.kernels.is_empty());
        all
    }

    /// Those that an operation leads to, but not through a method that a virtual call only may mean. That is an operation
    /// of its own, and a network's `forward` would have every layer's kernels.
    fn own_kernels(&self, operation: ItemId) -> Vec<ItemId> {
        let (model, mut seen, mut stack, mut kernels) = (self.model, BTreeSet::new(), vec![operation], Vec::new());
        let is_followed = |call: &&Call| {
            let is_guessed_method = !call.certain && self.is_virtual(call.to);
            model.function(call.to).leads_to_kernel && !is_guessed_method
        };
        while let Some(id) = stack.pop() {
            if seen.insert(id) {
                kernels.extend((model.side(id) == Some(Side::Kernel)).then_some(id));
                stack.extend(model.calls_from(id).into_iter().rev().filter(is_followed).map(|call| call.to));
            }
        }
        kernels
    }

    fn is_virtual(&self, method: ItemId) -> bool {
        self.model.index.prototypes(method).chain([method]).any(|id| self.model.decl(id).specs.is_virtual)
    }

    /// Whether a host function is an entry point, or is declared in a header and not `static`.
    fn is_public(&self, id: ItemId) -> bool {
        let (model, index) = (self.model, &self.model.index);
        let mut declarations = index.prototypes(id).chain([id]);
        let is_declared = declarations.any(|declared| !model.sources.file(index.file(declared)).is_compiled());
        let is_local = model.decl(id).specs.is_static && index.owner(id).is_none();
        model.is_entry_point(id) || model.side(id) == Some(Side::Host) && is_declared && !is_local
    }

    /// With its class, but not its namespace.
    fn short_name(&self, id: ItemId) -> String {
        let name = self.model.decl(id).bare();
        self.model
            .index
            .owner(id)
            .map_or(name.to_string(), |class| format!("{}::{name}", self.model.decl(class).bare()))
    }
}

/// The one name, the class of them all, or the words that all start with and a `*`.
fn shared_name(names: &[&str]) -> Option<String> {
    let first = *names.first()?;
    if names.iter().all(|name| *name == first) {
        return Some(first.split_once("::").map_or(first, |(class, _)| class).to_owned());
    }
    let ends_word = |name: &str, at: usize| {
        name[..at].ends_with(['_', ':', '.'])
            || name[at..].chars().next().is_none_or(|next| next == '_' || next.is_uppercase())
    };
    let is_stem = |&at: &usize| names.iter().all(|name| name.starts_with(&first[..at]) && ends_word(name, at));
    let end = (SHORTEST_STEM..=first.len()).rev().filter(|&at| first.is_char_boundary(at)).find(is_stem)?;
    Some(first[..end].split_once("::").map_or_else(|| format!("{}*", &first[..end]), |(class, _)| class.to_owned()))
}
