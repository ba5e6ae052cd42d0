//! `init --doxyfile` selects the files that Doxygen would, or refuses.

use crate::driver::{GOOD, Tree, list};

const FILES: [&str; 6] = ["api/k.cuh", "core/a.cu", "core/gen/b.cu", "core/gen/sm90/c.cu", "lab/d.cu", "top.cu"];

fn tree(settings: &str) -> Tree {
    FILES.iter().fold(Tree::new(), |tree, file| tree.with(file, GOOD)).with("Doxyfile", settings)
}

#[track_caller]
fn check(tree: Tree, expected: &[&str]) {
    tree.ok("init --doxyfile Doxyfile");
    let model = tree.json("json");
    let read: Vec<&str> = list(&model["functions"]).iter().map(|function| function["file"].as_str().unwrap()).collect();
    assert_eq!(read, expected, "{}", tree.read("cudoc.toml"));
}

#[test]
fn inputs_are_as_in_doxygen() {
    check(tree("INPUT = core"), &["core/a.cu"]);
    check(tree("PROJECT_NAME = x"), &["top.cu"]);
    check(tree("INPUT = api,lab top.cu\nRECURSIVE = YES"), &["api/k.cuh", "lab/d.cu", "top.cu"]);
    check(tree("FILE_PATTERNS = *.cuh *.java\nRECURSIVE = YES"), &["api/k.cuh"]);
    check(tree("INPUT = @CMAKE_CURRENT_SOURCE_DIR@/lab"), &["lab/d.cu"]);
    check(tree("@INCLUDE = common\nINPUT += lab").with("common", "INPUT = api"), &["api/k.cuh", "lab/d.cu"]);
}

#[test]
fn a_star_crosses_folders() {
    let excluding = |lines: &str| tree(&format!("INPUT = core\nRECURSIVE = YES\n{lines}"));
    check(excluding("EXCLUDE_PATTERNS = */gen/*.cu"), &["core/a.cu"]);
    check(excluding("EXCLUDE_PATTERNS = *gen*c.cu"), &["core/a.cu", "core/gen/b.cu"]);
    check(excluding("EXCLUDE_PATTERNS = b.* *sm9?*"), &["core/a.cu"]);
    check(excluding("EXCLUDE_PATTERNS = @PROJECT_SOURCE_DIR@/core/gen/*"), &["core/a.cu"]);
    check(excluding("EXCLUDE = $(TOP)/core/gen"), &["core/a.cu"]);
}

#[test]
fn what_cannot_be_told_is_refused() {
    for (settings, named) in
        [("INPUT = $(SOURCES)", "INPUT"), ("EXCLUDE = $(PRIVATE)", "$(PRIVATE)"), ("@INCLUDE = gone", "gone")]
    {
        let tree = tree(settings);
        assert!(tree.fails("init --doxyfile Doxyfile", 1).contains(named) && !tree.path("cudoc.toml").exists());
    }
}

#[test]
fn images_come_from_the_image_path_and_nothing_else_does() {
    let tree = tree("INPUT = top.cu\nIMAGE_PATH = lab")
        .with("lab/plot.png", "pixels")
        .with("top.cu", format!("/// @image html plot.png\n{GOOD}"));
    tree.ok("init --doxyfile Doxyfile");
    assert!(tree.kernels().len() == 1 && tree.publishes(".", "pixels"));
}
