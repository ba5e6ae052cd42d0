//! Traces and what the host knows in, findings and the costs of memory requests out.

mod findings;
mod hardware;

pub use findings::{Finding, Party, Picture, Report};
pub use hardware::{Cost, request_bytes, worst_requests};
