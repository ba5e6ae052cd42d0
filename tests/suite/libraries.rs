//! CUB, cooperative groups, Thrust and the standard library.

use serde_json::json;

use crate::driver::{Tree, list};
use crate::ptx::{exact, touched, trace_of};

/// Runs statements that set `int v`, and compares what threads 0, 37 and 63 get.
#[track_caller]
fn check(body: &str, expected: [i64; 3]) {
    let trace = exact(&format!("int v; {body} out[v] = 1;"));
    assert_eq!([0, 37, 63].map(|thread| touched(&trace, "out", thread)[0].0), expected, "{body}");
}

/// The same, with a collective `c` of some type.
#[track_caller]
fn check_cub(ty: &str, body: &str, expected: [i64; 3]) {
    check(&format!("using C = cub::{ty}; __shared__ typename C::TempStorage s; C c(s); {body}"), expected);
}

#[test]
fn tiles_of_any_size_exchange_and_combine() {
    let tile = |size: u32, body: &str| format!("auto g = cg::tiled_partition<{size}>(cg::this_thread_block()); {body}");
    check(&tile(64, "v = g.any(t == 40) + 2 * g.all(t != 40);"), [1; 3]);
    check(&tile(64, "v = g.shfl(t, 40);"), [40; 3]);
    check(&tile(64, "v = cg::reduce(g, t, cg::plus<unsigned>());"), [2016; 3]);
    check(&tile(64, "v = cg::exclusive_scan(g, 2);"), [0, 74, 126]);
    check(&tile(8, "v = cg::inclusive_scan(g, t, cg::greater<unsigned>());"), [0, 37, 63]);
    check(&tile(8, "v = g.ballot(t % 2) + 1000 * g.meta_group_rank();"), [170, 4170, 7170]);
    check(&tile(8, "v = cg::invoke_one_broadcast(g, [](int x) { return x + 1; }, 4);"), [5; 3]);
    check(&tile(16, "cg::thread_block_tile<4> h = cg::tiled_partition<4>(g); v = h.meta_group_rank();"), [0, 1, 3]);
}

#[test]
fn any_group_knows_its_ranks() {
    check("v = cg::thread_rank(cg::this_thread_block()) + cg::group_size(cg::this_thread());", [1, 38, 64]);
    check("cg::thread_group g = cg::this_thread_block(); v = (g.thread_rank() - 1) >> 60;", [15, 0, 0]);
    check("v = cg::tiled_partition(cg::this_thread_block(), 4).thread_rank();", [0, 1, 3]);
    for rank in ["cg::this_grid().thread_index().x", "cg::thread_group(cg::this_grid()).thread_rank()"] {
        let tree = Tree::of(&format!(
            "namespace cg = cooperative_groups; __global__ void k(char* out) {{ out[{rank}] = 1; }}"
        ));
        assert_eq!(tree.json("trace k --grid 2 --block 4 --format json")["accesses"][5]["offset"], 5);
    }
}

#[test]
fn a_cluster_synchronises_but_its_shape_is_not_guessed() {
    assert_eq!(exact("cg::this_cluster().sync(); out[t] = 1;")["accesses"][0]["phase"], 1);
    let trace = trace_of("out[cg::this_cluster().block_rank()] = 1;");
    assert_eq!(trace["reasons"][0]["message"], "which blocks form a cluster is not known");
}

#[test]
fn groups_copy_together() {
    let copies = [
        "cg::memcpy_async(b, s, 64, in, 100); cg::wait(b);",
        "__shared__ cuda::barrier<cuda::thread_scope_block> full; if (t == 0) init(&full, 64); b.sync();
         cuda::memcpy_async(b, s, in, cuda::aligned_size_t<4>(256), full); full.arrive_and_wait();",
        "__shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state; auto p = cuda::make_pipeline(b, &state);
         p.producer_acquire(); cuda::memcpy_async(b, s, in, 256, p); p.producer_commit(); p.consumer_wait();",
    ];
    for copy in copies {
        let trace = exact(&format!("__shared__ float s[64]; auto b = cg::this_thread_block(); {copy}"));
        assert_eq!((list(&trace["accesses"]).len(), &trace["sites"][0]["collective"]), (128, &json!(true)));
    }
}

#[test]
fn reductions_and_scans_are_computed() {
    let first = "v = t == 0 ? v : 0;";
    check_cub("BlockReduce<int, 64>", &format!("v = c.Sum(t); {first}"), [2016, 0, 0]);
    check_cub("BlockReduce<int, 64>", &format!("v = c.Reduce(t, cub::Max(), 10); {first}"), [9, 0, 0]);
    check_cub("BlockReduce<int, 64>", &format!("int two[2] = {{1, 2}}; v = c.Sum(two); {first}"), [192, 0, 0]);
    check_cub("WarpReduce<int, 1>", "v = c.Sum(t);", [0, 37, 63]);
    check_cub("WarpScan<int, 8>", "c.InclusiveSum(1, v);", [1, 6, 8]);
    check_cub("BlockScan<int, 64>", "c.ExclusiveScan(2, v, 5, cub::Sum());", [5, 79, 131]);
    check_cub("BlockScan<int, 64>", "int all; c.ExclusiveSum(1, v, all); v += all;", [64, 101, 127]);
    check_cub("BlockScan<int, 64>", "int two[2] = {1, 2}; c.InclusiveSum(two, two); v = two[0];", [1, 112, 190]);
    check_cub(
        "BlockScan<int, 64>",
        "int sum = 7; auto prefix = [&](int total) { int old = sum; sum += total; return old; };
         c.ExclusiveSum(1, v, prefix); c.InclusiveScan(1, v, cub::Sum(), prefix);",
        [72, 109, 135],
    );
    exact(
        "__shared__ cub::BlockScan<int, 64>::TempStorage s; cub::BlockScan<int, 64>(s).ExclusiveScan(flags[t], flags[t], 0, cub::Sum());",
    );
}

#[test]
fn items_move_between_arrangements() {
    let own = "int two[2] = {2 * int(t), 2 * int(t) + 1};";
    check_cub("BlockExchange<int, 64, 2>", &format!("{own} c.BlockedToStriped(two); v = two[1];"), [64, 101, 127]);
    check_cub(
        "BlockExchange<int, 64, 2>",
        &format!("{own} c.BlockedToWarpStriped(two, two); v = two[1];"),
        [32, 101, 127],
    );
    check_cub("BlockExchange<int, 64, 2>", &format!("{own} c.StripedToBlocked(two); v = two[1];"), [2, 23, 127]);
    check_cub("BlockShuffle<int, 64>", "c.Rotate(t, v);", [1, 38, 0]);
    let difference = "BlockAdjacentDifference<int, 64>";
    check_cub(
        difference,
        "int two[2] = {int(t * t), 0}; two[1] = two[0]; c.SubtractLeft(two, two, cub::Difference(), -9); v = two[0];",
        [9, 73, 125],
    );
    check_cub(difference, &format!("{own} c.SubtractRight(two, two, cub::Sum()); v = two[1];"), [3, 151, 127]);
    check_cub(
        "BlockDiscontinuity<int, 64>",
        "int one[1] = {t >= 37}, head[1]; c.FlagHeads(head, one, cub::Inequality()); v = head[0];",
        [1, 1, 0],
    );
}

#[test]
fn tiles_are_loaded_in_every_arrangement() {
    let reads = |algorithm: &str, guard: &str| {
        let body =
            format!("float v[4]; cub::BlockLoad<float, 64, 4, cub::BLOCK_LOAD_{algorithm}>().Load(in, v{guard});");
        touched(&exact(&body), "in", 33)
    };
    let words = |indices: &[i64]| indices.iter().map(|index| (4 * index, 4)).collect::<Vec<_>>();
    assert_eq!(reads("DIRECT", ""), words(&[132, 133, 134, 135]));
    assert_eq!(reads("VECTORIZE", ""), [(528, 16)]);
    assert_eq!(reads("VECTORIZE", ", 134"), words(&[132, 133]));
    assert_eq!(reads("TRANSPOSE", ", 200, 0.f"), words(&[33, 97, 161]));
    assert_eq!(reads("WARP_TRANSPOSE_TIMESLICED", ""), words(&[129, 161, 193, 225]));
    let stored = exact("int v[2] = {}; cub::BlockStore<int, 64, 2, cub::BLOCK_STORE_VECTORIZE>().Store(flags, v);");
    assert_eq!(touched(&stored, "flags", 33), [(264, 8)]);
    let tree = Tree::of(
        "__global__ void k(float* in) { float v[4]; cub::BlockLoad<float, 16, 4, cub::BLOCK_LOAD_STRIPED, 4>().Load(in, v); }",
    );
    assert_eq!(
        touched(&tree.json("trace k --grid 1 --block 16,4 --format json"), "in", 33),
        words(&[33, 97, 161, 225])
    );
}

/// The sizes are those that nvcc 12.4 gives.
#[test]
fn scratch_memory_has_its_true_size() {
    let rows = [
        ("BlockLoad<float, 128, 4>", 1),
        ("BlockLoad<float, 128, 8, cub::BLOCK_LOAD_WARP_TRANSPOSE>", 4224),
        ("BlockStore<short, 64, 3, cub::BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED>", 208),
        ("BlockExchange<double, 16, 16, false, 3>", 6336),
        ("WarpLoad<int, 8, cub::WARP_LOAD_TRANSPOSE, 16>", 532),
        ("BlockReduce<float, 256>", 44),
        ("BlockReduce<double, 20>", 344),
        ("BlockReduce<int, 200, cub::BLOCK_REDUCE_RAKING>", 816),
        ("BlockReduce<float, 160, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>", 656),
        ("WarpReduce<float, 7>", 56),
        ("WarpScan<double, 12>", 160),
        ("BlockScan<int, 128>", 672),
        ("BlockScan<float2, 128, cub::BLOCK_SCAN_WARP_SCANS>", 64),
        ("BlockScan<float4, 70, cub::BLOCK_SCAN_WARP_SCANS>", 1808),
        ("BlockAdjacentDifference<bool, 1024>", 2048),
        ("BlockShuffle<int, 96>", 384),
        ("BlockRadixSort<float, 128, 4, int>", 4640),
        ("BlockRadixSort<double, 64, 16, cub::NullType, 2>", 8448),
        ("BlockMergeSort<int, 64, 3, double>", 1544),
        ("BlockHistogram<unsigned char, 128, 4, 256>", 4640),
    ];
    let sizes: String = rows.iter().map(|row| format!("out[sizeof(cub::{}::TempStorage)] = 1;", row.0)).collect();
    let found: Vec<_> = rows.iter().zip(touched(&exact(&sizes), "out", 0)).map(|(row, at)| (row.0, at.0)).collect();
    assert_eq!(found, rows);
}

#[test]
fn a_collective_is_one_labelled_step_of_the_flow() {
    let tree = Tree::of(
        "__global__ void k(int* a) { int v = a[threadIdx.x]; cub::BlockScan<int, 64>().InclusiveSum(v, v); a[threadIdx.x] = v; }",
    );
    tree.ok("diagram k --view flow --block 64 -o flow.svg");
    assert!(tree.read("flow.svg").contains("scan over 64 threads"));
}

#[test]
fn tuples_and_pairs_carry_values() {
    check("auto all = thrust::make_tuple(1.5f, int(t), 'a'); v = thrust::get<1>(all);", [0, 37, 63]);
    check("auto [a, b] = std::make_tuple(t, 2); v = a * b;", [0, 74, 126]);
    check("thrust::tie(thrust::get<0>(thrust::pair<int, int>()), v) = thrust::make_pair(1, t + 1);", [1, 38, 64]);
    check("std::tie(std::ignore, v) = std::tuple<int, long>(1, t);", [0, 37, 63]);
    check("cuda::std::optional<int> o; if (t) o = t; v = o.value_or(9);", [9, 37, 63]);
    check("c10::complex<float> z(t, 1); v = (z * z + 1.f).real_;", [0, 1369, 3969]);
}

#[test]
fn ranges_and_iterators_lead_to_their_arrays() {
    check("v = 0; for (int x : std::array<int, 2>{4, int(t)}) v += x;", [4, 41, 67]);
    check("v = 0; for (auto x : {1, 2, 3}) v += x;", [6; 3]);
    check("constexpr int most = std::max({3, 9, 4}); v = most + std::min<int>({5, int(t)});", [9, 14, 14]);
    check(
        "v = thrust::make_transform_iterator(thrust::make_counting_iterator(3), [](int x) { return 2 * x; })[t];",
        [6, 80, 132],
    );
    let span = exact("for (int& x : cuda::std::span<int>(flags, 256).subspan(2 * t, 2)) x = 0;");
    assert_eq!(touched(&span, "flags", 3), [(24, 4), (28, 4)]);
    let own = exact(
        "struct Step { unsigned at; unsigned operator*() const { return at; } void operator++() { at += 64; }
                       bool operator!=(const Step& end) const { return at < end.at; } };
         struct Range { unsigned first; Step begin() const { return {first}; } Step end() const { return {100}; } };
         for (auto i : Range{t}) out[i] = 1;",
    );
    assert_eq!([35, 36].map(|thread| touched(&own, "out", thread).len()), [2, 1]);
    let atomic =
        exact("cuda::atomic_ref<int, cuda::thread_scope_device>(flags[t]).fetch_add(1, cuda::memory_order_relaxed);");
    assert_eq!(atomic["sites"][0]["op"], "atomic");
}
