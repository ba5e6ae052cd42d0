//! Says where each value of an example came from, and which of them matter.

use super::choose::Chosen;
use super::grounds::Reading;
use super::launcher::inputs_in;
use super::plan::Plan;
use super::scenario::Given;
use super::trial::Trial;
use super::{Choice, Example, Source, sizes};
use crate::config::Overrides;
use crate::english::listed;
use crate::example::Purpose;
use crate::machine::run::{Condition, Role, arith};
use crate::machine::{Reason, Space, Status, Trace, UNKNOWN, term};
use crate::model::{ItemId, Model};
use crate::shape::symbolic::{Atom, Kind, Sum};
use crate::source::Span;
use crate::syntax::{Scalar, StmtKind};

pub fn describe(plan: &Plan, overrides: &Overrides, purpose: Purpose, mut chosen: Chosen) -> Example {
    let mut choices = plan.template.clone();
    let reading = Reading::at(plan, chosen.trial.launch.inputs.clone(), chosen.scenario.forced());
    choices.extend(values(plan, &chosen, &reading));
    choices.extend(plan.absent.iter().map(|&(array, source)| Choice {
        name: plan.lowerer.code.arrays[array].name.clone(),
        value: "nullptr".into(),
        source,
        matters: true,
    }));
    choices.extend(overrides.contents.iter().map(|(name, values)| Choice {
        name: name.clone(),
        value: format!("[{values}]"),
        source: Source::Author,
        matters: true,
    }));
    let [grid_source, block_source] = [0, 1].map(|which| {
        let axes = chosen.scenario.dims[which].iter().zip(chosen.scenario.given[which]).enumerate();
        let sources = axes.map(|(axis, (extent, given))| match given {
            Given::Launcher if chosen.trial.launch.dims[which].0[axis] as i64 >= extent.literal().unwrap_or(0) => {
                source_of(plan, &chosen, extent)
            }
            Given::Author => Source::Author,
            _ => Source::Assumed,
        });
        sources.max().unwrap_or(Source::Assumed)
    });
    let unreached = unreached(plan, &chosen);
    let options = options(&chosen.trial, &choices, &unreached);
    let behind_grid = sizes::name_sizes(plan, &mut chosen);
    let lengths = sizes::lengths(plan, &chosen, &reading);
    let summary = sizes::summary(&chosen, &choices, purpose == Purpose::Sample);
    let Chosen { trial, refused, .. } = chosen;
    let grounds = reading.grounds(&trial.trace, &choices, &trial.launch.numbers);
    let mut trace = trial.trace;
    if trace.status == Status::Exact && !overrides.contents.is_empty() {
        trace.status = Status::DataDependent;
    }
    trace.reasons.extend(left_out(&trace));
    Example {
        trace,
        grid_source,
        block_source,
        choices,
        instance: plan.template.iter().filter(|choice| choice.matters).cloned().collect(),
        summary,
        options,
        dynamic_shared_bytes: trial.launch.shared_bytes,
        unreached,
        reached: trial.feedback.reached,
        preconditions: Vec::new(),
        lengths,
        unmet: refused.into_iter().filter_map(|tier| tier.unmet()).collect(),
        grounds,
        outline: trial.outline,
        layouts: trial.layouts,
        behind_grid,
    }
}

/// A value is the source's only if all that it is computed from is.
fn source_of(plan: &Plan, chosen: &Chosen, sum: &Sum) -> Source {
    let is_authored = |input: usize| {
        let mut authored = chosen.scenario.authored.iter();
        !plan.cells.iter().any(|cell| cell.1 == input) && authored.any(|own| inputs_in(own.sum()) == [input])
    };
    let forced = chosen.scenario.forced();
    let source = |input: usize| {
        let atom = Atom::new(Kind::Input(input));
        let mut variables = chosen.scenario.free.iter().zip(&chosen.network.variables);
        match variables.any(|(free, now)| free.atom == atom && free.source == Some(now.value))
            || forced.contains(&input)
            || plan.inputs.get(&input).is_some_and(|known| known.is_pinned)
        {
            true => Source::Code,
            false if is_authored(input) => Source::Author,
            false => Source::Assumed,
        }
    };
    inputs_in(sum).into_iter().map(source).max().unwrap_or(Source::Code)
}

/// The values that pick one of several ways to access the arrays.
fn options(Trial { trace, feedback, .. }: &Trial, choices: &[Choice], unreached: &[Span]) -> Vec<Choice> {
    let mut first = vec![None; trace.sites.len()];
    trace.accesses().for_each(|(_, _, access)| _ = first[access.site].get_or_insert(access.address));
    let mut tests = trace.terms.options_in(first.into_iter().flatten().collect());
    let is_option = |condition: &&Condition| {
        let has_two_ways = matches!(condition.role, Role::Branch(accesses) if !accesses.contains(&0));
        has_two_ways && !unreached.is_empty() && trace.terms.flags(condition.test) & term::VARYING == 0
    };
    tests.extend(feedback.conditions.iter().filter(is_option).map(|condition| condition.test));
    let names = trace.terms.names_in(tests);
    choices.iter().filter(|choice| names.contains(&choice.name.as_str().into())).cloned().collect()
}

/// The parameters, and then the cells of arrays that were given values.
fn values(plan: &Plan, chosen: &Chosen, reading: &Reading) -> Vec<Choice> {
    let (trace, feedback, launch) = (&chosen.trial.trace, &chosen.trial.feedback, &chosen.trial.launch);
    let mut latest = vec![[0; 2]; trace.sites.len()];
    let mut roots: Vec<_> = feedback.conditions.iter().map(|condition| condition.test).collect();
    for (_, step, access) in trace.accesses() {
        let earlier = std::mem::replace(&mut latest[access.site], [access.address, step.path]);
        roots.extend(latest[access.site].into_iter().filter(|_| earlier == [0; 2]));
    }
    let used = trace.terms.names_in([roots, latest.concat()].concat());
    let mut choices = Vec::new();
    for ((passed, &value), given) in
        plan.passed().zip(&launch.numbers).zip(&reading.setup.numbers).filter(|own| *own.0.1 != UNKNOWN)
    {
        let own = chosen
            .scenario
            .parameters
            .iter()
            .find(|own| matches!(own.0.kind(), Kind::Parameter(name) if *name == passed.name));
        let source = match own {
            _ if passed.authored.is_some() => Source::Author,
            Some((_, sum)) if sum.literal().is_none() => source_of(plan, chosen, sum),
            _ if reading.given(given).is_some() => Source::Code,
            _ => Source::Assumed,
        };
        let value = match passed.scalar {
            Scalar::Bool => (value != 0).to_string(),
            scalar if scalar.is_float() => format!("{:?}", arith::float(value) as f32),
            _ => value.to_string(),
        };
        choices.push(Choice { name: passed.name.to_string(), value, source, matters: used.contains(&passed.name) });
    }
    for (_, &(_, input)) in plan.cells.iter().enumerate().filter(|(at, _)| feedback.cells_read.contains(at)) {
        let (name, value) =
            (plan.inputs[&input].names[0].to_string(), plan.value_of(input, &launch.inputs).to_string());
        choices.push(Choice { matters: used.contains(&name.as_str().into()), name, value, source: Source::Assumed });
    }
    choices
}

/// A branch of an `#if` in a kernel's body that is not compiled, and would use its parameters.
pub fn uncompiled_work(model: &Model, kernel: ItemId) -> Option<Reason> {
    let decl = model.decl(kernel);
    let is_parameter = |name| decl.params().iter().any(|param| param.name == name);
    decl.body()?.as_list().iter().find_map(|stmt| {
        let StmtKind::Aside(region, branch) = &stmt.kind else { return None };
        let mut works = false;
        for inner in branch {
            inner.walk(&mut |expr| works |= expr.bare().is_some_and(is_parameter));
        }
        let condition = model.index.facts.condition(*region).filter(|_| works)?;
        Some(Reason::new(format!("its work is compiled only under `#if {condition}`"), stmt.span))
    })
}

/// Names the arrays that a trace with gaps has no access to. The kernel may well use them.
fn left_out(trace: &Trace) -> Option<Reason> {
    let is_unseen =
        |at: usize| trace.arrays[at].space != Space::Shared && trace.sites.iter().all(|site| site.array != at);
    let span = trace.reasons.first().filter(|_| trace.status == Status::Partial)?.span;
    let names =
        listed((0..trace.arrays.len()).filter(|&at| is_unseen(at)).map(|at| format!("`{}`", trace.arrays[at].name)));
    (!names.is_empty())
        .then(|| Reason::new(format!("what is not followed may access {names}, which no figure shows"), span))
}

/// Where something was not followed, any access may lie behind it, so none is called unreached.
fn unreached(plan: &Plan, chosen: &Chosen) -> Vec<Span> {
    if chosen.trial.trace.status >= Status::Partial {
        return Vec::new();
    }
    let mut spans: Vec<Span> = chosen.trial.unreached(plan).collect();
    spans.sort_unstable();
    spans.dedup();
    spans
}
