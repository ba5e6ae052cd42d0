//! The pages.

use std::collections::{BTreeMap, BTreeSet};

use scraper::{Html, Selector};

use crate::driver::{GOOD, Tree, files_in};

fn pages(tree: &Tree) -> BTreeMap<String, Html> {
    let files = files_in(&tree.path("site")).into_iter().filter(|file| file.0.ends_with(".html"));
    files.map(|(name, bytes)| (name, Html::parse_document(std::str::from_utf8(&bytes).unwrap()))).collect()
}

fn attributes<'h>(page: &'h Html, name: &str) -> Vec<&'h str> {
    page.select(&Selector::parse(&format!("[{name}]")).unwrap()).filter_map(|element| element.attr(name)).collect()
}

#[test]
fn every_link_and_anchor_of_the_example_site_leads_somewhere() {
    let tree = Tree::copy_of("examples");
    assert!(!tree.ok("build -o site").err.contains("warning"));
    let (pages, mut count) = (pages(&tree), 0);
    let ids: BTreeMap<_, BTreeSet<&str>> = pages
        .iter()
        .map(|(name, page)| {
            (tree.path("site").join(name).canonicalize().unwrap(), attributes(page, "id").into_iter().collect())
        })
        .collect();
    for (name, page) in &pages {
        let own = tree.path("site").join(name);
        for link in [attributes(page, "href"), attributes(page, "src")].concat() {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { own.clone() } else { own.parent().unwrap().join(file) }.canonicalize();
            assert!(
                !link.starts_with('/') && target.is_ok_and(|target| anchor.is_empty() || ids[&target].contains(anchor)),
                "{name}: {link}"
            );
            count += 1;
        }
    }
    assert!(count > 1000 && tree.path("site/.nojekyll").exists());
}

#[test]
fn what_users_write_stays_text() {
    let outside = Tree::new().with("secret.h", "/// TOP-SECRET\nvoid secret() {}").with("secret.png", "TOP-SECRET");
    let hostile = "<script>alert(1)</script> <img src=x onerror=alert(1)> [a](javascript:alert(1)) <a href='javascript:x'>b</a> $\\text{<script>}$";
    let source = format!(
        "#include \"secret.h\"\n/// {hostile}\n__global__ void k(float* a) {{ secret(); a[sizeof(\"</script><script>\") ? 0 : 1] = 0; a[1] = 0; }}"
    );
    let readme = format!(
        "{hostile}\n\n![i]({}) ![j](link.png) ![k](https://example.com/k.png)",
        outside.path("secret.png").display()
    );
    let tree = Tree::new()
        .with(if cfg!(unix) { "<img src=x onerror=a>\".cu" } else { "a.cu" }, source)
        .with("README.md", readme);
    #[cfg(unix)]
    std::os::unix::fs::symlink(outside.path("secret.png"), tree.path("link.png")).unwrap();
    tree.ok(&format!("build -o site -I '{}'", outside.path("").display()));
    let unsafe_parts =
        Selector::parse("[onerror], [href^=javascript], script:not([src]):not([type]), img[src^=http]").unwrap();
    for (name, page) in pages(&tree) {
        assert!(page.select(&unsafe_parts).next().is_none(), "{name}");
    }
    for (name, bytes) in files_in(&tree.path("site")) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("TOP-SECRET") && !text.contains(tree.path("").to_str().unwrap()), "{name}");
    }
}

#[test]
fn addresses_differ_by_more_than_case_and_a_macro_has_one_page() {
    let tree = Tree::of(
        "#define K(n) __global__ void n(int* p) { *p = 0; }\nK(one)\nK(two)\n__global__ void add() {}\n__global__ void Add() {}",
    );
    tree.ok("build -o site");
    let pages: Vec<String> =
        files_in(&tree.path("site/kernel/a.cu")).into_keys().filter(|name| name.ends_with("html")).collect();
    assert_eq!(pages, ["Add-2.html", "add.html", "one.html"]);
    assert!(tree.read("site/kernel/a.cu/one.html").contains(">two</a>"));
}

#[test]
fn links_are_shortened_but_an_authors_words_are_not() {
    let tree =
        Tree::of(&format!("{GOOD}/// Not href=\"../../kernel/a.cu/x\", see [`fill`].\n__global__ void k() {{}}"));
    tree.ok("build -o site");
    let page = &pages(&tree)["kernel/a.cu/k.html"];
    assert!(page.root_element().text().collect::<String>().contains("href=\"../../kernel/a.cu/x\""));
    assert!(attributes(page, "href").contains(&"fill.html"));
}

#[test]
fn a_theme_can_extend_a_template_and_a_broken_one_is_named() {
    let themed = |template: &str| {
        Tree::of(GOOD)
            .with("cudoc.toml", "theme = 'look'")
            .with("look/static/extra.css", "b{}")
            .with("look/kernel.html", template)
    };
    let tree = themed("{% extends \"default/kernel.html\" %}{% block content %}MINE {{ title }}{% endblock %}");
    tree.ok("build -o site");
    assert!(
        tree.read("site/kernel/a.cu/fill.html").contains("MINE fill") && tree.read("site/static/extra.css") == "b{}"
    );
    assert!(themed("\n{{ title | }}").fails("build", 1).contains("kernel.html:2"));
}

#[test]
fn the_lead_figure_has_a_lasting_address_and_another_view_a_file_if_it_is_asked_for() {
    let unshown = |tree: &Tree| {
        tree.ok("build -o site");
        let page = tree.read("site/kernel/a.cu/fill.html");
        assert!(page.contains("href=\"fill.svg\""));
        let files = files_in(&tree.path("site/kernel/a.cu")).into_keys();
        files.filter(|name| name.ends_with("svg") && !page.contains(&format!("href=\"{name}\""))).collect::<Vec<_>>()
    };
    let tree = Tree::of(GOOD);
    assert!(unshown(&tree).is_empty());
    let lead = tree.read("site/kernel/a.cu/fill.svg");
    let tree = tree.with("README.md", "```cudoc\nname = 'fill'\nview = 'footprint'\n```");
    assert_eq!(unshown(&tree), ["fill.footprint.svg"]);
    assert_eq!(tree.read("site/kernel/a.cu/fill.svg"), lead);
    let tree = tree.with("cudoc.toml", "kernels.fill.view = 'warp'");
    assert_eq!(unshown(&tree), ["fill.footprint.svg", "fill.warp.svg"]);
    assert_eq!(tree.read("site/kernel/a.cu/fill.svg"), tree.read("site/kernel/a.cu/fill.warp.svg"));
}

#[test]
fn a_theme_can_replace_one_part_of_the_explorer() {
    let tree = Tree::of(GOOD).with("cudoc.toml", "theme = 'look'").with("look/explorer/words.js", "// MINE");
    tree.ok("build -o site");
    let script = tree.read("site/static/explorer.js");
    assert!(script.contains("// MINE") && script.contains("function hitsOf") && !script.contains("// include"));
}

#[test]
fn a_theme_can_replace_one_component() {
    let parts = "{% component prose(doc) %}MINE {{ doc.html | safe }}{% endcomponent prose %}";
    let tree = Tree::of(GOOD).with("cudoc.toml", "theme = 'look'").with("look/parts.html", parts);
    tree.ok("build -o site");
    let page = tree.read("site/kernel/a.cu/fill.html");
    assert!(page.contains("MINE <p>Fills.") && page.contains("class=listing"), "{page}");
}

#[test]
fn a_theme_can_replace_the_row_of_a_list_but_not_with_the_list() {
    let with_row = |row: &str| {
        let parts = format!("{{% component cudoc.link(item, href) %}}{row}{{% endcomponent cudoc.link %}}");
        Tree::of(GOOD).with("cudoc.toml", "theme = 'look'").with("look/parts.html", parts)
    };
    let tree = with_row("MINE {{ href }}");
    tree.ok("build -o site");
    assert!(tree.read("site/file/a.cu.html").contains("MINE ../kernel/a.cu/fill.html"));
    let endless = with_row("{{ [item] | rows(component='cudoc.link', page=href) }}");
    assert!(endless.fails("build -o site", 1).contains("cannot use `rows` itself"));
}
