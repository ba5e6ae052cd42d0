//! What the calls of the runtime and of libraries read and write, on which stream, and in which order.

use serde_json::Value;

use crate::driver::list;
use crate::pipelines::{check, steps, tree};

fn pipeline(body: &str) -> Value {
    let source = format!("void f(float* x, float* y, float* z, int m, cudaStream_t s, cudaStream_t r) {{ {body} }}");
    tree(&source).json("pipeline f --format json")
}

/// Each step as `name@stream`, with `in` and the graph that it runs in.
fn placed(body: &str) -> Vec<String> {
    let place = |step: &Value| {
        let graph = step["via"][0].as_str().map(|graph| format!(" in {graph}")).unwrap_or_default();
        format!("{}@{}{graph}", step["name"].as_str().unwrap(), step["stream"].as_str().unwrap_or("0"))
    };
    list(&pipeline(body)["steps"]).iter().map(place).collect()
}

#[test]
fn a_call_of_cub_means_the_overload_that_fits() {
    let cub = |call: &str, uses: &str| {
        let (name, args) = call.split_once('(').unwrap();
        let body = format!("size_t n; cub::DoubleBuffer<float> pair(x, y); cub::Device{name}(scratch, n, {args};");
        check(&body, &[&format!("cub::Device{name} {uses}")]);
    };
    cub("Scan::ExclusiveSum(x, y, m)", "x>y");
    cub("Scan::ExclusiveSum(x, m)", "x>x");
    cub("Scan::ExclusiveSum(x, m, 0)", "x>x");
    cub("RadixSort::SortKeys(x, y, m)", "x>y");
    cub("RadixSort::SortKeys(pair, m)", "x,y>x,y");
    cub("MergeSort::SortPairs(x, y, m, order)", "x,y>x,y");
    cub("SegmentedReduce::Max(x, y, m, z, z + 1)", "x,z>y");
    assert_eq!(placed("size_t n; cub::DeviceScan::InclusiveSum(z, n, x, m, s);"), ["cub::DeviceScan::InclusiveSum@s"]);
}

#[test]
fn thrust_runs_where_its_policy_or_its_iterators_say() {
    check("thrust::sort(x, x + m); thrust::sort(thrust::omp::par, x, x + m);", &[]);
    check("thrust::replace_if(thrust::device, x, x + m, y, odd, 0);", &["thrust::replace_if x,y>x"]);
    check("thrust::remove_copy(thrust::device, x, x + m, y, 0);", &["thrust::remove_copy x>y"]);
    assert_eq!(placed("auto on = thrust::cuda::par.on(s); thrust::sort(on, x, x + m);"), ["thrust::sort@s"]);
}

#[test]
fn a_library_uses_all_the_buffers_that_it_is_given() {
    check("cublasSaxpy(h, m, z, x, 1, y, 1);", &["cublasSaxpy z,x,y>y"]);
    check("float two = 2; cublasSaxpy(h, m, &two, x, 1, y, 1);", &["cublasSaxpy x,y>y"]);
    check("cufftExecZ2D(plan, x, y);", &["cufftExecZ2D x>y ?x"]);
    check("cudnnSetTensor(h, shape, x, 0); cuMemsetD2D8(y, 4, 0, 4, 4);", &["cudnnSetTensor >x", "cuMemsetD2D8 >y"]);
    assert_eq!(
        placed("cuMemcpyAtoH(x, y, 0, m); cuMemcpyAtoHAsync(x, y, 0, m, s);"),
        ["cuMemcpyAtoH@0", "cuMemcpyAtoHAsync@s"]
    );
}

#[test]
fn a_capture_holds_its_own_stream_and_those_that_join_it() {
    let captured = |work: &str| {
        placed(&format!(
            "cudaGraph_t g; cudaGraphExec_t e; cudaEvent_t fork; cudaStreamBeginCapture(s, mode); b<<<1, 1, 0, s>>>(x); {work}
             cudaStreamEndCapture(s, &g); cudaGraphInstantiate(&e, g, 0); cudaGraphLaunch(e, cudaStreamLegacy);"
        ))
    };
    assert_eq!(captured("a<<<1, 1, 0, r>>>(y, z);"), ["a@r", "b@0 in the graph g"]);
    assert_eq!(
        captured("cudaEventRecord(fork, s); cudaStreamWaitEvent(r, fork); a<<<1, 1, 0, r>>>(y, z);"),
        ["b@0 in the graph g", "a@0 in the graph g"]
    );
}

#[test]
fn a_graph_runs_in_the_order_of_its_edges() {
    let with = |edges: &str| {
        format!(
            "cudaGraph_t g; cudaGraphExec_t e; cudaGraphNode_t out, last, in; cudaGraphCreate(&g, 0);
             cudaGraphAddMemcpyNode1D(&out, g, 0, 0, z, y, 4, kind); cudaGraphAddMemcpyNode1D(&last, g, &out, 1, x, z, 4, kind);
             cudaGraphAddMemcpyNode1D(&in, g, 0, 0, y, x, 4, kind); {edges} cudaGraphInstantiate(&e, g, 0); cudaGraphLaunch(e, 0);"
        )
    };
    let copies = ["x>y", "y>z", "z>x"].map(|uses| format!("cudaGraphAddMemcpyNode1D {uses}"));
    check(&with("cudaGraphAddDependencies(g, &in, &out, 1);"), &copies.each_ref().map(String::as_str));
    let unread = pipeline(&with("cudaGraphAddDependencies(g, from.data(), to.data(), m);"));
    assert!(unread["gaps"].to_string().contains("order may differ"), "{unread}");
}

#[test]
fn swapped_objects_lead_to_each_others_buffers() {
    check("x = std::exchange(y, x); step(x, y);", &["a y>x"]);
    for swap in ["u.swap(v);", "thrust::swap(u, v);"] {
        let launch = "step(u.data().get(), v.data().get());";
        check(&format!("thrust::device_vector<float> u(m), v(m); {launch} {swap} {launch}"), &["a u>v", "a v>u"]);
    }
}

#[test]
fn the_hosts_waits_stand_among_the_steps() {
    let body = "b<<<1, 1, 0, s>>>(x); cudaStreamSynchronize(s); b<<<1, 1>>>(y); if (m) cudaDeviceSynchronize();";
    let waits = &pipeline(body)["host_waits"];
    let said = |at: usize| {
        ["awaits", "stream", "after_steps", "conditions"].map(|field| waits[at][field].to_string()).join(" ")
    };
    assert_eq!([said(0), said(1)], [r#""stream" "s" 1 []"#, r#""device" null 2 ["m"]"#]);
    let tree = tree(&format!("void f(float* x, float* y, int m, cudaStream_t s) {{ {body} }}"));
    assert!(tree.ok("pipeline f").out.contains("host waits for s  ("));
    tree.ok("diagram f -o f.svg");
    assert!(tree.read("f.svg").contains("host waits for the device"));
}

#[test]
fn the_fields_of_a_struct_in_an_array_of_arguments_stay_apart() {
    let host = "struct Job { const float* in; int n; float* out; };
        __global__ void k(Job job) { job.out[0] = job.in[job.n]; }
        void f(float* x, float* y, Shape shape) {
            Job job; job.in = x; job.n = shape.rows(); job.out = y;
            void* args[] = {&job}; cudaLaunchKernel((void*)k, 1, 1, args, 0, 0);
        }";
    assert_eq!(steps(host, ""), ["k x>y"]);
}
