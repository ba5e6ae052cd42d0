"""The MkDocs plugin: fenced `cudoc` blocks become figures, and `[text](cudoc:NAME)` a link."""

from __future__ import annotations

from pathlib import Path

from mkdocs import plugins
from mkdocs.config import base, config_options
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.livereload import LiveReloadServer
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url, meta

from cudoc._program import CudocError, Request, embed

_log = plugins.get_plugin_logger("cudoc")


class CudocConfig(base.Config):  # type: ignore[no-untyped-call]
    """The plugin's keys in `mkdocs.yml`."""

    tree = config_options.Optional(config_options.Type(str))
    site_url = config_options.Optional(config_options.Type(str))
    folder = config_options.Type(str, default="cudoc")


class CudocPlugin(plugins.BasePlugin[CudocConfig]):  # type: ignore[no-untyped-call]
    """Sends all pages to cudoc before any is rendered."""

    _pages: dict[str, str]
    _tree: str

    def _request(self, file: File) -> Request:
        source = file.content_string
        body, _ = meta.get_data(source)
        line = 1 + source.count("\n") - body.count("\n")
        root = get_relative_url(f"{self.config.folder}/", file.url).rstrip("/") + "/"
        return Request("page", body, file.src_uri, line, root)

    # Last, so that the pages which other plugins add are there.
    @plugins.event_priority(-100)
    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> None:
        pages = [file for file in files.documentation_pages() if "cudoc" in file.content_string]
        try:
            reply = embed(
                [self._request(page) for page in pages],
                docs=Path(config.config_file_path or "mkdocs.yml").parent,
                tree=self.config.tree,
                output=Path(config.site_dir, self.config.folder),
                site_url=self.config.site_url,
            )
        except CudocError as error:
            raise PluginError(str(error)) from None
        if reply.warnings:
            _log.info(reply.warnings)
        self._pages = {page.src_uri: answer for page, answer in zip(pages, reply.answers)}
        self._tree = reply.tree

    # First, so that no other plugin's change to the page is lost.
    @plugins.event_priority(1000)
    def on_page_markdown(self, markdown: str, /, *, page: Page, config: MkDocsConfig, files: Files) -> str:
        return self._pages.get(page.file.src_uri, markdown)

    def on_serve(self, server: LiveReloadServer, /, *, config: MkDocsConfig, builder: object) -> None:
        server.watch(self._tree)
