//! Comments as people write them.

use crate::driver::Tree;

#[track_caller]
fn check(above: &str, expected: Option<&str>) {
    assert_eq!(
        Tree::of(&format!("int x;\n{above}\n__global__ void k(int n) {{}}")).function("k")["doc"].as_str(),
        expected
    );
}

#[test]
fn every_style_is_taken() {
    for comment in [
        "/// Sums.",
        "//! Sums.",
        "/** Sums. */",
        "/*!\n * Sums.\n */",
        "// Sums.\n",
        "/* Sums. */",
        "/** \\brief Sums. */",
        "// Sums.\n__global__ void k(int n);\n\n",
    ] {
        check(comment, Some("Sums."));
    }
    check(
        "/// Sums @p n \\b fast.\n/// @param[in] n how many\n///   of them\n/// @note Once.",
        Some("Sums `n` **fast**.\n\n**Note:** Once.\n\n- `n`: how many of them"),
    );
    check("/// Long.\nvoid other();\n/// @copydoc other", Some("Long."));
    assert_eq!(Tree::of("__global__ void k(int n, // rows\n int m) {}").function("k")["doc"], "- `n`: rows");
}

#[test]
fn noise_is_dropped() {
    check("// Copyright (c) 2020 Someone. All rights reserved.", None);
    check("// ------------\n// GPU kernels\n", None);
    check("// int old = f(x);\n// return old;", None);
    check("// Far away.\n\n", None);
    check("////////////\n// Adds the two vectors.\n////////////", Some("Adds the two vectors."));
}

#[test]
fn plain_text_comes_out_as_typed() {
    let tree = Tree::of(
        "// Takes a*b*c from a vector<float>.\n//  +---+   +---+\n__global__ void k() {}\n/// Is \\f$ a < b \\f$, unlike [`k`].\n__global__ void j() {}",
    );
    tree.ok("build -o site");
    let (plain, rich) = (tree.read("site/kernel/a.cu/k.html"), tree.read("site/kernel/a.cu/j.html"));
    assert!(
        plain.contains("<p>Takes a*b*c from a vector&lt;float&gt;.") && plain.contains("<code> +---+   +---+"),
        "{plain}"
    );
    assert!(rich.contains("<math") && rich.contains("<a href=\"k.html\"><code>k</code></a>"));
}
