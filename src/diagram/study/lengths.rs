//! The source's names for lengths within an array. A name is taken only from the array's own addresses and loops,
//! and only where it stands for that length along that axis.

use super::Subject;
use super::axes::{FigureAxis, LONGEST_FORMULA, coordinate};
use super::cells::{Cell, Crew};
use crate::kernel::{Scale, Subscript};
use crate::shape::symbolic::Kind;

/// How many of a site's accesses are looked at to see how its loops move.
const MOST_VISITS: usize = 4096;

/// What an array's accesses say of lengths.
#[derive(Default)]
pub struct Lengths {
    scales: Vec<Scale>,
    /// The names in its addresses.
    names: Vec<(String, i64)>,
    pub loops: Vec<Loop>,
}

/// A loop in which the followed thread moves along one axis.
pub struct Loop {
    pub axis: usize,
    pub step: i64,
    pub counter: Option<&'static str>,
    /// The names in its test.
    bounds: Vec<(String, i64)>,
}

impl Lengths {
    pub fn of(subject: &Subject, array: usize) -> Self {
        let (trace, thread) = (&subject.drawn.example.trace, subject.follow.thread as usize);
        let (facts, axes, mut lengths) = (&subject.drawn.facts.arrays[array], subject.axes(array), Self::default());
        let mut visits = std::collections::BTreeMap::<usize, Vec<_>>::new();
        for (_, step, access) in
            subject.block_accesses().filter(|(_, _, access)| trace.sites[access.site].array == array)
        {
            let own = visits.entry(access.site).or_default();
            if own.is_empty() || trace.threads(step).has(thread) && own.len() < MOST_VISITS {
                own.push((step, access));
            }
        }
        for visits in visits.values() {
            let (first, last) = (visits[0], visits[visits.len() - 1]);
            lengths.scales.extend([first, last].iter().flat_map(|visit| trace.scales_in(visit.1.address)));
            lengths.names.extend(trace.names_in(first.1.address));
            let numbers = |step| trace.iterations_of(step).map(|iteration| (iteration.span, iteration.number));
            for (level, iteration) in trace.iterations_of(first.0).enumerate() {
                let expected = || {
                    numbers(first.0)
                        .enumerate()
                        .map(|(at, iteration)| (iteration.0, iteration.1 + u32::from(at == level)))
                };
                let Some(second) = visits.iter().find(|visit| numbers(visit.0).eq(expected())) else { continue };
                let cells = [first, *second].map(|visit| Some(facts.cells(visit.1.offset(thread)?, 1).start));
                let [Some(from), Some(to)] = cells else { continue };
                let step = |axis: usize| coordinate(axes, axis, to) - coordinate(axes, axis, from);
                if let Some(axis) = (0..axes.len()).find(|&axis| step(axis) != 0) {
                    let bounds = iteration.test.map(|test| trace.lengths_in(test)).unwrap_or_default();
                    lengths.loops.push(Loop {
                        axis,
                        step: step(axis),
                        counter: iteration.counter.map(|counter| counter.0),
                        bounds,
                    });
                }
            }
        }
        lengths
    }
}

impl Subject<'_> {
    /// What an index is multiplied by, or a loop adds, to move so far along an axis.
    pub fn step_name(&self, array: usize, axis: usize, length: i64) -> Option<String> {
        let mut steps = self.subscripts_along(array, axis).flat_map(|subscript| &subscript.steps);
        let step = steps.find(|step| step.0 == length && length > 1 && step.1.parse::<i64>().is_err());
        step.map(|step| step.1.clone())
            .or_else(|| self.scale_name(array, axis, length, |_| true))
            .filter(|name| name.len() <= LONGEST_FORMULA)
    }

    /// The step from one block's part to the next, or from one warp's or thread's. Several names may have one value.
    pub fn crew_step_name(&self, array: usize, axis: usize, length: i64, crew: Crew) -> Option<String> {
        let is_own =
            |scale: &Scale| if crew == Crew::Block { scale.by_block && !scale.by_thread } else { scale.by_thread };
        let own = self.scale_name(array, axis, length, is_own).filter(|name| !name.contains('*'));
        own.or_else(|| self.step_name(array, axis, length))
    }

    /// The same from the addresses themselves, which also serves flat arrays and steps that have no formula.
    fn scale_name(&self, array: usize, axis: usize, length: i64, test: impl Fn(&Scale) -> bool) -> Option<String> {
        let (axes, cell) = (self.axes(array), i64::from(self.drawn.facts.arrays[array].cell));
        let bytes = length.checked_mul(axes[axis].pitch)?.checked_mul(cell).filter(|_| length > 1)?;
        let strides = self.stride_names(array);
        let inner = self.drawn.example.layouts[array]
            .dimensions
            .iter()
            .rev()
            .take(axes.len() - 1 - axis)
            .filter_map(|own| own.extent.as_ref());
        let is_pitch = |name: &str| {
            strides.iter().any(|stride| stride.0 == name)
                || inner.clone().any(|extent| {
                    extent.all_atoms().iter().any(|atom| matches!(atom.kind(), Kind::Parameter(own) if own == name))
                })
                || axes[axis + 1..].iter().any(|inner| inner.has_in_length(name))
        };
        let named = |scale: &Scale| {
            let own: Vec<&(String, i64)> = scale.names.iter().filter(|name| name.1 > 1 && !is_pitch(&name.0)).collect();
            let mut fitting = own.iter().filter(|name| name.1 == length);
            if let Some(first) = fitting.next() {
                return fitting.all(|other| other == first).then(|| first.0.clone());
            }
            let product = own.iter().try_fold(1_i64, |product, name| product.checked_mul(name.1))?;
            let number = (product < length).then(|| (length / product).to_string());
            let parts: Vec<String> = number.into_iter().chain(own.iter().map(|name| name.0.clone())).collect();
            (!own.is_empty() && length % product == 0).then(|| parts.join("*"))
        };
        self.lengths(array)
            .scales
            .iter()
            .filter(|scale| scale.bytes.abs() == bytes && test(scale))
            .filter_map(named)
            .min_by_key(|name| name.matches('*').count())
    }

    /// What bounds a loop that goes over so many indices of an axis.
    fn bound_name(&self, array: usize, axis: usize, length: i64) -> Option<String> {
        let lengths = self.lengths(array);
        let bounds = lengths.loops.iter().filter(|own| own.axis == axis).flat_map(|own| &own.bounds);
        let mut fitting: Vec<&(String, i64)> = bounds.filter(|name| name.1 == length).collect();
        fitting.sort_unstable();
        fitting.dedup();
        if fitting.len() > 1 {
            // A window's start is in its test too, and a stride or a padding there may happen to be as long.
            fitting.retain(|name| !lengths.names.contains(name));
        }
        if let [only] = fitting[..] { Some(only.0.clone()) } else { None }
    }

    /// Whether the cells that a thread's loop goes over along an axis lie together only in some launches.
    fn hops_by_launch(&self, array: usize, axis: usize) -> bool {
        self.subscripts_along(array, axis).any(|subscript| subscript.hops_by_launch)
    }

    fn subscripts_along(&self, array: usize, axis: usize) -> impl Iterator<Item = &Subscript> {
        let (facts, pitch) = (&self.drawn.facts, self.axes(array)[axis].pitch);
        let own = facts.arrays[array].axes.iter().rposition(|own| own.pitch == pitch && own.extent != 1);
        self.sites(array).filter_map(move |site| own.and_then(|own| self.drawn.subscripts(site).get(own)))
    }

    /// For a part that one thread goes over, or else a number.
    pub fn window_length(&self, array: usize, axis: usize, length: i64) -> String {
        let is_all = |own: &&FigureAxis| own.extent == length && self.drawn.example.trace.varies_every_index();
        let whole = Some(&self.axes(array)[axis]).filter(is_all).map(|own| own.length.clone());
        let named = whole
            .filter(|name| name != "?" && name.parse::<i64>().is_err())
            .or_else(|| self.bound_name(array, axis, length).filter(|_| !self.hops_by_launch(array, axis)));
        // Windows that overlap are longer than the step between them, however the example's numbers fall.
        let is_own = || self.cells(array).count(Cell::is_shared_with_neighbour) == 0;
        named.or_else(|| self.step_name(array, axis, length).filter(|_| is_own())).unwrap_or_else(|| length.to_string())
    }

    /// For one of the equal parts that an axis is cut into, or else a number.
    pub fn tile_length(&self, array: usize, axis: usize, length: i64) -> String {
        self.crew_step_name(array, axis, length, Crew::Block).unwrap_or_else(|| self.window_length(array, axis, length))
    }
}
