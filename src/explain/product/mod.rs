//! The formula of a kernel whose warp groups multiply two matrices.
//!
//! No run on numbers can tell it, since warps with roles do not run in turn there. So it is checked by provenance: in
//! every block of two launches, each stored element has to be a sum of just the right products, each of them once.

mod provenance;
mod registers;
mod shared;
mod sizes;
mod tally;
mod wording;

use super::Computation;
use super::effort::Effort;
use super::formulas::Refusal;
use crate::config::Dims;
use crate::example::Runnable;
use crate::machine::run::arith;
use crate::machine::{Status, Trace, UNKNOWN};
use crate::syntax::Decl;
use sizes::Sizes;
use tally::{Measured, Tally};

/// A small launch need not go round a ring of buffers, so the first block of one more has sums that are this many times as long.
const LENGTHENING: i64 = 4;
/// The same for the sides of its result, at most.
const WIDEST: i64 = 1 << 10;
/// The place of the index that is summed over.
const DEPTH: usize = 2;

/// The numbers that are passed, the grid and the block.
type Launch = (Vec<i64>, [Dims; 2]);

/// Why a kernel is not seen to compute a product.
#[derive(Clone, Copy)]
enum Flaw {
    Order,
    Factors,
    Terms,
    Stores,
    Places,
    Sizes,
    Unfollowed,
    TooLong,
}

impl Flaw {
    fn reason(self, effort: Effort) -> &'static str {
        match self {
            Self::Order => "its copies, products and stores are not seen to wait for one another",
            Self::Factors => "a `wgmma` does not read plain tiles of two matrices of 16-bit floats",
            Self::Terms => "its sums do not have each term of a matrix product once",
            Self::Stores => "it stores something else than the sums of its `wgmma`, one by one",
            Self::Places => "its sums do not fill a matrix",
            Self::Sizes => "the sizes of its product are not its parameters",
            Self::Unfollowed => "not all of a launch that its host makes was followed",
            Self::TooLong => effort.excuse,
        }
    }
}

struct Check<'c, 'a> {
    runnable: &'c Runnable<'a>,
    steps_left: i64,
    /// How many elements the first launch would store, if each of its blocks did as much as the first.
    one_round: Option<i64>,
}

/// `trace` is the example's.
pub fn computation(kernel: &Decl, runnable: &Runnable, trace: &Trace, effort: Effort) -> Result<Computation, Refusal> {
    let checked = Check { runnable, steps_left: effort.provenance, one_round: None }.product(trace);
    let (measured, sizes) = checked.map_err(|flaw| Refusal::new(flaw.reason(effort)))?;
    Ok(wording::computation(kernel, trace, measured.matrices, &sizes))
}

impl Check<'_, '_> {
    fn product(&mut self, example: &Trace) -> Result<(Measured, Sizes), Flaw> {
        let is_followed = example.status == Status::Exact && self.runnable.has_launcher();
        let ([first, second], true) = (&self.runnable.launches[..], is_followed) else { return Err(Flaw::Unfollowed) };
        let mut blocks_left = first.1[0].count() + second.1[0].count();
        let measured = [self.whole(first, &mut blocks_left)?, self.whole(second, &mut blocks_left)?];
        let lies_alike =
            |(a, b): (&tally::Matrix, tally::Matrix)| (a.array, a.is_transposed) == (b.array, b.is_transposed);
        measured[0].matrices.iter().zip(measured[1].matrices).all(lies_alike).then_some(()).ok_or(Flaw::Places)?;

        let (mut parameters, mut options) = (Vec::new(), Vec::new());
        for ((name, scalar), (&early, &late)) in self.runnable.numbers().into_iter().zip(first.0.iter().zip(&second.0))
        {
            match scalar.is_float() {
                true if early != late => return Err(Flaw::Sizes),
                true => options.extend((early != UNKNOWN).then(|| format!("{name} == {}", arith::float(early)))),
                false => parameters.push((name, [early, late])),
            }
        }
        let absent = self.runnable.absent().into_iter();
        let mut sizes = Sizes::of(measured, &parameters).ok_or(Flaw::Sizes)?;
        sizes.assumptions.extend(options);
        sizes.assumptions.extend(absent.map(|array| format!("{} == nullptr", example.arrays[array].name)));
        self.longer([first, second], measured, &sizes)?;
        Ok((measured[0], sizes))
    }

    /// Checks the first block of a launch with longer sums. A grid that does not grow with the result has blocks that go on
    /// from one tile to the next, so the result is then made wide enough for two rounds.
    fn longer(&mut self, [first, second]: [&Launch; 2], measured: [Measured; 2], sizes: &Sizes) -> Result<(), Flaw> {
        let sides = (0..DEPTH).filter(|&side| sizes.parameters.iter().any(|own| own.1 == Some(side))).count() as u32;
        let (area, one_round) = (measured[0].extents[0] * measured[0].extents[1], self.one_round.unwrap_or(0));
        let mut widenings = (0..=WIDEST.ilog2()).map(|power| 1_i64 << power).filter(|_| first.1 == second.1);
        let widening = widenings.find(|times| area.saturating_mul(times.pow(sides)) >= 2 * one_round).unwrap_or(1);
        let mut numbers = first.0.clone();
        for (at, (name, _)) in self.runnable.numbers().into_iter().enumerate() {
            match sizes.parameters.iter().find(|own| own.0 == name).and_then(|own| own.1) {
                Some(DEPTH) => numbers[at] = second.0[at] * LENGTHENING,
                Some(_) => numbers[at] *= widening,
                None => {}
            }
        }
        let mut tally = Tally::default();
        self.cluster(&numbers, first.1, 0, &mut tally)?;
        let [short, long] = measured.map(|own| own.extents[DEPTH]);
        let expected = if short == long { long } else { long * LENGTHENING };
        if tally.measured()?.extents[DEPTH] == expected { Ok(()) } else { Err(Flaw::Terms) }
    }

    /// It gives up as soon as the `blocks_left` in all launches would take too long, at the latest one's cost.
    fn whole(&mut self, (numbers, dims): &Launch, blocks_left: &mut u64) -> Result<Measured, Flaw> {
        let (mut tally, mut block) = (Tally::default(), 0);
        while u64::from(block) < dims[0].count() {
            let before = self.steps_left;
            let count = self.cluster(numbers, *dims, block, &mut tally)?;
            self.one_round.get_or_insert_with(|| tally.count() * (dims[0].count() / u64::from(count)) as i64);
            (block, *blocks_left) = (block + count, blocks_left.saturating_sub(count.into()));
            if (before - self.steps_left).saturating_mul((*blocks_left / u64::from(count)) as i64) > self.steps_left {
                return Err(Flaw::TooLong);
            }
        }
        let measured = tally.measured()?;
        if tally.is_covered() { Ok(measured) } else { Err(Flaw::Places) }
    }

    /// Returns how many blocks it has.
    fn cluster(&mut self, numbers: &[i64], dims: [Dims; 2], first: u32, tally: &mut Tally) -> Result<u32, Flaw> {
        let (trace, steps) = self.runnable.trace_cluster(numbers, dims, first, self.steps_left);
        self.steps_left -= steps;
        let is_whole = trace.cluster.map_or(1, Dims::count) == u64::from(trace.blocks);
        match () {
            () if trace.is_cut_short => Err(Flaw::TooLong),
            () if trace.status != Status::Exact || !is_whole => Err(Flaw::Unfollowed),
            () => provenance::follow(&trace, tally).map(|()| trace.blocks),
        }
    }
}
