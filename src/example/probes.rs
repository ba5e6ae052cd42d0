//! Launches that show the bugs which an example hides, since that is small and has the shapes that the kernel likes.

use super::choose::Chosen;
use super::constraints::{Constraint, Tier, unpadded};
use super::grounds::Reading;
use super::launcher::{input_of, inputs_in};
use super::network::Network;
use super::plan::Plan;
use super::scenario::Scenario;
use super::sizing::{holds, set_to_any};
use super::solver::{Allowance, Outcome, Solver};
use super::trial::{Launch, Trial};
use super::{Examples, Grounds, Sizes, Sizing};
use crate::machine::run::{Blocks, Budget};
use crate::machine::{Space, Trace, WARP};
use crate::shape::symbolic::traits::{BLOCK_SIZE, GRID_SIZE};
use crate::shape::symbolic::{Atom, Comparison, Kind, Operation, Sum};
use crate::syntax::BinaryOp;

/// Enough for two iterations in two blocks of 1,024 threads. A run that is cut short is true as far as it goes.
const BUDGET: Budget = Budget { steps: 400_000, touches: 400_000, enough: Some(i64::MAX), blocks: Blocks::Ends };
/// Enough for a dozen tiles of a large matrix product, which go round its ring of buffers more than once.
const LONG_BUDGET: Budget = Budget { steps: 8_000_000, touches: 2_000_000, enough: None, blocks: Blocks::Ends };
/// A block of a probe may do this many times the work of the example's: twice the iterations, in two loops.
const MOST_GROWTH: i64 = 4;
const LARGE_BLOCKS: [i64; 4] = [1024, 512, 256, 128];
/// Three warps or one, so that what is kept for each warp fills no whole vector.
const ODD_BLOCKS: [i64; 2] = [3 * WARP as i64, WARP as i64];
/// A grid has three axes, and so rarely more sizes that matter.
const MOST_SIZES: usize = 3;
/// A host may ask for whole vectors of up to 16 elements, and still leave a block's last ones out.
const VECTORS: [i64; 5] = [1, 2, 4, 8, 16];
/// More than any vector, and a multiple of most; less than any block of a whole warp.
const OVERHANG: i64 = 24;
/// As much as any block has of shared memory without asking.
const AMPLE: i64 = 48 << 10;
/// Each costs a run of the host.
const MOST_NUDGES: usize = 32;
/// The steps of all those runs. Most hosts take a few thousand for each.
const STEERING_STEPS: i64 = 500_000;

/// The last and the first block of a launch that the host makes.
pub struct Probe {
    pub trace: Trace,
    pub grounds: Grounds,
}

/// What becomes of the bounds that fixed arrays seem to put on sizes.
#[derive(Clone, Copy, PartialEq)]
enum Caps {
    Kept,
    Lifted,
}

impl Examples<'_> {
    /// Runs the host and the kernel. None if the host makes no such launch, or if it is the example's.
    pub fn probe(&self, sizes: Sizes) -> Option<Probe> {
        self.probe_within(sizes, BUDGET, None)
    }

    /// A launch whose loops are several times as long. Threads that take turns may be many iterations apart before they
    /// collide. With `turns`, each loop over mbarriers that the data ends is taken to make so many iterations.
    pub fn long_probe(&self, turns: Option<u32>) -> Option<Probe> {
        // A ring that the example does not go round looks like a buffer that only so many iterations fit in.
        let fits = |Probe { trace, grounds }: &Probe| {
            trace.accesses().all(|(_, step, access)| {
                let array = trace.sites[access.site].array;
                let room = grounds.room(array).filter(|_| trace.arrays[array].space == Space::Shared);
                room.zip(access.bounds(trace.threads(step))).is_none_or(|(room, (_, last))| last < room.bytes.end)
            })
        };
        let probe = |caps| self.lengthened(caps, turns);
        probe(Caps::Lifted).filter(fits).or_else(|| probe(Caps::Kept))
    }

    fn lengthened(&self, caps: Caps, turns: Option<u32>) -> Option<Probe> {
        let (sizing, mut is_longer) = (&self.sizing, false);
        let mut solver = sizing.within_needs(caps);
        let mut variables_in = |sum: &Sum| {
            let node = solver.network.node(sum);
            solver.network.variables_of(node)
        };
        let of_launch = sizing.scenario.dims.iter().flatten().fold(0, |all, extent| all | variables_in(extent));
        let of_loops = variables_in(&sizing.work) & !of_launch;
        // A fixed number of blocks shares out the tiles of all the other sizes, often in a loop that has no formula.
        let is_persistent = turns.is_none() && sizing.scenario.dims[0].iter().all(|extent| extent.literal().is_some());
        let of_parameters = sizing.scenario.parameters.iter().fold(0, |all, own| all | variables_in(&own.1));
        let of_tiles = if is_persistent { of_parameters & !of_loops & !of_launch } else { 0 };
        for (variables, growth) in [(of_loops, MOST_GROWTH), (of_tiles, 2)] {
            let is_among = |&at: &usize| variables.checked_shr(at as u32).is_some_and(|rest| rest & 1 == 1);
            for at in (0..sizing.values.len()).filter(is_among).take(MOST_SIZES) {
                let most = sizing.scenario.free[at].source.unwrap_or(i64::MAX);
                let multiples = (2..=growth).rev().map(|times| sizing.values[at].saturating_mul(times));
                is_longer |= set_to_any(&mut solver, &sizing.variable(at), multiples.filter(|&size| size <= most));
            }
        }
        (is_longer || turns.is_some()).then(|| self.probe_within(Sizes(solver.network), LONG_BUDGET, turns))?
    }

    fn probe_within(&self, mut sizes: Sizes, budget: Budget, turns: Option<u32>) -> Option<Probe> {
        let (plan, sizing) = (&self.runnable.plan, &self.sizing);
        let launch = sizing.launch_at(plan, &mut sizes.0).filter(|launch| launch.is_given)?;
        if turns.is_none() && (&launch.numbers, launch.dims) == (&sizing.launch.numbers, sizing.launch.dims) {
            return None;
        }
        let trace = plan.run_supposing(&launch.inputs, &launch.numbers, launch.dims, budget, turns).0;
        let reading = Reading::at(plan, launch.inputs, sizing.scenario.forced());
        Some(Probe { grounds: reading.grounds(&trace, &self.real.choices, &launch.numbers), trace })
    }

    /// Sizes that keep all that the kernel needs of its parameters: the largest block that the host picks with two turns
    /// of each loop, and then an odd number of warps.
    pub fn stressing_sizes(&self) -> Vec<Sizes> {
        let (sizing, trace) = (&self.sizing, &self.real.trace);
        let (threads, mut all) = (sizing.threads(), Vec::new());
        let picks_block = self.real.grounds.is_block_given && threads.literal().is_none();
        // What a second turn adds is the reuse of shared memory.
        let shares = trace.sites.iter().any(|site| trace.arrays[site.array].space == Space::Shared);
        if !picks_block && !shares {
            return all;
        }
        let mut solver = sizing.within_needs(Caps::Kept);
        let at_least = |solver: &mut Solver, least: i64| {
            solver.impose(&[Comparison::at_most(&least.into(), &threads)], Allowance::Wide) == Outcome::Granted
        };
        let mut larger = LARGE_BLOCKS.into_iter().filter(|&size| picks_block && size as u64 > trace.block.count());
        let mut shows_more = larger.any(|size| at_least(&mut solver, size));
        for turn in sizing.constraints.iter().filter(|constraint| is_second_turn(constraint)) {
            let was_met = holds(&mut solver.network, turn);
            if was_met || shares {
                shows_more |= solver.impose(&turn.comparisons, Allowance::Wide) == Outcome::Granted && !was_met;
            }
        }
        all.extend(shows_more.then_some(Sizes(solver.network)));
        if picks_block {
            let mut solver = sizing.within_needs(Caps::Kept);
            all.extend(set_to_any(&mut solver, &threads, ODD_BLOCKS).then_some(Sizes(solver.network)));
        }
        all
    }

    /// For each size that the launcher rounds up for its grid, and so means to be of any length: one that ends within a
    /// block, and within a vector if the host lets it.
    pub fn ragged_sizes(&self) -> Vec<Sizes> {
        let sizing = &self.sizing;
        let in_grid = Sum::atoms_in(&sizing.scenario.dims[0]);
        let rounded: Vec<Sum> =
            in_grid.iter().filter_map(Atom::division).filter_map(|(whole, by)| unpadded(whole, by)).collect();
        let ragged = |at: usize| {
            let mut solver = sizing.solver();
            // A division that the host does not round is one that it takes to be exact.
            let is_hosts = |part: &Comparison| !inputs_in(part.sum()).is_empty();
            sizing.keep(&mut solver, |constraint| {
                constraint.tier == Tier::Exact && constraint.comparisons.iter().all(is_hosts)
            });
            // How one size relates to another is the caller's business.
            let relations = sizing.constraints.iter().filter(|constraint| constraint.tier <= Tier::Shape);
            for part in relations.flat_map(|constraint| &constraint.comparisons) {
                let node = solver.network.node(part.sum());
                let is_met = solver.network.value(node).is_some_and(|value| part.holds_of(value));
                if is_met && !part.sum().has(GRID_SIZE) && solver.network.variables_of(node).count_ones() > 1 {
                    solver.impose(std::slice::from_ref(part), Allowance::Any);
                }
            }
            let odd_multiples = VECTORS.map(|vector| ((sizing.values[at] / vector + 1) | 1) * vector);
            set_to_any(&mut solver, &sizing.variable(at), odd_multiples).then_some(Sizes(solver.network))
        };
        self.callers_sizes_in(&rounded).filter_map(ragged).collect()
    }

    /// For each size that the grid is computed from: more than twice that, with the others as they are.
    pub fn stretched_sizes(&self) -> Vec<Sizes> {
        let sizing = &self.sizing;
        let stretched = |at: usize| {
            let (mut solver, longer) = (sizing.solver(), 2 * sizing.values[at] / 8 * 8 + OVERHANG);
            set_to_any(&mut solver, &sizing.variable(at), [longer]).then_some(Sizes(solver.network))
        };
        self.callers_sizes_in(&sizing.scenario.dims[0]).filter_map(stretched).collect()
    }

    /// The first few free values in some sums, of those that the program leaves to a caller.
    fn callers_sizes_in(&self, sums: &[Sum]) -> impl Iterator<Item = usize> {
        let free = &self.sizing.scenario.free;
        let is_open = |&at: &usize| {
            let input = input_of(&free[at].atom).and_then(|input| self.runnable.plan.inputs.get(&input));
            free[at].source.is_none() && input.is_none_or(|input| !input.is_state)
        };
        let is_in = |&at: &usize| sums.iter().any(|sum| sum.mentions(&free[at].atom));
        (0..free.len()).filter(is_open).filter(is_in).take(MOST_SIZES)
    }
}

impl Sizing {
    /// A solver that keeps what the kernel needs of its caller. What it needs of the block and of the shared bytes is not
    /// among that: the launcher picks those.
    fn within_needs(&self, caps: Caps) -> Solver {
        let mut solver = self.solver();
        let work = solver.network.value_of(&self.work).unwrap_or(0);
        solver.limit(&self.work, work.saturating_mul(MOST_GROWTH), Allowance::Wide);
        let is_launchers = |part: &Comparison| {
            let (sum, is_bound) = (part.sum(), matches!(part, Comparison::NotNegative(_)));
            let is_shared_bytes = is_bound && !inputs_in(sum).is_empty();
            let is_power_test = sum.atoms().any(|atom| atom.applying(Operation::Binary(BinaryOp::BitAnd)).is_some());
            let has_parameter = sum.all_atoms().iter().any(|atom| matches!(atom.kind(), Kind::Parameter(_)));
            let is_of_block_alone = sum.has(BLOCK_SIZE) && !sum.has(GRID_SIZE) && !(is_bound && has_parameter);
            is_shared_bytes || is_power_test || is_of_block_alone
        };
        self.keep(&mut solver, |constraint| match constraint.tier {
            Tier::Shape if caps == Caps::Lifted && constraint.comparisons.iter().all(is_cap) => false,
            Tier::Kept | Tier::Plain | Tier::Reach => true,
            Tier::Shape | Tier::Exact => !constraint.comparisons.iter().any(is_launchers),
            _ => false,
        });
        solver
    }
}

/// Whether it only keeps sizes below a number.
pub(super) fn is_cap(part: &Comparison) -> bool {
    let is_taken_away = part.sum().folded().monomials().iter().all(|own| own.atoms.is_empty() || own.factor < 0);
    matches!(part, Comparison::NotNegative(_)) && is_taken_away
}

/// An example leaves a loop over the grid at one turn if a second takes many blocks.
fn is_second_turn(constraint: &Constraint) -> bool {
    let is_over_grid = || constraint.comparisons.iter().any(|part| part.sum().has(GRID_SIZE));
    constraint.tier == Tier::TwoIterations || constraint.tier == Tier::Extents && is_over_grid()
}

/// A change that may lead the host to a launch.
struct Nudge {
    /// Some of the free values, and what they become.
    sizes: Vec<(usize, i64)>,
    /// One of the host's floats, which becomes 0.
    zeroed: Option<usize>,
}

/// A launcher picks a block or an instance for a size that is a small multiple of the block, or of the example's. An
/// option is often off at 0, what is not seen to be passed on may be a limit, and a check may stand under a branch.
/// What it launches last is often for the sizes that are too odd or too small for the rest.
fn nudges(plan: &Plan, sizing: &Sizing) -> Vec<Nudge> {
    let (scenario, values, threads) = (&sizing.scenario, &sizing.values, sizing.threads().literal());
    let passed = scenario.parameters.iter().map(|own| &own.1).chain(scenario.dims.iter().flatten());
    let is_passed = |&at: &usize| passed.clone().any(|sum| sum.mentions(&scenario.free[at].atom));
    let (sizes, others): (Vec<usize>, Vec<usize>) = (0..values.len()).partition(is_passed);
    let resized = |size: (usize, i64)| Nudge { sizes: vec![size], zeroed: None };

    let by_block = (0..values.len().min(MOST_SIZES))
        .flat_map(|at| [1, 2, 4].into_iter().filter_map(move |times| Some((at, threads? * times))));
    let zeroed = plan.inputs.iter().filter(|own| own.1.scalar.is_float() && own.1.source.is_none());
    let zeroed = zeroed.map(|own| Nudge { sizes: Vec::new(), zeroed: Some(*own.0) });
    let checked = others.iter().filter_map(|&at| Some((at, compared_with(plan, &scenario.free[at].atom)?)));
    let checked = Some(Nudge { sizes: checked.collect(), zeroed: None }).filter(|own| !own.sizes.is_empty());
    let lifted = others.iter().map(|&at| (at, AMPLE));
    let doubled =
        [2, 4].into_iter().flat_map(|times| sizes.iter().map(move |&at| (at, values[at].saturating_mul(times))));
    let likely = by_block.map(resized).chain(zeroed).chain(checked).chain(lifted.chain(doubled).map(resized));

    let unfit = sizes.iter().flat_map(|&at| [values[at] | 1, values[at] / 2].map(|size| (at, size)));
    let unfit = unfit.filter(|&(at, size)| size > 0 && size != values[at]).take(MOST_NUDGES);
    likely.take(MOST_NUDGES).chain(unfit.map(resized)).collect()
}

/// The number that the host's conditions test a value against.
fn compared_with(plan: &Plan, value: &Atom) -> Option<i64> {
    let mut atoms = plan.host.iter().flat_map(|host| &host.variant.conditions).flat_map(|own| own.sum().all_atoms());
    atoms.find_map(|atom| match atom.kind() {
        Kind::Apply(Operation::Binary(BinaryOp::Eq | BinaryOp::Ne), sides) if sides[0].only_atom() == Some(value) => {
            sides[1].literal().filter(|&number| number > 0)
        }
        _ => None,
    })
}

/// Looks for values that lead to a launch whose conditions the solver cannot meet. With a `budget`, they are for the
/// example itself.
pub(super) fn steer(plan: &Plan, chosen: &mut Chosen, budget: Option<Budget>) {
    let sizing = Sizing::of(chosen);
    let reaching = |nudge: Nudge| -> Option<(Scenario, Network, Launch)> {
        let (mut solver, mut scenario) = (sizing.solver(), sizing.scenario.clone());
        nudge.sizes.iter().all(|&(at, size)| set_to_any(&mut solver, &sizing.variable(at), [size])).then_some(())?;
        scenario.settled.extend(nudge.zeroed.map(|input| (input, 0)));
        sizing.impose(&mut solver, |constraint| constraint.tier <= Tier::Reach || constraint.tier == Tier::Exact);
        let launch = Launch::at(plan, &scenario, &mut solver.network);
        // A host that has lost track of its sizes goes both ways, and so comes to any launch.
        let is_made = launch.is_legal && !launch.is_changed && (launch.is_given || budget.is_none());
        is_made.then_some((scenario, solver.network, launch))
    };
    let each = plan.host.as_ref().map_or(0, |host| host.code.latest_steps.get());
    let affordable = (STEERING_STEPS / each.max(1)) as usize;
    if let Some((scenario, network, launch)) = nudges(plan, &sizing).into_iter().take(affordable).find_map(reaching) {
        let trial = Trial::of(plan, launch, budget.unwrap_or(BUDGET));
        if budget.is_none() || trial.merit() > chosen.trial.merit() {
            (chosen.trial, chosen.scenario, chosen.network) = (trial, scenario, network);
        }
    }
}
