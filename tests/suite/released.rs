//! A project as the first release took and left it. What it stores may never be edited to make this pass. Its theme is a
//! program, and takes only the upgrade steps of the changelog.

use crate::driver::Tree;

#[test]
fn a_project_in_the_released_forms_still_builds() {
    let tree = Tree::copy_of("tests/released");
    let manifest = tree.read("site/.cudoc-manifest");
    let tree = manifest.lines().skip(1).fold(tree, |tree, address| tree.with(&format!("site/{address}"), "old"));
    assert!(!tree.ok("build -o site --deny-warnings").err.contains("warning"));
    for address in manifest.lines().skip(1) {
        let now = std::fs::read(tree.path("site").join(address)).ok();
        assert_ne!(now.as_deref(), Some(&b"old"[..]), "{address}");
        // No block asks for this view, so it has a file only where the page shows it.
        let is_unshown = |stem: &str| !tree.read(&format!("site/{stem}.html")).contains("warp-view");
        let is_dropped = address.contains("gone") || address.strip_suffix(".warp.svg").is_some_and(is_unshown);
        assert_eq!(now.is_none(), is_dropped, "{address}");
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
