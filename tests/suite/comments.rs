//! Comments as people write them.

use crate::driver::{Tree, list};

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

fn doc(tree: &Tree, name: &str) -> String {
    tree.function(name)["doc"].as_str().unwrap_or_default().to_owned()
}

/// The part of a kernel's page that its comment gives.
fn rendered(comment: &str) -> String {
    let tree = Tree::of(&format!("int x;\n{comment}\n__global__ void k(int a, int b, int n) {{}}"));
    tree.ok("build -o site");
    let page = scraper::Html::parse_document(&tree.read("site/kernel/a.cu/k.html"));
    page.select(&scraper::Selector::parse(".prose").unwrap()).next().unwrap().inner_html()
}

#[test]
fn commands_work_in_the_middle_of_a_line_and_across_lines() {
    let tree = Tree::copy_of("tests/inputs/comments");
    assert_eq!(
        doc(&tree, "oneline"),
        "Scales a vector.\n\n**Returns:** nothing\n\n- `o`: the output\n- `n`: its length"
    );
    let params = "- `o`: the output\n- `n`: its length after a tab\n- `m`: the name on the next line";
    assert_eq!(doc(&tree, "params"), format!("Brief.\n\n{params}"));
    assert_eq!(doc(&tree, "trailing"), "Trailing.\n\n- `o`: result\n- `n`: size");
    assert!(!tree.ok("build -o site").err.contains("warning"));
    let page = tree.read("site/kernel/commands.cu/refs.html");
    let page = &page[..page.find("<pre class=listing").unwrap()];
    for part in [
        ">the other kernel</a>",
        "me@example.com, 50% done, a &lt;b&gt; tag, line<br>",
        ">the link</a>",
        ">params</a>",
        "Deep</h5>",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert_eq!((page.matches("<math").count(), page.matches('\\').count()), (4, 0), "{page}");
    assert!(tree.read("site/kernel/commands.cu/params.html").contains("o <span class=meta>in, out</span>"));
    assert_eq!(tree.read("site/kernel/step.cu/spring.html").matches("<math").count(), 2);
}

#[test]
fn a_comment_goes_where_it_says() {
    let tree = Tree::copy_of("tests/inputs/comments");
    let functions = tree.json("json")["functions"].take();
    for (name, expected) in [
        ("blend_wide", "Blends real numbers exactly."),
        ("copyb", "Own words first. Brief.\nMore of its own."),
        ("victim", ""),
        ("elsewhere", "Doc meant for elsewhere."),
        ("soften", ""),
        ("first_in_group", ""),
        ("inter", "Public words."),
        ("after_cond", ""),
        ("width", "The width in columns."),
        ("area", ""),
    ] {
        let function = list(&functions).iter().find(|function| function["name"] == name).unwrap();
        assert_eq!(function["doc"].as_str().unwrap_or_default().replace(" \n", "\n"), expected, "{name}");
    }
    check("/// @copydoc k\n/// Round.", Some("Round."));
    let hidden = Tree::of("/// @cond\n\n/// Private.\n__global__ void k() {}\n/// @endcond");
    assert_eq!(doc(&hidden, "k"), "");
    hidden.ok("check --deny-warnings");
}

#[test]
fn a_group_has_a_page_with_its_members() {
    let tree = Tree::copy_of("tests/inputs/comments").with("more.cu", "/// @ingroup smoothing\n#define RADIUS 2");
    tree.ok("build -o site");
    let page = tree.read("site/group/smoothing.html");
    for part in ["Smoothing filters", "Everything that takes detail away.", ">soften<", ">flatten<", ">RADIUS<"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(
        !page.contains("sharpen") && tree.read("site/kernel/filters.cu/flatten.html").contains("group/smoothing.html")
    );
}

#[test]
fn lists_tables_and_formulas_stay_whole() {
    let tree = Tree::copy_of("tests/inputs/markdown");
    assert!(!tree.ok("build -o site").err.contains("warning"));
    let page = tree.read("site/kernel/k.cu/mix.html");
    for part in ["<math", "<td>keep</td>", "<li>fast</li>\n</ol>", "<dt>a, b</dt>"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(doc(&tree, "round_once").ends_with("licensed under BSD."));
    for comment in ["/// Sum:\n/// $$\n///   y = a   +   b\n/// $$", "// Sum:\n// $$\n//   y = a   +   b\n// $$"] {
        assert!(rendered(comment).contains("<math"), "{comment}");
    }
    assert_eq!(
        rendered("// Modes:\n// - a   the first\n// - b the second,\n//   where x = 1").matches("<li>").count(),
        2
    );
    assert!(
        rendered("/// A __global__ function, __not__ more.").contains("A __global__ function, <strong>not</strong>")
    );
    assert!(rendered("/// @param n, the count").contains("<dt>n</dt><dd><p>the count"));
    assert!(rendered("/// @f$ a \\log_2 x @f$").contains("<msub><mrow>"));
    let formulas = rendered("/// The @f$n@f$th is @f$ \\mbox{if } a < \\mine(x) @f$.");
    assert!(formulas.matches("<math").count() == 2 && !formulas.contains('\\'), "{formulas}");
}

#[test]
fn an_image_is_found_by_its_name() {
    let tree =
        Tree::of("/// @image html plan.png \"The plan\" width=5cm\n/// @image latex plan.eps\n__global__ void k() {}");
    let tree = tree.with("doc/images/plan.png", "bytes");
    tree.ok("build -o site");
    assert!(tree.read("site/kernel/a.cu/k.html").contains("image/doc/images/plan.png\" alt=\"The plan\""));
    assert_eq!(tree.read("site/image/doc/images/plan.png"), "bytes");
}

#[test]
fn guides_read_as_on_github() {
    let more = "---\ntitle: x\n---\n## Results\n\nSee[^1] https://example.com/a_(b). www.example.org [Up](README.md#Fixed) [gone](README.md#fixd) [r](#results)\n\n\
        ```math\nx^2\n```\n\n<details><summary>More</summary>\n\n*inside*\n\n</details></div>\n\n[^1]: Noted.";
    let tree = Tree::copy_of("tests/inputs/markdown").with("more.md", more);
    let said = tree.ok("build -o site").err;
    assert!(said.matches("warning").count() == 1 && said.contains("more.md:6") && said.contains("`#fixed`"), "{said}");
    let page = tree.read("site/guide/README.html");
    for (part, times) in [
        ("the-workqueue-type\"", 2),
        ("kernel-list\"", 2),
        ("fixed-1\"", 2),
        ("<math", 0),
        ("[x]", 0),
        ("[!NOTE]", 0),
        ("$CUDA_HOME/bin:$PATH", 1),
    ] {
        assert_eq!(page.matches(part).count(), times, "{part}");
    }
    let page = tree.read("site/guide/more.html");
    for part in [
        "href=\"https://example.com/a_(b)\"",
        "href=\"http://www.example.org\"",
        "README.html#fixed\"",
        "id=\"fn-1\"",
        "<math",
        "</p>\n</details>\n",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert!(page.matches("user-content-results").count() == 2 && !page.contains("title: x"));
}
