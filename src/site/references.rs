//! What comments and guides refer to: items by their names, and figures by fenced blocks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::address::Target;
use crate::comment::{Block, Doc};
use crate::config::{Config, Failure, Lint, Overrides, View};
use crate::diagram::{self, Scene, Subject};
use crate::kernel::{self, Analysis, Authored};
use crate::lower::Program;
use crate::model::{Builtin, ItemId, Library, Model, Side};
use crate::preprocess::Macro;
use crate::source::Diagnostic;

/// What a name means in an item's own scope.
pub fn in_scope(model: &Model, name: &str, owner: ItemId) -> Option<ItemId> {
    let (index, name) = (&model.index, crate::syntax::parse_argument(name)?);
    let context = index.context(owner);
    let inside = crate::model::Context { scope: index.item(owner).inner.unwrap_or(context.scope), ..context };
    let found = *index.find_path(inside, name.path()?).first()?;
    Some(index.definitions(found, context.unit).first().copied().unwrap_or(found))
}

/// What a name in a link means, seen from an item. It may also be a function's id, a group or a file.
pub fn resolve(model: &Model, name: &str, owner: Option<ItemId>) -> Option<Target> {
    let name = name.trim_end_matches("()");
    let in_scope = owner.and_then(|owner| in_scope(model, name, owner));
    let near = owner.map_or("", |owner| &model.sources.file(model.index.file(owner)).path);
    let is_named = |id: &ItemId| {
        name.ends_with(model.decl(*id).bare().as_str())
            && format!("::{}", model.index.qualified_name(*id)).ends_with(&format!("::{name}"))
    };
    let rank = |&id: &ItemId| Likelihood {
        is_defined_function: model.side(id).is_some(),
        shared_folders: crate::source::shared_depth(near, &model.sources.file(model.index.file(id)).path),
        order: Reverse(id),
    };
    let item = in_scope.or_else(|| model.index.ids().filter(is_named).max_by_key(rank));
    let facts = &model.index.facts;
    let macros = facts.files.iter().flat_map(|file| &file.macros).filter(|definition| definition.name == name);
    let is_left_out =
        |definition: &&Macro| !facts.unit(facts.files[definition.span.file.index()].unit).compiles(definition.region);
    item.or_else(|| model.functions_named(name, None).first().copied())
        .map(Target::Item)
        .or_else(|| Some(Target::Macro(macros.min_by_key(is_left_out)?.span)))
        .or_else(|| model.groups.by_name.keys().position(|group| group == name).map(Target::Group))
        .or_else(|| model.sources.ids().find(|&id| model.sources.file(id).path == name).map(Target::File))
}

/// The figure that a fenced block asks for, and whose it is. A kernel's first block has none: it steers the page's own.
pub fn figure<'a>(
    program: &'a Program<'a>,
    config: &Config,
    block: &Block,
    path: &str,
    owner: Option<ItemId>,
) -> Result<Option<(ItemId, Scene)>, Diagnostic> {
    let model = program.model;
    let authored = Authored::from_block(block, path)?;
    let (own, owner) = (&authored.overrides, owner.filter(|&owner| model.side(owner).is_some()));
    let function = match (&own.name, owner) {
        (Some(name), _) => model.pick(name, own.file.as_deref(), false).map_err(|failure| authored.blame(failure))?,
        (None, Some(owner)) => owner,
        (None, None) => {
            return Err(
                authored.blame(Failure::new("this block does not say what to draw", "add `name = \"some_kernel\"`"))
            );
        }
    };
    let nothing = |view: View| {
        authored.blame(Failure::new(
            format!("`{}` has no {} view", model.decl(function).bare(), view.name()),
            "take `view` out, or name another function",
        ))
    };
    if model.side(function) != Some(Side::Kernel) {
        let pipeline = kernel::analysed_pipeline(program, config, function, &own.arg);
        let pipeline = pipeline.map_err(|failure| authored.blame(failure))?;
        let scene = pipeline.work().next().map(|_| diagram::pipeline(model, &pipeline, &|_| None));
        return scene
            .filter(|_| own.view.is_none_or(|view| view == View::Pipeline))
            .map(|scene| Some((function, scene.reworded(own))))
            .ok_or_else(|| nothing(own.view.unwrap_or(View::Pipeline)));
    }
    let said = kernel::authored(model, config, function)?;
    if own.name.is_none() && said.first().is_some_and(|first| first.place == authored.place) {
        return Ok(None);
    }
    let overrides = kernel::combined(own, &said);
    let analysis = Analysis::new(program, function, &overrides, true).map_err(|failure| authored.blame(failure))?;
    let scenes = Subject::new(program, &analysis, &diagram::Focus::of(&overrides))
        .and_then(|subject| subject.scenes(own.view, false));
    Ok(scenes.map_err(|failure| authored.blame(failure))?.pop().map(|scene| (function, scene.reworded(own))))
}

/// For each kernel, the views that a `cudoc` block or `cudoc.toml` names.
pub fn asked_views(model: &Model, config: &Config) -> BTreeMap<ItemId, Vec<View>> {
    let guides: Vec<Doc> = model.sources.guides.iter().map(|guide| crate::comment::guide(&guide.text)).collect();
    let of_items = model.index.ids().filter_map(|id| Some((model.doc(id)?, Some(id))));
    let docs = of_items.chain(guides.iter().map(|doc| (doc, None)));
    let in_blocks = docs.flat_map(|(doc, owner)| {
        doc.blocks.iter().filter_map(move |block| {
            let asked = Authored::from_block(block, "").ok()?.overrides;
            let named = asked.name.as_ref().map(|name| model.pick(name, asked.file.as_deref(), false).ok());
            Some((named.unwrap_or(owner)?, asked.view?))
        })
    });
    let in_config = config.kernels.iter().flat_map(|(name, asked)| {
        let kernels = model.functions_named(name, asked.file.as_deref());
        kernels.into_iter().filter_map(|kernel| Some((kernel, asked.view?)))
    });
    let mut all = BTreeMap::<ItemId, Vec<View>>::new();
    for (kernel, view) in in_blocks.chain(in_config) {
        let views = all.entry(kernel).or_default();
        views.extend((!views.contains(&view)).then_some(view));
    }
    all
}

pub fn unknown_name(model: &Model, name: &str) -> Failure {
    let near = crate::config::nearest(name, model.function_ids.iter().map(|&id| model.decl(id).bare().as_str()));
    let hint = near
        .map_or("take the link away if it is to nothing in this tree".into(), |near| format!("did you mean `{near}`?"));
    Failure::new(format!("nothing is called `{name}`"), hint)
}

/// The page of a kernel stands without the lead figure that was asked for. The strongest who asked is blamed.
pub fn wrong_lead(said: &[Authored], failure: Failure) -> Option<Diagnostic> {
    let asker = said.iter().rfind(|said| said.overrides.sets_figure())?;
    let lint = if asker.place.0 == "cudoc.toml" { Lint::WrongSetting } else { Lint::StaleBlock };
    Some(Diagnostic { lint, ..asker.blame(failure) })
}

/// What a build would say of the lead figure and the stages that a kernel's author asks for.
fn check_lead<'a>(program: &'a Program<'a>, config: &Config, id: ItemId) -> Vec<Diagnostic> {
    let (said, mut found) = (kernel::authored(program.model, config, id).unwrap_or_default(), Vec::new());
    let lead = kernel::lead_figure(&Overrides::default(), &said);
    if lead.sets_figure() {
        let analysis = kernel::analyse(program, config, id, true, &mut found);
        found.retain(|fault| fault.lint == Lint::StaleBlock);
        let subject = Subject::new(program, &analysis, &diagram::Focus::of(&lead));
        let failure = subject.and_then(|subject| subject.scenes(lead.view, false)).err();
        found.extend(failure.and_then(|failure| wrong_lead(&said, failure)));
    }
    found
}

/// Broken links in all comments and guides; and `with_blocks`, the figures that they and the settings ask for.
pub fn check_docs<'a>(program: &'a Program<'a>, config: &Config, with_blocks: bool) -> Vec<Diagnostic> {
    let model = program.model;
    let guides: Vec<(Doc, &str)> =
        model.sources.guides.iter().map(|guide| (crate::comment::guide(&guide.text), guide.path.as_str())).collect();
    let of_items = model.index.ids().filter_map(|id| Some((model.doc(id)?, None, Some(id))));
    let mut found = super::markdown::dead_anchors(model.sources);
    found.extend(model.kernels().filter(|_| with_blocks).flat_map(|id| check_lead(program, config, id)));
    for (doc, path, owner) in of_items.chain(guides.iter().map(|(doc, path)| (doc, Some(*path), None))) {
        let path_of = |file| path.unwrap_or_else(|| &model.sources.file(file).path);
        let is_param =
            |name: &str| owner.is_some_and(|owner| model.decl(owner).params().iter().any(|param| param.name == name));
        let is_known = |name: &str| {
            resolve(model, name, owner).is_some()
                || is_param(name)
                || super::markdown::page_of_section(model, name).is_some()
                || Library::of(name).is_some()
                || Builtin::named(name).is_some()
        };
        for (name, file, line) in doc.links.iter().filter(|link| !is_known(&link.0)) {
            let Failure { message, hint, .. } = unknown_name(model, name);
            found.push(Diagnostic::new(Lint::BrokenLink, path_of(*file), *line, message, hint));
        }
        found.extend(
            doc.blocks
                .iter()
                .filter(|_| with_blocks)
                .filter_map(|block| figure(program, config, block, path_of(block.file), owner).err()),
        );
    }
    found
}

/// How likely an item is to be meant by a name that is not in scope, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    is_defined_function: bool,
    shared_folders: usize,
    order: Reverse<ItemId>,
}
