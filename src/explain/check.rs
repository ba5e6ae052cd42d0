//! Holds a listing to the machine: both run on the same numbers, and every element of every array has to come out alike.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::expr::{Clause, Evaluator, Exprs, Memory, Number, Values, VarId, has};
use super::formulas::Checked;
use super::listing::{Line, Listing, Step};
use super::sample::Sample;
use crate::example::{Runnable, Unsure};
use crate::machine::run::Numbers;
use crate::machine::{Array, Space};
use crate::syntax::Scalar;
use crate::tally::Job;

/// A run of the kernel on numbers.
pub struct Truth {
    values: Values,
    sample: Sample,
    numbers: Numbers,
    results: Results,
}

/// What a run has stored.
struct Results {
    /// The array and the index of each element, in order.
    written: Vec<(usize, i64)>,
    /// By array, the size of most of them. Terms that cancel leave an error of the size of the terms.
    usual: Vec<f64>,
    tolerance: f64,
}

/// How an element compares with the run's.
#[derive(PartialEq)]
enum Comparison {
    Agrees,
    Differs,
    /// The order of the threads decides it, or both have the same value that is no number.
    Void,
}

/// A wrong formula is mostly wrong in one of so many elements.
const EARLY_STORES: usize = 64;

pub type Reached = rustc_hash::FxHashSet<*const Line>;

pub enum Verdict {
    Agrees,
    /// The array in which they differ.
    Differs(usize),
    /// The listing takes too many steps.
    TooLong,
    /// The launch shows nothing, or is not one that the listing is for.
    Void,
}

struct Arrays<'a> {
    arrays: &'a [Array],
    sample: Sample,
    stored: FxHashMap<(usize, i64), Number>,
    /// By array, for those after `arrays`.
    variables: Vec<Option<Number>>,
    /// How often each array has been stored to. Those after `arrays` are variables.
    stores: Vec<usize>,
    /// For each array, the elements from the first to the last that the kernel touches.
    touched: &'a [Option<RangeInclusive<i64>>],
    results: &'a Results,
    numbers: &'a Numbers,
    last_stores: Vec<*const Line>,
    /// An array that was touched where the kernel does not, or was given a wrong result.
    astray: Option<usize>,
    reached: Reached,
}

impl Arrays<'_> {
    #[inline(always)]
    fn at(&self, array: usize, index: i64) -> Option<Number> {
        let Some(own) = self.arrays.get(array) else { return self.variables[array] };
        let first = || Number::of(self.sample.element((array, own), index, own.scalar?), own.scalar?);
        if self.stores[array] == 0 { first() } else { self.stored.get(&(array, index)).copied().or_else(first) }
    }

    #[inline(always)]
    fn touch(&mut self, array: usize, index: i64) -> Option<()> {
        let is_outside =
            self.touched.get(array).is_some_and(|range| range.as_ref().is_none_or(|range| !range.contains(&index)));
        if is_outside && self.results.written.iter().any(|place| place.0 == array) {
            self.astray.get_or_insert(array);
        }
        (!is_outside).then_some(())
    }

    fn compare(&self, array: usize, index: i64, own: Option<Number>) -> Comparison {
        let Some(scalar) = self.arrays[array].scalar.filter(|_| self.arrays[array].space != Space::Shared) else {
            return Comparison::Differs;
        };
        let Some(bits) = self.numbers.result(array, index, scalar) else { return Comparison::Void };
        match (Number::of(bits, scalar), own) {
            (Some(Number::Int(real)), Some(Number::Int(own))) if own == real => Comparison::Agrees,
            (Some(Number::Real(real)), Some(own)) if self.results.is_close(array, real, own.real()) => {
                if real.is_finite() { Comparison::Agrees } else { Comparison::Void }
            }
            _ => Comparison::Differs,
        }
    }

    /// Fails at once where one of the first results of a line is wrong, which saves computing the others.
    fn store(&mut self, line: &Line, array: usize, index: i64, value: Number) -> Option<()> {
        self.stores[array] += 1;
        if array >= self.arrays.len() {
            self.variables[array] = Some(value);
            return Some(());
        }
        self.stored.insert((array, index), value);
        let is_early = self.stores[array] <= EARLY_STORES && self.last_stores.contains(&std::ptr::from_ref(line));
        let is_wrong = is_early && self.compare(array, index, Some(value)) == Comparison::Differs;
        self.astray = self.astray.or(is_wrong.then_some(array));
        (!is_wrong).then_some(())
    }
}

impl Memory for Arrays<'_> {
    #[inline(always)]
    fn load(&mut self, array: usize, index: i64) -> Option<Number> {
        self.touch(array, index)?;
        self.at(array, index)
    }

    fn stores(&self, array: usize) -> usize {
        self.stores[array]
    }
}

impl Truth {
    pub fn of(runnable: &Runnable, values: &Values, sample: Sample, steps: i64) -> Result<Self, Unsure> {
        let arrays = runnable.code().arrays.clone();
        let fill =
            move |array: usize, index: i64, scalar: Scalar| sample.element((array, &arrays[array]), index, scalar);
        let numbers = runnable.run_on_numbers(
            &values.parameters,
            [values.grid, values.block],
            &values.absent,
            Numbers::new(Box::new(fill)),
            steps,
        )?;
        Ok(Self { values: values.clone(), sample, results: Results::of(&numbers, &runnable.code().arrays), numbers })
    }

    /// Adds the stores that were run to `reached`.
    pub fn judge(
        &self,
        arrays: &[Array],
        Checked { program, listing }: &Checked,
        steps_left: &mut i64,
        reached: &mut Reached,
    ) -> Verdict {
        let _job = Job::Evaluate.start();
        let (exprs, touched) = (&program.exprs, self.numbers.touched(arrays));
        let memory = Arrays {
            arrays,
            sample: self.sample,
            stored: FxHashMap::with_capacity_and_hasher(self.results.written.len(), Default::default()),
            variables: vec![None; program.storage.len()],
            stores: vec![0; program.storage.len()],
            touched: &touched,
            results: &self.results,
            numbers: &self.numbers,
            last_stores: last_stores(exprs, listing),
            astray: None,
            reached: Reached::default(),
        };
        let mut evaluator = Evaluator::on(exprs, &self.values, memory, *steps_left);
        // Each iteration took the machine a step.
        evaluator.most_iterations = self.numbers.steps;
        evaluator.named.resize(listing.names.len(), None);
        if program.assumptions.iter().any(|&test| evaluator.holds(test) != Some(true)) {
            return Verdict::Void;
        }
        let has_run = run(&mut evaluator, &listing.lines).is_some();
        *steps_left = evaluator.steps_left;
        let (own, written) = (evaluator.memory, &self.results.written);
        if !has_run {
            return if evaluator.steps_left <= 0 {
                Verdict::TooLong
            } else {
                Verdict::Differs(own.astray.or(written.first().map(|first| first.0)).unwrap_or(0))
            };
        }
        let has_others = own.stored.len() > written.iter().filter(|place| own.stored.contains_key(place)).count();
        let unwritten = own.stored.keys().filter(|place| has_others && written.binary_search(place).is_err());
        let (mut differing, mut telling) = (None::<usize>, 0);
        for &(array, index) in written.iter().chain(unwritten) {
            match own.compare(array, index, own.at(array, index)) {
                Comparison::Differs => differing = Some(differing.map_or(array, |first| first.min(array))),
                Comparison::Agrees => telling += 1,
                Comparison::Void => {}
            }
        }
        if let Some(array) = differing {
            return Verdict::Differs(array);
        }
        reached.extend(own.reached.iter().filter(|_| telling > 0));
        if telling > 0 { Verdict::Agrees } else { Verdict::Void }
    }

    /// Whether threads stored different values in one element.
    pub fn is_contested(&self) -> bool {
        self.numbers.is_contested()
    }
}

impl Results {
    fn of(numbers: &Numbers, arrays: &[Array]) -> Self {
        let (written, mut usual) = (numbers.written(arrays), vec![1.0; arrays.len()]);
        for elements in written.chunk_by(|a, b| a.0 == b.0) {
            let (array, scalar) = (elements[0].0, arrays[elements[0].0].scalar);
            let size = |&(_, index): &(usize, i64)| {
                Some(Number::of(numbers.result(array, index, scalar?)?, scalar?)?.real().abs())
            };
            let mut sizes: Vec<f64> = elements.iter().filter_map(size).filter(|size| size.is_finite()).collect();
            let middle = sizes.len() / 2;
            if !sizes.is_empty() {
                usual[array] = sizes.select_nth_unstable_by(middle, f64::total_cmp).1.max(1e-3);
            }
        }
        let is_narrow = arrays.iter().any(|array| array.scalar.is_some_and(Scalar::is_narrow_float));
        Self { written, usual, tolerance: if is_narrow { 3e-2 } else { 2e-4 } }
    }

    fn is_close(&self, array: usize, real: f64, own: f64) -> bool {
        real == f64::from(own as f32)
            || real.is_nan() && own.is_nan()
            || real.is_finite() && (real - own).abs() <= self.tolerance * (real.abs() + self.usual[array])
    }
}

/// The lines whose stores are final: each is the last for its array, and has an element for each iteration around it.
fn last_stores(exprs: &Exprs, listing: &Listing) -> Vec<*const Line> {
    fn visit(exprs: &Exprs, lines: &[Line], outer: &[VarId], last: &mut FxHashMap<usize, Option<*const Line>>) {
        for line in lines {
            let var = |clause: &Clause| if let Clause::For { var, .. } = *clause { Some(var) } else { None };
            let vars: Vec<VarId> = outer.iter().copied().chain(line.clauses.iter().filter_map(var)).collect();
            match line.step {
                Step::Store { array, index, combine, .. } => {
                    let is_own = !exprs.has(index, has::DATA) && vars.iter().all(|&var| exprs.mentions(index, var));
                    last.insert(array, (is_own && combine.is_none()).then_some(line));
                }
                Step::Block(ref body) => visit(exprs, body, &vars, last),
                Step::Let(..) | Step::Break => {}
            }
        }
    }
    let mut last = FxHashMap::default();
    visit(exprs, &listing.lines, &[], &mut last);
    last.into_values().flatten().collect()
}

/// Returns false after a `break`.
fn run(evaluator: &mut Evaluator<Arrays>, lines: &[Line]) -> Option<bool> {
    for line in lines {
        let mut is_reached = false;
        let goes_on = evaluator.each(&line.clauses, &mut |evaluator| {
            match line.step {
                Step::Let(name, value) => evaluator.named[name] = Some(evaluator.number(value)?),
                Step::Store { array, index, value, combine } => {
                    let (index, value) = (evaluator.int(index)?.try_into().ok()?, evaluator.number(value)?);
                    evaluator.memory.touch(array, index)?;
                    is_reached = true;
                    let value = match combine {
                        Some(combine) => evaluator.memory.at(array, index)?.combined(combine, value),
                        None => value,
                    };
                    evaluator.memory.store(line, array, index, value)?;
                }
                Step::Block(ref body) => return run(evaluator, body),
                Step::Break => return Some(false),
            }
            Some(true)
        })?;
        evaluator.memory.reached.extend(is_reached.then_some(std::ptr::from_ref(line)));
        if !goes_on {
            return Some(false);
        }
    }
    Some(true)
}
