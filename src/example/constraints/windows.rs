//! Constraints about a window that slides over an image: it is the one that every course draws.
//!
//! A window is a loop whose iterations move along the same axis as the threads do. Its parameters are told apart by where
//! they stand in `out*stride + iteration*dilation - padding` and in the loop's bounds.

use super::control::iteration_ended_by;
use super::{Constraints, Tier};
use crate::example::trial::Trial;
use crate::shape::layout::{Dimension, Evidence};
use crate::shape::symbolic::traits::{BLOCK, PARAMETER, SIZE, THREAD};
use crate::shape::symbolic::{Atom, Comparison, Kind, Operation, Sum};

const WIDTH: i64 = 3;
const STRIDE: i64 = 2;
const DILATION: i64 = 1;
const PADDING: i64 = 1;

/// What the parameters in some sums do.
#[derive(Default)]
struct Roles {
    added: Vec<Atom>,
    strides: Vec<Atom>,
    dilations: Vec<Atom>,
}

fn parameters(sum: &Sum) -> Vec<Atom> {
    sum.all_atoms().into_iter().filter(|atom| matches!(atom.kind(), Kind::Parameter(_))).collect()
}

impl Roles {
    fn of<'s>(sums: impl IntoIterator<Item = &'s Sum>) -> Self {
        let mut roles = Self::default();
        sums.into_iter().for_each(|sum| roles.add(sum));
        roles
    }

    fn add(&mut self, sum: &Sum) {
        for monomial in sum.monomials() {
            let own = parameters(&monomial.step().into());
            match monomial.atoms.first().filter(|lead| lead.varies()).map(Atom::kind) {
                // `(width - 1)*dilation`
                None if own.len() == 2
                    && let Some(group) = monomial.atoms.iter().find(|atom| atom.height() > 0) =>
                {
                    self.added.extend(parameters(&group.clone().into()));
                    self.dilations.extend(monomial.atoms.iter().filter(|atom| own.contains(atom)).cloned());
                }
                None => self.added.extend(own),
                Some(Kind::Iteration { .. }) => self.dilations.extend(own),
                Some(Kind::Apply(Operation::Min | Operation::Max | Operation::Choice, operands)) => {
                    operands.iter().for_each(|operand| self.add(operand));
                    self.dilations.extend(own);
                }
                // The outputs whose windows hold an input. A digit of a flat index has nothing added before it is divided.
                Some(Kind::Apply(Operation::Quotient, operands)) if own.is_empty() => {
                    let is_digit = |whole: &Sum| {
                        whole.only_atom().is_some_and(|atom| atom.applying(Operation::Remainder).is_some())
                    };
                    if operands[0].fixed_part().has(PARAMETER) || is_digit(&operands[0]) {
                        self.add(&operands[0]);
                        self.strides.extend(parameters(&operands[1]));
                    }
                }
                Some(_) => self.strides.extend(own),
            }
        }
    }
}

impl Constraints<'_> {
    pub(super) fn of_windows(&mut self, trial: &Trial) {
        let dimensions: Vec<&Dimension> = trial.layouts.iter().flat_map(|layout| &layout.dimensions).collect();
        let mut seen = Vec::new();
        for form in &trial.outline.forms {
            for (at, test) in form.guards.iter().enumerate().filter(|own| own.1.has(PARAMETER)) {
                if let Some(iteration) =
                    iteration_ended_by(&form.guards, at).filter(|iteration| !seen.contains(iteration))
                {
                    seen.push(iteration);
                    self.of_window_loop(iteration, test, &dimensions);
                }
            }
        }
        let on_images = dimensions.iter().filter(|own| own.evidence == Evidence::Pitch).flat_map(|own| &own.subscripts);
        on_images.for_each(|subscript| self.of_spread_window(subscript));
    }

    fn of_window_loop(&mut self, iteration: &Atom, test: &Sum, dimensions: &[&Dimension]) {
        let is_along = |subscript: &&Sum| subscript.atoms().any(|atom| atom == iteration);
        let along = dimensions.iter().flat_map(|own| &own.subscripts).filter(is_along);
        let sliding: Vec<&Sum> = along.filter(|subscript| subscript.has(THREAD | BLOCK)).collect();
        let is_shared_out = test.atoms().any(|atom| atom.varies() && matches!(atom.kind(), Kind::Coordinate(..)));
        if sliding.is_empty() || is_shared_out || Sum::from(test.monomials()[0].step()).literal() != Some(1) {
            return;
        }
        let [end, start] = [true, false].map(|is_end| test.keeping(|own| (own.factor > 0) == is_end));
        let all = Roles::of(sliding.iter().copied().chain([test]));
        let [end, start] = [end, start].map(|bound| Roles::of([&bound]).added);
        let is_step = |atom: &Atom| all.strides.contains(atom) || all.dilations.contains(atom);
        let (mut widths, mut paddings): (Vec<Atom>, Vec<Atom>) = all
            .added
            .iter()
            .filter(|atom| !is_step(atom))
            .cloned()
            .partition(|own| end.contains(own) != start.contains(own));
        // An image's own length may end the loop too. A width is the length of an axis only in the weights.
        let is_length = |atom: &Atom, is_image: fn(&Sum) -> bool| {
            let mut own = dimensions.iter().filter(|own| own.extent.as_ref().and_then(Sum::only_atom) == Some(atom));
            own.any(|own| own.subscripts.iter().filter(is_along).any(is_image))
        };
        let has_other = widths.iter().any(|width| !is_length(width, |_| true));
        widths.retain(|width| !is_length(width, if has_other { |_| true } else { moves_with_threads }));
        paddings.retain(|padding| !is_length(padding, |_| true));
        if widths.is_empty() {
            return;
        }
        let strides = all.strides.iter().filter(|stride| !all.dilations.contains(stride)).cloned().collect();
        for (atoms, usual) in [(all.dilations, DILATION), (widths, WIDTH), (strides, STRIDE), (paddings, PADDING)] {
            atoms.into_iter().for_each(|atom| self.usual(atom, usual));
        }
    }

    /// Threads go over the window's places too, so nothing tells the stride from the dilation.
    fn of_spread_window(&mut self, subscript: &Sum) {
        let start = subscript.keeping(|own| {
            !own.atoms.first().is_some_and(|lead| matches!(lead.kind(), Kind::Iteration { .. })) || !own.has(SIZE)
        });
        let [first, second, padding] = start.monomials() else { return };
        let steps = [first, second].map(|own| Sum::from(own.step()).only_atom().cloned().filter(|_| own.varies()));
        if let ([Some(first), Some(second)], Some(padding)) = (steps, Sum::from(padding.clone()).scaled(-1).only_atom())
            && start.atoms().all(|atom| !matches!(atom.kind(), Kind::Iteration { .. }))
        {
            [(first, 1), (second, 1), (padding.clone(), PADDING)].into_iter().for_each(|own| self.usual(own.0, own.1));
        }
    }

    fn usual(&mut self, parameter: Atom, value: i64) {
        self.add(Tier::Usual, Comparison::equal(&parameter.into(), &value.into()));
    }
}

/// Whether threads start at different places on an axis, and not just skip what lies outside another.
fn moves_with_threads(subscript: &Sum) -> bool {
    subscript.atoms().any(|atom| atom.traits() & (THREAD | BLOCK) != 0 && atom.applying(Operation::Max).is_none())
}
