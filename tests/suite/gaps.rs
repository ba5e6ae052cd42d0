//! Plain C++ and launchers that public trees are full of.

use serde_json::Value;

use crate::driver::{Tree, list};

fn mapped(source: &str) -> Value {
    let trace = Tree::of(source).json("trace k --format json");
    assert_eq!(list(&trace["reasons"]), [Value::Null; 0], "{source}");
    trace
}

fn argument(trace: &Value, name: &str) -> String {
    list(&trace["arguments"]).iter().find(|own| own["name"] == name).unwrap()["value"].as_str().unwrap().into()
}

#[test]
fn a_collective_takes_a_plain_function() {
    mapped(
        "template <class T> __device__ T greater(const T& a, const T& b) { return a > b ? a : b; }
        __global__ void k(float* x) {
            using Reduce = cub::BlockReduce<float, 64>; __shared__ Reduce::TempStorage room;
            float most = Reduce(room).Reduce(x[threadIdx.x], greater<float>);
            if (threadIdx.x == 0) x[64] = most / CLOCKS_PER_SEC;
        }
        void run(float* x) { k<<<1, 64>>>(x); }",
    );
}

#[test]
fn a_type_with_members_is_never_a_float() {
    let source = |member: &str| {
        format!(
            "template <class T> __global__ void k(T* x, float* y) {{ auto own = x[threadIdx.x]; y[threadIdx.x] = own.{member}; }}
            template <class T> void run(T* x, float* y) {{ k<T><<<1, 32>>>(x, y); }}"
        )
    };
    assert_eq!(argument(&mapped(&source("w")), "T"), "float4");
    let trace = Tree::of(&source("weight")).json("trace k --format json");
    assert!(trace["reasons"][0]["message"].as_str().unwrap().starts_with("no launch gives `T` a type"), "{trace}");
}

#[test]
fn a_number_picks_the_overload_that_takes_one() {
    mapped(
        "struct Slices { Slices(const std::vector<int>& all); Slices(const std::deque<int>& all); };
        struct View { float* cells; __device__ float& operator[](int at) { return cells[at]; } View operator[](Slices slices); };
        __global__ void k(View view) { view[threadIdx.x] = 0; }",
    );
}

#[test]
fn a_launcher_may_be_a_method_of_a_partial_specialisation() {
    let trace = mapped(
        "template <int N> __global__ void k(float* x) { x[threadIdx.x * N] = 0; }
        template <class Where, class T> struct Runner;
        template <class T> struct Runner<int, T> {
            using Size = std::integral_constant<int, 96>;
            void operator()(T* x) { k<Size::value><<<1, 32>>>(x); }
        };",
    );
    assert_eq!(argument(&trace, "N"), "96");
}

#[test]
fn an_example_gets_past_conditions_that_have_no_formula() {
    let kernel = "__global__ void k(float* x, int n) { if (threadIdx.x < n) x[threadIdx.x] = 0; }
        int bits(int n) { int count = 0; while ((1 << count) < n) count++; return count; }";
    let by_size =
        mapped(&format!("{kernel} void run(float* x, int n) {{ int b = bits(n); if (b == 7) k<<<1, 128>>>(x, n); }}"));
    assert!((65..=128).contains(&argument(&by_size, "n").parse::<i32>().unwrap()));
    mapped(&format!("{kernel} void run(float* x, int n, float bias) {{ if (bias == 0.0f) k<<<1, 128>>>(x, n); }}"));
    mapped(&format!(
        "{kernel} void run(float* x, int n, long a, long b) {{
            bool is_dense = false;
            if (a == 4 && b == 4) is_dense = true;
            if (is_dense && a * n <= std::numeric_limits<uint32_t>::max()) k<<<1, 128>>>(x, n);
        }}"
    ));
}

#[test]
fn a_launchers_open_type_picks_no_traits() {
    let trace = mapped(
        "template <class T> struct Wide { typedef float Type; };
        template <> struct Wide<float> { typedef float4 Type; };
        template <class T> __global__ void k(typename Wide<T>::Type* x, T scale) { x[threadIdx.x].w *= scale; }
        template <class T> void run(void* x, float scale) { k<T><<<1, 32>>>((typename Wide<T>::Type*)x, scale); }",
    );
    assert_eq!(argument(&trace, "T"), "float");
}

#[test]
fn a_fallback_gets_a_size_that_nothing_else_takes() {
    let trace = mapped(
        "__global__ void fast(float4* x, int n) { x[threadIdx.x].x = n; }
        __global__ void k(float* x, int n) { for (int i = threadIdx.x; i < n; i += 32) x[i] = 0; }
        void run(float* x, int n) {
            bool is_left = true;
            for (int width = 16; width >= 4; width /= 2)
                if (is_left && n % width == 0) fast<<<1, n / width>>>((float4*)x, n), is_left = false;
            if (is_left) k<<<1, 32>>>(x, n);
        }",
    );
    assert_ne!(argument(&trace, "n").parse::<i64>().unwrap() % 4, 0);
}

#[test]
fn checks_under_a_branch_are_met() {
    mapped(
        "__global__ void k(float* x, int n, int kind) { x[blockIdx.x * 32 + threadIdx.x] = n + kind; }
        void run(at::Tensor a, at::Tensor b, int kind) {
            if (kind == 1) { TORCH_CHECK(a.size(1) == 3); TORCH_CHECK(b.size(2) == 3); }
            else { TORCH_CHECK(b.size(1) == 3); TORCH_CHECK(a.size(2) == 3); }
            k<<<a.size(0), 32>>>(a.data_ptr<float>(), b.size(0), kind);
        }",
    );
}

#[test]
fn a_stand_in_for_a_vector_type_is_that_type() {
    let tree = Tree::new()
        .with("ray.h", "#ifndef __CUDACC__\nstruct float3 { float x, y, z; };\n#endif\nstruct Ray { float3 from; };\nvoid run(Ray ray, float* out);")
        .with("main.cpp", "#include \"ray.h\"\nvoid start(float* out) { Ray ray; ray.from.x = 2; run(ray, out); }")
        .with(
            "k.cu",
            "#include \"ray.h\"\n__device__ int lane(float3 at) { return at.x; }
            __global__ void k(Ray ray, float* out) { float3 at = ray.from; out[threadIdx.x + lane(at)] = 0; }
            void run(Ray ray, float* out) { k<<<1, 32>>>(ray, out); }",
        );
    assert_eq!(tree.json("trace k --format json")["status"], "exact");
}

fn first_reason(source: &str) -> Value {
    Tree::of(source).json("trace k --format json")["reasons"][0]["message"].clone()
}

#[test]
fn a_kernel_for_another_architecture_is_not_said_to_do_nothing() {
    let source = "__global__ void k(float* x) {\n#if __CUDA_ARCH__ == 750\n x[0] = 1;\n#endif\n}";
    assert_eq!(first_reason(source), "its work is compiled only under `#if __CUDA_ARCH__ == 750`");
}

#[test]
fn a_macro_that_is_not_in_force_is_not_said_to_be_missing() {
    let source = "#ifdef WIDE\n#define ROW 64\n#endif\n__global__ void k(float* x) { x[ROW * threadIdx.x] = 1; }";
    assert_eq!(first_reason(source), "`ROW` is not defined here, but only at a.cu:2, under `#if defined(WIDE)`");
}
