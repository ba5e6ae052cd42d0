//! Integer expressions over symbols: the one form of index formulas, extents, guards and a launcher's sizes.
//!
//! A [`Sum`] is a polynomial whose [`Atom`]s are names, coordinates, iterations of loops, or operations that do not multiply
//! out, such as a quotient. An atom is *fixed* if it is the same for a whole launch, and is then taken not to be
//! negative.

mod atom;
mod bounds;
mod divider;
mod lift;
mod sum;
mod text;

pub use atom::{Atom, Kind, Operation, traits};
pub use bounds::{Comparison, Ranges, conjuncts, least_of};
pub use divider::Divider;
pub use lift::{Lifter, Values};
pub use sum::{Monomial, Sum, gcd};
pub use text::Names;
