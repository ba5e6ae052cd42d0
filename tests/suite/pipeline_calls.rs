//! A pipeline goes on through virtual calls and registries, and marks the calls that it cannot follow.

use crate::driver::{Tree, list};
use crate::pipelines::{KERNELS, steps, tree};

/// The messages of the gaps of `f`.
fn gaps(tree: &Tree) -> Vec<String> {
    let pipeline = tree.json("pipeline f --format json");
    list(&pipeline["gaps"]).iter().map(|gap| gap["message"].as_str().unwrap().to_owned()).collect()
}

/// The names of the functions that one calls or launches, in alphabetical order.
fn callees(tree: &Tree, caller: &str) -> Vec<String> {
    let model = tree.json("json");
    let name = |id: &serde_json::Value| id.as_str().unwrap().split_once(':').unwrap().1.to_owned();
    let calls = list(&model["calls"]).iter().filter(|call| name(&call["from"]) == caller);
    calls.map(|call| name(&call["to"])).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

const FILTERS: &str = "
struct Filter { virtual void apply(float* p) {} void run(float* p) { apply(p); } };
struct Double : Filter { void apply(float* p) { b<<<1, 1>>>(p); } };
struct Again : Double {};
struct Clear : Filter { void apply(float* p) override { Filter::apply(p); t<0><<<1, 1>>>(p); } void apply(int) {} };
";

#[test]
fn a_virtual_call_leads_to_each_override() {
    let host =
        format!("{FILTERS} void f(Filter& any, float* x) {{ any.run(x); }} void g(Double* d) {{ d->apply(0); }}");
    assert_eq!(callees(&tree(&host), "Filter::run"), ["Clear::apply", "Double::apply", "Filter::apply"]);
    assert_eq!(callees(&tree(&host), "Clear::apply"), ["Filter::apply", "t"]);
    assert_eq!(callees(&tree(&host), "g"), ["Double::apply"]);
    assert_eq!(steps(&host, ""), ["b x>x [the callee is Double::apply]", "t >x [the callee is a.cu:Clear::apply]"]);
}

#[test]
fn an_object_that_was_seen_made_runs_its_own_override() {
    let with = |body: &str| steps(&format!("{FILTERS} void f(float* x) {{ {body} }}"), "");
    assert_eq!(with("Again filter; filter.run(x);"), ["b x>x"]);
    assert_eq!(with("Filter* filter = new Clear; filter->apply(x);"), ["t >x"]);
    assert!(with("Filter filter; filter.run(x);").is_empty());
}

#[test]
fn each_of_very_many_overrides_is_one_step() {
    let class = |n| format!("struct L{n} : Layer {{ void go(float* p) {{ t<{n}><<<1, 1>>>(p); }} }};\n");
    let layers =
        format!("struct Layer {{ virtual void go(float* p) = 0; }};\n{}", (0..12).map(class).collect::<String>());
    let any = steps(&format!("{layers} void f(Layer* layer, float* x) {{ layer->go(x); }}"), "");
    assert_eq!((any.len(), any[3].as_str()), (12, "L3::go > [the callee is L3::go]"));
    assert_eq!(steps(&format!("{layers} void f(float* x) {{ Layer* layer = new L7; layer->go(x); }}"), ""), ["t >x"]);
}

#[test]
fn each_operator_has_its_own_registry() {
    let header = "
        template <class F, F key> class Table;
        template <class R, class... A, R (*key)(A...)> class Table<R (*)(A...), key> {
            using Entry = R (*)(A...);
            Entry entries[2];
        public:
            static Table& get() { static Table only; return only; }
            void set(int device, Entry entry) { entries[device] = entry; }
            Entry at(int device) const { return entries[device]; }
        };
        template <class T, class... A> auto route(const T& table, A&&... all) {
            auto chosen = table.at(current_device());
            return chosen(std::forward<A>(all)...);
        }
        #define TABLE(key) Table<decltype(&key), key>::get()
        #define OFFER(key, code) struct Offer_##key { Offer_##key() { TABLE(key).set(1, code); } }; static Offer_##key offer_##key;";
    let front = "#include \"table.h\"
        void copy(float* p, float* q) { route(TABLE(copy), p, q); }
        void grow(float* p, float* q) { route(TABLE(grow), p, q); }
        void idle(float* p, float* q) { route(TABLE(idle), p, q); }
        void f(float* x, float* y) { copy(x, y); grow(y, x); idle(x, y); }";
    let back = "#include \"table.h\"
        void copy(float*, float*); void grow(float*, float*);
        void copy_cuda(float* p, float* q) { a<<<1, 1>>>(p, q); }
        void grow_cuda(float* p, float*) { b<<<1, 1>>>(p); }
        OFFER(copy, copy_cuda) OFFER(grow, grow_cuda)";
    let tree = Tree::of(&format!("{KERNELS}{back}")).with("table.h", header).with("front.cpp", front);
    assert_eq!(callees(&tree, "copy"), ["Table::get", "copy_cuda", "route"]);
    assert_eq!(callees(&tree, "route"), ["Table::at"]);
    let said = tree.ok("pipeline f").out;
    let launches: Vec<&str> =
        said.lines().filter_map(|line| line.trim().strip_prefix("launch ")?.split("  ").next()).collect();
    assert_eq!(launches, ["a; reads x; writes y", "b; reads y; writes y"], "{said}");
    assert!(said.contains("it is not known which function `chosen` is"), "{said}");
}

#[test]
fn functions_are_followed_through_what_holds_them() {
    let work = "typedef void (*Work)(float*); void grow(float* p) { b<<<1, 1>>>(p); } void zero(float* p) { t<0><<<1, 1>>>(p); }";
    for (holder, call) in [
        ("Work hook; void set(Work w) { hook = w; } void init() { set(grow); }", "hook(x);"),
        ("Work table[] = {grow};", "table[m](x);"),
        ("struct Ops { Work first, second; }; Ops ops = {zero, grow};", "ops.second(x);"),
        ("struct Job { Work work; Job(Work w) : work(w) {} }; Job job(grow);", "job.work(x);"),
        (
            "std::map<int, Work>& all() { static std::map<int, Work> map; return map; }
             struct Entry { Entry(int key, Work w) { all().emplace(key, w); } }; static Entry entry(1, grow);",
            "all().at(m)(x);",
        ),
    ] {
        let host = format!("{work} {holder} void f(float* x, int m) {{ {call} }}");
        assert_eq!(steps(&host, ""), ["b x>x [the callee is grow]"], "{holder}");
    }
}

#[test]
fn a_call_that_is_not_followed_is_a_gap() {
    let with =
        |body: &str| tree(&format!("void declared(float*); void f(float* x, float* y, void (*hook)()) {{\n{body}\n}}"));
    assert_eq!(gaps(&with("Start(b, 1, x);")), ["`Start` is not defined in this tree, and may launch `b`"]);
    assert_eq!(gaps(&with("b<<<1, 1>>>(x); hook();")), ["it is not known which function `hook` is"]);
    assert_eq!(
        gaps(&with("b<<<1, 1>>>(x); declared(x); elsewhere(y);")),
        ["`declared` is not defined in this tree, and the call is handed `x`"]
    );
    assert_eq!(
        gaps(&with("#ifdef GPU\nstep(x, y);\n#endif")),
        ["the call of `step` is compiled only under `#if defined(GPU)`"]
    );
    assert!(with("at::matmul(x, y);").ok("pipeline f").out.contains("not everything was followed"));
    let on_host = with("printf(\"%f\", *x); std::sort(x, y); cudaFuncSetCacheConfig(b, 0);");
    assert_eq!(on_host.ok("pipeline f").out, "f: nothing runs on the GPU\n");
    let recursive = tree("void f(float* x, int n) { if (n > 1) f(x, n / 2); b<<<1, 1>>>(x); }");
    assert_eq!(gaps(&recursive), ["`f` is recursive, and goes on to deeper levels"]);
}

#[test]
fn a_dispatch_macro_launches_the_specialisations_for_its_types() {
    let source = "template <class T> __global__ void k(T* p) {}
        template <> __global__ void k<at::BFloat16>(at::BFloat16* p) {}
        template <> __global__ void k<int>(int* p) {}
        void f(at::Tensor x) {
            AT_DISPATCH_FLOATING_TYPES_AND(at::kBFloat16, x.scalar_type(), \"k\", [&] { k<scalar_t><<<1, 1>>>(x.data_ptr<scalar_t>()); });
        }";
    assert_eq!(callees(&Tree::of(source), "f"), ["k", "k#2"]);
}

#[test]
fn a_functor_that_a_header_declares_runs_the_specialisation_of_another_file() {
    let header =
        "struct Cpu {}; struct Gpu {}; template <class Device, class T> struct Grow { void operator()(T* p); };";
    let device = "#include \"grow.h\"
        template <class T> struct Grow<Gpu, T> { void operator()(T* p) { b<<<1, 1>>>(p); } };
        template struct Grow<Gpu, float>;";
    let host = "#include \"grow.h\"
        void f(float* x) { Grow<Gpu, float> grow; grow(x); }
        void g(float* x) { Grow<Cpu, float> grow; grow(x); }";
    let tree = Tree::of(&format!("{KERNELS}{device}")).with("grow.h", header).with("host.cpp", host);
    assert!(tree.ok("pipeline f").out.contains("launch b; reads x; writes x"));
    assert!(callees(&tree, "g").is_empty());
}

#[test]
fn a_kernel_is_launched_where_a_function_that_was_declared_first_picks_it() {
    let host = "void* pick(int n); void* pick(int n) { if (n) return (void*)t<1>; return (void*)t<2>; }
        void f(float* x, int m) { void* k = pick(m); CHECK(k); void* args[] = {&x}; cudaLaunchKernel(k, 1, 1, args, 0, 0); }";
    assert_eq!(callees(&tree(host), "f"), ["pick", "t"]);
    let said = tree(host).ok("pipeline f").out;
    assert!(said.contains("launch t; writes x") && !said.contains("not followed"), "{said}");
}

#[test]
fn a_launch_touches_what_its_template_flags_let_it() {
    let with = |launches: &str| {
        let kernel = "template <bool KEEP, int MODE = 0> __global__ void k(const float* in, float* out, float* kept) {
            out[0] = in[0]; if (KEEP) kept[0] = in[0]; if (MODE == 2) out[1] = kept[1]; }";
        steps(&format!("{kernel} void f(float* x, float* y, float* z) {{ {launches} }}"), "")
    };
    assert_eq!(
        with("k<false><<<1, 1>>>(x, y, z); k<true><<<1, 1>>>(x, y, z); k<false, 2><<<1, 1>>>(x, y, z);"),
        ["k x>y ?z", "k x>y,z", "k x,z>y"]
    );
}

#[test]
fn a_launch_with_other_flags_touches_what_any_sizes_would() {
    let kernel = "template <bool SPLIT> __global__ void k(float* out, float* rest, int n) {
        for (int i = 0; i < n; i++) { out[i] = 0; if (SPLIT && i * n % 1009 == 1008) rest[i] = 1; } }";
    let host = "void f(float* y, float* z) { k<false><<<1, 1>>>(y, z, 4); k<true><<<1, 1>>>(y, z, 4); }";
    assert_eq!(steps(&format!("{kernel} {host}"), "")[1], "k >y,z");
}

#[test]
fn a_kernel_that_is_loaded_by_name_is_not_another_programs() {
    let loader = "int main() { CUfunction k; cuModuleGetFunction(&k, module, \"k\"); cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0); }";
    let tree = Tree::new().with("one/main.cpp", loader).with("two/main.cu", "__global__ void k() {} int main() {}");
    let step = &tree.json("pipeline main --file one/main.cpp --format json")["steps"][0];
    assert!(step["name"] == "k" && step["kernel"].is_null(), "{step}");
}
