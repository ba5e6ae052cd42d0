//! `cudoc build`.

use std::path::Path;

use super::project::Project;
use super::report::{say, say_as};
use crate::config::{Failure, Level, Lint};
use crate::english::counted;
use crate::site::{self, Contents, Folder, Sink, Site, Urgent};

/// GitHub Pages takes a site of 1 GB.
const NEARLY_TOO_LARGE: u64 = 800_000_000;

/// How many findings a build prints, beside those that fail it. The site lists all.
const SHOWN_FINDINGS: usize = 3;

/// Writes the site, beginning with what is urgent, and says what came of it.
pub fn write_site(project: &mut Project, sink: &dyn Sink, urgent: &Urgent) -> Result<String, Failure> {
    let (model, config) = (project.model, project.config);
    let site = project.progress.stage("plan", || Site::new(project.program, config, sink))?;
    let cards = project.progress.stage("kernels", || site.write_first(site.write_ahead(urgent)?))?;
    let (pages, drawn) = (cards.len(), cards.iter().filter(|card| card.is_drawn()).count());
    project.findings.extend(cards.iter().flat_map(site::Card::findings));
    let check = || site::check_docs(project.program, config, false);
    let (in_docs, found) = project.progress.stage("pages", || rayon::join(check, || site.write_rest(cards)));
    project.diagnostics.extend(found?.into_iter().chain(in_docs));
    if project.is_last {
        std::mem::forget(site);
    }
    project.report(&[Lint::KernelNotUnderstood, Lint::UndocumentedKernel]);
    let standing = project.standing();
    let shown = if project.verbose { standing.len() } else { SHOWN_FINDINGS };
    let denied = standing.iter().enumerate().filter(|(at, own)| *at < shown || own.level == Level::Deny);
    denied.for_each(|(_, own)| own.say(model));
    let findings = match standing.len() {
        0 => String::new(),
        count => format!(", {} (see findings.html)", counted(count, "finding")),
    };
    let kernels = counted(model.kernels().count(), "kernel");
    Ok(format!("{kernels} on {}, {drawn} with figures{findings}", counted(pages, "page")))
}

pub fn open_folder(path: &Path, contents: Contents) -> Result<Folder, Failure> {
    Folder::open(path, contents, || say(format!("Waiting for another build into {} to end", path.display())))
}

pub fn build(project: &mut Project, output: &Path, deny_warnings: bool) -> Result<(), Failure> {
    let folder = open_folder(output, Contents::Site)?;
    let summary = write_site(project, &folder, &Urgent::default())?;
    let (files, bytes) = folder.finish()?;
    project.progress.say_totals();
    if bytes > NEARLY_TOO_LARGE {
        say_as(
            Level::Warn,
            &format!(
                "the site has {} MB, and GitHub Pages takes 1 GB (hint: leave folders out with `exclude` in cudoc.toml)",
                bytes / 1_000_000
            ),
        );
    }
    say(format!(
        "{summary}; {files} files, {:.1} MB, {:.2} s\nOpen {}",
        bytes as f64 / 1e6,
        project.progress.seconds(),
        output.join("index.html").display()
    ));
    project.verdict(deny_warnings)
}
