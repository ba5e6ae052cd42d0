"""The workflows pass actionlint, and the action installs cudoc either way."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
CUDOC = Path(sys.executable).with_name("cudoc")


def test_the_projects_own_workflows() -> None:
    subprocess.run(["actionlint", *CHECKOUT.glob(".github/workflows/*")], cwd=CHECKOUT, check=True)
    subprocess.run(["shellcheck", *CHECKOUT.glob(".github/actions/*/*.sh")], check=True)


@pytest.mark.parametrize("where", [["--pull-requests"], ["--pages-folder", "cuda"]])
@pytest.mark.parametrize("url", ["https://github.com/owner/cudoc", "https://example.com/cudoc"])
def test_the_starter_workflows(tmp_path: Path, url: str, where: list[str]) -> None:
    subprocess.run([CUDOC, "init", "--github-pages", "--cudoc-git", url, *where], cwd=tmp_path, check=True)
    # With the action where the workflow fetches it to, actionlint checks the inputs too.
    shutil.copytree(CHECKOUT / ".github/actions", tmp_path / ".cudoc/.github/actions")
    (tmp_path / ".git").mkdir()
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)


def download(folder: Path, version: str) -> str:
    """Runs the action's first step against the releases under `folder`, and returns its outputs."""
    env = {
        "RUNNER_TEMP": str(folder / version),
        "RUNNER_OS": "Linux",
        "RUNNER_ARCH": "X64",
        "GITHUB_SERVER_URL": folder.as_uri(),
        "GITHUB_PATH": str(folder / "path"),
        "GITHUB_OUTPUT": str(folder / "output"),
        "REPOSITORY": "owner/cudoc",
        "VERSION": version,
    }
    (folder / "output").write_text("")
    subprocess.run(
        ["bash", CHECKOUT / ".github/actions/cudoc/install.sh", "download"], env=os.environ | env, check=True
    )
    return (folder / "output").read_text()


def test_the_action_takes_a_release_or_else_asks_for_a_compile(tmp_path: Path) -> None:
    release = tmp_path / "owner/cudoc/releases/download/v1"
    release.mkdir(parents=True)
    with tarfile.open(release / "cudoc-Linux-X64.tar.gz", "w:gz") as archive:
        archive.add(__file__, "cudoc")
    assert download(tmp_path, "v1") == ""
    assert Path((tmp_path / "path").read_text().strip(), "cudoc").is_file()
    assert download(tmp_path, "v2").startswith("sources=")
