"""The static site that is both a run's report and a leaderboard."""

from collections.abc import Iterator, Mapping
from typing import Any

from .pages import builder, downloads, front, model, study
from .pages.render import render
from .pages.site_map import BUILDER, DATA, INDEX, METHODS, SiteMap
from .results import Results


def report_files(results: Results) -> dict[str, bytes]:
    """A run's report, as each file's relative path and content."""
    return site_files(SiteMap([results], [[None]], published=False))


def site_files(site: SiteMap) -> dict[str, bytes]:
    files = {file: content for board in site.numbers for file, content in downloads.files(site, board)}
    sizes = {file: len(content) for file, content in files.items()}
    for template, file, context in _pages(site, sizes):
        files[file] = render(template, site=site, file=file, root="../" * file.count("/"), **context)
    return files


def _pages(site: SiteMap, sizes: Mapping[str, int]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each page's template, file and context."""
    for board in site.numbers:
        yield "front", site.file(INDEX, board), front.context(site, board)
        for each in site.studies(board):
            yield "study", site.file(each.stem, board), study.context(site, board, each)
        if site.has(BUILDER, board):
            yield "builder", site.file(BUILDER, board), builder.context(site, board)
    for file, appearances in site.model_pages.items():
        yield "model", file, model.context(site, appearances)
    yield "methods", site.file(METHODS), {}
    yield "data", site.file(DATA), {"sizes": sizes}
