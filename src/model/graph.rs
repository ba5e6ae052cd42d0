//! Builds the call graph: each function as it is written, then again for the template arguments that it is given.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

use super::launch::Shape;
use super::resolve::{CallSite, Class, Inferred, Instance, Lookups, MOST_CANDIDATES, Resolved, resolve};
use super::survey::Survey;
use super::typing::Bound;
use super::{Call, Index, ItemId, Launch, Library, Route, Side, Unresolved, registry, side};
use crate::config::Lint;
use crate::source::{Diagnostic, FileId, Span, contain_panic};
use crate::syntax::{DeclKind, ExprKind};

/// How many sets of template arguments one function is resolved for.
const MOST_INSTANCES: usize = 64;
const DEEPEST_INSTANCE: usize = 12;
/// How many edges the ambiguous calls of one name may give in all. They grow as the calls times the meanings.
const MOST_GUESSES: usize = 64_000;
/// Costly bodies stand together, so a core takes no more than this many at a time.
const LONGEST_BATCH: usize = 64;
const FEWEST_BATCHES: usize = 32;

const LEAVE_OUT: &str = "leave the file that has them out with `exclude`";

#[derive(Default)]
pub(super) struct Edges<'a> {
    pub calls: Vec<Call<'a>>,
    pub launches: Vec<Launch>,
    pub routes: Vec<Route<'a>>,
    pub unresolved: Vec<Unresolved<'a>>,
    pub references: Vec<(ItemId, Span, ItemId)>,
    pub leaves: FxHashMap<ItemId, BTreeSet<(Library, &'static str)>>,
    pub python_names: FxHashMap<ItemId, BTreeSet<String>>,
}

/// A function, and the survey of its body once a launch has needed that.
type Caller<'s, 'a> = (ItemId, &'s OnceCell<Survey<'a>>);
/// A function's passes. The first knows no template arguments.
type Passes<'p, 'a> = BTreeMap<ItemId, Vec<&'p Resolved<'a>>>;
/// Those first passes.
type Written<'p, 'a> = BTreeMap<ItemId, &'p Resolved<'a>>;

pub(super) fn edges<'a>(index: &Index<'a>, diagnostics: &mut Vec<Diagnostic>) -> Edges<'a> {
    let instances: Vec<Instance> = written(index);
    let first = resolve_wave(index, &instances, diagnostics);
    let written: Written = instances.iter().map(|instance| instance.function).zip(&first).collect();
    // The search for routes mostly takes one core, and the other edges do not depend on it.
    let (mut routes, edges) = rayon::join(
        || registry::routes(index, &written),
        || direct_edges(index, &written, &resolve_instances(index, &first, diagnostics), diagnostics),
    );
    first.into_par_iter().for_each(drop);
    routes.sort_by_key(|route| route.from);
    let calls = with_routes(edges.calls, routes.iter().filter(|route| index.decl(route.from).function().is_some()));
    let is_inside = |id: ItemId| !index.sources.file(index.file(id)).outside;
    routes.iter_mut().for_each(|route| route.targets.retain(|&target| is_inside(target)));
    Edges { calls, routes, ..edges }
}

/// Puts the edges of each route among those of its caller. Both are in the order of their callers.
fn with_routes<'r, 'a: 'r>(direct: Vec<Call<'a>>, routes: impl Iterator<Item = &'r Route<'a>>) -> Vec<Call<'a>> {
    let (mut all, mut direct) = (Vec::with_capacity(direct.len()), direct.into_iter().peekable());
    for route in routes {
        let (from, span) = (route.from, route.call.span);
        all.extend(std::iter::from_fn(|| direct.next_if(|call| call.from <= from)));
        // The arguments of a call of a relay are not those of the target.
        let expr = Some(route.call).filter(|_| route.relays.is_empty());
        let later = all.iter().rev().take_while(|call| call.from == from && call.span.start > span.end).count();
        let calls =
            route.targets.iter().map(|&to| Call { from, to, span, expr, launch: None, certain: false, aside: None });
        let position = all.len() - later;
        all.splice(position..position, calls);
    }
    all.extend(direct);
    all
}

/// All but the routes.
fn direct_edges<'a>(
    index: &Index<'a>,
    written: &Written<'_, 'a>,
    instances: &[(ItemId, Resolved<'a>)],
    diagnostics: &mut Vec<Diagnostic>,
) -> Edges<'a> {
    let mut passes: Passes = written.iter().map(|(&function, &pass)| (function, vec![pass])).collect();
    instances.iter().for_each(|(function, pass)| passes.entry(*function).or_default().push(pass));
    let wrappers = wrappers(index, written);
    diagnostics.extend(too_wide(index, &passes));
    let sites: Vec<Vec<&CallSite>> = passes.par_iter().map(|(_, passes)| best_sites(passes)).collect();
    let (mut edges, hopeless) = (Edges::default(), too_ambiguous(index, &sites, diagnostics));
    for ((&from, passes), sites) in passes.iter().zip(sites) {
        if index.decl(from).function().is_some() {
            let survey = OnceCell::new();
            for site in
                sites.into_iter().filter(|site| guessed(index, site).is_none_or(|name| !hopeless.contains(&name)))
            {
                edges.add(index, (from, &survey), site, &wrappers);
            }
            if !passes[0].unresolved.is_empty() && matches!(side(index, from), Side::Host | Side::HostDevice) {
                edges.unresolved.extend(&passes[0].unresolved);
            }
            let leaves = passes.iter().flat_map(|pass| &pass.leaves).map(|(library, name)| (*library, name.as_str()));
            edges.leaves.insert(from, leaves.collect());
        }
        for (function, name) in &passes[0].bindings {
            edges.python_names.entry(*function).or_default().insert(name.clone());
        }
        let references = passes[0].references.iter().chain(&passes[0].template_functions);
        edges.references.extend(references.map(|&(span, to)| (from, span, to)));
    }
    edges
}

/// All that is resolved as it is written, with no template arguments.
fn written(index: &Index) -> Vec<Instance> {
    let has_code = |&id: &ItemId| match &index.decl(id).kind {
        DeclKind::Variable(_) | DeclKind::Alias(_) => true,
        DeclKind::Function(function) if function.body.is_some() => true,
        // These only name types, which matters only where they are shown.
        DeclKind::Function(_) | DeclKind::Record(_) => !index.sources.file(index.file(id)).outside,
        _ => false,
    };
    let written = index.ids().filter(has_code).filter(|&id| index.file(id) != FileId::PRELUDE);
    written
        .map(|function| Instance { function, bindings: Default::default(), unit: index.context(function).unit })
        .collect()
}

fn resolve_wave<'a>(index: &Index<'a>, wave: &[Instance], diagnostics: &mut Vec<Diagnostic>) -> Vec<Resolved<'a>> {
    let resolve_batch = |batch: &[Instance]| {
        let lookups = Lookups::default();
        let pass = |instance: &Instance| {
            contain_panic(index.sources, index.decl(instance.function).span, || resolve(index, instance, &lookups))
        };
        batch.iter().map(pass).collect::<Vec<_>>()
    };
    let batch = (wave.len() / FEWEST_BATCHES).clamp(1, LONGEST_BATCH);
    let results: Vec<_> = wave.par_chunks(batch).with_max_len(1).map(resolve_batch).collect();
    results
        .into_iter()
        .flatten()
        .map(|result| result.map_err(|fault| diagnostics.push(fault)).unwrap_or_default())
        .collect()
}

/// The instances of templates that the `written` code calls, then those that they call, and so on.
fn resolve_instances<'a>(
    index: &Index<'a>,
    written: &[Resolved<'a>],
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<(ItemId, Resolved<'a>)> {
    let (mut all, mut seen) = (Vec::new(), FxHashMap::<ItemId, Vec<_>>::default());
    let mut new_instances = |passes: &[Resolved]| {
        let callees = passes.iter().flat_map(|pass| &pass.calls).flat_map(|site| &site.callees);
        let is_new = |callee: &&Instance| {
            let known = seen.entry(callee.function).or_default();
            if known.len() >= MOST_INSTANCES || known.iter().any(|(_, other)| *other == callee.bindings) {
                return false;
            }
            // Numbers seldom decide what is called, so two sets of them stand for all.
            let is_number = |entry: &&(_, Bound<_>)| matches!(entry.1, Bound::Value(_, Inferred::Scalar(_)));
            let key: Vec<_> = callee.bindings.iter().filter(|entry| !is_number(entry)).cloned().collect();
            let is_new = known.iter().filter(|(other, _)| *other == key).count() < 2;
            known.extend(is_new.then(|| (key, callee.bindings.clone())));
            is_new
        };
        let instances = callees.map(|(callee, _)| callee).filter(|callee| !callee.bindings.is_empty());
        instances.filter(is_new).cloned().collect::<Vec<Instance>>()
    };
    let mut wave = new_instances(written);
    for _ in 1..DEEPEST_INSTANCE {
        let passes = resolve_wave(index, &wave, diagnostics);
        let resolved = std::mem::replace(&mut wave, new_instances(&passes));
        all.extend(resolved.iter().map(|instance| instance.function).zip(passes));
    }
    all
}

/// A warning at the first call of each name that has too many meanings.
fn too_wide(index: &Index, passes: &Passes) -> Vec<Diagnostic> {
    let (calls, mut told) = (passes.values().flatten().flat_map(|pass| &pass.too_wide), FxHashSet::default());
    let warning = |&(span, name): &(Span, _)| {
        let message =
            format!("`{name}` has over {MOST_CANDIDATES} meanings, which is the limit, so its uses are not resolved");
        Diagnostic::at(Lint::TooManyMeanings, index.sources, span, message, LEAVE_OUT)
    };
    calls.filter(|(span, name)| !index.sources.file(span.file).outside && told.insert(*name)).map(warning).collect()
}

/// The name that a call is of, if it may mean several functions.
fn guessed(index: &Index, site: &CallSite) -> Option<Ustr> {
    let (second, _) = site.callees.get(1).filter(|_| !site.certain)?;
    Some(index.decl(second.function).bare())
}

/// The names that go over [`MOST_GUESSES`], each with a warning at its first ambiguous call.
fn too_ambiguous(index: &Index, sites: &[Vec<&CallSite>], diagnostics: &mut Vec<Diagnostic>) -> FxHashSet<Ustr> {
    let (mut counts, mut over) = (FxHashMap::<Ustr, (Span, usize)>::default(), FxHashSet::default());
    // A place counts once, however many instances of its function have it.
    let places = sites.iter().flat_map(|sites| sites.chunk_by(|a, b| a.span == b.span).map(|same| same[0]));
    for site in places {
        let Some(name) = guessed(index, site) else { continue };
        let (first, count) = counts.entry(name).or_insert((site.span, 0));
        *count += site.callees.len();
        if *count > MOST_GUESSES && over.insert(name) {
            let message = format!(
                "the ambiguous calls of `{name}` have over {MOST_GUESSES} edges, which is the limit, so they are left out"
            );
            diagnostics.push(Diagnostic::at(Lint::TooManyMeanings, index.sources, *first, message, LEAVE_OUT));
        }
    }
    over
}

/// For each place in a function, what its instances are sure of; failing that, all that they think possible.
fn best_sites<'p, 'a>(passes: &[&'p Resolved<'a>]) -> Vec<&'p CallSite<'a>> {
    let mut by_place: BTreeMap<_, Vec<&CallSite>> = BTreeMap::new();
    for site in passes.iter().flat_map(|pass| &pass.calls) {
        by_place.entry((site.span.start, site.ordinal, site.is_launch)).or_default().push(site);
    }
    for sites in by_place.values_mut() {
        // One macro may hold many calls, which all have its place.
        let expr = |site: &CallSite| site.expr.map(std::ptr::from_ref);
        let is_settled = |site: &&&CallSite| site.certain && !site.callees.is_empty();
        let settled: FxHashSet<_> = sites.iter().filter(is_settled).map(|site| expr(site)).collect();
        sites.retain(|site| site.certain || !settled.contains(&expr(site)));
    }
    by_place.into_values().flatten().collect()
}

/// The functions that launch one of their parameters, directly or through another such, and how they do it.
fn wrappers(index: &Index, written: &Written) -> FxHashMap<(ItemId, usize), Shape> {
    let sites = || written.iter().flat_map(|(&from, pass)| pass.calls.iter().map(move |site| (from, site)));
    let mut wrappers = FxHashMap::default();
    for (from, site) in sites() {
        if let (Some(position), Some(expr)) = (site.launched_param, site.expr) {
            let shape = Shape::of(expr, index.decl(from));
            if shape.config[0].is_some() || !wrappers.contains_key(&(from, position)) {
                wrappers.insert((from, position), shape);
            }
        }
    }
    loop {
        let before = wrappers.len();
        for (from, site) in sites() {
            for (passed, shape) in wrapped(index, site, &wrappers) {
                if let Some(Class::Parameter(position)) = passed.class() {
                    wrappers.entry((from, *position)).or_insert(shape);
                }
            }
        }
        if wrappers.len() == before {
            return wrappers;
        }
    }
}

/// The arguments of a call that its callee launches.
fn wrapped<'s>(
    index: &Index,
    site: &'s CallSite,
    wrappers: &FxHashMap<(ItemId, usize), Shape>,
) -> Vec<(&'s Inferred, Shape)> {
    let Some(ExprKind::Call(_, args)) = site.expr.map(|expr| &expr.kind) else { return Vec::new() };
    let through = |(position, passed): &'s (usize, Inferred)| {
        let (callee, shape) =
            site.callees.iter().find_map(|(callee, _)| Some((callee, wrappers.get(&(callee.function, *position))?)))?;
        Some((passed, shape.through(index.decl(callee.function), args)))
    };
    site.passed.iter().filter_map(through).collect()
}

impl<'a> Edges<'a> {
    fn add(
        &mut self,
        index: &Index<'a>,
        caller @ (from, _): Caller<'_, 'a>,
        site: &CallSite<'a>,
        wrappers: &FxHashMap<(ItemId, usize), Shape>,
    ) {
        // Inside a wrapper, what is launched belongs to the wrapper's caller.
        let target = site.expr.filter(|_| site.is_launch).map(|expr| Shape::of(expr, index.decl(from)));
        let launches_param = target
            .as_ref()
            .and_then(|shape| shape.target.as_ref()?.peeled().path()?.bare())
            .is_some_and(|name| index.decl(from).params().iter().any(|param| param.name == name));
        for (callee, written) in site.callees.iter().filter(|_| !launches_param) {
            // One edge stands for all the instances of a kernel that a pointer may lead to.
            let mut instances = site.callees.iter().filter(|(other, _)| other.function == callee.function);
            let written =
                if site.is_launch && instances.all(|(_, other)| other == written) { written.as_str() } else { "" };
            self.add_one(index, caller, site, callee.function, target.clone().map(|shape| (shape, written)));
        }
        for (passed, shape) in wrapped(index, site, wrappers) {
            let Some(kernels) = passed.functions() else { continue };
            let params = index.decl(from).params();
            if shape
                .target
                .as_ref()
                .and_then(|target| target.path()?.bare())
                .is_some_and(|name| params.iter().any(|param| param.name == name))
            {
                continue;
            }
            for (kernel, _, written) in kernels.iter() {
                for kernel in index.definitions(*kernel, index.context(from).unit) {
                    self.add_one(index, caller, site, kernel, Some((shape.clone(), written)));
                }
            }
        }
    }

    fn add_one(
        &mut self,
        index: &Index<'a>,
        (from, survey): Caller<'_, 'a>,
        site: &CallSite<'a>,
        to: ItemId,
        launch: Option<(Shape, &str)>,
    ) {
        let is_launch = launch.is_some();
        let same_place = self.calls.iter().rev().take_while(|call| call.from == from && call.span == site.span);
        let same_expr = |call: &&Call| call.expr.map(std::ptr::from_ref) == site.expr.map(std::ptr::from_ref);
        if same_place.take(MOST_CANDIDATES).filter(same_expr).any(|call| call.to == to)
            || index.sources.file(index.file(to)).outside
        {
            return;
        }
        let launch = launch.zip(site.expr).map(|((shape, written), expr)| {
            let body = survey.get_or_init(|| Survey::of(index.decl(from)));
            self.launches.push(shape.launch(index, (from, body), to, expr, written));
            self.launches.len() - 1
        });
        if is_launch == launch.is_some() {
            self.calls.push(Call {
                from,
                to,
                span: site.span,
                expr: site.expr,
                launch,
                certain: site.certain,
                aside: site.aside,
            });
        }
    }
}
