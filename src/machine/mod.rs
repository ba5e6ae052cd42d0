//! Typed code and a launch in, a trace out.
//!
//! [`ir`] is the code, [`run`] runs it for a block's threads in lockstep, and [`term`] records how each value came about.

pub mod action;
mod algorithms;
pub mod count;
mod descriptor;
mod fragment;
pub mod ir;
mod lanes;
mod libraries;
mod mask;
mod named;
pub mod request;
pub mod run;
pub mod runtime;
pub mod term;
mod trace;

pub use descriptor::{PIECE, WARP_GROUP, Wgmma, swizzled};
pub use fragment::{Loaded, MATRIX_ROWS, Matrix, Mma, REGISTER_BYTES, ROW_BYTES};
pub use lanes::{Lanes, UNKNOWN};
pub use mask::{Mask, WARP};
pub use named::{BLANK, Form, NamedLayout, Swizzle};
pub use trace::{
    Access, Array, Delivery, GroupProduct, Iteration, MOST_SHARED_BYTES, Multiplication, Op, Order, Reason, Record,
    Site, Space, Status, Step, StepKind, Touch, Trace,
};
