//! What a kernel gets from the code around it: template arguments, the host's checks, and arrays behind pointers.

use serde_json::Value;

use crate::driver::{Tree, list};

fn trace(source: &str) -> Value {
    Tree::of(source).json("trace k --format json")
}

#[track_caller]
fn mapped(source: &str) -> Value {
    let trace = trace(source);
    assert!(trace["status"] == "exact" || trace["status"] == "data-dependent", "{}", trace["reasons"]);
    trace
}

/// The value of a parameter as text, and where it came from.
#[track_caller]
fn argument(trace: &Value, name: &str) -> (String, String) {
    let found = list(&trace["arguments"]).iter().find(|argument| argument["name"] == name).expect(name);
    (found["value"].to_string().replace('"', ""), found["source"].as_str().unwrap().into())
}

fn accessed(trace: &Value, op: &str) -> Vec<String> {
    let sites = list(&trace["sites"]).iter().filter(|site| site["op"] == op);
    let mut names: Vec<String> = sites.map(|site| site["array"].as_str().unwrap().into()).collect();
    names.sort();
    names.dedup();
    names
}

const TILED: &str = "template <int Width, class T> struct Tile { static constexpr int width = Width; using Cell = T; };
    template <class Traits> __global__ void k(typename Traits::Cell* out) { out[threadIdx.x * Traits::width] = 1; }\n";

#[test]
fn traits_come_through_a_dispatch_macro() {
    let trace = mapped(&format!(
        "{TILED}#define EITHER(test, name, ...) [&] {{ if (test) {{ constexpr int name = 5; return __VA_ARGS__(); }} \
             else {{ constexpr int name = 7; return __VA_ARGS__(); }} }}()
         void run(short* out, bool wide) {{ EITHER(wide, W, [&] {{ k<Tile<W, short>><<<1, 32>>>(out); }}); }}"
    ));
    assert_eq!(argument(&trace, "Traits"), ("Tile<5, short>".into(), "source".into()));
}

#[test]
fn traits_come_through_a_generic_lambda() {
    let trace = mapped(&format!(
        "{TILED}template <class F> void with_width(F f) {{ f(std::integral_constant<int, 6>()); }}
         void run(char* out) {{ with_width([&](auto w) {{ k<Tile<decltype(w)::value, char>><<<1, 32>>>(out); }}); }}"
    ));
    assert_eq!(argument(&trace, "Traits"), ("Tile<6, char>".into(), "source".into()));
}

#[test]
fn with_no_launch_a_class_with_the_members_is_assumed() {
    let (value, source) = argument(&mapped(TILED), "Traits");
    assert!(value.starts_with("Tile<") && source == "assumed", "{value} {source}");
}

#[test]
fn with_no_such_class_the_author_is_asked() {
    let trace = trace("template <class P> __global__ void k(P params) { params.out[threadIdx.x] = params.fill; }");
    assert!(trace["reasons"][0].to_string().contains("--arg P=TYPE"), "{}", trace["reasons"]);
}

#[test]
fn assumed_numbers_meet_the_static_asserts() {
    let trace =
        mapped("template <int N> __global__ void k(int* o) { static_assert(N == 16); o[threadIdx.x * N] = 1; }");
    assert_eq!(argument(&trace, "N").0, "16");
}

#[test]
fn a_static_assert_that_divides_by_zero_is_not_met() {
    let trace = mapped(
        "template <int EACH> __global__ void k(float* y) {
             constexpr int TEAM = 16 / EACH;
             static_assert(32 % TEAM == 0 && TEAM < 4);
             y[threadIdx.x / TEAM] = 1;
         }",
    );
    assert_eq!(argument(&trace, "EACH").0, "16");
}

#[test]
fn pointers_in_memory_lead_to_arrays_of_their_own() {
    let trace = mapped(
        "struct Part { float* x; float* y; };
         __global__ void k(Part* parts) { parts[blockIdx.x].y[threadIdx.x] = parts[blockIdx.x].x[threadIdx.x]; }
         void run(Part* parts) { k<<<2, 8>>>(parts); }",
    );
    assert_eq!(accessed(&trace, "write"), ["parts[0].y", "parts[1].y"]);
    assert_eq!(accessed(&trace, "read"), ["parts", "parts[0].x", "parts[1].x"]);
}

#[test]
fn a_function_pointer_with_one_target_is_followed() {
    let source = "__device__ int twice(int i) { return 2 * i; } __device__ int (*pick)(int) = twice;
        __global__ void k(int* out) { out[pick(threadIdx.x)] = 1; }";
    assert_eq!(mapped(source)["status"], "exact");
    let changed = trace(&format!("{source} __global__ void change() {{ pick = nullptr; }}"));
    assert_eq!(accessed(&changed, "read"), ["pick"]);
}

#[test]
fn a_function_pointer_may_lead_to_any_function_that_is_used_as_a_value() {
    let source = "typedef void (*Op)(int*, int*, int);
        __device__ void first(int* a, int* b, int i) { a[i] = 1; } __device__ void second(int* a, int* b, int i) { b[i] = 1; }
        __device__ void only_called(int* a, float* c, int i) { c[i] = 1; } __device__ Op ops[] = {first, second};
        __global__ void k(int* a, int* b, float* c, Op op) { op(a, b, threadIdx.x); only_called(a, c, threadIdx.x); }";
    let both = mapped(source);
    assert_eq!(both["status"], "data-dependent");
    assert!(list(&both["accesses"]).iter().all(|access| access["certain"] == (access["array"] == "c")));
    assert_eq!(accessed(&both, "write").len(), 3);
    let unlike = trace(&format!("{source} __device__ auto other = only_called;"));
    assert!(unlike["reasons"].to_string().contains("not known which function"), "{}", unlike["reasons"]);
}

#[test]
fn a_kernel_that_launches_another_says_what_it_hands_on() {
    let trace = mapped(
        "__global__ void child(float* to) { to[threadIdx.x] = 0; }
         __global__ void k(const int* sizes, float* data) {
             cudaStream_t stream; cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
             child<<<1, sizes[threadIdx.x], 0, stream>>>(data + threadIdx.x);
             if (cudaGetLastError() == cudaSuccess) cudaStreamDestroy(stream); }",
    );
    assert_eq!(accessed(&trace, "read"), ["sizes"]);
    assert_eq!((&trace["starts"][0]["name"], &trace["starts"][0]["arrays"][0]), (&"child".into(), &"data".into()));
}

#[test]
fn a_loop_that_is_too_long_is_abridged_and_the_code_after_it_is_traced() {
    let long = |body: &str, after: &str| {
        trace(&format!(
            "__global__ void k(const float* in, float* out) {{ float sum = 0; int last = 0;
                 for (int i = 0; i < 1 << 22; i++) {{ sum += in[i * 32 + threadIdx.x]; last = i; {body} }} {after} }}"
        ))
    };
    let plain = long("", "out[threadIdx.x] = sum;");
    assert_eq!((&plain["status"], &plain["abridged"][0]["line"]), (&"exact".into(), &2.into()));
    assert_eq!(accessed(&plain, "write"), ["out"]);
    assert!(long("", "out[last] = sum;")["reasons"].to_string().contains("needs its later iterations"));
    assert!(
        long("if (i == 9999) out[threadIdx.x] = sum;", "")["reasons"].to_string().contains("later iterations may run")
    );
}

#[test]
fn a_launcher_may_make_its_arguments_from_a_vector_on_the_device() {
    let trace = mapped(
        "template <class T> __global__ void k(T* out) { out[threadIdx.x] = 1; }
         void run(int n) { thrust::device_vector<short> all(n); k<<<1, 32>>>(all.data().get()); }",
    );
    assert_eq!(trace["accesses"][0]["size"], 2);
}

#[test]
fn a_namespace_s_own_names_hide_those_that_it_uses() {
    let trace = mapped(
        "namespace lib { template <class T> struct bits { static constexpr int value = 8 * sizeof(T); }; struct At { int x; }; }
         namespace more { template <class T> struct bits : lib::bits<T> {}; }
         namespace lib { using namespace more; namespace inner { using At = At; } }
         __global__ void k(char* out) { lib::inner::At at{1}; out[lib::bits<short>::value + at.x] = 1; }",
    );
    assert_eq!(trace["accesses"][0]["offset"], 17);
}

#[test]
fn what_a_gap_hides_is_named_and_not_called_unreached() {
    let trace = trace(
        "__device__ float first(const float* p, int i) { return p[i]; }
         __global__ void k(const float* in, float* out) { out[threadIdx.x] = 0; Missing::go(first(in, 1), {1, 2}); }",
    );
    assert_eq!((&trace["status"], list(&trace["unreached"]).len()), (&"partial".into(), 0));
    assert!(trace["reasons"].to_string().contains("may access `in`"), "{}", trace["reasons"]);
}

#[test]
fn a_call_is_an_assertion_by_what_it_does() {
    let n = |definitions: &str, check: &str| {
        let source = format!(
            "{definitions} __global__ void k(int* o, int n) {{ if (threadIdx.x < n) o[threadIdx.x] = 1; }}
             void run(int* o, int n) {{ {check}; k<<<1, 64>>>(o, n); }}"
        );
        argument(&mapped(&source), "n").0
    };
    assert_eq!(n("void insist(const char* why, bool ok) { if (!ok) throw why; }", "insist(\"n\", n == 53)"), "53");
    assert_eq!(n("[[noreturn]] void give_up();", "if (n != 53) give_up()"), "53");
    assert_eq!(n("", "TORCH_CHECK(n == 53, \"n\")"), "53");
    assert_ne!(n("void checkpoint(bool now) { if (!now) return; }", "checkpoint(n == 53)"), "53");
    assert_ne!(n("void note_exit() {}", "if (n != 53) note_exit()"), "53");
}

/// The trace of the one kernel in a tree that has this name.
#[track_caller]
fn handed(source: &str, name: &str) -> [Vec<String>; 2] {
    let trace = Tree::of(source).json(&format!("trace '{name}' --format json"));
    assert_eq!(trace["status"], "exact", "{}", trace["reasons"]);
    ["read", "write"].map(|op| accessed(&trace, op))
}

#[test]
fn each_lambda_handed_to_a_launcher_is_a_kernel() {
    let source = "template <class F> __global__ void each(int n, F f) {
            int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) f(i); }
        template <class F> void spread(int n, F f) { int blocks = (n + 63) / 64; each<<<blocks, 64>>>(n, f); }
        void clear(float* a, int n) { spread(n, [=] __device__ (int i) { a[i] = 0; }); }
        void decay(float* w, const float* g, float lambda, int n) {
            auto step = [=] __device__ (int i) { w[i] = g[n - 1 - i] * lambda; };
            spread(n, step); }";
    assert_eq!(handed(source, "clear::lambda"), [vec![], vec!["a"]]);
    assert_eq!(handed(source, "decay::lambda"), [["g"], ["w"]]);
    let tree = Tree::of(source);
    assert_eq!(tree.json("trace decay::lambda --format json")["block"], serde_json::json!([64, 1, 1]));
    tree.ok("build -o site");
}

#[test]
fn what_thrust_calls_on_the_device_is_a_kernel() {
    let source = "struct Twice { __host__ __device__ float operator()(float v) const { return 2 * v; } };
        struct Half { __host__ __device__ float operator()(float v) const { return v / 2; } };
        struct Move { template <class T> __device__ void operator()(T t) { thrust::get<1>(t) = thrust::get<0>(t); } };
        void twice(thrust::device_vector<float>& x) { thrust::transform(x.begin(), x.end(), x.begin(), Twice()); }
        void half(thrust::host_vector<float>& x) { thrust::transform(x.begin(), x.end(), x.begin(), Half()); }
        void move(thrust::device_ptr<int> from, thrust::device_ptr<int> to, int n) {
            thrust::for_each_n(thrust::make_zip_iterator(thrust::make_tuple(from, to)), n, Move{}); }
        void fill(int* out, int n) {
            thrust::for_each(thrust::device, thrust::make_counting_iterator(0), thrust::make_counting_iterator(n),
                [=] __device__ (int i) { out[2 * i] = i; }); }";
    assert_eq!(handed(source, "Twice::operator()"), [["x"], ["x"]]);
    assert_eq!(handed(source, "Move::operator()"), [["from"], ["to"]]);
    assert_eq!(handed(source, "lambda"), [vec![], vec!["out"]]);
    let tree = Tree::of(source);
    assert!(tree.run("trace 'Half::operator()'").err.contains("not a kernel"));
    tree.ok("build -o site");
}

#[test]
fn a_block_size_may_be_set_through_a_reference() {
    let block = |choose: &str| {
        let source = format!(
            "{choose} __global__ void k(int* o) {{ o[threadIdx.x] = 1; }}
             void run(int* o) {{ int threads = 3; choose(threads); k<<<1, threads>>>(o); }}"
        );
        mapped(&source)["block"][0].clone()
    };
    assert_eq!(block("void choose(int& threads) { threads = 96; }"), 96);
    assert_ne!(block("void choose(int& threads);"), 3);
    assert_eq!(block("void choose(const int& threads);"), 3);
}

#[test]
fn a_tag_gives_a_template_argument() {
    let trace = mapped(
        "constexpr std::bool_constant<true> yes;
         template <bool Far> __global__ void k(int* o, std::bool_constant<Far>) { o[threadIdx.x + Far] = 1; }
         void run(int* o) { k<<<1, 8>>>(o, yes); }",
    );
    assert_eq!(argument(&trace, "Far"), ("true".into(), "source".into()));
}

#[test]
fn what_stands_after_a_launch_counts_only_if_it_leads_back_there() {
    let block = |body: &str| {
        let source = format!(
            "bool ask(); __global__ void k(int* o) {{ o[threadIdx.x] = 1; }}
             void run(int* o) {{ int threads = 32; {body} }}"
        );
        mapped(&source)["block"][0].clone()
    };
    assert_eq!(block("k<<<1, threads>>>(o); threads = 96;"), 32);
    assert_eq!(block("if (ask()) { threads = 96; return; } k<<<1, threads>>>(o);"), 32);
    assert_eq!(
        block("for (int pass = 0; pass < 2; ++pass) { if (pass == 1) k<<<1, threads>>>(o); threads = 96; }"),
        96
    );
    assert_eq!(block("for (int pass = 0; pass < 2; ++pass) { threads = 96; break; } k<<<1, threads>>>(o);"), 96);
    assert_eq!(block("switch (threads) { case 32: threads = 96; default: k<<<1, threads>>>(o); }"), 96);
}

#[test]
fn the_elements_that_one_getter_returns_are_sizes_of_their_own() {
    let trace = mapped(
        "struct Extent { int sizes[2]; const int& at(int axis) const { return sizes[axis]; } };
        __global__ void k(float* y, const float* x, int rows, int columns) {
            y[threadIdx.x * rows + blockIdx.x] = x[blockIdx.x * columns + threadIdx.x];
        }
        void run(Extent to, Extent from, float* y, float* x) {
            assert(to.at(0) == from.at(1) && to.at(1) == from.at(0) && from.at(0) == 5 && from.at(1) == 96);
            k<<<from.at(0), from.at(1)>>>(y, x, from.at(0), from.at(1));
        }",
    );
    assert_eq!(["rows", "columns"].map(|name| argument(&trace, name).0), ["5", "96"]);
}

#[test]
fn a_field_that_is_first_read_in_a_branch_is_the_same_after_it() {
    let width_after = |code: &str| {
        let trace = mapped(&format!(
            "struct Shape {{ int rows, width, spare; }};
            __global__ void k(float* y, int width) {{ y[blockIdx.x * width + threadIdx.x] = 1; }}
            void run(Shape shape, float* y) {{ {code} k<<<shape.rows, shape.width>>>(y, shape.width); }}"
        ));
        argument(&trace, "width").0
    };
    assert_eq!(width_after("if (shape.rows > 0) { if (shape.width != 96) return; } else return;"), "96");
    assert_eq!(width_after("if (shape.rows > 1) printf(\"%d\", shape.width); assert(shape.width == 160);"), "160");
    let assigned = "assert(shape.spare == 224); if (shape.rows > 0) shape.width = shape.spare;";
    assert_eq!(width_after(assigned), "224");
}

#[test]
fn a_launcher_is_run_as_an_instance_that_comes_to_the_kernel() {
    let trace = mapped(
        "template <int RULE> __global__ void k(float* x) { x[threadIdx.x] = RULE; }
        template <int RULE> __global__ void other(float* x) { x[0] = RULE; }
        template <int RULE> void step(float* x) {
            switch (RULE) { case 5: other<RULE><<<1, 1>>>(x); break; case 6: k<RULE><<<1, 96>>>(x); break; }
        }
        void first(float* x) { step<5>(x); }
        void second(float* x) { step<6>(x); }",
    );
    assert_eq!(argument(&trace, "RULE"), ("6".into(), "source".into()));
}
