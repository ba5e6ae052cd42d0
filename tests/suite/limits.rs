//! Input that is huge, endless or cut short.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::driver::{GOOD, Outcome, Tree, files_in, in_project, list};

/// The good file beside it is still documented, and a warning says this.
#[track_caller]
fn check(source: impl AsRef<[u8]>, warning: &str) {
    let tree = Tree::of(GOOD).with("bad.cu", source);
    let Outcome { code, err: said, .. } = tree.run_capped("build -o site --verbose");
    assert!(code == 0 && !said.contains("internal-error"), "{said}");
    assert!(said.contains(warning) && tree.path("site/kernel/a.cu/fill.svg").exists(), "{said}");
}

fn kernel(body: &str) -> String {
    format!("__global__ void k(int* p, int n) {{ p[0] = 0; {body} }}")
}

#[test]
fn reading_has_limits() {
    check(kernel(&format!("p[{}1{}] = 0;", "(".repeat(100_000), ")".repeat(100_000))), "nesting limit");
    check(kernel(&format!("p[0] = 1{};", "+n".repeat(500_000))), "nesting limit");
    check(kernel(&("{".repeat(50_000) + &"}".repeat(50_000))), "nesting limit");
    check(
        (0..60).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1)).collect::<String>() + "M0",
        "macro expansion limit",
    );
    check("#include \"bad.cu\"\n#include \"bad.cu\"\n", "include depth limit");
    check("/* ".repeat(70_000), "1 kernel");
    check((0..=255).cycle().take(9999).collect::<Vec<u8>>(), "not a text file");
}

#[test]
fn the_deepest_nesting_that_is_allowed_fits_the_stack() {
    let nested =
        |open: &str, inner: &str, close: &str, depth| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
    check(kernel(&format!("p[{}] = 0;", nested("(", "n", ")", 900))), "2 with figures");
    check(kernel(&format!("p[1{}] = 0;", "+n".repeat(3900))), "2 kernels");
    let arms: String = (0..3900).map(|arm| format!("if (n == {arm}) p[0] = {arm}; else ")).collect();
    let chained = Tree::of(&kernel(&format!("{arms} p[1{}] = 0;", "+n".repeat(3900))));
    assert!(!chained.ok("build").err.contains("nesting limit"));
}

#[test]
fn running_has_limits() {
    check(kernel("for (;;) n++;"), "evaluation step limit");
    check(
        format!("__device__ int f(int n) {{ return f(n + 1) + f(n); }}\n{}", kernel("p[f(0)] = 0;")),
        "call depth limit",
    );
    check(
        format!(
            "template <int N> __device__ int f() {{ return f<N + 1>() + f<N + 2>(); }}\n{}",
            kernel("p[f<0>()] = 0;")
        ),
        "limit",
    );
    check(kernel("float big[1 << 30]; big[n] = 0;"), "object size limit");
    check(kernel("int least = INT_MIN; p[least / -1] = 0;"), "overflows");
    assert!(Tree::of(&kernel("")).run_capped("trace k --grid 2147483647 --block 1024").out.contains("limit"));
}

/// What stands first, a meaning of `f` with `@` for its number, and a caller.
const MANY_MEANINGS: [(&str, &str, &str); 4] = [
    ("", "struct S@ {}; int f(S@ s) { return @; }", "int g(S7 s) { return f(s); }"),
    ("", "struct S@ {}; int f(S@ s) { return @; }", "template <class T> int g(T s) { return f(s); }"),
    ("template <int N> int f();", "template <> int f<@>() { return @; }", "int g() { return f<7>(); }"),
    (
        "struct B { virtual int f() = 0; };",
        "struct D@ : B { int f() { return @; } };",
        "int g(B* b) { return b->f(); }",
    ),
];

fn numbered(line: &str, count: usize) -> String {
    (0..count).map(|n| line.replace('@', &n.to_string()) + "\n").collect()
}

#[test]
fn a_name_with_too_many_meanings_gets_one_warning_and_no_edges() {
    for (opening, meaning, caller) in MANY_MEANINGS {
        let callers = numbered(&caller.replace(" g(", " g@("), 3);
        let outcome = Tree::of(&format!("{opening}\n{}{callers}", numbered(meaning, 513))).ok("json");
        assert_eq!(outcome.err.matches("`f` has over 512 meanings").count(), 1, "{caller}");
        assert!(
            list(&serde_json::from_str::<serde_json::Value>(&outcome.out).unwrap()["calls"]).is_empty(),
            "{caller}"
        );
    }
    let classes = numbered("template <> struct T<@> { static int f() { return @; } };", 513);
    let said =
        Tree::of(&format!("template <int N> struct T;\n{classes}int g() {{ return T<7>::f(); }}")).ok("json").err;
    assert!(said.contains("`T` has over 512 meanings"), "{said}");
}

#[test]
fn too_many_ambiguous_calls_of_one_name_get_one_warning_and_no_edges() {
    let meanings = numbered("struct S@ {}; int f(S@ s) { return @; }", 260);
    let callers = numbered("template <class T> int g@(T s) { return f(s); }", 260);
    let outcome = Tree::of(&format!("{meanings}{callers}int sure() {{ return f(S7()); }}")).ok("json");
    assert_eq!(outcome.err.matches("the ambiguous calls of `f` have over").count(), 1);
    assert_eq!(list(&serde_json::from_str::<serde_json::Value>(&outcome.out).unwrap()["calls"]).len(), 1);
}

#[test]
fn below_that_limit_every_call_of_a_function_is_resolved() {
    let meanings = numbered("struct S@ {}; int f(S@ s) { return @; }", 500);
    let model = Tree::of(&format!("{meanings}void g() {{\n{}}}", numbered("f(S@());", 8))).json("json");
    let certain: Vec<_> = list(&model["calls"]).iter().map(|call| &call["certain"]).collect();
    assert_eq!(certain, [true; 8]);
}

#[test]
fn a_kernels_page_does_not_hold_its_neighbours_on_the_line() {
    let tree = Tree::of(&numbered("__global__ void k@() { /* in k@. */ }", 40).replace('\n', " "));
    tree.ok("build -o site");
    let pages = files_in(&tree.path("site/kernel")).into_values().map(|bytes| String::from_utf8(bytes).unwrap());
    let copies: usize = pages.map(|page| page.matches("/* in k").count()).sum();
    assert!((40..80).contains(&copies), "{copies}");
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_truncation_still_builds(file in prop::sample::select(vec!["matrices", "networks", "main"]), share in 0.0..1.0) {
        let text = std::fs::read(in_project(&format!("examples/src/{file}.cu"))).unwrap();
        let tree = Tree::of(GOOD).with("cut.cu", &text[..(text.len() as f64 * share) as usize]);
        tree.ok("build -o site");
        prop_assert!(tree.path("site/kernel/a.cu/fill.html").exists());
    }

    #[test]
    fn layout_and_local_names_leave_a_trace_alone(name in "v_[a-z]{1,6}", gap in "( |\t|/\\* \\*/){1,3}") {
        let source = "__global__ void k ( float * a , int n ) { for ( int @ = threadIdx . x ; @ < n ; @ += 4 ) a [ ( @ ) * 2 ] = ( @ < 3 ) ? a [ @ ] : 0 ; }";
        let accesses = |source: String| Tree::of(&source).json("trace k --block 4 --arg n=9 --format json")["accesses"].take();
        prop_assert_eq!(accesses(source.replace('@', &name).replace(' ', &gap)), accesses(source.replace('@', "i")));
    }
}

#[test]
fn a_long_dispatch_does_not_repeat_all_its_conditions() {
    let launcher = |body: String| Tree::of(&format!("{GOOD}void run(float* out, int v) {{ {body} }}"));
    let chain =
        launcher((0..40).map(|arm| format!("if (v == {arm}) fill<<<1, 1>>>(out); else ")).collect::<String>() + ";");
    let model = chain.json("json");
    let conditions = |arm: usize| &model["calls"][arm]["launch"]["conditions"];
    assert_eq!(*conditions(1), serde_json::json!(["!(v == 0)", "v == 1"]));
    assert_eq!(*conditions(39), serde_json::json!(["no earlier test holds", "v == 39"]));
    let exits = launcher((0..100).map(|exit| format!("if (v == {exit}) return; fill<<<1, 1>>>(out);")).collect());
    let text = exits.ok("pipeline run").out;
    assert!(
        text.contains("v != 31") && !text.contains("v != 32") && text.contains("no other exit was taken"),
        "{text}"
    );
}
