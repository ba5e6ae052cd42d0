"""Calls the `cudoc` program, once for all that one build of the docs asks for."""

from __future__ import annotations

import dataclasses
import json
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Literal


class CudocError(Exception):
    """What the program said when it failed. A stale name comes with its file and line."""


@dataclasses.dataclass(frozen=True)
class Request:
    """One thing that the docs ask for. `cli/embed.rs` says what each kind is answered with."""

    kind: Literal["page", "figure", "image", "print", "link"]
    text: str
    path: str
    line: int
    root: str
    """The way from the page to cudoc's folder, with a final slash."""


@dataclasses.dataclass(frozen=True)
class Reply:
    """The answers, in the order of the requests."""

    answers: list[str]
    style: str
    """What a page with a figure needs once."""
    tree: str
    warnings: str


def _program() -> str:
    """The binary that came in this package's wheel, whether or not its folder is on the PATH."""
    files = [file.locate() for file in metadata.files("cudoc") or [] if file.name in ("cudoc", "cudoc.exe")]
    return next((str(file) for file in files if Path(str(file)).is_file()), "cudoc")


def embed(requests: Sequence[Request], *, docs: Path, tree: str | None, output: Path, site_url: str | None) -> Reply:
    """Writes the figures into `output`, and the site too unless there is a `site_url`."""
    job = {
        "docs": str(docs),
        "tree": tree,
        "output": str(output),
        "site_url": site_url,
        "requests": [dataclasses.asdict(request) for request in requests],
    }
    try:
        done = subprocess.run(
            [_program(), "embed"], input=json.dumps(job), capture_output=True, encoding="utf-8", check=False
        )
    except OSError as error:
        raise CudocError(f"cannot run cudoc: {error}") from error
    if done.returncode != 0:
        raise CudocError(done.stderr.strip() or f"cudoc ended with status {done.returncode}")
    return Reply(**json.loads(done.stdout), warnings=done.stderr.strip())
