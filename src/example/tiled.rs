//! The least launches that a host makes of whole tiles, for a check that runs every block.

use super::Sizing;
use super::constraints::{Constraint, Tier};
use super::plan::Plan;
use super::probes::is_cap;
use super::sizing::set_to_any;
use super::solver::Solver;
use crate::config::Dims;
use crate::shape::symbolic::traits::GRID_SIZE;
use crate::shape::symbolic::{Comparison, Operation};

/// No side of a tensor core's tile is shorter, and every one is a multiple of it. A lesser value is taken for an option.
const STEP: i64 = 8;
/// Sizes are looked for up to here.
const GREATEST: i64 = 1 << 14;

/// What fits one size to another, or to what the example touches, may tie it to a single value.
fn is_need(constraint: &Constraint) -> bool {
    let is_multiple =
        |part: &Comparison| part.sum().only_atom().is_some_and(|atom| atom.applying(Operation::Remainder).is_some());
    match constraint.tier {
        // The grid is the host's business, and a fixed one would keep the result to one tile for each block.
        Tier::Kept | Tier::Shape => {
            !constraint.comparisons.iter().all(|part| is_cap(part) || part.sum().has(GRID_SIZE))
        }
        Tier::Exact => constraint.comparisons.iter().all(is_multiple),
        _ => false,
    }
}

impl Sizing {
    /// Two, in which each size differs, and no two sizes have the same two values.
    pub(super) fn tiled_launches(&self, plan: &Plan) -> Option<Vec<(Vec<i64>, [Dims; 2])>> {
        let solver = || {
            let mut solver = self.solver();
            self.impose(&mut solver, is_need);
            solver
        };
        let (mut solvers, mut taken) = ([solver(), solver()], Vec::new());
        for at in (0..self.values.len()).filter(|&at| self.values[at] >= STEP) {
            let least_above = |solver: &mut Solver, floor: i64| {
                let sizes = (floor / STEP + 1..=GREATEST / STEP).map(|steps| steps * STEP);
                set_to_any(solver, &self.variable(at), sizes).then(|| solver.network.variables[at].value)
            };
            let Some(first) = least_above(&mut solvers[0], 0) else { continue };
            let floor = taken.iter().filter(|pair: &&[i64; 2]| pair[0] == first).map(|pair| pair[1]).max();
            taken.extend(least_above(&mut solvers[1], floor.unwrap_or(first)).map(|second| [first, second]));
        }
        let launch = |mut solver: Solver| self.launch_at(plan, &mut solver.network).map(|own| (own.numbers, own.dims));
        solvers.into_iter().map(launch).collect()
    }
}
