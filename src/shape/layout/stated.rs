//! The shapes that a kernel states itself, by making CuTe tensors of its arrays.

use crate::machine::{Space, Trace};
use crate::shape::symbolic::traits::PARAMETER;
use crate::shape::symbolic::{Atom, Lifter, Monomial, Sum};

/// The first tensor that is made of a global array. All is counted in the tensor's own elements.
pub struct Stated {
    pub array: usize,
    pub element_size: u32,
    /// The size and the stride of each mode, from the one whose elements are neighbours outwards.
    pub modes: Vec<(Sum, Sum)>,
    /// The steps by which its start moves from block to block, as from one batch to the next.
    pub steps: Vec<Sum>,
    /// The open sizes of the tensors that are cut from it, such as the number of tiles that a loop goes through.
    pub counts: Vec<Sum>,
}

impl Stated {
    pub fn all(trace: &Trace, lifter: &mut Lifter) -> Vec<Self> {
        let (mut seen, mut all) = (Vec::new(), Vec::<Self>::new());
        for layout in &trace.tensors.layouts {
            let Some(array) = layout.array.filter(|own| trace.arrays[*own].space == Space::Global) else { continue };
            let (sizes, strides) = layout.terms[1..].split_at(layout.numbers.len() / 2);
            if seen.contains(&array) {
                if let Some(whole) = all.iter_mut().find(|own| own.array == array).filter(|_| layout.is_common) {
                    let sizes = sizes.iter().map(|&size| lifter.lift(size));
                    whole.counts.extend(sizes.filter(|size| size.has(PARAMETER) && !size.varies()));
                }
                continue;
            }
            seen.push(array);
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
                let steps = steps.filter(|step| step.only_atom().is_some()).collect();
                all.push(Self { array, element_size: layout.form.element_size, modes, steps, counts: Vec::new() });
            }
        }
        all
    }

    /// How far out a stride's mode is. One that has no mode moves the whole tensor, and so lies beyond all.
    pub(super) fn rank(&self, stride: &Atom) -> usize {
        self.modes.iter().position(|mode| mode.1.only_atom() == Some(stride)).unwrap_or(self.modes.len())
    }
}
