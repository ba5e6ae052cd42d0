//! Who owns what: "One warp for each row of y". A few fixed forms are tried on every thread of each launch.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CellMap, CellSet, Traced};
use crate::example::{Choice, Example, Source};
use crate::machine::term::{self, Coordinate, TermId};
use crate::machine::{Op, Space, Status, Step, StepKind, Trace, WARP};
use crate::shape::symbolic::traits::{GRID_SIZE, ITERATION};
use crate::shape::symbolic::{Kind, Sum};
use crate::source::Span;

/// An array with more touches than this is passed over.
const MOST_TOUCHES: usize = 300_000;
const LONGEST_RUN: usize = 16;
/// So many of the arrays that are only read are tried, where no result has an owner.
const MOST_INPUTS: usize = 2;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Owner {
    Thread,
    Warp,
    Block,
}

#[derive(Clone, PartialEq)]
enum Part {
    /// So many consecutive elements.
    Run(i64),
    /// All that has the same index along so many of the outer axes.
    Slice(usize),
    Column,
    /// A box of the array's two inner axes.
    Tile,
}

/// One thread at one cell, in an iteration of a grid-stride loop.
struct Visit {
    cell: i64,
    block: u32,
    thread: u16,
    iteration: u32,
}

/// The writes of an array, or its reads if it has none.
struct Visits<'t> {
    traced: &'t Traced,
    array: usize,
    all: Vec<Visit>,
    has_grid_stride: bool,
    /// No loop around them has a length that the example chose.
    is_unrolled: bool,
    /// Each such loop has a second iteration, so the example shows where that goes.
    shows_every_loop: bool,
    crew: Owner,
    cell_count: usize,
    /// They leave out no cell, or may only because some blocks were not run.
    is_dense: bool,
}

/// The widest group in which threads pass values to one another.
fn cooperation(trace: &Trace) -> Owner {
    let width = |step: &Step| match &step.kind {
        StepKind::Collective { threads, .. } if *threads as usize > WARP => Owner::Block,
        StepKind::Access(access) if trace.arrays[trace.sites[access.site].array].space == Space::Shared => Owner::Block,
        StepKind::Exchange { .. } | StepKind::Collective { .. } => Owner::Warp,
        _ => Owner::Thread,
    };
    trace.steps.iter().map(width).fold(Owner::Thread, |all, own| if own > all { own } else { all })
}

/// Whether an array is accessed in a loop that steps by the size of the grid, however often that turns in the example.
fn strides_over_grid(example: &Example, array: usize) -> bool {
    let strides = |guard: &Sum| guard.monomials().iter().any(|term| term.has(ITERATION) && term.has(GRID_SIZE));
    let mut forms = example.outline.forms.iter().filter(|form| example.trace.sites[form.site].array == array);
    forms.any(|form| form.guards.iter().any(strides))
}

/// Whether a loop's test has a size of the launch in it, or a value that the source does not fix.
fn has_chosen_length(example: &Example, test: TermId) -> bool {
    let is_chosen =
        |name: &str| example.choices.iter().any(|choice| choice.name == name && choice.source != Source::Code);
    example.trace.terms.flags(test) & term::BLOCK_SIZE != 0
        || example.trace.has_grid_size(test)
        || example.trace.names_in(test).iter().any(|(name, _)| is_chosen(name))
}

impl<'t> Visits<'t> {
    fn of(traced: &'t Traced, name: &str, fits_any_grid: bool) -> Option<Self> {
        let (example, trace) = (&traced.example, &traced.example.trace);
        let array = trace.arrays.iter().position(|array| array.name == name)?;
        let facts = Some(&traced.facts.arrays[array]).filter(|facts| facts.cell == trace.arrays[array].element_size)?;
        let strides = strides_over_grid(example, array);
        let mut own = Self {
            traced,
            array,
            all: Vec::new(),
            has_grid_stride: strides,
            is_unrolled: true,
            shows_every_loop: true,
            crew: cooperation(trace),
            cell_count: 0,
            is_dense: false,
        };
        let mut cells = CellSet::default();
        // For each loop whose length the example chose: whether it has had a second iteration.
        let mut open_loops = FxHashMap::<Span, Option<bool>>::default();
        for (_, step, access) in trace.accesses() {
            let site = &trace.sites[access.site];
            if site.array != array || (site.op != Op::Read) != facts.is_written() {
                continue;
            }

            // An input that only the data lets threads read says little of what they are for.
            let is_telling = facts.is_written() || step.sure == step.active;
            (is_telling && !site.collective && own.all.len() < MOST_TOUCHES).then_some(())?;
            let hop = trace.iterations_of(step).last().filter(|_| strides);
            for iteration in trace.iterations_of(step) {
                let mut is_open = || {
                    let is_chosen = iteration.test.is_some_and(|test| has_chosen_length(example, test));
                    own.is_unrolled &= !is_chosen;
                    // A later block than the example has may go round more often.
                    is_chosen || iteration.test.is_some_and(|test| trace.terms.flags(test) & term::BLOCK != 0)
                };
                if let Some(repeats) = open_loops.entry(iteration.span).or_insert_with(|| is_open().then_some(false)) {
                    *repeats |=
                        iteration.number > 0 || fits_any_grid && hop.is_some_and(|hop| hop.span == iteration.span);
                }
            }
            for thread in trace.threads(step).iter() {
                let visit = |cell| Visit {
                    cell,
                    block: step.block,
                    thread: thread as u16,
                    iteration: hop.map_or(0, |own| own.number),
                };
                let touched = facts.cells(access.offset(thread)?, access.size);
                cells.insert(touched.clone());
                own.all.extend(touched.map(visit));
            }
        }
        let cells = cells.into_sorted();
        own.cell_count = cells.len();
        own.is_dense = !trace.has_all_blocks() || cells.iter().all(|&cell| (0..cells.len() as i64).contains(&cell));
        own.shows_every_loop = open_loops.values().all(|repeats| *repeats != Some(false));
        Some(own)
    }

    fn owner(visit: &Visit, owner: Owner) -> (u32, u16, u32) {
        let within = match owner {
            Owner::Thread => visit.thread,
            Owner::Warp => visit.thread / WARP as u16,
            Owner::Block => 0,
        };
        (visit.block, within, visit.iteration)
    }

    /// Whether owners and parts pair off, one to one, and each owner has all that is touched of its part.
    fn holds(&self, owner: Owner, part: &Part) -> Option<()> {
        let (trace, axes) = (&self.traced.example.trace, &self.traced.facts.arrays[self.array].axes);
        // In a block of one warp, only the way in which threads meet tells whose a part is.
        let is_distinct = owner == Owner::Thread
            || trace.block.count() as usize > WARP
            || owner == self.crew && (owner == Owner::Block || trace.block.count() as usize == WARP);
        (is_distinct && self.is_dense).then_some(())?;
        let row = axes.iter().rev().nth(1).map(|axis| axis.pitch).filter(|&pitch| pitch > 1);
        let mut corners = FxHashMap::<_, [i64; 2]>::default();
        if *part == Part::Tile {
            for visit in &self.all {
                let at = [visit.cell / row?, visit.cell % row?];
                corners
                    .entry(Self::owner(visit, owner))
                    .and_modify(|own| *own = [own[0].min(at[0]), own[1].min(at[1])])
                    .or_insert(at);
            }
        }
        let second = |axis: usize| corners.values().map(|corner| corner[axis]).filter(|&at| at > 0).min();
        let sides = [second(0), second(1)];
        let key = |cell: i64| match *part {
            Part::Run(count) => Some(cell.div_euclid(count)),
            Part::Slice(outer) => {
                axes.get(outer - 1).filter(|axis| outer < axes.len() && axis.pitch > 1).map(|axis| cell / axis.pitch)
            }
            Part::Column => row.filter(|_| axes.len() == 2).map(|row| cell % row),
            Part::Tile => {
                let [tall, wide] = sides.map(|side| side.filter(|&side| side > 1));
                Some(cell / row? / tall? * row? + cell % row? / wide?)
            }
        };
        let (mut parts, mut owners) = (CellMap::default(), FxHashSet::default());
        let mut latest = None;
        for visit in &self.all {
            let (who, key) = (Self::owner(visit, owner), key(visit.cell)?);
            if latest.replace((who, key)) == Some((who, key)) {
                continue;
            }
            match parts.cell(key) {
                Some(known) => (*known == who).then_some(())?,
                free => *free = Some(owners.insert(who).then_some(who)?),
            }
        }
        // A part that is only begun may have other owners at other sizes, and a thread that only writes down what its
        // warp has found is not the owner.
        let is_filled = match *part {
            Part::Run(count) => self.cell_count as i64 > (owners.len() as i64 - 1) * count,
            Part::Slice(outer) => self.cell_count as i64 == owners.len() as i64 * axes[outer - 1].pitch,
            Part::Column => {
                self.cell_count > owners.len() && self.cell_count as i64 == owners.len() as i64 * axes[0].extent
            }
            Part::Tile => true,
        };
        let size = [1, WARP, trace.block.count() as usize][owner as usize];
        let busy: usize = self.traced.facts.busy.iter().map(|threads| threads.count()).sum();
        let is_most = 4 * owners.len() * size >= 3 * busy;
        let has_all_help = owner >= self.crew && is_most || owners.len() * size >= busy;
        let is_spread =
            owner == Owner::Thread || busy > owners.len() || self.has_grid_stride && self.crew > Owner::Thread;
        (is_filled && has_all_help && is_spread && owners.len() > 1).then_some(())
    }

    fn noun(&self, part: &Part) -> Option<String> {
        let axes = &self.traced.facts.arrays[self.array].axes;
        Some(match *part {
            Part::Run(1) => "element".into(),
            Part::Run(count) => format!("{count} elements"),
            Part::Slice(outer) if outer + 1 == axes.len() => "row".into(),
            Part::Slice(outer) => {
                let name = |axis: &crate::shape::layout::Axis| axis.is_named.then(|| format!("[{}]", axis.name));
                axes[..outer].iter().map(name).collect::<Option<String>>()?
            }
            Part::Column => "column".into(),
            Part::Tile => "tile".into(),
        })
    }

    fn forms(&self) -> Vec<(Owner, Part)> {
        let first = self.all.first().map(|visit| Self::owner(visit, Owner::Thread));
        let own = self.all.iter().filter(|visit| Some(Self::owner(visit, Owner::Thread)) == first);
        let run = own.map(|visit| visit.cell).collect::<std::collections::BTreeSet<_>>().len();
        let is_fixed = self.is_unrolled
            || self.all.len() > 1 && run as u32 * self.traced.facts.arrays[self.array].cell <= self.widest_access();
        let vector = ((2..=LONGEST_RUN).contains(&run) && is_fixed).then_some((Owner::Thread, Part::Run(run as i64)));
        let rank = self.traced.facts.arrays[self.array].axes.len();
        let parts = || [Part::Run(1)].into_iter().chain((1..rank).rev().map(Part::Slice)).chain([Part::Column]);
        let all = [Owner::Thread, Owner::Warp, Owner::Block]
            .into_iter()
            .flat_map(|owner| parts().map(move |part| (owner, part)));
        vector.into_iter().chain(all).chain([(Owner::Block, Part::Tile)]).collect()
    }

    fn has_block_size(&self) -> bool {
        let example = &self.traced.example;
        let forms = example.outline.forms.iter().filter(|form| example.trace.sites[form.site].array == self.array);
        let atoms = Sum::atoms_in(forms.map(|form| &form.offset));
        atoms.iter().any(|atom| matches!(atom.kind(), Kind::Coordinate(Coordinate::BlockDim, _)))
    }

    fn widest_access(&self) -> u32 {
        let sites = self.traced.example.trace.sites.iter().filter(|site| site.array == self.array);
        sites.map(|site| site.size).max().unwrap_or(0)
    }
}

/// The first form that holds in all `launches`: of the largest result, or else of a large input.
///
/// The kernel `fits_any_grid` if a formula that assumes nothing of its launch has passed the check. That vouches for the
/// turns of a grid-stride loop which no example takes.
pub fn ownership(launches: &[&Traced], fits_any_grid: bool) -> Option<String> {
    let is_known = |traced: &&Traced| {
        traced.example.trace.status <= Status::DataDependent && traced.example.trace.abridged.is_empty()
    };
    let first = launches.first().filter(|_| launches.iter().all(is_known))?;

    let is_varied = |traced: &&Traced| traced.example.trace.varies_every_index();
    launches.iter().any(is_varied).then_some(())?;
    // In a branch that the examples do not take, threads may count through another array.
    launches.iter().any(|traced| traced.example.unreached.is_empty()).then_some(())?;
    let arrays = first.example.trace.arrays.iter().zip(&first.facts.arrays);
    let mut arrays: Vec<_> = arrays.filter(|own| own.0.space == Space::Global && !own.1.ops.is_empty()).collect();
    arrays.sort_by_key(|own| std::cmp::Reverse(own.1.range.as_ref().map_or(0, |range| range.end - range.start)));
    let result = arrays.iter().find(|own| own.1.is_written());
    let inputs = arrays.iter().filter(|own| !own.1.is_written()).take(MOST_INPUTS);
    result.into_iter().chain(inputs).find_map(|(array, _)| {
        // Most arrays fail in the first launch.
        let leading = Visits::of(first, &array.name, fits_any_grid)?;
        let others = LazyCell::new(|| {
            launches[1..]
                .iter()
                .map(|traced| Visits::of(traced, &array.name, fits_any_grid))
                .collect::<Option<Vec<_>>>()
        });

        // Where no block has a second warp, an index made of the block's size may count warps as well as blocks.
        let has_warps = launches.iter().any(|traced| traced.example.trace.block.count() as usize > WARP);
        let tells_blocks = has_warps || !leading.has_block_size();
        // Where every block is one warp, a part is the block's unless the index counts warps.
        let counts_warps = has_warps || leading.has_block_size();
        let named = |owner: Owner| if owner == Owner::Warp && !counts_warps { Owner::Block } else { owner };
        let mut forms = leading.forms().into_iter().filter(|(owner, _)| match owner {
            Owner::Block => tells_blocks,
            // A second warp may come to share what one thread has here.
            Owner::Thread => has_warps || leading.crew != Owner::Block,
            Owner::Warp => true,
        });
        forms.find_map(|(owner, part)| {
            // A template's number may be the length of an axis, which does not show where it is 1.
            let is_one = |choice: &Choice| {
                choice.value == "1"
                    && choice.matters
                    && first.example.grounds.numbers.iter().all(|own| own.0 != *choice.name)
            };
            (part != Part::Run(1) || !first.example.choices.iter().any(is_one)).then_some(())?;
            let noun = leading.noun(&part)?;
            leading.holds(owner, &part)?;
            let others = others.as_ref()?;
            let visits = || others.iter().chain([&leading]);
            visits().any(|launch| launch.shows_every_loop).then_some(())?;
            others
                .iter()
                .try_for_each(|own| own.holds(owner, &part).filter(|()| own.noun(&part).as_ref() == Some(&noun)))?;
            let looping = if visits().any(|own| own.has_grid_stride) { ", in a grid-stride loop" } else { "" };
            Some(format!(
                "One {} for each {noun} of {}{looping}.",
                ["thread", "warp", "block"][named(owner) as usize],
                array.name
            ))
        })
    })
}
