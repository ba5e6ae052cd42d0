//! Traces, facts and example launches.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::driver::{Tree, in_project, list};

/// The same sum as in tests/oracle/check.py.
fn digest(cells: &BTreeSet<[i64; 4]>) -> u64 {
    let prime = (1_u128 << 61) - 1;
    let cube = |x: u128| x * x % prime * x % prime;
    let key =
        |[block, thread, phase, byte]: [i64; 4]| ((block * 1031 + thread) * 257 + phase) * 65537 + byte + 10_000_000;
    cells.iter().fold(0, |sum: u64, &cell| sum.wrapping_add(cube(key(cell) as u128) as u64))
}

#[test]
fn traces_agree_with_recorded_real_runs() {
    let cases: Value =
        serde_json::from_slice(&std::fs::read(in_project("tests/oracle/footprints.json")).unwrap()).unwrap();
    let tree = Tree::copy_of("tests/kernels");
    assert!(list(&cases).len() >= 38);
    for case in list(&cases) {
        let flags: Vec<&str> = list(&case["flags"]).iter().map(|flag| flag.as_str().unwrap()).collect();
        let trace = tree.json(&format!("trace {} {} {} --format json", case["kernel"], case["file"], flags.join(" ")));
        let (mut cells, mut open) = (BTreeMap::<String, BTreeSet<[i64; 4]>>::new(), BTreeSet::new());
        for access in list(&trace["accesses"]) {
            let key = format!("{} {}", access["array"].as_str().unwrap(), access["op"].as_str().unwrap());
            let [block, thread, phase, size] =
                ["block", "thread", "phase", "size"].map(|field| access[field].as_i64().unwrap());
            if access["offset"].is_null() || access["certain"] == false {
                open.insert(key.clone());
            }
            let bytes = access["offset"].as_i64().into_iter().flat_map(|offset| offset..offset + size);
            cells.entry(key).or_default().extend(bytes.map(|byte| [block, thread, phase, byte]));
        }
        let recorded = case["footprint"].as_object().unwrap();
        assert!(cells.keys().eq(recorded.keys()), "{}", case["kernel"]);
        for (key, expected) in recorded {
            match expected.as_u64() {
                Some(expected) => assert_eq!(digest(&cells[key]), expected, "{} {key}", case["kernel"]),
                None => assert!(open.contains(key), "{} {key} depends on data", case["kernel"]),
            }
        }
    }
}

fn site<'t>(trace: &'t Value, array: &str, op: &str) -> &'t Value {
    list(&trace["sites"]).iter().find(|site| site["array"] == array && site["op"] == op).unwrap()
}

#[test]
fn launches_are_found_and_costs_counted() {
    let tree = Tree::copy_of("tests/kernels");
    let direct = tree.json("trace transpose_direct --arg n=64 --format json");
    assert_eq!((&direct["grid"], &direct["block"]), (&json!([2, 2, 1]), &json!([32, 8, 1])));
    assert_eq!(
        (&site(&direct, "in", "read")["sectors"], &site(&direct, "out", "write")["sectors"]),
        (&json!(4), &json!(32))
    );
    for (pad, ways) in [(0, 32), (1, 1)] {
        let tiled = tree.json(&format!("trace transpose_tiled --arg n=64 --arg PAD={pad} --format json"));
        assert_eq!(site(&tiled, "tile", "read")["bank_ways"], ways);
    }
    let add = tree.json("trace vector_add --format json");
    assert_eq!(site(&add, "sum", "write")["formula"], "blockIdx.x*blockDim.x + threadIdx.x");
    assert!(add["block"][0] == 256 && add["idle_threads"].as_u64() > Some(0));
    assert_eq!(site(&tree.json("trace gather --format json"), "table", "read")["chosen_by"], "ids[i]");
}

/// The status, and how many accesses thread 1 makes in a block of 32.
#[track_caller]
fn check(body: &str, status: &str, accesses: usize) {
    let tree = Tree::of(&format!(
        "namespace cg = cooperative_groups;\n__global__ void k(float* a, int* b, cudaTextureObject_t t) {{ int i = threadIdx.x; {body} }}"
    ));
    let trace = tree.json("trace k --grid 1 --block 32 --format json");
    let own = list(&trace["accesses"]).iter().filter(|access| access["thread"] == 1).count();
    assert_eq!((trace["status"].as_str().unwrap(), own), (status, accesses), "{body}: {}", trace["reasons"]);
}

#[test]
fn the_status_is_honest() {
    check("a[i] = mystery(1.0f);", "exact", 1);
    check("a[i] = 0; mystery(b);", "partial", 1);
    check("a[mystery(3)] = 0;", "partial", 1);
    check("a[i] = 0; @ b[i] = 1;", "partial", 1);
    check("Missing m(1, 2); a[i] = m.x * 2;", "exact", 1);
    check("a[i] = 0; a[i / (i - 3)] = 0;", "partial", 2);
    check("a[b[i]] = 0;", "data-dependent", 2);
}

#[test]
fn the_toolkit_is_understood() {
    check("a[i] = tex1Dfetch<float>(t, i) + tex2D<float>(t, 0.5f, i);", "data-dependent", 3);
    check("if (__ballot_sync(~0u, i < 2) == 3) __stcs(a + i, __ldg(a));", "exact", 2);
    check("__shared__ float s[32]; __pipeline_memcpy_async(s + i, a + i, 4);", "exact", 2);
    check("a[cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), 1, cg::plus<int>())] = 0;", "exact", 1);
    check(
        r#"int l; asm("mov.u32 %0, %%laneid;" : "=r"(l)); asm("st.global.f32 [%0], %1;" :: "l"(a + l), "f"(0.f));"#,
        "exact",
        1,
    );
    check(
        "using namespace nvcuda::wmma; fragment<accumulator, 16, 16, 16, float> c; store_matrix_sync(a, c, 16, mem_row_major);",
        "exact",
        8,
    );
    check(
        "using R = cub::BlockReduce<float, 32>; __shared__ typename R::TempStorage s; a[i] = R(s).Sum(a[i]);",
        "exact",
        2,
    );
    check("float v[2]; cub::BlockLoad<float, 32, 2>().Load(a, v);", "exact", 2);
    let tree = Tree::of(
        "__global__ void k(torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits> m) { m[blockIdx.x][threadIdx.x] = 0; }",
    );
    let trace = tree.json("trace k --grid 2 --block 3 --arg m.sizes[1]=5 --format json");
    assert_eq!((&trace["accesses"][5]["array"], &trace["accesses"][5]["offset"]), (&json!("m"), &json!(28)));
}

#[test]
fn authors_override_in_three_places() {
    let kernel =
        "__global__ void k(float* a, const int* size, int n) { if (threadIdx.x < n) a[threadIdx.x * size[0]] = 0; }";
    let commented = format!("/// ```cudoc\n/// block = 4\n/// arg.n = 3\n/// contents.size = [5]\n/// ```\n{kernel}");
    let configured = Tree::of(kernel).with("cudoc.toml", "[kernels.k]\nblock = 4\narg.n = 3\ncontents.size = [5]");
    let flagged = Tree::of(kernel).json("trace k --block 4 --arg n=3 --contents size=5 --format json");
    assert_eq!((&flagged["accesses"][5]["offset"], &flagged["status"]), (&json!(40), &json!("data-dependent")));
    assert_eq!(configured.json("trace k --format json")["accesses"], flagged["accesses"]);
    assert_eq!(Tree::of(&commented).json("trace k --format json")["arguments"], flagged["arguments"]);
    let assumed = Tree::of(kernel).json("trace k --format json");
    assert!(
        assumed["status"] == "data-dependent"
            && list(&assumed["arguments"]).iter().any(|arg| arg["name"] == "size[0]" && arg["source"] == "assumed")
    );
    assert!(Tree::of(kernel).fails("trace k --arg m=3", 2).contains("`m`"));
    assert!(Tree::of(kernel).fails("trace k --block 2048", 2).contains("1,024"));
    assert!(Tree::of(&commented.replace("arg.n", "arg.count")).fails("trace k", 1).contains("a.cu:1"));
}

#[test]
fn the_grid_follows_from_the_values_that_are_shown() {
    let tree = Tree::of(
        "int blocks(int n, int each) { return n % each ? n / each + 1 : n / each; }
        __global__ void k(float* a, int w, int h) {
            int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
            if (x < w && y < h) a[y * w + x] = 0;
        }
        void f(float* a, int w, int h) { dim3 t(16, 12); k<<<dim3(blocks(w, t.x), blocks(h, t.y)), t>>>(a, w, h); }",
    );
    let text = tree.ok("trace k").out;
    let after = |label: &str| -> u32 {
        text.split(label).nth(1).unwrap().split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
    };
    let grid = format!("grid {}×{} (assumed)", after("w = ").div_ceil(16), after("h = ").div_ceil(12));
    assert!(text.contains(&grid), "{text}");
}

#[test]
fn an_assumed_row_is_as_long_as_the_tiles_in_it() {
    let tree = Tree::of(
        "__global__ void k(float* a, int w) { a[(blockIdx.y * 16 + threadIdx.y) * w + blockIdx.x * 16 + threadIdx.x] = 0; }
        void f(float* a, int w, int h) { if (w != h) exit(1); k<<<dim3(w / 16, h / 16), dim3(16, 16)>>>(a, w); }",
    );
    let trace = tree.json("trace k --format json");
    let offsets: std::collections::BTreeSet<_> =
        list(&trace["accesses"]).iter().map(|access| access["offset"].as_i64()).collect();
    assert_eq!(offsets.len(), list(&trace["accesses"]).len(), "two threads write one element");
}

fn argument(trace: &Value, name: &str) -> i64 {
    let value = &list(&trace["arguments"]).iter().find(|argument| argument["name"] == name).unwrap()["value"];
    value.as_i64().or_else(|| value.as_str()?.parse().ok()).unwrap()
}

#[test]
fn an_assumed_row_holds_whole_vectors() {
    let tree = Tree::of(
        "__global__ void k(float* a, int w) { for (int c = threadIdx.x * 4; c < w; c += 128) *(float4*)(a + blockIdx.x * w + c) = {}; }
         void f(float* a, int h, int w) { k<<<h, 32>>>(a, w); }",
    );
    assert_eq!(argument(&tree.json("trace k --format json"), "w") % 4, 0);
}

#[test]
fn a_launch_in_a_switch_gets_the_value_of_its_case() {
    let tree = Tree::of(
        "__global__ void k(float* a, int width) { a[threadIdx.x * width] = 0; }
         void f(float* a, int width) { switch (width) { case 7: break; case 24: k<<<1, 32>>>(a, width); break; } }",
    );
    assert_eq!(argument(&tree.json("trace k --format json"), "width"), 24);
}

#[test]
fn a_programs_main_work_does_not_hide_its_launch() {
    let tree = Tree::of(
        "__global__ void k(float* a) { a[threadIdx.x] = 0; }
         void f(float* a) { int threads = 96, seed = 1; for (int i = 0; i < 900000; i++) seed += i * threads; k<<<seed, threads>>>(a); }",
    );
    assert_eq!(tree.json("trace k --format json")["block"][0], 96);
}

#[test]
fn a_guard_on_a_tiles_start_gets_whole_tiles() {
    let tree = Tree::of(
        "__global__ void k(float* a, int n) { int at = threadIdx.x * 8; if (at < n) for (int i = 0; i < 8; i++) a[at + i] = 0; }
         void f(float* a, int n) { k<<<1, 20>>>(a, n); }",
    );
    let size = argument(&tree.json("trace k --format json"), "n");
    assert!(size % 8 == 0 && size > 100, "{size}");
}
