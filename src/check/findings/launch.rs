//! Checks the source's own launch as a whole: that CUDA takes it, and that its grid covers the data.

use super::formulas::{Formulas, fixed};
use super::witness::{Finding, Picture, Place};
use crate::config::Lint;
use crate::example::{Grounds, OwnLaunch};
use crate::hazards::Hazard;
use crate::machine::{Op, Space, Trace};
use crate::shape::layout::Form;
use crate::shape::symbolic::traits::{BLOCK, DATA, GRID_SIZE, ITERATION, OPAQUE};
use crate::shape::symbolic::{Ranges, Sum};
use crate::source::{Sources, Span};

const MOST_THREADS: i64 = 1024;
const DEEPEST_BLOCK: i64 = 64;
const LONGEST_GRID: [i64; 3] = [i32::MAX as i64, 65_535, 65_535];
/// A block's shared memory without asking for more, and on the largest device with that.
const USUAL_SHARED_BYTES: i64 = 48 << 10;
const MOST_SHARED_BYTES: i64 = 227 << 10;
/// How the runtime and the driver are asked for more.
const OPT_INS: [&str; 2] = ["MaxDynamicSharedMemorySize", "MAX_DYNAMIC_SHARED_SIZE_BYTES"];

/// Why CUDA would refuse a launch. `trace` is any of the same kernel.
pub fn refusal(own: &OwnLaunch, trace: &Trace, sources: &Sources, span: Span) -> Option<Finding> {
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
        let asks =
            || sources.files.iter().any(|file| !file.outside && OPT_INS.iter().any(|name| file.text.contains(name)));
        limits.push(match bytes > USUAL_SHARED_BYTES && !asks() {
            true => (
                "bytes of shared memory".into(),
                bytes,
                USUAL_SHARED_BYTES,
                "without `cudaFuncSetAttribute` CUDA allows",
            ),
            false => ("bytes of shared memory".into(), bytes, MOST_SHARED_BYTES, "the largest device allows"),
        });
    }
    let (what, asked, most, who) = limits.into_iter().find(|limit| !(1..=limit.2).contains(&limit.1))?;
    let limit = if asked < 1 { "CUDA needs at least 1".into() } else { format!("{who} {most}") };
    Some(Finding {
        lint: Lint::IllegalLaunch,
        array: None,
        title: "a launch that CUDA refuses".into(),
        message: format!("The launch asks for {asked} {what}, and {limit}. The kernel does not run."),
        hint: "a launch fails in silence unless `cudaGetLastError` is asked".into(),
        places: vec![Place::new(sources, span, format!("{asked} {what}"))],
        launch: format!("the launch at {}, with its own sizes", sources.place(span)),
        picture: Picture::Lengths { unit: what, wanted: ("asked for".into(), asked), given: ("allowed".into(), most) },
        allowed: None,
    })
}

/// An array of which every write is under a guard such as `i < n`, with `n` beyond the last thread's `i`.
pub fn uncovered(trace: &Trace, grounds: &Grounds, formulas: &Formulas) -> Option<Hazard> {
    let value = |sum: &Sum| sum.value(&|atom| fixed(atom, trace, grounds));
    let short_of = |guard: &Sum| {
        let (index, bound) = (guard.varying_part().scaled(-1), guard.fixed_part().shifted(1));
        // A bound with an offset in it belongs to a launch that takes one piece of the data.
        let is_plain = index.monomials().iter().chain(bound.monomials()).all(|own| own.factor > 0);
        let is_short = |bound: &Sum| bound.monomials().len() == 1 && !bound.has(GRID_SIZE);
        if !is_plain || !is_short(&bound) || !index.has(BLOCK) || index.has(ITERATION | DATA | OPAQUE) {
            return None;
        }
        let steps = index.monomials().iter().map(|own| value(&own.step().into()));
        let covered =
            value(Ranges::new(&[]).most(&index).first()?)? + steps.collect::<Option<Vec<i64>>>()?.into_iter().min()?;
        let wanted = value(&bound)?;
        (covered < wanted).then(|| (covered, wanted, bound.text()))
    };
    let tail_of = |form: &Form| {
        let strides =
            form.offset.has(GRID_SIZE) || form.guards.iter().any(|guard| guard.has(ITERATION) && guard.has(BLOCK));
        form.guards.iter().filter(|_| !strides).find_map(short_of)
    };
    let mut writes = trace
        .sites
        .iter()
        .enumerate()
        .filter(|(_, site)| site.op != Op::Read && trace.arrays[site.array].space == Space::Global);
    writes.find_map(|(site, own)| {
        let mut all = formulas.writes_to(own.array).map(tail_of);
        let (covered, wanted, bound) = all.next()?.filter(|_| all.all(|other| other.is_some()))?;
        Some(Hazard::Uncovered { site, covered, wanted, bound })
    })
}
