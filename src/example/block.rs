//! The block that a kernel expects where no launcher gives one, and the small one that figures show.

use super::plan::Plan;
use super::scenario::FIRST_GUESS;
use super::trial::Trial;
use crate::config::Dims;
use crate::machine::term::Coordinate;
use crate::machine::{Space, Status, StepKind, WARP, term};
use crate::shape::symbolic::{Comparison, Kind, Sum};

const MOST_THREADS: i64 = 1024;
/// The extents of a drawn block. A tree needs a few levels; a loop over the grid, room for its iterations.
const DRAWN_TREE: u32 = 16;
const DRAWN_ROW: u32 = 8;
const DRAWN_SIDE: u32 = 4;
/// A step of less than this beside threadIdx is a thread's own tile, and a shared array of less is no tile at all.
const LEAST_EXTENT: i64 = 4;
const SHORTEST_TILE: u32 = 8;

/// The block that a kernel seems to expect.
pub fn inferred(plan: &Plan, trial: &Trial) -> Dims {
    let (trace, feedback, used) = (&trial.trace, &trial.feedback, trial.feedback.axes[1]);
    let mut fixed = [0, 1, 2].map(|axis| asserted(trial, axis).or_else(|| from_steps(trial, axis)));
    let tiles = trace.arrays.iter().filter(|array| array.space == Space::Shared);
    let tile = tiles.map(|array| array.extents.as_slice()).find(|extents| extents.last() >= Some(&SHORTEST_TILE));
    match (tile, used[1]) {
        // A row may be padded by one.
        (Some(&[rows, columns]), true) => {
            fixed = [fixed[0].or(Some((columns & !1).into())), fixed[1].or(Some(rows.into())), fixed[2]]
        }
        (Some(&[length]), false) if length.is_power_of_two() => {
            let (length, tried) = (i64::from(length), i64::from(trace.block.0[0]));
            // Where a thread for each element ran past the end, each takes two.
            let takes_two = feedback.overruns && tried == length || tried * 2 == length && length <= WARP as i64;
            let is_filled = length <= WARP as i64 || feedback.address_flags & term::BLOCK_SIZE == 0;
            fixed[0] = fixed[0].or(is_filled.then_some(length >> u8::from(takes_two)));
        }
        _ => {}
    }
    let is_warped = feedback.uses_warps || feedback.guard_flags & term::FIXED_SIZE != 0;
    let depth = 1 + i64::from(used[2]);
    let default = match (used[1] || used[2], is_warped) {
        // Threads that cannot be told apart would all do the same.
        (false, false) if !used[0] && trace.status == Status::Exact => [1; 3],
        (false, _) => [plan.most_threads.filter(|_| is_warped).unwrap_or(FIRST_GUESS.0[0].into()), 1, 1],
        (true, true) => [WARP as i64, plan.most_threads.map_or(4, |most| (most / WARP as i64).max(1)), depth],
        (true, false) => [8, 4, depth],
    };
    let mut block = Dims([0, 1, 2].map(|axis| fixed[axis].unwrap_or(default[axis]).clamp(1, MOST_THREADS) as u32));
    let most = plan.most_threads.unwrap_or(MOST_THREADS).clamp(1, MOST_THREADS) as u64;
    while block.count() > most || block.block_fault().is_some() {
        block = halved(block);
    }
    block
}

/// With its last axis half as long.
pub fn halved(mut block: Dims) -> Dims {
    let axis = block.rank() - 1;
    block.0[axis] = block.0[axis].div_ceil(2);
    block
}

/// From `assert(blockDim.x == 16)`.
fn asserted(trial: &Trial, axis: usize) -> Option<i64> {
    let size = Sum::coordinate(Coordinate::BlockDim, axis);
    trial.tests.iter().filter(|test| test.is_asserted()).flat_map(|test| test.when(true)).find_map(|part| {
        let Comparison::Zero(sum) = part else { return None };
        sum.plus(&size).constant().or(size.minus(&sum).constant())
    })
}

/// In `blockIdx.x*16 + threadIdx.x`, and in `i = threadIdx.x; …; i += 16`, the block is 16 wide.
pub fn from_steps(trial: &Trial, axis: usize) -> Option<i64> {
    let is_flat = !trial.feedback.axes[1][1];
    let is =
        |kind: &Kind, wanted| matches!(kind, Kind::Coordinate(own, at) if *own == wanted && usize::from(*at) == axis);
    let is_outer = |kind: &Kind| is(kind, Coordinate::BlockIdx) || is_flat && matches!(kind, Kind::Iteration { .. });
    let extents = trial.outline.forms.iter().flat_map(|form| {
        let inner = steps_of(&form.offset, |kind| is(kind, Coordinate::ThreadIdx)).pop();
        let ratio =
            move |outer: Sum| Sum::from(outer.only_monomial()?.over(inner.as_ref()?.only_monomial()?)?).literal();
        steps_of(&form.offset, is_outer).into_iter().filter_map(ratio)
    });
    extents.filter(|extent| (LEAST_EXTENT..=MOST_THREADS).contains(extent)).min()
}

/// How far an offset moves with each index of some kind.
fn steps_of(offset: &Sum, is_wanted: impl Fn(&Kind) -> bool) -> Vec<Sum> {
    let moved =
        offset.monomials().iter().filter(|term| term.atoms.first().is_some_and(|index| is_wanted(index.kind())));
    moved.map(|term| Sum::from(term.step()).folded()).collect()
}

/// A block small enough to draw each thread, if nothing in the kernel depends on the block's size.
pub fn drawn(real: &Trial) -> Option<Dims> {
    let (trace, feedback) = (&real.trace, &real.feedback);
    let has_fixed_size = (feedback.address_flags | feedback.guard_flags) & term::FIXED_SIZE != 0;
    if feedback.uses_warps || has_fixed_size || feedback.overruns || trace.status > Status::DataDependent {
        return None;
    }
    let has_barriers = trace.steps.iter().any(|step| matches!(step.kind, StepKind::Barrier(_)));
    let has_shared = trace.arrays.iter().any(|array| array.space == Space::Shared);
    let most = match trace.block.0.iter().filter(|&&extent| extent > 1).count() {
        0 | 1 if has_barriers && has_shared => DRAWN_TREE,
        0 | 1 => DRAWN_ROW,
        _ => DRAWN_SIDE,
    };
    let [x, y, z] = trace.block.0;
    Some(Dims([x.min(most), y.min(most), z.min(2)]))
}
