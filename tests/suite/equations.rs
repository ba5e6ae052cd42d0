//! The equation under a figure is what the kernel computes, and the words that open its sentence follow from that.

use crate::driver::Tree;

const WARP_SUM: &str = "__device__ float total(float own) {
    for (int by = 16; by > 0; by /= 2) own += __shfl_xor_sync(~0u, own, by);
    return own;
}";

/// The words in the figure of a kernel with this body, for two blocks of one warp.
fn words(body: &str) -> String {
    let tree = Tree::of(&format!(
        "{WARP_SUM} __global__ void k(const float* x, const float* w, float* y, float* z, float gain) {{
            int t = threadIdx.x, i = blockIdx.x * 32 + t; {body}
        }}"
    ));
    tree.ok("diagram k -o k.svg --grid 2 --block 32");
    let svg = tree.read("k.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    document.descendants().filter_map(|node| node.attribute("aria-label")).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(body: &str, wanted: &[&str]) {
    let text = words(body);
    assert!(wanted.iter().all(|words| text.contains(words)), "{text}");
}

#[test]
fn what_lanes_and_shared_memory_add_up_is_one_sum() {
    check("float e = expf(x[i]); y[i] = e / total(e);", &["A softmax: ", "y[i] = exp(x[i])/(Σ exp(x[i]))"]);
    check(
        "__shared__ float s[32]; s[t] = x[i] * x[i]; __syncthreads();
        for (int by = 16; by > 0; by /= 2) { if (t < by) s[t] += s[t + by]; __syncthreads(); }
        y[i] = x[i] * rsqrtf(s[0] / 32);",
        &["y[i] = x[i]*rsqrt((Σ x[i]²)/32)"],
    );
    check(
        "float mean = total(x[i]) / 32, off = x[i] - mean; y[i] = off * rsqrtf(total(off * off) / 32);",
        &["Normalising by mean and variance: ", "mean = (Σ x[i])/32"],
    );
}

#[test]
fn a_butterfly_that_also_subtracts_is_no_sum() {
    let text = words(
        "float own = x[i];
        for (int by = 1; by < 32; by *= 2) { float other = __shfl_xor_sync(~0u, own, by); own = t & by ? other - own : own + other; }
        y[i] = own;",
    );
    assert!(!text.contains('Σ') && !text.contains("a sum") && !text.contains("the result"), "{text}");
}

#[test]
fn a_test_that_keeps_the_greater_is_a_maximum() {
    check(
        "float best = -INFINITY; int place = -1;
        for (int j = 0; j < 5; j++) if (x[i * 5 + j] > best) { best = x[i * 5 + j]; place = j; }
        y[i] = best; z[i] = place;",
        &["takes the maximum over", "y[i] = max x[i*5 + j]", "z[i] = argmax x[i*5 + j]"],
    );
}

#[test]
fn a_parameter_stays_even_if_the_example_makes_it_one() {
    check("y[i] = x[i] * gain;", &["Elementwise: ", "y[i] = x[i]*gain"]);
}

#[test]
fn the_members_of_a_vector_are_told_apart() {
    let load = "float2 v = ((const float2*)x)[i];";
    let text = words(&format!("{load} ((float2*)y)[i] = make_float2(v.x - v.y, v.x + v.y);"));
    assert!(text.contains("₀ - ") && !text.contains("Elementwise"), "{text}");
    check(&format!("{load} ((float2*)y)[i] = make_float2(v.x * v.x, v.y * v.y);"), &["in vectors of 2", "²"]);
}

#[test]
fn both_branches_are_written_with_their_test() {
    check("if (t < 9) y[i] = 2 * x[i]; else y[i] = x[i] + 1;", &["2*x[i], if t < 9", "x[i] + 1, unless t < 9"]);
}

#[test]
fn a_recurrence_is_not_a_sum_and_what_is_not_known_goes_by_its_name() {
    let text = words("float h = 0; for (int j = 0; j < 4; j++) h = h * w[j] + x[i * 4 + j]; y[i] = h;");
    assert!(text.contains("y[i] = h*w[j] + x[i*4 + j]") && !text.contains('Σ'), "{text}");
    check("float odd; asm(\"ex2.approx.f32 %0, %1;\" : \"=f\"(odd) : \"f\"(x[i])); y[i] = odd + w[i];", &[" + w[i]"]);
}

#[test]
fn the_shape_of_the_parts_opens_the_sentence() {
    check("y[i] = hypotf(x[blockIdx.x], w[t]);", &["All pairs: "]);
    check("y[i] = x[i] + w[blockIdx.x];", &["A broadcast: "]);
    check("y[i] = x[i] * w[0] + x[i + 1] * w[1] - x[i + 2] * w[2];", &["A sliding window: "]);
}

#[test]
fn a_first_iteration_before_its_loop_is_part_of_the_sum() {
    check("float sum = x[i]; for (int j = 1; j < 4; j++) sum += x[i + 64 * j]; y[i] = sum;", &["y[i] = Σ x["]);
}

#[test]
fn a_deep_expression_is_written_at_once() {
    let chain = (0..24).fold("x[i]".to_owned(), |inner, at| format!("(w[i + {at}] * {inner})"));
    check(&format!("y[i] = {chain};"), &["one element of y"]);
}

#[test]
fn a_member_has_its_name() {
    let source = "struct Pair { float low, high; };
        __global__ void k(const Pair* in, Pair* out) { Pair own = in[threadIdx.x]; out[threadIdx.x].high = own.high - own.low; }";
    let formula = "out[threadIdx.x].high = in[threadIdx.x].high - in[threadIdx.x].low";
    crate::views::check(source, "--grid 1 --block 8", "map", &[formula]);
}

#[test]
fn what_an_earlier_line_overwrites_is_marked_as_old() {
    check("float before = y[i]; y[i] = x[i] + before; z[i] = before * w[i];", &["z[i] = old(y[i])*w[i]"]);
}

#[test]
fn another_element_of_an_overwritten_array_is_not_called_old() {
    let text = words("y[i] = x[i]; z[i] = y[i + 64] * w[i];");
    assert!(text.contains("z[i] = y[i + 64]*w[i]"), "{text}");
}

#[test]
fn what_another_thread_of_the_block_overwrites_is_old_too() {
    check("float other = y[i ^ 1]; __syncthreads(); y[i] = x[i]; z[i] = other * w[i];", &["z[i] = old(y["]);
}
