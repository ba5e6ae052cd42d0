//! Runs lowered code for all of a block's threads in lockstep, under a mask.
//!
//! Indices are concrete and the contents of arrays are unknown. Budgets count steps, so every machine gives the
//! same trace.

mod abridge;

pub mod arith;
mod boxes;
mod budget;
mod control;
mod copies;
mod counting;
mod eval;
mod group;
mod host;
mod indirect;
mod intrinsic;
mod leaps;
mod loops;
pub mod math;
mod memo;
mod memory;
mod notes;
mod number;
mod numbers;
mod order;
mod tensors;
mod value;
mod warp_group;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

pub use budget::{Blocks, Budget, cost};
pub use counting::Counted;
pub use host::launches::{Arrival, Arrivals, GREATEST_SETTING, Inputs, MOST_ARRIVALS, Number, Way};
pub use host::sides::Course;
pub use host::{Entry, Host, Scope, SymbolId, Target};
pub use memory::address_of_array;
pub use notes::{Condition, Role};
pub use numbers::Numbers;
pub use value::{Extent, Value};

use super::ir::{Code, OriginId, Shape};
use super::lanes::{Lanes, UNKNOWN};
use super::mask::Mask;
use super::term::{self, Flags, Term, TermId, Terms};
use super::trace::{Abridged, Array, Iteration, Op, Reason, Site, Started, Status, Step, StepKind, Tensors, Trace};
use crate::config::Dims;
use crate::source::{Sources, Span};
use crate::syntax::{NAMELESS, Scalar};

const DEEPEST_CALL: usize = 128;
const SINGLE_STEPS: i64 = 100_000;

/// From the mask of half a warp to a few times the largest block.
const LIKELY_SIZES: std::ops::RangeInclusive<i64> = 15..=4096;
/// Most runs make fewer terms than this, and so never have to move them.
const USUAL_TERMS: usize = 1 << 16;
const MOST_REASONS: usize = 8;

#[derive(Clone)]
struct Variable {
    value: Value,
    extent: Extent,
    name: Ustr,
    /// How many threads ran its declaration. When as many assign it, none keeps the old value.
    threads: usize,
    /// The path to its declaration.
    path: TermId,
}

/// Every variable of every open call. Cloning it is how a state is saved.
type State = Vec<Option<Rc<Variable>>>;

/// What a run tells the search for an example, beside its trace.
#[derive(Default)]
pub struct Feedback {
    pub conditions: Vec<Condition>,
    /// The operands of each division that depends on the launch.
    pub divisions: Vec<(TermId, TermId)>,
    /// By origin, for accesses and calls.
    pub reached: Vec<bool>,
    /// What addresses depend on, and what conditions on a thread's index do.
    pub address_flags: Flags,
    pub guard_flags: Flags,
    /// Which of threadIdx's and blockIdx's axes were read.
    pub axes: [[bool; 3]; 2],
    pub uses_warps: bool,

    pub failed_asserts: Vec<OriginId>,
    /// Something went wrong that other values might avoid.
    pub has_fault: bool,
    /// An access goes through a pointer that may be null.
    pub follows_null: bool,
    /// A thread went past the end of an array whose size is declared.
    pub overruns: bool,
    pub out_of_budget: bool,
    /// The run was ended after one block, which showed new code.
    pub was_surprised: bool,
    /// A loop came no nearer to its end.
    pub is_endless: bool,
    pub steps: i64,
    /// The assumed cells that were read, by their places in the list of those.
    pub cells_read: FxHashSet<usize>,
    /// The integers that all threads read from the same place in an array: the array, the offset and the type.
    pub parameters_in_memory: Vec<(usize, i64, Scalar)>,
}

/// An integer in an array that the example gives a value.
pub struct AssumedCell {
    pub array: usize,
    pub offset: i64,
    pub name: Ustr,
    pub value: i64,
}

pub struct Machine<'m, 'a> {
    code: &'m Code<'a>,
    sources: &'m Sources,
    grid: Dims,
    block: Dims,
    width: usize,
    block_index: u32,
    thread_index: [Lanes; 3],
    /// Each thread's place in its warp and in the block, once asked for. Sharing these lets the memo recognise them.
    places: Option<[(Lanes, Ustr); 2]>,
    /// The threads that may be here, and those of them that surely are.
    active: Mask,
    sure: Mask,
    active_count: usize,
    /// Threads that may have been ended, or sent elsewhere, by something that is not followed.
    doubted: Mask,
    state: State,
    /// The variables of calls that have ended, to be used again.
    spare: Vec<Rc<Variable>>,
    /// Those of the calls whose arguments are being evaluated.
    arguments: Vec<Value>,
    frame: usize,
    targets: Vec<control::Target>,
    /// How many branches are being run both ways.
    forks: u32,
    calls: Vec<OriginId>,
    phases: Lanes,
    phase_known: bool,
    iteration: Option<u32>,
    collective: bool,
    /// The tests that lead to where the run is.
    path: TermId,
    /// The tests and divisions that have been noted.
    noted: FxHashSet<OriginId>,
    /// In host code: the one test that holds on a path since an earlier one.
    path_tests: FxHashMap<(TermId, TermId), TermId>,
    is_in_loop_test: bool,
    memory: memory::Memory,
    copies: copies::Copies,
    /// For the terms of addresses in other blocks of the cluster: the same place in this one, and those blocks' ranks.
    peers: Vec<(TermId, [Lanes; 2])>,
    /// A loop over mbarriers that the data ends is taken to make this many iterations.
    pub supposed_turns: Option<u32>,
    /// It is in iterations that are left out of the trace.
    abridgement: Option<Box<abridge::Abridgement>>,
    abridged: Vec<Abridged>,
    started: Vec<Started>,
    memo: memo::Memo,
    budget: Budget,
    pub assumed_cells: &'m [AssumedCell],
    /// The memory, in a run on numbers.
    pub numbers: Option<&'m mut Numbers>,
    /// It only counts.
    counter: Option<Box<counting::Counter>>,
    /// It is running host code, where a failed assertion or an unknown pointer is only noted.
    pub on_host: bool,
    /// It is running host code, and not only a constant expression.
    host: Option<Box<Host>>,

    /// In the latest comparison of a loop's test: how far apart the sides are in one thread.
    margin: Option<i64>,
    /// Something was read or changed that a constant expression may not touch.
    pub impure: bool,
    pub terms: Terms,
    pub feedback: Feedback,
    gaps: Vec<Reason>,
    reasons: Vec<Reason>,
    arrays: Vec<Array>,
    sites: Vec<Site>,
    site_ids: FxHashMap<(OriginId, OriginId, usize, Op), usize>,
    steps: Vec<Step>,
    iterations: Vec<Iteration>,
    tensors: Tensors,
    touch_count: usize,
    depends_on_data: bool,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(code: &'m Code<'a>, sources: &'m Sources, grid: Dims, block: Dims, budget: Budget) -> Self {
        let width = block.count() as usize;
        let along = |axis: usize| match block.0[axis] {
            1 => Lanes::Same(0),
            _ => (0..width as u32).map(|thread| block.coordinates(thread)[axis].into()).collect(),
        };
        let mut terms = Terms::default();
        terms.add(Term::Const(UNKNOWN), 0);
        Self {
            code,
            sources,
            grid,
            block,
            width,
            block_index: 0,
            thread_index: [0, 1, 2].map(along),
            places: None,
            active: Mask::first(width),
            sure: Mask::first(width),
            active_count: width,
            doubted: Mask::NONE,
            state: Vec::new(),
            spare: Vec::new(),
            arguments: Vec::new(),
            frame: 0,
            targets: Vec::new(),
            forks: 0,
            calls: Vec::new(),
            phases: Lanes::Same(0),
            phase_known: true,
            iteration: None,
            collective: false,
            path: term::EVERYWHERE,
            path_tests: FxHashMap::default(),
            noted: FxHashSet::default(),
            is_in_loop_test: false,
            memory: memory::Memory::default(),
            copies: copies::Copies::default(),
            peers: Vec::new(),
            supposed_turns: None,
            abridgement: None,
            abridged: Vec::new(),
            started: Vec::new(),
            memo: memo::Memo::default(),
            budget,

            assumed_cells: &[],
            numbers: None,
            counter: None,
            on_host: false,
            host: None,

            margin: None,
            impure: false,
            terms,
            feedback: Feedback::default(),
            gaps: Vec::new(),
            reasons: Vec::new(),
            arrays: Vec::new(),
            sites: Vec::new(),
            site_ids: FxHashMap::default(),
            steps: Vec::new(),
            iterations: Vec::new(),
            tensors: Tensors::default(),
            touch_count: 0,
            depends_on_data: false,
        }
    }

    /// A machine with one thread and one frame, for constants and host code.
    pub fn single(code: &'m Code<'a>, sources: &'m Sources, slots: u32) -> Self {
        let budget = Budget { steps: SINGLE_STEPS, touches: 1000, enough: None, blocks: Blocks::All };
        let mut machine = Self::new(code, sources, Dims::ONE, Dims::ONE, budget);
        machine.state.resize(slots as usize, None);
        machine.on_host = true;
        machine
    }

    /// For a machine from [`Self::single`].
    pub fn steps_used(&self) -> u32 {
        (SINGLE_STEPS - self.budget.steps) as u32
    }

    /// Runs a kernel in the blocks that the budget allows.
    pub fn launch(mut self, kernel: usize, args: &[Value], origin: OriginId) -> (Trace, Feedback) {
        self.arrays = self.code.arrays.clone();
        self.feedback.reached = vec![false; self.code.origins.len()];
        self.terms.reserve(USUAL_TERMS);
        let allowed = self.budget.steps;
        let mut blocks = 0;
        // A cluster's blocks wait for one another, so those that are neighbours are run together.
        let together = self.code.cluster.map_or(1, |cluster| cluster.0[0]);
        for block in self.budget.blocks.of(self.grid, together) {
            self.feedback.was_surprised = blocks == 1 && self.is_surprised(allowed);
            let has_done_enough = blocks > 0 && blocks % together == 0 && self.has_done_enough(allowed, blocks);
            if self.feedback.out_of_budget || self.feedback.was_surprised || has_done_enough {
                break;
            }
            blocks += 1;
            let before = self.budget.steps;
            self.run_block(kernel, args, block, origin);
            self.foresee_blocks(blocks, before - self.budget.steps, origin);
        }
        let status = match () {
            () if !self.reasons.is_empty() && self.touch_count == 0 => Status::None,
            () if !self.reasons.is_empty() => Status::Partial,
            () if self.depends_on_data => Status::DataDependent,
            () => Status::Exact,
        };
        self.feedback.steps = allowed - self.budget.steps;
        let Self {
            grid, block, arrays, sites, steps, iterations, tensors, terms, reasons, touch_count, feedback, ..
        } = self;
        (
            Trace {
                grid,
                block,
                cluster: self.code.cluster,
                blocks,
                axes: feedback.axes,
                arrays,
                casts: self.code.casts.clone(),
                sites,
                steps,
                iterations,
                tensors,
                terms,
                status,
                reasons,
                abridged: self.abridged,
                started: self.started,
                is_cut_short: feedback.out_of_budget,
                touch_count,
            },
            feedback,
        )
    }

    fn run_block(&mut self, kernel: usize, args: &[Value], block: u32, origin: OriginId) {
        (self.block_index, self.phases, self.phase_known, self.doubted) = (block, Lanes::Same(0), true, Mask::NONE);
        self.set_active(Mask::first(self.width), Mask::first(self.width));
        self.memory.reset(&self.arrays);
        self.numbers.iter_mut().for_each(|numbers| numbers.forget_shared());
        self.copies = copies::Copies::default();
        self.peers.clear();
        self.spend(20, origin);
        self.arguments.extend_from_slice(args);
        self.call(kernel, args.len(), origin);
    }

    fn set_active(&mut self, active: Mask, sure: Mask) {
        let active = if self.feedback.out_of_budget { Mask::NONE } else { active };
        if !active.is(&self.active) {
            (self.active, self.active_count) = (active, active.count());
        }
        self.sure = sure & active;
    }

    /// Where something stands in the tree: inside the prelude, that is the call that led there.
    fn visible(&self, origin: OriginId) -> OriginId {
        let mut outwards = std::iter::once(origin).chain(self.calls.iter().rev().copied());
        outwards.find(|&origin| self.is_in_tree(origin)).unwrap_or(origin)
    }

    fn is_in_tree(&self, origin: OriginId) -> bool {
        !self.sources.file(self.code.origins[origin as usize].span.file).outside
    }

    /// The call in the kernel's body that leads to some code, or else that code.
    fn in_kernel(&self, origin: OriginId) -> OriginId {
        self.calls.iter().skip(1).copied().find(|&call| self.is_in_tree(call)).unwrap_or_else(|| self.visible(origin))
    }

    fn span(&self, origin: OriginId) -> Span {
        self.code.origins[self.visible(origin) as usize].span
    }

    /// Makes the trace partial.
    fn report(&mut self, reason: Reason) {
        self.impure = true;
        if self.reasons.len() < MOST_REASONS && !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    fn fault(&mut self, text: impl Into<String>, origin: OriginId) {
        self.feedback.has_fault = true;
        self.report(Reason::new(text, self.span(origin)));
    }

    /// Accounts for a value that is unknown where it matters.
    fn blame(&mut self, value: TermId, origin: OriginId) {
        if self.terms.flags(value) & term::GAP != 0 {
            match self.terms.gap(value) {
                Some(gap) => self.report(self.gaps[gap as usize].clone()),
                None => self.fault("this depends on a stored value that was not understood", origin),
            }
        }
    }

    fn record(&mut self, threads: Mask, sure: Mask, kind: StepKind) -> u32 {
        if let Some(step) = self.stand_in(&kind) {
            return step;
        }
        let active = self.terms.keep_mask(threads);
        let sure = if (threads - sure).is_empty() { active } else { self.terms.keep_mask(sure & threads) };
        self.steps.push(Step {
            block: self.block_index,
            active,
            sure,
            iteration: self.iteration,
            returned: None,
            path: self.path,
            kind,
        });
        self.steps.len() as u32 - 1
    }

    pub fn named(&mut self, name: Ustr, value: i64, flags: Flags) -> Value {
        Value::Plain(Lanes::Same(value), self.name_term(name, value, flags))
    }

    fn name_term(&mut self, name: Ustr, value: i64, flags: Flags) -> TermId {
        // The name's address would be a quicker key, but it differs from run to run, and then so would the terms.
        let key = name.bytes().rev().take(4).fold(value, |key, byte| key.rotate_left(8) ^ i64::from(byte));
        self.terms.add_leaf(Term::Name(name, value), flags, key)
    }

    pub fn address(&mut self, address: i64) -> Value {
        Value::Plain(Lanes::Same(address), self.base_term(address))
    }

    #[inline]
    fn base_term(&mut self, address: i64) -> TermId {
        self.terms.add_leaf(Term::Base(address), 0, address ^ address >> 32)
    }

    fn unknown(&mut self, from: TermId, flags: Flags) -> Value {
        Value::Plain(Lanes::Same(UNKNOWN), self.terms.add(Term::Join(from, from), flags))
    }

    const UNDEFINED: Value = Value::Plain(Lanes::Same(UNKNOWN), 0);

    /// Spends the steps that a result takes where the threads differ in it.
    #[inline(always)]
    fn charge(&mut self, lanes: &Lanes) {
        if matches!(lanes, Lanes::Each(_)) {
            self.budget.steps -= self.width as i64 / 32;
        }
    }

    #[inline(always)]
    fn computed(&mut self, lanes: Lanes, term: Term) -> Value {
        self.charge(&lanes);
        Value::Plain(lanes, self.terms.add(term, 0))
    }

    /// Whether a constant may stand for the size of a block or a warp.
    #[inline]
    fn constant_flags(&self, value: i64) -> Flags {
        let is_extent = value > 4 && self.block.0.iter().any(|&extent| i64::from(extent) == value);
        if LIKELY_SIZES.contains(&value) || is_extent { term::FIXED_SIZE } else { 0 }
    }
}

pub fn extent(offset: u32, shape: &Shape) -> Extent {
    Extent { offset, size: shape.size, scalar: shape.scalar }
}
