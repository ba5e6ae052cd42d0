//! Takes a tree through the stages that every command needs.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::args::{Launch, Tree};
use super::findings::Standing;
use super::report::{Progress, say_diagnostics};
use crate::check::Finding;
use crate::config::{Config, Failure, Level, Lint, Overrides};
use crate::example::Purpose;
use crate::kernel::{self, Analysis};
use crate::lower::Program;
use crate::model::{ItemId, Model};
use crate::source::{self, Diagnostic, Sources};
use crate::{preprocess, syntax};

pub struct Project<'a> {
    pub model: &'a Model<'a>,
    pub program: &'a Program<'a>,
    pub config: &'a Config,
    pub diagnostics: Vec<Diagnostic>,
    /// Those of the kernels that have been analysed, with the allowed ones.
    pub findings: Vec<(ItemId, Finding)>,
    pub progress: Progress,
    pub verbose: bool,
    /// The process ends soon, so nothing large need be freed.
    pub is_last: bool,
    /// The diagnostics have been printed.
    pub is_reported: bool,
}

impl Tree {
    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("."))
    }

    /// `cudoc.toml`, with the flags on top.
    pub fn config(&self) -> Result<Config, Failure> {
        let root = source::root_of(self.path())?;
        let mut config = source::load_config(&root, self.compile_commands.as_deref())?;
        // A folder outside the tree is this machine's own.
        let inside =
            |folder: &PathBuf| Some(Path::new(".").join(folder.canonicalize().ok()?.strip_prefix(&root).ok()?));
        let folders = self.include_dirs.iter().filter_map(inside).map(|folder| format!("-I{}", folder.display()));
        config.flags = self.defines.iter().map(|define| format!("-D{define}")).chain(folders).collect();
        config.defines.extend(self.defines.iter().cloned());
        config.exclude.extend(self.left_out.clone());
        config.include_dirs.splice(0..0, self.include_dirs.iter().cloned());
        Ok(config)
    }

    /// Reads the tree, and does `work` on its model. With `is_last`, the process ends soon, so nothing is freed.
    pub fn with_project<T: Send>(
        &self,
        is_last: bool,
        work: impl FnOnce(&mut Project) -> Result<T, Failure> + Send,
    ) -> Result<T, Failure> {
        super::threads::pool(self.jobs)?.install(|| {
            let (progress, config) = (Progress::new(self.timings), self.config()?);
            let (sources, diagnostics) = progress.stage("read", || source::load(self.path(), &config))?;
            with_model(&sources, &config, progress, diagnostics, is_last, |model, mut diagnostics| {
                diagnostics.extend(kernel::stale_entries(model, &config));
                diagnostics.extend(super::settings::wrong_settings(self, &config));
                let verbose = self.verbose;
                let program = &Program::new(model);
                let mut project = Project {
                    model,
                    program,
                    config: &config,
                    diagnostics,
                    findings: Vec::new(),
                    progress,
                    verbose,
                    is_last,
                    is_reported: false,
                };
                let result = work(&mut project);
                // A command that says nothing else of the tree still says that it was told something wrong.
                if !project.is_reported {
                    project.diagnostics.retain(|found| found.lint == Lint::WrongSetting);
                    project.report(&[]);
                }
                result
            })
        })
    }
}

/// Does `work` on the model of some files, and on all diagnostics so far. With `is_last`, nothing is freed.
pub fn with_model<T>(
    sources: &Sources,
    config: &Config,
    progress: Progress,
    mut diagnostics: Vec<Diagnostic>,
    is_last: bool,
    work: impl FnOnce(&Model, Vec<Diagnostic>) -> T,
) -> T {
    let (facts, streams) = progress.stage("preprocess", || preprocess::preprocess(sources, config, &mut diagnostics));
    let files = progress.stage("parse", || syntax::parse(sources, &facts, streams, &mut diagnostics));
    let model = progress.stage("resolve", || Model::new(sources, &facts, &files, &mut diagnostics));
    let result = work(&model, diagnostics);
    if is_last {
        std::mem::forget(model);
        std::mem::forget((files, facts));
    }
    result
}

impl Project<'_> {
    /// Analyses every kernel, and keeps only what `keep` makes of each.
    pub fn each_kernel<T: Send>(&mut self, for_figures: bool, keep: impl Fn(Analysis) -> T + Sync) -> Vec<T> {
        let (program, config, kernels): (_, _, Vec<ItemId>) =
            (self.program, self.config, self.model.kernels().collect());
        let one = |&kernel: &ItemId| {
            let mut faults = Vec::new();
            let analysis = kernel::analyse(program, config, kernel, for_figures, &mut faults);
            let findings = analysis.report.findings.iter().map(|finding| (kernel, finding.clone())).collect();
            (keep(analysis), (faults, findings))
        };
        let (kept, (faults, findings)): (Vec<T>, (Vec<_>, Vec<Vec<_>>)) =
            self.progress.stage("evaluate", || kernels.par_iter().with_max_len(1).map(one).unzip());
        self.diagnostics.extend(faults.into_iter().flatten());
        self.findings.extend(findings.into_iter().flatten());
        kept
    }

    /// Analyses one kernel with the launch from the command line. Any wrong value is a failure.
    pub fn one_kernel(&self, kernel: ItemId, launch: &Launch, purpose: Purpose) -> Result<Analysis<'_>, Failure> {
        self.kernel_with(kernel, &launch.overrides(), purpose)
    }

    /// The same with any settings.
    pub fn kernel_with(&self, kernel: ItemId, own: &Overrides, purpose: Purpose) -> Result<Analysis<'_>, Failure> {
        self.with_overrides(kernel, own, |overrides| Analysis::of(self.program, kernel, overrides, purpose))
    }

    /// Does some work with some settings over what the author says, and blames whichever is wrong.
    pub fn with_overrides<T>(
        &self,
        kernel: ItemId,
        own: &Overrides,
        work: impl Fn(&Overrides) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let as_failure =
            |fault: Diagnostic| Failure::new(fault.message, fault.hint).at(format!("{}:{}", fault.file, fault.line));
        let said = kernel::authored(self.model, self.config, kernel).map_err(as_failure)?;
        let analyse = |overrides| {
            source::contain_panic(self.model.sources, self.model.decl(kernel).head, || work(overrides))
                .map_err(as_failure)
        };
        let all = kernel::combined(own, &said);
        analyse(&all)?.map_err(|failure| {
            match said.iter().find(|said| matches!(analyse(&said.overrides), Ok(Err(_)))) {
                Some(culprit) => as_failure(culprit.blame(failure)),
                None => failure.wrong_call(),
            }
        })
    }

    /// The diagnostics that are not allowed, in order, each with its level.
    pub fn levelled(&self) -> Vec<(Level, &Diagnostic)> {
        let mut levelled: Vec<_> = self
            .diagnostics
            .iter()
            .map(|found| (self.config.level(found.lint), found))
            .filter(|found| found.0 != Level::Allow)
            .collect();
        levelled.sort_by_key(|found| found.1);
        levelled.dedup();
        levelled
    }

    pub fn standing(&self) -> Vec<Standing<'_>> {
        self.findings.iter().filter_map(|(kernel, finding)| Standing::of(self.config, *kernel, finding)).collect()
    }

    /// Prints the diagnostics, but for those of the `quiet` lints that are only warnings.
    pub fn report(&mut self, quiet: &[Lint]) {
        self.is_reported = true;
        let mut levelled = self.levelled();
        levelled.retain(|(level, found)| self.verbose || *level != Level::Warn || !quiet.contains(&found.lint));
        say_diagnostics(&levelled, self.model.sources, self.verbose);
    }

    /// Fails if anything is denied.
    pub fn verdict(&self, deny_warnings: bool) -> Result<(), Failure> {
        let levels = self.levelled().into_iter().map(|(level, _)| if deny_warnings { Level::Deny } else { level });
        match levels.chain(self.standing().iter().map(|own| own.level)).filter(|&level| level == Level::Deny).count() {
            0 => Ok(()),
            count => Err(Failure::new(
                format!("{count} denied {}", if count == 1 { "diagnostic" } else { "diagnostics" }),
                "fix them, or set their levels under [lints] in cudoc.toml",
            )),
        }
    }
}
