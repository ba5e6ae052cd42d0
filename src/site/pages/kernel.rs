//! A kernel's page.

use crate::site::fields::{Fields, Value, fields, list};

use crate::config::{Failure, Level};
use crate::kernel::{self, Traced};
use crate::machine::Array;
use crate::model::{ItemId, Launch, Side};
use crate::site::address::{markdown_file, root_of};
use crate::site::{Card, Site};
use crate::source::{Span, contain_panic};
use crate::syntax::{Decl, Expr, one_line};

const MOST_LAUNCHES: usize = 40;
/// How many programs, namesakes and neighbours are listed. Each of those would list the others again.
const MOST_RELATED: usize = 30;
const MOST_SITES: usize = 60;

impl Site<'_> {
    /// The first kernel of the family is the one that is analysed and drawn.
    pub(in crate::site) fn kernel_page(&self, family: &[ItemId]) -> Result<Card, Failure> {
        let (model, id, mut found) = (self.model, family[0], Vec::new());
        let (decl, address) = (model.decl(id), self.addresses.item(id).unwrap_or_default());
        let (root, analysis) = (root_of(address), kernel::analyse(self.program, self.config, id, true, &mut found));
        let sections = self.stage_sections(&analysis);
        let drawings = contain_panic(model.sources, decl.head, || self.drawings(&analysis, !sections.is_empty()));
        let drawings = drawings.map_err(|fault| found.push(fault)).ok().flatten().unwrap_or_default();
        self.report(found);
        let (figures, caption) = (self.views(&drawings, id, address)?, drawings.caption());
        let card = Card {
            kernel: id,
            status: analysis.status(),
            findings: analysis.report.findings.clone(),
            search_words: format!(
                "{caption} {}",
                analysis.explanation.as_ref().map(Self::search_words).unwrap_or_default()
            ),
            caption,
            thumbnail: figures.first().and_then(|lead| lead["url"].as_str()).map(str::to_owned),
            effects: analysis.effects(),
        };

        let mut page = self.function_basics(id, &root);
        let generator = model
            .index
            .facts
            .invocation(decl.span)
            .filter(|_| decl.generated.is_some())
            .map(|used| used.definition)
            .filter(|span| !model.sources.file(span.file).outside);
        let launches: Vec<&Launch> = family.iter().flat_map(|&id| model.launches_of(id)).collect();
        let mut programs: Vec<ItemId> = model
            .leading_to(id)
            .into_iter()
            .filter(|&id| model.function(id).caller_count == 0 && model.side(id) == Some(Side::Host))
            .collect();
        programs.sort_by_key(|&id| (!model.is_main(id), id));
        let namesakes: Vec<ItemId> = model
            .index
            .declared(model.index.item(id).scope, decl.bare())
            .iter()
            .copied()
            .filter(|&other| other != id && model.side(other) == Some(Side::Kernel))
            .collect();
        let siblings: Vec<ItemId> = self
            .functions_of(decl.span.file)
            .iter()
            .copied()
            .filter(|&other| model.side(other) == Some(Side::Kernel) && model.decl(other).generated.is_none())
            .collect();
        let shortened = |ids: &[ItemId], more_url: Option<String>| {
            let mut list = self.function_list(ids, MOST_RELATED);
            list["more_url"] = more_url.into();
            Value::from(list)
        };
        page["python_callers"] = self.python_callers(id).into();
        (page["dispatches"], page["tabled"]) = self.dispatches(id);
        page["handle_launches"] = list(self.handle_launches.of(id).map(|used| {
            let (place, entry) = (self.place(used.span), self.function_link(used.function));
            fields!({ "place": place, "entry": entry, "is_launch": used.is_launch })
        }));
        page["status"] = analysis.status().name().into();
        page["reasons"] = list(
            analysis
                .reasons()
                .iter()
                .map(|reason| fields!({ "text": reason.text.replace('`', ""), "place": self.place(reason.span) })),
        );
        page["idea"] = drawings.owners.clone().into();
        page["disputes"] = list(
            analysis
                .disputes
                .iter()
                .filter(|own| self.config.level(own.lint) != Level::Allow)
                .map(|dispute| dispute.message.replace('`', "")),
        );
        page["instance"] = analysis.real.as_ref().ok().and_then(|real| real.example.instance_text()).into();
        page["glance"] = analysis.real.as_ref().ok().map(super::glance::glance).into();
        page["figures"] = figures.into();
        let (explanation, markdown) = (analysis.explanation.as_ref(), markdown_file(address));
        self.sink.put(&markdown, kernel::markdown(model, &analysis).into_bytes())?;
        page["markdown"] = markdown.into();
        page["computes"] = explanation.map(Self::computation).into();
        page["stages"] = self.stages(&analysis, &sections, &root, &drawings).into();
        page["explorer"] = drawings.explorer.as_deref().into();
        page["code"] = self.listing(generator.unwrap_or(decl.span), &root, &drawings.accesses);
        page["invocation"] = generator.map(|_| self.code(decl.span, &root, false, &[])).into();
        let relative = |decl: &Decl| fields!({ "name": decl.bare().as_str(), "place": self.place(decl.span) });
        page["family"] = list(family.iter().skip(1).map(|&other| relative(model.decl(other))));
        page["launches"] =
            list(launches.iter().take(MOST_LAUNCHES).map(|launch| self.launch(launch, family.len() > 1)));
        page["more_launches"] = launches.len().saturating_sub(MOST_LAUNCHES).into();
        page["programs"] = shortened(&programs, Some("programs.html".into()));
        page["namesakes"] = shortened(&namesakes, Some(format!("index.html?search={}", decl.bare())));
        page["siblings"] = shortened(&siblings, self.addresses.file(decl.span.file).map(str::to_owned));
        page["other_launches"] = list(launches.iter().skip(MOST_LAUNCHES).map(|launch| self.place(launch.span)));
        page["example"] =
            analysis.drawn().zip(analysis.real.as_ref().ok()).map(|(drawn, real)| self.example(drawn, real)).into();
        page["costs"] = self.cost_rows(&analysis.costs).into();
        page["findings"] = self.kernel_findings(&analysis, address)?.into();
        (page["exits"], page["assumptions"]) = (self.exits(id).into(), self.assumptions(id).into());
        self.write_page("kernel.html", address, page)?;
        Ok(card)
    }

    fn launch(&self, launch: &Launch, names_kernel: bool) -> Fields {
        let written = |part: &Option<Expr>| part.as_ref().map(|expr| expr.written(self.model.sources));
        fields!({
            "launcher": self.function_link(launch.launcher),
            "kernel": names_kernel.then(|| self.model.decl(launch.kernel).bare().as_str()),
            "place": self.place(launch.span),
            "grid": written(&launch.grid),
            "block": written(&launch.block),
            "shared_bytes": written(&launch.shared_bytes),
            "stream": written(&launch.stream),
            "template_arguments": launch.template_args.as_str(),
            "arguments": crate::syntax::joined(launch.args.iter().map(|arg| arg.written(self.model.sources))),
            "definitions": launch.definitions(&self.model.index),
            "conditions": launch.conditions.clone(),
        })
    }

    /// The one that the figures show. Costs are those of the `real` one.
    fn example(&self, traced: &Traced, real: &Traced) -> Fields {
        let (example, trace, facts) = (&traced.example, &traced.example.trace, &traced.facts);
        let array = |(index, (array, facts)): (usize, (&Array, &kernel::ArrayFacts))| {
            let site = |site: usize| {
                fields!({
                    "op": trace.sites[site].op.name(),
                    "index": traced.indexed(site),
                    "subscripts": traced.subscripted(site),
                    "notes": traced.notes(site).into_iter().chain(real.cost_of(&trace.sites[site])).collect::<Vec<_>>().join("; "),
                    "place": self.place(trace.sites[site].span),
                })
            };
            let sites: Vec<Fields> = (0..trace.sites.len())
                .filter(|&site| trace.sites[site].array == index)
                .take(MOST_SITES)
                .map(site)
                .collect();
            fields!({
                "name": array.name.as_str(),
                "space": array.space.name(),
                "type": facts.described(array),
                "axes": (facts.axes.len() > 1).then(|| facts.axes.iter().map(|axis| format!("[{}]", axis.name)).collect::<String>()),
                "usage": facts.usage(),
                "per_thread": traced.per_thread(index),
                "bytes": array.declared_bytes(),
                "sites": sites,
            })
        };
        fields!({
            "sentences": kernel::sentences(traced, real, self.model.sources),
            "preconditions": list(real.example.preconditions.iter().map(|own| own.explained())),
            "real_block": (real.example.trace.block != trace.block).then(|| real.example.trace.block.to_string()),
            "grid": trace.grid.to_string(),
            "grid_source": example.grid_source.name(),
            "block": trace.block.to_string(),
            "block_source": example.block_source.name(),
            "values": example.choices.iter().filter(|choice| choice.matters).map(|choice| fields!({
                "name": choice.name.as_str(),
                "value": choice.value.as_str(),
                "source": choice.source.name(),
            })).collect::<Vec<_>>(),
            "arrays": trace.arrays.iter().zip(&facts.arrays).enumerate().filter(|(_, (_, facts))| !facts.ops.is_empty()).map(array).collect::<Vec<_>>(),
            "layouts": trace.tensors.layouts.iter().take(MOST_SITES).map(|layout| fields!({
                "name": layout.form.name.as_str(),
                "layout": layout.text(),
                "array": layout.array.map(|array| trace.arrays[array].name.as_str()),
                "place": self.place(layout.form.span),
            })).collect::<Vec<_>>(),
            "barriers": facts.barriers.iter().take(MOST_SITES).map(|&span| self.place(span)).collect::<Vec<_>>(),
            "unreached": example.unreached.iter().take(MOST_SITES).map(|&span| self.quote(span)).collect::<Vec<_>>(),
        })
    }

    pub(super) fn quote(&self, span: Span) -> Fields {
        fields!({
            "text": one_line(self.model.sources.text(span)).chars().take(200).collect::<String>(),
            "place": self.place(span),
        })
    }
}
