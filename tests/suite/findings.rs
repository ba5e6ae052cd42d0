//! Bugs that cudoc reports, and harmless code that looks like them.

use serde_json::Value;

use crate::driver::{Tree, in_project, list};

/// The lints of the findings in a source.
fn lints(source: &str) -> Vec<String> {
    let report = Tree::of(source).json("check --format json");
    assert_eq!(report["coverage"]["mapped"], report["coverage"]["kernels"], "{source}");
    list(&report["findings"]).iter().map(|finding| finding["lint"].as_str().unwrap().to_owned()).collect()
}

/// A kernel with this body, launched with two blocks of 64.
fn launched(body: &str) -> String {
    format!(
        "__global__ void k(float* a, float* b) {{ __shared__ float s[64]; int t = threadIdx.x, i = blockIdx.x * 64 + t;\n{body}\n}}
        void run(float* a, float* b) {{ k<<<2, 64>>>(a, b); }}"
    )
}

#[test]
fn each_bug_is_found_and_its_repaired_twin_is_clean() {
    let cases: toml::Table = std::fs::read_to_string(in_project("tests/bugs/cases.toml")).unwrap().parse().unwrap();
    let tree = Tree::copy_of("tests/bugs");
    assert_eq!(cases.len(), 19);
    for (name, case) in &cases {
        let findings = |file: &str| tree.json(&format!("check {name}/{file} --format json"))["findings"].clone();
        let is_listed =
            |place: &Value| case["lines"].as_array().unwrap().contains(&place["line"].as_i64().unwrap().into());
        let bad = findings("bad.cu");
        let mut of_its_lint = list(&bad).iter().filter(|own| own["lint"] == case["lint"].as_str().unwrap());
        assert!(of_its_lint.any(|own| list(&own["places"]).iter().any(is_listed)), "{name}: {bad}");
        assert_eq!(findings("good.cu"), Value::Array(Vec::new()), "{name}");
        tree.ok(&format!("diagram {} {name}/bad.cu --view finding -o f.svg", bad[0]["kernel"].as_str().unwrap()));
        assert!(tree.read("f.svg").contains("Seen in "), "{name}");
    }
}

#[test]
fn collisions_are_findings_where_nothing_orders_them() {
    for (body, lint) in [
        ("s[t] = a[i]; b[i] = s[63 - t];", "data-race"),
        ("s[t] = a[i]; __syncwarp(); b[i] = s[63 - t];", "data-race"),
        ("s[t] = a[i]; b[i] = s[t ^ 1];", "warp-synchronous"),
        ("s[t] = a[i]; __syncwarp(t % 32 < 16 ? 0xffff : 0xffff0000); b[i] = s[t ^ 16];", "warp-synchronous"),
        ("s[t] = a[i]; __syncthreads(); if (t == 0) s[0] = fmaxf(s[0], s[1]); b[i] = s[0];", "data-race"),
        ("*b += a[i];", "data-race"),
        ("if (t == 0) *b = a[i];", "data-race"),
        ("float v = a[i + 64]; __syncthreads(); a[i] = v;", "data-race"),
        ("if (t == 0) s[0] = 0; atomicAdd(s, a[i]); __syncthreads(); b[i] = s[0];", "data-race"),
        ("__pipeline_memcpy_async(s + t, a + i, 4); __pipeline_commit(); __syncthreads(); b[i] = s[t];", "data-race"),
        ("if (t < 8) a[i] = __shfl_down_sync(0xffffffff, a[i], 1, 8); __syncthreads();", "wrong-mask"),
        ("if (t >= 16) return; b[i] = __shfl_down_sync(0xffff, a[i], 8);", "wrong-mask"),
        ("for (int k = 0; k < t; k++) __syncthreads(); b[i] = 0;", "divergent-barrier"),
        ("s[t] = a[i]; __syncthreads(); b[i] = s[t - 1];", "out-of-bounds"),
        ("atomicAdd(s + t % 4, 1.0f);", "uninitialised-read"),
        ("s[t] = 0; atomicAdd(s + (int)a[i], 1);", "data-race"),
        ("s[t] = 0; __syncthreads(); atomicAdd(s + (int)a[i], 1); b[i] = s[t];", "data-race"),
        ("b[i] = __shfl_down_sync(t % 32 < 16 ? 0xffff : 0xffff0000, a[i], 8);", "wrong-mask"),
        ("b[i] = __shfl_xor_sync(t % 32 < 16 ? ~0u : 0xffff0000, a[i], 1);", "wrong-mask"),
        ("b[i] = __reduce_add_sync(0xffff, (int)a[i]);", "wrong-mask"),
        ("b[i] = __match_any_sync(0xffff, (int)a[i]);", "wrong-mask"),
        ("b[i] = __shfl_sync(~0u, a[i], 0, 6);", "wrong-mask"),
        ("cooperative_groups::this_cluster().sync(); b[t] = i;", "data-race"),
        ("__cluster_barrier_arrive(); s[t] = a[i]; __cluster_barrier_wait(); b[i] = s[63 - t];", "data-race"),
        ("if (t < 8) ((float4*)(s + 2))[t] = ((float4*)a)[t];", "misaligned-access"),
        ("float2 v = *(float2*)(a + i); b[i] = v.x + v.y;", "misaligned-access"),
    ] {
        let found = lints(&launched(body));
        assert!(!found.is_empty() && found.iter().all(|own| own == lint), "{body}: {found:?}");
    }
}

#[test]
fn harmless_code_has_no_finding() {
    for body in [
        "s[t] = a[i]; __syncthreads(); b[i] = s[63 - t];",
        "s[t] = a[i]; __syncwarp(); b[i] = s[t ^ 1];",
        "*b = 1;",
        "b[blockIdx.x] = 0; b[blockIdx.x] = 7;",
        "s[t / 32] = a[t / 32]; b[i] = s[t / 32];",
        "float v = a[i]; for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d); b[i / 32] = v;",
        "atomicAdd(b, a[i]);",
        "int* p = (int*)b; int old = *p; atomicCAS(p, old, old + t);",
        "atomicExch(s, 0.0f); __syncthreads(); b[i] = s[0];",
        "if (t >= 40) return; s[t] = a[i]; __syncthreads(); b[i] = s[39 - t];",
        "if (t < 40) { s[t] = a[i]; __syncthreads(); b[i] = s[39 - t]; }",
        "if (t < 2) s[t] = a[i]; __syncthreads(); float v = s[t]; b[i] = t < 2 ? v : 0;",
        "if (t >= 16) return; float v = a[i]; v += __shfl_down_sync(0xffff, v, 8); if (t == 0) b[i] = v;",
        "if (t % 2) { s[t] = a[i]; __syncwarp(); } else { __syncwarp(); b[i] = s[t + 1]; }",
        "b[(int)a[i]] = t;",
        "s[t] = 0; __syncwarp(); atomicAdd(s + t / 32 * 32 + (int)a[i], 1);",
        "float v = a[i]; if (t % 2) v = __shfl_xor_sync(~0u, v, 1); else v = 2 * __shfl_xor_sync(~0u, v, 1); __syncthreads(); b[i] = v;",
        "if (t < 32) { s[t] = a[i]; __barrier_sync(0); } else { __barrier_sync(0); b[i] = s[t - 32]; }",
        "if (t < 32) { s[t] = a[i]; asm(\"barrier.sync 0;\"); } else { asm(\"barrier.sync 0;\"); b[i] = s[t - 32]; }",
        "s[t] = a[i]; __syncwarp(); int top = __reduce_max_sync(~0u, (int)s[t ^ 1]); s[t] = top + t;",
        "s[t] = a[i]; __cluster_barrier_arrive(); __cluster_barrier_wait(); b[i] = s[63 - t];",
        "float4 v = ((float4*)(a + 1))[i]; b[i] = v.x;",
        "if (a[i] > 0) *b = t;",
        "float v = *a; __syncthreads(); if (t == 0) atomicAdd(b, 1); if (i == 0) { while (*(volatile float*)b != gridDim.x) {} *a = v + 1; }",
        "b[i] = a[i]; __threadfence(); if (i == 0) a[200] = b[100];",
        "__pipeline_memcpy_async(s + t, a + i, 4); __pipeline_commit(); __pipeline_wait_prior(0); b[i] = s[t];",
    ] {
        assert_eq!(lints(&launched(body)), [""; 0], "{body}");
    }
}

#[test]
fn assumed_values_cause_no_finding_and_hide_none() {
    let tiled = |barrier: &str| {
        format!(
            "__global__ void k(const float* a, float* b, int n, int w) {{ __shared__ float s[64]; float sum = 0;
                for (int at = 0; at < n; at += 64) {{
                    s[threadIdx.x] = a[blockIdx.x * w + at + threadIdx.x]; __syncthreads();
                    for (int j = 0; j < 64; j++) sum += s[j];
                    {barrier}
                }}
                b[blockIdx.x * w + threadIdx.x] = sum; }}"
        )
    };
    assert_eq!(lints(&tiled("__syncthreads();")), [""; 0]);
    assert_eq!(lints(&tiled("")), ["data-race"]);
    let shift = "__global__ void k(float* a, int w) { int y = blockIdx.x, x = threadIdx.x; a[y * w + x] = a[(y + 1) * w + x]; }";
    assert_eq!(lints(shift), ["data-race"]);
    let for_a_warp = "__global__ void k(float* a) { for (int j = 0; j < 8; j++) a[blockIdx.x * 256 + threadIdx.x / 8 * 64 + threadIdx.x % 8 * 8 + j] = threadIdx.x; }";
    assert_eq!(lints(for_a_warp), [""; 0]);
    assert_eq!(Tree::of(for_a_warp).json("trace k --format json")["block"][0], 32);
    let short = "__global__ void k(float* a, int n) { extern __shared__ float s[];
            for (int i = threadIdx.x; i < n; i += blockDim.x) s[i] = a[i]; }
        void run(float* a, int n) { k<<<1, 32, n>>>(a, n); }";
    assert_eq!(lints(short), ["out-of-bounds"]);
    assert_eq!(lints(&short.replace("32, n>>>", "32, n * sizeof(float)>>>")), [""; 0]);
    assert_eq!(lints(&short.replace("32, n>>>", "32, 4096>>>")), [""; 0]);
    assert_eq!(lints(&short.replace("32, n>>>", "32>>>")), ["out-of-bounds"]);
}

#[test]
fn a_loop_over_assumed_data_hides_no_fault_of_its_tile() {
    let tiled = |pitch: u32, threads: u32| {
        lints(&format!(
            "__global__ void k(const float* a, float* b, int n) {{ __shared__ float s[64]; int t = threadIdx.x; float sum = 0;
                for (int at = 0; at < n; at += 64) {{
                    s[t / 8 * {pitch} + t % 8] = a[at + t]; __syncthreads();
                    for (int j = 0; j < 8; j++) sum += s[j * 8 + t % 8];
                    __syncthreads();
                }}
                b[t] = sum; }}
            void run(float* a, int n) {{ k<<<1, {threads}>>>(a, a, n); }}"
        ))
    };
    assert_eq!(tiled(8, 64), [""; 0]);
    assert!(tiled(9, 64).contains(&"out-of-bounds".into()));
    assert_eq!(tiled(8, 32), ["uninitialised-read"]);
}

#[test]
fn an_overrun_is_drawn_with_the_block_that_causes_it() {
    let tree = Tree::of(
        "__global__ void k(float* a) { __shared__ float s[512]; s[threadIdx.x] = a[threadIdx.x]; }
        void run(float* a) { k<<<1, 1024>>>(a); }",
    );
    let trace = tree.json("trace k --as-drawn --format json");
    assert_eq!((&trace["block"][0], &trace["block_source"]), (&1024.into(), &"source".into()));
    assert!(trace["findings"][0]["message"].as_str().unwrap().starts_with("Thread 512 writes s[512]"));
}

#[test]
fn launches_are_held_to_cudas_limits() {
    let launch = |bounds: &str, config: &str| {
        let tree = Tree::of(&format!(
            "__global__ void {bounds} k(float* a) {{ a[0] = 0; }} void run(float* a) {{ int n = 100; k<<<{config}>>>(a); }}"
        ));
        let report = tree.json("check --format json");
        list(&report["findings"]).iter().map(|finding| finding["lint"].clone()).collect::<Vec<_>>()
    };
    for (bounds, config) in [
        ("", "n / 256, 256"),
        ("", "dim3(1, 70000), 1"),
        ("__launch_bounds__(128)", "1, 256"),
        ("", "1, 1, 50000"),
        ("__cluster_dims__(2, 1, 1)", "3, 32"),
    ] {
        assert_eq!(launch(bounds, config), ["illegal-launch"], "{config}");
    }
    assert_eq!(launch("__launch_bounds__(256)", "dim3(70000, 2), 256, 40000"), [""; 0]);
}

#[test]
fn a_grid_that_strides_or_takes_one_piece_leaves_no_tail() {
    let launch = |body: &str| {
        lints(&format!(
            "__global__ void k(float* a, int first, int n) {{ int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}
            void run(float* a) {{ k<<<2, 64>>>(a, 128, 1000); }}"
        ))
    };
    assert_eq!(launch("if (i < n) a[i] = 0;"), ["uncovered-tail"]);
    assert_eq!(launch("for (; i < n; i += gridDim.x * blockDim.x) a[i] = 0;"), [""; 0]);
    assert_eq!(launch("if (first + i < n) a[first + i] = 0;"), [""; 0]);
}

#[test]
fn findings_fail_a_check_only_when_asked_to_and_can_be_allowed() {
    let racy = format!("/// Reverses.\n{}", launched("s[t] = a[i]; b[i] = s[63 - t];"));
    let tree = Tree::of(&racy);
    let plain = tree.ok("check --deny-warnings");
    assert!(
        plain.err.contains("warning[data-race]") && plain.err.contains("s[63 - t]") && plain.out.contains("1 finding")
    );
    assert!(tree.ok("check --format github").out.starts_with("::warning file=a.cu,line=3,title=data-race::"));
    assert_eq!(tree.run("check --deny-findings").code, 1);
    tree.ok("build -o site");
    assert!(tree.read("site/findings.html").contains("a data race on s"));
    let denied = Tree::of(&racy).with("cudoc.toml", "[lints]\ndata-race = \"deny\"");
    assert_eq!((denied.run("check").code, denied.run("build -o site").code), (1, 1));
    let in_comment =
        racy.replace("Reverses.", "Reverses.\n/// ```cudoc\n/// allow.data-race = \"any <order> will do\"\n/// ```");
    let in_config = Tree::of(&racy).with("cudoc.toml", "[kernels.k]\nallow.data-race = \"any <order> will do\"");
    for allowed in [Tree::of(&in_comment), in_config] {
        allowed.ok("check --deny-findings");
        allowed.ok("build -o site");
        assert!(allowed.read("site/findings.html").contains("any &lt;order&gt; will do"));
    }
    let silent = Tree::of(&racy).with("cudoc.toml", "[kernels.k]\nallow.data-race = \"\"");
    assert!(silent.run("check").err.contains("without a reason"));
}

#[test]
fn a_page_says_what_was_checked_and_when_the_kernel_returns() {
    let tree = Tree::of(&launched("if (t < 60) { b[i] = a[i]; } else { return; }"));
    tree.ok("build -o site");
    let pages = crate::driver::files_in(&tree.path("site"));
    let page =
        pages.iter().find(|page| page.0.ends_with("k.html")).map(|page| String::from_utf8_lossy(page.1)).unwrap();
    assert!(
        page.contains("showed in the launch at a.cu:4 (grid 2, block 64)") && page.contains("!(t &lt; 60)"),
        "{page}"
    );
}

#[test]
fn requests_are_called_coalesced_only_when_they_are() {
    let said = |types: &str, body: &str| {
        let source = format!("__constant__ float c[64]; __global__ void k({types}) {{ int t = threadIdx.x; {body} }}");
        Tree::of(&source).ok("trace k --grid 1 --block 32").out
    };
    assert!(said("float* a", "a[t + 1] = 0;").contains("Every access to global memory is coalesced"));
    assert!(said("char* a", "a[2 * t] = 0;").contains("is not coalesced"));
    assert!(said("float* a", "if (t < 2) a[1024 * t] = 0;").contains("is not coalesced"));
    assert!(!said("char* a, char* b", "memcpy(a + 16 * t, b + 16 * t, 16);").contains("sector"));
    assert!(said("float* a", "a[t] = c[t];").contains("32 addresses in a warp, served in turn"));
    assert!(
        !said("float* a", "__shared__ int s[64]; s[t] = 0; s[t + 32] = 0; __syncthreads(); atomicAdd(s + 2 * t, 1);")
            .contains("-way")
    );
}

#[test]
fn more_shared_memory_is_for_the_kernel_that_asks() {
    let with = |request: &str| {
        lints(&format!(
            "__global__ void other(float* a) {{ *a = 0; }}
            __global__ void k(float* a) {{ extern __shared__ float s[]; s[0] = *a; }}
            void run(float* a, void* any, int bytes) {{ {request}\n k<<<1, 1, 64 * 1024>>>(a); }}"
        ))
    };
    let request = |kernel: &str, bytes: &str| {
        format!("cudaFuncSetAttribute({kernel}, cudaFuncAttributeMaxDynamicSharedMemorySize, {bytes});")
    };
    for enough in [request("k", "64 * 1024"), request("k", "bytes"), request("any", "1 << 16")] {
        assert_eq!(with(&enough), [""; 0], "{enough}");
    }
    for short in
        [request("k", "60 * 1024"), request("(void*)other", "64 * 1024"), format!("// {}", request("k", "1 << 16"))]
    {
        assert_eq!(with(&short), ["illegal-launch"], "{short}");
    }
}

#[test]
fn work_that_is_done_twice_gets_no_hint_that_hides_it() {
    let finding = |body: &str| Tree::of(&launched(body)).json("check --format json")["findings"][0].clone();
    let twice = finding("for (int j = t; j < 8; j++) a[blockIdx.x * 8 + j] *= 2;");
    assert!(twice["message"].as_str().unwrap().contains("Both threads do the work for this element"), "{twice}");
    assert_eq!((&twice["lint"], &twice["hint"]), (&"data-race".into(), &"".into()));
    assert!(finding("s[t] = a[i]; b[i] = s[t ^ 1];")["hint"].as_str().unwrap().contains("__syncwarp()"));
}

#[test]
fn a_block_that_the_host_picks_is_tried_at_its_extremes() {
    let source = |block: &str| {
        format!(
            "__global__ void k(const float* a, float* b, int n) {{ __shared__ float s[8]; float sum = 0;
                for (int j = threadIdx.x; j < n; j += blockDim.x) sum += a[j];
                if (threadIdx.x % 32 == 0) s[threadIdx.x / 32] = sum;
                __syncthreads();
                if (threadIdx.x == 0) *b = s[0]; }}
            void run(float* a, float* b, int n) {{ k<<<1, {block}>>>(a, b, n); }}"
        )
    };
    assert_eq!(lints(&source("min(1024, (n + 31) / 32 * 32)")), ["out-of-bounds"]);
    assert_eq!(lints(&source("min(256, (n + 31) / 32 * 32)")), [""; 0]);
    assert_eq!(lints(&source("n")), [""; 0]);
}

#[test]
fn a_tensor_is_a_bound_in_its_own_elements() {
    let tree = |test: &str, passed: &str, check: &str| {
        Tree::of(&format!(
            "__global__ void k(char* a, int n) {{ int i = blockIdx.x * 64 + threadIdx.x; if ({test}) a[i] = 0; }}
            void run(int n) {{ {check} auto t = torch::empty({{n}}); k<<<(n + 63) / 64, 64>>>({passed}, n); }}"
        ))
    };
    let count = |tree: Tree| list(&tree.json("check --format json")["findings"]).len();
    assert_eq!(count(tree("true", "t.data_ptr<char>()", "")), 1);
    assert_eq!(count(tree("true", "t.data_ptr<char>()", "TORCH_CHECK(n % 64 == 0);")), 0);
    assert_eq!(count(tree("i <= n", "(char*)t.data_ptr<float>()", "")), 0);
    let said = tree("i <= n", "t.data_ptr<char>()", "").ok("trace k").out;
    assert!(said.contains("a: global char[n = ") && said.contains("but the tensor has"), "{said}");
}

#[test]
fn an_allocation_for_another_instance_is_no_witness() {
    let source = "template <class T> __global__ void k(T* a, int n) { if (threadIdx.x < n) a[threadIdx.x] = 1; }
        template <> __global__ void k<double>(double* a, int n) { if (threadIdx.x < n) a[threadIdx.x] = 2; }
        template <class T> void run(int n) { T* a; cudaMalloc(&a, n * sizeof(T)); k<T><<<1, 64>>>(a, n); }
        template void run<float>(int n);";
    assert_eq!(Tree::of(source).json("check --format json")["findings"], Value::Array(Vec::new()));
}

#[test]
fn the_list_links_to_each_finding_and_github_gets_them_first() {
    let source = launched("s[t] = a[i]; b[i] = s[63 - t] + s[t + 1];");
    let tree = Tree::new().with("src/a.cu", source);
    tree.ok("build src -o site");
    assert!(tree.read("site/findings.html").contains("k.html#finding-2\""));
    assert!(tree.texts("kernel/a.cu/k.html", "details#finding-2 summary")[0].contains("outside s"));
    let said = tree.run_after("export GITHUB_WORKSPACE=$PWD; cd src", "check --format github").out;
    assert!(said.starts_with("::warning file=src/a.cu,line=2,title=data-race::"), "{said}");
}

#[test]
fn a_grid_falls_short_only_of_a_size_that_a_caller_picks() {
    let source = |each: u32, host: &str| {
        format!(
            "__global__ void k(float* a, int n) {{ int i = (blockIdx.x * blockDim.x + threadIdx.x) * {each};
                if (i < n) a[i] = 0; }}
            {host}"
        )
    };
    assert_eq!(lints(&source(1, "void run(float* a, int n) { k<<<n / 64, 64>>>(a, n); }")), ["uncovered-tail"]);
    let kept = "int n; void set(int bits) { n = 64 << bits; } void run(float* a) { k<<<n / 64, 64>>>(a, n); }";
    assert_eq!(lints(&source(1, kept)), [""; 0]);
    let field = "struct Job { float* a; int n; }; void run(const Job& job) { k<<<job.n / 64, 64>>>(job.a, job.n); }";
    assert_eq!(lints(&source(1, field)), [""; 0]);
    assert_eq!(lints(&source(32, "void run(float* a, int n) { k<<<(n / 32 + 63) / 64, 64>>>(a, n); }")), [""; 0]);
}

#[test]
fn launches_that_differ_only_in_a_function_argument_are_each_checked() {
    let source = |second_place: &str| {
        format!(
            "__device__ int own(int t) {{ return t; }}
            __device__ int other(int t) {{ return {second_place}; }}
            template <int (*place)(int)> __global__ void k(float* y) {{ y[place(threadIdx.x)] = threadIdx.x; }}
            void first(float* y) {{ k<own><<<1, 64>>>(y); }}
            void second(float* y) {{ k<other><<<1, 64>>>(y); }}"
        )
    };
    assert_eq!(lints(&source("t % 32")), ["data-race"]);
    assert_eq!(lints(&source("63 - t")), [""; 0]);
}
