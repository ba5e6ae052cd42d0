//! Which arrays each result comes from.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::expr::{Id, Node, Time, VarId, has};
use super::flow::in_example;
use super::program::{Action, Program, Statement};
use crate::example::{Example, Runnable};
use crate::machine::{Op, Space, Status, Trace};

/// For each global array that can be written, the arrays whose contents at the launch can change it.
pub type Flows = BTreeMap<usize, BTreeSet<usize>>;

#[derive(Default)]
pub struct Sources {
    pub by_result: Flows,
    /// Those among them that were not followed all the way, and may go into another result or into none.
    pub unsure: Flows,
    /// A rough program or the trace may have mixed up what goes into one result with what goes into another.
    pub has_doubts: bool,
}

/// A store, with all that decides it.
struct Store {
    array: usize,
    index: Id,
    /// The variables of the loops around it.
    vars: Vec<VarId>,
    time: Time,
    operands: Vec<Id>,
    /// When the outermost loop around it begins: a load after that may see it.
    seen_from: Time,
}

/// The program has every branch, and is followed alone if it has no obstacle. The trace has what one launch does.
/// `names` are those in the kernel's body.
pub fn sources(program: Option<&Program>, example: &Example, names: &[ustr::Ustr]) -> Sources {
    let trace = &example.trace;
    let is_whole = program.is_some_and(|own| {
        !own.exprs.is_rough
            && !own.body.iter().any(|statement| statement.any(|inner| matches!(inner.action, Action::Obstacle(_))))
    });
    let read_back = if program.is_some() { read_back(trace) } else { BTreeSet::new() };
    let mut all = program.map(|program| in_program(program, &read_back, |_| true)).unwrap_or_default();
    let (mut possible, mut has_doubts) = (Flows::new(), false);
    if let Some(rough) = program.filter(|own| own.exprs.is_rough && all.len() > 1) {
        possible = std::mem::replace(&mut all, in_program(rough, &read_back, |part| !rough.merges.contains(&part)));
    }
    if !is_whole {
        let traced = in_example(example);
        has_doubts = traced.has_merges;
        for (flows, more) in [(&mut all, traced.sure), (&mut possible, traced.possible)] {
            more.into_iter().for_each(|(result, from)| flows.entry(result).or_default().extend(from));
        }
    }
    let scratch = overwritten_first(trace);
    let is_global = |array: &usize| trace.arrays[*array].space != Space::Shared;
    let is_source = |array: &usize| !scratch.contains(array) && is_global(array);
    for flows in [&mut all, &mut possible] {
        flows.retain(|result, _| is_global(result));
        flows.values_mut().for_each(|from| from.retain(is_source));
    }
    has_doubts |= possible.iter().any(|(result, from)| all.get(result).is_none_or(|known| !from.is_subset(known)));
    // A merge may mix results up, so it only has a say on an array or a result of which nothing else is known.
    let placed: BTreeSet<usize> = all.values().flatten().copied().collect();
    let has_one_place =
        |array: &usize| !placed.contains(array) && possible.values().filter(|from| from.contains(array)).count() == 1;
    let mut unsure = Flows::new();
    for (&result, from) in &possible {
        let known = all.entry(result).or_default();
        let more: Vec<usize> = from.iter().copied().filter(|own| known.is_empty() || !placed.contains(own)).collect();
        unsure.insert(result, more.iter().copied().filter(|array| !has_one_place(array)).collect());
        known.extend(more);
    }
    if !is_whole && trace.status > Status::DataDependent {
        // What was not understood may read any array that is named and that nothing else touches.
        let unseen = (0..trace.arrays.len())
            .filter(|&array| trace.sites.iter().all(|site| site.array != array) && !all.contains_key(&array));
        let is_named = |&array: &usize| {
            trace.arrays[array].name.split(['.', '[', '-']).next().is_some_and(|root| names.contains(&root.into()))
        };
        let unseen: Vec<usize> = unseen.filter(is_named).filter(is_source).collect();
        for (&result, from) in &mut all {
            unsure.entry(result).or_default().extend(unseen.iter().filter(|&&array| from.insert(array)));
        }
    }
    Sources { by_result: all, unsure, has_doubts }
}

/// Those of an example that leaves nothing to be learnt from other branches: it makes every access, and all arrays go
/// into its only result.
pub fn of_whole_example(example: &Example, runnable: &Runnable) -> Option<Sources> {
    let trace = &example.trace;
    // An operation on CuTe's tensors counts as one access, though it has branches of its own.
    let is_whole =
        trace.status <= Status::DataDependent && example.unreached.is_empty() && trace.tensors.layouts.is_empty();
    if !is_whole || runnable.code().has_unreached_call(runnable.kernel(), &example.reached) {
        return None;
    }
    let is_global = |array: &usize| trace.arrays[*array].space != Space::Shared;
    let (mut by_result, scratch) = (in_example(example).sure, overwritten_first(trace));
    by_result.retain(|result, _| is_global(result));
    let is_only = by_result.len() == 1;
    let from = by_result.values_mut().next().filter(|_| is_only)?;
    let read = trace.sites.iter().filter(|site| site.op == Op::Read).map(|site| site.array);
    read.filter(is_global).all(|array| from.contains(&array)).then_some(())?;
    from.retain(|array| is_global(array) && !scratch.contains(array));
    Some(Sources { by_result, ..Sources::default() })
}

fn stores_in(statements: &[Statement], outer: &[Id], vars: &[VarId], seen_from: Option<Time>, stores: &mut Vec<Store>) {
    let breaks = statements.iter().filter(|own| matches!(own.action, Action::Break)).flat_map(Statement::operands);
    let outer: Vec<Id> = outer.iter().copied().chain(breaks).collect();
    for statement in statements {
        let (operands, time) = ([outer.clone(), statement.operands()].concat(), statement.time);
        match &statement.action {
            &Action::Store { array, index, .. } => stores.push(Store {
                array,
                index,
                vars: vars.into(),
                time,
                operands,
                seen_from: seen_from.unwrap_or(time),
            }),
            Action::Loop { vars: own, body } => {
                stores_in(body, &operands, &[vars, own].concat(), seen_from.or((time > 0).then_some(time)), stores)
            }
            _ => {}
        }
    }
}

/// The arrays in which some load may meet an earlier store.
fn read_back(trace: &Trace) -> BTreeSet<usize> {
    let has = |array: usize, is_read: bool| {
        trace.sites.iter().any(|site| site.array == array && (site.op == Op::Read) == is_read)
    };
    let all = 0..trace.arrays.len();
    let mut open: BTreeSet<usize> = all
        .clone()
        .filter(|&array| trace.arrays[array].space == Space::Global && has(array, true) && has(array, false))
        .collect();
    let mut written = FxHashSet::default();
    for (index, _, access) in trace.accesses() {
        let site = &trace.sites[access.site];
        if !open.contains(&site.array) {
            continue;
        }
        for touch in trace.touches_of(index) {
            match touch.offset.map(|offset| (site.array, offset)) {
                Some(cell) if site.op == Op::Write => {
                    written.insert(cell);
                }
                Some(cell) if site.op == Op::Read && !written.contains(&cell) => {}
                _ => {
                    open.remove(&site.array);
                }
            }
        }
    }
    all.filter(|array| !open.contains(array) || !trace.abridged.is_empty()).collect()
}

/// It follows only the expressions that `is_followed`.
fn in_program(program: &Program, read_back: &BTreeSet<usize>, is_followed: impl Fn(Id) -> bool) -> Flows {
    let (mut stores, mut all) = (Vec::new(), Flows::new());
    stores_in(&program.body, &[], &[], None, &mut stores);
    let is_array = |array: usize| !program.storage[array].is_variable;
    for result in stores.iter().map(|store| store.array).filter(|&array| is_array(array)).collect::<BTreeSet<_>>() {
        let (mut pending, mut seen): (Vec<&Store>, _) =
            (stores.iter().filter(|store| store.array == result).collect(), FxHashSet::default());
        let from = all.entry(result).or_default();
        while !pending.is_empty() {
            for part in program.exprs.parts_where(
                std::mem::take(&mut pending).into_iter().flat_map(|store| store.operands.iter().copied()),
                &is_followed,
            ) {
                let Node::Load { array, index, time, .. } = *program.exprs.node(part) else { continue };
                // Where each iteration has an element of its own, its load sees no store that comes later in the loop.
                let is_own = |store: &Store| {
                    store.index == index
                        && is_array(array)
                        && !read_back.contains(&array)
                        && !program.exprs.has(index, has::DATA)
                        && store.vars.iter().all(|&var| program.exprs.mentions(index, var))
                };
                let is_seen = |store: &Store| time >= if is_own(store) { store.time } else { store.seen_from };
                from.extend(is_array(array).then_some(array));
                pending.extend(
                    stores.iter().filter(|store| store.array == array && is_seen(store) && seen.insert(store.time)),
                );
            }
        }
    }
    let mut updated = BTreeSet::new();
    program.body.iter().for_each(|statement| {
        statement.walk(&mut |inner| {
            if let Action::Store { array, combine: Some(_), .. } = inner.action {
                updated.insert(array);
            }
        })
    });
    updated.into_iter().for_each(|array| {
        all.entry(array).and_modify(|from| {
            from.insert(array);
        });
    });
    all
}

/// The arrays that are read, but only where they have been written before.
fn overwritten_first(trace: &Trace) -> BTreeSet<usize> {
    let has = |array: usize, op: Op| trace.sites.iter().any(|site| site.array == array && site.op == op);
    let mut scratch: BTreeSet<usize> = (0..trace.arrays.len())
        .filter(|&array| trace.arrays[array].space != Space::Shared && has(array, Op::Write) && has(array, Op::Read))
        .collect();
    let mut written = FxHashSet::default();
    for (index, _, access) in trace.accesses() {
        let site = &trace.sites[access.site];
        if !scratch.contains(&site.array) {
            continue;
        }
        let unit = trace.arrays[site.array].scalar.map_or(1, crate::syntax::Scalar::size);
        for touch in trace.touches_of(index) {
            let mut cells = (0..touch.size)
                .step_by(unit as usize)
                .map(|within| Some((site.array, touch.offset? + i64::from(within))));
            if site.op == Op::Write {
                written.extend(cells.flatten().filter(|_| touch.certain));
            } else if !cells.all(|cell| cell.is_some_and(|cell| written.contains(&cell))) {
                scratch.remove(&site.array);
            }
        }
    }
    scratch
}
