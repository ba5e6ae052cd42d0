"""Times a cold `cudoc build` of some folders, beside Doxygen if one is given. Every time is a median."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

LARGE_PAGE = 300_000


@dataclass
class Run:
    seconds: float
    memory_mb: float
    site_mb: float
    kernel_pages: list[int]
    said: str


def measure(command: list[str], scratch: Path, folder: Path) -> Run:
    """`{out}` is a new folder. It is kept to the end, since deleting it would slow the disk down for the next run."""
    out = Path(tempfile.mkdtemp(dir=scratch))
    words = [word.replace("{out}", str(out)) for word in command]
    os.sync()
    with tempfile.TemporaryFile() as said:
        environment = os.environ | {"DOC_IN": str(folder), "DOC_OUT": str(out)}
        start = time.perf_counter()
        process = subprocess.Popen(words, env=environment, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        said.seek(0)
        text = said.read().decode(errors="replace")
    if status:
        raise SystemExit(text)
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    pages = [path.stat().st_size for path in out.glob("kernel/**/*.html")]
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, size / 1e6, pages, text)


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def build(cudoc: str, scratch: Path, folder: Path) -> Run:
    return measure([cudoc, "build", str(folder), "-o", "{out}", "--timings"], scratch, folder)


def compare(options: argparse.Namespace, scratch: Path) -> None:
    ratios, sizes, their_sizes, pages = [], [], [], []
    for folder in options.folders:
        ours, theirs = [], []
        # Taking turns spreads a machine's slow spells over both.
        for _ in range(options.runs):
            ours.append(build(options.cudoc, scratch, folder))
            if options.peer:
                theirs.append(measure(options.peer, scratch, folder))
        own, memory = median(ours), max(run.memory_mb for run in ours)
        print(f"{folder.name}: {own.seconds:.2f} s, {own.site_mb:.1f} MB site, {memory:.0f} MB memory")
        print("   ", ", ".join(re.findall(r"^\w+: [\d.]+ s$", own.said, re.MULTILINE)))
        sizes.append(own.site_mb)
        pages += own.kernel_pages
        if theirs:
            peer = median(theirs)
            ratios.append(peer.seconds / own.seconds)
            their_sizes.append(peer.site_mb)
            print(f"    Doxygen: {peer.seconds:.2f} s, {peer.site_mb:.1f} MB site; cudoc is {ratios[-1]:.1f} times as fast")
        if options.copies:
            scale(options, scratch, folder, own)
    print(f"{sum(size < LARGE_PAGE for size in pages)} of {len(pages)} kernel pages are under {LARGE_PAGE // 1000} KB")
    if ratios:
        print(f"{statistics.geometric_mean(ratios):.2f} times as fast (geometric mean), in", end=" ")
        print(f"{sum(sizes):.1f} of {sum(their_sizes):.1f} MB ({sum(sizes) / sum(their_sizes):.1%})")


def scale(options: argparse.Namespace, scratch: Path, folder: Path, one: Run) -> None:
    copies = Path(tempfile.mkdtemp(dir=scratch))
    for number in range(options.copies):
        shutil.copytree(folder, copies / str(number), symlinks=True, ignore=shutil.ignore_patterns(".git"))
    many = median([build(options.cudoc, scratch, copies) for _ in range(options.runs)])
    print(f"    {options.copies} copies: {many.seconds / one.seconds:.1f} times the time,", end=" ")
    print(f"{many.memory_mb / one.memory_mb:.1f} times the memory")


def edit_to_page(cudoc: str, copy: Path, file: str, kernel: str, runs: int) -> float:
    """Seconds from saving a file until `cudoc serve` has the new page of a kernel in it."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([cudoc, "serve", copy, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("Serving")).split()[1]

            def version() -> bytes:
                return opener.open(f"{address}.cudoc-version?/kernel/{file}/{kernel}.html").read()

            times = []
            for _ in range(runs):
                before, start = version(), time.perf_counter()
                with (copy / file).open("a") as source:
                    source.write("\n// Edited.\n")
                while version() == before:
                    time.sleep(0.01)
                times.append(time.perf_counter() - start)
                next(line for line in server.stderr if "with figures" in line)
                time.sleep(0.3)
            return statistics.median(times)
        finally:
            server.kill()


def one_kernel(options: argparse.Namespace, scratch: Path) -> None:
    (file, kernel), copy = options.kernel, scratch / "edited"
    shutil.copytree(options.folders[0], copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    draw = [options.cudoc, "diagram", kernel, str(copy), "--file", file, "-o", "{out}/figure.svg"]
    whole = median([build(options.cudoc, scratch, copy) for _ in range(options.runs)]).seconds
    drawn = median([measure(draw, scratch, copy) for _ in range(options.runs)]).seconds
    for name, seconds in [("diagram", drawn), ("serve", edit_to_page(options.cudoc, copy, file, kernel, options.runs))]:
        print(f"{name} {kernel}: {seconds:.2f} s, {seconds / whole:.0%} of a build")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cudoc")
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--peer", nargs=2, metavar=("DOXYGEN", "DOXYFILE"), help="the file reads DOC_IN and DOC_OUT")
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--copies", type=int, help="also build this many copies of each folder side by side")
parser.add_argument("--kernel", nargs=2, metavar=("FILE", "NAME"), help="also draw and edit this kernel of the first folder")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    compare(arguments, Path(temporary))
    if arguments.kernel:
        one_kernel(arguments, Path(temporary))
