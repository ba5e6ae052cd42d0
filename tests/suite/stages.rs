//! The figure of a kernel's stages.

use crate::driver::Tree;
use crate::explain::{CENTRING, by_warp};

fn labels(tree: &Tree, file: &str) -> Vec<String> {
    let svg = tree.read(file);
    let document = roxmltree::Document::parse(&svg).unwrap();
    document.descendants().filter_map(|node| node.attribute("aria-label")).map(str::to_owned).collect()
}

#[track_caller]
fn has(labels: &[String], wanted: &[&str]) {
    assert!(wanted.iter().all(|text| labels.iter().any(|label| label == text)), "{labels:#?}");
}

#[test]
fn it_leads_where_a_kernel_has_several_phases() {
    let tree = by_warp(CENTRING);
    tree.ok("diagram k -o k.svg");
    let wanted = [
        "One warp for each row of y.",
        "The row's mean",
        "Take it away",
        "mean",
        "z",
        "y[r][c] = (x[r][c] - mean)*w[c]",
    ];
    has(&labels(&tree, "k.svg"), &wanted);
}

#[test]
fn steps_are_the_overview_and_then_each_stage() {
    let tree = by_warp(CENTRING);
    tree.ok("diagram k -o k.svg --steps");
    tree.ok("diagram k -o second.svg --stage 2");
    let titles = |file: &str| {
        labels(&tree, file).iter().filter(|label| ["The row's mean", "Take it away"].contains(&label.as_str())).count()
    };
    assert_eq!(["k-01.svg", "k-02.svg", "k-03.svg"].map(titles), [2, 1, 1]);
    assert_eq!(tree.read("second.svg"), tree.read("k-03.svg"));
    assert!(tree.fails("diagram k -o k.svg --stage 3", 2).contains("it has 2 stages"));
}

#[test]
fn without_a_formula_it_quotes_the_source() {
    let tree = Tree::of("__global__ void k(const float* x, float* y) {\n y[threadIdx.x] = j0f(x[threadIdx.x]);\n}");
    tree.ok("diagram k -o k.svg");
    has(&labels(&tree, "k.svg"), &["2: y[threadIdx.x] = j0f(x[threadIdx.x]);", "x", "y"]);
}

#[test]
fn a_wrapper_has_the_stages_of_what_it_calls() {
    let tree = Tree::of(
        "__device__ void gather(const float* x, int n, float& sum) { for (int j = 0; j < n; j++) sum += j0f(x[j]); }
        __device__ void work(const float* x, float* y, int n) {
            float sum = 0;
            gather(x, n, sum);
            for (int j = threadIdx.x; j < n; j += blockDim.x) y[j] = sum;
        }
        __global__ void k(const float* x, float* y, int n) { work(x, y, n); }",
    );
    let stages = tree.json("explain k --format json")["stages"].clone();
    let flows: Vec<String> =
        crate::driver::list(&stages).iter().map(|own| format!("{} {}", own["reads"], own["writes"])).collect();
    assert_eq!(flows, [r#"["x"] ["sum"]"#, r#"["sum"] ["y"]"#]);
}
