"""Compares cudoc's values of generated constant expressions with clang's. Each must be the same, or a named gap."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from programs import FAMILIES, Case

CXX = os.environ.get("ORACLE_CXX", "clang++-19")
HEADER = (
    "#include <concepts>\n#include <cstddef>\n#include <cstdint>\n#include <limits>\n#include <type_traits>\n#include <utility>\n"
)
FIRST_LINE = HEADER.count("\n") + 1
# Each case writes to `o[its number * MODULUS + its value % MODULUS]`.
MODULUS = 1_000_003
CASES_PER_PROGRAM = 125
# Gaps are allowed, but a reader that gave up on everything must not pass.
MOST_GAPS = 0.1


def source(cases: list[Case]) -> str:
    """One line for each case. What has to stand on lines of its own is set off by `#line`."""
    lines = []
    for number, case in enumerate(cases):
        value = f"inline unsigned long long value() {{ constexpr auto v = ({case.expression}); return (unsigned long long)v; }}"
        text = f"namespace c{number} {{ {case.declarations} {value} }}"
        lines.append(text.replace("\n", f"\n#line {FIRST_LINE + number}\n"))
    return HEADER + "\n".join(lines) + "\n"


def clang(text: str, *flags: str) -> subprocess.CompletedProcess[str]:
    command = [CXX, "-std=c++20", "-w", "-ferror-limit=0", "-fno-caret-diagnostics", "-x", "c++", "-", *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def true_values(cases: list[Case]) -> list[tuple[Case, int]]:
    """The cases that are valid C++ with no undefined behaviour, and their values."""
    while True:
        table = "".join(
            f'extern "C" unsigned long long v{n}() {{ return c{n}::value() % {MODULUS}; }}\n' for n in range(len(cases))
        )
        result = clang(source(cases) + table, "-O1", "-S", "-emit-llvm", "-o", "-")
        if result.returncode == 0:
            values = dict(re.findall(r"@v(\d+)\(\)[^\n]*\n\s*ret i64 (\d+)", result.stdout))
            return [(case, int(values[str(number)])) for number, case in enumerate(cases)]
        refused = {int(line) - FIRST_LINE for line in re.findall(r"^<stdin>:(\d+):", result.stderr, re.MULTILINE)}
        kept = [case for number, case in enumerate(cases) if number not in refused]
        if len(kept) == len(cases):
            sys.exit(result.stderr)
        cases = kept


def traced(cudoc: str, cases: list[Case], work: Path) -> tuple[dict[int, int], list[str]]:
    """The values that cudoc gives, by the number of the case, and its reasons for the others."""
    writes = "".join(f"o[{n}ll * {MODULUS} + c{n}::value() % {MODULUS}] = 1;\n" for n in range(len(cases)))
    (work / "k.cu").write_text(source(cases) + f"__global__ void k(char* o) {{\n{writes}}}\n")
    command = [cudoc, "trace", "k", str(work / "k.cu"), "--grid", "1", "--block", "1", "--format", "json"]
    trace = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    offsets = [access["offset"] for access in trace["accesses"] if access["array"] == "o" and access["offset"] is not None]
    return dict(divmod(offset, MODULUS) for offset in offsets), [reason["message"] for reason in trace["reasons"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cudoc")
    parser.add_argument("--count", type=int, default=1000, help="how many valid expressions to compare, at least")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--family", choices=[family.__name__ for family in FAMILIES], action="append")
    parser.add_argument("--gaps", action="store_true", help="list the gaps too")
    options = parser.parse_args()
    families = [family for family in FAMILIES if family.__name__ in (options.family or [family.__name__])]
    chance, tally = random.Random(options.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as work:
        while tally.total() < options.count:
            valid = true_values([chance.choice(families)(chance) for _ in range(CASES_PER_PROGRAM)])
            values, _ = traced(options.cudoc, [case for case, _ in valid], Path(work))
            for number, (case, expected) in enumerate(valid):
                got, reasons = values.get(number), []
                if got is None:
                    # Only a kernel of its own shows that the gap has a reason.
                    alone, reasons = traced(options.cudoc, [case], Path(work))
                    got = alone.get(0)
                outcome = "right" if got == expected else "gap" if got is None and reasons else "wrong"
                tally[outcome] += 1
                if outcome == "wrong" or outcome == "gap" and options.gaps:
                    print(f"{outcome}: {reasons or got}, where clang has {expected}\n  {case.declarations}\n  {case.expression}")
    print(f"{tally.total()} expressions: {tally['right']} as clang has them, {tally['gap']} named gaps, {tally['wrong']} wrong")
    return tally["wrong"] > 0 or tally["gap"] > MOST_GAPS * tally.total()


sys.exit(main())
