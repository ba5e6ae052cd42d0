"""The wheel, and the figures in Sphinx, MkDocs and mdBook, each against the real tool.

Run with the Python of an environment that has the wheel, and with `mdbook` and `doxygen` on the PATH.
"""

from __future__ import annotations

import dataclasses
import html.parser
import os
import subprocess
import sys
import urllib.parse
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

BIN = Path(sys.executable).parent
KERNEL = """/// Scales.
template <int STEP> __global__ void scale(float* x, int n) {
    int i = threadIdx.x * STEP;
    if (i < n) x[i] *= 2;
}
#define LIMIT 4
"""
MARKDOWN = """# Page

See [the limit](cudoc:LIMIT), and not `[this](cudoc:nothing)`.

```cudoc
name = "scale"
view = "map"
arg.STEP = 2
```

````text
```cudoc
name = "only_an_example"
```
````
"""
RST = """Page
====

See :cudoc:`the limit <LIMIT>`.

.. cudoc:: scale
   :view: map
   :block: 4
   :arg: n=7
   :arg.STEP: 2
   :caption: Every "other" one
"""


@dataclasses.dataclass(frozen=True)
class Tool:
    """A project for one tool, whose `source` has one figure and one link and becomes `page`."""

    command: str
    files: dict[str, str]
    source: str
    page: str
    figure_line: int


SPHINX = Tool(
    "sphinx-build -W -q -j 2 . out",
    {"conf.py": "extensions = ['cudoc.sphinx']", "index.rst": ".. toctree::\n\n   in/page", "in/page.rst": RST},
    "in/page.rst",
    "out/in/page.html",
    6,
)
MKDOCS = Tool(
    "mkdocs build --strict -q -d out",
    {"mkdocs.yml": "site_name: x\nplugins: [cudoc]", "docs/in/page.md": f"---\ntitle: x\n---\n{MARKDOWN}"},
    "docs/in/page.md",
    "out/in/page/index.html",
    8,
)
MDBOOK = Tool(
    "mdbook build -d out",
    {
        "book.toml": '[preprocessor.cudoc]\ncommand = "cudoc mdbook"\nafter = ["links"]',
        "src/SUMMARY.md": "- [Top](top.md)\n  - [Page](in/page.md)",
        "src/top.md": "Top",
        "src/in/page.md": MARKDOWN,
    },
    "src/in/page.md",
    "out/in/page.html",
    5,
)
each_tool = pytest.mark.parametrize("tool", [SPHINX, MKDOCS, MDBOOK], ids=["sphinx", "mkdocs", "mdbook"])


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def project(top: Path, tool: Tool) -> Path:
    return write(write(top, {"cudoc.toml": "", "src/k.cu": KERNEL}) / "my docs", tool.files)


def run(command: str, folder: Path, *, succeeds: bool = True) -> str:
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command.split(), cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode == 0) == succeeds, done.stderr
    return done.stdout + done.stderr


def addresses(page: Path) -> list[str]:
    """The links and images of a page that are cudoc's."""
    found: list[str] = []

    class Reader(html.parser.HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            found.extend(value for name, value in attrs if name in ("href", "src") and value and "cudoc/" in value)

    Reader().feed(page.read_text())
    return found


@each_tool
def test_a_figure_follows_its_kernel(tmp_path: Path, tool: Tool) -> None:
    docs = project(tmp_path, tool)
    run(tool.command, docs)
    page = docs / tool.page
    macro, kernel, light, dark = (page.parent / address.split("#")[0] for address in addresses(page))
    assert "LIMIT" in macro.read_text() and "Scales." in kernel.read_text()
    assert light.read_text().startswith("<svg") and light.read_text() != dark.read_text()
    assert ".cudoc-dark" in page.read_text()

    before = light.read_text()
    write(tmp_path, {"src/k.cu": KERNEL.replace("x[i]", "x[i + 1]")})
    run(tool.command, docs)
    assert light.read_text() != before


@each_tool
def test_a_stale_name_fails_with_its_place(tmp_path: Path, tool: Tool) -> None:
    docs = project(tmp_path, tool)
    run(tool.command, docs)
    write(tmp_path, {"src/k.cu": KERNEL.replace("scale", "scaled").replace("LIMIT", "MOST")})
    said = run(tool.command, docs, succeeds=False)
    assert f"in/{Path(tool.source).name}:{tool.figure_line}: no function is called `scale`" in said
    assert f":{tool.figure_line - 2}: nothing is called `LIMIT`" in said


def test_the_tree_and_a_published_site_can_be_set(tmp_path: Path) -> None:
    docs = project(tmp_path, SPHINX)
    (tmp_path / "cudoc.toml").unlink()
    assert "no cudoc.toml" in run(SPHINX.command, docs, succeeds=False)
    settings = "\ncudoc_tree = '../src'\ncudoc_site_url = 'https://example.com/cudoc'"
    run(SPHINX.command, write(docs, {"conf.py": SPHINX.files["conf.py"] + settings}))
    assert "https://example.com/cudoc/kernel/k.cu/scale.html" in addresses(docs / SPHINX.page)
    assert not (docs / "out/cudoc/index.html").exists()


def test_latex_gets_a_pdf(tmp_path: Path) -> None:
    docs = project(tmp_path, SPHINX)
    run("sphinx-build -W -q -b latex . out", docs)
    [figure] = (docs / "out/cudoc/figure").iterdir()
    assert figure.read_bytes().startswith(b"%PDF") and figure.name in next(docs.glob("out/*.tex")).read_text()


def test_intersphinx_reads_the_inventory(tmp_path: Path) -> None:
    run("cudoc build -o site", write(tmp_path, {"k.cu": KERNEL}))
    mapping = "{'k': ('https://example.com/cudoc/', '../site/objects.inv')}"
    conf = f"extensions = ['sphinx.ext.intersphinx']\nintersphinx_mapping = {mapping}"
    docs = write(tmp_path / "docs", {"conf.py": conf, "index.rst": ":cpp:func:`scale` :c:macro:`LIMIT` :doc:`k:k.cu`"})
    run("sphinx-build -W -n -q . out", docs)
    pages = [address.removeprefix("https://example.com/cudoc/") for address in addresses(docs / "out/index.html")]
    assert pages == ["kernel/k.cu/scale.html", "src/k.cu.html#L6", "file/k.cu.html"]


def test_a_role_can_stand_in_a_heading(tmp_path: Path) -> None:
    docs = project(tmp_path, SPHINX)
    page = "About :cudoc:`scale`\n====================\n\n.. contents::\n\nIts :cudoc:`LIMIT`\n------------------\n"
    run(SPHINX.command, write(docs, {SPHINX.source: page}))
    assert [Path(address.split("#")[0]).name for address in addresses(docs / SPHINX.page)] == [
        "scale.html",
        "k.cu.html",
    ]
    assert "scale" in (docs / "out/index.html").read_text()


def test_an_epub_gets_one_image_and_no_site(tmp_path: Path) -> None:
    docs = project(tmp_path, SPHINX)
    conf = SPHINX.files["conf.py"] + "\nproject = 'book'\nversion = '1'\ncopyright = 'x'"
    run("sphinx-build -W -q -b epub -d trees . out", write(docs, {"conf.py": conf}))
    with zipfile.ZipFile(docs / "out/book.epub") as book:
        [figure] = [name for name in book.namelist() if name.startswith("cudoc/")]
        page = ElementTree.fromstring(book.read("in/page.xhtml"))
    assert [image.get("src") for image in page.iter("{http://www.w3.org/1999/xhtml}img")] == [f"../{figure}"]
    assert addresses(docs / "out/in/page.xhtml") == [f"../{figure}"]


def test_mdbook_draws_what_a_chapter_includes(tmp_path: Path) -> None:
    docs = write(project(tmp_path, MDBOOK), {MDBOOK.source: "{{#include ../../part.md}}", "part.md": MARKDOWN})
    run(MDBOOK.command, docs)
    assert len(addresses(docs / MDBOOK.page)) == 4
    write(docs, {"book.toml": MDBOOK.files["book.toml"].replace("after", "# after")})
    assert 'after = ["links"]' in run(MDBOOK.command, docs, succeeds=False)


LINKS = """# Page

[`x[i]` and [more]](cudoc:scale), [titled](cudoc:scale "A title"), [two
lines](cudoc:scale), [by reference][kernel], [kernel][] and <cudoc:scale>.

[kernel]: cudoc:scale

!!! note
    [Inside](cudoc:scale)
"""


@pytest.mark.parametrize("tool", [MKDOCS, MDBOOK], ids=["mkdocs", "mdbook"])
def test_every_form_of_link_is_found(tmp_path: Path, tool: Tool) -> None:
    docs = write(project(tmp_path, tool), {tool.source: LINKS})
    run(tool.command, docs)
    page = (docs / tool.page).read_text()
    assert [Path(address).name for address in addresses(docs / tool.page)] == ["scale.html"] * 7
    assert 'title="A title"' in page and "and [more]</a>" in page and ">kernel</a> and" in page and "cudoc:" not in page


def test_doxygen_links_through_the_tag_file(tmp_path: Path) -> None:
    run("cudoc build -o cudoc", write(tmp_path, {"k.cu": f"namespace gpu {{ struct Tile {{}};\n{KERNEL}}}"}))
    doxyfile = "TAGFILES = ../cudoc/cudoc.tag=../../cudoc\nGENERATE_LATEX = NO"
    docs = write(tmp_path / "docs", {"Doxyfile": doxyfile, "main.h": "/** @mainpage\ngpu::scale() gpu::Tile k.cu */"})
    run("doxygen", docs)
    pages = [docs / "html" / urllib.parse.unquote(address) for address in addresses(docs / "html/index.html")]
    assert [page.name for page in pages] == ["gpu.scale.html", "gpu.Tile.html", "k.cu.html"]
    assert all(page.is_file() for page in pages)
