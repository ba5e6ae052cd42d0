"""The Sphinx extension: the directive `cudoc` draws a figure, and the role `cudoc` links to an item.

Reading only notes what each document asks for. cudoc then runs once, and the documents are written with its answers.
"""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxError
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.util import logging
from sphinx.util.docutils import ReferenceRole, SphinxDirective
from sphinx.util.osutil import relative_uri
from sphinx.util.typing import ExtensionMetadata

from cudoc._program import CudocError, Request, embed

_log = logging.getLogger(__name__)

_TABLES = ("arg", "shape", "contents")
"""The keys of a block whose options hold pairs, as in `:arg: n=21 stride=4`."""


class StaleError(SphinxError):
    """cudoc could not give what a document asks for."""

    category = "cudoc failed"


@dataclasses.dataclass
class _Answers:
    by_request: dict[Request, str]
    style: str


_answers: WeakKeyDictionary[BuildEnvironment, _Answers] = WeakKeyDictionary()
"""They are kept out of the environment, which Sphinx stores between builds."""


def _asked(env: BuildEnvironment) -> dict[str, list[Request]]:
    """The requests of each document."""
    asked: dict[str, list[Request]] = vars(env).setdefault("cudoc_requests", {})
    return asked


def _ask(
    env: BuildEnvironment, kind: Literal["figure", "link"], text: str, place: tuple[object, int | None]
) -> addnodes.pending_xref:
    """Stands for the answer. Where Sphinx copies a heading into a table of contents, it keeps only this node's text."""
    request = Request(kind, text, str(place[0]), place[1] or 1, root=env.docname)
    _asked(env).setdefault(env.docname, []).append(request)
    return addnodes.pending_xref(refdomain="", reftype="cudoc", reftarget=text, cudoc_request=request)


def _setting(key: str, value: str) -> list[str]:
    """An option as lines of TOML. A value that is TOML already stays so, and any other is a string."""
    if key in _TABLES and not value.startswith("{"):
        pairs = re.findall(r"([\w.:]+)\s*=\s*(.*?)[\s,]*(?=[\w.:]+\s*=|$)", value)
        if pairs:
            return [line for name, own in pairs for line in _setting(f"{key}.{json.dumps(name)}", own)]
    is_toml = key not in ("title", "caption") and re.fullmatch(r'\d+|true|false|\[.*\]|\{.*\}|".*"', value)
    return [f"{key} = {value if is_toml else json.dumps(value, ensure_ascii=False) if value else 'true'}"]


class _AnyOption(dict[str, Callable[[str], str]]):
    """cudoc itself knows the keys, and names the nearest to a wrong one."""

    def __missing__(self, key: str) -> Callable[[str], str]:
        return directives.unchanged

    def __bool__(self) -> bool:
        return True


class FigureDirective(SphinxDirective):
    """`.. cudoc:: NAME`, with the keys of a `cudoc` block as options, or as TOML in its body."""

    required_arguments = 1
    final_argument_whitespace = True
    has_content = True
    option_spec = _AnyOption()

    def run(self) -> list[nodes.Node]:
        # Docutils lowers the case of an option's name, and template parameters are often in capitals.
        spelt = {name.lower(): name for name in re.findall(r"^\s*:([\w.]+):", self.block_text, re.MULTILINE)}
        options = [(spelt.get(key, key), " ".join(str(value or "").split())) for key, value in self.options.items()]
        lines = [f"name = {json.dumps(self.arguments[0], ensure_ascii=False)}"]
        lines += [line for key, value in options for line in _setting(key, value)]
        text = "\n".join([*lines, *self.content])
        return [nodes.paragraph("", "", _ask(self.env, "figure", text, self.get_source_info()))]


class LinkRole(ReferenceRole):
    """:cudoc:`NAME`, or :cudoc:`text <NAME>`."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        pending = _ask(self.env, "link", self.target, self.get_source_info())
        pending += nodes.Text(self.title) if self.has_explicit_title else nodes.literal(self.title, self.title)
        return [pending], []


def _forget(app: Sphinx, env: BuildEnvironment, docname: str) -> None:
    _asked(env).pop(docname, None)


def _merge(app: Sphinx, env: BuildEnvironment, docnames: Iterable[str], other: BuildEnvironment) -> None:
    _asked(env).update({name: _asked(other)[name] for name in docnames if name in _asked(other)})


def _run(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Runs in every build, since the kernels may have changed. Returns the documents to write again."""
    folder, is_html = app.config.cudoc_folder, app.builder.format == "html"
    # Only a web page can link to a site beside it. An EPUB is made of HTML, but holds no scripts and no second site.
    is_web = is_html and not app.builder.name.startswith("epub")

    def for_builder(request: Request) -> Request:
        root = ""
        if is_html and (is_web or request.kind == "figure"):
            way = relative_uri(app.builder.get_target_uri(request.root), f"{folder}/index.html")
            root = way.removesuffix("index.html")
        if is_web or request.kind == "link":
            return dataclasses.replace(request, root=root)
        return dataclasses.replace(request, root=root, kind="image" if is_html else "print")

    requests = [request for of_document in _asked(env).values() for request in of_document]
    try:
        reply = embed(
            [for_builder(request) for request in requests],
            docs=Path(app.confdir),
            tree=app.config.cudoc_tree and str(app.config.cudoc_tree),
            output=Path(app.outdir, folder),
            site_url=app.config.cudoc_site_url or (None if is_web else ""),
        )
    except CudocError as error:
        raise StaleError(str(error)) from None
    if reply.warnings:
        _log.info(reply.warnings)
    _answers[env] = _Answers(dict(zip(requests, reply.answers)), reply.style if is_web else "")
    return list(_asked(env))


class _FillIn(SphinxPostTransform):
    """Puts the answers in place of the requests."""

    default_priority = 5

    def run(self, **kwargs: object) -> None:
        answers = _answers[self.env]
        pending = [node for node in self.document.findall(addnodes.pending_xref) if "cudoc_request" in node]
        if answers.style and any(node["cudoc_request"].kind == "figure" for node in pending):
            self.document += nodes.raw("", answers.style, format="html")
        for node in pending:
            answer = answers.by_request[node["cudoc_request"]]
            if node["cudoc_request"].kind == "link":
                leads_somewhere = self.config.cudoc_site_url or not answer.startswith("/")
                link = nodes.reference("", "", *node.children, refuri=answer)
                # An entry of `.. contents::` is a link already.
                is_linked = isinstance(node.parent, nodes.reference)
                node.replace_self([link] if leads_somewhere and not is_linked else node.children)
            elif answer.endswith(".pdf"):
                latex = rf"\sphinxincludegraphics{{{self.config.cudoc_folder}/{answer}}}"
                node.replace_self(nodes.raw("", latex, format="latex"))
            else:
                node.replace_self(nodes.raw("", answer, format="html"))


def _keep_manifest_out(app: Sphinx, config: Config) -> None:
    config.epub_exclude_files = [*config.epub_exclude_files, f"{config.cudoc_folder}/.cudoc-manifest"]


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("cudoc_tree", None, "", types=(str, Path, type(Path()), type(None)))
    app.add_config_value("cudoc_site_url", None, "", types=(str, type(None)))
    app.add_config_value("cudoc_folder", "cudoc", "")
    app.add_directive("cudoc", FigureDirective)
    app.add_role("cudoc", LinkRole())
    app.add_post_transform(_FillIn)
    app.connect("config-inited", _keep_manifest_out)
    app.connect("env-purge-doc", _forget)
    app.connect("env-merge-info", _merge)
    app.connect("env-updated", _run)
    return {
        "version": metadata.version("cudoc"),
        "env_version": 2,
        "parallel_read_safe": True,
        "parallel_write_safe": True,
    }
