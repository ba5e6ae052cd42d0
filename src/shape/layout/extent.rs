//! A length as a reader is told it, with the formula that checks look at.

use ustr::Ustr;

use crate::shape::symbolic::{Atom, Kind, Operation, Sum};

/// One length of a shape. A name that the kernel does not have is a parameter without a value.
#[derive(Debug, Clone)]
pub struct Extent {
    pub text: String,
    pub sum: Sum,
}

impl From<Sum> for Extent {
    fn from(sum: Sum) -> Self {
        Self { text: sum.text(), sum }
    }
}

/// Two that read alike are one to a reader, even where a constant has another value in each.
impl PartialEq for Extent {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Extent {
    /// The parameters, variables and constants in it.
    pub fn names(&self) -> impl Iterator<Item = Ustr> {
        self.sum.all_atoms().into_iter().filter_map(|atom| match atom.kind() {
            Kind::Parameter(name) | Kind::Constant(name, _) => Some(*name),
            Kind::Opaque { name, .. } => Some(Ustr::from(name)),
            _ => None,
        })
    }

    pub fn has_quotient(&self) -> bool {
        let divides = |atom: &Atom| matches!(atom.kind(), Kind::Apply(Operation::Quotient | Operation::Ratio, _));
        self.sum.all_atoms().iter().any(divides)
    }
}
