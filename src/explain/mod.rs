//! A kernel's example in; out, its stages, the sources of its results, and formulas for them that have been checked.
//!
//! Stages come from the source's structure, so every kernel has them. Formulas are proposed by [`lift`], [`cooperation`]
//! and [`simplify`], which may be wrong; [`check`] runs them beside the kernel on numbers, and nothing that fails is kept.

mod arrange;
mod axes;
mod check;
mod constants;
mod cooperation;
mod dataflow;
mod domain;
mod effort;
mod excerpt;
mod expr;
mod flow;
mod formulas;
mod join;
mod lift;
mod lifts;
mod listing;
mod notation;
mod outputs;
mod product;
mod program;
mod python;
mod roles;
mod sample;
mod simplify;
mod sources;
mod staged;
mod stages;

pub use dataflow::only_definition;
pub use excerpt::{Importance, Quote};
pub use join::split_frame;
pub use roles::Role;
pub use stages::Frame;

use std::collections::BTreeSet;

use crate::example::{Example, Runnable};
use crate::machine::Status;
use crate::model::{ItemId, Model};
use crate::source::Span;
use crate::syntax::joined;
use effort::Effort;
use expr::Clause;
use formulas::{Checked, Formulas, Refusal};
use lifts::Lifts;
use listing::{Line, Step};
use notation::{Notation, Printer};
use program::Place;

/// In bytes.
const LONGEST_FORMULA: usize = 4000;

pub struct Explanation {
    /// The function whose body the stages are of: the kernel, or the one that it only wraps.
    pub function: ItemId,
    pub stages: Vec<Stage>,
    pub roles: Vec<Role>,
    pub results: Vec<Outcome>,
    /// Or why there is none.
    pub computation: Result<Computation, String>,
}

#[derive(Clone)]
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
    pub statements: Vec<Quote>,
    /// How its threads pass values to one another.
    pub means: Vec<&'static str>,
    pub formulas: Vec<Formula>,
    pub ends_in_barrier: bool,
    /// Which of the [`Explanation::roles`] alone runs it.
    pub role: Option<usize>,
}

/// A global array that the kernel can write, and the arrays whose contents at the launch can change it.
pub struct Outcome {
    pub array: String,
    pub from: Vec<String>,
    /// Those of `from` that were not followed all the way to it.
    pub unsure: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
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
    /// The arrays that it folds, each with the sign of the fold.
    pub folds: Vec<(&'static str, String)>,
    place: Place,
}

/// What the kernel computes.
pub struct Computation {
    /// Its lines, each with its depth.
    pub outline: Vec<(usize, String)>,
    pub formulas: Vec<Formula>,
    /// What it takes for granted of the launch.
    pub assumptions: Vec<String>,
    /// Sentences on what its arrays and subscripts are, where that is not plain.
    remarks: Vec<String>,
    pub evidence: Evidence,
    /// The block that it was checked with, unless that was a smaller one than the example's.
    pub block: Option<crate::config::Dims>,
    /// Or why it cannot be a function.
    pub python: Result<String, String>,
}

/// What has passed a check.
enum Passed {
    Lifted(Box<Checked>),
    Product(Computation),
}

/// How formulas were checked.
#[derive(Clone, Copy)]
pub enum Evidence {
    Numbers,
    Provenance,
}

impl Evidence {
    /// What follows "checked", in short and in full.
    pub fn brief(self) -> &'static str {
        match self {
            Self::Numbers => "on numbers",
            Self::Provenance => "term by term",
        }
    }

    pub fn whole(self) -> &'static str {
        match self {
            Self::Numbers => "against runs of the kernel on numbers",
            Self::Provenance => "term by term, in every block of two launches by its host",
        }
    }
}

impl Stage {
    /// Whether the two lie in different branches of one test.
    pub fn excludes(&self, other: &Self) -> bool {
        self.frames.iter().zip(&other.frames).any(|(own, other)| own.statement == other.statement && own != other)
    }
}

impl Computation {
    /// Its remarks, as one text.
    pub fn units(&self) -> Option<String> {
        (!self.remarks.is_empty()).then(|| self.remarks.join(" "))
    }

    /// The outline, indented.
    pub fn text(&self) -> String {
        self.outline.iter().map(|(depth, text)| "  ".repeat(*depth) + text).collect::<Vec<_>>().join("\n")
    }
}

impl Formula {
    /// The variable or the array that it gives a value.
    pub fn target(&self) -> &str {
        self.text.split([' ', '[']).next().unwrap_or_default()
    }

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
    let lifts = Lifts::of(model.decl(kernel), example, runnable, &mut formulas, is_thorough);
    let name = |&array: &usize| trace.arrays[array].name.clone();
    let outcome = |(array, from): (&usize, &BTreeSet<usize>)| Outcome {
        array: name(array),
        from: from.iter().map(name).collect(),
        unsure: lifts.sources.unsure.get(array).into_iter().flatten().map(name).collect(),
    };
    let results = lifts.sources.by_result.iter().map(outcome).collect();
    let (function, mut stages, roles) = staged::stages(model, kernel, example, lifts.branches(), runnable.code());
    let checked = match trace.tensors.group_products.is_empty() {
        true => lifts.exact.and_then(|program| formulas.checked(program)).map(|checked| Passed::Lifted(checked.into())),
        false => product::computation(model.decl(kernel), runnable, trace, effort).map(Passed::Product),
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
    let computation = computation.map(|passed| {
        let mut checked = match passed {
            Passed::Lifted(checked) => checked,
            Passed::Product(computation) => return computation,
        };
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
        in_mathematics(&mut checked, runnable, example, python)
    });
    // Such a one spells out what each thread does, and the names in it are those of one thread's variables.
    let is_readable = |own: &Computation| own.formulas.iter().all(|formula| formula.text.len() <= LONGEST_FORMULA);
    let computation = computation
        .and_then(|own| if is_readable(&own) { Ok(own) } else { Err("its formula is too long to read".into()) });
    let mut unplaced = Vec::new();
    for formula in computation.iter().flat_map(|own| &own.formulas) {
        match stage_at(&stages, &formula.place).or((stages.len() == 1).then_some(0)) {
            Some(at) => stages[at].formulas.push(formula.clone()),
            None => unplaced.extend(formula.is_recurrence.then(|| formula.target())),
        }
    }
    // A stage's formulas would mislead without the step of a recurrence that it takes part in.
    for stage in stages
        .iter_mut()
        .filter(|stage| stage.reads.iter().chain(&stage.writes).any(|name| unplaced.contains(&name.as_str())))
    {
        stage.formulas.clear();
    }
    Explanation { function, stages, roles, results, computation }
}

fn in_mathematics(
    Checked { program, listing }: &mut Checked,
    runnable: &Runnable,
    example: &Example,
    python: Result<String, String>,
) -> Computation {
    let numbers: Vec<ustr::Ustr> = runnable.numbers().into_iter().map(|number| number.0).collect();
    let (tests, storage) = (program.assumptions.clone(), program.storage.clone());
    let axes = axes::as_laid_out(program, listing, example, &runnable.numbers());
    let flattened = crate::english::listed(axes::flattened(program, listing, example, &axes));
    let remark = format!("In formulas, subscripts of {flattened} count the scalars in their vectors.");
    let mut printer = Printer::new(program, listing, &numbers, axes, Notation::Mathematics);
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
            if let Step::Let(_, value) | Step::Store { value, .. } = line.step {
                own.folds = printer.folds(value);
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
    gather(&mut printer, &listing.lines, &Formula::default(), &storage, &mut formulas);
    Computation {
        outline: outline.into_iter().map(|(depth, text, _)| (depth, text)).collect(),
        formulas,
        assumptions,
        remarks: Vec::from_iter((!flattened.is_empty()).then_some(remark)),
        evidence: Evidence::Numbers,
        block: runnable.is_block_real.then_some(example.trace.block),
        python,
    }
}
