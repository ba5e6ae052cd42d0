//! The front page: what the project is, and a map of it that fits one screen.

mod operations;
mod phases;
mod samples;
mod shape;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::config::Failure;
use crate::model::{ItemId, Side};
use crate::site::Site;
use crate::site::address::root_of;
use crate::site::fields::{Fields, fields, list};
use crate::site::markdown::{guide_at, opening};
use shape::Shape;

/// How many kernels, programs and steps of the reading order the front page shows.
const MOST_CARDS: usize = 12;
const MOST_PROGRAMS: usize = 8;
const MOST_STEPS: usize = 8;
/// A library's or a collection's map has so many tiles before the rest, which start folded.
const MOST_TILES: usize = 48;
/// How many kernels a part of the map lists, before it refers to a page that has them all.
const MOST_LISTED: usize = 24;

/// What one kind of project puts on the front page.
struct Map {
    fields: Fields,
    /// Those that stand for the project, in the order in which to meet them, each with when it runs.
    kernels: Vec<(ItemId, Option<Fields>)>,
    reading_order: Vec<ItemId>,
}

/// An entry of a library's or a collection's map.
struct Tile {
    fields: Fields,
    kernels: Vec<ItemId>,
}

impl Map {
    /// If not all tiles fit, those with most kernels are shown. A kernel of each of the largest stands for the project.
    fn of_tiles(mut fields: Fields, tiles: Vec<Tile>) -> Self {
        let mut by_size: Vec<usize> = (0..tiles.len()).collect();
        by_size.sort_by_key(|&at| std::cmp::Reverse(tiles[at].kernels.len()));
        let kernels = by_size.iter().filter_map(|&at| Some((*tiles[at].kernels.first()?, None))).collect();
        let mut rest = by_size.split_off(MOST_TILES.min(tiles.len()));
        for (name, part) in [("tiles", &mut by_size), ("other_tiles", &mut rest)] {
            part.sort_unstable();
            fields[name] = list(part.iter().map(|&at| tiles[at].fields.clone()));
        }
        Self { fields, kernels, reading_order: Vec::new() }
    }
}

impl Site<'_> {
    /// The `gallery` has a card for each family of kernels.
    pub(super) fn front_page(&self, gallery: &[Fields], programs: &[Fields]) -> Result<(), Failure> {
        let (model, sources, shape) = (self.model, self.model.sources, self.shape());
        let Map { fields: map, kernels, mut reading_order } = match shape {
            Shape::Program(main) => self.phase_map(main),
            Shape::Library => self.operation_map(),
            Shape::Collection => self.sample_map(),
        };
        let main = if let Shape::Program(main) = shape { Some(main) } else { None };
        let families = self.addresses.families.iter().zip(gallery);
        let card_of: FxHashMap<ItemId, (ItemId, &Fields)> =
            families.flat_map(|(family, card)| family.iter().map(move |&id| (id, (family[0], card)))).collect();
        let (main_kernels, mut names) = (kernels.len(), FxHashSet::default());
        let cards = kernels.into_iter().filter_map(|(kernel, when)| {
            let &(first, card) = card_of.get(&kernel)?;
            let mut card = names.insert(model.decl(first).bare()).then(|| card.clone())?;
            card["when"] = when.filter(|_| first == kernel).into();
            Some(card)
        });
        let cards = list(cards.take(MOST_CARDS));
        reading_order.retain(|&id| names.insert(model.index.qualified_name(id).as_str().into()));
        let readme = guide_at(sources, "");
        let front = fields!({
            "kind": "",
            "title": self.title.as_str(),
            "opening": readme.and_then(|guide| opening(&sources.guides[guide].text)),
            "counts": fields!({
                "kernels": model.kernels().count(),
                "functions": model.function_ids.len(),
                "files": sources.files.iter().filter(|file| !file.outside).count()
            }),
            "map": map,
            "main": main.map(|main| self.program(main)),
            "main_kernels": main.map(|_| main_kernels),
            "readme": readme.map(|guide| self.guide_html(guide, &root_of("index.html"))),
            "cards": cards,
            "folders": self.subfolders(""),
            "programs": list(programs.iter().take(MOST_PROGRAMS).cloned()),
            "more_programs": programs.len().saturating_sub(MOST_PROGRAMS),
            "reading_order": list(reading_order.into_iter().take(MOST_STEPS).map(|id| self.function_link(id))),
        });
        self.write_page("index.html", "index.html", front)
    }

    /// The kernels that a function leads to in the call graph, each where its first call stands.
    fn kernels_reached(&self, id: ItemId) -> Vec<ItemId> {
        let mut reached = self.in_call_order(id);
        reached.retain(|&id| self.model.side(id) == Some(Side::Kernel));
        reached
    }

    fn kernel_list(&self, kernels: &[ItemId], more_url: Option<&str>) -> Fields {
        let mut list = self.function_list(kernels, MOST_LISTED);
        list["more_url"] = more_url.into();
        list
    }
}
