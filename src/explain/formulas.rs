//! Proposes what a kernel computes, in the simplest form that can be found, and keeps it only if it passes the check.

use super::Effort;
use super::check::{Reached, Truth, Verdict};
use super::cooperation;
use super::expr::{Evaluator, Id, Node, Op, Symbol, Values, has, within_budget};
use super::lift::{Layout, Roughness, lift, no_plain_numbers};
use super::listing::{Listing, Step, operands_in};
use super::program::{Place, Program};
use super::sample::Sample;
use crate::example::{Runnable, Unsure};
use crate::machine::{self, Space, Status, Trace, WARP};
use crate::tally::Job;

/// How many tests of the parameters are checked with their other outcome too.
const MOST_OPTIONS: usize = 6;
const MOST_THREADS: i64 = 1024;
/// For each launch, the data that is tried until a run shows something.
const SAMPLES: [[Sample; 3]; 2] =
    [[Sample::Positive, Sample::Small, Sample::Unflagged], [Sample::Mixed, Sample::Positive, Sample::Unflagged]];
const NO_RUN: &str = "no run on numbers came to a sure result, so nothing could be checked";

/// What has passed the check.
pub struct Checked {
    pub program: Program,
    pub listing: Listing,
}

/// Why there is no formula.
#[derive(Clone)]
pub struct Refusal {
    pub reason: String,
    pub place: Option<Place>,
}

pub struct Formulas<'f, 'a> {
    runnable: &'f Runnable<'a>,
    trace: &'f Trace,
    effort: Effort,
    launches: Vec<Values>,
    /// Where the latest lift cut a thread's index. The next starts from those.
    cuts: [Vec<i64>; 3],
    /// The runs on numbers so far.
    truths: Vec<(Values, Sample, Result<Truth, Unsure>)>,
}

impl Refusal {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), place: None }
    }

    /// Whether one place in the code is to blame, and not the size of the whole.
    fn is_obstacle(&self) -> bool {
        self.place.is_some()
    }

    /// For the first access to a global array of records.
    pub fn of_records(trace: &Trace) -> Option<Self> {
        let is_of_records = |array: &machine::Array| array.space == Space::Global && array.scalar.is_none();
        let site = trace.sites.iter().find(|site| is_of_records(&trace.arrays[site.array]))?;
        Some(Self {
            reason: no_plain_numbers(&trace.arrays[site.array].name),
            place: Some([site.span, site.in_kernel].into()),
        })
    }
}

impl<'f, 'a> Formulas<'f, 'a> {
    pub fn new(runnable: &'f Runnable<'a>, trace: &'f Trace, effort: Effort) -> Self {
        let values = |(at, (numbers, dims)): (usize, &(Vec<i64>, [crate::config::Dims; 2]))| {
            let number = |(place, (&value, (_, scalar))): (usize, (&i64, (_, crate::syntax::Scalar)))| {
                if scalar.is_float() { Sample::Positive.number((usize::MAX - at, place as i64), scalar) } else { value }
            };
            let [grid, block] = dims.map(|dims| dims.0.map(i64::from));
            Values {
                parameters: numbers.iter().zip(runnable.numbers()).enumerate().map(number).collect(),
                grid,
                block,
                absent: runnable.absent(),
            }
        };
        Self {
            runnable,
            trace,
            launches: runnable.launches.iter().enumerate().map(values).collect(),
            effort,
            cuts: Default::default(),
            truths: Vec::new(),
        }
    }

    /// What one thread does, with its index cut as the kernel cuts it. It is rough if no formula can come of it.
    pub fn lifted(&mut self) -> Option<Program> {
        let launches = self.launches.clone();
        let roughness = if self.has_one_result(None) { Roughness::WhenHopeless } else { Roughness::None };
        let mut program = self.lifted_for(&launches, Layout { roughness, ..Layout::default() })?;
        let will_do =
            |program: &mut Program| self.has_one_result(Some(program)) && (program.is_tangled || is_hopeless(program));
        if program.exprs.is_rough && !will_do(&mut program) {
            return self.lifted_for(&launches, Layout::default());
        }
        Some(program)
    }

    /// Only what each value is computed from, which takes far less of the budget.
    pub fn lifted_roughly(&mut self) -> Option<Program> {
        self.lifted_for(&self.launches.clone(), Layout { roughness: Roughness::All, ..Layout::default() })
    }

    /// Exactly, though it is too tangled for a formula.
    pub fn lifted_at_length(&mut self) -> Option<Program> {
        self.lifted_within(self.effort, &self.launches.clone(), Layout::default())
    }

    pub fn excuse(&self) -> Refusal {
        Refusal::new(self.effort.excuse)
    }

    /// In a program, or else in the trace. With more, a rough lift may mix up what goes into one with what goes into another.
    fn has_one_result(&self, program: Option<&Program>) -> bool {
        let trace = self.trace;
        !program.map_or_else(|| trace.has_several_results(), |program| trace.are_several_results(program.stored()))
    }

    /// An exact lift is given up once it is tangled.
    fn lifted_for(&mut self, launches: &[Values], layout: Layout) -> Option<Program> {
        let mut effort = self.effort;
        if layout.roughness == Roughness::None {
            effort.expressions = effort.expressions.min(effort.tangle);
        }
        self.lifted_within(effort, launches, layout)
    }

    fn lifted_within(&mut self, effort: Effort, launches: &[Values], mut layout: Layout) -> Option<Program> {
        let is_open =
            |which: usize, axis: usize| self.launches.iter().any(|own| [own.grid, own.block][which][axis] > 1);
        layout.axes = [0, 1].map(|which| [0, 1, 2].map(|axis| self.trace.axes[which][axis] || is_open(which, axis)));
        for (axis, cuts) in self.cuts.iter().enumerate() {
            cuts.iter().for_each(|&cut| _ = layout.cut(axis, cut, launches));
        }
        // Each cut divides the block, so there are few.
        loop {
            let (_job, before) = (Job::Lift.start(), layout.clone());
            let program = within_budget(|| lift(self.runnable, launches, &mut layout, &effort)).flatten();
            if layout == before || program.as_ref().is_some_and(|own| own.exprs.is_rough) {
                if launches == self.launches && !layout.is_block_fixed {
                    self.cuts = layout.cuts;
                }
                return program;
            }
        }
    }

    /// `general` is for any block.
    pub fn checked(&mut self, mut general: Program) -> Result<Checked, Refusal> {
        let effort = self.effort;
        if general.is_tangled {
            return Err(self.excuse());
        }
        general.exprs.allow(effort.rewriting);
        within_budget(|| refuse_opaque(&mut general)).unwrap_or_else(|| Err(self.excuse()))?;
        // Where the example has a gap, the runs are likely to have it too, and they cost less than a proposal.
        if self.trace.status > Status::DataDependent && !self.has_sure_run() {
            return Err(Refusal::new(NO_RUN));
        }
        let propose = |mut program: Program| {
            program.exprs.allow(effort.rewriting);
            let mut proposal =
                within_budget(|| proposed(program)).unwrap_or_else(|| Err(Refusal::new(effort.excuse)))?;
            proposal.program.exprs.allow(usize::MAX);
            Ok(proposal)
        };
        // In a block of one warp, nothing tells a sum over the warp from one over the block.
        let is_one_warp = general.is_cooperative
            && general
                .digits
                .iter()
                .any(|digit| general.exprs.var(digit.0).extent.and_then(|extent| general.probe(extent)) == Some(1));
        let wider: Vec<Values> = self
            .launches
            .iter()
            .map(|own| Values { block: [4 * own.block[0], own.block[1], own.block[2]], ..own.clone() })
            .collect();
        let first: Result<Checked, Refusal> = propose(general);
        // Another block may make an address known, but it makes no less work, no shorter formula and no result.
        match &first {
            Err(refusal) if !refusal.is_obstacle() => return first,
            Ok(first) => self.may_check(first)?,
            Err(_) => {}
        }
        let widened = (is_one_warp && first.is_ok() && wider[0].block.iter().product::<i64>() <= MOST_THREADS)
            .then(|| self.lifted_for(&wider, Layout::default()))
            .flatten()
            .map(propose)
            .filter(Result::is_ok);
        let is_plain = first.as_ref().is_ok_and(|own| !mentions_block(own));
        let (launches, layout) = (self.launches.clone(), Layout { is_block_fixed: true, ..Layout::default() });
        let fixed = (!is_plain && self.runnable.is_block_real)
            .then(|| self.lifted_for(&launches, layout))
            .flatten()
            .map(propose);
        let mut all: Vec<_> = widened.into_iter().chain([first]).chain(fixed).collect();
        all.sort_by_cached_key(|own| own.as_ref().map_or(usize::MAX, weight));
        let mut refusal = None;
        for proposal in all {
            match proposal.and_then(|own| self.check(&own).map(|()| own)) {
                Ok(checked) => return Ok(checked),
                Err(why) => {
                    refusal.get_or_insert(why);
                }
            }
        }
        Err(refusal.unwrap_or(self.excuse()))
    }

    /// The place of a run among [`Self::truths`].
    fn truth(&mut self, values: &Values, sample: Sample) -> usize {
        let at = self.truths.iter().position(|own| own.0 == *values && own.1 == sample).unwrap_or(self.truths.len());
        if at == self.truths.len() {
            self.truths.push((values.clone(), sample, Truth::of(self.runnable, values, sample, self.effort.run)));
        }
        at
    }

    fn has_sure_run(&mut self) -> bool {
        let first = self.launches[0].clone();
        [Sample::Positive, Sample::Small].into_iter().any(|sample| {
            let at = self.truth(&first, sample);
            !matches!(self.truths[at].2, Err(Unsure::Unknown))
        })
    }

    fn verdict(&mut self, checked: &Checked, values: &Values, sample: Sample, reached: &mut Reached) -> Verdict {
        if self.effort.evaluation <= 0 {
            return Verdict::TooLong;
        }
        let at = self.truth(values, sample);
        match &self.truths[at].2 {
            Err(Unsure::TooLong) => Verdict::TooLong,
            Ok(truth) if self.trace.status != Status::Exact || !truth.is_contested() => {
                truth.judge(&self.runnable.code().arrays, checked, &mut self.effort.evaluation, reached)
            }
            _ => Verdict::Void,
        }
    }

    /// Evaluating a proposal, or making another, costs more than running, and is of no use unless both runs end.
    fn may_check(&mut self, checked: &Checked) -> Result<(), Refusal> {
        if checked.program.is_cooperative && !self.runnable.is_block_real {
            return Err(Refusal::new("what it computes hangs on the size of its block"));
        }
        // The second is the longer.
        for (values, samples) in self.launches.clone().iter().zip(SAMPLES).rev() {
            let at = self.truth(values, samples[0]);
            if matches!(self.truths[at].2, Err(Unsure::TooLong)) {
                return Err(self.excuse());
            }
        }
        Ok(())
    }

    /// They have to agree in both launches, and under each option; and every store has to be run in some launch.
    fn check(&mut self, checked: &Checked) -> Result<(), Refusal> {
        self.may_check(checked)?;
        let Checked { program, listing } = checked;
        let (arrays, launches) = (&self.runnable.code().arrays, self.launches.clone());
        let (mut reached, mut stores) = (Reached::default(), Vec::new());
        listing.lines.iter().for_each(|line| {
            line.walk(&mut |inner| {
                if let Step::Store { array, .. } = inner.step
                    && array < arrays.len()
                {
                    stores.push((array, inner))
                }
            })
        });
        let mut agrees = |values: &Values, sample: Sample, reached: &mut Reached| match self
            .verdict(checked, values, sample, reached)
        {
            Verdict::Differs(array) => {
                let place = stores.iter().rfind(|own| own.0 == array).map(|own| own.1.place.clone());
                Err(Refusal {
                    reason: format!("what was proposed for `{}` failed its check", arrays[array].name),
                    place,
                })
            }
            Verdict::TooLong => Err(self.excuse()),
            verdict => Ok(matches!(verdict, Verdict::Agrees)),
        };
        use Sample::*;
        for (values, samples) in launches.iter().zip(SAMPLES) {
            let mut outcomes = samples.into_iter().map(|sample| agrees(values, sample, &mut reached));
            outcomes.find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Err(Refusal::new(NO_RUN)))?;
        }
        for values in other_options(program, listing, &launches[0]) {
            agrees(&values, Positive, &mut reached)?;
        }
        let grown = (0..launches[0].parameters.len())
            .filter(|&at| launches[0].parameters[at].unsigned_abs() < 1 << 30)
            .take(MOST_OPTIONS)
            .map(|at| {
                let mut values = launches[0].clone();
                values.parameters[at] += 1;
                (values, Mixed)
            });
        let mut others =
            [Mixed, Small, Unflagged, Sentinels].map(|sample| (launches[0].clone(), sample)).into_iter().chain(grown);
        while let Some(&(array, line)) = stores.iter().find(|own| !reached.contains(&std::ptr::from_ref(own.1))) {
            let Some((values, sample)) = others.next() else {
                return Err(Refusal {
                    reason: format!("no run on numbers reached one of its stores to `{}`", arrays[array].name),
                    place: Some(line.place.clone()),
                });
            };
            agrees(&values, sample, &mut reached)?;
        }
        Ok(())
    }

    /// For threads that work together: the widths of the block with which the formulas pass too, and whether those stand
    /// for all multiples of the least.
    pub fn widths(&self, checked: &Checked) -> (Vec<i64>, bool) {
        let own = &self.launches[1];
        let (width, arrays) = (own.block[0], &self.runnable.code().arrays);
        let passes = |&other: &i64| {
            other == width || {
                let mut values = Values { block: [other, own.block[1], own.block[2]], ..own.clone() };
                let is_meant = |values: &Values| {
                    checked
                        .program
                        .assumptions
                        .iter()
                        .all(|&test| Evaluator::new(&checked.program.exprs, values).holds(test) == Some(true))
                };
                if !is_meant(&values) {
                    values.grid[0] *= (width + other - 1) / other;
                }
                is_meant(&values)
                    && Truth::of(self.runnable, &values, Sample::Positive, self.effort.run).is_ok_and(|truth| {
                        matches!(
                            truth.judge(arrays, checked, &mut { self.effort.evaluation }, &mut Reached::default()),
                            Verdict::Agrees
                        )
                    })
            }
        };
        let (most, warp) = (MOST_THREADS / own.block[1] / own.block[2], WARP as i64);
        let mut tried: Vec<i64> = (2..=10)
            .map(|power| 1 << power)
            .chain([3 * warp, 5 * warp, width])
            .filter(|&other| other <= most)
            .collect();
        tried.sort_unstable();
        tried.dedup();
        let widths: Vec<i64> = tried.iter().copied().filter(passes).collect();
        let is_any = most == MOST_THREADS && tried.iter().all(|other| other % warp != 0 || widths.contains(other));
        (widths, is_any)
    }
}

/// The first effect that has an unknown of some kind in it.
fn obstacle(program: &Program, kind: u8) -> Option<Refusal> {
    let mut first = None;
    for statement in &program.body {
        statement.walk(&mut |inner| {
            let operands = if inner.is_effect() && first.is_none() { inner.operands() } else { Vec::new() };
            if let Some(why) = operands.into_iter().find_map(|id| program.exprs.obstacle(id, kind)) {
                first = Some(Refusal { reason: why.to_string(), place: Some(inner.place.clone()) });
            }
        });
    }
    first
}

/// Fails if a result needs what no proposal has a formula for.
fn refuse_opaque(program: &mut Program) -> Result<(), Refusal> {
    if obstacle(program, has::OPAQUE).is_some() {
        let mut body = std::mem::take(&mut program.body);
        while program.prune(&mut body) {}
        program.exclude_obstacles(&mut body);
        while program.prune(&mut body) {}
        program.body = body;
    }
    obstacle(program, has::OPAQUE).map_or(Ok(()), Err)
}

/// Whether [`refuse_opaque`] fails. The program stays as it is.
fn is_hopeless(program: &mut Program) -> bool {
    let before = (program.body.clone(), program.assumptions.clone());
    program.exprs.allow(Effort::BRIEF.rewriting);
    let is_refused = within_budget(|| refuse_opaque(program).is_err()).unwrap_or(true);
    (program.body, program.assumptions) = before;
    is_refused
}

fn proposed(mut program: Program) -> Result<Checked, Refusal> {
    let _job = Job::Simplify.start();
    let mut body = std::mem::take(&mut program.body);
    while program.prune(&mut body) {}
    program.body = body;
    cooperation::resolve(&mut program);
    program.simplify();
    let refusal = obstacle(&program, has::UNKNOWN);
    if program.stored().all(|array| program.storage[array].is_variable) {
        return Err(Refusal::new("it stores nothing"));
    }
    let listing = refusal.map_or_else(|| Listing::of(&mut program).map_err(Refusal::new), Err)?;
    Ok(Checked { program, listing })
}

fn mentions_block(Checked { program, listing }: &Checked) -> bool {
    program
        .exprs
        .parts(operands_in(&listing.lines))
        .into_iter()
        .any(|part| matches!(program.exprs.node(part), Node::Symbol(Symbol::Block(..))))
}

/// How much there is to read. A formula for one block only has to be simpler than one for any.
fn weight(checked: &Checked) -> usize {
    let (exprs, mut loops) = (&checked.program.exprs, 0);
    let is_loop = |clause: &&super::expr::Clause| matches!(clause, super::expr::Clause::For { .. });
    checked
        .listing
        .lines
        .iter()
        .for_each(|line| line.walk(&mut |inner| loops += inner.clauses.iter().filter(is_loop).count()));
    for part in exprs.parts(operands_in(&checked.listing.lines)) {
        loops += match exprs.node(part) {
            Node::Ranged(_, clauses, _) => clauses.iter().filter(is_loop).count(),
            Node::Apply(Op::Quotient | Op::Remainder, _) => usize::from(!exprs.is_fixed(part)),
            _ => 0,
        };
    }
    2 * loops + usize::from(mentions_block(checked) && checked.program.is_cooperative)
}

/// Launches like one, in each of which a test of the parameters comes out the other way.
fn other_options(program: &Program, listing: &Listing, launch: &Values) -> Vec<Values> {
    let exprs = &program.exprs;
    let flipped = |test: Id| {
        let outcome = |values: &Values| Evaluator::new(exprs, values).holds(test);
        let mut changes = Vec::new();
        for part in exprs.parts([test]) {
            match *exprs.node(part) {
                Node::Symbol(Symbol::Present(array)) => changes.push(Values {
                    absent: if launch.absent.contains(&array) {
                        Vec::new()
                    } else {
                        [&launch.absent[..], &[array]].concat()
                    },
                    ..launch.clone()
                }),
                Node::Symbol(Symbol::Parameter(at, scalar)) if !scalar.is_float() => {
                    let values = [-1, 1, 2, 3]
                        .map(|by| launch.parameters[at] + by)
                        .into_iter()
                        .chain(0..4)
                        .filter(|&value| value >= 0 && (value <= 1 || scalar != crate::syntax::Scalar::Bool));
                    changes.extend(values.map(|value| {
                        let mut other = launch.clone();
                        other.parameters[at] = value;
                        other
                    }));
                }
                _ => {}
            }
        }
        changes.into_iter().find(|other| outcome(other) != outcome(launch))
    };
    let is_option = |&part: &Id| exprs.is_truth(part) && exprs.is_fixed(part) && !exprs.has(part, has::LAUNCH);
    let mut all: Vec<Values> = Vec::new();
    for values in exprs.parts(operands_in(&listing.lines)).into_iter().filter(is_option).filter_map(flipped) {
        all.extend((all.len() < MOST_OPTIONS && !all.contains(&values)).then_some(values));
    }
    all
}
