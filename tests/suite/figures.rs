//! What a figure says, read from its file in the site.

use crate::driver::Tree;

/// The figure's labels, each on a line of its own.
fn labels(tree: &Tree, figure: &str) -> String {
    let svg = tree.read(&format!("site/{figure}.svg"));
    let document = roxmltree::Document::parse(&svg).unwrap();
    document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .map(|node| format!("{}\n", node.text().unwrap()))
        .collect()
}

#[track_caller]
fn check(source: &str, view: &str, words: &[&str]) {
    let tree = Tree::of(source);
    tree.ok("build -o site");
    let labels = labels(&tree, &format!("{}.{view}", if view == "pipeline" { "fn/a.cu/f" } else { "kernel/a.cu/k" }));
    let text = labels.replace('\n', " ");
    assert!(words.iter().all(|word| text.contains(word)), "{labels}");
}

#[test]
fn a_conflict_comes_with_the_padding_that_removes_it() {
    let kernel = |index: &str| {
        format!(
            "__global__ void k() {{ __shared__ float t[32][32]; t{index} = 0; }} void f() {{ k<<<1, dim3(32, 4)>>>(); }}"
        )
    };
    check(
        &kernel("[threadIdx.x][threadIdx.y]"),
        "warp",
        &["32-way conflict", "if its rows were 33 long", "no conflict"],
    );
    check(&kernel("[threadIdx.x / 2][threadIdx.x / 2 % 2 * 31]"), "warp", &["different words of one bank"]);
}

#[test]
fn an_index_that_is_divided_twice_has_planes() {
    let source = "__global__ void k(float* a, float* b, int n, int h, int w) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n * h * w) a[i] = b[i / w % h + i % w];
    }";
    let given = "/// ```cudoc\n/// arg = { n = 2, h = 3, w = 4 }\n/// ```\n";
    check(&format!("{given}{source}"), "map", &["2 × 3 × 4, rows of w"]);
}

#[test]
fn arrays_that_are_touched_alike_share_a_panel() {
    let names: Vec<String> = ('a'..='l').map(String::from).collect();
    let source = format!(
        "__global__ void k(float* out, float* {}) {{ int x = threadIdx.x; out[x] = {}[x]; }}",
        names.join(", float* "),
        names.join("[x] + ")
    );
    check(&source, "map", &[&names.join(", ")]);
}

#[test]
fn a_tree_of_shuffles_is_drawn_under_its_map() {
    let source = "__global__ void k(const float* in, float* out) {
        float sum = in[blockIdx.x * 32 + threadIdx.x];
        for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
        if (threadIdx.x == 0) out[blockIdx.x] = sum;
    } void f(float* p) { k<<<2, 32>>>(p, p); }";
    check(source, "map", &["by = 16", "16 lanes", "1 lane"]);
}

#[test]
fn a_buffer_that_goes_to_a_library_is_not_called_written() {
    let source = "__global__ void k(float* out) { out[0] = 0; }
        void multiply(const float* factor, float* product) { cublasSgemm(factor, product); }
        void f(float* x, float* y) { k<<<1, 1>>>(x); multiply(x, y); }";
    check(source, "pipeline", &["y?", "which may read or write it"]);
}

#[test]
fn a_flat_tile_is_folded_at_the_row_that_no_index_runs_past() {
    let source = "__global__ void k(float* out) {
        __shared__ float tile[4 * 32];
        for (int row = 0; row < 4; row++) tile[row * 32 + threadIdx.x] = 0;
        __syncthreads();
        for (int row = 0; row < 4; row++) out[threadIdx.x] += tile[row * 32 + threadIdx.x / 4 * 4];
    } void f(float* p) { k<<<1, 32>>>(p); }";
    check(source, "map", &["+1 row "]);
}
