//! What the host's code says of a launch: which of its values are the source's, and how much room each array has.

use std::ops::Range;

use ustr::Ustr;

use super::host::{Inputs, Number, Setup, dims_of};
use super::plan::Plan;
use super::{Choice, Source};
use crate::config::Dims;
use crate::machine::run::{Blocks, Budget};
use crate::machine::term::TermId;
use crate::machine::{Array, Trace};
use crate::source::Span;

/// For the ends of the source's own launch. A loop that would take much more is given up early.
const OWN_BUDGET: Budget = Budget { steps: 150_000, touches: 300_000, enough: Some(i64::MAX), blocks: Blocks::Ends };

#[derive(Default)]
pub struct Grounds {
    /// The integers that feed an index or a guard.
    pub numbers: Vec<(Ustr, i64)>,
    /// The parameters, template arguments and cells whose values are made up.
    pub assumed: Vec<Ustr>,
    /// The launcher computes the grid from what it passes.
    pub is_grid_given: bool,
    pub is_block_given: bool,
    /// The program makes this very launch.
    pub is_own: bool,
    /// By array.
    rooms: Vec<Option<Room>>,
}

/// The bytes that may be touched through a name.
pub struct Room {
    pub bytes: Range<i64>,
    /// Where the host allocates them.
    pub span: Option<Span>,
    /// The assumed parameters that its size changes with.
    pub follows: Vec<Ustr>,
    /// The same for the grid and the block, or these are not assumed.
    pub follows_dims: [bool; 2],
}

/// A launch with the source's values.
pub struct OwnLaunch {
    /// The grid and the block, where the source fixes them. CUDA need not accept them.
    pub dims: [Option<[i64; 3]>; 2],
    pub shared_bytes: Option<i64>,
    pub most_threads: Option<i64>,
    /// Its first and last block, where the source fixes all that matters and the example is another launch.
    pub run: Option<(Trace, Grounds)>,
}

impl Grounds {
    pub fn room(&self, array: usize) -> Option<&Room> {
        self.rooms.get(array)?.as_ref()
    }
}

/// A run of the launcher.
pub struct Reading<'r, 'a> {
    plan: &'r Plan<'a>,
    inputs: Inputs,
    /// The inputs that have the only value with which the launch is reached.
    forced: Vec<usize>,
    pub setup: Setup,
}

impl<'r, 'a> Reading<'r, 'a> {
    pub fn at(plan: &'r Plan<'a>, inputs: Inputs, forced: Vec<usize>) -> Self {
        Self { plan, setup: plan.run_host(&inputs, 1), inputs, forced }
    }

    /// With the source's values. Those that only pick the way to the launch are taken from an example, if need be.
    pub fn of_source(plan: &'r Plan<'a>, example: &Inputs, forced: Vec<usize>) -> Option<Self> {
        let plain = Self::at(plan, Inputs::new(), Vec::new());
        if plain.setup.feedback.failed_asserts.is_empty() {
            return Some(plain);
        }
        let setup = &plain.setup;
        let given = setup.dims.iter().flatten().flatten().chain(&setup.shared_bytes).chain(&setup.numbers);
        let sizes = setup.terms.inputs_in(given.map(|number| number.term).collect());
        let is_kept =
            |input: usize| sizes.contains(&input) && matches!(setup.feedback.inputs.get(&input), Some(Some(_)));
        let inputs = example.iter().enumerate().map(|(input, value)| value.clone().filter(|_| !is_kept(input)));
        Some(Self::at(plan, inputs.collect(), forced)).filter(|turned| turned.setup.feedback.failed_asserts.is_empty())
    }

    /// The inputs behind some values that are not as the source has them.
    fn assumed_in(&self, terms: impl IntoIterator<Item = TermId>) -> Vec<usize> {
        let is_assumed = |input: &usize| {
            let (source, chosen) = (self.setup.feedback.inputs.get(input).copied().flatten(), self.inputs.get(*input));
            !self.forced.contains(input)
                && (source.is_none()
                    || chosen.and_then(Option::as_ref).is_some_and(|chosen| Some(chosen.get(0)) != source))
        };
        self.setup.terms.inputs_in(terms.into_iter().collect()).into_iter().filter(is_assumed).collect()
    }

    pub fn given(&self, number: Option<Number>) -> Option<i64> {
        number.filter(|number| self.assumed_in([number.term]).is_empty()).map(|number| number.value)
    }

    fn given_dims(&self) -> [Option<[i64; 3]>; 2] {
        self.setup.dims.map(|[x, y, z]| Some([self.given(x)?, self.given(y)?, self.given(z)?]))
    }

    /// The inputs that are assumed in the grid or the block of a trace, if that is the launcher's.
    fn behind(&self, which: usize, dims: Dims) -> Option<Vec<usize>> {
        let own = self.setup.dims[which];
        (dims_of(own.map(|axis| Some(axis?.value))) == Some(dims))
            .then(|| self.assumed_in(own.iter().flatten().map(|axis| axis.term)))
    }

    fn guessed_template(&self) -> Vec<Ustr> {
        let guessed = self.plan.template.iter().filter(|choice| choice.matters && choice.source == Source::Assumed);
        guessed.map(|choice| choice.name.as_str().into()).collect()
    }

    /// For a trace that was made with this launcher's values, but for those that `choices` say are the author's.
    pub fn grounds(&self, trace: &Trace, choices: &[Choice], numbers: &[i64]) -> Grounds {
        let choice = |name: Ustr| choices.iter().find(|choice| choice.name == *name).filter(|choice| choice.matters);
        let (mut grounds, mut passed) =
            (Grounds { assumed: self.guessed_template(), ..Grounds::default() }, Vec::new());
        let (is_template_given, mut is_authored) = (grounds.assumed.is_empty(), false);
        for ((own, &value), given) in self.plan.passed().zip(numbers).zip(&self.setup.numbers) {
            let Some(choice) = choice(own.name) else { continue };
            grounds.numbers.extend((!own.scalar.is_float()).then_some((own.name, value)));
            let inputs = self.assumed_in([given.term]);
            is_authored |= own.authored.is_some_and(|authored| authored == value && value != given.value);
            if !inputs.is_empty() && (choice.source != Source::Author || value == given.value && own.authored.is_none())
            {
                grounds.assumed.push(own.name);
                passed.push((own.name, inputs));
            }
        }
        let cells = self.plan.cells.iter().map(|cell| Ustr::from(&self.plan.lowerer.code.inputs[cell.1].name));
        grounds.assumed.extend(cells);
        let behind = [self.behind(0, trace.grid), self.behind(1, trace.block)];
        let is_passed = |input: &usize| passed.iter().any(|own| own.1.contains(input));
        grounds.is_grid_given = behind[0].as_ref().is_some_and(|inputs| inputs.iter().all(is_passed));
        grounds.is_block_given = is_template_given && behind[1].as_ref().is_some_and(Vec::is_empty);
        grounds.is_own =
            grounds.is_block_given && grounds.assumed.is_empty() && behind[0] == Some(Vec::new()) && !is_authored;
        let room = |bytes: Range<i64>, size: Option<TermId>, span: Option<Span>| {
            let inputs = self.assumed_in(size);
            let is_followed = |own: &Vec<usize>| own.iter().all(|input| inputs.contains(input));
            let follows = passed.iter().filter(|own| is_followed(&own.1)).map(|own| own.0).collect();
            let follows_dims = behind.each_ref().map(|own| is_template_given && own.as_ref().is_some_and(is_followed));
            // A size that hangs on anything else may really be larger.
            let is_tied = |input: &usize| is_passed(input) || behind.iter().flatten().any(|own| own.contains(input));
            inputs.iter().all(is_tied).then_some(Room { bytes, span, follows, follows_dims })
        };
        // Where the example has changed one of the source's sizes, an allocation need not have changed with it.
        let changed = self.setup.feedback.inputs.iter().filter(|(_, source)| source.is_some());
        let is_changed = changed.into_iter().any(|(&input, source)| {
            self.inputs.get(input).and_then(Option::as_ref).is_some_and(|chosen| Some(chosen.get(0)) != *source)
        });
        let of_array = |(index, array): (usize, &Array)| match array.declared_bytes() {
            Some(bytes) => room(0..i64::try_from(bytes).ok()?, None, None),
            _ if is_authored || self.plan.has_guesses && !is_template_given => None,
            None if array.dynamic => match self.setup.shared_bytes.filter(|_| behind[1].is_some()) {
                Some(bytes) => room(0..bytes.value, Some(bytes.term), None),
                None => room(0..0, None, None).filter(|_| self.plan.gives_no_shared_bytes),
            },
            None => {
                let (_, allocation, offset) =
                    self.setup.allocations.iter().find(|own| own.0 == index).filter(|_| !is_changed)?;
                room(-offset..allocation.bytes - offset, Some(allocation.size), Some(allocation.span))
            }
        };
        grounds.rooms = trace.arrays.iter().enumerate().map(of_array).collect();
        grounds
    }

    /// `choices` say which values matter. With `is_traced`, there is a trace of all of this launch already.
    pub fn own_launch(&self, choices: &[Choice], is_traced: bool) -> OwnLaunch {
        let is_guessed = !self.guessed_template().is_empty();
        let dims = self.given_dims().map(|dims| dims.filter(|_| !is_guessed));
        let run = || {
            let [grid, block] = dims.map(|dims| dims_of(dims?.map(Some)));
            let legal =
                [grid.filter(|own| own.grid_fault().is_none())?, block.filter(|own| own.block_fault().is_none())?];
            let matters = |name: Ustr| choices.iter().any(|choice| choice.matters && choice.name == *name);
            let mut passed = self.plan.passed().zip(&self.setup.numbers);
            let is_fixed = passed.all(|(own, &number)| !matters(own.name) || self.given(Some(number)).is_some());
            if is_traced || !is_fixed || !self.plan.cells.is_empty() {
                return None;
            }
            // What the example did not need may come into play at other sizes, so it is not made up.
            let numbers =
                self.setup.numbers.iter().map(|&number| self.given(Some(number)).unwrap_or(crate::machine::UNKNOWN));
            let numbers: Vec<i64> = numbers.collect();
            let trace = self.plan.run_kernel(&self.inputs, &numbers, legal, OWN_BUDGET).0;
            let grounds = self.grounds(&trace, choices, &numbers);
            Some((trace, grounds))
        };
        let shared_bytes = self.given(self.setup.shared_bytes).filter(|_| !self.plan.has_guesses);
        OwnLaunch { dims, shared_bytes, most_threads: self.plan.most_threads, run: run() }
    }
}

impl Grounds {
    /// Takes the author's word for a launch that the source does not contradict.
    pub fn trust(&mut self, dims: [bool; 2]) {
        self.is_grid_given |= dims[0];
        self.is_block_given |= dims[1];
        for room in self.rooms.iter_mut().flatten().filter(|room| room.span.is_none()) {
            room.follows_dims = [0, 1].map(|which| room.follows_dims[which] || dims[which]);
        }
    }
}
