//! Host code in; out, the work that it starts on the GPU, and the numbers that it launches each kernel with.
//!
//! Both come from one lowering and one machine. An unknown value costs only what it feeds.

mod cases;
mod pipeline;
mod routes;
mod variants;

pub use pipeline::{BufferId, Effects, Flags, Frame, FrameKind, HandleLaunches, Kind, Pipeline, Reach, Stage};
pub use routes::{Launcher, instances_named, launchers};
pub use variants::{HostCode, Input, Measures, Memory, Quantity, Variant};
