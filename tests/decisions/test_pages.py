"""The worked pages show what their commands print."""

import pytest

from tests.contracts.test_docs import blocks
from tests.contracts.test_walkthroughs import follow
from tests.support import ROOT


@pytest.mark.full
@pytest.mark.parametrize("name", ["pricing", "bands", "screening", "derived"])
def test_the_page_shows_what_its_commands_print(name, monkeypatch):
    # The pages show neither the search nor the uniform rows, which take most of the time.
    monkeypatch.setattr("evenhand.jobs.audit.DEFAULT_BUDGET", 300)
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 300)
    monkeypatch.setattr("evenhand.config.jobs.DEFAULT_SAMPLES", 300)
    page = ROOT / "docs" / f"{name}.md"
    names = {}
    for script in blocks(page, "python"):
        exec(script, names)
    follow(page)
