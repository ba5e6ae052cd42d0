//! A kernel's example in; out, its stages, the sources of its results, and formulas for them that have been checked.
//!
//! Stages come from the source's structure, so every kernel has them. Formulas are proposed by [`lift`], [`cooperation`]
//! and [`simplify`], which may be wrong; [`check`] runs them beside the kernel on numbers, and nothing that fails is kept.

mod arrange;
mod axes;
mod check;
mod cooperation;
mod dataflow;
mod domain;
mod effort;
mod expr;
mod formulas;
mod lift;
mod listing;
mod notation;
mod program;
mod python;
mod sample;
mod simplify;
mod sources;
mod stages;

pub use stages::Frame;

use crate::english::listed;
use crate::example::{Example, Runnable};
use crate::machine::{Op, Space, Status, StepKind, Trace};
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::joined;
use effort::Effort;
use expr::{Clause, Node};
use formulas::{Checked, Formulas, Refusal};
use listing::{Line, Step};
use notation::{Notation, Printer};
use program::{Action, Place, Program};
use stages::Cutter;

pub struct Explanation {
    /// The function whose body the stages are of: the kernel, or the one that it only wraps.
    pub function: ItemId,
    pub stages: Vec<Stage>,
    pub results: Vec<Outcome>,
    /// Or why there is none.
    pub computation: Result<Computation, String>,
}

pub struct Stage {
    pub title: String,
    /// The title is the author's comment.
    pub is_titled: bool,
    pub span: Span,
    /// Outermost first.
    pub frames: Vec<Frame>,
    /// Arrays, and the variables that carry data between stages.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The statements that write those.
    pub statements: Vec<Span>,
    /// How its threads pass values to one another, beside shared memory.
    pub means: Vec<&'static str>,
    pub formulas: Vec<Formula>,
    pub ends_in_barrier: bool,
}

/// A global array that the kernel can write, and the arrays whose contents at the launch can change it.
pub struct Outcome {
    pub array: String,
    pub from: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct Formula {
    pub text: String,
    /// The values of its indices, as `c < cols`.
    pub ranges: Vec<String>,
    /// Its tests, and the ranges that are not all of an axis.
    pub conditions: Vec<String>,
    /// The array that it stores to.
    pub result: Option<String>,
    /// It changes a variable from one iteration to the next.
    pub is_recurrence: bool,
    place: Place,
}

/// What the kernel computes.
pub struct Computation {
    /// Its lines, each with its depth.
    pub outline: Vec<(usize, String)>,
    pub formulas: Vec<Formula>,
    /// What it takes for granted of the launch.
    pub assumptions: Vec<String>,
    /// Or why it cannot be a function.
    pub python: Result<String, String>,
}

impl Stage {
    /// Whether the two lie in different branches of one test.
    pub fn excludes(&self, other: &Self) -> bool {
        self.frames.iter().zip(&other.frames).any(|(own, other)| own.statement == other.statement && own != other)
    }
}

impl Computation {
    /// The outline, indented.
    pub fn text(&self) -> String {
        self.outline.iter().map(|(depth, text)| "  ".repeat(*depth) + text).collect::<Vec<_>>().join("\n")
    }
}

impl Formula {
    /// With its conditions. A recurrence has the ranges that it runs through too.
    pub fn whole(&self) -> String {
        if self.result.is_none() && !self.is_recurrence {
            // It only names a value.
            return self.text.clone();
        }
        let ranges = self.ranges.iter().filter(|range| self.is_recurrence && !self.conditions.contains(range));
        match joined(ranges.chain(&self.conditions)) {
            tests if tests.is_empty() => self.text.clone(),
            tests => format!("{}   where {tests}", self.text),
        }
    }
}

/// An access to an array, in any branch.
#[derive(Clone)]
struct Access {
    array: usize,
    place: Place,
    is_load: bool,
}

fn accesses(program: Option<&Program>, trace: &Trace) -> Vec<Access> {
    let mut all = Vec::new();
    for site in &trace.sites {
        let uses = [(true, site.op == Op::Read), (false, site.op != Op::Read)].into_iter().filter(|own| own.1);
        all.extend(uses.map(|(is_load, _)| Access {
            array: site.array,
            place: [site.span, site.in_kernel].into(),
            is_load,
        }));
    }
    let Some(program) = program else { return all };
    program.body.iter().for_each(|statement| {
        statement.walk(&mut |inner| {
            let access = match inner.action {
                Action::Store { array, .. } => Some((array, false)),
                Action::Offer { value, depth: usize::MAX, .. }
                    if let Node::Load { array, .. } = *program.exprs.node(value) =>
                {
                    Some((array, true))
                }
                _ => None,
            };
            all.extend(access.filter(|own| !program.storage[own.0].is_variable).map(|(array, is_load)| Access {
                array,
                place: inner.place.clone(),
                is_load,
            }));
        })
    });
    all
}

/// If it `is_thorough`, it tries longer, and checks the Python with other blocks than the example's too.
pub fn explain(
    model: &Model,
    kernel: ItemId,
    example: &Example,
    runnable: &Runnable,
    is_thorough: bool,
) -> Explanation {
    let effort = if is_thorough { Effort::THOROUGH } else { Effort::BRIEF };
    let (trace, mut formulas) = (&example.trace, Formulas::new(runnable, &example.trace, effort));
    let program = trace.tensors.layouts.is_empty().then(|| formulas.lifted(false)).flatten();
    let name = |array: usize| trace.arrays[array].name.clone();
    let mut names = Vec::new();
    if let Some(body) = model.decl(kernel).body() {
        body.walk(&mut |expr| names.extend(expr.path().and_then(crate::syntax::Path::bare)));
    }
    let results = sources::sources(program.as_ref(), trace, &names)
        .into_iter()
        .map(|(array, from)| Outcome { array: name(array), from: from.into_iter().map(name).collect() })
        .collect();
    let (function, mut stages) = stages(model, kernel, trace, &accesses(program.as_ref(), trace));
    let checked = match program {
        Some(program) => formulas.checked(program),
        None if !trace.tensors.layouts.is_empty() => Err(Refusal::new("CuTe's layouts have no formulas")),
        None => Err(Refusal::new(effort.excuse)),
    };
    let gap = trace.reasons.first().filter(|reason| trace.status > Status::DataDependent && !reason.is_limit);
    let checked = checked.map_err(|refusal| {
        gap.map_or(refusal, |gap| Refusal { reason: gap.text.clone(), place: Some([gap.span].into()) })
    });
    let stage_at = |stages: &[Stage], place: &Place| {
        place.iter().rev().find_map(|&span| stages.iter().position(|stage| stage.span.contains(span)))
    };
    let computation = checked.map_err(|Refusal { reason, place }| {
        match place.and_then(|place| stage_at(&stages, &place)).filter(|_| stages.len() > 1) {
            Some(at) => format!("in stage {} ({}), {reason}", at + 1, stages[at].title),
            None => reason,
        }
    });
    let computation = computation.map(|mut checked| {
        let widths = checked
            .program
            .is_cooperative
            .then(|| if is_thorough { formulas.widths(&checked) } else { (vec![trace.block.0[0].into()], false) });
        let template = model.decl(kernel).template();
        let instance = example.choices.iter().filter(|choice| template.iter().any(|param| param.name == choice.name));
        let title_of = |place: &Place| {
            stage_at(&stages, place).filter(|&at| stages[at].is_titled).map(|at| stages[at].title.clone())
        };
        let heading = python::Heading {
            name: model.decl(kernel).bare().as_str(),
            instance: joined(instance.map(|choice| format!("{} = {}", choice.name, choice.value))),
            widths,
            title_of: &title_of,
        };
        let python = python::function(runnable, &mut checked, &heading).map_err(|refusal| refusal.reason);
        in_mathematics(&mut checked, runnable, python)
    });
    for formula in computation.iter().flat_map(|own| &own.formulas) {
        let last = stages.len().checked_sub(1).filter(|&last| last == 0);
        stage_at(&stages, &formula.place).or(last).into_iter().for_each(|at| stages[at].formulas.push(formula.clone()));
    }
    Explanation { function, stages, results, computation }
}

fn in_mathematics(
    Checked { program, listing }: &mut Checked,
    runnable: &Runnable,
    python: Result<String, String>,
) -> Computation {
    let numbers: Vec<ustr::Ustr> = runnable.numbers().into_iter().map(|number| number.0).collect();
    let (tests, storage) = (program.assumptions.clone(), program.storage.clone());
    let mut printer = Printer::new(program, listing, &numbers, Notation::Mathematics);
    let (assumptions, mut outline, mut formulas) =
        (tests.into_iter().map(|test| printer.text(test)).collect(), Vec::new(), Vec::new());
    printer.outline(&listing.lines, 0, &mut outline);
    printer.close(0);
    fn gather(
        printer: &mut Printer,
        lines: &[Line],
        outer: &Formula,
        storage: &[program::Storage],
        all: &mut Vec<Formula>,
    ) {
        for line in lines {
            let (depth, mut own) = (printer.depth(), Formula { place: line.place.clone(), ..outer.clone() });
            for &clause in &line.clauses {
                let (is_axis, text) = (printer.is_axis(clause), printer.clause(clause));
                own.ranges.extend(matches!(clause, Clause::For { .. }).then(|| text.clone()));
                own.conditions.extend((!is_axis).then_some(text));
            }
            if let Step::Store { array, .. } = line.step {
                (own.result, own.is_recurrence) = (
                    (!storage[array].is_variable).then(|| storage[array].name.to_string()),
                    storage[array].is_variable,
                );
            }
            match (printer.step(line), &line.step) {
                (Some(text), step) => {
                    all.push(Formula { text, is_recurrence: own.is_recurrence || matches!(step, Step::Break), ..own })
                }
                (_, Step::Block(body)) => {
                    gather(printer, body, &own, storage, all);
                    printer.close(depth);
                }
                _ => {}
            }
        }
    }
    let blank = Formula {
        text: String::new(),
        ranges: Vec::new(),
        conditions: Vec::new(),
        result: None,
        is_recurrence: false,
        place: Place::default(),
    };
    gather(&mut printer, &listing.lines, &blank, &storage, &mut formulas);
    Computation {
        outline: outline.into_iter().map(|(depth, text, _)| (depth, text)).collect(),
        formulas,
        assumptions,
        python,
    }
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
    all.collect::<std::collections::BTreeSet<Span>>().into_iter().collect()
}

fn stages(model: &Model, kernel: ItemId, trace: &Trace, accesses: &[Access]) -> (ItemId, Vec<Stage>) {
    let function = stages::worker(model, kernel, &spans(accesses, |_| true));
    let accesses = &placed_in(model, function, trace, accesses);
    let mut work = spans(accesses, |_| true);
    work.extend(trace.reasons.iter().map(|reason| reason.span));
    let cutter = Cutter::new(model, function, trace, &work);
    let (cuts, stores) = (cutter.cuts(), spans(accesses, |own| !own.is_load));
    let variables = dataflow::variables(model, cutter.function, &cuts, &spans(accesses, |own| own.is_load));
    // What a loop's or a branch's head reads goes to the first stage inside.
    let stage_of = |access: &Access| {
        let within = access.place.iter().rev().find_map(|&span| cuts.iter().position(|cut| cut.span().contains(span)));
        let own = access.place.iter().rev().find(|&&span| model.decl(cutter.function).span.contains(span));
        within
            .or_else(|| own.and_then(|span| cuts.iter().position(|cut| cut.span().start >= span.end)))
            .unwrap_or(cuts.len().saturating_sub(1))
    };
    let stage = |(at, (cut, variables)): (usize, (&stages::Cut, dataflow::Variables))| {
        let names = |is_load: bool, variables: &[ustr::Ustr]| {
            let mut names = Vec::new();
            let arrays = accesses
                .iter()
                .filter(|own| own.is_load == is_load && stage_of(own) == at)
                .map(|own| trace.arrays[own.array].name.clone());
            for name in variables.iter().map(|name| name.to_string()).chain(arrays) {
                names.extend((!names.contains(&name)).then_some(name));
            }
            names
        };
        let (reads, writes) = (names(true, &variables.reads), names(false, &variables.writes));
        let is_shared =
            |name: &&String| trace.arrays.iter().any(|array| array.space == Space::Shared && array.name == **name);
        let made = if writes.iter().all(|name| is_shared(&name)) {
            listed(&writes)
        } else {
            listed(writes.iter().filter(|name| !is_shared(name)))
        };
        let (is_titled, span) = (cut.comment.is_some(), cut.span());
        let title = cut
            .comment
            .clone()
            .or(Some(made).filter(|made| !made.is_empty()))
            .unwrap_or_else(|| format!("Line {}", model.sources.line(span)));
        Stage {
            title,
            is_titled,
            span,
            frames: cut.frames.clone(),
            reads,
            writes,
            statements: cut.effects(&stores, &variables.writes),
            means: means(trace, span),
            formulas: Vec::new(),
            ends_in_barrier: cut.ends_in_barrier,
        }
    };
    let mut stages: Vec<Stage> = cuts.iter().zip(variables).enumerate().map(stage).collect();
    if stages.iter().any(|stage| !stage.writes.is_empty()) {
        stages.retain(|stage| {
            !stage.reads.is_empty()
                || !stage.writes.is_empty()
                || trace.reasons.iter().any(|reason| stage.span.contains(reason.span))
        });
    }
    (cutter.function, stages)
}

fn means(trace: &Trace, stage: Span) -> Vec<&'static str> {
    let shuffles =
        trace.steps.iter().any(|step| matches!(step.kind, StepKind::Exchange { span, .. } if stage.contains(span)));
    let atomics = trace
        .sites
        .iter()
        .any(|site| site.op == Op::Atomic && (stage.contains(site.span) || stage.contains(site.in_kernel)));
    [(shuffles, "shuffles"), (atomics, "atomics")].into_iter().filter(|own| own.0).map(|own| own.1).collect()
}
