//! What each fuzz target does with its input. cudoc has no library, so its stages are compiled in here.
#![allow(dead_code, unused_imports, reason = "the targets use only a part of each stage")]

#[path = "../../../src/check/mod.rs"]
mod check;
#[path = "../../../src/comment/mod.rs"]
mod comment;
#[path = "../../../src/config/mod.rs"]
mod config;
#[path = "../../../src/cli/doxyfile/mod.rs"]
mod doxyfile;
#[path = "../../../src/english.rs"]
mod english;
#[path = "../../../src/example/mod.rs"]
mod example;
#[path = "../../../src/explain/mod.rs"]
mod explain;
#[path = "../../../src/hazards/mod.rs"]
mod hazards;
#[path = "../../../src/host/mod.rs"]
mod host;
#[path = "../../../src/kernel/mod.rs"]
mod kernel;
#[path = "../../../src/lower/mod.rs"]
mod lower;
#[path = "../../../src/machine/mod.rs"]
mod machine;
#[path = "../../../src/model/mod.rs"]
mod model;
#[path = "../../../src/preprocess/mod.rs"]
mod preprocess;
#[path = "../../../src/shape/mod.rs"]
mod shape;
#[path = "../../../src/source/mod.rs"]
mod source;
#[path = "../../../src/syntax/mod.rs"]
mod syntax;
#[path = "../../../src/tally.rs"]
mod tally;

mod programs;

use std::sync::LazyLock;

use config::Config;
use model::Model;
use source::{File, Sources};

/// The limits on nesting count on the stack that cudoc's own threads have.
pub fn on_deep_stack(work: impl FnOnce() + Send) {
    static POOL: LazyLock<rayon::ThreadPool> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(512 << 20).build().unwrap());
    POOL.install(work);
}

/// Reading the whole prelude for each input would take most of the time.
fn sources(prelude: &str, text: &str) -> Sources {
    let file = |path: &str, text: &str, outside| File::new(path.into(), format!("{text}\n"), path.into(), outside);
    let files = vec![file("<built-in>", prelude, true), file("a.cu", text, false)];
    let mut sources = Sources::default();
    sources.files = files;
    sources
}

fn with_model(prelude: &str, text: &str, work: impl Fn(&Model)) {
    let (sources, mut diagnostics) = (sources(prelude, text), Vec::new());
    let (facts, streams) = preprocess::preprocess(&sources, &Config::default(), &mut diagnostics);
    let files = syntax::parse(&sources, &facts, streams, &mut diagnostics);
    work(&Model::new(&sources, &facts, &files, &mut diagnostics));
}

pub fn preprocessor(text: &str) {
    preprocess::preprocess(&sources("", text), &Config::default(), &mut Vec::new());
}

/// As an author's argument, and inside a function, whose names are then resolved.
pub fn expression(text: &str) {
    std::hint::black_box(syntax::parse_argument(text).map(|argument| argument.to_string()));
    with_model("", &format!("void f() {{ {text} }}"), |_| {});
}

/// As a guide, and as each kind of comment above a function.
pub fn comment(text: &str) {
    comment::guide(text);
    let slashed = |marker: &str| text.lines().map(|line| format!("{marker}{line}\n")).collect::<String>();
    for written in [format!("/**{text}*/\n"), format!("/*{text}*/\n"), slashed("///"), slashed("//")] {
        let sources = sources("", &format!("{written}x"));
        let (facts, _) = preprocess::preprocess(&sources, &Config::default(), &mut Vec::new());
        let comments = comment::Comments { sources: &sources, spans: &facts.files[1].comments };
        let item = source::Span { file: source::FileId(1), start: written.len() as u32, end: written.len() as u32 + 1 };
        for doc in [comments.above(item), comments.of_file(None)].into_iter().flatten() {
            std::hint::black_box((doc.summary(), doc.full_markdown()));
        }
    }
}

pub fn evaluator(text: &str) {
    const PRELUDE: &str = "struct uint3 { unsigned x, y, z; };
        struct dim3 { unsigned x, y, z; dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {} };
        struct alignas(16) float4 { float x, y, z, w; };
        typedef unsigned long size_t;";
    with_model(PRELUDE, text, |model| {
        for id in model.kernels().take(2) {
            let program = lower::Program::new(model);
            let analysis = kernel::analyse(&program, &Config::default(), id, true, &mut Vec::new());
            let both = analysis.drawn().zip(analysis.real.as_ref().ok());
            std::hint::black_box(both.map(|(drawn, real)| kernel::sentences(drawn, real, model.sources)));
        }
    });
}

pub fn ptx(text: &str) {
    evaluator(&programs::with_asm("k", text));
}

pub fn solver(choices: &[u8]) {
    evaluator(&programs::with_sizes("k", choices));
}

/// As a whole database, and as one command with an options file that has the same text.
pub fn compile_commands(text: &str) {
    let entry = serde_json::json!([{ "directory": ".", "file": "a.cu", "command": text }]).to_string();
    for json in [text, &entry] {
        std::hint::black_box(config::flags_by_file(json, "".as_ref(), |_| Ok(text.to_owned())).ok());
    }
}

pub fn doxyfile(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Doxyfile"), text).unwrap();
    std::hint::black_box(doxyfile::import(&folder.path().join("Doxyfile"), folder.path()).ok());
}
