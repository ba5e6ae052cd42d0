//! Constraints about the axes of arrays.

use super::{Constraints, Tier, control, unpadded};
use crate::example::trial::Trial;
use crate::host::Measures;
use crate::machine::{Site, Space};
use crate::shape::layout::{ArrayLayout, Dimension, Evidence, Form, Stated};
use crate::shape::symbolic::traits::{BLOCK, DATA, GRID_SIZE, ITERATION, PARAMETER, SIZE, THREAD};
use crate::shape::symbolic::{Atom, Comparison, Kind, Monomial, Operation, Ranges, Sum, gcd, least_of};

const WIDEST_VECTOR: u32 = 16;
/// At the real block size, rows are this many bytes long, so that no two share a sector by accident.
const SECTOR: i64 = 32;
/// How long the axes of an array should be: the innermost, and the one before it.
const LEAST_COLUMNS: i64 = 4;
const LEAST_ROWS: i64 = 3;
const LEAST_APART: i64 = 4;
/// An axis on which only the data says how far threads go has room for a few different choices.
const LEAST_PICKED: i64 = 6;

impl Constraints<'_> {
    pub(super) fn of_arrays(&mut self, trial: &Trial) {
        let (trace, forms) = (&trial.trace, &trial.outline.forms);
        trial.stated.iter().for_each(|stated| self.of_tensor(stated, trial.has_products()));
        let stated = trial.layouts.iter().flat_map(|layout| &layout.overlay.equalities);
        stated.for_each(|equality| self.add(Tier::Hard, equality.clone()));
        for form in forms {
            let site = &trace.sites[form.site];
            self.of_alignment(form, site);
            if let Some(bytes) = self.scenario.shared_bytes.as_ref().filter(|_| trace.arrays[site.array].dynamic)
                && let Some(last) = least_of(&form.ranges.most(&form.offset))
            {
                self.add(Tier::Shape, Comparison::at_most(&last.shifted(site.size.into()), bytes));
            }
        }
        // Where arrays share an extent, it fits the one that goes furthest.
        let mut fits: Vec<(Sum, Sum)> = Vec::new();
        for (&array, measures) in &self.scenario.measures {
            self.of_measures(measures, &trial.layouts[array], trace.arrays[array].element_size);
        }
        let all = trial.layouts.iter().zip(&trace.arrays);
        let parts = all.flat_map(|(layout, array)| layout.parts().into_iter().map(move |part| (part, array)));
        for (layout, array) in parts.filter(|(layout, _)| !layout.forms.is_empty()) {
            let own: Vec<&Form> = layout.forms.iter().map(|&form| &forms[form]).collect();
            let vectors: Vec<i64> =
                own.iter().map(|form| (trace.sites[form.site].size / layout.cell).max(1).into()).collect();
            for (at, dimension) in layout.dimensions.iter().enumerate() {
                let is_innermost = at + 1 == layout.dimensions.len();
                let widths = if is_innermost { vectors.clone() } else { vec![1; own.len()] };
                self.of_subscripts(dimension, &own, &widths);
                if dimension.evidence == Evidence::Pitch && (is_indexed(dimension) || layout.dimensions.len() > 2) {
                    let Some((extent, reach)) = fit(dimension, &own, &widths) else { continue };
                    match fits.iter_mut().find(|fit| fit.0 == extent) {
                        Some(fit) => fit.1 = Sum::max(&fit.1, &reach),
                        None => fits.push((extent, reach)),
                    }
                }
            }
            self.of_pairs(&own, layout.cell);
            self.of_extents(layout, vectors.into_iter().max().unwrap_or(1), array.space);
        }
        fits.iter().for_each(|(extent, reach)| self.add(Tier::Exact, Comparison::equal(reach, extent)));
    }

    /// What the host asks of a tensor agrees with the axes that the kernel sees in it.
    fn of_measures(&mut self, measures: &Measures, layout: &ArrayLayout, element_size: u32) {
        let free = |input: usize| {
            let atom = Atom::new(Kind::Input(input));
            self.scenario.free.iter().any(|free| free.atom == atom).then(|| Sum::from(atom))
        };
        let [outermost, inner @ ..] = &layout.dimensions[..] else { return };
        let product = |all: Sum, axis: &Dimension| Some(all.times(axis.extent.as_ref()?));
        let elements = layout.dimensions.iter().try_fold(1.into(), product).filter(|all| all.has(PARAMETER));
        let numel = measures.elements.and_then(free).filter(|_| layout.cell == element_size);
        let rows = measures.sizes.first().copied().and_then(free).filter(|_| measures.sizes.len() == inner.len() + 1);
        let by_rows = rows.clone().and_then(|rows| inner.iter().try_fold(rows, product));
        for elements in elements.into_iter().chain(by_rows).filter(|_| !inner.is_empty()) {
            numel.iter().for_each(|numel| self.add(Tier::Exact, Comparison::equal(numel, &elements)));
        }
        if let Some(rows) = rows.filter(|_| outermost.subscripts.iter().any(|subscript| subscript.has(DATA))) {
            self.at_least(Tier::Extents, &rows, LEAST_PICKED);
        }
    }

    /// Two places that are a parameter apart do not look like neighbours.
    fn of_pairs(&mut self, forms: &[&Form], cell: u32) {
        for pair in forms.windows(2) {
            let distance = pair[1].offset.minus(&pair[0].offset);
            if let Some(only) = distance.only_monomial().filter(|only| !only.varies() && only.has(PARAMETER)) {
                self.at_least(Tier::Usual, &distance.scaled(only.factor.signum()), LEAST_APART * i64::from(cell));
            }
        }
    }

    /// A tensor's modes do not overlap, and if they can, they leave no gap. That outweighs what formulas suggest.
    fn of_tensor(&mut self, Stated { modes, steps, counts, .. }: &Stated, has_products: bool) {
        // These come before rows are fitted to their subscripts, which a run of one tile shows too short.
        for count in counts {
            self.at_least(Tier::Usual, count, 2);
            let division = count.only_atom().and_then(Atom::division).filter(|_| has_products);
            if let Some((size, tile)) = division.and_then(|(whole, by)| Some((unpadded(whole, by)?, by))) {
                self.add(Tier::Usual, Comparison::multiple(&size, tile));
            }
        }
        let outer = modes[1..].iter().map(|mode| &mode.1).chain(steps.first().filter(|_| steps.len() == 1));
        for ((size, stride), next) in modes.iter().zip(outer) {
            self.add(Tier::Kept, Comparison::at_most(&size.times(stride), next));
            self.at_least(Tier::Kept, size, 2);
            self.add(Tier::Exact, Comparison::equal(&size.times(stride), next));
        }
    }

    /// Each row and each offset is a whole number of the vectors that are moved.
    fn of_alignment(&mut self, form: &Form, site: &Site) {
        let align = i64::from(site.align.clamp(1, WIDEST_VECTOR));
        let steps = form.offset.monomials().iter().filter(|own| own.varies()).map(|own| Sum::from(own.step()));
        for bytes in steps.chain([form.offset.fixed_part()]).filter(|bytes| bytes.has(PARAMETER)) {
            let unit = bytes.monomials().iter().fold(align, |all, own| gcd(all, own.constant_factor()));
            if unit < align {
                let (elements, vector) = (bytes.divided(&Monomial::number(unit)).0, Sum::from(align / unit));
                self.need(Tier::Shape, Comparison::multiple(&elements, &vector), vec![vector], true);
            }
        }
    }

    /// Subscripts stay within their axis.
    fn of_subscripts(&mut self, dimension: &Dimension, forms: &[&Form], widths: &[i64]) {
        let extent =
            dimension.extent.as_ref().filter(|own| dimension.evidence != Evidence::Guard || own.has(PARAMETER));
        for atom in extent.iter().flat_map(|extent| extent.atoms()).filter(|_| dimension.evidence == Evidence::Pitch) {
            if let Some((whole, by)) = atom.division() {
                self.add(Tier::Shape, Comparison::multiple(whole, by));
            }
        }
        let mut varying = dimension.subscripts.iter().zip(forms).filter(|own| own.0.varies()).peekable();
        let is_picked = varying.peek().is_some_and(|own| own.0.has(DATA | ITERATION))
            && varying.all(|(subscript, form)| form.ranges.most(subscript).is_empty());
        if let Some(extent) = extent.filter(|_| is_picked) {
            self.at_least(Tier::Extents, extent, LEAST_PICKED);
        }
        let mut seen = Vec::new();
        for ((subscript, form), width) in dimension.subscripts.iter().zip(forms).zip(widths) {
            let key = (subscript, std::rc::Rc::as_ptr(&form.ranges), width);
            if dimension.evidence == Evidence::Divisor || seen.contains(&key) {
                continue;
            }
            seen.push(key);
            if skips_to_axis(subscript) {
                self.of_steps(subscript);
                continue;
            }
            if let Some((extent, last)) =
                extent.and_then(|extent| Some((extent, least_of(&form.ranges.most(subscript))?)))
            {
                let tiles =
                    subscript.monomials().iter().filter(|own| own.has(ITERATION | BLOCK)).map(|own| own.step().into());
                let fits = Comparison::at_most(&last.shifted(*width), &extent.folded());
                // A pitch that is a bare number may be a parameter's value, with which the grid would grow.
                let is_between_sizes = match dimension.evidence {
                    Evidence::Pitch => extent.has(PARAMETER) || !last.has(GRID_SIZE),
                    evidence => evidence != Evidence::Guard,
                };
                // Dynamic shared memory is used in several ways, and constant rows in one say nothing of another.
                let is_loose = form.start.is_some() && extent.constant().is_some() && last.has(PARAMETER);
                self.need(
                    if is_loose { Tier::Usual } else { Tier::Shape },
                    fits,
                    tiles.chain([(*width).into()]).collect(),
                    is_between_sizes,
                );
            }
            if subscript.monomials().iter().any(|own| own.factor < 0)
                && let Some(first) = form.ranges.least(subscript)
            {
                self.at_least(Tier::Shape, &first, 0);
            }
            self.of_steps(subscript);
        }
    }

    /// A step is not 0, and that from one thread's window to the next shows.
    fn of_steps(&mut self, subscript: &Sum) {
        let inner: Vec<Atom> = subscript.atoms().filter(|atom| atom.division().is_none()).cloned().collect();
        let sums = [subscript].into_iter().chain(inner.iter().flat_map(|atom| atom.kind().operands()));
        for monomial in sums.flat_map(Sum::monomials).filter(|own| own.varies() && own.step().has(PARAMETER)) {
            let step = Sum::from(Monomial { factor: 1, ..monomial.step() });
            self.at_least(Tier::Plain, &step, 1);
            if monomial.atoms[0].traits() & (THREAD | BLOCK) != 0 {
                self.at_least(Tier::Extents, &step, 2);
            }
        }
    }

    fn of_extents(&mut self, layout: &ArrayLayout, vector: i64, space: Space) {
        let mut inner: Vec<&Sum> = Vec::new();
        let is_strided = layout.dimensions.len() == 2;
        for dimension in layout.dimensions.iter().rev().filter(|own| is_indexed(own) || is_strided) {
            let Some(extent) = dimension.extent.as_ref().filter(|extent| extent.has(PARAMETER)) else { continue };
            self.at_least(Tier::Plain, extent, 2);
            for factor in extent
                .only_monomial()
                .iter()
                .filter(|own| own.atoms.len() > 1 || own.factor > 1)
                .flat_map(|own| &own.atoms)
            {
                self.at_least(Tier::Extents, &factor.clone().into(), 2);
            }
            let is_innermost = layout.dimensions.last().is_some_and(|last| std::ptr::eq(last, dimension));
            if is_innermost {
                self.at_least(Tier::Extents, extent, LEAST_COLUMNS.max(2 * vector));
                if !self.is_drawn() && space == Space::Global && is_indexed(dimension) {
                    self.at_least(Tier::Extents, extent, SECTOR / i64::from(layout.cell));
                }
            } else if inner.len() < 2 {
                self.at_least(Tier::Extents, extent, LEAST_ROWS);
            }
            for other in inner.iter().rev().take(2) {
                self.add(Tier::Distinct, Comparison::NotZero(extent.minus(other)));
            }
            inner.push(extent);
        }
    }
}

/// An axis's extent, and how far its subscripts go. Where a window hangs over its start, it hangs as far over its end.
fn fit(dimension: &Dimension, forms: &[&Form], widths: &[i64]) -> Option<(Sum, Sum)> {
    let extent = dimension.extent.as_ref().filter(|extent| extent.has(PARAMETER))?;
    let names: Vec<Atom> =
        extent.all_atoms().into_iter().filter(|atom| matches!(atom.kind(), Kind::Parameter(_))).collect();
    let (mut ends, mut starts) = (Vec::new(), Vec::new());
    for ((subscript, form), width) in dimension.subscripts.iter().zip(forms).zip(widths) {
        let is_edge = |(at, guard): &(usize, &Sum)| {
            let keeps_up = guard.varying_part().monomials().iter().all(|own| own.factor > 0);
            let is_own =
                guard.monomials().first().is_some_and(|lead| lead.varies() && subscript.mentions(&lead.atoms[0]));
            let is_end = || names.iter().any(|name| guard.fixed_part().mentions(name));
            is_own && control::iteration_ended_by(&form.guards, *at).is_none() && (keeps_up || is_end())
        };
        let (edges, others): (Vec<_>, Vec<_>) = form.guards.iter().enumerate().partition(is_edge);
        let ranges = Ranges::new(others.into_iter().map(|entry| entry.1)).without_clamps();
        // Where no formula says how far a subscript would go, its clamp does.
        let bounds = Some(ranges.most(subscript)).filter(|own| !own.is_empty());
        let bounds = bounds.unwrap_or_else(|| form.ranges.most(subscript));
        let is_clamped =
            !edges.is_empty() || subscript.atoms().any(|atom| atom.height() > 0 && atom.division().is_none());
        let by_launch = bounds.first().filter(|_| !is_clamped);
        // Where the launch hangs over the end, the guard is what fits the axis.
        let last = bounds.iter().find(|bound| !bound.has(SIZE)).or(by_launch)?;
        let (end, start) =
            (last.shifted(*width), ranges.least(subscript).filter(|own| !own.has(SIZE)).unwrap_or(0.into()));
        ends.extend((!ends.contains(&end)).then_some(end));
        starts.extend((!starts.contains(&start)).then_some(start));
    }
    let end = ends.into_iter().reduce(|all, end| all.max(&end))?;
    Some((extent.folded(), end.plus(&least_of(&starts)?)))
}

/// Whether a loop starts at the first of its steps that lies on the axis: `max(0, (padding - x + step - 1)/step)*step`.
/// The kernel keeps such a subscript within its axis, more tightly than bounds can show.
fn skips_to_axis(subscript: &Sum) -> bool {
    subscript.monomials().iter().any(|own| {
        let starts = own.atoms.iter().filter_map(|atom| atom.applying(Operation::Max)).flatten();
        let mut steps = starts.filter_map(|start| start.only_atom()?.division()).filter_map(|(_, by)| by.only_atom());
        steps.any(|step| own.atoms.contains(step))
    })
}

fn is_indexed(dimension: &Dimension) -> bool {
    dimension.subscripts.iter().any(|subscript| subscript.literal() != Some(0))
}
