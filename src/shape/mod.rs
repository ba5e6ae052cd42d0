//! A trace's index expressions in, each array's axes and each access's subscripts out.
//!
//! [`symbolic`] lifts terms into polynomials, and [`layout`] factors those into axes.

pub mod layout;
pub mod symbolic;
