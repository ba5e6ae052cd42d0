//! Follows a register back to the `wgmma` or the load that filled it, if nothing is computed on the way.

use crate::machine::term::{Term, TermId};
use crate::machine::{Mask, REGISTER_BYTES, Trace};

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Zero,
    /// A place among the trace's products, and one among that product's registers.
    Sum {
        product: usize,
        register: usize,
    },
    /// All that a step has read.
    Load(u32),
    Other,
}

/// Where some threads have a value from, and which of them have it from there.
pub fn origins(trace: &Trace, value: TermId, threads: Mask) -> Vec<(Origin, Mask)> {
    let (mut pending, mut found, terms) = (vec![(value, threads)], Vec::new(), &trace.terms);
    while let Some((value, threads)) = pending.pop() {
        if let Some((whole, byte)) = terms.member(value) {
            let product = trace.tensors.group_products.binary_search_by_key(&whole, |product| product.result);
            let register = (byte / REGISTER_BYTES) as usize;
            found.push((product.map_or(Origin::Other, |product| Origin::Sum { product, register }), threads));
            continue;
        }
        match terms.get(value) {
            Term::Element(_, inner, _) | Term::Variable(_, inner) | Term::Carried(_, inner) => {
                pending.push((inner, threads))
            }
            Term::Partly { new, old, mask, .. } => {
                let assigned = threads & *terms.mask(mask);
                pending
                    .extend([(new, assigned), (old, threads - assigned)].into_iter().filter(|way| !way.1.is_empty()));
            }
            Term::Const(0) => found.push((Origin::Zero, threads)),
            Term::Step(step, _) => found.push((Origin::Load(step), threads)),
            _ => found.push((Origin::Other, threads)),
        }
    }
    found
}

/// The same, where all of them have it from one place.
pub fn origin(trace: &Trace, value: TermId, threads: Mask) -> Origin {
    let all = origins(trace, value, threads);
    all.first().map(|first| first.0).filter(|&first| all.iter().all(|own| own.0 == first)).unwrap_or(Origin::Other)
}
