//! What a figure says holds beyond its example.

use crate::driver::{Tree, list};
use crate::examples::{launches, shape};
use crate::stages::labels;

fn drawn(source: &str, flags: &str) -> Vec<String> {
    let tree = Tree::of(source);
    tree.ok(&format!("diagram k -o k.svg {flags}"));
    labels(&tree, "k.svg")
}

fn formulas(source: &str) -> String {
    Tree::of(source).ok("explain k").out
}

#[test]
fn an_axis_is_not_named_after_an_index_that_is_shifted() {
    let source = "__global__ void k(const float* a, const float* b, float* out, int left, int width) {
        int r = blockIdx.x, c = threadIdx.x;
        if (c < width) out[r * width + c] = c < left ? a[r * left + c] : b[r * (width - left) + c - left];
    }";
    let trace = Tree::of(source).json("trace k --format json");
    let last_axis = |name: &str| {
        let array = list(&trace["arrays"]).iter().find(|array| array["name"] == name).unwrap();
        list(&array["axes"]).last().unwrap()["name"].clone()
    };
    assert_eq!(last_axis("out"), "c");
    assert_ne!(last_axis("b"), "c");
}

#[test]
fn rows_whose_lengths_are_loaded_make_no_matrix() {
    let source = "__global__ void k(const int* lengths, int* out, int count) {
        for (int i = 0, at = 0; i < count; i++) {
            const int length = lengths[i];
            for (int j = 0; j < length; j++) out[at++] = i;
        }
    } void f(int* p, int n) { k<<<1, 1>>>(p, p, n); }";
    assert!(launches(source).iter().all(|trace| shape(trace, "out").len() <= 1));
}

#[test]
fn an_index_is_defined_as_the_source_defines_it() {
    let source = "__global__ void k(float* out, int rows) {
        int row = blockIdx.y * blockDim.y + threadIdx.y;
        if (row < rows) out[row * 32 + threadIdx.x] = 1;
    } void f(float* p, int n) { k<<<1, dim3(32, 4)>>>(p, n); }";
    let definitions: Vec<String> = drawn(source, "").into_iter().filter(|own| own.starts_with("row =")).collect();
    assert_eq!(definitions, ["row = blockIdx.y * blockDim.y + threadIdx.y"]);
}

#[test]
fn no_owner_is_named_where_an_index_never_varies() {
    let source = "__global__ void k(const float* in, float* out, int cols) {
        int row = blockIdx.x * blockDim.y + threadIdx.y;
        out[row * 32 + threadIdx.x] = in[row];
    }";
    let has_owner = |block: &str| {
        let launcher = format!("void f(float* p, int rows, int cols) {{ k<<<rows, {block}>>>(p, p, cols); }}");
        drawn(&format!("{source} {launcher}"), "").iter().any(|label| label.starts_with("One "))
    };
    assert_eq!([has_owner("dim3(32, 1)"), has_owner("dim3(32, 4)")], [false, true]);
}

#[test]
fn a_subscript_counts_back_from_the_end_of_its_row() {
    let said = formulas(
        "__global__ void k(const float* in, float* out, int cols) {
            for (int c = 0; c < cols; c++) out[blockIdx.x * cols + c] = in[(blockIdx.x + 1) * cols - 1 - c];
        } void f(float* p, int rows, int cols) { k<<<rows, 1>>>(p, p, cols); }",
    );
    assert!(said.contains("= in[i][cols - c - 1]"), "{said}");
}

#[test]
fn a_stored_integer_is_one_that_its_array_can_hold() {
    let said = formulas(
        "__global__ void k(const unsigned* ids, int* out, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) out[i] = (int)(i % 2 ? ids[i] : 0xffffffffu);
        }",
    );
    assert!(!said.contains("4294967295") || said.contains("int32"), "{said}");
}

#[test]
fn what_a_helper_overwrites_is_not_handed_on() {
    let source = "__device__ void fetch(float* to, const float* from) { to[0] = from[0]; }
    __global__ void k(const float* in, float* out, int n) {
        float part[1], sum = 0;
        for (int i = 0; i < n; i++) { fetch(part, in + i); sum += part[0]; }
        for (int i = 0; i < n; i++) { fetch(part, in + n + i); out[i] = sum * part[0]; }
    }";
    let stages = Tree::of(source).json("explain k --format json")["stages"].clone();
    assert_eq!(stages[1]["reads"], serde_json::json!(["sum", "in"]));
}

#[test]
fn statements_that_are_alike_are_quoted_once() {
    let source = "__global__ void k(float4* a) {
        float4 v = a[threadIdx.x];
        v.x = v.x * __ballot_sync(~0u, v.x > 0);
        v.y = v.y * __ballot_sync(~0u, v.y > 0);
        v.z = v.z * __ballot_sync(~0u, v.z > 0);
        a[threadIdx.x] = v;
    }";
    let mut votes = drawn(source, "--view stages");
    votes.retain(|label| label.contains("ballot"));
    assert_eq!(votes, ["v.x = v.x * __ballot_sync(~0u, v.x > 0); (+2 alike)"]);
}

#[test]
fn a_cap_on_the_grid_leaves_the_grid_tied_to_its_sizes() {
    let source = "__global__ void k(float* out, int rows, int heads) {
        for (int at = blockIdx.x; at < rows * heads; at += gridDim.x) out[at * 32 + threadIdx.x] = 0;
    } void f(float* p, int rows, int heads) { k<<<rows * heads < 65535 ? rows * heads : 65535, 32>>>(p, rows, heads); }";
    let [real, _] = launches(source);
    assert_eq!(real["grid"][0], crate::examples::value(&real, "rows") * crate::examples::value(&real, "heads"));
}

#[test]
fn costs_for_a_made_up_launch_say_so() {
    let source =
        "template <int Pad> __global__ void k(float* a, int n) { a[(blockIdx.x * 32 + threadIdx.x) * (1 + Pad)] = n; }
        void f(float* p, int n) { k<1><<<n / 32, 32>>>(p, n); }";
    let warns = |pad: u32| Tree::of(source).ok(&format!("cost k --arg n=4096 --arg Pad={pad}")).err.contains("made-up");
    assert_eq!([warns(1), warns(0)], [false, true]);
}

#[test]
fn a_shape_with_its_axes_swapped_is_a_warning() {
    let source = |shape: &str| {
        format!(
            "/// @param x `{shape}`
            __global__ void k(float* x, int d) {{ for (int c = threadIdx.x; c < d; c += blockDim.x) x[blockIdx.x * d + c] = 0; }}"
        )
    };
    let count = |shape: &str| Tree::of(&source(shape)).warnings("contradicted-comment").len();
    assert_eq!([count("[tokens, d]"), count("[d, tokens]")], [0, 1]);
}

#[test]
fn an_axis_of_unknown_length_is_drawn_with_an_open_end() {
    let open_ends = |bound: &str| {
        let source = format!(
            "__global__ void k(float* out, int rows, int cols) {{
                int r = blockIdx.y * 2 + threadIdx.y, c = threadIdx.x;
                if ({bound} && c < cols) out[r * cols + c] = 1;
            }}"
        );
        drawn(&source, "--view map --grid 1,2 --block 8,2 --arg rows=3 --arg cols=8")
            .iter()
            .filter(|label| *label == "⋮")
            .count()
    };
    assert_eq!([open_ends("r < rows"), open_ends("rows > 0")], [0, 1]);
}

#[test]
fn a_name_that_cudoc_makes_up_is_none_of_the_sources() {
    let said = formulas(
        "__global__ void k(const float* in, float* out, int n) {
            __shared__ float part[32];
            part[threadIdx.x] = 0;
            for (int i = threadIdx.x; i < n; i += 32) part[threadIdx.x] += in[i];
            __syncthreads();
            for (int by = 16; by > 0; by /= 2) { if (threadIdx.x < by) part[threadIdx.x] += part[threadIdx.x + by]; __syncthreads(); }
            int total = 2 * n;
            if (threadIdx.x == 0) out[0] = part[0] / total + part[0] * part[0];
        } void f(float* p, int n) { k<<<1, 32>>>(p, p, n); }",
    );
    assert!(said.contains("Σ") && !said.contains("total = Σ"), "{said}");
}

#[test]
fn the_last_paragraph_of_a_long_comment_is_no_caption() {
    let is_quoted = |above: &str| {
        let source = format!(
            "{above}\n\n// One thread could take all rows.\n__global__ void k(float* a) {{ a[threadIdx.x] = 0; }}"
        );
        drawn(&source, "").iter().any(|label| label.contains("could take"))
    };
    assert_eq!([is_quoted("const int n = 4;"), is_quoted("// Another way, which is not used:")], [true, false]);
}

#[test]
fn a_specialisation_gets_the_launch_that_passes_its_types() {
    let source = "template <class T> __global__ void k(T* a, int n) { if (threadIdx.x < n) a[threadIdx.x] = 0; }
    template <> __global__ void k(half2* a, int n) { a[threadIdx.x] = a[0]; }
    template <class T> void f(T* p, int n) {
        if (sizeof(T) == 2 && n % 2 == 0) k<<<1, 64>>>(reinterpret_cast<half2*>(p), n);
        else k<<<1, 128>>>(p, n);
    }";
    let tree = Tree::of(source);
    let trace = tree.json("trace 'a.cu:k#2' --format json");
    assert_eq!(trace["block"][0], 64, "{}", trace["reasons"]);
}

#[test]
fn an_axis_is_not_named_after_the_counters_of_two_loops_that_lie_apart() {
    let last_axis = |stores: &str| {
        let source = format!(
            "__global__ void k(const float* a, const float* b, float* out, int width) {{
                float* row = out + threadIdx.x * (width + 3);
                {stores}
            }}"
        );
        let trace = Tree::of(&source).json("trace k --format json");
        let out = list(&trace["arrays"]).iter().find(|array| array["name"] == "out").unwrap();
        list(&out["axes"]).last().unwrap()["name"].clone()
    };
    assert_eq!(last_axis("for (int j = 0; j < width; j++) { row[j] = a[j]; row[3 + j] = b[j]; }"), "j");
    assert_ne!(
        last_axis("for (int j = 0; j < 3; j++) row[j] = a[j]; for (int j = 0; j < width; j++) row[3 + j] = b[j];"),
        "j"
    );
}

#[test]
fn a_page_says_which_instance_it_is_about() {
    let tree = Tree::of(
        "template <class T, int SIGN> __global__ void k(const T* x, T* y) { y[threadIdx.x] = SIGN == 1 ? x[threadIdx.x] : 0; }",
    );
    tree.ok("build -o site");
    let said = "What follows holds for its instance with SIGN = 32 (assumed).";
    assert!(tree.texts("kernel/a.cu/k.html", "p.meta").contains(&said.to_owned()));
    assert!(tree.read("site/kernel/a.cu/k.md").replace('`', "").lines().any(|line| line == said));
}
