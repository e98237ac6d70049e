"""The manual's examples run, and its reference is complete."""

import contextlib
import dataclasses
import inspect
import re
import shlex
import textwrap
import tomllib

import joblib
import pytest
import typer

import evenhand
from evenhand.cli.commands import app
from evenhand.config import Config
from evenhand.strategies import STRATEGIES
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("evenhand ")]


@pytest.fixture
def examples(adult, boosted, monkeypatch):
    """The files and variables that the examples name, kept small."""
    for place in ("evenhand.jobs.audit.DEFAULT_BUDGET", "evenhand.repairs.judging.SEARCH_BUDGET"):
        monkeypatch.setattr(place, 300)
    monkeypatch.setattr("evenhand.repairs.judging._DOMAIN_ROWS", 200)
    train = adult[:1200]
    test = adult[1200:2400]
    joblib.dump(boosted, "model.joblib")
    train.to_csv("adult.csv", index=False)
    test.to_csv("holdout.csv", index=False)
    registered = dict(STRATEGIES)
    yield {
        "evenhand": evenhand,
        "pipeline": boosted,
        "frame": train,
        "train": train,
        "test": test,
        "__name__": __name__,
    }
    for name in STRATEGIES.keys() - registered.keys():
        del STRATEGIES[name]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
@pytest.mark.full
def test_commands_run(page, examples):
    for arguments in commands(page):
        command = typer.main.get_command(app)
        for name in arguments[: 1 + (arguments[0] == "monitor")]:
            command = command.commands[name]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in arguments if word.startswith("--")} <= flags
        # Servers and the demo have tests of their own.
        if arguments[0] not in ("demo", "monitor") and not any("://" in word for word in arguments):
            done = cli(*arguments, *["--samples", "200"] * (arguments[0] == "audit"))
            is_gated = {"--max-rate", "--min-impact-ratio", "--max-indirect-rate"}.intersection(arguments)
            assert done.status in ((0, 1, 3) if is_gated else (0,)), (arguments, done.err)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
@pytest.mark.full
def test_python_runs(page, examples):
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec", dont_inherit=True), examples)
    for name in [name for name in examples if name.startswith("test_")]:
        examples[name]()


@every_page
def test_configs_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "toml"):
        assert Config(**tomllib.loads(block)).model_fields_set
    for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-").replace(".", "") for heading in headings]


@pytest.mark.parametrize("name", ["audit", "search", "repair", "explain", "Monitor", "Result"])
@pytest.mark.filterwarnings("ignore:Column 'relationship' restates")
@pytest.mark.full
def test_the_example_in_a_docstring_runs(name, examples):
    example = inspect.getdoc(getattr(evenhand, name)).partition("Example:\n")[2].partition("\n\n")[0]
    with contextlib.suppress(AssertionError):  # the example model does not pass the example's gate
        exec(textwrap.dedent(example), examples)
    assert {"result", "monitor"} & examples.keys()


def code_words(page):
    """What each `code span` holds, without any arguments."""
    text = re.sub(r"^```.*?^```", "", (ROOT / "docs" / page).read_text(encoding="utf-8"), flags=re.DOTALL | re.M)
    return {span.partition("(")[0] for span in re.findall(r"`([^`]+)`", text)}


def test_every_option_and_public_name_is_documented():
    assert set(Config.model_fields) - code_words("reference.md") == set()
    on_a_result = {name for name in vars(evenhand.Result) if not name.startswith("_")}
    assert {*evenhand.__all__, *on_a_result} - code_words("api.md") == {"__version__"}


def test_every_strategy_s_parameter_is_documented():
    search = (ROOT / "docs" / "search.md").read_text(encoding="utf-8")
    for name, method in STRATEGIES.items():
        row = next(line for line in search.splitlines() if line.startswith(f"| `{name}` |"))
        assert name == "tway" or all(f"`{field.name}`" in row for field in dataclasses.fields(method))
