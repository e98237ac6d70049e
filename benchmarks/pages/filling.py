"""Puts tables and charts into a page, each between `<!-- begin NAME -->` and `<!-- end -->`."""

import re
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure


class Chart(NamedTuple):
    figure: Figure
    description: str  # for readers who cannot see it


def fill(page, blocks):
    """`blocks` has a Markdown text or a Chart for each name. A chart's file is saved beside the page."""
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        content = _saved(block, page.with_name(f"{page.stem}-{name}.svg")) if isinstance(block, Chart) else block
        place = re.search(rf"<!-- begin {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if place is None:
            raise LookupError(f"{page} has no place for {name!r}.")
        text = f"{text[: place.start(1)]}\n{content}\n\n{text[place.end(1) :]}"
    page.write_text(text, encoding="utf-8")


def _saved(chart, file):
    # Without a date and with fixed ids, the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": file.name}):
        chart.figure.savefig(file, metadata={"Date": None, "Creator": None})
    return f"![{chart.description}]({file.name})"
