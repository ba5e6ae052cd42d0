//! Whatever is included is read, where it is included, and for each meaning that it is given.

use crate::driver::{GOOD, Tree, list};

fn marking(name: &str, index: &str) -> String {
    format!("__global__ void {name}(char* o) {{ o[{index}] = 1; }}\n")
}

fn launches(tree: &Tree) -> Vec<String> {
    let call =
        |call: &serde_json::Value| format!("{}>{} {}", call["from"], call["to"], call["certain"]).replace('"', "");
    list(&tree.json("json")["calls"]).iter().map(call).collect()
}

#[test]
fn any_ending_is_read() {
    let tree = Tree::of("#define BODY \"second.part\"\n#include \"first.kern\"\n#include BODY\n")
        .with("first.kern", format!("#include <deep/third>\n{}", marking("first", "1")))
        .with("second.part", marking("second", "2"))
        .with("include/deep/third", marking("third", "3"))
        .with("unused.kern", marking("unused", "4"));
    assert_eq!(tree.kernels(), ["first", "third", "second"]);
    let report = tree.git("init").git("add --all").git("commit -m base").json("diff --base HEAD --format json");
    assert!(list(&report["kernels"]).is_empty(), "{report}");
}

#[test]
fn a_list_is_pasted_into_its_item() {
    let source = format!("enum Op {{\n#define OP(x) x,\n#include \"ops.def\"\n}};\n{}", marking("k", "Div"));
    let tree = Tree::of(&source)
        .with("ops.def", "OP(Add)\n#include \"more.def\"\nOP(Div)")
        .with("more.def", "OP(Sub) OP(Mul)");
    assert_eq!((tree.first_offset("k"), tree.warnings("file-not-parsed")), (Some(3), Vec::new()));
}

#[test]
fn a_header_stands_in_each_namespace_that_includes_it() {
    let inside =
        |name: &str, slot: u32| format!("namespace {name} {{\nconstexpr int SLOT = {slot};\n#include \"k.inl\"\n}}\n");
    let tree = Tree::of(&(inside("near", 2) + &inside("far::away", 5))).with("k.inl", marking("k", "SLOT"));
    assert_eq!(tree.kernels(), ["near::k", "far::away::k"]);
    assert_eq!([tree.first_offset("near::k"), tree.first_offset("away::k")], [Some(2), Some(5)]);
}

#[test]
fn a_header_is_read_for_each_value_of_its_macros() {
    let header = "#if WIDE\n#define TYPE double\n#else\n#define TYPE short\n#endif\n__global__ void NAME(TYPE* o) { o[1] = 1; }\n#undef TYPE\n#undef NAME\n#undef WIDE";
    let with = |name: &str, wide: u32| format!("#define NAME {name}\n#define WIDE {wide}\n#include \"k.inl\"\n");
    let tree = Tree::of(&(with("narrow", 0) + &with("wide", 1)))
        .with("b.cu", with("other", 1))
        .with("c.cu", with("wide", 1))
        .with("k.inl", header);
    assert_eq!(tree.kernels(), ["narrow", "wide", "other"]);
    assert_eq!(["narrow", "wide", "other"].map(|name| tree.first_offset(name)), [Some(2), Some(8), Some(8)]);
}

#[test]
fn each_program_launches_its_own_meaning() {
    let program = |tile: u32| format!("#define TILE {tile}\n#include \"k.cuh\"\nint main() {{ k<<<1, 1>>>(0); }}");
    let tree = Tree::of(&program(4))
        .with("b.cu", program(6))
        .with("c.cu", program(4))
        .with("k.cuh", format!("#pragma once\n{}", marking("k", "TILE")));
    assert_eq!(launches(&tree), ["a.cu:main>k.cuh:k true", "b.cu:main>k.cuh:k#2 true", "c.cu:main>k.cuh:k true"]);
    assert_eq!([tree.first_offset("k"), tree.first_offset("k.cuh:k#2")], [Some(4), Some(6)]);
}

#[test]
fn a_template_stands_in_for_what_the_build_makes_of_it() {
    let tree = Tree::of(&format!("#include \"config.h\"\n{}{}", marking("fixed", "PAD"), marking("open", "TILE")))
        .with("config.h.in", "#define PAD 3\n#define TILE @TILE@\n#cmakedefine FAST")
        .with("made.cu.in", marking("made_@SUFFIX@", "${AT}"));
    assert_eq!(tree.kernels(), ["fixed", "open", "made_@SUFFIX@"]);
    assert_eq!([tree.first_offset("fixed"), tree.first_offset("open")], [Some(3), None]);
    assert_eq!(tree.warnings("file-not-parsed"), [""; 0]);
    let built = tree.with("config.h", "#define PAD 3\n#define TILE 8").with(".gitignore", "config.h");
    assert_eq!(built.first_offset("open"), Some(8));
}

#[test]
fn the_pragma_operator_saves_and_restores_macros() {
    let source = r#"#define AT 1
        #define RESTORE _Pragma("pop_macro(\"AT\")")
        _Pragma("push_macro(\"AT\")")
        #undef AT
        #define AT 2
        __global__ void inside(char* o) { o[AT] = 1; }
        RESTORE
        __global__ void after(char* o) { o[AT] = 1; }"#;
    let tree = Tree::of(source);
    assert_eq!([tree.first_offset("inside"), tree.first_offset("after")], [Some(2), Some(1)]);
}

#[test]
fn a_kernel_is_found_behind_a_missing_macro() {
    let tree = Tree::of(
        "CUTLASS_GLOBAL void known(char* o) { o[1] = 1; }
        EXPORTED __launch_bounds__(32) void bounded(char* o) { o[2] = 1; }
        LIB_KERNEL void named(char* o) { o[threadIdx.x] = 1; }
        ENTRY void launched(char* o) { o[4] = 1; }
        KERNEL_API void run(char* o) { launched<<<1, 1>>>(o); }",
    );
    assert_eq!(tree.kernels(), ["known", "bounded", "named", "launched"]);
    assert_eq!(tree.first_offset("launched"), Some(4));
}

#[test]
fn a_kernel_that_is_not_found_is_named() {
    let tree = Tree::of(GOOD)
        .with("broken.cu", "\n__global__ void (((char* o))) ] { }")
        .with("calls.cu", "void run() {\n    absent<4><<<1, 1>>>();\n}")
        .with("gen.cu.jinja", marking("{{ name }}", "1"))
        .with("jit.cpp", format!("const char* code = R\"(\n{})\";", marking("jit", "1")))
        .with("fine.cu", "__global__ void declared(int*);\n#if 0\n__global__ void off() {}\n#endif\ntemplate <class K> void go(K k) { k<<<1, 1>>>(); }");
    assert_eq!(tree.warnings("kernel-not-found"), ["broken.cu:2", "calls.cu:2", "gen.cu.jinja:1", "jit.cpp:2"]);
    assert_eq!(Tree::of("int x;").ok("check").out, "0 kernels: 0 documented, 0 mapped\n");
}

#[test]
fn odd_but_right_code_is_read() {
    let shadowed = "namespace io { struct File { int size() { return 1; } }; }\nint load(int io) { io::File file; return file.size(); }";
    assert_eq!(launches(&Tree::of(shadowed)), ["a.cu:load>a.cu:io::File::size true"]);
    let broken_off = Tree::of(&format!("__global__ void typed(char* o) {{\n    o[min(1,\n\n{}", marking("next", "7")));
    assert_eq!(broken_off.first_offset("next"), Some(7));
    let sizes = [
        ("sizeof(cuda::std::span<float, 3>)", 8),
        ("sizeof(cuda::std::span<float>)", 16),
        ("alignof(std::complex<double>)", 8),
        ("alignof(cuda::std::complex<double>)", 16),
        ("alignof(thrust::complex<float>)", 8),
        ("cooperative_groups::tiled_partition(cooperative_groups::this_thread_block(), 8).size()", 1),
    ];
    for (expression, value) in sizes {
        assert_eq!(Tree::of(&marking("k", expression)).first_offset("k"), Some(value), "{expression}");
    }
}
