//! The threads that do the work.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::config::Failure;

/// The limits on nesting are set so that the deepest recursion fits in this.
const STACK_BYTES: u64 = 64 << 20;
/// Where memory is capped, a stack counts in full although little of it is ever used. Stacks get one part in this many.
const SHARE_OF_CAP: u64 = 4;

/// With `jobs` threads or one for each core; but with fewer, if their stacks would crowd out the work.
pub fn pool(jobs: Option<u16>) -> Result<ThreadPool, Failure> {
    let wanted = jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let room = usize::try_from(memory_cap() / SHARE_OF_CAP / STACK_BYTES).unwrap_or(usize::MAX);
    let pool = ThreadPoolBuilder::new().num_threads(wanted.min(room).max(1)).stack_size(STACK_BYTES as usize).build();
    pool.map_err(|error| Failure::new(format!("cannot start threads: {error}"), "try --jobs 1"))
}

/// The lower of `ulimit -d` and `ulimit -v`.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn memory_cap() -> u64 {
    let cap = |resource: rlimit::Resource| resource.get_soft().unwrap_or(u64::MAX);
    cap(rlimit::Resource::DATA).min(cap(rlimit::Resource::AS))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn memory_cap() -> u64 {
    u64::MAX
}
