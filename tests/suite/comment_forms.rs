//! The rarer forms of comments keep every word: XML, reStructuredText, quoted files, formulas, lists and notices.

use crate::driver::{GOOD, Tree};

fn above(comment: &str) -> Tree {
    let comment: String = comment.lines().map(|line| format!("/// {line}\n")).collect();
    Tree::of(&format!("/** Wide. */ #define TILE 8\nvoid other() {{}}\n\n{comment}__global__ void k(int n) {{}}"))
}

fn markdown(tree: &Tree) -> String {
    tree.function("k")["doc"].as_str().unwrap_or_default().to_owned()
}

#[track_caller]
fn check(comment: &str, expected: &str) {
    assert_eq!(markdown(&above(comment)), expected);
}

/// What a selector finds on the kernel's page: each element's text, or its `href`.
fn select(tree: &Tree, selector: &str) -> Vec<String> {
    tree.ok("build -o site");
    let page = scraper::Html::parse_document(&tree.read("site/kernel/a.cu/k.html"));
    let selector = scraper::Selector::parse(&format!(".prose {selector}")).unwrap();
    page.select(&selector)
        .map(|found| found.attr("href").map_or_else(|| found.text().collect(), str::to_owned))
        .collect()
}

#[test]
fn the_xml_form_is_read() {
    check(
        "<summary>\n    Takes <paramref name=\"n\"/> from a <c>vector&lt;int&gt;</c>, as <see cref=\"M:other\"/> does.\n</summary>\n<param name=\"n\">\nHow many.\n</param>\n<returns>Nothing.</returns>",
        "Takes `n` from a `vector<int>`, as [`other`] does.\n\n**Returns:** Nothing.\n\n- `n`: How many.",
    );
    check(
        "<remarks><list type=\"number\">\n<item>\n<term>Load</term>\n<description>a tile</description>\n</item>\n<item>Store</item>\n</list>\n<code>\nk(a &lt; b);\n</code></remarks>",
        "1. Load: a tile\n1. Store\n\n```cpp\nk(a < b);\n```",
    );
    for text in ["Give --n <value> to a list<item>.", "<details><summary>More</summary>Words.</details>", "`<c>x</c>`"]
    {
        check(text, text);
    }
}

#[test]
fn restructured_text_is_read() {
    let rst = "Like :cpp:func:`other`, with ``n`` and :math:`n^2`. See `the paper <https://example.com>`_.\n\n.. warning:: Slow\n   at first.\n\n- One::\n\n     k(1);\n\n.. code-block:: c++\n   :caption: Use\n\n   k(2);\n\n.. _label:\n\n:param int n: How many.";
    let expected = "Like [`other`], with `n` and $`n^2`$. See [the paper](<https://example.com>).\n\n**Warning:** Slow\nat first.\n\n- One:\n\n  ```text\n  k(1);\n  ```\n\n```cpp\nk(2);\n```\n\n- `n`: How many.";
    check(&format!("@rst\n{rst}\n@endrst"), expected);
    check(&format!("\\verbatim embed:rst:leading-slashes\n{rst}\n\\endverbatim"), expected);
}

#[test]
fn other_files_are_quoted() {
    let quoting = |comment: &str| {
        let example = "int main() {\n    // [call]\n    k(1);\n    // [call]\n    done();\n}";
        above(comment).with("demo/use.cpp", example).with("note.txt", "@note Twice.\n@includedoc note.txt")
    };
    assert_eq!(markdown(&quoting("@snippet use.cpp call")), "```cpp\nk(1);\n```");
    assert!(markdown(&quoting("@include demo/use.cpp")).contains("int main() {\n    // [call]"));
    assert_eq!(markdown(&quoting("@dontinclude use.cpp\n@skip done\n@until }")), "```cpp\n    done();\n}\n```");
    assert!(markdown(&quoting("@include{doc} note.txt")).starts_with("**Note:** Twice."));
    assert_eq!(quoting("@snippet use.cpp gone").warnings("broken-link"), ["a.cu:4"]);
}

#[test]
fn formulas_keep_their_symbols() {
    check("\\f[ a \\\\\n b % not this\n + 5\\% \\f]", "$$a \\\\ b + 5\\%$$");
    check("\\f$ i % n \\f$", "$i \\% n$");
    let table = above("| \\f$|x|\\f$ | code |\n|-|-|\n| $\\|y\\|$ | `a|b` |");
    assert_eq!((select(&table, "th").len(), select(&table, "td")), (2, vec!["‖y‖".to_owned(), "a|b".to_owned()]));
    assert!(table.path("site/static/math.ttf").exists());
    check(
        "The gates:\n    i := \\sigmoid[ W * x ]\n    h := i .* c\nThat is all.",
        "The gates:\n\n```text\n    i := \\sigmoid[ W * x ]\n    h := i .* c\n```\n\nThat is all.",
    );
}

#[test]
fn blocks_stay_in_their_places() {
    assert_eq!(select(&above("One.\n\n---\n\nTwo."), "hr").len(), 1);
    let steps = "1. Call it:\n   ```cpp\n   k(1);\n   ```\n   Then wait.\n2. Or:\n   @code\n   k(2);\n   @endcode";
    assert_eq!(select(&above(steps), "ol > li > pre"), ["k(1);\n", "k(2);\n"]);
    let plain = Tree::of("// - Call it:\n//   ```\n//   k(1)\n//   ```\n// - Wait.\n__global__ void k() {}");
    assert_eq!(select(&plain, "li > pre"), ["k(1)\n"]);
}

#[test]
fn a_notice_goes_and_the_words_around_it_stay() {
    let notice = "Copyright (c) 2020 Some Company.\nAll rights reserved.\n\nRedistribution is permitted if:\n\nTHIS SOFTWARE IS PROVIDED AS IS,\nAND SO ON.";
    check(
        &format!("Sums.\n\n{notice}\n\nIn one pass.\n@return the sum"),
        "Sums.\n\nIn one pass.\n\n**Returns:** the sum",
    );
    check("Sums.\nCopyright 2019 Ada Byron\n@param n how many", "Sums.\n\n- `n`: how many");
    check("Sums.\nCopyright 2019 covers only the tables.", "Sums.\nCopyright 2019 covers only the tables.");
}

#[test]
fn links_lead_to_macros_and_sections_and_not_from_subscripts() {
    let tree =
        above("Reads f[i](j) for #TILE threads. See @ref how-to \"below\" and @ref limits.\n\n@section how-to Usage");
    let tree = tree.with("b.cu", format!("/// @anchor limits Few.\n{GOOD}"));
    assert_eq!(
        select(&tree, "p a[href]"),
        ["../../macro/a.cu/TILE.html", "#how-to", "../b.cu/fill.html#limits"].map(str::to_owned)
    );
    assert!(select(&tree, "p")[0].starts_with("Reads f[i](j) for") && select(&tree, "#how-to").len() == 1);
    assert_eq!(tree.warnings("broken-link"), [""; 0]);
}

#[test]
fn a_link_to_a_file_with_no_page_leads_to_the_repository() {
    let tree = Tree::of(GOOD)
        .with("README.md", "[Run](<tools/run it.sh#L3>), [gone](gone.sh)")
        .with("tools/run it.sh", "true")
        .with("cudoc.toml", "source-url = 'https://example.com/blob/{file}#L{line}'");
    assert!(
        tree.publishes(".", "href=\"https://example.com/blob/tools/run%20it.sh#L3\"")
            && !tree.publishes(".", "blob/gone.sh")
    );
}
