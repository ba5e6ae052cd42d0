//! Checks the source's own launch as a whole: that CUDA takes it, and that its grid covers the data.

use super::formulas::{Formulas, fixed};
use super::opt_in::{self, OptIn};
use super::witness::{Finding, Picture, Place};
use crate::config::Lint;
use crate::example::{Grounds, OwnLaunch};
use crate::hazards::Hazard;
use crate::lower::Program;
use crate::machine::{Op, Space, Trace};
use crate::model::ItemId;
use crate::shape::layout::Form;
use crate::shape::symbolic::traits::{BLOCK, DATA, GRID_SIZE, ITERATION, OPAQUE, PARAMETER};
use crate::shape::symbolic::{Atom, Kind, Ranges, Sum};
use crate::source::Span;

const MOST_THREADS: i64 = 1024;
const DEEPEST_BLOCK: i64 = 64;
const LONGEST_GRID: [i64; 3] = [i32::MAX as i64, 65_535, 65_535];
/// A block's shared memory without asking for more, and on the largest device with that.
const USUAL_SHARED_BYTES: i64 = 48 << 10;
const MOST_SHARED_BYTES: i64 = 227 << 10;
/// Where sizes are assumed, a grid that falls short by less than a vector, or than a thread's share, only takes them to be
/// whole ones.
const LEAST_SHORTFALL: i64 = 16;

/// Why CUDA would refuse a launch. `trace` is any of the same kernel.
pub fn refusal<'a>(
    own: &OwnLaunch,
    trace: &Trace,
    program: &'a Program<'a>,
    kernel: ItemId,
    span: Span,
) -> Option<Finding> {
    let sources = program.model.sources;
    let [grid, block] = own.dims;
    let mut limits: Vec<(String, i64, i64, &str)> = Vec::new();
    if let Some(block) = block {
        let threads = block.iter().fold(1, |all: i64, &extent| all.saturating_mul(extent));
        limits.push(("threads in a block".into(), threads, MOST_THREADS, "CUDA allows"));
        limits.push(("threads along a block's z".into(), block[2], DEEPEST_BLOCK, "CUDA allows"));
        limits.extend(
            own.most_threads.map(|most| ("threads in a block".into(), threads, most, "`__launch_bounds__` allows")),
        );
    }
    for (extent, (axis, most)) in grid.into_iter().flatten().zip("xyz".chars().zip(LONGEST_GRID)) {
        limits.push((format!("blocks along the grid's {axis}"), extent, most, "CUDA allows"));
    }
    if let Some(dynamic) = own.shared_bytes.filter(|&bytes| bytes > 0) {
        let used = |&array: &usize| {
            trace.arrays[array].space == Space::Shared && trace.sites.iter().any(|site| site.array == array)
        };
        let declared = (0..trace.arrays.len()).filter(used).filter_map(|array| trace.arrays[array].declared_bytes());
        let bytes = declared.fold(dynamic, i64::saturating_add_unsigned);
        if bytes > USUAL_SHARED_BYTES {
            let (all, dynamic_only) =
                ("bytes of shared memory".to_owned(), "bytes of dynamic shared memory".to_owned());
            limits.push((all.clone(), bytes, MOST_SHARED_BYTES, "the largest device allows"));
            limits.extend(match opt_in::of(program, kernel) {
                OptIn::None => Some((all, bytes, USUAL_SHARED_BYTES, "without `cudaFuncSetAttribute` CUDA allows")),
                OptIn::UpTo(most) => Some((dynamic_only, dynamic, most, "its `cudaFuncSetAttribute` allows")),
                OptIn::Unknown => None,
            });
        }
    }
    let finding = |message: String, label: String, picture| Finding {
        lint: Lint::IllegalLaunch,
        array: None,
        title: "a launch that CUDA refuses".into(),
        message: format!("{message} The kernel does not run."),
        hint: "a launch fails in silence unless `cudaGetLastError` is asked".into(),
        places: vec![Place::new(sources, span, label)],
        launch: format!("the launch at {}, with its own sizes", sources.place(span)),
        picture,
        allowed: None,
    };
    let mut axes = grid.into_iter().flatten().zip(&own.cluster).zip("xyz".chars());
    if let Some(((blocks, &cluster), axis)) =
        axes.find(|((blocks, cluster), _)| **cluster > 0 && blocks % **cluster != 0)
    {
        let message =
            format!("The launch asks for {blocks} blocks along {axis}, which do not form whole clusters of {cluster}.");
        let (wanted, given) = (("asked for".into(), blocks), ("in whole clusters".into(), blocks / cluster * cluster));
        return Some(finding(
            message,
            format!("{blocks} blocks"),
            Picture::Lengths { unit: "blocks".into(), wanted, given },
        ));
    }
    let (what, asked, most, who) = limits.into_iter().find(|limit| !(1..=limit.2).contains(&limit.1))?;
    let limit = if asked < 1 { "CUDA needs at least 1".into() } else { format!("{who} {most}") };
    let (message, label) = (format!("The launch asks for {asked} {what}, and {limit}."), format!("{asked} {what}"));
    let picture = Picture::Lengths { unit: what, wanted: ("asked for".into(), asked), given: ("allowed".into(), most) };
    Some(finding(message, label, picture))
}

/// The same as [`uncovered`], in the trace's own launch.
pub fn uncovered_in(trace: &Trace, grounds: &Grounds, formulas: &Formulas) -> Option<Hazard> {
    uncovered(trace, grounds, formulas, &mut |sum| sum.value(&|atom| fixed(atom, trace, grounds)))
}

/// An array of which every write is under a guard such as `i < n`, with `n` beyond the last thread's `i`. An assumed `n`
/// counts only if the grid is computed from it. `value` says what the sizes are.
pub fn uncovered(
    trace: &Trace,
    grounds: &Grounds,
    formulas: &Formulas,
    value: &mut dyn FnMut(&Sum) -> Option<i64>,
) -> Option<Hazard> {
    let is_free = |atom: &Atom| match atom.kind() {
        Kind::Parameter(name) | Kind::Constant(name, _) => {
            grounds.assumed.contains(name) && !grounds.behind_grid.contains(name)
        }
        _ => false,
    };
    if !(grounds.is_own || grounds.is_grid_given && grounds.is_block_given) {
        return None;
    }
    let mut short_of = |guard: &Sum| {
        let (index, bound) = (guard.varying_part().scaled(-1), guard.fixed_part().shifted(1));
        // A bound with an offset in it belongs to a launch that takes one piece of the data.
        let is_plain = index.monomials().iter().chain(bound.monomials()).all(|own| own.factor > 0);
        let is_short = |bound: &Sum| bound.monomials().len() == 1 && !bound.has(GRID_SIZE);
        if !is_plain || !is_short(&bound) || !index.has(BLOCK) || index.has(ITERATION | DATA | OPAQUE) {
            return None;
        }
        if guard.all_atoms().iter().any(is_free) || !grounds.is_own && !bound.has(PARAMETER) {
            return None;
        }
        let steps: Vec<i64> = index.monomials().iter().map(|part| value(&part.step().into())).collect::<Option<_>>()?;
        let share = *steps.iter().min()?;
        let covered = value(Ranges::new(&[]).most(&index).first()?)? + share;
        let (wanted, least) = (value(&bound)?, if grounds.is_own { 1 } else { LEAST_SHORTFALL.max(share) });
        (wanted - covered >= least).then(|| (covered, wanted, bound.text(), steps.into_iter().max().unwrap_or(1)))
    };
    let mut tail_of = |form: &Form| {
        let strides =
            form.offset.has(GRID_SIZE) || form.guards.iter().any(|guard| guard.has(ITERATION) && guard.has(BLOCK));
        form.guards.iter().filter(|_| !strides).find_map(&mut short_of)
    };
    let mut writes = trace
        .sites
        .iter()
        .enumerate()
        .filter(|(_, site)| site.op != Op::Read && trace.arrays[site.array].space == Space::Global);
    writes.find_map(|(site, own)| {
        let mut all = formulas.writes_to(own.array).map(&mut tail_of);
        let (covered, wanted, bound, per_block) = all.next()?.filter(|_| all.all(|other| other.is_some()))?;
        Some(Hazard::Uncovered { site, covered, wanted, bound, per_block })
    })
}
