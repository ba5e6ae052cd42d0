//! What git ignores or `exclude` names is never published.

use crate::driver::{GOOD, Tree};

const SECRET: &str = "__global__ void confidential(float* out) { out[0] = 1; }\n";
const PICTURE: &str = "<svg xmlns='http://www.w3.org/2000/svg'><text>confidential</text></svg>";

fn repository() -> Tree {
    Tree::of(GOOD).git("init")
}

#[test]
fn every_way_that_git_ignores_counts() {
    let local = repository().with("drafts/b.cu", SECRET).with(".git/info/exclude", "drafts/");
    assert_eq!(local.kernels(), ["fill"]);
    let configured =
        repository().with("b.wip.cu", SECRET).with(".mine", "*.wip.cu").git("config core.excludesFile .mine");
    assert_eq!(configured.kernels(), ["fill"]);
    let above = repository().with(".gitignore", "*.wip.cu").with("src/a.cu", GOOD).with("src/b.wip.cu", SECRET);
    assert!(!above.publishes("src", "confidential"));
    let nested = repository()
        .with("lib/c.cu", GOOD)
        .with("lib/b.cu", SECRET)
        .git("init lib")
        .with("lib/.git/info/exclude", "b.cu");
    assert_eq!(nested.kernels(), ["fill", "fill"]);
}

#[cfg(unix)]
#[test]
fn the_patterns_count_where_there_is_no_git() {
    let tree = repository().with("b.cu", SECRET).with(".git/info/exclude", "b.cu");
    let model = tree.run_after("export PATH=/nowhere", "json").out;
    assert!(model.contains("fill") && !model.contains("confidential"), "{model}");
}

#[test]
fn what_is_committed_or_asked_for_is_not_ignored() {
    let tree = repository().with(".gitignore", "gen/").with("gen/b.cu", SECRET).with("gen/c.cu", GOOD);
    assert!(tree.publishes("gen", "confidential"));
    assert_eq!(tree.git("add --force gen/b.cu").kernels(), ["fill", "confidential"]);
}

#[test]
fn guides_and_comments_show_nothing_that_is_left_out() {
    let source = format!("/// @image html plot.svg\n/// @include plot.svg\n/// @include .token\n{GOOD}");
    let tree = || {
        Tree::of(&source)
            .with("README.md", "![Plot](.art/plot.svg) ![Plot](art/plot.svg)")
            .with(".token", "confidential")
    };
    assert!(tree().with("art/plot.svg", PICTURE).publishes(".", "confidential"));
    assert!(tree().with(".art/plot.svg", PICTURE).publishes(".", "confidential"));
    for (file, text) in [(".gitignore", "art/"), ("cudoc.toml", "exclude = ['art/']")] {
        assert!(!tree().with("art/plot.svg", PICTURE).with(file, text).publishes(".", "confidential"), "{file}");
    }
}

#[test]
fn an_ignored_header_gives_its_meaning_and_no_page() {
    for name in ["sizes.h", "made/sizes.h"] {
        let source = format!("#include \"{name}\"\n__global__ void k(char* o) {{ o[SLOT] = 1; }}");
        let header = format!("// confidential\n#define SLOT 9\n{SECRET}");
        let path = if name.contains('/') { name.to_owned() } else { format!("src/{name}") };
        let tree = repository().with("src/k.cu", source).with(&path, header).with(".gitignore", "sizes.h");
        assert_eq!(tree.first_offset("k"), Some(9));
        assert!(!tree.publishes(".", "confidential") && !tree.publishes("src/k.cu", "confidential"));
        let report = tree.git("add --all").git("commit -m base").json("diff --base HEAD --format json");
        assert_eq!(report["kernels"], serde_json::json!([]));
    }
}

#[test]
fn a_file_that_a_macro_names_is_data_unless_it_is_included() {
    let tree = Tree::of(&format!("#define INPUT \"people.csv\"\n#include <version>\n{GOOD}"));
    assert!(!tree.with("people.csv", "confidential").with("version", "confidential").publishes(".", "confidential"));
}
