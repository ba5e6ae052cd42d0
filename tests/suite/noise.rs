//! The fuzz targets' inputs, shuffled with a fixed seed: none may make cudoc fail.

#[path = "../fuzz/src/programs.rs"]
mod programs;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::driver::{GOOD, Tree, list};

/// Many cases go into one tree, since starting cudoc costs more than a case does.
fn cases<T: std::fmt::Debug>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    prop::collection::vec(strategy, count).new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

/// Paragraphs of a text, each with a few of its words replaced by others of the text, or cut in two.
fn spoilt(text: &'static str, count: usize) -> Vec<String> {
    let (paragraphs, words): (Vec<_>, Vec<_>) = (text.split("\n\n").collect(), text.split(' ').collect());
    let edit = (any::<Index>(), any::<Index>(), prop::bool::weighted(0.7), 0..48_usize);
    let spoil = move |(paragraph, edits): (&str, Vec<(Index, Index, bool, usize)>)| {
        let all = &words;
        let mut words: Vec<String> = paragraph.split(' ').map(str::to_owned).collect();
        for (at, from, keeps_form, length) in edits {
            // A word that ends as the old one does leaves more of the text readable, and so gets further.
            let old = at.get_mut(&mut words);
            let fitting: Vec<&&str> =
                all.iter().filter(|own| !keeps_form || own.chars().last() == old.chars().last()).collect();
            *old = fitting
                .get(from.index(fitting.len().max(1)))
                .map_or(String::new(), |own| own.chars().take(length).collect());
        }
        words.join(" ")
    };
    cases((prop::sample::select(paragraphs), prop::collection::vec(edit, 1..4)).prop_map(spoil), count)
}

/// Every kernel is run, and enough of them are understood for that to mean something.
#[track_caller]
fn check(kernels: Vec<String>) {
    let report = Tree::of(&kernels.concat()).json("check --format json");
    assert_eq!(list(&report["diagnostics"]).iter().find(|found| found["lint"] == "internal-error"), None);
    assert_eq!(report["coverage"]["kernels"], kernels.len());
    assert!(report["coverage"]["mapped"].as_u64().unwrap() >= 5, "{}", report["coverage"]);
}

#[test]
fn spoilt_ptx() {
    let texts = spoilt(include_str!("../fuzz/seeds/ptx"), 250);
    check(texts.iter().enumerate().map(|(at, text)| programs::with_asm(&format!("k{at}"), text)).collect());
}

#[test]
fn a_box_that_the_driver_refuses_is_not_followed() {
    let copy = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%4], [%6, {0, 0}], [%7];";
    let status = |width: &str| {
        let kernel = programs::with_asm("k", copy).replace("{16, 8}", &format!("{{{width}, 8}}"));
        Tree::of(&kernel).json("trace k --format json")["status"].clone()
    };
    assert_eq!(["16", "0", "2147483647"].map(status), ["exact", "partial", "partial"]);
}

#[test]
fn odd_sizes_for_the_solver() {
    let choices = cases(prop::collection::vec(any::<u8>(), 100), 24);
    check(choices.iter().enumerate().map(|(at, own)| programs::with_sizes(&format!("k{at}"), own)).collect());
}

#[test]
fn spoilt_doxygen_comments() {
    let texts = spoilt(include_str!("../inputs/comments/commands.cu"), 60);
    let comment = |text: &String| text.replace("/*", "").replace("*/", "").replace("///", "");
    let function = |(at, text)| format!("/** {} */\nvoid f{at}(int n) {{}}\n", comment(text));
    let tree = Tree::of(GOOD).with("b.cu", texts.iter().enumerate().map(function).collect::<String>());
    tree.ok("build -o site --verbose");
    assert!(tree.path("site/src/b.cu.html").exists());
}

#[test]
fn spoilt_compile_commands() {
    let commands = spoilt(include_str!("../fuzz/seeds/compile_commands"), 300);
    let entry = |(at, command)| serde_json::json!({ "directory": ".", "file": format!("{at}.cu"), "command": command });
    let database: serde_json::Value = commands.iter().enumerate().map(entry).collect();
    let tree = Tree::of(GOOD).with("flags.rsp", &commands[0]).with("db.json", database.to_string());
    let tree = (0..20).fold(tree, |tree, at| tree.with(&format!("{at}.cu"), "int x;"));
    assert_eq!(tree.json("json --compile-commands db.json")["functions"][0]["name"], "fill");
}

#[test]
fn a_spoilt_doxyfile_gives_settings_that_can_be_read() {
    for text in spoilt(include_str!("../fuzz/seeds/doxyfile"), 30) {
        let tree = Tree::new().with("Doxyfile", format!("QUIET = YES\n{text}")).with("other", "QUIET = NO");
        let outcome = tree.run("init --doxyfile Doxyfile");
        let is_refused = outcome.code == 1 && outcome.err.contains("hint:") && !outcome.err.contains("a bug");
        assert_eq!((outcome.code == 0, tree.path("cudoc.toml").exists()), (!is_refused, !is_refused), "{text}");
        assert!(tree.fails("check", 1).contains("no CUDA source"), "{text}");
    }
}
