//! Finds the warps that go separate ways for most of a kernel, from which threads run which stages.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;

use super::Stage;
use crate::machine::term::{self, Flags};
use crate::machine::{MOST_SHARED_BYTES, Mask, Op, Order, Space, Status, Step, StepKind, Trace, WARP};
use crate::model::Signal;

/// A test with none of these parts the same threads in every block of every launch.
const CHANGING: Flags = term::VARYING & !term::THREAD | term::PARAMETER | term::GRID_SIZE;

/// Some warps, and the stages that they alone run. [`Stage::role`] says which.
#[derive(Default)]
pub struct Role {
    /// Those of its threads that access memory or an mbarrier.
    pub threads: Mask,
    /// The mbarriers that it signals and that it waits at, by their arrays and offsets.
    signals: BTreeSet<(usize, i64)>,
    waits: BTreeSet<(usize, i64)>,
    /// By array: the bytes of shared memory that it writes and that it reads, in the first block.
    written: BTreeMap<usize, FixedBitSet>,
    read: BTreeMap<usize, FixedBitSet>,
}

impl Role {
    /// The arrays of the mbarriers at which another waits for it.
    pub fn signals_to(&self, other: &Self) -> BTreeSet<usize> {
        self.signals.intersection(&other.waits).map(|barrier| barrier.0).collect()
    }

    /// The shared arrays in which another reads what it writes.
    pub fn hands_to(&self, other: &Self) -> impl Iterator<Item = usize> {
        let is_read = |(array, bytes): &(&usize, &FixedBitSet)| {
            other.read.get(array).is_some_and(|read| !read.is_disjoint(bytes))
        };
        self.written.iter().filter(is_read).map(|(&array, _)| array)
    }

    fn take_in(&mut self, trace: &Trace, step: &Step) {
        let threads = *trace.threads(step);
        self.threads = self.threads | threads;
        if let StepKind::Order(_, Order::Signal { signal, array, offset, .. }) = &step.kind {
            let barriers = if signal.is_wait() { &mut self.waits } else { &mut self.signals };
            barriers.extend(threads.last().map(|thread| (*array, offset.get(thread))));
        } else if let StepKind::Access(access) = &step.kind
            && let site = &trace.sites[access.site]
            && trace.arrays[site.array].space == Space::Shared
            && step.block == trace.steps[0].block
        {
            let arrays = if site.op == Op::Read { &mut self.read } else { &mut self.written };
            let bytes = arrays.entry(site.array).or_insert_with(|| FixedBitSet::with_capacity(MOST_SHARED_BYTES));
            let starts = threads.iter().filter_map(|thread| usize::try_from(access.offset(thread)?).ok());
            let ranges = starts.map(|start| start..start + access.size as usize);
            ranges.filter(|range| range.end <= MOST_SHARED_BYTES).for_each(|range| bytes.insert_range(range));
        }
    }
}

/// A bit for each warp with one of some threads.
fn warps(threads: &Mask) -> u32 {
    let count = threads.last().map_or(0, |last| last / WARP + 1);
    (0..count).fold(0, |all, warp| all | u32::from(threads.warp(warp) != 0) << warp)
}

/// The outer option is none for a step that is no work, and the inner one for work that is in no stage.
fn stage_of(step: &Step, stages: &[Stage], of_sites: &[Option<usize>]) -> Option<Option<usize>> {
    match &step.kind {
        StepKind::Access(access) => Some(of_sites[access.site]),
        StepKind::Order(_, Order::Signal { signal, in_kernel, .. }) if *signal != Signal::Init => {
            stages.iter().position(|stage| stage.span.contains(*in_kernel)).map(Some)
        }
        _ => None,
    }
}

/// A block's longest stretch without a barrier for all its threads, if that is most of the block.
fn main_stretch<'s>(trace: &Trace, steps: &'s [Step]) -> Option<&'s [Step]> {
    let is_for_all = |step: &Step| {
        matches!(step.kind, StepKind::Barrier(_)) && trace.threads(step).count() as u64 == trace.block.count()
    };
    steps.split(is_for_all).max_by_key(|stretch| stretch.len()).filter(|stretch| 2 * stretch.len() > steps.len())
}

/// Gives stages their roles. `of_sites` has the stage of each of the trace's sites.
pub fn assign(trace: &Trace, stages: &mut [Stage], of_sites: &[Option<usize>]) -> Vec<Role> {
    let has_branch = stages.iter().flat_map(|stage| &stage.frames).any(|frame| !frame.is_loop);
    let found =
        (has_branch && trace.status <= Status::DataDependent).then(|| parted(trace, stages, of_sites)).flatten();
    let Some(numbers) = found else { return Vec::new() };
    let mut roles = Vec::new();
    roles.resize_with(numbers.iter().flatten().max().map_or(0, |last| last + 1), Role::default);
    let by_warp = |roles: &[Role], step: &Step| {
        roles.iter().position(|role| warps(&role.threads) & warps(trace.threads(step)) != 0)
    };
    let mut strays = Vec::new();
    for step in trace.steps.chunk_by(|a, b| a.block == b.block).filter_map(|steps| main_stretch(trace, steps)).flatten()
    {
        match stage_of(step, stages, of_sites) {
            Some(stage) => {
                stage.and_then(|stage| numbers[stage]).into_iter().for_each(|role| roles[role].take_in(trace, step))
            }
            None => strays.extend(matches!(step.kind, StepKind::Order(_, Order::Signal { .. })).then_some(step)),
        }
    }
    // A signal may stand between stages.
    for step in strays {
        if let Some(role) =
            by_warp(&roles, step).filter(|&role| (*trace.threads(step) - roles[role].threads).is_empty())
        {
            roles[role].take_in(trace, step);
        }
    }
    stages.iter_mut().zip(numbers).for_each(|(stage, role)| stage.role = role);
    roles
}

/// Each stage's role. There are none unless several runs of stages, one after another, have no warp in common.
fn parted(trace: &Trace, stages: &[Stage], of_sites: &[Option<usize>]) -> Option<Vec<Option<usize>>> {
    let everyone = warps(&Mask::first(trace.block.count() as usize));
    let (mut crews, mut firsts) = (vec![0; stages.len()], vec![None; stages.len()]);
    let mut numbers = None;
    for steps in trace.steps.chunk_by(|a, b| a.block == b.block) {
        // A block with nothing to do only sets up.
        let Some(stretch) = main_stretch(trace, steps).map(<[Step]>::as_ptr_range) else {
            numbers.as_ref()?;
            continue;
        };
        for step in steps {
            let Some(stage) = stage_of(step, stages, of_sites) else { continue };
            let is_inside = stretch.contains(&std::ptr::from_ref(step));
            crews[stage?] |= if is_inside { warps(trace.threads(step)) } else { everyone };
            firsts[stage?].get_or_insert(step);
        }
        numbers = Some(numbered(stages, &crews, everyone)?);
    }
    let is_by_thread = |step: &Step| {
        let mut flags =
            trace.terms.tests_on(step.path, term::EVERYWHERE).into_iter().map(|test| trace.terms.flags(test.0));
        flags.any(|flags| flags & term::THREAD != 0 && flags & CHANGING == 0)
    };
    numbers.filter(|numbers| {
        numbers.iter().zip(firsts).all(|(role, first)| role.is_none() || first.is_none_or(is_by_thread))
    })
}

/// `crews` has the warps of each stage, or none for a stage that is not run.
fn numbered(stages: &[Stage], crews: &[u32], everyone: u32) -> Option<Vec<Option<usize>>> {
    let is_part = |crew: &u32| *crew != 0 && *crew != everyone;
    let (first, last) = (crews.iter().position(is_part)?, crews.iter().rposition(is_part)?);
    let (mut numbers, mut role) = (vec![None; stages.len()], 0);
    let all = |crews: &[u32]| crews.iter().fold(0, |all, crew| all | crew);
    for at in first..=last {
        let is_other_branch = at > first && stages[at].excludes(&stages[at - 1]);
        let is_apart = all(&crews[first..at]) & all(&crews[at..=last]) == 0;
        let has_begun = (first..at).any(|earlier| numbers[earlier] == Some(role) && crews[earlier] != 0);
        role += usize::from(has_begun && is_apart && (is_other_branch || crews[at] != 0));
        numbers[at] = Some(role);
    }
    (role > 0).then_some(numbers)
}
