//! Holds a listing to the machine: both run on the same numbers, and every element of every array has to come out alike.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::expr::{Evaluator, Memory, Number, Values};
use super::formulas::Checked;
use super::listing::{Line, Step};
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
}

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
    /// How often each array has been stored to. Those after `arrays` are variables.
    stores: Vec<usize>,
    /// For each array, the elements from the first to the last that the kernel touches.
    touched: &'a [Option<RangeInclusive<i64>>],
    /// An array that was touched where the kernel does not.
    overrun: Option<usize>,
    reached: Reached,
}

impl Arrays<'_> {
    #[inline(always)]
    fn at(&self, array: usize, index: i64) -> Option<Number> {
        let first = || {
            let own = self.arrays.get(array)?;
            Number::of(self.sample.element((array, own), index, own.scalar?), own.scalar?)
        };
        if self.stores[array] == 0 { first() } else { self.stored.get(&(array, index)).copied().or_else(first) }
    }

    #[inline(always)]
    fn touch(&mut self, array: usize, index: i64) -> Option<()> {
        let is_outside =
            self.touched.get(array).is_some_and(|range| range.as_ref().is_none_or(|range| !range.contains(&index)));
        if is_outside {
            self.overrun.get_or_insert(array);
        }
        (!is_outside).then_some(())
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
        Ok(Self { values: values.clone(), sample, numbers })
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
            stored: FxHashMap::default(),
            stores: vec![0; program.storage.len()],
            touched: &touched,
            overrun: None,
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
        let (own, written) = (evaluator.memory, self.numbers.written(arrays));
        if !has_run {
            return if evaluator.steps_left <= 0 {
                Verdict::TooLong
            } else {
                Verdict::Differs(own.overrun.or(written.first().map(|first| first.0)).unwrap_or(0))
            };
        }
        let is_narrow = arrays.iter().any(|array| array.scalar.is_some_and(Scalar::is_narrow_float));
        let (mut places, mut telling): (Vec<(usize, i64)>, _) =
            (own.stored.keys().copied().filter(|place| place.0 < arrays.len()).chain(written).collect(), 0);
        places.sort_unstable();
        places.dedup();
        for group in places.chunk_by(|a, b| a.0 == b.0) {
            let array = group[0].0;
            let Some(scalar) = arrays[array].scalar.filter(|_| arrays[array].space != Space::Shared) else {
                return Verdict::Differs(array);
            };
            let pairs = group.iter().filter_map(|&(_, index)| {
                Some((Number::of(self.numbers.result(array, index, scalar)?, scalar), own.at(array, index)))
            });
            let pairs: Vec<(Option<Number>, Option<Number>)> = pairs.collect();
            // Terms that cancel leave an error of the size of the terms.
            let mut sizes: Vec<f64> =
                pairs.iter().filter_map(|pair| Some(pair.0?.real().abs()).filter(|size| size.is_finite())).collect();
            let middle = sizes.len() / 2;
            let usual =
                if sizes.is_empty() { 1.0 } else { sizes.select_nth_unstable_by(middle, f64::total_cmp).1.max(1e-3) };
            for pair in &pairs {
                match *pair {
                    (Some(Number::Int(real)), Some(Number::Int(own))) if own == real => {}
                    (Some(Number::Real(real)), Some(own))
                        if is_close(real, own.real(), usual, if is_narrow { 3e-2 } else { 2e-4 }) => {}
                    _ => {
                        return Verdict::Differs(array);
                    }
                }
            }
            telling += sizes.len();
        }
        reached.extend(own.reached.iter().filter(|_| telling > 0));
        if telling > 0 { Verdict::Agrees } else { Verdict::Void }
    }

    /// Whether threads stored different values in one element.
    pub fn is_contested(&self) -> bool {
        self.numbers.is_contested()
    }
}

fn is_close(real: f64, own: f64, usual: f64, tolerance: f64) -> bool {
    real == f64::from(own as f32)
        || real.is_nan() && own.is_nan()
        || real.is_finite() && (real - own).abs() <= tolerance * (real.abs() + usual)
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
                    evaluator.memory.stored.insert((array, index), value);
                    evaluator.memory.stores[array] += 1;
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
