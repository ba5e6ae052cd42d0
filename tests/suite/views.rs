//! Each view says what makes its kernel that kernel, in the source's own names.

use crate::driver::Tree;

/// Checks the view that leads, and the words in its figure.
#[track_caller]
pub fn check(source: &str, flags: &str, view: &str, words: &[&str]) {
    let tree = Tree::of(source);
    tree.ok(&format!("diagram k -o k.svg {flags}"));
    let svg = tree.read("k.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let labels: Vec<&str> = document.descendants().filter_map(|node| node.attribute("aria-label")).collect();
    let text = format!(" {} ", labels.join(" "));
    let has_view = text.contains(&format!(" {view} · ")) || labels.last() == Some(&view);
    assert!(has_view && words.iter().all(|word| text.contains(word)), "{text}");
}

const POOL: &str = "__global__ void k(const float* in, float* out, int height, int width, int out_h, int out_w, int tall, int wide, int hop) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= out_h * out_w) return;
    int top = at / out_w * hop, left = at % out_w * hop;
    float best = 0;
    for (int y = top; y < min(top + tall, height); y++)
        for (int x = left; x < min(left + wide, width); x++) best = fmaxf(best, in[y * width + x]);
    out[at] = best;
}";

#[test]
fn a_window_is_braced_with_the_names_that_bound_its_loops() {
    let sizes = "--arg height=7 --arg width=9 --arg out_h=3 --arg out_w=4 --arg tall=3 --arg wide=3 --arg hop=2 --grid 2 --block 8";
    let words = [" tall ", " wide ", " hop ", "out[i][j] = best"];
    check(POOL, sizes, "map", &words);
}

#[test]
fn a_sum_that_starts_from_a_load_is_not_written_as_a_bare_sum() {
    let source = "__global__ void k(const float* a, const float* bias, float* y, int n) {
        float sum = bias[threadIdx.x];
        for (int at = 0; at < n; at++) sum += a[threadIdx.x * n + at];
        y[threadIdx.x] = sum;
    }";
    check(source, "--arg n=4", "map", &["bias[i] + (Σ(at < n) a[i][at])"]);
}

#[test]
fn a_gather_is_drawn_on_sample_data() {
    let source = "__global__ void k(const int* starts, const int* columns, const float* values, const float* x, float* y, int rows) {
        int row = blockIdx.x * blockDim.x + threadIdx.x;
        if (row >= rows) return;
        float sum = 0;
        for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[columns[j]];
        y[row] = sum;
    }";
    let words = ["sample data", "Σ(starts[row] ≤ j < starts[row + 1]) values[j]*x[columns[j]]"];
    check(source, "--grid 1 --block 4 --arg rows=4", "map", &words);
    assert_eq!(Tree::of(source).json("trace k --format json")["status"], "data-dependent");
}

#[test]
fn a_plain_product_is_a_row_times_a_column() {
    let source = "__global__ void k(const float* a, const float* b, float* c, int m, int n, int depth) {
        int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
        float sum = 0;
        for (int at = 0; at < depth; at++) sum += a[row * depth + at] * b[at * n + column];
        c[row * n + column] = sum;
    }";
    let sizes = "--grid 3,2 --block 4,4 --arg m=8 --arg n=12 --arg depth=5";
    check(source, sizes, "tiles", &["a row of a by a column of b", "along a row", " depth "]);
    check(
        &source.replace("b[at * n + column]", "b[column * depth + at]"),
        sizes,
        "tiles",
        &["a row of a by a row of b", "bᵀ"],
    );
    check(&source.replace("b[at * n + column]", "b[row * depth + at]"), sizes, "map", &[]);
}

/// `BUFFERS` is 1 or 2.
const TILED: &str = "constexpr int ROWS = 16, COLUMNS = 32, DEEP = 4, OWN = 2;
__global__ void k(const float* a, const float* b, float* c, int n, int depth) {
    __shared__ float left[BUFFERS][DEEP][ROWS], right[BUFFERS][DEEP][COLUMNS];
    int x = threadIdx.x % COLUMNS, y = threadIdx.x / COLUMNS;
    float sums[OWN] = {0, 0};
    for (int iteration = 0; iteration < depth / DEEP + BUFFERS - 1; iteration++) {
        if (iteration < depth / DEEP && x < DEEP)
            for (int row = y; row < ROWS; row += 8) left[iteration % BUFFERS][x][row] = a[(blockIdx.y * ROWS + row) * depth + iteration * DEEP + x];
        if (iteration < depth / DEEP && y < DEEP) right[iteration % BUFFERS][y][x] = b[(iteration * DEEP + y) * n + blockIdx.x * COLUMNS + x];
        if (BUFFERS == 1) __syncthreads();
        for (int at = 0; at < DEEP && iteration >= BUFFERS - 1; at++)
            for (int own = 0; own < OWN; own++) sums[own] += left[(iteration + 1) % BUFFERS][at][y * OWN + own] * right[(iteration + 1) % BUFFERS][at][x];
        __syncthreads();
    }
    for (int own = 0; own < OWN; own++) c[(blockIdx.y * ROWS + y * OWN + own) * n + blockIdx.x * COLUMNS + x] = sums[own];
}";
const TILED_SIZES: &str = "--grid 2,2 --block 256 --arg n=64 --arg depth=12";

#[test]
fn a_tiled_product_is_drawn_at_each_level() {
    let words = [
        "A block owns a ROWS × COLUMNS tile of c, and a thread OWN × 1",
        "left is transposed",
        " DEEP ",
        " sums ",
        "feed 2 multiply-adds",
    ];
    check(TILED, &format!("{TILED_SIZES} -D BUFFERS=1"), "tiles", &words);
}

#[test]
fn a_timeline_tells_double_buffering_from_taking_turns() {
    let flags = |buffers: u8| format!("{TILED_SIZES} -D BUFFERS={buffers} --view timeline");
    check(TILED, &flags(2), "timeline", &["While the block computes from one half of left", "load tile 2", "buffer 1"]);
    check(TILED, &flags(1), "timeline", &["loading and computing take turns"]);
}

#[test]
fn a_reduction_in_two_levels_leads_with_its_funnel() {
    let source = "__device__ float largest(float own) {
        for (int by = 16; by > 0; by /= 2) own = fmaxf(own, __shfl_xor_sync(~0u, own, by));
        return own;
    }
    __global__ void k(const float* in, float* out, int width) {
        __shared__ float meet[32];
        float best = 0;
        for (int at = threadIdx.x; at < width; at += blockDim.x) best = fmaxf(best, in[blockIdx.x * width + at]);
        best = largest(best);
        if (threadIdx.x % 32 == 0) meet[threadIdx.x / 32] = best;
        __syncthreads();
        best = largest(threadIdx.x % 32 < blockDim.x / 32 ? meet[threadIdx.x % 32] : 0);
        for (int at = threadIdx.x; at < width; at += blockDim.x) out[blockIdx.x * width + at] = best;
    }";
    let words = [
        "One block for each row of out.",
        " meet ",
        "best = max(0, max(at < width) in[i][at])",
        "+blockDim.x",
        "every lane",
    ];
    check(source, "--grid 3 --block 64 --arg width=192", "flow", &words);
}

#[test]
fn a_fetch_from_an_image_shows_its_window_unless_its_coordinates_are_normalised() {
    let source = "__global__ void k(cudaTextureObject_t image, float* out, int width) {
        int x = blockIdx.x * 4 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y;
        float sum = 0;
        for (int down = -1; down <= 1; down++)
            for (int right = -2; right <= 2; right++) sum += tex2D<float>(image, (x + right) / SCALE, (y + down) / SCALE);
        out[y * width + x] = sum;
    }";
    let flags = |scale: &str| format!("--grid 3,2 --block 4,4 --arg width=12 -D SCALE={scale}");
    check(source, &flags("1.0f"), "map", &["Dotted: texels"]);
    check(source, &flags("12.0f"), "stages", &[" image "]);
}

#[test]
fn a_scatter_is_drawn_on_sample_data() {
    let scatter =
        "__global__ void k(const int* to, const float* in, float* out) { out[to[threadIdx.x]] = in[threadIdx.x]; }";
    check(scatter, "--grid 1 --block 8", "map", &["out[to[i]] = in[i]", "sample data"]);
}

#[test]
fn two_arrays_of_indices_get_different_samples() {
    let tree = Tree::of(
        "__global__ void k(const int* rows, const int* cols, const float* in, float* out, int width) {
            out[threadIdx.x] = in[rows[threadIdx.x] * width + cols[threadIdx.x]];
        }",
    );
    tree.ok("diagram k -o k.svg --grid 1 --block 6 --arg width=6 --view map");
    let svg = tree.read("k.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let labels = document.descendants().filter_map(|node| node.attribute("aria-label"));
    let digits: String = labels.filter(|label| label.parse::<u8>().is_ok()).collect();
    assert!(svg.contains("sample data") && digits.matches("413052").count() == 1, "{digits}");
}

#[test]
fn a_sum_of_halves_by_shuffles_is_a_sum() {
    let source = "__global__ void k(const half* a, const half* b, half* out) {
        half sum = a[threadIdx.x] * b[31 - threadIdx.x];
        for (int by = 16; by > 0; by /= 2) sum = __hadd(sum, __shfl_xor_sync(~0u, sum, by));
        if (threadIdx.x == 0) out[0] = sum;
    }";
    check(source, "--grid 1 --block 32", "flow", &["Σ(i < 32) a[i]*b[31 - i]"]);
}

#[test]
fn a_timeline_lines_up_warps_that_take_different_branches() {
    let source = "__global__ void k(const float* in, float* out) {
        __shared__ float held[2][32];
        float sum = 0;
        if (threadIdx.x < 32) {
            for (int iteration = 0; iteration < 4; iteration++) { held[iteration % 2][threadIdx.x] = in[iteration * 32 + threadIdx.x]; __syncthreads(); }
        } else {
            for (int iteration = 0; iteration < 4; iteration++) { __syncthreads(); sum += held[iteration % 2][63 - threadIdx.x]; }
            out[threadIdx.x - 32] = sum;
        }
    }";
    check(
        source,
        "--grid 1 --block 64 --view timeline",
        "timeline",
        &["While the block computes from one half of held"],
    );
}

#[test]
fn an_update_in_place_names_what_it_reads() {
    let source = "__global__ void k(float* a) { int at = 2 * threadIdx.x + 1; a[at] = a[at - 1] + a[at + 1]; }";
    check(source, "--grid 1 --block 8", "map", &["a[2*i + 1] = a[2*i] + a[2*i + 2]"]);
}

#[test]
fn results_that_are_written_alike_are_not_given_each_others_inputs() {
    let source = "__global__ void k(const float* a, const float* b, float* p, float* q) {
        p[threadIdx.x] = 2 * a[2 * threadIdx.x];
        q[threadIdx.x] = 3;
    }";
    check(source, "--grid 1 --block 8", "map", &["p[i] = 2*a[2*i];", "q[i] = 3"]);
}

#[test]
fn a_cell_that_either_branch_writes_is_not_hatched() {
    let is_hatched = |body: &str| {
        let tree = Tree::of(&format!("__global__ void k(const float* a, float* b) {{ int t = threadIdx.x; {body} }}"));
        tree.ok("diagram k --view map -o k.svg");
        tree.read("k.svg").contains("Hatched")
    };
    assert!(is_hatched("if (a[t] > 0) b[t] = 1; else if (a[t] < 0) b[t] = 2;"));
    assert!(!is_hatched("if (a[t] > 0) b[t] = 1; else if (a[t] < 0) b[t] = 2; else b[t] = 0;"));
}

#[test]
fn an_example_whose_threads_collide_is_not_drawn_as_cells() {
    let source =
        |step: u32| format!("__global__ void k(float* a) {{ a[blockIdx.x * {step} + threadIdx.x] = threadIdx.x; }}");
    check(&source(2), "", "stages", &[]);
    check(&source(2), "--grid 2 --block 2", "map", &[]);
}

#[test]
fn untyped_memory_is_drawn_as_the_structs_that_it_is_cast_to() {
    let source = "struct Packed { float scale; unsigned char bits[16]; };
        __global__ void k(const void* raw, float* out) {
            const Packed* own = (const Packed*)raw + blockIdx.x;
            out[blockIdx.x * 32 + threadIdx.x] = own->scale * (own->bits[threadIdx.x / 2] >> threadIdx.x % 2 * 4 & 15);
        }";
    check(source, "--grid 3 --block 32 --view map", "map", &["Packed: 20 bytes", " scale ", " bits "]);
}

#[test]
fn the_footer_has_the_total_that_sample_offsets_add_up_to() {
    let tree = crate::driver::Tree::of(
        "__global__ void k(const int* starts, const float* in, float* out, int count, int total) {
            int i = threadIdx.x;
            if (i >= count) return;
            int end = i + 1 < count ? starts[i + 1] : total;
            for (int j = starts[i]; j < end; j++) out[j] = in[i];
        }",
    );
    tree.ok("diagram k -o k.svg --grid 1 --block 4 --arg count=4 --view map");
    assert!(tree.read("k.svg").contains("total = 10"), "{}", tree.read("k.svg"));
}
