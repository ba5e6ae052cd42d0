//! The pages about the whole tree: the front page, the gallery, the programs, the files and the notation.

use crate::site::fields::{Fields, fields, list};

use super::MOST_LISTED;
use crate::config::Failure;
use crate::diagram;
use crate::model::{ItemId, Side};
use crate::site::{Card, Site};

/// A longer list goes on over several pages.
const CARDS_PER_PAGE: usize = 240;
const PROGRAMS_PER_PAGE: usize = 200;
const FILES_PER_PAGE: usize = 1000;

impl Site<'_> {
    pub(in crate::site) fn overview_pages(&self, cards: &[Card]) -> Result<(), Failure> {
        let (model, sources) = (self.model, self.model.sources);
        let entries = model.entry_points();
        let programs: Vec<Fields> = entries.iter().map(|&entry| self.program(entry)).collect();
        let gallery: Vec<Fields> =
            cards.iter().zip(&self.addresses.families).map(|(card, family)| self.card(card, family)).collect();
        let readme = sources.guides.iter().position(|guide| guide.path.eq_ignore_ascii_case("README.md"));
        let drawn: Vec<&Fields> = gallery.iter().filter(|card| !card["thumbnail"].is_none()).collect();
        let front = fields!({
            "kind": "", "title": self.title.as_str(),
            "counts": fields!({
                "kernels": model.kernels().count(),
                "functions": model.function_ids.len(),
                "files": sources.files.iter().filter(|file| !file.outside).count()
            }),
            "readme": readme.map(|guide| self.guide_html(guide, "index.html")),
            "cards": list(drawn.iter().copied().step_by((drawn.len() / 6).max(1)).take(6).cloned()),
            "programs": list(programs.iter().take(8).cloned()),
            "more_programs": programs.len().saturating_sub(8),
            "reading_order": self.reading_order(&entries).into_iter().map(|id| self.function_link(id)).collect::<Vec<_>>(),
        });
        self.write_page("index.html", "index.html", front)?;
        self.paged("kernels", "Kernels", &gallery, CARDS_PER_PAGE, Fields::default())?;
        let unused = fields!({
            "unlaunched": self.function_list(&model.unlaunched_kernels(), MOST_LISTED),
            "unreached": self.function_list(&model.unreached_device_functions(), MOST_LISTED),
        });
        self.paged("programs", "Programs", &programs, PROGRAMS_PER_PAGE, unused)?;
        let kernels_in = |id| self.contents_of(id).0.iter().filter(|&&id| model.side(id) == Some(Side::Kernel)).count();
        let guides = sources.guides.iter().zip(&self.addresses.guides).map(|(guide, url)| {
            fields!({
                "group": "Guides",
                "name": guide.path.as_str(),
                "url": url.as_str(),
                "kernels": 0,
            })
        });
        let files = sources.ids().filter_map(|id| {
            Some(fields!({
                "group": "Source files",
                "name": sources.file(id).path.as_str(),
                "url": self.addresses.file(id)?,
                "kernels": kernels_in(id),
            }))
        });
        let namespaces = self.addresses.namespaces.iter().map(
            |(name, url)| fields!({ "group": "Namespaces", "name": name.as_str(), "url": url.as_str(), "kernels": 0 }),
        );
        self.paged(
            "files",
            "Files",
            &guides.chain(files).chain(namespaces).collect::<Vec<_>>(),
            FILES_PER_PAGE,
            Fields::default(),
        )?;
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

    /// `NAME.html`, `NAME-2.html` and so on. Each of the `items` says whether it `opens_group`.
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
        (link["others"], link["is_launched"]) =
            ((family.len() - 1).into(), family.iter().any(|&id| !self.model.launches_of(id).is_empty()).into());
        link
    }

    fn program(&self, entry: ItemId) -> Fields {
        let mut kernels: Vec<ItemId> = self
            .model
            .reached_from(entry)
            .into_iter()
            .filter(|&id| self.model.side(id) == Some(Side::Kernel))
            .collect();
        kernels.sort_unstable();
        fields!({ "entry": self.function_link(entry), "kernels": self.function_list(&kernels, 40) })
    }

    /// From the entry point that reaches most, level by level down to the kernels.
    fn reading_order(&self, entries: &[ItemId]) -> Vec<ItemId> {
        let model = self.model;
        let kernels_under =
            |id: ItemId| model.reached_from(id).into_iter().filter(|&id| model.side(id) == Some(Side::Kernel)).count();
        let is_test = |id: ItemId| {
            ["test", "profile", "bench"].iter().any(|word| model.sources.file(model.index.file(id)).path.contains(word))
        };
        let Some(first) = entries
            .iter()
            .copied()
            .take(400)
            .rev()
            .max_by_key(|&id| (!is_test(id), model.decl(id).bare() == "main", kernels_under(id)))
        else {
            return model.kernels().take(12).collect();
        };
        let mut order: Vec<ItemId> =
            model.reached_from(first).into_iter().filter(|&id| model.function(id).leads_to_kernel).collect();
        let kernels: Vec<ItemId> = order.extract_if(.., |id| model.side(*id) == Some(Side::Kernel)).take(6).collect();
        order.retain(|&id| model.side(id) != Some(Side::Kernel));
        order[1..].sort_by_cached_key(|&id| std::cmp::Reverse(kernels_under(id)));
        order.into_iter().take(8).chain(kernels).collect()
    }
}
