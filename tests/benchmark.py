"""Times a cold `cudoc build` of some folders, beside Doxygen if one is given."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def measure(command: list[str], environment: dict[str, str]) -> tuple[float, float, float, str]:
    """Seconds, megabytes written, peak megabytes of memory, and what the command said. `{out}` is a new folder."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as said:
        words = [word.replace("{out}", out) for word in command]
        start = time.perf_counter()
        process = subprocess.Popen(words, env=os.environ | environment | {"DOC_OUT": out}, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        said.seek(0)
        text = said.read().decode(errors="replace")
        if status:
            raise SystemExit(text)
        size = sum(path.stat().st_size for path in Path(out).rglob("*") if path.is_file())
        return seconds, size / 1e6, usage.ru_maxrss / 1e3, text


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cudoc")
parser.add_argument("folders", nargs="+")
parser.add_argument("--peer", nargs=2, metavar=("DOXYGEN", "DOXYFILE"), help="the file reads DOC_IN and DOC_OUT")
options = parser.parse_args()
ratios = []
for folder in options.folders:
    seconds, size, memory, said = measure([options.cudoc, "build", folder, "-o", "{out}", "--timings"], {})
    print(f"{Path(folder).name}: {seconds:.2f} s, {size:.0f} MB site, {memory:.0f} MB memory")
    print("   ", ", ".join(line for line in said.splitlines() if line.endswith(" s") and line.count(" ") == 2))
    if options.peer:
        theirs, their_size, _, _ = measure(options.peer, {"DOC_IN": folder})
        ratios.append(theirs / seconds)
        print(f"    Doxygen: {theirs:.2f} s, {their_size:.0f} MB site; cudoc is {ratios[-1]:.1f} times as fast")
if ratios:
    print(f"geometric mean: {statistics.geometric_mean(ratios):.1f} times as fast")
