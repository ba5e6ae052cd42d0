//! cudoc reads a CUDA tree as it lies and writes a site that explains it.
//!
//! Each module is one stage, and imports only from the stages before it. The book's page on the architecture
//! states what each guarantees.

mod cli;
mod comment;
mod config;
mod diagram;
mod diff;
mod kernel;
mod model;
mod preprocess;
mod site;
mod source;
mod syntax;

// Every stage makes many small allocations on all cores.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
