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
    assert!(changed["reasons"].to_string().contains("not known which function"), "{}", changed["reasons"]);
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
