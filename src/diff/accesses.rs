//! How the arrays differ: their shapes, and which thread touches which element.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::differing;
use super::pairing::{Paired, pair_off};
use super::report::{Change, Kind};
use super::sizes::Runs;
use crate::kernel::Traced;
use crate::machine::{Op, Touch, Trace};

pub const TOUCHES_THE_SAME: &str = "Each thread touches the same elements at these sizes";

/// The arrays that are touched, as indices into each side's trace.
pub struct Arrays(Paired<usize>);

/// The accesses of one kind to an array that both sides have.
pub struct Group {
    pub arrays: [usize; 2],
    /// "read of A"
    pub subject: String,
    pub sites: [Vec<usize>; 2],
}

impl Arrays {
    pub fn of(runs: &Runs) -> Self {
        let touched = |traced: &Traced| {
            (0..traced.facts.arrays.len()).filter(|&array| !traced.facts.arrays[array].ops.is_empty()).collect()
        };
        let [old, new] = runs.examples().map(|example| &example.trace.arrays);
        // A name that the other side lacks altogether may have been changed in a helper.
        let is_renamed = |&a: &usize, &b: &usize| {
            let is_alike = (old[a].space, &old[a].element_type) == (new[b].space, &new[b].element_type);
            is_alike && new.iter().all(|own| own.name != old[a].name) && old.iter().all(|own| own.name != new[b].name)
        };
        let is_namesake = |&a: &usize, &b: &usize| runs.pair.renames.text(&old[a].name) == new[b].name;
        Self(pair_off(touched(runs.traced[0]), touched(runs.traced[1]), &[&is_namesake, &is_renamed]))
    }

    pub fn groups(&self, runs: &Runs) -> Vec<Group> {
        let traces = runs.examples().map(|example| &example.trace);
        let group = |arrays: [usize; 2], op: Op| {
            let sites = [0, 1].map(|side| {
                let all = &traces[side].sites;
                (0..all.len()).filter(|&site| (all[site].array, all[site].op) == (arrays[side], op)).collect()
            });
            Group { arrays, subject: format!("{} of {}", op.name(), traces[1].arrays[arrays[1]].name), sites }
        };
        let ops = [Op::Read, Op::Write, Op::Atomic];
        self.0.pairs.iter().flat_map(|&(old, new)| ops.map(|op| group([old, new], op))).collect()
    }
}

pub fn changes(runs: &Runs, arrays: &Arrays) -> Vec<Change> {
    let mut changes = shapes(runs, arrays);
    let digests = runs.examples().map(|example| digests(&example.trace));
    for group in arrays.groups(runs) {
        changes.extend(mappings(runs, &group, &digests));
        let [old, new] = [0, 1].map(|side| sum(group.sites[side].iter().map(|&site| digests[side][site])));
        if old != new && runs.has_same_sizes() {
            changes.extend(elements(runs, &group));
        }
    }
    changes
}

fn shapes(runs: &Runs, arrays: &Arrays) -> Vec<Change> {
    let traces = runs.examples().map(|example| &example.trace);
    let facts = |side: usize, array: usize| &runs.traced[side].facts.arrays[array];
    let described = |side: usize, array: usize| facts(side, array).described(&traces[side].arrays[array]);
    let is_changed = |&&(old, new): &&(usize, usize)| {
        let (before, after) = (facts(0, old), facts(1, new));
        let mut formulas = before.axes.iter().zip(&after.axes);
        let is_reworded = formulas.any(|(old, new)| {
            old.formula.as_ref().map(|own| runs.pair.renames.text(&own.text))
                != new.formula.as_ref().map(|own| own.text.clone())
        });
        let is_resized = (before.cell, before.shape()) != (after.cell, after.shape());
        runs.has_same_sizes() && is_resized || runs.pair.is_edited && is_reworded
    };
    let name = |side: usize, array: usize| &traces[side].arrays[array].name;
    let kept = arrays.0.pairs.iter().filter(is_changed);
    let kept =
        kept.filter_map(|&(old, new)| differing(Kind::Shape, name(1, new), [described(0, old), described(1, new)]));
    let usage = |side: usize, array: usize| {
        Some(format!("{} memory, {}", traces[side].arrays[array].space.name(), facts(side, array).usage()))
    };
    let gone = arrays.0.gone.iter().map(|&old| Change {
        note: usage(0, old),
        ..Change::new(Kind::Shape, name(0, old), Some(described(0, old)), None)
    });
    let new = arrays.0.new.iter().map(|&new| Change {
        note: usage(1, new),
        ..Change::new(Kind::Shape, name(1, new), None, Some(described(1, new)))
    });
    kept.chain(gone).chain(new).collect()
}

/// For each site, a number that stands for who touches what, in any order.
fn digests(trace: &Trace) -> Vec<u64> {
    let (mut digests, hasher) = (vec![0_u64; trace.sites.len()], BuildHasherDefault::<DefaultHasher>::default());
    for touch in trace.accesses().flat_map(|(step, ..)| trace.touches_of(step)) {
        let own = hasher.hash_one((touch.block, touch.thread, touch.offset, touch.size, touch.certain));
        digests[touch.site] = digests[touch.site].wrapping_add(own);
    }
    digests
}

fn sum(digests: impl Iterator<Item = u64>) -> u64 {
    digests.fold(0, u64::wrapping_add)
}

fn touches<'t>(trace: &'t Trace, sites: &'t [usize]) -> impl Iterator<Item = Touch> {
    trace.accesses().filter(|(_, _, access)| sites.contains(&access.site)).flat_map(|(step, ..)| trace.touches_of(step))
}

fn mappings(runs: &Runs, group: &Group, digests: &[Vec<u64>; 2]) -> Vec<Change> {
    let [old, new] = runs.traced;
    let index = |traced: &Traced, site: usize| {
        traced.facts.sites[site].formula.clone().unwrap_or_else(|| traced.example.trace.sites[site].text.clone())
    };
    // Without an edit, a formula can differ only in its names.
    let reads_alike =
        |&a: &usize, &b: &usize| !runs.pair.is_edited || runs.pair.renames.text(&index(old, a)) == index(new, b);
    let runs_alike = |&a: &usize, &b: &usize| digests[0][a] == digests[1][b];
    let [before, after] = group.sites.clone();
    let sites = pair_off(
        before,
        after,
        &[&|a, b| reads_alike(a, b) && runs_alike(a, b), &runs_alike, &reads_alike, &|_, _| true],
    );
    let change = |before: Option<usize>, after: Option<usize>| {
        let side = usize::from(after.is_some());
        let span = after.or(before).map(|site| runs.traced[side].example.trace.sites[site].span);
        let [before, after] = [before.map(|site| old.indexed(site)), after.map(|site| new.indexed(site))];
        let place = span.map(|span| runs.pair.kernels[side].version.place(span));
        Change { place, ..Change::new(Kind::Mapping, &group.subject, before, after) }
    };
    let is_comparable = runs.has_same_launch();
    let differs = |(a, b): &&(usize, usize)| !reads_alike(a, b) || is_comparable && !runs_alike(a, b);
    let kept = sites.pairs.iter().filter(differs).map(|&(a, b)| {
        let note = match is_comparable {
            true if runs_alike(&a, &b) => Some(TOUCHES_THE_SAME.into()),
            true => witness(runs, group, [a, b]),
            false => None,
        };
        Change { note, ..change(Some(a), Some(b)) }
    });
    let gone = sites.gone.iter().map(|&site| change(Some(site), None));
    kept.chain(gone).chain(sites.new.iter().map(|&site| change(None, Some(site)))).collect()
}

/// The first thread that does something else at a site, and what.
fn witness(runs: &Runs, group: &Group, sites: [usize; 2]) -> Option<String> {
    let [old, new] = [0, 1].map(|side| {
        let mut all: Vec<Touch> = touches(&runs.traced[side].example.trace, &sites[side..=side]).collect();
        all.sort_by_key(|touch| (touch.block, touch.thread));
        all
    });
    let (who, what) =
        (|touch: &Touch| (touch.block, touch.thread), |touch: &Touch| (touch.offset, touch.size, touch.certain));
    let is_same = |a: Option<&Touch>, b: Option<&Touch>| a.map(who) == b.map(who) && a.map(what) == b.map(what);
    let at = (0..old.len().max(new.len())).find(|&at| !is_same(old.get(at), new.get(at)))?;
    let (block, thread) = [old.get(at), new.get(at)].into_iter().flatten().map(who).min()?;
    let [before, after] = [(0, &old), (1, &new)].map(|(side, all)| {
        let own = all.get(at).filter(|touch| who(touch) == (block, thread));
        own.map_or("nothing".into(), |touch| element(runs.traced[side], group.arrays[side], touch))
    });
    let trace = &runs.traced[1].example.trace;
    let (thread, block) = (trace.block.label(thread), trace.grid.label(block));
    Some(format!("Thread {thread} of block {block} touches {after} where it touched {before}"))
}

/// "`A[37]`". The index is flat, because the two sides may not agree on the array's axes.
fn element(traced: &Traced, array: usize, touch: &Touch) -> String {
    let name = &traced.example.trace.arrays[array].name;
    let place = match touch.offset.map(|offset| traced.facts.arrays[array].cells(offset, touch.size)) {
        Some(cells) if cells.end - cells.start > 1 => format!("`{name}[{}…{}]`", cells.start, cells.end - 1),
        Some(cells) => format!("`{name}[{}]`", cells.start),
        None => "an element that is not known".into(),
    };
    if touch.certain { place } else { place + " if the data says so" }
}

/// How many different elements the whole launch touches.
fn elements(runs: &Runs, group: &Group) -> Option<Change> {
    let count = |side: usize| {
        let (trace, facts) = (&runs.traced[side].example.trace, &runs.traced[side].facts);
        let (array, sites) = (&facts.arrays[group.arrays[side]], &group.sites[side]);
        let is_known = trace.is_whole() && !sites.is_empty() && sites.iter().all(|&site| facts.sites[site].is_located);
        let cells = touches(trace, sites).filter_map(|touch| Some(array.cells(touch.offset?, touch.size))).flatten();
        is_known.then(|| crate::english::counted(cells.collect::<rustc_hash::FxHashSet<i64>>().len(), "element"))
    };
    differing(Kind::Mapping, format!("{}, in all", group.subject), [count(0)?, count(1)?])
}
