//! Traces and what the host knows in; findings, and what a launch costs, out.

mod costs;
mod findings;
mod gpus;
mod hardware;
mod ring;

pub use crate::machine::request::request_bytes;
pub use costs::{Costs, Totals, worse_at_usual_sizes};
pub use findings::{Finding, Party, Picture, Report};
pub use gpus::{GPUS, Gpu, Roofline};
pub use hardware::{Cost, worst_requests};
pub use ring::{Ring, Round};
