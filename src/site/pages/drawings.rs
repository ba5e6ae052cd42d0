//! The figures of a kernel's page: the one that leads, a panel for each stage, and the other views, each with its stage.

use clap::ValueEnum;

use crate::config::{Failure, Overrides, View};
use crate::diagram::{self, Focus, Meaning, Scene, Subject};
use crate::kernel::{self, Analysis};
use crate::machine::{Op, Space, StepKind};
use crate::model::ItemId;
use crate::site::address::{lead_file, view_file};
use crate::site::fields::{Fields, fields};
use crate::site::locator::Locator;
use crate::site::references::wrong_lead;
use crate::site::{Site, explorer};
use crate::source::Span;

pub struct Drawn {
    view: View,
    scene: Scene,
    /// The stage that it opens from.
    stage: Option<usize>,
}

#[derive(Default)]
pub struct Drawings {
    /// The lead comes first.
    views: Vec<Drawn>,
    /// By stage, where it has cells to show.
    panels: Vec<Option<Scene>>,
    /// The views that are asked for by name, and would else have no file of that name.
    unshown: Vec<(View, Scene)>,
    pub explorer: Option<String>,
    pub accesses: Vec<Span>,
    /// Who owns what, where that was checked.
    pub owners: Option<String>,
}

/// The stage in which what a view is about happens. One that is about several stages goes with the last result.
fn home(subject: &Subject, locator: &Locator, view: View, scene: &Scene) -> Option<usize> {
    let trace = &subject.drawn.example.trace;
    let of_site = |site: &crate::machine::Site| locator.stage_of(site.span, site.in_kernel);
    let of_step = |step: &crate::machine::Step| match &step.kind {
        StepKind::Access(access) => of_site(&trace.sites[access.site]),
        StepKind::Exchange { span, in_kernel, .. } => locator.stage_of(*span, *in_kernel),
        StepKind::Collective { in_kernel, .. } => locator.stage_of(*in_kernel, *in_kernel),
        _ => None,
    };
    let mut stores = trace.sites.iter().filter(|site| site.op != Op::Read);
    match view {
        View::Flow => {
            let rows = scene.meanings.iter().filter_map(|(meaning, _)| match meaning {
                Meaning::Row { steps, is_source: false, .. } => Some(&trace.steps[steps.start as usize]),
                _ => None,
            });
            // The first row is as a rule the load, and those after it are the network.
            let rows: Vec<_> = rows.collect();
            let first_shuffle = || trace.steps.iter().find(|step| matches!(step.kind, StepKind::Exchange { .. }));
            of_step(rows.get(rows.len() / 2).copied().or_else(first_shuffle)?)
        }
        View::Warp => {
            let costs = subject.real.example.trace.sites.iter().zip(&subject.real.facts.sites);
            let wastes = costs.filter_map(|(site, facts)| Some((site, facts.cost?.waste())));
            of_site(wastes.rev().max_by(|a, b| a.1.total_cmp(&b.1))?.0)
        }
        View::Lanes => {
            let spans = &trace.tensors.multiplications.first()?.spans;
            spans.iter().find_map(|&span| locator.stage_of(span, span))
        }
        View::Tiles | View::Timeline | View::Footprint => {
            of_site(stores.find(|site| trace.arrays[site.array].space == Space::Shared)?)
        }
        _ => of_site(stores.rfind(|site| Some(site.array) == subject.main)?),
    }
}

impl Site<'_> {
    /// `has_sections` if the page shows the source stage by stage.
    pub(super) fn drawings(&self, analysis: &Analysis, has_sections: bool) -> Option<Drawings> {
        let said = kernel::authored(self.model, self.config, analysis.kernel).unwrap_or_default();
        let asked = kernel::lead_figure(&Overrides::default(), &said);
        let steered = Subject::new(self.program, analysis, &Focus { result: asked.result.clone(), ..Focus::default() });
        let subject = steered.or_else(|_| Subject::new(self.program, analysis, &Focus::default())).ok()?;
        let (mut views, locator) = (subject.views(), Locator::new(self.model, analysis));
        let authored = asked.sets_figure().then(|| {
            let own = Subject::new(self.program, analysis, &Focus::of(&asked))?;
            let view = asked.view.unwrap_or_else(|| own.views()[0]);
            Ok(own.scenes(Some(view), false)?.pop().map(|scene| Drawn {
                view,
                scene: scene.reworded(&asked),
                stage: None,
            }))
        });
        let lead = authored.and_then(|own| own.map_err(|failure| self.report(wrong_lead(&said, failure))).ok()?);
        let mut shown: Vec<Drawn> = lead.into_iter().collect();
        views.retain(|&view| shown.iter().all(|lead| lead.view != view));
        for view in views {
            // The sections say all that a second figure of the stages would, but for its lanes.
            let is_needed = view != View::Stages || shown.is_empty() || !has_sections || subject.has_roles();
            let Some(scene) = is_needed.then(|| subject.draw(view)).flatten() else { continue };
            let stage = (has_sections && !shown.is_empty()).then(|| home(&subject, &locator, view, &scene)).flatten();
            shown.push(Drawn { view, scene, stage });
        }
        let wanted = self.asked_views.get(&analysis.kernel).into_iter().flatten();
        let as_lead = |view: View| shown.first().filter(|lead| lead.view == view).map(|lead| lead.scene.clone());
        let unshown = wanted.filter(|&&view| shown.iter().skip(1).all(|own| own.view != view));
        let unshown = unshown.filter_map(|&view| Some((view, as_lead(view).or_else(|| subject.draw(view))?))).collect();
        let count = subject.explanation.filter(|_| has_sections).map_or(0, |own| own.stages.len());
        let panels: Vec<Option<Scene>> = (0..count).map(|stage| subject.panel(stage)).collect();
        let of_views = shown.iter().map(|own| (format!("{}-view", own.view.name()), &own.scene));
        let of_stages =
            panels.iter().zip(1..).filter_map(|(own, number)| Some((format!("panel-{number}"), own.as_ref()?)));
        let scenes: Vec<(String, &Scene)> = of_views.chain(of_stages).collect();
        let explorer = Some(explorer::data(&subject, &locator, &scenes));
        let (accesses, owners) = (explorer::access_spans(&subject), subject.owners());
        Some(Drawings { views: shown, panels, unshown, explorer, accesses, owners })
    }

    /// Writes the file of each view, and describes those that the page shows.
    pub(super) fn views(&self, drawings: &Drawings, kernel: ItemId, address: &str) -> Result<Vec<Fields>, Failure> {
        for (view, scene) in &drawings.unshown {
            self.sink.put(&view_file(address, view.name()), diagram::plain(scene).into_bytes())?;
        }
        let described = |(at, Drawn { view, scene, stage }): (usize, &Drawn)| {
            let mut figure = match at {
                0 => self.figure_at(lead_file(address), scene, view.name(), kernel, address)?,
                _ => self.figure(scene, view.name(), kernel, address)?,
            };
            // It is of the real launch, where the explorer has the one that is drawn, so the page need not carry it.
            figure["is_image"] = (at > 0 && *view == View::Warp).into();
            figure["alternative"] = scene.alternative.as_str().into();
            figure["about"] = view.to_possible_value().and_then(|own| own.get_help().map(ToString::to_string)).into();
            figure["stage"] = stage.map(|stage| stage + 1).into();
            Ok(figure)
        };
        drawings.views.iter().enumerate().map(described).collect()
    }
}

impl Drawings {
    pub fn caption(&self) -> String {
        self.views.first().map(|lead| lead.scene.caption.clone()).unwrap_or_default()
    }

    pub fn panel(&self, stage: usize, root: &str) -> Option<Fields> {
        let scene = self.panels.get(stage)?.as_ref()?;
        Some(fields!({ "svg": diagram::drawing(scene, root), "key": scene.notes.first().map(|note| note.0.as_str()) }))
    }
}
