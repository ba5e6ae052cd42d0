//! The pages about the whole tree: the front page, the gallery, the programs, the files and the notation.

use crate::site::fields::{Fields, fields, list};

use crate::config::Failure;
use crate::diagram;
use crate::host::Effects;
use crate::model::{ItemId, Side};
use crate::site::address::root_of;
use crate::site::markdown::guide_at;
use crate::site::{Card, Site};

/// A longer list goes on over several pages.
const CARDS_PER_PAGE: usize = 240;
const PROGRAMS_PER_PAGE: usize = 200;
const FILES_PER_PAGE: usize = 1000;
/// How many kernels, programs and steps of the reading order the front page shows.
const FRONT_CARDS: usize = 12;
const FRONT_PROGRAMS: usize = 8;
const FRONT_STEPS: usize = 8;

impl Site<'_> {
    pub(in crate::site) fn overview_pages(&self, cards: &[Card], effects: &Effects) -> Result<(), Failure> {
        let (model, sources) = (self.model, self.model.sources);
        let programs: Vec<Fields> = self.entries.iter().map(|&entry| self.program(entry)).collect();
        let gallery: Vec<Fields> =
            cards.iter().zip(&self.addresses.families).map(|(card, family)| self.card(card, family)).collect();
        self.front_page(&gallery, &programs, effects)?;
        self.paged("kernels", "Kernels", &gallery, CARDS_PER_PAGE, Fields::default())?;
        self.findings_page(cards)?;
        let unused = fields!({
            "unlaunched": self.whole_list(&self.handle_launches.unlaunched_kernels(model)),
            "unreached": self.whole_list(&model.unreached_device_functions()),
        });
        self.paged("programs", "Programs", &programs, PROGRAMS_PER_PAGE, unused)?;
        let link = |name: &str, url: &String| fields!({ "name": name, "url": url.as_str(), "kernels": 0 });
        let groups = model.groups.by_name.values().zip(self.addresses.groups.values());
        let parts: [(&str, Vec<Fields>); 5] = [
            ("Folders", self.subfolders("")),
            (
                "Guides",
                sources.guides.iter().zip(&self.addresses.guides).map(|(guide, url)| link(&guide.path, url)).collect(),
            ),
            ("Groups", groups.map(|(group, url)| link(&group.title, url)).collect()),
            ("Source files", sources.ids().filter_map(|id| self.file_link(id)).collect()),
            ("Namespaces", self.addresses.namespaces.iter().map(|(name, url)| link(name, url)).collect()),
        ];
        let mut files = Vec::new();
        for (title, mut links) in parts {
            links.iter_mut().for_each(|link| link["group"] = title.into());
            files.extend(links);
        }
        self.paged("files", "Files", &files, FILES_PER_PAGE, Fields::default())?;
        self.write_page(
            "notation.html",
            "notation.html",
            fields!({
                "kind": "",
                "title": "How to read the figures",
                "legend": diagram::html(&diagram::legend(), ""),
            }),
        )
    }

    /// It opens with the main program. The `gallery` has a card for each family of kernels.
    fn front_page(&self, gallery: &[Fields], programs: &[Fields], effects: &Effects) -> Result<(), Failure> {
        let (model, sources, main) = (self.model, self.model.sources, self.main_program());
        let kernels = main.map_or_else(|| model.kernels().collect(), |main| self.kernels_in_order(main));
        let mut cards: Vec<usize> = Vec::new();
        for kernel in &kernels {
            let family = self.addresses.families.iter().position(|family| family.contains(kernel));
            cards.extend(family.filter(|family| !cards.contains(family)));
            if cards.len() == FRONT_CARDS {
                break;
            }
        }
        let pipeline = main.and_then(|main| self.pipeline(main, effects));
        let front = fields!({
            "kind": "",
            "title": self.title.as_str(),
            "counts": fields!({
                "kernels": model.kernels().count(),
                "functions": model.function_ids.len(),
                "files": sources.files.iter().filter(|file| !file.outside).count()
            }),
            "main": main.map(|main| self.program(main)),
            "main_kernels": kernels.len(),
            "pipeline": pipeline.map(|(_, scene)| diagram::html(&scene, "")),
            "readme": guide_at(sources, "").map(|guide| self.guide_html(guide, &root_of("index.html"))),
            "cards": list(cards.into_iter().map(|family| gallery[family].clone())),
            "folders": self.subfolders(""),
            "programs": list(programs.iter().take(FRONT_PROGRAMS).cloned()),
            "more_programs": programs.len().saturating_sub(FRONT_PROGRAMS),
            "reading_order": list(self.reading_order(main).into_iter().map(|id| self.function_link(id))),
        });
        self.write_page("index.html", "index.html", front)
    }

    /// `NAME.html`, `NAME-2.html` and so on. Items with the same `group` stand together.
    fn paged(&self, name: &str, title: &str, items: &[Fields], per_page: usize, extra: Fields) -> Result<(), Failure> {
        let pages: Vec<String> = (0..items.len().div_ceil(per_page).max(1))
            .map(|page| if page == 0 { format!("{name}.html") } else { format!("{name}-{}.html", page + 1) })
            .collect();
        pages.iter().enumerate().try_for_each(|(number, address)| {
            let own = &items[number * per_page..items.len().min((number + 1) * per_page)];
            let groups: Vec<Fields> = own
                .chunk_by(|a, b| a.0.get("group") == b.0.get("group"))
                .map(|items| fields!({ "title": items[0].0.get("group").cloned(), "items": items.to_vec() }))
                .collect();
            let mut page = extra.clone();
            (page["kind"], page["title"], page["groups"], page["pages"], page["page"]) =
                ("".into(), title.into(), groups.into(), pages.clone().into(), (number + 1).into());
            self.write_page(&format!("{name}.html"), address, page)
        })
    }

    fn card(&self, card: &Card, family: &[ItemId]) -> Fields {
        let mut link = self.new_link(card.kernel);
        link["group"] = link["file"].clone();
        (link["thumbnail"], link["caption"], link["status"]) =
            (card.thumbnail.clone().into(), card.caption.clone().into(), card.status.name().into());
        (link["others"], link["is_launched"]) = (
            (family.len() - 1).into(),
            family.iter().any(|&id| self.handle_launches.is_launched(self.model, id)).into(),
        );
        link
    }

    /// The main program's host functions that lead to most kernels, in the order in which it calls them.
    fn reading_order(&self, main: Option<ItemId>) -> Vec<ItemId> {
        let Some(main) = main else { return self.model.kernels().take(FRONT_STEPS).collect() };
        let mut order = self.in_call_order(main);
        order.retain(|&id| self.model.side(id) != Some(Side::Kernel));
        let mut chosen = order.clone();
        let is_kernel = |id: &ItemId| self.model.side(*id) == Some(Side::Kernel);
        chosen.sort_by_cached_key(|&id| {
            std::cmp::Reverse(self.model.reached_from(id).into_iter().filter(is_kernel).count())
        });
        chosen.truncate(FRONT_STEPS);
        order.retain(|id| chosen.contains(id));
        order
    }
}
