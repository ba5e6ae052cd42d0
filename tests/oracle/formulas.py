"""Compares the NumPy functions and the sources that `cudoc explain` gives with what the kernels do under clang."""

import argparse
import ctypes
import inspect
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from kernels import HELPERS, LAUNCHES, OWN, Kernel, generated
from oracle import CXX, HERE, as_host_code

PARAMETERS = "const float* x, const float* w, const int* ids, float* y, float* z, int rows, int cols"
INPUTS, RESULTS = ("x", "w", "ids"), ("y", "z")
# cudoc is told none of these.
SIZES = ((3, 5), (7, 150), (70, 37))
MOST_DECLINED = 0.1

Arrays = dict[str, np.ndarray]


def cuda(name: str, kernel: Kernel) -> str:
    grid, block = LAUNCHES[kernel.launch]
    return (
        f"__global__ void {name}({PARAMETERS}) {{\n{kernel.body}\n}}\n"
        f"void launch_{name}({PARAMETERS}) {{ {name}<<<{grid}, {block}>>>(x, w, ids, y, z, rows, cols); }}\n"
    )


def compiled(kernels: dict[str, Kernel], work: Path) -> ctypes.CDLL:
    source = '#include "cuda_on_cpu.h"\n' + HELPERS + "#include <functional>\nstatic std::function<void()> thread;\n"
    for name, kernel in kernels.items():
        grid, block = LAUNCHES[kernel.launch]
        source += as_host_code(cuda(name, kernel)) + (
            f'extern "C" void run_{name}({PARAMETERS}) {{ thread = [=] {{ {name}(x, w, ids, y, z, rows, cols); }};\n'
            f"oracle::launch(dim3({grid}), dim3({block}), [] {{ thread(); }}); }}\n"
        )
    (work / "all.cpp").write_text(source)
    subprocess.run([*CXX, "-fPIC", "-shared", "all.cpp", HERE / "runtime.cpp", "-o", "all.so"], cwd=work, check=True)
    return ctypes.CDLL(str(work / "all.so"))


def data(seed: int, rows: int, cols: int) -> Arrays:
    chance = np.random.default_rng(seed)
    floats = {name: chance.uniform(-2, 2, rows * cols).astype(np.float32) for name in ("x", "w", *RESULTS)}
    return floats | {"ids": chance.integers(0, rows, rows * cols, dtype=np.int32)}


def truth(run: Callable[..., None], arrays: Arrays, rows: int, cols: int) -> Arrays:
    own = {name: array.copy() for name, array in arrays.items()}
    run(*(ctypes.c_void_p(own[name].ctypes.data) for name in INPUTS + RESULTS), rows, cols)
    return own


def formula_fault(function: Callable[..., None], run: Callable[..., None], kernel: Kernel) -> str | None:
    for seed, (rows, cols) in enumerate(SIZES):
        arrays, sizes = data(seed, rows, cols), {"rows": rows, "cols": cols}
        wanted = truth(run, arrays, rows, cols)
        grid, block = (eval(text.replace("/", "//"), {}, sizes) for text in LAUNCHES[kernel.launch])
        known = arrays | sizes | {"gridDim": (grid, 1, 1), "blockDim": (block, 1, 1)}
        try:
            function(**{name: known[name] for name in inspect.signature(function).parameters})
        except (AssertionError, IndexError, ValueError) as error:
            return f"at {sizes} it raises {error!r}"
        for name in RESULTS:
            if not np.allclose(arrays[name], wanted[name], rtol=2e-3, atol=2e-3):
                return f"at {sizes} {name} differs"
    return None


def source_fault(results: list[dict], run: Callable[..., None], is_tight: bool) -> str | None:
    """Changes one input at a time. A generated kernel may name an input that happens to have no effect."""
    rows, cols = SIZES[1]
    arrays, others, claimed = data(0, rows, cols), data(1, rows, cols), {own["array"]: own["from"] for own in results}
    usual = truth(run, arrays, rows, cols)
    for source in INPUTS:
        changed = truth(run, arrays | {source: others[source]}, rows, cols)
        for result in RESULTS:
            matters, is_claimed = (changed[result] != usual[result]).any(), source in claimed.get(result, [])
            if matters and not is_claimed or is_tight and is_claimed and not matters:
                return f"{result} {'comes' if matters else 'does not come'} from {source}"
    return None


def judge(cudoc: str, name: str, kernel: Kernel, library: ctypes.CDLL, work: Path) -> tuple[str, str]:
    (work / "k.cu").write_text(HELPERS + cuda(name, kernel))
    python, explained = (
        subprocess.run([cudoc, "explain", name, work / "k.cu", "--format", form], capture_output=True, text=True, check=False)
        for form in ("python", "json")
    )
    run, scope = getattr(library, f"run_{name}"), {}
    if fault := source_fault(json.loads(explained.stdout)["results"], run, name in OWN):
        return "wrong", fault
    if python.returncode == 1:
        return "declined", python.stderr.strip()
    exec(python.stdout, scope)
    fault = formula_fault(scope[name], run, kernel)
    return ("wrong", f"{fault}\n{python.stdout}") if fault else ("right", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cudoc")
    parser.add_argument("--count", type=int, default=60, help="how many kernels to generate")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, tally = random.Random(options.seed), Counter[str]()
    kernels = OWN | {f"generated_{number}": generated(chance) for number in range(options.count)}
    # The runtime prints each atomic.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with tempfile.TemporaryDirectory() as work:
        library = compiled(kernels, Path(work))
        for name, kernel in kernels.items():
            outcome, why = judge(options.cudoc, name, kernel, library, Path(work))
            tally[outcome] += 1
            if why:
                print(f"{name} is {outcome}: {why}\n{kernel.body}\n", file=sys.stderr)
    print(f"{tally.total()} kernels: {tally['right']} right, {tally['declined']} declined, {tally['wrong']} wrong", file=sys.stderr)
    return tally["wrong"] > 0 or tally["declined"] > MOST_DECLINED * tally.total()


sys.exit(main())
