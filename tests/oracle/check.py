"""Compares `cudoc trace` with real runs of the cases, in their own launches and in those that cudoc picks, and of
generated kernels."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
import oracle  # noqa: E402
from generate import generate  # noqa: E402

KERNELS = oracle.HERE.parent / "kernels"


def digest(cells: set[tuple[int, int, int, int]]) -> int:
    """The same sum as in tests/suite/traces.rs."""
    return sum(pow(((b * 1031 + t) * 257 + p) * 65537 + byte + 10**7, 3, 2**61 - 1) for b, t, p, byte in cells) % 2**64


def recorded(case: dict, runs: list[oracle.Footprint]) -> dict:
    """What the data does not decide is kept as a digest; the rest as null."""
    keys = sorted({key for run in runs for key in run})
    steady = {key: digest(runs[0][key]) if all(r.get(key) == runs[0].get(key) for r in runs) else None for key in keys}
    return {"file": case["file"], "kernel": case["kernel"], "flags": oracle.flags(case), "footprint": steady}


def check(cudoc: str, case: dict, source: str, work: Path) -> tuple[str | None, list[oracle.Footprint]]:
    (work / "case.cu").write_text(source)
    command = [cudoc, "trace", case["kernel"], str(work / "case.cu"), *oracle.flags(case), "--format", "json"]
    trace = case.get("trace") or json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    runs = oracle.footprints(case, source, work)
    return oracle.disagreement(trace, runs), runs


def as_picked(cudoc: str, case: dict) -> dict | None:
    """The same kernel in the launch that cudoc picks, unless that assumes contents or runs only some blocks."""
    template = [word for name, value in case.get("template", {}).items() for word in ("--arg", f"{name}={value}")]
    command = [cudoc, "trace", case["kernel"], str(KERNELS / case["file"]), *template, "--as-drawn", "--format", "json"]
    trace = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    values = {argument["name"]: argument["value"] for argument in trace["arguments"]}

    def picked(prefix: str, args: dict) -> dict:
        return {
            name: picked(f"{prefix}{name}.", old) if isinstance(old, dict) else values.pop(prefix + name, old)
            for name, old in args.items()
        }

    args = picked("", case["args"])
    if any("[" in name for name in values) or trace["blocks_run"] < math.prod(trace["grid"]):
        return None
    grid, block = (",".join(map(str, trace[level])) for level in ("grid", "block"))
    return case | {"grid": grid, "block": block, "args": args, "trace": trace}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cudoc")
    parser.add_argument("--generated", type=int, default=60)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    cases = tomllib.loads((KERNELS / "cases.toml").read_text())["case"]
    jobs = [(case, (KERNELS / case["file"]).read_text()) for case in cases]
    jobs += [(picked, source) for case, source in jobs if (picked := as_picked(options.cudoc, case))]
    jobs += [generate(seed) for seed in range(options.generated)]

    def check_all(part: list[tuple[dict, str]]) -> list:
        with tempfile.TemporaryDirectory() as work:
            return [check(options.cudoc, *job, Path(work)) for job in part]

    with ThreadPoolExecutor(2) as pool:
        results = [r for half in pool.map(check_all, [jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]]) for r in half]
    faults = [(job, fault) for job, (fault, _) in zip(jobs, results) if fault]
    for (case, source), fault in faults:
        print(f"{case['kernel']}: {fault}\n{'' if 'file' in case else source}")
    if options.record:
        lines = [json.dumps(recorded(case, runs)) for case, (_, runs) in zip(cases, results)]
        (oracle.HERE / "footprints.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    print(f"{len(jobs) - len(faults)} of {len(jobs)} traces agree with a real run")
    return bool(faults)


sys.exit(main())
