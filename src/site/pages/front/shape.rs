//! Whether a tree is one program, a library or a collection, going by what is built from it.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::ItemId;
use crate::site::Site;

/// A program in a folder or file whose name starts so is not what the tree is for, while the tree has more.
const SIDE_PROGRAMS: [&str; 3] = ["test", "bench", "profil"];
/// The main program reaches one in so many of the kernels that are reached by the products in no folder below it,
const SHARE_AMONG_RIVALS: usize = 3;
/// and one in so many of all the tree's kernels.
const SHARE_OF_TREE: usize = 10;
const FEWEST_SAMPLES: usize = 3;

#[derive(Clone, Copy)]
pub enum Shape {
    /// With its `main`.
    Program(ItemId),
    Library,
    Collection,
}

/// A program, or the Python module that one folder binds.
struct Product<'s> {
    main: Option<ItemId>,
    path: &'s str,
    kernels: BTreeSet<ItemId>,
}

impl Product<'_> {
    fn depth(&self) -> usize {
        self.path.matches('/').count()
    }

    /// Whether it lies in a folder inside that of another.
    fn is_below(&self, other: &Self) -> bool {
        let folder = &other.path[..other.path.rfind('/').map_or(0, |last| last + 1)];
        self.depth() > other.depth() && self.path.starts_with(folder)
    }

    fn is_side_program(&self) -> bool {
        let is_named_so = |part: &str| SIDE_PROGRAMS.iter().any(|start| part.to_lowercase().starts_with(start));
        self.main.is_some() && self.path.split('/').any(is_named_so)
    }
}

fn count_kernels<'p>(products: impl IntoIterator<Item = &'p Product<'p>>) -> usize {
    products.into_iter().flat_map(|product| &product.kernels).collect::<BTreeSet<_>>().len()
}

impl Site<'_> {
    pub(super) fn shape(&self) -> Shape {
        let (mut products, all) = (self.products(), self.model.kernels().count());
        let has_own_entries = self.entries.iter().any(|&id| !self.model.is_main(id));
        if has_own_entries || !products.iter().all(Product::is_side_program) {
            products.retain(|product| !product.is_side_program());
        }
        let is_main_program = |program: &&Product| {
            let rivals = products.iter().filter(|other| other.main.is_none() || !other.is_below(program));
            let (count, is_alone) = (program.kernels.len(), products.len() == 1 && !has_own_entries);
            let outweighs_rivals = count * SHARE_AMONG_RIVALS > count_kernels(rivals.clone())
                && rivals.into_iter().all(|rival| rival.kernels.len() <= count);
            program.main.is_some() && (is_alone || outweighs_rivals && count * SHARE_OF_TREE >= all)
        };
        let candidates = products.iter().filter(is_main_program);
        let nearest = candidates.clone().map(Product::depth).min();
        let fullest = candidates.filter(|program| Some(program.depth()) == nearest).filter_map(|program| program.main);
        if let Some(main) = fullest.rev().max_by_key(|&main| self.model.reached_from(main).len()) {
            return Shape::Program(main);
        }
        let reached = count_kernels(&products);
        let is_one_of_many = |product: &Product| 2 * product.kernels.len() <= reached;
        let is_collection =
            products.len() >= FEWEST_SAMPLES && products.iter().all(is_one_of_many) && 2 * reached >= all;
        let is_launched = |kernel| self.handle_launches.is_launched(self.model, kernel);
        if is_collection || !self.model.kernels().any(is_launched) { Shape::Collection } else { Shape::Library }
    }

    /// Those that lead to a kernel.
    fn products(&self) -> Vec<Product<'_>> {
        let model = self.model;
        let file = |id: ItemId| model.sources.file(model.index.file(id));
        let mut modules = BTreeMap::<&str, Product>::new();
        for &(from, _, to) in &model.references {
            let is_in_python = model.side(to).is_some() && !model.function(to).python_names.is_empty();
            // What binds a function names it without calling it.
            if is_in_python && model.calls_from(from).iter().all(|call| call.to != to) {
                let module = Product { main: None, path: &file(from).path, kernels: BTreeSet::new() };
                modules.entry(file(from).folder()).or_insert(module).kernels.extend(self.kernels_reached(to));
            }
        }
        let programs = self.entries.iter().filter(|&&id| model.is_main(id)).map(|&main| Product {
            main: Some(main),
            path: &file(main).path,
            kernels: self.kernels_in_order(main).into_iter().collect(),
        });
        programs.chain(modules.into_values()).filter(|product| !product.kernels.is_empty()).collect()
    }
}
