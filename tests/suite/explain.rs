//! `cudoc explain` says what a kernel computes, or says that it cannot. `tests/oracle/formulas.py` runs what it says.

use serde_json::{Value, json};

use crate::driver::{Tree, list};
use crate::hopper::{BY_VALUE, HELPERS};

const WARP_SUM: &str = "__device__ float total(float own) {
    for (int by = 16; by > 0; by /= 2) own += __shfl_xor_sync(~0u, own, by);
    return own;
}";
const PARAMETERS: &str = "const float* x, const float* w, float* y, float* z, int rows, int cols, float gain";
const LAUNCH: &str = "(x, w, y, z, rows, cols, gain)";

/// One thread for each `r` below `rows`.
fn by_thread(body: &str) -> Tree {
    Tree::of(&format!(
        "__global__ void k({PARAMETERS}) {{
            int r = blockIdx.x * blockDim.x + threadIdx.x;
            if (r >= rows) return;
            {body}
        }}
        void run({PARAMETERS}) {{ k<<<(rows + 63) / 64, 64>>>{LAUNCH}; }}"
    ))
}

/// One warp for each.
pub fn by_warp(body: &str) -> Tree {
    Tree::of(&format!(
        "{WARP_SUM}
        __global__ void k({PARAMETERS}) {{
            int r = blockIdx.x * 2 + threadIdx.x / 32, lane = threadIdx.x % 32;
            if (r >= rows) return;
            {body}
        }}
        void run({PARAMETERS}) {{ k<<<(rows + 1) / 2, 64>>>{LAUNCH}; }}"
    ))
}

pub const CENTRING: &str = "// The row's mean
    float sum = 0;
    for (int c = lane; c < cols; c += 32) sum += x[r * cols + c];
    float mean = total(sum) / cols;
    if (lane == 0) z[r] = mean;
    // Take it away
    for (int c = lane; c < cols; c += 32) y[r * cols + c] = (x[r * cols + c] - mean) * w[c];";

fn formulas(tree: &Tree) -> Vec<String> {
    let all = tree.json("explain k --format json");
    let own = list(&all["stages"]).iter().flat_map(|stage| stage["formulas"].as_array().into_iter().flatten());
    own.map(|formula| formula.as_str().unwrap().split(" for ").next().unwrap().to_owned()).collect()
}

fn results(tree: &Tree) -> Value {
    tree.json("explain k --format json")["results"].clone()
}

#[test]
fn a_map_keeps_its_clamp_and_its_parameter() {
    assert_eq!(
        formulas(&by_thread("y[r] = fminf(fmaxf(x[r], -65504), 65504) * gain;")),
        ["y[r] = min(max(x[r], -65504), 65504)*gain"]
    );
}

#[test]
fn a_fold_has_its_range() {
    let tree = by_thread(
        "float a = 0, b = 0;
        for (int c = 0; c < cols / 2; c++) a += x[r * cols + c];
        for (int c = 0; c < cols; c++) b += x[r * cols + c];
        y[r] = a / b;",
    );
    assert_eq!(formulas(&tree), ["a = Σ_{c < ⌊cols/2⌋} x[r][c]", "b = Σ_{c < cols} x[r][c]", "y[r] = a/b"]);
}

#[test]
fn stages_have_their_authors_titles_and_what_passes_between_them() {
    let all = by_warp(CENTRING).json("explain k --format json");
    let told: Vec<Value> = list(&all["stages"])
        .iter()
        .map(|own| json!([own["title"], own["reads"], own["writes"], own["formulas"]]))
        .collect();
    assert_eq!(
        told,
        [
            json!([
                "The row's mean",
                ["x"],
                ["mean", "z"],
                ["mean = (Σ_{c < cols} x[r][c])/cols for r < rows", "z[r] = mean for r < rows"]
            ]),
            json!([
                "Take it away",
                ["mean", "x", "w"],
                ["y"],
                ["y[r][c] = (x[r][c] - mean)*w[c] for r < rows, c < cols"]
            ]),
        ]
    );
}

#[test]
fn each_result_has_its_own_sources_in_every_branch() {
    let tree = by_thread("y[r] = x[r] + 1; if (gain > 1e9f) z[r] = w[r];");
    assert_eq!(results(&tree), json!([{ "array": "y", "from": ["x"] }, { "array": "z", "from": ["w"] }]));
}

#[test]
fn a_butterfly_that_also_subtracts_is_no_sum() {
    let tree = by_warp(
        "float own = x[r * 32 + lane];
        for (int by = 1; by < 32; by *= 2) { float other = __shfl_xor_sync(~0u, own, by); own = lane & by ? other - own : own + other; }
        y[r * 32 + lane] = own;",
    );
    assert!(formulas(&tree).iter().all(|formula| !formula.contains('Σ')));
    assert_eq!(results(&tree), json!([{ "array": "y", "from": ["x"] }]));
}

#[test]
fn what_is_not_known_has_stages_and_no_python() {
    let tree = by_thread("y[r] = x[r] * elsewhere(w[r]);");
    assert!(formulas(&tree).is_empty());
    assert_eq!(results(&tree), json!([{ "array": "y", "from": ["x", "w"], "unsure": ["w"] }]));
    assert!(tree.fails("explain k --format python", 1).contains("elsewhere"));
}

#[test]
fn a_result_without_a_formula_has_the_sources_that_come_after_the_obstacle() {
    let tree = by_thread(
        "float sum = elsewhere(x[r]);
        for (int c = 0; c < cols; ++c) if (sum > gain) sum += w[c];
        y[r] = sum;",
    );
    assert_eq!(results(&tree), json!([{ "array": "y", "from": ["x", "w"], "unsure": ["x"] }]));
}

#[test]
fn the_array_that_picks_a_tensor_cores_tile_is_a_source() {
    let tree = Tree::of(
        "using namespace nvcuda::wmma;
        __global__ void k(const half* a, const half* b, const int* picks, const float* biases, float* c) {
            fragment<matrix_a, 16, 16, 16, half, row_major> left;
            fragment<matrix_b, 16, 16, 16, half, col_major> right;
            fragment<accumulator, 16, 16, 16, float> sums;
            fill_fragment(sums, 0.0f);
            load_matrix_sync(left, a + 256 * picks[blockIdx.x], 16);
            load_matrix_sync(right, b, 16);
            mma_sync(sums, left, right, sums);
            store_matrix_sync(c + 256 * blockIdx.x, sums, 16, mem_row_major);
        }
        void run(half* a, half* b, int* picks, float* biases, float* c) { k<<<2, 32>>>(a, b, picks, biases, c); }",
    );
    assert_eq!(results(&tree), json!([{ "array": "c", "from": ["a", "b", "picks"] }]));
}

#[test]
fn a_tensor_cores_kernel_has_the_results_of_branches_that_its_example_does_not_take() {
    let tree = Tree::of(
        "using namespace nvcuda::wmma;
        __global__ void k(const half* a, const half* b, const float* w, float* c, float* z, int mode) {
            fragment<matrix_a, 16, 16, 16, half, row_major> left;
            fragment<matrix_b, 16, 16, 16, half, col_major> right;
            fragment<accumulator, 16, 16, 16, float> sums;
            fill_fragment(sums, 0.0f);
            load_matrix_sync(left, a, 16);
            load_matrix_sync(right, b, 16);
            mma_sync(sums, left, right, sums);
            store_matrix_sync(c, sums, 16, mem_row_major);
            __syncwarp();
            if (mode == 7) c[threadIdx.x] += w[threadIdx.x];
            else if (mode == 9) z[threadIdx.x] = 1;
        }",
    );
    assert_eq!(results(&tree), json!([{ "array": "c", "from": ["a", "b", "w"] }, { "array": "z", "from": [] }]));
    assert_eq!(sources_in_a_build(&tree, "c"), ["a", "b", "w"]);
}

/// The arrays that the Markdown of a build says a result comes from.
fn sources_in_a_build(tree: &Tree, result: &str) -> Vec<String> {
    tree.ok("build -o site");
    let page = tree.read("site/kernel/a.cu/k.md");
    let line = page.lines().find(|line| line.starts_with(&format!("- `{result}`: "))).unwrap();
    line.split_once(", from ").map_or("", |parts| parts.1).split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

/// A sorting network is too tangled for a build to lift exactly.
fn sorting(ending: &str) -> Tree {
    Tree::of(&format!(
        "__global__ void k(const float* x, const float* w, const float* v, float* y, float* z, int mode) {{
            __shared__ float s[512];
            int t = threadIdx.x;
            s[t] = x[t];
            s[t + 256] = x[t + 256];
            for (int size = 2; size <= 512; size *= 2)
                for (int by = size / 2; by > 0; by /= 2) {{
                    __syncthreads();
                    int at = 2 * t - t % by;
                    float a = s[at], b = s[at + by];
                    if ((a > b) == ((at & size) == 0)) {{ s[at] = b; s[at + by] = a; }}
                }}
            __syncthreads();
            y[t] = s[t];
            {ending}
        }}
        void run(float* x, float* y, float* z) {{ k<<<1, 256>>>(x, x, x, y, z, 0); }}"
    ))
}

#[test]
fn a_kernel_too_large_to_lift_has_the_sources_of_branches_that_its_example_does_not_take() {
    assert_eq!(sources_in_a_build(&sorting("if (mode == 7) y[t] = w[t];"), "y"), ["x", "w"]);
}

#[test]
fn the_results_of_a_kernel_too_large_to_lift_keep_their_sources_apart() {
    let tree = sorting("z[t] = v[t]; if (mode == 7) z[t] = w[t];");
    assert_eq!(sources_in_a_build(&tree, "y"), ["x"]);
    assert_eq!(sources_in_a_build(&tree, "z"), ["w", "v"]);
}

#[test]
fn shared_memory_that_is_used_again_keeps_sources_apart_in_a_kernel_too_large_to_lift() {
    let tree = sorting("__syncthreads(); s[t] = v[t]; if (mode == 7) s[t] = w[t]; __syncthreads(); z[t] = s[255 - t];");
    assert_eq!(sources_in_a_build(&tree, "y"), ["x"]);
    assert_eq!(sources_in_a_build(&tree, "z"), ["w", "v"]);
}

#[test]
fn a_source_that_may_go_into_either_of_two_results_is_not_stated_as_fact() {
    let tree = sorting(
        "__syncthreads(); s[t] = v[t]; if (mode == 7) s[t] = w[t]; __syncthreads(); z[t] = s[255 - t];
        __syncthreads(); s[t] = x[t]; __syncthreads(); y[t] = s[255 - t];",
    );
    tree.ok("build -o site");
    let page = tree.read("site/kernel/a.cu/k.md");
    let origins =
        |start: &str| page.lines().find(|line| line.starts_with(start)).unwrap().split_once("written, ").unwrap().1;
    assert_eq!(origins("- `y`: "), "from `x`, perhaps from `w`");
    assert_eq!(origins("- `z`: "), "from `v`, perhaps from `w`");
}

#[test]
fn a_place_that_the_data_picks_stays_within_its_piece_of_shared_memory() {
    let tree = sorting(
        "extern __shared__ float buffer[];
        float *first = buffer, *second = buffer + 256;
        first[t] = x[t];
        second[t] = v[t];
        __syncthreads();
        y[t] += first[t] + v[t];
        z[t] = second[(int)w[t]];",
    );
    assert_eq!(sources_in_a_build(&tree, "z"), ["w", "v"]);
}

#[test]
fn a_kernel_on_records_has_the_source_that_only_an_untaken_call_hands_over() {
    let tree = Tree::of(
        "struct Block { char code; float scale; };
        __device__ float scale(const Block* blocks) { return blocks[threadIdx.x].scale * blocks[threadIdx.x].code; }
        __global__ void k(const Block* a, const Block* b, float* y, int mode) { y[threadIdx.x] = mode == 7 ? scale(b) : scale(a); }
        void run(Block* a, Block* b, float* y) { k<<<1, 32>>>(a, b, y, 0); }",
    );
    assert_eq!(sources_in_a_build(&tree, "y"), ["a", "b"]);
}

#[test]
fn what_a_tensor_copy_fetches_is_a_source() {
    let tree = Tree::of(&format!(
        "{HELPERS} __global__ void k({BY_VALUE} m, half* y) {{
            __shared__ half s[256];
            __shared__ long bar;
            start(&bar, 1); expect(&bar, 512); fetch(s, &m, 0, 0, &bar); await(&bar, 0);
            y[0] = s[0];
        }}
        void run(half* x, half* y) {{ k<<<1, 1>>>(describe(x, 6, 80, 4), y); }}"
    ));
    assert_eq!(results(&tree), json!([{ "array": "y", "from": ["m"] }]));
}

#[test]
fn a_pointer_beside_an_array_that_a_loop_fills_is_kept() {
    let tree = Tree::of(
        "__global__ void k(at::PackedTensorAccessor64<float, 4> x, at::PackedTensorAccessor64<float, 4> y) {
            for (int p = threadIdx.x; p < x.size(3); p += blockDim.x)
                for (int c = 0; c < x.size(1); ++c) atomicAdd(&y[blockIdx.x][0][0][p], x[blockIdx.x][c][0][p]);
        }",
    );
    assert!(formulas(&tree).iter().any(|formula| formula.contains('Σ')));
}

#[test]
fn a_kernel_that_only_waits_has_no_results() {
    let tree = Tree::of(
        "__global__ void k(long long ticks) {
            long long start = clock64(), spent = 0;
            while (spent < ticks) spent = clock64() - start;
        }",
    );
    assert_eq!(results(&tree), json!([]));
}

#[test]
fn a_specialisation_is_told_by_what_it_returns() {
    let tree = Tree::of(
        "template <class T> __device__ T narrowed(float value) { return value; }
        template <> __device__ int narrowed(float value) { return fminf(value, 100); }
        __global__ void k(const float* x, float* y) { y[threadIdx.x] = narrowed<float>(x[threadIdx.x]); }",
    );
    assert!(formulas(&tree).iter().any(|formula| formula.starts_with("y[") && !formula.contains("100")));
}

#[test]
fn a_deep_expression_is_written_at_once() {
    let chain = (0..24).fold("x[r]".to_owned(), |inner, at| format!("(w[r + {at}] * {inner})"));
    assert_eq!(formulas(&by_thread(&format!("y[r] = {chain};"))).concat().matches("w[").count(), 24);
}

#[test]
fn the_site_has_each_kernels_markdown_and_a_list_of_them() {
    let tree = by_warp(CENTRING);
    tree.ok("build -o site");
    let list = tree.read("site/llms.txt");
    let address = list.split_once("[k](").unwrap().1.split_once(')').unwrap().0;
    let (markdown, page) =
        (tree.read(&format!("site/{address}")), tree.read(&format!("site/{}", address.replace(".md", ".html"))));
    assert!(markdown.contains("### 2. Take it away") && markdown.contains("```python\nimport numpy"), "{markdown}");
    assert_eq!(page.matches("class=\"stage\"").count(), 2);
    tree.ok("build -o site");
    assert_eq!(tree.read("site/llms.txt"), list);
    assert!(!tree.path("site/guide").exists());
    // Each line of the source stands once.
    assert_eq!(page.matches("// Take it away").count(), 1);
}

#[test]
fn the_arithmetic_of_halves_and_their_pairs_has_formulas() {
    let tree = Tree::of(
        "__global__ void k(const half2* x, const half* w, half2* y, half* z, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i >= n) return;
            float2 wide = __half22float2(__hmax2(x[i], __float2half2_rn(0)));
            y[i] = __floats2half2_rn(wide.y, wide.x);
            z[i] = __hgt(w[i], __float2half(1)) ? hsqrt(w[i]) : __hneg(w[i]);
        }",
    );
    let stages = tree.json("explain k --format json")["stages"].clone();
    let formulas: Vec<&str> =
        list(&stages).iter().flat_map(|stage| list(&stage["formulas"])).filter_map(Value::as_str).collect();
    assert!(formulas.contains(&"z[i] = sqrt(w[i]) if w[i] > 1 else -w[i] for i < n"), "{formulas:?}");
    assert!(formulas.iter().any(|formula| formula.starts_with("y[i]") && formula.contains("max(x[i]")), "{formulas:?}");
}

#[test]
fn a_pointer_that_picks_its_array_has_each_as_a_result() {
    let tree = Tree::of(
        "__global__ void k(const float* x, float* first, float* second, int n) {
            float* to = blockIdx.y < 40 ? first : second;
            to[blockIdx.y * n + threadIdx.x] = x[threadIdx.x];
        }
        void run(float* x, float* first, float* second) { k<<<dim3(1, 41), 32>>>(x, first, second, 32); }",
    );
    let results = json!([{ "array": "first", "from": ["x"] }, { "array": "second", "from": ["x"] }]);
    assert_eq!(tree.json("explain k --format json")["results"], results);
}

#[test]
fn a_stage_is_not_titled_by_a_comment_on_something_else() {
    let titles = |head: &str| {
        let tree = Tree::of(&format!(
            "__global__ void k(const float* x, float* y, int n) {{
                __shared__ float held[64];
                {head}
                held[threadIdx.x] = x[threadIdx.x];
                __syncthreads();
                // Reverse them
                y[threadIdx.x] = held[63 - threadIdx.x];
            }}
            void run(float* x, float* y, int n) {{ k<<<1, 64>>>(x, y, n); }}"
        ));
        let stages = tree.json("explain k --format json")["stages"].clone();
        list(&stages).iter().map(|stage| stage["title"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(titles("// Fetch them"), ["Fetch them", "Reverse them"]);
    for head in [
        "// Skip the header\nx += 4;",
        "// Nothing to do\nif (n < 0) return;",
        "#if 1\n#endif // ALWAYS",
        "// Fetch them (all of them, or\n// Most)",
    ] {
        assert_eq!(titles(head), ["held", "Reverse them"], "{head}");
    }
}

#[test]
fn a_load_sees_a_later_store_only_if_iterations_share_an_element() {
    let sources_of_m = |at: &str| {
        let tree = Tree::of(&format!(
            "__global__ void k(float* g, float* m, const float* v, int n) {{
                for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {{
                    m[i] = g[{at}];
                    g[{at}] = v[i];
                }}
            }}"
        ));
        let results = tree.json("explain k --format json")["results"].clone();
        list(&results).iter().find(|result| result["array"] == "m").unwrap()["from"].clone()
    };
    assert_eq!(sources_of_m("i"), json!(["g"]));
    assert_eq!(sources_of_m("blockIdx.x * blockDim.x + threadIdx.x"), json!(["g", "v"]));
}

#[test]
fn a_variable_that_a_branch_starts_anew_is_not_handed_to_it() {
    let reads = |start: &str| {
        let tree = Tree::of(&format!(
            "__global__ void k(const float* x, float* y, float* z, int n) {{
                float sum = 0;
                for (int i = 0; i < n; i++) sum += x[i];
                y[threadIdx.x] = sum;
                __syncthreads();
                if (threadIdx.x == 0) {{ {start} for (int i = 0; i < blockDim.x; i++) sum += y[i]; z[0] = sum; }}
            }}
            void run(float* x, float* y, float* z, int n) {{ k<<<1, 8>>>(x, y, z, n); }}"
        ));
        list(&tree.json("explain k --format json")["stages"]).last().unwrap()["reads"].clone()
    };
    assert_eq!([reads(""), reads("sum = 0;")], [json!(["sum", "y"]), json!(["y"])]);
}

#[test]
fn what_a_function_only_reads_through_a_reference_is_not_made_by_it() {
    let tree = Tree::of(
        "struct Team { int rank; };
        __device__ void add(Team& team, const float* x, float& sum) { for (int i = 0; i < 4; i++) sum += x[team.rank + i]; }
        __global__ void k(const float* x, float* y) {
            Team team{(int)threadIdx.x};
            float sum = 0, first = x[0];
            add(team, x + (first > 0), sum);
            __syncthreads();
            y[team.rank] = sum;
        }",
    );
    let stages = tree.json("explain k --format json")["stages"].clone();
    assert_eq!(list(&stages).last().unwrap()["reads"], json!(["sum"]));
}
