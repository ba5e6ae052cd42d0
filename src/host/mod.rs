//! Host code in, the work that it starts on the GPU out.

mod pipeline;

pub use pipeline::{BufferId, Effects, Flags, Frame, FrameKind, HandleLaunches, Kind, Pipeline, Reach, Stage};
