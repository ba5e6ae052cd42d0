//! One run that stands for every launch of a kernel. It shows which arrays are read and written, but not where.

use super::assume::Assumptions;
use super::host::Inputs;
use super::plan::{Way, plan};
use super::route::LatestRun;
use crate::config::{Dims, Overrides};
use crate::host::launchers;
use crate::lower::Program;
use crate::machine::run::{Blocks, Budget};
use crate::machine::{Trace, UNKNOWN};
use crate::model::ItemId;

const BUDGET: Budget = Budget { steps: 500_000, touches: usize::MAX, enough: None, blocks: Blocks::Any };

/// The numbers that the author does not give are unknown, so it takes every branch that they decide.
pub fn trace_any_launch<'a>(
    program: &'a Program<'a>,
    kernel: ItemId,
    overrides: &Overrides,
    block: Dims,
) -> Option<Trace> {
    // Only a lambda or a functor needs its launcher.
    let launcher = launchers(program.model, kernel).into_iter().find(|launcher| launcher.carrier.is_some());
    let way = launcher.as_ref().map(|launcher| Way { launcher, depth: launcher.route.len(), place: 0 });
    let lower = |assumptions: &mut _| plan(program, kernel, way, overrides, assumptions);
    let plan = Assumptions::new(false, &LatestRun::default()).search(0, lower).ok()?;
    let numbers: Vec<i64> = plan.passed().map(|passed| passed.authored.unwrap_or(UNKNOWN)).collect();
    Some(plan.run_kernel(&Inputs::new(), &numbers, [Dims::ONE, block], BUDGET).0)
}
