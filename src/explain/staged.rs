//! What each stage reads and writes, and how its threads work together.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::excerpt::Excerpt;
use super::program::{Place, Program};
use super::stages::{self, Cutter};
use super::{Role, Stage, dataflow, outputs, roles};
use crate::english::listed;
use crate::example::Example;
use crate::machine::ir::Code;
use crate::machine::{MOST_SHARED_BYTES, Op, Order, Space, Status, Step, StepKind, Trace};
use crate::model::{ItemId, Model, Signal};
use crate::shape::layout::Piece;
use crate::source::Span;

/// An access to an array, in any branch.
#[derive(Clone)]
struct Access {
    array: usize,
    place: Place,
    is_load: bool,
    /// Its site in the trace, if it has one.
    site: Option<usize>,
}

fn accesses(program: Option<&Program>, trace: &Trace) -> Vec<Access> {
    let mut all = Vec::new();
    for (at, site) in trace.sites.iter().enumerate() {
        let place = [site.span, site.in_kernel].into();
        all.push(Access { array: site.array, place, is_load: site.op == Op::Read, site: Some(at) });
    }
    let lifted = program.into_iter().flat_map(Program::accesses);
    // An unrolled loop makes the same ones again and again.
    let mut seen = FxHashSet::default();
    let lifted = lifted.filter(|own| seen.insert((own.array, own.place.clone(), own.is_load)));
    all.extend(lifted.map(|own| Access { array: own.array, place: own.place, is_load: own.is_load, site: None }));
    all
}

/// A trace knows only the two ends of the calls that lead to an access. This finds the link in `function`, where the
/// lifted program has it or only one call can be meant, and leaves out a load that has none.
fn placed_in(model: &Model, function: ItemId, trace: &Trace, accesses: &[Access]) -> Vec<Access> {
    let (whole, calls) = (model.decl(function).span, model.calls_from(function));
    let is_placed = |access: &Access| access.place.iter().any(|&span| whole.contains(span));
    let placed = |access: &Access| {
        let is_twin = |other: &Access| {
            (other.array, other.is_load) == (access.array, access.is_load)
                && is_placed(other)
                && access
                    .place
                    .iter()
                    .all(|own| other.place.iter().any(|span| span.contains(*own) || own.contains(*span)))
        };
        if is_placed(access) {
            return Some(access.clone());
        } else if accesses.iter().any(is_twin) {
            return None;
        }
        let has_it = |id: &ItemId| access.place.iter().any(|&span| model.decl(*id).span.contains(span));
        let mut leading: Vec<Span> = calls
            .iter()
            .filter(|call| model.reached_from(call.to).iter().any(has_it))
            .map(|call| call.expr.map_or(call.span, |expr| expr.span))
            .collect();
        leading.dedup();
        if leading.len() > 1 {
            let name = trace.arrays[access.array].name.as_str().into();
            leading.retain(|&span| {
                calls.iter().any(|call| call.expr.is_some_and(|expr| expr.span == span && expr.names().contains(&name)))
            });
        }
        match leading[..] {
            [only] => Some(Access { place: access.place.iter().copied().chain([only]).collect(), ..access.clone() }),
            _ => (!access.is_load).then(|| access.clone()),
        }
    };
    accesses.iter().filter_map(placed).collect()
}

fn spans(accesses: &[Access], wanted: impl Fn(&Access) -> bool) -> Vec<Span> {
    let all = accesses.iter().filter(|own| wanted(own)).flat_map(|own| own.place.iter().copied());
    all.collect::<BTreeSet<Span>>().into_iter().collect()
}

/// Returns the function that they are of, and their roles. `program` has the accesses that the example does not get to.
pub fn stages(
    model: &Model,
    kernel: ItemId,
    example: &Example,
    program: Option<&Program>,
    code: &Code,
) -> (ItemId, Vec<Stage>, Vec<Role>) {
    let (trace, accesses) = (&example.trace, &accesses(program, &example.trace));
    let (function, ruled_out) = stages::worker(model, kernel, &spans(accesses, |_| true));
    let dead = &[code.dead_branches(), ruled_out].concat();
    let accesses = &placed_in(model, function, trace, accesses);
    let mut work = spans(accesses, |_| true);
    work.extend(trace.reasons.iter().map(|reason| reason.span));
    let stores = &spans(accesses, |own| !own.is_load);
    let outputs = &outputs::of_library_calls(code);
    let cutter = Cutter::new(model, function, trace, &work, stores, outputs, dead);
    let cuts = cutter.cuts();
    let results = &spans(accesses, |own| !own.is_load && trace.arrays[own.array].space != Space::Shared);
    let loads = &spans(accesses, |own| own.is_load);
    let collective = |step: &Step| match step.kind {
        StepKind::Collective { in_kernel, .. } => Some(in_kernel),
        StepKind::Order(_, Order::Signal { signal, in_kernel, .. }) if signal != Signal::Init => Some(in_kernel),
        _ => None,
    };
    let collectives: BTreeSet<Span> = trace.steps.iter().filter_map(collective).collect();
    let handovers = &[stores, &Vec::from_iter(collectives)[..]].concat();
    let variables = dataflow::variables(&cutter, &cuts, loads);
    // What a loop's or a branch's head reads goes to the first stage inside.
    let stage_of = |access: &Access| {
        let first = |test: &dyn Fn(&stages::Cut, Span) -> bool| {
            access.place.iter().rev().find_map(|&span| cuts.iter().position(|cut| test(cut, span)))
        };
        let in_head = || first(&|cut, span| cut.frames.iter().any(|frame| frame.has_in_head(span)));
        first(&|cut, span| cut.holds(span)).or_else(in_head).or((cuts.len() == 1).then_some(0))
    };
    let (mut stage_of_site, mut in_stage) = (vec![None; trace.sites.len()], vec![Vec::new(); cuts.len()]);
    for (access, at) in accesses.iter().filter_map(|access| Some((access, stage_of(access)?))) {
        access.site.into_iter().for_each(|site| stage_of_site[site] = Some(at));
        in_stage[at].push(access);
    }
    let crossing = crossing_sites(trace, &stage_of_site);
    // What stands for wherever a pointer of unknown origin leads is no array of the source.
    let is_guessed = |access: &Access| {
        let array = &trace.arrays[access.array];
        array.name.starts_with('*') && array.scalar.is_none()
    };
    // By its name alone, shared memory would be taken for the parameter that it shadows.
    let is_shadowing = |access: &Access| {
        let own = &trace.arrays[access.array];
        own.space == Space::Shared
            && trace.arrays.iter().any(|other| other.name == own.name && other.space != own.space)
    };
    let mut named = Vec::new();
    model
        .decl(function)
        .body()
        .into_iter()
        .for_each(|body| body.walk(&mut |expr| named.extend(expr.path().and_then(crate::syntax::Path::bare))));
    let is_scratch = |access: &Access| {
        let is_shared = trace.arrays[access.array].space == Space::Shared;
        // Without the whole trace, what only helpers touch is not known to outlast their calls.
        let is_helpers = || {
            !access.place.first().is_some_and(|&span| model.decl(function).span.contains(span))
                && !named.contains(&trace.arrays[access.array].name.as_str().into())
        };
        is_shared
            && crossing.as_ref().zip(access.site).map_or_else(is_helpers, |(crossing, site)| !crossing.contains(&site))
    };
    let in_shared = accesses.iter().filter(|own| trace.arrays[own.array].space == Space::Shared);
    let shared_names: FxHashSet<String> = in_shared.map(|own| name_of(example, own)).collect();
    let stage = |(at, (cut, variables)): (usize, (&stages::Cut, dataflow::Variables))| {
        let names = |is_load: bool, variables: &[ustr::Ustr]| {
            let mut names = Vec::new();
            let arrays = (in_stage[at].iter())
                .filter(|own| own.is_load == is_load && !is_scratch(own) && !is_guessed(own) && !is_shadowing(own))
                .map(|own| name_of(example, own));
            for name in variables.iter().map(|name| name.to_string()).chain(arrays) {
                names.extend((!names.contains(&name)).then_some(name));
            }
            names
        };
        let (reads, writes) = (names(true, &variables.reads), names(false, &variables.writes));
        let has_scratch = in_stage[at].iter().any(|own| own.is_load && is_scratch(own));
        // A stage is called after its results; or else after what it makes anew.
        let is_result =
            |name: &&String| !shared_names.contains(*name) && trace.arrays.iter().any(|array| array.name == **name);
        let kinds: [&dyn Fn(&&String) -> bool; 3] = [&is_result, &|name| !reads.contains(name), &|_| true];
        let made = kinds
            .into_iter()
            .map(|kind| heading(&writes.iter().filter(kind).collect::<Vec<_>>()))
            .find(|made| !made.is_empty());
        let called = || {
            let calls = model
                .calls_from(function)
                .into_iter()
                .filter(|call| call.aside.is_none() && cut.span().contains(call.span));
            calls
                .map(|call| model.decl(call.to))
                .rfind(|callee| !model.sources.file(callee.span.file).outside)
                .map(|callee| callee.bare().to_string())
        };
        let (is_titled, span) = (cut.comment.is_some(), cut.span());
        let title = cut
            .comment
            .clone()
            .or(made)
            .or_else(called)
            .or_else(|| variables.assigned.last().map(|name| name.to_string()))
            .unwrap_or_else(|| format!("Line {}", model.sources.line(span)));
        Stage {
            title,
            is_titled,
            span,
            frames: cut.frames.clone(),
            reads,
            writes,
            statements: Excerpt { cutter: &cutter, results, stores: handovers, loads, variables: &variables }.of(cut),
            means: means(model, function, trace, span, has_scratch),
            formulas: Vec::new(),
            ends_in_barrier: cut.ends_in_barrier,
            role: None,
        }
    };
    let mut stages: Vec<Stage> = cuts.iter().zip(variables).enumerate().map(stage).collect();
    let roles = roles::assign(trace, &mut stages, &stage_of_site);
    if stages.iter().any(|stage| !stage.writes.is_empty()) {
        stages.retain(|stage| {
            !stage.reads.is_empty()
                || !stage.writes.is_empty()
                || !stage.means.is_empty()
                || !stage.frames.is_empty() && !stage.statements.is_empty()
                || trace.reasons.iter().any(|reason| stage.span.contains(reason.span))
        });
    }
    (cutter.function, stages, roles)
}

/// Some names, or the first of them where all are too long for a title.
fn heading(names: &[&String]) -> String {
    const LONGEST: usize = 60;
    match (listed(names.iter().copied()), names) {
        (all, [first, others @ ..]) if all.len() > LONGEST && !others.is_empty() => {
            format!("{first} and {} more", others.len())
        }
        (all, _) => all,
    }
}

/// An array, or the piece of it that the kernel has carved out.
fn name_of(example: &Example, access: &Access) -> String {
    let is_own = |form: &usize| Some(example.outline.forms[*form].site) == access.site;
    let piece = example.layouts[access.array].pieces.iter().find(|piece| piece.layout.forms.iter().any(is_own));
    // A piece whose start varies is not told apart from the one before it, so the access has to go through the name.
    let (trace, first) = (&example.trace, || example.trace.accesses().find(|own| Some(own.2.site) == access.site));
    let is_named = |piece: &&Piece| {
        first().is_some_and(|(_, _, access)| {
            trace.sites[access.site].text.split('[').next() == Some(&piece.name)
                || trace.terms.variables_in(vec![access.address]).contains(&piece.name)
        })
    };
    piece.filter(is_named).map_or_else(|| trace.arrays[access.array].name.clone(), |piece| piece.name.to_string())
}

/// The sites in shared memory through which a value passes from one stage to another in the first block. There are none
/// unless the trace has all accesses.
fn crossing_sites(trace: &Trace, stages: &[Option<usize>]) -> Option<FxHashSet<usize>> {
    const WORD: usize = 4;
    (trace.status <= Status::DataDependent && trace.abridged.is_empty()).then_some(())?;
    // For each memory, the site that last wrote each word.
    let (mut writers, mut crossing) = (vec![Vec::new(); trace.arrays.len()], FxHashSet::default());
    for (_, step, access) in trace.accesses().take_while(|(_, step, _)| step.block == 0) {
        let (site, array) = (&trace.sites[access.site], &trace.arrays[trace.sites[access.site].array]);
        let memory = crate::hazards::memory_of(trace, site.array);
        if array.space != Space::Shared {
            continue;
        }
        let (_, last) = access.bounds(trace.threads(step))?;
        let (writers, mut latest) = (&mut writers[memory], None);
        let end = (last + i64::from(access.size)).clamp(0, MOST_SHARED_BYTES as i64) as usize;
        writers.resize(writers.len().max(end.div_ceil(WORD)), None);
        for start in trace.threads(step).iter().filter_map(|thread| usize::try_from(access.offset(thread)?).ok()) {
            let words = start / WORD..(start + access.size as usize).div_ceil(WORD);
            for word in writers.get_mut(words).unwrap_or_default() {
                let writer = match site.op {
                    Op::Read => *word,
                    op => word.replace(access.site).filter(|_| op == Op::Atomic),
                };
                if let Some(writer) =
                    writer.filter(|&writer| latest != Some(writer) && stages[writer] != stages[access.site])
                {
                    crossing.extend([writer, access.site]);
                    latest = Some(writer);
                }
            }
        }
    }
    Some(crossing)
}

fn means(model: &Model, function: ItemId, trace: &Trace, stage: Span, has_scratch: bool) -> Vec<&'static str> {
    let calls = model.calls_from(function).into_iter().filter(|call| call.aside.is_none() && stage.contains(call.span));
    let mut code: Vec<Span> =
        calls.flat_map(|call| model.reached_from(call.to)).map(|id| model.decl(id).span).collect();
    code.push(stage);
    let shuffles: FxHashSet<Span> = (trace.steps.iter())
        .filter_map(|step| if let StepKind::Exchange { span, .. } = step.kind { Some(span) } else { None })
        .collect();
    let shuffles = shuffles.into_iter().any(|span| code.iter().any(|whole| whole.contains(span)));
    let atomics = trace.sites.iter().any(|site| site.op == Op::Atomic && site.is_within(stage));
    let all = [(shuffles, "shuffles"), (has_scratch, "shared memory"), (atomics, "atomics")];
    all.into_iter().filter(|own| own.0).map(|own| own.1).collect()
}
