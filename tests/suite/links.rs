//! Where the names in the source lead, and what counts as a use.

use crate::driver::{GOOD, Tree};
use crate::way_in::built;

/// The words of the links on a line of a file that lead to an address with this ending.
fn links(tree: &Tree, file: &str, line: u32, ending: &str) -> Vec<String> {
    tree.texts(&format!("src/{file}.html"), &format!("#L{line} a[href$='{ending}']"))
}

#[test]
fn prototypes_and_functions_as_template_arguments_are_links() {
    let source = "struct Box { int side; };
        void start(Box box);
        using Fold = float (*)(float);
        __device__ float add(float x) { return x; }
        template <Fold fold> __device__ float reduce(float x) { return fold(x); }
        __global__ void k(float* p) { *p = reduce<add>(*p); }
        void start(Box box) {}
        struct Base {};
        struct Derived : Base {};";
    let tree = built(Tree::of(source));
    assert_eq!(links(&tree, "a.cu", 2, "fn/a.cu/start.html"), ["start"]);
    assert_eq!(links(&tree, "a.cu", 2, "Box.html"), ["Box"]);
    assert_eq!(links(&tree, "a.cu", 6, "add.html"), ["add"]);
    assert_eq!(links(&tree, "a.cu", 9, "Base.html"), ["Base"]);
    assert_eq!(tree.texts("type/a.cu/Fold.html", ".links a"), ["reduce"]);
}

#[test]
fn a_call_within_a_branch_that_is_not_compiled_is_certain_and_a_link() {
    let tree = Tree::of(GOOD)
        .with("train.cu", "#ifndef TESTING\nvoid usage() {}\nint main() { usage(); }\n#endif")
        .with("test.cu", "#define TESTING\n#include \"train.cu\"\nint main() {}");
    assert_eq!(tree.json("json")["calls"][0]["certain"], true);
    assert_eq!(links(&built(tree), "train.cu", 3, "usage.html"), ["usage"]);
}

#[test]
fn a_field_leads_to_its_line() {
    let filler: String = (0..400).map(|number| format!("int f{number};\n")).collect();
    let source =
        format!("struct Box {{\nint side;\n{filler}int last;\n}};\nint get(Box box) {{ return box.side + box.last; }}");
    let tree = built(Tree::of(GOOD).with("b.cu", source));
    assert_eq!(links(&tree, "b.cu", 405, "type/b.cu/Box.html#L2"), ["side"]);
    assert_eq!(tree.texts("type/b.cu/Box.html", "#L2"), ["int side;"]);
    assert_eq!(links(&tree, "b.cu", 405, "b.cu.html#L403"), ["last"]);
}

#[test]
fn a_macro_leads_to_the_definition_in_force() {
    let header =
        "#ifdef __APPLE__\n/// Apple's.\n#define WIDTH 1\n#if WIDTH\n#endif\n#else\n/// Ours.\n#define WIDTH 2\n#endif";
    let source = "#include \"b.h\"\n#define TWICE (2 * WIDTH)\n/// See [`WIDTH`].\nint get() { return WIDTH; }";
    let tree = built(Tree::of(GOOD).with("b.h", header).with("b.cu", source));
    assert_eq!(tree.texts("macro/b.h/WIDTH-2.html", ".prose"), ["Ours."]);
    assert_eq!(links(&tree, "b.cu", 2, "WIDTH-2.html"), ["WIDTH"]);
    assert_eq!(links(&tree, "b.h", 4, "WIDTH.html"), ["WIDTH"]);
    assert_eq!(tree.texts("fn/b.cu/get.html", ".prose a[href$='WIDTH-2.html']"), ["WIDTH"]);
}

#[test]
fn a_definition_that_another_overrides_is_not_called_unused() {
    let source = "#include \"b.h\"\n#ifndef LOOP\n/// A spare.\n#define LOOP 2\n#endif\nint get() { return LOOP; }";
    let tree = built(Tree::of(GOOD).with("b.h", "#define LOOP 1").with("b.cu", source));
    let said = tree.texts("macro/b.cu/LOOP.html", "h2 + p");
    assert_eq!(said, ["Where its name is used, another definition is in force: b.h:1."]);
}

#[test]
fn a_folder_tells_namesakes_apart_and_lists_the_kernels_below_it() {
    let tree = built(Tree::new().with("top/a.cu", GOOD).with("top/b.cu", GOOD).with("top/inner/c.cu", GOOD));
    assert_eq!(
        tree.texts("folder/top.html", "dt:has(.kernel) + dd"),
        ["top/a.cu:2 Fills.", "top/b.cu:2 Fills.", "top/inner/c.cu:2"]
    );
}

#[test]
fn a_link_to_an_anchor_that_a_guide_lacks_leads_to_the_guide() {
    let tree =
        Tree::of(GOOD).with("README.md", "## OpenGL").with("more.md", "[dead](README.md#gl) [live](README.md#opengl)");
    let tree = built(tree);
    assert_eq!(tree.texts("guide/more.html", ".prose a[href='README.html']"), ["dead"]);
    assert_eq!(tree.texts("guide/more.html", ".prose a[href='README.html#opengl']"), ["live"]);
}

#[test]
fn a_files_own_definition_comes_before_cudocs_stand_in_for_a_library() {
    let source =
        "#ifndef CUDA_KERNEL_LOOP\n#define CUDA_KERNEL_LOOP(i, n) for (int i = threadIdx.x; i < n; i += 32)\n#endif
        __global__ void k(float* p, int n) { CUDA_KERNEL_LOOP(i, n) p[i] = 0; }";
    let tree = built(Tree::of(source));
    assert_eq!(tree.texts("macro/a.cu/CUDA_KERNEL_LOOP.html", ".links a"), ["k"]);
    assert_eq!(links(&tree, "a.cu", 4, "CUDA_KERNEL_LOOP.html"), ["CUDA_KERNEL_LOOP"]);
}
