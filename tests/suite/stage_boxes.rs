//! What the boxes of the stages' figure hold: trees, joined stages, and the lines that are quoted.

use crate::driver::{Tree, list};
use crate::stages::labels;

fn figure(source: &str, arguments: &str) -> Vec<String> {
    let tree = Tree::of(source);
    tree.ok(&format!("diagram k -o k.svg {arguments}"));
    labels(&tree, "k.svg")
}

/// Those of some labels that the figure has.
fn among<'w>(labels: &[String], wanted: &[&'w str]) -> Vec<&'w str> {
    wanted.iter().copied().filter(|text| labels.iter().any(|label| label == text)).collect()
}

/// A warp does `exchange` to its values, and then stores them.
fn in_a_warp(exchange: &str) -> Vec<String> {
    let source = format!(
        "__global__ void k(const float* x, float* y) {{
            float v = j0f(x[threadIdx.x]);
            {exchange}
            for (int i = 0; i < 2; i++) y[32 * i + threadIdx.x] = v;
        }}
        void run(float* x, float* y) {{ k<<<1, 32>>>(x, y); }}"
    );
    figure(&source, "--view stages")
}

const TREE: [&str; 6] = ["a warp: 5 rounds", "16 lanes: 4 rounds", "Σ", "Π", "max", "min"];

#[test]
fn a_tree_has_the_sign_of_what_all_its_steps_do() {
    let halving = "for (int d = 16; d > 0; d /= 2)";
    for (step, drawn) in [
        ("v += __shfl_xor_sync(~0u, v, d);", &["a warp: 5 rounds", "Σ"][..]),
        ("{ float o = __shfl_xor_sync(~0u, v, d); v = v < o ? o : v; }", &["a warp: 5 rounds", "max"]),
        ("v += 0.5f * __shfl_down_sync(~0u, v, d);", &["a warp: 5 rounds"]),
    ] {
        assert_eq!(among(&in_a_warp(&format!("{halving} {step}")), &TREE), drawn, "{step}");
    }
}

#[test]
fn a_rotation_has_all_its_steps() {
    let drawn = in_a_warp("for (int d = 1; d < 32; d *= 2) v += __shfl_sync(~0u, v, (threadIdx.x + d) & 31);");
    assert_eq!(among(&drawn, &TREE), ["a warp: 5 rounds", "Σ"]);
}

#[test]
fn a_butterfly_that_leaves_each_lane_its_own_value_is_no_tree() {
    for step in ["v = threadIdx.x & d ? o - v : v + o;", "v = threadIdx.x & d ? fmaxf(v, o) : fminf(v, o);"] {
        let drawn =
            in_a_warp(&format!("for (int d = 16; d > 0; d /= 2) {{ float o = __shfl_xor_sync(~0u, v, d); {step} }}"));
        assert_eq!(among(&drawn, &TREE), [""; 0], "{step}");
    }
}

#[test]
fn the_stages_of_one_reduction_share_a_box() {
    let drawn = figure(
        "__global__ void k(const float* x, float* y) {
            __shared__ float partial[4];
            float v = j0f(x[threadIdx.x]);
            for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);
            if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
            __syncthreads();
            v = partial[threadIdx.x % 4];
            for (int d = 2; d > 0; d /= 2) v += __shfl_xor_sync(~0u, v, d);
            for (int i = 0; i < 2; i++) y[128 * i + threadIdx.x] = x[threadIdx.x] / v;
        }
        void run(float* x, float* y) { k<<<1, 128>>>(x, y); }",
        "--view stages",
    );
    let wanted = ["1–2", "warp 0", "warp 3", "5 rounds", "partial", "2 rounds", "Σ"];
    assert_eq!(among(&drawn, &wanted), wanted, "{drawn:#?}");
}

#[test]
fn a_tree_in_shared_memory_has_its_distances_and_a_sort_has_none() {
    let in_shared = |round: &str| {
        let source = format!(
            "__global__ void k(const float* x, float* y) {{
                __shared__ float s[16];
                int t = threadIdx.x;
                s[t] = j0f(x[t]);
                __syncthreads();
                for (int d = 8; d > 0; d /= 2) {{ {round} __syncthreads(); }}
                y[t] = s[0];
            }}
            void run(float* x, float* y) {{ k<<<1, 16>>>(x, y); }}"
        );
        among(&figure(&source, "--view stages"), &["a tree in s", "+8", "+1", "min"])
    };
    assert_eq!(in_shared("if (t < d) s[t] = fminf(s[t], s[t + d]);"), ["a tree in s", "+8", "+1", "min"]);
    let swap = "if (!(t & d)) { float a = s[t], b = s[t + d]; s[t] = fminf(a, b); s[t + d] = fmaxf(a, b); }";
    assert_eq!(in_shared(swap), [""; 0]);
}

#[test]
fn a_tree_that_ends_in_the_next_stage_is_in_a_box_of_both() {
    let drawn = figure(
        "__global__ void k(const float* x, float* y) {
            __shared__ float s[16];
            int t = threadIdx.x;
            // Load the values
            s[t] = j0f(x[t]);
            __syncthreads();

            // Halve them once
            if (t < 8) s[t] = fminf(s[t], s[t + 8]);
            __syncthreads();

            // Do the other rounds
            for (int d = 4; d > 0; d /= 2) {
                if (t < d) s[t] = fminf(s[t], s[t + d]);
                __syncthreads();
            }

            // Write the least
            y[t] = s[0];
        }
        void run(float* x, float* y) { k<<<1, 16>>>(x, y); }",
        "--view stages",
    );
    let wanted = ["2–3", "a tree in s", "+8", "+1"];
    assert_eq!(among(&drawn, &wanted), wanted, "{drawn:#?}");
}

#[test]
fn a_branch_that_the_example_does_not_take_is_only_named() {
    let source = "__global__ void k(const float* x, float* y, float* z, int n, bool is_scaled) {
        if (is_scaled) {
            for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = 2 * j0f(x[i]);
        } else {
            for (int i = threadIdx.x; i < n; i += blockDim.x) TARGET[i] = j0f(x[i]);
        }
    }";
    let drawn = |target: &str| {
        let labels = figure(&source.replace("TARGET", target), "--view stages --arg is_scaled=true");
        among(&labels, &["stage 2, not drawn", "unless (is_scaled)"])
    };
    assert_eq!(drawn("y"), ["stage 2, not drawn", "unless (is_scaled)"]);
    // No result may be lost.
    assert_eq!(drawn("z"), ["unless (is_scaled)"]);
}

fn flows(source: &str) -> Vec<String> {
    let stages = Tree::of(source).json("explain k --format json")["stages"].clone();
    list(&stages).iter().map(|own| format!("{} {} {}", own["title"], own["reads"], own["writes"])).collect()
}

#[test]
fn a_wrappers_constant_rules_out_what_it_guards() {
    let all = flows(
        "__device__ void work(const float* x, float* y, int n, bool is_centred) {
            float mean = 0, most = 0;
            for (int j = 0; j < n; j++) { mean += x[j]; most = fmaxf(most, x[j]); }
            for (int j = threadIdx.x; j < n; j += blockDim.x) {
                if (is_centred) y[j] = (x[j] - mean) / most;
                else y[j] = x[j] / most;
            }
        }
        __global__ void k(const float* x, float* y, int n) { work(x, y, n, false); }",
    );
    assert_eq!(all, [r#""most" ["x"] ["most"]"#, r#""y" ["most","x"] ["y"]"#]);
}

#[test]
fn a_variable_is_written_through_a_reference_or_by_its_method() {
    for change in ["float& own = state.v[0]; own += x[j];", "state.take(x[j]);"] {
        let all = flows(&format!(
            "struct State {{ float v[2]; __device__ void take(float a) {{ v[0] += a; }} }};
            __global__ void k(const float* x, float* y, int n) {{
                State state = {{}};
                for (int j = 0; j < n; j++) {{ {change} }}
                for (int j = 0; j < n; j++) y[j] = state.v[0];
            }}"
        ));
        assert_eq!(all, [r#""state" ["x"] ["state"]"#, r#""y" ["state"] ["y"]"#], "{change}");
    }
}

#[test]
fn a_comment_is_no_title_for_a_loop_in_a_later_paragraph() {
    let all = flows(
        "__global__ void k(const int* starts, const float* x, float* y, int n) {
            // Where this row starts and where it ends, counted in elements of the whole array
            int first_element_of_the_row = starts[blockIdx.x], end_of_the_row = starts[blockIdx.x + 1];

            float sum = 0;
            for (int j = first_element_of_the_row; j < end_of_the_row; j++) sum += x[j];
            // Spread it
            for (int j = 0; j < n; j++) y[j] = sum;
        }",
    );
    assert_eq!(all, [r#""sum" ["starts","x"] ["sum"]"#, r#""Spread it" ["sum"] ["y"]"#]);
}

#[test]
fn merged_stages_keep_the_tests_that_they_are_under() {
    let drawn = figure(
        "/// ```cudoc
        /// stages.merge = [[\"1\", \"2\"]]
        /// ```
        __global__ void k(const float* x, float* y, float* z, int n) {
            if (blockIdx.x == 0) {
                for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = j0f(x[i]);
            } else {
                for (int i = threadIdx.x; i < n; i += blockDim.x) z[i] = j0f(x[i]);
            }
        }",
        "--view stages",
    );
    let wanted = ["if (blockIdx.x == 0)", "unless (blockIdx.x == 0)"];
    assert_eq!(among(&drawn, &wanted), wanted, "{drawn:#?}");
}

#[test]
fn reals_that_pick_places_get_sample_values_between_pixels() {
    let drawn = figure(
        "__global__ void k(const float* image, const float* shift, float* y, int height, int width) {
            int row = blockIdx.x, column = threadIdx.x;
            if (row >= height || column >= width) return;
            float at = column + shift[row * width + column];
            int left = floorf(at), right = min(left + 1, width - 1);
            y[row * width + column] = (right - at) * image[row * width + left] + (at - left) * image[row * width + right];
        }",
        "--view map",
    );
    assert_eq!(among(&drawn, &[".5", ".3", "places chosen by the data"]), [".5", ".3"], "{drawn:#?}");
}

#[test]
fn an_accessor_has_the_sizes_of_its_tensor() {
    let tree = Tree::of(
        "typedef torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits> Matrix;
        __global__ void k(Matrix a, Matrix b, int rows, int cols) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < rows * cols) b[i / cols][i % cols] = a[i / cols][i % cols];
        }
        void run(torch::Tensor a) {
            int rows = a.size(0), cols = a.size(1);
            auto b = torch::empty({rows, cols}, a.options());
            k<<<(rows * cols + 63) / 64, 64>>>(a.packed_accessor32<float, 2, torch::RestrictPtrTraits>(),
                                               b.packed_accessor32<float, 2, torch::RestrictPtrTraits>(), rows, cols);
        }",
    );
    let said = tree.ok("trace k").out;
    assert_eq!(said.lines().filter(|line| line.contains("needs:")).count(), 0, "{said}");
    // That two parameters are always equal does not keep them at their least.
    assert!(!said.contains("cols = 2 "), "{said}");
}

#[test]
fn a_crowded_box_keeps_the_declaration_that_computes() {
    let copies: String =
        ('a'..='z').map(|name| format!("float {name}_ = x[n + {}]; sum = {name}_;\n", name as u8)).collect();
    let distance = "float distance = j0f(x[j] * x[j] + sum * sum);";
    let source = format!(
        "__global__ void k(const float* x, float* y, int n) {{
            float sum = 0;
            for (int j = 0; j < n; j++) {{ {copies} {distance} y[j] = distance; }}
        }}"
    );
    assert_eq!(among(&figure(&source, "--view stages"), &[distance]), [distance]);
}

#[test]
fn a_tree_whose_result_goes_on_in_a_way_that_is_not_followed_is_not_drawn() {
    let drawn = figure(
        "__global__ void k(const float* x, float* y) {
            __shared__ float total;
            float v = j0f(x[threadIdx.x]);
            for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);
            if (threadIdx.x == 32) total = v;
            __syncthreads();
            for (int i = 0; i < 2; i++) if (threadIdx.x == 0) y[i] = v + total;
        }
        void run(float* x, float* y) { k<<<1, 64>>>(x, y); }",
        "--view stages",
    );
    assert_eq!(among(&drawn, &["each warp: 5 rounds", "5 rounds", "Σ"]), [""; 0]);
}

#[test]
fn a_comment_over_an_empty_line_is_no_title() {
    let all = flows(
        "__global__ void k(const float* x, float* y, float* z, int n) {
            // Copy
            for (int j = 0; j < n; j++) y[j] = x[j];
            // End of the copy

            for (int j = 0; j < n; j++) z[j] = 1;
        }",
    );
    assert_eq!(all, [r#""Copy" ["x"] ["y"]"#, r#""z" [] ["z"]"#]);
}

#[test]
fn a_type_for_which_the_launcher_is_specialised_is_not_assumed() {
    let tree = Tree::of(
        "template <class T> __global__ void k(T* x) { x[threadIdx.x] = x[0]; }
        template <class T> void start(T* x) { k<<<1, 1>>>(x); }
        template <> void start(float* x) {}
        template void start<float>(float* x);
        template void start<short>(short* x);
        template <class T> void outer(T* x) { start(x); }
        template void outer<float>(float* x);",
    );
    let said = tree.ok("trace k").out;
    assert!(said.contains("x: global short["), "{said}");
}

#[test]
fn a_tree_that_only_uses_anothers_result_is_not_its_second_level() {
    let drawn = figure(
        "__global__ void k(const float* x, float* y) {
            __shared__ float most[2];
            float v = j0f(x[threadIdx.x]), top = v;
            for (int d = 16; d > 0; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
            if (threadIdx.x % 32 == 0) most[threadIdx.x / 32] = top;
            __syncthreads();
            float sum = expf(v - most[threadIdx.x % 2]);
            for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
            y[threadIdx.x] = sum;
        }
        void run(float* x, float* y) { k<<<1, 64>>>(x, y); }",
        "--view stages",
    );
    let wanted = ["max", "each warp: 5 rounds", "Σ"];
    assert_eq!(among(&drawn, &wanted), wanted, "{drawn:#?}");
}

#[test]
fn formulas_that_do_not_all_fit_give_way_to_the_source() {
    let functions = ["sinf", "cosf", "expf", "tanhf", "fabsf", "floorf", "ceilf", "sqrtf", "logf", "rsqrtf"];
    let places = |count: usize| {
        let store = |(at, name): (usize, &&str)| {
            format!(
                "all_results_of_this_thread[16 * threadIdx.x + {at}] = {name}(its_only_argument[threadIdx.x]) + bias;\n"
            )
        };
        let stores: String = functions[..count].iter().enumerate().map(store).collect();
        let head = "__global__ void k(const float* its_only_argument, float* all_results_of_this_thread, float bias)";
        let drawn = figure(&format!("{head} {{\n{stores}}}"), "--view map");
        drawn.into_iter().filter(|label| label.contains("lines ")).collect::<Vec<_>>()
    };
    assert_eq!(places(5), ["lines 2–6"]);
    assert_eq!(places(10), ["from lines 2–11"]);
}

#[test]
fn a_warp_that_finishes_a_tree_in_shared_memory_is_not_drawn_as_the_whole() {
    let drawn = figure(
        "__global__ void k(const float* x, float* y) {
            __shared__ float s[64];
            s[threadIdx.x] = j0f(x[threadIdx.x]);
            __syncthreads();
            if (threadIdx.x >= 32) return;
            float v = s[threadIdx.x] + s[threadIdx.x + 32];
            for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);
            if (threadIdx.x == 0) *y = v;
        }
        void run(float* x, float* y) { k<<<1, 64>>>(x, y); }",
        "--view stages",
    );
    assert_eq!(among(&drawn, &["each warp: 5 rounds", "a warp: 5 rounds", "Σ"]), [""; 0]);
}

#[test]
fn the_rest_of_a_comment_after_some_code_is_not_the_kernels() {
    let source = "__device__ int limit;  // How many items there may be at most,
                       // counting the spare ones too.

__global__ void k(float* x) { x[threadIdx.x] = limit; }";
    let drawn = figure(source, "");
    assert!(drawn.iter().all(|label| !label.contains("spare")), "{drawn:#?}");
}

#[test]
fn a_surface_is_not_called_a_texture() {
    let drawn = figure(
        "__global__ void k(cudaSurfaceObject_t image, float* y) { surf2Dread(&y[threadIdx.x], image, 4 * threadIdx.x, 0); }",
        "--view map",
    );
    assert_eq!(among(&drawn, &["surface", "texture"]), ["surface"], "{drawn:#?}");
}

#[test]
fn a_comment_that_counts_a_threads_share_is_no_title() {
    let all = flows(
        "__global__ void k(const float* x, float* y, int n) {
            // Each thread adds up its column
            float sum = 0;
            for (int j = 0; j < n; j++) sum += x[32 * j + threadIdx.x];
            // Each thread stores four results
            for (int j = 0; j < 2; j++) y[32 * j + threadIdx.x] = sum;
        }",
    );
    assert_eq!(all, [r#""Each thread adds up its column" ["x"] ["sum"]"#, r#""y" ["sum"] ["y"]"#]);
}

#[test]
fn how_far_a_block_reaches_is_no_length() {
    let source = "__global__ void k(const float* bias, float* y) {
        for (int j = 0; j < 4; j++) y[blockIdx.x * 512 + 4 * threadIdx.x + j] += bias[4 * threadIdx.x + j];
    }";
    let said = Tree::of(source).ok("trace k").out;
    assert!(said.contains("bias: global float[?]"), "{said}");
}

#[test]
fn a_librarys_load_writes_the_array_that_it_is_handed() {
    let tree = Tree::of(
        "__global__ void k(const float* x, float* y) {
            using Load = cub::BlockLoad<float, 64, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
            __shared__ Load::TempStorage room;
            float own[2];
            Load(room).Load(x, own);
            __syncthreads();
            for (int i = 0; i < 2; i++) y[2 * threadIdx.x + i] = j0f(own[i]);
        }
        void run(float* x, float* y) { k<<<1, 64>>>(x, y); }",
    );
    assert_eq!(reads_and_writes(&tree), [r#"["x"] ["own"]"#, r#"["own"] ["y"]"#]);
}

#[test]
fn a_tensor_cores_product_is_passed_on_in_its_fragment() {
    let tree = Tree::of(
        "using namespace nvcuda::wmma;
        __global__ void k(const half* a, const half* b, float* c, int n) {
            fragment<matrix_a, 16, 16, 16, half, row_major> left;
            fragment<matrix_b, 16, 16, 16, half, row_major> right;
            fragment<accumulator, 16, 16, 16, float> sum;
            fill_fragment(sum, 0.0f);
            for (int i = 0; i < n; i++) {
                load_matrix_sync(left, a + 256 * i, 16);
                load_matrix_sync(right, b + 256 * i, 16);
                mma_sync(sum, left, right, sum);
            }
            __syncthreads();
            store_matrix_sync(c, sum, 16, mem_row_major);
        }
        void run(half* a, float* c) { k<<<1, 32>>>(a, a, c, 3); }",
    );
    assert_eq!(reads_and_writes(&tree), [r#"["a","b"] ["sum"]"#, r#"["sum"] ["c"]"#]);
}

#[test]
fn a_stage_neither_reads_what_a_case_sets_first_nor_writes_what_a_helper_only_indexes() {
    let tree = Tree::of(
        "__device__ float pick(float* pair, float by) { return by > 0 ? pair[0] : pair[1]; }
        __global__ void k(const float* x, float* y, float* z, int mode) {
            float pair[2] = {x[0], x[1]}, value = x[threadIdx.x];
            __syncthreads();
            y[threadIdx.x] = j0f(pick(pair, value));
            __syncthreads();
            switch (mode) { case 0: value = pair[0]; z[threadIdx.x] = value; break; default: z[threadIdx.x] = 0; }
        }
        void run(float* x, float* y, float* z, int mode) { k<<<1, 32>>>(x, y, z, mode); }",
    );
    assert_eq!(reads_and_writes(&tree)[1..], [r#"["pair","value"] ["y"]"#, r#"["pair"] ["z"]"#]);
}

#[test]
fn a_stage_writes_the_variable_that_it_only_scales() {
    let tree = Tree::of(
        "__global__ void k(const float* x, float* y, float gain) {
            float own = j0f(x[threadIdx.x]);
            __syncthreads();
            own *= gain;
            y[32 + threadIdx.x] = x[0];
            __syncthreads();
            y[threadIdx.x] = own;
        }
        void run(float* x, float* y) { k<<<1, 32>>>(x, y, 2); }",
    );
    assert_eq!(reads_and_writes(&tree)[1], r#"["own","x"] ["own","y"]"#);
}

fn reads_and_writes(tree: &Tree) -> Vec<String> {
    let stages = tree.json("explain k --format json")["stages"].clone();
    list(&stages).iter().map(|stage| format!("{} {}", stage["reads"], stage["writes"])).collect()
}

#[test]
fn a_pointer_that_is_used_with_no_index_is_quoted_with_its_move() {
    let source = "__global__ void k(const float* x, const float* w, float* y, int n) {
            x += 2 * threadIdx.x;
            w += n;
            y[threadIdx.x] = j0f(x[0]) + w[threadIdx.x];
        }
        void run(float* x, float* y) { k<<<1, 32>>>(x, x, y, 3); }";
    let wanted = ["x += 2 * threadIdx.x;", "w += n;"];
    assert_eq!(among(&figure(source, "--view stages"), &wanted), wanted[..1]);
}
