//! A report as a page, with each kernel's figures side by side.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::pair::Pair;
use super::report::{KernelChange, Kind, Line, Report, Status};
use super::words::pieces;
use super::{Version, sizes};
use crate::config::{Failure, View};
use crate::diagram::{self, Background, Focus, Format, Look, Subject};
use crate::kernel::Analysis;
use crate::site::{Sink, slug};
use crate::source::contain_panic;

const PAGE: &str = "index.html";
const SIDES: [&str; 2] = ["before", "after"];

pub fn write_page(report: &Report, versions: [&Version; 2], sink: &dyn Sink) -> Result<(), Failure> {
    sink.claim(&mut [PAGE].into_iter())?;
    let section = |kernel: &KernelChange| {
        let changes = kernel.changes.iter().map(|change| {
            let cell = |text: &Option<String>| match text.as_deref() {
                Some(text) if change.kind != Kind::Finding => json!([{ "text": text, "is_code": true }]),
                text => sentence(text.unwrap_or_default()),
            };
            json!({
                "kind": change.kind.words(),
                "subject": sentence(&change.subject),
                "note": sentence(change.note.as_deref().unwrap_or_default()),
                "before": cell(&change.before),
                "after": cell(&change.after),
                "place": change.whereabouts(kernel),
                "regression": change.regression,
            })
        });
        Ok(json!({
            "name": kernel.name,
            "place": kernel.place.to_string(),
            "sentence": sentence(&kernel.sentence()),
            "unchecked": kernel.unchecked.iter().map(|text| sentence(text)).collect::<Vec<_>>(),
            "source": patch(&kernel.source),
            "changes": changes.collect::<Vec<_>>(),
            "figures": figures(kernel, versions, sink)?,
        }))
    };
    let page = json!({
        "base": report.base,
        "summary": report.summary(),
        "helpers": report.helpers.iter().map(|helper| json!({ "sentence": sentence(&report.reach_of(helper)), "source": patch(&helper.source) })).collect::<Vec<_>>(),
        "kernels": report.kernels.par_iter().with_max_len(1).map(section).collect::<Result<Vec<_>, Failure>>()?,
    });
    let mut tera = tera::Tera::new();
    let html = (tera.add_raw_template(PAGE, include_str!("../../themes/diff.html")))
        .and_then(|()| tera.render(PAGE, &tera::Context::from_serialize(&page)?))
        .map_err(|error| Failure::new(format!("cannot make the page: {error}"), "this is a bug; please report it"))?;
    sink.put(PAGE, html.into_bytes())
}

fn sentence(text: &str) -> Value {
    pieces(text).map(|(text, is_code)| json!({ "text": text, "is_code": is_code })).collect()
}

fn patch(lines: &[Line]) -> Value {
    lines.iter().map(|line| json!({ "mark": line.mark, "text": line.shown() })).collect()
}

/// Both sides with the same sizes, where both have the kernel.
fn analyses<'v>(kernel: &KernelChange, [base, head]: [&'v Version<'v>; 2]) -> [Option<Analysis<'v>>; 2] {
    let [Some(old), Some(new)] = kernel.items else {
        return [kernel.items[0].map(|id| base.analyse(id, true)), kernel.items[1].map(|id| head.analyse(id, true))];
    };
    let pair = Pair::new(base.kernel(old), head.kernel(new));
    let own = pair.analyses(true);
    sizes::level(&pair, &own, true).unwrap_or(own).map(Some)
}

/// Writes the figures of the views that show what changed. Returns a row for each view, with a figure for each side.
fn figures(kernel: &KernelChange, versions: [&Version; 2], sink: &dyn Sink) -> Result<Vec<Value>, Failure> {
    if kernel.changes.is_empty() && !matches!(kernel.status, Status::Added | Status::Removed) {
        return Ok(Vec::new());
    }
    let analyses = analyses(kernel, versions);
    let draw = || {
        let subjects =
            [0, 1].map(|side| Subject::new(&versions[side].program, analyses[side].as_ref()?, &Focus::default()).ok());
        let mut views: Vec<View> = subjects.iter().rev().flatten().take(1).map(|subject| subject.views()[0]).collect();
        for view in kernel.changes.iter().filter_map(|change| view_of(change.kind)) {
            if !views.contains(&view) {
                views.push(view);
            }
        }
        let both =
            |view: View| (view.name().to_owned(), subjects.each_ref().map(|subject| subject.as_ref()?.draw(view)));
        views.into_iter().map(both).filter(|row| row.1.iter().any(Option::is_some)).collect::<Vec<_>>()
    };
    let views = contain_panic(versions[1].model.sources, Default::default(), draw).unwrap_or_default();
    let findings = kernel.changes.iter().zip(1..).filter_map(|(change, number)| {
        let scene = Some(diagram::finding(&kernel.name, change.finding.as_ref()?));
        Some((format!("finding-{number}"), if change.after.is_some() { [None, scene] } else { [scene, None] }))
    });
    let stem = format!("figures/{}-{:08x}", slug(&kernel.name), crc32fast::hash(kernel.id.as_bytes()));
    let look = Look { slide: false, background: Background::Light, scale: None };
    let mut rows = Vec::new();
    for (view, scenes) in findings.chain(views) {
        let mut row = Vec::new();
        for (side, scene) in SIDES.into_iter().zip(scenes) {
            let url = format!("{stem}.{view}.{side}.svg");
            if let Some(scene) = &scene {
                sink.put(&url, diagram::export(std::slice::from_ref(scene), Format::Svg, look)?.concat())?;
            }
            row.push(json!({ "side": side, "url": url, "alternative": scene.map(|scene| scene.alternative) }));
        }
        rows.push(row.into());
    }
    Ok(rows)
}

fn view_of(kind: Kind) -> Option<View> {
    match kind {
        Kind::Mapping | Kind::Launch => Some(View::Map),
        Kind::Sectors | Kind::BankConflicts => Some(View::Warp),
        _ => None,
    }
}
