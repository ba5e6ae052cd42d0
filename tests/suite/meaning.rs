//! What C++ means: layouts, overloads, concepts and built-ins. tests/oracle/expressions.py compares many more with clang.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::driver::{Tree, in_project, list};

/// Each expression of a table writes to a stretch of `o` of this length.
const STRETCH: i64 = 1 << 20;

fn trace(tree: &Tree, kernel: &str) -> Value {
    tree.json(&format!("trace {kernel} --grid 1 --block 1 --format json"))
}

fn writes(trace: &Value) -> Vec<i64> {
    let written = list(&trace["accesses"]).iter().filter(|access| access["op"] == "write");
    written.filter_map(|access| access["offset"].as_i64()).collect()
}

/// Checks the values of expressions, all in one kernel.
#[track_caller]
fn check(before: &str, expected: &[(&str, i64)]) {
    let write = |(at, row): (usize, &(&str, i64))| format!("o[{at} * {STRETCH} + (int)({})] = 1;\n", row.0);
    let body: String = expected.iter().enumerate().map(write).collect();
    let trace = trace(&Tree::of(&format!("{before}\n__global__ void table(char* o) {{\n{body}}}")), "table");
    assert_eq!(trace["status"], "exact", "{}", trace["reasons"]);
    let values = writes(&trace).into_iter().zip(0..).map(|(offset, at)| offset - at * STRETCH);
    assert_eq!(expected.iter().map(|row| row.0).zip(values).collect::<Vec<_>>(), expected);
}

/// Checks that an expression has no value, and why.
#[track_caller]
fn check_gap(before: &str, expression: &str, reason: &str) {
    let trace = trace(&Tree::of(&format!("{before}\n__global__ void k(char* o) {{ o[{expression}] = 1; }}")), "k");
    assert!(writes(&trace).is_empty());
    assert!(trace["reasons"].to_string().contains(reason), "{}", trace["reasons"]);
}

#[test]
fn records_and_literals_are_as_nvcc_has_them() {
    // Each of these is a kernel in the input, and the value is the one offset that it writes.
    let expected = "pragma_pack=5 tail_packed=5 head_packed=5 tail_al=16 td_al=16 td_al2=16 bits=4 bits2=4 derived=8 \
        big=8 small_=1 flex=4 memal=32 memal2=32 memal3=32 fp8x4=4 hraw2=4 wch=4 fast32=8 i128=16 strsz=4 \
        same_ll=0 same_ch=0 same_const=0 same_fp8=0 popcll_sz=4 clzll=15 mul24=15 promo=300 hexlit=1 \
        hexlit2=0 declit=1 chr=1 lround_sz=8 lround_div=6 hadd_=5 ullsh=8 enum_un=1 umin_neg2=7";
    let source = std::fs::read_to_string(in_project("tests/inputs/layout/k.cu")).unwrap();
    let expression =
        |kernel: &str| source.lines().find_map(|line| line.strip_prefix(&format!("P({kernel}, "))?.strip_suffix(')'));
    let rows = expected.split_whitespace().map(|row| row.split_once('=').unwrap());
    check(
        &source,
        &rows.map(|(kernel, value)| (expression(kernel).unwrap(), value.parse().unwrap())).collect::<Vec<_>>(),
    );
    let tree = Tree::copy_of("tests/inputs/layout");
    assert_eq!((writes(&trace(&tree, "line")), writes(&trace(&tree, "sincospi_"))), (vec![75], vec![100]));
}

#[test]
fn built_ins_have_the_toolkits_types_and_values() {
    let read = |name: &str| std::fs::read_to_string(in_project("tests/inputs/builtins").join(name)).unwrap();
    let table = read("values.tsv");
    let rows = table.lines().filter_map(|line| line.split_once('\t'));
    check(
        &read("before.cuh"),
        &rows.map(|(value, expression)| (expression, value.parse().unwrap())).collect::<Vec<_>>(),
    );
    // nvcc leaves these to the GPU. The values follow from the documentation of each.
    check(
        "",
        &[
            ("__log2f(8)", 3),
            ("__powf(2, 3)", 8),
            ("__fdividef(8, 2)", 4),
            ("norm3df(2, 3, 6)", 7),
            ("llround(-2.5) + 9", 6),
            ("lrint(2.5)", 2),
            ("__float2uint_rn(-3.0f)", 0),
            ("__float2int_rn(1e20f) >> 28", 7),
            ("__byte_perm(0x03020100, 0x07060504, 0x0015)", 0x105),
            ("__funnelshift_l(0x80000000, 1, 1)", 3),
            ("__funnelshift_rc(5, 9, 40)", 9),
            ("__dp4a(0x01ff0203, 0x01010101, 4)", 9),
            ("__sad(3, -8, 1)", 12),
        ],
    );
    check_gap("", "(int)__powf(3, 2)", "not computed");
    check_gap("", "(int)__int2float_rd(16777219)", "not computed");
}

#[test]
fn overloads_tell_qualifiers_enums_and_constraints_apart() {
    let tree = Tree::copy_of("tests/inputs/overloads");
    for (kernel, offset) in [("fp8", 4), ("spec_ll", 3), ("en", 8), ("second_slot", 4)] {
        let trace = trace(&tree, kernel);
        assert_eq!((&trace["status"], writes(&trace)), (&"exact".into(), vec![offset]), "{kernel}");
    }
    assert!(list(&trace(&tree, "cst")["accesses"]).iter().all(|access| access["array"] == "out"));
}

#[test]
fn a_tie_is_a_gap() {
    let pair = "__device__ int pick(long) { return 1; } __device__ int pick(unsigned) { return 2; }";
    check_gap(pair, "pick(1)", "`pick` is ambiguous");
    check_gap(pair, "pick(UNDEFINED)", "`pick` is ambiguous");
    let versions = "template <class T, class = void> struct S { static constexpr int v = 1; };
        template <class T> struct S<T, std::enable_if_t<missing::is_wide<T>::value>> { static constexpr int v = 2; };";
    check_gap(versions, "S<int>::v", "is_wide");
}

#[test]
fn concepts_are_read_and_listed() {
    let tree = Tree::copy_of("tests/inputs/cxx20");
    let outcome = tree.ok("json");
    let model: Value = serde_json::from_str(&outcome.out).unwrap();
    let named = |among: &str, name: &str| list(&model[among]).iter().find(|item| item["name"] == name).unwrap().clone();
    assert_eq!(outcome.err, "");
    for kernel in ["zero_reals", "cap", "power"] {
        assert_eq!(named("functions", kernel)["mapping"]["status"], "exact", "{kernel}");
    }
    assert_eq!(
        (&named("items", "Ranked")["kind"], &named("functions", "operator()")["doc"]),
        (&"concept".into(), &"Compares once.".into())
    );
    let certain: Vec<_> =
        list(&model["calls"]).iter().filter(|call| call["certain"] == true).map(|call| &call["to"]).collect();
    for callee in ["cap", "power", "square", "twice"] {
        assert!(certain.contains(&&named("functions", callee)["id"]), "{callee}");
    }
}

#[test]
fn a_virtual_call_is_followed_where_it_has_one_target() {
    let shape = "struct Shape { __device__ virtual int sides() const = 0; };
        struct Square : Shape { int id = 9; __device__ int sides() const override { return id - 5; } };
        __device__ int count(const Shape& shape) { return shape.sides(); }";
    check(shape, &[("count(Square{})", 4), ("sizeof(Square)", 16)]);
    let other = "struct Triangle : Shape { __device__ int sides() const override { return 3; } };";
    check_gap(&format!("{shape} {other}"), "count(Square{})", "which override of `sides`");
}

const PARAMETERS: [&str; 20] = [
    "int",
    "long",
    "long long",
    "float",
    "bool",
    "int&",
    "const int&",
    "int&&",
    "float*",
    "const float*",
    "void*",
    "Mode",
    "Base&",
    "const Base&",
    "Leaf",
    "Wrap",
    "T",
    "T*",
    "const T&",
    "Box<T>",
];
const ARGUMENTS: [&str; 16] = [
    "i",
    "ci",
    "0",
    "1l",
    "'c'",
    "2.0",
    "p",
    "cp",
    "nullptr",
    "Fast",
    "leaf",
    "cleaf",
    "Leaf{}",
    "cleaf.b",
    "Box<int>{}",
    "i + 1ll",
];
const CALLS: usize = 60;

proptest! {
    #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn the_callee_in_a_trace_is_among_the_graphs_candidates(
        calls in prop::collection::vec((subsequence(&PARAMETERS[..], 3..8), select(&ARGUMENTS[..])), CALLS),
    ) {
        let mut source = String::from("enum Mode { Fast }; struct Base { int b; }; struct Leaf : Base {}; struct Wrap { Wrap(int) {} };
            template <class T> struct Box {};\n");
        // Each overload stands on a line of its own, and writes to the offset that is its line.
        for (at, (params, argument)) in calls.iter().enumerate() {
            source += &format!("namespace n{at} {{\n");
            for param in params {
                let (head, line) = (if param.contains('T') { "template <class T>" } else { "" }, source.lines().count() + 1);
                source += &format!("{head} __device__ void pick(char* o, {param}) {{ o[{line}] = 1; }}\n");
            }
            let locals = "int i = 0; const int ci = i; float* p = 0; const float* cp = p; Leaf leaf{}; const Leaf cleaf{};";
            source += &format!("__device__ void call(char* o) {{ {locals} pick(o, {argument}); }} }}\n");
        }
        let body: String = (0..CALLS).map(|at| format!("n{at}::call(o);")).collect();
        let tree = Tree::of(&format!("{source}__global__ void k(char* o) {{ {body} }}"));
        let model = tree.json("json");
        let lines: BTreeMap<_, _> = list(&model["functions"]).iter().map(|function| (function["id"].as_str(), function["line"].as_i64())).collect();
        let called = |call: &Value| lines[&call["to"].as_str()];
        let traced = writes(&trace(&tree, "k"));
        prop_assert!(traced.len() > CALLS / 3);
        let certain = list(&model["calls"]).iter().filter(|call| call["certain"] == true && called(call).is_some_and(|line| traced.contains(&line)));
        prop_assert!(certain.count() > traced.len() / 2);
        for line in traced {
            let edge = list(&model["calls"]).iter().find(|call| called(call) == Some(line));
            prop_assert!(edge.is_some(), "line {line} of\n{source}");
        }
    }
}

#[test]
fn a_declaration_may_name_itself_or_nothing() {
    let before = "__device__ int shared_bytes() { union { int whole; unsigned same; }; whole = 7; return same; }
        __device__ int own_type(char* from) { int* to = (decltype(to))from; return (char*)(to + 2) - from; }";
    check(before, &[("shared_bytes()", 7), ("own_type(o)", 8)]);
}

#[test]
fn data_compared_with_a_half_is_data() {
    let tree = Tree::of("__global__ void k(half* o) { if (o[0] > __float2half(0.3f)) o[1] = o[0]; }");
    assert_eq!(trace(&tree, "k")["status"], "data-dependent");
}

#[test]
fn an_alias_may_define_its_class() {
    let before = "template <int N> struct Row { using Cells = union { int whole; short parts[N]; }; Cells cells; };";
    check(before, &[("sizeof(Row<6>)", 12)]);
}
