//! Kernels made from arbitrary input. The test suite uses these too.

/// A kernel with this inline PTX, whose operands are of each kind.
pub fn with_asm(name: &str, ptx: &str) -> String {
    let text = ptx.replace(['"', '\\', '\n', '\r', '\0'], " ");
    format!(
        r#"__global__ void {name}(float* in, float* out, const __grid_constant__ CUtensorMap map) {{
            __shared__ float s[1024];
            __shared__ unsigned long long barrier;
            unsigned t = threadIdx.x, v = 0; float f = 0;
            unsigned long long descriptor = __cvta_generic_to_shared(s) >> 4 & 0x3fff | 8ull << 16 | 16ull << 32;
            asm volatile("{text}" : "+r"(v), "+f"(f)
                : "r"(t), "l"(in + t), "l"(s), "n"(16), "l"(&map), "l"(&barrier), "l"(descriptor));
            out[v] = f;
        }}
        void launch_{name}(float* p) {{
            CUtensorMap map;
            cuuint64_t sizes[] = {{64, 48}}, strides[] = {{256}};
            cuuint32_t box[] = {{16, 8}}, steps[] = {{1, 1}};
            cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, p, sizes, strides, box, steps,
                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
            {name}<<<1, 128>>>(p, p, map);
        }}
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
