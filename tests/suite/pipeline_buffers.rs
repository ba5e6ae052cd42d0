//! Which buffers a pipeline's steps read and write, and what those are called.

use crate::driver::list;
use crate::pipelines::{check, steps, tree};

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
fn the_elements_that_a_loop_allocates_stay_apart() {
    check("float* d[2]; for (int i = 0; i < 2; i++) cudaMalloc(&d[i], 4); step(d[0], d[1]);", &["a d[0]>d[1]"]);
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
fn the_temporaries_of_a_global_constant_leave_a_functions_variables_alone() {
    let source = "constexpr int WIDTHS[2] = {1, 2};
        const int SIZE = outside(WIDTHS[1]);
        void f(float* x, float* y) { int n = SIZE; step(x, y); }";
    assert_eq!(steps(source, ""), ["a x>y"]);
}
