//! Analyses a kernel with whatever its author has said about it, in its comment and in `cudoc.toml`.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Analysis;
use crate::comment::Block;
use crate::config::{Config, Failure, Lint, Overrides, from_toml};
use crate::host::{Effects, Pipeline, Reach};
use crate::lower::Program;
use crate::machine::{Reason, Status};
use crate::model::{ItemId, Model};
use crate::source::{Diagnostic, contain_panic};

/// What an author said, and where: a file and a line.
pub struct Authored {
    pub overrides: Overrides,
    pub place: (String, u32),
}

impl Authored {
    /// Reads a fenced block of the file at `path`.
    pub fn from_block(block: &Block, path: &str) -> Result<Self, Diagnostic> {
        let overrides = from_toml(&block.text)
            .map_err(|fault| stale(&(path.to_owned(), block.line + fault.line), fault.failure))?;
        Ok(Self { overrides, place: (path.to_owned(), block.line) })
    }

    pub fn blame(&self, failure: Failure) -> Diagnostic {
        stale(&self.place, failure)
    }
}

fn stale((file, line): &(String, u32), failure: Failure) -> Diagnostic {
    Diagnostic::new(Lint::StaleBlock, file, *line, failure.message, failure.hint)
}

fn configured<'c>(model: &Model, config: &'c Config, kernel: ItemId) -> Option<(&'c String, &'c Overrides)> {
    let names =
        [model.function(kernel).key.clone(), model.index.qualified_name(kernel), model.decl(kernel).bare().to_string()];
    let is_meant = |overrides: &Overrides| {
        overrides.file.as_ref().is_none_or(|file| model.functions_named(&names[1], Some(file)).contains(&kernel))
    };
    names.iter().find_map(|name| config.kernels.get_key_value(name).filter(|entry| is_meant(entry.1)))
}

/// The first block of the kernel's comment that names no other function, then `cudoc.toml`, which overrides it.
pub fn authored(model: &Model, config: &Config, kernel: ItemId) -> Result<Vec<Authored>, Diagnostic> {
    let blocks = model.doc(kernel).into_iter().flat_map(|doc| &doc.blocks);
    let blocks = blocks
        .map(|block| Authored::from_block(block, &model.sources.file(block.file).path))
        .collect::<Result<Vec<_>, _>>()?;
    let in_config = configured(model, config, kernel).map(|(key, overrides)| Authored {
        overrides: overrides.clone(),
        place: ("cudoc.toml".into(), config.line_of(key)),
    });
    Ok(blocks.into_iter().find(|block| block.overrides.name.is_none()).into_iter().chain(in_config).collect())
}

/// `own` over all that the author said.
pub fn combined(own: &Overrides, said: &[Authored]) -> Overrides {
    said.iter().rev().fold(own.clone(), |all, weaker| all.over(&weaker.overrides))
}

/// The settings of the figure that leads a kernel's page, under `own`.
pub fn lead_figure(own: &Overrides, said: &[Authored]) -> Overrides {
    said.iter().rev().fold(own.clone(), |all, weaker| all.over_figure(&weaker.overrides))
}

/// The entries of `cudoc.toml` that name no kernel.
pub fn stale_entries(model: &Model, config: &Config) -> Vec<Diagnostic> {
    let is_kernel = |id: &ItemId| model.side(*id) == Some(crate::model::Side::Kernel);
    let unused = config
        .kernels
        .iter()
        .filter(|(name, overrides)| !model.functions_named(name, overrides.file.as_deref()).iter().any(is_kernel));
    unused
        .filter_map(|(name, overrides)| {
            Some(stale(
                &("cudoc.toml".into(), config.line_of(name)),
                model.pick(name, overrides.file.as_deref(), true).err()?,
            ))
        })
        .collect()
}

/// Never fails: where the author's values are wrong, that is reported and the kernel is analysed without them.
pub fn analyse<'a>(
    program: &'a Program<'a>,
    config: &Config,
    kernel: ItemId,
    for_figures: bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> Analysis<'a> {
    let model = program.model;
    let (decl, sources) = (model.decl(kernel), model.sources);
    let mut said = authored(model, config, kernel).map_err(|fault| diagnostics.push(fault)).unwrap_or_default();
    let analysis = loop {
        match contain_panic(sources, decl.head, || {
            Analysis::new(program, kernel, &combined(&Overrides::default(), &said), for_figures)
        }) {
            Ok(Ok(analysis)) => break analysis,
            Ok(Err(failure)) if !said.is_empty() => {
                let first_is_wrong =
                    said.len() > 1 && Analysis::new(program, kernel, &said[0].overrides, for_figures).is_err();
                diagnostics.push(said.remove(if first_is_wrong { 0 } else { said.len() - 1 }).blame(failure));
            }
            Ok(Err(failure)) => break Analysis::stopped(kernel, Reason::new(failure.message, decl.head)),
            Err(fault) => {
                diagnostics.push(fault);
                break Analysis::stopped(kernel, Reason::new("cudoc failed on this kernel", decl.head));
            }
        }
    };
    diagnostics.extend(analysis.disputes.iter().cloned());
    if let (Some(reason), Status::Partial | Status::None) = (analysis.reasons().first(), analysis.status()) {
        let lint = if reason.is_limit { Lint::LimitReached } else { Lint::KernelNotUnderstood };
        let message = format!(
            "`{}` is {}: {}",
            decl.bare(),
            if analysis.status() == Status::None { "not mapped" } else { "only partly mapped" },
            reason.text
        );
        let span = if sources.file(reason.span.file).outside { decl.head } else { reason.span };
        diagnostics.push(Diagnostic::at(
            lint,
            sources,
            span,
            message,
            "give missing headers with -I, or an example launch in a `cudoc` block",
        ));
    }
    if !model.doc(kernel).is_some_and(crate::comment::Doc::has_prose) {
        diagnostics.push(Diagnostic::at(
            Lint::UndocumentedKernel,
            sources,
            decl.name.last.span,
            format!("`{}` has no comment", decl.bare()),
            "say above it what it is for",
        ));
    }
    analysis
}

/// Runs a host function, and analyses the kernels that it launches.
pub fn analysed_pipeline<'a>(
    program: &'a Program<'a>,
    config: &Config,
    function: ItemId,
    given: &BTreeMap<String, String>,
) -> Result<Pipeline, Failure> {
    let mut pipeline = Pipeline::run(program, function, given, Reach::All)?;
    let effects_of = |kernel| analyse(program, config, kernel, false, &mut Vec::new()).effects();
    let effects: Vec<Effects> = pipeline.kernels().into_par_iter().map(effects_of).collect();
    super::apply_effects(program, config, &mut pipeline, &effects.into_iter().collect());
    Ok(pipeline)
}
