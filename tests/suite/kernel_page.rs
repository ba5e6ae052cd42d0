//! A kernel's page: what it computes, its arrays, its lead figure, and then its source stage by stage.

use crate::driver::Tree;

const PAGE: &str = "kernel/a.cu/k.html";
const HEADER: &str = "__device__ void total(const float* x, float* y, int n) {
    __shared__ float part[8];
    // Fetch
    part[threadIdx.x] = j0f(x[blockIdx.x * n + threadIdx.x]);
    __syncthreads();
    // Halve
    for (int gap = 4; gap > 0; gap /= 2) {
        if (threadIdx.x < gap) part[threadIdx.x] += part[threadIdx.x + gap];
        __syncthreads();
    }
    // Store
    if (threadIdx.x == 0) y[blockIdx.x] = part[0];
}";

fn wrapper(comment: &str) -> Tree {
    let source = format!(
        "#include \"total.cuh\"\n{comment}\n__global__ void k(const float* x, float* y, int n) {{ total(x, y, n); }}
        void f(float* x, float* y, int rows) {{ k<<<rows, 8>>>(x, y, 8); }}"
    );
    let tree = Tree::of(&source).with("total.cuh", HEADER);
    tree.ok("build -o site");
    tree
}

#[test]
fn what_is_derived_has_none_of_the_authors_words() {
    let tree = Tree::of(
        "/// Makes every pixel much brighter.
        __global__ void k(const float* x, float* y, int w) {
            int row = blockIdx.x, column = threadIdx.x;
            if (column < w) y[row * w + column] = 2 * x[row * w + column];
        }
        void f(float* x, float* y, int h, int w) { k<<<h, 32>>>(x, y, w); }",
    );
    tree.ok("build -o site");
    let derived = tree.texts(PAGE, "#arrays, .derived").join(" ");
    assert!(derived.contains("One thread for each element of y.") && !derived.contains("brighter"), "{derived}");
    assert_eq!(tree.texts(PAGE, "#arrays dt"), ["x", "y", "row", "column"]);
    assert_eq!(tree.texts(PAGE, "#arrays dd")[1..3], ["[h][w] written", "= blockIdx.x in the source"]);
}

#[test]
fn a_wrapper_shows_the_body_that_it_calls_and_names_its_file() {
    let tree = wrapper("");
    assert_eq!(tree.texts(PAGE, ".stage h3"), ["1 Fetch", "2 Halve", "3 Store"]);
    assert_eq!(tree.texts(PAGE, "#stage-3 [data-access]").concat(), "y[blockIdx.x]part[0]");
    let places = tree.texts(PAGE, "tbody td:last-child a");
    assert!(!places.is_empty() && places.iter().all(|place| place.starts_with("total.cuh:")), "{places:?}");
    assert!(tree.texts(PAGE, ".derived")[0].contains("at total.cuh:5 and total.cuh:9"));

    let short = "__device__ void put(float* y) { y[threadIdx.x] = 7; }\n__global__ void k(float* y) { put(y); }";
    let tree = Tree::of(short);
    tree.ok("build -o site");
    assert_eq!(tree.texts(PAGE, ".code .listing"), short.lines().rev().collect::<Vec<_>>());
}

#[test]
fn another_view_opens_from_its_stage() {
    let tree = wrapper("/// ```cudoc\n/// view = 'stages'\n/// ```");
    assert_eq!(tree.texts(PAGE, ".figures figure").len(), 1);
    assert_eq!(tree.texts(PAGE, "#stage-2 details.view summary .meta"), ["flow"]);
}

#[test]
fn each_stage_stands_beside_its_cells() {
    let tree = wrapper("");
    let labels = |stage: u32| tree.texts(PAGE, &format!("#stage-{stage} .about svg text"));
    assert!(["x", "part"].iter().all(|name| labels(1).contains(&name.to_string())), "{:?}", labels(1));
    assert!(labels(2).contains(&"part".into()) && !labels(2).contains(&"x".into()), "{:?}", labels(2));
}

#[test]
fn a_hidden_stage_keeps_its_lines() {
    let tree = wrapper("/// ```cudoc\n/// stages.hide = ['Halve']\n/// ```");
    assert_eq!(tree.texts(PAGE, ".stage h3"), ["1 Fetch", "2 Store"]);
    assert!(tree.texts(PAGE, ".hidden-stage pre")[0].contains("gap /= 2"));
}

#[test]
fn each_copied_command_draws_the_figure_over_it() {
    let source = "/// ```cudoc\n/// caption = 'Every so many.'\n/// view = 'warp'\n/// ```
        __global__ void k(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x * STEP]; }";
    let tree = Tree::of(source);
    tree.ok("build -o site -D STEP=3");
    let page = scraper::Html::parse_document(&tree.read(&format!("site/{PAGE}")));
    let first = |within: scraper::ElementRef, selector: &str, name: &str| {
        within.select(&scraper::Selector::parse(selector).unwrap()).next().unwrap().attr(name).unwrap().to_owned()
    };
    let figures: Vec<_> = page.select(&scraper::Selector::parse("figure[id]").unwrap()).collect();
    assert!(figures.len() > 1);
    for figure in figures {
        let command = first(figure, "[data-copy]", "data-copy");
        tree.ok(command.strip_prefix("cudoc ").unwrap());
        let file = tree.read(command.rsplit(' ').next().unwrap());
        let drawn = roxmltree::Document::parse(&file).unwrap();
        let words = drawn.descendants().find(|node| node.has_tag_name("desc")).unwrap().text();
        assert_eq!(words, Some(first(figure, "svg", "aria-label").as_str()), "{command}");
    }
}

#[test]
fn shapes_come_with_the_option_that_picks_them() {
    let source = "__global__ void by_choice(const float* a, float* y, int mode, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a[mode == 1 ? i : 3 * i + 1];
}
__global__ void by_branch(const float* a, float* y, int mode) {
    if (mode == 1) y[threadIdx.x] = a[threadIdx.x]; else y[threadIdx.x] = a[3 * threadIdx.x] + a[3 * threadIdx.x + 1];
}
__global__ void plain(const float* a, float* y, int n) { if (threadIdx.x < n) y[threadIdx.x] = a[threadIdx.x]; }";
    let tree = Tree::new().with("k.cu", source);
    tree.ok("build -o site");
    for (kernel, has_option) in [("by_choice", true), ("by_branch", true), ("plain", false)] {
        let said = tree.texts(&format!("kernel/k.cu/{kernel}.html"), "#arrays dd");
        assert_eq!(
            said.iter().any(|line| line.starts_with("mode = ") && line.ends_with("other shapes")),
            has_option,
            "{said:?}"
        );
        assert_eq!(tree.read(&format!("site/kernel/k.cu/{kernel}.md")).contains(", where `mode = "), has_option);
    }
}

#[test]
fn a_launch_that_cannot_be_run_whole_ends_after_a_few_blocks() {
    let blocks_run = |grid: u32| {
        let tree = Tree::new().with(
            "k.cu",
            format!(
                "__global__ void k(float* x) {{
    for (int i = 0; i < 16; i++) x[(blockIdx.x * 16 + i) * 1024 + threadIdx.x] = 0;
}}
void run(float* x) {{ k<<<{grid}, 1024>>>(x); }}"
            ),
        );
        let said = tree.ok("trace k").out;
        said.split_once("ran the first ").map(|(_, rest)| rest.split('.').next().unwrap().to_owned())
    };
    assert_eq!([blocks_run(20), blocks_run(1000)], [None, Some("8".into())]);
}
