//! The pages about the whole tree: the gallery, the programs, the files and the notation.

use crate::site::fields::{Fields, fields};

use crate::config::Failure;
use crate::diagram;
use crate::model::ItemId;
use crate::site::{Card, Site};

/// A longer list goes on over several pages.
const CARDS_PER_PAGE: usize = 60;
const PROGRAMS_PER_PAGE: usize = 200;
const FILES_PER_PAGE: usize = 1000;

impl Site<'_> {
    pub(in crate::site) fn overview_pages(&self, cards: &[Card]) -> Result<(), Failure> {
        let (model, sources) = (self.model, self.model.sources);
        let programs: Vec<Fields> = self.entries.iter().map(|&entry| self.program(entry)).collect();
        let gallery: Vec<Fields> =
            cards.iter().zip(&self.addresses.families).map(|(card, family)| self.card(card, family)).collect();
        self.front_page(&gallery, &programs)?;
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
}
