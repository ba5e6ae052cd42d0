//! Figures as files.

use crate::driver::{Tree, files_in};

#[test]
fn every_svg_keeps_to_the_portable_subset() {
    let tree = Tree::copy_of("tests/kernels");
    tree.ok("diagram --all -o out");
    tree.ok("diagram run_tiles -o out/pipeline.svg --background dark");
    tree.ok("graph -o out/calls.svg");
    let files = files_in(&tree.path("out"));
    assert!(files.len() > 60);
    for (name, bytes) in files {
        let text = String::from_utf8(bytes).unwrap();
        for node in roxmltree::Document::parse(&text).unwrap().descendants().filter(roxmltree::Node::is_element) {
            assert!(
                ["svg", "title", "desc", "defs", "g", "path", "rect", "polygon", "use"]
                    .contains(&node.tag_name().name()),
                "{name}"
            );
            for (key, value) in node.attributes().map(|attribute| (attribute.name(), attribute.value())) {
                let is_plain = value.starts_with('#') || value == "none";
                assert!(
                    !["style", "class"].contains(&key)
                        && (is_plain || !["fill", "stroke", "href"].contains(&key))
                        && !value.contains("NaN"),
                    "{name}: {key}={value}"
                );
            }
        }
    }
}

#[test]
fn slides_and_steps() {
    let tree = Tree::copy_of("examples");
    tree.ok("diagram sum_halves --slide --steps -o out/s.png");
    tree.ok("diagram sum_halves --steps -o out/s.pdf");
    let files = files_in(&tree.path("out"));
    assert_eq!(files.keys().filter(|name| name.ends_with("png")).count(), 6);
    assert_eq!(files["s-01.png"][16..24], [2560_u32.to_be_bytes(), 1440_u32.to_be_bytes()].concat());
    assert!(files["s-01.png"] != files["s-02.png"] && String::from_utf8_lossy(&files["s.pdf"]).contains("/Count 6"));
    tree.ok("diagram saxpy --follow-block 1 --follow-thread 3 -o f.svg");
    assert!(tree.read("f.svg").contains("thread 3 of block 1"));
    tree.fails("diagram saxpy --follow-thread 999 -o f.svg", 2);
    tree.fails("diagram saxpy -o f.bmp", 2);
}
