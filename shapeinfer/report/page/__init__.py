"""The report as one HTML page, which needs no other file and no network."""

from __future__ import annotations

import html

from shapeinfer import collector
from shapeinfer.report.page.content import page_data
from shapeinfer.report.page.document import document
from shapeinfer.solution import Solution

_NOTEBOOK_STYLE = "width: 100%; height: 680px; border: 1px solid #8884; border-radius: 8px"


def page_html(solution: Solution, title: str = "") -> str:
    with collector.paused():
        return document(page_data(solution, title or solution.graph.name or "model"))


def notebook_html(solution: Solution) -> str:
    """The page in a frame, so that it and the notebook cannot reach each other."""
    page = html.escape(page_html(solution))
    return (
        f'<iframe title="shapeinfer" sandbox="allow-scripts" style="{_NOTEBOOK_STYLE}" '
        f'srcdoc="{page}"></iframe>'
    )
