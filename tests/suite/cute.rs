//! CuTe, and the fragments of tensor cores.

use serde_json::{Value, json};

use crate::driver::{Tree, in_project, list};
use crate::ptx::touched;
use crate::views::check;

const HEAD: &str = "#include <cute/tensor.hpp>\nusing namespace cute;\n";

/// The trace of one block, whose kernel starts on line 3.
#[track_caller]
fn exact_in(tree: Tree, threads: u32, body: &str) -> Value {
    let source = format!("{HEAD}__global__ void k(half_t* p, half_t* out) {{ {body} }}");
    let trace = tree.with("k.cu", source).json(&format!("trace k --grid 1 --block {threads} --format json"));
    assert_eq!(trace["status"], "exact", "{}", trace["reasons"]);
    trace
}

#[track_caller]
fn exact(threads: u32, body: &str) -> Value {
    exact_in(Tree::new(), threads, body)
}

/// Each row is an expression, what CuTe's own headers print for it, and for a view, the element that it starts at.
#[test]
fn the_algebra_gives_what_cute_itself_prints() {
    let table = std::fs::read_to_string(in_project("tests/inputs/cute.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let statement =
        |row: &Vec<&str>| format!("\n{{ auto v = {}; {} }}", row[0], if row.len() > 2 { "v(0) = 0;" } else { "" });
    let trace = exact(1, &format!("int t = 29; {}", rows.iter().map(statement).collect::<String>()));
    let mut wrong = Vec::new();
    for (line, row) in (4..).zip(&rows) {
        let on_line = |key: &str| list(&trace[key]).iter().find(|own| own["line"] == line);
        let mut own = vec![on_line("layouts").map_or(String::new(), |own| own["layout"].as_str().unwrap().into())];
        own.extend(on_line("accesses").map(|access| (access["offset"].as_i64().unwrap() / 2).to_string()));
        wrong.extend((own != row[1..]).then(|| format!("{row:?} gave {own:?}")));
    }
    assert!(rows.len() > 100 && wrong.is_empty(), "{}", wrong.join("\n"));
}

const SWIZZLED_COPY: &str = "__shared__ half_t s[512];
    Tensor from = make_tensor(make_gmem_ptr(p), make_shape(8, 64), make_stride(100, _1{}));
    Tensor to = make_tensor(make_smem_ptr(s), composition(Swizzle<3, 3, 3>{}, Layout<Shape<_8, _64>, Stride<_64, _1>>{}));
    TiledCopy all = make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, half_t>{},
                                    Layout<Shape<_8, _8>, Stride<_8, _1>>{}, Layout<Shape<_1, _8>>{});
    ThrCopy own = all.get_slice(threadIdx.x);
    copy(all, own.partition_S(local_tile(from, Shape<_8, _64>{}, make_coord(0, 0))), own.partition_D(to));
    cp_async_wait<0>();";

#[test]
fn a_tiled_copy_moves_vectors_through_a_swizzle() {
    let trace = exact(64, SWIZZLED_COPY);
    assert_eq!(touched(&trace, "p", 19), [(2 * (200 + 24), 16)]);
    assert_eq!(touched(&trace, "s", 19), [(2 * (128 + 8), 16)]);
    let named = json!({"name": "to", "line": 5, "layout": "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)", "array": "s"});
    assert_eq!(trace["layouts"][1], named);
}

#[test]
fn a_trace_is_the_same_where_the_tree_has_cute() {
    let headers = "namespace cutlass { struct half_t { unsigned short bits; }; struct alignas(16) uint128_t { long a, b; }; }
        namespace cute { using cutlass::half_t; using cutlass::uint128_t;
        template <class E, class L> struct Tensor; template <class S, class D> struct Layout; template <class... T> struct Shape;
        template <class... T> struct Stride; template <int B, int M, int S> struct Swizzle; struct _1; struct _8; struct _64;
        template <class... T> struct TiledCopy; template <class... T> struct ThrCopy; template <class... T> struct Copy_Atom;
        template <class T> struct SM80_CP_ASYNC_CACHEGLOBAL; template <int N> void cp_async_wait();
        template <class... A> void copy(A...) { __trap(); }
        int make_tensor(), make_gmem_ptr(), make_smem_ptr(), make_shape(), make_stride(), make_coord(), composition();
        int make_tiled_copy(), local_tile(); }";
    let tree = Tree::new().with("cute/layout.hpp", headers).with("cute/tensor.hpp", "#include <cute/layout.hpp>");
    assert_eq!(exact_in(tree, 64, SWIZZLED_COPY)["accesses"], exact(64, SWIZZLED_COPY)["accesses"]);
}

#[test]
fn a_program_that_asks_whether_copies_are_asynchronous_is_told_so() {
    let trace = exact(1, "\n#ifdef CUTE_ARCH_CP_ASYNC_SM80_ENABLED\np[0] = 0;\n#endif\n");
    assert_eq!(touched(&trace, "p", 0), [(0, 2)]);
}

#[test]
fn a_field_that_sizes_the_grid_is_the_one_that_the_kernel_gets() {
    let source = "struct Params { float* p; int rows, width; };
    __global__ void k(Params own) { own.p[blockIdx.x * own.width + threadIdx.x] = own.rows; }
    void run(Params& params) { k<<<params.rows, 4>>>(params); }";
    let trace = Tree::of(source).json("trace k --format json");
    let rows = list(&trace["arguments"]).iter().find(|own| own["name"] == "own.rows").unwrap();
    assert!(trace["grid"][0] != 1 && rows["value"] == trace["grid"][0].to_string().as_str());
}

#[test]
fn traits_tell_what_is_static() {
    let trace = exact(
        1,
        "p[is_static<Layout<Shape<_2, _4>>>::value + 2 * is_static_v<Shape<_2, int>>
            + 4 * congruent(make_shape(1, 2), Shape<_3, _4>{}) + 8 * congruent(make_shape(1), _3{})] = 0;",
    );
    assert_eq!(touched(&trace, "p", 0), [(2 * 5, 2)]);
}

#[test]
fn coordinates_guard_a_copy() {
    let trace = exact(
        4,
        "auto threads = Layout<_4>{};
        Tensor from = local_partition(make_tensor(make_gmem_ptr(p), Shape<_8>{}), threads, threadIdx.x);
        Tensor at = local_partition(make_identity_tensor(Shape<_8>{}), threads, threadIdx.x);
        Tensor held = make_tensor_like(from);
        copy_if([&](int i) { return get<0>(at(i)) < 6; }, from, held);",
    );
    assert_eq!([1, 2].map(|thread| touched(&trace, "p", thread)), [vec![(2, 2), (10, 2)], vec![(4, 2)]]);
}

#[test]
fn a_views_pointer_can_be_moved() {
    let trace = exact(1, "Tensor v = make_tensor(make_gmem_ptr(p), _4{}); v.data() = v.data() + 10; v(1) = 0;");
    assert_eq!(touched(&trace, "p", 0), [(22, 2)]);
}

#[test]
fn what_is_not_modelled_is_a_gap() {
    let source =
        format!("{HEAD}__global__ void k(float* p) {{ p[size(make_layout(_2{{}}, Shape<_1, _2>{{}}))] = 0; }}");
    let trace = Tree::of(&source).json("trace k --format json");
    assert_eq!(trace["reasons"][0]["message"], "this use of CuTe's `make_layout` is not followed");
}

#[test]
fn a_parameter_hides_what_a_later_directive_brings() {
    let source = "namespace n { struct C {}; } __global__ void k(float* C) { using namespace n; C[0] = 1; }";
    assert_eq!(Tree::of(source).json("trace k --format json")["status"], "exact");
}

/// The offsets of a row-major matrix of halves, row by row.
fn matrix(rows: i64, columns: i64, [down, across]: [i64; 2], start: i64) -> Value {
    (0..rows).flat_map(|row| (0..columns).map(move |column| 2 * (start + row * down + column * across))).collect()
}

/// CuTe's layouts and the fragment tables are written apart, so each checks the other.
#[test]
fn fragments_lead_back_to_the_matrices_that_cute_deals_out() {
    let trace = exact(
        32,
        "__shared__ half_t a[256], b[256];
        for (int i = threadIdx.x; i < 256; i += 32) a[i] = p[i], b[i] = p[256 + i];
        __syncthreads();
        auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_1, _1>>{}, Tile<_16, _16, _16>{});
        auto own = mma.get_slice(threadIdx.x);
        Tensor sA = make_tensor(make_smem_ptr(a), Layout<Shape<_16, _16>, Stride<_16, _1>>{});
        Tensor sB = make_tensor(make_smem_ptr(b), Layout<Shape<_16, _16>>{});
        Tensor rA = own.partition_fragment_A(sA), rB = own.partition_fragment_B(sB);
        auto plain = make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, half_t>{}, mma);
        auto turned = make_tiled_copy_B(Copy_Atom<SM75_U16x8_LDSM_T, half_t>{}, mma);
        copy(plain, plain.get_slice(threadIdx.x).partition_S(sA), plain.get_slice(threadIdx.x).retile_D(rA));
        copy(turned, turned.get_slice(threadIdx.x).partition_S(sB), turned.get_slice(threadIdx.x).retile_D(rB));
        Tensor sum = partition_fragment_C(mma, Shape<_16, _16>{});
        clear(sum);
        gemm(mma, rA, rB, sum);
        copy(sum, own.partition_C(make_tensor(make_gmem_ptr(out), Layout<Shape<_16, _16>>{})));",
    );
    let [a, b, c] = list(&trace["products"][0]["fragments"]) else { panic!("{}", trace["products"]) };
    assert_eq!([&a["offsets"], &b["offsets"]], [&matrix(16, 16, [16, 1], 0), &matrix(16, 8, [16, 1], 0)]);
    assert_eq!([&a["arrays"], &b["arrays"], &c["arrays"]], [&json!(["a", "p"]), &json!(["b", "p"]), &json!(["out"])]);
    assert_eq!([&a["loaded_by"], &b["loaded_by"]], ["ldmatrix.x4", "ldmatrix.x4.trans"]);
}

#[test]
fn ptx_fragments_are_followed_through_registers_and_from_one_product_to_the_next() {
    let trace = exact(
        32,
        r#"__shared__ half_t a[16][24];
        unsigned t = threadIdx.x, x[2], y = *(unsigned*)&p[t / 4 * 40 + t % 4 * 2], s[2] = {}, o[2] = {};
        asm("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
            : "=r"(x[0]), "=r"(x[1]) : "r"((unsigned)__cvta_generic_to_shared(&a[t % 16][8])));
        auto mma = [&](unsigned* d, unsigned* f) {
            asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
                : "+r"(d[0]), "+r"(d[1]) : "r"(f[0]), "r"(f[1]), "r"(y));
        };
        mma(s, x);
        mma(o, s);
        ((unsigned*)out)[t] = o[0];"#,
    );
    let [first, second] = [0, 1].map(|product| &trace["products"][product]["fragments"]);
    assert_eq!([&first[0]["offsets"], &first[1]["offsets"]], [&matrix(16, 8, [24, 1], 8), &matrix(8, 8, [1, 40], 0)]);
    assert_eq!([&first[2]["product"], &second[0]["product"]], [1, 0]);
    assert_eq!([&first[2]["arrays"], &second[2]["arrays"]], [&json!([]), &json!(["out"])]);
}

#[test]
fn a_tensors_shape_spaces_its_rows_where_no_formula_does() {
    let source = format!(
        "{HEAD}__global__ void k(float* p, int columns, int pitch) {{
            Tensor all = make_tensor(make_gmem_ptr(p), make_shape(4, columns), make_stride(pitch, _1{{}}));
            for (int at = 0; at < columns * columns; at = at * 2 + 1) all(threadIdx.x, at % columns) = 0;
        }}
        void run(float* p, int pitch) {{ k<<<1, 4>>>(p, 12, pitch); }}"
    );
    let trace = Tree::of(&source).json("trace k --format json");
    assert_eq!(trace["arrays"][0]["shape"], json!([4, 12]));
}

#[test]
fn optional_lengths_are_there_unless_the_author_says_null() {
    let source = "__global__ void k(float* p, const float* q, const int* lengths, int n) {
        int end = lengths ? lengths[blockIdx.x] : n, at = blockIdx.x * n + end - 1 - threadIdx.x;
        p[at] = q[at] + q[at - 1];
    }
    void run(float* p, float* q, int* lengths) { k<<<2, 4>>>(p, q, lengths, 8); }";
    let tree = Tree::of(source);
    assert_eq!(tree.json("trace k --format json")["status"], "data-dependent");
    let trace = tree.json("trace k --arg lengths=nullptr --format json");
    assert_eq!(trace["status"], "exact");
    assert!(list(&trace["arguments"]).contains(&json!({"name": "lengths", "value": "nullptr", "source": "author"})));
}

#[test]
fn a_view_outlives_the_function_whose_registers_it_shows() {
    let trace = exact(
        1,
        "auto made = [](int first) { int held[2] = {first, 7}; return make_tensor(make_rmem_ptr<int>(&held), _2{}); };
        Tensor a = made(3), b = made(5);
        p[a(0) * b(0) + a(1)] = 0;",
    );
    assert_eq!(touched(&trace, "p", 0), [(44, 2)]);
}

#[test]
fn a_slice_of_a_swizzled_tensor_starts_at_its_first_element() {
    let trace = exact(
        8,
        "Tensor all = make_tensor(make_gmem_ptr(p), composition(Swizzle<3, 0, 3>{}, Layout<Shape<_8, _8>, Stride<_8, _1>>{}));
        Tensor row = all(threadIdx.x, _);
        *row.data() = 0;
        row.data() = row.data() + 64;
        row(1) = 0;",
    );
    assert_eq!(touched(&trace, "p", 3), [(2 * (24 + 3), 2), (2 * (64 + 24 + 2), 2)]);
}

#[test]
fn a_page_shows_layouts_as_text_and_as_tables() {
    let tree = Tree::of(&format!(
        "{HEAD}__global__ void k(half_t* p) {{ {SWIZZLED_COPY} }} void run() {{ k<<<1, 64>>>(0); }}"
    ));
    tree.ok("diagram k --view layouts -o k.svg");
    assert!(tree.read("k.svg").contains("The swizzle moves runs of 8 elements"));
    tree.ok("build -o site");
    let pages = crate::driver::files_in(&tree.path("site"));
    let page = String::from_utf8_lossy(pages.iter().find(|page| page.0.ends_with("/k.html")).unwrap().1);
    assert!(page.contains("o _0 o (_8,_64):(_64,_1)</code>") && page.contains("k.layouts.svg"));
}

#[test]
fn the_lanes_view_shows_whether_a_tiles_rows_share_banks() {
    for (pitch, verdict) in [(16, "2-way conflict"), (24, "no conflict"), (64, "8-way conflict")] {
        let tree = Tree::of(&format!(
            r#"__global__ void k(unsigned* out) {{
                __shared__ half a[16][{pitch}];
                unsigned t = threadIdx.x, x[2], d[2] = {{}};
                asm("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{%0, %1}}, [%2];"
                    : "=r"(x[0]), "=r"(x[1]) : "r"((unsigned)__cvta_generic_to_shared(a[t % 16])));
                asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {{%0, %1}}, {{%2, %3}}, {{%2}}, {{%0, %1}};"
                    : "+r"(d[0]), "+r"(d[1]) : "r"(x[0]), "r"(x[1]));
                out[t] = d[0];
            }}"#
        ));
        tree.ok("diagram k --grid 1 --block 32 --view lanes --line 6 -o k.svg");
        let figure = tree.read("k.svg");
        assert!(
            figure.contains(verdict) && figure.contains("Lane 5 holds 4 elements of A, 2 of B and 4 of C."),
            "{pitch}"
        );
    }
}

#[test]
fn a_tensor_orders_its_strides_and_names_its_axes() {
    let source = format!(
        "{HEAD}__global__ void k(void* p, int per_batch, int per_row, int per_head, int rows, int heads, int width) {{
            Tensor all = make_tensor(make_gmem_ptr((float*)p + blockIdx.x * per_batch), make_shape(rows, heads, width),
                                     make_stride(per_row, per_head, _1{{}}));
            for (int row = 0; row < rows; row++)
                if (threadIdx.x < width && blockIdx.y < heads) all(row, blockIdx.y, threadIdx.x) = 0;
        }}"
    );
    let text = Tree::of(&source).ok("trace k").out;
    let places = ["[rows = ", "[heads = ", "[width = "].map(|axis| text.find(axis));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");
}

#[test]
fn a_column_major_product_has_the_launchers_sizes_and_its_first_mode_downwards() {
    let source = format!(
        "{HEAD}template <class Sizes> __global__ void k(Sizes sizes, const float* a, const float* b, float* c) {{
            Tensor left = make_tensor(make_gmem_ptr(a), select<0, 2>(sizes));
            Tensor right = make_tensor(make_gmem_ptr(b), select<1, 2>(sizes));
            Tensor result = make_tensor(make_gmem_ptr(c), select<0, 1>(sizes));
            int i = blockIdx.x * 4 + threadIdx.x, j = blockIdx.y * 4 + threadIdx.y;
            float sum = 0;
            for (int at = 0; at < get<2>(sizes); at++) sum += left(i, at) * right(j, at);
            result(i, j) = sum;
        }}
        void run(float* a, float* b, float* c, int tall, int wide, int deep) {{
            k<<<dim3(tall / 4, wide / 4), dim3(4, 4)>>>(make_shape(tall, wide, deep), a, b, c);
        }}"
    );
    check(
        &source,
        "",
        "tiles",
        &["a row of a by a row of b", "go down a column", " tall ", " wide ", " deep ", " bᵀ "],
    );
}
