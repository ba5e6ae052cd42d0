"""Lists the mapped kernels of some trees whose example, real or drawn, leaves an array's axes or has a write race."""

import argparse
import json
import math
import subprocess
from collections.abc import Iterator


def faults(trace: dict) -> Iterator[str]:
    """A hazard that cudoc reports as a finding is the kernel's own, and no fault of the example."""
    lints = {finding["lint"] for finding in trace["findings"]}
    for array in trace["arrays"]:
        sure, cells = array["surely_touched"], math.prod(array["shape"])
        if sure and (sure[0] < 0 or 0 < cells <= sure[1]) and "out-of-bounds" not in lints:
            yield f"{array['name']}[{sure[0]}..{sure[1]}] is outside {array['shape']}"
        if array["contested_values_differ"] and not lints & {"data-race", "warp-synchronous"}:
            yield f"{array['name']}[{array['contested_element']}] is written by several threads"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cudoc")
    parser.add_argument("trees", nargs="+")
    options = parser.parse_args()
    mapped, faulty = set(), set()
    for tree in options.trees:
        for flags in ([], ["--as-drawn"]):
            command = [options.cudoc, "trace", "--all", tree, *flags, "--format", "json"]
            for line in subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines():
                trace = json.loads(line)
                if trace["status"] not in ("exact", "data-dependent") or not trace["arrays"]:
                    continue
                kernel = (tree, trace["kernel"])
                mapped.add(kernel)
                if kernel not in faulty and (fault := next(faults(trace), None)):
                    faulty.add(kernel)
                    print(f"{tree} {trace['kernel']}{' as drawn' if flags else ''}: {fault}")
    print(f"{len(faulty)} of {len(mapped)} mapped kernels have a faulty example")


if __name__ == "__main__":
    main()
