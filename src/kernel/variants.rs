//! What a kernel touches in each of its launches, which may set its template flags otherwise than its example does.

use std::cell::OnceCell;

use super::{authored, combined};
use crate::config::{Config, Dims, Overrides};
use crate::example::{Example, trace_any_launch};
use crate::host::{Effects, Flags, Pipeline};
use crate::lower::Program;
use crate::model::ItemId;
use crate::source::contain_panic;

pub(super) fn effects_of(kernel: ItemId, example: &Example) -> Effects {
    let values = example.choices.iter().map(|choice| (choice.name.clone(), choice.value.clone()));
    Effects::of(kernel, &example.trace, values.collect())
}

/// Works out what each of a pipeline's launches reads and writes. `effects` has those of the kernels' examples.
pub fn apply_effects<'a>(program: &'a Program<'a>, config: &Config, pipeline: &mut Pipeline, effects: &Effects) {
    let (model, fault) = (program.model, OnceCell::new());
    let trace = |kernel: ItemId, arguments: &Flags, block: Dims| {
        let said = authored(model, config, kernel).unwrap_or_default();
        let overrides = combined(&Overrides { arg: arguments.clone(), ..Overrides::default() }, &said);
        let run = || trace_any_launch(program, kernel, &overrides, block);
        let trace = contain_panic(model.sources, model.decl(kernel).head, run).map_err(|own| fault.set(own)).ok()??;
        Some(Effects::of(kernel, &trace, arguments.clone()))
    };
    pipeline.apply(model, effects, &trace);
    pipeline.fault = pipeline.fault.take().or(fault.into_inner());
}
