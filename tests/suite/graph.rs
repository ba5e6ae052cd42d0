//! The preprocessor, names and launches.

use crate::driver::{GOOD, Tree, list};

/// Edges as `from>to`, with `!` for a launch and `?` where uncertain.
#[track_caller]
fn check(tree: Tree, expected: &str) {
    let model = tree.with("good.cu", GOOD).json("json");
    let short = |id: &serde_json::Value| id.as_str().unwrap().trim_start_matches("a.cu:").to_owned();
    let edge = |call: &serde_json::Value| {
        format!(
            "{}{}{}{}",
            short(&call["from"]),
            if call["kind"] == "launch" { "!" } else { ">" },
            short(&call["to"]),
            if call["certain"] == true { "" } else { "?" }
        )
    };
    assert_eq!(list(&model["calls"]).iter().map(edge).collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn every_form_of_launch_is_found() {
    for body in [
        "k<4><<<1, 2>>>(0);",
        "k<4> << <1, 2 >> > (0);",
        "void* args[] = {&n}; cudaLaunchKernel((void*)k<4>, 1, 2, args, 0, 0);",
        "cudaLaunchKernelEx(&config, k<4>, 0);",
        "hipLaunchKernelGGL(k<4>, 1, 2, 0, 0, n);",
        "auto pointer = k<4>; pointer<<<1, 2>>>(0);",
        "DISPATCH(type, [&] { k<4><<<1, 2>>>(0); });",
        "cudaFuncSetAttribute(k<4>, 0, 0); k<4><<<1, 2>>>(0);",
    ] {
        check(Tree::of(&format!("template <int N> __global__ void k(int n) {{}}\nvoid f(int n) {{ {body} }}")), "f!k");
    }
    let wrapped = "__global__ void k(int) {}\ntemplate <class K, class... A> void go(K kernel, int n, A... args) { kernel<<<n, 64>>>(args...); }\nvoid f(int m) { if (m > 2) go(k, m / 2, 7); }";
    check(Tree::of(wrapped), "f>go f!k");
    let launch = &Tree::of(wrapped).json("json")["calls"][1]["launch"];
    assert_eq!(
        (&launch["grid"], &launch["arguments"][0], &launch["conditions"][0]),
        (&"m / 2".into(), &"7".into(), &"m > 2".into())
    );
}

#[test]
fn names_resolve_as_in_a_compiler() {
    check(Tree::of("namespace a { void g() {} } void g() {} namespace b = a; void f() { b::g(); g(); }"), "f>a::g f>g");
    check(Tree::of("void g(int) {} void g(float*) {} void f(float* p) { g(p); }"), "f>g#2");
    check(Tree::of("void g(int) {} void g(float*) {} void f() { g(missing()); }"), "f>g? f>g#2?");
    check(Tree::of("struct S { void m() {} }; struct T : S {}; void f(T* t, Unseen u) { t->m(); u.m(); }"), "f>S::m");
    check(
        Tree::of("struct Op { void operator()() {} }; template <class F> void g(F h) { h(); } void f() { g(Op{}); }"),
        "g>Op::operator() f>g",
    );
    check(Tree::of("void h() {} template <void (*F)()> void g() { F(); } void f() { g<h>(); }"), "g>h f>g");
    check(Tree::of("template <class T> void g() {} template <> void g<int>() {} void f() { g<int>(); }"), "f>g#2");
    let program = |tree: Tree, name: &str| {
        tree.with(&format!("{name}/main.cu"), "void g(); int main() { g(); }")
            .with(&format!("{name}/g.cpp"), "void g() {}")
    };
    check(Tree::of("struct S { void m() {} }; void f(std::vector<S*>::iterator p) { (*p)->m(); }"), "f>S::m");
    let stand_in = Tree::of("void f() { cuInit(0); }");
    check(
        stand_in.with("own.c", "void cuInit(int flags) {}").with("far/own.c", "void cuInit(int flags) {}"),
        "f>own.c:cuInit",
    );
    check(program(program(Tree::new(), "x"), "y"), "x/main.cu:main>x/g.cpp:g y/main.cu:main>y/g.cpp:g");
}

#[test]
fn macros_and_untaken_branches_are_read() {
    let tree = Tree::of("#include \"gen.h\"\n#ifdef USE_GPU\nMAKE(f32, float)\n#endif\n").with(
        "inc/gen.h",
        "#ifdef USE_GPU\n#define MAKE(s, ...) __global__ void k_##s(__VA_ARGS__* p) { *p = 0; }\n#endif\n",
    );
    let kernel = tree.function("k_f32");
    assert_eq!(
        (&kernel["file"], &kernel["condition"], &kernel["mapping"]["status"]),
        (&"a.cu".into(), &"defined(USE_GPU)".into(), &"exact".into())
    );
    check(
        Tree::of(
            "void d() {} void h() {}\n__host__ __device__ void f() {\n#ifdef __CUDA_ARCH__\nd();\n#else\nh();\n#endif\n}",
        ),
        "f>d f>h",
    );
    let sized = || Tree::of("__global__ void k(float* a) { a[N] = 0; }");
    let database = r#"[{"directory": ".", "file": "a.cu", "command": "nvcc -D N=3 a.cu"}]"#;
    for (tree, flags) in [
        (sized(), "-D N=3"),
        (sized().with("cudoc.toml", "defines = ['N=3']"), ""),
        (sized().with("db.json", database), "--compile-commands db.json"),
    ] {
        assert_eq!(tree.json(&format!("trace k {flags} --format json"))["accesses"][0]["offset"], 12);
    }
}

#[test]
fn the_edge_of_the_program_is_reported() {
    let tree = Tree::of(
        "#define TWO 2\n__device__ float r(float x) { return sqrtf(x); }\n__device__ void lost() {}\n__global__ void k(float* a) { atomicAdd(a, r(TWO)); }",
    );
    let model = tree.json("json");
    assert_eq!(
        tree.function("k")["external"],
        serde_json::json!({ "intrinsics": ["atomicAdd"], "libdevice math": ["sqrtf"] })
    );
    assert_eq!(
        (&model["unlaunched_kernels"][0], &model["unreached_device_functions"][0], &model["items"][0]["used_by"][0]),
        (&"a.cu:k".into(), &"a.cu:lost".into(), &"a.cu:k".into())
    );
    let dot = tree.ok("graph --to r").out;
    assert!(dot.contains("\"a.cu:k\" -> \"a.cu:r\"") && !dot.contains("lost"));
}
