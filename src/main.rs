//! cudoc reads a CUDA tree as it lies and writes a site that explains it.
//!
//! Each module is one stage, and imports only from the stages before it. The book's page on the architecture
//! states what each guarantees.

mod check;
mod cli;
mod comment;
mod config;
mod diagram;
mod diff;
mod english;
mod example;
mod explain;
mod hazards;
mod host;
mod kernel;
mod lower;
mod machine;
mod model;
mod preprocess;
mod shape;
mod site;
mod source;
mod syntax;
mod tally;

// Every stage makes many small allocations on all cores.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
