//! The front page's opening and its map: of a program, a library and a collection.

use crate::driver::Tree;
use crate::way_in::built;

fn kernels(names: &str) -> String {
    names.split(' ').map(|name| format!("__global__ void {name}(float* p) {{ *p += 1; }}\n")).collect()
}

#[test]
fn a_program_opens_with_its_main_loop_along_the_usual_path() {
    let host = "
        void load(float* p) { restore<<<1, 1>>>(p); }
        void forward(float* p) {
            cudaError_t status = cudaFuncSetAttribute(quick, cudaFuncAttributeMaxDynamicSharedMemorySize, 64);
            if (status == cudaSuccess) quick<<<1, 1>>>(p); else plain<<<1, 1>>>(p);
            dense<<<1, 1>>>(p);
        }
        void validate(float* p) { forward(p); score<<<1, 1>>>(p); }
        void backward(float* p) { back<<<1, 1>>>(p); }
        void train(float* p, int resuming, int steps) {
            if (resuming) load(p);
            for (int step = 0; step < steps; step++) {
                if (step % 10 == 0) validate(p);
                if (done()) break;
                forward(p);
                backward(p);
            }
        }
        int main(int count, char** words) { float* p; train(p, atoi(words[1]), count); }";
    let tree = built(Tree::of(&(kernels("back restore score plain quick dense") + host)));
    let texts = |selector| tree.texts("index.html", selector);
    assert!(texts(".loop h3")[0].ends_with("step < count"), "{:?}", texts(".loop h3"));
    assert_eq!(texts(".loop summary b"), ["forward", "backward", "validate"]);
    assert_eq!(texts(".loop summary")[2], "validate 4 kernels · only if step % 10 == 0");
    assert_eq!(texts(".map > .phase b"), ["load"]);
    assert_eq!(texts(".loop li")[..3], ["quick", "dense", "plain fallback for quick, if status != cudaSuccess"]);
    assert_eq!(texts(".cards b"), ["quick", "dense", "back", "restore", "score", "plain"]);
    assert_eq!(texts(".cards .when")[1..], ["only if step % 10 == 0", "fallback for quick, if status != cudaSuccess"]);
    assert_eq!(texts(".order a"), ["main", "forward", "backward", "validate", "load"]);
}

#[test]
fn a_condition_is_named_only_if_every_launch_has_it() {
    let host = "void step(float* p, int n) { if (n > 1) both<<<1, 1>>>(p); both<<<1, 1>>>(p);
            if (n > 2) either<<<1, 1>>>(p); if (n < 0) either<<<1, 1>>>(p); }
        void other(float* p) { a::same<<<1, 1>>>(p); b::same<<<1, 1>>>(p); }
        int main(int count) { float* p; step(p, count); other(p); }";
    let same = kernels("same");
    let tree =
        built(Tree::of(&format!("{}namespace a {{ {same} }} namespace b {{ {same} }} {host}", kernels("both either"))));
    assert_eq!(tree.texts("index.html", ".map li")[..2], ["both", "either under a condition, wherever it runs"]);
    assert_eq!(tree.texts("index.html", ".cards b"), ["both", "a::same", "either"]);
}

#[test]
fn a_library_opens_with_its_operations_by_their_python_names() {
    let pool = "void pool_bwd(float* p) { spread<<<1, 1>>>(p); } void pool_fwd(float* p) { gather<<<1, 1>>>(p); }";
    let bindings = r#"void pool_fwd(float*); void pool_bwd(float*); void blur(float*);
        PYBIND11_MODULE(ops, m) { m.def("pool_backward", &pool_bwd); m.def("pool_forward", &pool_fwd); m.def("blur", &blur); }"#;
    let tree = Tree::new()
        .with("pool.cu", kernels("spread gather") + pool)
        .with("blur.cu", kernels("smear") + "void blur(float* p) { smear<<<1, 1>>>(p); }")
        .with("test_pool.cu", "void pool_fwd(float*); void blur(float*); int main() { pool_fwd(0); blur(0); }")
        .with("bind.cpp", bindings);
    let tree = built(tree);
    assert_eq!(tree.texts("index.html", ".tiles summary b"), ["blur", "pool_*"]);
    assert_eq!(tree.texts("index.html", ".tiles a")[2..], ["pool_forward", "gather", "pool_backward", "spread"]);
    assert_eq!(tree.texts("kernel/pool.cu/gather.html", "#python a"), ["pool_forward"]);
}

#[test]
fn a_library_without_python_opens_with_what_its_headers_declare() {
    let source = "#include \"net.h\"
        static void helper(float* p) { up<<<1, 1>>>(p); }
        void Layer::forward(float* p) { helper(p); }
        void Layer::backward(float* p) { down<<<1, 1>>>(p); }
        void unit_test(Layer layer) { layer.forward(0); layer.backward(0); }";
    let header = "struct Layer { void forward(float*); void backward(float*); };";
    let tree = built(Tree::of(&(kernels("down up") + source)).with("net.h", header));
    assert_eq!(tree.texts("index.html", ".tiles summary b"), ["Layer"]);
    assert_eq!(tree.texts("index.html", ".tiles a"), ["Layer::forward", "up", "Layer::backward", "down"]);
}

#[test]
fn a_collection_opens_with_its_samples() {
    let sample = |name: &str| format!("{}int main() {{ {name}<<<1, 1>>>(0); }}", kernels(name));
    let tree = Tree::new()
        .with("common/util.h", "int help();")
        .with("samples/scan/scan.cu", sample("prefix"))
        .with("samples/scan/README.md", "# scan\n\nAdds up a long array.")
        .with("samples/physics/nbody/main.cu", sample("pull"))
        .with("samples/physics/waves/main.cu", sample("ripple"));
    let tree = built(tree);
    assert_eq!(tree.texts("index.html", ".tiles summary b"), ["physics", "scan"]);
    assert_eq!(tree.texts("index.html", ".tiles li a"), ["nbody/", "waves/", "prefix"]);
    assert_eq!(tree.texts("index.html", ".tiles p")[1], "scan: Adds up a long array.");
}

#[test]
fn the_opening_is_the_readmes_first_prose() {
    let opening = |readme: &str| {
        built(Tree::of(&kernels("k")).with("README.md", readme)).texts("index.html", ".opening").concat()
    };
    let badges = "# Net\n\n[![a build badge](b.svg)](https://example.com)\n\nEnglish | [Deutsche Fassung](de.md)\n\n";
    assert_eq!(
        opening(&format!("{badges}Trains a large `<b>` [net](x.md).\n\nSecond paragraph here.")),
        "Trains a large <b> net."
    );
    let sections = "## News\n\nVersion two is out.\n\n## Introduction\n\nA library that has:\n\n- sums\n- scans";
    assert_eq!(opening(&format!("{badges}{sections}")), "A library that has: sums; scans");
    assert_eq!(opening(&"One more sentence. ".repeat(40)), "One more sentence. ".repeat(18).trim_end());
    assert_eq!(opening(badges), "");
}

#[test]
fn a_long_list_of_kernels_has_short_pages_and_a_way_on_at_the_foot() {
    let names: Vec<String> = (0..70).map(|number| format!("k{number}")).collect();
    let tree = built(Tree::of(&kernels(&names.join(" "))));
    assert_eq!(tree.texts("kernels.html", ".cards ~ .pager [rel=next][href='kernels-2.html']").len(), 1);
    assert_eq!(tree.texts("kernels-2.html", ".cards b"), names[60..]);
}
