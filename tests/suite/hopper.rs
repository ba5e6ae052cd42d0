//! Tensor maps, `wgmma` and clusters.

use serde_json::{Value, json};

use crate::driver::{Tree, list};
use crate::warp_groups::{PRODUCT, formulas};

/// `describe` makes the map of a matrix of halves, whose boxes have 64 columns. `multiply` adds a 64 × 8 product to `d`.
pub const HELPERS: &str = r#"
    __device__ unsigned at(const void* place) { return __cvta_generic_to_shared(place); }
    __device__ void start(long* bar, int count) { asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(at(bar)), "r"(count)); }
    __device__ void arrive(long* bar) { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" :: "r"(at(bar))); }
    __device__ void arrive_in(int rank, long* bar) {
        asm volatile("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [far]; }"
            :: "r"(at(bar)), "r"(rank));
    }
    __device__ void expect(long* bar, int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(at(bar)), "r"(bytes));
    }
    __device__ void await(long* bar, int parity) {
        asm volatile("{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L; }" :: "r"(at(bar)), "r"(parity));
    }
    __device__ void fetch(half* to, const CUtensorMap* map, int x, int y, long* bar) {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
            :: "r"(at(to)), "l"(map), "r"(x), "r"(y), "r"(at(bar)));
    }
    __device__ void fetch_for_both(half* to, const CUtensorMap* map, int x, int y, long* bar) {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
            " [%0], [%1, {%2, %3}], [%4], 3;" :: "r"(at(to)), "l"(map), "r"(x), "r"(y), "r"(at(bar)));
    }
    __device__ void put(const CUtensorMap* map, int x, int y, half* from) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
            :: "l"(map), "r"(x), "r"(y), "r"(at(from)));
    }
    __device__ unsigned long descriptor(half* tile) { return (at(tile) & 0x3ffff) >> 4 | 64ul << 32 | 1ul << 62; }
    __device__ void multiply(float* d, half* left, half* right) {
        asm volatile("wgmma.fence.sync.aligned;");
        for (int k = 0; k < 4; k++)
            asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor(left) + 2 * k), "l"(descriptor(right + 16 * k)));
        asm volatile("wgmma.commit_group.sync.aligned;");
    }
    __device__ void finish() { asm volatile("wgmma.wait_group.sync.aligned 0;"); }
    CUtensorMap describe(half* matrix, int rows, int columns, unsigned tall, CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B) {
        CUtensorMap map;
        cuuint64_t sizes[] = {(cuuint64_t)columns, (cuuint64_t)rows}, strides[] = {columns * sizeof(half)};
        cuuint32_t box[] = {64, tall}, steps[] = {1, 1};
        cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, sizes, strides, box, steps,
            CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
        return map;
    }"#;

/// The trace of one thread that runs `body` with a pointer `map`, where the host has `host` and passes `map` as `declared`.
fn traced(declared: &str, body: &str, host: &str) -> Value {
    let pointer = if declared.contains('*') { "m" } else { "&m" };
    Tree::of(&format!(
        "{HELPERS} __global__ void k({declared} m) {{ __shared__ half s[256]; __shared__ long bar; auto map = {pointer}; {body} }}
        {host}"
    ))
    .json("trace k --format json")
}

/// The offset and the size of each access to an array.
fn accesses(trace: &Value, array: &str) -> Vec<(i64, i64)> {
    let own = list(&trace["accesses"]).iter().filter(|access| access["array"] == array);
    own.map(|access| (access["offset"].as_i64().unwrap(), access["size"].as_i64().unwrap())).collect()
}

pub const BY_VALUE: &str = "const __grid_constant__ CUtensorMap";
const PLAIN_HOST: &str = "void run(half* x) { k<<<1, 1>>>(describe(x, 6, 80, 4)); }";

#[test]
fn a_map_is_followed_from_where_the_host_makes_it() {
    let uploaded = "CUtensorMap* upload(half* x) {
        CUtensorMap made = describe(x, 6, 80, 4), *copy;
        cudaMalloc(&copy, sizeof made); cudaMemcpy(copy, &made, sizeof made, cudaMemcpyHostToDevice); return copy; }";
    let through_pointer = "void run(half* x, PFN_cuTensorMapEncodeTiled encode) {
        CUtensorMap map; cuuint64_t sizes[] = {80, 6}, strides[] = {160}; cuuint32_t box[] = {64, 4}, steps[] = {1, 1};
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, x, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
        k<<<1, 1>>>(map); }";
    for (declared, host) in [
        (BY_VALUE, PLAIN_HOST),
        (BY_VALUE, through_pointer),
        (
            BY_VALUE,
            "CUtensorMap cached; half* last;
            void run(half* x) { if (x != last) cached = describe(x, 6, 80, 4), last = x; k<<<1, 1>>>(cached); }",
        ),
        (
            "const CUtensorMap*",
            &format!(
                "{uploaded} CUtensorMap* cached = 0; void run(half* x) {{ if (!cached) cached = upload(x); k<<<1, 1>>>(cached); }}"
            ),
        ),
    ] {
        let trace = traced(declared, "fetch(s, map, 8, 1, &bar);", host);
        assert_eq!(trace["status"], "exact", "{host}");
        assert_eq!(accesses(&trace, "m"), [176, 336, 496, 656].map(|offset| (offset, 128)), "{host}");
        assert_eq!(accesses(&trace, "s"), [0, 128, 256, 384].map(|offset| (offset, 128)), "{host}");
    }
}

#[test]
fn a_box_is_clipped_to_its_tensor() {
    let load = traced(BY_VALUE, "fetch(s, map, 64, 4, &bar);", PLAIN_HOST);
    assert_eq!(accesses(&load, "m"), [(768, 32), (928, 32)]);
    assert_eq!(accesses(&load, "s").len(), 4);
    let store = traced(BY_VALUE, "put(map, -8, -3, s);", PLAIN_HOST);
    assert_eq!((accesses(&store, "m"), accesses(&store, "s")), (vec![(0, 112)], vec![(384, 128)]));
}

#[test]
fn sizes_that_only_a_map_carries_name_its_axes() {
    let host = "void run(half* x, int height, int width) { k<<<height / 4, 1>>>(describe(x, height, width, 4)); }";
    let trace = traced(BY_VALUE, "fetch(s, map, 0, 4 * blockIdx.x, &bar);", host);
    let matrix = list(&trace["arrays"]).iter().find(|array| array["name"] == "m").unwrap();
    assert_eq!(list(&matrix["axes"]).iter().map(|axis| &axis["formula"]).collect::<Vec<_>>(), ["height", "width"]);
}

#[test]
fn a_map_that_is_not_seen_to_be_made_is_not_guessed() {
    for (declared, host) in [
        (BY_VALUE, ""),
        (BY_VALUE, "void run(CUtensorMap given) { k<<<1, 1>>>(given); }"),
        ("const CUtensorMap*", "void run(CUtensorMap* given) { k<<<1, 1>>>(given); }"),
        (BY_VALUE, "void run(half* x) { auto map = describe(x, 6, 80, 4); alter(&map); k<<<1, 1>>>(map); }"),
        (
            BY_VALUE,
            "CUtensorMap cached; void other(half* x) { cached = describe(x, 9, 64, 2); }
            void run(half* x, bool is_new) { if (is_new) cached = describe(x, 6, 80, 4); k<<<1, 1>>>(cached); }",
        ),
        // Its rows are longer than its swizzle.
        (BY_VALUE, "void run(half* x) { k<<<1, 1>>>(describe(x, 6, 80, 4, CU_TENSOR_MAP_SWIZZLE_64B)); }"),
    ] {
        let trace = traced(declared, "fetch(s, map, 8, 1, &bar);", host);
        assert_eq!((&trace["status"], &trace["accesses"]), (&json!("none"), &json!([])), "{host}");
    }
}

/// `c = a × bᵀ`, for 8 rows of `b`.
fn product(head: &str, threads: u32, body: &str) -> String {
    format!(
        "{HELPERS}
        __global__ void {head} k({BY_VALUE} a, {BY_VALUE} b, float* c, int depth, const int* tiles) {{
            __shared__ alignas(1024) half left[2][64 * 64], right[2][8 * 64]; __shared__ long full[2], empty[2];
            const int t = threadIdx.x % 128, top = blockIdx.x * 64; float d[4] = {{}};
            {body}
            if (threadIdx.x < 128) for (int i = 0; i < 4; i++) c[(top + t / 32 * 16 + t % 32 / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];
        }}
        void run(half* a, half* b, float* c, int rows, int depth, int* tiles) {{
            k<<<rows / 64, {threads}>>>(describe(a, rows, depth, 64), describe(b, 8, depth, 8), c, depth, tiles);
        }}"
    )
}

fn lints(source: &str) -> Vec<String> {
    let report = Tree::of(source).json("check --format json");
    assert_eq!(report["coverage"]["mapped"], 1, "{source}");
    list(&report["findings"]).iter().map(|finding| finding["lint"].as_str().unwrap().to_owned()).collect()
}

/// The source is clean, and has a race without any one of the pieces between `«` and `»`.
fn needs_each(marked: &str) {
    let pieces: Vec<&str> = marked.split(['«', '»']).collect();
    assert_eq!(lints(&pieces.concat()), [""; 0]);
    for removed in (1..pieces.len()).step_by(2) {
        let source = [pieces[..removed].concat(), pieces[removed + 1..].concat()].concat();
        assert!(lints(&source).contains(&"data-race".into()), "without `{}`", pieces[removed]);
    }
}

/// `TURNS` is the test of each role's loop.
const RING: &str = "if (threadIdx.x == 0) for (int n = 0; n < 2; n++) start(full + n, 1), start(empty + n, 1);
    «__syncthreads();»
    if (threadIdx.x == 128) for (int n = 0; TURNS; n++) {
        «await(empty + n % 2, 1 - n / 2 % 2);» expect(full + n % 2, 72 * 128);
        fetch(left[n % 2], &a, n * 64, top, full + n % 2); fetch(right[n % 2], &b, n * 64, 0, full + n % 2);
    } else if (threadIdx.x < 128) for (int n = 0; TURNS; n++) {
        «await(full + n % 2, n / 2 % 2);» multiply(d, left[n % 2], right[n % 2]); «finish();»
        if (t == 0) arrive(empty + n % 2);
    }";

pub fn ring() -> String {
    product("", 160, &RING.replace("TURNS", "n < depth / 64"))
}

#[test]
fn a_product_reads_its_buffer_until_one_of_its_threads_has_waited() {
    needs_each(&ring());
}

#[test]
fn a_ring_is_checked_where_the_data_ends_its_loops() {
    needs_each(&product("", 160, &RING.replace("TURNS", "tiles[n] >= 0")));
}

#[test]
fn a_box_brings_all_its_bytes() {
    assert_eq!(lints(&ring().replace(['«', '»'], "").replace("72 * 128", "73 * 128")), ["divergent-barrier"]);
}

#[test]
fn a_multicast_waits_for_the_consumers_of_every_block() {
    let body = r#"unsigned rank; asm("mov.u32 %0, %cluster_ctarank;" : "=r"(rank));
        if (threadIdx.x == 0) for (int n = 0; n < 2; n++) start(full + n, 1), start(empty + n, SHARERS);
        «cooperative_groups::this_cluster().sync();»
        if (threadIdx.x == 128) for (int n = 0; n < depth / 64; n++) {
            «await(empty + n % 2, 1 - n / 2 % 2);» expect(full + n % 2, 72 * 128);
            fetch(left[n % 2], &a, n * 64, top, full + n % 2);
            if (rank == 0) fetch_for_both(right[n % 2], &b, n * 64, 0, full + n % 2);
        } else if (threadIdx.x < 128) for (int n = 0; n < depth / 64; n++) {
            «await(full + n % 2, n / 2 % 2);» multiply(d, left[n % 2], right[n % 2]); «finish();»
            if (t < SHARERS) arrive_in(TARGET, empty + n % 2);
        }"#;
    let source = |sharers, target| {
        product("__cluster_dims__(2, 1, 1)", 160, &body.replace("SHARERS", sharers).replace("TARGET", target))
    };
    needs_each(&source("2", "t"));
    assert_eq!(formulas(&source("2", "t").replace(['«', '»'], "")), Ok(vec![PRODUCT.into()]));
    // Each block tells only its own producer that a buffer is empty.
    assert_eq!(lints(&source("1", "rank").replace(['«', '»'], "")), ["data-race", "data-race"]);
}

#[test]
fn a_box_is_read_until_its_store_has_been_waited_for() {
    needs_each(&format!(
        r#"{HELPERS} __global__ void k({BY_VALUE} out, const half* in) {{
            __shared__ half s[256];
            for (int n = 0; n < 3; n++) {{
                s[threadIdx.x] = in[n * 256 + threadIdx.x]; «__syncthreads();»
                if (threadIdx.x == 0) {{ put(&out, 0, 4 * n, s); «asm volatile("cp.async.bulk.wait_group.read 0;");» }}
                «__syncthreads();»
            }}
        }}
        void run(half* x, half* y) {{ k<<<1, 256>>>(describe(y, 12, 64, 4, CU_TENSOR_MAP_SWIZZLE_NONE), x); }}"#
    ));
}

#[test]
fn a_swizzled_wgmma_computes_what_plain_loops_do() {
    let with = |sums: &str| {
        let body = format!(
            "if (t == 0) start(full, 1);
            __syncthreads();
            for (int n = 0; n < depth / 64; n++) {{
                if (t == 0) expect(full, 72 * 128), fetch(left[0], &a, n * 64, top, full), fetch(right[0], &b, n * 64, 0, full);
                await(full, n % 2); {sums} __syncthreads();
            }}"
        );
        product("", 128, &body)
    };
    let plain = with(
        "for (int i = 0; i < 4; i++) for (int k = 0; k < 64; k++)
            d[i] += (float)left[0][(t / 32 * 16 + t % 32 / 4 + i / 2 * 8) * 64 + k] * (float)right[0][(t % 4 * 2 + i % 2) * 64 + k];",
    );
    let unswizzled = |source: &str| source.replace("= CU_TENSOR_MAP_SWIZZLE_128B", "= CU_TENSOR_MAP_SWIZZLE_NONE");
    let differs = |new: &str| {
        let tree = Tree::new().with("old/a.cu", unswizzled(&plain)).with("new/a.cu", new);
        let report = tree.json("diff new --base old --format json");
        list(&report["kernels"][0]["changes"]).iter().any(|change| change["kind"] == "result")
    };
    let product = with("multiply(d, left[0], right[0]); finish();");
    assert_eq!([differs(&product), differs(&unswizzled(&product))], [false, true]);
}

#[test]
fn the_tiles_show_the_ring_and_who_uses_it() {
    let words =
        ["a ring of 2 buffers", "thread 128 copies", "threads 0–127 multiply", "4 × wgmma m64n8k16", "sums for c"];
    crate::views::check(&ring().replace(['«', '»'], ""), "", "tiles", &words);
}

#[test]
fn a_block_knows_its_place_in_a_stated_cluster() {
    let tree = Tree::of(
        r#"__global__ void __cluster_dims__(2, 2, 1) k(char* out) {
            unsigned id, rank;
            asm("mov.u32 %0, %clusterid.x; mov.u32 %1, %cluster_ctarank;" : "=r"(id), "=r"(rank));
            out[100 * id + 10 * rank + cooperative_groups::this_cluster().block_rank()] = 1;
        }
        void run(char* out) { k<<<dim3(4, 2), 1>>>(out); }"#,
    );
    let offsets: Vec<i64> = accesses(&tree.json("trace k --format json"), "out").iter().map(|own| own.0).collect();
    assert_eq!(offsets, [0, 11, 100, 111, 22, 33, 122, 133]);
}
