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

const TWO_STORES: &str = "__global__ void k(float* in, float* near, float* far) {
    near[threadIdx.x] = in[threadIdx.x];
    far[threadIdx.x * 32] = 0;
} void f(float* p) { k<<<1, 32>>>(p, p, p); }";

#[test]
fn an_author_chooses_the_words_and_what_is_shown() {
    let tree = Tree::of(TWO_STORES);
    let drawn = |flags: &str| {
        tree.ok(&format!("diagram k -o k.svg {flags}"));
        tree.read("k.svg")
    };
    let worded = drawn("--title 'A <b> title' --caption 'My words' --bare");
    assert!(worded.contains("A &lt;b&gt; title") && worded.contains("My words") && !worded.contains("32 threads"));
    assert!(drawn("").contains("32 threads"));
    let only = drawn("--only far");
    assert!(only.contains("far") && !only.contains("near"));
    assert!(drawn("--view warp --line 2").contains("coalesced") && drawn("--view warp --line 3").contains("scattered"));
    assert!(tree.fails("diagram k -o k.svg --only farr", 2).contains("`far`"));
    assert!(tree.fails("diagram k -o k.svg --line 9", 2).contains("2 and 3"));
    assert!(tree.ok("diagram k -o k.png --title 加").err.contains("lacks 加"));
}

#[test]
fn a_block_takes_the_same_keys() {
    let guide = "```cudoc\nname = 'k'\ntitle = 'Strided'\nonly = ['far']\nline = 3\nbare = true\n```\n";
    let tree = Tree::of(TWO_STORES).with("README.md", guide);
    tree.ok("build -o site");
    let pages = files_in(&tree.path("site")).into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let figures: Vec<String> =
        pages.filter_map(|page| Some(page.split_once("<b>Strided")?.1.split_once("</figure>")?.0.to_owned())).collect();
    assert!(!figures.is_empty() && figures.iter().all(|figure| figure.contains("far") && !figure.contains("near")));
}

#[test]
fn a_committed_figure_is_checked_and_left_alone() {
    let tree = Tree::of(TWO_STORES);
    assert!(tree.fails("diagram k --check -o k.svg", 1).contains("cannot read") && !tree.path("k.svg").exists());
    for file in ["k.svg", "k.png", "k.pdf", "k.pptx"] {
        tree.ok(&format!("diagram k -o {file}"));
        tree.ok(&format!("diagram k --check -o {file}"));
    }
    let saved = tree.read("k.svg").replace('\n', "\r\n");
    let tree = tree.with("k.svg", &saved);
    tree.ok("diagram k --check -o k.svg");
    assert!(tree.fails("diagram k --block 8 --check -o k.svg", 1).contains("out of date"));
    assert_eq!(tree.read("k.svg"), saved);
}

#[test]
fn a_deck_has_a_slide_for_each_kernel_with_its_place_in_the_notes() {
    let tree = Tree::of(TWO_STORES).with("b.cu", "__global__ void idle() {}\n__global__ void fill(int* a) { *a = 0; }");
    assert!(tree.ok("diagram --all -o talk.pptx").err.contains("2 figures in talk.pptx; nothing to draw for 1 kernel"));
    let mut deck = zip::ZipArchive::new(std::fs::File::open(tree.path("talk.pptx")).unwrap()).unwrap();
    let parts: Vec<String> =
        (0..deck.len()).map(|at| std::io::read_to_string(deck.by_index(at).unwrap()).unwrap()).collect();
    for part in &parts {
        let document = roxmltree::Document::parse(part).unwrap();
        for path in document.descendants().filter_map(|node| node.attribute("Target").or(node.attribute("PartName"))) {
            assert!(deck.by_name(&path[1..]).is_ok(), "{path}");
        }
    }
    assert!(parts.concat().contains("<a:t>fill</a:t>") && parts.concat().contains("<a:t>b.cu:2</a:t>"));
    assert!(tree.fails("diagram idle -o idle.svg", 1).contains("nothing to draw"));
}

#[test]
fn files_say_their_resolution_and_version() {
    let tree = Tree::of(TWO_STORES);
    tree.ok("diagram k -o k.png");
    tree.ok("diagram k -o k.pdf");
    let image =
        png::Decoder::new(std::io::Cursor::new(std::fs::read(tree.path("k.png")).unwrap())).read_info().unwrap();
    assert_eq!((f64::from(image.info().pixel_dims.unwrap().xppu) * 0.0254).round(), 192.0);
    assert!(std::fs::read(tree.path("k.pdf")).unwrap().starts_with(b"%PDF-1.5"));
}

#[test]
fn a_bare_figure_says_what_its_formula_assumes() {
    let tree = Tree::of(
        "__global__ void k(float* x, int n) { if (threadIdx.x < n) x[threadIdx.x] += 1; }\nvoid run(float* x, int n) { k<<<1, n>>>(x, n); }",
    );
    for view in ["map", "stages"] {
        tree.ok(&format!("diagram k --view {view} --bare -o {view}.svg"));
        let figure = tree.read(&format!("{view}.svg"));
        assert!(figure.contains("Assumes n ≤ blockDim.x") && !figure.contains("Example:"), "{figure}");
    }
}
