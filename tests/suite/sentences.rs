//! What a figure's sentence says of structs, of indices, and of lanes that work in groups.

use crate::views::check;

#[test]
fn untyped_memory_is_drawn_as_the_structs_that_it_is_cast_to() {
    let source = "struct Packed { float scale; unsigned char bits[16]; };
        __global__ void k(const void* raw, float* out) {
            const Packed* own = (const Packed*)raw + blockIdx.x;
            out[blockIdx.x * 32 + threadIdx.x] = own->scale * (own->bits[threadIdx.x / 2] >> threadIdx.x % 2 * 4 & 15);
        }";
    check(source, "--grid 3 --block 32", "map", &["from one Packed in raw", "Packed: 20 bytes", " scale ", " bits "]);
}

#[test]
fn indices_pick_along_the_axis_that_they_stand_on() {
    let source = |place: &str| {
        format!(
            "__global__ void k(const int* ids, const float* table, float* out, int count, int width) {{
                int i = threadIdx.x;
                if (i < count) for (int j = 0; j < width; j++) out[i * width + j] = table[{place}];
            }}"
        )
    };
    let flags = "--grid 1 --block 8 --arg count=8 --arg width=3";
    check(&source("ids[i] * width + j"), flags, "map", &["the row of table that ids picks"]);
    check(&source("j * count + ids[i]"), flags, "map", &["in the column that ids picks"]);
}

#[test]
fn half_a_warp_that_sums_a_row_is_not_called_a_warp() {
    let source = "__global__ void k(const float* in, float* out, int width) {
        int row = threadIdx.x / 16, lane = threadIdx.x % 16;
        float sum = in[row * width + lane];
        for (int by = 8; by > 0; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
        if (lane == 0) out[row] = sum;
    }";
    check(
        source,
        "--grid 1 --block 64 --arg width=16",
        "flow",
        &["each group of 16 lanes finds a sum over one row of in"],
    );
}

#[test]
fn a_distance_that_is_a_parameter_is_seen_and_named() {
    let source = "__global__ void k(const float* in, float* out, int width, int half) {
        int at = blockIdx.x * width + threadIdx.x;
        if (threadIdx.x < half) out[at] = in[at] + in[at + half];
    }";
    check(source, "", "map", &["two elements half apart"]);
}

#[test]
fn a_window_that_skips_its_padding_is_the_usual_one() {
    let source = "__device__ int larger(int a, int b) { return a > b ? a : b; }
        __device__ int smaller(int a, int b) { return a < b ? a : b; }
        __global__ void k(const float* in, const float* w, float* out, int total, int length, int outputs, int size, int step, int margin, int spread) {
            int i = blockIdx.x * blockDim.x + threadIdx.x, x = i % outputs, row = i / outputs;
            if (i >= total) return;
            int end = smaller(size, (length + margin - x * step + spread - 1) / spread);
            float sum = 0;
            for (int j = larger(0, (margin - x * step + spread - 1) / spread); j < end; j++)
                sum += in[row * length + x * step + j * spread - margin] * w[row * size + j];
            out[i] = sum;
        }";
    check(source, "", "map", &["A convolution", "neighbouring windows overlap", "size = 3"]);
}

#[test]
fn two_arrays_that_fill_one_are_a_concatenation() {
    let source = "__global__ void k(const float* a, const float* b, float* out) {
        int i = threadIdx.x;
        if (i < 5) out[i] = a[i]; else out[i] = b[i - 5];
    }";
    check(source, "--grid 1 --block 8", "map", &["A concatenation"]);
}

#[test]
fn trees_side_by_side_are_not_called_the_blocks() {
    let source = "__global__ void k(const float* in, float* out) {
        __shared__ float s[64];
        int t = threadIdx.x;
        s[t] = in[t];
        __syncthreads();
        for (int by = 8; by > 0; by /= 2) { if (t % 16 < by) s[t] += s[t + by]; __syncthreads(); }
        if (t % 16 == 0) out[t / 16] = s[t];
    }";
    check(source, "--grid 1 --block 64", "flow", &["Each group of 16 threads sums over its own part of s"]);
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
    tree.ok("diagram k -o k.svg --grid 1 --block 4 --arg count=4");
    assert!(tree.read("k.svg").contains("total = 10"), "{}", tree.read("k.svg"));
}
