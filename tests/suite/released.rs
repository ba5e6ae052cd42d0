//! A project as the first release took and left it. Nothing under `tests/released` may be edited to make this pass.

use crate::driver::Tree;

#[test]
fn a_project_in_the_released_forms_still_builds() {
    let tree = Tree::copy_of("tests/released");
    let manifest = tree.read("site/.cudoc-manifest");
    let tree = manifest.lines().skip(1).fold(tree, |tree, address| tree.with(&format!("site/{address}"), "old"));
    assert!(!tree.ok("build -o site --deny-warnings").err.contains("warning"));
    for address in manifest.lines().skip(1) {
        let now = std::fs::read(tree.path("site").join(address)).ok();
        assert_eq!(now.is_some_and(|now| now != b"old"), !address.contains("gone"), "{address}");
    }
    assert!(
        tree.read("site/.cudoc-manifest").starts_with("cudoc manifest 1\n")
            && tree.read("site/CNAME") == "example.com\n"
    );
    for (page, parts) in [
        ("index.html", &["Released | 2 kernels", "card scale", "read main", "program main: scale", "<svg"][..]),
        (
            "kernel/k.cu/scale.html",
            &["exact", "grid 3", "n = 21", "param n", "launched by main", "https://example.com/k.cu#L13", "map-view"],
        ),
        ("kernel/k.cu/shift.html", &["grid 2", "n = 7"]),
        ("fn/k.cu/main.html", &["callee scale", "class=listing"]),
        ("macro/k.cu/FACTOR.html", &["user scale"]),
        ("file/k.cu.html", &["Kernels: scale shift"]),
        ("kernels.html", &["page 1 of 1", "scale"]),
        ("static/extra.css", &["--link"]),
    ] {
        let text = tree.read(&format!("site/{page}")).replace("&#x2F;", "/");
        parts.iter().for_each(|part| assert!(text.contains(part), "{page} lacks {part}: {text}"));
    }
}

#[test]
fn a_launcher_with_a_fallback_keeps_the_address_of_its_pipeline() {
    let tree = Tree::of(
        "__global__ void quick(int* p) { *p = 1; }
        __global__ void plain(int* p) { *p = 2; }
        void start(int* p) {
            if (cudaFuncSetAttribute(quick, cudaFuncAttributeMaxDynamicSharedMemorySize, 64) == cudaSuccess) quick<<<1, 1>>>(p);
            else plain<<<1, 1>>>(p);
        }",
    );
    tree.ok("build -o site");
    assert!(tree.read("site/fn/a.cu/start.pipeline.svg").contains("quick"));
}
