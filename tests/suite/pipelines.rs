//! A pipeline is what running the host code starts.

use serde_json::Value;

use crate::driver::{Tree, list};

const KERNELS: &str = "
__global__ void a(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void b(float* both) { both[threadIdx.x] *= 2; }
template <int N> __global__ void t(float* out) { out[threadIdx.x] = N; }
float* step(float* in, float* out) { a<<<1, 32>>>(in, out); return out; }
";

fn tree(host: &str) -> Tree {
    Tree::of(&format!("{KERNELS}{host}"))
}

/// The steps of `f`, each as `name reads>writes ?unknown [conditions]`, with `*` for each loop around it.
fn steps(host: &str, flags: &str) -> Vec<String> {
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
fn check(body: &str, expected: &[&str]) {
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
fn buffers_have_the_first_functions_names() {
    check("float* inside = y + m; step(x, &inside[4]);", &["a x>y"]);
    check("step(m ? x : y, z);", &["a x,y>z"]);
    check("float *p, *q = nullptr; cudaMalloc(&p, 4); cudaMalloc((void**)&q, 4); step(p, q);", &["a p>q"]);
    check("torch::Tensor in, out; step(in.data_ptr<float>(), out.contiguous().data_ptr<float>());", &["a in>out"]);
    check("std::vector<float> h(m); cudaMemcpy(&h[0], x, 4, kind);", &["cudaMemcpy x>h"]);
    check("std::vector<float*> all(m); step(all[0], all[1]);", &["a all[0]>all[1]"]);
    let globals = "struct Net { float* p; Net() { cudaMemset(p, 0, 4); } }; Net* net; float* table;
        void clear(float** p) { cudaMemset(*p, 0, 4); }
        void f() { net = new Net(); clear(&table); step(net->p, table); }";
    assert_eq!(steps(globals, ""), ["cudaMemset >net->p", "cudaMemset >table", "a net->p>table"]);
    let made = "float* make() { float* p; cudaMalloc(&p, 4); cudaMemset(p, 0, 4); return p; }
        void f() { float* one = make(); float* two = make(); step(one, two); }";
    assert_eq!(steps(made, ""), ["cudaMemset >one", "cudaMemset >two", "a one>two"]);
    let fields = "struct Net { float *in, *out; void run() { step(in, out); } };
        __global__ void whole(Net net) { net.out[0] = net.in[0]; }
        void f(Net* net, Net other) { net->run(); whole<<<1, 1>>>(other); step(net->out, other.in); }";
    assert_eq!(steps(fields, ""), ["a net->in>net->out", "whole other.in>other.out", "a net->out>other.in"]);
}

#[test]
fn copies_and_libraries_have_their_buffers() {
    check(
        "cudaMemcpyToArray(y, 0, 0, x, 4, kind); cudaMemcpyPeerAsync(z, m, y, 0, 4);",
        &["cudaMemcpyToArray x>y", "cudaMemcpyPeerAsync y>z"],
    );
    let gemm =
        |beta| format!("float one = 1, beta = {beta}; cublasSgemm(h, N, N, m, m, m, &one, x, m, y, m, &beta, z, m);");
    check(&gemm(0), &["cublasSgemm x,y>z"]);
    check(&gemm(1), &["cublasSgemm x,y,z>z"]);
    check(
        "float one = 1, zero = 0; half low = (half)zero; void* beta = m ? (void*)&low : (void*)&zero;
         cublasSgemm(h, N, N, m, m, m, &one, x, m, y, m, beta, z, m);",
        &["cublasSgemm x,y>z"],
    );
    check("cusolverSpDcsrqrSolveHost(h, x); cusolverSpDcsrqrSolve(h, y);", &["cusolverSpDcsrqrSolve > ?y"]);
    check("cublasCreate(&h); cublasStrmm(h, m, x);", &["cublasStrmm > ?x"]);
    check(
        "cufftExecR2C(plan, x, y); ncclAllReduce(y, z, m, type, op, comm, 0);",
        &["cufftExecR2C x>y", "ncclAllReduce y>z"],
    );
    check(
        "cusparseSpMatDescr_t A; cusparseDnVecDescr_t in, out; float one = 1, zero = 0;
         cusparseCreateCsr(&A, m, m, m, 0, 0, x); cusparseCreateDnVec(&in, m, y); cusparseCreateDnVec(&out, m, z);
         cusparseSpMV(h, op, &one, A, in, &zero, out);",
        &["cusparseSpMV x,y>z"],
    );
    check(
        "size_t n; cub::DeviceReduce::Sum(nullptr, n, x, y, m); cub::DeviceReduce::Sum(z, n, x, y, m);",
        &["cub::DeviceReduce::Sum x>y"],
    );
    check(
        "thrust::host_vector<int> h(m); thrust::sort(h.begin(), h.end());
         thrust::device_vector<int> d = h; thrust::sort(d.begin(), d.end()); h = d;",
        &["thrust::copy h>d", "thrust::sort d>d", "thrust::copy d>h"],
    );
}

#[test]
fn thrusts_iterators_lead_to_their_buffers() {
    let wrapped = |rest: &str| format!("thrust::device_ptr<float> p(x), q = thrust::device_pointer_cast(y); {rest}");
    check(&wrapped("thrust::sequence(p, p + m); step(p.get(), z);"), &["thrust::sequence >x", "a x>z"]);
    check(
        &wrapped(
            "auto both = thrust::make_zip_iterator(thrust::make_tuple(p, q)); thrust::for_each(both, both + m, g);",
        ),
        &["thrust::for_each > ?x,y"],
    );
    check(
        &wrapped("thrust::copy_if(thrust::make_counting_iterator(0), thrust::make_counting_iterator(m), p, q, g);"),
        &["thrust::copy_if x>y"],
    );
}

#[test]
fn buffers_that_come_the_same_way_stay_apart() {
    let pool = "struct Pool { std::vector<float*> free; float* take() { float* p = free.back(); free.pop_back(); return p; } };
        void f(Pool& pool) { float* one = pool.take(); float* two = pool.take(); step(one, two); }";
    assert_eq!(steps(pool, ""), ["a one>two"]);
    check(
        "cudaMemAllocNodeParams p; cudaGraphAddMemAllocNode(&n, g, 0, 0, &p); float* one = (float*)p.dptr;
         cudaGraphAddMemAllocNode(&n, g, 0, 0, &p); float* two = (float*)p.dptr; step(one, two);",
        &["a one>two"],
    );
    check(
        "struct Part { int n; float *in, *out; } parts[4];
         for (int i = 0; i < m; i++) { parts[i].n = i; cudaMalloc(&parts[i].in, 4); cudaMalloc(&parts[i].out, 4); }
         for (int i = 0; i < m; i++) step(parts[i].in + parts[i].n, parts[i].out);",
        &["*a parts[i].in>parts[i].out"],
    );
    assert!(
        tree("void f(float* x, float* y, int m) { step(m ? x : y, x); }")
            .ok("pipeline f")
            .out
            .contains("reads x or y;")
    );
}

#[test]
fn a_store_to_an_unknown_part_of_a_record_leaves_its_other_pointers_alone() {
    let host = "struct Net { size_t width, sizes[2]; float *weights, *biases, *out; };
        void point(Net* net, float* all) {
            float** parts[] = {&net->weights, &net->biases};
            for (int i = 0; i < 2; i++) { net->sizes[i] = net->width; *parts[i] = all; all += net->sizes[i]; }
        }
        void f(float* memory) { Net net; cudaMalloc(&net.out, 4); point(&net, memory); step(net.weights, net.out); }";
    assert_eq!(steps(host, ""), ["a net.weights>net.out"]);
    check("float* both[] = {x, x}; both[m] = y; step(both[0], z);", &["a y,x>z"]);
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
             cudaGraph_t g; cudaStreamBeginCapture(s, mode); step(x, y); for (int j = 0; j < m; j++) step(y, z);
             cudaStreamEndCapture(s, &g); cudaGraphInstantiate(&all[i], g, 0);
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
fn a_description_holds_what_was_last_stored_in_it() {
    let copy = |fields: &str| format!("cudaMemcpy3DParms p = {{0}}; p.dstArray = z; {fields} cudaMemcpy3D(&p);");
    check(&copy("p.srcPtr.ptr = x;"), &["cudaMemcpy3D x>z"]);
    check(&copy("if (m) p.srcPtr.ptr = x; else p.srcPtr.ptr = y;"), &["cudaMemcpy3D y,x>z"]);
    check(&copy("p.srcArray = x; memset(&p, 0, sizeof p); p.srcPtr.ptr = y; p.dstArray = z;"), &["cudaMemcpy3D y>z"]);
    let textures = "__global__ void fetch(float* out, cudaTextureObject_t t) { out[0] = tex1Dfetch<float>(t, 0); }
        void f(float* x, cudaArray_t y, float* z) {
            cudaResourceDesc d; cudaTextureObject_t one, two;
            d.res.linear.devPtr = x; cudaCreateTextureObject(&one, &d, 0, 0);
            d.res.array.array = y; cudaCreateTextureObject(&two, &d, 0, 0);
            fetch<<<1, 1>>>(z, one); fetch<<<1, 1>>>(z, two);
        }";
    assert_eq!(steps(textures, ""), ["fetch x>z", "fetch y>z"]);
}

#[test]
fn the_drivers_pointers_are_buffers() {
    check(
        "CUdeviceptr d, e; cuMemAlloc(&d, 4); cuModuleGetGlobal(&e, 0, module, \"table\");
         cuMemcpyHtoD(d, x, 4); cuMemcpyDtoD(e, d, 4);",
        &["cuMemcpyHtoD x>d", "cuMemcpyDtoD d>table"],
    );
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
fn the_figure_joins_writers_to_readers_and_tabulates_a_dispatch() {
    let tree = tree(
        "void f(float* x, float* y, int m, cudaStream_t side, cudaEvent_t done) {
            switch (m) { case 1: t<1><<<1, 32>>>(x); break; case 2: t<2><<<1, 64>>>(x); break; default: t<4><<<1, 128>>>(x); }
            cudaEventRecord(done); cudaStreamWaitEvent(side, done);
            a<<<1, 32, 0, side>>>(x, y);
        }",
    );
    tree.ok("diagram f -o f.svg");
    let figure = tree.read("f.svg");
    for words in ["m == 2 → &lt;2&gt;, block 64", "An arrow leads from a write", "default stream", "wait done"] {
        assert!(figure.contains(words), "{words}");
    }
    let events = &tree.json("pipeline f --format json")["events"];
    assert_eq!((&events[1]["stream"], &events[1]["after_steps"]), (&"side".into(), &3.into()));
}

#[test]
fn a_kernels_page_has_one_table_for_a_dispatch() {
    let cases: String = [1, 2, 4].map(|n| format!("case {n}: t<{n}><<<m, {n} * 32>>>(x); break;")).concat();
    let tree = tree(&format!(
        "void f(float* x, int m) {{ switch (m) {{ {cases} }} }} void g(float* y) {{ t<8><<<1, 1>>>(y); }}"
    ));
    tree.ok("build -o site");
    let page = scraper::Html::parse_document(&tree.read("site/kernel/a.cu/t.html"));
    let texts = |selector| {
        page.select(&scraper::Selector::parse(selector).unwrap())
            .map(|it| it.text().collect::<String>())
            .collect::<Vec<_>>()
    };
    assert_eq!(texts(".launch").len(), 2);
    assert_eq!(texts(".launch th")[..3], ["only if", "template", "block"]);
    assert_eq!(texts(".launch tr:last-child code"), ["m == 4", "4", "4 * 32"]);
}

#[test]
fn a_page_lists_the_steps_that_its_figure_folds() {
    let tree = tree(&format!(
        "void many(float* x) {{ {} }} void f(float* x) {{ many(x); many(x); }}",
        "b<<<1, 1>>>(x);".repeat(20)
    ));
    tree.ok("build -o site");
    assert!(tree.read("site/fn/a.cu/f.pipeline.svg").contains("20 steps: b"));
    assert!(tree.read("site/fn/a.cu/f.html").contains("All 40 steps"));
    let unfolded = self::tree("void two(float* x) { step(x, x); b<<<1, 1>>>(x); } void f(float* x) { two(x); }");
    unfolded.ok("build -o site");
    let page = unfolded.read("site/fn/a.cu/f.html");
    assert!(page.split_once("</figure>").unwrap().0.contains(">two</text></a>"), "the frame names its callee");
    assert!(!tree.read("site/fn/a.cu/many.html").contains("All 20 steps"));
}

#[test]
fn a_page_leaves_a_heavy_callee_to_its_own_page() {
    let tree = tree(&format!(
        "void heavy(float* x, int* done) {{ {} *done = 1; }}
         void f(float* x, float* y) {{ int done = 0; step(x, y); heavy(y, &done); heavy(y, &done); if (done) step(y, x); }}
         void clear(float* x) {{ cudaMemset(x, 0, 4); }} void twice(float* x) {{ clear(x); clear(x); }}",
        "b<<<1, 1>>>(x);".repeat(70)
    ));
    tree.ok("build -o site");
    let figure = tree.read("site/fn/a.cu/f.pipeline.svg");
    assert!(figure.contains("2 launches and 2 calls with more steps") && figure.contains("if done"), "{figure}");
    assert!(!figure.contains("An arrow leads"));
    assert!(tree.read("site/fn/a.cu/heavy.pipeline.svg").contains("70 launches"));
    assert!(!tree.path("site/fn/a.cu/twice.pipeline.svg").exists());
    assert_eq!(list(&tree.json("pipeline f --format json")["steps"]).len(), 142);
}

#[test]
fn a_dispatch_may_end_inside_a_callee() {
    let tree = tree(
        "void rest(float* p) { t<3><<<1, 32>>>(p); a<<<1, 32>>>(p, p); b<<<1, 32>>>(p); }
        void f(float* p, int n) { if (n == 1) t<1><<<1, 32>>>(p); else if (n == 2) t<2><<<1, 32>>>(p); else rest(p); }",
    );
    tree.ok("diagram f -o f.svg");
    assert!(tree.read("f.svg").contains("5 launches"));
}

#[test]
fn a_callee_that_only_copies_stays_folded_and_keeps_its_arrows() {
    let tree = tree(
        "void load(float* to, float* from) { cudaMemset(to, 0, 8); cudaMemcpy(to, from, 4, kind); }
        void run(float* host) { float* own; cudaMalloc(&own, 8); load(own, host); b<<<1, 1>>>(own); }
        void f(float* x) { run(x); }",
    );
    tree.ok("diagram f -o f.svg");
    let figure = tree.read("f.svg");
    assert!(figure.contains("2 steps: cudaMemset, cudaMemcpy") && figure.contains("An arrow leads"), "{figure}");
}

#[test]
fn a_condition_of_the_configuration_stands_once() {
    let host = "void g(float* x) {\n#ifndef SLOW\nb<<<1, 1>>>(x);\n#endif\n}\nvoid f(float* x) {\n#ifndef SLOW\ng(x);\n#endif\n}";
    assert_eq!(steps(host, ""), ["b x>x [!defined(SLOW)]"]);
}

#[test]
fn a_figure_with_long_words_fits_a_page() {
    let long = "with_a_name_that_goes_on_".repeat(3);
    let buffers = || (0..20).map(|n| format!("all.{long}{n}"));
    let writes: String = buffers().map(|buffer| format!("t<1><<<1, 1>>>({buffer});")).collect();
    let reads: String = buffers().map(|buffer| format!("b<<<1, 1>>>({buffer});")).collect();
    let tree = tree(&format!("void f(Buffers all) {{ if ({long}1 || {long}2) {{ {writes} {reads} }} }}"));
    tree.ok("build -o site");
    let page = tree.read("site/fn/a.cu/f.html");
    assert!(page.contains("<figure id=\"pipeline-view\">") && page.contains("goes_on_19</text>"), "{page}");
}

fn has_arrow(body: &str) -> bool {
    let tree = tree(&format!("void f(float** all, float* x, float* y, int m) {{ {body} }}"));
    tree.ok("diagram f -o f.svg");
    tree.read("f.svg").contains("An arrow leads")
}

#[test]
fn pointers_that_a_loop_exchanges_may_be_any_of_one_another() {
    let text =
        |body: &str| tree(&format!("void f(float* x, float* y, float* z, int m) {{ {body} }}")).ok("pipeline f").out;
    let swapped = text("while (m--) { step(x, y); float* old = x; x = y; y = old; } cudaMemset(x, 0, 4);");
    assert_eq!(swapped.matches(" or ").count(), 3, "{swapped}");
    let ring = text("while (m--) { float* old = x; x = y; y = z; z = old; } cudaMemset(x, 0, 4);");
    assert_eq!(ring.matches(" or ").count(), 2, "{ring}");
    let list = "struct Node { Node* next; float* data; }; void f(Node* n) { for (; n; n = n->next) cudaMemset(n->data, 0, 4); }";
    assert_eq!(steps(list, "").len(), 1);
}

#[test]
fn a_write_that_may_go_elsewhere_hides_no_earlier_one() {
    let arrows = |first: &str| {
        let tree = tree(&format!(
            "void f(float* x, float* y, float* z, float* w, int m) {{ t<1><<<1, 1>>>({first}); t<2><<<1, 1>>>(m ? x : y); step(m ? y : x, z); }}"
        ));
        tree.ok("diagram f -o f.svg");
        // Each end of a wire is a level line.
        let figure = tree.read("f.svg");
        figure
            .lines()
            .filter(|line| line.contains("fill=\"none\""))
            .map(|line| line.matches('H').count())
            .sum::<usize>()
    };
    assert_eq!(arrows("x"), arrows("w") + 1);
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
fn an_element_is_picked_by_the_value_of_its_index() {
    let clear = "cudaMemset(all[m], 0, 4);";
    assert!(has_arrow(&format!("{clear} step(all[m], y);")));
    assert!(!has_arrow(&format!("{clear} m++; step(all[m], y);")));
    assert!(!has_arrow(&format!("{clear} while (m > 0) m--; step(all[m], y);")));
    assert!(has_arrow("for (int i = 0; i < m; i++) step(x, all[i]); for (int i = 0; i < m; i++) step(all[i], y);"));
    let known = "void pass(float** all, int i) { step(all[i], *(all + (i + 1))); } void f(float** p) { pass(p, 0); pass(p, 1); }";
    assert_eq!(steps(known, ""), ["a p[0]>p[1]", "a p[1]>p[2]"]);
    let address = "struct Row { float* p; }; void g(Row* rows, int i) { step(rows[i].p, rows->p); }
        void f(int m) { std::vector<Row> all(m); g(&all[0], m); }";
    assert_eq!(steps(address, ""), ["a all[i].p>all[0].p"]);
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
fn a_pointer_that_no_path_of_a_kernel_uses_is_left_out() {
    let host = "__device__ int one(float* ignored) { return 1; }
        __global__ void k(float* out, float* handed, const float* idle) { out[0] = one(handed); }
        void f(float* x, float* y, float* z) { k<<<1, 1>>>(x, y, z); }";
    assert_eq!(steps(host, ""), ["k >x"]);
}

#[test]
fn globals_fields_and_streams_are_exchanged_too() {
    let globals = "float *one, *two; void f() { step(one, two); std::swap(one, two); step(one, two); }";
    assert_eq!(steps(globals, ""), ["a one>two", "a two>one"]);
    let fields = "struct Pair { float *in, *out; };
        void f(Pair* p, int m, cudaStream_t s, cudaStream_t r) {
            while (m--) { std::swap(p->in, p->out); std::swap(s, r); }
            cudaMemsetAsync(p->in, 0, 4, s);
        }";
    let fill = &tree(fields).json("pipeline f --format json")["steps"][0];
    assert_eq!((list(&fill["one_of"][0]).len(), &fill["stream"]), (2, &"r or s".into()));
    let moved = "void g(float** p) { b<<<1, 1>>>(*p); } void f(float** all) { g(all); g(all + 1); }";
    assert_eq!(steps(moved, ""), ["b all[0]>all[0]", "b all[1]>all[1]"]);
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
fn the_elements_that_a_loop_allocates_stay_apart() {
    check("float* d[2]; for (int i = 0; i < 2; i++) cudaMalloc(&d[i], 4); step(d[0], d[1]);", &["a d[0]>d[1]"]);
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

#[test]
fn two_descriptors_of_the_same_buffers_are_no_choice() {
    let tree = tree(
        "void f(float* x, float* y, int m) { cusparseSpMatDescr_t A;
            if (m) cusparseCreateCsr(&A, m, m, m, 0, x, y); else cusparseCreateCsr(&A, 1, m, m, 0, x, y);
            cusparseSpMV(h, op, 0, A, 0, 0, 0); }",
    );
    assert!(tree.ok("pipeline f").out.contains("reads x, y"));
}

/// The stream of each step of `f`.
fn streams(host: &str) -> Vec<String> {
    let name = |step: &Value| step["stream"].as_str().unwrap_or("default").to_owned();
    list(&tree(host).json("pipeline f --format json")["steps"]).iter().map(name).collect()
}

#[test]
fn a_kernel_that_launches_itself_may_exchange_its_pointers() {
    let host = |again: &str| {
        format!(
            "__global__ void r(float* p, float* q, float* s, int n) {{ if (n) r<<<1, 1>>>({again}); b<<<1, 1>>>(p); }}
             void f(float* x, float* y, float* z) {{ r<<<1, 1>>>(x, y, z, 9); }}"
        )
    };
    assert_eq!(steps(&host("p + 1, s, q, n - 1"), "")[2], "b x>x");
    assert!(tree(&host("q, p, s, n - 1")).ok("pipeline f").out.contains("launch b; reads x or y; writes x or y "));
    assert_eq!(steps(&host("q, s, p, n - 1"), "")[2], "b x,y,z>x,y,z");
    let list = "struct Node { Node* next; }; __global__ void walk(Node* n) { if (n->next) walk<<<1, 1>>>(n->next); }
        void f(Node* head) { walk<<<1, 1>>>(head); }";
    let out = tree(list).ok("pipeline f").out;
    assert!(!out.contains("next->next") && !out.contains("not followed"), "{out}");
}

#[test]
fn what_a_loaded_pointer_leads_to_is_not_the_buffer_that_holds_it() {
    let with = |param: &str, body: &str| {
        let host = format!(
            "struct Rows {{ float** all; int n; }}; __device__ float* kept;
             __global__ void k({param}) {{ {body} }} void f({param}) {{ k<<<1, 32>>>(p); }}"
        );
        steps(&host, "")
    };
    assert_eq!(with("float** p", "p[1][threadIdx.x] = 1;"), ["k p>*p"]);
    assert_eq!(with("float** p", "p[threadIdx.x][0] += 1;"), ["k p,*p>*p"]);
    assert_eq!(with("float** p", "float** rows = p + 1; rows[threadIdx.x][0] = 1;"), ["k p>*p"]);
    assert_eq!(with("Rows* p", "p->all[threadIdx.x][0] = 1;"), ["k p,*p>*p"]);
    assert_eq!(with("Rows p", "p.all[0][threadIdx.x] = 1;"), ["k p.all>*p.all"]);
    assert_eq!(with("float* p", "kept[threadIdx.x] = p[0];"), ["k p,kept>*kept"]);
}

#[test]
fn a_partial_trace_may_miss_a_read() {
    let host = "__device__ float table[32];
        __global__ void k(float* p, float* q) { p[0] = table[0]; elsewhere(p, q); }
        void f(float* x, float* y) { k<<<1, 1>>>(x, y); }";
    assert_eq!(steps(host, ""), ["k >x ?x,y,table"]);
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
