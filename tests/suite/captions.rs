//! The line under a figure's title says who owns what, and only where that holds of every thread.

use crate::driver::Tree;

/// Of a kernel with this body, in blocks of 64.
fn caption(comment: &str, grid: &str, body: &str) -> String {
    let tree = Tree::of(&format!(
        "{comment}
        __global__ void k(const float* x, const int* ids, float* y, int rows, int cols) {{
            int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
            {body}
        }}
        void run(const float* x, const int* ids, float* y, int rows, int cols) {{ k<<<{grid}, 64>>>(x, ids, y, rows, cols); }}"
    ));
    tree.ok("diagram k -o k.svg");
    let svg = tree.read("k.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let mut labels = document
        .descendants()
        .filter(|node| node.tag_name().name() != "svg")
        .filter_map(|node| node.attribute("aria-label"));
    labels.find(|label| label.contains(" for each ")).unwrap_or_default().to_owned()
}

const BY_ROWS: &str = "(rows + 63) / 64";

#[test]
fn the_authors_first_sentence_comes_first() {
    let own = caption("/// Doubles every `x`. It is fast.", BY_ROWS, "if (i < rows) y[i] = 2 * x[i];");
    assert_eq!(own, "“Doubles every x.” One thread for each element of y.");
}

#[test]
fn each_form_has_a_kernel() {
    let cases = [
        (BY_ROWS, "if (i < rows) ((float4*)y)[i] = ((const float4*)x)[i];", "One thread for each 4 elements of y."),
        (
            BY_ROWS,
            "if (i < rows) for (int c = 0; c < cols; c++) y[i * cols + c] = x[c];",
            "One thread for each row of y.",
        ),
        (
            "(cols + 63) / 64",
            "if (i < cols) for (int r = 0; r < rows; r++) y[r * cols + i] = x[r];",
            "One thread for each column of y.",
        ),
        ("rows", "for (int c = t; c < cols; c += 64) y[blockIdx.x * cols + c] = x[c];", "One block for each row of y."),
        (
            "2",
            "for (; i < rows; i += gridDim.x * blockDim.x) y[i] = x[i];",
            "One thread for each element of y, in a grid-stride loop.",
        ),
        (BY_ROWS, "if (i < rows) atomicAdd(&y[ids[i]], x[i]);", "One thread for each element of x."),
    ];
    assert_eq!(cases.map(|case| caption("", case.0, case.1)), cases.map(|case| case.2));
}

#[test]
fn the_lane_that_writes_a_sum_down_is_not_its_owner() {
    let body = "float sum = 0; for (int c = t % 32; c < cols; c += 32) sum += x[i / 32 * cols + c];
        for (int by = 16; by > 0; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
        if (t % 32 == 0) y[i / 32] = sum;";
    assert_eq!(caption("", "rows / 2", body), "One warp for each element of y.");
}

#[test]
fn a_loop_is_no_grid_stride_loop_because_an_address_has_the_grids_size() {
    let body = "for (int j = 0; j < cols; j++) y[j * gridDim.x * blockDim.x + i] = x[j];";
    assert!(!caption("", BY_ROWS, body).contains("grid-stride"));
}

#[test]
fn a_loop_that_is_right_for_one_turn_is_no_grid_stride_loop_and_its_formula_says_so() {
    let tree = Tree::of(
        "__global__ void k(const float* x, float* y, int n) {
            for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
                x += 2 * i;
                y[i] = x[0] + x[1];
            }
        }
        void run(const float* x, float* y, int n) { k<<<(n + 63) / 64, 64>>>(x, y, n); }",
    );
    tree.ok("diagram k -o k.svg");
    let svg = tree.read("k.svg");
    assert!(svg.contains("y[i] = ") && svg.contains("Assumes n ≤ gridDim.x*blockDim.x."));
    assert!(!svg.contains("grid-stride"));
}

#[test]
fn what_holds_of_most_threads_is_not_said() {
    assert_eq!(caption("", BY_ROWS, "if (i < rows) y[i] = 1; if (i == 5) y[rows] = 2;"), "");
    assert_eq!(caption("", BY_ROWS, "if (i < rows) y[2 * i] = 1;"), "");
}

#[test]
fn a_loop_that_later_blocks_repeat_leaves_a_thread_more_than_one_element() {
    let body = "for (int round = 0; round <= blockIdx.x / 64; round++) y[blockIdx.x * cols + round * 64 + t] = x[t];";
    assert!(!caption("", "rows", body).contains("each element"));
}

#[test]
fn a_comment_that_gives_a_shape_is_no_caption() {
    let own = caption("// the input x: (rows, cols)", BY_ROWS, "if (i < rows) y[i] = 2 * x[i];");
    assert_eq!(own, "One thread for each element of y.");
}

#[test]
fn a_sentence_is_not_cut_at_the_end_of_its_line() {
    let own = caption("// Doubles each\n// element of x.", BY_ROWS, "if (i < rows) y[i] = 2 * x[i];");
    assert_eq!(own, "“Doubles each element of x.” One thread for each element of y.");
}
