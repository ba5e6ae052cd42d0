//! `cudoc json`. These types are the format: fields may be added, but none is renamed or removed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::project::Project;
use crate::host::HandleLaunches;
use crate::kernel::Analysis;

use crate::machine::Reason;
use crate::model::{Call, ItemId, Launch, Model};
use crate::source::Sources;
use crate::syntax::{Expr, Role};

pub const FORMAT_VERSION: u32 = 1;

/// The functions, calls and launches of a tree.
#[derive(Serialize, JsonSchema)]
pub struct ModelJson {
    format_version: u32,
    /// Definitions only.
    functions: Vec<FunctionJson>,
    /// One entry for each place in the source.
    calls: Vec<CallJson>,
    /// Types, macros, constants and variables.
    items: Vec<ItemJson>,
    /// The ids of the kernels that nothing in the tree launches.
    unlaunched_kernels: Vec<String>,
    /// The ids of the device functions that no kernel reaches.
    unreached_device_functions: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct FunctionJson {
    /// Unique, and unchanged by edits elsewhere.
    id: String,
    name: &'static str,
    qualified_name: String,
    /// `kernel`, `device`, `host` or `host-device`.
    kind: &'static str,
    /// Relative to the tree, with `/`.
    file: String,
    line: u32,
    signature: String,
    /// Markdown.
    doc: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    constructor: bool,
    /// The `#if` conditions around it.
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    /// What it calls outside the tree, by library. For a kernel, also what its callees do.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", default)]
    external: BTreeMap<&'static str, Vec<&'static str>>,
    /// What it is called where it is bound with pybind11 or `TORCH_LIBRARY`.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    python_names: Vec<String>,
    /// On kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    mapping: Option<MappingJson>,
}

#[derive(Serialize, JsonSchema)]
struct MappingJson {
    /// `exact`, `data-dependent`, `partial` or `none`.
    status: &'static str,
    /// How many there are in the example launch.
    accesses: usize,
    reasons: Vec<ReasonJson>,
}

/// Something that was not understood.
#[derive(Serialize, JsonSchema)]
pub struct ReasonJson {
    message: String,
    file: String,
    line: u32,
}

#[derive(Serialize, JsonSchema)]
struct CallJson {
    from: String,
    to: String,
    /// `call` or `launch`.
    kind: &'static str,
    /// False where the callee is one of several candidates.
    certain: bool,
    line: u32,
    /// For a call in an `#if` branch that is not taken: the condition of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<LaunchJson>,
}

/// Each part as the source writes it.
#[derive(Serialize, JsonSchema)]
struct LaunchJson {
    grid: Option<String>,
    block: Option<String>,
    shared_bytes: Option<String>,
    stream: Option<String>,
    template_arguments: Option<String>,
    arguments: Vec<String>,
    /// What must hold for it to happen, outermost first.
    conditions: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct ItemJson {
    name: String,
    /// `struct`, `class`, `union`, `enum`, `typedef`, `macro`, `constant` or `variable`.
    kind: &'static str,
    file: String,
    line: u32,
    doc: Option<String>,
    /// The ids of the functions that use it.
    used_by: Vec<String>,
}

impl ReasonJson {
    pub fn new(reason: &Reason, sources: &Sources) -> Self {
        Self {
            message: reason.text.clone(),
            file: sources.file(reason.span.file).path.clone(),
            line: sources.line(reason.span),
        }
    }
}

pub fn model_json(project: &mut Project) -> ModelJson {
    let model = project.model;
    let mapping = |analysis: Analysis| {
        let reasons = analysis.reasons().iter().map(|reason| ReasonJson::new(reason, model.sources)).collect();
        (analysis.kernel, MappingJson { status: analysis.status().name(), accesses: analysis.access_count(), reasons })
    };
    let mut mappings: BTreeMap<ItemId, MappingJson> = project.each_kernel(false, mapping).into_iter().collect();
    let keys = |ids: &[ItemId]| ids.iter().map(|&id| model.function(id).key.clone()).collect();
    let item = |entry: crate::model::Entry| ItemJson {
        file: model.sources.file(entry.span.file).path.clone(),
        line: model.sources.line(entry.name_span),
        doc: entry.doc.map(|doc| doc.full_markdown()),
        used_by: keys(&entry.users),
        name: entry.name,
        kind: entry.kind,
    };
    ModelJson {
        format_version: FORMAT_VERSION,
        functions: model.function_ids.iter().map(|&id| function_json(model, id, mappings.remove(&id))).collect(),
        calls: model.calls.iter().map(|call| call_json(model, call)).collect(),
        items: model.catalogue().into_iter().map(item).collect(),
        unlaunched_kernels: keys(&HandleLaunches::find(project.program).unlaunched_kernels(model)),
        unreached_device_functions: keys(&model.unreached_device_functions()),
    }
}

fn function_json(model: &Model, id: ItemId, mapping: Option<MappingJson>) -> FunctionJson {
    let (decl, function) = (model.decl(id), model.function(id));

    FunctionJson {
        id: function.key.clone(),
        name: decl.bare().as_str(),
        qualified_name: model.index.qualified_name(id),
        kind: function.side.name(),
        file: model.sources.file(decl.span.file).path.clone(),
        line: model.sources.line(decl.name.last.span),
        signature: decl.generated.clone().unwrap_or_else(|| crate::syntax::one_line(model.sources.text(decl.head))),
        doc: model.doc(id).map(|doc| doc.full_markdown()),
        constructor: decl.function().is_some_and(|function| function.role == Role::Constructor),
        condition: model.index.facts.condition(decl.region),
        external: model.external(id).into_iter().collect(),
        python_names: function.python_names.iter().cloned().collect(),
        mapping,
    }
}

fn call_json(model: &Model, call: &Call) -> CallJson {
    let written = |part: &Option<Expr>| part.as_ref().map(|expr| expr.written(model.sources));
    let launch = |launch: &Launch| LaunchJson {
        grid: written(&launch.grid),
        block: written(&launch.block),
        shared_bytes: written(&launch.shared_bytes),
        stream: written(&launch.stream),
        template_arguments: Some(launch.template_args.clone()).filter(|args| !args.is_empty()),
        arguments: launch.args.iter().map(|arg| arg.written(model.sources)).collect(),
        conditions: launch.conditions.clone(),
    };
    CallJson {
        from: model.function(call.from).key.clone(),
        to: model.function(call.to).key.clone(),
        kind: if call.launch.is_some() { "launch" } else { "call" },
        certain: call.certain,
        line: model.sources.line(call.span),
        condition: call.aside.and_then(|region| model.index.facts.condition(region)),
        launch: call.launch.map(|index| launch(&model.launches[index])),
    }
}
