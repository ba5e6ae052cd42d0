//! A pipeline is what running the host code starts.

use serde_json::Value;

use crate::driver::{Tree, list};

pub const KERNELS: &str = "
__global__ void a(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void b(float* both) { both[threadIdx.x] *= 2; }
template <int N> __global__ void t(float* out) { out[threadIdx.x] = N; }
float* step(float* in, float* out) { a<<<1, 32>>>(in, out); return out; }
";

pub fn tree(host: &str) -> Tree {
    Tree::of(&format!("{KERNELS}{host}"))
}

/// The steps of `f`, each as `name reads>writes ?unknown [conditions]`, with `*` for each loop around it.
pub fn steps(host: &str, flags: &str) -> Vec<String> {
    let words =
        |value: &Value, joint| list(value).iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(joint);
    let step = |step: &Value| {
        let mut text = "*".repeat(list(&step["loops"]).len()) + step["name"].as_str().unwrap();
        text += &format!(" {}>{}", words(&step["reads"], ","), words(&step["writes"], ","));
        text.extend((!list(&step["unknown"]).is_empty()).then(|| format!(" ?{}", words(&step["unknown"], ","))));
        text.extend(
            (!list(&step["conditions"]).is_empty()).then(|| format!(" [{}]", words(&step["conditions"], "; "))),
        );
        text
    };
    list(&tree(host).json(&format!("pipeline f --format json {flags}"))["steps"]).iter().map(step).collect()
}

#[track_caller]
pub fn check(body: &str, expected: &[&str]) {
    assert_eq!(steps(&format!("void f(float* x, float* y, float* z, int m) {{\n{body}\n}}"), ""), expected, "{body}");
}

#[test]
fn steps_come_in_the_order_in_which_they_run() {
    check("step(step(x, y), z);", &["a x>y", "a y>z"]);
    check(
        "auto end = [&] { b<<<1, 1>>>(y); }; step(x, y); end(); step(y, z); end();",
        &["a x>y", "b y>y", "a y>z", "b y>y"],
    );
    check("for (step(x, y); m > 0; step(y, z)) b<<<1, 1>>>(y);", &["a x>y", "*b y>y", "*a y>z"]);
    check("DISPATCH(m, [&] { t<sizeof(scalar_t)><<<1, 1>>>(x); });", &["t >x"]);
    check("std::function<void()> later = [=] { b<<<1, 1>>>(x); }; step(x, y); later();", &["a x>y", "b x>x"]);
}

#[test]
fn both_sides_of_an_open_condition_stand_with_it() {
    check(
        "if (m > 9) step(x, y); else if (m > 5) step(x, z); else b<<<1, 1>>>(x);",
        &["a x>y [m > 9]", "a x>z [m <= 9; m > 5]", "b x>x [m <= 9; m <= 5]"],
    );
    check("if (!(m + 1 == 'a')) {} else step(x, y);", &["a x>y [m + 1 == 'a']"]);
    check("if ((m & 1) == 'a' || z == NULL) {} else step(x, y);", &["a x>y [!((m & 1) == 'a' || z == NULL)]"]);
    check("if ((m & 1) == 'a') {} else step(x, y);", &["a x>y [(m & 1) != 'a']"]);
    check("if (m == 1) return; else if (m == 2) return; step(x, y);", &["a x>y [m != 1; m != 2]"]);
    check("m ? step(x, y) : step(x, z);", &["a x>y [m]", "a x>z [!m]"]);
    check("m == 2 && step(x, y);", &["a x>y [m == 2]"]);
    check("if (m) { if (!z) return; step(x, z); } step(x, y);", &["a x>z [m; z]", "a x>y [!m || z]"]);
    check(
        "for (int i = 0; i < m; i++) { if (i == 0) continue; step(x, y); } step(y, z);",
        &["*a x>y [i != 0]", "a y>z"],
    );
    check(
        "switch (m) { case 1: step(x, y); case ELSEWHERE: step(y, z); break; default: b<<<1, 1>>>(x); }",
        &["a x>y [m == 1]", "a y>z [m == 1 || m == ELSEWHERE]", "b x>x [m != 1 && m != ELSEWHERE]"],
    );
    check("#ifdef FAST\nstep(x, y);\n#else\nstep(x, z);\n#endif", &["a x>z [!defined(FAST)]"]);
    check("if (m < 0) exit(1); if (cudaGetLastError() != cudaSuccess) return; step(x, y);", &["a x>y"]);
    check("try { step(x, y); } catch (...) { return; } step(y, z);", &["a x>y", "a y>z"]);
    check("bool first = true; do { if (first) step(x, y); first = false; } while (m--);", &["*a x>y [first]"]);
    check("int mode = 0; scanf(\"%d\", &mode); if (mode) step(x, y);", &["a x>y [mode]"]);
    check("int mode = 0; std::cin >> mode; if (mode) step(x, y);", &["a x>y [mode]"]);
}

#[test]
fn what_a_caller_passes_decides_what_its_callee_runs() {
    let maybe =
        "void g(float* p, float* extra = nullptr, int n = 0) { if (extra && n < 1) step(p, extra); b<<<1, 1>>>(p); }";
    let host = format!("{maybe} void f(float* x, float* y, int m) {{ g(x); g(x, y, m + 1); }}");
    assert_eq!(steps(&host, ""), ["b x>x", "a x>y [y && m + 1 < 1]", "b x>x"]);
    assert_eq!(steps(&host, "--arg m=3"), ["b x>x", "b x>x"]);
    let generic = "template <int N, class T> void f(T* x) { if constexpr (N > 4) t<N><<<1, N>>>(x); }";
    assert_eq!(steps(generic, ""), ["t >x [N > 4]"]);
    assert_eq!(tree(generic).json("pipeline f --arg N=8 --format json")["steps"][0]["template_args"], "8");
    assert!(tree(&host).fails("pipeline f --arg mm=1", 2).contains("did you mean `m`"));
    assert!(tree(&host).fails("pipeline f --arg m=y+", 2).contains("not a constant"));
    assert!(tree(&host).fails("pipeline a", 1).contains("runs on the device"));
}

#[test]
fn a_function_that_a_wrapper_hands_to_a_thread_stands() {
    let host = "typedef void* (*Routine)(void*); void work(float* p) { b<<<1, 1>>>(p); }
        void spawn(Routine routine, void* data) { pthread_t t; pthread_create(&t, 0, routine, data); }
        void f(float* x) { spawn((Routine)work, x); }";
    assert_eq!(steps(host, ""), ["b p>p [called back by spawn]"]);
}

#[test]
fn graphs_the_driver_and_kernels_launch_too() {
    check(
        "cudaGraph_t g; cudaGraphExec_t e; cudaGraphCreate(&g, 0); void* args[] = {&y};
         cudaKernelNodeParams p = {}; p.func = (void*)b; p.kernelParams = args; cudaGraphAddKernelNode(&node, g, 0, 0, &p);
         cudaGraphInstantiate(&e, g, 0); step(x, y); cudaGraphLaunch(e, 0);",
        &["a x>y", "b y>y"],
    );
    check(
        "CUfunction k; cuModuleGetFunction(&k, module, \"a\"); void* args[] = {&x, &y};
         cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, args, 0);",
        &["a x>y"],
    );
    check(
        "CUfunction k; const char* names[] = {\"a\", \"b\"}; void* args[] = {&x, &y};
         cuModuleGetFunction(&k, module, names[m]); cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, args, 0);",
        &["a x>y [the kernel is a]", "b x>x ?y [the kernel is b]"],
    );
    check(
        "cudaGraph_t g; cudaGraphCreate(&g, 0); void* args[] = {&y}; cudaGraphNodeParams p = {}, other = {};
         p.kernel.func = (void*)b; p.kernel.kernelParams = args;
         cudaGraphAddNode(&node, g, 0, 0, &p); cudaGraphAddNode(&node, g, 0, 0, 0, &other);",
        &["b y>y"],
    );
    check(
        "cudaGraphExec_t all[4];
         for (int i = 0; i < 4; i++) {
             cudaGraph_t g; cudaStreamBeginCapture(cudaStreamPerThread, mode);
             step(x, y); for (int j = 0; j < m; j++) step(y, z);
             cudaStreamEndCapture(cudaStreamPerThread, &g); cudaGraphInstantiate(&all[i], g, 0);
         }
         cudaGraphLaunch(all[0], 0);",
        &["a x>y", "*a y>z"],
    );
    let found = "void find(CUfunction* k) { cuModuleGetFunction(k, module, \"b\"); }
        void f(float* x) { CUfunction k = 0; find(&k); void* args[] = {&x}; cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, args, 0); }";
    assert_eq!(steps(found, ""), ["b x>x"]);
    let nested =
        "__global__ void parent(float* p) { if (p[0] > 0) b<<<1, 1>>>(p); } void f(float* x) { parent<<<1, 1>>>(x); }";
    assert_eq!(steps(nested, "")[1], "b x>x [x[0] > 0]");
}

#[test]
fn a_fallback_for_a_refused_attribute_stands() {
    check(
        "auto status = cudaFuncSetAttribute(b, attribute, m); if (status == cudaSuccess) b<<<1, 1>>>(x); else step(x, y);",
        &["b x>x [status == cudaSuccess]", "a x>y [status != cudaSuccess]"],
    );
}

#[test]
fn a_run_ends_and_says_what_it_left_out() {
    assert_eq!(steps("void f(float* x, int n) { if (n < 2) return; b<<<1, 1>>>(x); f(x, n / 2); }", "").len(), 2);
    let doubling: String = (1..14).map(|n| format!("void g{n}(float* x) {{ g{0}(x); g{0}(x); }}\n", n - 1)).collect();
    let host = format!("void g0(float* x) {{ b<<<1, 1>>>(x); }}\n{doubling}");
    assert!(tree(&host).ok("pipeline g13").out.contains("pipeline length limit"));
}

#[test]
fn a_condition_of_the_configuration_stands_once() {
    let host = "void g(float* x) {\n#ifndef SLOW\nb<<<1, 1>>>(x);\n#endif\n}\nvoid f(float* x) {\n#ifndef SLOW\ng(x);\n#endif\n}";
    assert_eq!(steps(host, ""), ["b x>x [!defined(SLOW)]"]);
}

#[test]
fn a_kernel_is_run_for_the_work_that_it_starts() {
    let host = |body: &str, call: &str| {
        format!(
            "__device__ void clear(float* p) {{ cudaMemsetAsync(p, 0, 4); }}
             __global__ void outer(float* p, float* q, int n) {{ {body} }}
             void f(float* x, float* y, int m, cudaStream_t s) {{ outer<<<1, 32, 0, s>>>({call}); }}"
        )
    };
    let children = |body, call| steps(&host(body, call), "").split_off(1);
    let copies = "cudaMemcpyAsync(q, p, 4, kind); float* rest = q + n; clear(rest); b<<<1, 1>>>(rest);";
    assert_eq!(children(copies, "x, y, m"), ["cudaMemcpyAsync x>y", "cudaMemsetAsync >y", "b y>y"]);
    let guarded = "if (threadIdx.x > 0) return; if (n > 3 && q) b<<<1, 1>>>(q);";
    assert_eq!(children(guarded, "x, y, m"), ["b y>y [threadIdx.x <= 0; m > 3 && y]"]);
    assert!(children(guarded, "x, y, 2").is_empty() && children(guarded, "x, nullptr, m").is_empty());
    let deeper = "if (n > 3) b<<<1, 1>>>(p); else outer<<<1, 1>>>(p, q, n + 1);";
    assert_eq!(children(deeper, "x, y, 0")[0], "b x>x [n > 3]");
    let streams = "cudaStream_t side; cudaStreamCreateWithFlags(&side, 1); b<<<1, 1, 0, side>>>(p); b<<<1, 1>>>(q);";
    let all = &tree(&host(streams, "x, y, m")).json("pipeline f --format json")["steps"];
    assert_eq!([&all[1]["stream"], &all[2]["stream"]], ["side", "s"]);
}

#[test]
fn a_global_number_holds_what_was_stored_until_other_code_may_change_it() {
    let with = |between: &str| {
        let host = format!(
            "int mode; void scan(int n) {{ for (int i = 0; i < n; i++) mode += i; }}
             void f(float* x, int m, void (*hook)()) {{ mode = 0; {between} if (mode) b<<<1, 1>>>(x); }}"
        );
        steps(&host, "")
    };
    assert!(with("printf(\"%d\", m);").is_empty());
    let later = "int mode; void draw(float* p) { if (mode) b<<<1, 1>>>(p); } void f() { mode = 0; onFrame(draw); }";
    assert_eq!(steps(later, ""), ["b p>p [called back by onFrame; mode]"]);
    for between in ["scan(m);", "hook();", "if (m) mode = 1;", "scanf(\"%d\", &mode);"] {
        assert_eq!(with(between), ["b x>x [mode]"], "{between}");
    }
}

#[test]
fn a_condition_takes_arguments_through_packs_and_drops_what_they_decide() {
    let callee = "void g(float* p, bool always, int n) { if (!always && n > 1 || p == nullptr) b<<<1, 1>>>(p); }
        template <class F, class... A> void run(F call, A&&... all) { call(std::forward<A>(all)...); }";
    let with = |call: &str| steps(&format!("{callee} void f(float* x, int m) {{ {call} }}"), "");
    assert_eq!(with("run(g, x, false, m);"), ["b x>x [m > 1 || x == nullptr]"]);
    assert_eq!(with("g(x, true, m);"), ["b x>x [x == nullptr]"]);
}

#[test]
fn a_parameter_that_may_change_keeps_its_own_name_in_a_condition() {
    let with = |body: &str| {
        steps(
            &format!("void set(int& n); void g(float* p, int n) {{ {body} }} void f(float* x, int m) {{ g(x, m); }}"),
            "",
        )
    };
    assert_eq!(with("set(n); if (n) b<<<1, 1>>>(p);"), ["b x>x [n]"]);
    assert_eq!(with("{ int n = rand(); if (n) b<<<1, 1>>>(p); }"), ["b x>x [n]"]);
    assert_eq!(with("if (n ? p : nullptr) b<<<1, 1>>>(p);"), ["b x>x [m ? x : nullptr]"]);
}

#[test]
fn a_graph_may_get_its_nodes_and_their_arguments_later() {
    let renewed = |node: &str| {
        format!(
            "void f(float* x, float* y, int m, cudaGraph_t g, cudaGraphNode_t found) {{
                cudaGraphNode_t made; cudaGraphExec_t e; void *first[] = {{&x}}, *second[] = {{&y}};
                cudaKernelNodeParams p, q; p.func = (void*)b; p.kernelParams = first; q.func = (void*)b; q.kernelParams = second;
                cudaGraphAddKernelNode(&made, g, 0, 0, &p); cudaGraphInstantiate(&e, g, 0);
                cudaGraphExecKernelNodeSetParams(e, {node}, m ? &p : &q); cudaGraphLaunch(e, 0);
            }}"
        )
    };
    assert_eq!(steps(&renewed("made"), ""), ["b x,y>x,y"]);
    assert!(tree(&renewed("found")).ok("pipeline f").out.contains("not known which node"));
    let captured = "void f(float* x, float* y, cudaGraph_t g, cudaStream_t s) {
        cudaStreamBeginCaptureToGraph(s, g, 0, 0, 0, mode); b<<<1, 1, 0, s>>>(y); cudaStreamEndCapture(s, nullptr);
        cudaGraphExec_t e; cudaGraphInstantiate(&e, g, 0); step(x, y); cudaGraphLaunch(e, 0); }";
    assert_eq!(steps(captured, ""), ["a x>y", "b y>y"]);
}

#[test]
fn a_variable_that_a_graph_copies_into_is_unknown_after_its_launch() {
    let graph =
        "int done; cudaGraph_t g; cudaGraphExec_t e; cudaMemcpy3DParms p = {0}; p.srcPtr.ptr = x; p.dstPtr.ptr = &done;
        cudaGraphCreate(&g, 0); cudaGraphAddMemcpyNode(&node, g, 0, 0, &p); cudaGraphInstantiate(&e, g, 0);";
    check(
        &format!("{graph} done = 0; cudaGraphLaunch(e, 0); if (done) b<<<1, 1>>>(y);"),
        &["cudaGraphAddMemcpyNode x>done", "b y>y [done]"],
    );
}

#[test]
fn a_callee_that_only_hands_work_over_is_followed() {
    let host = "float* image; void draw() { b<<<1, 1>>>(image); }
        void open(int n) { for (int i = 0; i < n; i++) puts(\"\"); glutDisplayFunc(draw); }
        void f(int m) { open(m); std::thread other(&draw); }";
    assert_eq!(
        steps(host, ""),
        ["b image>image [called back by glutDisplayFunc]", "b image>image [called back by std::thread]"]
    );
}

/// The stream of each step of `f`.
fn streams(host: &str) -> Vec<String> {
    let name = |step: &Value| step["stream"].as_str().unwrap_or("default").to_owned();
    list(&tree(host).json("pipeline f --format json")["steps"]).iter().map(name).collect()
}

#[test]
fn captured_work_runs_on_the_stream_of_the_graph() {
    let host = |end: &str| {
        format!(
            "void f(float* x, cudaStream_t s, cudaStream_t r) {{ cudaGraph_t g; cudaGraphExec_t e;
                cudaStreamBeginCapture(s, mode); b<<<1, 1, 0, s>>>(x); cudaStreamEndCapture(s, &g);
                cudaGraphInstantiate(&e, g, 0); {end} }}"
        )
    };
    assert_eq!(streams(&host("cudaGraphLaunch(e, r); cudaGraphLaunch(e, 0);")), ["r", "default"]);
    assert_eq!(streams(&host("")), ["the stream of its graph"]);
}

#[test]
fn a_stream_may_be_the_default_one() {
    let with = |body: &str| streams(&format!("void f(float* x, int m, cudaStream_t s) {{ {body} }}"));
    assert_eq!(with("b<<<1, 1, 0, m ? s : 0>>>(x);"), ["s or the default stream"]);
    assert_eq!(
        with("cudaStream_t r = 0; if (m) cudaStreamCreate(&r); b<<<1, 1, 0, r>>>(x);"),
        ["r or the default stream"]
    );
    assert_eq!(with("cudaStream_t r; if (m) r = s; b<<<1, 1, 0, r>>>(x);"), ["s"]);
    let scale = |stream| format!("cublasSetStream(h, {stream}); cublasSscal(h, m, 0, x, 1);");
    assert_eq!(with(&["s", "0", "m ? s : 0"].map(scale).concat()), ["s", "default", "s or the default stream"]);
}

#[test]
fn a_loop_that_tests_last_runs_at_least_once() {
    let said = tree("void f(float* x, int n) { do { b<<<1, 1>>>(x); } while (--n > 0); }").ok("pipeline f").out;
    assert!(said.contains("once, and again while"), "{said}");
}

#[test]
fn deeply_nested_loops_do_not_use_up_the_run() {
    let loops: String = (0..20).map(|level| format!("for (int i{level} = 0; i{level} < m; i{level}++)\n")).collect();
    check(&format!("{loops} step(x, y); step(y, z);"), &[&format!("{}a x>y", "*".repeat(20)), "a y>z"]);
}
