"""Kernels for `formulas.py`. All take x, w, ids, y and z, each of rows × cols elements; ids holds rows' numbers."""

from random import Random
from typing import NamedTuple


class Kernel(NamedTuple):
    launch: str
    body: str


# Grid and block.
LAUNCHES = {
    "element": ("(rows * cols + 63) / 64", "64"),
    "thread a row": ("(rows + 63) / 64", "64"),
    "warp a row": ("(rows + 1) / 2", "64"),
    "block a row": ("rows", "64"),
    "few": ("2", "64"),
}

HELPERS = """
__device__ float warp_sum(float own) {
    for (int by = 16; by > 0; by /= 2) own += __shfl_xor_sync(~0u, own, by);
    return own;
}
"""

ELEMENT = "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= rows * cols) return; int r = i / cols, c = i % cols;\n"
THREAD_ROW = "int r = blockIdx.x * blockDim.x + threadIdx.x; if (r >= rows) return;\n"
WARP_ROW = "int r = blockIdx.x * 2 + threadIdx.x / 32, lane = threadIdx.x % 32; if (r >= rows) return;\n"

OWN = {
    "clamp": Kernel("element", ELEMENT + "y[i] = fminf(fmaxf(x[i], -1.5f), 1.5f);"),
    "two_results": Kernel("element", ELEMENT + "y[i] = x[i] + 1; z[i] = w[c] * 2;"),
    "transpose": Kernel("element", ELEMENT + "y[c * rows + r] = x[i];"),
    "gather": Kernel("element", ELEMENT + "y[i] = x[ids[r] * cols + c];"),
    "scatter": Kernel("element", ELEMENT + "atomicAdd(&y[ids[r] * cols + c], x[i]);"),
    "pairs_and_tail": Kernel("element", ELEMENT + "y[i] = c < cols / 4 * 2 ? x[r * cols + (c ^ 1)] * w[c] : x[i];"),
    "window": Kernel(
        "element",
        ELEMENT + "float s = 0; for (int j = -1; j <= 1; j++) if (c + j >= 0 && c + j < cols) s += x[i + j] * w[j + 1]; y[i] = s;",
    ),
    "half_over_whole": Kernel(
        "thread a row",
        THREAD_ROW + "float a = 0, b = 1; for (int c = 0; c < cols / 2; c++) a += x[r * cols + c];\n"
        "for (int c = 0; c < cols; c++) b += fabsf(x[r * cols + c]); y[r] = a / b;",
    ),
    "twice_a_sum": Kernel(
        "thread a row", THREAD_ROW + "float a = 0; for (int c = 0; c < cols; c++) a += x[r * cols + c]; y[r] = a + a;"
    ),
    "prefix": Kernel(
        "thread a row",
        THREAD_ROW + "float a = 0; for (int c = 0; c < cols; c++) { a += x[r * cols + c]; y[r * cols + c] = a; }",
    ),
    "decay": Kernel(
        "thread a row",
        THREAD_ROW + "float h = 0; for (int c = 0; c < cols; c++) h = h * tanhf(w[c]) + x[r * cols + c]; y[r] = h;",
    ),
    "standardise": Kernel(
        "warp a row",
        WARP_ROW + "float s = 0; for (int c = lane; c < cols; c += 32) s += x[r * cols + c];\n"
        "float mean = warp_sum(s) / cols; s = 0; if (lane == 0) z[r] = mean;\n"
        "for (int c = lane; c < cols; c += 32) s += (x[r * cols + c] - mean) * (x[r * cols + c] - mean);\n"
        "float scale = 1 / sqrtf(warp_sum(s) / cols + 0.01f);\n"
        "for (int c = lane; c < cols; c += 32) y[r * cols + c] = (x[r * cols + c] - mean) * scale * w[c];",
    ),
}

# How each starts, and how it joins two values.
FOLDS = (("0", "{} + {}"), ("-INFINITY", "fmaxf({}, {})"), ("INFINITY", "fminf({}, {})"))
RANGES = ("cols", "cols", "(cols + 1) / 2", "cols - 1")


def expression(chance: Random, leaves: list[str], depth: int = 2) -> str:
    if depth == 0:
        return chance.choice(leaves)
    forms = ("({} + {})", "({} - {})", "({} * {})", "fmaxf({}, {})", "({} / (1 + fabsf({})))", "tanhf({})", "(c % 3 ? {} : {})", "(0.5f * {})")
    return chance.choice(forms).format(*(expression(chance, leaves, chance.randrange(depth)) for _ in range(2)))


def generated(chance: Random) -> Kernel:
    """A map, or a fold over each row by one of several schedules and a map that uses it."""
    leaves = ["x[r * cols + c]", "x[r * cols + c]", "w[c]", "w[r]", "x[r * cols + cols - 1 - c]", "w[ids[r] * cols + c]"]
    (start, join), end, term = chance.choice(FOLDS), chance.choice(RANGES), expression(chance, leaves)
    last = f"y[r * cols + c] {chance.choice(['=', '+='])} {expression(chance, leaves)}"
    launch = chance.choice(list(LAUNCHES))
    if launch == "element":
        return Kernel(launch, f"{ELEMENT}if (c < {end}) {last};")
    if launch == "few":
        loop = "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * cols; i += gridDim.x * blockDim.x)"
        return Kernel(launch, f"{loop} {{ int r = i / cols, c = i % cols; {last}; }}")
    head, first, step, meeting = {
        "thread a row": (THREAD_ROW, "0", "1", ""),
        "warp a row": (
            WARP_ROW,
            "lane",
            "32",
            f"for (int by = 16; by > 0; by /= 2) a = {join.format('a', '__shfl_xor_sync(~0u, a, by)')};",
        ),
        "block a row": (
            "int r = blockIdx.x, t = threadIdx.x; __shared__ float s[64];\n",
            "t",
            "blockDim.x",
            "s[t] = a; __syncthreads();\n"
            f"for (int by = 32; by > 0; by /= 2) {{ if (t < by) s[t] = {join.format('s[t]', 's[t + by]')}; __syncthreads(); }}\n"
            "a = s[0];",
        ),
    }[launch]
    return Kernel(
        launch,
        f"{head}float a = {start};\nfor (int c = {first}; c < {end}; c += {step}) a = {join.format('a', term)};\n{meeting}\n"
        f"if ({first} == 0) z[r] = a;\nfor (int c = {first}; c < cols; c += {step}) {last} {chance.choice('+-*')} a;",
    )
