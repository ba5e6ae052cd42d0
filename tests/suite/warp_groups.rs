//! The formula of a `wgmma`'s product, and the figures of warps with roles.

use crate::driver::{Tree, list};
use crate::hopper::{BY_VALUE, HELPERS, ring};
use crate::views::check;

pub const PRODUCT: &str = "c[i][j] = Σ_{k < depth} a[i][k]*b[j][k] for i < rows, j < 8";
const STORE: &str = "c[(top + t / 32 * 16 + t % 32 / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];";
const WAIT_FOR_EMPTY: &str = "await(empty + n % 2, 1 - n / 2 % 2);";

/// The ring without its marks, and with some replacements, each of which has to find its text.
fn ring_with(changes: &[(&str, &str)]) -> String {
    changes.iter().fold(ring().replace(['«', '»'], ""), |source, (old, new)| {
        assert!(source.contains(old), "{old}");
        source.replace(old, new)
    })
}

fn explained(source: &str, flags: &str) -> String {
    Tree::of(source).ok(&format!("explain k {flags}")).out
}

/// The formulas of all stages, or why there are none.
pub fn formulas(source: &str) -> Result<Vec<String>, String> {
    let explained = Tree::of(source).json("explain k --format json");
    let all = list(&explained["stages"]).iter().filter_map(|stage| stage["formulas"].as_array()).flatten();
    let all: Vec<String> = all.map(|formula| formula.as_str().unwrap().to_owned()).collect();
    match explained["unchecked"].as_str() {
        Some(why) if all.is_empty() => Err(why.to_owned()),
        _ => Ok(all),
    }
}

#[test]
fn a_ring_of_products_has_the_formula_of_the_whole() {
    assert_eq!(formulas(&ring_with(&[])), Ok(vec![PRODUCT.into()]));
    let python = explained(&ring_with(&[]), "--format python");
    for line in ["assert depth % 64 == 0", "assert rows % 64 == 0", "b = b.reshape(8, depth)", "c[:] = a @ b.T"] {
        assert!(python.contains(line), "{python}");
    }
}

#[test]
fn a_formula_has_the_result_as_it_lies_and_the_launchers_names() {
    let by_columns = "c[top + t / 32 * 16 + t % 32 / 4 + i / 2 * 8 + (t % 4 * 2 + i % 2) * 64 * gridDim.x] = d[i];";
    let renamed = [(STORE, by_columns), ("half* a, half* b", "half* x, half* b"), ("describe(a,", "describe(x,")];
    let expected = "c[j][i] = Σ_{k < depth} x[i][k]*b[j][k] for j < 8, i < rows";
    assert_eq!(formulas(&ring_with(&renamed)), Ok(vec![expected.into()]));
}

#[test]
fn sums_are_followed_through_shared_memory() {
    let staged = "out[(t / 32 * 16 + t % 32 / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];
        __syncthreads();
        for (int at = threadIdx.x; at < 512; at += 160) c[top * 8 + at] = out[at];";
    let source =
        ring_with(&[(STORE, staged), ("__shared__ long full", "__shared__ float out[512]; __shared__ long full")]);
    assert_eq!(formulas(&source), Ok(vec![PRODUCT.into()]));
    assert!(formulas(&source.replace("= out[at]", "= out[at ^ 8]")).is_err());
}

#[test]
fn a_wrong_product_has_no_formula() {
    let (factors, terms, stores, places) = ("plain tiles", "each term", "stores something else", "fill a matrix");
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[("| 1ul << 62", "| 2ul << 62")], factors),
        (&[("64ul << 32", "32ul << 32")], factors),
        (&[("= CU_TENSOR_MAP_SWIZZLE_128B", "= CU_TENSOR_MAP_SWIZZLE_NONE")], factors),
        (&[("f32.f16.f16", "f32.bf16.bf16")], factors),
        (&[("%5, 1, 1, 1,", "%5, 1, -1, 1,")], factors),
        (&[("descriptor(left) + 2 * k", "descriptor(left) + 2 * (k ^ 1)")], terms),
        (&[("int k = 0; k < 4", "int k = 1; k < 4")], terms),
        (&[("%5, 1, 1, 1,", "%5, 0, 1, 1,")], terms),
        (&[("float d[4] = {}", "float d[4] = {1}")], terms),
        (&[("&b, n * 64,", "&b, 0,")], terms),
        (&[("multiply(d,", "if (n != 1) multiply(d,")], terms),
        // Only a long sum shows it.
        (&[("&a, n * 64,", "&a, n % 4 * 64,"), ("&b, n * 64,", "&b, n % 4 * 64,")], terms),
        (&[("n * 64, top,", "n * 64, 0,")], places),
        (&[("= d[i];", "= d[i ^ 1];")], places),
        (&[("int i = 0; i < 4", "int i = 1; i < 4")], places),
        (&[("= d[i];", "= 2 * d[i];")], stores),
        (&[("= d[i];", "= (int)d[i];")], stores),
        (&[("= d[i];", "+= d[i];")], stores),
        (&[(WAIT_FOR_EMPTY, "")], "wait for one another"),
        (&[("finish();\n", "\n")], "wait for one another"),
    ];
    let outcomes = cases.iter().map(|(changes, reason)| (changes, reason, formulas(&ring_with(changes))));
    let wrong = outcomes.filter(|(_, reason, outcome)| !outcome.as_ref().is_err_and(|why| why.contains(**reason)));
    assert_eq!(wrong.map(|case| format!("{case:?}")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_block_that_keeps_its_sums_for_the_next_tile_has_no_formula() {
    let with = |clear: &str| {
        format!(
            "{HELPERS} __global__ void k({BY_VALUE} a, {BY_VALUE} b, float* c, int rows, int depth) {{
                __shared__ alignas(1024) half left[64 * 64], right[8 * 64]; __shared__ long full;
                const int t = threadIdx.x; float d[4] = {{}}; int turn = 0;
                if (t == 0) start(&full, 1);
                __syncthreads();
                for (int top = blockIdx.x * 64; top < rows; top += gridDim.x * 64) {{
                    for (int n = 0; n < depth / 64; n++) {{
                        if (t == 0) expect(&full, 72 * 128), fetch(left, &a, n * 64, top, &full), fetch(right, &b, n * 64, 0, &full);
                        await(&full, turn++ % 2); multiply(d, left, right); finish(); __syncthreads();
                    }}
                    for (int i = 0; i < 4; i++) {{ {STORE} {clear} }}
                }}
            }}
            void run(half* a, half* b, float* c, int rows, int depth) {{
                k<<<20, 128>>>(describe(a, rows, depth, 64), describe(b, 8, depth, 8), c, rows, depth);
            }}"
        )
    };
    assert_eq!(formulas(&with("d[i] = 0;")), Ok(vec![PRODUCT.into()]));
    assert!(formulas(&with("")).is_err());
}

#[test]
fn a_size_has_to_be_whole_boxes_only_where_half_a_box_goes_wrong() {
    let needs = |turns: &str| {
        let page = explained(&ring_with(&[("n < depth / 64", turns)]), "");
        ["depth is a multiple of 64", "depth is a multiple of 8"].map(|words| page.contains(words))
    };
    assert_eq!(needs("n < depth / 64"), [true, false]);
    assert!(!needs("n * 64 < depth")[0]);
}

#[test]
fn tiles_that_a_flat_block_index_counts_are_no_axis() {
    let tree = Tree::of(
        "__global__ void k(float* c, int rows, int columns) {
            int across = blockIdx.x % (columns / 16), down = blockIdx.x / (columns / 16), t = threadIdx.x;
            float* tile = c + across * 16 * rows + down * 4;
            tile[t % 8 * 2 * rows + t / 8] = tile[(t % 8 * 2 + 1) * rows + t / 8] = 1;
        }
        void run(float* c, int rows, int columns) { k<<<(rows / 4) * (columns / 16), 32>>>(c, rows, columns); }",
    );
    let trace = tree.json("trace k --format json");
    let axes: Vec<_> = list(&trace["arrays"][0]["axes"]).iter().map(|axis| &axis["formula"]).collect();
    assert_eq!(axes, ["columns", "rows"]);
}

#[test]
fn each_role_has_a_lane() {
    let words = ["Warp 4", "thread 128", "Warps 0–3", "threads 0–127", " full empty ", "signals", "await(full + n % 2"];
    check(&ring_with(&[]), "--view stages", "stages", &words);
    let page = explained(&ring_with(&[]), "");
    assert_eq!([page.matches("by thread 128").count(), page.matches("by threads 0–127").count()], [1, 2]);
}

#[test]
fn an_arrow_between_lanes_names_only_what_one_reads_of_the_others() {
    let source = "__global__ void k(const float* x, float* y, int n) {
        __shared__ float passed[32], apart[64];
        int lane = threadIdx.x % 32;
        for (int i = 0; i < n; i++) {
            if (threadIdx.x < 32) {
                for (int j = 0; j < 2; j++) apart[lane] = x[(2 * i + j) * 32 + lane];
                passed[lane] = apart[lane];
                asm(\"bar.sync 1, 64;\"); asm(\"bar.sync 2, 64;\");
            } else {
                asm(\"bar.sync 1, 64;\");
                for (int j = 0; j < 2; j++) apart[32 + lane] = passed[lane ^ j];
                y[i * 32 + lane] = apart[32 + lane];
                asm(\"bar.sync 2, 64;\");
            }
        }
    }
    void run(float* x, float* y, int n) { k<<<1, 64>>>(x, y, n); }";
    let tree = Tree::of(source);
    tree.ok("diagram k --view stages -o k.svg");
    let svg = tree.read("k.svg");
    let has_label = |text: &str| svg.contains(&format!("aria-label=\"{text}\""));
    assert_eq!(["Warp 0", "Warp 1", "passed", "apart"].map(has_label), [true, true, true, false]);
}

#[test]
fn warps_have_roles_only_if_no_size_and_no_block_parts_them() {
    let has_roles = |test: &str| {
        let source = format!(
            "__global__ void k(float* x, float* y, int n, int cut) {{
                int t = threadIdx.x;
                if ({test}) for (int i = 0; i < n; i++) x[(blockIdx.x * 64 + t) * n + i] = 1;
                else for (int i = 0; i < n; i++) y[(blockIdx.x * 64 + t) * n + i] = 2;
            }}
            void run(float* x, float* y, int n) {{ k<<<2, 64>>>(x, y, n, 32); }}"
        );
        explained(&source, "").contains("- by thread")
    };
    assert_eq!(["t < 32", "t < cut", "t % 2", "t / 32 == blockIdx.x"].map(has_roles), [true, false, false, false]);
}

#[test]
fn the_timeline_shows_who_fills_and_who_empties_each_buffer() {
    let words = ["buffer 1", "fill 2", "use 2", "filled by thread 128", "await(empty + n % 2", "used by threads 0–127"];
    check(&ring_with(&[]), "--view timeline", "timeline", &words);
    // The producer may then fill a buffer that is still in use.
    let racing = Tree::of(&ring_with(&[(WAIT_FOR_EMPTY, "")]));
    assert!(racing.fails("diagram k --view timeline -o k.svg", 1).contains("no timeline view"));
}
