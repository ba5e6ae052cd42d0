//! The shapes that a kernel states itself, by making CuTe tensors of its arrays.

use crate::kernel::symbolic::{Lifter, Monomial, Sum};
use crate::kernel::trace::{Space, Trace};

/// The first tensor that is made of a global array. All is counted in the tensor's own elements.
pub struct Stated {
    /// The size and the stride of each mode, from the one whose elements are neighbours outwards.
    pub modes: Vec<(Sum, Sum)>,
    /// The steps by which its start moves from block to block, as from one batch to the next.
    pub steps: Vec<Sum>,
}

impl Stated {
    pub fn all(trace: &Trace, lifter: &mut Lifter) -> Vec<Self> {
        let (mut seen, mut all) = (Vec::new(), Vec::new());
        for layout in &trace.tensors.layouts {
            let Some(array) = layout.array.filter(|own| trace.arrays[*own].space == Space::Global) else { continue };
            if seen.contains(&array) {
                continue;
            }
            seen.push(array);
            let (sizes, strides) = layout.terms[1..].split_at(layout.numbers.len() / 2);
            let modes = sizes.iter().zip(strides).map(|(&size, &stride)| (lifter.lift(size), lifter.lift(stride)));
            let mut modes: Vec<(Sum, Sum)> = modes.filter(|mode| mode.1.constant() != Some(0)).collect();
            let is_unit = |mode: Option<&(Sum, Sum)>| mode.is_some_and(|mode| mode.1.constant() == Some(1));
            if !is_unit(modes.first()) {
                modes.reverse();
            }
            let is_fixed = modes.iter().all(|mode| !mode.0.varies() && !mode.1.varies());
            if is_fixed && is_unit(modes.first()) && layout.form.leaves.iter().all(|&leaves| leaves == 1) {
                let element = Monomial::number(layout.form.element_size.into());
                let start = lifter.address(layout.terms[0]).divided(&element).0;
                let steps = start.monomials().iter().filter(|own| own.varies()).map(|own| Sum::from(own.step()));
                all.push(Self { modes, steps: steps.filter(|step| step.only_atom().is_some()).collect() });
            }
        }
        all
    }
}
