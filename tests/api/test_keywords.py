"""The public functions list the options that their jobs read, document them, and warn about any other."""

import inspect
import typing

import pytest

import evenhand
from evenhand.config import Config
from evenhand.config.fields import Section
from evenhand.config.jobs import (
    AuditOptions,
    ExplainOptions,
    MonitorOptions,
    ProveOptions,
    RepairOptions,
    SearchOptions,
)
from tests.support import ROWS_ONLY

JOBS = {
    "audit": AuditOptions,
    "search": SearchOptions,
    "repair": RepairOptions,
    "explain": ExplainOptions,
    "prove": ProveOptions,
    "Monitor": MonitorOptions,
}


def keywords(name):
    return set(inspect.signature(getattr(evenhand, name)).parameters) - {"config", "ignored"}


def options_of(job):
    """Every config key that reaches the job."""
    keys = set()
    for name, kind in typing.get_type_hints(job).items():
        keys.add(name)
        if inspect.isclass(kind) and issubclass(kind, Section):
            keys.update(kind.model_fields)
    return keys


def by_income(rows):
    return rows.income + 5 * (rows.sex == "Male") > 50


@pytest.mark.parametrize("name", JOBS)
def test_each_keyword_reaches_its_job(name):
    assert keywords(name) - options_of(JOBS[name]) == set()


def test_each_config_key_is_some_function_s_keyword():
    listed = set().union(*map(keywords, JOBS))
    assert set(Config.model_fields) - listed == {"format"}


@pytest.mark.parametrize("name", JOBS)
def test_each_keyword_is_documented(name):
    own = inspect.getdoc(getattr(evenhand, name))
    shared = inspect.getdoc(evenhand.audit)
    assert [keyword for keyword in keywords(name) if f"\n    {keyword}: " not in own + shared] == []


def test_another_job_s_keyword_is_warned_about_at_the_caller(loans):
    with pytest.warns(UserWarning, match="'rounds' has no effect on evenhand.audit") as caught:
        result = evenhand.audit(by_income, loans, protected="sex", rounds=3, **ROWS_ONLY)
    assert [warning.filename for warning in caught] == [__file__]
    assert result["sex"].flipped > 0


def test_a_limit_given_to_a_search_is_warned_about(loans):
    with pytest.warns(UserWarning, match="'max_rate' has no effect on evenhand.search"):
        result = evenhand.search(by_income, loans, protected="sex", budget=500, max_rate=0.01)
    assert result.passed is None


def test_another_job_s_key_in_a_config_is_not_warned_about(loans, tmp_path, recwarn):
    (tmp_path / "all.toml").write_text('protected = ["sex"]\nrounds = 3\n')
    evenhand.audit(by_income, loans, config=tmp_path / "all.toml", **ROWS_ONLY)
    assert [warning for warning in recwarn if "no effect" in str(warning.message)] == []


@pytest.mark.parametrize("name", JOBS)
def test_an_unknown_keyword_is_an_error(name, loans):
    with pytest.raises(evenhand.ConfigError, match=r"Unknown option.*protected"):
        getattr(evenhand, name)(by_income, loans, protectd="sex")
