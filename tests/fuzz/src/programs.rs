//! Kernels made from arbitrary input. The test suite uses these too.

/// A kernel with this inline PTX, whose operands are of each kind.
pub fn with_asm(name: &str, ptx: &str) -> String {
    let text = ptx.replace(['"', '\\', '\n', '\r', '\0'], " ");
    format!(
        r#"__global__ void {name}(float* in, float* out) {{
            __shared__ float s[64];
            unsigned t = threadIdx.x, v = 0; float f = 0;
            asm volatile("{text}" : "+r"(v), "+f"(f) : "r"(t), "l"(in + t), "l"(s), "n"(16));
            out[v] = f;
        }}
        void launch_{name}(float* p) {{ {name}<<<1, 32>>>(p, p); }}
        "#
    )
}

/// A kernel and a launcher whose guards, loop, indices and assertion set the solver a problem.
pub fn with_sizes(name: &str, choices: &[u8]) -> String {
    let choices = &mut choices.iter().map(|&byte| usize::from(byte));
    let [required, grid, block] = [3, 2, 1].map(|depth| formula(choices, &[], depth));
    let [guard, bound] = [2, 2].map(|depth| formula(choices, &[], depth));
    let [to, from] = [3, 2].map(|depth| formula(choices, &["i", "j", "i * a + j"], depth));
    format!(
        "__global__ void {name}(float* p, const float* q, int a, int b, int c) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < {guard}) for (int j = 0; j < {bound}; j++) p[{to}] = q[{from}];
        }}
        void launch_{name}(float* p, float* q, int a, int b, int c) {{
            if (!{required}) return;
            {name}<<<{grid}, {block}>>>(p, q, a, b, c);
        }}
        "
    )
}

fn formula(choices: &mut impl Iterator<Item = usize>, more: &[&str], depth: u32) -> String {
    const LEAVES: [&str; 12] = ["a", "b", "c", "a", "b", "c", "0", "3", "32", "-1", "4096", "2147483647"];
    const OPERATORS: [&str; 12] = ["+", "*", "+", "*", "-", "/", "%", "==", "<", "&", "<<", ">>"];
    let mut pick = |words: &[&str]| words[choices.next().unwrap_or(0) % words.len()].to_owned();
    if depth == 0 || pick(&["leaf", "", ""]) == "leaf" {
        return pick(&[more, more, &LEAVES].concat());
    }
    let operator = pick(&OPERATORS);
    format!("({} {operator} {})", formula(choices, more, depth - 1), formula(choices, more, depth - 1))
}
