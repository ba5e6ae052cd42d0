#!/usr/bin/env python3
"""usage: tests/headers.py INCLUDE_FOLDER…   Compare the signatures in src/machine with the headers of CUDA's C libraries.

conda-forge has the headers: cuda-cudart-dev_linux-64, libcublas-dev, libcufft-dev, libcurand-dev, libcusparse-dev,
libcudnn-dev and nccl. A library whose headers are not found is passed over."""

import re
import sys
from pathlib import Path

MACHINE = Path(__file__).parent.parent / "src" / "machine"
# Each table, and what stands before the names in it.
PREFIXES = {
    "RUNTIME": "cuda",
    "DRIVER": "cu",
    "CUBLAS": "cublas[SDCZH]?",
    "CUSPARSE": "cusparse",
    "CUFFT": "cufft",
    "CUDNN": "cudnn",
    "CURAND": "curand",
    "NCCL": "nccl",
}
MEMORY = re.compile(r"\*|\[|CUdeviceptr|CUarray|Array_(const_)?t|PitchedPtr|(Vec|Mat)Descr_t")
STREAM = re.compile(r"(cudaStream_t|CUstream)\b[^*]*$")
# A symbol is named by a pointer to const, although it is written.
WRITTEN_CONSTANT = re.compile(r"\bsymbol$")


def prototypes(folders: list[str]) -> dict[str, list[str]]:
    """The parameters of each function, as its first declaration writes them."""
    found: dict[str, list[str]] = {}
    for path in sorted(path for folder in folders for path in Path(folder).glob("*.h")):
        if path.name in ("cublas.h", "cuda_runtime.h", "cuda_device_runtime_api.h"):
            continue
        text = re.sub(r"/\*.*?\*/|//[^\n]*|__dv\(\w*\)", "", path.read_text(errors="replace"), flags=re.DOTALL)
        for name, params in re.findall(r"(?:API|ncclResult_t)\s+(\w+)\s*\(([^()]*)\)\s*;", text):
            found.setdefault(name.removesuffix("_v2"), [" ".join(param.split()) for param in params.split(",")])
    return found


def faults(signature: str, params: list[str]) -> list[str]:
    """A signature may be longer than the parameters, since a call shares it with its asynchronous twin."""
    found = []
    for letter, param in zip(signature.ljust(len(params), "."), params):
        if (letter == "s") != bool(STREAM.search(param)):
            found.append(f"`{param}` is `{letter}`")
        elif letter in "rwuxc+fzmdp<>" and not MEMORY.search(param):
            found.append(f"`{param}` is `{letter}`, but leads to no memory")
        elif letter in "wuxc" and param.startswith("const ") and not WRITTEN_CONSTANT.search(param):
            found.append(f"`{param}` is `{letter}`, but is const")
        elif letter == "z" and not re.search(r"(beta|alpha2)$", param):
            found.append(f"`{param}` is no beta")
    return found


def main() -> int:
    declared = prototypes(sys.argv[1:])
    source = (MACHINE / "runtime.rs").read_text() + (MACHINE / "libraries.rs").read_text()
    compared = wrong = 0
    for table, prefix in PREFIXES.items():
        rows = source.partition(f"const {table}: &[Row] = &[")[2].partition("\n];")[0]
        overloads: dict[str, list[str]] = {}
        for names, signature in re.findall(r'"([\w ]+)",\s*Work::\w+,\s*"([^"]*)"', rows):
            for name in names.split():
                overloads.setdefault(name, []).append(signature)
        for name, signatures in overloads.items():
            for function in filter(re.compile(prefix + name).fullmatch, declared):
                compared += 1
                if found := min((faults(signature, declared[function]) for signature in signatures), key=len):
                    wrong += 1
                    print(f"{function}: {'; '.join(found)}")
    print(f"{compared - wrong} of {compared} functions agree with their headers")
    return int(wrong > 0 or compared == 0)


if __name__ == "__main__":
    sys.exit(main() if sys.argv[1:] else __doc__)
