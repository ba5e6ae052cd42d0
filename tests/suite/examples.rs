//! Example launches are legal, and arrays get their true axes.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::driver::{Tree, list};

/// The real launch and the one that is drawn.
pub fn launches(source: &str) -> [Value; 2] {
    let tree = Tree::of(source);
    ["", "--as-drawn"].map(|flag| tree.json(&format!("trace k {flag} --format json")))
}

pub fn argument<'t>(trace: &'t Value, name: &str) -> &'t Value {
    list(&trace["arguments"]).iter().find(|argument| argument["name"] == name).unwrap()
}

pub fn value(trace: &Value, name: &str) -> i64 {
    argument(trace, name)["value"].as_str().unwrap().parse().unwrap()
}

pub fn shape(trace: &Value, name: &str) -> Vec<i64> {
    let array = list(&trace["arrays"]).iter().find(|array| array["name"] == name).unwrap();
    list(&array["shape"]).iter().map(|extent| extent.as_i64().unwrap()).collect()
}

/// Every access is within its array's axes, and each element of `out` is written by exactly one thread.
#[track_caller]
fn assert_legal(trace: &Value, source: &str) {
    assert!(trace["status"] == "exact" && list(&trace["findings"]).is_empty(), "{source}");
    let mut written = BTreeSet::new();
    for access in list(&trace["accesses"]) {
        let (name, index) = (access["array"].as_str().unwrap(), access["offset"].as_i64().unwrap() / 4);
        assert!((0..shape(trace, name).iter().product()).contains(&index), "{name}[{index}] in {source}");
        assert!(name != "out" || written.insert(index), "out[{index}] twice in {source}");
    }
    assert_eq!(written.len() as i64, shape(trace, "out").iter().product::<i64>(), "{source}");
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(13), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn products_fit_their_tiles(x in 1..5_u32, y in 1..4_u32, step in 1..5_u32, is_guarded: bool, is_column_major: bool) {
        let (x, y, step) = (4 * x, 2 * y, 2 * step);
        let guard = if is_guarded { "if (row >= m || column >= n) return;" } else { "" };
        let b = if is_column_major { "b[column * depth + at + j]" } else { "b[(at + j) * n + column]" };
        let source = format!(
            "__global__ void k(const float* a, const float* b, float* out, int m, int n, int depth) {{
                int row = blockIdx.y * {y} + threadIdx.y, column = blockIdx.x * {x} + threadIdx.x; {guard}
                float sum = 0;
                for (int at = 0; at < depth; at += {step}) for (int j = 0; j < {step}; j++) sum += a[row * depth + at + j] * {b};
                out[row * n + column] = sum;
            }}
            void run(float* p, int m, int n, int d) {{ k<<<dim3((n + {x} - 1) / {x}, (m + {y} - 1) / {y}), dim3({x}, {y})>>>(p, p, p, m, n, d); }}"
        );
        for trace in launches(&source) {
            assert_legal(&trace, &source);
            let [m, n, depth] = [shape(&trace, "out")[0], value(&trace, "n"), value(&trace, "depth")];
            prop_assert_eq!(shape(&trace, "a"), [m, depth]);
            prop_assert_eq!(shape(&trace, "b"), if is_column_major { [n, depth] } else { [depth, n] });
            let needs = json!(format!("depth % {step} == 0"));
            prop_assert!(depth > step.into() && list(&trace["preconditions"]).contains(&needs), "{}", trace["preconditions"]);
        }
    }

    #[test]
    fn windows_fit_their_images(block in 1..9_u32, pad in 0..2_u32, is_strided: bool, is_looped: bool) {
        let (block, stride) = (32 * block, if is_strided { "stride" } else { "1" });
        let each = if is_looped { "for (; i < total; i += blockDim.x * gridDim.x)" } else { "if (i < total)" };
        let source = format!(
            "__global__ void k(const float* in, float* out, int total, int h, int w, int oh, int ow, int size, int stride) {{
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                {each} {{
                    int ox = i % ow, oy = i / ow % oh, c = i / ow / oh;
                    float sum = 0;
                    for (int dy = 0; dy < size; dy++) for (int dx = 0; dx < size; dx++) {{
                        int y = oy * {stride} + dy - {pad}, x = ox * {stride} + dx - {pad};
                        if ({pad} == 0 || y >= 0 && y < h && x >= 0 && x < w) sum += in[(c * h + y) * w + x];
                    }}
                    out[i] = sum;
                }}
            }}
            void run(float* p, int channels, int h, int w, int size, int stride) {{
                int oh = (h + 2 * {pad} - size) / {stride} + 1, ow = (w + 2 * {pad} - size) / {stride} + 1, total = channels * oh * ow;
                k<<<(total + {block} - 1) / {block}, {block}>>>(p, p, total, h, w, oh, ow, size, stride);
            }}"
        );
        for trace in launches(&source) {
            assert_legal(&trace, &source);
            let [h, w, oh, ow, size] = ["h", "w", "oh", "ow", "size"].map(|name| value(&trace, name));
            prop_assert!(shape(&trace, "in").ends_with(&[h, w]) && shape(&trace, "out").ends_with(&[oh, ow]), "{source}");
            prop_assert!(size > 1 && size <= h.min(w), "{source}");
        }
    }
}

#[test]
fn a_constant_is_known_by_where_it_is_written() {
    let both = "__global__ void k(float* out, int n) { if (threadIdx.x < n) out[n - 1 - threadIdx.x] = 0; }
        void run(float* p) { const int size = 64; k<<<1, size>>>(p, size); }";
    for trace in launches(both) {
        assert_legal(&trace, both);
        assert_eq!(trace["block"][0], value(&trace, "n"));
    }
    let bins = "__global__ void k(float* out, int top, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = i & top; }
        void run(float* p, int n) { k<<<(n + 255) / 256, 256>>>(p, 255, n); }";
    for trace in launches(bins) {
        assert_eq!(value(&trace, "top") == 255, argument(&trace, "top")["source"] == "source");
        assert_eq!(trace["grid_source"], "assumed");
    }
}

#[test]
fn fields_macros_and_accessors_give_axes() {
    let guarded = |params: &str, body: &str| {
        format!(
            "#define NJ 24\n__global__ void k({params}, int n) {{ int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) {{ {body} }} }}"
        )
    };
    for trace in launches(&guarded("float* a", "a[i] = a[i + n] + a[i + 4 * n];")) {
        assert_eq!(shape(&trace, "a"), [5, value(&trace, "n")]);
    }
    for trace in launches(&guarded("float* b", "for (int j = 0; j < NJ; j++) b[i * NJ + j] = 0;")) {
        assert_eq!(shape(&trace, "b"), [value(&trace, "n"), 24]);
        assert_eq!(trace["arrays"][0]["axes"][1]["formula"], "NJ");
    }
    let accessor = "torch::PackedTensorAccessor64<float, 3, torch::RestrictPtrTraits> t";
    for trace in launches(&guarded(
        accessor,
        "for (int r = 0; r < t.size(1); r++) for (int c = 0; c < t.size(2); c++) t[i][r][c] = 0;",
    )) {
        assert_eq!(shape(&trace, "t"), [value(&trace, "n"), value(&trace, "t.sizes[1]"), value(&trace, "t.sizes[2]")]);
    }
}

#[test]
fn a_dispatch_by_size_is_followed_at_a_usual_one() {
    let cases: String = [8, 32, 128, 1024].map(|size| format!("case {size}: k<{size}><<<2, n>>>(p); break;")).concat();
    let [real, _] = launches(&format!(
        "template <int N> __global__ void k(float* out) {{ out[blockIdx.x * N + threadIdx.x] = 0; }}
        void run(float* p, int n) {{ switch (n) {{ {cases} }} }}"
    ));
    assert_eq!((&real["block"][0], &real["block_source"]), (&json!(128), &json!("source")));
}

#[test]
fn an_index_of_vectors_keeps_its_rows() {
    let source = "__global__ void k(float* out, int h, int w) {
            int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
            if (4 * x < w) ((float4*)out)[(y * w + 4 * x) / 4] = {};
        }
        void run(float* p, int h, int w) { k<<<dim3((w / 4 + 31) / 32, h), 32>>>(p, h, w); }";
    for trace in launches(source) {
        assert_eq!(shape(&trace, "out"), [value(&trace, "h"), value(&trace, "w")]);
    }
}

#[test]
fn a_size_from_the_command_line_keeps_its_tie_to_the_grid() {
    let [real, _] = launches(
        r#"__global__ void k(float* out, int rows) { out[blockIdx.x * 4 + threadIdx.x] = 0; }
        void run(float* p, int m) { int rows = m; k<<<(rows + 3) / 4, 4>>>(p, rows); }
        int main(int argc, char** argv) { int m = 5120; if (argc >= 2) sscanf(argv[1], "%d", &m); run(0, m); }"#,
    );
    assert_eq!(real["grid"][0], (value(&real, "rows") + 3) / 4);
    assert_eq!(real["arrays"][0]["axes"][0]["formula"], "?", "no guard keeps the threads within `rows`");
}

#[test]
fn rows_are_long_enough_to_count_sectors() {
    let [real, _] = launches(
        "__global__ void k(const float* a, float* out, int m, int depth) {
            int row = blockIdx.x * blockDim.x + threadIdx.x;
            if (row < m) for (int j = 0; j < depth; j++) out[row] += a[row * depth + j];
        }
        void run(float* p, int m, int d) { k<<<(m + 31) / 32, 32>>>(p, p, m, d); }",
    );
    assert_eq!(list(&real["sites"]).iter().find(|site| site["array"] == "a").unwrap()["sectors"], 32);
}

#[test]
fn a_page_has_one_example_and_says_what_the_kernel_needs() {
    let tree = Tree::of(
        "__global__ void k(const float* a, float* out, int w) {
            extern __shared__ float s[];
            int t = threadIdx.x; s[t] = 0;
            for (int at = 0; at < w; at += blockDim.x) s[t] += a[blockIdx.x * w + at + t];
            for (int gap = blockDim.x / 2; gap; gap /= 2) { __syncthreads(); if (t < gap) s[t] += s[t + gap]; }
            if (t == 0) out[blockIdx.x] = s[0];
        }
        void run(float* p, int h, int w) { k<<<h, 256, 1024>>>(p, p, w); }",
    );
    tree.ok("build -o site");
    let page = tree.read("site/kernel/a.cu/k.html");
    let barriers = &tree.json("trace k --as-drawn --format json")["barriers_passed"];
    assert!(barriers.as_i64() < Some(8) && page.contains(&format!("passes {barriers} barriers")), "{page}");
    assert!(page.contains("w is a multiple of blockDim.x") && page.contains("real block size of 256"), "{page}");
}
#[test]
fn a_grid_from_a_helper_covers_the_data() {
    let source = "__global__ void k(float* out, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = 0; }
        void split(int n, int& blocks, int& threads) { threads = 96; blocks = (n + threads - 1) / threads; }
        void run(float* p) { int n = 1200, blocks = 0, threads = 0; split(n, blocks, threads); k<<<blocks, threads>>>(p, n); }";
    let [real, drawn] = launches(source);
    assert_eq!(real["block"][0], 96);
    [real, drawn].iter().for_each(|trace| assert_legal(trace, source));
}

/// What an array's extents are called, outermost first.
fn lengths<'t>(trace: &'t Value, name: &str) -> Vec<&'t str> {
    let array = list(&trace["arrays"]).iter().find(|array| array["name"] == name).unwrap();
    list(&array["axes"]).iter().map(|axis| axis["formula"].as_str().unwrap()).collect()
}

#[test]
fn separate_strides_make_a_contiguous_tensor() {
    let inside_out = "long sa, long sb, long sc, long ta, long tb";
    for (strides, passed) in [
        (inside_out, "t.step[0], t.step[1], t.step[2], u.step[1] / width(u), u.step[2] / width(u)"),
        (
            "long sc, long sb, long sa, long tb, long ta",
            "t.step[2], t.step[1], t.step[0], u.step[2] / 4, u.step[1] / 4",
        ),
    ] {
        let source = format!(
            "struct Tensor {{ long count[3], step[3]; float* data; }};
            int width(const Tensor&);
            __global__ void k(const float* in, float* out, int columns, {strides}) {{
                for (int x = threadIdx.x; x < columns; x += blockDim.x)
                    out[blockIdx.y * tb + blockIdx.x * ta + x] =
                        *(const float*)((const char*)in + x * sa + blockIdx.x * sb + blockIdx.y * sc);
            }}
            void run(const Tensor& t, const Tensor& u) {{
                const long rows = t.count[1], planes = t.count[2];
                k<<<dim3(rows, planes), 64>>>(t.data, u.data, t.count[0], {passed});
            }}"
        );
        for trace in launches(&source) {
            assert_legal(&trace, &source);
            assert_eq!([lengths(&trace, "in"), lengths(&trace, "out")], [["planes", "rows", "columns"]; 2], "{source}");
            assert_eq!([value(&trace, "sa"), value(&trace, "sb")], [4, 4 * value(&trace, "columns")]);
        }
    }
}

#[test]
fn a_multiplication_and_a_shift_divide() {
    let made = "By prepare(unsigned d) {
            unsigned bits = 0;
            while ((1u << bits) < d) bits++;
            return By{unsigned((1ull << 32) * ((1ull << bits) - d) / d + 1), bits, d};
        }
        void run(float* p, int rows, int w) { k<<<(rows * w + 63) / 64, 64>>>(p, p, rows * w, prepare(w)); }";
    let added = "(__umulhi(n, by.times) + n) >> by.bits";
    for (quotient, launcher) in [(added, made), (added, "")] {
        let source = format!(
            "struct By {{ unsigned times, bits, d; }};
            __device__ unsigned over(unsigned n, By by) {{ unsigned result = {quotient}; return result; }}
            __global__ void k(const float* scale, float* out, int total, By width) {{
                unsigned i = blockIdx.x * blockDim.x + threadIdx.x, row = over(i, width);
                if (i < total) out[i] = scale[row];
            }} {launcher}"
        );
        for trace in launches(&source) {
            assert_legal(&trace, &source);
            let width = value(&trace, "width.d");
            assert_eq!(lengths(&trace, "out")[1], "width.d", "{source}");
            assert_eq!(shape(&trace, "scale"), [value(&trace, "total") / width]);
            assert!(list(&trace["sites"]).iter().any(|site| site["subscripts"][0] == "row"), "{}", trace["sites"]);
        }
    }
}

#[test]
fn a_window_is_the_usual_one() {
    let clipped = "int first = x * step - margin, last = min(first + size, length);
        for (int at = max(first, 0); at < last; at++) sum += in[row * length + at];";
    let guarded = "for (int j = 0; j < size; j++) {
        int at = x * step + j * spread - margin;
        if (at >= 0 && at < length) sum += in[row * length + at]; }";
    for body in [clipped, guarded] {
        let source = format!(
            "__global__ void k(const float* in, float* out, int total, int length, int outputs, int size, int step, int margin, int spread) {{
                int i = blockIdx.x * blockDim.x + threadIdx.x, x = i % outputs, row = i / outputs;
                if (i >= total) return;
                float sum = 0; {body} out[i] = sum;
            }}"
        );
        for trace in launches(&source) {
            assert_legal(&trace, &source);
            assert_eq!(["size", "step", "margin", "spread"].map(|name| value(&trace, name)), [3, 2, 1, 1], "{source}");
        }
    }
}

#[test]
fn lengths_have_the_names_of_what_bounds_them() {
    let source = "#include <torch/extension.h>
        using Planes = at::PackedTensorAccessor32<float, 3, at::RestrictPtrTraits>;
        __global__ void k(Planes in, Planes out, Planes other, int heads) {
            const int H = in.size(1), W = in.size(2);
            for (int i = threadIdx.x; i < H * W; i += blockDim.x)
                out[blockIdx.x][i / W][i % W] = in[blockIdx.x][i / W][i % W] + other[blockIdx.x % heads][threadIdx.x / 8][threadIdx.x % 8];
        }
        void run(Planes in, Planes out, int images, int heads) { k<<<images, 32>>>(in, out, in, heads); }";
    for trace in launches(source) {
        assert_eq!(lengths(&trace, "in"), ["images", "H", "W"]);
        assert_eq!(lengths(&trace, "out"), ["images", "out.size(1)", "out.size(2)"]);
        assert_eq!(lengths(&trace, "other"), ["heads", "other.size(1)", "other.size(2)"]);
    }
}

#[test]
fn an_axis_that_is_gone_through_backwards_stays_one() {
    let source = "__global__ void k(float* out, int h, int w) {
        int x = threadIdx.x, y = threadIdx.y;
        if (x < w && y < h) out[blockIdx.x * h * w + (h - 1 - y) * w + (w - 1 - x)] = 0; }";
    for trace in launches(source) {
        assert_legal(&trace, source);
        assert_eq!(lengths(&trace, "out"), ["gridDim.x", "h", "w"]);
    }
}

#[test]
fn a_guard_on_loads_does_not_cover_stores_and_a_need_is_listed_once() {
    let source = "constexpr int TILE = 8;
        __global__ void k(const float* in, float* out, int m) {
            if (blockIdx.x * TILE + threadIdx.x / 4 >= m) return;
            if (threadIdx.x < TILE) out[blockIdx.x * TILE + threadIdx.x % 8] = in[blockIdx.x * TILE + threadIdx.x / 4];
        }
        void run(float* p, int m) { k<<<(m + TILE - 1) / TILE, 32>>>(p, p, m); }
        __global__ void rows(const float4* in, float4* out, int n) {
            int at = (threadIdx.x * n + blockIdx.x * TILE) / 4;
            *(double4*)((float*)out + threadIdx.x * n + blockIdx.x * TILE) = *(const double4*)(in + at);
        }
        void run_rows(float4* p, int n) { rows<<<(n + TILE - 1) / TILE, 32>>>(p, p, n); }";
    let [real, _] = launches(source);
    assert_eq!(shape(&real, "out"), [value(&real, "m")]);
    assert_eq!(Tree::of(source).json("trace rows --format json")["preconditions"], json!(["n % 4 == 0"]));
}

#[test]
fn a_tail_that_a_length_in_the_data_guards_needs_no_whole_blocks() {
    let needs_whole_blocks = |guard: &str| {
        let tree = Tree::of(&format!(
            "__global__ void k(const float* x, const int* lengths, float* y, int width) {{
                int i = blockIdx.x * blockDim.x + threadIdx.x, at = blockIdx.y * width + i;
                {guard}
                y[at] = x[at];
            }}
            void run(float* x, int* lengths, float* y, int rows, int width) {{
                k<<<dim3((width + 63) / 64, rows), 64>>>(x, lengths, y, width);
            }}"
        ));
        tree.ok("explain k").out.contains("width is a multiple of")
    };
    assert!(needs_whole_blocks(""));
    assert!(!needs_whole_blocks("if (i >= lengths[blockIdx.y]) return;"));
}
