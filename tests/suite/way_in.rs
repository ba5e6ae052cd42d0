//! What the site says of the tree as a whole.

use crate::driver::{GOOD, Tree};

pub fn built(tree: Tree) -> Tree {
    tree.ok("build -o site");
    tree
}

#[track_caller]
pub fn assert_in_order(page: &str, parts: &[&str]) {
    parts.iter().fold(page, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{part}: {page}")).1);
}

const KERNELS: &str = "__global__ void unused(float* p) { *p = 0; }
    __global__ void back(float* p) { *p = 1; }
    __global__ void fore(float* p) { *p = 2; }
    void backward(float* p) { back<<<1, 1>>>(p); }
    void forward(float* p) { fore<<<1, 1>>>(p); }";

#[test]
fn the_front_page_opens_with_the_main_program() {
    let tree = built(
        Tree::new()
            .with("net/kernels.cuh", KERNELS)
            .with("net/README.md", "# Net\n\nTrains a net.")
            .with("net/a_probe.cu", "#include \"kernels.cuh\"\nint main() { float* p; forward(p); }")
            .with("net/train.cu", "#include \"kernels.cuh\"\nint main() { float* p; forward(p); backward(p); }"),
    );
    let front = tree.read("site/index.html");
    assert_in_order(
        &front,
        &[
            ">net/train.cu</a></h2>",
            "<b>forward</b>",
            "<b>backward</b>",
            "<b>fore</b>",
            "<b>back</b>",
            ">forward</a>",
            ">backward</a>",
        ],
    );
    assert!(!front.contains("unused"));
    assert_in_order(
        &tree.read("site/fn/net/train.cu/main.html"),
        &["Trains a net.", "id=kernels", ">fore<", ">back<", ">net/kernels.cuh<"],
    );
    assert_in_order(
        &tree.read("site/folder/net.html"),
        &[">net/train.cu<", ">unused<", ">net/kernels.cuh<", "Trains a net."],
    );
}

#[test]
fn a_long_list_is_whole_or_has_a_way_on() {
    let callers: String = (0..210).map(|n| format!("int f{n}() {{ return LIMIT; }}\n")).collect();
    let kernels: String = (0..41).map(|n| format!("__global__ void k{n}() {{}}\n")).collect();
    let launches: String = (0..41).map(|n| format!("k{n}<<<1, 1>>>();\n")).collect();
    let tree = built(Tree::of(&format!("#define LIMIT 3\n{callers}{kernels}int main() {{ {launches} }}")));
    assert_in_order(&tree.read("site/macro/a.cu/LIMIT.html"), &["<summary>10 more", ">f209<"]);
    assert!(tree.read("site/programs.html").contains("main.html#kernels\">and 1 more</a>"));
}

#[test]
fn uses_through_extern_and_directives_count() {
    let header = "extern int count;\n#ifdef WIDE\n#define FAST 1\n#endif\nint step(int n) { return n; }\n#define NEXT(count) step(count)";
    let source = "#include \"b.h\"\nstruct S { static int n; };\nint get() { return count + S::n; }\n#if FAST\n#endif";
    let tree = built(Tree::of(GOOD).with("b.h", header).with("b.cu", source).with("c.cu", "int count = 0;"));
    assert!(tree.read("site/value/c.cu/count.html").contains(">get</a>"));
    assert_in_order(
        &tree.read("site/macro/b.h/FAST.html"),
        &["only if <code>defined(WIDE)", "class=listing", "Used by", "b.cu:4"],
    );
    assert_in_order(&tree.read("site/src/b.cu.html"), &["id=L3", "S.html\">S</a>::", "FAST.html\">FAST</a>"]);
    assert_in_order(&tree.read("site/src/b.h.html"), &["NEXT(count) <a href=", "step.html\">step</a>(count)"]);
}

#[test]
fn a_folder_may_have_the_name_of_a_page() {
    let tree = built(Tree::of(GOOD).with("a.cu.html/b.cu", GOOD).with("x.md", "X").with("x.html/y.md", "Y"));
    assert!(
        tree.read("site/src/a.cu.html/b.cu.html").contains("fill")
            && tree.read("site/src/a.cu-2.html").contains("fill")
    );
}

#[test]
fn the_command_under_a_figure_works_for_a_file_that_starts_with_a_dash() {
    let tree =
        built(Tree::new().with("-a.cu", format!("{GOOD}__global__ void fill(int* out) {{ out[threadIdx.x] = 0; }}")));
    for page in ["fill", "fill-2"] {
        let page = scraper::Html::parse_document(&tree.read(&format!("site/kernel/-a.cu/{page}.html")));
        let button = page.select(&scraper::Selector::parse("[data-copy]").unwrap()).next().unwrap();
        tree.ok(button.attr("data-copy").unwrap().strip_prefix("cudoc ").unwrap());
    }
}

#[test]
fn what_python_calls_is_an_entry_point_under_its_name_there() {
    let bindings = r#"
        void both(float* p) { forward(p); backward(p); }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("predict", &forward, "Runs it."); }
        TORCH_LIBRARY(net, m) { m.def("grad(Tensor p) -> ()"); }
        TORCH_LIBRARY_IMPL(net, CUDA, m) { m.impl("grad.out", TORCH_FN(backward)); }"#;
    let tree = built(Tree::of(&format!("{KERNELS}{bindings}")));
    assert_in_order(
        &tree.read("site/programs.html"),
        &[">torch.ops.net.grad<", ">back<", ">predict<", ">fore<", ">both<"],
    );
    assert!(tree.read("site/fn/a.cu/forward.html").contains("In Python: <code>predict"));
    assert!(tree.read("site/search-index.js").contains("predict"));
    assert_eq!(tree.function("backward")["python_names"][0], "torch.ops.net.grad");
}

#[test]
fn every_main_is_a_program_and_a_kernel_behind_a_handle_is_launched() {
    let driver = r#"int main() { CUfunction f; cuModuleGetFunction(&f, module, "fill"); cuLaunchKernel(f, 1, 1, 1, 8, 1, 1, 0, 0, 0, 0); }"#;
    let tree = built(Tree::of(GOOD).with("driver.cpp", driver).with("query.cpp", "int main() {}"));
    assert_in_order(
        &tree.read("site/programs.html"),
        &[">driver.cpp<", ">fill<", ">query.cpp<", "no kernel", "nothing in this tree launches</h2>\n<p>None."],
    );
    assert!(tree.read("site/kernel/a.cu/fill.html").contains("launches it through a handle"));
    assert_eq!(tree.json("json")["unlaunched_kernels"], serde_json::json!([]));
}

#[test]
fn qualified_names_are_links_in_code_and_in_macros() {
    let source = "namespace out { namespace in { int count; struct Box { static int side; }; } }\nint side;
        #define SIDE out::in::Box::side + other::side
        int get() { return out::in::count; }";
    let listing = built(Tree::of(GOOD).with("b.cu", source)).read("site/src/b.cu.html");
    assert_in_order(
        &listing,
        &["id=L3", "out.in.html\">in</a>::", "Box.html\">Box</a>::<a", " + other::side", "id=L4"],
    );
    assert_in_order(&listing, &["id=L4", "namespace/out.in.html\">in</a>::", "count.html"]);
}

#[test]
fn a_use_in_another_declaration_counts() {
    let tree = built(Tree::of(GOOD).with("b.cu", "/// Few.\nconst int FEW = 2;\nconst int* SIZES[] = {&FEW};"));
    assert_in_order(&tree.read("site/value/b.cu/FEW.html"), &["Used by", "b.cu:3"]);
}

#[test]
fn a_windows_program_is_a_program() {
    let tree = built(Tree::of(GOOD).with("window.cpp", "int WINAPI WinMain(HINSTANCE own, int show) { return 0; }"));
    assert!(tree.read("site/programs.html").contains(">window.cpp<"));
}

#[test]
fn a_kernel_that_the_driver_is_asked_for_is_not_called_unlaunched() {
    let driver = r#"void load(Job* job) { cuModuleGetFunction(&job->function, job->module, "fill"); }
        void work(Job* job) { cuLaunchKernel(job->function, 1, 1, 1, 8, 1, 1, 0, 0, 0, 0); }"#;
    let tree = built(Tree::of(GOOD).with("driver.cpp", driver));
    assert!(tree.read("site/kernel/a.cu/fill.html").contains("load</code></a> asks the driver for it by name"));
    assert_eq!(tree.json("json")["unlaunched_kernels"], serde_json::json!([]));
}
